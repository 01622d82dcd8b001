//! The mends that a report offers. Each is the user's query with one join changed.
//!
//! None is offered on trust. It is printed, parsed and bound again, so it runs as printed. One that
//! keeps unmatched rows must still be an outer join once the query is optimised. One that narrows
//! the condition is counted, and must leave every matched row its partner.

use std::sync::Arc;

use tenon_compute::{Field, Result};
use tenon_frontend::bind::BoundQuery;
use tenon_frontend::syntax::{Constraint, Expr, ExprKind, Join, Ordering, Query, Select};
use tenon_plan::optimizer::optimize;
use tenon_plan::{JoinKind, Node, Side};

use super::Mend;
use super::clues::{GuiltyKey, bare_name};
use super::findings::Examination;
use super::near::{Cleaning, difference};
use super::ranges::Validity;
use super::repeats::{Difference, is_time};
use super::rewrite::{change_filters, replace_join};
use super::subject::Subject;
use crate::ask::*;

/// What a mend does to a join.
#[derive(Default)]
struct Change {
    kind: Option<JoinKind>,
    /// A side, and the rows that take its place.
    side: Option<(usize, Query)>,
    constraint: Option<Constraint>,
    /// Conjuncts of `WHERE`, each with what takes its place.
    where_terms: Vec<(Expr, Option<Expr>)>,
    /// Whether its point is to keep unmatched rows.
    must_stay_outer: bool,
}

impl Change {
    fn apply(&self, mut join: Join) -> Join {
        if let Some(kind) = &self.kind {
            join.kind = kind.clone();
            join.is_cross = false;
        }
        if let Some((side, rows)) = &self.side {
            join.sides[*side] = rows.clone();
        }
        if let Some(constraint) = &self.constraint {
            join.constraint = constraint.clone();
        }
        join
    }

    fn apply_to_where(&self, term: &Expr) -> Option<Expr> {
        let changed = self.where_terms.iter().find(|(old, _)| old == term);
        changed.map_or_else(|| Some(term.clone()), |(_, new)| new.clone())
    }
}

/// Whether the join with this `number` keeps unmatched rows even after all that comes later.
fn stays_outer(query: BoundQuery, number: usize) -> bool {
    let columns: Vec<_> = query
        .columns
        .iter()
        .map(|(_, column)| column.clone())
        .collect();
    let (Some(written), Ok(plan)) = (query.joins.get(number), optimize(query.plan, &columns))
    else {
        return false;
    };
    let is_outer = |node: &Node| matches!(node, Node::Join(join) if join.kind == written.original.kind || join.kind != JoinKind::Inner);
    plan.any(&mut |plan| written.is(plan) && is_outer(&plan.node))
}

impl Examination<'_> {
    /// The query after `change`. If the join stands in a view, or the query would no longer run,
    /// it is the join alone.
    fn mend(&self, description: String, change: Change) -> Option<Mend> {
        let subject = self.subject;
        let written = &subject.join;
        let joined = change.apply(written.original.clone());
        let mut whole = self.query.clone();
        let is_in_query = written.view.is_none()
            && replace_join(&mut whole, &written.original, &joined, &|term| {
                change.apply_to_where(term)
            });
        if let Some((sql, bound)) = is_in_query.then(|| subject.checked(&whole)).flatten() {
            let is_one_place =
                change.where_terms.is_empty() && !matches!(change.side, Some((0, _)));
            let text = joined.to_string();
            let excerpt = text
                .strip_prefix(&joined.sides[0].as_source())
                .filter(|_| is_one_place);
            let excerpt = excerpt.map(|excerpt| excerpt.trim().to_string());
            let works = !change.must_stay_outer || stays_outer(bound, self.number);
            return works.then_some(Mend {
                description,
                sql,
                excerpt,
            });
        }
        let joined = change.apply(written.syntax.clone());
        let is_in_on = |term: &Expr| matches!(&joined.constraint, Constraint::On(on) if on.conjuncts().contains(&term));
        let mut filters = written.filters_on_side.concat();
        filters.extend(
            self.where_conditions()
                .into_iter()
                .filter(|term| !is_in_on(term)),
        );
        let filter = Expr::all(
            filters
                .iter()
                .filter_map(|term| change.apply_to_where(term)),
        );
        let alone = all_of(Arc::new(joined.into())).filter(filter);
        let (sql, _) = subject.checked(&subject.in_context(Vec::new(), alone.query()))?;
        Some(Mend {
            description: format!("{description} (the join alone)"),
            sql,
            excerpt: None,
        })
    }

    /// The conjuncts of `WHERE` that are part of the join's condition.
    fn where_conditions(&self) -> Vec<Expr> {
        let join = &self.subject.join;
        let keys = join.keys.iter().filter_map(|key| key.where_term.clone());
        let others = join.residual.iter().filter(|term| term.is_in_where);
        keys.chain(others.map(|term| term.expr.clone())).collect()
    }

    /// The change to a condition of these `equalities`, and of the rest that `other` has.
    fn with_condition(&self, equalities: Vec<Expr>, other: &Subject) -> Change {
        let join = &self.subject.join;
        let is_filter = |expr: &Expr| {
            self.subject
                .filters
                .iter()
                .any(|filters| filters.contains(expr))
        };
        let filters = join.residual.iter().filter(|term| is_filter(&term.expr));
        let rest = other
            .residual
            .iter()
            .chain(filters)
            .map(|term| term.expr.clone());
        Change {
            constraint: Some(
                Expr::all(equalities.into_iter().chain(rest))
                    .map_or(Constraint::None, Constraint::On),
            ),
            where_terms: self
                .where_conditions()
                .into_iter()
                .map(|term| (term, None))
                .collect(),
            ..Change::default()
        }
    }

    fn written_equalities(&self, cleaning: &Cleaning) -> Vec<Expr> {
        let keys = &self.subject.join.keys;
        let [left, right] =
            [0, 1].map(|side| keys.iter().map(|key| key.sides[side].clone()).collect());
        self.subject.equalities(left, right, cleaning)
    }

    /// The join that `other` is, if it gives each row that now has partners of `side` exactly one.
    fn narrowed_to(
        &self,
        other: &Subject,
        side: usize,
        description: String,
    ) -> Result<Option<Mend>> {
        let Ok(counts) = other.counts() else {
            return Ok(None);
        };
        if counts.added_by(side) > 0
            || counts.sides[1 - side].matched < self.counts.sides[1 - side].matched
        {
            return Ok(None);
        }
        let is_replaced = !Arc::ptr_eq(&other.sides[side], &self.subject.sides[side]);
        let change = Change {
            side: is_replaced.then(|| (side, other.sides[side].clone())),
            ..self.with_condition(self.written_equalities(&Cleaning::NONE), other)
        };
        Ok(self.mend(description, change))
    }

    pub fn without_overlaps(&self, range: &Validity) -> Result<Option<Mend>> {
        let subject = self.subject;
        let candidates = [
            (
                subject.half_open(range),
                "Make the ranges half-open, so that each leaves out its end",
            ),
            (
                subject.ending_at_next(range),
                "Make the ranges half-open, each up to the start of the next",
            ),
        ];
        for (other, description) in candidates {
            let Some(other) = other else { continue };
            if let Some(mend) = self.narrowed_to(&other, range.side, description.to_string())? {
                return Ok(Some(mend));
            }
        }
        Ok(None)
    }

    /// Ways for `side` to have one row for each key. Rows are dropped only if their repeats
    /// `are_rare`: otherwise they are facts, and not mistakes.
    pub fn without_repeats(
        &self,
        side: usize,
        difference: &Difference,
        are_rare: bool,
    ) -> Result<Vec<Mend>> {
        let subject = self.subject;
        let name = subject.name(side);
        if !subject.residual.is_empty() {
            return Ok(Vec::new());
        }
        let rows = subject.join.syntax.sides[side].clone();
        let filter = Expr::all(subject.filters[side].clone());
        let with_rows = |description: String, rows: Select| {
            let alias = name_of(&subject.join.original.sides[side])?;
            let side = Some((side, aliased(rows.filter(filter.clone()).query(), &alias)));
            self.mend(
                description,
                Change {
                    side,
                    ..Change::default()
                },
            )
        };
        let mut mends = Vec::new();
        match difference {
            Difference::None => {
                let distinct = Select {
                    is_distinct: true,
                    ..all_of(rows.clone())
                };
                mends.push(with_rows(format!("Drop the copies in {name}"), distinct));
            }
            Difference::History(history) => {
                return self.looking_up_history(side, history).map(Vec::from_iter);
            }
            Difference::Column(field) => mends.push(self.with_longer_key(side, field)?),
            Difference::Unknown => {}
        }
        mends.push(self.only_testing(side));
        if are_rare && !matches!(difference, Difference::None) {
            let (description, is_first) = self.first_of_each_key(side, difference);
            mends.push(with_rows(
                description,
                all_of(rows.clone()).qualify(is_first),
            ));
        }
        let keys: Vec<Expr> = subject
            .join
            .keys
            .iter()
            .map(|key| key.sides[side].clone())
            .collect();
        if keys.iter().all(|key| bare_name(key).is_some()) && subject.filters[side].is_empty() {
            let items = keys.iter().cloned().chain([count_all().alias("row_count")]);
            let description =
                format!("Aggregate {name} first, with the totals that you need of it");
            mends.push(with_rows(
                description,
                select(items, rows).group_by(keys.clone()),
            ));
        }
        Ok(mends.into_iter().flatten().collect())
    }

    fn first_of_each_key(&self, side: usize, difference: &Difference) -> (String, Expr) {
        let subject = self.subject;
        let name = subject.name(side);
        let keys = subject.keys(side);
        let (description, order) = match difference {
            Difference::Column(field) if is_time(field) => (
                format!("Keep the latest row of {name} for each key"),
                descending(Expr::name(&field.name)),
            ),
            other => {
                let column = if let Difference::Column(field) = other {
                    Expr::name(&field.name)
                } else {
                    keys[0].clone()
                };
                (
                    format!("Keep one row of {name} for each key. ORDER BY picks which"),
                    Ordering::ascending(column),
                )
            }
        };
        let number = over("row_number", Vec::new(), window(keys.clone(), vec![order]));
        // Rows without a key are no repeats of each other.
        let keyless = subject
            .kind
            .keeps_unmatched(Side::BOTH[side])
            .then(|| subject.has_null(keys));
        (
            description,
            any([call("=", [number, Expr::literal(1)])]
                .into_iter()
                .chain(keyless)),
        )
    }

    /// A semi join, if the query reads nothing of `side`.
    fn only_testing(&self, side: usize) -> Option<Mend> {
        let subject = self.subject;
        let shows_all = subject.checked(self.query)?.1.columns.len();
        let change = Change {
            kind: Some(JoinKind::Semi),
            ..self.with_condition(self.written_equalities(&Cleaning::NONE), subject)
        };
        let is_possible = side == 1
            && subject.kind == JoinKind::Inner
            && subject.join.where_terms[side].is_empty();
        let mend = is_possible.then(|| {
            self.mend(
                format!("Only test that {} has a match", subject.name(side)),
                change,
            )
        })??;
        let query = tenon_frontend::parse::parse_query(&mend.sql).ok()?;
        let keeps_columns = subject
            .database
            .fields(&query)
            .is_ok_and(|fields| fields.len() == shows_all);
        (keeps_columns && mend.excerpt.is_some()).then_some(mend)
    }

    /// The column `name` of `side`, as the condition can name it.
    fn column_of(&self, side: usize, name: &str) -> Expr {
        let qualifier = name_of(&self.subject.join.syntax.sides[side]);
        ExprKind::Name(qualifier.into_iter().chain([name.to_string()]).collect()).into()
    }

    /// The join that also compares `field`, if the other side has such a column.
    fn with_longer_key(&self, side: usize, field: &Field) -> Result<Option<Mend>> {
        if !self.subject.fields(1 - side)?.contains(field) {
            return Ok(None);
        }
        let mut other = self.subject.clone();
        other.residual.push(tenon_frontend::bind::WrittenTerm {
            expr: call("=", [0, 1].map(|side| self.column_of(side, &field.name))),
            reads: [true, true],
            is_in_where: false,
            bounds: Vec::new(),
        });
        self.narrowed_to(&other, side, format!("Compare {} too", field.name))
    }

    /// The join with the row of the `history` that was valid at a time of the other side.
    fn looking_up_history(&self, side: usize, history: &[Field; 2]) -> Result<Option<Mend>> {
        let ends = history
            .each_ref()
            .map(|field| self.column_of(side, &field.name));
        for time in self
            .subject
            .fields(1 - side)?
            .iter()
            .filter(|field| is_time(field))
            .take(3)
        {
            let other = self
                .subject
                .valid_at(ends.clone(), self.column_of(1 - side, &time.name));
            let description = format!(
                "Take the row of {} that was valid at {}",
                self.subject.name(side),
                time.name
            );
            if let Some(mend) = self.narrowed_to(&other, side, description)? {
                return Ok(Some(mend));
            }
        }
        Ok(None)
    }

    pub fn forgiving(&self, cleaning: &Cleaning) -> Option<Mend> {
        let mut ignored: Vec<&str> = cleaning
            .steps
            .iter()
            .map(|step| difference(*step))
            .collect();
        let last = ignored.pop()?;
        let ignored = if ignored.is_empty() {
            last.to_string()
        } else {
            format!("{} and {last}", ignored.join(", "))
        };
        let change = self.with_condition(self.written_equalities(cleaning), self.subject);
        self.mend(format!("Ignore {ignored} in the keys"), change)
    }

    pub fn with_lenient_casts(&self) -> Option<Mend> {
        let change = self.with_condition(self.subject.same_keys(&Cleaning::NONE), self.subject);
        self.mend("Let such keys match nothing".to_string(), change)
    }

    pub fn without_key(&self, guilty: &GuiltyKey) -> Option<Mend> {
        let join = &self.subject.join;
        let mut equalities = self.written_equalities(&Cleaning::NONE);
        equalities.remove(guilty.key);
        let others = join
            .keys
            .iter()
            .enumerate()
            .filter(|(key, _)| *key != guilty.key);
        let names: Option<Vec<String>> = others
            .map(|(_, key)| bare_name(&key.sides[0]).map(str::to_string))
            .collect();
        let shares_names = matches!(
            join.original.constraint,
            Constraint::Using(_) | Constraint::Natural
        );
        let change = match names.filter(|_| shares_names && self.where_conditions().is_empty()) {
            Some(names) => Change {
                constraint: Some(Constraint::Using(names)),
                ..Change::default()
            },
            None => self.with_condition(equalities, self.subject),
        };
        self.mend(format!("Leave {} out of the key", guilty.name), change)
    }

    /// For `filters` in the `WHERE` of an outer join, which drop its padding.
    pub fn moving_into_join(&self, filters: &[Expr]) -> Option<Mend> {
        let equalities = self.written_equalities(&Cleaning::NONE).into_iter();
        let mut change = self.with_condition(
            equalities.chain(filters.iter().cloned()).collect(),
            self.subject,
        );
        change
            .where_terms
            .extend(filters.iter().map(|term| (term.clone(), None)));
        change.must_stay_outer = true;
        self.mend("Move the condition into ON".to_string(), change)
    }

    /// For such `filters` where `ON` would not do: outside the join's query, or after a full join.
    pub fn letting_nulls_pass(&self, filters: &[Expr]) -> Option<Mend> {
        let mut whole = self.query.clone();
        change_filters(&mut whole, &|term| {
            let passing = || call("coalesce", [term.clone(), Expr::literal(true)]);
            Some(if filters.contains(term) {
                passing()
            } else {
                term.clone()
            })
        });
        let (sql, bound) = self.subject.checked(&whole)?;
        (whole != *self.query && stays_outer(bound, self.number)).then(|| Mend {
            description: "Keep the rows for which the condition is NULL".to_string(),
            sql,
            excerpt: None,
        })
    }

    /// Keeps the rows of `side` that an inner join drops. What `WHERE` says of the other side must
    /// then let them pass.
    pub fn keeping(&self, side: usize) -> Option<Mend> {
        let join = &self.subject.join;
        let mut change = if self.where_conditions().is_empty() {
            Change::default()
        } else {
            self.with_condition(self.written_equalities(&Cleaning::NONE), self.subject)
        };
        for term in &join.where_terms[1 - side] {
            let key = join.keys.iter().find(|key| !key.is_null_safe)?;
            let passing = any([term.clone(), is_null(key.sides[1 - side].clone())]);
            change.where_terms.push((term.clone(), Some(passing)));
        }
        change.kind = Some([JoinKind::Left, JoinKind::Right][side].clone());
        change.must_stay_outer = true;
        let description = format!(
            "Keep the unmatched rows of {}, with NULLs",
            self.subject.name(side)
        );
        (self.subject.kind == JoinKind::Inner).then(|| self.mend(description, change))?
    }
}
