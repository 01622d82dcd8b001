//! Writing CSV: RFC 4180 with a header for one file, and Spark's defaults for a folder.

use arrow::array::{Array, ArrayRef, AsArray, StringViewArray};
use tenon_compute::datetime::{DAY, Pattern};
use tenon_compute::gather::stored_integers;
use tenon_compute::{Batch, Field, Notes, Result, SqlType, TimeZone};
use tenon_render::{Delimited, iso_text};

use crate::format::{Encoded, FormatWriter, Sink, WriteRequest};
use crate::options::Options;
use crate::paths::extension;
use crate::storage::Output;
use crate::text::Codec;

pub(super) const OPTIONS: &[&str] = &[
    "header",
    "sep",
    "quote",
    "escape",
    "quoteAll",
    "nullValue",
    "dateFormat",
    "timestampFormat",
    "timestampNTZFormat",
    "timeZone",
    "ignoreLeadingWhiteSpace",
    "ignoreTrailingWhiteSpace",
];

pub(super) struct CsvWriter {
    codec: Codec,
    dialect: Delimited,
    trim: Trim,
    /// What each file starts with.
    header: String,
    columns: Vec<ColumnSpelling>,
    zone: TimeZone,
    is_for_spark: bool,
    notes: Notes,
}

impl CsvWriter {
    pub fn new(request: &WriteRequest) -> Result<Self> {
        let options = &request.options;
        let dialect = dialect(request)?;
        let trim = Trim {
            start: options.flag("ignoreLeadingWhiteSpace")? == Some(true),
            end: options.flag("ignoreTrailingWhiteSpace")? == Some(true),
        };
        let mut header = String::new();
        if options.flag("header")?.unwrap_or(!request.is_for_spark) {
            dialect.push_record(
                &mut header,
                request
                    .fields
                    .iter()
                    .map(|field| Some(trim.apply(&field.name))),
            );
        }
        Ok(Self {
            codec: Codec::of(request)?,
            dialect,
            trim,
            header,
            columns: request
                .fields
                .iter()
                .map(|field| ColumnSpelling::new(field, options))
                .collect::<Result<_>>()?,
            zone: options.time_zone(&request.context.time_zone)?,
            is_for_spark: request.is_for_spark,
            notes: request.context.notes.clone(),
        })
    }

    /// Notes the values that a reader at its defaults would not get back.
    fn note_pitfalls(&self, arrays: &[ArrayRef]) {
        if self.dialect.null_text.is_empty()
            && matches!(arrays, [only] if only.logical_null_count() > 0)
        {
            let note = "In a file of one column NULL is a blank line, which is skipped unless the column is declared. \
                The option nullValue gives it a spelling.";
            self.notes.add(note.into());
        }
        let mut texts = arrays
            .iter()
            .filter_map(|array| array.as_string_view_opt())
            .flatten()
            .flatten();
        if self.is_for_spark && texts.any(|text| text.contains(['\n', '\r'])) {
            let note = "Some values have line breaks, so Spark needs the option multiLine 'true' to read them.";
            self.notes.add(note.into());
        }
    }
}

impl FormatWriter for CsvWriter {
    fn encode(&self, batch: &Batch) -> Result<Encoded> {
        let arrays = batch.to_arrays();
        self.note_pitfalls(&arrays);
        let columns = self
            .columns
            .iter()
            .zip(&arrays)
            .map(|(column, array)| column.spell(array, &self.zone));
        let columns = columns.collect::<Result<Vec<_>>>()?;
        let text = self
            .dialect
            .records(&columns, batch.rows, |field| self.trim.apply(field));
        Ok(Encoded::text(batch, text))
    }

    fn suffix(&self) -> &'static str {
        self.codec.suffix()
    }

    fn sink(&self, output: Box<dyn Output>) -> Result<Box<dyn Sink>> {
        self.codec.sink(output, &self.header)
    }
}

fn dialect(request: &WriteRequest) -> Result<Delimited> {
    let WriteRequest {
        options,
        is_for_spark,
        ..
    } = request;
    let character = |name, default| {
        options
            .character(name, Some(default))?
            .ok_or_else(|| options.invalid(name, "one ASCII character"))
    };
    let quote = character("quote", b'"')?;
    let escape = character("escape", if *is_for_spark { b'\\' } else { quote })?;
    let default_separator = match extension(&request.path).as_str() {
        "tsv" | "tab" if !is_for_spark => "\t",
        "psv" if !is_for_spark => "|",
        _ => ",",
    };
    let separator = options.separator()?.unwrap_or(default_separator.into());
    if separator.as_bytes().contains(&quote) {
        return Err(options.invalid("sep", "different from the quote"));
    }
    let null_text = options.get("nullValue").unwrap_or_default();
    let quote_all = options.flag("quoteAll")? == Some(true);
    let mut dialect = Delimited {
        separator,
        quote: quote.into(),
        escape: escape.into(),
        quote_all,
        null_text: null_text.into(),
    };

    // Spark reads NULL in quotes too, and passes over the blank line that a lone NULL would be.
    let is_lone_blank = request.fields.len() == 1 && null_text.is_empty();
    let breaks_row =
        null_text.contains(&dialect.separator) || null_text.contains([dialect.quote, '\n', '\r']);
    if breaks_row || (*is_for_spark && (quote_all || is_lone_blank)) {
        let mut quoted = String::new();
        dialect.push_record(&mut quoted, [Some(null_text)]);
        quoted.pop();
        dialect.null_text = quoted;
    }
    Ok(dialect)
}

/// Which ends of a value lose their white space.
#[derive(Clone, Copy)]
struct Trim {
    start: bool,
    end: bool,
}

impl Trim {
    fn apply(self, text: &str) -> &str {
        let text = if self.start {
            text.trim_start_matches(|c| c <= ' ')
        } else {
            text
        };
        if self.end {
            text.trim_end_matches(|c| c <= ' ')
        } else {
            text
        }
    }
}

/// How the values of one column become text.
struct ColumnSpelling {
    data_type: SqlType,
    /// The pattern that an option gives its dates or timestamps.
    pattern: Option<Pattern>,
}

impl ColumnSpelling {
    fn new(field: &Field, options: &Options) -> Result<Self> {
        let pattern = match field.data_type {
            SqlType::Date => options.get("dateFormat"),
            SqlType::Timestamp => options.get("timestampFormat"),
            SqlType::TimestampNtz => options.get("timestampNTZFormat"),
            _ => None,
        };
        Ok(Self {
            data_type: field.data_type.clone(),
            pattern: pattern.map(Pattern::compile).transpose()?,
        })
    }

    fn spell(&self, array: &ArrayRef, zone: &TimeZone) -> Result<StringViewArray> {
        let Some(pattern) = &self.pattern else {
            return iso_text(array, &self.data_type, zone);
        };
        let micros_per_unit = if self.data_type == SqlType::Date {
            DAY
        } else {
            1
        };
        let zone = if self.data_type == SqlType::Timestamp {
            zone
        } else {
            &TimeZone::UTC
        };
        let spell = |(row, value): (usize, &i64)| {
            if array.is_null(row) {
                return Ok(None);
            }
            let mut text = String::new();
            pattern.format(&mut text, value.saturating_mul(micros_per_unit), zone)?;
            Ok(Some(text))
        };
        stored_integers(array)
            .iter()
            .flatten()
            .enumerate()
            .map(spell)
            .collect()
    }
}
