//! The common casts, on whole arrays. Each gives up on a batch with a value that needs more thought.

use arrow::array::{Array, ArrayRef, AsArray, StringViewArray};
use arrow::compute::{CastOptions, cast_with_options};

use super::{integer_range, parse_date, parse_double, parse_timestamp};
use crate::datetime::{calendar, zone};
use crate::decimal::{shape, to_double};
use crate::gather::{raw_values, stored_integers};
use crate::value::{from_integers, from_raw};
use crate::{SqlType, TimeZone};

/// The cast values, or `None` if the cast needs rounding or some value does not fit.
pub fn convert(
    array: &ArrayRef,
    from: &SqlType,
    to: &SqlType,
    zone: &TimeZone,
) -> Option<ArrayRef> {
    match (from, to) {
        (SqlType::String, _) => read_texts(array, to, zone),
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

fn read_texts(array: &ArrayRef, to: &SqlType, zone: &TimeZone) -> Option<ArrayRef> {
    fn each<T: Default>(
        texts: &StringViewArray,
        parse: impl Fn(&str) -> Option<T>,
    ) -> Option<Vec<T>> {
        let mut values = Vec::with_capacity(texts.len());
        for text in texts {
            values.push(text.map_or(Some(T::default()), &parse)?);
        }
        Some(values)
    }
    let texts = array.as_string_view_opt()?;
    let nulls = texts.nulls().cloned();
    let integers = match to {
        SqlType::Double => {
            return Some(from_raw(each(texts, parse_double)?, nulls, &to.to_arrow()));
        }
        SqlType::Date => each(texts, |text| parse_date(text).map(i64::from)),
        SqlType::Timestamp => each(texts, |text| parse_timestamp(text, zone)),
        _ if to.is_integer() => {
            let range = integer_range(to);
            each(texts, |text| {
                text.parse().ok().filter(|value| range.contains(value))
            })
        }
        _ => None,
    };
    Some(from_integers(integers?, nulls, &to.to_arrow()))
}

/// For the numeric casts that round nothing away, Arrow's give Spark's values.
fn convert_numbers(array: &ArrayRef, from: &SqlType, to: &SqlType) -> Option<ArrayRef> {
    let is_arrows = match (from, to) {
        (SqlType::Decimal(_, scale), SqlType::Double) => {
            return Some(decimals_to_doubles(array, *scale));
        }
        (_, SqlType::Double) => from.is_numeric(),
        _ => shape(from)?.scale <= shape(to)?.scale,
    };
    let options = CastOptions {
        safe: false,
        ..CastOptions::default()
    };
    is_arrows.then(|| cast_with_options(array, &to.to_arrow(), &options).ok())?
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
