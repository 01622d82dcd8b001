//! Where repeated rows cannot reach a query's result: under `DISTINCT`, `max` or `IN`, say.

use hashbrown::HashSet;
use tenon_plan::{JoinKind, Node, Plan, SharedId};

/// Calls `visit` with each join in `plan` whose repeats change nothing.
pub fn visit_masked_joins<'a>(plan: &'a Plan, visit: &mut dyn FnMut(&'a Plan)) {
    walk(plan, true, &mut HashSet::new(), visit);
}

/// How often a row of `plan` comes `matters` to the result. It does for the `counted` definitions.
fn walk<'a>(
    plan: &'a Plan,
    matters: bool,
    counted: &mut HashSet<SharedId>,
    visit: &mut dyn FnMut(&'a Plan),
) {
    let matters_below = match &plan.node {
        Node::Aggregate { calls, .. } => calls
            .iter()
            .any(|(_, call)| !call.function.traits.ignores_repeats),
        Node::Limit { .. } | Node::Window(_) | Node::Recursion(_) => true,
        Node::Reference { id, .. } if matters => {
            counted.insert(id.clone());
            return;
        }
        Node::With(id) => {
            walk(&plan.inputs[1], matters, counted, visit);
            return walk(&plan.inputs[0], counted.contains(id), counted, visit);
        }
        Node::Join(join) => {
            if !matters {
                visit(plan);
            }
            let right_matters = match join.kind {
                JoinKind::Semi | JoinKind::Anti | JoinKind::Mark(_) => false,
                JoinKind::Single | JoinKind::Closest => true,
                _ => matters,
            };
            walk(&plan.inputs[0], matters, counted, visit);
            return walk(&plan.inputs[1], right_matters, counted, visit);
        }
        _ => matters,
    };
    for input in &plan.inputs {
        walk(input, matters_below, counted, visit);
    }
}
