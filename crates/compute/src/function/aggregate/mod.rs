//! Aggregate functions.
//!
//! An [`Accumulator`] holds one aggregate's state for all groups, in a vector that the group's
//! number indexes. Each thread fills its own, and they are merged at the end. Counts, sums and
//! extremes loop over whole arrays. The others only say how one group's state takes a row and
//! another state, and `fold` makes an accumulator of that.

mod bitmap;
mod choose;
mod collect;
mod count;
mod estimate;
mod extreme_text;
mod fold;
mod frequency;
mod percentile;
mod quantiles;
mod ranking;
mod reduce;
mod statistics;
mod sum;
mod variant;
mod vector;

use std::any::Any;
use std::sync::Arc;

use arrow::buffer::NullBuffer;
use arrow::compute::SortOptions;

use super::signature::Signature;
use super::{Accumulator, BoundAggregate, Call, Function, Groups};
use crate::{Error, Result, SqlType};

pub const TABLES: &[&[Function]] = &[
    count::FUNCTIONS,
    sum::FUNCTIONS,
    choose::FUNCTIONS,
    reduce::FUNCTIONS,
    collect::FUNCTIONS,
    percentile::FUNCTIONS,
    statistics::FUNCTIONS,
    estimate::FUNCTIONS,
    frequency::FUNCTIONS,
    variant::FUNCTIONS,
    bitmap::FUNCTIONS,
    vector::FUNCTIONS,
];

/// Binds `f(arguments) WITHIN GROUP (ORDER BY keys)`. The keys are the call's last arguments, and
/// `order` says of each whether it is descending and whether NULLs come first.
pub fn ordered_aggregate(call: &Call, order: &[(bool, bool)]) -> Result<BoundAggregate> {
    let Some(within_group) = call.traits().within_group else {
        let message = format!(
            "The function `{}` does not take WITHIN GROUP (ORDER BY ...).",
            call.name
        );
        return Err(Error::new(
            "INVALID_SQL_SYNTAX.FUNCTION_WITH_UNSUPPORTED_SYNTAX",
            message,
        ));
    };
    let options = |&(descending, nulls_first)| SortOptions {
        descending,
        nulls_first,
    };
    (within_group.bind)(call, &order.iter().map(options).collect::<Vec<_>>())
}

/// The order of an aggregate that takes just one sort key.
fn only_key(call: &Call, order: &[SortOptions]) -> Result<SortOptions> {
    match order {
        [key] => Ok(*key),
        _ => Err(within_group_error(
            call,
            "WRONG_NUM_ORDERINGS",
            "takes one sort key",
        )),
    }
}

fn within_group_error(call: &Call, subclass: &str, why: &str) -> Error {
    Error::new(
        format!("INVALID_WITHIN_GROUP_EXPRESSION.{subclass}"),
        format!("The function `{}` {why}.", call.name),
    )
}

impl Signature {
    /// An aggregate whose states are copies of `empty`.
    fn accumulate(
        self,
        returns: SqlType,
        empty: impl Accumulator + Clone,
    ) -> Result<BoundAggregate> {
        Ok(BoundAggregate {
            argument_types: self.types,
            returns,
            accumulator: Arc::new(move || Box::new(empty.clone())),
        })
    }
}

/// `other` as the type that it is known to have.
fn same_kind<T: Accumulator>(other: &dyn Accumulator) -> &T {
    (other as &dyn Any)
        .downcast_ref()
        .expect("only states of one call are merged")
}

/// Merges `others[from[i]]` into `states[into[i]]`, for each `i`.
fn merge_each<S>(
    states: &mut [S],
    others: &[S],
    from: &[u32],
    into: &[u32],
    mut merge: impl FnMut(&mut S, &S),
) {
    from.iter()
        .zip(into)
        .for_each(|(&from, &into)| merge(&mut states[into as usize], &others[from as usize]));
}

/// Adds each value that is not NULL to its group's state.
#[inline]
fn update_each<S: Copy, T: Copy>(
    states: &mut [S],
    groups: Groups,
    values: &[T],
    nulls: Option<&NullBuffer>,
    add: impl Fn(&mut S, T),
) {
    match (groups, nulls.filter(|nulls| nulls.null_count() > 0)) {
        (Groups::Single(_), None) => {
            // A local copy stays in registers.
            let mut state = states[0];
            values.iter().for_each(|&value| add(&mut state, value));
            states[0] = state;
        }
        (Groups::Each(groups), None) => {
            groups
                .iter()
                .zip(values)
                .for_each(|(&group, &value)| add(&mut states[group as usize], value));
        }
        (_, Some(nulls)) => nulls
            .valid_indices()
            .for_each(|row| add(&mut states[groups.of(row)], values[row])),
    }
}

/// Does what [`Accumulator::carry`] says to `states`.
fn carry_each<S: Copy>(states: &mut [S], restarts: &[bool], merge: impl Fn(&mut S, &S)) -> bool {
    let mut total = states[0];
    for (state, &restarts) in states[1..].iter_mut().zip(restarts) {
        merge(&mut total, state);
        total = if restarts { *state } else { total };
        *state = total;
    }
    true
}

impl Groups<'_> {
    fn rows(self) -> usize {
        match self {
            Self::Single(rows) => rows,
            Self::Each(groups) => groups.len(),
        }
    }

    #[inline]
    fn of(self, row: usize) -> usize {
        match self {
            Self::Single(_) => 0,
            Self::Each(groups) => groups[row] as usize,
        }
    }
}
