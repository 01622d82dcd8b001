//! A table's columns, in Spark's JSON. Metadata that we do not know is kept as it is.

use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};
use tenon_compute::{Error, Field, Result, SqlType, ddl, quote_if_needed, quote_name};
use tenon_files::snapshot::StoredName;
use tenon_plan::{ColumnDefinition, Length, Nullability};

const COMMENT: &str = "comment";
const DECLARED_TYPE: &str = "__CHAR_VARCHAR_TYPE_STRING";
const DEFAULT: &str = "CURRENT_DEFAULT";
const ID: &str = "delta.columnMapping.id";
const INVARIANT: &str = "delta.invariants";
const PHYSICAL_NAME: &str = "delta.columnMapping.physicalName";

/// How the columns are found in data files.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Mapping {
    /// By their own names.
    None,
    /// By physical names, which never change.
    Name,
    /// By their numbers.
    Id,
}

/// A column, or a member of a struct.
#[derive(Clone, PartialEq, Serialize, Deserialize)]
pub struct Column {
    pub name: String,
    #[serde(rename = "type")]
    kind: Kind,
    nullable: bool,
    #[serde(default)]
    metadata: Map<String, Value>,
}

#[derive(Clone, PartialEq, Serialize, Deserialize)]
#[serde(untagged)]
enum Kind {
    Flat(String),
    Nested(Box<Nested>),
}

#[derive(Clone, PartialEq, Serialize, Deserialize)]
#[serde(
    tag = "type",
    rename_all = "lowercase",
    rename_all_fields = "camelCase"
)]
enum Nested {
    Struct {
        fields: Vec<Column>,
    },
    Array {
        element_type: Kind,
        contains_null: bool,
    },
    Map {
        key_type: Kind,
        value_type: Kind,
        value_contains_null: bool,
    },
}

/// What must be true of every row.
#[derive(Clone)]
pub struct Check {
    /// The condition.
    pub sql: String,
    /// The error's class, where it is false or NULL.
    pub class: &'static str,
    /// What the error calls it.
    pub description: String,
}

pub fn parse(text: &str) -> Result<Vec<Column>> {
    match serde_json::from_str(text) {
        Ok(Nested::Struct { fields }) => Ok(fields),
        _ => Err(Error::new(
            "DELTA_STATE_RECOVER_ERROR",
            "The table's schema is damaged.",
        )),
    }
}

pub fn to_text(columns: Vec<Column>) -> String {
    serde_json::json!(Nested::Struct { fields: columns }).to_string()
}

pub fn same_name(a: &str, b: &str) -> bool {
    a.to_lowercase() == b.to_lowercase()
}

/// Calls `visit` with each of `columns` and of the members within them.
pub fn visit(columns: &mut [Column], visit: &mut dyn FnMut(&mut Column)) {
    for column in columns {
        visit(column);
        column.kind.visit(visit);
    }
}

/// Adds those of `fields` and of their members that `columns` lack.
pub fn evolve(columns: &mut Vec<Column>, fields: &[Field]) -> Result<()> {
    for field in fields {
        match columns
            .iter_mut()
            .find(|column| same_name(&column.name, &field.name))
        {
            Some(column) => column.kind.evolve(&field.data_type)?,
            None => columns.push(Column::new(&field.clone().into())?),
        }
    }
    Ok(())
}

impl Kind {
    /// `data_type`, which the column `name` has.
    fn new(data_type: &SqlType, name: &str) -> Result<Self> {
        let flat = |name: &str| Ok(Self::Flat(name.to_string()));
        let nested = match data_type {
            SqlType::TinyInt => return flat("byte"),
            SqlType::SmallInt => return flat("short"),
            SqlType::Int => return flat("integer"),
            SqlType::BigInt => return flat("long"),
            SqlType::Boolean
            | SqlType::Float
            | SqlType::Double
            | SqlType::Decimal(..)
            | SqlType::String
            | SqlType::Binary
            | SqlType::Date
            | SqlType::Timestamp
            | SqlType::TimestampNtz
            | SqlType::Variant => return flat(&data_type.catalog_name()),
            SqlType::Array(element) => Nested::Array {
                element_type: Self::new(element, name)?,
                contains_null: true,
            },
            SqlType::Map(key, value) => Nested::Map {
                key_type: Self::new(key, name)?,
                value_type: Self::new(value, name)?,
                value_contains_null: true,
            },
            SqlType::Struct(members) if !members.is_empty() => {
                let member = |member: &Field| Column::new(&member.clone().into());
                Nested::Struct {
                    fields: members.iter().map(member).collect::<Result<_>>()?,
                }
            }
            other => {
                let message = format!(
                    "A Delta table cannot hold {other}, which {} has.",
                    quote_name(name)
                );
                return Err(
                    Error::new("DELTA_UNSUPPORTED_DATA_TYPES", message).with_hint("Add a CAST.")
                );
            }
        };
        Ok(Self::Nested(Box::new(nested)))
    }

    fn nested(&self) -> Option<&Nested> {
        match self {
            Self::Flat(_) => None,
            Self::Nested(nested) => Some(nested),
        }
    }

    fn sql_type(&self) -> Result<SqlType> {
        let nested = match self {
            Self::Flat(name) => return ddl::parse_type(name),
            Self::Nested(nested) => nested,
        };
        Ok(match &**nested {
            Nested::Array { element_type, .. } => SqlType::array(element_type.sql_type()?),
            Nested::Map {
                key_type,
                value_type,
                ..
            } => SqlType::map(key_type.sql_type()?, value_type.sql_type()?),
            Nested::Struct { fields } => {
                SqlType::Struct(fields.iter().map(Column::field).collect::<Result<_>>()?)
            }
        })
    }

    fn visit(&mut self, each: &mut dyn FnMut(&mut Column)) {
        let Self::Nested(nested) = self else { return };
        match &mut **nested {
            Nested::Struct { fields } => visit(fields, each),
            Nested::Array { element_type, .. } => element_type.visit(each),
            Nested::Map {
                key_type,
                value_type,
                ..
            } => {
                key_type.visit(each);
                value_type.visit(each);
            }
        }
    }

    fn evolve(&mut self, data_type: &SqlType) -> Result<()> {
        let Self::Nested(nested) = self else {
            return Ok(());
        };
        match (&mut **nested, data_type) {
            (Nested::Struct { fields }, SqlType::Struct(members)) => evolve(fields, members),
            (
                Nested::Array {
                    element_type: own, ..
                },
                SqlType::Array(given),
            )
            | (
                Nested::Map {
                    value_type: own, ..
                },
                SqlType::Map(_, given),
            ) => own.evolve(given),
            _ => Ok(()),
        }
    }

    fn stored_parts(&self, mapping: Mapping, has_ids: bool) -> Vec<StoredName> {
        let part = |kind: &Self| StoredName {
            parts: kind.stored_parts(mapping, has_ids),
            ..StoredName::default()
        };
        match self.nested() {
            None => Vec::new(),
            Some(Nested::Array { element_type, .. }) => vec![part(element_type)],
            Some(Nested::Map {
                key_type,
                value_type,
                ..
            }) => vec![part(key_type), part(value_type)],
            Some(Nested::Struct { fields }) => fields
                .iter()
                .map(|member| member.stored_name(mapping, has_ids))
                .collect(),
        }
    }

    fn nullability(&self, nullable: bool) -> Nullability {
        let parts = match self.nested() {
            None => Vec::new(),
            Some(Nested::Array {
                element_type: kind,
                contains_null: nullable,
            })
            | Some(Nested::Map {
                value_type: kind,
                value_contains_null: nullable,
                ..
            }) => {
                vec![kind.nullability(*nullable)]
            }
            Some(Nested::Struct { fields }) => fields.iter().map(Column::nullability).collect(),
        };
        Nullability {
            metadata: None,
            is_filled: !nullable,
            parts,
        }
    }
}

impl Column {
    pub fn new(definition: &ColumnDefinition) -> Result<Self> {
        let field = &definition.field;
        let mut column = Self {
            name: field.name.clone(),
            kind: Kind::new(&field.data_type, &field.name)?,
            nullable: true,
            metadata: Map::new(),
        };
        column.declare(definition);
        Ok(column)
    }

    /// Takes over all that `definition` says beside the name and the type.
    pub fn declare(&mut self, definition: &ColumnDefinition) {
        self.nullable = !definition.is_required;
        let declared_type = definition
            .length
            .map(|_| definition.type_name().to_lowercase());
        let entries = [
            (COMMENT, definition.comment.clone()),
            (DEFAULT, definition.default.clone()),
            (DECLARED_TYPE, declared_type),
        ];
        for (key, value) in entries {
            match value {
                Some(text) => self.metadata.insert(key.to_string(), text.into()),
                None => self.metadata.remove(key),
            };
        }
    }

    fn text(&self, key: &str) -> Option<&str> {
        self.metadata.get(key)?.as_str()
    }

    pub fn field(&self) -> Result<Field> {
        Ok(Field::new(&self.name, self.kind.sql_type()?))
    }

    pub fn definition(&self) -> Result<ColumnDefinition> {
        let characters = |start: &str| {
            self.text(DECLARED_TYPE)?
                .strip_prefix(start)?
                .strip_suffix(')')?
                .parse()
                .ok()
        };
        Ok(ColumnDefinition {
            field: self.field()?,
            length: characters("char(")
                .map(Length::Fixed)
                .or(characters("varchar(").map(Length::AtMost)),
            default: self.text(DEFAULT).map(str::to_string),
            comment: self.text(COMMENT).map(str::to_string),
            is_required: !self.nullable,
        })
    }

    pub fn nullability(&self) -> Nullability {
        self.kind.nullability(self.nullable)
    }

    /// Its name in data files, statistics and partition values.
    pub fn physical_name(&self, mapping: Mapping) -> &str {
        let mapped = self
            .text(PHYSICAL_NAME)
            .filter(|_| mapping != Mapping::None);
        mapped.unwrap_or(&self.name)
    }

    pub fn id(&self) -> Option<i64> {
        self.metadata.get(ID)?.as_i64()
    }

    /// Gives it a number and a physical name.
    pub fn map_to(&mut self, id: i64, physical_name: String) {
        self.metadata.insert(ID.to_string(), id.into());
        self.metadata
            .insert(PHYSICAL_NAME.to_string(), physical_name.into());
    }

    pub fn stored_name(&self, mapping: Mapping, has_ids: bool) -> StoredName {
        StoredName {
            id: self.id().filter(|_| has_ids).map(|id| id as i32),
            names: vec![self.physical_name(mapping).to_string()],
            parts: self.kind.stored_parts(mapping, has_ids),
            ..StoredName::default()
        }
    }

    /// What about it Tenon cannot write, if anything.
    pub fn unwritable_feature(&self) -> Option<&'static str> {
        let has = |start: &str| self.metadata.keys().any(|key| key.starts_with(start));
        if has("delta.generationExpression") {
            Some("generatedColumns")
        } else if has("delta.identity.") {
            Some("identityColumns")
        } else if self.kind.nested().is_some() && has(DECLARED_TYPE) {
            Some("CHAR or VARCHAR inside another type")
        } else {
            None
        }
    }

    /// Adds what it demands of its values to `checks`. It is a member of the columns `within`.
    pub fn add_checks(&self, within: &str, checks: &mut Vec<Check>) {
        let path = format!("{within}{}", quote_if_needed(&self.name));
        let quoted: String = format!("{within}{}", quote_name(&self.name));
        let mut not_null = |sql: String| {
            checks.push(Check {
                sql,
                class: "DELTA_NOT_NULL_CONSTRAINT_VIOLATED",
                description: format!("The NOT NULL constraint of {path}"),
            })
        };
        if !self.nullable {
            not_null(format!("{quoted} IS NOT NULL"));
        }
        let has_no_null =
            |values: &str| format!("coalesce(NOT exists({values}, x -> x IS NULL), true)");
        match self.kind.nested() {
            Some(Nested::Array {
                contains_null: false,
                ..
            }) => not_null(has_no_null(&quoted)),
            Some(Nested::Map {
                value_contains_null: false,
                ..
            }) => not_null(has_no_null(&format!("map_values({quoted})"))),
            Some(Nested::Struct { fields }) => fields
                .iter()
                .for_each(|member| member.add_checks(&format!("{quoted}."), checks)),
            _ => {}
        }
        let invariant = self
            .text(INVARIANT)
            .and_then(|text| serde_json::from_str::<Value>(text).ok());
        if let Some(sql) = invariant
            .as_ref()
            .and_then(|rule| rule["expression"]["expression"].as_str())
        {
            checks.push(Check::constraint(&path, sql));
        }
    }
}

impl Check {
    /// The `CHECK` constraint `name`.
    pub fn constraint(name: &str, sql: &str) -> Self {
        Self {
            sql: sql.to_string(),
            class: "DELTA_VIOLATE_CONSTRAINT_WITH_VALUES",
            description: format!("The CHECK constraint {name} ({sql})"),
        }
    }
}
