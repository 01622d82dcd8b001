//! The index of an equi-join: from a key to the run of build rows that have it.
//!
//! A key becomes one word. Integers are packed into it where their ranges allow, and then equal words are equal
//! keys. Anything else is hashed, and the matcher compares the keys of the pairs found.

use std::sync::atomic::{AtomicU32, Ordering::Relaxed};

use arrow::array::Array;
use arrow::buffer::{BooleanBuffer, NullBuffer};
use rayon::prelude::*;
use tenon_compute::gather::{CACHE_BYTES, PREFETCH_DISTANCE, gather_slice, prefetch, set_indexes, test_each};
use tenon_compute::{Batch, Column, Result};

use super::Runs;
use crate::exec::filter::range_of;
use crate::exec::hash::{fits_a_word, hash_keys, key_integers, mix, place_within};
use crate::exec::held::CHUNK_ROWS;

/// A part of the table holds about this many keys, so that it stays in the cache while one thread fills it.
const PART_KEYS: usize = 1 << 14;

/// How keys become words.
pub struct Coder {
    /// For each key: its smallest value, its greatest distance from that, and its place in the word.
    packing: Option<Vec<(i64, u64, u32)>>,
    null_safe: Vec<bool>,
    hash_mask: u64,
}

impl Coder {
    /// The coder for a build side that has these `keys`.
    pub fn new(keys: &Batch, null_safe: &[bool], collides: bool) -> Self {
        let mut shift = 0;
        let pack = |(key, &is_null_safe): (&Column, &bool)| {
            // Where the build side has no NULL, `<=>` is `=`.
            let key = Some(key.to_array())
                .filter(|key| fits_a_word(key.data_type()) && !(is_null_safe && key.null_count() > 0) && !collides)?;
            let range = range_of(&key).unwrap_or(0..=0);
            let (span, place) = (range.end().abs_diff(*range.start()), shift);
            shift += 64 - (span | 1).leading_zeros();
            (shift <= 64).then_some((*range.start(), span, place))
        };
        Self {
            packing: keys.columns.iter().zip(null_safe).map(pack).collect(),
            null_safe: null_safe.to_vec(),
            hash_mask: if collides { 1 } else { u64::MAX },
        }
    }

    pub fn is_exact(&self) -> bool {
        self.packing.is_some()
    }

    /// Each row's word, and which rows can match at all.
    pub fn words(&self, keys: &Batch) -> Result<(Vec<u64>, Option<NullBuffer>)> {
        let never_equal =
            keys.columns.iter().zip(&self.null_safe).filter(|(_, is_null_safe)| self.is_exact() || !**is_null_safe);
        let mut valid =
            never_equal.fold(None, |valid, (key, _)| NullBuffer::union(valid.as_ref(), key.validity().as_ref()));
        let Some(packing) = &self.packing else {
            let mut hashes = hash_keys(&keys.columns, keys.rows)?;
            if self.hash_mask != u64::MAX {
                hashes.iter_mut().for_each(|hash| *hash &= self.hash_mask);
            }
            return Ok((hashes, valid));
        };
        let integers = |key: &Column| key_integers(&key.to_array()).expect("a packed key fits a word");
        if let ([(low, ..)], [key]) = (packing.as_slice(), keys.columns.as_slice()) {
            return Ok((integers(key).iter().map(|value| value.wrapping_sub(*low) as u64).collect(), valid));
        }
        let mut words = vec![0; keys.rows];
        for (key, &(low, span, shift)) in keys.columns.iter().zip(packing) {
            let (values, mut excess) = (integers(key), 0);
            for (word, value) in words.iter_mut().zip(values.iter()) {
                let offset = value.wrapping_sub(low) as u64;
                excess |= offset;
                *word |= offset << shift;
            }
            // A value that overflows its bits would pass for another key.
            if excess.leading_zeros() < (span | 1).leading_zeros() {
                valid = NullBuffer::union(
                    valid.as_ref(),
                    Some(&test_each(&values, |value| value.wrapping_sub(low) as u64 <= span).into()),
                );
            }
        }
        Ok((words, valid))
    }

    /// The largest word of the build side, if words are exact.
    fn largest_word(&self) -> Option<u64> {
        self.packing.as_ref().map(|packing| packing.iter().fold(0, |word, (_, span, shift)| word | span << shift))
    }
}

#[derive(Clone, Copy, Default)]
struct Slot {
    word: u64,
    start: u32,
    /// Zero for an empty slot.
    length: u32,
}

/// Open addressing without wrapping round: the slots go on past the last home, and end with an empty one.
struct Part {
    slots: Vec<Slot>,
    homes: usize,
}

impl Part {
    /// The slot that has `word`, or the empty one where it belongs.
    #[inline(always)]
    fn slot_for(&mut self, word: u64) -> &mut Slot {
        let mut place = place_within(mix(word), self.homes);
        while self.slots[place].length != 0 && self.slots[place].word != word {
            place += 1;
        }
        if place + 1 == self.slots.len() {
            self.slots.push(Slot::default());
        }
        &mut self.slots[place]
    }
}

enum Layout {
    /// For each word its row plus one, or zero. The last entry stands for all larger words.
    Direct(Vec<u32>),
    Hashed(Vec<Part>),
}

pub struct HashTable {
    pub coder: Coder,
    layout: Layout,
    /// The most rows that share a word.
    pub longest_run: u32,
}

/// The words and rows of a chunk, grouped by part, and where each part starts.
struct Scattered {
    entries: Vec<(u64, u32)>,
    starts: Vec<u32>,
    unmatchable: Vec<u32>,
}

#[inline(always)]
fn part_of(hash: u64, parts: usize) -> usize {
    place_within(hash >> 32, parts)
}

fn chunks(keys: &Batch) -> impl IndexedParallelIterator<Item = (u32, Batch)> {
    (0..keys.rows)
        .into_par_iter()
        .step_by(CHUNK_ROWS)
        .map(|start| (start as u32, keys.slice(start, CHUNK_ROWS.min(keys.rows - start))))
}

impl HashTable {
    /// The table for `keys`, and the order that the build rows must be put in, if some key repeats.
    /// Without `needs_all_rows`, one row stands for all that have its word.
    pub fn new(keys: &Batch, coder: Coder, needs_all_rows: bool) -> Result<(Self, Option<Vec<u32>>)> {
        let size = coder.largest_word().filter(|&largest| largest < (keys.rows as u64 * 8).clamp(1 << 16, 1 << 31));
        if let Some(largest) = size
            && (!needs_all_rows || largest + 1 >= keys.rows as u64)
            && let Some(rows) = Self::direct(keys, &coder, largest as usize + 2, needs_all_rows)?
        {
            return Ok((Self { coder, layout: Layout::Direct(rows), longest_run: 1 }, None));
        }
        let part_count = keys.rows.div_ceil(PART_KEYS).min(1024);
        let scattered: Vec<Scattered> =
            chunks(keys).map(|(first, keys)| Self::scatter(&coder, &keys, first, part_count)).collect::<Result<_>>()?;
        let entries = |part: usize| {
            scattered
                .iter()
                .map(move |chunk| &chunk.entries[chunk.starts[part] as usize..chunk.starts[part + 1] as usize])
        };
        let sizes: Vec<usize> = (0..part_count).map(|part| entries(part).map(<[_]>::len).sum()).collect();
        let fill = |part: usize| {
            let homes = sizes[part] * if part_count == 1 { 4 } else { 2 } + 1;
            let mut slots = Vec::with_capacity(homes + 32);
            slots.resize(homes + 1, Slot::default());
            let (mut filled, mut longest) = (Part { slots, homes }, 1);
            for &(word, row) in entries(part).flatten() {
                let slot = filled.slot_for(word);
                *slot = Slot { word, start: row, length: slot.length + 1 };
                longest = longest.max(slot.length);
            }
            (filled, longest)
        };
        let (mut parts, longest): (Vec<Part>, Vec<u32>) = (0..part_count).into_par_iter().map(fill).unzip();
        let longest_run = longest.into_iter().max().filter(|_| needs_all_rows).unwrap_or(1);
        let order = (longest_run > 1).then(|| {
            let mut order = vec![0; keys.rows];
            let mut rest = &mut order[..];
            let mut take = |rows: usize| {
                (
                    (keys.rows - rest.len()) as u32,
                    rest.split_off_mut(..rows).expect("the parts hold no more than all rows"),
                )
            };
            let shares: Vec<(u32, &mut [u32])> = sizes.iter().map(|&rows| take(rows)).collect();
            parts.par_iter_mut().zip(shares).enumerate().for_each(|(number, (part, (first, order)))| {
                // Each run is filled from its end, so that its start is right when it is full.
                part.slots.iter_mut().fold(first, |end, slot| {
                    slot.start = end + slot.length;
                    slot.start
                });
                for &(word, row) in entries(number).flatten().rev() {
                    let slot = part.slot_for(word);
                    slot.start -= 1;
                    order[(slot.start - first) as usize] = row;
                }
            });
            rest.iter_mut()
                .zip(scattered.iter().flat_map(|chunk| &chunk.unmatchable))
                .for_each(|(place, &row)| *place = row);
            order
        });
        Ok((Self { coder, layout: Layout::Hashed(parts), longest_run }, order))
    }

    /// The direct layout, unless a key repeats and all its rows are needed.
    fn direct(keys: &Batch, coder: &Coder, size: usize, needs_all_rows: bool) -> Result<Option<Vec<u32>>> {
        let rows: Vec<AtomicU32> =
            (0..size).into_par_iter().with_min_len(CHUNK_ROWS).map(|_| AtomicU32::new(0)).collect();
        let fill = |(first, keys): (u32, Batch)| {
            let (words, valid) = coder.words(&keys)?;
            for (place, &word) in
                words.iter().enumerate().filter(|(place, _)| valid.as_ref().is_none_or(|valid| valid.is_valid(*place)))
            {
                prefetch(&rows, words.get(place + PREFETCH_DISTANCE).map_or(0, |&ahead| ahead as usize));
                rows[word as usize].store(first + place as u32 + 1, Relaxed);
            }
            Ok(keys.rows - valid.map_or(0, |valid| valid.null_count()))
        };
        let stored: usize = chunks(keys).map(fill).sum::<Result<usize>>()?;
        let rows: Vec<u32> = rows.into_iter().map(AtomicU32::into_inner).collect();
        let distinct =
            || rows.par_chunks(CHUNK_ROWS).map(|rows| rows.iter().filter(|&&row| row != 0).count()).sum::<usize>();
        Ok((!needs_all_rows || distinct() == stored).then_some(rows))
    }

    fn scatter(coder: &Coder, keys: &Batch, first: u32, parts: usize) -> Result<Scattered> {
        let (words, valid) = coder.words(keys)?;
        let mut places: Vec<u16> = words.iter().map(|&word| part_of(mix(word), parts) as u16).collect();
        let unmatchable = valid.map_or_else(Vec::new, |valid| set_indexes(&!valid.inner()));
        unmatchable.iter().for_each(|&row| places[row as usize] = parts as u16);
        let mut starts = vec![0_u32; parts + 2];
        places.iter().for_each(|&part| starts[part as usize + 1] += 1);
        (0..=parts).for_each(|part| starts[part + 1] += starts[part]);
        let (mut next, mut entries) = (starts.clone(), vec![(0, 0); words.len()]);
        for ((&word, &part), row) in words.iter().zip(&places).zip(first..) {
            entries[next[part as usize] as usize] = (word, row);
            next[part as usize] += 1;
        }
        Ok(Scattered { entries, starts, unmatchable: unmatchable.into_iter().map(|row| first + row).collect() })
    }

    pub fn bytes(&self) -> usize {
        match &self.layout {
            Layout::Direct(rows) => size_of_val(&rows[..]),
            Layout::Hashed(parts) => parts.iter().map(|part| size_of_val(&part.slots[..])).sum(),
        }
    }

    /// For each word, its run as `length << 32 | start`, or zero.
    fn look_up(parts: &[Part], words: &[u64]) -> Vec<u64> {
        let home = |&word: &u64| {
            let hash = mix(word);
            let part = &parts[part_of(hash, parts.len())];
            &part.slots[place_within(hash, part.homes)..]
        };
        let homes: Vec<&[Slot]> = words.iter().map(home).collect();
        let is_large = parts.len() * PART_KEYS * 32 > CACHE_BYTES;
        // Each round tries one more slot for the rows that are left, with no branch that depends on the data.
        let (mut runs, mut left, mut count) = (vec![0; words.len()], vec![0_u32; words.len()], 0);
        let try_slot = |slot: &Slot, word: u64| {
            let is_hit = slot.word == word;
            (
                (u64::from(slot.length) << 32 | u64::from(slot.start)) * u64::from(is_hit),
                usize::from(!is_hit & (slot.length != 0)),
            )
        };
        for (row, ((slots, &word), run)) in homes.iter().zip(words).zip(&mut runs).enumerate() {
            if is_large && let Some(ahead) = homes.get(row + 2 * PREFETCH_DISTANCE) {
                prefetch(ahead, 0);
            }
            let goes_on;
            (*run, goes_on) = try_slot(&slots[0], word);
            left[count] = row as u32;
            count += goes_on;
        }
        for step in 1.. {
            if count == 0 {
                break;
            }
            let tried = std::mem::take(&mut count);
            for place in 0..tried {
                if is_large && let Some(&ahead) = left[..tried].get(place + PREFETCH_DISTANCE) {
                    prefetch(homes[ahead as usize], step);
                }
                let row = left[place] as usize;
                let goes_on;
                (runs[row], goes_on) = try_slot(&homes[row][step], words[row]);
                left[count] = row as u32;
                count += goes_on;
            }
        }
        runs
    }

    pub fn find(&self, keys: &Batch) -> Result<Runs> {
        let (words, valid) = self.coder.words(keys)?;
        let rows_of =
            |found: BooleanBuffer| set_indexes(&valid.as_ref().map_or(found.clone(), |valid| &found & valid.inner()));
        match &self.layout {
            Layout::Direct(rows) => {
                let last = rows.len() as u64 - 1;
                let found = gather_slice(rows, &words.iter().map(|&word| word.min(last) as u32).collect::<Vec<_>>());
                let probe = rows_of(test_each(&found, |row| row != 0));
                Ok(Runs { starts: probe.iter().map(|&row| found[row as usize] - 1).collect(), probe, lengths: None })
            }
            Layout::Hashed(parts) => {
                let runs = Self::look_up(parts, &words);
                let probe = rows_of(test_each(&runs, |run| (run >> 32) as u32 != 0));
                let lengths = (self.longest_run > 1)
                    .then(|| probe.iter().map(|&row| (runs[row as usize] >> 32) as u32).collect());
                Ok(Runs { starts: probe.iter().map(|&row| runs[row as usize] as u32).collect(), probe, lengths })
            }
        }
    }
}
