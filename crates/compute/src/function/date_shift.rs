//! Moving, truncating and subtracting dates and timestamps.

use super::arithmetic::checked;
use super::date_arithmetic::{DAYS, add_days};
use super::prepared::Prepared;
use super::signature::*;
use super::{BoundScalar, Call, EvalMode, header};
use crate::datetime::calendar::{self, Civil, DAY_NAMES, weekday};
use crate::datetime::{self, DAY, HOUR, MINUTE, SECOND, zone};
use crate::gather::raw_values;
use crate::value::from_raw;
use crate::{Error, Result, SqlType, TimeZone, quote_text};

functions! {
    /// The date `days` later. With three arguments it is `timestampadd`.
    ["date_add", "dateadd"] {nulls: IfAny} "(date, days)", "date_add(DATE '2024-02-28', 2)" => "2024-03-01",
    Scalar(|call| if call.arguments.len() == 3 { timestamp_add(call) } else { shift_days(call, 1) }),
    |_, a| header::plain(if a.len() == 3 { "timestampadd" } else { "date_add" }, a);
    /// The date `days` earlier.
    ["date_sub"] {nulls: IfAny}
    "(date, days)", "date_sub(DATE '2024-03-01', 1)" => "2024-02-29", Scalar(|call| shift_days(call, -1));
    /// The same day `months` later, or that month's last day.
    ["add_months"] {nulls: IfAny} "(date, months)", "add_months(DATE '2024-01-31', 1)" => "2024-02-29",
    Scalar(|call| call.takes(&[DATE, INT])?.compute(SqlType::Date, |v| in_range(calendar::add_months(v.int(0), v.int(1)))));
    /// The last day of the date's month.
    ["last_day"] {nulls: IfAny} "(date)", "last_day(DATE '2023-02-10')" => "2023-02-28",
    Scalar(|call| call.takes(&[DATE])?.compute(SqlType::Date, |v| {
        let civil = Civil::of(v.int(0));
        add_days(v.int(0), civil.days_in_month() - civil.day, false)
    }));
    /// The first later date that falls on a day of the week, named in full or by two or three letters.
    ["next_day"] {mode: EvalMode::BySession} "(date, day_of_week)", "next_day(DATE '2024-03-10', 'Sun')" => "2024-03-17",
    Scalar(|call| call.takes(&[DATE, STRING])?.compute(SqlType::Date, next_day));
    /// The timestamp `count` units later. The unit is a bare word from MICROSECOND to YEAR.
    ["timestampadd"] {nulls: IfAny}
    "(unit, count, timestamp)", "timestampadd(HOUR, 25, TIMESTAMP '2024-01-01 00:00:00')" => "2024-01-02 01:00:00",
    Scalar(timestamp_add);
    /// The number of days from `start` to `end`. With three arguments it is `timestampdiff`.
    ["datediff", "date_diff"] {nulls: IfAny} "(end, start)", "datediff(DATE '2024-03-01', DATE '2024-02-01')" => "29",
    Scalar(|call| match call.arguments.len() {
        3 => timestamp_diff(call),
        _ => call.takes(&[DATE, DATE])?.compute(SqlType::Int, |v| v.int(0) - v.int(1)),
    }),
    |name, a| header::plain(if a.len() == 3 { "timestampdiff" } else { name }, a);
    /// The number of whole units from `start` to `end`.
    ["timestampdiff", "timediff"] {nulls: IfAny}
    "(unit, start, end)", "timestampdiff(MONTH, DATE '2024-01-15', DATE '2024-03-14')" => "1",
    Scalar(timestamp_diff), |_, a| header::plain("timestampdiff", a);
    /// The months from `start` to `end`, counting 31 days to a part of one. It has 8 places unless `round` is false.
    ["months_between"] {nulls: IfAny}
    "(end, start[, round])", "months_between(DATE '2024-03-31', DATE '2024-02-29')" => "1.0",
    Scalar(months_between), |name, a| header::with_defaults(name, a, 2, &["true"]);
    /// The first day of the date's YEAR, QUARTER, MONTH or WEEK, or NULL for another unit.
    ["trunc"] "(date, unit)", "trunc(DATE '2024-05-17', 'quarter')" => "2024-04-01", Scalar(truncate_date);
    /// The start of the timestamp's YEAR, QUARTER, MONTH, WEEK, DAY, HOUR, MINUTE, SECOND, MILLISECOND or MICROSECOND.
    ["date_trunc"] "(unit, timestamp)", "date_trunc('week', TIMESTAMP '2024-03-10 06:59:30')" => "2024-03-04 00:00:00",
    Scalar(truncate_timestamp);
    /// The start of the timestamp's bucket, where buckets of one width are counted from `origin`.
    ["time_bucket"] {nulls: IfAny} "(width, timestamp[, origin])",
    "time_bucket(INTERVAL 20 MINUTES, TIMESTAMP_NTZ '2024-03-10 06:59:30')" => "2024-03-10 06:40:00",
    Scalar(time_bucket), |name, a| header::with_defaults(name, a, 2, &["TIMESTAMP '1970-01-01 00:00:00'"]);
}

/// The mean length of a month.
const MEAN_MONTH: i64 = 2_629_746 * SECOND;
const SECONDS_IN_DAY: i64 = DAY / SECOND;

/// The date or timestamp, or the error for one that has overflowed.
#[inline]
pub fn in_range(result: Option<i64>) -> Result<i64> {
    result.ok_or_else(datetime::overflow)
}

fn shift_days(call: &Call, sign: i64) -> Result<BoundScalar> {
    let wraps = call.is_legacy();
    if wraps && *call.type_at(1) == SqlType::String {
        check_days_in_text(call)?;
    }
    call.takes(&[DATE, DAYS])?.compute(SqlType::Date, move |v| {
        add_days(v.int(0), sign * v.int(1), wraps)
    })
}

/// With ANSI mode off, a string passes for a number of days only if it is a constant that spells
/// one.
fn check_days_in_text(call: &Call) -> Result<()> {
    if call.arguments[1].constant.is_none() {
        return Err(call.mismatch("UNEXPECTED_INPUT_TYPE", "argument 2 must be INT"));
    }
    match call.constant_text(1) {
        Some(text)
            if crate::cast::parse_integer(text).is_none_or(|days| i32::try_from(days).is_err()) =>
        {
            Err(Error::new(
                "SECOND_FUNCTION_ARGUMENT_NOT_INTEGER",
                format!("{} is no number of days.", quote_text(text)),
            ))
        }
        _ => Ok(()),
    }
}

fn next_day(v: Row) -> Result<i64> {
    let name = v.text(1);
    let is_named = |day: &&str| {
        [&day[..2], &day[..3], day]
            .iter()
            .any(|spelling| spelling.eq_ignore_ascii_case(name))
    };
    let unknown = || {
        Error::new(
            "ILLEGAL_DAY_OF_WEEK",
            format!("{} is no day of the week.", quote_text(name)),
        )
    };
    let wanted = DAY_NAMES.iter().position(is_named).ok_or_else(unknown)? as i64;
    add_days(
        v.int(0),
        1 + (wanted - weekday(v.int(0) + 1)).rem_euclid(7),
        false,
    )
}

/// A unit of time, as so many of the smallest unit of its kind. Months and days vary in length.
#[derive(Clone, Copy)]
enum Unit {
    Months(i64),
    Days(i64),
    Micros(i64),
}

impl Unit {
    fn named(name: &str) -> Option<Self> {
        Some(match name.to_ascii_uppercase().as_str() {
            "YEAR" => Self::Months(12),
            "QUARTER" => Self::Months(3),
            "MONTH" => Self::Months(1),
            "WEEK" => Self::Days(7),
            "DAY" => Self::Days(1),
            "HOUR" => Self::Micros(HOUR),
            "MINUTE" => Self::Micros(MINUTE),
            "SECOND" => Self::Micros(SECOND),
            "MILLISECOND" => Self::Micros(1000),
            "MICROSECOND" => Self::Micros(1),
            _ => return None,
        })
    }

    /// The unit that `trunc` and `date_trunc` mean by `name`, which may also be pattern letters.
    fn for_truncation(name: &str) -> Result<Option<Self>> {
        Ok(Self::named(match name.to_ascii_uppercase().as_str() {
            "YYYY" | "YY" => "YEAR",
            "MON" | "MM" => "MONTH",
            "DD" => "DAY",
            _ => name,
        }))
    }

    /// The unit in a call's first argument.
    fn of(call: &Call) -> Result<Self> {
        let name = call.constant_text(0).unwrap_or_default();
        Self::named(if name.eq_ignore_ascii_case("DAYOFYEAR") {
            "DAY"
        } else {
            name
        })
        .ok_or_else(|| {
            let message = format!(
                "The unit of `{}` must be a word from MICROSECOND to YEAR, not {name}.",
                call.name
            );
            Error::new("INVALID_PARAMETER_VALUE.DATETIME_UNIT", message)
        })
    }

    fn add(self, instant: i64, count: i64, zone: &TimeZone) -> Option<i64> {
        match self {
            Self::Months(size) => zone::add(instant, count.checked_mul(size)?, 0, 0, zone),
            Self::Days(size) => zone::add(instant, 0, count.checked_mul(size)?, 0, zone),
            Self::Micros(size) => instant.checked_add(count.checked_mul(size)?),
        }
    }

    /// The start of the unit that holds an instant.
    #[inline]
    fn start(self, instant: i64, zone: &TimeZone) -> Option<i64> {
        let offset = zone::offset_at(instant, zone);
        let local = instant.saturating_add(offset * SECOND);
        match self {
            Self::Micros(size) => zone::to_instant_preferring(
                local.checked_sub(local.rem_euclid(size))?,
                zone,
                Some(offset),
            ),
            _ => zone::to_instant(
                calendar::at_time(self.first_day(local.div_euclid(DAY)), 0)?,
                zone,
            ),
        }
    }

    /// The first day of the unit that holds a day. Weeks start on Monday.
    fn first_day(self, days: i64) -> i64 {
        match self {
            Self::Months(size) => {
                let Civil { year, month, .. } = Civil::of(days);
                Civil {
                    year,
                    month: month - (month - 1) % size,
                    day: 1,
                }
                .days()
            }
            Self::Days(7) => days - weekday(days),
            _ => days,
        }
    }
}

fn timestamp_add(call: &Call) -> Result<BoundScalar> {
    let signature = call.takes(&[STRING, BIGINT, ANY_TIMESTAMP])?;
    let unit = Unit::of(call)?;
    let zone = call.zone_of(&signature.types[2]);
    let returns = signature.types[2].clone();
    signature.compute(returns, move |v| {
        in_range(unit.add(v.int(2), v.int(1), &zone))
    })
}

/// Whole months between two local times, towards zero.
fn whole_months(start: i64, end: i64) -> i64 {
    let place = |local: i64| {
        let Civil { year, month, day } = Civil::of(local.div_euclid(DAY));
        i128::from(32 * (12 * year + month) + day) * i128::from(DAY)
            + i128::from(local.rem_euclid(DAY))
    };
    ((place(end) - place(start)) / i128::from(32 * DAY)) as i64
}

fn timestamp_diff(call: &Call) -> Result<BoundScalar> {
    let signature = call.takes(&[STRING, TIMESTAMP, TIMESTAMP])?;
    let unit = Unit::of(call)?;
    let zone = call.zone_of(&SqlType::Timestamp);
    signature.compute(SqlType::BigInt, move |v| {
        let [start, end] = [1, 2].map(|position| zone::to_local(v.int(position), &zone));
        match unit {
            Unit::Months(size) => whole_months(start, end) / size,
            Unit::Days(size) => end.saturating_sub(start) / (size * DAY),
            Unit::Micros(size) => end.saturating_sub(start) / size,
        }
    })
}

fn months_between(call: &Call) -> Result<BoundScalar> {
    let zone = call.zone_of(&SqlType::Timestamp);
    call.takes_some(&[TIMESTAMP, TIMESTAMP, BOOLEAN], 2)?
        .compute(SqlType::Double, move |v| {
            let [(end, end_time), (start, start_time)] = [0, 1].map(|position| {
                let instant = v.int(position);
                let days = zone::to_local(v.int(position), &zone).div_euclid(DAY);
                let midnight = zone::to_instant(days.saturating_mul(DAY), &zone).unwrap_or(instant);
                (Civil::of(days), (instant - midnight) / SECOND)
            });
            let months = (12 * (end.year - start.year) + end.month - start.month) as f64;
            if end.day == start.day
                || (end.day == end.days_in_month() && start.day == start.days_in_month())
            {
                return months;
            }
            let seconds = (end.day - start.day) * SECONDS_IN_DAY + end_time - start_time;
            let exact = months + seconds as f64 / (31 * SECONDS_IN_DAY) as f64;
            let is_rounded = v.int_or(2, 1) != 0;
            if is_rounded {
                (exact * 1e8 + 0.5).floor() / 1e8
            } else {
                exact
            }
        })
}

fn truncate_date(call: &Call) -> Result<BoundScalar> {
    let units = Prepared::new(call, 1, Unit::for_truncation);
    call.takes(&[DATE, STRING])?
        .cannot_fail_if(true)
        .compute(SqlType::Date, move |v| {
            let unit = units.with(v.text(1), |unit| {
                Ok(unit.filter(|unit| matches!(unit, Unit::Months(_) | Unit::Days(7))))
            })?;
            Ok(unit.and_then(|unit| checked(unit.first_day(v.int(0)).into(), &SqlType::Date)))
        })
}

fn truncate_timestamp(call: &Call) -> Result<BoundScalar> {
    let units = Prepared::new(call, 0, Unit::for_truncation);
    let zone = call.zone_of(&SqlType::Timestamp);
    let mut signature = call.takes(&[STRING, TIMESTAMP])?.cannot_fail_if(true);
    if let Some(&Some(Unit::Micros(size))) = units.constant()
        && zone == TimeZone::UTC
    {
        return signature.compute(SqlType::Timestamp, move |v| {
            v.int(1).checked_sub(v.int(1).rem_euclid(size))
        });
    }
    // Many rows share few days, so the start of each day's unit is worked out once.
    if let Some(&Some(unit @ (Unit::Months(_) | Unit::Days(_)))) = units.constant() {
        let zone = zone.clone();
        signature = signature.with_fast_path(move |input| {
            let instants = input.columns[1].to_array();
            let days = calendar::days_of(&zone::all_to_local(raw_values(&instants), &zone));
            let start = |day| zone::to_instant(calendar::at_time(unit.first_day(day), 0)?, &zone);
            let starts = calendar::map_days(&days, start).into_iter();
            let starts: Vec<i64> = starts.collect::<Option<_>>()?;
            Some(from_raw(starts, input.validity(), instants.data_type()))
        });
    }
    signature.compute(SqlType::Timestamp, move |v| {
        units.with(v.text(0), |unit| {
            Ok(unit.and_then(|unit| unit.start(v.int(1), &zone)))
        })
    })
}

fn time_bucket(call: &Call) -> Result<BoundScalar> {
    let returns = call.coerce(1, &TIMESTAMP_ONLY)?;
    let mut signature = call.takes_some(
        &[INTERVAL, TIMESTAMP_ONLY, Param::Exact(returns.clone())],
        2,
    )?;
    if returns == SqlType::TimestampNtz {
        signature = signature.spelled(|name, a| {
            header::with_defaults(name, a, 2, &["TIMESTAMP_NTZ '1970-01-01 00:00:00'"])
        });
    }
    let width = call.constant(0, &INTERVAL)?;
    let zone = call.zone_of(&returns);
    if !width.is_null() && width.int() <= 0 {
        return Err(call.mismatch("VALUE_OUT_OF_RANGE", "the width must be positive"));
    }
    let (unit, mean_width) = match (call.type_at(0), width.int()) {
        (SqlType::YearMonthInterval(..), months) => {
            (Unit::Months(months), months.saturating_mul(MEAN_MONTH))
        }
        (_, micros) if micros % DAY == 0 => (Unit::Days(micros / DAY), micros),
        (_, micros) => (Unit::Micros(micros), micros),
    };
    let default_origin = zone::to_instant(0, &zone).unwrap_or(0);
    signature.compute(returns, move |v| {
        let instant = v.int(1);
        let origin = v.int_or(2, default_origin);
        // Months and days vary in length, so the estimate may be one bucket off.
        let estimate = instant.saturating_sub(origin).div_euclid(mean_width);
        let starts = [1, 0, -1]
            .into_iter()
            .filter_map(|more| unit.add(origin, estimate.checked_add(more)?, &zone));
        in_range(starts.filter(|&start| start <= instant).max())
    })
}
