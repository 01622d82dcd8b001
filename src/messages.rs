//! Errors, warnings and notes. All that the shell says on standard error, apart from progress, goes
//! through [`Messages::say`].

use std::io::{self, Write};
use std::path::PathBuf;

use tenon_engine::{Error, Place, TextPosition, Warning};
use tenon_frontend::StatementText;

use tenon_render::printable;
use unicode_width::UnicodeWidthStr;

use crate::flags::{self, Flags};
use crate::screen::{Screen, Style, printable_lines};
use crate::secrets::Secrets;
use crate::span;

/// The widest that a message gets.
const MAX_COLUMNS: usize = 100;
const INDENT: &str = "  ";

/// A script file that is being run.
pub struct OpenScript {
    /// As the user wrote it.
    pub path: PathBuf,
    /// The path without links, by which a file that sources itself is known.
    pub real_path: PathBuf,
    /// The line that asked for it, unless a flag did.
    pub asked_at: Option<usize>,
}

/// A statement or command, and where it came from.
#[derive(Clone, Copy)]
pub struct Origin<'a> {
    pub statement: &'a StatementText,
    /// The files that led to it, the one that holds it last.
    pub scripts: &'a [OpenScript],
}

impl Origin<'_> {
    /// `line` of the innermost of `scripts`, or of the input itself.
    fn describe_line(scripts: &[OpenScript], line: usize) -> String {
        match scripts.last() {
            Some(script) => format!("{}, line {line}", printable(&script.path.to_string_lossy())),
            None => format!("line {line}"),
        }
    }

    fn line(self, position: Option<TextPosition>) -> String {
        Self::describe_line(
            self.scripts,
            self.statement.line + position.map_or(0, |position| position.line - 1),
        )
    }

    fn line_and_column(self, position: TextPosition) -> String {
        let column = position.column
            + if position.line == 1 {
                self.statement.column - 1
            } else {
                0
            };
        format!("{}, column {column}", self.line(Some(position)))
    }

    /// One line for each `source` that led here, innermost first.
    fn callers(self) -> String {
        let caller = |(depth, script): (usize, &OpenScript)| {
            Some(format!(
                "\n{INDENT}sourced from {}",
                Self::describe_line(&self.scripts[..depth], script.asked_at?)
            ))
        };
        self.scripts
            .iter()
            .enumerate()
            .rev()
            .filter_map(caller)
            .collect()
    }
}

/// Standard error.
#[derive(Clone)]
pub struct Messages {
    pub screen: Screen,
    /// Whether only errors and warnings are wanted.
    pub is_silent: bool,
    /// What no message and no history may show.
    pub secrets: Secrets,
}

impl Messages {
    pub fn new(flags: &Flags) -> Self {
        Self {
            screen: Screen::of(&io::stderr(), flags.color),
            is_silent: flags.silent,
            secrets: flags::secrets(),
        }
    }

    /// Prints an error, with its place if `origin` says what was being run.
    pub fn error(&self, error: &Error, origin: Option<Origin>) {
        let mut text = printable_lines(&self.secrets.hide(&error.to_string()));
        if self.screen.is_terminal {
            text = wrap(&text, self.width());
        }
        let class = format!("[{}]", error.class());
        text = text.replacen(&class, &self.screen.paint(Style::ERROR, &class), 1);
        if let Some(origin) = origin {
            let position = if let Some(Place::Sql(position)) = error.place() {
                Some(*position)
            } else {
                None
            };
            // What a user has just typed needs no repeating, unless there is something to point at.
            if position.is_some() || !origin.scripts.is_empty() || origin.statement.line > 1 {
                text += &self.excerpt(origin, position, error.class());
            }
            text += &origin.callers();
        }
        self.say(&text);
    }

    /// Prints a warning about the statement of `origin`.
    pub fn warning(&self, warning: &Warning, origin: Option<Origin>) {
        let place = origin
            .zip(warning.position)
            .map(|(origin, at)| format!(" ({})", origin.line_and_column(at)));
        let text = format!(
            "Warning{}: {}",
            place.unwrap_or_default(),
            printable_lines(&warning.message)
        );
        self.say(&wrap(&text, self.width()).replacen(
            "Warning",
            &self.screen.paint(Style::WARNING, "Warning"),
            1,
        ));
    }

    /// Prints something that is good to know, and is no fault.
    pub fn note(&self, note: &str) {
        self.remark(&format!("Note: {note}"));
    }

    /// Prints a row count or the like, dimmed.
    pub fn remark(&self, text: &str) {
        if !self.is_silent {
            self.say(
                &self
                    .screen
                    .paint(Style::DIM, &wrap(&printable(text), self.width())),
            );
        }
    }

    /// Prints `text`, whose control characters are escaped already, and ends the line.
    pub fn say(&self, text: &str) {
        // With standard error closed there is nobody left to tell.
        let _ = io::stderr().write_all((self.secrets.hide(text) + "\n").as_bytes());
    }

    fn width(&self) -> usize {
        self.screen
            .width()
            .map_or(MAX_COLUMNS, |width| width.min(MAX_COLUMNS))
    }

    /// The place, the line of SQL there, and a caret under `position`. On a terminal, carets are
    /// under all that an error of this `class` is about.
    fn excerpt(&self, origin: Origin, position: Option<TextPosition>, class: &str) -> String {
        let place = origin.line(position);
        let (heading, margin) = match origin.scripts {
            [] => (String::new(), format!("{INDENT}{place}: ")),
            _ => (format!("\n{INDENT}{place}:"), INDENT.repeat(2)),
        };
        let at = position.unwrap_or(TextPosition { line: 1, column: 1 });
        // Secrets are hidden first, since the part of one that is left after cutting would not be
        // known.
        let text = self.secrets.hide_in_sql(&origin.statement.text);
        let line = text.lines().nth(at.line - 1).unwrap_or_default();
        let (before, after) = around(
            line,
            at.column,
            self.width().saturating_sub(margin.len()).max(20),
        );
        let indent = " ".repeat(margin.len() + before.width());
        let mut carets = 1;
        if self.screen.is_terminal {
            let lines = text.split_inclusive('\n').skip(at.line - 1);
            let rest: String = lines.flat_map(str::chars).skip(at.column - 1).collect();
            let span = span::of_error(class, &rest)
                .lines()
                .next()
                .unwrap_or_default();
            let width = printable(&span.replace('\t', " ")).width();
            carets = width.min(after.width()).max(1);
        }
        let carets = "^".repeat(carets);
        let caret =
            position.map(|_| format!("\n{indent}{}", self.screen.paint(Style::ERROR, &carets)));
        format!(
            "{heading}\n{margin}{before}{after}{}",
            caret.unwrap_or_default()
        )
    }
}

/// The text of `line` before `column` and from there on, about `room` characters in all.
fn around(line: &str, column: usize, room: usize) -> (String, String) {
    let indentation = line
        .chars()
        .take(column - 1)
        .take_while(|c| c.is_whitespace())
        .count();
    let characters: Vec<char> = line
        .chars()
        .skip(indentation)
        .map(|c| if c == '\t' { ' ' } else { c })
        .collect();
    let at = (column - 1 - indentation).min(characters.len());
    let start = at
        .saturating_sub(room * 2 / 3)
        .min(characters.len().saturating_sub(room));
    let end = characters.len().min(start + room);
    let is_start_cut = start > 0;
    let is_end_cut = end < characters.len();
    let shown = |part: &[char]| printable(&part.iter().collect::<String>()).into_owned();
    let ellipsis = |is_cut: bool| if is_cut { "…" } else { "" };
    (
        format!(
            "{}{}",
            ellipsis(is_start_cut),
            shown(&characters[start + usize::from(is_start_cut)..at])
        ),
        format!(
            "{}{}",
            shown(&characters[at..end - usize::from(is_end_cut)]),
            ellipsis(is_end_cut)
        ),
    )
}

/// `text` in lines of at most `width`, broken at spaces. Lines after the first are indented.
fn wrap(text: &str, width: usize) -> String {
    let mut wrapped = String::new();
    for (number, line) in text.split('\n').enumerate() {
        let mut used = 0;
        if number > 0 {
            wrapped.extend(["\n", INDENT]);
            used = INDENT.len();
        }
        for word in unbreakable_parts(line, width.saturating_sub(INDENT.len())) {
            if used > INDENT.len() && used + word.trim_end().width() > width {
                wrapped.truncate(wrapped.trim_end().len());
                wrapped.extend(["\n", INDENT]);
                used = INDENT.len();
            }
            wrapped.push_str(word);
            used += word.width();
        }
    }
    wrapped
}

/// The words of `line`, each with the space after it. A hint or a quoted value that fits in `room`
/// is one word, since it will be copied, and its spaces may be the point.
fn unbreakable_parts(line: &str, room: usize) -> impl Iterator<Item = &str> {
    let mut rest = line;
    std::iter::from_fn(move || {
        let closed = |(opener, closer): (&str, &str)| {
            let inside = rest.strip_prefix(opener)?;
            Some(opener.len() + inside[..inside.floor_char_boundary(room)].find(closer)?)
        };
        let kept = [("/*+", "*/"), ("'", "'"), ("`", "`")]
            .into_iter()
            .find_map(closed)
            .unwrap_or(0);
        let part;
        (part, rest) = rest.split_at(
            rest[kept..]
                .find(' ')
                .map_or(rest.len(), |space| kept + space + 1),
        );
        (!part.is_empty()).then_some(part)
    })
}
