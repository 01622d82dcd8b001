//! Filters that a join makes of its build side's keys, and hands down to the scans of its other
//! side.

use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

use arrow::array::{Array, ArrayRef};
use arrow::buffer::BooleanBuffer;
use rayon::prelude::*;
use tenon_compute::gather::{look_up_each, raw_values, stored_integers, value_at};
use tenon_compute::interrupt::checkpoint;
use tenon_compute::source::ValueRange;
use tenon_compute::{Batch, SqlType, simd};
use tenon_plan::{Attribute, Expr};

use super::Physical;
use super::hash::{mix, place_within};
use super::held::CHUNK_ROWS;

/// A bitmap of up to this many bits is used however few keys it holds.
const SMALL_BITMAP_BITS: u64 = 1 << 26;

/// A superset of some integers.
pub struct KeySet {
    pub range: ValueRange,
    words: Vec<u64>,
    /// Whether it has a bit for each value of the range. If not, it is a Bloom filter.
    pub is_exact: bool,
}

/// The smallest and largest stored integer of `keys`, which are of a type that has them.
pub fn range_of(keys: &ArrayRef) -> Option<ValueRange> {
    let bounds = |start: usize| {
        let chunk = keys.slice(start, CHUNK_ROWS.min(keys.len() - start));
        let values = super::hash::key_integers(&chunk)?;
        let widen = |(low, high): (i64, i64), value: i64| (low.min(value), high.max(value));
        Some(match chunk.nulls() {
            None => simd::vectorized(|| values.iter().copied().fold((i64::MAX, i64::MIN), widen)),
            Some(nulls) => nulls
                .valid_indices()
                .map(|row| values[row])
                .fold((i64::MAX, i64::MIN), widen),
        })
    };
    let starts = (0..keys.len()).into_par_iter().step_by(CHUNK_ROWS);
    starts
        .filter_map(bounds)
        .reduce_with(|a, b| (a.0.min(b.0), a.1.max(b.1)))
        .filter(|(low, high)| low <= high)
        .map(|(low, high)| low..=high)
}

#[inline(always)]
fn bloom_bits(value: i64, words: usize) -> (usize, u64) {
    let hash = mix(value as u64);
    (
        place_within(hash, words),
        1 << (hash >> 58) | 1 << (hash >> 52 & 63) | 1 << (hash >> 46 & 63),
    )
}

impl KeySet {
    /// Whether values of this type are stored as integers.
    pub fn can_hold(data_type: &SqlType) -> bool {
        let layout = data_type.to_arrow();
        !layout.is_floating() && layout.primitive_width().is_some_and(|width| width <= 8)
    }

    pub fn can_be_exact(range: &ValueRange, keys: usize) -> bool {
        range.end().abs_diff(*range.start())
            < SMALL_BITMAP_BITS
                .min(keys as u64 * 100_000)
                .max(keys as u64 * 32)
    }

    /// The set of the integers that store `keys`, all of which lie in `range`.
    pub fn new(keys: &ArrayRef, range: ValueRange) -> Self {
        let low = *range.start();
        let is_exact = Self::can_be_exact(&range, keys.len());
        let size = if is_exact {
            range.end().abs_diff(low) as usize / 64 + 2
        } else {
            keys.len() / 4 + 1
        };
        let words: Vec<AtomicU64> = (0..size).map(|_| AtomicU64::new(0)).collect();
        (0..keys.len())
            .into_par_iter()
            .step_by(CHUNK_ROWS)
            .for_each(|start| {
                let chunk = keys.slice(start, CHUNK_ROWS.min(keys.len() - start));
                checkpoint();
                let set = |(word, bits): (usize, u64)| {
                    if words[word].load(Relaxed) & bits != bits {
                        words[word].fetch_or(bits, Relaxed);
                    }
                };
                // Keys often come in order, and then one write serves many.
                let mut pending = (0, 0);
                let values = stored_integers(&chunk).unwrap_or_else(|| Vec::new().into());
                for (_, &value) in values
                    .iter()
                    .enumerate()
                    .filter(|(row, _)| chunk.nulls().is_none_or(|nulls| nulls.is_valid(*row)))
                {
                    let offset = value.wrapping_sub(low) as usize;
                    let (word, bits) = if is_exact {
                        (offset / 64, 1 << (offset % 64))
                    } else {
                        bloom_bits(value, size)
                    };
                    if word != pending.0 {
                        set(std::mem::replace(&mut pending, (word, 0)));
                    }
                    pending.1 |= bits;
                }
                set(pending);
            });
        Self {
            range,
            words: words.into_iter().map(AtomicU64::into_inner).collect(),
            is_exact,
        }
    }

    pub fn bytes(&self) -> usize {
        self.words.len() * 8
    }

    fn test_values<T: Copy + Into<i64>>(&self, values: &[T]) -> BooleanBuffer {
        let words = &self.words[..];
        let low = *self.range.start();
        if self.is_exact {
            // The last word is empty, and stands for all that lies outside the range.
            let last = words.len() - 1;
            return look_up_each(values, move |value| {
                let offset = value.into().wrapping_sub(low) as usize;
                value_at(words, (offset / 64).min(last)) >> (offset % 64) & 1 == 1
            });
        }
        look_up_each(values, move |value| {
            let (word, bits) = bloom_bits(value.into(), words.len());
            words[word] & bits == bits
        })
    }

    /// Which of `keys` may be in the set. No NULL is.
    pub fn test(&self, keys: &ArrayRef) -> BooleanBuffer {
        let passed = match keys.data_type().primitive_width() {
            Some(4) => self.test_values(&raw_values::<i32>(keys)),
            _ => stored_integers(keys).map_or_else(
                || BooleanBuffer::new_set(keys.len()),
                |values| self.test_values(&values),
            ),
        };
        keys.nulls()
            .map_or(passed.clone(), |valid| &passed & valid.inner())
    }
}

/// Says that only rows whose `column` is in `keys` can reach the result.
#[derive(Clone)]
pub struct KeyFilter {
    pub column: Attribute,
    pub keys: Arc<KeySet>,
}

impl KeyFilter {
    /// The same filter on the column that `expr` shows, if it shows one.
    pub fn on(&self, expr: &Expr) -> Option<Self> {
        Some(Self {
            column: expr.as_widened_column()?.clone(),
            keys: self.keys.clone(),
        })
    }

    /// The rows of `batch`, which `node` gave, that pass `filters`.
    pub fn apply(filters: &[Self], node: &Physical, mut batch: Batch) -> Batch {
        for filter in filters {
            if let Some(position) = node.position_of(&filter.column) {
                let passed = filter.keys.test(&batch.columns[position].to_array());
                batch = batch.filter(&passed);
            }
        }
        batch
    }

    /// `filters` on the input of a node that computes its `columns` as `exprs`.
    pub fn through(filters: &[Self], columns: &[Attribute], exprs: &[Expr]) -> Vec<Self> {
        filters
            .iter()
            .filter_map(|filter| {
                filter.on(columns
                    .iter()
                    .zip(exprs)
                    .find(|(column, _)| **column == filter.column)?
                    .1)
            })
            .collect()
    }
}
