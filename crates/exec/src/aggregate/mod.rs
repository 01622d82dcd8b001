//! Aggregation. Each thread aggregates into a table of its own, and the tables are then merged part
//! by part.
//!
//! A table that can grow no more stays as it is, and the rows that come after it are split by key
//! and put aside. Each part of them is added when the same part of the tables is merged. The same is
//! done where nearly every row is a new group, since a part's table then stays in the cache.

mod by_index;
mod groups;
mod ids;
mod interner;
mod sets;

use std::ops::Range;

use arrow::array::{AsArray, UInt32Array};
use arrow::datatypes::DataType;
pub use groups::Groups;
use rayon::prelude::*;
pub use sets::{GroupingSets, Set};
use tenon_compute::function::{self, Accumulator, BoundAggregate};
use tenon_compute::gather::{gather_slice, set_indexes};
use tenon_compute::memory::Reservation;
use tenon_compute::{BATCH_ROWS, Batch, Column, Result};
use tenon_plan::Attribute;

use super::blocks::Block;
use super::filter::KeyFilter;
use super::pace::{Pace, weight};
use super::partition::{Partitioner, SPILL_PARTITIONS, Split, group_by_part};
use super::{Context, Flow, Operator, Sink, Task, in_order};

/// After this many splits, what is too large is a single group.
const MAX_SPLITS: u64 = 3;
/// With so many groups, a table can tell whether its rows hardly ever share one.
const TELLING_GROUPS: usize = 100_000;
/// A generous guess at what the tables take for each group that they have room for.
const RESERVED_GROUP_BYTES: usize = 256;
/// States of more bytes than this are worth merging and finishing on all threads.
const HEAVY_BYTES: usize = 4 << 20;

/// An aggregate call, with the positions of its arguments and its filter in the input.
pub struct Call {
    pub bound: BoundAggregate,
    pub args: Vec<usize>,
    pub filter: Option<usize>,
}

impl Call {
    /// A state with so many empty `groups`.
    pub fn new_state(&self, groups: usize) -> Box<dyn Accumulator> {
        let mut state = (self.bound.accumulator)();
        state.grow(groups);
        state
    }

    /// Adds each row of `batch` to its group in `state`.
    pub fn update(
        &self,
        state: &mut dyn Accumulator,
        batch: &Batch,
        groups: Option<&[u32]>,
    ) -> Result<()> {
        let mut args = batch.project(&self.args);
        let mut kept_groups = None;
        if let Some(filter) = self.filter {
            let filter = batch.columns[filter].to_array();
            let passed = filter.as_boolean().values();
            let kept: UInt32Array = set_indexes(
                &filter
                    .nulls()
                    .map_or(passed.clone(), |valid| passed & valid.inner()),
            )
            .into();
            (args, kept_groups) = (
                args.select(&kept),
                groups.map(|groups| gather_slice(groups, kept.values())),
            );
        }
        let groups = kept_groups
            .as_deref()
            .or(groups)
            .map_or(function::Groups::Single(args.rows), function::Groups::Each);
        if args.rows == 0 {
            Ok(())
        } else {
            state.update(groups, &args.columns)
        }
    }
}

pub struct Aggregate {
    /// The positions of the keys in the input.
    pub keys: Vec<usize>,
    pub calls: Vec<Call>,
    /// Whether the rows must be added in their order, as for `first` over a sorted subquery.
    pub is_ordered: bool,
}

/// Groups and their states, and the rows that found no room.
struct Table<'a> {
    groups: Groups,
    states: Vec<Box<dyn Accumulator>>,
    memory: Reservation,
    overflow: Option<Partitioner<'a>>,
    depth: u64,
    /// How many rows have been added.
    rows: usize,
}

impl Table<'_> {
    /// An empty table, whose groups are told apart by these `keys`.
    fn new(cx: &Context, keys: &[Attribute], calls: &[Call], depth: u64) -> Result<Self> {
        let types: Vec<DataType> = keys.iter().map(|key| key.data_type.to_arrow()).collect();
        Ok(Table {
            groups: Groups::new(&types, cx.execution.tuning.collides_hashes)?,
            states: calls
                .iter()
                .map(|call| call.new_state(usize::from(keys.is_empty())))
                .collect(),
            memory: cx.memory.reservation(),
            overflow: None,
            depth,
            rows: 0,
        })
    }

    fn state_bytes(&self) -> usize {
        self.states.iter().map(|state| state.bytes()).sum()
    }

    /// The bytes that the table has grown by. It is counted with room to double, and to be merged.
    fn growth(&self) -> usize {
        let bytes = self.groups.bytes() + self.state_bytes();
        (bytes * 3 / 2).saturating_sub(self.memory.bytes())
    }

    /// Adds the rows of `batch` to the groups with these `ids`.
    fn update(&mut self, calls: &[Call], batch: &Batch, ids: Option<&[u32]>) -> Result<()> {
        self.rows += batch.rows;
        for (call, state) in calls.iter().zip(&mut self.states) {
            state.grow(self.groups.count().max(1));
            call.update(&mut **state, batch, ids)?;
        }
        Ok(())
    }

    /// Adds the given `groups` of `source` to those with these `keys`.
    fn absorb(&mut self, keys: &[Column], source: &Table, groups: &[u32]) -> Result<()> {
        let into = if keys.is_empty() {
            vec![0]
        } else {
            self.groups.ids(keys)?
        };
        for (state, other) in self.states.iter_mut().zip(&source.states) {
            state.grow(self.groups.count().max(1));
            state.merge(&**other, groups, &into)?;
        }
        Ok(())
    }

    /// Whether nearly every row so far has made a new group.
    fn is_futile(&self) -> bool {
        let count = self.groups.count();
        self.depth == 0
            && (TELLING_GROUPS..=self.rows).contains(&count)
            && count * 10 > self.rows * 9
    }
}

impl Aggregate {
    fn new_table<'a>(&self, cx: &Context, depth: u64) -> Result<Table<'a>> {
        Table::new(cx, &cx.node.layout[..self.keys.len()], &self.calls, depth)
    }

    fn split(&self, count: usize, depth: u64) -> Split<'_> {
        Split {
            keys: &self.keys,
            count,
            depth,
        }
    }

    fn add<'a>(&'a self, cx: &Context, table: &mut Table<'a>, batch: &Batch) -> Result<()> {
        if let Some(overflow) = &mut table.overflow {
            return overflow.push(cx, batch);
        }
        let known = table.groups.count();
        let ids = if self.keys.is_empty() {
            None
        } else {
            Some(table.groups.ids(&batch.project(&self.keys).columns)?)
        };
        if let Some(ids) = ids.as_ref().filter(|_| table.depth == 0) {
            table.groups.forget_if_clustered(ids, known);
        }
        table.update(&self.calls, batch, ids.as_deref())?;
        self.make_room(cx, table)
    }

    /// Reserves what `table` has grown by. If that fails, or if it is no use, later rows are put aside.
    fn make_room<'a>(&'a self, cx: &Context, table: &mut Table<'a>) -> Result<()> {
        let growth = table.growth();
        if self.keys.is_empty() || table.depth == MAX_SPLITS {
            // The tables above this one hold their memory only until their parts are done.
            if table.depth > 0
                && table.memory.bytes() + growth <= cx.execution.budget / cx.threads() / 2
            {
                table.memory.force_grow(growth);
                return Ok(());
            }
            return cx.reserve(
                &mut table.memory,
                growth,
                "The state of one group's aggregates",
            );
        }
        let is_full = growth > 0 && !cx.try_reserve(&mut table.memory, growth);
        if is_full {
            table.memory.force_grow(growth);
        }
        // Below the first split, a table always gets its thread's share.
        if (is_full
            && (table.depth == 0 || table.memory.bytes() > cx.working_bytes() / cx.threads()))
            || table.groups.count() > i32::MAX as usize
            || table.is_futile()
        {
            table.overflow = Some(Partitioner::new(
                cx,
                self.split(SPILL_PARTITIONS, table.depth),
            ));
        }
        Ok(())
    }

    /// Adds the given groups of `source` to `target`.
    fn merge(&self, target: &mut Table, source: &Table, groups: &[u32]) -> Result<()> {
        for groups in groups.chunks(BATCH_ROWS) {
            let keys = source.groups.keys(groups.iter().copied())?;
            target.absorb(&keys, source, groups)?;
        }
        let growth = target.growth();
        target.memory.force_grow(growth);
        Ok(())
    }

    /// Pushes the results of some `groups` into `sink`.
    fn emit(
        &self,
        table: &Table,
        groups: Range<usize>,
        pace: &Pace,
        task: &Task,
        sink: Sink,
    ) -> Flow {
        let emit = |groups: Range<usize>| {
            let mut columns = table.groups.keys(groups.start as u32..groups.end as u32)?;
            for state in &table.states {
                columns.push(state.results(groups.clone())?.into());
            }
            let bytes = weight(&columns[self.keys.len()..]);
            sink(
                task,
                Batch {
                    columns,
                    rows: groups.len(),
                },
            )
            .map(|()| bytes)
        };
        if table.state_bytes() > HEAVY_BYTES {
            pace.cover(groups, emit)
        } else {
            emit(groups).map(drop)
        }
    }

    /// Splits the groups of `tables` into `count` parts, as their overflow is split.
    fn parts<'a>(
        &'a self,
        cx: &Context,
        mut tables: Vec<Table<'a>>,
        count: usize,
    ) -> Result<Parts<'a>> {
        let depth = tables[0].depth;
        let blocks = Partitioner::finish(
            cx,
            self.split(count, depth),
            tables.iter_mut().filter_map(|table| table.overflow.take()),
        )?;
        let keys: Vec<usize> = (0..self.keys.len()).collect();
        let grouped = |table: &Table| {
            let parts_of = |groups: Range<u32>| {
                Split {
                    keys: &keys,
                    count,
                    depth,
                }
                .parts_of(&Batch {
                    columns: table.groups.keys(groups.clone())?,
                    rows: groups.len(),
                })
            };
            Ok(group_by_part(
                &table
                    .groups
                    .ranges(BATCH_ROWS)
                    .map(parts_of)
                    .collect::<Result<Vec<_>>>()?
                    .concat(),
                count,
            ))
        };
        Ok(Parts {
            groups: tables.par_iter().map(grouped).collect::<Result<_>>()?,
            tables,
            blocks,
            pace: Pace::new(cx),
        })
    }

    fn finish_part(
        &self,
        cx: &Context,
        parts: &Parts,
        part: usize,
        task: &Task,
        sink: Sink,
    ) -> Flow {
        let members = |(order, starts): &(Vec<u32>, Vec<usize>)| {
            starts[part]..starts[part + 1].min(order.len())
        };
        let count: usize = parts
            .groups
            .iter()
            .map(|groups| members(groups).len())
            .sum();
        if count == 0 && parts.blocks[part].is_empty() {
            return Ok(());
        }
        let mut table = self.new_table(cx, parts.tables[0].depth + 1)?;
        // Where most rows are groups of their own, growing the table would cost as much as filling it.
        let waiting = parts.blocks[part]
            .iter()
            .map(|block| block.rows)
            .sum::<usize>();
        let is_futile = parts.tables.iter().any(Table::is_futile);
        let most_reserved =
            (cx.working_bytes() / cx.threads() / RESERVED_GROUP_BYTES).min(4 * TELLING_GROUPS);
        let expected = if is_futile {
            count + waiting.min(most_reserved)
        } else {
            count
        };
        table.groups.reserve(expected, &parts.tables[0].groups);
        for (source, groups) in parts.tables.iter().zip(&parts.groups) {
            self.merge(&mut table, source, &groups.0[members(groups)])?;
        }
        parts.blocks[part]
            .iter()
            .try_for_each(|block| self.add(cx, &mut table, &cx.load(block)?))?;
        if table.overflow.is_none() {
            let mut ranges = table.groups.ranges(cx.batch_rows());
            return ranges.try_for_each(|groups| {
                self.emit(
                    &table,
                    groups.start as usize..groups.end as usize,
                    &parts.pace,
                    task,
                    sink,
                )
            });
        }
        let parts = self.parts(cx, vec![table], SPILL_PARTITIONS)?;
        (0..SPILL_PARTITIONS).try_for_each(|part| self.finish_part(cx, &parts, part, task, sink))
    }
}

/// Tables and overflow that are split the same way.
struct Parts<'a> {
    tables: Vec<Table<'a>>,
    /// For each table, its groups by part, and where each part starts.
    groups: Vec<(Vec<u32>, Vec<usize>)>,
    blocks: Vec<Vec<Block>>,
    pace: Pace,
}

impl Operator for Aggregate {
    fn run(&self, cx: &Context, filters: &[KeyFilter], sink: Sink) -> Flow {
        let keys: Vec<_> = self
            .keys
            .iter()
            .map(|&key| cx.node.inputs[0].layout[key].expr())
            .collect();
        let filters = KeyFilter::through(filters, &cx.node.layout, &keys);
        let mut tables = vec![self.new_table(cx, 0)?];
        if self.is_ordered {
            in_order(
                cx.threads(),
                |sink| cx.run_input(0, &filters, sink),
                &mut |batch| Ok(self.add(cx, &mut tables[0], &batch)?),
            )?;
        } else {
            let own = cx.per_worker(|| None);
            cx.run_input(0, &filters, &|task, batch| {
                let mut own = own.of(task);
                let table = own.take().map_or_else(|| self.new_table(cx, 0), Ok)?;
                Ok(self.add(cx, own.insert(table), &batch)?)
            })?;
            let used: Vec<Table> = own.into_values().flatten().collect();
            tables = if used.is_empty() { tables } else { used };
        }
        self.finish(cx, tables, sink)
    }
}

impl Aggregate {
    /// Merges the threads' `tables`, of which there is at least one, and pushes the results into `sink`.
    fn finish<'a>(&'a self, cx: &Context, mut tables: Vec<Table<'a>>, sink: Sink) -> Flow {
        let is_heavy = !self.keys.is_empty()
            && tables.iter().map(Table::state_bytes).sum::<usize>() > HEAVY_BYTES;
        let count: usize = tables.iter().map(|table| table.groups.count()).sum();
        let has_overflow = tables.iter().any(|table| table.overflow.is_some());
        if has_overflow
            || tables.iter().any(|table| table.groups.has_repeats)
            || (tables.len() > 1 && (is_heavy || count > 2 * cx.batch_rows()))
        {
            let part_count = if has_overflow {
                SPILL_PARTITIONS
            } else {
                (count / (4 * BATCH_ROWS)).max(if is_heavy {
                    SPILL_PARTITIONS
                } else {
                    2 * cx.threads()
                })
            };
            let parts = self.parts(cx, tables, part_count)?;
            return cx.for_each(part_count, &|task, part| {
                self.finish_part(cx, &parts, part, task, sink)
            });
        }
        let mut table = tables.remove(0);
        let all_groups = |table: &Table| {
            if self.keys.is_empty() {
                1
            } else {
                table.groups.count()
            }
        };
        tables.into_iter().try_for_each(|other| {
            self.merge(
                &mut table,
                &other,
                &(0..all_groups(&other) as u32).collect::<Vec<_>>(),
            )
        })?;
        let pace = Pace::new(cx);
        cx.for_each_range(all_groups(&table), &|task, groups| {
            self.emit(&table, groups, &pace, task, sink)
        })
    }
}
