//! Hashes and checksums, bit for bit those of Spark.

use md5::Md5;
use sha1::Sha1;
use sha2::{Digest, Sha224, Sha256, Sha384, Sha512};

use super::signature::*;
use super::{BoundScalar, Call, header};
use crate::interval::Parts;
use crate::value::{Value, canonical};
use crate::{Error, Result, SqlType, quote_text, text};

functions! {
    /// The 32-bit Murmur3 hash by which Spark assigns rows to partitions.
    ["hash"] {nulls: NeverNull} "(a, ...)", "hash(1)" => "-559580957",
    Scalar(|call| bind(call, SqlType::Int, |bytes, seed| murmur3(bytes, seed as u32).into()));
    /// The 64-bit xxHash.
    ["xxhash64"] {nulls: NeverNull}
    "(a, ...)", "xxhash64('north')" => "1910374797305796309", Scalar(|call| bind(call, SqlType::BigInt, xxhash64));
    /// The CRC-32 checksum.
    ["crc32"] {nulls: IfAny} "(bytes)", "crc32('north')" => "3693752514",
    Scalar(|call| call.takes(&[BINARY])?.map(SqlType::BigInt, |v| i64::from(crc32fast::hash(v[0].bytes())).into()));
    /// The MD5 digest in hexadecimal.
    ["md5"] {nulls: IfAny} "(bytes)", "md5('a')" => "0cc175b9c0f1b6a831c399e269772661",
    Scalar(|call| call.takes(&[BINARY])?.map(SqlType::String, |v| in_hex(digest::<Md5>, &v[0])));
    /// The SHA-1 digest in hexadecimal.
    ["sha1", "sha"] {nulls: IfAny} "(bytes)", "sha1('north')" => "3099447db4c86031e3abed926b0de38cf1ec852b",
    Scalar(|call| call.takes(&[BINARY])?.map(SqlType::String, |v| in_hex(digest::<Sha1>, &v[0])));
    /// The SHA-2 digest of 224, 256, 384 or 512 bits in hexadecimal. 0 means 256.
    ["sha2"] "(bytes, bits)", "left(sha2('a', 256), 8)" => "ca978112",
    Scalar(|call| call.takes(&[BINARY, INT])?.map(SqlType::String, |v| sha2(v[1].int()).map(|sha| in_hex(sha, &v[0])).into()));
    /// The keyed hash of a message, by MD5, SHA-1, SHA-224, SHA-256, SHA-384 or SHA-512.
    ["hmac"] "(key, message[, algorithm])", "left(hex(hmac('key', 'message')), 8)" => "6E9EF29B",
    Scalar(|call| call.takes_some(&[BINARY, BINARY, STRING], 2)?.try_map(SqlType::Binary, hmac)),
    |name, a| header::with_defaults(name, a, 2, &["SHA-256"]);
}

type Digester = fn(&[u8]) -> Vec<u8>;

fn digest<D: Digest>(bytes: &[u8]) -> Vec<u8> {
    D::digest(bytes).to_vec()
}

fn in_hex(digest: Digester, value: &Value) -> Value<'static> {
    text::hex(&digest(value.bytes()), "")
        .to_ascii_lowercase()
        .into()
}

fn sha2(bits: i64) -> Option<Digester> {
    match bits {
        224 => Some(digest::<Sha224>),
        0 | 256 => Some(digest::<Sha256>),
        384 => Some(digest::<Sha384>),
        512 => Some(digest::<Sha512>),
        _ => None,
    }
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
    hash: fn(&[u8], u64) -> u64,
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

fn bind(call: &Call, returns: SqlType, hash: fn(&[u8], u64) -> u64) -> Result<BoundScalar> {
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
    call.cast_to(types.clone())
        .with_nulls()
        .map(returns, move |v| {
            (v.iter().zip(&types).fold(SEED, |seed, (value, data_type)| {
                hash_value(value, data_type, seed, hash)
            }) as i64)
                .into()
        })
}
