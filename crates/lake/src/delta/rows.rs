//! Where the plans of an [`Edit`] put their rows.

use std::sync::Arc;

use arrow::array::{Array, ArrayRef, AsArray, Int64Array, StringViewArray};
use arrow::datatypes::{Int32Type, Int64Type};
use tenon_compute::figures::value_text;
use tenon_compute::gather::test_each;
use tenon_compute::{Batch, Column, Error, QueryContext, Result, Scalar, TimeZone, lock};
use tenon_files::snapshot::RowId;
use tenon_plan::{Append, RowAction, Table, Transaction, Version, WriteTarget};

use super::files::{FileSeries, Purpose};
use super::log::LOG;
use super::{Check, Edit};

/// The class of the error for a row of the target that several rows of the source match.
pub const REPEATED_MATCH: &str = "DELTA_MULTIPLE_SOURCE_ROW_MATCHING_TARGET_ROW_IN_MERGE";
/// How many values an error shows of a row.
const MAX_SHOWN_VALUES: usize = 10;

/// What the rows are.
#[derive(Clone)]
pub(super) enum RowKind {
    /// As [`Edit::target`] describes them.
    Changed {
        checks: Vec<Check>,
        allows_repeats: bool,
    },
    /// Old rows with their ids, which stay in the table.
    Copied,
    /// Old rows with their ids, which the change data feed is to tell of.
    Dropped,
}

#[derive(Clone)]
pub(super) struct RowTarget {
    edit: Arc<Edit>,
    kind: RowKind,
}

impl RowTarget {
    #[allow(clippy::new_ret_no_self, reason = "plans hold it as a target")]
    pub fn new(edit: &Arc<Edit>, kind: RowKind) -> Arc<dyn WriteTarget> {
        Arc::new(Self {
            edit: edit.clone(),
            kind,
        })
    }
}

impl WriteTarget for RowTarget {
    fn describe(&self) -> String {
        format!("{} as delta", self.edit.table.folder.path.display())
    }

    fn sorted_columns(&self) -> usize {
        match self.kind {
            RowKind::Changed { .. } => self.edit.table.partitioned_by().len(),
            RowKind::Copied | RowKind::Dropped => 0,
        }
    }

    fn begin(&self, context: &QueryContext) -> Result<Box<dyn Transaction>> {
        let edit = &self.edit;
        let folder = &edit.table.folder;
        folder.storage.create_folder(&folder.path.join(LOG))?;
        Ok(Box::new(RowWrite {
            rows: FileSeries::new(&edit.table, Purpose::Rows, &edit.new_files, context)?,
            feed: edit
                .has_feed()
                .then(|| {
                    FileSeries::new(&edit.table, Purpose::Changes, &edit.change_files, context)
                })
                .transpose()?,
            target: self.clone(),
            time_zone: context.time_zone.clone(),
        }))
    }
}

struct RowWrite {
    target: RowTarget,
    rows: FileSeries,
    feed: Option<FileSeries>,
    time_zone: TimeZone,
}

impl RowWrite {
    /// Fails if one of the `new` rows has a number among the `failures`.
    fn check(&self, new: &Batch, failures: &dyn Array, checks: &[Check]) -> Result<()> {
        if failures.null_count() == failures.len() {
            return Ok(());
        }
        let failures = failures.as_primitive::<Int32Type>().iter().enumerate();
        let Some((row, check)) = failures
            .filter_map(|(row, check)| Some((row, check?)))
            .next()
        else {
            return Ok(());
        };
        let columns = self.target.edit.table.fields().iter().zip(&new.columns);
        let values: Vec<String> = columns
            .take(MAX_SHOWN_VALUES)
            .map(|(field, column)| {
                let value = Scalar::new(field.data_type.clone(), &column.to_array(), row);
                format!("{} = {}", field.name, value_text(&value, &self.time_zone))
            })
            .collect();
        let check = &checks[check as usize];
        let message = format!(
            "{} is violated by the row with {}.",
            check.description,
            values.join(", ")
        );
        Err(Error::new(check.class, message).with_hint("Nothing was written."))
    }

    /// Notes what becomes of the old rows with these `ids`, and counts the rows.
    fn record(&self, ids: &Int64Array, actions: &[i32], allows_repeats: bool) -> Result<()> {
        let state = &mut *lock(&self.target.edit.state);
        for (id, &action) in ids.iter().zip(actions) {
            let Some(RowId { file, position }) = id.map(RowId::from) else {
                state.counts.inserted += u64::from(action == RowAction::Insert as i32);
                continue;
            };
            let touched = state.touched.entry(file).or_default();
            if !touched.matched.insert(position) {
                if allows_repeats {
                    continue;
                }
                let message = "Several rows of the source match one row of the target.";
                return Err(Error::new(REPEATED_MATCH, message));
            }
            if action == RowAction::Update as i32 {
                touched.updated.insert(position);
                state.counts.updated += 1;
            } else if action == RowAction::Delete as i32 {
                state.counts.deleted += 1;
            } else {
                continue;
            }
            touched.dropped.insert(position);
        }
        Ok(())
    }

    /// The rows for the table, and the kind of change that each is.
    fn changed(
        &self,
        batch: Batch,
        checks: &[Check],
        allows_repeats: bool,
    ) -> Result<(Batch, Vec<&str>)> {
        let width = self.target.edit.table.fields().len();
        let [ids, actions, failures] = [width, width + 1, width + 2];
        let action_values = batch.columns[actions].to_array();
        let action_values = action_values.as_primitive::<Int32Type>().values();
        self.record(
            batch.columns[ids].to_array().as_primitive(),
            action_values,
            allows_repeats,
        )?;

        let is_written =
            |action| action == RowAction::Insert as i32 || action == RowAction::Update as i32;
        let new = batch.filter(&test_each(action_values, is_written));
        self.check(&new, &new.columns[failures].to_array(), checks)?;
        let kind = |&action: &i32| {
            if action == RowAction::Insert as i32 {
                "insert"
            } else {
                "update_postimage"
            }
        };
        let written = action_values.iter().filter(|&&action| is_written(action));
        let kinds = if self.feed.is_some() {
            written.map(kind).collect()
        } else {
            Vec::new()
        };
        Ok((new, kinds))
    }

    /// The kind of change that each of the old rows in `batch` has had.
    fn kinds_of_dropped(&self, batch: &Batch) -> Vec<&'static str> {
        let ids = batch.columns[self.target.edit.table.fields().len()].to_array();
        let state = lock(&self.target.edit.state);
        let kind = |&id: &i64| {
            let RowId { file, position } = id.into();
            if state.touched[&file].updated.contains(position) {
                "update_preimage"
            } else {
                "delete"
            }
        };
        ids.as_primitive::<Int64Type>()
            .values()
            .iter()
            .map(kind)
            .collect()
    }
}

impl Transaction for RowWrite {
    fn prepare(&self, batch: Batch) -> Result<Append<'_>> {
        let (mut batch, kinds) = match &self.target.kind {
            RowKind::Changed {
                checks,
                allows_repeats,
            } => self.changed(batch, checks, *allows_repeats)?,
            RowKind::Dropped => (batch.clone(), self.kinds_of_dropped(&batch)),
            RowKind::Copied => {
                lock(&self.target.edit.state).counts.copied += batch.rows as u64;
                (batch, Vec::new())
            }
        };
        let mut appends = Vec::new();
        if !matches!(self.target.kind, RowKind::Dropped) {
            appends.push((&self.rows, self.rows.prepare(&batch)?));
        }
        if let Some(feed) = self.feed.as_ref().filter(|_| !kinds.is_empty()) {
            let kinds: ArrayRef = Arc::new(StringViewArray::from(kinds));
            batch.columns[self.target.edit.table.fields().len()] = Column::Flat(kinds);
            appends.push((feed, feed.prepare(&batch)?));
        }
        Ok(Box::new(move || {
            appends
                .into_iter()
                .try_for_each(|(files, rows)| files.append(rows))
        }))
    }

    /// This only ends the files. Readers see them after [`Edit::commit`].
    fn commit(self: Box<Self>, read: &[Arc<dyn Version>]) -> Result<()> {
        lock(&self.target.edit.state)
            .read_versions
            .extend_from_slice(read);
        self.rows.close()?;
        self.feed.as_ref().map_or(Ok(()), FileSeries::close)
    }
}
