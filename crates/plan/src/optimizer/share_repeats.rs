//! Computes once an aggregation that a query spells out several times, as it does with a `WITH`.

use std::sync::Arc;

use crate::{Attribute, Expr, Join, JoinKind, Node, Plan, SharedId, Substitution};

/// With no larger table, running twice costs little, and lets each use have its own join filters.
const MIN_SCANNED_ROWS: u64 = 100_000;
/// Each aggregation is compared with each other, so only this many are looked at.
const MAX_CANDIDATES: usize = 64;

pub fn share_repeats(mut plan: Plan) -> Plan {
    if plan.inputs.len() < 2 {
        return plan.map_inputs(share_repeats);
    }
    // A hint speaks of what stands below it.
    if plan.any(&mut |inner| matches!(inner.node, Node::Hint(_))) {
        return plan;
    }
    while let Some(repeated) = find_repeated(&plan) {
        let (definition, _) = repeated.fresh_copy();
        let id = SharedId::new("a repeated subquery");
        refer_to(&definition, &id, &mut plan);
        plan = definition.shared_within(id, plan);
    }
    plan
}

/// The outermost aggregation within `plan` that has a twin.
fn find_repeated(plan: &Plan) -> Option<&Plan> {
    let mut reads_much = |inner: &Plan| matches!(&inner.node, Node::Scan(scan) if scan.table.statistics().rows > MIN_SCANNED_ROWS);
    let mut candidates = Vec::new();
    plan.visit(&mut |inner| {
        if matches!(inner.node, Node::Aggregate { .. }) && candidates.len() < MAX_CANDIDATES {
            candidates.push(inner);
        }
    });
    let has_twin = |(place, own): &(usize, &&Plan)| {
        let mut later = candidates[place + 1..].iter();
        later.any(|other| is_same(own, other)) && own.any(&mut reads_much)
    };
    let (_, repeated) = candidates.iter().enumerate().find(has_twin)?;
    Some(repeated)
}

/// Puts a reference in the place of each twin of `definition`.
fn refer_to(definition: &Plan, id: &SharedId, plan: &mut Plan) {
    if is_same(definition, plan) {
        let columns = definition.output().into_iter().zip(plan.output()).collect();
        let id = id.clone();
        *plan = Plan::leaf(Node::Reference { id, columns });
    }
    for input in &mut plan.inputs {
        refer_to(definition, id, input);
    }
}

fn is_same(a: &Plan, b: &Plan) -> bool {
    Twins::default().plans(a, b)
}

/// What the columns of one plan are in another, which has been the same so far.
#[derive(Default)]
struct Twins(Substitution);

impl Twins {
    /// What is shared runs even where none of its uses would have, so it must not be able to fail.
    fn exprs(&self, a: &Expr, b: &Expr) -> bool {
        let mut renamed = b.clone();
        renamed.substitute(&self.0);
        *a == renamed && !a.is_volatile() && !a.can_fail()
    }

    fn lists<'a>(
        &self,
        a: impl IntoIterator<Item = &'a Expr>,
        b: impl IntoIterator<Item = &'a Expr>,
    ) -> bool {
        let mut b = b.into_iter();
        let mut a = a.into_iter();
        a.all(|a| b.next().is_some_and(|b| self.exprs(a, b))) && b.next().is_none()
    }

    fn items(&self, a: &[(Attribute, Expr)], b: &[(Attribute, Expr)]) -> bool {
        self.lists(a.iter().map(|item| &item.1), b.iter().map(|item| &item.1))
    }

    fn joins(&self, a: &Join, b: &Join) -> bool {
        let mut keys = a.keys.iter().zip(&b.keys);
        matches!(
            a.kind,
            JoinKind::Inner | JoinKind::Left | JoinKind::Semi | JoinKind::Anti
        ) && (&a.kind, a.keys.len()) == (&b.kind, b.keys.len())
            && keys.all(|(a, b)| a.nulls == b.nulls && self.lists(&a.sides, &b.sides))
            && self.lists(&a.residual, &b.residual)
    }

    fn nodes(&self, a: &Node, b: &Node) -> bool {
        match (a, b) {
            (Node::Scan(a), Node::Scan(b)) => {
                let [own, other] = [a, b].map(|scan| scan.columns.iter().map(|column| column.0));
                Arc::ptr_eq(&a.table, &b.table) && own.eq(other)
            }
            (Node::Filter(a), Node::Filter(b)) => self.lists(a, b),
            (Node::Project(a), Node::Project(b)) => self.items(a, b),
            (Node::Join(a), Node::Join(b)) => self.joins(a, b),
            (
                Node::Aggregate { keys, calls },
                Node::Aggregate {
                    keys: other_keys,
                    calls: others,
                },
            ) => {
                self.items(keys, other_keys)
                    && calls.len() == others.len()
                    && calls.iter().zip(others).all(|((_, a), (_, b))| {
                        (&a.function, a.args.len()) == (&b.function, b.args.len())
                            && self.lists(a.expressions(), b.expressions())
                    })
            }
            _ => false,
        }
    }

    fn plans(&mut self, a: &Plan, b: &Plan) -> bool {
        let mut inputs = a.inputs.iter().zip(&b.inputs);
        let is_same = std::mem::discriminant(&a.node) == std::mem::discriminant(&b.node)
            && inputs.all(|(a, b)| self.plans(a, b))
            && self.nodes(&a.node, &b.node);
        if is_same {
            let own = a.output();
            self.0
                .extend(b.output().into_iter().zip(own.iter().map(Attribute::expr)));
        }
        is_same
    }
}
