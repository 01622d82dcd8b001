//! The folder `_delta_log`: finding a version, its files, and the commits that led to it.
//!
//! delta_kernel replays the commits and reads and writes the checkpoints. What it finds comes back
//! as our own actions, by way of JSON.

use std::path::PathBuf;
use std::sync::Arc;

use delta_kernel::actions::deletion_vector::DeletionVectorDescriptor;
use delta_kernel::actions::{LOG_REMOVE_SCHEMA, Protocol as KernelProtocol};
use delta_kernel::engine::to_json_bytes;
use delta_kernel::history_manager::{HistoryCommitType, get_earliest_commit, latest_version_as_of};
use delta_kernel::table_configuration::TableConfiguration;
use delta_kernel::{Engine, FilteredEngineData, KernelError, KernelResult, Snapshot, SnapshotRef};
use roaring::RoaringTreemap;
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use tenon_compute::figures::value_text;
use tenon_compute::{Error, QueryContext, Result, Scalar, SqlType, TimeZone, quote_text};
use tenon_files::storage::{Entry, FileMeta, storage_of};
use url::Url;

use super::actions::{Add, DeletionVector, LoggedAction, Metadata, PartitionValues, Remove};
use super::handlers::{Folder, Handlers, ROOT};
use super::protocol::Protocol;
use crate::{file_at, read_whole};
use tenon_plan::{AsOf, CONSTRAINT_PREFIX};

/// The name of the log's folder.
pub const LOG: &str = "_delta_log";

/// A table's log, as one query reads it.
pub struct Log {
    handlers: Handlers,
    time_zone: TimeZone,
}

/// A version that has been committed.
pub struct Committed {
    pub snapshot: SnapshotRef,
    pub metadata: Metadata,
    pub protocol: Protocol,
    /// The oldest first.
    pub files: Vec<Add>,
    /// The commit's own file. A checkpoint may outlive it.
    pub commit_file: Option<FileMeta>,
}

impl Committed {
    pub fn version(&self) -> u64 {
        self.snapshot.version()
    }
}

/// A data file in the form in which the kernel lists it.
#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct ScanRow {
    #[serde(flatten)]
    add: Add,
    file_constant_values: FileConstants,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct FileConstants {
    #[serde(default)]
    partition_values: PartitionValues,
}

fn from_lines<T: DeserializeOwned>(lines: &[u8]) -> KernelResult<Vec<T>> {
    let values = serde_json::Deserializer::from_slice(lines).into_iter();
    values
        .collect::<Result<_, _>>()
        .map_err(KernelError::MalformedJson)
}

/// One of the kernel's actions as ours, or the other way round.
fn converted<T: DeserializeOwned>(action: impl Serialize) -> KernelResult<T> {
    let text = serde_json::to_string(&action);
    text.and_then(|text| serde_json::from_str(&text))
        .map_err(KernelError::MalformedJson)
}

impl Folder {
    /// The folder that a statement means by `path`.
    pub fn at(path: &str, context: &QueryContext) -> Result<Self> {
        let storage = storage_of(path, context)?;
        Ok(Self {
            path: storage.path(path)?,
            storage,
        })
    }

    pub fn commit_path(&self, version: u64) -> PathBuf {
        self.path.join(LOG).join(format!("{version:020}.json"))
    }

    pub fn commit_file(&self, version: u64) -> Result<Option<FileMeta>> {
        file_at(&*self.storage, &self.commit_path(version))
    }

    pub fn has_log_folder(&self) -> Result<bool> {
        let entry = self.storage.metadata(&self.path.join(LOG))?;
        Ok(matches!(entry, Some(Entry::Folder(_))))
    }

    /// The files of the log that start with a version, each with that and the rest of its name.
    fn versioned_files(&self) -> Result<Vec<(u64, String, FileMeta)>> {
        if !self.has_log_folder()? {
            return Ok(Vec::new());
        }
        let versioned = |entry| {
            let Entry::File(file) = entry else {
                return None;
            };
            let (version, kind) = file.path.file_name()?.to_str()?.split_once('.')?;
            Some((version.parse().ok()?, kind.to_string(), file))
        };
        let entries = self.storage.list(&self.path.join(LOG))?;
        Ok(entries.into_iter().filter_map(versioned).collect())
    }

    /// Whether a table has been made here.
    pub fn has_table(&self) -> Result<bool> {
        Ok(self.commit_file(0)?.is_some() || !self.versioned_files()?.is_empty())
    }

    /// The commits that the log still has, the newest first.
    pub fn commits(&self) -> Result<Vec<(u64, FileMeta)>> {
        let files = self.versioned_files()?.into_iter();
        let mut commits: Vec<_> = files
            .filter(|(_, kind, _)| kind == "json")
            .map(|(version, _, file)| (version, file))
            .collect();
        commits.sort_by_key(|(version, _)| std::cmp::Reverse(*version));
        Ok(commits)
    }

    pub fn read_commit(&self, file: &FileMeta) -> Result<Vec<LoggedAction>> {
        let lines = read_whole(&*self.storage, file)?;
        from_lines(&lines).map_err(|error| self.failure(error).in_file(&file.path, None))
    }
}

impl Log {
    pub fn of(folder: &Folder, context: &QueryContext) -> Self {
        Self {
            handlers: Handlers {
                folder: folder.clone(),
                interrupt: context.interrupt.clone(),
            },
            time_zone: context.time_zone.clone(),
        }
    }

    fn ask<T>(&self, ask: impl FnOnce(&dyn Engine) -> KernelResult<T>) -> Result<T> {
        ask(&self.handlers).map_err(|error| self.handlers.folder.failure(error))
    }

    fn error(&self, class: &str, message: String) -> Error {
        Error::new(class, message).in_file(&self.handlers.folder.path, None)
    }

    fn snapshot(&self, version: Option<u64>) -> Result<SnapshotRef> {
        let builder = Snapshot::builder_for(ROOT);
        self.ask(|engine| match version {
            Some(version) => builder.at_version(version).build(engine),
            None => builder.build(engine),
        })
    }

    /// The version that `as_of` means, or else the newest.
    pub fn load(&self, as_of: Option<&AsOf>) -> Result<Committed> {
        if !self.handlers.folder.has_table()? {
            let message = "There is no Delta table here.".to_string();
            return Err(self.error("DELTA_MISSING_DELTA_TABLE", message));
        }
        let snapshot = match as_of {
            None => self.snapshot(None)?,
            Some(AsOf::Version(text)) => self.snapshot_of_version(text)?,
            Some(AsOf::Timestamp(micros)) => self.snapshot_at(*micros)?,
        };
        let configuration = snapshot.table_configuration();
        Ok(Committed {
            metadata: self.ask(|_| converted(configuration.metadata()))?,
            protocol: self.ask(|_| converted(configuration.protocol()))?,
            files: self.files(&snapshot)?,
            commit_file: self.handlers.folder.commit_file(snapshot.version())?,
            snapshot,
        })
    }

    fn earliest_version(&self) -> Result<u64> {
        self.ask(|engine| {
            let log = Url::parse(&format!("{ROOT}{LOG}/"))?;
            get_earliest_commit(engine, &log, None, HistoryCommitType::Recreatable)
        })
    }

    fn snapshot_of_version(&self, text: &str) -> Result<SnapshotRef> {
        let version: u64 = text.parse().map_err(|_| {
            let message = format!(
                "A Delta version is a number from 0, not {}.",
                quote_text(text)
            );
            self.error("DELTA_VERSION_INVALID", message)
        })?;
        self.snapshot(Some(version)).or_else(|error| {
            let earliest = self.earliest_version()?;
            let latest = self.snapshot(None)?.version();
            if (earliest..=latest).contains(&version) {
                return Err(error);
            }
            let message =
                format!("There is no version {version}. The log has {earliest} to {latest}.");
            Err(self.error("DELTA_VERSION_NOT_FOUND", message))
        })
    }

    /// When the version of `snapshot` was committed, in milliseconds since 1970.
    pub fn time_of(&self, snapshot: &Snapshot) -> Result<i64> {
        self.ask(|engine| snapshot.get_timestamp(engine))
    }

    /// As in Spark, a time after the last commit is refused: its answer could still change.
    fn snapshot_at(&self, micros: i64) -> Result<SnapshotRef> {
        let wanted = micros.div_euclid(1000);
        let out_of_range = |class, side: &str, version: u64, millis: i64| {
            let time =
                Scalar::from_stored_integer(&SqlType::Timestamp, millis.saturating_mul(1000));
            let time = time
                .map(|time| value_text(&time, &self.time_zone))
                .unwrap_or_default();
            self.error(
                class,
                format!("The time is {side} version, {version}, of {time}."),
            )
        };
        let latest = self.snapshot(None)?;
        let last_time = self.time_of(&latest)?;
        if wanted > last_time {
            let class = "DELTA_TIMESTAMP_GREATER_THAN_COMMIT";
            return Err(out_of_range(
                class,
                "after the newest",
                latest.version(),
                last_time,
            ));
        }
        let kind = HistoryCommitType::Recreatable;
        match self.ask(|engine| latest_version_as_of(&latest, engine, wanted, kind)) {
            Ok(commit) => self.snapshot(Some(commit.version)),
            Err(error) => {
                let earliest = self.earliest_version()?;
                let first_time = self.time_of(&*self.snapshot(Some(earliest))?)?;
                if wanted >= first_time {
                    return Err(error);
                }
                let class = "DELTA_TIMESTAMP_EARLIER_THAN_COMMIT_RETENTION";
                Err(out_of_range(
                    class,
                    "before the oldest",
                    earliest,
                    first_time,
                ))
            }
        }
    }

    fn files(&self, snapshot: &SnapshotRef) -> Result<Vec<Add>> {
        self.ask(|engine| {
            let scan = snapshot
                .clone()
                .scan_builder()
                .without_row_transforms()
                .build()?;
            let mut batches = Vec::new();
            for batch in scan.scan_metadata(engine)? {
                let lines = to_json_bytes(std::iter::once(Ok(batch?.scan_files)))?;
                batches.push(from_lines::<ScanRow>(&lines)?);
            }
            let add = |row: ScanRow| Add {
                partition_values: row.file_constant_values.partition_values,
                ..row.add
            };
            // The kernel replays backwards, and a checkpoint has no order.
            let mut files: Vec<Add> = batches.into_iter().rev().flatten().map(add).collect();
            files.sort_by_key(|file| file.modification_time);
            Ok(files)
        })
    }

    /// The removals that `snapshot` still remembers.
    pub fn tombstones(&self, snapshot: &Snapshot) -> Result<Vec<Remove>> {
        self.ask(|engine| {
            let mut removals = Vec::new();
            for batch in snapshot
                .log_segment()
                .read_actions(engine, LOG_REMOVE_SCHEMA.clone())?
            {
                let rows = FilteredEngineData::with_all_rows_selected(batch?.actions);
                let lines = to_json_bytes(std::iter::once(Ok(rows)))?;
                let actions = from_lines::<LoggedAction>(&lines)?.into_iter();
                removals.extend(actions.filter_map(|action| action.remove));
            }
            Ok(removals)
        })
    }

    /// The columns by which other writers cluster the rows.
    pub fn clustering_columns(&self, snapshot: &Snapshot) -> Result<Vec<String>> {
        let columns = self.ask(|engine| snapshot.get_clustering_column_infos(engine))?;
        Ok(columns
            .into_iter()
            .flatten()
            .map(|column| column.logical_column.to_string())
            .collect())
    }

    /// The positions that `vector` holds.
    pub fn deleted_rows(&self, vector: &DeletionVector) -> Result<RoaringTreemap> {
        self.ask(|engine| {
            let descriptor: DeletionVectorDescriptor = converted(vector)?;
            descriptor.read(engine.storage_handler(), &Url::parse(ROOT)?)
        })
    }

    /// The file that has `vector`, unless the log itself does.
    pub fn path_of_vector(&self, vector: &DeletionVector) -> Result<Option<PathBuf>> {
        let url = self.ask(|_| {
            converted::<DeletionVectorDescriptor>(vector)?.absolute_path(&Url::parse(ROOT)?)
        })?;
        url.map(|url| self.handlers.folder.resolve(url.as_str()))
            .transpose()
    }

    /// Writes the checkpoint of `version`.
    pub fn checkpoint(&self, version: u64) -> Result<()> {
        let snapshot = self.snapshot(Some(version))?;
        // The kernel refuses a table whose rules it could not enforce as a writer, though a
        // checkpoint only copies actions, the true protocol among them. So it is shown no rules.
        self.ask(|engine| {
            let configuration = snapshot.table_configuration();
            let mut metadata: Metadata = converted(configuration.metadata())?;
            metadata
                .configuration
                .retain(|key, _| !key.starts_with(CONSTRAINT_PREFIX));
            let protocol = converted::<Protocol>(configuration.protocol())?.without_row_rules();
            let protocol: KernelProtocol = converted(protocol)?;
            let root = Url::parse(ROOT)?;
            let shown = TableConfiguration::try_new(converted(metadata)?, protocol, root, version)?;
            let snapshot = Arc::new(Snapshot::new(snapshot.log_segment().clone(), shown)?);
            snapshot.checkpoint(engine, None).map(drop)
        })
    }
}
