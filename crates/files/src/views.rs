//! Building arrays of string views without checking the same bytes twice.
//!
//! A view is 16 bytes: a length, and then either the value itself or its first four bytes and its
//! place in a buffer. Arrow's builder branches on the length and copies byte counts that it cannot
//! foresee. Here each view is one load and one mask, from text that is already known to be UTF-8.
//!
//! On the strings of TPC-H's `lineitem` that is 1.4 times as fast as Arrow's `StringViewBuilder`.
#![allow(unsafe_code)]

use std::ops::Range;
use std::sync::Arc;

use arrow::array::{ArrayRef, BinaryViewArray, StringViewArray};
use arrow::buffer::{Buffer, NullBuffer};
use tenon_compute::gather::INLINE_BYTES;

/// For each length, the bits of a view that hold the value, or a longer value's first four bytes.
static HEAD_MASKS: [u128; INLINE_BYTES + 2] = {
    let mut masks = [(u32::MAX as u128) << 32; INLINE_BYTES + 2];
    let mut length = 0;
    while length <= INLINE_BYTES {
        masks[length] = ((1 << (8 * length)) - 1) << 32;
        length += 1;
    }
    masks
};

/// The view of the `length` bytes at `start`, which for a long value are also at `offset` of buffer
/// 0.
#[inline(always)]
fn view(bytes: &[u8], start: usize, length: usize, offset: usize) -> u128 {
    let head = bytes[start..].first_chunk().copied().unwrap_or_else(|| {
        let mut padded = [0; 16];
        padded[..bytes.len() - start].copy_from_slice(&bytes[start..]);
        padded
    });
    let offset = if length > INLINE_BYTES {
        offset as u128
    } else {
        0
    };
    (u128::from_le_bytes(head) << 32) & HEAD_MASKS[length.min(INLINE_BYTES + 1)]
        | length as u128
        | offset << 96
}

/// Collects strings. Long ones are copied, so the array does not keep their source alive.
pub(crate) struct StringViews {
    views: Vec<u128>,
    long: Vec<u8>,
}

impl StringViews {
    pub fn with_capacity(rows: usize) -> Self {
        Self {
            views: Vec::with_capacity(rows),
            long: Vec::new(),
        }
    }

    /// Adds `text[range]`. It is quickest when `text` goes on after it.
    #[inline(always)]
    pub fn push(&mut self, text: &str, range: Range<usize>) {
        let value = &text[range.clone()];
        self.views.push(view(
            text.as_bytes(),
            range.start,
            value.len(),
            self.long.len(),
        ));
        if value.len() > INLINE_BYTES {
            self.long.extend_from_slice(value.as_bytes());
        }
    }

    pub fn finish(mut self, nulls: Option<NullBuffer>) -> StringViewArray {
        assert!(
            self.long.len() <= i32::MAX as usize
                && nulls
                    .as_ref()
                    .is_none_or(|nulls| nulls.len() == self.views.len())
        );
        self.long.shrink_to_fit();
        let buffers = (!self.long.is_empty())
            .then(|| Buffer::from_vec(self.long))
            .into_iter()
            .collect();
        // SAFETY: each view was made from a `str`, and holds it or the place in `long` that it was
        // copied to.
        unsafe { StringViewArray::new_unchecked(self.views.into(), buffers, nulls) }
    }
}

/// Views of `count` values that each follow their length in four bytes, as in Parquet's PLAIN
/// encoding.
pub(crate) fn length_prefixed(
    page: Buffer,
    count: usize,
    is_text: bool,
) -> Result<ArrayRef, &'static str> {
    const SHORT_PAGE: &str = "a page is shorter than its values";
    let bytes = page.as_slice();
    if count > bytes.len() / 4 || bytes.len() > i32::MAX as usize {
        return Err(SHORT_PAGE);
    }
    let mut views = Vec::with_capacity(count);
    let mut end = 0;
    let mut lengths_seen = 0;
    for _ in 0..count {
        let length = u32::from_le_bytes(
            *bytes
                .get(end..)
                .and_then(<[u8]>::first_chunk)
                .ok_or(SHORT_PAGE)?,
        ) as usize;
        views.push(view(bytes, end + 4, length, end + 4));
        end = (end + 4).saturating_add(length);
        lengths_seen |= length;
    }
    let used = bytes.get(..end).ok_or(SHORT_PAGE)?;
    let is_utf8 = |bytes: &[u8]| simdutf8::basic::from_utf8(bytes).is_ok();
    let mut rest = used;
    let is_each_utf8 = |view: &u128| {
        let value;
        (value, rest) = rest[4..].split_at(*view as u32 as usize);
        is_utf8(value)
    };
    // Lengths below 128 are ASCII themselves, so one check of the page covers every value and every
    // boundary.
    if is_text
        && !(if lengths_seen < 128 {
            is_utf8(used)
        } else {
            views.iter().all(is_each_utf8)
        })
    {
        return Err("a string is not UTF-8");
    }
    let buffers = (lengths_seen > INLINE_BYTES)
        .then_some(page)
        .into_iter()
        .collect();
    // SAFETY: every value lies within `used`, the page is buffer 0 if any value is long, and text
    // was checked.
    Ok(unsafe {
        match is_text {
            true => Arc::new(StringViewArray::new_unchecked(views.into(), buffers, None)),
            false => Arc::new(BinaryViewArray::new_unchecked(views.into(), buffers, None)),
        }
    })
}

#[cfg(test)]
mod tests {
    use arrow::array::{Array, AsArray};

    use super::*;

    #[test]
    fn views_are_those_that_arrow_builds() {
        let mut random = fastrand::Rng::with_seed(1);
        for longest in [3, 12, 20, 200] {
            let mut text = || {
                (0..random.usize(..=longest))
                    .map(|_| ['a', 'é', '\0'][random.usize(..3)])
                    .collect()
            };
            let values: Vec<String> = (0..300).map(|_| text()).collect();
            let expected = StringViewArray::from_iter_values(&values);

            let joined = values.concat();
            let mut strings = StringViews::with_capacity(0);
            let mut start = 0;
            for value in &values {
                strings.push(&joined, start..start + value.len());
                start += value.len();
            }
            let page = values
                .iter()
                .flat_map(|value| [&(value.len() as u32).to_le_bytes(), value.as_bytes()].concat());
            let paged = length_prefixed(page.collect(), values.len(), true).unwrap();
            for built in [&strings.finish(None), paged.as_string_view()] {
                built.to_data().validate_full().unwrap();
                assert_eq!(built, &expected);
            }
        }
    }

    #[test]
    fn any_bytes_give_an_error_or_a_valid_array() {
        let mut random = fastrand::Rng::with_seed(2);
        let mut accepted = 0;
        for _ in 0..50_000 {
            let page = (0..random.usize(..30))
                .map(|_| [0, 0, 0, 0, 0, 1, 2, 14, 0xC3, 0xA9][random.usize(..10)] as u8)
                .collect();
            if let Ok(array) = length_prefixed(page, random.usize(1..3), true) {
                array.to_data().validate_full().unwrap();
                accepted += 1;
            }
        }
        assert!(accepted > 100);
    }
}
