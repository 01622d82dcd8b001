//! The rows of a cached table, as one thread collects them.
//!
//! A column that keeps drawing on the same few values stays as indexes into them. Such values are a
//! file's dictionary, or the small side of a join. That takes less memory and less time than a copy
//! for each row.

use std::sync::Arc;

use arrow::array::{ArrayRef, UInt32Array};
use tenon_compute::memory::Reservation;
use tenon_compute::{Batch, Column, Result};

use super::held::compact_column;

/// Reading more values than this at random would slow every later scan.
const MAX_VALUES: usize = 1 << 16;

/// The values that a column last drew on.
struct Drawn {
    values: ArrayRef,
    rows: usize,
    /// The copy that the table keeps, once there have been twice as many rows as values.
    kept: Option<ArrayRef>,
}

pub struct CachedRows {
    /// Each with its task's number.
    pub batches: Vec<(u64, Batch)>,
    pub memory: Reservation,
    drawn: Vec<Option<Drawn>>,
}

impl CachedRows {
    pub fn new(memory: Reservation) -> Self {
        Self {
            batches: Vec::new(),
            memory,
            drawn: Vec::new(),
        }
    }

    pub fn push(&mut self, task: u64, mut batch: Batch) -> Result<()> {
        self.drawn.resize_with(batch.columns.len(), || None);
        let mut bytes = 0;
        let mut last_indexes: Option<UInt32Array> = None;
        for (column, drawn) in batch.columns.iter_mut().zip(&mut self.drawn) {
            match (dictionary(column, drawn, &mut bytes)?, &*column) {
                (Some(values), Column::Indexed(_, indexes)) => {
                    let is_shared = |last: UInt32Array| last.values().ptr_eq(indexes.values());
                    if !last_indexes.replace(indexes.clone()).is_some_and(is_shared) {
                        bytes += indexes.values().inner().capacity();
                    }
                    *column = Column::Indexed(values, indexes.clone());
                }
                _ => {
                    let (array, size) = compact_column(column)?;
                    *column = Column::Flat(array);
                    bytes += size;
                }
            }
        }
        self.batches.push((task, batch));
        self.memory.grow(bytes, "The cached table")
    }
}

/// The values that `column` should stay indexes into, if any. New ones add to `bytes`.
fn dictionary(
    column: &Column,
    drawn: &mut Option<Drawn>,
    bytes: &mut usize,
) -> Result<Option<ArrayRef>> {
    let Column::Indexed(values, indexes) = column else {
        return Ok(None);
    };
    drawn.take_if(|drawn| !Arc::ptr_eq(&drawn.values, values));
    let drawn = drawn.get_or_insert_with(|| Drawn {
        values: values.clone(),
        rows: 0,
        kept: None,
    });
    drawn.rows += indexes.len();
    if drawn.kept.is_none() && (1..=MAX_VALUES.min(drawn.rows / 2)).contains(&values.len()) {
        let (kept, size) = compact_column(&Column::Flat(values.clone()))?;
        drawn.kept = Some(kept);
        *bytes += size;
    }
    Ok(drawn.kept.clone())
}
