//! Finding a table's columns in files that call them otherwise.
//!
//! Delta and Iceberg rename a column without touching its files. There it goes by a number, or by a
//! name that never changes. The same holds for the members of its structs.

use std::collections::HashMap;
use std::sync::Arc;

use arrow::array::{Array, ArrayData, ArrayRef, make_array};
use arrow::datatypes::{DataType, Field as ArrowField, FieldRef, Fields};
use parquet::arrow::PARQUET_FIELD_ID_META_KEY;
use tenon_compute::{Field, Result, SqlType};

use crate::names::same_name;

/// What data files call a column, or a part of one.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct StoredName {
    /// Its number. In a file that has such numbers, it alone decides.
    pub id: Option<i32>,
    /// The names that it may have. The first is written.
    pub names: Vec<String>,
    /// The same for a struct's members, an array's element, or a map's key and value.
    pub parts: Vec<StoredName>,
}

fn id_of(field: &ArrowField) -> Option<i32> {
    field
        .metadata()
        .get(PARQUET_FIELD_ID_META_KEY)?
        .parse()
        .ok()
}

impl StoredName {
    /// Its place among the `stored` fields of a file. It is most `likely` where the table has it.
    pub(crate) fn position_in(&self, stored: &Fields, likely: usize) -> Option<usize> {
        let find = |is_it: &dyn Fn(&ArrowField) -> bool| match stored.get(likely) {
            Some(field) if is_it(field) => Some(likely),
            _ => stored.iter().position(|field| is_it(field)),
        };
        if self.id.is_some() && stored.iter().any(|field| id_of(field).is_some()) {
            return find(&|field| id_of(field) == self.id);
        }
        self.names.iter().find_map(|name| {
            find(&|field| field.name() == name)
                .or_else(|| find(&|field| same_name(field.name(), name)))
        })
    }

    /// `field` as it is to be written.
    pub(crate) fn applied_to(&self, field: &ArrowField) -> ArrowField {
        let members = |members: &Fields| -> Fields {
            let named = members.iter().zip(&self.parts);
            named
                .map(|(member, name)| name.applied_to(member))
                .collect()
        };
        let data_type = match (field.data_type(), self.parts.first()) {
            (DataType::Struct(own), Some(_)) => DataType::Struct(members(own)),
            (DataType::List(item), Some(name)) => DataType::List(name.applied_to(item).into()),
            (DataType::Map(entries, is_sorted), Some(_)) => {
                let unnamed = Self {
                    parts: self.parts.clone(),
                    ..Self::default()
                };
                DataType::Map(unnamed.applied_to(entries).into(), *is_sorted)
            }
            (other, _) => other.clone(),
        };
        let id = self
            .id
            .map(|id| (PARQUET_FIELD_ID_META_KEY.to_string(), id.to_string()));
        let name = self.names.first().unwrap_or(field.name());
        ArrowField::new(name, data_type, field.is_nullable()).with_metadata(HashMap::from_iter(id))
    }
}

/// `data_type` with the names that the members of its structs have in a file's `layout`.
pub(crate) fn as_in_file(data_type: &SqlType, name: &StoredName, layout: &DataType) -> SqlType {
    let part = |data_type: &SqlType, at: usize, stored: &FieldRef| match name.parts.get(at) {
        Some(name) => as_in_file(data_type, name, stored.data_type()),
        None => data_type.clone(),
    };
    match (data_type, layout) {
        (SqlType::Array(element), DataType::List(item)) => SqlType::array(part(element, 0, item)),
        (SqlType::Map(key, value), DataType::Map(entries, _))
            if let DataType::Struct(pair) = entries.data_type()
                && pair.len() == 2 =>
        {
            SqlType::map(part(key, 0, &pair[0]), part(value, 1, &pair[1]))
        }
        (SqlType::Struct(members), DataType::Struct(stored)) if !name.parts.is_empty() => {
            let member = |(at, (member, name)): (usize, (&Field, &StoredName))| {
                match name
                    .position_in(stored, at)
                    .map(|position| &stored[position])
                {
                    Some(stored) => Field::new(stored.name(), part(&member.data_type, at, stored)),
                    // The file may have a dropped member of this name, which must not be read.
                    None => Field::new(format!("\0{}", member.name), member.data_type.clone()),
                }
            };
            SqlType::Struct(
                members
                    .iter()
                    .zip(&name.parts)
                    .enumerate()
                    .map(member)
                    .collect(),
            )
        }
        _ => data_type.clone(),
    }
}

/// `array` in a `layout` that differs from its own only in names.
pub(crate) fn renamed(array: &ArrayRef, layout: &DataType) -> Result<ArrayRef> {
    if array.data_type() == layout {
        return Ok(Arc::clone(array));
    }
    renamed_data(array.to_data(), layout).map(make_array)
}

fn renamed_data(data: ArrayData, layout: &DataType) -> Result<ArrayData> {
    let parts = match layout {
        DataType::Struct(members) => members.to_vec(),
        DataType::List(part) | DataType::Map(part, _) => vec![part.clone()],
        _ => return Ok(data),
    };
    let children = data
        .child_data()
        .iter()
        .zip(parts)
        .map(|(child, part)| renamed_data(child.clone(), part.data_type()))
        .collect::<Result<_>>()?;
    let builder = data.into_builder().data_type(layout.clone());
    Ok(builder.child_data(children).build()?)
}
