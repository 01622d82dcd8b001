//! Scanning Parquet: choosing row groups, cutting them into morsels, and a cursor for each column.

use std::ops::Range;
use std::sync::Arc;

use arrow::array::UInt32Array;
use arrow::datatypes::DataType;
use parquet::arrow::ProjectionMask;
use parquet::arrow::arrow_reader::{ParquetRecordBatchReader, ParquetRecordBatchReaderBuilder};
use tenon_compute::source::{ColumnBounds, Morsel};
use tenon_compute::{BATCH_ROWS, Column, Field, Result, SqlType};

use super::calendar::OldCalendar;
use super::file::{ParquetFile, RowGroup};
use super::flat::FlatColumn;
use super::indexes::unwanted_rows;
use super::pages::{Pages, announce, read_range};
use super::plain::PlainLayout;
use super::{Decoded, statistics};
use crate::errors::guarded;
use crate::native::reshape;
use crate::paths::is_url;
use crate::scan::{Morsels, RowReader, Scan, deferred};
use crate::storage::OpenFile;

/// Each morsel decodes its row group's dictionaries again, so a group is not cut finer than this.
pub(crate) const MIN_MORSEL_ROWS: usize = 8 * BATCH_ROWS;
/// With this many morsels for each thread, none waits long for the last.
const MORSELS_PER_THREAD: usize = 3;

/// The files of a table, and its columns.
pub(super) struct ParquetReader {
    pub files: Vec<ParquetFile>,
    pub fields: Vec<Field>,
}

/// About how many rows a morsel should have in a scan of so many `rows`.
pub(crate) fn morsel_rows(rows: usize, threads: usize) -> usize {
    let wanted_morsels = if threads > 1 {
        threads * MORSELS_PER_THREAD
    } else {
        1
    };
    (rows / wanted_morsels).max(MIN_MORSEL_ROWS)
}

/// Some rows of one row group.
pub(super) struct RowRange<'a> {
    /// The number of the group's file in the table.
    pub file: usize,
    pub group: RowGroup<'a>,
    pub rows: Range<usize>,
}

impl<'a> RowRange<'a> {
    /// All rows of `group`, unless its statistics rule them out.
    pub fn wanted(file: usize, group: RowGroup<'a>, fields: &[Field], scan: &Scan) -> Option<Self> {
        let mut all_bounds = scan
            .request
            .bounds
            .iter()
            .filter(|bounds| scan.is_stored(bounds.column));
        let may_match = all_bounds.all(|bounds| {
            fields
                .get(bounds.column)
                .is_none_or(|field| statistics::may_hold(group, field, bounds))
        });
        may_match.then(|| Self {
            file,
            group,
            rows: 0..group.rows(),
        })
    }

    /// The first rows of the batches that the indexes of `file` do not rule out for `scan`.
    fn wanted_starts(&self, file: &OpenFile, fields: &[Field], scan: &Scan) -> Result<Vec<usize>> {
        // An object store has fetched the chunks already, and an index would cost another request.
        let all_bounds = scan
            .request
            .bounds
            .iter()
            .filter(|bounds| scan.is_stored(bounds.column) && !is_url(file.path()));
        let of_bounds = |bounds: &ColumnBounds| {
            let field = fields.get(bounds.column)?;
            Some(unwanted_rows(file, self.group, field, bounds))
        };
        let unwanted: Vec<Range<usize>> = guarded(file.path(), || {
            Ok(all_bounds.filter_map(of_bounds).flatten().collect())
        })?;
        let is_wanted = |&first: &usize| {
            let end = self.rows.end.min(first + BATCH_ROWS);
            !unwanted
                .iter()
                .any(|rows| rows.start <= first && end <= rows.end)
        };
        Ok(self
            .rows
            .clone()
            .step_by(BATCH_ROWS)
            .filter(is_wanted)
            .collect())
    }

    /// The rows of each batch that `scan` may want.
    pub fn batches(
        &self,
        cursors: &Cursors,
        scan: &Scan,
    ) -> Result<impl Iterator<Item = Range<usize>> + use<>> {
        let starts = self.wanted_starts(&cursors.file, cursors.fields, scan)?;
        let end = self.rows.end;
        Ok(starts
            .into_iter()
            .map(move |first| first..end.min(first + BATCH_ROWS)))
    }

    /// Drops the batches at either end that `scan` does not want. A fault is left for their reading.
    fn trim(&mut self, fields: &[Field], scan: &Scan) {
        let data = &self.group.file.data;
        if scan.request.bounds.is_empty() || is_url(data.path()) {
            return;
        }
        let starts = data
            .open()
            .and_then(|file| self.wanted_starts(&file, fields, scan));
        if let Ok(starts) = starts {
            let end = starts.last().map_or(0, |last| last + BATCH_ROWS);
            self.rows = starts.first().map_or(0, |first| *first)..end.min(self.rows.end);
        }
    }

    /// The range in equal parts of about `wanted_rows` or more, each of whole batches.
    pub fn split(self, wanted_rows: usize) -> impl Iterator<Item = Self> {
        let parts = (self.rows.len() / wanted_rows).max(1);
        let step = self
            .rows
            .len()
            .div_ceil(parts)
            .max(1)
            .next_multiple_of(BATCH_ROWS);
        let Self { file, group, rows } = self;
        rows.clone().step_by(step).map(move |first| Self {
            file,
            group,
            rows: first..rows.end.min(first + step),
        })
    }
}

impl RowReader for ParquetReader {
    fn morsels<'a>(&'a self, scan: Arc<Scan<'a>>, files: Vec<usize>) -> Morsels<'a> {
        let threads = scan.context.threads;
        let mut whole_groups = Vec::new();
        let mut stored_rows: usize = 0;
        for file in files {
            for group in self.files[file].row_groups() {
                stored_rows = stored_rows.saturating_add(group.rows());
                whole_groups.extend(RowRange::wanted(file, group, &self.fields, &scan));
            }
        }
        // Otherwise the few pages that a filter leaves might all fall to one thread.
        if threads > 1 && whole_groups.len() < threads * MORSELS_PER_THREAD {
            let large = whole_groups
                .iter_mut()
                .filter(|range| range.rows.len() > MIN_MORSEL_ROWS);
            large.for_each(|range| range.trim(&self.fields, &scan));
        }
        let rows = whole_groups
            .iter()
            .map(|range| range.rows.len())
            .fold(0, usize::saturating_add);
        let mut morsel_rows = morsel_rows(rows, threads);
        // A thread that would be idle may as well decode a dictionary again. A small table stays
        // whole, so that its doubles are added in Spark's order.
        if stored_rows >= 2 * MIN_MORSEL_ROWS {
            morsel_rows = morsel_rows.min(rows / threads).max(BATCH_ROWS);
        }
        let ranges: Vec<_> = whole_groups
            .into_iter()
            .flat_map(|range| range.split(morsel_rows))
            .collect();

        let groups: Vec<_> = ranges.iter().map(|range| range.group).collect();
        let morsel = move |(number, range)| {
            read_ahead(&groups, number, &scan);
            let scan = scan.clone();
            Ok(deferred(move || self.batches(scan, range)))
        };
        Morsels {
            count: ranges.len(),
            iter: Box::new(ranges.into_iter().enumerate().map(morsel)),
        }
    }
}

impl ParquetReader {
    fn batches<'a>(&'a self, scan: Arc<Scan<'a>>, range: RowRange<'a>) -> Result<Morsel<'a>> {
        let mut cursors = Cursors::open(range.group, &self.fields, &scan)?;
        let batches = range.batches(&cursors, &scan)?;
        let batch = move |rows: Range<usize>| {
            scan.answer(range.file, rows.len(), &mut |column, kept| {
                cursors.read(column, &rows, kept)
            })
        };
        Ok(Box::new(batches.map(batch)))
    }
}

/// Lets an object store fetch the row groups after the one of this `number`, which is about to be
/// read. It starts with few, since a `LIMIT` may soon end the scan.
pub(super) fn read_ahead(groups: &[RowGroup], number: usize, scan: &Scan) {
    const MAX_GROUPS: usize = 8;
    const MAX_BYTES: u64 = 24 << 20;
    let mut bytes = 0;
    for &group in groups[number + 1..].iter().take(MAX_GROUPS.min(2 * number)) {
        let data = &group.file.data;
        let Some(file) = is_url(data.path()).then(|| data.open().ok()).flatten() else {
            return;
        };
        let ranges = wanted_ranges(&file, group, scan);
        bytes += ranges
            .iter()
            .map(|range| range.end - range.start)
            .sum::<u64>();
        if bytes > MAX_BYTES {
            return;
        }
        file.will_read_all(&ranges);
    }
}

/// The bytes of `file` that hold the columns of `group` which `scan` may read.
fn wanted_ranges(file: &OpenFile, group: RowGroup, scan: &Scan) -> Vec<Range<u64>> {
    let columns = scan.stored_columns().into_iter();
    columns
        .filter_map(|column| *group.file.positions.get(column)?)
        .flat_map(|position| group.chunks_at(position))
        .map(|chunk| read_range(file, chunk))
        .collect()
}

/// Reads the columns of a row group. Each is opened when a batch first needs it, which a filter may
/// prevent for good.
pub(super) struct Cursors<'a> {
    file: OpenFile,
    group: RowGroup<'a>,
    fields: &'a [Field],
    cursors: Vec<Option<Cursor>>,
}

impl<'a> Cursors<'a> {
    /// Opens the file, and tells its storage which chunks `scan` may read.
    pub fn open(group: RowGroup<'a>, fields: &'a [Field], scan: &Scan) -> Result<Self> {
        let file = group.file.data.open()?;
        // Finding the chunks of a wide table takes time, which the local disk would not repay.
        if is_url(file.path()) {
            file.will_read_all(&wanted_ranges(&file, group, scan));
        }
        Ok(Self {
            file,
            group,
            fields,
            cursors: fields.iter().map(|_| None).collect(),
        })
    }

    /// The table's `column` in a batch of `rows`, or in those of them at the positions `kept`.
    pub fn read(
        &mut self,
        column: usize,
        rows: &Range<usize>,
        kept: Option<&UInt32Array>,
    ) -> Result<Column> {
        let file = &self.file;
        let field = &self.fields[column];
        let mut read = || {
            let cursor = match &mut self.cursors[column] {
                Some(cursor) => cursor,
                unopened => {
                    unopened.insert(Cursor::open(file, self.group, column, field, rows.start)?)
                }
            };
            cursor.read(rows.start, rows.len(), kept)
        };
        let damaged = |cause| file.damaged(format_args!("in column `{}`, {cause}", field.name));
        guarded(file.path(), || read().map_err(damaged))
    }
}

/// Reads one column of a morsel, a batch at a time. It may pass over whole batches.
enum Cursor {
    /// The file lacks the column.
    Missing(DataType),
    Flat(Box<FlatColumn>),
    Arrow(Box<ArrowColumn>),
}

impl Cursor {
    /// A cursor over the table's `column`, which is `field`, whose first batch starts at row
    /// `first` of `group`.
    fn open(
        file: &OpenFile,
        group: RowGroup,
        column: usize,
        field: &Field,
        first: usize,
    ) -> Decoded<Self> {
        let layout = field.data_type.to_arrow();
        let Some(position) = group.file.positions[column] else {
            return Ok(Self::Missing(layout));
        };
        let stored = group.file.footer.schema().field(position).data_type();
        if let Some(chunk) = group.chunk(column, field)
            && let Some(plain) = PlainLayout::of(chunk, stored, &layout)
        {
            announce(file, chunk);
            return Ok(Self::Flat(Box::new(FlatColumn::new(
                Pages::new(file, chunk)?,
                plain,
                layout,
            ))));
        }
        group
            .chunks_at(position)
            .for_each(|chunk| announce(file, chunk));
        Ok(Self::Arrow(Box::new(ArrowColumn::open(
            file, group, position, field, first,
        )?)))
    }

    /// The `rows` rows from `first` on, or those of them at the ascending positions `kept`.
    fn read(&mut self, first: usize, rows: usize, kept: Option<&UInt32Array>) -> Decoded<Column> {
        match self {
            Self::Missing(layout) => Ok(Column::nulls(layout, kept.map_or(rows, UInt32Array::len))),
            Self::Flat(column) => column.read(first, rows, kept.map(|kept| kept.values().as_ref())),
            Self::Arrow(column) => {
                let all = column.read(first, rows)?;
                Ok(kept.map(|kept| all.select(kept)).unwrap_or(all))
            }
        }
    }
}

/// The Arrow reader on one column, for nested ones and the rarer types and encodings.
struct ArrowColumn {
    reader: ParquetRecordBatchReader,
    /// The row that the reader's next batch starts at.
    row: usize,
    stored_type: SqlType,
    data_type: SqlType,
    old_calendar: Option<OldCalendar>,
}

impl ArrowColumn {
    /// A reader of the file's column at `position` as `field`, from row `first` of `group` on.
    fn open(
        file: &OpenFile,
        group: RowGroup,
        position: usize,
        field: &Field,
        first: usize,
    ) -> Decoded<Self> {
        let footer = &group.file.footer;
        let mut builder =
            ParquetRecordBatchReaderBuilder::new_with_metadata(file.clone(), footer.clone())
                .with_projection(ProjectionMask::roots(footer.parquet_schema(), [position]))
                .with_row_groups(vec![group.number])
                .with_batch_size(BATCH_ROWS);
        if first > 0 {
            builder = builder.with_offset(first);
        }
        Ok(Self {
            reader: builder.build()?,
            row: first,
            stored_type: group.file.fields[position].data_type.clone(),
            data_type: field.data_type.clone(),
            old_calendar: group.file.old_calendar.clone(),
        })
    }

    fn read(&mut self, first: usize, rows: usize) -> Decoded<Column> {
        let skipped_batches = (first - self.row) / BATCH_ROWS;
        let batch = self
            .reader
            .nth(skipped_batches)
            .transpose()?
            .filter(|batch| batch.num_rows() >= rows);
        let batch = batch.ok_or("there are fewer rows than in its row group")?;
        self.row = first + BATCH_ROWS;
        let mut values = batch.column(0).slice(0, rows);
        if let Some(old_calendar) = &self.old_calendar {
            // The type in the file tells what that calendar applies to.
            values = old_calendar.rebase(reshape(&values, &self.stored_type)?)?;
        }
        Ok(Column::Flat(reshape(&values, &self.data_type)?))
    }
}
