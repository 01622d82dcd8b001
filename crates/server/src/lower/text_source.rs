//! `spark.read.json(frame)` and `spark.read.csv(frame)`.
//!
//! The frame's strings go to a temporary file, a record each. So the options, and the way that types
//! are worked out, are just those of files.

use std::io::{BufWriter, Write};
use std::ops::ControlFlow;
use std::sync::Arc;

use arrow::array::AsArray;
use tenon_compute::{Error, Result, SqlType};
use tenon_frontend::syntax::{At, Query, Relation};
use tenon_plan::DataSource;
use tenon_protocol::{self as proto, parse::ParseFormat};

use super::source::with_declared_metadata;
use super::{Lowering, column_at, select};
use crate::types;

fn cannot_write(cause: std::io::Error) -> Error {
    Error::new(
        "OUTPUT_FAILED",
        format!("The text could not be put in a temporary file: {cause}."),
    )
}

impl Lowering<'_> {
    pub(super) fn parsed_text(&mut self, step: &proto::Parse) -> Result<Query> {
        let format = match step.format() {
            ParseFormat::Csv => "csv",
            ParseFormat::Json => "json",
            ParseFormat::Xml | ParseFormat::Unspecified => return Err(Error::unsupported("XML")),
        };
        let input = self.input(step.input.as_deref())?;
        if !matches!(self.fields(&input)?.as_slice(), [only] if only.data_type == SqlType::String) {
            return Err(Error::new(
                "DATAFRAME_INPUT_NOT_SINGLE_STRING_COLUMN",
                "The text must be one column of strings.",
            ));
        }
        let declared = step
            .schema
            .as_ref()
            .map(types::message_columns)
            .transpose()?;
        let mut options: Vec<(String, String)> = step.options.clone().into_iter().collect();
        // Each string is a record, however many lines it has.
        options.retain(|(key, _)| !key.eq_ignore_ascii_case("multiLine"));

        let file = tempfile::Builder::new()
            .prefix("tenon-text-")
            .tempfile()
            .map_err(cannot_write)?;
        let mut out = BufWriter::new(file.as_file());
        let mut has_line_breaks = false;
        self.rows(select(vec![column_at(0)], input))?
            .for_each(|batch| {
                for record in batch.columns[0].to_array().as_string_view() {
                    let written = match (format, record) {
                        ("json", None) => writeln!(out, "{{}}"),
                        (_, None) => Ok(()),
                        // In JSON a line break can only be white space.
                        ("json", Some(record)) => {
                            writeln!(out, "{}", record.replace(['\n', '\r'], " "))
                        }
                        (_, Some(record)) => {
                            has_line_breaks |= record.contains(['\n', '\r']);
                            writeln!(out, "{record}")
                        }
                    };
                    written.map_err(cannot_write)?;
                }
                Ok(ControlFlow::Continue(()))
            })?;
        out.flush().map_err(cannot_write)?;
        options.extend(has_line_breaks.then(|| ("multiLine".to_string(), "true".to_string())));

        let source = DataSource {
            path: file.path().to_string_lossy().into_owned(),
            format: Some(format.to_string()),
            options,
            schema: declared.as_deref().map(types::fields),
        };
        let rows = self.materialize(&Relation::File(source, At::default()))?;
        with_declared_metadata(
            Arc::new(Relation::provided(rows.without_sources())),
            &declared.unwrap_or_default(),
        )
    }
}
