//! Mathematical functions. Java computes most of them by fdlibm's methods, as `libm` does, so that
//! the last digits agree with Spark's.

use std::cmp::Ordering;
use std::f64::consts::{E, LN_2, LOG10_E, PI};

use arrow::array::{Array, ArrayRef};
use arrow::buffer::{NullBuffer, ScalarBuffer};
use arrow::datatypes::ArrowNativeType;

use super::arithmetic::overflow;
use super::date_arithmetic::widest_interval;
use super::signature::*;
use super::{BoundScalar, Call, Input, header};
use crate::gather::{raw_values, set_indexes, stored_integers};
use crate::value::{Stored, Value};
use crate::{Result, SqlType, simd};

functions! {
    /// The greatest of the values that are not NULL.
    ["greatest"] {nulls: IfAll}
    "(a, b, ...)", "greatest(2, NULL, 7)" => "7", Scalar(|call| extreme(call, Ordering::Greater));
    /// The least of the values that are not NULL.
    ["least"] {nulls: IfAll} "(a, b, ...)", "least(2, NULL, 7)" => "2", Scalar(|call| extreme(call, Ordering::Less));
    /// -1.0, 0.0 or 1.0, by the sign of a number or interval.
    ["sign"] "(x)", "sign(-8)" => "-1.0", Scalar(sign);
    /// The same as `sign`.
    ["signum"] "(x)", "signum(0.5)" => "1.0", Scalar(sign), header::capitals;
    /// Whether the number is NaN. NULL is not.
    ["isnan"] {nulls: NeverNull} "(x)", "isnan(double('NaN'))" => "true",
    Scalar(|call| call.takes(&[DOUBLE])?.with_nulls().compute(SqlType::Boolean, |v| !v.is_null(0) && v.double(0).is_nan()));
    /// The square root.
    ["sqrt"] "(x)", "sqrt(49)" => "7.0", Scalar(|call| unary(call, f64::sqrt)), header::capitals;
    /// The cube root.
    ["cbrt"] "(x)", "cbrt(-8)" => "-2.0", Scalar(|call| unary(call, libm::cbrt)), header::capitals;
    /// `x` to the power of `y`.
    ["power"] {nulls: IfAny} "(x, y)", "power(2, 10)" => "1024.0", Scalar(|call| binary(call, power)), header::capitals;
    /// The same as `power`.
    ["pow"] {nulls: IfAny} "(x, y)", "pow(9, 0.5)" => "3.0", Scalar(|call| binary(call, power));
    /// The square root of `x * x + y * y`.
    ["hypot"] {nulls: IfAny}
    "(x, y)", "hypot(5, 12)" => "13.0", Scalar(|call| binary(call, libm::hypot)), header::capitals;
    /// e to the power of `x`.
    ["exp"] "(x)", "exp(1)" => "2.7182818284590455", Scalar(|call| unary(call, libm::exp)), header::capitals;
    /// `exp(x) - 1`, accurate near zero.
    ["expm1"] "(x)", "expm1(1e-20)" => "1.0E-20", Scalar(|call| unary(call, libm::expm1)), header::capitals;
    /// The natural logarithm, or NULL unless `x` is positive.
    ["ln"] "(x)", "ln(0)" => "NULL", Scalar(|call| logarithm(call, 0.0, libm::log));
    /// The logarithm to a base, which is e if left out.
    ["log"] "([base, ]x)", "log(2, 32)" => "5.0", Scalar(log),
    |name, a| if let [x] = a { format!("LOG(E(), {x})") } else { header::capitals(name, a) };
    /// The logarithm to base 10.
    ["log10"] "(x)", "log10(1000)" => "3.0", Scalar(|call| logarithm(call, 0.0, log10)), header::capitals;
    /// The logarithm to base 2.
    ["log2"] "(x)", "log2(16)" => "4.0", Scalar(|call| logarithm(call, 0.0, |x| libm::log(x) / LN_2)), header::capitals;
    /// `ln(1 + x)`, accurate near zero.
    ["log1p"] "(x)", "log1p(1e-20)" => "1.0E-20", Scalar(|call| logarithm(call, -1.0, libm::log1p)), header::capitals;
    /// The nearest whole number, and the even one for a half.
    ["rint"] "(x)", "rint(2.5)" => "2.0", Scalar(|call| unary(call, f64::round_ties_even));
    /// The sine of an angle in radians.
    ["sin"] "(x)", "sin(pi() / 2)" => "1.0", Scalar(|call| unary(call, f64::sin)), header::capitals;
    /// The cosine.
    ["cos"] "(x)", "cos(pi())" => "-1.0", Scalar(|call| unary(call, f64::cos)), header::capitals;
    /// The tangent.
    ["tan"] "(x)", "tan(1)" => "1.5574077246549023", Scalar(|call| unary(call, f64::tan)), header::capitals;
    /// `1 / tan(x)`.
    ["cot"] "(x)", "cot(0)" => "Infinity", Scalar(|call| unary(call, |x| 1.0 / x.tan())), header::capitals;
    /// `1 / cos(x)`.
    ["sec"] "(x)", "sec(pi())" => "-1.0", Scalar(|call| unary(call, |x| 1.0 / x.cos())), header::capitals;
    /// `1 / sin(x)`.
    ["csc"] "(x)", "csc(pi() / 2)" => "1.0", Scalar(|call| unary(call, |x| 1.0 / x.sin())), header::capitals;
    /// The angle with this sine.
    ["asin"] "(x)", "asin(1)" => "1.5707963267948966", Scalar(|call| unary(call, libm::asin)), header::capitals;
    /// The angle with this cosine.
    ["acos"] "(x)", "acos(-1)" => "3.141592653589793", Scalar(|call| unary(call, libm::acos)), header::capitals;
    /// The angle with this tangent.
    ["atan"] "(x)", "atan(1)" => "0.7853981633974483", Scalar(|call| unary(call, libm::atan)), header::capitals;
    /// The angle of the point (`x`, `y`).
    ["atan2"] {nulls: IfAny} "(y, x)", "atan2(0, -1)" => "3.141592653589793",
    Scalar(|call| binary(call, |y, x| libm::atan2(y + 0.0, x + 0.0))), header::capitals;
    /// The hyperbolic sine.
    ["sinh"] "(x)", "sinh(1)" => "1.1752011936438014", Scalar(|call| unary(call, libm::sinh)), header::capitals;
    /// The hyperbolic cosine.
    ["cosh"] "(x)", "cosh(1)" => "1.543080634815244", Scalar(|call| unary(call, cosh)), header::capitals;
    /// The hyperbolic tangent.
    ["tanh"] "(x)", "tanh(1)" => "0.7615941559557649", Scalar(|call| unary(call, tanh)), header::capitals;
    /// The inverse of `sinh`.
    ["asinh"] "(x)", "asinh(1)" => "0.881373587019543", Scalar(|call| unary(call, libm::asinh)), header::capitals;
    /// The inverse of `cosh`.
    ["acosh"] "(x)", "acosh(2)" => "1.3169578969248166", Scalar(|call| unary(call, libm::acosh)), header::capitals;
    /// The inverse of `tanh`.
    ["atanh"] "(x)", "atanh(1)" => "Infinity",
    Scalar(|call| unary(call, |x| 0.5 * (libm::log1p(x) - libm::log1p(-x)))), header::capitals;
    /// Radians as degrees.
    ["degrees"] "(x)", "degrees(pi() / 2)" => "90.0", Scalar(|call| unary(call, f64::to_degrees)), header::capitals;
    /// Degrees as radians.
    ["radians"] "(x)", "radians(90)" => "1.5707963267948966", Scalar(|call| unary(call, f64::to_radians)), header::capitals;
    /// The number π.
    ["pi"] {nulls: IfAny}
    "()", "round(pi(), 4)" => "3.1416", Scalar(|call| call.takes(&[])?.map(SqlType::Double, |_| PI.into())),
    header::capitals;
    /// The number e.
    ["e"] {nulls: IfAny}
    "()", "round(e(), 4)" => "2.7183", Scalar(|call| call.takes(&[])?.map(SqlType::Double, |_| E.into())),
    header::capitals;
    /// The product of 1 to `n`, or NULL unless `n` is from 0 to 20.
    ["factorial"] "(n)", "factorial(6)" => "720",
    Scalar(|call| call.takes(&[INT])?.compute(SqlType::BigInt, |v| {
        (0..=20).contains(&v.int(0)).then(|| (1..=v.int(0)).product::<i64>())
    }));
    /// Which of `count` equal buckets from `low` to `high` holds `x`: 0 before the first, `count + 1` after the last.
    ["width_bucket"] "(x, low, high, count)", "width_bucket(35, 0, 100, 10)" => "4", Scalar(width_bucket);
    /// The binary digits of a BIGINT.
    ["bin"] {nulls: IfAny} "(n)", "bin(10)" => "1010",
    Scalar(|call| call.takes(&[BIGINT])?.map(SqlType::String, |v| format!("{:b}", v[0].int()).into()));
    /// A number's digits in another base, from 2 to 36. The number is unsigned unless `to` is negative.
    ["conv"] "(digits, from, to)", "conv('ff', 16, 2)" => "11111111",
    Scalar(conv);
}

fn unary(call: &Call, apply: impl Fn(f64) -> f64 + Send + Sync + 'static) -> Result<BoundScalar> {
    call.takes(&[DOUBLE])?
        .compute(SqlType::Double, move |v| apply(v.double(0)))
}

fn binary(call: &Call, apply: fn(f64, f64) -> f64) -> Result<BoundScalar> {
    call.takes(&[DOUBLE, DOUBLE])?
        .compute(SqlType::Double, move |v| apply(v.double(0), v.double(1)))
}

/// Binds a logarithm, which is NULL at and below `pole`.
fn logarithm(call: &Call, pole: f64, apply: fn(f64) -> f64) -> Result<BoundScalar> {
    call.takes(&[DOUBLE])?.compute(SqlType::Double, move |v| {
        let x = v.double(0);
        if x <= pole { None } else { Some(apply(x)) }
    })
}

fn log(call: &Call) -> Result<BoundScalar> {
    call.takes_some(&[DOUBLE, DOUBLE], 1)?
        .compute(SqlType::Double, |v| {
            let base = if v.count() == 1 { E } else { v.double(0) };
            let x = v.double(v.count() - 1);
            if base <= 0.0 || x <= 0.0 {
                None
            } else {
                Some(libm::log(x) / libm::log(base))
            }
        })
}

/// `x` to the power of `y`. Java gives NaN for 1 to the power of NaN or infinity, where C gives 1.
fn power(x: f64, y: f64) -> f64 {
    if x.abs() == 1.0 && !y.is_finite() {
        f64::NAN
    } else if y == 2.0 {
        // fdlibm has this shortcut too, but comes to it late.
        x * x
    } else {
        libm::pow(x, y)
    }
}

// For the next three, `libm` has moved on from fdlibm's formulas.

fn log10(x: f64) -> f64 {
    const LOG10_2_HIGH: f64 = f64::from_bits(0x3FD3_4413_509F_6000);
    const LOG10_2_LOW: f64 = f64::from_bits(0x3D59_FEF3_11F1_2B36);
    let (fraction, exponent) = libm::frexp(x);
    let (fraction, exponent) = if x < 1.0 {
        (fraction, exponent)
    } else {
        (2.0 * fraction, exponent - 1)
    };
    f64::from(exponent) * LOG10_2_LOW
        + LOG10_E * libm::log(fraction)
        + f64::from(exponent) * LOG10_2_HIGH
}

fn cosh(x: f64) -> f64 {
    let grown = libm::exp(x.abs());
    if (0.5 * LN_2..22.0).contains(&x.abs()) {
        0.5 * grown + 0.5 / grown
    } else {
        libm::cosh(x)
    }
}

fn tanh(x: f64) -> f64 {
    let shrunk = libm::expm1(-2.0 * x.abs());
    if x.abs() < 1.0 {
        (-shrunk / (shrunk + 2.0)).copysign(x)
    } else {
        libm::tanh(x)
    }
}

fn sign(call: &Call) -> Result<BoundScalar> {
    const SIGNED: Param = Param::OneOf(&[DOUBLE, INTERVAL]);
    call.takes(&[SIGNED])?.compute(SqlType::Double, |v| {
        let x = v.double(0);
        if x == 0.0 { x } else { x.signum() }
    })
}

/// In each row, the first value that is not NULL and that no later one `beats`.
fn best<T: Stored + ArrowNativeType>(
    input: &Input,
    read: impl Fn(&dyn Array) -> ScalarBuffer<T>,
    beats: impl Fn(T, T) -> bool,
) -> ArrayRef {
    let null_rows =
        |nulls: Option<&NullBuffer>| nulls.map_or(Vec::new(), |nulls| set_indexes(&!nulls.inner()));
    let first = input.columns[0].to_array();
    let mut best = read(&first).to_vec();
    let mut nulls = first.nulls().cloned();
    for column in &input.columns[1..] {
        let array = column.to_array();
        let mut next = read(&array).to_vec();
        // A NULL takes the other's value, and so cannot win.
        for row in null_rows(nulls.as_ref()) {
            best[row as usize] = next[row as usize];
        }
        for row in null_rows(array.nulls()) {
            next[row as usize] = best[row as usize];
        }
        simd::vectorized(|| {
            for (best, &next) in best.iter_mut().zip(&next) {
                *best = if beats(next, *best) { next } else { *best };
            }
        });
        let both = nulls.as_ref().zip(array.nulls());
        nulls = both.map(|(own, other)| (own.inner() | other.inner()).into());
    }
    T::to_array(best, nulls, first.data_type())
}

fn extreme(call: &Call, wanted: Ordering) -> Result<BoundScalar> {
    call.count(2..=usize::MAX)?;
    let common = call.types().iter().try_fold(SqlType::Void, |all, next| {
        call.coercion().wider_without_strings(&all, next)
    });
    let common =
        common.ok_or_else(|| call.mismatch("DATA_DIFF_TYPES", "the values have no common type"))?;
    call.coerce(0, &ORDERABLE)?;
    let signature = call
        .cast_to(vec![common.clone(); call.arguments.len()])
        .with_nulls()
        .cannot_fail_if(true);
    let is_greatest = wanted == Ordering::Greater;
    if common == SqlType::Double {
        // NaN is above every number.
        let is_above = |a: f64, b: f64| a > b || a.is_nan() && !b.is_nan();
        let beats = move |a, b| {
            if is_greatest {
                is_above(a, b)
            } else {
                is_above(b, a)
            }
        };
        return signature.kernel(common, move |input| Ok(best(input, raw_values, beats)));
    } else if matches!(common.to_arrow().primitive_width(), Some(..=8)) && !common.is_floating() {
        let read = |array: &dyn Array| stored_integers(array).expect("the type is stored so");
        let beats = move |a, b| if is_greatest { a > b } else { a < b };
        return signature.kernel(common, move |input| Ok(best(input, read, beats)));
    }
    signature.map(common, move |v| {
        let present = v.iter().filter_map(Value::present);
        let best = present.reduce(|best, next| if next.cmp(best) == wanted { next } else { best });
        best.cloned().into()
    })
}

fn width_bucket(call: &Call) -> Result<BoundScalar> {
    let measure = if INTERVAL.coerce(call.type_at(0)).is_some() {
        Param::Coercible(widest_interval(call.type_at(0)))
    } else {
        DOUBLE
    };
    call.takes(&[measure.clone(), measure.clone(), measure, BIGINT])?
        .compute(SqlType::BigInt, |v| {
            let x = v.double(0);
            let low = v.double(1);
            let high = v.double(2);
            let count = v.int(3);
            let is_valid = (1..i64::MAX).contains(&count)
                && !x.is_nan()
                && low != high
                && low.is_finite()
                && high.is_finite();
            let (x, low, high) = if low < high {
                (x, low, high)
            } else {
                (-x, -low, -high)
            };
            let bucket = || match x {
                _ if x < low => 0,
                _ if x >= high => count + 1,
                _ => ((count as f64 * (x - low) / (high - low)) as i64).saturating_add(1),
            };
            is_valid.then(bucket)
        })
}

fn conv(call: &Call) -> Result<BoundScalar> {
    let saturates = call.is_legacy();
    let signature = call.takes(&[STRING, INT, INT])?;
    signature.try_map(SqlType::String, move |v| {
        convert_base(v[0].text(), v[1].int(), v[2].int(), saturates)
    })
}

/// Reads as many digits as are valid, into 64 bits.
fn convert_base(text: &str, from: i64, to: i64, saturates: bool) -> Result<Value<'static>> {
    let text = text.trim_matches(' ');
    if !(2..=36).contains(&from) || !(2..=36).contains(&to.abs()) || text.is_empty() {
        return Ok(Value::Null);
    }
    let mut digits = text
        .strip_prefix('-')
        .unwrap_or(text)
        .chars()
        .map_while(|c| c.to_digit(from as u32));
    let read = digits.try_fold(0u64, |sum, digit| {
        sum.checked_mul(from as u64)?.checked_add(digit.into())
    });
    let read = read.or(saturates.then_some(u64::MAX));
    let bits = read.ok_or_else(|| overflow(crate::quote_text(text), &SqlType::BigInt))? as i64;
    let is_negative = text.starts_with('-');
    let magnitude = match bits {
        _ if to < 0 => bits.unsigned_abs(),
        ..0 if is_negative => u64::MAX,
        _ if is_negative => bits.wrapping_neg() as u64,
        _ => bits as u64,
    };
    let base = to.unsigned_abs();
    let places = std::iter::successors(Some(magnitude), |rest| {
        Some(rest / base).filter(|&rest| rest > 0)
    });
    let digits = places.filter_map(|rest| char::from_digit((rest % base) as u32, base as u32));
    let reversed: String = digits
        .chain((to < 0 && (is_negative || bits < 0)).then_some('-'))
        .collect();
    Ok(reversed
        .to_uppercase()
        .chars()
        .rev()
        .collect::<String>()
        .into())
}
