//! Filters for a definition that runs once, derived from those on its uses. If one use wants
//! `year = 2023` and the other `year = 2024`, it need not compute other years.

use hashbrown::HashSet;

use super::simplify::{conjuncts, implied};
use crate::{AttributeSet, Expr, Node, Op, Plan, SharedId, Substitution};

/// A chain of definitions could double a condition with each.
const MAX_SIZE: usize = 200;

/// Conjuncts that hold for each row of the definition `id` that `body` keeps. Each reads one column,
/// so that it can go as deep as that column does.
pub fn needed_of_shared(body: &Plan, id: &SharedId) -> Vec<Expr> {
    let mut uses = Vec::new();
    collect_uses(body, &[], id, &mut uses);
    if uses.is_empty() {
        return Vec::new();
    }
    let needed = Expr::or(uses);
    let on_each_column = needed.columns().into_iter();
    on_each_column
        .filter_map(|column| implied(&needed, &AttributeSet::from([column])))
        .map(without_repeated_branches)
        .flat_map(conjuncts)
        .filter(|term| term.size() <= MAX_SIZE)
        .collect()
}

fn without_repeated_branches(mut condition: Expr) -> Expr {
    if condition.op != Op::Or {
        return condition;
    }
    let mut seen = HashSet::new();
    condition.args.retain(|branch| seen.insert(branch.clone()));
    Expr::or(condition.args)
}

/// Adds the condition of each reference to `id`, on the definition's own columns. `above` are the
/// conjuncts of a filter on `plan`.
fn collect_uses(plan: &Plan, above: &[Expr], id: &SharedId, uses: &mut Vec<Expr>) {
    match &plan.node {
        Node::Reference { id: used, columns } if used == id => {
            let sources = columns
                .iter()
                .map(|(source, own)| (own.clone(), source.expr()));
            let sources: Substitution = sources.collect();
            let own = plan.output_set();
            let local = above.iter().filter(|term| term.reads_only(&own));
            let mut condition = Expr::and(local.cloned());
            condition.substitute(&sources);
            uses.push(condition);
        }
        // Without the other rows, each would draw another random number.
        Node::Filter(terms) if !terms.iter().any(Expr::is_volatile) => {
            collect_uses(&plan.inputs[0], terms, id, uses)
        }
        _ => {
            for input in &plan.inputs {
                collect_uses(input, &[], id, uses);
            }
        }
    }
}
