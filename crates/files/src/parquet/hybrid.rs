//! Parquet's hybrid of repeated and bit-packed runs, which holds dictionary indexes and definition
//! levels.
//!
//! Each run starts with a varint. If its lowest bit is 0, the other bits tell how often the one
//! number that follows is repeated. If it is 1, they tell how many groups of eight numbers follow,
//! each number in the same few bits.

use bytes::Bytes;
use tenon_compute::gather::gather_slice;

use super::{Decoded, SHORT_PAGE};
use crate::simd::unpack;

/// Looking one number up costs about as much as unpacking this many in a row.
const NUMBERS_PER_LOOKUP: usize = 90;

/// So many numbers are written with no loop.
const SHORT_RUN: usize = 32;

/// The most bytes of a varint of 32 bits.
const MAX_VARINT_BYTES: usize = 5;

/// The varint that starts the run in `bytes`, and what follows it.
#[inline(always)]
pub(super) fn header(bytes: &[u8]) -> Option<(usize, &[u8])> {
    if let [short @ 0..0x80, rest @ ..] = bytes {
        return Some((usize::from(*short), rest));
    }
    let last = bytes
        .iter()
        .take(MAX_VARINT_BYTES)
        .position(|byte| byte & 0x80 == 0)?;
    let (varint, rest) = bytes.split_at(last + 1);
    Some((
        varint
            .iter()
            .rfold(0, |header, byte| header << 7 | usize::from(byte & 0x7F)),
        rest,
    ))
}

/// A cursor over runs of numbers.
pub(super) struct Hybrid {
    bytes: Bytes,
    width: usize,
    next_header: usize,
    run: Run,
    /// How many numbers of the run are unread.
    left: usize,
}

enum Run {
    Repeated(u32),
    /// `start` is where the run's bytes are, and `read` how many of its numbers are read.
    Packed {
        start: usize,
        read: usize,
    },
}

impl Hybrid {
    /// A cursor over numbers of `width` bits.
    pub fn new(bytes: Bytes, width: u8) -> Decoded<Self> {
        if width > 32 {
            return Err("a dictionary index is wider than 32 bits".into());
        }
        Ok(Self {
            bytes,
            width: width.into(),
            next_header: 0,
            run: Run::Repeated(0),
            left: 0,
        })
    }

    /// Reads the next `count` numbers, which must be below `limit`.
    pub fn read(&mut self, count: usize, limit: usize) -> Decoded<Vec<u32>> {
        let mut numbers = vec![0; count];
        self.fill(&mut numbers, limit).map(|()| numbers)
    }

    /// As [`Self::read`], but gives only the numbers at the ascending positions `kept`.
    pub fn read_kept(&mut self, count: usize, kept: &[u32], limit: usize) -> Decoded<Vec<u32>> {
        if kept.len() * NUMBERS_PER_LOOKUP > count {
            return Ok(gather_slice(&self.read(count, limit)?, kept));
        }
        let mut numbers = vec![0; kept.len()];
        let mut passed = 0;
        for (number, &position) in numbers.chunks_mut(1).zip(kept) {
            self.skip(position as usize - passed)?;
            self.fill(number, limit)?;
            passed = position as usize + 1;
        }
        self.skip(count - passed).map(|()| numbers)
    }

    fn fill(&mut self, mut rest: &mut [u32], limit: usize) -> Decoded<()> {
        while !rest.is_empty() {
            self.start_run()?;
            let count = self.left.min(rest.len());
            let largest = match self.run {
                // Many runs are short. What is written past their end is overwritten by the next.
                Run::Repeated(number) if count <= SHORT_RUN && rest.len() >= SHORT_RUN => {
                    rest[..SHORT_RUN].fill(number);
                    number
                }
                Run::Repeated(number) => {
                    rest[..count].fill(number);
                    number
                }
                Run::Packed { start, read } => {
                    unpack(&self.bytes[start..], self.width, read, &mut rest[..count])
                }
            };
            if largest as usize >= limit {
                return Err("an index points outside its dictionary".into());
            }
            self.advance(count);
            rest = &mut rest[count..];
        }
        Ok(())
    }

    /// Passes over `count` numbers.
    pub fn skip(&mut self, mut count: usize) -> Decoded<()> {
        while count > 0 {
            self.start_run()?;
            let step = count.min(self.left);
            self.advance(step);
            count -= step;
        }
        Ok(())
    }

    fn advance(&mut self, count: usize) {
        self.left -= count;
        if let Run::Packed { read, .. } = &mut self.run {
            *read += count;
        }
    }

    #[inline(always)]
    fn start_run(&mut self) -> Decoded<()> {
        while self.left == 0 {
            let rest = self.bytes.get(self.next_header..).ok_or(SHORT_PAGE)?;
            let (header, rest) = header(rest).ok_or(SHORT_PAGE)?;
            let start = self.bytes.len() - rest.len();
            if header & 1 == 1 {
                // Some writers leave out the padding of the last group.
                let is_whole = header / 2 * self.width <= rest.len();
                self.run = Run::Packed { start, read: 0 };
                self.left = if is_whole {
                    header / 2 * 8
                } else {
                    rest.len() * 8 / self.width
                };
                self.next_header = start + header / 2 * self.width;
            } else {
                let value = rest.get(..self.width.div_ceil(8)).ok_or(SHORT_PAGE)?;
                self.run = Run::Repeated(
                    value
                        .iter()
                        .rfold(0, |number, &byte| number << 8 | u32::from(byte)),
                );
                self.left = header / 2;
                self.next_header = start + value.len();
            }
        }
        Ok(())
    }
}
