//! Finding the groups that need no merge, where the rows came in the order of some integer key.
//!
//! The groups that one batch brought are all different. One of them can come again only if its key lies
//! within the range of another batch's groups. In sorted rows that is so only at the ends of morsels.

use std::ops::Range;

use arrow::array::Array;
use arrow::buffer::ScalarBuffer;
use rayon::prelude::*;
use tenon_compute::Result;
use tenon_compute::gather::stored_integers;

use super::Table;
use crate::filter::KeySet;

/// Shorter runs are not worth a batch of their own.
const MIN_RUN: usize = 64;

/// The least and the greatest of some keys.
type Span = (i64, i64);

/// The groups that a batch brought to a table.
struct Arrival {
    table: usize,
    groups: Range<u32>,
    span: Span,
}

/// The stored integers of the `key` of these `groups`, unless one is NULL.
fn integers(table: &Table, key: usize, groups: Range<u32>) -> Result<Option<ScalarBuffer<i64>>> {
    let values = table.keys(groups)?[key].to_array();
    Ok(stored_integers(&values).filter(|_| values.null_count() == 0))
}

fn arrivals(tables: &[Table], number: usize, key: usize) -> Result<Vec<Arrival>> {
    let table = &tables[number];
    let starts = std::iter::once(&0).chain(&table.batch_ends);
    let arrival = |(&start, &end): (&u32, &u32)| {
        let widen = |(low, high): Span, &key: &i64| (low.min(key), high.max(key));
        let span = match integers(table, key, start..end)? {
            Some(keys) => keys.iter().fold((i64::MAX, i64::MIN), widen),
            None => (i64::MIN, i64::MAX),
        };
        Ok(Arrival {
            table: number,
            groups: start..end,
            span,
        })
    };
    starts.zip(&table.batch_ends).map(arrival).collect()
}

/// The keys that lie within two or more of `spans`, in ascending spans that do not touch.
fn overlaps(mut spans: Vec<Span>) -> Vec<Span> {
    spans.sort_unstable();
    let mut overlaps: Vec<Span> = Vec::new();
    let mut reach = None;
    for (low, high) in spans {
        if let Some(reach) = reach.filter(|&reach| low <= reach) {
            let end = high.min(reach);
            match overlaps.last_mut() {
                Some(last) if low <= last.1 => last.1 = last.1.max(end),
                _ => overlaps.push((low, end)),
            }
        }
        reach = reach.max(Some(high));
    }
    overlaps
}

/// The longest run of the arrival's groups whose keys lie outside `overlaps`.
fn lone_run(table: &Table, key: usize, arrival: &Arrival, overlaps: &[Span]) -> Result<Range<u32>> {
    let (low, high) = arrival.span;
    let overlaps = &overlaps[overlaps.partition_point(|overlap| overlap.1 < low)..];
    let overlaps = &overlaps[..overlaps.partition_point(|overlap| overlap.0 <= high)];
    let groups = arrival.groups.clone();
    let keys = match overlaps {
        [] => return Ok(groups),
        [only] if only.0 <= low && high <= only.1 => None,
        _ => integers(table, key, groups.clone())?,
    };
    let may_repeat = |&key: &i64| {
        let next = overlaps.get(overlaps.partition_point(|overlap| overlap.1 < key));
        next.is_some_and(|overlap| overlap.0 <= key)
    };
    let mut longest = 0..0;
    let mut start = groups.start;
    for run in keys.as_deref().unwrap_or_default().split(may_repeat) {
        let end = start + run.len() as u32;
        if run.len() > longest.len() {
            longest = start..end;
        }
        start = end + 1;
    }
    Ok(longest)
}

/// For each table, ascending runs of groups whose keys no other group has.
pub fn lone_groups(
    tables: &[Table],
    keys: &[tenon_plan::Attribute],
) -> Result<Vec<Vec<Range<u32>>>> {
    let mut lone: Vec<Vec<Range<u32>>> = vec![Vec::new(); tables.len()];
    let knows_arrivals = |table: &Table| {
        table.overflow.is_none() && table.batch_ends.last() == Some(&(table.count() as u32))
    };
    // Groups that repeat after a collision may do so within a batch.
    let is_usable = tables.iter().any(|table| table.groups.is_clustered)
        && tables
            .iter()
            .all(|table| knows_arrivals(table) && !table.is_drawn());
    let key = keys.iter().position(|key| KeySet::can_hold(&key.data_type));
    let Some(key) = key.filter(|_| is_usable) else {
        return Ok(lone);
    };
    let of_tables = (0..tables.len())
        .into_par_iter()
        .map(|table| arrivals(tables, table, key));
    let of_tables = of_tables.collect::<Result<Vec<_>>>()?;
    let all: Vec<Arrival> = of_tables.into_iter().flatten().collect();
    let overlaps = overlaps(all.iter().map(|arrival| arrival.span).collect());
    let run_of = |arrival: &Arrival| lone_run(&tables[arrival.table], key, arrival, &overlaps);
    let runs = all.par_iter().map(run_of).collect::<Result<Vec<_>>>()?;
    for (arrival, run) in all.iter().zip(runs) {
        let runs = &mut lone[arrival.table];
        match runs.last_mut() {
            Some(last) if last.end == run.start => last.end = run.end,
            _ => runs.push(run),
        }
    }
    lone.iter_mut()
        .for_each(|runs| runs.retain(|run| run.len() >= MIN_RUN));
    Ok(lone)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn overlaps_are_the_keys_that_two_spans_hold() {
        let mut random = fastrand::Rng::with_seed(1);
        for _ in 0..2000 {
            let mut span = || {
                let low = random.i64(0..40);
                (low, low + random.i64(0..12))
            };
            let spans: Vec<Span> = (0..6).map(|_| span()).collect();
            let found = overlaps(spans.clone());
            assert!(found.windows(2).all(|pair| pair[0].1 < pair[1].0));
            for key in 0..60 {
                let holding = |spans: &[Span]| {
                    let holds = |span: &&Span| (span.0..=span.1).contains(&key);
                    spans.iter().filter(holds).count()
                };
                assert_eq!(holding(&found) == 1, holding(&spans) >= 2, "{spans:?}");
            }
        }
    }
}
