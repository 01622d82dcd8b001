//! A table from words to runs of rows, in buckets of one cache line. A lookup mostly reads a single
//! line.
//!
//! The table is cut into parts that fit the cache. Entries are first sorted by part, and each part
//! is then filled by one thread. A full bucket overflows into the next of its part.

use rayon::prelude::*;
use tenon_compute::gather::{CACHE_BYTES, PREFETCH_DISTANCE, prefetch, set_indexes};
use tenon_compute::interrupt::checkpoint;
use tenon_compute::{Error, Result, simd};

use crate::hash::{mix, place_within};
use crate::held::filled_in_parts;

const SLOTS: usize = 5;
/// How many keys a bucket holds on average. About one key in twenty then lies outside its own.
const LOAD: usize = 3;
const PART_BUCKETS: usize = 1 << 12;
/// Set in a bucket's last number if some key of it lies further on.
const OVERFLOWED: u32 = 1 << 31;

#[derive(Clone, Copy, Default)]
#[repr(align(64))]
struct Bucket {
    words: [u64; SLOTS],
    /// Where no word repeats: each slot's row plus one, or zero, and then the number of slots in
    /// use. Otherwise: where each slot's run starts, and then where the last ends.
    numbers: [u32; SLOTS + 1],
}

impl Bucket {
    /// The first slot that has `word`, or [`SLOTS`]. An empty slot has the word zero, and no rows.
    #[inline(always)]
    fn slot_of(&self, word: u64) -> usize {
        let hits = self
            .words
            .iter()
            .enumerate()
            .fold(1_u32 << SLOTS, |hits, (slot, &own)| {
                hits | u32::from(own == word) << slot
            });
        hits.trailing_zeros() as usize
    }

    /// The run of `word`, as its start and its length.
    #[inline(always)]
    fn run_of<const HAS_REPEATS: bool>(&self, word: u64) -> (u32, u32) {
        let slot = self.slot_of(word).min(SLOTS);
        let number = |slot: usize| self.numbers[slot] & !OVERFLOWED;
        if HAS_REPEATS {
            (number(slot), number((slot + 1).min(SLOTS)) - number(slot))
        } else {
            (
                number(slot).wrapping_sub(1),
                u32::from((slot < SLOTS) & (number(slot) != 0)),
            )
        }
    }
}

/// The size of a table.
#[derive(Clone, Copy)]
pub struct Shape {
    parts: usize,
    /// A power of two.
    part_buckets: usize,
}

/// Some words and their rows, sorted by part, and where each part starts. The rows that can match
/// nothing come last.
pub struct Scattered {
    entries: Vec<(u64, u32)>,
    starts: Vec<u32>,
}

impl Shape {
    pub fn for_rows(rows: usize) -> Self {
        // A table that fits the cache can afford to be emptier.
        let parts = rows.div_ceil(LOAD * PART_BUCKETS).max(1);
        Self {
            parts,
            part_buckets: rows.next_power_of_two().min(PART_BUCKETS),
        }
    }

    #[inline(always)]
    fn home(self, word: u64) -> usize {
        place_within(mix(word) >> 32, self.parts * self.part_buckets)
    }

    #[inline(always)]
    fn after(self, bucket: usize) -> usize {
        bucket & !(self.part_buckets - 1) | (bucket + 1) & (self.part_buckets - 1)
    }

    /// Sorts the rows from `first` on, which have these `words`, by part.
    pub fn scatter(
        self,
        words: &[u64],
        valid: Option<&arrow::buffer::NullBuffer>,
        first: u32,
    ) -> Scattered {
        let mut parts: Vec<u32> = simd::map(words, |word| (self.home(word) / PART_BUCKETS) as u32);
        valid
            .iter()
            .flat_map(|valid| set_indexes(&!valid.inner()))
            .for_each(|row| parts[row as usize] = self.parts as u32);
        let mut starts = vec![0_u32; self.parts + 2];
        parts
            .iter()
            .for_each(|&part| starts[part as usize + 1] += 1);
        (0..=self.parts).for_each(|part| starts[part + 1] += starts[part]);
        let mut next = starts.clone();
        let mut entries = vec![(0, 0); words.len()];
        for ((&word, &part), row) in words.iter().zip(&parts).zip(first..) {
            entries[next[part as usize] as usize] = (word, row);
            next[part as usize] += 1;
        }
        Scattered { entries, starts }
    }

    /// The bucket within `part` and the slot that have `word`. A new word gets a slot, with no row
    /// yet.
    #[inline(always)]
    fn slot_for(self, part: &mut [Bucket], word: u64) -> Option<(usize, usize)> {
        let mut place = self.home(word) & (self.part_buckets - 1);
        for _ in 0..self.part_buckets {
            let bucket = &mut part[place];
            let slot = bucket.slot_of(word);
            let used = (bucket.numbers[SLOTS] & !OVERFLOWED) as usize;
            if slot < used {
                return Some((place, slot));
            } else if used < SLOTS {
                (bucket.words[used], bucket.numbers[SLOTS]) = (word, used as u32 + 1);
                return Some((place, used));
            }
            bucket.numbers[SLOTS] |= OVERFLOWED;
            place = self.after(place);
        }
        None
    }
}

pub struct Buckets {
    buckets: Vec<Bucket>,
    shape: Shape,
    /// The most rows that share a word.
    pub longest_run: u32,
}

fn entries_of(chunks: &[Scattered], part: usize) -> impl DoubleEndedIterator<Item = &[(u64, u32)]> {
    chunks.iter().map(move |chunk| {
        &chunk.entries[chunk.starts[part] as usize..chunk.starts[part + 1] as usize]
    })
}

impl Buckets {
    /// The table, and the order that the rows must be put in if some word repeats and all rows are
    /// needed.
    pub fn new(
        shape: Shape,
        chunks: &[Scattered],
        needs_all_rows: bool,
    ) -> Result<(Self, Option<Vec<u32>>)> {
        let (mut buckets, repeats) = filled_in_parts(
            shape.parts,
            shape.part_buckets,
            |number, part: &mut [Bucket]| {
                let mut has_repeats = false;
                for entries in entries_of(chunks, number) {
                    checkpoint();
                    for &(word, row) in entries {
                        let (place, slot) = shape.slot_for(part, word)?;
                        has_repeats |=
                            std::mem::replace(&mut part[place].numbers[slot], row + 1) != 0;
                    }
                }
                Some(has_repeats)
            },
        );
        let repeats: Vec<bool> = repeats
            .into_iter()
            .collect::<Option<_>>()
            .ok_or_else(|| Error::internal("A part of a hash table is full."))?;
        if !needs_all_rows || !repeats.contains(&true) {
            return Ok((
                Self {
                    buckets,
                    shape,
                    longest_run: 1,
                },
                None,
            ));
        }
        let rows: usize = chunks.iter().map(|chunk| chunk.entries.len()).sum();
        let mut order = vec![0; rows];
        let mut rest = &mut order[..];
        let mut take = |part: usize| {
            let size = entries_of(chunks, part).map(<[_]>::len).sum();
            (
                (rows - rest.len()) as u32,
                rest.split_off_mut(..size)
                    .expect("the parts hold no more than all rows"),
            )
        };
        let shares: Vec<(u32, &mut [u32])> = (0..shape.parts).map(&mut take).collect();
        rest.iter_mut()
            .zip(entries_of(chunks, shape.parts).flatten())
            .for_each(|(place, &(_, row))| *place = row);
        let parts = buckets
            .par_chunks_mut(shape.part_buckets)
            .zip(shares)
            .enumerate();
        let longest_run = parts
            .map(|(number, (part, (first, order)))| {
                Self::form_runs(shape, part, entries_of(chunks, number), first, order)
            })
            .max();
        Ok((
            Self {
                buckets,
                shape,
                longest_run: longest_run.unwrap_or(1),
            },
            Some(order),
        ))
    }

    /// Gives each word of a filled part a run, from row `first` on, and lists the rows in that
    /// `order`. It tells the longest run's length.
    fn form_runs<'a>(
        shape: Shape,
        part: &mut [Bucket],
        entries: impl Iterator<Item = &'a [(u64, u32)]>,
        first: u32,
        order: &mut [u32],
    ) -> u32 {
        checkpoint();
        // The part has left the cache since it was filled, and comes back far sooner in order.
        (0..part.len()).for_each(|place| prefetch(part, place));
        let mut next = vec![0_u32; part.len() * SLOTS];
        let mut slots = Vec::with_capacity(order.len());
        for &(word, row) in entries.flatten() {
            let (place, slot) = shape
                .slot_for(part, word)
                .expect("every word has its slot already");
            next[place * SLOTS + slot] += 1;
            slots.push(((place * SLOTS + slot) as u32, row));
        }
        let longest = next.iter().copied().max().unwrap_or(0);
        let mut end = 0;
        for (bucket, lengths) in part.iter_mut().zip(next.chunks_mut(SLOTS)) {
            for (number, length) in bucket.numbers.iter_mut().zip(lengths) {
                *number = first + end;
                end += std::mem::replace(length, end);
            }
            bucket.numbers[SLOTS] = bucket.numbers[SLOTS] & OVERFLOWED | (first + end);
        }
        for (slot, row) in slots {
            order[next[slot as usize] as usize] = row;
            next[slot as usize] += 1;
        }
        longest
    }

    pub fn bytes(&self) -> usize {
        size_of_val(&self.buckets[..])
    }

    /// How many rows each run has, in the order of the rows. This is for a table in which some word
    /// repeats.
    pub fn run_lengths(&self) -> Vec<usize> {
        let ends = self
            .buckets
            .iter()
            .flat_map(|bucket| bucket.numbers.windows(2));
        let lengths = ends.map(|ends| ((ends[1] & !OVERFLOWED) - ends[0]) as usize);
        lengths.filter(|&length| length > 0).collect()
    }

    /// For each word, the start of its run, and its length, which is zero if it has none.
    pub fn look_up(&self, words: &[u64]) -> (Vec<u32>, Vec<u32>) {
        if self.longest_run > 1 {
            self.look_up_as::<true>(words)
        } else {
            self.look_up_as::<false>(words)
        }
    }

    fn look_up_as<const HAS_REPEATS: bool>(&self, words: &[u64]) -> (Vec<u32>, Vec<u32>) {
        let shape = self.shape;
        let buckets = &self.buckets[..];
        let rows = words.len();
        let mut places = simd::map(words, |word| shape.home(word) as u32);
        let mut starts = vec![0; rows];
        let mut lengths = vec![0; rows];
        let mut left = vec![0_u32; rows];
        let is_large = self.bytes() > CACHE_BYTES;
        places
            .iter()
            .take(PREFETCH_DISTANCE)
            .for_each(|&place| prefetch(buckets, place as usize));
        // No branch of this loop depends on the data. The few rows that must look further are noted
        // for later.
        let count = simd::vectorized(
            #[inline(always)]
            || {
                let places = &places[..rows];
                let left = &mut left[..rows];
                let mut count = 0;
                for (row, ((&word, start), length)) in
                    words.iter().zip(&mut starts).zip(&mut lengths).enumerate()
                {
                    if is_large && let Some(&ahead) = places.get(row + PREFETCH_DISTANCE) {
                        prefetch(buckets, ahead as usize);
                    }
                    let bucket = &buckets[places[row] as usize];
                    (*start, *length) = bucket.run_of::<HAS_REPEATS>(word);
                    left[count] = row as u32;
                    count += usize::from((*length == 0) & (bucket.numbers[SLOTS] >= OVERFLOWED));
                }
                count
            },
        );
        left.truncate(count);
        while !left.is_empty() {
            for &row in &left {
                places[row as usize] = shape.after(places[row as usize] as usize) as u32;
                prefetch(buckets, places[row as usize] as usize);
            }
            left.retain(|&row| {
                let (row, bucket) = (row as usize, &buckets[places[row as usize] as usize]);
                (starts[row], lengths[row]) = bucket.run_of::<HAS_REPEATS>(words[row]);
                lengths[row] == 0 && bucket.numbers[SLOTS] >= OVERFLOWED
            });
        }
        (starts, lengths)
    }
}
