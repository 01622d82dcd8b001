//! From the text of JSON values to arrays, a column at a time.

use std::collections::HashMap;
use std::sync::Arc;

use arrow::array::{ArrayRef, BinaryViewArray, ListArray, MapArray, StructArray};
use arrow::buffer::{NullBuffer, OffsetBuffer};
use arrow::datatypes::DataType;
use base64::prelude::{BASE64_STANDARD, Engine};
use tenon_compute::{Error, Field, Result, SqlType, quote_name};

use super::split::{Members, elements, members, string};
use crate::errors::excerpt;
use crate::value::{CellBuffer, Reading, Rules};

/// The row that a value belongs to, and its text unless it is missing or null.
type Slot<'a> = (usize, Option<&'a str>);

/// Builds the columns of one batch.
pub(super) struct Builder<'a> {
    pub rules: &'a Rules,
    /// Whether keys match in any letter case, and numbers may be in quotes.
    pub is_lenient: bool,
    /// The rows with a value that could not be read, and why.
    pub faults: Vec<(usize, String)>,
}

impl Builder<'_> {
    /// One array for each field, from objects with their rows.
    pub fn columns(&mut self, fields: &[&Field], objects: &[(usize, Members)]) -> Result<Vec<ArrayRef>> {
        let exact: HashMap<&str, usize> = fields.iter().map(|field| field.name.as_str()).zip(0..).collect();
        let folded: HashMap<String, usize> =
            fields.iter().filter(|_| self.is_lenient).map(|field| field.name.to_lowercase()).zip(0..).collect();
        let mut slots: Vec<Vec<Slot>> = vec![objects.iter().map(|(row, _)| (*row, None)).collect(); fields.len()];
        for (object, (row, members)) in objects.iter().enumerate() {
            for (at, (key, value)) in members.iter().enumerate().filter(|(_, (_, value))| *value != "null") {
                let in_place = fields.get(at).is_some_and(|field| field.name == *key).then_some(at);
                let in_any_case = || self.is_lenient.then(|| folded.get(&key.to_lowercase()))?;
                if let Some(field) = in_place.or_else(|| exact.get(&**key).or_else(in_any_case).copied())
                    && slots[field][object].1.replace(value).is_some_and(|earlier| earlier != *value)
                {
                    self.faults.push((*row, format!("The key {} has two values in one object.", excerpt(key))));
                }
            }
        }
        fields.iter().zip(&slots).map(|(field, slots)| self.array(&field.name, &field.data_type, slots)).collect()
    }

    fn array(&mut self, name: &str, data_type: &SqlType, slots: &[Slot]) -> Result<ArrayRef> {
        let layout = data_type.to_arrow();
        match (data_type, layout) {
            (SqlType::Struct(fields), DataType::Struct(layout)) => {
                let (objects, nulls) = self.parse_each(name, data_type, slots, |text| members(text).ok());
                let columns = self.columns(&fields.iter().collect::<Vec<_>>(), &objects)?;
                Ok(Arc::new(StructArray::try_new_with_length(layout, columns, nulls, slots.len())?))
            }
            (SqlType::Array(element), DataType::List(layout)) => {
                let (lists, nulls) = self.parse_each(name, data_type, slots, elements);
                let inner: Vec<_> =
                    lists.iter().flat_map(|(row, list)| list.iter().map(|text| slot(*row, text))).collect();
                let offsets = OffsetBuffer::from_lengths(lists.iter().map(|(_, list)| list.len()));
                Ok(Arc::new(ListArray::try_new(layout, offsets, self.array(name, element, &inner)?, nulls)?))
            }
            (SqlType::Map(key, value), DataType::Map(layout, _)) => {
                let (maps, nulls) = self.parse_each(name, data_type, slots, |text| members(text).ok());
                let entries = || maps.iter().flat_map(|(row, map)| map.iter().map(move |entry| (*row, entry)));
                let mut keys = CellBuffer::default();
                entries().for_each(|(_, (key, _))| keys.push(key, true));
                let keys = Reading::declared(key, self.rules).read(&keys.cells(), self.rules, &mut Vec::new())?;
                let values =
                    self.array(name, value, &entries().map(|(row, (_, text))| slot(row, text)).collect::<Vec<_>>())?;
                let (DataType::Struct(pair), 0) = (layout.data_type(), keys.logical_null_count()) else {
                    let message = format!("A key of the map {} is no {key}.", quote_name(name));
                    return Err(
                        Error::new("INVALID_JSON_SCHEMA_MAP_TYPE", message).with_hint("Declare its keys as STRING.")
                    );
                };
                let pairs = StructArray::try_new(pair.clone(), vec![keys, values], None)?;
                let offsets = OffsetBuffer::from_lengths(maps.iter().map(|(_, map)| map.len()));
                Ok(Arc::new(MapArray::try_new(layout, offsets, pairs, nulls, false)?))
            }
            (SqlType::Binary, _) => {
                let decode = |text| BASE64_STANDARD.decode(string(text)?.as_bytes()).ok().map(Some);
                let (values, _) = self.parse_each(name, data_type, slots, decode);
                Ok(Arc::new(values.into_iter().map(|(_, bytes)| bytes).collect::<BinaryViewArray>()))
            }
            _ => self.leaves(name, data_type, slots),
        }
    }

    /// What `parse` makes of each value, with its row. It is the default for NULL and for what does not parse.
    fn parse_each<'a, T: Default>(
        &mut self,
        name: &str,
        data_type: &SqlType,
        slots: &[Slot<'a>],
        parse: impl Fn(&'a str) -> Option<T>,
    ) -> (Vec<(usize, T)>, Option<NullBuffer>) {
        let (mut values, mut are_valid) = (Vec::with_capacity(slots.len()), Vec::with_capacity(slots.len()));
        for &(row, text) in slots {
            let value = text.and_then(|text| parse(text).or_else(|| self.mismatch(name, data_type, row, text)));
            are_valid.push(value.is_some());
            values.push((row, value.unwrap_or_default()));
        }
        (values, are_valid.contains(&false).then(|| are_valid.into()))
    }

    fn leaves(&mut self, name: &str, data_type: &SqlType, slots: &[Slot]) -> Result<ArrayRef> {
        let is_bare_type = data_type.is_numeric() || *data_type == SqlType::Boolean;
        let takes_strings = self.is_lenient || !(data_type.is_integer() || *data_type == SqlType::Boolean);
        let mut cells = CellBuffer::default();
        for &(row, text) in slots {
            match text.map(|text| (text, string(text))) {
                None => cells.push("", false),
                Some((_, Some(value))) if takes_strings => cells.push(&value, true),
                // As in Spark, a STRING holds any other value as JSON.
                Some((text, None)) if (is_bare_type || *data_type == SqlType::String) && !text.starts_with('"') => {
                    cells.push(text, false)
                }
                Some((text, _)) => cells.push(self.mismatch(name, data_type, row, text).unwrap_or(""), false),
            }
        }
        let mut unreadable = Vec::new();
        let array = Reading::declared(data_type, self.rules).read(&cells.cells(), self.rules, &mut unreadable)?;
        for (row, text) in unreadable.into_iter().map(|at| slots[at]) {
            self.mismatch::<()>(name, data_type, row, text.unwrap_or_default());
        }
        Ok(array)
    }

    /// Records a fault, and gives the NULL that stands for the value.
    fn mismatch<T>(&mut self, name: &str, data_type: &SqlType, row: usize, text: &str) -> Option<T> {
        self.faults.push((row, format!("The value {} of {} is no {data_type}.", excerpt(text), quote_name(name))));
        None
    }
}

fn slot(row: usize, text: &str) -> Slot<'_> {
    (row, (text != "null").then_some(text))
}
