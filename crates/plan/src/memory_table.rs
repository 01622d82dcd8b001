//! Rows in memory: literal ones, cached ones, and those that a program hands over.

use std::path::PathBuf;
use std::sync::Arc;

use arrow::array::ArrayRef;
use tenon_compute::gather::stored_integers;
use tenon_compute::memory::Reservation;
use tenon_compute::source::{Numbered, ScanRequest, Source};
use tenon_compute::statistics::{
    ColumnStatistics, LEAST_SAMPLED_ROWS, SAMPLE_ROWS, TableStatistics,
};
use tenon_compute::{Batch, Field, QueryContext, Result, SqlType};

use crate::{Nullability, Table, Version};

/// A scan is cut so that each thread gets about this many morsels, of up to [`MAX_MORSEL_BATCHES`].
const MORSELS_PER_THREAD: usize = 16;
const MAX_MORSEL_BATCHES: usize = 8;

/// A table of batches.
pub struct MemoryTable {
    fields: Vec<Field>,
    /// What is declared of NULL in each column, if anything.
    declared: Vec<Nullability>,
    batches: Vec<Batch>,
    statistics: TableStatistics,
    /// The versions of the tables that the rows were computed from.
    sources: Vec<Arc<dyn Version>>,
    _memory: Vec<Reservation>,
}

impl MemoryTable {
    /// A table of `batches`, whose columns have the types of `fields`.
    pub fn new(fields: Vec<Field>, batches: Vec<Batch>) -> Self {
        let rows = batches.iter().map(|batch| batch.rows as u64).sum();
        let columns = (0..fields.len())
            .map(|column| sampled_range(&batches, column))
            .collect();
        let mut statistics = TableStatistics { rows, columns };
        if rows >= LEAST_SAMPLED_ROWS {
            let rows_each = SAMPLE_ROWS / sampled(&batches).count();
            let first_rows = |batch: &Batch| batch.slice(0, batch.rows.min(rows_each));
            statistics.add_sample(&sampled(&batches).map(first_rows).collect::<Vec<_>>());
        }
        Self {
            fields,
            declared: Vec::new(),
            batches,
            statistics,
            sources: Vec::new(),
            _memory: Vec::new(),
        }
    }

    /// A table of these named columns, which have one length.
    pub fn of_columns(columns: Vec<(&str, SqlType, ArrayRef)>) -> Self {
        let fields = columns
            .iter()
            .map(|(name, data_type, _)| Field::new(*name, data_type.clone()))
            .collect();
        let rows = columns.first().map_or(0, |(.., array)| array.len());
        let batch = Batch::from_arrays(columns.into_iter().map(|(.., array)| array), rows);
        Self::new(fields, (rows > 0).then_some(batch).into_iter().collect())
    }

    /// The same table, as a cache of rows that came from `sources`. It keeps `memory` reserved
    /// while it lives.
    pub fn cached_from(self, sources: Vec<Arc<dyn Version>>, memory: Vec<Reservation>) -> Self {
        Self {
            sources,
            _memory: memory,
            ..self
        }
    }

    /// The same rows, as ones that depend on no stored data.
    pub fn without_sources(self) -> Self {
        Self {
            sources: Vec::new(),
            ..self
        }
    }

    /// The same table, with this `declared` of NULL in its columns.
    pub fn declaring(self, declared: Vec<Nullability>) -> Self {
        Self { declared, ..self }
    }

    /// The rows, in order.
    pub fn batches(&self) -> &[Batch] {
        &self.batches
    }
}

impl Table for MemoryTable {
    fn fields(&self) -> &[Field] {
        &self.fields
    }

    fn nullability(&self, position: usize) -> Nullability {
        self.declared.get(position).cloned().unwrap_or_default()
    }

    fn statistics(&self) -> &TableStatistics {
        &self.statistics
    }

    fn files(&self) -> Option<Vec<PathBuf>> {
        Some(Vec::new())
    }

    fn versions(self: Arc<Self>) -> Vec<Arc<dyn Version>> {
        self.sources.clone()
    }

    fn scan<'a>(
        &'a self,
        request: ScanRequest,
        context: &QueryContext,
    ) -> Result<Box<dyn Source + 'a>> {
        let size = (self.batches.len() / (MORSELS_PER_THREAD * context.threads))
            .clamp(1, MAX_MORSEL_BATCHES);
        let request = Arc::new(request);
        let morsel = move |number: usize| {
            let request = request.clone();
            let batches = self.batches[number * size..].iter().take(size);
            batches.map(move |batch| request.apply(batch.clone(), |column| column))
        };
        Ok(Box::new(Numbered::new(
            self.batches.len().div_ceil(size),
            morsel,
        )))
    }
}

/// A few batches from all over a table.
fn sampled(batches: &[Batch]) -> impl Iterator<Item = &Batch> {
    const SAMPLED_BATCHES: usize = 8;
    batches.iter().step_by(batches.len() / SAMPLED_BATCHES + 1)
}

/// Statistics only steer plans, so the range comes from a few batches, the first and last among
/// them.
fn sampled_range(batches: &[Batch], column: usize) -> ColumnStatistics {
    let mut bounds: Option<(i64, i64)> = None;
    for batch in sampled(batches).chain(batches.last()) {
        let array = batch.columns[column].to_array();
        let Some(values) = stored_integers(&array) else {
            break;
        };
        for (_, &value) in values
            .iter()
            .enumerate()
            .filter(|(row, _)| array.nulls().is_none_or(|n| n.is_valid(*row)))
        {
            bounds = Some(bounds.map_or((value, value), |(low, high)| {
                (low.min(value), high.max(value))
            }));
        }
    }
    ColumnStatistics {
        range: bounds.map(|(low, high)| low..=high),
        ..Default::default()
    }
}
