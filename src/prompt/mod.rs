//! The prompt: the greeting, and the loop that reads an entry and runs it.

mod complete;
mod complete_join;
mod complete_path;
mod editor;
mod highlight;
mod history;
mod menu;
mod outline;

use std::io;

use rustyline::error::ReadlineError;
use tenon_engine::Error;
use tenon_render::printable;
use unicode_width::UnicodeWidthStr;

use self::history::HistoryFile;
use crate::file_views::{outline, spelled};
use crate::screen::Style;
use crate::shell::{Flow, Shell, Stop};

/// The greeting gives this many views a line of their own. More share one.
const MAX_OUTLINED_VIEWS: usize = 2;

/// Reads and runs entries until the user leaves. `views` were made of the files on the command
/// line.
pub fn run(shell: &mut Shell, views: &[String]) -> Flow {
    let prompt = shell
        .backend
        .label()
        .map_or("tenon> ".to_string(), |label| {
            format!("tenon {}> ", printable(&label))
        });
    let mut editor = editor::new(shell.messages.screen, shell.backend.clone(), prompt.width())
        .map_err(|cause| shell.fail(&terminal_error(&cause), None))?;
    if !shell.messages.is_silent {
        greet(shell, views);
    }
    let mut history = HistoryFile::open(editor.history_mut(), &shell.messages);
    let styled_prompt = shell
        .messages
        .screen
        .paint(Style::BOLD, &prompt)
        .into_owned();
    shell.open_prompt();
    loop {
        crate::allocator::release();
        match editor.readline(&(&prompt, &styled_prompt)) {
            Ok(entry) => {
                history.add(editor.history_mut(), entry.trim(), &shell.messages);
                if shell.run_entry(&entry) == Err(Stop::Leave) {
                    return Ok(());
                }
            }
            Err(ReadlineError::Interrupted) => {}
            Err(ReadlineError::Eof) => return Ok(()),
            // One stray byte should not cost the user the session's views.
            Err(ReadlineError::Io(cause)) if cause.kind() == io::ErrorKind::InvalidData => {
                shell.messages.error(
                    &Error::new("INVALID_INPUT", "What was typed is not UTF-8."),
                    None,
                );
            }
            Err(cause) => return Err(shell.fail(&terminal_error(&cause), None)),
        }
    }
}

fn terminal_error(cause: &ReadlineError) -> Error {
    Error::new(
        "TERMINAL_FAILED",
        format!("The terminal cannot be read: {cause}."),
    )
}

fn greet(shell: &Shell, views: &[String]) {
    let place = shell
        .backend
        .label()
        .map(|label| format!(" on {label}"))
        .unwrap_or_default();
    let version = env!("CARGO_PKG_VERSION");
    let mut lines = vec![format!(
        "Tenon {version}{place}. End SQL with ; and leave with Ctrl-D. Try .help and .help joins"
    )];
    match views.len() {
        0 if shell.backend.label().is_some() => lines
            .push("Upload a local file: CREATE TEMP VIEW orders FROM 'orders.csv';".to_string()),
        0 => lines.push("Query a file by its name: SELECT * FROM 'orders.csv';".to_string()),
        1..=MAX_OUTLINED_VIEWS => lines.extend(
            views
                .iter()
                .map(|view| format!("View {}", outline(&shell.backend, view))),
        ),
        _ => lines.push(format!(
            "Views: {}",
            views
                .iter()
                .map(|view| spelled(view))
                .collect::<Vec<_>>()
                .join(", ")
        )),
    }
    lines
        .iter()
        .for_each(|line| shell.messages.say(&shell.messages.screen.fit(line)));
}
