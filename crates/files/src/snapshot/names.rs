//! Finding a table's columns in files that call them otherwise.
//!
//! Delta and Iceberg rename a column without touching its files. There it goes by a number, or by a
//! name that never changes. The same holds for the members of its structs.

use std::collections::HashMap;
use std::sync::Arc;

use arrow::array::{
    Array, ArrayData, ArrayRef, AsArray, ListArray, MapArray, StringViewArray, StructArray,
    make_array,
};
use arrow::datatypes::{DataType, Field as ArrowField, FieldRef, Fields};
use parquet::arrow::PARQUET_FIELD_ID_META_KEY;
use tenon_compute::{Column, Error, Field, Result, Scalar, SqlType, quote_name};
use uuid::Uuid;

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
    /// What it is in a file that lacks it.
    pub absent: Absent,
    /// Whether it is the text of a UUID, which files hold as 16 bytes.
    pub is_uuid: bool,
}

/// The values of a column, or of a part of one, that a file lacks.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub enum Absent {
    /// It is NULL.
    #[default]
    Null,
    /// It has this value in all rows.
    Value(Scalar),
    /// Every file must have it.
    Refused,
}

/// How the name starts that a member is read by if the file lacks it. No stored name does.
const ABSENT_MARK: char = '\0';

impl Absent {
    /// So many `rows` of `field`.
    pub(crate) fn values(&self, field: &Field, rows: usize) -> Result<Column> {
        match self {
            Self::Null => Ok(Column::nulls(&field.data_type.to_arrow(), rows)),
            Self::Value(value) => Ok(value.to_column(rows)),
            Self::Refused => {
                let name = quote_name(&field.name);
                let message = format!("The file lacks the required column {name}.");
                Err(Error::new("FAILED_READ_FILE.NO_HINT", message))
            }
        }
    }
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
        (SqlType::String, DataType::FixedSizeBinary(16)) if name.is_uuid => SqlType::Binary,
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
                    None => Field::new(
                        format!("{ABSENT_MARK}{}", member.name),
                        member.data_type.clone(),
                    ),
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

/// The values of `data_type` for an `array` that was read in the type that [`as_in_file`] gives.
pub(crate) fn as_in_table(
    array: &ArrayRef,
    data_type: &SqlType,
    name: &StoredName,
) -> Result<ArrayRef> {
    let layout = data_type.to_arrow();
    let part = |values: &ArrayRef, data_type: &SqlType, at: usize| match name.parts.get(at) {
        Some(name) => as_in_table(values, data_type, name),
        None => Ok(values.clone()),
    };
    Ok(match (data_type, &layout) {
        _ if *array.data_type() == layout => array.clone(),
        (SqlType::Array(element), DataType::List(item)) => {
            let (_, offsets, values, nulls) = array.as_list::<i32>().clone().into_parts();
            let values = part(&values, element, 0)?;
            Arc::new(ListArray::try_new(item.clone(), offsets, values, nulls)?)
        }
        (SqlType::Map(key, value), DataType::Map(entries, _))
            if let DataType::Struct(pair) = entries.data_type() =>
        {
            let (_, offsets, stored, nulls, _) = array.as_map().clone().into_parts();
            let sides = vec![
                part(stored.column(0), key, 0)?,
                part(stored.column(1), value, 1)?,
            ];
            let pairs = StructArray::try_new(pair.clone(), sides, None)?;
            Arc::new(MapArray::try_new(
                entries.clone(),
                offsets,
                pairs,
                nulls,
                false,
            )?)
        }
        (SqlType::Struct(members), DataType::Struct(fields)) => {
            let (read_as, stored, nulls) = array.as_struct().clone().into_parts();
            let member = |(at, member): (usize, &Field)| match name.parts.get(at) {
                Some(name) if read_as[at].name().starts_with(ABSENT_MARK) => {
                    Ok(name.absent.values(member, array.len())?.to_array())
                }
                _ => part(&stored[at], &member.data_type, at),
            };
            let members = members
                .iter()
                .enumerate()
                .map(member)
                .collect::<Result<_>>()?;
            Arc::new(StructArray::try_new_with_length(
                fields.clone(),
                members,
                nulls,
                array.len(),
            )?)
        }
        // Nothing else is read in another type than the table's, but a UUID.
        _ => {
            let text = |bytes: Option<&[u8]>| Some(Uuid::from_slice(bytes?).ok()?.to_string());
            Arc::new(
                array
                    .as_binary_view()
                    .iter()
                    .map(text)
                    .collect::<StringViewArray>(),
            )
        }
    })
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
