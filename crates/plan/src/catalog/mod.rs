//! Where named tables, views and functions are kept.
//!
//! A full name has three parts: a catalog, a database in it, and an object in that. A session has
//! any number of catalogs, each an implementation of [`Catalog`]. One that only lists and opens
//! tables is enough to be queried. One that can be changed also takes each [`Change`], all or
//! nothing.

mod definition;
mod partition;

use std::sync::Arc;

pub use definition::*;
pub use partition::{Partition, PartitionPattern};
use tenon_compute::{Error, Field, QueryContext, Result};

use crate::{Table, WriteMode, WriteTarget};

/// A catalog and a database, in which a name of one part is looked up.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Namespace {
    /// The catalog's name, in lower case.
    pub catalog: String,
    /// The database's name, in lower case.
    pub database: String,
}

/// Where a session starts, as in Spark.
impl Default for Namespace {
    fn default() -> Self {
        Self {
            catalog: "spark_catalog".to_string(),
            database: "default".to_string(),
        }
    }
}

/// The name of something within a catalog.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct ObjectName {
    /// Its database, in lower case.
    pub database: String,
    /// Its own name, in lower case.
    pub name: String,
}

/// The kinds of thing that share a database's names.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum ObjectKind {
    /// A table.
    Table,
    /// A view.
    View,
}

/// What a name stands for.
pub enum Entry {
    /// A table, opened.
    Table(Arc<dyn Table>),
    /// A query, which the caller binds.
    View(ViewDefinition),
    /// Files, which the caller opens.
    Files(DataSource),
}

/// What `CREATE` does when the name is taken.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum IfExists {
    /// It fails.
    Fail,
    /// `OR REPLACE`.
    Replace,
    /// `IF NOT EXISTS`.
    Keep,
}

/// What a statement does to a catalog.
#[allow(
    missing_docs,
    clippy::large_enum_variant,
    reason = "a statement makes one"
)]
pub enum Change {
    CreateDatabase {
        name: String,
        definition: DatabaseDefinition,
        existing: IfExists,
    },
    /// Without `cascades`, the database must be empty.
    DropDatabase {
        name: String,
        cascades: bool,
    },
    CreateRoutine {
        name: ObjectName,
        definition: RoutineDefinition,
        existing: IfExists,
    },
    DropRoutine(ObjectName),
    /// A change of the table or view of this name.
    Object(ObjectName, ObjectChange),
}

/// What a statement does to a table or a view.
#[allow(
    missing_docs,
    clippy::large_enum_variant,
    reason = "a statement makes one"
)]
pub enum ObjectChange {
    Create(Definition, IfExists),
    /// Replaces the definition and keeps the rows. It fails unless the definition is still `from`.
    Alter {
        from: Definition,
        to: Definition,
    },
    /// Gives it another name in its database.
    Rename(String),
    /// As `DROP TABLE` or `DROP VIEW` does.
    Drop(ObjectKind),
    /// With [`IfExists::Replace`], a partition that exists gets the new location.
    AddPartitions(Vec<Partition>, IfExists),
    DropPartitions {
        patterns: Vec<PartitionPattern>,
        if_exists: bool,
    },
    RenamePartition {
        from: Partition,
        to: Partition,
    },
    /// Makes partitions of the folders that are none yet, and forgets those whose folder is gone.
    Repair {
        adds: bool,
        drops: bool,
    },
    /// Removes the rows of these partitions, and keeps the partitions.
    Truncate(PartitionPattern),
    /// Takes in the files at `path` as they are. Unless it `keeps_source`, they are moved.
    Load {
        path: String,
        partition: Partition,
        mode: WriteMode,
        keeps_source: bool,
    },
}

/// Where an `INSERT` puts its rows.
pub struct Insertion {
    /// The table's columns.
    pub fields: Vec<Field>,
    /// The write.
    pub target: Arc<dyn WriteTarget>,
}

impl Insertion {
    /// The write into `table`, if that can be written.
    pub fn into_table(table: &dyn Table, mode: WriteMode) -> Result<Option<Self>> {
        Ok(table.write(mode)?.map(|target| Self {
            fields: table.fields().to_vec(),
            target,
        }))
    }
}

/// Databases of tables, views and functions.
pub trait Catalog: Send + Sync {
    /// The names of the databases.
    fn databases(&self) -> Result<Vec<String>>;

    /// The tables and views of `database`, in the order of their names.
    fn list(&self, database: &str) -> Result<Vec<(String, ObjectKind)>>;

    /// What `name` stands for now, if anything.
    fn open(&self, name: &ObjectName, context: &QueryContext) -> Result<Option<Entry>>;

    /// The database of this name, if there is one.
    fn database(&self, name: &str) -> Result<Option<DatabaseDefinition>> {
        Ok(self
            .databases()?
            .iter()
            .any(|own| own == name)
            .then(DatabaseDefinition::default))
    }

    /// Whether `name` is a table or a view, if it exists.
    fn kind(&self, name: &ObjectName) -> Result<Option<ObjectKind>> {
        Ok(self
            .list(&name.database)?
            .into_iter()
            .find(|(own, _)| *own == name.name)
            .map(|(_, kind)| kind))
    }

    /// How `name` was declared, if the catalog keeps that. No data file is opened.
    fn definition(&self, _name: &ObjectName) -> Result<Option<Definition>> {
        Ok(None)
    }

    /// The partitions of the table `name`, in the order of their folders' names.
    fn partitions(&self, _name: &ObjectName) -> Result<Vec<Partition>> {
        Ok(Vec::new())
    }

    /// The names of the functions of `database`.
    fn routines(&self, _database: &str) -> Result<Vec<String>> {
        Ok(Vec::new())
    }

    /// The function `name`, if there is one.
    fn routine(&self, _name: &ObjectName) -> Result<Option<RoutineDefinition>> {
        Ok(None)
    }

    /// Makes `change`, or nothing of it.
    fn change(&self, _change: Change) -> Result<()> {
        Err(read_only())
    }

    /// A write into these `partitions` of the table `name`, or nothing if that cannot be written.
    fn insert(
        &self,
        name: &ObjectName,
        mode: WriteMode,
        _partitions: PartitionPattern,
        context: &QueryContext,
    ) -> Result<Option<Insertion>> {
        match self.open(name, context)? {
            Some(Entry::Table(table)) => Insertion::into_table(&*table, mode),
            _ => Ok(None),
        }
    }

    /// The folder in which a new table `name` is to keep its log and its rows.
    fn folder_for(&self, _name: &ObjectName) -> Result<String> {
        Err(read_only())
    }

    /// A write whose commit makes `table`, together with its rows.
    fn create_from_rows(
        &self,
        _name: &ObjectName,
        _table: TableDefinition,
        _existing: IfExists,
    ) -> Result<Arc<dyn WriteTarget>> {
        Err(read_only())
    }
}

fn read_only() -> Error {
    Error::new(
        "UNSUPPORTED_FEATURE.CATALOG_OPERATION",
        "This catalog cannot be changed.",
    )
}
