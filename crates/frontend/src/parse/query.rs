//! Lowers sqlparser's queries to ours.

use std::sync::Arc;

use sqlparser::ast::{self, SetExpr, SetQuantifier};
use sqlparser::tokenizer::{Span, Token};
use tenon_compute::Result;

use super::expression::{expression, expressions, orderings, window};
use super::respell::{CLUSTER, DISTRIBUTE, MOST_LEVELS, SORT};
use super::{at, deeper, grouping::grouping, not_spark, run, source, tokens};
use crate::syntax::{At, Definition, Expr, ExprKind, Ordering, Query, Relation, Select, SetOperator, WindowSpec};

pub fn query(query: ast::Query, depth: usize) -> Result<Query> {
    let depth = deeper(depth)?;
    if query.fetch.is_some()
        || !query.locks.is_empty()
        || query.for_clause.is_some()
        || !query.pipe_operators.is_empty()
    {
        return Err(not_spark("FETCH or FOR clause", At::default()).with_hint("Use LIMIT."));
    }
    let mut relation = set_expression(*query.body, depth)?;
    match query.order_by.map(|order| order.kind) {
        Some(ast::OrderByKind::Expressions(keys)) => relation = arranged(relation, orderings(keys, depth)?),
        Some(ast::OrderByKind::All(_)) => unreachable!("the dialect reads ALL as a name"),
        None => {}
    }
    match query.limit_clause {
        Some(ast::LimitClause::LimitOffset { limit, offset, limit_by }) if limit_by.is_empty() => {
            let count = limit.map(|count| expression(count, depth)).transpose()?;
            let offset = offset.map(|offset| expression(offset.value, depth)).transpose()?;
            relation = Arc::new(Relation::Limit { input: relation, count, offset });
        }
        Some(_) => return Err(not_spark("LIMIT of this form", At::default())),
        None => {}
    }
    let Some(with) = query.with else { return Ok(relation) };
    let definition = |cte: ast::Cte| {
        let place = at(cte.alias.name.span.start);
        if cte.from.is_some() {
            return Err(not_spark("FROM after a WITH definition", place).with_hint("Start the query with SELECT."));
        }
        let mut columns = cte.alias.columns;
        let most_levels = columns
            .last()
            .filter(|last| last.name.quote_style.is_none())
            .and_then(|last| last.name.value.strip_prefix(MOST_LEVELS)?.parse().ok());
        columns.pop_if(|_| most_levels.is_some());
        let columns = columns.into_iter().map(|column| column.name.value).collect();
        Ok(Definition {
            name: cte.alias.name.value,
            columns,
            query: self::query(*cte.query, depth)?,
            is_recursive: with.recursive,
            most_levels,
            at: place,
        })
    };
    let definitions = with.cte_tables.into_iter().map(definition).collect::<Result<_>>()?;
    Ok(Arc::new(Relation::With { definitions, body: relation }))
}

/// `DISTRIBUTE BY`, `SORT BY` and `CLUSTER BY` arrive as markers among the keys of `ORDER BY`.
fn arranged(input: Query, keys: Vec<Ordering>) -> Query {
    let (mut order, mut distribution, mut clause) = (Vec::new(), Vec::new(), SORT);
    for key in keys {
        if let Some(marker) = [DISTRIBUTE, SORT, CLUSTER].into_iter().find(|marker| key.expr.as_word() == Some(marker))
        {
            clause = marker;
            continue;
        }
        if clause != SORT {
            distribution.push(key.expr.clone());
        }
        if clause != DISTRIBUTE {
            order.push(key);
        }
    }
    Arc::new(Relation::Arranged { input, order, distribution })
}

fn set_expression(mut body: SetExpr, depth: usize) -> Result<Query> {
    let (op, quantifier) = match body {
        SetExpr::Select(select) => return Ok(Arc::new(self::select(*select, depth)?.into())),
        SetExpr::Query(inner) => return query(*inner, depth),
        SetExpr::SetOperation { op, set_quantifier, .. } => (op, set_quantifier),
        _ => return Err(not_spark("query of this form", At::default())),
    };
    // A chain of one operator becomes one node, however long it is.
    let mut operands = Vec::new();
    while matches!(&body, SetExpr::SetOperation { op: inner, set_quantifier, .. } if *inner == op && *set_quantifier == quantifier)
    {
        let SetExpr::SetOperation { left, right, .. } = body else { unreachable!("just matched") };
        operands.push(*right);
        body = *left;
    }
    let place = if let Some(SetExpr::Select(select)) = operands.last() {
        at(select.select_token.0.span.start)
    } else {
        At::default()
    };
    if !matches!(quantifier, SetQuantifier::All | SetQuantifier::Distinct | SetQuantifier::None) {
        return Err(not_spark("BY NAME", place));
    }
    let operator = match op {
        ast::SetOperator::Union => SetOperator::Union,
        ast::SetOperator::Intersect => SetOperator::Intersect,
        ast::SetOperator::Except | ast::SetOperator::Minus => SetOperator::Except,
    };
    let depth = deeper(depth + if operator == SetOperator::Union { 0 } else { operands.len() })?;
    operands.push(body);
    let inputs = operands.into_iter().rev().map(|operand| set_expression(operand, depth)).collect::<Result<_>>()?;
    Ok(Arc::new(Relation::SetOperation {
        operator,
        keeps_repeats: quantifier == SetQuantifier::All,
        inputs,
        at: place,
    }))
}

fn select(select: ast::Select, depth: usize) -> Result<Select> {
    let place = at(select.select_token.0.span.start);
    if matches!(select.distinct, Some(ast::Distinct::On(_))) {
        return Err(
            not_spark("DISTINCT ON", place).with_hint("Use QUALIFY row_number() OVER (PARTITION BY … ORDER BY …) = 1.")
        );
    }
    let mut items: Vec<Expr> =
        select.projection.into_iter().map(|item| select_item(item, depth)).collect::<Result<_>>()?;
    if select.flavor == ast::SelectFlavor::FromFirstNoSelect {
        items.push(Expr::star());
    }
    let named_window = |ast::NamedWindowDefinition(name, definition)| match definition {
        ast::NamedWindowExpr::NamedWindow(other) => {
            Ok((name.value, WindowSpec { name: Some(other.value), ..WindowSpec::default() }))
        }
        ast::NamedWindowExpr::WindowSpec(spec) => Ok((name.value, window(spec, depth)?)),
    };
    let clause = |expr: Option<ast::Expr>| expr.map(|expr| expression(expr, depth)).transpose();
    let hints = select.optimizer_hints.iter().map(|hint| hints(&hint.text, select.select_token.0.span, depth));
    Ok(Select {
        hints: hints.collect::<Result<Vec<_>>>()?.concat(),
        is_distinct: select.distinct == Some(ast::Distinct::Distinct),
        items,
        from: source::from_clause(select.from, depth)?,
        filter: clause(select.selection)?,
        grouping: grouping(select.group_by, place, depth)?,
        having: clause(select.having)?,
        windows: select.named_window.into_iter().map(named_window).collect::<Result<_>>()?,
        qualify: clause(select.qualify)?,
    })
}

/// The hints in one comment, which take the place of their `SELECT`. Commas between them are optional.
fn hints(text: &str, select: Span, depth: usize) -> Result<Vec<Expr>> {
    let mut tokens = tokens::tokenize(text).map_err(|error| error.without_position().at(at(select.start).0))?;
    tokens.iter_mut().for_each(|token| token.span = select);
    let hints = run(tokens, |parser| {
        let mut hints = Vec::new();
        while parser.peek_token_ref().token != Token::EOF {
            hints.push(parser.parse_expr()?);
            let _ = parser.consume_token(&Token::Comma);
        }
        Ok(hints)
    });
    expressions(hints?, depth)
}

pub fn select_item(item: ast::SelectItem, depth: usize) -> Result<Expr> {
    let (expr, aliases) = match item {
        ast::SelectItem::UnnamedExpr(expr) => return expression(expr, depth),
        ast::SelectItem::ExprWithAlias { expr, alias } => (expression(expr, depth)?, vec![alias]),
        ast::SelectItem::ExprWithAliases { expr, aliases } => (expression(expr, depth)?, aliases),
        ast::SelectItem::Wildcard(_) | ast::SelectItem::QualifiedWildcard(..) => {
            unreachable!("a star is respelled as a name")
        }
    };
    Ok(Expr {
        at: expr.at,
        kind: ExprKind::Alias(Box::new(expr), aliases.into_iter().map(|alias| alias.value).collect()),
    })
}
