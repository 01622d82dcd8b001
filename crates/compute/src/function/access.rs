//! Reaching into arrays, maps and structs. These pick positions and gather, so that the rest is
//! never read.

use std::sync::Arc;

use arrow::array::{Array, ArrayRef, AsArray, ListArray, UInt32Array};
use arrow::datatypes::DataType;

use super::signature::*;
use super::{BoundScalar, Call, EvalMode};
use crate::coercion::Coercion;
use crate::gather::gather;
use crate::value::{Reader, Value, for_each_row, from_raw};
use crate::{Column, Error, Result, SqlType};

functions! {
    /// An array's element, counted from 1, or from the end if negative; or a map's value, NULL for an absent key.
    ["element_at"] {nulls: OneElement} "(array_or_map, index_or_key)", "element_at(array(5, 6, 7), -1)" => "7",
    Scalar(element_at);
    /// As `element_at`, but NULL for an index past the end.
    ["try_element_at"] {nulls: OneElement, mode: EvalMode::Try} "(array_or_map, index_or_key)", "try_element_at(array(5), 2)" => "NULL",
    Scalar(element_at);
    /// An array's element, counted from 0 as in `array[index]`, but NULL for an index outside it.
    ["get"] {nulls: OneElement} "(array, index)", "get(array(5, 6), 1)" => "6",
    Scalar(|call| element(call, &INT, within));
    /// The number of elements or entries. That of NULL is -1 if ANSI mode is off.
    ["size", "cardinality"] {nulls: IfAny} "(array_or_map)", "size(array(5, 6))" => "2",
    Scalar(|call| size(call, COLLECTION, call.is_legacy().then_some(-1)));
    /// The number of elements.
    ["array_size"] {nulls: IfAny} "(array)", "array_size(array())" => "0",
    Scalar(|call| size(call, ARRAY, None));
}

pub const INDEX: Param = Param::Family(
    "INT",
    |found| found.is_integer() && *found != SqlType::BigInt,
    |_| None,
);
pub const COLLECTION: Param = Param::OneOf(&[ARRAY, MAP]);

/// Where each array's elements or map's entries start.
pub fn offsets(collections: &dyn Array) -> &[i32] {
    collections.as_map_opt().map_or_else(
        || collections.as_list::<i32>().value_offsets(),
        |maps| maps.value_offsets(),
    )
}

fn size(call: &Call, param: Param, of_null: Option<i32>) -> Result<BoundScalar> {
    let mut signature = call.takes(&[if call.types() == [SqlType::Void] {
        ANY
    } else {
        param
    }])?;
    signature.sees_nulls = of_null.is_some();
    if call.types() == [SqlType::Void] {
        return signature.map(SqlType::Int, move |_| of_null.map(i64::from).into());
    }
    signature
        .cannot_fail_if(true)
        .kernel(SqlType::Int, move |input| {
            let collections = input.columns[0].to_array();
            let mut sizes: Vec<i32> = offsets(&collections)
                .windows(2)
                .map(|pair| pair[1] - pair[0])
                .collect();
            let Some(of_null) = of_null else {
                return Ok(from_raw(
                    sizes,
                    collections.nulls().cloned(),
                    &DataType::Int32,
                ));
            };
            (0..sizes.len())
                .filter(|&row| collections.is_null(row))
                .for_each(|row| sizes[row] = of_null);
            Ok(from_raw(sizes, None, &DataType::Int32))
        })
}

/// For each row, the position that `choose` picks, given the range of its collection and the other
/// argument.
fn pick(
    columns: &[Column],
    choose: impl Fn(std::ops::Range<i64>, &Value) -> Result<Option<i64>>,
) -> Result<UInt32Array> {
    let collections = columns[0].values();
    let rows = columns[0].rows();
    let offsets = offsets(collections);
    let mut positions = Vec::with_capacity(rows);
    for_each_row(&columns[1..], rows, |row, key| {
        let row = if matches!(columns[0], Column::Constant(..)) {
            0
        } else {
            row
        };
        let is_known = collections.is_valid(row) && !key[0].is_null();
        let position = if is_known {
            choose(offsets[row].into()..offsets[row + 1].into(), &key[0])?
        } else {
            None
        };
        positions.push(position.map(|position| position as u32));
        Ok(())
    })?;
    Ok(positions.into())
}

/// `locate` turns an index and the array's length into a position from 0.
fn element(
    call: &Call,
    index: &Param,
    locate: impl Fn(i64, i64) -> Result<Option<i64>> + Send + Sync + 'static,
) -> Result<BoundScalar> {
    let signature = call.takes(&[ARRAY, index.clone()])?;
    signature.kernel(element_type(call.type_at(0)), move |input| {
        let positions =
            pick(input.columns, |range, index| {
                Ok(locate(index.int(), range.end - range.start)?
                    .map(|position| range.start + position))
            })?;
        Ok(gather(
            input.columns[0].values().as_list::<i32>().values(),
            &positions,
        ))
    })
}

/// The type of an array's elements, and VOID for any other type.
pub fn element_type(array: &SqlType) -> SqlType {
    if let SqlType::Array(element) = array {
        (**element).clone()
    } else {
        SqlType::Void
    }
}

/// The types of a map's keys and values, and VOID for any other type.
pub fn entry_types(map: &SqlType) -> [SqlType; 2] {
    if let SqlType::Map(key, value) = map {
        [(**key).clone(), (**value).clone()]
    } else {
        [SqlType::Void, SqlType::Void]
    }
}

fn map_value(call: &Call, key: SqlType) -> Result<BoundScalar> {
    let [_, value] = entry_types(call.type_at(0));
    let signature = call
        .cast_to(vec![SqlType::map(key.clone(), value.clone()), key])
        .cannot_fail_if(true);
    signature.kernel(value, |input| {
        let maps = input.columns[0].values().as_map();
        let keys = Reader::new(maps.keys());
        let positions = pick(input.columns, |mut range, key| {
            Ok(range.find(|&at| keys.get(at as usize) == *key))
        })?;
        Ok(gather(maps.values(), &positions))
    })
}

fn within(index: i64, length: i64) -> Result<Option<i64>> {
    Ok((0..length).contains(&index).then_some(index))
}

fn out_of_bounds(class: &str, index: i64, length: i64, safe_form: &str) -> Error {
    Error::new(
        class,
        format!("The index {index} is out of bounds. The array has {length} elements."),
    )
    .with_hint(format!("{safe_form} gives NULL instead."))
}

pub fn index_of_zero() -> Error {
    Error::new(
        "INVALID_INDEX_OF_ZERO",
        "The index 0 is invalid: the first is 1, and the last is -1.",
    )
    .despite_try()
}

fn element_at(call: &Call) -> Result<BoundScalar> {
    call.takes(&[COLLECTION, ANY])?;
    if let SqlType::Map(key, _) = call.type_at(0) {
        let key = call
            .coercion()
            .for_collections(key, call.type_at(1), Coercion::tightest_type);
        return map_value(
            call,
            key.ok_or_else(|| {
                call.mismatch("MAP_FUNCTION_DIFF_TYPES", "the key has another type")
            })?,
        );
    }
    let gives_null = call.is_try() || call.is_legacy();
    element(call, &INDEX, move |index, length| match index {
        0 => Err(index_of_zero()),
        _ if index.abs() <= length => Ok(Some(if index > 0 { index - 1 } else { length + index })),
        _ if gives_null => Ok(None),
        _ => Err(out_of_bounds(
            "INVALID_ARRAY_INDEX_IN_ELEMENT_AT",
            index,
            length,
            "try_element_at",
        )),
    })
}

/// `array[index]`, counted from 0, or `map[key]`.
pub fn subscript(call: &Call) -> Result<BoundScalar> {
    match call.type_at(0) {
        SqlType::Map(key, _) => {
            map_value(call, call.coerce(1, &Param::Coercible((**key).clone()))?)
        }
        SqlType::Array(_) if call.is_legacy() => element(call, &INTEGER, within),
        SqlType::Array(_) => element(call, &INTEGER, |index, length| {
            match (0..length).contains(&index) {
                true => Ok(Some(index)),
                false => Err(out_of_bounds(
                    "INVALID_ARRAY_INDEX",
                    index,
                    length,
                    "get(array, index)",
                )),
            }
        }),
        SqlType::Void => call.takes(&[ANY, ANY])?.map(SqlType::Void, |_| Value::Null),
        other => Err(Error::new(
            "INVALID_EXTRACT_BASE_FIELD_TYPE",
            format!("Cannot take a value out of {other}, which is no array, map or struct."),
        )),
    }
}

/// A field of structs, NULL where the struct is.
pub fn member(structs: &ArrayRef, index: usize) -> Result<ArrayRef> {
    let values = structs.as_struct().column(index);
    if structs.null_count() == 0 || values.data_type().is_null() {
        return Ok(values.clone());
    }
    Ok(arrow::compute::nullif(
        values,
        &arrow::compute::is_null(structs)?,
    )?)
}

/// The field at `index` of a struct, or of each struct in an array.
///
/// # Panics
/// If `of` is neither, or has no such field.
pub fn field(of: &SqlType, index: usize) -> BoundScalar {
    let is_array = matches!(of, SqlType::Array(_));
    let SqlType::Struct(fields) = (if is_array {
        element_type(of)
    } else {
        of.clone()
    }) else {
        panic!("{of} has no fields")
    };
    let data_type = fields[index].data_type.clone();
    let returns = if is_array {
        SqlType::array(data_type)
    } else {
        data_type
    };
    let layout = returns.to_arrow();
    let bound = Signature::new(vec![of.clone()])
        .cannot_fail_if(true)
        .kernel(returns, move |input| {
            let values = input.columns[0].to_array();
            let element = match &layout {
                DataType::List(element) if is_array => element,
                _ => return member(&values, index),
            };
            let lists = values.as_list::<i32>();
            let members = member(lists.values(), index)?;
            Ok(Arc::new(ListArray::try_new(
                element.clone(),
                lists.offsets().clone(),
                members,
                lists.nulls().cloned(),
            )?))
        });
    bound.expect("there is nothing left to check")
}
