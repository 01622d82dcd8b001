//! `CAST` and `try_cast`. The functions here are ANSI mode's, and [`CastMode`] answers for any
//! mode.
//!
//! Three questions are settled from the types alone: whether a cast is allowed ([`can_cast`]),
//! whether `INSERT` makes it unasked ([`can_store`]), and whether any value can make it fail
//! ([`can_fail`]). [`cast`] then converts an array. The cast of one value is the definition, and
//! the common casts also have loops over whole arrays.

mod hex_float;
mod legacy;
mod parse;
mod store;
mod value;
mod vector;

use std::sync::Arc;

use arrow::array::{Array, ArrayRef, AsArray, new_null_array};

pub use crate::decimal::convert as rescale_decimal;
pub(crate) use legacy::wrapped;
pub use parse::{parse_boolean, parse_decimal, parse_double, parse_integer};
pub(crate) use parse::{trim, without_suffix};
pub use store::StoreAssignment;
pub(crate) use value::Cast;
pub use value::integer_range;

use crate::SqlType::{self, *};
pub use crate::datetime::iso::{parse_date, parse_timestamp, parse_timestamp_ntz};
use crate::value::{Builder, Reader};
use crate::{Error, Result, TimeZone, decimal, interval, text, variant};

/// What becomes of a value that cannot be cast.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum CastMode {
    /// It raises an error.
    Strict,
    /// It becomes NULL.
    Try,
    /// ANSI mode is off: an integer wraps around, and most else becomes NULL.
    Legacy,
}

impl CastMode {
    /// Whether the cast takes values of one type to the other.
    pub fn allows(self, from: &SqlType, to: &SqlType) -> bool {
        if self == Self::Legacy {
            legacy::can_cast(from, to)
        } else {
            can_cast(from, to)
        }
    }

    /// Whether the cast raises an error for some value.
    pub fn can_fail(self, from: &SqlType, to: &SqlType) -> bool {
        self.raises(from, to) && can_fail(from, to)
    }

    /// Whether a value that cannot be cast is an error.
    fn raises(self, from: &SqlType, to: &SqlType) -> bool {
        self == Self::Strict || (self == Self::Legacy && legacy::still_fails(from, to))
    }
}

pub(crate) fn is_datetime(data_type: &SqlType) -> bool {
    matches!(data_type, Date | Timestamp | TimestampNtz)
}

/// The pairs of types that a cast comes down to, such as those inside two nested types of one form.
fn members<'a>(from: &'a SqlType, to: &'a SqlType) -> Option<Vec<(&'a SqlType, &'a SqlType)>> {
    match (from, to) {
        // A collated string is cast as a plain one is.
        (Collated(_), _) => Some(vec![(&String, to)]),
        (_, Collated(_)) => Some(vec![(from, &String)]),
        (Array(from), Array(to)) => Some(vec![(from, to)]),
        (Map(from_key, from_value), Map(key, value)) => {
            Some(vec![(from_key, key), (from_value, value)])
        }
        (Struct(from), Struct(to)) if from.len() == to.len() => Some(
            from.iter()
                .zip(to.iter())
                .map(|(from, to)| (&from.data_type, &to.data_type))
                .collect(),
        ),
        _ => None,
    }
}

/// Whether `CAST` takes values of one type to the other.
pub fn can_cast(from: &SqlType, to: &SqlType) -> bool {
    if let Some(members) = members(from, to) {
        return members.into_iter().all(|(from, to)| can_cast(from, to));
    }
    match (from, to) {
        (_, String) => true,
        (Variant, _) => variant::can_give(to),
        (_, Variant) => variant::can_become(from, false),
        (Time(_), number) if decimal::shape(number).is_some() => true,
        (Timestamp | TimestampNtz, Time(_)) => true,
        (String, _) => !to.is_nested() && *to != Void,
        (Boolean | Timestamp, number) | (number, Boolean | Timestamp) if number.is_numeric() => {
            true
        }
        (YearMonthInterval(..) | DayTimeInterval(..), number)
        | (number, YearMonthInterval(..) | DayTimeInterval(..))
            if decimal::shape(number).is_some() =>
        {
            true
        }
        _ => can_store(from, to),
    }
}

/// Whether `INSERT` puts values of one type in a column of the other.
pub fn can_store(from: &SqlType, to: &SqlType) -> bool {
    if let Some(members) = members(from, to) {
        return members.into_iter().all(|(from, to)| can_store(from, to));
    }
    match (from, to) {
        (Void, _)
        | (YearMonthInterval(..), YearMonthInterval(..))
        | (DayTimeInterval(..), DayTimeInterval(..)) => true,
        (Time(_), Time(_)) => true,
        (_, String) => !from.is_nested(),
        _ => {
            from == to
                || (from.is_numeric() && to.is_numeric())
                || (is_datetime(from) && is_datetime(to))
        }
    }
}

/// Whether a strict cast raises an error for some value. Dates past the year 294,247, which no
/// timestamp holds, are left out of account.
pub fn can_fail(from: &SqlType, to: &SqlType) -> bool {
    if let Some(members) = members(from, to) {
        return members.into_iter().any(|(from, to)| can_fail(from, to));
    }
    match (from, to, decimal::shape(from)) {
        _ if from == to => false,
        (_, Variant, _) | (Time(_), Time(_), _) => false,
        (Binary | Variant, ..) => true,
        (Void, ..) | (_, String | Binary, _) => false,
        (String, ..) => true,
        (_, Float | Double | Boolean, _) => false,
        (_, Decimal(precision, scale), Some(source)) => {
            let carry = u8::from(*scale < source.scale);
            source.whole_digits() + carry > precision - scale
        }
        (_, TinyInt | SmallInt | Int | BigInt, Some(source)) => {
            decimal::shape(to).is_some_and(|target| match from.is_integer() {
                true => source.precision > target.precision,
                // Not every number of 19 digits is a BIGINT.
                false => source.whole_digits() >= target.precision.min(19),
            })
        }
        (Boolean, ..) => !to.is_integer(),
        _ if is_datetime(from) => !is_datetime(to) && *to != BigInt,
        _ => interval::units_of(from).is_none() || interval::units_of(to).is_none(),
    }
}

/// Casts each value of `array`. The types have passed [`CastMode::allows`].
pub fn cast(
    array: &ArrayRef,
    from: &SqlType,
    to: &SqlType,
    mode: CastMode,
    zone: &TimeZone,
) -> Result<ArrayRef> {
    if from == to {
        return Ok(array.clone());
    } else if from.has_collation() || to.has_collation() {
        return cast(
            array,
            &from.without_collation(),
            &to.without_collation(),
            mode,
            zone,
        );
    } else if *from == Void {
        return Ok(new_null_array(&to.to_arrow(), array.len()));
    } else if (from, to) == (&Binary, &String) {
        // Spark keeps any bytes in a string. Replacing them would make different values equal.
        let invalid = |_| {
            Error::unsupported("a STRING that is not valid UTF-8")
                .with_hint("make_valid_utf8 replaces such bytes.")
        };
        return Ok(Arc::new(
            array
                .as_binary_view()
                .gc()
                .to_string_view()
                .map_err(invalid)?,
        ));
    } else if *to == String && *from != Variant {
        let style = if mode == CastMode::Legacy {
            text::Style::LegacyCast
        } else {
            text::Style::Cast
        };
        return Ok(Arc::new(text::spell_all(array, from, zone, style)));
    }
    let zone = &crate::datetime::zone::simplified(zone);
    if let Some(converted) = vector::convert(array, from, to, zone) {
        return Ok(converted);
    }
    let cast = Cast {
        from,
        to,
        mode,
        zone,
    };
    let reader = Reader::new(array);
    let mut builder = Builder::new(to, array.len());
    for row in 0..array.len() {
        builder.push(&cast.apply(&reader.get(row))?);
    }
    builder.finish()
}
