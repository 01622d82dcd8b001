//! Writing rows into a stored table.
//!
//! The rows come sorted by partition, so one file is open at a time. All files wait in a staging
//! folder for the commit.

use std::path::PathBuf;
use std::sync::{Arc, Mutex, PoisonError};

use tenon_compute::{Batch, Error, Field, QueryContext, Result, lock, quote_name};
use tenon_files::{FileWriter, is_hidden, split_by_partition};
use tenon_plan::{
    Append, Definition, IfExists, ObjectName, Partition, PartitionPattern, Transaction, Version,
    WriteMode, WriteTarget, check_unchanged,
};

use crate::Warehouse;
use crate::folder::{TableFolder, new_file_name};
use crate::journal::{Commit, Staging, Turn};
use crate::layout::names_in;
use crate::table::real_location;

#[derive(Clone, Copy)]
pub enum Purpose {
    Create(IfExists),
    Insert(WriteMode),
}

#[derive(Clone)]
pub struct TableWrite {
    pub warehouse: Warehouse,
    pub name: ObjectName,
    pub folder: TableFolder,
    pub purpose: Purpose,
    /// The partitions that the statement names.
    pub pattern: PartitionPattern,
}

/// A file that is to become part of a table.
pub struct NewFile {
    pub partition: Partition,
    pub path: PathBuf,
}

impl WriteTarget for TableWrite {
    fn describe(&self) -> String {
        let how = match self.purpose {
            Purpose::Create(_) => "create",
            Purpose::Insert(WriteMode::Append) => "append",
            Purpose::Insert(WriteMode::Overwrite) => "overwrite",
            Purpose::Insert(WriteMode::OverwritePartitions) => {
                "overwrite the partitions that get rows"
            }
        };
        format!("{}, {how}", self.name.name)
    }

    fn sorted_columns(&self) -> usize {
        let columns = self.folder.table.partition_columns().len();
        if self.pattern.single(columns).is_some() {
            0
        } else {
            columns
        }
    }

    fn begin(&self, context: &QueryContext) -> Result<Box<dyn Transaction>> {
        let table = &self.folder.table;
        Ok(Box::new(TableTransaction {
            fields: table
                .data_columns()
                .iter()
                .map(|column| column.field.clone())
                .collect(),
            options: self.folder.format()?.options_for_writing(&table.options)?,
            staging: Turn::take(&self.warehouse.layout.root)?.stage(&self.folder.location())?,
            target: self.clone(),
            context: context.clone(),
            files: Mutex::default(),
        }))
    }
}

#[derive(Default)]
struct Files {
    /// The partition of each folder within the staging folder. The last one may be open.
    partitions: Vec<Partition>,
    open: Option<FileWriter>,
}

impl Files {
    fn close(&mut self) -> Result<()> {
        self.open
            .take()
            .map_or(Ok(()), |writer| writer.commit().map(drop))
    }
}

struct TableTransaction {
    target: TableWrite,
    /// The columns that the files hold.
    fields: Vec<Field>,
    options: Vec<(String, String)>,
    context: QueryContext,
    files: Mutex<Files>,
    staging: Staging,
}

impl TableTransaction {
    fn append(&self, partition: Partition, rows: &Batch) -> Result<()> {
        let mut files = lock(&self.files);
        if files.partitions.last() != Some(&partition) {
            files.close()?;
            let folder = self.staging.path().join(files.partitions.len().to_string());
            let format = self.target.folder.format()?;
            files.open = Some(FileWriter::directory(
                &folder.to_string_lossy(),
                format,
                &self.fields,
                &self.options,
                &self.context,
            )?);
            files.partitions.push(partition);
        }
        files
            .open
            .as_mut()
            .map_or(Ok(()), |writer| writer.write(rows))
    }
}

impl Transaction for TableTransaction {
    fn prepare(&self, batch: Batch) -> Result<Append<'_>> {
        let columns = self.target.folder.table.partition_columns();
        let stretches = split_by_partition(batch, columns, &self.context.time_zone)?;
        Ok(Box::new(move || {
            stretches
                .into_iter()
                .try_for_each(|(partition, rows)| self.append(partition, &rows))
        }))
    }

    fn commit(self: Box<Self>, read: &[Arc<dyn Version>]) -> Result<()> {
        let mut files = self
            .files
            .into_inner()
            .unwrap_or_else(PoisonError::into_inner);
        files.close()?;
        let mut new_files = Vec::new();
        for (number, partition) in files.partitions.into_iter().enumerate() {
            let folder = self.staging.path().join(number.to_string());
            let paths = names_in(&folder)
                .filter(|name| !is_hidden(name))
                .map(|name| folder.join(name));
            new_files.extend(paths.map(|path| NewFile {
                partition: partition.clone(),
                path,
            }));
        }

        let TableWrite {
            warehouse,
            name,
            folder,
            purpose,
            pattern,
        } = self.target;
        let turn = Turn::take(&warehouse.layout.root)?;
        if !matches!(purpose, Purpose::Insert(WriteMode::Append)) {
            check_unchanged(read, &real_location(&folder))?;
        }
        match purpose {
            Purpose::Create(existing) => turn.commit(Some(self.staging), |commit| {
                if !warehouse.create(
                    commit,
                    &name,
                    Definition::Table(folder.table.clone()),
                    existing,
                    true,
                )? {
                    return Ok(());
                }
                add_files(commit, &folder, &new_files, None, |_| None)
            }),
            Purpose::Insert(mode) => {
                let folder = unchanged(&folder, &name)?.upgraded(&turn)?;
                turn.commit(Some(self.staging), |commit| {
                    insert(commit, &folder, mode, &pattern, &new_files)
                })
            }
        }
    }
}

/// The table now, which must still take the files that were written for it as it was `then`.
fn unchanged(then: &TableFolder, name: &ObjectName) -> Result<TableFolder> {
    let is_alike = |now: &TableFolder| {
        let now = &now.table;
        let then = &then.table;
        (
            now.fields(),
            now.partition_count,
            &now.format,
            &now.options,
            &now.location,
        ) == (
            then.fields(),
            then.partition_count,
            &then.format,
            &then.options,
            &then.location,
        )
    };
    TableFolder::read(&then.own)?
        .filter(is_alike)
        .ok_or_else(|| {
            let message = format!(
                "{} was dropped or changed meanwhile. Nothing was written.",
                quote_name(&name.name)
            );
            Error::new("CONCURRENT_TABLE_CHANGE", message)
        })
}

/// Adds `new_files` to the table, in the place of the rows that `mode` and `pattern` say.
pub fn insert(
    commit: &mut Commit,
    folder: &TableFolder,
    mode: WriteMode,
    pattern: &PartitionPattern,
    new_files: &[NewFile],
) -> Result<()> {
    let named = pattern.single(folder.table.partition_columns().len());
    let written = distinct_partitions(new_files, named.clone());
    let replaced = match mode {
        WriteMode::Append => Vec::new(),
        WriteMode::Overwrite => folder.partitions(pattern),
        WriteMode::OverwritePartitions => written
            .iter()
            .filter_map(|partition| folder.partition(partition))
            .collect(),
    };
    for partition in &replaced {
        folder.empty(commit, partition)?;
        if written
            .binary_search_by(|own| own.values.cmp(&partition.values))
            .is_err()
        {
            folder.unregister(commit, partition)?;
        }
    }
    // As in Spark, an overwrite also clears a folder that was no partition yet.
    for partition in written
        .iter()
        .filter(|partition| mode != WriteMode::Append && folder.partition(partition).is_none())
    {
        folder.empty(commit, partition)?;
    }
    add_files(commit, folder, new_files, named, |partition| {
        folder.partition(partition)
    })
}

/// The partitions of `files` and the `named` one, in the order of their values.
fn distinct_partitions(files: &[NewFile], named: Option<Partition>) -> Vec<Partition> {
    let mut partitions: Vec<Partition> = files
        .iter()
        .map(|file| file.partition.clone())
        .chain(named)
        .collect();
    partitions.sort_by(|a, b| a.values.cmp(&b.values));
    partitions.dedup();
    partitions
}

/// Moves `files` in, and makes those of their partitions that are not `known`. A `named` one is
/// made even without rows.
fn add_files(
    commit: &mut Commit,
    folder: &TableFolder,
    files: &[NewFile],
    named: Option<Partition>,
    known: impl Fn(&Partition) -> Option<Partition>,
) -> Result<()> {
    for partition in distinct_partitions(files, named) {
        if folder.is_partitioned() && known(&partition).is_none() {
            folder.register(commit, &partition)?;
        }
    }
    for (number, NewFile { partition, path }) in files.iter().enumerate() {
        let partition = known(partition).unwrap_or_else(|| partition.clone());
        let name = path.file_name().unwrap_or_default().to_string_lossy();
        let extension = name
            .split_once('.')
            .map_or("data", |(_, extension)| extension);
        commit.put(
            path,
            &folder
                .folder_of(&partition)
                .join(new_file_name(number, extension)),
            &folder.home_of(&partition),
        )?;
    }
    Ok(())
}
