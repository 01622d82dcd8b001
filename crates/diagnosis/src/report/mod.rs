//! `DIAGNOSE` and the assertions.
//!
//! ```text
//! text  data              the report for people and for programs
//! findings                what there is to say of a join, and whether it is a fault
//! mends  listing          the SQL that is offered
//! count  unmatched  repeats  ranges  clues  near      the questions
//! subject                 a join, with its sides as the query filters them
//! ```

mod assertions;
mod clues;
mod count;
mod data;
mod extended;
mod findings;
mod listing;
mod mends;
mod merge;
pub(crate) mod near;
mod ranges;
mod repeats;
mod rewrite;
pub(crate) mod subject;
mod text;
mod unmatched;

pub use assertions::{check_assertions, has_assertions};
pub use clues::natural_join_warnings;
use findings::{Examination, Role};
pub use merge::{diagnose_merge, repeated_matches};
use subject::Subject;
use tenon_compute::{Result, TextPosition};
use tenon_frontend::syntax::Query;

use crate::ask::Database;
use crate::sight::visit_masked_joins;

/// Counting a join reads the rows of those that feed it several times. Past this many, that would
/// take too long.
const MAX_INPUT_ROWS: u128 = 10_000_000_000;

/// What each join of a query does to its rows. It prints as the report of `DIAGNOSE`.
#[derive(Clone, Debug)]
pub struct Diagnosis {
    /// The joins, each after those that feed it.
    pub joins: Vec<JoinReport>,
}

/// One join.
#[derive(Clone, Debug, Default)]
pub struct JoinReport {
    /// The join, shortened, such as `o LEFT JOIN c ON o.customer_id = c.id`.
    pub title: String,
    /// The same without its condition.
    pub short_title: String,
    /// Its place in the query.
    pub position: Option<TextPosition>,
    /// The view that it stands in.
    pub view: Option<String>,
    /// Absent for a join that reads an enclosing query's columns, or that follows an explosion or a
    /// failure.
    pub counts: Option<JoinCounts>,
    /// Whether a join that feeds it gives too many rows to go through.
    pub follows_explosion: bool,
    /// Whether a join that feeds it fails on a key.
    pub follows_failure: bool,
    /// What it repeated or lost, and why.
    pub findings: Vec<Finding>,
}

/// A join's rows. A side has only those that the query's filters on it let through. All counts are
/// exact.
#[derive(Clone, Debug, Default)]
pub struct JoinCounts {
    /// The left and the right side.
    pub sides: [SideCounts; 2],
    /// The pairs that match.
    pub pairs: u128,
    /// The rows that the join gives.
    pub output_rows: u128,
}

/// One side of a join.
#[derive(Clone, Debug, Default)]
pub struct SideCounts {
    /// What the query calls it.
    pub name: String,
    /// Its rows.
    pub rows: u128,
    /// Those that have a partner.
    pub matched: u128,
    /// Whether the join gives those that have none.
    pub keeps_unmatched: bool,
    /// How many keys it has. A NULL that can match nothing is no key.
    pub keys: u128,
    /// How many of those it has more than once.
    pub repeated_keys: u128,
    /// Its most frequent key, and that key's rows.
    pub hottest_key: Option<(String, u128)>,
}

impl SideCounts {
    /// Its rows that have no partner.
    pub fn unmatched(&self) -> u128 {
        self.rows.saturating_sub(self.matched)
    }
}

impl JoinCounts {
    /// By how many rows `side` multiplies those of the other side.
    pub fn added_by(&self, side: usize) -> u128 {
        self.pairs.saturating_sub(self.sides[1 - side].matched)
    }

    /// `one-to-one`, `many-to-one`, `one-to-many` or `many-to-many`, going by the rows that
    /// matched.
    pub fn relationship(&self) -> String {
        let [left, right] = [0, 1].map(|side| {
            if self.added_by(side) > 0 {
                "many"
            } else {
                "one"
            }
        });
        format!("{left}-to-{right}")
    }
}

/// Why rows were repeated or lost.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Cause {
    /// This side has keys more than once, which repeats the other side's rows.
    RepeatedKeys,
    /// Ranges of this side overlap within a key, which does the same.
    Overlap,
    /// The key is no value of the type that it is compared in.
    FailedCast,
    /// The key is NULL.
    NullKey,
    /// The key would match but for spaces.
    Spaces,
    /// The key would match but for letter case.
    LetterCase,
    /// The key would match but for leading zeros.
    LeadingZeros,
    /// The key would match but for a `.0` at its end.
    DecimalZeros,
    /// The key would match but for punctuation.
    Punctuation,
    /// The key would match but for accents.
    Accents,
    /// The key would match but for the time of day.
    TimeOfDay,
    /// The key is a word for a missing value, such as `NA`.
    Marker,
    /// The key matched, and the row lies between two of its ranges.
    Gap,
    /// The key matched, and the rest of the condition or a filter on the other side failed.
    Condition,
    /// The other side has nothing like the key.
    NoCounterpart,
    /// An outer join kept these rows, and `WHERE` then dropped them.
    LostToWhere,
    /// So many rows would match without one column of the key.
    KeyColumn,
    /// So many of the unmatched rows share a few values of another column.
    Segment,
}

impl Cause {
    /// The causes of which each row without a partner has exactly one.
    pub const OF_UNMATCHED: [Self; 13] = [
        Self::FailedCast,
        Self::NullKey,
        Self::Spaces,
        Self::LetterCase,
        Self::LeadingZeros,
        Self::DecimalZeros,
        Self::Punctuation,
        Self::Accents,
        Self::TimeOfDay,
        Self::Marker,
        Self::Gap,
        Self::Condition,
        Self::NoCounterpart,
    ];

    /// The name in a report that is data.
    pub fn name(self) -> &'static str {
        match self {
            Self::RepeatedKeys => "repeated_keys",
            Self::Overlap => "overlap",
            Self::FailedCast => "failed_cast",
            Self::NullKey => "null_key",
            Self::Spaces => "spaces",
            Self::LetterCase => "letter_case",
            Self::LeadingZeros => "leading_zeros",
            Self::DecimalZeros => "decimal_zeros",
            Self::Punctuation => "punctuation",
            Self::Accents => "accents",
            Self::TimeOfDay => "time_of_day",
            Self::Marker => "marker",
            Self::Gap => "gap",
            Self::Condition => "condition",
            Self::NoCounterpart => "no_counterpart",
            Self::LostToWhere => "lost_to_where",
            Self::KeyColumn => "key_column",
            Self::Segment => "segment",
        }
    }
}

/// Rows of one side that were repeated or lost for one cause.
#[derive(Clone, Debug)]
pub struct Finding {
    /// The cause.
    pub cause: Cause,
    /// 0 for the left side, and 1 for the right.
    pub side: usize,
    /// The rows lost, or for repeats the rows added.
    pub rows: u128,
    /// Whether it is unlikely to be meant. The others are just what joins do.
    pub is_fault: bool,
    /// Some keys, or the conditions or the column that it is about.
    pub examples: Vec<String>,
    /// What else is known of it, as a sentence.
    pub remark: Option<String>,
    /// A query that lists the rows.
    pub list_sql: Option<String>,
    /// What would mend it, the best first.
    pub mends: Vec<Mend>,
}

/// A query that does not have a fault.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Mend {
    /// What it does.
    pub description: String,
    /// The query.
    pub sql: String,
    /// The part of it that has changed, where that is all in one place.
    pub excerpt: Option<String>,
}

impl Finding {
    fn new(cause: Cause, side: usize, rows: u128, examples: Vec<String>) -> Self {
        Self {
            cause,
            side,
            rows,
            is_fault: false,
            examples,
            remark: None,
            list_sql: None,
            mends: Vec::new(),
        }
    }
}

impl JoinReport {
    /// The findings that are unlikely to be meant.
    pub fn faults(&self) -> impl Iterator<Item = &Finding> {
        self.findings.iter().filter(|finding| finding.is_fault)
    }
}

/// The diagnosis of `query`, whose tables are in `database`.
pub fn diagnose(query: &Query, database: &dyn Database) -> Result<Diagnosis> {
    diagnose_as(query, None, database)
}

/// The same, where the last join may have a `role` that its query does not show.
fn diagnose_as(query: &Query, role: Option<Role>, database: &dyn Database) -> Result<Diagnosis> {
    let bound = database.bind(query)?;
    let mut masked = Vec::new();
    visit_masked_joins(&bound.plan, &mut |plan| masked.push(plan));
    let mut joins: Vec<JoinReport> = Vec::new();
    let mut failing = Vec::new();
    for (number, join) in bound.joins.iter().enumerate() {
        let subject = Subject::as_run(join, database);
        let explodes = |&input: &usize| {
            joins[input]
                .counts
                .as_ref()
                .is_some_and(|counts| counts.output_rows > MAX_INPUT_ROWS)
        };
        let mut report = JoinReport {
            title: subject.title(),
            short_title: subject.short_title(),
            position: join.position,
            view: join.view.clone(),
            follows_explosion: join.inputs.iter().any(explodes),
            follows_failure: join.inputs.iter().any(|input| failing.contains(input)),
            ..JoinReport::default()
        };
        if !join.is_correlated && !report.follows_explosion && !report.follows_failure {
            let placed = |error: tenon_compute::Error| error.at(join.position);
            let is_masked = masked.iter().any(|plan| join.is(plan));
            let own_role = if is_masked { Role::Masked } else { Role::Query };
            let examination = Examination {
                counts: subject.counts().map_err(placed)?,
                subject: &subject,
                query,
                number,
                role: role
                    .filter(|_| number + 1 == bound.joins.len())
                    .unwrap_or(own_role),
            };
            report.findings = examination.findings().map_err(placed)?;
            report.counts = Some(examination.counts);
        }
        let fails = report
            .findings
            .iter()
            .any(|finding| finding.cause == Cause::FailedCast);
        failing.extend((fails && join.context.semantics.is_ansi).then_some(number));
        joins.push(report);
    }
    Ok(Diagnosis { joins })
}
