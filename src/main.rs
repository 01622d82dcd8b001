//! The `tenon` shell: flags, the prompt and scripts. It holds no SQL semantics.

mod allocator;
mod backend;
mod commands;
mod ctrl_c;
mod file_views;
mod flags;
mod help;
mod messages;
mod notebook;
mod output;
mod output_file;
mod progress;
mod prompt;
mod row_cap;
mod screen;
mod script;
mod secrets;
mod serve;
mod shell;
mod span;
mod variables;

use std::io::{self, IsTerminal};
use std::process::ExitCode;

use crate::backend::Backend;
use crate::flags::Flags;
use crate::messages::Messages;
use crate::shell::{Flow, Shell, Stop};

/// The exit status for wrong flags, which is clap's too.
const WRONG_FLAGS: u8 = 2;

fn main() -> ExitCode {
    let flags = Flags::from_command_line();
    if let Some(outcome) = flags.print_documentation(&mut io::stdout()) {
        return if outcome.is_ok() {
            ExitCode::SUCCESS
        } else {
            ExitCode::FAILURE
        };
    }
    let messages = Messages::new(&flags);
    if let Some(port) = flags.serve {
        let outcome = serve::run(port, &flags).inspect_err(|error| messages.error(error, None));
        return if outcome.is_ok() {
            ExitCode::SUCCESS
        } else {
            ExitCode::FAILURE
        };
    }
    let backend = match Backend::open(&flags) {
        Ok(backend) => backend,
        Err(error) => {
            messages.error(&error, None);
            return ExitCode::from(WRONG_FLAGS);
        }
    };
    if let Some(note) = flags.cluster.note() {
        messages.note(&note);
    }
    let is_interactive = flags.sql.is_none() && flags.script.is_none() && io::stdin().is_terminal();
    let mut shell = Shell::new(backend, messages, &flags, is_interactive);
    match run(&mut shell, &flags, is_interactive) {
        Err(Stop::Interrupted) => ExitCode::from(ctrl_c::EXIT_STATUS),
        Err(Stop::Failed) => ExitCode::FAILURE,
        Ok(()) | Err(Stop::Leave) if shell.has_failed() && !is_interactive => ExitCode::FAILURE,
        Ok(()) | Err(Stop::Leave) => ExitCode::SUCCESS,
    }
}

fn run(shell: &mut Shell, flags: &Flags, is_interactive: bool) -> Flow {
    if let Some(name) = &flags.database {
        shell.run_own_statement(&format!("USE {}", tenon_compute::quote_name(name)))?;
    }
    let views = file_views::create(shell, &flags.data)?;
    flags
        .init
        .iter()
        .try_for_each(|path| shell.run_file(path, None))?;
    match (&flags.sql, &flags.script) {
        (Some(sql), _) => shell.run_script(sql.as_bytes()),
        (_, Some(path)) => shell.run_file(path, None),
        _ if is_interactive => prompt::run(shell, &views),
        _ => shell.run_script(io::stdin().lock()),
    }
}
