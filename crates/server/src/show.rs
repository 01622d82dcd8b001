//! The text of `DataFrame.show`. Unlike the shell's table, it cuts long cells and aligns to the
//! right.

use tenon_compute::{Batch, Field, Result, TimeZone, text};
use unicode_width::UnicodeWidthStr;

/// The narrowest column.
const MIN_WIDTH: usize = 3;
const ELLIPSIS: &str = "...";

/// What `show` was called with.
pub struct Show {
    pub rows: usize,
    /// The most characters of a cell, or 0 for all.
    pub truncate: usize,
    pub style: Style,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Style {
    Table,
    Vertical,
    Html,
}

/// `text` with the control characters that Spark escapes spelled out.
fn escaped(text: &str) -> String {
    let mut escaped = String::new();
    for character in text.chars() {
        match "\n\r\t\x0c\x08\x0b\x07".find(character) {
            Some(position) => escaped.extend(['\\', char::from(b"nrtfbva"[position])]),
            None => escaped.push(character),
        }
    }
    escaped
}

fn pad_right(text: &str, width: usize) -> String {
    format!("{text}{}", " ".repeat(width.saturating_sub(text.width())))
}

fn widest<'a>(cells: impl Iterator<Item = &'a String>) -> usize {
    cells.map(|cell| cell.width()).fold(MIN_WIDTH, usize::max)
}

impl Show {
    /// The table for `batches`, which hold one row more than is shown if there are more.
    pub fn text(&self, fields: &[Field], batches: &[Batch], zone: &TimeZone) -> Result<String> {
        let header: Vec<String> = fields.iter().map(|field| escaped(&field.name)).collect();
        let mut rows = self.cells(fields, batches, zone)?;
        let has_more = rows.len() > self.rows;
        rows.truncate(self.rows);
        let mut text = match self.style {
            Style::Table => self.table(&header, &rows),
            Style::Vertical => vertical(&header, &rows),
            Style::Html => html(&header, &rows),
        };
        if self.style == Style::Vertical && rows.is_empty() && !has_more {
            text += "(0 rows)";
        } else if has_more {
            let noun = if self.rows == 1 { "row" } else { "rows" };
            text += &format!("only showing top {} {noun}", self.rows);
            text.extend((self.style == Style::Html).then_some('\n'));
        }
        Ok(text)
    }

    fn cells(
        &self,
        fields: &[Field],
        batches: &[Batch],
        zone: &TimeZone,
    ) -> Result<Vec<Vec<String>>> {
        let mut rows = Vec::new();
        for batch in batches {
            let mut cells = vec![Vec::new(); batch.rows];
            for (array, field) in batch.to_arrays().iter().zip(fields) {
                let shown = text::show(array, &field.data_type, zone)?;
                for (row, value) in cells.iter_mut().zip(&shown) {
                    row.push(self.cut(escaped(value.unwrap_or("NULL"))));
                }
            }
            rows.extend(cells);
        }
        Ok(rows)
    }

    fn cut(&self, cell: String) -> String {
        if self.truncate == 0 || cell.chars().count() <= self.truncate {
            return cell;
        }
        let end = if self.truncate > ELLIPSIS.len() {
            ELLIPSIS
        } else {
            ""
        };
        cell.chars()
            .take(self.truncate - end.len())
            .chain(end.chars())
            .collect()
    }

    fn table(&self, header: &[String], rows: &[Vec<String>]) -> String {
        let width =
            |column: usize| widest(rows.iter().map(|row| &row[column]).chain([&header[column]]));
        let widths: Vec<usize> = (0..header.len()).map(width).collect();
        let dashes: Vec<String> = widths.iter().map(|&width| "-".repeat(width)).collect();
        let rule = format!("+{}+\n", dashes.join("+"));
        let aligned = |(cell, &width): (&String, &usize)| match self.truncate {
            0 => pad_right(cell, width),
            _ => " ".repeat(width - cell.width()) + cell,
        };
        let line = |cells: &[String]| {
            let cells: Vec<String> = cells.iter().zip(&widths).map(aligned).collect();
            format!("|{}|\n", cells.join("|"))
        };
        let body: String = rows.iter().map(|row| line(row)).collect();
        format!("{rule}{}{rule}{body}{rule}", line(header))
    }
}

fn vertical(header: &[String], rows: &[Vec<String>]) -> String {
    let name_width = widest(header.iter());
    let value_width = widest(rows.iter().flatten());
    let mut text = String::new();
    for (number, row) in rows.iter().enumerate() {
        let width = name_width + value_width + " ".len() + " | ".len() + " ".len();
        text += &format!("{:-<width$}\n", format!("-RECORD {number}"));
        for (name, value) in header.iter().zip(row) {
            text += &format!(
                " {} | {} \n",
                pad_right(name, name_width),
                pad_right(value, value_width)
            );
        }
    }
    text
}

fn html(header: &[String], rows: &[Vec<String>]) -> String {
    let line = |cells: &[String], tag: &str| {
        let cell = |cell: &String| {
            let text = cell
                .replace('&', "&amp;")
                .replace('<', "&lt;")
                .replace('>', "&gt;");
            format!("<{tag}>{}</{tag}>", text.replace('"', "&quot;"))
        };
        format!("<tr>{}</tr>\n", cells.iter().map(cell).collect::<String>())
    };
    let body: String = rows.iter().map(|row| line(row, "td")).collect();
    format!("<table border='1'>\n{}{body}</table>\n", line(header, "th"))
}
