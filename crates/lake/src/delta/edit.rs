//! One change of a table, from its first row to its commit.
//!
//! Every statement that changes rows is an ordinary plan that feeds [`Edit::target`]. Each row of
//! that plan has an action: insert these values, or delete or update the row with this id. New
//! values go to new files at once. Of the old rows only the ids are kept, in a bitmap for each file.
//!
//! Then [`Edit::passes`] copies what is left of the files that lost a row, and [`Edit::commit`]
//! swaps the files. So a `MERGE` joins once, and reads of the target only the columns that it names.

use std::collections::{BTreeMap, BTreeSet, HashSet};
use std::sync::{Arc, Mutex};
use std::time::SystemTime;

use roaring::RoaringBitmap;
use tenon_compute::source::{ScanFilter, ScanRequest, Source};
use tenon_compute::statistics::{ColumnStatistics, TableStatistics};
use tenon_compute::{Error, Field, QueryContext, Result, SqlType, lock};
use tenon_files::snapshot::{RowId, RowIdFilter};
use tenon_plan::{ROW_ID, Table, TableDefinition, Version, WriteTarget};

use super::actions::{Action, millis};
use super::commit::{Commit, Operation, Reads};
use super::files::{PartitionKey, Uncommitted};
use super::properties::{APPEND_ONLY, CHANGE_DATA_FEED};
use super::rows::{RowKind, RowTarget};
use super::{Check, DeltaTable};

/// A change that is under way. Dropping it leaves the table as it was.
pub struct Edit {
    pub(super) table: Arc<DeltaTable>,
    pub(super) new_files: Arc<Uncommitted>,
    pub(super) change_files: Arc<Uncommitted>,
    pub(super) state: Mutex<State>,
}

#[derive(Default)]
pub(super) struct State {
    /// By file, the rows that the statement has met.
    pub touched: BTreeMap<usize, TouchedRows>,
    pub counts: Counts,
    /// The files that leave the table, whatever rows they have.
    removed: BTreeSet<usize>,
    /// The files whose rows all move to new ones.
    compacted: Vec<usize>,
    /// Whether single rows can be deleted or updated.
    changes_rows: bool,
    reads: Reads,
    /// The versions of all data that the new rows are computed from.
    pub read_versions: Vec<Arc<dyn Version>>,
}

#[derive(Clone, Default)]
pub(super) struct TouchedRows {
    pub matched: RoaringBitmap,
    /// Those that are deleted or updated.
    pub dropped: RoaringBitmap,
    pub updated: RoaringBitmap,
}

/// What an edit has done to rows.
#[derive(Clone, Copy, Default)]
#[allow(missing_docs)]
pub struct Counts {
    pub inserted: u64,
    pub updated: u64,
    pub deleted: u64,
    pub copied: u64,
}

/// Rows of the table that must be written again. They come partition by partition.
pub struct Pass {
    /// The rows.
    pub rows: Arc<dyn Table>,
    /// Where all their columns go.
    pub target: Arc<dyn WriteTarget>,
}

impl Edit {
    /// Starts a change of `table`. If that is a draft, the commit makes it real.
    pub fn new(table: Arc<DeltaTable>) -> Result<Arc<Self>> {
        table.check_writable()?;
        let edit = Self {
            new_files: Uncommitted::within(&table.folder),
            change_files: Uncommitted::within(&table.folder),
            state: Mutex::default(),
            table,
        };
        if !edit.table.has_base_rows {
            edit.remove_all()?;
        }
        Ok(Arc::new(edit))
    }

    /// The table that is changed.
    pub fn table(&self) -> &Arc<DeltaTable> {
        &self.table
    }

    /// What has been done so far.
    pub fn counts(&self) -> Counts {
        lock(&self.state).counts
    }

    /// Refuses to take rows out of a table that only grows.
    pub fn check_removable(&self) -> Result<()> {
        if self
            .table
            .base
            .as_ref()
            .is_some_and(|base| base.metadata.is_on(APPEND_ONLY))
        {
            let message =
                format!("Rows can only be appended to this table, since it has {APPEND_ONLY}.");
            return Err(Error::new("DELTA_CANNOT_MODIFY_APPEND_ONLY", message));
        }
        Ok(())
    }

    /// The table with [`ROW_ID`] as one more column, for a statement that deletes or updates rows.
    pub fn identified_rows(self: &Arc<Self>) -> Arc<dyn Table> {
        lock(&self.state).changes_rows = true;
        Arc::new(Rows::new(self, None, None))
    }

    /// Where changed rows go. They have the table's columns, the id of the old row, a
    /// [`tenon_plan::RowAction`], the number of the first of `checks` that fails, and the partition
    /// columns again. Unless it `allows_repeats`, an old row may come only once.
    pub fn target(
        self: &Arc<Self>,
        checks: Vec<Check>,
        allows_repeats: bool,
    ) -> Arc<dyn WriteTarget> {
        RowTarget::new(
            self,
            RowKind::Changed {
                checks,
                allows_repeats,
            },
        )
    }

    /// Takes out all rows that the table has.
    pub fn remove_all(&self) -> Result<()> {
        self.check_removable()?;
        let mut state = lock(&self.state);
        state.removed.extend(0..self.table.base_files().len());
        state.reads.is_whole = true;
        Ok(())
    }

    /// Takes out the old rows of the partitions that have got new ones.
    pub fn remove_written_partitions(&self) -> Result<()> {
        self.check_removable()?;
        let layout = &self.table.layout;
        let written: HashSet<PartitionKey> = layout
            .partitions(&lock(&self.new_files.files))?
            .into_iter()
            .collect();
        let partitions = layout.partitions(self.table.base_files())?;
        let mut state = lock(&self.state);
        state
            .removed
            .extend((0..partitions.len()).filter(|&file| written.contains(&partitions[file])));
        state.reads.partitions = written;
        Ok(())
    }

    /// Says that the commit holds only if nothing else has changed any row.
    pub fn depend_on_all_rows(&self) {
        lock(&self.state).reads.is_whole = true;
    }

    /// Moves the rows of these `files` to new ones.
    pub(super) fn compact(&self, files: Vec<usize>) {
        lock(&self.state).compacted = files;
    }

    /// Whether the changed rows must also be written to the change data feed.
    pub(super) fn has_feed(&self) -> bool {
        self.table.metadata.is_on(CHANGE_DATA_FEED) && lock(&self.state).changes_rows
    }

    fn rewritten_files(&self) -> Vec<usize> {
        let state = lock(&self.state);
        let losing = state
            .touched
            .iter()
            .filter(|(_, rows)| !rows.dropped.is_empty());
        losing
            .map(|(file, _)| *file)
            .chain(state.compacted.iter().copied())
            .collect()
    }

    /// What is left to write once the target has had all rows.
    pub fn passes(self: &Arc<Self>) -> Result<Vec<Pass>> {
        let mut files = self.rewritten_files();
        if files.is_empty() {
            return Ok(Vec::new());
        }
        let partitions = self.table.layout.partitions(self.table.base_files())?;
        files.sort_by_key(|&file| &partitions[file]);
        let mut dropped = vec![RoaringBitmap::new(); partitions.len()];
        for (&file, rows) in &lock(&self.state).touched {
            dropped[file] = rows.dropped.clone();
        }
        let dropped = Arc::new(dropped);
        let pass = |wants_dropped: bool, kind| {
            let dropped = dropped.clone();
            let test = move |row: RowId| dropped[row.file].contains(row.position) == wants_dropped;
            let filter = RowIdFilter::on(self.table.rows.row_id_column(), test);
            Pass {
                rows: Arc::new(Rows::new(self, Some(files.clone()), Some(filter))),
                target: RowTarget::new(self, kind),
            }
        };
        let mut passes = vec![pass(false, RowKind::Copied)];
        passes.extend(self.has_feed().then(|| pass(true, RowKind::Dropped)));
        Ok(passes)
    }

    /// Makes the change, and tells how many files came and went. One that changes nothing makes no
    /// version.
    pub fn commit(&self, mut operation: Operation, context: &QueryContext) -> Result<[usize; 2]> {
        let mut leaving: BTreeSet<usize> = self.rewritten_files().into_iter().collect();
        let mut state = lock(&self.state);
        leaving.extend(&state.removed);
        let changes_data = state.compacted.is_empty();
        let added = lock(&self.new_files.files).clone();
        let file_counts = [added.len(), leaving.len()];
        let Counts {
            inserted,
            updated,
            copied,
            ..
        } = state.counts;
        operation.metrics.extend([
            ("numAddedFiles", added.len() as u64),
            ("numRemovedFiles", leaving.len() as u64),
            ("numOutputRows", inserted + updated + copied),
            ("numOutputBytes", added.iter().map(|file| file.size).sum()),
        ]);
        let now = millis(SystemTime::now());
        let mut actions = Vec::new();
        for file in leaving {
            actions.push(Action::Remove(
                self.table.base_files()[file].removal(now, changes_data),
            ));
        }
        for mut file in added {
            file.data_change = changes_data;
            actions.push(Action::Add(file));
        }
        actions.extend(
            lock(&self.change_files.files)
                .iter()
                .cloned()
                .map(Action::Cdc),
        );
        let mut reads = std::mem::take(&mut state.reads);
        reads.add_versions(&self.table, &state.read_versions, file_counts[1] > 0)?;
        let commit = Commit::new(&self.table, operation, actions, reads);
        if commit.is_empty() {
            return Ok(file_counts);
        }
        let outcome = commit.run(context);
        // After any other failure the commit may have been made, and then it needs its files.
        if !outcome.as_ref().is_err_and(super::commit::is_conflict) {
            lock(&self.new_files.files).clear();
            lock(&self.change_files.files).clear();
        }
        outcome.map(|()| file_counts)
    }
}

/// Rows of the table with their ids.
struct Rows {
    edit: Arc<Edit>,
    fields: Vec<Field>,
    statistics: TableStatistics,
    /// Without these, all files are read, and the edit depends on what is asked for.
    files: Option<Vec<usize>>,
    filter: Option<Arc<dyn ScanFilter>>,
}

impl Rows {
    fn new(
        edit: &Arc<Edit>,
        files: Option<Vec<usize>>,
        filter: Option<Arc<dyn ScanFilter>>,
    ) -> Self {
        let mut statistics = edit.table.statistics.clone();
        statistics.columns.push(ColumnStatistics::default());
        Self {
            edit: edit.clone(),
            fields: [edit.table.fields(), &[Field::new(ROW_ID, SqlType::BigInt)]].concat(),
            statistics,
            files,
            filter,
        }
    }
}

impl Table for Rows {
    fn fields(&self) -> &[Field] {
        &self.fields
    }

    fn statistics(&self) -> &TableStatistics {
        &self.statistics
    }

    fn scan<'a>(
        &'a self,
        mut request: ScanRequest,
        context: &QueryContext,
    ) -> Result<Box<dyn Source + 'a>> {
        let rows = &self.edit.table.rows;
        let Some(files) = self.files.clone() else {
            lock(&self.edit.state).reads.requests.push(request.clone());
            return Ok(rows.scan(request, context));
        };
        request.filters.splice(0..0, self.filter.clone());
        Ok(rows.scan_files(files, request, context))
    }

    fn origin(&self) -> Option<String> {
        self.edit.table.origin()
    }

    fn definition(&self) -> Option<&TableDefinition> {
        self.edit.table.definition()
    }
}
