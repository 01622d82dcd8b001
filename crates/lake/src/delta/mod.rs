//! Delta Lake.
//!
//! A table is a folder of Parquet files and a log. Commit number *n* is one file of the log, which
//! lists the data files that come and go. Whoever creates that file first has committed, and no
//! data file is ever changed.
//!
//! A [`DeltaTable`] is one version. It can also be a draft of the next: a table that does not exist
//! yet, or one with other columns or properties. An [`Edit`] adds rows to either, and commits.

mod actions;
mod alter;
mod commit;
mod describe;
mod edit;
mod files;
mod handlers;
mod log;
mod maintenance;
mod partitions;
mod properties;
mod protocol;
mod rows;
mod schema;
mod statistics;

use std::path::{Path, PathBuf};
use std::sync::Arc;

use actions::{Add, Metadata};
pub use alter::Alteration;
use arrow::array::ArrayRef;
pub use commit::Operation;
pub use edit::{Counts, Edit, Pass};
use handlers::Folder;
use log::{Committed, Log};
use protocol::Protocol;
pub use rows::REPEATED_MATCH;
pub use schema::Check;
use schema::{Column, Mapping};
use statistics::FileStatistics;
use tenon_compute::figures::counted;
use tenon_compute::source::{ScanRequest, Source};
use tenon_compute::statistics::TableStatistics;
use tenon_compute::{Error, Field, QueryContext, Result, TimeZone, quote_name};
use tenon_files::snapshot::{DeletedRows, Snapshot, SnapshotFile};
use tenon_plan::{
    AsOf, CONSTRAINT_PREFIX, Labels, LakeFormat, Nullability, Table, TableDefinition, Version,
};

/// A version of a table, or a draft of the next.
pub struct DeltaTable {
    folder: Folder,
    /// The folder in the one spelling by which places are compared.
    location: PathBuf,
    /// The version that was read, unless the table is new.
    base: Option<Arc<Committed>>,
    /// Whether the rows of that version are this table's. They are not if it replaces that.
    has_base_rows: bool,
    /// Whether that version was asked for, and may not be the newest.
    is_in_the_past: bool,
    metadata: Metadata,
    protocol: Protocol,
    layout: Layout,
    definition: TableDefinition,
    rows: Snapshot,
    statistics: TableStatistics,
}

/// How the columns are stored.
struct Layout {
    columns: Vec<Column>,
    fields: Vec<Field>,
    mapping: Mapping,
    /// The positions of the partition columns, from the outermost folder inward.
    partitioned_by: Vec<usize>,
    /// The zone of partition values that name none.
    time_zone: TimeZone,
}

impl Layout {
    fn of(metadata: &Metadata, protocol: &Protocol, context: &QueryContext) -> Result<Self> {
        let columns = schema::parse(&metadata.schema_string)?;
        let position = |name: &String| {
            let position = columns
                .iter()
                .position(|column| schema::same_name(&column.name, name));
            position.ok_or_else(|| {
                let message = format!(
                    "The table has no column {} to be partitioned by.",
                    quote_name(name)
                );
                Error::new("COLUMN_NOT_DEFINED_IN_TABLE", message)
            })
        };
        let is_mapped = protocol.min_reader_version == 2 || protocol.has("columnMapping");
        Ok(Self {
            fields: columns.iter().map(Column::field).collect::<Result<_>>()?,
            mapping: if is_mapped {
                properties::mapping(&metadata.configuration)?
            } else {
                Mapping::None
            },
            partitioned_by: metadata
                .partition_columns
                .iter()
                .map(position)
                .collect::<Result<_>>()?,
            time_zone: context.time_zone.clone(),
            columns,
        })
    }

    fn physical_name(&self, column: usize) -> &str {
        self.columns[column].physical_name(self.mapping)
    }

    /// For each partition column, the value of each of `files`.
    fn partition_values(&self, files: &[Add]) -> Result<Vec<ArrayRef>> {
        let values = |&column: &usize| {
            partitions::values(
                files,
                self.physical_name(column),
                &self.fields[column],
                &self.time_zone,
            )
        };
        self.partitioned_by.iter().map(values).collect()
    }

    /// The partition at `row` of the partition columns' `values`.
    fn partition_at(&self, values: &[ArrayRef], row: usize) -> Result<Vec<Option<String>>> {
        let text = |(values, &column): (_, &usize)| {
            partitions::text(values, row, &self.fields[column].data_type)
        };
        values.iter().zip(&self.partitioned_by).map(text).collect()
    }

    /// The partition of each of `files`. Writers spell values differently, and this does not.
    fn partitions(&self, files: &[Add]) -> Result<Vec<Vec<Option<String>>>> {
        let values = self.partition_values(files)?;
        (0..files.len())
            .map(|file| self.partition_at(&values, file))
            .collect()
    }

    /// The rows of `files`, which are in `folder`.
    fn snapshot(&self, folder: &Folder, files: &[Add]) -> Result<Snapshot> {
        let statistics: Vec<_> = files
            .iter()
            .map(|file| FileStatistics::parse(file.stats.as_deref()))
            .collect();
        let values = self.partition_values(files)?;
        let mut listed = Vec::with_capacity(files.len());
        for (number, (file, statistics)) in files.iter().zip(&statistics).enumerate() {
            let vector = file.deletion_vector.clone();
            let deleted_rows = vector.as_ref().map_or(0, |vector| vector.cardinality);
            let constants = values.iter().map(|values| values.slice(number, 1));
            listed.push(SnapshotFile {
                path: folder.resolve(&file.path)?,
                bytes: file.size,
                rows: statistics
                    .num_records
                    .map(|rows| rows.saturating_sub(deleted_rows)),
                constants: self.partitioned_by.iter().copied().zip(constants).collect(),
                extents: Vec::with_capacity(self.fields.len()),
                deleted: vector.map(|vector| {
                    let folder = folder.clone();
                    Arc::new(move |context: &QueryContext| {
                        Log::of(&folder, context).deleted_rows(&vector)
                    }) as DeletedRows
                }),
            });
        }
        for (column, field) in self.fields.iter().enumerate() {
            let extents =
                statistics::extents(&statistics, self.physical_name(column), &field.data_type);
            for (file, extent) in listed.iter_mut().zip(extents) {
                let is_stored = !self.partitioned_by.contains(&column);
                file.extents.push(if is_stored {
                    extent
                } else {
                    Default::default()
                });
            }
        }
        let name = |column: &Column| column.stored_name(self.mapping, self.mapping == Mapping::Id);
        let names = self.columns.iter().map(name).collect();
        Ok(Snapshot::new(
            folder.storage.clone(),
            self.fields.clone(),
            names,
            listed,
        ))
    }
}

/// What a [`DeltaTable`] is made from.
struct Parts {
    folder: Folder,
    base: Option<Arc<Committed>>,
    has_base_rows: bool,
    metadata: Metadata,
    protocol: Protocol,
}

impl DeltaTable {
    /// Whether there is a table at `path`.
    pub fn exists(path: &str, context: &QueryContext) -> Result<bool> {
        Folder::at(path, context)?.has_table()
    }

    /// The table at `path`, now or `as_of` before.
    pub fn open(path: &str, as_of: Option<AsOf>, context: &QueryContext) -> Result<Arc<Self>> {
        let folder = Folder::at(path, context)?;
        let base = Log::of(&folder, context).load(as_of.as_ref())?;
        let parts = Parts {
            metadata: base.metadata.clone(),
            protocol: base.protocol.clone(),
            base: Some(Arc::new(base)),
            has_base_rows: true,
            folder,
        };
        let path = parts.folder.path.clone();
        let table = Self::of_parts(parts, context).map_err(|error| error.in_file(path, None))?;
        Ok(Arc::new(Self {
            is_in_the_past: as_of.is_some(),
            ..table
        }))
    }

    fn of_parts(parts: Parts, context: &QueryContext) -> Result<Self> {
        let Parts {
            folder,
            base,
            has_base_rows,
            metadata,
            protocol,
        } = parts;
        if metadata.format["provider"] != "parquet" {
            return Err(Error::unsupported(format!(
                "a Delta table of {} files",
                metadata.format["provider"]
            )));
        }
        let layout = Layout::of(&metadata, &protocol, context)?;
        let files = base
            .as_ref()
            .filter(|_| has_base_rows)
            .map(|base| &base.files[..]);
        let rows = layout.snapshot(&folder, files.unwrap_or_default())?;
        let columns = layout
            .columns
            .iter()
            .map(Column::definition)
            .collect::<Result<_>>()?;
        let definition = TableDefinition {
            format: LakeFormat::Delta.name().to_string(),
            logged_partitioning: metadata.partition_columns.clone(),
            labels: Labels {
                comment: metadata.description.clone(),
                properties: properties::shown(&metadata, &protocol),
            },
            ..TableDefinition::new(columns)
        };
        Ok(Self {
            location: folder.storage.real_path(&folder.path),
            statistics: rows.statistics(context),
            is_in_the_past: false,
            folder,
            base,
            has_base_rows,
            metadata,
            protocol,
            layout,
            definition,
            rows,
        })
    }

    /// The files of the version that was read, also if this table replaces it.
    fn base_files(&self) -> &[Add] {
        self.base.as_ref().map_or(&[], |base| &base.files)
    }

    /// What the log declares.
    pub fn declared(&self) -> &TableDefinition {
        &self.definition
    }

    /// The positions of the partition columns.
    pub fn partitioned_by(&self) -> &[usize] {
        &self.layout.partitioned_by
    }

    /// What must be true of every row.
    pub fn checks(&self) -> Vec<Check> {
        let mut checks = Vec::new();
        for column in &self.layout.columns {
            column.add_checks("", &mut checks);
        }
        for (key, sql) in &self.metadata.configuration {
            checks.extend(
                key.strip_prefix(CONSTRAINT_PREFIX)
                    .map(|name| Check::constraint(name, sql)),
            );
        }
        checks
    }

    /// Refuses a table that demands of its writers what Tenon does not do.
    fn check_writable(&self) -> Result<()> {
        let placed = |error: Error| error.in_file(&self.folder.path, None);
        self.protocol.check_writable().map_err(placed)?;
        let mut refusal = None;
        schema::visit(&mut self.layout.columns.clone(), &mut |column| {
            if let Some(feature) = column.unwritable_feature() {
                let message = format!(
                    "Tenon can read this table, but not write it: its column {} needs {feature}.",
                    quote_name(&column.name)
                );
                refusal = Some(Error::new("DELTA_UNSUPPORTED_FEATURES_FOR_WRITE", message));
            }
        });
        refusal.map_or(Ok(()), |error| Err(placed(error)))
    }
}

impl Table for DeltaTable {
    fn fields(&self) -> &[Field] {
        &self.layout.fields
    }

    fn statistics(&self) -> &TableStatistics {
        &self.statistics
    }

    fn scan<'a>(
        &'a self,
        request: ScanRequest,
        context: &QueryContext,
    ) -> Result<Box<dyn Source + 'a>> {
        Ok(self.rows.scan(request, context))
    }

    fn nullability(&self, position: usize) -> Nullability {
        self.layout.columns[position].nullability()
    }

    /// A version that was asked for never goes out of date.
    fn versions(self: Arc<Self>) -> Vec<Arc<dyn Version>> {
        if self.is_in_the_past {
            Vec::new()
        } else {
            vec![self]
        }
    }

    fn origin(&self) -> Option<String> {
        let version = self.base.as_ref()?.version();
        let files = counted(self.rows.file_count() as u64, "file");
        Some(format!("Delta version {version}, {files}"))
    }

    fn details(&self) -> Vec<(String, String)> {
        let bytes: u64 = self.base_files().iter().map(|file| file.size).sum();
        let size = format!(
            "{}, {}",
            counted(bytes, "byte"),
            counted(self.statistics.rows, "row")
        );
        let version = self.base.as_ref().map(|base| base.version().to_string());
        let rows = [
            ("Provider", LakeFormat::Delta.name().to_string()),
            ("Location", self.folder.path.display().to_string()),
            ("Version", version.unwrap_or_default()),
            ("Files", self.rows.file_count().to_string()),
            ("Statistics", size),
        ];
        rows.map(|(name, value)| (name.to_string(), value)).into()
    }

    fn definition(&self) -> Option<&TableDefinition> {
        Some(&self.definition)
    }
}

impl Version for DeltaTable {
    fn location(&self) -> &Path {
        &self.location
    }

    fn number(&self) -> Option<u64> {
        self.base.as_ref().map(|base| base.version())
    }

    /// The commit's file is another one if the table was dropped and made again.
    fn is_current(&self) -> bool {
        self.base.as_ref().is_some_and(|base| {
            self.folder.commit_file(base.version() + 1) == Ok(None)
                && self
                    .folder
                    .commit_file(base.version())
                    .is_ok_and(|now| now == base.commit_file)
        })
    }
}
