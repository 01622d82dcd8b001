//! A Parquet file's bytes and pages, read by position so that threads can share the file.

use std::borrow::Cow;
use std::io::{self, BufReader};
use std::ops::Range;
use std::sync::Arc;

use bytes::{Buf, Bytes};
use parquet::basic::{Compression, Encoding, Type};
use parquet::column::page::{Page, PageReader};
use parquet::errors::ParquetError;
use parquet::file::metadata::ColumnChunkMetaData;
use parquet::file::reader::{ChunkReader, Length};
use parquet::file::serialized_reader::SerializedPageReader;

use super::{Decoded, SHORT_PAGE, snappy};
use crate::storage::{FileCursor, OpenFile};

/// Enough for most page headers in one read.
pub(super) const HEADER_BYTES: usize = 256;

impl Length for OpenFile {
    fn len(&self) -> u64 {
        self.bytes()
    }
}

impl ChunkReader for OpenFile {
    type T = BufReader<FileCursor>;

    fn get_read(&self, position: u64) -> Result<Self::T, ParquetError> {
        Ok(BufReader::with_capacity(
            HEADER_BYTES,
            self.cursor(position),
        ))
    }

    fn get_bytes(&self, start: u64, length: usize) -> Result<Bytes, ParquetError> {
        if start.saturating_add(length as u64) > self.bytes() {
            return Err(ParquetError::EOF(
                "a page lies past the end of the file".into(),
            ));
        }
        let bytes = self.read_range(start, length).map_err(io::Error::other)?;
        Ok(bytes.into())
    }
}

/// Tells the storage that the pages of `chunk` are about to be read, one by one.
pub(super) fn announce(file: &OpenFile, chunk: &ColumnChunkMetaData) {
    file.will_read(read_range(file, chunk));
}

/// The bytes of `file` that reading `chunk` touches.
pub(super) fn read_range(file: &OpenFile, chunk: &ColumnChunkMetaData) -> Range<u64> {
    let (start, length) = chunk.byte_range();
    // The read of the last header may go past the chunk's end.
    let end = start
        .saturating_add(length)
        .saturating_add(HEADER_BYTES as u64);
    start.min(file.bytes())..end.min(file.bytes())
}

/// A page, decompressed.
pub(super) enum FlatPage {
    Dictionary {
        values: Bytes,
        count: usize,
    },
    Data {
        levels: Option<Bytes>,
        values: Bytes,
        rows: usize,
        encoding: Encoding,
    },
}

/// The pages of one flat column chunk.
pub(super) struct Pages {
    reader: SerializedPageReader<OpenFile>,
    /// Whether the reader was told to leave the pages compressed, for our own Snappy decoder.
    is_snappy: bool,
    is_text: bool,
    is_optional: bool,
}

impl Pages {
    pub fn new(file: &OpenFile, chunk: &ColumnChunkMetaData) -> Decoded<Self> {
        let is_snappy = chunk.compression() == Compression::SNAPPY;
        let mut to_read = Cow::Borrowed(chunk);
        if is_snappy {
            to_read = Cow::Owned(
                chunk
                    .clone()
                    .into_builder()
                    .set_compression(Compression::UNCOMPRESSED)
                    .build()?,
            );
        }
        let reader = SerializedPageReader::new(
            Arc::new(file.clone()),
            &to_read,
            chunk.num_values() as usize,
            None,
        )?;
        Ok(Self {
            reader,
            is_snappy,
            is_text: chunk.column_type() == Type::BYTE_ARRAY,
            is_optional: chunk.column_descr().max_def_level() > 0,
        })
    }

    pub fn next(&mut self) -> Decoded<FlatPage> {
        let page = self
            .reader
            .get_next_page()?
            .ok_or("a column has fewer rows than its row group")?;
        let unpacked = |bytes: Bytes| match self.is_snappy && !bytes.is_empty() {
            true => snappy::decompress(&bytes, self.is_text).ok_or("a page is not valid Snappy"),
            false => Ok(bytes),
        };
        let rows = page.num_values() as usize;
        let encoding = page.encoding();
        let (levels, values) = match page {
            Page::DictionaryPage { buf, .. } => {
                return Ok(FlatPage::Dictionary {
                    values: unpacked(buf)?,
                    count: rows,
                });
            }
            Page::DataPage { buf, .. } if !self.is_optional => (Bytes::new(), unpacked(buf)?),
            Page::DataPage {
                buf,
                def_level_encoding: Encoding::RLE,
                ..
            } => {
                let (mut length, rest) = split(unpacked(buf)?, 4)?;
                split(rest, length.get_u32_le())?
            }
            Page::DataPage { .. } => {
                return Err(
                    "a page's levels are in an encoding that its column does not list".into(),
                );
            }
            Page::DataPageV2 {
                buf,
                def_levels_byte_len,
                rep_levels_byte_len,
                is_compressed,
                ..
            } => {
                let (_, rest) = split(buf, rep_levels_byte_len)?;
                let (levels, values) = split(rest, def_levels_byte_len)?;
                (
                    levels,
                    if is_compressed {
                        unpacked(values)?
                    } else {
                        values
                    },
                )
            }
        };
        Ok(FlatPage::Data {
            levels: self.is_optional.then_some(levels),
            values,
            rows,
            encoding,
        })
    }

    /// Passes over the next page if it is a data page of at most `rows` rows, and tells how many it
    /// had.
    pub fn skip_if_within(&mut self, rows: usize) -> Decoded<Option<usize>> {
        if rows == 0 {
            return Ok(None);
        }
        let count = self
            .reader
            .peek_next_page()?
            .filter(|page| !page.is_dict)
            .and_then(|page| page.num_levels);
        let count = count.filter(|&count| count <= rows);
        if count.is_some() {
            self.reader.skip_next_page()?;
        }
        Ok(count)
    }
}

fn split(mut bytes: Bytes, at: u32) -> Decoded<(Bytes, Bytes)> {
    if at as usize <= bytes.len() {
        Ok((bytes.split_to(at as usize), bytes))
    } else {
        Err(SHORT_PAGE.into())
    }
}
