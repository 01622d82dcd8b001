//! Arithmetic on decimals, and the types of its results.

use arrow::datatypes::i256;

use super::{Operator, fitted, overflow, vector};
use crate::decimal::{self, Shape, wide_divide_half_up, wide_pow10};
use crate::function::{BoundScalar, Call};
use crate::{Result, Scalar, SqlType};

/// The fewest places that a result keeps when its whole digits need the room.
const MIN_ADJUSTED_SCALE: u8 = 6;

/// Binds `operator` on decimals of the shapes `left` and `right`. The result has room for any exact
/// value, up to 38 digits. Past that, places give way to whole digits.
pub fn bind(call: &Call, operator: Operator, left: Shape, right: Shape) -> Result<BoundScalar> {
    let (whole, exact_scale) = match operator {
        Operator::Add | Operator::Subtract => (
            left.whole_digits().max(right.whole_digits()) + 1,
            left.scale.max(right.scale),
        ),
        Operator::Multiply => (
            left.whole_digits() + right.whole_digits() + 1,
            left.scale + right.scale,
        ),
        Operator::Divide => (
            left.whole_digits() + right.scale,
            (left.scale + right.precision + 1).max(MIN_ADJUSTED_SCALE),
        ),
        Operator::WholeDivide => (0, 0),
        Operator::Remainder | Operator::PositiveRemainder => (
            left.whole_digits().min(right.whole_digits()),
            left.scale.max(right.scale),
        ),
    };
    let scale = exact_scale.min(
        SqlType::MAX_PRECISION
            .saturating_sub(whole)
            .max(MIN_ADJUSTED_SCALE),
    );
    let precision = (whole + scale).min(SqlType::MAX_PRECISION);
    let returns = if operator == Operator::WholeDivide {
        SqlType::BigInt
    } else {
        SqlType::Decimal(precision, scale)
    };
    let data_type = returns.clone();
    let layout = returns.to_arrow();
    // What each operand is multiplied by, and what the outcome is divided by, as powers of ten.
    let (left_shift, right_shift, excess) = match operator {
        Operator::Multiply => (0, 0, exact_scale - scale),
        Operator::Divide => (scale + right.scale - left.scale, 0, 0),
        _ => (
            right.scale.saturating_sub(left.scale),
            left.scale.saturating_sub(right.scale),
            exact_scale - scale,
        ),
    };
    let [left_factor, right_factor, divisor] = [left_shift, right_shift, excess].map(wide_pow10);
    let compute = move |a: i128, b: i128| {
        let a = i256::from_i128(a).checked_mul(left_factor)?;
        let b = i256::from_i128(b) * right_factor;
        match operator {
            Operator::Divide => wide_divide_half_up(a, b),
            _ => wide_divide_half_up(operator.apply(a, b), divisor),
        }
    };
    let signature = call.cast_to(vec![left.to_type(), right.to_type()]);
    let shifts = (excess == 0).then_some([left_shift, right_shift]);
    let signature =
        signature.with_fast_path(move |input| vector::decimals(operator, input, shifts?, &layout));
    let divisor = call.arguments[1].constant.as_ref();
    let is_safe_quotient = operator == Operator::Divide
        && divisor
            .and_then(Scalar::stored_integer)
            .is_some_and(|divisor| divisor != 0);
    let always_fits =
        (!operator.divides() || is_safe_quotient) && whole + exact_scale <= SqlType::MAX_PRECISION;
    let is_legacy = call.is_legacy();
    signature
        .gives_null_if(is_legacy)
        .cannot_fail_if(always_fits || is_legacy)
        .compute(returns, move |v| {
            let a = v.decimal(0);
            let b = v.decimal(1);
            operator.check_divisor(b == 0)?;
            let spelled = || {
                format!(
                    "{} {} {}",
                    decimal::to_text(a, left.scale),
                    operator.symbol(),
                    decimal::to_text(b, right.scale)
                )
            };
            if operator == Operator::WholeDivide {
                return compute(a, b)
                    .and_then(|n| fitted(n, &data_type, is_legacy))
                    .map(i128::from)
                    .ok_or_else(|| overflow(spelled(), &data_type));
            }
            let digits = compute(a, b).filter(|&digits| decimal::fits(digits, precision));
            digits.ok_or_else(|| decimal::out_of_range(spelled(), &data_type))
        })
}
