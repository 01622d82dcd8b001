//! Operations on the bits of integers.

use super::signature::*;
use super::{BoundScalar, Call, header};
use crate::{Error, Result, SqlType};

functions! {
    /// The bits that are set in both.
    ["&"] {nulls: IfAny} "(a, b)", "12 & 10" => "8",
    Scalar(|call| combine(call, |a, b| a & b)), header::operator;
    /// The bits that are set in either.
    ["|"] {nulls: IfAny} "(a, b)", "12 | 10" => "14",
    Scalar(|call| combine(call, |a, b| a | b)), header::operator;
    /// The bits that are set in just one.
    ["^"] {nulls: IfAny} "(a, b)", "12 ^ 10" => "6",
    Scalar(|call| combine(call, |a, b| a ^ b)), header::operator;
    /// Every bit inverted.
    ["~"] {nulls: IfAny} "(a)", "~5" => "-6",
    Scalar(|call| call.takes(&[INTEGER])?.compute(call.coerce(0, &INTEGER)?, |v| !v.int(0))),
    |_, arguments| format!("~{}", arguments.concat());
    /// The bits moved `n` places to the left.
    ["shiftleft", "<<"] {nulls: IfAny} "(a, n)", "shiftleft(3, 2)" => "12",
    Scalar(|call| shift(call, |value, places, _| value << places)), header::operator_or_call;
    /// The bits moved `n` places to the right, keeping the sign.
    ["shiftright", ">>"] {nulls: IfAny} "(a, n)", "shiftright(-8, 1)" => "-4",
    Scalar(|call| shift(call, |value, places, _| value >> places)), header::operator_or_call;
    /// The bits moved `n` places to the right, with zeros coming in.
    ["shiftrightunsigned", ">>>"] {nulls: IfAny} "(a, n)", "shiftrightunsigned(-1, 28)" => "15",
    Scalar(|call| shift(call, |value, places, width| (unsigned(value, width) >> places) as i64)),
    header::operator_or_call;
    /// How many bits are set, of the number as a BIGINT.
    ["bit_count"] {nulls: IfAny} "(a)", "bit_count(7)" => "3",
    Scalar(bit_count);
    /// The bit at `position`, counted from 0 at the right.
    ["bit_get", "getbit"] {nulls: IfAny} "(a, position)", "bit_get(4, 2)" => "1",
    Scalar(bit_get);
}

fn width(data_type: &SqlType) -> i64 {
    8 * data_type.to_arrow().primitive_width().unwrap_or(1) as i64
}

fn unsigned(value: i64, width: i64) -> u64 {
    value as u64 & u64::MAX >> (64 - width)
}

fn combine(call: &Call, apply: fn(i64, i64) -> i64) -> Result<BoundScalar> {
    call.count(2..=2)?;
    let common = call
        .coercion()
        .wider_of(&call.types())
        .and_then(|common| INTEGER.coerce(&common));
    let common = common
        .ok_or_else(|| call.mismatch("BINARY_OP_WRONG_TYPE", "the operands must be integers"))?;
    call.cast_to(vec![common.clone(); 2])
        .compute(common, move |v| apply(v.int(0), v.int(1)))
}

/// Binds a shift. As in Java, the number of places is taken modulo the width.
fn shift(call: &Call, apply: fn(i64, i64, i64) -> i64) -> Result<BoundScalar> {
    const SHIFTED: Param = Param::OneOf(&[INT, BIGINT]);
    let signature = call.takes(&[SHIFTED, INT])?;
    let data_type = call.coerce(0, &SHIFTED)?;
    let width = width(&data_type);
    signature.compute(data_type, move |v| {
        apply(v.int(0), v.int(1) & (width - 1), width)
    })
}

fn bit_count(call: &Call) -> Result<BoundScalar> {
    const COUNTED: Param = Param::Family(
        "an integer",
        |t| t.is_integer() || *t == SqlType::Boolean,
        |t| INTEGER.coerce(t),
    );
    call.takes(&[COUNTED])?
        .compute(SqlType::Int, |v| i64::from(v.int(0).count_ones()))
}

fn bit_get(call: &Call) -> Result<BoundScalar> {
    let signature = call.takes(&[INTEGER, INT])?;
    let width = width(&signature.types[0]);
    signature.compute(SqlType::TinyInt, move |v| match v.int(1) {
        position if (0..width).contains(&position) => Ok(v.int(0) >> position & 1),
        position => Err(Error::new(
            "INVALID_PARAMETER_VALUE.BIT_POSITION_RANGE",
            format!(
                "The bit position must be from 0 to {}, but is {position}.",
                width - 1
            ),
        )),
    })
}
