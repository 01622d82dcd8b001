//! Finding each row's frame, and aggregating over it in logarithmic time.

use std::ops::Range;

use arrow::array::{Array, ArrayRef, DynComparator, make_comparator};
use tenon_compute::function::Accumulator;
use tenon_compute::interrupt::checkpoint;
use tenon_compute::{BATCH_ROWS, Column, Result, compare};

use super::arguments::Arguments;
use super::functions::groups_of;
use super::{Bound, Segment};
use crate::aggregate::Call;
use crate::row_keys::partition_point;

pub struct FrameFinder<'a> {
    segment: &'a Segment<'a>,
    /// Each bound, and for one by value, how a row's key compares with a row's limit.
    bounds: Vec<(Bound, Option<DynComparator>)>,
}

impl<'a> FrameFinder<'a> {
    pub fn new(frame: [Bound; 2], segment: &'a Segment) -> Result<Self> {
        let column = |place: usize| {
            segment
                .arguments
                .column(place)
                .map(|column| compare::normalize(&column))
        };
        let comparator = |bound: Bound| match bound {
            Bound::Value {
                key,
                limit,
                options,
            } => Ok((
                bound,
                Some(make_comparator(&column(key)?, &column(limit)?, options)?),
            )),
            _ => Ok((bound, None)),
        };
        Ok(Self {
            segment,
            bounds: frame.into_iter().map(comparator).collect::<Result<_>>()?,
        })
    }

    /// For each of `rows`, the first row of its frame, or with `is_end` the row after the last.
    fn edges(&self, rows: Range<usize>, is_end: bool) -> Vec<usize> {
        let (bound, comparator) = &self.bounds[usize::from(is_end)];
        let starts = if matches!(bound, Bound::Peers) {
            &self.segment.peers
        } else {
            &self.segment.partitions
        };
        let edge = |(row, (_, group)): (usize, (usize, Range<usize>))| match (bound, comparator) {
            (Bound::Rows(offset), _) => (row as i64 + offset + i64::from(is_end))
                .clamp(group.start as i64, group.end as i64)
                as usize,
            (_, Some(compare)) => {
                let is_before = |place: usize| {
                    if is_end {
                        compare(group.start + place, row).is_le()
                    } else {
                        compare(group.start + place, row).is_lt()
                    }
                };
                group.start + partition_point(group.len(), is_before)
            }
            _ if is_end => group.end,
            _ => group.start,
        };
        rows.clone()
            .zip(groups_of(starts, rows))
            .map(edge)
            .collect()
    }

    pub fn frames(&self, rows: Range<usize>) -> Vec<Range<usize>> {
        self.edges(rows.clone(), false)
            .into_iter()
            .zip(self.edges(rows, true))
            .map(|(start, end)| start..end.max(start))
            .collect()
    }
}

/// The most that the states of frames hold before they become results.
const MAX_STATE_BYTES: usize = 4 << 20;

fn joined(parts: &[ArrayRef]) -> Result<ArrayRef> {
    let parts: Vec<&dyn Array> = parts.iter().map(AsRef::as_ref).collect();
    Ok(arrow::compute::concat(&parts)?)
}

/// Collects copies of states, and turns them into results before they take much memory.
pub struct Results<'a> {
    call: &'a Call,
    /// How many are still to be turned into results.
    expected: usize,
    copies: Box<dyn Accumulator>,
    count: u32,
    done: Vec<ArrayRef>,
}

impl<'a> Results<'a> {
    pub fn new(call: &'a Call, expected: usize) -> Self {
        Self {
            call,
            expected,
            copies: call.new_state(expected),
            count: 0,
            done: Vec::new(),
        }
    }

    /// Adds the result that a `group` of `state` has now.
    pub fn push(&mut self, state: &dyn Accumulator, group: u32) -> Result<()> {
        self.copies.merge(state, &[group], &[self.count])?;
        self.count += 1;
        if self.copies.bytes() > MAX_STATE_BYTES {
            checkpoint();
            self.done.push(self.copies.results(0..self.count as usize)?);
            self.expected -= std::mem::take(&mut self.count) as usize;
            self.copies = self.call.new_state(self.expected);
        }
        Ok(())
    }

    pub fn finish(mut self) -> Result<ArrayRef> {
        self.done.push(self.copies.results(0..self.count as usize)?);
        joined(&self.done)
    }
}

const FAN_OUT: usize = 8;

/// An aggregate's states for aligned stretches of 8 rows, 64 rows and so on. Any frame is a few of
/// these.
pub struct FrameTree<'a> {
    call: &'a Call,
    arguments: &'a Arguments<'a>,
    levels: Vec<Box<dyn Accumulator>>,
}

impl<'a> FrameTree<'a> {
    pub fn new(call: &'a Call, arguments: &'a Arguments) -> Result<Self> {
        let mut tree = Self {
            call,
            arguments,
            levels: Vec::new(),
        };
        let mut count = arguments.rows() / FAN_OUT;
        while count > 1 {
            let mut state = call.new_state(count);
            for start in (0..count * FAN_OUT).step_by(BATCH_ROWS) {
                let items: Vec<u32> =
                    (start as u32..(count * FAN_OUT).min(start + BATCH_ROWS) as u32).collect();
                let groups: Vec<u32> = items.iter().map(|item| item / FAN_OUT as u32).collect();
                tree.add(&mut *state, tree.levels.len(), items, &groups)?;
            }
            arguments.reserve(state.bytes())?;
            tree.levels.push(state);
            count /= FAN_OUT;
        }
        Ok(tree)
    }

    /// Adds `items` of a level, where level 0 is the rows, to `groups` of `state`.
    fn add(
        &self,
        state: &mut dyn Accumulator,
        level: usize,
        items: Vec<u32>,
        groups: &[u32],
    ) -> Result<()> {
        checkpoint();
        match level {
            0 => self
                .call
                .update(state, &self.arguments.select(&items.into())?, Some(groups)),
            _ => state.merge(&*self.levels[level - 1], &items, groups),
        }
    }

    /// The aggregate of each frame.
    pub fn aggregate(&self, frames: &[Range<usize>]) -> Result<Column> {
        // A state such as a median's holds all of its frame, so only some are made at a time.
        let top = self.levels.last();
        let row_bytes = top.map_or(0, |state| state.bytes()) / self.arguments.rows().max(1);
        let widest = frames.iter().map(Range::len).max().unwrap_or(0);
        let count = (MAX_STATE_BYTES / (row_bytes * widest).max(1)).max(1);
        if frames.len() <= count {
            return self.aggregate_at_once(frames);
        }
        let parts = frames
            .chunks(count)
            .map(|frames| Ok(self.aggregate_at_once(frames)?.to_array()));
        joined(&parts.collect::<Result<Vec<_>>>()?).map(Column::Flat)
    }

    fn aggregate_at_once(&self, frames: &[Range<usize>]) -> Result<Column> {
        // The items of each step: up the levels on a frame's left edge, then down on its right,
        // which is row order.
        let height = self.levels.len();
        let mut steps: Vec<(Vec<u32>, Vec<u32>)> = vec![Default::default(); 2 * height + 1];
        let mut group_of_row = Vec::with_capacity(frames.len());
        let mut groups = 0;
        for same in frames.chunk_by(|a, b| a == b) {
            let mut take = |step: usize, items: Range<usize>| {
                steps[step].1.extend(items.clone().map(|_| groups));
                steps[step].0.extend(items.start as u32..items.end as u32);
            };
            let mut items = same[0].clone();
            let mut level = 0;
            while level < height && items.len() > 2 * FAN_OUT {
                let inner = items.start.div_ceil(FAN_OUT)..items.end / FAN_OUT;
                take(level, items.start..inner.start * FAN_OUT);
                take(2 * height - level, inner.end * FAN_OUT..items.end);
                (items, level) = (inner, level + 1);
            }
            take(level, items);
            group_of_row.extend(same.iter().map(|_| groups));
            groups += 1;
        }
        let mut state = self.call.new_state(groups as usize);
        for (step, (items, into)) in steps
            .into_iter()
            .enumerate()
            .filter(|(_, (items, _))| !items.is_empty())
        {
            self.add(&mut *state, step.min(2 * height - step), items, &into)?;
        }
        Ok(Column::Indexed(
            state.results(0..groups as usize)?,
            group_of_row.into(),
        ))
    }
}
