//! The shell's own commands: the lines that start with a dot, and spark-sql's `source`, `exit` and
//! `quit`.

use std::path::PathBuf;
use std::sync::Arc;

use tenon_compute::{nearest_names, quote_name};
use tenon_engine::{Error, Result};
use tenon_render::{Format, printable};
use unicode_width::UnicodeWidthStr;

use crate::file_views::{outline, spelled};
use crate::help;
use crate::output::Destination;
use crate::output_file::OutputFile;
use crate::screen::Style;
use crate::shell::Shell;

/// What a step leaves for the shell to do.
pub enum Request {
    Nothing,
    /// Run the text as SQL.
    Execute,
    /// Run this script.
    Read(PathBuf),
    /// Show the last query's whole result, perhaps in another format.
    Repeat(Option<Format>),
    Leave,
}

/// What a command takes, for completing it.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Takes {
    Nothing,
    Number,
    Format,
    Path,
    Switch,
    Table,
    Topic,
}

/// A dot command.
pub struct Command {
    /// Its name, without the dot.
    pub name: &'static str,
    /// Its argument, as `.help` shows it.
    pub argument: &'static str,
    pub takes: Takes,
    pub doc: &'static str,
    run: fn(&mut Shell, &str) -> Result<Request>,
}

const fn command(
    name: &'static str,
    argument: &'static str,
    takes: Takes,
    doc: &'static str,
    run: fn(&mut Shell, &str) -> Result<Request>,
) -> Command {
    Command {
        name,
        argument,
        takes,
        doc,
        run,
    }
}

/// Every command, in the order of `.help`.
pub const COMMANDS: &[Command] = &[
    command(
        "help",
        "[TOPIC]",
        Takes::Topic,
        "Show this, or explain a topic, a statement or a function",
        show_help,
    ),
    command(
        "tables",
        "",
        Takes::Nothing,
        "List the views and tables",
        list_tables,
    ),
    command(
        "schema",
        "[NAME]",
        Takes::Table,
        "Show the columns and types of one of them, or of all",
        show_schema,
    ),
    command(
        "format",
        "[NAME]",
        Takes::Format,
        "Print results as table, vertical, csv, json and so on",
        set_format,
    ),
    command(
        "maxrows",
        "[N|all]",
        Takes::Number,
        "Show at most N rows of a result",
        set_max_rows,
    ),
    command(
        "last",
        "[FORMAT]",
        Takes::Format,
        "Run the last query again, and show all of it in a pager",
        repeat,
    ),
    command(
        "timer",
        "[on|off]",
        Takes::Switch,
        "Show how long each statement takes",
        set_timer,
    ),
    command(
        "read",
        "FILE",
        Takes::Path,
        "Run a script, as source FILE; does",
        read,
    ),
    command(
        "output",
        "[FILE]",
        Takes::Path,
        "Write results to FILE, or without one to the screen again",
        redirect,
    ),
    command(
        "quit",
        "",
        Takes::Nothing,
        "Leave, as exit, quit and Ctrl-D do",
        |_, _| Ok(Request::Leave),
    ),
];

/// The command called `name`.
pub fn find(name: &str) -> Option<&'static Command> {
    let name = if name.eq_ignore_ascii_case("exit") {
        "quit"
    } else {
        name
    };
    COMMANDS
        .iter()
        .find(|command| command.name.eq_ignore_ascii_case(name))
}

/// Runs a line such as `.format csv`.
pub fn run(shell: &mut Shell, line: &str) -> Result<Request> {
    let (written, argument) = name_and_argument(line.trim_end_matches(';'));
    let name = written.trim_start_matches('.');
    let command = find(name).ok_or_else(|| {
        let nearest = nearest_names(name, COMMANDS.iter().map(|command| command.name), 1).concat();
        let guess = if name == written {
            String::new()
        } else {
            format!("Did you mean .{nearest}? ")
        };
        invalid(format!("There is no command {written}."))
            .with_hint(guess + ".help lists the commands.")
    })?;
    if command.takes == Takes::Nothing && !argument.is_empty() {
        return Err(invalid(format!(".{} takes no argument.", command.name)));
    }
    (command.run)(shell, argument)
}

/// What a statement asks for. Most are SQL.
pub fn in_statement(text: &str) -> Request {
    let (name, argument) = name_and_argument(text);
    match (name.to_ascii_lowercase().as_str(), argument) {
        ("exit" | "quit", "") => Request::Leave,
        ("source", path) if !path.is_empty() => Request::Read(expand_home(path)),
        _ => Request::Execute,
    }
}

/// The first word, and the rest without any quotes around it.
fn name_and_argument(text: &str) -> (&str, &str) {
    let (name, rest) = text
        .split_once(char::is_whitespace)
        .map_or((text, ""), |(name, rest)| (name, rest.trim()));
    let inside = |quote| rest.strip_prefix(quote)?.strip_suffix(quote);
    (
        name,
        ['\'', '"', '`']
            .into_iter()
            .find_map(inside)
            .unwrap_or(rest),
    )
}

/// `path`, with the home folder for a leading `~/`.
pub fn expand_home(path: &str) -> PathBuf {
    path.strip_prefix("~/")
        .and_then(|rest| Some(std::env::home_dir()?.join(rest)))
        .unwrap_or_else(|| path.into())
}

fn invalid(message: impl Into<String>) -> Error {
    Error::new("INVALID_COMMAND", message)
}

fn print(shell: &Shell, text: &str) -> Result<Request> {
    shell.output.print_text(text).map(|()| Request::Nothing)
}

/// Tells the state of an option. It is no result, so it stays out of the output.
fn tell(shell: &Shell, text: &str) -> Result<Request> {
    shell.messages.say(text);
    Ok(Request::Nothing)
}

fn show_help(shell: &mut Shell, topic: &str) -> Result<Request> {
    print(shell, &help::page(topic)?)
}

/// The names of all tables, after a word of advice if there are none.
fn table_names(shell: &Shell) -> Result<Vec<String>> {
    let names = shell.backend.table_names()?;
    if names.is_empty() {
        shell
            .messages
            .remark("There are no views yet. Make one: CREATE TEMP VIEW orders FROM 'orders.csv';");
    }
    Ok(names)
}

fn list_tables(shell: &mut Shell, _: &str) -> Result<Request> {
    let line = |name: &String| shell.output.screen().fit(&outline(&shell.backend, name)) + "\n";
    print(
        shell,
        &table_names(shell)?.iter().map(line).collect::<String>(),
    )
}

fn show_schema(shell: &mut Shell, name: &str) -> Result<Request> {
    let screen = shell.output.screen();
    let names = if name.is_empty() {
        table_names(shell)?
    } else {
        vec![name.into()]
    };
    for name in names {
        let query = format!("SELECT * FROM {}", quote_name(&name));
        let columns = shell
            .backend
            .columns(&query)
            .map_err(Error::without_position)?;
        let labels: Vec<_> = columns
            .iter()
            .map(|column| printable(&spelled(&column.name)).into_owned())
            .collect();
        let width = labels.iter().map(|label| label.width()).max().unwrap_or(0);
        let mut text = format!(
            "{}\n",
            screen.paint(Style::BOLD, &printable(&spelled(&name)))
        );
        for (label, column) in labels.iter().zip(&columns) {
            text += &format!(
                "  {label}{}  {}\n",
                " ".repeat(width - label.width()),
                printable(&column.type_name)
            );
        }
        shell.output.print_text(&text)?;
    }
    Ok(Request::Nothing)
}

fn set_format(shell: &mut Shell, name: &str) -> Result<Request> {
    if name.is_empty() {
        let all = Format::ALL.map(Format::name).join(", ");
        return tell(
            shell,
            &format!("The format is {}. There are: {all}.", shell.output.format),
        );
    }
    shell.output.format = name.parse()?;
    Ok(Request::Nothing)
}

fn set_max_rows(shell: &mut Shell, count: &str) -> Result<Request> {
    shell.output.max_rows = match count.to_ascii_lowercase().as_str() {
        "" => {
            return tell(
                shell,
                &shell
                    .output
                    .max_rows
                    .map_or("all".to_string(), |count| count.to_string()),
            );
        }
        "all" | "0" | "-1" => None,
        _ => Some(
            count
                .parse()
                .map_err(|_| invalid(format!(".maxrows takes a number or all, not '{count}'.")))?,
        ),
    };
    Ok(Request::Nothing)
}

fn repeat(_: &mut Shell, format: &str) -> Result<Request> {
    Ok(Request::Repeat(
        (!format.is_empty()).then(|| format.parse()).transpose()?,
    ))
}

fn set_timer(shell: &mut Shell, switch: &str) -> Result<Request> {
    shell.set_timed(match switch.to_ascii_lowercase().as_str() {
        "" => return tell(shell, if shell.is_timed() { "on" } else { "off" }),
        "on" => true,
        "off" => false,
        _ => return Err(invalid(format!(".timer takes on or off, not '{switch}'."))),
    });
    Ok(Request::Nothing)
}

fn read(_: &mut Shell, path: &str) -> Result<Request> {
    if path.is_empty() {
        Err(invalid(".read needs a file."))
    } else {
        Ok(Request::Read(expand_home(path)))
    }
}

fn redirect(shell: &mut Shell, path: &str) -> Result<Request> {
    shell.output.destination = if matches!(path, "" | "stdout") {
        Destination::StandardOutput
    } else {
        let file = OutputFile::new(&expand_home(path)).map_err(|cause| {
            Error::new(
                "OUTPUT_FAILED",
                format!("The file cannot be written: {cause}."),
            )
            .in_file(path, None)
        })?;
        Destination::File(Arc::new(file))
    };
    Ok(Request::Nothing)
}
