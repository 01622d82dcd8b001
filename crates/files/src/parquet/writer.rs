//! Writing Parquet that Spark reads with the same types.

use std::collections::VecDeque;
use std::sync::Arc;

use arrow::array::{RecordBatch, new_empty_array};
use arrow::datatypes::{Schema, SchemaRef};
use parquet::arrow::ArrowWriter;
use parquet::arrow::arrow_writer::{ArrowRowGroupWriterFactory, ArrowWriterOptions};
use parquet::basic::Compression;
use parquet::errors::Result as ParquetResult;
use parquet::file::metadata::{KeyValue, RowGroupMetaData};
use parquet::file::properties::WriterProperties;
use parquet::file::writer::SerializedFileWriter;
use tenon_compute::{Batch, Field, QueryContext, Result, SqlType};

use super::row_groups::{Jobs, LeafChunk, RowGroup, value_bytes};
use super::spark_schema::{SPARK_SCHEMA_KEY, spark_json};
use super::stored::{parquet_schema, to_stored};
use crate::errors::write_failed;
use crate::format::{Encoded, FormatWriter, Sink, WriteRequest};
use crate::snapshot::StoredName;
use crate::snapshot::names::renamed;
use crate::storage::Output;

/// A row group is the unit of parallel reading, and the writer holds a few in memory.
const MAX_ROW_GROUP_ROWS: usize = 1 << 17;
const MAX_ROW_GROUP_BYTES: usize = 32 << 20;
/// A row group has a job for each column, so this many keep a laptop's threads busy.
const MAX_UNWRITTEN_GROUPS: usize = 2;
/// A larger dictionary leaves the cache, and costs more to read than it saves.
pub(super) const MAX_DICTIONARY_BYTES: usize = 256 << 10;

#[derive(Clone)]
pub(crate) struct ParquetWriter {
    properties: WriterProperties,
    is_snappy: bool,
    fields: Arc<[Field]>,
    /// The layouts that store them.
    schema: SchemaRef,
    jobs: Arc<Jobs>,
    /// How many row groups may wait for other threads.
    unwritten_groups: usize,
}

impl ParquetWriter {
    pub fn new(request: &WriteRequest) -> Result<Self> {
        let codecs = [
            ("snappy", Compression::SNAPPY),
            ("zstd", Compression::ZSTD(Default::default())),
            ("gzip", Compression::GZIP(Default::default())),
            ("lz4_raw", Compression::LZ4_RAW),
            ("none", Compression::UNCOMPRESSED),
            ("uncompressed", Compression::UNCOMPRESSED),
        ];
        let codec = request.options.choice("compression", &codecs)?;
        let spark_schema = spark_json(&SqlType::Struct(request.fields.as_slice().into()));
        let entry = KeyValue::new(SPARK_SCHEMA_KEY.into(), spark_schema.to_string());
        let names = vec![StoredName::default(); request.fields.len()];
        Self::with(
            &request.fields,
            &names,
            codec.unwrap_or(Compression::SNAPPY),
            Some(vec![entry]),
            &request.context,
        )
    }

    /// A writer of `fields` under these `names`, for a table whose log has the schema.
    pub fn mapped(fields: &[Field], names: &[StoredName], context: &QueryContext) -> Result<Self> {
        Self::with(fields, names, Compression::SNAPPY, None, context)
    }

    fn with(
        fields: &[Field],
        names: &[StoredName],
        codec: Compression,
        footer_entries: Option<Vec<KeyValue>>,
        context: &QueryContext,
    ) -> Result<Self> {
        let properties = WriterProperties::builder()
            .set_compression(codec)
            .set_dictionary_page_size_limit(MAX_DICTIONARY_BYTES)
            .set_key_value_metadata(footer_entries)
            .build();
        let mut layouts = Vec::new();
        for (field, name) in fields.iter().zip(names) {
            let stored = to_stored(
                &new_empty_array(&field.data_type.to_arrow()),
                &field.data_type,
            )?;
            layouts.push(
                name.applied_to(&field.to_arrow().with_data_type(stored.data_type().clone())),
            );
        }
        Ok(Self {
            properties,
            is_snappy: codec == Compression::SNAPPY,
            fields: fields.into(),
            schema: Arc::new(Schema::new(layouts)),
            jobs: Jobs::new(context.threads),
            unwritten_groups: if context.threads > 1 {
                MAX_UNWRITTEN_GROUPS
            } else {
                0
            },
        })
    }

    /// Starts a file.
    pub fn start(&self, output: Box<dyn Output>) -> Result<ParquetSink> {
        // Arrow's own schema would name layouts that older readers do not know.
        let options = ArrowWriterOptions::new()
            .with_properties(self.properties.clone())
            .with_skip_arrow_metadata(true)
            .with_parquet_schema(parquet_schema(&self.schema).map_err(write_failed)?);
        let (file, column_writers) =
            ArrowWriter::try_new_with_options(output, self.schema.clone(), options)
                .and_then(ArrowWriter::into_serialized_writer)
                .map_err(write_failed)?;
        Ok(ParquetSink {
            writer: self.clone(),
            file,
            column_writers,
            collected: Collected::default(),
            unwritten: VecDeque::new(),
        })
    }
}

impl FormatWriter for ParquetWriter {
    fn sink(&self, output: Box<dyn Output>) -> Result<Box<dyn Sink>> {
        Ok(Box::new(self.start(output)?))
    }
}

pub(crate) struct ParquetSink {
    writer: ParquetWriter,
    file: SerializedFileWriter<Box<dyn Output>>,
    column_writers: ArrowRowGroupWriterFactory,
    collected: Collected,
    unwritten: VecDeque<RowGroup>,
}

/// The rows of the next row group.
#[derive(Default)]
struct Collected {
    batches: Vec<RecordBatch>,
    rows: usize,
    bytes: usize,
}

impl ParquetSink {
    pub fn append(&mut self, batch: &Batch) -> Result<()> {
        let ParquetWriter { fields, schema, .. } = &self.writer;
        let mut arrays = Vec::new();
        for ((column, field), layout) in batch.columns.iter().zip(&**fields).zip(schema.fields()) {
            let stored = to_stored(&column.to_array(), &field.data_type)?;
            arrays.push(renamed(&stored, layout.data_type())?);
        }
        let mut rest = RecordBatch::try_new(schema.clone(), arrays)?;
        while rest.num_rows() > 0 {
            let rows = rest
                .num_rows()
                .min(MAX_ROW_GROUP_ROWS - self.collected.rows);
            self.collect(rest.slice(0, rows)).map_err(write_failed)?;
            rest = rest.slice(rows, rest.num_rows() - rows);
        }
        Ok(())
    }

    fn collect(&mut self, batch: RecordBatch) -> ParquetResult<()> {
        let collected = &mut self.collected;
        collected.rows += batch.num_rows();
        collected.bytes += batch
            .columns()
            .iter()
            .map(|array| value_bytes(array))
            .sum::<usize>();
        collected.batches.push(batch);
        if collected.rows == MAX_ROW_GROUP_ROWS || collected.bytes >= MAX_ROW_GROUP_BYTES {
            self.end_row_group()?;
        }
        self.write_row_groups(self.writer.unwritten_groups)
    }

    fn end_row_group(&mut self) -> ParquetResult<()> {
        let batches = std::mem::take(&mut self.collected).batches;
        if batches.is_empty() {
            return Ok(());
        }
        let number = self.file.flushed_row_groups().len() + self.unwritten.len();
        let writers = self.column_writers.create_column_writers(number)?;
        let ParquetWriter { jobs, schema, .. } = &self.writer;
        let leaves = self.file.schema_descr();
        let group = jobs.add(&batches, schema, leaves, writers, self.writer.is_snappy);
        self.unwritten.push_back(group);
        Ok(())
    }

    /// Writes the row groups that are encoded, and as many more as it takes to have only so many
    /// `left`.
    fn write_row_groups(&mut self, left: usize) -> ParquetResult<()> {
        loop {
            let is_due = self.unwritten.len() > left;
            let Some(group) = self
                .unwritten
                .pop_front_if(|group| is_due || group.is_encoded())
            else {
                return Ok(());
            };
            let mut group_writer = self.file.next_row_group()?;
            for chunk in group.into_chunks()? {
                match chunk {
                    LeafChunk::Own(own) => {
                        group_writer.append_column(&own.bytes, own.description)?
                    }
                    LeafChunk::Arrow(chunk) => chunk.append_to_row_group(&mut group_writer)?,
                }
            }
            group_writer.close()?;
        }
    }

    /// The size of the row groups that are in the file.
    pub fn bytes(&self) -> u64 {
        self.file.bytes_written() as u64
    }

    /// Ends the file, and gives its output back with nothing left in a buffer.
    pub fn close(mut self) -> Result<(Box<dyn Output>, Vec<RowGroupMetaData>)> {
        self.end_row_group().map_err(write_failed)?;
        self.write_row_groups(0).map_err(write_failed)?;
        let row_groups = self.file.flushed_row_groups().to_vec();
        Ok((self.file.into_inner().map_err(write_failed)?, row_groups))
    }
}

impl Sink for ParquetSink {
    fn write(&mut self, rows: &Encoded) -> Result<()> {
        self.append(&rows.batch)
    }

    fn finish(self: Box<Self>) -> Result<Box<dyn Output>> {
        self.close().map(|(output, _)| output)
    }
}
