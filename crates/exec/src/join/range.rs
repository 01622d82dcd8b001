//! The index of a range join: build rows with `low <= p` and `high >= q`, for a probe row's `p` and
//! `q`.
//!
//! That covers `BETWEEN` with the points on either side, and overlapping intervals. The rows are
//! sorted by key and `low`, and a tree over `high` skips the stretches that cannot match. The
//! matcher still tests the condition, so values need only be put in order roughly.

use std::ops::Range;

use arrow::array::{Array, ArrayRef, AsArray};
use arrow::datatypes::{DataType, Decimal128Type};
use hashbrown::HashMap;
use rayon::prelude::*;
use tenon_compute::interrupt::checkpoint_at;
use tenon_compute::value::float_rank;
use tenon_compute::{Batch, Result};
use tenon_plan::Projection;

use super::Runs;
use super::hash_table::KeyEncoder;
use crate::Flow;
use crate::hash::{as_bytes, exact_ranks};
use crate::held::repeated;

/// Two values of a row, and for each whether a NULL there meets its bound.
type Bounds = (Projection, [bool; 2]);

/// The bounds of a range join.
pub struct RangeCondition {
    /// `low` and `high`, of a build row.
    pub build: Bounds,
    /// `p` and `q`, of a probe row.
    pub probe: Bounds,
}

impl RangeCondition {
    /// Whether values of this type can be bounds.
    pub fn takes(data_type: &DataType) -> bool {
        ranks(&arrow::array::new_empty_array(data_type)).is_some()
    }
}

/// A number for each value, never smaller for a larger one.
fn ranks(array: &ArrayRef) -> Option<Vec<i64>> {
    if let Some(decimals) = array.as_primitive_opt::<Decimal128Type>() {
        return Some(
            decimals
                .values()
                .iter()
                .map(|&digits| float_rank((digits as f64).to_bits() as i64))
                .collect(),
        );
    } else if let Some(texts) = as_bytes(array) {
        let rank = |text: Option<&[u8]>| {
            text.unwrap_or_default()
                .iter()
                .chain(&[0; 8])
                .take(8)
                .fold(0, |rank, &byte| rank << 8 | i64::from(byte))
                ^ i64::MIN
        };
        return Some(texts.iter().map(rank).collect());
    }
    exact_ranks(array).map(|ranks| ranks.to_vec())
}

/// The ranks that meet any bound, for `low` and `high`, and for `p` and `q`.
const OPEN_BUILD: [i64; 2] = [i64::MIN, i64::MAX];
const OPEN_PROBE: [i64; 2] = [i64::MAX, i64::MIN];

/// For each row its word and two ranks, or `None` if it can match nothing. A NULL that `is_open`
/// has an `open` rank.
fn entries(
    encoder: &KeyEncoder,
    keys: &Batch,
    bounds: Option<Batch>,
    is_open: [bool; 2],
    open: [i64; 2],
) -> Result<Vec<Option<(u64, i64, i64)>>> {
    let (words, valid) = encoder.words(keys)?;
    let arrays = bounds.map(|bounds| bounds.to_arrays()).unwrap_or_default();
    let ranks: Vec<Vec<i64>> = arrays.iter().filter_map(ranks).collect();
    let nulls: Vec<_> = arrays.iter().map(|array| array.nulls()).collect();
    let entry = |row: usize| {
        checkpoint_at(row);
        let rank = |bound: usize| match nulls.get(bound) {
            Some(nulls) if nulls.is_none_or(|nulls| nulls.is_valid(row)) => ranks[bound][row],
            // Any other NULL meets only a bound that is open on the other side.
            Some(_) if !is_open[bound] => !open[bound],
            _ => open[bound],
        };
        valid
            .as_ref()
            .is_none_or(|valid| valid.is_valid(row))
            .then(|| (words[row], rank(0), rank(1)))
    };
    Ok((0..keys.rows).map(entry).collect())
}

pub struct RangeIndex {
    pub encoder: KeyEncoder,
    /// Where the rows of each key's word are.
    stretches: HashMap<u64, Range<usize>>,
    lows: Vec<i64>,
    /// For each row, the greatest `high` of its key so far.
    reaches: Vec<i64>,
    /// A binary tree in an array, with the rows as leaves: the least and the greatest `high` below
    /// each node.
    highs: Vec<(i64, i64)>,
}

impl RangeIndex {
    /// The index for a build side with these `keys` and `bounds`, and the order that its rows must
    /// be put in.
    pub fn new(
        encoder: KeyEncoder,
        keys: &Batch,
        bounds: Batch,
        is_open: [bool; 2],
    ) -> Result<(Self, Vec<u32>)> {
        let mut rows: Vec<_> = entries(&encoder, keys, Some(bounds), is_open, OPEN_BUILD)?
            .into_iter()
            .zip(0..)
            .inspect(|(_, row)| checkpoint_at(*row as usize))
            .collect();
        rows.par_sort_unstable_by_key(|&(entry, row)| {
            checkpoint_at(row as usize);
            (entry.is_none(), entry, row)
        });
        let sorted = || {
            rows.iter()
                .inspect(|(_, row)| checkpoint_at(*row as usize))
                .map_while(|(entry, _)| *entry)
        };
        let leaves = sorted().count().next_power_of_two();
        let mut highs = repeated((i64::MIN, i64::MIN), 2 * leaves);
        highs[leaves..]
            .iter_mut()
            .zip(sorted())
            .for_each(|(leaf, (.., high))| *leaf = (high, high));
        for node in (1..leaves).rev() {
            highs[node] = (
                highs[2 * node].0.min(highs[2 * node + 1].0),
                highs[2 * node].1.max(highs[2 * node + 1].1),
            );
        }
        let lows = sorted().map(|(_, low, _)| low).collect();
        let mut stretches = HashMap::new();
        let mut reaches: Vec<i64> = Vec::new();
        for (place, (word, _, high)) in sorted().enumerate() {
            let stretch = stretches.entry(word).or_insert(place..place);
            stretch.end += 1;
            reaches.push(
                reaches[stretch.start..]
                    .last()
                    .map_or(high, |&reach| reach.max(high)),
            );
        }
        Ok((
            Self {
                encoder,
                stretches,
                lows,
                reaches,
                highs,
            },
            rows.into_iter().map(|(_, row)| row).collect(),
        ))
    }

    pub fn bytes(&self) -> usize {
        16 * (self.lows.len() + self.highs.len()) + 25 * self.stretches.capacity()
    }

    /// Adds the stretches of `wanted` whose `high` is at least `least`, among the `rows` below
    /// `node`.
    fn search(
        &self,
        node: usize,
        rows: Range<usize>,
        wanted: &Range<usize>,
        least: i64,
        found: &mut impl FnMut(Range<usize>),
    ) {
        let (smallest, greatest) = self.highs[node];
        if greatest < least || rows.end <= wanted.start || rows.start >= wanted.end {
            return;
        } else if smallest >= least {
            return found(rows.start.max(wanted.start)..rows.end.min(wanted.end));
        }
        let middle = rows.start.midpoint(rows.end);
        self.search(2 * node, rows.start..middle, wanted, least, found);
        self.search(2 * node + 1, middle..rows.end, wanted, least, found);
    }

    /// Without `bounds`, every row with an equal key is a candidate.
    pub fn find(
        &self,
        keys: &Batch,
        bounds: Option<Batch>,
        is_open: [bool; 2],
        emit: &mut dyn FnMut(Runs) -> Flow,
    ) -> Flow {
        const FEW_ROWS: usize = 8;
        const MAX_RUNS: usize = 1 << 16;
        let mut runs = Runs::default();
        for (row, entry) in entries(&self.encoder, keys, bounds, is_open, OPEN_PROBE)?
            .into_iter()
            .enumerate()
        {
            let Some((word, greatest_low, least_high)) = entry else {
                continue;
            };
            let Some(own) = self.stretches.get(&word) else {
                continue;
            };
            let end =
                own.start + self.lows[own.clone()].partition_point(|&low| low <= greatest_low);
            // Where ranges hardly overlap, only the last few can reach far enough.
            let reaching = self.reaches[own.start..end].iter().rev().take(FEW_ROWS);
            match reaching.take_while(|&&reach| reach >= least_high).count() {
                0 => {}
                count @ ..FEW_ROWS => runs.push(row, end - count..end),
                _ => {
                    let all = 0..self.highs.len() / 2;
                    self.search(1, all, &(own.start..end), least_high, &mut |rows| {
                        runs.push(row, rows)
                    });
                }
            }
            if runs.probe.len() >= MAX_RUNS {
                emit(std::mem::take(&mut runs))?;
            }
        }
        emit(runs)
    }
}
