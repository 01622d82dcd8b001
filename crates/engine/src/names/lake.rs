//! Finding and opening the tables that have a log.

use std::any::Any;
use std::path::PathBuf;
use std::sync::Arc;

use tenon_compute::{Error, Result, StorageSettings, TimeZone, lock};
use tenon_files::storage::storage_of;
use tenon_frontend::bind::file_name;
use tenon_frontend::syntax::Context;
use tenon_lake::delta::DeltaTable;
use tenon_plan::{AsOf, DataSource, Definition, Entry, LakeFormat, Table};

use super::{Key, Temporary};
use crate::query::Query;

/// How many tables a session keeps open between statements.
const MAX_SNAPSHOTS: usize = 64;

/// Tables that have been opened. The one that was used last comes last.
#[derive(Default)]
pub struct Snapshots(Vec<(Request, Arc<dyn Table>)>);

/// All that decides what opening a table gives.
#[derive(Clone, PartialEq)]
struct Request {
    format: LakeFormat,
    location: PathBuf,
    options: Vec<(String, String)>,
    as_of: Option<AsOf>,
    time_zone: TimeZone,
    storage: StorageSettings,
}

impl Snapshots {
    fn get(&self, request: &Request) -> Option<Arc<dyn Table>> {
        let (_, table) = self.0.iter().find(|(own, _)| own == request)?;
        Some(table.clone())
    }

    fn keep(&mut self, request: Request, table: Arc<dyn Table>, most: usize) {
        self.0.retain(|(own, _)| *own != request);
        self.0.push((request, table));
        self.0.drain(..self.0.len().saturating_sub(most));
    }

    pub fn clear(&mut self) {
        self.0.clear();
    }
}

/// A Delta or an Iceberg table, not yet opened.
#[derive(Clone)]
pub struct LakeTable {
    pub format: LakeFormat,
    pub source: DataSource,
    /// Its name, unless it was given by its path.
    pub key: Option<Key>,
}

/// The table or the files at `source`.
pub fn open_source(query: &Query, source: &DataSource) -> Result<Arc<dyn Table>> {
    match LakeTable::at(query, source)? {
        Some(table) => table.open(query, None),
        None => Ok(super::open_files(query, source)?),
    }
}

impl LakeTable {
    /// The one at `source`, if that is one.
    pub fn at(query: &Query, source: &DataSource) -> Result<Option<Self>> {
        let source = query.settings.paths.local_source(source);
        let format = tenon_lake::format_of(&source, &query.table_context())?;
        Ok(format.map(|format| Self {
            format,
            source,
            key: None,
        }))
    }

    /// The one that `key` is, or is a view of all of.
    pub fn of_key(query: &Query, key: &Key) -> Result<Option<Self>> {
        let source = match key {
            Key::Stored(full) => {
                let Some(catalog) = super::catalog(query, &full.catalog) else {
                    return Ok(None);
                };
                let is_source = match catalog.definition(&full.object)? {
                    Some(Definition::Table(table)) => table.lake_format().is_some(),
                    other => matches!(other, Some(Definition::Files { .. })),
                };
                let entry = is_source.then(|| catalog.open(&full.object, &query.table_context()));
                let Some(Entry::Files(source)) = entry.transpose()?.flatten() else {
                    return Ok(None);
                };
                source
            }
            _ => match lock(&query.session.0.temporaries).views.get(key) {
                Some(Temporary::Files(source)) => source.clone(),
                _ => return Ok(None),
            },
        };
        let key = Some(key.clone());
        Ok(Self::at(query, &source)?.map(|table| Self { key, ..table }))
    }

    /// The one that `name` means in `context`. That may be ``delta.`path` ``.
    pub fn named(query: &Query, name: &[String], context: &Context) -> Result<Option<Self>> {
        match (super::find(query, name, context)?, name) {
            (Some(key), _) => Self::of_key(query, &key),
            (None, [format, path]) if LakeFormat::from_name(format).is_some() => {
                let source = DataSource {
                    format: Some(format.clone()),
                    ..DataSource::at(path)
                };
                Self::at(query, &source)
            }
            (None, _) => Ok(None),
        }
    }

    /// The name that qualifies its columns.
    pub fn qualifier(&self) -> Vec<String> {
        self.key
            .as_ref()
            .map_or_else(|| vec![file_name(&self.source.path)], Key::qualifier)
    }

    /// The table now, or `as_of` before. Its log is read again only if it has grown.
    pub fn open(&self, query: &Query, as_of: Option<AsOf>) -> Result<Arc<dyn Table>> {
        let context = query.table_context();
        let storage = storage_of(&self.source.path, &context)?;
        let request = Request {
            format: self.format,
            location: storage.real_path(&storage.path(&self.source.path)?),
            options: self.source.options.clone(),
            as_of: as_of.clone(),
            time_zone: context.time_zone.clone(),
            storage: context.storage.clone(),
        };
        let is_plain = self.source.schema.is_none();
        if let Some(table) = lock(&query.snapshots).get(&request).filter(|_| is_plain) {
            return Ok(table);
        }
        let temporaries = &query.session.0.temporaries;
        let known = lock(temporaries).snapshots.get(&request);
        let is_current = |table: &Arc<dyn Table>| {
            let versions = table.clone().versions();
            !versions.is_empty() && versions.iter().all(|version| version.is_current())
        };
        let table = match known.filter(|table| is_plain && is_current(table)) {
            Some(table) => table,
            None => tenon_lake::open(self.format, &self.source, as_of, &context)?,
        };
        lock(temporaries)
            .snapshots
            .keep(request.clone(), table.clone(), MAX_SNAPSHOTS);
        lock(&query.snapshots).keep(request, table.clone(), usize::MAX);
        Ok(table)
    }

    /// The newest version, for the statement `verb`, which only a Delta table takes.
    pub fn open_delta(&self, query: &Query, verb: &str) -> Result<Arc<DeltaTable>> {
        let refusal = || Error::unsupported(format!("{verb} on an {} table", self.format));
        if self.format != LakeFormat::Delta {
            return Err(refusal().with_hint("It can only be read."));
        }
        let table = self.open(query, None)?;
        if table.clone().versions().is_empty() {
            let message =
                format!("{verb} needs the newest version, and this is a view of an earlier one.");
            return Err(Error::new("DELTA_UNSUPPORTED_TIME_TRAVEL_VIEWS", message));
        }
        (table as Arc<dyn Any + Send + Sync>)
            .downcast()
            .map_err(|_| refusal())
    }
}
