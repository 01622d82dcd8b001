//! Errors and warnings as the user sees them.

use tenon_engine::sql::StatementText;
use tenon_engine::{Error, Place, TextPosition, Warning};

/// The line of `statement` that `position` is on, and a caret under the place.
fn excerpt(statement: &StatementText, position: TextPosition) -> String {
    const BEFORE: usize = 60;
    let line = statement.text.lines().nth(position.line - 1).unwrap_or_default();
    let skipped = (position.column - 1).saturating_sub(BEFORE);
    let shown: String =
        line.chars().skip(skipped).take(BEFORE + 30).map(|c| if c.is_control() { ' ' } else { c }).collect();
    let label = format!("  line {}: ", statement.line + position.line - 1);
    format!("\n{label}{shown}\n{}^", " ".repeat(label.len() + position.column - 1 - skipped))
}

pub fn error(error: &Error, statement: &StatementText) -> String {
    match error.place() {
        Some(Place::Sql(position)) => format!("{error}{}", excerpt(statement, *position)),
        _ => error.to_string(),
    }
}

pub fn warning(warning: &Warning, statement: &StatementText) -> String {
    let place = warning
        .position
        .map(|position| format!(" (line {}, column {})", statement.line + position.line - 1, position.column));
    format!("Warning{}: {}", place.unwrap_or_default(), warning.message)
}
