//! Aggregating over frames that start with their partition, so that each holds the one before it.

use std::ops::Range;

use arrow::array::{ArrayRef, UInt32Array};
use tenon_compute::function::Accumulator;
use tenon_compute::interrupt::checkpoint;
use tenon_compute::{BATCH_ROWS, Column, Result};

use super::arguments::Arguments;
use super::frames::Results;
use crate::aggregate::Call;

/// Aggregates the frames of one segment, which must come in order.
pub struct RunningFold<'a> {
    call: &'a Call,
    arguments: &'a Arguments<'a>,
    /// The last frame, and the state whose group of this number holds its rows.
    folded: Range<usize>,
    total: (Box<dyn Accumulator>, u32),
    /// The most bytes that have been reserved for the states.
    reserved: usize,
}

impl<'a> RunningFold<'a> {
    pub fn new(call: &'a Call, arguments: &'a Arguments) -> Self {
        Self {
            call,
            arguments,
            folded: 0..0,
            total: (call.new_state(1), 0),
            reserved: 0,
        }
    }

    /// The aggregate of each frame.
    pub fn aggregate(&mut self, frames: &[Range<usize>]) -> Result<Column> {
        let mut result_of_row = Vec::with_capacity(frames.len());
        // For each distinct frame: the rows that are new in it, and whether it starts a partition.
        let mut news: Vec<Range<usize>> = Vec::with_capacity(frames.len());
        let mut are_first: Vec<bool> = Vec::with_capacity(frames.len());
        for same in frames.chunk_by(|a, b| a == b) {
            let frame = &same[0];
            let restarts = frame.start != self.folded.start;
            result_of_row.extend(same.iter().map(|_| news.len() as u32));
            let first = if restarts {
                frame.start
            } else {
                self.folded.end
            };
            // A month before March 31 may be earlier than one before March 30. As in Spark, no row leaves.
            let end = frame.end.max(first);
            news.push(first..end);
            are_first.push(restarts);
            self.folded = frame.start..end;
        }

        let mut steps = self.states_of(&news)?;
        steps.merge(&*self.total.0, &[self.total.1], &[0])?;
        let results = if steps.carry(&are_first) {
            let results = steps.results(1..news.len() + 1)?;
            self.total = (steps, news.len() as u32);
            results
        } else {
            self.carry_one_by_one(&*steps, &are_first)?
        };
        Ok(Column::Indexed(results, result_of_row.into()))
    }

    /// The result after each of the `steps`, for states too large to keep one for each frame.
    fn carry_one_by_one(&mut self, steps: &dyn Accumulator, restarts: &[bool]) -> Result<ArrayRef> {
        let partitions = 1 + restarts.iter().filter(|&&restarts| restarts).count();
        let mut totals = self.call.new_state(partitions);
        totals.merge(steps, &[0], &[0])?;
        let mut results = Results::new(self.call, restarts.len());
        let mut owner = 0;
        for (step, &restarts) in (1..).zip(restarts) {
            owner += u32::from(restarts);
            totals.merge(steps, &[step], &[owner])?;
            results.push(&*totals, owner)?;
        }
        let bytes = totals.bytes();
        self.arguments
            .reserve(bytes.saturating_sub(self.reserved))?;
        self.reserved = self.reserved.max(bytes);
        self.total = (totals, owner);
        results.finish()
    }

    /// A state with an empty group, and then one for each of the `stretches` of rows.
    fn states_of(&mut self, stretches: &[Range<usize>]) -> Result<Box<dyn Accumulator>> {
        let mut state = self.call.new_state(1 + stretches.len());
        let numbered = stretches.iter().zip(1..);
        let mut members =
            numbered.flat_map(|(rows, group)| rows.clone().map(move |row| (row as u32, group)));
        loop {
            checkpoint();
            let (rows, groups): (Vec<u32>, Vec<u32>) = members.by_ref().take(BATCH_ROWS).unzip();
            if rows.is_empty() {
                return Ok(state);
            }
            let batch = self.arguments.select(&UInt32Array::from(rows))?;
            self.call.update(&mut *state, &batch, Some(&groups))?;
            self.arguments
                .reserve(state.bytes().saturating_sub(self.reserved))?;
            self.reserved = self.reserved.max(state.bytes());
        }
    }
}
