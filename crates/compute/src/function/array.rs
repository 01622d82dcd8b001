//! Functions of arrays.

use hashbrown::HashSet;

use super::access::{INDEX, element_type, index_of_zero};
use super::signature::*;
use super::{BoundScalar, Call, header};
use crate::coercion::Coercion;
use crate::value::Value;
use crate::{Error, Field, Result, SqlType, coercion};

functions! {
    /// Whether an element equals the value, or NULL if none does and one is NULL.
    ["array_contains"] {nulls: IfAnyElement} "(array, value)", "array_contains(array(1, 2), 2)" => "true",
    Scalar(array_contains);
    /// The position of the first element that equals the value, from 1, or 0.
    ["array_position"] {nulls: IfAny} "(array, value)", "array_position(array(5, 6), 6)" => "2",
    Scalar(|call| search(call)?.map(SqlType::BigInt, |v| {
        v[0].list().iter().position(|element| *element == v[1]).map_or(0, |position| position + 1).into()
    }));
    /// Without the elements that equal the value.
    ["array_remove"] {nulls: LikeFirst} "(array, value)", "array_remove(array(1, 2, 1), 1)" => "[2]",
    Scalar(|call| reshape(search(call)?, |v| Ok(v[0].list().iter().filter(|element| **element != v[1]).cloned().collect())));
    /// Without the NULLs.
    ["array_compact"] {nulls: FilledArray} "(array)", "array_compact(array(1, NULL))" => "[1]",
    Scalar(|call| reshape(call.takes(&[ARRAY_OR_NULL])?, |v| Ok(v[0].list().iter().filter_map(Value::present).cloned().collect())));
    /// With the value added at the end.
    ["array_append"] {nulls: IfFirst} "(array, value)", "array_append(array(1), 2)" => "[1, 2]",
    Scalar(|call| reshape(with_value(call, 1)?.with_nulls(), |v| insert(&v[0], -1, &v[1])));
    /// With the value added at the start.
    ["array_prepend"] {nulls: IfFirst} "(array, value)", "array_prepend(array(1), 2)" => "[2, 1]",
    Scalar(|call| reshape(with_value(call, 1)?.with_nulls(), |v| insert(&v[0], 1, &v[1])));
    /// With the value at `position`, counted from 1, or from the end if negative. A gap is filled with NULLs.
    ["array_insert"] {nulls: IfAny} "(array, position, value)", "array_insert(array(1), 3, 9)" => "[1, NULL, 9]",
    Scalar(|call| reshape(with_value(call, 2)?.with_nulls(), |v| {
        if v[1].is_null() { Ok(Value::Null) } else { insert(&v[0], v[1].int(), &v[2]) }
    }));
    /// The first occurrence of each element.
    ["array_distinct"] {nulls: LikeFirst} "(array)", "array_distinct(array(2, 1, 2))" => "[2, 1]",
    Scalar(|call| reshape(sortable(call, 1)?, |v| Ok(distinct(v[0].list()))));
    /// The distinct elements that are in either array.
    ["array_union"] {nulls: LikeAll} "(a, b)", "array_union(array(1, 2), array(2, 3))" => "[1, 2, 3]",
    Scalar(|call| reshape(sortable(call, 2)?, |v| Ok(distinct(v.iter().flat_map(Value::list)))));
    /// The distinct elements that are in both arrays.
    ["array_intersect"] {nulls: LikeFirst} "(a, b)", "array_intersect(array(1, 2), array(2, 3))" => "[2]",
    Scalar(|call| reshape(sortable(call, 2)?, |v| Ok(distinct(members(v, true)))));
    /// The distinct elements of `a` that are not in `b`.
    ["array_except"] {nulls: LikeFirst} "(a, b)", "array_except(array(1, 2), array(2, 3))" => "[1]",
    Scalar(|call| reshape(sortable(call, 2)?, |v| Ok(distinct(members(v, false)))));
    /// Whether the arrays share an element, or NULL if they do not and a NULL might be one.
    ["arrays_overlap"] {nulls: IfAnyElement} "(a, b)", "arrays_overlap(array(1, 2), array(2))" => "true",
    Scalar(|call| sortable(call, 2)?.map(SqlType::Boolean, |v| match v.iter().any(|array| array.list().is_empty()) {
        true => false.into(),
        false => any_or_null(members(v, true).any(|element| !element.is_null()), v),
    }));
    /// The greatest element.
    ["array_max"] "(array)", "array_max(array(3, NULL, 8))" => "8",
    Scalar(|call| sortable(call, 1)?.map(element_type(call.type_at(0)), |v| v[0].list().iter().rev().max().cloned().into()));
    /// The least element that is not NULL.
    ["array_min"] "(array)", "array_min(array(3, NULL, 8))" => "3",
    Scalar(|call| sortable(call, 1)?.map(element_type(call.type_at(0)), |v| {
        v[0].list().iter().filter_map(Value::present).min().cloned().into()
    }));
    /// The elements in order, with NULL as the least.
    ["sort_array"] {nulls: LikeFirst} "(array[, ascending])", "sort_array(array(2, NULL, 3), false)" => "[3, 2, NULL]",
    Scalar(sort_array), |name, a| header::with_defaults(name, a, 1, &["true"]);
    /// The elements joined by a separator. NULLs are left out unless there is a text for them.
    ["array_join"] {nulls: IfAny} "(array, separator[, null_text])", "array_join(array('a', NULL, 'b'), '-')" => "a-b",
    Scalar(array_join);
    /// `length` elements from `start` on, which counts from 1, or from the end if negative.
    ["slice"] {nulls: LikeFirst} "(array, start, length)", "slice(array(1, 2, 3), -2, 5)" => "[2, 3]",
    Scalar(|call| reshape(call.takes(&[ARRAY_OR_NULL, INT, INT])?, slice));
    /// The elements of an array's arrays, or NULL if one of those is.
    ["flatten"] {nulls: Flattened} "(arrays)", "flatten(array(array(1), array(2, 3)))" => "[1, 2, 3]", Scalar(flatten);
    /// The value `count` times.
    ["array_repeat"] {nulls: Repeated} "(value, count)", "array_repeat('a', 2)" => "[a, a]",
    Scalar(|call| call.takes(&[ANY, Param::Exact(SqlType::Int)])?.with_nulls().try_map(SqlType::array(call.type_at(0).clone()), |v| {
        let count = limited(v[1].int(), MAX_ELEMENTS.min(4 * MAX_TEXT_BYTES / v[0].size()), "elements")?;
        Ok(v[1].present().map(|_| Value::List(vec![v[0].clone(); count])).into())
    }));
    /// Structs of the elements at each position. A shorter array gives NULLs.
    ["arrays_zip"] {nulls: FilledArray}
    "(array, ...)", "arrays_zip(array(1, 2), array('a'))" => "[{1, a}, {2, NULL}]", Scalar(arrays_zip);
}

/// Binds a function that gives an array of the type of its first argument.
fn reshape(
    signature: Signature,
    function: for<'a> fn(&'a [Value<'a>]) -> Result<Value<'a>>,
) -> Result<BoundScalar> {
    let returns = signature.types[0].clone();
    signature.try_map(returns, function)
}

/// An array, and at `position` a value of its elements' type.
fn with_value(call: &Call, position: usize) -> Result<Signature> {
    with_value_by(call, position, Coercion::tightest_type)
}

/// An array, and at `position` a value, both cast to the type that `rule` finds for the value and
/// the elements.
fn with_value_by(call: &Call, position: usize, rule: coercion::Rule) -> Result<Signature> {
    let params = [&[ARRAY, INDEX][..position], &[ANY]].concat();
    let mut types = call.takes(&params)?.types;
    let common = call
        .coercion()
        .for_collections(&element_type(&types[0]), &types[position], rule);
    types[position] = common.ok_or_else(|| {
        call.mismatch(
            "ARRAY_FUNCTION_DIFF_TYPES",
            "the value is unlike the elements",
        )
    })?;
    types[0] = SqlType::array(types[position].clone());
    Ok(call.cast_to(types))
}

/// An array, and a value to look for in it.
fn search(call: &Call) -> Result<Signature> {
    call.takes(&[ORDERABLE, ORDERABLE])?;
    Ok(with_value(call, 1)?.cannot_fail_if(true))
}

fn array_contains(call: &Call) -> Result<BoundScalar> {
    call.takes(&[ORDERABLE, ORDERABLE])?;
    if call.types().contains(&SqlType::Void) {
        return Err(call.mismatch("NULL_TYPE", "a bare NULL has no type"));
    }
    let signature = with_value_by(call, 1, Coercion::wider_without_strings)?;
    signature.compute(SqlType::Boolean, |v| {
        let wanted = v.value(1);
        let mut has_null = false;
        for element in v.elements(0) {
            if element == wanted {
                return Some(true);
            }
            has_null |= element.is_null();
        }
        (!has_null).then_some(false)
    })
}

fn array_join(call: &Call) -> Result<BoundScalar> {
    let texts = Param::Coercible(SqlType::array(SqlType::String));
    call.takes_some(&[texts, STRING_ONLY, STRING_ONLY], 2)?
        .write(|v, out| {
            let is_shown = |element: &Value| !element.is_null() || v.count() > 2;
            for (number, element) in v.elements(0).filter(is_shown).enumerate() {
                if number > 0 {
                    out.push_str(v.text(1));
                }
                out.push_str(element.present().map_or_else(|| v.text(2), Value::text));
            }
        })
}

/// `count` arrays of one type, whose elements can be compared.
fn sortable(call: &Call, count: usize) -> Result<Signature> {
    let types = if count == 1 {
        call.takes(&[ARRAY_OR_NULL])?
    } else {
        call.takes(&[ARRAY, ARRAY])?
    }
    .types;
    call.coerce(0, &ORDERABLE)?;
    let common =
        call.coercion()
            .for_collections(&types[0], &types[count - 1], Coercion::tightest_type);
    let common = common.ok_or_else(|| {
        call.mismatch(
            "BINARY_ARRAY_DIFF_TYPES",
            "the elements have no common type",
        )
    })?;
    Ok(call.cast_to(vec![common; count]).cannot_fail_if(true))
}

fn any_or_null(is_found: bool, arrays: &[Value]) -> Value<'static> {
    (is_found || !arrays.iter().flat_map(Value::list).any(Value::is_null))
        .then_some(is_found)
        .into()
}

fn distinct<'a>(elements: impl IntoIterator<Item = &'a Value<'a>>) -> Value<'a> {
    let mut seen = HashSet::new();
    let without_negative_zero = |value: &Value<'a>| {
        if let Value::Double(x) = value {
            (x + 0.0).into()
        } else {
            value.clone()
        }
    };
    elements
        .into_iter()
        .filter(|element| seen.insert(*element))
        .map(without_negative_zero)
        .collect()
}

/// The elements of the first array that are, or are not, in the second.
fn members<'a>(arrays: &'a [Value<'a>], are_in: bool) -> impl Iterator<Item = &'a Value<'a>> {
    let second: HashSet<&Value> = arrays[1].list().iter().collect();
    arrays[0]
        .list()
        .iter()
        .filter(move |element| second.contains(element) == are_in)
}

fn insert<'a>(array: &Value<'a>, position: i64, value: &Value<'a>) -> Result<Value<'a>> {
    if array.is_null() {
        return Ok(Value::Null);
    } else if position == 0 {
        return Err(index_of_zero());
    }
    let mut elements = array.list().to_vec();
    let skipped = limited(position.abs() - 1, MAX_ELEMENTS, "elements")?;
    let gap = skipped.saturating_sub(elements.len());
    elements.resize(elements.len() + gap, Value::Null);
    if position < 0 {
        elements.rotate_right(gap);
    }
    elements.insert(
        if position > 0 {
            skipped
        } else {
            elements.len() - skipped
        },
        value.clone(),
    );
    Ok(Value::List(elements))
}

fn sort_array(call: &Call) -> Result<BoundScalar> {
    const DIRECTION: Param = Param::Exact(SqlType::Boolean);
    call.optional_constant(1, &DIRECTION)?;
    call.coerce(0, &ORDERABLE)?;
    reshape(
        call.takes_some(&[ARRAY_OR_NULL, DIRECTION], 1)?
            .cannot_fail_if(true),
        |v| {
            let mut elements = v[0].list().to_vec();
            let is_ascending = v.get(1).is_none_or(Value::bool);
            elements.sort_by(|a, b| if is_ascending { a.cmp(b) } else { b.cmp(a) });
            Ok(Value::List(elements))
        },
    )
}

fn slice<'a>(v: &'a [Value<'a>]) -> Result<Value<'a>> {
    let elements = v[0].list();
    let start = v[1].int();
    let length = v[2].int();
    if start == 0 {
        return Err(Error::new(
            "INVALID_PARAMETER_VALUE.START",
            "The start of a slice cannot be 0: the first is 1.",
        ));
    } else if length < 0 {
        return Err(Error::new(
            "INVALID_PARAMETER_VALUE.LENGTH",
            "The length of a slice cannot be negative.",
        ));
    }
    let skipped = usize::try_from(if start < 0 {
        elements.len() as i64 + start
    } else {
        start - 1
    });
    Ok(elements
        .iter()
        .skip(skipped.unwrap_or(usize::MAX))
        .take(length as usize)
        .cloned()
        .collect())
}

fn flatten(call: &Call) -> Result<BoundScalar> {
    const ARRAYS: Param = Param::Family(
        "an array of arrays",
        |found| matches!(element_type(found), SqlType::Array(_)),
        |_| None,
    );
    call.takes(&[ARRAYS])?
        .map(element_type(call.type_at(0)), |v| {
            match v[0].list().iter().any(Value::is_null) {
                true => Value::Null,
                false => v[0].list().iter().flat_map(Value::list).cloned().collect(),
            }
        })
}

/// The length of the longest array.
pub fn longest(arrays: &[Value]) -> usize {
    arrays
        .iter()
        .map(|array| array.list().len())
        .max()
        .unwrap_or(0)
}

fn arrays_zip(call: &Call) -> Result<BoundScalar> {
    let fields = call.arguments.iter().enumerate().map(|(position, array)| {
        Field::new(
            array.name.clone().unwrap_or_else(|| position.to_string()),
            element_type(&array.data_type),
        )
    });

    call.takes_many(&[], &ARRAY_OR_NULL)?.map(
        SqlType::array(SqlType::Struct(fields.collect())),
        |v| {
            (0..longest(v))
                .map(|i| {
                    v.iter()
                        .map(|array| array.list().get(i).cloned())
                        .collect::<Value>()
                })
                .collect()
        },
    )
}
