//! Replacing a file or a folder in one step, once its new contents are safely on disk.

use std::fs::{self, File};
use std::io;
use std::path::{Path, PathBuf};

use tempfile::NamedTempFile;
use tenon_compute::{Error, Result};

use super::output::LocalOutput;
use super::staging::{NEW, StagedFolder, staged_file, staged_folder};
use crate::errors::write_failed;
use crate::paths::{is_hidden, name};
use crate::storage::part_files::{SUCCESS, foreign_entries, not_table_data};
use crate::storage::{Output, StagedWrite, already_exists};

/// Where a write ends up, and where it lies until then.
pub(super) enum Target {
    File {
        path: PathBuf,
        staged: NamedTempFile,
        overwrites: bool,
    },
    /// The new folder is `new` inside `staging`, which receives the old one.
    Folder {
        path: PathBuf,
        staging: StagedFolder,
    },
}

impl Target {
    pub fn file(path: &Path, overwrites: bool) -> Result<Self> {
        let existing = path.metadata().ok();
        if existing
            .as_ref()
            .is_some_and(|existing| !existing.is_file())
        {
            return Err(Error::new(
                "PATH_ALREADY_EXISTS",
                "This is a folder or a device, and COPY writes one ordinary file.",
            )
            .with_hint("Name a file, or use INSERT OVERWRITE DIRECTORY.")
            .in_file(path, None));
        }
        if existing.is_some() && !overwrites {
            return Err(already_exists().in_file(path, None));
        }
        let stage = || -> io::Result<Self> {
            let path = resolved(path)?;
            let staged = staged_file(parent(&path))?;
            existing.map_or(Ok(()), |existing| {
                staged.as_file().set_permissions(existing.permissions())
            })?;
            Ok(Self::File {
                path,
                staged,
                overwrites,
            })
        };
        stage().map_err(|error| write_failed(error).in_file(path, None))
    }

    pub fn folder(path: &Path) -> Result<Self> {
        check_replaceable(path)?;
        let stage = || -> io::Result<Self> {
            let path = resolved(path)?;
            if std::env::current_dir().is_ok_and(|current| current.starts_with(&path)) {
                return Err(io::Error::other("it is the working folder, or holds it"));
            }
            fs::create_dir_all(parent(&path))?;
            let staging = staged_folder(parent(&path))?;
            let new = staging.folder.path().join(NEW);
            path.metadata().map_or(Ok(()), |existing| {
                fs::set_permissions(&new, existing.permissions())
            })?;
            Ok(Self::Folder { path, staging })
        };
        stage().map_err(|error| write_failed(error).in_file(path, None))
    }
}

impl StagedWrite for Target {
    fn create(&mut self, name: &str) -> Result<Box<dyn Output>> {
        let file = match self {
            Self::File { staged, .. } => staged.as_file().try_clone(),
            Self::Folder { staging, .. } => {
                File::create_new(staging.folder.path().join(NEW).join(name))
            }
        };
        Ok(Box::new(LocalOutput::new(file.map_err(write_failed)?)))
    }

    fn commit(self: Box<Self>) -> Result<()> {
        let path = match *self {
            Self::File {
                path,
                staged,
                overwrites,
            } => {
                let persisted = if overwrites {
                    staged.persist(&path)
                } else {
                    staged.persist_noclobber(&path)
                };
                persisted.map_err(|e| {
                    if e.error.kind() == io::ErrorKind::AlreadyExists {
                        already_exists()
                    } else {
                        write_failed(e.error)
                    }
                })?;
                path
            }
            Self::Folder { path, staging } => {
                check_replaceable(&path)?;
                replace_folder(&path, staging)?;
                path
            }
        };
        sync_folder(parent(&path)).map_err(|error| {
            write_failed(error).with_hint("The new data is in place, but may not survive a crash.")
        })
    }
}

/// The absolute path, so that writing to a link replaces what it points at and not the link.
fn resolved(path: &Path) -> io::Result<PathBuf> {
    path.canonicalize()
        .or_else(|_| std::path::absolute(path.components().as_path()))
}

fn parent(path: &Path) -> &Path {
    path.parent().unwrap_or(path)
}

fn sync_folder(folder: &Path) -> io::Result<()> {
    // Only Unix opens a folder as a file.
    if cfg!(unix) {
        File::open(folder)?.sync_all()
    } else {
        Ok(())
    }
}

/// Refuses a folder with other files that a reader would take for rows. Hidden ones are kept
/// instead.
fn check_replaceable(path: &Path) -> Result<()> {
    let foreign = match foreign_entries(path) {
        Err(error) if error.kind() == io::ErrorKind::NotFound => return Ok(()),
        listed => listed.map_err(|error| write_failed(error).in_file(path, None))?,
    };
    match foreign
        .iter()
        .map(|entry| name(entry))
        .filter(|name| !is_hidden(name))
        .min()
    {
        Some(name) => Err(not_table_data(&name, path)),
        None => Ok(()),
    }
}

fn replace_folder(path: &Path, staging: StagedFolder) -> Result<()> {
    let new = staging.folder.path().join(NEW);
    File::create_new(new.join(SUCCESS))
        .and_then(|_| sync_folder(&new))
        .map_err(write_failed)?;
    if !path.exists() {
        return fs::rename(&new, path).map_err(write_failed);
    }
    let old = if exchange(&new, path).is_ok() {
        new
    } else {
        let old = staging.folder.path().join("old");
        fs::rename(path, &old).map_err(write_failed)?;
        if let Err(error) = fs::rename(&new, path) {
            return Err(if fs::rename(&old, path).is_ok() {
                write_failed(error)
            } else {
                stranded(error, &old, staging)
            });
        }
        old
    };
    let move_across =
        |entry: &PathBuf| fs::rename(entry, path.join(entry.file_name().unwrap_or_default()));
    foreign_entries(&old)
        .and_then(|entries| entries.iter().try_for_each(move_across))
        .map_err(|error| stranded(error, &old, staging))
}

/// Keeps the old folder, which has files that could not be put back, and says where it is.
fn stranded(cause: io::Error, old: &Path, staging: StagedFolder) -> Error {
    let _ = staging.folder.keep();
    write_failed(cause).with_hint(format!(
        "What the folder held before is in {}.",
        old.display()
    ))
}

/// Swaps two folders in one step, where the system can.
fn exchange(a: &Path, b: &Path) -> io::Result<()> {
    #[cfg(any(target_os = "linux", target_os = "macos"))]
    return Ok(rustix::fs::renameat_with(
        rustix::fs::CWD,
        a,
        rustix::fs::CWD,
        b,
        rustix::fs::RenameFlags::EXCHANGE,
    )?);
    #[cfg(not(any(target_os = "linux", target_os = "macos")))]
    return Err(io::Error::other(format!(
        "{} and {} cannot be swapped",
        a.display(),
        b.display()
    )));
}
