//! How delta_kernel reaches a table's log: its `Engine`, over our [`Storage`].
//!
//! The kernel names files by URL. It is told that every table is at [`ROOT`], so the table's own
//! path never has to become a URL.

use std::io::Write;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use arrow::array::RecordBatch;
use bytes::Bytes;
use delta_kernel::engine::arrow_conversion::TryFromArrow;
use delta_kernel::engine::arrow_data::{ArrowEngineData, EngineDataArrowExt};
use delta_kernel::engine::arrow_expression::ArrowEvaluationHandler;
use delta_kernel::engine::{arrow_utils, reader_options, writer_options};
use delta_kernel::schema::{SchemaRef, StructType};
use delta_kernel::{
    Engine, EngineData, EvaluationHandler, FileDataReadResultIterator, FileMeta, FileSlice,
    FilteredEngineData, JsonHandler, KernelError, KernelResult, KernelResultIterator,
    KernelResultIteratorStatic, ParquetFooter, ParquetHandler, PredicateRef, StorageHandler,
};
use parquet::arrow::ArrowWriter;
use parquet::arrow::arrow_reader::{ArrowReaderMetadata, ParquetRecordBatchReaderBuilder};
use percent_encoding::percent_decode_str;
use tenon_compute::interrupt::Interrupt;
use tenon_compute::{Error, Result};
use tenon_files::storage::{self, Entry, FILES_AHEAD, Storage, WriteMode};
use url::Url;

use super::actions::millis;
use crate::{file_at, read_whole};

/// Where the kernel takes the table to be.
pub const ROOT: &str = "table:///root/";

/// The folder of a table.
#[derive(Clone)]
pub struct Folder {
    pub storage: Arc<dyn Storage>,
    pub path: PathBuf,
}

impl Folder {
    /// The path of the file that the log calls `uri`.
    pub fn resolve(&self, uri: &str) -> Result<PathBuf> {
        let uri = uri.strip_prefix(ROOT).unwrap_or(uri);
        let text = percent_decode_str(uri).decode_utf8_lossy();
        if Url::parse(uri).is_ok_and(|url| !url.cannot_be_a_base()) {
            return self.storage.path(&text);
        }
        Ok(self.path.join(&*text))
    }

    /// Makes `bytes` the file at `path`, in one step.
    pub fn put(&self, path: &Path, bytes: &[u8], mode: WriteMode) -> Result<()> {
        let mut staged = self.storage.stage(path, mode)?;
        let mut output = staged.create("")?;
        output.write_all(bytes).map_err(|cause| {
            Error::new(
                "TASK_WRITE_FAILED",
                format!("It cannot be written: {cause}."),
            )
            .in_file(path, None)
        })?;
        output.close()?;
        staged.commit()
    }

    /// What the kernel's `error` means to the user.
    pub fn failure(&self, error: KernelError) -> Error {
        let (class, cause) = match error {
            KernelError::Backtraced { source, .. } => return self.failure(*source),
            KernelError::GenericError { source } => match source.downcast::<Error>() {
                Ok(ours) => return *ours,
                Err(other) => ("DELTA_STATE_RECOVER_ERROR", other.to_string()),
            },
            KernelError::Unsupported(what) => ("DELTA_UNSUPPORTED_FEATURES_FOR_READ", what),
            KernelError::MissingVersion(version) => (
                "DELTA_VERSIONS_NOT_CONTIGUOUS",
                format!("version {version} is missing from its log"),
            ),
            other => ("DELTA_STATE_RECOVER_ERROR", other.to_string()),
        };
        let cause = cause.replace(ROOT, "");
        let message = format!(
            "The Delta table cannot be read: {}.",
            cause.trim_end_matches('.')
        );
        Error::new(class, message).in_file(&self.path, None)
    }
}

/// The kernel's access to a folder, for one query.
#[derive(Clone)]
pub struct Handlers {
    pub folder: Folder,
    pub interrupt: Interrupt,
}

fn wrapped(error: Error) -> KernelError {
    KernelError::GenericError {
        source: Box::new(error),
    }
}

fn kernel_meta(location: Url, file: &storage::FileMeta) -> FileMeta {
    FileMeta::new(location, millis(file.modified), file.bytes)
}

impl Handlers {
    fn path(&self, url: &Url) -> KernelResult<PathBuf> {
        self.interrupt.check().map_err(wrapped)?;
        self.folder.resolve(url.as_str()).map_err(wrapped)
    }

    fn file(&self, url: &Url) -> KernelResult<storage::FileMeta> {
        let file = file_at(&*self.folder.storage, &self.path(url)?).map_err(wrapped)?;
        file.ok_or_else(|| KernelError::FileNotFound(url.to_string()))
    }

    fn read(&self, url: &Url) -> KernelResult<Bytes> {
        let bytes = read_whole(&*self.folder.storage, &self.file(url)?);
        bytes.map(Bytes::from).map_err(wrapped)
    }

    /// The first of `files`. An object store meanwhile fetches the next ones.
    fn read_first(&self, files: &[FileMeta]) -> KernelResult<Bytes> {
        let storage = &*self.folder.storage;
        let assumed =
            |file: &FileMeta| storage.assumed(&self.path(&file.location).ok()?, file.size);
        for following in files.iter().skip(1).take(FILES_AHEAD).filter_map(assumed) {
            storage.will_open(&following);
        }
        match assumed(&files[0]).filter(|file| file.bytes > 0) {
            Some(file) => read_whole(storage, &file).map(Bytes::from).map_err(wrapped),
            None => self.read(&files[0].location),
        }
    }

    /// The batches that `decode` makes of each of `files`. A file is read when its turn comes.
    fn read_each<I>(
        &self,
        files: &[FileMeta],
        decode: impl Fn(Bytes, String) -> KernelResult<I> + Send + 'static,
    ) -> FileDataReadResultIterator
    where
        I: Iterator<Item = KernelResult<ArrowEngineData>> + Send + 'static,
    {
        let handlers = self.clone();
        let files = files.to_vec();
        Box::new(
            (0..files.len()).flat_map(move |number| -> FileDataReadResultIterator {
                match handlers
                    .read_first(&files[number..])
                    .and_then(|bytes| decode(bytes, files[number].location.to_string()))
                {
                    Ok(batches) => Box::new(batches.map(|batch| Ok(Box::new(batch?) as _))),
                    Err(error) => Box::new(std::iter::once(Err(error))),
                }
            }),
        )
    }
}

impl Engine for Handlers {
    fn evaluation_handler(&self) -> Arc<dyn EvaluationHandler> {
        Arc::new(ArrowEvaluationHandler)
    }

    fn storage_handler(&self) -> Arc<dyn StorageHandler> {
        Arc::new(self.clone())
    }

    fn json_handler(&self) -> Arc<dyn JsonHandler> {
        Arc::new(self.clone())
    }

    fn parquet_handler(&self) -> Arc<dyn ParquetHandler> {
        Arc::new(self.clone())
    }
}

impl StorageHandler for Handlers {
    /// The kernel lists only the log, and finds the files of its subfolders by name.
    fn list_from(&self, start: &Url) -> KernelResult<KernelResultIteratorStatic<FileMeta>> {
        let folder = start.join(".")?;
        let mut files = Vec::new();
        for entry in self
            .folder
            .storage
            .list(&self.path(&folder)?)
            .map_err(wrapped)?
        {
            let Entry::File(file) = entry else { continue };
            let name = file.path.file_name().unwrap_or_default().to_string_lossy();
            let location = folder.join(&format!("./{name}"))?;
            if location > *start {
                files.push(kernel_meta(location, &file));
            }
        }
        files.sort();
        Ok(Box::new(files.into_iter().map(Ok)))
    }

    fn read_files(&self, files: Vec<FileSlice>) -> KernelResult<KernelResultIteratorStatic<Bytes>> {
        let handlers = self.clone();
        Ok(Box::new(files.into_iter().map(move |(url, range)| {
            let bytes = handlers.read(&url)?;
            let within = |offset: u64| bytes.len().min(offset as usize);
            Ok(match range {
                Some(range) => bytes.slice(within(range.start)..within(range.end)),
                None => bytes,
            })
        })))
    }

    fn copy_atomic(&self, from: &Url, to: &Url) -> KernelResult<()> {
        self.put(to, self.read(from)?, false)
    }

    fn put(&self, url: &Url, bytes: Bytes, overwrites: bool) -> KernelResult<()> {
        let mode = if overwrites {
            WriteMode::ReplaceFile
        } else {
            WriteMode::CreateFile
        };
        self.folder
            .put(&self.path(url)?, &bytes, mode)
            .map_err(wrapped)
    }

    fn head(&self, url: &Url) -> KernelResult<FileMeta> {
        Ok(kernel_meta(url.clone(), &self.file(url)?))
    }

    fn delete(&self, url: &Url) -> KernelResult<()> {
        self.folder
            .storage
            .delete(&self.path(url)?)
            .map_err(wrapped)
    }
}

impl JsonHandler for Handlers {
    fn parse_json(
        &self,
        texts: Box<dyn EngineData>,
        schema: SchemaRef,
    ) -> KernelResult<Box<dyn EngineData>> {
        arrow_utils::parse_json(texts, schema)
    }

    fn read_json_files(
        &self,
        files: &[FileMeta],
        schema: SchemaRef,
        _: Option<PredicateRef>,
    ) -> KernelResult<FileDataReadResultIterator> {
        let layout = Arc::new(arrow_utils::json_arrow_schema(&schema)?);
        Ok(self.read_each(files, move |bytes, location| {
            let order = arrow_utils::build_json_reorder_indices(&schema)?;
            let builder =
                arrow::json::ReaderBuilder::new(layout.clone()).with_coerce_primitive(true);
            let batches = builder.build(std::io::Cursor::new(bytes))?;
            Ok(batches.map(move |batch| arrow_utils::fixup_json_read(batch?, &order, &location)))
        }))
    }

    fn write_json_file(
        &self,
        url: &Url,
        rows: KernelResultIterator<'_, FilteredEngineData>,
        overwrites: bool,
    ) -> KernelResult<u64> {
        let bytes = arrow_utils::to_json_bytes(rows)?;
        let size = bytes.len() as u64;
        self.put(url, bytes.into(), overwrites).map(|()| size)
    }
}

impl ParquetHandler for Handlers {
    fn read_parquet_files(
        &self,
        files: &[FileMeta],
        schema: SchemaRef,
        _: Option<PredicateRef>,
    ) -> KernelResult<FileDataReadResultIterator> {
        Ok(self.read_each(files, move |bytes, location| {
            let footer = ArrowReaderMetadata::load(&bytes, reader_options())?;
            let (order, columns) = arrow_utils::parquet_read_plan(&schema, &footer)?;
            let mut builder = ParquetRecordBatchReaderBuilder::new_with_metadata(bytes, footer);
            if let Some(columns) = columns {
                builder = builder.with_projection(columns);
            }
            let schema = schema.clone();
            Ok(builder.build()?.map(move |batch| {
                arrow_utils::fixup_parquet_read(
                    batch?,
                    &order,
                    None,
                    Some(&location),
                    Some(&schema),
                )
            }))
        }))
    }

    fn write_parquet_file(
        &self,
        url: Url,
        batches: KernelResultIteratorStatic<Box<dyn EngineData>>,
    ) -> KernelResult<u64> {
        let batches = batches.map(EngineDataArrowExt::try_into_record_batch);
        let batches: Vec<RecordBatch> = batches.collect::<KernelResult<_>>()?;
        let first = batches.first().ok_or(KernelError::MissingMetadata)?;
        let mut writer =
            ArrowWriter::try_new_with_options(Vec::new(), first.schema(), writer_options())?;
        for batch in &batches {
            writer.write(batch)?;
        }
        let bytes = writer.into_inner()?;
        let size = bytes.len() as u64;
        self.put(&url, bytes.into(), true).map(|()| size)
    }

    fn read_parquet_footer(&self, file: &FileMeta) -> KernelResult<ParquetFooter> {
        let footer = ArrowReaderMetadata::load(&self.read(&file.location)?, reader_options())?;
        Ok(ParquetFooter {
            schema: Arc::new(StructType::try_from_arrow(footer.schema().as_ref())?),
        })
    }
}
