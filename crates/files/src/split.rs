//! Cutting rows that are to be written where their partition changes.

use std::ops::Range;

use arrow::array::{Array, ArrayRef, AsArray};
use tenon_compute::cast::{CastMode, cast};
use tenon_compute::{Batch, Result, SqlType, TimeZone};
use tenon_plan::{ColumnDefinition, Partition};

/// `batch` as stretches of rows of one partition each, without its last columns, which are the
/// `partition_columns`. The rows should come sorted by those.
pub fn split_by_partition(
    mut batch: Batch,
    partition_columns: &[ColumnDefinition],
    zone: &TimeZone,
) -> Result<Vec<(Partition, Batch)>> {
    if batch.rows == 0 {
        return Ok(Vec::new());
    }
    if partition_columns.is_empty() {
        return Ok(vec![(Partition::default(), batch)]);
    }
    let first = batch.columns.len() - partition_columns.len();
    let mut texts: Vec<ArrayRef> = Vec::new();
    for (column, declared) in batch.columns.split_off(first).iter().zip(partition_columns) {
        let from = &declared.field.data_type;
        let values = column.to_array();
        texts.push(cast(
            &values,
            from,
            &SqlType::String,
            CastMode::Strict,
            zone,
        )?);
    }
    let stretch = |rows: Range<usize>| {
        let value = |texts: &ArrayRef| {
            let text = || texts.as_string_view().value(rows.start).to_string();
            texts.is_valid(rows.start).then(text)
        };
        let partition = Partition::of(texts.iter().map(value).collect());
        (partition, batch.slice(rows.start, rows.len()))
    };
    let stretches = arrow::compute::partition(&texts)?.ranges();
    Ok(stretches.into_iter().map(stretch).collect())
}
