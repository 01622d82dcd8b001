//! The conjuncts of a join's condition, sorted by what they say of its two sides.

use tenon_compute::SqlType;
use tenon_compute::coercion::Coercion;
use tenon_plan::AttributeSet;

use super::{Binder, WrittenJoin};
use crate::syntax::Expr;

/// An equality between the sides of a join.
#[derive(Clone)]
pub struct WrittenKey {
    /// The left and the right expression.
    pub sides: [Expr; 2],
    /// Their types.
    pub types: [SqlType; 2],
    /// The type that they are compared in.
    pub common_type: SqlType,
    /// Whether it is `<=>`.
    pub is_null_safe: bool,
    /// The conjunct of `WHERE` that it is, if it is one.
    pub where_term: Option<Expr>,
}

/// A conjunct that is no key.
#[derive(Clone)]
pub struct WrittenTerm {
    /// As it is written.
    pub expr: Expr,
    /// Whether it reads the left side, and the right.
    pub reads: [bool; 2],
    /// Whether it stands in `WHERE`.
    pub is_in_where: bool,
    /// The bounds that it amounts to, if it only says that one side's value is above another's.
    pub bounds: Vec<WrittenBound>,
}

/// `a < b` or `a <= b`, between the sides of a join.
#[derive(Clone, PartialEq)]
pub struct WrittenBound {
    /// The left and the right side's expression.
    pub sides: [Expr; 2],
    /// Their types.
    pub types: [SqlType; 2],
    /// The side whose value is the lesser.
    pub lesser: usize,
    /// Whether they may not be equal.
    pub is_strict: bool,
    /// The side whose NULL passes, as in `day < until OR until IS NULL`.
    pub open_side: Option<usize>,
}

impl WrittenBound {
    /// The bound as a condition.
    pub fn condition(&self) -> Expr {
        let operands = vec![
            self.sides[self.lesser].clone(),
            self.sides[1 - self.lesser].clone(),
        ];
        let comparison = Expr::call(if self.is_strict { "<" } else { "<=" }, operands);
        match self.open_side {
            Some(side) => Expr::call(
                "or",
                vec![
                    comparison,
                    Expr::call("isnull", vec![self.sides[side].clone()]),
                ],
            ),
            None => comparison,
        }
    }
}

/// Two expressions that each read another side.
struct Operands {
    sides: [Expr; 2],
    types: [SqlType; 2],
    /// The side of the one that is written first.
    first: usize,
}

impl Binder<'_> {
    /// Adds `term` to the keys or the residual of `join`, whose sides have `columns`.
    pub(super) fn sort_conjunct(
        &mut self,
        term: &Expr,
        is_in_where: bool,
        columns: &[AttributeSet; 2],
        join: &mut WrittenJoin,
    ) {
        let enclosing = self.blocks.iter().rev().skip(1);
        let outer: AttributeSet = enclosing
            .flat_map(|block| block.scope.attributes())
            .collect();
        let read = match self.expression(term) {
            Ok(value) => self.block().columns_behind(&value.expr),
            Err(_) => AttributeSet::new(),
        };
        join.is_correlated |= !read.is_disjoint(&outer);
        if let Some(equality) = term.as_call("=").or(term.as_call("<=>"))
            && let [first, second] = equality.args.as_slice()
            && let Some(Operands { sides, types, .. }) = self.operands(first, second, columns)
        {
            join.keys.push(WrittenKey {
                where_term: is_in_where.then(|| term.clone()),
                ..WrittenKey::new(sides, types, equality.name == "<=>", self.coercion())
            });
            return;
        }
        join.residual.push(WrittenTerm {
            expr: term.clone(),
            reads: columns.each_ref().map(|side| !read.is_disjoint(side)),
            is_in_where,
            bounds: self.bounds(term, columns).unwrap_or_default(),
        });
    }

    fn operands(
        &mut self,
        first: &Expr,
        second: &Expr,
        columns: &[AttributeSet; 2],
    ) -> Option<Operands> {
        let values = [self.expression(first).ok()?, self.expression(second).ok()?];
        let is_from = |operand: usize, side: usize| {
            let expr = &values[operand].expr;
            expr.reads_any(&columns[side]) && expr.reads_only(&columns[side])
        };
        let left = (0..2).find(|&left| is_from(left, 0) && is_from(1 - left, 1))?;
        let order = [left, 1 - left];
        Some(Operands {
            sides: order.map(|operand| [first, second][operand].clone()),
            types: order.map(|operand| values[operand].data_type().clone()),
            first: left,
        })
    }

    fn bounds(&mut self, term: &Expr, columns: &[AttributeSet; 2]) -> Option<Vec<WrittenBound>> {
        let mut bound = |lesser: &Expr, greater: &Expr, is_strict: bool| {
            let Operands {
                sides,
                types,
                first,
            } = self.operands(lesser, greater, columns)?;
            Some(WrittenBound {
                sides,
                types,
                lesser: first,
                is_strict,
                open_side: None,
            })
        };
        let crate::syntax::ExprKind::Call(call) = &term.kind else {
            return None;
        };
        match (call.name.as_str(), call.args.as_slice()) {
            ("<" | "<=", [lesser, greater]) | (">" | ">=", [greater, lesser]) => {
                Some(vec![bound(lesser, greater, !call.name.ends_with('='))?])
            }
            ("between", [value, low, high]) => {
                Some(vec![bound(low, value, false)?, bound(value, high, false)?])
            }
            ("or", [a, b]) => {
                let (null_test, comparison) = [(a, b), (b, a)]
                    .into_iter()
                    .find_map(|(test, other)| Some((test.as_call("isnull")?, other)))?;
                let [mut only] = self.bounds(comparison, columns)?.try_into().ok()?;
                only.open_side = Some(
                    only.sides
                        .iter()
                        .position(|side| *side == null_test.args[0])?,
                );
                Some(vec![only])
            }
            _ => None,
        }
    }
}

impl WrittenKey {
    /// This key's operator between `sides`.
    pub fn equality(&self, sides: [Expr; 2]) -> Expr {
        Expr::call(if self.is_null_safe { "<=>" } else { "=" }, sides.into())
    }

    pub(super) fn new(
        sides: [Expr; 2],
        types: [SqlType; 2],
        is_null_safe: bool,
        coercion: Coercion,
    ) -> Self {
        let [left, right] = types
            .clone()
            .map(|data_type| tenon_compute::function::Argument {
                data_type,
                constant: None,
                is_literal: false,
                name: None,
            });
        let common_type = match &types {
            // These are compared exactly, not as doubles.
            [SqlType::Decimal(precision, scale), SqlType::String]
            | [SqlType::String, SqlType::Decimal(precision, scale)] => {
                // The spare digits go after the point, so that '1.4' is not rounded to 1.
                SqlType::Decimal(
                    SqlType::MAX_PRECISION,
                    (SqlType::MAX_PRECISION - (precision - scale).max(20)).max(*scale),
                )
            }
            [collated @ SqlType::Collated(_), SqlType::String]
            | [SqlType::String, collated @ SqlType::Collated(_)] => collated.clone(),
            _ => coercion
                .equality_type(&left, &right)
                .unwrap_or(left.data_type),
        };
        Self {
            sides,
            types,
            common_type,
            is_null_safe,
            where_term: None,
        }
    }
}
