//! The index of an `ASOF` join: for each probe row, the last build row of its key that is not after
//! it.
//!
//! The value that is compared is called the *time*, whatever its type. Times become integer ranks.
//! A join that looks forward flips them, so that the search always goes back. Each key's rows are
//! sorted by rank, and found by bisection.

use std::ops::Range;

use arrow::array::ArrayRef;
use arrow::buffer::NullBuffer;
use arrow::row::Rows;
use rayon::prelude::*;
use tenon_compute::compare::Comparison;
use tenon_compute::gather::gather_slice;
use tenon_compute::interrupt::checkpoint;
use tenon_compute::{Batch, Result};
use tenon_plan::{Expr, Side};

use super::hash_table::{HashTable, KeyEncoder};
use super::matcher::Matcher;
use super::probe::ProbeState;
use crate::Flow;
use crate::hash::exact_ranks;
use crate::order::sorted_order;
use crate::row_keys::{RowKeys, partition_point};

/// The condition of an `ASOF` join. The right side is built.
pub struct AsOf {
    /// The position of the time in the left and in the right input.
    times: [usize; 2],
    /// For times that fit no word.
    encoder: RowKeys,
    pub looks_forward: bool,
    /// Whether an equal time matches.
    is_inclusive: bool,
}

impl AsOf {
    /// The condition `left comparison right`, on times of the type of `time`.
    pub fn new(times: [usize; 2], time: &Expr, comparison: Comparison) -> Result<Self> {
        Ok(Self {
            times,
            encoder: RowKeys::ascending(&[time.new_attribute()], &[0])?,
            looks_forward: matches!(comparison, Comparison::Lt | Comparison::LtEq),
            is_inclusive: matches!(comparison, Comparison::LtEq | Comparison::GtEq),
        })
    }

    /// The times of `rows`, which come from `side`.
    pub fn times(&self, side: Side, rows: &Batch) -> ArrayRef {
        rows.columns[self.times[side as usize]].to_array()
    }

    /// Those build `rows` that have a time. The others match nothing.
    pub fn timed_rows(&self, rows: Batch) -> Batch {
        match self
            .times(Side::Right, &rows)
            .logical_nulls()
            .filter(|valid| valid.null_count() > 0)
        {
            Some(valid) => rows.filter(valid.inner()),
            None => rows,
        }
    }

    /// `times` as bytes that compare as they do.
    pub fn encode(&self, times: &ArrayRef) -> Result<Rows> {
        self.encoder
            .encode(&Batch::from_arrays([times.clone()], times.len()))
    }
}

/// Turns times into ranks.
struct Ranker<'a> {
    as_of: &'a AsOf,
    /// For times that fit no word: those of the build side, and its rows in their order.
    sorted: Option<(Rows, Vec<u32>)>,
}

impl<'a> Ranker<'a> {
    fn new(as_of: &'a AsOf, times: &ArrayRef) -> Result<Self> {
        if exact_ranks(&times.slice(0, 0)).is_some() {
            return Ok(Self {
                as_of,
                sorted: None,
            });
        }
        let order = sorted_order(
            &Batch::from_arrays([times.clone()], times.len()),
            &[(0, Default::default())],
        )?;
        Ok(Self {
            as_of,
            sorted: Some((as_of.encode(times)?, order)),
        })
    }

    fn ranks(&self, times: &ArrayRef) -> Result<Vec<i64>> {
        let mut ranks = match &self.sorted {
            None => exact_ranks(times).map(Vec::from).unwrap_or_default(),
            // A time of the build side gets an odd rank, and one between two of those an even rank.
            Some((known, order)) => {
                let rank = |time| {
                    let before = order.partition_point(|&row| known.row(row as usize) < time);
                    let is_known = order
                        .get(before)
                        .is_some_and(|&row| known.row(row as usize) == time);
                    2 * before as i64 + i64::from(is_known)
                };
                self.as_of.encode(times)?.iter().map(rank).collect()
            }
        };
        if self.as_of.looks_forward {
            ranks.iter_mut().for_each(|rank| *rank = !*rank);
        }
        Ok(ranks)
    }
}

pub struct AsOfIndex<'a> {
    ranker: Ranker<'a>,
    /// Gives each key its stretch of the two lists below.
    table: Option<HashTable>,
    ranks: Vec<i64>,
    /// The build row of each rank.
    rows: Vec<u32>,
}

impl<'a> AsOfIndex<'a> {
    /// The index of `build`, all of whose rows have a time.
    pub fn new(
        as_of: &'a AsOf,
        matcher: &Matcher,
        build: &Batch,
        collides_hashes: bool,
    ) -> Result<Self> {
        let times = as_of.times(Side::Right, build);
        let ranker = Ranker::new(as_of, &times)?;
        let mut ranks = ranker.ranks(&times)?;
        let keys = build.project(&matcher.build().keys);
        let mut table = None;
        let mut rows: Vec<u32> = (0..build.rows as u32).collect();
        let mut lengths = vec![build.rows];
        if !keys.columns.is_empty() {
            let encoder = KeyEncoder::new(&keys, &matcher.null_safe, collides_hashes);
            let (by_key, order) = HashTable::new(&keys, encoder, true)?;
            lengths = by_key.run_lengths();
            table = Some(by_key);
            if let Some(order) = order {
                ranks = order.par_iter().map(|&row| ranks[row as usize]).collect();
                rows = order;
            }
        }
        let mut rest = (ranks.as_mut_slice(), rows.as_mut_slice());
        let take_run = |length: usize| {
            Some((
                rest.0.split_off_mut(..length)?,
                rest.1.split_off_mut(..length)?,
            ))
        };
        let runs: Vec<_> = lengths
            .into_iter()
            .filter_map(take_run)
            .filter(|(ranks, _)| ranks.len() > 1)
            .collect();
        runs.into_par_iter()
            .for_each(|(ranks, rows)| sort_run(ranks, rows, as_of.looks_forward));
        Ok(Self {
            ranker,
            table,
            ranks,
            rows,
        })
    }

    pub fn bytes(&self) -> usize {
        let sorted = self
            .ranker
            .sorted
            .as_ref()
            .map_or(0, |(times, order)| times.size() + size_of_val(&order[..]));
        let table = self.table.as_ref().map_or(0, HashTable::bytes);
        sorted + table + size_of_val(&self.ranks[..]) + size_of_val(&self.rows[..])
    }

    /// Whether candidates may have different keys.
    pub fn compares_keys(&self) -> bool {
        self.table
            .as_ref()
            .is_some_and(|table| !table.encoder.is_exact())
    }

    /// The probe rows that have a match, in order, and the build row of each.
    pub fn find(&self, state: &ProbeState) -> Flow<(Vec<u32>, Vec<u32>)> {
        let candidates = self.candidates(state)?;
        if state.has_tests() {
            return self.last_that_pass(state, candidates);
        }
        let last = |(row, places): (u32, Range<u32>)| (row, self.rows[places.end as usize - 1]);
        Ok(candidates.into_iter().map(last).unzip())
    }

    /// Each probe row for which its key has earlier rows, and their places in the index.
    fn candidates(&self, state: &ProbeState) -> Result<Vec<(u32, Range<u32>)>> {
        let as_of = self.ranker.as_of;
        let count = state.probe.rows;
        if self.rows.is_empty() {
            return Ok(Vec::new());
        }
        let (probe, starts, mut lengths) = match &self.table {
            None => (
                (0..count as u32).collect(),
                vec![0; count],
                vec![self.rows.len() as u32; count],
            ),
            Some(table) => {
                let runs = table.find(&state.probe.project(&state.matcher.probe().keys))?;
                let lengths = runs.lengths.unwrap_or_else(|| vec![1; runs.probe.len()]);
                (runs.probe, runs.starts, lengths)
            }
        };
        let times = as_of.times(Side::Left, state.probe);
        let wanted = gather_slice(&self.ranker.ranks(&times)?, &probe);
        let is_earlier = |place: u32, wanted: i64| {
            let rank = self.ranks[place as usize];
            (rank < wanted) | (as_of.is_inclusive & (rank == wanted))
        };
        // All searches take each step together, so that their waits for memory overlap.
        let mut lows = starts.clone();
        let steps = lengths
            .iter()
            .max()
            .map_or(0, |longest| longest.next_power_of_two().ilog2());
        for _ in 0..steps {
            for ((low, length), &wanted) in lows.iter_mut().zip(&mut lengths).zip(&wanted) {
                let half = *length / 2;
                *low += half * u32::from(is_earlier(*low + half, wanted));
                *length -= half;
            }
        }
        let valid: Option<NullBuffer> = times.logical_nulls();
        let has_time = |row: u32| {
            valid
                .as_ref()
                .is_none_or(|valid| valid.is_valid(row as usize))
        };
        let found =
            (0..probe.len()).filter(|&at| has_time(probe[at]) && is_earlier(lows[at], wanted[at]));
        Ok(found
            .map(|at| (probe[at], starts[at]..lows[at] + 1))
            .collect())
    }

    /// Goes back through each row's `candidates`, in ever longer steps, until one passes the
    /// matcher's tests.
    fn last_that_pass(
        &self,
        state: &ProbeState,
        mut candidates: Vec<(u32, Range<u32>)>,
    ) -> Flow<(Vec<u32>, Vec<u32>)> {
        let mut partners = vec![None; state.probe.rows];
        let mut step = 1;
        while !candidates.is_empty() {
            for group in candidates.chunks_mut((state.batch_rows / step).max(1)) {
                let mut probe = Vec::new();
                let mut build = Vec::new();
                for (row, places) in group {
                    build.extend(
                        places
                            .rev()
                            .take(step)
                            .map(|place| self.rows[place as usize]),
                    );
                    probe.resize(build.len(), *row);
                }
                let (probe, build) = state.matching(probe, build)?;
                for (&row, &partner) in probe.values().iter().zip(build.values()) {
                    partners[row as usize].get_or_insert(partner);
                }
            }
            candidates
                .retain(|(row, places)| partners[*row as usize].is_none() && !places.is_empty());
            step = (2 * step).min(state.batch_rows);
        }
        Ok((0..)
            .zip(partners)
            .filter_map(|(row, partner): (u32, Option<u32>)| Some((row, partner?)))
            .unzip())
    }
}

/// Sorts the rows of one key. Of equal times the last row wins, or the first if the join
/// `looks_forward`, as in Spark.
fn sort_run(ranks: &mut [i64], rows: &mut [u32], looks_forward: bool) {
    checkpoint();
    if looks_forward {
        ranks.reverse();
        rows.reverse();
    }
    if ranks.is_sorted() {
        return;
    }
    let mut entries: Vec<(i64, u32)> = ranks.iter().copied().zip(rows.iter().copied()).collect();
    let flip = if looks_forward { u32::MAX } else { 0 };
    entries
        .par_sort_unstable_by_key(|&(rank, row)| i128::from(rank) << 32 | i128::from(row ^ flip));
    for (place, (rank, row)) in entries.into_iter().enumerate() {
        ranks[place] = rank;
        rows[place] = row;
    }
}

/// For each of `times`, how many of the sorted `bounds` are not greater.
pub fn periods(times: &Rows, bounds: &[Vec<u8>]) -> Vec<usize> {
    times
        .iter()
        .map(|time| partition_point(bounds.len(), |bound| &bounds[bound][..] <= time.data()))
        .collect()
}
