//! Plans a window: a sort, then the functions.

use tenon_compute::Result;
use tenon_plan::{Attribute, Expr, Frame, FrameBound, SortKey, WindowFunction};

use super::nodes::{Columns, list, node, sort};
use crate::Physical;
use crate::window::{Bound, Function, Window};

/// The functions of `window`, after those of the `kept` columns that `input` has.
pub fn plan(window: &tenon_plan::Window, input: Physical, kept: &[Attribute]) -> Result<Physical> {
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
