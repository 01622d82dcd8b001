//! Apache Parquet.
//!
//! A file is cut into *row groups*, each of those into one *column chunk* a column, and each chunk
//! into compressed *pages*. A footer at the end tells where the chunks are, and the range of the
//! values in each.
//!
//! Opening a table reads only the footers. A scan skips the row groups whose ranges rule them out,
//! and reads the rest in morsels, with one cursor a column. `flat` decodes the common types and
//! encodings, and the parquet crate's Arrow reader all others. Writing is left to that crate,
//! on several row groups at once.

mod calendar;
mod encode;
mod file;
mod flat;
mod footer;
mod hybrid;
mod indexes;
mod levels;
mod mapped;
mod pages;
mod plain;
mod reader;
mod row_groups;
mod schema;
mod snappy;
mod spark_schema;
mod statistics;
mod stored;
mod writer;

use std::sync::Arc;

use tenon_compute::{Field, Result, SqlType};

use crate::errors::type_mismatch;
use crate::format::{
    Decoded, Format, FormatWriter, OpenRequest, OpenedTable, WriteRequest, open_in_parallel,
};
use crate::names::position_near;
use crate::widening::{merge_fields, widens};
use file::ParquetFile;
pub(crate) use mapped::MappedFile;
use reader::ParquetReader;
pub(crate) use reader::{MIN_MORSEL_ROWS, morsel_rows};
pub(crate) use writer::{ParquetSink, ParquetWriter};

const SHORT_PAGE: &str = "a page is shorter than its values";

/// The format.
pub(crate) struct Parquet;

impl Format for Parquet {
    fn is_text(&self) -> bool {
        false
    }

    /// As in Spark, `compression` matters only when writing. Many scripts pass `header` and
    /// `inferSchema`, which say nothing that a Parquet file does not say itself.
    fn read_options(&self) -> &'static [&'static str] {
        &["mergeSchema", "compression", "header", "inferSchema"]
    }

    /// Reads every file's footer, and matches their columns by name.
    fn open(&self, request: &OpenRequest) -> Result<OpenedTable> {
        let merges = request
            .options
            .flag("mergeSchema")?
            .unwrap_or(request.is_short);
        let mut files = open_in_parallel(request.files, |file| {
            ParquetFile::open(file, request.context)
        })?;
        let fields = match request.schema {
            Some(schema) => schema.to_vec(),
            None if merges => merged_fields(&files)?,
            None => merged_fields(files.get(..1).unwrap_or_default())?,
        };
        for file in &mut files {
            file.positions = positions(file, &fields)?;
        }
        Ok(OpenedTable {
            fields: fields.clone(),
            statistics: statistics::of_table(&files, &fields),
            needs_sample: false,
            sorted_by: statistics::sorted_by(&files, &fields),
            detected: Vec::new(),
            reader: Box::new(ParquetReader { files, fields }),
        })
    }

    fn write_options(&self) -> &'static [&'static str] {
        &["compression"]
    }

    fn can_write(&self, data_type: &SqlType, _: &WriteRequest) -> bool {
        match data_type {
            SqlType::CalendarInterval => false,
            SqlType::Struct(members) => !members.is_empty(),
            _ => true,
        }
    }

    fn allows_repeated_names(&self) -> bool {
        false
    }

    fn writer(&self, request: &WriteRequest) -> Result<Arc<dyn FormatWriter>> {
        Ok(Arc::new(ParquetWriter::new(request)?))
    }
}

/// The columns of all `files`, in types that hold the values of each.
fn merged_fields(files: &[ParquetFile]) -> Result<Vec<Field>> {
    let mut fields = Vec::new();
    for file in files {
        let footer = file.footer.metadata().file_metadata();
        spark_schema::check_supported(footer)
            .map_err(|error| error.in_file(file.data.path(), None))?;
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
fn positions(file: &ParquetFile, fields: &[Field]) -> Result<Vec<Option<usize>>> {
    let mut positions = Vec::with_capacity(fields.len());
    for (column, field) in fields.iter().enumerate() {
        let position = position_near(&file.fields, column, &field.name);
        if let Some(stored) = position.map(|position| &file.fields[position])
            && !widens(&stored.data_type, &field.data_type)
        {
            return Err(type_mismatch(
                "FAILED_READ_FILE.PARQUET_COLUMN_DATA_TYPE_MISMATCH",
                file.data.path(),
                stored,
                field,
            ));
        }
        positions.push(position);
    }
    Ok(positions)
}
