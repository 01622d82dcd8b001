//! Aggregating by several sets of keys, as for `ROLLUP`. Rows are first aggregated by all keys
//! together. Each set then takes the groups of the one before it, if that has all its keys.

use rayon::prelude::*;
use tenon_compute::{BATCH_ROWS, Batch, Column, Result};
use tenon_plan::Projection;

use super::{Aggregate, HEAVY_BYTES, Table};
use crate::filter::KeyFilter;
use crate::{Context, Flow, Operator, Sink};

/// The finest groups are passed on when there are so many.
const MAX_FINEST_GROUPS: usize = 1 << 17;

pub struct Set {
    /// Its keys, of the input's first columns.
    pub keys: Projection,
    /// Which of those columns they read.
    pub reads: Vec<bool>,
}

impl Set {
    fn has_keys_of(&self, other: &Self) -> bool {
        self.reads
            .iter()
            .zip(&other.reads)
            .all(|(own, other)| own >= other)
    }
}

pub struct GroupingSets {
    /// How many of the input's first columns the keys are made of.
    pub width: usize,
    pub sets: Vec<Set>,
    /// It finds a set's keys after the input's columns.
    pub aggregate: Aggregate,
}

/// One thread's groups.
struct Share {
    /// Absent once memory has run out.
    finest: Option<Table>,
    of_sets: Table,
}

/// Adds all groups of `source` to `target`, under what `rekey` makes of their keys.
fn add_groups(
    target: &mut Table,
    source: &Table,
    rekey: impl Fn(Batch) -> Result<Vec<Column>>,
) -> Result<()> {
    for range in source.groups.ranges(BATCH_ROWS) {
        let keys = Batch {
            columns: source.keys(range.clone())?,
            rows: range.len(),
        };
        target.absorb(&rekey(keys)?, source, &range.collect::<Vec<_>>())?;
    }
    Ok(())
}

impl GroupingSets {
    fn new_finest(&self, cx: &Context) -> Result<Table> {
        let keys = &cx.node.inputs[0].layout[..self.width];
        Table::new(cx, keys, &self.aggregate.calls, 0)
    }

    fn add(&self, cx: &Context, share: &mut Share, batch: &Batch) -> Result<()> {
        let Some(finest) = &mut share.finest else {
            for set in &self.sets {
                let mut copy = batch.clone();
                copy.columns.extend(set.keys.evaluate(batch)?.columns);
                self.aggregate.add(cx, &mut share.of_sets, &copy)?;
            }
            return Ok(());
        };
        let ids = finest.groups.ids(&batch.columns[..self.width])?;
        finest.update(&self.aggregate.calls, batch, Some(&ids))?;
        let growth = finest.growth();
        // Each set may get a copy of the states, and cannot refuse it.
        let has_room = cx.try_reserve(&mut finest.memory, growth)
            && finest.memory.bytes() * self.sets.len()
                < cx.working_bytes().max(HEAVY_BYTES) / cx.threads();
        if !has_room || finest.groups.count() > MAX_FINEST_GROUPS {
            self.pass_on(cx, share)?;
            if share.of_sets.overflow.is_none() {
                share.finest = Some(self.new_finest(cx)?);
            }
        }
        Ok(())
    }

    /// The groups of `source`, with NULL in the columns that `set` does not read.
    fn coarsened(&self, cx: &Context, source: &Table, set: &Set) -> Result<Table> {
        let mut table = self.new_finest(cx)?;
        add_groups(&mut table, source, |mut keys| {
            for (column, _) in keys
                .columns
                .iter_mut()
                .zip(&set.reads)
                .filter(|(_, is_read)| !**is_read)
            {
                *column = Column::nulls(column.values().data_type(), keys.rows);
            }
            Ok(keys.columns)
        })?;
        Ok(table)
    }

    /// Adds the finest groups to those of each set.
    fn pass_on(&self, cx: &Context, share: &mut Share) -> Result<()> {
        let Some(finest) = share.finest.take() else {
            return Ok(());
        };
        let mut finer: Option<Table> = None;
        for (number, set) in self.sets.iter().enumerate() {
            let feeds_next = self
                .sets
                .get(number + 1)
                .is_some_and(|next| set.has_keys_of(next));
            let mut own = finer.take();
            if feeds_next && set.reads.contains(&false) {
                own = Some(self.coarsened(cx, own.as_ref().unwrap_or(&finest), set)?);
            }
            let keys_of_set = |columns: Batch| Ok(set.keys.evaluate(&columns)?.columns);
            add_groups(
                &mut share.of_sets,
                own.as_ref().unwrap_or(&finest),
                keys_of_set,
            )?;
            finer = own.filter(|_| feeds_next);
        }
        drop(finest);
        self.aggregate.make_room(cx, &mut share.of_sets)
    }
}

impl Operator for GroupingSets {
    fn group_keys(&self) -> Option<usize> {
        Some(0)
    }

    fn run(&self, cx: &Context, _: &[KeyFilter], sink: Sink) -> Flow {
        let shares = cx.per_worker(|| None);
        cx.run_input(0, &[], &|task, batch| {
            let mut own = shares.of(task);
            let new_share = || {
                let finest = Some(self.new_finest(cx)?);
                self.aggregate
                    .new_table(cx, 0)
                    .map(|of_sets| Share { finest, of_sets })
            };
            let share = own.take().map_or_else(new_share, Ok)?;
            Ok(self.add(cx, own.insert(share), &batch)?)
        })?;
        let shares: Vec<Share> = shares.into_values().flatten().collect();
        let finish = |mut share| self.pass_on(cx, &mut share).map(|()| share.of_sets);
        let tables: Vec<Table> = shares.into_par_iter().map(finish).collect::<Result<_>>()?;
        if tables.is_empty() {
            Ok(())
        } else {
            self.aggregate.finish(cx, tables, sink)
        }
    }
}
