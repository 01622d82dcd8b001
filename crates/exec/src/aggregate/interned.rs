//! A key that does not fit a word, as the ids of its distinct values.

use std::sync::{Arc, OnceLock};

use arrow::array::{ArrayRef, BinaryViewArray, StringViewArray};
use arrow::datatypes::DataType;
use arrow::row::{RowConverter, SortField};
use tenon_compute::{Column, Result, compare};

use super::by_index::ByIndex;
use super::interner::Interner;
use crate::hash::as_bytes;

pub struct Interned {
    interner: Interner,
    /// For types other than strings, whose values it turns into bytes and back.
    converter: Option<RowConverter>,
    by_index: ByIndex,
    /// All values, made when the groups are first read.
    dictionary: OnceLock<ArrayRef>,
}

impl Interned {
    pub fn new(data_type: &DataType) -> Result<Self> {
        let is_text = matches!(data_type, DataType::Utf8View | DataType::BinaryView);
        let converter = || RowConverter::new(vec![SortField::new(data_type.clone())]);
        Ok(Self {
            interner: Interner::default(),
            converter: (!is_text).then(converter).transpose()?,
            by_index: ByIndex::default(),
            dictionary: OnceLock::new(),
        })
    }

    pub fn count(&self) -> usize {
        self.interner.table.count()
    }

    pub fn bytes(&self) -> usize {
        self.interner.bytes() + self.by_index.bytes()
    }

    /// The id of each row. New values get the next numbers.
    pub fn ids(&mut self, column: &Column, hash_mask: u64) -> Result<Vec<u32>> {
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
    pub fn column(&self, ids: Vec<u32>, data_type: &DataType) -> Result<Column> {
        let count = self.count();
        if count > ids.len() / 2 {
            return self.values(&ids, data_type).map(Column::Flat);
        }
        let every = || self.values(&(0..count as u32).collect::<Vec<_>>(), data_type);
        let all = self.dictionary.get().cloned().map_or_else(every, Ok)?;
        let values = self.dictionary.get_or_init(|| all).clone();
        Ok(Column::Indexed(values, ids.into()))
    }

    pub fn values(&self, ids: &[u32], data_type: &DataType) -> Result<ArrayRef> {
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
