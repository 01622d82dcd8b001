//! Committing a write to an object store.
//!
//! One file appears in one step. A folder cannot, since a store has no renaming. So its files are
//! uploaded unseen, under names that no other write has, and the commit takes four short steps: it
//! removes `_SUCCESS`, publishes the new files, deletes the old ones, and writes `_SUCCESS`. No old
//! file goes before all new ones are there, so a kill loses nothing, and the missing mark shows it.

use std::collections::HashSet;
use std::io::{self, Write};
use std::path::Path;
use std::sync::{Arc, Mutex};

use futures::{StreamExt, stream};
use object_store::path::Path as Key;
use tenon_compute::{Error, Result, lock};

use super::bucket::Place;
use super::failure::{Kind, Outcome};
use super::runtime::Task;
use super::upload::Upload;
use crate::paths::{is_hidden, name};
use crate::storage::part_files::{SUCCESS, is_part_name, not_table_data};
use crate::storage::{
    COMMIT_STATE_UNKNOWN, Entry, FileMeta, Output, StagedWrite, WriteMode, already_exists,
};

const MAX_PUBLISHING: usize = 16;

pub(super) struct StagedObjects {
    place: Place,
    mode: WriteMode,
    /// What the names of this write's part files have in common.
    job: uuid::Uuid,
    closed: Arc<Mutex<Vec<Upload>>>,
}

impl StagedObjects {
    /// Starts a write to `place`, unless what is there now rules it out.
    pub fn new(place: Place, mode: WriteMode) -> Result<Self> {
        let is_folder = mode.is_folder();
        let in_the_way = |what: &str| {
            Error::new("PATH_ALREADY_EXISTS", format!("This is {what}.")).in_file(&place.path, None)
        };
        match place.metadata()? {
            Some(Entry::File(_)) if is_folder => return Err(in_the_way("a file, not a folder")),
            Some(Entry::File(_)) if mode == WriteMode::CreateFile => {
                return Err(already_exists().in_file(&place.path, None));
            }
            Some(Entry::Folder(_)) if mode == WriteMode::ReplaceFolder => {
                replaced_files(&place, |_| true)?;
            }
            Some(Entry::Folder(_)) if !is_folder => return Err(in_the_way("a folder, not a file")),
            _ => {}
        }
        Ok(Self {
            place,
            mode,
            job: uuid::Uuid::new_v4(),
            closed: Arc::default(),
        })
    }

    fn upload(&self, place: Place) -> Upload {
        let is_exclusive = self.mode == WriteMode::CreateFile;
        Upload::new(place.client, place.path, place.key, is_exclusive)
    }

    fn commit_file(&self, mut upload: Upload) -> Result<()> {
        let path = &self.place.path;
        match Task::start(upload.publish())?.finish()? {
            Ok(()) => Ok(()),
            Err(failure) if failure.kind == Kind::Exists => {
                Err(already_exists().in_file(path, None))
            }
            Err(failure) if failure.may_have_taken_effect() => {
                let message = format!("It may or may not have been written: {}.", failure.cause);
                Err(Error::new(COMMIT_STATE_UNKNOWN, message)
                    .with_hint("Look at what is there before you run the statement again.")
                    .in_file(path, None))
            }
            Err(failure) => Err(failure.into_write_error(path)),
        }
    }

    fn commit_folder(&self, mut uploads: Vec<Upload>) -> Result<()> {
        let place = &self.place;
        let filled: HashSet<&Path> = uploads
            .iter()
            .filter_map(|new| new.path().parent())
            .collect();
        let old = match self.mode {
            WriteMode::ReplaceFolder => replaced_files(place, |_| true)?,
            WriteMode::ReplacePartitions => replaced_files(place, |own| filled.contains(own))?,
            _ => Vec::new(),
        };
        let new: Vec<Key> = uploads.iter().map(|upload| upload.key().clone()).collect();
        let mut mark = self.upload(place.child(SUCCESS)?);
        let failed = |outcome: Outcome<()>, hint: &str| {
            outcome.map_err(|failure| failure.into_write_error(&place.path).with_hint(hint))
        };

        if !old.is_empty() {
            let unmarking = place.delete_all(vec![mark.key().clone()]);
            failed(Task::start(unmarking)?.finish()?, "No rows were changed.")?;
        }

        let publishing: Vec<_> = uploads.iter_mut().map(Upload::publish).collect();
        // All are awaited, so that none appears after the others were taken back.
        let publishing = stream::iter(publishing).buffer_unordered(MAX_PUBLISHING);
        let outcomes: Vec<_> = Task::start(publishing.collect())?.finish()?;
        if let Some(failure) = outcomes.into_iter().find(Result::is_err) {
            let hint = match Task::start(place.delete_all(new))?.finish()? {
                Ok(()) => "The old files are unchanged, but for _SUCCESS.".to_string(),
                Err(_) => format!(
                    "The old files are there. Delete those named *{}*.",
                    self.job
                ),
            };
            return failed(failure, &hint);
        }

        let hint = format!(
            "The new files, named *{}*, are all there, and old ones may be too.",
            self.job
        );
        failed(Task::start(place.delete_all(old))?.finish()?, &hint)?;
        let marked = Task::start(mark.publish())?.finish()?;
        failed(marked, "The new files are in place, but for _SUCCESS.")
    }
}

impl StagedWrite for StagedObjects {
    fn create(&mut self, name: &str) -> Result<Box<dyn Output>> {
        let is_alone = !self.mode.is_folder();
        let place = if is_alone {
            self.place.clone()
        } else {
            // As Spark has it: part-00000-<uuid>.snappy.parquet.
            let own_start = name.rfind('/').unwrap_or(0);
            let dot = name[own_start..].find('.').map(|dot| own_start + dot);
            let (stem, extensions) = name.split_at(dot.unwrap_or(name.len()));
            self.place
                .child(&format!("{stem}-{}{extensions}", self.job))?
        };
        Ok(Box::new(ObjectOutput {
            upload: self.upload(place),
            is_alone,
            failure: None,
            closed: self.closed.clone(),
        }))
    }

    fn commit(self: Box<Self>) -> Result<()> {
        let mut uploads = std::mem::take(&mut *lock(&self.closed));
        if self.mode.is_folder() {
            return self.commit_folder(uploads);
        }
        let upload = uploads.pop();
        self.commit_file(upload.ok_or_else(|| Error::internal("The file was never closed."))?)
    }
}

/// The part files of those folders in and below `folder` for which `is_replaced` holds. Any other file
/// there that a reader would take for rows is refused.
fn replaced_files(folder: &Place, is_replaced: impl Fn(&Path) -> bool) -> Result<Vec<Key>> {
    let files = folder.list_below()?;
    let mark = folder.path.join(SUCCESS);
    let is_marked = files.iter().any(|file| file.path == mark);
    let mut replaced = Vec::new();
    let is_concerned =
        |file: &&FileMeta| file.path != mark && file.path.parent().is_some_and(&is_replaced);
    for file in files.iter().filter(is_concerned) {
        let below = file.path.strip_prefix(&folder.path).unwrap_or(&file.path);
        let folders = names(below.parent().unwrap_or(Path::new("")));
        let is_in_partition = folders.iter().all(|name| name.contains('='));
        if is_in_partition && is_part_name(&name(below), is_marked) {
            replaced.push(folder.child(&below.to_string_lossy())?.key);
        } else if file.bytes > 0 && !names(below).iter().any(|name| is_hidden(name)) {
            return Err(not_table_data(&below.to_string_lossy(), &folder.path));
        }
    }
    Ok(replaced)
}

fn names(path: &Path) -> Vec<String> {
    path.iter()
        .map(|part| part.to_string_lossy().into())
        .collect()
}

struct ObjectOutput {
    upload: Upload,
    /// Whether it is the only file of its write, and so may wait in memory.
    is_alone: bool,
    /// A library may write on after an error, which must not give an object with a hole in it.
    failure: Option<Error>,
    closed: Arc<Mutex<Vec<Upload>>>,
}

impl Write for ObjectOutput {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        let outcome = match self.failure.take() {
            Some(failure) => Err(failure),
            None => self.upload.write(bytes),
        };
        outcome.map_err(|error| io::Error::other(self.failure.insert(error).clone()))
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

impl Output for ObjectOutput {
    fn close(mut self: Box<Self>) -> Result<()> {
        if let Some(failure) = self.failure {
            return Err(failure);
        }
        self.upload.close(self.is_alone)?;
        lock(&self.closed).push(self.upload);
        Ok(())
    }
}
