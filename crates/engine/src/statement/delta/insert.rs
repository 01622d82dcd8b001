//! `INSERT` and `TRUNCATE` on a Delta table.

use std::sync::Arc;

use tenon_compute::{Error, Field, Result, quote_name};
use tenon_frontend::bind::{MergeTarget, same_name};
use tenon_frontend::syntax::{Expr, Insert, InsertColumns, Merge, MergeAction, PartitionSpec};
use tenon_lake::delta::{Alteration, Check, DeltaTable, Edit, Operation};
use tenon_plan::{IfExists, Table};

use super::{commit, copy_rest, written};
use crate::names::{LakeTable, Lookup};
use crate::outcome::Outcome;
use crate::pipeline;
use crate::query::Query;
use crate::statement::write::PlannedWrite;
use crate::statement::{Bind, partition};

/// The rows that make way for the new ones.
enum Replaced {
    None,
    All,
    /// Those of the partitions that get rows.
    WrittenPartitions,
    Where(Expr),
}

pub fn insert(
    query: &Query,
    target: &LakeTable,
    insert: &Insert,
    bind: Bind,
) -> Result<PlannedWrite> {
    let insert = Insert {
        evolves_schema: insert.evolves_schema || query.settings.evolves_schemas,
        ..insert.clone()
    };
    let mut table = target.open_delta(query, "INSERT")?;
    if insert.evolves_schema {
        let fields = given_fields(query, &table, &insert)?;
        table = table.altered(Alteration::Evolve(fields), &query.table_context())?;
    }
    let replaced = replaced(query, &table, &insert)?;
    let edit = Edit::new(table)?;
    let columns = &edit.table().declared().columns;
    let rows = crate::statement::insert::rows(query, columns, &insert, bind)?.as_inserts();
    let mut deletion = None;
    let mut within = None;
    let mut parameters = vec![("mode", "Overwrite".to_string())];
    match &replaced {
        Replaced::None => parameters[0].1 = "Append".to_string(),
        Replaced::All => edit.remove_all()?,
        Replaced::WrittenPartitions => edit.check_removable()?,
        Replaced::Where(condition) => {
            edit.check_removable()?;
            let delete = Merge::without_source(
                insert.table.clone(),
                Some(condition.clone()),
                MergeAction::Delete,
            );
            let target = MergeTarget {
                rows: edit.identified_rows(),
                qualifier: target.qualifier(),
                columns,
            };
            let changes = Lookup::new(query).binder().changes(&delete, &target)?;
            deletion = Some(written(query, &edit, changes, None, false)?);
            let check = Check {
                sql: condition.to_string(),
                class: "DELTA_REPLACE_WHERE_MISMATCH",
                description: format!("The condition of REPLACE WHERE, {condition},"),
            };
            parameters.push(("predicate", check.sql.clone()));
            within = Some((check, condition.clone()));
        }
    }
    let bound = written(query, &edit, rows, within, false)?;
    Ok(PlannedWrite::new(bound, move |query, bound| {
        let rows = pipeline::write(query, bound)?;
        if let Some(deletion) = deletion {
            pipeline::write(query, &deletion)?;
            copy_rest(query, &edit, &[])?;
        }
        if let Replaced::WrittenPartitions = replaced {
            edit.remove_written_partitions()?;
        }
        commit(query, &edit, Operation::new("WRITE", parameters))?;
        Ok(Outcome::Done(Some(rows)))
    }))
}

/// The columns of the query of `insert`, under the names of those that they fill.
fn given_fields(query: &Query, table: &DeltaTable, insert: &Insert) -> Result<Vec<Field>> {
    let mut fields = pipeline::fields(query, &insert.query)?;
    let is_constant = |name: &str| {
        insert
            .partition
            .iter()
            .any(|(own, value)| value.is_some() && same_name(own, name))
    };
    match &insert.columns {
        InsertColumns::ByName => {}
        InsertColumns::Listed(names) => fields
            .iter_mut()
            .zip(names)
            .for_each(|(field, name)| field.name = name.clone()),
        // By position, the names of a struct's members mean nothing either. So only whole columns are added.
        InsertColumns::ByPosition => {
            let filled = table
                .fields()
                .iter()
                .filter(|field| !is_constant(&field.name))
                .count();
            fields.drain(..filled.min(fields.len()));
        }
    }
    Ok(fields)
}

fn replaced(query: &Query, table: &DeltaTable, insert: &Insert) -> Result<Replaced> {
    let mut equalities = Vec::new();
    for (name, value) in &insert.partition {
        let columns = table.declared().partitioned_by();
        let column = columns
            .into_iter()
            .find(|column| same_name(&column.field.name, name))
            .ok_or_else(|| {
                Error::new(
                    "NON_PARTITION_COLUMN",
                    format!("The table is not partitioned by {}.", quote_name(name)),
                )
            })?;
        if let Some(value) = value {
            let value = Expr::literal(partition::typed_value(query, column, value)?);
            equalities.push(Expr::call("<=>", vec![Expr::name(name), value]));
        }
    }
    let is_dynamic =
        query.settings.overwrites_dynamically && equalities.len() < table.partitioned_by().len();
    Ok(match (insert.overwrite, insert.replaces.clone()) {
        (_, Some(condition)) => Replaced::Where(condition),
        (None, _) => Replaced::None,
        (Some(IfExists::Keep), _) => {
            return Err(Error::unsupported("IF NOT EXISTS on a Delta table"));
        }
        _ if is_dynamic => Replaced::WrittenPartitions,
        _ => Expr::all(equalities).map_or(Replaced::All, Replaced::Where),
    })
}

pub fn truncate(query: &Query, target: &LakeTable, partition: &PartitionSpec) -> Result<()> {
    if !partition.is_empty() {
        let message = "A Delta table cannot be truncated by partition.";
        return Err(
            Error::new("DELTA_TRUNCATE_TABLE_PARTITION_NOT_SUPPORTED", message)
                .with_hint("Use DELETE."),
        );
    }
    let edit: Arc<Edit> = Edit::new(target.open_delta(query, "TRUNCATE")?)?;
    edit.remove_all()?;
    commit(query, &edit, Operation::new("TRUNCATE", [])).map(drop)
}
