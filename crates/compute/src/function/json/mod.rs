//! Functions of JSON text.

mod path;
mod typed;

pub(super) use typed::schema_at;

use super::prepared::Prepared;
use super::signature::*;
use super::{BoundGenerator, BoundScalar, Call, header};
use crate::json::Json;
use crate::value::Value;
use crate::{Field, Result, SqlType};

functions! {
    /// The text at a path of `$`, `.name`, `['name']`, `[index]` and `[*]`, or NULL if there is none.
    ["get_json_object"] "(json, path)", "get_json_object('{\"a\": [5, 6]}', '$.a[1]')" => "6", Scalar(get_json_object);
    /// One row with the text of each of an object's members, as `c0`, `c1` and so on.
    ["json_tuple"] "(json, name, ...)", "json_tuple('{\"a\": \"oak\"}', 'a')" => "oak", Generator(json_tuple);
    /// The number of elements, or NULL if the text is no array.
    ["json_array_length"] "(json)", "json_array_length('[1, [2, 3]]')" => "2",
    Scalar(|call| call.takes(&[STRING_ONLY])?.map(SqlType::Int, |v| match Json::parse(v[0].text()) {
        Some(Json::Array(elements)) => elements.len().into(),
        _ => Value::Null,
    }));
    /// The names of the members, or NULL if the text is no object.
    ["json_object_keys"] "(json)", "json_object_keys('{\"a\": 1, \"b\": {}}')" => "[a, b]",
    Scalar(|call| call.takes(&[STRING_ONLY])?.map(SqlType::array(SqlType::String), |v| match Json::parse(v[0].text()) {
        Some(Json::Object(members)) => members.into_iter().map(|(name, _)| name).collect(),
        _ => Value::Null,
    }));
    /// The text as a struct, array or map, with NULL for what does not fit. The options are `mode`,
    /// `columnNameOfCorruptRecord`, `allowUnquotedControlChars`, `dateFormat`, `timestampFormat`, `timestampNTZFormat` and `timeZone`.
    ["from_json"] "(json, schema[, options])", "from_json('{\"a\": 1, \"b\": \"x\"}', 'a INT, b INT')" => "{1, NULL}",
    Scalar(typed::from_json), header::first_only;
    /// A struct, array or map as JSON. The options are `ignoreNullFields`, `pretty`, `sortKeys` and the formats of `from_json`.
    ["to_json"] "(x[, options])", "to_json(named_struct('a', array(1), 'b', NULL))" => "{\"a\":[1]}",
    Scalar(typed::to_json), header::first_only;
    /// The type that `from_json` would need for a constant text.
    ["schema_of_json"] {nulls: IfAny} "(json)", "schema_of_json('{\"a\": [1, 2.5]}')" => "STRUCT<a: ARRAY<DOUBLE>>",
    Scalar(typed::schema_of_json), header::first_only;
}

fn get_json_object(call: &Call) -> Result<BoundScalar> {
    let paths = Prepared::new(call, 1, |text| Ok(path::compile(text)));
    call.takes(&[STRING_ONLY, STRING_ONLY])?
        .cannot_fail_if(true)
        .try_map(SqlType::String, move |v| {
            paths.with(v[1].text(), |path| {
                Ok(path
                    .as_ref()
                    .and_then(|path| path::find(&Json::parse(v[0].text())?, path))
                    .into())
            })
        })
}

fn json_tuple(call: &Call) -> Result<BoundGenerator> {
    call.count(2..=usize::MAX)?;
    if call.types().iter().any(|found| *found != SqlType::String) {
        return Err(call.mismatch("NON_STRING_TYPE", "all arguments must be strings"));
    }
    let fields = (1..call.arguments.len())
        .map(|number| Field::new(format!("c{}", number - 1), SqlType::String));
    call.cast_to(call.types())
        .generate_rows(call, (fields.collect(), 1), |v| {
            let Some(Json::Object(members)) = Json::parse(v[0].text()) else {
                return Vec::new();
            };
            let member = |name: &Value| {
                members
                    .iter()
                    .rfind(|(key, value)| key == name.text() && !matches!(value, Json::Null))
            };
            v[1..]
                .iter()
                .map(|name| {
                    name.present()
                        .and_then(member)
                        .map(|(_, value)| value.unquoted())
                        .into()
                })
                .collect()
        })
}
