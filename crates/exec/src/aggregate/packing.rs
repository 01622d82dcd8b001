//! Packing several integers into few words. Each takes only the bits that its values so far need, and
//! some room to grow. A value beyond that calls for a new layout.

use arrow::buffer::{NullBuffer, ScalarBuffer};
use tenon_compute::gather::test_each;
use tenon_compute::simd;

/// A range must grow severalfold before it outgrows this many more bits.
const SPARE_BITS: u32 = 2;

/// One key of some rows. What lies under a NULL may be anything.
pub struct Integers {
    pub values: ScalarBuffer<i64>,
    pub nulls: Option<NullBuffer>,
}

/// What a key has held.
#[derive(Clone, Copy)]
pub struct Extent {
    /// The least and the greatest value, or a reversed pair if there was none.
    range: (i64, i64),
    has_null: bool,
}

impl Extent {
    pub const EMPTY: Self = Self {
        range: (i64::MAX, i64::MIN),
        has_null: false,
    };

    /// That of the ids below `count`.
    pub fn of_ids(count: usize) -> Self {
        Self {
            range: (0, count as i64 - 1),
            has_null: false,
        }
    }

    pub fn widen(&mut self, key: &Integers) {
        let widen = |(low, high): (i64, i64), value: i64| (low.min(value), high.max(value));
        let values = &key.values[..];
        let known = self.range;
        let range = simd::vectorized(
            #[inline(always)]
            move || {
                let mut range = known;
                for &value in values {
                    range = widen(range, value);
                }
                range
            },
        );
        self.has_null |= key.nulls.is_some();
        self.range = match &key.nulls {
            Some(valid) if range != known => {
                let present = valid.valid_indices().map(|row| values[row]);
                present.fold(known, widen)
            }
            _ => range,
        };
    }

    fn span(self) -> u64 {
        let (low, high) = self.range;
        if low < high { high.abs_diff(low) } else { 0 }
    }

    fn value_bits(self) -> u32 {
        u64::BITS - self.span().leading_zeros()
    }

    /// The bits that a tight layout gives it.
    pub fn bits(self) -> u32 {
        self.value_bits() + u32::from(self.has_null)
    }
}

/// Some bits of the words.
#[derive(Clone, Copy, Default)]
struct Bits {
    word: usize,
    shift: u32,
    count: u32,
}

impl Bits {
    fn mask(self) -> u64 {
        u64::MAX.checked_shr(u64::BITS - self.count).unwrap_or(0)
    }
}

/// Where a key lies in the words.
struct Field {
    /// The value whose bits are zero.
    base: i64,
    value: Bits,
    is_null: Option<Bits>,
}

impl Field {
    fn holds(&self, extent: Extent) -> bool {
        let (low, high) = extent.range;
        let [first, last] = [low, high].map(|end| end.wrapping_sub(self.base) as u64);
        let has_values = low > high
            || self.value.count == u64::BITS
            || first <= last && last <= self.value.mask();
        has_values && (self.is_null.is_some() || !extent.has_null)
    }
}

/// How much room a layout leaves.
#[derive(Clone, Copy, PartialEq)]
pub enum Fit {
    /// None, so that the one word is a small number.
    Tight,
    /// As much as takes no further word.
    Loose,
    /// Enough for any value.
    Whole,
}

pub struct Layout {
    fields: Vec<Field>,
    pub words: usize,
}

/// The places of fields with these `widths`, each in the first word that has room.
fn allot(widths: &[u32]) -> (Vec<Bits>, Vec<u32>) {
    let mut used = vec![0];
    let place = |&count: &u32| {
        let fitting = used.iter().position(|used| used + count <= u64::BITS);
        let word = fitting.unwrap_or(used.len());
        used.resize(used.len().max(word + 1), 0);
        // A field of no bits may come after a full word.
        let shift = used[word] % u64::BITS;
        used[word] += count;
        Bits { word, shift, count }
    };
    (widths.iter().map(place).collect(), used)
}

impl Layout {
    /// A layout for keys with these `extents`, of which some may be NULL.
    pub fn new(extents: &[Extent], may_be_null: &[bool], fit: Fit) -> Self {
        let flags = extents.iter().zip(may_be_null);
        let flags = flags.map(|(extent, &may)| extent.has_null || may && fit != Fit::Tight);
        let mut flags: Vec<bool> = flags.collect();
        if let ([only], Fit::Loose) = (extents, fit) {
            // A second word would cost more than a new layout at the first NULL.
            flags[0] = only.has_null;
        }
        let widths = |spare: u32| {
            let values = extents
                .iter()
                .map(|extent| (extent.value_bits() + spare).min(u64::BITS));
            let flags = flags.iter().map(|&flag| u32::from(flag));
            values.chain(flags).collect::<Vec<u32>>()
        };
        let words = |spare: u32| allot(&widths(spare)).1.len();
        let spare = match fit {
            Fit::Tight => 0,
            Fit::Loose => {
                let least = words(SPARE_BITS);
                let fitting = (SPARE_BITS..=u64::BITS).take_while(|&spare| words(spare) <= least);
                fitting.last().unwrap_or(SPARE_BITS)
            }
            Fit::Whole => u64::BITS,
        };
        let (places, used) = allot(&widths(spare));
        let field = |(key, extent): (usize, &Extent)| {
            let value = places[key];
            let room_below = (value.mask() - extent.span()) / 2;
            Field {
                base: extent.range.0.wrapping_sub_unsigned(room_below),
                value,
                is_null: flags[key].then(|| places[extents.len() + key]),
            }
        };
        Self {
            fields: extents.iter().enumerate().map(field).collect(),
            words: used.len(),
        }
    }

    pub fn holds(&self, extents: &[Extent]) -> bool {
        let mut fields = self.fields.iter().zip(extents);
        fields.all(|(field, &extent)| field.holds(extent))
    }

    /// For each word, its value in each row of `keys`, which the layout holds.
    pub fn pack(&self, keys: &[Integers]) -> Vec<Vec<u64>> {
        let mut words = vec![vec![0_u64; keys[0].values.len()]; self.words];
        for (field, key) in self.fields.iter().zip(keys) {
            let Bits { word, shift, .. } = field.value;
            let (base, mask) = (field.base, field.value.mask());
            let (slots, values) = (&mut words[word][..], &key.values[..]);
            simd::vectorized(
                #[inline(always)]
                move || {
                    for (slot, value) in slots.iter_mut().zip(values) {
                        *slot |= (value.wrapping_sub(base) as u64 & mask) << shift;
                    }
                },
            );
            if let Some((valid, flag)) = key.nulls.as_ref().zip(field.is_null) {
                for row in (!valid.inner()).set_indices() {
                    words[word][row] &= !(mask << shift);
                    words[flag.word][row] |= 1 << flag.shift;
                }
            }
        }
        words
    }

    /// The keys that were packed into `words`.
    pub fn unpack<'a>(&'a self, words: &'a [Vec<u64>]) -> impl Iterator<Item = Integers> + 'a {
        self.fields.iter().map(|field| {
            let Bits { word, shift, .. } = field.value;
            let (base, mask) = (field.base, field.value.mask());
            let value = move |word: u64| base.wrapping_add_unsigned(word >> shift & mask);
            let validity = |flag: Bits| {
                let is_valid = move |word: u64| word >> flag.shift & 1 == 0;
                NullBuffer::new(test_each(&words[flag.word], is_valid))
            };
            Integers {
                values: simd::map(&words[word], value).into(),
                nulls: field
                    .is_null
                    .map(validity)
                    .filter(|nulls| nulls.null_count() > 0),
            }
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn shown(key: &Integers) -> Vec<Option<i64>> {
        let is_valid = |row| key.nulls.as_ref().is_none_or(|nulls| nulls.is_valid(row));
        let values = key.values.iter().enumerate();
        values
            .map(|(row, &value)| is_valid(row).then_some(value))
            .collect()
    }

    #[test]
    fn whatever_a_layout_holds_comes_back() {
        let mut random = fastrand::Rng::with_seed(1);
        let mut later_held = 0;
        for round in 0..6000 {
            let count = random.usize(1..6);
            let shapes: Vec<_> = (0..count)
                .map(|_| {
                    (
                        [0, i64::MAX, i64::MIN, random.i64(..)][random.usize(..4)],
                        random.u32(..=64),
                        random.u8(..4),
                    )
                })
                .collect();
            let mut key = |&(base, bits, nulls): &(i64, u32, u8)| {
                let offsets = (0..9).map(|_| random.u64(..).checked_shr(bits).unwrap_or(0));
                let values = offsets
                    .map(|offset| base.wrapping_add_unsigned(offset))
                    .collect();
                let valid: NullBuffer = (0..9).map(|_| random.u8(..3) >= nulls).collect();
                let nulls = Some(valid).filter(|valid| valid.null_count() > 0);
                Integers { values, nulls }
            };
            let batches: [Vec<Integers>; 2] =
                [(); 2].map(|()| shapes.iter().map(&mut key).collect());
            let fit = [Fit::Tight, Fit::Loose, Fit::Whole][round % 3];
            let mut extents = vec![Extent::EMPTY; count];
            let mut first = None;
            for (number, keys) in batches.iter().enumerate() {
                extents
                    .iter_mut()
                    .zip(keys)
                    .for_each(|(extent, key)| extent.widen(key));
                let layout = first.get_or_insert_with(|| Layout::new(&extents, &[true; 6], fit));
                if !layout.holds(&extents) {
                    assert!(number == 1 && fit != Fit::Whole);
                    continue;
                }
                later_held += number;
                let words = layout.pack(keys);
                for (key, unpacked) in keys.iter().zip(layout.unpack(&words)) {
                    assert_eq!(shown(&unpacked), shown(key));
                }
            }
        }
        assert!(later_held > 3000);
    }
}
