//! Databases and catalogs.

use tenon_compute::{Error, Result, lock, quote_name};
use tenon_frontend::syntax::{Alteration, TableName};
use tenon_plan::{Change, DatabaseDefinition, IfExists, Namespace};

use super::alter::relabel;
use super::table::{check_secrets, located_here};
use crate::names::{self, GLOBAL_DATABASE};
use crate::query::Query;

pub fn create(
    query: &Query,
    name: &TableName,
    existing: IfExists,
    mut definition: DatabaseDefinition,
) -> Result<()> {
    let (namespace, catalog) = names::place_of_database(query, name)?;
    if namespace.database == GLOBAL_DATABASE {
        let message = format!("{GLOBAL_DATABASE} is kept for global temporary views.");
        return Err(Error::new("RESERVED_DATABASE_NAME", message).at(name.at.0));
    }
    if existing == IfExists::Keep && catalog.database(&namespace.database)?.is_some() {
        return Ok(());
    }
    check_secrets(&definition.labels.properties)?;
    definition.location = definition
        .location
        .map(|path| located_here(query, &path, &query.settings.warehouse, "a database"))
        .transpose()?;
    catalog
        .change(Change::CreateDatabase {
            name: namespace.database,
            definition,
            existing,
        })
        .map_err(|error| error.at(name.at.0))
}

pub fn alter(query: &Query, name: &TableName, alteration: Alteration) -> Result<()> {
    let (namespace, catalog) = names::existing_database(query, name)?;
    let mut definition = catalog.database(&namespace.database)?.unwrap_or_default();
    match alteration {
        Alteration::SetLocation(partition, path) if partition.is_empty() => {
            definition.location = Some(located_here(
                query,
                &path,
                &query.settings.warehouse,
                "a database",
            )?);
        }
        other => relabel(&mut definition.labels, other)?,
    }
    catalog.change(Change::CreateDatabase {
        name: namespace.database,
        definition,
        existing: IfExists::Replace,
    })
}

pub fn remove(query: &Query, name: &TableName, if_exists: bool, cascades: bool) -> Result<()> {
    let (namespace, catalog) = names::place_of_database(query, name)?;
    if if_exists && catalog.database(&namespace.database)?.is_none() {
        return Ok(());
    }
    catalog
        .change(Change::DropDatabase {
            name: namespace.database.clone(),
            cascades,
        })
        .map_err(|error| error.at(name.at.0))?;
    lock(&query.session.0.temporaries).forget_database(&namespace);
    Ok(())
}

fn no_catalog(name: &str) -> Error {
    Error::new(
        "CATALOG_NOT_FOUND",
        format!(
            "{} cannot name a catalog: use letters, digits and _.",
            quote_name(name)
        ),
    )
}

/// Each name is a catalog already, so this only makes it show in `SHOW CATALOGS`.
pub fn create_catalog(query: &Query, name: &str) -> Result<()> {
    names::warehouse(query)
        .catalog(&name.to_lowercase())
        .ok_or_else(|| no_catalog(name))?
        .create_folder()
}

pub fn use_catalog(query: &Query, name: &str) -> Result<()> {
    let catalog = name.to_lowercase();
    names::catalog(query, &catalog).ok_or_else(|| no_catalog(name))?;
    if catalog != query.context.namespace.catalog {
        *lock(&query.session.0.namespace) = Namespace {
            catalog,
            ..Namespace::default()
        };
    }
    Ok(())
}

pub fn use_database(query: &Query, name: &TableName) -> Result<()> {
    match (names::existing_database(query, name), name.parts.as_slice()) {
        (Ok((namespace, _)), _) => *lock(&query.session.0.namespace) = namespace,
        (Err(_), [catalog]) if names::catalog_names(query).contains(&catalog.to_lowercase()) => {
            use_catalog(query, catalog)?
        }
        (Err(error), _) => return Err(error),
    }
    Ok(())
}
