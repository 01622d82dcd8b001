//! `ASSERT_UNIQUE`, which is about the first join of its relation, and `ASSERT_MATCHED`, which is
//! about each.

use tenon_compute::{Error, Result};
use tenon_frontend::bind::{BoundQuery, WrittenJoin, WrittenTerm};
use tenon_frontend::syntax::ExprKind;
use tenon_plan::{Hint, HintKind, Node};

use super::repeats::EXAMPLES;
use super::subject::Subject;
use crate::ask::Database;
use tenon_compute::figures::counted;

fn assertions(query: &BoundQuery) -> Vec<Hint> {
    let mut found = Vec::new();
    query.plan.visit(&mut |plan| {
        if let Node::Hint(
            hint @ Hint {
                kind: HintKind::AssertUnique | HintKind::AssertMatched,
                ..
            },
        ) = &plan.node
        {
            found.push(hint.clone());
        }
    });
    found
}

/// Whether `query`, or a view that it reads, asserts anything.
pub fn has_assertions(query: &BoundQuery) -> bool {
    !assertions(query).is_empty()
}

fn cannot_check(hint: &Hint, why: &str) -> Error {
    Error::new(
        "INVALID_ASSERTION",
        format!("The assertion {hint} cannot be checked: {why}."),
    )
    .at(hint.position)
}

/// Fails unless all assertions of `query` hold. Its joins must have been recorded.
pub fn check_assertions(query: &BoundQuery, database: &dyn Database) -> Result<()> {
    let mut checks: Vec<(&Hint, &WrittenJoin, usize)> = Vec::new();
    for join in &query.joins {
        checks.extend((0..2).flat_map(|side| {
            join.assertions[side]
                .iter()
                .map(move |hint| (hint, join, side))
        }));
    }
    let all = assertions(query);
    for hint in &all {
        let is_same = |other: &Hint| (&other.text, other.position) == (&hint.text, hint.position);
        if checks.iter().filter(|(other, ..)| is_same(other)).count()
            < all.iter().filter(|other| is_same(other)).count()
        {
            return Err(cannot_check(hint, "that relation is part of no JOIN"));
        }
    }
    let mut failures = Vec::new();
    for (hint, join, side) in checks {
        check_checkable(hint, join)?;
        let failure = match hint.kind {
            HintKind::AssertUnique => repeats(&Subject::of_candidates(join, database), side)?,
            _ => unmatched(&Subject::as_written(join, database), side)?,
        };
        failures
            .extend(failure.map(|failure| (format!("{hint} failed: {failure}"), hint.position)));
    }
    let Some((_, position)) = failures.first() else {
        return Ok(());
    };
    let message = failures
        .iter()
        .map(|(message, _)| message.as_str())
        .collect::<Vec<_>>()
        .join(" ");
    Err(Error::new("ASSERTION_FAILED", message)
        .with_hint("Put DIAGNOSE before the query to see why.")
        .at(*position))
}

fn check_checkable(hint: &Hint, join: &WrittenJoin) -> Result<()> {
    let own = join.without_where();
    let is_constant = |term: &WrittenTerm| matches!(term.expr.kind, ExprKind::Literal(_));
    let why = if join.is_correlated {
        "its join reads columns of the query around it"
    } else if join.is_volatile {
        "a side of its join is random, and has other rows each time"
    } else if own.keys.is_empty() && own.residual.iter().all(is_constant) {
        "the first join of that relation has no condition"
    } else {
        return Ok(());
    };
    Err(cannot_check(hint, why))
}

/// `examples` after these `words`, if there are any.
fn listed(words: &str, examples: &[String]) -> String {
    if examples.is_empty() {
        String::new()
    } else {
        format!(", {words} {}", examples.join(", "))
    }
}

/// How a row of the other side can meet two of `side`, if it can. Where the condition is too free to
/// tell what could be, the rows that are there decide.
fn repeats(subject: &Subject, side: usize) -> Result<Option<String>> {
    let own = subject.name(side);
    if subject.residual.is_empty() && !subject.join.keys.is_empty() {
        let (keys, examples) = subject.repeated_keys(side)?;
        let repeats = counted(keys, "repeated key");
        return Ok(
            (keys > 0).then(|| format!("{own} has {repeats}{}.", listed("such as", &examples)))
        );
    }
    if let Some(range) = subject
        .validity()
        .filter(|range| range.side == side && subject.is_only_validity())
    {
        let breaks = subject.breaks(&range)?;
        let overlaps = counted(breaks.overlaps, "overlap");
        let examples = listed("such as", &breaks.overlap_examples);
        return Ok((breaks.overlaps > 0)
            .then(|| format!("the ranges of {own} have {overlaps}{examples}.")));
    }
    let added = subject.counts()?.added_by(side);
    let other = subject.name(1 - side);
    Ok((added > 0).then(|| {
        format!(
            "rows of {other} meet several of {own}, which adds {}.",
            counted(added, "row")
        )
    }))
}

/// Which rows of `side` find no partner, if any.
fn unmatched(subject: &Subject, side: usize) -> Result<Option<String>> {
    let causes = subject.unmatched(side)?;
    let rows: u128 = causes.iter().map(|cause| cause.rows).sum();
    let of_rank = |rank| {
        causes
            .iter()
            .filter_map(move |cause| cause.examples.get(rank))
    };
    let examples = (0..EXAMPLES).flat_map(of_rank).take(EXAMPLES);
    let examples: Vec<String> = examples
        .map(|(key, _)| subject.database.text_of(key))
        .collect();
    Ok((rows > 0).then(|| {
        format!(
            "{} of {} found no match in {}{}.",
            counted(rows, "row"),
            subject.name(side),
            subject.name(1 - side),
            listed("with keys such as", &examples)
        )
    }))
}
