//! Where a table's files are, and which of its metadata files is the newest.
//!
//! A catalog knows the current metadata file, and a folder does not. But each commit writes one with
//! the next number, as `v7.metadata.json` or `00007-<uuid>.metadata.json`. So the highest number
//! wins, whatever `version-hint.text` says: that is written later, and may be stale. Where the
//! numbers do not decide, the user must.
//!
//! Iceberg records whole paths. Those below the recorded location are looked for below the folder
//! that the metadata was found in, so a table can be copied or downloaded.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use tenon_compute::{Error, QueryContext, Result};
use tenon_files::is_url;
use tenon_files::storage::{Entry, FileMeta, Storage, storage_of};

use super::metadata::Metadata;
use crate::{file_at, read_whole};

const METADATA_FOLDER: &str = "metadata";
const VERSION_HINT: &str = "version-hint.text";

/// The place of a table.
pub struct Folder {
    storage: Arc<dyn Storage>,
    /// The table's folder or the metadata file, as it was asked for.
    pub path: PathBuf,
    /// The metadata file that was read.
    pub metadata_file: FileMeta,
    /// All that were there, unless one was asked for.
    listed: Option<Vec<FileMeta>>,
    /// The recorded location as [`comparable`] spells it, and where that is now.
    relocation: Option<(String, PathBuf)>,
}

impl Folder {
    /// The table whose folder or metadata file is at `text`.
    pub fn open(text: &str, context: &QueryContext) -> Result<(Self, Metadata)> {
        let storage = storage_of(text, context)?;
        let path = storage.path(text)?;
        let (listed, (metadata_file, metadata)) = match storage.metadata(&path)? {
            Some(Entry::File(file)) => (None, with_contents(&*storage, file)?),
            Some(_) => {
                let listed = metadata_files(&*storage, &path)?;
                let newest = newest(&*storage, &listed, &path)?;
                (Some(listed), newest)
            }
            None => {
                let error = Error::new("PATH_NOT_FOUND", "The path does not exist.");
                return Err(error.in_file(path, None));
            }
        };
        let folder = Self {
            relocation: relocation(&*storage, &metadata_file.path, &metadata),
            storage,
            path,
            metadata_file,
            listed,
        };
        Ok((folder, metadata))
    }

    /// The path in the one spelling by which places are compared.
    pub fn location(&self) -> PathBuf {
        self.storage.real_path(&self.path)
    }

    /// Whether nothing has been committed since.
    pub fn is_current(&self) -> bool {
        match &self.listed {
            Some(then) => metadata_files(&*self.storage, &self.path).is_ok_and(|now| now == *then),
            None => file_at(&*self.storage, &self.path)
                .is_ok_and(|now| now.as_ref() == Some(&self.metadata_file)),
        }
    }

    /// Where the file is now that the table has `recorded`.
    pub fn resolve(&self, recorded: &str) -> Result<PathBuf> {
        let moved = self.relocation.as_ref().and_then(|(old, new)| {
            let below = comparable(recorded).strip_prefix(old)?.strip_prefix('/')?;
            Some(new.join(below.trim_start_matches('/')))
        });
        moved.map_or_else(|| tenon_files::resolve_path(recorded), Ok)
    }

    /// The storage that has all of `paths`.
    pub fn storage_of<'a>(
        &self,
        mut paths: impl Iterator<Item = &'a Path>,
        context: &QueryContext,
    ) -> Result<Arc<dyn Storage>> {
        let is_web = |path: &Path| path.to_string_lossy().starts_with("http");
        let kind = |path: &Path| is_url(path).then(|| is_web(path));
        let first = paths.next().unwrap_or(&self.path);
        if let Some(other) = paths.find(|other| kind(other) != kind(first)) {
            let what = "an Iceberg table whose data files are in several kinds of storage";
            return Err(Error::unsupported(what).in_file(other, None));
        }
        if kind(first) == kind(&self.path) {
            Ok(self.storage.clone())
        } else {
            storage_of(&first.to_string_lossy(), context)
        }
    }

    /// Lets an object store fetch the file that the table has `recorded` with so many `bytes`.
    pub fn will_open(&self, recorded: &str, bytes: u64) {
        if let Ok(path) = self.resolve(recorded)
            && let Some(file) = self.storage.assumed(&path, bytes)
        {
            self.storage.will_open(&file);
        }
    }

    /// The file at `path`, which the table's metadata names, perhaps with its `bytes`, and its
    /// storage.
    pub fn find(
        &self,
        path: &Path,
        bytes: Option<u64>,
        context: &QueryContext,
    ) -> Result<(Arc<dyn Storage>, FileMeta)> {
        context.interrupt.check()?;
        let storage = self.storage_of([path].into_iter(), context)?;
        if let Some(file) = bytes.and_then(|bytes| storage.assumed(path, bytes)) {
            return Ok((storage, file));
        }
        let file = file_at(&*storage, path)?.ok_or_else(|| {
            let message = "The table's metadata lists this file, which is gone.";
            Error::new("FAILED_READ_FILE.FILE_NOT_EXIST", message).in_file(path, None)
        })?;
        Ok((storage, file))
    }
}

/// `path` without what differs between two spellings of one place: the scheme, and HDFS's host.
fn comparable(path: &str) -> &str {
    let path = match path.split_once("://") {
        Some(("hdfs", rest)) => rest.split_once('/').map_or("", |(_, path)| path),
        Some((_, rest)) => rest,
        None => path.split_once(":/").map_or(path, |(_, rest)| rest),
    };
    path.trim_start_matches("./").trim_matches('/')
}

/// The old and the new place of a table whose `metadata` is now in `file`. That tells where the table
/// is only if it is in the usual folder.
fn relocation(
    storage: &dyn Storage,
    file: &Path,
    metadata: &Metadata,
) -> Option<(String, PathBuf)> {
    let folder = storage.real_path(file.parent()?);
    let old = comparable(&metadata.location);
    let is_elsewhere = metadata
        .property("write.metadata.path")
        .is_some_and(|own| comparable(own) != format!("{old}/{METADATA_FOLDER}"));
    if is_elsewhere {
        return None;
    }
    // The path's own spelling is kept where it will do, since messages show it.
    let mut spellings = [file.parent()?, &folder].into_iter();
    let usual = spellings.find(|folder| folder.ends_with(METADATA_FOLDER))?;
    Some((old.to_string(), usual.parent()?.to_path_buf()))
}

fn name_of(file: &FileMeta) -> &str {
    let name = file.path.file_name().and_then(|name| name.to_str());
    name.unwrap_or_default()
}

/// The number in the name of a metadata file, and whether it has the `v` of Hadoop's tables.
fn version_of(name: &str) -> Option<(bool, u64)> {
    let stem = name
        .trim_end_matches(".gz")
        .strip_suffix(".metadata.json")?;
    let digits = stem.trim_start_matches('v').split(['-', '.']).next()?;
    Some((stem.starts_with('v'), digits.parse().ok()?))
}

/// The metadata files of the table in `folder`, in the order of their names.
fn metadata_files(storage: &dyn Storage, folder: &Path) -> Result<Vec<FileMeta>> {
    let entries = match storage.list(&folder.join(METADATA_FOLDER)) {
        Err(error) if error.class() == "PATH_NOT_FOUND" => Vec::new(),
        entries => entries?,
    };
    let metadata_file = |entry| match entry {
        Entry::File(file) if version_of(name_of(&file)).is_some() => Some(file),
        _ => None,
    };
    let mut files: Vec<_> = entries.into_iter().filter_map(metadata_file).collect();
    files.sort_by(|a, b| a.path.cmp(&b.path));
    Ok(files)
}

fn with_contents(storage: &dyn Storage, file: FileMeta) -> Result<(FileMeta, Metadata)> {
    if !name_of(&file).trim_end_matches(".gz").ends_with(".json") {
        return Err(no_table(&file.path));
    }
    let metadata = Metadata::parse(read_whole(storage, &file)?);
    let metadata = metadata.map_err(|error| error.in_file(&file.path, None))?;
    Ok((file, metadata))
}

/// The newest of the `listed` metadata files of the table in `folder`.
fn newest(
    storage: &dyn Storage,
    listed: &[FileMeta],
    folder: &Path,
) -> Result<(FileMeta, Metadata)> {
    let mut by_version: BTreeMap<_, Vec<&FileMeta>> = BTreeMap::new();
    for file in listed {
        let version = version_of(name_of(file)).unwrap_or_default();
        by_version.entry(version).or_default().push(file);
    }
    let read_all = |files: &[&FileMeta]| -> Result<Vec<_>> {
        let read = |file: &&FileMeta| with_contents(storage, (*file).clone());
        files.iter().map(read).collect()
    };

    // A table that has moved into a catalog has both kinds of name, each with its own count.
    let mut candidates = Vec::new();
    for has_v in [false, true] {
        let highest = by_version.range((has_v, 0)..=(has_v, u64::MAX)).next_back();
        candidates.extend(read_all(highest.map_or(&[], |(_, files)| files))?);
    }
    let names: Vec<String> = candidates
        .iter()
        .map(|(file, _)| name_of(file).into())
        .collect();
    let is_followed = |name: &&String| candidates.iter().any(|(_, later)| later.follows(name));
    let superseded: Vec<&String> = names.iter().filter(is_followed).collect();
    candidates.retain(|(file, _)| superseded.iter().all(|name| *name != name_of(file)));

    // A table that was dropped and made again counts from the start, below its old files.
    if let [(_, highest)] = &candidates[..]
        && let Some(repeated) = by_version.values().rfind(|files| files.len() > 1)
    {
        // The leftover of a failed commit may be cut off, and tells nothing then.
        let mut others = read_all(repeated).unwrap_or_default();
        others.retain(|(_, other)| other.table_uuid != highest.table_uuid);
        candidates.extend(others);
    }

    if candidates.len() > 1 {
        return hinted(storage, listed, folder)?.ok_or_else(|| ambiguous(&candidates, folder));
    }
    candidates.pop().ok_or_else(|| no_table(folder))
}

/// The one file that the hint names in full, as some writers have it.
fn hinted(
    storage: &dyn Storage,
    listed: &[FileMeta],
    folder: &Path,
) -> Result<Option<(FileMeta, Metadata)>> {
    let Some(hint) = file_at(storage, &folder.join(METADATA_FOLDER).join(VERSION_HINT))? else {
        return Ok(None);
    };
    let hint = String::from_utf8_lossy(&read_whole(storage, &hint)?).into_owned();
    let stem = |name: &str| {
        name.trim()
            .split('.')
            .next()
            .unwrap_or_default()
            .to_string()
    };
    let Some(file) = listed
        .iter()
        .find(|file| stem(name_of(file)) == stem(&hint))
    else {
        return Ok(None);
    };
    let is_stale = |other: &FileMeta| version_of(name_of(other)) > version_of(name_of(file));
    if listed.iter().any(is_stale) {
        return Ok(None);
    }
    with_contents(storage, file.clone()).map(Some)
}

fn ambiguous(candidates: &[(FileMeta, Metadata)], folder: &Path) -> Error {
    let names: Vec<&str> = candidates
        .iter()
        .take(2)
        .map(|(file, _)| name_of(file))
        .collect();
    let message = format!(
        "The folder has two lines of history, and nothing tells which is the table's: see {}.",
        names.join(" and ")
    );
    Error::new("ICEBERG_AMBIGUOUS_METADATA", message)
        .with_hint("Give the path of the metadata file that your catalog names.")
        .in_file(folder, None)
}

fn no_table(path: &Path) -> Error {
    Error::new("ICEBERG_TABLE_NOT_FOUND", "This is no Iceberg table.")
        .with_hint("Name the folder that has metadata/*.metadata.json, or one of those files.")
        .in_file(path, None)
}
