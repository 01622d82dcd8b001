//! Lowers what follows `FROM`: tables, files, subqueries and their joins.

use std::sync::Arc;

use sqlparser::ast::{self, JoinConstraint, JoinOperator, TableFactor};
use tenon_compute::Result;
use tenon_files::{FileFormat, FileSpec};
use tenon_plan::JoinKind;

use super::expression::{arguments, expression, expressions, identifiers};
use super::query::query;
use super::respell::{JOINED_SO_FAR, LATERAL_VIEW, LATERAL_VIEW_OUTER, PIVOT_ITEM, VALUES};
use super::{at, deeper, not_spark, syntax_error};
use crate::syntax::{At, Constraint, Expr, ExprKind, Join, Query, Relation};

#[rustfmt::skip]
const NEVER_ALIASES: [&str; 16] = [
    "ANTI", "CROSS", "EXCEPT", "FULL", "INNER", "INTERSECT", "JOIN", "LATERAL", "LEFT", "MINUS", "NATURAL", "ON", "RIGHT",
    "SEMI", "UNION", "USING",
];

/// In Spark a comma is a join like any other, so `a, b JOIN c ON …` can see `a`.
pub fn from_clause(items: Vec<ast::TableWithJoins>, mut depth: usize) -> Result<Option<Query>> {
    let mut joined = None;
    for item in items {
        let comma = ast::Join {
            relation: item.relation,
            global: false,
            join_operator: JoinOperator::Inner(JoinConstraint::None),
        };
        for step in std::iter::once(comma).chain(item.joins) {
            depth = deeper(depth)?;
            joined = Some(join(joined, step.relation, step.join_operator, depth)?);
        }
    }
    Ok(joined)
}

fn join(left: Option<Query>, right: TableFactor, operator: JoinOperator, depth: usize) -> Result<Query> {
    let place = place_of(&right);
    let item = |item: ast::ExprWithAlias| {
        let expr = expression(item.expr, depth)?;
        let expr = expr.as_call(PIVOT_ITEM).and_then(|call| call.args.first().cloned()).unwrap_or(expr);
        Ok(if let Some(alias) = item.alias { expr.alias(&alias.value) } else { expr })
    };
    let items = |items: Vec<ast::ExprWithAlias>| items.into_iter().map(item).collect::<Result<Vec<Expr>>>();
    // PIVOT and UNPIVOT apply to all that is joined so far, not to the last table.
    match right {
        TableFactor::Table { name, .. } if name.to_string() == JOINED_SO_FAR => {
            return left.ok_or_else(|| syntax_error("PIVOT and UNPIVOT follow a table.", place));
        }
        TableFactor::Pivot {
            table,
            aggregate_functions,
            value_column,
            value_source: ast::PivotValueSource::List(values),
            alias,
            ..
        } => {
            let (input, columns) = (join(left, *table, operator, deeper(depth)?)?, expressions(value_column, depth)?);
            return Ok(aliased(
                Relation::Pivot { input, aggregates: items(aggregate_functions)?, columns, values: items(values)? },
                alias,
            ));
        }
        TableFactor::Unpivot { table, value, name, columns, null_inclusion, alias } => {
            let value = expression(value, depth)?;
            let values = if let ExprKind::Row(names) = &value.kind { names.iter().collect() } else { vec![&value] };
            let values = values.iter().map(|name| name.as_word().map(str::to_string)).collect::<Option<_>>();
            let values = values.ok_or_else(|| syntax_error("UNPIVOT needs a name for each value column.", value.at))?;
            let include_nulls = null_inclusion == Some(ast::NullInclusion::IncludeNulls);
            let input = join(left, *table, operator, deeper(depth)?)?;
            return Ok(aliased(
                Relation::Unpivot { input, values, name: name.value, columns: items(columns)?, include_nulls },
                alias,
            ));
        }
        _ => {}
    }
    let is_lateral =
        matches!(right, TableFactor::Derived { lateral: true, .. } | TableFactor::Function { lateral: true, .. });
    let right = table_factor(right, depth)?;
    let Some(left) = left else { return Ok(right) };
    let is_cross = matches!(operator, JoinOperator::CrossJoin(_));
    let (kind, constraint) = match operator {
        JoinOperator::Join(on) | JoinOperator::Inner(on) | JoinOperator::CrossJoin(on) => (JoinKind::Inner, on),
        JoinOperator::Left(on) | JoinOperator::LeftOuter(on) => (JoinKind::Left, on),
        JoinOperator::Right(on) | JoinOperator::RightOuter(on) => (JoinKind::Right, on),
        JoinOperator::FullOuter(on) => (JoinKind::Full, on),
        JoinOperator::Semi(on) | JoinOperator::LeftSemi(on) => (JoinKind::Semi, on),
        JoinOperator::Anti(on) | JoinOperator::LeftAnti(on) => (JoinKind::Anti, on),
        _ => {
            return Err(
                not_spark("join of this kind", place).with_hint("For a right semi or anti join, swap the sides.")
            );
        }
    };
    let constraint = match constraint {
        JoinConstraint::On(condition) => Constraint::On(expression(condition, depth)?),
        JoinConstraint::Using(names) => {
            let column = |name| match identifiers(name).as_slice() {
                [column] => Ok(column.value.clone()),
                parts => Err(syntax_error("USING takes column names without a table.", at(parts[0].span.start))),
            };
            Constraint::Using(names.into_iter().map(column).collect::<Result<_>>()?)
        }
        JoinConstraint::UsingAlias(..) => return Err(not_spark("alias after USING", place)),
        JoinConstraint::Natural => Constraint::Natural,
        JoinConstraint::None => Constraint::None,
    };
    Ok(Arc::new(Relation::Join(Box::new(Join {
        sides: [left, right],
        kind,
        is_cross,
        is_lateral,
        constraint,
        at: place,
    }))))
}

fn place_of(factor: &TableFactor) -> At {
    match factor {
        TableFactor::Table { name, .. } | TableFactor::Function { name, .. } => {
            name.0[0].as_ident().map(|first| at(first.span.start)).unwrap_or_default()
        }
        TableFactor::Derived { subquery, .. } if let ast::SetExpr::Select(select) = &*subquery.body => {
            at(select.select_token.0.span.start)
        }
        TableFactor::Derived { alias: Some(alias), .. } => at(alias.name.span.start),
        TableFactor::NestedJoin { table_with_joins, .. } => place_of(&table_with_joins.relation),
        _ => At::default(),
    }
}

fn aliased(input: impl Into<Query>, alias: Option<ast::TableAlias>) -> Query {
    let Some(alias) = alias else { return input.into() };
    let columns = alias.columns.into_iter().map(|column| column.name.value).collect();
    Arc::new(Relation::Aliased {
        input: input.into(),
        at: at(alias.name.span.start),
        name: Some(alias.name.value),
        columns,
    })
}

fn table_factor(factor: TableFactor, depth: usize) -> Result<Query> {
    let place = place_of(&factor);
    if let TableFactor::Table { alias: Some(alias), .. } | TableFactor::Derived { alias: Some(alias), .. } = &factor
        && alias.name.quote_style.is_none()
        && NEVER_ALIASES.iter().any(|word| word.eq_ignore_ascii_case(&alias.name.value))
    {
        let message = format!("In Spark {} needs backticks to be a table's alias.", alias.name.value);
        return Err(syntax_error(message, at(alias.name.span.start)));
    }
    Ok(match factor {
        TableFactor::Table { with_hints, .. } if !with_hints.is_empty() => {
            return Err(not_spark("WITH after a table", place));
        }
        TableFactor::Table { name, alias, args: None, .. } => aliased(table(identifiers(name), place), alias),
        TableFactor::Table { name, alias, args: Some(ast::TableFunctionArgs { args, .. }), .. }
        | TableFactor::Function { name, args, alias, .. } => {
            let name: Vec<String> = identifiers(name).into_iter().map(|part| part.value).collect();
            aliased(table_function(name.join(".").to_lowercase(), arguments(args, depth)?, place)?, alias)
        }
        TableFactor::Derived { subquery, alias: None, .. } => {
            Arc::new(Relation::Aliased { input: query(*subquery, depth)?, name: None, columns: Vec::new(), at: place })
        }
        TableFactor::Derived { subquery, alias, .. } => aliased(query(*subquery, depth)?, alias),
        TableFactor::NestedJoin { table_with_joins, alias } => {
            aliased(from_clause(vec![*table_with_joins], depth)?.expect("one item gives a relation"), alias)
        }
        _ => return Err(not_spark("table of this form", place)),
    })
}

fn table(parts: Vec<ast::Ident>, place: At) -> Relation {
    let file = |path: &ast::Ident, format| {
        Relation::File(FileSpec { path: path.value.clone(), format, options: Vec::new(), schema: None }, place)
    };
    match parts.as_slice() {
        [path] if path.quote_style == Some('\'') => file(path, None),
        [format, path] if let Some(format) = FileFormat::from_name(&format.value) => file(path, Some(format)),
        _ => Relation::Named(parts.into_iter().map(|part| part.value).collect(), place),
    }
}

fn table_function(name: String, mut args: Vec<Expr>, place: At) -> Result<Relation> {
    let cells = |row: Expr| match row.kind {
        ExprKind::Row(cells) => cells,
        ExprKind::Call(call) if call.name == "struct" => call.args,
        _ => vec![row],
    };
    match name.as_str() {
        VALUES => Ok(Relation::Values(args.into_iter().map(cells).collect())),
        LATERAL_VIEW | LATERAL_VIEW_OUTER => match args.pop().map(|arg| arg.kind) {
            Some(ExprKind::Call(call)) => Ok(Relation::Function {
                name: call.name,
                args: call.args,
                is_outer: name == LATERAL_VIEW_OUTER,
                at: place,
            }),
            _ => Err(syntax_error("LATERAL VIEW needs a function, such as explode.", place)),
        },
        _ => Ok(Relation::Function { name, args, is_outer: false, at: place }),
    }
}
