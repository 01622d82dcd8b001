//! Spells the NULL rules of `IN` out as three plain joins, so that no strategy needs to know them.
//!
//! A row is *in* the subquery if it equals a row of it. If not, the answer is NULL where a row of the subquery could
//! be equal but for its own NULLs, or but for the outer row's.

use tenon_compute::SqlType;
use tenon_compute::compare::Comparison;

use crate::{Attribute, Expr, Join, JoinKey, JoinKind, Node, NullCheck, NullKeys, Plan, SharedId, Substitution};

pub fn spell_out(plan: Plan) -> Plan {
    let mut plan = plan.map_inputs(spell_out);
    let join = match &plan.node {
        Node::Join(join) if join.is_null_aware() => (**join).clone(),
        _ => return plan,
    };
    let (subquery, mut rows) = (plan.take_input(), plan.take_input());
    let id = SharedId::new("subquery of IN");
    let mut marks = Vec::new();
    for check in [None, Some(NullCheck::InSubquery), Some(NullCheck::InValue)] {
        let columns: Vec<(Attribute, Attribute)> =
            subquery.output().into_iter().map(|source| (source.clone(), source.twin())).collect();
        let own: Substitution = columns.iter().map(|(source, twin)| (source.clone(), twin.expr())).collect();
        let mut node = Node::Join(Box::new(join.clone()));
        node.substitute(&own);
        let Node::Join(step) = node else { unreachable!("just built") };
        let (mut step, right) = step_for(check, *step, Plan::leaf(Node::Reference { id: id.clone(), columns }));
        if let JoinKind::Mark(mark) = &mut step.kind {
            *mark = mark.twin();
            marks.push(mark.expr());
        }
        rows = rows.join(right, step);
    }
    if let JoinKind::Mark(mark) = join.kind {
        let branches = [(marks.remove(0), Expr::literal(true)), (Expr::or(marks), Expr::null(SqlType::Boolean))];
        rows = rows.extend(vec![(mark, Expr::case(branches, Expr::literal(false)))]);
    }
    subquery.shared_within(id, rows)
}

fn step_for(check: Option<NullCheck>, mut join: Join, subquery: Plan) -> (Join, Plan) {
    let keys: Vec<JoinKey> = join.keys.extract_if(.., |key| key.nulls == NullKeys::Unknown).collect();
    let Some(check) = check else {
        join.keys.extend(keys.into_iter().map(|key| JoinKey { nulls: NullKeys::Unequal, ..key }));
        return (join, subquery);
    };
    let has_null = |side: usize| Expr::or(keys.iter().map(|key| key.sides[side].clone().null_test()));
    if keys.len() > 1 {
        let may_be_equal =
            |key: &JoinKey| key.to_condition().compare(Comparison::NullSafeEq, Expr::literal(false)).negated();
        join.residual.extend(keys.iter().map(may_be_equal));
    }
    join.null_check = Some(check);
    if check == NullCheck::InSubquery {
        return (join, subquery.filter(vec![has_null(1)]));
    }
    // As a key, this lets every row without a NULL pass at once.
    join.keys.push(JoinKey { sides: [has_null(0), Expr::literal(true)], nulls: NullKeys::Unequal });
    (join, subquery)
}
