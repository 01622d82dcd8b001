//! `DIAGNOSE EXTENDED`: every count and finding, with the SQL that lists the rows and every mend.

use tenon_compute::figures::{count, counted};

use super::text::{is_of_unmatched, sentence};
use super::{Diagnosis, JoinCounts, JoinReport, Mend};
use crate::wrap::{Page, shortened};

const BAR: u128 = 20;

fn write_table(page: &mut Page, counts: &JoinCounts) {
    let names = counts
        .sides
        .each_ref()
        .map(|side| shortened(&side.name, 24));
    let name_width = names
        .iter()
        .map(|name| name.chars().count())
        .max()
        .unwrap_or(0);
    let widths = counts.sides.iter().map(|side| count(side.rows).len());
    let width = widths.fold("unmatched".len(), usize::max);
    let mut row = |name: &str, [rows, matched, unmatched]: [String; 3], bar: String| {
        let line = format!(
            "  {name:name_width$}  {rows:>width$}  {matched:>width$}  {unmatched:>width$}  {bar}"
        );
        page.line(line.trim_end());
    };
    row(
        "",
        ["rows", "matched", "unmatched"].map(str::to_string),
        String::new(),
    );
    for (name, side) in names.iter().zip(&counts.sides) {
        // Even one row shows.
        let empty = (side.unmatched() * BAR)
            .div_ceil(side.rows.max(1))
            .min(BAR - side.matched.min(1));
        let full = if side.rows == 0 { 0 } else { BAR - empty };
        let bar = "█".repeat(full as usize) + &"░".repeat(empty as usize);
        row(
            name,
            [side.rows, side.matched, side.unmatched()].map(count),
            bar,
        );
    }
}

impl JoinReport {
    fn write_counts(&self, page: &mut Page, counts: &JoinCounts) {
        page.add(2, &Self::totals(counts));
        page.line("");
        write_table(page, counts);
        page.line("");
        for side in &counts.sides {
            match &side.hottest_key {
                Some((_, 1)) => page.add(2, &format!("{} has no key twice.", side.name)),
                Some((key, rows)) => page.add(
                    2,
                    &format!(
                        "The hottest key of {} is {key}, with {}.",
                        side.name,
                        counted(*rows, "row")
                    ),
                ),
                None => {}
            }
        }
    }

    fn write_findings(&self, page: &mut Page, counts: &JoinCounts) {
        let mut numbers = 1..;
        for group in self
            .findings
            .chunk_by(|a, b| a.side == b.side && is_of_unmatched(a) && is_of_unmatched(b))
        {
            let side = &counts.sides[group[0].side];
            let has_head = is_of_unmatched(&group[0]);
            if has_head {
                page.add(
                    2,
                    &format!(
                        "{} of {} found no match.",
                        counted(side.unmatched(), "row"),
                        side.name
                    ),
                );
            }
            for (finding, number) in group.iter().zip(&mut numbers) {
                let text = format!("[{number}] {}", sentence(finding, counts, usize::MAX));
                page.add(if has_head { 4 } else { 2 }, &text);
            }
        }
    }

    /// The mends come last, where they are nearest to the prompt.
    fn write_queries(&self, page: &mut Page) {
        let mut lists = Vec::new();
        let mut mends: Vec<(String, &Mend)> = Vec::new();
        for (finding, number) in self.findings.iter().zip(1..) {
            lists.extend(
                finding
                    .list_sql
                    .as_ref()
                    .map(|sql| (format!("[{number}]"), sql)),
            );
            for mend in &finding.mends {
                match mends.iter_mut().find(|(_, known)| *known == mend) {
                    Some((numbers, _)) => *numbers += &format!(" [{number}]"),
                    None => mends.push((format!("[{number}]"), mend)),
                }
            }
        }
        let mends = mends
            .into_iter()
            .map(|(numbers, mend)| (format!("{numbers} {}", mend.description), &mend.sql));
        for (title, queries) in [
            ("To list the rows:", lists),
            ("To mend it:", mends.collect()),
        ] {
            if !queries.is_empty() {
                page.line(&format!("\n  {title}"));
            }
            queries
                .iter()
                .for_each(|(label, sql)| page.offer(4, label, &format!("{sql};")));
        }
    }
}

impl Diagnosis {
    /// The report of `DIAGNOSE EXTENDED`.
    pub fn extended(&self) -> String {
        if self.joins.is_empty() {
            return self.to_string();
        }
        let mut page = Page::default();
        for (join, number) in self.joins.iter().zip(1..) {
            page.0.push_str(if number == 1 { "" } else { "\n" });
            let verdict = if join.counts.is_some() {
                join.verdict()
            } else {
                "is not counted".to_string()
            };
            page.add(
                0,
                &format!(
                    "Join {number} of {}{}, {verdict}: {}",
                    self.joins.len(),
                    join.place(),
                    join.title
                ),
            );
            let Some(counts) = &join.counts else {
                page.add(2, &format!("That is because {}.", join.why_uncounted()));
                continue;
            };
            join.write_counts(&mut page, counts);
            join.write_findings(&mut page, counts);
            join.write_queries(&mut page);
        }
        page.0
    }
}
