//! Decimals: an `i128` of digits, whose scale is in the type.
//!
//! 12.50 as a `DECIMAL(4,2)` is the digits 1250. Spark rounds a half away from zero wherever places
//! are lost, and a value with more digits than the precision is an error, never a cut.

use arrow::datatypes::i256;

use crate::{Error, SqlType};

const POWERS_OF_TEN: [i128; 39] = {
    let mut powers = [1; 39];
    let mut exponent = 1;
    while exponent < powers.len() {
        powers[exponent] = powers[exponent - 1] * 10;
        exponent += 1;
    }
    powers
};

/// Ten to an exponent of at most 38.
pub fn pow10(exponent: u8) -> i128 {
    POWERS_OF_TEN[usize::from(exponent)]
}

/// Ten to an exponent of at most 76.
pub fn wide_pow10(exponent: u8) -> i256 {
    i256::from_i128(pow10(exponent / 2)) * i256::from_i128(pow10(exponent - exponent / 2))
}

/// Whether `digits` has at most `precision` digits.
pub fn fits(digits: i128, precision: u8) -> bool {
    digits.unsigned_abs() < pow10(precision) as u128
}

/// The quotient, towards zero. Most numbers fit 64 bits, where dividing takes a third as long.
#[inline(always)]
pub fn quotient(dividend: i128, divisor: i128) -> i128 {
    match (i64::try_from(dividend), i64::try_from(divisor)) {
        (Ok(dividend), Ok(divisor @ 1..)) => (dividend / divisor).into(),
        _ => dividend / divisor,
    }
}

/// The quotient, with a half rounded away from zero. The divisor is not zero.
#[inline]
pub fn divide_half_up(dividend: i128, divisor: i128) -> i128 {
    let quotient = quotient(dividend, divisor);
    let remainder = (dividend - quotient * divisor).unsigned_abs();
    let rounds_away = remainder >= divisor.unsigned_abs() - remainder;
    quotient
        + if rounds_away {
            dividend.signum() * divisor.signum()
        } else {
            0
        }
}

/// The quotient with a half rounded away from zero, or `None` if it takes more than 128 bits.
pub fn wide_divide_half_up(dividend: i256, divisor: i256) -> Option<i128> {
    if let (Some(dividend), Some(divisor)) = (dividend.to_i128(), divisor.to_i128()) {
        return Some(divide_half_up(dividend, divisor));
    }
    let remainder = (dividend % divisor).wrapping_abs();
    let rounds_away = remainder >= divisor.wrapping_abs() - remainder;
    (dividend / divisor
        + if rounds_away {
            dividend.signum() * divisor.signum()
        } else {
            i256::ZERO
        })
    .to_i128()
}

/// Digits of `from_scale` as a `DECIMAL(precision, scale)`, if they fit.
pub fn convert(digits: i128, from_scale: u8, precision: u8, scale: u8) -> Option<i128> {
    let rescaled = match scale.checked_sub(from_scale) {
        Some(more) => digits.checked_mul(pow10(more))?,
        None => divide_half_up(digits, pow10(from_scale - scale)),
    };
    fits(rescaled, precision).then_some(rescaled)
}

/// The nearest double.
#[inline]
pub fn to_double(digits: i128, scale: u8) -> f64 {
    // Where both operands are exact doubles, the quotient is rounded once.
    if digits.unsigned_abs() < 1 << 53 && scale <= 18 {
        return digits as i64 as f64 / pow10(scale) as i64 as f64;
    }
    format!("{digits}e-{scale}")
        .parse()
        .expect("this is a number")
}

/// The digits of `value` rounded to so many `places`, if it is far from a half. There the binary
/// value rounds as its shortest spelling does, and needs no spelling.
#[inline]
pub fn rounded_in_binary(value: f64, places: i64) -> Option<i64> {
    let places = u8::try_from(places).ok().filter(|&places| places <= 15)?;
    let scaled = value * pow10(places) as i64 as f64;
    let nearest = (scaled + 0.5f64.copysign(scaled)) as i64;
    (scaled.abs() < 1e12 && (scaled - nearest as f64).abs() < 0.49).then_some(nearest)
}

/// The shortest spelling of a double as a `DECIMAL(precision, scale)`, if it fits.
pub fn from_double(value: f64, precision: u8, scale: u8) -> Option<i128> {
    if let Some(digits) = rounded_in_binary(value, scale.into()) {
        return Some(digits.into()).filter(|&digits| fits(digits, precision));
    }
    Numeral::parse(ryu::Buffer::new().format(value))?.to_decimal(precision, scale)
}

/// Appends the value with all its places and no exponent.
pub fn write(out: &mut String, digits: i128, scale: u8) {
    let mut buffer = itoa::Buffer::new();
    // Dividing 128 bits takes several times as long.
    let text = match u64::try_from(digits.unsigned_abs()) {
        Ok(short) => buffer.format(short),
        Err(_) => buffer.format(digits.unsigned_abs()),
    };
    let scale = usize::from(scale);
    let (whole, fraction) = text.split_at(text.len().saturating_sub(scale));
    out.push_str(if digits < 0 { "-" } else { "" });
    out.push_str(if whole.is_empty() { "0" } else { whole });
    if scale > 0 {
        out.push('.');
        (fraction.len()..scale).for_each(|_| out.push('0'));
        out.push_str(fraction);
    }
}

/// The value with all its places and no exponent.
pub fn to_text(digits: i128, scale: u8) -> String {
    let mut text = String::new();
    write(&mut text, digits, scale);
    text
}

/// The size of a decimal type.
#[derive(Clone, Copy, PartialEq, Eq)]
pub struct Shape {
    pub precision: u8,
    pub scale: u8,
}

impl Shape {
    /// How many digits stand before the point.
    pub fn whole_digits(self) -> u8 {
        self.precision - self.scale
    }

    pub fn to_type(self) -> SqlType {
        SqlType::Decimal(self.precision, self.scale)
    }
}

/// The decimal that holds every value of an integer or decimal type.
pub fn shape(data_type: &SqlType) -> Option<Shape> {
    let whole = |precision| {
        Some(Shape {
            precision,
            scale: 0,
        })
    };
    match *data_type {
        SqlType::TinyInt => whole(3),
        SqlType::SmallInt => whole(5),
        SqlType::Int => whole(10),
        SqlType::BigInt => whole(20),
        SqlType::Decimal(precision, scale) => Some(Shape { precision, scale }),
        _ => None,
    }
}

/// The scale of a decimal type, and 0 for any other.
pub fn scale_of(data_type: &SqlType) -> u8 {
    shape(data_type).map_or(0, |shape| shape.scale)
}

/// The number of digits, which is 1 for zero.
pub fn digit_count(digits: i128) -> u8 {
    digits.unsigned_abs().checked_ilog10().unwrap_or(0) as u8 + 1
}

/// The error for a `value` that has too many digits for the type `to`.
pub fn out_of_range(value: impl std::fmt::Display, to: &SqlType) -> Error {
    Error::new(
        "NUMERIC_VALUE_OUT_OF_RANGE.WITH_SUGGESTION",
        format!("{value} cannot be represented as {to}."),
    )
}

/// A number as it is written, of any size.
pub struct Numeral<'a> {
    pub is_negative: bool,
    whole: &'a [u8],
    fraction: &'a [u8],
    exponent: i64,
}

impl<'a> Numeral<'a> {
    /// Reads `[sign]digits[.digits][e[sign]digits]`.
    pub fn parse(text: &'a str) -> Option<Self> {
        let leading_digits =
            |text: &'a str| text.split_at(text.bytes().take_while(u8::is_ascii_digit).count());
        let (whole, rest) = leading_digits(text.strip_prefix(['+', '-']).unwrap_or(text));
        let (fraction, rest) = rest.strip_prefix('.').map_or(("", rest), leading_digits);
        let exponent = if rest.is_empty() {
            0
        } else {
            rest.strip_prefix(['e', 'E'])?.parse::<i32>().ok()?
        };
        (whole.len() + fraction.len() > 0).then(|| Self {
            is_negative: text.starts_with('-'),
            whole: whole.as_bytes(),
            fraction: fraction.as_bytes(),
            exponent: exponent.into(),
        })
    }

    /// The digits from the first that is not zero, and how many of them stand before the point.
    pub fn significant(&self) -> (impl Iterator<Item = u8> + use<'a>, i64) {
        let digits = self
            .whole
            .iter()
            .chain(self.fraction)
            .map(|digit| digit - b'0');
        let zeros = digits.clone().take_while(|&digit| digit == 0).count();
        (
            digits.skip(zeros),
            self.whole.len() as i64 - zeros as i64 + self.exponent,
        )
    }

    /// The number rounded half up to a `DECIMAL(precision, scale)`, if it fits.
    pub fn to_decimal(&self, precision: u8, scale: u8) -> Option<i128> {
        let (mut digits, before_point) = self.significant();
        let kept = before_point + i64::from(scale);
        if kept > i64::from(precision) {
            return digits.next().is_none().then_some(0);
        }
        let mut value = (0..kept).fold(0, |value, _| {
            value * 10 + i128::from(digits.next().unwrap_or(0))
        });
        value += i128::from(kept >= 0 && digits.next().is_some_and(|digit| digit >= 5));
        fits(value, precision).then_some(if self.is_negative { -value } else { value })
    }
}
