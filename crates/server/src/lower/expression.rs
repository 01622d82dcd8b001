//! Columns.

use tenon_compute::function::{self, Kind};
use tenon_compute::{Error, Result, SqlType};
use tenon_frontend::parse::parse_expression;
use tenon_frontend::syntax::{
    Call, Expr, ExprKind, Frame, FrameBound, Ordering, TableArgument, WindowSpec, name_parts,
};
use tenon_protocol::expression::cast::{CastToType, EvalMode};
use tenon_protocol::expression::sort_order::{NullOrdering, SortDirection};
use tenon_protocol::expression::window::window_frame::{
    FrameBoundary, FrameType, frame_boundary::Boundary,
};
use tenon_protocol::expression::{self as message, ExprType};
use tenon_protocol::subquery_expression::SubqueryType;
use tenon_protocol::{self as proto, Expression};

use super::Lowering;
use super::literal::literal;
use crate::errors::{missing, required};
use crate::{python, types};

/// The functions that PySpark calls by another name than SQL does.
const SQL_NAMES: &[(&str, &str)] = &[
    ("==", "="),
    // Tenon has one partition, so its ids are consecutive.
    ("distributed_sequence_id", "monotonically_increasing_id"),
];

/// The column that a program names by a string.
pub fn named(name: &str) -> Result<Expr> {
    Ok(ExprKind::Name(name_parts(name)?).into())
}

impl Lowering<'_> {
    pub fn expression(&mut self, expression: &Expression) -> Result<Expr> {
        let kind = required(expression.expr_type.as_ref(), "expression")?;
        self.deeper(|lowering| lowering.expression_of(kind))
    }

    pub fn expressions(&mut self, expressions: &[Expression]) -> Result<Vec<Expr>> {
        expressions
            .iter()
            .map(|expression| self.expression(expression))
            .collect()
    }

    pub(super) fn operand(&mut self, expression: Option<&Expression>) -> Result<Expr> {
        self.expression(required(expression, "operand")?)
    }

    /// The name, if `expression` is a plain column.
    pub fn column_name(&mut self, expression: &Expression) -> Result<Option<String>> {
        Ok(match self.expression(expression)?.kind {
            ExprKind::Name(mut parts) | ExprKind::FrameColumn(_, mut parts) if parts.len() == 1 => {
                parts.pop()
            }
            _ => None,
        })
    }

    fn expression_of(&mut self, kind: &ExprType) -> Result<Expr> {
        let kind = match kind {
            ExprType::Literal(value) => return literal(value),
            ExprType::ExpressionString(text) => return parse_expression(&text.expression),
            ExprType::UnresolvedAttribute(column) => {
                let parts = name_parts(&column.unparsed_identifier)?;
                match column.plan_id {
                    Some(id) => ExprKind::FrameColumn(id, parts),
                    None => ExprKind::Name(parts),
                }
            }
            ExprType::UnresolvedStar(star) => star_of(star)?,
            ExprType::UnresolvedFunction(call) => {
                let args = self.expressions(&call.arguments)?;
                return function(&call.function_name, args, call.is_distinct);
            }
            ExprType::CallFunction(call) => {
                let args = self.expressions(&call.arguments)?;
                return Ok(Expr::call(&call.function_name.to_lowercase(), args));
            }
            ExprType::CommonInlineUserDefinedFunction(call) => {
                let args = self.expressions(&call.arguments)?;
                return Ok(Expr::call(
                    &python::register_inline(self.client, call)?,
                    args,
                ));
            }
            ExprType::Alias(alias) => return self.aliased(alias),
            ExprType::Cast(cast) => self.cast(cast)?,
            ExprType::Window(window) => return self.over(window),
            ExprType::UnresolvedExtractValue(access) => {
                let holder = self.operand(access.child.as_deref())?;
                let key = self.operand(access.extraction.as_deref())?;
                ExprKind::Subscript(Box::new(holder), Box::new(key))
            }
            ExprType::UpdateFields(update) => {
                let holder = self.operand(update.struct_expression.as_deref())?;
                let value = update
                    .value_expression
                    .as_deref()
                    .map(|value| self.expression(value));
                return Ok(with_member(
                    holder,
                    &name_parts(&update.field_name)?,
                    value.transpose()?,
                ));
            }
            ExprType::LambdaFunction(lambda) => {
                let names = lambda
                    .arguments
                    .iter()
                    .map(|parameter| parameter.name_parts.join("."))
                    .collect();
                ExprKind::Lambda(names, Box::new(self.operand(lambda.function.as_deref())?))
            }
            ExprType::UnresolvedNamedLambdaVariable(parameter) => {
                ExprKind::Name(parameter.name_parts.clone())
            }
            ExprType::NamedArgumentExpression(argument) => ExprKind::NamedArgument(
                argument.key.clone(),
                Box::new(self.operand(argument.value.as_deref())?),
            ),
            ExprType::SubqueryExpression(subquery) => self.subquery(subquery)?,
            ExprType::SortOrder(_) => return Err(Error::unsupported("asc or desc outside a sort")),
            ExprType::UnresolvedRegex(_) => {
                return Err(Error::unsupported("colRegex outside a select"));
            }
            ExprType::MergeAction(_) => {
                return Err(Error::unsupported("a merge's action outside mergeInto"));
            }
            ExprType::DirectShufflePartitionId(_) => {
                return Err(Error::unsupported("repartitionById"));
            }
            ExprType::TypedAggregateExpression(_) | ExprType::Extension(_) => {
                return Err(Error::unsupported("code for the JVM"));
            }
        };
        Ok(kind.into())
    }

    pub(super) fn aliased(&mut self, alias: &message::Alias) -> Result<Expr> {
        let mut value = self.operand(alias.expr.as_deref())?.unaliased().clone();
        if let Some(json) = &alias.metadata {
            let is_generator =
                matches!(&value.kind, ExprKind::Call(call) if is_generator(&call.name));
            if is_generator || serde_json::from_str::<serde_json::Map<_, _>>(json).is_err() {
                return Err(Error::unsupported(
                    "metadata that is no JSON object, or is on a generator",
                ));
            }
            value = ExprKind::WithMetadata(Box::new(value), json.as_str().into()).into();
        }
        Ok(ExprKind::Alias(Box::new(value), alias.name.clone()).into())
    }

    fn cast(&mut self, cast: &message::Cast) -> Result<ExprKind> {
        let to = match required(cast.cast_to_type.as_ref(), "type")? {
            CastToType::Type(data_type) => types::from_message(Some(data_type))?,
            CastToType::TypeStr(text) => tenon_protocol::types::parse(text)?,
        };
        let is_try = match cast.eval_mode() {
            EvalMode::Unspecified => false,
            EvalMode::Try => true,
            EvalMode::Ansi | EvalMode::Legacy => {
                return Err(Error::unsupported("a cast with a mode of its own"));
            }
        };
        Ok(ExprKind::Cast {
            value: Box::new(self.operand(cast.expr.as_deref())?),
            to,
            is_try,
        })
    }

    pub(super) fn ordering(&mut self, order: &message::SortOrder) -> Result<Ordering> {
        let descending = order.direction() == SortDirection::Descending;
        let nulls_first = match order.null_ordering() {
            NullOrdering::SortNullsUnspecified => !descending,
            stated => stated == NullOrdering::SortNullsFirst,
        };
        Ok(Ordering {
            expr: self.operand(order.child.as_deref())?,
            descending,
            nulls_first,
        })
    }

    pub(super) fn orderings(&mut self, orders: &[message::SortOrder]) -> Result<Vec<Ordering>> {
        orders.iter().map(|order| self.ordering(order)).collect()
    }

    fn over(&mut self, window: &message::Window) -> Result<Expr> {
        let over = Some(self.window(window)?);
        let function = required(window.window_function.as_deref(), "function for its window")?;
        let ExprKind::Call(call) = self.expression(function)?.kind else {
            return Err(Error::new(
                "UNSUPPORTED_EXPR_FOR_WINDOW",
                "Only a call can stand over a window.",
            ));
        };
        Ok(ExprKind::Call(Box::new(Call { over, ..*call })).into())
    }

    fn window(&mut self, window: &message::Window) -> Result<WindowSpec> {
        let mut frame = None;
        if let Some(stated) = &window.frame_spec {
            let start = self.frame_bound(stated.lower.as_deref(), FrameBound::Preceding(None))?;
            let end = self.frame_bound(stated.upper.as_deref(), FrameBound::Following(None))?;
            frame = Some(Frame {
                is_range: stated.frame_type() == FrameType::Range,
                bounds: [start, end],
            });
        }
        let partition = self.expressions(&window.partition_spec)?;
        Ok(WindowSpec {
            name: None,
            partition,
            order: self.orderings(&window.order_spec)?,
            frame,
        })
    }

    fn frame_bound(
        &mut self,
        bound: Option<&FrameBoundary>,
        unbounded: FrameBound,
    ) -> Result<FrameBound> {
        let distance = match required(
            bound.and_then(|bound| bound.boundary.as_ref()),
            "bound for its frame",
        )? {
            Boundary::CurrentRow(_) => return Ok(FrameBound::CurrentRow),
            Boundary::Unbounded(_) => return Ok(unbounded),
            Boundary::Value(distance) => self.expression(distance)?,
        };
        let ExprKind::Literal(distance) = distance.kind else {
            return Err(missing("constant bound for its frame"));
        };
        let distance = distance
            .as_i64()
            .ok_or_else(|| missing("whole number for its frame"))?;
        let size = distance.saturating_abs();
        let size =
            Box::new(i32::try_from(size).map_or_else(|_| Expr::literal(size), Expr::literal));
        Ok(if distance < 0 {
            FrameBound::Preceding(Some(size))
        } else {
            FrameBound::Following(Some(size))
        })
    }

    fn subquery(&mut self, subquery: &proto::SubqueryExpression) -> Result<ExprKind> {
        let frame = self.references.get(&subquery.plan_id).cloned();
        let query = self.input(frame.as_ref())?;
        match subquery.subquery_type() {
            SubqueryType::Scalar => Ok(ExprKind::Subquery(query)),
            SubqueryType::Exists => Ok(ExprKind::Exists(query)),
            SubqueryType::In => {
                let mut values = self.expressions(&subquery.in_subquery_values)?;
                let value = if values.len() == 1 {
                    values.remove(0)
                } else {
                    ExprKind::Row(values).into()
                };
                Ok(ExprKind::InQuery(Box::new(value), query))
            }
            SubqueryType::TableArg => {
                let options = subquery.table_arg_options.clone().unwrap_or_default();
                Ok(ExprKind::Table(Box::new(TableArgument {
                    query,
                    partition: self.expressions(&options.partition_spec)?,
                    order: self.orderings(&options.order_spec)?,
                })))
            }
            SubqueryType::Unknown => Err(missing("kind of subquery")),
        }
    }
}

fn is_generator(name: &str) -> bool {
    function::lookup(name).is_some_and(|entry| matches!(entry.kind, Kind::Generator(_)))
}

fn star_of(star: &message::UnresolvedStar) -> Result<ExprKind> {
    let qualifier = match (star.plan_id, &star.unparsed_target) {
        (Some(id), _) => return Ok(ExprKind::FrameStar(id)),
        (None, Some(target)) => name_parts(target.strip_suffix(".*").unwrap_or(target))?,
        (None, None) => Vec::new(),
    };
    Ok(ExprKind::Star {
        qualifier,
        except: Vec::new(),
    })
}

/// `holder` with the member at `path` set to `value`, or without it.
fn with_member(holder: Expr, path: &[String], value: Option<Expr>) -> Expr {
    let value = match path {
        [outer, inner @ ..] if !inner.is_empty() => {
            let member = ExprKind::Member(Box::new(holder.clone()), outer.clone());
            Some(with_member(member.into(), inner, value))
        }
        _ => value,
    };
    ExprKind::WithMember(Box::new(holder), path[0].clone(), value.map(Box::new)).into()
}

/// The call of what PySpark calls `name`.
fn function(name: &str, mut args: Vec<Expr>, is_distinct: bool) -> Result<Expr> {
    let name = name.to_lowercase();
    let renamed = SQL_NAMES.iter().find(|(own, _)| *own == name);
    let name = renamed.map_or(name.as_str(), |(_, sql)| sql);
    let mut ignore_nulls = None;
    match (name, args.as_mut_slice()) {
        ("when", _) => {
            let otherwise = if args.len() % 2 == 1 {
                args.pop().map(Box::new)
            } else {
                None
            };
            let branches = args
                .chunks(2)
                .map(|pair| (pair[0].clone(), pair[1].clone()))
                .collect();
            return Ok(ExprKind::Case {
                operand: None,
                branches,
                otherwise,
            }
            .into());
        }
        ("struct", members)
            if members
                .iter()
                .any(|member| matches!(member.unaliased().kind, ExprKind::WithMetadata(..))) =>
        {
            let error = Error::unsupported("an alias with metadata within struct()");
            return Err(error.with_hint("Give the column its metadata in a step before."));
        }
        ("in", [_]) => return Ok(Expr::literal(false)),
        ("from_json" | "from_csv", [_, schema, ..]) => schema_as_ddl(schema)?,
        (
            "nth_value",
            [
                _,
                _,
                Expr {
                    kind: ExprKind::Literal(flag),
                    ..
                },
            ],
        ) => {
            ignore_nulls = flag.as_bool();
            args.pop();
        }
        _ => {}
    }
    let call = Call {
        name: name.to_string(),
        args,
        is_distinct,
        ignore_nulls,
        ..Call::default()
    };
    Ok(ExprKind::Call(Box::new(call)).into())
}

/// PySpark sends a `StructType` as JSON, and SQL has DDL in its place.
fn schema_as_ddl(schema: &mut Expr) -> Result<()> {
    if let ExprKind::Literal(text) = &schema.kind
        && let Some(Ok(json)) = text.as_str().map(serde_json::from_str)
    {
        let data_type: SqlType = types::from_json(&json)?;
        *schema = Expr::literal(data_type.to_string().as_str());
    }
    Ok(())
}
