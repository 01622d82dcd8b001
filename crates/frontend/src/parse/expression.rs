//! Lowers sqlparser's expressions to ours.

use sqlparser::ast::{self, AccessExpr, BinaryOperator, FunctionArg, FunctionArgExpr, FunctionArguments, Ident, Value};
use tenon_compute::{Error, Result, Scalar, SqlType, ddl, interval};

use super::query::query;
use super::respell::{EXTRACT, STAR};
use super::{at, deeper, not_spark, number::number, syntax_error, takes_unit_word};
use crate::syntax::{At, Call, Expr, ExprKind, FrameBound, Ordering, WindowSpec};

pub fn expressions(exprs: impl IntoIterator<Item = ast::Expr>, depth: usize) -> Result<Vec<Expr>> {
    exprs.into_iter().map(|expr| expression(expr, depth)).collect()
}

/// A call that is placed where its first operand is.
fn operator(name: &str, args: Vec<Expr>) -> Expr {
    let place = args[0].at;
    Expr::call(name, args).at(place)
}

fn negated_if(is_negated: bool, expr: Expr) -> Expr {
    if is_negated { operator("not", vec![expr]) } else { expr }
}

/// What `expr` tests, if it is one of `IS`, `IN`, `BETWEEN` and `LIKE`.
fn tested_operand(expr: &ast::Expr) -> Option<&ast::Expr> {
    use ast::Expr as E;
    match expr {
        E::IsNull(operand)
        | E::IsNotNull(operand)
        | E::IsUnknown(operand)
        | E::IsNotUnknown(operand)
        | E::IsTrue(operand)
        | E::IsFalse(operand)
        | E::IsNotTrue(operand)
        | E::IsNotFalse(operand)
        | E::IsDistinctFrom(operand, _)
        | E::IsNotDistinctFrom(operand, _)
        | E::Between { expr: operand, .. }
        | E::In { expr: operand, .. }
        | E::Like { expr: operand, .. }
        | E::ILike { expr: operand, .. }
        | E::RLike { expr: operand, .. } => Some(operand),
        _ => None,
    }
}

pub fn expression(expr: ast::Expr, depth: usize) -> Result<Expr> {
    use ast::Expr as E;
    let depth = deeper(depth)?;
    let first_operand = if let E::BinaryOp { left, op: BinaryOperator::Custom(_), .. } = &expr {
        Some(&**left)
    } else {
        tested_operand(&expr)
    };
    let needs_parentheses = first_operand.and_then(tested_operand).is_some();
    let lower = |expr: Box<E>| {
        let operand = expression(*expr, depth)?;
        if needs_parentheses { Err(unenclosed_test(operand.at)) } else { Ok(operand) }
    };
    let is_value = |operand, value: bool| Ok::<_, Error>(operator("<=>", vec![lower(operand)?, Expr::literal(value)]));
    let is_unknown = |name, operand| {
        Ok::<_, Error>(operator(name, vec![operator("not", vec![operator("not", vec![lower(operand)?])])]))
    };
    Ok(match expr {
        E::Identifier(name) => path(vec![name]),
        E::CompoundIdentifier(parts) => path(parts),
        E::CompoundFieldAccess { root, access_chain } => accesses(*root, access_chain, depth)?,
        E::Value(value) => literal(value)?,
        E::Nested(inner) => lower(inner)?,
        E::Tuple(items) => ExprKind::Row(expressions(items, depth)?).into(),
        E::Named { expr, name } => lower(expr)?.alias(&name.value),
        E::Prefixed { prefix, value } => tagged(prefix, *value, depth)?,
        E::BinaryOp { op: op @ (BinaryOperator::And | BinaryOperator::Or), left, right } => {
            let (mut operands, mut first) = (vec![*right], *left);
            while let E::BinaryOp { op: inner, .. } = &first
                && *inner == op
                && let E::BinaryOp { left, right, .. } = std::mem::replace(&mut first, E::Tuple(Vec::new()))
            {
                operands.push(*right);
                first = *left;
            }
            operands.push(first);
            operator(&op.to_string().to_lowercase(), expressions(operands.into_iter().rev(), depth)?)
        }
        E::BinaryOp { left, op: BinaryOperator::Custom(symbol), right } => {
            operator(if symbol == "||" { "concat" } else { &symbol }, vec![lower(left)?, lower(right)?])
        }

        E::IsNull(operand) => operator("isnull", vec![lower(operand)?]),
        E::IsNotNull(operand) => operator("isnotnull", vec![lower(operand)?]),
        E::IsUnknown(operand) => is_unknown("isnull", operand)?,
        E::IsNotUnknown(operand) => is_unknown("isnotnull", operand)?,
        E::IsTrue(operand) => is_value(operand, true)?,
        E::IsFalse(operand) => is_value(operand, false)?,
        E::IsNotTrue(operand) => negated_if(true, is_value(operand, true)?),
        E::IsNotFalse(operand) => negated_if(true, is_value(operand, false)?),
        E::IsDistinctFrom(a, b) => negated_if(true, operator("<=>", vec![lower(a)?, lower(b)?])),
        E::IsNotDistinctFrom(a, b) => operator("<=>", vec![lower(a)?, lower(b)?]),
        E::Between { expr, negated, low, high } => {
            negated_if(negated, operator("between", vec![lower(expr)?, lower(low)?, lower(high)?]))
        }
        E::In { expr, target: ast::InTarget::List(list), negated, .. } => {
            negated_if(negated, operator("in", [vec![lower(expr)?], expressions(list, depth)?].concat()))
        }
        E::In { expr, target: ast::InTarget::Subquery(subquery), negated, .. } => {
            let value = lower(expr)?;
            negated_if(
                negated,
                Expr { at: value.at, kind: ExprKind::InQuery(Box::new(value), query(*subquery, depth)?) },
            )
        }
        E::Like { negated, expr, pattern, escape_char, .. } => {
            like("like", negated, lower(expr)?, lower(pattern)?, escape_char.map(lower).transpose()?)
        }
        E::ILike { negated, expr, pattern, escape_char, .. } => {
            like("ilike", negated, lower(expr)?, lower(pattern)?, escape_char.map(lower).transpose()?)
        }
        E::RLike { negated, expr, pattern, .. } => {
            negated_if(negated, operator("rlike", vec![lower(expr)?, lower(pattern)?]))
        }
        E::Cast { expr, data_type, .. } => {
            let value = lower(expr)?;
            let to = ddl::parse_type(&data_type.to_string()).map_err(|error| error.at(value.at.0))?;
            Expr { at: value.at, kind: ExprKind::Cast { value: Box::new(value), to, is_try: false } }
        }
        E::Case { case_token, operand, conditions, else_result, .. } => {
            let branch =
                |when: ast::CaseWhen| Ok((expression(when.condition, depth)?, expression(when.result, depth)?));
            let kind = ExprKind::Case {
                operand: operand.map(lower).transpose()?.map(Box::new),
                branches: conditions.into_iter().map(branch).collect::<Result<_>>()?,
                otherwise: else_result.map(lower).transpose()?.map(Box::new),
            };
            Expr { kind, at: at(case_token.0.span.start) }
        }
        E::Exists { subquery, negated } => {
            let place = start_of(&subquery);
            negated_if(negated, Expr { kind: ExprKind::Exists(query(*subquery, depth)?), at: place })
        }
        E::Subquery(subquery) => Expr { at: start_of(&subquery), kind: ExprKind::Subquery(query(*subquery, depth)?) },
        E::Function(call) => function(call, depth)?,
        E::Lambda(lambda) => {
            let body = lower(lambda.body)?;
            let parameters = lambda.params.into_iter().map(|parameter| parameter.name.value).collect();
            Expr { at: body.at, kind: ExprKind::Lambda(parameters, Box::new(body)) }
        }
        E::Collate { expr, .. } => return Err(Error::unsupported("COLLATE").at(lower(expr)?.at.0)),
        _ => return Err(not_spark("expression of this form", At::default())),
    })
}

fn unenclosed_test(place: At) -> Error {
    syntax_error("In Spark a test with IS, IN, BETWEEN or LIKE needs parentheses to be an operand.", place)
}

fn start_of(query: &ast::Query) -> At {
    let mut body = &*query.body;
    loop {
        body = match body {
            ast::SetExpr::Select(select) => return at(select.select_token.0.span.start),
            ast::SetExpr::Query(query) => &query.body,
            ast::SetExpr::SetOperation { left, .. } => left,
            _ => return At::default(),
        };
    }
}

fn is_star(name: &Ident) -> bool {
    name.value == STAR && name.quote_style.is_none()
}

fn path(mut parts: Vec<Ident>) -> Expr {
    let place = at(parts[0].span.start);
    let has_star = parts.pop_if(|last| is_star(last)).is_some();
    let parts = parts.into_iter().map(|part| part.value).collect();
    Expr {
        kind: if has_star { ExprKind::Star { qualifier: parts, except: Vec::new() } } else { ExprKind::Name(parts) },
        at: place,
    }
}

fn accesses(root: ast::Expr, chain: Vec<AccessExpr>, mut depth: usize) -> Result<Expr> {
    let mut extends_name = matches!(root, ast::Expr::Identifier(_) | ast::Expr::CompoundIdentifier(_));
    let mut expr = expression(root, depth)?;
    for access in chain {
        depth = deeper(depth)?;
        let place = expr.at;
        let kind = match (access, &mut expr.kind) {
            (AccessExpr::Dot(ast::Expr::Identifier(name)), _) if is_star(&name) => {
                return Err(not_spark("* after an expression", place));
            }
            (AccessExpr::Dot(ast::Expr::Identifier(name)), ExprKind::Name(parts)) if extends_name => {
                parts.push(name.value);
                continue;
            }
            (AccessExpr::Dot(ast::Expr::Identifier(name)), _) => ExprKind::Member(Box::new(expr), name.value),
            (AccessExpr::Subscript(ast::Subscript::Index { index }), _) => {
                ExprKind::Subscript(Box::new(expr), Box::new(expression(index, depth)?))
            }
            _ => return Err(not_spark("access of this form", place)),
        };
        (expr, extends_name) = (Expr { kind, at: place }, false);
    }
    Ok(expr)
}

fn literal(value: ast::ValueWithSpan) -> Result<Expr> {
    let place = at(value.span.start);
    let kind = match value.value {
        Value::Number(digits, _) => ExprKind::Literal(number(&digits).map_err(|error| error.at(place.0))?),
        Value::SingleQuotedString(text) => ExprKind::Literal(text.as_str().into()),
        Value::Boolean(value) => ExprKind::Literal(value.into()),
        Value::Null => ExprKind::Literal(Scalar::null(SqlType::Void)),
        Value::Placeholder(name) => ExprKind::Parameter(name),
        _ => return Err(not_spark("literal of this form", place)),
    };
    Ok(Expr { kind, at: place })
}

/// What the dialect parsed itself.
fn tagged(tag: Ident, items: ast::Expr, depth: usize) -> Result<Expr> {
    let place = at(tag.span.start);
    let ast::Expr::Tuple(items) = items else { return Err(not_spark("literal of this form", place)) };
    let mut items = expressions(items, depth)?;
    let text = |item: &Expr| match &item.kind {
        ExprKind::Literal(value) => value.as_str().map(str::to_string),
        _ => item.as_word().map(str::to_string),
    };
    let texts: Vec<String> = if tag.value == "row" { Vec::new() } else { items.iter().filter_map(text).collect() };
    let kind = match (tag.value.as_str(), texts.as_slice()) {
        ("row", _) => Ok(ExprKind::Row(items)),
        ("cast" | "try_cast", [.., to]) => ddl::parse_type(to).map(|to| ExprKind::Cast {
            value: Box::new(items.swap_remove(0)),
            to,
            is_try: tag.value == "try_cast",
        }),
        ("typed", [type_name, text]) => Ok(ExprKind::TypedText(type_name.clone(), text.clone())),
        ("interval", [text]) => interval::parse_text(text).map(ExprKind::Literal),
        ("interval", parts) if parts.len() % 2 == 0 => {
            let units: Vec<_> = parts.chunks(2).map(|pair| (pair[0].clone(), pair[1].clone())).collect();
            interval::parse_units(&units).map(ExprKind::Literal)
        }
        ("interval range", [value, first, last]) => interval::parse_range(value, first, last).map(ExprKind::Literal),
        ("interval" | "interval range", _) => Err(syntax_error("Each value of an interval needs its unit.", place)),
        (operator, _) => Ok(Expr::call(operator, items).kind),
    };
    Ok(Expr { kind: kind.map_err(|error| error.at(place.0))?, at: place })
}

/// `ANY (…)` after `LIKE` was read as a call.
fn like(name: &str, is_negated: bool, value: Expr, pattern: Expr, escape: Option<Expr>) -> Expr {
    let test = |pattern: &Expr| {
        negated_if(
            is_negated,
            operator(name, [value.clone(), pattern.clone()].into_iter().chain(escape.clone()).collect()),
        )
    };
    for (quantifier, connective) in [("any", "or"), ("some", "or"), ("all", "and")] {
        if let Some(patterns) = pattern.as_call(quantifier).filter(|call| !call.args.is_empty()) {
            let mut tests: Vec<Expr> = patterns.args.iter().map(test).collect();
            return if tests.len() == 1 { tests.swap_remove(0) } else { operator(connective, tests) };
        }
    }
    test(&pattern)
}

pub fn identifiers(name: ast::ObjectName) -> Vec<Ident> {
    name.0.iter().filter_map(|part| part.as_ident().cloned()).collect()
}

pub fn arguments(args: Vec<FunctionArg>, depth: usize) -> Result<Vec<Expr>> {
    let argument = |arg| match arg {
        FunctionArg::Unnamed(FunctionArgExpr::Expr(expr)) => expression(expr, depth),
        FunctionArg::Named { name, .. } => Err(Error::unsupported("named arguments").at(at(name.span.start).0)),
        _ => Err(not_spark("argument of this form", At::default())),
    };
    args.into_iter().map(argument).collect()
}

fn function(function: ast::Function, depth: usize) -> Result<Expr> {
    let parts = identifiers(function.name);
    let place = at(parts[0].span.start);
    let (FunctionArguments::List(list), FunctionArguments::None) = (function.args, function.parameters) else {
        return Err(not_spark("call of this form", place));
    };
    let mut args = arguments(list.args, depth)?;
    let name = match path(parts).kind {
        ExprKind::Star { qualifier, .. } => {
            let name = |arg: Expr| {
                if let ExprKind::Name(parts) = arg.kind {
                    Ok(parts)
                } else {
                    Err(syntax_error("EXCEPT lists columns.", arg.at))
                }
            };
            return Ok(Expr {
                kind: ExprKind::Star { qualifier, except: args.into_iter().map(name).collect::<Result<_>>()? },
                at: place,
            });
        }
        ExprKind::Name(parts) => parts.join(".").to_lowercase(),
        _ => unreachable!("a path is a name or a star"),
    };
    if (name == EXTRACT || takes_unit_word(&name, args.len()))
        && let Some(unit) = args.first().and_then(Expr::as_word)
    {
        args[0] = Expr::literal(unit).at(args[0].at);
    } else if takes_unit_word(&name, args.len()) {
        let message = format!("The unit of {name} must be a word without quotes, such as DAY.");
        return Err(Error::new("INVALID_PARAMETER_VALUE.DATETIME_UNIT", message).at(place.0));
    }
    let mut null_treatment = function.null_treatment;
    for clause in list.clauses {
        let ast::FunctionArgumentClause::IgnoreOrRespectNulls(treatment) = clause else {
            return Err(not_spark("such clause among a function's arguments", place));
        };
        null_treatment = Some(treatment);
    }
    let over = function.over.map(|over| match over {
        ast::WindowType::NamedWindow(name) => Ok(WindowSpec { name: Some(name.value), ..WindowSpec::default() }),
        ast::WindowType::WindowSpec(spec) => window(spec, depth),
    });
    let call = Call {
        name: if name == EXTRACT { "extract".to_string() } else { name },
        args,
        is_distinct: list.duplicate_treatment == Some(ast::DuplicateTreatment::Distinct),
        filter: function.filter.map(|filter| expression(*filter, depth)).transpose()?,
        ignore_nulls: null_treatment.map(|treatment| treatment == ast::NullTreatment::IgnoreNulls),
        within_group: orderings(function.within_group, depth)?,
        over: over.transpose()?,
    };
    Ok(Expr { kind: ExprKind::Call(Box::new(call)), at: place })
}

pub fn orderings(keys: Vec<ast::OrderByExpr>, depth: usize) -> Result<Vec<Ordering>> {
    let ordering = |key: ast::OrderByExpr| {
        let expr = expression(key.expr, depth)?;
        let descending = match key.options.sort {
            Some(ast::OrderBySort::Using(_)) => return Err(not_spark("ORDER BY … USING", expr.at)),
            sort => sort == Some(ast::OrderBySort::Desc),
        };
        Ok(Ordering { expr, descending, nulls_first: key.options.nulls_first.unwrap_or(!descending) })
    };
    keys.into_iter().map(ordering).collect()
}

pub fn window(spec: ast::WindowSpec, depth: usize) -> Result<WindowSpec> {
    let bound = |bound| {
        let distance = |distance: Option<Box<ast::Expr>>| {
            distance.map(|distance| expression(*distance, depth).map(Box::new)).transpose()
        };
        Ok::<_, Error>(match bound {
            ast::WindowFrameBound::CurrentRow => FrameBound::CurrentRow,
            ast::WindowFrameBound::Preceding(rows) => FrameBound::Preceding(distance(rows)?),
            ast::WindowFrameBound::Following(rows) => FrameBound::Following(distance(rows)?),
        })
    };
    let frame = spec.window_frame.map(|frame| {
        let end = frame.end_bound.unwrap_or(ast::WindowFrameBound::CurrentRow);
        Ok::<_, Error>((frame.units == ast::WindowFrameUnits::Range, [bound(frame.start_bound)?, bound(end)?]))
    });
    let own = WindowSpec {
        name: None,
        partition: expressions(spec.partition_by, depth)?,
        order: orderings(spec.order_by, depth)?,
        frame: frame.transpose()?,
    };
    match spec.window_name {
        Some(name) if own != WindowSpec::default() => {
            Err(not_spark("way to add to a named window", at(name.span.start)))
        }
        name => Ok(WindowSpec { name: name.map(|name| name.value), ..own }),
    }
}
