//! `mapInPandas`, `applyInPandas` and their kin, as table functions that take a table.
//!
//! The table has the keys first, and then the frame's columns. That of a cogroup has the rows of
//! both frames: the keys, whether the row is of the left one, and the columns of both.

use std::sync::Arc;

use serde_json::{Value, json};
use tenon_compute::{Error, Field, Result, Scalar};
use tenon_frontend::syntax::{At, Expr, ExprKind, Query, Relation, SetOperator, TableArgument};
use tenon_protocol::{self as proto, CommonInlineUserDefinedFunction as Udf};

use super::table::PythonTableFunction;
use super::{Pickled, python_udf};
use crate::errors::required;
use crate::lower::{Lowering, column_at, select};
use crate::types;

/// `mapInPandas` and `mapInArrow`.
pub fn map_batches(lowering: &mut Lowering, step: &proto::MapPartitions) -> Result<Query> {
    let input = lowering.input(step.input.as_deref())?;
    apply(lowering, step.func.as_ref(), input, 0, Value::Null)
}

/// `applyInPandas` and `applyInArrow`.
pub fn map_groups(lowering: &mut Lowering, step: &proto::GroupMap) -> Result<Query> {
    if step.output_mode.is_some() || step.transform_with_state_info.is_some() {
        return Err(Error::unsupported("streaming"));
    }
    let input = lowering.input(step.input.as_deref())?;
    let mut items = lowering.expressions(&step.grouping_expressions)?;
    let keys = items.len();
    items.push(Expr::star());
    apply(
        lowering,
        step.func.as_ref(),
        select(items, input),
        keys,
        json!({ "keys": keys }),
    )
}

/// `applyInPandas` and `applyInArrow` of a cogroup.
pub fn map_cogroups(lowering: &mut Lowering, step: &proto::CoGroupMap) -> Result<Query> {
    let keys = step.input_grouping_expressions.len();
    if keys != step.other_grouping_expressions.len() {
        let message = "Both sides of a cogroup must have as many keys.";
        return Err(Error::new("COGROUP_KEY_COUNT_MISMATCH", message));
    }
    let left = lowering.input(step.input.as_deref())?;
    let right = lowering.input(step.other.as_deref())?;
    let left_fields = lowering.fields(&left)?;
    let null =
        |field: &Field| Expr::literal(Scalar::null(field.data_type.clone())).alias(&field.name);

    let mut left_items = lowering.expressions(&step.input_grouping_expressions)?;
    left_items.extend([Expr::literal(true), Expr::star()]);
    left_items.extend(lowering.fields(&right)?.iter().map(null));
    let mut right_items = lowering.expressions(&step.other_grouping_expressions)?;
    right_items.push(Expr::literal(false));
    right_items.extend(left_fields.iter().map(null));
    right_items.push(Expr::star());
    let both = Arc::new(Relation::SetOperation {
        operator: SetOperator::Union,
        keeps_repeats: true,
        inputs: vec![select(left_items, left), select(right_items, right)],
        at: At::default(),
    });
    let layout = json!({ "keys": keys, "left_width": left_fields.len() });
    apply(lowering, step.func.as_ref(), both, keys, layout)
}

/// The call of `function` on `input`, which is partitioned by its first `keys` columns.
fn apply(
    lowering: &Lowering,
    function: Option<&Udf>,
    input: Query,
    keys: usize,
    layout: Value,
) -> Result<Query> {
    let python = python_udf(required(function, "function")?)?;
    let returns = required(python.output_type.as_ref(), "type for its function")?;
    let function = PythonTableFunction {
        pickled: Pickled::of_udf(lowering.client, python),
        columns: Some(types::message_columns(returns)?),
        layout,
    };
    let table = TableArgument {
        query: input,
        partition: (0..keys).map(column_at).collect(),
        order: Vec::new(),
    };
    Ok(Arc::new(Relation::Function {
        name: function.register_inline(lowering.client),
        args: vec![ExprKind::Table(Box::new(table)).into()],
        is_outer: false,
        at: At::default(),
    }))
}
