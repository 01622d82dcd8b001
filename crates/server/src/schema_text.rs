//! A schema as text: the tree of `printSchema`, and the DDL of `toDDL`.

use serde_json::Value;
use tenon_compute::{Field, SqlType, quote_name};
use tenon_plan::Nullability;

use crate::types::{Column, columns_of};

/// What `toDDL` gives.
pub fn ddl(columns: &[Column]) -> String {
    let columns: Vec<String> = columns
        .iter()
        .map(|column| column_ddl(column, " "))
        .collect();
    columns.join(",")
}

/// A column or a member, with `separator` between its name and its type.
fn column_ddl((field, nulls): &Column, separator: &str) -> String {
    let is_word = |c: char| c.is_ascii_alphanumeric() || c == '_';
    let is_plain =
        field.name.chars().all(is_word) && field.name.starts_with(|c: char| !c.is_ascii_digit());
    let mut text = if is_plain {
        field.name.clone()
    } else {
        quote_name(&field.name)
    };
    text += separator;
    text += &type_ddl(&field.data_type, nulls);
    if nulls.is_filled {
        text += " NOT NULL";
    }
    if let Some(comment) = comment(nulls) {
        text += &format!(" COMMENT '{}'", comment.replace('\'', "\\'"));
    }
    text
}

/// The comment among a column's metadata.
pub fn comment(column: &Nullability) -> Option<String> {
    let metadata: Value = serde_json::from_str(column.metadata.as_deref()?).ok()?;
    metadata["comment"].as_str().map(str::to_string)
}

fn type_ddl(data_type: &SqlType, nulls: &Nullability) -> String {
    match data_type {
        SqlType::Array(element) => format!("ARRAY<{}>", type_ddl(element, &nulls.part(0))),
        SqlType::Map(key, value) => format!(
            "MAP<{}, {}>",
            type_ddl(key, &nulls.part(1)),
            type_ddl(value, &nulls.part(0))
        ),
        SqlType::Struct(members) => {
            let members = columns_of(members, nulls);
            let members: Vec<String> = members
                .iter()
                .map(|member| column_ddl(member, ": "))
                .collect();
            format!("STRUCT<{}>", members.join(", "))
        }
        other => other.to_string(),
    }
}

/// What `printSchema` prints, down to `max_depth`.
pub fn tree(columns: &[Column], max_depth: usize) -> String {
    let mut text = "root\n".to_string();
    for column in columns {
        add_branch(&mut text, column, Some("nullable"), 1, max_depth);
    }
    text
}

/// Adds the lines of a column or a part of one. `flag` is the word that says whether it may be
/// NULL.
fn add_branch(
    text: &mut String,
    (field, nulls): &Column,
    flag: Option<&str>,
    depth: usize,
    max_depth: usize,
) {
    if depth > max_depth {
        return;
    }
    let indent = "    |".repeat(depth - 1);
    let note = flag
        .map(|flag| format!(" ({flag} = {})", !nulls.is_filled))
        .unwrap_or_default();
    *text += &format!(
        " |{indent}-- {}: {}{note}\n",
        field.name,
        type_name(&field.data_type)
    );
    let mut add = |part: Column, flag| add_branch(text, &part, flag, depth + 1, max_depth);
    let named = |name: &str, data_type: &SqlType| Field::new(name, data_type.clone());
    match &field.data_type {
        SqlType::Array(element) => add(
            (named("element", element), nulls.part(0)),
            Some("containsNull"),
        ),
        SqlType::Map(key, value) => {
            add((named("key", key), nulls.part(1)), None);
            add(
                (named("value", value), nulls.part(0)),
                Some("valueContainsNull"),
            );
        }
        SqlType::Struct(members) => {
            for member in columns_of(members, nulls) {
                add(member, Some("nullable"));
            }
        }
        _ => {}
    }
}

/// Spark's `typeName`.
fn type_name(data_type: &SqlType) -> String {
    let name = match data_type {
        SqlType::TinyInt => "byte",
        SqlType::SmallInt => "short",
        SqlType::Int => "integer",
        SqlType::BigInt => "long",
        SqlType::Array(_) => "array",
        SqlType::Map(..) => "map",
        SqlType::Struct(_) => "struct",
        other => return other.catalog_name(),
    };
    name.to_string()
}
