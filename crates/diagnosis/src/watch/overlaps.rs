//! Noticing that a row falls into two validity ranges, in a join on `since <= day AND day <= until`.

use std::sync::OnceLock;
use std::sync::atomic::{AtomicU8, Ordering::Relaxed};

use arrow::array::Array;
use tenon_compute::Batch;
use tenon_compute::compare::Comparison;
use tenon_compute::figures::key_text;
use tenon_exec::observer::{JoinTap, Pairs};
use tenon_plan::{Expr, Join, Op, Plan, Side};

use super::joins::JoinWatch;

pub struct OverlapWatch {
    /// The side that has the ranges.
    pub side: Side,
    /// The other side's value that must lie in them, and its place among the observed ones.
    pub point: Expr,
    observed: usize,
    /// Whether a range includes both its ends.
    pub is_closed: bool,
    /// A value that lay in two ranges, and its key if there is one.
    pub example: OnceLock<(String, Option<String>)>,
}

/// The lesser and the greater operand of `term`, and whether they may be equal. An `OR` with a test
/// for NULL only opens the range.
fn ordered(term: &Expr) -> Option<(&Expr, &Expr, bool)> {
    match (&term.op, term.args.as_slice()) {
        (Op::Compare(sign @ (Comparison::Lt | Comparison::LtEq)), [lesser, greater])
        | (Op::Compare(sign @ (Comparison::Gt | Comparison::GtEq)), [greater, lesser]) => Some((
            lesser,
            greater,
            matches!(sign, Comparison::LtEq | Comparison::GtEq),
        )),
        (Op::Or, [test, other] | [other, test]) if test.op == Op::IsNull => ordered(other),
        _ => None,
    }
}

impl OverlapWatch {
    /// The watch of the `join` at the top of `plan`, if that looks a value up in ranges. A stretch
    /// around one column is meant to overlap, and gets none.
    pub fn of(plan: &Plan, join: &Join, tap: &mut JoinTap) -> Option<Self> {
        let bounds: Vec<_> = join.residual.iter().filter_map(ordered).collect();
        let side_of = |expr: &Expr| {
            Side::BOTH.into_iter().find(|side| {
                let own = plan.inputs[*side as usize].output_set();
                expr.reads_any(&own) && expr.reads_only(&own)
            })
        };
        for &(low, point, includes_low) in &bounds {
            for &(_, high, includes_high) in bounds.iter().filter(|(lesser, ..)| *lesser == point) {
                let ends_differ = low
                    .columns()
                    .iter()
                    .all(|column| !high.columns().contains(column));
                if let Some(side) = side_of(low)
                    && (side_of(high), side_of(point), ends_differ)
                        == (Some(side), Some(side.other()), true)
                {
                    let observed = &mut tap.observed[side.other() as usize];
                    observed.push(point.clone());
                    return Some(Self {
                        side,
                        point: point.clone(),
                        observed: observed.len() - 1,
                        is_closed: includes_low && includes_high,
                        example: OnceLock::new(),
                    });
                }
            }
        }
        None
    }

    /// Looks at `pairs`, for whose table there are `marks`, one a row.
    pub fn look<'a>(
        &self,
        pairs: &Pairs,
        marks: impl FnOnce() -> &'a [AtomicU8],
        join: &JoinWatch,
    ) {
        if self.example.get().is_some() {
            return;
        }
        let rows = pairs.build_rows;
        let doubled = if pairs.build_side() == self.side {
            pairs.repeats().next().map(|repeat| repeat.start)
        } else {
            let marks = marks();
            (0..rows.len()).find(|&pair| {
                rows.is_valid(pair) && marks[rows.value(pair) as usize].swap(1, Relaxed) == 1
            })
        };
        let Some(pair) = doubled else { return };
        let points = Batch {
            columns: vec![pairs.observed(self.side.other(), self.observed)],
            rows: rows.len(),
        };
        let point = key_text(
            &points,
            std::slice::from_ref(&self.point.data_type),
            pair,
            &join.time_zone,
        );
        let key = (!join.key_types.is_empty()).then(|| {
            key_text(
                &pairs.build_keys(&rows.slice(pair, 1)),
                &join.key_types,
                0,
                &join.time_zone,
            )
        });
        self.example.get_or_init(|| (point, key));
    }
}
