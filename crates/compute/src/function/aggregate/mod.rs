//! Aggregate functions. Counts, sums and extremes have loops over whole arrays; the others fold a row at a time.

mod choose;
mod collect;
mod estimate;
mod fold;
mod percentile;
mod statistics;
mod sum;

use std::any::Any;
use std::sync::Arc;

use arrow::buffer::NullBuffer;

use super::signature::Signature;
use super::{Accumulator, BoundAggregate, Call, Function, Groups};
use crate::{Error, Result, SqlType};

pub const TABLES: &[&[Function]] = &[
    sum::FUNCTIONS,
    choose::FUNCTIONS,
    collect::FUNCTIONS,
    percentile::FUNCTIONS,
    statistics::FUNCTIONS,
    estimate::FUNCTIONS,
];

/// Binds `f(arguments) WITHIN GROUP (ORDER BY keys)`. The keys are the call's last arguments, and `order` says of
/// each whether it is descending and whether NULLs come first.
pub fn ordered_aggregate(call: &Call, order: &[(bool, bool)]) -> Result<BoundAggregate> {
    let only_key = || match order {
        [(is_descending, _)] => Ok(*is_descending),
        _ => Err(within_group_error(call, "WRONG_NUM_ORDERINGS", "takes one sort key")),
    };
    match call.name {
        "listagg" | "string_agg" => collect::listagg(call, order),
        "percentile_cont" | "percentile_disc" => percentile::within_group(call, only_key()?),
        "mode" if call.arguments.len() > order.len() => {
            Err(within_group_error(call, "WRONG_NUM_ORDERINGS", "takes an argument or a sort key, not both"))
        }
        "mode" => choose::mode(call, only_key()?),
        name => Err(Error::new(
            "INVALID_SQL_SYNTAX.FUNCTION_WITH_UNSUPPORTED_SYNTAX",
            format!("The function `{name}` does not take WITHIN GROUP (ORDER BY ...)."),
        )),
    }
}

fn within_group_error(call: &Call, subclass: &str, why: &str) -> Error {
    Error::new(format!("INVALID_WITHIN_GROUP_EXPRESSION.{subclass}"), format!("The function `{}` {why}.", call.name))
}

impl Signature {
    /// An aggregate whose states are copies of `empty`.
    fn accumulate(self, returns: SqlType, empty: impl Accumulator + Clone) -> Result<BoundAggregate> {
        Ok(BoundAggregate {
            argument_types: self.types,
            returns,
            accumulator: Arc::new(move || Box::new(empty.clone())),
        })
    }
}

fn same_kind<T: Accumulator>(other: &dyn Accumulator) -> &T {
    (other as &dyn Any).downcast_ref().expect("only states of one call are merged")
}

fn merge_each<S>(states: &mut [S], others: &[S], from: &[u32], into: &[u32], mut merge: impl FnMut(&mut S, &S)) {
    from.iter().zip(into).for_each(|(&from, &into)| merge(&mut states[into as usize], &others[from as usize]));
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
            groups.iter().zip(values).for_each(|(&group, &value)| add(&mut states[group as usize], value));
        }
        (_, Some(nulls)) => nulls.valid_indices().for_each(|row| add(&mut states[groups.of(row)], values[row])),
    }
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
