//! Rounding numbers to a number of places.

use super::arithmetic::{fitted, overflow};
use super::signature::*;
use super::{BoundScalar, Call, header};
use crate::decimal::{self, Numeral};
use crate::{Error, Result, SqlType};

functions! {
    /// Rounds to `places` after the point, or before it if negative. A half goes away from zero.
    ["round"] "(x[, places])", "round(2.345, 2)" => "2.35",
    Scalar(|call| to_places(call, &NUMBER, Mode::HalfUp)), |name, a| header::with_defaults(name, a, 1, &["0"]);
    /// As `round`, but a half goes to the even neighbour.
    ["bround"] "(x[, places])", "bround(2.345, 2)" => "2.34",
    Scalar(|call| to_places(call, &NUMBER, Mode::HalfEven)), |name, a| header::with_defaults(name, a, 1, &["0"]);
    /// Rounds up.
    ["ceil"] "(x[, places])", "ceil(-2.7)" => "-2",
    Scalar(|call| to_whole(call, Mode::Ceiling)), spell_whole;
    /// The same as `ceil`.
    ["ceiling"] "(x[, places])", "ceiling(2.01, 1)" => "2.1",
    Scalar(|call| to_whole(call, Mode::Ceiling));
    /// Rounds down.
    ["floor"] "(x[, places])", "floor(-2.1)" => "-3",
    Scalar(|call| to_whole(call, Mode::Floor)), spell_whole;
}

fn spell_whole(name: &str, arguments: &[String]) -> String {
    if arguments.len() == 1 {
        header::capitals(name, arguments)
    } else {
        header::plain(name, arguments)
    }
}

/// Which way a number goes when digits are dropped.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Mode {
    HalfUp,
    HalfEven,
    Ceiling,
    Floor,
}

/// The digits without their last `count`.
#[inline]
pub fn drop_digits(digits: i128, count: i64, mode: Mode) -> i128 {
    let unit = if count <= SqlType::MAX_PRECISION.into() {
        decimal::pow10(count.max(0) as u8)
    } else {
        i128::MAX
    };
    let kept = decimal::quotient(digits, unit);
    let dropped = (digits - kept * unit).abs();
    let goes_away = match mode {
        Mode::HalfUp | Mode::HalfEven if count > SqlType::MAX_PRECISION.into() => false,
        Mode::HalfEven if kept % 2 == 0 => dropped > unit - dropped,
        Mode::HalfUp | Mode::HalfEven => dropped >= unit - dropped,
        Mode::Ceiling | Mode::Floor => dropped > 0 && (digits > 0) == (mode == Mode::Ceiling),
    };
    kept + if goes_away { digits.signum() } else { 0 }
}

/// The number `digits` times ten to the `exponent`.
#[derive(Clone, Copy)]
pub struct Scientific {
    pub digits: i128,
    pub exponent: i64,
}

impl Scientific {
    /// The shortest digits that tell a finite double from its neighbours, without its sign.
    pub fn shortest(value: f64) -> Option<Self> {
        let mut buffer = ryu::Buffer::new();
        let (digits, before_point) = Numeral::parse(buffer.format(value))?.significant();
        let mut number = Self {
            digits: 0,
            exponent: before_point,
        };
        for digit in digits {
            number.digits = number.digits * 10 + i128::from(digit);
            number.exponent -= 1;
        }
        Some(number)
    }
}

/// Rounds the shortest decimal spelling of a double, as Spark does, and not its binary value.
fn round_double(value: f64, places: i64, mode: Mode) -> f64 {
    if let Some(digits) = decimal::rounded_in_binary(value, places) {
        return decimal::to_double(digits.into(), places as u8);
    }
    let Some(Scientific { digits, exponent }) = Scientific::shortest(value) else {
        return value;
    };
    let dropped = (-exponent - places).max(0);
    let rounded = format!(
        "{}e{}",
        drop_digits(digits, dropped, mode),
        exponent + dropped
    );
    rounded
        .parse::<f64>()
        .expect("this is a number")
        .copysign(value)
        + 0.0
}

fn to_places(call: &Call, param: &Param, mode: Mode) -> Result<BoundScalar> {
    let signature = call.takes_some(&[param.clone(), INT], 1)?;
    let places = call
        .optional_constant(1, &INT)?
        .map_or(0, |places| places.int());
    let from = signature.types[0].clone();
    let from_scale = decimal::scale_of(&signature.types[0]);
    if from.is_floating() {
        return signature.compute(from, move |v| round_double(v.double(0), places, mode));
    }
    let scale = places.clamp(0, from_scale.into());
    let zeros = (-places).max(0);
    let returns = match from {
        SqlType::Decimal(precision, _) => {
            let whole = i64::from(precision - from_scale).max(zeros) + 1;
            SqlType::Decimal(
                (whole + scale).min(SqlType::MAX_PRECISION.into()) as u8,
                scale as u8,
            )
        }
        integer => integer,
    };
    let data_type = returns.clone();
    let dropped = i64::from(from_scale) - places;
    if places >= 0 {
        return signature.compute(returns, move |v| drop_digits(v.decimal(0), dropped, mode));
    }
    let wraps = call.is_legacy();
    let unit = decimal::pow10(zeros.min(SqlType::MAX_PRECISION.into()) as u8);
    signature.compute(returns, move |v| {
        let digits = drop_digits(v.decimal(0), dropped, mode).checked_mul(unit);
        let what = || format!("Rounding {}", decimal::to_text(v.decimal(0), from_scale));
        match data_type {
            SqlType::Decimal(precision, _) => digits
                .filter(|&digits| decimal::fits(digits, precision))
                .ok_or_else(|| decimal::out_of_range(what(), &data_type)),
            _ => digits
                .and_then(|digits| fitted(digits, &data_type, wraps))
                .map(i128::from)
                .ok_or_else(|| overflow(what(), &data_type)),
        }
    })
}

fn to_whole(call: &Call, mode: Mode) -> Result<BoundScalar> {
    const ROUNDED: Param = Param::OneOf(&[DOUBLE, DECIMAL, BIGINT]);
    if call.arguments.len() == 2 {
        if call.arguments[1]
            .constant
            .as_ref()
            .is_none_or(|places| places.is_null())
        {
            return Err(Error::new(
                "NON_FOLDABLE_ARGUMENT",
                format!("The places of `{}` must be a constant INT.", call.name),
            )
            .for_lack_of_constant());
        }
        return to_places(call, &DECIMAL, mode);
    }
    let signature = call.takes(&[ROUNDED])?;
    match signature.types[0].clone() {
        SqlType::Double => {
            let saturates = call.is_legacy();
            signature.compute(SqlType::BigInt, move |v| {
                let number = v.double(0);
                if !saturates && number.abs() > i64::MAX as f64 {
                    return Err(overflow(format!("{number:e}"), &SqlType::BigInt));
                }
                // The cast goes towards zero, and takes no call of a library.
                let cut = number as i64;
                Ok(match mode {
                    Mode::Floor => cut.saturating_sub((cut as f64 > number).into()),
                    _ => cut.saturating_add(((cut as f64) < number).into()),
                })
            })
        }
        SqlType::Decimal(_, 1..) => to_places(call, &DECIMAL, mode),
        whole => signature.compute(whole, |v| v.decimal(0)),
    }
}
