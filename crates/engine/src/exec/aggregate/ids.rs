//! Numbering distinct words and byte strings in order of appearance.

use arrow::array::{BinaryViewArray, ByteView};
use arrow::buffer::NullBuffer;
use tenon_compute::gather::{CACHE_BYTES, PREFETCH_DISTANCE, prefetch};
use tenon_compute::source::checkpoint_at;

use crate::exec::hash::{hash_views, long_bytes, mix};
use crate::exec::held::{INLINE_BYTES, repeated};

const NO_ID: u32 = u32::MAX;

#[derive(Clone, Copy)]
struct Slot {
    word: u64,
    id: u32,
}

/// What a word stands for, where equal words need not mean equal keys.
pub trait Keys {
    fn is_equal(&self, row: usize, id: u32) -> bool;
    /// Keeps the key in `row` under the next id. With `None`, that id is NULL's.
    fn push(&mut self, row: Option<usize>);
}

/// An open-addressing table from words to ids.
#[derive(Default)]
pub struct IdTable {
    slots: Vec<Slot>,
    count: u32,
    /// The ids below this one have no slot any more.
    forgotten: u32,
    pub null_id: Option<u32>,
}

impl IdTable {
    pub fn count(&self) -> usize {
        self.count as usize
    }

    /// How many ids can still be found.
    pub fn held(&self) -> usize {
        (self.count - self.forgotten) as usize
    }

    /// Makes each word that comes again get a new id.
    pub fn forget(&mut self) {
        self.slots.fill(Slot { word: 0, id: NO_ID });
        self.forgotten = self.count;
    }

    pub fn bytes(&self) -> usize {
        size_of_val(&self.slots[..])
    }

    /// Makes room for `more` ids. The slot comes from a hash's high bits, so growing moves slots in order.
    pub fn reserve(&mut self, more: usize) {
        let needed = (self.held() + more) * 3 / 2 + 2;
        if needed <= self.slots.len() {
            return;
        }
        let old = std::mem::replace(&mut self.slots, repeated(Slot { word: 0, id: NO_ID }, needed.next_power_of_two()));
        let (shift, mask) = (self.slots.len().leading_zeros() + 1, self.slots.len() - 1);
        for slot in old.into_iter().filter(|slot| slot.id != NO_ID) {
            checkpoint_at(slot.id as usize);
            let mut place = (mix(slot.word) >> shift) as usize;
            while self.slots[place].id != NO_ID {
                place = (place + 1) & mask;
            }
            self.slots[place] = slot;
        }
    }

    /// The id of each row.
    #[inline]
    pub fn ids(&mut self, words: &[u64], valid: Option<&NullBuffer>, keys: &mut impl Keys) -> Vec<u32> {
        self.reserve(words.len());
        let (shift, mask) = (self.slots.len().leading_zeros() + 1, self.slots.len() - 1);
        let is_large = self.bytes() > CACHE_BYTES;
        let (slots, mut count, mut ids) = (&mut self.slots[..=mask], self.count, vec![0; words.len()]);
        for (row, (&word, id)) in words.iter().zip(&mut ids).enumerate() {
            if is_large && let Some(&ahead) = words.get(row + PREFETCH_DISTANCE) {
                prefetch(slots, (mix(ahead) >> shift) as usize);
            }
            if valid.is_some_and(|valid| valid.is_null(row)) {
                *id = *self.null_id.get_or_insert_with(|| {
                    keys.push(None);
                    count += 1;
                    count - 1
                });
                continue;
            }
            let mut place = (mix(word) >> shift) as usize;
            *id = loop {
                let slot = &mut slots[place & mask];
                if slot.word == word && slot.id != NO_ID && keys.is_equal(row, slot.id) {
                    break slot.id;
                } else if slot.id == NO_ID {
                    *slot = Slot { word, id: count };
                    keys.push(Some(row));
                    count += 1;
                    break slot.id;
                }
                place += 1;
            };
        }
        self.count = count;
        ids
    }
}

/// Numbers byte strings, and keeps a copy of each.
#[derive(Default)]
pub struct Interner {
    pub table: IdTable,
    /// For a short string its inline view. For a long one its length and prefix, then its place in `text`.
    views: Vec<u128>,
    text: Vec<u8>,
}

struct Incoming<'a> {
    array: &'a BinaryViewArray,
    views: &'a mut Vec<u128>,
    text: &'a mut Vec<u8>,
}

impl Keys for Incoming<'_> {
    #[inline(always)]
    fn is_equal(&self, row: usize, id: u32) -> bool {
        let (view, kept) = (self.array.views()[row], self.views[id as usize]);
        if view as u32 <= INLINE_BYTES {
            return view == kept;
        }
        view as u64 == kept as u64
            && long_bytes(self.array, view) == &self.text[(kept >> 64) as usize..][..view as u32 as usize]
    }

    fn push(&mut self, row: Option<usize>) {
        let view = row.map_or(0, |row| self.array.views()[row]);
        if view as u32 <= INLINE_BYTES {
            return self.views.push(view);
        }
        self.views.push(u128::from(view as u64) | (self.text.len() as u128) << 64);
        self.text.extend_from_slice(long_bytes(self.array, view));
    }
}

impl Interner {
    pub fn ids(&mut self, array: &BinaryViewArray, hash_mask: u64) -> Vec<u32> {
        let mut hashes = hash_views(array);
        hashes.iter_mut().for_each(|hash| *hash &= hash_mask);
        self.table.ids(
            &hashes,
            arrow::array::Array::nulls(array),
            &mut Incoming { array, views: &mut self.views, text: &mut self.text },
        )
    }

    pub fn bytes(&self) -> usize {
        self.table.bytes() + self.views.capacity() * 16 + self.text.capacity()
    }

    /// The strings with these ids.
    pub fn values(&self, ids: impl ExactSizeIterator<Item = u32> + Clone) -> BinaryViewArray {
        let mut text = Vec::new();
        let view = |id: u32| {
            let kept = self.views[id as usize];
            if kept as u32 <= INLINE_BYTES {
                return kept;
            }
            let view = ByteView { buffer_index: 0, offset: text.len() as u32, ..ByteView::from(kept) };
            text.extend_from_slice(&self.text[(kept >> 64) as usize..][..view.length as usize]);
            view.as_u128()
        };
        let views: Vec<u128> = ids.clone().map(view).collect();
        let nulls = self.table.null_id.map(|null| ids.map(|id| id != null).collect());
        // SAFETY: an inline view is a copy of a valid one, and a long one points at its bytes in `text`.
        #[allow(unsafe_code)]
        unsafe {
            BinaryViewArray::new_unchecked(views.into(), vec![text.into()].into(), nulls)
        }
    }
}
