//! Computes aggregates over whole partitions, such as `sum(x) OVER (PARTITION BY k)`, by grouping the
//! rows and joining each to its group. That spares the sort.

use crate::{
    AggregateCall, Attribute, Estimate, Estimator, Expr, FrameBound, Join, JoinKey, JoinKind, Node,
    Plan, SharedId, Substitution, Window, WindowFunction,
};

/// Fewer rows are sorted in no time, and give the last digits of a sum that Spark gives.
const MIN_ROWS: f64 = 200_000.0;

pub fn partition_totals(plan: Plan) -> Plan {
    let mut has_totals =
        |inner: &Plan| matches!(&inner.node, Node::Window(window) if totals(window).is_some());
    if !plan.any(&mut has_totals) {
        return plan;
    }
    rewrite(plan, false, &mut Estimator::default()).0
}

/// `plan`, which may be the input of a window, and its estimate.
fn rewrite(plan: Plan, feeds_window: bool, estimator: &mut Estimator) -> (Plan, Estimate) {
    let is_window = matches!(plan.node, Node::Window(_));
    let (plan, estimate) = estimator.rewrite_inputs(plan, |_, input, estimator| {
        rewrite(input, is_window, estimator)
    });
    // A window beside this one sorts the rows anyway.
    if let Node::Window(window) = &plan.node
        && estimate.rows > MIN_ROWS
        && !feeds_window
        && !matches!(plan.inputs[0].node, Node::Window(_))
        && !plan.any(&mut is_reported_on)
        && let Some(calls) = totals(window)
    {
        return (joined(&plan.inputs[0], &window.partition, calls), estimate);
    }
    (plan, estimate)
}

/// Whether reports follow the rows of this node up the plan, which they cannot through shared rows.
fn is_reported_on(plan: &Plan) -> bool {
    match &plan.node {
        Node::Join(join) => join.origin.is_some(),
        node => matches!(node, Node::Hint(_)),
    }
}

/// The calls of `window`, if all are aggregates of whole partitions, in any order.
fn totals(window: &Window) -> Option<Vec<(Attribute, AggregateCall)>> {
    let is_plain = |key: &Expr| {
        !key.is_volatile() && !key.data_type.is_nested() && !key.data_type.has_collation()
    };
    let has_plain_keys = !window.partition.is_empty() && window.partition.iter().all(is_plain);
    let total = |(result, function): &(Attribute, WindowFunction)| match function {
        WindowFunction::Aggregate(call, [FrameBound::Unbounded, FrameBound::Unbounded])
            if !call.function.traits.depends_on_order =>
        {
            Some((result.clone(), call.clone()))
        }
        _ => None,
    };
    (has_plain_keys && window.order.is_empty())
        .then(|| window.functions.iter().map(total).collect())?
}

/// The rows of `input`, each with the results of `calls` over those that have its `partition`.
fn joined(input: &Plan, partition: &[Expr], mut calls: Vec<(Attribute, AggregateCall)>) -> Plan {
    let id = SharedId::new("the rows of a window");
    let (definition, _) = input.fresh_copy();
    let reference = |own: Vec<Attribute>| {
        let columns = definition.output().into_iter().zip(own).collect();
        let id = id.clone();
        Plan::leaf(Node::Reference { id, columns })
    };
    let columns = input.output();
    let twins: Vec<Attribute> = columns.iter().map(Attribute::fresh_id).collect();
    let as_twins = twins.iter().map(Attribute::expr);
    let as_twins: Substitution = columns.iter().cloned().zip(as_twins).collect();

    let with_name = |key: &Expr| (key.new_attribute(), key.clone());
    let mut keys: Vec<(Attribute, Expr)> = partition.iter().map(with_name).collect();
    let same_group = |(name, key): &(Attribute, Expr)| JoinKey::null_safe(key.clone(), name.expr());
    let join = Join::new(JoinKind::Inner, keys.iter().map(same_group).collect());
    let args = calls
        .iter_mut()
        .flat_map(|(_, call)| call.expressions_mut());
    for expr in keys.iter_mut().map(|(_, key)| key).chain(args) {
        expr.substitute(&as_twins);
    }
    let groups = reference(twins).under(Node::Aggregate { keys, calls });
    let body = reference(columns).join(groups, join);
    definition.shared_within(id, body)
}
