//! The catalog whose databases, tables, views and functions outlive the process.
//!
//! It is a tree of folders in Hive's layout, which Spark reads as it is. Beside the data lie small
//! files with the definitions, in the place of a metastore.
//!
//! ```text
//! lib  change  partitions  write  table      the catalog, and what each statement does to it
//! folder                                     a table's partitions and files
//! format  layout  journal                    definitions as JSON; where things are; all-or-nothing commits
//! ```

mod change;
mod folder;
mod format;
mod journal;
mod layout;
mod partitions;
mod table;
mod write;

use std::path::PathBuf;
use std::sync::Arc;

use folder::TableFolder;
use journal::{Reading, Turn};
use layout::{Layout, is_default, is_valid, names_in};
use table::StoredTable;
use tenon_compute::{QueryContext, Result};
use tenon_files::TABLE_DEFINITION;
use tenon_plan::{
    Catalog, Change, DataSource, DatabaseDefinition, Definition, Entry, IfExists, Insertion,
    Namespace, ObjectKind, ObjectName, Partition, PartitionPattern, RoutineDefinition,
    TableDefinition, WriteMode, WriteTarget,
};
use write::{Purpose, TableWrite};

/// The catalog in one folder.
#[derive(Clone)]
pub struct Warehouse {
    layout: Layout,
}

impl Warehouse {
    /// The warehouse in the folder `root`, which the first write creates.
    pub fn at(root: PathBuf) -> Self {
        Self {
            layout: Layout {
                root: std::path::absolute(&root).unwrap_or(root),
            },
        }
    }

    /// The catalog `name`: this one, or another in a folder within it. Each valid name is one.
    pub fn catalog(&self, name: &str) -> Option<Self> {
        if name == Namespace::default().catalog {
            return Some(self.clone());
        }
        is_valid(name).then(|| Self {
            layout: self.layout.catalog(name),
        })
    }

    /// The names of the catalogs that have been created or written to.
    pub fn catalogs(&self) -> Vec<String> {
        [self.layout.catalogs(), vec![Namespace::default().catalog]].concat()
    }

    /// Makes the catalog's folder.
    pub fn create_folder(&self) -> Result<()> {
        Turn::take(&self.layout.root).map(drop)
    }

    /// The folder of `database`, unless it has a location of its own.
    pub fn database_folder(&self, database: &str) -> PathBuf {
        self.layout.database(database)
    }

    fn reading<T>(&self, read: impl FnOnce() -> Result<T>) -> Result<T> {
        let _lock = Reading::begin(&self.layout.root)?;
        read()
    }

    fn read_database(&self, name: &str) -> Result<Option<DatabaseDefinition>> {
        let stored = if is_valid(name) {
            format::read_database(&self.layout.database_definition(name))?
        } else {
            None
        };
        Ok(stored.or_else(|| is_default(name).then(DatabaseDefinition::default)))
    }

    fn read_object(&self, name: &ObjectName) -> Result<Option<format::Object>> {
        if !is_valid(&name.database) || !is_valid(&name.name) {
            return Ok(None);
        }
        format::read_object(&self.layout.object(name).join(TABLE_DEFINITION))
    }

    fn read_table(&self, name: &ObjectName) -> Result<Option<TableFolder>> {
        if self.read_object(name)?.is_some() {
            TableFolder::read(&self.layout.object(name))
        } else {
            Ok(None)
        }
    }

    /// The tables and views of `database`. One whose definition is damaged counts as a table.
    fn objects(&self, database: &str) -> Vec<(String, ObjectKind)> {
        let entry = |name: String| {
            let object = self
                .read_object(&ObjectName {
                    database: database.to_string(),
                    name: name.clone(),
                })
                .transpose()?;
            Some((
                name,
                object.map_or(ObjectKind::Table, |object| object.definition.kind()),
            ))
        };
        names_in(&self.layout.database(database))
            .filter_map(entry)
            .collect()
    }
}

impl Catalog for Warehouse {
    fn databases(&self) -> Result<Vec<String>> {
        self.reading(|| {
            let mut names = self.layout.database_folders();
            names
                .retain(|name| !is_default(name) && self.layout.database_definition(name).exists());
            names.push(Namespace::default().database);
            Ok(names)
        })
    }

    fn database(&self, name: &str) -> Result<Option<DatabaseDefinition>> {
        self.reading(|| self.read_database(name))
    }

    fn list(&self, database: &str) -> Result<Vec<(String, ObjectKind)>> {
        self.reading(|| Ok(self.objects(database)))
    }

    fn kind(&self, name: &ObjectName) -> Result<Option<ObjectKind>> {
        Ok(self.definition(name)?.map(|definition| definition.kind()))
    }

    fn definition(&self, name: &ObjectName) -> Result<Option<Definition>> {
        self.reading(|| Ok(self.read_object(name)?.map(|object| object.definition)))
    }

    fn open(&self, name: &ObjectName, context: &QueryContext) -> Result<Option<Entry>> {
        self.reading(|| {
            let Some(object) = self.read_object(name)? else {
                return Ok(None);
            };
            Ok(Some(match object.definition {
                Definition::Table(table) if table.lake_format().is_some() => {
                    let own = || self.layout.object(name).to_string_lossy().into_owned();
                    Entry::Files(DataSource {
                        format: Some(table.format),
                        ..DataSource::at(table.location.unwrap_or_else(own))
                    })
                }
                Definition::Table(table) => {
                    let folder = TableFolder {
                        own: self.layout.object(name),
                        table,
                        listed_files: object.listed_files,
                    };
                    Entry::Table(Arc::new(StoredTable::open(folder, context)?))
                }
                Definition::View(view) => Entry::View(view),
                Definition::Files { source, .. } => Entry::Files(source),
            }))
        })
    }

    fn partitions(&self, name: &ObjectName) -> Result<Vec<Partition>> {
        self.reading(|| {
            let Some(folder) = self.read_table(name)? else {
                return Ok(Vec::new());
            };
            folder.check_has_partition_list()?;
            Ok(folder.partitions(&PartitionPattern::default()))
        })
    }

    fn routines(&self, database: &str) -> Result<Vec<String>> {
        self.reading(|| {
            Ok(if is_valid(database) {
                self.layout.routines(database)
            } else {
                Vec::new()
            })
        })
    }

    fn routine(&self, name: &ObjectName) -> Result<Option<RoutineDefinition>> {
        if !is_valid(&name.database) || !is_valid(&name.name) {
            return Ok(None);
        }
        self.reading(|| format::read_routine(&self.layout.routine(name)))
    }

    fn change(&self, change: Change) -> Result<()> {
        self.make(change)
    }

    fn insert(
        &self,
        name: &ObjectName,
        mode: WriteMode,
        pattern: PartitionPattern,
        _: &QueryContext,
    ) -> Result<Option<Insertion>> {
        let Some(folder) = self.reading(|| self.read_table(name))? else {
            return Ok(None);
        };
        folder.check_writable()?;
        let fields = folder.table.fields();
        let write = TableWrite {
            warehouse: self.clone(),
            name: name.clone(),
            folder,
            purpose: Purpose::Insert(mode),
            pattern,
        };
        Ok(Some(Insertion {
            fields,
            target: Arc::new(write),
        }))
    }

    fn folder_for(&self, name: &ObjectName) -> Result<String> {
        self.reading(|| {
            self.check_place(name)?;
            let placed = self.placed(name, TableDefinition::new(Vec::new()))?;
            let own = || self.layout.object(name).to_string_lossy().into_owned();
            Ok(placed.location.unwrap_or_else(own))
        })
    }

    fn create_from_rows(
        &self,
        name: &ObjectName,
        table: TableDefinition,
        existing: IfExists,
    ) -> Result<Arc<dyn WriteTarget>> {
        let folder = self.reading(|| {
            self.check_place(name)?;
            self.takes_name(name, ObjectKind::Table, existing)?;
            Ok(TableFolder {
                own: self.layout.object(name),
                table: self.placed(name, table)?,
                listed_files: None,
            })
        })?;
        folder.check_writable()?;
        let purpose = Purpose::Create(existing);
        Ok(Arc::new(TableWrite {
            warehouse: self.clone(),
            name: name.clone(),
            folder,
            purpose,
            pattern: PartitionPattern::default(),
        }))
    }
}
