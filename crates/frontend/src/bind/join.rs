//! The joins of a `FROM`: their conditions, and the names that they leave in scope.

use std::sync::Arc;

use tenon_compute::compare::Comparison;
use tenon_compute::{Error, Result, quote_name};
use tenon_plan::{Attribute, Expr, Join, JoinKind, JoinOrigin, Plan, Side, name_of_joined};

use super::block::{Block, Clause};
use super::expression::Value;
use super::hint::FromClause;
use super::scope::{Named, Scope};
use super::{Binder, Bound, same_name, suggestion};
use crate::syntax::{self, At, Constraint, Relation};

/// The columns that `USING` or `NATURAL` pairs.
pub fn shared_columns(constraint: &Constraint, scopes: [&Scope; 2]) -> Result<Vec<[Named; 2]>> {
    let mut names: Vec<&String> = Vec::new();
    match constraint {
        Constraint::Using(listed) => names.extend(listed),
        Constraint::Natural => {
            for name in scopes[0].visible().map(|column| &column.name) {
                if scopes[1]
                    .visible()
                    .any(|other| same_name(&other.name, name))
                    && !names.iter().any(|other| same_name(other, name))
                {
                    names.push(name);
                }
            }
        }
        Constraint::On(_) | Constraint::None => {}
    }
    // Where a side has the name twice, Spark takes the first.
    let find = |name: &str, side: Side| {
        let scope = scopes[side as usize];
        scope
            .visible()
            .find(|column| same_name(&column.name, name))
            .cloned()
            .ok_or_else(|| {
                let message = format!(
                    "The {side} side of the join has no column {}.{}",
                    quote_name(name),
                    suggestion(&quote_name(name), scope.spellings(false))
                );
                Error::new("UNRESOLVED_USING_COLUMN_FOR_JOIN", message)
            })
    };
    names
        .into_iter()
        .map(|name| Ok([find(name, Side::Left)?, find(name, Side::Right)?]))
        .collect()
}

/// What messages call the sides of a join.
pub(super) fn side_names(scopes: [&Scope; 2]) -> [String; 2] {
    Side::BOTH.map(
        |side| match scopes[side as usize].relation_names().as_slice() {
            [] if scopes[side.other() as usize].relation_names().is_empty() => {
                format!("the {side} subquery")
            }
            [] => "the subquery".to_string(),
            names => name_of_joined(names),
        },
    )
}

impl Binder<'_> {
    /// What follows `FROM`, or a part of it.
    pub(super) fn source(&mut self, relation: &Relation, from: &mut FromClause) -> Result<Bound> {
        match relation {
            Relation::Join(join) => self
                .join(join, from)
                .map_err(|error| error.at(self.place(join.at))),
            Relation::Pivot {
                input,
                aggregates,
                columns,
                values,
            } => {
                from.filter = None;
                self.source(input, from)
                    .and_then(|input| self.pivot(input, aggregates, columns, values))
            }
            Relation::Unpivot {
                input,
                values,
                name,
                columns,
                include_nulls,
            } => {
                from.filter = None;
                self.source(input, from)
                    .and_then(|input| self.unpivot(input, values, name, columns, *include_nulls))
            }
            // A filter on a DataFrame's join is to a diagnosis what WHERE is in SQL.
            Relation::Frame(id, input)
                if self.written_joins.is_some() && matches!(**input, Relation::Join(_)) =>
            {
                self.data_frame(*id, input, from.filter)
            }
            _ => self.relation(relation).map(|Bound { plan, scope }| Bound {
                plan: from.apply(relation, &scope, plan),
                scope,
            }),
        }
    }

    fn join(&mut self, written: &syntax::Join, from: &mut FromClause) -> Result<Bound> {
        let kind = &written.kind;
        let mut left = self.source(&written.sides[0], from)?;
        let mut right = if written.is_lateral {
            check_lateral_kind(written)?;
            if let Some(generated) = self.lateral_view(written, &mut left)? {
                return Ok(generated);
            }
            self.lateral_source(&written.sides[1], &left.scope, from)?
        } else {
            self.source(&written.sides[1], from)?
        };
        check_natural_kind(written)?;
        self.check_join_sides(written, [&mut left.plan, &mut right.plan])?;
        if written.is_lateral {
            check_lateral_is_deterministic(&mut right.plan)?;
        }

        let origin = self.join_origin(written, &left.scope, &right.scope);
        let mut join = Join {
            origin: Some(origin.clone()),
            position: self.place(written.at),
            is_dependent: written.is_lateral && !right.plan.outer_columns().is_empty(),
            ..Join::new(kind.clone(), Vec::new())
        };
        let shared = shared_columns(&written.constraint, [&left.scope, &right.scope])?;
        self.has_wide_natural_join |= written.constraint == Constraint::Natural && shared.len() > 1;
        let both: Scope = left
            .scope
            .columns
            .iter()
            .chain(&right.scope.columns)
            .cloned()
            .collect();
        let clause = if written.is_lateral {
            Clause::LateralOn
        } else {
            Clause::On
        };
        let block = Block {
            clause,
            ..Block::over(both)
        };
        let (conjuncts, block) =
            self.within(block, |binder| binder.join_conjuncts(written, &shared))?;
        if let Some(closest) = &written.closest {
            join.closest = Some(Box::new(self.closest(written, closest, [&left, &right])?));
            join.kind = JoinKind::Closest;
        } else {
            self.record_join(written, origin, [&left, &right], from)?;
        }
        let plan = join_plans([left.plan, right.plan], join, conjuncts, &block)?;
        let scope = if kind.gives_pairs() {
            block.scope
        } else {
            left.scope
        };
        self.with_merged_keys(Bound { plan, scope }, kind, shared, written.at)
    }

    /// The right side of a lateral join, which can read the columns of `left`.
    fn lateral_source(
        &mut self,
        relation: &Relation,
        left: &Scope,
        from: &mut FromClause,
    ) -> Result<Bound> {
        let first_read = self.outer_names.len();
        let block = Block::over(left.clone());
        let (right, _) = self.within(block, |binder| binder.source(relation, from))?;
        self.outer_names.truncate(first_read);
        Ok(right)
    }

    fn join_origin(&self, written: &syntax::Join, left: &Scope, right: &Scope) -> Arc<JoinOrigin> {
        let outer_view = self.view_place.and(self.views.first());
        let hint_name = outer_view
            .and_then(|name| name.last().cloned())
            .or_else(|| right.relation_names().pop())
            .or_else(|| left.relation_names().pop());
        Arc::new(JoinOrigin {
            names: side_names([left, right]),
            hint_name,
            is_cross: written.is_cross,
        })
    }

    /// The conjuncts of `ON`, or else an equality for each pair of `shared` columns.
    fn join_conjuncts(
        &mut self,
        written: &syntax::Join,
        shared: &[[Named; 2]],
    ) -> Result<Vec<Expr>> {
        if let Constraint::On(on) = &written.constraint {
            let condition = self.condition(on, "ON")?;
            self.check_join_condition(&condition)
                .map_err(|error| error.at(self.place(on.at)))?;
            return Ok(condition.into_conjuncts());
        }
        let value = |column: &Named| Value::new(column.attribute.expr(), &column.name);
        let mut equalities = Vec::new();
        for [left, right] in shared {
            equalities.push(self.compare(
                Comparison::Eq,
                &value(left),
                &value(right),
                written.at,
            )?);
        }
        Ok(equalities)
    }

    /// A generator needs no join: it runs on the left side's rows.
    fn lateral_view(&mut self, join: &syntax::Join, left: &mut Bound) -> Result<Option<Bound>> {
        let (function, alias, columns) = match &*join.sides[1] {
            Relation::Aliased {
                input,
                name,
                columns,
                ..
            } => (&**input, name.as_slice(), columns.as_slice()),
            other => (other, &[][..], &[][..]),
        };
        let Relation::Function {
            name,
            args,
            is_outer,
            at,
        } = function
        else {
            return Ok(None);
        };
        if join.constraint != Constraint::None
            || join.closest.is_some()
            || name == "range"
            || args
                .iter()
                .any(|arg| super::user_function::as_table(arg).is_some())
            || self.routine(name)?.is_some()
        {
            return Ok(None);
        }
        let input = Bound {
            plan: std::mem::replace(&mut left.plan, Plan::one_row()),
            scope: left.scope.clone(),
        };
        let (plan, added) = self.generated(
            input,
            name,
            args,
            *is_outer || join.kind == JoinKind::Left,
            *at,
        )?;
        let added = self.renamed(added, columns, *at)?.qualified(alias);
        Ok(Some(Bound {
            plan,
            scope: left.scope.columns.drain(..).chain(added.columns).collect(),
        }))
    }

    /// Puts one column for each of the `shared` pairs first. The others of a pair stay reachable by
    /// qualified name.
    fn with_merged_keys(
        &mut self,
        joined: Bound,
        kind: &JoinKind,
        shared: Vec<[Named; 2]>,
        at: At,
    ) -> Result<Bound> {
        let mut keys = Vec::new();
        let mut merged = Vec::new();
        for [left, right] in &shared {
            keys.push(match kind {
                JoinKind::Right => right.clone(),
                JoinKind::Full => {
                    let value = self.apply(
                        "coalesce",
                        [left, right]
                            .map(|key| Value::new(key.attribute.expr(), &key.name))
                            .into(),
                        at,
                    )?;
                    let attribute = Attribute::new(&*left.name, value.data_type().clone());
                    merged.push((attribute.clone(), value.expr));
                    Named::new(&left.name, attribute)
                }
                _ => left.clone(),
            });
        }
        let is_among = |column: &Named, others: &[Named]| {
            others
                .iter()
                .any(|other| other.attribute == column.attribute && other.name == column.name)
        };
        let paired: Vec<Named> = (0..2)
            .flat_map(|side| shared.iter().map(move |pair| pair[side].clone()))
            .collect();
        let hidden = paired
            .iter()
            .filter(|key| kind.gives_pairs() && !is_among(key, &keys))
            .map(|key| Named {
                is_hidden: true,
                ..key.clone()
            });
        let others: Vec<Named> = hidden
            .chain(
                joined
                    .scope
                    .columns
                    .into_iter()
                    .filter(|column| !is_among(column, &paired)),
            )
            .collect();
        Ok(Bound {
            plan: joined.plan.extend(merged),
            scope: keys.into_iter().chain(others).collect(),
        })
    }
}

/// The join of `sides` on `conjuncts`, whose subqueries are pending in `block`.
pub(super) fn join_plans(
    mut sides: [Plan; 2],
    mut join: Join,
    conjuncts: Vec<Expr>,
    block: &Block,
) -> Result<Plan> {
    let columns = sides.each_ref().map(Plan::output_set);
    for (column, _) in &block.pending {
        let read = block.columns_behind(&column.expr());
        let side = match columns.each_ref().map(|side| !read.is_disjoint(side)) {
            [true, true] => return Err(super::placement::subquery_of_both_sides()),
            [reads_left, _] => &mut sides[usize::from(!reads_left)],
        };
        *side = block.attach(
            std::mem::replace(side, Plan::one_row()),
            vec![column.clone()],
            None,
        )?;
    }
    let [left, right] = sides;
    join.add_conjuncts(conjuncts, &left.output_set(), &right.output_set());
    Ok(left.join(right, join))
}

fn check_lateral_kind(join: &syntax::Join) -> Result<()> {
    let shares_columns = matches!(join.constraint, Constraint::Using(_) | Constraint::Natural);
    if join.kind.keeps_unmatched(Side::Right) || !join.kind.gives_pairs() || shares_columns {
        return Err(Error::new(
            "INVALID_LATERAL_JOIN_TYPE",
            "LATERAL goes with an inner, left or cross join, and not with USING or NATURAL.",
        ));
    }
    Ok(())
}

fn check_natural_kind(join: &syntax::Join) -> Result<()> {
    if join.constraint == Constraint::Natural && (!join.kind.gives_pairs() || join.is_cross) {
        let message = format!("NATURAL does not go with {}.", join.keywords());
        return Err(Error::new("INCOMPATIBLE_JOIN_TYPES", message));
    }
    Ok(())
}

fn check_lateral_is_deterministic(subquery: &mut Plan) -> Result<()> {
    if subquery.any_expression(Expr::is_volatile) {
        let error = Error::new(
            "UNSUPPORTED_SUBQUERY_EXPRESSION_CATEGORY.NON_DETERMINISTIC_LATERAL_SUBQUERIES",
            "A LATERAL subquery cannot be random.",
        );
        return Err(error.with_hint("Call the function in the select list."));
    }
    Ok(())
}
