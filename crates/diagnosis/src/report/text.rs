//! The short report: a line for a healthy join, and for a sick one its faults and the best mend.

use std::fmt::{self, Display, Formatter};

use tenon_compute::figures::{count, counted};

use super::near::{difference, is_near_miss};
use super::{Cause, Diagnosis, Finding, JoinCounts, JoinReport, Mend};
use crate::wrap::{Page, WIDTH, shortened};

/// A longer mend is shown only where it differs from the query.
const MAX_WHOLE_MEND: usize = 3 * WIDTH;
const SHOWN_EXAMPLES: usize = 2;

/// The sentence of `finding`, with up to so many `examples`.
pub(super) fn sentence(finding: &Finding, counts: &JoinCounts, examples: usize) -> String {
    let own = &counts.sides[finding.side];
    let name = &own.name;
    let other = &counts.sides[1 - finding.side].name;
    let rows = counted(finding.rows, "row");
    let listed = finding.examples[..examples.min(finding.examples.len())].join(", ");
    let such_as = if listed.is_empty() {
        String::new()
    } else {
        format!(", such as {listed}")
    };
    let remark = finding
        .remark
        .as_ref()
        .map(|remark| format!(" {remark}"))
        .unwrap_or_default();
    let keys = counted(own.repeated_keys, "key");
    match finding.cause {
        Cause::RepeatedKeys if finding.is_fault => {
            format!("{rows} added: {name} repeats {keys}{such_as}.{remark}")
        }
        Cause::RepeatedKeys => format!("{name} repeats {keys}{such_as}."),
        Cause::Overlap if finding.rows == 0 => {
            format!("Ranges of {name} overlap where no row falls{such_as}.{remark}")
        }
        Cause::Overlap => format!("{rows} added: ranges of {name} overlap{such_as}.{remark}"),
        Cause::LostToWhere => format!(
            "{rows} of {name} lost: the outer join kept them with NULLs, and WHERE dropped those with {}.",
            finding.examples.join(" AND ")
        ),
        Cause::KeyColumn => format!("Without {listed}, {rows} would match."),
        Cause::Segment if finding.rows == own.unmatched() => format!("All of them have {listed}."),
        Cause::Segment => format!("{} of them have {listed}.", count(finding.rows)),
        Cause::FailedCast => format!("{rows}: the key cannot be cast{such_as}.{remark}"),
        Cause::NullKey => format!("{rows}: the key is NULL."),
        Cause::Marker => format!("{rows}: the key stands for a missing value{such_as}."),
        Cause::Gap => format!("{rows}: in a gap between ranges of {other}{such_as}."),
        Cause::Condition => format!("{rows}: the condition or a filter rules out every partner."),
        Cause::NoCounterpart => format!("{rows}: no counterpart in {other}{such_as}."),
        near => format!("{rows}: a match but for {}{such_as}.", difference(near)),
    }
}

/// Whether the sentence of `finding` stands under that of its side's unmatched rows.
pub(super) fn is_of_unmatched(finding: &Finding) -> bool {
    !matches!(
        finding.cause,
        Cause::RepeatedKeys | Cause::Overlap | Cause::LostToWhere
    )
}

/// The lower, the sooner a fault should be mended. Other findings can change with it.
fn urgency(finding: &Finding) -> u8 {
    match finding.cause {
        Cause::FailedCast => 0,
        Cause::KeyColumn => 1,
        Cause::RepeatedKeys | Cause::Overlap => 2,
        Cause::LostToWhere => 3,
        cause if is_near_miss(cause) => 4,
        _ => 5,
    }
}

impl JoinReport {
    pub(super) fn place(&self) -> String {
        let view = self.view.as_ref().map(|view| format!(", in view {view}"));
        let line = self
            .position
            .map(|position| format!(", line {}", position.line));
        view.or(line).unwrap_or_default()
    }

    /// Why it has no counts.
    pub(super) fn why_uncounted(&self) -> &'static str {
        if self.follows_explosion {
            "a join that feeds it gives too many rows"
        } else if self.follows_failure {
            "a join that feeds it fails"
        } else {
            "it reads columns of the query around it"
        }
    }

    pub(super) fn verdict(&self) -> String {
        let mut verbs = Vec::new();
        for finding in self.faults() {
            let keeps = self
                .counts
                .as_ref()
                .is_some_and(|counts| counts.sides[finding.side].keeps_unmatched);
            let verb = match finding.cause {
                Cause::FailedCast => "meets bad keys",
                Cause::RepeatedKeys | Cause::Overlap => "multiplies rows",
                Cause::LostToWhere => "loses rows",
                _ if keeps => "misses matches",
                _ => "loses rows",
            };
            if !verbs.contains(&verb) {
                verbs.push(verb);
            }
        }
        if verbs.is_empty() {
            "is healthy".to_string()
        } else {
            verbs.join(" and ")
        }
    }

    pub(super) fn totals(counts: &JoinCounts) -> String {
        let [left, right] = &counts.sides;
        let relationship = if counts.pairs == 0 {
            "with no match".to_string()
        } else {
            counts.relationship()
        };
        format!(
            "{} of {} and {} of {} give {}, {relationship}.",
            counted(left.rows, "row"),
            left.name,
            count(right.rows),
            right.name,
            count(counts.output_rows),
        )
    }

    fn write_healthy(&self, page: &mut Page, number: usize) {
        let (verdict, facts) = match &self.counts {
            None => ("is not counted", self.why_uncounted().to_string()),
            Some(counts) => {
                let mut facts = Vec::from_iter((counts.pairs > 0).then(|| counts.relationship()));
                facts.push(counted(counts.output_rows, "row"));
                let padded: u128 = counts
                    .sides
                    .iter()
                    .filter(|side| side.keeps_unmatched)
                    .map(|side| side.unmatched())
                    .sum();
                facts.extend((padded > 0).then(|| format!("{} without a match", count(padded))));
                ("is healthy", facts.join(", "))
            }
        };
        let start = format!("Join {number} {verdict}: ");
        let room = WIDTH.saturating_sub(start.len() + facts.len() + 3).max(20);
        page.line(&format!(
            "{start}{}, {facts}.",
            shortened(&self.short_title, room)
        ));
    }

    fn write_sick(&self, page: &mut Page, number: usize, counts: &JoinCounts) {
        page.add(
            0,
            &format!(
                "Join {number} {}: {}",
                self.verdict(),
                shortened(&self.title, 2 * WIDTH)
            ),
        );
        page.add(2, &Self::totals(counts));
        let faults: Vec<&Finding> = self.faults().collect();
        for group in
            faults.chunk_by(|a, b| a.side == b.side && is_of_unmatched(a) && is_of_unmatched(b))
        {
            if !is_of_unmatched(group[0]) {
                page.add(2, &sentence(group[0], counts, SHOWN_EXAMPLES));
                continue;
            }
            let (clues, causes): (Vec<&Finding>, Vec<&Finding>) = group
                .iter()
                .partition(|finding| matches!(finding.cause, Cause::KeyColumn | Cause::Segment));
            let side = &counts.sides[group[0].side];
            let rows = causes.iter().map(|finding| finding.rows).sum::<u128>();
            let mut head = vec![format!(
                "{} of {} found no match.",
                counted(rows, "row"),
                side.name
            )];
            head.extend(clues.iter().map(|clue| sentence(clue, counts, 1)));
            page.add(2, &head.join(" "));
            causes
                .iter()
                .for_each(|cause| page.add(4, &sentence(cause, counts, SHOWN_EXAMPLES)));
        }
        let mendable = faults.iter().filter(|finding| !finding.mends.is_empty());
        if let Some(finding) = mendable.min_by_key(|finding| urgency(finding)) {
            write_mend(page, &finding.mends[0]);
        }
    }
}

fn write_mend(
    page: &mut Page,
    Mend {
        description,
        sql,
        excerpt,
    }: &Mend,
) {
    match excerpt {
        _ if sql.len() <= MAX_WHOLE_MEND => page.offer(2, description, &format!("{sql};")),
        Some(excerpt) => page.offer(2, description, &format!("… {excerpt} …")),
        None => page.add(
            2,
            &format!("{description}. DIAGNOSE EXTENDED has the query."),
        ),
    }
}

/// The sick joins come first.
impl Display for Diagnosis {
    fn fmt(&self, f: &mut Formatter) -> fmt::Result {
        let mut page = Page::default();
        if self.joins.is_empty() {
            page.line("The query has no join to diagnose.");
        }
        let (sick, healthy): (Vec<_>, Vec<_>) = self
            .joins
            .iter()
            .zip(1..)
            .partition(|(join, _)| join.faults().next().is_some());
        for (join, number) in &sick {
            if let Some(counts) = &join.counts {
                page.0.push_str(if page.0.is_empty() { "" } else { "\n" });
                join.write_sick(&mut page, *number, counts);
            }
        }
        page.0.push_str(if sick.is_empty() || healthy.is_empty() {
            ""
        } else {
            "\n"
        });
        for (join, number) in healthy {
            join.write_healthy(&mut page, number);
        }
        f.write_str(&page.0)
    }
}
