//! From the text of JSON values to arrays, a column at a time.
//!
//! A column is a list of [`Slot`]s, each the text of one value. A nested type takes its slots apart
//! into the slots of its children, and builds those first. A flat type hands its values to the
//! parsers that CSV uses.

use std::sync::Arc;

use arrow::array::{ArrayRef, BinaryViewArray, ListArray, MapArray, StructArray, new_null_array};
use arrow::buffer::{NullBuffer, OffsetBuffer};
use arrow::datatypes::{DataType, FieldRef, Fields};
use base64::prelude::{BASE64_STANDARD, Engine};
use jiff::Timestamp;
use tenon_compute::json::{Kind, SPECIAL_NUMBERS, SyntaxError};
use tenon_compute::variant::Variant;
use tenon_compute::{Error, Field, Result, SqlType, quote_name};

use super::keys::KeyIndex;
use super::values::{elements, is_empty_string, members, read_members, string};
use crate::errors::excerpt;
use crate::value::{CellBuffer, ColumnParser, ParseOptions};

/// Something that lies in a row of the batch, at any depth.
#[derive(Clone, Copy, PartialEq)]
pub(super) struct InRow<T> {
    pub row: usize,
    pub value: T,
}

/// The text of a value, unless it is missing or null.
pub(super) type Slot<'a> = InRow<Option<&'a str>>;

/// The slots that hold no object: the place of each, and what is wrong with it.
type NonObjects = Vec<(usize, SyntaxError)>;

fn slot<'a>(row: usize, text: &'a str, data_type: &SqlType) -> Slot<'a> {
    Slot {
        row,
        value: (!is_null(text, data_type)).then_some(text),
    }
}

/// Whether `text` stands for NULL. To a VARIANT, JSON's `null` is a value.
fn is_null(text: &str, data_type: &SqlType) -> bool {
    Kind::of(text) == Kind::Null && *data_type != SqlType::Variant
}

/// A key, and how its values are read.
pub(super) struct NamedParser<'a> {
    pub name: &'a str,
    pub parser: ColumnParser,
}

/// A value that could not be read.
#[derive(PartialEq, Eq, PartialOrd, Ord)]
pub(super) struct ValueFault {
    pub row: usize,
    pub message: String,
}

/// Builds the columns of one batch.
pub(super) struct ArrayBuilder<'a> {
    pub parsing: &'a ParseOptions,
    /// Whether keys match in any letter case, and numbers may be in quotes.
    pub is_lenient: bool,
    pub faults: Vec<ValueFault>,
}

impl ArrayBuilder<'_> {
    /// One array for each of the `wanted` keys, with a value for each of the `objects`.
    pub fn columns(
        &mut self,
        wanted: &[NamedParser],
        objects: &[Slot],
    ) -> Result<(Vec<ArrayRef>, NonObjects)> {
        let (slots, non_objects) = self.slots_by_key(wanted, objects);
        let build = |(column, slots): (&NamedParser, Option<Vec<Slot>>)| match slots {
            Some(slots) => self.array(column, &slots),
            None => Ok(new_null_array(
                &column.parser.data_type.to_arrow(),
                objects.len(),
            )),
        };
        let arrays = wanted.iter().zip(slots).map(build).collect::<Result<_>>()?;
        Ok((arrays, non_objects))
    }

    /// The slots of each of the `wanted` keys. A key that no object has needs none.
    fn slots_by_key<'a>(
        &mut self,
        wanted: &[NamedParser],
        objects: &[Slot<'a>],
    ) -> (Vec<Option<Vec<Slot<'a>>>>, NonObjects) {
        let mut keys = KeyIndex::new(wanted.iter().map(|column| column.name), self.is_lenient);
        let unfilled = || {
            let empty = |&Slot { row, .. }| Slot { row, value: None };
            objects.iter().map(empty).collect()
        };
        let mut slots: Vec<Option<Vec<Slot>>> = vec![None; wanted.len()];
        let mut non_objects = NonObjects::new();
        let mut members = Vec::new();
        for (number, object) in objects.iter().enumerate() {
            let Some(text) = object.value else { continue };
            if let Err(error) = read_members(text, &mut members) {
                non_objects.push((number, error));
                continue;
            }
            for (position, member) in members.iter().enumerate() {
                let Some(column) = keys.column_of(&members, position) else {
                    continue;
                };
                if is_null(member.value, &wanted[column].parser.data_type) {
                    continue;
                }
                let earlier = slots[column].get_or_insert_with(unfilled)[number]
                    .value
                    .replace(member.value);
                if earlier.is_some_and(|earlier| earlier != member.value) {
                    let message = format!(
                        "The key {} has two values in one object.",
                        excerpt(&member.key)
                    );
                    self.faults.push(ValueFault {
                        row: object.row,
                        message,
                    });
                }
            }
        }
        (slots, non_objects)
    }

    fn array(&mut self, column: &NamedParser, slots: &[Slot]) -> Result<ArrayRef> {
        let data_type = &column.parser.data_type;
        match (data_type, data_type.to_arrow()) {
            (SqlType::Struct(fields), DataType::Struct(layout)) => {
                self.structs(column, slots, fields, layout)
            }
            (SqlType::Array(element), DataType::List(layout)) => {
                self.lists(column, slots, element, layout)
            }
            (SqlType::Map(key, value), DataType::Map(layout, _)) => {
                self.maps(column, slots, key, value, layout)
            }
            (SqlType::Binary, _) => {
                let decode = |text| {
                    BASE64_STANDARD
                        .decode(string(text)?.as_bytes())
                        .ok()
                        .map(Some)
                };
                let (values, _) = self.parse_each(column, slots, decode);
                Ok(Arc::new(
                    values
                        .into_iter()
                        .map(|bytes| bytes.value)
                        .collect::<BinaryViewArray>(),
                ))
            }
            (SqlType::Variant, _) => {
                let encode = |text| Variant::of_text(text).map(|variant| Some(variant.encode()));
                let (values, _) = self.parse_each(column, slots, encode);
                Ok(Arc::new(
                    values
                        .into_iter()
                        .map(|bytes| bytes.value)
                        .collect::<BinaryViewArray>(),
                ))
            }
            _ => self.leaves(column, slots),
        }
    }

    /// The parser of a value inside a nested one.
    fn child<'a>(&self, name: &'a str, data_type: &SqlType) -> NamedParser<'a> {
        NamedParser {
            name,
            parser: ColumnParser::declared(data_type, self.parsing),
        }
    }

    fn structs(
        &mut self,
        column: &NamedParser,
        slots: &[Slot],
        fields: &[Field],
        layout: Fields,
    ) -> Result<ArrayRef> {
        let children: Vec<_> = fields
            .iter()
            .map(|field| self.child(&field.name, &field.data_type))
            .collect();
        let (arrays, non_objects) = self.columns(&children, slots)?;
        let mut are_valid: Vec<bool> = slots.iter().map(|slot| slot.value.is_some()).collect();
        for (number, _) in non_objects {
            are_valid[number] = false;
            self.add_mismatch(column, slots[number]);
        }
        let nulls = are_valid.contains(&false).then(|| are_valid.into());
        Ok(Arc::new(StructArray::try_new_with_length(
            layout,
            arrays,
            nulls,
            slots.len(),
        )?))
    }

    fn lists(
        &mut self,
        column: &NamedParser,
        slots: &[Slot],
        element: &SqlType,
        layout: FieldRef,
    ) -> Result<ArrayRef> {
        let (lists, nulls) = self.parse_each(column, slots, elements);
        let offsets = OffsetBuffer::from_lengths(lists.iter().map(|list| list.value.len()));
        let inner: Vec<_> = lists
            .iter()
            .flat_map(|list| list.value.iter().map(|text| slot(list.row, text, element)))
            .collect();
        match self.children(&self.child(column.name, element), &inner, slots, &offsets)? {
            Children::Built(values) => Ok(Arc::new(ListArray::try_new(
                layout, offsets, values, nulls,
            )?)),
            Children::RetryWith(sound) => self.array(column, &sound),
        }
    }

    fn maps(
        &mut self,
        column: &NamedParser,
        slots: &[Slot],
        key_type: &SqlType,
        value_type: &SqlType,
        layout: FieldRef,
    ) -> Result<ArrayRef> {
        let (maps, nulls) = self.parse_each(column, slots, |text| members(text).ok());
        let offsets = OffsetBuffer::from_lengths(maps.iter().map(|map| map.value.len()));
        let mut keys = CellBuffer::default();
        let mut inner = Vec::new();
        for map in &maps {
            for member in &map.value {
                keys.push(&member.key, true);
                inner.push(slot(map.row, member.value, value_type));
            }
        }
        let values = match self.children(
            &self.child(column.name, value_type),
            &inner,
            slots,
            &offsets,
        )? {
            Children::Built(values) => values,
            Children::RetryWith(sound) => return self.array(column, &sound),
        };
        let keys = ColumnParser::declared(key_type, self.parsing).parse(
            &keys.cells(),
            self.parsing,
            &mut Vec::new(),
        )?;
        if keys.logical_null_count() > 0 {
            let message = format!(
                "A key of the map {} is no {key_type}.",
                quote_name(column.name)
            );
            return Err(Error::new("INVALID_JSON_SCHEMA_MAP_TYPE", message)
                .with_hint("Declare its keys as STRING."));
        }
        let DataType::Struct(pair) = layout.data_type() else {
            return Err(Error::internal("a map has no pairs"));
        };
        let pairs = StructArray::try_new(pair.clone(), vec![keys, values], None)?;
        Ok(Arc::new(MapArray::try_new(
            layout, offsets, pairs, nulls, false,
        )?))
    }

    /// Builds the `inner` values of lists or maps, which `offsets` assign to the `outer` slots.
    fn children<'a>(
        &mut self,
        child: &NamedParser,
        inner: &[Slot],
        outer: &[Slot<'a>],
        offsets: &[i32],
    ) -> Result<Children<'a>> {
        let faults_before = self.faults.len();
        let values = self.array(child, inner)?;
        if self.is_lenient || self.faults.len() == faults_before {
            return Ok(Children::Built(values));
        }
        let is_misfit = |at: i32| inner[at as usize].value.is_some() && values.is_null(at as usize);
        let mut sound = outer.to_vec();
        for (slot, bounds) in sound.iter_mut().zip(offsets.windows(2)) {
            if (bounds[0]..bounds[1]).any(is_misfit) {
                slot.value = None;
            }
        }
        Ok(if sound == outer {
            Children::Built(values)
        } else {
            Children::RetryWith(sound)
        })
    }

    /// What `parse` makes of each value, and which are NULL. It is the default for those, and for
    /// what does not parse.
    fn parse_each<'a, T: Default>(
        &mut self,
        column: &NamedParser,
        slots: &[Slot<'a>],
        parse: impl Fn(&'a str) -> Option<T>,
    ) -> (Vec<InRow<T>>, Option<NullBuffer>) {
        let mut values = Vec::with_capacity(slots.len());
        let mut are_valid = Vec::with_capacity(slots.len());
        for &slot in slots {
            let value = slot.value.and_then(&parse);
            if value.is_none() {
                self.add_mismatch(column, slot);
            }
            are_valid.push(value.is_some());
            values.push(InRow {
                row: slot.row,
                value: value.unwrap_or_default(),
            });
        }
        (values, are_valid.contains(&false).then(|| are_valid.into()))
    }

    fn leaves(&mut self, column: &NamedParser, slots: &[Slot]) -> Result<ArrayRef> {
        let mut cells = CellBuffer::default();
        let mut mismatches = Vec::new();
        for (position, slot) in slots.iter().enumerate() {
            let is_pushed = slot
                .value
                .is_some_and(|text| self.push_cell(&mut cells, text, &column.parser.data_type));
            if !is_pushed {
                cells.push("", false);
                mismatches.extend(slot.value.map(|_| position));
            }
        }
        let array = column
            .parser
            .parse(&cells.cells(), self.parsing, &mut mismatches)?;
        for position in mismatches {
            self.add_mismatch(column, slots[position]);
        }
        Ok(array)
    }

    /// Adds the value `text` as a cell for `data_type` to parse, unless it is of a kind that the
    /// type does not take.
    fn push_cell(&self, cells: &mut CellBuffer, text: &str, data_type: &SqlType) -> bool {
        let is_string = Kind::of(text) == Kind::String;
        let Some(value) = (if is_string {
            string(text)
        } else {
            Some(text.into())
        }) else {
            return false;
        };
        match data_type {
            SqlType::Float | SqlType::Double if SPECIAL_NUMBERS.contains(&&*value) => {
                cells.push(&value.replace("INF", "Infinity"), false);
            }
            SqlType::Decimal(..) | SqlType::String => cells.push(&value, is_string),
            _ if data_type.is_numeric() || *data_type == SqlType::Boolean => {
                if is_string && !self.is_lenient {
                    return false;
                }
                cells.push(&value, is_string);
            }
            _ if is_string => cells.push(&value, true),
            // Spark reads an integer as a TIMESTAMP's seconds since 1970.
            SqlType::Timestamp => match text.parse().map(Timestamp::from_second) {
                Ok(Ok(instant)) => cells.push(&instant.to_string(), false),
                _ => return false,
            },
            _ => return false,
        }
        true
    }

    /// Records that a slot's value, which became NULL, is not of the column's type.
    fn add_mismatch(&mut self, column: &NamedParser, slot: Slot) {
        let Some(text) = slot.value else { return };
        if is_empty_string(text) && self.parsing.takes_empty_for_null {
            return;
        }
        let reason = if Kind::of(text) == Kind::String && string(text).is_none() {
            "has half of a surrogate pair, which is no character".into()
        } else {
            format!("is no {}", column.parser.data_type)
        };
        let message = format!(
            "The value {} of {} {reason}.",
            excerpt(text),
            quote_name(column.name)
        );
        self.faults.push(ValueFault {
            row: slot.row,
            message,
        });
    }
}

/// The outcome of building the values inside lists or maps.
enum Children<'a> {
    Built(ArrayRef),
    /// Spark makes a list or a map NULL as a whole if a value in it does not fit. These are the
    /// slots without those.
    RetryWith(Vec<Slot<'a>>),
}
