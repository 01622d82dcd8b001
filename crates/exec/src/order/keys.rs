//! Sort keys as codes: numbers that compare as the values do.

use arrow::array::{Array, ArrayRef, AsArray, BinaryViewArray};
use arrow::buffer::{NullBuffer, ScalarBuffer};
use arrow::compute::SortOptions;
use arrow::datatypes::Decimal128Type;
use rayon::prelude::*;
use tenon_compute::gather::{PREFETCH_DISTANCE, prefetch};

use super::{CODE_BITS, Entry, ROW_BITS, row_of};
use crate::hash::{exact_ranks, prefetch_text};
use crate::held::CHUNK_ROWS;

/// A key whose values are numbers. Its code has only the bits that their range needs.
pub struct Number {
    ranks: ScalarBuffer<i64>,
    nulls: Option<NullBuffer>,
    options: SortOptions,
    least: i64,
    span: u64,
}

impl Number {
    /// The key of `array`, if its values fit a word.
    pub fn new(array: &ArrayRef, options: SortOptions) -> Option<Self> {
        let ranks = match array.as_primitive_opt::<Decimal128Type>() {
            Some(decimals) => {
                let narrow = |&digits: &i128| i64::try_from(digits).ok();
                decimals
                    .values()
                    .iter()
                    .map(narrow)
                    .collect::<Option<_>>()?
            }
            None => exact_ranks(array)?,
        };
        let widen = |a: (i64, i64), b: (i64, i64)| (a.0.min(b.0), a.1.max(b.1));
        let none = (i64::MAX, i64::MIN);
        let extremes = |chunk: &[i64]| chunk.iter().map(|&rank| (rank, rank)).fold(none, widen);
        let (least, greatest) = ranks
            .par_chunks(CHUNK_ROWS)
            .map(extremes)
            .reduce(|| none, widen);
        Some(Self {
            nulls: array
                .nulls()
                .filter(|nulls| nulls.null_count() > 0)
                .cloned(),
            ranks,
            options,
            least,
            span: greatest.abs_diff(least),
        })
    }

    fn greatest_code(&self) -> u128 {
        u128::from(self.span) + u128::from(self.nulls.is_some())
    }

    pub fn bits(&self) -> u32 {
        u128::BITS - self.greatest_code().leading_zeros()
    }

    /// Adds each row's code to its entry, this far above the row's number.
    pub fn encode(&self, entries: &mut [Entry], shift: u32) {
        let first_value = u128::from(self.nulls.is_some() && self.options.nulls_first);
        let null_code = if self.options.nulls_first {
            0
        } else {
            self.greatest_code()
        };
        for place in 0..entries.len() {
            if let Some(&ahead) = entries.get(place + PREFETCH_DISTANCE) {
                prefetch(&self.ranks, row_of(ahead));
            }
            let row = row_of(entries[place]);
            let offset = self.ranks[row].wrapping_sub(self.least) as u64;
            let offset = if self.options.descending {
                self.span - offset
            } else {
                offset
            };
            let is_null = self.nulls.as_ref().is_some_and(|nulls| nulls.is_null(row));
            let code = if is_null {
                null_code
            } else {
                first_value + u128::from(offset)
            };
            entries[place] |= code << (ROW_BITS + shift);
        }
    }
}

/// The bytes of a text that one code holds. Its last byte tells how many there are, and whether more
/// follow.
pub const WINDOW_BYTES: usize = CODE_BITS as usize / 8 - 1;
const NULL_LAST: u128 = (1 << CODE_BITS) - 1;

/// A key that compares byte by byte.
pub struct Text {
    pub bytes: BinaryViewArray,
    pub options: SortOptions,
}

impl Text {
    /// What follows `offset` in the row of `entry`, unless that is NULL.
    #[inline]
    pub fn rest(&self, entry: Entry, offset: usize) -> Option<&[u8]> {
        let row = row_of(entry);
        self.bytes
            .is_valid(row)
            .then(|| &self.bytes.value(row)[offset..])
    }

    /// Starts to load what the entries after `place` will need. The view says where the bytes are,
    /// and so comes first.
    #[inline]
    fn prefetch(&self, entries: &[Entry], place: usize) {
        if let Some(&ahead) = entries.get(place + PREFETCH_DISTANCE) {
            prefetch(self.bytes.views(), row_of(ahead));
        }
        if let Some(&ahead) = entries.get(place + PREFETCH_DISTANCE / 2) {
            prefetch_text(&self.bytes, row_of(ahead));
        }
    }

    /// How many bytes after `offset` all of `entries` share, if that is worth skipping.
    pub fn shared_bytes(&self, entries: &[Entry], offset: usize) -> usize {
        entries
            .iter()
            .take(PREFETCH_DISTANCE)
            .for_each(|&entry| prefetch(self.bytes.views(), row_of(entry)));
        let mut shared = self.rest(entries[0], offset).unwrap_or_default();
        for (place, &entry) in entries.iter().enumerate() {
            if shared.len() < WINDOW_BYTES / 2 {
                return 0;
            }
            self.prefetch(entries, place);
            let own = self.rest(entry, offset).unwrap_or_default();
            if !own.starts_with(shared) {
                shared = &shared[..shared.iter().zip(own).take_while(|(a, b)| a == b).count()];
            }
        }
        shared.len()
    }

    /// Adds the code of each row's window at `offset` to its entry.
    pub fn encode(&self, entries: &mut [Entry], offset: usize) {
        let null_code = if self.options.nulls_first {
            0
        } else {
            NULL_LAST
        };
        let flipped = if self.options.descending {
            NULL_LAST
        } else {
            0
        };
        for place in 0..entries.len() {
            self.prefetch(entries, place);
            let code = self
                .rest(entries[place], offset)
                .map_or(null_code, |rest| window(rest) ^ flipped);
            entries[place] |= code << ROW_BITS;
        }
    }

    /// Whether the text of `entry` goes on after the window that its code holds.
    pub fn goes_on(&self, entry: Entry) -> bool {
        let last = (entry >> ROW_BITS) as u8;
        usize::from(if self.options.descending { !last } else { last }) == WINDOW_BYTES + 2
    }
}

/// The code of the first bytes of `text`. It is neither of the codes of NULL.
#[inline]
fn window(text: &[u8]) -> u128 {
    let mut bytes = [0; 16];
    match text.first_chunk::<WINDOW_BYTES>() {
        Some(whole) => bytes[4..15].copy_from_slice(whole),
        None => bytes[4..][..text.len()].copy_from_slice(text),
    }
    bytes[15] = text.len().min(WINDOW_BYTES + 1) as u8 + 1;
    u128::from_be_bytes(bytes)
}
