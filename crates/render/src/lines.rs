//! The formats that stream: each batch becomes text at once.

use std::borrow::Cow;
use std::io::{self, Write};
use std::iter::repeat_n;

use arrow::array::{Array, StringViewArray};
use tenon_compute::text::show;
use tenon_compute::{Batch, Column, Field, Result};
use unicode_width::UnicodeWidthStr;

use crate::escape::{printable, push_markdown};
use crate::nested::hive_text;
use crate::{Delimited, Format, JsonRows, Layout, Spelled};

/// The longest that the rule above a vertical record gets.
const RULE_WIDTH: usize = 40;
/// Stands for that rule until the record's number is known. No printable text holds it.
const RULE_MARK: char = '\r';

/// The text of `batch`, as if other rows came before it.
pub(crate) fn spell(layout: &Layout, batch: &Batch) -> Result<Spelled> {
    let text = match layout.format {
        Format::Json | Format::Jsonl => json_text(layout, batch)?,
        Format::Csv | Format::Tsv if layout.terminal.is_none() => {
            dialect(layout).records(&layout.texts(batch)?, batch.rows, |text| text)
        }
        _ => escaped_text(layout, &layout.texts(batch)?, batch.rows),
    };
    Ok(Spelled {
        text,
        rows: batch.rows,
        ..Spelled::default()
    })
}

fn json_text(layout: &Layout, batch: &Batch) -> Result<String> {
    let objects = JsonRows::new(&layout.fields, batch, &layout.zone, false)?;
    let framed = |object| match layout.format {
        Format::Jsonl => [object, "\n"],
        _ => [",\n", object],
    };
    Ok(objects.iter().flat_map(framed).collect())
}

fn escaped_text(layout: &Layout, columns: &[StringViewArray], rows: usize) -> String {
    let dialect = dialect(layout);
    let labels = labels(layout);
    let null_text = layout.null_text();
    let mut text = String::new();
    for row in 0..rows {
        let cells = columns
            .iter()
            .map(|column| column.is_valid(row).then(|| column.value(row)));
        match layout.format {
            Format::Markdown => push_markdown_row(&mut text, cells, null_text),
            Format::Vertical => push_record(&mut text, &labels, cells, null_text),
            Format::SparkSql => {
                for (position, cell) in cells.enumerate() {
                    text.push_str(if position == 0 { "" } else { "\t" });
                    text.push_str(&cell.map_or(null_text.into(), |cell| for_reader(layout, cell)));
                }
                text.push('\n');
            }
            _ => {
                let cells = cells.map(|cell| cell.map(|cell| for_reader(layout, cell)));
                dialect.push_record(&mut text, cells);
            }
        }
    }
    text
}

/// How far a streaming result has got.
#[derive(Default)]
pub(crate) struct Lines {
    rows: usize,
}

impl Lines {
    /// Writes `rows`, after the header if they are the first.
    pub fn add(&mut self, layout: &Layout, rows: &Spelled, out: &mut dyn Write) -> io::Result<()> {
        let first = self.rows;
        self.rows += rows.rows;
        let starts = first == 0 && rows.rows > 0;
        if starts {
            out.write_all(header(layout).as_bytes())?;
        }
        match layout.format {
            Format::Json if starts => out.write_all(rows.text.trim_start_matches(',').as_bytes()),
            Format::Vertical => {
                let records = rows.text.split(RULE_MARK).skip(1);
                records.zip(first..).try_for_each(|(record, number)| {
                    let title = format!("-RECORD {number}");
                    write!(out, "{title:-<RULE_WIDTH$}\n{record}")
                })
            }
            _ => out.write_all(rows.text.as_bytes()),
        }
    }

    /// The text that ends the result.
    pub fn end(&self, layout: &Layout) -> String {
        let text = if self.rows == 0 {
            header(layout)
        } else {
            String::new()
        };
        text + match (layout.format, self.rows) {
            (Format::Json, 0) => "]\n",
            (Format::Json, _) => "\n]\n",
            (Format::Vertical, 0) => "(0 rows)\n\n",
            (Format::Markdown | Format::Vertical, _) => "\n",
            _ => "",
        }
    }
}

fn header(layout: &Layout) -> String {
    let names = layout.fields.iter().map(|field| field.name.as_str());
    let mut text = String::new();
    match layout.format {
        Format::Csv | Format::Tsv => {
            let names = names.map(|name| Some(for_reader(layout, name)));
            dialect(layout).push_record(&mut text, names);
        }
        Format::SparkSql if layout.has_spark_sql_header => {
            let names: Vec<_> = names.map(|name| for_reader(layout, name)).collect();
            text = names.join("\t") + "\n";
        }
        Format::Json => text.push('['),
        Format::Markdown => {
            push_markdown_row(&mut text, names.map(Some), "");
            let rules = layout.fields.iter().map(|field| {
                if field.data_type.is_numeric() {
                    "| ---: "
                } else {
                    "| --- "
                }
            });
            text.extend(rules.chain(["|\n"]));
        }
        _ => {}
    }
    text
}

fn push_markdown_row<'a>(
    out: &mut String,
    cells: impl Iterator<Item = Option<&'a str>>,
    null_text: &str,
) {
    for cell in cells {
        out.push_str("| ");
        match cell {
            Some(text) => push_markdown(out, text),
            None => out.push_str(null_text),
        }
        out.push(' ');
    }
    out.push_str("|\n");
}

fn push_record<'a>(
    out: &mut String,
    labels: &[String],
    cells: impl Iterator<Item = Option<&'a str>>,
    null_text: &str,
) {
    out.push(RULE_MARK);
    for (label, cell) in labels.iter().zip(cells) {
        let cell = cell.map_or(null_text.into(), printable);
        out.extend([" ", label, " | ", &cell, "\n"]);
    }
}

impl Layout {
    /// Each column's values as text, before escaping.
    pub(crate) fn texts(&self, batch: &Batch) -> Result<Vec<StringViewArray>> {
        let spell = |(column, field): (&Column, &Field)| match self.format {
            Format::SparkSql => hive_text(&column.to_array(), &field.data_type, &self.zone),
            _ => show(&column.to_array(), &field.data_type, &self.zone),
        };
        batch.columns.iter().zip(&self.fields).map(spell).collect()
    }
}

fn dialect(layout: &Layout) -> Delimited {
    Delimited::rfc_4180(if layout.format == Format::Tsv {
        "\t"
    } else {
        ","
    })
}

/// The column names, padded to one width.
fn labels(layout: &Layout) -> Vec<String> {
    let names: Vec<_> = layout
        .fields
        .iter()
        .map(|field| printable(&field.name))
        .collect();
    let width = names.iter().map(|name| name.width()).max().unwrap_or(0);
    names
        .iter()
        .map(|name| {
            name.chars()
                .chain(repeat_n(' ', width - name.width()))
                .collect()
        })
        .collect()
}

/// `text` as it is for a program, and without control characters for a terminal.
fn for_reader<'a>(layout: &Layout, text: &'a str) -> Cow<'a, str> {
    if layout.terminal.is_some() {
        printable(text)
    } else {
        text.into()
    }
}
