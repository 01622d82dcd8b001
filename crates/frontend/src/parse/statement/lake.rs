//! The statements that need a table with a log: `MERGE`, `UPDATE` and `DELETE`, and Delta's own.

use sqlparser::tokenizer::Token;
use tenon_compute::{Error, Result};
use tenon_plan::LakeFormat;

use crate::parse::cursor::Cursor;
use crate::parse::syntax_error;
use crate::parse::tokens::is_any;
use crate::syntax::{
    Expr, Maintenance, Merge, MergeAction, MergeClause, MergeSource, Statement, TableName, When,
};

/// What follows `WHEN`, the longer of two spellings first.
const WHENS: [(&str, When); 4] = [
    ("MATCHED", When::Matched),
    ("NOT MATCHED BY SOURCE", When::NotMatchedBySource),
    ("NOT MATCHED BY TARGET", When::NotMatched),
    ("NOT MATCHED", When::NotMatched),
];

impl Cursor<'_, '_> {
    /// Whether `MERGE`, `UPDATE` or `DELETE` comes next, perhaps after a `WITH`.
    pub(super) fn sees_merge(&self) -> bool {
        const VERBS: &str = "MERGE|UPDATE|DELETE";
        let follows_definitions = |index: usize| {
            *self.token_at(index) == Token::LParen
                && is_any(self.token_at(self.index_after(index)), VERBS)
        };
        let outside_selects = |index: &usize| !is_any(self.token_at(*index), "SELECT|FROM");
        self.sees(VERBS)
            || (self.sees("WITH")
                && self
                    .outer_indexes()
                    .take_while(outside_selects)
                    .any(follows_definitions))
    }

    pub(super) fn merge(&mut self) -> Result<Merge> {
        let definitions = self.after("WITH", Self::definitions)?.unwrap_or_default();
        let merge = if self.eat("MERGE") {
            self.merge_into()?
        } else {
            self.update_or_delete()?
        };
        Ok(Merge {
            definitions,
            ..merge
        })
    }

    fn update_or_delete(&mut self) -> Result<Merge> {
        let is_update = self.eat("UPDATE");
        if !is_update {
            self.expect("DELETE FROM")?;
        }
        let table = self.table_or_path()?;
        let alias = self.target_alias()?;
        let action = if is_update {
            self.expect("SET")?;
            MergeAction::Assign(self.assignments()?)
        } else {
            MergeAction::Delete
        };
        let condition = self.after("WHERE", Self::expression)?;
        Ok(Merge {
            alias,
            ..Merge::without_source(table, condition, action)
        })
    }

    fn merge_into(&mut self) -> Result<Merge> {
        let evolves_schema = self.eat("WITH SCHEMA EVOLUTION");
        self.expect("INTO")?;
        let table = self.table_or_path()?;
        let alias = self.target_alias()?;
        self.expect("USING")?;
        let rows = self.aliased_source()?;
        self.expect("ON")?;
        let on = self.expression()?;
        let mut clauses: Vec<MergeClause> = Vec::new();
        while self.sees("WHEN") {
            let clause = self.merge_clause()?;
            if let Some(last) = clauses.last() {
                check_follows(&clause, last)?;
            }
            clauses.push(clause);
        }
        if clauses.is_empty() {
            return Err(
                Error::new("MERGE_WITHOUT_WHEN", "MERGE needs a WHEN clause.").at(self.place().0),
            );
        }
        Ok(Merge {
            definitions: Vec::new(),
            table,
            alias,
            source: Some(MergeSource { rows, on }),
            clauses,
            evolves_schema,
        })
    }

    fn target_alias(&mut self) -> Result<Option<String>> {
        let has_alias = self.eat("AS") || (self.sees_alias() && !self.sees("SET"));
        has_alias.then(|| self.word()).transpose()
    }

    fn merge_clause(&mut self) -> Result<MergeClause> {
        let at = self.place();
        self.expect("WHEN")?;
        let when = self
            .eat_one_of(&WHENS)
            .ok_or_else(|| self.expected("MATCHED or NOT MATCHED"))?;
        let condition = self.after("AND", Self::expression)?;
        self.expect("THEN")?;
        let action = if when == When::NotMatched {
            self.expect("INSERT")?;
            self.inserted_values()?
        } else if self.eat("DELETE") {
            MergeAction::Delete
        } else {
            self.expect("UPDATE SET")?;
            if when == When::Matched && self.eat_operator("*") {
                MergeAction::AssignAll
            } else {
                MergeAction::Assign(self.assignments()?)
            }
        };
        Ok(MergeClause {
            when,
            condition,
            action,
            at,
        })
    }

    /// `*`, or `(columns) VALUES (values)`.
    fn inserted_values(&mut self) -> Result<MergeAction> {
        if self.eat_operator("*") {
            return Ok(MergeAction::AssignAll);
        }
        let columns = self.list(Self::table_name)?;
        let at = self.place();
        self.expect("VALUES")?;
        let values = self.list(Self::expression)?;
        if values.len() != columns.len() {
            let message = format!(
                "{} columns are given {} values.",
                columns.len(),
                values.len()
            );
            return Err(Error::new("MERGE_INSERT_VALUE_COUNT_MISMATCH", message).at(at.0));
        }
        Ok(MergeAction::Assign(
            columns.into_iter().zip(values).collect(),
        ))
    }

    fn assignments(&mut self) -> Result<Vec<(TableName, Expr)>> {
        self.separated(|cursor| {
            let column = cursor.table_name()?;
            if !cursor.eat_operator("=") {
                return Err(cursor.expected("="));
            }
            Ok((column, cursor.expression()?))
        })
    }

    /// A table's name, or the path of a Delta table in quotes.
    fn table_or_path(&mut self) -> Result<TableName> {
        if !self.sees_string() {
            return self.table_name();
        }
        let at = self.place();
        let parts = vec![LakeFormat::Delta.name().to_string(), self.string()?];
        Ok(TableName { parts, at })
    }

    /// Whether `HISTORY` or `DETAIL` comes next, and is not itself the table.
    pub(super) fn sees_log_description(&self) -> bool {
        self.sees("HISTORY|DETAIL") && !matches!(self.ahead(1), Token::EOF | Token::Period)
    }

    pub(super) fn describe_log(&mut self) -> Result<Statement> {
        if self.eat("DETAIL") {
            return Ok(Statement::Maintain(
                self.table_or_path()?,
                Maintenance::Detail,
            ));
        }
        self.expect("HISTORY")?;
        let table = self.table_or_path()?;
        Ok(Statement::Maintain(
            table,
            Maintenance::History(self.after("LIMIT", Self::count)?),
        ))
    }

    pub(super) fn restore(&mut self) -> Result<Statement> {
        self.eat_before_name("TABLE");
        let table = self.table_or_path()?;
        self.eat("TO");
        let travel = self
            .travel()?
            .ok_or_else(|| self.expected("VERSION AS OF or TIMESTAMP AS OF"))?;
        Ok(Statement::Maintain(table, Maintenance::Restore(travel)))
    }

    pub(super) fn optimize(&mut self) -> Result<Statement> {
        let table = self.table_or_path()?;
        let filter = self.after("WHERE", Self::expression)?;
        let columns = |cursor: &mut Self| match cursor.ahead(0) {
            Token::LParen => cursor.list(Self::word),
            _ => cursor.separated(Self::word),
        };
        let order = self.after("ZORDER BY", columns)?.unwrap_or_default();
        Ok(Statement::Maintain(
            table,
            Maintenance::Optimize { filter, order },
        ))
    }

    pub(super) fn vacuum(&mut self) -> Result<Statement> {
        let table = self.table_or_path()?;
        self.eat("FULL");
        let hours = self.after("RETAIN", |cursor| {
            let at = cursor.place();
            let hours = cursor
                .any_token()?
                .parse::<f64>()
                .ok()
                .filter(|hours| *hours >= 0.0);
            cursor.expect("HOURS")?;
            hours.ok_or_else(|| syntax_error("RETAIN takes a number of hours.", at))
        })?;
        let is_dry_run = self.eat("DRY RUN");
        Ok(Statement::Maintain(
            table,
            Maintenance::Vacuum { hours, is_dry_run },
        ))
    }
}

/// Refuses a `clause` that cannot come after the `last`.
fn check_follows(clause: &MergeClause, last: &MergeClause) -> Result<()> {
    if clause.when < last.when {
        let message = "The clauses come in the order MATCHED, NOT MATCHED, NOT MATCHED BY SOURCE.";
        return Err(syntax_error(message, clause.at));
    }
    clause.check_reachable_after(last)
}
