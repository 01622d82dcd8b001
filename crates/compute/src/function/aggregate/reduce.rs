//! Aggregates that combine their values as 64-bit integers: those of truths and of bits, `product`,
//! and `min` and `max` of every type that fits.

use std::ops::Range;

use arrow::array::{Array, ArrayRef, AsArray};
use arrow::buffer::ScalarBuffer;

use super::{merge_each, same_kind, update_each};
use crate::function::signature::*;
use crate::function::{Accumulator, BoundAggregate, Groups};
use crate::gather::{raw_values, stored_integers};
use crate::value::{Builder, Value};
use crate::{Column, Result, SqlType};

functions! {
    /// Whether all values are true.
    ["bool_and", "every"] {ignores_repeats: true} "(x)", "bool_and(x) FROM VALUES (true), (NULL) t(x)" => "true",
    Aggregate(|call| reduce(call.takes(&[BOOLEAN])?, i64::min));
    /// Whether any value is true.
    ["bool_or", "any", "some"] {ignores_repeats: true} "(x)", "bool_or(x) FROM VALUES (false), (true) t(x)" => "true",
    Aggregate(|call| reduce(call.takes(&[BOOLEAN])?, i64::max));
    /// The bits that are set in all values.
    ["bit_and"] {ignores_repeats: true} "(x)", "bit_and(x) FROM VALUES (12), (10) t(x)" => "8",
    Aggregate(|call| reduce(call.takes(&[INTEGER])?, |a, b| a & b));
    /// The bits that are set in any value.
    ["bit_or"] {ignores_repeats: true} "(x)", "bit_or(x) FROM VALUES (12), (10) t(x)" => "14",
    Aggregate(|call| reduce(call.takes(&[INTEGER])?, |a, b| a | b));
    /// The bits that are set in an odd number of values.
    ["bit_xor"] "(x)", "bit_xor(x) FROM VALUES (12), (10) t(x)" => "6",
    Aggregate(|call| reduce(call.takes(&[INTEGER])?, |a, b| a ^ b));
    /// The values multiplied, as a DOUBLE. Spark has this only for DataFrames.
    ["product"] "(x)", "product(x) FROM VALUES (-2), (NULL), (3) t(x)" => "-6.0",
    Aggregate(|call| reduce(call.takes(&[DOUBLE])?, multiply));
}

/// Combines values of at most 64 bits as integers.
#[derive(Clone)]
struct Reduce<F> {
    states: Vec<Option<i64>>,
    data_type: SqlType,
    combine: F,
}

/// An aggregate that folds its values with `combine`.
pub fn reduce(
    signature: Signature,
    combine: impl Fn(i64, i64) -> i64 + Copy + Send + Sync + 'static,
) -> Result<BoundAggregate> {
    let data_type = signature.types[0].clone();
    signature.accumulate(
        data_type.clone(),
        Reduce {
            states: Vec::new(),
            data_type,
            combine,
        },
    )
}

/// Turns the bits of a double into an integer that sorts as it does, and back.
fn flip(bits: i64) -> i64 {
    bits ^ ((bits >> 63) as u64 >> 1) as i64
}

/// The product of two doubles, all three in the form that `flip` gives.
fn multiply(left: i64, right: i64) -> i64 {
    let double = |flipped| f64::from_bits(flip(flipped) as u64);
    flip((double(left) * double(right)).to_bits() as i64)
}

impl<F: Fn(i64, i64) -> i64 + Copy + Send + Sync + 'static> Accumulator for Reduce<F> {
    fn grow(&mut self, groups: usize) {
        self.states.resize(groups.max(self.states.len()), None);
    }

    fn update(&mut self, groups: Groups, arguments: &[Column]) -> Result<()> {
        let values = arguments[0].to_array();
        let combine = self.combine;
        let sortable =
            |value: f64| flip(if value.is_nan() { f64::NAN } else { value }.to_bits() as i64);
        let integers: ScalarBuffer<i64> = match self.data_type {
            SqlType::Boolean => values.as_boolean().values().iter().map(i64::from).collect(),
            SqlType::Double => raw_values::<f64>(&values)
                .iter()
                .map(|&value| sortable(value))
                .collect(),
            _ => stored_integers(&values).expect("the type was checked"),
        };
        update_each(
            &mut self.states,
            groups,
            &integers,
            values.nulls(),
            |state, value| {
                *state = Some(state.map_or(value, |so_far| combine(so_far, value)));
            },
        );
        Ok(())
    }

    fn merge(&mut self, other: &dyn Accumulator, from: &[u32], into: &[u32]) -> Result<()> {
        merge_each(
            &mut self.states,
            &same_kind::<Self>(other).states,
            from,
            into,
            |state, later| {
                *state = state.iter().chain(later).copied().reduce(self.combine);
            },
        );
        Ok(())
    }

    fn results(&self, groups: Range<usize>) -> Result<ArrayRef> {
        let mut results = Builder::new(&self.data_type, groups.len());
        for state in &self.states[groups] {
            results.push(&state.map_or(Value::Null, |integer| match self.data_type {
                SqlType::Boolean => (integer != 0).into(),
                SqlType::Double => f64::from_bits(flip(integer) as u64).into(),
                _ => integer.into(),
            }));
        }
        results.finish()
    }

    fn bytes(&self) -> usize {
        self.states.capacity() * size_of::<Option<i64>>()
    }
}
