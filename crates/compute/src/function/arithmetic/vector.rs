//! Arithmetic as loops over whole arrays. A loop only notes that something went wrong, perhaps
//! under a NULL, and leaves that batch to the row-by-row code, which knows the errors.
//!
//! Arrow's checked kernels stop at the first overflow, which keeps them from vector instructions.
//! In nanoseconds a row:
//!
//! | | ours | Arrow |
//! |---|---|---|
//! | BIGINT `+` | 0.23 | 0.39 |
//! | BIGINT `*` | 0.25 | 0.65 |
//! | DECIMAL(15,2) `*` | 0.97 | 1.93 |

use arrow::array::ArrayRef;
use arrow::buffer::ScalarBuffer;
use arrow::datatypes::{ArrowNativeType, DataType};

use super::Operator;
use crate::function::Input;
use crate::gather::raw_values;
use crate::value::from_raw;
use crate::{Column, SqlType, decimal, simd};

/// Applies `apply`, which gives a result and whether it is wrong. An operand of one value serves
/// all rows.
#[inline]
fn zip<T: ArrowNativeType, R: ArrowNativeType, F: Into<u64>>(
    input: &Input,
    [left, right]: &[ScalarBuffer<T>; 2],
    layout: &DataType,
    apply: impl Fn(T, T) -> (R, F),
) -> Option<ArrayRef> {
    let (results, is_wrong) = match (&left[..], &right[..]) {
        (&[a], &[b]) => (vec![apply(a, b).0; input.rows], apply(a, b).1.into() != 0),
        (&[a], right) => simd::zip_flagged(right, right, move |_, b| apply(a, b)),
        (left, &[b]) => simd::zip_flagged(left, left, move |a, _| apply(a, b)),
        (left, right) => simd::zip_flagged(left, right, apply),
    };
    (!is_wrong).then(|| from_raw(results, input.validity(), layout))
}

fn operands<T: ArrowNativeType>(input: &Input) -> [ScalarBuffer<T>; 2] {
    [0, 1].map(|position| raw_values(input.columns[position].values()))
}

/// Whether a zero divisor has to be looked for. If divisors may be NULL, zeros under them are
/// passed over.
fn zero_matters<T: ArrowNativeType>(divisor: &Column) -> bool {
    let values = raw_values::<T>(divisor.values());
    divisor
        .values()
        .nulls()
        .is_none_or(|nulls| nulls.valid_indices().any(|row| values[row] == T::default()))
}

/// The results for integers of 32 or 64 bits, unless one is wrong.
pub fn integers(operator: Operator, input: &Input, layout: &DataType) -> Option<ArrayRef> {
    // Sums are checked by their signs, which vectorises where the processor's overflow flag does
    // not.
    macro_rules! of_type {
        ($native:ty) => {{
            let operands = operands::<$native>(input);
            let zero_matters = operator.divides() && zero_matters::<$native>(&input.columns[1]);
            let or_wrong = |result: Option<$native>, b| {
                (
                    result.unwrap_or(0),
                    result.is_none() & (zero_matters | (b != 0)),
                )
            };
            match operator {
                Operator::Add => zip(input, &operands, layout, |a, b| {
                    let sum = a.wrapping_add(b);
                    (sum, (a ^ sum) & (b ^ sum) < 0)
                }),
                Operator::Subtract => zip(input, &operands, layout, |a, b| {
                    let difference = a.wrapping_sub(b);
                    (difference, (a ^ b) & (a ^ difference) < 0)
                }),
                Operator::Multiply => zip(input, &operands, layout, <$native>::overflowing_mul),
                Operator::WholeDivide => zip(input, &operands, layout, |a, b| {
                    or_wrong(a.checked_div(b), b)
                }),
                Operator::Remainder => zip(input, &operands, layout, |a, b| {
                    or_wrong(a.checked_rem(b), b)
                }),
                _ => zip(input, &operands, layout, |a, b| {
                    or_wrong(a.checked_rem_euclid(b).filter(|_| b > 0), b)
                }),
            }
        }};
    }
    match (
        input.columns[0].values().data_type().primitive_width(),
        layout.primitive_width(),
    ) {
        (Some(4), Some(4)) => of_type!(i32),
        // Products of numbers that fit 32 bits cannot overflow, and vectorise.
        (Some(8), Some(8)) if operator == Operator::Multiply => {
            let excess = |value: i64| value.wrapping_add(1 << 31) as u64 >> 32;
            let narrow_product = |a: i64, b: i64| {
                (
                    i64::from(a as i32) * i64::from(b as i32),
                    excess(a) | excess(b),
                )
            };
            zip(input, &operands(input), layout, narrow_product).or_else(|| of_type!(i64))
        }
        (Some(8), Some(8)) => of_type!(i64),
        _ => None,
    }
}

/// The results for doubles, unless a divisor is zero.
pub fn doubles(operator: Operator, input: &Input) -> Option<ArrayRef> {
    let operands = operands::<f64>(input);
    let layout = &DataType::Float64;
    match operator {
        Operator::Add => zip(input, &operands, layout, |a, b| (a + b, false)),
        Operator::Subtract => zip(input, &operands, layout, |a, b| (a - b, false)),
        Operator::Multiply => zip(input, &operands, layout, |a, b| (a * b, false)),
        Operator::Divide => {
            let zero_matters = zero_matters::<f64>(&input.columns[1]);
            zip(input, &operands, layout, |a, b| {
                (a / b, zero_matters & (b == 0.0))
            })
        }
        _ => None,
    }
}

/// A decimal's digits in 64 bits, if they all fit, as they mostly do whatever the precision.
fn narrow(column: &Column) -> Option<ScalarBuffer<i64>> {
    if matches!(column.values().data_type(), DataType::Decimal64(..)) {
        return Some(raw_values(column.values()));
    }
    let wide = raw_values::<i128>(column.values());
    let mut lost = 0;
    let narrowed = wide.iter().map(|&digits| {
        lost |= (digits >> 64) as i64 ^ (digits as i64 >> 63);
        digits as i64
    });
    let narrowed: Vec<i64> = narrowed.collect();
    (lost == 0).then(|| narrowed.into())
}

/// The results for decimals whose digits fit 64 bits. `shifts` are the powers of ten that bring the
/// operands to the result's scale. No result overflows: a short one by its type, and a long one
/// because the product of two 64-bit numbers has at most 38 digits.
pub fn decimals(
    operator: Operator,
    input: &Input,
    shifts: [u8; 2],
    layout: &DataType,
) -> Option<ArrayRef> {
    let operands = [narrow(&input.columns[0])?, narrow(&input.columns[1])?];
    if operator.divides() {
        return quotients(
            input,
            &operands,
            Some(shifts[0]).filter(|_| operator == Operator::Divide)?,
            layout,
        );
    }
    let sign = if operator == Operator::Subtract {
        -1
    } else {
        1
    };
    let left = 10i64.checked_pow(shifts[0].into())?;
    let right = sign * 10i64.checked_pow(shifts[1].into())?;
    let product = |a: i64, b: i64| i128::from(a) * i128::from(b);
    match (
        operator == Operator::Multiply,
        matches!(layout, DataType::Decimal64(..)),
    ) {
        (true, true) => zip(input, &operands, layout, |a, b| (a.wrapping_mul(b), false)),
        (true, false) => zip(input, &operands, layout, |a, b| (product(a, b), false)),
        (false, true) => zip(input, &operands, layout, |a, b| {
            (
                a.wrapping_mul(left).wrapping_add(b.wrapping_mul(right)),
                false,
            )
        }),
        (false, false) => zip(input, &operands, layout, |a, b| {
            (product(a, left) + product(b, right), false)
        }),
    }
}

/// The rounded quotients of decimals, with each dividend first multiplied by ten to the `shift`.
fn quotients(
    input: &Input,
    operands: &[ScalarBuffer<i64>; 2],
    shift: u8,
    layout: &DataType,
) -> Option<ArrayRef> {
    let factor = 10i128.checked_pow(shift.into())?;
    let zero_matters = input.validity().is_none_or(|valid| {
        valid
            .valid_indices()
            .any(|row| operands[1][row.min(operands[1].len() - 1)] == 0)
    });
    let divide_wide = |a: i64, b: i64| match factor
        .checked_mul(a.into())
        .filter(|&a| decimal::fits(a, SqlType::MAX_PRECISION))
    {
        Some(dividend) if b != 0 => (decimal::divide_half_up(dividend, b.into()), false),
        dividend => (0, zero_matters || dividend.is_none()),
    };
    // Dividing 128 bits takes several times as long.
    let narrow_factor = i64::try_from(factor).ok();
    let divide = |a: i64, b: i64| match narrow_factor.and_then(|factor| factor.checked_mul(a)) {
        Some(dividend) if b > 0 => {
            let rest = (dividend % b).abs();
            (
                i128::from(dividend / b)
                    + i128::from(rest >= b - rest) * i128::from(dividend.signum()),
                false,
            )
        }
        _ => divide_wide(a, b),
    };
    match layout {
        DataType::Decimal64(..) => zip(input, operands, layout, |a, b| {
            let (quotient, is_wrong) = divide(a, b);
            (quotient as i64, is_wrong)
        }),
        _ => zip(input, operands, layout, divide),
    }
}
