//! Spark's rules for the nullability of an expression.

use arrow::array::Array;
use tenon_compute::cast::CastMode;
use tenon_compute::compare::Comparison;
use tenon_compute::function::{self, Nulls};
use tenon_compute::{Nullability, Scalar, SqlType};

use super::{Nullabilities, any_of};
use crate::{Callee, CastSite, Expr, Op};

impl Nullabilities {
    pub(super) fn of_expr(&self, expr: &Expr) -> Nullability {
        if let Op::Column(column) = &expr.op {
            return self.of(column);
        }
        if let Some((holder, position)) = as_member(expr) {
            return of_member(self.of_expr(holder), &holder.data_type, position);
        }
        // Only a column and a member pass their metadata on.
        Nullability {
            metadata: None,
            ..self.of_computed(expr)
        }
    }

    fn of_computed(&self, expr: &Expr) -> Nullability {
        let all_filled = || expr.args.iter().all(|arg| self.of_expr(arg).is_filled);
        match &expr.op {
            Op::Column(column) => self.of(column),
            Op::Literal(value) => value.nullability(),
            Op::Call(callee) => self.of_call(callee, expr),
            Op::Case => self.of_changed_struct(expr).unwrap_or_else(|| {
                let values = expr.args.iter().skip(1).step_by(2);
                self.of_choice(values.chain(expr.args.last()), false)
            }),
            Op::Coalesce => self.of_choice(expr.args.iter(), true),
            Op::IsNull | Op::Compare(Comparison::NullSafeEq) => Nullability::filled_if(true),
            Op::Compare(_) | Op::And | Op::Or | Op::Not => Nullability::filled_if(all_filled()),
            Op::InSet(values, _) => {
                Nullability::filled_if(all_filled() && values.null_count() == 0)
            }
            Op::Cast(mode, _, site) => self.of_cast(&expr.args[0], &expr.data_type, *mode, site),
            Op::Let => self.of_body(&expr.args[1], vec![self.of_expr(&expr.args[0])]),
            // It is no value, and so never NULL.
            Op::Lambda(_) => Nullability::filled_if(true),
        }
    }

    /// That of one of `values`. If it `skips_null`, that is the first which is not NULL.
    pub(super) fn of_choice<'a>(
        &self,
        values: impl Iterator<Item = &'a Expr>,
        skips_null: bool,
    ) -> Nullability {
        // A NULL has no parts that could be NULL.
        let (nulls, others): (Vec<&Expr>, Vec<&Expr>) = values.partition(|value| is_null(value));
        let others: Vec<_> = others
            .into_iter()
            .map(|value| self.of_expr(value))
            .collect();
        let is_filled = if skips_null {
            others.iter().any(|value| value.is_filled)
        } else {
            nulls.is_empty() && others.iter().all(|value| value.is_filled)
        };
        Nullability {
            is_filled,
            metadata: None,
            ..any_of(others)
        }
    }

    /// That of `withField` and `dropFields`, which are bound as
    /// `CASE WHEN s IS NULL THEN NULL ELSE struct(…) END`. The members that stay are as before.
    fn of_changed_struct(&self, case: &Expr) -> Option<Nullability> {
        let [test, null, changed] = case.args.as_slice() else {
            return None;
        };
        let holder = test.args.first().filter(|_| test.op == Op::IsNull)?;
        let is_struct = matches!(&changed.op, Op::Call(callee) if callee.name == "struct");
        if !is_struct || !is_null(null) || !matches!(holder.data_type, SqlType::Struct(_)) {
            return None;
        }
        let before = self.of_expr(holder);
        let part = |member: &Expr| match as_member(member) {
            Some((own, position)) if own == holder => before.part(position),
            _ => self.of_expr(member),
        };
        Some(Nullability {
            parts: changed.args.iter().map(part).collect(),
            ..Nullability::filled_if(before.is_filled)
        })
    }

    /// That of the body of `lambda`, given those of its parameters.
    fn of_body(&self, lambda: &Expr, given: Vec<Nullability>) -> Nullability {
        let Op::Lambda(parameters) = &lambda.op else {
            return Nullability::default();
        };
        let mut within = self.clone();
        within.0.extend(parameters.iter().cloned().zip(given));
        within.of_expr(&lambda.args[0])
    }

    fn of_call(&self, callee: &Callee, call: &Expr) -> Nullability {
        if callee.name == "subscript" {
            return by_rule(Nulls::OneElement, self.of_each(&call.args));
        }
        // A user's function has no environment, whatever its name.
        let (Some(environment), Some(entry)) =
            (&callee.environment, function::lookup(&callee.name))
        else {
            return Nullability::default();
        };
        let is_ansi = environment.semantics.is_ansi;
        let is_decimal = matches!(call.data_type, SqlType::Decimal(..));
        let args = self.of_each(&call.args);
        match entry.traits.nulls {
            Nulls::IfAnyInAnsi if !is_ansi => Nullability::default(),
            // Outside ANSI mode, a decimal that overflows is NULL.
            Nulls::IfAny if !is_ansi && is_decimal && args.len() == 2 => Nullability::default(),
            Nulls::ArrayOfArguments => {
                with_parts(true, vec![self.of_choice(call.args.iter(), false)])
            }
            Nulls::Mapped => {
                let index = Nullability::filled_if(true);
                let element = self.of_body(&call.args[1], vec![args[0].part(0), index]);
                with_parts(args[0].is_filled, vec![element])
            }
            rule @ (Nulls::MappedKeys | Nulls::MappedValues) => {
                let (key, value) = (key_of(&args[0]), args[0].part(0));
                let body = self.of_body(&call.args[1], vec![key.clone(), value.clone()]);
                let parts = if rule == Nulls::MappedKeys {
                    [value, body]
                } else {
                    [body, key]
                };
                with_parts(args[0].is_filled, parts.into())
            }
            rule => by_rule(rule, args),
        }
    }

    fn of_cast(&self, value: &Expr, to: &SqlType, mode: CastMode, site: &CastSite) -> Nullability {
        let from = &value.data_type;
        // A literal beside a decimal gets just the digits that it needs.
        let fits = site.is_implicit && from.is_numeric() && value.as_literal().is_some();
        let adds_null = if mode == CastMode::Try {
            !always_succeeds(from, to)
        } else {
            !fits && cast_is_nullable(from, to)
        };
        let mut known = self.of_expr(value);
        known.is_filled &= !adds_null;
        if !site.is_implicit {
            known.parts.clear();
        }
        known
    }
}

fn with_parts(is_filled: bool, parts: Vec<Nullability>) -> Nullability {
    Nullability {
        is_filled,
        parts,
        metadata: None,
    }
}

fn is_null(expr: &Expr) -> bool {
    expr.as_literal().is_some_and(Scalar::is_null)
}

/// The struct, or the array of structs, that `expr` reads a member of, and that member's position.
fn as_member(expr: &Expr) -> Option<(&Expr, usize)> {
    let Op::Call(callee) = &expr.op else {
        return None;
    };
    let number: usize = callee.name.strip_prefix("member_")?.parse().ok()?;
    Some((expr.args.first()?, number.checked_sub(1)?))
}

fn of_member(holder: Nullability, data_type: &SqlType, position: usize) -> Nullability {
    if let SqlType::Array(element) = data_type {
        return Nullability {
            parts: vec![of_member(holder.part(0), element, position)],
            ..Nullability::filled_if(holder.is_filled)
        };
    }
    let mut member = holder.part(position);
    member.is_filled &= holder.is_filled;
    member
}

/// That of a function's result, given those of its arguments.
pub fn by_rule(rule: Nulls, args: Vec<Nullability>) -> Nullability {
    let all_filled = args.iter().all(|arg| arg.is_filled);
    let first = args.first().cloned().unwrap_or_default();
    let element = first.part(0);
    let values = args.iter().skip(1).step_by(2).cloned();
    let (is_filled, parts) = match rule {
        // The others need more than their arguments, and do not come here.
        Nulls::MaybeNull
        | Nulls::ArrayOfArguments
        | Nulls::Mapped
        | Nulls::MappedKeys
        | Nulls::MappedValues
        | Nulls::Elements
        | Nulls::Members => (false, Vec::new()),
        Nulls::NeverNull => (true, Vec::new()),
        Nulls::IfAny | Nulls::IfAnyInAnsi => (all_filled, Vec::new()),
        Nulls::IfAnyElement => {
            let mut elements = args.iter().flat_map(|arg| &arg.parts);
            let are_filled = element.is_filled && elements.all(|part| part.is_filled);
            (all_filled && are_filled, Vec::new())
        }
        Nulls::IfFirst => (first.is_filled, Vec::new()),
        Nulls::IfAll => (args.iter().any(|arg| arg.is_filled), Vec::new()),
        Nulls::LikeFirst => (all_filled, first.parts),
        Nulls::LikeAll => (all_filled, any_of(args).parts),
        Nulls::FilledArray => (all_filled, vec![Nullability::filled_if(true)]),
        Nulls::Collected => (
            true,
            vec![Nullability {
                is_filled: true,
                ..first
            }],
        ),
        Nulls::StructOfPairs => (true, values.collect()),
        Nulls::MapOfPairs => {
            let keys = args.iter().step_by(2).cloned();
            (true, vec![any_of(values), any_of(keys)])
        }
        Nulls::OneElement => (false, element.parts),
        Nulls::Flattened => (all_filled && element.is_filled, element.parts),
        Nulls::MapKeys => (all_filled, vec![with_parts(false, first.part(1).parts)]),
        Nulls::MapValues => (all_filled, vec![with_parts(false, element.parts)]),
        Nulls::MapEntries => (
            all_filled,
            vec![with_parts(true, vec![key_of(&first), element])],
        ),
        Nulls::MapOfEntries => (
            all_filled && element.is_filled,
            vec![element.part(1), element.part(0)],
        ),
        Nulls::MapOfArrays => (
            all_filled,
            args.iter().rev().map(|array| array.part(0)).collect(),
        ),
        Nulls::Repeated => (
            args.last().is_some_and(|count| count.is_filled),
            vec![first],
        ),
        Nulls::StructOfArguments => (true, args),
    };
    with_parts(is_filled, parts)
}

/// That of the keys of `map`, which are never NULL.
pub fn key_of(map: &Nullability) -> Nullability {
    Nullability {
        is_filled: true,
        ..map.part(1)
    }
}

/// Whether a cast is one that gives a value for every value, in every mode.
fn always_succeeds(from: &SqlType, to: &SqlType) -> bool {
    let width = |of: &SqlType| of.to_arrow().primitive_width();
    let holds_integer = from.is_integer() && to.is_integer() && width(to) >= width(from);
    *to == SqlType::String || (from.is_numeric() && to.is_floating()) || holds_integer
}

/// Whether Spark calls a cast nullable although its value is not. ANSI mode plays no part in that.
fn cast_is_nullable(from: &SqlType, to: &SqlType) -> bool {
    use SqlType::*;
    match (&from.without_collation(), &to.without_collation()) {
        (from, to) if from == to => false,
        (Variant, _) => true,
        (String, Binary) | (_, String) | (Timestamp, Date) | (Date, Timestamp) => false,
        (String | Date, _) | (_, Date | CalendarInterval) => true,
        (Timestamp, TinyInt | SmallInt | Int) | (Float | Double, Timestamp) => true,
        (from, &Decimal(precision, scale)) => !fits_decimal(from, precision, scale),
        (Float | Double | Decimal(..), to) => to.is_integer(),
        _ => false,
    }
}

/// Whether each value of the type `from` fits a DECIMAL of this `precision` and `scale`.
fn fits_decimal(from: &SqlType, precision: u8, scale: u8) -> bool {
    let whole_digits = match *from {
        SqlType::Boolean => 1,
        SqlType::TinyInt => 3,
        SqlType::SmallInt => 5,
        SqlType::Int => 10,
        SqlType::BigInt => 20,
        // Rounding may carry into one more digit.
        SqlType::Decimal(own, own_scale) => own - own_scale + u8::from(own_scale > scale),
        _ => return false,
    };
    whole_digits <= precision - scale
}
