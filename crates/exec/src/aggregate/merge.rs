//! Merging the threads' tables, and the rows that they put aside, a part of the keys at a time.

use std::ops::Range;

use rayon::prelude::*;
use tenon_compute::gather::gather_slice;
use tenon_compute::{BATCH_ROWS, Batch, Column, Result};

use super::by_hash::{ByHash, has_one_form};
use super::clustered::lone_groups;
use super::table::merge_states;
use super::{Aggregate, HEAVY_BYTES, Output, Overflow, States, Table, overflow, state_bytes};
use crate::blocks::Block;
use crate::hash::hash_keys;
use crate::held::concat;
use crate::pace::Pace;
use crate::partition::{Piles, SPILL_PARTITIONS, group_by_part, parts_of_hashes};
use crate::{Context, Flow, Sink};

/// How many groups a part should have, so that its table stays in the cache.
const PART_GROUPS: usize = BATCH_ROWS;
const MAX_PARTS: usize = 256;
/// The most groups that a part's table has room for from the start.
const MAX_RESERVED_GROUPS: usize = 400_000;
/// What a row takes while its part is numbered, apart from its columns and states.
const NUMBERING_BYTES: usize = 64;

/// A table's groups by part, with the hashes of their keys.
struct Members {
    groups: Vec<u32>,
    hashes: Vec<u64>,
    /// Where each part starts, and the end.
    starts: Vec<usize>,
}

impl Members {
    /// Splits the groups of `table`, but for those that are `lone`, into `count` parts.
    fn of(table: &Table, lone: &[Range<u32>], count: usize) -> Result<Self> {
        let starts = std::iter::once(0).chain(lone.iter().map(|run| run.end));
        let ends = lone.iter().map(|run| run.start);
        let gaps = starts.zip(ends.chain([table.count() as u32]));
        let mut groups: Vec<u32> = Vec::new();
        gaps.for_each(|(start, end)| groups.extend(start..end));
        let mut hashes = Vec::with_capacity(groups.len());
        for groups in groups.chunks(BATCH_ROWS) {
            let keys = table.keys(groups.iter().copied())?;
            hashes.extend(hash_keys(&keys, groups.len())?);
        }
        let (order, starts) = group_by_part(&parts_of_hashes(&hashes, count, table.depth), count);
        Ok(Self {
            groups: gather_slice(&groups, &order),
            hashes: gather_slice(&hashes, &order),
            starts,
        })
    }

    fn places(&self, part: usize) -> Range<usize> {
        self.starts[part]..self.starts[part + 1]
    }
}

/// Tables and the rows that they put aside, split the same way.
struct Parts {
    tables: Vec<Table>,
    members: Vec<Members>,
    blocks: Vec<Vec<Block>>,
}

impl Parts {
    fn new(
        cx: &Context,
        mut tables: Vec<Table>,
        lone: &[Vec<Range<u32>>],
        count: usize,
    ) -> Result<Self> {
        let overflows = tables.iter_mut().filter_map(|table| table.overflow.take());
        let blocks = Piles::finish(cx, count, overflows.map(Overflow::into_piles).collect())?;
        let members = tables.par_iter().zip(lone);
        let members = members.map(|(table, lone)| Members::of(table, lone, count));
        Ok(Self {
            members: members.collect::<Result<_>>()?,
            tables,
            blocks,
        })
    }

    /// Each table, with its groups in `part` and their hashes.
    fn sources(&self, part: usize) -> impl Iterator<Item = (&Table, &[u32], &[u64])> {
        let tables = self.tables.iter().zip(&self.members);
        tables.filter_map(move |(table, members)| {
            let places = members.places(part);
            let groups = &members.groups[places.clone()];
            (!groups.is_empty()).then_some((table, groups, &members.hashes[places]))
        })
    }

    fn group_count(&self, part: usize) -> usize {
        self.sources(part).map(|(_, groups, _)| groups.len()).sum()
    }

    fn row_count(&self, part: usize) -> usize {
        self.blocks[part].iter().map(|block| block.rows).sum()
    }

    /// A generous guess at the memory that `part` takes if all of it is held at once.
    fn bytes_at_once(&self, part: usize, keys: usize) -> usize {
        let of_a_group = |table: &Table| state_bytes(&table.states) / table.count().max(1);
        let state = self.tables.iter().map(of_a_group).max().unwrap_or(0);
        let count = self.group_count(part) + self.row_count(part);
        let blocks: usize = self.blocks[part].iter().map(|block| block.bytes).sum();
        count * (state + NUMBERING_BYTES + keys * 2 * size_of::<u128>()) + 3 * blocks
    }
}

impl Aggregate {
    /// Merges the threads' `tables`, of which there is at least one, and pushes the results into `sink`.
    pub(super) fn finish(&self, cx: &Context, mut tables: Vec<Table>, sink: Sink) -> Flow {
        let pace = &Pace::new(cx);
        let batch_rows = cx.batch_rows();
        let Some(count) = self.part_count(cx, &tables) else {
            let mut table = tables.remove(0);
            for other in tables {
                let groups: Vec<u32> = (0..other.count() as u32).collect();
                self.merge(&mut table, &other, &groups)?;
            }
            return cx.for_each_range(table.count(), &|task, groups| {
                Output {
                    pace,
                    task,
                    sink,
                    batch_rows,
                }
                .emit_table(&table, groups)
            });
        };
        let lone = lone_groups(&tables, &self.key_columns)?;
        let parts = Parts::new(cx, tables, &lone, count)?;
        let mut pieces = Vec::new();
        for (table, runs) in parts.tables.iter().zip(&lone) {
            for run in runs {
                let end = run.end as usize;
                let starts = (run.start as usize..end).step_by(batch_rows);
                pieces.extend(starts.map(|start| (table, start..end.min(start + batch_rows))));
            }
        }
        cx.for_each(count + pieces.len(), &|task, number| {
            let output = Output {
                pace,
                task,
                sink,
                batch_rows,
            };
            match number.checked_sub(count).map(|piece| &pieces[piece]) {
                Some((table, groups)) => output.emit_table(table, groups.clone()),
                None => self.finish_part(cx, &parts, number, output),
            }
        })
    }

    /// Into how many parts to split `tables`, unless they are best merged whole.
    fn part_count(&self, cx: &Context, tables: &[Table]) -> Option<usize> {
        let bytes: usize = tables.iter().map(|table| state_bytes(&table.states)).sum();
        let is_heavy = !self.keys.is_empty() && bytes > HEAVY_BYTES;
        let groups: usize = tables.iter().map(Table::count).sum();
        // So many groups are merged by one thread in no time.
        let few = 2 * cx.batch_rows();
        let is_much =
            is_heavy || groups > few && !self.keys.is_empty() || tables.iter().any(Table::is_drawn);
        if tables.iter().any(|table| table.overflow.is_some()) {
            return Some(SPILL_PARTITIONS);
        }
        let needs_parts = tables.iter().any(Table::has_repeats) || tables.len() > 1 && is_much;
        let for_cache = (groups / PART_GROUPS)
            .min(MAX_PARTS)
            .max(groups / MAX_RESERVED_GROUPS);
        // A few groups may be all the work.
        let least = if is_heavy && bytes / groups.max(1) > HEAVY_BYTES / few {
            SPILL_PARTITIONS
        } else {
            2 * cx.threads()
        };
        needs_parts.then(|| for_cache.max(least).next_multiple_of(cx.threads()))
    }

    /// Adds the given groups of `source` to `target`.
    fn merge(&self, target: &mut Table, source: &Table, groups: &[u32]) -> Result<()> {
        for groups in groups.chunks(BATCH_ROWS) {
            let keys = source.keys(groups.iter().copied())?;
            target.absorb(&keys, source, groups)?;
        }
        let growth = target.growth();
        target.memory.force_grow(growth);
        Ok(())
    }

    fn finish_part(&self, cx: &Context, parts: &Parts, part: usize, output: Output) -> Flow {
        if parts.group_count(part) + parts.row_count(part) == 0 {
            return Ok(());
        }
        let mut memory = cx.memory.reservation();
        let bytes = parts.bytes_at_once(part, self.keys.len());
        let mut keys = self.key_columns.iter();
        if keys.all(|key| has_one_form(&key.data_type.to_arrow()))
            && bytes <= (cx.working_bytes() / cx.threads()).min(u32::MAX as usize)
            && cx.try_reserve(&mut memory, bytes)
            && let Some((keys, firsts, states)) = self.merge_at_once(cx, parts, part)?
        {
            let keys_of = |groups: Range<usize>| {
                let keys = match firsts.len() == keys.rows {
                    true => keys.slice(groups.start, groups.len()),
                    false => keys.select(&firsts[groups].to_vec().into()),
                };
                Ok(keys.columns.into_iter().map(Column::gathered).collect())
            };
            return output.emit(0..firsts.len(), keys_of, &states);
        }
        drop(memory);
        self.finish_through_table(cx, parts, part, output)
    }

    /// The keys of all that is in `part`, the rows among them that stand for the groups, and the groups'
    /// states. It is `None` if two different keys have one hash.
    fn merge_at_once(
        &self,
        cx: &Context,
        parts: &Parts,
        part: usize,
    ) -> Result<Option<(Batch, Vec<u32>, States)>> {
        let load = |block| overflow::load(cx, block);
        let loaded: Vec<_> = parts.blocks[part].iter().map(load).collect::<Result<_>>()?;
        let mut pieces = Vec::new();
        for (table, groups, _) in parts.sources(part) {
            let columns = table.keys(groups.iter().copied())?;
            let rows = groups.len();
            pieces.push(Batch { columns, rows });
        }
        pieces.extend(loaded.iter().map(|(batch, _)| batch.project(&self.keys)));
        let keys = concat(pieces)?;

        let collides = cx.execution.tuning.collides_hashes;
        let mut by_hash = ByHash::new(keys.rows.min(MAX_RESERVED_GROUPS), collides);
        let mut ids: Vec<u32> = Vec::with_capacity(keys.rows);
        let of_groups = parts.sources(part).map(|(.., hashes)| hashes);
        let all_hashes = of_groups.chain(loaded.iter().map(|(_, hashes)| &hashes[..]));
        for hashes in all_hashes.flat_map(|hashes| hashes.chunks(BATCH_ROWS)) {
            let rows: Vec<u32> = (ids.len() as u32..(ids.len() + hashes.len()) as u32).collect();
            match by_hash.ids(&keys, &rows, hashes)? {
                Some(more) => ids.extend(more),
                None => return Ok(None),
            }
        }

        let count = by_hash.firsts.len();
        let mut states: States = self
            .calls
            .iter()
            .map(|call| call.new_state(count))
            .collect();
        let mut rest = &ids[..];
        let mut next_ids = |rows: usize| rest.split_off(..rows).expect("each row has its id");
        for (table, groups, _) in parts.sources(part) {
            merge_states(
                &mut states,
                count,
                &table.states,
                groups,
                next_ids(groups.len()),
            )?;
        }
        for (batch, _) in &loaded {
            let ids = next_ids(batch.rows);
            for (call, state) in self.calls.iter().zip(&mut states) {
                call.update(&mut **state, batch, Some(ids))?;
            }
        }
        Ok(Some((keys, by_hash.firsts, states)))
    }

    /// Adds `part` to a table bit by bit. What finds no room there is split again.
    fn finish_through_table(
        &self,
        cx: &Context,
        parts: &Parts,
        part: usize,
        output: Output,
    ) -> Flow {
        let mut table = self.new_table(cx, parts.tables[0].depth + 1)?;
        for (source, groups, _) in parts.sources(part) {
            self.merge(&mut table, source, groups)?;
        }
        for block in &parts.blocks[part] {
            self.add(cx, &mut table, &overflow::load(cx, block)?.0)?;
        }
        if table.overflow.is_none() {
            return output.emit_table(&table, 0..table.count());
        }
        let parts = Parts::new(cx, vec![table], &[Vec::new()], SPILL_PARTITIONS)?;
        (0..SPILL_PARTITIONS).try_for_each(|part| self.finish_part(cx, &parts, part, output))
    }
}
