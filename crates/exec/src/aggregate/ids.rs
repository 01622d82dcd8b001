//! Numbering distinct words in order of appearance.

use arrow::buffer::NullBuffer;
use tenon_compute::gather::{CACHE_BYTES, PREFETCH_DISTANCE, prefetch};
use tenon_compute::interrupt::checkpoint_at;

use crate::hash::mix;
use crate::held::repeated;

const NO_ID: u32 = u32::MAX;

#[derive(Clone, Copy)]
struct Slot {
    word: u64,
    id: u32,
}

/// What a word stands for, where equal words need not mean equal keys.
pub trait Keys {
    /// Whether telling keys apart reads memory that is worth fetching ahead.
    const IS_KEPT_APART: bool;
    /// Starts to load what [`Self::is_equal`] will read for the rows that come next, whose ids are
    /// thought to be `ahead`.
    fn prefetch(&self, ahead: &[u32]);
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

    /// Makes each word that comes again get a new id, from `count` on.
    pub fn forget(&mut self, count: usize) {
        self.slots.fill(Slot { word: 0, id: NO_ID });
        self.count = count as u32;
        self.forgotten = self.count;
    }

    pub fn bytes(&self) -> usize {
        size_of_val(&self.slots[..])
    }

    /// Makes room for `more` ids. The slot comes from a hash's high bits, so growing moves slots in
    /// order.
    pub fn reserve(&mut self, more: usize) {
        let needed = (self.held() + more) * 3 / 2 + 2;
        if needed <= self.slots.len() {
            return;
        }
        let old = std::mem::replace(
            &mut self.slots,
            repeated(Slot { word: 0, id: NO_ID }, needed.next_power_of_two()),
        );
        let shift = self.slots.len().leading_zeros() + 1;
        let mask = self.slots.len() - 1;
        for slot in old.into_iter().filter(|slot| slot.id != NO_ID) {
            checkpoint_at(slot.id as usize);
            let mut place = (mix(slot.word) >> shift) as usize;
            while self.slots[place].id != NO_ID {
                place = (place + 1) & mask;
            }
            self.slots[place] = slot;
        }
    }

    /// For each word the first id that has it, or [`NO_ID`].
    fn guesses(&self, words: &[u64]) -> Vec<u32> {
        let shift = self.slots.len().leading_zeros() + 1;
        let mask = self.slots.len() - 1;
        let guess = |(row, &word): (usize, &u64)| {
            if let Some(&ahead) = words.get(row + PREFETCH_DISTANCE) {
                prefetch(&self.slots, (mix(ahead) >> shift) as usize);
            }
            let mut place = (mix(word) >> shift) as usize;
            loop {
                let slot = self.slots[place & mask];
                if slot.word == word || slot.id == NO_ID {
                    break slot.id;
                }
                place += 1;
            }
        };
        words.iter().enumerate().map(guess).collect()
    }

    /// The id of each row.
    #[inline]
    pub fn ids<K: Keys>(
        &mut self,
        words: &[u64],
        valid: Option<&NullBuffer>,
        keys: &mut K,
    ) -> Vec<u32> {
        self.reserve(words.len());
        let shift = self.slots.len().leading_zeros() + 1;
        let mask = self.slots.len() - 1;
        let is_large = self.bytes() > CACHE_BYTES;
        let guesses = (is_large && K::IS_KEPT_APART).then(|| self.guesses(words));
        let slots = &mut self.slots[..=mask];
        let mut count = self.count;
        let mut ids = vec![0; words.len()];
        for (row, (&word, id)) in words.iter().zip(&mut ids).enumerate() {
            if let Some(guesses) = &guesses {
                keys.prefetch(&guesses[row..]);
            } else if is_large && let Some(&ahead) = words.get(row + PREFETCH_DISTANCE) {
                prefetch(slots, (mix(ahead) >> shift) as usize);
            }
            if valid.is_some_and(|valid| valid.is_null(row)) {
                *id = *self.null_id.get_or_insert_with(|| {
                    keys.push(None);
                    count += 1;
                    count - 1
                });
                continue;
            } else if let Some(guesses) = &guesses
                && guesses[row] != NO_ID
                && keys.is_equal(row, guesses[row])
            {
                *id = guesses[row];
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
