//! The hidden files and folders in which new data waits for its commit.
//!
//! A writer holds a lock on its own for as long as it lives. One that nobody holds was left by a
//! process that was killed, and the next write beside it removes it.

use std::fs::{self, File};
use std::io;
use std::path::Path;

use tempfile::{Builder, NamedTempFile, TempDir};

use crate::storage::part_files::is_part_name;

/// No reader of the folder looks at a name that starts with a dot.
const PREFIX: &str = ".tenon-";
const RANDOM_CHARACTERS: usize = 16;
/// The folder within a staging folder that takes the target's place.
pub(super) const NEW: &str = "new";

/// A staging folder, which is removed on drop.
pub(super) struct StagedFolder {
    pub folder: TempDir,
    _lock: File,
}

/// A new hidden file in `folder`, which is removed on drop, or by a later write if this process is
/// killed.
pub fn staged_file(folder: &Path) -> io::Result<NamedTempFile> {
    sweep(folder);
    let create = |path: &Path| File::options().write(true).create_new(true).open(path);
    loop {
        let staged = builder().make_in(folder, create)?;
        if claim(staged.as_file(), staged.path()) {
            return Ok(staged);
        }
    }
}

/// A new hidden folder in `parent`, with an empty folder [`NEW`] inside.
pub(super) fn staged_folder(parent: &Path) -> io::Result<StagedFolder> {
    sweep(parent);
    loop {
        let folder = builder().tempdir_in(parent)?;
        let lock = match File::open(folder.path()) {
            Err(error) if error.kind() == io::ErrorKind::NotFound => continue,
            opened => opened?,
        };
        if claim(&lock, folder.path()) {
            fs::create_dir(folder.path().join(NEW))?;
            return Ok(StagedFolder {
                folder,
                _lock: lock,
            });
        }
    }
}

fn builder() -> Builder<'static, 'static> {
    let mut builder = Builder::new();
    builder.prefix(PREFIX).rand_bytes(RANDOM_CHARACTERS);
    builder
}

/// Locks `file`, and tells whether it is still at `path`. Another writer may have swept it away
/// just before.
fn claim(file: &File, path: &Path) -> bool {
    // Where the file system has no locks, nothing is swept either.
    let _ = file.lock();
    path.exists()
}

/// Removes what killed writers left in `folder`. What cannot be removed does no harm to this write.
fn sweep(folder: &Path) {
    let is_staging_name = |name: &str| {
        let random = name.strip_prefix(PREFIX).unwrap_or_default();
        random.len() == RANDOM_CHARACTERS && random.bytes().all(|byte| byte.is_ascii_alphanumeric())
    };
    for entry in fs::read_dir(folder).into_iter().flatten().flatten() {
        if !is_staging_name(&entry.file_name().to_string_lossy()) {
            continue;
        }
        let Ok(kind) = entry.file_type() else {
            continue;
        };
        let opened = (kind.is_file() || kind.is_dir())
            .then(|| File::open(entry.path()).ok())
            .flatten();
        let Some(_lock) = opened.filter(|left| left.try_lock().is_ok()) else {
            continue;
        };
        if kind.is_file() {
            let _ = fs::remove_file(entry.path());
        } else {
            remove_part_files(&entry.path().join(NEW));
            let _ = fs::remove_dir(entry.path());
        }
    }
}

/// A kill just after the commit leaves the old folder here, and so its other files must stay.
fn remove_part_files(folder: &Path) {
    for entry in fs::read_dir(folder).into_iter().flatten().flatten() {
        let name = entry.file_name().to_string_lossy().into_owned();
        if entry.file_type().is_ok_and(|kind| kind.is_dir()) && name.contains('=') {
            remove_part_files(&entry.path());
        } else if is_part_name(&name, true) {
            let _ = fs::remove_file(entry.path());
        }
    }
    let _ = fs::remove_dir(folder);
}
