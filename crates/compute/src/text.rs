//! Values as text: as `show` prints them, as a cast to STRING gives them, and as headers spell
//! them.

use std::fmt::Write;

use arrow::array::{Array, ArrayRef, AsArray, StringViewArray};

use crate::datetime::{iso, time, zone};
use crate::decimal::{self, Numeral};
use crate::gather::stored_integers;
use crate::text_writer::write_each;
use crate::value::{Reader, Value};
use crate::variant::Encoded;
use crate::{Result, Scalar, SqlType, TimeZone, interval};

/// Whose spelling is wanted. `show` and `CAST` differ in binaries, and in NULL inside a nested
/// value.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Style {
    Show,
    Cast,
    /// With ANSI mode off, a very small decimal has an exponent.
    LegacyCast,
}

/// Each value as Spark's `show()` prints it, before control characters are escaped. NULL stays
/// NULL.
pub fn show(array: &ArrayRef, data_type: &SqlType, zone: &TimeZone) -> Result<StringViewArray> {
    Ok(spell_all(array, data_type, zone, Style::Show))
}

/// Each value of `array` as text. NULL stays NULL.
pub(crate) fn spell_all(
    array: &ArrayRef,
    data_type: &SqlType,
    zone: &TimeZone,
    style: Style,
) -> StringViewArray {
    if let Some(texts) = array.as_string_view_opt() {
        return texts.clone();
    }
    let rows = array.len();
    let nulls = array.logical_nulls();
    match (data_type, stored_integers(array)) {
        (SqlType::Decimal(_, scale), Some(digits)) if style != Style::LegacyCast => {
            write_each(rows, nulls, |row, out| {
                decimal::write(out, digits[row].into(), *scale)
            })
        }
        (SqlType::Date, Some(days)) => {
            write_each(rows, nulls, |row, out| iso::write_date(out, days[row]))
        }
        (_, Some(values)) if data_type.is_integer() => write_each(rows, nulls, |row, out| {
            out.push_str(itoa::Buffer::new().format(values[row]))
        }),
        _ => {
            let reader = Reader::new(array);
            write_each(rows, nulls, |row, out| {
                write(out, &reader.get(row), data_type, zone, style)
            })
        }
    }
}

/// The value as a cast to STRING gives it.
pub fn spell(value: &Value, data_type: &SqlType, zone: &TimeZone) -> String {
    spell_in(Style::Cast, value, data_type, zone)
}

/// The value as text, in either style.
pub(crate) fn spell_in(
    style: Style,
    value: &Value,
    data_type: &SqlType,
    zone: &TimeZone,
) -> String {
    let mut text = String::new();
    write(&mut text, value, data_type, zone, style);
    text
}

fn write(out: &mut String, value: &Value, data_type: &SqlType, zone: &TimeZone, style: Style) {
    let mut write_all =
        |brackets: [char; 2], count: usize, write_one: &dyn Fn(&mut String, usize)| {
            out.push(brackets[0]);
            for position in 0..count {
                out.push_str(if position > 0 { ", " } else { "" });
                write_one(out, position);
            }
            out.push(brackets[1]);
        };
    let list = value.list();
    let entries = value.entries();
    match data_type {
        _ if value.is_null() => out.push_str(if style == Style::Show { "NULL" } else { "null" }),
        SqlType::Void | SqlType::String | SqlType::Collated(_) => out.push_str(value.text()),
        SqlType::Boolean => out.push_str(if value.bool() { "true" } else { "false" }),
        SqlType::TinyInt | SqlType::SmallInt | SqlType::Int | SqlType::BigInt => {
            out.push_str(itoa::Buffer::new().format(value.int()));
        }
        SqlType::Float | SqlType::Double => {
            write_floating(out, value.double(), *data_type == SqlType::Float)
        }
        SqlType::Decimal(_, scale) if style == Style::LegacyCast => {
            out.push_str(&scientific_decimal(value.decimal(), *scale));
        }
        SqlType::Decimal(_, scale) => decimal::write(out, value.decimal(), *scale),
        SqlType::Binary if style != Style::Show => {
            out.push_str(&String::from_utf8_lossy(value.bytes()))
        }
        SqlType::Binary => _ = write!(out, "[{}]", hex(value.bytes(), " ")),
        SqlType::Date => iso::write_date(out, value.int()),
        SqlType::Timestamp => iso::write_timestamp(out, zone::to_local(value.int(), zone)),
        SqlType::TimestampNtz => iso::write_timestamp(out, value.int()),
        SqlType::YearMonthInterval(first, last) | SqlType::DayTimeInterval(first, last) => {
            interval::write(out, value.int(), *first, *last);
        }
        SqlType::Time(_) => time::write(out, value.int()),
        // Variants are checked where they enter, so each decodes.
        SqlType::Variant => out.extend(
            Encoded::new(value.bytes())
                .and_then(Encoded::decode)
                .map(|tree| tree.to_json(zone)),
        ),
        SqlType::CalendarInterval => interval::write_calendar(out, value),
        SqlType::Array(element) => write_all(['[', ']'], list.len(), &|out, i| {
            write(out, &list[i], element, zone, style)
        }),
        SqlType::Struct(fields) => {
            write_all(['{', '}'], list.len(), &|out, i| {
                write(out, &list[i], &fields[i].data_type, zone, style)
            });
        }
        SqlType::Map(key, value) => write_all(['{', '}'], entries.len(), &|out, i| {
            write(out, &entries[i].0, key, zone, style);
            out.push_str(" -> ");
            write(out, &entries[i].1, value, zone, style);
        }),
    }
}

/// Two capital hexadecimal digits a byte.
pub(crate) fn hex(bytes: &[u8], separator: &str) -> String {
    let mut text = String::with_capacity(bytes.len() * (2 + separator.len()));
    for byte in bytes {
        text.push_str(if text.is_empty() { "" } else { separator });
        text.extend(
            [byte >> 4, byte & 15].map(|digit| char::from(b"0123456789ABCDEF"[usize::from(digit)])),
        );
    }
    text
}

/// Appends a number as Java 17's `Double.toString` or `Float.toString` spells it.
fn write_floating(out: &mut String, value: f64, is_float: bool) {
    if !value.is_finite() {
        return out.push_str(if value.is_nan() {
            "NaN"
        } else if value > 0.0 {
            "Infinity"
        } else {
            "-Infinity"
        });
    }
    let mut buffer = ryu::Buffer::new();
    let shortest = if is_float {
        buffer.format_finite(value as f32)
    } else {
        buffer.format_finite(value)
    };
    let magnitude = value.abs();
    if magnitude == 0.0 || (1e-3..1e7).contains(&magnitude) {
        return out.push_str(shortest);
    }
    let mantissa_bits = if is_float {
        f32::MANTISSA_DIGITS
    } else {
        f64::MANTISSA_DIGITS
    };
    let longer = if magnitude.fract() == 0.0 && (1.0..2f64.powi(63)).contains(&magnitude) {
        // Java starts from a whole number's exact digits, and drops only those below a quarter of
        // its last bit.
        let whole = magnitude as i128;
        let unit = 10i128.pow((1u64 << whole.ilog2().saturating_sub(mantissa_bits + 1)).ilog10());
        Some((decimal::divide_half_up(whole, unit) * unit).to_string())
    } else {
        // Java gives two digits at least, which matters only where the gaps between numbers are
        // that wide.
        (magnitude < if is_float { 1e-44 } else { 1e-323 }).then(|| format!("{magnitude:.1e}"))
    };
    let numeral =
        Numeral::parse(longer.as_deref().unwrap_or(shortest)).expect("this is a finite number");
    let (digits, before_point) = numeral.significant();
    let digits: String = digits.map(|digit| char::from(b'0' + digit)).collect();
    let (first, rest) = digits.trim_end_matches('0').split_at(1);
    let sign = if value < 0.0 { "-" } else { "" };
    _ = write!(
        out,
        "{sign}{first}.{}E{}",
        if rest.is_empty() { "0" } else { rest },
        before_point - 1
    );
}

/// A decimal as Java's `BigDecimal.toString` spells it, with an exponent if it is very small.
pub(crate) fn scientific_decimal(digits: i128, scale: u8) -> String {
    let places = decimal::digit_count(digits) - 1;
    match i32::from(places) - i32::from(scale) {
        exponent @ ..-6 => format!("{}E{exponent}", decimal::to_text(digits, places)),
        _ => decimal::to_text(digits, scale),
    }
}

/// A literal as Spark spells it in a column's name.
pub fn literal_header(literal: &Scalar, zone: &TimeZone) -> String {
    let value = Value::of(literal);
    let data_type = literal.data_type();
    match data_type {
        _ if value.is_null() => "NULL".into(),
        SqlType::Decimal(_, scale) => scientific_decimal(value.decimal(), *scale),
        SqlType::Binary => format!("X'{}'", hex(value.bytes(), "")),
        SqlType::Time(_) => format!("TIME '{}'", spell(&value, data_type, zone)),
        SqlType::Variant => format!(
            "PARSE_JSON({})",
            crate::quote_text(&spell(&value, data_type, zone))
        ),
        SqlType::Date | SqlType::Timestamp | SqlType::TimestampNtz | SqlType::CalendarInterval => {
            format!("{data_type} '{}'", spell(&value, data_type, zone))
        }
        _ => spell(&value, data_type, zone),
    }
}
