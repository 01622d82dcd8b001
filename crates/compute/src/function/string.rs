//! Measuring, cutting, joining and padding strings. Positions count characters from 1, or bytes in
//! a binary.

use super::signature::*;
use super::{BoundScalar, Call, EvalMode, header};
use crate::value::Value;
use crate::{Error, Result, SqlType};

functions! {
    /// The number of characters, or of bytes in a binary.
    ["length", "len", "char_length", "character_length"] {nulls: IfAny} "(str)", "length('naïve')" => "5",
    Scalar(bind_length);
    /// The number of bytes.
    ["octet_length"] {nulls: IfAny} "(str)", "octet_length('naïve')" => "6",
    Scalar(|call| call.takes(&[STRING_OR_BINARY])?.compute(SqlType::Int, |v| v.bytes(0).len() as i64));
    /// The number of bits.
    ["bit_length"] {nulls: IfAny} "(str)", "bit_length('ab')" => "16",
    Scalar(|call| call.takes(&[STRING_OR_BINARY])?.compute(SqlType::Int, |v| 8 * v.bytes(0).len() as i64));
    /// The part that starts at `pos`, which counts from the end if it is negative.
    ["substring", "substr"] {nulls: IfAny} "(str, pos[, len])", "substring('mortise', 2, 3)" => "ort",
    Scalar(bind_substring),
    |name, a| header::with_defaults(name, a, 2, &["2147483647"]);
    /// The first `len` characters.
    ["left"] {nulls: IfAny} "(str, len)", "left('mortise', 4)" => "mort",
    Scalar(left);
    /// The last `len` characters.
    ["right"] "(str, len)", "right('mortise', 3)" => "ise",
    Scalar(|call| call.takes(&[STRING, INT])?.cut(0, |v| part_of_text(v.text(0), -v.int(1), v.int(1))));
    /// Without the spaces, or any of `chars`, at both ends. Also `trim(BOTH chars FROM str)`.
    ["trim"] {nulls: IfAny} "([chars, ]str)", "trim('0', '00120')" => "12",
    Scalar(|call| trim(call, 0, true, true)), |name, a| spell_trim(name, a, "BOTH");
    /// Without the spaces, or any of `chars`, at the start. Also `trim(LEADING chars FROM str)`.
    ["ltrim"] {nulls: IfAny} "([chars, ]str)", "ltrim('0', '00120')" => "120",
    Scalar(|call| trim(call, 0, true, false)), |name, a| spell_trim(name, a, "LEADING");
    /// Without the spaces, or any of `chars`, at the end. Also `trim(TRAILING chars FROM str)`.
    ["rtrim"] {nulls: IfAny} "([chars, ]str)", "rtrim('0', '00120')" => "0012",
    Scalar(|call| trim(call, 0, false, true)), |name, a| spell_trim(name, a, "TRAILING");
    /// As `trim`, with the string first.
    ["btrim"] {nulls: IfAny} "(str[, chars])", "btrim('--a-b-', '-')" => "a-b",
    Scalar(|call| trim(call, 1, true, true));
    /// Joins strings, binaries or arrays. Also `a || b`.
    ["concat", "||"] {nulls: LikeAll} "(a, ...)", "concat('row ', 7)" => "row 7",
    Scalar(concat), |_, arguments| header::plain("concat", arguments);
    /// Joins strings, and the elements of arrays, with a separator. NULLs are left out.
    ["concat_ws"] {nulls: IfFirst} "(separator, a, ...)", "concat_ws('-', 'a', NULL, 'b')" => "a-b",
    Scalar(concat_ws);
    /// Padded at the start, or cut, to `len` characters.
    ["lpad"] {nulls: IfAny} "(str, len[, pad])", "lpad('71', 4, '0')" => "0071",
    Scalar(|call| pad(call, true)), |name, a| header::with_defaults(name, a, 2, &[" "]);
    /// Padded at the end, or cut, to `len` characters.
    ["rpad"] {nulls: IfAny} "(str, len[, pad])", "rpad('a', 4, '.-')" => "a.-.",
    Scalar(|call| pad(call, false)), |name, a| header::with_defaults(name, a, 2, &[" "]);
    /// The string `n` times over.
    ["repeat"] {nulls: IfAny} "(str, n)", "repeat('ab', 3)" => "ababab",
    Scalar(|call| call.takes(&[STRING, INT])?.write(|v, out| repeat(out, v.text(0), v.int(1))));
    /// `n` spaces.
    ["space"] {nulls: IfAny} "(n)", "'a' || space(2) || 'b'" => "a  b",
    Scalar(|call| call.takes(&[INT])?.write(|v, out| repeat(out, " ", v.int(0))));
    /// With `len` characters from `pos` replaced. Also `overlay(str PLACING new FROM pos FOR len)`.
    ["overlay"] {nulls: IfAny} "(str, new, pos[, len])", "overlay('2024-01', '/', 5)" => "2024/01",
    Scalar(overlay), |name, a| header::with_defaults(name, a, 3, &["-1"]);
    /// A string, binary or array from last to first.
    ["reverse"] {nulls: LikeFirst} "(x)", "reverse('tenon')" => "nonet",
    Scalar(reverse);
    /// The `n`-th of the strings, from 1.
    ["elt"] {mode: EvalMode::BySession} "(n, a, ...)", "elt(2, 'oak', 'ash')" => "ash",
    Scalar(elt);
}

/// A count that takes all of any string.
const ALL: i64 = i32::MAX as i64;

/// The number of characters.
#[inline]
pub fn characters(text: &str) -> usize {
    if text.is_ascii() {
        text.len()
    } else {
        text.chars().count()
    }
}

fn length(value: &Value) -> i64 {
    (if let Value::Text(text) = value {
        characters(text)
    } else {
        value.bytes().len()
    }) as i64
}

fn bind_length(call: &Call) -> Result<BoundScalar> {
    let signature = call.takes(&[STRING_OR_BINARY])?;
    if signature.types[0] == SqlType::Binary {
        return signature.compute(SqlType::Int, |v| v.bytes(0).len() as i64);
    }
    signature.compute(SqlType::Int, |v| characters(v.text(0)) as i64)
}

/// The position in bytes of the character with this index, or the end.
pub fn byte_position(text: &str, index: i64) -> usize {
    let index = (index.max(0) as usize).min(text.len());
    if text.as_bytes()[..index].is_ascii() {
        return index;
    }
    text.char_indices()
        .nth(index)
        .map_or(text.len(), |(position, _)| position)
}

/// How many units to skip and how many to take, for a position from 1 or from the end.
fn span(position: i64, count: i64, length: impl FnOnce() -> i64) -> (i64, i64) {
    let start = if position < 0 {
        length() + position
    } else {
        (position - 1).max(0)
    };
    (start.max(0), (count + start.min(0)).max(0))
}

fn part_of_text(text: &str, position: i64, count: i64) -> &str {
    let (skipped, taken) = span(position, count, || characters(text) as i64);
    let rest = &text[byte_position(text, skipped)..];
    &rest[..byte_position(rest, taken)]
}

fn substring<'a>(value: &'a Value, position: i64, count: i64) -> Value<'a> {
    if let Value::Text(text) = value {
        return part_of_text(text, position, count).into();
    }
    let (skipped, taken) = span(position, count, || length(value));
    let rest = value.bytes().get(skipped as usize..).unwrap_or_default();
    rest[..rest.len().min(taken as usize)].into()
}

fn left(call: &Call) -> Result<BoundScalar> {
    let signature = call.takes(&[STRING_OR_BINARY, INT])?;
    if signature.types[0] == SqlType::Binary {
        return signature.map(SqlType::Binary, |v| substring(&v[0], 1, v[1].int()));
    }
    signature.cut(0, |v| part_of_text(v.text(0), 1, v.int(1)))
}

fn bind_substring(call: &Call) -> Result<BoundScalar> {
    let signature = call.takes_some(&[STRING_OR_BINARY, INT, INT], 2)?;
    if signature.types[0] == SqlType::Binary {
        return signature.map(SqlType::Binary, |v| {
            substring(&v[0], v[1].int(), v.get(2).map_or(ALL, Value::int))
        });
    }
    signature.cut(0, |v| part_of_text(v.text(0), v.int(1), v.int_or(2, ALL)))
}

fn spell_trim(name: &str, arguments: &[String], side: &str) -> String {
    if let [chars, text] = arguments {
        format!("TRIM({side} {chars} FROM {text})")
    } else {
        header::plain(name, arguments)
    }
}

fn trim(call: &Call, chars_position: usize, at_start: bool, at_end: bool) -> Result<BoundScalar> {
    fn without(
        text: &str,
        is_trimmed: impl Fn(char) -> bool + Copy,
        at_start: bool,
        at_end: bool,
    ) -> &str {
        let text = if at_start {
            text.trim_start_matches(is_trimmed)
        } else {
            text
        };
        if at_end {
            text.trim_end_matches(is_trimmed)
        } else {
            text
        }
    }
    let signature = call.takes_some(&[STRING, STRING], 1)?;
    if call.arguments.len() == 1 {
        return signature.cut(0, move |v| {
            without(v.text(0), |c| c == ' ', at_start, at_end)
        });
    }
    let position = 1 - chars_position;
    signature.cut(position, move |v| {
        let is_trimmed = |c| v.text(chars_position).chars().any(|listed| listed == c);
        without(v.text(position), is_trimmed, at_start, at_end)
    })
}

/// BINARY if all of the types are, and otherwise STRING.
pub fn binary_if_all(types: &[SqlType]) -> SqlType {
    if !types.is_empty() && types.iter().all(|found| *found == SqlType::Binary) {
        SqlType::Binary
    } else {
        SqlType::String
    }
}

/// Strings, or binaries, end to end.
fn join(parts: &[Value]) -> Value<'static> {
    if let [Value::Bytes(_), ..] = parts {
        return parts
            .iter()
            .map(Value::bytes)
            .collect::<Vec<_>>()
            .concat()
            .into();
    }
    let mut text = String::with_capacity(parts.iter().map(|part| part.bytes().len()).sum());
    text.extend(parts.iter().map(Value::text));
    text.into()
}

fn concat(call: &Call) -> Result<BoundScalar> {
    let types = call.types();
    if types.iter().any(|found| matches!(found, SqlType::Array(_))) {
        if types.contains(&SqlType::Void) {
            return Err(call.mismatch("DATA_DIFF_TYPES", "a bare NULL is no array"));
        }
        let common = call.wider(&types)?;
        let signature = call.cast_to(vec![common.clone(); types.len()]);
        return signature.map(common, |v| {
            v.iter().flat_map(Value::list).cloned().collect()
        });
    }
    let returns = binary_if_all(&types);
    let signature = call.takes_many(&[], &Param::Coercible(returns.clone()))?;
    if returns == SqlType::Binary {
        return signature.map(returns, |parts| -> Value { join(parts) });
    }
    signature.write(|v, out| (0..v.count()).for_each(|position| out.push_str(v.text(position))))
}

fn concat_ws(call: &Call) -> Result<BoundScalar> {
    const STRINGS: Param = Param::Family(
        "ARRAY<STRING>",
        |_| false,
        |from| Param::Coercible(SqlType::array(SqlType::String)).coerce(from),
    );
    const PART: Param = Param::OneOf(&[STRING, STRINGS]);
    let signature = call.takes_many(&[STRING], &PART)?.with_nulls();
    let is_array: Vec<bool> = signature.types.iter().map(SqlType::is_nested).collect();
    signature.write(move |v, out| {
        let separator = (!v.is_null(0)).then(|| v.text(0))?;
        let mut is_first = true;
        let mut push = |part: &str| {
            if !std::mem::take(&mut is_first) {
                out.push_str(separator);
            }
            out.push_str(part);
        };
        for position in (1..v.count()).filter(|&position| !v.is_null(position)) {
            if is_array[position] {
                let elements = v.elements(position).filter(|element| !element.is_null());
                elements.for_each(|element| push(element.text()));
            } else {
                push(v.text(position));
            }
        }
        Some(())
    })
}

fn pad(call: &Call, at_start: bool) -> Result<BoundScalar> {
    let returns = binary_if_all(&call.types().into_iter().step_by(2).collect::<Vec<_>>());
    let padded = Param::Coercible(returns.clone());
    let signature = call.takes_some(&[padded.clone(), INT, padded], 2)?;
    if returns == SqlType::String {
        return signature.write(move |v, out| pad_text(out, v, at_start));
    }
    signature
        .spelled(|name, arguments| header::with_defaults(name, arguments, 2, &["X'00'"]))
        .try_map(returns, move |v| pad_bytes(v, at_start))
}

#[inline]
fn pad_text(out: &mut String, v: Row, at_start: bool) -> Result<()> {
    let text = v.text(0);
    let pad = v.text_or(2, " ");
    let missing = v.int(1) - characters(text) as i64;
    if missing <= 0 || pad.is_empty() {
        out.push_str(part_of_text(text, 1, v.int(1)));
        return Ok(());
    }
    let pad_length = characters(pad) as i64;
    out.push_str(if at_start { "" } else { text });
    repeat(out, pad, missing / pad_length)?;
    out.push_str(&pad[..byte_position(pad, missing % pad_length)]);
    out.push_str(if at_start { text } else { "" });
    Ok(())
}

fn pad_bytes<'a>(v: &'a [Value<'a>], at_start: bool) -> Result<Value<'a>> {
    let pad = v.get(2).map_or(&[0][..], Value::bytes);
    let missing = v[1].int() - length(&v[0]);
    if missing <= 0 || pad.is_empty() {
        return Ok(substring(&v[0], 1, v[1].int()));
    }
    let missing = limited(missing, MAX_TEXT_BYTES, "bytes")?;
    let padding = pad.iter().copied().cycle().take(missing);
    let mut padded = v[0].bytes().to_vec();
    let place = if at_start { 0 } else { padded.len() };
    padded.splice(place..place, padding);
    Ok(padded.into())
}

#[inline]
fn repeat(out: &mut String, text: &str, times: i64) -> Result<()> {
    let start = out.len();
    let end = start + limited(times * text.len() as i64, MAX_TEXT_BYTES, "bytes")?;
    if let &[only] = text.as_bytes() {
        out.extend(std::iter::repeat_n(char::from(only), end - start));
    } else if end > start {
        out.push_str(text);
    }
    // Each round doubles what is there.
    while out.len() < end {
        out.extend_from_within(start..start + (out.len() - start).min(end - out.len()));
    }
    Ok(())
}

fn overlay(call: &Call) -> Result<BoundScalar> {
    let signature = call.takes_some(&[STRING_OR_BINARY, STRING_OR_BINARY, INT, INT], 3)?;
    let returns = signature.types[0].clone();
    if returns != signature.types[1] {
        return Err(call.mismatch(
            "DATA_DIFF_TYPES",
            "the first two arguments must have one type",
        ));
    }
    signature.map(returns, |v| {
        let replaced = v
            .get(3)
            .map(Value::int)
            .filter(|&count| count >= 0)
            .unwrap_or_else(|| length(&v[1]));
        let after = substring(&v[0], v[2].int() + replaced, ALL);
        join(&[substring(&v[0], 1, v[2].int() - 1), v[1].clone(), after])
    })
}

fn push_reversed(out: &mut String, text: &str) {
    if !text.is_ascii() {
        return out.extend(text.chars().rev());
    }
    let mut buffer = [0; 64];
    for chunk in text.as_bytes().rchunks(buffer.len()) {
        let reversed = &mut buffer[..chunk.len()];
        reversed.copy_from_slice(chunk);
        reversed.reverse();
        out.push_str(str::from_utf8(reversed).expect("it is ASCII"));
    }
}

fn reverse(call: &Call) -> Result<BoundScalar> {
    const REVERSED: Param = Param::OneOf(&[STRING, BINARY, ARRAY]);
    let signature = call.takes(&[REVERSED])?;
    match call.coerce(0, &REVERSED)? {
        SqlType::String => signature.write(|v, out| push_reversed(out, v.text(0))),
        returns => signature.map(returns, |v| match &v[0] {
            Value::Bytes(bytes) => bytes.iter().rev().copied().collect::<Vec<u8>>().into(),
            array => array.list().iter().rev().cloned().collect(),
        }),
    }
}

fn elt(call: &Call) -> Result<BoundScalar> {
    call.count(2..=usize::MAX)?;
    let returns = binary_if_all(&call.types()[1..]);
    call.takes_many(&[INT], &Param::Coercible(returns.clone()))?
        .with_nulls()
        .try_map(returns, |v| match v[0] {
            Value::Int(index) if (1..v.len() as i64).contains(&index) => {
                Ok(v[index as usize].clone())
            }
            Value::Int(index) => Err(Error::new(
                "INVALID_ARRAY_INDEX",
                format!("The index {index} is not among {} values.", v.len() - 1),
            )),
            _ => Ok(Value::Null),
        })
}
