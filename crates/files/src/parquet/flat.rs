//! Our own decoder of flat columns in the PLAIN and dictionary encodings, which is what most files hold.
//!
//! It decodes only the pages that hold a wanted row, looks up only the wanted rows in a dictionary of numbers,
//! and keeps a dictionary of strings.

use arrow::array::{Array, ArrayData, ArrayRef, UInt32Array, make_array};
use arrow::buffer::{Buffer, NullBuffer};
use arrow::datatypes::{DataType, TimeUnit};
use bytes::Bytes;
use parquet::basic::{Encoding, Type};
use parquet::file::metadata::ColumnChunkMetaData;
use tenon_compute::Column;
use tenon_compute::gather::{gather, test_each};

use super::hybrid::Hybrid;
use super::pages::{FlatPage, Pages};
use super::{Decoded, SHORT_PAGE};
use crate::views::length_prefixed;

/// How a PLAIN page stores values, compared with the engine.
#[derive(Clone, Copy)]
pub(super) enum Storage {
    /// Just as the engine does, in this many bytes.
    Native(usize),
    /// A decimal in 32 bits.
    NarrowDecimal,
    /// A short decimal in this many bytes, the highest first.
    BigEndianDecimal(usize),
    /// Each value after its length.
    LengthPrefixed,
}

impl Storage {
    /// How to decode `chunk`, which the Arrow reader would give as `stored`, into `layout`, if this module can.
    pub fn of(chunk: &ColumnChunkMetaData, stored: &DataType, layout: &DataType) -> Option<Self> {
        use DataType::*;
        let column = chunk.column_descr();
        // Old writers list BIT_PACKED for the levels that a flat column does not have.
        #[allow(deprecated)]
        let is_known = |encoding| match encoding {
            Encoding::PLAIN | Encoding::PLAIN_DICTIONARY | Encoding::RLE_DICTIONARY | Encoding::RLE => true,
            Encoding::BIT_PACKED => {
                column.max_def_level() == 0 || chunk.encodings().any(|other| other == Encoding::RLE)
            }
            _ => false,
        };
        let is_same_type = match (stored, layout) {
            (Decimal128(_, from), Decimal64(_, to)) => from == to,
            (Timestamp(TimeUnit::Microsecond, _), Timestamp(..)) => true,
            _ => stored == layout,
        };
        if cfg!(target_endian = "big")
            || !is_same_type
            || column.max_rep_level() > 0
            || !chunk.encodings().all(is_known)
        {
            return None;
        }
        match (column.physical_type(), layout) {
            (Type::INT32, Int32 | Date32) | (Type::FLOAT, Float32) => Some(Self::Native(4)),
            (Type::INT64, Int64 | Decimal64(..) | Timestamp(..)) | (Type::DOUBLE, Float64) => Some(Self::Native(8)),
            (Type::INT32, Decimal64(..)) => Some(Self::NarrowDecimal),
            (Type::FIXED_LEN_BYTE_ARRAY, Decimal64(..)) if column.type_length() > 0 => {
                Some(Self::BigEndianDecimal(column.type_length() as usize))
            }
            (Type::BYTE_ARRAY, Utf8View | BinaryView) => Some(Self::LengthPrefixed),
            _ => None,
        }
    }

    fn decode(self, page: Bytes, count: usize, layout: &DataType) -> Decoded<ArrayRef> {
        let values = |width: usize| page.get(..count.saturating_mul(width)).ok_or(SHORT_PAGE);
        let buffer = match self {
            Self::LengthPrefixed => return Ok(length_prefixed(page.into(), count, *layout == DataType::Utf8View)?),
            Self::Native(width) if page.as_ptr().addr().is_multiple_of(width) => {
                page.slice(..values(width)?.len()).into()
            }
            Self::Native(width) => Buffer::from_slice_ref(values(width)?),
            Self::NarrowDecimal => Buffer::from_vec(
                values(4)?.as_chunks().0.iter().map(|&value| i64::from(i32::from_le_bytes(value))).collect(),
            ),
            Self::BigEndianDecimal(width) => {
                let number = |value: &[u8]| {
                    value[1..].iter().fold(i64::from(value[0] as i8), |n, &byte| n << 8 | i64::from(byte))
                };
                Buffer::from_vec(values(width)?.chunks_exact(width).map(number).collect())
            }
        };
        Ok(make_array(ArrayData::builder(layout.clone()).len(count).add_buffer(buffer).align_buffers(true).build()?))
    }
}

/// A cursor over one column chunk. It only moves forward.
pub(super) struct FlatColumn {
    pages: Pages,
    storage: Storage,
    layout: DataType,
    dictionary: Option<ArrayRef>,
    page: Option<OpenPage>,
    /// The row that the open page has reached, and the row after its last.
    row: usize,
    page_end: usize,
}

struct OpenPage {
    levels: Option<Hybrid>,
    values: Values,
}

enum Values {
    /// The page's values, and how many are read.
    Plain(ArrayRef, usize),
    Indexes(ArrayRef, Hybrid),
}

impl FlatColumn {
    pub fn new(pages: Pages, storage: Storage, layout: DataType) -> Self {
        Self { pages, storage, layout, dictionary: None, page: None, row: 0, page_end: 0 }
    }

    /// The `rows` rows from `first` on, or those of them at the ascending positions `kept`.
    pub fn read(&mut self, first: usize, rows: usize, kept: Option<&[u32]>) -> Decoded<Column> {
        let (mut parts, mut done, mut kept) = (Vec::with_capacity(2), 0, kept);
        while done < rows && kept.is_none_or(|kept| !kept.is_empty()) {
            done = kept.map_or(done, |kept| kept[0] as usize);
            self.seek(first + done)?;
            let count = (rows - done).min(self.page_end - self.row);
            let here: Option<Vec<u32>> = kept.as_mut().map(|kept| {
                let here;
                (here, *kept) = kept.split_at(kept.partition_point(|&row| (row as usize) < done + count));
                here.iter().map(|&row| row - done as u32).collect()
            });
            parts.push(self.page.as_mut().ok_or(SHORT_PAGE)?.read(count, here)?);
            (self.row, done) = (self.row + count, done + count);
        }
        let column = joined(parts)?;
        let keeps_dictionary = matches!(self.storage, Storage::LengthPrefixed)
            && self.dictionary.as_ref().is_some_and(|dictionary| ArrayRef::ptr_eq(dictionary, column.values()));
        Ok(if keeps_dictionary { column } else { column.gathered() })
    }

    /// Opens the page that holds `row`, without unpacking the pages before it, and moves to that row.
    fn seek(&mut self, row: usize) -> Decoded<()> {
        while row >= self.page_end {
            (self.row, self.page) = (self.page_end, None);
            if let Some(skipped) = self.pages.skip_if_within(row - self.row)? {
                self.page_end += skipped;
                continue;
            }
            match self.pages.next()? {
                FlatPage::Dictionary { values, count } => {
                    self.dictionary = Some(self.storage.decode(values, count, &self.layout)?)
                }
                FlatPage::Data { levels, values, rows, encoding } => {
                    self.page = Some(self.open_page(levels, values, rows, encoding)?);
                    self.page_end += rows;
                }
            }
        }
        if let Some(page) = self.page.as_mut().filter(|_| row > self.row) {
            let count = row - self.row;
            let present = page.levels.as_mut().map_or(Ok(count), |levels| count_present(levels, count))?;
            match &mut page.values {
                Values::Plain(_, read) => *read += present,
                Values::Indexes(_, indexes) => indexes.skip(present)?,
            }
        }
        self.row = row;
        Ok(())
    }

    fn open_page(&self, levels: Option<Bytes>, values: Bytes, rows: usize, encoding: Encoding) -> Decoded<OpenPage> {
        let levels = || levels.clone().map(|levels| Hybrid::new(levels, 1)).transpose();
        let values = match encoding {
            Encoding::PLAIN => {
                let present = levels()?.map_or(Ok(rows), |mut levels| count_present(&mut levels, rows))?;
                Values::Plain(self.storage.decode(values, present, &self.layout)?, 0)
            }
            Encoding::PLAIN_DICTIONARY | Encoding::RLE_DICTIONARY => {
                let dictionary = self.dictionary.clone().ok_or("a column lacks its dictionary")?;
                let width = values.first().copied().unwrap_or(0);
                Values::Indexes(dictionary, Hybrid::new(values.slice(values.len().min(1)..), width)?)
            }
            _ => return Err("a page is in an encoding that its column does not list".into()),
        };
        Ok(OpenPage { levels: levels()?, values })
    }
}

impl OpenPage {
    fn read(&mut self, rows: usize, kept: Option<Vec<u32>>) -> Decoded<Column> {
        let nulls = self.levels.as_mut().map_or(Ok(None), |levels| read_nulls(levels, rows))?;
        let present = rows - nulls.as_ref().map_or(0, NullBuffer::null_count);
        let (values, indexes) = match &mut self.values {
            Values::Plain(values, read) => {
                if *read + present > values.len() {
                    return Err(SHORT_PAGE.into());
                }
                let values = values.slice(*read, present);
                *read += present;
                if nulls.is_none() {
                    return Ok(match kept {
                        Some(kept) => Column::Indexed(values, kept.into()),
                        None => Column::Flat(values),
                    });
                }
                (values, (0..present as u32).collect())
            }
            Values::Indexes(dictionary, indexes) => match (&nulls, &kept) {
                (None, Some(kept)) => {
                    return Ok(Column::Indexed(
                        dictionary.clone(),
                        indexes.read_kept(rows, kept, dictionary.len())?.into(),
                    ));
                }
                _ => (dictionary.clone(), indexes.read(present, dictionary.len())?),
            },
        };
        let indexes = match nulls {
            None => UInt32Array::from(indexes),
            Some(nulls) => {
                let mut spread = vec![0; rows];
                nulls.valid_indices().zip(indexes).for_each(|(row, index)| spread[row] = index);
                let spread = UInt32Array::new(spread.into(), Some(nulls));
                kept.map_or(spread.clone(), |kept| gather(&spread, &kept.into()).to_data().into())
            }
        };
        Ok(if values.is_empty() { Column::Flat(gather(&values, &indexes)) } else { Column::Indexed(values, indexes) })
    }
}

fn read_nulls(levels: &mut Hybrid, rows: usize) -> Decoded<Option<NullBuffer>> {
    if levels.skip_ones(rows)? {
        return Ok(None);
    }
    let nulls = NullBuffer::new(test_each(&levels.read(rows, 2)?, |level| level != 0));
    Ok((nulls.null_count() > 0).then_some(nulls))
}

/// Passes over `rows` levels, and counts those that are not NULL.
fn count_present(levels: &mut Hybrid, rows: usize) -> Decoded<usize> {
    const STEP: usize = 1 << 16;
    (0..rows).step_by(STEP).try_fold(rows, |present, done| {
        Ok(present - read_nulls(levels, STEP.min(rows - done))?.map_or(0, |nulls| nulls.null_count()))
    })
}

/// The rows of consecutive pages as one column, which keeps a dictionary that they share.
fn joined(mut parts: Vec<Column>) -> Decoded<Column> {
    if parts.len() == 1 {
        return Ok(parts.swap_remove(0));
    }
    let shared = parts.iter().map(|part| match part {
        Column::Indexed(values, indexes) if ArrayRef::ptr_eq(values, parts[0].values()) => Some(indexes as &dyn Array),
        _ => None,
    });
    if let Some(indexes) = shared.collect::<Option<Vec<_>>>() {
        let indexes = arrow::compute::concat(&indexes)?.to_data().into();
        return Ok(Column::Indexed(parts[0].values().clone(), indexes));
    }
    let arrays: Vec<_> = parts.iter().map(Column::to_array).collect();
    Ok(Column::Flat(arrow::compute::concat(&arrays.iter().map(AsRef::as_ref).collect::<Vec<_>>())?))
}
