//! The index of a join on membership or on a prefix.
//!
//! Each row has *terms*: its value, its array's elements, or its text's starts. Two rows can match only
//! if they share one. The matcher tests the whole condition, so a term's hash is enough.

use std::collections::BTreeSet;
use std::sync::Arc;

use arrow::array::{Array, ArrayRef, AsArray, Int64Array};
use tenon_compute::interrupt::checkpoint_at;
use tenon_compute::{BATCH_ROWS, Batch, Column, Error, Result};
use tenon_plan::Projection;

use super::Runs;
use super::hash_table::{HashTable, KeyEncoder};
use crate::Flow;
use crate::hash::{as_bytes, hash_bytes, hash_keys};

/// A longer prefix is cut to this, which bounds the terms of a text.
const MAX_PREFIX_BYTES: usize = 256;

/// Which terms a value has.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Terms {
    Value,
    Elements,
    /// The text, as a prefix.
    Prefix,
    /// What comes before the first special character of a `LIKE` pattern.
    PatternStart,
    /// The text's start at each length that a prefix of the build side has.
    Starts,
}

/// The value of a build row and of a probe row, each with the terms that it has.
pub struct TermCondition {
    pub build: (Projection, Terms),
    pub probe: (Projection, Terms),
}

/// Terms in the order of their rows.
#[derive(Default)]
struct Listed {
    rows: Vec<u32>,
    hashes: Vec<i64>,
}

impl Listed {
    fn push(&mut self, row: usize, hash: u64) {
        checkpoint_at(self.rows.len());
        self.rows.push(row as u32);
        self.hashes.push(hash as i64);
    }

    /// The terms of `values`. It adds the lengths of prefixes to `lengths`, or reads them there.
    fn of(values: &ArrayRef, terms: Terms, lengths: &mut BTreeSet<usize>) -> Result<Self> {
        let mut listed = Self::default();
        let present = (0..values.len()).filter(|&row| values.is_valid(row));
        let hashes = |array: &ArrayRef| hash_keys([&Column::Flat(array.clone())], array.len());
        if terms == Terms::Value {
            let hashes = hashes(values)?;
            present.for_each(|row| listed.push(row, hashes[row]));
        } else if terms == Terms::Elements {
            let lists = values.as_list::<i32>();
            let offsets = lists.value_offsets();
            let first = offsets[0] as usize;
            let elements = lists
                .values()
                .slice(first, offsets[lists.len()] as usize - first);
            let hashes = hashes(&elements)?;
            for row in present {
                let own = offsets[row] as usize - first..offsets[row + 1] as usize - first;
                own.filter(|&place| elements.is_valid(place))
                    .for_each(|place| listed.push(row, hashes[place]));
            }
        } else {
            let texts = as_bytes(values).ok_or_else(|| Error::internal("A prefix is no text."))?;
            present.for_each(|row| listed.push_text(row, texts.value(row), terms, lengths));
        }
        Ok(listed)
    }

    fn push_text(&mut self, row: usize, text: &[u8], terms: Terms, lengths: &mut BTreeSet<usize>) {
        if terms == Terms::Starts {
            return lengths
                .range(..=text.len())
                .for_each(|&length| self.push(row, hash_bytes(&text[..length])));
        }
        let is_plain = |byte: &&u8| terms == Terms::Prefix || !b"%_\\".contains(byte);
        let length = text
            .iter()
            .take(MAX_PREFIX_BYTES)
            .take_while(is_plain)
            .count();
        lengths.insert(length);
        self.push(row, hash_bytes(&text[..length]));
    }

    fn take_keys(&mut self) -> Batch {
        let hashes: ArrayRef = Arc::new(Int64Array::from(std::mem::take(&mut self.hashes)));
        Batch::from_arrays([hashes], self.rows.len())
    }
}

pub struct TermIndex<'a> {
    condition: &'a TermCondition,
    table: HashTable,
    /// The build row at each of the table's places.
    rows: Vec<u32>,
    prefix_lengths: BTreeSet<usize>,
}

impl<'a> TermIndex<'a> {
    pub fn new(condition: &'a TermCondition, build: &Batch, collides: bool) -> Result<Self> {
        let (value, terms) = &condition.build;
        let mut prefix_lengths = BTreeSet::new();
        let mut listed = Listed::of(
            &value.evaluate(build)?.columns[0].to_array(),
            *terms,
            &mut prefix_lengths,
        )?;
        let keys = listed.take_keys();
        let (table, order) =
            HashTable::new(&keys, KeyEncoder::new(&keys, &[false], collides), true)?;
        let rows = match order {
            Some(order) => order
                .iter()
                .map(|&term| listed.rows[term as usize])
                .collect(),
            None => listed.rows,
        };
        Ok(Self {
            condition,
            table,
            rows,
            prefix_lengths,
        })
    }

    /// The most rows that share a term.
    pub fn longest_run(&self) -> u32 {
        self.table.longest_run
    }

    pub fn bytes(&self) -> usize {
        self.table.bytes() + size_of_val(&self.rows[..])
    }

    /// The values whose terms are looked up, for `probe`.
    pub fn values(&self, probe: &Batch) -> Result<ArrayRef> {
        Ok(self.condition.probe.0.evaluate(probe)?.columns[0].to_array())
    }

    pub fn find(&self, values: &ArrayRef, emit: &mut dyn FnMut(Runs) -> Flow) -> Flow {
        let mut listed = Listed::of(
            values,
            self.condition.probe.1,
            &mut self.prefix_lengths.clone(),
        )?;
        let found = self.table.find(&listed.take_keys())?;
        let row_of = |run: usize| listed.rows[found.probe[run] as usize];
        let numbers: Vec<usize> = (0..found.probe.len()).collect();
        let mut runs = Runs::default();
        let mut partners: Vec<u32> = Vec::new();
        for own in numbers.chunk_by(|&a, &b| row_of(a) == row_of(b)) {
            partners.clear();
            for &run in own {
                let length = found.lengths.as_ref().map_or(1, |lengths| lengths[run]);
                partners.extend(&self.rows[found.starts[run] as usize..][..length as usize]);
            }
            // Two rows may share several terms.
            partners.sort_unstable();
            partners.dedup();
            for &partner in &partners {
                runs.push(
                    row_of(own[0]) as usize,
                    partner as usize..partner as usize + 1,
                );
                if runs.probe.len() == BATCH_ROWS {
                    emit(std::mem::take(&mut runs))?;
                }
            }
        }
        emit(runs)
    }
}
