//! The arithmetic operators on numbers. Overflow and division by zero are errors. With ANSI mode
//! off, integers wrap around, and the rest gives NULL.

mod decimals;
mod vector;

use std::sync::Arc;

use super::signature::*;
use super::{BoundScalar, Call, EvalMode, Input, date_arithmetic, header};
use crate::cast::{self, CastMode, integer_range, wrapped};
use crate::coercion::Coercion;
use crate::{Error, Result, SqlType, coercion, decimal, interval};

functions! {
    /// Adds numbers or intervals, or moves a date or timestamp forward.
    ["+"] {nulls: IfAny} "(a, b)", "2 + 3" => "5",
    Scalar(|call| if call.arguments.len() == 1 { positive(call) } else { bind(call, Operator::Add) }), header::operator;
    /// Subtracts numbers, intervals, dates or timestamps, or moves a date or timestamp back.
    ["-"] {nulls: IfAny} "(a, b)", "DATE '2024-03-01' - DATE '2024-02-01'" => "INTERVAL '29' DAY",
    Scalar(|call| if call.arguments.len() == 1 { negative(call) } else { bind(call, Operator::Subtract) }),
    header::operator;
    /// Multiplies numbers, or an interval by a number.
    ["*"] {nulls: IfAny} "(a, b)", "1.5 * 4" => "6.0",
    Scalar(|call| bind(call, Operator::Multiply)), header::operator;
    /// Divides, as doubles unless an operand is a decimal or an interval.
    ["/"] "(a, b)", "7 / 2" => "3.5",
    Scalar(|call| bind(call, Operator::Divide)), header::operator;
    /// The remainder, with the sign of `a`.
    ["%", "mod"] "(a, b)", "-7 % 3" => "-1",
    Scalar(|call| bind(call, Operator::Remainder)), header::operator_or_call;
    /// The remainder, made positive if `b` is.
    ["pmod"] "(a, b)", "pmod(-7, 3)" => "2",
    Scalar(|call| bind(call, Operator::PositiveRemainder));
    /// The whole part of the quotient, as a BIGINT.
    ["div"] "(a, b)", "7 div 2" => "3",
    Scalar(|call| bind(call, Operator::WholeDivide)), header::operator;
    /// `a + b`, or NULL on overflow.
    ["try_add"] {mode: EvalMode::Try} "(a, b)", "try_add(2147483647, 1)" => "NULL",
    Scalar(|call| bind(call, Operator::Add));
    /// `a - b`, or NULL on overflow.
    ["try_subtract"] {mode: EvalMode::Try} "(a, b)", "try_subtract(5, 7)" => "-2",
    Scalar(|call| bind(call, Operator::Subtract));
    /// `a * b`, or NULL on overflow.
    ["try_multiply"] {mode: EvalMode::Try} "(a, b)", "try_multiply(65536, 65536)" => "NULL",
    Scalar(|call| bind(call, Operator::Multiply));
    /// `a / b`, or NULL on overflow or division by zero.
    ["try_divide"] {mode: EvalMode::Try} "(a, b)", "try_divide(4, 0)" => "NULL",
    Scalar(|call| bind(call, Operator::Divide));
    /// `a % b`, or NULL if `b` is zero.
    ["try_mod"] {mode: EvalMode::Try} "(a, b)", "try_mod(4, 0)" => "NULL",
    Scalar(|call| bind(call, Operator::Remainder));
    /// The number or interval with the opposite sign.
    ["negative"] {nulls: IfAny} "(x)", "negative(4)" => "-4",
    Scalar(negative);
    /// The number or interval unchanged.
    ["positive"] {nulls: IfAny} "(x)", "positive(-4)" => "-4",
    Scalar(positive), |_, arguments| header::operator("+", arguments);
    /// The number or interval without its sign.
    ["abs"] {nulls: IfAny} "(x)", "abs(-2.5)" => "2.5",
    Scalar(|call| change_sign(call, &NUMBER_OR_INTERVAL, i128::abs, f64::abs));
}

/// An operator of two numbers.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Operator {
    Add,
    Subtract,
    Multiply,
    Divide,
    WholeDivide,
    Remainder,
    PositiveRemainder,
}

impl Operator {
    fn symbol(self) -> &'static str {
        ["+", "-", "*", "/", "div", "%", "pmod"][self as usize]
    }

    fn divides(self) -> bool {
        !matches!(self, Self::Add | Self::Subtract | Self::Multiply)
    }

    fn check_divisor(self, is_zero: bool) -> Result<()> {
        match self {
            _ if !is_zero || !self.divides() => Ok(()),
            Self::Divide | Self::WholeDivide => {
                Err(Error::new("DIVIDE_BY_ZERO", "Division by zero.")
                    .with_hint("try_divide gives NULL instead."))
            }
            _ => Err(Error::new("REMAINDER_BY_ZERO", "Remainder by zero.")
                .with_hint("try_mod gives NULL instead.")),
        }
    }

    /// The operation in a type that is wide enough for its result.
    pub fn apply<T>(self, a: T, b: T) -> T
    where
        T: Copy + Default + PartialOrd,
        T: std::ops::Add<Output = T> + std::ops::Sub<Output = T> + std::ops::Mul<Output = T>,
        T: std::ops::Div<Output = T> + std::ops::Rem<Output = T>,
    {
        match self {
            Self::Add => a + b,
            Self::Subtract => a - b,
            Self::Multiply => a * b,
            Self::Divide | Self::WholeDivide => a / b,
            Self::PositiveRemainder if a % b < T::default() => (a % b + b) % b,
            Self::Remainder | Self::PositiveRemainder => a % b,
        }
    }
}

/// The error for a result, which `what` describes, that `data_type` cannot hold.
pub fn overflow(what: impl std::fmt::Display, data_type: &SqlType) -> Error {
    let class = if data_type.is_numeric() {
        "ARITHMETIC_OVERFLOW"
    } else {
        "INTERVAL_ARITHMETIC_OVERFLOW"
    };
    Error::new(class, format!("{what} overflows {data_type}."))
}

/// The value, if the type, which is stored as an integer, holds it.
#[inline]
pub fn checked(value: i128, data_type: &SqlType) -> Option<i64> {
    i64::try_from(value)
        .ok()
        .filter(|value| integer_range(data_type).contains(value))
}

/// As [`checked`], but if it `wraps`, the low bits of any value.
#[inline]
pub fn fitted(value: i128, data_type: &SqlType, wraps: bool) -> Option<i64> {
    if wraps {
        Some(wrapped(value, data_type))
    } else {
        checked(value, data_type)
    }
}

/// The operand's type. With ANSI mode off, a string is a DOUBLE whatever it stands beside.
fn operand_type(call: &Call, position: usize) -> SqlType {
    match coercion::beside(&call.arguments[position], call.type_at(1 - position)) {
        SqlType::String if call.coercion() == Coercion::Legacy => SqlType::Double,
        other => other,
    }
}

fn bind(call: &Call, operator: Operator) -> Result<BoundScalar> {
    call.count(2..=2)?;
    let mut bound = bind_operands(call, operator)?;
    // A `try_` form gives NULL for a malformed string too, so it does that cast itself.
    for position in
        (0..2).filter(|&position| call.is_try() && *call.type_at(position) == SqlType::String)
    {
        let to = std::mem::replace(&mut bound.argument_types[position], SqlType::String);
        let kernel = bound.kernel;
        let zone = call.zone();
        bound.kernel = Arc::new(move |input| {
            let mut columns = input.columns.to_vec();
            columns[position] = cast::cast(
                &columns[position].to_array(),
                &SqlType::String,
                &to,
                CastMode::Try,
                &zone,
            )?
            .into();
            kernel(&Input {
                columns: &columns,
                ..*input
            })
        });
    }
    Ok(bound)
}

fn bind_operands(call: &Call, operator: Operator) -> Result<BoundScalar> {
    if let Some(bound) = date_arithmetic::bind(call, operator) {
        return bound;
    }
    let left = operand_type(call, 0);
    let right = operand_type(call, 1);
    let common = call
        .coercion()
        .wider_type(&left, &right)
        .ok_or_else(|| call.mismatch("BINARY_OP_DIFF_TYPES", "the operands have no common type"))?;
    let is_interval = interval::units_of(&common).is_some();
    match (operator, &common) {
        (_, SqlType::Decimal(precision, scale)) => {
            let shape = |operand| {
                decimal::shape(operand).unwrap_or(decimal::Shape {
                    precision: *precision,
                    scale: *scale,
                })
            };
            decimals::bind(call, operator, shape(&left), shape(&right))
        }
        (Operator::WholeDivide, _) if is_interval => {
            integers(call, operator, common, SqlType::BigInt)
        }
        (Operator::WholeDivide, _) if common.is_integer() || common == SqlType::Void => {
            integers(call, operator, SqlType::BigInt, SqlType::BigInt)
        }
        // A string beside an integer must be an integer, even though the quotient is a double.
        (Operator::Divide, SqlType::BigInt) if call.types().contains(&SqlType::String) => floats(
            call,
            call.cast_to(vec![common; 2]),
            operator,
            SqlType::Double,
        ),
        (Operator::Divide, _) if common.is_numeric() => doubles(call, operator),
        (_, SqlType::Void | SqlType::Double) if operator != Operator::WholeDivide => {
            doubles(call, operator)
        }
        (_, SqlType::Float) if operator != Operator::WholeDivide => floats(
            call,
            call.cast_to(vec![common; 2]),
            operator,
            SqlType::Float,
        ),
        (Operator::Add | Operator::Subtract, _) if is_interval => {
            integers(call, operator, common.clone(), common)
        }
        _ if common.is_integer() => integers(call, operator, common.clone(), common),
        _ => Err(call.mismatch(
            "BINARY_OP_WRONG_TYPE",
            format!("the operator does not take {common}"),
        )),
    }
}

fn integers(
    call: &Call,
    operator: Operator,
    operands: SqlType,
    returns: SqlType,
) -> Result<BoundScalar> {
    let data_type = returns.clone();
    let layout = returns.to_arrow();
    let divisor = call.arguments[1]
        .constant
        .as_ref()
        .and_then(|constant| constant.as_i64());
    let wraps = call.is_legacy() && returns.is_integer();
    let cannot_fail = wraps || (operator.divides() && divisor > Some(0));
    let signature = call
        .cast_to(vec![operands; 2])
        .gives_null_if(wraps)
        .cannot_fail_if(cannot_fail);
    signature
        .with_fast_path(move |input| vector::integers(operator, input, &layout))
        .compute(returns, move |v| {
            let a = v.decimal(0);
            let b = v.decimal(1);
            operator.check_divisor(b == 0)?;
            let result = match (operator, &data_type) {
                // Spark adds the divisor to a negative remainder without a check, so the sum may
                // wrap around.
                (Operator::PositiveRemainder, SqlType::Int) if a % b < 0 => {
                    i128::from((a % b + b) as i32) % b
                }
                (Operator::PositiveRemainder, SqlType::BigInt) if a % b < 0 => {
                    i128::from((a % b + b) as i64) % b
                }
                _ => operator.apply(a, b),
            };
            fitted(result, &data_type, wraps).ok_or_else(|| {
                let error = overflow(format!("{a} {} {b}", operator.symbol()), &data_type);
                let is_small = matches!(data_type, SqlType::TinyInt | SqlType::SmallInt);
                if is_small {
                    Error::new("BINARY_ARITHMETIC_OVERFLOW", error.message())
                } else {
                    error
                }
            })
        })
}

fn doubles(call: &Call, operator: Operator) -> Result<BoundScalar> {
    let signature = call
        .cast_to(vec![SqlType::Double; 2])
        .with_fast_path(move |input| vector::doubles(operator, input));
    floats(call, signature, operator, SqlType::Double)
}

/// Binds an operator on floating-point numbers. A FLOAT result is computed as a double, which
/// rounds to the same value.
fn floats(
    call: &Call,
    signature: Signature,
    operator: Operator,
    returns: SqlType,
) -> Result<BoundScalar> {
    let is_legacy = call.is_legacy();
    signature
        .gives_null_if(is_legacy)
        .cannot_fail_if(is_legacy || !operator.divides())
        .compute(returns, move |v| {
            operator.check_divisor(v.double(1) == 0.0)?;
            Ok(operator.apply(v.double(0), v.double(1)))
        })
}

const SIGNED: Param = Param::OneOf(&[
    NUMBER_OR_INTERVAL,
    Param::Family(
        "INTERVAL",
        |found| *found == SqlType::CalendarInterval,
        |_| None,
    ),
]);

fn positive(call: &Call) -> Result<BoundScalar> {
    let signature = call.takes(&[SIGNED])?.cannot_fail_if(true);
    signature.kernel(call.coerce(0, &SIGNED)?, |input| {
        Ok(input.columns[0].to_array())
    })
}

fn negative(call: &Call) -> Result<BoundScalar> {
    change_sign(call, &SIGNED, |value| -value, |value| -value)
}

fn change_sign(
    call: &Call,
    param: &Param,
    exact: impl Fn(i128) -> i128 + Send + Sync + 'static,
    floating: impl Fn(f64) -> f64 + Send + Sync + 'static,
) -> Result<BoundScalar> {
    let signature = call.takes(std::slice::from_ref(param))?;
    let data_type = signature.types[0].clone();
    let wraps = call.is_legacy() && data_type.is_integer();
    let returns = data_type.clone();
    let too_small =
        |data_type: &SqlType| overflow("Changing the sign of the least value", data_type);
    match data_type {
        SqlType::Float | SqlType::Double => {
            signature.compute(returns, move |v| floating(v.double(0)))
        }
        SqlType::Decimal(..) => signature.compute(returns, move |v| exact(v.decimal(0))),
        SqlType::CalendarInterval => signature.try_map(returns, move |v| {
            let parts = interval::Parts::of_calendar(&v[0]);
            interval::calendar(-parts.months, -parts.days, -parts.micros)
                .ok_or_else(|| too_small(&data_type))
        }),
        _ => signature.cannot_fail_if(wraps).compute(returns, move |v| {
            fitted(exact(v.int(0).into()), &data_type, wraps).ok_or_else(|| too_small(&data_type))
        }),
    }
}
