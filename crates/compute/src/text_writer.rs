//! Making arrays of strings with as little copying as can be.
#![allow(unsafe_code)]

use crate::gather::INLINE_BYTES;
use arrow::array::{Array, ByteView, StringViewArray, make_view};
use arrow::buffer::{Buffer, NullBuffer};

/// A buffer ends once it has so many bytes, since its offsets have 32 bits.
const BUFFER_BYTES: usize = 1 << 30;

/// An array of so many `rows`, for each of which `write` appends the text. It skips the `nulls`.
pub fn write_each(
    rows: usize,
    nulls: Option<NullBuffer>,
    mut write: impl FnMut(usize, &mut String),
) -> StringViewArray {
    let mut buffers: Vec<Buffer> = Vec::new();
    let mut open = String::new();
    let mut views = vec![0; rows];
    for (row, view) in views.iter_mut().enumerate() {
        if nulls.as_ref().is_some_and(|nulls| nulls.is_null(row)) {
            continue;
        }
        let start = open.len();
        write(row, &mut open);
        let text = &open[start..];
        *view = make_view(text.as_bytes(), buffers.len() as u32, start as u32);
        if text.len() <= INLINE_BYTES {
            open.truncate(start);
        } else if open.len() > BUFFER_BYTES {
            buffers.push(std::mem::take(&mut open).into_bytes().into());
        }
    }
    buffers.extend((!open.is_empty()).then(|| open.into_bytes().into()));
    // SAFETY: each view was made of a whole `str` at its place in its buffer, and `write` only
    // appends.
    unsafe { StringViewArray::new_unchecked(views.into(), buffers.into(), nulls) }
}

/// The part of each text that `cut` gives. The results share the bytes of `texts`.
pub fn cut_each(texts: &StringViewArray, cut: impl Fn(&str) -> &str) -> StringViewArray {
    let view_of_part = |(row, &view): (usize, &u128)| {
        let text = texts.value(row);
        let part = cut(text);
        if part.len() <= INLINE_BYTES {
            return make_view(part.as_bytes(), 0, 0);
        }
        let skipped = part.as_ptr().addr().wrapping_sub(text.as_ptr().addr());
        assert!(
            part.len() <= text.len() && skipped <= text.len() - part.len(),
            "a part lies within its text"
        );
        let whole = ByteView::from(view);
        make_view(
            part.as_bytes(),
            whole.buffer_index,
            whole.offset + skipped as u32,
        )
    };
    let views = texts.views().iter().enumerate().map(view_of_part).collect();
    // SAFETY: each view shows a `str` that is within the text of a valid view of the same buffers.
    unsafe {
        StringViewArray::new_unchecked(views, texts.data_buffers().clone(), texts.nulls().cloned())
    }
}
