//! Single values, which Iceberg spells in three ways: a partition's in Avro, a column's bounds as
//! bytes, and a default in JSON.

use std::sync::Arc;

use apache_avro::types::Value as Avro;
use arrow::array::{
    ArrayRef, BinaryViewArray, BooleanArray, Decimal128Array, Float32Array, Float64Array,
    Int32Array, Int64Array, StringViewArray,
};
use serde_json::Value as Json;
use tenon_compute::cast::{self, CastMode};
use tenon_compute::{Scalar, SqlType, TimeZone};

pub const MICROS_PER_DAY: i64 = 86_400_000_000;
/// Iceberg counts a time of day in microseconds, and Tenon in nanoseconds.
pub const NANOS_PER_MICRO: i64 = 1000;

/// A value without its type. It stays equal to itself when its column's type is promoted.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum Datum {
    Null,
    Boolean(bool),
    /// Also a date's days, a time's microseconds, or a decimal's digits.
    Integer(i128),
    /// The bits of a double.
    Float(u64),
    /// Also the UTF-8 of a text.
    Bytes(Vec<u8>),
}

impl Datum {
    fn float(value: f64) -> Self {
        Self::Float(if value.is_nan() { f64::NAN } else { value }.to_bits())
    }

    /// A partition's value.
    pub fn of_avro(value: &Avro) -> Option<Self> {
        Some(match value {
            Avro::Union(_, value) => return Self::of_avro(value),
            Avro::Null => Self::Null,
            Avro::Boolean(value) => Self::Boolean(*value),
            Avro::Int(value) | Avro::Date(value) => Self::Integer((*value).into()),
            Avro::Long(value)
            | Avro::TimeMicros(value)
            | Avro::TimestampMicros(value)
            | Avro::TimestampNanos(value)
            | Avro::LocalTimestampMicros(value)
            | Avro::LocalTimestampNanos(value) => Self::Integer((*value).into()),
            Avro::Float(value) => Self::float((*value).into()),
            Avro::Double(value) => Self::float(*value),
            Avro::Decimal(value) => Self::Integer(big_endian(&Vec::try_from(value).ok()?)?),
            Avro::String(text) => Self::Bytes(text.clone().into_bytes()),
            Avro::Bytes(bytes) | Avro::Fixed(_, bytes) => Self::Bytes(bytes.clone()),
            Avro::Uuid(uuid) => Self::Bytes(uuid.to_string().into_bytes()),
            _ => return None,
        })
    }

    /// An array of this one value, if it is one of `data_type`.
    pub fn to_array(&self, data_type: &SqlType) -> Option<ArrayRef> {
        Some(match (self, data_type) {
            (Self::Null, _) => Scalar::null(data_type.clone()).array().clone(),
            (Self::Boolean(value), SqlType::Boolean) => Arc::new(BooleanArray::from(vec![*value])),
            (Self::Float(bits), SqlType::Float) => {
                Arc::new(Float32Array::from(vec![f64::from_bits(*bits) as f32]))
            }
            (Self::Float(bits), SqlType::Double) => {
                Arc::new(Float64Array::from(vec![f64::from_bits(*bits)]))
            }
            (Self::Bytes(bytes), SqlType::String) => {
                Arc::new(StringViewArray::from(vec![str::from_utf8(bytes).ok()?]))
            }
            (Self::Bytes(bytes), SqlType::Binary) => {
                Arc::new(BinaryViewArray::from(vec![&bytes[..]]))
            }
            (Self::Integer(value), _) => integer_array(*value, data_type)?,
            _ => return None,
        })
    }
}

/// An array of the one value that `json` spells, if it is one of the primitive `data_type`.
pub fn array_of_json(json: &Json, data_type: &SqlType) -> Option<ArrayRef> {
    let text = match json {
        Json::String(text) if *data_type == SqlType::Binary => {
            return Datum::Bytes(hexadecimal(text)?).to_array(data_type);
        }
        Json::String(text) => text.clone(),
        Json::Bool(_) | Json::Number(_) => json.to_string(),
        _ => return None,
    };
    let text = Scalar::from(text.as_str());
    let is_allowed = cast::can_cast(&SqlType::String, data_type) && *data_type != SqlType::Variant;
    let cast = || {
        cast::cast(
            text.array(),
            &SqlType::String,
            data_type,
            CastMode::Strict,
            &TimeZone::UTC,
        )
    };
    is_allowed.then(cast)?.ok()
}

fn integer_array(value: i128, data_type: &SqlType) -> Option<ArrayRef> {
    let long = i64::try_from(value).ok();
    let stored = match *data_type {
        SqlType::Int => return Some(Arc::new(Int32Array::from(vec![i32::try_from(value).ok()?]))),
        SqlType::BigInt => return Some(Arc::new(Int64Array::from(vec![long?]))),
        SqlType::Decimal(precision, scale) => {
            let wide = Decimal128Array::from(vec![value]);
            let wide = wide.with_precision_and_scale(precision, scale as i8).ok()?;
            wide.validate_decimal_precision(precision).ok()?;
            return arrow::compute::cast(&wide, &data_type.to_arrow()).ok();
        }
        SqlType::Time(_) => long?.checked_mul(NANOS_PER_MICRO)?,
        SqlType::Date | SqlType::Timestamp | SqlType::TimestampNtz => long?,
        _ => return None,
    };
    Some(
        Scalar::from_stored_integer(data_type, stored)?
            .array()
            .clone(),
    )
}

/// The integer that stores a bound of a column of `data_type`. The bound has the type of the time
/// when it was written, which its length tells.
pub fn stored_bound(bytes: &[u8], data_type: &SqlType) -> Option<i64> {
    let int = || Some(i64::from(i32::from_le_bytes(bytes.try_into().ok()?)));
    let long = || Some(i64::from_le_bytes(bytes.try_into().ok()?));
    match *data_type {
        SqlType::Int | SqlType::BigInt => int().or(long()),
        SqlType::Date => int(),
        SqlType::Time(_) => long()?.checked_mul(NANOS_PER_MICRO),
        SqlType::Timestamp => long(),
        SqlType::TimestampNtz => long().or_else(|| int()?.checked_mul(MICROS_PER_DAY)),
        SqlType::Decimal(..=SqlType::MAX_SHORT_PRECISION, _) => big_endian(bytes)?.try_into().ok(),
        _ => None,
    }
}

/// The number that `bytes` are in two's complement.
pub fn big_endian(bytes: &[u8]) -> Option<i128> {
    let (first, rest) = bytes.split_first()?;
    rest.iter()
        .try_fold(i128::from(*first as i8), |number, &byte| {
            Some(number.checked_mul(256)? | i128::from(byte))
        })
}

fn hexadecimal(text: &str) -> Option<Vec<u8>> {
    let byte = |at| u8::from_str_radix(text.get(at..at + 2)?, 16).ok();
    (0..text.len()).step_by(2).map(byte).collect()
}
