//! What each window function gives for the rows of a segment.

use std::ops::Range;
use std::sync::{Arc, OnceLock};

use arrow::array::{Array, ArrayRef, UInt32Array};
use arrow::compute::SortOptions;

use tenon_compute::{Column, Result, SqlType};

use super::frames::{FrameFinder, FrameTree};
use super::in_row_order::RowOrderFold;
use super::running::RunningFold;
use super::{Segment, ranking};
use crate::aggregate::Call;

/// One end of a frame. Columns are known by their place among the window's arguments.
#[derive(Clone, Copy)]
pub enum Bound {
    Unbounded,
    Rows(i64),
    Peers,
    Value {
        key: usize,
        limit: usize,
        options: SortOptions,
    },
}

pub enum Function {
    RowNumber(SqlType),
    Rank,
    DenseRank,
    PercentRank,
    CumeDist,
    Ntile(u32),
    Shift {
        value: usize,
        default: usize,
        offset: i64,
        ignore_nulls: bool,
    },
    NthValue {
        value: usize,
        n: usize,
        ignore_nulls: bool,
        frame: [Bound; 2],
    },
    Aggregate(Call, [Bound; 2]),
}

/// Gives a function's values for one range of the segment's rows after another.
pub type Evaluate<'a> = Box<dyn FnMut(Range<usize>) -> Result<Column> + 'a>;

/// A function with what it has worked out for a whole segment. Each thread starts it for itself.
pub type Prepared<'a> = Box<dyn Fn() -> Evaluate<'a> + Sync + 'a>;

/// A function whose values for some rows do not build on those for others.
fn stateless<'a>(
    evaluate: impl Fn(Range<usize>) -> Result<Column> + Send + Sync + 'a,
) -> Prepared<'a> {
    let evaluate = Arc::new(evaluate);
    Box::new(move || {
        let evaluate = evaluate.clone();
        Box::new(move |rows| evaluate(rows))
    })
}

/// For each of `rows`: the number of the group that it is in, and that group's rows. `starts` ends
/// with the end.
pub fn groups_of(
    starts: &[u32],
    rows: Range<usize>,
) -> impl Iterator<Item = (usize, Range<usize>)> {
    let mut group = starts
        .partition_point(|&start| start as usize <= rows.start)
        .saturating_sub(1);
    rows.map(move |row| {
        group += usize::from(starts[group + 1] as usize == row);
        (group, starts[group] as usize..starts[group + 1] as usize)
    })
}

/// The rows that count for a function: all, or those in which its argument is not NULL.
struct Counted(Option<Vec<u32>>);

impl Counted {
    fn new(segment: &Segment, argument: usize, ignore_nulls: bool) -> Result<Self> {
        ignore_nulls
            .then(|| segment.arguments.rows_with_value(argument))
            .transpose()
            .map(Self)
    }

    /// The row that counts `steps` after the first one at or after `row`, if it is `within` these.
    fn after(&self, row: usize, steps: i64, within: &Range<usize>) -> Option<u32> {
        let found = match &self.0 {
            None => row.checked_add_signed(steps as isize)?,
            Some(rows) => *rows.get(
                rows.partition_point(|&other| (other as usize) < row)
                    .checked_add_signed(steps as isize)?,
            )? as usize,
        };
        within.contains(&found).then_some(found as u32)
    }
}

impl Function {
    pub fn needs_peers(&self) -> bool {
        match self {
            Self::RowNumber(_) | Self::Ntile(_) | Self::Shift { .. } => false,
            Self::NthValue { frame, .. } | Self::Aggregate(_, frame) => {
                frame.iter().any(|bound| matches!(bound, Bound::Peers))
            }
            _ => true,
        }
    }

    /// Whether it searches the partition's keys for the ends of a frame.
    pub fn searches_keys(&self) -> bool {
        matches!(self, Self::NthValue { frame, .. } | Self::Aggregate(_, frame) if frame.iter().any(|bound| matches!(bound, Bound::Value { .. })))
    }

    /// Whether it is an aggregate whose frames start with their partition.
    pub fn is_running(&self) -> bool {
        matches!(self, Self::Aggregate(_, [Bound::Unbounded, _]))
    }

    /// Whether it gives the same when it starts within a partition. A running frame that ends at a
    /// value keeps the rows of earlier frames, as in Spark.
    pub fn starts_anywhere(&self) -> bool {
        !(self.is_running() && self.searches_keys())
    }

    pub fn prepare<'a>(&'a self, segment: &'a Segment) -> Result<Prepared<'a>> {
        Ok(match self {
            Self::RowNumber(SqlType::BigInt) => {
                stateless(|rows| ranking::long_row_number(segment, rows))
            }
            Self::RowNumber(_) => stateless(|rows| ranking::row_number(segment, rows)),
            Self::Rank => stateless(|rows| ranking::rank(segment, rows)),
            Self::DenseRank => stateless(|rows| ranking::dense_rank(segment, rows)),
            Self::PercentRank => stateless(|rows| ranking::percent_rank(segment, rows)),
            Self::CumeDist => stateless(|rows| ranking::cume_dist(segment, rows)),
            Self::Ntile(buckets) => {
                stateless(|rows| ranking::ntile(segment, rows, *buckets as usize))
            }
            Self::Shift {
                value,
                default,
                offset,
                ignore_nulls,
            } => {
                let counted = Counted::new(segment, *value, *ignore_nulls && *offset != 0)?;
                stateless(move |rows| {
                    let found = shifted_rows(segment, rows.clone(), &counted, *offset);
                    values_or_defaults(segment, rows, &found, *value, *default)
                })
            }
            Self::NthValue {
                value,
                n,
                ignore_nulls,
                frame,
            } => {
                let counted = Counted::new(segment, *value, *ignore_nulls)?;
                let finder = FrameFinder::new(*frame, segment)?;
                stateless(move |rows| {
                    let nth =
                        |frame: &Range<usize>| counted.after(frame.start, *n as i64 - 1, frame);
                    let found: UInt32Array = finder.frames(rows).iter().map(nth).collect();
                    argument_at(segment, *value, &found).map(Column::Flat)
                })
            }
            Self::Aggregate(call, frame) => prepare_aggregate(segment, call, *frame)?,
        })
    }
}

fn prepare_aggregate<'a>(
    segment: &'a Segment,
    call: &'a Call,
    frame: [Bound; 2],
) -> Result<Prepared<'a>> {
    let finder = Arc::new(FrameFinder::new(frame, segment)?);
    let is_running = matches!(frame[0], Bound::Unbounded);
    let rounds = call.new_state(1).as_rounding().is_some();
    if !rounds && !is_running {
        let tree = FrameTree::new(call, &segment.arguments)?;
        return Ok(stateless(move |rows| tree.aggregate(&finder.frames(rows))));
    }
    let tree = Arc::new(OnceLock::new());
    Ok(Box::new(move || {
        let finder = finder.clone();
        if rounds {
            let mut fold = RowOrderFold::new(call, &segment.arguments, is_running, tree.clone());
            return Box::new(move |rows| fold.aggregate(&finder.frames(rows)));
        }
        let mut fold = RunningFold::new(call, &segment.arguments);
        Box::new(move |rows| fold.aggregate(&finder.frames(rows)))
    }))
}

/// Each of `rows`, with the rows of its partition.
pub fn partitions(
    segment: &Segment,
    rows: Range<usize>,
) -> impl Iterator<Item = (usize, Range<usize>)> {
    let groups = groups_of(&segment.partitions, rows.clone());
    rows.zip(groups.map(|(_, partition)| partition))
}

/// For each of `rows`, the row that counts `offset` after it, or NULL if its partition has none.
fn shifted_rows(
    segment: &Segment,
    rows: Range<usize>,
    counted: &Counted,
    offset: i64,
) -> UInt32Array {
    let source = |(row, partition): (usize, Range<usize>)| {
        if offset > 0 {
            counted.after(row + 1, offset - 1, &partition)
        } else {
            counted.after(row, offset, &partition)
        }
    };
    partitions(segment, rows).map(source).collect()
}

/// For each of `rows`, the argument `value` of the row `found`, or else its own argument `default`.
fn values_or_defaults(
    segment: &Segment,
    rows: Range<usize>,
    found: &UInt32Array,
    value: usize,
    default: usize,
) -> Result<Column> {
    let own_rows = UInt32Array::from_iter_values(rows.start as u32..rows.end as u32);
    let defaults = argument_at(segment, default, &own_rows)?;
    let values = argument_at(segment, value, found)?;
    if defaults.logical_null_count() == defaults.len() {
        return Ok(values.into());
    }
    let pick = |row| (usize::from(found.is_null(row)), row);
    let picks: Vec<_> = (0..rows.len()).map(pick).collect();
    Ok(arrow::compute::interleave(&[&*values, &*defaults], &picks)?.into())
}

fn argument_at(segment: &Segment, argument: usize, rows: &UInt32Array) -> Result<ArrayRef> {
    let selected = segment.arguments.select(rows)?;
    Ok(selected.columns[argument].to_array())
}
