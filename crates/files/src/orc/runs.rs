//! The run-length encodings of bytes, booleans and integers.
//!
//! Integers have two versions. Both are read. The first is written, which every reader knows.

use arrow::array::BooleanBufferBuilder;
use arrow::buffer::BooleanBuffer;

use super::Decoded;
use super::compression::Input;
use crate::varint::write_varint;

/// A shorter repetition is written out.
const MIN_RUN: usize = 3;
const MAX_RUN: usize = 130;
const MAX_LITERALS: usize = 128;

/// How a stream of numbers is encoded.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Runs {
    Bytes,
    Version1,
    Version2,
}

/// Reads a stream of bytes or integers.
pub(super) struct Integers {
    input: Input,
    runs: Runs,
    is_signed: bool,
    /// What is left of the last run.
    pending: Vec<i64>,
}

impl Integers {
    pub fn new(input: Input, runs: Runs, is_signed: bool) -> Self {
        Self {
            input,
            runs,
            is_signed,
            pending: Vec::new(),
        }
    }

    pub fn read(&mut self, count: usize) -> Decoded<Vec<i64>> {
        let mut values = std::mem::take(&mut self.pending);
        while values.len() < count {
            let header = self.input.byte()?;
            match (self.runs, header >> 6) {
                (Runs::Bytes | Runs::Version1, _) => self.simple_run(header, &mut values)?,
                (Runs::Version2, 0) => self.short_repeat(header, &mut values)?,
                (Runs::Version2, 1) => self.direct_run(header, &mut values)?,
                (Runs::Version2, 2) => self.patched_run(header, &mut values)?,
                (Runs::Version2, _) => self.delta_run(header, &mut values)?,
            }
        }
        self.pending = values.split_off(count);
        Ok(values)
    }

    fn with_sign(&self, stored: u64) -> i64 {
        if self.is_signed {
            unzigzag(stored.into()) as i64
        } else {
            stored as i64
        }
    }

    fn literal(&mut self) -> Decoded<i64> {
        if self.runs == Runs::Bytes {
            return Ok((self.input.byte()? as i8).into());
        }
        let stored = read_varint(&mut self.input)? as u64;
        Ok(self.with_sign(stored))
    }

    fn simple_run(&mut self, header: u8, values: &mut Vec<i64>) -> Decoded<()> {
        if (header as i8) < 0 {
            for _ in 0..(header as i8).unsigned_abs() {
                values.push(self.literal()?);
            }
            return Ok(());
        }
        let step = if self.runs == Runs::Bytes {
            0
        } else {
            i64::from(self.input.byte()? as i8)
        };
        let first = self.literal()?;
        values.extend(
            (0..i64::from(header) + MIN_RUN as i64).map(|index| first.wrapping_add(index * step)),
        );
        Ok(())
    }

    fn short_repeat(&mut self, header: u8, values: &mut Vec<i64>) -> Decoded<()> {
        let stored = self.big_endian((header >> 3) + 1)?;
        values.extend(std::iter::repeat_n(
            self.with_sign(stored),
            usize::from(header & 7) + MIN_RUN,
        ));
        Ok(())
    }

    fn direct_run(&mut self, header: u8, values: &mut Vec<i64>) -> Decoded<()> {
        let count = self.run_length(header)?;
        let stored = self.unpack(count, bit_width(header >> 1))?;
        values.extend(stored.into_iter().map(|stored| self.with_sign(stored)));
        Ok(())
    }

    /// Small offsets from a base, and a list of the high bits of the few large ones.
    fn patched_run(&mut self, header: u8, values: &mut Vec<i64>) -> Decoded<()> {
        let width = bit_width(header >> 1);
        let count = self.run_length(header)?;
        let third = self.input.byte()?;
        let fourth = self.input.byte()?;
        let base_bytes = (third >> 5) + 1;
        let patch_width = bit_width(third);
        let gap_width = u32::from(fourth >> 5) + 1;

        let stored_base = self.big_endian(base_bytes)?;
        let sign = 1 << (8 * base_bytes - 1);
        let magnitude = (stored_base & !sign) as i64;
        let base = if stored_base & sign == 0 {
            magnitude
        } else {
            -magnitude
        };

        let mut offsets = self.unpack(count, width)?;
        let entry_width = (0..32)
            .map(bit_width)
            .find(|&bits| bits >= patch_width + gap_width);
        let mut position = 0;
        for entry in self.unpack(
            usize::from(fourth & 31),
            entry_width.ok_or("a patch is too wide")?,
        )? {
            position += (entry >> patch_width) as usize;
            let high_bits = entry & ((1 << patch_width) - 1);
            *offsets
                .get_mut(position)
                .ok_or("a patch lies outside its run")? |= high_bits.unbounded_shl(width);
        }
        values.extend(
            offsets
                .into_iter()
                .map(|offset| base.wrapping_add(offset as i64)),
        );
        Ok(())
    }

    /// A first value and the steps from it, which all go the way of the first.
    fn delta_run(&mut self, header: u8, values: &mut Vec<i64>) -> Decoded<()> {
        let count = self.run_length(header)?;
        let mut value = self.literal()?;
        let first_step = unzigzag(read_varint(&mut self.input)?) as i64;
        let has_one_step = (header >> 1) & 31 == 0;
        if has_one_step {
            values.extend(
                (0..count as i64).map(|index| value.wrapping_add(index.wrapping_mul(first_step))),
            );
            return Ok(());
        }
        values.push(value);
        value = value.wrapping_add(first_step);
        values.push(value);
        for step in self.unpack(count.saturating_sub(2), bit_width(header >> 1))? {
            value = if first_step < 0 {
                value.wrapping_sub_unsigned(step)
            } else {
                value.wrapping_add_unsigned(step)
            };
            values.push(value);
        }
        Ok(())
    }

    fn run_length(&mut self, header: u8) -> Decoded<usize> {
        Ok(usize::from(u16::from_be_bytes([header & 1, self.input.byte()?])) + 1)
    }

    fn big_endian(&mut self, bytes: u8) -> Decoded<u64> {
        (0..bytes).try_fold(0, |value, _| Ok(value << 8 | u64::from(self.input.byte()?)))
    }

    /// Numbers of `width` bits, the highest bit first.
    fn unpack(&mut self, count: usize, width: u32) -> Decoded<Vec<u64>> {
        let mut bytes = self.input.bytes((count * width as usize).div_ceil(8))?;
        // Padding lets each number be read as one word. Those above 32 bits are whole bytes, so
        // they fit too.
        bytes.extend([0; 8]);
        let number = |index: usize| {
            let bit = index * width as usize;
            let word = bytes[bit / 8..]
                .first_chunk()
                .map_or(0, |word| u64::from_be_bytes(*word));
            word << (bit % 8) >> (64 - width)
        };
        Ok((0..count).map(number).collect())
    }
}

/// The width that the low five bits of `code` stand for.
fn bit_width(code: u8) -> u32 {
    match code & 31 {
        small @ ..24 => u32::from(small) + 1,
        large => [26, 28, 30, 32, 40, 48, 56, 64][usize::from(large) - 24],
    }
}

/// Reads a stream of booleans: eight to a byte, the highest bit first.
pub(super) struct Booleans {
    bytes: Integers,
    /// The bits of the last byte that are still to come, the next one lowest.
    spare: u8,
    spare_count: usize,
}

impl Booleans {
    pub fn new(input: Input) -> Self {
        Self {
            bytes: Integers::new(input, Runs::Bytes, false),
            spare: 0,
            spare_count: 0,
        }
    }

    pub fn read(&mut self, count: usize) -> Decoded<BooleanBuffer> {
        let bytes = self
            .bytes
            .read(count.saturating_sub(self.spare_count).div_ceil(8))?;
        let bytes: Vec<u8> = bytes
            .into_iter()
            .map(|byte| (byte as u8).reverse_bits())
            .collect();
        let mut bits = BooleanBufferBuilder::new(8 * bytes.len() + 8);
        bits.append_packed_range(0..self.spare_count, &[self.spare]);
        bits.append_packed_range(0..8 * bytes.len(), &bytes);
        self.spare_count = bits.len() - count;
        self.spare = (0..self.spare_count)
            .map(|bit| u8::from(bits.get_bit(count + bit)) << bit)
            .sum();
        bits.truncate(count);
        Ok(bits.finish())
    }
}

pub(super) fn read_varint(input: &mut Input) -> Decoded<u128> {
    let mut value = 0;
    for shift in (0..u128::BITS).step_by(7) {
        let byte = input.byte()?;
        value |= u128::from(byte & 0x7F) << shift;
        if byte < 0x80 {
            return Ok(value);
        }
    }
    Err("a number has no end".into())
}

pub(super) fn unzigzag(stored: u128) -> i128 {
    (stored >> 1) as i128 ^ -((stored & 1) as i128)
}

pub(super) fn zigzag(value: i128) -> u128 {
    ((value << 1) ^ (value >> 127)) as u128
}

pub(super) fn encode_booleans(values: &[bool]) -> Vec<u8> {
    let byte = |bits: &[bool]| {
        bits.iter()
            .enumerate()
            .map(|(index, &bit)| i64::from(bit) << (7 - index))
            .sum()
    };
    encode_integers(
        &values.chunks(8).map(byte).collect::<Vec<_>>(),
        Runs::Bytes,
        false,
    )
}

/// `values` as runs of bytes, or else of the first version.
pub(super) fn encode_integers(mut values: &[i64], runs: Runs, is_signed: bool) -> Vec<u8> {
    let write = |out: &mut Vec<u8>, value: i64| match runs {
        Runs::Bytes => out.push(value as u8),
        _ if is_signed => write_varint(out, zigzag(value.into())),
        _ => write_varint(out, (value as u64).into()),
    };
    let mut out = Vec::new();
    while !values.is_empty() {
        if let Some((length, step)) = leading_run(values, runs) {
            out.push((length - MIN_RUN) as u8);
            out.extend((runs != Runs::Bytes).then_some(step as u8));
            write(&mut out, values[0]);
            values = &values[length..];
            continue;
        }
        let most = values.len().min(MAX_LITERALS);
        let length = (1..most)
            .find(|&start| leading_run(&values[start..], runs).is_some())
            .unwrap_or(most);
        out.push((length as u8).wrapping_neg());
        values[..length]
            .iter()
            .for_each(|&value| write(&mut out, value));
        values = &values[length..];
    }
    out
}

/// The length and the step of the run that `values` start with, if they do.
fn leading_run(values: &[i64], runs: Runs) -> Option<(usize, i8)> {
    let step = i8::try_from(values.get(1)?.checked_sub(values[0])?).ok()?;
    if runs == Runs::Bytes && step != 0 {
        return None;
    }
    let steps = values.windows(2).take(MAX_RUN - 1);
    let length = 1 + steps
        .take_while(|pair| pair[1].checked_sub(pair[0]) == Some(step.into()))
        .count();
    (length >= MIN_RUN).then_some((length, step))
}
