//! Joins. A strategy only finds candidate pairs; the matcher tests them, tracks matches and pads
//! with NULL.
//!
//! One input is the *build* side, which is held, and the other the *probe* side, which streams past
//! it.

mod any_of;
mod as_of;
mod buckets;
mod closest;
mod hash_table;
mod matcher;
mod merge;
mod nearest;
mod partitioned;
mod probe;
mod range;
mod table;
mod terms;

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

pub use any_of::Alternative;
pub use as_of::AsOf;
pub use matcher::{Input, Matcher};
pub use merge::MergeJoin;
pub use nearest::Nearest;
pub use range::RangeCondition;
use table::JoinTable;
use tenon_compute::Batch;
use tenon_compute::memory::Reservation;
use tenon_plan::{Expr, Side};
pub use terms::{TermCondition, Terms};

use super::compactor::Compactor;
use super::filter::{KeyFilter, KeySet, range_of};
use super::held::{concat, in_task_order};
use super::partition::{Piles, SPILL_PARTITIONS, Split};
use super::{Context, Flow, Operator, Sink};

/// Candidate pairs: each probe row goes with a run of consecutive build rows.
#[derive(Default)]
pub struct Runs {
    /// In ascending order.
    probe: Vec<u32>,
    starts: Vec<u32>,
    /// Absent if each run is one row, and no probe row has a second.
    lengths: Option<Vec<u32>>,
}

impl Runs {
    /// Drops the runs that start after `most_pairs` pairs, and gives the first probe row that lost
    /// its run.
    fn cut_after(&mut self, most_pairs: usize) -> Option<usize> {
        let lengths = self.lengths.as_mut()?;
        let mut pairs = 0;
        let kept = lengths.iter().position(|&length| {
            pairs += length as usize;
            pairs - length as usize >= most_pairs
        })?;
        let row = self.probe[kept];
        [&mut self.probe, &mut self.starts, lengths]
            .into_iter()
            .for_each(|numbers| numbers.truncate(kept));
        Some(row as usize)
    }

    fn push(&mut self, probe: usize, rows: std::ops::Range<usize>) {
        self.probe.push(probe as u32);
        self.starts.push(rows.start as u32);
        self.lengths.get_or_insert_default().push(rows.len() as u32);
    }
}

/// What finds a probe row's candidates, beside the keys. The first three come from the residual
/// condition, and only save work. The others choose among the matches.
pub enum Lookup {
    Range(Box<RangeCondition>),
    AnyOf(Vec<Alternative>),
    Terms(Box<TermCondition>),
    AsOf(AsOf),
    Nearest(Box<Nearest>),
}

/// A join through a table of the build side: its rows, mostly with an index.
pub struct HashJoin {
    pub matcher: Matcher,
    pub lookup: Option<Lookup>,
    /// Into how many parts to split both sides. Without it they are split only if the build side
    /// outgrows memory.
    pub partitions: Option<usize>,
}

/// A table's rows are numbered in 32 bits, and each reserves more than 32 bytes. So below this the
/// numbers suffice.
const MAX_TABLE_BYTES: usize = 64 << 30;

/// What one thread has read of the build side.
struct BuildWorker {
    /// The batches that are in memory, each with its task's number.
    held: Vec<(u64, Batch)>,
    held_bytes: usize,
    compactor: Compactor,
    reservation: Reservation,
    /// Takes all rows once memory has run out.
    piles: Piles,
}

/// The memory that a table of these rows takes while it is built.
fn bytes_to_build(bytes: usize, rows: usize) -> usize {
    bytes * 3 / 2 + rows * 56
}

impl Matcher {
    /// Those of `filters` that hold for one input, also by way of an equal key on the other.
    fn filters_for(&self, cx: &Context, side: Side, filters: &[KeyFilter]) -> Vec<KeyFilter> {
        let keys = |side: Side| {
            self.input(side)
                .keys
                .iter()
                .map(move |&key| cx.node.inputs[side as usize].layout[key].clone())
        };
        let own = filters.iter().filter(|filter| {
            cx.node.inputs[side as usize]
                .position_of(&filter.column)
                .is_some()
        });
        let (others, exprs): (Vec<_>, Vec<Expr>) = keys(side.other())
            .zip(keys(side).map(|key| key.expr()))
            .unzip();
        // A row that loses its partners this way either vanishes, or comes out with a key that is
        // filtered out.
        own.cloned()
            .chain(KeyFilter::through(filters, &others, &exprs))
            .collect()
    }
}

impl HashJoin {
    /// Whether a probe row keeps only its closest matches.
    fn ranks(&self) -> bool {
        matches!(self.lookup, Some(Lookup::AsOf(_) | Lookup::Nearest(_)))
    }

    fn split(&self, side: Side, depth: u64) -> Split<'_> {
        let keys = &self.matcher.input(side).keys;
        Split {
            keys,
            count: if keys.is_empty() {
                1
            } else {
                self.partitions
                    .filter(|_| depth == 0)
                    .unwrap_or(SPILL_PARTITIONS)
            },
            depth,
        }
    }

    /// Filters for the probe side's scans, from the keys of `build`.
    fn key_filters(&self, cx: &Context, build: &Batch) -> Vec<KeyFilter> {
        let matcher = &self.matcher;
        let probe_side = self.matcher.build_side.other();
        let probe = &cx.node.inputs[probe_side as usize];
        if matcher.kind.keeps_unmatched(probe_side) {
            return Vec::new();
        }
        let filter = |((&build_key, &probe_key), &is_null_safe): ((&usize, &usize), &bool)| {
            let keys = build.columns[build_key].to_array();
            let column = probe.layout[probe_key].clone();
            if !KeySet::can_hold(&column.data_type) || (is_null_safe && keys.null_count() > 0) {
                return None;
            }
            let range = range_of(&keys)?;
            let most_values = (build.rows as u64 - 1).min(range.end().abs_diff(*range.start())) + 1;
            if most_values as f64 * 1.5 > probe.rows_scanned() {
                return None;
            }
            let pays = KeySet::can_be_exact(&range, build.rows)
                || (build.rows as f64) * 8.0 < probe.rows_scanned();
            pays.then(|| KeyFilter {
                column,
                keys: Arc::new(KeySet::new(&keys, range)),
            })
        };
        matcher
            .build()
            .keys
            .iter()
            .zip(&matcher.probe().keys)
            .zip(&matcher.null_safe)
            .filter_map(filter)
            .collect()
    }

    fn run_in_memory(
        &self,
        cx: &Context,
        batches: Vec<Batch>,
        filters: &[KeyFilter],
        built: impl FnOnce(usize),
        sink: Sink,
    ) -> Flow {
        let matcher = &self.matcher;
        let probe_side = self.matcher.build_side.other();
        let mut filters = matcher.filters_for(cx, probe_side, filters);
        if batches.is_empty() {
            let pad = |task: &super::Task, batch: Batch| {
                matcher.finish_probe(&batch, &vec![false; batch.rows], task, sink)
            };
            return if matcher.kind.keeps_unmatched(probe_side) {
                cx.run_input(probe_side as usize, &filters, &pad)
            } else {
                Ok(())
            };
        }
        let build = concat(batches)?;
        let own_filters = self.key_filters(cx, &build);
        let filter_bytes: usize = own_filters.iter().map(|filter| filter.keys.bytes()).sum();
        filters.splice(0..0, own_filters);
        let table = JoinTable::new(cx, matcher, self.lookup.as_ref(), build)?;
        built(table.index_bytes() + filter_bytes);
        table.join_stream(
            cx,
            matcher,
            |sink| cx.run_input(probe_side as usize, &filters, sink),
            sink,
        )?;
        table.finish(cx, matcher, sink)
    }
}

impl Operator for HashJoin {
    fn first_input(&self) -> usize {
        self.matcher.build_side as usize
    }

    fn filtered_input(&self) -> Option<usize> {
        let probe_side = self.matcher.build_side.other();
        let has_filter = self.matcher.key_types.iter().any(KeySet::can_hold)
            && !self.matcher.kind.keeps_unmatched(probe_side);
        has_filter.then_some(probe_side as usize)
    }

    fn run(&self, cx: &Context, filters: &[KeyFilter], sink: Sink) -> Flow {
        let build_side = self.matcher.build_side;
        let split = self.split(build_side, 0);
        let is_split = AtomicBool::new(self.partitions.is_some());
        let workers = cx.per_worker(|| BuildWorker {
            held: Vec::new(),
            held_bytes: 0,
            compactor: Compactor::new(cx),
            reservation: cx.memory.reservation(),
            piles: Piles::new(cx, split.count),
        });
        // Without a row that is filtered out further up, another would be the closest.
        let build_filters =
            self.matcher
                .filters_for(cx, build_side, if self.ranks() { &[] } else { filters });
        cx.run_input(build_side as usize, &build_filters, &|task, batch| {
            let worker = &mut *workers.of(task);
            let (batch, bytes) = match is_split.load(Relaxed) {
                true => (batch, 0),
                false => worker.compactor.compact(&batch)?,
            };
            let is_held = !is_split.load(Relaxed)
                && cx.memory.used() < MAX_TABLE_BYTES
                && cx.try_reserve(&mut worker.reservation, bytes_to_build(bytes, batch.rows));
            if is_held {
                worker.held.push((task.number, batch));
                worker.held_bytes += bytes;
                return Ok(());
            }
            is_split.store(true, Relaxed);
            for batch in worker.held.drain(..).map(|(_, batch)| batch).chain([batch]) {
                split.push(cx, &mut worker.piles, &batch)?;
            }
            worker.compactor = Compactor::new(cx);
            worker.reservation.free();
            Ok(())
        })?;
        let mut workers: Vec<BuildWorker> = workers.into_values().collect();
        let batches = in_task_order(workers.iter_mut().flat_map(|worker| worker.held.drain(..)));
        if !is_split.into_inner() {
            let keep_only_table = |index_bytes: usize| {
                for worker in &mut workers {
                    worker
                        .reservation
                        .shrink(worker.reservation.bytes().saturating_sub(worker.held_bytes));
                }
                workers[0].reservation.force_grow(index_bytes);
            };
            return self.run_in_memory(cx, batches, filters, keep_only_table, sink);
        }
        if self.partitions.is_none() {
            let change = if split.count == 1 {
                "was joined a piece at a time"
            } else {
                "became a ShuffledHashJoin"
            };
            cx.remark(
                "changed",
                format!("the build side outgrew memory, so this {change}"),
            );
        }
        batches
            .into_iter()
            .try_for_each(|batch| split.push(cx, &mut workers[0].piles, &batch))?;
        let piles = workers.into_iter().map(|worker| worker.piles).collect();
        let build = Piles::finish(cx, split.count, piles)?;
        self.run_partitioned(cx, build, filters, sink)
    }
}

impl super::Physical {
    /// The most rows that any one source below this node is thought to read.
    pub(crate) fn rows_scanned(&self) -> f64 {
        self.inputs
            .iter()
            .map(Self::rows_scanned)
            .fold(self.source_rows, f64::max)
    }
}
