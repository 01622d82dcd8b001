//! Committing: creating the next file of the log, before anybody else does.
//!
//! The loser of that race reads what the winner did. If the statement would have done the same
//! after it, the loser takes the next number. Otherwise it fails, and nothing has changed.

use std::collections::HashSet;
use std::sync::Arc;
use std::time::SystemTime;

use serde_json::{Map, Value, json};
use tenon_compute::source::ScanRequest;
use tenon_compute::{Error, QueryContext, Result};
use tenon_files::storage::{WriteMode, changed};
use tenon_plan::{Version, check_unchanged};
use uuid::Uuid;

use super::DeltaTable;
use super::actions::{Action, Add, LoggedAction, millis};
use super::files::PartitionKey;
use super::log::{LOG, Log};
use super::properties::{IN_COMMIT_TIMESTAMPS, checkpoint_interval};

const CONCURRENT_APPEND: &str = "DELTA_CONCURRENT_APPEND";
const CONCURRENT_DELETE_DELETE: &str = "DELTA_CONCURRENT_DELETE_DELETE";
const CONCURRENT_DELETE_READ: &str = "DELTA_CONCURRENT_DELETE_READ";
const METADATA_CHANGED: &str = "DELTA_METADATA_CHANGED";
const PROTOCOL_CHANGED: &str = "DELTA_PROTOCOL_CHANGED";

/// Whether `error` says that another writer came first. Then our commit was certainly not made.
pub(super) fn is_conflict(error: &Error) -> bool {
    error.class().starts_with("DELTA_CONCURRENT")
        || [METADATA_CHANGED, PROTOCOL_CHANGED].contains(&error.class())
}

/// What `DESCRIBE HISTORY` says of a commit.
#[derive(Clone, Default)]
pub struct Operation {
    /// Delta's name for it, such as `MERGE`.
    pub name: &'static str,
    /// What was asked for.
    pub parameters: Vec<(&'static str, String)>,
    /// What came of it.
    pub metrics: Vec<(&'static str, u64)>,
}

impl Operation {
    /// One without metrics.
    pub fn new(name: &'static str, parameters: impl Into<Vec<(&'static str, String)>>) -> Self {
        Self {
            name,
            parameters: parameters.into(),
            metrics: Vec::new(),
        }
    }
}

/// The rows of the table on which a change depends.
#[derive(Default)]
pub(super) struct Reads {
    pub is_whole: bool,
    pub partitions: HashSet<PartitionKey>,
    /// What scans have asked for.
    pub requests: Vec<ScanRequest>,
}

impl Reads {
    /// Notes that the new rows come from these `versions`, among which may be one of `table`. If
    /// they `replace` rows, it must be the one that the commit follows, and not an older one from a
    /// cache.
    pub fn add_versions(
        &mut self,
        table: &DeltaTable,
        versions: &[Arc<dyn Version>],
        replace: bool,
    ) -> Result<()> {
        let mut own = versions.to_vec();
        own.retain(|version| version.location() == table.location);
        self.is_whole |= !own.is_empty();
        own.retain(|version| replace && version.number() != table.number());
        check_unchanged(&own, &table.location)
    }

    fn is_empty(&self) -> bool {
        !self.is_whole && self.partitions.is_empty() && self.requests.is_empty()
    }

    /// Whether one of `files` may hold such rows.
    fn include_any(
        &self,
        files: &[Add],
        table: &DeltaTable,
        context: &QueryContext,
    ) -> Result<bool> {
        if files.is_empty() || self.is_empty() || self.is_whole {
            return Ok(self.is_whole && !files.is_empty());
        }
        let partitions = table.layout.partitions(files)?;
        let rows = table.layout.snapshot(&table.folder, files)?;
        Ok(partitions
            .iter()
            .any(|partition| self.partitions.contains(partition))
            || self
                .requests
                .iter()
                .any(|request| !rows.wanted_files(request, context).is_empty()))
    }
}

/// A commit that is ready to be tried.
pub(super) struct Commit<'a> {
    table: &'a DeltaTable,
    operation: Operation,
    actions: Vec<Action>,
    reads: Reads,
    /// It tells us our own commit, if a store took it and lost the answer.
    id: String,
}

impl<'a> Commit<'a> {
    /// The commit of `actions`, and of what is new about `table` if that is a draft.
    pub fn new(
        table: &'a DeltaTable,
        operation: Operation,
        mut actions: Vec<Action>,
        reads: Reads,
    ) -> Self {
        let base = table.base.as_deref();
        if base.is_none_or(|base| base.metadata != table.metadata) {
            actions.insert(0, Action::MetaData(table.metadata.clone()));
        }
        if base.is_none_or(|base| base.protocol != table.protocol) {
            actions.insert(0, Action::Protocol(table.protocol.clone()));
        }
        Self {
            table,
            operation,
            actions,
            reads,
            id: Uuid::new_v4().to_string(),
        }
    }

    pub fn is_empty(&self) -> bool {
        self.actions.is_empty()
    }

    pub fn run(&self, context: &QueryContext) -> Result<()> {
        let folder = &self.table.folder;
        let log = Log::of(folder, context);
        let base = self.table.base.as_deref();
        if let Some(base) = base
            && folder.commit_file(base.version())? != base.commit_file
        {
            return Err(self.conflict(
                METADATA_CHANGED,
                "dropped or replaced the table",
                base.version(),
            ));
        }
        let mut version = base.map_or(0, |base| base.version() + 1);
        let timed_base = base.filter(|_| self.table.metadata.is_on(IN_COMMIT_TIMESTAMPS));
        let mut last_time = timed_base
            .map(|base| log.time_of(&base.snapshot))
            .transpose()?;
        folder.storage.create_folder(&folder.path.join(LOG))?;
        loop {
            context.interrupt.check()?;
            let path = folder.commit_path(version);
            match folder.put(
                &path,
                self.text(last_time).as_bytes(),
                WriteMode::CreateFile,
            ) {
                Err(error) if error.class() == "PATH_ALREADY_EXISTS" => {}
                other => break other?,
            }
            let winner =
                folder.read_commit(&folder.commit_file(version)?.ok_or_else(|| changed(&path))?)?;
            let info = winner.iter().find_map(|action| action.commit_info.as_ref());
            if info.is_some_and(|info| info["txnId"] == *self.id) {
                break;
            }
            last_time = last_time.max(info.and_then(|info| info["inCommitTimestamp"].as_i64()));
            self.check_against(winner, version, context)?;
            version += 1;
        }
        let interval = checkpoint_interval(&self.table.metadata.configuration);
        let is_due = version > 0 && interval.is_ok_and(|interval| version % interval == 0);
        if is_due && let Err(error) = log.checkpoint(version) {
            context.notes.add(format!(
                "Version {version} is committed, but has no checkpoint. {error}"
            ));
        }
        Ok(())
    }

    /// The lines of the commit. If the table has its times in its commits, this one is later than
    /// the `last_time`.
    fn text(&self, last_time: Option<i64>) -> String {
        let texts = |pairs: Vec<(&str, String)>| -> Map<String, Value> {
            pairs
                .into_iter()
                .map(|(key, value)| (key.to_string(), value.into()))
                .collect()
        };
        let metrics = self
            .operation
            .metrics
            .iter()
            .map(|(key, count)| (*key, count.to_string()));
        let only_adds = self
            .actions
            .iter()
            .all(|action| !matches!(action, Action::Remove(_)));
        let now = millis(SystemTime::now());
        let mut info = json!({
            "timestamp": now,
            "operation": self.operation.name,
            "operationParameters": texts(self.operation.parameters.clone()),
            "isolationLevel": "Serializable",
            "isBlindAppend": only_adds && (self.reads.is_empty() || self.table.base.is_none()),
            "operationMetrics": texts(metrics.collect()),
            "engineInfo": concat!("Tenon/", env!("CARGO_PKG_VERSION")),
            "txnId": self.id,
        });
        if let Some(base) = &self.table.base {
            info["readVersion"] = base.version().into();
        }
        if let Some(last) = last_time {
            info["inCommitTimestamp"] = now.max(last + 1).into();
        }
        let info = Action::CommitInfo(info);
        std::iter::once(&info)
            .chain(&self.actions)
            .map(|action| format!("{}\n", json!(action)))
            .collect()
    }

    fn conflict(&self, class: &str, what: &str, version: u64) -> Error {
        Error::new(
            class,
            format!("Another writer {what} meanwhile, at version {version}. Nothing was written."),
        )
        .with_hint("Run the statement again.")
        .in_file(&self.table.folder.path, None)
    }

    /// Fails if the commit of `version`, which has the `winner`'s actions, rules this one out.
    fn check_against(
        &self,
        winner: Vec<LoggedAction>,
        version: u64,
        context: &QueryContext,
    ) -> Result<()> {
        let conflict = |class, what| Err(self.conflict(class, what, version));
        let mut added = Vec::new();
        let mut removed = HashSet::new();
        let mut deleted = HashSet::new();
        for action in winner {
            if action.protocol.is_some() {
                return conflict(PROTOCOL_CHANGED, "made the table or changed its protocol");
            }
            if action.meta_data.is_some() {
                return conflict(
                    METADATA_CHANGED,
                    "changed the table's columns or properties",
                );
            }
            added.extend(action.add.filter(|file| file.data_change));
            if let Some(file) = action.remove {
                deleted.extend(file.data_change.then(|| file.path.clone()));
                removed.insert(file.path);
            }
        }
        let is_removed = |action: &Action| matches!(action, Action::Remove(file) if removed.contains(&file.path));
        if self.actions.iter().any(is_removed) {
            return conflict(
                CONCURRENT_DELETE_DELETE,
                "removed a file that this statement removes too",
            );
        }
        if self.reads.include_any(&added, self.table, context)? {
            return conflict(
                CONCURRENT_APPEND,
                "added rows where this statement had read",
            );
        }
        let mut lost = self.table.base_files().to_vec();
        lost.retain(|file| deleted.contains(&file.path));
        // A file that this version does not know came from a compaction in between.
        let is_traced = lost.len() == deleted.len() || self.reads.is_empty();
        if !is_traced || self.reads.include_any(&lost, self.table, context)? {
            return conflict(
                CONCURRENT_DELETE_READ,
                "removed rows that this statement had read",
            );
        }
        Ok(())
    }
}
