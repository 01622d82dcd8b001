//! Taking a field out of a date, a timestamp or an interval.

use arrow::array::{Array, ArrayRef};
use arrow::datatypes::DataType;

use super::signature::*;
use super::{BoundScalar, Call, Input, time};
use crate::IntervalUnit::{self, Day, Hour, Minute, Month, Second, Year};
use crate::datetime::calendar::{
    Civil, DAY_NAMES, MONTH_NAMES, day_of_year, iso_week, map_days, weekday,
};
use crate::datetime::{DAY, HOUR, MINUTE, SECOND, zone};
use crate::gather::raw_values;
use crate::value::{Value, from_integers, from_raw};
use crate::{Error, Result, SqlType, interval, quote_text};

functions! {
    /// The year.
    ["year"] {nulls: IfAny} "(date)", "year(DATE '2024-03-10')" => "2024",
    Scalar(|call| field(call, "YEAR"));
    /// The quarter, from 1 to 4.
    ["quarter"] {nulls: IfAny} "(date)", "quarter(DATE '2024-03-10')" => "1",
    Scalar(|call| field(call, "QUARTER"));
    /// The month, from 1 to 12.
    ["month"] {nulls: IfAny} "(date)", "month(DATE '2024-03-10')" => "3",
    Scalar(|call| field(call, "MONTH"));
    /// The ISO 8601 week of the year.
    ["weekofyear"] {nulls: IfAny} "(date)", "weekofyear(DATE '2024-12-30')" => "1",
    Scalar(|call| field(call, "WEEK"));
    /// The day of the month.
    ["day", "dayofmonth"] {nulls: IfAny} "(date)", "day(DATE '2024-03-10')" => "10",
    Scalar(|call| field(call, "DAY"));
    /// The day of the year, from 1.
    ["dayofyear"] {nulls: IfAny} "(date)", "dayofyear(DATE '2024-03-10')" => "70",
    Scalar(|call| field(call, "DOY"));
    /// The day of the week, from 1 for Sunday to 7 for Saturday.
    ["dayofweek"] {nulls: IfAny} "(date)", "dayofweek(DATE '2024-03-10')" => "1",
    Scalar(|call| field(call, "DOW"));
    /// The day of the week, from 0 for Monday to 6 for Sunday.
    ["weekday"] {nulls: IfAny} "(date)", "weekday(DATE '2024-03-10')" => "6",
    Scalar(|call| of_date(call, 0, weekday));
    /// The first three letters of the day's name.
    ["dayname"] {nulls: IfAny} "(date)", "dayname(DATE '2024-03-10')" => "Sun",
    Scalar(|call| call.takes(&[DATE])?.write(|v, out| out.push_str(&DAY_NAMES[weekday(v.int(0)) as usize][..3])));
    /// The first three letters of the month's name.
    ["monthname"] {nulls: IfAny} "(date)", "monthname(DATE '2024-03-10')" => "Mar",
    Scalar(|call| {
        call.takes(&[DATE])?.write(|v, out| out.push_str(&MONTH_NAMES[Civil::of(v.int(0)).month as usize - 1][..3]))
    });
    /// The hour, from 0 to 23.
    ["hour"] {nulls: IfAny} "(timestamp)", "hour(TIMESTAMP '2024-03-10 06:59:30')" => "6",
    Scalar(|call| field(call, "HOUR"));
    /// The minute.
    ["minute"] {nulls: IfAny} "(timestamp)", "minute(TIMESTAMP '2024-03-10 06:59:30')" => "59",
    Scalar(|call| field(call, "MINUTE"));
    /// The whole second.
    ["second"] {nulls: IfAny} "(timestamp)", "second(TIMESTAMP '2024-03-10 06:59:30.5')" => "30",
    Scalar(|call| match call.type_at(0) {
        SqlType::Time(_) => field(call, "SECOND"),
        _ => of_time(call, 0, SqlType::Int, |time| time / SECOND % 60),
    });
    /// A field of a date, timestamp or interval: YEAR, YEAROFWEEK, QUARTER, MONTH, WEEK, DAY, DAYOFWEEK,
    /// DAYOFWEEK_ISO, DOY, HOUR, MINUTE or SECOND. Also `extract(field FROM source)`.
    ["extract", "datepart"] {nulls: IfAny} "(field, source)", "extract(DOY FROM DATE '2024-02-01')" => "32",
    Scalar(extract), |name, a| format!("{name}({})", a.join(" FROM "));
    /// The same as `extract`, with the field as a string.
    ["date_part"] {nulls: IfAny} "(field, source)", "date_part('month', DATE '2024-02-01')" => "2", Scalar(extract);
}

/// Checks a call whose source is at `position`, after the name of the field if there is one.
fn source(call: &Call, position: usize, param: Param) -> Result<Signature> {
    call.takes(&[STRING, param][1 - position..])
}

fn of_date(
    call: &Call,
    position: usize,
    part: impl Fn(i64) -> i64 + Copy + Send + Sync + 'static,
) -> Result<BoundScalar> {
    let kernel = move |input: &Input| -> Result<ArrayRef> {
        let dates = input.columns[position].to_array();
        let parts = map_days(&raw_values(&dates), |days| part(days) as i32);
        Ok(from_raw(parts, dates.nulls().cloned(), &DataType::Int32))
    };
    source(call, position, DATE)?
        .cannot_fail_if(true)
        .kernel(SqlType::Int, kernel)
}

fn of_time(
    call: &Call,
    position: usize,
    returns: SqlType,
    part: impl Fn(i64) -> i64 + Send + Sync + 'static,
) -> Result<BoundScalar> {
    let signature = source(call, position, ANY_TIMESTAMP)?;
    let zone = call.zone_of(&signature.types[position]);
    let layout = returns.to_arrow();
    signature
        .cannot_fail_if(true)
        .kernel(returns, move |input| {
            let instants = input.columns[position].to_array();
            let times = zone::all_to_local(raw_values(&instants), &zone);
            let parts = times
                .iter()
                .map(|time| part(time.rem_euclid(DAY)))
                .collect();
            Ok(from_integers(parts, instants.nulls().cloned(), &layout))
        })
}

fn unit_named(name: &str) -> Option<IntervalUnit> {
    Some(match name {
        "YEAR" | "Y" | "YEARS" | "YR" | "YRS" => Year,
        "MONTH" | "MON" | "MONS" | "MONTHS" => Month,
        "DAY" | "D" | "DAYS" => Day,
        "HOUR" | "H" | "HOURS" | "HR" | "HRS" => Hour,
        "MINUTE" | "M" | "MIN" | "MINS" | "MINUTES" => Minute,
        "SECOND" | "S" | "SEC" | "SECONDS" | "SECS" => Second,
        _ => return None,
    })
}

const SECONDS: SqlType = SqlType::Decimal(8, 6);

fn field(call: &Call, name: &str) -> Result<BoundScalar> {
    field_at(call, 0, name)
}

fn field_at(call: &Call, position: usize, name: &str) -> Result<BoundScalar> {
    if let SqlType::Time(precision) = call.type_at(position) {
        call.count(position + 1..=position + 1)?;
        match unit_named(name).and_then(|unit| time::field(call, unit, *precision)) {
            Some(bound) => return bound,
            None if position > 0 => return Err(no_such_field(call, name)),
            None => {}
        }
    }
    match (unit_named(name), name) {
        (Some(Year), _) => of_date(call, position, |days| Civil::of(days).year),
        (Some(Month), _) => of_date(call, position, |days| Civil::of(days).month),
        (Some(Day), _) => of_date(call, position, |days| Civil::of(days).day),
        (Some(Hour), _) => of_time(call, position, SqlType::Int, |time| time / HOUR),
        (Some(Minute), _) => of_time(call, position, SqlType::Int, |time| time / MINUTE % 60),
        (Some(Second), _) => of_time(call, position, SECONDS, |time| time % MINUTE),
        (_, "YEAROFWEEK") => of_date(call, position, |days| iso_week(days).0),
        (_, "QUARTER" | "QTR") => of_date(call, position, |days| Civil::of(days).quarter()),
        (_, "WEEK" | "W" | "WEEKS") => of_date(call, position, |days| iso_week(days).1),
        (_, "DAYOFWEEK" | "DOW") => of_date(call, position, |days| weekday(days + 1) + 1),
        (_, "DAYOFWEEK_ISO" | "DOW_ISO") => of_date(call, position, |days| weekday(days) + 1),
        (_, "DOY") => of_date(call, position, day_of_year),
        _ => Err(no_such_field(call, name)),
    }
}

fn no_such_field(call: &Call, name: &str) -> Error {
    Error::new(
        "INVALID_EXTRACT_FIELD",
        format!(
            "Cannot extract {} from {}.",
            quote_text(name),
            call.type_at(1)
        ),
    )
}

fn extract(call: &Call) -> Result<BoundScalar> {
    call.count(2..=2)?;
    let not_text = |_| {
        Error::new(
            "NON_FOLDABLE_ARGUMENT",
            format!("The field of `{}` must be a constant string.", call.name),
        )
        .for_lack_of_constant()
    };
    let name = call.constant(0, &STRING_ONLY).map_err(not_text)?;
    let source = call.type_at(1).clone();
    if name.is_null() {
        return call
            .takes(&[STRING, ANY])?
            .map(SqlType::Double, |_| Value::Null);
    }
    let name = name.text().to_uppercase();
    let Some((first, last)) = interval::units_of(&source)
        .or((source == SqlType::CalendarInterval).then_some((Year, Second)))
    else {
        return field_at(call, 1, &name);
    };
    let unit = unit_named(&name).filter(|unit| (first..=last).contains(unit));
    let unit = unit.ok_or_else(|| no_such_field(call, &name))?;
    let returns = match unit {
        Year | Day => SqlType::Int,
        Second => SECONDS,
        _ => SqlType::TinyInt,
    };
    call.takes(&[STRING, ANY])?.map(returns, move |v| {
        let interval::Parts {
            months,
            days,
            micros,
        } = interval::Parts::of(&v[1], &source);
        let parts = [
            months / 12,
            months % 12,
            days + micros / DAY,
            micros / HOUR % 24,
            micros / MINUTE % 60,
            micros % MINUTE,
        ];
        parts[unit as usize].into()
    })
}
