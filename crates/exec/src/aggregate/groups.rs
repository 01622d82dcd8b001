//! Numbering the groups of `GROUP BY`.
//!
//! Each key becomes a few bits: an integer its own, anything else the id that an interner gives it.
//! The bits of all keys are packed into words, and the words are numbered.

use std::ops::Range;
use std::sync::{Arc, OnceLock};

use arrow::array::{Array, ArrayData, ArrayRef, BinaryViewArray, BooleanArray, StringViewArray};
use arrow::buffer::{Buffer, NullBuffer};
use arrow::datatypes::DataType;
use arrow::row::{RowConverter, SortField};

use tenon_compute::gather::{PREFETCH_DISTANCE, prefetch};
use tenon_compute::interrupt::checkpoint;
use tenon_compute::{Column, Result, compare};

use super::by_index::ByIndex;
use super::ids::{IdTable, Keys};
use super::interner::Interner;
use crate::hash::{as_bytes, combine, fits_a_word, key_integers};

/// Some bits of a group's words.
#[derive(Clone, Copy)]
struct Bits {
    word: usize,
    shift: u32,
    mask: u64,
}

struct Interned {
    interner: Interner,
    /// For types other than strings, whose values it turns into bytes and back.
    converter: Option<RowConverter>,
    by_index: ByIndex,
    /// All values, made when the groups are first read.
    dictionary: OnceLock<ArrayRef>,
}

struct Key {
    data_type: DataType,
    value: Bits,
    /// For an integer among other keys. A single key's NULL is the table's, and an interner has its
    /// own.
    is_null: Option<Bits>,
    interned: Option<Interned>,
}

pub struct Groups {
    keys: Vec<Key>,
    table: IdTable,
    /// For each word, its value in each group.
    words: Vec<Vec<u64>>,
    hash_mask: u64,
    by_index: ByIndex,
    /// Whether a key may have several groups, which only a merge brings together.
    pub has_repeats: bool,
}

struct Incoming<'a, const IS_HASHED: bool> {
    rows: &'a [Vec<u64>],
    kept: &'a mut [Vec<u64>],
}

impl<const IS_HASHED: bool> Keys for Incoming<'_, IS_HASHED> {
    const IS_KEPT_APART: bool = IS_HASHED;

    #[inline(always)]
    fn prefetch(&self, ahead: &[u32]) {
        if let Some(&id) = ahead.get(PREFETCH_DISTANCE) {
            self.kept
                .iter()
                .for_each(|words| prefetch(words, id as usize));
        }
    }

    #[inline(always)]
    fn is_equal(&self, row: usize, id: u32) -> bool {
        !IS_HASHED
            || self
                .rows
                .iter()
                .zip(&*self.kept)
                .all(|(rows, kept)| rows[row] == kept[id as usize])
    }

    #[inline(always)]
    fn push(&mut self, row: Option<usize>) {
        self.rows
            .iter()
            .zip(&mut *self.kept)
            .for_each(|(rows, kept)| kept.push(row.map_or(0, |row| rows[row])));
    }
}

impl Interned {
    fn ids(&mut self, column: &Column, hash_mask: u64) -> Result<Vec<u32>> {
        let Self {
            interner,
            converter,
            by_index,
            dictionary,
        } = self;
        dictionary.take();
        by_index.ids(std::slice::from_ref(column), |columns| {
            let is_constant = matches!(columns[0], Column::Constant(..));
            let array = if is_constant {
                columns[0].values().clone()
            } else {
                columns[0].to_array()
            };
            let bytes = match converter {
                Some(converter) => BinaryViewArray::from_iter_values(
                    converter
                        .convert_columns(&[compare::normalize(&array)])?
                        .iter()
                        .map(|row| row.data()),
                ),
                None => {
                    as_bytes(&array).expect("a key without a converter is a string or a binary")
                }
            };
            let ids = interner.ids(&bytes, hash_mask);
            Ok(if is_constant {
                ids.repeat(columns[0].rows())
            } else {
                ids
            })
        })
    }

    /// The values with these ids. Few values for many groups come as a dictionary, which is cheaper
    /// to hash and group.
    fn column(
        &self,
        ids: impl ExactSizeIterator<Item = u32> + Clone,
        data_type: &DataType,
    ) -> Result<Column> {
        let count = self.interner.table.count();
        if count > ids.len() / 2 {
            return self.values(ids, data_type).map(Column::Flat);
        }
        let all = self
            .dictionary
            .get()
            .cloned()
            .map_or_else(|| self.values(0..count as u32, data_type), Ok)?;
        Ok(Column::Indexed(
            self.dictionary.get_or_init(|| all).clone(),
            ids.collect::<Vec<u32>>().into(),
        ))
    }

    fn values(
        &self,
        ids: impl ExactSizeIterator<Item = u32> + Clone,
        data_type: &DataType,
    ) -> Result<ArrayRef> {
        let bytes = self.interner.values(ids);
        let Some(converter) = &self.converter else {
            return Ok(if *data_type == DataType::Utf8View {
                Arc::new(as_text(bytes))
            } else {
                Arc::new(bytes)
            });
        };
        let parser = converter.parser();
        Ok(converter
            .convert_rows(bytes.iter().flatten().map(|row| parser.parse(row)))?
            .swap_remove(0))
    }
}

#[allow(unsafe_code)]
fn as_text(interned: BinaryViewArray) -> StringViewArray {
    // SAFETY: the interner of a string key holds only copies of whole strings.
    unsafe { interned.to_string_view_unchecked() }
}

fn array_of_integers(
    data_type: &DataType,
    values: impl ExactSizeIterator<Item = u64>,
    nulls: Option<NullBuffer>,
) -> Result<ArrayRef> {
    let rows = values.len();
    let buffer = match data_type.primitive_width() {
        None => {
            return Ok(Arc::new(BooleanArray::new(
                values.map(|value| value != 0).collect(),
                nulls,
            )));
        }
        Some(1) => Buffer::from_vec(values.map(|value| value as u8).collect::<Vec<_>>()),
        Some(2) => Buffer::from_vec(values.map(|value| value as u16).collect::<Vec<_>>()),
        Some(4) => Buffer::from_vec(values.map(|value| value as u32).collect::<Vec<_>>()),
        Some(_) => Buffer::from_vec(values.collect::<Vec<_>>()),
    };
    Ok(arrow::array::make_array(
        ArrayData::builder(data_type.clone())
            .len(rows)
            .add_buffer(buffer)
            .nulls(nulls)
            .build()?,
    ))
}

impl Groups {
    /// With `collides`, keys that are hashed get one of two hashes.
    pub fn new(types: &[DataType], collides: bool) -> Result<Self> {
        let mut used: Vec<u32> = Vec::new();
        let mut allot = |bits: u32| {
            let word = used
                .iter()
                .position(|used| used + bits <= 64)
                .unwrap_or(used.len());
            used.resize(used.len().max(word + 1), 0);
            used[word] += bits;
            Bits {
                word,
                shift: used[word] - bits,
                mask: u64::MAX >> (64 - bits),
            }
        };
        let mut keys = Vec::new();
        for data_type in types.iter().cloned() {
            keys.push(if fits_a_word(&data_type) {
                let value = allot(
                    data_type
                        .primitive_width()
                        .map_or(1, |width| 8 * width as u32),
                );
                Key {
                    data_type,
                    value,
                    is_null: (types.len() > 1).then(|| allot(1)),
                    interned: None,
                }
            } else {
                let is_text = matches!(data_type, DataType::Utf8View | DataType::BinaryView);
                let converter = if is_text {
                    None
                } else {
                    Some(RowConverter::new(vec![SortField::new(data_type.clone())])?)
                };
                Key {
                    data_type,
                    value: allot(32),
                    is_null: None,
                    interned: Some(Interned {
                        interner: Interner::default(),
                        converter,
                        by_index: ByIndex::default(),
                        dictionary: OnceLock::new(),
                    }),
                }
            });
        }
        Ok(Self {
            keys,
            table: IdTable::default(),
            words: vec![Vec::new(); used.len()],
            hash_mask: if collides { 1 } else { u64::MAX },
            by_index: ByIndex::default(),
            has_repeats: false,
        })
    }

    /// The interner whose ids are the groups' own, where there is no other key.
    fn only_interned(&self) -> Option<&Interned> {
        if let [key] = self.keys.as_slice() {
            key.interned.as_ref()
        } else {
            None
        }
    }

    pub fn count(&self) -> usize {
        self.only_interned()
            .map_or(&self.table, |only| &only.interner.table)
            .count()
    }

    pub fn bytes(&self) -> usize {
        let interned = self
            .keys
            .iter()
            .filter_map(|key| key.interned.as_ref())
            .map(|interned| interned.interner.bytes() + interned.by_index.bytes());
        self.by_index.bytes()
            + self.table.bytes()
            + self
                .words
                .iter()
                .map(|words| words.capacity() * 8)
                .chain(interned)
                .sum::<usize>()
    }

    /// Makes room for `more` groups, whose keys are as varied as those of `sample`.
    pub fn reserve(&mut self, more: usize, sample: &Self) {
        if self.only_interned().is_none() {
            self.table.reserve(more);
        }
        for (key, sampled) in self.keys.iter_mut().zip(&sample.keys) {
            if let Some((own, sampled)) = key.interned.as_mut().zip(sampled.interned.as_ref()) {
                let values = sampled.interner.table.count();
                own.interner
                    .table
                    .reserve(more * values / sample.count().max(1));
            }
        }
    }

    /// The group of each row. New groups get the next numbers.
    pub fn ids(&mut self, columns: &[Column]) -> Result<Vec<u32>> {
        if let [
            Key {
                interned: Some(only),
                ..
            },
        ] = self.keys.as_mut_slice()
        {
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
        const CACHED_GROUPS: usize = 8192;
        let is_clustered = || {
            4 * (self.count() - first_new) < 3 * ids.len()
                && 50 * ids.iter().filter(|&&id| (id as usize) < first_new).count() < ids.len()
        };
        if self.table.held() > CACHED_GROUPS && is_clustered() {
            self.table.forget();
            self.has_repeats = true;
        }
    }

    fn number(&mut self, columns: &[Column]) -> Result<Vec<u32>> {
        let rows = columns[0].rows();
        let mut words = vec![vec![0_u64; rows]; self.words.len()];
        let mut only_validity = None;
        for (key, column) in self.keys.iter_mut().zip(columns) {
            let Bits { word, shift, mask } = key.value;
            if let Some(interned) = &mut key.interned {
                words[word]
                    .iter_mut()
                    .zip(interned.ids(column, self.hash_mask)?)
                    .for_each(|(word, id)| *word |= u64::from(id) << shift);
                continue;
            }
            let array = column.to_array();
            let values = key_integers(&array).expect("a key that is not interned fits a word");
            words[word]
                .iter_mut()
                .zip(values.iter())
                .for_each(|(word, &value)| *word |= (value as u64 & mask) << shift);
            match (
                array.nulls().filter(|valid| valid.null_count() > 0),
                key.is_null,
            ) {
                (Some(valid), Some(flag)) => (!valid.inner()).set_indices().for_each(|row| {
                    words[word][row] &= !(mask << shift);
                    words[flag.word][row] |= 1 << flag.shift;
                }),
                (valid, None) => only_validity = valid.cloned(),
                (None, _) => {}
            }
        }
        if let [only] = words.as_slice() {
            return Ok(self.table.ids(
                only,
                only_validity.as_ref(),
                &mut Incoming::<false> {
                    rows: &words,
                    kept: &mut self.words,
                },
            ));
        }
        let mut hashes = words[0].clone();
        words[1..].iter().for_each(|words| {
            hashes
                .iter_mut()
                .zip(words)
                .for_each(|(hash, &word)| *hash = combine(*hash, word) & self.hash_mask)
        });
        Ok(self.table.ids(
            &hashes,
            None,
            &mut Incoming::<true> {
                rows: &words,
                kept: &mut self.words,
            },
        ))
    }

    /// The keys of the given groups.
    pub fn keys(&self, groups: impl ExactSizeIterator<Item = u32> + Clone) -> Result<Vec<Column>> {
        checkpoint();
        if let Some(only) = self.only_interned() {
            return Ok(vec![only.values(groups, &self.keys[0].data_type)?.into()]);
        }
        let read = |bits: Bits| {
            groups
                .clone()
                .map(move |group| self.words[bits.word][group as usize] >> bits.shift & bits.mask)
        };
        let values = |key: &Key| match &key.interned {
            Some(interned) => interned.column(read(key.value).map(|id| id as u32), &key.data_type),
            None => {
                let flagged = key.is_null.map(|flag| {
                    read(flag)
                        .map(|is_null| is_null == 0)
                        .collect::<NullBuffer>()
                });
                let nulls = flagged.or_else(|| {
                    self.table
                        .null_id
                        .map(|null| groups.clone().map(|group| group != null).collect())
                });
                array_of_integers(
                    &key.data_type,
                    read(key.value),
                    nulls.filter(|nulls| nulls.null_count() > 0),
                )
                .map(Column::Flat)
            }
        };
        self.keys.iter().map(values).collect()
    }

    /// All groups, in ranges of at most `size`.
    pub fn ranges(&self, size: usize) -> impl Iterator<Item = Range<u32>> + use<> {
        let count = self.count();
        (0..count)
            .step_by(size)
            .map(move |start| start as u32..count.min(start + size) as u32)
    }
}
