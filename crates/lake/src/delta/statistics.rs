//! The statistics that the log keeps of each file, as JSON: reading them to skip files, and writing
//! them for other readers.

use std::borrow::Cow;
use std::collections::HashMap;
use std::sync::Arc;

use arrow::array::{Array, ArrayRef, StringViewArray};
use jiff::Timestamp;
use parquet::basic::{LogicalType, Type};
use parquet::file::metadata::{ColumnChunkMetaData, RowGroupMetaData};
use parquet::file::statistics::Statistics;
use serde::Deserialize;
use serde_json::value::RawValue;
use serde_json::{Number, Value, json};
use tenon_compute::cast::{CastMode, cast};
use tenon_compute::gather::stored_integers;
use tenon_compute::{SqlType, TimeZone};
use tenon_files::snapshot::Extent;

/// Some writers pass a decimal through a double, which keeps this many digits.
const EXACT_DECIMAL_DIGITS: u8 = 15;
/// The log cuts timestamps to milliseconds.
const TIMESTAMP_SLACK_MICROS: i64 = 1000;
const SECONDS_PER_DAY: i64 = 86_400;

type ByColumn<'a> = HashMap<Cow<'a, str>, &'a RawValue>;

/// What the log says of one file. What cannot be parsed is unknown.
#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct FileStatistics<'a> {
    pub num_records: Option<u64>,
    #[serde(borrow)]
    min_values: ByColumn<'a>,
    #[serde(borrow)]
    max_values: ByColumn<'a>,
    #[serde(borrow)]
    null_count: ByColumn<'a>,
}

impl<'a> FileStatistics<'a> {
    pub fn parse(text: Option<&'a str>) -> Self {
        text.and_then(|text| serde_json::from_str(text).ok())
            .unwrap_or_default()
    }

    fn is_all_null(&self, name: &str) -> bool {
        let nulls = self
            .null_count
            .get(name)
            .and_then(|count| count.get().parse().ok());
        nulls.is_some() && nulls == self.num_records
    }
}

/// A number as it is written, or a string's text.
fn text_in(values: &ByColumn, name: &str) -> Option<String> {
    let raw = values.get(name)?.get();
    match raw.starts_with('"') {
        true => serde_json::from_str(raw).ok(),
        false => Some(raw.to_string()).filter(|raw| raw != "null"),
    }
}

/// The extent in each of `files` of the column that they call `name`.
pub fn extents(files: &[FileStatistics], name: &str, data_type: &SqlType) -> Vec<Extent> {
    let lows = files.iter().map(|file| text_in(&file.min_values, name));
    let highs = files.iter().map(|file| text_in(&file.max_values, name));
    let mut extents: Vec<Extent> = match data_type {
        // The greatest text may have been cut, so it bounds all that start with it.
        SqlType::String => lows
            .zip(highs)
            .map(|(low, high)| {
                Some(Extent::Text(Box::new([
                    low?,
                    format!("{}{}", high?, char::MAX),
                ])))
            })
            .map(Option::unwrap_or_default)
            .collect(),
        SqlType::Timestamp | SqlType::TimestampNtz => {
            integer_extents(lows, highs, data_type, TIMESTAMP_SLACK_MICROS)
        }
        SqlType::Date | SqlType::Decimal(..=EXACT_DECIMAL_DIGITS, _) => {
            integer_extents(lows, highs, data_type, 0)
        }
        _ if data_type.is_integer() => integer_extents(lows, highs, data_type, 0),
        _ => vec![Extent::Unknown; files.len()],
    };
    for (extent, file) in extents.iter_mut().zip(files) {
        if file.is_all_null(name) {
            *extent = Extent::Empty;
        }
    }
    extents
}

fn integer_extents(
    lows: impl Iterator<Item = Option<String>>,
    highs: impl Iterator<Item = Option<String>>,
    data_type: &SqlType,
    slack: i64,
) -> Vec<Extent> {
    let parse = |texts: StringViewArray| -> Vec<Option<i64>> {
        let texts: ArrayRef = Arc::new(texts);
        let values = cast(
            &texts,
            &SqlType::String,
            data_type,
            CastMode::Try,
            &TimeZone::UTC,
        )
        .ok();
        let integers = values.as_ref().and_then(|values| stored_integers(values));
        let integer = |row| {
            Some(integers.as_ref()?[row])
                .filter(|_| values.as_ref().is_some_and(|values| values.is_valid(row)))
        };
        (0..texts.len()).map(integer).collect()
    };
    let extent = |(low, high): (Option<i64>, Option<i64>)| {
        let range = low?.saturating_sub(slack)..=high?.saturating_add(slack);
        (!range.is_empty()).then_some(Extent::Integers(range))
    };
    let ends = parse(lows.collect())
        .into_iter()
        .zip(parse(highs.collect()));
    ends.map(extent).map(Option::unwrap_or_default).collect()
}

/// The least or the greatest value of a column chunk.
#[derive(Clone, PartialEq, PartialOrd)]
enum End {
    Integer(i128),
    Float(f64),
    Text(String),
}

fn ends(chunk: &ColumnChunkMetaData) -> Option<[End; 2]> {
    let statistics = chunk.statistics()?;
    let bytes = [statistics.min_bytes_opt()?, statistics.max_bytes_opt()?];
    // Spark sorts NaN last, and Parquet's statistics leave it out.
    let floats =
        |ends: [f64; 2]| (statistics.nan_count_opt() == Some(0)).then(|| ends.map(End::Float));
    match (statistics, chunk.column_descr().logical_type_ref()) {
        (Statistics::Int32(own), _) => {
            Some([own.min_opt()?, own.max_opt()?].map(|end| End::Integer((*end).into())))
        }
        (Statistics::Int64(own), _) => {
            Some([own.min_opt()?, own.max_opt()?].map(|end| End::Integer((*end).into())))
        }
        (Statistics::Float(own), _) => {
            floats([own.min_opt()?, own.max_opt()?].map(|end| f64::from(*end)))
        }
        (Statistics::Double(own), _) => floats([*own.min_opt()?, *own.max_opt()?]),
        (Statistics::FixedLenByteArray(_), Some(LogicalType::Decimal { .. })) => {
            Some(bytes.map(|bytes| End::Integer(from_big_endian(bytes))))
        }
        (Statistics::ByteArray(_), Some(LogicalType::String)) => {
            let [low, high] = bytes.map(|bytes| String::from_utf8(bytes.to_vec()).ok());
            Some([End::Text(low?), End::Text(high?)])
        }
        _ => None,
    }
}

fn from_big_endian(bytes: &[u8]) -> i128 {
    let sign = -i128::from(bytes.first().is_some_and(|first| first.cast_signed() < 0));
    bytes
        .iter()
        .fold(sign, |number, byte| number << 8 | i128::from(*byte))
}

/// `end` as the log spells a value of `chunk`, if it can.
fn to_json(end: End, chunk: &ColumnChunkMetaData) -> Option<Value> {
    let integer = match end {
        End::Text(text) => return Some(text.into()),
        End::Float(number) if chunk.column_type() == Type::FLOAT => {
            return number.is_finite().then(|| (number as f32).into());
        }
        End::Float(number) => return Number::from_f64(number).map(Value::Number),
        End::Integer(integer) => integer,
    };
    let spelled = |time: Result<Timestamp, jiff::Error>, pattern: &str| {
        let time = time
            .ok()
            .filter(|time| TimeZone::UTC.to_datetime(*time).year() > 0)?;
        Some(time.strftime(pattern).to_string().into())
    };
    let column = chunk.column_descr();
    match column.logical_type_ref() {
        Some(LogicalType::Decimal { .. }) => {
            let scale = column.type_scale() as usize;
            let mut digits = format!("{:0width$}", integer.unsigned_abs(), width = scale + 1);
            if scale > 0 {
                digits.insert(digits.len() - scale, '.');
            }
            let sign = if integer < 0 { "-" } else { "" };
            format!("{sign}{digits}").parse().ok().map(Value::Number)
        }
        Some(LogicalType::Date) => spelled(
            Timestamp::from_second(integer as i64 * SECONDS_PER_DAY),
            "%F",
        ),
        Some(LogicalType::Timestamp(timestamp)) => {
            let pattern = if timestamp.is_adjusted_to_u_t_c {
                "%FT%T%.3fZ"
            } else {
                "%FT%T%.3f"
            };
            spelled(
                Timestamp::from_millisecond((integer as i64).div_euclid(1000)),
                pattern,
            )
        }
        _ => Some((integer as i64).into()),
    }
}

/// The statistics of a file of these `row_groups`. They cover the first so many `columns` of those
/// that are within no array, map or variant.
pub fn of_written(row_groups: &[RowGroupMetaData], columns: usize) -> String {
    let rows: i64 = row_groups.iter().map(RowGroupMetaData::num_rows).sum();
    let mut all = json!({"numRecords": rows, "minValues": {}, "maxValues": {}, "nullCount": {}});
    let Some(first) = row_groups.first() else {
        return all.to_string();
    };
    let is_plain = |&leaf: &usize| {
        let column = first.column(leaf).column_descr();
        column.max_rep_level() == 0
            && column.max_def_level() as usize == column.path().parts().len()
    };
    for leaf in (0..first.num_columns()).filter(is_plain).take(columns) {
        let chunks = || row_groups.iter().map(|group| group.column(leaf));
        let nulls = |chunk: &ColumnChunkMetaData| chunk.statistics()?.null_count_opt();
        let mut set = |part: &str, value: Option<Value>| {
            if let Some(value) = value {
                let path = first.column(leaf).column_path().parts();
                *path
                    .iter()
                    .fold(&mut all[part], |within, name| &mut within[name]) = value;
            }
        };
        set(
            "nullCount",
            chunks().map(nulls).sum::<Option<u64>>().map(Value::from),
        );
        let filled = chunks().filter(|chunk| nulls(chunk) != Some(chunk.num_values() as u64));
        let widest = |[low, high]: [End; 2], [other_low, other_high]: [End; 2]| {
            [
                if other_low < low { other_low } else { low },
                if other_high > high { other_high } else { high },
            ]
        };
        let ranges: Option<Vec<[End; 2]>> = filled.map(ends).collect();
        if let Some([low, high]) = ranges.and_then(|ranges| ranges.into_iter().reduce(widest)) {
            set("minValues", to_json(low, first.column(leaf)));
            set("maxValues", to_json(high, first.column(leaf)));
        }
    }
    all.to_string()
}
