//! Writing data files: one at a time, each within one partition.

use std::sync::{Arc, Mutex};

use arrow::array::ArrayRef;
use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, utf8_percent_encode};
use tenon_compute::{Batch, Field, QueryContext, Result, SqlType, lock};
use tenon_files::snapshot::{DataFileWriter, DataFiles, StoredName};
use tenon_plan::{ColumnDefinition, Partition};
use uuid::Uuid;

use super::actions::{Add, millis};
use super::handlers::Folder;
use super::schema::Mapping;
use super::{DeltaTable, properties, statistics};

/// A file ends once it has this size. A change of one row copies no more.
pub const TARGET_FILE_BYTES: u64 = 128 << 20;
/// The folder of the change data feed.
pub const CHANGE_DATA: &str = "_change_data";
const CHANGE_TYPE: &str = "_change_type";
const ESCAPED_IN_URIS: &AsciiSet = &NON_ALPHANUMERIC
    .remove(b'/')
    .remove(b'=')
    .remove(b'-')
    .remove(b'_')
    .remove(b'.');

/// The text of each partition column's value.
pub type PartitionKey = Vec<Option<String>>;

/// Files that no commit names yet. They are deleted on drop.
pub struct Uncommitted {
    folder: Folder,
    pub files: Mutex<Vec<Add>>,
}

impl Uncommitted {
    pub fn within(folder: &Folder) -> Arc<Self> {
        Arc::new(Self {
            folder: folder.clone(),
            files: Mutex::default(),
        })
    }
}

impl Drop for Uncommitted {
    fn drop(&mut self) {
        for file in lock(&self.files).iter() {
            // No reader sees a file that stays, and VACUUM removes it.
            let _ = self
                .folder
                .resolve(&file.path)
                .and_then(|path| self.folder.storage.delete(&path));
        }
    }
}

/// What the files of a [`FileSeries`] are for.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Purpose {
    Rows,
    /// The change data feed. Each row is followed by the kind of its change.
    Changes,
}

/// Takes rows that come partition by partition.
pub struct FileSeries {
    table: Arc<DeltaTable>,
    purpose: Purpose,
    format: DataFiles,
    /// The columns that the files hold.
    stored: Vec<usize>,
    indexed_columns: usize,
    open: Mutex<Option<OpenFile>>,
    finished: Arc<Uncommitted>,
}

struct OpenFile {
    partition: PartitionKey,
    /// Its path within the table.
    name: String,
    writer: DataFileWriter,
}

impl FileSeries {
    /// A series whose files go to `finished`.
    pub fn new(
        table: &Arc<DeltaTable>,
        purpose: Purpose,
        finished: &Arc<Uncommitted>,
        context: &QueryContext,
    ) -> Result<Self> {
        let layout = &table.layout;
        let mut stored: Vec<usize> = (0..layout.fields.len()).collect();
        stored.retain(|column| !layout.partitioned_by.contains(column));
        let mut fields: Vec<Field> = stored
            .iter()
            .map(|&column| layout.fields[column].clone())
            .collect();
        let name = |&column: &usize| {
            layout.columns[column].stored_name(layout.mapping, layout.mapping != Mapping::None)
        };
        let mut names: Vec<StoredName> = stored.iter().map(name).collect();
        if purpose == Purpose::Changes {
            stored.push(layout.fields.len());
            fields.push(Field::new(CHANGE_TYPE, SqlType::String));
            names.push(StoredName::default());
        }
        Ok(Self {
            table: table.clone(),
            purpose,
            format: DataFiles::new(&fields, &names, context)?,
            stored,
            indexed_columns: properties::indexed_columns(&table.metadata.configuration)?,
            open: Mutex::default(),
            finished: finished.clone(),
        })
    }

    /// The part of writing `batch` that any thread can do. It gives stretches of one partition each.
    pub fn prepare(&self, batch: &Batch) -> Result<Vec<(PartitionKey, Batch)>> {
        let layout = &self.table.layout;
        if batch.rows == 0 {
            return Ok(Vec::new());
        }
        let rows = Batch::from_arrays(batch.project(&self.stored).to_arrays(), batch.rows);
        let keys: Vec<ArrayRef> = batch.project(&layout.partitioned_by).to_arrays();
        if keys.is_empty() {
            return Ok(vec![(Vec::new(), rows)]);
        }
        let stretch = |range: std::ops::Range<usize>| {
            Ok((
                layout.partition_at(&keys, range.start)?,
                rows.slice(range.start, range.len()),
            ))
        };
        arrow::compute::partition(&keys)?
            .ranges()
            .into_iter()
            .map(stretch)
            .collect()
    }

    /// Adds rows that were prepared.
    pub fn append(&self, stretches: Vec<(PartitionKey, Batch)>) -> Result<()> {
        let mut open = lock(&self.open);
        for (partition, rows) in stretches {
            let is_over = |file: &mut OpenFile| {
                file.partition != partition || file.writer.bytes() >= TARGET_FILE_BYTES
            };
            if let Some(file) = open.take_if(is_over) {
                self.finish(file)?;
            }
            let file = match &mut *open {
                Some(file) => file,
                none => none.insert(self.start(partition)?),
            };
            file.writer.write(&rows)?;
        }
        Ok(())
    }

    /// Ends the file that is open.
    pub fn close(&self) -> Result<()> {
        lock(&self.open)
            .take()
            .map_or(Ok(()), |file| self.finish(file))
    }

    fn physical_names(&self) -> impl Iterator<Item = &str> {
        let layout = &self.table.layout;
        layout
            .partitioned_by
            .iter()
            .map(|&column| layout.physical_name(column))
    }

    fn start(&self, partition: PartitionKey) -> Result<OpenFile> {
        let column = |name| ColumnDefinition::from(Field::new(name, SqlType::String));
        let columns: Vec<ColumnDefinition> = self.physical_names().map(column).collect();
        let number = lock(&self.finished.files).len();
        let steps = [
            if self.purpose == Purpose::Changes {
                CHANGE_DATA
            } else {
                ""
            },
            &Partition::of(partition.clone()).name(&columns),
            &format!("part-{number:05}-{}.c000.snappy.parquet", Uuid::new_v4()),
        ];
        let steps: Vec<&str> = steps.into_iter().filter(|step| !step.is_empty()).collect();
        let name = steps.join("/");
        let folder = &self.table.folder;
        Ok(OpenFile {
            writer: self
                .format
                .create(&*folder.storage, &folder.path.join(&name))?,
            partition,
            name,
        })
    }

    fn finish(&self, file: OpenFile) -> Result<()> {
        let written = file.writer.finish(&*self.table.folder.storage)?;
        let names = self.physical_names().map(str::to_string);
        let has_rows = self.purpose == Purpose::Rows;
        lock(&self.finished.files).push(Add {
            path: utf8_percent_encode(&file.name, ESCAPED_IN_URIS).to_string(),
            partition_values: names.zip(file.partition).collect(),
            size: written.meta.bytes,
            modification_time: millis(written.meta.modified),
            data_change: has_rows,
            stats: has_rows
                .then(|| statistics::of_written(&written.row_groups, self.indexed_columns)),
            deletion_vector: None,
        });
        Ok(())
    }
}
