//! Sums and averages. Integers, decimals and intervals are added exactly, and doubles in the order
//! of their rows.

use std::ops::Range;

use arrow::array::{Array, ArrayRef, Float64Array};
use arrow::buffer::NullBuffer;
use arrow::datatypes::{DataType, i256};

use super::{carry_each, merge_each, same_kind, update_each};
use crate::function::arithmetic::{checked, fitted, overflow};
use crate::function::date_arithmetic::widest_interval;
use crate::function::signature::*;
use crate::function::{Accumulator, BoundAggregate, Call, EvalMode, FrameStep, Groups, Rounding};
use crate::gather::{gather_slice, raw_values, set_indexes, test_each};
use crate::simd;
use crate::value::{Builder, Value, from_raw};
use crate::{Column, Result, SqlType, decimal};

functions! {
    /// The sum, or NULL of no values.
    ["sum"] {adds_values: true} "(x)", "sum(x) FROM VALUES (1.5), (2.25) t(x)" => "3.75",
    Aggregate(|call| bind(call, false));
    /// As `sum`, but NULL on overflow.
    ["try_sum"] {mode: EvalMode::Try, adds_values: true} "(x)", "try_sum(x) FROM VALUES (9223372036854775807), (1) t(x)" => "NULL",
    Aggregate(|call| bind(call, false));
    /// The arithmetic mean.
    ["avg", "mean"] {adds_values: true, is_average: true} "(x)", "avg(x) FROM VALUES (1), (2), (NULL) t(x)" => "1.5",
    Aggregate(|call| bind(call, true));
    /// As `avg`, but NULL on overflow.
    ["try_avg"] {mode: EvalMode::Try, adds_values: true, is_average: true} "(x)", "try_avg(x) FROM VALUES (1), (4) t(x)" => "2.5",
    Aggregate(|call| bind(call, true));
}

/// Spark gives a sum of decimals room for ten billion rows.
const SUM_EXTRA_DIGITS: u8 = 10;
const AVERAGE_EXTRA_PLACES: u8 = 4;

fn widened(digits: u8, more: u8) -> u8 {
    (digits + more).min(SqlType::MAX_PRECISION)
}

fn bind(call: &Call, is_average: bool) -> Result<BoundAggregate> {
    const SECONDS: Param = Param::Family(
        "TIMESTAMP",
        |_| false,
        |from| (*from == SqlType::Timestamp).then_some(SqlType::Double),
    );
    const SUMMED: Param = Param::OneOf(&[NUMBER_OR_INTERVAL, SECONDS]);
    let from = call.takes(&[SUMMED])?.types.remove(0);
    let returns = match from {
        SqlType::Decimal(precision, scale) if is_average => SqlType::Decimal(
            widened(precision, AVERAGE_EXTRA_PLACES),
            widened(scale, AVERAGE_EXTRA_PLACES),
        ),
        SqlType::Decimal(precision, scale) => {
            SqlType::Decimal(widened(precision, SUM_EXTRA_DIGITS), scale)
        }
        _ if from.is_integer() && !is_average => SqlType::BigInt,
        _ if from.is_numeric() => {
            let signature = call.cast_to(vec![SqlType::Double]);
            return signature.accumulate(
                SqlType::Double,
                DoubleSum {
                    totals: Vec::new(),
                    is_average,
                },
            );
        }
        _ if is_average => widest_interval(&from),
        _ => from.clone(),
    };
    let from = if matches!(from, SqlType::TinyInt | SqlType::SmallInt) {
        SqlType::Int
    } else {
        from
    };
    let signature = call.cast_to(vec![from.clone()]);
    let is_legacy = call.is_legacy() && returns.is_numeric();
    let gives_null = call.is_try() || is_legacy;
    let sum = ExactSum {
        totals: Vec::new(),
        from,
        returns: returns.clone(),
        is_average,
        gives_null,
        wraps: is_legacy,
    };
    signature.accumulate(returns, sum)
}

#[derive(Clone, Copy, Default)]
struct DoubleTotal {
    sum: f64,
    count: u64,
}

impl DoubleTotal {
    #[inline]
    fn add(&mut self, value: f64) {
        self.sum += value;
        self.count += 1;
    }
}

#[derive(Clone)]
struct DoubleSum {
    totals: Vec<DoubleTotal>,
    is_average: bool,
}

impl Accumulator for DoubleSum {
    fn grow(&mut self, groups: usize) {
        self.totals
            .resize(groups.max(self.totals.len()), DoubleTotal::default());
    }

    fn update(&mut self, groups: Groups, arguments: &[Column]) -> Result<()> {
        let values = arguments[0].to_array();
        update_each(
            &mut self.totals,
            groups,
            &raw_values::<f64>(&values),
            values.nulls(),
            DoubleTotal::add,
        );
        Ok(())
    }

    fn merge(&mut self, other: &dyn Accumulator, from: &[u32], into: &[u32]) -> Result<()> {
        merge_each(
            &mut self.totals,
            &same_kind::<Self>(other).totals,
            from,
            into,
            |total, more| {
                total.sum += more.sum;
                total.count += more.count;
            },
        );
        Ok(())
    }

    fn results(&self, groups: Range<usize>) -> Result<ArrayRef> {
        let totals = &self.totals[groups];
        let results = totals.iter().map(|&DoubleTotal { sum, count }| {
            if self.is_average {
                sum / count as f64
            } else {
                sum
            }
        });
        let nulls = NullBuffer::new(test_each(totals, |total| total.count > 0));
        Ok(from_raw(
            results.collect(),
            Some(nulls).filter(|nulls| nulls.null_count() > 0),
            &DataType::Float64,
        ))
    }

    fn bytes(&self) -> usize {
        self.totals.capacity() * size_of::<DoubleTotal>()
    }

    fn as_rounding(&mut self) -> Option<&mut dyn Rounding> {
        Some(self)
    }
}

impl Rounding for DoubleSum {
    fn run_steps(&mut self, steps: &[FrameStep], arguments: &[Float64Array]) -> Result<ArrayRef> {
        let values = &arguments[0];
        let mut totals = Vec::with_capacity(steps.len());
        let mut total = self.totals[0];
        for step in steps {
            if step.restarts {
                total = DoubleTotal::default();
            }
            for row in step.rows.clone().filter(|&row| values.is_valid(row)) {
                total.add(values.value(row));
            }
            totals.push(total);
        }
        self.totals[0] = total;
        Self {
            totals,
            is_average: self.is_average,
        }
        .results(0..steps.len())
    }
}

/// Sums are kept in 128 bits and checked at the end, so that the order of rows does not matter.
#[derive(Clone, Copy, Default)]
#[repr(C, packed(8))]
struct Total {
    sum: i128,
    /// The number of values, with [`Self::OVERFLOWED`] set if the sum is lost.
    count: u64,
}

impl Total {
    const OVERFLOWED: u64 = 1 << 63;

    #[inline]
    fn add_short(&mut self, value: impl Into<i128>) {
        *self = Self {
            sum: self.sum + value.into(),
            count: self.count + 1,
        };
    }

    #[inline]
    fn merge(&mut self, more: &Self) {
        self.add_long(more.sum, more.count & !Self::OVERFLOWED);
        self.count |= more.count & Self::OVERFLOWED;
    }

    #[inline]
    fn add_long(&mut self, value: i128, count: u64) {
        let (sum, has_overflowed) = { self.sum }.overflowing_add(value);
        *self = Self {
            sum,
            count: (self.count + count) | if has_overflowed { Self::OVERFLOWED } else { 0 },
        };
    }
}

#[derive(Clone)]
struct ExactSum {
    totals: Vec<Total>,
    from: SqlType,
    returns: SqlType,
    is_average: bool,
    /// Whether an overflow is NULL, and no error.
    gives_null: bool,
    /// Whether a sum of integers wraps around.
    wraps: bool,
}

impl ExactSum {
    /// The sums of `totals` in one pass, if they are of the usual types and all fit.
    fn plain_sums(&self, totals: &[Total]) -> Option<ArrayRef> {
        let layout = self.returns.to_arrow();
        let limit = match (&self.returns, layout.primitive_width()) {
            _ if self.is_average => return None,
            (SqlType::BigInt, _) => i64::MAX.into(),
            (SqlType::Decimal(precision, _), Some(16)) => decimal::pow10(*precision) - 1,
            _ => return None,
        };
        let fits = |&Total { sum, count }: &Total| {
            (-limit..=limit).contains(&sum) && count < Total::OVERFLOWED
        };
        if !totals.iter().all(fits) {
            return None;
        }
        let nulls = NullBuffer::new(test_each(totals, |total| total.count > 0));
        let nulls = Some(nulls).filter(|nulls| nulls.null_count() > 0);
        let sums = totals.iter().map(|total| total.sum);
        Some(match self.returns {
            SqlType::BigInt => from_raw(sums.map(|sum| sum as i64).collect(), nulls, &layout),
            _ => from_raw(sums.collect(), nulls, &layout),
        })
    }

    /// A group's sum or average, or `None` if it overflows.
    fn result(&self, Total { sum, count }: Total) -> Option<Value<'static>> {
        let count = i128::from(i64::try_from(count).ok()?);
        let from_scale = decimal::scale_of(&self.from);
        let digits = match self.returns {
            _ if count == 0 => return Some(Value::Null),
            SqlType::Decimal(..) if !self.is_average => sum,
            // Spark averages short decimals as doubles, which shows in how a half is rounded.
            SqlType::Decimal(precision @ ..=15, scale) => decimal::from_double(
                sum as f64 / count as f64 / decimal::pow10(from_scale) as f64,
                precision,
                scale,
            )?,
            SqlType::Decimal(_, scale) => {
                let dividend = i256::from_i128(sum) * decimal::wide_pow10(scale - from_scale);
                decimal::wide_divide_half_up(dividend, i256::from_i128(count))?
            }
            _ if self.is_average => {
                checked(sum, &self.returns).map(|_| decimal::divide_half_up(sum, count))?
            }
            _ => sum,
        };
        match self.returns {
            SqlType::Decimal(precision, _) => {
                decimal::fits(digits, precision).then_some(digits.into())
            }
            _ => fitted(digits, &self.returns, self.wraps),
        }
    }
}

impl Accumulator for ExactSum {
    fn grow(&mut self, groups: usize) {
        self.totals
            .resize(groups.max(self.totals.len()), Total::default());
    }

    fn update(&mut self, groups: Groups, arguments: &[Column]) -> Result<()> {
        let values = arguments[0].to_array();
        let totals = &mut self.totals;
        let nulls = values.nulls();
        match values.data_type().primitive_width() {
            Some(4) => update_each(
                totals,
                groups,
                &raw_values::<i32>(&values),
                nulls,
                Total::add_short,
            ),
            Some(8) if matches!(groups, Groups::Single(_)) => {
                let values = raw_values::<i64>(&values);
                let skipped = nulls.map_or_else(Vec::new, |valid| set_indexes(&!valid.inner()));
                totals[0].add_long(
                    simd::sum(&values) - simd::sum(&gather_slice(&values, &skipped)),
                    (values.len() - skipped.len()) as u64,
                );
            }
            Some(8) => update_each(
                totals,
                groups,
                &raw_values::<i64>(&values),
                nulls,
                Total::add_short,
            ),
            _ => update_each(
                totals,
                groups,
                &raw_values(&values),
                nulls,
                |total, value| total.add_long(value, 1),
            ),
        }
        Ok(())
    }

    fn merge(&mut self, other: &dyn Accumulator, from: &[u32], into: &[u32]) -> Result<()> {
        merge_each(
            &mut self.totals,
            &same_kind::<Self>(other).totals,
            from,
            into,
            Total::merge,
        );
        Ok(())
    }

    fn carry(&mut self, restarts: &[bool]) -> bool {
        carry_each(&mut self.totals, restarts, Total::merge)
    }

    fn results(&self, groups: Range<usize>) -> Result<ArrayRef> {
        if let Some(sums) = self.plain_sums(&self.totals[groups.clone()]) {
            return Ok(sums);
        }
        let mut results = Builder::new(&self.returns, groups.len());
        for &total in &self.totals[groups] {
            let result = self
                .result(total)
                .or(self.gives_null.then_some(Value::Null));
            results.push(&result.ok_or_else(|| overflow("The sum", &self.returns))?);
        }
        results.finish()
    }

    fn bytes(&self) -> usize {
        self.totals.capacity() * size_of::<Total>()
    }
}
