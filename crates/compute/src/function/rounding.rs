//! Rounding numbers to a number of places.

use super::arithmetic::{fitted, overflow};
use super::signature::*;
use super::{BoundScalar, Call, header};
use crate::decimal::{self, Numeral};
use crate::value::Value;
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
pub fn drop_digits(digits: i128, count: i64, mode: Mode) -> i128 {
    let unit = if count <= SqlType::MAX_PRECISION.into() {
        decimal::pow10(count.max(0) as u8)
    } else {
        i128::MAX
    };
    let kept = digits / unit;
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
    // Far from a half, the binary value rounds the same way, and needs no spelling.
    if let Ok(places @ 0..=15) = u8::try_from(places) {
        let unit = decimal::pow10(places) as f64;
        let scaled = value * unit;
        if scaled.abs() < 1e12 && (scaled.fract().abs() - 0.5).abs() > 0.01 {
            return scaled.round() / unit + 0.0;
        }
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
        let signature =
            signature.on_double(&from, move |value| Some(round_double(value, places, mode)));
        return signature.map(from, move |v| {
            round_double(v[0].double(), places, mode).into()
        });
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
    let signature = signature.on_integers([0, 0], &returns, move |digits, _| {
        (places >= 0)
            .then(|| drop_digits(digits.into(), i64::from(from_scale) - places, mode) as i64)
    });
    let wraps = call.is_legacy();
    signature
        .cannot_fail_if(places >= 0)
        .try_map(returns, move |v| {
            let kept = drop_digits(v[0].decimal(), i64::from(from_scale) - places, mode);
            let digits = kept.checked_mul(decimal::pow10(
                zeros.min(SqlType::MAX_PRECISION.into()) as u8
            ));
            let what = || format!("Rounding {}", decimal::to_text(v[0].decimal(), from_scale));
            match data_type {
                SqlType::Decimal(precision, _) => (digits
                    .filter(|&digits| decimal::fits(digits, precision)))
                .map(Value::Decimal)
                .ok_or_else(|| decimal::out_of_range(what(), &data_type)),
                _ => digits
                    .and_then(|digits| fitted(digits, &data_type, wraps))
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
            let round = if mode == Mode::Floor {
                f64::floor
            } else {
                f64::ceil
            };
            let saturates = call.is_legacy();
            let fitting = move |value: f64| (value.abs() < 1e18).then(|| round(value) as i64);
            let signature = signature.on_double(&SqlType::BigInt, fitting);
            signature.try_map(SqlType::BigInt, move |v| match round(v[0].double()) {
                whole if !saturates && whole.abs() > i64::MAX as f64 => {
                    Err(overflow(format!("{whole:e}"), &SqlType::BigInt))
                }
                whole => Ok((whole as i64).into()),
            })
        }
        SqlType::Decimal(_, 1..) => to_places(call, &DECIMAL, mode),
        whole => signature.map(whole, |v| v[0].clone()),
    }
}
