//! `NEAREST` joins. Any expression can rank a pair, so no index helps: each pair is ranked, a batch
//! at a time, and only the best of the current probe row are held.

use std::collections::BinaryHeap;

use arrow::array::{Array, ArrayRef, UInt32Array};
use arrow::compute::SortOptions;
use tenon_compute::Result;
use tenon_plan::{Attribute, Expr, Projection};

use super::probe::ProbeState;
use crate::Flow;
use crate::hash::exact_ranks;
use crate::row_keys::RowKeys;

/// A pair's rank, by which the least is the closest.
#[derive(PartialEq, Eq, PartialOrd, Ord)]
enum Rank {
    Number(i64),
    Bytes(Box<[u8]>),
}

/// The ranking of a `NEAREST` join.
pub struct Nearest {
    /// Over the tested columns of a pair.
    rank: Projection,
    /// For ranks that fit no word.
    encoder: RowKeys,
    descending: bool,
    count: usize,
}

impl Nearest {
    pub fn new(
        rank: &Expr,
        pair_layout: &[Attribute],
        descending: bool,
        count: usize,
    ) -> Result<Self> {
        let encoder = RowKeys::new(
            &[rank.new_attribute()],
            &[(
                0,
                SortOptions {
                    descending,
                    nulls_first: true,
                },
            )],
        )?;
        Ok(Self {
            rank: Projection::new([rank], pair_layout)?,
            encoder,
            descending,
            count,
        })
    }

    /// The ranks of the pairs of `probe` and `build` rows. A pair whose value is NULL has none.
    fn ranks(
        &self,
        state: &ProbeState,
        probe: &UInt32Array,
        build: &UInt32Array,
    ) -> Result<Vec<Option<Rank>>> {
        let matcher = state.matcher;
        let probe = state.probe.project(&matcher.probe().tested).select(probe);
        let build = state.build.project(&matcher.build().tested).select(build);
        let batch = self.rank.evaluate(&matcher.side_by_side(probe, build))?;
        let values: ArrayRef = batch.columns[0].to_array();
        let valid = values.logical_nulls();
        let has_value = |pair: usize| valid.as_ref().is_none_or(|valid| valid.is_valid(pair));
        if let Some(numbers) = exact_ranks(&values).map(Vec::from) {
            let flip = -i64::from(self.descending);
            let rank = |(pair, number): (usize, i64)| {
                has_value(pair).then_some(Rank::Number(number ^ flip))
            };
            return Ok(numbers.into_iter().enumerate().map(rank).collect());
        }
        let keys = self.encoder.encode(&batch)?;
        Ok((0..batch.rows)
            .map(|pair| has_value(pair).then(|| Rank::Bytes(keys.row(pair).data().into())))
            .collect())
    }

    /// Gives `emit` each probe row with its closest build rows, the closest first.
    pub fn find(
        &self,
        state: &ProbeState,
        emit: &mut dyn FnMut(Vec<u32>, Vec<u32>) -> Flow,
    ) -> Flow {
        let build_rows = state.build.rows as u32;
        let mut pairs = (0..state.probe.rows as u32)
            .flat_map(|probe| (0..build_rows).map(move |build| (probe, build)));
        // The worst of the best so far is on top.
        let mut best: BinaryHeap<(Rank, u32)> = BinaryHeap::new();
        let mut found = (Vec::new(), Vec::new());
        loop {
            state.task.check()?;
            let (probe, build): (Vec<u32>, Vec<u32>) =
                pairs.by_ref().take(state.batch_rows).unzip();
            if probe.is_empty() {
                return emit(found.0, found.1);
            }
            let probe = UInt32Array::from(probe);
            let build = UInt32Array::from(build);
            let ranks = self.ranks(state, &probe, &build)?;
            for ((&probe, &build), rank) in probe.values().iter().zip(build.values()).zip(ranks) {
                if let Some(rank) = rank {
                    self.offer(&mut best, rank, build);
                }
                if build + 1 < build_rows {
                    continue;
                }
                for (_, build) in std::mem::take(&mut best).into_sorted_vec() {
                    found.0.push(probe);
                    found.1.push(build);
                    if found.0.len() == state.batch_rows {
                        emit(std::mem::take(&mut found.0), std::mem::take(&mut found.1))?;
                    }
                }
            }
        }
    }

    fn offer(&self, best: &mut BinaryHeap<(Rank, u32)>, rank: Rank, build: u32) {
        if best.len() < self.count {
            best.push((rank, build));
        } else if let Some(mut worst) = best.peek_mut().filter(|worst| rank < worst.0) {
            *worst = (rank, build);
        }
    }
}
