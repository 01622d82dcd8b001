//! The prompt: the greeting, and the loop that reads an entry and runs it.

mod complete;
mod highlight;
mod history;
mod outline;

use std::borrow::Cow;
use std::io::{self, IsTerminal};

use rustyline::completion::{Completer, Pair};
use rustyline::error::ReadlineError;
use rustyline::highlight::{CmdKind, Highlighter};
use rustyline::hint::Hinter;
use rustyline::history::FileHistory;
use rustyline::validate::{ValidationContext, ValidationResult, Validator};
use rustyline::{Behavior, Cmd, ColorMode, CompletionType, Config, Editor, Helper, KeyCode, KeyEvent, Modifiers};
use tenon_engine::Error;
use tenon_render::printable;

use self::history::HistoryFile;
use crate::backend::Backend;
use crate::file_views::{outline, spelled};
use crate::screen::{Screen, Style};
use crate::script;
use crate::shell::{Flow, Shell, Stop};

const HISTORY_ENTRIES: usize = 10_000;
/// The greeting gives this many views a line of their own. More share one.
const MOST_OUTLINED_VIEWS: usize = 2;

/// Reads and runs entries until the user leaves. `views` were made of the files on the command line.
pub fn run(shell: &mut Shell, views: &[String]) -> Flow {
    let mut editor = editor(shell).map_err(|cause| shell.fail(&terminal_error(&cause), None))?;
    if !shell.messages.is_silent {
        greet(shell, views);
    }
    let mut history = HistoryFile::open(editor.history_mut(), &shell.messages);
    let prompt = shell.backend.label().map_or("tenon> ".to_string(), |label| format!("tenon {}> ", printable(&label)));
    let styled_prompt = shell.messages.screen.paint(Style::BOLD, &prompt).into_owned();
    shell.open_prompt();
    loop {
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
                shell.messages.error(&Error::new("INVALID_INPUT", "What was typed is not UTF-8."), None);
            }
            Err(cause) => return Err(shell.fail(&terminal_error(&cause), None)),
        }
    }
}

fn terminal_error(cause: &ReadlineError) -> Error {
    Error::new("TERMINAL_FAILED", format!("The terminal cannot be read: {cause}."))
}

fn editor(shell: &Shell) -> rustyline::Result<Editor<Assistant, FileHistory>> {
    let screen = shell.messages.screen;
    let config = Config::builder()
        .max_history_size(HISTORY_ENTRIES)?
        .completion_type(CompletionType::List)
        .completion_show_all_if_ambiguous(true)
        .color_mode(if screen.has_color { ColorMode::Forced } else { ColorMode::Disabled })
        // Under `tenon | tee log`, what is typed must still be seen, and must stay out of the log.
        .behavior(if io::stdout().is_terminal() { Behavior::Stdio } else { Behavior::PreferTerm })
        .build();
    let mut editor = Editor::with_config(config)?;
    editor.set_helper(Some(Assistant { screen, backend: shell.backend.clone() }));
    editor.bind_sequence(KeyEvent(KeyCode::Enter, Modifiers::ALT), Cmd::Newline);
    Ok(editor)
}

fn greet(shell: &Shell, views: &[String]) {
    let place = shell.backend.label().map(|label| format!(" on {label}")).unwrap_or_default();
    let version = env!("CARGO_PKG_VERSION");
    let mut lines =
        vec![format!("Tenon {version}{place}. End SQL with ; and leave with Ctrl-D. Try .help and .help joins")];
    match views.len() {
        0 => lines.push("Query a file by its name: SELECT * FROM 'orders.csv';".to_string()),
        1..=MOST_OUTLINED_VIEWS => {
            lines.extend(views.iter().map(|view| format!("View {}", outline(&shell.backend, view))))
        }
        _ => lines.push(format!("Views: {}", views.iter().map(|view| spelled(view)).collect::<Vec<_>>().join(", "))),
    }
    lines.iter().for_each(|line| shell.messages.say(&shell.messages.screen.fit(line)));
}

/// What the line editor asks while the user types.
struct Assistant {
    screen: Screen,
    backend: Backend,
}

impl Helper for Assistant {}

impl Hinter for Assistant {
    type Hint = String;
}

impl Validator for Assistant {
    fn validate(&self, context: &mut ValidationContext) -> rustyline::Result<ValidationResult> {
        Ok(if script::is_unfinished(context.input()) {
            ValidationResult::Incomplete
        } else {
            ValidationResult::Valid(None)
        })
    }
}

impl Highlighter for Assistant {
    fn highlight<'l>(&self, entry: &'l str, _cursor: usize) -> Cow<'l, str> {
        highlight::colored(entry, self.screen).into()
    }

    fn highlight_char(&self, _entry: &str, _cursor: usize, kind: CmdKind) -> bool {
        kind != CmdKind::MoveCursor
    }
}

impl Completer for Assistant {
    type Candidate = Pair;

    fn complete(&self, entry: &str, cursor: usize, _: &rustyline::Context) -> rustyline::Result<(usize, Vec<Pair>)> {
        Ok(complete::complete(entry, cursor, &self.backend))
    }
}
