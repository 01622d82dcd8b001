//! Writing a query's rows: into a table, a file or a folder. Each write is a plan, with its target
//! at the top.

use std::sync::Arc;

use tenon_compute::{Error, Result, lock};
use tenon_files::{Destination, FileFormat, FileTarget};
use tenon_frontend::bind::BoundQuery;
use tenon_frontend::syntax::{CreateTable, SaveFolder, Statement, TableBody};
use tenon_plan::{IfExists, LakeFormat, TableDefinition, WriteMode};

use super::{Bind, delta, insert, table};
use crate::names::{self, Key, LakeTable, Lookup, Temporaries};
use crate::outcome::Outcome;
use crate::pipeline;
use crate::query::Query;

type Run = dyn FnOnce(&Query, &BoundQuery) -> Result<Outcome>;

/// A write that is ready to run.
pub struct PlannedWrite {
    /// The plan, with its target at the top.
    pub bound: BoundQuery,
    run: Box<Run>,
}

impl PlannedWrite {
    /// A write that takes more than its plan. It is all done by `run`.
    pub fn new(
        bound: BoundQuery,
        run: impl FnOnce(&Query, &BoundQuery) -> Result<Outcome> + 'static,
    ) -> Self {
        Self {
            bound,
            run: Box::new(run),
        }
    }

    /// A write that is only its plan, and has this `effect` on the session's caches.
    fn plain(bound: BoundQuery, effect: impl FnOnce(&mut Temporaries) + 'static) -> Self {
        Self::new(bound, |query, bound| {
            let rows = pipeline::write(query, bound)?;
            effect(&mut lock(&query.session.0.temporaries));
            Ok(Outcome::Done(Some(rows)))
        })
    }

    pub fn run(self, query: &Query) -> Result<Outcome> {
        (self.run)(query, &self.bound)
    }
}

/// Runs writes in turn, and tells how many rows they wrote, if any were to be. All read the tables
/// as they are now.
pub fn execute(query: &Query, statements: Vec<Statement>) -> Result<Outcome> {
    let planned = statements
        .into_iter()
        .map(|statement| plan(query, statement, pipeline::prepare));
    let mut total = None;
    for write in planned.collect::<Result<Vec<_>>>()?.into_iter().flatten() {
        match write.run(query)? {
            Outcome::Done(rows) => *total.get_or_insert(0) += rows.unwrap_or(0),
            counts => return Ok(counts),
        }
    }
    Ok(Outcome::Done(total))
}

/// The write that `statement` does, if it does one.
pub fn plan(query: &Query, statement: Statement, bind: Bind) -> Result<Option<PlannedWrite>> {
    match statement {
        Statement::Insert(insert) => {
            let placed = |error: Error| error.at(insert.table.at.0);
            if let Some(table) = LakeTable::named(query, &insert.table.parts, &query.context)? {
                return delta::insert(query, &table, &insert, bind)
                    .map(Some)
                    .map_err(placed);
            }
            let key = names::existing(query, &insert.table)?;
            let bound = insert::plan(query, &key, &insert, bind).map_err(placed)?;
            Ok(bound.map(|bound| PlannedWrite::plain(bound, move |caches| caches.changed(&key))))
        }
        Statement::Merge(merge) => {
            let at = merge.table.at;
            delta::merge(query, *merge, bind)
                .map(Some)
                .map_err(|error| error.at(at.0))
        }
        Statement::Export {
            query: rows,
            path,
            directory_format,
            options,
        } => {
            if let Some(format) = directory_format.as_deref().and_then(LakeFormat::from_name) {
                return Err(Error::unsupported(format!("writing a folder as {format}"))
                    .with_hint("Say CREATE OR REPLACE TABLE delta.`path` USING delta AS …."));
            }
            let format = directory_format
                .as_deref()
                .map(FileFormat::named)
                .transpose()?;
            let destination = format.map_or(Destination::File, |format| {
                Destination::Folder(format, WriteMode::Overwrite)
            });
            let bound = bind(query, &rows)?;
            let target = FileTarget {
                path: query.settings.paths.local(&path),
                destination,
                fields: bound.fields(),
                partition_columns: Vec::new(),
                options,
            };
            Ok(Some(PlannedWrite::plain(
                bound.written_to(Arc::new(target)),
                |_| {},
            )))
        }
        Statement::SaveFolder(save) => save_folder(query, *save, bind).map(Some),
        Statement::CreateTable(create) => {
            let at = create.name.at;
            create_table(query, *create, bind).map_err(|error| error.at(at.0))
        }
        _ => Ok(None),
    }
}

fn save_folder(query: &Query, mut save: SaveFolder, bind: Bind) -> Result<PlannedWrite> {
    let is_mode = |(key, _): &mut (String, String)| key.eq_ignore_ascii_case(table::OVERWRITE_MODE);
    let own_mode = save.options.extract_if(.., is_mode).last();
    let is_dynamic = match own_mode.map(|(_, mode)| mode.to_lowercase()).as_deref() {
        None => query.settings.overwrites_dynamically,
        Some("dynamic") => true,
        Some("static") => false,
        Some(_) => {
            let message = format!("{} takes STATIC or DYNAMIC.", table::OVERWRITE_MODE);
            return Err(Error::new("INVALID_OPTIONS.INVALID_VALUE", message));
        }
    };
    let mode = if !save.overwrites {
        WriteMode::Append
    } else if is_dynamic && !save.partitioned_by.is_empty() {
        WriteMode::OverwritePartitions
    } else {
        WriteMode::Overwrite
    };

    let mut bound = bind(query, &save.query)?;
    let mut layout = TableDefinition::new(table::columns_of(&bound));
    table::put_partitions_last(&mut layout, &save.partitioned_by)?;
    let place = |name: &String| {
        layout
            .columns
            .iter()
            .position(|own| own.field.name == *name)
    };
    bound.columns.sort_by_key(|(name, _)| place(name));
    let target = FileTarget {
        path: query.settings.paths.local(&save.path),
        destination: Destination::Folder(FileFormat::named(&save.format)?, mode),
        fields: layout
            .data_columns()
            .iter()
            .map(|column| column.field.clone())
            .collect(),
        partition_columns: layout.partition_columns().to_vec(),
        options: save.options,
    };
    Ok(PlannedWrite::plain(
        bound.written_to(Arc::new(target)),
        |_| {},
    ))
}

fn create_table(query: &Query, create: CreateTable, bind: Bind) -> Result<Option<PlannedWrite>> {
    let create = table::with_format(query, create);
    if create.table.lake_format().is_some() {
        return delta::create_from_rows(query, create, bind);
    }
    let TableBody::Query(rows) = &create.body else {
        return Ok(None);
    };
    let (full, catalog) = names::place_for(query, &create.name)?;
    if create.existing == IfExists::Keep && catalog.kind(&full.object)?.is_some() {
        return Ok(None);
    }
    let bound = bind(query, rows)?;
    let table = TableDefinition {
        columns: table::columns_of(&bound),
        ..create.table
    };
    let table = table::settled(query, &full, table, &create.partitioned_by)?;
    let source = |name: &String| bound.columns.iter().position(|(own, _)| own == name);
    let sources: Vec<Option<usize>> = table
        .columns
        .iter()
        .map(|column| source(&column.field.name))
        .collect();
    let bound = Lookup::new(query)
        .binder()
        .stored_as(bound, &table.columns, &sources)?;
    let target = catalog.create_from_rows(&full.object, table, create.existing)?;
    let effect = |caches: &mut Temporaries| caches.forget(&Key::Stored(full));
    Ok(Some(PlannedWrite::plain(bound.written_to(target), effect)))
}
