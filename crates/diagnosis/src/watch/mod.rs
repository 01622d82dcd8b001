//! Warnings from the run of a query.
//!
//! [`Watches`] goes along with the planner, and decides what is worth watching. The operators then
//! show their rows to those watches (`joins`, `overlaps`, `null_keys`, `sums`), and afterwards `wording` says
//! what was seen. The query runs only once, so a warning describes a join as it ran, which may pair
//! other tables than the written one does.

mod joins;
mod null_keys;
mod overlaps;
mod sums;
mod wording;

use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;

use hashbrown::{HashMap, HashSet};
use tenon_compute::cast::{CastMode, cast};
use tenon_compute::compare::Comparison;
use tenon_compute::{Result, Scalar, SqlType, TimeZone, Warning};
use tenon_exec::observer::{HintOutcome, JoinTap, Observer, RowObserver};
use tenon_plan::{
    AggregateCall, Attribute, AttributeSet, Branches, Expr, Hint, HintKind, Join, JoinKind, Node,
    NullCheck, NullKeys, Op, Plan, Predicate, Projection, Side, Substitution,
};

use crate::sight::visit_masked_joins;
use joins::{CastWatch, JoinWatch, RowIds};
use null_keys::{NullKey, NullKeyWatch};
use overlaps::OverlapWatch;
use sums::{RepeatedSum, SumWatch, SumWatches};

/// One side of a join, whose rows are numbered.
struct Numbered {
    ids: Arc<RowIds>,
    column: Attribute,
    keys: Vec<(Attribute, Expr)>,
}

/// A sum, and a join below it whose one side gives all its values.
struct Suspect {
    /// The plan whose rows the sum adds.
    input: *const Plan,
    text: String,
    is_average: bool,
    counts: Vec<Expr>,
    /// The keys of the groups that are summed apart.
    groups: Vec<Expr>,
    join: Join,
    side: Side,
    numbered: Arc<Numbered>,
    found: Arc<RepeatedSum>,
}

/// The observer of one query.
pub struct Watches {
    /// Whether rows are watched, and not only hints.
    is_on: bool,
    time_zone: TimeZone,
    hint_warnings: Vec<Warning>,
    joins: Vec<(Join, Arc<JoinWatch>)>,
    null_keys: Vec<NullKey>,
    /// For each sum, from the highest join down.
    suspects: Vec<Suspect>,
    numbered: HashMap<(*const Plan, usize), Arc<Numbered>>,
    carried: AttributeSet,
    /// The columns that a filter above wants to be NULL. A join on one of them only looks for rows
    /// without a match.
    wanted_null: AttributeSet,
    /// The joins within relations that `ALLOW_REPEATS` names, and those whose repeats change nothing.
    allowed: HashSet<*const Plan>,
}

/// The columns' values in the coarsest grouping set, which is the likeliest to add a row twice.
fn coarsest_copy(copies: &Branches, calls: &[(Attribute, AggregateCall)]) -> Substitution {
    let summed = Expr::columns_of(calls.iter().flat_map(|(_, call)| &call.args));
    // Copies that only serve DISTINCT lack the summed values.
    let has_values = |row: &&Vec<Expr>| {
        let mut cells = copies.columns.iter().zip(*row).zip(&copies.rows[0]);
        cells.all(|((column, own), first)| own == first || !summed.contains(column))
    };
    let constants = |row: &&Vec<Expr>| row.iter().filter_map(Expr::as_literal).count();
    let coarsest = copies.rows.iter().filter(has_values).max_by_key(constants);
    let values = coarsest.into_iter().flatten().cloned();
    copies.columns.iter().cloned().zip(values).collect()
}

/// The conditions under which a row adds to `call`, whose value comes from `columns`.
fn counting_conditions(call: &AggregateCall, columns: &[Attribute]) -> Vec<Expr> {
    let value = &call.args[0];
    let mut conditions: Vec<Expr> = call.filter.iter().cloned().collect();
    // Where a condition picks between a column and zero, only the column's values count.
    let picks = value.any(&mut |part| matches!(part.op, Op::Case | Op::Coalesce));
    if picks && let Some(zero) = zero_of(&value.data_type) {
        conditions.push(value.clone().compare(Comparison::NotEq, zero));
    } else {
        let is_not_null = |column: &Attribute| column.expr().null_test().negated();
        conditions.extend(columns.iter().map(is_not_null));
    }
    conditions
}

fn zero_of(data_type: &SqlType) -> Option<Expr> {
    let zero = Scalar::from(0);
    let zero = cast(
        zero.array(),
        &SqlType::Int,
        data_type,
        CastMode::Try,
        &TimeZone::UTC,
    )
    .ok()?;
    Some(Expr::literal(Scalar::new(data_type.clone(), &zero, 0)))
}

/// The columns that give `expr` its value, rather than choose among values.
fn value_columns(expr: &Expr, columns: &mut Vec<Attribute>) {
    columns.extend(expr.as_column().cloned());
    let is_condition = |place: usize| {
        expr.op == Op::Case && place.is_multiple_of(2) && place + 1 < expr.args.len()
    };
    expr.args
        .iter()
        .enumerate()
        .filter(|(place, _)| !is_condition(*place))
        .for_each(|(_, arg)| value_columns(arg, columns));
}

/// Whether the right side is a scalar subquery, which repeats no row of the left, whatever kind the
/// join has become.
fn is_subquery(join: &Join) -> bool {
    join.origin.is_none() && join.position.is_some()
}

fn is_allowing(hint: &Hint) -> bool {
    matches!(hint.kind, HintKind::AllowRepeats)
}

impl Watches {
    /// Watches that look at the rows if `is_on`, and show timestamps in `time_zone`.
    pub fn new(is_on: bool, time_zone: TimeZone) -> Self {
        Self {
            is_on,
            time_zone,
            hint_warnings: Vec::new(),
            joins: Vec::new(),
            null_keys: Vec::new(),
            suspects: Vec::new(),
            numbered: HashMap::new(),
            carried: AttributeSet::new(),
            wanted_null: AttributeSet::new(),
            allowed: HashSet::new(),
        }
    }

    /// Looks at the whole `plan`, before it is planned.
    pub fn survey(&mut self, plan: &Plan) {
        visit_masked_joins(plan, &mut |join| _ = self.allowed.insert(join));
    }

    /// The warnings of hints, which are known once the query is planned.
    pub fn take_hint_warnings(&mut self) -> Vec<Warning> {
        std::mem::take(&mut self.hint_warnings)
    }

    /// The warnings of what the rows have shown.
    pub fn findings(&self) -> Vec<Warning> {
        let of_joins = self
            .joins
            .iter()
            .flat_map(|(join, watch)| wording::of_join(join, watch));
        let of_joins = of_joins.chain(self.null_keys.iter().filter_map(wording::of_null_key));
        // A sum is blamed on the highest join that repeats its rows.
        let mut blamed = HashSet::new();
        let is_first_for_its_sum = |suspect: &&Suspect| {
            // An average over a lookup weighs each value by the rows that use it, as is mostly meant.
            let distorts = !suspect.is_average || self.is_distorting(&suspect.join);
            suspect.found.example_key.get().is_some()
                && distorts
                && blamed.insert((suspect.input, suspect.text.clone()))
        };
        of_joins
            .chain(
                self.suspects
                    .iter()
                    .filter(is_first_for_its_sum)
                    .map(|suspect| wording::of_sum(suspect, self.is_distorting(&suspect.join))),
            )
            .collect()
    }

    /// Whether `join` was seen to be many-to-many, or to have ranges that overlap.
    fn is_distorting(&self, join: &Join) -> bool {
        let origin = |join: &Join| join.origin.as_ref().map(Arc::as_ptr);
        let mut watches = self
            .joins
            .iter()
            .filter(|(own, _)| origin(own) == origin(join));
        watches.any(|(_, watch)| watch.has_found_repeats())
    }

    /// Whether the user wrote this join to match rows, and has not said that repeats are meant.
    fn may_warn(&self, plan: &Plan, join: &Join) -> bool {
        let read: AttributeSet = Expr::columns_of(
            join.keys
                .iter()
                .flat_map(|key| &key.sides)
                .chain(&join.residual),
        )
        .into_iter()
        .collect();
        let mut allows_a_read_relation = |inner: &Plan| {
            matches!(&inner.node, Node::Hint(hint) if is_allowing(hint))
                && !inner.output_set().is_disjoint(&read)
        };
        let allows = self.allowed.contains(&std::ptr::from_ref(plan))
            || plan
                .inputs
                .iter()
                .any(|input| input.hints().into_iter().any(is_allowing))
            || plan.any(&mut allows_a_read_relation);
        join.origin.as_ref().is_some_and(|origin| !origin.is_cross)
            && join.kind.gives_pairs()
            && !read.is_empty()
            && !allows
    }

    /// Finds the joins below `input` that could repeat the values of `calls`.
    fn trace_sums(
        &mut self,
        mut input: &Plan,
        keys: &[(Attribute, Expr)],
        calls: &[(Attribute, AggregateCall)],
    ) {
        let mut through = Substitution::new();
        let mut groups: Vec<Expr> = keys.iter().map(|(_, key)| key.clone()).collect();
        if let Node::Expand(copies) = &input.node {
            let columns = copies.columns.iter().cloned();
            through.extend(columns.zip(copies.rows[0].iter().cloned()));
            let coarsest = coarsest_copy(copies, calls);
            for key in &mut groups {
                key.substitute(&coarsest);
            }
            input = &input.inputs[0];
        }
        groups.retain(|key| key.as_literal().is_none());
        if !self.is_on || groups.iter().any(Expr::is_volatile) {
            return;
        }
        for (_, call) in calls {
            if call.function.traits.adds_values {
                let mut call = call.clone();
                call.expressions_mut()
                    .for_each(|expr| expr.substitute(&through));
                self.trace_sum(input, &groups, &call);
            }
        }
    }

    /// Finds the joins below `input` that could repeat a value of `call` within one of `groups`.
    fn trace_sum(&mut self, input: &Plan, groups: &[Expr], call: &AggregateCall) {
        let mut columns = Vec::new();
        value_columns(&call.args[0], &mut columns);
        let counts = counting_conditions(call, &columns);
        self.trace(input, columns, &|join, side, numbered| {
            let text = AggregateCall {
                filter: None,
                ..call.clone()
            }
            .to_string();
            Suspect {
                input,
                text,
                is_average: call.function.traits.is_average,
                counts: counts.clone(),
                groups: groups.to_vec(),
                join: join.clone(),
                side,
                numbered,
                found: Arc::default(),
            }
        });
    }

    fn trace(
        &mut self,
        mut plan: &Plan,
        mut columns: Vec<Attribute>,
        suspect: &dyn Fn(&Join, Side, Arc<Numbered>) -> Suspect,
    ) {
        while !columns.is_empty() {
            let gives_all =
                |input: &Plan| columns.iter().all(|column| input.output().contains(column));
            plan = match &plan.node {
                Node::Project(items) => {
                    let sources = std::mem::take(&mut columns);
                    items
                        .iter()
                        .filter(|(column, _)| sources.contains(column))
                        .for_each(|(_, expr)| value_columns(expr, &mut columns));
                    &plan.inputs[0]
                }
                Node::With(_) => &plan.inputs[1],
                Node::Hint(hint) if is_allowing(hint) => return,
                Node::Filter(_)
                | Node::Hint(_)
                | Node::Sort(_)
                | Node::Limit { .. }
                | Node::Window(_)
                    if gives_all(&plan.inputs[0]) =>
                {
                    &plan.inputs[0]
                }
                Node::Join(join)
                    if let Some(side) = Side::BOTH
                        .into_iter()
                        .find(|&side| gives_all(&plan.inputs[side as usize])) =>
                {
                    if self.may_warn(plan, join) {
                        let numbered =
                            self.numbered
                                .entry((plan, side as usize))
                                .or_insert_with(|| {
                                    let keys = join
                                        .keys
                                        .iter()
                                        .map(|key| &key.sides[side as usize])
                                        .map(|key| (key.new_attribute(), key.clone()))
                                        .collect();
                                    Arc::new(Numbered {
                                        ids: Arc::default(),
                                        column: Attribute::new("row id", SqlType::Int),
                                        keys,
                                    })
                                });
                        numbered.ids.readers.fetch_add(1, Relaxed);
                        self.carried.extend(
                            numbered
                                .keys
                                .iter()
                                .map(|(column, _)| column)
                                .chain([&numbered.column])
                                .cloned(),
                        );
                        self.suspects.push(suspect(join, side, numbered.clone()));
                    } else if join.kind.gives_pairs() && !(is_subquery(join) && side == Side::Left)
                    {
                        // This join may repeat rows on purpose, which no join below it must be
                        // blamed for.
                        return;
                    }
                    &plan.inputs[side as usize]
                }
                _ => return,
            };
        }
    }
}

/// Whether `key` is a cast that the type rules added, and that can make different values equal.
fn may_merge_keys(key: &Expr) -> bool {
    let is_implicit = match &key.op {
        Op::Cast(_, _, site) => site.is_implicit,
        Op::Call(callee) => callee.is_implicit_cast,
        _ => false,
    };
    is_implicit
        && match key.args[0].data_type {
            SqlType::String => true,
            SqlType::Int => key.data_type == SqlType::Float,
            SqlType::BigInt | SqlType::Decimal(..) => key.data_type.is_floating(),
            _ => false,
        }
}

impl Observer for Watches {
    fn enter(&mut self, plan: &Plan) {
        match &plan.node {
            Node::Aggregate { keys, calls } => self.trace_sums(&plan.inputs[0], keys, calls),
            Node::Filter(conjuncts) => {
                let tested = conjuncts.iter().filter(|term| term.op == Op::IsNull);
                self.wanted_null
                    .extend(tested.filter_map(|term| term.args[0].as_column().cloned()));
            }
            Node::Hint(hint) if is_allowing(hint) => {
                plan.visit(&mut |inner| _ = self.allowed.insert(inner));
            }
            _ => {}
        }
    }

    fn enter_join(&mut self, plan: &Plan, join: &Join) {
        for key in join
            .keys
            .iter()
            .filter(|_| self.is_on && join.origin.is_some())
        {
            for (input, key) in plan
                .inputs
                .iter()
                .zip(&key.sides)
                .filter(|(_, key)| null_keys::may_become_null(key))
            {
                self.null_keys.push(NullKey {
                    join: join.clone(),
                    input,
                    key: key.clone(),
                    found: Arc::default(),
                });
            }
        }
    }

    fn tap_join(&mut self, plan: &Plan, join: &Join) -> JoinTap {
        let mut tap = JoinTap::default();
        let (Node::Join(logical), true) = (&plan.node, self.is_on) else {
            return tap;
        };
        let mut row_ids = [None, None];
        for (side, ids) in row_ids.iter_mut().enumerate() {
            let Some(numbered) = self.numbered.get(&(std::ptr::from_ref(plan), side)) else {
                continue;
            };
            *ids = Some(numbered.ids.clone());
            tap.passed[side] = numbered.keys.clone();
            tap.appended.push(numbered.column.clone());
        }

        let mut casts = Vec::new();
        for key in join
            .keys
            .iter()
            .filter(|_| join.origin.is_some() && join.kind.gives_pairs())
        {
            for (side, key) in Side::BOTH
                .into_iter()
                .zip(&key.sides)
                .filter(|(_, key)| may_merge_keys(key))
            {
                let observed = &mut tap.observed[side as usize];
                casts.push(CastWatch {
                    side,
                    key: key.clone(),
                    observed: observed.len(),
                    seen: Default::default(),
                });
                observed.extend([key.clone(), key.args[0].clone()]);
            }
        }

        let mut keys = join
            .keys
            .iter()
            .filter(|key| key.nulls == NullKeys::Unequal)
            .flat_map(|key| &key.sides);
        let keeps_no_match = keys.any(|key| key.is_null_without(&self.wanted_null));
        let may_repeat =
            self.may_warn(plan, logical) && !join.keys.is_empty() && !join.is_provisional;
        let overlaps = (self.may_warn(plan, logical) && !join.is_provisional && !keeps_no_match)
            .then(|| OverlapWatch::of(plan, logical, &mut tap))
            .flatten();
        let drops_all = join.kind == JoinKind::Anti
            && join.null_check == Some(NullCheck::InSubquery)
            && join.keys.is_empty()
            && join.residual.is_empty();
        let watch = Arc::new(JoinWatch {
            time_zone: self.time_zone.clone(),
            key_types: join
                .keys
                .iter()
                .map(|key| key.sides[0].data_type.clone())
                .collect(),
            many_to_many: (may_repeat && !keeps_no_match && overlaps.is_none())
                .then(Default::default),
            overlaps,
            casts,
            row_ids,
            dropped_rows: drops_all.then(Default::default),
            has_seen_enough: false.into(),
        });
        self.joins.push(((**logical).clone(), watch.clone()));
        JoinTap {
            observer: Some(watch),
            ..tap
        }
    }

    fn tap_rows(&mut self, plan: &Plan, layout: &[Attribute]) -> Result<Vec<Box<dyn RowObserver>>> {
        let mut observers: Vec<Box<dyn RowObserver>> = Vec::new();
        for suspect in self
            .null_keys
            .iter()
            .filter(|suspect| std::ptr::eq(suspect.input, plan))
        {
            observers.push(Box::new(NullKeyWatch::new(suspect, layout)?));
        }

        let position_of = |column: &Attribute| layout.iter().position(|own| own == column);
        let mut watches = Vec::new();
        for suspect in self
            .suspects
            .iter()
            .filter(|suspect| std::ptr::eq(suspect.input, plan))
        {
            let Suspect {
                counts,
                groups,
                numbered,
                found,
                ..
            } = suspect;
            let Some(id_column) = position_of(&numbered.column) else {
                continue;
            };
            watches.push(SumWatch {
                ids: numbered.ids.clone(),
                id_column,
                keys: numbered
                    .keys
                    .iter()
                    .filter_map(|(column, _)| position_of(column))
                    .collect(),
                key_types: numbered
                    .keys
                    .iter()
                    .map(|(column, _)| column.data_type.clone())
                    .collect(),
                counts: Predicate::new(counts, layout)?,
                groups: (!groups.is_empty())
                    .then(|| Projection::new(groups, layout))
                    .transpose()?,
                found: found.clone(),
                is_done: false.into(),
            });
        }
        if !watches.is_empty() {
            observers.push(Box::new(SumWatches {
                watches,
                time_zone: self.time_zone.clone(),
            }));
        }
        Ok(observers)
    }

    fn carries(&self, column: &Attribute) -> bool {
        self.carried.contains(column)
    }

    fn note_hint(&mut self, hint: &Hint, outcome: HintOutcome) {
        self.hint_warnings.push(wording::of_hint(hint, outcome));
    }
}
