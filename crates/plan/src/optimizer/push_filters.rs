//! Moves conditions toward the scans. On the way, equalities become join keys, outer joins whose
//! padded rows are filtered out become inner, and filtered marks become semi and anti joins.
//!
//! A condition moves below a join only if it reads one side alone, as in Spark, and conditions keep
//! their order.

use tenon_compute::SqlType;

use super::shared_filters::needed_of_shared;
use super::simplify::{conjuncts, implied};
use crate::{
    Attribute, AttributeSet, Branches, Expr, Join, JoinKind, Node, NullKeys, Op, Plan, Side,
    Substitution,
};

/// A condition stops where the expressions put into it would grow it by more operations than this.
const MAX_GROWTH: usize = 500;

/// `plan` with each condition as low as it can go.
pub fn push_filters(plan: Plan) -> Plan {
    push(plan, Vec::new())
}

/// `plan` filtered by `filters`, all of which read only its columns.
fn push(mut plan: Plan, filters: Vec<Expr>) -> Plan {
    if filters.iter().any(|filter| filter.as_literal().is_some()) {
        // TRUE is never kept as a conjunct, so this one is FALSE or NULL.
        return Plan::empty(plan.output());
    }
    match &mut plan.node {
        Node::Filter(own) => {
            let own = own.drain(..).flat_map(conjuncts).collect();
            merge_filters(plan.take_input(), own, filters)
        }
        Node::Join(_) => push_into_join(plan, filters),
        Node::With(id) => {
            let id = id.clone();
            let body = push(plan.take_input(), filters);
            push(plan.take_input(), needed_of_shared(&body, &id)).shared_within(id, body)
        }
        Node::Union(branches) => {
            let substitutions = branch_substitutions(branches);
            push_into_union(plan, substitutions, filters)
        }
        _ if filters.is_empty() => plan.map_inputs(push_filters),
        _ => push_through(plan, filters),
    }
}

/// Pushes the conjuncts of a filter node, `own`, into its input along with the `filters` from
/// above.
fn merge_filters(input: Plan, own: Vec<Expr>, mut filters: Vec<Expr>) -> Plan {
    if own.iter().any(Expr::is_volatile) {
        return push(input, Vec::new()).filter(own).filter(filters);
    }
    // A condition on an enclosing query's columns stays where unnesting will look for it.
    let columns = input.output_set();
    let (mut local, correlated): (Vec<_>, Vec<_>) =
        own.into_iter().partition(|term| term.reads_only(&columns));
    filters.retain(|filter| !local.contains(filter));
    local.append(&mut filters);
    push(input, local).filter(correlated)
}

/// For each branch of a union, what the union's columns are in that branch.
fn branch_substitutions(branches: &Branches) -> Vec<Substitution> {
    let substitution = |row: &Vec<Expr>| {
        let columns = branches.columns.iter().cloned();
        columns.zip(row.iter().cloned()).collect()
    };
    branches.rows.iter().map(substitution).collect()
}

/// A filter enters each branch that it can, and also stays above unless it entered all.
fn push_into_union(union: Plan, substitutions: Vec<Substitution>, filters: Vec<Expr>) -> Plan {
    let mut substitutions = substitutions.into_iter();
    let mut is_stuck = vec![false; filters.len()];
    let union = union.map_inputs(|input| {
        let through = substitutions.next().unwrap_or_default();
        let columns = input.output_set();
        let mut moved = Vec::new();
        for (filter, is_stuck) in filters.iter().zip(&mut is_stuck) {
            match rewrite(filter, &through, &columns) {
                Some(terms) => moved.extend(terms),
                None => *is_stuck = true,
            }
        }
        push(input, moved)
    });
    let filters = filters.into_iter().zip(is_stuck);
    let stuck = filters.filter_map(|(filter, is_stuck)| is_stuck.then_some(filter));
    union.filter(stuck.collect())
}

/// Moves below a node those of `filters` that read only its transparent columns.
fn push_through(mut plan: Plan, filters: Vec<Expr>) -> Plan {
    let Some(through) = transparent_columns(&plan) else {
        return plan.map_inputs(push_filters).filter(filters);
    };
    let input = plan.take_input();
    let columns = input.output_set();
    let mut moved = Vec::new();
    let mut stuck = Vec::new();
    for filter in filters {
        match rewrite(&filter, &through, &columns) {
            Some(terms) => moved.extend(terms),
            None => stuck.push(filter),
        }
    }
    push(input, moved).under(plan.node).filter(stuck)
}

/// The columns that a filter may test below `plan`'s node as well as above, each with its value
/// there. `None` if no filter passes the node.
fn transparent_columns(plan: &Plan) -> Option<Substitution> {
    // A group shows -0.0 as 0.0, so a condition could tell its rows apart from it.
    let is_exact = |data_type: &SqlType| !data_type.contains(&|inner| inner.is_floating());
    match &plan.node {
        Node::Project(columns) if !columns.iter().any(|(_, expr)| expr.is_volatile()) => {
            Some(columns.iter().cloned().collect())
        }
        Node::Aggregate { keys, .. } if !keys.is_empty() => {
            let exact = keys
                .iter()
                .filter(|(_, expr)| is_exact(&expr.data_type) && !expr.is_volatile());
            Some(exact.cloned().collect())
        }
        Node::Window(window) => {
            let keys = window.partition.iter().filter_map(Expr::as_column);
            let exact = keys.filter(|key| is_exact(&key.data_type));
            Some(exact.map(Attribute::passed).collect())
        }
        Node::Sort(_) | Node::Hint(_) | Node::Generate(_) => {
            let columns = plan.inputs[0].output();
            Some(columns.iter().map(Attribute::passed).collect())
        }
        _ => None,
    }
}

/// `filter` in terms of the `input` columns of a node that defines its own by `through`.
fn rewrite(filter: &Expr, through: &Substitution, input: &AttributeSet) -> Option<Vec<Expr>> {
    let mut growth = Some(0);
    filter.visit_columns(&mut |column| {
        let source = through
            .get(column)
            .filter(|source| source.reads_only(input) && !source.is_volatile());
        growth = growth
            .zip(source)
            .map(|(growth, source)| growth + source.size() - 1);
    });
    (growth? <= MAX_GROWTH).then(|| {
        let mut filter = filter.clone();
        filter.substitute(through);
        conjuncts(filter)
    })
}

/// The kind that gives the same rows as `kind` once `filters` have been applied.
fn without_filtered_padding(
    kind: &JoinKind,
    filters: &[Expr],
    columns: &[AttributeSet; 2],
) -> JoinKind {
    let survives = |side: Side| {
        kind.keeps_unmatched(side)
            && !filters
                .iter()
                .any(|filter| filter.rejects_nulls_of(&columns[side.other() as usize]))
    };
    match (kind, survives(Side::Left), survives(Side::Right)) {
        (JoinKind::Left | JoinKind::Right | JoinKind::Full, false, false) => JoinKind::Inner,
        (JoinKind::Full, true, false) => JoinKind::Left,
        (JoinKind::Full, false, true) => JoinKind::Right,
        _ => kind.clone(),
    }
}

/// Whether no two rows of `plan` agree on all of `columns`.
fn is_unique_on(plan: &Plan, columns: &AttributeSet) -> bool {
    match &plan.node {
        Node::Aggregate { keys, .. } => keys.iter().all(|(key, _)| columns.contains(key)),
        Node::Limit {
            count: Some(0 | 1), ..
        } => true,
        Node::Filter(_) | Node::Sort(_) | Node::Limit { .. } | Node::Hint(_) => {
            is_unique_on(&plan.inputs[0], columns)
        }
        Node::Project(items) => {
            let sources = items
                .iter()
                .filter(|(column, _)| columns.contains(column))
                .filter_map(|(_, expr)| expr.as_column());
            is_unique_on(&plan.inputs[0], &sources.cloned().collect())
        }
        _ => false,
    }
}

fn push_into_join(mut plan: Plan, mut filters: Vec<Expr>) -> Plan {
    let right = plan.take_input();
    let left = plan.take_input();
    let Node::Join(join) = plan.node else {
        unreachable!("the caller matched a join")
    };
    let mut join: Join = *join;
    let columns = [left.output_set(), right.output_set()];

    if let Some(mark) = absorb_mark_filter(&mut join, &mut filters) {
        return push(left.join(right, join).extend(vec![mark]), filters);
    }
    if join.kind == JoinKind::Single && !join.is_dependent {
        let keys = join.keys.iter().filter_map(|key| key.sides[1].as_column());
        if is_unique_on(&right, &keys.cloned().collect()) {
            join.kind = JoinKind::Left;
        }
    }
    join.kind = without_filtered_padding(&join.kind, &filters, &columns);

    let own = join
        .take_conjuncts()
        .into_iter()
        .flat_map(conjuncts)
        .collect();
    let mut below = [Vec::new(), Vec::new()];
    // A condition of the join can drop rows of a side only if those would vanish anyway without a
    // match.
    let drops_early = |side: Side| !join.kind.keeps_unmatched(side);
    let mut condition = move_to_sides(own, &columns, drops_early, &mut below);
    // A filter above the join can drop rows of a side only if that leaves no row of the other to be
    // padded.
    let filters_early = |side: Side| !join.kind.keeps_unmatched(side.other());
    let mut above = move_to_sides(filters, &columns, filters_early, &mut below);
    if join.kind == JoinKind::Inner {
        condition.append(&mut above);
    }
    join.add_conjuncts(condition, &columns[0], &columns[1]);

    let [left_terms, right_terms] = below;
    let mut left = push_into_side(left, left_terms, &join, Side::Left);
    let right = push_into_side(right, right_terms, &join, Side::Right);
    if let Some(side) = side_for_scalar(&join, &left, &above, &columns[1]) {
        let input = &mut left.inputs[side as usize];
        *input = std::mem::replace(input, Plan::one_row()).join(right, join);
        return push(left, above);
    }
    left.join(right, join).filter(above)
}

/// If `join` adds the `value` of an uncorrelated scalar subquery to the join `left`: the side of that
/// which one of the `filters` compares with the value. Spark too treats it as a constant.
fn side_for_scalar(
    join: &Join,
    left: &Plan,
    filters: &[Expr],
    value: &AttributeSet,
) -> Option<Side> {
    let has_condition = !join.keys.is_empty() || !join.residual.is_empty();
    if join.kind != JoinKind::Single || join.is_dependent || has_condition {
        return None;
    }
    let sides = match &left.node {
        Node::Join(below) if below.is_dependent => return None,
        Node::Join(below) if below.kind == JoinKind::Inner => &Side::BOTH[..],
        Node::Join(below) if matches!(below.kind, JoinKind::Semi | JoinKind::Anti) => &[Side::Left],
        _ => return None,
    };
    sides.iter().copied().find(|&side| {
        let own = left.inputs[side as usize].output_set();
        let both = &own | value;
        let moves = |filter: &Expr| {
            filter.reads_any(&own) && filter.reads_only(&both) && !filter.is_volatile()
        };
        filters.iter().any(moves)
    })
}

/// Turns a mark join whose mark is filtered on into a semi or an anti join, and removes that
/// filter. Returns the mark with the constant that it then is.
fn absorb_mark_filter(join: &mut Join, filters: &mut Vec<Expr>) -> Option<(Attribute, Expr)> {
    let JoinKind::Mark(mark) = join.kind.clone() else {
        return None;
    };
    let tests_mark = |filter: &Expr| *filter == mark.expr() || *filter == mark.expr().negated();
    let place = filters.iter().position(tests_mark)?;
    let wants_match = filters.remove(place).op != Op::Not;
    join.kind = if wants_match {
        JoinKind::Semi
    } else {
        JoinKind::Anti
    };
    for key in &mut join.keys {
        if wants_match && key.nulls == NullKeys::Unknown {
            key.nulls = NullKeys::Unequal;
        }
    }
    Some((mark, Expr::literal(wants_match)))
}

/// Adds to `below` what each side of a join can test of `terms`, and returns the terms still to be
/// tested.
fn move_to_sides(
    terms: Vec<Expr>,
    columns: &[AttributeSet; 2],
    may_take: impl Fn(Side) -> bool,
    below: &mut [Vec<Expr>; 2],
) -> Vec<Expr> {
    let open_sides = || Side::BOTH.into_iter().filter(|&side| may_take(side));
    let mut remaining = Vec::new();
    for term in terms {
        let target = open_sides().find(|&side| term.reads_only(&columns[side as usize]));
        if let Some(side) = target
            && !term.is_volatile()
        {
            below[side as usize].push(term);
            continue;
        }
        if term.op == Op::Or {
            for side in open_sides() {
                let weaker = implied(&term, &columns[side as usize]);
                below[side as usize].extend(weaker.into_iter().flat_map(conjuncts));
            }
        }
        remaining.push(term);
    }
    remaining
}

fn push_into_side(mut input: Plan, mut terms: Vec<Expr>, join: &Join, side: Side) -> Plan {
    let mut seen = hashbrown::HashSet::new();
    terms.retain(|term| seen.insert(term.clone()));
    if !join.kind.keeps_unmatched(side) {
        drop_padding(&mut input, join, side);
    }
    push(input, terms)
}

/// Narrows the outer joins within `input` whose padded rows have a NULL key, and so cannot match in
/// `join`.
fn drop_padding(input: &mut Plan, join: &Join, side: Side) {
    let Node::Join(inner) = &mut input.node else {
        return;
    };
    if matches!(
        inner.kind,
        JoinKind::Left | JoinKind::Right | JoinKind::Full
    ) {
        let keys = join
            .keys
            .iter()
            .filter(|key| key.nulls == NullKeys::Unequal);
        let not_null: Vec<Expr> = keys
            .map(|key| key.sides[side as usize].clone().null_test().negated())
            .collect();
        inner.kind = without_filtered_padding(
            &inner.kind,
            &not_null,
            &[input.inputs[0].output_set(), input.inputs[1].output_set()],
        );
    }
}
