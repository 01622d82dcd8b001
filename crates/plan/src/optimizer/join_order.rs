//! Orders each cluster of inner, semi and anti joins: at every step, the join with the smallest
//! result is made.
//!
//! A cluster with a hint, or with a condition that can fail, gets Spark's order instead: as
//! written, except that a relation waits until a condition links it. The hint then meets the join
//! that it meets on a cluster, and the condition sees the same rows. Large relations are still
//! reordered if what can fail is no key. It then waits for all that Spark would have joined by then,
//! and so sees no row that it would not see there.

use std::sync::Arc;

use hashbrown::HashMap;
use tenon_compute::TextPosition;
use tenon_compute::compare::Comparison;

use super::equalities::Equalities;
use crate::{
    Attribute, AttributeSet, Estimate, Estimator, Expr, Join, JoinKey, JoinKind, JoinOrigin, Node,
    NullKeys, Op, Plan, Side, name_of_joined,
};

/// Below this many rows, Spark's order costs little.
const LARGE_ROWS: f64 = 100_000.0;

pub fn order_joins(plan: Plan) -> Plan {
    order(plan, &mut Estimator::default()).plan
}

/// How and where a join is written.
#[derive(Clone, Default)]
struct Written {
    origin: Option<Arc<JoinOrigin>>,
    position: Option<TextPosition>,
}

impl Written {
    fn of(join: &Join) -> Self {
        Self {
            origin: join.origin.clone(),
            position: join.position,
        }
    }
}

/// One of the relations that a cluster joins.
struct Relation {
    /// What the query calls it, if a join that the user wrote names it.
    name: Option<String>,
    columns: AttributeSet,
}

/// A plan that is part of a cluster.
struct Part {
    plan: Plan,
    estimate: Estimate,
    columns: AttributeSet,
    /// The written join that brought in this part's first relation.
    written: Written,
    /// The cluster's relations that it holds.
    relations: Vec<Relation>,
}

impl Part {
    fn new(plan: Plan, estimate: Estimate) -> Self {
        Self {
            columns: plan.output_set(),
            plan,
            estimate,
            written: Written::default(),
            relations: Vec::new(),
        }
    }

    fn join(mut self, right: Part, join: Join) -> Part {
        let estimate = self.estimate.join(&right.estimate, &join);
        if join.kind == JoinKind::Inner {
            self.columns.extend(right.columns);
            self.relations.extend(right.relations);
        }
        Part {
            plan: self.plan.join(right.plan, join),
            estimate,
            ..self
        }
    }

    fn name(&self) -> Option<String> {
        let names: Vec<String> = self
            .relations
            .iter()
            .filter_map(|relation| relation.name.clone())
            .collect();
        (!names.is_empty()).then(|| name_of_joined(&names))
    }

    /// Marks the joins within this part as provisional, if `join` reads several of its relations.
    fn note_ties(&mut self, join: &Join) {
        let read: AttributeSet = Expr::columns_of(
            join.keys
                .iter()
                .flat_map(|key| &key.sides)
                .chain(&join.residual),
        )
        .into_iter()
        .collect();
        if self
            .relations
            .iter()
            .filter(|relation| !read.is_disjoint(&relation.columns))
            .count()
            > 1
        {
            mark_provisional(&mut self.plan);
        }
    }
}

fn mark_provisional(plan: &mut Plan) {
    let Node::Join(join) = &mut plan.node else {
        return;
    };
    match join.kind {
        JoinKind::Inner if !std::mem::replace(&mut join.is_provisional, true) => {
            plan.inputs.iter_mut().for_each(mark_provisional);
        }
        JoinKind::Semi | JoinKind::Anti => mark_provisional(&mut plan.inputs[0]),
        _ => {}
    }
}

#[derive(Default)]
struct Cluster {
    parts: Vec<Part>,
    conjuncts: Vec<Expr>,
    /// For a conjunct that can fail, a column of each relation that must be joined before it runs.
    awaited: HashMap<Expr, Vec<Attribute>>,
    equalities: Equalities,
    /// Semi and anti joins, with their right sides. They filter any part that has the columns they
    /// read.
    filters: Vec<(Join, Part)>,
    /// Whether its joins may pair other relations than the written ones do.
    is_reordered: bool,
    /// Whether one of them says `CROSS JOIN`.
    has_cross_join: bool,
}

fn order(mut plan: Plan, estimator: &mut Estimator) -> Part {
    if matches!(&plan.node, Node::Join(join) if matches!(join.kind, JoinKind::Inner | JoinKind::Semi | JoinKind::Anti))
    {
        let is_free = is_free(&mut plan);
        if is_free || matches!(&plan.node, Node::Join(join) if join.kind == JoinKind::Inner) {
            let mut cluster = Cluster::default();
            cluster.collect(plan, Written::default(), None, is_free, estimator);
            if !is_free && !cluster.delay_failing() {
                return cluster.in_written_order();
            }
            cluster.is_reordered = cluster.parts.len() > 2;
            return cluster.cheapest_first();
        }
    }
    let (plan, estimate) = estimator.rewrite_inputs(plan, |_, input, estimator| {
        let part = order(input, estimator);
        (part.plan, part.estimate)
    });
    Part::new(plan, estimate)
}

/// Whether the joins of the cluster at the top of `plan` may run in any order.
fn is_free(plan: &mut Plan) -> bool {
    let members = match &plan.node {
        Node::Join(join) if join.kind == JoinKind::Inner => 2,
        Node::Join(join) if matches!(join.kind, JoinKind::Semi | JoinKind::Anti) => 1,
        _ => return true,
    };
    !plan
        .node
        .any_expression(|expr| expr.can_fail() || expr.is_volatile())
        && plan.inputs.iter().all(|input| input.hints().is_empty())
        && plan.inputs[..members].iter_mut().all(is_free)
}

impl Cluster {
    /// Takes in the joins at the top of `plan`, which is `written` under this `name`.
    fn collect(
        &mut self,
        mut plan: Plan,
        written: Written,
        name: Option<String>,
        is_free: bool,
        estimator: &mut Estimator,
    ) {
        let mut join = match plan.node {
            Node::Join(ref join) if join.kind == JoinKind::Inner => (**join).clone(),
            Node::Join(ref join)
                if is_free && matches!(join.kind, JoinKind::Semi | JoinKind::Anti) =>
            {
                (**join).clone()
            }
            _ => return self.add_relation(order(plan, estimator), written, name),
        };
        let name_of = |side: Side| {
            join.origin
                .as_ref()
                .map(|origin| origin.names[side as usize].clone())
        };
        let right = plan.take_input();
        let left = plan.take_input();
        self.collect(
            left,
            written,
            name_of(Side::Left).or(name),
            is_free,
            estimator,
        );
        if join.kind != JoinKind::Inner {
            return self.filters.push((join, order(right, estimator)));
        }
        if is_free {
            self.collect(
                right,
                Written::of(&join),
                name_of(Side::Right),
                is_free,
                estimator,
            );
        } else {
            self.add_relation(
                order(right, estimator),
                Written::of(&join),
                name_of(Side::Right),
            );
        }
        self.has_cross_join |= join.origin.as_ref().is_some_and(|origin| origin.is_cross);
        self.conjuncts.extend(join.take_conjuncts());
    }

    fn add_relation(&mut self, part: Part, written: Written, name: Option<String>) {
        let relations = vec![Relation {
            name,
            columns: part.columns.clone(),
        }];
        self.parts.push(Part {
            written,
            relations,
            ..part
        });
    }

    /// The parts in the order in which Spark joins them: next comes the first that a condition links.
    fn spark_order(&self) -> Vec<usize> {
        let mut open: Vec<&Expr> = self.conjuncts.iter().collect();
        let mut waiting: Vec<usize> = (1..self.parts.len()).collect();
        let mut joined = self.parts[0].columns.clone();
        let mut order = vec![0];
        while !waiting.is_empty() {
            let is_linked = |&next: &usize| {
                let columns = &self.parts[next].columns;
                open.iter().any(|term| Self::fits(term, &joined, columns))
            };
            let next = waiting.remove(waiting.iter().position(is_linked).unwrap_or(0));
            joined.extend(self.parts[next].columns.iter().cloned());
            open.retain(|term| !term.reads_only(&joined));
            order.push(next);
        }
        order
    }

    /// Makes each conjunct that can fail wait for the relations that come before it in Spark's order.
    /// It tells whether that is enough to allow any order, and worth it.
    fn delay_failing(&mut self) -> bool {
        let is_equality = |term: &Expr| {
            matches!(
                term.op,
                Op::Compare(Comparison::Eq | Comparison::NullSafeEq)
            )
        };
        // A key is computed for all rows of its side.
        let may_wait = |term: &Expr| !(term.is_volatile() || term.can_fail() && is_equality(term));
        let may_move = |part: &Part| part.plan.hints().is_empty() && !part.columns.is_empty();
        let is_large = self
            .parts
            .iter()
            .any(|part| part.estimate.rows > LARGE_ROWS);
        if !(is_large && self.conjuncts.iter().all(may_wait) && self.parts.iter().all(may_move)) {
            return false;
        }
        let order = self.spark_order();
        let mut open = std::mem::take(&mut self.conjuncts);
        let mut joined = AttributeSet::new();
        let mut marks = Vec::new();
        for next in order.into_iter().map(|part| &self.parts[part].columns) {
            joined.extend(next.iter().cloned());
            marks.extend(next.iter().next().cloned());
            for term in open.extract_if(.., |term| term.reads_only(&joined)) {
                if term.can_fail() {
                    self.awaited.entry(term.clone()).or_insert(marks.clone());
                }
                self.conjuncts.push(term);
            }
        }
        self.conjuncts.append(&mut open);
        true
    }

    /// The columns that must be there before `conjunct` is tested.
    fn needed_columns(&self, conjunct: &Expr) -> Vec<Attribute> {
        let awaited = self.awaited.get(conjunct).cloned();
        awaited.unwrap_or_else(|| conjunct.columns())
    }

    /// Whether `conjunct` can be tested once `left` and `right` are joined.
    fn fits(conjunct: &Expr, left: &AttributeSet, right: &AttributeSet) -> bool {
        let mut fits = true;
        conjunct
            .visit_columns(&mut |column| fits &= left.contains(column) || right.contains(column));
        fits
    }

    fn inner_join(&self, conjuncts: Vec<Expr>, first: usize, second: usize) -> Join {
        let left = &self.parts[first];
        let right = &self.parts[second];
        let keys = self
            .equalities
            .between(first, second)
            .into_iter()
            .map(|sides| JoinKey {
                sides,
                nulls: NullKeys::Unequal,
            })
            .collect();
        let Written { origin, position } = right.written.clone();
        let mut join = Join {
            origin,
            position,
            ..Join::new(JoinKind::Inner, keys)
        };
        join.add_conjuncts(conjuncts, &left.columns, &right.columns);
        join
    }

    /// Joins the part at `second` into the earlier one at `first`.
    fn merge(&mut self, first: usize, second: usize) {
        let left = &self.parts[first];
        let right = &self.parts[second];
        let is_there =
            |column: &Attribute| left.columns.contains(column) || right.columns.contains(column);
        let is_due = |term: &Expr| {
            let mut awaited = self.awaited.get(term).into_iter().flatten();
            Self::fits(term, &left.columns, &right.columns) && awaited.all(is_there)
        };
        let conjuncts = self.conjuncts.extract_if(.., |term| is_due(term)).collect();
        let mut join = self.inner_join(conjuncts, first, second);
        self.equalities.joined(first, second);
        let mut right = self.parts.remove(second);
        let mut left = self.parts.remove(first);
        if self.is_reordered {
            left.note_ties(&join);
            right.note_ties(&join);
            // Warnings name the sides that the join really has.
            if let (Some(origin), Some(left), Some(right)) =
                (&mut join.origin, left.name(), right.name())
            {
                let is_cross = self.has_cross_join;
                *origin = Arc::new(JoinOrigin {
                    names: [left, right],
                    is_cross,
                    ..JoinOrigin::clone(origin)
                });
            }
        }
        self.parts.insert(first, left.join(right, join));
    }

    fn in_written_order(mut self) -> Part {
        let order = self.spark_order();
        for (step, part) in order.iter().enumerate().skip(1) {
            let waiting_before = order[step..].iter().filter(|&other| other < part).count();
            self.merge(0, 1 + waiting_before);
        }
        self.parts.swap_remove(0)
    }

    fn cheapest_first(mut self) -> Part {
        self.equalities = Equalities::extract(
            &mut self.conjuncts,
            &self
                .parts
                .iter()
                .map(|part| &part.columns)
                .collect::<Vec<_>>(),
        );
        while self.parts.len() > 1 || !self.filters.is_empty() {
            match (self.cheapest_pair(), self.cheapest_filter()) {
                (Some((rows, first, second)), filter)
                    if filter.is_none_or(|(filtered, ..)| rows <= filtered) =>
                {
                    self.merge(first, second);
                }
                (_, filter) => {
                    let (_, filter, part) =
                        filter.expect("the one part that is left has every column");
                    let (join, right) = self.filters.remove(filter);
                    let filtered = self.parts.remove(part).join(right, join);
                    self.parts.insert(part, filtered);
                }
            }
        }
        self.parts.swap_remove(0)
    }

    /// The rows of the best inner join, and its parts. Joins on keys come before all others.
    fn cheapest_pair(&self) -> Option<(f64, usize, usize)> {
        let mut links: std::collections::BTreeMap<(usize, usize), Vec<Expr>> = self
            .equalities
            .linked_parts(|part| self.parts[part].estimate.rows)
            .into_iter()
            .map(|pair| (pair, Vec::new()))
            .collect();
        for conjunct in &self.conjuncts {
            let columns = self.needed_columns(conjunct);
            let reads = |part: &usize| {
                columns
                    .iter()
                    .any(|column| self.parts[*part].columns.contains(column))
            };
            let readers: Vec<usize> = (0..self.parts.len()).filter(reads).collect();
            if let [first, second] = readers[..] {
                links
                    .entry((first, second))
                    .or_default()
                    .push(conjunct.clone());
            }
        }
        let linked = links.into_iter().map(|((first, second), conjuncts)| {
            let left = &self.parts[first];
            let right = &self.parts[second];
            let join = self.inner_join(conjuncts, first, second);
            let pairs = left.estimate.rows * right.estimate.rows;
            (
                join.keys.is_empty(),
                pairs * left.estimate.key_selectivity(&right.estimate, &join.keys),
                first,
                second,
            )
        });
        let best = linked.min_by(|a, b| a.0.cmp(&b.0).then(a.1.total_cmp(&b.1)));
        best.map(|(_, rows, first, second)| (rows, first, second))
            .or_else(|| {
                let mut by_size: Vec<usize> = (0..self.parts.len()).collect();
                by_size.sort_by(|&a, &b| {
                    self.parts[a]
                        .estimate
                        .rows
                        .total_cmp(&self.parts[b].estimate.rows)
                });
                let a = by_size[0];
                let b = *by_size.get(1)?;
                Some((
                    self.parts[a].estimate.rows * self.parts[b].estimate.rows,
                    a.min(b),
                    a.max(b),
                ))
            })
    }

    /// The rows of the best semi or anti join, which one it is, and the part that it filters.
    fn cheapest_filter(&self) -> Option<(f64, usize, usize)> {
        let choices = self
            .filters
            .iter()
            .enumerate()
            .filter_map(|(number, (join, right))| {
                let exprs = || {
                    join.keys
                        .iter()
                        .flat_map(|key| &key.sides)
                        .chain(&join.residual)
                };
                let part = self.parts.iter().position(|part| {
                    exprs().all(|expr| Self::fits(expr, &part.columns, &right.columns))
                })?;
                Some((
                    self.parts[part].estimate.join(&right.estimate, join).rows,
                    number,
                    part,
                ))
            });
        choices.min_by(|a, b| a.0.total_cmp(&b.0))
    }
}
