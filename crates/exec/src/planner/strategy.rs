//! Choosing a join's strategy and its build side: by a hint, by Spark's settings once one is set,
//! or by the sizes.

use tenon_compute::BATCH_ROWS;
use tenon_plan::{Hint, HintKind, Join, JoinKind, Side, Strategy};

use super::reason::Reason;
use super::{MAX_PARTITIONS, Planner};
use crate::observer::{HintOutcome, Objection};

/// Spark's defaults.
const BROADCAST_THRESHOLD: i64 = 10 << 20;
const SHUFFLE_PARTITIONS: usize = 200;
/// What a row costs in a hash table, apart from its columns.
const TABLE_BYTES_A_ROW: f64 = 32.0;

pub struct Choice {
    pub strategy: Strategy,
    pub build_side: Side,
    pub reason: Reason,
    /// For a shuffled hash join.
    pub partitions: usize,
}

/// What is known of one side.
pub struct Candidate<'a> {
    pub hints: Vec<&'a Hint>,
    pub rows: f64,
    pub bytes: f64,
    /// Whether it can be indexed by its elements or prefixes.
    pub has_terms: bool,
}

/// Why Spark cannot run `join` by `strategy`, building `side`.
fn spark_objection(join: &Join, strategy: Strategy, side: Side) -> Option<Objection> {
    let kind = &join.kind;
    match strategy {
        Strategy::Merge | Strategy::ShuffleHash if join.keys.is_empty() => Some(Objection::NoKeys),
        Strategy::ReplicateNestedLoop if *kind != JoinKind::Inner => {
            Some(Objection::NotInner(kind.clone()))
        }
        Strategy::Broadcast
            if !join.keys.is_empty()
                && (kind.keeps_unmatched(side) || (side == Side::Left && !kind.gives_pairs())) =>
        {
            Some(Objection::CannotBroadcast(side, kind.clone()))
        }
        Strategy::ShuffleHash
            if side == Side::Left && (!kind.gives_pairs() || *kind == JoinKind::Single) =>
        {
            Some(Objection::CannotBuild(side, kind.clone()))
        }
        _ => None,
    }
}

impl Planner<'_> {
    pub(super) fn choose(&mut self, join: &Join, sides: &[Candidate; 2]) -> Choice {
        if join.closest.is_some() {
            return Choice {
                strategy: Strategy::Broadcast,
                build_side: Side::Right,
                reason: Reason::Ranks,
                partitions: 1,
            };
        }
        let cost =
            |side: Side| sides[side as usize].bytes + sides[side as usize].rows * TABLE_BYTES_A_ROW;
        // A small join builds the right side, so that its rows come in the order of the left.
        let is_small = sides.iter().all(|side| side.rows <= BATCH_ROWS as f64);
        let smaller = if cost(Side::Left) < cost(Side::Right) && !is_small {
            Side::Left
        } else {
            Side::Right
        };
        let hinted_count = |side: &Candidate| {
            side.hints.iter().find_map(|hint| {
                if let HintKind::Partitions { count, .. } = hint.kind {
                    count
                } else {
                    None
                }
            })
        };
        let partitions = sides
            .iter()
            .filter_map(hinted_count)
            .max()
            .or(self.settings.shuffle_partitions);

        let (strategy, side, reason) = self
            .by_hint(join, sides, smaller)
            .or_else(|| self.by_settings(join, sides, smaller))
            .unwrap_or_else(|| {
                if sides[smaller.other() as usize].has_terms
                    && !sides[smaller as usize].has_terms
                    && !is_small
                {
                    return (
                        Strategy::Broadcast,
                        smaller.other(),
                        Reason::HasPrefixes(smaller.other()),
                    );
                }
                let bytes = [smaller, smaller.other()].map(|side| sides[side as usize].bytes);
                let reason = if is_small {
                    Reason::BothSmall
                } else {
                    Reason::Smaller {
                        side: smaller,
                        bytes,
                    }
                };
                (Strategy::Broadcast, smaller, reason)
            });
        // The second match of a scalar subquery is noticed on the probe side.
        let build_side = if join.kind == JoinKind::Single {
            Side::Right
        } else {
            self.settings.forced_build_side.unwrap_or(side)
        };
        let partitions = partitions.unwrap_or(
            ((cost(build_side) / BROADCAST_THRESHOLD as f64) as usize).clamp(8, SHUFFLE_PARTITIONS),
        );
        Choice {
            strategy,
            build_side,
            reason,
            partitions: partitions.min(MAX_PARTITIONS),
        }
    }

    fn by_hint(
        &mut self,
        join: &Join,
        sides: &[Candidate; 2],
        smaller: Side,
    ) -> Option<(Strategy, Side, Reason)> {
        let mut asked: Vec<(Strategy, Side, &Hint)> = Vec::new();
        for side in Side::BOTH {
            for &hint in &sides[side as usize].hints {
                let HintKind::Strategy(strategy) = hint.kind else {
                    continue;
                };
                self.used_hints.insert(hint);
                match asked.iter().find(|(_, other, _)| *other == side) {
                    None => asked.push((strategy, side, hint)),
                    Some((first, _, _)) if *first == strategy => {}
                    Some((_, _, first)) => {
                        self.observer.note_hint(hint, HintOutcome::Preceded(first))
                    }
                }
            }
        }
        asked.sort_by_key(|&(strategy, side, _)| {
            (
                spark_objection(join, strategy, side).is_some(),
                strategy,
                side != smaller,
            )
        });
        // Tenon can build either side of any join, so it follows some hints that Spark cannot.
        let can_run = |strategy: Strategy, side: Side| {
            spark_objection(join, strategy, side).is_none()
                || (!join.keys.is_empty() && strategy != Strategy::ReplicateNestedLoop)
        };
        let &(strategy, side, winner) = asked.first()?;
        for &(other, other_side, hint) in &asked {
            let is_followed = std::ptr::eq(hint, winner) && can_run(other, other_side);
            let builds_one_side = matches!(strategy, Strategy::Broadcast | Strategy::ShuffleHash);
            let outcome = match spark_objection(join, other, other_side) {
                Some(why) if is_followed => HintOutcome::FollowedOnlyHere(why),
                Some(why) => HintOutcome::Impossible(why),
                None if other != strategy => HintOutcome::Outranked(winner),
                None if other_side != side && builds_one_side => HintOutcome::LargerSide(winner),
                None => continue,
            };
            self.observer.note_hint(hint, outcome);
        }
        let side = if matches!(strategy, Strategy::Broadcast | Strategy::ShuffleHash) {
            side
        } else {
            smaller
        };
        can_run(strategy, side).then(|| (strategy, side, Reason::Hint(winner.clone())))
    }

    /// Spark's own rules, which apply once a setting that they read has been set.
    fn by_settings(
        &self,
        join: &Join,
        sides: &[Candidate; 2],
        smaller: Side,
    ) -> Option<(Strategy, Side, Reason)> {
        let settings = self.settings;
        if settings.broadcast_threshold.is_none() && settings.prefers_merge.is_none() {
            return None;
        }
        let threshold = settings.broadcast_threshold.unwrap_or(BROADCAST_THRESHOLD);
        let bytes = |side: Side| sides[side as usize].bytes;
        let mut by_size = [smaller, smaller.other()];
        by_size.sort_by(|&a, &b| bytes(a).total_cmp(&bytes(b)));
        let pick = |strategy, fits: &dyn Fn(Side) -> bool| {
            by_size
                .into_iter()
                .find(|&side| spark_objection(join, strategy, side).is_none() && fits(side))
        };
        if let Some(side) = pick(Strategy::Broadcast, &|side| bytes(side) <= threshold as f64) {
            return Some((
                Strategy::Broadcast,
                side,
                Reason::WithinThreshold {
                    side,
                    bytes: bytes(side),
                    threshold,
                },
            ));
        }
        let too_large = Reason::AboveThreshold(threshold);
        let partitions = settings.shuffle_partitions.unwrap_or(SHUFFLE_PARTITIONS) as f64;
        let fits_a_table = |side: Side| {
            bytes(side) < threshold as f64 * partitions && bytes(side) * 3.0 <= bytes(side.other())
        };
        Some(
            match pick(Strategy::ShuffleHash, &fits_a_table)
                .filter(|_| settings.prefers_merge == Some(false))
            {
                Some(side) => (Strategy::ShuffleHash, side, Reason::MuchSmaller(side)),
                None if !join.keys.is_empty() => (Strategy::Merge, smaller, too_large),
                None if join.kind == JoinKind::Inner => {
                    (Strategy::ReplicateNestedLoop, smaller, too_large)
                }
                None => (Strategy::Broadcast, smaller, Reason::OnlyStrategy),
            },
        )
    }
}
