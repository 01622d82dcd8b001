//! The rows of a Delta or Iceberg table at one version: Parquet files that a log has listed.
//!
//! A log says more than a folder does, so less needs to be read. A scan first drops the files that
//! their partition values and extents rule out, and reads a footer only when it reaches the file.
//!
//! One more column follows the table's own, the [`RowId`]. Deleted rows are a filter on it, and
//! `MERGE` names by it the rows that it changes.

mod file;
pub(crate) mod names;
mod writer;

use std::collections::HashSet;
use std::sync::{Arc, Mutex, OnceLock};

use tenon_compute::gather::stored_integers;
use tenon_compute::source::{Morsel, ScanFilter, ScanRequest, Source, ValueRange};
use tenon_compute::statistics::{ColumnStatistics, LEAST_SAMPLED_ROWS, TableStatistics};
use tenon_compute::{Error, Field, QueryContext, Result, Scalar, lock};

pub use file::{DeletedRows, Extent, RowIdFilter, SnapshotFile};
pub use names::{Absent, StoredName};
pub use writer::{DataFileWriter, DataFiles, WrittenFile};

use crate::errors::too_large;
use crate::parquet::{MIN_MORSEL_ROWS, MappedFile, morsel_rows};
use crate::partitions::Partitions;
use crate::scan::{Scan, deferred};
use crate::storage::{DataFile, Entry, FILES_AHEAD, Storage};

/// A guess, for a file whose rows the log has not counted.
const BYTES_PER_ROW: u64 = 32;

/// Which row of a snapshot is meant. As a column it is a BIGINT.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct RowId {
    /// The number of its file.
    pub file: usize,
    /// Its position in that file, where deleted rows count too.
    pub position: u32,
}

impl From<i64> for RowId {
    fn from(id: i64) -> Self {
        Self {
            file: (id >> u32::BITS) as usize,
            position: id as u32,
        }
    }
}

/// Some files, and the columns to read from them.
pub struct Snapshot {
    storage: Arc<dyn Storage>,
    fields: Vec<Field>,
    names: Vec<StoredName>,
    files: Vec<ListedFile>,
}

struct ListedFile {
    logged: SnapshotFile,
    constants: Partitions,
    opened: OnceLock<OpenedFile>,
}

struct OpenedFile {
    parquet: MappedFile,
    undeleted: Option<Arc<dyn ScanFilter>>,
}

impl ListedFile {
    fn likely_rows(&self) -> u64 {
        self.logged
            .rows
            .unwrap_or(self.logged.bytes / BYTES_PER_ROW + 1)
    }

    /// The integers that store `column` lie in this range, unless it holds only NULL.
    fn range(&self, column: usize) -> Option<Option<ValueRange>> {
        match (
            self.constants.values(column),
            self.logged.extents.get(column),
        ) {
            (Some(value), _) if value.is_null(0) => Some(None),
            (Some(value), _) => stored_integers(value).map(|value| Some(value[0]..=value[0])),
            (_, Some(Extent::Integers(range))) => Some(Some(range.clone())),
            (_, Some(Extent::Empty)) => Some(None),
            _ => None,
        }
    }
}

impl Snapshot {
    /// The `files` in `storage`, which hold `fields` under these `names`. Nothing is read yet.
    pub fn new(
        storage: Arc<dyn Storage>,
        fields: Vec<Field>,
        names: Vec<StoredName>,
        files: Vec<SnapshotFile>,
    ) -> Self {
        let listed = |mut logged: SnapshotFile| ListedFile {
            constants: Partitions::of_one_file(std::mem::take(&mut logged.constants)),
            logged,
            opened: OnceLock::new(),
        };
        Self {
            storage,
            fields,
            names,
            files: files.into_iter().map(listed).collect(),
        }
    }

    /// The table's columns.
    pub fn fields(&self) -> &[Field] {
        &self.fields
    }

    /// The column by which a request asks for the [`RowId`].
    pub fn row_id_column(&self) -> usize {
        self.fields.len()
    }

    /// How many files there are.
    pub fn file_count(&self) -> usize {
        self.files.len()
    }

    /// What the log says, with the distinct values that the first and the last footer suggest. A
    /// fault in those is left for a query to report.
    pub fn statistics(&self, context: &QueryContext) -> TableStatistics {
        let rows = self.files.iter().map(ListedFile::likely_rows);
        let rows = rows.fold(0, u64::saturating_add);
        let mut ends = vec![0, self.files.len().saturating_sub(1)];
        ends.dedup();
        let opened: Vec<&MappedFile> = ends
            .into_iter()
            .filter(|_| rows >= LEAST_SAMPLED_ROWS)
            .filter_map(|file| Some(&self.open(file, context).ok()?.parquet))
            .collect();
        let sampled = MappedFile::statistics(&opened, &self.fields).columns;
        let is_whole = opened.len() == self.files.len();
        let of_column = |(column, sampled): (usize, ColumnStatistics)| ColumnStatistics {
            range: self.range(column).or(sampled.range.filter(|_| is_whole)),
            distinct: self.distinct_constants(column).or(sampled.distinct),
            nulls: sampled.nulls.filter(|_| is_whole),
            least_distinct: 0,
        };
        TableStatistics {
            rows,
            columns: sampled.into_iter().enumerate().map(of_column).collect(),
        }
    }

    fn range(&self, column: usize) -> Option<ValueRange> {
        let ranges: Option<Vec<_>> = self.files.iter().map(|file| file.range(column)).collect();
        let ranges = ranges?.into_iter().flatten();
        ranges.reduce(|a, b| *a.start().min(b.start())..=*a.end().max(b.end()))
    }

    /// How many values `column` has, if each file has only one.
    #[allow(clippy::mutable_key_type, reason = "an array never changes")]
    fn distinct_constants(&self, column: usize) -> Option<u64> {
        let data_type = &self.fields[column].data_type;
        let value = |file: &ListedFile| {
            Some(Scalar::new(
                data_type.clone(),
                file.constants.values(column)?,
                0,
            ))
        };
        let values: HashSet<Scalar> = self.files.iter().map(value).collect::<Option<_>>()?;
        (!values.is_empty()).then_some(values.len() as u64)
    }

    /// The files that may hold rows which `request` asks for.
    pub fn wanted_files(&self, request: &ScanRequest, context: &QueryContext) -> Vec<usize> {
        let may_want = |ListedFile {
                            logged, constants, ..
                        }: &ListedFile| {
            let is_within = request.bounds.iter().all(|bounds| {
                let extent = logged.extents.get(bounds.column);
                extent.is_none_or(|extent| extent.may_meet(bounds))
            });
            is_within
                && (constants.columns().is_empty()
                    || Scan::new(request.clone(), context.clone(), &logged.path, constants)
                        .may_want(0))
        };
        (0..self.files.len())
            .filter(|&file| may_want(&self.files[file]))
            .collect()
    }

    /// Starts reading the rows that `request` asks for.
    pub fn scan(&self, request: ScanRequest, context: &QueryContext) -> Box<dyn Source + '_> {
        self.scan_files(self.wanted_files(&request, context), request, context)
    }

    /// As [`Self::scan`], of only these `files`, in this order.
    pub fn scan_files(
        &self,
        files: Vec<usize>,
        request: ScanRequest,
        context: &QueryContext,
    ) -> Box<dyn Source + '_> {
        let rows = || {
            files
                .iter()
                .map(|&file| self.files[file].likely_rows() as usize)
        };
        let morsel_rows = morsel_rows(rows().fold(0, usize::saturating_add), context.threads);
        Box::new(SnapshotScan {
            snapshot: self,
            request,
            context: context.clone(),
            morsel_rows,
            likely_morsels: rows().map(|rows| (rows / MIN_MORSEL_ROWS).max(1)).sum(),
            unread: Mutex::new(Unread {
                morsels: Vec::new().into_iter(),
                files: files.into_iter(),
            }),
        })
    }

    /// Lets an object store fetch the footer of `file`, unless that has been read.
    fn will_open(&self, file: usize) {
        let ListedFile { logged, opened, .. } = &self.files[file];
        if opened.get().is_none()
            && let Some(file) = self.storage.assumed(&logged.path, logged.bytes)
        {
            self.storage.will_open(&file);
        }
    }

    fn open(&self, file: usize, context: &QueryContext) -> Result<&OpenedFile> {
        let ListedFile {
            logged,
            constants,
            opened,
        } = &self.files[file];
        if let Some(opened) = opened.get() {
            return Ok(opened);
        }
        let data = match self.storage.assumed(&logged.path, logged.bytes) {
            Some(file) => DataFile::listed(&self.storage, Entry::File(file)),
            None => DataFile::at(&self.storage, &logged.path),
        };
        let data = data.map_err(|error| {
            if error.class() != "PATH_NOT_FOUND" {
                return error;
            }
            Error::new(
                "FAILED_READ_FILE.FILE_NOT_EXIST",
                "The table's log lists this file, which is gone.",
            )
            .with_hint("VACUUM deletes the files of old versions.")
            .in_file(&logged.path, None)
        })?;
        let is_stored = |column| constants.values(column).is_none();
        let parquet = MappedFile::open(&data, &self.fields, &self.names, is_stored, context)?;
        if parquet.rows() > u32::MAX.into() {
            let message = format!("A data file may have at most {} rows.", u32::MAX);
            return Err(too_large(message).in_file(&logged.path, None));
        }
        let deleted = logged
            .deleted
            .as_ref()
            .map(|find| find(context))
            .transpose()?;
        let undeleted = deleted.map(|deleted| {
            let counts = move |row: RowId| !deleted.contains(row.position.into());
            RowIdFilter::on(self.row_id_column(), counts)
        });
        Ok(opened.get_or_init(|| OpenedFile { parquet, undeleted }))
    }
}

type MakeMorsel<'a> = Box<dyn FnOnce() -> Morsel<'a> + Send + 'a>;

struct SnapshotScan<'a> {
    snapshot: &'a Snapshot,
    request: ScanRequest,
    context: QueryContext,
    morsel_rows: usize,
    likely_morsels: usize,
    unread: Mutex<Unread<'a>>,
}

struct Unread<'a> {
    /// What is left of the file that was opened last.
    morsels: std::vec::IntoIter<MakeMorsel<'a>>,
    files: std::vec::IntoIter<usize>,
}

impl<'a> SnapshotScan<'a> {
    fn morsels_of(&self, file: usize) -> Result<Vec<MakeMorsel<'a>>> {
        let snapshot = self.snapshot;
        let listed = &snapshot.files[file];
        let opened = snapshot.open(file, &self.context)?;
        let mut request = self.request.clone();
        // No other test may see a deleted row, since it could fail on it.
        request.filters.splice(0..0, opened.undeleted.clone());
        let scan = Scan::new(
            request,
            self.context.clone(),
            &listed.logged.path,
            &listed.constants,
        );
        let first_id = (file as i64) << u32::BITS;
        let morsels = opened.parquet.morsels(
            scan.into(),
            &snapshot.fields,
            &snapshot.names,
            self.morsel_rows,
            first_id,
        );
        Ok(morsels
            .into_iter()
            .map(|make| Box::new(make) as _)
            .collect())
    }
}

impl Source for SnapshotScan<'_> {
    fn next_morsel(&self) -> Result<Option<Morsel<'_>>> {
        let mut unread = lock(&self.unread);
        loop {
            if let Some(make) = unread.morsels.next() {
                return Ok(Some(make()));
            }
            let Some(file) = unread.files.next() else {
                return Ok(None);
            };
            for &following in unread.files.as_slice().iter().take(FILES_AHEAD) {
                self.snapshot.will_open(following);
            }
            // A file that is too small to share is opened by the thread that reads it.
            if self.snapshot.files[file].likely_rows() < 2 * MIN_MORSEL_ROWS as u64 {
                return Ok(Some(deferred(move || {
                    let morsels = self.morsels_of(file)?.into_iter();
                    Ok(Box::new(morsels.flat_map(|make| make())))
                })));
            }
            unread.morsels = self.morsels_of(file)?.into_iter();
        }
    }

    fn morsel_count(&self) -> Option<usize> {
        Some(self.likely_morsels)
    }
}
