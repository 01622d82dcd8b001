//! Deciding what there is to say of a join, and which of it is a fault.
//!
//! Most joins look something up. The rows of their *main* side should each find one partner. That
//! the other side has rows which nobody asked for, or that the main side repeats its keys, is how
//! such joins are, and is counted without blame.

use tenon_compute::Result;
use tenon_compute::figures::counted;
use tenon_frontend::syntax::{Expr, Query, identifier};
use tenon_plan::JoinKind;

use super::near::is_near_miss;
use super::ranges::{Breaks, Validity};
use super::repeats::Difference;
use super::subject::Subject;
use super::unmatched::Unmatched;
use super::{Cause, Finding, JoinCounts};

/// A side is nearly unique if at most one in so many of its keys repeats.
const NEARLY_UNIQUE: u128 = 20;

/// What the rows of a join are for.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Role {
    Query,
    /// The query gives the same however often each of them comes.
    Masked,
    /// They are the matches of a `MERGE`, whose source is on the right.
    Merge {
        allows_repeats: bool,
    },
}

/// A join that has been counted.
pub struct Examination<'a> {
    pub subject: &'a Subject<'a>,
    pub counts: JoinCounts,
    /// The query under diagnosis, and the number of the join among its own and those of its views.
    pub query: &'a Query,
    pub number: usize,
    pub role: Role,
}

impl Subject<'_> {
    /// The side whose rows are each expected to find a partner.
    pub fn main_side(&self, counts: &JoinCounts) -> usize {
        let is_one_to_many = counts.added_by(1) > 0 && counts.added_by(0) == 0;
        let [left, right] = &counts.sides;
        let only_right_repeats = right.repeated_keys > 0 && left.repeated_keys == 0;
        match self.kind {
            JoinKind::Right => 1,
            JoinKind::Inner | JoinKind::Full => match self.validity() {
                Some(range) => 1 - range.side,
                None if counts.pairs == 0 => usize::from(only_right_repeats),
                None => usize::from(is_one_to_many && !is_spoilt_lookup(counts)),
            },
            _ => 0,
        }
    }
}

/// Whether the right side has one row for nearly each row of the left, but two for a few.
fn is_spoilt_lookup(counts: &JoinCounts) -> bool {
    let [left, right] = &counts.sides;
    right.repeated_keys * NEARLY_UNIQUE <= right.keys && left.unmatched() * 10 <= left.rows
}

impl Examination<'_> {
    pub fn findings(&self) -> Result<Vec<Finding>> {
        let subject = self.subject;
        let ranges = subject
            .validity()
            .map(|range| Ok::<_, tenon_compute::Error>((subject.breaks(&range)?, range)));
        let ranges = ranges.transpose()?;
        let mut findings = match &ranges {
            Some((breaks, range)) => Vec::from_iter(self.overlaps(breaks, range)?),
            None => self.repeats()?,
        };
        let main = match self.role {
            Role::Merge { .. } => 1,
            _ => subject.main_side(&self.counts),
        };
        let mut has_near_misses = false;
        for side in [main, 1 - main] {
            if self.counts.sides[side].unmatched() == 0 {
                continue;
            }
            let mut own = self.unmatched(side, side == main, ranges.as_ref())?;
            // Both sides of a near miss lack a partner. It is one fault.
            for finding in own.iter_mut().filter(|finding| is_near_miss(finding.cause)) {
                finding.is_fault = side == main || !has_near_misses;
            }
            has_near_misses = own.iter().any(|finding| is_near_miss(finding.cause));
            findings.extend(own);
            findings.extend(self.lost_to_where(side));
        }
        Ok(findings)
    }

    fn repeats_matter(&self) -> bool {
        self.subject.kind.gives_pairs()
            && !matches!(
                self.role,
                Role::Masked
                    | Role::Merge {
                        allows_repeats: true
                    }
            )
    }

    /// The side whose repeats are unlikely to be meant, if there is one.
    fn repeating_side(&self) -> Option<usize> {
        let adds = [0, 1].map(|side| self.counts.added_by(side) > 0);
        match adds {
            _ if !self.repeats_matter() => None,
            [_, true] if matches!(self.role, Role::Merge { .. }) => Some(1),
            _ if matches!(self.role, Role::Merge { .. }) => None,
            // With more than keys in its condition, a join is meant to choose among a key's rows.
            _ if !self.subject.residual.is_empty() => None,
            // The side that is nearer to being unique is more likely the one that should be.
            [true, true] => {
                let [left, right] = &self.counts.sides;
                Some(usize::from(
                    right.rows * left.keys <= left.rows * right.keys,
                ))
            }
            [false, true] if is_spoilt_lookup(&self.counts) => Some(1),
            _ => None,
        }
    }

    fn repeats(&self) -> Result<Vec<Finding>> {
        let culprit = self.repeating_side();
        let first = culprit.unwrap_or(1);
        let mut findings = Vec::new();
        for side in [first, 1 - first] {
            let own = &self.counts.sides[side];
            if own.repeated_keys == 0 {
                continue;
            }
            let rows = if self.subject.kind.gives_pairs() {
                self.counts.added_by(side)
            } else {
                0
            };
            let mut finding = Finding::new(
                Cause::RepeatedKeys,
                side,
                rows,
                self.subject.worst_repeats(side)?,
            );
            finding.list_sql = self.subject.list_repeats(side);
            if culprit == Some(side) {
                let difference = self.subject.difference_of_repeats(side)?;
                let are_rare =
                    own.repeated_keys * 2 < own.keys || matches!(self.role, Role::Merge { .. });
                finding.is_fault = true;
                finding.remark = remark_on(&difference);
                finding.mends = self.without_repeats(side, &difference, are_rare)?;
            }
            findings.push(finding);
        }
        Ok(findings)
    }

    fn overlaps(&self, breaks: &Breaks, range: &Validity) -> Result<Option<Finding>> {
        if breaks.overlaps == 0 {
            return Ok(None);
        }
        let rows = self.counts.added_by(range.side);
        let mut finding = Finding::new(
            Cause::Overlap,
            range.side,
            rows,
            breaks.overlap_examples.clone(),
        );
        finding.remark = Some(format!("It has {}.", counted(breaks.overlaps, "overlap")));
        finding.is_fault = rows > 0 && self.repeats_matter();
        if finding.is_fault {
            finding.mends.extend(self.without_overlaps(range)?);
        }
        Ok(Some(finding))
    }

    /// The findings of the rows of `side` that have no partner.
    fn unmatched(
        &self,
        side: usize,
        is_main: bool,
        ranges: Option<&(Breaks, Validity)>,
    ) -> Result<Vec<Finding>> {
        let subject = self.subject;
        let causes = subject.unmatched(side)?;
        let near: Vec<&Unmatched> = causes
            .iter()
            .filter(|own| is_near_miss(own.cause))
            .collect();
        let near_causes: Vec<Cause> = near.iter().map(|own| own.cause).collect();
        let cleaning =
            subject.plainest_cleaning(side, &near_causes, near.iter().map(|own| own.rows).sum())?;
        // Dropping rows is what a semi or an anti join is for, and a MERGE has a clause for them.
        let expects_partners =
            is_main && subject.kind.gives_pairs() && !matches!(self.role, Role::Merge { .. });
        let mut findings = Vec::new();
        let mut has_typo = false;
        for unmatched in &causes {
            let cause = unmatched.cause;
            let mut finding = Finding::new(cause, side, unmatched.rows, Vec::new());
            for (key, partner) in &unmatched.examples {
                let wants_guess = cause == Cause::NoCounterpart && expects_partners;
                let guess = wants_guess
                    .then(|| subject.nearest_key(side, key))
                    .transpose()?
                    .flatten();
                has_typo |= guess.is_some();
                let text = |values| subject.database.text_of(values);
                finding.examples.push(match &guess {
                    Some(guess) => format!(
                        "{} (a typo of {}?)",
                        text(key),
                        text(std::slice::from_ref(guess))
                    ),
                    None if partner.is_empty() => text(key),
                    None => format!("{} for {}", text(key), text(partner)),
                });
            }
            finding.list_sql = subject.list_unmatched(side, Some(cause));
            if cause == Cause::FailedCast {
                let types = subject.cast_types(side).join(" or ");
                let is_ansi = subject.join.context.semantics.is_ansi;
                let outcome = if is_ansi {
                    "the query fails on it"
                } else {
                    "so it counts as NULL"
                };
                finding.is_fault = true;
                finding.remark = Some(format!("It is no {types}, and {outcome}."));
                finding
                    .mends
                    .extend(is_ansi.then(|| self.with_lenient_casts()).flatten());
            } else if is_near_miss(cause) {
                finding.mends.extend(self.forgiving(&cleaning));
            } else if cause != Cause::Condition && is_main {
                finding.mends.extend(self.keeping(side));
            }
            findings.push(finding);
        }
        if let Some((breaks, range)) = ranges.filter(|(_, range)| range.side != side) {
            self.split_off_gaps(&mut findings, breaks, range)?;
        }
        if expects_partners {
            self.judge_losses(&mut findings, side, has_typo)?;
        }
        Ok(findings)
    }

    /// Takes the rows that lie between two ranges out of those that fail the condition.
    fn split_off_gaps(
        &self,
        findings: &mut Vec<Finding>,
        breaks: &Breaks,
        range: &Validity,
    ) -> Result<()> {
        let subject = self.subject;
        let side = 1 - range.side;
        let position = findings
            .iter()
            .position(|finding| finding.cause == Cause::Condition);
        let Some(position) = position.filter(|_| subject.is_only_validity()) else {
            return Ok(());
        };
        let unmatched = subject.rows_by_match(side, JoinKind::Anti);
        let rows = subject.count_rows(subject.rows_in_gaps(
            range,
            unmatched,
            &subject.sides[range.side],
        ))?;
        if rows == 0 {
            return Ok(());
        }
        let mut gap = Finding::new(Cause::Gap, side, rows, breaks.gap_examples.clone());
        gap.list_sql = subject.list_unmatched(side, Some(Cause::Gap));
        gap.mends.extend(self.keeping(side));
        let rest = &mut findings[position];
        rest.rows = rest.rows.saturating_sub(rows);
        rest.examples.clear();
        rest.list_sql = None;
        findings.insert(position, gap);
        findings.retain(|finding| finding.rows > 0);
        Ok(())
    }

    /// Adds the clues to the `findings` of the main `side`, and marks its losses as faults. An outer
    /// join loses nothing, so there it takes a clue, or that hardly anything matches.
    fn judge_losses(&self, findings: &mut Vec<Finding>, side: usize, has_typo: bool) -> Result<()> {
        let subject = self.subject;
        let own = &self.counts.sides[side];
        let is_loss = |finding: &Finding| {
            matches!(
                finding.cause,
                Cause::NullKey | Cause::Marker | Cause::Gap | Cause::NoCounterpart
            )
        };
        let lost: u128 = findings
            .iter()
            .filter(|finding| is_loss(finding))
            .map(|finding| finding.rows)
            .sum();
        let is_one_to_many = self.counts.added_by(1 - side) > 0 && self.counts.added_by(side) == 0;
        let keeps = subject.kind.keeps_unmatched(tenon_plan::Side::BOTH[side]);
        if lost == 0
            || (keeps
                && is_one_to_many
                && !is_spoilt_lookup(&self.counts)
                && subject.validity().is_none())
        {
            return Ok(());
        }
        let mut clues = Vec::new();
        if let Some(guilty) = subject
            .guilty_key(side, &self.counts)?
            .filter(|_| lost * 2 >= own.unmatched())
        {
            let mut clue = Finding::new(
                Cause::KeyColumn,
                side,
                guilty.rows,
                vec![guilty.name.clone()],
            );
            clue.mends.extend(self.without_key(&guilty));
            clues.push(clue);
        } else if lost * 10 >= own.unmatched() * 9
            && let Some(segment) = subject.segment(side, &self.counts)?
        {
            let values = segment
                .values
                .chunks(1)
                .map(|value| subject.database.text_of(value));
            let example = format!(
                "{} {}",
                segment.column,
                values.collect::<Vec<_>>().join(" or ")
            );
            clues.push(Finding::new(
                Cause::Segment,
                side,
                segment.rows,
                vec![example],
            ));
        }
        let has_cause = findings.iter().any(|finding| {
            is_near_miss(finding.cause) || matches!(finding.cause, Cause::Marker | Cause::Gap)
        });
        let is_fault = !keeps || has_cause || has_typo || !clues.is_empty() || own.matched == 0;
        for finding in findings
            .iter_mut()
            .filter(|finding| is_loss(finding))
            .chain(&mut clues)
        {
            finding.is_fault = is_fault;
        }
        findings.extend(clues);
        Ok(())
    }

    fn lost_to_where(&self, side: usize) -> Option<Finding> {
        let join = &self.subject.join;
        let own = &join.filters_on_padding[1 - side];
        let all = [own.clone(), join.outer_filters_on_padding[1 - side].clone()].concat();
        if all.is_empty() {
            return None;
        }
        let examples = all.iter().map(Expr::to_string).collect();
        let mut finding = Finding::new(
            Cause::LostToWhere,
            side,
            self.counts.sides[side].unmatched(),
            examples,
        );
        finding.is_fault = true;
        finding.list_sql = self.subject.list_unmatched(side, None);
        let can_move = all.len() == own.len() && self.subject.kind != JoinKind::Full;
        finding.mends.extend(if can_move {
            self.moving_into_join(own)
        } else {
            self.letting_nulls_pass(&all)
        });
        Some(finding)
    }
}

fn remark_on(difference: &Difference) -> Option<String> {
    Some(match difference {
        Difference::None => "Their rows are exact copies.".to_string(),
        Difference::Column(field) => {
            format!("With {} the key would be unique.", identifier(&field.name))
        }
        Difference::History([start, end]) => format!(
            "It is a history, in which each row holds from {} to {}.",
            identifier(&start.name),
            identifier(&end.name)
        ),
        Difference::Unknown => return None,
    })
}
