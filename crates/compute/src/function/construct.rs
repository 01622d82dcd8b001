//! Making arrays, maps and structs of single values.

use std::sync::Arc;

use arrow::array::StructArray;
use hashbrown::HashSet;

use super::{BoundScalar, Call, Input};
use crate::value::Value;
use crate::{Column, Error, Field, Result, SqlType};

functions! {
    /// An array of the values.
    ["array"] {nulls: ArrayOfArguments} "(a, ...)", "array(1, 2.5)" => "[1.0, 2.5]",
    Scalar(array);
    /// A map of keys and values in turn.
    ["map"] {nulls: MapOfPairs} "(key, value, ...)", "map('oak', 1, 'ash', 2)" => "{oak -> 1, ash -> 2}",
    Scalar(map);
    /// A struct of the values, whose fields have the columns' names, or else `col1`, `col2` and so on.
    ["struct"] {nulls: StructOfArguments} "(a, ...)", "struct(1, 'oak').col2" => "oak",
    Scalar(unnamed_struct);
    /// A struct of names and values in turn.
    ["named_struct"] {nulls: StructOfPairs} "(name, value, ...)", "named_struct('id', 1, 'wood', 'oak')" => "{1, oak}",
    Scalar(named_struct);
}

fn array(call: &Call) -> Result<BoundScalar> {
    let element = call.wider(&call.types())?;
    let signature = call
        .cast_to(vec![element.clone(); call.arguments.len()])
        .with_nulls();
    signature.map(SqlType::array(element), |v| Value::List(v.to_vec()))
}

fn check_pairs(call: &Call) -> Result<()> {
    if call.arguments.len().is_multiple_of(2) {
        Ok(())
    } else {
        Err(call.wrong_count("an even number of"))
    }
}

/// `MAP<key, value>`, if the key may be one.
pub fn map_type(call: &Call, key: SqlType, value: SqlType) -> Result<SqlType> {
    if key.contains(&|inner| matches!(inner, SqlType::Map(..) | SqlType::Variant)) {
        return Err(call.mismatch(
            "INVALID_MAP_KEY_TYPE",
            "the key of a map cannot hold a map or a VARIANT",
        ));
    }
    Ok(SqlType::map(key, value))
}

/// A map of the entries, unless a key is NULL or repeated. The key -0.0 becomes 0.0.
pub fn checked_map<'a>(mut entries: Vec<(Value<'a>, Value<'a>)>) -> Result<Value<'a>> {
    let mut seen = HashSet::with_capacity(entries.len());
    for (position, (key, _)) in entries.iter_mut().enumerate() {
        if let Value::Double(number) = key {
            *number += 0.0;
        }
        if key.is_null() {
            return Err(Error::new(
                "NULL_MAP_KEY",
                "The key of a map cannot be NULL.",
            ));
        } else if !seen.insert(&*key) {
            let message = format!(
                "The key of a map's entry {} is that of an earlier entry.",
                position + 1
            );
            return Err(Error::new("DUPLICATED_MAP_KEY", message));
        }
    }
    drop(seen);
    Ok(Value::Map(entries))
}

fn map(call: &Call) -> Result<BoundScalar> {
    check_pairs(call)?;
    let types = call.types();
    let pair = [
        call.wider(types.iter().step_by(2))?,
        call.wider(types.iter().skip(1).step_by(2))?,
    ];
    let signature = call
        .cast_to(pair.iter().cycle().take(types.len()).cloned().collect())
        .with_nulls();
    let [key, value] = pair;
    signature.try_map(map_type(call, key, value)?, |v| {
        checked_map(
            v.chunks(2)
                .map(|pair| (pair[0].clone(), pair[1].clone()))
                .collect(),
        )
    })
}

fn unnamed_struct(call: &Call) -> Result<BoundScalar> {
    let fields = call.arguments.iter().zip(1..).map(|(argument, number)| {
        Field::new(
            argument
                .name
                .clone()
                .unwrap_or_else(|| format!("col{number}")),
            argument.data_type.clone(),
        )
    });
    assemble(call, fields.collect(), 1)
}

fn named_struct(call: &Call) -> Result<BoundScalar> {
    check_pairs(call)?;
    let field = |position| match call.constant_text(position) {
        Some(name) => Ok(Field::new(name, call.type_at(position + 1).clone())),
        None => Err(call
            .mismatch(
                "CREATE_NAMED_STRUCT_WITHOUT_FOLDABLE_STRING",
                "names must be constant strings",
            )
            .for_lack_of_constant()),
    };
    assemble(
        call,
        (0..call.arguments.len())
            .step_by(2)
            .map(field)
            .collect::<Result<_>>()?,
        2,
    )
}

/// A struct of the last of every `step` arguments.
fn assemble(call: &Call, fields: Arc<[Field]>, step: usize) -> Result<BoundScalar> {
    let layout: arrow::datatypes::Fields = fields.iter().map(Field::to_arrow).collect();
    call.cast_to(call.types())
        .with_nulls()
        .cannot_fail_if(true)
        .kernel(SqlType::Struct(fields), move |input: &Input| {
            let members = input
                .columns
                .iter()
                .skip(step - 1)
                .step_by(step)
                .map(Column::to_array)
                .collect();
            Ok(Arc::new(StructArray::try_new_with_length(
                layout.clone(),
                members,
                None,
                input.rows,
            )?))
        })
}
