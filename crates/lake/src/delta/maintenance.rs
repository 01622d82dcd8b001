//! `RESTORE`, `OPTIMIZE` and `VACUUM`.

use std::collections::{BTreeMap, HashSet};
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::SystemTime;

use arrow::array::{ArrayRef, Int64Array};
use jiff::SignedDuration;
use serde_json::json;
use tenon_compute::{Batch, Error, Field, QueryContext, Result, SqlType};
use tenon_files::storage::{Entry, FileMeta};
use tenon_files::{is_hidden, log_kind};
use tenon_plan::{AsOf, MemoryTable};

use super::actions::{Action, Add, DeletionVector, millis};
use super::commit::{Commit, Operation, Reads};
use super::describe::{result_of, uri_of};
use super::files::{CHANGE_DATA, TARGET_FILE_BYTES};
use super::log::Log;
use super::{DeltaTable, Edit, Parts, properties};
use crate::file_at;

const RESTORED: &str = "table_size_after_restore BIGINT, num_of_files_after_restore BIGINT, \
    num_removed_files BIGINT, num_restored_files BIGINT, removed_files_size BIGINT, \
    restored_files_size BIGINT";
const OPTIMIZED: &str =
    "path STRING, metrics STRUCT<numFilesAdded: BIGINT, numFilesRemoved: BIGINT>";

/// Those of `files` that are not among `others`.
fn without<'a>(files: &'a [Add], others: &[Add]) -> Vec<&'a Add> {
    let others: HashSet<_> = others.iter().map(Add::key).collect();
    files
        .iter()
        .filter(|file| !others.contains(&file.key()))
        .collect()
}

fn total_bytes<'a>(files: impl IntoIterator<Item = &'a Add>) -> u64 {
    files.into_iter().map(|file| file.size).sum()
}

impl DeltaTable {
    /// Commits a version that has the rows, columns and properties of an earlier one.
    pub fn restore(self: &Arc<Self>, as_of: AsOf, context: &QueryContext) -> Result<MemoryTable> {
        Edit::new(self.clone())?.check_removable()?;
        let log = Log::of(&self.folder, context);
        let old = match log.load(Some(&as_of)) {
            Err(error) if error.class() == "DELTA_TIMESTAMP_GREATER_THAN_COMMIT" => {
                log.load(None)?
            }
            loaded => loaded?,
        };
        let restored = without(&old.files, self.base_files());
        let removed = without(self.base_files(), &old.files);
        for file in &restored {
            for path in self.paths_of(&log, &file.path, file.deletion_vector.as_ref())? {
                if file_at(&*self.folder.storage, &path)?.is_none() {
                    let message =
                        format!("Version {} needs this file, which is gone.", old.version());
                    return Err(
                        Error::new("DELTA_RESTORE_MISSING_FILES", message).in_file(path, None)
                    );
                }
            }
        }
        let mut metadata = old.metadata.clone();
        metadata
            .configuration
            .retain(|key, _| !properties::is_lasting(key));
        let lasting = self
            .metadata
            .configuration
            .iter()
            .filter(|(key, _)| properties::is_lasting(key));
        metadata
            .configuration
            .extend(lasting.map(|(key, value)| (key.clone(), value.clone())));
        let parts = Parts {
            folder: self.folder.clone(),
            base: self.base.clone(),
            has_base_rows: false,
            metadata,
            protocol: self.protocol.clone(),
        };
        let now = millis(SystemTime::now());
        let removals = removed
            .iter()
            .map(|file| Action::Remove(file.removal(now, true)));
        let additions = restored.iter().map(|&file| {
            Action::Add(Add {
                data_change: true,
                ..file.clone()
            })
        });
        let operation = Operation::new("RESTORE", [("version", old.version().to_string())]);
        let reads = Reads {
            is_whole: true,
            ..Reads::default()
        };
        let draft = Self::of_parts(parts, context)?;
        Commit::new(
            &draft,
            operation,
            removals.chain(additions).collect(),
            reads,
        )
        .run(context)?;
        let row = json!({
            "table_size_after_restore": total_bytes(&old.files),
            "num_of_files_after_restore": old.files.len(),
            "num_removed_files": removed.len(),
            "num_restored_files": restored.len(),
            "removed_files_size": total_bytes(removed),
            "restored_files_size": total_bytes(restored),
        });
        result_of(RESTORED, &[row])
    }

    /// A row for each file: its partition values, and then its number in the column `number`.
    pub fn partitions_of_files(&self, number: &str) -> Result<MemoryTable> {
        let files = self.base_files();
        let mut fields: Vec<Field> = self
            .partitioned_by()
            .iter()
            .map(|&column| self.layout.fields[column].clone())
            .collect();
        fields.push(Field::new(number, SqlType::BigInt));
        let mut values = self.layout.partition_values(files)?;
        values.push(Arc::new(Int64Array::from_iter_values(0..files.len() as i64)) as ArrayRef);
        Ok(MemoryTable::new(
            fields,
            vec![Batch::from_arrays(values, files.len())],
        ))
    }

    /// The edit that merges the small ones among `files`, and those with deleted rows. If it
    /// `rewrites_all`, size does not matter.
    pub fn compaction(
        self: &Arc<Self>,
        files: Vec<usize>,
        rewrites_all: bool,
    ) -> Result<Arc<Edit>> {
        let all = self.base_files();
        let has_deleted_rows = |file: &usize| all[*file].deletion_vector.is_some();
        let partitions = self.layout.partitions(all)?;
        let mut groups: BTreeMap<_, Vec<usize>> = BTreeMap::new();
        for file in files {
            if rewrites_all || all[file].size < TARGET_FILE_BYTES / 2 || has_deleted_rows(&file) {
                groups.entry(&partitions[file]).or_default().push(file);
            }
        }
        groups.retain(|_, group| {
            rewrites_all || group.len() > 1 || group.iter().any(has_deleted_rows)
        });
        let edit = Edit::new(self.clone())?;
        edit.compact(groups.into_values().flatten().collect());
        Ok(edit)
    }

    /// What `OPTIMIZE` gives, once so many files were `added` and `removed`.
    pub fn compaction_result(&self, [added, removed]: [usize; 2]) -> Result<MemoryTable> {
        let metrics = json!({"numFilesAdded": added, "numFilesRemoved": removed});
        result_of(
            OPTIMIZED,
            &[json!({"path": self.uri(), "metrics": metrics})],
        )
    }

    /// Deletes the files that no version has needed for the last so many `hours`, or else for the
    /// table's retention. A dry run lists them.
    pub fn vacuum(
        &self,
        hours: Option<f64>,
        checks_retention: bool,
        is_dry_run: bool,
        context: &QueryContext,
    ) -> Result<MemoryTable> {
        self.protocol.check_writable()?;
        let least = properties::retention(&self.metadata.configuration)?;
        let asked = hours.map(|hours| {
            SignedDuration::try_from_secs_f64(hours * 3600.0).unwrap_or(SignedDuration::MAX)
        });
        let retention = asked.unwrap_or(least);
        if retention < least && checks_retention {
            let message = format!(
                "The table keeps old files for {} hours. With less, a reader or a writer that is still running may lose its files.",
                least.as_hours()
            );
            return Err(
                Error::new("DELTA_VACUUM_RETENTION_PERIOD_TOO_SHORT", message).with_hint(
                    "If none is, SET spark.databricks.delta.retentionDurationCheck.enabled=false.",
                ),
            );
        }
        let retention_millis = i64::try_from(retention.as_millis()).unwrap_or(i64::MAX);
        let cutoff = millis(SystemTime::now()).saturating_sub(retention_millis);
        let unneeded = self.unneeded_files(cutoff, context)?;
        if is_dry_run {
            let rows: Vec<_> = unneeded
                .iter()
                .map(|path| json!({"path": uri_of(path)}))
                .collect();
            return result_of("path STRING", &rows);
        }
        let log_step = |name, parameters: Vec<(&'static str, String)>, metric| {
            let operation = Operation {
                metrics: vec![(metric, unneeded.len() as u64)],
                ..Operation::new(name, parameters)
            };
            Commit::new(self, operation, Vec::new(), Reads::default()).run(context)
        };
        log_step(
            "VACUUM START",
            vec![("retentionCheckEnabled", checks_retention.to_string())],
            "numFilesToDelete",
        )?;
        for path in &unneeded {
            context.interrupt.check()?;
            self.folder.storage.delete(path)?;
        }
        log_step(
            "VACUUM END",
            vec![("status", "COMPLETED".to_string())],
            "numDeletedFiles",
        )?;
        result_of("path STRING", &[json!({"path": self.uri()})])
    }

    /// The data file that the log calls `uri`, and that of its deletion `vector`.
    fn paths_of(
        &self,
        log: &Log,
        uri: &str,
        vector: Option<&DeletionVector>,
    ) -> Result<Vec<PathBuf>> {
        let vector = vector
            .map(|vector| log.path_of_vector(vector))
            .transpose()?
            .flatten();
        Ok(std::iter::once(self.folder.resolve(uri)?)
            .chain(vector)
            .collect())
    }

    /// The files from before `cutoff` that no version since then has.
    fn unneeded_files(&self, cutoff: i64, context: &QueryContext) -> Result<Vec<PathBuf>> {
        let storage = &*self.folder.storage;
        let mut files = Vec::new();
        self.list_below(&self.location, &mut files, context)?;
        // The log is read after the listing, so that it has every listed file that is committed.
        let log = Log::of(&self.folder, context);
        let now = log.load(None)?;
        let mut needed = Vec::new();
        for file in &now.files {
            needed.extend(self.paths_of(&log, &file.path, file.deletion_vector.as_ref())?);
        }
        // If the log's paths do not lead to the files, all of those would look unneeded.
        let listed: HashSet<&PathBuf> = files.iter().map(|file| &file.path).collect();
        for path in &needed {
            if !listed.contains(&storage.real_path(path)) && file_at(storage, path)?.is_none() {
                let message =
                    "The table's log lists this file, which is gone. Nothing was deleted.";
                return Err(
                    Error::new("FAILED_READ_FILE.FILE_NOT_EXIST", message).in_file(path, None)
                );
            }
        }
        for file in log.tombstones(&now.snapshot)? {
            if file.deletion_timestamp.is_some_and(|time| time > cutoff) {
                needed.extend(self.paths_of(&log, &file.path, file.deletion_vector.as_ref())?);
            }
        }
        let needed: HashSet<PathBuf> = needed.iter().map(|path| storage.real_path(path)).collect();
        files.retain(|file| millis(file.modified) <= cutoff && !needed.contains(&file.path));
        let mut paths: Vec<PathBuf> = files.into_iter().map(|file| file.path).collect();
        paths.sort_unstable();
        Ok(paths)
    }

    /// Adds the table's files below `folder` to `files`. Links and other tables are left alone.
    fn list_below(
        &self,
        folder: &Path,
        files: &mut Vec<FileMeta>,
        context: &QueryContext,
    ) -> Result<()> {
        context.interrupt.check()?;
        let storage = &*self.folder.storage;
        for entry in storage.list(folder)? {
            let name = entry
                .path()
                .file_name()
                .unwrap_or_default()
                .to_string_lossy();
            let is_link = storage.real_path(entry.path()) != entry.path();
            if is_link || (is_hidden(&name) && name != CHANGE_DATA) {
                continue;
            }
            match entry {
                Entry::File(file) => files.push(file),
                Entry::Folder(path) if log_kind(storage, &path)?.is_none() => {
                    self.list_below(&path, files, context)?
                }
                _ => {}
            }
        }
        Ok(())
    }
}
