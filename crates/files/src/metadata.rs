//! The hidden column `_metadata`, which tells of each row's file. Scans supply it as they do a
//! partition column.

use std::path::Path;
use std::sync::Arc;
use std::time::UNIX_EPOCH;

use arrow::array::{ArrayRef, Int64Array, StringViewArray, StructArray, TimestampMicrosecondArray};
use arrow::datatypes::DataType;
use percent_encoding::{AsciiSet, CONTROLS, utf8_percent_encode};
use tenon_compute::source::{ScanRequest, Source};
use tenon_compute::statistics::{ColumnStatistics, TableStatistics};
use tenon_compute::{Error, Field, QueryContext, Result, SqlType};
use tenon_plan::{FILE_METADATA, Table, TableDefinition, Version};

use crate::errors::unreadable;
use crate::partitions::Partitions;
use crate::paths::{is_url, name};
use crate::storage::DataFile;
use crate::table::FileTable;

/// What Java's `URI` escapes in a path.
const ESCAPED: &AsciiSet = &CONTROLS
    .add(b' ')
    .add(b'"')
    .add(b'#')
    .add(b'%')
    .add(b'<')
    .add(b'>')
    .add(b'?')
    .add(b'[')
    .add(b'\\')
    .add(b']')
    .add(b'^')
    .add(b'`')
    .add(b'{')
    .add(b'|')
    .add(b'}');

fn escaped(text: &str) -> String {
    let escape = |c: char| {
        if c.is_ascii() {
            utf8_percent_encode(&c.to_string(), ESCAPED).to_string()
        } else {
            c.to_string()
        }
    };
    text.chars().map(escape).collect()
}

fn uri(path: &Path) -> Result<String> {
    if is_url(path) {
        let url = path.to_string_lossy();
        // Only the path of a web server is escaped already.
        let is_escaped = url.starts_with("http");
        return Ok(if is_escaped {
            url.into()
        } else {
            escaped(&url)
        });
    }
    let absolute = std::path::absolute(path).map_err(|cause| unreadable(path, cause))?;
    Ok(format!("file:{}", escaped(&absolute.to_string_lossy())))
}

/// The column, with a value for each of `files`. Each file counts as one block.
fn metadata(files: &[DataFile]) -> Result<(Field, ArrayRef)> {
    let mut uris = Vec::new();
    let mut sizes = Vec::new();
    let mut times = Vec::new();
    for file in files {
        uris.push(uri(file.path())?);
        sizes.push(file.bytes() as i64);
        let age = file.meta().modified.duration_since(UNIX_EPOCH).ok();
        times.push(age.map(|age| age.as_millis() as i64 * 1000));
    }
    let names: StringViewArray = files
        .iter()
        .map(|file| Some(escaped(&name(file.path()))))
        .collect();
    let sizes: ArrayRef = Arc::new(Int64Array::from(sizes));
    let times =
        TimestampMicrosecondArray::from(times).with_data_type(SqlType::Timestamp.to_arrow());
    let members: [(&str, SqlType, ArrayRef); 6] = [
        (
            "file_path",
            SqlType::String,
            Arc::new(StringViewArray::from(uris)),
        ),
        ("file_name", SqlType::String, Arc::new(names)),
        ("file_size", SqlType::BigInt, sizes.clone()),
        (
            "file_block_start",
            SqlType::BigInt,
            Arc::new(Int64Array::from(vec![0; files.len()])),
        ),
        ("file_block_length", SqlType::BigInt, sizes),
        (
            "file_modification_time",
            SqlType::Timestamp,
            Arc::new(times),
        ),
    ];
    let data_type = SqlType::Struct(
        members
            .iter()
            .map(|(name, data_type, _)| Field::new(*name, data_type.clone()))
            .collect(),
    );
    let DataType::Struct(fields) = data_type.to_arrow() else {
        return Err(Error::internal("A struct is stored as none."));
    };
    let values = StructArray::try_new(
        fields,
        members.into_iter().map(|(.., values)| values).collect(),
        None,
    )?;
    Ok((Field::new(FILE_METADATA, data_type), Arc::new(values)))
}

/// A table of files with `_metadata` as one more column.
pub struct WithMetadata {
    files: Arc<FileTable>,
    /// The table that they are the files of.
    owner: Arc<dyn Table>,
    fields: Vec<Field>,
    statistics: TableStatistics,
    constants: Partitions,
}

impl WithMetadata {
    /// `owner`, whose rows are those of `files`.
    pub fn of(files: Arc<FileTable>, owner: Arc<dyn Table>) -> Result<Arc<dyn Table>> {
        let (field, values) = metadata(files.files())?;
        let constants = files
            .partitions()
            .with(field.clone(), values, files.fields().len());
        let mut statistics = files.statistics().clone();
        statistics.columns.push(ColumnStatistics::default());
        Ok(Arc::new(Self {
            fields: [owner.fields(), &[field]].concat(),
            files,
            owner,
            statistics,
            constants,
        }))
    }
}

impl Table for WithMetadata {
    fn fields(&self) -> &[Field] {
        &self.fields
    }

    fn statistics(&self) -> &TableStatistics {
        &self.statistics
    }

    fn scan<'a>(
        &'a self,
        request: ScanRequest,
        context: &QueryContext,
    ) -> Result<Box<dyn Source + 'a>> {
        Ok(self.files.scan_with(&self.constants, request, context))
    }

    fn versions(self: Arc<Self>) -> Vec<Arc<dyn Version>> {
        self.owner.clone().versions()
    }

    fn origin(&self) -> Option<String> {
        self.owner.origin()
    }

    fn definition(&self) -> Option<&TableDefinition> {
        self.owner.definition()
    }
}
