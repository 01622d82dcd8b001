//! Files as plans write them: the [`WriteTarget`] of `COPY`, of `INSERT OVERWRITE DIRECTORY`, and of
//! a DataFrame that is saved at a path.

use std::path::Path;
use std::sync::{Arc, Mutex, PoisonError};

use tenon_compute::{Batch, Error, Field, QueryContext, Result, TimeZone, lock};
use tenon_plan::{
    Append, ColumnDefinition, Transaction, Version, WriteMode, WriteTarget, check_unchanged,
};

use crate::listing::PartitionValue;
use crate::names::same_name;
use crate::paths::is_hidden;
use crate::spec::FileFormat;
use crate::split::split_by_partition;
use crate::storage::{self, Storage, storage_of};
use crate::writer::{Encoder, FileWriter};

/// What a statement writes at its path.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Destination {
    /// One file, whose name or options tell its format.
    File,
    /// A folder of part files in this format, and what becomes of those that it has.
    Folder(FileFormat, WriteMode),
}

/// A path that a query's rows are to be written to.
pub struct FileTarget {
    /// The path, as the statement has it.
    pub path: String,
    /// What is written there.
    pub destination: Destination,
    /// The columns that the files hold.
    pub fields: Vec<Field>,
    /// The columns that follow those in each row, and that name its `key=value` folders.
    pub partition_columns: Vec<ColumnDefinition>,
    /// The format's options.
    pub options: Vec<(String, String)>,
}

impl FileTarget {
    fn folder_writer(
        &self,
        format: FileFormat,
        mode: WriteMode,
        context: &QueryContext,
    ) -> Result<FileWriter> {
        let storage = storage_of(&self.path, context)?;
        let mode = match mode {
            WriteMode::Overwrite => storage::WriteMode::ReplaceFolder,
            WriteMode::OverwritePartitions => storage::WriteMode::ReplacePartitions,
            WriteMode::Append => storage::WriteMode::AppendToFolder,
        };
        let Self {
            path,
            fields,
            options,
            ..
        } = self;
        let writer = FileWriter::folder(
            storage.clone(),
            path,
            format,
            fields,
            options,
            mode,
            context,
        )?;
        if mode != storage::WriteMode::ReplaceFolder {
            self.check_partitioning(&*storage)?;
        }
        if self.partition_columns.is_empty() {
            writer.with_first_file()
        } else {
            Ok(writer)
        }
    }

    /// Refuses to add to a folder that is partitioned in another way, which nobody could then read.
    fn check_partitioning(&self, storage: &dyn Storage) -> Result<()> {
        let folder = storage.path(&self.path)?;
        let fits = |below: &Path| {
            let names: Vec<_> = below.iter().map(|name| name.to_string_lossy()).collect();
            let is_level = |(name, column): (&str, &ColumnDefinition)| {
                PartitionValue::parse(name)
                    .is_some_and(|own| same_name(&own.column, &column.field.name))
            };
            let mut levels = names.iter().map(AsRef::as_ref).zip(&self.partition_columns);
            names.iter().any(|name| is_hidden(name))
                || (names.len() == self.partition_columns.len() + 1 && levels.all(is_level))
        };
        for file in storage.list_below(&folder)?.into_iter().flatten() {
            if file.bytes > 0 && !file.path.strip_prefix(&folder).is_ok_and(fits) {
                let message =
                    "The folder is partitioned in another way than the write. Nothing was written.";
                return Err(Error::new("CONFLICTING_DIRECTORY_STRUCTURES", message)
                    .in_file(file.path, None));
            }
        }
        Ok(())
    }
}

impl WriteTarget for FileTarget {
    fn describe(&self) -> String {
        match self.destination {
            Destination::File => self.path.clone(),
            Destination::Folder(format, _) => format!("{} as {}", self.path, format.name()),
        }
    }

    fn begin(&self, context: &QueryContext) -> Result<Box<dyn Transaction>> {
        let writer = match self.destination {
            Destination::File => {
                FileWriter::copy(&self.path, &self.fields, &self.options, context)?
            }
            Destination::Folder(format, mode) => self.folder_writer(format, mode, context)?,
        };
        Ok(Box::new(FileTransaction {
            encoder: writer.encoder(),
            writer: Mutex::new(writer),
            partition_columns: self.partition_columns.clone(),
            time_zone: context.time_zone.clone(),
        }))
    }

    fn sorted_columns(&self) -> usize {
        self.partition_columns.len()
    }

    fn follows_partitioning(&self) -> bool {
        self.destination != Destination::File && self.partition_columns.is_empty()
    }
}

struct FileTransaction {
    encoder: Encoder,
    writer: Mutex<FileWriter>,
    partition_columns: Vec<ColumnDefinition>,
    time_zone: TimeZone,
}

impl Transaction for FileTransaction {
    fn prepare(&self, batch: Batch) -> Result<Append<'_>> {
        let columns = &self.partition_columns;
        let mut stretches = Vec::new();
        for (partition, rows) in split_by_partition(batch, columns, &self.time_zone)? {
            stretches.push((partition.name(columns), self.encoder.encode(&rows)?));
        }
        Ok(Box::new(move || {
            let mut writer = lock(&self.writer);
            for (folders, rows) in &stretches {
                writer.enter_partition(folders)?;
                writer.append(rows)?;
            }
            Ok(())
        }))
    }

    fn next_file(&self) -> Result<()> {
        lock(&self.writer).next_file()
    }

    fn commit(self: Box<Self>, read: &[Arc<dyn Version>]) -> Result<()> {
        let writer = self
            .writer
            .into_inner()
            .unwrap_or_else(PoisonError::into_inner);
        if let Some(location) = writer.replaced_location() {
            check_unchanged(read, &location)?;
        }
        writer.commit().map(drop)
    }
}
