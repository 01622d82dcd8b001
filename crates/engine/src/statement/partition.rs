//! The partitions that statements name, and the statements that fill or empty one without a query.

use tenon_compute::{Error, Result, Scalar, SqlType, quote_name};
use tenon_frontend::bind::{quote_path, same_name};
use tenon_frontend::syntax::{Expr, PartitionSpec, TableName};
use tenon_plan::{
    ColumnDefinition, Definition, Length, ObjectChange, Partition, PartitionPattern,
    TableDefinition, WriteMode,
};

use super::change_object;
use crate::names::{self, LakeTable, Lookup};
use crate::query::Query;

pub fn is_no_table(name: &TableName) -> Error {
    let message = format!(
        "{} is a view or stands for other files, and this needs a table.",
        quote_path(&name.parts)
    );
    Error::new("EXPECT_TABLE_NOT_VIEW.NO_ALTERNATIVE", message).at(name.at.0)
}

/// The definition of `name`, which must be a stored table.
pub fn stored_table(query: &Query, name: &TableName) -> Result<TableDefinition> {
    match names::definition(query, &names::existing(query, name)?)? {
        Some(Definition::Table(table)) => Ok(table),
        _ => Err(is_no_table(name)),
    }
}

/// The error for a table that may have been declared with partitions, which its format did not
/// record.
pub fn unknown_partitions() -> Error {
    let message = "This table is stored in format version 1, which did not record partition columns. Nothing was changed.";
    let error = Error::new(
        "INVALID_PARTITION_OPERATION.PARTITION_SCHEMA_IS_EMPTY",
        message,
    );
    error.with_hint("Copy it with CREATE TABLE … PARTITIONED BY (…) AS SELECT * FROM it.")
}

/// Refuses a `table` without partitions, with an error of this `class`.
pub fn check_partitioned(table: &TableDefinition, class: &str) -> Result<()> {
    if let Some(format) = table.lake_format() {
        let class = "INVALID_PARTITION_OPERATION.PARTITION_MANAGEMENT_IS_UNSUPPORTED";
        return Err(Error::new(
            class,
            format!("The log of this {format} table keeps its partitions itself."),
        )
        .with_hint("SELECT DISTINCT lists them, and DELETE removes one."));
    }
    match table.partition_count {
        None => Err(unknown_partitions()),
        Some(0) => Err(Error::new(class, "The table has no partitions.")),
        Some(_) => Ok(()),
    }
}

/// `value` in the type of `column`. Spark reads a partition's value as text.
pub fn typed_value(query: &Query, column: &ColumnDefinition, value: &Expr) -> Result<Scalar> {
    let typed = value
        .clone()
        .cast(SqlType::String)
        .cast(column.field.data_type.clone())
        .at(value.at);
    Lookup::new(query)
        .binder()
        .constant(&typed, "A partition's value")
}

/// The partitions of `table` that have the values of `spec`. A column without a value matches all.
pub fn pattern(
    query: &Query,
    table: &TableDefinition,
    spec: &PartitionSpec,
) -> Result<PartitionPattern> {
    super::check_unique(spec.iter().map(|(name, _)| name))?;
    let columns = table.partition_columns();
    let mut values = Vec::new();
    for (name, value) in spec {
        table.partition_count.ok_or_else(unknown_partitions)?;
        let place = columns
            .iter()
            .position(|column| same_name(&column.field.name, name))
            .ok_or_else(|| {
                Error::new(
                    "PARTITIONS_NOT_FOUND",
                    format!("The table is not partitioned by {}.", quote_name(name)),
                )
            })?;
        let Some(value) = value else { continue };
        let text = Expr::literal(typed_value(query, &columns[place], value)?).cast(SqlType::String);
        let text = Lookup::new(query)
            .binder()
            .constant(&text, "A partition's value")?;
        let width = if let Some(Length::Fixed(characters)) = columns[place].length {
            characters as usize
        } else {
            0
        };
        let text = text
            .as_str()
            .map(|text| text.to_string() + &" ".repeat(width.saturating_sub(text.chars().count())));
        values.push((place, Partition::of(vec![text]).values.remove(0)));
    }
    Ok(PartitionPattern(values))
}

/// The one partition of `table` that `spec` names.
pub fn single(query: &Query, table: &TableDefinition, spec: &PartitionSpec) -> Result<Partition> {
    let columns = table.partition_columns();
    pattern(query, table, spec)?
        .single(columns.len())
        .ok_or_else(|| {
            let names: Vec<&str> = columns
                .iter()
                .map(|column| column.field.name.as_str())
                .collect();
            Error::new(
                "INVALID_PARTITION_SPEC",
                format!(
                    "PARTITION must give a value to each of {}.",
                    names.join(", ")
                ),
            )
        })
}

pub fn truncate(query: &Query, name: &TableName, spec: &PartitionSpec) -> Result<()> {
    if let Some(table) = LakeTable::named(query, &name.parts, &query.context)? {
        return super::delta::truncate(query, &table, spec).map_err(|error| error.at(name.at.0));
    }
    let table = stored_table(query, name)?;
    change_object(
        query,
        name,
        ObjectChange::Truncate(pattern(query, &table, spec)?),
    )
}

/// `LOAD DATA`. Without `LOCAL`, Hive moves the files. Here they move only if they are no sample of
/// a cluster's.
pub fn load(
    query: &Query,
    name: &TableName,
    spec: &PartitionSpec,
    path: &str,
    is_local: bool,
    overwrite: bool,
) -> Result<()> {
    let table = stored_table(query, name)?;
    if !table.is_hive {
        let error = Error::new(
            "UNSUPPORTED_FEATURE.TABLE_OPERATION",
            "As in Spark, LOAD DATA fills only a table in Hive's syntax.",
        );
        return Err(error
            .with_hint("Make it with STORED AS, or use INSERT.")
            .at(name.at.0));
    }
    let local = query.settings.paths.local(path);
    let keeps_source = is_local || local != path;
    let mode = if overwrite {
        WriteMode::Overwrite
    } else {
        WriteMode::Append
    };
    change_object(
        query,
        name,
        ObjectChange::Load {
            path: local,
            partition: single(query, &table, spec)?,
            mode,
            keeps_source,
        },
    )
}
