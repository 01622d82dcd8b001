//! `INSERT`: which of a table's rows it replaces, and which column of its query fills which of the
//! table's.

use tenon_compute::{Error, Result, quote_name};
use tenon_frontend::bind::{Body, BoundQuery, same_name, with_defaults};
use tenon_frontend::syntax::{Expr, Insert, InsertColumns};
use tenon_plan::{
    Attribute, ColumnDefinition, Definition, IfExists, Insertion, PartitionPattern,
    TableDefinition, WriteMode,
};

use super::Bind;
use super::partition::{self, is_no_table, unknown_partitions};
use super::table::OVERWRITE_MODE;
use crate::names::{self, Key, Lookup};
use crate::query::Query;

/// The plan of `insert` into `key`, unless it is to write nothing.
pub fn plan(query: &Query, key: &Key, insert: &Insert, bind: Bind) -> Result<Option<BoundQuery>> {
    if insert.replaces.is_some() || insert.evolves_schema {
        return Err(super::delta::needs_delta(
            "REPLACE WHERE or SCHEMA EVOLUTION",
            &insert.table,
        ));
    }
    let table = if let Some(Definition::Table(table)) = names::definition(query, key)? {
        Some(table)
    } else {
        None
    };
    let (mode, pattern) = match &table {
        Some(table) => replaced(query, table, insert)?,
        None if !insert.partition.is_empty() => return Err(is_no_table(&insert.table)),
        None if insert.overwrite.is_some() => (WriteMode::Overwrite, PartitionPattern::default()),
        None => (WriteMode::Append, PartitionPattern::default()),
    };
    let insertion = match key {
        Key::Stored(full) => {
            let (_, catalog) = names::place_for(query, &insert.table)?;
            if insert.overwrite == Some(IfExists::Keep)
                && catalog
                    .partitions(&full.object)?
                    .iter()
                    .any(|own| pattern.matches(own))
            {
                return Ok(None);
            }
            catalog.insert(&full.object, mode, pattern, &query.table_context())?
        }
        _ => match names::open(query, key)? {
            Some(Body::Table(table)) => Insertion::into_table(&*table, mode)?,
            _ => None,
        },
    };
    let not_writable = || {
        is_no_table(&insert.table).with_hint("Write files with COPY or INSERT OVERWRITE DIRECTORY.")
    };
    let Insertion { fields, target } = insertion.ok_or_else(not_writable)?;
    let columns = table.map_or_else(
        || fields.into_iter().map(Into::into).collect(),
        |table| table.columns,
    );
    Ok(Some(
        rows(query, &columns, insert, bind)?.written_to(target),
    ))
}

/// Which rows of `table` make way for those of `insert`.
fn replaced(
    query: &Query,
    table: &TableDefinition,
    insert: &Insert,
) -> Result<(WriteMode, PartitionPattern)> {
    let own_mode = table
        .options
        .iter()
        .find(|(key, _)| key.eq_ignore_ascii_case(OVERWRITE_MODE));
    let is_dynamic = own_mode.map_or(query.settings.overwrites_dynamically, |(_, mode)| {
        mode.eq_ignore_ascii_case("dynamic")
    });
    let Some(count) = table.partition_count else {
        return match insert.overwrite {
            None => Ok((WriteMode::Append, PartitionPattern::default())),
            Some(_) if is_dynamic || !insert.partition.is_empty() => Err(unknown_partitions()),
            Some(_) => Ok((WriteMode::Overwrite, PartitionPattern::default())),
        };
    };
    let pattern = partition::pattern(query, table, &insert.partition)?;
    let given = pattern.0.len();
    if pattern.0.iter().any(|(column, _)| *column >= given) {
        let message =
            "The partition columns that have a value must come before those that have none.";
        return Err(Error::new("INVALID_PARTITION_SPEC", message));
    }
    // Spark writes a Hive table of Parquet or ORC itself, and then this setting is not read.
    let is_written_by_hive = table.is_hive && !matches!(table.format.as_str(), "parquet" | "orc");
    if count > 0
        && given == 0
        && is_written_by_hive
        && !query.settings.allows_hive_dynamic_partitions()
    {
        let error = Error::new(
            "DYNAMIC_PARTITION_STRICT_MODE",
            "In Hive's strict mode, one partition column needs a value.",
        );
        return Err(error.with_hint("SET hive.exec.dynamic.partition.mode=nonstrict."));
    }
    let mode = match insert.overwrite {
        None => WriteMode::Append,
        Some(IfExists::Keep) if given < count => {
            return Err(Error::unsupported("IF NOT EXISTS with dynamic partitions"));
        }
        Some(_) if given < count && (is_dynamic || table.is_hive) => WriteMode::OverwritePartitions,
        Some(_) => WriteMode::Overwrite,
    };
    Ok((mode, pattern))
}

pub fn place_of(columns: &[ColumnDefinition], name: &str, class: &str) -> Result<usize> {
    let place = columns
        .iter()
        .position(|column| same_name(&column.field.name, name));
    place.ok_or_else(|| {
        Error::new(
            class,
            format!("The table has no column {}.", quote_name(name)),
        )
    })
}

/// The rows of `insert`, as a table of `columns` stores them.
pub fn rows(
    query: &Query,
    columns: &[ColumnDefinition],
    insert: &Insert,
    bind: Bind,
) -> Result<BoundQuery> {
    let mut constants = Vec::new();
    for (name, value) in &insert.partition {
        let place = place_of(columns, name, "PARTITIONS_NOT_FOUND")?;
        constants.extend(
            value
                .as_ref()
                .map(|value| partition::typed_value(query, &columns[place], value))
                .transpose()?
                .map(|value| (place, value)),
        );
    }
    let mut filled: Vec<usize> = match &insert.columns {
        InsertColumns::ByName => Vec::new(),
        InsertColumns::ByPosition => (0..columns.len())
            .filter(|place| constants.iter().all(|(own, _)| own != place))
            .collect(),
        InsertColumns::Listed(names) => names
            .iter()
            .map(|name| place_of(columns, name, "UNRESOLVED_COLUMN.WITHOUT_SUGGESTION"))
            .collect::<Result<_>>()?,
    };
    let default = |position: usize| {
        let column = &columns[*filled.get(position)?];
        let value = query.parse(&query.context, |parser| {
            parser.routine_body(column.default.as_deref().unwrap_or("NULL"))
        });
        value
            .ok()
            .map(|value: Expr| value.cast(column.field.data_type.clone()))
    };
    let mut bound = with_defaults(&insert.query, &default, |relation| bind(query, relation))?;
    if let InsertColumns::ByName = insert.columns {
        let named = bound
            .columns
            .iter()
            .map(|(name, _)| place_of(columns, name, "INCOMPATIBLE_DATA_FOR_TABLE.EXTRA_COLUMNS"));
        filled = named.collect::<Result<_>>()?;
    }
    if filled.len() != bound.columns.len() {
        let problem = if filled.len() < bound.columns.len() {
            "TOO_MANY_DATA_COLUMNS"
        } else {
            "NOT_ENOUGH_DATA_COLUMNS"
        };
        let message = format!(
            "{} columns are to be filled, and the query has {}.",
            filled.len(),
            bound.columns.len()
        );
        return Err(Error::new(
            format!("INSERT_COLUMN_ARITY_MISMATCH.{problem}"),
            message,
        ));
    }
    for (place, value) in constants {
        let column = Attribute::new(&*columns[place].field.name, value.data_type().clone());
        bound.plan = bound
            .plan
            .extend(vec![(column.clone(), tenon_plan::Expr::literal(value))]);
        bound.columns.push((column.label.to_string(), column));
        filled.push(place);
    }
    let mut sources = vec![None; columns.len()];
    for (source, place) in filled.into_iter().enumerate() {
        if sources[place].replace(source).is_some() {
            return Err(Error::new(
                "COLUMN_ALREADY_EXISTS",
                format!(
                    "{} is filled twice.",
                    quote_name(&columns[place].field.name)
                ),
            ));
        }
    }
    if !matches!(insert.columns, InsertColumns::ByPosition) {
        for (column, source) in columns.iter().zip(&sources) {
            if let Some(source) = *source {
                bound = bound.arrange_members(source, &column.field, insert.evolves_schema)?;
            }
        }
    }
    Lookup::new(query)
        .binder()
        .stored_as(bound, columns, &sources)
}
