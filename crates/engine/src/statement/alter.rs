//! `ALTER TABLE` and `ALTER VIEW`.

use std::path::Path;

use tenon_compute::{Error, Result, lock};
use tenon_frontend::bind::{Body, quote_path, same_name};
use tenon_frontend::syntax::{
    Alteration, ColumnChange, CreateView, Lifetime, PartitionSpec, TableName, ViewBody,
};
use tenon_plan::{
    ColumnDefinition, Definition, IfExists, Labels, ObjectChange, ObjectKind, Partition,
    TableDefinition,
};

use super::insert::place_of;
use super::partition::{self, check_partitioned, is_no_table};
use super::table::{apply_properties, check_secrets, database_folder, located, located_here};
use super::{change_object, check_unique, delta, view};
use crate::names::{self, FullName, Key, LakeTable, Lookup};
use crate::query::Query;

const NOT_PARTITIONED: &str = "NOT_A_PARTITIONED_TABLE";

pub fn alter(
    query: &Query,
    name: &TableName,
    kind: ObjectKind,
    alteration: Alteration,
) -> Result<()> {
    let lake = LakeTable::named(query, &name.parts, &query.context)?;
    if let Some(table) =
        lake.filter(|_| kind == ObjectKind::Table && !matches!(alteration, Alteration::Rename(_)))
    {
        return delta::alter(query, &table, alteration).map_err(|error| error.at(name.at.0));
    }
    let key = names::existing(query, name)?;
    let definition = names::definition(query, &key)?;
    if kind == ObjectKind::View
        && definition
            .as_ref()
            .is_some_and(|definition| definition.kind() != kind)
    {
        let message = format!("{} is a table, not a view.", quote_path(&name.parts));
        return Err(Error::new("EXPECT_VIEW_NOT_TABLE.NO_ALTERNATIVE", message).at(name.at.0));
    }
    let change = match (alteration, &key, definition) {
        (Alteration::Rename(to), ..) => return rename(query, name, &key, &to),
        (
            Alteration::SetQuery {
                query: relation,
                text,
            },
            _,
            definition,
        ) => {
            let labels = if let Some(Definition::View(view)) = definition {
                view.labels
            } else {
                Labels::default()
            };
            let (lifetime, parts) = match &key {
                Key::Stored(full) => (Lifetime::Stored, full.parts()),
                Key::Temporary(name) => (Lifetime::Temporary, vec![name.clone()]),
                Key::Global(name) => (Lifetime::Global, vec![name.clone()]),
            };
            let name = TableName { parts, at: name.at };
            let body = ViewBody::Query {
                query: relation,
                text,
            };
            return view::create(
                query,
                CreateView {
                    name,
                    lifetime,
                    existing: IfExists::Replace,
                    columns: Vec::new(),
                    labels,
                    body,
                },
            );
        }
        (alteration, Key::Stored(full), Some(Definition::Table(table))) => {
            table_change(query, full, table, alteration)
        }
        (alteration, _, Some(Definition::View(view)))
            if kind == ObjectKind::View || matches!(alteration, Alteration::SetComment(_)) =>
        {
            let mut changed = view.clone();
            relabel(&mut changed.labels, alteration).map(|()| ObjectChange::Alter {
                from: Definition::View(view),
                to: Definition::View(changed),
            })
        }
        _ => Err(is_no_table(name)),
    };
    change_object(query, name, change.map_err(|error| error.at(name.at.0))?)
}

/// Makes `alteration`, which must be one of a comment or of properties.
pub fn relabel(labels: &mut Labels, alteration: Alteration) -> Result<()> {
    match alteration {
        Alteration::SetComment(comment) => labels.comment = comment,
        Alteration::SetProperties(mut properties) => {
            check_secrets(&properties)?;
            labels.comment = properties.remove("comment").or(labels.comment.take());
            labels.properties.extend(properties);
        }
        // As in Spark 4, a key that is not set is no error.
        Alteration::UnsetProperties(keys) => labels.properties.retain(|key, _| !keys.contains(key)),
        _ => {
            return Err(Error::new(
                "UNSUPPORTED_FEATURE.TABLE_OPERATION",
                "Only a table can be altered in this way.",
            ));
        }
    }
    Ok(())
}

fn rename(query: &Query, name: &TableName, key: &Key, to: &TableName) -> Result<()> {
    let (new_name, qualifier) = to
        .parts
        .split_last()
        .ok_or_else(|| Error::internal("A name has no parts."))?;
    let new_name = new_name.to_lowercase();
    let own = key.qualifier();
    let is_same_place = qualifier.len() < own.len()
        && qualifier
            .iter()
            .rev()
            .zip(own.iter().rev().skip(1))
            .all(|(a, b)| same_name(a, b));
    if !is_same_place {
        let message = "A table or a view keeps its database when it is renamed.";
        return Err(
            Error::new("RENAME_TABLE_SOURCE_DESTINATION_DATABASE_MISMATCH", message).at(to.at.0),
        );
    }
    let new_key = match key {
        Key::Stored(_) => return change_object(query, name, ObjectChange::Rename(new_name)),
        Key::Temporary(_) => Key::Temporary(new_name),
        Key::Global(_) => Key::Global(new_name),
    };
    let mut temporaries = lock(&query.session.0.temporaries);
    if temporaries.views.contains_key(&new_key) {
        return Err(Error::new(
            "TABLE_OR_VIEW_ALREADY_EXISTS",
            format!("{} exists already.", quote_path(&to.parts)),
        )
        .at(to.at.0));
    }
    temporaries.forget(key);
    temporaries.forget(&new_key);
    let renamed = temporaries.views.remove(key).map(|view| (new_key, view));
    temporaries.views.extend(renamed);
    Ok(())
}

fn table_change(
    query: &Query,
    name: &FullName,
    table: TableDefinition,
    alteration: Alteration,
) -> Result<ObjectChange> {
    let usual_folder = database_folder(query, name)?.join(&name.object.name);
    let folder = table.location.as_ref().map_or(&*usual_folder, Path::new);
    let placed = |spec: &PartitionSpec, path: Option<String>| {
        check_partitioned(&table, NOT_PARTITIONED)?;
        let location = path
            .map(|path| located_here(query, &path, folder, "a partition"))
            .transpose()?;
        Ok::<_, Error>(Partition {
            location,
            ..partition::single(query, &table, spec)?
        })
    };
    let mut changed = table.clone();
    match alteration {
        Alteration::AddPartitions {
            partitions,
            existing,
        } => {
            let partitions = partitions
                .into_iter()
                .map(|(spec, path)| placed(&spec, path));
            return Ok(ObjectChange::AddPartitions(
                partitions.collect::<Result<_>>()?,
                existing,
            ));
        }
        Alteration::SetLocation(spec, path) if !spec.is_empty() => {
            return Ok(ObjectChange::AddPartitions(
                vec![placed(&spec, Some(path))?],
                IfExists::Replace,
            ));
        }
        Alteration::RenamePartition { from, to } => {
            return Ok(ObjectChange::RenamePartition {
                from: placed(&from, None)?,
                to: placed(&to, None)?,
            });
        }
        Alteration::DropPartitions {
            partitions,
            if_exists,
        } => {
            if partitions
                .iter()
                .flatten()
                .any(|(_, value)| value.is_none())
            {
                return Err(Error::new(
                    "INVALID_SQL_SYNTAX.EMPTY_PARTITION_VALUE",
                    "Each column of DROP PARTITION needs a value.",
                ));
            }
            let patterns = partitions
                .iter()
                .map(|spec| partition::pattern(query, &table, spec));
            return Ok(ObjectChange::DropPartitions {
                patterns: patterns.collect::<Result<_>>()?,
                if_exists,
            });
        }
        Alteration::Repair { adds, drops } => {
            return check_partitioned(&table, NOT_PARTITIONED)
                .map(|()| ObjectChange::Repair { adds, drops });
        }
        Alteration::SetLocation(_, path) => {
            // In Spark the partitions would stay where they are, and dropping the table would
            // delete what is there.
            if !table.is_external || !table.partition_columns().is_empty() {
                let error = Error::unsupported(
                    "SET LOCATION of a table that is partitioned or not external",
                );
                return Err(error.with_hint("Make an external table at the new place."));
            }
            changed.location = Some(located(query, &path, &database_folder(query, name)?)?);
        }
        Alteration::SetOptions(options) => changed.options.extend(options),
        Alteration::AddColumns(columns) => add_columns(query, name, &mut changed, columns)?,
        Alteration::ChangeColumn(column, change) => {
            change_column(query, &mut changed, &column, change)?;
        }
        Alteration::RenameColumn { .. }
        | Alteration::DropColumns(_)
        | Alteration::AddConstraint { .. }
        | Alteration::DropConstraint { .. } => return Err(only_for_delta()),
        other => relabel(&mut changed.labels, other)?,
    }
    apply_properties(query, &mut changed)?;
    Ok(ObjectChange::Alter {
        from: Definition::Table(table),
        to: Definition::Table(changed),
    })
}

fn only_for_delta() -> Error {
    let message = "As in Spark, a table of plain files has no constraints, and cannot rename or drop a column.";
    Error::new("UNSUPPORTED_FEATURE.TABLE_OPERATION", message)
        .with_hint("Make a new table with CREATE TABLE … AS, perhaps USING delta.")
}

fn add_columns(
    query: &Query,
    name: &FullName,
    table: &mut TableDefinition,
    added: Vec<ColumnDefinition>,
) -> Result<()> {
    for column in added.iter().filter(|column| column.default.is_some()) {
        Lookup::new(query).binder().default_value(column)?;
        let has_files = matches!(names::open(query, &Key::Stored(name.clone()))?, Some(Body::Table(rows)) if rows.statistics().rows > 0);
        if has_files {
            let error =
                Error::unsupported("adding a column with a DEFAULT to a table that has rows");
            return Err(error
                .with_hint("Add it without, fill it with INSERT OVERWRITE, and then say ALTER COLUMN … SET DEFAULT."));
        }
    }
    let end = table.data_columns().len();
    table.columns.splice(end..end, added);
    check_unique(table.columns.iter().map(|column| &column.field.name))
}

/// Makes `change` to the column `name`, and gives its position.
pub fn change_column(
    query: &Query,
    table: &mut TableDefinition,
    name: &str,
    change: ColumnChange,
) -> Result<usize> {
    let has_log = table.lake_format().is_some();
    let position = place_of(&table.columns, name, "UNRESOLVED_COLUMN.WITHOUT_SUGGESTION")?;
    let column = &mut table.columns[position];
    match change {
        ColumnChange::Comment(comment) => column.comment = comment,
        ColumnChange::Default(default) => column.default = default,
        ColumnChange::Require(is_required) if has_log => column.is_required = is_required,
        ColumnChange::Require(_) => return Err(only_for_delta()),
        ColumnChange::Declare(new)
            if same_name(&new.field.name, name) && new.type_name() == column.type_name() =>
        {
            column.comment = new.comment.or(column.comment.take());
            column.default = new.default.or(column.default.take());
        }
        ColumnChange::Declare(_) => {
            let message = "A column keeps its name and its type.";
            return Err(Error::new("NOT_SUPPORTED_CHANGE_COLUMN", message)
                .with_hint("Make a new table with CREATE TABLE … AS."));
        }
    }
    Lookup::new(query).binder().default_value(column)?;
    Ok(position)
}
