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

/// Adds `values` to their `groups`, if there are few groups and no value is large. `narrow` gives a
/// value's low word, and bits that are set if there is more to it.
///
/// Each addition to a total would wait for the one before it. Here four rows in a row go to totals of
/// their own, and each of those is one word that holds both the sum and the count.
fn add_to_few<T: Copy>(
    totals: &mut [Total],
    groups: &[u32],
    values: &[T],
    narrow: impl Fn(T) -> (i64, u64),
) -> bool {
    const GROUPS: usize = 64;
    const LANES: usize = 4;
    const COUNT_BITS: u32 = 12;
    /// With a lane's 2¹¹ rows and their count, that fills 63 bits.
    const VALUE_BITS: u32 = 40;
    let excess_of = |value: T| {
        let (low, high) = narrow(value);
        low.wrapping_add(1 << (VALUE_BITS - 1)) as u64 >> VALUE_BITS | high
    };
    let rows = GROUPS * LANES..=LANES << (COUNT_BITS - 1);
    if totals.len() > GROUPS || !rows.contains(&values.len()) {
        return false;
    }
    let excess = simd::vectorized(
        #[inline(always)]
        || {
            let mut excess = 0;
            for &value in values {
                excess |= excess_of(value);
            }
            excess
        },
    );
    if excess != 0 {
        return false;
    }
    let mut lanes = [[0_i64; GROUPS]; LANES];
    let (grouped_values, other_values) = values.as_chunks::<LANES>();
    let (grouped_groups, other_groups) = groups.as_chunks::<LANES>();
    for (groups, values) in grouped_groups.iter().zip(grouped_values) {
        for lane in 0..LANES {
            lanes[lane][groups[lane] as usize % GROUPS] +=
                (narrow(values[lane]).0 << COUNT_BITS) + 1;
        }
    }
    for (&group, &value) in other_groups.iter().zip(other_values) {
        totals[group as usize].add_long(narrow(value).0.into(), 1);
    }
    for lane in &lanes {
        for (total, &word) in totals.iter_mut().zip(lane) {
            total.add_long((word >> COUNT_BITS).into(), word as u64 % (1 << COUNT_BITS));
        }
    }
    true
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
            _ => fitted(digits, &self.returns, self.wraps).map(Value::Int),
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
        let width = values.data_type().primitive_width();
        if let (Groups::Each(groups), 0) = (groups, values.null_count()) {
            let of_wide = |value: i128| {
                (
                    value as i64,
                    (value >> 64) as u64 ^ (value as i64 >> 63) as u64,
                )
            };
            let is_added = match width {
                Some(4) => add_to_few(totals, groups, &raw_values(&values), |value: i32| {
                    (value.into(), 0)
                }),
                Some(8) => add_to_few(totals, groups, &raw_values(&values), |value| (value, 0)),
                _ => add_to_few(totals, groups, &raw_values(&values), of_wide),
            };
            if is_added {
                return Ok(());
            }
        }
        match width {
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

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn few_groups_get_the_plain_sums_up_to_the_largest_values_taken() {
        let mut random = fastrand::Rng::with_seed(1);
        let limit = 1_i64 << 39;
        for (rows, count, range) in [
            (8192, 1, limit - 1..limit),
            (8192, 1, -limit..1 - limit),
            (8191, 64, -limit..limit),
            (300, 5, -9..9),
            (300, 5, limit..limit + 1),
            (300, 65, 0..9),
        ] {
            let groups: Vec<u32> = (0..rows).map(|_| random.u32(..count)).collect();
            let values: Vec<i64> = (0..rows).map(|_| random.i64(range.clone())).collect();
            let mut totals = vec![Total::default(); count as usize];
            let is_added = add_to_few(&mut totals, &groups, &values, |value| (value, 0));
            assert_eq!(is_added, count <= 64 && range.start < limit);
            let mut expected = vec![(0, 0); count as usize];
            for (&group, &value) in groups.iter().zip(&values).filter(|_| is_added) {
                expected[group as usize].0 += i128::from(value);
                expected[group as usize].1 += 1;
            }
            let actual: Vec<_> = totals
                .iter()
                .map(|total| (total.sum, total.count))
                .collect();
            assert_eq!(actual, expected);
        }
    }
}
