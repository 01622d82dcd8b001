//! Making arrays of strings with as little copying as can be.
#![allow(unsafe_code)]

use crate::gather::INLINE_BYTES;
use arrow::array::{Array, ByteView, StringViewArray, make_view};
use arrow::buffer::{Buffer, NullBuffer};

/// A buffer ends once it has so many bytes, since its offsets have 32 bits.
const BUFFER_BYTES: usize = 1 << 30;

/// Makes an array of strings, each of which is appended to a shared buffer.
pub struct TextWriter {
    views: Vec<u128>,
    full: Vec<Buffer>,
    full_bytes: usize,
    open: String,
}

impl TextWriter {
    /// For so many `rows`, which are empty until they are written.
    pub fn new(rows: usize) -> Self {
        Self {
            views: vec![0; rows],
            full: Vec::new(),
            full_bytes: 0,
            open: String::new(),
        }
    }

    /// Gives `row` the text that `append` adds to the end of the buffer.
    #[inline(always)]
    pub fn write<T>(&mut self, row: usize, append: impl FnOnce(&mut String) -> T) -> T {
        let start = self.open.len();
        let outcome = append(&mut self.open);
        let text = &self.open[start..];
        self.views[row] = make_view(text.as_bytes(), self.full.len() as u32, start as u32);
        if text.len() <= INLINE_BYTES {
            self.open.truncate(start);
        } else if self.open.len() > BUFFER_BYTES {
            self.close_buffer();
        }
        outcome
    }

    fn close_buffer(&mut self) {
        self.full_bytes += self.open.len();
        let bytes = std::mem::take(&mut self.open).into_bytes();
        self.full.push(bytes.into());
    }

    /// The size of the buffers so far.
    pub fn bytes(&self) -> usize {
        self.full_bytes + self.open.len()
    }

    pub fn finish(mut self, nulls: Option<NullBuffer>) -> StringViewArray {
        if !self.open.is_empty() {
            self.close_buffer();
        }
        // SAFETY: each view was made of a whole `str` at its place in its buffer, which has only
        // been appended to since.
        unsafe { StringViewArray::new_unchecked(self.views.into(), self.full.into(), nulls) }
    }
}

/// An array of so many `rows`, for each of which `write` appends the text. It skips the `nulls`.
pub fn write_each(
    rows: usize,
    nulls: Option<NullBuffer>,
    mut write: impl FnMut(usize, &mut String),
) -> StringViewArray {
    let mut texts = TextWriter::new(rows);
    for row in 0..rows {
        if nulls.as_ref().is_none_or(|nulls| nulls.is_valid(row)) {
            texts.write(row, |out| write(row, out));
        }
    }
    texts.finish(nulls)
}

/// Makes an array of parts of another's strings, whose bytes it shares.
pub struct TextCutter<'a> {
    texts: &'a StringViewArray,
    views: Vec<u128>,
}

impl<'a> TextCutter<'a> {
    /// Each row is empty until a part is kept.
    pub fn new(texts: &'a StringViewArray) -> Self {
        let views = vec![0; texts.len()];
        Self { texts, views }
    }

    /// Gives `row` a part of its text.
    #[inline(always)]
    pub fn keep(&mut self, row: usize, part: &str) {
        if part.len() <= INLINE_BYTES {
            self.views[row] = make_view(part.as_bytes(), 0, 0);
            return;
        }
        let text = self.texts.value(row);
        let skipped = part.as_ptr().addr().wrapping_sub(text.as_ptr().addr());
        assert!(
            part.len() <= text.len() && skipped <= text.len() - part.len(),
            "a part lies within its text"
        );
        let whole = ByteView::from(self.texts.views()[row]);
        let offset = whole.offset + skipped as u32;
        self.views[row] = make_view(part.as_bytes(), whole.buffer_index, offset);
    }

    pub fn finish(self, nulls: Option<NullBuffer>) -> StringViewArray {
        let buffers = self.texts.data_buffers().clone();
        // SAFETY: each view shows a `str` that is within the text of a valid view of the same
        // buffers.
        unsafe { StringViewArray::new_unchecked(self.views.into(), buffers, nulls) }
    }
}
