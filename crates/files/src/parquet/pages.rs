//! A Parquet file's bytes and pages, read by position so that threads can share the file.

use std::fs::File;
use std::io::{self, BufReader, Read};
use std::sync::Arc;

use bytes::{Buf, Bytes};
use parquet::basic::{Compression, Encoding, Type};
use parquet::column::page::{Page, PageReader};
use parquet::errors::ParquetError;
use parquet::file::metadata::ColumnChunkMetaData;
use parquet::file::reader::{ChunkReader, Length};
use parquet::file::serialized_reader::SerializedPageReader;

use super::{Decoded, SHORT_PAGE, snappy};
use crate::disk::{DataFile, read_at};

/// Enough for most page headers in one read.
const HEADER_BYTES: usize = 256;

/// An open file, and a place in it. Clones share the file.
#[derive(Clone)]
pub(super) struct SharedFile {
    file: Arc<File>,
    bytes: u64,
    position: u64,
}

impl SharedFile {
    pub fn open(file: &DataFile) -> tenon_compute::Result<Self> {
        Ok(Self { file: Arc::new(file.open()?), bytes: file.bytes, position: 0 })
    }
}

impl Read for SharedFile {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let count = self.bytes.saturating_sub(self.position).min(buffer.len() as u64);
        read_at(&self.file, self.position, &mut buffer[..count as usize])?;
        self.position += count;
        Ok(count as usize)
    }
}

impl Length for SharedFile {
    fn len(&self) -> u64 {
        self.bytes
    }
}

impl ChunkReader for SharedFile {
    type T = BufReader<Self>;

    fn get_read(&self, position: u64) -> Result<Self::T, ParquetError> {
        Ok(BufReader::with_capacity(HEADER_BYTES, Self { position, ..self.clone() }))
    }

    fn get_bytes(&self, start: u64, length: usize) -> Result<Bytes, ParquetError> {
        if start.saturating_add(length as u64) > self.bytes {
            return Err(ParquetError::EOF("a page lies past the end of the file".into()));
        }
        let mut bytes = vec![0; length];
        read_at(&self.file, start, &mut bytes)?;
        Ok(bytes.into())
    }
}

/// A page, decompressed.
pub(super) enum FlatPage {
    Dictionary { values: Bytes, count: usize },
    Data { levels: Option<Bytes>, values: Bytes, rows: usize, encoding: Encoding },
}

/// The pages of one flat column chunk.
pub(super) struct Pages {
    reader: SerializedPageReader<SharedFile>,
    /// Whether the reader was told to leave the pages compressed, for our own Snappy decoder.
    is_snappy: bool,
    is_text: bool,
    is_optional: bool,
}

impl Pages {
    pub fn new(file: &SharedFile, chunk: &ColumnChunkMetaData) -> Decoded<Self> {
        let is_snappy = chunk.compression() == Compression::SNAPPY;
        let raw = is_snappy
            .then(|| chunk.clone().into_builder().set_compression(Compression::UNCOMPRESSED).build())
            .transpose()?;
        let reader = SerializedPageReader::new(
            Arc::new(file.clone()),
            raw.as_ref().unwrap_or(chunk),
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
        let page = self.reader.get_next_page()?.ok_or("a column has fewer rows than its row group")?;
        let unpacked = |bytes: Bytes| match self.is_snappy && !bytes.is_empty() {
            true => snappy::decompress(&bytes, self.is_text).ok_or("a page is not valid Snappy"),
            false => Ok(bytes),
        };
        let (rows, encoding) = (page.num_values() as usize, page.encoding());
        let (levels, values) = match page {
            Page::DictionaryPage { buf, .. } => {
                return Ok(FlatPage::Dictionary { values: unpacked(buf)?, count: rows });
            }
            Page::DataPage { buf, .. } if !self.is_optional => (Bytes::new(), unpacked(buf)?),
            Page::DataPage { buf, def_level_encoding: Encoding::RLE, .. } => {
                let (mut length, rest) = split(unpacked(buf)?, 4)?;
                split(rest, length.get_u32_le())?
            }
            Page::DataPage { .. } => {
                return Err("a page's levels are in an encoding that its column does not list".into());
            }
            Page::DataPageV2 { buf, def_levels_byte_len, rep_levels_byte_len, is_compressed, .. } => {
                let (levels, values) = split(split(buf, rep_levels_byte_len)?.1, def_levels_byte_len)?;
                (levels, if is_compressed { unpacked(values)? } else { values })
            }
        };
        Ok(FlatPage::Data { levels: self.is_optional.then_some(levels), values, rows, encoding })
    }

    /// Passes over the next page if it is a data page of at most `rows` rows, and tells how many it had.
    pub fn skip_if_within(&mut self, rows: usize) -> Decoded<Option<usize>> {
        if rows == 0 {
            return Ok(None);
        }
        let count = self.reader.peek_next_page()?.filter(|page| !page.is_dict).and_then(|page| page.num_levels);
        let count = count.filter(|&count| count <= rows);
        if count.is_some() {
            self.reader.skip_next_page()?;
        }
        Ok(count)
    }
}

fn split(mut bytes: Bytes, at: u32) -> Decoded<(Bytes, Bytes)> {
    if at as usize <= bytes.len() { Ok((bytes.split_to(at as usize), bytes)) } else { Err(SHORT_PAGE.into()) }
}
