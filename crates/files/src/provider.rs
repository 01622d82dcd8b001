//! Files as plans see them: a [`Table`] to scan, and a [`WriteTarget`] for `COPY` and
//! `INSERT OVERWRITE DIRECTORY`.

use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex, PoisonError};

use tenon_compute::source::{ScanRequest, Source};
use tenon_compute::statistics::TableStatistics;
use tenon_compute::{Batch, Field, QueryContext, Result, lock};
use tenon_plan::{Append, Table, Transaction, Version, WriteTarget, check_unchanged};

use crate::metadata::WithMetadata;
use crate::spec::FileFormat;
use crate::table::FileTable;
use crate::writer::{Encoder, FileWriter};

impl Table for FileTable {
    fn fields(&self) -> &[Field] {
        self.fields()
    }

    fn statistics(&self) -> &TableStatistics {
        self.statistics()
    }

    fn scan<'a>(
        &'a self,
        request: ScanRequest,
        context: &QueryContext,
    ) -> Result<Box<dyn Source + 'a>> {
        self.scan(request, context)
    }

    fn sorted_by(&self) -> &[usize] {
        self.sorted_by()
    }

    fn versions(self: Arc<Self>) -> Vec<Arc<dyn Version>> {
        vec![Arc::new(Listing {
            location: self.location(),
            table: self,
        })]
    }

    fn origin(&self) -> Option<String> {
        Some(match self.paths() {
            [path] => path.display().to_string(),
            paths => format!("{} files", paths.len()),
        })
    }

    fn with_file_metadata(self: Arc<Self>, _: &QueryContext) -> Result<Option<Arc<dyn Table>>> {
        WithMetadata::of(self.clone(), self).map(Some)
    }

    fn files(&self) -> Option<Vec<std::path::PathBuf>> {
        Some(self.paths().to_vec())
    }

    fn details(&self) -> Vec<(String, String)> {
        self.describe()
    }
}

/// The files of a table, as they were when it was opened.
struct Listing {
    location: PathBuf,
    table: Arc<FileTable>,
}

impl Version for Listing {
    fn location(&self) -> &Path {
        &self.location
    }

    fn is_current(&self) -> bool {
        self.table.is_current()
    }
}

/// What a statement writes at its path.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Destination {
    /// One file, whose name or options tell its format.
    File,
    /// A folder of part files in this format.
    Folder(FileFormat),
}

/// A path that a query's rows are to be written to.
pub struct FileTarget {
    /// The path, as the statement has it.
    pub path: String,
    /// What is written there.
    pub destination: Destination,
    /// The columns of the rows.
    pub fields: Vec<Field>,
    /// The format's options.
    pub options: Vec<(String, String)>,
}

impl WriteTarget for FileTarget {
    fn describe(&self) -> String {
        match self.destination {
            Destination::File => self.path.clone(),
            Destination::Folder(format) => format!("{} as {}", self.path, format.name()),
        }
    }

    fn begin(&self, context: &QueryContext) -> Result<Box<dyn Transaction>> {
        let Self {
            path,
            fields,
            options,
            ..
        } = self;
        let writer = match self.destination {
            Destination::File => FileWriter::copy(path, fields, options, context)?,
            Destination::Folder(format) => {
                FileWriter::directory(path, format, fields, options, context)?
            }
        };
        Ok(Box::new(FileTransaction {
            encoder: writer.encoder(),
            writer: Mutex::new(writer),
        }))
    }

    fn follows_partitioning(&self) -> bool {
        self.destination != Destination::File
    }
}

struct FileTransaction {
    encoder: Encoder,
    writer: Mutex<FileWriter>,
}

impl Transaction for FileTransaction {
    fn prepare(&self, batch: Batch) -> Result<Append<'_>> {
        let encoded = self.encoder.encode(&batch)?;
        Ok(Box::new(move || lock(&self.writer).append(&encoded)))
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
