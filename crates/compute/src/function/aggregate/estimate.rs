//! Estimating the number of distinct values, by HyperLogLog++ over Spark's hash.
//!
//! A hash's first bits choose a register, which keeps the longest run of zeros that followed them.
//! Long runs are rare, so they tell of many values. For few values that estimate is biased, by
//! amounts that were measured and tabulated.

use std::sync::LazyLock;

use super::fold::State;
use crate::function::hash::{SEED, hash_value, xxhash64};
use crate::function::signature::*;
use crate::function::{BoundAggregate, Call, header};
use crate::value::Value;
use crate::{Result, SqlType};

functions! {
    /// An estimate of the number of distinct values, with a relative standard deviation of `rsd`, 0.05 by default.
    ["approx_count_distinct"] {nulls: NeverNull, ignores_repeats: true}
    "(x[, rsd])", "approx_count_distinct(x) FROM VALUES (4), (4), (5) t(x)" => "2",
    Aggregate(bind), header::first_only;
}

const MIN_INDEX_BITS: u32 = 4;
const MAX_INDEX_BITS: u32 = 24;
/// A bias is the mean of this many that were measured near the estimate.
const NEIGHBOURS: usize = 6;

/// What was measured for sketches of one size.
struct Calibration {
    /// Up to this count, the number of empty registers is the better guide.
    threshold: f64,
    raw_estimates: Vec<f64>,
    biases: Vec<f64>,
}

/// The calibrations from [`MIN_INDEX_BITS`] on. The largest sketches have none.
static CALIBRATIONS: LazyLock<Vec<Calibration>> = LazyLock::new(|| {
    let numbers = |cell: &str| {
        cell.split(' ')
            .map(|number| number.parse().expect("a number"))
            .collect::<Vec<_>>()
    };
    let calibration = |line: &str| {
        let cells: Vec<&str> = line.split('\t').collect();
        Calibration {
            threshold: numbers(cells[0])[0],
            raw_estimates: numbers(cells[1]),
            biases: numbers(cells[2]),
        }
    };
    include_str!("../../../tables/estimate_biases.tsv")
        .lines()
        .skip(1)
        .map(calibration)
        .collect()
});

impl Calibration {
    fn bias(&self, raw: f64) -> f64 {
        let distance = |at: usize| (raw - self.raw_estimates[at]).abs();
        let count = self.raw_estimates.len();
        let mut first = self
            .raw_estimates
            .partition_point(|&estimate| estimate < raw)
            .saturating_sub(NEIGHBOURS - 1);
        while first + NEIGHBOURS < count && distance(first + NEIGHBOURS) < distance(first) {
            first += 1;
        }
        let nearest = &self.biases[first..count.min(first + NEIGHBOURS)];
        nearest.iter().sum::<f64>() / nearest.len() as f64
    }
}

#[derive(Clone)]
struct Sketch {
    data_type: SqlType,
    index_bits: u32,
    /// For each value of a hash's first bits, the latest place of the first set bit after them.
    /// Empty before any row.
    registers: Vec<u8>,
}

impl State for Sketch {
    fn add(&mut self, row: &[Value]) {
        let hash = hash_value(&row[0], &self.data_type, SEED, xxhash64);
        self.registers.resize(1 << self.index_bits, 0);
        let register = &mut self.registers[(hash >> (64 - self.index_bits)) as usize];
        *register = (*register)
            .max((hash << self.index_bits | 1 << (self.index_bits - 1)).leading_zeros() as u8 + 1);
    }

    fn merge(&mut self, later: &Self) {
        self.registers
            .resize(self.registers.len().max(later.registers.len()), 0);
        self.registers
            .iter_mut()
            .zip(&later.registers)
            .for_each(|(own, other)| *own = *other.max(own));
    }

    fn heap_bytes(&self) -> usize {
        self.registers.len()
    }
}

impl Sketch {
    fn estimate(&self) -> f64 {
        let count = self.registers.len() as f64;
        let empty = self
            .registers
            .iter()
            .filter(|&&register| register == 0)
            .count() as f64;
        let size = (self.index_bits - MIN_INDEX_BITS) as usize;
        let correction = [0.673, 0.697, 0.709].get(size).copied();
        let sum: f64 = self
            .registers
            .iter()
            .map(|&register| 0.5f64.powi(register.into()))
            .sum();
        let raw = correction.unwrap_or(0.7213 / (1.0 + 1.079 / count)) * count * count / sum;
        let from_empty = count * (count / empty).ln();
        match CALIBRATIONS.get(size) {
            Some(calibration) if from_empty <= calibration.threshold => from_empty,
            _ if empty > 0.0 && raw <= 2.5 * count => from_empty,
            Some(calibration) if raw < 5.0 * count => raw - calibration.bias(raw),
            _ => raw,
        }
    }
}

fn bind(call: &Call) -> Result<BoundAggregate> {
    let signature = call.takes_some(&[ORDERABLE, DOUBLE], 1)?;
    let deviation = call
        .optional_constant(1, &DOUBLE)?
        .map_or(0.05, |deviation| deviation.double());
    let index_bits = (2.0 * (1.106 / deviation).log2()).ceil() as u32;
    if !(MIN_INDEX_BITS..=MAX_INDEX_BITS).contains(&index_bits) {
        return Err(call.mismatch(
            "VALUE_OUT_OF_RANGE",
            "the deviation must be from 0.0003 to 0.39",
        ));
    }
    let empty = Sketch {
        data_type: call.type_at(0).clone(),
        index_bits,
        registers: Vec::new(),
    };
    signature.fold(SqlType::BigInt, empty, |sketch| {
        Ok(if sketch.registers.is_empty() {
            0
        } else {
            sketch.estimate().round() as i64
        }
        .into())
    })
}
