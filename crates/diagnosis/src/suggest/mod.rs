//! `SUGGEST JOIN`: how two tables join, from their values and their names.
//!
//! Two columns may join if one has most of the other's values. Samples tell that for all pairs at
//! once. But any two columns of small integers overlap, so it takes more: like names, or values that
//! are unlikely to meet by chance. The best pairs, and compounds of them, are then counted exactly.

mod names;
mod profile;

use std::cmp::Reverse;

pub use names::guess_conditions;
use names::{ALIKE, likeness};
use profile::{CLEANINGS, Profile, Side};
use tenon_compute::{Error, Result, SqlType};
use tenon_frontend::syntax::{Expr, Query};
use tenon_plan::JoinKind;

use crate::ask::*;
use crate::constants::{self, number, text};
use crate::report::JoinCounts;
use crate::report::near::Cleaning;
use crate::report::subject::Subject;
use crate::sample::choices;

const COLUMNS: &str =
    "condition STRING, relationship STRING, left_percent DOUBLE, right_percent DOUBLE, rows BIGINT";
/// A column has at least this share of the values of one that refers to it.
const MIN_SHARE: f64 = 0.3;
/// How many single columns, and how many compounds, are counted exactly.
const MAX_COUNTED: usize = 4;
/// Of how many pairs compounds are made, and of how many each.
const MAX_COMBINED: usize = 8;
const MAX_COMPOUND: usize = 4;

/// A column of each table.
struct Pair {
    /// Their places among the profiles.
    columns: [usize; 2],
    condition: Expr,
    /// How sure it is that they mean the same, from 0 to 1.
    evidence: f64,
    /// Whether one of them seems to be unique.
    has_key: bool,
}

struct Suggestion {
    condition: Expr,
    counts: JoinCounts,
    score: f64,
}

/// The conditions that join `sides`, the best first, as a query of constants.
pub fn suggest_join(sides: &[Query; 2], database: &dyn Database) -> Result<Query> {
    let names = match sides.each_ref().map(|side| name_of(side)) {
        [Some(left), Some(right)] if !left.eq_ignore_ascii_case(&right) => [left, right],
        _ => ["a", "b"].map(str::to_string),
    };
    let mut left = Side::sampled(&sides[0], names[0].clone(), database)?;
    let mut right = Side::sampled(&sides[1], names[1].clone(), database)?;
    left.look_for(&right, database)?;
    right.look_for(&left, database)?;
    let sides = [left, right];

    let pairs = likely_pairs(&sides);
    let best = pairs.first().map_or(0.0, Pair::promise);
    let mut suggestions = Vec::new();
    for pair in pairs
        .iter()
        .take(MAX_COUNTED)
        .filter(|pair| pair.promise() * 2.0 >= best)
    {
        suggestions.push(counted(&sides, &[pair], database)?);
    }
    let is_settled = suggestions.iter().any(|single| single.score > 0.7);
    for compound in compounds(&sides, &pairs).iter().filter(|_| !is_settled) {
        suggestions.push(counted(&sides, compound, database)?);
    }
    suggestions.retain(|suggestion| suggestion.counts.pairs > 0);
    suggestions.sort_by(|a, b| b.score.total_cmp(&a.score));
    constants::table(COLUMNS, suggestions.iter().map(Suggestion::row))
}

impl Pair {
    fn promise(&self) -> f64 {
        self.evidence * if self.has_key { 1.0 } else { 0.6 }
    }
}

/// The pairs that may join, the likeliest first.
fn likely_pairs(sides: &[Side; 2]) -> Vec<Pair> {
    let [left, right] = sides.each_ref().map(|side| 0..side.profiles.len());
    let all = left.flat_map(|own| right.clone().map(move |other| [own, other]));
    let mut pairs: Vec<Pair> = all.filter_map(|columns| pair(sides, columns)).collect();
    pairs.sort_by(|a, b| b.promise().total_cmp(&a.promise()));
    pairs
}

fn pair(sides: &[Side; 2], columns: [usize; 2]) -> Option<Pair> {
    let profiles = [0, 1].map(|side| &sides[side].profiles[columns[side]]);
    let [left, right] = profiles;
    if !left.can_meet(right) {
        return None;
    }
    let shares = |steps| {
        [
            left.share_within(right, steps),
            right.share_within(left, steps),
        ]
    };
    let best = |steps| shares(steps).into_iter().fold(0.0, f64::max);
    let are_texts = left.is_text() && right.is_text();
    let cleanings = if are_texts {
        &CLEANINGS[..]
    } else {
        &CLEANINGS[..1]
    };
    // The last two forgive all that the others do.
    let most = cleanings
        .iter()
        .rev()
        .take(2)
        .map(|steps| best(steps))
        .fold(0.0, f64::max);
    if most < MIN_SHARE {
        return None;
    }
    let steps = cleanings.iter().find(|steps| best(steps) >= most - 0.02)?;
    let likeness = likeness(
        [&sides[0].name, &left.field.name],
        [&sides[1].name, &right.field.name],
    );
    let shares = shares(steps);
    let by_values = [(left, right, shares[0]), (right, left, shares[1])]
        .map(|(own, other, share)| share * surprise(own, other));
    let by_values = by_values[0].max(by_values[1]);
    let by_names = if likeness >= ALIKE {
        likeness * most * 0.85
    } else {
        0.0
    };
    let evidence = 1.0 - (1.0 - by_values) * (1.0 - by_names);

    let cleaning = Cleaning {
        steps: steps.to_vec(),
        is_plain: true,
    };
    let operand = |side: usize| {
        let value = column(&sides[side].name, &profiles[side].field.name);
        match profiles[side].is_text() && !are_texts {
            true => try_cast(value, SqlType::BigInt),
            false => cleaning.apply(value, &profiles[side].field.data_type),
        }
    };
    (evidence >= MIN_SHARE / 2.0).then(|| Pair {
        columns,
        condition: call("=", [operand(0), operand(1)]),
        evidence,
        has_key: left.is_unique || right.is_unique,
    })
}

/// How unlikely it is that `other` has the values of `own` by chance, from 0 to 1.
fn surprise(own: &Profile, other: &Profile) -> f64 {
    // Two values say little, and a hundred all that there is to say.
    let variety = (own.distinct.max(1.0).log10() / 2.0).min(1.0) * 0.9;
    let Some([least, most]) = other.range else {
        return if own.is_text() || own.distinct > 100.0 {
            variety
        } else {
            0.0
        };
    };
    let span = most - least + 1.0;
    if other.distinct / span < 0.2 {
        return variety;
    }
    // Consecutive numbers hold any small ones. But those that refer to them also spread over them.
    let spread = own
        .range
        .map_or(1.0, |[low, high]| (high - low + 1.0) / span);
    let refers =
        other.is_unique && !own.is_unique && own.distinct >= 20.0 && (0.8..=1.25).contains(&spread);
    if refers { variety * 0.6 } else { 0.0 }
}

/// The smallest sets of `pairs` whose columns seem to be a key of one side.
fn compounds<'a>(sides: &[Side; 2], pairs: &'a [Pair]) -> Vec<Vec<&'a Pair>> {
    let mut usable: Vec<&Pair> = Vec::new();
    for pair in pairs {
        let is_free = |other: &&Pair| (0..2).all(|side| other.columns[side] != pair.columns[side]);
        if usable.len() < MAX_COMBINED && usable.iter().all(is_free) {
            usable.push(pair);
        }
    }
    let is_key = |set: &Vec<&Pair>| {
        (0..2).any(|side| {
            sides[side].sample.is_unique(
                &set.iter()
                    .map(|pair| pair.columns[side])
                    .collect::<Vec<_>>(),
            )
        })
    };
    for size in 2..=MAX_COMPOUND {
        let mut sets = choices(&usable, size);
        sets.retain(is_key);
        sets.sort_by_key(|set| {
            Reverse((set.iter().map(|pair| pair.evidence).sum::<f64>() * 1000.0) as u64)
        });
        sets.truncate(MAX_COUNTED);
        if !sets.is_empty() {
            return sets;
        }
    }
    Vec::new()
}

/// The join on `pairs`, counted. A lookup that most rows find something in scores highest.
fn counted(sides: &[Side; 2], pairs: &[&Pair], database: &dyn Database) -> Result<Suggestion> {
    let condition = all(pairs.iter().map(|pair| pair.condition.clone()));
    let join = joined(
        sides[0].query.clone(),
        JoinKind::Inner,
        sides[1].query.clone(),
        Some(condition.clone()),
    );
    let written = database.bind(&all_of(join).into())?.joins.pop();
    let written = written.ok_or_else(|| Error::internal("A join was not recorded."))?;
    let counts = Subject::as_run(&written, database).counts()?;
    let evidence = pairs.iter().map(|pair| pair.evidence).fold(0.0, f64::max);
    let share = matched_shares(&counts).into_iter().fold(0.0, f64::max);
    // A few repeats spoil a key, but do not make it none.
    let fan_out = (0..2)
        .map(|side| counts.pairs as f64 / counts.sides[side].matched.max(1) as f64)
        .fold(f64::MAX, f64::min);
    let score = evidence * share.sqrt() * if fan_out < 1.1 { 1.0 } else { 0.5 };
    Ok(Suggestion {
        condition,
        counts,
        score,
    })
}

fn matched_shares(counts: &JoinCounts) -> [f64; 2] {
    counts
        .sides
        .each_ref()
        .map(|side| side.matched as f64 / side.rows.max(1) as f64)
}

impl Suggestion {
    fn row(&self) -> Vec<Expr> {
        // It is 100 only if all rows match.
        let [left, right] = matched_shares(&self.counts)
            .map(|share| Expr::literal((share * 1000.0).floor() / 10.0));
        vec![
            text(&*self.condition.to_string()),
            text(&*self.counts.relationship()),
            left,
            right,
            number(self.counts.pairs),
        ]
    }
}
