//! A table's file as the formats see it: something to open, and then to read by range or as a
//! stream.

use std::fmt::{self, Debug, Display};
use std::io::{self, Read, Seek, SeekFrom};
use std::ops::Range;
use std::path::{Path, PathBuf};
use std::sync::{Arc, OnceLock};

use tenon_compute::{Error, Result};

use super::local::LocalFile;
use super::{Entry, FileMeta, RangeReader, Storage};
use crate::errors::{damaged, unreadable};

/// A file as it was when it was listed, and the storage that has it.
#[derive(Clone, Debug)]
pub(crate) struct DataFile {
    storage: Arc<dyn Storage>,
    meta: FileMeta,
    unpacked: Option<Arc<Unpacked>>,
}

/// The file within an archive, which is read in the archive's place.
pub(crate) struct Unpacked {
    pub name: PathBuf,
    /// A temporary file, which has its `bytes` bytes from `start` on.
    pub store: Arc<LocalFile>,
    pub start: u64,
    pub bytes: u64,
}

impl Debug for Unpacked {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        Debug::fmt(&self.name, f)
    }
}

impl RangeReader for Arc<Unpacked> {
    fn read_at(&self, offset: u64, buffer: &mut [u8]) -> Result<()> {
        // What lies past the end belongs to another archive.
        if offset.saturating_add(buffer.len() as u64) > self.bytes {
            return Err(damaged(&self.name, "it ends early"));
        }
        self.store.read_at(self.start + offset, buffer)
    }
}

impl PartialEq for DataFile {
    fn eq(&self, other: &Self) -> bool {
        self.meta == other.meta
    }
}

impl DataFile {
    /// The file at `path` as it is now.
    pub fn at(storage: &Arc<dyn Storage>, path: &Path) -> Result<Self> {
        match storage.metadata(path)? {
            Some(Entry::File(meta)) => Ok(Self {
                storage: storage.clone(),
                meta,
                unpacked: None,
            }),
            Some(_) => {
                let message = "This is a pipe or a device, which can be read only once.";
                Err(Error::new("FAILED_READ_FILE.NO_HINT", message)
                    .with_hint("Save its contents to a file first.")
                    .in_file(path, None))
            }
            None => Err(unreadable(path, io::ErrorKind::NotFound.into())),
        }
    }

    /// The file that a listing found. Any other entry is an error that says what it is.
    pub fn listed(storage: &Arc<dyn Storage>, entry: Entry) -> Result<Self> {
        match entry {
            Entry::File(meta) => Ok(Self {
                storage: storage.clone(),
                meta,
                unpacked: None,
            }),
            other => Self::at(storage, other.path()),
        }
    }

    pub fn path(&self) -> &Path {
        &self.meta.path
    }

    /// The path whose extension tells the format.
    pub fn telling_path(&self) -> &Path {
        self.unpacked
            .as_ref()
            .map_or(self.path(), |unpacked| &unpacked.name)
    }

    pub fn bytes(&self) -> u64 {
        self.unpacked
            .as_ref()
            .map_or(self.meta.bytes, |unpacked| unpacked.bytes)
    }

    pub fn is_unpacked(&self) -> bool {
        self.unpacked.is_some()
    }

    pub fn set_unpacked(&mut self, unpacked: Unpacked) {
        self.unpacked = Some(Arc::new(unpacked));
    }

    /// Whether the storage still has this version.
    pub fn is_current(&self) -> bool {
        matches!(self.storage.metadata(self.path()), Ok(Some(Entry::File(now))) if now == self.meta)
    }

    pub fn meta(&self) -> &FileMeta {
        &self.meta
    }

    /// Tells the storage that the file is about to be opened.
    pub fn will_open(&self) {
        if !self.is_unpacked() {
            self.storage.will_open(&self.meta);
        }
    }

    pub fn open(&self) -> Result<OpenFile> {
        let reader = match &self.unpacked {
            Some(unpacked) => Box::new(unpacked.clone()),
            None => self.storage.open(&self.meta)?,
        };
        Ok(OpenFile::new(self.path(), self.bytes(), reader))
    }
}

/// An open file. Clones share it.
#[derive(Clone)]
pub(crate) struct OpenFile(Arc<Shared>);

struct Shared {
    path: Box<Path>,
    bytes: u64,
    reader: Box<dyn RangeReader>,
    /// The first error of the storage. A library that meets it would report only that its input is
    /// broken.
    failure: OnceLock<Error>,
}

impl OpenFile {
    /// The `bytes` bytes that `reader` has, which messages call `path`.
    pub fn new(path: &Path, bytes: u64, reader: Box<dyn RangeReader>) -> Self {
        Self(Arc::new(Shared {
            path: path.into(),
            bytes,
            reader,
            failure: OnceLock::new(),
        }))
    }

    pub fn path(&self) -> &Path {
        &self.0.path
    }

    pub fn bytes(&self) -> u64 {
        self.0.bytes
    }

    /// Fills `buffer` from `offset` on.
    pub fn read_at(&self, offset: u64, buffer: &mut [u8]) -> Result<()> {
        if buffer.is_empty() {
            return Ok(());
        }
        self.0
            .reader
            .read_at(offset, buffer)
            .inspect_err(|error| _ = self.0.failure.set(error.clone()))
    }

    /// The `length` bytes from `offset` on.
    pub fn read_range(&self, offset: u64, length: usize) -> Result<Vec<u8>> {
        if length == 0 {
            return Ok(Vec::new());
        }
        self.0
            .reader
            .read_range(offset, length)
            .inspect_err(|error| _ = self.0.failure.set(error.clone()))
    }

    /// The first `bytes` bytes, or all of a shorter file.
    pub fn head(&self, bytes: u64) -> Result<Vec<u8>> {
        self.read_range(0, bytes.min(self.bytes()) as usize)
    }

    /// Tells the storage that many small reads within `range` may follow.
    pub fn will_read(&self, range: Range<u64>) {
        self.0.reader.will_read(range);
    }

    /// Tells the storage that these ranges are about to be read side by side.
    pub fn will_read_all(&self, ranges: &[Range<u64>]) {
        self.0.reader.will_read_all(ranges);
    }

    /// A stream of the bytes from `position` on, for a library to read. It has no buffer.
    pub fn cursor(&self, position: u64) -> FileCursor {
        FileCursor {
            file: self.clone(),
            position,
        }
    }

    /// The error of the storage if a read has failed, since that is the true cause, and otherwise
    /// `error`.
    pub fn failure_or(&self, error: Error) -> Error {
        self.0.failure.get().cloned().unwrap_or(error)
    }

    /// The error for bytes that a decoder could not make sense of.
    pub fn damaged(&self, cause: impl Display) -> Error {
        self.failure_or(damaged(self.path(), cause))
    }
}

/// A place in an open file.
pub(crate) struct FileCursor {
    file: OpenFile,
    position: u64,
}

impl Read for FileCursor {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let left = self.file.bytes().saturating_sub(self.position);
        let count = left.min(buffer.len() as u64) as usize;
        self.file
            .read_at(self.position, &mut buffer[..count])
            .map_err(io::Error::other)?;
        self.position += count as u64;
        Ok(count)
    }
}

impl Seek for FileCursor {
    fn seek(&mut self, to: SeekFrom) -> io::Result<u64> {
        let position = match to {
            SeekFrom::Start(position) => Some(position),
            SeekFrom::End(distance) => self.file.bytes().checked_add_signed(distance),
            SeekFrom::Current(distance) => self.position.checked_add_signed(distance),
        };
        self.position = position.ok_or(io::ErrorKind::InvalidInput)?;
        Ok(self.position)
    }
}
