//! Which rows of a page are NULL. The page has values only for the others.

use arrow::array::UInt32Array;
use arrow::buffer::{BooleanBuffer, Buffer, NullBuffer};
use tenon_compute::gather::gather_bits;
use tenon_compute::simd::vectorized;

use super::hybrid::header;
use super::{Decoded, SHORT_PAGE};
use crate::simd::spread;

/// A page's bits are all held at once, whatever number of rows it claims.
const MAX_PAGE_ROWS: usize = 1 << 28;
/// So many bits can be written at any place within a word that starts at a whole byte.
const STEP_BITS: usize = 56;

/// Bits that are written from the first to the last.
struct Bits {
    bytes: Vec<u8>,
    count: usize,
    /// The bits of the last byte so far.
    open: u64,
}

impl Bits {
    /// Appends the lowest `count` of `bits`, which are at most [`STEP_BITS`].
    #[inline(always)]
    fn push(&mut self, bits: u64, count: usize) {
        let used = self.count % 8;
        let word = self.open | (bits & ((1 << count) - 1)) << used;
        self.bytes[self.count / 8..][..8].copy_from_slice(&word.to_le_bytes());
        self.open = word >> ((used + count) & !7);
        self.count += count;
    }
}

/// The first eight of `bytes` as a number, with zeros for those that are missing.
#[inline(always)]
fn word(bytes: &[u8]) -> u64 {
    match bytes.first_chunk() {
        Some(word) => u64::from_le_bytes(*word),
        None => bytes
            .iter()
            .rfold(0, |word, &byte| word << 8 | u64::from(byte)),
    }
}

/// The NULLs among the `rows` of a page with these `levels`, which are runs of one bit each.
pub(super) fn nulls(mut levels: &[u8], rows: usize) -> Decoded<Option<NullBuffer>> {
    if header(levels).is_some_and(|(header, rest)| {
        header & 1 == 0 && header / 2 >= rows && rest.first() == Some(&1)
    }) {
        return Ok(None);
    } else if rows > MAX_PAGE_ROWS {
        return Err("a page with NULLs has too many rows".into());
    }
    let mut bits = Bits {
        bytes: vec![0; rows / 8 + 16],
        count: 0,
        open: 0,
    };
    while bits.count < rows {
        let (header, rest) = header(levels).ok_or(SHORT_PAGE)?;
        let is_packed = header & 1 == 1;
        let (length, count) = if is_packed {
            (header / 2, header / 2 * 8)
        } else {
            (1, header / 2)
        };
        let mut count = count.min(rows - bits.count);
        // Some writers leave out the padding of the last group.
        if rest.len() < if is_packed { count.div_ceil(8) } else { 1 } {
            return Err(SHORT_PAGE.into());
        } else if !is_packed && rest[0] > 1 {
            return Err("a level is greater than its column allows".into());
        }
        let mut packed = rest;
        loop {
            let step = count.min(STEP_BITS);
            let source = word(packed);
            bits.push(
                if is_packed {
                    source
                } else {
                    (source & 1).wrapping_neg()
                },
                step,
            );
            count -= step;
            if count == 0 {
                break;
            }
            packed = &packed[if is_packed { STEP_BITS / 8 } else { 0 }..];
        }
        levels = &rest[length.min(rest.len())..];
    }
    let nulls = NullBuffer::new(BooleanBuffer::new(Buffer::from_vec(bits.bytes), 0, rows));
    Ok((nulls.null_count() > 0).then_some(nulls))
}

/// The NULLs among the rows at the ascending positions `kept`, and for each of the other rows the
/// number of its value.
pub(super) fn select(nulls: &NullBuffer, kept: &[u32]) -> (NullBuffer, Vec<u32>) {
    let mut values = 0;
    let with_count = |word: u64| {
        values += word.count_ones();
        (word, values - word.count_ones())
    };
    let words: Vec<(u64, u32)> = nulls
        .inner()
        .bit_chunks()
        .iter_padded()
        .map(with_count)
        .collect();
    let mut numbers = vec![0; kept.len()];
    let (words, slots) = (&words[..], &mut numbers[..]);
    let count = vectorized(
        #[inline(always)]
        move || {
            let mut count = 0;
            for &row in kept {
                let (word, before) = words[row as usize / 64];
                slots[count] = before + (word & ((1 << (row % 64)) - 1)).count_ones();
                count += (word >> (row % 64) & 1) as usize;
            }
            count
        },
    );
    numbers.truncate(count);
    (NullBuffer::new(gather_bits(nulls.inner(), kept)), numbers)
}

/// `indexes`, of which there is one for each row that is not among the `nulls`, at their rows.
pub(super) fn at_rows(indexes: Vec<u32>, nulls: Option<NullBuffer>) -> UInt32Array {
    match nulls.filter(|nulls| nulls.null_count() > 0) {
        Some(nulls) => UInt32Array::new(spread(indexes, nulls.inner()).into(), Some(nulls)),
        None => indexes.into(),
    }
}
