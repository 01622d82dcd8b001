//! Writing values into arrays.

use std::sync::Arc;

use arrow::array::{
    ArrayData, ArrayRef, BinaryViewBuilder, BooleanArray, ListArray, MapArray, NullArray,
    NullBufferBuilder, StringViewBuilder, StructArray, make_array,
};
use arrow::buffer::{BooleanBuffer, Buffer, NullBuffer, OffsetBuffer};
use arrow::datatypes::{ArrowNativeType, DataType, IntervalMonthDayNano};

use super::Value;
use crate::{Error, Result, SqlType};

/// Collects values of one SQL type.
pub struct Builder {
    data_type: DataType,
    nulls: NullBufferBuilder,
    store: Store,
}

enum Store {
    Void,
    Bools(Vec<bool>),
    Integers(Vec<i64>),
    LongDecimals(Vec<i128>),
    Doubles(Vec<f64>),
    Text(StringViewBuilder),
    Bytes(BinaryViewBuilder),
    Calendar(Vec<IntervalMonthDayNano>),
    List(Vec<usize>, Box<Builder>),
    Map(Vec<usize>, Box<[Builder; 2]>),
    Struct(Vec<Builder>),
}

impl Builder {
    /// An empty builder with room for `rows` values.
    pub fn new(data_type: &SqlType, rows: usize) -> Self {
        let store = match data_type {
            SqlType::Void => Store::Void,
            SqlType::Boolean => Store::Bools(Vec::with_capacity(rows)),
            SqlType::Decimal(precision, _) if *precision > SqlType::MAX_SHORT_PRECISION => {
                Store::LongDecimals(Vec::with_capacity(rows))
            }
            SqlType::Float | SqlType::Double => Store::Doubles(Vec::with_capacity(rows)),
            SqlType::String | SqlType::Collated(_) => {
                Store::Text(StringViewBuilder::with_capacity(rows))
            }
            SqlType::Binary | SqlType::Variant => {
                Store::Bytes(BinaryViewBuilder::with_capacity(rows))
            }
            SqlType::CalendarInterval => Store::Calendar(Vec::with_capacity(rows)),
            SqlType::Array(element) => {
                Store::List(Vec::with_capacity(rows), Box::new(Self::new(element, rows)))
            }
            SqlType::Map(key, value) => Store::Map(
                Vec::with_capacity(rows),
                Box::new([Self::new(key, rows), Self::new(value, rows)]),
            ),
            SqlType::Struct(fields) => Store::Struct(
                fields
                    .iter()
                    .map(|f| Self::new(&f.data_type, rows))
                    .collect(),
            ),
            _ => Store::Integers(Vec::with_capacity(rows)),
        };
        Self {
            data_type: data_type.to_arrow(),
            nulls: NullBufferBuilder::new(rows),
            store,
        }
    }

    /// Adds a value, which the caller has checked to be in the type's range.
    pub fn push(&mut self, value: &Value) {
        self.nulls.append(!value.is_null());
        match &mut self.store {
            Store::Void => {}
            Store::Bools(values) => values.push(value.bool()),
            Store::Integers(values) => values.push(value.decimal() as i64),
            Store::LongDecimals(values) => values.push(value.decimal()),
            Store::Doubles(values) => values.push(value.double()),
            Store::Text(values) => values.append_option(value.present().map(Value::text)),
            Store::Bytes(values) => values.append_option(value.present().map(Value::bytes)),
            Store::Calendar(values) => values.push(value.calendar()),
            Store::List(lengths, elements) => {
                lengths.push(value.list().len());
                value
                    .list()
                    .iter()
                    .for_each(|element| elements.push(element));
            }
            Store::Map(lengths, sides) => {
                lengths.push(value.entries().len());
                for (key, value) in value.entries() {
                    sides[0].push(key);
                    sides[1].push(value);
                }
            }
            Store::Struct(fields) => {
                for (position, field) in fields.iter_mut().enumerate() {
                    field.push(value.list().get(position).unwrap_or(&Value::Null));
                }
            }
        }
    }

    /// The array of all that was added.
    pub fn finish(mut self) -> Result<ArrayRef> {
        let rows = self.nulls.len();
        let nulls = self.nulls.finish();
        let offsets = |lengths: Vec<usize>| match i32::try_from(lengths.iter().sum::<usize>()) {
            Ok(_) => Ok(OffsetBuffer::<i32>::from_lengths(lengths)),
            Err(_) => Err(Error::unsupported(
                "more than 2,147,483,647 elements in a batch",
            )),
        };
        let finish_all = |builders: Vec<Self>| {
            builders
                .into_iter()
                .map(Self::finish)
                .collect::<Result<Vec<_>>>()
        };
        Ok(match (self.store, &self.data_type) {
            (Store::Void, _) => Arc::new(NullArray::new(rows)),
            (Store::Bools(values), _) => Arc::new(BooleanArray::new(values.into(), nulls)),
            (Store::Integers(values), data_type) => from_integers(values, nulls, data_type),
            (Store::LongDecimals(values), data_type) => from_raw(values, nulls, data_type),
            (Store::Doubles(values), DataType::Float32) => from_raw(
                values.iter().map(|&value| value as f32).collect(),
                nulls,
                &DataType::Float32,
            ),
            (Store::Doubles(values), data_type) => from_raw(values, nulls, data_type),
            (Store::Text(mut values), _) => Arc::new(values.finish()),
            (Store::Bytes(mut values), _) => Arc::new(values.finish()),
            (Store::Calendar(values), data_type) => from_raw(values, nulls, data_type),
            (Store::List(lengths, elements), DataType::List(field)) => Arc::new(
                ListArray::try_new(field.clone(), offsets(lengths)?, elements.finish()?, nulls)?,
            ),
            (Store::Map(lengths, sides), DataType::Map(field, _))
                if let DataType::Struct(fields) = field.data_type() =>
            {
                let entries =
                    StructArray::try_new(fields.clone(), finish_all(Vec::from(*sides))?, None)?;
                Arc::new(MapArray::try_new(
                    field.clone(),
                    offsets(lengths)?,
                    entries,
                    nulls,
                    false,
                )?)
            }
            (Store::Struct(members), DataType::Struct(fields)) => {
                Arc::new(StructArray::try_new_with_length(
                    fields.clone(),
                    finish_all(members)?,
                    nulls,
                    rows,
                )?)
            }
            _ => unreachable!("the store was chosen for the type"),
        })
    }
}

/// An array of a fixed-width type, from values of that width.
pub(crate) fn from_raw<T: ArrowNativeType>(
    values: Vec<T>,
    nulls: Option<NullBuffer>,
    to: &DataType,
) -> ArrayRef {
    let data = ArrayData::builder(to.clone())
        .len(values.len())
        .add_buffer(Buffer::from_vec(values))
        .nulls(nulls);
    make_array(data.build().expect("the values have the type's width"))
}

/// An array of a type that is stored as integers of any width. Values are cut to that width.
pub fn from_integers(values: Vec<i64>, nulls: Option<NullBuffer>, to: &DataType) -> ArrayRef {
    match to.primitive_width() {
        Some(1) => from_raw(values.iter().map(|&value| value as i8).collect(), nulls, to),
        Some(2) => from_raw(
            values.iter().map(|&value| value as i16).collect(),
            nulls,
            to,
        ),
        Some(4) => from_raw(
            values.iter().map(|&value| value as i32).collect(),
            nulls,
            to,
        ),
        Some(16) => from_raw(
            values.iter().map(|&value| i128::from(value)).collect(),
            nulls,
            to,
        ),
        _ => from_raw(values, nulls, to),
    }
}

/// A result of a fixed size. A number is narrowed to its layout, which it must fit.
pub trait Stored: Copy + Default {
    fn to_array(results: Vec<Self>, nulls: Option<NullBuffer>, layout: &DataType) -> ArrayRef;
}

impl Stored for bool {
    fn to_array(results: Vec<Self>, nulls: Option<NullBuffer>, _: &DataType) -> ArrayRef {
        let bits = BooleanBuffer::collect_bool(results.len(), |row| results[row]);
        Arc::new(BooleanArray::new(bits, nulls))
    }
}

impl Stored for i64 {
    fn to_array(results: Vec<Self>, nulls: Option<NullBuffer>, layout: &DataType) -> ArrayRef {
        from_integers(results, nulls, layout)
    }
}

impl Stored for i128 {
    fn to_array(results: Vec<Self>, nulls: Option<NullBuffer>, layout: &DataType) -> ArrayRef {
        if layout.primitive_width() == Some(size_of::<Self>()) {
            return from_raw(results, nulls, layout);
        }
        let short = results.iter().map(|&digits| digits as i64).collect();
        from_integers(short, nulls, layout)
    }
}

impl Stored for f64 {
    fn to_array(results: Vec<Self>, nulls: Option<NullBuffer>, layout: &DataType) -> ArrayRef {
        if *layout == DataType::Float64 {
            return from_raw(results, nulls, layout);
        }
        let floats = results.iter().map(|&number| number as f32).collect();
        from_raw::<f32>(floats, nulls, layout)
    }
}
