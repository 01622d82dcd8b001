//! Functions of maps. A map keeps its entries in the order in which they were given.

use super::access::{element_type, entry_types};
use super::construct::{checked_map, map_type};
use super::signature::*;
use super::{BoundScalar, Call};
use crate::coercion::Coercion;
use crate::value::Value;
use crate::{Error, Field, Result, SqlType};

functions! {
    /// An array of the keys.
    ["map_keys"] {nulls: MapKeys} "(map)", "map_keys(map('a', 1, 'b', 2))" => "[a, b]",
    Scalar(|call| of_entries(call, |[key, _]| key, |(key, _)| key.clone()));
    /// An array of the values.
    ["map_values"] {nulls: MapValues} "(map)", "map_values(map('a', 1, 'b', 2))" => "[1, 2]",
    Scalar(|call| of_entries(call, |[_, value]| value, |(_, value)| value.clone()));
    /// An array of structs of `key` and `value`.
    ["map_entries"] {nulls: MapEntries} "(map)", "map_entries(map('a', 1))" => "[{a, 1}]",
    Scalar(|call| of_entries(
        call,
        |[key, value]| SqlType::Struct([Field::new("key", key), Field::new("value", value)].into()),
        |(key, value)| Value::List(vec![key.clone(), value.clone()]),
    ));
    /// Whether the map has the key.
    ["map_contains_key"] "(map, key)", "map_contains_key(map('a', NULL), 'a')" => "true", Scalar(contains_key);
    /// A map of keys and values that are paired by position.
    ["map_from_arrays"] {nulls: MapOfArrays}
    "(keys, values)", "map_from_arrays(array('a', 'b'), array(1, 2))" => "{a -> 1, b -> 2}",
    Scalar(from_arrays);
    /// A map of structs that each hold a key and a value.
    ["map_from_entries"] {nulls: MapOfEntries}
    "(entries)", "map_from_entries(array(struct('a', 1)))" => "{a -> 1}", Scalar(from_entries);
    /// The entries of all the maps, whose keys must differ.
    ["map_concat"] {nulls: LikeAll}
    "(map, ...)", "map_concat(map('a', 1), map('b', 2))" => "{a -> 1, b -> 2}", Scalar(concat);
}

fn of_entries(
    call: &Call,
    element: fn([SqlType; 2]) -> SqlType,
    take: for<'a> fn(&(Value<'a>, Value<'a>)) -> Value<'a>,
) -> Result<BoundScalar> {
    let returns = SqlType::array(element(entry_types(call.type_at(0))));
    const MAP_OR_NULL: Param = Param::OneOf(&[MAP, Param::Exact(SqlType::Void)]);
    call.takes(&[MAP_OR_NULL])?
        .map(returns, move |v| v[0].entries().iter().map(take).collect())
}

fn contains_key(call: &Call) -> Result<BoundScalar> {
    call.takes(&[MAP, ORDERABLE])?;
    let [key, value] = entry_types(call.type_at(0));
    let key = call
        .coercion()
        .for_collections(&key, call.type_at(1), Coercion::wider_without_strings)
        .filter(|_| *call.type_at(1) != SqlType::Void);
    let key =
        key.ok_or_else(|| call.mismatch("MAP_FUNCTION_DIFF_TYPES", "the key has another type"))?;
    let signature = call.cast_to(vec![SqlType::map(key.clone(), value), key]);
    signature.map(SqlType::Boolean, |v| {
        v[0].entries().iter().any(|(key, _)| *key == v[1]).into()
    })
}

fn from_arrays(call: &Call) -> Result<BoundScalar> {
    let returns = map_type(
        call,
        element_type(call.type_at(0)),
        element_type(call.type_at(1)),
    )?;
    call.takes(&[ARRAY_OR_NULL, ARRAY_OR_NULL])?
        .try_map(returns, |v| {
            if v[0].list().len() != v[1].list().len() {
                return Err(Error::new(
                    "_LEGACY_ERROR_TEMP_2128",
                    "The arrays of keys and values differ in length.",
                ));
            }
            checked_map(
                v[0].list()
                    .iter()
                    .cloned()
                    .zip(v[1].list().iter().cloned())
                    .collect(),
            )
        })
}

fn from_entries(call: &Call) -> Result<BoundScalar> {
    let signature = call.takes(&[ARRAY])?;
    let returns = match element_type(call.type_at(0)) {
        SqlType::Struct(pair) if pair.len() == 2 => {
            map_type(call, pair[0].data_type.clone(), pair[1].data_type.clone())?
        }
        _ => {
            return Err(call.mismatch(
                "UNEXPECTED_INPUT_TYPE",
                "the elements must be structs of two fields",
            ));
        }
    };
    signature.try_map(returns, |v| {
        let entries = v[0]
            .list()
            .iter()
            .map(|pair| Some((pair.list().first()?.clone(), pair.list()[1].clone())));
        entries
            .collect::<Option<_>>()
            .map_or(Ok(Value::Null), checked_map)
    })
}

fn concat(call: &Call) -> Result<BoundScalar> {
    let types = call.takes_many(&[], &MAP)?.types;
    let returns = if types.is_empty() {
        SqlType::map(SqlType::String, SqlType::String)
    } else {
        call.wider(&types)?
    };
    let signature = call.cast_to(vec![returns.clone(); types.len()]);
    signature.try_map(returns, |v| {
        checked_map(v.iter().flat_map(Value::entries).cloned().collect())
    })
}
