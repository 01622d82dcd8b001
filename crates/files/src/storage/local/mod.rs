//! The file system of this machine as a [`Storage`].

mod output;
mod staging;
mod target;

use std::fs::{File, Metadata};
use std::io::{self, ErrorKind};
use std::path::{Path, PathBuf};
use std::time::SystemTime;

use tenon_compute::{Error, Result};

use super::{Entry, FileMeta, RangeReader, StagedWrite, Storage, WriteMode};
use crate::errors::{changed, unreadable, write_failed};
use crate::paths::local_path;
pub use staging::staged_file;
use target::Target;

/// The file system of this machine. Links are followed.
#[derive(Clone, Copy, Debug, Default)]
pub struct LocalDisk;

impl Storage for LocalDisk {
    fn path(&self, text: &str) -> Result<PathBuf> {
        local_path(text)
    }

    /// The absolute path, without links as far as it exists.
    fn real_path(&self, path: &Path) -> PathBuf {
        let absolute =
            std::path::absolute(from_working_folder(path)).unwrap_or_else(|_| path.into());
        let resolve = |existing: &Path| {
            let mut real = existing.canonicalize().ok()?;
            real.extend(absolute.strip_prefix(existing).ok()?);
            Some(real)
        };
        absolute.ancestors().find_map(resolve).unwrap_or(absolute)
    }

    fn metadata(&self, path: &Path) -> Result<Option<Entry>> {
        match from_working_folder(path).metadata() {
            Ok(metadata) => Ok(Some(entry(path.into(), &metadata))),
            Err(error) if error.kind() == ErrorKind::NotFound => Ok(None),
            Err(error) => Err(unreadable(path, error)),
        }
    }

    fn list(&self, folder: &Path) -> Result<Vec<Entry>> {
        let failed = |error| unreadable(folder, error);
        let mut entries = Vec::new();
        for listed in from_working_folder(folder).read_dir().map_err(failed)? {
            let path = folder.join(listed.map_err(failed)?.file_name());
            match path.metadata() {
                Ok(metadata) if metadata.is_dir() && self.leads_back(&path) => {}
                Ok(metadata) => entries.push(entry(path, &metadata)),
                Err(_) => entries.push(Entry::Other(path)),
            }
        }
        Ok(entries)
    }

    fn open(&self, listed: &FileMeta) -> Result<Box<dyn RangeReader>> {
        let path = &listed.path;
        let file = File::open(path).map_err(|error| match error.kind() {
            ErrorKind::NotFound => changed(path),
            _ => unreadable(path, error),
        })?;
        let metadata = file.metadata().map_err(|error| unreadable(path, error))?;
        if metadata.len() != listed.bytes || version(&metadata) != listed.version {
            return Err(changed(path));
        }
        Ok(Box::new(LocalFile {
            file,
            path: path.clone(),
            stamp: Stamp::of(&metadata),
        }))
    }

    fn stage(&self, path: &Path, mode: WriteMode) -> Result<Box<dyn StagedWrite>> {
        Ok(Box::new(match mode {
            WriteMode::CreateFile => Target::file(path, false)?,
            WriteMode::ReplaceFile => Target::file(path, true)?,
            WriteMode::ReplaceFolder => Target::folder(path)?,
            WriteMode::ReplacePartitions | WriteMode::AppendToFolder => {
                let what = "changing part of a local folder that is no table";
                return Err(Error::unsupported(what).in_file(path, None));
            }
        }))
    }

    fn create_folder(&self, folder: &Path) -> Result<()> {
        std::fs::create_dir_all(folder).map_err(|error| write_failed(error).in_file(folder, None))
    }

    fn delete(&self, path: &Path) -> Result<()> {
        match std::fs::remove_file(path) {
            Err(error) if error.kind() != ErrorKind::NotFound => {
                Err(write_failed(error).in_file(path, None))
            }
            _ => Ok(()),
        }
    }
}

impl LocalDisk {
    /// Whether `folder` is a link to a folder above it, which a walk would never leave.
    fn leads_back(self, folder: &Path) -> bool {
        if !folder.is_symlink() {
            return false;
        }
        let target = self.real_path(folder);
        folder
            .ancestors()
            .skip(1)
            .any(|above| self.real_path(above).starts_with(&target))
    }
}

/// `path` in a spelling that the system takes even if it is empty.
fn from_working_folder(path: &Path) -> PathBuf {
    Path::new(".").join(path)
}

fn entry(path: PathBuf, metadata: &Metadata) -> Entry {
    if metadata.is_file() {
        Entry::File(FileMeta {
            path,
            bytes: metadata.len(),
            version: version(metadata),
            modified: metadata.modified().unwrap_or(SystemTime::UNIX_EPOCH),
        })
    } else if metadata.is_dir() {
        Entry::Folder(path)
    } else {
        Entry::Other(path)
    }
}

/// The modification time, and the inode with its change time, which no tool can set back.
#[cfg(unix)]
fn version(metadata: &Metadata) -> String {
    use std::os::unix::fs::MetadataExt;
    let times = [
        metadata.mtime(),
        metadata.mtime_nsec(),
        metadata.ctime(),
        metadata.ctime_nsec(),
    ];
    format!("{} {times:?}", metadata.ino())
}

#[cfg(not(unix))]
fn version(metadata: &Metadata) -> String {
    format!("{:?}", metadata.modified().ok())
}

/// What a write to an open file changes. Renaming or removing the file does not, and leaves its
/// bytes readable.
#[derive(PartialEq)]
struct Stamp {
    bytes: u64,
    modified: Option<SystemTime>,
}

impl Stamp {
    fn of(metadata: &Metadata) -> Self {
        Self {
            bytes: metadata.len(),
            modified: metadata.modified().ok(),
        }
    }
}

/// An open file of this machine.
pub(crate) struct LocalFile {
    file: File,
    path: PathBuf,
    stamp: Stamp,
}

impl LocalFile {
    /// A reader of a finished temporary file, which messages call `path`.
    pub fn temporary(file: File, path: &Path) -> io::Result<Self> {
        let stamp = Stamp::of(&file.metadata()?);
        Ok(Self {
            file,
            path: path.into(),
            stamp,
        })
    }
}

impl RangeReader for LocalFile {
    fn read_at(&self, offset: u64, buffer: &mut [u8]) -> Result<()> {
        let outcome = read_exact_at(&self.file, offset, buffer);
        // Looking after the read also catches a write that came during it.
        let metadata = self
            .file
            .metadata()
            .map_err(|error| unreadable(&self.path, error))?;
        if Stamp::of(&metadata) != self.stamp {
            return Err(changed(&self.path));
        }
        outcome.map_err(|error| unreadable(&self.path, error))
    }

    /// Clearing the memory first would cost half as much again as the read.
    #[cfg(unix)]
    fn read_range(&self, offset: u64, length: usize) -> Result<Vec<u8>> {
        let mut bytes = Vec::with_capacity(length);
        let room = rustix::buffer::spare_capacity(&mut bytes);
        // What this leaves out, also through an error, is read the usual way. That checks the version.
        let read = rustix::io::pread(&self.file, room, offset).map_or(0, |read| read.min(length));
        bytes.resize(length, 0);
        self.read_at(offset + read as u64, &mut bytes[read..])?;
        Ok(bytes)
    }
}

#[cfg(unix)]
fn read_exact_at(file: &File, offset: u64, buffer: &mut [u8]) -> io::Result<()> {
    std::os::unix::fs::FileExt::read_exact_at(file, buffer, offset)
}

#[cfg(windows)]
fn read_exact_at(file: &File, offset: u64, buffer: &mut [u8]) -> io::Result<()> {
    let mut filled = 0;
    while filled < buffer.len() {
        match std::os::windows::fs::FileExt::seek_read(
            file,
            &mut buffer[filled..],
            offset + filled as u64,
        )? {
            0 => return Err(ErrorKind::UnexpectedEof.into()),
            read => filled += read,
        }
    }
    Ok(())
}
