//! Delta and Iceberg tables.
//!
//! In both, a log says which Parquet files make up each version of the table. This crate reads the
//! log, and hands the files to `tenon_files::snapshot`, which scans them like any others. So rows
//! never pass through the formats' libraries.
//!
//! Delta tables can also be changed: see [`delta::Edit`].

pub mod delta;
mod iceberg;
mod travel;

use std::path::Path;
use std::sync::Arc;

use tenon_compute::{Error, QueryContext, Result};
use tenon_files::storage::{Entry, FileMeta, Storage, storage_of};
use tenon_files::{LogKind, is_glob, log_kind};
use tenon_plan::{AsOf, DataSource, LakeFormat, Table};

/// The format of `source`, if that is a table with a log: the one that it names, or else the one
/// that is found at its path.
pub fn format_of(source: &DataSource, context: &QueryContext) -> Result<Option<LakeFormat>> {
    if let Some(name) = &source.format {
        return Ok(LakeFormat::from_name(name));
    }
    if is_glob(&source.path) {
        return Ok(None);
    }
    let storage = storage_of(&source.path, context)?;
    let path = storage.path(&source.path)?;
    if !matches!(storage.metadata(&path), Ok(Some(Entry::Folder(_)))) {
        return Ok(None);
    }
    Ok(match log_kind(&*storage, &path)? {
        Some(LogKind::Delta) => Some(LakeFormat::Delta),
        Some(LogKind::Iceberg) => Some(LakeFormat::Iceberg),
        _ => None,
    })
}

/// The table of this `format` at `source`, `as_of` the state that this or its options choose.
pub fn open(
    format: LakeFormat,
    source: &DataSource,
    as_of: Option<AsOf>,
    context: &QueryContext,
) -> Result<Arc<dyn Table>> {
    if source.schema.is_some() {
        let message = "The table's log has its columns, so none can be declared.";
        return Err(Error::new("DATA_SOURCE_TABLE_SCHEMA_MISMATCH", message));
    }
    let as_of = travel::chosen_by(&source.options, as_of, format, &context.time_zone)?;
    Ok(match format {
        LakeFormat::Delta => delta::DeltaTable::open(&source.path, as_of, context)?,
        LakeFormat::Iceberg => iceberg::open(&source.path, as_of, context)?,
    })
}

/// The file at `path`, if there is one.
fn file_at(storage: &dyn Storage, path: &Path) -> Result<Option<FileMeta>> {
    Ok(match storage.metadata(path)? {
        Some(Entry::File(file)) => Some(file),
        _ => None,
    })
}

/// All bytes of `file`.
fn read_whole(storage: &dyn Storage, file: &FileMeta) -> Result<Vec<u8>> {
    // The size may come from a log, and be anything.
    let mut bytes = Vec::new();
    bytes.try_reserve_exact(file.bytes as usize).map_err(|_| {
        let message = format!("There is no memory for its {} bytes.", file.bytes);
        Error::new("FAILED_READ_FILE.LIMIT_EXCEEDED", message).in_file(&file.path, None)
    })?;
    bytes.resize(file.bytes as usize, 0);
    if !bytes.is_empty() {
        let reader = storage.open(file)?;
        reader.will_read(0..file.bytes);
        reader.read_at(0, &mut bytes)?;
    }
    Ok(bytes)
}
