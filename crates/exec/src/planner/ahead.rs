//! Marks the nodes that may run ahead of their turn. Their rows are put aside meanwhile, and they get no
//! filter from a join above. So they are small scans, and aggregations that no such filter would reach.

use crate::Physical;
use crate::ahead::Ahead;
use crate::filter::KeySet;

/// Fewer rows take less time than waking a thread.
const MIN_ROWS: f64 = 5_000.0;
/// A larger table is shared among the threads anyway.
const MAX_SCAN_ROWS: f64 = 131_072.0;

/// What stands above a node.
#[derive(Clone, Copy, Default)]
struct Above {
    /// Whether there is other work beside it.
    has_sibling: bool,
    /// Whether some join may hand a filter down to it.
    has_filter: bool,
    /// Whether the nearest node with two inputs streams it through that filter.
    is_probed: bool,
}

pub fn mark(root: &mut Physical) {
    mark_within(root, Above::default());
}

fn mark_within(node: &mut Physical, mut above: Above) {
    let mut may_run_ahead =
        node.inputs.is_empty() && node.source_rows <= MAX_SCAN_ROWS && !above.is_probed;
    if let Some(keys) = node.operator.group_keys() {
        let takes_filter = |key: &tenon_plan::Attribute| KeySet::can_hold(&key.data_type);
        above.has_filter &= node.layout[..keys].iter().any(takes_filter);
        may_run_ahead = !above.has_filter;
    }
    if may_run_ahead && above.has_sibling && !node.keeps_its_turn && node.rows_scanned() >= MIN_ROWS
    {
        node.ahead = Some(Ahead::default());
    }
    let filtered = node.operator.filtered_input();
    let forks = node.inputs.len() > 1;
    for (number, input) in node.inputs.iter_mut().enumerate() {
        let is_filtered = filtered == Some(number);
        let own = Above {
            has_sibling: above.has_sibling || forks,
            has_filter: above.has_filter || is_filtered,
            is_probed: if forks { is_filtered } else { above.is_probed },
        };
        mark_within(input, own);
    }
}
