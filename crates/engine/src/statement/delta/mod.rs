//! The statements that change a Delta table. Each makes an [`Edit`], feeds it from an ordinary
//! plan, and commits it.

mod alter;
mod create;
mod insert;
mod maintain;
mod merge;

use std::sync::Arc;

pub use alter::alter;
pub use create::{create, create_from_rows};
pub use insert::{insert, truncate};
pub use maintain::maintain;
pub use merge::merge;
use tenon_compute::{Error, Result, lock};
use tenon_frontend::bind::{BoundQuery, quote_path};
use tenon_frontend::parse::parse_expression;
use tenon_frontend::syntax::{Expr, ProvidedRows, Relation, TableName};
use tenon_lake::delta::{Check, Edit, Operation};
use tenon_plan::{Node, SortKey, Table, Version};

use crate::names::{self, LakeTable, Lookup};
use crate::pipeline;
use crate::query::Query;

/// The error for `what` on the table `name`, which is no Delta table.
pub fn needs_delta(what: &str, name: &TableName) -> Error {
    let name = quote_path(&name.parts);
    let message = format!("As in Spark, {name} does not take {what}: that needs a Delta table.");
    Error::new("UNSUPPORTED_FEATURE.TABLE_OPERATION", message).with_hint(format!(
        "Copy it with CREATE TABLE … USING delta AS SELECT * FROM {name}."
    ))
}

/// The table `name`, on which the statement `verb` is to run.
fn target(query: &Query, name: &TableName, verb: &str) -> Result<LakeTable> {
    match LakeTable::named(query, &name.parts, &query.context)? {
        Some(table) => Ok(table),
        None => {
            pipeline::bind(query, &Relation::Named(name.parts.clone(), name.at))?;
            Err(needs_delta(verb, name))
        }
    }
}

fn relation(table: Arc<dyn Table>) -> Arc<Relation> {
    Arc::new(Relation::Rows(ProvidedRows(table)))
}

/// The conditions of `checks`. Their places mean nothing in the statement.
fn conditions(checks: &[Check]) -> Result<Vec<Expr>> {
    let parse = |check: &Check| parse_expression(&check.sql).map_err(Error::without_position);
    checks.iter().map(parse).collect()
}

/// The plan that gives `changes` to `edit`. New rows must pass the table's checks, and `more`.
fn written(
    query: &Query,
    edit: &Arc<Edit>,
    changes: BoundQuery,
    more: Option<(Check, Expr)>,
    allows_repeats: bool,
) -> Result<BoundQuery> {
    let table = edit.table();
    let mut checks = table.checks();
    let mut conditions = conditions(&checks)?;
    if let Some((check, condition)) = more {
        checks.push(check);
        conditions.push(condition);
    }
    let lookup = Lookup::new(query);
    let checked = lookup
        .binder()
        .with_failed_check(changes, table.fields().len(), &conditions);
    let mut changes = checked.map_err(Error::without_position)?;
    for &column in table.partitioned_by() {
        changes.columns.push(changes.columns[column].clone());
    }
    Ok(changes.written_to(edit.target(checks, allows_repeats)))
}

/// Copies what is left of the files that `edit` has touched, with the rows of each partition in the
/// order of the columns `sorted_by`.
fn copy_rest(query: &Query, edit: &Arc<Edit>, sorted_by: &[usize]) -> Result<()> {
    for pass in edit.passes()? {
        let mut rows = pipeline::bind(query, &relation(pass.rows))?;
        if !sorted_by.is_empty() {
            let columns = edit.table().partitioned_by().iter().chain(sorted_by);
            let keys = columns.map(|&column| SortKey::ascending(rows.columns[column].1.expr()));
            rows.plan = rows.plan.under(Node::Sort(keys.collect()));
        }
        pipeline::write(query, &rows.written_to(pass.target))?;
    }
    Ok(())
}

/// Commits `edit`, and tells how many files came and went.
fn commit(query: &Query, edit: &Edit, operation: Operation) -> Result<[usize; 2]> {
    let files = edit.commit(operation, &query.table_context())?;
    forget_rows(query, &**edit.table());
    Ok(files)
}

/// Makes the session read `table` again.
fn forget_rows(query: &Query, table: &dyn Version) {
    lock(&query.snapshots).clear();
    lock(&query.session.0.temporaries).location_changed(table.location());
}

/// The full name of `table`, if a catalog has it.
fn stored_name(table: &LakeTable) -> Option<String> {
    let names::Key::Stored(full) = table.key.as_ref()? else {
        return None;
    };
    Some(full.parts().join("."))
}
