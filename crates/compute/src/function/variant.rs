//! Functions of VARIANT.

use super::json::schema_at;
use super::prepared::Prepared;
use super::signature::*;
use super::{BoundGenerator, BoundScalar, Call, EvalMode, header};
use crate::json::Json;
use crate::value::{Builder, Value, for_each_row};
use crate::variant::{Encoded, Schema, Variant, can_become, can_give, parse_path};
use crate::{Error, Field, Result, SqlType, quote_text};

functions! {
    /// JSON text as a VARIANT. An object may not repeat a key.
    ["parse_json"] {nulls: IfAny}
    "(json)", "parse_json('{\"b\": 1.50, \"a\": null}')" => "{\"a\":null,\"b\":1.5}", Scalar(parse_json);
    /// As `parse_json`, but NULL for malformed text.
    ["try_parse_json"] {mode: EvalMode::Try} "(json)", "try_parse_json('{')" => "NULL", Scalar(parse_json);
    /// The part at a path of `$`, `.name`, `['name']` and `[index]`, cast to `type`, or NULL if there is none. Also
    /// `variant:name[index]::type`.
    ["variant_get"] "(variant, path[, type])", "variant_get(parse_json('{\"a\": [5, 6]}'), '$.a[1]', 'int')" => "6",
    Scalar(variant_get), without_type;
    /// As `variant_get`, but NULL for what cannot be cast.
    ["try_variant_get"] {mode: EvalMode::Try} "(variant, path[, type])",
    "try_variant_get(parse_json('[\"x\"]'), '$[0]', 'int')" => "NULL", Scalar(variant_get), without_type;
    /// Whether it is JSON's `null`. For SQL's NULL it is false.
    ["is_variant_null"] {nulls: IfAny} "(variant)", "is_variant_null(parse_json('null'))" => "true",
    Scalar(|call| call.takes(&[VARIANT])?.with_nulls().map(SqlType::Boolean, |v| {
        Encoded::new(v[0].bytes()).is_ok_and(Encoded::is_null).into()
    }));
    /// Whether its bytes follow the Variant encoding.
    ["is_valid_variant"] {nulls: IfAny} "(variant)", "is_valid_variant(parse_json('[7]'))" => "true",
    Scalar(|call| call.takes(&[VARIANT])?.map(SqlType::Boolean, |v| {
        Encoded::new(v[0].bytes()).and_then(Encoded::decode).is_ok().into()
    }));
    /// The type of what it holds.
    ["schema_of_variant"] {nulls: IfAny}
    "(variant)", "schema_of_variant(parse_json('{\"a\": [1]}'))" => "OBJECT<a: ARRAY<BIGINT>>",
    Scalar(|call| call.takes(&[VARIANT])?.try_map(SqlType::String, |v| {
        Ok(Schema::of(&Encoded::new(v[0].bytes())?.decode()?).to_string().into())
    }));
    /// A struct, an array or a map with strings for keys, as a VARIANT.
    ["to_variant_object"] {nulls: IfAny}
    "(x)", "to_variant_object(named_struct('a', array(1)))" => "{\"a\":[1]}", Scalar(to_variant_object);
    /// A row of `pos`, `key` and `value` for each member of an object or element of an array.
    ["variant_explode"] "(variant)", "key FROM variant_explode(parse_json('{\"a\": 7}'))" => "a", Generator(explode);
    /// As `variant_explode`, with a row of NULLs where that gives none.
    ["variant_explode_outer"] {is_outer: true} "(variant)", "pos FROM variant_explode_outer(parse_json('7'))" => "NULL",
    Generator(explode);
}

fn without_type(name: &str, arguments: &[String]) -> String {
    header::plain(name, &arguments[..arguments.len().min(2)])
}

fn parse_json(call: &Call) -> Result<BoundScalar> {
    call.takes(&[STRING])?.try_map(SqlType::Variant, |v| {
        let variant = Json::parse_strictly(v[0].text()).and_then(|json| Variant::of_json(&json));
        variant
            .map(|variant| variant.encode().into())
            .ok_or_else(|| {
                let message = format!(
                    "{} is malformed JSON, or repeats a key.",
                    quote_text(v[0].text())
                );
                Error::new("MALFORMED_RECORD_IN_PARSING.WITHOUT_SUGGESTION", message)
                    .with_hint("try_parse_json gives NULL.")
            })
    })
}

fn variant_get(call: &Call) -> Result<BoundScalar> {
    let signature = call.takes_some(&[VARIANT, STRING, ANY], 2)?;
    let returns = if call.arguments.len() == 3 {
        schema_at(call, 2)?
    } else {
        SqlType::Variant
    };
    if !can_give(&returns) {
        return Err(call.mismatch(
            "CAST_WITHOUT_SUGGESTION",
            format!("a VARIANT cannot be cast to {returns}"),
        ));
    }
    let paths = Prepared::new(call, 1, |path| {
        parse_path(path).ok_or_else(|| {
            let error = Error::new(
                "INVALID_VARIANT_GET_PATH",
                format!("{} is no path.", quote_text(path)),
            );
            error
                .with_hint("A path looks like $.name[0]['other name'].")
                .despite_try()
        })
    });
    let is_try = call.is_try();
    let zone = call.zone();
    signature.try_map(returns.clone(), move |v| {
        paths.with(v[1].text(), |path| {
            match Encoded::new(v[0].bytes())?.find(path) {
                Some(part) => part.decode()?.cast(&returns, is_try, &zone),
                None => Ok(Value::Null),
            }
        })
    })
}

fn to_variant_object(call: &Call) -> Result<BoundScalar> {
    let signature = call.takes(&[ANY])?;
    let from = call.type_at(0).clone();
    if !from.is_nested() || !can_become(&from, true) {
        return Err(call.mismatch(
            "CAST_WITHOUT_SUGGESTION",
            "it makes no object or array of that type",
        ));
    }
    signature.try_map(SqlType::Variant, move |v| {
        Ok(Variant::of_value(&v[0], &from)?.encode().into())
    })
}

fn explode(call: &Call) -> Result<BoundGenerator> {
    let columns = [
        ("pos", SqlType::Int),
        ("key", SqlType::String),
        ("value", SqlType::Variant),
    ];
    let fields = columns
        .iter()
        .map(|(name, data_type)| Field::new(*name, data_type.clone()))
        .collect();
    call.takes(&[VARIANT])?
        .generate(call, fields, move |input| {
            let mut builders = columns
                .each_ref()
                .map(|(_, data_type)| Builder::new(data_type, input.rows));
            let mut owners = Vec::new();
            for_each_row(input.columns, input.rows, |row, v| {
                let Some(variant) = v[0].present() else {
                    return Ok(());
                };
                let items = match Encoded::new(variant.bytes())?.decode()? {
                    Variant::Array(elements) => elements
                        .into_iter()
                        .map(|element| (Value::Null, element))
                        .collect(),
                    Variant::Object(members) => members
                        .into_iter()
                        .map(|(key, value)| (key.into(), value))
                        .collect(),
                    _ => Vec::new(),
                };
                for (position, (key, value)) in items.into_iter().enumerate() {
                    owners.push(row as u32);
                    builders[0].push(&position.into());
                    builders[1].push(&key);
                    builders[2].push(&value.encode().into());
                }
                Ok(())
            })?;
            Ok((
                owners,
                builders
                    .into_iter()
                    .map(Builder::finish)
                    .collect::<Result<_>>()?,
            ))
        })
}
