//! Columns whose values are in the names of folders, as in `year=2024/part-0.parquet`.

use std::collections::BTreeSet;
use std::sync::{Arc, LazyLock};

use arrow::array::{Array, ArrayRef, StringViewArray};
use regex::Regex;
use tenon_compute::cast::{CastMode, cast};
use tenon_compute::{Error, Field, Result, SqlType, TimeZone, quote_name};

use crate::errors::excerpt;
use crate::listing::{ListedFile, PartitionValue};
use crate::names::{position_of, same_name};
use crate::widening::common_type;

/// The partition columns of a table.
#[derive(Clone, Default)]
pub(crate) struct Partitions {
    fields: Vec<Field>,
    /// For each field, one value a file.
    values: Vec<ArrayRef>,
    /// For each field, its position in the table.
    columns: Vec<usize>,
}

/// `texts` as `data_type`, with NULL for those that are none.
fn read(texts: &StringViewArray, data_type: &SqlType, zone: &TimeZone) -> Result<ArrayRef> {
    let texts: ArrayRef = Arc::new(texts.clone());
    cast(&texts, &SqlType::String, data_type, CastMode::Try, zone)
}

/// The type that Spark infers from the values of one level, unless that would make one value of
/// two.
fn column_type(texts: &StringViewArray, zone: &TimeZone) -> SqlType {
    let distinct: BTreeSet<&str> = texts.iter().flatten().collect();
    let data_type = distinct
        .iter()
        .map(|text| value_type(text, zone))
        .reduce(wider)
        .unwrap_or(SqlType::Void);
    let numbers: BTreeSet<u64> = distinct
        .iter()
        .filter_map(|text| text.parse().ok().map(f64::to_bits))
        .collect();
    if data_type == SqlType::Double && numbers.len() < distinct.len() {
        SqlType::String
    } else {
        data_type
    }
}

/// The type that Spark infers from one value. But `01` and `7d` stay text, where Spark would drop a
/// character.
fn value_type(text: &str, zone: &TimeZone) -> SqlType {
    static NUMBER: LazyLock<Regex> = LazyLock::new(|| {
        Regex::new(r"^[+-]?(((0|[1-9][0-9]*)(\.[0-9]*)?|\.[0-9]+)([eE][+-]?[0-9]+)?|NaN|Infinity)$")
            .unwrap()
    });
    static MOMENT: LazyLock<Regex> = LazyLock::new(|| {
        Regex::new(r"^[0-9]{4}-[0-9]{2}-[0-9]{2}( [0-9]{2}:[0-9]{2}:[0-9]{2}(\.[0-9])?)?$").unwrap()
    });
    if NUMBER.is_match(text) {
        return number_type(text);
    }
    if !MOMENT.is_match(text) {
        return SqlType::String;
    }
    let data_type = if text.contains(':') {
        SqlType::Timestamp
    } else {
        SqlType::Date
    };
    let is_valid = read(&StringViewArray::from(vec![text]), &data_type, zone)
        .is_ok_and(|value| value.is_valid(0));
    if is_valid { data_type } else { SqlType::String }
}

fn number_type(text: &str) -> SqlType {
    if text.parse::<i32>().is_ok() {
        return SqlType::Int;
    }
    if text.parse::<i64>().is_ok() {
        return SqlType::BigInt;
    }
    let (digits, exponent) = text.split_once(['e', 'E']).unwrap_or((text, "0"));
    let (whole, fraction) = digits.split_once('.').unwrap_or((digits, ""));
    let zeros = exponent
        .parse::<usize>()
        .ok()
        .and_then(|exponent| exponent.checked_sub(fraction.len()));
    let precision = zeros.map(|zeros| {
        zeros.saturating_add(whole.trim_start_matches(['+', '-']).len() + fraction.len())
    });
    match precision.filter(|_| text.contains(|c: char| c.is_ascii_digit())) {
        Some(precision) if precision <= SqlType::MAX_PRECISION.into() => {
            SqlType::Decimal(precision as u8, 0)
        }
        // A DOUBLE would drop digits of so long an id.
        Some(_) if digits == text => SqlType::String,
        _ => SqlType::Double,
    }
}

/// The type that holds the values of both with no loss.
fn wider(a: SqlType, b: SqlType) -> SqlType {
    match (&a, &b) {
        (SqlType::Date, SqlType::Timestamp) | (SqlType::Timestamp, SqlType::Date) => {
            SqlType::Timestamp
        }
        _ => common_type(&a, &b).unwrap_or(SqlType::String),
    }
}

impl Partitions {
    /// The columns that all `files` have in their folders' names. Types are declared in `schema`,
    /// or inferred.
    pub fn find(files: &[ListedFile], schema: Option<&[Field]>, zone: &TimeZone) -> Result<Self> {
        let Some(first) = files.first() else {
            return Ok(Self::default());
        };
        let is_like_first = |file: &&ListedFile| {
            file.partition.len() == first.partition.len()
                && file
                    .partition
                    .iter()
                    .zip(&first.partition)
                    .all(|(a, b)| same_name(&a.column, &b.column))
        };
        if let Some(odd) = files.iter().find(|file| !is_like_first(file)) {
            let message = format!(
                "Its key=value folders differ from those of {}.",
                first.path().display()
            );
            return Err(Error::new("CONFLICTING_PARTITION_COLUMN_NAMES", message)
                .with_hint("Read the two by separate paths, and UNION them.")
                .in_file(odd.path(), None));
        }
        let mut partitions = Self::default();
        for (level, PartitionValue { column: name, .. }) in first.partition.iter().enumerate() {
            let texts: StringViewArray = files
                .iter()
                .map(|file| file.partition[level].value.as_deref())
                .collect();
            let field = match schema.and_then(|schema| Some(&schema[position_of(schema, name)?])) {
                Some(declared) => declared.clone(),
                None => Field::new(name, column_type(&texts, zone)),
            };
            let values = read(&texts, &field.data_type, zone)?;
            if let Some(file) =
                (0..files.len()).find(|&file| texts.is_valid(file) && values.is_null(file))
            {
                let value = excerpt(texts.value(file));
                let message = format!(
                    "The folder's value {value} for {} is no {}.",
                    quote_name(name),
                    field.data_type
                );
                return Err(Error::new("INVALID_PARTITION_VALUE", message)
                    .with_hint("Declare the column as STRING.")
                    .in_file(files[file].path(), None));
            }
            partitions.values.push(values);
            partitions.fields.push(field);
        }
        Ok(partitions)
    }

    /// The `constants` of a single file: each a column of the table, and its one value.
    pub fn of_one_file(constants: Vec<(usize, ArrayRef)>) -> Self {
        let (columns, values) = constants.into_iter().unzip();
        Self {
            fields: Vec::new(),
            values,
            columns,
        }
    }

    /// The fields of `schema` that the files themselves hold.
    pub fn stored_fields(&self, schema: &[Field]) -> Vec<Field> {
        schema
            .iter()
            .filter(|field| position_of(&self.fields, &field.name).is_none())
            .cloned()
            .collect()
    }

    /// The columns, from the outermost folder inward.
    pub fn fields(&self) -> &[Field] {
        &self.fields
    }

    /// Records the position of each of the [`Self::fields`] in the table.
    pub fn set_columns(&mut self, columns: Vec<usize>) {
        self.columns = columns;
    }

    /// These and one more `field`, which has `values` and is the table's `column`.
    pub fn with(&self, field: Field, values: ArrayRef, column: usize) -> Self {
        let mut more = self.clone();
        more.fields.push(field);
        more.values.push(values);
        more.columns.push(column);
        more
    }

    /// The positions of the columns in the table.
    pub fn columns(&self) -> &[usize] {
        &self.columns
    }

    /// One value a file, if the table's `column` is a partition column.
    pub fn values(&self, column: usize) -> Option<&ArrayRef> {
        self.columns
            .iter()
            .position(|&own| own == column)
            .map(|level| &self.values[level])
    }
}
