//! A Parquet file's columns as SQL types, and the schema that Spark keeps in the footer.

use std::sync::Arc;

use arrow::datatypes::{DataType, FieldRef, Fields, Schema, TimeUnit};
use parquet::arrow::arrow_reader::{ArrowReaderMetadata, ArrowReaderOptions};
use parquet::arrow::parquet_to_arrow_schema;
use parquet::basic::{ConvertedType, Type};
use parquet::file::metadata::{FileMetaData, ParquetMetaData};
use parquet::schema::types::{SchemaDescriptor, Type as Node, TypePtr};

use serde_json::{Value, json};
use tenon_compute::ddl::parse_type;
use tenon_compute::{Field, Result, SqlType};

use super::pages::SharedFile;
use super::{Decoded, footer};
use crate::native::sql_type;

/// The footer's key for Spark's schema, which alone tells an interval from the integer that stores it.
pub(crate) const SPARK_SCHEMA_KEY: &str = "org.apache.spark.sql.parquet.row.metadata";

/// Reads the footer, and tells the Arrow reader which layouts to decode into. Gives the columns as stored too.
pub(super) fn read_footer(file: &SharedFile) -> Decoded<(ArrowReaderMetadata, Fields)> {
    let mut metadata = footer::read(file)?;
    let stored = hinted_fields(&metadata)?;
    let (mut decoded, leaves) = (stored.clone(), metadata.file_metadata().schema_descr().columns());
    if leaves.iter().any(|leaf| leaf.converted_type() == ConvertedType::INTERVAL) {
        metadata = with_intervals_as_bytes(&metadata)?.into();
        decoded = hinted_fields(&metadata)?;
    }
    let options = ArrowReaderOptions::new().with_schema(Arc::new(Schema::new(decoded)));
    Ok((ArrowReaderMetadata::try_new(metadata, options)?, stored))
}

fn with_intervals_as_bytes(metadata: &ParquetMetaData) -> Decoded<ParquetMetaData> {
    let file = metadata.file_metadata();
    let schema = SchemaDescriptor::new(intervals_as_bytes(&file.schema_descr().root_schema_ptr())?);
    let (entries, orders) = (file.key_value_metadata().cloned(), file.column_orders().cloned());
    let file = FileMetaData::new(file.version(), file.num_rows(), None, entries, schema.into(), orders);
    Ok(ParquetMetaData::new(file, metadata.row_groups().to_vec()))
}

/// `node` with plain bytes for each INTERVAL, of which the Arrow reader would drop the months.
fn intervals_as_bytes(node: &TypePtr) -> Decoded<TypePtr> {
    Ok(Arc::new(match node.as_ref() {
        Node::GroupType { basic_info, fields } => Node::GroupType {
            basic_info: basic_info.clone(),
            fields: fields.iter().map(intervals_as_bytes).collect::<Decoded<_>>()?,
        },
        Node::PrimitiveType { basic_info, .. } if basic_info.converted_type() == ConvertedType::INTERVAL => {
            let bytes = Node::primitive_type_builder(node.name(), Type::FIXED_LEN_BYTE_ARRAY).with_length(12);
            bytes.with_repetition(basic_info.repetition()).build()?
        }
        leaf => leaf.clone(),
    }))
}

fn hinted_fields(metadata: &ParquetMetaData) -> Decoded<Fields> {
    let schema = metadata.file_metadata().schema_descr();
    let mut leaves = schema.columns().iter().map(|column| column.physical_type());
    Ok(parquet_to_arrow_schema(schema, None)?.fields.iter().map(|field| hinted(field, &mut leaves)).collect())
}

/// `field` with views for strings, and with microseconds for INT96, which overflows as nanoseconds.
fn hinted(field: &FieldRef, leaves: &mut dyn Iterator<Item = Type>) -> FieldRef {
    let data_type = match field.data_type() {
        DataType::List(item) => DataType::List(hinted(item, leaves)),
        DataType::Map(entries, sorted) => DataType::Map(hinted(entries, leaves), *sorted),
        DataType::Struct(fields) => DataType::Struct(fields.iter().map(|field| hinted(field, leaves)).collect()),
        leaf => match (leaves.next(), leaf) {
            (Some(Type::INT96), _) => DataType::Timestamp(TimeUnit::Microsecond, Some("UTC".into())),
            (_, DataType::Utf8) => DataType::Utf8View,
            (_, DataType::Binary) => DataType::BinaryView,
            _ => leaf.clone(),
        },
    };
    Arc::new(field.as_ref().clone().with_data_type(data_type))
}

/// The file's columns.
pub(super) fn fields(footer: &ArrowReaderMetadata, stored: Fields) -> Result<Vec<Field>> {
    let entries = footer.metadata().file_metadata().key_value_metadata();
    let text = entries
        .into_iter()
        .flatten()
        .find(|entry| entry.key == SPARK_SCHEMA_KEY)
        .and_then(|entry| entry.value.as_ref());
    let spark = text.filter(|text| text.contains("\"interval")).and_then(|text| serde_json::from_str(text).ok());
    match with_intervals(&sql_type(&DataType::Struct(stored))?, &spark.unwrap_or(Value::Null)) {
        SqlType::Struct(fields) => Ok(fields.to_vec()),
        _ => unreachable!("a struct stays a struct"),
    }
}

fn with_intervals(stored: &SqlType, spark: &Value) -> SqlType {
    match (stored, spark.as_str().and_then(|name| parse_type(name).ok())) {
        (SqlType::Int, Some(interval @ SqlType::YearMonthInterval(..)))
        | (SqlType::BigInt, Some(interval @ SqlType::DayTimeInterval(..))) => interval,
        (SqlType::Array(element), _) => SqlType::array(with_intervals(element, &spark["elementType"])),
        (SqlType::Map(key, value), _) => {
            SqlType::map(with_intervals(key, &spark["keyType"]), with_intervals(value, &spark["valueType"]))
        }
        (SqlType::Struct(fields), _) => {
            let field = |(at, field): (usize, &Field)| {
                Field::new(&field.name, with_intervals(&field.data_type, &spark["fields"][at]["type"]))
            };
            SqlType::Struct(fields.iter().enumerate().map(field).collect())
        }
        _ => stored.clone(),
    }
}

/// The type in the JSON of Spark's schema.
pub(crate) fn spark_json(data_type: &SqlType) -> Value {
    match data_type {
        SqlType::TinyInt => "byte".into(),
        SqlType::SmallInt => "short".into(),
        SqlType::Int => "integer".into(),
        SqlType::BigInt => "long".into(),
        SqlType::Array(element) => json!({"type": "array", "elementType": spark_json(element), "containsNull": true}),
        SqlType::Map(key, value) => {
            json!({"type": "map", "keyType": spark_json(key), "valueType": spark_json(value), "valueContainsNull": true})
        }
        SqlType::Struct(fields) => {
            let field = |field: &Field| json!({"name": field.name, "type": spark_json(&field.data_type), "nullable": true, "metadata": {}});
            json!({"type": "struct", "fields": fields.iter().map(field).collect::<Vec<_>>()})
        }
        _ => data_type.catalog_name().into(),
    }
}

/// The type that Spark stores `data_type` as: intervals become integers.
pub(crate) fn stored_type(data_type: &SqlType) -> SqlType {
    match data_type {
        SqlType::YearMonthInterval(..) => SqlType::Int,
        SqlType::DayTimeInterval(..) => SqlType::BigInt,
        SqlType::Array(element) => SqlType::array(stored_type(element)),
        SqlType::Map(key, value) => SqlType::map(stored_type(key), stored_type(value)),
        SqlType::Struct(fields) => {
            SqlType::Struct(fields.iter().map(|field| Field::new(&field.name, stored_type(&field.data_type))).collect())
        }
        _ => data_type.clone(),
    }
}
