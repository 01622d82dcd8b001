//! Cutting files into lines, and lines into batches.

use std::borrow::Cow;

use tenon_compute::statistics::{ColumnStatistics, TableStatistics};
use tenon_compute::value::{Builder, Value};
use tenon_compute::{BATCH_ROWS, Batch, Column, Error, Field, Result, SqlType};

use crate::format::{OpenRequest, OpenedTable, open_in_parallel};
use crate::scan::Scan;
use crate::storage::DataFile;
use crate::text::{
    Charset, Chunk, ChunkParser, Consumed, Surveyor, Text, TextFile, TextPosition, TextSource,
    check_inert_options, chunk_bytes, survey,
};

/// The most cells that are split before they become a batch.
const MAX_BATCH_CELLS: usize = 1 << 18;
/// How many chunks each thread counts the lines of at a time.
const LOOKAHEAD: usize = 16;

/// How a format reads one line.
pub(super) trait LineParser: Send + Sync + 'static {
    /// Adds the text of each field of `line` to `cells`.
    fn split<'a>(&self, line: &'a str, cells: &mut Vec<Cow<'a, str>>);

    /// The value of one field.
    fn value<'a>(&self, cell: &'a str, _: &SqlType) -> Value<'a> {
        cell.into()
    }
}

/// What ends a line.
pub(super) enum LineEnd {
    /// LF, CR or both, as in Hadoop.
    AnyBreak,
    Exactly(String),
    EndOfFile,
}

impl LineEnd {
    /// Takes a line off the front of `text`. Only where `is_last` does the end of the text end one.
    fn take_line<'a>(&self, text: &mut &'a str, is_last: bool) -> Option<&'a str> {
        let found = match self {
            Self::AnyBreak => memchr::memchr2(b'\n', b'\r', text.as_bytes())
                .filter(|&at| is_last || &text[at..] != "\r")
                .map(|at| (at, if text[at..].starts_with("\r\n") { 2 } else { 1 })),
            Self::Exactly(separator) => text.find(separator).map(|at| (at, separator.len())),
            Self::EndOfFile => None,
        };
        let (end, skipped) = found.or((is_last && !text.is_empty()).then_some((text.len(), 0)))?;
        let line = &text[..end];
        *text = &text[end + skipped..];
        Some(line)
    }
}

impl Surveyor for LineEnd {
    type Found = ();

    fn lookahead(&self) -> usize {
        if matches!(self, Self::EndOfFile) {
            0
        } else {
            LOOKAHEAD
        }
    }

    fn guess_start(&self, text: &str) -> Option<usize> {
        let mut rest = text;
        self.take_line(&mut rest, false)
            .map(|_| text.len() - rest.len())
    }

    fn examine(&self, text: &str, is_last: bool) -> Consumed<()> {
        let mut rest = text;
        let rows = std::iter::from_fn(|| self.take_line(&mut rest, is_last)).count();
        Consumed {
            bytes: text.len() - rest.len(),
            lines: rows as u64,
            rows,
            found: (),
        }
    }
}

/// The declared columns, for a format whose files name none.
pub(super) fn declared_fields(request: &OpenRequest) -> Result<Vec<Field>> {
    request.schema.map(<[Field]>::to_vec).ok_or_else(|| {
        Error::new(
            "UNABLE_TO_INFER_SCHEMA",
            "Hive's text files do not name their columns.",
        )
        .with_hint("Declare the columns.")
        .in_file(request.path, None)
    })
}

/// Counts the lines of every file.
pub(super) fn open(
    request: &OpenRequest,
    fields: Vec<Field>,
    line_end: LineEnd,
    parser: impl LineParser,
) -> Result<OpenedTable> {
    check_inert_options(request.options)?;
    let files = open_in_parallel(request.files, |file| open_file(request, file, &line_end))?;
    let rows = files.iter().map(TextFile::rows).sum();
    Ok(OpenedTable {
        fields: fields.clone(),
        statistics: TableStatistics {
            rows,
            columns: vec![ColumnStatistics::default(); fields.len()],
        },
        needs_sample: true,
        sorted_by: Vec::new(),
        detected: Vec::new(),
        reader: Box::new(LineReader {
            files,
            fields,
            line_end,
            parser,
        }),
    })
}

fn open_file(request: &OpenRequest, file: &DataFile, line_end: &LineEnd) -> Result<TextFile> {
    check_codec(file)?;
    let source = TextSource::Bytes(Charset::from_options(request.options)?);
    let mut text = Text::open(file, &source, request.context)?;
    let chunk_bytes = chunk_bytes(request.options)?;
    let chunks = survey(
        &mut text,
        TextPosition::START,
        line_end,
        chunk_bytes,
        request.context,
        |_, ()| Ok(()),
    )?;
    Ok(TextFile {
        file: file.clone(),
        source,
        chunks,
        is_stream: text.is_stream(),
    })
}

/// Refuses a file in one of Hadoop's other codecs, whose bytes could pass for lines.
fn check_codec(file: &DataFile) -> Result<()> {
    match file
        .path()
        .extension()
        .and_then(|extension| extension.to_str())
    {
        Some(codec @ ("bz2" | "deflate" | "lz4" | "lzo" | "snappy")) => {
            Err(Error::unsupported(format!(".{codec} files")).in_file(file.path(), None))
        }
        _ => Ok(()),
    }
}

struct LineReader<P> {
    files: Vec<TextFile>,
    fields: Vec<Field>,
    line_end: LineEnd,
    parser: P,
}

impl<P: LineParser> LineReader<P> {
    /// One column of `rows`. The cells of row `i` start at `starts[i]`, and a row may have too few.
    fn column(
        &self,
        column: usize,
        cells: &[Cow<str>],
        starts: &[usize],
        rows: &[u32],
    ) -> Result<Column> {
        let data_type = &self.fields[column].data_type;
        let mut builder = Builder::new(data_type, rows.len());
        for &row in rows {
            let cell = cells[starts[row as usize]..starts[row as usize + 1]].get(column);
            builder.push(&cell.map_or(Value::Null, |cell| self.parser.value(cell, data_type)));
        }
        builder.finish().map(Column::Flat)
    }
}

impl<P: LineParser> ChunkParser for LineReader<P> {
    fn file(&self, file: usize) -> &TextFile {
        &self.files[file]
    }

    fn parse(
        &self,
        scan: &Scan,
        file: usize,
        _: &Chunk,
        text: &str,
    ) -> Result<Consumed<Vec<Batch>>> {
        let mut rest = text;
        let mut cells = Vec::new();
        let mut starts = vec![0];
        while starts.len() <= BATCH_ROWS
            && cells.len() < MAX_BATCH_CELLS
            && let Some(line) = self.line_end.take_line(&mut rest, true)
        {
            self.parser.split(line, &mut cells);
            starts.push(cells.len());
        }
        let rows = starts.len() - 1;
        let all: Vec<u32> = (0..rows as u32).collect();
        let batch = scan.answer(file, rows, &mut |column, kept| {
            self.column(
                column,
                &cells,
                &starts,
                kept.map_or(&all, |kept| kept.values()),
            )
        })?;
        Ok(Consumed {
            bytes: text.len() - rest.len(),
            lines: rows as u64,
            rows,
            found: vec![batch],
        })
    }
}
