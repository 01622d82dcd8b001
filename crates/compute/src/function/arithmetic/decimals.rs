//! Arithmetic on decimals, and the types of its results.

use arrow::datatypes::i256;

use super::{Operator, checked, overflow, vector};
use crate::decimal::{self, wide_divide_half_up, wide_pow10};
use crate::function::{BoundScalar, Call};
use crate::value::Value;
use crate::{Result, SqlType};

/// The fewest places that a result keeps when its whole digits need the room.
const MIN_ADJUSTED_SCALE: u8 = 6;

/// The operands are given as precision and scale.
pub fn bind(call: &Call, operator: Operator, (p1, s1): (u8, u8), (p2, s2): (u8, u8)) -> Result<BoundScalar> {
    let (whole, exact_scale) = match operator {
        Operator::Add | Operator::Subtract => ((p1 - s1).max(p2 - s2) + 1, s1.max(s2)),
        Operator::Multiply => (p1 - s1 + p2 - s2 + 1, s1 + s2),
        Operator::Divide => (p1 - s1 + s2, (s1 + p2 + 1).max(MIN_ADJUSTED_SCALE)),
        Operator::WholeDivide => (0, 0),
        Operator::Remainder | Operator::PositiveRemainder => ((p1 - s1).min(p2 - s2), s1.max(s2)),
    };
    let scale = exact_scale.min(SqlType::MAX_PRECISION.saturating_sub(whole).max(MIN_ADJUSTED_SCALE));
    let precision = (whole + scale).min(SqlType::MAX_PRECISION);
    let returns = if operator == Operator::WholeDivide { SqlType::BigInt } else { SqlType::Decimal(precision, scale) };
    let (data_type, layout) = (returns.clone(), returns.to_arrow());
    // What each operand is multiplied by, and what the outcome is divided by, as powers of ten.
    let (left_shift, right_shift, excess) = match operator {
        Operator::Multiply => (0, 0, exact_scale - scale),
        Operator::Divide => (scale + s2 - s1, 0, 0),
        _ => (s2.saturating_sub(s1), s1.saturating_sub(s2), exact_scale - scale),
    };
    let [left_factor, right_factor, divisor] = [left_shift, right_shift, excess].map(wide_pow10);
    let compute = move |a: i128, b: i128| {
        let (a, b) = (i256::from_i128(a).checked_mul(left_factor)?, i256::from_i128(b) * right_factor);
        match operator {
            Operator::Divide => wide_divide_half_up(a, b),
            _ => wide_divide_half_up(operator.apply(a, b), divisor),
        }
    };
    let signature = call.cast_to(vec![SqlType::Decimal(p1, s1), SqlType::Decimal(p2, s2)]);
    let shifts = (excess == 0).then_some([left_shift, right_shift]);
    let signature = signature.with_shortcut(move |input| vector::decimals(operator, input, shifts?, &layout));
    let always_fits = !operator.divides() && whole + exact_scale <= SqlType::MAX_PRECISION;
    signature.cannot_fail_if(always_fits).try_map(returns, move |v| {
        let (a, b) = (v[0].decimal(), v[1].decimal());
        operator.check_divisor(b == 0)?;
        let spelled = || format!("{} {} {}", decimal::to_text(a, s1), operator.symbol(), decimal::to_text(b, s2));
        if operator == Operator::WholeDivide {
            return compute(a, b).and_then(|n| checked(n, &data_type)).ok_or_else(|| overflow(spelled(), &data_type));
        }
        let digits = compute(a, b).filter(|&digits| decimal::fits(digits, precision));
        digits.map(Value::Decimal).ok_or_else(|| decimal::out_of_range(spelled(), &data_type))
    })
}
