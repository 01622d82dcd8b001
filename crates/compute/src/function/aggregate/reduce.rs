//! Aggregates that combine their values as integers: those of truths and of bits, `product`, and
//! `min` and `max` of every type that fits.

use std::ops::Range;

use arrow::array::{Array, ArrayRef, AsArray};
use arrow::buffer::ScalarBuffer;
use arrow::datatypes::ArrowNativeType;

use super::{carry_each, merge_each, same_kind, update_each};
use crate::function::signature::*;
use crate::function::{Accumulator, BoundAggregate, Groups};
use crate::gather::{raw_values, stored_integers};
use crate::value::{Builder, Value, float_rank};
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
    Aggregate(|call| reduce(call.takes(&[INTEGER])?, |a: i64, b| a & b));
    /// The bits that are set in any value.
    ["bit_or"] {ignores_repeats: true} "(x)", "bit_or(x) FROM VALUES (12), (10) t(x)" => "14",
    Aggregate(|call| reduce(call.takes(&[INTEGER])?, |a: i64, b| a | b));
    /// The bits that are set in an odd number of values.
    ["bit_xor"] "(x)", "bit_xor(x) FROM VALUES (12), (10) t(x)" => "6",
    Aggregate(|call| reduce(call.takes(&[INTEGER])?, |a: i64, b| a ^ b));
    /// The values multiplied, as a DOUBLE. Spark has this only for DataFrames.
    ["product"] "(x)", "product(x) FROM VALUES (-2), (NULL), (3) t(x)" => "-6.0",
    Aggregate(|call| reduce(call.takes(&[DOUBLE])?, multiply));
}

/// An integer that stands for a value.
pub trait Code: ArrowNativeType {
    fn of_each(values: &ArrayRef, data_type: &SqlType) -> ScalarBuffer<Self>;
    fn value(self, data_type: &SqlType) -> Value<'static>;
}

/// For values of at most 64 bits.
impl Code for i64 {
    fn of_each(values: &ArrayRef, data_type: &SqlType) -> ScalarBuffer<Self> {
        let sortable = |&value: &f64| {
            float_rank(if value.is_nan() { f64::NAN } else { value }.to_bits() as i64)
        };
        match data_type {
            SqlType::Boolean => values.as_boolean().values().iter().map(i64::from).collect(),
            SqlType::Double => raw_values::<f64>(values).iter().map(sortable).collect(),
            _ => stored_integers(values).expect("the type was checked"),
        }
    }

    fn value(self, data_type: &SqlType) -> Value<'static> {
        match data_type {
            SqlType::Boolean => (self != 0).into(),
            SqlType::Double => f64::from_bits(float_rank(self) as u64).into(),
            _ => self.into(),
        }
    }
}

/// For long decimals.
impl Code for i128 {
    fn of_each(values: &ArrayRef, _: &SqlType) -> ScalarBuffer<Self> {
        raw_values(values)
    }

    fn value(self, _: &SqlType) -> Value<'static> {
        self.into()
    }
}

#[derive(Clone)]
struct Reduce<T, F> {
    states: Vec<Option<T>>,
    data_type: SqlType,
    combine: F,
}

/// An aggregate that folds its values with `combine`.
pub fn reduce<T: Code>(
    signature: Signature,
    combine: impl Fn(T, T) -> T + Copy + Send + Sync + 'static,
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

/// The product of two doubles, all three in the form that `float_rank` gives.
fn multiply(left: i64, right: i64) -> i64 {
    let double = |rank| f64::from_bits(float_rank(rank) as u64);
    float_rank((double(left) * double(right)).to_bits() as i64)
}

impl<T: Code, F: Fn(T, T) -> T + Copy> Reduce<T, F> {
    fn merger(&self) -> impl Fn(&mut Option<T>, &Option<T>) + use<T, F> {
        let combine = self.combine;
        move |state, later| *state = state.iter().chain(later).copied().reduce(combine)
    }
}

impl<T: Code, F: Fn(T, T) -> T + Copy + Send + Sync + 'static> Accumulator for Reduce<T, F> {
    fn grow(&mut self, groups: usize) {
        self.states.resize(groups.max(self.states.len()), None);
    }

    fn update(&mut self, groups: Groups, arguments: &[Column]) -> Result<()> {
        let values = arguments[0].to_array();
        let combine = self.combine;
        let integers = T::of_each(&values, &self.data_type);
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
        let merge = self.merger();
        let others = &same_kind::<Self>(other).states;
        merge_each(&mut self.states, others, from, into, merge);
        Ok(())
    }

    fn carry(&mut self, restarts: &[bool]) -> bool {
        let merge = self.merger();
        carry_each(&mut self.states, restarts, merge)
    }

    fn results(&self, groups: Range<usize>) -> Result<ArrayRef> {
        let mut results = Builder::new(&self.data_type, groups.len());
        for state in &self.states[groups] {
            results.push(&state.map_or(Value::Null, |code| code.value(&self.data_type)));
        }
        results.finish()
    }

    fn bytes(&self) -> usize {
        self.states.capacity() * size_of::<Option<T>>()
    }
}
