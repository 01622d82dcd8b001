//! A count-min sketch, in the bytes that Spark's `CountMinSketch.readFrom` takes.
//!
//! Each row of a table hashes a value to one of its counters. The least of a value's counters
//! estimates how often it came.

use std::sync::Arc;

use super::fold::State;
use crate::function::hash::murmur3;
use crate::function::signature::*;
use crate::function::{BoundAggregate, Call};
use crate::value::Value;
use crate::{Result, SqlType};

functions! {
    /// A sketch of how often each value comes, whose relative error is below `epsilon` with this `confidence`.
    ["count_min_sketch"] {nulls: NeverNull}
    "(x, epsilon, confidence, seed)", "length(count_min_sketch(x, 0.5D, 0.5D, 1)) FROM VALUES (4) t(x)" => "60",
    Aggregate(bind);
}

const FORMAT_VERSION: i32 = 1;
const MAX_COUNTERS: usize = 1 << 24;

#[derive(Clone)]
struct Sketch {
    width: usize,
    /// For each row of the table, what it multiplies an integer by.
    multipliers: Arc<[i64]>,
    total: i64,
    /// The rows one after another. Empty before any value.
    counters: Vec<i64>,
}

impl Sketch {
    fn size(&self) -> usize {
        self.width * self.multipliers.len()
    }

    fn column_of(&self, value: &Value, row: usize) -> usize {
        if let Value::Int(integer) = value {
            let product = self.multipliers[row].wrapping_mul(*integer);
            return (product.wrapping_add(product >> 32) & i64::from(i32::MAX)) as usize
                % self.width;
        }
        let first = murmur3(value.bytes(), 0);
        let step = murmur3(value.bytes(), first);
        (first.wrapping_add(step.wrapping_mul(row as u32)) as i32).unsigned_abs() as usize
            % self.width
    }

    fn to_bytes(&self) -> Vec<u8> {
        let mut bytes = FORMAT_VERSION.to_be_bytes().to_vec();
        bytes.extend(self.total.to_be_bytes());
        bytes.extend((self.multipliers.len() as i32).to_be_bytes());
        bytes.extend((self.width as i32).to_be_bytes());
        let counters = self
            .counters
            .iter()
            .chain(std::iter::repeat(&0))
            .take(self.size());
        bytes.extend(
            self.multipliers
                .iter()
                .chain(counters)
                .flat_map(|number| number.to_be_bytes()),
        );
        bytes
    }
}

impl State for Sketch {
    fn add(&mut self, row: &[Value]) {
        self.counters.resize(self.size(), 0);
        self.total += 1;
        for table_row in 0..self.multipliers.len() {
            let column = self.column_of(&row[0], table_row);
            self.counters[table_row * self.width + column] += 1;
        }
    }

    fn merge(&mut self, later: &Self) {
        self.counters
            .resize(self.counters.len().max(later.counters.len()), 0);
        self.total += later.total;
        self.counters
            .iter_mut()
            .zip(&later.counters)
            .for_each(|(own, other)| *own += other);
    }

    fn heap_bytes(&self) -> usize {
        self.counters.len() * size_of::<i64>()
    }
}

/// What `nextInt(Integer.MAX_VALUE)` gives, one call after another, on Java's `new Random(seed)`.
fn java_random(seed: i64) -> impl Iterator<Item = i64> {
    const FACTOR: i64 = 0x5_DEEC_E66D;
    const MASK: i64 = (1 << 48) - 1;
    let states = std::iter::successors(Some(seed ^ FACTOR), |state| {
        Some(state.wrapping_mul(FACTOR).wrapping_add(11) & MASK)
    });
    states
        .skip(1)
        .map(|state| state >> 17)
        .filter(|&number| number < i32::MAX.into())
}

fn bind(call: &Call) -> Result<BoundAggregate> {
    const COUNTED: Param = Param::OneOf(&[INTEGER, STRING_ONLY, Param::Exact(SqlType::Binary)]);
    const FRACTION: Param = Param::Exact(SqlType::Double);
    const SEED: Param = Param::OneOf(&[Param::Exact(SqlType::Int), Param::Exact(SqlType::BigInt)]);
    let signature = call.takes(&[COUNTED, FRACTION, FRACTION, SEED])?;
    let epsilon = call.constant(1, &FRACTION)?.double();
    let confidence = call.constant(2, &FRACTION)?.double();
    let seed = call.constant(3, &SEED)?;
    if seed.is_null() {
        return Err(call.mismatch("UNEXPECTED_NULL", "the seed must not be NULL"));
    } else if !(epsilon > 0.0 && epsilon.is_finite() && confidence > 0.0 && confidence < 1.0) {
        return Err(call.mismatch(
            "VALUE_OUT_OF_RANGE",
            "epsilon must be above 0, and the confidence between 0 and 1",
        ));
    }
    let width = (2.0 / epsilon).ceil();
    let depth = (-(-confidence).ln_1p() / 2f64.ln()).ceil();
    limited((width * depth) as u64, MAX_COUNTERS, "counters in a sketch")?;
    // Spark cuts the seed to an INT.
    let multipliers = java_random((seed.int() as i32).into())
        .take(depth as usize)
        .collect();
    let empty = Sketch {
        width: width as usize,
        multipliers,
        total: 0,
        counters: Vec::new(),
    };
    signature.fold(SqlType::Binary, empty, |sketch| {
        Ok(sketch.to_bytes().into())
    })
}
