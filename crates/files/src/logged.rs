//! Folders in which a log says which files hold the rows.
//!
//! Such a folder also holds files that were replaced, or never committed. Reading all that lies
//! there gives wrong rows, and writing there behind the log's back breaks the table.

use std::fmt;
use std::path::{Path, PathBuf};

use tenon_compute::{Error, Result};

use crate::paths::name;
use crate::storage::Storage;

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

impl LoggedTable {
    /// The nearest table that `path` is, or lies inside. The path need not exist yet.
    pub fn enclosing(storage: &dyn Storage, path: &Path) -> Option<Self> {
        storage
            .real_path(path)
            .ancestors()
            .find_map(|folder| Self::at(storage, folder))
    }

    /// The table whose top folder is `folder`.
    pub fn at(storage: &dyn Storage, folder: &Path) -> Option<Self> {
        let kind = if storage.is_folder(&folder.join("_delta_log")) {
            LogKind::Delta
        } else if has_iceberg_metadata(storage, folder) {
            LogKind::Iceberg
        } else if storage.is_folder(&folder.join(".hoodie")) {
            LogKind::Hudi
        } else if storage.is_folder(&folder.join(SINK_LOG)) {
            LogKind::Sink
        } else {
            return None;
        };
        Some(Self {
            kind,
            root: storage.real_path(folder),
        })
    }
}

/// The kind of the table whose top folder is `folder`, if it has a log.
pub fn log_kind(storage: &dyn Storage, folder: &Path) -> Option<LogKind> {
    LoggedTable::at(storage, folder).map(|table| table.kind)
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
    if path
        .ancestors()
        .any(|folder| storage.exists(&folder.join(TABLE_DEFINITION)))
    {
        return Err(belongs_to(
            "a table of the warehouse, which INSERT writes",
            path,
        ));
    }
    Ok(())
}

/// Refuses a `path` within a table that has a log, such as a Delta table.
pub fn check_logs(storage: &dyn Storage, path: &Path) -> Result<()> {
    let Some(table) = LoggedTable::enclosing(storage, path) else {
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
