//! Sorting 128-bit numbers by their highest digits first.
//!
//! A digit is taken from the range that the numbers really span, so no pass is spent on bits that all
//! share. Each pass leaves buckets that fit a smaller cache.

use rayon::prelude::*;
use tenon_compute::interrupt::checkpoint;

use crate::held::CHUNK_ROWS;

/// Up to this many numbers, comparing them is quicker.
const FEW: usize = 200;
const PARALLEL_DIGIT_BITS: u32 = 9;
const MAX_DIGIT_BITS: u32 = 12;

#[derive(Clone, Copy)]
struct Digit {
    least: u128,
    shift: u32,
    /// How many values it has.
    buckets: usize,
}

fn extremes(numbers: &[u128]) -> (u128, u128) {
    let widen =
        |(least, greatest): (u128, u128), &number: &u128| (least.min(number), greatest.max(number));
    numbers.iter().fold((u128::MAX, 0), widen)
}

impl Digit {
    /// The highest digit, of at most `bits` bits, of numbers within these extremes.
    fn new((least, greatest): (u128, u128), bits: u32) -> Self {
        let span = greatest - least;
        let shift = (u128::BITS - span.leading_zeros()).saturating_sub(bits);
        Self {
            least,
            shift,
            buckets: (span >> shift) as usize + 1,
        }
    }

    /// Copies `numbers` to `target` in the digit's order. It gives where each bucket starts, and the end.
    fn scatter(self, numbers: &[u128], target: &mut [u128]) -> Vec<usize> {
        checkpoint();
        let digits: Vec<u16> = numbers
            .iter()
            .map(|number| ((number - self.least) >> self.shift) as u16)
            .collect();
        let mut starts = vec![0; self.buckets + 1];
        digits
            .iter()
            .for_each(|&digit| starts[usize::from(digit) + 1] += 1);
        (0..self.buckets).for_each(|bucket| starts[bucket + 1] += starts[bucket]);
        let mut next = starts.clone();
        for (&number, &digit) in numbers.iter().zip(&digits) {
            let place = &mut next[usize::from(digit)];
            target[*place] = number;
            *place += 1;
        }
        starts
    }
}

/// Sorts `numbers`, which all differ.
pub fn sort(numbers: &mut [u128]) {
    if numbers.len() <= FEW {
        numbers.sort_unstable();
    } else if !numbers.is_sorted() {
        if numbers.len() <= CHUNK_ROWS {
            sort_in_cache(numbers)
        } else {
            sort_in_parallel(numbers)
        }
    }
}

fn sort_in_cache(numbers: &mut [u128]) {
    let bits = (numbers.len().ilog2() - 2).min(MAX_DIGIT_BITS);
    let source = numbers.to_vec();
    let starts = Digit::new(extremes(numbers), bits).scatter(&source, numbers);
    drop(source);
    starts
        .windows(2)
        .for_each(|ends| sort(&mut numbers[ends[0]..ends[1]]));
}

/// Each chunk is put in the digit's order, and each bucket then collects its piece of every chunk.
fn sort_in_parallel(numbers: &mut [u128]) {
    let widen = |a: (u128, u128), b: (u128, u128)| (a.0.min(b.0), a.1.max(b.1));
    let extremes = numbers
        .par_chunks(CHUNK_ROWS)
        .map(extremes)
        .reduce(|| (u128::MAX, 0), widen);
    let digit = Digit::new(extremes, PARALLEL_DIGIT_BITS);
    let scatter = |chunk: &[u128]| {
        let mut scattered = chunk.to_vec();
        (digit.scatter(chunk, &mut scattered), scattered)
    };
    let chunks: Vec<_> = numbers.par_chunks(CHUNK_ROWS).map(scatter).collect();
    let pieces = |bucket: usize| {
        chunks
            .iter()
            .map(move |(starts, chunk)| &chunk[starts[bucket]..starts[bucket + 1]])
    };

    let mut rest = numbers;
    let mut cut = |bucket| rest.split_off_mut(..pieces(bucket).map(<[u128]>::len).sum::<usize>());
    let buckets: Vec<&mut [u128]> = (0..digit.buckets).filter_map(&mut cut).collect();
    let unsorted = buckets
        .into_par_iter()
        .enumerate()
        .filter_map(|(bucket, target)| {
            let mut filled = 0;
            for piece in pieces(bucket) {
                target[filled..][..piece.len()].copy_from_slice(piece);
                filled += piece.len();
            }
            // A large bucket needs room of its own, and so waits until the chunks are freed.
            if target.len() > CHUNK_ROWS {
                return Some(target);
            }
            sort(target);
            None
        });
    let unsorted: Vec<&mut [u128]> = unsorted.collect();
    drop(chunks);
    unsorted.into_par_iter().for_each(sort);
}
