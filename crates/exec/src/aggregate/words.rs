//! Numbering rows by the words that their keys are packed into.

use tenon_compute::gather::{PREFETCH_DISTANCE, gather_slice, prefetch, set_indexes, test_each};
use tenon_compute::simd;

use super::ids::{IdTable, Keys};
use crate::hash::combine;
use crate::held::repeated;

const UNKNOWN: u32 = u32::MAX;

enum Index {
    /// The id of each value of the one word.
    Direct(Vec<u32>),
    Hashed(IdTable),
}

pub struct WordIds {
    index: Index,
    /// For each word, its value under each id.
    pub kept: Vec<Vec<u64>>,
    hash_mask: u64,
}

struct Incoming<'a, const IS_HASHED: bool> {
    rows: &'a [Vec<u64>],
    kept: &'a mut [Vec<u64>],
}

impl<const IS_HASHED: bool> Keys for Incoming<'_, IS_HASHED> {
    const IS_KEPT_APART: bool = IS_HASHED;

    #[inline(always)]
    fn prefetch(&self, ahead: &[u32]) {
        if let Some(&id) = ahead.get(PREFETCH_DISTANCE) {
            self.kept
                .iter()
                .for_each(|words| prefetch(words, id as usize));
        }
    }

    #[inline(always)]
    fn is_equal(&self, row: usize, id: u32) -> bool {
        !IS_HASHED
            || self
                .rows
                .iter()
                .zip(&*self.kept)
                .all(|(rows, kept)| rows[row] == kept[id as usize])
    }

    #[inline(always)]
    fn push(&mut self, row: Option<usize>) {
        self.rows
            .iter()
            .zip(&mut *self.kept)
            .for_each(|(rows, kept)| kept.push(row.map_or(0, |row| rows[row])));
    }
}

/// For each row, whether its `words` differ from those of the row before. It is `None` unless most of the
/// first rows do not, so that looking up only the others pays.
fn changes(words: &[Vec<u64>]) -> Option<Vec<bool>> {
    const SAMPLE_ROWS: usize = 128;
    let within = |rows: usize| {
        let mut changes = vec![false; rows];
        for words in words {
            let pairs = words.iter().zip(&words[1..]);
            for (changes, (before, word)) in changes[1..].iter_mut().zip(pairs) {
                *changes |= before != word;
            }
        }
        changes[0] = true;
        changes
    };
    let rows = Some(words[0].len()).filter(|&rows| rows > 0)?;
    let sample = within(rows.min(SAMPLE_ROWS));
    let count = sample.iter().filter(|&&changes| changes).count();
    (2 * count < sample.len()).then(|| within(rows))
}

impl WordIds {
    /// For rows of so many `words`. If `direct_bits` is given, there is one word, which has no more bits.
    pub fn new(words: usize, direct_bits: Option<u32>, hash_mask: u64) -> Self {
        let direct = |bits: u32| Index::Direct(repeated(UNKNOWN, 1 << bits));
        Self {
            index: direct_bits.map_or(Index::Hashed(IdTable::default()), direct),
            kept: vec![Vec::new(); words],
            hash_mask,
        }
    }

    pub fn count(&self) -> usize {
        self.kept[0].len()
    }

    /// How many ids can still be found.
    pub fn held(&self) -> usize {
        match &self.index {
            Index::Direct(_) => self.count(),
            Index::Hashed(table) => table.held(),
        }
    }

    pub fn is_direct(&self) -> bool {
        matches!(self.index, Index::Direct(_))
    }

    pub fn bytes(&self) -> usize {
        let kept: usize = self.kept.iter().map(|words| words.capacity() * 8).sum();
        kept + match &self.index {
            Index::Direct(ids) => size_of_val(&ids[..]),
            Index::Hashed(table) => table.bytes(),
        }
    }

    /// Makes each row that comes again get a new id.
    pub fn forget(&mut self) {
        let count = self.count();
        match &mut self.index {
            Index::Hashed(table) => table.forget(count),
            direct => {
                let mut table = IdTable::default();
                table.forget(count);
                *direct = Index::Hashed(table);
            }
        }
    }

    /// The id of each row. New rows get the next numbers.
    pub fn ids(&mut self, words: &[Vec<u64>]) -> Vec<u32> {
        let Some(changes) = (!self.is_direct()).then(|| changes(words)).flatten() else {
            return self.look_up(words);
        };
        let firsts = set_indexes(&test_each(&changes, |changes| changes));
        let words: Vec<_> = words
            .iter()
            .map(|words| gather_slice(words, &firsts))
            .collect();
        let ids = self.look_up(&words);
        let mut runs = 0;
        let id = move |changes: bool| {
            runs += usize::from(changes);
            ids[runs - 1]
        };
        changes.into_iter().map(id).collect()
    }

    fn look_up(&mut self, words: &[Vec<u64>]) -> Vec<u32> {
        let kept = &mut self.kept[..];
        match (&mut self.index, words) {
            (Index::Direct(known), _) => {
                let places = simd::map(&words[0], |word| word as u32);
                let mut ids = gather_slice(known, &places);
                for row in set_indexes(&test_each(&ids, |id| id == UNKNOWN)) {
                    let place = places[row as usize];
                    let id = &mut known[place as usize];
                    if *id == UNKNOWN {
                        *id = kept[0].len() as u32;
                        kept[0].push(place.into());
                    }
                    ids[row as usize] = *id;
                }
                ids
            }
            (Index::Hashed(table), [only]) => {
                table.ids(only, None, &mut Incoming::<false> { rows: words, kept })
            }
            (Index::Hashed(table), _) => {
                let mut hashes = words[0].clone();
                for words in &words[1..] {
                    for (hash, &word) in hashes.iter_mut().zip(words) {
                        *hash = combine(*hash, word) & self.hash_mask;
                    }
                }
                table.ids(&hashes, None, &mut Incoming::<true> { rows: words, kept })
            }
        }
    }
}
