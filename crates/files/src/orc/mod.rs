//! Apache ORC.
//!
//! A file is cut into *stripes* of rows. In a stripe each column, and each part of a nested one,
//! has a few *streams*: which values are present, the values, their lengths. A footer at the end
//! lists the types and the stripes.
//!
//! Opening a table reads only the footers. A scan makes one morsel of each stripe, and reads only
//! the streams of the columns that it needs. The format is implemented here because the orc-rust
//! crate brings a second copy of Arrow.

mod column_reader;
mod column_writer;
mod compression;
mod file;
mod proto;
mod reader;
mod runs;
mod schema;
mod time;
mod writer;

use std::sync::Arc;

use tenon_compute::statistics::{ColumnStatistics, TableStatistics};
use tenon_compute::{Field, Result, SqlType};

use crate::errors::type_mismatch;
use crate::format::{
    Decoded, Format, FormatWriter, OpenRequest, OpenedTable, WriteRequest, open_in_parallel,
};
use crate::names::position_near;
use crate::widening::{merge_fields, widens};
use file::OrcFile;
use reader::OrcReader;
use writer::OrcWriter;

/// What a file starts with, and its postscript ends in.
const MAGIC: &str = "ORC";

/// The format.
pub(crate) struct Orc;

impl Format for Orc {
    fn is_text(&self) -> bool {
        false
    }

    /// As in Spark, the compression matters only when writing.
    fn read_options(&self) -> &'static [&'static str] {
        &["mergeSchema", "compression", "orc.compress"]
    }

    fn open(&self, request: &OpenRequest) -> Result<OpenedTable> {
        let merges = request
            .options
            .flag("mergeSchema")?
            .unwrap_or(request.is_short);
        let files = open_in_parallel(request.files, OrcFile::open)?;
        let fields = match request.schema {
            Some(schema) => schema.to_vec(),
            None if merges => merged_fields(&files)?,
            None => merged_fields(files.get(..1).unwrap_or_default())?,
        };
        let positions = files
            .iter()
            .map(|file| positions(file, &fields))
            .collect::<Result<_>>()?;
        let rows = files.iter().map(OrcFile::rows).fold(0, u64::saturating_add);
        Ok(OpenedTable {
            fields: fields.clone(),
            statistics: TableStatistics {
                rows,
                columns: vec![ColumnStatistics::default(); fields.len()],
            },
            needs_sample: true,
            sorted_by: Vec::new(),
            detected: Vec::new(),
            reader: Box::new(OrcReader {
                files,
                fields,
                positions,
            }),
        })
    }

    fn write_options(&self) -> &'static [&'static str] {
        &["compression", "orc.compress"]
    }

    fn can_write(&self, data_type: &SqlType, _: &WriteRequest) -> bool {
        schema::kind_of(data_type).is_some()
    }

    fn allows_repeated_names(&self) -> bool {
        false
    }

    fn writer(&self, request: &WriteRequest) -> Result<Arc<dyn FormatWriter>> {
        Ok(Arc::new(OrcWriter::new(request)?))
    }
}

/// The columns of all `files`, in types that hold the values of each.
fn merged_fields(files: &[OrcFile]) -> Result<Vec<Field>> {
    let mut fields = Vec::new();
    for file in files {
        merge_fields(&mut fields, &file.fields).map_err(|conflict| {
            type_mismatch(
                "CANNOT_MERGE_SCHEMAS",
                file.data.path(),
                &conflict.later,
                &conflict.earlier,
            )
        })?;
    }
    Ok(fields)
}

/// The position of each of the table's `fields` among those of `file`, whose types must widen to
/// them.
fn positions(file: &OrcFile, fields: &[Field]) -> Result<Vec<Option<usize>>> {
    // Older versions of Hive keep the names in the metastore only.
    let is_positional = file
        .fields
        .iter()
        .all(|field| field.name.starts_with("_col"));
    let mut positions = Vec::with_capacity(fields.len());
    for (column, field) in fields.iter().enumerate() {
        let position = if is_positional {
            (column < file.fields.len()).then_some(column)
        } else {
            position_near(&file.fields, column, &field.name)
        };
        if let Some(stored) = position.map(|position| &file.fields[position])
            && !widens(&stored.data_type, &field.data_type)
        {
            return Err(type_mismatch(
                "FAILED_READ_FILE.NO_HINT",
                file.data.path(),
                stored,
                field,
            ));
        }
        positions.push(position);
    }
    Ok(positions)
}
