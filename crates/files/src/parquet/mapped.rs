//! One Parquet file of a snapshot, whose columns may have other names than the table's.

use std::ops::Range;
use std::sync::Arc;

use arrow::array::{Int64Array, UInt32Array};
use tenon_compute::source::Morsel;
use tenon_compute::statistics::TableStatistics;
use tenon_compute::{Column, Error, Field, QueryContext, Result};

use super::file::ParquetFile;
use super::reader::{Cursors, RowRange, read_ahead};
use super::statistics;
use crate::errors::type_mismatch;
use crate::scan::{Scan, deferred};
use crate::snapshot::StoredName;
use crate::snapshot::names::{as_in_file, as_in_table};
use crate::storage::DataFile;
use crate::widening::widens;

/// A file whose footer has been read.
pub(crate) struct MappedFile {
    file: ParquetFile,
    /// The table's columns, with the names that the members of their structs have in the file.
    fields: Vec<Field>,
}

impl MappedFile {
    /// Finds the table's `fields` in the file by their `names`. Those that are not `is_stored` are
    /// not looked for.
    pub fn open(
        data: &DataFile,
        fields: &[Field],
        names: &[StoredName],
        is_stored: impl Fn(usize) -> bool,
        context: &QueryContext,
    ) -> Result<Self> {
        let mut file = ParquetFile::open(data, context)?;
        let layouts = file.footer.schema().fields().clone();
        let mut read_as = Vec::new();
        for (column, (field, name)) in fields.iter().zip(names).enumerate() {
            let position = name.position_in(&layouts, column);
            let Some(position) = position.filter(|_| is_stored(column)) else {
                file.positions.push(None);
                read_as.push(field.clone());
                continue;
            };
            let data_type = as_in_file(&field.data_type, name, layouts[position].data_type());
            if !widens(&file.fields[position].data_type, &data_type) {
                let class = "FAILED_READ_FILE.PARQUET_COLUMN_DATA_TYPE_MISMATCH";
                return Err(type_mismatch(
                    class,
                    data.path(),
                    &file.fields[position],
                    field,
                ));
            }
            file.positions.push(Some(position));
            read_as.push(Field::new(&field.name, data_type));
        }
        Ok(Self {
            file,
            fields: read_as,
        })
    }

    /// How many rows the file holds.
    pub fn rows(&self) -> u64 {
        self.file.footer.metadata().file_metadata().num_rows() as u64
    }

    /// What the footers of `files` say.
    pub fn statistics(files: &[&Self], fields: &[Field]) -> TableStatistics {
        statistics::of_table(files.iter().map(|mapped| &mapped.file), fields)
    }

    /// The rows as the table's `fields`, which have these `names`, in morsels of about `morsel_rows`. The column after those
    /// numbers the rows from `first_id` on.
    pub fn morsels<'a>(
        &'a self,
        scan: Arc<Scan<'a>>,
        fields: &'a [Field],
        names: &'a [StoredName],
        morsel_rows: usize,
        first_id: i64,
    ) -> Vec<impl FnOnce() -> Morsel<'a> + Send + use<'a>> {
        let mut ranges = Vec::new();
        let mut group_id = first_id;
        for group in self.file.row_groups() {
            let wanted = RowRange::wanted(0, group, &self.fields, &scan);
            let parts = wanted.into_iter().flat_map(|all| all.split(morsel_rows));
            ranges.extend(parts.map(|range| (range, group_id)));
            group_id += group.rows() as i64;
        }
        let groups: Arc<[_]> = ranges.iter().map(|(range, _)| range.group).collect();
        let mut morsels = Vec::new();
        for (number, (range, group_id)) in ranges.into_iter().enumerate() {
            let scan = scan.clone();
            let groups = groups.clone();
            morsels.push(move || {
                read_ahead(&groups, number, &scan);
                deferred(move || self.batches(scan, fields, names, range, group_id))
            });
        }
        morsels
    }

    fn batches<'a>(
        &'a self,
        scan: Arc<Scan<'a>>,
        fields: &'a [Field],
        names: &'a [StoredName],
        range: RowRange<'a>,
        group_id: i64,
    ) -> Result<Morsel<'a>> {
        let mut cursors = Cursors::open(range.group, &self.fields, &scan)?;
        let batches = range.batches(&cursors, &scan)?;
        let batch = move |rows: Range<usize>| {
            scan.answer(0, rows.len(), &mut |column, kept| {
                let Some(field) = fields.get(column) else {
                    return Ok(row_ids(group_id + rows.start as i64, rows.len(), kept));
                };
                let name = &names[column];
                let placed = |error: Error| error.in_file(self.file.data.path(), None);
                if self.file.positions[column].is_none() {
                    let count = kept.map_or(rows.len(), UInt32Array::len);
                    return name.absent.values(field, count).map_err(placed);
                }
                let values = cursors.read(column, &rows, kept)?;
                if *field == self.fields[column] {
                    return Ok(values);
                }
                let values = as_in_table(&values.to_array(), &field.data_type, name);
                Ok(values.map_err(placed)?.into())
            })
        };
        Ok(Box::new(batches.map(batch)))
    }
}

/// `count` numbers from `first` on, or those of them at the positions `kept`.
fn row_ids(first: i64, count: usize, kept: Option<&UInt32Array>) -> Column {
    let ids: Int64Array = match kept {
        Some(kept) => kept.unary(|position| first + i64::from(position)),
        None => Int64Array::from_iter_values(first..first + count as i64),
    };
    Column::Flat(Arc::new(ids))
}
