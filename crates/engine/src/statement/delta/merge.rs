//! `MERGE`, `UPDATE` and `DELETE`.

use std::sync::Arc;

use arrow::array::{ArrayRef, Int64Array};
use tenon_compute::{Error, Field, Result, SqlType};
use tenon_diagnosis::repeated_matches;
use tenon_frontend::bind::{MergeTarget, same_name};
use tenon_frontend::syntax::{Merge, MergeAction, When};
use tenon_lake::delta::{Alteration, Counts, Edit, Operation, REPEATED_MATCH};
use tenon_plan::{MemoryTable, Table};

use super::{commit, copy_rest, relation, target, written};
use crate::names::Lookup;
use crate::outcome::Outcome;
use crate::pipeline::{self, Local};
use crate::query::Query;
use crate::statement::Bind;
use crate::statement::write::PlannedWrite;

pub fn merge(query: &Query, mut merge: Merge, bind: Bind) -> Result<PlannedWrite> {
    let verb = merge.verb();
    let named = target(query, &merge.table, verb)?;
    let mut table = named.open_delta(query, verb)?;
    if let Some(source) = merge.source_query() {
        // This also fills the source's caches, and checks its assertions.
        let source = bind(query, &source)?.fields();
        merge.evolves_schema |= query.settings.evolves_schemas;
        if merge.evolves_schema {
            let fields = assigned_fields(&merge, source);
            table = table.altered(Alteration::Evolve(fields), &query.table_context())?;
        }
    }
    let edit = Edit::new(table)?;
    if merge.has(When::Matched) || merge.has(When::NotMatchedBySource) {
        edit.check_removable()?;
    }
    let target = MergeTarget {
        rows: edit.identified_rows(),
        qualifier: named.qualifier(),
        columns: &edit.table().declared().columns,
    };
    let changes = Lookup::new(query).binder().changes(&merge, &target)?;
    query.warn(changes.warnings.clone());
    let bound = written(query, &edit, changes, None, merge.allows_repeated_matches())?;
    let rows = target.rows;
    Ok(PlannedWrite::new(bound, move |query, bound| {
        pipeline::write(query, bound).map_err(|error| match error.class() {
            REPEATED_MATCH => explained(query, &merge, rows).unwrap_or(error),
            _ => error,
        })?;
        copy_rest(query, &edit, &[])?;
        commit(query, &edit, operation(&merge, edit.counts()))?;
        Ok(Outcome::Rows(result(&merge, edit.counts()).into()))
    }))
}

/// The error for a `merge` whose source matches a row of `target` twice, with the keys. There is none
/// if finding those fails.
fn explained(query: &Query, merge: &Merge, target: Arc<dyn Table>) -> Option<Error> {
    let found = repeated_matches(merge, relation(target), &Local(&Lookup::new(query)));
    let [message, hint] = found.ok()??;
    Some(
        Error::new(REPEATED_MATCH, message)
            .with_hint(hint)
            .at(merge.source.as_ref()?.on.at.0),
    )
}

/// Those of the `source`'s columns that a clause gives to a column of the same name.
fn assigned_fields(merge: &Merge, mut source: Vec<Field>) -> Vec<Field> {
    let target_name = merge.alias.as_ref().or(merge.table.parts.last());
    let names = |parts: &[String], field: &Field| match parts {
        [table, name, ..] if target_name.is_some_and(|own| same_name(own, table)) => {
            same_name(name, &field.name)
        }
        [name, ..] => same_name(name, &field.name),
        [] => false,
    };
    source.retain(|field| {
        merge.clauses.iter().any(|clause| match &clause.action {
            MergeAction::Delete => false,
            MergeAction::AssignAll => true,
            MergeAction::Assign(assignments) => assignments
                .iter()
                .any(|(column, _)| names(&column.parts, field)),
        })
    });
    source
}

fn operation(merge: &Merge, counts: Counts) -> Operation {
    let Counts {
        inserted,
        updated,
        deleted,
        copied,
    } = counts;
    let (condition, metrics) = match &merge.source {
        Some(source) => (
            Some(&source.on),
            vec![
                ("numTargetRowsInserted", inserted),
                ("numTargetRowsUpdated", updated),
                ("numTargetRowsDeleted", deleted),
                ("numTargetRowsCopied", copied),
            ],
        ),
        None => {
            let changed = if merge.verb() == "DELETE" {
                "numDeletedRows"
            } else {
                "numUpdatedRows"
            };
            (
                merge.clauses[0].condition.as_ref(),
                vec![(changed, updated + deleted), ("numCopiedRows", copied)],
            )
        }
    };
    Operation {
        name: merge.verb(),
        parameters: Vec::from_iter(condition.map(|condition| ("predicate", condition.to_string()))),
        metrics,
    }
}

/// The row that Spark gives for the statement.
fn result(merge: &Merge, counts: Counts) -> MemoryTable {
    let mut columns = vec![(
        "num_affected_rows",
        counts.updated + counts.deleted + counts.inserted,
    )];
    if merge.source.is_some() {
        columns.extend([
            ("num_updated_rows", counts.updated),
            ("num_deleted_rows", counts.deleted),
            ("num_inserted_rows", counts.inserted),
        ]);
    }
    let column = |(name, count): (&'static str, u64)| {
        (
            name,
            SqlType::BigInt,
            Arc::new(Int64Array::from(vec![count as i64])) as ArrayRef,
        )
    };
    MemoryTable::of_columns(columns.into_iter().map(column).collect())
}
