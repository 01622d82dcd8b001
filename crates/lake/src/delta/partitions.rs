//! Partition values, which the log has as text and the data files not at all.

use std::sync::Arc;

use arrow::array::{Array, ArrayRef, AsArray, StringViewArray};
use tenon_compute::cast::{CastMode, cast};
use tenon_compute::{Error, Field, Result, SqlType, TimeZone, quote_name, quote_text};

use super::actions::Add;

/// The value that each of `files` has for `field`, which the log calls `name`. A timestamp without
/// a zone is in the session's, as in Spark.
pub fn values(files: &[Add], name: &str, field: &Field, zone: &TimeZone) -> Result<ArrayRef> {
    let text = |file| text_of(file, name).filter(|text| !text.is_empty());
    let texts: ArrayRef = Arc::new(files.iter().map(text).collect::<StringViewArray>());
    let values = cast(
        &texts,
        &SqlType::String,
        &field.data_type,
        CastMode::Try,
        zone,
    )?;
    match (0..files.len()).find(|&file| texts.is_valid(file) && values.is_null(file)) {
        None => Ok(values),
        Some(file) => {
            let message = format!(
                "The log's value {} for {} is no {}.",
                quote_text(texts.as_string_view().value(file)),
                quote_name(&field.name),
                field.data_type
            );
            Err(Error::new("INVALID_PARTITION_VALUE", message))
        }
    }
}

fn text_of<'a>(file: &'a Add, name: &str) -> Option<&'a str> {
    let values = &file.partition_values;
    let in_any_case = || {
        values
            .iter()
            .find(|(own, _)| super::schema::same_name(own, name))
    };
    values
        .get_key_value(name)
        .or_else(in_any_case)?
        .1
        .as_deref()
}

/// The text of the value at `row`, in the one spelling that we give it. As in Spark, an empty text
/// is NULL.
pub fn text(values: &ArrayRef, row: usize, data_type: &SqlType) -> Result<Option<String>> {
    let value = values.slice(row, 1);
    let text = cast(
        &value,
        data_type,
        &SqlType::String,
        CastMode::Strict,
        &TimeZone::UTC,
    )?;
    let text = text
        .as_string_view()
        .iter()
        .flatten()
        .find(|text| !text.is_empty());
    Ok(text.map(|text| match data_type {
        SqlType::Timestamp => {
            let (seconds, fraction) = text.split_once('.').unwrap_or((text, ""));
            format!("{}.{fraction:0<6}Z", seconds.replace(' ', "T"))
        }
        _ => text.to_string(),
    }))
}
