//! A stored table, opened.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use tenon_compute::source::{ScanRequest, Source};
use tenon_compute::statistics::TableStatistics;
use tenon_compute::{Field, QueryContext, Result};
use tenon_files::storage::storage_of;
use tenon_files::{FileSpec, FileTable, PartitionFiles, PartitionedFiles, WithMetadata, is_glob};
use tenon_plan::{PartitionPattern, Table, TableDefinition, Version};

use crate::folder::TableFolder;

pub struct StoredTable {
    folder: TableFolder,
    location: PathBuf,
    /// The files' columns, with the collations that the table declares.
    fields: Vec<Field>,
    rows: Rows,
}

enum Rows {
    /// The files of the partitions' folders.
    Listed(Vec<PartitionFiles>, Box<PartitionedFiles>),
    /// The files that were found as those of any path are.
    Found(Arc<FileTable>),
}

/// The location in the one spelling by which places are compared.
pub fn real_location(folder: &TableFolder) -> PathBuf {
    folder
        .location()
        .canonicalize()
        .unwrap_or_else(|_| folder.location())
}

fn list(folder: &TableFolder) -> Result<Vec<PartitionFiles>> {
    if folder.is_remote() {
        return Ok(Vec::new());
    }
    let partitions = folder.partitions(&PartitionPattern::default()).into_iter();
    partitions
        .map(|partition| {
            Ok(PartitionFiles {
                paths: folder.files(&partition)?,
                values: partition.values,
            })
        })
        .collect()
}

impl StoredTable {
    pub fn open(folder: TableFolder, context: &QueryContext) -> Result<Self> {
        let table = &folder.table;
        let format = folder.format()?;
        let spec = FileSpec {
            path: folder.location().to_string_lossy().into_owned(),
            format: Some(format),
            options: format.options_for_reading(&table.options)?,
            schema: Some(
                table
                    .fields()
                    .iter()
                    .map(Field::without_collation)
                    .collect(),
            ),
        };
        // Such a location may also be one file, or a glob.
        let is_any_path = if folder.is_remote() {
            let storage = storage_of(&spec.path, context)?;
            is_glob(&spec.path) || storage.metadata(&storage.path(&spec.path)?)?.is_some()
        } else {
            table.is_external && !folder.is_partitioned() && !folder.is_missing()
        };
        let rows = if is_any_path {
            Rows::Found(Arc::new(FileTable::open(&spec, context)?))
        } else {
            let listing = list(&folder)?;
            let files = PartitionedFiles::open(spec, &listing, context)?;
            Rows::Listed(listing, Box::new(files))
        };
        let stored = match &rows {
            Rows::Listed(_, files) => files.fields(),
            Rows::Found(files) => files.fields(),
        };
        let declared = table.fields();
        let as_declared = |field: &Field| {
            declared
                .iter()
                .find(|own| own.without_collation() == *field)
                .unwrap_or(field)
                .clone()
        };
        let fields = stored.iter().map(as_declared).collect();
        Ok(Self {
            location: real_location(&folder),
            folder,
            fields,
            rows,
        })
    }

    /// All files, if they have been opened.
    fn opened(&self) -> Option<&Arc<FileTable>> {
        match &self.rows {
            Rows::Listed(_, files) => files.opened(),
            Rows::Found(files) => Some(files),
        }
    }
}

impl Table for StoredTable {
    fn fields(&self) -> &[Field] {
        &self.fields
    }

    fn statistics(&self) -> &TableStatistics {
        match &self.rows {
            Rows::Listed(_, files) => files.statistics(),
            Rows::Found(files) => files.statistics(),
        }
    }

    fn scan<'a>(
        &'a self,
        request: ScanRequest,
        context: &QueryContext,
    ) -> Result<Box<dyn Source + 'a>> {
        match &self.rows {
            Rows::Listed(_, files) => files.scan(request, context),
            Rows::Found(files) => files.scan(request, context),
        }
    }

    fn sorted_by(&self) -> &[usize] {
        self.opened().map_or(&[], |files| files.sorted_by())
    }

    fn versions(self: Arc<Self>) -> Vec<Arc<dyn Version>> {
        vec![self]
    }

    fn origin(&self) -> Option<String> {
        match &self.rows {
            Rows::Listed(_, files) if files.opened().is_none() => {
                Some(format!("{} files", files.file_count()))
            }
            _ => self.opened()?.origin(),
        }
    }

    fn files(&self) -> Option<Vec<PathBuf>> {
        match &self.rows {
            Rows::Listed(partitions, _) => {
                let paths = partitions.iter().flat_map(|partition| &partition.paths);
                Some(paths.cloned().collect())
            }
            Rows::Found(files) => Table::files(&**files),
        }
    }

    fn details(&self) -> Vec<(String, String)> {
        self.opened()
            .map(|files| files.details())
            .unwrap_or_default()
    }

    fn with_file_metadata(
        self: Arc<Self>,
        context: &QueryContext,
    ) -> Result<Option<Arc<dyn Table>>> {
        let files = match &self.rows {
            Rows::Listed(_, files) => files.all(context)?,
            Rows::Found(files) => files.clone(),
        };
        WithMetadata::of(files, self).map(Some)
    }

    fn definition(&self) -> Option<&TableDefinition> {
        // Folders of an undeclared partitioning put their columns last.
        Some(&self.folder.table).filter(|table| {
            table
                .columns
                .iter()
                .map(|column| &column.field)
                .eq(self.fields())
        })
    }
}

impl Version for StoredTable {
    fn location(&self) -> &Path {
        &self.location
    }

    /// A committing writer asks this, so it takes no lock.
    fn is_current(&self) -> bool {
        let Ok(Some(now)) = TableFolder::read(&self.folder.own) else {
            return false;
        };
        let has_same_files = match &self.rows {
            Rows::Listed(then, files) => {
                list(&now).is_ok_and(|now| now == *then) && files.is_current()
            }
            Rows::Found(files) => files.is_current(),
        };
        now.table.columns == self.folder.table.columns && has_same_files
    }
}
