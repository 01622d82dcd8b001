//! A batch: the unit of rows that flows between operators.

use arrow::array::{Array, ArrayRef, UInt32Array};
use arrow::buffer::BooleanBuffer;

use crate::Column;

/// How many rows a source puts in a batch: few enough to stay in cache, enough to hide per-batch
/// costs.
pub const BATCH_ROWS: usize = 8192;

/// Some rows, column by column. A batch may have rows and no columns.
#[derive(Clone, Debug, Default)]
pub struct Batch {
    /// The columns, each of `rows` rows.
    pub columns: Vec<Column>,
    /// The number of rows.
    pub rows: usize,
}

impl Batch {
    /// A batch of flat columns.
    pub fn from_arrays(arrays: impl IntoIterator<Item = ArrayRef>, rows: usize) -> Self {
        Self {
            columns: arrays.into_iter().map(Column::Flat).collect(),
            rows,
        }
    }

    /// Every column, gathered.
    pub fn to_arrays(&self) -> Vec<ArrayRef> {
        self.columns.iter().map(Column::to_array).collect()
    }

    /// The same rows, with the values of a fixed width gathered. They take little more room than
    /// their indexes, and loops over them vectorise.
    pub fn with_numbers_gathered(mut self) -> Self {
        for column in &mut self.columns {
            if matches!(column, Column::Indexed(values, _) if values.data_type().is_primitive()) {
                *column = Column::Flat(column.to_array());
            }
        }
        self
    }

    /// The columns at `positions`.
    pub fn project(&self, positions: &[usize]) -> Self {
        Self {
            columns: positions
                .iter()
                .map(|&position| self.columns[position].clone())
                .collect(),
            rows: self.rows,
        }
    }

    /// The rows at `indexes`. No value is gathered, and columns that share indexes go on sharing
    /// them.
    pub fn select(&self, indexes: &UInt32Array) -> Self {
        let mut composed: Vec<(&UInt32Array, UInt32Array)> = Vec::new();
        let mut columns = Vec::with_capacity(self.columns.len());
        for column in &self.columns {
            let Column::Indexed(values, inner) = column else {
                columns.push(column.select(indexes));
                continue;
            };
            let is_shared = |seen: &UInt32Array| {
                seen.values().ptr_eq(inner.values()) && seen.nulls() == inner.nulls()
            };
            let selected = match composed.iter().find(|(seen, _)| is_shared(seen)) {
                Some((_, outer)) => Column::Indexed(values.clone(), outer.clone()),
                None => {
                    let selected = column.select(indexes);
                    if let Column::Indexed(_, outer) = &selected {
                        composed.push((inner, outer.clone()));
                    }
                    selected
                }
            };
            columns.push(selected);
        }
        Self {
            columns,
            rows: indexes.len(),
        }
    }

    /// The rows whose bit is set in `keep`.
    pub fn filter(self, keep: &BooleanBuffer) -> Self {
        if keep.count_set_bits() == self.rows {
            self
        } else {
            self.select(&crate::gather::set_indexes(keep).into())
        }
    }

    /// `rows` rows from `offset` on.
    pub fn slice(&self, offset: usize, rows: usize) -> Self {
        Self {
            columns: self
                .columns
                .iter()
                .map(|column| column.slice(offset, rows))
                .collect(),
            rows,
        }
    }

    /// The batch cut into pieces of at most `rows` rows.
    pub fn into_pieces(self, rows: usize) -> impl Iterator<Item = Batch> {
        (0..self.rows)
            .step_by(rows)
            .map(move |offset| self.slice(offset, rows.min(self.rows - offset)))
    }
}
