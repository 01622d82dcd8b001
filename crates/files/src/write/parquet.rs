//! Writing Parquet that Spark reads with the same types.

use std::fs::File;
use std::sync::Arc;

use arrow::array::RecordBatch;
use arrow::datatypes::{Schema, SchemaRef};
use parquet::arrow::ArrowWriter;
use parquet::arrow::arrow_writer::ArrowWriterOptions;
use parquet::basic::Compression;
use parquet::file::metadata::KeyValue;
use parquet::file::properties::WriterProperties;
use tenon_compute::{Field, Result, SqlType};

use super::{Encoded, Job, Sink, failed};
use crate::native::reshape;
use crate::parquet::schema::{SPARK_SCHEMA_KEY, spark_json, stored_type};

/// A row group is the unit of parallel reading, and the writer holds one in memory.
const ROW_GROUP_ROWS: usize = 1 << 17;
const ROW_GROUP_BYTES: usize = 32 << 20;
/// A larger dictionary leaves the cache, and costs more to read than it saves.
const DICTIONARY_BYTES: usize = 256 << 10;

struct ParquetSink {
    writer: ArrowWriter<File>,
    schema: SchemaRef,
    stored: Vec<Field>,
}

pub(super) fn sink(job: &Job, file: File) -> Result<Box<dyn Sink>> {
    let codecs = [
        ("snappy", Compression::SNAPPY),
        ("zstd", Compression::ZSTD(Default::default())),
        ("gzip", Compression::GZIP(Default::default())),
        ("lz4_raw", Compression::LZ4_RAW),
        ("none", Compression::UNCOMPRESSED),
        ("uncompressed", Compression::UNCOMPRESSED),
    ];
    let spark_schema = spark_json(&SqlType::Struct(job.fields.as_slice().into())).to_string();
    let properties = WriterProperties::builder()
        .set_compression(job.options.choice("compression", &codecs)?.unwrap_or(Compression::SNAPPY))
        .set_max_row_group_row_count(Some(ROW_GROUP_ROWS))
        .set_max_row_group_bytes(Some(ROW_GROUP_BYTES))
        .set_dictionary_page_size_limit(DICTIONARY_BYTES)
        .set_key_value_metadata(Some(vec![KeyValue::new(SPARK_SCHEMA_KEY.into(), spark_schema)]));
    let stored: Vec<_> =
        job.fields.iter().map(|field| Field::new(&field.name, stored_type(&field.data_type))).collect();
    let schema = Arc::new(Schema::new(stored.iter().map(Field::to_arrow).collect::<Vec<_>>()));
    // Arrow's own schema would name layouts that older readers do not know.
    let options = ArrowWriterOptions::new().with_properties(properties.build()).with_skip_arrow_metadata(true);
    let writer = ArrowWriter::try_new_with_options(file, schema.clone(), options).map_err(failed)?;
    Ok(Box::new(ParquetSink { writer, schema, stored }))
}

impl Sink for ParquetSink {
    fn write(&mut self, Encoded { batch, .. }: &Encoded) -> Result<()> {
        let arrays =
            batch.columns.iter().zip(&self.stored).map(|(column, field)| reshape(&column.to_array(), &field.data_type));
        let batch = RecordBatch::try_new(self.schema.clone(), arrays.collect::<Result<_, _>>()?)?;
        self.writer.write(&batch).map_err(failed)
    }

    fn finish(self: Box<Self>) -> Result<File> {
        self.writer.into_inner().map_err(failed)
    }
}
