//! Writes to a Delta table, with the options of Delta's own writer.
//!
//! Unlike with other formats, an overwrite keeps the table's columns and partitions unless
//! `overwriteSchema` is set.

use std::sync::Arc;

use tenon_compute::{Error, Result, quote_name, quote_text};
use tenon_frontend::bind::same_name;
use tenon_frontend::parse::parse_expression;
use tenon_frontend::syntax::{At, Expr, Insert, InsertColumns, Statement, TableBody, TableName};
use tenon_plan::{Definition, IfExists, TableDefinition};
use tenon_protocol::write_operation::SaveMode;
use tenon_protocol::write_operation_v2::Mode;

use super::{OVERWRITE_OPTION, Write};
use crate::errors::missing;
use crate::lower::{filtered, select};

const EVOLUTION_SETTING: &str = "spark.databricks.delta.schema.autoMerge.enabled";
/// A property that the table keeps for itself, and that no statement may set.
const LAST_COLUMN_ID: &str = "delta.columnMapping.maxColumnId";

/// A write whose options have been understood.
struct DeltaWrite<'a> {
    /// It has no options left. Those that start with `delta.` have become properties.
    write: Write<'a>,
    /// The query, with the settings that options overrule.
    query: tenon_engine::Query,
    overwrites_schema: bool,
    replaces: Option<Expr>,
}

/// `save(path)`.
pub fn save_at(mut write: Write, path: &str, mode: SaveMode) -> Result<()> {
    if write.table.location.take().is_some_and(|own| own != path) {
        let message = "The option path and save() name different paths.";
        return Err(Error::new("MULTIPLE_PATHS_SPECIFIED", message));
    }
    write.table.is_external = false;
    let name = path_name(path);
    let logged = write.lowering.query.delta_definition(&name)?;
    if logged.is_some() && matches!(mode, SaveMode::ErrorIfExists | SaveMode::Unspecified) {
        let error = Error::new("DELTA_PATH_EXISTS", "There is a Delta table here already.");
        return Err(error
            .in_file(path, None)
            .with_hint("Use mode(\"append\") or mode(\"overwrite\")."));
    }
    DeltaWrite::new(write, mode)?.save(name, logged, mode)
}

/// `saveAsTable(name)`.
pub fn save_as_table(write: Write, name: TableName, mode: SaveMode) -> Result<()> {
    let query = write.lowering.query;
    let changes = matches!(mode, SaveMode::Append | SaveMode::Overwrite);
    let place = write.table.location.as_deref().map(path_name);
    if changes
        && let Some(place) = place
        && !query.relation_exists(&name)?
        && let Some(logged) = query.delta_definition(&place)?
    {
        // The table is there, and only lacks the name.
        let mut naming = write.definition(name, IfExists::Fail, TableBody::Declared);
        naming.table.options.clear();
        let mut delta = DeltaWrite::new(write, mode)?;
        delta.write.table.location = None;
        delta.write.table.is_external = false;
        delta.save(place, Some(logged), mode)?;
        return query
            .execute_statement(Statement::CreateTable(Box::new(naming)))
            .map(drop);
    }
    let logged = query.delta_definition(&name)?;
    DeltaWrite::new(write, mode)?.save(name, logged, mode)
}

/// `insertInto(name)`.
pub fn insert_into(
    write: Write,
    name: TableName,
    logged: &TableDefinition,
    mode: SaveMode,
) -> Result<()> {
    let delta = DeltaWrite::new(write, mode)?;
    delta.insert(name, logged, mode, InsertColumns::ByPosition)
}

/// `writeTo(name)`, in a `mode` that makes or replaces the table.
pub fn define(write: Write, name: TableName, mode: Mode) -> Result<()> {
    let existing = match mode {
        Mode::Create => IfExists::Fail,
        _ => IfExists::Replace,
    };
    let delta = DeltaWrite::new(write, SaveMode::ErrorIfExists)?;
    delta.write.create(name, existing)
}

/// `writeTo(name)`, in a `mode` that changes the table's rows.
pub fn change(
    write: Write,
    name: TableName,
    logged: &TableDefinition,
    mode: Mode,
    condition: Option<Expr>,
) -> Result<()> {
    let save_mode = match mode {
        Mode::Append => SaveMode::Append,
        Mode::OverwritePartitions => SaveMode::Overwrite,
        Mode::Overwrite if condition.is_some() => SaveMode::Overwrite,
        _ => return Err(missing("mode or condition for its write")),
    };
    let states_scope =
        |key: &String| same_name(key, "replaceWhere") || same_name(key, OVERWRITE_OPTION);
    if write.table.options.keys().any(states_scope) {
        return Err(
            Error::unsupported("replaceWhere or partitionOverwriteMode with writeTo")
                .with_hint("Use overwrite(condition) or overwritePartitions()."),
        );
    }
    let mut delta = DeltaWrite::new(write, save_mode)?;
    delta.replaces = condition;
    if mode == Mode::OverwritePartitions {
        delta.query = with_overwrite_mode(delta.query, "dynamic")?;
    }
    delta.insert(name, logged, save_mode, InsertColumns::ByName)
}

/// ``delta.`path` ``. Without a slash, the path would be taken for a table of the database `delta`.
fn path_name(path: &str) -> TableName {
    let slash = if path.contains('/') { "" } else { "/" };
    TableName {
        parts: vec!["delta".to_string(), format!("{path}{slash}")],
        at: At::default(),
    }
}

fn with_overwrite_mode(query: tenon_engine::Query, mode: &str) -> Result<tenon_engine::Query> {
    query.with_setting(&format!("spark.sql.sources.{OVERWRITE_OPTION}"), mode)
}

fn flag(key: &str, value: &str) -> Result<bool> {
    value.to_lowercase().parse().map_err(|_| {
        let message = format!(
            "The option {key} takes true or false, not {}.",
            quote_text(value)
        );
        Error::new("DELTA_ILLEGAL_OPTION", message)
    })
}

fn misplaced(message: &str) -> Error {
    Error::new("DELTA_ILLEGAL_USAGE", message)
}

impl<'a> DeltaWrite<'a> {
    fn new(mut write: Write<'a>, mode: SaveMode) -> Result<Self> {
        let mut query = write.lowering.query.clone();
        let mut overwrites_schema = false;
        let mut replaces = None;
        let mut states_dynamic = false;
        for (key, value) in std::mem::take(&mut write.table.options) {
            match key.to_lowercase().as_str() {
                "mergeschema" => {
                    let merges = flag(&key, &value)?;
                    query = query.with_setting(EVOLUTION_SETTING, &merges.to_string())?;
                }
                "overwriteschema" => overwrites_schema = flag(&key, &value)?,
                "replacewhere" => replaces = Some(parse_expression(&value)?),
                "partitionoverwritemode" => {
                    query = with_overwrite_mode(query, &value)?;
                    states_dynamic = query.overwrites_dynamically();
                }
                name if name.starts_with("delta.") => {
                    write.table.labels.properties.insert(key, value);
                }
                _ => {
                    let what = format!("the option {} for writing Delta", quote_name(&key));
                    return Err(Error::unsupported(what).with_hint(
                        "It takes mergeSchema, overwriteSchema, replaceWhere, partitionOverwriteMode and delta.* properties.",
                    ));
                }
            }
        }
        if replaces.is_some() && mode != SaveMode::Overwrite {
            return Err(misplaced(
                "replaceWhere goes only with mode(\"overwrite\").",
            ));
        }
        if overwrites_schema && (mode == SaveMode::Append || replaces.is_some()) {
            let error = misplaced("overwriteSchema goes only with an overwrite of all rows.");
            return Err(error.with_hint("To add columns, use mergeSchema."));
        }
        if replaces.is_some() && states_dynamic {
            let message = "replaceWhere and a dynamic partitionOverwriteMode exclude each other.";
            return Err(Error::new(
                "DELTA_REPLACE_WHERE_WITH_DYNAMIC_PARTITION_OVERWRITE",
                message,
            ));
        }
        Ok(Self {
            write,
            query,
            overwrites_schema,
            replaces,
        })
    }

    /// Writes to `name`. If that is a Delta table already, its log declares `logged`.
    fn save(
        mut self,
        name: TableName,
        logged: Option<TableDefinition>,
        mode: SaveMode,
    ) -> Result<()> {
        self.write.table.format = "delta".to_string();
        match (logged, mode) {
            (Some(logged), SaveMode::Overwrite) if self.overwrites_schema => {
                self.replace(name, logged)
            }
            (Some(logged), SaveMode::Append | SaveMode::Overwrite) => {
                self.insert(name, &logged, mode, InsertColumns::ByName)
            }
            (_, SaveMode::Ignore) => self.write.create(name, IfExists::Keep),
            (_, SaveMode::Overwrite) => {
                self.check_rows_within()?;
                self.write.create(name, IfExists::Replace)
            }
            _ => self.write.create(name, IfExists::Fail),
        }
    }

    /// Gives the table the write's columns and partitions. Its properties and comment stay.
    fn replace(mut self, name: TableName, logged: TableDefinition) -> Result<()> {
        if self.query.overwrites_dynamically() && !logged.partitioned_by().is_empty() {
            let message =
                "overwriteSchema replaces all partitions, so the overwrite cannot be dynamic.";
            return Err(Error::new(
                "DELTA_OVERWRITE_SCHEMA_WITH_DYNAMIC_PARTITION_OVERWRITE",
                message,
            ));
        }
        let mut labels = logged.labels;
        labels.properties.remove(LAST_COLUMN_ID);
        labels
            .properties
            .append(&mut self.write.table.labels.properties);
        self.write.table.labels = labels;
        self.write.create(name, IfExists::Replace)
    }

    fn insert(
        self,
        name: TableName,
        logged: &TableDefinition,
        mode: SaveMode,
        columns: InsertColumns,
    ) -> Result<()> {
        self.check_agrees(&name, logged)?;
        if self.overwrites_schema {
            let error = misplaced("overwriteSchema goes only with save and saveAsTable.");
            return Err(error.with_hint("Or use writeTo(…).replace()."));
        }
        let overwrites = mode == SaveMode::Overwrite && self.replaces.is_none();
        let insert = Insert {
            overwrite: overwrites.then_some(IfExists::Replace),
            columns,
            replaces: self.replaces,
            evolves_schema: self.write.evolves_schema,
            ..Insert::new(name, self.write.rows)
        };
        match self.query.execute_statement(Statement::Insert(Box::new(insert))) {
            Err(error) if error.class().ends_with("EXTRA_COLUMNS") => Err(error.with_hint(
                "The option mergeSchema adds columns. With overwriteSchema, an overwrite replaces them.",
            )),
            outcome => outcome.map(drop),
        }
    }

    /// Checks that all which the write states of the table is true of it.
    fn check_agrees(&self, name: &TableName, logged: &TableDefinition) -> Result<()> {
        let write = &self.write;
        let partitions = logged
            .logged_partitioning
            .iter()
            .map(|name| name.to_lowercase());
        let stated = write.partitioned_by.iter().map(|name| name.to_lowercase());
        let is_logged =
            |(key, value): (&String, &String)| logged.labels.properties.get(key) == Some(value);
        let (difference, hint) = if write.states_format && !write.is_delta() {
            ("format", "It is a Delta table.")
        } else if !write.partitioned_by.is_empty() && !partitions.eq(stated) {
            (
                "partitions",
                "To change them, overwrite it with the option overwriteSchema.",
            )
        } else if write.table.buckets.is_some() {
            ("buckets", "A Delta table has none.")
        } else if !write.table.labels.properties.iter().all(is_logged) {
            (
                "properties",
                "To change them, use ALTER TABLE … SET TBLPROPERTIES.",
            )
        } else if !self.is_in_stated_place(name)? {
            ("path", "Leave the option path out.")
        } else {
            return Ok(());
        };
        let message = format!("The write and the table differ in their {difference}.");
        Err(Error::new("TABLE_LAYOUT_MISMATCH", message).with_hint(hint))
    }

    fn is_in_stated_place(&self, name: &TableName) -> Result<bool> {
        let Some(stated) = &self.write.table.location else {
            return Ok(true);
        };
        let Some(Definition::Table(stored)) = self.query.definition(name)? else {
            return Ok(false);
        };
        let stated = self.query.local_path(stated)?;
        Ok(stored
            .location
            .is_some_and(|own| stated == std::path::Path::new(&own)))
    }

    /// Checks the rows of a new table against `replaceWhere`, as an `INSERT` would.
    fn check_rows_within(&self) -> Result<()> {
        let Some(condition) = &self.replaces else {
            return Ok(());
        };
        let holds = Expr::call("<=>", vec![condition.clone(), Expr::literal(true)]);
        let outside = filtered(Arc::clone(&self.write.rows), Expr::call("not", vec![holds]));
        let count = select(vec![Expr::call("count", vec![Expr::literal(1)])], outside);
        let counted = self.write.lowering.values(count)?;
        if counted
            .iter()
            .flatten()
            .all(|count| count.stored_integer() == Some(0))
        {
            return Ok(());
        }
        let message =
            format!("The condition of replaceWhere, {condition}, does not hold for all rows.");
        Err(Error::new("DELTA_REPLACE_WHERE_MISMATCH", message))
    }
}
