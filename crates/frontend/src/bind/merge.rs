//! `MERGE`, `UPDATE` and `DELETE` as a query that gives the changes.
//!
//! The target is joined with the source, and each row gets the number of the first clause that
//! applies to it. That number then chooses its [`RowAction`] and the value of each column:
//!
//! ```text
//! Project   CASE clause WHEN 0 THEN s.v WHEN 1 THEN 0 END, …, t.id, CASE clause WHEN 0 THEN update …
//!   Extend  clause = CASE WHEN matched AND s.v > t.v THEN 0 WHEN NOT matched THEN 1 END
//!     Join  target t RIGHT JOIN source s
//! ```
//!
//! Rows that stay as they are do not pass through, apart from the ids of matched ones.

use std::sync::Arc;

use tenon_compute::compare::Comparison;
use tenon_compute::{Error, Field, Result, SqlType, quote_name};
use tenon_plan::{
    Attribute, ColumnDefinition, Expr, Join, JoinOrigin, Plan, ROW_ID, RowAction, Table,
};

use super::block::{Block, Clause};
use super::join::{join_plans, side_names};
use super::members::in_order_of;
use super::scope::{Named, Scope};
use super::{Binder, Bound, BoundQuery, quote_path, same_name, suggestion};
use crate::syntax::{
    self, ExprKind, Merge, MergeAction, MergeClause, MergeSource, TableName, When,
};

/// The table that is changed.
pub struct MergeTarget<'a> {
    /// Its rows, with [`ROW_ID`] as the last column.
    pub rows: Arc<dyn Table>,
    /// Its full name.
    pub qualifier: Vec<String>,
    /// Its columns.
    pub columns: &'a [ColumnDefinition],
}

/// The joined rows, and what each kind of clause sees of them.
struct Joined {
    plan: Plan,
    target: Scope,
    source: Scope,
    row_id: Attribute,
    /// Whether a row has one of the target, and one of the source.
    has_target: Expr,
    has_source: Expr,
}

impl Joined {
    fn scope(&self, when: When) -> Scope {
        let target = self
            .target
            .columns
            .iter()
            .filter(|_| when != When::NotMatched);
        let source = self
            .source
            .columns
            .iter()
            .filter(|_| when != When::NotMatchedBySource);
        target.chain(source).cloned().collect()
    }

    fn is(&self, when: When) -> Expr {
        match when {
            When::Matched => Expr::and([self.has_target.clone(), self.has_source.clone()]),
            When::NotMatched => self.has_target.clone().negated(),
            When::NotMatchedBySource => self.has_source.clone().negated(),
        }
    }
}

struct BoundClause {
    applies: Expr,
    action: RowAction,
    /// One for each column, unless the row is deleted.
    values: Vec<Expr>,
}

/// A value for a member of a column, or with an empty path for the column.
type Assignment<'a> = (&'a [String], &'a syntax::Expr);

fn action_value(action: RowAction) -> Expr {
    Expr::literal(action as i32)
}

impl Binder<'_> {
    /// The changes that `merge` makes: the target's columns, the old row's id and the action.
    pub fn changes(mut self, merge: &Merge, target: &MergeTarget) -> Result<BoundQuery> {
        let bound = self.with(&merge.definitions, |binder| binder.merged(merge, target))?;
        Ok(self.finish(bound))
    }

    fn merged(&mut self, merge: &Merge, target: &MergeTarget) -> Result<Bound> {
        let mut joined = self.joined(merge, target)?;
        let mut clauses = Vec::new();
        for clause in &merge.clauses {
            let bound = self.merge_clause(merge, clause, target.columns, &mut joined);
            clauses.push(bound.map_err(|error| error.at(self.place(clause.at)))?);
        }
        let numbers = clauses
            .iter()
            .zip(0..)
            .map(|(clause, number)| (clause.applies.clone(), Expr::literal(number)));
        let chosen = Attribute::new("clause", SqlType::Int);
        let choice = Expr::case(numbers, Expr::null(SqlType::Int));
        let mut wanted = vec![chosen.expr().null_test().negated()];
        if merge.source.is_some() && !merge.allows_repeated_matches() {
            wanted.push(joined.is(When::Matched));
        }
        let plan = joined
            .plan
            .extend(vec![(chosen.clone(), choice)])
            .filter(Expr::or(wanted).into_conjuncts());

        let by_clause = |value_of: &dyn Fn(&BoundClause) -> Option<Expr>, otherwise: Expr| {
            let branch = |(clause, number): (&BoundClause, i32)| {
                Some((
                    chosen.expr().compare(Comparison::Eq, Expr::literal(number)),
                    value_of(clause)?,
                ))
            };
            let branches: Vec<(Expr, Expr)> = clauses.iter().zip(0..).filter_map(branch).collect();
            (branches, otherwise)
        };
        let mut items = Vec::new();
        for (position, column) in target.columns.iter().enumerate() {
            let null = Expr::null(column.field.data_type.clone());
            let (branches, null) = by_clause(&|clause| clause.values.get(position).cloned(), null);
            // The values of a row that is not written do not matter.
            let value = match branches.first() {
                Some((_, first))
                    if first.as_column().is_some()
                        && branches.iter().all(|(_, own)| own == first) =>
                {
                    first.clone()
                }
                _ => Expr::case(branches, null),
            };
            items.push((
                Attribute::new(&*column.field.name, value.data_type.clone()),
                value,
            ));
        }
        let (branches, keep) = by_clause(
            &|clause| Some(action_value(clause.action)),
            action_value(RowAction::Keep),
        );
        items.push((
            Attribute::new(ROW_ID, SqlType::BigInt),
            joined.row_id.expr(),
        ));
        items.push((
            Attribute::new("action", SqlType::Int),
            Expr::case(branches, keep),
        ));
        Ok(Bound {
            scope: Scope::of(items.iter().map(|(column, _)| column.clone())),
            plan: plan.project(items),
        })
    }

    fn joined(&mut self, merge: &Merge, target: &MergeTarget) -> Result<Joined> {
        let alias = merge.alias.clone().map(|alias| vec![alias]);
        let Bound { plan, mut scope } = self.scan(
            target.rows.clone(),
            alias.as_ref().unwrap_or(&target.qualifier),
        )?;
        let row_id = scope
            .columns
            .pop()
            .ok_or_else(|| Error::internal("A target has no ids."))?
            .attribute;
        let alone = Joined {
            plan,
            target: scope,
            source: Scope::default(),
            row_id,
            has_target: Expr::literal(true),
            has_source: Expr::literal(true),
        };
        match &merge.source {
            Some(source) => self.with_source(alone, merge, source),
            None => Ok(alone),
        }
    }

    fn with_source(
        &mut self,
        mut joined: Joined,
        merge: &Merge,
        source: &MergeSource,
    ) -> Result<Joined> {
        let Bound { mut plan, scope } = self.relation(&source.rows)?;
        joined.source = scope;
        if merge.has(When::NotMatched) {
            joined.has_target = joined.row_id.expr().null_test().negated();
        }
        if merge.has(When::NotMatchedBySource) {
            let mark = Attribute::new("is_source", SqlType::Boolean);
            joined.has_source = mark.expr().null_test().negated();
            plan = plan.extend(vec![(mark, Expr::literal(true))]);
        }
        let block = Block {
            clause: Clause::On,
            ..Block::over(joined.scope(When::Matched))
        };
        let (condition, block) = self.within(block, |binder| {
            let condition = binder.condition(&source.on, "ON")?;
            binder.check_join_condition(&condition).map(|()| condition)
        })?;
        let origin = JoinOrigin {
            names: side_names([&joined.target, &joined.source]),
            hint_name: joined.source.relation_names().pop(),
            is_cross: false,
        };
        let join = Join {
            origin: Some(Arc::new(origin)),
            position: self.place(source.on.at),
            ..Join::new(merge.join_kind(), Vec::new())
        };
        joined.plan = join_plans(
            [joined.plan, plan],
            join,
            condition.into_conjuncts(),
            &block,
        )?;
        Ok(joined)
    }

    fn merge_clause(
        &mut self,
        merge: &Merge,
        clause: &MergeClause,
        columns: &[ColumnDefinition],
        joined: &mut Joined,
    ) -> Result<BoundClause> {
        let block = Block::over(joined.scope(clause.when));
        let ((condition, values), block) = self.within(block, |binder| {
            let keyword = if merge.source.is_some() {
                "WHEN"
            } else {
                "WHERE"
            };
            let condition = clause
                .condition
                .as_ref()
                .map(|condition| binder.condition(condition, keyword));
            Ok((
                condition.transpose()?,
                binder.clause_values(merge, clause, columns, joined)?,
            ))
        })?;
        let mut plan = std::mem::replace(&mut joined.plan, Plan::one_row());
        let mut applies = Expr::and([joined.is(clause.when)].into_iter().chain(condition));
        // As a filter, the condition reaches the scan and skips files.
        if merge.source.is_none() {
            plan = block.filter(
                plan,
                std::mem::replace(&mut applies, Expr::literal(true)),
                None,
            )?;
        }
        let read = [applies.columns(), Expr::columns_of(&values)].concat();
        joined.plan = block.attach(plan, read, None)?;
        let action = match (&clause.action, clause.when) {
            (MergeAction::Delete, _) => RowAction::Delete,
            (_, When::NotMatched) => RowAction::Insert,
            _ => RowAction::Update,
        };
        Ok(BoundClause {
            applies,
            action,
            values,
        })
    }

    /// The value that `clause` gives to each of `columns`.
    fn clause_values(
        &mut self,
        merge: &Merge,
        clause: &MergeClause,
        columns: &[ColumnDefinition],
        joined: &Joined,
    ) -> Result<Vec<Expr>> {
        let assignments = match &clause.action {
            MergeAction::Delete => return Ok(Vec::new()),
            MergeAction::Assign(assignments) => Some(by_column(assignments, &joined.target)?),
            MergeAction::AssignAll => None,
        };
        let mut values = Vec::new();
        for (position, (column, old)) in columns.iter().zip(&joined.target.columns).enumerate() {
            let given = match assignments.as_ref().map(|all| all[position].as_slice()) {
                None => same_named(&joined.source, &column.field, merge.evolves_schema)?,
                Some([]) => None,
                Some([([], value)]) if is_default(value, &self.block().scope) => {
                    Some(self.default_value(column)?)
                }
                Some(parts) => {
                    let whole = assembled(ExprKind::Name(old.path()).into(), &column.field, parts)?;
                    Some(self.expression(&whole)?.expr)
                }
            };
            values.push(match given {
                Some(value) => self.stored(
                    in_order_of(value, &column.field, merge.evolves_schema)?,
                    column,
                )?,
                None if clause.when == When::NotMatched => self.default_value(column)?,
                None => old.attribute.expr(),
            });
        }
        Ok(values)
    }

    /// `rows`, which start with a table's columns, and then the number of the first of `checks` that
    /// is not true of each.
    pub fn with_failed_check(
        mut self,
        mut rows: BoundQuery,
        width: usize,
        checks: &[syntax::Expr],
    ) -> Result<BoundQuery> {
        let columns = rows.columns[..width].iter();
        let scope = columns
            .map(|(name, column)| Named::new(name, column.clone()))
            .collect();
        let (branches, block) = self.within(Block::over(scope), |binder| {
            let mut branches = Vec::new();
            for (check, number) in checks.iter().zip(0..) {
                let holds = Expr::coalesce(vec![
                    binder.condition(check, "CHECK")?,
                    Expr::literal(false),
                ]);
                branches.push((holds.negated(), Expr::literal(number)));
            }
            Ok(branches)
        })?;
        let failed = Expr::case(branches, Expr::null(SqlType::Int));
        if !block.pending.is_empty() || failed.is_volatile() {
            let message = "A CHECK takes no subquery and nothing random.";
            return Err(Error::new(
                "DELTA_UNSUPPORTED_EXPRESSION_CHECK_CONSTRAINT",
                message,
            ));
        }
        let action = rows.columns[width + 1].1.expr();
        let is_written = action.compare(Comparison::GtEq, action_value(RowAction::Update));
        let column = Attribute::new("failed_check", SqlType::Int);
        let value = Expr::case([(is_written, failed)], Expr::null(SqlType::Int));
        rows.plan = rows.plan.extend(vec![(column.clone(), value)]);
        rows.columns.push((column.label.to_string(), column));
        Ok(rows)
    }
}

impl BoundQuery {
    /// The changes that insert these rows, as [`Binder::changes`] gives them.
    pub fn as_inserts(mut self) -> Self {
        let added = vec![
            (
                Attribute::new(ROW_ID, SqlType::BigInt),
                Expr::null(SqlType::BigInt),
            ),
            (
                Attribute::new("action", SqlType::Int),
                action_value(RowAction::Insert),
            ),
        ];
        self.columns.extend(
            added
                .iter()
                .map(|(column, _)| (column.label.to_string(), column.clone())),
        );
        self.plan = self.plan.extend(added);
        self
    }
}

/// Whether `value` is the word `DEFAULT`, and no column of `scope`.
fn is_default(value: &syntax::Expr, scope: &Scope) -> bool {
    value.as_word().is_some_and(|word| {
        word.eq_ignore_ascii_case("default") && matches!(scope.find(&[word.to_string()]), Ok(None))
    })
}

/// The column of `source` that `*` gives to `column`. It `may_lack` one.
fn same_named(source: &Scope, column: &Field, may_lack: bool) -> Result<Option<Expr>> {
    match source.find(std::slice::from_ref(&column.name))? {
        Some((found, _)) => Ok(Some(found.attribute.expr())),
        None if may_lack => Ok(None),
        None => {
            let message = format!(
                "* needs a column {} in the source.",
                quote_name(&column.name)
            );
            Err(Error::new("DELTA_MERGE_UNRESOLVED_EXPRESSION", message)
                .with_hint("Name the columns, or say MERGE WITH SCHEMA EVOLUTION."))
        }
    }
}

/// For each column of `target`, those of `assignments` that are to it or to its members.
fn by_column<'a>(
    assignments: &'a [(TableName, syntax::Expr)],
    target: &Scope,
) -> Result<Vec<Vec<Assignment<'a>>>> {
    let mut sorted = vec![Vec::new(); target.columns.len()];
    for (TableName { parts, at }, value) in assignments {
        let unknown = || {
            let path = quote_path(parts);
            let advice = suggestion(&path, target.spellings(false));
            let message = format!("The target has no column {path}.{advice}");
            Error::new("UNRESOLVED_COLUMN.WITH_SUGGESTION", message).at(at.0)
        };
        let (column, used) = target.find(parts)?.ok_or_else(unknown)?;
        let position = target
            .columns
            .iter()
            .position(|own| own.attribute == column.attribute);
        sorted[position.ok_or_else(unknown)?].push((&parts[used..], value));
    }
    Ok(sorted)
}

/// The value of `field` once it has had `assignments`. What they leave out comes from `old`.
fn assembled(old: syntax::Expr, field: &Field, assignments: &[Assignment]) -> Result<syntax::Expr> {
    let name = quote_name(&field.name);
    let members = match (assignments, &field.data_type) {
        ([], _) => return Ok(old),
        ([([], value)], _) => return Ok((*value).clone()),
        _ if assignments.iter().any(|(path, _)| path.is_empty()) => {
            return Err(Error::new(
                "DELTA_CONFLICT_SET_COLUMN",
                format!("{name} is set twice."),
            ));
        }
        (_, SqlType::Struct(members)) => members,
        _ => {
            return Err(Error::new(
                "DELTA_UNSUPPORTED_FIELD_UPDATE_NON_STRUCT",
                format!("{name} is no struct."),
            ));
        }
    };
    let is_member = |wanted: &str| members.iter().any(|member| same_name(&member.name, wanted));
    if let Some((path, _)) = assignments.iter().find(|(path, _)| !is_member(&path[0])) {
        return Err(Error::new(
            "FIELD_NOT_FOUND",
            format!("{name} has no member {}.", quote_name(&path[0])),
        ));
    }
    let mut args = Vec::new();
    for member in members.iter() {
        let own = assignments
            .iter()
            .filter(|(path, _)| same_name(&path[0], &member.name));
        let own: Vec<Assignment> = own.map(|(path, value)| (&path[1..], *value)).collect();
        let old = ExprKind::Member(Box::new(old.clone()), member.name.clone());
        args.push(syntax::Expr::literal(member.name.as_str()));
        args.push(assembled(old.into(), member, &own)?);
    }
    Ok(syntax::Expr::call("named_struct", args))
}
