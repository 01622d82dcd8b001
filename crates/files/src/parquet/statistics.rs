//! What the footers tell about a table: ranges, NULLs, distinct values and the order of rows.

use std::cmp::Ordering;
use std::ops::{Range, RangeInclusive};

use arrow::datatypes::{DataType, TimeUnit};
use parquet::basic::ConvertedType;
use parquet::file::metadata::{ColumnChunkMetaData, SortingColumn};
use parquet::file::statistics::Statistics;
use tenon_compute::source::{ColumnBounds, ValueRange};
use tenon_compute::statistics::{ColumnStatistics, TableStatistics};
use tenon_compute::{Field, SqlType};

use super::file::{ParquetFile, RowGroup};
use super::pages::{FlatPage, HEADER_BYTES, Pages};
use super::plain::from_big_endian;
use crate::errors::guarded;
use crate::storage::OpenFile;

/// Opening a table reads no dictionary larger than this to count its values.
const MAX_COUNTED_DICTIONARY_BYTES: i64 = 64 << 10;
/// Opening a table reads the dictionaries of no more columns than this.
const MAX_COUNTED_COLUMNS: usize = 100;
/// Where values repeat this often in one row group, it has probably seen most of them.
const MIN_ROWS_PER_VALUE: u64 = 4;

/// By how much the file's integers for the table's `column` are multiplied, if they order as it does.
pub(super) fn stored_scale(group: RowGroup, column: usize) -> Option<i64> {
    let stored = group
        .file
        .footer
        .schema()
        .field(group.file.positions[column]?);
    match stored.data_type() {
        DataType::Int8 | DataType::Int16 | DataType::Int32 | DataType::Int64 | DataType::Date32 => {
            Some(1)
        }
        DataType::Decimal128(precision, _) if *precision <= SqlType::MAX_SHORT_PRECISION => Some(1),
        DataType::Timestamp(TimeUnit::Microsecond, _) => Some(1),
        DataType::Timestamp(TimeUnit::Millisecond, _) => Some(1000),
        _ => None,
    }
}

/// Bounds on the integers that store the table's `column` in `group`, if the footer has ones to
/// trust.
pub(super) fn range(group: RowGroup, column: usize, field: &Field) -> Option<ValueRange> {
    let chunk = group.chunk(column, field)?;
    let statistics = chunk.statistics()?;
    let scale = stored_scale(group, column)?;
    let stored = match statistics {
        Statistics::Int32(values) => i64::from(*values.min_opt()?)..=i64::from(*values.max_opt()?),
        Statistics::Int64(values) => *values.min_opt()?..=*values.max_opt()?,
        // The deprecated bounds compared decimals byte by byte, and cut bounds are no numbers.
        Statistics::FixedLenByteArray(values) if !statistics.is_min_max_deprecated() => {
            let width = chunk.column_descr().type_length() as usize;
            let number =
                |bytes: &[u8]| (width > 0 && bytes.len() == width).then(|| from_big_endian(bytes));
            number(values.min_bytes_opt()?)?..=number(values.max_bytes_opt()?)?
        }
        _ => return None,
    };
    (!stored.is_empty())
        .then_some(stored.start().checked_mul(scale)?..=stored.end().checked_mul(scale)?)
}

/// False if the footer shows that `group` has no value of `field` within `bounds`.
pub(super) fn may_hold(group: RowGroup, field: &Field, bounds: &ColumnBounds) -> bool {
    if field.data_type == SqlType::String {
        let stored = text_range(group, bounds.column, field);
        return stored.is_none_or(|stored| bounds.may_hold_text(stored.start(), stored.end()));
    }
    let ranges = range(group, bounds.column, field).zip(bounds.stored_range());
    ranges.is_none_or(|(stored, wanted)| overlap(&stored, &wanted))
}

/// Bounds on the bytes of a column of text, if the footer has ones to trust. Old writers compared
/// signed bytes.
pub(super) fn text_range<'a>(
    group: RowGroup<'a>,
    column: usize,
    field: &Field,
) -> Option<RangeInclusive<&'a [u8]>> {
    let chunk = group.chunk(column, field)?;
    let statistics = chunk
        .statistics()
        .filter(|statistics| !statistics.is_min_max_deprecated())?;
    let is_text = chunk.column_descr().converted_type() == ConvertedType::UTF8;
    let stored = statistics.min_bytes_opt()?..=statistics.max_bytes_opt()?;
    (is_text && !stored.is_empty()).then_some(stored)
}

/// Whether some value is in both ranges.
pub(super) fn overlap(a: &ValueRange, b: &ValueRange) -> bool {
    a.start() <= b.end() && b.start() <= a.end()
}

fn null_count(chunk: &ColumnChunkMetaData) -> Option<u64> {
    chunk.statistics()?.null_count_opt()
}

/// The row groups that have rows, in their order.
fn row_groups<'a>(files: impl IntoIterator<Item = &'a ParquetFile>) -> Vec<RowGroup<'a>> {
    files
        .into_iter()
        .flat_map(ParquetFile::row_groups)
        .filter(|group| group.rows() > 0)
        .collect()
}

/// The statistics of a table of these files and columns.
pub(super) fn of_table<'a>(
    files: impl IntoIterator<Item = &'a ParquetFile>,
    fields: &[Field],
) -> TableStatistics {
    let groups = row_groups(files);
    // While it is open, an object store fetches the dictionaries side by side.
    let _announced = groups.first().map(|&first| announce_dictionaries(first));
    let of_column = |(column, field)| {
        let ranges = groups
            .iter()
            .filter_map(|&group| range(group, column, field));
        let mut nulls = groups
            .iter()
            .map(|group| null_count(group.chunk(column, field)?));
        ColumnStatistics {
            range: ranges.reduce(|a, b| *a.start().min(b.start())..=*a.end().max(b.end())),
            nulls: nulls.try_fold(0, |sum: u64, nulls| sum.checked_add(nulls?)),
            distinct: distinct(&groups, column, field),
            ..Default::default()
        }
    };
    let rows = groups
        .iter()
        .map(|group| group.rows() as u64)
        .fold(0, u64::saturating_add);
    TableStatistics {
        rows,
        columns: fields.iter().enumerate().map(of_column).collect(),
    }
}

/// The count in the first row group, if that is the only one or its values repeat so often that it
/// has seen most.
fn distinct(groups: &[RowGroup], column: usize, field: &Field) -> Option<u64> {
    let (&first, others) = groups.split_first()?;
    let chunk = first.chunk(column, field)?;
    let count = match chunk.statistics().and_then(Statistics::distinct_count_opt) {
        Some(count) => count,
        None if column < MAX_COUNTED_COLUMNS => dictionary_size(first.file, chunk)?,
        None => return None,
    };
    let Some(&last) = others.last() else {
        return Some(count);
    };
    // A column that grows through the file has new values in every row group.
    let ranges = range(first, column, field).zip(range(last, column, field));
    let grows = ranges.is_some_and(|(first, last)| !overlap(&first, &last));
    (!grows && count <= first.rows() as u64 / MIN_ROWS_PER_VALUE).then_some(count)
}

/// Where a chunk's dictionary is, if it has a small one.
fn small_dictionary(chunk: &ColumnChunkMetaData) -> Option<Range<u64>> {
    let start = chunk.dictionary_page_offset()?;
    let end = chunk.data_page_offset();
    (end - start <= MAX_COUNTED_DICTIONARY_BYTES).then_some(start as u64..end as u64)
}

/// Opens the file of `group`, and tells its storage which dictionaries are about to be counted.
fn announce_dictionaries(group: RowGroup) -> Option<OpenFile> {
    let file = group.file.data.open().ok()?;
    let chunks = group.metadata.columns().iter().take(MAX_COUNTED_COLUMNS);
    let with_header = |range: Range<u64>| range.start..range.end + HEADER_BYTES as u64;
    let ranges: Vec<_> = chunks
        .filter_map(small_dictionary)
        .map(with_header)
        .collect();
    file.will_read_all(&ranges);
    Some(file)
}

/// The number of values in a chunk's dictionary, if it has a small one.
fn dictionary_size(file: &ParquetFile, chunk: &ColumnChunkMetaData) -> Option<u64> {
    small_dictionary(chunk)?;
    let file = file.data.open().ok()?;
    let first_page = guarded(file.path(), || {
        Ok(Pages::new(&file, chunk)
            .and_then(|mut pages| pages.next())
            .ok())
    });
    match first_page.ok()?? {
        FlatPage::Dictionary { count, .. } => Some(count as u64),
        FlatPage::Data { .. } => None,
    }
}

/// The columns that every row group declares as its order, as far as the groups also follow each
/// other in it.
pub(super) fn sorted_by(files: &[ParquetFile], fields: &[Field]) -> Vec<usize> {
    let groups = row_groups(files);
    let shared_start = |a: Vec<usize>, b: Vec<usize>| {
        a.into_iter()
            .zip(b)
            .map_while(|(a, b)| (a == b).then_some(a))
            .collect()
    };
    let orders = groups.iter().map(|&group| declared_order(group, fields));
    let mut columns = orders.reduce(shared_start).unwrap_or_default();
    for pair in groups.windows(2) {
        let Some(&column) = columns.first() else {
            break;
        };
        match compare_at_boundary(pair[0], pair[1], column, &fields[column]) {
            Some(Ordering::Less) => {}
            // Rows that tie on the first column may be in any order of the others.
            Some(Ordering::Equal) => columns.truncate(1),
            _ => columns.clear(),
        }
    }
    columns
}

/// The table's columns by which a row group says that it is sorted, as far as that is ascending
/// with NULLs first.
fn declared_order(group: RowGroup, fields: &[Field]) -> Vec<usize> {
    let file = group.file;
    let column = |sorting: &SortingColumn| {
        let leaf = Some(usize::try_from(sorting.column_idx).ok()?);
        let column = file
            .positions
            .iter()
            .position(|at| at.is_some_and(|at| file.leaves[at] == leaf))?;
        let chunk = group.chunk(column, &fields[column])?;
        // Writers do not agree on where NaN goes.
        let is_ascending = !sorting.descending && !fields[column].data_type.is_floating();
        (is_ascending && (sorting.nulls_first || null_count(chunk) == Some(0))).then_some(column)
    };
    group
        .metadata
        .sorting_columns()
        .into_iter()
        .flatten()
        .map_while(column)
        .collect()
}

/// How the largest value of one row group compares with the smallest of the next, which must have
/// no NULL.
fn compare_at_boundary(
    before: RowGroup,
    after: RowGroup,
    column: usize,
    field: &Field,
) -> Option<Ordering> {
    if null_count(after.chunk(column, field)?)? > 0 {
        return None;
    }
    if field.data_type != SqlType::String {
        return Some(
            range(before, column, field)?
                .end()
                .cmp(range(after, column, field)?.start()),
        );
    }
    Some(
        text_range(before, column, field)?
            .end()
            .cmp(text_range(after, column, field)?.start()),
    )
}
