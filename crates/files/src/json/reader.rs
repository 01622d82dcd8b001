//! Scanning JSON: each chunk is split into records, and only the requested columns of those are
//! built.

use tenon_compute::{BATCH_ROWS, Batch, Field, Result, SqlType};

use super::arrays::{ArrayBuilder, NamedParser, Slot};
use super::file::JsonFile;
use super::split::{Record, Split};
use crate::scan::Scan;
use crate::text::{Chunk, ChunkParser, Consumed, ParseMode, ParsedRows, TextFile, malformed};
use crate::value::{ColumnParser, ParseOptions};

/// Sparse records of many keys make wide batches, which get fewer rows so as to have at most this
/// many cells.
const MAX_BATCH_CELLS: usize = 1 << 18;

/// The files of a table, and how its columns are read.
pub(super) struct JsonReader {
    pub files: Vec<JsonFile>,
    pub fields: Vec<Field>,
    pub parsers: Vec<ColumnParser>,
    pub parsing: ParseOptions,
    pub mode: ParseMode,
    /// Whether keys match in any letter case, and numbers may be in quotes.
    pub is_lenient: bool,
    /// The column that receives the text of malformed rows.
    pub corrupt_column: Option<usize>,
}

impl ChunkParser for JsonReader {
    fn file(&self, file: usize) -> &TextFile {
        &self.files[file].text
    }

    fn parse(
        &self,
        scan: &Scan,
        number: usize,
        rest: &Chunk,
        text: &str,
    ) -> Result<Consumed<Vec<Batch>>> {
        let file = &self.files[number];
        let columns = scan.stored_columns();
        let width: usize = columns
            .iter()
            .map(|&column| count_leaves(&self.fields[column].data_type))
            .sum();
        let batch_rows = (MAX_BATCH_CELLS / width.max(1)).clamp(1, BATCH_ROWS);
        let split = Split::new(text, file.has_lines, true, batch_rows);
        let mut batches = Vec::new();
        for records in split.records.chunks(batch_rows) {
            let parsed = self.parse_rows(file, rest.line, records, &columns)?;
            batches.push(parsed.answer(scan, number, self.mode)?);
        }
        Ok(Consumed {
            bytes: split.bytes,
            lines: split.lines,
            rows: split.records.len(),
            found: batches,
        })
    }
}

impl JsonReader {
    fn parse_rows<'a, 'r>(
        &self,
        file: &JsonFile,
        first_line: u64,
        records: &[Record<'r>],
        columns: &'a [usize],
    ) -> Result<ParsedRows<'a>> {
        let path = file.text.file.path();
        let fails_fast = self.mode == ParseMode::FailFast;

        let slot = |(row, record): (usize, &Record<'r>)| Slot {
            row,
            value: Some(record.text),
        };
        let objects: Vec<Slot> = records.iter().enumerate().map(slot).collect();
        let named = |&column: &usize| NamedParser {
            name: &self.fields[column].name,
            parser: self.parsers[column].clone(),
        };
        let wanted: Vec<_> = columns.iter().map(named).collect();
        let mut builder = ArrayBuilder {
            parsing: &self.parsing,
            is_lenient: self.is_lenient,
            faults: Vec::new(),
        };
        let (arrays, non_objects) = builder
            .columns(&wanted, &objects)
            .map_err(|error| error.in_file(path, None))?;
        if let Some(&(row, error)) = non_objects.first().filter(|_| fails_fast) {
            let bad = records[row].fault(error);
            return Err(bad.error(path, first_line, file.has_lines));
        }
        if let Some(fault) = builder.faults.iter().min().filter(|_| fails_fast) {
            let line = first_line + records[fault.row].line;
            return Err(malformed(
                path,
                line,
                &fault.message,
                "Correct it, or declare another type.",
            ));
        }
        let mut malformed_rows: Vec<usize> = non_objects.iter().map(|(row, _)| *row).collect();
        malformed_rows.extend(builder.faults.iter().map(|fault| fault.row));

        let parsed = ParsedRows::new(records.len(), columns, arrays, malformed_rows);
        Ok(parsed.with_corrupt_texts(self.corrupt_column, |row| records[row].text))
    }
}

/// How many flat columns the type is made of.
fn count_leaves(data_type: &SqlType) -> usize {
    match data_type {
        SqlType::Struct(fields) => fields
            .iter()
            .map(|field| count_leaves(&field.data_type))
            .sum(),
        SqlType::Array(inner) | SqlType::Map(_, inner) => count_leaves(inner),
        _ => 1,
    }
}
