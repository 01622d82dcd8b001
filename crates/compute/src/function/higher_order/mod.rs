//! Functions that take a lambda.
//!
//! A lambda's body is an expression like any other, and runs on columns. So a function never calls
//! it for one element. It gathers the calls of all the batch's rows, has them computed at once, and
//! deals the results back. Where one call needs the result of another, as in `aggregate` or a sort,
//! it goes through all arrays a step at a time.
//!
//! This file has the types of each lambda's parameters, which the binder needs before it can bind
//! the body.

mod calls;
mod each;
mod fold;
mod sort;

use super::access::{element_type, entry_types};
use super::signature::*;
use super::{Call, header};
use crate::{Error, Result, SqlType};
use each::{
    filter, map_filter, map_zip_with, transform, transform_keys, transform_values, zip_with,
};
use fold::{fold, quantify};
use sort::{sort, spell_sort};

functions! {
    /// The result of the lambda for each element, and optionally its position from 0.
    ["transform"] {nulls: Mapped} "(array, x -> result)", "transform(array(1, 2), (x, i) -> x * 10 + i)" => "[10, 21]",
    HigherOrder { parameters: element_parameters, bind: transform };
    /// The elements for which the lambda is true. It may take their positions too.
    ["filter"] {nulls: LikeFirst} "(array, x -> condition)", "filter(array(1, 2, 3), x -> x > 1)" => "[2, 3]",
    HigherOrder { parameters: element_parameters, bind: filter };
    /// Whether the lambda is true of some element, or NULL if that is unknown.
    ["exists"] "(array, x -> condition)", "exists(array(1, 2), x -> x > 1)" => "true",
    HigherOrder { parameters: |call, count| declared(call, 1, count, elements(call, 1)?), bind: |call| quantify(call, true) };
    /// Whether the lambda is true of every element, or NULL if that is unknown.
    ["forall"] "(array, x -> condition)", "forall(array(2, NULL), x -> x > 1)" => "NULL",
    HigherOrder { parameters: |call, count| declared(call, 1, count, elements(call, 1)?), bind: |call| quantify(call, false) };
    /// Folds the elements into a value that starts as `start`, and passes that through `finish`.
    ["aggregate", "reduce"] "(array, start, (so_far, x) -> next[, so_far -> finish])",
    "aggregate(array(1, 2, 3), 0, (sum, x) -> sum + x * x)" => "14",
    HigherOrder { parameters: fold_parameters, bind: fold },
    |name, a| header::with_defaults(name, a, 3, &["lambdafunction(namedlambdavariable(), namedlambdavariable())"]);
    /// The result of the lambda for the elements at each position. The shorter array gives NULLs.
    ["zip_with"] {nulls: IfAny}
    "(a, b, (x, y) -> result)", "zip_with(array(1, 2), array(10, 20), (x, y) -> x + y)" => "[11, 22]",
    HigherOrder { parameters: |call, count| declared(call, 2, count, elements(call, 2)?), bind: zip_with };
    /// The elements in order, with NULL last, or by a lambda that is negative where `x` comes first.
    ["array_sort"] {nulls: LikeFirst}
    "(array[, (x, y) -> order])", "array_sort(array(1, 3, 2), (x, y) -> y - x)" => "[3, 2, 1]",
    HigherOrder { parameters: |call, count| declared(call, 1, count, vec![elements(call, 1)?.remove(0); 2]), bind: sort },
    spell_sort;
    /// The entries for which the lambda is true.
    ["map_filter"] {nulls: LikeFirst}
    "(map, (key, value) -> condition)", "map_filter(map('a', 1, 'b', 2), (k, v) -> v > 1)" => "{b -> 2}",
    HigherOrder { parameters: entry_parameters, bind: map_filter };
    /// With each key replaced by the result of the lambda.
    ["transform_keys"] {nulls: MappedKeys}
    "(map, (key, value) -> key)", "transform_keys(map('a', 1), (k, v) -> upper(k))" => "{A -> 1}",
    HigherOrder { parameters: entry_parameters, bind: transform_keys };
    /// With each value replaced by the result of the lambda.
    ["transform_values"] {nulls: MappedValues}
    "(map, (key, value) -> value)", "transform_values(map('a', 1), (k, v) -> v + 1)" => "{a -> 2}",
    HigherOrder { parameters: entry_parameters, bind: transform_values };
    /// For each key of either map, the result of the lambda for its two values.
    ["map_zip_with"] {nulls: IfAny}
    "(a, b, (key, x, y) -> value)", "map_zip_with(map('a', 1), map('a', 2), (k, x, y) -> x + y)" => "{a -> 3}",
    HigherOrder { parameters: |call, count| declared(call, 2, count, zipped_entry_types(call)?), bind: map_zip_with };
}

/// Checks that a lambda of `count` parameters stands at `position`.
fn declared(
    call: &Call,
    position: usize,
    count: usize,
    types: Vec<SqlType>,
) -> Result<Vec<SqlType>> {
    if call.arguments.len() != position {
        return Err(call.mismatch(
            "UNEXPECTED_INPUT_TYPE",
            format!("argument {} cannot be a lambda", call.arguments.len() + 1),
        ));
    } else if count != types.len() {
        let message = format!(
            "The lambda of `{}` has {count} parameters, but needs {}.",
            call.name,
            types.len()
        );
        return Err(Error::new(
            "INVALID_LAMBDA_FUNCTION_CALL.NUM_ARGS_MISMATCH",
            message,
        ));
    }
    Ok(types)
}

/// The types of the elements of the first `count` arguments.
fn elements(call: &Call, count: usize) -> Result<Vec<SqlType>> {
    (0..count)
        .map(|position| {
            call.coerce(position, &ARRAY)
                .map(|array| element_type(&array))
        })
        .collect()
}

fn element_and_position(call: &Call) -> Result<Vec<SqlType>> {
    Ok([elements(call, 1)?, vec![SqlType::Int]].concat())
}

fn element_parameters(call: &Call, count: usize) -> Result<Vec<SqlType>> {
    declared(
        call,
        1,
        if count == 1 { 2 } else { count },
        element_and_position(call)?,
    )
}

fn entry_parameters(call: &Call, count: usize) -> Result<Vec<SqlType>> {
    declared(call, 1, count, entry_types(&call.coerce(0, &MAP)?).into())
}

fn fold_parameters(call: &Call, count: usize) -> Result<Vec<SqlType>> {
    let types = [vec![call.type_at(1).clone()], elements(call, 1)?].concat();
    if call.arguments.len() == 3 {
        declared(call, 3, count, types[..1].to_vec())
    } else {
        declared(call, 2, count, types)
    }
}

fn zipped_entry_types(call: &Call) -> Result<Vec<SqlType>> {
    let [left_key, left] = entry_types(&call.coerce(0, &MAP)?);
    let [right_key, right] = entry_types(&call.coerce(1, &MAP)?);
    let key = call.coercion().wider_type(&left_key, &right_key);
    Ok(vec![
        key.ok_or_else(|| {
            call.mismatch("MAP_ZIP_WITH_DIFF_TYPES", "the keys have no common type")
        })?,
        left,
        right,
    ])
}
