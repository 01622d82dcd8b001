//! Reading values out of arrays.

use std::borrow::Cow;

use arrow::array::{Array, ArrayRef, AsArray, BinaryViewArray, BooleanArray, StringViewArray};
use arrow::buffer::{NullBuffer, ScalarBuffer};
use arrow::datatypes::{DataType, IntervalMonthDayNano, IntervalUnit};

use super::Value;
use crate::gather::raw_values;
use crate::{Column, Result};

/// An array whose layout has been looked at once, so that each row is cheap to read.
pub struct Reader<'a> {
    nulls: Option<&'a NullBuffer>,
    layout: Layout<'a>,
}

enum Layout<'a> {
    Void,
    Bool(&'a BooleanArray),
    Int8(ScalarBuffer<i8>),
    Int16(ScalarBuffer<i16>),
    Int32(ScalarBuffer<i32>),
    Int64(ScalarBuffer<i64>),
    ShortDecimal(ScalarBuffer<i64>),
    LongDecimal(ScalarBuffer<i128>),
    Float(ScalarBuffer<f32>),
    Double(ScalarBuffer<f64>),
    Text(&'a StringViewArray),
    Bytes(&'a BinaryViewArray),
    Calendar(ScalarBuffer<IntervalMonthDayNano>),
    List(&'a [i32], Box<Reader<'a>>),
    Map(&'a [i32], Box<[Reader<'a>; 2]>),
    Struct(Vec<Reader<'a>>),
}

impl<'a> Reader<'a> {
    /// A reader of an array in one of the engine's layouts.
    pub fn new(array: &'a ArrayRef) -> Self {
        let layout = match array.data_type() {
            DataType::Null => Layout::Void,
            DataType::Boolean => Layout::Bool(array.as_boolean()),
            DataType::Int8 => Layout::Int8(raw_values(array)),
            DataType::Int16 => Layout::Int16(raw_values(array)),
            DataType::Int32 | DataType::Date32 | DataType::Interval(IntervalUnit::YearMonth) => {
                Layout::Int32(raw_values(array))
            }
            DataType::Int64
            | DataType::Timestamp(..)
            | DataType::Time64(_)
            | DataType::Duration(_) => Layout::Int64(raw_values(array)),
            DataType::Decimal64(..) => Layout::ShortDecimal(raw_values(array)),
            DataType::Decimal128(..) => Layout::LongDecimal(raw_values(array)),
            DataType::Float32 => Layout::Float(raw_values(array)),
            DataType::Float64 => Layout::Double(raw_values(array)),
            DataType::Utf8View => Layout::Text(array.as_string_view()),
            DataType::BinaryView => Layout::Bytes(array.as_binary_view()),
            DataType::Interval(IntervalUnit::MonthDayNano) => Layout::Calendar(raw_values(array)),
            DataType::List(_) => {
                let list = array.as_list::<i32>();
                Layout::List(list.value_offsets(), Box::new(Self::new(list.values())))
            }
            DataType::Map(..) => {
                let map = array.as_map();
                Layout::Map(
                    map.value_offsets(),
                    Box::new([Self::new(map.keys()), Self::new(map.values())]),
                )
            }
            DataType::Struct(_) => {
                Layout::Struct(array.as_struct().columns().iter().map(Self::new).collect())
            }
            other => unreachable!("{other} stores no SQL type"),
        };
        Self {
            nulls: array.nulls(),
            layout,
        }
    }

    #[inline(always)]
    pub(crate) fn is_null(&self, row: usize) -> bool {
        self.nulls.is_some_and(|nulls| nulls.is_null(row)) || matches!(self.layout, Layout::Void)
    }

    /// A row of whatever is stored as an integer of at most 64 bits.
    #[inline(always)]
    pub(crate) fn int(&self, row: usize) -> i64 {
        match &self.layout {
            Layout::Int64(values) | Layout::ShortDecimal(values) => values[row],
            Layout::Int32(values) => values[row].into(),
            _ => self.small_int(row),
        }
    }

    /// Apart from [`Self::int`], so that the common widths are told by a test and not by a jump.
    #[inline(never)]
    fn small_int(&self, row: usize) -> i64 {
        match &self.layout {
            Layout::Int16(values) => values[row].into(),
            Layout::Int8(values) => values[row].into(),
            Layout::Bool(values) => values.value(row).into(),
            _ => unreachable!("the array holds no integers"),
        }
    }

    /// A row's digits, of a decimal or an integer.
    #[inline(always)]
    pub(crate) fn decimal(&self, row: usize) -> i128 {
        match &self.layout {
            Layout::LongDecimal(values) => values[row],
            _ => self.int(row).into(),
        }
    }

    /// A row of floats or doubles, or the nearest double to an integer.
    #[inline(always)]
    pub(crate) fn double(&self, row: usize) -> f64 {
        match &self.layout {
            Layout::Double(values) => values[row],
            _ => self.widened(row),
        }
    }

    #[inline(never)]
    fn widened(&self, row: usize) -> f64 {
        match &self.layout {
            Layout::Float(values) => values[row].into(),
            _ => self.int(row) as f64,
        }
    }

    #[inline(always)]
    pub(crate) fn text(&self, row: usize) -> &'a str {
        match self.layout {
            Layout::Text(values) => values.value(row),
            _ => unreachable!("the array holds no strings"),
        }
    }

    /// A row of strings or binaries.
    #[inline(always)]
    pub(crate) fn bytes(&self, row: usize) -> &'a [u8] {
        match self.layout {
            Layout::Bytes(values) => values.value(row),
            _ => self.text(row).as_bytes(),
        }
    }

    /// The elements of a row of arrays.
    #[inline(always)]
    pub(crate) fn elements(&self, row: usize) -> impl Iterator<Item = Value<'a>> {
        let Layout::List(offsets, elements) = &self.layout else {
            unreachable!("the array holds no lists");
        };
        (offsets[row]..offsets[row + 1]).map(|place| elements.get(place as usize))
    }

    /// The value of one row.
    #[inline]
    pub fn get(&self, row: usize) -> Value<'a> {
        if self.is_null(row) {
            return Value::Null;
        }
        match &self.layout {
            Layout::Void => Value::Null,
            Layout::Bool(values) => values.value(row).into(),
            Layout::Int8(values) => Value::Int(values[row].into()),
            Layout::Int16(values) => Value::Int(values[row].into()),
            Layout::Int32(values) => values[row].into(),
            Layout::Int64(values) => values[row].into(),
            Layout::ShortDecimal(values) => Value::Decimal(values[row].into()),
            Layout::LongDecimal(values) => values[row].into(),
            Layout::Float(values) => Value::Double(values[row].into()),
            Layout::Double(values) => values[row].into(),
            Layout::Text(values) => values.value(row).into(),
            Layout::Bytes(values) => values.value(row).into(),
            Layout::Calendar(values) => Value::Calendar(values[row]),
            Layout::List(..) | Layout::Map(..) | Layout::Struct(_) => self.get_nested(row),
        }
    }

    /// Reads `row` into `slot`, which holds the row before. That is quicker than moving a new value
    /// there.
    #[inline]
    fn load(&self, row: usize, slot: &mut Value<'a>) {
        let is_valid = self.nulls.is_none_or(|nulls| nulls.is_valid(row));
        match (&self.layout, &mut *slot) {
            (Layout::Int32(values), Value::Int(value)) if is_valid => *value = values[row].into(),
            (Layout::Int64(values), Value::Int(value)) if is_valid => *value = values[row],
            (Layout::ShortDecimal(values), Value::Decimal(value)) if is_valid => {
                *value = values[row].into()
            }
            (Layout::Double(values), Value::Double(value)) if is_valid => *value = values[row],
            (Layout::Text(values), Value::Text(Cow::Borrowed(value))) if is_valid => {
                *value = values.value(row)
            }
            _ => *slot = self.get(row),
        }
    }

    fn get_nested(&self, row: usize) -> Value<'a> {
        let span = |offsets: &[i32]| offsets[row] as usize..offsets[row + 1] as usize;
        match &self.layout {
            Layout::List(..) => self.elements(row).collect(),
            Layout::Map(offsets, sides) => Value::Map(
                span(offsets)
                    .map(|i| (sides[0].get(i), sides[1].get(i)))
                    .collect(),
            ),
            Layout::Struct(fields) => fields.iter().map(|field| field.get(row)).collect(),
            _ => self.get(row),
        }
    }
}

/// Calls `visit` with the number and the values of each row. A constant is read once.
pub(crate) fn for_each_row(
    columns: &[Column],
    rows: usize,
    mut visit: impl FnMut(usize, &[Value]) -> Result<()>,
) -> Result<()> {
    let columns: Vec<Column> = columns.iter().cloned().map(Column::gathered).collect();
    let mut values = vec![Value::Null; columns.len()];
    let mut varying = Vec::new();
    for (position, column) in columns.iter().enumerate() {
        let reader = Reader::new(column.values());
        match column {
            Column::Constant(..) => values[position] = reader.get(0),
            _ => varying.push((position, reader)),
        }
    }
    (0..rows).try_for_each(|row| {
        crate::interrupt::checkpoint_at_row(row);
        varying
            .iter()
            .for_each(|(position, reader)| reader.load(row, &mut values[*position]));
        visit(row, &values)
    })
}
