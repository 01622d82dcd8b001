//! What rows without a partner have in common: a column of the key that keeps them out, a value of
//! another column, or a key that is a slip of the finger away.

use hashbrown::HashMap;
use tenon_compute::figures::{count, counted};
use tenon_compute::{Result, Scalar, SqlType, Warning};
use tenon_frontend::bind::{BoundQuery, same_name};
use tenon_frontend::syntax::{Constraint, Expr, ExprKind, identifier};
use tenon_plan::{JoinKind, Node};

use super::JoinCounts;
use super::count::OTHER;
use super::subject::{Subject, WIDE};
use crate::ask::*;
use crate::sample::{Cell, SAMPLE_ROWS, Sample, can_identify};

/// Fewer rows than this share a value by chance.
const MIN_SEGMENT_ROWS: u128 = 8;
const MAX_SEGMENT_VALUES: usize = 3;
/// A segment has this share of the unmatched rows at least, and of the matched ones at most.
const SEGMENT_SHARES: [f64; 2] = [0.9, 0.25];
/// Shorter words are one letter apart by chance.
const MIN_TYPO_LETTERS: usize = 5;
/// A `NATURAL` join is checked unasked only in a query that reads no more rows than this.
const MAX_UNASKED_ROWS: u64 = 20_000_000;

/// A column of a compound key that keeps rows from matching.
pub struct GuiltyKey {
    /// Its place among the keys.
    pub key: usize,
    pub name: String,
    /// The rows that would match without it.
    pub rows: u128,
}

/// A few values of one column, which most unmatched rows have and few matched ones.
pub struct Segment {
    pub column: String,
    pub values: Vec<Scalar>,
    pub rows: u128,
}

/// The last part of `expr`, if that is a name.
pub fn bare_name(expr: &Expr) -> Option<&str> {
    match &expr.kind {
        ExprKind::Name(parts) | ExprKind::FrameColumn(_, parts) => parts.last().map(String::as_str),
        _ => None,
    }
}

impl Subject<'_> {
    /// The column without which far more rows of `side` would match.
    pub fn guilty_key(&self, side: usize, counts: &JoinCounts) -> Result<Option<GuiltyKey>> {
        let own = &counts.sides[side];
        let mut best: Option<GuiltyKey> = None;
        let is_worth_asking = self.join.keys.len() > 1 && own.unmatched() * 10 >= own.rows;
        for key in (0..self.join.keys.len()).filter(|_| is_worth_asking) {
            let mut rest = self.clone();
            let sides = rest.join.keys.remove(key).sides;
            let without = rest.counts()?;
            // Without the column that tells rows apart, everything matches, and that is no clue.
            let still_identifies =
                (0..2).any(|side| without.sides[side].keys * 2 >= counts.sides[side].keys.max(1));
            let gained = without.sides[side].matched.saturating_sub(own.matched);
            let rows = without.sides[side].matched;
            if still_identifies
                && gained > 0
                && gained * 2 >= own.unmatched()
                && best.as_ref().is_none_or(|best| best.rows < rows)
            {
                let name = match sides.each_ref().map(bare_name) {
                    [Some(left), Some(right)] if same_name(left, right) => identifier(left),
                    _ => format!("{} = {}", sides[0], sides[1]),
                };
                best = Some(GuiltyKey { key, name, rows });
            }
        }
        Ok(best)
    }

    /// The segment that the unmatched rows of `side` are in, if there is one.
    pub fn segment(&self, side: usize, counts: &JoinCounts) -> Result<Option<Segment>> {
        let own = &counts.sides[side];
        if own.unmatched() < MIN_SEGMENT_ROWS || own.matched == 0 {
            return Ok(None);
        }
        let fields = self.fields(side)?;
        let only_key = match self.join.keys.as_slice() {
            [key] => bare_name(&key.sides[side]),
            _ => None,
        };
        let mut columns: Vec<usize> = (0..fields.len())
            .filter(|&column| can_identify(&fields[column].data_type))
            .collect();
        columns.retain(|&column| only_key.is_none_or(|key| !same_name(key, &fields[column].name)));
        if columns.is_empty() {
            return Ok(None);
        }
        let wide = |kind| vec![self.wide(side, self.rows_by_match(side, kind), fields.len())];
        let name = |column: &usize| Expr::name(&format!("c{column}"));
        let first_rows = limited(
            select(columns.iter().map(name), table(WIDE)).query(),
            SAMPLE_ROWS,
        );
        let sample = Sample::of(
            &self.question(wide(JoinKind::Anti), first_rows),
            columns.len(),
            self.database,
        )?;
        let candidate =
            |(place, &column): (usize, &usize)| Some((column, dominant_values(&sample, place)?));
        let candidates: Vec<(usize, Vec<Scalar>)> =
            columns.iter().enumerate().filter_map(candidate).collect();
        if candidates.is_empty() {
            return Ok(None);
        }
        let count_of = |(column, values): &(usize, Vec<Scalar>)| {
            let tests = values
                .iter()
                .map(|value| call("<=>", [name(column), Expr::literal(value.clone())]));
            count_if(any(tests)).alias(&format!("n{column}"))
        };
        let counts_among = |kind| {
            self.ask_one(
                wide(kind),
                select(candidates.iter().map(count_of), table(WIDE)),
            )
        };
        let unmatched = counts_among(JoinKind::Anti)?;
        let matched = counts_among(JoinKind::Semi)?;
        let mut best = None;
        let mut best_contrast = 0.0;
        for (column, values) in candidates {
            let rows = unmatched.count(&format!("n{column}"));
            let share = rows as f64 / own.unmatched() as f64;
            let matched_share = matched.count(&format!("n{column}")) as f64 / own.matched as f64;
            // Of two that tell as much, the one with fewer values is easier to read.
            let contrast = share - matched_share - values.len() as f64 / 100.0;
            if share >= SEGMENT_SHARES[0]
                && matched_share <= SEGMENT_SHARES[1]
                && contrast > best_contrast
            {
                best_contrast = contrast;
                best = Some(Segment {
                    column: identifier(&fields[column].name),
                    values,
                    rows,
                });
            }
        }
        Ok(best)
    }

    /// The one key of the other side that `key`, which `side` has, is most likely a typo of.
    pub fn nearest_key(&self, side: usize, key: &[Scalar]) -> Result<Option<Scalar>> {
        let ([word], [written]) = (key, self.join.keys.as_slice()) else {
            return Ok(None);
        };
        let text = word
            .as_str()
            .filter(|_| written.common_type == SqlType::String)
            .unwrap_or_default();
        let letters = text.chars().filter(|c| c.is_alphabetic()).count();
        if letters < MIN_TYPO_LETTERS {
            return Ok(None);
        }
        let other = self.keys_in(OTHER).remove(0);
        let lengths = [
            call("length", [other.clone()]),
            Expr::literal(text.chars().count() as i32),
        ];
        let is_near = all([
            call("<=", [call("abs", [call("-", lengths)]), Expr::literal(2)]),
            call(
                "<=",
                [
                    call("levenshtein", [other.clone(), Expr::literal(text)]),
                    Expr::literal(2),
                ],
            ),
        ]);
        let near = limited(select([other], table(OTHER)).filter(is_near).query(), 20);
        let keys = vec![self.key_counts(OTHER, 1 - side, self.sides[1 - side].clone())];
        let near: Vec<Scalar> = self
            .ask(keys, near)?
            .into_iter()
            .flat_map(|row| row.values)
            .collect();
        // Codes that differ in a digit are other things, not typos.
        let digits = |text: &str| text.chars().filter(|c| c.is_numeric()).collect::<String>();
        let most_edits = if letters < 2 * MIN_TYPO_LETTERS { 1 } else { 2 };
        let within = |edits: usize| -> Vec<&Scalar> {
            let is_within = |other: &str| {
                strsim::osa_distance(text, other) <= edits && digits(text) == digits(other)
            };
            near.iter()
                .filter(|other| other.as_str().is_some_and(is_within))
                .collect()
        };
        let nearest = (1..=most_edits).map(within).find(|found| !found.is_empty());
        Ok(nearest
            .filter(|found| found.len() == 1)
            .map(|found| found[0].clone()))
    }
}

/// The fewest values that nearly all rows of `sample` have in `column`, if those are few.
fn dominant_values(sample: &Sample, column: usize) -> Option<Vec<Scalar>> {
    let mut counts: HashMap<&Cell, (usize, usize)> = HashMap::new();
    for (row, cell) in sample.columns[column].iter().enumerate() {
        counts.entry(cell).or_insert((0, row)).0 += 1;
    }
    let mut counts: Vec<(usize, usize)> = counts.into_values().collect();
    counts.sort_by_key(|&(rows, first)| (std::cmp::Reverse(rows), first));
    let covers = |many: &usize| {
        let rows: usize = counts.iter().take(*many).map(|(rows, _)| rows).sum();
        rows as f64 >= SEGMENT_SHARES[0] * sample.rows.len() as f64
    };
    let many = (1..=MAX_SEGMENT_VALUES).find(covers)?;
    Some(
        counts
            .iter()
            .take(many)
            .map(|(_, first)| sample.rows[*first][column].clone())
            .collect(),
    )
}

/// The warnings of the `NATURAL` joins in `query` that lose most rows to one of their columns. Its
/// joins must have been recorded.
pub fn natural_join_warnings(query: &BoundQuery, database: &dyn Database) -> Result<Vec<Warning>> {
    let mut rows_read = 0u64;
    query.plan.visit(&mut |plan| match &plan.node {
        Node::Scan(scan) => rows_read = rows_read.saturating_add(scan.table.statistics().rows),
        Node::Range { count, .. } => rows_read = rows_read.saturating_add(*count),
        _ => {}
    });
    let mut warnings = Vec::new();
    for join in query.joins.iter().filter(|_| rows_read <= MAX_UNASKED_ROWS) {
        if join.original.constraint != Constraint::Natural
            || join.keys.len() < 2
            || join.is_correlated
            || join.is_volatile
        {
            continue;
        }
        let subject = Subject::as_run(join, database);
        let counts = subject.counts()?;
        let side = subject.main_side(&counts);
        let own = &counts.sides[side];
        let guilty = (own.matched * 2 < own.rows)
            .then(|| subject.guilty_key(side, &counts))
            .transpose()?;
        warnings.extend(guilty.flatten().map(|guilty| Warning {
            message: format!(
                "The NATURAL join of {} and {} also compares {name}, and so matched {} of {} of {}. \
                 Without {name}, {} would match. Name the columns with USING.",
                subject.name(0),
                subject.name(1),
                count(own.matched),
                counted(own.rows, "row"),
                own.name,
                count(guilty.rows),
                name = guilty.name,
            ),
            position: join.position,
        }));
    }
    Ok(warnings)
}
