//! Adding, dropping, renaming, finding and filling partitions.

use std::fs;
use std::path::Path;

use tenon_compute::{Error, Result};
use tenon_plan::{IfExists, Partition, PartitionPattern, WriteMode};

use crate::folder::{TableFolder, any_file_below};
use crate::journal::{Commit, Turn};
use crate::write::{NewFile, insert};

fn not_found() -> Error {
    Error::new("PARTITIONS_NOT_FOUND", "The table has no such partition.")
        .with_hint("SHOW PARTITIONS lists them.")
}

impl TableFolder {
    fn exists_already(&self, partition: &Partition) -> Error {
        Error::new(
            "PARTITIONS_ALREADY_EXIST",
            format!("The partition {} exists already.", self.name_of(partition)),
        )
    }

    pub fn add_partitions(
        &self,
        commit: &mut Commit,
        partitions: &[Partition],
        existing: IfExists,
    ) -> Result<()> {
        self.check_has_partition_list()?;
        for partition in partitions {
            match (self.partition(partition), existing) {
                (Some(_), IfExists::Keep) => {}
                (Some(_), IfExists::Fail) => return Err(self.exists_already(partition)),
                (None, IfExists::Replace) => return Err(not_found()),
                _ => self.register(commit, partition)?,
            }
        }
        Ok(())
    }

    pub fn drop_partitions(
        &self,
        commit: &mut Commit,
        patterns: &[PartitionPattern],
        if_exists: bool,
    ) -> Result<()> {
        self.check_has_partition_list()?;
        for pattern in patterns {
            let partitions = self.partitions(pattern);
            if partitions.is_empty() && !if_exists {
                return Err(not_found());
            }
            for partition in &partitions {
                if !self.table.is_external {
                    self.empty(commit, partition)?;
                }
                self.unregister(commit, partition)?;
            }
        }
        Ok(())
    }

    /// As in Spark, the files move only if they are the table's own.
    pub fn rename_partition(
        &self,
        commit: &mut Commit,
        from: &Partition,
        mut to: Partition,
    ) -> Result<()> {
        self.check_has_partition_list()?;
        let from = self.partition(from).ok_or_else(not_found)?;
        if self.partition(&to).is_some() {
            return Err(self.exists_already(&to));
        }
        if self.table.is_external || from.location.is_some() {
            to.location = Some(self.folder_of(&from).to_string_lossy().into_owned());
        } else if let Some(file) = any_file_below(&self.folder_of(&to), &[]) {
            return Err(Error::new(
                "LOCATION_ALREADY_EXISTS",
                "The new partition's folder is not empty.",
            )
            .in_file(file, None));
        } else {
            for file in self.files(&from)? {
                commit.rename(
                    &file,
                    &self
                        .folder_of(&to)
                        .join(file.file_name().unwrap_or_default()),
                )?;
            }
            commit.remove_if_empty(&self.folder_of(&from), &self.location());
        }
        self.unregister(commit, &from)?;
        self.register(commit, &to)
    }

    /// Makes a partition of each folder that is named like one.
    pub fn add_found_partitions(&self, commit: &mut Commit) -> Result<()> {
        for (mut partition, folder) in self.folders_below(&self.location()) {
            if !folder.is_dir() || self.partition(&partition).is_some() {
                continue;
            }
            if folder != self.folder_of(&partition) {
                partition.location = Some(folder.to_string_lossy().into_owned());
            }
            self.register(commit, &partition)?;
        }
        Ok(())
    }

    pub fn drop_lost_partitions(&self, commit: &mut Commit) -> Result<()> {
        let partitions = self.partitions(&PartitionPattern::default());
        let mut lost = partitions
            .iter()
            .filter(|partition| !self.folder_of(partition).exists());
        lost.try_for_each(|partition| self.unregister(commit, partition))
    }

    pub fn truncate(&self, commit: &mut Commit, pattern: &PartitionPattern) -> Result<()> {
        if self.table.is_external {
            let error = Error::new(
                "CANNOT_TRUNCATE_EXTERNAL_TABLE",
                "Spark does not truncate an external table.",
            );
            return Err(error.with_hint("Overwrite it with a query that gives no rows."));
        }
        let partitions = self.partitions(pattern);
        if partitions.is_empty()
            && pattern
                .single(self.table.partition_columns().len())
                .is_some()
        {
            return Err(not_found());
        }
        partitions
            .iter()
            .try_for_each(|partition| self.empty(commit, partition).map(drop))
    }

    /// Takes in copies of `sources`. Unless it `keeps_source`, those are then deleted.
    pub fn load(
        &self,
        turn: &Turn,
        sources: &[&Path],
        partition: Partition,
        mode: WriteMode,
        keeps_source: bool,
    ) -> Result<()> {
        let pattern = PartitionPattern(partition.values.iter().cloned().enumerate().collect());
        let new_file = |path: &&Path| NewFile {
            partition: partition.clone(),
            path: path.to_path_buf(),
        };
        let new_files: Vec<NewFile> = sources.iter().map(new_file).collect();
        turn.commit(None, |commit| {
            insert(commit, self, mode, &pattern, &new_files)
        })?;
        for source in sources
            .iter()
            .filter(|source| !keeps_source && source.exists())
        {
            fs::remove_file(source).map_err(|cause| {
                let message = format!(
                    "The rows are loaded, but their file could not be moved away: {cause}."
                );
                Error::new("WAREHOUSE_FAILED", message).in_file(source, None)
            })?;
        }
        Ok(())
    }
}
