//! Grouping by the rows of a join's table, in the place of the columns that are drawn from them.
//!
//! Sales that are summed by a customer's name, address and phone are thus summed by one number, and each
//! customer's strings are looked at once. That is what an aggregation below the join would save. But the
//! join still sees every pair, and can warn of those that it repeats.

use std::sync::Arc;

use arrow::array::{Array, ArrayRef, AsArray, UInt32Array};
use arrow::datatypes::{DataType, UInt32Type};
use tenon_compute::gather::{gather_slice, set_indexes, test_each};
use tenon_compute::{Batch, Column, Result};

use super::by_hash::{ByHash, has_one_form};
use crate::Context;
use crate::hash::{fits_a_word, hash_keys};

const UNKNOWN: u32 = u32::MAX;

/// Keys that come as the same indexes.
struct Bundle {
    /// Their places among all keys.
    places: Vec<usize>,
    table: Batch,
    /// For each row of the table, the first that was seen with the same values.
    firsts: Vec<u32>,
    by_hash: ByHash,
    has_collided: bool,
}

pub struct Drawn {
    bundles: Vec<Bundle>,
    /// The places of the keys that are in no bundle.
    others: Vec<usize>,
    table_bytes: usize,
}

/// The indexes of `column`, if they have no NULL.
fn indexes_of(column: &Column) -> Option<&UInt32Array> {
    match column {
        Column::Indexed(_, indexes) if indexes.null_count() == 0 => Some(indexes),
        _ => None,
    }
}

fn is_drawn_by(column: &Column, indexes: &UInt32Array) -> bool {
    indexes_of(column).is_some_and(|own| own.values().ptr_eq(indexes.values()))
}

impl Bundle {
    /// The indexes of `keys`, if they are still drawn together from the same table.
    fn indexes<'a>(&self, keys: &'a [Column]) -> Option<&'a UInt32Array> {
        let indexes = indexes_of(&keys[self.places[0]])?;
        let is_same = |(&place, own): (&usize, &Column)| {
            is_drawn_by(&keys[place], indexes) && Arc::ptr_eq(keys[place].values(), own.values())
        };
        let mut columns = self.places.iter().zip(&self.table.columns);
        columns.all(is_same).then_some(indexes)
    }

    /// For each of `rows`, the row that stands for it.
    fn firsts_of(&mut self, rows: &[u32]) -> Result<Vec<u32>> {
        let mut firsts = gather_slice(&self.firsts, rows);
        let unknown = set_indexes(&test_each(&firsts, |first| first == UNKNOWN));
        if unknown.is_empty() {
            return Ok(firsts);
        }
        let mut new = gather_slice(rows, &unknown);
        new.retain(|&row| std::mem::replace(&mut self.firsts[row as usize], row) == UNKNOWN);
        let values = self.table.select(&new.clone().into());
        let hashes = hash_keys(&values.columns, values.rows)?;
        match self.by_hash.ids(&self.table, &new, &hashes)? {
            Some(ids) => {
                for (row, id) in new.into_iter().zip(ids) {
                    self.firsts[row as usize] = self.by_hash.firsts[id as usize];
                }
            }
            // These rows stand for themselves.
            None => self.has_collided = true,
        }
        for place in unknown {
            firsts[place as usize] = self.firsts[rows[place as usize] as usize];
        }
        Ok(firsts)
    }
}

impl Drawn {
    /// The bundles among the `keys` of a first batch, if there are any, and room to hold on to them.
    pub fn of(cx: &Context, keys: &[Column]) -> Option<Self> {
        let mut bundled: Vec<Vec<usize>> = Vec::new();
        for first in keys {
            // A filter's indexes point into one batch, and a small table's ids are remembered anyway.
            let is_large = first.values().len() > cx.batch_rows();
            let Some(indexes) = indexes_of(first).filter(|_| is_large) else {
                continue;
            };
            let layout = |place: usize| keys[place].values().data_type();
            let is_member = |&place: &usize| {
                is_drawn_by(&keys[place], indexes)
                    && keys[place].values().len() == first.values().len()
                    && has_one_form(layout(place))
            };
            let places: Vec<usize> = (0..keys.len()).filter(is_member).collect();
            let pays = places.len() > 1 && places.iter().any(|&place| !fits_a_word(layout(place)));
            if pays && !bundled.contains(&places) {
                bundled.push(places);
            }
        }
        let values = |&place: &usize| -> ArrayRef { keys[place].values().clone() };
        let arrays = bundled.iter().flatten().map(values);
        let table_bytes: usize = arrays.map(|array| array.get_buffer_memory_size()).sum();
        if bundled.is_empty() || table_bytes * 8 > cx.working_bytes() / cx.threads() {
            return None;
        }
        let is_other = |place: &usize| !bundled.iter().any(|places| places.contains(place));
        let others = (0..keys.len()).filter(is_other).collect();
        let bundle = |places: Vec<usize>| {
            let rows = values(&places[0]).len();
            Bundle {
                table: Batch::from_arrays(places.iter().map(values), rows),
                places,
                firsts: vec![UNKNOWN; rows],
                by_hash: ByHash::new(0, cx.execution.tuning.collides_hashes),
                has_collided: false,
            }
        };
        Some(Self {
            bundles: bundled.into_iter().map(bundle).collect(),
            others,
            table_bytes,
        })
    }

    /// The types of what [`Self::encode`] gives, for keys of these `types`.
    pub fn types(&self, types: &[DataType]) -> Vec<DataType> {
        let others = self.others.iter().map(|&place| types[place].clone());
        let rows = self.bundles.iter().map(|_| DataType::UInt32);
        rows.chain(others).collect()
    }

    /// A row's number for each bundle, and then the other keys. It is `None` if `keys` come in another
    /// way than the first did.
    pub fn encode(&mut self, keys: &[Column]) -> Result<Option<Vec<Column>>> {
        let mut encoded = Vec::new();
        for bundle in &mut self.bundles {
            let Some(indexes) = bundle.indexes(keys) else {
                return Ok(None);
            };
            let firsts = UInt32Array::from(bundle.firsts_of(indexes.values())?);
            encoded.push(Column::Flat(Arc::new(firsts)));
        }
        encoded.extend(self.others.iter().map(|&place| keys[place].clone()));
        Ok(Some(encoded))
    }

    /// The keys that were `encoded`.
    pub fn decode(&self, mut encoded: Vec<Column>) -> Vec<Column> {
        let others = encoded.split_off(self.bundles.len());
        let mut keys: Vec<(usize, Column)> = self.others.iter().copied().zip(others).collect();
        for (bundle, rows) in self.bundles.iter().zip(encoded) {
            let columns = bundle
                .table
                .select(rows.to_array().as_primitive::<UInt32Type>());
            keys.extend(bundle.places.iter().copied().zip(columns.columns));
        }
        keys.sort_by_key(|(place, _)| *place);
        keys.into_iter().map(|(_, key)| key).collect()
    }

    /// Whether two rows with the same values may stand for themselves.
    pub fn has_repeats(&self) -> bool {
        self.bundles.iter().any(|bundle| bundle.has_collided)
    }

    pub fn bytes(&self) -> usize {
        let own = |bundle: &Bundle| 4 * bundle.firsts.len() + bundle.by_hash.bytes();
        self.table_bytes + self.bundles.iter().map(own).sum::<usize>()
    }
}
