//! Opening one CSV file or sheet: its layout, its pieces, and the evidence of its columns' types.

use tenon_compute::{Error, Result};

use super::grid::{Fault, Grid};
use super::layout::{self, Given, Layout};
use super::records::{Dialect, MAX_COLUMNS, Record, Records};
use crate::FileContext;
use crate::disk::DataFile;
use crate::errors::too_large;
use crate::spec::extension;
use crate::text::{Examined, Mode, Origin, Surveyor, Text, TextFile, survey};
use crate::value::{Evidence, Rules};

/// How all the files of a table are opened.
#[derive(Clone)]
pub(super) struct Method<'a> {
    pub given: Given,
    pub origin: Origin,
    pub rules: &'a Rules,
    pub mode: Mode,
    pub infers_types: bool,
    pub detects_escape: bool,
    /// The number of fields, where a declared schema and not the file decides it.
    pub width: Option<usize>,
    pub piece_bytes: u64,
    pub context: &'a FileContext,
}

/// An opened file.
pub(super) struct Part {
    pub text: TextFile,
    /// `None` if the file is empty.
    pub layout: Option<Layout>,
    pub evidence: Vec<Evidence>,
    /// Which columns hold anything.
    pub filled: Vec<bool>,
    /// How many records are faulty or oddly quoted.
    oddities: u64,
}

impl Method<'_> {
    /// Opens the file. If its quotes make no sense with one escape, and do with the other, that is the escape.
    pub fn open(&self, file: &DataFile) -> Result<Part> {
        let first = self.open_with(file, &self.given);
        let oddities = match &first {
            Ok(part) => part.oddities,
            Err(error) => error.class().starts_with("MALFORMED_RECORD").into(),
        };
        if oddities == 0 || !self.detects_escape {
            return first;
        }
        let mut other = self.given.clone();
        other.dialect.escape = other.dialect.escape.xor(Some(b'\\'));
        self.open_with(file, &other).ok().filter(|part| part.oddities < oddities).map_or(first, Ok)
    }

    fn open_with(&self, file: &DataFile, given: &Given) -> Result<Part> {
        let (mut text, mut given) = (Text::open(file, &self.origin, self.context)?, given.clone());
        if given.detects && ["tsv", "tab"].contains(&extension(&file.path).as_str()) {
            given.dialect.separator = "\t".into();
        }
        let layout = text.inspect_start(|start, is_whole| {
            if start.bytes().take(4).any(|byte| byte == 0) {
                return Err(Error::new(
                    "MALFORMED_CHARACTER_CODING",
                    "The file starts with NUL bytes, so it is binary or UTF-16.",
                )
                .with_hint("If it is text, name its encoding, as in OPTIONS (encoding 'UTF-16LE').")
                .in_file(&file.path, Some(1)));
            }
            Ok(layout::detect(start, is_whole, &given))
        })?;
        let source = TextFile {
            file: file.clone(),
            origin: self.origin.clone(),
            pieces: Vec::new(),
            is_stream: text.is_stream(),
        };
        let mut part = Part { text: source, layout: None, evidence: Vec::new(), filled: Vec::new(), oddities: 0 };
        let Some(mut layout) = layout else { return Ok(part) };
        layout.width = self.width.unwrap_or(layout.width).max(1);
        layout.dialect.keeps_blank_lines =
            given.detects && given.keeps_empty_rows && (layout.width == 1 || given.dialect.is_sheet);
        // A sheet may have a cell further to the right than any in the sample.
        while let Some(wider) = self.survey(&mut text, &layout, &mut part)? {
            layout.width = wider;
        }
        layout.first_row.resize(layout.first_row.len().max(layout.width), String::new());
        for &field in layout.mostly_typed.iter().filter(|&&field| field < layout.width) {
            part.evidence[field].expect_a_type();
        }
        Ok(Part { layout: Some(layout), ..part })
    }

    /// Fills in `part`, unless the file is a sheet with wider rows, whose width it gives.
    fn survey(&self, text: &mut Text, layout: &Layout, part: &mut Part) -> Result<Option<usize>> {
        let (path, width) = (&part.text.file.path, layout.width);
        if width > MAX_COLUMNS {
            return Err(too_large(format!("The row has more than {MAX_COLUMNS} fields."))
                .with_hint("Check the option sep, and the file's line breaks.")
                .in_file(path, Some(layout.skipped_lines + 1)));
        }
        (part.evidence, part.filled, part.oddities) = (vec![Evidence::new(self.rules); width], vec![false; width], 0);
        let (mut rows, mut rows_to_last_value, mut widest) = (0, 0, width);
        let examiner = Examiner { dialect: &layout.dialect, width, method: self };
        let mut pieces = survey(text, layout.start, &examiner, self.piece_bytes, self.context, |piece, found| {
            match found.first_fault {
                _ if layout.dialect.is_sheet => widest = widest.max(found.widest),
                // In Spark's form a malformed row fails the query, not the view.
                Some((line, fault)) if self.given.detects && self.mode == Mode::FailFast => {
                    return Err(fault.error(path, piece.line + line, width));
                }
                _ => {}
            }
            part.evidence.iter_mut().zip(found.evidence).for_each(|(all, more)| all.absorb(more, 0, piece.line));
            part.filled.iter_mut().zip(found.filled).for_each(|(all, more)| *all |= more);
            part.oddities += found.oddities;
            rows_to_last_value = found.last_value.map_or(rows_to_last_value, |row| rows + row + 1);
            rows += piece.rows;
            Ok(())
        })?;
        let mut left = if self.given.keeps_empty_rows { rows } else { rows_to_last_value };
        pieces.retain_mut(|piece| {
            piece.rows = piece.rows.min(left);
            left -= piece.rows;
            piece.rows > 0
        });
        part.text.pieces = pieces;
        Ok((widest > width).then_some(widest))
    }
}

struct Examiner<'a> {
    dialect: &'a Dialect,
    width: usize,
    method: &'a Method<'a>,
}

/// What one piece holds.
struct Found {
    evidence: Vec<Evidence>,
    filled: Vec<bool>,
    /// The last row that holds a value.
    last_value: Option<usize>,
    /// With the lines before it.
    first_fault: Option<(u64, Fault)>,
    widest: usize,
    oddities: u64,
}

impl Surveyor for Examiner<'_> {
    type Found = Found;

    /// Each result holds evidence for every column, so a wide file has fewer.
    fn lookahead(&self) -> usize {
        (8192 / self.width).clamp(2, 32)
    }

    /// The first line that sound records follow. Inside a quoted field they seldom do.
    fn guess_start(&self, text: &str) -> Option<usize> {
        let starts = || memchr::memchr_iter(b'\n', text.as_bytes()).map(|at| at + 1);
        let mut record = Record::default();
        let mut are_sound = |&start: &usize| {
            let mut records = Records::new(&text[start..], self.dialect, false);
            (0..2).all(|_| {
                records.read(&mut record)
                    && record.width() == self.width
                    && !record.is_unclosed
                    && !record.has_stray_quote
            })
        };
        starts().take(32).find(&mut are_sound).or_else(|| starts().next())
    }

    fn examine(&self, text: &str, is_last: bool) -> Examined<Found> {
        let (grid, rules) = (Grid::new(text, self.dialect, self.width, is_last), self.method.rules);
        let dropped = grid.faults.iter().map(|&(row, _)| row).filter(|_| self.method.mode == Mode::DropMalformed);
        let mut first = 0;
        let kept: Vec<_> = dropped.chain([grid.rows]).map(|end| std::mem::replace(&mut first, end + 1)..end).collect();
        let evidence = |column| {
            let mut evidence = Evidence::new(rules);
            for rows in &kept {
                evidence.add(&grid.cells(column, rows.clone()), rules, &|row| grid.line(rows.start + row));
            }
            evidence
        };
        let has_value = |&row: &usize| {
            (0..self.width).any(|column| grid.is_filled(column, row)) || grid.faults.last().is_some_and(|&(faulty, _)| faulty == row)
                // A lone `""` is the empty string.
                || (self.width == 1 && !grid.record(row).trim_ascii().is_empty())
        };
        let found = Found {
            evidence: (0..self.width).filter(|_| self.method.infers_types).map(evidence).collect(),
            filled: (0..self.width).map(|column| (0..grid.rows).any(|row| grid.is_filled(column, row))).collect(),
            last_value: (0..grid.rows).rfind(has_value),
            first_fault: grid.faults.first().map(|&(row, fault)| (grid.line(row), fault)),
            widest: grid
                .faults
                .iter()
                .map(|(_, fault)| if let Fault::Width(width) = fault { *width } else { 0 })
                .max()
                .unwrap_or(0),
            oddities: grid.faults.len() as u64 + grid.stray_quotes,
        };
        Examined { bytes: grid.bytes, lines: grid.lines, rows: grid.rows, found }
    }
}
