//! Expressions: letting sqlparser read the operators, and lowering what it built of them.

use sqlparser::ast::{self, BinaryOperator, Value};
use sqlparser::tokenizer::Token;
use tenon_compute::{Error, Result};

use super::cursor::Cursor;
use super::{not_spark, syntax_error};
use crate::syntax::{Expr, ExprKind, Frame, FrameBound, Ordering};

/// A call that is placed where its first operand is.
fn operator(name: &str, args: Vec<Expr>) -> Expr {
    let place = args[0].at;
    Expr::call(name, args).at(place)
}

fn binary(symbol: &str, left: Expr, right: Expr) -> Expr {
    operator(
        if symbol == "||" { "concat" } else { symbol },
        vec![left, right],
    )
}

fn negated_if(is_negated: bool, expr: Expr) -> Expr {
    if is_negated {
        operator("not", vec![expr])
    } else {
        expr
    }
}

/// A lowered expression.
struct Lowered {
    expr: Expr,
    /// Whether it is one of `NOT`, `IS`, `IN`, `BETWEEN` and `LIKE`, without parentheses round it.
    is_bare_test: bool,
}

impl Lowered {
    /// The expression, as an operand of a comparison, of arithmetic or of another test.
    fn into_value(self) -> Result<Expr> {
        const MESSAGE: &str =
            "In Spark a test with NOT, IS, IN, BETWEEN or LIKE needs parentheses to be an operand.";
        if self.is_bare_test {
            Err(syntax_error(MESSAGE, self.expr.at))
        } else {
            Ok(self.expr)
        }
    }
}

impl Cursor<'_, '_> {
    pub fn expression(&mut self) -> Result<Expr> {
        self.expression_above(0)
    }

    pub fn expressions(&mut self) -> Result<Vec<Expr>> {
        self.separated(Self::expression)
    }

    /// An expression, up to the first operator that binds no tighter than `precedence`.
    pub fn expression_above(&mut self, precedence: u8) -> Result<Expr> {
        let parsed = self.by_sqlparser(|parser| parser.parse_subexpr(precedence))?;
        Ok(self.lower(parsed, 0)?.expr)
    }

    /// `CASE … END`.
    pub fn case(&mut self) -> Result<Expr> {
        self.expect("CASE")?;
        let parsed = self.by_sqlparser(|parser| parser.parse_case_expr())?;
        Ok(self.lower(parsed, 0)?.expr)
    }

    /// `[NOT] IN (…)` after `left`.
    pub fn in_test(&mut self, left: ast::Expr) -> Result<Expr> {
        let value = self.lower(left, 0)?.into_value()?;
        let is_negated = self.eat("NOT");
        self.expect("IN")?;
        // Spark reads `IN (VALUES (1))` as a list with the call of a function.
        let is_call = self.sees_at(1, "VALUES") && *self.ahead(2) == Token::LParen;
        let test = if self.sees_subquery() && !is_call {
            let query = self.parenthesized(Self::query)?;
            Expr {
                at: value.at,
                kind: ExprKind::InQuery(Box::new(value), query),
            }
        } else {
            let mut args = self.list(Self::expression)?;
            args.insert(0, value);
            operator("in", args)
        };
        Ok(negated_if(is_negated, test))
    }

    /// `DIV right` after `left`.
    pub fn integer_division(&mut self, left: ast::Expr, precedence: u8) -> Result<Expr> {
        let dividend = self.lower(left, 0)?.into_value()?;
        self.expect("DIV")?;
        Ok(operator(
            "div",
            vec![dividend, self.expression_above(precedence)?],
        ))
    }

    /// An operator after `left`, and then a right operand that starts with a name such as `all`.
    /// sqlparser would expect a subquery there.
    pub fn before_quantifier_word(
        &mut self,
        left: ast::Expr,
        symbol: &str,
        precedence: u8,
    ) -> Result<Expr> {
        let left = self.lower(left, 0)?.into_value()?;
        self.advance();
        Ok(binary(symbol, left, self.expression_above(precedence)?))
    }

    /// The keys of `ORDER BY`.
    pub fn orderings(&mut self) -> Result<Vec<Ordering>> {
        self.separated(Self::ordering)
    }

    /// One of them.
    pub fn ordering(&mut self) -> Result<Ordering> {
        let key = self.by_sqlparser(|parser| parser.parse_order_by_expr())?;
        let descending = key.options.sort == Some(ast::OrderBySort::Desc);
        let nulls_first = key.options.nulls_first.unwrap_or(!descending);
        Ok(Ordering {
            expr: self.lower(key.expr, 0)?.expr,
            descending,
            nulls_first,
        })
    }

    /// `ROWS …` or `RANGE …`.
    pub fn frame(&mut self) -> Result<Frame> {
        let frame = self.by_sqlparser(|parser| parser.parse_window_frame())?;
        let distance = |distance: Option<Box<ast::Expr>>| {
            // sqlparser takes a string here for an interval, and Spark does not.
            let distance = distance.map(|distance| match *distance {
                ast::Expr::Interval(interval) if interval.leading_field.is_none() => {
                    *interval.value
                }
                other => other,
            });
            distance
                .map(|distance| {
                    self.lower(distance, 0)
                        .map(|lowered| Box::new(lowered.expr))
                })
                .transpose()
        };
        let bound = |bound| -> Result<FrameBound> {
            Ok(match bound {
                ast::WindowFrameBound::CurrentRow => FrameBound::CurrentRow,
                ast::WindowFrameBound::Preceding(rows) => FrameBound::Preceding(distance(rows)?),
                ast::WindowFrameBound::Following(rows) => FrameBound::Following(distance(rows)?),
            })
        };
        let start = bound(frame.start_bound)?;
        let end = bound(frame.end_bound.unwrap_or(ast::WindowFrameBound::CurrentRow))?;
        Ok(Frame {
            is_range: frame.units == ast::WindowFrameUnits::Range,
            bounds: [start, end],
        })
    }

    /// sqlparser's `expr`, which lies `depth` operators deep, as ours.
    fn lower(&self, expr: ast::Expr, depth: usize) -> Result<Lowered> {
        use ast::Expr as E;
        let depth = depth + 1;
        self.reach(depth)?;
        let lower = |expr: E| self.lower(expr, depth).map(|lowered| lowered.expr);
        let expr = match expr {
            E::Value(value) => {
                let Value::Placeholder(number) = &value.value else {
                    return Err(self.foreign_form());
                };
                let operand = self
                    .dialect
                    .take_operand(number)
                    .ok_or_else(|| Error::internal("An operand is lost."))?;
                self.reach(depth + operand.height)?;
                return Ok(Lowered {
                    expr: operand.expr,
                    is_bare_test: operand.is_bare_test,
                });
            }
            E::BinaryOp {
                op: op @ (BinaryOperator::And | BinaryOperator::Or),
                left,
                right,
            } => {
                let operands = flattened(&op, *left, *right).into_iter().map(lower);
                operator(
                    &op.to_string().to_lowercase(),
                    operands.collect::<Result<_>>()?,
                )
            }
            E::BinaryOp {
                left,
                op: BinaryOperator::Custom(symbol),
                right,
            } => binary(
                &symbol,
                self.lower(*left, depth)?.into_value()?,
                self.lower(*right, depth)?.into_value()?,
            ),
            E::Case {
                operand,
                conditions,
                else_result,
                ..
            } => {
                let optional =
                    |expr: Option<Box<E>>| expr.map(|expr| lower(*expr).map(Box::new)).transpose();
                let branch =
                    |when: ast::CaseWhen| Ok((lower(when.condition)?, lower(when.result)?));
                let kind = ExprKind::Case {
                    operand: optional(operand)?,
                    branches: conditions.into_iter().map(branch).collect::<Result<_>>()?,
                    otherwise: optional(else_result)?,
                };
                kind.into()
            }
            test => {
                return Ok(Lowered {
                    expr: self.lower_test(test, depth)?,
                    is_bare_test: true,
                });
            }
        };
        Ok(Lowered {
            expr,
            is_bare_test: false,
        })
    }

    /// A test with `IS`, `BETWEEN` or `LIKE`.
    fn lower_test(&self, test: ast::Expr, depth: usize) -> Result<Expr> {
        use ast::Expr as E;
        let value = |expr: Box<E>| self.lower(*expr, depth)?.into_value();
        let is = |operand, wanted: bool| {
            Ok::<_, Error>(operator(
                "<=>",
                vec![value(operand)?, Expr::literal(wanted)],
            ))
        };
        // Two negations make sure that the operand is a BOOLEAN.
        let truth =
            |operand| Ok::<_, Error>(vec![negated_if(true, negated_if(true, value(operand)?))]);
        Ok(match test {
            E::IsNull(operand) => operator("isnull", vec![value(operand)?]),
            E::IsNotNull(operand) => operator("isnotnull", vec![value(operand)?]),
            E::IsUnknown(operand) => operator("isnull", truth(operand)?),
            E::IsNotUnknown(operand) => operator("isnotnull", truth(operand)?),
            E::IsTrue(operand) => is(operand, true)?,
            E::IsFalse(operand) => is(operand, false)?,
            E::IsNotTrue(operand) => negated_if(true, is(operand, true)?),
            E::IsNotFalse(operand) => negated_if(true, is(operand, false)?),
            E::IsDistinctFrom(a, b) => {
                negated_if(true, operator("<=>", vec![value(a)?, value(b)?]))
            }
            E::IsNotDistinctFrom(a, b) => operator("<=>", vec![value(a)?, value(b)?]),
            E::Between {
                expr,
                negated,
                low,
                high,
            } => negated_if(
                negated,
                operator("between", vec![value(expr)?, value(low)?, value(high)?]),
            ),
            E::Like {
                negated,
                expr,
                pattern,
                escape_char,
                ..
            } => like(
                "like",
                negated,
                value(expr)?,
                value(pattern)?,
                escape_char.map(value).transpose()?,
            ),
            E::ILike {
                negated,
                expr,
                pattern,
                escape_char,
                ..
            } => like(
                "ilike",
                negated,
                value(expr)?,
                value(pattern)?,
                escape_char.map(value).transpose()?,
            ),
            E::RLike {
                negated,
                expr,
                pattern,
                ..
            } => negated_if(
                negated,
                operator("rlike", vec![value(expr)?, value(pattern)?]),
            ),
            _ => return Err(self.foreign_form()),
        })
    }

    fn foreign_form(&self) -> Error {
        not_spark("expression of this form", self.place())
    }
}

/// The operands of a chain of one operator, which becomes one node however long it is.
fn flattened(op: &BinaryOperator, mut left: ast::Expr, right: ast::Expr) -> Vec<ast::Expr> {
    let mut operands = vec![right];
    loop {
        match left {
            ast::Expr::BinaryOp {
                op: ref inner,
                left: first,
                right,
            } if inner == op => {
                operands.push(*right);
                left = *first;
            }
            first => {
                operands.push(first);
                operands.reverse();
                return operands;
            }
        }
    }
}

/// `value LIKE pattern`. A pattern `ANY (…)` or `ALL (…)` has the form of a call.
fn like(name: &str, is_negated: bool, value: Expr, pattern: Expr, escape: Option<Expr>) -> Expr {
    let test = |pattern: &Expr| {
        let args = [value.clone(), pattern.clone()]
            .into_iter()
            .chain(escape.clone());
        negated_if(is_negated, operator(name, args.collect()))
    };
    for (quantifier, connective) in [("any", "or"), ("some", "or"), ("all", "and")] {
        if let Some(patterns) = pattern
            .as_call(quantifier)
            .filter(|call| !call.args.is_empty())
        {
            let mut tests: Vec<Expr> = patterns.args.iter().map(test).collect();
            return if tests.len() == 1 {
                tests.swap_remove(0)
            } else {
                operator(connective, tests)
            };
        }
    }
    test(&pattern)
}
