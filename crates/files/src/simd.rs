//! The loops that use vector instructions, chosen at run time. Each has a portable twin.
//!
//! One finds a byte in a block of CSV. The others unpack Parquet's bit-packed numbers, and make room
//! among them for NULLs.
//!
//! On TPC-H's `lineitem`, AVX2 makes a scan of all columns 1.5 times as fast as the portable loops
//! do for CSV, and 1.5 to 1.7 times for Parquet.
#![allow(unsafe_code)]

use arrow::buffer::BooleanBuffer;

/// One byte for each bit of a mask.
pub(crate) const BLOCK_BYTES: usize = 64;

pub(crate) type Block = [u8; BLOCK_BYTES];

/// Work on 64 bytes at a time that needs to know where given bytes are.
pub(crate) trait BlockWork {
    type Output;

    /// `find(block, byte)` has a bit set for each place of `byte` in `block`. Implementations must
    /// be `#[inline(always)]`, so that they are compiled anew for each instruction set.
    fn run(self, find: impl Fn(&Block, u8) -> u64) -> Self::Output;
}

/// Runs `work` with the fastest search that this processor has.
pub(crate) fn run_on_blocks<W: BlockWork>(work: W) -> W::Output {
    #[cfg(target_arch = "x86_64")]
    if avx2::is_available() {
        // SAFETY: the processor has the instructions that the function is compiled for.
        return unsafe { avx2::run_on_blocks(work) };
    }
    work.run(find_portably)
}

#[inline(always)]
fn find_portably(block: &Block, byte: u8) -> u64 {
    const LOW_BITS: u64 = 0x7F7F_7F7F_7F7F_7F7F;
    block
        .as_chunks::<8>()
        .0
        .iter()
        .enumerate()
        .fold(0, |found, (number, word)| {
            let differences = u64::from_le_bytes(*word) ^ u64::from_le_bytes([byte; 8]);
            let zeros = !(((differences & LOW_BITS) + LOW_BITS) | differences | LOW_BITS);
            found | ((zeros >> 7).wrapping_mul(0x0102_0408_1020_4080) >> 56) << (8 * number)
        })
}

/// Fills `out` with the numbers of `width` bits, at most 32, that are packed in `bytes` from number
/// `first` on. Bits past the end are zero. It returns the largest number.
pub(crate) fn unpack(bytes: &[u8], width: usize, first: usize, out: &mut [u32]) -> u32 {
    // Eight numbers always fill a whole number of bytes.
    let (head, rest) = out.split_at_mut((first.wrapping_neg() % 8).min(out.len()));
    let aligned = first + head.len();
    let (done, largest) = match bytes.get(aligned / 8 * width..) {
        #[cfg(target_arch = "x86_64")]
        // SAFETY: the processor has the instructions that the function is compiled for.
        Some(groups) if width <= avx2::MAX_WIDTH && avx2::is_available() => unsafe {
            avx2::unpack(groups, width, rest)
        },
        _ => (0, 0),
    };
    let largest_of_head = unpack_portably(bytes, width, first, head);
    let largest_of_tail = unpack_portably(bytes, width, aligned + done, &mut rest[done..]);
    largest.max(largest_of_head).max(largest_of_tail)
}

fn unpack_portably(bytes: &[u8], width: usize, first: usize, out: &mut [u32]) -> u32 {
    (first..).zip(out).fold(0, |largest, (number, value)| {
        let rest = bytes.get(number * width / 8..).unwrap_or_default();
        let word = match rest.first_chunk() {
            Some(word) => u64::from_le_bytes(*word),
            None => rest
                .iter()
                .rfold(0, |word, &byte| word << 8 | u64::from(byte)),
        };
        *value = (word >> (number * width % 8) & ((1 << width) - 1)) as u32;
        largest.max(*value)
    })
}

/// A number for each of `bits`: the next of `numbers` where it is set, and elsewhere one of them or 0.
pub(crate) fn spread(mut numbers: Vec<u32>, bits: &BooleanBuffer) -> Vec<u32> {
    numbers.extend([0; 8]);
    let bytes: Vec<u8> = bits
        .bit_chunks()
        .iter_padded()
        .flat_map(u64::to_le_bytes)
        .collect();
    let mut out = vec![[0; 8]; bits.len().div_ceil(8)];
    match () {
        #[cfg(target_arch = "x86_64")]
        // SAFETY: the processor has the instructions that the function is compiled for.
        () if avx2::is_available() => unsafe { avx2::spread(&numbers, &bytes, &mut out) },
        () => spread_portably(&numbers, &bytes, &mut out),
    }
    let mut out = out.into_flattened();
    out.truncate(bits.len());
    out
}

fn spread_portably(numbers: &[u32], bytes: &[u8], out: &mut [[u32; 8]]) {
    let mut next = 0;
    for (group, byte) in out.iter_mut().zip(bytes) {
        for (bit, number) in group.iter_mut().enumerate() {
            *number = numbers[next];
            next += usize::from(byte >> bit & 1);
        }
    }
}

#[cfg(target_arch = "x86_64")]
mod avx2 {
    use std::arch::x86_64::*;

    /// The widest number that four bytes hold at any bit offset.
    pub const MAX_WIDTH: usize = 25;

    /// How to get eight numbers of one width into eight lanes. The last four are taken from a
    /// second load, which starts `width / 2` bytes on.
    #[derive(Clone, Copy)]
    struct Lanes {
        /// The four bytes that hold each number.
        places: [u32; 8],
        /// How far to shift those bytes.
        shifts: [u32; 8],
    }

    static LANES_BY_WIDTH: [Lanes; MAX_WIDTH + 1] = {
        let mut all = [Lanes {
            places: [0; 8],
            shifts: [0; 8],
        }; MAX_WIDTH + 1];
        let mut at = 0;
        while at < all.len() * 8 {
            let width = at / 8;
            let lane = at % 8;
            let byte = (lane * width / 8 - lane / 4 * (width / 2)) as u8;
            all[width].places[lane] = u32::from_le_bytes([byte, byte + 1, byte + 2, byte + 3]);
            all[width].shifts[lane] = (lane * width % 8) as u32;
            at += 1;
        }
        all
    };

    /// For each byte and each of its bits, how many bits before that one are set.
    static BITS_BEFORE: [[u32; 8]; 256] = {
        let mut all = [[0; 8]; 256];
        let mut at = 0;
        while at < 256 * 8 {
            all[at / 8][at % 8] = ((at / 8) & ((1 << (at % 8)) - 1)).count_ones();
            at += 1;
        }
        all
    };

    #[target_feature(enable = "avx2,popcnt")]
    pub fn spread(mut numbers: &[u32], bytes: &[u8], out: &mut [[u32; 8]]) {
        for (group, &byte) in out.iter_mut().zip(bytes) {
            // SAFETY: each load and the store cover exactly eight numbers, and need no alignment.
            unsafe {
                let next = _mm256_loadu_si256(numbers[..8].as_ptr().cast());
                let places = _mm256_loadu_si256(BITS_BEFORE[usize::from(byte)].as_ptr().cast());
                _mm256_storeu_si256(
                    group.as_mut_ptr().cast(),
                    _mm256_permutevar8x32_epi32(next, places),
                );
            }
            numbers = &numbers[byte.count_ones() as usize..];
        }
    }

    #[inline]
    pub fn is_available() -> bool {
        is_x86_feature_detected!("avx2")
            && is_x86_feature_detected!("bmi1")
            && is_x86_feature_detected!("popcnt")
    }

    #[target_feature(enable = "avx2,bmi1,popcnt")]
    pub fn run_on_blocks<W: super::BlockWork>(work: W) -> W::Output {
        work.run(|block, byte| {
            // SAFETY: the two loads cover exactly the block's 64 bytes, and need no alignment.
            let (low, high) = unsafe {
                (
                    _mm256_loadu_si256(block.as_ptr().cast()),
                    _mm256_loadu_si256(block[32..].as_ptr().cast()),
                )
            };
            let bits = |half| {
                u64::from(_mm256_movemask_epi8(_mm256_cmpeq_epi8(
                    half,
                    _mm256_set1_epi8(byte as i8),
                )) as u32)
            };
            bits(low) | bits(high) << 32
        })
    }

    /// Unpacks groups of eight for as long as 32 bytes can be read, and tells how many numbers that
    /// made, and the largest.
    #[target_feature(enable = "avx2")]
    pub fn unpack(bytes: &[u8], width: usize, out: &mut [u32]) -> (usize, u32) {
        let Lanes { places, shifts } = &LANES_BY_WIDTH[width];
        // SAFETY: both arrays are 32 bytes long, and the loads need no alignment.
        let (places, shifts) = unsafe {
            (
                _mm256_loadu_si256(places.as_ptr().cast()),
                _mm256_loadu_si256(shifts.as_ptr().cast()),
            )
        };
        let mask = _mm256_set1_epi32((1 << width) - 1);
        let mut done = 0;
        let mut largest = _mm256_setzero_si256();
        for (number, group) in out.as_chunks_mut::<8>().0.iter_mut().enumerate() {
            let Some(source) = bytes.get(number * width..number * width + 32) else {
                break;
            };
            // SAFETY: each load reads 16 of the source's 32 bytes, since `width / 2` is at most 12,
            // and the store writes the group's eight numbers.
            unsafe {
                let packed = _mm256_loadu2_m128i(
                    source[width / 2..].as_ptr().cast(),
                    source.as_ptr().cast(),
                );
                let numbers = _mm256_and_si256(
                    _mm256_srlv_epi32(_mm256_shuffle_epi8(packed, places), shifts),
                    mask,
                );
                _mm256_storeu_si256(group.as_mut_ptr().cast(), numbers);
                largest = _mm256_max_epu32(largest, numbers);
            }
            done += 8;
        }
        let largest = _mm_max_epu32(
            _mm256_castsi256_si128(largest),
            _mm256_extracti128_si256::<1>(largest),
        );
        let largest = _mm_max_epu32(largest, _mm_srli_si128::<8>(largest));
        (
            done,
            _mm_cvtsi128_si32(_mm_max_epu32(largest, _mm_srli_si128::<4>(largest))) as u32,
        )
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn both_searches_find_what_a_loop_finds() {
        struct Find([u8; 64], u8);
        impl BlockWork for Find {
            type Output = u64;
            fn run(self, find: impl Fn(&Block, u8) -> u64) -> u64 {
                find(&self.0, self.1)
            }
        }
        let mut random = fastrand::Rng::with_seed(1);
        let mut byte = || [0, 1, b',', 0x7F, 0x80, 0xAC, 0xFF][random.usize(..7)];
        for _ in 0..2000 {
            let block = std::array::from_fn(|_| byte());
            let wanted = byte();
            let expected = (0..64)
                .filter(|&at| block[at] == wanted)
                .fold(0, |bits, at| bits | 1 << at);
            assert_eq!(
                (
                    run_on_blocks(Find(block, wanted)),
                    find_portably(&block, wanted)
                ),
                (expected, expected)
            );
        }
    }

    #[test]
    fn both_spreaders_put_each_number_at_its_bit() {
        let mut random = fastrand::Rng::with_seed(3);
        let bits: BooleanBuffer = (0..203).map(|_| random.bool()).collect();
        let numbers: Vec<u32> = (1..).take(bits.count_set_bits()).collect();
        let mut portably = [[0; 8]; 26];
        spread_portably(&[&numbers[..], &[0]].concat(), bits.values(), &mut portably);
        for spread in [&spread(numbers.clone(), &bits)[..], portably.as_flattened()] {
            assert_eq!(
                bits.set_indices()
                    .map(|row| spread[row])
                    .collect::<Vec<_>>(),
                numbers
            );
        }
    }

    #[test]
    fn both_unpackers_read_what_a_loop_reads() {
        let mut random = fastrand::Rng::with_seed(2);
        for width in (0..=32).cycle().take(660) {
            let bytes: Vec<u8> = (0..random.usize(..400)).map(|_| random.u8(..)).collect();
            let first = random.usize(..30);
            let count = random.usize(..120);
            let bit = |at: usize| {
                bytes
                    .get(at / 8)
                    .map_or(0, |byte| u32::from(byte >> (at % 8) & 1))
            };
            let number = |number| (0..width).map(|at| bit(number * width + at) << at).sum();
            let expected: Vec<u32> = (first..first + count).map(number).collect();
            for unpack in [unpack, unpack_portably] {
                let mut out = vec![7; count];
                assert_eq!(
                    unpack(&bytes, width, first, &mut out),
                    expected.iter().copied().max().unwrap_or(0)
                );
                assert_eq!(out, expected, "width {width}");
            }
        }
    }
}
