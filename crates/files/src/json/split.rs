//! Finding the records of a JSON text.
//!
//! This goes only by line breaks, or by quotes and brackets, and checks no grammar. So a malformed
//! record has an end too, and the records after it can be read.

use std::path::Path;

use memchr::{memchr_iter, memchr2};
use tenon_compute::Error;
use tenon_compute::json::SyntaxError;

use super::values::{Member, members};
use crate::text::malformed;

/// The text of one row, which should be an object.
pub(super) struct Record<'a> {
    pub text: &'a str,
    /// How many lines come before it.
    pub line: u64,
}

impl<'a> Record<'a> {
    /// The members of the object.
    pub fn members(&self) -> Result<Vec<Member<'a>>, BadRecord> {
        members(self.text).map_err(|error| self.fault(error))
    }

    /// What the `error` of reading this record says of it.
    pub fn fault(&self, error: SyntaxError) -> BadRecord {
        BadRecord {
            line: self.line + count_lines(&self.text.as_bytes()[..error.offset]),
            expected: error.expected,
        }
    }
}

/// Where and why a record is no object.
pub(super) struct BadRecord {
    /// How many lines come before the fault.
    line: u64,
    expected: &'static str,
}

impl BadRecord {
    /// The error, for a text that starts on `first_line`.
    pub fn error(&self, path: &Path, first_line: u64, has_lines: bool) -> Error {
        let message = format!("The record is no JSON object: expected {}.", self.expected);
        let advice = if has_lines {
            "Correct it, or set multiLine 'true' if records span lines."
        } else {
            "Correct it."
        };
        malformed(path, first_line + self.line, message, advice)
    }
}

/// The whole records at the start of a text.
#[derive(Default)]
pub(super) struct Split<'a> {
    pub records: Vec<Record<'a>>,
    pub bytes: usize,
    pub lines: u64,
    /// How many more arrays round the records were opened than closed.
    pub open_arrays: i64,
}

impl<'a> Split<'a> {
    /// Up to `enough` records, or to the end of the line that has so many. Where `is_last`, the end
    /// ends a record.
    pub fn new(text: &'a str, has_lines: bool, is_last: bool, enough: usize) -> Self {
        if has_lines {
            Self::of_lines(text, is_last, enough)
        } else {
            Self::of_document(text, is_last, enough)
        }
    }

    /// JSON Lines. As in Spark, a line that is an array holds several records.
    fn of_lines(text: &'a str, is_last: bool, enough: usize) -> Self {
        let mut split = Self::default();
        for line in text
            .split_inclusive('\n')
            .take_while(|line| is_last || line.ends_with('\n'))
        {
            let trimmed = line.trim_ascii();
            let array = trimmed
                .starts_with('[')
                .then(|| Self::of_document(line, true, usize::MAX));
            match array.filter(|array| array.open_arrays == 0) {
                Some(array) => array
                    .records
                    .iter()
                    .for_each(|record| split.push(record.text)),
                None if trimmed.is_empty() => {}
                None => split.push(trimmed),
            }
            split.bytes += line.len();
            split.lines += 1;
            if split.records.len() >= enough {
                break;
            }
        }
        split
    }

    /// Values of any number of lines, one after another or in arrays. The text starts between two
    /// of them.
    fn of_document(text: &'a str, is_last: bool, enough: usize) -> Self {
        let mut split = Self::default();
        while split.bytes < text.len() && split.records.len() < enough {
            let rest = &text[split.bytes..];
            let mut length = 1;
            match rest.as_bytes()[0] {
                b'[' => split.open_arrays += 1,
                b']' => split.open_arrays -= 1,
                b'\n' => split.lines += 1,
                b',' | b' ' | b'\t' | b'\r' => {}
                _ => {
                    let Some(whole) =
                        value_length(rest.as_bytes()).or(is_last.then_some(rest.len()))
                    else {
                        break;
                    };
                    length = whole;
                    split.push(&rest[..length]);
                    split.lines += count_lines(&rest.as_bytes()[..length]);
                }
            }
            split.bytes += length;
        }
        split
    }

    fn push(&mut self, text: &'a str) {
        self.records.push(Record {
            text,
            line: self.lines,
        });
    }
}

/// Whether a text that begins with `start` is JSON Lines: it is no array, and its first or its
/// second line is one whole object. It is `None` if there is no line to go by.
pub(super) fn has_lines(start: &str, is_whole: bool) -> Option<bool> {
    let start = start.trim_ascii_start();
    if start.starts_with('[') {
        return Some(false);
    }
    let is_object = |record: &Record| record.members().is_ok();
    let is_one_value = || {
        Split::of_document(start, is_whole, 1)
            .records
            .first()
            .is_some_and(is_object)
    };
    match Split::of_lines(start, is_whole, 2).records.as_slice() {
        [] => None,
        [first, ..] if is_object(first) => Some(true),
        [first, second, ..] => {
            Some(is_object(second) && !first.text.ends_with(['[', '{', ':']) && !is_one_value())
        }
        [_] => Some(false),
    }
}

fn count_lines(bytes: &[u8]) -> u64 {
    memchr_iter(b'\n', bytes).count() as u64
}

/// Where the value at the start of `bytes` ends.
fn value_length(bytes: &[u8]) -> Option<usize> {
    let mut depth = 0;
    let mut at = 0;
    loop {
        match *bytes.get(at)? {
            b'"' => at = closing_quote(bytes, at)?,
            b',' | b']' | b'\n' if depth == 0 => return Some(at),
            b'{' | b'[' => depth += 1,
            b'}' | b']' if depth <= 1 => return Some(at + 1),
            b'}' | b']' => depth -= 1,
            _ => {}
        }
        at += 1;
    }
}

/// The place of the quote that closes the one at `opening`.
fn closing_quote(bytes: &[u8], opening: usize) -> Option<usize> {
    let mut at = opening + 1;
    loop {
        at += memchr2(b'"', b'\\', bytes.get(at..)?)?;
        if bytes[at] == b'"' {
            return Some(at);
        }
        at += 2;
    }
}
