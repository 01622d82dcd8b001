//! Our own encoder of the commonest columns, under Snappy: integers, dates, timestamps, short decimals
//! and short strings. All others go through the parquet crate's.
//!
//! It sees a whole row group's column at once. So it knows beforehand whether a dictionary pays, and
//! finds a page's bounds among the dictionary's values, and not among the rows.

mod chunk;
mod runs;

use std::hash::Hash;

use arrow::array::{Array, ArrayRef, AsArray};
use arrow::buffer::NullBuffer;
pub use chunk::Chunk;
use chunk::{ChunkBuilder, DataPage};
use hashbrown::HashMap;
use parquet::basic::Type;
use parquet::data_type::ByteArray;
use parquet::errors::Result;
use parquet::file::statistics::{Statistics, ValueStatistics};
use parquet::schema::types::ColumnDescPtr;
use runs::{push_repeated, push_runs};
use tenon_compute::gather::stored_integers;

use super::writer::MAX_DICTIONARY_BYTES;

const PAGE_ROWS: usize = 1 << 14;
/// The bounds of longer strings would have to be shortened.
const MAX_TEXT_BYTES: usize = 64;

/// A value as Parquet stores it. Its order is that of the column's statistics.
trait Value: Copy + Ord + Hash {
    fn push_plain(self, out: &mut Vec<u8>);
    fn plain_bytes(self) -> usize;
    fn bound_bytes(self) -> Vec<u8>;
    fn statistics(bounds: Option<(Self, Self)>, nulls: u64) -> Statistics;
}

macro_rules! integer_value {
    ($integer:ty) => {
        impl Value for $integer {
            fn push_plain(self, out: &mut Vec<u8>) {
                out.extend_from_slice(&self.to_le_bytes());
            }

            fn plain_bytes(self) -> usize {
                size_of::<Self>()
            }

            fn bound_bytes(self) -> Vec<u8> {
                self.to_le_bytes().into()
            }

            fn statistics(bounds: Option<(Self, Self)>, nulls: u64) -> Statistics {
                let (low, high) = bounds.unzip();
                let statistics = ValueStatistics::new(low, high, None, Some(nulls), false);
                statistics.with_backwards_compatible_min_max(true).into()
            }
        }
    };
}

integer_value!(i32);
integer_value!(i64);

impl Value for &[u8] {
    fn push_plain(self, out: &mut Vec<u8>) {
        out.extend_from_slice(&(self.len() as u32).to_le_bytes());
        out.extend_from_slice(self);
    }

    fn plain_bytes(self) -> usize {
        size_of::<u32>() + self.len()
    }

    fn bound_bytes(self) -> Vec<u8> {
        self.into()
    }

    fn statistics(bounds: Option<(Self, Self)>, nulls: u64) -> Statistics {
        let (low, high) = bounds.unzip();
        let [low, high] = [low, high].map(|bound| bound.map(ByteArray::from));
        ValueStatistics::new(low, high, None, Some(nulls), false).into()
    }
}

/// The chunk of a top-level `column` that holds the rows of `arrays`, if it is of a kind that this
/// encodes.
pub fn encode(arrays: &[ArrayRef], column: &ColumnDescPtr) -> Result<Option<Chunk>> {
    let is_text = arrays[0].as_string_view_opt().is_some();
    let is_integer = stored_integers(&arrays[0].slice(0, 0)).is_some();
    if !(is_text || is_integer) || column.max_def_level() != 1 {
        return Ok(None);
    }
    let parts: Vec<&dyn Array> = arrays.iter().map(AsRef::as_ref).collect();
    let array = arrow::compute::concat(&parts)?;
    match (column.physical_type(), stored_integers(&array)) {
        (Type::INT32, Some(values)) => chunk(&array, column, |row| values[row] as i32).map(Some),
        (Type::INT64, Some(values)) => chunk(&array, column, |row| values[row]).map(Some),
        (Type::BYTE_ARRAY, None) => {
            let texts = array.as_string_view();
            let is_short = texts
                .lengths()
                .all(|length| length as usize <= MAX_TEXT_BYTES);
            let encoded =
                is_short.then(|| chunk(&array, column, |row| texts.value(row).as_bytes()));
            encoded.transpose()
        }
        _ => Ok(None),
    }
}

/// The distinct values, and the place of each value among them.
struct Dictionary<T> {
    values: Vec<T>,
    indexes: Vec<u16>,
}

impl<T: Value> Dictionary<T> {
    /// That of `values`, unless it is too large to pay.
    fn of(values: &[T]) -> Option<Self> {
        let mut places: HashMap<T, u16> = HashMap::with_capacity(values.len() / 8);
        let mut distinct = Vec::new();
        let mut indexes = Vec::with_capacity(values.len());
        let mut bytes = 0;
        for &value in values {
            let place = places.entry(value).or_insert_with(|| {
                bytes += value.plain_bytes();
                distinct.push(value);
                (distinct.len() - 1) as u16
            });
            indexes.push(*place);
            // Each value takes four bytes or more, so the places fit 16 bits.
            if bytes > MAX_DICTIONARY_BYTES {
                return None;
            }
        }
        (!distinct.is_empty()).then_some(Self {
            values: distinct,
            indexes,
        })
    }

    /// Appends some of the indexes to a page, and gives the bounds of their values.
    fn push_page(&self, indexes: &[u16], page: &mut Vec<u8>) -> Option<(T, T)> {
        let width = (self.values.len() - 1).max(1).ilog2() as usize + 1;
        page.push(width as u8);
        push_runs(page, indexes, width);
        let mut is_used = vec![false; self.values.len()];
        for &index in indexes {
            is_used[usize::from(index)] = true;
        }
        let used = self.values.iter().zip(is_used);
        bounds(used.filter_map(|(&value, is_used)| is_used.then_some(value)))
    }
}

fn bounds<T: Value>(values: impl Iterator<Item = T>) -> Option<(T, T)> {
    let pairs = values.map(|value| (value, value));
    pairs.reduce(|(low, high), (value, _)| (low.min(value), high.max(value)))
}

/// Starts a page of so many `rows` with their definition levels, which come after their length.
fn push_levels(page: &mut Vec<u8>, rows: usize, valid: Option<&NullBuffer>) {
    let mut levels = Vec::new();
    match valid {
        None => push_repeated(&mut levels, 1, rows, 1),
        Some(valid) => push_runs(&mut levels, &Vec::from_iter(valid.iter().map(u16::from)), 1),
    }
    levels.as_slice().push_plain(page);
}

fn chunk<T: Value>(
    array: &ArrayRef,
    column: &ColumnDescPtr,
    value: impl Fn(usize) -> T,
) -> Result<Chunk> {
    let values: Vec<T> = match array.nulls() {
        Some(valid) => valid.valid_indices().map(value).collect(),
        None => (0..array.len()).map(value).collect(),
    };
    let dictionary = Dictionary::of(&values);
    let mut builder = ChunkBuilder::new(column);
    if let Some(dictionary) = &dictionary {
        builder.add_dictionary(&dictionary.values)?;
    }
    let mut page = Vec::new();
    let mut done = 0;
    for first in (0..array.len()).step_by(PAGE_ROWS) {
        let rows = PAGE_ROWS.min(array.len() - first);
        let valid = array.nulls().map(|valid| valid.slice(first, rows));
        let nulls = valid.as_ref().map_or(0, NullBuffer::null_count);
        let own = done..done + rows - nulls;
        done = own.end;
        page.clear();
        push_levels(&mut page, rows, valid.as_ref());
        let bounds = match &dictionary {
            Some(dictionary) => dictionary.push_page(&dictionary.indexes[own], &mut page),
            None => {
                let values = values[own].iter().copied();
                values.clone().for_each(|value| value.push_plain(&mut page));
                bounds(values)
            }
        };
        builder.add_page(DataPage {
            bytes: &page,
            rows,
            nulls,
            bounds,
        })?;
    }
    builder.finish()
}

#[cfg(test)]
mod tests {
    use std::sync::Arc;

    use arrow::array::{Date32Array, Int8Array, Int64Array, RecordBatch, StringViewArray};
    use bytes::Bytes;
    use parquet::arrow::ArrowWriter;
    use parquet::arrow::arrow_reader::{ArrowReaderOptions, ParquetRecordBatchReaderBuilder};
    use parquet::file::metadata::{PageIndexPolicy, ParquetMetaData};
    use parquet::file::page_index::column_index::ColumnIndexMetaData::{BYTE_ARRAY, INT32, INT64};
    use parquet::file::properties::WriterProperties;

    use super::*;

    /// A file of `array`, by our encoder or the crate's, with pages of the same rows.
    fn file(array: &ArrayRef, is_own: bool) -> Bytes {
        let batch = RecordBatch::try_from_iter_with_nullable([("c", array.clone(), true)]).unwrap();
        let properties = WriterProperties::builder()
            .set_data_page_row_count_limit(PAGE_ROWS)
            .set_dictionary_enabled(false)
            .build();
        let mut writer =
            ArrowWriter::try_new(Vec::new(), batch.schema(), Some(properties)).unwrap();
        if !is_own {
            writer.write(&batch).unwrap();
            return writer.into_inner().unwrap().into();
        }
        let (mut file, _) = writer.into_serialized_writer().unwrap();
        let parts = [array.slice(0, 5), array.slice(5, array.len() - 5)];
        let chunk = encode(&parts, &file.schema_descr().column(0))
            .unwrap()
            .unwrap();
        let mut group = file.next_row_group().unwrap();
        group
            .append_column(&chunk.bytes, chunk.description)
            .unwrap();
        group.close().unwrap();
        file.into_inner().unwrap().into()
    }

    fn read(file: Bytes) -> (ArrayRef, Arc<ParquetMetaData>) {
        let options = ArrowReaderOptions::new().with_page_index_policy(PageIndexPolicy::Required);
        let builder = ParquetRecordBatchReaderBuilder::try_new_with_options(file, options).unwrap();
        let footer = builder.metadata().clone();
        let mut reader = builder.with_batch_size(usize::MAX).build().unwrap();
        (reader.next().unwrap().unwrap().column(0).clone(), footer)
    }

    /// The NULLs and the bounds of each page, as text.
    fn page_bounds(footer: &ParquetMetaData) -> String {
        let group = footer.page_index_for_row_group(0);
        let index = group.column_index(0).unwrap();
        let bounds = |page: usize| match index {
            INT32(own) => format!("{:?}", [own.min_value(page), own.max_value(page)]),
            INT64(own) => format!("{:?}", [own.min_value(page), own.max_value(page)]),
            BYTE_ARRAY(own) => format!("{:?}", [own.min_value(page), own.max_value(page)]),
            _ => unreachable!("no other type is written"),
        };
        let pages: Vec<String> = (0..index.num_pages() as usize).map(bounds).collect();
        format!("{:?} {pages:?}", index.null_counts())
    }

    #[test]
    fn writes_the_values_and_bounds_that_the_parquet_crate_does() {
        let mut random = fastrand::Rng::with_seed(1);
        for (spread, null_share) in [(0, 0), (3, 30), (900, 0), (1 << 30, 2), (5, 100)] {
            let number = |row: usize| {
                let is_null = random.u8(..100) < null_share || row / PAGE_ROWS == 1;
                (!is_null).then(|| random.i64(-spread..=spread))
            };
            let numbers: Vec<Option<i64>> = (0..5 * PAGE_ROWS + 9).map(number).collect();
            let each = || numbers.iter().copied();
            let arrays: [ArrayRef; 4] = [
                Arc::new(Int64Array::from_iter(each().map(|n| Some(n? << 20)))),
                Arc::new(Date32Array::from_iter(each().map(|n| Some(n? as i32)))),
                Arc::new(Int8Array::from_iter(each().map(|n| Some(n? as i8)))),
                Arc::new(StringViewArray::from_iter(each().map(|n| {
                    n.map(|n| {
                        format!("{}{n}", ["é", "z", ""][n.rem_euclid(3) as usize])
                            .repeat(n as usize % 4)
                    })
                }))),
            ];
            for array in arrays {
                let (values, own) = read(file(&array, true));
                let (_, expected) = read(file(&array, false));
                assert!(values.to_data() == array.to_data());
                assert_eq!(page_bounds(&own), page_bounds(&expected));
                assert_eq!(
                    own.row_group(0).column(0).statistics(),
                    expected.row_group(0).column(0).statistics()
                );
            }
        }
    }
}
