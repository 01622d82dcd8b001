//! Between dates or timestamps and text in a pattern, or a count since 1970.

use arrow::array::BooleanArray;
use arrow::compute::nullif;

use super::arithmetic::{checked, overflow};
use super::date_arithmetic::cast_value;
use super::prepared::Prepared;
use super::signature::*;
use super::{BoundScalar, Call, EvalMode, header};
use crate::SqlType::{self, Date, Timestamp, TimestampNtz};
use crate::cast::{CastMode, cast, is_datetime};
use crate::datetime::{DAY, LegacyPattern, Pattern, SECOND, zone};
use crate::{Column, Error, Result, TimeZone, decimal, quote_text};

const DEFAULT_PATTERN: &str = "yyyy-MM-dd HH:mm:ss";

functions! {
    /// A date or timestamp written in a pattern.
    ["date_format"] {nulls: IfAny}
    "(timestamp, pattern)", "date_format(DATE '2024-03-10', 'EEE d MMM yy')" => "Sun 10 Mar 24",
    Scalar(date_format);
    /// The date in a text, read by a pattern or else as a cast reads it.
    ["to_date"] {mode: EvalMode::BySession} "(str[, pattern])", "to_date('25/01/2024', 'dd/MM/yyyy')" => "2024-01-25", Scalar(|call| read(call, Date));
    /// As `to_date`, but NULL for a text that does not fit.
    ["try_to_date"] {mode: EvalMode::Try} "(str[, pattern])", "try_to_date('2023-02-29')" => "NULL", Scalar(|call| read(call, Date));
    /// The timestamp in a text, read by a pattern or else as a cast reads it.
    ["to_timestamp", "to_timestamp_ltz"] {nulls: IfAnyInAnsi, mode: EvalMode::BySession}
    "(str[, pattern])", "to_timestamp('1/2/24 3:04 PM', 'd/M/yy h:mm a')" => "2024-02-01 15:04:00",
    Scalar(|call| read(call, Timestamp));
    /// As `to_timestamp`, but NULL for a text that does not fit.
    ["try_to_timestamp"] {mode: EvalMode::Try} "(str[, pattern])", "try_to_timestamp('soon')" => "NULL", Scalar(|call| read(call, Timestamp));
    /// As `to_timestamp`, for a TIMESTAMP_NTZ.
    ["to_timestamp_ntz"] {mode: EvalMode::BySession} "(str[, pattern])", "to_timestamp_ntz('2024-03-10')" => "2024-03-10 00:00:00",
    Scalar(|call| read(call, TimestampNtz));
    /// The seconds since 1970 of a timestamp, a date, a text in a pattern, or the present.
    ["unix_timestamp"] {nulls: IfAnyInAnsi, mode: EvalMode::BySession}
    "([timestamp[, pattern]])", "unix_timestamp(TIMESTAMP '1970-01-02 00:00:00Z')" => "86400",
    Scalar(|call| unix_timestamp(call, 0)), |name, a| header::with_defaults(name, a, 0, &["current_timestamp()", DEFAULT_PATTERN]);
    /// As `unix_timestamp`, but never of the present.
    ["to_unix_timestamp"] {nulls: IfAnyInAnsi, mode: EvalMode::BySession}
    "(timestamp[, pattern])", "to_unix_timestamp('1970-01-02 Z', 'yyyy-MM-dd X')" => "86400",
    Scalar(|call| unix_timestamp(call, 1)), |name, a| header::with_defaults(name, a, 1, &[DEFAULT_PATTERN]);
    /// Seconds since 1970, written in a pattern.
    ["from_unixtime"] "(seconds[, pattern])", "from_unixtime(1700000000, 'yyyy-MM')" => "2023-11",
    Scalar(|call| write(call, call.takes_some(&[BIGINT, STRING], 1)?, SECOND)),
    |name, a| header::with_defaults(name, a, 1, &[DEFAULT_PATTERN]);
    /// The days since 1970.
    ["unix_date"] {nulls: IfAny} "(date)", "unix_date(DATE '1971-01-01')" => "365",
    Scalar(|call| call.takes(&[Param::Exact(Date)])?.compute(SqlType::Int, |v| v.int(0)));
    /// The date this many days after 1970 began.
    ["date_from_unix_date"] {nulls: IfAny} "(days)", "date_from_unix_date(365)" => "1971-01-01",
    Scalar(|call| call.takes(&[INT])?.compute(Date, |v| v.int(0)));
    /// The whole seconds since 1970.
    ["unix_seconds"] {nulls: IfAny}
    "(timestamp)", "unix_seconds(TIMESTAMP '1970-01-01 00:01:00Z')" => "60", Scalar(|call| to_count(call, SECOND));
    /// The whole milliseconds since 1970.
    ["unix_millis"] {nulls: IfAny}
    "(timestamp)", "unix_millis(TIMESTAMP '1970-01-01 00:01:00Z')" => "60000", Scalar(|call| to_count(call, 1000));
    /// The microseconds since 1970.
    ["unix_micros"] {nulls: IfAny}
    "(timestamp)", "unix_micros(TIMESTAMP '1970-01-01 00:00:00.5Z')" => "500000", Scalar(|call| to_count(call, 1));
    /// The timestamp this many seconds after 1970 began.
    ["timestamp_seconds"] {nulls: IfAny}
    "(seconds)", "unix_millis(timestamp_seconds(1.5))" => "1500", Scalar(|call| from_count(call, NUMBER_ONLY, SECOND));
    /// The timestamp this many milliseconds after 1970 began.
    ["timestamp_millis"] {nulls: IfAny}
    "(milliseconds)", "unix_seconds(timestamp_millis(2500))" => "2", Scalar(|call| from_count(call, INTEGER, 1000));
    /// The timestamp this many microseconds after 1970 began.
    ["timestamp_micros"] {nulls: IfAny}
    "(microseconds)", "unix_millis(timestamp_micros(2500))" => "2", Scalar(|call| from_count(call, INTEGER, 1));
}

/// A pattern by the rules that `spark.sql.legacy.timeParserPolicy` chooses.
enum SessionPattern {
    Corrected(Pattern),
    Legacy(LegacyPattern),
}

/// What a pattern is for.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Purpose {
    Write,
    Read,
    /// TIMESTAMP_NTZ is younger than the legacy patterns, and never uses them.
    ReadLocal,
}

/// The patterns in the second argument. A wrong constant one is refused at once.
fn patterns(call: &Call, purpose: Purpose) -> Result<Prepared<SessionPattern>> {
    let is_legacy = call.environment.semantics.has_legacy_patterns;
    let now = call.environment.now;
    let compile = move |text: &str| match purpose {
        Purpose::Write if is_legacy => {
            LegacyPattern::compile(text, now).map(SessionPattern::Legacy)
        }
        Purpose::Read if is_legacy => {
            LegacyPattern::compile_for_parsing(text, now).map(SessionPattern::Legacy)
        }
        Purpose::Write => Pattern::compile(text).map(SessionPattern::Corrected),
        Purpose::Read | Purpose::ReadLocal => {
            Pattern::compile_for_parsing(text).map(SessionPattern::Corrected)
        }
    };
    match call
        .constant_text(1)
        .or((call.arguments.len() < 2).then_some(DEFAULT_PATTERN))
    {
        Some(text) => compile(text).map(|pattern| Prepared::fixed(pattern, compile)),
        None => Ok(Prepared::new(call, 1, compile)),
    }
}

pub fn date_format(call: &Call) -> Result<BoundScalar> {
    if matches!(call.type_at(0), SqlType::Time(_)) {
        return super::time::format(call);
    }
    write(
        call,
        call.takes(&[TIMESTAMP, STRING])?
            .spelled(|_, arguments| header::plain("date_format", arguments)),
        1,
    )
}

fn write(call: &Call, signature: Signature, unit: i64) -> Result<BoundScalar> {
    let patterns = patterns(call, Purpose::Write)?;
    let zone = call.zone();
    signature.write(move |v, out| {
        let instant = v.int(0).checked_mul(unit);
        let instant = instant.ok_or_else(|| overflow(v.int(0), &SqlType::BigInt))?;
        patterns.with(v.text_or(1, ""), |pattern| match pattern {
            SessionPattern::Corrected(pattern) => pattern.format(out, instant, &zone),
            SessionPattern::Legacy(pattern) => pattern.format(out, instant, &zone),
        })
    })
}

const READABLE: Param = Param::OneOf(&[STRING, DATE, ANY_TIMESTAMP]);

/// The first argument as a date or timestamp, by the pattern in the second.
fn parse(
    v: Row,
    patterns: &Prepared<SessionPattern>,
    to: &SqlType,
    zone: &TimeZone,
) -> Result<i64> {
    let text = v.text(0);
    let pattern = v.text_or(1, DEFAULT_PATTERN);
    let parsed = patterns.with(pattern, |pattern| {
        let time = match pattern {
            SessionPattern::Corrected(pattern) if *to == TimestampNtz => {
                pattern.parse_timestamp_ntz(text)
            }
            SessionPattern::Corrected(pattern) => pattern.parse_timestamp(text, zone),
            SessionPattern::Legacy(pattern) => pattern.parse_timestamp(text, zone),
        };
        Ok(if *to == Date {
            time.map(|instant| zone::to_local(instant, zone).div_euclid(DAY))
        } else {
            time
        })
    })?;
    parsed.ok_or_else(|| {
        let message = format!(
            "The text {} does not fit the pattern {}.",
            quote_text(text),
            quote_text(pattern)
        );
        Error::new("CANNOT_PARSE_TIMESTAMP", message)
            .with_hint("try_to_timestamp and try_to_date give NULL instead.")
    })
}

fn read(call: &Call, to: SqlType) -> Result<BoundScalar> {
    let is_number = call.arguments.len() == 1 && to == Timestamp && call.type_at(0).is_numeric();
    let signature = call.takes_some(&[if is_number { NUMBER } else { READABLE }, STRING], 1)?;
    let from = signature.types[0].clone();
    let zone = call.zone_of(&Timestamp);
    if call.arguments.len() == 1 || is_datetime(&from) {
        let signature = signature.cannot_fail_if(is_datetime(&from) && to == Date);
        let mode = match call.environment.semantics.cast_mode() {
            CastMode::Strict if signature.is_try => CastMode::Try,
            mode => mode,
        };
        return signature.kernel(to.clone(), move |input| {
            let values = cast(&input.columns[0].to_array(), &from, &to, mode, &zone)?;
            // A pattern is of no use to a date or timestamp, but a NULL one still gives NULL.
            Ok(match input.columns.get(1).and_then(Column::validity) {
                Some(rows) => nullif(&values, &BooleanArray::from(!rows.inner()))?,
                None => values,
            })
        });
    }
    let patterns = patterns(
        call,
        if to == TimestampNtz {
            Purpose::ReadLocal
        } else {
            Purpose::Read
        },
    )?;
    signature.compute(to.clone(), move |v| parse(v, &patterns, &to, &zone))
}

fn unix_timestamp(call: &Call, required_arguments: usize) -> Result<BoundScalar> {
    const EXACTLY_READABLE: Param =
        Param::OneOf(&[STRING_ONLY, Param::Exact(Date), TIMESTAMP_ONLY]);
    let signature = call.takes_some(&[EXACTLY_READABLE, STRING], required_arguments)?;
    let from = signature.types.first().cloned();
    let zone = call.zone_of(&Timestamp);
    let now = call.environment.now;
    let patterns = patterns(call, Purpose::Read)?;
    signature.compute(SqlType::BigInt, move |v| {
        let micros = match &from {
            None => now,
            Some(SqlType::String) => parse(v, &patterns, &Timestamp, &zone)?,
            Some(Date) => cast_value(&v.value(0), &Date, &Timestamp, &zone)?.int(),
            Some(_) => v.int(0),
        };
        Ok(micros / SECOND)
    })
}

fn to_count(call: &Call, unit: i64) -> Result<BoundScalar> {
    call.takes(&[TIMESTAMP_ONLY])?
        .compute(SqlType::BigInt, move |v| v.int(0).div_euclid(unit))
}

fn from_count(call: &Call, count: Param, unit: i64) -> Result<BoundScalar> {
    let divisor = decimal::pow10(decimal::scale_of(call.type_at(0)));
    let signature = call.takes(&[count])?;
    if signature.types[0].is_floating() {
        return signature.compute(Timestamp, move |v| {
            let count = v.double(0);
            count.is_finite().then_some((count * unit as f64) as i64)
        });
    }
    signature.compute(Timestamp, move |v| {
        let exact = |scaled| {
            Some(decimal::quotient(scaled, divisor)).filter(|micros| micros * divisor == scaled)
        };
        let micros = v.decimal(0).checked_mul(unit.into()).and_then(exact);
        micros
            .and_then(|micros| checked(micros, &Timestamp))
            .ok_or_else(|| {
                Error::new(
                    "DATETIME_OVERFLOW",
                    "The number is too large or too fine to be a timestamp's microseconds.",
                )
            })
    })
}
