//! `ALTER TABLE` on a Delta table. It commits a draft, and no rows.

use std::sync::Arc;

use tenon_compute::figures::counted;
use tenon_compute::{Error, Result, quote_name};
use tenon_frontend::syntax::{Alteration as Written, Expr, Select};
use tenon_lake::delta::{Alteration, Check, DeltaTable, Edit, Operation};
use tenon_plan::{CONSTRAINT_PREFIX, Properties, Table};

use super::{commit, conditions, relation};
use crate::names::{LakeTable, Lookup};
use crate::pipeline;
use crate::query::Query;
use crate::statement::alter::change_column;
use crate::statement::insert::place_of;
use crate::statement::{check_unique, table};

const NO_COLUMN: &str = "UNRESOLVED_COLUMN.WITHOUT_SUGGESTION";

pub fn alter(query: &Query, target: &LakeTable, written: Written) -> Result<()> {
    let table = target.open_delta(query, "ALTER TABLE")?;
    let (name, alteration) = alteration(query, &table, written)?;
    let draft = table.altered(alteration, &query.table_context())?;
    check_declarations(query, &draft)?;
    let edit = Edit::new(draft.clone())?;
    let old_checks = table.checks();
    for check in draft.checks() {
        if old_checks.iter().all(|old| old.sql != check.sql) {
            check_rows(query, &draft, &check)?;
            edit.depend_on_all_rows();
        }
    }
    commit(query, &edit, Operation::new(name, [])).map(drop)
}

/// What `written` does to `table`, and what the history calls that.
fn alteration(
    query: &Query,
    table: &DeltaTable,
    written: Written,
) -> Result<(&'static str, Alteration)> {
    let mut declared = table.declared().clone();
    let constraint_key = |name: &str| format!("{CONSTRAINT_PREFIX}{}", name.to_lowercase());
    let has_constraint = |name: &str| {
        table
            .declared()
            .labels
            .properties
            .contains_key(&constraint_key(name))
    };
    Ok(match written {
        Written::AddColumns(columns) => ("ADD COLUMNS", Alteration::AddColumns(columns)),
        Written::ChangeColumn(name, change) => {
            let position = change_column(query, &mut declared, &name, change)?;
            (
                "CHANGE COLUMN",
                Alteration::Declare(position, declared.columns.swap_remove(position)),
            )
        }
        Written::RenameColumn { from, to } => (
            "RENAME COLUMN",
            Alteration::RenameColumn(place_of(&declared.columns, &from, NO_COLUMN)?, to),
        ),
        Written::DropColumns(names) => {
            let positions = names
                .iter()
                .map(|name| place_of(&declared.columns, name, NO_COLUMN));
            (
                "DROP COLUMNS",
                Alteration::DropColumns(positions.collect::<Result<_>>()?),
            )
        }
        Written::SetComment(comment) => ("SET TBLPROPERTIES", Alteration::SetComment(comment)),
        Written::SetProperties(properties) => {
            table::check_secrets(&properties)?;
            ("SET TBLPROPERTIES", Alteration::SetProperties(properties))
        }
        Written::UnsetProperties(keys) => {
            ("UNSET TBLPROPERTIES", Alteration::UnsetProperties(keys))
        }
        Written::AddConstraint { name, .. } if has_constraint(&name) => {
            let message = format!("The table has a constraint {} already.", quote_name(&name));
            return Err(Error::new("DELTA_CONSTRAINT_ALREADY_EXISTS", message));
        }
        Written::AddConstraint { name, sql } => (
            "ADD CONSTRAINT",
            Alteration::SetProperties(Properties::from([(constraint_key(&name), sql)])),
        ),
        Written::DropConstraint { name, if_exists } if if_exists || has_constraint(&name) => (
            "DROP CONSTRAINT",
            Alteration::UnsetProperties(vec![constraint_key(&name)]),
        ),
        Written::DropConstraint { name, .. } => {
            let message = format!("The table has no constraint {}.", quote_name(&name));
            return Err(Error::new("DELTA_CONSTRAINT_DOES_NOT_EXIST", message));
        }
        _ => {
            let message = "A Delta table cannot be altered in this way: its log keeps its partitions and its files.";
            return Err(Error::new("DELTA_OPERATION_NOT_ALLOWED", message));
        }
    })
}

/// Refuses a `draft` whose columns, defaults or checks make no sense.
pub fn check_declarations(query: &Query, draft: &Arc<DeltaTable>) -> Result<()> {
    let columns = &draft.declared().columns;
    check_unique(columns.iter().map(|column| &column.field.name))?;
    let lookup = Lookup::new(query);
    for column in columns {
        lookup.binder().default_value(column)?;
    }
    let checks = draft.checks();
    let rows = lookup.binder().bind(&relation(draft.clone()))?.as_inserts();
    for (check, condition) in checks.iter().zip(conditions(&checks)?) {
        let checked =
            lookup
                .binder()
                .with_failed_check(rows.clone(), draft.fields().len(), &[condition]);
        checked.map_err(|cause| {
            Error::new(
                cause.class(),
                format!("{} is not valid. {}", check.description, cause.message()),
            )
        })?;
    }
    lookup.check_storable("table")
}

/// Fails if a row that is in `table` already does not pass `check`.
fn check_rows(query: &Query, table: &Arc<DeltaTable>, check: &Check) -> Result<()> {
    let mut values = conditions(std::slice::from_ref(check))?;
    values.push(Expr::literal(false));
    let count = Select {
        filter: Some(Expr::call("not", vec![Expr::call("coalesce", values)])),
        ..Select::of(
            vec![Expr::call("count", vec![Expr::literal(1)])],
            relation(table.clone()),
        )
    };
    let rows = pipeline::values(query, &pipeline::bind(query, &count.into())?)?;
    match rows[0][0].as_i64() {
        Some(failing @ 1..) => {
            let message = format!(
                "{} is violated by {} of the table.",
                check.description,
                counted(failing as u64, "row")
            );
            Err(Error::new("DELTA_NEW_CHECK_CONSTRAINT_VIOLATION", message))
        }
        _ => Ok(()),
    }
}
