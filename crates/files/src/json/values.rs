//! Taking one JSON value apart, one level deep. What is inside it stays text.

use std::borrow::Cow;

use tenon_compute::json::{Kind, Scanned, Scanner, Syntax};

/// A key, and the text of its value.
pub(super) struct Member<'a> {
    pub key: Cow<'a, str>,
    pub value: &'a str,
}

/// The members of the object that `text` is.
pub(super) fn members(text: &str) -> Scanned<Vec<Member<'_>>> {
    let mut members = Vec::new();
    read_members(text, &mut members).map(|()| members)
}

/// The same, in the place of the `members` of an earlier object.
pub(super) fn read_members<'a>(text: &'a str, members: &mut Vec<Member<'a>>) -> Scanned<()> {
    members.clear();
    let mut scanner = Scanner::new(text, Syntax::FILES);
    scanner.object(|scanner, key| {
        scanner
            .raw_value()
            .map(|value| members.push(Member { key, value }))
    })?;
    scanner.end()
}

/// The text of each element, if `text` is an array.
pub(super) fn elements(text: &str) -> Option<Vec<&str>> {
    let mut elements = Vec::new();
    let mut scanner = Scanner::new(text, Syntax::FILES);
    scanner
        .array(|scanner| scanner.raw_value().map(|element| elements.push(element)))
        .ok()?;
    Some(elements)
}

/// The value of `text`, if it is a string.
pub(super) fn string(text: &str) -> Option<Cow<'_, str>> {
    Scanner::new(text, Syntax::FILES).string().ok()
}

/// Whether the value `text` is a string of no characters.
pub(super) fn is_empty_string(text: &str) -> bool {
    text.len() == 2 && Kind::of(text) == Kind::String
}
