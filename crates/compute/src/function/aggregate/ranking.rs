//! All the numbers of a group, and finding those at a position in their order.

use std::sync::Arc;

use crate::interrupt::{checkpoint, checkpoint_at};
use crate::value::float_rank;

const CHUNK_WORDS: usize = 4096;
/// Up to this many percentiles of a group are quicker to select than to sort for.
const MAX_SELECTED: usize = 4;
/// One number in so many is sampled, to guess where a position lies.
const SAMPLE_STEP: usize = 32;

/// Numbers in no order. They lie in chunks, so that neither growing nor merging copies many.
///
/// A number is one word, its `float_rank`. If rows have weights, the weight is the word after it.
#[derive(Clone, Default)]
pub struct Numbers {
    full: Vec<Arc<Vec<i64>>>,
    open: Vec<i64>,
}

impl Numbers {
    #[inline]
    fn push_word(&mut self, word: i64) {
        if self.open.len() == CHUNK_WORDS {
            let chunk = std::mem::replace(&mut self.open, Vec::with_capacity(CHUNK_WORDS));
            self.full.push(Arc::new(chunk));
        }
        self.open.push(word);
    }

    /// Either all numbers have a `weight`, or none.
    #[inline]
    pub fn push(&mut self, number: f64, weight: Option<i64>) {
        self.push_word(float_rank(number.to_bits() as i64));
        if let Some(weight) = weight {
            self.push_word(weight);
        }
    }

    pub fn merge(&mut self, other: &Self) {
        self.full.extend_from_slice(&other.full);
        other.open.iter().for_each(|&word| self.push_word(word));
    }

    pub fn is_empty(&self) -> bool {
        self.words() == 0
    }

    pub fn heap_bytes(&self) -> usize {
        size_of::<i64>() * (self.full.len() * CHUNK_WORDS + self.open.capacity())
    }

    fn words(&self) -> usize {
        self.full.len() * CHUNK_WORDS + self.open.len()
    }

    fn chunks(&self) -> impl Iterator<Item = &[i64]> {
        let full = self.full.iter().map(|chunk| &chunk[..]);
        full.chain([&self.open[..]])
    }

    /// Two words between which the one at `place` very likely lies, as in Floyd and Rivest's selection.
    fn bounds_of(&self, place: usize) -> (i64, i64) {
        let mut sample: Vec<i64> = Vec::new();
        for chunk in self.chunks() {
            sample.extend(chunk.iter().step_by(SAMPLE_STEP));
        }
        // That is four standard deviations of a place in the sample, or more.
        let margin = 2 * sample.len().isqrt();
        let middle = place / SAMPLE_STEP;
        let first = middle.checked_sub(margin);
        let last = Some(middle + margin).filter(|&last| last < sample.len());
        let mut select = |place: usize| *sample.select_nth_unstable(place).1;
        let low = first.map_or(i64::MIN, &mut select);
        (low, last.map_or(i64::MAX, select))
    }

    /// How many words are below `low`, and those from there to `high`.
    fn between(&self, low: i64, high: i64) -> (usize, Vec<i64>) {
        let mut below = 0;
        let mut found = Vec::new();
        let mut kept = [0; CHUNK_WORDS];
        for chunk in self.chunks() {
            // No branch depends on a word, since half of them may be below.
            let mut count = 0;
            for &word in chunk {
                kept[count] = word;
                count += usize::from((low <= word) & (word <= high));
                below += usize::from(word < low);
            }
            found.extend_from_slice(&kept[..count]);
        }
        (below, found)
    }

    /// The words that sorting would put at `first`, and at `last`, which is the same place or the next.
    fn select(&self, first: usize, last: usize) -> [i64; 2] {
        let near = (!self.full.is_empty()).then(|| {
            let (low, high) = self.bounds_of(first);
            self.between(low, high)
        });
        let near = near.filter(|(below, words)| *below <= first && last < below + words.len());
        let all = || (0, self.chunks().collect::<Vec<_>>().concat());
        let (below, mut words) = near.unwrap_or_else(all);
        let (_, &mut low, later) = words.select_nth_unstable(first - below);
        let next = later.iter().filter(|_| last > first).min();
        [low, next.copied().unwrap_or(low)]
    }
}

/// Finds the value at any position in the order of some numbers, of which there is at least one.
pub enum Ranking<'a> {
    /// Each value is found by selection.
    Unsorted(&'a Numbers),
    /// The words in order, each with the running total of the weights.
    Sorted(Vec<(i64, i64)>),
}

impl<'a> Ranking<'a> {
    /// Prepares to look up so many `positions`. It is `None` if a weight is negative.
    pub fn new(numbers: &'a Numbers, has_weights: bool, positions: usize) -> Option<Self> {
        if !has_weights && positions <= MAX_SELECTED {
            return Some(Self::Unsorted(numbers));
        }
        let width = 1 + usize::from(has_weights);
        let entries = numbers.chunks().flat_map(|chunk| chunk.chunks(width));
        let mut sorted = Vec::with_capacity(numbers.words() / width);
        sorted.extend(entries.map(|entry| (entry[0], entry.get(1).copied().unwrap_or(1))));
        if sorted.iter().any(|&(_, weight)| weight < 0) {
            return None;
        }
        sorted.sort_unstable_by(|a, b| {
            // An entry's address stands in for a count of the comparisons.
            checkpoint_at(std::ptr::from_ref(a).addr() / size_of_val(a));
            a.0.cmp(&b.0)
        });
        let mut total: i64 = 0;
        for (_, weight) in &mut sorted {
            total = total.saturating_add(*weight);
            *weight = total;
        }
        Some(Self::Sorted(sorted))
    }

    /// How many rows the numbers count for.
    pub fn count(&self) -> i64 {
        match self {
            Self::Unsorted(numbers) => numbers.words() as i64,
            Self::Sorted(sorted) => sorted.last().map_or(0, |&(_, total)| total),
        }
    }

    /// The values at the whole positions just before and after `position`.
    pub fn around(&self, position: f64, is_descending: bool) -> [f64; 2] {
        checkpoint();
        let end = self.count() - 1;
        let [before, after] = [position.floor(), position.ceil()].map(|at| end.min(at as i64));
        let words = if is_descending {
            let [low, high] = self.ascending(end - after, end - before);
            [high, low]
        } else {
            self.ascending(before, after)
        };
        words.map(|word| f64::from_bits(float_rank(word) as u64))
    }

    fn ascending(&self, first: i64, last: i64) -> [i64; 2] {
        match self {
            Self::Unsorted(numbers) => numbers.select(first as usize, last as usize),
            Self::Sorted(sorted) => [first, last]
                .map(|place| sorted[sorted.partition_point(|&(_, total)| total <= place)].0),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Compares the rankings of `values`, taken in two merged halves, with a plain sort.
    fn check(values: &[f64], weight: Option<i64>) {
        let [mut numbers, mut later] = [Numbers::default(), Numbers::default()];
        let (some, others) = values.split_at(values.len() / 3);
        some.iter().for_each(|&value| numbers.push(value, weight));
        others.iter().for_each(|&value| later.push(value, weight));
        numbers.merge(&later);

        let mut sorted = values.repeat(weight.unwrap_or(1) as usize);
        for is_descending in [false, true] {
            sorted.sort_by(f64::total_cmp);
            if is_descending {
                sorted.reverse();
            }
            for positions in [1, MAX_SELECTED + 1] {
                let ranking = Ranking::new(&numbers, weight.is_some(), positions).unwrap();
                assert_eq!(ranking.count(), sorted.len() as i64);
                for fraction in [0.0, 0.0001, 0.25, 0.5, 0.77, 0.9999, 1.0] {
                    let position = fraction * (sorted.len() - 1) as f64;
                    let expected =
                        [position.floor(), position.ceil()].map(|at| sorted[at as usize]);
                    assert_eq!(ranking.around(position, is_descending), expected);
                }
            }
        }
    }

    #[test]
    fn positions_are_those_of_a_sort() {
        let patterns: [fn(usize) -> f64; 5] = [
            |row| (row * 7919 % 10_007) as f64 - 5000.5,
            |row| row as f64,
            |row| (row % 3) as f64,
            |_| f64::NEG_INFINITY,
            // Here a sample sees only the greatest values.
            |row| (row + usize::from(row % SAMPLE_STEP == 0) * 1_000_000) as f64,
        ];
        for count in [1, 2, CHUNK_WORDS, CHUNK_WORDS + 1, 6 * CHUNK_WORDS, 30_001] {
            for pattern in patterns {
                let values: Vec<f64> = (0..count).map(pattern).collect();
                check(&values, None);
                check(&values, Some(2));
            }
        }
    }
}
