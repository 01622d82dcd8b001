//! Writing a workbook of one sheet. A value that a number cell would change is written as text.

use std::fs::File;
use std::io::BufWriter;

use rust_xlsxwriter::{Format, Workbook, Worksheet, XlsxError};
use tenon_compute::cast::parse_timestamp_ntz;
use tenon_compute::text::show;
use tenon_compute::{Error, Field, Result, SqlType, TimeZone, quote_name};

use super::{Encoded, Job, Sink, failed};
use crate::excel::{MAX_COLUMNS, MAX_ROWS};

pub(super) const OPTIONS: &[&str] = &["sheet", "header"];

const MAX_CELL_CHARACTERS: usize = 32_767;
/// A sheet shows this many digits of a number, and zeros for the rest.
const MAX_DIGITS: usize = 15;
/// A sheet's number for 1970-01-01, and the days from 1900-03-01 to 9999-12-31, which all programs count alike.
const SERIAL_1970: f64 = 25_569.0;
const SERIALS: std::ops::Range<f64> = 61.0..2_958_466.0;

struct ExcelSink {
    file: File,
    sheet: Worksheet,
    fields: Vec<Field>,
    formats: Vec<Format>,
    zone: TimeZone,
    rows: u32,
}

fn does_not_fit(message: String) -> Error {
    Error::new("EXCEED_LIMIT_LENGTH", message).with_hint("Nothing was written. Write CSV or Parquet instead.")
}

pub(super) fn sink(job: &Job, file: File) -> Result<Box<dyn Sink>> {
    if job.fields.len() > MAX_COLUMNS as usize {
        return Err(does_not_fit(format!("A sheet has {MAX_COLUMNS} columns, and the result has more.")));
    }
    let mut sheet = Worksheet::new();
    if let Some(name) = job.options.get("sheet") {
        sheet
            .set_name(name)
            .map_err(|_| job.options.invalid("sheet", "1 to 31 characters other than [ ] : * ? / \\"))?;
    }
    let has_header = job.options.flag("header")? != Some(false);
    for (column, field) in (0..).zip(&job.fields) {
        let width = if matches!(field.data_type, SqlType::Timestamp | SqlType::TimestampNtz) { 20 } else { 12 };
        sheet.set_column_width(column, (field.name.chars().count() + 2).clamp(width, 60) as f64).map_err(failed)?;
        if has_header {
            sheet.write_string_with_format(0, column, &field.name, &Format::new().set_bold()).map_err(failed)?;
        }
    }
    sheet.set_freeze_panes(has_header.into(), 0).map_err(failed)?;
    let format = |field: &Field| match field.data_type {
        SqlType::Date => "yyyy-mm-dd".into(),
        SqlType::Timestamp | SqlType::TimestampNtz => "yyyy-mm-dd hh:mm:ss".into(),
        SqlType::Decimal(_, scale @ 1..) => format!("0.{}", "0".repeat(scale.min(30).into())),
        SqlType::BigInt | SqlType::Decimal(..) => "0".into(),
        SqlType::String => "@".into(),
        _ => "General".to_string(),
    };
    let formats = job.fields.iter().map(|field| Format::new().set_num_format(format(field))).collect();
    let zone = job.context.time_zone.clone();
    Ok(Box::new(ExcelSink { file, sheet, fields: job.fields.clone(), formats, zone, rows: has_header.into() }))
}

impl Sink for ExcelSink {
    fn write(&mut self, Encoded { batch, .. }: &Encoded) -> Result<()> {
        if self.rows as usize + batch.rows > MAX_ROWS as usize {
            return Err(does_not_fit(format!(
                "A sheet has {MAX_ROWS} rows, header included, and the result has more."
            )));
        }
        for (column, (values, field)) in (0..).zip(batch.columns.iter().zip(&self.fields)) {
            for (row, text) in (self.rows..).zip(&show(&values.to_array(), &field.data_type, &self.zone)?) {
                if text.is_some_and(|text| {
                    text.len() > MAX_CELL_CHARACTERS && text.encode_utf16().count() > MAX_CELL_CHARACTERS
                }) {
                    let name = quote_name(&field.name);
                    return Err(does_not_fit(format!(
                        "A cell holds {MAX_CELL_CHARACTERS} characters, and a value of {name} has more."
                    )));
                }
                let format = &self.formats[usize::from(column)];
                write_cell(&mut self.sheet, (row, column), text, &field.data_type, format).map_err(failed)?;
            }
        }
        self.rows += batch.rows as u32;
        Ok(())
    }

    fn finish(self: Box<Self>) -> Result<File> {
        let (mut workbook, mut out) = (Workbook::new(), BufWriter::new(self.file));
        workbook.push_worksheet(self.sheet);
        workbook.save_to_writer(&mut out).map_err(failed)?;
        out.into_inner().map_err(failed)
    }
}

fn write_cell(
    sheet: &mut Worksheet,
    (row, column): (u32, u16),
    text: Option<&str>,
    data_type: &SqlType,
    format: &Format,
) -> Result<(), XlsxError> {
    match text.map(|text| (text, number(text, data_type))) {
        // A formatted blank keeps a last row of NULLs in the sheet.
        None if column == 0 => sheet.write_blank(row, column, &Format::new().set_num_format("@")),
        None => return Ok(()),
        Some((_, Some(number))) => sheet.write_number_with_format(row, column, number, format),
        Some((text, None)) if *data_type == SqlType::Boolean => sheet.write_boolean(row, column, text == "true"),
        Some((text, None)) => sheet.write_string_with_format(row, column, text, format),
    }
    .map(drop)
}

/// The number that a cell holds for the value shown as `text`, if one holds it exactly.
fn number(text: &str, data_type: &SqlType) -> Option<f64> {
    match data_type {
        SqlType::Float | SqlType::Double => text.parse().ok().filter(|number: &f64| number.is_finite()),
        SqlType::Date | SqlType::Timestamp | SqlType::TimestampNtz => {
            let micros = parse_timestamp_ntz(text).filter(|micros| micros % 1000 == 0)?;
            Some(micros as f64 / 86_400e6 + SERIAL_1970).filter(|serial| SERIALS.contains(serial))
        }
        _ if data_type.is_numeric() => {
            let digits =
                if text.contains('.') { text.trim_end_matches('0') } else { text }.trim_start_matches(['-', '0', '.']);
            text.parse().ok().filter(|_| digits.bytes().filter(u8::is_ascii_digit).count() <= MAX_DIGITS)
        }
        _ => None,
    }
}
