//! Sorting, in memory or beyond it.
//!
//! When memory runs out, each thread sorts what it holds and spills it as a run. The runs are then
//! cut at common keys into stretches that fit, and each stretch is put together and sorted as a
//! task of its own.

use arrow::array::{Array, ArrayRef, UInt32Array};
use arrow::compute::SortOptions;
use tenon_compute::compare::{Comparison, compare};
use tenon_compute::memory::Reservation;
use tenon_compute::{Batch, Column, Result};

use super::blocks::Block;
use super::filter::KeyFilter;
use super::held::{compact, concat, in_task_order};
use super::order::sorted_order;
use super::row_keys::{RowKeys, partition_point};
use super::{Context, Flow, Operator, Sink};

/// Every stretch reads up to one block of each run for nothing, so blocks are small.
const BLOCK_BYTES: usize = 128 << 10;

/// The first key of each block stays in memory, so it stands for some rows however long they are.
const MIN_BLOCK_ROWS: usize = 32;

pub struct Sort {
    /// The position and direction of each key.
    order: Vec<(usize, SortOptions)>,
    /// The same keys as bytes, by which spilled runs are cut.
    keys: RowKeys,
    /// How many of the first rows are wanted.
    limit: Option<usize>,
    /// The position and direction of the first key, if it can rule rows out against a
    /// [`Share::cutoff`].
    leading: Option<(usize, SortOptions)>,
}

/// One thread's rows.
struct Share {
    batches: Vec<(u64, Batch)>,
    rows: usize,
    bytes: usize,
    memory: Reservation,
    runs: Vec<Run>,
    /// Under a limit: the leading key of the last row that is wanted so far. No row after it will
    /// be.
    cutoff: Option<ArrayRef>,
}

/// Sorted blocks, each with its first key.
type Run = Vec<(Vec<u8>, Block)>;

/// A place in the merged order: before a block's first row. Equal keys are ordered by their runs.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
struct Cut<'a> {
    key: &'a [u8],
    run: usize,
    block: usize,
}

/// The memory that sorting rows of this size takes: the rows, their copy, their keys and the
/// entries.
fn bytes_to_sort(bytes: usize, rows: usize) -> usize {
    bytes * 5 / 2 + rows * 32
}

impl Sort {
    pub fn new(
        layout: &[tenon_plan::Attribute],
        keys: &[(usize, SortOptions)],
        limit: Option<usize>,
    ) -> Result<Self> {
        let leading = keys
            .first()
            .copied()
            .filter(|(position, _)| !layout[*position].data_type.is_nested());
        Ok(Self {
            order: keys.to_vec(),
            keys: RowKeys::new(layout, keys)?,
            limit,
            leading,
        })
    }

    /// The rows of `batch` whose leading key does not come after the share's cutoff.
    fn contenders(&self, share: &Share, batch: Batch) -> Result<Batch> {
        let (Some((position, options)), Some(cutoff)) = (self.leading, &share.cutoff) else {
            return Ok(batch);
        };
        let comparison = if options.descending {
            Comparison::GtEq
        } else {
            Comparison::LtEq
        };
        let is_within = compare(
            comparison,
            &batch.columns[position],
            &Column::Constant(cutoff.clone(), batch.rows),
        )?;
        Ok(batch.filter(&match is_within.nulls() {
            None => is_within.values().clone(),
            Some(valid) if options.nulls_first => is_within.values() | &!valid.inner(),
            Some(valid) => is_within.values() & valid.inner(),
        }))
    }

    fn sorted(&self, batches: Vec<Batch>) -> Result<Batch> {
        let batch = concat(batches)?;
        let mut order = sorted_order(&batch, &self.order)?;
        order.truncate(self.limit.unwrap_or(usize::MAX));
        Ok(batch.select(&UInt32Array::from(order)))
    }

    fn take_sorted(&self, share: &mut Share) -> Result<Batch> {
        (share.rows, share.bytes) = (0, 0);
        self.sorted(share.batches.drain(..).map(|(_, batch)| batch).collect())
    }

    fn spill_run(&self, cx: &Context, share: &mut Share) -> Result<()> {
        let block_rows = BLOCK_BYTES * share.rows / share.bytes.max(1);
        let block_rows = block_rows.max(MIN_BLOCK_ROWS).min(cx.batch_rows());
        let spill = |piece: Batch| {
            Ok((
                self.keys.encode(&piece.slice(0, 1))?.row(0).data().to_vec(),
                cx.spill(&piece)?,
            ))
        };
        let run = self
            .take_sorted(share)?
            .into_pieces(block_rows)
            .map(spill)
            .collect::<Result<_>>()?;
        share.runs.push(run);
        share.memory.free();
        Ok(())
    }

    fn add(&self, cx: &Context, share: &mut Share, number: u64, batch: &Batch) -> Result<()> {
        let (batch, bytes) = compact(batch)?;
        let needed = bytes_to_sort(bytes, batch.rows);
        (share.rows, share.bytes) = (share.rows + batch.rows, share.bytes + bytes);
        share.batches.push((number, batch));
        if !cx.try_reserve(&mut share.memory, needed) {
            share.memory.force_grow(needed);
            // A thread that holds little leaves the spilling to those that hold much.
            if share.memory.bytes() >= cx.working_bytes() / cx.threads() {
                return self.spill_run(cx, share);
            }
        }
        if self
            .limit
            .is_some_and(|limit| share.rows > limit.saturating_mul(2) + cx.batch_rows())
        {
            let best = self.take_sorted(share)?;
            let last = self.leading.zip(best.rows.checked_sub(1));
            share.cutoff = last
                .map(|((position, _), row)| best.columns[position].slice(row, 1).to_array())
                .filter(|key| key.logical_null_count() == 0);
            share.memory.free();
            return self.add(cx, share, number, &best);
        }
        Ok(())
    }

    /// The rows of `run` from `from` up to `to`.
    fn read_stretch(
        &self,
        cx: &Context,
        number: usize,
        run: &Run,
        [from, to]: [Option<&Cut>; 2],
    ) -> Result<Vec<Batch>> {
        let blocks_before = |cut: &Cut| {
            partition_point(run.len(), |block| {
                Cut {
                    key: &run[block].0,
                    run: number,
                    block,
                } < *cut
            })
        };
        let is_own = |cut: &Cut| cut.run == number;
        let first = from.map_or(0, |cut| {
            if is_own(cut) {
                cut.block
            } else {
                blocks_before(cut).saturating_sub(1)
            }
        });
        let end = to.map_or(run.len(), blocks_before);
        let mut batches = Vec::new();
        for (place, (_, block)) in run.iter().enumerate().take(end).skip(first) {
            let batch = cx.load(block)?;
            let cuts = [
                from.filter(|cut| place == first && !is_own(cut)),
                to.filter(|cut| place + 1 == end && !is_own(cut)),
            ];
            if cuts == [None, None] {
                batches.push(batch);
                continue;
            }
            let keys = self.keys.encode(&batch)?;
            let rows_before = |cut: &Cut| {
                partition_point(batch.rows, |row| {
                    (keys.row(row).data(), number) < (cut.key, cut.run)
                })
            };
            let start = cuts[0].map_or(0, rows_before);
            let stop = cuts[1].map_or(batch.rows, rows_before);
            if start < stop {
                // Copied, so that the rest of the block is freed.
                batches.push(
                    compact(
                        &batch.select(&UInt32Array::from_iter_values(start as u32..stop as u32)),
                    )?
                    .0,
                );
            }
        }
        Ok(batches)
    }

    fn merge(&self, cx: &Context, runs: &[Run], sink: Sink) -> Flow {
        let mut starts: Vec<Cut> = runs
            .iter()
            .enumerate()
            .flat_map(|(run, blocks)| {
                blocks
                    .iter()
                    .enumerate()
                    .map(move |(block, (key, _))| Cut { key, run, block })
            })
            .collect();
        starts.sort_unstable();
        let budget = cx.working_bytes() / cx.threads();
        let mut bytes = 0;
        starts.retain(|cut| {
            let block = &runs[cut.run][cut.block].1;
            let is_full = bytes >= budget;
            bytes = bytes_to_sort(block.bytes, block.rows) + if is_full { 0 } else { bytes };
            is_full
        });
        let mut memory = cx.memory.reservation();
        memory.force_grow(budget * cx.threads());
        cx.remark(
            "runs",
            format!("{} sorted runs were spilled and merged", runs.len()),
        );
        cx.for_each(starts.len() + 1, &|task, number| {
            let bounds = [starts.get(number.wrapping_sub(1)), starts.get(number)];
            let batches = runs
                .iter()
                .enumerate()
                .map(|(number, run)| self.read_stretch(cx, number, run, bounds))
                .collect::<Result<Vec<_>>>()?;
            let batches: Vec<Batch> = batches.into_iter().flatten().collect();
            if batches.is_empty() {
                Ok(())
            } else {
                sink(task, self.sorted(batches)?)
            }
        })
    }
}

impl Operator for Sort {
    fn run(&self, cx: &Context, filters: &[KeyFilter], sink: Sink) -> Flow {
        let shares = cx.per_worker(|| Share {
            batches: Vec::new(),
            rows: 0,
            bytes: 0,
            memory: cx.memory.reservation(),
            runs: Vec::new(),
            cutoff: None,
        });
        cx.run_input(0, filters, &|task, batch| {
            let share = &mut *shares.of(task);
            let batch = self.contenders(share, batch)?;
            if batch.rows > 0 {
                self.add(cx, share, task.number, &batch)?;
            }
            Ok(())
        })?;
        let mut shares: Vec<Share> = shares.into_values().collect();
        if shares.iter().any(|share| !share.runs.is_empty())
            || shares.iter().map(|share| share.rows).sum::<usize>() > i32::MAX as usize
        {
            shares
                .iter_mut()
                .filter(|share| share.rows > 0)
                .try_for_each(|share| self.spill_run(cx, share))?;
            return self.merge(
                cx,
                &shares
                    .into_iter()
                    .flat_map(|share| share.runs)
                    .collect::<Vec<_>>(),
                sink,
            );
        }
        let batches = in_task_order(shares.iter_mut().flat_map(|share| share.batches.drain(..)));
        if batches.is_empty() {
            return Ok(());
        }
        let sorted = self.sorted(batches)?;
        shares.iter_mut().for_each(|share| {
            share.memory.shrink(
                share
                    .memory
                    .bytes()
                    .saturating_sub(share.bytes + 4 * share.rows),
            )
        });
        cx.for_each_range(sorted.rows, &|task, rows| {
            sink(task, sorted.slice(rows.start, rows.len()))
        })
    }
}
