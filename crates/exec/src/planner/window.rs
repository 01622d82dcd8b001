//! Plans a window: a sort, then the functions.

use tenon_compute::Result;
use tenon_compute::source::stored_range;
use tenon_plan::{
    Attribute, Expr, Frame, FrameBound, Projection, SortKey, WindowFunction, column_bounds,
};

use super::nodes::{Columns, list, node, passing, sort};
use crate::Physical;
use crate::window::{Bound, Function, Top, Window};

/// Spark's `spark.sql.optimizer.windowGroupLimitThreshold`.
const MAX_TOP_ROWS: i64 = 1000;

/// The highest rank that passes the `conjuncts` of a filter on `window`, and whether it is dense. Only
/// ranks stay the same when the later rows of a partition go.
fn highest_rank(window: &tenon_plan::Window, conjuncts: &[Expr]) -> Option<(usize, bool)> {
    use WindowFunction::{DenseRank, Rank, RowNumber};
    let mut functions = window.functions.iter();
    if !functions.all(|(_, function)| matches!(function, RowNumber | Rank | DenseRank)) {
        return None;
    }
    let bound = |conjunct: &Expr| {
        let (column, [low, high]) = column_bounds(conjunct)?;
        let (_, function) = window.functions.iter().find(|(own, _)| own == column)?;
        let highest = Some(*stored_range(low, high)?.end());
        let highest = highest.filter(|highest| (1..=MAX_TOP_ROWS).contains(highest))?;
        Some((highest as usize, *function == DenseRank))
    };
    conjuncts.iter().filter_map(bound).min()
}

/// `input` without some rows that the `conjuncts` of a filter on `window` would drop.
fn top(window: &tenon_plan::Window, conjuncts: &[Expr], input: Physical) -> Result<Physical> {
    let Some(((count, is_dense), first)) =
        highest_rank(window, conjuncts).zip(window.order.first())
    else {
        return Ok(input);
    };
    let keys = [&window.partition[..], std::slice::from_ref(&first.expr)].concat();
    if keys.iter().chain(conjuncts).any(Expr::is_volatile) {
        return Ok(input);
    }
    let key_types = window.partition.iter().map(|key| key.data_type.to_arrow());
    let operator = Top {
        keys: Projection::new(&keys, &input.layout)?,
        key_types: key_types.collect(),
        options: first.options,
        count,
        is_dense,
    };
    let summary = format!("{count}, by {first}");
    Ok(passing("WindowGroupLimit", summary, operator, input))
}

/// The functions of `window`, after those of the `kept` columns that `input` has. Only the rows for
/// which all of `wanted` hold are needed.
pub fn plan(
    window: &tenon_plan::Window,
    input: Physical,
    kept: &[Attribute],
    wanted: &[Expr],
) -> Result<Physical> {
    let input = top(window, wanted, input)?;
    let mut arguments = Columns::default();
    let functions: Vec<Function> = window
        .functions
        .iter()
        .map(|(result, function)| physical(function, result, window, &mut arguments))
        .collect();
    let kept: Vec<Attribute> = kept
        .iter()
        .filter(|column| input.layout.contains(column))
        .cloned()
        .collect();
    let mut columns = Columns::default();
    let passed = columns.keep(&kept);
    let arguments = columns.positions(arguments.exprs());
    let order: Vec<SortKey> = window
        .partition
        .iter()
        .cloned()
        .map(SortKey::ascending)
        .chain(window.order.iter().cloned())
        .collect();
    let input = if order.is_empty() {
        columns.of(input)?
    } else {
        sort(input, &order, columns, None)?
    };
    let mut keys: Vec<usize> = input
        .ordering
        .iter()
        .take(order.len())
        .filter_map(|key| input.position_of(key.expr.as_column()?))
        .collect();
    let mut order_keys = keys.split_off(window.partition.len());
    if !functions.iter().any(Function::needs_peers) {
        order_keys.clear();
    }
    let layout = kept
        .into_iter()
        .chain(window.functions.iter().map(|(result, _)| result.clone()))
        .collect();
    let mut physical = node(
        "Window",
        list(window.functions.iter().map(|(_, function)| function)),
        Window {
            keys: [keys, order_keys],
            passed,
            arguments,
            functions,
        },
        vec![input],
        layout,
    );
    physical
        .details
        .extend((!window.partition.is_empty()).then(|| ("partition", list(&window.partition))));
    Ok(physical)
}

fn physical(
    function: &WindowFunction,
    result: &Attribute,
    window: &tenon_plan::Window,
    arguments: &mut Columns,
) -> Function {
    let bounds = |frame: &Frame, arguments: &mut Columns| {
        frame.each_ref().map(|bound| match bound {
            FrameBound::Unbounded => Bound::Unbounded,
            FrameBound::Rows(offset) => Bound::Rows(*offset),
            FrameBound::Peers => Bound::Peers,
            FrameBound::Value(pair) => {
                let [key, limit] = pair.each_ref().map(|expr: &Expr| arguments.position(expr));
                Bound::Value {
                    key,
                    limit,
                    options: window.order[0].options,
                }
            }
        })
    };
    match function {
        WindowFunction::RowNumber => Function::RowNumber(result.data_type.clone()),
        WindowFunction::Rank => Function::Rank,
        WindowFunction::DenseRank => Function::DenseRank,
        WindowFunction::PercentRank => Function::PercentRank,
        WindowFunction::CumeDist => Function::CumeDist,
        WindowFunction::Ntile(buckets) => Function::Ntile(*buckets),
        WindowFunction::Shift {
            value,
            default,
            offset,
            ignore_nulls,
        } => Function::Shift {
            value: arguments.position(value),
            default: arguments.position(default),
            offset: *offset,
            ignore_nulls: *ignore_nulls,
        },
        WindowFunction::NthValue {
            value,
            n,
            ignore_nulls,
            frame,
        } => Function::NthValue {
            value: arguments.position(value),
            n: *n,
            ignore_nulls: *ignore_nulls,
            frame: bounds(frame, arguments),
        },
        WindowFunction::Aggregate(call, frame) => {
            Function::Aggregate(arguments.call(call), bounds(frame, arguments))
        }
    }
}
