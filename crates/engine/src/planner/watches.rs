//! Deciding what to watch while a plan runs, and putting what was seen into words.

use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;

use hashbrown::{HashMap, HashSet};
use tenon_compute::compare::Comparison;
use tenon_compute::{Result, Scalar, SqlType};
use tenon_frontend::bind::Warning;
use tenon_plan::{
    AggregateCall, Attribute, AttributeSet, Expr, HintKind, Join, JoinKind, Node, NullCheck, NullKeys, Op, Plan,
    Predicate, Projection, Side, Substitution,
};

use super::passing;
use crate::exec::watch::{CastWatch, JoinWatch, RepeatedSum, RowIds, SumWatch, WatchSums};
use crate::exec::{Physical, lock};
use crate::figures::{count, counted};
use crate::settings::Settings;

/// The columns that a join adds for the sums above it.
#[derive(Default)]
pub struct WatchedColumns {
    /// For each side, its keys.
    pub keys: [Vec<(Attribute, Expr)>; 2],
    pub ids: Vec<Attribute>,
}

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
    counts: Vec<Expr>,
    /// The keys of the groups that are summed apart.
    groups: Vec<Expr>,
    join: Join,
    side: Side,
    numbered: Arc<Numbered>,
    found: Arc<RepeatedSum>,
}

#[derive(Default)]
pub struct Watches {
    is_on: bool,
    joins: Vec<(Join, Arc<JoinWatch>)>,
    /// For each sum, from the highest join down.
    suspects: Vec<Suspect>,
    numbered: HashMap<(*const Plan, usize), Arc<Numbered>>,
    carried: AttributeSet,
    /// The columns that a filter above wants to be NULL. A join on one of them only looks for rows without a match.
    wanted_null: AttributeSet,
    /// The joins within relations that `ALLOW_REPEATS` names.
    allowed: HashSet<*const Plan>,
}

/// The columns that give `expr` its value, rather than choose among values.
fn value_columns(expr: &Expr, columns: &mut Vec<Attribute>) {
    columns.extend(expr.as_column().cloned());
    let is_condition = |place: usize| expr.op == Op::Case && place.is_multiple_of(2) && place + 1 < expr.args.len();
    expr.args
        .iter()
        .enumerate()
        .filter(|(place, _)| !is_condition(*place))
        .for_each(|(_, arg)| value_columns(arg, columns));
}

/// Whether the right side is a scalar subquery, which repeats no row of the left, whatever kind the join has become.
fn is_subquery(join: &Join) -> bool {
    join.origin.is_none() && join.position.is_some()
}

fn is_allowing(hint: &tenon_plan::Hint) -> bool {
    matches!(hint.kind, HintKind::AllowRepeats)
}

impl Watches {
    pub fn new(is_on: bool) -> Self {
        Self { is_on, ..Self::default() }
    }

    /// Whether `column` exists for a watch, and must be passed up to it.
    pub fn carries(&self, column: &Attribute) -> bool {
        self.carried.contains(column)
    }

    /// Whether the user wrote this join to match rows, and has not said that repeats are meant.
    fn may_warn(&self, plan: &Plan, join: &Join) -> bool {
        let read: AttributeSet =
            Expr::columns_of(join.keys.iter().flat_map(|key| &key.sides).chain(&join.residual)).into_iter().collect();
        let mut allows_a_read_relation = |inner: &Plan| {
            matches!(&inner.node, Node::Hint(hint) if is_allowing(hint)) && !inner.output_set().is_disjoint(&read)
        };
        let allows = self.allowed.contains(&std::ptr::from_ref(plan))
            || plan.inputs.iter().any(|input| input.hints().into_iter().any(is_allowing))
            || plan.any(&mut allows_a_read_relation);
        join.origin.as_ref().is_some_and(|origin| !origin.is_cross)
            && join.kind.gives_pairs()
            && !read.is_empty()
            && !allows
    }

    /// Takes in what `plan` says of the joins below it, before they are planned.
    pub fn enter(&mut self, plan: &Plan) {
        match &plan.node {
            Node::Aggregate { keys, calls } => self.trace_sums(&plan.inputs[0], keys, calls),
            Node::Filter(conjuncts) => {
                let tested = conjuncts.iter().filter(|term| term.op == Op::IsNull);
                self.wanted_null.extend(tested.filter_map(|term| term.args[0].as_column().cloned()));
            }
            Node::Hint(hint) if is_allowing(hint) => {
                plan.any(&mut |inner| {
                    self.allowed.insert(inner);
                    false
                });
            }
            _ => {}
        }
    }

    /// Finds the joins below `input` that could repeat the values of `calls`.
    fn trace_sums(&mut self, mut input: &Plan, keys: &[(Attribute, Expr)], calls: &[(Attribute, AggregateCall)]) {
        let (mut through, mut groups) =
            (Substitution::new(), keys.iter().map(|(_, key)| key.clone()).collect::<Vec<_>>());
        if let Node::Expand(copies) = &input.node {
            through.extend(copies.columns.iter().cloned().zip(copies.rows[0].iter().cloned()));
            // Of several grouping sets, the coarsest is the likeliest to add a row twice.
            // Copies that only serve DISTINCT lack the summed values.
            let summed = Expr::columns_of(calls.iter().flat_map(|(_, call)| &call.args));
            let has_values = |row: &&Vec<Expr>| {
                copies
                    .columns
                    .iter()
                    .zip(*row)
                    .zip(&copies.rows[0])
                    .all(|((column, own), first)| own == first || !summed.contains(column))
            };
            let coarsest =
                copies.rows.iter().filter(has_values).max_by_key(|row| row.iter().filter_map(Expr::as_literal).count());
            let values = copies.columns.iter().cloned().zip(coarsest.into_iter().flatten().cloned()).collect();
            groups.iter_mut().for_each(|key| key.substitute(&values));
            input = &input.inputs[0];
        }
        groups.retain(|key| key.as_literal().is_none());
        if groups.iter().any(Expr::is_volatile) {
            return;
        }
        let is_sum = |call: &AggregateCall| {
            matches!(call.function.name.as_str(), "sum" | "avg" | "mean" | "try_sum" | "try_avg")
        };
        for (_, call) in calls.iter().filter(|(_, call)| self.is_on && is_sum(call)).collect::<Vec<_>>() {
            let (mut call, mut columns) = (call.clone(), Vec::new());
            call.expressions_mut().for_each(|expr| expr.substitute(&through));
            let value = &call.args[0];
            value_columns(value, &mut columns);
            let mut counts: Vec<Expr> = call.filter.iter().cloned().collect();
            // Where a condition picks between a column and zero, only the column's values count.
            match tenon_compute::cast::cast(
                Scalar::from(0).array(),
                &SqlType::Int,
                &value.data_type,
                tenon_compute::cast::CastMode::Try,
                &tenon_compute::TimeZone::UTC,
            ) {
                Ok(zero) if value.any(&mut |part| matches!(part.op, Op::Case | Op::Coalesce)) => {
                    counts.push(
                        value
                            .clone()
                            .compare(Comparison::NotEq, Expr::literal(Scalar::new(value.data_type.clone(), &zero, 0))),
                    );
                }
                _ => counts.extend(columns.iter().map(|column| column.expr().null_test().negated())),
            }
            self.trace(input, columns, &|join, side, numbered| {
                let text = AggregateCall { filter: None, ..call.clone() }.to_string();
                Suspect {
                    input,
                    text,
                    counts: counts.clone(),
                    groups: groups.clone(),
                    join: join.clone(),
                    side,
                    numbered,
                    found: Arc::default(),
                }
            });
        }
    }

    fn trace(
        &mut self,
        mut plan: &Plan,
        mut columns: Vec<Attribute>,
        suspect: &dyn Fn(&Join, Side, Arc<Numbered>) -> Suspect,
    ) {
        while !columns.is_empty() {
            let gives_all = |input: &Plan| columns.iter().all(|column| input.output().contains(column));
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
                Node::Filter(_) | Node::Hint(_) | Node::Sort(_) | Node::Limit { .. } | Node::Window(_)
                    if gives_all(&plan.inputs[0]) =>
                {
                    &plan.inputs[0]
                }
                Node::Join(join)
                    if let Some(side) = Side::BOTH.into_iter().find(|&side| gives_all(&plan.inputs[side as usize])) =>
                {
                    if self.may_warn(plan, join) {
                        let numbered = self.numbered.entry((plan, side as usize)).or_insert_with(|| {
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
                        self.carried
                            .extend(numbered.keys.iter().map(|(column, _)| column).chain([&numbered.column]).cloned());
                        self.suspects.push(suspect(join, side, numbered.clone()));
                    } else if join.kind.gives_pairs() && !(is_subquery(join) && side == Side::Left) {
                        // This join may repeat rows on purpose, which no join below it must be blamed for.
                        return;
                    }
                    &plan.inputs[side as usize]
                }
                _ => return,
            };
        }
    }

    /// `physical`, which runs `plan`, under the watches of the sums that read it.
    pub fn watch_sums(&self, plan: &Plan, physical: Physical) -> Result<Physical> {
        let mut watches = Vec::new();
        for Suspect { counts, groups, numbered, found, .. } in
            self.suspects.iter().filter(|suspect| std::ptr::eq(suspect.input, plan))
        {
            let Some(id_column) = physical.position_of(&numbered.column) else { continue };
            watches.push(SumWatch {
                ids: numbered.ids.clone(),
                id_column,
                keys: numbered.keys.iter().filter_map(|(column, _)| physical.position_of(column)).collect(),
                key_types: numbered.keys.iter().map(|(column, _)| column.data_type.clone()).collect(),
                counts: Predicate::new(counts, &physical.layout)?,
                groups: (!groups.is_empty()).then(|| Projection::new(groups, &physical.layout)).transpose()?,
                found: found.clone(),
                is_done: false.into(),
            });
        }
        Ok(if watches.is_empty() { physical } else { passing("", String::new(), WatchSums(watches), physical) })
    }

    /// What to watch in the `logical` join of `plan`, which runs as `join`.
    pub fn watch_join(
        &self,
        plan: &Plan,
        logical: &Join,
        join: &Join,
        settings: &Settings,
    ) -> (JoinWatch, WatchedColumns) {
        let (mut watch, mut columns) = (JoinWatch::idle(settings.time_zone.clone()), WatchedColumns::default());
        if !self.is_on {
            return (watch, columns);
        }
        for side in 0..2 {
            let Some(numbered) = self.numbered.get(&(std::ptr::from_ref(plan), side)) else { continue };
            (watch.row_ids[side], columns.keys[side]) = (Some(numbered.ids.clone()), numbered.keys.clone());
            columns.ids.push(numbered.column.clone());
        }
        let mut keys = join.keys.iter().filter(|key| key.nulls == NullKeys::Unequal).flat_map(|key| &key.sides);
        let keeps_no_match = keys.any(|key| key.is_null_without(&self.wanted_null));
        watch.many_to_many =
            (self.may_warn(plan, logical) && !join.keys.is_empty() && !keeps_no_match).then(Default::default);
        let drops_all = join.kind == JoinKind::Anti
            && join.null_check == Some(NullCheck::InSubquery)
            && join.keys.is_empty()
            && join.residual.is_empty();
        watch.dropped_rows = drops_all.then(Default::default);
        for (key, side) in (0..join.keys.len())
            .flat_map(|key| Side::BOTH.map(|side| (key, side)))
            .filter(|_| join.origin.is_some() && join.kind.gives_pairs())
        {
            let cast = &join.keys[key].sides[side as usize];
            let is_implicit = match &cast.op {
                Op::Cast(_, _, site) => site.is_implicit,
                op => matches!(op, Op::Call(callee) if callee.name == "exact_number"),
            };
            let may_merge = |from: &SqlType| {
                *from == SqlType::String
                    || (cast.data_type.is_floating() && matches!(from, SqlType::BigInt | SqlType::Decimal(..)))
            };
            if is_implicit && may_merge(&cast.args[0].data_type) {
                watch.casts.push(CastWatch {
                    side,
                    key,
                    source: (0, cast.args[0].data_type.clone()),
                    seen: Default::default(),
                });
            }
        }
        (watch, columns)
    }

    pub fn keep(&mut self, join: &Join, watch: JoinWatch) -> Arc<JoinWatch> {
        self.joins.push((join.clone(), Arc::new(watch)));
        self.joins[self.joins.len() - 1].1.clone()
    }

    /// The warnings, each with whether it comes from a join that ran in another order than written.
    pub fn findings(&self) -> Vec<(Warning, bool)> {
        let mut findings = Vec::new();
        let mut add = |join: &Join, message: String| {
            findings.push((Warning { message, position: join.position }, join.is_reordered))
        };
        let names = |join: &Join| join.origin.as_ref().map(|origin| origin.names.clone()).unwrap_or_default();
        for (join, watch) in &self.joins {
            let [left, right] = names(join);
            if let Some(found) = watch.many_to_many.as_ref().map(lock)
                && let Some((key, [on_left, on_right])) = &found.example
            {
                add(
                    join,
                    format!(
                        "The join of {left} and {right} is many-to-many: at least {} on both sides. Key {key} has at least {} rows in {left} and {} in {right}. \
                     Remove the repeats from one side, or run DIAGNOSE for the full picture. If they are meant, {}.",
                        if found.keys.len() == 1 {
                            "1 key repeats".to_string()
                        } else {
                            format!("{} keys repeat", count(found.keys.len() as u64))
                        },
                        count(*on_left),
                        count(*on_right),
                        allowing(join),
                    ),
                );
            }
            for (cast, seen) in watch.casts.iter().map(|cast| (cast, lock(&cast.seen))) {
                let Some([first, second, key]) = &seen.example else { continue };
                let expr = &join
                    .keys
                    .iter()
                    .map(|key| &key.sides[cast.side as usize])
                    .find(|key| key.args.first().is_some_and(|arg| arg.data_type == cast.source.1));
                let (source, is_shown) = (
                    expr.map_or(String::new(), |expr| expr.args[0].to_string()),
                    expr.is_some_and(|expr| expr.data_type != SqlType::Binary),
                );
                add(
                    join,
                    format!(
                        "An implicit cast made different keys equal in the join of {left} and {right}: {first} and {second} of {source} both became {}. \
                     This happened to at least {}. To keep them apart, CAST the other side to {}.",
                        if is_shown { key } else { "one number" },
                        counted(seen.merged_keys.len() as u64, "key"),
                        cast.source.1,
                    ),
                );
            }
            if let Some(dropped) =
                watch.dropped_rows.as_ref().map(|dropped| dropped.load(Relaxed)).filter(|&dropped| dropped > 0)
            {
                add(
                    join,
                    format!(
                        "NOT IN returned nothing, because its subquery holds a NULL. That dropped {} which it does not list. \
                     Use NOT EXISTS or a LEFT ANTI JOIN, or add IS NOT NULL to the subquery.",
                        counted(dropped, "row"),
                    ),
                );
            }
        }
        let mut blamed: Vec<(*const Plan, &String)> = Vec::new();
        for Suspect { input, text, join, side, found, .. } in &self.suspects {
            let Some(key) = found.example_key.get().filter(|_| !blamed.contains(&(*input, text))) else { continue };
            blamed.push((*input, text));
            let (names, example) =
                (names(join), if key == "()" { String::new() } else { format!(", for example with key {key}") });
            let (own, other) = (&names[*side as usize], &names[side.other() as usize]);
            add(
                join,
                format!(
                    "{text} added up rows of {own} that the join with {other} had repeated: at least {} too many{example}. \
                 Aggregate or deduplicate {other} before the join, or run DIAGNOSE. If it is meant, {}.",
                    counted(found.extra_values.load(Relaxed), "value"),
                    allowing(join),
                ),
            );
        }
        findings
    }
}

/// How to say that the repeats of `join` are meant.
fn allowing(join: &Join) -> String {
    match join.origin.as_ref().and_then(|origin| origin.hint_name.as_ref()) {
        Some(name) => format!("say /*+ ALLOW_REPEATS({}) */", tenon_frontend::syntax::identifier(name)),
        None => "give a side an alias, and name it in the hint ALLOW_REPEATS".to_string(),
    }
}
