//! Hashes and checksums, bit for bit those of Spark.

use arrow::array::{Array, ArrayRef, AsArray};
use md5::Md5;
use sha1::Sha1;
use sha2::{Digest, Sha224, Sha256, Sha384, Sha512};

use super::signature::*;
use super::{BoundScalar, Call, Input, header};
use crate::gather::{raw_values, stored_integers};
use crate::interval::Parts;
use crate::value::{Value, canonical, from_integers};
use crate::{Error, Result, SqlType, quote_text};

functions! {
    /// The 32-bit Murmur3 hash by which Spark assigns rows to partitions.
    ["hash"] {nulls: NeverNull} "(a, ...)", "hash(1)" => "-559580957",
    Scalar(|call| bind(call, SqlType::Int, |bytes, seed| murmur3(bytes, seed as u32).into()));
    /// The 64-bit xxHash.
    ["xxhash64"] {nulls: NeverNull}
    "(a, ...)", "xxhash64('north')" => "1910374797305796309", Scalar(|call| bind(call, SqlType::BigInt, xxhash64));
    /// The CRC-32 checksum.
    ["crc32"] {nulls: IfAny} "(bytes)", "crc32('north')" => "3693752514",
    Scalar(|call| call.takes(&[BINARY])?.compute(SqlType::BigInt, |v| i64::from(crc32fast::hash(v.bytes(0)))));
    /// The MD5 digest in hexadecimal.
    ["md5"] {nulls: IfAny} "(bytes)", "md5('a')" => "0cc175b9c0f1b6a831c399e269772661",
    Scalar(|call| call.takes(&[BINARY])?.write(|v, out| push_hex::<Md5>(v.bytes(0), out)));
    /// The SHA-1 digest in hexadecimal.
    ["sha1", "sha"] {nulls: IfAny} "(bytes)", "sha1('north')" => "3099447db4c86031e3abed926b0de38cf1ec852b",
    Scalar(|call| call.takes(&[BINARY])?.write(|v, out| push_hex::<Sha1>(v.bytes(0), out)));
    /// The SHA-2 digest of 224, 256, 384 or 512 bits in hexadecimal. 0 means 256.
    ["sha2"] "(bytes, bits)", "left(sha2('a', 256), 8)" => "ca978112",
    Scalar(sha2);
    /// The keyed hash of a message, by MD5, SHA-1, SHA-224, SHA-256, SHA-384 or SHA-512.
    ["hmac"] "(key, message[, algorithm])", "left(hex(hmac('key', 'message')), 8)" => "6E9EF29B",
    Scalar(|call| call.takes_some(&[BINARY, BINARY, STRING], 2)?.try_map(SqlType::Binary, hmac)),
    |name, a| header::with_defaults(name, a, 2, &["SHA-256"]);
}

type Digester = fn(&[u8]) -> Vec<u8>;

fn digest<D: Digest>(bytes: &[u8]) -> Vec<u8> {
    D::digest(bytes).to_vec()
}

/// Appends the digest of some bytes.
fn push_hex<D: Digest>(bytes: &[u8], out: &mut String) {
    let digit = |nibble: u8| nibble + if nibble < 10 { b'0' } else { b'a' - 10 };
    let digest = D::digest(bytes);
    let mut digits = [[0; 2]; 64];
    for (pair, byte) in digits.iter_mut().zip(digest.iter()) {
        *pair = [digit(byte >> 4), digit(byte & 15)];
    }
    out.push_str(str::from_utf8(digits[..digest.len()].as_flattened()).expect("digits are ASCII"));
}

fn sha2(call: &Call) -> Result<BoundScalar> {
    call.takes(&[BINARY, INT])?.write(|v, out| {
        let push = match v.int(1) {
            224 => push_hex::<Sha224>,
            0 | 256 => push_hex::<Sha256>,
            384 => push_hex::<Sha384>,
            512 => push_hex::<Sha512>,
            _ => return None,
        };
        push(v.bytes(0), out);
        Some(())
    })
}

fn hmac<'a>(v: &'a [Value<'a>]) -> Result<Value<'a>> {
    let name = v.get(2).map_or("SHA-256", Value::text);
    let (digest, block): (Digester, usize) =
        match name.to_uppercase().replace("SHA-", "SHA").as_str() {
            "MD5" => (digest::<Md5>, 64),
            "SHA1" => (digest::<Sha1>, 64),
            "SHA224" => (digest::<Sha224>, 64),
            "SHA256" => (digest::<Sha256>, 64),
            "SHA384" => (digest::<Sha384>, 128),
            "SHA512" => (digest::<Sha512>, 128),
            _ => {
                return Err(Error::new(
                    "INVALID_PARAMETER_VALUE.HMAC_ALGORITHM",
                    format!("Unknown algorithm {}.", quote_text(name)),
                ));
            }
        };
    let mut key = if v[0].bytes().len() > block {
        digest(v[0].bytes())
    } else {
        v[0].bytes().to_vec()
    };
    key.resize(block, 0);
    let keyed = |pad: u8, bytes: &[u8]| {
        digest(
            &key.iter()
                .map(|byte| byte ^ pad)
                .chain(bytes.iter().copied())
                .collect::<Vec<u8>>(),
        )
    };
    Ok(keyed(0x5C, &keyed(0x36, v[1].bytes())).into())
}

/// Murmur3 as Spark has it: each byte after the last whole word is mixed in as a word of its own.
#[inline]
pub fn murmur3(bytes: &[u8], seed: u32) -> u32 {
    let (words, tail) = bytes.as_chunks::<4>();
    let words = words
        .iter()
        .map(|word| u32::from_le_bytes(*word))
        .chain(tail.iter().map(|&byte| byte as i8 as u32));
    let mixed = words.fold(seed, |hash, word| {
        let word = word
            .wrapping_mul(0xCC9E_2D51)
            .rotate_left(15)
            .wrapping_mul(0x1B87_3593);
        (hash ^ word)
            .rotate_left(13)
            .wrapping_mul(5)
            .wrapping_add(0xE654_6B64)
    });
    let hash = mixed ^ bytes.len() as u32;
    let hash = (hash ^ hash >> 16).wrapping_mul(0x85EB_CA6B);
    let hash = (hash ^ hash >> 13).wrapping_mul(0xC2B2_AE35);
    hash ^ hash >> 16
}

#[inline]
pub fn xxhash64(bytes: &[u8], seed: u64) -> u64 {
    twox_hash::XxHash64::oneshot(seed, bytes)
}

pub const SEED: u64 = 42;

/// Hashes a value's bytes as Spark lays them out. Each part's hash is the seed of the next, and
/// NULL changes nothing.
pub fn hash_value(
    value: &Value,
    data_type: &SqlType,
    seed: u64,
    hash: impl Fn(&[u8], u64) -> u64 + Copy,
) -> u64 {
    let int = |value: i64, seed| hash(&(value as i32).to_le_bytes(), seed);
    match data_type {
        _ if value.is_null() => seed,
        SqlType::Boolean => int(value.bool().into(), seed),
        SqlType::TinyInt
        | SqlType::SmallInt
        | SqlType::Int
        | SqlType::Date
        | SqlType::YearMonthInterval(..) => int(value.int(), seed),
        SqlType::Float => hash(&(canonical(value.double()) as f32).to_le_bytes(), seed),
        SqlType::Double => hash(&canonical(value.double()).to_le_bytes(), seed),
        SqlType::Decimal(19.., _) => {
            let digits = value.decimal();
            let sign_bits = if digits < 0 {
                digits.leading_ones()
            } else {
                digits.leading_zeros()
            };
            hash(&digits.to_be_bytes()[(sign_bits as usize - 1) / 8..], seed)
        }
        SqlType::String | SqlType::Binary => hash(value.bytes(), seed),
        SqlType::CalendarInterval => {
            let Parts {
                months,
                days,
                micros,
            } = Parts::of_calendar(value);
            int(months, int(days, hash(&micros.to_le_bytes(), seed)))
        }
        SqlType::Array(element) => value
            .list()
            .iter()
            .fold(seed, |seed, value| hash_value(value, element, seed, hash)),
        SqlType::Struct(fields) => value
            .list()
            .iter()
            .zip(fields.iter())
            .fold(seed, |seed, (value, f)| {
                hash_value(value, &f.data_type, seed, hash)
            }),
        _ => hash(&(value.decimal() as i64).to_le_bytes(), seed),
    }
}

/// Takes each of the `hashes` on by its row's value, if `array` is of a common type.
fn hash_column(
    array: &ArrayRef,
    data_type: &SqlType,
    hashes: &mut [u64],
    hash: impl Fn(&[u8], u64) -> u64,
) -> Option<()> {
    fn each(array: &ArrayRef, hashes: &mut [u64], next: impl Fn(usize, u64) -> u64) {
        let nulls = array.nulls();
        for (row, hash) in hashes.iter_mut().enumerate() {
            if nulls.is_none_or(|nulls| nulls.is_valid(row)) {
                *hash = next(row, *hash);
            }
        }
    }
    use SqlType::*;
    match data_type {
        TinyInt | SmallInt | Int | Date => {
            let values = stored_integers(array)?;
            each(array, hashes, |row, seed| {
                hash(&(values[row] as i32).to_le_bytes(), seed)
            });
        }
        BigInt | Timestamp | TimestampNtz | Decimal(..=18, _) => {
            let values = stored_integers(array)?;
            each(array, hashes, |row, seed| {
                hash(&values[row].to_le_bytes(), seed)
            });
        }
        Double => {
            let values = raw_values::<f64>(array);
            each(array, hashes, |row, seed| {
                hash(&canonical(values[row]).to_le_bytes(), seed)
            });
        }
        String => {
            let values = array.as_string_view();
            each(array, hashes, |row, seed| {
                hash(values.value(row).as_bytes(), seed)
            });
        }
        _ => return None,
    }
    Some(())
}

fn bind(
    call: &Call,
    returns: SqlType,
    hash: impl Fn(&[u8], u64) -> u64 + Copy + Send + Sync + 'static,
) -> Result<BoundScalar> {
    call.count(1..=usize::MAX)?;
    let types = call.types();
    if types
        .iter()
        .any(|found| found.contains(&|inner| matches!(inner, SqlType::Map(..))))
    {
        return Err(call.mismatch("HASH_MAP_TYPE", "equal maps may have different hashes"));
    } else if types.iter().any(SqlType::has_variant) {
        return Err(call.mismatch(
            "HASH_VARIANT_TYPE",
            "equal variants may have different hashes",
        ));
    }
    let (column_types, layout) = (types.clone(), returns.to_arrow());
    let by_column = move |input: &Input| {
        let mut hashes = vec![SEED; input.rows];
        for (column, data_type) in input.columns.iter().zip(&column_types) {
            hash_column(&column.to_array(), data_type, &mut hashes, hash)?;
        }
        let hashes = hashes.into_iter().map(|hash| hash as i64).collect();
        Some(from_integers(hashes, None, &layout))
    };
    call.cast_to(types.clone())
        .with_nulls()
        .with_fast_path(by_column)
        .map(returns, move |v| {
            (v.iter().zip(&types).fold(SEED, |seed, (value, data_type)| {
                hash_value(value, data_type, seed, hash)
            }) as i64)
                .into()
        })
}
