//! Folders in which a log says which files hold the rows.
//!
//! Such a folder also holds files that were replaced, or never committed. Reading all that lies
//! there gives wrong rows, and writing there behind the log's back breaks the table.

use std::collections::{HashMap, HashSet};
use std::fmt;
use std::path::{Path, PathBuf};

use tenon_compute::{Error, Result};

use crate::paths::{is_url, name};
use crate::storage::{FileMeta, Storage, ask_each};

/// The file that makes a folder a table of the warehouse.
pub const TABLE_DEFINITION: &str = "_tenon.json";
/// The folder in which a streaming sink keeps its log.
pub(crate) const SINK_LOG: &str = "_spark_metadata";

/// The kind of a table that has a log.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum LogKind {
    /// Delta Lake.
    Delta,
    /// Apache Iceberg.
    Iceberg,
    /// Apache Hudi.
    Hudi,
    /// The output of Spark's Structured Streaming.
    Sink,
}

/// The kind with its article, as in "a Delta table".
impl fmt::Display for LogKind {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::Delta => "a Delta table",
            Self::Iceberg => "an Iceberg table",
            Self::Hudi => "a Hudi table",
            Self::Sink => "a streaming sink",
        })
    }
}

/// A table that has a log.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) struct LoggedTable {
    pub kind: LogKind,
    /// The table's top folder, as an absolute path without links.
    pub root: PathBuf,
}

/// The folder that marks each kind of table.
const LOG_FOLDERS: [(&str, LogKind); 4] = [
    ("_delta_log", LogKind::Delta),
    ("metadata", LogKind::Iceberg),
    (".hoodie", LogKind::Hudi),
    (SINK_LOG, LogKind::Sink),
];

impl LoggedTable {
    /// The table whose top folder is `folder`.
    pub fn at(storage: &dyn Storage, folder: &Path) -> Result<Option<Self>> {
        let present = storage.are_folders(&LOG_FOLDERS.map(|(name, _)| folder.join(name)));
        let present = present.map_err(|error| error.in_file(folder, None))?;
        let mut kinds = LOG_FOLDERS.iter().zip(present).filter(|(_, is)| *is);
        let found = kinds.find(|((_, kind), _)| {
            *kind != LogKind::Iceberg || has_iceberg_metadata(storage, folder)
        });
        Ok(found.map(|((_, kind), _)| Self {
            kind: *kind,
            root: storage.real_path(folder),
        }))
    }
}

/// Finds the tables that folders lie in. It looks at each folder once, since on an object store a
/// look is a request.
pub(crate) struct TableFinder<'a> {
    storage: &'a dyn Storage,
    /// By real path.
    known: HashMap<PathBuf, Option<LoggedTable>>,
}

impl<'a> TableFinder<'a> {
    pub fn new(storage: &'a dyn Storage) -> Self {
        Self {
            storage,
            known: HashMap::new(),
        }
    }

    /// Takes from all the `files` below `top` which of their folders have no log.
    pub fn learn(&mut self, top: &Path, files: &[FileMeta]) {
        let above = files.iter().flat_map(|file| file.path.ancestors().skip(1));
        let folders: HashSet<&Path> = above.filter(|folder| folder.starts_with(top)).collect();
        for folder in &folders {
            let has = |(name, _): &(&str, LogKind)| folders.contains(&*folder.join(name));
            if !LOG_FOLDERS.iter().any(has) {
                self.known.insert(self.storage.real_path(folder), None);
            }
        }
    }

    /// Looks at those of `folders` that are in an object store, and at all above them, side by side.
    pub fn look_at<'p>(&mut self, folders: impl Iterator<Item = &'p Path>) -> Result<()> {
        let folders: HashSet<&Path> = folders.filter(|folder| is_url(folder)).collect();
        let real: Vec<PathBuf> = folders
            .iter()
            .map(|folder| self.storage.real_path(folder))
            .collect();
        let all: HashSet<&Path> = real.iter().flat_map(|folder| folder.ancestors()).collect();
        let mut unknown: Vec<&Path> = all
            .into_iter()
            .filter(|folder| !self.known.contains_key(*folder))
            .collect();
        // The deepest comes first, since what lies above a bucket is no URL.
        unknown.sort_by(|a, b| b.cmp(a));
        let tables = ask_each(&unknown, |folder| LoggedTable::at(self.storage, folder))?;
        self.known
            .extend(unknown.into_iter().map(PathBuf::from).zip(tables));
        Ok(())
    }

    /// The table whose top folder is `folder`.
    pub fn at(&mut self, folder: &Path) -> Result<Option<LoggedTable>> {
        self.at_real(&self.storage.real_path(folder))
    }

    /// The nearest table that `path` is, or lies inside. The path need not exist yet.
    pub fn enclosing(&mut self, path: &Path) -> Result<Option<LoggedTable>> {
        let real = self.storage.real_path(path);
        let mut tables = real.ancestors().map(|folder| self.at_real(folder));
        tables.find_map(Result::transpose).transpose()
    }

    fn at_real(&mut self, folder: &Path) -> Result<Option<LoggedTable>> {
        if let Some(known) = self.known.get(folder) {
            return Ok(known.clone());
        }
        let table = LoggedTable::at(self.storage, folder)?;
        self.known.insert(folder.into(), table.clone());
        Ok(table)
    }
}

/// The kind of the table whose top folder is `folder`, if it has a log.
pub fn log_kind(storage: &dyn Storage, folder: &Path) -> Result<Option<LogKind>> {
    Ok(LoggedTable::at(storage, folder)?.map(|table| table.kind))
}

/// Anyone may have a folder called `metadata`, so the names in it decide.
fn has_iceberg_metadata(storage: &dyn Storage, folder: &Path) -> bool {
    let Ok(entries) = storage.list(&folder.join("metadata")) else {
        return false;
    };
    entries.iter().any(|entry| {
        let name = name(entry.path());
        let version = name.trim_end_matches(".gz").strip_suffix(".metadata.json");
        version.is_some_and(|version| {
            version
                .trim_start_matches('v')
                .starts_with(|c: char| c.is_ascii_digit())
        })
    })
}

/// Refuses a path in a table that has a log, or in one of the warehouse. A write there would break
/// the table.
pub(crate) fn check_unmanaged(storage: &dyn Storage, path: &Path) -> Result<()> {
    check_logs(storage, path)?;
    let is_table = |folder: &Path| storage.exists(&folder.join(TABLE_DEFINITION));
    // A warehouse is always on this machine.
    if !is_url(path) && path.ancestors().any(is_table) {
        return Err(belongs_to(
            "a table of the warehouse, which INSERT writes",
            path,
        ));
    }
    Ok(())
}

/// Refuses a `path` within a table that has a log, such as a Delta table.
pub fn check_logs(storage: &dyn Storage, path: &Path) -> Result<()> {
    let mut finder = TableFinder::new(storage);
    finder.look_at([path].into_iter())?;
    let Some(table) = finder.enclosing(path)? else {
        return Ok(());
    };
    Err(belongs_to(
        &format!(
            "{} at {}, which lists its own files",
            table.kind,
            table.root.display()
        ),
        path,
    ))
}

fn belongs_to(table: &str, path: &Path) -> Error {
    let error = Error::new(
        "UNSUPPORTED_OVERWRITE.PATH",
        format!("This belongs to {table}."),
    );
    error
        .with_hint("Nothing was changed. Write to another folder.")
        .in_file(path, None)
}
