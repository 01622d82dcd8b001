//! Splitting rows by the hash of their keys, so that each part can be worked on alone.

use std::sync::Arc;

use arrow::array::UInt32Array;
use rayon::prelude::*;
use tenon_compute::memory::Reservation;
use tenon_compute::{Batch, Column, Result, Scalar};

use super::blocks::Block;
use super::compactor::Compactor;
use super::filter::KeyFilter;
use super::hash::{hash_keys, mix, place_within};
use super::held::concat;
use super::{Context, Flow, Operator, Sink};

/// How many parts an input that outgrew memory is split into.
pub const SPILL_PARTITIONS: usize = 64;

/// A way to split rows.
#[derive(Clone, Copy)]
pub struct Split<'a> {
    pub keys: &'a [usize],
    pub count: usize,
    /// How often the rows were split before. Each time needs another hash.
    pub depth: u64,
}

/// The places of `parts`' items, grouped by part, and where each of `count` parts starts, with the
/// end last.
pub fn group_by_part(parts: &[u32], count: usize) -> (Vec<u32>, Vec<usize>) {
    let mut starts = vec![0; count + 1];
    parts
        .iter()
        .for_each(|&part| starts[part as usize + 1] += 1);
    (0..count).for_each(|part| starts[part + 1] += starts[part]);
    let mut next = starts.clone();
    let mut order = vec![0; parts.len()];
    for (&part, place) in parts.iter().zip(0..) {
        order[next[part as usize]] = place;
        next[part as usize] += 1;
    }
    (order, starts)
}

/// For each of `hashes` its part among `count`, after the rows were split `depth` times before.
pub fn parts_of_hashes(hashes: &[u64], count: usize, depth: u64) -> Vec<u32> {
    // One mixing is too little: it would keep most rows of a part together in the next split.
    let seed = mix(depth);
    let part = |&hash: &u64| place_within(mix(mix(hash ^ seed)), count) as u32;
    hashes.iter().map(part).collect()
}

/// One thread's share of the rows being split. It gathers many before it writes, so that blocks are
/// not tiny.
pub struct Piles {
    waiting: Vec<Batch>,
    /// The part of each row that waits.
    waiting_parts: Vec<u32>,
    compactor: Compactor,
    memory: Reservation,
    blocks: Vec<Vec<Block>>,
    shares_text: bool,
    /// How many piles share the thread's memory for rows that wait.
    sharers: usize,
}

impl Piles {
    pub fn new(cx: &Context, count: usize) -> Self {
        Self {
            waiting: Vec::new(),
            waiting_parts: Vec::new(),
            compactor: Compactor::new(cx),
            memory: cx.memory.reservation(),
            blocks: (0..count).map(|_| Vec::new()).collect(),
            shares_text: false,
            sharers: 1,
        }
    }

    /// Piles whose text is not copied while memory is ample. It is freed only with the last part.
    pub fn sharing_text(cx: &Context, count: usize) -> Self {
        Self {
            shares_text: true,
            ..Self::new(cx, count)
        }
    }

    /// These piles, on a thread that fills so many `sharers` at once.
    pub fn one_of(self, sharers: usize) -> Self {
        Self { sharers, ..self }
    }

    /// Adds each row of `batch` to its part.
    pub fn push(&mut self, cx: &Context, batch: &Batch, parts: &[u32]) -> Result<()> {
        /// More than this would only push the rows out of the cache before they are copied.
        const BYTES_FOR_EACH_PART: usize = 128 << 10;
        let (batch, bytes) = self.compactor.compact(batch)?;
        self.memory.force_grow(bytes);
        self.waiting.push(batch);
        self.waiting_parts.extend(parts);
        let most_bytes = self.blocks.len() * BYTES_FOR_EACH_PART;
        let own_share = cx.working_bytes() / cx.threads() / 2 / self.sharers;
        let is_full = self.memory.bytes() >= most_bytes.min(own_share);
        if is_full { self.flush(cx) } else { Ok(()) }
    }

    fn flush(&mut self, cx: &Context) -> Result<()> {
        if self.waiting.is_empty() {
            return Ok(());
        }
        let batch = concat(std::mem::take(&mut self.waiting))?;
        let (order, starts) = group_by_part(&self.waiting_parts, self.blocks.len());
        let order = UInt32Array::from(order);
        let memory = Arc::new(std::mem::replace(&mut self.memory, cx.memory.reservation()));
        let is_flat = |column: &Column| !column.values().data_type().is_nested();
        let shares =
            self.shares_text && cx.has_room_for_blocks() && batch.columns.iter().all(is_flat);
        for (blocks, bounds) in self.blocks.iter_mut().zip(starts.windows(2)) {
            let part = batch.select(&order.slice(bounds[0], bounds[1] - bounds[0]));
            for piece in part.into_pieces(cx.batch_rows()) {
                blocks.push(match shares {
                    true => Block::within(&piece, batch.rows, &memory),
                    false => cx.store(&piece)?,
                });
            }
        }
        self.waiting_parts.clear();
        self.compactor = Compactor::new(cx);
        Ok(())
    }

    /// The blocks of each of `count` parts, from `all` piles.
    pub fn finish(cx: &Context, count: usize, mut all: Vec<Self>) -> Result<Vec<Vec<Block>>> {
        all.par_iter_mut().try_for_each(|piles| piles.flush(cx))?;
        let mut parts: Vec<Vec<Block>> = (0..count).map(|_| Vec::new()).collect();
        for piles in all {
            for (all, own) in parts.iter_mut().zip(piles.blocks) {
                all.extend(own);
            }
        }
        Ok(parts)
    }
}

impl Split<'_> {
    /// Adds each row of `batch` to its part of `piles`.
    pub fn push(&self, cx: &Context, piles: &mut Piles, batch: &Batch) -> Result<()> {
        let hashes = hash_keys(self.keys.iter().map(|&key| &batch.columns[key]), batch.rows)?;
        piles.push(cx, batch, &parts_of_hashes(&hashes, self.count, self.depth))
    }
}

impl Context<'_> {
    /// The blocks of each part of the rows that `produce` pushes.
    pub(super) fn partition(
        &self,
        split: Split,
        produce: impl FnOnce(Sink) -> Flow,
    ) -> Flow<Vec<Vec<Block>>> {
        let piles = self.per_worker(|| Piles::new(self, split.count));
        produce(&|task, batch| Ok(split.push(self, &mut piles.of(task), &batch)?))?;
        Ok(Piles::finish(
            self,
            split.count,
            piles.into_values().collect(),
        )?)
    }
}

/// Gives the rows part by part, with the part's number as a last column. A write makes a file of
/// each part.
pub struct Repartition {
    pub keys: Vec<usize>,
    pub count: usize,
}

impl Operator for Repartition {
    fn run(&self, cx: &Context, _: &[KeyFilter], sink: Sink) -> Flow {
        let parts = cx.partition(
            Split {
                keys: &self.keys,
                count: self.count,
                depth: 0,
            },
            |sink| cx.run_input(0, &[], sink),
        )?;
        parts
            .iter()
            .zip(0..)
            .try_for_each(|(blocks, number): (_, i32)| {
                cx.replay(blocks, &|task, mut batch| {
                    batch
                        .columns
                        .push(Scalar::from(number).to_column(batch.rows));
                    sink(task, batch)
                })
            })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_split_spreads_the_rows_of_a_part_evenly() {
        const PARTS: usize = 16;
        for step in [1, 1 << 32, 7919] {
            let mut hashes: Vec<u64> = (0..1 << 20).map(|number| number * step).collect();
            for depth in 0..3 {
                let parts = parts_of_hashes(&hashes, PARTS, depth);
                let (order, starts) = group_by_part(&parts, PARTS);
                let largest = starts.windows(2).map(|ends| ends[1] - ends[0]).max();
                assert!(
                    largest < Some(hashes.len() / PARTS * 3 / 2),
                    "{step} {depth}"
                );
                let first_part = order[..starts[1]].iter();
                hashes = first_part.map(|&row| hashes[row as usize]).collect();
            }
        }
    }
}
