//! What a listing does when it reaches into a table that has a log.
//!
//! A streaming sink's log is a plain list of files, so it is followed. The other kinds are refused.

use std::collections::HashSet;
use std::collections::hash_map::{Entry, HashMap};
use std::path::{Path, PathBuf};
use std::sync::Arc;

use percent_encoding::percent_decode_str;
use serde::Deserialize;
use tenon_compute::{Error, Result};

use super::ListedFile;
use crate::errors::damaged;
use crate::logged::{LogKind, LoggedTable, SINK_LOG, TableFinder};
use crate::paths::name;
use crate::spec::FileFormat;
use crate::storage::{DataFile, Storage};

/// Refuses a folder that is the top of a table whose log Tenon cannot follow, or of a sink that has
/// lost a file.
pub(super) fn check_folder(
    storage: &Arc<dyn Storage>,
    tables: &mut TableFinder,
    folder: &Path,
) -> Result<()> {
    let Some(table) = tables.at(folder)? else {
        return Ok(());
    };
    if table.kind != LogKind::Sink {
        return Err(refusal(&table, folder));
    }
    let committed = committed_files(storage, &table.root)?;
    match committed
        .into_iter()
        .filter(|path| !storage.exists(&table.root.join(path)))
        .min()
    {
        Some(lost) => Err(Error::new(
            "FAILED_READ_FILE.FILE_NOT_EXIST",
            "The sink's log lists this file, which is gone.",
        )
        .with_hint("To read the committed files that are left, name them with a glob.")
        .in_file(folder.join(lost), None)),
        None => Ok(()),
    }
}

/// `files` without those that a sink has not committed. A data file of another kind of table is
/// refused.
pub(super) fn committed(
    storage: &Arc<dyn Storage>,
    finder: &mut TableFinder,
    files: Vec<ListedFile>,
) -> Result<Vec<ListedFile>> {
    finder.look_at(files.iter().filter_map(|file| file.path().parent()))?;
    let mut tables = HashMap::new();
    let mut logs = HashMap::new();
    let mut kept = Vec::new();
    for file in files {
        let folder = file.path().parent().unwrap_or(file.path());
        let table = match tables.entry(folder.to_path_buf()) {
            Entry::Occupied(known) => known.into_mut(),
            Entry::Vacant(unknown) => unknown.insert(finder.enclosing(folder)?),
        };
        match table {
            // A sink writes only part files, and the others only columnar ones.
            Some(LoggedTable {
                kind: LogKind::Sink,
                root,
            }) if name(file.path()).starts_with("part-") => {
                let log = match logs.entry(root.clone()) {
                    Entry::Occupied(log) => log.into_mut(),
                    Entry::Vacant(unread) => unread.insert(committed_names(storage, root)?),
                };
                if log.contains(&name(file.path())) {
                    kept.push(file);
                }
            }
            Some(table) if table.kind != LogKind::Sink && may_be_columnar(file.path()) => {
                return Err(refusal(table, file.path()));
            }
            _ => kept.push(file),
        }
    }
    Ok(kept)
}

fn may_be_columnar(path: &Path) -> bool {
    matches!(
        FileFormat::from_path(path),
        None | Some(FileFormat::Parquet)
    )
}

fn refusal(table: &LoggedTable, reached: &Path) -> Error {
    let root = table.root.display();
    let remedy = match table.kind {
        LogKind::Delta => format!("Read delta.`{root}`."),
        LogKind::Iceberg => format!("Read iceberg.`{root}`."),
        _ => "Export the table as Parquet, or query it with --remote.".to_string(),
    };
    Error::unsupported(format!(
        "reading the plain files of {}, which {root} is",
        table.kind
    ))
    .with_hint(format!("They include replaced and deleted rows. {remedy}"))
    .in_file(reached, None)
}

/// One line of a sink's log.
#[derive(Deserialize)]
struct LogEntry {
    /// A URI from where the sink was when it was written.
    path: String,
    action: String,
}

/// The names of a sink's committed files. Each has a UUID, so the names alone tell them apart.
fn committed_names(storage: &Arc<dyn Storage>, sink: &Path) -> Result<HashSet<String>> {
    Ok(committed_files(storage, sink)?
        .iter()
        .map(|path| name(path))
        .collect())
}

/// The committed files of a sink, relative to it.
fn committed_files(storage: &Arc<dyn Storage>, sink: &Path) -> Result<HashSet<PathBuf>> {
    let mut files = HashSet::new();
    for batch in current_batches(&**storage, &sink.join(SINK_LOG))? {
        let file = DataFile::at(storage, &batch)?.open()?;
        let text =
            String::from_utf8(file.head(file.bytes())?).map_err(|error| damaged(&batch, error))?;
        let mut lines = text.lines();
        if lines.next() != Some("v1") {
            return Err(damaged(&batch, "a sink's log starts with v1"));
        }
        for line in lines {
            let entry: LogEntry =
                serde_json::from_str(line).map_err(|error| damaged(&batch, error))?;
            let path = path_in_sink(&entry.path, sink);
            if entry.action == "add" {
                files.insert(path)
            } else {
                files.remove(&path)
            };
        }
    }
    Ok(files)
}

/// The files of a log that count, in order: the last compacted batch, which sums up those before,
/// and the later ones.
fn current_batches(storage: &dyn Storage, log: &Path) -> Result<Vec<PathBuf>> {
    let mut batches: Vec<_> = storage
        .list(log)?
        .iter()
        .filter_map(|entry| LogBatch::at(entry.path()))
        .collect();
    batches.sort();
    let compacted = batches.iter().rposition(|batch| batch.is_compacted);
    let first_number = compacted.map_or(0, |position| batches[position].number);
    let batches = batches.split_off(compacted.unwrap_or(0));
    if batches
        .iter()
        .zip(0..)
        .any(|(batch, position)| batch.number - first_number != position)
    {
        return Err(damaged(log, "a batch of the sink's log is missing"));
    }
    Ok(batches.into_iter().map(|batch| batch.path).collect())
}

/// One file of a sink's log.
#[derive(PartialEq, Eq, PartialOrd, Ord)]
struct LogBatch {
    number: u64,
    is_compacted: bool,
    path: PathBuf,
}

impl LogBatch {
    /// The batch at `path`, if that is named as one is: `7` or `9.compact`.
    fn at(path: &Path) -> Option<Self> {
        let name = name(path);
        let compacted = name.strip_suffix(".compact");
        Some(Self {
            number: compacted.unwrap_or(&name).parse().ok()?,
            is_compacted: compacted.is_some(),
            path: path.into(),
        })
    }
}

/// Where the file of `uri` lies in `sink`, which may have been moved: its name below its
/// `key=value` folders.
fn path_in_sink(uri: &str, sink: &Path) -> PathBuf {
    let path = percent_decode_str(uri).decode_utf8_lossy();
    let names: Vec<&str> = path.split('/').collect();
    let sink_name = name(sink);
    let folders = names
        .iter()
        .rev()
        .skip(1)
        .take_while(|name| name.contains('=') && **name != sink_name)
        .count();
    names[names.len() - 1 - folders..].iter().collect()
}
