//! Removes repeats before a semi or an anti join, where they cannot reach the result and are most of
//! the rows. `INTERSECT` of the brands in two tables of sales then joins brands, and not sales.

use crate::{Estimate, Estimator, Expr, Join, JoinKind, Node, Plan};

/// Fewer rows are joined in no time.
const MIN_ROWS: f64 = 100_000.0;
/// How many rows there must be for each distinct one.
const MIN_REPEATS: f64 = 8.0;

pub fn early_distinct(plan: Plan) -> Plan {
    rewrite(plan, false, &mut Estimator::default()).0
}

/// `plan`, whose repeats may go if it `is_set`, and its estimate.
fn rewrite(mut plan: Plan, is_set: bool, estimator: &mut Estimator) -> (Plan, Estimate) {
    let is_steady = !plan.node.any_expression(Expr::is_volatile);
    let filters = matches!(&plan.node, Node::Join(join) if is_plain_filter(join));
    let first_takes_set = match &plan.node {
        Node::Aggregate { calls, .. } => calls.is_empty(),
        Node::Project(_) | Node::Filter(_) => is_set,
        _ => filters && is_set,
    };
    estimator.rewrite_inputs(plan, |number, input, estimator| {
        let takes_set = is_steady
            && if number == 0 {
                first_takes_set
            } else {
                filters
            };
        let (input, estimate) = rewrite(input, takes_set, estimator);
        if !(filters && takes_set && mostly_repeats(&input, &estimate)) {
            return (input, estimate);
        }
        let columns = input.output();
        let distinct = input.distinct(&columns);
        let estimate = estimator.estimate_node(&distinct.node, &[&estimate]);
        (distinct, estimate)
    })
}

/// Whether `join` is a semi or an anti join on several columns. One key costs no more to join than to
/// group.
fn is_plain_filter(join: &Join) -> bool {
    let mut keys = join.keys.iter().flat_map(|key| &key.sides);
    matches!(join.kind, JoinKind::Semi | JoinKind::Anti)
        && join.keys.len() > 1
        && keys.all(|key| key.as_widened_column().is_some())
}

fn mostly_repeats(plan: &Plan, estimate: &Estimate) -> bool {
    let columns: Vec<Expr> = plan.output().iter().map(|column| column.expr()).collect();
    // A group shows -0.0 as 0.0.
    let is_exact = |column: &Expr| {
        column.data_type.is_orderable() && !column.data_type.contains(&|inner| inner.is_floating())
    };
    estimate.rows > MIN_ROWS.max(MIN_REPEATS * estimate.domain_size(&columns))
        && columns.iter().all(is_exact)
}
