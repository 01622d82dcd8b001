//! `MERGE`, and `UPDATE` and `DELETE`, which are merges without a source.

use std::sync::Arc;

use tenon_compute::{Error, Result};
use tenon_plan::JoinKind;

use super::{At, Constraint, Definition, Expr, Join, Query, Relation, Select, TableName};

/// A statement that changes single rows of a table.
#[derive(Clone)]
pub struct Merge {
    /// Those of its `WITH`.
    pub definitions: Vec<Definition>,
    /// The target.
    pub table: TableName,
    /// The target's alias.
    pub alias: Option<String>,
    /// What follows `USING`. Without it, every row of the target counts as matched.
    pub source: Option<MergeSource>,
    /// Each row gets the first that applies.
    pub clauses: Vec<MergeClause>,
    /// Whether the target gets the columns that it lacks.
    pub evolves_schema: bool,
}

/// The rows that a merge brings.
#[derive(Clone)]
pub struct MergeSource {
    /// The rows.
    pub rows: Query,
    /// What pairs them with the target's.
    pub on: Expr,
}

/// `WHEN … THEN …`.
#[derive(Clone)]
#[allow(missing_docs)]
pub struct MergeClause {
    pub when: When,
    pub condition: Option<Expr>,
    pub action: MergeAction,
    pub at: At,
}

/// The rows that a clause is for.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum When {
    /// Pairs.
    Matched,
    /// Rows of the source alone. They are inserted.
    NotMatched,
    /// Rows of the target alone.
    NotMatchedBySource,
}

/// What a clause does.
#[derive(Clone)]
pub enum MergeAction {
    /// `DELETE`.
    Delete,
    /// Gives values to these columns, or members of them.
    Assign(Vec<(TableName, Expr)>),
    /// `*`: gives each column the value of the source's column of its name.
    AssignAll,
}

impl MergeClause {
    /// Refuses this clause if `last`, the one before it, leaves it no rows.
    pub fn check_reachable_after(&self, last: &Self) -> Result<()> {
        if self.when != last.when || last.condition.is_some() {
            return Ok(());
        }
        let kind = match self.when {
            When::Matched => "MATCHED",
            When::NotMatched => "NOT_MATCHED_BY_TARGET",
            When::NotMatchedBySource => "NOT_MATCHED_BY_SOURCE",
        };
        let message = "Of several clauses of one kind, only the last may be without a condition.";
        Err(Error::new(format!("NON_LAST_{kind}_CLAUSE_OMIT_CONDITION"), message).at(last.at.0))
    }
}

impl Merge {
    /// `UPDATE` or `DELETE`, of the rows for which `condition` holds.
    pub fn without_source(table: TableName, condition: Option<Expr>, action: MergeAction) -> Self {
        Self {
            clauses: vec![MergeClause {
                when: When::Matched,
                condition,
                action,
                at: table.at,
            }],
            definitions: Vec::new(),
            table,
            alias: None,
            source: None,
            evolves_schema: false,
        }
    }

    /// The statement's first word.
    pub fn verb(&self) -> &'static str {
        match (
            &self.source,
            self.clauses.first().map(|clause| &clause.action),
        ) {
            (Some(_), _) => "MERGE",
            (None, Some(MergeAction::Delete)) => "DELETE",
            (None, _) => "UPDATE",
        }
    }

    /// Whether it has a clause for these rows.
    pub fn has(&self, when: When) -> bool {
        self.clauses.iter().any(|clause| clause.when == when)
    }

    /// The join of the target with the source that gives all rows which a clause is for.
    pub fn join_kind(&self) -> JoinKind {
        match (
            self.has(When::NotMatchedBySource),
            self.has(When::NotMatched),
        ) {
            (false, false) => JoinKind::Inner,
            (true, false) => JoinKind::Left,
            (false, true) => JoinKind::Right,
            (true, true) => JoinKind::Full,
        }
    }

    /// Whether several rows of the source may match one of the target. As in Delta, they may only
    /// if it could not matter which comes first.
    pub fn allows_repeated_matches(&self) -> bool {
        let mut matched = self
            .clauses
            .iter()
            .filter(|clause| clause.when == When::Matched);
        match matched.next() {
            Some(first) => first.condition.is_none() && matches!(first.action, MergeAction::Delete),
            None => !self.has(When::NotMatchedBySource),
        }
    }

    /// `body`, within the statement's `WITH`.
    pub fn within_definitions(&self, body: Query) -> Query {
        if self.definitions.is_empty() {
            return body;
        }
        Arc::new(Relation::With {
            definitions: self.definitions.clone(),
            body,
        })
    }

    /// `SELECT * FROM` the source, if there is one.
    pub fn source_query(&self) -> Option<Query> {
        let select = Select::of(vec![Expr::star()], self.source.as_ref()?.rows.clone());
        Some(self.within_definitions(Arc::new(select.into())))
    }

    /// The inner join of the source, if there is one, with `target` under the target's name.
    pub fn matches(&self, target: Query) -> Option<Join> {
        let source = self.source.as_ref()?;
        let target = Relation::Aliased {
            input: target,
            name: self.alias.as_ref().or(self.table.parts.last()).cloned(),
            columns: Vec::new(),
            at: self.table.at,
        };
        Some(Join {
            constraint: Constraint::On(source.on.clone()),
            at: source.on.at,
            ..Join::new(Arc::new(target), JoinKind::Inner, source.rows.clone())
        })
    }
}
