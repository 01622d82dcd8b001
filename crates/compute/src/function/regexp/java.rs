//! A compiled Java pattern, and Java's way of stepping through its matches.

use std::ops::Range;
use std::sync::OnceLock;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

use fancy_regex::{Captures, Regex, RegexBuilder};

use super::cursor::Fault;
use super::translate::{Translation, translate};
use crate::{Error, Result, quote_text};

const LINE_ENDS: [char; 5] = ['\n', '\r', '\u{85}', '\u{2028}', '\u{2029}'];
/// A counted repetition is compiled as so many copies. This is room for a thousand of `\p{L}`.
const MAX_PROGRAM_BYTES: usize = 64 << 20;

const COPIES: usize = 32;

static THREADS_SEEN: AtomicUsize = AtomicUsize::new(0);

thread_local! {
    static OWN_COPY: usize = THREADS_SEEN.fetch_add(1, Relaxed) % COPIES;
}

pub struct JavaRegex {
    source: String,
    group_names: Vec<Option<String>>,
    plain: Regex,
    /// The engine lends its scratch space without a lock to only one thread, so each has a copy.
    copies: [OnceLock<Box<Regex>>; COPIES],
    /// In Java `$` also matches before a last line end. That takes a look-ahead and so a slower
    /// engine, which is used only for a text with a line end.
    for_lines: Option<OnceLock<Result<Regex>>>,
}

impl JavaRegex {
    pub fn compile(source: &str) -> Result<Self> {
        let translation = translated(source, false)?;
        Ok(Self {
            source: source.to_string(),
            plain: build(source, &translation)?,
            copies: Default::default(),
            for_lines: translation.depends_on_lines.then(OnceLock::new),
            group_names: translation.group_names,
        })
    }

    pub fn group_count(&self) -> usize {
        self.group_names.len()
    }

    pub fn group_named(&self, name: &str) -> Option<usize> {
        Some(
            1 + self
                .group_names
                .iter()
                .position(|found| found.as_deref() == Some(name))?,
        )
    }

    fn engine(&self, text: &str) -> Result<&Regex> {
        match &self.for_lines {
            Some(regex) if text.contains(LINE_ENDS) => {
                let compile = || build(&self.source, &translated(&self.source, true)?);
                regex.get_or_init(compile).as_ref().map_err(Error::clone)
            }
            _ => Ok(
                self.copies[OWN_COPY.with(|own| *own)].get_or_init(|| self.plain.clone().into())
            ),
        }
    }

    pub fn is_match(&self, text: &str) -> Result<bool> {
        self.engine(text)?.is_match(text).map_err(too_costly)
    }

    /// Where each match is.
    pub fn find_all(&self, text: &str) -> Result<impl Iterator<Item = Result<Range<usize>>>> {
        let regex = self.engine(text)?;
        Ok(step(text, move |from| {
            Ok(regex
                .find_from_pos(text, from)?
                .map(|found| (found.range(), found.range())))
        }))
    }

    /// The groups of each match, which take longer to find.
    pub fn capture_all<'a>(
        &self,
        text: &'a str,
    ) -> Result<impl Iterator<Item = Result<Captures<'a, str>>>> {
        let regex = self.engine(text)?;
        Ok(step(text, move |from| {
            Ok(regex
                .captures_from_pos(text, from)?
                .and_then(|groups| Some((groups.get(0)?.range(), groups))))
        }))
    }
}

/// Unlike Rust, Java finds an empty match right after another match.
fn step<T>(
    text: &str,
    find: impl Fn(usize) -> fancy_regex::Result<Option<(Range<usize>, T)>>,
) -> impl Iterator<Item = Result<T>> {
    let mut from = Some(0);
    std::iter::from_fn(move || {
        let found = find(from.take()?).map_err(too_costly).transpose()?;
        Some(found.map(|(range, found)| {
            let after = text[range.end..]
                .chars()
                .next()
                .map(|c| range.end + c.len_utf8());
            from = if range.is_empty() {
                after
            } else {
                Some(range.end)
            };
            found
        }))
    })
}

fn too_costly(error: fancy_regex::Error) -> Error {
    Error::unsupported(format!(
        "a regular expression that takes so many steps ({error})"
    ))
}

fn translated(source: &str, has_lines: bool) -> Result<Translation> {
    translate(source, has_lines).map_err(|fault| match fault {
        Fault::Invalid(why) => {
            let message = format!(
                "The regular expression {} is invalid: {why}.",
                quote_text(source)
            );
            Error::new("INVALID_PARAMETER_VALUE.PATTERN", message)
        }
        Fault::Unsupported(what) => Error::unsupported(format!("{what} in a regular expression")),
    })
}

fn build(source: &str, translation: &Translation) -> Result<Regex> {
    let built = RegexBuilder::new(&translation.pattern)
        .delegate_size_limit(MAX_PROGRAM_BYTES)
        .build();
    built.map_err(|error| {
        Error::unsupported(format!(
            "the regular expression {} ({error})",
            quote_text(source)
        ))
    })
}
