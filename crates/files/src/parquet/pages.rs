//! A Parquet file's bytes and pages, read by position so that threads can share the file.

use std::fs::File;
use std::io::{self, BufReader, Read};
use std::sync::Arc;

use bytes::Bytes;
use parquet::column::page::{Page, PageReader};
use parquet::errors::ParquetError;
use parquet::file::metadata::ColumnChunkMetaData;
use parquet::file::reader::{ChunkReader, Length};
use parquet::file::serialized_reader::SerializedPageReader;

use super::Decoded;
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

/// The pages of one flat column chunk.
pub(super) struct Pages(SerializedPageReader<SharedFile>);

impl Pages {
    pub fn new(file: &SharedFile, chunk: &ColumnChunkMetaData) -> Decoded<Self> {
        Ok(Self(SerializedPageReader::new(Arc::new(file.clone()), chunk, chunk.num_values() as usize, None)?))
    }

    /// The next page, decompressed.
    pub fn next(&mut self) -> Decoded<Page> {
        Ok(self.0.get_next_page()?.ok_or("a column has fewer rows than its row group")?)
    }

    /// Passes over the next page if it is a data page of at most `rows` rows, and tells how many it had.
    pub fn skip_if_within(&mut self, rows: usize) -> Decoded<Option<usize>> {
        if rows == 0 {
            return Ok(None);
        }
        let count = self.0.peek_next_page()?.filter(|page| !page.is_dict).and_then(|page| page.num_levels);
        let count = count.filter(|&count| count <= rows);
        if count.is_some() {
            self.0.skip_next_page()?;
        }
        Ok(count)
    }
}
