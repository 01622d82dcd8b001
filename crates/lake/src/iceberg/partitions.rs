//! Partition transforms, and what a file's partition tells of its rows.
//!
//! Iceberg partitions by a function of a column, such as `month(ordered_at)`. Queries filter on the
//! column itself. So the function is inverted here: a month gives a range of timestamps, which skips
//! files as a column's bounds do. A bucket has no inverse, so the wanted value is hashed instead.

use std::ops::Bound;

use jiff::civil::{Date, date};
use serde::Deserialize;
use tenon_compute::source::{ColumnBounds, ValueRange};
use tenon_compute::{Scalar, SqlType};
use tenon_files::snapshot::Extent;

use super::values::{Datum, MICROS_PER_DAY, NANOS_PER_MICRO};

const EPOCH: Date = date(1970, 1, 1);
const MICROS_PER_HOUR: i64 = MICROS_PER_DAY / 24;

/// One level of a table's partitions.
#[derive(Clone, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub struct PartitionField {
    /// The id of the column. A transform of several columns has none.
    pub source_id: Option<i32>,
    pub name: String,
    pub transform: Transform,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize)]
#[serde(from = "String")]
pub enum Transform {
    Identity,
    Bucket(u32),
    Truncate(u32),
    Year,
    Month,
    Day,
    Hour,
    /// Always NULL. It stands in for a level that was dropped.
    Void,
    /// The specification lets readers pass over one that they do not know. It only skips no files.
    Unknown,
}

impl From<String> for Transform {
    fn from(text: String) -> Self {
        let text = text.to_lowercase();
        let (name, argument) = text.split_once('[').unwrap_or((&text, ""));
        match (name, argument.trim_end_matches(']').parse()) {
            ("identity", _) => Self::Identity,
            ("bucket", Ok(count @ 1..)) => Self::Bucket(count),
            ("truncate", Ok(width @ 1..)) => Self::Truncate(width),
            ("year", _) => Self::Year,
            ("month", _) => Self::Month,
            ("day", _) => Self::Day,
            ("hour", _) => Self::Hour,
            ("void", _) => Self::Void,
            _ => Self::Unknown,
        }
    }
}

impl Transform {
    /// As `PARTITIONED BY` has it, unless it partitions nothing.
    pub fn spelled(self, column: &str) -> Option<String> {
        Some(match self {
            Self::Identity | Self::Unknown => column.to_string(),
            Self::Bucket(count) => format!("bucket({count}, {column})"),
            Self::Truncate(width) => format!("truncate({width}, {column})"),
            Self::Year => format!("years({column})"),
            Self::Month => format!("months({column})"),
            Self::Day => format!("days({column})"),
            Self::Hour => format!("hours({column})"),
            Self::Void => return None,
        })
    }

    /// The values of `data_type` that this turns into `result`.
    pub fn inverse(self, result: &Datum, data_type: &SqlType) -> Extent {
        let extent = match (self, result) {
            (Self::Void | Self::Unknown, _) => None,
            (_, Datum::Null) => Some(Extent::Empty),
            (Self::Truncate(_), Datum::Bytes(start)) if *data_type == SqlType::String => {
                starting_with(start)
            }
            (_, Datum::Integer(result)) => i64::try_from(*result)
                .ok()
                .and_then(|result| self.integer_inverse(result, data_type))
                .map(Extent::Integers),
            _ => None,
        };
        extent.unwrap_or_default()
    }

    fn integer_inverse(self, result: i64, data_type: &SqlType) -> Option<ValueRange> {
        if let Self::Truncate(width) = self {
            let width = i64::from(width);
            let is_stored_so = matches!(
                data_type,
                SqlType::Int
                    | SqlType::BigInt
                    | SqlType::Decimal(..=SqlType::MAX_SHORT_PRECISION, _)
            );
            // Near the lowest number Java's arithmetic wraps around, and gives no multiple.
            let is_multiple = result % width == 0;
            return (is_stored_so && is_multiple)
                .then(|| result..=result.saturating_add(width - 1));
        }
        // Early writers rounded times before 1970 up, so those may be one period earlier.
        let first = if result <= 0 {
            result.checked_sub(1)?
        } else {
            result
        };
        let start = self.period_start(first)?;
        let last = self.period_start(result.checked_add(1)?)? - 1;
        match data_type {
            SqlType::Date => {
                Some(start.div_euclid(MICROS_PER_DAY)..=last.div_euclid(MICROS_PER_DAY))
            }
            SqlType::Timestamp | SqlType::TimestampNtz => Some(start..=last),
            _ => None,
        }
    }

    /// The first microsecond of the year, month, day or hour of this `number`, counted from 1970.
    fn period_start(self, number: i64) -> Option<i64> {
        let months = match self {
            Self::Hour => return number.checked_mul(MICROS_PER_HOUR),
            Self::Day => return number.checked_mul(MICROS_PER_DAY),
            Self::Month => number,
            Self::Year => number.checked_mul(12)?,
            _ => return None,
        };
        let day = EPOCH
            .checked_add(jiff::Span::new().try_months(months).ok()?)
            .ok()?;
        day.duration_since(EPOCH).as_micros().try_into().ok()
    }
}

/// The texts that start with `prefix`.
fn starting_with(prefix: &[u8]) -> Option<Extent> {
    let least = str::from_utf8(prefix).ok()?;
    let mut beyond = least.to_string();
    let last = beyond.pop()?;
    beyond.push((last..=char::MAX).nth(1)?);
    Some(Extent::Text(Box::new([least.to_string(), beyond])))
}

/// The bucket that all values of one column of a file are in.
pub struct Bucket {
    pub column: usize,
    pub count: u32,
    pub number: u32,
}

/// The hash by which buckets are chosen, if `bounds` want only one value.
pub fn wanted_hash(bounds: &ColumnBounds) -> Option<u32> {
    match (&bounds.low, &bounds.high) {
        (Bound::Included(low), Bound::Included(high)) if low == high => hash(low),
        _ => None,
    }
}

fn hash(value: &Scalar) -> Option<u32> {
    let bytes = match value.data_type() {
        SqlType::String => value.as_str()?.as_bytes().to_vec(),
        SqlType::Decimal(..) => {
            let digits = value.stored_integer()?;
            // As few bytes as hold it with its sign.
            let spare_bits = (digits ^ (digits >> 63)).leading_zeros() - 1;
            digits.to_be_bytes()[spare_bits as usize / 8..].to_vec()
        }
        SqlType::Time(_) => (value.stored_integer()? / NANOS_PER_MICRO)
            .to_le_bytes()
            .to_vec(),
        SqlType::Int
        | SqlType::BigInt
        | SqlType::Date
        | SqlType::Timestamp
        | SqlType::TimestampNtz => value.stored_integer()?.to_le_bytes().to_vec(),
        _ => return None,
    };
    Some(murmur3(&bytes) & i32::MAX as u32)
}

/// The standard Murmur3 of 32 bits. Spark's own `hash` treats the last bytes in another way.
fn murmur3(bytes: &[u8]) -> u32 {
    let scrambled = |word: u32| {
        word.wrapping_mul(0xCC9E_2D51)
            .rotate_left(15)
            .wrapping_mul(0x1B87_3593)
    };
    let (words, tail) = bytes.as_chunks::<4>();
    let mut hash = 0u32;
    for word in words {
        hash ^= scrambled(u32::from_le_bytes(*word));
        hash = hash
            .rotate_left(13)
            .wrapping_mul(5)
            .wrapping_add(0xE654_6B64);
    }
    let tail = tail
        .iter()
        .rfold(0, |word, &byte| word << 8 | u32::from(byte));
    hash ^= scrambled(tail) ^ bytes.len() as u32;
    hash = (hash ^ hash >> 16).wrapping_mul(0x85EB_CA6B);
    hash = (hash ^ hash >> 13).wrapping_mul(0xC2B2_AE35);
    hash ^ hash >> 16
}
