//! The common casts, on whole arrays. Each gives up on a batch with a value that needs more thought.

use std::sync::Arc;

use arrow::array::{Array, ArrayRef, AsArray};
use arrow::compute::{CastOptions, cast_with_options};

use super::{
    integer_range, parse_date, parse_decimal, parse_double, parse_timestamp, parse_timestamp_ntz,
};
use crate::datetime::{SECOND, calendar, zone};
use crate::decimal::{self, shape, to_double};
use crate::gather::{raw_values, stored_integers};
use crate::value::{Reader, Stored, from_raw};
use crate::{SqlType, TimeZone};

/// The cast values, or `None` if the cast has no loop here or some value does not fit.
pub fn convert(
    array: &ArrayRef,
    from: &SqlType,
    to: &SqlType,
    zone: &TimeZone,
) -> Option<ArrayRef> {
    match (from, to) {
        (SqlType::String, SqlType::Binary) => {
            Some(Arc::new(array.as_string_view().clone().to_binary_view()))
        }
        (SqlType::String, _) => read_texts(array, to, zone),
        (SqlType::Date, SqlType::Timestamp) => midnights(array, to, zone),
        (SqlType::Date, SqlType::TimestampNtz) => midnights(array, to, &TimeZone::UTC),
        (SqlType::Timestamp, SqlType::BigInt) => each(array, to, |values, row| {
            Some(values.int(row).div_euclid(SECOND))
        }),
        (SqlType::Timestamp, SqlType::Date) => Some(days(array, zone)),
        (SqlType::TimestampNtz, SqlType::Date) => Some(days(array, &TimeZone::UTC)),
        (SqlType::TimestampNtz, SqlType::Timestamp)
        | (SqlType::Timestamp, SqlType::TimestampNtz)
            if *zone == TimeZone::UTC =>
        {
            Some(from_raw(
                raw_values::<i64>(array).to_vec(),
                array.nulls().cloned(),
                &to.to_arrow(),
            ))
        }
        _ => convert_numbers(array, from, to),
    }
}

fn days(timestamps: &ArrayRef, zone: &TimeZone) -> ArrayRef {
    let days = calendar::days_of(&zone::all_to_local(raw_values(timestamps), zone));
    from_raw::<i32>(days, timestamps.nulls().cloned(), &SqlType::Date.to_arrow())
}

/// What `convert` gives for each row that is not NULL, if it gives something for all.
#[inline(always)]
fn each<T: Stored>(
    array: &ArrayRef,
    to: &SqlType,
    convert: impl Fn(&Reader, usize) -> Option<T>,
) -> Option<ArrayRef> {
    let values = Reader::new(array);
    let mut results = vec![T::default(); array.len()];
    for (row, result) in results.iter_mut().enumerate() {
        if !values.is_null(row) {
            *result = convert(&values, row)?;
        }
    }
    Some(T::to_array(results, array.nulls().cloned(), &to.to_arrow()))
}

fn midnights(dates: &ArrayRef, to: &SqlType, zone: &TimeZone) -> Option<ArrayRef> {
    each(dates, to, |dates, row| {
        zone::to_instant(calendar::at_time(dates.int(row), 0)?, zone)
    })
}

fn read_texts(array: &ArrayRef, to: &SqlType, zone: &TimeZone) -> Option<ArrayRef> {
    fn parse_each<T: Stored>(
        array: &ArrayRef,
        to: &SqlType,
        parse: impl Fn(&str) -> Option<T>,
    ) -> Option<ArrayRef> {
        each(array, to, |texts, row| parse(texts.text(row)))
    }
    match *to {
        SqlType::Double => parse_each(array, to, parse_double),
        SqlType::Decimal(precision, scale) => {
            parse_each(array, to, |text| parse_decimal(text, precision, scale))
        }
        SqlType::Date => parse_each(array, to, |text| parse_date(text).map(i64::from)),
        SqlType::Timestamp => parse_each(array, to, |text| parse_timestamp(text, zone)),
        SqlType::TimestampNtz => parse_each(array, to, parse_timestamp_ntz),
        _ if to.is_integer() => {
            let range = integer_range(to);
            let parse = |text: &str| text.parse().ok().filter(|value| range.contains(value));
            parse_each::<i64>(array, to, parse)
        }
        _ => None,
    }
}

fn convert_numbers(array: &ArrayRef, from: &SqlType, to: &SqlType) -> Option<ArrayRef> {
    let range = integer_range(to);
    let in_range = |whole: &i64| range.contains(whole);
    // Where a cast rounds nothing away, Arrow's gives Spark's values.
    let by_arrow = || {
        let options = CastOptions {
            safe: false,
            ..CastOptions::default()
        };
        cast_with_options(array, &to.to_arrow(), &options).ok()
    };
    match (from, to) {
        (SqlType::Decimal(_, scale), SqlType::Double) => Some(decimals_to_doubles(array, *scale)),
        (_, SqlType::Double) if from.is_numeric() => by_arrow(),
        (SqlType::Boolean, _) if to.is_integer() => by_arrow(),
        (_, SqlType::Boolean) if from.is_integer() => by_arrow(),
        (SqlType::Double, &SqlType::Decimal(precision, scale)) => each(array, to, |values, row| {
            decimal::from_double(values.double(row), precision, scale)
        }),
        (SqlType::Double, _) if to.is_integer() => each(array, to, |values, row| {
            let value = values.double(row);
            (value.abs() < 1e18)
                .then_some(value as i64)
                .filter(in_range)
        }),
        _ if shape(from)?.scale <= shape(to)?.scale => by_arrow(),
        (&SqlType::Decimal(_, from_scale), &SqlType::Decimal(precision, scale)) => {
            each(array, to, |values, row| {
                decimal::convert(values.decimal(row), from_scale, precision, scale)
            })
        }
        _ => {
            let unit = decimal::pow10(decimal::scale_of(from));
            each(array, to, |values, row| {
                let whole = decimal::quotient(values.decimal(row), unit);
                i64::try_from(whole).ok().filter(in_range)
            })
        }
    }
}

/// Arrow's cast rounds long digits twice, and so may miss the nearest double.
fn decimals_to_doubles(array: &ArrayRef, scale: u8) -> ArrayRef {
    let doubles = match stored_integers(array) {
        Some(short) => short
            .iter()
            .map(|&digits| to_double(digits.into(), scale))
            .collect(),
        None => raw_values::<i128>(array)
            .iter()
            .map(|&digits| to_double(digits, scale))
            .collect(),
    };
    from_raw::<f64>(doubles, array.nulls().cloned(), &SqlType::Double.to_arrow())
}
