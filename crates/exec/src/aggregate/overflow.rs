//! The rows that a table does not take. They are put aside by key, with the hash of their keys as a
//! last column.

use std::sync::Arc;

use arrow::array::UInt64Array;
use arrow::buffer::ScalarBuffer;
use hashbrown::HashSet;
use tenon_compute::gather::raw_values;
use tenon_compute::{Batch, Column, Result};

use crate::Context;
use crate::blocks::Block;
use crate::hash::{hash_keys, mix};
use crate::partition::{Piles, SPILL_PARTITIONS, parts_of_hashes};

/// One key in this many is remembered, to tell how many there are.
const SAMPLING: usize = 512;
/// Fewer rows are put aside in no time. A small table also stays in its order this way.
const TELLING_ROWS: usize = 1 << 18;
/// With this many rows for each group, a table is worth its size.
const MANY_REPEATS: usize = 4;
/// Beyond this, the sample is no longer small, and a table no faster.
const MAX_SAMPLE: usize = 1 << 14;

pub struct Overflow {
    /// Whether rows come here, and not into the table.
    pub is_open: bool,
    piles: Piles,
    depth: u64,
    rows: usize,
    sample: HashSet<u64>,
}

impl Overflow {
    /// For rows that were split `depth` times, on a thread that may fill so many `at_once`.
    pub fn new(cx: &Context, depth: u64, at_once: usize) -> Self {
        Self {
            is_open: true,
            piles: Piles::sharing_text(cx, SPILL_PARTITIONS).one_of(at_once),
            depth,
            rows: 0,
            sample: HashSet::new(),
        }
    }

    /// Puts `batch` aside, which has these `keys`.
    pub fn push(&mut self, cx: &Context, batch: &Batch, keys: &Batch) -> Result<()> {
        let hashes = hash_keys(&keys.columns, keys.rows)?;
        self.rows += batch.rows;
        if self.sample.len() < MAX_SAMPLE {
            let is_sampled = |hash: &&u64| (mix(**hash) as usize).is_multiple_of(SAMPLING);
            self.sample.extend(hashes.iter().filter(is_sampled));
        }
        let parts = parts_of_hashes(&hashes, SPILL_PARTITIONS, self.depth);
        let mut batch = batch.clone();
        let hashes = Column::Flat(Arc::new(UInt64Array::from(hashes)));
        batch.columns.push(hashes);
        self.piles.push(cx, &batch, &parts)
    }

    /// Whether the keys have turned out to repeat after all.
    pub fn has_many_repeats(&self) -> bool {
        let sampled = self.sample.len();
        sampled < MAX_SAMPLE && self.rows > TELLING_ROWS.max(sampled * SAMPLING * MANY_REPEATS)
    }

    pub fn into_piles(self) -> Piles {
        self.piles
    }
}

/// The rows of a block that an overflow made, and their hashes.
pub fn load(cx: &Context, block: &Block) -> Result<(Batch, ScalarBuffer<u64>)> {
    let mut batch = cx.load(block)?;
    let hashes = batch.columns.pop().expect("the hashes are a column");
    Ok((batch, raw_values(&hashes.to_array())))
}
