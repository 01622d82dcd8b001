//! The `tenon` shell: flags, the prompt and scripts. It holds no SQL semantics.

mod messages;

use std::io::{BufRead, BufReader, BufWriter, Write};
use std::ops::ControlFlow;
use std::path::PathBuf;
use std::process::ExitCode;

use clap::Parser;
use tenon_engine::sql::{Splitter, StatementText};
use tenon_engine::{Error, Outcome, Result, Session};
use tenon_render::{Format, Printer};

#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

/// Spark SQL without the JVM, built around joins.
#[derive(Parser)]
#[command(name = "tenon", version)]
struct Flags {
    /// Run this SQL, and leave.
    #[arg(short = 'e', value_name = "SQL", allow_hyphen_values = true)]
    sql: Option<String>,
    /// Run this script, and leave.
    #[arg(short = 'f', value_name = "FILE", conflicts_with = "sql")]
    file: Option<PathBuf>,
    /// How results are printed.
    #[arg(long, default_value = "table")]
    format: Format,
    /// Go on after an error. The exit status is still 1.
    #[arg(long)]
    continue_on_error: bool,
    /// The most memory to use before spilling to disk, such as 2GB.
    #[arg(long, value_name = "SIZE")]
    memory_limit: Option<String>,
    /// How many threads to use.
    #[arg(long, value_name = "N")]
    threads: Option<String>,
    /// The folder to spill to.
    #[arg(long, value_name = "FOLDER")]
    temp_dir: Option<String>,
}

fn run_statement(session: &Session, sql: &str, format: Format) -> Result<()> {
    let rows = match session.execute(sql)? {
        Outcome::Done(_) => return Ok(()),
        Outcome::Report { text, .. } if !matches!(format, Format::Json | Format::Jsonl) => {
            return std::io::stdout()
                .write_all(text.as_bytes())
                .map_err(|cause| Error::new("OUTPUT_CLOSED", cause.to_string()));
        }
        Outcome::Rows(rows) | Outcome::Report { data: rows, .. } => rows,
    };
    let mut printer = Printer::new(format, rows.fields(), rows.time_zone(), BufWriter::new(std::io::stdout()));
    rows.for_each(|batch| printer.write(&batch).map(ControlFlow::Continue))?;
    printer.finish()
}

/// Tells whether every statement succeeded.
fn run_script(session: &Session, flags: &Flags, mut input: impl BufRead) -> std::io::Result<bool> {
    let (mut splitter, mut is_clean, mut line) = (Splitter::default(), true, String::new());
    loop {
        line.clear();
        let is_over = input.read_line(&mut line)? == 0;
        splitter.push(&line);
        while let Some(statement) = if is_over { splitter.finish() } else { splitter.next_statement() } {
            let StatementText { text, .. } = &statement;
            let outcome = run_statement(session, text, flags.format);
            session.take_notes().iter().for_each(|note| eprintln!("Note: {note}"));
            session.take_warnings().iter().for_each(|warning| eprintln!("{}", messages::warning(warning, &statement)));
            match outcome {
                Ok(()) => {}
                Err(error) if error.class() == "OUTPUT_CLOSED" => return Ok(is_clean),
                Err(error) => {
                    eprintln!("{}", messages::error(&error, &statement));
                    is_clean = false;
                }
            }
            if !is_clean && !flags.continue_on_error {
                return Ok(false);
            }
        }
        if is_over {
            return Ok(is_clean);
        }
    }
}

fn main() -> ExitCode {
    let flags = Flags::parse();
    let settings = [
        ("tenon.memoryLimit", &flags.memory_limit),
        ("tenon.threads", &flags.threads),
        ("tenon.tempDir", &flags.temp_dir),
    ];
    let session =
        match Session::with_settings(settings.into_iter().filter_map(|(key, value)| Some((key, value.as_ref()?)))) {
            Ok(session) => session,
            Err(error) => {
                eprintln!("{error}");
                return ExitCode::from(2);
            }
        };
    let outcome = match (&flags.sql, &flags.file) {
        (Some(sql), _) => run_script(&session, &flags, sql.as_bytes()),
        (_, Some(path)) => {
            std::fs::File::open(path).and_then(|file| run_script(&session, &flags, BufReader::new(file)))
        }
        _ => run_script(&session, &flags, std::io::stdin().lock()),
    };
    let is_clean = outcome
        .inspect_err(|cause| eprintln!("[SCRIPT_UNREADABLE] The script cannot be read: {cause}."))
        .unwrap_or(false);
    if is_clean { ExitCode::SUCCESS } else { ExitCode::FAILURE }
}
