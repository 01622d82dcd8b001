//! Writing Parquet's hybrid of repeated and bit-packed runs, which `hybrid` describes and reads.

use crate::varint::write_varint;

/// A repeated run has at least this many numbers, since each run costs its reader a branch.
const MIN_REPEATS: usize = 32;

/// Appends a run of so many `repeats` of a `number` of `width` bits.
pub fn push_repeated(out: &mut Vec<u8>, number: u16, repeats: usize, width: usize) {
    write_varint(out, (repeats as u128) << 1);
    out.extend_from_slice(&number.to_le_bytes()[..width.div_ceil(8)]);
}

/// Appends a bit-packed run, padded to a multiple of eight numbers.
fn push_packed(out: &mut Vec<u8>, numbers: &[u16], width: usize) {
    if numbers.is_empty() {
        return;
    }
    write_varint(out, (numbers.len().div_ceil(8) as u128) << 1 | 1);
    let half = |numbers: &[u16]| {
        let from_last = numbers.iter().rev();
        from_last.fold(0, |bits: u64, &number| bits << width | u64::from(number))
    };
    let mut push = |group: &[u16; 8]| {
        let bits = u128::from(half(&group[..4])) | u128::from(half(&group[4..])) << (4 * width);
        // A copy of a fixed size needs no call.
        out.extend_from_slice(&bits.to_le_bytes());
        out.truncate(out.len() - size_of::<u128>() + width);
    };
    let (groups, rest) = numbers.as_chunks::<8>();
    groups.iter().for_each(&mut push);
    if !rest.is_empty() {
        push(&std::array::from_fn(|at| {
            rest.get(at).copied().unwrap_or(0)
        }));
    }
}

/// Appends `numbers` of `width` bits, from 1 to 16.
pub fn push_runs(out: &mut Vec<u8>, numbers: &[u16], width: usize) {
    let mut written = 0;
    let mut at = 0;
    while let Some(ahead) = numbers[at..].first_chunk::<MIN_REPEATS>() {
        let number = ahead[0];
        if ahead.iter().fold(0, |bits, other| bits | (other ^ number)) != 0 {
            at = numbers.len().min(at + MIN_REPEATS / 2);
            continue;
        }
        let repeats = numbers[at..]
            .iter()
            .take_while(|&&other| other == number)
            .count();
        push_packed(out, &numbers[written..at], width);
        push_repeated(out, number, repeats, width);
        at += repeats;
        written = at;
    }
    push_packed(out, &numbers[written..], width);
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::parquet::hybrid::Hybrid;

    #[test]
    fn the_reader_gets_the_numbers_back() {
        let mut random = fastrand::Rng::with_seed(1);
        for width in (1..=16).cycle().take(400) {
            let mut numbers = Vec::new();
            for _ in 0..random.usize(..40) {
                let repeats = [1, 1, 1, 9, 33, 200][random.usize(..6)];
                numbers.extend(std::iter::repeat_n(random.u16(..) >> (16 - width), repeats));
            }
            let mut bytes = Vec::new();
            push_runs(&mut bytes, &numbers, width);
            let mut reader = Hybrid::new(bytes.into(), width as u8).unwrap();
            let read = reader.read(numbers.len(), 1 << width).unwrap();
            assert!(read.into_iter().eq(numbers.into_iter().map(u32::from)));
        }
    }
}
