//! Calls of the functions that a program has added to its session.

use std::sync::Arc;

use tenon_compute::function::{Argument, BoundGenerator, Environment, ScalarFunction};
use tenon_compute::{Error, Field, Result, quote_name};
use tenon_plan::{
    Attribute, Expr, Generate, Node, Nullability, Plan, SortKey, Transform, Transformer,
};

use super::block::Block;
use super::call::{check_plain, refuse_clause};
use super::expression::{Value, texts};
use super::scope::Scope;
use super::{Binder, Bound, same_name};
use crate::syntax::{self, At, ExprKind, Ordering, TableArgument};

/// A function that stands in `FROM`.
pub trait TableFunction: Send + Sync {
    /// Checks a call that has no table among its arguments, and so runs for each row beside it.
    fn bind_generator(
        &self,
        arguments: &[Passed],
        environment: &Environment,
    ) -> Result<BoundGenerator>;

    /// Checks a call that has one.
    fn bind_transform(
        &self,
        arguments: &[Passed],
        environment: &Environment,
    ) -> Result<BoundTransform>;
}

/// An argument of a [`TableFunction`].
pub struct Passed {
    /// Its name, if it is passed by name.
    pub keyword: Option<String>,
    /// What is known of it.
    pub value: PassedValue,
}

/// The sorts of argument.
pub enum PassedValue {
    /// A value for each row.
    Scalar(Argument),
    /// A table with these columns.
    Table(Vec<Field>),
}

/// The call of a [`TableFunction`] on a table.
pub struct BoundTransform {
    /// The columns that it gives.
    pub columns: Vec<(Field, Nullability)>,
    /// What gives them.
    pub transformer: Arc<dyn Transformer>,
    /// The keys of partitions and the order within one, if the function chooses those itself.
    pub arrangement: Option<(Vec<syntax::Expr>, Vec<Ordering>)>,
}

/// The name of each of `args` that has one, and the values of all.
fn split_keywords(args: &[syntax::Expr]) -> Result<(Vec<Option<String>>, Vec<syntax::Expr>)> {
    let mut keywords: Vec<Option<String>> = Vec::new();
    let mut values = Vec::new();
    for arg in args {
        let mut earlier = keywords.iter().flatten();
        match &arg.kind {
            ExprKind::NamedArgument(keyword, value) => {
                if earlier.any(|other| same_name(other, keyword)) {
                    let class =
                        "DUPLICATE_ROUTINE_PARAMETER_ASSIGNMENT.DOUBLE_NAMED_ARGUMENT_REFERENCE";
                    return Err(Error::new(
                        class,
                        format!("{} is given twice.", quote_name(keyword)),
                    ));
                }
                keywords.push(Some(keyword.clone()));
                values.push((**value).clone());
            }
            _ if earlier.next().is_some() => {
                let message = "An argument without a name cannot follow one with a name.";
                return Err(Error::new("UNEXPECTED_POSITIONAL_ARGUMENT", message));
            }
            _ => {
                keywords.push(None);
                values.push(arg.clone());
            }
        }
    }
    Ok((keywords, values))
}

/// The table that `arg` is, with or without a name.
pub fn as_table(arg: &syntax::Expr) -> Option<&TableArgument> {
    match &arg.kind {
        ExprKind::Table(table) => Some(table),
        ExprKind::NamedArgument(_, value) => as_table(value),
        _ => None,
    }
}

/// The arguments of all rows of `call`'s group, as an array of structs.
fn collected(call: &syntax::Call, values: &[syntax::Expr]) -> syntax::Expr {
    let member =
        |(number, value): (usize, &syntax::Expr)| value.clone().alias(&format!("_{number}"));
    // Within a struct, since `collect_list` leaves NULL out.
    let row = syntax::Expr::call("struct", values.iter().enumerate().map(member).collect());
    let rows = syntax::Call {
        name: "collect_list".to_string(),
        args: vec![row],
        over: call.over.clone(),
        ..syntax::Call::default()
    };
    ExprKind::Call(Box::new(rows)).into()
}

impl Binder<'_> {
    /// The call of a scalar function or an aggregate.
    pub(super) fn user_call(
        &mut self,
        mut function: Arc<dyn ScalarFunction>,
        call: &syntax::Call,
        at: At,
    ) -> Result<Value> {
        check_plain(call)?;
        if call.ignore_nulls.is_some() {
            return Err(refuse_clause(&call.name, "IGNORE NULLS"));
        }
        let (keywords, values) = split_keywords(&call.args)?;
        // Calls of one name count as equal, so the name tells their keywords apart.
        let mut name = call.name.clone();
        if keywords.iter().any(Option::is_some) {
            let refused = || refuse_clause(&call.name, "arguments by name");
            function = function.with_keywords(&keywords).ok_or_else(refused)?;
            name.extend(
                keywords
                    .iter()
                    .flatten()
                    .map(|keyword| format!(" {keyword}")),
            );
        }
        let args;
        let spellings;
        if function.is_aggregate() {
            args = vec![self.expression(&collected(call, &values))?];
            spellings = values.iter().map(ToString::to_string).collect();
        } else if call.over.is_some() {
            let message = "Only an aggregate can stand over a window.";
            return Err(Error::new("UNSUPPORTED_EXPR_FOR_WINDOW", message));
        } else {
            args = self.arguments(&values)?;
            spellings = texts(&args);
        }
        let bound = self.with_call(&call.name, &args, |call| function.bind(call))?;
        let args = self.cast_arguments(args, &bound.argument_types, at);
        let expr = Expr::call(&name, bound, args, self.place(at));
        Ok(Value::new(expr, function.header(&call.name, &spellings)))
    }

    /// The call of a table function on values of the current block. As in Spark, it is never an outer
    /// one, whatever its join.
    pub(super) fn user_generator(
        &mut self,
        function: &dyn TableFunction,
        name: &str,
        args: &[syntax::Expr],
    ) -> Result<Generate> {
        let (keywords, values) = split_keywords(args)?;
        let mut passed = Vec::new();
        let mut args = Vec::new();
        for (keyword, value) in keywords.into_iter().zip(&values) {
            let bound = self.inside(
                |block| &mut block.in_generator,
                |binder| binder.expression(value),
            )?;
            let value = PassedValue::Scalar(bound.argument());
            passed.push(Passed { keyword, value });
            args.push(bound.expr);
        }
        let generator = function.bind_generator(&passed, &self.environment)?;
        let column = |field: &Field| Attribute::new(&*field.name, field.data_type.clone());
        Ok(Generate {
            name: name.to_string(),
            columns: generator.fields.iter().map(column).collect(),
            generator,
            args,
        })
    }

    /// The call of a table function on `table`, which is among its `args`.
    pub(super) fn user_transform(
        &mut self,
        function: &dyn TableFunction,
        name: &str,
        args: &[syntax::Expr],
        table: &TableArgument,
    ) -> Result<Bound> {
        if args.iter().filter_map(as_table).count() > 1 {
            let class = "TABLE_VALUED_FUNCTION_TOO_MANY_TABLE_ARGUMENTS";
            return Err(Error::new(class, "A function takes at most one table."));
        }
        let input = self.relation(&table.query)?;
        let (passed, args) = self.transform_arguments(args, &input.scope)?;
        let bound = function.bind_transform(&passed, &self.environment)?;
        let (partition, order) = match &bound.arrangement {
            None => (&table.partition, &table.order),
            Some((partition, order)) if table.partition.is_empty() => (partition, order),
            Some(_) => {
                let class = "TABLE_VALUED_FUNCTION_REQUIRED_METADATA_INCOMPATIBLE_WITH_CALL";
                return Err(Error::new(
                    class,
                    "Both the function and its call say how to partition.",
                ));
            }
        };
        let (rows, partition) = self.partitioned(input, partition, order)?;
        let column = |(field, declared): (Field, Nullability)| {
            (Attribute::new(&*field.name, field.data_type), declared)
        };
        let mut plan = rows.under(Node::Transform(Transform {
            name: name.to_string(),
            transformer: bound.transformer,
            args,
            partition,
            columns: bound.columns.into_iter().map(column).collect(),
        }));
        if !plan.outer_columns().is_empty() {
            return Err(Error::unsupported(
                "outer columns in a call that has a table as an argument",
            ));
        }
        let scope = Scope::of(plan.output());
        Ok(Bound { plan, scope })
    }

    /// What the function is told of `args`, and their values. The table's columns are in `scope`.
    fn transform_arguments(
        &mut self,
        args: &[syntax::Expr],
        scope: &Scope,
    ) -> Result<(Vec<Passed>, Vec<Expr>)> {
        let (keywords, values) = split_keywords(args)?;
        let mut passed = Vec::new();
        let mut exprs = Vec::new();
        for (keyword, value) in keywords.into_iter().zip(&values) {
            let value = if as_table(value).is_some() {
                let mut fields = Vec::new();
                for column in scope.visible() {
                    fields.push(Field::new(&column.name, column.attribute.data_type.clone()));
                    exprs.push(column.attribute.expr());
                }
                PassedValue::Table(fields)
            } else {
                let (bound, _) =
                    self.within(Block::default(), |binder| binder.expression(value))?;
                exprs.push(bound.expr.clone());
                PassedValue::Scalar(bound.argument())
            };
            passed.push(Passed { keyword, value });
        }
        Ok((passed, exprs))
    }

    /// `input`, sorted by `partition` and then by `order`, and the columns of the partition's keys.
    fn partitioned(
        &mut self,
        input: Bound,
        partition: &[syntax::Expr],
        order: &[Ordering],
    ) -> Result<(Plan, Vec<Expr>)> {
        let by_partition = partition.iter().cloned().map(Ordering::ascending);
        let orderings: Vec<Ordering> = by_partition.chain(order.iter().cloned()).collect();
        if orderings.is_empty() {
            return Ok((input.plan, Vec::new()));
        }
        let ((mut keys, _), block) = self.within(Block::over(input.scope), |binder| {
            binder.sort_keys(&orderings)
        })?;
        let read = Expr::columns_of(keys.iter().map(|key| &key.expr));
        let plan = block.attach(input.plan, read, None)?;
        // Each key is computed once, since it may be random.
        let mut computed = Vec::new();
        for SortKey { expr, .. } in &mut keys {
            if expr.as_column().is_none() {
                let column = expr.new_attribute();
                computed.push((column.clone(), std::mem::replace(expr, column.expr())));
            }
        }
        let partition = keys[..partition.len()]
            .iter()
            .map(|key| key.expr.clone())
            .collect();
        Ok((plan.extend(computed).under(Node::Sort(keys)), partition))
    }
}
