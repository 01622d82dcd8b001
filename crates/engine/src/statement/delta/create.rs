//! `CREATE TABLE … USING delta`, and giving a name to a Delta or an Iceberg table that exists.
//!
//! The log comes first, and then the name. The catalog keeps only the format and the place.

use std::sync::Arc;

use tenon_compute::{Error, Result, quote_name};
use tenon_frontend::bind::{quote_path, same_name};
use tenon_frontend::syntax::{CreateTable, TableBody, TableName};
use tenon_lake::delta::{DeltaTable, Edit, Operation};
use tenon_plan::{
    ColumnDefinition, DataSource, Definition, IfExists, LakeFormat, ObjectChange, Table,
    TableDefinition,
};

use super::{alter, commit, written};
use crate::names::{self, Key, LakeTable, Lookup};
use crate::outcome::Outcome;
use crate::pipeline;
use crate::query::Query;
use crate::statement::write::PlannedWrite;
use crate::statement::{Bind, change_object, check_unique, table};

/// Where a new table goes.
struct Place {
    table: LakeTable,
    /// What the catalog is to keep, unless it has that already or the table is named by its path.
    entry: Option<(TableName, TableDefinition)>,
    /// Whether a log is there.
    is_taken: bool,
}

impl Place {
    /// That of `create`, unless the statement is to do nothing.
    fn of(query: &Query, create: &CreateTable) -> Result<Option<Self>> {
        let format = create
            .table
            .lake_format()
            .ok_or_else(|| Error::internal("A table has no log."))?;
        let (path, entry) = match create.name.parts.as_slice() {
            [prefix, path]
                if prefix.eq_ignore_ascii_case(format.name()) && path.contains(['/', '.']) =>
            {
                if create.table.location.is_some() {
                    let message = "A table that is named by its path takes no LOCATION.";
                    return Err(Error::new("DELTA_AMBIGUOUS_PATHS_IN_CREATE_TABLE", message));
                }
                (query.settings.paths.local(path), None)
            }
            _ => match in_catalog(query, create)? {
                Some(place) => place,
                None => return Ok(None),
            },
        };
        let is_taken =
            format == LakeFormat::Iceberg || DeltaTable::exists(&path, &query.table_context())?;
        if is_taken && entry.is_none() && create.existing != IfExists::Replace {
            return if create.existing == IfExists::Keep {
                Ok(None)
            } else {
                Err(exists_already(&create.name))
            };
        }
        let table = LakeTable {
            format,
            source: DataSource::at(path),
            key: None,
        };
        let entry = entry.map(|entry| (create.name.clone(), entry));
        Ok(Some(Self {
            table,
            entry,
            is_taken,
        }))
    }

    fn register(self, query: &Query, existing: IfExists) -> Result<()> {
        let Some((name, table)) = self.entry else {
            return Ok(());
        };
        let existing = if existing == IfExists::Keep {
            existing
        } else {
            IfExists::Fail
        };
        change_object(
            query,
            &name,
            ObjectChange::Create(Definition::Table(table), existing),
        )
    }

    /// The edit that makes the table which `create` declares, with these `columns`.
    fn edit(
        &self,
        query: &Query,
        create: &CreateTable,
        columns: Vec<ColumnDefinition>,
    ) -> Result<Arc<Edit>> {
        let replaced = match (self.is_taken, create.existing, self.table.format) {
            (false, ..) => None,
            (_, IfExists::Replace, _) | (_, _, LakeFormat::Iceberg) => {
                Some(self.table.open_delta(query, "CREATE TABLE")?)
            }
            _ => {
                let message = "There is a Delta table here already.";
                return Err(
                    Error::new("DELTA_CREATE_TABLE_WITH_NON_EMPTY_LOCATION", message)
                        .with_hint(
                            "Say CREATE OR REPLACE, or name it with only USING delta LOCATION ….",
                        )
                        .in_file(&self.table.source.path, None),
                );
            }
        };
        let mut definition = declared(create, columns)?;
        let mut properties = query.settings.delta_defaults();
        properties.append(&mut definition.labels.properties);
        definition.labels.properties = properties;
        let draft = DeltaTable::draft(
            &self.table.source.path,
            &definition,
            replaced.as_deref(),
            &query.table_context(),
        )?;
        alter::check_declarations(query, &draft)?;
        Edit::new(draft)
    }
}

fn exists_already(name: &TableName) -> Error {
    Error::new(
        "TABLE_OR_VIEW_ALREADY_EXISTS",
        format!("{} exists already.", quote_path(&name.parts)),
    )
    .with_hint("Drop it, or say CREATE OR REPLACE.")
}

/// The path of the table that `create` names, and what the catalog is to keep if that is new.
fn in_catalog(
    query: &Query,
    create: &CreateTable,
) -> Result<Option<(String, Option<TableDefinition>)>> {
    let (full, catalog) = names::place_for(query, &create.name)?;
    let own_folder = catalog.folder_for(&full.object)?;
    let base = table::database_folder(query, &full)?;
    let location = create
        .table
        .location
        .as_ref()
        .map(|path| table::located(query, path, &base))
        .transpose()?;
    if catalog.kind(&full.object)?.is_none() {
        let entry = TableDefinition {
            format: create.table.format.to_lowercase(),
            is_external: location.is_some(),
            location: location.clone(),
            ..TableDefinition::new(Vec::new())
        };
        return Ok(Some((location.unwrap_or(own_folder), Some(entry))));
    }
    match create.existing {
        IfExists::Keep => return Ok(None),
        IfExists::Fail => return Err(exists_already(&create.name)),
        IfExists::Replace => {}
    }
    let old = LakeTable::of_key(query, &Key::Stored(full))?.map(|old| old.source.path);
    match old.filter(|old| location.is_none_or(|new| new == *old)) {
        Some(path) => Ok(Some((path, None))),
        None => {
            let message = "A Delta table can only replace a Delta table, in the same place.";
            Err(Error::new("DELTA_OPERATION_NOT_ALLOWED", message)
                .with_hint("Drop the old table first."))
        }
    }
}

/// What `create` declares of a table with these `columns`.
fn declared(create: &CreateTable, columns: Vec<ColumnDefinition>) -> Result<TableDefinition> {
    let mut table = TableDefinition {
        columns,
        ..create.table.clone()
    };
    check_unique(table.columns.iter().map(|column| &column.field.name))?;
    check_unique(&create.partitioned_by)?;
    if table.buckets.is_some() {
        return Err(Error::new(
            "DELTA_OPERATION_NOT_ALLOWED",
            "A Delta table has no buckets.",
        ));
    }
    for name in &create.partitioned_by {
        let position = table::place_of(&table.columns, name, "partitioned")?;
        table
            .logged_partitioning
            .push(table.columns[position].field.name.clone());
    }
    for (key, value) in std::mem::take(&mut table.options) {
        if !key.to_lowercase().starts_with("delta.") {
            return Err(Error::unsupported(format!(
                "the option {} on a table that has a log",
                quote_name(&key)
            )));
        }
        table.labels.properties.insert(key, value);
    }
    table::check_secrets(&table.labels.properties)?;
    Ok(table)
}

fn operation(create: &CreateTable) -> Operation {
    let name = match (create.existing, &create.body) {
        (IfExists::Replace, TableBody::Query(_)) => "CREATE OR REPLACE TABLE AS SELECT",
        (IfExists::Replace, _) => "CREATE OR REPLACE TABLE",
        (_, TableBody::Query(_)) => "CREATE TABLE AS SELECT",
        _ => "CREATE TABLE",
    };
    Operation::new(
        name,
        [("partitionBy", format!("{:?}", create.partitioned_by))],
    )
}

/// Makes a table that gets no rows from a query.
pub fn create(query: &Query, create: CreateTable) -> Result<()> {
    let Some(place) = Place::of(query, &create)? else {
        return Ok(());
    };
    let has_columns = !create.table.columns.is_empty();
    let replaces = create.existing == IfExists::Replace && has_columns;
    if place.is_taken && create.table.is_external && !replaces {
        check_describes(&create, &*place.table.open(query, None)?)?;
    } else if has_columns {
        let edit = place.edit(query, &create, create.table.columns.clone())?;
        commit(query, &edit, operation(&create))?;
    } else {
        let message = "A table needs columns, a query, or the LOCATION of one that exists.";
        return Err(Error::new(
            "DELTA_CREATE_EXTERNAL_TABLE_WITHOUT_TXN_LOG",
            message,
        ));
    }
    place.register(query, create.existing)
}

/// Refuses a `create` that says something else of the table than its log does.
fn check_describes(create: &CreateTable, table: &dyn Table) -> Result<()> {
    let columns = table.fields().iter().cloned().map(Into::into).collect();
    let said = declared(create, columns)?;
    let unknown = TableDefinition::new(Vec::new());
    let logged = table.definition().unwrap_or(&unknown);
    let differs = |what: &str, class: &str, own: String| {
        let message = format!("The table that is there has other {what}: {own}.");
        Err(Error::new(format!("DELTA_CREATE_TABLE_{class}"), message).with_hint("Leave them out."))
    };
    let is_logged = |column: &ColumnDefinition| {
        let field = &column.field;
        table
            .fields()
            .iter()
            .any(|own| same_name(&own.name, &field.name) && own.data_type == field.data_type)
            && logged.columns.iter().all(|own| {
                !same_name(&own.field.name, &field.name) || own.is_required == column.is_required
            })
    };
    let declared = &create.table.columns;
    if !declared.is_empty()
        && (declared.len() != table.fields().len() || !declared.iter().all(is_logged))
    {
        let own = table
            .fields()
            .iter()
            .map(|field| format!("{} {}", field.name, field.data_type));
        return differs(
            "columns",
            "SCHEME_MISMATCH",
            own.collect::<Vec<_>>().join(", "),
        );
    }
    if !said.logged_partitioning.is_empty()
        && said.logged_partitioning != logged.logged_partitioning
    {
        return differs(
            "partition columns",
            "WITH_DIFFERENT_PARTITIONING",
            format!("{:?}", logged.logged_partitioning),
        );
    }
    let own = &logged.labels;
    let has = |(key, value): (&String, &String)| own.properties.get(key) == Some(value);
    let comment_differs = said.labels.comment.is_some() && said.labels.comment != own.comment;
    if comment_differs || !said.labels.properties.iter().all(has) {
        return differs(
            "properties or another comment",
            "WITH_DIFFERENT_PROPERTY",
            format!("{:?}", own.properties),
        );
    }
    Ok(())
}

/// The write of `CREATE TABLE … AS`, unless it is to do nothing.
pub fn create_from_rows(
    query: &Query,
    create: CreateTable,
    bind: Bind,
) -> Result<Option<PlannedWrite>> {
    let TableBody::Query(rows) = &create.body else {
        return Ok(None);
    };
    let Some(place) = Place::of(query, &create)? else {
        return Ok(None);
    };
    let rows = bind(query, rows)?;
    let edit = place.edit(query, &create, table::columns_of(&rows))?;
    let columns = &edit.table().declared().columns;
    let sources: Vec<Option<usize>> = (0..columns.len()).map(Some).collect();
    let rows = Lookup::new(query)
        .binder()
        .stored_as(rows, columns, &sources)?;
    let bound = written(query, &edit, rows.as_inserts(), None, false)?;
    Ok(Some(PlannedWrite::new(bound, move |query, bound| {
        let rows = pipeline::write(query, bound)?;
        commit(query, &edit, operation(&create))?;
        place.register(query, create.existing)?;
        Ok(Outcome::Done(Some(rows)))
    })))
}
