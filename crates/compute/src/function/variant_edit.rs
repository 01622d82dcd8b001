//! Functions that give a changed copy of a VARIANT.

use super::prepared::Prepared;
use super::signature::*;
use super::{BoundScalar, Call, EvalMode, header};
use crate::value::Value;
use crate::variant::{Encoded, Step, Variant, can_become, parse_path};
use crate::{Error, Result, SqlType, quote_text};

functions! {
    /// With `value` at `path`. What is missing is made, unless `create` is false.
    ["variant_set"] {nulls: IfAny}
    "(variant, path, value[, create])", "variant_set(parse_json('{}'), '$.a[1]', 7)" => "{\"a\":[null,7]}",
    Scalar(set), set_header;
    /// As `variant_set`, but NULL if the path meets a value of the wrong kind.
    ["try_variant_set"] {mode: EvalMode::Try} "(variant, path, value[, create])",
    "try_variant_set(parse_json('[]'), '$.a', 7)" => "NULL", Scalar(set), set_header;
    /// With `value` as a new member, or as an element before the one at `path`.
    ["variant_insert"] {nulls: IfAny}
    "(variant, path, value)", "variant_insert(parse_json('[5, 6]'), '$[1]', 7)" => "[5,7,6]", Scalar(insert);
    /// As `variant_insert`, but NULL if the key is taken or the path meets a value of the wrong kind.
    ["try_variant_insert"] {mode: EvalMode::Try} "(variant, path, value)",
    "try_variant_insert(parse_json('{\"a\": 5}'), '$.a', 7)" => "NULL", Scalar(insert);
    /// With `value` at the end of the array at `path`, or unchanged if nothing is there.
    ["variant_array_append"] {nulls: IfAny}
    "(variant, path, value)", "variant_array_append(parse_json('[5]'), '$', 7)" => "[5,7]",
    Scalar(append);
    /// As `variant_array_append`, but NULL if the path meets a value of the wrong kind.
    ["try_variant_array_append"] {mode: EvalMode::Try} "(variant, path, value)",
    "try_variant_array_append(parse_json('5'), '$', 7)" => "NULL", Scalar(append);
    /// Without what is at each path in turn. A path that is NULL or leads nowhere is skipped.
    ["variant_delete"] {nulls: IfAny}
    "(variant, path, ...)", "variant_delete(parse_json('[5, 6, 7]'), '$[0]', '$[1]')" => "[6]", Scalar(delete);
    /// Without the members and elements that are `null`, at any depth. Elements stay if `in_arrays` is false.
    ["variant_strip_nulls"] {nulls: IfAny}
    "(variant[, in_arrays])", "variant_strip_nulls(parse_json('[null, {\"a\": null}]'))" => "[{}]",
    Scalar(strip_nulls), |name, a| header::with_defaults(name, a, 1, &["true"]);
}

fn set_header(name: &str, arguments: &[String]) -> String {
    header::with_defaults(name, arguments, 3, &["true"])
}

/// The paths in one argument. `$` alone is one only if `takes_root`.
fn paths(call: &Call, position: usize, takes_root: bool) -> Prepared<Vec<Step>> {
    // As in Spark, an index must be an INT.
    let fits = |step: &Step| !matches!(step, Step::Index(index) if i32::try_from(*index).is_err());
    Prepared::new(call, position, move |path| {
        parse_path(path)
            .filter(|steps| (takes_root || !steps.is_empty()) && steps.iter().all(fits))
            .ok_or_else(|| {
                let message = format!("{} is no path to a member or an element.", quote_text(path));
                let error = Error::new("INVALID_VARIANT_PATH", message);
                error
                    .with_hint("A path looks like $.name[0]['other name'].")
                    .despite_try()
            })
    })
}

/// Checks that arrays which are filled up to the indexes of `path` stay within the limit.
fn check_indexes(path: &[Step]) -> Result<()> {
    let indexes = path.iter().map(|step| {
        if let Step::Index(index) = step {
            *index as i128
        } else {
            0
        }
    });
    limited(indexes.sum::<i128>(), MAX_ELEMENTS, "elements").map(drop)
}

/// The value of a constant flag that is true if left out. If it is NULL, so is every result.
fn flag(call: &Call, position: usize) -> Result<bool> {
    Ok(call
        .optional_constant(position, &BOOLEAN)?
        .is_none_or(|flag| flag.bool()))
}

/// A function whose first arguments are a variant, a path, and a value to put there.
fn edit(
    call: &Call,
    signature: Signature,
    takes_root: bool,
    change: impl for<'a> Fn(&mut Variant<'a>, &[Step], Variant<'a>) -> Result<()>
    + Send
    + Sync
    + 'static,
) -> Result<BoundScalar> {
    let from = call.type_at(2).clone();
    if !can_become(&from, false) {
        return Err(call.mismatch(
            "CAST_WITHOUT_SUGGESTION",
            format!("{from} cannot be cast to VARIANT"),
        ));
    }
    let paths = paths(call, 1, takes_root);
    signature.try_map(SqlType::Variant, move |v| {
        let mut variant = Encoded::new(v[0].bytes())?.decode()?;
        let value = Variant::of_value(&v[2], &from)?;
        paths.with(v[1].text(), |path| change(&mut variant, path, value))?;
        Ok(variant.encode().into())
    })
}

fn set(call: &Call) -> Result<BoundScalar> {
    let signature = call.takes_some(&[VARIANT, STRING, ANY, BOOLEAN], 3)?;
    let creates = flag(call, 3)?;
    edit(call, signature, false, move |variant, path, value| {
        if creates {
            check_indexes(path)?;
        }
        variant.set(path, value, creates)
    })
}

fn insert(call: &Call) -> Result<BoundScalar> {
    edit(
        call,
        call.takes(&[VARIANT, STRING, ANY])?,
        false,
        |variant, path, value| {
            check_indexes(path)?;
            variant.insert(path, value)
        },
    )
}

fn append(call: &Call) -> Result<BoundScalar> {
    edit(
        call,
        call.takes(&[VARIANT, STRING, ANY])?,
        true,
        |variant, path, value| variant.append(path, value),
    )
}

fn delete(call: &Call) -> Result<BoundScalar> {
    let signature = call.takes_many(&[VARIANT, STRING], &STRING)?;
    let all_paths: Vec<_> = (1..call.arguments.len())
        .map(|position| paths(call, position, false))
        .collect();
    signature.with_nulls().try_map(SqlType::Variant, move |v| {
        let Some(variant) = v[0].present() else {
            return Ok(Value::Null);
        };
        let mut variant = Encoded::new(variant.bytes())?.decode()?;
        for (text, paths) in v[1..]
            .iter()
            .zip(&all_paths)
            .filter(|(text, _)| !text.is_null())
        {
            paths.with(text.text(), |path| {
                variant.delete(path);
                Ok(())
            })?;
        }
        Ok(variant.encode().into())
    })
}

fn strip_nulls(call: &Call) -> Result<BoundScalar> {
    let signature = call.takes_some(&[VARIANT, BOOLEAN], 1)?;
    let in_arrays = flag(call, 1)?;
    signature.try_map(SqlType::Variant, move |v| {
        let mut variant = Encoded::new(v[0].bytes())?.decode()?;
        variant.strip_nulls(in_arrays);
        Ok(variant.encode().into())
    })
}
