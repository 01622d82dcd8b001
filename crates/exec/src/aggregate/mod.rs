//! Aggregation. Each thread aggregates into a table of its own, and the tables are then merged part
//! by part (`merge`).
//!
//! A table that can grow no more stays as it is, and the rows that come after it are split by key
//! and put aside (`overflow`). Each part of them is added when the same part of the tables is merged.
//! The same is done where nearly every row is a new group, since a part's table then stays in the cache.

mod by_hash;
mod by_index;
mod call;
mod clustered;
mod copies;
mod drawn;
mod groups;
mod ids;
mod interned;
mod interner;
mod merge;
mod overflow;
mod packing;
mod sets;
mod table;
mod words;

use std::ops::Range;

pub use call::Call;
pub use copies::{Copies, OneCopy};
pub use groups::Groups;
use overflow::Overflow;
pub use sets::{GroupingSets, Set};
use table::Table;
use tenon_compute::function::Accumulator;
use tenon_compute::{Batch, Column, Result};
use tenon_plan::Attribute;

use super::filter::KeyFilter;
use super::pace::{Pace, weight};
use super::{Context, Flow, Operator, Sink, Task, in_order};

/// After this many splits, what is too large is a single group.
const MAX_SPLITS: u64 = 3;
/// States of more bytes than this are worth merging and finishing on all threads.
const HEAVY_BYTES: usize = 4 << 20;

/// The state of each call, for all groups.
type States = Vec<Box<dyn Accumulator>>;

fn state_bytes(states: &States) -> usize {
    states.iter().map(|state| state.bytes()).sum()
}

pub struct Aggregate {
    /// The positions of the keys in the input.
    pub keys: Vec<usize>,
    /// The keys as they come out.
    pub key_columns: Vec<Attribute>,
    pub calls: Vec<Call>,
    /// Whether some call's result depends on the order of the rows.
    pub depends_on_order: bool,
    /// Whether the rows must be added in their order, as for `first` over a sorted subquery.
    pub is_ordered: bool,
    /// How many aggregations the operator feeds at once, this one among them.
    pub fed_at_once: usize,
}

impl Aggregate {
    fn new_table(&self, cx: &Context, depth: u64) -> Result<Table> {
        Table::new(cx, &self.key_columns, &self.calls, depth)
    }

    fn add(&self, cx: &Context, table: &mut Table, batch: &Batch) -> Result<()> {
        let keys = batch.project(&self.keys);
        if let Some(overflow) = table.overflow.as_mut().filter(|overflow| overflow.is_open) {
            overflow.push(cx, batch, &keys)?;
            // Going back would put later rows before those that are aside.
            overflow.is_open =
                table.is_full || self.depends_on_order || !overflow.has_many_repeats();
            return Ok(());
        }
        let ids = table.ids(cx, &self.calls, &keys)?;
        table.update(&self.calls, batch, ids.as_deref())?;
        self.make_room(cx, table)
    }

    /// Reserves what `table` has grown by. If that fails, or if it is no use, later rows are put aside.
    fn make_room(&self, cx: &Context, table: &mut Table) -> Result<()> {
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
        let is_refused = growth > 0 && !cx.try_reserve(&mut table.memory, growth);
        if is_refused {
            table.memory.force_grow(growth);
        }
        // Below the first split, a table always gets its thread's share.
        let has_its_share =
            table.depth == 0 || table.memory.bytes() > cx.working_bytes() / cx.threads();
        table.is_full |= is_refused && has_its_share || table.groups.count() > i32::MAX as usize;
        if table.is_full || table.overflow.is_none() && table.is_futile() {
            let new_overflow = || Overflow::new(cx, table.depth, self.fed_at_once);
            table.overflow.get_or_insert_with(new_overflow).is_open = true;
        }
        Ok(())
    }
}

/// Where the results of groups go.
#[derive(Clone, Copy)]
struct Output<'a> {
    pace: &'a Pace,
    task: &'a Task<'a>,
    sink: Sink<'a>,
    batch_rows: usize,
}

impl Output<'_> {
    /// Pushes the results of these `groups`, which have those `keys` and `states`.
    fn emit(
        self,
        groups: Range<usize>,
        keys: impl Fn(Range<usize>) -> Result<Vec<Column>>,
        states: &States,
    ) -> Flow {
        let emit = |groups: Range<usize>| {
            let mut columns = keys(groups.clone())?;
            let key_count = columns.len();
            for state in states {
                columns.push(state.results(groups.clone())?.into());
            }
            let bytes = weight(&columns[key_count..]);
            let rows = groups.len();
            (self.sink)(self.task, Batch { columns, rows }).map(|()| bytes)
        };
        let is_heavy = state_bytes(states) > HEAVY_BYTES;
        for start in groups.clone().step_by(self.batch_rows) {
            let some = start..groups.end.min(start + self.batch_rows);
            if is_heavy {
                self.pace.cover(some, emit)?;
            } else {
                emit(some)?;
            }
        }
        Ok(())
    }

    fn emit_table(self, table: &Table, groups: Range<usize>) -> Flow {
        let keys = |groups: Range<usize>| table.keys(groups.start as u32..groups.end as u32);
        self.emit(groups, keys, &table.states)
    }
}

impl Operator for Aggregate {
    fn group_keys(&self) -> Option<usize> {
        Some(self.keys.len())
    }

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
