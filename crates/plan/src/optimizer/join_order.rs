//! Orders each cluster of inner, semi and anti joins: at every step, the join with the smallest result is made.
//!
//! A cluster with a hint, or with a condition that can fail, gets Spark's order instead: as written, except that
//! a relation waits until a condition links it. The hint then meets the join that it meets on a cluster, and the
//! condition sees the same rows.

use std::sync::Arc;

use tenon_compute::TextPosition;

use super::equalities::Equalities;
use crate::{AttributeSet, Estimate, Estimator, Expr, Join, JoinKey, JoinKind, JoinOrigin, Node, NullKeys, Plan};

/// Which order inner joins run in.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum JoinOrder {
    /// The cheapest that is found.
    Cheapest,
    /// Spark's.
    AsWritten,
}

struct Orderer {
    estimator: Estimator,
    order: JoinOrder,
}

pub fn order_joins(plan: Plan, order: JoinOrder) -> Plan {
    self::order(plan, &mut Orderer { estimator: Estimator::default(), order }).plan
}

/// How and where a join is written.
type Written = (Option<Arc<JoinOrigin>>, Option<TextPosition>);

/// A plan that is part of a cluster.
struct Part {
    plan: Plan,
    estimate: Estimate,
    columns: AttributeSet,
    /// The written join that brought in this part's first relation.
    origin: Written,
}

impl Part {
    fn new(plan: Plan, estimate: Estimate) -> Self {
        Self { columns: plan.output_set(), plan, estimate, origin: (None, None) }
    }

    fn join(self, right: Part, join: Join) -> Part {
        let estimate = self.estimate.join(&right.estimate, &join);
        Part { origin: self.origin, ..Part::new(self.plan.join(right.plan, join), estimate) }
    }
}

#[derive(Default)]
struct Cluster {
    parts: Vec<Part>,
    conjuncts: Vec<Expr>,
    equalities: Equalities,
    /// Semi and anti joins, with their right sides. They filter any part that has the columns they read.
    filters: Vec<(Join, Part)>,
    is_reordered: bool,
}

fn order(mut plan: Plan, orderer: &mut Orderer) -> Part {
    if matches!(&plan.node, Node::Join(join) if matches!(join.kind, JoinKind::Inner | JoinKind::Semi | JoinKind::Anti))
    {
        let is_free = orderer.order == JoinOrder::Cheapest && is_free(&mut plan);
        if is_free || matches!(&plan.node, Node::Join(join) if join.kind == JoinKind::Inner) {
            let mut cluster = Cluster::default();
            cluster.collect(plan, (None, None), is_free, orderer);
            cluster.is_reordered = is_free && cluster.parts.len() > 2;
            return if is_free { cluster.cheapest_first() } else { cluster.in_written_order() };
        }
    }
    let mut estimates = Vec::new();
    for input in std::mem::take(&mut plan.inputs) {
        let part = order(input, orderer);
        if let (Node::With(id), true) = (&plan.node, estimates.is_empty()) {
            orderer.estimator.define(id, part.estimate.clone());
        }
        plan.inputs.push(part.plan);
        estimates.push(part.estimate);
    }
    let estimate = orderer.estimator.estimate_node(&plan.node, &estimates.iter().collect::<Vec<_>>());
    Part::new(plan, estimate)
}

/// Whether the joins of the cluster at the top of `plan` may run in any order.
fn is_free(plan: &mut Plan) -> bool {
    let members = match &plan.node {
        Node::Join(join) if join.kind == JoinKind::Inner => 2,
        Node::Join(join) if matches!(join.kind, JoinKind::Semi | JoinKind::Anti) => 1,
        _ => return true,
    };
    !plan.node.any_expression(|expr| expr.can_fail() || expr.is_volatile())
        && plan.inputs.iter().all(|input| input.hints().is_empty())
        && plan.inputs[..members].iter_mut().all(is_free)
}

impl Cluster {
    fn collect(&mut self, mut plan: Plan, origin: Written, is_free: bool, orderer: &mut Orderer) {
        let mut join = match plan.node {
            Node::Join(ref join) if join.kind == JoinKind::Inner => (**join).clone(),
            Node::Join(ref join) if is_free && matches!(join.kind, JoinKind::Semi | JoinKind::Anti) => (**join).clone(),
            _ => return self.parts.push(Part { origin, ..order(plan, orderer) }),
        };
        let (right, left) = (plan.take_input(), plan.take_input());
        self.collect(left, origin, is_free, orderer);
        if join.kind != JoinKind::Inner {
            return self.filters.push((join, order(right, orderer)));
        }
        if is_free {
            self.collect(right, (join.origin.clone(), join.position), is_free, orderer);
        } else {
            self.parts.push(Part { origin: (join.origin.clone(), join.position), ..order(right, orderer) });
        }
        self.conjuncts.extend(join.take_conjuncts());
    }

    /// Whether `conjunct` can be tested once `left` and `right` are joined.
    fn fits(conjunct: &Expr, left: &Part, right: &Part) -> bool {
        let mut fits = true;
        conjunct.visit_columns(&mut |column| fits &= left.columns.contains(column) || right.columns.contains(column));
        fits
    }

    fn inner_join(&self, conjuncts: Vec<Expr>, first: usize, second: usize) -> Join {
        let (left, right) = (&self.parts[first], &self.parts[second]);
        let keys = self
            .equalities
            .between(first, second)
            .into_iter()
            .map(|sides| JoinKey { sides, nulls: NullKeys::Unequal })
            .collect();
        let (origin, position) = right.origin.clone();
        let mut join = Join { origin, position, is_reordered: self.is_reordered, ..Join::new(JoinKind::Inner, keys) };
        join.add_conjuncts(conjuncts, &left.columns, &right.columns);
        join
    }

    /// Joins the part at `second` into the earlier one at `first`.
    fn merge(&mut self, first: usize, second: usize) {
        let (left, right) = (&self.parts[first], &self.parts[second]);
        let conjuncts = self.conjuncts.extract_if(.., |conjunct| Self::fits(conjunct, left, right)).collect();
        let join = self.inner_join(conjuncts, first, second);
        self.equalities.joined(first, second);
        let (right, left) = (self.parts.remove(second), self.parts.remove(first));
        self.parts.insert(first, left.join(right, join));
    }

    fn in_written_order(mut self) -> Part {
        while self.parts.len() > 1 {
            let is_linked =
                |next: &usize| self.conjuncts.iter().any(|term| Self::fits(term, &self.parts[0], &self.parts[*next]));
            self.merge(0, (1..self.parts.len()).find(is_linked).unwrap_or(1));
        }
        self.parts.swap_remove(0)
    }

    fn cheapest_first(mut self) -> Part {
        self.equalities =
            Equalities::extract(&mut self.conjuncts, &self.parts.iter().map(|part| &part.columns).collect::<Vec<_>>());
        while self.parts.len() > 1 || !self.filters.is_empty() {
            match (self.cheapest_pair(), self.cheapest_filter()) {
                (Some((rows, first, second)), filter) if filter.is_none_or(|(filtered, ..)| rows <= filtered) => {
                    self.merge(first, second);
                }
                (_, filter) => {
                    let (_, filter, part) = filter.expect("the one part that is left has every column");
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
        let mut links: std::collections::BTreeMap<(usize, usize), Vec<Expr>> =
            self.equalities.linked_parts().map(|pair| (pair, Vec::new())).collect();
        for conjunct in &self.conjuncts {
            let readers: Vec<usize> =
                (0..self.parts.len()).filter(|&part| conjunct.reads_any(&self.parts[part].columns)).collect();
            if let [first, second] = readers[..] {
                links.entry((first, second)).or_default().push(conjunct.clone());
            }
        }
        let linked = links.into_iter().map(|((first, second), conjuncts)| {
            let (left, right) = (&self.parts[first], &self.parts[second]);
            let join = self.inner_join(conjuncts, first, second);
            let pairs = left.estimate.rows * right.estimate.rows;
            (join.keys.is_empty(), pairs * left.estimate.key_selectivity(&right.estimate, &join.keys), first, second)
        });
        let best = linked.min_by(|a, b| a.0.cmp(&b.0).then(a.1.total_cmp(&b.1)));
        best.map(|(_, rows, first, second)| (rows, first, second)).or_else(|| {
            let mut by_size: Vec<usize> = (0..self.parts.len()).collect();
            by_size.sort_by(|&a, &b| self.parts[a].estimate.rows.total_cmp(&self.parts[b].estimate.rows));
            let (a, b) = (by_size[0], *by_size.get(1)?);
            Some((self.parts[a].estimate.rows * self.parts[b].estimate.rows, a.min(b), a.max(b)))
        })
    }

    /// The rows of the best semi or anti join, which one it is, and the part that it filters.
    fn cheapest_filter(&self) -> Option<(f64, usize, usize)> {
        let choices = self.filters.iter().enumerate().filter_map(|(number, (join, right))| {
            let exprs = || join.keys.iter().flat_map(|key| &key.sides).chain(&join.residual);
            let part = self.parts.iter().position(|part| exprs().all(|expr| Self::fits(expr, part, right)))?;
            Some((self.parts[part].estimate.join(&right.estimate, join).rows, number, part))
        });
        choices.min_by(|a, b| a.0.total_cmp(&b.0))
    }
}
