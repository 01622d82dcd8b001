//! The SQL that a report offers. Each query is printed, then parsed and bound again, so it runs as
//! printed.

use std::sync::Arc;

use tenon_frontend::bind::file_name;
use tenon_frontend::parse::parse_query;
use tenon_frontend::syntax::{
    Call, Constraint, Expr, ExprKind, Grouping, Join, Ordering, Query, Relation, Select, WindowSpec,
};
use tenon_plan::{JoinKind, Side};

use super::Cause;
use super::subject::{Subject, aliased};

pub struct Suggestions<'a> {
    pub subject: &'a Subject<'a>,
    /// The query under diagnosis. A mend is that query with one join changed, where that can be
    /// done.
    pub query: &'a Query,
}

type Mends = Vec<(String, String)>;

fn over(name: &str, args: Vec<Expr>, partition: Vec<Expr>, order: Vec<Ordering>) -> Expr {
    ExprKind::Call(Box::new(Call {
        name: name.to_string(),
        args,
        over: Some(WindowSpec {
            partition,
            order,
            ..WindowSpec::default()
        }),
        ..Call::default()
    }))
    .into()
}

fn all_of(source: Query) -> Select {
    Select::of(vec![Expr::star()], source)
}

/// The relations that `relation` reads directly.
fn inputs(relation: &mut Relation) -> Vec<&mut Query> {
    match relation {
        Relation::Join(join) => join.sides.iter_mut().collect(),
        Relation::Select(select) => select.from.iter_mut().collect(),
        Relation::Edited(edited) => vec![&mut edited.input],
        Relation::Aliased { input, .. }
        | Relation::InView(_, input)
        | Relation::Frame(_, input)
        | Relation::Pipe { input, .. }
        | Relation::Pivot { input, .. }
        | Relation::Unpivot { input, .. }
        | Relation::Arranged { input, .. }
        | Relation::Limit { input, .. } => vec![input],
        Relation::SetOperation { inputs, .. } => inputs.iter_mut().collect(),
        Relation::With {
            definitions, body, ..
        } => definitions
            .iter_mut()
            .map(|definition| &mut definition.query)
            .chain([body])
            .collect(),
        Relation::Named(..)
        | Relation::File(..)
        | Relation::Earlier(..)
        | Relation::Rows(_)
        | Relation::Values(_)
        | Relation::Function { .. } => Vec::new(),
    }
}

/// Puts `new` in the place of the join `old`, drops `filters` from the `WHERE` around it, and tells
/// whether it was there.
fn replace_join(relation: &mut Query, old: &Join, new: &Join, filters: &[Expr]) -> bool {
    let relation = Arc::make_mut(relation);
    if let Relation::Join(join) = relation
        && **join == *old
        && join.at.0 == old.at.0
    {
        **join = new.clone();
        return true;
    }
    let is_here = inputs(relation)
        .into_iter()
        .any(|input| replace_join(input, old, new, filters));
    if let Relation::Select(select) = relation
        && is_here
        && let Some(filter) = select.filter.take()
    {
        select.filter = Expr::all(
            filter
                .conjuncts()
                .into_iter()
                .filter(|term| !filters.contains(term))
                .cloned(),
        );
    }
    is_here
}

/// Makes these conjuncts of any `WHERE` pass the rows for which they are NULL.
fn let_nulls_pass(relation: &mut Query, filters: &[Expr]) {
    let relation = Arc::make_mut(relation);
    inputs(relation)
        .into_iter()
        .for_each(|input| let_nulls_pass(input, filters));
    if let Relation::Select(select) = relation
        && let Some(filter) = select.filter.take()
    {
        let passing = |term: &Expr| match filters.contains(term) {
            true => Expr::call("coalesce", vec![term.clone(), Expr::literal(true)]),
            false => term.clone(),
        };
        select.filter = Expr::all(filter.conjuncts().into_iter().map(passing));
    }
}

impl Suggestions<'_> {
    fn checked(&self, query: &Relation) -> Option<String> {
        let sql = query.as_query();
        self.subject
            .database
            .bind(&*parse_query(&sql).ok()?)
            .ok()
            .map(|_| sql)
    }

    fn alone(&self, query: impl Into<Relation>) -> Option<String> {
        self.checked(&self.subject.in_context(Vec::new(), Arc::new(query.into())))
    }

    /// The query with its join changed by `change`, and without `filters`. Failing that, the
    /// changed join alone.
    fn mend(&self, what: String, filters: &[Expr], change: &dyn Fn(&mut Join)) -> Mends {
        let written = &self.subject.join;
        let changed = |mut join: Join| {
            change(&mut join);
            join
        };
        // A comma join's condition is in WHERE, and would go on dropping the rows that the change
        // keeps.
        let own_terms = written
            .condition()
            .filter(|_| written.original.constraint == Constraint::None);
        let flipped = written
            .keys
            .iter()
            .map(|key| key.equality([key.sides[1].clone(), key.sides[0].clone()]));
        let dropped: Vec<Expr> = own_terms
            .iter()
            .flat_map(Expr::conjuncts)
            .cloned()
            .chain(flipped.filter(|_| own_terms.is_some()))
            .chain(filters.iter().cloned())
            .collect();
        let mut original = written.original.clone();
        if own_terms.is_some() {
            original.constraint = written.syntax.constraint.clone();
        }
        let mut whole = self.query.clone();
        let is_in_query = written.view.is_none()
            && replace_join(&mut whole, &written.original, &changed(original), &dropped);
        let alone = || {
            let sql = self.alone(all_of(Arc::new(Relation::Join(Box::new(changed(
                written.syntax.clone(),
            ))))))?;
            Some((format!("{what}, in the join alone"), sql))
        };
        let in_query = is_in_query
            .then(|| self.checked(&whole))
            .flatten()
            .map(|sql| (what.clone(), sql));
        in_query.or_else(alone).into_iter().collect()
    }

    pub fn list_repeats(&self, side: usize) -> Option<String> {
        let subject = self.subject;
        let keys = self.subject.keys(side);
        let qualify = Some(Expr::call(
            ">",
            vec![
                over("count", vec![Expr::star()], keys.clone(), Vec::new()),
                Expr::literal(1),
            ],
        ));
        let rows = Select {
            filter: self.has_no_null(side),
            qualify,
            ..all_of(subject.side(side))
        };
        self.alone(Relation::Arranged {
            input: Arc::new(rows.into()),
            order: keys.into_iter().map(Ordering::ascending).collect(),
            distribution: Vec::new(),
        })
    }

    /// The keys of `side` in the plainest form that is NULL where they are. With ANSI mode off, a
    /// cast can make one NULL.
    fn nullable_keys(&self, side: usize) -> Vec<Expr> {
        let join = &self.subject.join;
        if join.context.semantics.is_ansi {
            join.keys
                .iter()
                .map(|key| key.sides[side].clone())
                .collect()
        } else {
            self.subject.keys(side)
        }
    }

    fn has_no_null(&self, side: usize) -> Option<Expr> {
        let keys = self
            .nullable_keys(side)
            .into_iter()
            .zip(&self.subject.join.keys)
            .filter(|(_, key)| !key.is_null_safe);
        Expr::all(keys.map(|(own, _)| Expr::call("isnotnull", vec![own])))
    }

    /// Lists the rows of `side` that have no partner for this `cause`, or for any.
    pub fn list_unmatched(&self, side: usize, cause: Option<Cause>) -> Option<String> {
        let subject = self.subject;
        let rows = self.subject.side(side);
        let on_keys = |rows, kind, forgiven| {
            subject.narrowed(
                rows,
                side,
                kind,
                Expr::all(subject.written_equalities(forgiven)),
            )
        };
        let unmatched =
            subject.narrowed(rows.clone(), side, JoinKind::Anti, subject.join.condition());
        let near_misses = subject.near_misses();
        self.alone(match cause.filter(|_| !subject.join.keys.is_empty()) {
            None => all_of(unmatched),
            Some(Cause::NullKey) => Select {
                filter: subject.has_null(self.nullable_keys(side)),
                ..all_of(rows)
            },
            Some(Cause::Condition) => all_of(on_keys(unmatched, JoinKind::Semi, None)),
            Some(Cause::NoCounterpart) => Select {
                filter: self.has_no_null(side),
                ..all_of(on_keys(rows, JoinKind::Anti, near_misses.last().copied()))
            },
            Some(cause) => {
                let stricter = near_misses
                    .into_iter()
                    .take_while(|other| *other != cause)
                    .last();
                all_of(on_keys(
                    on_keys(rows, JoinKind::Anti, stricter),
                    JoinKind::Semi,
                    Some(cause),
                ))
            }
        })
    }

    pub fn without_repeats(&self, side: usize) -> Mends {
        let subject = self.subject;
        let name = &self.subject.join.origin.names[side];
        let alias = match &*subject.side(side) {
            Relation::Named(parts, _) => parts.last().cloned(),
            Relation::File(spec, _) => Some(file_name(&spec.path)),
            Relation::Aliased { name, .. } => Some(
                name.clone()
                    .unwrap_or_else(|| "one_for_each_key".to_string()),
            ),
            _ => None,
        };
        let Some(alias) = alias else {
            let swap = |join: &mut Join| {
                join.kind = JoinKind::Semi;
                join.sides.rotate_left(1 - side);
            };
            return self.mend(format!("Only test that {name} has a match"), &[], &swap);
        };
        let with_side = |what: String, rows: Select| {
            self.mend(what, &[], &|join| {
                join.sides[side] = aliased(Arc::new(rows.clone().into()), &alias)
            })
        };
        // Rows that WHERE drops must not be the ones that are kept.
        let keys = subject.keys(side);
        let filter = Expr::all(subject.join.filters_on_side[side].iter().cloned());
        let number = over(
            "row_number",
            Vec::new(),
            keys.clone(),
            vec![Ordering::ascending(keys[0].clone())],
        );
        // Rows without a key are no repeats of each other.
        let keyless = subject
            .has_null(keys)
            .filter(|_| subject.join.syntax.kind.keeps_unmatched(Side::BOTH[side]));
        let qualify = Expr::any(
            [Expr::call("=", vec![number, Expr::literal(1)])]
                .into_iter()
                .chain(keyless),
        );
        let mut mends = with_side(
            format!("Keep one row of {name} for each key (its ORDER BY picks which)"),
            Select {
                filter: filter.clone(),
                qualify,
                ..all_of(subject.side(side))
            },
        );
        let columns: Vec<Expr> = subject
            .join
            .keys
            .iter()
            .map(|key| key.sides[side].clone())
            .collect();
        if subject.join.residual.is_empty()
            && columns
                .iter()
                .all(|key| matches!(key.kind, ExprKind::Name(_)))
        {
            let items = columns
                .iter()
                .cloned()
                .chain([Expr::call("count", vec![Expr::star()]).alias("row_count")])
                .collect();
            mends.extend(with_side(
                format!("Or aggregate {name} first"),
                Select {
                    filter,
                    grouping: Some(Grouping::Keys(columns)),
                    ..Select::of(items, subject.side(side))
                },
            ));
        }
        mends
    }

    fn with_condition(&self, what: String, terms: Vec<Expr>, filters: &[Expr]) -> Mends {
        let condition = Expr::all(
            terms
                .into_iter()
                .chain(self.subject.join.residual.iter().chain(filters).cloned()),
        );
        self.mend(what, filters, &|join| {
            join.constraint = condition.clone().map_or(Constraint::None, Constraint::On)
        })
    }

    pub fn forgiving(&self, cause: Cause) -> Mends {
        let ignored = match cause {
            Cause::Spaces => "spaces",
            Cause::LetterCase => "spaces and letter case",
            Cause::LeadingZeros => "spaces, letter case and leading zeros",
            _ => "the time of day",
        };
        self.with_condition(
            format!("Ignore {ignored} in the keys"),
            self.subject.written_equalities(Some(cause)),
            &[],
        )
    }

    pub fn moving_into_join(&self, filters: &[Expr]) -> Mends {
        self.with_condition(
            "Move the condition into ON".to_string(),
            self.subject.written_equalities(None),
            filters,
        )
    }

    /// For `filters` that stand outside the query that has the join.
    pub fn letting_nulls_pass(&self, filters: &[Expr]) -> Mends {
        let mut whole = self.query.clone();
        let_nulls_pass(&mut whole, filters);
        let sql = self
            .checked(&whole)
            .filter(|sql| *sql != self.query.as_query());
        sql.map(|sql| {
            (
                "Keep the rows for which the condition is NULL".to_string(),
                sql,
            )
        })
        .into_iter()
        .collect()
    }

    /// Keeps the rows of `side` that the join drops. Dropping is what a semi or anti join is for,
    /// and an outer join has said which side matters.
    pub fn keeping(&self, side: usize) -> Mends {
        if self.subject.join.syntax.kind != JoinKind::Inner {
            return Vec::new();
        }
        let keep = |join: &mut Join| {
            (join.kind, join.is_cross) = ([JoinKind::Left, JoinKind::Right][side].clone(), false)
        };
        self.mend(
            format!(
                "Keep the unmatched rows of {}, with NULLs",
                self.subject.join.origin.names[side]
            ),
            &[],
            &keep,
        )
    }
}
