//! Takes the candidate pairs of one batch of probe rows through the matcher: tests them, marks
//! them, and gives their rows.

use std::ops::Range;
use std::sync::atomic::Ordering::Relaxed;

use arrow::array::UInt32Array;
use arrow::buffer::BooleanBuffer;
use tenon_compute::gather::{gather_slice, set_indexes, test_each};
use tenon_compute::{Batch, Column};
use tenon_plan::Side;

use super::Runs;
use super::matcher::{Marks, Matcher};
use crate::hash::equal_rows;
use crate::observer::Pairs;
use crate::{Flow, Sink, Task};

/// A batch of probe rows, and build rows that they may match.
pub struct ProbeState<'a> {
    pub matcher: &'a Matcher,
    pub probe: &'a Batch,
    pub build: &'a Batch,
    pub marks: &'a Marks,
    /// Whether candidates may have different keys.
    pub compares_keys: bool,
    pub batch_rows: usize,
    pub task: &'a Task<'a>,
    pub sink: Sink<'a>,
}

impl ProbeState<'_> {
    pub fn has_tests(&self) -> bool {
        self.compares_keys || self.matcher.residual.is_some()
    }

    /// Those of the candidate pairs that match.
    pub fn matching(&self, probe: Vec<u32>, build: Vec<u32>) -> Flow<(UInt32Array, UInt32Array)> {
        self.task.check()?;
        let matcher = self.matcher;
        let mut pairs = (UInt32Array::from(probe), UInt32Array::from(build));
        let keep = |pairs: &mut (UInt32Array, UInt32Array), passed: BooleanBuffer| {
            if passed.count_set_bits() < passed.len() {
                let kept = set_indexes(&passed);
                *pairs = (
                    gather_slice(pairs.0.values(), &kept).into(),
                    gather_slice(pairs.1.values(), &kept).into(),
                );
            }
        };
        for (&probe_key, &build_key) in matcher
            .probe()
            .keys
            .iter()
            .zip(&matcher.build().keys)
            .filter(|_| self.compares_keys)
        {
            let passed = equal_rows(
                &self.probe.columns[probe_key].select(&pairs.0),
                &self.build.columns[build_key].select(&pairs.1),
            )?;
            keep(&mut pairs, passed);
        }
        if let Some(residual) = &matcher.residual {
            let probe = self.probe.project(&matcher.probe().tested);
            let build = self.build.project(&matcher.build().tested);
            let passed = residual
                .test(&matcher.side_by_side(probe.select(&pairs.0), build.select(&pairs.1)))?;
            keep(&mut pairs, passed);
        }
        if matcher.reports_build_rows() {
            pairs
                .1
                .values()
                .iter()
                .for_each(|&row| self.marks.mark(row));
        }
        Ok(pairs)
    }

    /// Gives pairs. Without `probe_rows`, each probe row is in one pair, in its place.
    pub fn emit(
        &self,
        probe_rows: Option<&UInt32Array>,
        build_rows: &UInt32Array,
        may_repeat: bool,
    ) -> Flow {
        let matcher = self.matcher;
        let probe = self.probe.project(&self.matcher.probe().shown);
        let probe = if let Some(rows) = probe_rows {
            probe.select(rows)
        } else {
            probe
        };
        let mut output = matcher.side_by_side(
            probe,
            self.build
                .project(&matcher.build().shown)
                .select(build_rows),
        );
        if let Some(observer) = &self.marks.observer {
            let pairs = Pairs {
                matcher,
                probe: self.probe,
                build: self.build,
                probe_rows,
                build_rows,
                may_repeat,
            };
            observer.saw_pairs(&pairs, &mut output)?;
        }
        (self.sink)(self.task, output)
    }

    /// The whole join of probe rows that each have at most one candidate. They come out in their
    /// order.
    pub fn join_unique(&self, runs: Runs) -> Flow {
        let (probe, build) = self.matching(runs.probe, runs.starts)?;
        self.emit_unique(probe, build)
    }

    /// The same, for pairs that are known to match.
    pub fn emit_unique(&self, probe: UInt32Array, build: UInt32Array) -> Flow {
        let matcher = self.matcher;
        let rows = self.probe.rows;

        let matched = || {
            let mut matched = vec![false; rows];
            probe
                .values()
                .iter()
                .for_each(|&row| matched[row as usize] = true);
            matched
        };
        if !matcher.kind.gives_pairs() {
            return matcher.finish_probe(self.probe, &matched(), self.task, self.sink);
        } else if probe.len() == rows || !matcher.reports_probe_rows() {
            return self.emit(
                Some(&probe).filter(|probe| probe.len() < rows),
                &build,
                false,
            );
        }
        let mut partners = vec![0; rows];
        probe
            .values()
            .iter()
            .zip(build.values())
            .for_each(|(&row, &partner)| partners[row as usize] = partner);
        self.emit(
            None,
            &UInt32Array::new(
                partners.into(),
                Some(test_each(&matched(), |matched| matched).into()),
            ),
            false,
        )
    }

    fn join_pairs(&self, probe: Vec<u32>, build: Vec<u32>, matched: &mut [bool]) -> Flow {
        let (probe, build) = self.matching(probe, build)?;
        if self.matcher.reports_probe_rows() {
            self.matcher
                .note_probe_matches(probe.values().iter().copied(), matched)?;
        }
        if self.matcher.kind.gives_pairs() {
            self.emit(Some(&probe), &build, true)
        } else {
            Ok(())
        }
    }

    /// Gives the pairs among `runs` that match, a batch at a time, and notes which probe rows
    /// `matched`.
    pub fn join_runs(&self, runs: Runs, matched: &mut [bool]) -> Flow {
        let Some(lengths) = &runs.lengths else {
            return self.join_pairs(runs.probe, runs.starts, matched);
        };
        let runs = runs
            .probe
            .iter()
            .zip(runs.starts.iter().zip(lengths))
            .map(|(&row, (&start, &length))| (row, start..start + length));
        if !self.matcher.kind.gives_pairs() {
            return self.find_matches(runs.collect(), matched);
        }
        /// Short runs are written this many at a time whatever their length, which spares the loop
        /// a branch.
        const STRIDE: usize = 8;
        let new_buffer = || vec![0; self.batch_rows + STRIDE];
        let mut probe = new_buffer();
        let mut build = new_buffer();
        let mut count = 0;
        for (row, mut rows) in runs {
            while !rows.is_empty() {
                probe[count..count + STRIDE].fill(row);
                build[count..count + STRIDE]
                    .iter_mut()
                    .zip(0..)
                    .for_each(|(slot, step)| *slot = rows.start + step);
                let taken = rows.len().min(STRIDE).min(self.batch_rows - count);
                (rows.start, count) = (rows.start + taken as u32, count + taken);
                if count == self.batch_rows {
                    [&mut probe, &mut build]
                        .into_iter()
                        .for_each(|full| full.truncate(count));
                    self.join_pairs(
                        std::mem::replace(&mut probe, new_buffer()),
                        std::mem::replace(&mut build, new_buffer()),
                        matched,
                    )?;
                    count = 0;
                }
            }
        }
        [&mut probe, &mut build]
            .into_iter()
            .for_each(|rest| rest.truncate(count));
        self.join_pairs(probe, build, matched)
    }

    /// For kinds that give no pairs: marks the left rows that match, and tests no row again once it
    /// has.
    fn find_matches(&self, mut runs: Vec<(u32, Range<u32>)>, matched: &mut [bool]) -> Flow {
        let left_is_built = self.matcher.build_side == Side::Left;
        if !self.has_tests() {
            for (row, rows) in runs {
                matched[row as usize] = true;
                // Runs are marked whole, so the first row speaks for all.
                if left_is_built && !self.marks.matched[rows.start as usize].load(Relaxed) {
                    rows.for_each(|row| self.marks.mark(row));
                }
            }
            return Ok(());
        }
        while !runs.is_empty() {
            // Probe rows take turns, since any candidate may be their last. Build rows gain from
            // going first.
            let share = if left_is_built {
                self.batch_rows
            } else {
                self.batch_rows.div_ceil(runs.len()).max(2)
            };
            let mut probe = Vec::new();
            let mut build = Vec::new();
            for (row, rows) in &mut runs {
                while rows.start < rows.end && !matched[*row as usize] {
                    if left_is_built {
                        rows.start = self.marks.next_unmatched(rows.clone());
                    }
                    let taken = rows.start..rows.end.min(rows.start + share as u32);
                    rows.start = taken.end;
                    build.extend(taken.filter(|&row| {
                        !left_is_built || !self.marks.matched[row as usize].load(Relaxed)
                    }));
                    probe.resize(build.len(), *row);
                    if probe.len() >= self.batch_rows {
                        self.join_pairs(
                            std::mem::take(&mut probe),
                            std::mem::take(&mut build),
                            matched,
                        )?;
                    }
                    if !left_is_built {
                        break;
                    }
                }
            }
            self.join_pairs(probe, build, matched)?;
            runs.retain(|(row, rows)| rows.start < rows.end && !matched[*row as usize]);
        }
        Ok(())
    }

    /// Pairs the probe rows with each build row in turn. That row is then a constant, and nothing
    /// is gathered.
    pub fn join_all(&self, matched: &mut [bool]) -> Flow {
        let matcher = self.matcher;
        let rows = self.probe.rows;
        if rows == 0 {
            return Ok(());
        }
        let flat = |positions: &[usize]| {
            Batch::from_arrays(self.probe.project(positions).to_arrays(), rows)
        };
        let tested = flat(&matcher.probe().tested);
        let shown = if self.build.rows > 1 {
            flat(&matcher.probe().shown)
        } else {
            self.probe.project(&matcher.probe().shown)
        };
        let all = BooleanBuffer::new_set(rows);
        for row in 0..self.build.rows {
            self.task.check()?;
            let constants = |positions: &[usize], rows: usize| Batch {
                columns: positions
                    .iter()
                    .map(|&column| {
                        Column::Constant(self.build.columns[column].slice(row, 1).to_array(), rows)
                    })
                    .collect(),
                rows,
            };
            let (passed, kept) = match &matcher.residual {
                Some(residual) => {
                    let build = constants(&matcher.build().tested, rows);
                    let passed = residual.test(&matcher.side_by_side(tested.clone(), build))?;
                    if passed.count_set_bits() == 0 {
                        continue;
                    }
                    let kept = shown.clone().filter(&passed);
                    (passed, kept)
                }
                None => (all.clone(), shown.clone()),
            };
            if matcher.reports_probe_rows() {
                matcher.note_probe_matches(passed.set_indices_u32(), matched)?;
            }
            if matcher.reports_build_rows() {
                self.marks.mark(row as u32);
            }
            let build = constants(&matcher.build().shown, kept.rows);
            (self.sink)(self.task, matcher.side_by_side(kept, build))?;
        }
        Ok(())
    }
}
