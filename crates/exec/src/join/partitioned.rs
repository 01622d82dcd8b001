//! Joining two sides that are split by key. Each thread takes light parts for itself. All threads
//! work on each heavy one, so a hot key is shared.

use std::sync::Mutex;

use hashbrown::HashMap;
use rayon::prelude::*;
use tenon_compute::{Batch, Result};

use super::table::JoinTable;
use super::{HashJoin, Lookup, bytes_to_build};
use crate::blocks::Block;
use crate::filter::KeyFilter;
use crate::hash::hash_keys;
use crate::held::concat;
use crate::{Context, Flow, Sink, Task, lock};
use tenon_compute::figures::count;
use tenon_compute::figures::key_text;

/// After this many splits a part is joined a piece at a time, whatever it holds.
const MAX_SPLITS: u64 = 2;

/// The memory that a table of all `blocks` takes while it is built.
pub(super) fn bytes_for(blocks: &[Block]) -> usize {
    blocks
        .iter()
        .map(|block| bytes_to_build(block.bytes, block.rows))
        .sum()
}

/// `build` in consecutive pieces, of which each fits in memory.
pub(super) fn pieces<'a>(cx: &Context, build: &'a [Block]) -> Vec<&'a [Block]> {
    let budget = cx.working_bytes().min(super::MAX_TABLE_BYTES);
    let mut bytes = 0;
    let ends_piece = |block: &Block| {
        bytes += bytes_to_build(block.bytes, block.rows);
        let is_full = bytes >= budget;
        if is_full {
            bytes = 0;
        }
        is_full
    };
    build.split_inclusive(ends_piece).collect()
}

/// The rows of `blocks`, of which there is at least one, as one batch.
pub(super) fn load_all(cx: &Context, blocks: &[Block]) -> Result<Batch> {
    concat(
        blocks
            .par_iter()
            .map(|block| cx.load(block))
            .collect::<Result<_>>()?,
    )
}

pub(super) fn rows_of(blocks: &[Block]) -> usize {
    blocks.iter().map(|block| block.rows).sum()
}

/// The build rows and the probe rows of some keys.
type Part = (Vec<Block>, Vec<Block>);

/// A bound on the work of a part, which a hot key on either side drives up.
fn most_pairs(build: &[Block], probe: &[Block]) -> f64 {
    rows_of(build) as f64 * rows_of(probe) as f64
}

impl HashJoin {
    pub(super) fn run_partitioned(
        &self,
        cx: &Context,
        build: Vec<Vec<Block>>,
        filters: &[KeyFilter],
        sink: Sink,
    ) -> Flow {
        let probe_side = self.matcher.build_side.other();
        let filters = self.matcher.filters_for(cx, probe_side, filters);
        let probe = cx.partition(self.split(probe_side, 0), |sink| {
            cx.run_input(probe_side as usize, &filters, sink)
        })?;
        if cx.execution.is_measured && !self.matcher.build().keys.is_empty() {
            self.describe_skew(cx, &build, &probe)?;
        }
        self.join_parts(cx, build, probe, 1, sink)
    }

    fn join_parts(
        &self,
        cx: &Context,
        build: Vec<Vec<Block>>,
        probe: Vec<Vec<Block>>,
        depth: u64,
        sink: Sink,
    ) -> Flow {
        let build_side = self.matcher.build_side;
        let all_rows = build.iter().map(|part| rows_of(part)).sum::<usize>();
        let is_alone = build.len() == 1;
        let all_pairs: f64 = build
            .iter()
            .zip(&probe)
            .map(|(a, b)| most_pairs(a, b))
            .sum();
        let thread_bytes = cx.working_bytes() / cx.threads();
        let is_light = |(build, probe): &Part| {
            !self.ranks()
                && bytes_for(build) <= thread_bytes.min(super::MAX_TABLE_BYTES)
                && most_pairs(build, probe) * (2 * cx.threads()) as f64 <= all_pairs
                && !build.is_empty()
        };
        let mut parts = build.into_iter().zip(probe).peekable();
        loop {
            let light: Vec<Part> = std::iter::from_fn(|| parts.next_if(is_light)).collect();
            cx.for_each(light.len(), &|task, part| {
                self.join_alone(cx, &light[part], task, sink)
            })?;
            drop(light);
            let Some((build, probe)) = parts.next() else {
                return Ok(());
            };
            let needed = bytes_for(&build);
            // A part that got most of the rows has a hot key, which no further split would break
            // up.
            let would_split = !self.matcher.build().keys.is_empty()
                && (is_alone || rows_of(&build) * 4 < all_rows);
            if needed > cx.working_bytes()
                && build.len() > 1
                && !probe.is_empty()
                && depth < MAX_SPLITS
                && would_split
            {
                let build = cx.partition(self.split(build_side, depth), move |sink| {
                    cx.replay(&build, sink)
                })?;
                let probe = cx.partition(self.split(build_side.other(), depth), move |sink| {
                    cx.replay(&probe, sink)
                })?;
                self.join_parts(cx, build, probe, depth + 1, sink)?;
            } else if let Some(Lookup::AsOf(as_of)) = &self.lookup
                && self.matcher.residual.is_none()
            {
                self.join_in_periods(cx, as_of, build, probe, &mut None, sink)?;
            } else {
                self.join_in_pieces(cx, &build, &probe, sink)?;
            }
        }
    }

    /// Joins a part within one `task`.
    fn join_alone(&self, cx: &Context, (build, probe): &Part, task: &Task, sink: Sink) -> Flow {
        let matcher = &self.matcher;
        if probe.is_empty() && !matcher.kind.keeps_unmatched(matcher.build_side) {
            return Ok(());
        }
        let mut memory = cx.memory.reservation();
        memory.force_grow(bytes_for(build));
        let table = JoinTable::new(cx, matcher, self.lookup.as_ref(), load_all(cx, build)?)?;
        for block in probe {
            table.join_whole(matcher, &cx.load(block)?, task, sink)?;
        }
        table.finish_within(matcher, task, sink)
    }

    /// Joins all of `probe` with each piece of `build` that fits in memory.
    pub(super) fn join_in_pieces(
        &self,
        cx: &Context,
        build: &[Block],
        probe: &[Block],
        sink: Sink,
    ) -> Flow {
        let matcher = &self.matcher;
        let pieces = pieces(cx, build);
        if probe.is_empty() && !matcher.kind.keeps_unmatched(matcher.build_side) {
            return Ok(());
        }
        if pieces.len() > 1 && self.ranks() {
            return self.join_closest_of_pieces(cx, &pieces, probe, sink);
        }
        let is_whole = pieces.len() == 1;
        let matched: Vec<Mutex<Vec<bool>>> = probe
            .iter()
            .filter(|_| !is_whole)
            .map(|block| Mutex::new(vec![false; block.rows]))
            .collect();
        for piece in pieces {
            let mut memory = cx.memory.reservation();
            memory.force_grow(bytes_for(piece) + rows_of(probe));
            let table = JoinTable::new(cx, matcher, self.lookup.as_ref(), load_all(cx, piece)?)?;
            if is_whole {
                table.join_stream(cx, matcher, |sink| cx.replay(probe, sink), sink)?;
            } else {
                cx.for_each(probe.len(), &|task, block| {
                    table.join_piece(
                        matcher,
                        &cx.load(&probe[block])?,
                        &mut lock(&matched[block]),
                        task,
                        sink,
                    )
                })?;
            }
            table.finish(cx, matcher, sink)?;
        }
        if is_whole || !matcher.reports_probe_rows() {
            return Ok(());
        }
        cx.for_each(probe.len(), &|task, block| {
            matcher.finish_probe(&cx.load(&probe[block])?, &lock(&matched[block]), task, sink)
        })
    }

    fn describe_skew(
        &self,
        cx: &Context,
        build: &[Vec<Block>],
        probe: &[Vec<Block>],
    ) -> Result<()> {
        /// Counting keys stops at this many. A key that matters shows up before that.
        const MAX_KEYS: usize = 100_000;
        let mut sizes: Vec<(usize, usize)> = build
            .iter()
            .zip(probe)
            .map(|(build, probe)| rows_of(build) + rows_of(probe))
            .zip(0..)
            .collect();
        sizes.sort_unstable();
        let median = sizes[sizes.len() / 2].0;
        let (largest, part) = sizes[sizes.len() - 1];
        let skew = largest as f64 / median.max(1) as f64;
        cx.remark(
            "partitions",
            format!(
                "{}, median {} rows, largest {} rows, skew {skew:.1}x",
                sizes.len(),
                count(median as u64),
                count(largest as u64)
            ),
        );
        if skew < 2.0 {
            return Ok(());
        }
        let mut keys: HashMap<u64, (usize, String)> = HashMap::new();
        for (blocks, input) in [
            (&build[part], self.matcher.build()),
            (&probe[part], self.matcher.probe()),
        ] {
            for block in blocks {
                let batch = cx.load(block)?.project(&input.keys);
                for (row, hash) in hash_keys(&batch.columns, batch.rows)?
                    .into_iter()
                    .enumerate()
                {
                    if keys.len() < MAX_KEYS || keys.contains_key(&hash) {
                        keys.entry(hash)
                            .or_insert_with(|| {
                                (
                                    0,
                                    key_text(
                                        &batch,
                                        &self.matcher.key_types,
                                        row,
                                        &cx.execution.query.time_zone,
                                    ),
                                )
                            })
                            .0 += 1;
                    }
                }
            }
        }
        let mut hot: Vec<(usize, String)> = keys
            .into_values()
            .filter(|(rows, _)| rows * 10 >= largest)
            .collect();
        hot.sort_unstable_by(|a, b| b.cmp(a));
        let hot: Vec<String> = hot
            .iter()
            .take(3)
            .map(|(rows, key)| format!("{key} ({} rows)", count(*rows as u64)))
            .collect();
        if !hot.is_empty() {
            cx.remark("hot keys", hot.join(", "));
        }
        Ok(())
    }
}
