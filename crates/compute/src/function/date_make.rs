//! Making dates, timestamps and intervals of their fields.

use super::arithmetic::{checked, overflow};
use super::date_arithmetic::cast_value;
use super::date_shift::in_range;
use super::prepared::Prepared;
use super::signature::*;
use super::{BoundScalar, Call, EvalMode, header};
use crate::IntervalUnit::{Day, Month, Second, Year};
use crate::SqlType::{self, Date, Timestamp, TimestampNtz};
use crate::datetime::{DAY, HOUR, MINUTE, SECOND, calendar, parse_time_zone, time, zone};
use crate::value::Value;
use crate::{Error, Result, TimeZone, interval};

functions! {
    /// The date with these fields.
    ["make_date"] {nulls: IfAnyInAnsi, mode: EvalMode::BySession}
    "(year, month, day)", "make_date(2024, 2, 29)" => "2024-02-29",
    Scalar(|call| call.takes(&[INT, INT, INT])?.compute(Date, make_date));
    /// The timestamp with these fields, or of a DATE and a TIME, in `zone` or else the session's.
    ["make_timestamp", "make_timestamp_ltz"] {nulls: IfAnyInAnsi, mode: EvalMode::BySession}
    "(year, month, day, hour, minute, second[, zone])",
    "make_timestamp(2024, 2, 29, 8, 30, 1.5)" => "2024-02-29 08:30:01.5", Scalar(|call| make_timestamp(call, Timestamp));
    /// As `make_timestamp`, but NULL for a wrong field.
    ["try_make_timestamp"] {mode: EvalMode::Try} "(year, month, day, hour, minute, second[, zone])",
    "try_make_timestamp(2024, 2, 30, 0, 0, 0)" => "NULL", Scalar(|call| make_timestamp(call, Timestamp)),
    |name, a| header::plain(name, &a[..a.len().min(6)]);
    /// As `make_timestamp_ltz`, but NULL for a wrong field.
    ["try_make_timestamp_ltz"] {mode: EvalMode::Try} "(year, month, day, hour, minute, second[, zone])",
    "try_make_timestamp_ltz(2024, 1, 1, 24, 0, 0)" => "NULL", Scalar(|call| make_timestamp(call, Timestamp));
    /// The TIMESTAMP_NTZ with these fields.
    ["make_timestamp_ntz"] {nulls: IfAnyInAnsi, mode: EvalMode::BySession} "(year, month, day, hour, minute, second)",
    "make_timestamp_ntz(2024, 2, 29, 0, 0, 0)" => "2024-02-29 00:00:00", Scalar(|call| make_timestamp(call, TimestampNtz));
    /// As `make_timestamp_ntz`, but NULL for a wrong field.
    ["try_make_timestamp_ntz"] {mode: EvalMode::Try} "(year, month, day, hour, minute, second)",
    "try_make_timestamp_ntz(2023, 2, 29, 0, 0, 0)" => "NULL", Scalar(|call| make_timestamp(call, TimestampNtz)),
    |name, a| if a.len() == 2 { format!("{name}({})", header::plain("make_timestamp_ntz", a)) } else { header::plain(name, a) };
    /// An interval of months, days and time. Fields left out are 0.
    ["make_interval"] {nulls: IfAnyInAnsi, mode: EvalMode::BySession}
    "([years[, months[, weeks[, days[, hours[, minutes[, seconds]]]]]]])",
    "make_interval(0, 14, 1)" => "1 years 2 months 7 days", Scalar(make_interval), spell_make_interval;
    /// As `make_interval`, but NULL on overflow.
    ["try_make_interval"] {mode: EvalMode::Try} "([years[, months[, weeks[, days[, hours[, minutes[, seconds]]]]]]])",
    "try_make_interval(2147483647)" => "NULL", Scalar(make_interval), spell_make_interval;
    /// An `INTERVAL DAY TO SECOND`.
    ["make_dt_interval"] {nulls: IfAny}
    "([days[, hours[, minutes[, seconds]]]])", "make_dt_interval(0, 26)" => "INTERVAL '1 02:00:00' DAY TO SECOND",
    Scalar(|call| make_ansi_interval(call, &[INT, INT, INT, SECONDS], &[DAY, HOUR, MINUTE, 1], SqlType::DayTimeInterval(Day, Second))),
    |name, a| header::with_defaults(name, a, 0, &["0", "0", "0", "0.000000"]);
    /// An `INTERVAL YEAR TO MONTH`.
    ["make_ym_interval"] {nulls: IfAny}
    "([years[, months]])", "make_ym_interval(0, 14)" => "INTERVAL '1-2' YEAR TO MONTH",
    Scalar(|call| make_ansi_interval(call, &[INT, INT], &[12, 1], SqlType::YearMonthInterval(Year, Month))),
    |name, a| header::with_defaults(name, a, 0, &["0", "0"]);
}

/// Seconds whose digits are microseconds.
pub(super) const SECONDS: Param = Param::Coercible(SqlType::Decimal(18, 6));

pub(super) fn wrong_field(what: String) -> Error {
    Error::new(
        "DATETIME_FIELD_OUT_OF_BOUNDS.WITHOUT_SUGGESTION",
        format!("There is no {what}."),
    )
}

fn make_date(v: Row) -> Result<i64> {
    let [year, month, day] = [0, 1, 2].map(|position| v.int(position));
    calendar::make_date(year, month, day)
        .map(i64::from)
        .ok_or_else(|| wrong_field(format!("date {year}-{month}-{day}")))
}

fn make_timestamp(call: &Call, returns: SqlType) -> Result<BoundScalar> {
    let zone = call.zone_of(&returns);
    let zones = Prepared::new(call, 6, parse_time_zone);
    if call.arguments.len() == 1 && returns == Timestamp {
        return call.takes(&[DATE])?.try_map(returns, move |v| {
            cast_value(&v[0], &Date, &Timestamp, &zone)
        });
    } else if matches!(call.arguments.len(), 2 | 3) {
        const DATE_ONLY: Param = Param::Exact(Date);
        const TIME_ONLY: Param = Param::Family(
            "TIME",
            |found| matches!(found, SqlType::Time(_) | SqlType::Void),
            |_| None,
        );
        let params = &[DATE_ONLY, TIME_ONLY, STRING][..if returns == Timestamp { 3 } else { 2 }];
        let zones = Prepared::new(call, 2, parse_time_zone);
        return call.takes_some(params, 2)?.compute(returns, move |v| {
            let local = calendar::at_time(v.int(0), v.int(1) / time::MICROSECOND);
            let in_zone =
                |zone: &TimeZone| in_range(local.and_then(|local| zone::to_instant(local, zone)));
            match v.count() {
                2 => in_zone(&zone),
                _ => zones.with(v.text(2), in_zone),
            }
        });
    }
    let params = [INT, INT, INT, INT, INT, SECONDS, STRING];
    call.takes_some(&params[..if returns == Timestamp { 7 } else { 6 }], 6)?
        .compute(returns, move |v| {
            let hour = v.int(3);
            let minute = v.int(4);
            let micros = v.decimal(5) as i64;
            if (MINUTE + 1..MINUTE + SECOND).contains(&micros) {
                return Err(Error::new(
                    "INVALID_FRACTION_OF_SECOND",
                    "The 60th second can have no fraction.",
                ));
            } else if !(0..24).contains(&hour)
                || !(0..60).contains(&minute)
                || !(0..=MINUTE).contains(&micros)
            {
                return Err(wrong_field(format!(
                    "time {hour}:{minute}:{}",
                    micros / SECOND
                )));
            }
            let local = calendar::at_time(make_date(v)?, hour * HOUR + minute * MINUTE + micros);
            let in_zone =
                |zone: &TimeZone| in_range(local.and_then(|local| zone::to_instant(local, zone)));
            match v.count() {
                6 => in_zone(&zone),
                _ => zones.with(v.text(6), in_zone),
            }
        })
}

/// The sum of each value times its size.
fn weigh<'a>(values: impl IntoIterator<Item = &'a Value<'a>>, sizes: &[i64]) -> i128 {
    values
        .into_iter()
        .zip(sizes)
        .map(|(value, &size)| value.decimal() * i128::from(size))
        .sum()
}

fn spell_make_interval(name: &str, arguments: &[String]) -> String {
    header::with_defaults(
        name,
        arguments,
        0,
        &["0", "0", "0", "0", "0", "0", "0.000000"],
    )
}

fn make_interval(call: &Call) -> Result<BoundScalar> {
    call.takes_some(&[INT, INT, INT, INT, INT, INT, SECONDS], 0)?
        .try_map(SqlType::CalendarInterval, |v| {
            let part =
                |skipped, sizes: &[i64]| i64::try_from(weigh(v.iter().skip(skipped), sizes)).ok();
            let make = || {
                interval::calendar(
                    part(0, &[12, 1])?,
                    part(2, &[7, 1])?,
                    part(4, &[HOUR, MINUTE, 1])?,
                )
            };
            make().ok_or_else(|| Error::new("ARITHMETIC_OVERFLOW", "The interval is too long."))
        })
}

fn make_ansi_interval(
    call: &Call,
    params: &[Param],
    sizes: &'static [i64],
    returns: SqlType,
) -> Result<BoundScalar> {
    let signature = call.takes_some(params, 0)?;
    signature.try_map(returns.clone(), move |v| {
        checked(weigh(v, sizes), &returns)
            .map(Value::Int)
            .ok_or_else(|| overflow("The sum", &returns))
    })
}
