//! Snappy decompression, where a scan of most Parquet files spends most of its time.
//!
//! Snappy is a list of *elements*: literal bytes, and copies of earlier output. Each starts with a
//! tag, whose low two bits are its kind. Pages of numbers compress to a few bytes of literal and a
//! short copy for each value. This decoder takes such a pair per turn with moves of a fixed size,
//! and writes to memory that was not cleared first.
//!
//! On the pages of TPC-H's `lineitem`, from two writers, it is 1.2 to 1.4 times as fast as the snap
//! crate, which makes a scan of all columns 1.2 times as fast. Only [`quick`] and [`words`] are
//! unsafe. They leave every unusual element to the checked loop, and a test compares both with snap on sound and on
//! damaged input.
#![allow(unsafe_code)]

use std::hint::select_unpredictable;
use std::ptr;

use bytes::Bytes;
use tenon_compute::simd::vectorized;

/// What the quick loop may read or write past where it stands: a literal, a copy and their
/// overshoot.
const MARGIN: usize = 128;
/// No element expands more than a copy of 64 bytes that is written in three.
const MAX_EXPANSION: usize = 22;

/// The most bytes of the varint that gives the length of the output.
const MAX_LENGTH_BYTES: usize = 5;
/// The longest literal that the quick loop takes.
const MAX_QUICK_LITERAL: usize = 16;
/// The longest copy that there is.
const MAX_COPY: usize = 64;
/// How many bytes the quick loop moves at a time.
const NUMBER_STEP: usize = 8;
const TEXT_STEP: usize = 16;
/// The loop for words is used while it stops no more often than this. A page starts irregularly.
const FREE_STOPS: usize = 256;
const BYTES_PER_STOP: usize = 256;
/// The highest size in a literal's tag that is a length. Those above count the bytes in which the
/// length follows.
const MAX_INLINE_SIZE: usize = 59;

/// For each tag of a short copy, its length, and above that the high bits of its distance. Other
/// tags have a length past [`MAX_COPY`].
static COPIES: [u16; 256] = {
    let mut copies = [0xFF; 256];
    let mut tag = 0;
    while tag < 256 {
        match tag & 3 {
            1 => copies[tag as usize] = (4 + (tag >> 2 & 7)) | (tag >> 5) << 8,
            2 => copies[tag as usize] = (tag >> 2) + 1,
            _ => {}
        }
        tag += 1;
    }
    copies
};

/// For each tag of a copy that fills up a word of eight bytes, after a literal of one to four. An
/// array for each field lets the loop address them all by the tag.
struct WordCopies {
    /// The tag of that literal, or else a number that is no tag.
    literal_tags: [u32; 256],
    /// The literal's bits in the word.
    literal_masks: [u64; 256],
    /// Which bits of the two bytes after the copy's tag are its distance, and its further bits.
    distance_masks: [u32; 256],
    high_distances: [u32; 256],
}

static WORD_COPIES: WordCopies = {
    let mut copies = WordCopies {
        literal_tags: [u32::MAX; 256],
        literal_masks: [0; 256],
        distance_masks: [0; 256],
        high_distances: [0; 256],
    };
    let mut tag = 0;
    while tag < 256 {
        if let bytes @ 4..8 = COPIES[tag] as u32 & 0xFF {
            copies.literal_tags[tag] = (7 - bytes) << 2;
            copies.literal_masks[tag] = u64::MAX >> (8 * bytes);
            copies.distance_masks[tag] = if tag & 3 == 1 { 0xFF } else { 0xFFFF };
            copies.high_distances[tag] = COPIES[tag] as u32 & 0x700;
        }
        tag += 1;
    }
    copies
};

/// The bytes that `input` stands for, unless it is corrupt. `is_text` only chooses the loop that
/// suits them.
pub(super) fn decompress(input: &Bytes, is_text: bool) -> Option<Bytes> {
    let mut at = 1 + input
        .iter()
        .take(MAX_LENGTH_BYTES)
        .position(|byte| byte & 0x80 == 0)?;
    let length = input[..at]
        .iter()
        .rfold(0, |length, byte| length << 7 | u64::from(byte & 0x7F));
    let length = usize::try_from(length)
        .ok()
        .filter(|length| length / MAX_EXPANSION <= input.len())?;
    if let Some((Element::Literal(literal), end)) = element(input, at)
        && (literal.len(), end) == (length, input.len())
    {
        return Some(input.slice_ref(literal));
    }
    let mut out = Vec::with_capacity(length);
    let mut stops = 0;
    while at < input.len() {
        stops += 1;
        at = if is_text {
            quick::<TEXT_STEP>(input, at, &mut out)
        } else if stops < FREE_STOPS + out.len() / BYTES_PER_STOP {
            vectorized(
                #[inline(always)]
                || words(input, at, &mut out),
            )
        } else {
            quick::<NUMBER_STEP>(input, at, &mut out)
        };
        let next;
        (next, at) = element(input, at)?;
        match next {
            Element::Literal(literal) if literal.len() <= length.checked_sub(out.len())? => {
                out.extend_from_slice(literal)
            }
            Element::Copy { distance, bytes }
                if (1..=out.len()).contains(&distance) && out.len() + bytes <= length =>
            {
                let start = out.len() - distance;
                let end = out.len() + bytes;
                while out.len() < end {
                    out.extend_from_within(start..start + (out.len() - start).min(end - out.len()));
                }
            }
            _ => return None,
        }
    }
    (out.len() == length).then(|| out.into())
}

enum Element<'a> {
    Literal(&'a [u8]),
    Copy { distance: usize, bytes: usize },
}

/// The element at `at`, and where the next one starts.
#[inline(always)]
fn element(input: &[u8], at: usize) -> Option<(Element<'_>, usize)> {
    let tag = usize::from(*input.get(at)?);
    let number = |bytes: usize| {
        Some(
            input
                .get(at + 1..at + 1 + bytes)?
                .iter()
                .rfold(0, |number, &byte| number << 8 | usize::from(byte)),
        )
    };
    let size = tag >> 2;
    let extra = (tag >> 2).saturating_sub(MAX_INLINE_SIZE);
    Some(match tag & 3 {
        0 => {
            let start = at + 1 + extra;
            let bytes = if extra == 0 { size } else { number(extra)? }.checked_add(1)?;
            (
                Element::Literal(input[start..].get(..bytes)?),
                start + bytes,
            )
        }
        1 => (
            Element::Copy {
                distance: (tag >> 5) << 8 | number(1)?,
                bytes: 4 + (size & 7),
            },
            at + 2,
        ),
        2 => (
            Element::Copy {
                distance: number(2)?,
                bytes: size + 1,
            },
            at + 3,
        ),
        _ => (
            Element::Copy {
                distance: number(4)?,
                bytes: size + 1,
            },
            at + 5,
        ),
    })
}

/// Decodes pairs of a literal and a copy that together are eight bytes, as most BIGINTs and decimals
/// become. Each is one load and one store, and the next pair's place does not wait for a second
/// load. It stops as [`quick`] does.
#[inline(always)]
fn words(input: &[u8], at: usize, out: &mut Vec<u8>) -> usize {
    const WORD: usize = 8;
    let room = (input.len() - at).min(out.capacity() - out.len());
    let start = out.as_mut_ptr();
    let mut source = input[at..].as_ptr();
    let mut target = start.wrapping_add(out.len());
    let end = target.wrapping_add(room.saturating_sub(MARGIN));
    while target < end {
        // SAFETY: a turn moves on by at most eight bytes in each buffer, and reads at most ten from
        // `source` on. The earlier word lies wholly within what is written.
        unsafe {
            let word_at = |place: *const u8| u64::from_le(place.cast::<u64>().read_unaligned());
            let tag = u32::from(*source);
            let after = word_at(source.add(2)).wrapping_shr(2 * tag) as u32;
            let copy = usize::from(after as u8);
            let distance =
                after >> 8 & WORD_COPIES.distance_masks[copy] | WORD_COPIES.high_distances[copy];
            let distance = distance as usize;
            if WORD_COPIES.literal_tags[copy] != tag
                || distance < WORD
                || distance > target.offset_from_unsigned(start)
            {
                break;
            }
            let mask = WORD_COPIES.literal_masks[copy];
            let word = word_at(target.sub(distance)) & !mask | word_at(source.add(1)) & mask;
            target.cast::<u64>().write_unaligned(word.to_le());
            target = target.add(WORD);
            source = source.add((tag as usize >> 2) + 3).add(copy & 3);
        }
    }
    // SAFETY: every byte before `target` is written, and that is within the capacity.
    unsafe { out.set_len(target.addr() - start.addr()) };
    source.addr() - input.as_ptr().addr()
}

/// Decodes short literals and copies from `at` on, `STEP` bytes at a time. It stops, before the end
/// of the input, at the first element of another kind or near the end of either buffer, and tells
/// where.
#[inline(never)]
fn quick<const STEP: usize>(input: &[u8], mut at: usize, out: &mut Vec<u8>) -> usize {
    let source = input.as_ptr();
    let target = out.as_mut_ptr();
    let mut written = out.len();
    let input_end = input.len().saturating_sub(MARGIN);
    let out_end = out.capacity().saturating_sub(MARGIN);
    while at < input_end && written < out_end {
        // SAFETY: a turn reads at most 20 bytes from `at` on, and writes at most 16 + 64 from
        // `written` on, which `MARGIN` covers. A copy starts within the output. Bytes that
        // overshoot are moved untyped, and never counted as written: one step takes a copy no
        // longer than its distance, and several steps need a distance of a step.
        unsafe {
            let tag = usize::from(*source.add(at));
            let is_literal = tag & 3 == 0;
            let bytes = (tag >> 2) + 1;
            // Whether a number starts with a literal is a coin toss, while in text it can be
            // predicted.
            if STEP == NUMBER_STEP || is_literal {
                let bytes = select_unpredictable(is_literal, bytes, 0);
                if bytes > MAX_QUICK_LITERAL {
                    break;
                }
                ptr::copy_nonoverlapping(
                    source.add(at + 1),
                    target.add(written),
                    MAX_QUICK_LITERAL,
                );
                at = select_unpredictable(is_literal, at + (tag >> 2) + 2, at);
                written += bytes;
            }
            let tag = usize::from(*source.add(at));
            let kind = tag & 3;
            let copy = usize::from(COPIES[tag]);
            // A copy of kind 1 has one byte of distance after its tag, and one of kind 2 has two.
            let low_bits = u16::from_le(source.add(at + 1).cast::<u16>().read_unaligned())
                & (0xFFFF_00FF_0000_u64 >> (16 * kind)) as u16;
            let bytes = copy & 0xFF;
            let distance = usize::from(low_bits) | copy & 0x700;
            if distance > written {
                break;
            }
            let from = target.add(written - distance);
            let to = target.add(written);
            if bytes <= STEP && bytes <= distance {
                ptr::copy(from, to, STEP);
            } else if bytes <= MAX_COPY && distance >= STEP {
                (0..bytes.div_ceil(STEP))
                    .for_each(|step| ptr::copy(from.add(step * STEP), to.add(step * STEP), STEP));
            } else {
                break;
            }
            at += kind + 1;
            written += bytes;
        }
    }
    // SAFETY: every byte before `written` is written, and that is within the capacity.
    unsafe { out.set_len(written) };
    at
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn agrees_with_the_snap_crate_on_sound_and_damaged_input() {
        let mut random = fastrand::Rng::with_seed(1);
        for round in 0..3000 {
            let mut plain: Vec<u8> = Vec::new();
            for _ in 0..random.usize(..if round % 500 == 0 { 20_000 } else { 200 }) {
                match random.u8(..4 + (round % 2) as u8 * 30) {
                    0 => plain.extend((0..random.usize(..80)).map(|_| random.u8(..))),
                    1 => plain.extend(
                        b"abcdefghijklmnopq"[..random.usize(1..18)].repeat(random.usize(..20)),
                    ),
                    2 if plain.len() > 90 => {
                        plain.extend_from_within(plain.len() - 90..plain.len() - random.usize(..90))
                    }
                    _ => plain.extend(random.u64(..200_000).to_le_bytes()),
                }
            }
            let mut packed = snap::raw::Encoder::new().compress_vec(&plain).unwrap();
            for _ in 0..3 {
                let expected = snap::raw::Decoder::new().decompress_vec(&packed).ok();
                for is_text in [false, true] {
                    assert_eq!(
                        decompress(&packed.clone().into(), is_text).as_deref(),
                        expected.as_deref()
                    );
                }
                let at = random.usize(packed.len().min(4) - 1..packed.len());
                packed[at] = random.u8(..);
            }
        }
    }
}
