//! Iceberg's types as SQL types, and how a column is found in a data file.
//!
//! Each column, member, element, key and value has an id, which never changes and is never used
//! again. A file that was written without ids is matched through the table's *name mapping*.

use std::collections::HashMap;
use std::sync::Arc;

use arrow::array::{ArrayRef, ListArray, MapArray, StructArray, new_empty_array};
use arrow::buffer::OffsetBuffer;
use arrow::datatypes::DataType;
use serde::{Deserialize, Deserializer, de};
use serde_json::Value as Json;
use tenon_compute::{Error, Field, Result, Scalar, SqlType, quote_name};
use tenon_files::snapshot::{Absent, StoredName};
use tenon_plan::{ColumnDefinition, Nullability};

use super::invalid;
use super::metadata::Metadata;
use super::values::array_of_json;

/// Iceberg's times have microseconds.
const TIME_DIGITS: u8 = 6;

#[derive(Deserialize)]
#[serde(rename_all = "kebab-case")]
pub struct Schema {
    #[serde(default)]
    pub schema_id: i32,
    pub fields: Vec<Column>,
}

/// A column, or a part of one.
#[derive(Clone, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub struct Column {
    pub id: i32,
    pub name: String,
    required: bool,
    #[serde(rename = "type")]
    kind: Kind,
    doc: Option<String>,
    /// Its value in the rows that were written before it was added.
    initial_default: Option<Json>,
}

#[derive(Clone)]
enum Kind {
    Primitive(String),
    Struct(Vec<Column>),
    List(Box<Column>),
    Map(Box<[Column; 2]>),
}

impl<'de> Deserialize<'de> for Kind {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        Self::of(&Json::deserialize(deserializer)?).map_err(de::Error::custom)
    }
}

impl Kind {
    fn of(json: &Json) -> serde_json::Result<Self> {
        let part = |name: &str| {
            Ok::<_, serde_json::Error>(Column {
                id: i32::deserialize(&json[format!("{name}-id")])?,
                name: name.to_string(),
                required: json[format!("{name}-required")]
                    .as_bool()
                    .unwrap_or(name == "key"),
                kind: Self::of(&json[name])?,
                doc: None,
                initial_default: None,
            })
        };
        match (json, json["type"].as_str()) {
            (Json::String(name), _) => Ok(Self::Primitive(name.to_lowercase())),
            (_, Some("struct")) => Ok(Self::Struct(Vec::deserialize(&json["fields"])?)),
            (_, Some("list")) => Ok(Self::List(Box::new(part("element")?))),
            (_, Some("map")) => Ok(Self::Map(Box::new([part("key")?, part("value")?]))),
            _ => Err(de::Error::custom(format!("{json} is no type"))),
        }
    }
}

/// The type that Spark gives a primitive one.
fn primitive_type(name: &str) -> Option<SqlType> {
    Some(match name {
        "unknown" => SqlType::Void,
        "boolean" => SqlType::Boolean,
        "int" => SqlType::Int,
        "long" => SqlType::BigInt,
        "float" => SqlType::Float,
        "double" => SqlType::Double,
        "date" => SqlType::Date,
        "time" => SqlType::Time(TIME_DIGITS),
        "timestamp" => SqlType::TimestampNtz,
        "timestamptz" => SqlType::Timestamp,
        "string" | "uuid" => SqlType::String,
        "binary" => SqlType::Binary,
        "variant" => SqlType::Variant,
        _ if name.starts_with("fixed[") => SqlType::Binary,
        _ => {
            let digits = name.strip_prefix("decimal(")?.strip_suffix(')')?;
            let (precision, scale) = digits.split_once(',')?;
            let precision: u8 = precision.trim().parse().ok()?;
            let scale: u8 = scale.trim().parse().ok()?;
            let is_valid = (scale.max(1)..=SqlType::MAX_PRECISION).contains(&precision);
            is_valid.then_some(SqlType::Decimal(precision, scale))?
        }
    })
}

impl Column {
    /// A column that the format itself defines.
    pub fn reserved(id: i32, name: &str, type_name: &str) -> Self {
        Self {
            id,
            name: name.to_string(),
            required: true,
            kind: Kind::Primitive(type_name.to_string()),
            doc: None,
            initial_default: None,
        }
    }

    fn parts(&self) -> &[Self] {
        match &self.kind {
            Kind::Primitive(_) => &[],
            Kind::Struct(members) => members,
            Kind::List(element) => std::slice::from_ref(element),
            Kind::Map(pair) => &pair[..],
        }
    }

    pub fn is_uuid(&self) -> bool {
        matches!(&self.kind, Kind::Primitive(name) if name == "uuid")
    }

    pub fn data_type(&self) -> Result<SqlType> {
        Ok(match &self.kind {
            Kind::Primitive(name) => primitive_type(name).ok_or_else(|| {
                let column = quote_name(&self.name);
                Error::unsupported(format!("Iceberg's type {name}, which {column} has"))
            })?,
            Kind::Struct(members) => {
                SqlType::Struct(members.iter().map(Self::field).collect::<Result<_>>()?)
            }
            Kind::List(element) => SqlType::array(element.data_type()?),
            Kind::Map(pair) => SqlType::map(pair[0].data_type()?, pair[1].data_type()?),
        })
    }

    pub fn field(&self) -> Result<Field> {
        Ok(Field::new(&self.name, self.data_type()?))
    }

    pub fn definition(&self) -> Result<ColumnDefinition> {
        Ok(ColumnDefinition {
            comment: self.doc.clone(),
            is_required: self.required,
            ..self.field()?.into()
        })
    }

    pub fn nullability(&self) -> Nullability {
        // Of a map, only the values are listed.
        let keys = usize::from(matches!(self.kind, Kind::Map(_)));
        Nullability {
            metadata: None,
            is_filled: self.required,
            parts: self.parts()[keys..].iter().map(Self::nullability).collect(),
        }
    }

    /// This column with only those members that lead to the field `id`, if it has that.
    pub fn narrowed_to(&self, id: i32) -> Option<Self> {
        match &self.kind {
            Kind::Primitive(_) if self.id == id => Some(self.clone()),
            Kind::Struct(members) => {
                let member = members.iter().find_map(|member| member.narrowed_to(id))?;
                Some(Self {
                    kind: Kind::Struct(vec![member]),
                    ..self.clone()
                })
            }
            _ => None,
        }
    }

    /// How it is found in a file, and what it is where a file lacks it.
    pub fn stored_name(&self, mapping: &NameMapping) -> Result<StoredName> {
        let absent = match &self.initial_default {
            Some(json) => Absent::Value(Scalar::new(self.data_type()?, &self.value_of(json)?, 0)),
            None if self.required => Absent::Refused,
            None => Absent::Null,
        };
        let parts = self.parts().iter().map(|part| part.stored_name(mapping));
        Ok(StoredName {
            id: Some(self.id),
            names: mapping.0.get(&self.id).cloned().unwrap_or_default(),
            parts: parts.collect::<Result<_>>()?,
            absent,
            is_uuid: self.is_uuid(),
        })
    }

    /// An array of the one value that `json` spells.
    fn value_of(&self, json: &Json) -> Result<ArrayRef> {
        let data_type = self.data_type()?;
        let misfit = || {
            invalid(format!(
                "{json} is no default for {}",
                quote_name(&self.name)
            ))
        };
        let all = |part: &Self, items: &Json| {
            let items = items.as_array().ok_or_else(misfit)?;
            let values = items.iter().map(|item| part.value_of(item));
            joined(&values.collect::<Result<Vec<_>>>()?, &part.data_type()?)
        };
        let offsets = |values: &ArrayRef| OffsetBuffer::from_lengths([values.len()]);
        Ok(match (&self.kind, &data_type.to_arrow()) {
            _ if json.is_null() => Scalar::null(data_type.clone()).array().clone(),
            (Kind::Struct(members), DataType::Struct(fields)) => {
                let value = |member: &Self| {
                    let given = json.get(member.id.to_string());
                    member.value_of(
                        given
                            .or(member.initial_default.as_ref())
                            .unwrap_or(&Json::Null),
                    )
                };
                let values = members.iter().map(value).collect::<Result<_>>()?;
                Arc::new(StructArray::try_new_with_length(
                    fields.clone(),
                    values,
                    None,
                    1,
                )?)
            }
            (Kind::List(element), DataType::List(field)) => {
                let values = all(element, json)?;
                Arc::new(ListArray::try_new(
                    field.clone(),
                    offsets(&values),
                    values,
                    None,
                )?)
            }
            (Kind::Map(pair), DataType::Map(field, _))
                if let DataType::Struct(fields) = field.data_type() =>
            {
                let values = vec![
                    all(&pair[0], &json["keys"])?,
                    all(&pair[1], &json["values"])?,
                ];
                let offsets = offsets(&values[0]);
                let entries = StructArray::try_new(fields.clone(), values, None);
                let entries = entries.map_err(|_| misfit())?;
                Arc::new(MapArray::try_new(
                    field.clone(),
                    offsets,
                    entries,
                    None,
                    false,
                )?)
            }
            _ => array_of_json(json, &data_type).ok_or_else(misfit)?,
        })
    }
}

fn joined(values: &[ArrayRef], data_type: &SqlType) -> Result<ArrayRef> {
    if values.is_empty() {
        return Ok(new_empty_array(&data_type.to_arrow()));
    }
    let values: Vec<_> = values.iter().map(AsRef::as_ref).collect();
    Ok(arrow::compute::concat(&values)?)
}

/// The names that each field may have in a file without ids.
#[derive(Default)]
pub struct NameMapping(HashMap<i32, Vec<String>>);

#[derive(Deserialize)]
#[serde(rename_all = "kebab-case")]
struct MappedField {
    field_id: Option<i32>,
    #[serde(default)]
    names: Vec<String>,
    fields: Option<Vec<MappedField>>,
}

impl NameMapping {
    /// The table's mapping. Without one, a file that has no ids can only be from the time when the
    /// table was made, so it has the names of the first schema.
    pub fn of_table(metadata: &Metadata) -> Result<Self> {
        let Some(text) = metadata.property("schema.name-mapping.default") else {
            let first = metadata.schemas().pop();
            return Ok(Self::of_columns(first.map_or(&[], |schema| &schema.fields)));
        };
        let mut pending: Vec<MappedField> = serde_json::from_str(text).map_err(invalid)?;
        let mut mapping = Self::default();
        while let Some(field) = pending.pop() {
            mapping.0.extend(field.field_id.map(|id| (id, field.names)));
            pending.extend(field.fields.into_iter().flatten());
        }
        Ok(mapping)
    }

    /// The names that `columns` have.
    pub fn of_columns(columns: &[Column]) -> Self {
        let mut pending: Vec<&Column> = columns.iter().collect();
        let mut mapping = Self::default();
        while let Some(column) = pending.pop() {
            mapping.0.insert(column.id, vec![column.name.clone()]);
            pending.extend(column.parts());
        }
        mapping
    }
}
