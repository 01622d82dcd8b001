//! Numbering the groups of `GROUP BY`.
//!
//! Each key becomes an integer: its own, or the id that an interner gives it. The integers of all keys
//! are packed into words, and the words are numbered.

use std::ops::Range;
use std::sync::Arc;

use arrow::array::{Array, ArrayData, ArrayRef, BooleanArray};
use arrow::buffer::Buffer;
use arrow::datatypes::DataType;
use tenon_compute::gather::{gather_slice, test_each};
use tenon_compute::interrupt::checkpoint;
use tenon_compute::{BATCH_ROWS, Column, Result, simd};

use super::by_index::ByIndex;
use super::interned::Interned;
use super::packing::{Extent, Fit, Integers, Layout};
use super::words::WordIds;
use crate::hash::{fits_a_word, key_integers};

/// So many groups stay in the cache, and are packed anew in no time.
const CACHED_GROUPS: usize = 8192;
/// After packing more groups anew so often, layouts leave room, and after that give each key a word.
const MAX_TIGHT_PACKINGS: usize = 4;
const MAX_REPACKINGS: usize = 8;
/// An array with a slot for each word is used if it is this small, or has few slots for each group.
const FEW_SLOTS: usize = 1 << 14;
const SLOTS_FOR_A_GROUP: usize = 16;

pub struct Groups {
    types: Vec<DataType>,
    /// For each key that does not fit a word.
    interned: Vec<Option<Interned>>,
    extents: Vec<Extent>,
    layout: Layout,
    words: WordIds,
    repackings: usize,
    hash_mask: u64,
    by_index: ByIndex,
    /// Whether old groups have been forgotten, so that a key may have several.
    pub is_clustered: bool,
}

fn array_of(data_type: &DataType, Integers { values, nulls }: Integers) -> Result<ArrayRef> {
    let rows = values.len();
    let buffer = match data_type.primitive_width() {
        None => {
            let truths = test_each(&values, |value| value != 0);
            return Ok(Arc::new(BooleanArray::new(truths, nulls)));
        }
        Some(1) => Buffer::from_vec(simd::map(&values, |value| value as u8)),
        Some(2) => Buffer::from_vec(simd::map(&values, |value| value as u16)),
        Some(4) => Buffer::from_vec(simd::map(&values, |value| value as u32)),
        Some(_) => values.into_inner(),
    };
    let data = ArrayData::builder(data_type.clone()).len(rows);
    Ok(arrow::array::make_array(
        data.add_buffer(buffer).nulls(nulls).build()?,
    ))
}

impl Groups {
    /// With `collides`, keys that are hashed get one of two hashes.
    pub fn new(types: &[DataType], collides: bool) -> Result<Self> {
        let interned = |data_type| (!fits_a_word(data_type)).then(|| Interned::new(data_type));
        let hash_mask = if collides { 1 } else { u64::MAX };
        Ok(Self {
            types: types.to_vec(),
            interned: types
                .iter()
                .map(|key| interned(key).transpose())
                .collect::<Result<_>>()?,
            extents: vec![Extent::EMPTY; types.len()],
            layout: Layout::new(&[], &[], Fit::Tight),
            words: WordIds::new(1, None, hash_mask),
            repackings: 0,
            hash_mask,
            by_index: ByIndex::default(),
            is_clustered: false,
        })
    }

    /// The interner whose ids are the groups' own, where there is no other key.
    fn only_interned(&self) -> Option<&Interned> {
        match self.interned.as_slice() {
            [only] => only.as_ref(),
            _ => None,
        }
    }

    pub fn count(&self) -> usize {
        self.only_interned()
            .map_or(self.words.count(), Interned::count)
    }

    pub fn bytes(&self) -> usize {
        let interned: usize = self.interned.iter().flatten().map(Interned::bytes).sum();
        self.by_index.bytes() + self.words.bytes() + interned
    }

    /// The group of each row. New groups get the next numbers.
    pub fn ids(&mut self, columns: &[Column]) -> Result<Vec<u32>> {
        if let [Some(only)] = self.interned.as_mut_slice() {
            return only.ids(&columns[0], self.hash_mask);
        }
        let mut by_index = std::mem::take(&mut self.by_index);
        let ids = by_index.ids(columns, |columns| self.number(columns));
        self.by_index = by_index;
        ids
    }

    /// Where equal keys come together, as in a file that is sorted by them, old groups get no more
    /// rows. Forgetting them keeps the table in the cache. `ids` are the last batch's, whose new
    /// groups start at `first_new`.
    pub fn forget_if_clustered(&mut self, ids: &[u32], first_new: usize) {
        let is_clustered = || {
            4 * (self.count() - first_new) < 3 * ids.len()
                && 50 * ids.iter().filter(|&&id| (id as usize) < first_new).count() < ids.len()
        };
        if self.words.held() > CACHED_GROUPS && is_clustered() {
            self.words.forget();
            self.is_clustered = true;
        }
    }

    fn number(&mut self, columns: &[Column]) -> Result<Vec<u32>> {
        let mut keys = Vec::with_capacity(columns.len());
        for ((column, interned), extent) in columns
            .iter()
            .zip(&mut self.interned)
            .zip(&mut self.extents)
        {
            if let Some(interned) = interned {
                let values = simd::map(&interned.ids(column, self.hash_mask)?, i64::from).into();
                keys.push(Integers {
                    values,
                    nulls: None,
                });
                *extent = Extent::of_ids(interned.count());
                continue;
            }
            let array = column.to_array();
            let key = Integers {
                values: key_integers(&array).expect("a key that is not interned fits a word"),
                nulls: array
                    .nulls()
                    .filter(|valid| valid.null_count() > 0)
                    .cloned(),
            };
            extent.widen(&key);
            keys.push(key);
        }
        let direct_bits = self.direct_bits();
        let becomes_direct = direct_bits.is_some() && !self.words.is_direct();
        if self.count() == 0 || becomes_direct || !self.layout.holds(&self.extents) {
            self.repack(direct_bits);
        }
        Ok(self.words.ids(&self.layout.pack(&keys)))
    }

    /// The bits of all keys together, if they are so few that an array can number them.
    fn direct_bits(&self) -> Option<u32> {
        let bits: u32 = self.extents.iter().map(|extent| extent.bits()).sum();
        let slots = FEW_SLOTS.max(self.count() * SLOTS_FOR_A_GROUP);
        let may_change = !self.is_clustered && self.repackings < MAX_TIGHT_PACKINGS;
        (may_change && bits <= slots.ilog2().min(u32::BITS - 1)).then_some(bits)
    }

    /// Moves the groups to a layout that holds the extents. They keep their ids.
    fn repack(&mut self, direct_bits: Option<u32>) {
        let fit = match direct_bits {
            Some(_) => Fit::Tight,
            None if self.repackings < MAX_REPACKINGS => Fit::Loose,
            None => Fit::Whole,
        };
        self.repackings += usize::from(self.count() > CACHED_GROUPS);
        let may_be_null: Vec<bool> = self.interned.iter().map(Option::is_none).collect();
        let layout = Layout::new(&self.extents, &may_be_null, fit);
        let mut words = WordIds::new(layout.words, direct_bits, self.hash_mask);
        for groups in self.ranges(BATCH_ROWS) {
            let packed = layout.pack(&self.integers(&groups.collect::<Vec<_>>()));
            if self.is_clustered {
                words
                    .kept
                    .iter_mut()
                    .zip(packed)
                    .for_each(|(kept, more)| kept.extend(more));
            } else {
                words.ids(&packed);
            }
        }
        if self.is_clustered {
            words.forget();
        }
        self.layout = layout;
        self.words = words;
    }

    fn integers(&self, groups: &[u32]) -> Vec<Integers> {
        checkpoint();
        let kept = self.words.kept.iter();
        let words: Vec<Vec<u64>> = kept.map(|words| gather_slice(words, groups)).collect();
        self.layout.unpack(&words).collect()
    }

    /// The keys of the given groups.
    pub fn keys(&self, groups: &[u32]) -> Result<Vec<Column>> {
        if let Some(only) = self.only_interned() {
            checkpoint();
            return Ok(vec![only.values(groups, &self.types[0])?.into()]);
        }
        let column =
            |((key, interned), data_type): ((Integers, &Option<Interned>), _)| match interned {
                Some(interned) => {
                    interned.column(simd::map(&key.values, |id| id as u32), data_type)
                }
                None => array_of(data_type, key).map(Column::Flat),
            };
        let keys = self.integers(groups).into_iter().zip(&self.interned);
        keys.zip(&self.types).map(column).collect()
    }

    /// All groups, in ranges of at most `size`.
    pub fn ranges(&self, size: usize) -> impl Iterator<Item = Range<u32>> + use<> {
        let count = self.count();
        (0..count)
            .step_by(size)
            .map(move |start| start as u32..count.min(start + size) as u32)
    }
}
