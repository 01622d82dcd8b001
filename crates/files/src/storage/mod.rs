//! Where files are kept: the layer below listing and every format.
//!
//! A [`Storage`] is asked only for what an object store can do too. It lists a folder, tells a
//! file's size and version, reads a range of that version, and makes new data visible in one step.
//! There are no cursors, no appending and no renaming. [`LocalDisk`] is the storage of ordinary
//! paths; [`FileTable::open_in`](crate::FileTable::open_in) and
//! [`FileWriter::copy_in`](crate::FileWriter::copy_in) take any other.
//!
//! A table remembers the version of each of its files. So it can tell when it is stale, and a file
//! that is rewritten during a scan gives an error and never a mixture of old and new rows.

mod file;
pub(crate) mod local;

use std::fmt::Debug;
use std::io::Write;
use std::ops::Range;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::SystemTime;

use tenon_compute::{QueryContext, Result};

pub use crate::errors::changed;
pub(crate) use file::{DataFile, FileCursor, OpenFile};
pub use local::LocalDisk;

/// The storage that has the path `text`.
pub fn storage_of(_text: &str, _context: &QueryContext) -> Result<Arc<dyn Storage>> {
    Ok(Arc::new(LocalDisk))
}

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

    /// What lies directly in `folder`, in any order. Each path is `folder` joined with a name.
    fn list(&self, folder: &Path) -> Result<Vec<Entry>>;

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
        matches!(self.metadata(path), Ok(Some(Entry::Folder(_))))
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

    /// Announces that many small reads within `range` may follow, so that a remote store can fetch
    /// it in one.
    fn will_read(&self, _range: Range<u64>) {}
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
}

/// New data that nobody sees yet. Dropping it leaves the target as it was.
pub trait StagedWrite: Send {
    /// A new file, which in a folder gets this name. A write of one file calls this once.
    fn create(&mut self, name: &str) -> Result<Box<dyn Output>>;

    /// Puts the files, which are all closed, in the target's place in one step.
    fn commit(self: Box<Self>) -> Result<()>;
}

/// A file that is being written, from start to end.
pub trait Output: Write + Send {
    /// Ends the file, and returns once its bytes are safely stored.
    fn close(self: Box<Self>) -> Result<()>;
}
