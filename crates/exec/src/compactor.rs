//! Holding on to one batch after another, without copying the text that they share.
//!
//! A batch of a file's rows shows a small part of a page, and the next batches show the rest. Judged
//! alone, each would seem to waste the page, and be copied.

use arrow::array::{ArrayRef, AsArray};
use arrow::buffer::Buffer;
use tenon_compute::{Batch, Column, Result};

use super::Context;
use super::held::{SLACK, compact_column};

/// How much text may be held that no row has shown yet.
const MAX_ADVANCE: usize = 8 << 20;

pub struct Compactor {
    /// For each column, the buffers of the last batch that kept its own.
    buffers: Vec<Vec<Buffer>>,
    /// How many more bytes of text may be held.
    credit: usize,
}

impl Compactor {
    pub fn new(cx: &Context) -> Self {
        Self {
            buffers: Vec::new(),
            credit: MAX_ADVANCE.min(cx.working_bytes() / cx.threads() / 32),
        }
    }

    /// `batch` with flat columns, and the bytes that it holds beyond those of the batches before it.
    /// Those must be held as long as it is.
    pub fn compact(&mut self, batch: &Batch) -> Result<(Batch, usize)> {
        self.buffers.resize(batch.columns.len(), Vec::new());
        let mut arrays = Vec::with_capacity(batch.columns.len());
        let mut bytes = 0;
        for (position, column) in batch.columns.iter().enumerate() {
            let array = column.to_array();
            let (array, size) = match self.bytes_as_it_is(position, &array) {
                Some(size) => (array, size),
                None => compact_column(&Column::Flat(array))?,
            };
            arrays.push(array);
            bytes += size;
        }
        Ok((Batch::from_arrays(arrays, batch.rows), bytes))
    }

    /// The further bytes that `array` holds, if it is text that may keep its buffers.
    fn bytes_as_it_is(&mut self, position: usize, array: &ArrayRef) -> Option<usize> {
        /// More come only from a join's table, and would take long to tell apart.
        const MAX_BUFFERS: usize = 16;
        /// What an array and its list of buffers cost.
        const ARRAY_BYTES: usize = 500;
        let texts = array.as_string_view_opt()?;
        let buffers = texts.data_buffers();
        if buffers.is_empty() || buffers.len() > MAX_BUFFERS {
            return None;
        }
        let held = &mut self.buffers[position];
        let is_new = |buffer: &&Buffer| !held.iter().any(|held| held.ptr_eq(buffer));
        let size = |buffer: &Buffer| buffer.capacity().max(buffer.len());
        let new_bytes: usize = buffers.iter().filter(is_new).map(size).sum();
        let earned = SLACK * texts.total_buffer_bytes_used();
        self.credit = (self.credit + earned).checked_sub(new_bytes)?;
        *held = buffers.to_vec();
        Some(size_of_val(&texts.views()[..]) + new_bytes + ARRAY_BYTES)
    }
}
