//! The borders and columns of a table, fitted to a terminal.

use std::iter::repeat_n;
use std::ops::Range;

use unicode_width::{UnicodeWidthChar, UnicodeWidthStr};

use crate::table::{SPOOLED_NULL, width};
use crate::{Cut, Layout};

/// A column is left out of a terminal rather than shortened below this, or below half of a narrow
/// terminal.
const MIN_CUT_WIDTH: usize = 20;

/// The columns of a table that is drawn a row at a time.
pub(crate) struct Frame<'a> {
    layout: &'a Layout,
    widths: Vec<usize>,
    /// The columns for which there is one ellipsis. They are the middle ones, so that both sides of
    /// a join show.
    hidden: Range<usize>,
    pub cut: Cut,
}

impl<'a> Frame<'a> {
    /// Shortens the widest columns until the table fits the terminal, then leaves columns out.
    pub fn fitted(layout: &'a Layout, widths: &[usize]) -> Self {
        let room = layout
            .terminal
            .and_then(|terminal| terminal.width)
            .unwrap_or(usize::MAX);
        let hidden = |count: usize| count.div_ceil(2)..widths.len() - count / 2;
        let shown = |count: usize| {
            widths[..hidden(count).start]
                .iter()
                .chain(&widths[hidden(count).end..])
        };
        let fits = |count: usize, cap: usize| {
            let marker = if count < widths.len() { 2 } else { 0 };
            shown(count).map(|&width| width.min(cap) + 1).sum::<usize>() + marker < room
        };
        if widths.is_empty() || fits(widths.len(), usize::MAX) {
            return Self {
                layout,
                widths: widths.to_vec(),
                hidden: 0..0,
                cut: Cut::default(),
            };
        }
        let count = (1..=widths.len().min(room))
            .rfind(|&count| fits(count, MIN_CUT_WIDTH.min(room / 2)))
            .unwrap_or(1);
        let cap = (1..room)
            .take_while(|&cap| fits(count, cap))
            .last()
            .unwrap_or(1);
        let shortened_columns = shown(count).filter(|&&width| width > cap).count();
        let cut = Cut {
            shortened_columns,
            hidden_columns: widths.len() - count,
        };
        Self {
            layout,
            widths: widths.iter().map(|&width| width.min(cap)).collect(),
            hidden: hidden(count),
            cut,
        }
    }

    /// Each of `cells` that is drawn, with its room and whether it is aligned right. `marker` stands for the hidden ones.
    fn placed<'c>(
        &self,
        cells: impl Iterator<Item = &'c str>,
        marker: &'c str,
    ) -> impl Iterator<Item = (&'c str, usize, bool)> {
        cells
            .zip(&self.widths)
            .enumerate()
            .filter_map(move |(position, (cell, &room))| {
                if self.hidden.contains(&position) {
                    (position == self.hidden.start).then_some((marker, 1, false))
                } else {
                    let is_number = self.layout.fields[position].data_type.is_numeric();
                    Some((cell, room, is_number && self.layout.shows_types()))
                }
            })
    }

    /// A horizontal border.
    pub fn rule(&self) -> String {
        let dashes: Vec<_> = self
            .placed(std::iter::repeat(""), "")
            .map(|(_, room, _)| "-".repeat(room))
            .collect();
        format!("+{}+\n", dashes.join("+"))
    }

    /// One line of cells, each padded or shortened to its column.
    pub fn row<'c>(&self, cells: impl Iterator<Item = &'c str>) -> String {
        self.styled_row(cells, ["", ""])
    }

    /// The same, dimmed if there is colour.
    pub fn dimmed_row<'c>(&self, cells: impl Iterator<Item = &'c str>) -> String {
        if self.layout.terminal.is_some_and(|terminal| terminal.color) {
            self.styled_row(cells, ["\x1b[2m", "\x1b[0m"])
        } else {
            self.row(cells)
        }
    }

    fn styled_row<'c>(&self, cells: impl Iterator<Item = &'c str>, [on, off]: [&str; 2]) -> String {
        let mut line =
            String::with_capacity(self.widths.iter().sum::<usize>() + self.widths.len() + 2);
        line.push_str(if self.widths.is_empty() { "||" } else { "|" });
        for (cell, room, is_right) in self.placed(cells, "…") {
            let is_null = cell == SPOOLED_NULL;
            let cell = if is_null { "NULL" } else { cell };
            let mut used = width(self.layout, cell);
            let short;
            let text = if used > room {
                short = shortened(cell, room);
                used = short.width();
                &short
            } else if is_null {
                self.layout.null_text()
            } else {
                cell
            };
            let padding = room.saturating_sub(used);
            let before = if is_right { padding } else { 0 };
            line.extend(repeat_n(' ', before));
            line.extend([on, text, off]);
            line.extend(repeat_n(' ', padding - before).chain(['|']));
        }
        line + "\n"
    }
}

/// The start of `cell` and an ellipsis, in at most `room` columns.
pub(crate) fn shortened(cell: &str, room: usize) -> String {
    let mut used = 1;
    let fits = |c: &char| {
        used += c.width().unwrap_or(0);
        used <= room
    };
    cell.chars().take_while(fits).chain(['…']).collect()
}
