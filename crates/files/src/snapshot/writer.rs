//! Writing the data files of a table that has a log.

use std::path::{Path, PathBuf};

use parquet::file::metadata::RowGroupMetaData;
use tenon_compute::{Batch, Error, Field, QueryContext, Result};

use super::StoredName;
use crate::parquet::{ParquetSink, ParquetWriter};
use crate::storage::{Entry, FileMeta, StagedWrite, Storage, WriteMode, changed};

/// What the new files of one write have in common.
pub struct DataFiles(ParquetWriter);

impl DataFiles {
    /// Prepares to write `fields` under these `names`.
    pub fn new(fields: &[Field], names: &[StoredName], context: &QueryContext) -> Result<Self> {
        ParquetWriter::mapped(fields, names, context).map(Self)
    }

    /// Starts the file at `path`, which must not exist.
    pub fn create(&self, storage: &dyn Storage, path: &Path) -> Result<DataFileWriter> {
        storage.create_folder(path.parent().unwrap_or(path))?;
        let mut staged = storage.stage(path, WriteMode::CreateFile)?;
        let sink = staged.create("").and_then(|output| self.0.start(output));
        Ok(DataFileWriter {
            sink: sink.map_err(|error| error.in_file(path, None))?,
            staged,
            path: path.into(),
        })
    }
}

/// A file that is being written. Dropping it leaves nothing.
pub struct DataFileWriter {
    sink: ParquetSink,
    staged: Box<dyn StagedWrite>,
    path: PathBuf,
}

/// A file that is safely stored.
pub struct WrittenFile {
    /// Its size and time.
    pub meta: FileMeta,
    /// Its row groups, with the statistics of their columns.
    pub row_groups: Vec<RowGroupMetaData>,
}

impl DataFileWriter {
    /// Adds rows.
    pub fn write(&mut self, batch: &Batch) -> Result<()> {
        let written = self.sink.append(batch);
        written.map_err(|error| error.in_file(&self.path, None))
    }

    /// How much has been written. The latest rows do not count yet.
    pub fn bytes(&self) -> u64 {
        self.sink.bytes()
    }

    /// Ends the file, and puts it in its place.
    pub fn finish(self, storage: &dyn Storage) -> Result<WrittenFile> {
        let placed = |error: Error| error.in_file(&self.path, None);
        let (output, row_groups) = self.sink.close().map_err(placed)?;
        output.close().map_err(placed)?;
        self.staged.commit().map_err(placed)?;
        match storage.metadata(&self.path)? {
            Some(Entry::File(meta)) => Ok(WrittenFile { meta, row_groups }),
            _ => Err(changed(&self.path)),
        }
    }
}
