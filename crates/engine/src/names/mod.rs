//! What the name of a table, a view or a database means.
//!
//! A name of one part is first a temporary view's. Otherwise the current catalog and database
//! complete it to three parts, and that catalog is asked. Either kind may be cached.

mod frames;
mod lake;
mod lookup;
mod routines;
mod temporaries;

use std::sync::Arc;

pub use lake::{LakeTable, Snapshots, open_source};
pub use lookup::Lookup;
pub use routines::{bound_routine, find_routine};
pub use temporaries::{Cache, Temporaries, Temporary, Variable};
use tenon_compute::{Error, Result, lock};
use tenon_files::{FileSpec, FileTable};
use tenon_frontend::bind::{Body, View, quote_path, suggestion};
use tenon_frontend::secrets::{REDACTED, is_secret};
use tenon_frontend::syntax::{Context, TableName};
use tenon_plan::{
    Catalog, DataSource, Definition, Entry, LakeFormat, Namespace, ObjectKind, ObjectName,
    TableDefinition,
};
use tenon_warehouse::Warehouse;

use crate::query::Query;

/// The database of global temporary views.
pub const GLOBAL_DATABASE: &str = "global_temp";

/// The three parts of a name, in lower case.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct FullName {
    pub catalog: String,
    pub object: ObjectName,
}

impl FullName {
    /// `parts`, with what they leave out taken from `namespace`.
    pub fn complete(parts: &[String], namespace: &Namespace) -> Option<Self> {
        let (catalog, database, name) = match parts {
            [name] => (&namespace.catalog, &namespace.database, name),
            [database, name] => (&namespace.catalog, database, name),
            [catalog, database, name] => (catalog, database, name),
            _ => return None,
        };
        let object = ObjectName {
            database: database.to_lowercase(),
            name: name.to_lowercase(),
        };
        Some(Self {
            catalog: catalog.to_lowercase(),
            object,
        })
    }

    pub fn parts(&self) -> Vec<String> {
        vec![
            self.catalog.clone(),
            self.object.database.clone(),
            self.object.name.clone(),
        ]
    }
}

/// Something that exists, or is about to.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Key {
    /// A temporary view, by its name in lower case.
    Temporary(String),
    /// A global one.
    Global(String),
    Stored(FullName),
}

impl Key {
    /// The last part of its name.
    pub fn name(&self) -> &str {
        match self {
            Self::Temporary(name) | Self::Global(name) => name,
            Self::Stored(full) => &full.object.name,
        }
    }

    /// All parts of its name.
    pub fn qualifier(&self) -> Vec<String> {
        match self {
            Self::Temporary(name) => vec![name.clone()],
            Self::Global(name) => vec![GLOBAL_DATABASE.to_string(), name.clone()],
            Self::Stored(full) => full.parts(),
        }
    }
}

/// The name in lower case, if `parts` can name something of the session's own: `x`, `session.x` or
/// `system.session.x`.
pub fn session_name(parts: &[String]) -> Option<String> {
    let parts: Vec<String> = parts.iter().map(|part| part.to_lowercase()).collect();
    let (name, qualifier) = parts.split_last()?;
    (qualifier.is_empty() || qualifier == ["session"] || qualifier == ["system", "session"])
        .then(|| name.clone())
}

pub fn warehouse(query: &Query) -> Warehouse {
    Warehouse::at(query.settings.warehouse.clone())
}

/// The catalog of this name: one that a program has added, or else one in the warehouse's folder.
pub fn catalog(query: &Query, name: &str) -> Option<Arc<dyn Catalog>> {
    let added = lock(&query.session.0.catalogs).get(name).cloned();
    added.or_else(|| Some(Arc::new(warehouse(query).catalog(name)?)))
}

/// The names of the catalogs that hold something, and of the current one.
pub fn catalog_names(query: &Query) -> Vec<String> {
    let mut names = warehouse(query).catalogs();
    names.extend(lock(&query.session.0.catalogs).keys().cloned());
    names.push(query.context.namespace.catalog.clone());
    names.sort_unstable();
    names.dedup();
    names
}

pub fn no_database(parts: &[String]) -> Error {
    Error::new(
        "SCHEMA_NOT_FOUND",
        format!("There is no database {}.", quote_path(parts)),
    )
}

/// The database that `name` would mean, and its catalog.
pub fn place_of_database(query: &Query, name: &TableName) -> Result<(Namespace, Arc<dyn Catalog>)> {
    let namespace = match name.parts.as_slice() {
        [database] => Some(Namespace {
            database: database.to_lowercase(),
            ..query.context.namespace.clone()
        }),
        [catalog, database] => Some(Namespace {
            catalog: catalog.to_lowercase(),
            database: database.to_lowercase(),
        }),
        _ => None,
    };
    let place = namespace.and_then(|namespace| {
        catalog(query, &namespace.catalog).map(|catalog| (namespace, catalog))
    });
    place.ok_or_else(|| no_database(&name.parts).at(name.at.0))
}

/// The database `name`, which must exist, and its catalog.
pub fn existing_database(query: &Query, name: &TableName) -> Result<(Namespace, Arc<dyn Catalog>)> {
    let (namespace, catalog) = place_of_database(query, name)?;
    catalog
        .database(&namespace.database)?
        .ok_or_else(|| no_database(&name.parts).at(name.at.0))?;
    Ok((namespace, catalog))
}

/// The full name of a table, a view or a function that is to be stored, and its catalog.
pub fn place_for(query: &Query, name: &TableName) -> Result<(FullName, Arc<dyn Catalog>)> {
    let full = FullName::complete(&name.parts, &query.context.namespace);
    let place = full.and_then(|full| catalog(query, &full.catalog).map(|catalog| (full, catalog)));
    place.ok_or_else(|| no_database(&name.parts[..name.parts.len() - 1]).at(name.at.0))
}

/// What `parts` name in `context`, if it exists.
pub fn find(query: &Query, parts: &[String], context: &Context) -> Result<Option<Key>> {
    let temporary = match parts {
        [database, name] if database.eq_ignore_ascii_case(GLOBAL_DATABASE) => {
            Some(Key::Global(name.to_lowercase()))
        }
        _ => session_name(parts).map(Key::Temporary),
    };
    let exists = |key: &Key| {
        context.sees_temporary && lock(&query.session.0.temporaries).views.contains_key(key)
    };
    if let Some(key) = temporary.filter(exists) {
        return Ok(Some(key));
    }
    let Some(full) = FullName::complete(parts, &context.namespace) else {
        return Ok(None);
    };
    let Some(catalog) = catalog(query, &full.catalog) else {
        return Ok(None);
    };
    Ok(catalog.kind(&full.object)?.map(|_| Key::Stored(full)))
}

/// The table or view `name`, which must exist.
pub fn existing(query: &Query, name: &TableName) -> Result<Key> {
    find(query, &name.parts, &query.context)?.ok_or_else(|| {
        let advice = suggestion(&name.parts.join("."), relation_names(query));
        let message = format!(
            "No table or view is named {}.{advice}",
            quote_path(&name.parts)
        );
        Error::new("TABLE_OR_VIEW_NOT_FOUND", message).at(name.at.0)
    })
}

/// How `key` was declared, if it is stored and its catalog keeps that. A table that has a log is
/// as that says.
pub fn definition(query: &Query, key: &Key) -> Result<Option<Definition>> {
    let Key::Stored(full) = key else {
        return Ok(None);
    };
    let stored = catalog(query, &full.catalog)
        .map_or(Ok(None), |catalog| catalog.definition(&full.object))?;
    let Some(Definition::Table(table)) = &stored else {
        return Ok(stored);
    };
    let Some(lake) = LakeTable::of_key(query, key)? else {
        return Ok(stored);
    };
    let opened = lake.open(query, None)?;
    let columns = || opened.fields().iter().cloned().map(Into::into).collect();
    let mut logged = opened.definition().cloned();
    // Iceberg's properties may hold a store's keys. They are only ever shown.
    if let Some(logged) = logged
        .as_mut()
        .filter(|_| lake.format == LakeFormat::Iceberg)
    {
        for (key, value) in &mut logged.labels.properties {
            if is_secret(key, value) {
                *value = REDACTED.to_string();
            }
        }
    }
    Ok(Some(Definition::Table(TableDefinition {
        format: table.format.clone(),
        location: table.location.clone(),
        is_external: table.is_external,
        ..logged.unwrap_or_else(|| TableDefinition::new(columns()))
    })))
}

/// Where the rows of `key` come from, apart from any cache.
pub fn open(query: &Query, key: &Key) -> Result<Option<Body>> {
    let Key::Stored(full) = key else {
        let temporary = lock(&query.session.0.temporaries).views.get(key).cloned();
        return Ok(match temporary {
            None => None,
            Some(Temporary::Query(view)) => Some(Body::View(view)),
            Some(Temporary::Text(view, sql)) => {
                let relation = query
                    .parse(&view.context, |parser| parser.query(&sql))
                    .map_err(Error::without_position)?;
                Some(Body::View(Arc::new(View {
                    query: relation,
                    columns: view.columns.clone(),
                    context: view.context.clone(),
                })))
            }
            Some(Temporary::Files(source)) => Some(Body::Table(open_source(query, &source)?)),
            Some(Temporary::Table(table)) => Some(Body::Table(table)),
        });
    };
    let Some(catalog) = catalog(query, &full.catalog) else {
        return Ok(None);
    };
    Ok(match catalog.open(&full.object, &query.table_context())? {
        None => None,
        Some(Entry::Table(table)) => Some(Body::Table(table)),
        Some(Entry::Files(source)) => Some(Body::Table(open_source(query, &source)?)),
        Some(Entry::View(view)) => {
            let context = query.stored_context(&view.origin)?;
            let relation = query
                .parse(&context, |parser| parser.query(&view.sql))
                .map_err(Error::without_position)?;
            Some(Body::View(Arc::new(View {
                query: relation,
                columns: view.columns,
                context,
            })))
        }
    })
}

/// The files of `source`. Their schema is worked out again only if they have changed.
pub fn open_files(query: &Query, source: &DataSource) -> Result<Arc<FileTable>> {
    if source
        .schema
        .iter()
        .flatten()
        .any(|field| field.data_type.has_collation())
    {
        return Err(
            Error::unsupported("a collation in the columns of a view of files")
                .with_hint("Make it a table."),
        );
    }
    let source = &query.settings.paths.local_source(source);
    let temporaries = &query.session.0.temporaries;
    let known = lock(temporaries).take_opened(source);
    let context = query.table_context();
    let table = match known {
        Some(table) if table.suits(&context) && table.is_current() => table,
        _ => Arc::new(FileTable::open(&FileSpec::of(source)?, &context)?),
    };
    lock(temporaries).keep_opened(source, table.clone());
    Ok(table)
}

/// An entry of `SHOW TABLES`.
pub struct Listed {
    /// It is empty for a temporary view that is not global.
    pub database: String,
    pub name: String,
    pub kind: ObjectKind,
    pub is_temporary: bool,
}

/// The tables and views of `namespace`, then the temporary views.
pub fn list(query: &Query, namespace: &Namespace) -> Result<Vec<Listed>> {
    let stored = catalog(query, &namespace.catalog)
        .map(|catalog| catalog.list(&namespace.database))
        .transpose()?;
    let listed = |(name, kind)| Listed {
        database: namespace.database.clone(),
        name,
        kind,
        is_temporary: false,
    };
    let mut all: Vec<Listed> = stored.into_iter().flatten().map(listed).collect();
    for key in lock(&query.session.0.temporaries).views.keys() {
        let database = if let Key::Global(_) = key {
            GLOBAL_DATABASE
        } else {
            ""
        };
        if database.is_empty() || database == namespace.database {
            all.push(Listed {
                database: database.to_string(),
                name: key.name().to_string(),
                kind: ObjectKind::View,
                is_temporary: true,
            });
        }
    }
    all.sort_by(|a, b| (a.database.is_empty(), &a.name).cmp(&(b.database.is_empty(), &b.name)));
    Ok(all)
}

/// The names that a statement can use without a database, for suggestions.
pub fn relation_names(query: &Query) -> Vec<String> {
    list(query, &query.context.namespace)
        .into_iter()
        .flatten()
        .map(|listed| listed.name)
        .collect()
}
