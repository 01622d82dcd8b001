//! Finding, replacing and comparing parts of strings.

use hashbrown::HashMap;
use memchr::memmem;

use super::access::index_of_zero;
use super::fast_path::text_part;
use super::prepared::Prepared;
use super::signature::*;
use super::string::{binary_if_all, byte_position};
use super::{BoundScalar, Call, header};
use crate::value::Value;
use crate::{Error, Result, SqlType};

functions! {
    /// Whether `part` occurs in the string.
    ["contains"] {nulls: IfAny} "(str, part)", "contains('dovetail', 'vet')" => "true",
    Scalar(contains);
    /// Whether the string starts with `part`.
    ["startswith"] {nulls: IfAny}
    "(str, part)", "startswith('dovetail', 'Dove')" => "false", Scalar(|call| test(call, <[u8]>::starts_with));
    /// Whether the string ends with `part`.
    ["endswith"] {nulls: IfAny}
    "(str, part)", "endswith('dovetail', 'tail')" => "true", Scalar(|call| test(call, <[u8]>::ends_with));
    /// The position of the `n`-th occurrence of `part` from `start` on, or 0. A negative `start` searches backwards.
    ["instr"] {nulls: IfAny} "(str, part[, start[, n]])", "instr('a@b@c', '@')" => "2",
    Scalar(|call| call.takes_some(&[STRING, STRING, INT, INT], 2)?.cannot_fail_if(call.arguments.len() < 4).try_map(SqlType::Int, instr)),
    |name, a| header::with_defaults(name, a, 3, if a.len() > 2 { &["1"] } else { &[] });
    /// The position of `part` from `start` on, or 0. Also `position(part IN str)`.
    ["locate", "position"] {nulls: IfAny} "(part, str[, start])", "locate('@', 'a@b@c', 3)" => "4",
    Scalar(|call| call.takes_some(&[STRING, STRING, INT], 2)?.with_nulls().map(SqlType::Int, |v| match v.get(2).map_or(1, Value::int) {
        _ if v.get(2).is_some_and(Value::is_null) => 0.into(),
        _ if v[0].is_null() || v[1].is_null() => Value::Null,
        start => position(v[1].text(), v[0].text(), start.max(0), 1).into(),
    })),
    |name, a| header::with_defaults(name, a, 2, &["1"]);
    /// The position of a string in a comma-separated list, or 0.
    ["find_in_set"] {nulls: IfAny} "(str, list)", "find_in_set('b', 'a,b,c')" => "2",
    Scalar(|call| call.takes(&[STRING, STRING])?.map(SqlType::Int, |v| {
        v[1].text().split(',').position(|item| item == v[0].text()).map_or(0, |index| index + 1).into()
    }));
    /// With each occurrence of `old` replaced, or removed.
    ["replace"] {nulls: IfAny} "(str, old[, new])", "replace('a-b-c', '-', '+')" => "a+b+c",
    Scalar(bind_replace),
    |name, a| header::with_defaults(name, a, 2, &[""]);
    /// With each character of `from` replaced by that at its position in `to`, or removed if there is none.
    ["translate"] {nulls: IfAny} "(str, from, to)", "translate('1.234,5', ',.', '.')" => "1234.5", Scalar(translate);
    /// The `n`-th part between delimiters, counted from the end if negative, or the empty string.
    ["split_part"] "(str, delimiter, n)", "split_part('ana@example.com', '@', -1)" => "example.com",
    Scalar(bind_split_part);
    /// What precedes the `n`-th delimiter, or what follows the `n`-th from the end if `n` is negative.
    ["substring_index"] {nulls: IfAny} "(str, delimiter, n)", "substring_index('a.b.c', '.', -2)" => "b.c",
    Scalar(bind_substring_index);
    /// How many characters must be inserted, removed or changed, or -1 if that is more than `most`.
    ["levenshtein"] {nulls: IfAny} "(a, b[, most])", "levenshtein('Smith', 'Smythe')" => "2",
    Scalar(|call| call.takes_some(&[STRING, STRING, INT], 2)?.try_map(SqlType::Int, levenshtein));
    /// The Jaro-Winkler similarity, from 0 to 1.
    ["jaro_winkler_similarity"] "(a, b)", "jaro_winkler_similarity('abcvwxyz', 'cabvwxyz')" => "0.9375",
    Scalar(|call| call.takes(&[STRING, STRING])?.try_map(SqlType::Double, jaro_winkler));
    /// The Soundex code of a name that starts with an ASCII letter.
    ["soundex"] {nulls: IfAny} "(str)", "soundex('Ashcraft')" => "A261",
    Scalar(|call| call.takes(&[STRING_ONLY])?.map(SqlType::String, |v| soundex(v[0].bytes()).map_or_else(|| v[0].clone(), Value::from)));
}

fn text_and_part(call: &Call) -> Result<Signature> {
    let param = Param::Coercible(binary_if_all(&call.types()));
    call.takes(&[param.clone(), param])
}

fn test(call: &Call, holds: fn(&[u8], &[u8]) -> bool) -> Result<BoundScalar> {
    let constant = call
        .constant_text(1)
        .map(str::to_string)
        .map(|part| move |text: &[u8]| holds(text, part.as_bytes()));
    text_and_part(call)?
        .on_text_test(constant)
        .map(SqlType::Boolean, move |v| {
            holds(v[0].bytes(), v[1].bytes()).into()
        })
}

fn contains(call: &Call) -> Result<BoundScalar> {
    let finder = call
        .constant_text(1)
        .map(|part| memmem::Finder::new(part).into_owned());
    let signature = text_and_part(call)?
        .on_text_test(finder.map(|finder| move |text: &[u8]| finder.find(text).is_some()));
    signature.map(SqlType::Boolean, |v| {
        memmem::find(v[0].bytes(), v[1].bytes()).is_some().into()
    })
}

/// Where a text that is not empty occurs, in bytes. Occurrences may overlap.
fn occurrences(text: &str, part: &str) -> impl Iterator<Item = usize> {
    let next = |from: usize| Some(from + find(&text.as_bytes()[from..], part)?);
    std::iter::successors(next(0), move |found| next(found + 1))
}

/// Where a text that is not empty occurs, in bytes, from the last occurrence to the first.
fn last_occurrences(text: &[u8], part: &str) -> impl Iterator<Item = usize> {
    std::iter::successors(memmem::rfind(text, part.as_bytes()), |found| {
        memmem::rfind(&text[..found + part.len() - 1], part.as_bytes())
    })
}

/// The character, from 1, at which `part` occurs for the given time from `start` on, or 0.
fn position(text: &str, part: &str, start: i64, occurrence: usize) -> usize {
    let found = match start {
        0 => None,
        _ if part.is_empty() => Some(0),
        1.. => {
            let from = byte_position(text, start - 1);
            occurrences(&text[from..], part)
                .nth(occurrence - 1)
                .map(|found| from + found)
        }
        _ => text
            .char_indices()
            .nth_back(start.unsigned_abs() as usize - 1)
            .and_then(|(last, _)| {
                last_occurrences(&text.as_bytes()[..text.len().min(last + part.len())], part)
                    .nth(occurrence - 1)
            }),
    };
    found.map_or(0, |found| text[..found].chars().count() + 1)
}

fn instr<'a>(v: &'a [Value<'a>]) -> Result<Value<'a>> {
    match [2, 3].map(|optional| v.get(optional).map_or(1, Value::int)) {
        [start, occurrence @ (1..)] => {
            Ok(position(v[0].text(), v[1].text(), start, occurrence as usize).into())
        }
        _ => Err(Error::new(
            "INVALID_PARAMETER_VALUE.OCCURRENCE",
            "The number of the occurrence must be positive.",
        )),
    }
}

/// Where `part`, which is not empty, first occurs. A search that needs no set-up wins on short texts.
#[inline]
fn find(text: &[u8], part: &str) -> Option<usize> {
    const SHORT_BYTES: usize = 64;
    let part = part.as_bytes();
    if text.len() > SHORT_BYTES {
        return memmem::find(text, part);
    }
    let is_there = |&at: &usize| {
        text.len() - at >= part.len() && part.iter().zip(&text[at..]).all(|(a, b)| a == b)
    };
    (0..text.len())
        .filter(|&at| text[at] == part[0])
        .find(is_there)
}

/// The parts of `text` between each `delimiter`, which is not empty.
fn parts<'a>(text: &'a str, delimiter: &str) -> impl Iterator<Item = &'a str> {
    let mut rest = Some(text);
    std::iter::from_fn(move || {
        let text = rest?;
        let end = find(text.as_bytes(), delimiter);
        rest = end.map(|end| &text[end + delimiter.len()..]);
        Some(&text[..end.unwrap_or(text.len())])
    })
}

/// The second argument, if it is a constant that is not empty.
fn constant_part(call: &Call) -> Option<String> {
    call.constant_text(1)
        .filter(|part| !part.is_empty())
        .map(str::to_string)
}

fn bind_replace(call: &Call) -> Result<BoundScalar> {
    let signature = call.takes_some(&[STRING, STRING, STRING], 2)?;
    let new = if call.arguments.len() == 2 {
        Some("")
    } else {
        call.constant_text(2)
    };
    let constants = constant_part(call).zip(new.map(str::to_string));
    let write = constants
        .filter(|(old, new)| new.len() <= 2 * old.len())
        .map(|(old, new)| {
            move |text: &str, out: &mut String| {
                for (number, part) in parts(text, &old).enumerate() {
                    out.push_str(if number > 0 { &new } else { "" });
                    out.push_str(part);
                }
            }
        });
    signature.on_text(write).try_map(SqlType::String, replace)
}

fn bind_split_part(call: &Call) -> Result<BoundScalar> {
    let constants = constant_part(call).zip(call.constant_int(2).filter(|&number| number != 0));
    let cut = constants
        .map(|(delimiter, number)| text_part(move |text| nth_part(text, &delimiter, number)));
    call.takes(&[STRING, STRING, INT])?
        .on_text_part(cut)
        .try_map(SqlType::String, split_part)
}

fn bind_substring_index(call: &Call) -> Result<BoundScalar> {
    let constants = constant_part(call).zip(call.constant_int(2));
    let cut = constants
        .map(|(delimiter, count)| text_part(move |text| substring_index(text, &delimiter, count)));
    let signature = call.takes(&[STRING, STRING, INT])?.on_text_part(cut);
    signature.map(SqlType::String, |v| {
        substring_index(v[0].text(), v[1].text(), v[2].int()).into()
    })
}

fn replace<'a>(v: &'a [Value<'a>]) -> Result<Value<'a>> {
    let text = v[0].text();
    let old = v[1].text();
    let new = v.get(2).map_or("", Value::text);
    if old.is_empty() {
        return Ok(text.into());
    } else if text.len().saturating_mul(new.len()) > MAX_TEXT_BYTES && new.len() > old.len() {
        limited(
            text.matches(old).count() as i128 * new.len() as i128,
            MAX_TEXT_BYTES,
            "bytes",
        )?;
    }
    Ok(text.replace(old, new).into())
}

fn translate(call: &Call) -> Result<BoundScalar> {
    // The first mention of a character counts.
    let places = Prepared::new(call, 1, |from| {
        let places: Vec<(char, usize)> = from.chars().zip(0..).collect();
        Ok(places.into_iter().rev().collect::<HashMap<char, usize>>())
    });
    call.takes(&[STRING, STRING, STRING])?
        .cannot_fail_if(true)
        .try_map(SqlType::String, move |v| {
            let to: Vec<char> = v[2].text().chars().collect();
            places.with(v[1].text(), |places| {
                let translated = |c: char| {
                    places
                        .get(&c)
                        .map_or(Some(c), |&place| to.get(place).copied())
                };
                Ok(v[0]
                    .text()
                    .chars()
                    .filter_map(translated)
                    .collect::<String>()
                    .into())
            })
        })
}

fn nth_part<'a>(text: &'a str, delimiter: &str, number: i64) -> &'a str {
    let index = if number > 0 {
        number - 1
    } else {
        parts(text, delimiter).count() as i64 + number
    };
    let index = usize::try_from(index).ok();
    index
        .and_then(|index| parts(text, delimiter).nth(index))
        .unwrap_or("")
}

fn split_part<'a>(v: &'a [Value<'a>]) -> Result<Value<'a>> {
    let text = v[0].text();
    match (v[1].text(), v[2].int()) {
        (_, 0) => Err(index_of_zero()),
        ("", number) => Ok(if number.abs() == 1 { text } else { "" }.into()),
        (delimiter, number) => Ok(nth_part(text, delimiter, number).into()),
    }
}

fn substring_index<'a>(text: &'a str, delimiter: &str, count: i64) -> &'a str {
    let skipped = (count.unsigned_abs() as usize).saturating_sub(1);
    match count {
        _ if count == 0 || delimiter.is_empty() => "",
        1.. => occurrences(text, delimiter)
            .nth(skipped)
            .map_or(text, |found| &text[..found]),
        _ => last_occurrences(text.as_bytes(), delimiter)
            .nth(skipped)
            .map_or(text, |found| &text[found + delimiter.len()..]),
    }
}

/// Refuses two strings that are too long to compare, which takes the product of their lengths.
fn check_product(v: &[Value]) -> Result<()> {
    const MAX_STEPS: usize = 1 << 30;
    let is_short = v[0].bytes().len().saturating_mul(v[1].bytes().len()) <= MAX_STEPS;
    if is_short {
        Ok(())
    } else {
        Err(Error::unsupported(
            "comparing strings whose lengths multiply to more than 2^30",
        ))
    }
}

fn levenshtein<'a>(v: &'a [Value<'a>]) -> Result<Value<'a>> {
    check_product(v)?;
    let distance = strsim::levenshtein(v[0].text(), v[1].text()) as i64;
    Ok(if v.get(2).is_some_and(|most| distance > most.int()) {
        -1
    } else {
        distance
    }
    .into())
}

/// The similarity of two strings. Unlike `strsim`, Spark counts half transpositions, and rewards a
/// common prefix however low the similarity.
fn jaro_winkler<'a>(v: &'a [Value<'a>]) -> Result<Value<'a>> {
    check_product(v)?;
    let [a, b] = [0, 1].map(|side| v[side].text().chars().collect::<Vec<_>>());
    let reach = (a.len().max(b.len()) / 2).saturating_sub(1);
    let mut is_taken = vec![false; b.len()];
    let mut matched = Vec::new();
    for (i, &c) in a.iter().enumerate() {
        let mut nearby = i.saturating_sub(reach)..b.len().min(i + reach + 1);
        if let Some(j) = nearby.find(|&j| !is_taken[j] && b[j] == c) {
            is_taken[j] = true;
            matched.push(c);
        }
    }
    if matched.is_empty() {
        return Ok(f64::from(a == b).into());
    }
    let in_b = b
        .iter()
        .zip(is_taken)
        .filter_map(|(c, is_taken)| is_taken.then_some(c));
    let count = matched.len() as f64;
    let misplaced = in_b.zip(&matched).filter(|(x, y)| x != y).count() as f64;
    let jaro =
        (count / a.len() as f64 + count / b.len() as f64 + (count - misplaced / 2.0) / count) / 3.0;
    let prefix = a.iter().zip(&b).take(4).take_while(|(x, y)| x == y).count() as f64;
    Ok((jaro + prefix * 0.1 * (1.0 - jaro)).into())
}

/// The first letter, and a digit for each of the next three sounds.
fn soundex(name: &[u8]) -> Option<String> {
    const CODES: &[u8; 26] = b"01230127022455012623017202";
    /// The code of vowels and of what is no letter. They are not written, but keep equal codes
    /// apart.
    const VOWEL: u8 = b'0';
    /// The code of H and W, which are passed over altogether.
    const SILENT: u8 = b'7';
    let code_of = |letter: u8| match letter.to_ascii_uppercase() {
        capital @ b'A'..=b'Z' => CODES[usize::from(capital - b'A')],
        _ => VOWEL,
    };
    let first = *name.first().filter(|first| first.is_ascii_alphabetic())?;
    let mut out = String::from(char::from(first.to_ascii_uppercase()));
    let mut previous = code_of(first);
    for code in name[1..]
        .iter()
        .map(|&letter| code_of(letter))
        .filter(|&code| code != SILENT)
    {
        if code != previous && code != VOWEL {
            out.push(code.into());
        }
        previous = code;
    }
    Some(format!("{out:0<4.4}"))
}
