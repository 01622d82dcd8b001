//! Results: where they go, in which format, and how much of them a screen shows.

use std::io::{self, BufWriter, Write};
use std::ops::ControlFlow;
use std::process::{Child, Command, Stdio};
use std::sync::Arc;
use std::time::{Duration, Instant};

use tenon_compute::Batch;
use tenon_engine::{Error, Outcome, Result, Rows};
use tenon_render::{Cut, Format, Printer, Terminal, output_error};

use crate::ctrl_c;
use crate::flags::Flags;
use crate::output_file::OutputFile;
use crate::progress::ProgressLine;
use crate::row_cap::RowCap;
use crate::screen::{Screen, counted, printable_lines};

/// How many rows of a result the prompt shows.
const PROMPT_ROWS: u64 = 40;
/// How long the rows past those shown are counted. Most queries end in that time, and so get their
/// full count and all their warnings; a huge one is stopped.
const COUNTING_TIME: Duration = Duration::from_secs(3);

/// Where results go.
#[derive(Clone)]
pub enum Destination {
    StandardOutput,
    File(Arc<OutputFile>),
    /// The user's pager, started anew for each result.
    Pager,
}

/// How results are printed.
#[derive(Clone)]
pub struct Output {
    pub format: Format,
    pub destination: Destination,
    /// The most rows of one result that standard output gets.
    pub max_rows: Option<u64>,
    /// Whether a table is cut to the terminal's width.
    fits_width: bool,
    /// Whether a line with the row count follows each result.
    pub has_footer: bool,
    /// Whether the `spark-sql` format names the columns.
    pub has_spark_sql_header: bool,
    standard_output: Screen,
}

/// What was printed for a statement.
pub enum Printed {
    Rows {
        shown: u64,
        /// How many of those are the last ones, after a gap.
        last: u64,
        /// How many rows were computed.
        seen: u64,
        /// Whether those were all.
        is_whole: bool,
        cut: Option<Cut>,
    },
    Report,
    /// Nothing, for a statement that wrote this many rows if it writes.
    Nothing(Option<u64>),
}

impl Output {
    /// The output of a script, which gets every result whole.
    pub fn new(flags: &Flags) -> Self {
        Self {
            format: flags.format,
            destination: Destination::StandardOutput,
            max_rows: None,
            fits_width: false,
            has_footer: false,
            has_spark_sql_header: false,
            standard_output: Screen::of(&io::stdout(), flags.color),
        }
    }

    /// From now on, a terminal gets only what fits on it.
    pub fn fit_to_prompt(&mut self) {
        if self.standard_output.is_terminal {
            (self.max_rows, self.fits_width) = (self.max_rows.or(Some(PROMPT_ROWS)), true);
        }
    }

    /// What shows the results, if anything does.
    pub fn screen(&self) -> Screen {
        if matches!(self.destination, Destination::File(_)) {
            Screen::default()
        } else {
            self.standard_output
        }
    }

    /// Prints what a statement gives. `progress` ends before the first character reaches a screen.
    pub fn print(&self, outcome: Outcome, progress: &ProgressLine) -> Result<Printed> {
        match outcome {
            Outcome::Done(written) => Ok(Printed::Nothing(written)),
            Outcome::Rows(rows) => self.print_rows(rows, progress),
            Outcome::Report { data, .. } if matches!(self.format, Format::Json | Format::Jsonl) => {
                Self {
                    max_rows: None,
                    ..self.clone()
                }
                .print_rows(data, progress)
                .map(|_| Printed::Report)
            }
            Outcome::Report { text, .. } => {
                progress.end();
                let text = if self.screen().is_terminal {
                    printable_lines(&text)
                } else {
                    text
                };
                self.print_text(&text).map(|()| Printed::Report)
            }
        }
    }

    /// Prints text that is fit for a terminal.
    pub fn print_text(&self, text: &str) -> Result<()> {
        self.with_sink(&ProgressLine::default(), |mut sink| {
            sink.write_all(text.as_bytes())
                .and_then(|()| sink.flush())
                .map_err(output_error)
        })
    }

    fn print_rows(&self, rows: Rows, progress: &ProgressLine) -> Result<Printed> {
        self.with_sink(progress, |sink| self.write_rows(rows, sink))
    }

    fn write_rows(&self, rows: Rows, sink: Sink) -> Result<Printed> {
        let screen = self.screen();
        let is_direct = matches!(self.destination, Destination::StandardOutput);
        let mut printer = Printer::new(
            self.format,
            rows.fields(),
            rows.time_zone(),
            BufWriter::new(sink),
        )
        .with_spark_sql_header(self.has_spark_sql_header)
        .with_threads(rows.threads());
        if screen.is_terminal || screen.has_color {
            let width = screen.width().filter(|_| self.fits_width && is_direct);
            printer = printer.for_terminal(Terminal {
                width,
                color: screen.has_color,
                has_footer: self.has_footer,
                shows_types: screen.is_terminal,
            });
        }
        let room = self.max_rows.filter(|_| is_direct).unwrap_or(u64::MAX);
        let mut cap = RowCap::new(room, screen.is_terminal && self.format == Format::Table);
        let mut full_since = None;
        let mut is_whole = true;
        // Under a cap, most rows are only counted.
        let speller = (room == u64::MAX).then(|| printer.speller());
        let spell = |batch: Batch| {
            let spelled = speller.as_ref().map(|speller| speller.spell(&batch));
            Ok((batch, spelled.transpose()?))
        };
        rows.for_each_prepared(spell, |(batch, spelled)| {
            ctrl_c::check().map_err(output_error)?;
            match (cap.admit(batch), spelled) {
                (_, Some(spelled)) => printer.append(&spelled)?,
                (Some(first), None) => printer.write(&first)?,
                (None, None) => {}
            }
            if cap.is_exceeded() {
                is_whole = full_since.get_or_insert_with(Instant::now).elapsed() < COUNTING_TIME;
            }
            Ok(if is_whole {
                ControlFlow::Continue(())
            } else {
                ControlFlow::Break(())
            })
        })?;
        let seen = cap.seen;
        let (rest, last) = cap.rest(is_whole);
        if last > 0 {
            printer.write_gap()?;
        }
        rest.iter().try_for_each(|batch| printer.write(batch))?;
        Ok(Printed::Rows {
            shown: seen.min(room),
            last,
            seen,
            is_whole,
            cut: printer.finish_with_cut()?,
        })
    }

    fn with_sink<T>(
        &self,
        progress: &ProgressLine,
        write: impl FnOnce(Sink) -> Result<T>,
    ) -> Result<T> {
        let mut pager = match &self.destination {
            Destination::File(file) => {
                return file.add(|file| {
                    write(Sink {
                        out: Box::new(file),
                        pager: None,
                        progress: None,
                    })
                });
            }
            Destination::Pager => start_pager(),
            Destination::StandardOutput => None,
        };
        let out: Box<dyn Write + Send> = match pager.as_mut().and_then(|pager| pager.stdin.take()) {
            Some(pipe) => Box::new(pipe),
            None => Box::new(io::stdout()),
        };
        write(Sink {
            out,
            pager,
            progress: self.screen().is_terminal.then(|| progress.clone()),
        })
    }
}

/// `$PAGER`, or else `less` with long lines left whole. Without either, results go straight to the
/// terminal.
fn start_pager() -> Option<Child> {
    let chosen = std::env::var("PAGER")
        .ok()
        .filter(|pager| !pager.trim().is_empty());
    let mut words = chosen.as_deref().unwrap_or("less").split_whitespace();
    let mut pager = Command::new(words.next()?);
    let options = std::env::var("LESS").unwrap_or_else(|_| "-FX".to_string());
    pager
        .args(words)
        .env("LESS", format!("-RS {options}"))
        .stdin(Stdio::piped())
        .spawn()
        .ok()
}

/// The writer of one result.
struct Sink {
    out: Box<dyn Write + Send>,
    pager: Option<Child>,
    /// A progress line that shares the screen.
    progress: Option<ProgressLine>,
}

impl Write for Sink {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        ctrl_c::check()?;
        if let Some(progress) = self.progress.take() {
            progress.end();
        }
        self.out.write(bytes)
    }

    fn flush(&mut self) -> io::Result<()> {
        self.out.flush()
    }
}

impl Drop for Sink {
    fn drop(&mut self) {
        if let Some(mut pager) = self.pager.take() {
            // The pager waits for the end of its input, and has the terminal until the user leaves
            // it.
            self.out = Box::new(io::sink());
            let _ = pager.wait();
        }
    }
}

impl Printed {
    /// Whether the user got less than the whole result.
    pub fn is_partial(&self) -> bool {
        matches!(self, Self::Rows { shown, seen, cut, .. } if shown < seen || cut.is_some())
    }

    /// The line after a result: its size, what was left out, and `time`.
    pub fn footer(&self, time: Option<Duration>) -> String {
        let mut parts = Vec::new();
        match *self {
            Self::Report | Self::Nothing(None) => parts.push("Done".to_string()),
            Self::Nothing(Some(written)) => {
                parts.push(format!("Wrote {}", counted(written, "row")))
            }
            Self::Rows {
                shown,
                last,
                seen,
                is_whole,
                cut,
            } => {
                parts.push(format!(
                    "{}{}",
                    if is_whole { "" } else { "At least " },
                    counted(seen, "row")
                ));
                if last > 0 {
                    parts.push(format!(
                        "showing the first {} and the last {last}",
                        shown - last
                    ));
                } else if shown < seen {
                    parts.push(format!("only showing top {}", counted(shown, "row")));
                }
                let cut = cut.unwrap_or_default();
                for (columns, fate) in [
                    (cut.shortened_columns, "shortened"),
                    (cut.hidden_columns, "hidden"),
                ] {
                    parts.extend(
                        (columns > 0)
                            .then(|| format!("{} {fate}", counted(columns as u64, "column"))),
                    );
                }
            }
        }
        parts.join(", ")
            + &time
                .map(|time| format!(" ({:.3} s)", time.as_secs_f64()))
                .unwrap_or_default()
    }
}

/// Whether `error` only says that the reader of the output has left.
pub fn is_closed(error: &Error) -> bool {
    error.class() == tenon_render::OUTPUT_CLOSED
}
