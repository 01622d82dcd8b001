//! A join under diagnosis, and the pieces that questions about it are made of.

use tenon_compute::{Field, Result, SqlType};
use tenon_frontend::bind::{WrittenJoin, WrittenKey, WrittenTerm, same_name};
use tenon_frontend::syntax::{Constraint, Definition, Expr, ExprKind, Query, Relation, Select};
use tenon_plan::{JoinKind, Side};

use super::near::Cleaning;
use crate::ask::*;

/// What a question calls the rows of [`Subject::wide`].
pub const WIDE: &str = "tenon_rows";

#[derive(Clone)]
pub struct Subject<'a> {
    /// With sides that a condition can tell apart, and without `USING`.
    pub join: WrittenJoin,
    pub database: &'a dyn Database,
    /// The kind that it amounts to, with its `WHERE`.
    pub kind: JoinKind,
    /// The conditions that narrow each side before the join.
    pub filters: [Vec<Expr>; 2],
    /// The rest of its condition, beside the keys.
    pub residual: Vec<WrittenTerm>,
    /// The sides, narrowed.
    pub sides: [Query; 2],
    /// The same in the plainest SQL, which may not bind.
    pub plain_sides: [Query; 2],
}

/// The rows of `side` that pass `filters`, under all the names that they had.
fn narrowed(side: &Query, filters: &[Expr]) -> Query {
    if filters.is_empty() {
        return side.clone();
    }
    let one = Select {
        items: vec![Expr::literal(1).alias("tenon_one")],
        ..Select::default()
    };
    let one = aliased(one.query(), "tenon_filter");
    joined(
        side.clone(),
        JoinKind::Semi,
        one,
        Expr::all(filters.to_vec()),
    )
}

fn plainly_narrowed(side: &Query, filters: &[Expr]) -> Query {
    match name_of(side).filter(|_| !filters.is_empty()) {
        Some(name) => aliased(
            all_of(side.clone())
                .filter(Expr::all(filters.to_vec()))
                .query(),
            &name,
        ),
        None => narrowed(side, filters),
    }
}

/// Whether the keys of `USING` have qualifiers that tell their sides.
fn has_clear_keys(join: &WrittenJoin) -> bool {
    join.keys
        .iter()
        .filter(|key| key.where_term.is_none())
        .all(|key| {
            let [ExprKind::Name(left), ExprKind::Name(right)] =
                key.sides.each_ref().map(|side| &side.kind)
            else {
                return false;
            };
            left.len() > 1 && right.len() > 1 && !same_name(&left[0], &right[0])
        })
}

impl<'a> Subject<'a> {
    /// The join as its query runs it. A condition on one side narrows that side, unless the join
    /// keeps the rows that fail it.
    pub fn as_run(join: &WrittenJoin, database: &'a dyn Database) -> Self {
        let keeps = |side: usize| join.original.kind.keeps_unmatched(Side::BOTH[side]);
        Self::new(join, [!keeps(0), !keeps(1)], database)
    }

    /// The join of only the rows that can match.
    pub fn of_candidates(join: &WrittenJoin, database: &'a dyn Database) -> Self {
        Self::new(join, [true, true], database)
    }

    /// The join of all rows, before `WHERE`.
    pub fn as_written(join: &WrittenJoin, database: &'a dyn Database) -> Self {
        Self::new(&join.without_where(), [false, false], database)
    }

    fn new(join: &WrittenJoin, narrows: [bool; 2], database: &'a dyn Database) -> Self {
        let mut join = join.clone();
        let shares_names = matches!(
            join.original.constraint,
            Constraint::Using(_) | Constraint::Natural
        );
        let needs_aliases = shares_names && !has_clear_keys(&join);
        if needs_aliases {
            // What WHERE says of both sides uses names that the aliases hide.
            join.keys.retain(|key| key.where_term.is_none());
            join.residual.clear();
        }
        let mut filters = join.filters_on_side.clone();
        let mut residual = Vec::new();
        for term in &join.residual {
            match (0..2).find(|&side| narrows[side] && term.reads[side] && !term.reads[1 - side]) {
                Some(side) => filters[side].push(term.expr.clone()),
                None => residual.push(term.clone()),
            }
        }
        let mut sides = [0, 1].map(|side| narrowed(&join.syntax.sides[side], &filters[side]));
        let mut plain_sides =
            [0, 1].map(|side| plainly_narrowed(&join.syntax.sides[side], &filters[side]));
        for (side, alias) in ["l", "r"].into_iter().enumerate().filter(|_| needs_aliases) {
            for rows in [
                &mut sides[side],
                &mut plain_sides[side],
                &mut join.syntax.sides[side],
            ] {
                *rows = aliased(all_of(rows.clone()).query(), alias);
            }
            for key in &mut join.keys {
                if let ExprKind::Name(parts) = &mut key.sides[side].kind {
                    parts.splice(..parts.len() - 1, [alias.to_string()]);
                }
            }
        }
        if shares_names {
            join.syntax.constraint = join.condition().map_or(Constraint::None, Constraint::On);
        }
        let wants_no_partner = join.keys.iter().any(|key| {
            !key.is_null_safe
                && join.where_terms[1]
                    .iter()
                    .any(|term| is_null_test_of(term, &key.sides[1]))
        });
        let kind = match &join.original.kind {
            JoinKind::Left if wants_no_partner => JoinKind::Anti,
            other => other.clone(),
        };
        Self {
            join,
            database,
            kind,
            filters,
            residual,
            sides,
            plain_sides,
        }
    }

    pub fn short_title(&self) -> String {
        let [left, right] = &self.join.origin.names;
        format!("{left} {} {right}", self.join.original.keywords())
    }

    pub fn title(&self) -> String {
        let condition = match (&self.join.original.constraint, &self.join.syntax.constraint) {
            (Constraint::Using(columns), _) => format!(" USING ({})", columns.join(", ")),
            (_, Constraint::On(condition)) => format!(" ON {condition}"),
            _ => String::new(),
        };
        self.short_title() + &condition
    }

    /// What the query calls `side`.
    pub fn name(&self, side: usize) -> &str {
        &self.join.origin.names[side]
    }

    /// Whether the join gives the rows of `side` that have no partner, and `WHERE` lets them pass.
    pub fn keeps(&self, side: usize) -> bool {
        self.kind.keeps_unmatched(Side::BOTH[side])
            && self.join.filters_on_padding[1 - side].is_empty()
    }

    /// What `key` is cast from on `side`, if that cast can fail.
    fn cast_source(key: &WrittenKey, side: usize) -> Option<(&Expr, &SqlType)> {
        match &key.sides[side].kind {
            ExprKind::Cast {
                value,
                to,
                is_try: false,
            } if *to != SqlType::String => Some((value, to)),
            _ if key.types[side] == SqlType::String && !key.common_type.has_collation() => {
                Some((&key.sides[side], &key.common_type)).filter(|(_, to)| **to != SqlType::String)
            }
            _ => None,
        }
    }

    /// One side's keys. One that fails its cast is NULL.
    pub fn keys(&self, side: usize) -> Vec<Expr> {
        let is_ansi = self.join.context.semantics.is_ansi;
        let lenient = |key: &WrittenKey| match Self::cast_source(key, side) {
            Some((value, to)) if is_ansi => try_cast(value.clone(), to.clone()),
            Some((value, to)) => value.clone().cast(to.clone()),
            None => key.sides[side].clone(),
        };
        self.join.keys.iter().map(lenient).collect()
    }

    /// The same, in the types that they are compared in.
    pub fn typed_keys(&self, side: usize) -> Vec<Expr> {
        let typed = |(own, key): (Expr, &WrittenKey)| {
            if key.types[side] == key.common_type {
                own
            } else {
                own.cast(key.common_type.clone())
            }
        };
        self.keys(side)
            .into_iter()
            .zip(&self.join.keys)
            .map(typed)
            .collect()
    }

    /// The first key of `side` that fails its cast, as text, if any can.
    pub fn uncast_key(&self, side: usize) -> Option<Expr> {
        let uncast = |(lenient, key): (Expr, &WrittenKey)| {
            let text = Self::cast_source(key, side)?
                .0
                .clone()
                .cast(SqlType::String);
            Some(call(
                "if",
                [is_null(lenient), text, crate::constants::text(None)],
            ))
        };
        let texts: Vec<Expr> = self
            .keys(side)
            .into_iter()
            .zip(&self.join.keys)
            .filter_map(uncast)
            .collect();
        (!texts.is_empty()).then(|| Expr::call("coalesce", texts))
    }

    /// The types that those keys are cast to.
    pub fn cast_types(&self, side: usize) -> Vec<String> {
        let types = self
            .join
            .keys
            .iter()
            .filter_map(|key| Self::cast_source(key, side));
        types.map(|(_, to)| to.to_string()).collect()
    }

    /// The keys as a question has named them in `table`.
    pub fn keys_in(&self, table: &str) -> Vec<Expr> {
        self.key_names()
            .iter()
            .map(|name| column(table, name))
            .collect()
    }

    pub fn key_names(&self) -> Vec<String> {
        numbered("tenon_k", self.join.keys.len())
    }

    /// The keys of `side` under those names.
    pub fn named_keys(&self, side: usize) -> Vec<Expr> {
        let named = self.typed_keys(side).into_iter().zip(self.key_names());
        named.map(|(key, name)| key.alias(&name)).collect()
    }

    /// The equalities between `left` and `right` keys, after their `cleaning`.
    pub fn equalities(&self, left: Vec<Expr>, right: Vec<Expr>, cleaning: &Cleaning) -> Vec<Expr> {
        let equality = |(key, (left, right)): (&WrittenKey, (Expr, Expr))| {
            key.equality([left, right].map(|own| cleaning.apply(own, &key.common_type)))
        };
        self.join
            .keys
            .iter()
            .zip(left.into_iter().zip(right))
            .map(equality)
            .collect()
    }

    /// The equalities between the sides.
    pub fn same_keys(&self, cleaning: &Cleaning) -> Vec<Expr> {
        self.equalities(self.keys(0), self.keys(1), cleaning)
    }

    /// The whole condition between the narrowed sides, if there is one.
    pub fn condition(&self) -> Option<Expr> {
        let rest = self.residual.iter().map(|term| term.expr.clone());
        Expr::all(self.same_keys(&Cleaning::NONE).into_iter().chain(rest))
    }

    /// Whether `keys` have a NULL that matches nothing.
    pub fn has_null(&self, keys: Vec<Expr>) -> Expr {
        let strict = keys
            .into_iter()
            .zip(&self.join.keys)
            .filter(|(_, key)| !key.is_null_safe);
        any(strict.map(|(own, _)| is_null(own)))
    }

    /// The rows of `side` that have a partner, or with an anti join that have none.
    pub fn rows_by_match(&self, side: usize, kind: JoinKind) -> Query {
        joined(
            self.sides[side].clone(),
            kind,
            self.sides[1 - side].clone(),
            self.condition(),
        )
    }

    /// The columns of `side`.
    pub fn fields(&self, side: usize) -> Result<Vec<Field>> {
        self.database
            .fields(&self.question(Vec::new(), all_of(self.sides[side].clone()).query()))
    }

    /// `rows` of `side` as [`WIDE`]: their keys, and then so many `columns` as `c0`, `c1` and so on.
    pub fn wide(&self, side: usize, rows: Query, columns: usize) -> Definition {
        let items = self.named_keys(side).into_iter().chain([Expr::star()]);
        Definition {
            columns: [self.key_names(), numbered("c", columns)].concat(),
            ..Definition::new(WIDE, select(items, rows).query())
        }
    }

    /// `body` under the `WITH` definitions that the join can see, and then `own` ones.
    pub fn in_context(&self, own: Vec<Definition>, body: Query) -> Query {
        let mut levels: Vec<Vec<Definition>> = Vec::new();
        for definition in self.join.definitions.iter().cloned().chain(own) {
            let fits = |other: &Definition| {
                !same_name(&other.name, &definition.name)
                    && other.is_recursive == definition.is_recursive
            };
            match levels.last_mut().filter(|level| level.iter().all(fits)) {
                Some(level) => level.push(definition),
                None => levels.push(vec![definition]),
            }
        }
        levels
            .into_iter()
            .rfold(body, |body, definitions| with(definitions, body))
    }

    /// The same, with the settings of the join's view.
    pub fn question(&self, own: Vec<Definition>, body: Query) -> Relation {
        Relation::InView(self.join.context.clone(), self.in_context(own, body))
    }

    pub fn ask(&self, own: Vec<Definition>, body: Query) -> Result<Vec<Row>> {
        self.database.ask(&self.question(own, body))
    }

    pub fn ask_one(&self, own: Vec<Definition>, body: Select) -> Result<Row> {
        self.database.ask_one(&self.question(own, body.query()))
    }

    pub fn count_rows(&self, rows: Query) -> Result<u128> {
        Ok(self
            .ask_one(Vec::new(), select([count_all().alias("n")], rows))?
            .count("n"))
    }
}

/// Whether `term` is `key IS NULL`, perhaps with another qualifier or none.
fn is_null_test_of(term: &Expr, key: &Expr) -> bool {
    match (
        term.as_call("isnull").map(|test| &test.args[0].kind),
        &key.kind,
    ) {
        (Some(ExprKind::Name(tested)), ExprKind::Name(key)) => tested
            .iter()
            .rev()
            .zip(key.iter().rev())
            .all(|(a, b)| same_name(a, b)),
        (tested, key) => tested == Some(key),
    }
}
