//! Grouping rows that stay where they are. The first row with a hash stands for all that have it, so no
//! key is copied, and keys are compared only for the rows that repeat a hash.

use arrow::array::UInt32Array;
use arrow::datatypes::DataType;
use tenon_compute::gather::gather_slice;
use tenon_compute::{Batch, Result};

use super::ids::{IdTable, Keys};
use crate::hash::{equal_rows, fits_a_word};

/// Whether equal values of this type are also the same, so that any may stand for the others. Two
/// floats can be 0.0 and -0.0.
pub fn has_one_form(data_type: &DataType) -> bool {
    use DataType::{BinaryView, Decimal128, Utf8View};
    matches!(data_type, Utf8View | BinaryView | Decimal128(..))
        || fits_a_word(data_type) && !data_type.is_floating()
}

pub struct ByHash {
    table: IdTable,
    /// For each group, the row that stands for it.
    pub firsts: Vec<u32>,
    hash_mask: u64,
}

struct Incoming<'a> {
    rows: &'a [u32],
    firsts: &'a mut Vec<u32>,
}

impl Keys for Incoming<'_> {
    const IS_KEPT_APART: bool = false;

    fn prefetch(&self, _: &[u32]) {}

    #[inline(always)]
    fn is_equal(&self, _: usize, _: u32) -> bool {
        true
    }

    #[inline(always)]
    fn push(&mut self, row: Option<usize>) {
        self.firsts.extend(row.map(|row| self.rows[row]));
    }
}

impl ByHash {
    /// With room for so many `groups`. With `collides`, all keys get one of two hashes.
    pub fn new(groups: usize, collides: bool) -> Self {
        let mut table = IdTable::default();
        table.reserve(groups);
        Self {
            table,
            firsts: Vec::with_capacity(groups),
            hash_mask: if collides { 1 } else { u64::MAX },
        }
    }

    pub fn bytes(&self) -> usize {
        self.table.bytes() + 4 * self.firsts.capacity()
    }

    /// The group of each of these `rows` of `keys`, which have those `hashes`. It is `None` if two
    /// different keys have one hash.
    pub fn ids(&mut self, keys: &Batch, rows: &[u32], hashes: &[u64]) -> Result<Option<Vec<u32>>> {
        let hashes: Vec<u64> = hashes.iter().map(|hash| hash & self.hash_mask).collect();
        let known = self.firsts.len();
        let firsts = &mut self.firsts;
        let ids = self
            .table
            .ids(&hashes, None, &mut Incoming { rows, firsts });
        if self.firsts.len() - known == rows.len() {
            return Ok(Some(ids));
        }
        let mut own = rows.to_vec();
        let mut firsts = gather_slice(&self.firsts, &ids);
        let mut repeats = 0;
        for place in 0..rows.len() {
            let first = firsts[place];
            own[repeats] = rows[place];
            firsts[repeats] = first;
            repeats += usize::from(first != rows[place]);
        }
        let [own, firsts] = [own, firsts].map(|rows| UInt32Array::from(rows).slice(0, repeats));
        for key in &keys.columns {
            if equal_rows(&key.select(&own), &key.select(&firsts))?.count_set_bits() < repeats {
                return Ok(None);
            }
        }
        Ok(Some(ids))
    }
}
