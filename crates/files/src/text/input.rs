//! A file's bytes as UTF-8 text: unpacked, transcoded, and read by range into buffers that are used
//! again.
//!
//! Plain UTF-8 is *seekable*: any thread can read any range of it. Text that is compressed or in
//! another encoding is a *stream*, which one thread reads from start to end.

use std::cell::Cell;
use std::io::{self, BufRead, BufReader, Read};
use std::ops::{Deref, Range};
use std::path::Path;
use std::sync::Arc;

use flate2::bufread::MultiGzDecoder;
use tenon_compute::{Error, QueryContext, Result};

use super::charset::Charset;
use crate::errors::too_large;
use crate::storage::{DataFile, FileCursor, OpenFile};

/// The longest record.
pub(super) const MAX_RECORD_BYTES: u64 = 64 << 20;
/// How much text a layout is worked out from, unless its first records are longer.
const SAMPLE_BYTES: u64 = 64 << 10;
/// How much of a stream's file is read at a time.
const STREAM_BUFFER_BYTES: usize = 64 << 10;
/// A thread keeps a buffer of up to this size for its next read.
const MAX_KEPT_BUFFER_BYTES: usize = 2 << 20;

/// What a file's text is made from.
#[derive(Clone)]
pub(crate) enum TextSource {
    /// Its bytes, in this charset unless a byte-order mark says otherwise.
    Bytes(Charset),
    /// What a converter makes of it.
    Converted(Arc<dyn Converter>),
}

/// Makes text of a file that is none, as of a workbook.
pub(crate) trait Converter: Send + Sync {
    /// The UTF-8 text that stands for `file`.
    fn convert(&self, file: &DataFile, context: &QueryContext) -> Result<OpenFile>;
}

thread_local!(static SPARE_BUFFER: Cell<Vec<u8>> = const { Cell::new(Vec::new()) });

/// Bytes that go back to their thread when dropped, which spares the next read from clearing a
/// buffer.
pub(super) struct RecycledBuffer(Vec<u8>);

impl Deref for RecycledBuffer {
    type Target = [u8];

    fn deref(&self) -> &[u8] {
        &self.0
    }
}

impl Drop for RecycledBuffer {
    fn drop(&mut self) {
        if self.0.capacity() <= MAX_KEPT_BUFFER_BYTES {
            SPARE_BUFFER.set(std::mem::take(&mut self.0));
        }
    }
}

/// A range of the text, cut short at its end.
pub(super) struct Block {
    pub bytes: RecycledBuffer,
    pub is_last: bool,
    /// What the text was decoded from.
    charset: Charset,
}

impl Block {
    /// The text up to its last whole character.
    pub fn text(&self) -> Result<&str, BadBytes> {
        let bad_at = |end: usize| BadBytes {
            lines_before: memchr::memchr_iter(b'\n', &self.bytes[..end]).count() as u64,
        };
        let text =
            simdutf8::compat::from_utf8(&self.bytes).or_else(|error| match error.error_len() {
                None if !self.is_last => {
                    simdutf8::compat::from_utf8(&self.bytes[..error.valid_up_to()])
                }
                _ => Err(error),
            });
        let text = text.map_err(|error| bad_at(error.valid_up_to()))?;
        match self.charset.first_bad_character(text) {
            Some(at) => Err(bad_at(at)),
            None => Ok(text),
        }
    }
}

/// Bytes in a block that are not text.
pub(super) struct BadBytes {
    lines_before: u64,
}

impl BadBytes {
    /// The error, for a block that starts on `line`.
    pub fn error(self, path: &Path, line: u64) -> Error {
        let message =
            "This line has bytes that are not text in the file's encoding, by default UTF-8.";
        Error::new("MALFORMED_CHARACTER_CODING", message)
            .with_hint("Name the right one with the option encoding, as in OPTIONS (encoding 'windows-1252').")
            .in_file(path, Some(line + self.lines_before))
    }
}

/// The error for a record past [`MAX_RECORD_BYTES`].
pub(super) fn record_too_long(path: &Path, line: u64) -> Error {
    too_large(format!(
        "The record that starts here is longer than {} MiB.",
        MAX_RECORD_BYTES >> 20
    ))
    .with_hint("Look for a quote or a bracket that is never closed.")
    .in_file(path, Some(line))
}

/// A file's text.
pub(crate) struct Text {
    file: OpenFile,
    access: Access,
}

enum Access {
    Seekable(Seekable),
    Stream(Stream),
}

impl Text {
    pub fn open(file: &DataFile, source: &TextSource, context: &QueryContext) -> Result<Self> {
        let (file, charset) = match source {
            TextSource::Bytes(charset) => (file.open()?, *charset),
            TextSource::Converted(converter) => {
                (converter.convert(file, context)?, Charset::utf8())
            }
        };
        file.will_read(0..file.bytes());
        let head = file.head(4)?;
        let (marked, mark_length) = charset.unless_marked(&head);
        let stream = match head[..] {
            [0x1F, 0x8B, ..] => Stream::new(
                BufReader::new(MultiGzDecoder::new(buffered(&file))),
                charset,
            ),
            // The second is a frame that decoders skip.
            [0x28, 0xB5, 0x2F, 0xFD] | [0x50..=0x5F, 0x2A, 0x4D, 0x18] => {
                zstd::Decoder::with_buffer(buffered(&file))
                    .and_then(|bytes| Stream::new(BufReader::new(bytes), charset))
            }
            _ if marked != Charset::utf8() => Stream::new(buffered(&file), charset),
            _ => {
                let seekable = Seekable {
                    file: file.clone(),
                    start: mark_length as u64,
                };
                return Ok(Self {
                    file,
                    access: Access::Seekable(seekable),
                });
            }
        };
        let stream = stream.map_err(|error| file.damaged(error))?;
        Ok(Self {
            file,
            access: Access::Stream(stream),
        })
    }

    pub(super) fn path(&self) -> &Path {
        self.file.path()
    }

    pub(super) fn seekable(&self) -> Option<&Seekable> {
        match &self.access {
            Access::Seekable(seekable) => Some(seekable),
            Access::Stream(_) => None,
        }
    }

    pub fn is_stream(&self) -> bool {
        self.seekable().is_none()
    }

    /// Reads a range, which starts no earlier than the last one did.
    pub(super) fn read(&mut self, range: Range<u64>) -> Result<Block> {
        match &mut self.access {
            Access::Seekable(seekable) => seekable.read(range),
            Access::Stream(stream) => stream.read(range).map_err(|error| self.file.damaged(error)),
        }
    }

    /// As [`Self::read`], but leaves the reading to whoever calls the result, where that can be
    /// done.
    pub(super) fn read_later(&mut self, range: Range<u64>) -> Box<dyn FnOnce() -> Result<Block>> {
        if let Some(seekable) = self.seekable().cloned() {
            return Box::new(move || seekable.read(range));
        }
        let block = self.read(range);
        Box::new(|| block)
    }

    /// What `inspect` makes of the start of the text, which is told whether it has all of it. While
    /// it gives `None` it is shown more.
    pub fn inspect_start<T>(
        &mut self,
        mut inspect: impl FnMut(&str, bool) -> Result<Option<T>>,
    ) -> Result<Option<T>> {
        let mut bytes = SAMPLE_BYTES;
        loop {
            let block = self.read(0..bytes)?;
            let text = block.text().map_err(|bad| bad.error(self.path(), 1))?;
            let found = inspect(text, block.is_last)?;
            if found.is_some() || block.is_last {
                return Ok(found);
            }
            if bytes >= MAX_RECORD_BYTES {
                return Err(record_too_long(self.path(), 1));
            }
            bytes *= 4;
        }
    }
}

fn buffered(file: &OpenFile) -> BufReader<FileCursor> {
    BufReader::with_capacity(STREAM_BUFFER_BYTES, file.cursor(0))
}

/// Text that lies in a file as it is.
#[derive(Clone)]
pub(super) struct Seekable {
    file: OpenFile,
    /// Where the text starts, after any byte-order mark.
    start: u64,
}

impl Seekable {
    pub fn bytes(&self) -> u64 {
        self.file.bytes() - self.start
    }

    pub fn read(&self, range: Range<u64>) -> Result<Block> {
        let length = range.end.min(self.bytes()).saturating_sub(range.start);
        let mut bytes = SPARE_BUFFER.take();
        bytes.resize(length as usize, 0);
        self.file.read_at(self.start + range.start, &mut bytes)?;
        Ok(Block {
            bytes: RecycledBuffer(bytes),
            is_last: range.end >= self.bytes(),
            charset: Charset::utf8(),
        })
    }
}

/// Text that can only be read forward. It remembers the range that was last read.
struct Stream {
    reader: Box<dyn Read + Send>,
    charset: Charset,
    window: Vec<u8>,
    window_start: u64,
}

impl Stream {
    fn new(mut bytes: impl BufRead + Send + 'static, charset: Charset) -> io::Result<Self> {
        let (charset, _) = charset.unless_marked(bytes.fill_buf()?);
        Ok(Self {
            reader: charset.decoder(bytes),
            charset,
            window: Vec::new(),
            window_start: 0,
        })
    }

    fn read(&mut self, range: Range<u64>) -> io::Result<Block> {
        let passed = range.start - self.window_start;
        let forgotten = (passed as usize).min(self.window.len());
        self.window.drain(..forgotten);
        io::copy(
            &mut self.reader.by_ref().take(passed - forgotten as u64),
            &mut io::sink(),
        )?;
        self.window_start = range.start;

        // One byte more tells whether the range is the last.
        let wanted = (range.end - range.start) as usize;
        let missing = (wanted + 1).saturating_sub(self.window.len());
        self.reader
            .by_ref()
            .take(missing as u64)
            .read_to_end(&mut self.window)?;

        let mut bytes = SPARE_BUFFER.take();
        self.window[..wanted.min(self.window.len())].clone_into(&mut bytes);
        Ok(Block {
            bytes: RecycledBuffer(bytes),
            is_last: self.window.len() <= wanted,
            charset: self.charset,
        })
    }
}
