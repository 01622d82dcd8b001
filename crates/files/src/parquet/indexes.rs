//! What a file says of a row group beyond its footer: a Bloom filter of each column's values, and the
//! range of each page. Both only save work, so one that cannot be read is done without.

use std::ops::{Bound, Range};

use parquet::basic::Type;
use parquet::bloom_filter::Sbbf;
use parquet::file::metadata::ColumnChunkMetaData;
use parquet::file::page_index::column_index::ColumnIndexMetaData;
use parquet::file::page_index::index_reader::{decode_column_index, decode_offset_index};
use parquet::file::reader::ChunkReader;
use tenon_compute::source::{ColumnBounds, ValueRange};
use tenon_compute::{Field, SqlType};

use super::file::RowGroup;
use super::statistics::{overlap, range, stored_scale, text_range};
use crate::storage::OpenFile;

/// The values that a scan wants of a chunk, as the file stores them.
enum Wanted<'a> {
    Integers(ValueRange),
    Texts(&'a ColumnBounds),
}

impl<'a> Wanted<'a> {
    /// `None` if the indexes could rule nothing out, or might not be trusted.
    fn of(group: RowGroup, field: &Field, bounds: &'a ColumnBounds) -> Option<Self> {
        if field.data_type == SqlType::String {
            return text_range(group, bounds.column, field).map(|_| Self::Texts(bounds));
        }
        let stored = range(group, bounds.column, field)?;
        let wanted = bounds.stored_range()?;
        let wants_all = wanted.contains(stored.start()) && wanted.contains(stored.end());
        (!wants_all && stored_scale(group, bounds.column)? == 1).then_some(Self::Integers(wanted))
    }

    /// The bytes by which a Bloom filter knows the value, if only one is wanted.
    fn only_value(&self, chunk: &ColumnChunkMetaData) -> Option<Vec<u8>> {
        match (self, chunk.column_type()) {
            (Self::Integers(wanted), _) if wanted.start() != wanted.end() => None,
            (Self::Integers(wanted), Type::INT32) => {
                Some(i32::try_from(*wanted.start()).ok()?.to_le_bytes().into())
            }
            (Self::Integers(wanted), Type::INT64) => Some(wanted.start().to_le_bytes().into()),
            (
                Self::Texts(ColumnBounds {
                    low: Bound::Included(low),
                    high: Bound::Included(high),
                    ..
                }),
                Type::BYTE_ARRAY,
            ) if low == high => Some(low.as_str()?.into()),
            _ => None,
        }
    }

    /// Whether `page` has no wanted value. `None` if the index does not say.
    fn misses(&self, index: &ColumnIndexMetaData, page: usize) -> Option<bool> {
        if index.is_null_page(page) {
            return Some(true);
        }
        let may_hold = match (self, index) {
            (Self::Integers(wanted), ColumnIndexMetaData::INT32(pages)) => overlap(
                wanted,
                &(i64::from(*pages.min_value(page)?)..=i64::from(*pages.max_value(page)?)),
            ),
            (Self::Integers(wanted), ColumnIndexMetaData::INT64(pages)) => {
                overlap(wanted, &(*pages.min_value(page)?..=*pages.max_value(page)?))
            }
            (Self::Texts(bounds), ColumnIndexMetaData::BYTE_ARRAY(pages)) => {
                bounds.may_hold_text(pages.min_value(page)?, pages.max_value(page)?)
            }
            _ => return None,
        };
        Some(!may_hold)
    }

    fn is_absent(&self, file: &OpenFile, chunk: &ColumnChunkMetaData) -> Option<bool> {
        let value = self.only_value(chunk)?;
        // Reading a filter that is larger than its column saves nothing.
        if chunk
            .bloom_filter_length()
            .is_some_and(|length| i64::from(length) > chunk.compressed_size())
        {
            return None;
        }
        let filter = Sbbf::read_from_column_chunk(chunk, file).ok()??;
        Some(!filter.check(&value))
    }

    /// The stretches of the chunk's `rows` rows that have no wanted value.
    fn missing_pages(
        &self,
        file: &OpenFile,
        chunk: &ColumnChunkMetaData,
        rows: usize,
    ) -> Option<Vec<Range<usize>>> {
        let read = |range: Range<u64>| {
            file.get_bytes(range.start, range.end.checked_sub(range.start)? as usize)
                .ok()
        };
        let index =
            decode_column_index(&read(chunk.column_index_range()?)?, chunk.column_type()).ok()?;
        let offsets = decode_offset_index(&read(chunk.offset_index_range()?)?).ok()?;
        let firsts = offsets
            .page_locations()
            .iter()
            .map(|page| page.first_row_index as usize);
        let starts: Vec<usize> = firsts.chain([rows]).collect();
        if !starts.is_sorted() || starts.len() as u64 != index.num_pages() + 1 {
            return None;
        }
        let mut missing: Vec<Range<usize>> = Vec::new();
        for (page, ends) in starts.windows(2).enumerate() {
            match missing.last_mut() {
                _ if !self.misses(&index, page)? => {}
                Some(last) if last.end == ends[0] => last.end = ends[1],
                _ => missing.push(ends[0]..ends[1]),
            }
        }
        Some(missing)
    }
}

/// Stretches of the rows of `group` in which `field` has no value within `bounds`.
pub(super) fn unwanted_rows(
    file: &OpenFile,
    group: RowGroup,
    field: &Field,
    bounds: &ColumnBounds,
) -> Vec<Range<usize>> {
    let Some((chunk, wanted)) = group
        .chunk(bounds.column, field)
        .zip(Wanted::of(group, field, bounds))
    else {
        return Vec::new();
    };
    if wanted.is_absent(file, chunk) == Some(true) {
        return std::iter::once(0..group.rows()).collect();
    }
    wanted
        .missing_pages(file, chunk, group.rows())
        .unwrap_or_default()
}
