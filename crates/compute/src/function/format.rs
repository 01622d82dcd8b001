//! `format_number` and `format_string`, which follow Java's `DecimalFormat` and `Formatter`.

use super::prepared::Prepared;
use super::rounding::{Mode, drop_digits, shortest_digits};
use super::signature::*;
use super::{BoundScalar, Call};
use crate::value::Value;
use crate::{Error, Result, SqlType, TimeZone, decimal, quote_text, text};

functions! {
    /// The number with commas and this many places, or in a pattern such as `$#,##0.00`. A half goes to the even neighbour.
    ["format_number"] "(x, places_or_pattern)", "format_number(1234567.125, 2)" => "1,234,567.12", Scalar(format_number);
    /// The values in a template with `%s`, `%d`, `%f` and so on, as Java's `String.format` has them.
    ["format_string", "printf"] "(template, value, ...)", "format_string('%03d %-4s%.1f', 7, 'oak', 2.25D)" => "007 oak 2.3",
    Scalar(format_string);
}

/// The most places that Java's `DecimalFormat` writes.
const MAX_PLACES: usize = 340;

/// `digits` times ten to the `exponent`, split at the point, with `places` places. They are enough for all its digits.
fn split_at_point(digits: i128, exponent: i64, places: usize) -> (String, String) {
    let digits = digits.unsigned_abs().to_string() + &"0".repeat((exponent + places as i64).max(0) as usize);
    let mut whole = "0".repeat(places.saturating_sub(digits.len())) + &digits;
    let fraction = whole.split_off(whole.len() - places);
    (whole.trim_start_matches('0').to_string(), fraction)
}

fn round_to(digits: i128, exponent: i64, places: usize, mode: Mode) -> (String, String) {
    let dropped = (-exponent - places as i64).max(0);
    split_at_point(drop_digits(digits, dropped, mode), exponent + dropped, places)
}

fn zero_padded(digits: &str, width: usize) -> String {
    "0".repeat(width.saturating_sub(digits.len())) + digits
}

fn grouped(digits: &str, size: usize) -> String {
    digits.as_bytes().rchunks(size).rev().map(String::from_utf8_lossy).collect::<Vec<_>>().join(",")
}

struct NumberPattern {
    /// The prefix and suffix of a positive number, and of a negative one.
    affixes: [(String, String); 2],
    group: usize,
    least_whole: usize,
    places: std::ops::RangeInclusive<usize>,
    always_has_point: bool,
    is_percent: bool,
}

impl NumberPattern {
    fn compile(pattern: &str) -> Result<Self> {
        fn split(pattern: &str) -> (&str, &str, &str) {
            let is_numeric = |c| "#0,.".contains(c);
            let (prefix, rest) = pattern.split_at(pattern.find(is_numeric).unwrap_or(pattern.len()));
            let (number, suffix) = rest.split_at(rest.find(|c| !is_numeric(c)).unwrap_or(rest.len()));
            (prefix, number, suffix)
        }
        let pattern = if pattern.is_empty() { "#,##0" } else { pattern };
        let (positive, negative) = pattern.split_once(';').unwrap_or((pattern, ""));
        let (prefix, number, suffix) = split(positive);
        let (whole, fraction) = number.split_once('.').unwrap_or((number, ""));
        let is_malformed = whole.replace(',', "").contains("0#") || whole.ends_with(',') || fraction.contains("#0");
        if is_malformed
            || fraction.contains([',', '.'])
            || suffix.contains(['#', '0', '.', ','])
            || pattern.contains(['\'', '‰', '¤'])
        {
            return Err(Error::unsupported(format!("the number pattern {}", quote_text(pattern))));
        }
        let negative = match split(negative) {
            _ if negative.is_empty() => (format!("-{prefix}"), suffix.to_string()),
            (prefix, _, suffix) => (prefix.to_string(), suffix.to_string()),
        };
        // Java reads a pattern such as `#.##` as `0.##`.
        let has_no_zero = !number.contains('0') && number.contains('.');
        Ok(Self {
            affixes: [(prefix.to_string(), suffix.to_string()), negative],
            group: whole.rsplit_once(',').map_or(usize::MAX, |(_, last)| last.len()),
            least_whole: whole.matches('0').count() + usize::from(has_no_zero && !whole.is_empty()),
            places: fraction.matches('0').count() + usize::from(has_no_zero && whole.is_empty())
                ..=fraction.len().min(MAX_PLACES),
            always_has_point: number.ends_with('.'),
            is_percent: positive.contains('%'),
        })
    }

    fn write(&self, value: &Value, scale: u8) -> String {
        let places = *self.places.end();
        let is_negative = value.decimal() < 0 || value.double().is_sign_negative();
        let (prefix, suffix) = &self.affixes[usize::from(is_negative)];
        let (whole, fraction) = match *value {
            Value::Double(number) => {
                let number = number.abs() * if self.is_percent { 100.0 } else { 1.0 };
                match shortest_digits(number) {
                    None => return if number.is_nan() { "NaN".into() } else { format!("{prefix}∞{suffix}") },
                    Some((digits, exponent)) if -exponent <= places as i64 => split_at_point(digits, exponent, places),
                    // Whether it is a half is for the binary value to say.
                    _ => split_at_point(
                        format!("{number:.places$}").replace('.', "").parse().unwrap_or(0),
                        -(places as i64),
                        places,
                    ),
                }
            }
            _ => round_to(value.decimal(), 2 * i64::from(self.is_percent) - i64::from(scale), places, Mode::HalfEven),
        };
        let fraction = &fraction[..fraction.trim_end_matches('0').len().max(places.min(*self.places.start()))];
        let whole = zero_padded(&whole, self.least_whole.max(fraction.is_empty().into()));
        let point = if self.always_has_point || !fraction.is_empty() { "." } else { "" };
        format!("{prefix}{}{point}{fraction}{suffix}", grouped(&whole, self.group))
    }
}

fn format_number(call: &Call) -> Result<BoundScalar> {
    const LAYOUT: Want = Want::OneOf(&[Want::Exactly(SqlType::Int), STRING_ONLY]);
    let (scale, patterns) = (decimal::scale_of(call.type_at(0)), Prepared::new(call, 1, NumberPattern::compile));
    call.takes(&[NUMBER_ONLY, LAYOUT])?.try_map(SqlType::String, move |v| match v[1] {
        Value::Int(..0) => Ok(Value::Null),
        Value::Int(places) => {
            let places = MAX_PLACES.min(places as usize);
            Ok(NumberPattern { places: places..=places, ..NumberPattern::compile("")? }.write(&v[0], scale).into())
        }
        _ => patterns.with(v[1].text(), |pattern| Ok(pattern.write(&v[0], scale).into())),
    })
}

/// One `%` of a template.
struct Specifier<'a> {
    flags: &'a str,
    width: usize,
    precision: Option<usize>,
    conversion: char,
}

fn format_string(call: &Call) -> Result<BoundScalar> {
    let signature = call.takes_many(&[STRING], &ANY)?;
    let types = signature.types.clone();
    if call.constant_text(0).is_some_and(|template| template.contains("%0$")) {
        return Err(Error::new("INVALID_PARAMETER_VALUE.ZERO_INDEX", "The first value of a template is %1$, not %0$."));
    }
    signature
        .with_nulls()
        .try_map(SqlType::String, move |v| v[0].present().map(|_| fill(v, &types)).transpose().map(Value::from))
}

fn fill(v: &[Value], types: &[SqlType]) -> Result<String> {
    fn take<'a>(text: &mut &'a str, allowed: &str) -> &'a str {
        let (taken, rest) = text.split_at(text.find(|c| !allowed.contains(c)).unwrap_or(text.len()));
        *text = rest;
        taken
    }
    const DIGITS: &str = "0123456789";
    let invalid =
        |why: &str| Error::new("INVALID_FORMAT.TEMPLATE", format!("The template {} {why}.", quote_text(v[0].text())));
    let size = |digits: &str| {
        limited(digits.parse().unwrap_or(if digits.is_empty() { 0 } else { i64::MAX }), MAX_TEXT_BYTES, "bytes")
    };
    let (mut out, mut rest, mut counted, mut position) = (String::new(), v[0].text(), 0, 0);
    while let Some((before, after)) = rest.split_once('%') {
        out.push_str(before);
        rest = after;
        let index = take(&mut rest, DIGITS).parse::<usize>().ok().filter(|_| rest.starts_with('$'));
        rest = if index.is_some() { &rest[1..] } else { after };
        let (flags, width) = (take(&mut rest, "-#+ 0,(<"), size(take(&mut rest, DIGITS))?);
        let precision = if take(&mut rest, ".").is_empty() { None } else { Some(size(take(&mut rest, DIGITS))?) };
        let conversion = rest.chars().next().ok_or_else(|| invalid("ends in a %"))?;
        rest = &rest[conversion.len_utf8()..];
        let specifier = Specifier { flags, width, precision, conversion };
        let text = match conversion {
            '%' => "%".to_string(),
            'n' => "\n".to_string(),
            _ => {
                counted += usize::from(index.is_none() && !flags.contains('<'));
                position = if flags.contains('<') { position } else { index.unwrap_or(counted) };
                let value = v.get(position).filter(|_| position > 0).ok_or_else(|| invalid("lacks a value"))?;
                let refusal = || {
                    invalid(&format!("cannot write {} as %{conversion}", types[position]))
                        .with_hint("%f takes a DOUBLE.")
                };
                specifier.write(value, &types[position]).ok_or_else(refusal)?
            }
        };
        let text = if conversion.is_ascii_uppercase() { text.to_uppercase() } else { text };
        let padding = " ".repeat(width.saturating_sub(text.chars().count()));
        out.extend(if flags.contains('-') { [text, padding] } else { [padding, text] });
        limited(out.len() as u64, MAX_TEXT_BYTES, "bytes")?;
    }
    Ok(out + rest)
}

impl Specifier<'_> {
    /// Java sees the stored value, so that a date is its number of days.
    fn write(&self, value: &Value, data_type: &SqlType) -> Option<String> {
        let unsigned =
            |number: i64| number as u64 & u64::MAX >> (64 - 8 * data_type.to_arrow().primitive_width().unwrap_or(8));
        let prefix = |prefix| if self.flags.contains('#') { prefix } else { "" };
        let text = match (self.conversion.to_ascii_lowercase(), value) {
            ('b', _) => (if let Value::Bool(truth) = value { *truth } else { !value.is_null() }).to_string(),
            ('s' | 'c' | 'd' | 'x' | 'o' | 'e' | 'f' | 'g', Value::Null) => "null".into(),
            ('s', Value::Int(number)) => number.to_string(),
            ('s', Value::Decimal(digits)) => text::scientific_decimal(*digits, decimal::scale_of(data_type)),
            ('s', Value::Bool(_) | Value::Double(_) | Value::Text(_)) => text::spell(value, data_type, &TimeZone::UTC),
            ('c', Value::Int(code)) => char::from_u32(u32::try_from(*code).ok()?)?.into(),
            ('d', Value::Int(number)) => {
                return Some(self.signed(*number < 0, &self.whole(&number.unsigned_abs().to_string())));
            }
            ('x', Value::Int(number)) => {
                return Some(self.padded(prefix("0x"), &format!("{:x}", unsigned(*number)), ""));
            }
            ('o', Value::Int(number)) => {
                return Some(self.padded(prefix("0"), &format!("{:o}", unsigned(*number)), ""));
            }
            (conversion @ ('e' | 'f' | 'g'), Value::Double(number)) => return Some(self.floating(conversion, *number)),
            _ => return None,
        };
        Some(text.chars().take(self.precision.unwrap_or(usize::MAX)).collect())
    }

    fn whole(&self, digits: &str) -> String {
        grouped(&zero_padded(digits, 1), if self.flags.contains(',') { 3 } else { usize::MAX })
    }

    fn padded(&self, before: &str, digits: &str, after: &str) -> String {
        let width = if self.flags.contains('0') && !digits.starts_with('I') { self.width } else { 0 };
        [before, &zero_padded(digits, width.saturating_sub(before.len() + after.len())), after].concat()
    }

    fn signed(&self, is_negative: bool, digits: &str) -> String {
        match is_negative {
            true if self.flags.contains('(') => self.padded("(", digits, ")"),
            true => self.padded("-", digits, ""),
            false => {
                self.padded(["+", " "].into_iter().find(|sign| self.flags.contains(sign)).unwrap_or(""), digits, "")
            }
        }
    }

    /// Java rounds the shortest spelling half up.
    fn floating(&self, conversion: char, number: f64) -> String {
        let Some((digits, exponent)) = shortest_digits(number) else {
            return if number.is_nan() { "NaN".into() } else { self.signed(number < 0.0, "Infinity") };
        };
        let precision = self.precision.unwrap_or(6);
        let places = if conversion == 'g' { precision.saturating_sub(1) } else { precision };
        let plain = |shift: i64, places| {
            let (whole, fraction) = round_to(digits, exponent - shift, places, Mode::HalfUp);
            [self.whole(&whole).as_str(), if places > 0 { "." } else { "" }, &fraction].concat()
        };
        let mut magnitude = if digits == 0 { 0 } else { exponent + i64::from(decimal::digit_count(digits)) - 1 };
        magnitude += i64::from(plain(magnitude, places).starts_with("10"));
        let text = match conversion {
            'f' => plain(0, places),
            'g' if (-4..=places as i64).contains(&magnitude) => plain(0, (places as i64 - magnitude) as usize),
            _ => format!("{}e{magnitude:+03}", plain(magnitude, places)),
        };
        self.signed(number.is_sign_negative(), &text)
    }
}
