//! Build rows in memory, with the index that suits them.

use std::collections::BTreeSet;
use std::ops::Range;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

use tenon_compute::{Batch, Error, Result};

use super::any_of::AnyOfIndex;
use super::as_of::AsOfIndex;
use super::hash_table::{HashTable, KeyEncoder};
use super::matcher::{Marks, Matcher};
use super::probe::ProbeState;
use super::range::{RangeCondition, RangeIndex};
use super::terms::TermIndex;
use super::{Lookup, Nearest, Runs};
use crate::held::{compact, in_task_order, reorder};
use crate::{Context, Flow, Sink, Task};

/// Up to this many rows for each key, testing them all beats a range index.
const SHORT_RUN: u32 = 32;
/// Up to this many rows for each key, listing them all costs little even if the first one matches.
const LISTED_RUN: u32 = 256;
/// A probe batch is joined at once while it gives up to this many batches of pairs.
const LIGHT_BATCHES: usize = 64;
/// With this many heavy batches for each thread, all threads have work anyway, and no more wait.
const MAX_WAITING_BATCHES: usize = 32;

enum Index<'a> {
    /// Every row is a candidate.
    None,
    Hash(HashTable),
    Range(RangeIndex, &'a RangeCondition),
    AnyOf(AnyOfIndex<'a>),
    Terms(TermIndex<'a>),
    AsOf(AsOfIndex<'a>),
    Nearest(&'a Nearest),
}

pub struct JoinTable<'a> {
    rows: Batch,
    marks: Marks,
    index: Index<'a>,
    batch_rows: usize,
}

impl<'a> JoinTable<'a> {
    pub fn new(
        cx: &Context,
        matcher: &Matcher,
        lookup: Option<&'a Lookup>,
        rows: Batch,
    ) -> Result<Self> {
        let (rows, index) = match lookup {
            Some(Lookup::AsOf(as_of)) => {
                let rows = as_of.timed_rows(rows);
                let index =
                    AsOfIndex::new(as_of, matcher, &rows, cx.execution.tuning.collides_hashes)?;
                (rows, Index::AsOf(index))
            }
            Some(Lookup::Nearest(nearest)) => (rows, Index::Nearest(nearest)),
            _ => Self::indexed(cx, matcher, lookup, rows)?,
        };
        Ok(Self {
            marks: matcher.new_marks(rows.rows),
            rows,
            index,
            batch_rows: cx.batch_rows(),
        })
    }

    /// The index for a join that keeps all matches, and `rows` in the order that it needs.
    fn indexed(
        cx: &Context,
        matcher: &Matcher,
        lookup: Option<&'a Lookup>,
        rows: Batch,
    ) -> Result<(Batch, Index<'a>)> {
        let keys = rows.project(&matcher.build().keys);
        let encoder = || {
            KeyEncoder::new(
                &keys,
                &matcher.null_safe,
                cx.execution.tuning.collides_hashes,
            )
        };
        let mut index = Index::None;
        let mut order = None;
        let mut longest_run = rows.rows as u32;
        if !keys.columns.is_empty() {
            let encoder = encoder();
            let needs_all_rows = !encoder.is_exact() || !matcher.only_asks_if_key_exists();
            let table;
            (table, order) = HashTable::new(&keys, encoder, needs_all_rows)?;
            (longest_run, index) = (table.longest_run, Index::Hash(table));
        }
        // An expression that fails on some row is left to the matcher, which tests only the pairs
        // that reach it.
        match lookup.filter(|_| longest_run > SHORT_RUN.min(cx.batch_rows() as u32)) {
            Some(Lookup::Range(range)) if let Ok(bounds) = range.build.0.evaluate(&rows) => {
                let (ranges, sorted) = RangeIndex::new(encoder(), &keys, bounds, range.build.1)?;
                (index, order) = (Index::Range(ranges, range), Some(sorted));
            }
            // This index lists all of a row's candidates, where a nested loop would stop at the
            // first match.
            Some(Lookup::AnyOf(alternatives))
                if let Ok(tables) =
                    AnyOfIndex::new(alternatives, &rows, cx.execution.tuning.collides_hashes)
                    && (matcher.kind.gives_pairs() || tables.longest_run() <= LISTED_RUN) =>
            {
                index = Index::AnyOf(tables);
            }
            // Patterns that start with a wildcard all share one term.
            Some(Lookup::Terms(condition))
                if let Ok(terms) =
                    TermIndex::new(condition, &rows, cx.execution.tuning.collides_hashes)
                    && (terms.longest_run() <= LISTED_RUN
                        || terms.longest_run() as usize <= rows.rows / 16) =>
            {
                index = Index::Terms(terms);
            }
            _ => {}
        }
        drop(keys);
        let rows = if let Some(order) = order {
            reorder(rows, &order.into())?
        } else {
            rows
        };
        Ok((rows, index))
    }

    pub fn index_bytes(&self) -> usize {
        self.rows.rows
            + match &self.index {
                Index::None | Index::Nearest(_) => 0,
                Index::AsOf(index) => index.bytes(),
                Index::Hash(table) => table.bytes(),
                Index::Range(ranges, _) => ranges.bytes(),
                Index::AnyOf(tables) => tables.bytes(),
                Index::Terms(terms) => terms.bytes(),
            }
    }

    fn probe_state<'m>(
        &'m self,
        matcher: &'m Matcher,
        probe: &'m Batch,
        task: &'m Task,
        sink: Sink<'m>,
    ) -> ProbeState<'m> {
        let compares_keys = match &self.index {
            Index::None | Index::AnyOf(_) | Index::Terms(_) | Index::Nearest(_) => false,
            Index::AsOf(index) => index.compares_keys(),
            Index::Hash(table) => !table.encoder.is_exact(),
            Index::Range(ranges, _) => !ranges.encoder.is_exact(),
        };
        ProbeState {
            matcher,
            probe,
            build: &self.rows,
            marks: &self.marks,
            compares_keys,
            batch_rows: self.batch_rows,
            task,
            sink,
        }
    }

    /// Joins the rows that `produce` pushes with a table that holds all build rows that they could
    /// match.
    ///
    /// A few rows with a hot key can be most of the work. Such rows wait until the rest are done,
    /// and are then shared among all threads.
    pub fn join_stream(
        &self,
        cx: &Context,
        matcher: &Matcher,
        produce: impl FnOnce(Sink) -> Flow,
        sink: Sink,
    ) -> Flow {
        let waiting = cx.per_worker(Vec::new);
        let waiting_count = AtomicUsize::new(0);
        produce(&|task, probe| {
            let may_wait = matcher.kind.gives_pairs()
                && waiting_count.load(Relaxed) < MAX_WAITING_BATCHES * cx.threads();
            let most_pairs = if may_wait {
                LIGHT_BATCHES * self.batch_rows
            } else {
                usize::MAX
            };
            let joined = self.join_start(matcher, &probe, most_pairs, task, sink)?;
            if joined < probe.rows {
                waiting_count.fetch_add(1, Relaxed);
                waiting.of(task).push((
                    task.number,
                    cx.store(&probe.slice(joined, probe.rows - joined))?,
                ));
            }
            Ok(())
        })?;
        let blocks = in_task_order(waiting.into_values().flatten());
        let pieces = (4 * cx.threads()).div_ceil(blocks.len().max(1));
        cx.for_each(blocks.len() * pieces, &|task, number| {
            let block = &blocks[number / pieces];
            let piece = number % pieces;
            let [start, end] = [piece, piece + 1].map(|piece| block.rows * piece / pieces);
            self.join_whole(
                matcher,
                &cx.load(block)?.slice(start, end - start),
                task,
                sink,
            )
        })
    }

    /// Joins the first rows of `probe`, until they have had `most_pairs` candidates. It tells how
    /// many those were.
    fn join_start(
        &self,
        matcher: &Matcher,
        probe: &Batch,
        most_pairs: usize,
        task: &Task,
        sink: Sink,
    ) -> Flow<usize> {
        let (rows, runs) = match &self.index {
            _ if probe.rows == 0 => return Ok(0),
            Index::Hash(table) => {
                let mut runs = table.find(&probe.project(&matcher.probe().keys))?;
                if table.longest_run == 1 {
                    return self
                        .probe_state(matcher, probe, task, sink)
                        .join_unique(runs)
                        .map(|()| probe.rows);
                }
                let may_exceed = table.longest_run as usize * probe.rows > most_pairs;
                (
                    may_exceed
                        .then(|| runs.cut_after(most_pairs))
                        .flatten()
                        .unwrap_or(probe.rows),
                    Some(runs),
                )
            }
            Index::AsOf(index) => {
                let state = self.probe_state(matcher, probe, task, sink);
                let (probe_rows, build_rows) = index.find(&state)?;
                return state
                    .emit_unique(probe_rows.into(), build_rows.into())
                    .map(|()| probe.rows);
            }
            Index::None | Index::Nearest(_) => (
                most_pairs.div_ceil(self.rows.rows.max(1)).min(probe.rows),
                None,
            ),
            Index::Range(..) | Index::AnyOf(_) | Index::Terms(_) => (probe.rows, None),
        };
        let probe = probe.slice(0, rows);
        let mut matched = vec![false; rows];
        match runs {
            Some(runs) => self
                .probe_state(matcher, &probe, task, sink)
                .join_runs(runs, &mut matched)?,
            None => self.join_piece(matcher, &probe, &mut matched, task, sink)?,
        }
        matcher
            .finish_probe(&probe, &matched, task, sink)
            .map(|()| rows)
    }

    /// Gives the pairs of `probe` with this table's rows, and notes which probe rows `matched`.
    pub fn join_piece(
        &self,
        matcher: &Matcher,
        probe: &Batch,
        matched: &mut [bool],
        task: &Task,
        sink: Sink,
    ) -> Flow {
        let probe_state = self.probe_state(matcher, probe, task, sink);
        let keys = probe.project(&matcher.probe().keys);
        match &self.index {
            Index::Hash(table) => probe_state.join_runs(table.find(&keys)?, matched),
            Index::Range(ranges, condition) => ranges.find(
                &keys,
                condition.probe.0.evaluate(probe).ok(),
                condition.probe.1,
                &mut |runs| probe_state.join_runs(runs, matched),
            ),
            Index::AnyOf(tables) if let Ok(keys) = tables.keys(probe) => {
                tables.find(&keys, &mut |runs| probe_state.join_runs(runs, matched))
            }
            Index::Terms(terms) if let Ok(values) = terms.values(probe) => {
                terms.find(&values, &mut |runs| probe_state.join_runs(runs, matched))
            }
            Index::Nearest(nearest) => nearest.find(&probe_state, &mut |probe_rows, build_rows| {
                probe_rows
                    .iter()
                    .for_each(|&row| matched[row as usize] = true);
                probe_state.emit(Some(&probe_rows.into()), &build_rows.into(), true)
            }),
            _ if matcher.kind.gives_pairs()
                && matcher
                    .observer
                    .as_ref()
                    .is_none_or(|observer| !observer.appends_columns())
                && (probe.rows >= self.batch_rows / 16 || self.rows.rows == 1) =>
            {
                probe_state.join_all(matched)
            }
            _ => {
                let mut runs = Runs::default();
                (0..probe.rows).for_each(|row| runs.push(row, 0..self.rows.rows));
                probe_state.join_runs(runs, matched)
            }
        }
    }

    /// The rows of this table that are among the closest to some row of `probe`, in the table's
    /// order.
    pub fn closest_rows(&self, matcher: &Matcher, probe: &Batch, task: &Task) -> Flow<Batch> {
        let state = self.probe_state(matcher, probe, task, &|_, _| Ok(()));
        let mut rows = BTreeSet::new();
        match &self.index {
            Index::AsOf(index) => rows.extend(index.find(&state)?.1),
            Index::Nearest(nearest) => nearest.find(&state, &mut |_, found| {
                rows.extend(found);
                Ok(())
            })?,
            _ => return Err(Error::internal("This join ranks no rows.").into()),
        }
        Ok(compact(&self.rows.select(&rows.into_iter().collect()))?.0)
    }

    /// Joins all of `probe` with a table that holds all build rows that it could match.
    pub fn join_whole(&self, matcher: &Matcher, probe: &Batch, task: &Task, sink: Sink) -> Flow {
        self.join_start(matcher, probe, usize::MAX, task, sink)
            .map(drop)
    }

    /// Gives the build rows that come out alone, once all probe rows have been seen.
    pub fn finish(&self, cx: &Context, matcher: &Matcher, sink: Sink) -> Flow {
        if !matcher.reports_build_rows() {
            return Ok(());
        }
        cx.for_each_range(self.rows.rows, &|task, rows| {
            self.finish_rows(matcher, rows, task, sink)
        })
    }

    /// As [`Self::finish`], within one `task`.
    pub fn finish_within(&self, matcher: &Matcher, task: &Task, sink: Sink) -> Flow {
        if !matcher.reports_build_rows() {
            return Ok(());
        }
        let count = self.rows.rows;
        (0..count).step_by(self.batch_rows).try_for_each(|start| {
            self.finish_rows(
                matcher,
                start..count.min(start + self.batch_rows),
                task,
                sink,
            )
        })
    }

    fn finish_rows(&self, matcher: &Matcher, rows: Range<usize>, task: &Task, sink: Sink) -> Flow {
        let batch = self.rows.slice(rows.start, rows.len());
        matcher.finish_build(&batch, &self.marks, rows, task, sink)
    }
}
