//! Finding the order of rows in memory.
//!
//! An *entry* is one number: 96 bits of a row's key, above the row's position. The entries are sorted
//! as numbers. Where some tie and the key has more bits, those get the next 96 and are sorted among
//! themselves. Integers take only the bits that their range needs, so most keys fit at once.

mod keys;
mod radix;

use arrow::array::BinaryViewArray;
use arrow::compute::SortOptions;
use keys::{Number, Text, WINDOW_BYTES};
use rayon::prelude::*;
use tenon_compute::interrupt::checkpoint;
use tenon_compute::{Batch, Result};

use crate::hash::as_bytes;
use crate::held::CHUNK_ROWS;
use crate::row_keys::RowKeys;

type Entry = u128;
const ROW_BITS: u32 = 32;
const CODE_BITS: u32 = Entry::BITS - ROW_BITS;
/// Texts that still tie after so many windows are compared whole, which bounds the recursion.
const MAX_WINDOWS: usize = 12;

fn row_of(entry: Entry) -> usize {
    entry as u32 as usize
}

fn ties(a: &Entry, b: &Entry) -> bool {
    a >> ROW_BITS == b >> ROW_BITS
}

/// Keys that are sorted by together.
enum Level {
    Numbers(Vec<Number>),
    Text(Text),
}

/// How far some entries are known to tie.
#[derive(Clone, Copy)]
struct Depth<'a> {
    /// The levels that are left.
    levels: &'a [Level],
    /// Within a text: the bytes before the next window, and how many windows there have been.
    offset: usize,
    windows: usize,
}

/// The rows of `batch` in the order of the `keys` at these positions. Rows that tie keep their order.
pub fn sorted_order(batch: &Batch, keys: &[(usize, SortOptions)]) -> Result<Vec<u32>> {
    let levels = levels(batch, keys)?;
    let rows = (0..batch.rows as u32)
        .into_par_iter()
        .with_min_len(CHUNK_ROWS);
    let mut entries: Vec<Entry> = rows.map(Entry::from).collect();
    Depth::at(&levels).sort(&mut entries);
    Ok(entries
        .par_iter()
        .with_min_len(CHUNK_ROWS)
        .map(|&entry| entry as u32)
        .collect())
}

fn levels(batch: &Batch, keys: &[(usize, SortOptions)]) -> Result<Vec<Level>> {
    let mut levels = Vec::new();
    for &(position, options) in keys {
        checkpoint();
        let array = batch.columns[position].to_array();
        if let Some(bytes) = as_bytes(&array) {
            levels.push(Level::Text(Text { bytes, options }));
        } else if let Some(number) = Number::new(&array, options) {
            let fits = |others: &[Number]| {
                others
                    .iter()
                    .chain([&number])
                    .map(Number::bits)
                    .sum::<u32>()
                    <= CODE_BITS
            };
            match levels.last_mut() {
                Some(Level::Numbers(others)) if fits(others) => others.push(number),
                _ => levels.push(Level::Numbers(vec![number])),
            }
        } else {
            let rows = RowKeys::of_types([(position, array.data_type().clone(), options)])?
                .encode(batch)?;
            let bytes = BinaryViewArray::from_iter_values(rows.iter().map(|row| row.data()));
            levels.push(Level::Text(Text {
                bytes,
                options: SortOptions::default(),
            }));
        }
    }
    Ok(levels)
}

/// Replaces the code of each entry by what `encode` adds.
fn recode(entries: &mut [Entry], encode: impl Fn(&mut [Entry]) + Sync) {
    /// So many entries stay in the first cache while each key is added.
    const PIECE: usize = 2048;
    let recode = |piece: &mut [Entry]| {
        checkpoint();
        piece
            .iter_mut()
            .for_each(|entry| *entry = row_of(*entry) as Entry);
        encode(piece);
    };
    if entries.len() > CHUNK_ROWS {
        entries.par_chunks_mut(PIECE).for_each(recode);
    } else {
        entries.chunks_mut(PIECE).for_each(recode);
    }
}

/// Calls `visit` with each run of two or more entries that tie.
fn for_each_tie(mut entries: &mut [Entry], visit: impl Fn(&mut [Entry]) + Sync) {
    let visit_all = |stretch: &mut [Entry]| {
        stretch
            .chunk_by_mut(ties)
            .filter(|run| run.len() > 1)
            .for_each(&visit)
    };
    if entries.len() <= CHUNK_ROWS {
        return visit_all(entries);
    }
    let mut stretches = Vec::new();
    while !entries.is_empty() {
        let last = entries[entries.len().min(CHUNK_ROWS / 4) - 1];
        let end = entries.partition_point(|entry| *entry <= last || ties(entry, &last));
        stretches.extend(entries.split_off_mut(..end));
    }
    stretches.into_par_iter().for_each(visit_all);
}

impl<'a> Depth<'a> {
    fn at(levels: &'a [Level]) -> Self {
        Self {
            levels,
            offset: 0,
            windows: 0,
        }
    }

    /// Sorts `entries`, which tie up to here and are in the order of their rows.
    fn sort(self, entries: &mut [Entry]) {
        let Some((level, later)) = self.levels.split_first().filter(|_| entries.len() > 1) else {
            return;
        };
        let next = Self::at(later);
        match level {
            Level::Numbers(numbers) => {
                recode(entries, |piece| {
                    let mut shift = 0;
                    for number in numbers.iter().rev() {
                        number.encode(piece, shift);
                        shift = (shift + number.bits()).min(CODE_BITS - 1);
                    }
                });
                radix::sort(entries);
                if !later.is_empty() {
                    for_each_tie(entries, |run| next.sort(run));
                }
            }
            Level::Text(text) if self.windows < MAX_WINDOWS => {
                let offset = self.offset + text.shared_bytes(entries, self.offset);
                recode(entries, |piece| text.encode(piece, offset));
                radix::sort(entries);
                let further = Self {
                    offset: offset + WINDOW_BYTES,
                    windows: self.windows + 1,
                    ..self
                };
                for_each_tie(entries, |run| {
                    if text.goes_on(run[0]) { further } else { next }.sort(run)
                });
            }
            Level::Text(text) => {
                let rest = |entry: &Entry| text.rest(*entry, self.offset);
                entries.sort_by(|a, b| {
                    checkpoint();
                    if text.options.descending {
                        rest(b).cmp(&rest(a))
                    } else {
                        rest(a).cmp(&rest(b))
                    }
                });
                entries
                    .chunk_by_mut(|a, b| rest(a) == rest(b))
                    .for_each(|run| next.sort(run));
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use std::sync::Arc;

    use arrow::array::{
        ArrayRef, Decimal128Array, Float64Array, Int32Array, Int64Array, StringViewArray,
    };

    use super::*;

    fn random_column(kind: usize, rows: usize, random: &mut fastrand::Rng) -> ArrayRef {
        let null_share = [0, 20][random.usize(..2)];
        let spread = [2, 300, i64::MAX][random.usize(..3)];
        let numbers = (0..rows)
            .map(|_| (random.u8(..100) >= null_share).then(|| random.i64(-spread..=spread)));
        let doubles = [f64::NAN, -0.0, 0.0, f64::NEG_INFINITY, -1.5, 2.5];
        let text =
            |number: i64| format!("{}{}", "a\0".repeat(number as usize % 101), number % 1000);
        match kind {
            0 => Arc::new(numbers.collect::<Int64Array>()),
            1 => Arc::new(
                numbers
                    .map(|number| number.map(|number| number as i32))
                    .collect::<Int32Array>(),
            ),
            2 => Arc::new(
                numbers
                    .map(|number| Some(doubles[number? as usize % 6]))
                    .collect::<Float64Array>(),
            ),
            3 => Arc::new(
                numbers
                    .map(|number| Some(i128::from(number?) * 9))
                    .collect::<Decimal128Array>(),
            ),
            _ => Arc::new(
                numbers
                    .map(|number| number.map(text))
                    .collect::<StringViewArray>(),
            ),
        }
    }

    #[test]
    fn orders_rows_as_a_stable_sort_of_their_bytes_does() {
        let mut random = fastrand::Rng::with_seed(2);
        for round in 0..150 {
            let rows = if round % 50 == 0 {
                2 * CHUNK_ROWS + 7
            } else {
                random.usize(..900)
            };
            let arrays: Vec<ArrayRef> = (0..random.usize(1..4))
                .map(|_| random_column(random.usize(..6), rows, &mut random))
                .collect();
            let keys: Vec<_> = (0..arrays.len())
                .map(|position| (position, SortOptions::new(random.bool(), random.bool())))
                .collect();
            let typed = keys.iter().map(|&(position, options)| {
                (position, arrays[position].data_type().clone(), options)
            });
            let encoder = RowKeys::of_types(typed).unwrap();
            let batch = Batch::from_arrays(arrays, rows);
            let bytes = encoder.encode(&batch).unwrap();
            let mut expected: Vec<u32> = (0..rows as u32).collect();
            expected.sort_by_key(|&row| bytes.row(row as usize));
            assert!(
                sorted_order(&batch, &keys).unwrap() == expected,
                "round {round}"
            );
        }
    }
}
