//! JSON Lines and JSON documents. Each object at the top, or in an array at the top, is a row.
//!
//! No tree is ever built. `split` finds the text of each record, and `values` takes an object apart
//! into keys and the *text* of their values. When the table is opened, `shape` goes into all of
//! those to infer the types. A scan goes only into the values of the columns that it wants, and
//! `arrays` builds them a column at a time.

mod arrays;
mod file;
mod keys;
mod reader;
mod shape;
mod split;
mod values;
mod writer;

use std::collections::HashSet;
use std::sync::Arc;

use tenon_compute::statistics::TableStatistics;
use tenon_compute::{Field, Result, SqlType, quote_name};

use crate::errors::{empty, excerpt};
use crate::format::{
    Format, FormatWriter, OpenRequest, OpenedTable, WriteRequest, open_in_parallel,
};
use crate::text::{ParseMode, check_inert_options, corrupt_column, corrupt_column_name};
use crate::value::{
    ColumnEvidence, ColumnParser, NumberStyle, ParseOptions, is_rounded_by_double, settle,
};
use file::SurveyedFile;
use reader::JsonReader;
use shape::{Inference, Shape};
use writer::JsonWriter;

/// Spark's options, then ours.
#[rustfmt::skip]
const READ_OPTIONS: &[&str] = &[
    "multiLine", "mode", "columnNameOfCorruptRecord", "primitivesAsString",
    "inferTimestamp", "dateFormat", "timestampFormat", "timestampNTZFormat",
    "timeZone", "encoding", "samplingRatio", "compression", "lineSep",
    "morselBytes",
];

/// The format.
pub(crate) struct Json;

impl Format for Json {
    fn is_text(&self) -> bool {
        true
    }

    fn read_options(&self) -> &'static [&'static str] {
        READ_OPTIONS
    }

    fn open(&self, request: &OpenRequest) -> Result<OpenedTable> {
        open(request)
    }

    fn write_options(&self) -> &'static [&'static str] {
        writer::OPTIONS
    }

    fn can_write(&self, data_type: &SqlType, request: &WriteRequest) -> bool {
        !request.is_for_spark || *data_type != SqlType::CalendarInterval
    }

    fn allows_repeated_names(&self) -> bool {
        true
    }

    fn writer(&self, request: &WriteRequest) -> Result<Arc<dyn FormatWriter>> {
        Ok(Arc::new(JsonWriter::new(request)?))
    }
}

/// Opens every file, and infers the columns unless they are declared.
fn open(request: &OpenRequest) -> Result<OpenedTable> {
    let OpenRequest {
        options, is_short, ..
    } = *request;
    check_inert_options(options)?;
    // A CR before the LF is white space, so both give the same records.
    options.choice("lineSep", &[("\n", ()), ("\r\n", ())])?;
    let declared_corrupt_column = corrupt_column(request.schema.unwrap_or_default(), options)?;
    let parsing = ParseOptions::new(options, is_short, request.context)?;
    let mode = ParseMode::from_options(options)?;
    let inference = Inference {
        parsing: &parsing,
        finds_datetimes: options.flag("inferTimestamp")?.unwrap_or(is_short),
        finds_primitives: options.flag("primitivesAsString")? != Some(true),
        follows_spark: !is_short,
    };

    let surveyed = open_in_parallel(request.files, |file| {
        file::survey_file(request, file, &inference, mode)
    })?;
    let mut files = Vec::new();
    let mut shape = Shape::default();
    let mut has_malformed = false;
    for (number, surveyed) in surveyed.into_iter().enumerate() {
        let SurveyedFile {
            file,
            shape: own_shape,
            has_malformed: is_malformed,
        } = surveyed;
        let absorbed = shape.absorb(own_shape, number, 0, &parsing);
        absorbed.map_err(|excess| excess.error().in_file(file.text.file.path(), None))?;
        has_malformed |= is_malformed;
        files.push(file);
    }

    let mut fields = request
        .schema
        .map_or_else(|| shape.fields(&inference), <[Field]>::to_vec);
    let mut corrupt_column = None;
    if mode == ParseMode::Permissive {
        corrupt_column = declared_corrupt_column
            .or_else(|| inferred_corrupt_column(request, &mut fields, has_malformed));
    }
    if fields.is_empty() && request.schema.is_none() {
        return Err(empty(request.path));
    }
    let parsers: Vec<_> = fields
        .iter()
        .map(|field| column_parser(request, field, &shape, &parsing))
        .collect();
    for (field, parser) in fields.iter_mut().zip(&parsers) {
        field.data_type = parser.data_type.clone();
    }
    if is_short {
        note_mixed_types(request, &shape);
    }
    note_ambiguous_names(request, &fields);

    let rows = files.iter().map(|file| file.text.rows()).sum();
    let statistics = TableStatistics {
        rows,
        columns: vec![Default::default(); fields.len()],
    };
    let detected = files
        .first()
        .filter(|_| is_short)
        .map(|file| ("multiLine", (!file.has_lines).to_string()));
    let is_lenient = is_short && request.schema.is_some();
    let reader = JsonReader {
        files,
        fields: fields.clone(),
        parsers,
        parsing,
        mode,
        is_lenient,
        corrupt_column,
    };
    Ok(OpenedTable {
        fields,
        statistics,
        needs_sample: true,
        sorted_by: Vec::new(),
        detected: detected.into_iter().collect(),
        reader: Box::new(reader),
    })
}

/// The column for the text of malformed rows. It is added to `fields` if there are such rows.
fn inferred_corrupt_column(
    request: &OpenRequest,
    fields: &mut Vec<Field>,
    has_malformed: bool,
) -> Option<usize> {
    let corrupt = Field::new(corrupt_column_name(request.options), SqlType::String);
    let existing = fields.iter().position(|field| *field == corrupt);
    if existing.is_some() || !has_malformed {
        return existing;
    }
    let position = if request.is_short {
        fields.len()
    } else {
        fields.partition_point(|field| field.name < corrupt.name)
    };
    fields.insert(position, corrupt);
    Some(position)
}

/// How to read `field`. A column of strings may turn out to be dates or timestamps.
fn column_parser(
    request: &OpenRequest,
    field: &Field,
    shape: &Shape,
    parsing: &ParseOptions,
) -> ColumnParser {
    let Some(evidence) = shape.datetimes_at(&field.name) else {
        return ColumnParser::declared(&field.data_type, parsing);
    };
    settle(
        &ColumnEvidence {
            name: &field.name,
            declared: None,
            evidence,
        },
        NumberStyle::default(),
        parsing,
        request,
    )
}

fn note_mixed_types(request: &OpenRequest, shape: &Shape) {
    for (name, surprise) in shape.surprises() {
        let reason = if is_rounded_by_double(&surprise.text) {
            "has more digits than a DOUBLE holds"
        } else {
            "does not have the type of the other values"
        };
        request.context.notes.add(format!(
            "{}: column {} is text, because {} on line {} {reason}.",
            request.files[surprise.file].path().display(),
            quote_name(name),
            excerpt(&surprise.text),
            surprise.line
        ));
    }
}

fn note_ambiguous_names(request: &OpenRequest, fields: &[Field]) {
    let mut names = HashSet::new();
    if let Some(repeated) = fields
        .iter()
        .find(|field| !names.insert(field.name.to_lowercase()))
    {
        request.context.notes.add(format!(
            "{}: the key {} also occurs in another letter case, so its name is ambiguous. \
            To read one of them, declare it as it is spelled.",
            request.path.display(),
            quote_name(&repeated.name)
        ));
    }
}
