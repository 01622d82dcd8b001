//! One value outside its array.
//!
//! Functions that work a row at a time are written against [`Value`]: a [`Reader`] takes values out
//! of an array, and a [`Builder`] puts results into one. A value borrows its text from the array,
//! and has no type of its own. All integers, dates and timestamps are `Int`, because the binder has
//! already settled which one is meant.

mod build;
mod read;

use std::borrow::Cow;
use std::cmp::Ordering;
use std::hash::{Hash, Hasher};

use arrow::datatypes::IntervalMonthDayNano;

pub use build::{Builder, from_integers};
pub(crate) use build::{Stored, from_raw};
pub use read::Reader;
pub(crate) use read::for_each_row;

use crate::{Result, Scalar, SqlType};

/// A value whose SQL type is known from its context. Order, equality and hash are those of Spark's
/// sorting and grouping: NULL is least, NaN is greatest and equals itself, and -0.0 equals 0.0.
#[derive(Clone, Debug, Default)]
#[allow(missing_docs)]
pub enum Value<'a> {
    #[default]
    Null,
    Bool(bool),
    /// An integer, or the days, microseconds or months of a date, timestamp or ANSI interval.
    Int(i64),
    /// The unscaled digits.
    Decimal(i128),
    /// A DOUBLE, or a FLOAT widened.
    Double(f64),
    Text(Cow<'a, str>),
    Bytes(Cow<'a, [u8]>),
    Calendar(IntervalMonthDayNano),
    /// An array's elements, or a struct's fields.
    List(Vec<Value<'a>>),
    Map(Vec<(Value<'a>, Value<'a>)>),
}

/// Each accessor gives its type's empty value for NULL.
impl<'a> Value<'a> {
    /// Whether this is NULL.
    pub fn is_null(&self) -> bool {
        matches!(self, Self::Null)
    }

    /// The value, unless it is NULL.
    pub fn present(&self) -> Option<&Self> {
        (!self.is_null()).then_some(self)
    }

    /// The truth of a boolean.
    pub fn bool(&self) -> bool {
        matches!(self, Self::Bool(true))
    }

    /// The number of whatever is stored as an integer.
    pub fn int(&self) -> i64 {
        if let Self::Int(value) = self {
            *value
        } else {
            0
        }
    }

    /// The digits of a decimal or an integer.
    pub fn decimal(&self) -> i128 {
        if let Self::Decimal(value) = self {
            *value
        } else {
            self.int().into()
        }
    }

    /// A floating number, or an integer as one.
    pub fn double(&self) -> f64 {
        if let Self::Double(value) = self {
            *value
        } else {
            self.int() as f64
        }
    }

    /// The text of a string.
    pub fn text(&self) -> &str {
        if let Self::Text(value) = self {
            value
        } else {
            ""
        }
    }

    /// The bytes of a binary or a string.
    pub fn bytes(&self) -> &[u8] {
        if let Self::Bytes(value) = self {
            value
        } else {
            self.text().as_bytes()
        }
    }

    /// The parts of a calendar interval.
    pub fn calendar(&self) -> IntervalMonthDayNano {
        if let Self::Calendar(value) = self {
            *value
        } else {
            IntervalMonthDayNano::ZERO
        }
    }

    /// The elements of an array, or the fields of a struct.
    pub fn list(&self) -> &[Value<'a>] {
        if let Self::List(values) = self {
            values
        } else {
            &[]
        }
    }

    /// The keys and values of a map.
    pub fn entries(&self) -> &[(Value<'a>, Value<'a>)] {
        if let Self::Map(entries) = self {
            entries
        } else {
            &[]
        }
    }

    /// A copy that borrows nothing.
    pub fn owned(&self) -> Value<'static> {
        match self {
            Self::Null => Value::Null,
            Self::Bool(value) => Value::Bool(*value),
            Self::Int(value) => Value::Int(*value),
            Self::Decimal(value) => Value::Decimal(*value),
            Self::Double(value) => Value::Double(*value),
            Self::Text(value) => value.to_string().into(),
            Self::Bytes(value) => value.to_vec().into(),
            Self::Calendar(value) => Value::Calendar(*value),
            Self::List(values) => values.iter().map(Self::owned).collect(),
            Self::Map(entries) => Value::Map(
                entries
                    .iter()
                    .map(|(key, value)| (key.owned(), value.owned()))
                    .collect(),
            ),
        }
    }

    /// The bytes that an owned copy takes.
    pub fn size(&self) -> usize {
        size_of::<Self>()
            + match self {
                Self::List(values) => values.iter().map(Self::size).sum(),
                Self::Map(entries) => entries
                    .iter()
                    .map(|(key, value)| key.size() + value.size())
                    .sum(),
                _ => self.bytes().len(),
            }
    }

    /// The value as a scalar of `data_type`.
    pub fn to_scalar(&self, data_type: SqlType) -> Result<Scalar> {
        let mut builder = Builder::new(&data_type, 1);
        builder.push(self);
        Ok(Scalar::new(data_type, &builder.finish()?, 0))
    }

    /// The value of a scalar.
    pub fn of(scalar: &'a Scalar) -> Self {
        Reader::new(scalar.array()).get(0)
    }
}

/// The one NaN for any NaN, and 0.0 for -0.0.
pub(crate) fn canonical(value: f64) -> f64 {
    if value.is_nan() {
        f64::NAN
    } else {
        value + 0.0
    }
}

/// Turns the bits of a double into an integer that orders as it does, and back.
#[inline]
pub fn float_rank(bits: i64) -> i64 {
    if bits < 0 { bits ^ i64::MAX } else { bits }
}

impl Ord for Value<'_> {
    fn cmp(&self, other: &Self) -> Ordering {
        match (self, other) {
            (Self::Bool(a), Self::Bool(b)) => a.cmp(b),
            (Self::Int(a), Self::Int(b)) => a.cmp(b),
            (Self::Decimal(a), Self::Decimal(b)) => a.cmp(b),
            (Self::Double(a), Self::Double(b)) => canonical(*a).total_cmp(&canonical(*b)),
            (Self::Text(a), Self::Text(b)) => a.cmp(b),
            (Self::Bytes(a), Self::Bytes(b)) => a.cmp(b),
            (Self::Calendar(a), Self::Calendar(b)) => a.cmp(b),
            (Self::List(a), Self::List(b)) => a.cmp(b),
            (Self::Map(a), Self::Map(b)) => a.cmp(b),
            _ => other.is_null().cmp(&self.is_null()),
        }
    }
}

impl PartialOrd for Value<'_> {
    fn partial_cmp(&self, other: &Self) -> Option<Ordering> {
        Some(self.cmp(other))
    }
}

impl PartialEq for Value<'_> {
    fn eq(&self, other: &Self) -> bool {
        self.cmp(other).is_eq()
    }
}

impl Eq for Value<'_> {}

impl Hash for Value<'_> {
    fn hash<H: Hasher>(&self, state: &mut H) {
        match self {
            Self::Null => state.write_u8(2),
            Self::Bool(value) => value.hash(state),
            Self::Int(value) => value.hash(state),
            Self::Decimal(value) => value.hash(state),
            Self::Double(value) => canonical(*value).to_bits().hash(state),
            Self::Text(_) | Self::Bytes(_) => self.bytes().hash(state),
            Self::Calendar(value) => value.hash(state),
            Self::List(values) => values.hash(state),
            Self::Map(entries) => entries.hash(state),
        }
    }
}

macro_rules! value_from {
    ($($native:ty => $variant:ident),*) => {$(
        impl<'a> From<$native> for Value<'a> {
            fn from(value: $native) -> Self {
                Self::$variant(value.into())
            }
        }
    )*};
}

value_from!(
    bool => Bool, i32 => Int, i64 => Int, i128 => Decimal, f64 => Double, &'a str => Text, String => Text,
    Cow<'a, str> => Text, &'a [u8] => Bytes, Vec<u8> => Bytes
);

impl From<usize> for Value<'_> {
    fn from(value: usize) -> Self {
        Self::Int(value as i64)
    }
}

impl<'a, T: Into<Value<'a>>> From<Option<T>> for Value<'a> {
    fn from(value: Option<T>) -> Self {
        value.map_or(Self::Null, Into::into)
    }
}

impl<'a, T: Into<Value<'a>>> FromIterator<T> for Value<'a> {
    fn from_iter<I: IntoIterator<Item = T>>(values: I) -> Self {
        Self::List(values.into_iter().map(Into::into).collect())
    }
}
