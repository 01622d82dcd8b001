//! Types in the protocol's three forms: messages, Spark's JSON, and DDL.

use std::sync::Arc;

use serde_json::Value;
use tenon_compute::{Batch, Error, Field, IntervalUnit, Result, SqlType, ddl};
use tenon_plan::{MemoryTable, Nullability};
use tenon_protocol::DataType;
use tenon_protocol::data_type::{self as message, Kind};
use tenon_protocol::types::{DAY_TIME, YEAR_MONTH, sql_type};

use crate::errors::{missing, required};

/// A column, and what Spark's schema says of NULL in it.
pub type Column = (Field, Nullability);

pub fn fields(columns: &[Column]) -> Vec<Field> {
    columns.iter().map(|(field, _)| field.clone()).collect()
}

/// The `members` of a struct, as columns.
pub fn columns_of(members: &[Field], nulls: &Nullability) -> Vec<Column> {
    let column = |(position, member): (usize, &Field)| (member.clone(), nulls.part(position));
    members.iter().enumerate().map(column).collect()
}

/// A table of `batches` that has these `columns`.
pub fn table(columns: Vec<Column>, batches: Vec<Batch>) -> MemoryTable {
    let (fields, declared) = columns.into_iter().unzip();
    MemoryTable::new(fields, batches).declaring(declared)
}

/// The message for a frame's `columns`.
pub fn schema(columns: &[Column]) -> Result<DataType> {
    let mut fields = Vec::new();
    for (field, nulls) in columns {
        fields.push(message::StructField {
            name: field.name.clone(),
            data_type: Some(to_message(&field.data_type, nulls)?),
            nullable: !nulls.is_filled,
            metadata: nulls.metadata.as_deref().map(str::to_string),
        });
    }
    Ok(DataType {
        kind: Some(Kind::Struct(message::Struct {
            fields,
            ..Default::default()
        })),
    })
}

pub fn to_message(data_type: &SqlType, nulls: &Nullability) -> Result<DataType> {
    let number = |units: &[IntervalUnit], unit| {
        units
            .iter()
            .position(|own| own == unit)
            .map(|place| place as i32)
    };
    let inner =
        |data_type, nulls| to_message(data_type, &nulls).map(|message| Some(Box::new(message)));
    let kind = match data_type {
        SqlType::Void => Kind::Null(Default::default()),
        SqlType::Boolean => Kind::Boolean(Default::default()),
        SqlType::TinyInt => Kind::Byte(Default::default()),
        SqlType::SmallInt => Kind::Short(Default::default()),
        SqlType::Int => Kind::Integer(Default::default()),
        SqlType::BigInt => Kind::Long(Default::default()),
        SqlType::Float => Kind::Float(Default::default()),
        SqlType::Double => Kind::Double(Default::default()),
        SqlType::String => Kind::String(Default::default()),
        SqlType::Collated(collation) => Kind::String(message::String {
            collation: collation.to_string(),
            ..Default::default()
        }),
        &SqlType::Time(precision) => Kind::Time(message::Time {
            precision: Some(precision.into()),
            ..Default::default()
        }),
        SqlType::Variant => Kind::Variant(Default::default()),
        SqlType::Binary => Kind::Binary(Default::default()),
        SqlType::Date => Kind::Date(Default::default()),
        SqlType::Timestamp => Kind::Timestamp(Default::default()),
        SqlType::TimestampNtz => Kind::TimestampNtz(Default::default()),
        SqlType::CalendarInterval => Kind::CalendarInterval(Default::default()),
        &SqlType::Decimal(precision, scale) => Kind::Decimal(message::Decimal {
            precision: Some(precision.into()),
            scale: Some(scale.into()),
            ..Default::default()
        }),
        SqlType::YearMonthInterval(first, last) => {
            Kind::YearMonthInterval(message::YearMonthInterval {
                start_field: number(YEAR_MONTH, first),
                end_field: number(YEAR_MONTH, last),
                ..Default::default()
            })
        }
        SqlType::DayTimeInterval(first, last) => Kind::DayTimeInterval(message::DayTimeInterval {
            start_field: number(DAY_TIME, first),
            end_field: number(DAY_TIME, last),
            ..Default::default()
        }),
        SqlType::Array(element) => Kind::Array(Box::new(message::Array {
            element_type: inner(element, nulls.part(0))?,
            contains_null: !nulls.part(0).is_filled,
            ..Default::default()
        })),
        SqlType::Map(key, value) => Kind::Map(Box::new(message::Map {
            key_type: inner(key, nulls.part(1))?,
            value_type: inner(value, nulls.part(0))?,
            value_contains_null: !nulls.part(0).is_filled,
            ..Default::default()
        })),
        SqlType::Struct(members) => return schema(&columns_of(members, nulls)),
    };
    Ok(DataType { kind: Some(kind) })
}

/// The type of an expression that a program declares. What Tenon would lose of it is refused.
pub fn from_message(data_type: Option<&DataType>) -> Result<SqlType> {
    check_no_metadata(&declared(data_type)?)?;
    sql_type(data_type)
}

/// The columns that a program declares as a struct.
pub fn message_columns(schema: &DataType) -> Result<Vec<Column>> {
    if let Some(Kind::Unparsed(text)) = &schema.kind {
        return parse_columns(&text.data_type_string);
    }
    let nulls = declared(Some(schema))?;
    match sql_type(Some(schema))? {
        SqlType::Struct(members) => Ok(columns_of(&members, &nulls)),
        other => Err(Error::new(
            "UNSUPPORTED_DATATYPE",
            format!("The columns of rows are a struct, and not {other}."),
        )),
    }
}

/// What a message says of the parts of its type.
fn declared(data_type: Option<&DataType>) -> Result<Nullability> {
    let part = |data_type: Option<&DataType>, is_nullable: bool| {
        Ok::<_, Error>(Nullability {
            is_filled: !is_nullable,
            ..declared(data_type)?
        })
    };
    let mut parts = Vec::new();
    match data_type.and_then(|data_type| data_type.kind.as_ref()) {
        Some(Kind::Udt(_)) => return Err(Error::unsupported("user-defined types")),
        Some(Kind::Array(array)) => {
            parts.push(part(array.element_type.as_deref(), array.contains_null)?)
        }
        Some(Kind::Map(map)) => {
            parts.push(part(map.value_type.as_deref(), map.value_contains_null)?);
            parts.push(part(map.key_type.as_deref(), false)?);
        }
        Some(Kind::Struct(members)) => {
            for member in &members.fields {
                parts.push(Nullability {
                    metadata: member.metadata.as_deref().and_then(metadata),
                    ..part(member.data_type.as_ref(), member.nullable)?
                });
            }
        }
        _ => {}
    }
    Ok(Nullability {
        parts,
        ..Nullability::default()
    })
}

/// A column's metadata, which is `json`, unless that is empty.
pub fn metadata(json: &str) -> Option<Arc<str>> {
    (!matches!(json, "" | "{}" | "null")).then(|| json.into())
}

/// Refuses metadata on the members of a value, for the places where Tenon would lose it.
pub fn check_no_metadata(value: &Nullability) -> Result<()> {
    if value.parts.iter().any(|part| part.metadata.is_some()) {
        return Err(Error::unsupported(
            "metadata on the members of a struct here",
        ));
    }
    value.parts.iter().try_for_each(check_no_metadata)
}

/// A list of columns, in JSON or in DDL.
pub fn parse_columns(text: &str) -> Result<Vec<Column>> {
    if let Ok(json) = serde_json::from_str::<Value>(text) {
        return json_columns(&json);
    }
    ddl::parse_columns(text)
}

/// The columns of a struct in Spark's JSON.
pub fn json_columns(json: &Value) -> Result<Vec<Column>> {
    let column = |field: &Value| {
        if !field["metadata"]["__COLLATIONS"].is_null() {
            return Err(Error::unsupported("a collation in a StructType")
                .with_hint("Give the schema as text."));
        }
        let name = field["name"]
            .as_str()
            .ok_or_else(|| missing("name for a column"))?;
        Ok((
            Field::new(name, json_type(&field["type"])?),
            json_member(field),
        ))
    };
    let fields = required(json["fields"].as_array(), "columns in its schema")?;
    fields.iter().map(column).collect()
}

fn json_member(field: &Value) -> Nullability {
    Nullability {
        metadata: metadata(&field["metadata"].to_string()),
        ..json_nullability(&field["type"], &field["nullable"])
    }
}

fn json_nullability(json: &Value, is_nullable: &Value) -> Nullability {
    let parts = match json["type"].as_str() {
        Some("array") => vec![json_nullability(
            &json["elementType"],
            &json["containsNull"],
        )],
        Some("map") => vec![
            json_nullability(&json["valueType"], &json["valueContainsNull"]),
            json_nullability(&json["keyType"], &false.into()),
        ],
        _ => json["fields"]
            .as_array()
            .into_iter()
            .flatten()
            .map(json_member)
            .collect(),
    };
    Nullability {
        is_filled: *is_nullable == false,
        parts,
        metadata: None,
    }
}

/// The type of an expression in Spark's JSON.
pub fn from_json(json: &Value) -> Result<SqlType> {
    check_no_metadata(&json_nullability(json, &Value::Null))?;
    json_type(json)
}

fn json_type(json: &Value) -> Result<SqlType> {
    match (json.as_str(), json["type"].as_str()) {
        (Some(name), _) => ddl::parse_type(name),
        (_, Some("array")) => Ok(SqlType::array(json_type(&json["elementType"])?)),
        (_, Some("map")) => Ok(SqlType::map(
            json_type(&json["keyType"])?,
            json_type(&json["valueType"])?,
        )),
        (_, Some("struct")) => Ok(SqlType::Struct(fields(&json_columns(json)?).into())),
        _ => Err(Error::unsupported("user-defined types")),
    }
}
