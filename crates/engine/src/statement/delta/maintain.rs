//! `DESCRIBE HISTORY` and `DETAIL`, `RESTORE`, `OPTIMIZE` and `VACUUM`.

use std::sync::Arc;

use tenon_compute::{Error, Result};
use tenon_frontend::syntax::{Expr, Maintenance, Select, TableName};
use tenon_lake::delta::{DeltaTable, Operation};
use tenon_plan::MemoryTable;

use super::{commit, copy_rest, forget_rows, relation, stored_name, target};
use crate::names::Lookup;
use crate::pipeline;
use crate::query::Query;
use crate::statement::insert::place_of;

pub fn maintain(query: &Query, name: &TableName, what: Maintenance) -> Result<MemoryTable> {
    let verb = match what {
        Maintenance::History(_) => "DESCRIBE HISTORY",
        Maintenance::Detail => "DESCRIBE DETAIL",
        Maintenance::Restore(_) => "RESTORE",
        Maintenance::Optimize { .. } => "OPTIMIZE",
        Maintenance::Vacuum { .. } => "VACUUM",
    };
    let named = target(query, name, verb)?;
    let table = named.open_delta(query, verb)?;
    let context = query.table_context();
    match what {
        Maintenance::History(limit) => {
            table.history(limit.map_or(usize::MAX, |limit| limit as usize), &context)
        }
        Maintenance::Detail => table.detail(stored_name(&named), &context),
        Maintenance::Restore(travel) => {
            let result =
                table.restore(Lookup::new(query).binder().chosen_state(&travel)?, &context)?;
            forget_rows(query, &*table);
            Ok(result)
        }
        Maintenance::Optimize { filter, order } => optimize(query, &table, filter, &order),
        Maintenance::Vacuum { hours, is_dry_run } => {
            table.vacuum(hours, query.settings.checks_retention, is_dry_run, &context)
        }
    }
}

/// Merges the small files of the partitions that pass `filter`. With an `order`, all their rows are
/// sorted by those columns.
fn optimize(
    query: &Query,
    table: &Arc<DeltaTable>,
    filter: Option<Expr>,
    order: &[String],
) -> Result<MemoryTable> {
    const FILE_NUMBER: &str = "_tenon_file";
    let files = Select {
        filter,
        ..Select::of(
            vec![Expr::name(FILE_NUMBER)],
            relation(Arc::new(table.partitions_of_files(FILE_NUMBER)?)),
        )
    };
    let files = pipeline::bind(query, &files.into()).map_err(|error| {
        if !error.class().starts_with("UNRESOLVED_COLUMN") {
            return error;
        }
        Error::new(
            "DELTA_NON_PARTITION_COLUMN_REFERENCE",
            "The WHERE of OPTIMIZE can read only partition columns.",
        )
    })?;
    let files = pipeline::values(query, &files)?;
    let files = files
        .iter()
        .filter_map(|row| Some(row[0].as_i64()? as usize))
        .collect();
    let position = |name: &String| {
        place_of(
            &table.declared().columns,
            name,
            "DELTA_ZORDERING_COLUMN_DOES_NOT_EXIST",
        )
    };
    let sorted_by: Vec<usize> = order.iter().map(position).collect::<Result<_>>()?;
    let edit = table.compaction(files, !order.is_empty())?;
    copy_rest(query, &edit, &sorted_by)?;
    let operation = Operation::new("OPTIMIZE", [("zOrderBy", format!("{order:?}"))]);
    table.compaction_result(commit(query, &edit, operation)?)
}
