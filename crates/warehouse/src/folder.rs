//! A table on the disk: its partitions and their files.
//!
//! As in Hive, a partition's rows are those of all files in its folder, and a folder counts only
//! once it has been made a partition. Each partition has a small file of its own under
//! `_tenon_partitions`, so adding one costs the same however many there are. A table without
//! partition columns has one partition, with no values.

use std::fs;
use std::path::{Path, PathBuf};
use std::time::{SystemTime, UNIX_EPOCH};

use tenon_compute::{Error, Result};
use tenon_files::{FileFormat, TABLE_DEFINITION, is_hidden, partition_of_folder};
use tenon_plan::{Definition, Partition, PartitionPattern, TableDefinition};

use crate::format;
use crate::journal::{Commit, Turn, failure};
use crate::layout::names_in;

pub const PARTITIONS: &str = "_tenon_partitions";
/// How the names of the files that Tenon writes start.
const DATA_PREFIX: &str = "part-tenon-";
/// The longest name that common file systems take.
const MAX_FOLDER_NAME_BYTES: usize = 255;

/// The name of a new data file. Names sort in the order in which they were made.
pub fn new_file_name(number: usize, extension: &str) -> String {
    let nanos = SystemTime::now()
        .duration_since(UNIX_EPOCH)
        .unwrap_or_default()
        .as_nanos();
    format!("{DATA_PREFIX}{nanos:020}-{number:06}.{extension}")
}

/// Some file below `folder` that would be read as rows, and that is not among `leaving`.
pub fn any_file_below(folder: &Path, leaving: &[PathBuf]) -> Option<PathBuf> {
    let mut paths = names_in(folder)
        .filter(|name| !is_hidden(name))
        .map(|name| folder.join(name));
    paths.find_map(|path| {
        match path
            .symlink_metadata()
            .is_ok_and(|metadata| metadata.is_dir())
        {
            true => any_file_below(&path, leaving),
            false => leaving.binary_search(&path).is_err().then_some(path),
        }
    })
}

#[derive(Clone, PartialEq)]
pub struct TableFolder {
    /// The folder that has the definition.
    pub own: PathBuf,
    pub table: TableDefinition,
    /// For a table of version 1, the files that hold its rows.
    pub listed_files: Option<Vec<String>>,
}

impl TableFolder {
    /// The table whose definition is in the folder `own`, if there is one.
    pub fn read(own: &Path) -> Result<Option<Self>> {
        let Some(object) = format::read_object(&own.join(TABLE_DEFINITION))? else {
            return Ok(None);
        };
        let Definition::Table(table) = object.definition else {
            return Ok(None);
        };
        Ok(Some(Self {
            own: own.to_path_buf(),
            table,
            listed_files: object.listed_files,
        }))
    }

    pub fn format(&self) -> Result<FileFormat> {
        FileFormat::named(&self.table.format)
    }

    pub fn is_partitioned(&self) -> bool {
        !self.table.partition_columns().is_empty()
    }

    /// The folder of the rows.
    pub fn location(&self) -> PathBuf {
        self.table
            .location
            .as_ref()
            .map_or_else(|| self.own.clone(), PathBuf::from)
    }

    /// Whether the files are in an object store or on the web. There the warehouse only reads, and
    /// all `key=value` folders count.
    pub fn is_remote(&self) -> bool {
        tenon_files::is_url(self.location())
    }

    /// Refuses to keep a list of the partitions of a table that [`Self::is_remote`].
    pub fn check_has_partition_list(&self) -> Result<()> {
        if self.is_remote() && self.is_partitioned() {
            let error =
                Error::unsupported("listing or changing the partitions of a table at a URL");
            return Err(
                error.with_hint("All its folders count. SELECT DISTINCT gives their values.")
            );
        }
        Ok(())
    }

    pub fn name_of(&self, partition: &Partition) -> String {
        partition.name(self.table.partition_columns())
    }

    pub fn folder_of(&self, partition: &Partition) -> PathBuf {
        match &partition.location {
            Some(location) => location.into(),
            None if self.is_partitioned() => self.location().join(self.name_of(partition)),
            None => self.location(),
        }
    }

    /// The top folder that `partition` belongs to.
    pub fn home_of(&self, partition: &Partition) -> PathBuf {
        Some(self.folder_of(partition))
            .filter(|folder| !folder.starts_with(self.location()))
            .unwrap_or_else(|| self.location())
    }

    fn marker_of(&self, partition: &Partition) -> PathBuf {
        self.own.join(PARTITIONS).join(self.name_of(partition))
    }

    /// The partition that has the values of `wanted`, if there is one.
    pub fn partition(&self, wanted: &Partition) -> Option<Partition> {
        if !self.is_partitioned() {
            return Some(Partition::default());
        }
        let location = fs::read_to_string(self.marker_of(wanted)).ok()?;
        Some(Partition {
            values: wanted.values.clone(),
            location: Some(location).filter(|text| !text.is_empty()),
        })
    }

    /// All that belongs to a table which has a log, and which is not external: that log, and the
    /// files and folders beside it.
    pub fn logged_entries(&self) -> Vec<PathBuf> {
        if self.table.is_external || self.table.lake_format().is_none() {
            return Vec::new();
        }
        let location = self.location();
        let names =
            names_in(&location).filter(|name| name != TABLE_DEFINITION && !name.starts_with('.'));
        names.map(|name| location.join(name)).collect()
    }

    /// The partitions that match `pattern`, in the order of their names. A log keeps its own.
    pub fn partitions(&self, pattern: &PartitionPattern) -> Vec<Partition> {
        if self.table.lake_format().is_some() {
            return Vec::new();
        }
        let candidates = match pattern.single(self.table.partition_columns().len()) {
            Some(partition) => vec![partition],
            None => self
                .folders_below(&self.own.join(PARTITIONS))
                .into_iter()
                .map(|(partition, _)| partition)
                .collect(),
        };
        candidates
            .iter()
            .filter(|partition| pattern.matches(partition))
            .filter_map(|partition| self.partition(partition))
            .collect()
    }

    /// Each path below `top` whose names give a value to every partition column, with those values.
    pub fn folders_below(&self, top: &Path) -> Vec<(Partition, PathBuf)> {
        let mut found = vec![(Partition::default(), top.to_path_buf())];
        for column in self.table.partition_columns() {
            let deeper = |(partition, folder): (Partition, PathBuf)| {
                names_in(&folder).filter_map(move |name| {
                    let (_, value) = partition_of_folder(&name).filter(|(key, _)| {
                        key.to_lowercase() == column.field.name.to_lowercase()
                    })?;
                    Some((
                        Partition::of([partition.values.as_slice(), &[value]].concat()),
                        folder.join(name),
                    ))
                })
            };
            found = found.into_iter().flat_map(deeper).collect();
        }
        found
    }

    /// The files that hold the rows of `partition`, in order.
    pub fn files(&self, partition: &Partition) -> Result<Vec<PathBuf>> {
        let folder = self.folder_of(partition);
        if let Some(names) = &self.listed_files {
            return Ok(names.iter().map(|name| folder.join(name)).collect());
        }
        let entries = match fs::read_dir(&folder) {
            Err(cause) if cause.kind() == std::io::ErrorKind::NotFound => return Ok(Vec::new()),
            entries => entries.map_err(failure(&folder))?,
        };

        let mut paths = Vec::new();
        for entry in entries {
            let entry = entry.map_err(failure(&folder))?;
            let path = entry.path();
            if self.may_hold_rows(&entry.file_name().to_string_lossy()) && !path.is_dir() {
                paths.push(path);
            }
        }
        paths.sort_unstable();
        Ok(paths)
    }

    /// Whether a file of this `name` counts. One that plainly is no Parquet or ORC is neither read
    /// nor deleted.
    fn may_hold_rows(&self, name: &str) -> bool {
        let format = self.table.format.as_str();
        if self.table.partition_count.is_none() {
            // Version 1 let any other file lie in a table's folder.
            return name.starts_with(DATA_PREFIX);
        }
        let is_other_kind =
            name.contains('.') && !name.starts_with("part-") && !name.ends_with(format);
        !is_hidden(name)
            && (self.table.is_external || !matches!(format, "parquet" | "orc") || !is_other_kind)
    }

    /// Makes `partition` one of the table's, or gives it another location.
    pub fn register(&self, commit: &mut Commit, partition: &Partition) -> Result<()> {
        if self
            .name_of(partition)
            .split('/')
            .any(|name| name.len() > MAX_FOLDER_NAME_BYTES)
        {
            let message = format!(
                "A partition's value is too long: a folder's name has at most {MAX_FOLDER_NAME_BYTES} bytes."
            );
            return Err(Error::new("INVALID_PARTITION_VALUE", message));
        }
        commit.write(
            &self.marker_of(partition),
            partition.location.as_deref().unwrap_or_default(),
        )
    }

    pub fn unregister(&self, commit: &mut Commit, partition: &Partition) -> Result<()> {
        if self.is_partitioned() {
            commit.remove(&self.marker_of(partition), &self.own)
        } else {
            Ok(())
        }
    }

    /// Deletes the files of `partition`, and tells which those are.
    pub fn empty(&self, commit: &mut Commit, partition: &Partition) -> Result<Vec<PathBuf>> {
        let files = self.files(partition)?;
        let folder = self.folder_of(partition);
        let is_within = |path: Option<PathBuf>| {
            path.zip(folder.canonicalize().ok())
                .is_some_and(|(path, folder)| path.starts_with(folder))
        };
        if !files.is_empty()
            && (is_within(std::env::current_dir().ok()) || is_within(std::env::home_dir()))
        {
            let message = "The table's folder holds the working folder or the home folder, so its files are not deleted.";
            return Err(Error::new("UNSUPPORTED_OVERWRITE.PATH", message).in_file(folder, None));
        }
        let home = self.home_of(partition);
        files
            .iter()
            .try_for_each(|file| commit.remove(file, &home))?;
        Ok(files)
    }

    /// Refuses to change a table whose rows are not simply the files of its partitions' folders.
    pub fn check_writable(&self) -> Result<()> {
        let location = self.location();
        if self.is_remote() {
            let error = Error::unsupported("writing to a table of plain files at a URL");
            return Err(error
                .with_hint("A store cannot change several files in one step. Make it USING delta, or use INSERT OVERWRITE DIRECTORY.")
                .in_file(location, None));
        }
        if !self.format()?.reads_back(&self.table.options) {
            let error = Error::unsupported("writing to a table with options that only reading has");
            return Err(error
                .with_hint("The new files would not be read back as they were written.")
                .in_file(location, None));
        }
        if !self.table.is_external {
            return Ok(());
        }
        let has_other_rows = !self.is_partitioned()
            && names_in(&location).any(|name| partition_of_folder(&name).is_some());
        if has_other_rows || (!location.is_dir() && !self.is_missing()) {
            let error =
                Error::unsupported("writing to a table that is not simply a folder of files");
            return Err(error
                .with_hint("Give it a folder as its LOCATION, and declare its partitions.")
                .in_file(location, None));
        }
        tenon_files::check_unlogged(&location)
    }

    /// Whether the location is no glob, and nothing is there.
    pub fn is_missing(&self) -> bool {
        let location = self.location();
        !location.exists() && !tenon_files::is_glob(&location.to_string_lossy())
    }

    /// The table in the current version. One of version 1 gets file names that sort in the order of
    /// its list.
    pub fn upgraded(self, turn: &Turn) -> Result<Self> {
        let Some(listed) = &self.listed_files else {
            return Ok(self);
        };
        turn.commit(None, |commit| {
            for left in names_in(&self.own)
                .filter(|name| name.starts_with(DATA_PREFIX) && !listed.contains(name))
            {
                commit.remove(&self.own.join(left), &self.own)?;
            }
            for (number, name) in listed.iter().enumerate() {
                let path = self.own.join(name);
                path.metadata().map_err(failure(&path))?;
                commit.rename(&path, &self.own.join(new_file_name(number, "parquet")))?;
            }
            commit.write(
                &self.own.join(TABLE_DEFINITION),
                &format::object_text(Definition::Table(self.table.clone()))?,
            )
        })?;
        Ok(Self {
            listed_files: None,
            ..self
        })
    }
}
