//! The groups that one thread has found, and their states.

use arrow::datatypes::DataType;
use tenon_compute::memory::Reservation;
use tenon_compute::{BATCH_ROWS, Batch, Column, Result};
use tenon_plan::Attribute;

use super::drawn::Drawn;
use super::{Call, Groups, Overflow, States, state_bytes};
use crate::Context;

/// With so many groups, a table can tell whether its rows hardly ever share one.
const TELLING_GROUPS: usize = 32_000;
/// If there seem to be more groups than this in all, they are found faster part by part.
const MAX_USEFUL_GROUPS: usize = 500_000;

pub struct Table {
    pub groups: Groups,
    /// If present, `groups` has the keys that this makes of the true ones.
    drawn: Option<Drawn>,
    key_types: Vec<DataType>,
    pub states: States,
    pub memory: Reservation,
    /// The rows that were put aside.
    pub overflow: Option<Overflow>,
    /// Whether it may grow no more.
    pub is_full: bool,
    /// How often its rows have been split.
    pub depth: u64,
    /// How many rows have been added.
    rows: usize,
    /// For each batch that brought new groups, how many there were after it.
    pub batch_ends: Vec<u32>,
}

impl Table {
    /// An empty table, whose groups are told apart by these `keys`.
    pub fn new(cx: &Context, keys: &[Attribute], calls: &[Call], depth: u64) -> Result<Self> {
        let key_types: Vec<DataType> = keys.iter().map(|key| key.data_type.to_arrow()).collect();
        let new_state = |call: &Call| call.new_state(usize::from(keys.is_empty()));
        Ok(Self {
            groups: Groups::new(&key_types, cx.execution.tuning.collides_hashes)?,
            drawn: None,
            key_types,
            states: calls.iter().map(new_state).collect(),
            memory: cx.memory.reservation(),
            overflow: None,
            is_full: false,
            depth,
            rows: 0,
            batch_ends: Vec::new(),
        })
    }

    /// How many groups there are. Without keys there is always one.
    pub fn count(&self) -> usize {
        if self.key_types.is_empty() {
            1
        } else {
            self.groups.count()
        }
    }

    /// Whether a key may have several groups, which only a merge brings together.
    pub fn has_repeats(&self) -> bool {
        self.groups.is_clustered || self.drawn.as_ref().is_some_and(Drawn::has_repeats)
    }

    /// The bytes that the table has grown by. It is counted with room to double, and to be merged.
    pub fn growth(&self) -> usize {
        let drawn = self.drawn.as_ref().map_or(0, Drawn::bytes);
        let bytes = self.groups.bytes() + drawn + state_bytes(&self.states);
        (bytes * 3 / 2).saturating_sub(self.memory.bytes())
    }

    /// The keys of the given groups.
    pub fn keys(&self, groups: impl Iterator<Item = u32>) -> Result<Vec<Column>> {
        let keys = self.groups.keys(&groups.collect::<Vec<_>>())?;
        Ok(match &self.drawn {
            Some(drawn) => drawn.decode(keys),
            None => keys,
        })
    }

    /// The group of each row that has these `keys`, unless there are none.
    pub fn ids(&mut self, cx: &Context, calls: &[Call], keys: &Batch) -> Result<Option<Vec<u32>>> {
        if keys.columns.is_empty() {
            return Ok(None);
        }
        let collides = cx.execution.tuning.collides_hashes;
        if self.depth == 0
            && self.count() == 0
            && let Some(drawn) = Drawn::of(cx, &keys.columns)
        {
            self.groups = Groups::new(&drawn.types(&self.key_types), collides)?;
            self.drawn = Some(drawn);
        }
        let encoded = match &mut self.drawn {
            Some(drawn) => drawn.encode(&keys.columns)?,
            None => None,
        };
        if encoded.is_none() && self.drawn.is_some() {
            self.use_true_keys(calls, collides)?;
        }
        let known = self.count();
        let ids = self.groups.ids(encoded.as_ref().unwrap_or(&keys.columns))?;
        if self.depth == 0 && self.count() > known {
            self.groups.forget_if_clustered(&ids, known);
            self.batch_ends.push(self.count() as u32);
        }
        Ok(Some(ids))
    }

    /// Numbers the groups anew, for rows that are no longer drawn from the same arrays.
    fn use_true_keys(&mut self, calls: &[Call], collides: bool) -> Result<()> {
        let mut groups = Groups::new(&self.key_types, collides)?;
        let mut states: States = calls.iter().map(|call| call.new_state(0)).collect();
        for range in self.groups.ranges(BATCH_ROWS) {
            let into = groups.ids(&self.keys(range.clone())?)?;
            let from: Vec<u32> = range.collect();
            merge_states(&mut states, groups.count(), &self.states, &from, &into)?;
        }
        self.batch_ends = vec![groups.count() as u32];
        self.groups = groups;
        self.states = states;
        self.drawn = None;
        Ok(())
    }

    /// Adds the rows of `batch` to the groups with these `ids`.
    pub fn update(&mut self, calls: &[Call], batch: &Batch, ids: Option<&[u32]>) -> Result<()> {
        self.rows += batch.rows;
        let count = self.count();
        for (call, state) in calls.iter().zip(&mut self.states) {
            state.grow(count);
            call.update(&mut **state, batch, ids)?;
        }
        Ok(())
    }

    /// Adds the given `groups` of `source` to those with these `keys`.
    pub fn absorb(&mut self, keys: &[Column], source: &Table, groups: &[u32]) -> Result<()> {
        debug_assert!(self.drawn.is_none());
        let into = if keys.is_empty() {
            vec![0]
        } else {
            self.groups.ids(keys)?
        };
        let count = self.count();
        merge_states(&mut self.states, count, &source.states, groups, &into)
    }

    pub fn is_drawn(&self) -> bool {
        self.drawn.is_some()
    }

    /// Whether so few rows have repeated a group that there must be very many. Of `n` rows drawn
    /// from `g` groups, about `n² / 2g` do.
    pub fn is_futile(&self) -> bool {
        let count = self.count();
        self.depth == 0
            && (TELLING_GROUPS..=self.rows).contains(&count)
            && count * 10 > self.rows * 9
            && (self.rows - count) * 2 * MAX_USEFUL_GROUPS < self.rows * self.rows
    }
}

/// Adds group `from[i]` of `others` to group `into[i]` of `states`, which then have `count` groups.
pub fn merge_states(
    states: &mut States,
    count: usize,
    others: &States,
    from: &[u32],
    into: &[u32],
) -> Result<()> {
    for (state, other) in states.iter_mut().zip(others) {
        state.grow(count);
        state.merge(&**other, from, into)?;
    }
    Ok(())
}
