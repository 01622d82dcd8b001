//! Writing a result to one file or to a folder of part files.
//!
//! The format turns rows into bytes, and the storage keeps those out of sight until the commit.
//! This module joins the two, and refuses before the first row what could not be read back.

use std::collections::HashSet;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use tenon_compute::{Batch, Error, Field, QueryContext, Result, quote_name};

use crate::format::{Encoded, FormatWriter, Sink, WriteRequest};
use crate::logged::check_unmanaged;
use crate::options::Options;
use crate::paths::compression_suffix;
use crate::registry::implementation;
use crate::spec::FileFormat;
use crate::storage::{StagedWrite, Storage, WriteMode, storage_of};

/// The options of `COPY` in every format.
const COPY_OPTIONS: &[&str] = &["overwrite", "format"];
/// The options of a folder in every format.
const DIRECTORY_OPTIONS: &[&str] = &["path", "compression"];

/// Does the part of writing that any thread can do, in any order: it spells the rows of a text
/// format.
#[derive(Clone)]
pub struct Encoder(Arc<dyn FormatWriter>);

impl Encoder {
    /// Prepares `batch`.
    pub fn encode(&self, batch: &Batch) -> Result<Encoded> {
        self.0.encode(batch)
    }
}

/// Writes rows beside their target. Only [`FileWriter::commit`] touches the target; dropping leaves
/// what was there.
pub struct FileWriter {
    storage: Arc<dyn Storage>,
    format: FileFormat,
    request: WriteRequest,
    writer: Arc<dyn FormatWriter>,
    /// The file that is open.
    sink: Option<Box<dyn Sink>>,
    staged: Box<dyn StagedWrite>,
    mode: WriteMode,
    /// The `key=value` folders that the next file goes into, each with its slash.
    partition: String,
    files: usize,
    rows: u64,
}

impl FileWriter {
    /// A writer of one file, as `COPY` writes it. The extension decides the format and the
    /// compression.
    pub fn copy(
        path: &str,
        fields: &[Field],
        options: &[(String, String)],
        context: &QueryContext,
    ) -> Result<Self> {
        Self::copy_in(storage_of(path, context)?, path, fields, options, context)
    }

    /// As [`Self::copy`], for a file in `storage`.
    pub fn copy_in(
        storage: Arc<dyn Storage>,
        path: &str,
        fields: &[Field],
        options: &[(String, String)],
        context: &QueryContext,
    ) -> Result<Self> {
        let path = storage.path(path)?;
        let format = format_of_copy(&path, options)?;
        let options = write_options(format, options, COPY_OPTIONS)?;
        let overwrites = options.flag("overwrite")? == Some(true);
        let mode = if overwrites {
            WriteMode::ReplaceFile
        } else {
            WriteMode::CreateFile
        };
        let request = WriteRequest {
            path,
            fields: fields.to_vec(),
            options,
            is_for_spark: false,
            context: context.clone(),
        };
        Self::start(storage, format, request, mode)?.with_first_file()
    }

    /// A writer of a folder that Spark reads at its defaults, as `INSERT OVERWRITE DIRECTORY`
    /// writes it.
    pub fn directory(
        path: &str,
        format: FileFormat,
        fields: &[Field],
        options: &[(String, String)],
        context: &QueryContext,
    ) -> Result<Self> {
        let storage = storage_of(path, context)?;
        Self::directory_in(storage, path, format, fields, options, context)
    }

    /// As [`Self::directory`], for a folder in `storage`.
    pub fn directory_in(
        storage: Arc<dyn Storage>,
        path: &str,
        format: FileFormat,
        fields: &[Field],
        options: &[(String, String)],
        context: &QueryContext,
    ) -> Result<Self> {
        let mode = WriteMode::ReplaceFolder;
        Self::folder(storage, path, format, fields, options, mode, context)?.with_first_file()
    }

    /// A writer of a folder, which has opened no file yet.
    pub(crate) fn folder(
        storage: Arc<dyn Storage>,
        path: &str,
        format: FileFormat,
        fields: &[Field],
        options: &[(String, String)],
        mode: WriteMode,
        context: &QueryContext,
    ) -> Result<Self> {
        let request = WriteRequest {
            options: write_options(format, options, DIRECTORY_OPTIONS)?,
            path: storage.path(path)?,
            fields: fields.to_vec(),
            is_for_spark: true,
            context: context.clone(),
        };
        Self::start(storage, format, request, mode)
    }

    fn start(
        storage: Arc<dyn Storage>,
        format: FileFormat,
        mut request: WriteRequest,
        mode: WriteMode,
    ) -> Result<Self> {
        request.fields = request
            .fields
            .iter()
            .map(Field::without_collation)
            .collect();
        check_fields(format, &request)?;
        let writer = implementation(format)
            .writer(&request)
            .map_err(|error| placed(error, &request.path))?;
        check_unmanaged(&*storage, &request.path)?;
        let staged = storage.stage(&request.path, mode)?;
        Ok(Self {
            storage,
            format,
            request,
            writer,
            sink: None,
            staged,
            mode,
            partition: String::new(),
            files: 0,
            rows: 0,
        })
    }

    /// Opens the first file at once, so that bad options fail before the query runs, and no rows
    /// still leave a file.
    pub(crate) fn with_first_file(mut self) -> Result<Self> {
        self.sink = Some(self.open_sink()?);
        Ok(self)
    }

    /// Sends the rows that follow to the `key=value` `folders`, unless they go there already.
    pub(crate) fn enter_partition(&mut self, folders: &str) -> Result<()> {
        if self.partition.trim_end_matches('/') != folders {
            self.close_sink()?;
            self.partition = format!("{folders}/");
        }
        Ok(())
    }

    fn open_sink(&mut self) -> Result<Box<dyn Sink>> {
        let name = format!(
            "{}part-{:05}.{}{}",
            self.partition,
            self.files,
            self.format.extension(),
            self.writer.suffix()
        );
        self.files += 1;
        let sink = self
            .staged
            .create(&name)
            .and_then(|output| self.writer.sink(output));
        sink.map_err(|error| placed(error, &self.request.path))
    }

    fn close_sink(&mut self) -> Result<()> {
        let Some(sink) = self.sink.take() else {
            return Ok(());
        };
        let closed = sink.finish().and_then(|output| output.close());
        closed.map_err(|error| placed(error, &self.request.path))
    }

    /// Adds rows.
    pub fn write(&mut self, batch: &Batch) -> Result<()> {
        self.append(&self.writer.encode(batch)?)
    }

    /// What lets other threads prepare rows for this writer.
    pub fn encoder(&self) -> Encoder {
        Encoder(self.writer.clone())
    }

    /// Adds rows that this writer's encoder has prepared.
    pub fn append(&mut self, rows: &Encoded) -> Result<()> {
        self.request.context.interrupt.check()?;
        if rows.batch.rows == 0 {
            return Ok(());
        }
        let sink = match self.sink.take() {
            Some(sink) => sink,
            None => self.open_sink()?,
        };
        self.sink
            .insert(sink)
            .write(rows)
            .map_err(|error| placed(error, &self.request.path))?;
        self.rows += rows.batch.rows as u64;
        Ok(())
    }

    /// In a folder, sends the rows that follow to another part file. For one file it does nothing.
    pub fn next_file(&mut self) -> Result<()> {
        if self.request.is_for_spark {
            self.close_sink()
        } else {
            Ok(())
        }
    }

    /// The target in the one spelling by which places are compared, if something there is replaced.
    pub(crate) fn replaced_location(&self) -> Option<PathBuf> {
        let path = &self.request.path;
        let replaces = self.mode != WriteMode::AppendToFolder && self.storage.exists(path);
        replaces.then(|| self.storage.real_path(path))
    }

    /// Puts what was written in the target's place, in one step, and tells how many rows that was.
    pub fn commit(mut self) -> Result<u64> {
        self.close_sink()?;
        self.request.context.interrupt.check()?;
        check_unmanaged(&*self.storage, &self.request.path)?;
        self.staged
            .commit()
            .map_err(|error| placed(error, &self.request.path))?;
        Ok(self.rows)
    }
}

/// The format that the option `format` names, or else the file's extension.
fn format_of_copy(path: &Path, options: &[(String, String)]) -> Result<FileFormat> {
    let format = match options
        .iter()
        .rfind(|(name, _)| name.eq_ignore_ascii_case("format"))
    {
        Some((_, name)) => FileFormat::from_name(name),
        None => FileFormat::from_path(path),
    };
    let is_compressed = !compression_suffix(path).is_empty();
    format.filter(|&format| !is_compressed || implementation(format).is_text()).ok_or_else(|| {
        Error::new("DATA_SOURCE_NOT_FOUND", "The name does not tell a format that Tenon writes.")
            .with_hint("End it in .parquet, .orc, .xlsx, or .csv, .tsv or .jsonl, which .gz or .zst may follow.")
            .in_file(path, None)
    })
}

fn write_options(
    format: FileFormat,
    given: &[(String, String)],
    common: &[&'static str],
) -> Result<Options> {
    let own = implementation(format).write_options();
    let others: Vec<_> = common
        .iter()
        .copied()
        .filter(|name| !own.contains(name))
        .collect();
    Options::new(
        given,
        &format!("writing {}", format.name()),
        &[own, &others],
    )
}

/// Refuses columns that could not be read back.
fn check_fields(format: FileFormat, request: &WriteRequest) -> Result<()> {
    let has_pattern = ["dateFormat", "timestampFormat"]
        .iter()
        .any(|name| request.options.get(name).is_some());
    if has_pattern && request.context.has_legacy_patterns {
        return Err(tenon_compute::datetime::LegacyPattern::refusal_as_option());
    }
    if request.fields.is_empty() {
        let message = "A result without columns cannot be written.";
        return Err(Error::new(
            "EMPTY_SCHEMA_NOT_SUPPORTED_FOR_DATASOURCE",
            message,
        ));
    }
    let implementation = implementation(format);
    let needs_distinct_names = request.is_for_spark || !implementation.allows_repeated_names();
    let mut names = HashSet::new();
    for field in &request.fields {
        let name = quote_name(&field.name);
        let data_type = &field.data_type;
        if data_type.contains(&|inner| !implementation.can_write(inner, request)) {
            let message = format!(
                "A {} file cannot hold the column {name}, of type {data_type}.",
                format.name()
            );
            return Err(Error::new("UNSUPPORTED_DATA_TYPE_FOR_DATASOURCE", message)
                .with_hint("CAST it to STRING."));
        }
        if needs_distinct_names && !names.insert(field.name.to_lowercase()) {
            return Err(Error::new(
                "COLUMN_ALREADY_EXISTS",
                format!("The result has two columns named {name}."),
            )
            .with_hint("Give one of them another name with AS."));
        }
    }
    Ok(())
}

/// `error` with `path` as its place, unless it has one.
fn placed(error: Error, path: &Path) -> Error {
    if error.place().is_some() {
        error
    } else {
        error.in_file(path, None)
    }
}
