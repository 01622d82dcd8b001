//! Our own decoder of flat columns in the PLAIN and dictionary encodings, which is what most files
//! hold.
//!
//! It decodes only the pages that hold a wanted row, and passes dictionaries on, so that a filter
//! can test their values and only the rows that pass are looked up.
//!
//! With no filter at all, a scan of every column of TPC-H's `lineitem` is 1.6 to 1.7 times as fast
//! as with the Arrow reader. Without our Snappy decoder it is 1.3 to 1.4 times.

use arrow::array::{Array, ArrayRef};
use arrow::buffer::NullBuffer;
use arrow::datatypes::DataType;
use bytes::Bytes;
use parquet::basic::Encoding;
use tenon_compute::Column;
use tenon_compute::gather::gather;

use super::hybrid::Hybrid;
use super::pages::{FlatPage, Pages};
use super::plain::PlainLayout;
use super::{Decoded, SHORT_PAGE, levels};

/// A cursor over one column chunk. It only moves forward.
pub(super) struct FlatColumn {
    pages: Pages,
    plain: PlainLayout,
    layout: DataType,
    dictionary: Option<ArrayRef>,
    page: Option<OpenPage>,
    /// The row that the open page has reached.
    row: usize,
    /// The row after the open page's last.
    page_end: usize,
}

struct OpenPage {
    nulls: Option<NullBuffer>,
    /// How many of its rows have been passed.
    row: usize,
    values: Values,
}

/// The values of a page's rows that are not NULL.
enum Values {
    Plain {
        values: ArrayRef,
        read: usize,
    },
    Dictionary {
        dictionary: ArrayRef,
        indexes: Hybrid,
    },
}

impl FlatColumn {
    pub fn new(pages: Pages, plain: PlainLayout, layout: DataType) -> Self {
        Self {
            pages,
            plain,
            layout,
            dictionary: None,
            page: None,
            row: 0,
            page_end: 0,
        }
    }

    /// The `rows` rows from `first` on, or those of them at the ascending positions `kept`.
    pub fn read(&mut self, first: usize, rows: usize, mut kept: Option<&[u32]>) -> Decoded<Column> {
        let mut parts = Vec::with_capacity(2);
        let mut done = 0;
        while done < rows && kept.is_none_or(|kept| !kept.is_empty()) {
            done = kept.map_or(done, |kept| kept[0] as usize);
            self.seek(first + done)?;
            let count = (rows - done).min(self.page_end - self.row);
            let here: Option<Vec<u32>> = kept.as_mut().map(|kept| {
                let here;
                (here, *kept) =
                    kept.split_at(kept.partition_point(|&row| (row as usize) < done + count));
                here.iter().map(|&row| row - done as u32).collect()
            });
            parts.push(self.page.as_mut().ok_or(SHORT_PAGE)?.read(count, here)?);
            self.row += count;
            done += count;
        }
        let column = joined(parts)?;
        let is_shown = |dictionary| ArrayRef::ptr_eq(dictionary, column.values());
        let keeps_dictionary = self.dictionary.as_ref().is_some_and(is_shown);
        Ok(if keeps_dictionary {
            column
        } else {
            column.gathered()
        })
    }

    /// Opens the page that holds `row`, without unpacking the pages before it, and moves to that
    /// row.
    fn seek(&mut self, row: usize) -> Decoded<()> {
        while row >= self.page_end {
            self.row = self.page_end;
            self.page = None;
            if let Some(skipped) = self.pages.skip_if_within(row - self.row)? {
                self.page_end += skipped;
                continue;
            }
            match self.pages.next()? {
                FlatPage::Dictionary { values, count } => {
                    self.dictionary = Some(self.plain.decode(values, count, &self.layout)?)
                }
                FlatPage::Data {
                    levels,
                    values,
                    rows,
                    encoding,
                } => {
                    self.page = Some(self.open_page(levels, values, rows, encoding)?);
                    self.page_end += rows;
                }
            }
        }
        if let Some(page) = self.page.as_mut().filter(|_| row > self.row) {
            let (_, present) = page.advance(row - self.row);
            match &mut page.values {
                Values::Plain { read, .. } => *read += present,
                Values::Dictionary { indexes, .. } => indexes.skip(present)?,
            }
        }
        self.row = row;
        Ok(())
    }

    fn open_page(
        &self,
        levels: Option<Bytes>,
        values: Bytes,
        rows: usize,
        encoding: Encoding,
    ) -> Decoded<OpenPage> {
        let nulls = levels.map_or(Ok(None), |levels| levels::nulls(&levels, rows))?;
        let values = match encoding {
            Encoding::PLAIN => {
                let present = rows - nulls.as_ref().map_or(0, NullBuffer::null_count);
                Values::Plain {
                    values: self.plain.decode(values, present, &self.layout)?,
                    read: 0,
                }
            }
            Encoding::PLAIN_DICTIONARY | Encoding::RLE_DICTIONARY => {
                let dictionary = self
                    .dictionary
                    .clone()
                    .ok_or("a column lacks its dictionary")?;
                let width = values.first().copied().unwrap_or(0);
                let indexes = Hybrid::new(values.slice(values.len().min(1)..), width)?;
                Values::Dictionary {
                    dictionary,
                    indexes,
                }
            }
            _ => return Err("a page is in an encoding that its column does not list".into()),
        };
        Ok(OpenPage {
            nulls,
            row: 0,
            values,
        })
    }
}

impl OpenPage {
    /// Passes the next `rows` rows. It gives their NULLs, and how many of them have values.
    fn advance(&mut self, rows: usize) -> (Option<NullBuffer>, usize) {
        let nulls = self.nulls.as_ref().map(|nulls| nulls.slice(self.row, rows));
        self.row += rows;
        let missing = nulls.as_ref().map_or(0, NullBuffer::null_count);
        (nulls.filter(|_| missing > 0), rows - missing)
    }

    /// The next `rows` rows, or those of them at the positions `kept`.
    fn read(&mut self, rows: usize, mut kept: Option<Vec<u32>>) -> Decoded<Column> {
        let (mut nulls, present) = self.advance(rows);
        // From here on `kept` counts values, and not rows.
        if let Some((nulls, kept)) = nulls.as_mut().zip(kept.as_mut()) {
            (*nulls, *kept) = levels::select(nulls, kept);
        }
        let (values, indexes) = match &mut self.values {
            Values::Plain { values, read } => {
                if *read + present > values.len() {
                    return Err(SHORT_PAGE.into());
                }
                let values = values.slice(*read, present);
                *read += present;
                if nulls.is_none() && kept.is_none() {
                    return Ok(Column::Flat(values));
                }
                (
                    values,
                    kept.unwrap_or_else(|| (0..present as u32).collect()),
                )
            }
            Values::Dictionary {
                dictionary,
                indexes,
            } => {
                let indexes = match kept {
                    Some(kept) => indexes.read_kept(present, &kept, dictionary.len())?,
                    None => indexes.read(present, dictionary.len())?,
                };
                (dictionary.clone(), indexes)
            }
        };
        let indexes = levels::at_rows(indexes, nulls);
        Ok(if values.is_empty() {
            Column::Flat(gather(&values, &indexes))
        } else {
            Column::Indexed(values, indexes)
        })
    }
}

/// The rows of consecutive pages as one column, which keeps a dictionary that they share.
fn joined(mut parts: Vec<Column>) -> Decoded<Column> {
    if parts.len() == 1 {
        return Ok(parts.swap_remove(0));
    }
    let shared = parts.iter().map(|part| match part {
        Column::Indexed(values, indexes) if ArrayRef::ptr_eq(values, parts[0].values()) => {
            Some(indexes as &dyn Array)
        }
        _ => None,
    });
    if let Some(indexes) = shared.collect::<Option<Vec<_>>>() {
        let indexes = arrow::compute::concat(&indexes)?.to_data().into();
        return Ok(Column::Indexed(parts[0].values().clone(), indexes));
    }
    let arrays: Vec<_> = parts.iter().map(Column::to_array).collect();
    Ok(Column::Flat(arrow::compute::concat(
        &arrays.iter().map(AsRef::as_ref).collect::<Vec<_>>(),
    )?))
}
