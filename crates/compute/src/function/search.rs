//! Finding, replacing and comparing parts of strings.

use hashbrown::HashMap;
use memchr::memmem;

use super::access::index_of_zero;
use super::signature::*;
use super::string::{binary_if_all, byte_position, characters};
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
    Scalar(|call| call.takes_some(&[STRING, STRING, INT, INT], 2)?.cannot_fail_if(call.arguments.len() < 4).compute(SqlType::Int, instr)),
    |name, a| header::with_defaults(name, a, 3, if a.len() > 2 { &["1"] } else { &[] });
    /// The position of `part` from `start` on, or 0. Also `position(part IN str)`.
    ["locate", "position"] {nulls: IfAny} "(part, str[, start])", "locate('@', 'a@b@c', 3)" => "4",
    Scalar(|call| call.takes_some(&[STRING, STRING, INT], 2)?.with_nulls().compute(SqlType::Int, locate)),
    |name, a| header::with_defaults(name, a, 2, &["1"]);
    /// The position of a string in a comma-separated list, or 0.
    ["find_in_set"] {nulls: IfAny} "(str, list)", "find_in_set('b', 'a,b,c')" => "2",
    Scalar(|call| call.takes(&[STRING, STRING])?.compute(SqlType::Int, |v| {
        v.text(1).split(',').position(|item| item == v.text(0)).map_or(0, |index| index as i64 + 1)
    }));
    /// With each occurrence of `old` replaced, or removed.
    ["replace"] {nulls: IfAny} "(str, old[, new])", "replace('a-b-c', '-', '+')" => "a+b+c",
    Scalar(|call| call.takes_some(&[STRING, STRING, STRING], 2)?.write(replace)),
    |name, a| header::with_defaults(name, a, 2, &[""]);
    /// With each character of `from` replaced by that at its position in `to`, or removed if there is none.
    ["translate"] {nulls: IfAny} "(str, from, to)", "translate('1.234,5', ',.', '.')" => "1234.5", Scalar(translate);
    /// The `n`-th part between delimiters, counted from the end if negative, or the empty string.
    ["split_part"] "(str, delimiter, n)", "split_part('ana@example.com', '@', -1)" => "example.com",
    Scalar(|call| call.takes(&[STRING, STRING, INT])?.try_cut(0, split_part));
    /// What precedes the `n`-th delimiter, or what follows the `n`-th from the end if `n` is negative.
    ["substring_index"] {nulls: IfAny} "(str, delimiter, n)", "substring_index('a.b.c', '.', -2)" => "b.c",
    Scalar(|call| call.takes(&[STRING, STRING, INT])?.cut(0, |v| substring_index(v.text(0), v.text(1), v.int(2))));
    /// How many characters must be inserted, removed or changed, or -1 if that is more than `most`.
    ["levenshtein"] {nulls: IfAny} "(a, b[, most])", "levenshtein('Smith', 'Smythe')" => "2",
    Scalar(|call| call.takes_some(&[STRING, STRING, INT], 2)?.compute(SqlType::Int, levenshtein));
    /// The Jaro-Winkler similarity, from 0 to 1.
    ["jaro_winkler_similarity"] "(a, b)", "jaro_winkler_similarity('abcvwxyz', 'cabvwxyz')" => "0.9375",
    Scalar(|call| call.takes(&[STRING, STRING])?.compute(SqlType::Double, jaro_winkler));
    /// The Soundex code of a name that starts with an ASCII letter.
    ["soundex"] {nulls: IfAny} "(str)", "soundex('Ashcraft')" => "A261",
    Scalar(|call| call.takes(&[STRING_ONLY])?.map(SqlType::String, |v| soundex(v[0].bytes()).map_or_else(|| v[0].clone(), Value::from)));
}

fn text_and_part(call: &Call) -> Result<Signature> {
    let param = Param::Coercible(binary_if_all(&call.types()));
    call.takes(&[param.clone(), param])
}

fn test(
    call: &Call,
    holds: impl Fn(&[u8], &[u8]) -> bool + Send + Sync + 'static,
) -> Result<BoundScalar> {
    text_and_part(call)?.compute(SqlType::Boolean, move |v| holds(v.bytes(0), v.bytes(1)))
}

fn contains(call: &Call) -> Result<BoundScalar> {
    match call.constant_text(1) {
        Some(part) => {
            let finder = memmem::Finder::new(part).into_owned();
            test(call, move |text, _| finder.find(text).is_some())
        }
        None => test(call, |text, part| {
            part.is_empty() || find(text, part).is_some()
        }),
    }
}

/// Where a text that is not empty occurs, in bytes. Occurrences may overlap.
fn occurrences(text: &str, part: &str) -> impl Iterator<Item = usize> {
    let next = |from: usize| Some(from + find(&text.as_bytes()[from..], part.as_bytes())?);
    std::iter::successors(next(0), move |found| next(found + 1))
}

/// Where a text that is not empty occurs, in bytes, from the last occurrence to the first.
fn last_occurrences(text: &[u8], part: &str) -> impl Iterator<Item = usize> {
    std::iter::successors(memmem::rfind(text, part.as_bytes()), |found| {
        memmem::rfind(&text[..found + part.len() - 1], part.as_bytes())
    })
}

/// The character, from 1, at which `part` occurs for the given time from `start` on, or 0.
#[inline]
fn position(text: &str, part: &str, start: i64, occurrence: usize) -> i64 {
    let found = match start {
        0 => None,
        _ if part.is_empty() => Some(0),
        1 if occurrence == 1 => find(text.as_bytes(), part.as_bytes()),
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
    found.map_or(0, |found| characters(&text[..found]) as i64 + 1)
}

fn locate(v: Row) -> Option<i64> {
    if v.count() > 2 && v.is_null(2) {
        return Some(0);
    }
    let has_null = v.is_null(0) || v.is_null(1);
    (!has_null).then(|| position(v.text(1), v.text(0), v.int_or(2, 1).max(0), 1))
}

fn instr(v: Row) -> Result<i64> {
    match v.int_or(3, 1) {
        occurrence @ 1.. => Ok(position(
            v.text(0),
            v.text(1),
            v.int_or(2, 1),
            occurrence as usize,
        )),
        _ => Err(Error::new(
            "INVALID_PARAMETER_VALUE.OCCURRENCE",
            "The number of the occurrence must be positive.",
        )),
    }
}

/// Where `part`, which is not empty, first occurs. A search that needs no set-up wins on short texts.
#[inline]
fn find(text: &[u8], part: &[u8]) -> Option<usize> {
    const SHORT_BYTES: usize = 64;
    if let &[only] = part {
        return memchr::memchr(only, text);
    } else if text.len() > SHORT_BYTES {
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
        let end = find(text.as_bytes(), delimiter.as_bytes());
        rest = end.map(|end| &text[end + delimiter.len()..]);
        Some(&text[..end.unwrap_or(text.len())])
    })
}

fn replace(v: Row, out: &mut String) -> Result<()> {
    let text = v.text(0);
    let old = v.text(1);
    let new = v.text_or(2, "");
    if old.is_empty() {
        out.push_str(text);
        return Ok(());
    } else if text.len().saturating_mul(new.len()) > MAX_TEXT_BYTES && new.len() > old.len() {
        let added = text.matches(old).count() as i128 * new.len() as i128;
        limited(added, MAX_TEXT_BYTES, "bytes")?;
    }
    for (number, part) in parts(text, old).enumerate() {
        if number > 0 {
            out.push_str(new);
        }
        out.push_str(part);
    }
    Ok(())
}

/// What each character becomes in `translate`. `None` removes it.
struct Translation {
    ascii: [Option<char>; 128],
    others: HashMap<char, Option<char>>,
}

impl Translation {
    fn new(from: &str, to: &str) -> Self {
        let replacements = to.chars().map(Some).chain(std::iter::repeat(None));
        let pairs: Vec<_> = from.chars().zip(replacements).collect();
        let mut ascii = std::array::from_fn(|code| Some(char::from(code as u8)));
        let mut others = HashMap::new();
        // The first mention of a character counts.
        for (c, replacement) in pairs.into_iter().rev() {
            match ascii.get_mut(c as usize) {
                Some(entry) => *entry = replacement,
                None => _ = others.insert(c, replacement),
            }
        }
        Self { ascii, others }
    }

    fn write(&self, out: &mut String, text: &str) {
        let translated = |c: char| match self.ascii.get(c as usize) {
            Some(&entry) => entry,
            None => self.others.get(&c).copied().unwrap_or(Some(c)),
        };
        // What stays is copied in runs.
        let mut copied = 0;
        for (place, c) in text.char_indices() {
            let replacement = translated(c);
            if replacement != Some(c) {
                out.push_str(&text[copied..place]);
                replacement.into_iter().for_each(|c| out.push(c));
                copied = place + c.len_utf8();
            }
        }
        out.push_str(&text[copied..]);
    }
}

fn translate(call: &Call) -> Result<BoundScalar> {
    let constants = call.constant_text(1).zip(call.constant_text(2));
    let constant = constants.map(|(from, to)| Translation::new(from, to));
    call.takes(&[STRING, STRING, STRING])?
        .write(move |v, out| match &constant {
            Some(translation) => translation.write(out, v.text(0)),
            None => Translation::new(v.text(1), v.text(2)).write(out, v.text(0)),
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

fn split_part(v: Row<'_>) -> Result<&str> {
    let text = v.text(0);
    match (v.text(1), v.int(2)) {
        (_, 0) => Err(index_of_zero()),
        ("", number) => Ok(if number.abs() == 1 { text } else { "" }),
        (delimiter, number) => Ok(nth_part(text, delimiter, number)),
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
fn check_product(v: Row) -> Result<()> {
    const MAX_STEPS: usize = 1 << 30;
    let is_short = v.bytes(0).len().saturating_mul(v.bytes(1).len()) <= MAX_STEPS;
    if is_short {
        Ok(())
    } else {
        Err(Error::unsupported(
            "comparing strings whose lengths multiply to more than 2^30",
        ))
    }
}

fn levenshtein(v: Row) -> Result<i64> {
    check_product(v)?;
    let distance = strsim::levenshtein(v.text(0), v.text(1)) as i64;
    let is_too_far = distance > v.int_or(2, distance);
    Ok(if is_too_far { -1 } else { distance })
}

/// The similarity of two strings. Unlike `strsim`, Spark counts half transpositions, and rewards a
/// common prefix however low the similarity.
fn jaro_winkler(v: Row) -> Result<f64> {
    check_product(v)?;
    let [a, b] = [0, 1].map(|side| v.text(side).chars().collect::<Vec<_>>());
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
        return Ok(f64::from(a == b));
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
    Ok(jaro + prefix * 0.1 * (1.0 - jaro))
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
