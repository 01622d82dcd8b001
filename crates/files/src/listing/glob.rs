//! Hadoop's globs: `*`, `?`, `[a-z]`, `[^a]` or `[!a]`, `{a,b}`, and `\` before a character that
//! means itself.
//!
//! Braces may hold slashes, so they are multiplied out first. What is left is matched one name at a
//! time.

use std::path::Path;

use regex::Regex;
use tenon_compute::{Error, Result};

use crate::paths::{is_hidden, is_url, name};
use crate::storage::{Entry, Storage, ask_each};

/// The most patterns that the braces of one glob may stand for.
const MAX_ALTERNATIVES: usize = 10_000;

/// Whether `text` has a character that is special in a glob.
pub fn is_glob(text: &str) -> bool {
    text.contains(['*', '?', '[', '{']) || (cfg!(unix) && text.contains('\\'))
}

/// A glob for one name.
#[derive(Clone, Debug)]
pub(super) struct NamePattern(Regex);

impl NamePattern {
    /// The pattern of `glob`, unless a bracket or a brace in it is left open.
    pub fn new(glob: &str) -> Option<Self> {
        let mut regex = String::new();
        let mut open_braces = 0;
        let mut is_in_set = false;
        let mut chars = glob.chars().peekable();
        while let Some(c) = chars.next() {
            match c {
                '\\' => regex.push_str(&literal(chars.next()?)),
                ']' if is_in_set => {
                    is_in_set = false;
                    regex.push(']');
                }
                '-' if is_in_set => regex.push('-'),
                _ if is_in_set => regex.push_str(&literal(c)),
                '[' => {
                    is_in_set = true;
                    regex.push('[');
                    regex.extend(chars.next_if(|c| matches!(c, '!' | '^')).map(|_| '^'));
                }
                '*' => regex.push_str(".*"),
                '?' => regex.push('.'),
                '{' => {
                    open_braces += 1;
                    regex.push_str("(?:");
                }
                ',' if open_braces > 0 => regex.push('|'),
                '}' if open_braces > 0 => {
                    open_braces -= 1;
                    regex.push(')');
                }
                _ => regex.push_str(&literal(c)),
            }
        }
        Regex::new(&format!("(?s)^{regex}$")).ok().map(Self)
    }

    pub fn matches(&self, name: &str) -> bool {
        self.0.is_match(name)
    }
}

fn literal(c: char) -> String {
    regex::escape(c.encode_utf8(&mut [0; 4]))
}

/// The start of `glob` that is no pattern: the folders that exist under just those names.
pub(super) fn fixed_start<'a>(storage: &dyn Storage, glob: &'a Path) -> &'a Path {
    glob.ancestors()
        .find(|folder| storage.is_folder(folder))
        .unwrap_or(Path::new(""))
}

/// The files and folders that `glob` matches. To Hadoop `**` is `*`; with `spans_folders` it is any
/// number of them.
pub(super) fn expand(
    storage: &dyn Storage,
    glob: &Path,
    spans_folders: bool,
) -> Result<Vec<Entry>> {
    let refusal = |cause: &str| {
        Error::new(
            "PATH_NOT_FOUND",
            format!("The path does not exist, and as a glob {cause}."),
        )
        .in_file(glob, None)
    };
    let start = fixed_start(storage, glob);
    let rest = glob.strip_prefix(start).unwrap_or(glob).to_string_lossy();
    let mut matches = Vec::new();
    for pattern in
        alternatives(&rest).ok_or_else(|| refusal("its braces allow too many choices"))?
    {
        let mut reached = vec![Entry::Folder(start.into())];
        for step in Path::new(&pattern) {
            let step = step.to_string_lossy();
            reached = if step == "**" && spans_folders {
                with_subfolders(storage, reached)?
            } else if is_glob(&step) {
                let pattern = NamePattern::new(&step)
                    .ok_or_else(|| refusal("it has a bracket that is not closed"))?;
                matching_entries(storage, &reached, &pattern, is_hidden(&step))?
            } else {
                named_entries(storage, &reached, &step)?
            };
        }
        matches.extend(reached);
    }
    if matches.is_empty() {
        Err(refusal("no file matches it"))
    } else {
        Ok(matches)
    }
}

pub(super) fn folders(entries: &[Entry]) -> Vec<&Path> {
    let folders = entries
        .iter()
        .filter(|entry| matches!(entry, Entry::Folder(_)));
    folders.map(Entry::path).collect()
}

/// What lies directly in the folders among `entries`.
fn contents(
    storage: &dyn Storage,
    entries: &[Entry],
) -> Result<impl Iterator<Item = Entry> + use<>> {
    let listings = ask_each(&folders(entries), |folder| storage.list(folder))?;
    Ok(listings.into_iter().flatten())
}

/// What has this `name` in the folders among `entries`.
fn named_entries(storage: &dyn Storage, entries: &[Entry], name: &str) -> Result<Vec<Entry>> {
    let found = ask_each(&folders(entries), |folder| {
        match storage.metadata(&folder.join(name)) {
            // On an object store a request that failed must not leave files out.
            Err(_) if !is_url(folder) => Ok(None),
            outcome => outcome,
        }
    })?;
    Ok(found.into_iter().flatten().collect())
}

/// What matches `pattern` in the folders among `entries`.
fn matching_entries(
    storage: &dyn Storage,
    entries: &[Entry],
    pattern: &NamePattern,
    wants_hidden: bool,
) -> Result<Vec<Entry>> {
    let is_match = |entry: &Entry| {
        let name = name(entry.path());
        pattern.matches(&name) && (wants_hidden || !is_hidden(&name))
    };
    Ok(contents(storage, entries)?.filter(is_match).collect())
}

/// The folders among `level`, and all below them that are not hidden.
fn with_subfolders(storage: &dyn Storage, mut level: Vec<Entry>) -> Result<Vec<Entry>> {
    let mut found = Vec::new();
    while !level.is_empty() {
        level.retain(|entry| matches!(entry, Entry::Folder(_)));
        let below = contents(storage, &level)?.filter(|inner| !is_hidden(&name(inner.path())));
        found.append(&mut level);
        level.extend(below);
    }
    Ok(found)
}

/// The patterns that `{a,b}` stands for, unless they are too many.
fn alternatives(pattern: &str) -> Option<Vec<String>> {
    let mut pending = vec![pattern.to_string()];
    let mut done = Vec::new();
    while let Some(pattern) = pending.pop() {
        match innermost_braces(&pattern) {
            Some(marks) => {
                let before = &pattern[..marks[0]];
                let after = &pattern[marks[marks.len() - 1] + 1..];
                let choices = marks.windows(2).map(|pair| &pattern[pair[0] + 1..pair[1]]);
                pending.extend(choices.map(|choice| format!("{before}{choice}{after}")));
            }
            None => done.push(pattern),
        }
        if pending.len() + done.len() > MAX_ALTERNATIVES {
            return None;
        }
    }
    Some(done)
}

/// The positions of the opening brace, the commas and the closing brace of the first pair that
/// closes.
fn innermost_braces(pattern: &str) -> Option<Vec<usize>> {
    let mut marks = Vec::new();
    let mut is_in_set = false;
    let mut chars = pattern.char_indices();
    while let Some((at, c)) = chars.next() {
        match c {
            '\\' if cfg!(unix) => _ = chars.next(),
            '[' | ']' => is_in_set = c == '[',
            _ if is_in_set => {}
            '{' => marks = vec![at],
            ',' if !marks.is_empty() => marks.push(at),
            '}' if !marks.is_empty() => {
                marks.push(at);
                return Some(marks);
            }
            _ => {}
        }
    }
    None
}
