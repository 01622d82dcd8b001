//! From a path, a glob or a folder to the files of a table.
//!
//! The path, or each match of the glob, is a *root*. All files below the roots are found, and the
//! `key=value` folders between a file and its root give its partition. Spark's form then reads
//! subfolders only if there are partitions, or if it is told to; the short form always does.

mod glob;
mod logs;

use std::io::ErrorKind;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use percent_encoding::percent_decode_str;
use tenon_compute::{Error, Notes, Result, nearest_names, quote_text};

use crate::errors::unreadable;
use crate::logged::TableFinder;
use crate::options::Options;
use crate::paths::{is_hidden, is_url, name};
use crate::spec::FileFormat;
use crate::storage::{DataFile, Entry, FileMeta, Storage, ask_each};
use glob::NamePattern;
pub use glob::is_glob;

/// The options that choose files.
pub(crate) const OPTIONS: &[&str] = &["path", "basePath", "pathGlobFilter", "recursiveFileLookup"];

/// How Spark and Hive name the folder of NULL.
const NULL_FOLDER: &str = "__HIVE_DEFAULT_PARTITION__";
/// How many neighbours of a missing file are searched for a similar name.
const MAX_SUGGESTION_CANDIDATES: usize = 10_000;

/// A file of a table.
#[derive(Clone, Debug, PartialEq)]
pub(crate) struct ListedFile {
    pub file: DataFile,
    /// The `key=value` folders above it, from the outermost inward.
    pub partition: Vec<PartitionValue>,
}

impl ListedFile {
    pub fn path(&self) -> &Path {
        self.file.path()
    }
}

/// What the name of a `key=value` folder says.
#[derive(Clone, Debug, PartialEq)]
pub(crate) struct PartitionValue {
    pub column: String,
    pub value: Option<String>,
}

impl PartitionValue {
    pub fn parse(folder_name: &str) -> Option<Self> {
        let (key, value) = folder_name
            .split_once('=')
            .filter(|(key, _)| !key.is_empty())?;
        let is_null = value == NULL_FOLDER || value.is_empty();
        Some(Self {
            column: unescaped(key),
            value: (!is_null).then(|| unescaped(value)),
        })
    }
}

/// `text` with each `%2F` as the byte that it stands for.
fn unescaped(text: &str) -> String {
    percent_decode_str(text)
        .decode_utf8()
        .map_or_else(|_| text.to_string(), String::from)
}

/// How to find a table's files, kept so that they can be found again.
#[derive(Clone, Debug)]
pub(crate) struct Search {
    storage: Arc<dyn Storage>,
    path: PathBuf,
    /// The folder below which `key=value` names count, if that is not each root.
    base: Option<PathBuf>,
    name_filter: Option<NamePattern>,
    /// The option `recursiveFileLookup`.
    recursive: Option<bool>,
    is_short: bool,
}

/// A file below a root.
struct Found {
    listed: ListedFile,
    is_in_subfolder: bool,
    /// The folder above the file's partition, if it has one.
    table_folder: Option<PathBuf>,
}

impl Search {
    /// The search for `path`. The short form looks into all subfolders and reads partitions under a
    /// glob.
    pub fn new(
        storage: Arc<dyn Storage>,
        path: &str,
        options: &Options,
        is_short: bool,
    ) -> Result<Self> {
        let path = storage.path(path)?;
        let base = match options.get("basePath") {
            Some(base) => Some(storage.path(base)?),
            None if is_short && is_glob(&path.to_string_lossy()) && !storage.exists(&path) => {
                Some(glob::fixed_start(&*storage, &path).to_path_buf())
            }
            None => None,
        };
        let filter = |text| {
            NamePattern::new(text).ok_or_else(|| options.invalid("pathGlobFilter", "a glob"))
        };
        Ok(Self {
            storage,
            path,
            base,
            name_filter: options.get("pathGlobFilter").map(filter).transpose()?,
            recursive: options.flag("recursiveFileLookup")?,
            is_short,
        })
    }

    /// The path as it was given.
    pub fn path(&self) -> &Path {
        &self.path
    }

    /// The files, in the order of their paths.
    pub fn files(&self, notes: &Notes) -> Result<Vec<ListedFile>> {
        let mut found = Vec::new();
        let mut tables = TableFinder::new(&*self.storage);
        let roots = self.roots()?;
        let listings = ask_each(&glob::folders(&roots), |folder| {
            self.storage.list_below(folder)
        })?;
        let mut listings = listings.into_iter();
        for root in roots {
            let is_folder = matches!(root, Entry::Folder(_));
            let listed = is_folder.then(|| listings.next()).flatten().flatten();
            found.extend(self.below(root, listed, &mut tables)?);
        }
        let is_partitioned = found.iter().any(|found| found.table_folder.is_some());
        if is_partitioned && !self.is_short {
            check_one_table(&found)?;
        }
        if !is_partitioned && !self.recursive.unwrap_or(self.is_short) {
            let skipped = found
                .iter()
                .filter(|found| found.is_in_subfolder)
                .map(|found| found.listed.path())
                .min();
            if let (Some(skipped), None) = (skipped, self.recursive) {
                notes.add(format!(
                    "{}: left out files in subfolders, such as {}. recursiveFileLookup 'true' reads them.",
                    self.path.display(),
                    skipped.display()
                ));
            }
            found.retain(|found| !found.is_in_subfolder);
        }
        let mut files: Vec<_> = found.into_iter().map(|found| found.listed).collect();
        files.sort_by(|a, b| a.path().cmp(b.path()));
        files.dedup_by(|a, b| a.path() == b.path());
        logs::committed(&self.storage, &mut tables, files)
    }

    /// The path itself if it exists, whatever characters it has, or else what it matches as a glob.
    fn roots(&self) -> Result<Vec<Entry>> {
        match self.storage.metadata(&self.path) {
            Ok(Some(entry)) => Ok(vec![entry]),
            // A store that refuses or does not answer would seem to have no matches.
            Err(error) if is_url(&self.path) => Err(error),
            _ if glob::is_glob(&self.path.to_string_lossy()) => {
                glob::expand(&*self.storage, &self.path, self.is_short)
            }
            Ok(None) => Err(self.not_found()),
            Err(error) => Err(error),
        }
    }

    /// The files that `root` is or holds, each with its partition. The storage may have `listed`
    /// them already.
    fn below(
        &self,
        root: Entry,
        listed: Option<Vec<FileMeta>>,
        tables: &mut TableFinder,
    ) -> Result<Vec<Found>> {
        let mut entries = Vec::new();
        let top = if let Entry::Folder(folder) = &root {
            if let Some(files) = &listed {
                tables.learn(folder, files);
            }
            logs::check_folder(&self.storage, tables, folder)?;
            match listed {
                Some(files) => entries.extend(visible(folder, files).map(Entry::File)),
                None => self.walk(folder, &mut entries)?,
            }
            folder
        } else {
            entries.push(root.clone());
            root.path().parent().unwrap_or(root.path())
        };
        if let Some(filter) = &self.name_filter {
            entries.retain(|entry| filter.matches(&name(entry.path())));
        }
        let above_top = self.names_from_base(top)?;
        let place = |entry: Entry| {
            let below_top = entry
                .path()
                .parent()
                .and_then(|folder| folder.strip_prefix(top).ok());
            let below_top = below_top.map(Path::to_path_buf).unwrap_or_default();
            let mut listed = ListedFile {
                file: DataFile::listed(&self.storage, entry)?,
                partition: Vec::new(),
            };
            let table_folder = self.set_partition(&mut listed, &above_top.join(&below_top));
            Ok(Found {
                listed,
                is_in_subfolder: below_top != Path::new(""),
                table_folder,
            })
        };
        entries.into_iter().map(place).collect()
    }

    /// Adds what is in and below `folder`, but for folders and what is hidden.
    fn walk(&self, folder: &Path, files: &mut Vec<Entry>) -> Result<()> {
        for entry in self.storage.list(folder)? {
            match entry {
                _ if is_hidden(&name(entry.path())) => {}
                Entry::Folder(subfolder) => self.walk(&subfolder, files)?,
                _ => files.push(entry),
            }
        }
        Ok(())
    }

    /// The names that lead from the base down to `folder`, however the two are spelled.
    fn names_from_base(&self, folder: &Path) -> Result<PathBuf> {
        let Some(base) = &self.base else {
            return Ok(PathBuf::new());
        };
        if let Ok(names) = folder.strip_prefix(base) {
            return Ok(names.to_path_buf());
        }
        let real_base = self.storage.real_path(base);
        let folder = self.storage.real_path(Path::new("")).join(folder);
        let same = folder
            .ancestors()
            .find(|above| self.storage.real_path(above) == real_base);
        let names = same.and_then(|same| folder.strip_prefix(same).ok());
        names.map(Path::to_path_buf).ok_or_else(|| {
            let message = format!(
                "The option `basePath` must be a folder above {}.",
                self.path.display()
            );
            Error::new("INVALID_OPTIONS.INVALID_VALUE", message).in_file(base, None)
        })
    }

    /// Reads the partition of `file` from the `folders` above it, and returns the folder above that
    /// partition.
    fn set_partition(&self, file: &mut ListedFile, folders: &Path) -> Option<PathBuf> {
        if !self.is_short && self.recursive == Some(true) {
            return None;
        }
        let mut levels = 0;
        for (level, folder) in folders.iter().rev().enumerate() {
            match PartitionValue::parse(&folder.to_string_lossy()) {
                Some(value) => {
                    file.partition.insert(0, value);
                    levels = level + 1;
                }
                // Spark takes only the last unbroken run of key=value folders.
                None if levels > 0 && !self.is_short => break,
                None => {}
            }
        }
        (levels > 0).then(|| {
            file.path()
                .ancestors()
                .nth(levels + 1)
                .map(Path::to_path_buf)
                .unwrap_or_default()
        })
    }

    fn not_found(&self) -> Error {
        let error = unreadable(&self.path, ErrorKind::NotFound.into());
        let neighbours = self
            .storage
            .list(self.path.parent().unwrap_or(Path::new("")))
            .unwrap_or_default();
        let neighbours = neighbours
            .iter()
            .take(MAX_SUGGESTION_CANDIDATES)
            .map(Entry::path);
        let names = neighbours
            .filter(|path| FileFormat::from_path(path).is_some())
            .map(name);
        match nearest_names(&name(&self.path), names, 1).pop() {
            Some(near) => error.with_hint(format!(
                "Did you mean {}?",
                quote_text(&self.path.with_file_name(near).to_string_lossy())
            )),
            None => error,
        }
    }
}

/// Those of the `files` below `folder` that are not hidden, nor in a hidden folder.
fn visible(folder: &Path, files: Vec<FileMeta>) -> impl Iterator<Item = FileMeta> {
    files.into_iter().filter(move |file| {
        let below = file.path.strip_prefix(folder).unwrap_or(&file.path);
        !below.iter().any(|name| is_hidden(&name.to_string_lossy()))
    })
}

/// Spark refuses partitions that hang from different folders, since they may be different tables.
fn check_one_table(found: &[Found]) -> Result<()> {
    let mut folders = found.iter().filter_map(|found| found.table_folder.as_ref());
    let Some(first) = folders.next() else {
        return Ok(());
    };
    let Some(other) = folders.find(|other| *other != first) else {
        return Ok(());
    };
    let message = format!("It has key=value folders, and so has {}.", first.display());
    Err(Error::new("CONFLICTING_DIRECTORY_STRUCTURES", message)
        .with_hint("Read the two by separate paths, and UNION them. If they are partitions of one table, set basePath.")
        .in_file(other, None))
}
