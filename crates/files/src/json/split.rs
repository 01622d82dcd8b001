//! Finding the records of a JSON text, and taking an object apart without building a tree.

use std::borrow::Cow;
use std::cell::OnceCell;
use std::fmt;

use serde::Deserialize;
use serde::de::{Deserializer, MapAccess, Visitor};
use serde_json::value::RawValue;

/// The text of one row, which should be an object.
pub(super) struct Record<'a> {
    pub text: &'a str,
    /// How many lines come before it.
    pub line: u64,
    /// The text in standard JSON, if it was not.
    standardized: OnceCell<String>,
}

/// The whole records at the start of a text, up to `enough` of them or the end of the line that has so many.
#[derive(Default)]
pub(super) struct Split<'a> {
    pub records: Vec<Record<'a>>,
    pub bytes: usize,
    pub lines: u64,
    /// How many more arrays round the records were opened than closed.
    pub open_arrays: i64,
}

impl<'a> Split<'a> {
    /// JSON Lines. As in Spark, a line that is an array holds several records.
    pub fn of_lines(text: &'a str, is_last: bool, enough: usize) -> Self {
        let mut split = Self::default();
        for line in text.split_inclusive('\n').take_while(|line| is_last || line.ends_with('\n')) {
            let inner = line.trim_ascii_start().starts_with('[').then(|| Self::of_document(line, true, usize::MAX));
            match inner.filter(|inner| inner.open_arrays == 0) {
                Some(inner) => inner.records.iter().for_each(|record| split.push(record.text)),
                None if line.trim_ascii().is_empty() => {}
                None => split.push(line.trim_ascii()),
            }
            (split.bytes, split.lines) = (split.bytes + line.len(), split.lines + 1);
            if split.records.len() >= enough {
                break;
            }
        }
        split
    }

    /// Values of any number of lines, one after another or in arrays. The text starts between two of them.
    pub fn of_document(text: &'a str, is_last: bool, enough: usize) -> Self {
        let mut split = Self::default();
        while let Some(&byte) = text.as_bytes().get(split.bytes).filter(|_| split.records.len() < enough) {
            match byte {
                b'[' => split.open_arrays += 1,
                b']' => split.open_arrays -= 1,
                b'\n' => split.lines += 1,
                b',' | b' ' | b'\t' | b'\r' => {}
                _ => {
                    let rest = &text[split.bytes..];
                    let Some(length) = value_length(rest.as_bytes()).or(is_last.then_some(rest.len())) else { break };
                    split.push(&rest[..length]);
                    split.lines += memchr::memchr_iter(b'\n', &rest.as_bytes()[..length]).count() as u64;
                    split.bytes += length - 1;
                }
            }
            split.bytes += 1;
        }
        split
    }

    fn push(&mut self, text: &'a str) {
        self.records.push(Record { text, line: self.lines, standardized: OnceCell::new() });
    }
}

/// Where the value at the start of `bytes` ends, going only by its quotes and brackets.
fn value_length(bytes: &[u8]) -> Option<usize> {
    let (mut depth, mut at) = (0, 0);
    loop {
        match *bytes.get(at)? {
            b'"' => at += string_length(&bytes[at..])? - 1,
            b',' | b']' | b'\n' if depth == 0 => return Some(at),
            b'{' | b'[' => depth += 1,
            b'}' | b']' if depth <= 1 => return Some(at + 1),
            b'}' | b']' => depth -= 1,
            _ => {}
        }
        at += 1;
    }
}

/// The length of the string that the quote at the start of `bytes` opens.
fn string_length(bytes: &[u8]) -> Option<usize> {
    let mut at = 1;
    loop {
        at += memchr::memchr2(bytes[0], b'\\', bytes.get(at..)?)?;
        if bytes[at] == bytes[0] {
            return Some(at + 1);
        }
        at += 2;
    }
}

impl Record<'_> {
    /// The object's members, or else how many of its lines come before a fault, and the fault.
    pub fn members(&self) -> Result<Members<'_>, (u64, String)> {
        members(self.text).or_else(|error| {
            members(self.standardized.get_or_init(|| standardized(self.text))).map_err(|_| {
                let message = error.to_string();
                (
                    error.line().saturating_sub(1) as u64,
                    message.split(" at line ").next().unwrap_or_default().to_string(),
                )
            })
        })
    }
}

/// `text` with what Spark and Python also write made standard: single quotes, and bare NaN and Infinity.
fn standardized(mut text: &str) -> String {
    let mut out = String::with_capacity(text.len());
    while let Some(first) = text.chars().next() {
        let special = ["NaN", "Infinity", "-Infinity"].into_iter().find(|word| text.starts_with(word));
        let string = matches!(first, '"' | '\'').then(|| string_length(text.as_bytes()));
        let length = match (special, string) {
            (Some(word), _) => {
                out.extend(["\"", word, "\""]);
                word.len()
            }
            (_, Some(Some(length))) => {
                let mut inner = text[1..length - 1].chars();
                out.push('"');
                while let Some(c) = inner.next() {
                    match (c, if c == '\\' { inner.next() } else { None }) {
                        (_, Some('\'')) => out.push('\''),
                        (_, Some(escaped)) | (escaped @ '"', None) => out.extend(['\\', escaped]),
                        _ => out.push(c),
                    }
                }
                out.push('"');
                length
            }
            (_, Some(None)) => return out + text,
            _ => {
                out.push(first);
                first.len_utf8()
            }
        };
        text = &text[length..];
    }
    out
}

/// Keys, and the text of their values.
pub(super) type Members<'a> = Vec<(Cow<'a, str>, &'a str)>;

#[derive(Deserialize)]
struct Borrowed<'a>(#[serde(borrow)] Cow<'a, str>);

/// The members of the object that `text` is.
pub(super) fn members(text: &str) -> serde_json::Result<Members<'_>> {
    struct Object;

    impl<'a> Visitor<'a> for Object {
        type Value = Members<'a>;

        fn expecting(&self, f: &mut fmt::Formatter) -> fmt::Result {
            f.write_str("an object")
        }

        fn visit_map<A: MapAccess<'a>>(self, mut entries: A) -> Result<Self::Value, A::Error> {
            let mut members = Vec::with_capacity(8);
            while let Some((Borrowed(key), value)) = entries.next_entry::<_, &RawValue>()? {
                members.push((key, value.get()));
            }
            Ok(members)
        }
    }

    let mut parser = serde_json::Deserializer::from_str(text);
    let members = parser.deserialize_map(Object)?;
    parser.end().map(|()| members)
}

/// The text of each element, if `text` is an array.
pub(super) fn elements(text: &str) -> Option<Vec<&str>> {
    Some(serde_json::from_str::<Vec<&RawValue>>(text).ok()?.into_iter().map(RawValue::get).collect())
}

/// The value of `text`, if it is a string.
pub(super) fn string(text: &str) -> Option<Cow<'_, str>> {
    text.starts_with('"').then(|| serde_json::from_str(text).ok().map(|Borrowed(value)| value))?
}
