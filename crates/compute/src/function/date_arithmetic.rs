//! What `+`, `-`, `*` and `/` mean for dates, timestamps and intervals.
//!
//! Months and days move the wall clock, and microseconds add elapsed time. So across a change of
//! the clocks, a day later is not always 24 hours later.

use arrow::datatypes::i256;

use super::arithmetic::{Operator, checked, fitted, overflow};
use super::signature::*;
use super::{BoundScalar, Call, Header, header};
use crate::IntervalUnit::{Day, Month, Second, Year};
use crate::SqlType::{self, *};
use crate::cast::{Cast, CastMode, is_datetime};
use crate::coercion::{Coercion, is_interval};
use crate::datetime::{self, DAY, calendar, zone};
use crate::decimal::{self, wide_divide_half_up};
use crate::interval::{self, Parts};
use crate::value::Value;
use crate::{Error, Result, TimeZone, text};

/// Binds an operator on a date, a timestamp or an interval. `None` leaves the call to plain
/// arithmetic, which also adds ANSI intervals and reports mismatches.
pub fn bind(call: &Call, operator: Operator) -> Option<Result<BoundScalar>> {
    let left = call.type_at(0);
    let right = call.type_at(1);
    let is_shifted = |moved: &SqlType, by: &SqlType| match moved {
        Date => is_interval(by) || !(is_datetime(by) || *by == String),
        Timestamp | TimestampNtz => is_interval(by) || *by == Void,
        String => matches!(by, DayTimeInterval(..) | CalendarInterval),
        _ => false,
    };
    Some(match operator {
        Operator::Add | Operator::Subtract
            if (left, right) == (&CalendarInterval, &CalendarInterval) =>
        {
            add_calendar_intervals(call, operator)
        }
        Operator::Add if is_shifted(left, right) => shift(call, 0, 1),
        Operator::Add if is_shifted(right, left) => shift(call, 1, 1),
        Operator::Subtract if is_shifted(left, right) && *right != Void => shift(call, 0, -1),
        Operator::Subtract if is_datetime(left) || is_datetime(right) => difference(call),
        Operator::Multiply | Operator::Divide if is_interval(left) => scale(call, operator, 0),
        Operator::Multiply if is_interval(right) => scale(call, operator, 1),
        _ => return super::time::arithmetic(call, operator),
    })
}

/// A number of days, which may be no wider than INT.
pub const DAYS: Param = Param::Family(
    "INT",
    |found| matches!(found, TinyInt | SmallInt | Int),
    |from| matches!(from, Void | String).then_some(Int),
);

/// The date `days` later. One that DATE cannot hold is an error, unless it `wraps` around.
#[inline]
pub fn add_days(date: i64, days: i64, wraps: bool) -> Result<i64> {
    fitted((date + days).into(), &Date, wraps)
        .ok_or_else(|| overflow("The number of the day", &Int))
}

/// The one of two `headers` that spells the date first, as Spark does wherever the date stands.
fn date_first(moved: usize, headers: [Header; 2]) -> Header {
    headers[moved]
}

/// Moves the operand at `moved` by `sign` times the other.
fn shift(call: &Call, moved: usize, sign: i64) -> Result<BoundScalar> {
    let is_legacy = call.is_legacy();
    let mut types = call.types();
    let by = match &types[1 - moved] {
        Void => DayTimeInterval(Day, Second),
        by if is_interval(by) => by.clone(),
        _ => call.coerce(1 - moved, &DAYS)?,
    };
    types[1 - moved] = by.clone();
    if types[moved] == Date && (by.is_integer() || by == DayTimeInterval(Day, Day)) {
        let unit = if by.is_integer() { 1 } else { DAY };
        let header = match unit {
            1 if sign < 0 => |_: &str, arguments: &[_]| header::plain("date_sub", arguments),
            1 => date_first(
                moved,
                [
                    |_, a| header::plain("date_add", a),
                    |_, a| header::plain("date_add", &header::reversed(a)),
                ],
            ),
            _ => date_first(
                moved,
                [spell_whole_days, |name, a| {
                    spell_whole_days(name, &header::reversed(a))
                }],
            ),
        };
        let is_interval = unit == DAY;
        return call.cast_to(types).spelled(header).compute(Date, move |v| {
            let by = v.int(1 - moved);
            let days = if is_interval { by / DAY } else { by };
            add_days(v.int(moved), sign * days, is_legacy)
        });
    }
    let returns = if types[moved] == Date && matches!(by, DayTimeInterval(..)) {
        Timestamp
    } else {
        types[moved].clone()
    };
    if returns != Date && returns != TimestampNtz {
        types[moved] = Timestamp;
    }
    let zone = call.zone_of(&types[moved]);
    let header = date_first(
        moved,
        [header::bare_operator, |name, a| {
            header::bare_operator(name, &header::reversed(a))
        }],
    );
    let signature = call.cast_to(types).spelled(header);
    let amount = move |v: Row| match by {
        YearMonthInterval(..) | DayTimeInterval(..) => Parts::of(&v.int(1 - moved).into(), &by),
        _ => Parts::of(&v.value(1 - moved), &by),
    };
    if returns == Date {
        return signature.compute(Date, move |v| {
            shift_date(v.int(moved), amount(v), sign, is_legacy)
        });
    }
    let text_zone = zone.clone();
    let shifted = move |v: Row| {
        let Parts {
            months,
            days,
            micros,
        } = amount(v);
        zone::add(
            v.int(moved),
            sign * months,
            sign * days,
            sign * micros,
            &zone,
        )
        .ok_or_else(datetime::overflow)
    };
    if returns == String {
        return signature.write(move |v, out| {
            shifted(v).map(|end| out.push_str(&text::spell(&end.into(), &Timestamp, &text_zone)))
        });
    }
    signature.compute(returns, shifted)
}

fn shift_date(date: i64, amount: Parts, sign: i64, is_legacy: bool) -> Result<i64> {
    if amount.micros != 0 && !is_legacy {
        return Err(Error::new(
            "INVALID_INTERVAL_WITH_MICROSECONDS_ADDITION",
            "Cannot add hours, minutes or seconds to a date.",
        ));
    }
    let date = calendar::add_months(date, sign * amount.months).ok_or_else(datetime::overflow)?;
    let days = sign * amount.days + (sign * amount.micros).div_euclid(DAY);
    add_days(date, days, is_legacy)
}

fn spell_whole_days(symbol: &str, arguments: &[std::string::String]) -> std::string::String {
    let days = [header::plain("extractansiintervaldays", &arguments[1..])];
    let days = if symbol == "-" {
        header::operator(symbol, &days)
    } else {
        days.concat()
    };
    header::plain("date_add", &[arguments[0].clone(), days])
}

/// The difference between two wall-clock readings.
fn difference(call: &Call) -> Result<BoundScalar> {
    let types = call.types();
    let common = match [TimestampNtz, Timestamp]
        .into_iter()
        .find(|wanted| types.contains(wanted))
    {
        Some(timestamp) => timestamp,
        None => Date,
    };
    let has_refused_string = types[1] == String || (types[0] == String && common != Date);
    if has_refused_string && call.coercion() == Coercion::Legacy {
        return Err(call.mismatch(
            "UNEXPECTED_INPUT_TYPE",
            "with ANSI mode off, the string is taken for a DOUBLE",
        ));
    }
    let signature = call.takes(&[
        Param::Coercible(common.clone()),
        Param::Coercible(common.clone()),
    ])?;
    let (unit, returns) = if common == Date {
        (DAY, DayTimeInterval(Day, Day))
    } else {
        (1, DayTimeInterval(Day, Second))
    };
    let zone = call.zone_of(&common);
    let data_type = returns.clone();
    signature.compute(returns, move |v| {
        let local = |position| i128::from(zone::to_local(v.int(position), &zone));
        let micros = (local(0) - local(1)) * i128::from(unit);
        checked(micros, &data_type).ok_or_else(|| overflow("The difference", &BigInt))
    })
}

fn add_calendar_intervals(call: &Call, operator: Operator) -> Result<BoundScalar> {
    call.cast_to(call.types())
        .try_map(CalendarInterval, move |v| {
            let a = Parts::of_calendar(&v[0]);
            let b = Parts::of_calendar(&v[1]);
            let months = operator.apply(a.months, b.months);
            let days = operator.apply(a.days, b.days);
            let micros = operator.apply(a.micros, b.micros);
            interval::calendar(months, days, micros)
                .ok_or_else(|| overflow("The result", &CalendarInterval))
        })
}

/// The widest type of an ANSI interval's kind.
pub fn widest_interval(data_type: &SqlType) -> SqlType {
    if matches!(data_type, YearMonthInterval(..)) {
        YearMonthInterval(Year, Month)
    } else {
        DayTimeInterval(Day, Second)
    }
}

/// Multiplies or divides the interval at `scaled` by the other operand, rounding half up.
fn scale(call: &Call, operator: Operator, scaled: usize) -> Result<BoundScalar> {
    let mut types = call.types();
    let is_calendar = types[scaled] == CalendarInterval;
    let factor_type = call.coerce(1 - scaled, if is_calendar { &DOUBLE } else { &NUMBER })?;
    let returns = if is_calendar {
        CalendarInterval
    } else {
        widest_interval(&types[scaled])
    };
    let unit = i256::from_i128(decimal::pow10(decimal::scale_of(&factor_type)));
    let data_type = returns.clone();
    types[1 - scaled] = factor_type;
    let header: Header = match (is_calendar, operator, scaled) {
        (false, _, 0) => header::operator,
        (false, ..) => |name, a| header::operator(name, &header::reversed(a)),
        (_, Operator::Divide, _) => |_, a| header::plain("divide_interval", a),
        (.., 0) => |_, a| header::plain("multiply_interval", a),
        _ => |_, a| header::plain("multiply_interval", &header::reversed(a)),
    };
    call.cast_to(types)
        .spelled(header)
        .gives_null_if(is_calendar && call.is_legacy())
        .try_map(returns, move |v| {
            let amount = &v[scaled];
            let factor = &v[1 - scaled];
            if operator == Operator::Divide && factor.decimal() == 0 && factor.double() == 0.0 {
                return Err(Error::new("INTERVAL_DIVIDED_BY_ZERO", "Division by zero.")
                    .with_hint("try_divide gives NULL."));
            }
            let wide = i256::from_i128(amount.decimal());
            let digits = i256::from_i128(factor.decimal());
            let fit = |amount| checked(amount, &data_type).map(Value::Int);
            let result = match factor {
                Value::Double(factor) if is_calendar => {
                    scale_calendar(amount, |part| operator.apply(part as f64, *factor))
                }
                Value::Double(factor) => {
                    let rounded = operator.apply(amount.double(), *factor).round();
                    rounded.is_finite().then(|| fit(rounded as i128)).flatten()
                }
                _ if operator == Operator::Divide => {
                    wide_divide_half_up(wide * unit, digits).and_then(fit)
                }
                _ => wide_divide_half_up(wide * digits, unit).and_then(fit),
            };
            result.ok_or_else(|| overflow("The interval", &BigInt))
        })
}

/// Applies `apply` to each part. A fraction of a month is dropped, and that of a day becomes time.
fn scale_calendar(amount: &Value, apply: impl Fn(i64) -> f64) -> Option<Value<'static>> {
    let Parts {
        months,
        days,
        micros,
    } = Parts::of_calendar(amount);
    let micros = apply(micros) + DAY as f64 * apply(days).fract();
    interval::calendar(
        apply(months) as i64,
        apply(days) as i64,
        (micros + 0.5).floor() as i64,
    )
}

/// A strict cast inside a kernel.
pub fn cast_value<'a>(
    value: &'a Value<'a>,
    from: &SqlType,
    to: &SqlType,
    zone: &TimeZone,
) -> Result<Value<'a>> {
    Cast {
        from,
        to,
        mode: CastMode::Strict,
        zone,
    }
    .apply(value)
}
