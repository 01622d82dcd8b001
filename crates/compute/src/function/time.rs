//! Functions of TIME, and what the functions and operators of timestamps do with one.

use super::arithmetic::Operator;
use super::date_make::{SECONDS, wrong_field};
use super::prepared::Prepared;
use super::signature::*;
use super::{BoundScalar, Call, EvalMode, Header, header};
use crate::IntervalUnit::{self, Day, Hour, Minute, Second};
use crate::SqlType::{self, DayTimeInterval, Time};
use crate::cast::{Cast, CastMode};
use crate::datetime::time::{
    self, DAY, DEFAULT_PRECISION, HOUR, MAX_PRECISION, MICROSECOND, MINUTE, SECOND,
};
use crate::datetime::{self, Pattern, zone};
use crate::value::Value;
use crate::{Error, Result, TimeZone, quote_text};

functions! {
    /// The time of day in the session's time zone, as of the statement's start.
    ["current_time"] {nulls: IfAny} "([precision])", "typeof(current_time(3))" => "time(3)",
    Scalar(current_time), |name, a| header::with_defaults(name, a, 0, &["6"]);
    /// The TIME with these fields.
    ["make_time"] {needs_time_type: true} "(hour, minute, second)", "make_time(6, 30, 1.5)" => "06:30:01.5", Scalar(make_time);
    /// The TIME in a text, read by a pattern or else as a cast reads it.
    ["to_time"] {needs_time_type: true} "(str[, pattern])", "to_time('13.05', 'HH.mm')" => "13:05:00", Scalar(to_time);
    /// As `to_time`, but NULL for a text that does not fit.
    ["try_to_time"] {needs_time_type: true, mode: EvalMode::Try} "(str[, pattern])", "try_to_time('noon')" => "NULL",
    Scalar(to_time), |name, a| header::plain(name, &[header::plain("to_time", a)]);
    /// The whole units from `start` to `end`: HOUR, MINUTE, SECOND, MILLISECOND or MICROSECOND.
    ["time_diff"] {needs_time_type: true} "(unit, start, end)", "time_diff('HOUR', TIME '01:02:03', TIME '03:00:00')" => "1",
    Scalar(|call| call.takes(&[STRING, TIME, TIME])?.try_map(SqlType::BigInt, |v| {
        Ok(((v[2].int() - v[1].int()) / unit_size(v[0].text())?).into())
    }));
    /// The time without what is finer than a unit of `time_diff`.
    ["time_trunc"] {needs_time_type: true} "(unit, time)", "time_trunc('MINUTE', TIME '01:02:03')" => "01:02:00",
    Scalar(|call| call.takes(&[STRING, TIME])?.try_map(call.coerce(1, &TIME)?, |v| {
        Ok((v[1].int() - v[1].int() % unit_size(v[0].text())?).into())
    }));
    /// The TIME that many seconds after midnight.
    ["time_from_seconds"] {needs_time_type: true} "(seconds)", "time_from_seconds(3661.5)" => "01:01:01.5", Scalar(from_seconds);
    /// The TIME that many milliseconds after midnight.
    ["time_from_millis"] {needs_time_type: true} "(millis)", "time_from_millis(1500)" => "00:00:01.5",
    Scalar(|call| from_units(call, MILLISECOND));
    /// The TIME that many microseconds after midnight.
    ["time_from_micros"] {needs_time_type: true} "(micros)", "time_from_micros(1)" => "00:00:00.000001",
    Scalar(|call| from_units(call, MICROSECOND));
    /// The seconds since midnight.
    ["time_to_seconds"] {needs_time_type: true} "(time)", "time_to_seconds(TIME '01:01:01.5')" => "3661.500000",
    Scalar(|call| to_units(call, MICROSECOND, SqlType::Decimal(14, 6)));
    /// The whole milliseconds since midnight.
    ["time_to_millis"] {needs_time_type: true} "(time)", "time_to_millis(TIME '00:00:01.5')" => "1500",
    Scalar(|call| to_units(call, MILLISECOND, SqlType::BigInt));
    /// The whole microseconds since midnight.
    ["time_to_micros"] {needs_time_type: true} "(time)", "time_to_micros(TIME '00:00:01.5')" => "1500000",
    Scalar(|call| to_units(call, MICROSECOND, SqlType::BigInt));
}

const MILLISECOND: i64 = 1000 * MICROSECOND;
const PLAIN_TIME: SqlType = Time(DEFAULT_PRECISION);

fn current_time(call: &Call) -> Result<BoundScalar> {
    let signature = call.takes_some(&[INT], 0)?;
    let precision = call
        .optional_constant(0, &INT)?
        .map_or(DEFAULT_PRECISION.into(), |precision| precision.int());
    let Some(precision) = u8::try_from(precision)
        .ok()
        .filter(|&precision| precision <= MAX_PRECISION)
    else {
        return Err(call.mismatch(
            "VALUE_OUT_OF_RANGE",
            format!("the precision must be from 0 to {MAX_PRECISION}"),
        ));
    };
    let micros = zone::to_local(call.environment.now, &call.zone()).rem_euclid(datetime::DAY);
    signature.map(Time(precision), move |_| {
        time::truncate(micros * MICROSECOND, precision).into()
    })
}

fn make_time(call: &Call) -> Result<BoundScalar> {
    call.takes(&[INT, INT, SECONDS])?.try_map(PLAIN_TIME, |v| {
        let hour = v[0].int();
        let minute = v[1].int();
        let micros = v[2].decimal() as i64;
        if !(0..24).contains(&hour)
            || !(0..60).contains(&minute)
            || !(0..datetime::MINUTE).contains(&micros)
        {
            return Err(wrong_field(format!(
                "time {hour}:{minute}:{}",
                micros / datetime::SECOND
            )));
        }
        Ok((hour * HOUR + minute * MINUTE + micros * MICROSECOND).into())
    })
}

fn to_time(call: &Call) -> Result<BoundScalar> {
    let patterns = Prepared::new(call, 1, Pattern::compile_for_parsing);
    call.takes_some(&[STRING, STRING], 1)?
        .try_map(PLAIN_TIME, move |v| {
            let text = v[0].text();
            let nanos = match v.get(1) {
                None => time::parse(text),
                Some(pattern) => {
                    let local = patterns.with(pattern.text(), |pattern| {
                        Ok(pattern.parse_timestamp_ntz(text))
                    })?;
                    local.map(|micros| micros.rem_euclid(datetime::DAY) * MICROSECOND)
                }
            };
            let nanos = nanos.ok_or_else(|| {
                Error::new(
                    "CANNOT_PARSE_TIME",
                    format!("{} is no time.", quote_text(text)),
                )
                .with_hint("try_to_time gives NULL for such a text.")
            })?;
            Ok(time::truncate(nanos, DEFAULT_PRECISION).into())
        })
}

fn unit_size(name: &str) -> Result<i64> {
    match name.to_uppercase().as_str() {
        "HOUR" => Ok(HOUR),
        "MINUTE" => Ok(MINUTE),
        "SECOND" => Ok(SECOND),
        "MILLISECOND" => Ok(MILLISECOND),
        "MICROSECOND" => Ok(MICROSECOND),
        _ => Err(Error::new(
            "INVALID_PARAMETER_VALUE.TIME_UNIT",
            format!("{} is no unit of a TIME.", quote_text(name)),
        )),
    }
}

fn after_midnight(count: Option<i64>, unit: i64) -> Result<Value<'static>> {
    let nanos = count
        .and_then(|count| count.checked_mul(unit))
        .filter(|nanos| (0..DAY).contains(nanos));
    nanos
        .map(Value::Int)
        .ok_or_else(|| wrong_field("time that far from midnight".into()))
}

fn from_seconds(call: &Call) -> Result<BoundScalar> {
    let from = call.coerce(0, &NUMBER)?;
    call.takes(&[NUMBER])?.try_map(PLAIN_TIME, move |v| {
        let to = &SqlType::Decimal(18, MAX_PRECISION);
        let nanos = Cast {
            from: &from,
            to,
            mode: CastMode::Try,
            zone: &TimeZone::UTC,
        }
        .apply(&v[0])?;
        after_midnight(
            nanos
                .present()
                .map(|nanos| (nanos.decimal() as i64).div_euclid(MICROSECOND)),
            MICROSECOND,
        )
    })
}

fn from_units(call: &Call, unit: i64) -> Result<BoundScalar> {
    call.takes(&[INTEGER])?
        .try_map(PLAIN_TIME, move |v| after_midnight(Some(v[0].int()), unit))
}

fn to_units(call: &Call, unit: i64, returns: SqlType) -> Result<BoundScalar> {
    call.takes(&[TIME])?
        .map(returns, move |v| (v[0].int() / unit).into())
}

/// A field of the TIME that is the last argument, if a time has that field.
pub(super) fn field(call: &Call, unit: IntervalUnit, precision: u8) -> Option<Result<BoundScalar>> {
    let (size, limit, returns) = match unit {
        Hour => (HOUR, DAY, SqlType::Int),
        Minute => (MINUTE, HOUR, SqlType::Int),
        Second if call.name == "second" => (SECOND, MINUTE, SqlType::Int),
        Second => (
            time::tick(precision),
            MINUTE,
            SqlType::Decimal(2 + precision, precision),
        ),
        _ => return None,
    };
    Some(call.cast_to(call.types()).map(returns, move |v| {
        (v[v.len() - 1].int() % limit / size).into()
    }))
}

/// `date_format` of a TIME.
pub(super) fn format(call: &Call) -> Result<BoundScalar> {
    let patterns = Prepared::new(call, 1, Pattern::compile);
    let signature = call
        .takes(&[TIME, STRING])?
        .spelled(|_, arguments| header::plain("date_format", arguments));
    signature.try_map(SqlType::String, move |v| {
        let text = patterns.with(v[1].text(), |pattern| Ok(pattern.format_time(v[0].int())))?;
        text.map(Value::from).ok_or_else(|| {
            let message = format!(
                "The pattern {} has a field that a TIME lacks.",
                quote_text(v[1].text())
            );
            Error::new("INVALID_PARAMETER_VALUE.PATTERN", message)
        })
    })
}

/// Binds `+` or `-` on a TIME. `None` leaves the call to plain arithmetic, which reports
/// mismatches.
pub(super) fn arithmetic(call: &Call, operator: Operator) -> Option<Result<BoundScalar>> {
    let time_first: Header =
        |symbol, arguments| header::bare_operator(symbol, &header::reversed(arguments));
    Some(match (operator, call.type_at(0), call.type_at(1)) {
        (Operator::Subtract, Time(_), Time(_)) => {
            let signature = call.cast_to(call.types()).spelled(header::bare_operator);
            signature.map(DayTimeInterval(Hour, Second), |v| {
                ((v[0].int() - v[1].int()) / MICROSECOND).into()
            })
        }
        (Operator::Add, &Time(precision), DayTimeInterval(..) | SqlType::Void) => {
            shift(call, 0, 1, precision, header::bare_operator)
        }
        (Operator::Subtract, &Time(precision), DayTimeInterval(..) | SqlType::Void) => {
            shift(call, 0, -1, precision, header::bare_operator)
        }
        (Operator::Add, DayTimeInterval(..) | SqlType::Void, &Time(precision)) => {
            shift(call, 1, 1, precision, time_first)
        }
        _ => return None,
    })
}

/// Moves the time at `moved` by `sign` times the other operand. It does not wrap around midnight.
fn shift(
    call: &Call,
    moved: usize,
    sign: i128,
    precision: u8,
    header: Header,
) -> Result<BoundScalar> {
    let mut types = call.types();
    if types[1 - moved] == SqlType::Void {
        types[1 - moved] = DayTimeInterval(Day, Second);
    }
    let has_fraction = matches!(types[1 - moved], DayTimeInterval(_, Second));
    let returns = Time(if has_fraction {
        precision.max(DEFAULT_PRECISION)
    } else {
        precision
    });
    call.cast_to(types)
        .spelled(header)
        .try_map(returns, move |v| {
            let nanos =
                v[moved].decimal() + sign * v[1 - moved].decimal() * i128::from(MICROSECOND);
            let nanos = i64::try_from(nanos)
                .ok()
                .filter(|nanos| (0..DAY).contains(nanos));
            nanos
                .map(Value::Int)
                .ok_or_else(|| Error::new("DATETIME_OVERFLOW", "The time would pass midnight."))
        })
}
