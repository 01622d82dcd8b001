//! Putting a column chunk together from its pages, with its statistics and its page index.

use bytes::Bytes;
use parquet::basic::{Compression, Encoding, EncodingMask, PageType};
use parquet::column::page::{CompressedPage, Page, PageWriteSpec, PageWriter};
use parquet::column::writer::ColumnCloseResult;
use parquet::errors::{ParquetError, Result};
use parquet::file::metadata::{
    ColumnChunkMetaData, ColumnIndexBuilder, OffsetIndexBuilder, PageEncodingStats,
};
use parquet::file::writer::{SerializedPageWriter, TrackedWrite};
use parquet::schema::types::ColumnDescPtr;

use super::Value;

/// A column chunk's bytes, and what the file's footer says of it.
pub struct Chunk {
    pub bytes: Bytes,
    pub description: ColumnCloseResult,
}

/// A data page before it is compressed.
pub struct DataPage<'a, T> {
    pub bytes: &'a [u8],
    pub rows: usize,
    pub nulls: usize,
    /// The least and the greatest value, unless all are NULL.
    pub bounds: Option<(T, T)>,
}

pub struct ChunkBuilder<T> {
    column: ColumnDescPtr,
    out: TrackedWrite<Vec<u8>>,
    compressor: snap::raw::Encoder,
    /// The bytes of the dictionary's page, which comes first if there is one.
    dictionary_bytes: usize,
    uncompressed_bytes: usize,
    pages: i32,
    rows: usize,
    nulls: usize,
    bounds: Option<(T, T)>,
    column_index: ColumnIndexBuilder,
    offset_index: OffsetIndexBuilder,
}

impl<T: Value> ChunkBuilder<T> {
    pub fn new(column: &ColumnDescPtr) -> Self {
        Self {
            column: column.clone(),
            out: TrackedWrite::new(Vec::new()),
            compressor: snap::raw::Encoder::new(),
            dictionary_bytes: 0,
            uncompressed_bytes: 0,
            pages: 0,
            rows: 0,
            nulls: 0,
            bounds: None,
            column_index: ColumnIndexBuilder::new(column.physical_type()),
            offset_index: OffsetIndexBuilder::new(),
        }
    }

    fn encoding(&self) -> Encoding {
        if self.dictionary_bytes > 0 {
            Encoding::RLE_DICTIONARY
        } else {
            Encoding::PLAIN
        }
    }

    fn write(&mut self, bytes: &[u8], page: impl FnOnce(Bytes) -> Page) -> Result<PageWriteSpec> {
        let compressed = self.compressor.compress_vec(bytes);
        let compressed = compressed.map_err(|error| ParquetError::External(error.into()))?;
        let page = CompressedPage::new(page(compressed.into()), bytes.len());
        let written = SerializedPageWriter::new(&mut self.out).write_page(page)?;
        self.uncompressed_bytes += written.uncompressed_size;
        Ok(written)
    }

    /// Starts with a dictionary of `values`. All data pages then hold indexes into it.
    pub fn add_dictionary(&mut self, values: &[T]) -> Result<()> {
        let mut bytes = Vec::new();
        values.iter().for_each(|value| value.push_plain(&mut bytes));
        let written = self.write(&bytes, |buf| Page::DictionaryPage {
            buf,
            num_values: values.len() as u32,
            encoding: Encoding::PLAIN,
            is_sorted: false,
        })?;
        self.dictionary_bytes = written.compressed_size;
        Ok(())
    }

    pub fn add_page(&mut self, page: DataPage<T>) -> Result<()> {
        let encoding = self.encoding();
        let written = self.write(page.bytes, |buf| Page::DataPage {
            buf,
            num_values: page.rows as u32,
            encoding,
            def_level_encoding: Encoding::RLE,
            rep_level_encoding: Encoding::RLE,
            statistics: None,
        })?;
        self.offset_index.append_row_count(page.rows as i64);
        self.offset_index
            .append_offset_and_size(written.offset as i64, written.compressed_size as i32);
        let bound_bytes = |(low, high): (T, T)| (low.bound_bytes(), high.bound_bytes());
        let (low, high) = page.bounds.map(bound_bytes).unwrap_or_default();
        self.column_index
            .append(page.bounds.is_none(), low, high, page.nulls as i64, None);
        let both = self.bounds.into_iter().chain(page.bounds);
        self.bounds = both.reduce(|a, b| (a.0.min(b.0), a.1.max(b.1)));
        self.pages += 1;
        self.rows += page.rows;
        self.nulls += page.nulls;
        Ok(())
    }

    pub fn finish(self) -> Result<Chunk> {
        let has_dictionary = self.dictionary_bytes > 0;
        let encoding = self.encoding();
        let pages = [
            (
                PageType::DICTIONARY_PAGE,
                Encoding::PLAIN,
                has_dictionary.into(),
            ),
            (PageType::DATA_PAGE, encoding, self.pages),
        ];
        let pages = pages.map(|(page_type, encoding, count)| PageEncodingStats {
            page_type,
            encoding,
            count,
        });
        let encodings = [Encoding::PLAIN, Encoding::RLE, encoding];
        let bytes = Bytes::from(self.out.into_inner()?);
        let metadata = ColumnChunkMetaData::builder(self.column)
            .set_compression(Compression::SNAPPY)
            .set_encodings_mask(EncodingMask::new_from_encodings(encodings.iter()))
            .set_page_encoding_stats(pages.into_iter().filter(|pages| pages.count > 0).collect())
            .set_total_compressed_size(bytes.len() as i64)
            .set_total_uncompressed_size(self.uncompressed_bytes as i64)
            .set_num_values(self.rows as i64)
            .set_dictionary_page_offset(has_dictionary.then_some(0))
            .set_data_page_offset(self.dictionary_bytes as i64)
            .set_statistics(T::statistics(self.bounds, self.nulls as u64))
            .build()?;
        let description = ColumnCloseResult {
            bytes_written: bytes.len() as u64,
            rows_written: self.rows as u64,
            metadata,
            bloom_filter: None,
            column_index: Some(self.column_index.build()?),
            offset_index: Some(self.offset_index.build()),
        };
        Ok(Chunk { bytes, description })
    }
}
