//! Choosing a join's strategy and its build side: by a hint, by Spark's settings once one is set, or by the sizes.

use tenon_compute::BATCH_ROWS;
use tenon_plan::{Hint, HintKind, Join, JoinKind, Side, Strategy};

use super::Planner;
use crate::figures;

/// Spark's defaults.
const BROADCAST_THRESHOLD: i64 = 10 << 20;
const SHUFFLE_PARTITIONS: usize = 200;
/// What a row costs in a hash table, apart from its columns.
const TABLE_BYTES_A_ROW: f64 = 32.0;

pub struct Choice {
    pub strategy: Strategy,
    pub build_side: Side,
    pub reason: String,
    /// For a shuffled hash join.
    pub partitions: usize,
}

/// What is known of one side.
pub struct Candidate<'a> {
    pub hints: Vec<&'a Hint>,
    pub rows: f64,
    pub bytes: f64,
}

/// Why Spark cannot run `join` by `strategy`, building `side`.
fn spark_objection(join: &Join, strategy: Strategy, side: Side) -> Option<String> {
    let kind = &join.kind;
    match strategy {
        Strategy::Merge | Strategy::ShuffleHash if join.keys.is_empty() => {
            Some("the join has no equality between its sides".to_string())
        }
        Strategy::ReplicateNestedLoop if *kind != JoinKind::Inner => {
            Some(format!("it applies to inner joins, and this is a {kind} join"))
        }
        Strategy::Broadcast
            if !join.keys.is_empty() && (kind.keeps_unmatched(side) || (side == Side::Left && !kind.gives_pairs())) =>
        {
            Some(format!("it cannot broadcast the {side} side of a {kind} join"))
        }
        Strategy::ShuffleHash if side == Side::Left && (!kind.gives_pairs() || *kind == JoinKind::Single) => {
            Some(format!("it cannot build the {side} side of a {kind} join"))
        }
        _ => None,
    }
}

impl Planner<'_> {
    pub(super) fn choose(&mut self, join: &Join, sides: &[Candidate; 2]) -> Choice {
        let cost = |side: Side| sides[side as usize].bytes + sides[side as usize].rows * TABLE_BYTES_A_ROW;
        // A small join builds the right side, so that its rows come in the order of the left.
        let is_small = sides.iter().all(|side| side.rows <= BATCH_ROWS as f64);
        let smaller = if cost(Side::Left) < cost(Side::Right) && !is_small { Side::Left } else { Side::Right };
        let hinted_count = |side: &Candidate| {
            side.hints
                .iter()
                .find_map(|hint| if let HintKind::Partitions { count, .. } = hint.kind { count } else { None })
        };
        let partitions = sides.iter().filter_map(hinted_count).max().or(self.settings.shuffle_partitions);

        let (strategy, side, reason) = self
            .by_hint(join, sides, smaller)
            .or_else(|| self.by_settings(join, sides, smaller))
            .unwrap_or_else(|| {
                let size = |side: Side| figures::bytes(sides[side as usize].bytes);
                let reason = if is_small {
                    "both sides are small".to_string()
                } else {
                    format!("the {smaller} side is smaller (about {} against {})", size(smaller), size(smaller.other()))
                };
                (Strategy::Broadcast, smaller, reason)
            });
        // The second match of a scalar subquery is noticed on the probe side.
        let build_side =
            if join.kind == JoinKind::Single { Side::Right } else { self.settings.forced_build_side.unwrap_or(side) };
        let partitions = partitions
            .unwrap_or(((cost(build_side) / BROADCAST_THRESHOLD as f64) as usize).clamp(8, SHUFFLE_PARTITIONS));
        Choice { strategy, build_side, reason, partitions: partitions.min(crate::settings::MOST_PARTITIONS) }
    }

    fn by_hint(&mut self, join: &Join, sides: &[Candidate; 2], smaller: Side) -> Option<(Strategy, Side, String)> {
        let mut asked: Vec<(Strategy, Side, &Hint)> = Vec::new();
        for side in Side::BOTH {
            for &hint in &sides[side as usize].hints {
                let HintKind::Strategy(strategy) = hint.kind else { continue };
                self.used_hints.insert(hint);
                match asked.iter().find(|(_, other, _)| *other == side) {
                    None => asked.push((strategy, side, hint)),
                    Some((first, _, _)) if *first == strategy => {}
                    Some((_, _, first)) => self.warn(
                        hint,
                        format!("The hint {hint} is ignored, because {first} comes first for the same relation."),
                    ),
                }
            }
        }
        asked.sort_by_key(|&(strategy, side, _)| {
            (spark_objection(join, strategy, side).is_some(), strategy, side != smaller)
        });
        // Tenon can build either side of any join, so it follows some hints that Spark cannot.
        let can_run = |strategy: Strategy, side: Side| {
            spark_objection(join, strategy, side).is_none()
                || (!join.keys.is_empty() && strategy != Strategy::ReplicateNestedLoop)
        };
        let &(strategy, side, winner) = asked.first()?;
        for &(other, other_side, hint) in &asked {
            let is_followed = std::ptr::eq(hint, winner) && can_run(other, other_side);
            match spark_objection(join, other, other_side) {
                Some(why) if is_followed => {
                    self.warn(hint, format!("Tenon follows the hint {hint}, but Spark will ignore it: {why}."))
                }
                Some(why) => self.warn(hint, format!("The hint {hint} is ignored, here and by Spark: {why}.")),
                None if other != strategy => {
                    self.warn(hint, format!("The hint {hint} is ignored, because Spark gives {winner} priority."))
                }
                None if other_side != side && matches!(strategy, Strategy::Broadcast | Strategy::ShuffleHash) => {
                    self.warn(hint, format!("The hint {hint} is ignored, because only one side is built, and {winner} names the smaller."));
                }
                None => {}
            }
        }
        let side = if matches!(strategy, Strategy::Broadcast | Strategy::ShuffleHash) { side } else { smaller };
        can_run(strategy, side).then(|| (strategy, side, format!("the hint {winner}")))
    }

    /// Spark's own rules, which apply once a setting that they read has been set.
    fn by_settings(&self, join: &Join, sides: &[Candidate; 2], smaller: Side) -> Option<(Strategy, Side, String)> {
        let settings = self.settings;
        if settings.broadcast_threshold.is_none() && settings.prefers_merge.is_none() {
            return None;
        }
        let (threshold, bytes) =
            (settings.broadcast_threshold.unwrap_or(BROADCAST_THRESHOLD), |side: Side| sides[side as usize].bytes);
        let named = format!(
            "spark.sql.autoBroadcastJoinThreshold ({})",
            if threshold < 0 { "-1".to_string() } else { figures::bytes(threshold as f64) }
        );
        let mut by_size = [smaller, smaller.other()];
        by_size.sort_by(|&a, &b| bytes(a).total_cmp(&bytes(b)));
        let pick = |strategy, fits: &dyn Fn(Side) -> bool| {
            by_size.into_iter().find(|&side| spark_objection(join, strategy, side).is_none() && fits(side))
        };
        if let Some(side) = pick(Strategy::Broadcast, &|side| bytes(side) <= threshold as f64) {
            return Some((
                Strategy::Broadcast,
                side,
                format!("the {side} side (about {}) is within {named}", figures::bytes(bytes(side))),
            ));
        }
        let too_large = format!("no side that can be broadcast is within {named}");
        let partitions = settings.shuffle_partitions.unwrap_or(SHUFFLE_PARTITIONS) as f64;
        let fits_a_table =
            |side: Side| bytes(side) < threshold as f64 * partitions && bytes(side) * 3.0 <= bytes(side.other());
        Some(match pick(Strategy::ShuffleHash, &fits_a_table).filter(|_| settings.prefers_merge == Some(false)) {
            Some(side) => (
                Strategy::ShuffleHash,
                side,
                format!("spark.sql.join.preferSortMergeJoin is false, and the {side} side is much smaller"),
            ),
            None if !join.keys.is_empty() => (Strategy::Merge, smaller, too_large),
            None if join.kind == JoinKind::Inner => (Strategy::ReplicateNestedLoop, smaller, too_large),
            None => {
                (Strategy::Broadcast, smaller, "an outer join without an equality has no other strategy".to_string())
            }
        })
    }
}
