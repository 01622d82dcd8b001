//! From a manifest's entry to what a scan needs of the file: its constants and its extents.

use std::sync::Arc;

use arrow::array::{ArrayRef, AsArray};
use tenon_compute::source::ScanRequest;
use tenon_compute::{Field, QueryContext, Result, SqlType, quote_name};
use tenon_files::snapshot::{Extent, Snapshot, SnapshotFile, StoredName};
use tenon_files::storage::Storage;
use uuid::Uuid;

use super::folder::Folder;
use super::invalid;
use super::manifest::Entry;
use super::partitions::{Bucket, Transform};
use super::schema::{Column, NameMapping};
use super::values::{Datum, MICROS_PER_DAY, big_endian, stored_bound};

/// Some columns, and how they are read from a file.
pub struct Projection {
    pub columns: Vec<Column>,
    pub fields: Vec<Field>,
    pub names: Vec<StoredName>,
}

impl Projection {
    pub fn new(columns: Vec<Column>, mapping: &NameMapping) -> Result<Self> {
        let names = columns.iter().map(|column| column.stored_name(mapping));
        Ok(Self {
            fields: columns.iter().map(Column::field).collect::<Result<_>>()?,
            names: names.collect::<Result<_>>()?,
            columns,
        })
    }

    /// The rows of `files`.
    pub fn snapshot(&self, storage: Arc<dyn Storage>, files: Vec<SnapshotFile>) -> Snapshot {
        Snapshot::new(storage, self.fields.clone(), self.names.clone(), files)
    }

    /// Each level of the partition of `entry` that is made from one of these columns: its number, the
    /// column's, and its transform.
    fn levels<'a>(&'a self, entry: &'a Entry) -> impl Iterator<Item = (usize, usize, Transform)> {
        entry.spec.iter().enumerate().filter_map(|(level, field)| {
            let id = field.source_id?;
            let column = self.columns.iter().position(|column| column.id == id)?;
            Some((level, column, field.transform))
        })
    }

    /// The file of `entry`, without its deleted rows and its extents.
    pub fn file(&self, entry: &Entry) -> Result<SnapshotFile> {
        let mut constants = Vec::new();
        for (level, column, transform) in self.levels(entry) {
            // A file that was taken over from Hive does not hold such a column.
            if transform == Transform::Identity && constants.iter().all(|(own, _)| *own != column) {
                constants.push((column, self.constant(entry, level, column)?));
            }
        }
        Ok(SnapshotFile {
            path: entry.path.clone(),
            bytes: entry.bytes,
            rows: Some(entry.rows),
            constants,
            ..SnapshotFile::default()
        })
    }

    fn constant(&self, entry: &Entry, level: usize, column: usize) -> Result<ArrayRef> {
        let Field { name, data_type } = &self.fields[column];
        let datum = match (&entry.partition.values[level], data_type) {
            (Datum::Integer(days), SqlType::TimestampNtz) if entry.are_dates[level] => {
                Datum::Integer(days * i128::from(MICROS_PER_DAY))
            }
            // Some writers do not mark these types in the manifest's schema.
            (Datum::Bytes(bytes), SqlType::Decimal(..)) if let Some(digits) = big_endian(bytes) => {
                Datum::Integer(digits)
            }
            (Datum::Bytes(bytes), _)
                if self.columns[column].is_uuid()
                    && let Ok(uuid) = Uuid::from_slice(bytes) =>
            {
                Datum::Bytes(uuid.to_string().into_bytes())
            }
            (datum, _) => datum.clone(),
        };
        datum.to_array(data_type).ok_or_else(|| {
            let column = quote_name(name);
            invalid(format!(
                "this file's partition has no {data_type} for {column}"
            ))
            .in_file(&entry.path, None)
        })
    }

    /// What is known of each column in the file of `entry`.
    pub fn extents(&self, entry: &Entry) -> Vec<Extent> {
        let columns = 0..self.columns.len();
        let mut extents: Vec<_> = columns
            .map(|column| self.measured(entry, column).unwrap_or_default())
            .collect();
        for (level, column, transform) in self.levels(entry) {
            if transform == Transform::Identity {
                // The partition's value counts, whatever the file holds.
                extents[column] = Extent::Unknown;
            } else if extents[column] == Extent::Unknown {
                let value = &entry.partition.values[level];
                extents[column] = transform.inverse(value, &self.fields[column].data_type);
            }
        }
        extents
    }

    /// The extent that the writer recorded.
    fn measured(&self, entry: &Entry, column: usize) -> Option<Extent> {
        let metrics = entry.columns.get(&self.columns[column].id)?;
        let data_type = &self.fields[column].data_type;
        if data_type.is_nested() || *data_type == SqlType::Variant || self.columns[column].is_uuid()
        {
            return None;
        }
        if metrics.nulls == Some(entry.rows) {
            return Some(Extent::Empty);
        }
        let lower = metrics.lower.as_deref()?;
        let upper = metrics.upper.as_deref()?;
        if *data_type == SqlType::String {
            let text = |bytes| str::from_utf8(bytes).ok().map(str::to_string);
            return (lower <= upper)
                .then_some(Extent::Text(Box::new([text(lower)?, text(upper)?])));
        }
        let range = stored_bound(lower, data_type)?..=stored_bound(upper, data_type)?;
        (!range.is_empty()).then_some(Extent::Integers(range))
    }

    /// The buckets that the file of `entry` is in.
    pub fn buckets(&self, entry: &Entry) -> Vec<Bucket> {
        let bucket = |(level, column, transform): (usize, usize, Transform)| {
            match (transform, &entry.partition.values[level]) {
                // A UUID is hashed as bytes, and compared as text.
                (Transform::Bucket(count), Datum::Integer(number))
                    if !self.columns[column].is_uuid() =>
                {
                    let number = u32::try_from(*number).ok()?;
                    Some(Bucket {
                        column,
                        count,
                        number,
                    })
                }
                _ => None,
            }
        };
        self.levels(entry).filter_map(bucket).collect()
    }

    /// Shows `visit` these columns of all rows of one `file`, in order.
    pub fn read(
        &self,
        file: SnapshotFile,
        folder: &Folder,
        context: &QueryContext,
        mut visit: impl FnMut(Vec<ArrayRef>) -> Result<()>,
    ) -> Result<()> {
        let storage = folder.storage_of([&*file.path].into_iter(), context)?;
        let snapshot = self.snapshot(storage, vec![file]);
        let request = ScanRequest {
            columns: (0..self.fields.len()).collect(),
            ..ScanRequest::default()
        };
        let source = snapshot.scan(request, context);
        while let Some(morsel) = source.next_morsel()? {
            for batch in morsel {
                visit(batch?.to_arrays())?;
            }
        }
        Ok(())
    }
}

/// The innermost values of structs that have one member each. They are NULL where a struct is.
pub fn innermost(mut values: ArrayRef) -> Result<ArrayRef> {
    while let Some(structs) = values.as_struct_opt() {
        values = arrow::compute::nullif(structs.column(0), &arrow::compute::is_null(structs)?)?;
    }
    Ok(values)
}
