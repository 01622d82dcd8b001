//! Aggregating doubles over frames, with the additions in row order.
//!
//! Each addition of doubles rounds, so `(a + b) + c` and `a + (b + c)` can differ. Spark adds a
//! frame's rows from the first to the last, and so does this: a frame that grows takes its new
//! rows, and one that slides is added up anew. That costs a sliding frame its width, so very wide
//! ones are left to the [`FrameTree`].

use std::ops::Range;
use std::sync::{Arc, OnceLock};

use arrow::array::{Array, ArrayRef, AsArray, BooleanArray, Float64Array, UInt32Array};
use arrow::compute::{interleave, nullif};
use tenon_compute::function::{Accumulator, FrameStep};
use tenon_compute::interrupt::checkpoint;
use tenon_compute::{BATCH_ROWS, Column, Error, Result};

use super::arguments::Arguments;
use super::frames::FrameTree;
use crate::aggregate::Call;

/// The most additions that a row of the result may cost.
const MAX_SLIDING_ROWS: usize = 1024;

/// Aggregates the frames of one segment, which must come in order.
pub struct RowOrderFold<'a> {
    call: &'a Call,
    arguments: &'a Arguments<'a>,
    /// Whether each frame starts with its partition, and so holds the frame before it.
    is_running: bool,
    state: Box<dyn Accumulator>,
    /// The rows that `state` holds once the waiting steps have run.
    folded: Range<usize>,
    /// Steps that have not run yet. Their rows lie close together.
    waiting: Vec<FrameStep>,
    /// For wide frames. The first thread that needs it builds it.
    tree: Arc<OnceLock<Result<FrameTree<'a>>>>,
}

impl<'a> RowOrderFold<'a> {
    /// A fold of `call`, whose result depends on the order of its additions.
    pub fn new(
        call: &'a Call,
        arguments: &'a Arguments,
        is_running: bool,
        tree: Arc<OnceLock<Result<FrameTree<'a>>>>,
    ) -> Self {
        Self {
            call,
            arguments,
            is_running,
            state: call.new_state(1),
            folded: 0..0,
            waiting: Vec::new(),
            tree,
        }
    }

    /// The aggregate of each frame.
    pub fn aggregate(&mut self, frames: &[Range<usize>]) -> Result<Column> {
        // The first array is for the wide frames, and each later one for a run of steps.
        let mut results = vec![self.state.results(0..0)?];
        let mut picks = Vec::with_capacity(frames.len());
        let mut wide = Vec::new();
        for same in frames.chunk_by(|a, b| a == b) {
            let frame = &same[0];
            let grows = frame.start == self.folded.start && frame.end >= self.folded.end;
            let pick = if grows || self.is_running || frame.len() <= MAX_SLIDING_ROWS * same.len() {
                self.move_to(frame, !grows, &mut results)?;
                (results.len(), self.waiting.len() - 1)
            } else {
                wide.push(frame.clone());
                (0, wide.len() - 1)
            };
            picks.extend(std::iter::repeat_n(pick, same.len()));
        }
        results.push(self.run_waiting()?);
        if !wide.is_empty() {
            let tree = self
                .tree
                .get_or_init(|| FrameTree::new(self.call, self.arguments));
            let tree = tree.as_ref().map_err(Error::clone)?;
            results[0] = tree.aggregate(&wide)?.to_array();
        }
        let results: Vec<&dyn Array> = results.iter().map(AsRef::as_ref).collect();
        Ok(interleave(&results, &picks)?.into())
    }

    /// Queues the steps to `frame`. Earlier ones run, into `results`, when they would read too many
    /// rows at once.
    fn move_to(
        &mut self,
        frame: &Range<usize>,
        restarts: bool,
        results: &mut Vec<ArrayRef>,
    ) -> Result<()> {
        let mut step = FrameStep {
            restarts,
            rows: if restarts {
                frame.start
            } else {
                self.folded.end
            }..frame.end,
        };
        loop {
            step.rows.end = frame.end.min(step.rows.start + BATCH_ROWS);
            if self
                .waiting
                .first()
                .is_some_and(|first| step.rows.end > first.rows.start + 2 * BATCH_ROWS)
            {
                results.push(self.run_waiting()?);
            }
            let end = step.rows.end;
            self.waiting.push(step);
            if end == frame.end {
                self.folded = frame.clone();
                return Ok(());
            }
            step = FrameStep {
                restarts: false,
                rows: end..end,
            };
        }
    }

    fn run_waiting(&mut self) -> Result<ArrayRef> {
        checkpoint();
        let mut steps = std::mem::take(&mut self.waiting);
        let first = steps.iter().map(|step| step.rows.start).min().unwrap_or(0);
        let end = steps.iter().map(|step| step.rows.end).max().unwrap_or(0);
        for step in &mut steps {
            step.rows = step.rows.start - first..step.rows.end - first;
        }
        let columns = self.doubles(first..end)?;
        let state = self
            .state
            .as_rounding()
            .ok_or_else(|| Error::internal("The aggregate does not round."))?;
        state.run_steps(&steps, &columns)
    }

    /// The call's arguments in `rows`, with NULL where its filter does not hold.
    fn doubles(&self, rows: Range<usize>) -> Result<Vec<Float64Array>> {
        let batch = self.arguments.select(&UInt32Array::from_iter_values(
            rows.start as u32..rows.end as u32,
        ))?;
        let mut columns = batch.project(&self.call.args).to_arrays();
        if let Some(filter) = self.call.filter {
            let passed = batch.columns[filter].to_array();
            let failed: BooleanArray = passed
                .as_boolean()
                .iter()
                .map(|passed| Some(passed != Some(true)))
                .collect();
            columns[0] = nullif(&columns[0], &failed)?;
        }
        Ok(columns
            .iter()
            .map(|column| column.as_primitive().clone())
            .collect())
    }
}
