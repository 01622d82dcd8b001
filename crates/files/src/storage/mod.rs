//! Where files are kept: the layer below listing and every format.
//!
//! A [`Storage`] is asked only for what an object store can do too. It lists a folder, tells a
//! file's size and version, reads a range of that version, and makes new data visible in one step.
//! There are no cursors, no appending and no renaming. [`storage_of`] gives [`LocalDisk`] for an
//! ordinary path, and for a URL an object store or a web server.
//! [`FileTable::open_in`](crate::FileTable::open_in) and
//! [`FileWriter::copy_in`](crate::FileWriter::copy_in) take any other.
//!
//! A table remembers the version of each of its files. So it can tell when it is stale, and a file
//! that is rewritten during a scan gives an error and never a mixture of old and new rows.

mod concurrent;
mod file;
pub(crate) mod local;
mod part_files;
mod remote;

use std::fmt::Debug;
use std::io::Write;
use std::ops::Range;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::SystemTime;

use tenon_compute::{Error, QueryContext, Result};

pub use crate::errors::changed;
pub(crate) use concurrent::ask_each;
pub(crate) use file::{DataFile, FileCursor, OpenFile, Unpacked};
pub use local::LocalDisk;
pub(crate) use remote::Location;
use remote::{ObjectStorage, Service, Web};

/// The class of the error of a commit that got no answer, and so may have happened. Files that it
/// names must not be deleted.
pub const COMMIT_STATE_UNKNOWN: &str = "COMMIT_STATE_UNKNOWN";

/// The storage that has the path `text`. Nothing is asked of a server yet.
pub fn storage_of(text: &str, context: &QueryContext) -> Result<Arc<dyn Storage>> {
    let Some(location) = Location::parse(text) else {
        return Ok(Arc::new(LocalDisk));
    };
    Ok(match location.check()?.service {
        Service::Web => Arc::new(Web::new(text, context)),
        _ => Arc::new(ObjectStorage::new(&context.storage)),
    })
}

/// The error for the loser of a [`WriteMode::CreateFile`].
fn already_exists() -> Error {
    Error::new("PATH_ALREADY_EXISTS", "The file exists already.")
        .with_hint("To replace it, add OPTIONS (overwrite 'true').")
}

/// With so many files announced by [`Storage::will_open`], a thread rarely waits for an object store.
pub const FILES_AHEAD: usize = 16;

/// A tree of folders and files. The empty path is the folder that relative paths start from.
pub trait Storage: Debug + Send + Sync {
    /// The path that a statement means by `text`.
    fn path(&self, text: &str) -> Result<PathBuf> {
        Ok(text.into())
    }

    /// The one spelling that all paths to the same place share. The place need not exist.
    fn real_path(&self, path: &Path) -> PathBuf {
        path.into()
    }

    /// What is at `path`, if anything.
    fn metadata(&self, path: &Path) -> Result<Option<Entry>>;

    /// The file at `path`, of which a log says that it has so many `bytes`, if the storage would rather
    /// take that on trust than make a request. Reading it fails if that is not so.
    fn assumed(&self, _path: &Path, _bytes: u64) -> Option<FileMeta> {
        None
    }

    /// Which of `paths` are folders. A remote store asks about all at once.
    fn are_folders(&self, paths: &[PathBuf]) -> Result<Vec<bool>> {
        let is_folder = |path: &PathBuf| matches!(self.metadata(path), Ok(Some(Entry::Folder(_))));
        Ok(paths.iter().map(is_folder).collect())
    }

    /// What lies directly in `folder`, in any order. Each path is `folder` joined with a name.
    fn list(&self, folder: &Path) -> Result<Vec<Entry>>;

    /// All files in and below `folder`, if the storage has a faster way than to list each folder.
    fn list_below(&self, _folder: &Path) -> Result<Option<Vec<FileMeta>>> {
        Ok(None)
    }

    /// Announces that `file` is about to be opened, so that a remote store can fetch its footer.
    fn will_open(&self, _file: &FileMeta) {}

    /// A reader of this version of the file.
    fn open(&self, file: &FileMeta) -> Result<Box<dyn RangeReader>>;

    /// Starts a write that becomes `path` when it is committed.
    fn stage(&self, path: &Path, mode: WriteMode) -> Result<Box<dyn StagedWrite>>;

    /// Makes sure that files can be made in `folder`. An object store has nothing to do.
    fn create_folder(&self, _folder: &Path) -> Result<()> {
        Ok(())
    }

    /// Removes the file at `path`, if there is one.
    fn delete(&self, path: &Path) -> Result<()>;
}

impl dyn Storage + '_ {
    /// Whether anything is at `path`. What cannot be examined is taken not to be there.
    pub(crate) fn exists(&self, path: &Path) -> bool {
        matches!(self.metadata(path), Ok(Some(_)))
    }

    pub(crate) fn is_folder(&self, path: &Path) -> bool {
        self.are_folders(&[path.into()]).is_ok_and(|are| are[0])
    }
}

/// Something that a folder holds.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Entry {
    /// A file that can be read by range.
    File(FileMeta),
    /// A folder.
    Folder(PathBuf),
    /// Anything else, such as a pipe or a broken link.
    Other(PathBuf),
}

impl Entry {
    /// Where it is.
    pub fn path(&self) -> &Path {
        match self {
            Self::File(FileMeta { path, .. }) | Self::Folder(path) | Self::Other(path) => path,
        }
    }
}

/// A file at one moment.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct FileMeta {
    /// Where it is.
    pub path: PathBuf,
    /// Its size.
    pub bytes: u64,
    /// Any text that changes whenever the contents do, such as an ETag.
    pub version: String,
    /// When it was last written.
    pub modified: SystemTime,
}

/// An open file, which several threads read at once.
pub trait RangeReader: Send + Sync {
    /// Fills `buffer` from `offset` on. It fails with [`changed`] rather than give bytes of another
    /// version.
    fn read_at(&self, offset: u64, buffer: &mut [u8]) -> Result<()>;

    /// The `length` bytes from `offset` on, as [`Self::read_at`] gives them.
    fn read_range(&self, offset: u64, length: usize) -> Result<Vec<u8>> {
        let mut bytes = vec![0; length];
        self.read_at(offset, &mut bytes).map(|()| bytes)
    }

    /// Announces that many small reads within `range` may follow, so that a remote store can fetch
    /// it in one.
    fn will_read(&self, _range: Range<u64>) {}

    /// Announces several ranges that may be read side by side, so that a remote store can merge them
    /// and fetch them in parallel.
    fn will_read_all(&self, _ranges: &[Range<u64>]) {}
}

/// What a write makes of its path.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum WriteMode {
    /// One file. The commit fails if there is one by then.
    CreateFile,
    /// One file, in place of any that is there.
    ReplaceFile,
    /// A folder of part files and `_SUCCESS`, in place of the part files that are there.
    ReplaceFolder,
    /// As that, but only in the `key=value` folders that get new files. This is for object stores: on
    /// the local disk the warehouse does it, in one step.
    ReplacePartitions,
    /// More part files beside those that are there. This too is for object stores.
    AppendToFolder,
}

impl WriteMode {
    /// Whether the path is a folder of part files.
    pub fn is_folder(self) -> bool {
        !matches!(self, Self::CreateFile | Self::ReplaceFile)
    }
}

/// New data that nobody sees yet. Dropping it leaves the target as it was.
pub trait StagedWrite: Send {
    /// A new file, which in a folder gets this name. In an object store `key=value` folders may come
    /// before it. A write of one file calls this once.
    fn create(&mut self, name: &str) -> Result<Box<dyn Output>>;

    /// Puts the files, which are all closed, in the target's place. That is one step, but for a folder
    /// in an object store.
    fn commit(self: Box<Self>) -> Result<()>;
}

/// A file that is being written, from start to end.
pub trait Output: Write + Send {
    /// Ends the file, and returns once its bytes are safely stored.
    fn close(self: Box<Self>) -> Result<()>;
}
