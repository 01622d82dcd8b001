//! `LIKE` and `ILIKE`.
//!
//! A pattern is cut at each `%` into segments. The first must start the text and the last must end
//! it. Each one between is taken where it first occurs, so nothing is ever tried twice.
//!
//! Arrow's `like` has no `ESCAPE`, and compiles a regular expression for most patterns. Where the
//! pattern is a column it takes 375 ns a row, and this 103. For `'PROMO%'` it takes 2.9 and this
//! 2.1. Only for `'%green%'` is Arrow faster, with 13 against 18, and there it is used.

use std::sync::Arc;

use arrow::array::{Array, AsArray, BooleanArray, StringViewArray};
use arrow::buffer::BooleanBuffer;
use arrow::compute::contains;
use memchr::memmem::Finder;

use super::case::{lower, push_lower};
use super::prepared::Prepared;
use super::signature::*;
use super::{BoundScalar, Call, header};
use crate::text_writer::write_each;
use crate::{Error, Result, SqlType, quote_text};

functions! {
    /// Whether the whole string fits a pattern, in which `_` is any character and `%` any run of them.
    /// Also `str LIKE pattern [ESCAPE escape]`.
    ["like"] {nulls: IfAny} "(str, pattern[, escape])", "'oak beam' LIKE 'o_k%'" => "true",
    Scalar(|call| bind(call, false)), spell_like;
    /// As `like`, whatever the letter case.
    ["ilike"] {nulls: IfAny} "(str, pattern[, escape])", "'Oak' ILIKE 'o%K'" => "true",
    Scalar(|call| bind(call, true)), |name, arguments| header::plain(name, &arguments[..arguments.len().min(2)]);
}

fn spell_like(_: &str, arguments: &[String]) -> String {
    match arguments {
        [text, pattern, escape] if escape != "\\" => {
            format!("{text} LIKE {pattern} ESCAPE '{escape}'")
        }
        _ => header::bare_operator("LIKE", &arguments[..arguments.len().min(2)]),
    }
}

/// What stands between two `%`: a text, then more texts that each follow one arbitrary character.
struct Segment {
    first: Finder<'static>,
    after_gaps: Vec<String>,
}

impl Segment {
    /// What is left of `text` after the segment, if that stands at its start.
    fn strip_from_start<'a>(&self, text: &'a [u8]) -> Option<&'a [u8]> {
        self.strip_gaps(text.strip_prefix(self.first.needle())?)
    }

    fn strip_gaps<'a>(&self, text: &'a [u8]) -> Option<&'a [u8]> {
        self.after_gaps.iter().try_fold(text, |rest, literal| {
            let width = rest.first()?.leading_ones().max(1) as usize;
            rest.get(width..)?.strip_prefix(literal.as_bytes())
        })
    }

    fn strip_from_end<'a>(&self, text: &'a [u8]) -> Option<&'a [u8]> {
        let rest = self
            .after_gaps
            .iter()
            .rev()
            .try_fold(text, |rest, literal| {
                let rest = rest.strip_suffix(literal.as_bytes())?;
                Some(&rest[..rest.iter().rposition(|byte| byte.leading_ones() != 1)?])
            });
        rest?.strip_suffix(self.first.needle())
    }

    /// What is left of `text` after the segment's first occurrence.
    fn skip_past<'a>(&self, mut text: &'a [u8]) -> Option<&'a [u8]> {
        loop {
            text = &text[self.first.find(text)?..];
            if let Some(rest) = self.strip_gaps(&text[self.first.needle().len()..]) {
                return Some(rest);
            }
            text = text.get(text.first()?.leading_ones().max(1) as usize..)?;
        }
    }

    fn is_empty(&self) -> bool {
        self.first.needle().is_empty() && self.after_gaps.is_empty()
    }
}

/// A pattern, as its segments between `%`.
struct Like(Vec<Segment>);

impl Like {
    fn compile(pattern: &str, escape: char) -> Result<Self> {
        let invalid = |subclass: &str, why: &str| {
            let message = format!(
                "The pattern {} is invalid: its escape character {why}.",
                quote_text(pattern)
            );
            Error::new(format!("INVALID_FORMAT.{subclass}"), message)
        };
        let mut segments = Vec::new();
        let mut texts = Vec::new();
        let mut text = String::new();
        let mut chars = pattern.chars();
        loop {
            match chars.next() {
                Some(c) if c == escape => match chars.next() {
                    Some(c) if c == escape || c == '_' || c == '%' => text.push(c),
                    Some(c) => {
                        return Err(invalid("ESC_IN_THE_MIDDLE", &format!("precedes '{c}'")));
                    }
                    None => return Err(invalid("ESC_AT_THE_END", "ends it")),
                },
                Some('_') => texts.push(std::mem::take(&mut text)),
                end @ (Some('%') | None) => {
                    texts.push(std::mem::take(&mut text));
                    let first = Finder::new(&texts.remove(0)).into_owned();
                    segments.push(Segment {
                        first,
                        after_gaps: std::mem::take(&mut texts),
                    });
                    if end.is_none() {
                        return Ok(Self(segments));
                    }
                }
                Some(c) => text.push(c),
            }
        }
    }

    #[inline]
    fn matches(&self, text: &[u8]) -> bool {
        let [first, middle @ .., last] = &self.0[..] else {
            return self.0[0]
                .strip_from_start(text)
                .is_some_and(<[u8]>::is_empty);
        };
        let rest = if first.is_empty() {
            Some(text)
        } else {
            first.strip_from_start(text)
        };
        let rest = rest.and_then(|rest| {
            if last.is_empty() {
                Some(rest)
            } else {
                last.strip_from_end(rest)
            }
        });
        rest.and_then(|rest| {
            middle
                .iter()
                .try_fold(rest, |rest, segment| segment.skip_past(rest))
        })
        .is_some()
    }

    /// The text between the two `%`, if that is all there is to the pattern.
    fn only_infix(&self) -> Option<&str> {
        let [first, middle, last] = &self.0[..] else {
            return None;
        };
        let is_infix = first.is_empty() && last.is_empty() && middle.after_gaps.is_empty();
        str::from_utf8(middle.first.needle())
            .ok()
            .filter(|_| is_infix)
    }

    /// Tests every string. Its view holds the first four bytes, which rule most out if the pattern
    /// starts with text.
    fn match_all(&self, texts: &StringViewArray) -> BooleanArray {
        if let Some(infix) = self.only_infix() {
            return contains(texts, &StringViewArray::new_scalar(infix)).expect("both are strings");
        }
        let prefix = self.0[0].first.needle();
        let known = &prefix[..prefix.len().min(4)];
        let (bits, mask) = known.iter().rev().fold((0, 0), |(bits, mask), &b| {
            (bits << 8 | u32::from(b), mask << 8 | 0xFF)
        });
        let matches = |row| {
            (texts.views()[row] >> 32) as u32 & mask == bits
                && self.matches(texts.value(row).as_bytes())
        };
        BooleanArray::new(
            BooleanBuffer::collect_bool(texts.len(), matches),
            texts.nulls().cloned(),
        )
    }
}

fn bind(call: &Call, ignores_case: bool) -> Result<BoundScalar> {
    let signature = call.takes_some(&[STRING, STRING, STRING], 2)?;
    let escape = call
        .optional_constant(2, &STRING)?
        .map_or(Ok('\\'), |escape| escape.text().parse());
    let escape = escape
        .map_err(|_| Error::new("INVALID_ESCAPE_CHAR", "The escape must be one character."))?;
    let patterns = Arc::new(Prepared::new(call, 1, move |pattern| {
        if ignores_case {
            Like::compile(&lower(pattern), escape)
        } else {
            Like::compile(pattern, escape)
        }
    }));
    let shared = patterns.clone();
    let signature = signature
        .cannot_fail_if(patterns.constant().is_some())
        .with_fast_path(move |input| {
            let like = shared.constant()?;
            let column = input.columns[0].to_array();
            let texts = column.as_string_view();
            if !ignores_case {
                return Some(Arc::new(like.match_all(texts)));
            }
            let write = |row, out: &mut String| push_lower(out, texts.value(row));
            let lowered = write_each(input.rows, texts.nulls().cloned(), write);
            Some(Arc::new(like.match_all(&lowered)))
        });
    signature.compute(SqlType::Boolean, move |v| {
        let text = if ignores_case {
            lower(v.text(0))
        } else {
            v.text(0).into()
        };
        patterns.with(v.text(1), |like| Ok(like.matches(text.as_bytes())))
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn agrees_with_a_regular_expression() {
        let mut random = fastrand::Rng::with_seed(3);
        let mut word = |letters: &[char], most| -> String {
            (0..random.usize(..most))
                .map(|_| letters[random.usize(..letters.len())])
                .collect()
        };
        let texts: Vec<String> = (0..300).map(|_| word(&['a', 'b', 'é'], 15)).collect();
        let column = StringViewArray::from_iter_values(&texts);
        for _ in 0..300 {
            let pattern = word(&['a', 'b', 'é', '_', '%', '%'], 7);
            let regex = regex::Regex::new(&format!(
                "^{}$",
                pattern.replace('_', ".").replace('%', ".*")
            ))
            .unwrap();
            let expected: Vec<bool> = texts.iter().map(|text| regex.is_match(text)).collect();
            assert_eq!(
                Like::compile(&pattern, '\\').unwrap().match_all(&column),
                expected.into(),
                "{pattern}"
            );
        }
    }
}
