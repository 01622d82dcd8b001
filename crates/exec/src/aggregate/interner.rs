//! Numbering distinct byte strings, with one copy of each.

use std::sync::{Arc, OnceLock};

use arrow::array::{Array, BinaryViewArray, ByteView};
use arrow::buffer::Buffer;
use tenon_compute::gather::{PREFETCH_DISTANCE, gather_slice, prefetch};

use super::ids::{IdTable, Keys};
use crate::hash::{hash_views, long_bytes};
use crate::held::INLINE_BYTES;

const CHUNK_BYTES: usize = 256 << 10;

/// Bytes in chunks. A full chunk never changes, so arrays can share it.
#[derive(Default)]
struct Text {
    full: Vec<Buffer>,
    full_bytes: usize,
    open: Vec<u8>,
    /// The full chunks and a copy of the open one, made when they are first read.
    shared: OnceLock<Arc<[Buffer]>>,
}

impl Text {
    #[inline(always)]
    fn chunk(&self, view: ByteView) -> &[u8] {
        self.full
            .get(view.buffer_index as usize)
            .map_or(&self.open, |chunk| chunk.as_slice())
    }

    /// Keeps the `bytes` of `view`, and gives their new view.
    fn push(&mut self, view: u128, bytes: &[u8]) -> u128 {
        if self.open.len() + bytes.len() > CHUNK_BYTES {
            self.full_bytes += self.open.capacity();
            self.full
                .push(std::mem::replace(&mut self.open, Vec::with_capacity(CHUNK_BYTES)).into());
        }
        let buffer_index = self.full.len() as u32;
        let offset = self.open.len() as u32;
        self.open.extend_from_slice(bytes);
        ByteView {
            buffer_index,
            offset,
            ..ByteView::from(view)
        }
        .as_u128()
    }
}

#[derive(Default)]
pub struct Interner {
    pub table: IdTable,
    /// For each id, its view of `text`.
    views: Vec<u128>,
    text: Text,
}

struct Incoming<'a> {
    array: &'a BinaryViewArray,
    views: &'a mut Vec<u128>,
    text: &'a mut Text,
}

impl Keys for Incoming<'_> {
    const IS_KEPT_APART: bool = true;

    #[inline(always)]
    fn prefetch(&self, ahead: &[u32]) {
        // The view is fetched first, since it says where the bytes are.
        if let Some(&id) = ahead.get(PREFETCH_DISTANCE) {
            prefetch(self.views, id as usize);
        }
        let view = ahead
            .get(PREFETCH_DISTANCE / 2)
            .and_then(|&id| self.views.get(id as usize));
        if let Some(view) = view
            .map(|&view| ByteView::from(view))
            .filter(|view| view.length > INLINE_BYTES)
        {
            let chunk = self.text.chunk(view);
            prefetch(chunk, view.offset as usize);
            prefetch(chunk, view.offset as usize + view.length as usize - 1);
        }
    }

    #[inline(always)]
    fn is_equal(&self, row: usize, id: u32) -> bool {
        let view = self.array.views()[row];
        let kept = self.views[id as usize];
        if view as u32 <= INLINE_BYTES {
            return view == kept;
        }
        let place = ByteView::from(kept);
        view as u64 == kept as u64
            && long_bytes(self.array, view)
                == &self.text.chunk(place)[place.offset as usize..][..place.length as usize]
    }

    fn push(&mut self, row: Option<usize>) {
        let view = row.map_or(0, |row| self.array.views()[row]);
        let is_inline = view as u32 <= INLINE_BYTES;
        self.views.push(if is_inline {
            view
        } else {
            self.text.push(view, long_bytes(self.array, view))
        });
    }
}

impl Interner {
    pub fn ids(&mut self, array: &BinaryViewArray, hash_mask: u64) -> Vec<u32> {
        let mut hashes = hash_views(array);
        hashes.iter_mut().for_each(|hash| *hash &= hash_mask);
        self.text.shared.take();
        self.table.ids(
            &hashes,
            array.nulls(),
            &mut Incoming {
                array,
                views: &mut self.views,
                text: &mut self.text,
            },
        )
    }

    pub fn bytes(&self) -> usize {
        self.table.bytes()
            + self.views.capacity() * 16
            + self.text.full_bytes
            + self.text.open.capacity()
    }

    /// The strings with these ids.
    pub fn values(&self, ids: &[u32]) -> BinaryViewArray {
        let Text {
            full, open, shared, ..
        } = &self.text;
        let open = || (!open.is_empty()).then(|| Buffer::from_slice_ref(open));
        let buffers = shared
            .get_or_init(|| full.iter().cloned().chain(open()).collect())
            .clone();
        let nulls = self
            .table
            .null_id
            .map(|null| ids.iter().map(|&id| id != null).collect());
        // SAFETY: an inline view is a copy of a valid one, and a long one points at its bytes in
        // the chunks.
        #[allow(unsafe_code)]
        unsafe {
            BinaryViewArray::new_unchecked(gather_slice(&self.views, ids).into(), buffers, nulls)
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn numbers_strings_as_a_map_does() {
        let mut interner = Interner::default();
        let mut known = hashbrown::HashMap::new();
        let mut random = fastrand::Rng::with_seed(1);
        for _ in 0..20 {
            let text = |number: usize| match number {
                0..500 => None,
                500..505 => Some(vec![number as u8; CHUNK_BYTES + 1]),
                _ => Some(format!("{number}-").repeat(number % 7).into_bytes()),
            };
            let array: BinaryViewArray = (0..8000).map(|_| text(random.usize(..60_000))).collect();
            let ids = interner.ids(&array, u64::MAX);
            for (value, &id) in array.iter().zip(&ids) {
                let next = known.len() as u32;
                assert_eq!(*known.entry(value.map(<[u8]>::to_vec)).or_insert(next), id);
            }
            let values = interner.values(&ids);
            values.to_data().validate_full().unwrap();
            assert_eq!(values, array);
        }
    }
}
