//! Functions that take a regular expression, in Java's syntax.
//!
//! `translate` reads the pattern by Java's grammar, with `cursor`, `class` and `property` for its
//! parts. `java` compiles the outcome and steps through matches as Java does.

mod class;
mod cursor;
mod java;
mod property;
mod translate;

use fancy_regex::Captures;
use java::JavaRegex;

use super::prepared::Prepared;
use super::signature::*;
use super::string::byte_position;
use super::{BoundScalar, Call, construct, header};
use crate::value::Value;
use crate::{Error, Result, SqlType, quote_text};

functions! {
    /// Whether the regular expression matches somewhere. Also `str RLIKE regexp`.
    ["rlike", "regexp", "regexp_like"] {nulls: IfAny} "(str, regexp)", "'A-17' RLIKE '[0-9]+$'" => "true",
    Scalar(rlike),
    header::capitals;
    /// A group of the first match, or the empty string if there is none. Group 0 is the whole match.
    ["regexp_extract"] {nulls: IfAny} "(str, regexp[, group])", "regexp_extract('A-17', '-([0-9]+)')" => "17",
    Scalar(regexp_extract),
    |name, a| header::with_defaults(name, a, 2, &["1"]);
    /// A group of every match.
    ["regexp_extract_all"] {nulls: IfAny}
    "(str, regexp[, group])", "regexp_extract_all('a1 b22', '[0-9]+', 0)" => "[1, 22]",
    Scalar(|call| bind(call, &[INT], SqlType::array(SqlType::String), |regex, v| {
        groups(regex, v[0].text(), v.get(2).map_or(1, Value::int))?.collect()
    })),
    |name, a| header::with_defaults(name, a, 2, &["1"]);
    /// The first match, or NULL if there is none.
    ["regexp_substr"] "(str, regexp)", "regexp_substr('a1 b22', 'b[0-9]+')" => "b22",
    Scalar(|call| bind(call, &[], SqlType::String, |regex, v| {
        let found = regex.find_all(v[0].text())?.next().transpose()?;
        Ok(found.filter(|range| !range.is_empty()).map(|range| &v[0].text()[range]).into())
    }));
    /// The position of the first match, or 0.
    ["regexp_instr"] {nulls: IfAny} "(str, regexp)", "regexp_instr('a1 b22', 'b')" => "4",
    Scalar(|call| bind(call, &[INT], SqlType::Int, |regex, v| {
        let found = regex.find_all(v[0].text())?.next().transpose()?;
        Ok(found.map_or(0, |range| v[0].text()[..range.start].chars().count() + 1).into())
    })),
    |name, a| header::with_defaults(name, a, 2, &["0"]);
    /// The number of matches.
    ["regexp_count"] {nulls: IfAny} "(str, regexp)", "regexp_count('a1 b22', '[0-9]')" => "3",
    Scalar(|call| bind(call, &[], SqlType::Int, |regex, v| {
        Ok(regex.find_all(v[0].text())?.try_fold(0, |count, found| found.map(|_| count + 1))?.into())
    }));
    /// With every match from position `pos` on replaced. In the replacement, `$1` stands for a group.
    ["regexp_replace"] {nulls: IfAny}
    "(str, regexp, replacement[, pos])", "regexp_replace('A-17', '(.)-(.*)', '$2$1')" => "17A",
    Scalar(regexp_replace), |name, a| header::with_defaults(name, a, 3, &["1"]);
    /// The parts between matches, of which there are at most `limit` if that is positive.
    ["split"] {nulls: FilledArray} "(str, regexp[, limit])", "split('a, b,c', ', ?')" => "[a, b, c]",
    Scalar(|call| bind(call, &[INT], SqlType::array(SqlType::String), split_row)),
    |name, a| header::with_defaults(name, a, 2, &["-1"]);
    /// The map in a text such as `a:1,b:2`. Both separators are regular expressions.
    ["str_to_map"] {nulls: IfAny}
    "(str[, between_pairs[, within_pair]])", "str_to_map('a=1&b=2', '&', '=')" => "{a -> 1, b -> 2}",
    Scalar(str_to_map), |name, a| header::with_defaults(name, a, 1, &[",", ":"]);
}

type Apply = for<'a> fn(&JavaRegex, &'a [Value<'a>]) -> Result<Value<'a>>;

/// Checks a call of a string, a regular expression and `more` arguments, which may be left out.
fn check(call: &Call, more: &[Param]) -> Result<(Signature, Prepared<JavaRegex>)> {
    let signature = call.takes_some(&[&[STRING, STRING], more].concat(), 2)?;
    let regexes = Prepared::new(call, 1, JavaRegex::compile);
    let cannot_fail = more.is_empty() && regexes.constant().is_some();
    Ok((signature.cannot_fail_if(cannot_fail), regexes))
}

fn bind(call: &Call, more: &[Param], returns: SqlType, apply: Apply) -> Result<BoundScalar> {
    let (signature, regexes) = check(call, more)?;
    signature.try_map(returns, move |v| {
        regexes.with(v[1].text(), |regex| apply(regex, v))
    })
}

fn rlike(call: &Call) -> Result<BoundScalar> {
    let (signature, regexes) = check(call, &[])?;
    signature.compute(SqlType::Boolean, move |v| {
        regexes.with(v.text(1), |regex| regex.is_match(v.text(0)))
    })
}

fn regexp_extract(call: &Call) -> Result<BoundScalar> {
    let (signature, regexes) = check(call, &[INT])?;
    signature.try_cut(0, move |v| {
        regexes.with(v.text(1), |regex| {
            groups(regex, v.text(0), v.int_or(2, 1))?
                .next()
                .unwrap_or(Ok(""))
        })
    })
}

fn group<'a>(groups: &Captures<'a, str>, index: usize) -> &'a str {
    groups.get(index).map_or("", |found| found.as_str())
}

/// The group at `index` of each match.
fn groups<'a>(
    regex: &JavaRegex,
    text: &'a str,
    index: i64,
) -> Result<impl Iterator<Item = Result<&'a str>>> {
    let count = regex.group_count();
    Ok(regex.capture_all(text)?.map(move |groups| {
        if !(0..=count as i64).contains(&index) {
            let message = format!("The group must be from 0 to {count}, but is {index}.");
            return Err(Error::new(
                "INVALID_PARAMETER_VALUE.REGEX_GROUP_INDEX",
                message,
            ));
        }
        Ok(groups?
            .get(index as usize)
            .map_or("", |found| &text[found.range()]))
    }))
}

fn regexp_replace(call: &Call) -> Result<BoundScalar> {
    call.count(3..=4)?;
    if call
        .optional_constant(3, &INT)?
        .is_some_and(|position| !position.is_null() && position.int() <= 0)
    {
        return Err(call.mismatch("VALUE_OUT_OF_RANGE", "the position must be positive"));
    }
    let signature = call.takes_some(&[STRING, STRING, STRING, INT], 3)?;
    let regexes = Prepared::new(call, 1, JavaRegex::compile);
    signature.write(move |v, out| {
        let skipped = v.int_or(3, 1) - 1;
        let (head, text) = v.text(0).split_at(byte_position(v.text(0), skipped));
        out.push_str(head);
        regexes.with(v.text(1), |regex| {
            if skipped == 0 || !text.is_empty() {
                push_replaced(out, regex, text, v.text(2))?;
            }
            Ok(())
        })
    })
}

/// Appends `text`, with `replacement` for each match.
fn push_replaced(out: &mut String, regex: &JavaRegex, text: &str, replacement: &str) -> Result<()> {
    let start = out.len();
    let mut copied = 0;
    if replacement.contains(['$', '\\']) {
        for groups in regex.capture_all(text)? {
            let groups = groups?;
            let found = groups.get(0).expect("group 0 is the match").range();
            out.push_str(&text[std::mem::replace(&mut copied, found.end)..found.start]);
            expand(out, replacement, regex, &groups).ok_or_else(|| {
                let message = format!(
                    "The replacement {} names no group of the pattern.",
                    quote_text(replacement)
                );
                Error::new("INVALID_REGEXP_REPLACE", message)
                    .with_hint("A plain $ or \\ needs a \\ before it.")
            })?;
            limited((out.len() - start) as u64, MAX_TEXT_BYTES, "bytes")?;
        }
    } else {
        for found in regex.find_all(text)? {
            let found = found?;
            out.push_str(&text[std::mem::replace(&mut copied, found.end)..found.start]);
            out.push_str(replacement);
            limited((out.len() - start) as u64, MAX_TEXT_BYTES, "bytes")?;
        }
    }
    out.push_str(&text[copied..]);
    Ok(())
}

/// Appends a replacement as Java's `Matcher` reads it.
fn expand(
    out: &mut String,
    replacement: &str,
    regex: &JavaRegex,
    groups: &Captures<str>,
) -> Option<()> {
    let mut chars = replacement.chars().peekable();
    while let Some(c) = chars.next() {
        match c {
            '\\' => out.push(chars.next()?),
            '$' if chars.next_if_eq(&'{').is_some() => {
                let name: String = std::iter::from_fn(|| chars.next_if(|&c| c != '}')).collect();
                chars.next()?;
                out.push_str(group(groups, regex.group_named(&name)?));
            }
            '$' => {
                let extended = |index: usize, c: char| {
                    Some(index * 10 + c.to_digit(10)? as usize)
                        .filter(|&index| index <= regex.group_count())
                };
                let mut index = extended(0, chars.next()?)?;
                while let Some(longer) = chars.peek().and_then(|&c| extended(index, c)) {
                    index = longer;
                    chars.next();
                }
                out.push_str(group(groups, index));
            }
            _ => out.push(c),
        }
    }
    Some(())
}

/// Java's `String.split`, which keeps empty parts at the end, and makes none of an empty match at
/// the start.
fn split<'a>(regex: &JavaRegex, text: &'a str, limit: i64) -> Result<Vec<&'a str>> {
    let mut parts = Vec::new();
    let mut start = 0;
    for found in regex.find_all(text)? {
        let found = found?;
        if parts.len() as i64 + 1 == limit {
            break;
        } else if found.end > 0 {
            parts.push(&text[std::mem::replace(&mut start, found.end)..found.start]);
        }
    }
    parts.push(&text[start..]);
    Ok(parts)
}

fn split_row<'a>(regex: &JavaRegex, v: &'a [Value<'a>]) -> Result<Value<'a>> {
    let mut parts = split(regex, v[0].text(), v.get(2).map_or(-1, Value::int))?;
    // The empty pattern gives just the characters.
    if v[1].text().is_empty() && parts.len() > 1 {
        parts.pop_if(|last| last.is_empty());
    }
    Ok(parts.into_iter().collect())
}

fn str_to_map(call: &Call) -> Result<BoundScalar> {
    let signature = call.takes_some(&[STRING_ONLY; 3], 1)?;
    let [between, within] =
        [1, 2].map(|position| Prepared::new(call, position, JavaRegex::compile));
    signature.try_map(SqlType::map(SqlType::String, SqlType::String), move |v| {
        let pairs = between.with(v.get(1).map_or(",", Value::text), |regex| {
            split(regex, v[0].text(), -1)
        })?;
        within.with(v.get(2).map_or(":", Value::text), |regex| {
            let entry = |pair| {
                split(regex, pair, 2).map(|parts| (parts[0].into(), parts.get(1).copied().into()))
            };
            construct::checked_map(pairs.into_iter().map(entry).collect::<Result<_>>()?)
        })
    })
}
