//! Plans a join: chooses its strategy, arranges the columns of each input, and describes the result
//! for `EXPLAIN`.

use arrow::array::new_null_array;
use tenon_compute::{Error, Result};
use tenon_plan::{
    Attribute, Closeness, Closest, Estimate, Expr, Hint, Join, JoinKey, JoinKind, NullCheck,
    NullKeys, Plan, Predicate, Side, SortKey, Strategy,
};

use super::lookup::{has_terms, lookup};
use super::nodes::{Columns, list, node, sort};
use super::strategy::{Candidate, Choice};
use super::{Planned, Planner};
use crate::Physical;
use crate::join::{AsOf, HashJoin, Input, Lookup, Matcher, MergeJoin, Nearest};
use crate::observer::JoinTap;

/// One input, made to give just what the join reads of it.
struct Arranged {
    physical: Physical,
    /// Where the join finds its columns.
    positions: Input,
    /// The columns that go on to the output.
    shown: Vec<Attribute>,
    /// The columns that the condition reads, apart from the keys.
    tested: Vec<Attribute>,
    /// For an as-of join, the position of the value that is compared.
    time: Option<usize>,
    /// Whether it came in the order of the keys.
    was_sorted: bool,
}

impl Planner<'_> {
    pub(super) fn join(&mut self, plan: &Plan, logical: &Join) -> Result<Planned> {
        let mut join = logical.clone();
        let kept = self.wanted_of(plan);
        self.want(join.keys.iter().flat_map(|key| &key.sides));
        self.want(&join.residual);
        self.observer.enter_join(plan, &join);
        let hints = match &logical.closest {
            // A join that ranks its matches has one strategy, which no hint changes.
            Some(closest) => {
                self.want(Closest::expressions(closest));
                [Vec::new(), Vec::new()]
            }
            None => [plan.inputs[0].hints(), plan.inputs[1].hints()],
        };
        if let Some(closest) = &logical.closest {
            join.kind = if closest.is_outer {
                JoinKind::Left
            } else {
                JoinKind::Inner
            };
        }
        self.used_hints
            .extend(hints.iter().flatten().map(|&hint| std::ptr::from_ref(hint)));
        let (left, left_estimate) = self.plan(&plan.inputs[0])?;
        let (right, right_estimate) = self.plan(&plan.inputs[1])?;
        self.check_cross_join(&join)?;

        let [left_hints, right_hints] = hints;
        let candidates = [
            candidate(&join, left_hints, [&left, &right], &left_estimate),
            candidate(&join, right_hints, [&right, &left], &right_estimate),
        ];
        let choice = self.choose(&join, &candidates);
        match choice.strategy {
            Strategy::ReplicateNestedLoop => join.residual = join.take_conjuncts(),
            Strategy::Merge if left.ordering.is_empty() => {
                order_keys_like(&mut join, &right, Side::Right)
            }
            Strategy::Merge => order_keys_like(&mut join, &left, Side::Left),
            _ => {}
        }

        let tap = self.observer.tap_join(plan, &join);
        let sorts = choice.strategy == Strategy::Merge;
        let left = self.arrange(left, Side::Left, &join, &kept, &tap, sorts)?;
        let right = self.arrange(right, Side::Right, &join, &kept, &tap, sorts)?;
        let physical = join_node(logical, &join, &choice, [left, right], tap)?;
        Ok(Planned {
            physical,
            input_estimates: vec![left_estimate, right_estimate],
        })
    }

    /// Makes `input` give what `join` and its `tap` read of this side, and of `kept`. If it
    /// `sorts`, in key order.
    fn arrange(
        &self,
        input: Physical,
        side: Side,
        join: &Join,
        kept: &[Attribute],
        tap: &JoinTap,
        sorts: bool,
    ) -> Result<Arranged> {
        let index = side as usize;
        let (time, rank) = match closeness(join) {
            Some(Closeness::AsOf { sides, .. }) => (Some(&sides[index]), None),
            Some(Closeness::Nearest { rank, .. }) => (None, Some(rank)),
            None => (None, None),
        };
        let mut tested = Expr::columns_of(join.residual.iter().chain(rank));
        tested.retain(|column| input.layout.contains(column));
        let mut shown = Vec::new();
        if side == Side::Left || join.kind.gives_pairs() {
            shown = self.with_carried(kept, &input);
            shown.retain(|column| input.layout.contains(column));
        }

        let key_exprs = join.keys.iter().map(|key| &key.sides[index]);
        let mut columns = Columns::default();
        let keys = columns.positions(key_exprs.clone());
        let mut shown_positions = columns.keep(&shown);
        for (column, expr) in &tap.passed[index] {
            shown_positions.push(columns.position(expr));
            shown.push(column.clone());
        }
        let time = time.map(|time| columns.position(time));
        let positions = Input {
            keys,
            observed: columns.positions(&tap.observed[index]),
            tested: columns.keep(&tested),
            shown: shown_positions,
            padding: shown
                .iter()
                .map(|column| new_null_array(&column.data_type.to_arrow(), 1))
                .collect(),
        };

        let was_sorted = is_in_key_order(&input, join, side);
        let physical = if sorts && !was_sorted {
            let order: Vec<_> = key_exprs.cloned().map(SortKey::ascending).collect();
            sort(input, &order, columns, None)?
        } else {
            columns.of(input)?
        };
        Ok(Arranged {
            physical,
            positions,
            shown,
            tested,
            time,
            was_sorted,
        })
    }

    fn check_cross_join(&self, join: &Join) -> Result<()> {
        let Some(origin) = join
            .origin
            .as_ref()
            .filter(|origin| !origin.is_cross && !self.settings.allows_cross_joins)
        else {
            return Ok(());
        };
        let is_as_of = join
            .closest
            .as_ref()
            .is_some_and(|closest| matches!(closest.by, Closeness::AsOf { .. }));
        if !join.keys.is_empty()
            || !join.residual.is_empty()
            || !join.kind.gives_pairs()
            || is_as_of
        {
            return Ok(());
        }
        let message = format!(
            "The join of {} and {} has no condition that reads both, and spark.sql.crossJoin.enabled is false.",
            origin.names[0], origin.names[1]
        );
        Err(Error::new("IMPLICIT_CARTESIAN_PRODUCT", message)
            .with_hint("Write CROSS JOIN if every pair is meant.")
            .at(join.position))
    }
}

fn closeness(join: &Join) -> Option<&Closeness> {
    join.closest.as_ref().map(|closest| &closest.by)
}

fn candidate<'a>(
    join: &Join,
    hints: Vec<&'a Hint>,
    [input, other]: [&Physical; 2],
    estimate: &Estimate,
) -> Candidate<'a> {
    Candidate {
        has_terms: has_terms(join, [&input.layout, &other.layout]),
        hints,
        rows: estimate.rows,
        bytes: estimate.bytes(&input.layout),
    }
}

fn is_in_key_order(input: &Physical, join: &Join, side: Side) -> bool {
    let is_by = |(order, key): (&SortKey, &JoinKey)| {
        let column = key.sides[side as usize].as_widened_column();
        column.is_some_and(|column| *order == SortKey::ascending(column.expr()))
    };
    input.ordering.len() >= join.keys.len() && input.ordering.iter().zip(&join.keys).all(is_by)
}

/// Gives the keys the order that `input` is sorted in, so that a merge join need not sort it again.
fn order_keys_like(join: &mut Join, input: &Physical, side: Side) {
    join.keys.sort_by_key(|key| {
        let column = key.sides[side as usize].as_widened_column();
        let position = input
            .ordering
            .iter()
            .position(|order| order.expr.as_column() == column);
        position.unwrap_or(usize::MAX)
    });
}

/// The node that runs `join`, which the plan has as `logical`.
fn join_node(
    logical: &Join,
    join: &Join,
    choice: &Choice,
    sides: [Arranged; 2],
    tap: JoinTap,
) -> Result<Physical> {
    let pair_layout: Vec<_> = sides.iter().flat_map(|side| side.tested.clone()).collect();
    let lookup = choose_lookup(join, choice, &sides, &pair_layout)?;
    let name = name(join, choice.strategy, lookup.as_ref());
    let summary = summary(logical, join, choice);
    let details = details(logical, choice, lookup.as_ref(), &sides);

    let [left, right] = sides;
    let mut layout = [left.shown, right.shown].concat();
    if let JoinKind::Mark(mark) = &join.kind {
        layout.push(mark.clone());
    }
    layout.extend(tap.appended);
    let has_residual = !join.residual.is_empty();
    let residual = has_residual.then(|| Predicate::new(&join.residual, &pair_layout));
    let matcher = Matcher {
        kind: join.kind.clone(),
        build_side: choice.build_side,
        inputs: [left.positions, right.positions],
        key_types: join
            .keys
            .iter()
            .map(|key| key.sides[0].data_type.clone())
            .collect(),
        null_safe: join
            .keys
            .iter()
            .map(|key| key.nulls == NullKeys::Equal)
            .collect(),
        residual: residual.transpose()?,
        observer: tap.observer,
        position: join.position,
    };
    let inputs = vec![left.physical, right.physical];
    let mut physical = if choice.strategy == Strategy::Merge {
        node(name, summary, MergeJoin(matcher), inputs, layout)
    } else {
        let partitions = partitions(join, choice);
        node(
            name,
            summary,
            HashJoin {
                matcher,
                lookup,
                partitions,
            },
            inputs,
            layout,
        )
    };
    physical.details = details;
    Ok(physical)
}

/// How many partitions a shuffled hash join starts with.
fn partitions(join: &Join, choice: &Choice) -> Option<usize> {
    let is_shuffled = choice.strategy == Strategy::ShuffleHash && join.closest.is_none();
    is_shuffled.then_some(choice.partitions)
}

/// How candidates are found, if not by the keys alone.
fn choose_lookup(
    join: &Join,
    choice: &Choice,
    inputs: &[Arranged; 2],
    pair_layout: &[Attribute],
) -> Result<Option<Lookup>> {
    match (closeness(join), inputs[0].time.zip(inputs[1].time)) {
        (Some(Closeness::AsOf { sides, comparison }), Some(times)) => {
            let as_of = AsOf::new(times.into(), &sides[0], *comparison)?;
            Ok(Some(Lookup::AsOf(as_of)))
        }
        (
            Some(Closeness::Nearest {
                rank,
                descending,
                count,
            }),
            _,
        ) => {
            let nearest = Nearest::new(rank, pair_layout, *descending, *count)?;
            Ok(Some(Lookup::Nearest(Box::new(nearest))))
        }
        _ if matches!(
            choice.strategy,
            Strategy::ReplicateNestedLoop | Strategy::Merge
        ) =>
        {
            Ok(None)
        }
        _ => {
            let build = &inputs[choice.build_side as usize].physical;
            let probe = &inputs[choice.build_side.other() as usize].physical;
            lookup(join, [&build.layout, &probe.layout])
        }
    }
}

/// What plans call the join: Spark's name, where Spark has the strategy.
fn name(join: &Join, strategy: Strategy, lookup: Option<&Lookup>) -> &'static str {
    match (strategy, lookup) {
        (_, Some(Lookup::AsOf(_))) => "AsOfJoin",
        (_, Some(Lookup::Nearest(_))) => "NearestJoin",
        (Strategy::Merge, _) => "SortMergeJoin",
        (Strategy::ShuffleHash, _) => "ShuffledHashJoin",
        (Strategy::ReplicateNestedLoop, _) => "CartesianProduct",
        (Strategy::Broadcast, _) if !join.keys.is_empty() => "BroadcastHashJoin",
        (Strategy::Broadcast, Some(Lookup::Range(_))) => "BroadcastRangeJoin",
        (Strategy::Broadcast, _) => "BroadcastNestedLoopJoin",
    }
}

fn summary(logical: &Join, join: &Join, choice: &Choice) -> String {
    let has_condition = !logical.keys.is_empty() || !logical.residual.is_empty();
    let is_cross = logical.kind == JoinKind::Inner && !has_condition;
    let kind = if is_cross {
        "Cross".to_string()
    } else {
        join.kind.to_string()
    };
    let mut summary = format!("{kind}, Build{:?}", choice.build_side);
    if let Some(count) = partitions(join, choice) {
        summary += &format!(", {count} partitions");
    }
    summary
}

fn details(
    logical: &Join,
    choice: &Choice,
    lookup: Option<&Lookup>,
    inputs: &[Arranged; 2],
) -> Vec<(&'static str, String)> {
    let mut details = Vec::new();
    if !logical.keys.is_empty() {
        details.push(("keys", list(logical.keys.iter().map(JoinKey::to_condition))));
    }
    if !logical.residual.is_empty() {
        details.push(("condition", list(&logical.residual)));
    }
    if let Some(closest) = &logical.closest {
        details.push(("closest", closest.to_string()));
    }
    let index = match lookup {
        Some(Lookup::Range(_)) => Some((
            "range",
            "the build side is indexed by the condition's bounds",
        )),
        Some(Lookup::AnyOf(_)) => Some(("index", "each branch of the OR has a hash table")),
        Some(Lookup::Terms(_)) => Some((
            "index",
            "the build side is indexed by its elements or prefixes",
        )),
        _ => None,
    };
    if let Some((label, text)) = index {
        details.push((label, text.to_string()));
        if logical.keys.is_empty() {
            details.push(("in Spark", "every pair is tested".to_string()));
        }
    }
    if let Some(check) = logical.null_check {
        let purpose = match check {
            NullCheck::InSubquery => "IN is NULL if the subquery has a NULL",
            NullCheck::InValue => "IN is NULL for a NULL value",
        };
        details.push(("purpose", purpose.to_string()));
    }
    details.push(("why", choice.reason.to_string()));
    for (side, input) in Side::BOTH.iter().zip(inputs) {
        if choice.strategy == Strategy::Merge && input.was_sorted {
            details.push((
                "no sort",
                format!("the {side} side is in key order already"),
            ));
        }
    }
    details
}
