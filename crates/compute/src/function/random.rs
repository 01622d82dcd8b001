//! Random values. With a seed, the numbers are those that Spark draws for its first partition.

use std::sync::{Mutex, PoisonError};

use super::hash::murmur3;
use super::signature::*;
use super::{BoundScalar, Call, header};
use crate::value::Value;
use crate::{Result, SqlType, decimal};

functions! {
    /// A random number from 0 up to 1.
    ["rand", "random"] {nulls: NeverNull, is_deterministic: false} "([seed])", "rand(42)" => "0.619189370225301",
    Scalar(|call| draw(call, &[], SqlType::Double, |random, _| Ok(random.double().into()))), |_, a| header::plain("rand", a);
    /// A random number from the standard normal distribution.
    ["randn"] {nulls: NeverNull, is_deterministic: false} "([seed])", "abs(randn()) < 100" => "true",
    Scalar(|call| draw(call, &[], SqlType::Double, |random, _| Ok(random.gaussian().into())));
    /// A random number from `low` up to `high`, which is whole if they are.
    ["uniform"] {nulls: IfAny, is_deterministic: false}
    "(low, high[, seed])", "uniform(1, 10) BETWEEN 1 AND 10" => "true", Scalar(uniform);
    /// A random string of letters and digits.
    ["randstr"] {nulls: IfAny, is_deterministic: false} "(length[, seed])", "length(randstr(8))" => "8",
    Scalar(|call| draw(call, &[INT], SqlType::String, |random, v| {
        const ALPHABET: &[u8] = b"0123456789abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ";
        let letter = |_| char::from(ALPHABET[(random.bits(32) as i32).unsigned_abs() as usize % ALPHABET.len()]);
        Ok((0..limited(v[0].int(), MAX_TEXT_BYTES, "bytes")?).map(letter).collect::<String>().into())
    }));
    /// A random UUID of version 4.
    ["uuid"] {nulls: NeverNull, is_deterministic: false} "()", "length(uuid())" => "36",
    Scalar(|call| call.takes(&[])?.map(SqlType::String, |_| {
        const VERSION_AND_VARIANT_BITS: u128 = 0xF << 76 | 0b11 << 62;
        const RANDOM_VERSION: u128 = 4 << 76 | 0b10 << 62;
        let hex = format!("{:032x}", fastrand::u128(..) & !VERSION_AND_VARIANT_BITS | RANDOM_VERSION);
        [&hex[..8], &hex[8..12], &hex[12..16], &hex[16..20], &hex[20..]].join("-").into()
    }));
    /// The elements in a random order.
    ["shuffle"] {nulls: LikeFirst, is_deterministic: false}
    "(array)", "sort_array(shuffle(array(1, 2, 3)))" => "[1, 2, 3]",
    Scalar(|call| call.takes(&[ARRAY])?.map(call.type_at(0).clone(), |v| {
        let mut elements = v[0].list().to_vec();
        fastrand::shuffle(&mut elements);
        Value::List(elements)
    }));
}

/// Spark's xorshift generator, under the methods of `java.util.Random`.
struct XorShift {
    state: u64,
    spare_gaussian: Option<f64>,
}

impl XorShift {
    fn new(seed: i64) -> Self {
        const SCALA_ARRAY_SEED: u32 = 0x3C07_4A61;
        let low = murmur3(&seed.to_be_bytes(), SCALA_ARRAY_SEED);
        Self {
            state: u64::from(murmur3(&seed.to_be_bytes(), low)) << 32 | u64::from(low),
            spare_gaussian: None,
        }
    }

    fn bits(&mut self, count: u32) -> u64 {
        self.state ^= self.state << 21;
        self.state ^= self.state >> 35;
        self.state ^= self.state << 4;
        self.state & ((1 << count) - 1)
    }

    fn double(&mut self) -> f64 {
        (self.bits(26) << 27 | self.bits(27)) as f64 / (1u64 << 53) as f64
    }

    /// Marsaglia's polar method, which gives two at a time.
    fn gaussian(&mut self) -> f64 {
        while self.spare_gaussian.is_none() {
            let x = 2.0 * self.double() - 1.0;
            let y = 2.0 * self.double() - 1.0;
            let square = x * x + y * y;
            if square > 0.0 && square < 1.0 {
                let factor = (-2.0 * libm::log(square) / square).sqrt();
                self.spare_gaussian = Some(y * factor);
                return x * factor;
            }
        }
        self.spare_gaussian.take().unwrap_or_default()
    }
}

/// Binds a function of `params` and an optional seed.
fn draw(
    call: &Call,
    params: &[Param],
    returns: SqlType,
    function: impl Fn(&mut XorShift, &[Value]) -> Result<Value<'static>> + Send + Sync + 'static,
) -> Result<BoundScalar> {
    let count = params.len();
    let signature = call.takes_some(&[params, &[INTEGER]].concat(), params.len())?;
    let seed = call
        .optional_constant(count, &INTEGER)?
        .map_or_else(|| fastrand::i64(..), |seed| seed.int());
    let random = Mutex::new(XorShift::new(seed));
    signature
        .with_nulls()
        .cannot_fail_if(count == 0)
        .try_map(returns, move |v| {
            let mut random = random.lock().unwrap_or_else(PoisonError::into_inner);
            if v[..count].iter().any(Value::is_null) {
                Ok(Value::Null)
            } else {
                function(&mut random, v)
            }
        })
}

fn uniform(call: &Call) -> Result<BoundScalar> {
    let returns = call
        .coercion()
        .wider_of(&[call.coerce(0, &NUMBER)?, call.coerce(1, &NUMBER)?])
        .unwrap_or(SqlType::Double);
    let data_type = returns.clone();
    draw(call, &[DOUBLE, DOUBLE], returns, move |random, v| {
        let drawn = v[0].double() + (v[1].double() - v[0].double()) * random.double();
        Ok(match data_type {
            SqlType::Decimal(precision, scale) => {
                decimal::from_double(drawn, precision, scale).into()
            }
            SqlType::Float | SqlType::Double => drawn.into(),
            _ => (drawn as i64).into(),
        })
    })
}
