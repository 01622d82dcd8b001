//! One aggregate call of an aggregation or a window.

use arrow::array::{AsArray, UInt32Array};
use tenon_compute::function::{self, Accumulator, BoundAggregate};
use tenon_compute::gather::{gather_slice, set_indexes};
use tenon_compute::{Batch, Result};

/// An aggregate call, with the positions of its arguments and its filter in the input.
pub struct Call {
    pub bound: BoundAggregate,
    pub args: Vec<usize>,
    pub filter: Option<usize>,
}

impl Call {
    /// A state with so many empty `groups`.
    pub fn new_state(&self, groups: usize) -> Box<dyn Accumulator> {
        let mut state = (self.bound.accumulator)();
        state.grow(groups);
        state
    }

    /// Adds each row of `batch` to its group in `state`.
    pub fn update(
        &self,
        state: &mut dyn Accumulator,
        batch: &Batch,
        groups: Option<&[u32]>,
    ) -> Result<()> {
        let mut args = batch.project(&self.args);
        let mut kept_groups = None;
        if let Some(filter) = self.filter {
            let filter = batch.columns[filter].to_array();
            let passed = filter.as_boolean().values();
            let kept: UInt32Array = set_indexes(
                &filter
                    .nulls()
                    .map_or(passed.clone(), |valid| passed & valid.inner()),
            )
            .into();
            (args, kept_groups) = (
                args.select(&kept),
                groups.map(|groups| gather_slice(groups, kept.values())),
            );
        }
        let groups = kept_groups
            .as_deref()
            .or(groups)
            .map_or(function::Groups::Single(args.rows), function::Groups::Each);
        if args.rows == 0 {
            Ok(())
        } else {
            state.update(groups, &args.columns)
        }
    }
}
