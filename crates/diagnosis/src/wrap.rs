//! The text of a report, on lines that fit a terminal.

use tenon_frontend::lexer::{Kind, lex};

pub const WIDTH: usize = 100;

/// A text that is being written.
#[derive(Default)]
pub struct Page(pub String);

/// The parts of `sql` between which a line may break: never within a string or a name.
fn sql_words(sql: &str) -> impl Iterator<Item = &str> {
    let mut start = 0;
    let gaps = lex(sql)
        .filter(|lexeme| lexeme.kind == Kind::Space)
        .map(|lexeme| lexeme.range)
        .chain(std::iter::once(sql.len()..sql.len()));
    gaps.map(move |gap| &sql[std::mem::replace(&mut start, gap.end)..gap.start])
}

/// `text`, cut to so many `characters`.
pub fn shortened(text: &str, characters: usize) -> String {
    if text.chars().count() <= characters {
        return text.to_string();
    }
    text.chars().take(characters - 1).chain(['…']).collect()
}

impl Page {
    /// Adds `text`, whose later lines are indented further. Its values are spelled as in SQL, and
    /// are never broken.
    pub fn add(&mut self, indent: usize, text: &str) {
        let mut line = " ".repeat(indent);
        let mut is_empty = true;
        for word in sql_words(text).filter(|word| !word.is_empty()) {
            if !is_empty && line.chars().count() + 1 + word.chars().count() > WIDTH {
                self.line(&std::mem::replace(&mut line, " ".repeat(indent + 2)));
            } else if !is_empty {
                line.push(' ');
            }
            line.push_str(word);
            is_empty = false;
        }
        self.line(&line);
    }

    /// Adds `line` as it is.
    pub fn line(&mut self, line: &str) {
        self.0.push_str(line);
        self.0.push('\n');
    }

    /// Adds `sql` under a `label`. That is a comment, so that it can be pasted with the query.
    pub fn offer(&mut self, indent: usize, label: &str, sql: &str) {
        let label: String = label.chars().filter(|c| !c.is_control()).collect();
        self.line(&shortened(&format!("{:indent$}-- {label}", ""), WIDTH));
        self.add(indent, sql);
    }
}
