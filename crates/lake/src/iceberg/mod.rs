//! Reading Apache Iceberg tables, of format versions 1 to 3.
//!
//! A table is a tree of files, none of which ever changes. A commit writes a new root:
//!
//! ```text
//! metadata file        schemas, partition specs, snapshots       folder  metadata  schema
//! └ manifest list      one for each snapshot                     manifest
//!   └ manifest         files, their partitions and their bounds  manifest  files  partitions
//!     ├ data file      rows, in Parquet
//!     └ delete file    rows that no longer count                 deletes
//! ```
//!
//! Opening a table reads the tree down to the manifests. The iceberg crate is not used, since it
//! would bring a second copy of arrow, and applies deletes only in its own reader.

mod deletes;
mod files;
mod folder;
mod manifest;
mod metadata;
mod partitions;
mod schema;
mod values;

use std::fmt::Display;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use deletes::Deletes;
use files::Projection;
use folder::Folder;
use manifest::Content;
use metadata::Metadata;
use partitions::{Bucket, Transform, wanted_hash};
use schema::{Column, NameMapping};
use tenon_compute::figures::counted;
use tenon_compute::source::{ScanRequest, Source};
use tenon_compute::statistics::TableStatistics;
use tenon_compute::{Error, Field, QueryContext, Result, quote_if_needed};
use tenon_files::snapshot::{Snapshot, SnapshotFile};
use tenon_plan::{
    AsOf, Labels, LakeFormat, Nullability, Table, TableDefinition, Version, WriteMode, WriteTarget,
};

/// One snapshot of a table.
struct IcebergTable {
    folder: Arc<Folder>,
    /// The folder in the one spelling by which places are compared.
    location: PathBuf,
    /// It has none before its first commit.
    snapshot_id: Option<i64>,
    columns: Vec<Column>,
    definition: TableDefinition,
    rows: Snapshot,
    /// For each file of `rows`, the buckets that it is in.
    buckets: Vec<Vec<Bucket>>,
    statistics: TableStatistics,
    details: Vec<(&'static str, String)>,
}

/// The table whose folder or metadata file is at `path`, now or `as_of` before.
pub fn open(path: &str, as_of: Option<AsOf>, context: &QueryContext) -> Result<Arc<dyn Table>> {
    let (folder, metadata) = Folder::open(path, context)?;
    let metadata_file = folder.metadata_file.path.clone();
    match IcebergTable::new(Arc::new(folder), &metadata, as_of.as_ref(), context) {
        Ok(table) => Ok(Arc::new(table)),
        Err(error) => Err(placed(error, &metadata_file)),
    }
}

impl IcebergTable {
    fn new(
        folder: Arc<Folder>,
        metadata: &Metadata,
        as_of: Option<&AsOf>,
        context: &QueryContext,
    ) -> Result<Self> {
        let (snapshot, schema) = metadata.state(as_of)?;
        let mapping = NameMapping::of_table(metadata)?;
        let projection = Projection::new(schema.fields.clone(), &mapping)?;

        let entries =
            snapshot.map(|snapshot| manifest::entries(&folder, metadata, snapshot, context));
        let entries = entries.transpose()?.unwrap_or_default().into_iter();
        let (data_files, delete_files): (Vec<_>, Vec<_>) =
            entries.partition(|entry| entry.content == Content::Rows);
        let delete_file_count = delete_files.len();
        let deletes = Deletes::new(&folder, metadata, &mapping, &data_files, delete_files)?;

        let mut files = Vec::with_capacity(data_files.len());
        for entry in &data_files {
            files.push(SnapshotFile {
                rows: Some(entry.rows.saturating_sub(deletes.known_count(entry))),
                extents: projection.extents(entry),
                deleted: deletes.of(entry)?,
                ..projection.file(entry)?
            });
        }
        let storage = folder.storage_of(files.iter().map(|file| &*file.path), context)?;
        let rows = projection.snapshot(storage, files);
        let statistics = rows.statistics(context);

        let snapshot_id = snapshot.map(|snapshot| snapshot.snapshot_id);
        let bytes = data_files
            .iter()
            .map(|file| file.bytes)
            .fold(0, u64::saturating_add);
        let size = format!(
            "{}, {}",
            counted(bytes, "byte"),
            counted(statistics.rows, "row")
        );
        let details = vec![
            ("Provider", LakeFormat::Iceberg.name().to_string()),
            ("Location", folder.path.display().to_string()),
            ("Metadata", folder.metadata_file.path.display().to_string()),
            ("Format Version", metadata.format_version.to_string()),
            (
                "Snapshot",
                snapshot_id.map(|id| id.to_string()).unwrap_or_default(),
            ),
            ("Partitioning", partitioning(metadata, &schema.fields)),
            ("Files", data_files.len().to_string()),
            ("Delete Files", delete_file_count.to_string()),
            ("Statistics", size),
        ];
        Ok(Self {
            location: folder.location(),
            folder,
            snapshot_id,
            definition: definition(metadata, &schema.fields)?,
            buckets: data_files
                .iter()
                .map(|file| projection.buckets(file))
                .collect(),
            columns: projection.columns,
            rows,
            statistics,
            details,
        })
    }
}

/// The transforms that new files are partitioned by.
fn partitioning(metadata: &Metadata, columns: &[Column]) -> String {
    let levels = metadata.current_spec().iter().filter_map(|level| {
        let source = columns
            .iter()
            .find(|column| Some(column.id) == level.source_id);
        let name = source.map_or(&level.name, |column| &column.name);
        level.transform.spelled(&quote_if_needed(name))
    });
    levels.collect::<Vec<_>>().join(", ")
}

fn definition(metadata: &Metadata, columns: &[Column]) -> Result<TableDefinition> {
    let levels = metadata.current_spec().iter();
    let partitioned_by = levels
        .filter(|level| level.transform == Transform::Identity)
        .filter_map(|level| {
            columns
                .iter()
                .find(|column| Some(column.id) == level.source_id)
        })
        .map(|column| column.name.clone());
    let mut properties = metadata.properties();
    let columns = columns
        .iter()
        .map(Column::definition)
        .collect::<Result<_>>()?;
    Ok(TableDefinition {
        format: LakeFormat::Iceberg.name().to_string(),
        logged_partitioning: partitioned_by.collect(),
        labels: Labels {
            comment: properties.remove("comment"),
            properties,
        },
        ..TableDefinition::new(columns)
    })
}

impl Table for IcebergTable {
    fn fields(&self) -> &[Field] {
        self.rows.fields()
    }

    fn statistics(&self) -> &TableStatistics {
        &self.statistics
    }

    fn scan<'a>(
        &'a self,
        request: ScanRequest,
        context: &QueryContext,
    ) -> Result<Box<dyn Source + 'a>> {
        let mut files = self.rows.wanted_files(&request, context);
        for bounds in &request.bounds {
            if let Some(hash) = wanted_hash(bounds) {
                let may_hold = |bucket: &Bucket| {
                    bucket.column != bounds.column || hash % bucket.count == bucket.number
                };
                files.retain(|&file| self.buckets[file].iter().all(may_hold));
            }
        }
        Ok(self.rows.scan_files(files, request, context))
    }

    fn nullability(&self, position: usize) -> Nullability {
        self.columns[position].nullability()
    }

    fn versions(self: Arc<Self>) -> Vec<Arc<dyn Version>> {
        vec![self]
    }

    fn origin(&self) -> Option<String> {
        let files = counted(self.rows.file_count() as u64, "file");
        Some(format!("Iceberg snapshot {}, {files}", self.snapshot_id?))
    }

    fn details(&self) -> Vec<(String, String)> {
        let known = self.details.iter().filter(|(_, value)| !value.is_empty());
        known
            .map(|(name, value)| (name.to_string(), value.clone()))
            .collect()
    }

    fn definition(&self) -> Option<&TableDefinition> {
        Some(&self.definition)
    }

    fn write(&self, _: WriteMode) -> Result<Option<Arc<dyn WriteTarget>>> {
        Err(Error::unsupported("writing to an Iceberg table").in_file(&self.folder.path, None))
    }
}

impl Version for IcebergTable {
    fn location(&self) -> &Path {
        &self.location
    }

    fn is_current(&self) -> bool {
        self.folder.is_current()
    }
}

/// Metadata that breaks the specification.
fn invalid(cause: impl Display) -> Error {
    let message = format!("The Iceberg table's metadata is cut off or corrupt: {cause}.");
    Error::new("ICEBERG_INVALID_METADATA", message)
}

/// `error` with `path` as its place, unless it has one.
fn placed(error: Error, path: &Path) -> Error {
    match error.place() {
        Some(_) => error,
        None => error.in_file(path, None),
    }
}
