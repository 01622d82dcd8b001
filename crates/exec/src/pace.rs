//! Sizing batches by their bytes, for work that may make much more than it reads.

use std::ops::Range;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

use arrow::array::{Array, AsArray};
use tenon_compute::Column;

use super::{Context, Flow};

const FIRST_ROWS: usize = 32;
/// How many times as many rows a step may take as the one before.
const GROWTH: usize = 16;
const MIN_BYTES: usize = 256 << 10;
const MAX_BYTES: usize = 4 << 20;

/// How many rows to work on at a time. It starts with few, and follows the bytes that they give.
pub struct Pace {
    rows: AtomicUsize,
    /// The bytes that a step should give.
    bytes: usize,
}

impl Pace {
    pub fn new(cx: &Context) -> Self {
        Self {
            rows: FIRST_ROWS.into(),
            bytes: (cx.execution.budget / cx.threads() / 16).clamp(MIN_BYTES, MAX_BYTES),
        }
    }

    /// Runs `work` on ranges that together cover `rows`. It tells how many bytes it made.
    pub fn cover(
        &self,
        mut rows: Range<usize>,
        mut work: impl FnMut(Range<usize>) -> Flow<usize>,
    ) -> Flow {
        while !rows.is_empty() {
            let allowed = self.rows.load(Relaxed);
            let count = allowed.min(rows.len());
            let bytes = work(rows.start..rows.start + count)?;
            let fitting = count.saturating_mul(self.bytes) / bytes.max(1);
            self.rows
                .store(fitting.clamp(1, allowed.max(count * GROWTH)), Relaxed);
            rows.start += count;
        }
        Ok(())
    }
}

/// The bytes of those `columns` whose values have no fixed size.
pub fn weight<'a>(columns: impl IntoIterator<Item = &'a Column>) -> usize {
    let weigh = |column: &Column| {
        let values = column.values();
        let bytes = if values.data_type().is_nested() {
            values.get_buffer_memory_size()
        } else if let Some(texts) = values.as_string_view_opt() {
            texts.data_buffers().iter().map(|buffer| buffer.len()).sum()
        } else if let Some(bytes) = values.as_binary_view_opt() {
            bytes.data_buffers().iter().map(|buffer| buffer.len()).sum()
        } else {
            0
        };
        match column {
            // Views may show only a little of buffers that others hold anyway.
            Column::Flat(_) if bytes > MIN_BYTES => shown_bytes(values).unwrap_or(bytes),
            Column::Flat(_) => bytes,
            _ => bytes / values.len().max(1) * column.rows(),
        }
    };
    columns.into_iter().map(weigh).sum()
}

fn shown_bytes(values: &dyn Array) -> Option<usize> {
    let of_text = values
        .as_string_view_opt()
        .map(|texts| texts.total_buffer_bytes_used());
    of_text.or(values
        .as_binary_view_opt()
        .map(|bytes| bytes.total_buffer_bytes_used()))
}
