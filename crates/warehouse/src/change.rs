//! Creating, altering and dropping databases, tables, views and functions.

use std::path::{Path, PathBuf};

use tenon_compute::{Error, Result, quote_name};
use tenon_files::TABLE_DEFINITION;
use tenon_plan::{
    Change, Definition, IfExists, ObjectChange, ObjectKind, ObjectName, PartitionPattern,
    TableDefinition,
};

use crate::folder::{PARTITIONS, TableFolder, any_file_below};
use crate::journal::{Commit, Turn};
use crate::layout::{check_name, is_default};
use crate::{Warehouse, format};

fn no_database(name: &str) -> Error {
    let error = Error::new(
        "SCHEMA_NOT_FOUND",
        format!("There is no database {}.", quote_name(name)),
    );
    error.with_hint("CREATE DATABASE makes one.")
}

fn is_gone(name: &ObjectName) -> Error {
    Error::new(
        "CONCURRENT_TABLE_CHANGE",
        format!(
            "{} was dropped or changed meanwhile.",
            quote_name(&name.name)
        ),
    )
}

fn exists_already(class: &str, name: &str) -> Error {
    Error::new(class, format!("{} exists already.", quote_name(name)))
}

fn wrong_kind(name: &str, wanted: ObjectKind) -> Error {
    let (is, is_not) = if wanted == ObjectKind::View {
        ("table", "view")
    } else {
        ("view", "table")
    };
    Error::new(
        "WRONG_COMMAND_FOR_OBJECT_TYPE",
        format!("{} is a {is}, not a {is_not}.", quote_name(name)),
    )
}

/// Refuses a `folder` for a new table if it has files beside the sorted ones that are `leaving`.
fn check_empty(folder: &Path, leaving: &[PathBuf]) -> Result<()> {
    let Some(file) = any_file_below(folder, leaving) else {
        return Ok(());
    };
    let message = format!(
        "The folder for the new table is not empty: it holds {}.",
        file.strip_prefix(folder).unwrap_or(&file).display()
    );
    let error = Error::new("LOCATION_ALREADY_EXISTS", message).in_file(folder, None);
    Err(error.with_hint("Choose another name or place, or move the files."))
}

impl Warehouse {
    pub(crate) fn make(&self, change: Change) -> Result<()> {
        let turn = Turn::take(&self.layout.root)?;
        match change {
            Change::CreateDatabase {
                name,
                definition,
                existing,
            } => {
                check_name(&name)?;
                match (self.read_database(&name)?, existing) {
                    (Some(_), IfExists::Keep) => Ok(()),
                    (Some(_), IfExists::Fail) => {
                        Err(exists_already("SCHEMA_ALREADY_EXISTS", &name))
                    }
                    _ => turn.commit(None, |commit| {
                        commit.write(
                            &self.layout.database_definition(&name),
                            &format::database_text(definition)?,
                        )
                    }),
                }
            }
            Change::DropDatabase { name, cascades } => {
                turn.commit(None, |commit| self.drop_database(commit, &name, cascades))
            }
            Change::CreateRoutine {
                name,
                definition,
                existing,
            } => {
                self.check_place(&name)?;
                let path = self.layout.routine(&name);
                match (path.exists(), existing) {
                    (true, IfExists::Keep) => Ok(()),
                    (true, IfExists::Fail) => {
                        Err(exists_already("ROUTINE_ALREADY_EXISTS", &name.name))
                    }
                    _ => turn.commit(None, |commit| {
                        commit.write(&path, &format::routine_text(definition)?)
                    }),
                }
            }
            Change::DropRoutine(name) => {
                self.check_place(&name)?;
                turn.commit(None, |commit| {
                    commit.remove(&self.layout.routine(&name), &self.layout.root)
                })
            }
            Change::Object(name, change) => self
                .check_place(&name)
                .and_then(|()| self.change_object(&turn, &name, change)),
        }
    }

    /// Refuses a `name` that cannot be stored, or whose database does not exist.
    pub(crate) fn check_place(&self, name: &ObjectName) -> Result<()> {
        self.read_database(&name.database)?
            .ok_or_else(|| no_database(&name.database))?;
        check_name(&name.name)
    }

    fn drop_database(&self, commit: &mut Commit, name: &str, cascades: bool) -> Result<()> {
        if is_default(name) {
            return Err(Error::new(
                "UNSUPPORTED_FEATURE.DROP_DATABASE",
                "The default database cannot be dropped.",
            ));
        }
        self.read_database(name)?.ok_or_else(|| no_database(name))?;
        let within = |own: String| ObjectName {
            database: name.to_string(),
            name: own,
        };
        let objects = self.objects(name);
        let routines = self.layout.routines(name);
        let is_empty = objects.is_empty() && routines.is_empty();
        if !is_empty && !cascades {
            let error = Error::new(
                "SCHEMA_NOT_EMPTY",
                format!("The database {} is not empty.", quote_name(name)),
            );
            return Err(error.with_hint("Say CASCADE to drop all that it holds."));
        }
        for (object, _) in objects {
            self.drop_object(commit, &within(object))?;
        }
        for routine in routines {
            commit.remove(&self.layout.routine(&within(routine)), &self.layout.root)?;
        }
        commit.remove(&self.layout.database_definition(name), &self.layout.root)
    }

    fn change_object(&self, turn: &Turn, name: &ObjectName, change: ObjectChange) -> Result<()> {
        let table = || {
            self.upgraded_table(turn, name)?
                .ok_or_else(|| is_gone(name))
        };
        match change {
            ObjectChange::Create(definition, existing) => {
                self.commit_create(turn, name, definition, existing)
            }
            ObjectChange::Alter { from, to } => self.commit_alter(turn, name, &from, to),
            ObjectChange::Rename(to) => self.commit_rename(turn, name, to),
            ObjectChange::Drop(kind) => self.commit_drop(turn, name, kind),
            ObjectChange::AddPartitions(partitions, existing) => {
                let table = table()?;
                turn.commit(None, |commit| {
                    table.add_partitions(commit, &partitions, existing)
                })
            }
            ObjectChange::DropPartitions {
                patterns,
                if_exists,
            } => {
                let table = table()?;
                turn.commit(None, |commit| {
                    table.drop_partitions(commit, &patterns, if_exists)
                })
            }
            ObjectChange::RenamePartition { from, to } => {
                let table = table()?;
                turn.commit(None, |commit| table.rename_partition(commit, &from, to))
            }
            ObjectChange::Repair { adds, drops } => {
                let table = table()?;
                turn.commit(None, |commit| {
                    if drops {
                        table.drop_lost_partitions(commit)?;
                    }
                    if adds {
                        table.add_found_partitions(commit)?;
                    }
                    Ok(())
                })
            }
            ObjectChange::Truncate(pattern) => {
                let table = table()?;
                turn.commit(None, |commit| table.truncate(commit, &pattern))
            }
            ObjectChange::Load {
                path,
                partition,
                mode,
                keeps_source,
            } => {
                let table = table()?;
                table.check_writable()?;
                let files = tenon_files::files_at(&path)?;
                let paths: Vec<&Path> = files.iter().map(PathBuf::as_path).collect();
                table.load(turn, &paths, partition, mode, keeps_source)
            }
        }
    }

    /// The folder of the table `name`, if there is one, upgraded so that it can be changed.
    fn upgraded_table(&self, turn: &Turn, name: &ObjectName) -> Result<Option<TableFolder>> {
        let folder = TableFolder::read(&self.layout.object(name))?;
        folder.map(|folder| folder.upgraded(turn)).transpose()
    }

    fn commit_create(
        &self,
        turn: &Turn,
        name: &ObjectName,
        definition: Definition,
        existing: IfExists,
    ) -> Result<()> {
        let definition = match definition {
            Definition::Table(table) => Definition::Table(self.placed(name, table)?),
            other => other,
        };
        turn.commit(None, |commit| {
            self.create(commit, name, definition, existing, false)
                .map(drop)
        })
    }

    fn commit_alter(
        &self,
        turn: &Turn,
        name: &ObjectName,
        from: &Definition,
        to: Definition,
    ) -> Result<()> {
        self.upgraded_table(turn, name)?;
        let current = self.read_object(name)?;
        if current.is_none_or(|object| object.definition != *from) {
            return Err(is_gone(name));
        }
        let path = self.layout.object(name).join(TABLE_DEFINITION);
        turn.commit(None, |commit| {
            commit.write(&path, &format::object_text(to)?)
        })
    }

    fn commit_rename(&self, turn: &Turn, name: &ObjectName, to: String) -> Result<()> {
        self.upgraded_table(turn, name)?;
        let new_name = ObjectName {
            name: to,
            ..name.clone()
        };
        turn.commit(None, |commit| self.rename(commit, name, &new_name))
    }

    fn commit_drop(&self, turn: &Turn, name: &ObjectName, kind: ObjectKind) -> Result<()> {
        // As in Spark, DROP TABLE also drops a view.
        if let Some(object) = self.read_object(name)?
            && kind == ObjectKind::View
            && object.definition.kind() != kind
        {
            return Err(wrong_kind(&name.name, kind));
        }
        turn.commit(None, |commit| self.drop_object(commit, name).map(drop))
    }

    /// The new `table`, within the location of its database if that has one.
    pub(crate) fn placed(
        &self,
        name: &ObjectName,
        table: TableDefinition,
    ) -> Result<TableDefinition> {
        let within = self
            .read_database(&name.database)?
            .and_then(|database| database.location);
        let location = table.location.or(within.map(|folder| {
            Path::new(&folder)
                .join(&name.name)
                .to_string_lossy()
                .into_owned()
        }));
        Ok(TableDefinition { location, ..table })
    }

    /// Whether a new table or view of this `kind` takes the name.
    pub(crate) fn takes_name(
        &self,
        name: &ObjectName,
        kind: ObjectKind,
        existing: IfExists,
    ) -> Result<bool> {
        match (self.read_object(name)?, existing) {
            (None, _) => Ok(true),
            (_, IfExists::Keep) => Ok(false),
            (Some(current), IfExists::Replace) if current.definition.kind() == kind => Ok(true),
            (Some(_), IfExists::Replace) => Err(wrong_kind(&name.name, kind)),
            (Some(_), IfExists::Fail) => {
                Err(exists_already("TABLE_OR_VIEW_ALREADY_EXISTS", &name.name)
                    .with_hint("Drop it, or say CREATE OR REPLACE."))
            }
        }
    }

    /// Makes `name`, and tells whether it did. A table that `gets_rows` needs an empty folder even
    /// if it is external.
    pub(crate) fn create(
        &self,
        commit: &mut Commit,
        name: &ObjectName,
        definition: Definition,
        existing: IfExists,
        gets_rows: bool,
    ) -> Result<bool> {
        self.check_place(name)?;
        if !self.takes_name(name, definition.kind(), existing)? {
            return Ok(false);
        }
        let own = self.layout.object(name);
        // A rename onto the old definition replaces it, so only rows and partitions must go first.
        let leaving = self.drop_rows(commit, &own)?;
        if let Definition::Table(table) = &definition
            && table.lake_format().is_none()
            && (gets_rows || !table.is_external)
        {
            check_empty(table.location.as_ref().map_or(&*own, Path::new), &leaving)?;
        }
        commit.write(
            &own.join(TABLE_DEFINITION),
            &format::object_text(definition)?,
        )?;
        Ok(true)
    }

    /// Deletes the partitions of the table in the folder `own`, and its files unless it is
    /// external. It gives those.
    fn drop_rows(&self, commit: &mut Commit, own: &Path) -> Result<Vec<PathBuf>> {
        let Some(folder) = TableFolder::read(own)? else {
            return Ok(Vec::new());
        };
        let mut files = folder.logged_entries();
        for entry in &files {
            commit.remove(entry, &folder.location())?;
        }
        for partition in folder.partitions(&PartitionPattern::default()) {
            if !folder.table.is_external {
                files.extend(folder.empty(commit, &partition)?);
            }
            folder.unregister(commit, &partition)?;
        }
        if let Some(parent) = folder
            .location()
            .parent()
            .filter(|_| !folder.table.is_external)
        {
            commit.remove_if_empty(&folder.location(), parent);
        }
        files.sort_unstable();
        Ok(files)
    }

    fn drop_object(&self, commit: &mut Commit, name: &ObjectName) -> Result<()> {
        let own = self.layout.object(name);
        self.drop_rows(commit, &own)?;
        commit.remove(&own.join(TABLE_DEFINITION), &self.layout.root)
    }

    fn rename(&self, commit: &mut Commit, from: &ObjectName, to: &ObjectName) -> Result<()> {
        check_name(&to.name)?;
        let mut definition = self
            .read_object(from)?
            .ok_or_else(|| is_gone(from))?
            .definition;
        self.takes_name(to, definition.kind(), IfExists::Fail)?;
        let old = self.layout.object(from);
        let new = self.layout.object(to);
        if let (Some(folder), Definition::Table(table)) =
            (TableFolder::read(&old)?, &mut definition)
            && !table.is_external
        {
            let location = folder.location().with_file_name(&to.name);
            check_empty(&location, &[])?;
            for entry in folder.logged_entries() {
                commit.rename(
                    &entry,
                    &location.join(entry.file_name().unwrap_or_default()),
                )?;
            }
            commit.remove_if_empty(&folder.location(), location.parent().unwrap_or(&location));
            for partition in folder
                .partitions(&PartitionPattern::default())
                .iter()
                .filter(|partition| partition.location.is_none())
            {
                for file in folder.files(partition)? {
                    commit.rename(
                        &file,
                        &location.join(file.strip_prefix(folder.location()).unwrap_or(&file)),
                    )?;
                }
                commit.remove_if_empty(
                    &folder.folder_of(partition),
                    location.parent().unwrap_or(&location),
                );
            }
            table.location = table
                .location
                .as_ref()
                .map(|_| location.to_string_lossy().into_owned());
        }
        if old.join(PARTITIONS).exists() {
            commit.rename(&old.join(PARTITIONS), &new.join(PARTITIONS))?;
        }
        commit.write(
            &new.join(TABLE_DEFINITION),
            &format::object_text(definition)?,
        )?;
        commit.remove(&old.join(TABLE_DEFINITION), &self.layout.root)
    }
}
