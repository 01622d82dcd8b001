//! `DataFrame.write`, `writeTo` and `mergeInto`, as the statements that do the same.

mod delta;
mod merge;

use std::collections::BTreeMap;
use std::path::Path;
use std::sync::Arc;

use tenon_compute::{Error, Result};
use tenon_frontend::syntax::{
    Alteration, At, CreateTable, Expr, Insert, InsertColumns, Query, Relation, SaveFolder,
    SetOperator, Statement, TableBody, TableName,
};
use tenon_plan::{
    Buckets, ColumnDefinition, Definition, IfExists, LakeFormat, ObjectKind, TableDefinition,
};
use tenon_protocol::write_operation::save_table::TableSaveMethod;
use tenon_protocol::write_operation::{SaveMode, SaveType};
use tenon_protocol::write_operation_v2::Mode;
use tenon_protocol::{WriteOperation, WriteOperationV2};

use crate::errors::missing;
use crate::lower::{Lowering, filtered, table_name};
pub use merge::merge_into;

/// The option that says which partitions an overwrite replaces.
const OVERWRITE_OPTION: &str = "partitionOverwriteMode";

/// Rows, and how they are to be stored.
struct Write<'a> {
    lowering: &'a Lowering<'a>,
    rows: Query,
    table: TableDefinition,
    partitioned_by: Vec<String>,
    /// Whether the write names its format. If not, that of an existing table holds.
    states_format: bool,
    /// `withSchemaEvolution`.
    evolves_schema: bool,
}

/// A table of this `format`, with these `options`. One of them may be its path.
pub fn layout(
    lowering: &Lowering,
    format: Option<&String>,
    options: &BTreeMap<String, String>,
) -> TableDefinition {
    let mut table = TableDefinition::new(Vec::new());
    table.format = match format {
        Some(format) => format.to_lowercase(),
        None => lowering.query.default_format(),
    };
    for (key, value) in options {
        if key.eq_ignore_ascii_case("path") {
            table.location = Some(value.clone());
            table.is_external = true;
        } else {
            table.options.extend([(key.clone(), value.clone())]);
        }
    }
    table
}

/// `DataFrame.write`.
pub fn save(lowering: &mut Lowering, operation: &WriteOperation) -> Result<()> {
    if !operation.clustering_columns.is_empty() {
        return Err(Error::unsupported("clusterBy"));
    }
    let rows = lowering.input(operation.input.as_ref())?;
    let mut table = layout(lowering, operation.source.as_ref(), &operation.options);
    table.buckets = operation.bucket_by.as_ref().map(|buckets| Buckets {
        columns: buckets.bucket_column_names.clone(),
        sorted_by: operation.sort_column_names.clone(),
        count: buckets.num_buckets as u64,
    });
    if table.buckets.is_none() && !operation.sort_column_names.is_empty() {
        return Err(Error::new(
            "SORT_BY_WITHOUT_BUCKETING",
            "sortBy goes only with bucketBy.",
        ));
    }
    let mut write = Write {
        lowering,
        rows,
        table,
        partitioned_by: operation.partitioning_columns.clone(),
        states_format: operation.source.is_some(),
        evolves_schema: operation.with_schema_evolution,
    };
    let mode = operation.mode();
    let path = match &operation.save_type {
        Some(SaveType::Table(target)) => {
            let name = table_name(&target.table_name)?;
            return match target.save_method() {
                TableSaveMethod::InsertInto => write.insert_into(name, mode),
                _ => write.save_as_table(name, mode),
            };
        }
        Some(SaveType::Path(path)) => Some(path.clone()),
        None => write.table.location.take(),
    };
    write.save_at(
        &path.ok_or_else(|| Error::new("PATH_NOT_SPECIFIED", "The write names no path."))?,
        mode,
    )
}

/// `DataFrame.writeTo`.
pub fn write_to(lowering: &mut Lowering, operation: &WriteOperationV2) -> Result<()> {
    if !operation.clustering_columns.is_empty() {
        return Err(Error::unsupported("clusterBy"));
    }
    let rows = lowering.input(operation.input.as_ref())?;
    let mut partitioned_by = Vec::new();
    for column in &operation.partitioning_columns {
        let name = lowering.column_name(column)?;
        partitioned_by.push(name.ok_or_else(|| Error::unsupported("partitions by a transform"))?);
    }
    let condition = operation.overwrite_condition.as_ref();
    let condition = condition
        .map(|condition| lowering.expression(condition))
        .transpose()?;
    let mut table = layout(lowering, operation.provider.as_ref(), &operation.options);
    table
        .labels
        .properties
        .extend(operation.table_properties.clone());
    let write = Write {
        lowering,
        rows,
        table,
        partitioned_by,
        states_format: operation.provider.is_some(),
        evolves_schema: operation.with_schema_evolution,
    };
    let name = table_name(&operation.table_name)?;
    let mode = operation.mode();
    let defines_table = matches!(mode, Mode::Create | Mode::Replace | Mode::CreateOrReplace);
    let logged = write.lowering.query.delta_definition(&name)?;
    if mode == Mode::Replace && logged.is_none() {
        // This gives the error for a table that is not there.
        write.lowering.query.definition(&name)?;
    }
    match logged {
        _ if defines_table && write.is_delta() => return delta::define(write, name, mode),
        Some(logged) if !defines_table => {
            return delta::change(write, name, &logged, mode, condition);
        }
        _ => write.check_plain()?,
    }
    let states_layout = operation.provider.is_some()
        || !operation.table_properties.is_empty()
        || !write.partitioned_by.is_empty();
    if !defines_table && (states_layout || !operation.options.is_empty()) {
        return Err(Error::unsupported(
            "using, option, tableProperty or partitionedBy in a write to an existing table",
        ));
    }
    match (mode, condition) {
        (Mode::Create, _) => write.create(name, IfExists::Fail),
        (Mode::Replace | Mode::CreateOrReplace, _) => write.create(name, IfExists::Replace),
        (Mode::Append, _) => write.insert(name, SaveMode::Append, InsertColumns::ByName),
        (Mode::OverwritePartitions, _) => write.overwrite(name, write.rows.clone(), "dynamic"),
        (Mode::Overwrite, Some(condition)) => write.overwrite_where(name, condition),
        (Mode::Overwrite, None) | (Mode::Unspecified, _) => {
            Err(missing("mode or condition for its write"))
        }
    }
}

impl Write<'_> {
    fn is_delta(&self) -> bool {
        self.table.lake_format() == Some(LakeFormat::Delta)
    }

    /// Refuses what only a write to a Delta table can do.
    fn check_plain(&self) -> Result<()> {
        if self.table.lake_format() == Some(LakeFormat::Iceberg) {
            return Err(Error::unsupported("writing to an Iceberg table"));
        }
        if self.evolves_schema {
            let what = "withSchemaEvolution on a table that is no Delta table";
            return Err(Error::unsupported(what));
        }
        Ok(())
    }

    fn execute(&self, statement: Statement) -> Result<()> {
        self.lowering.query.execute_statement(statement).map(drop)
    }

    fn definition(&self, name: TableName, existing: IfExists, body: TableBody) -> CreateTable {
        CreateTable {
            name,
            existing,
            table: self.table.clone(),
            has_format: true,
            partitioned_by: self.partitioned_by.clone(),
            body,
        }
    }

    fn create(&self, name: TableName, existing: IfExists) -> Result<()> {
        let create = self.definition(name, existing, TableBody::Query(self.rows.clone()));
        self.execute(Statement::CreateTable(Box::new(create)))
    }

    fn insert(&self, table: TableName, mode: SaveMode, columns: InsertColumns) -> Result<()> {
        let overwrite = (mode == SaveMode::Overwrite).then_some(IfExists::Replace);
        let insert = Insert {
            replaces: None,
            evolves_schema: false,
            table,
            overwrite,
            partition: Vec::new(),
            columns,
            query: self.rows.clone(),
        };
        self.execute(Statement::Insert(Box::new(insert)))
    }

    /// Puts `rows` in the place of the table's. With the `scope` "dynamic", that is only in the
    /// partitions which get rows.
    fn overwrite(&self, table: TableName, rows: Query, scope: &str) -> Result<()> {
        if let Some(Definition::Table(stored)) = self.lowering.query.definition(&table)?
            && stored.options.iter().any(|(key, own)| {
                key.eq_ignore_ascii_case(OVERWRITE_OPTION) && !own.eq_ignore_ascii_case(scope)
            })
        {
            return Err(Error::unsupported(format!(
                "this overwrite of a table with another {OVERWRITE_OPTION}"
            )));
        }
        let insert = Insert {
            overwrite: Some(IfExists::Replace),
            columns: InsertColumns::ByName,
            ..Insert::new(table, rows)
        };
        let query = self.lowering.query.clone();
        let query = query.with_setting(&format!("spark.sql.sources.{OVERWRITE_OPTION}"), scope)?;
        query
            .execute_statement(Statement::Insert(Box::new(insert)))
            .map(drop)
    }

    /// Replaces the rows for which `condition` holds. The others are written again with the new
    /// ones, in one commit.
    fn overwrite_where(&self, table: TableName, condition: Expr) -> Result<()> {
        let stays = Expr::call(
            "not",
            vec![Expr::call("<=>", vec![condition, Expr::literal(true)])],
        );
        let kept = filtered(
            Arc::new(Relation::Named(table.parts.clone(), table.at)),
            stays,
        );
        let inputs = self
            .lowering
            .aligned_by_name([kept, self.rows.clone()], false)?;
        let all = Relation::SetOperation {
            operator: SetOperator::Union,
            keeps_repeats: true,
            inputs: inputs.into(),
            at: At::default(),
        };
        // A union may widen a type, and the rows that stay must not be changed by that.
        if self.lowering.fields(&all)?
            != self
                .lowering
                .fields(&Relation::Named(table.parts.clone(), table.at))?
        {
            return Err(Error::unsupported(
                "overwrite(condition) with wider types than the table's",
            )
            .with_hint("Cast the columns."));
        }
        self.overwrite(table, Arc::new(all), "static")
    }

    fn insert_into(self, name: TableName, mode: SaveMode) -> Result<()> {
        if let Some(logged) = self.lowering.query.delta_definition(&name)? {
            return delta::insert_into(self, name, &logged, mode);
        }
        self.check_plain()?;
        if !self.partitioned_by.is_empty()
            || self.table.buckets.is_some()
            || !self.table.options.is_empty()
        {
            return Err(Error::unsupported(
                "insertInto with partitionBy, bucketBy or options",
            ));
        }
        self.insert(name, mode, InsertColumns::ByPosition)
    }

    /// Checks that the layout which the write states, if any, is that of the table `name`.
    fn check_agrees(&self, name: &TableName) -> Result<()> {
        let Some(Definition::Table(existing)) = self.lowering.query.definition(name)? else {
            return Ok(());
        };
        let partitions = existing.partition_columns().iter();
        let partitions = partitions.map(|column| column.field.name.to_lowercase());
        let stated = self.partitioned_by.iter().map(|name| name.to_lowercase());
        let difference = if self.states_format && self.table.format != existing.format {
            "format"
        } else if !self.partitioned_by.is_empty() && !partitions.eq(stated) {
            "partitions"
        } else if self.table.buckets.is_some() && self.table.buckets != existing.buckets {
            "buckets"
        } else {
            return Ok(());
        };
        let message = format!("The write and the table differ in their {difference}.");
        Err(Error::new("TABLE_LAYOUT_MISMATCH", message))
    }

    fn save_as_table(self, name: TableName, mode: SaveMode) -> Result<()> {
        let query = self.lowering.query;
        let is_logged = query.delta_definition(&name)?.is_some();
        let appends = mode == SaveMode::Append && query.relation_exists(&name)?;
        let is_delta = match (is_logged, appends) {
            (true, _) => self.is_delta() || !self.states_format,
            (false, true) => false,
            (false, false) => self.is_delta(),
        };
        if is_delta {
            return delta::save_as_table(self, name, mode);
        }
        self.check_plain()?;
        match mode {
            SaveMode::Append if appends => {
                self.check_agrees(&name)?;
                self.insert(name, mode, InsertColumns::ByName)
            }
            SaveMode::Overwrite => self.create(name, IfExists::Replace),
            SaveMode::Ignore => self.create(name, IfExists::Keep),
            _ => self.create(name, IfExists::Fail),
        }
    }

    fn save_at(mut self, path: &str, mode: SaveMode) -> Result<()> {
        if self.table.buckets.is_some() {
            return Err(Error::unsupported("bucketBy with save")
                .with_hint("Use saveAsTable, as Spark needs too."));
        }
        if self.is_delta() {
            return delta::save_at(self, path, mode);
        }
        self.check_plain()?;
        let folder = self.lowering.query.local_path(path)?;
        let exists = self.lowering.query.path_exists(&folder)?;
        match mode {
            SaveMode::Ignore if exists => return Ok(()),
            SaveMode::ErrorIfExists | SaveMode::Unspecified if exists => {
                let error = Error::new("PATH_ALREADY_EXISTS", "The path exists already.")
                    .in_file(&folder, None);
                return Err(error.with_hint("To replace it, use mode(\"overwrite\")."));
            }
            _ => {}
        }
        if self.partitioned_by.is_empty() && (mode != SaveMode::Append || !exists) {
            let options = self.table.options.clone().into_iter().collect();
            let directory_format = Some(self.table.format.clone());
            let query = self.rows.clone();
            return self.execute(Statement::Export {
                query,
                path: path.to_string(),
                directory_format,
                options,
            });
        }
        if tenon_files::is_url(&folder) {
            return self.execute(Statement::SaveFolder(Box::new(SaveFolder {
                query: self.rows.clone(),
                path: path.to_string(),
                format: self.table.format.clone(),
                options: self.table.options.clone().into_iter().collect(),
                partitioned_by: self.partitioned_by.clone(),
                overwrites: mode == SaveMode::Overwrite,
            })));
        }
        check_partitioned_by(&folder, &self.partitioned_by)?;
        self.table.location = Some(folder.to_string_lossy().into_owned());
        self.table.is_external = true;
        self.through_table(mode)
    }

    /// Writes to the folder as to an external table that exists only meanwhile. So the write is all
    /// or nothing, and follows `spark.sql.sources.partitionOverwriteMode`.
    fn through_table(mut self, mode: SaveMode) -> Result<()> {
        let columns = self.lowering.fields(&self.rows)?.into_iter();
        self.table.columns = columns.map(ColumnDefinition::from).collect();
        let unique = format!("tenon_write_{}", uuid::Uuid::new_v4().simple());
        let name = TableName {
            parts: vec![unique],
            at: At::default(),
        };
        let create = self.definition(name.clone(), IfExists::Fail, TableBody::Declared);
        self.execute(Statement::CreateTable(Box::new(create)))?;

        let kind = ObjectKind::Table;
        let mut outcome = Ok(());
        if !self.partitioned_by.is_empty() {
            let alteration = Alteration::Repair {
                adds: true,
                drops: false,
            };
            outcome = self.execute(Statement::Alter {
                name: name.clone(),
                kind,
                alteration,
            });
        }
        // What they say of the table means nothing to a program that named a folder.
        self.lowering.query.take_notes();
        let outcome = outcome.and_then(|()| self.insert(name.clone(), mode, InsertColumns::ByName));
        // A query of its own, since the write's may have been interrupted.
        let cleaner = self.lowering.client.session.query();
        let dropped = cleaner.execute_statement(Statement::Drop {
            name,
            kind,
            if_exists: false,
        });
        outcome.and(dropped.map(drop))
    }
}

/// Checks that the data in `folder` is partitioned by just these `columns`. Other files would
/// outlive an overwrite.
fn check_partitioned_by(folder: &Path, columns: &[String]) -> Result<()> {
    for entry in folder.read_dir().into_iter().flatten().flatten() {
        let name = entry.file_name().to_string_lossy().into_owned();
        if tenon_files::is_hidden(&name) {
            continue;
        }
        let column = name.split_once('=').map(|(column, _)| column);
        match (columns.first(), entry.path().is_dir()) {
            (None, false) => {}
            (Some(wanted), true)
                if column.is_some_and(|column| column.eq_ignore_ascii_case(wanted)) =>
            {
                check_partitioned_by(&entry.path(), &columns[1..])?;
            }
            _ => {
                let message =
                    "The folder is partitioned in another way than the write. Nothing was written.";
                return Err(Error::new("CONFLICTING_DIRECTORY_STRUCTURES", message)
                    .in_file(entry.path(), None));
            }
        }
    }
    Ok(())
}
