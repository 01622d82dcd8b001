//! Between strings, bytes and their spellings in other alphabets.

use base64::Engine;
use base64::engine::DecodePaddingMode;
use base64::engine::general_purpose::{GeneralPurpose, GeneralPurposeConfig, STANDARD};

use super::signature::*;
use super::{BoundScalar, Call, EvalMode, header};
use crate::value::Value;
use crate::{Error, Result, SqlType, quote_text, text};

functions! {
    /// The code point of the first character, or 0.
    ["ascii"] {nulls: IfAny} "(str)", "ascii('A')" => "65",
    Scalar(|call| call.takes(&[STRING])?.compute(SqlType::Int, |v| v.text(0).chars().next().map_or(0, |c| c as i64)));
    /// The character whose code point is `n` modulo 256, or the empty string if `n` is negative.
    ["chr", "char"] {nulls: IfAny} "(n)", "chr(233)" => "é",
    Scalar(|call| call.takes(&[BIGINT])?.write(|v, out| out.extend((v.int(0) >= 0).then(|| char::from(v.int(0) as u8)))));
    /// The hexadecimal digits of a BIGINT, a string or a binary.
    ["hex"] {nulls: IfAny} "(x)", "hex(255)" => "FF", Scalar(hex);
    /// The bytes of hexadecimal digits, or NULL if there are other characters.
    ["unhex"] "(digits)", "unhex('10F')" => "[01 0F]",
    Scalar(|call| call.takes(&[STRING])?.map(SqlType::Binary, |v| unhex(v[0].text()).into()));
    /// The bytes in Base64, in lines of 76 characters.
    ["base64"] {nulls: IfAny} "(bytes)", "base64('north')" => "bm9ydGg=",
    Scalar(|call| call.takes(&[BINARY])?.map(SqlType::String, |v| to_base64(v[0].bytes()).into()));
    /// The bytes of a Base64 text. Characters outside its alphabet are skipped.
    ["unbase64"] {nulls: IfAny} "(str)", "string(unbase64('bm9ydGg='))" => "north",
    Scalar(|call| call.takes(&[STRING])?.try_map(SqlType::Binary, |v| {
        let text: String = v[0].text().matches(|c: char| c.is_ascii_alphanumeric() || "+/=".contains(c)).collect();
        from_base64(&text).map(Value::from).ok_or_else(|| malformed(v[0].text(), "Base64"))
    }));
    /// The bytes in Base32.
    ["to_base32"] {nulls: IfAny} "(bytes)", "to_base32('f')" => "MY======",
    Scalar(|call| call.takes(&[BINARY])?.map(SqlType::String, |v| to_base32(v[0].bytes()).into()));
    /// The bytes of a Base32 text.
    ["from_base32"] {nulls: IfAny} "(str)", "from_base32('MY======')" => "[66]",
    Scalar(|call| call.takes(&[STRING])?.map(SqlType::Binary, |v| from_base32(v[0].bytes()).into()));
    /// The bytes of a text in `hex`, which is the default, `base64` or `utf-8`.
    ["to_binary"] "(str[, format])", "to_binary('YQ==', 'base64')" => "[61]", Scalar(to_binary);
    /// As `to_binary`, but NULL for a malformed text.
    ["try_to_binary"] {mode: EvalMode::Try} "(str[, format])", "try_to_binary('oak')" => "NULL", Scalar(to_binary);
    /// In single quotes, with a backslash before each single quote.
    ["quote"] "(str)", "quote('oak')" => "'oak'",
    Scalar(|call| call.takes(&[STRING])?.map(SqlType::String, |v| format!("'{}'", v[0].text().replace('\'', "\\'")).into()));
    /// With capitals, small letters, digits and the rest each replaced by one character. NULL leaves that kind as it is.
    ["mask"] "(str[, upper[, lower[, digit[, other]]]])", "mask('Ab-12')" => "Xx-nn",
    Scalar(mask), |name, a| header::with_defaults(name, a, 1, &["X", "x", "n", "NULL"]);
    /// Whether the string is digits whose last is their Luhn check digit.
    ["luhn_check"] "(digits)", "luhn_check('18')" => "true",
    Scalar(|call| call.takes(&[STRING])?.map(SqlType::Boolean, |v| luhn_check(v[0].text()).into()));
}

fn malformed(text: &str, format: &str) -> Error {
    Error::new(
        "CONVERSION_INVALID_INPUT",
        format!("The value {} is not valid {format}.", quote_text(text)),
    )
}

fn hex(call: &Call) -> Result<BoundScalar> {
    const SPELLED: Param = Param::OneOf(&[BIGINT, BINARY, STRING]);
    call.takes(&[SPELLED])?
        .map(SqlType::String, |v| match v[0] {
            Value::Int(number) => format!("{number:X}").into(),
            _ => text::hex(v[0].bytes(), "").into(),
        })
}

/// Bytes from pairs of digits, of which the first may be single.
pub fn unhex(digits: &str) -> Option<Vec<u8>> {
    let byte = |pair: &[u8]| {
        pair.iter().try_fold(0, |byte, &digit| {
            Some(byte << 4 | char::from(digit).to_digit(16)? as u8)
        })
    };
    digits.as_bytes().rchunks(2).rev().map(byte).collect()
}

/// The bytes in Base64, in lines of 76 characters.
pub fn to_base64(bytes: &[u8]) -> String {
    const BYTES_IN_LINE: usize = 57;
    bytes
        .chunks(BYTES_IN_LINE)
        .map(|line| STANDARD.encode(line))
        .collect::<Vec<_>>()
        .join("\r\n")
}

/// The bytes of a Base64 text. As in Java, padding is complete or absent, and spare bits are
/// ignored.
pub fn from_base64(text: &str) -> Option<Vec<u8>> {
    let padding = if text.ends_with('=') {
        DecodePaddingMode::RequireCanonical
    } else {
        DecodePaddingMode::RequireNone
    };
    let config = GeneralPurposeConfig::new()
        .with_decode_padding_mode(padding)
        .with_decode_allow_trailing_bits(true);
    GeneralPurpose::new(&base64::alphabet::STANDARD, config)
        .decode(text)
        .ok()
}

const BASE32: &[u8] = b"ABCDEFGHIJKLMNOPQRSTUVWXYZ234567";

fn to_base32(bytes: &[u8]) -> String {
    let spell = |chunk: &[u8]| {
        let bits = chunk
            .iter()
            .fold(0, |bits, &byte| bits << 8 | u64::from(byte))
            << (40 - 8 * chunk.len());
        let used = (8 * chunk.len()).div_ceil(5);
        (0..8).map(move |i| {
            if i < used {
                char::from(BASE32[(bits >> (35 - 5 * i)) as usize & 31])
            } else {
                '='
            }
        })
    };
    bytes.chunks(5).flat_map(spell).collect()
}

fn from_base32(text: &[u8]) -> Vec<u8> {
    let digit = |letter: &u8| {
        BASE32
            .iter()
            .position(|known| known.eq_ignore_ascii_case(letter))
    };
    let digits: Vec<usize> = text
        .iter()
        .take_while(|&&letter| letter != b'=')
        .filter_map(digit)
        .collect();
    let read = |chunk: &[usize]| {
        let bits = chunk
            .iter()
            .fold(0, |bits, &digit| bits << 5 | digit as u64)
            << (64 - 5 * chunk.len());
        bits.to_be_bytes().into_iter().take(5 * chunk.len() / 8)
    };
    let mut bytes: Vec<u8> = digits.chunks(8).flat_map(read).collect();
    // Of one digit left over, Spark makes a byte with the last bits of the digit before.
    if digits.len() % 8 == 1 {
        let last_two = digits[digits.len().saturating_sub(2)..]
            .iter()
            .fold(0, |bits, digit| bits << 5 | digit);
        bytes.push((last_two >> 2) as u8);
    }
    bytes
}

fn to_binary(call: &Call) -> Result<BoundScalar> {
    let signature = call.takes_some(&[STRING, STRING], 1)?;
    let format = call.optional_constant(1, &STRING)?.unwrap_or("hex".into());
    let read: fn(&str) -> Option<Vec<u8>> = match format.text().to_lowercase().as_str() {
        "hex" => unhex,
        "utf-8" | "utf8" => |text| Some(text.into()),
        "base64" => |text| {
            let is_padding_whole = text
                .split_once('=')
                .is_none_or(|(_, rest)| !rest.trim_end().contains(char::is_whitespace));
            from_base64(&text.split_whitespace().collect::<String>()).filter(|_| is_padding_whole)
        },
        _ if format.is_null() || call.is_try() => |_| None,
        _ => {
            return Err(call.mismatch(
                "INVALID_ARG_VALUE",
                "the format must be 'hex', 'utf-8' or 'base64'",
            ));
        }
    };
    signature.try_map(SqlType::Binary, move |v| {
        read(v[0].text())
            .map(Value::from)
            .ok_or_else(|| malformed(v[0].text(), format.text()))
    })
}

fn mask(call: &Call) -> Result<BoundScalar> {
    let signature = call.takes_some(&[STRING_ONLY; 5], 1)?;
    let mut masks = [Some('X'), Some('x'), Some('n'), None];
    for position in 1..call.arguments.len() {
        let mask = call
            .constant(position, &STRING)?
            .present()
            .map(|mask| mask.text().parse())
            .transpose();
        masks[position - 1] =
            mask.map_err(|_| call.mismatch("INPUT_SIZE_NOT_ONE", "a mask must be one character"))?;
    }
    signature.with_nulls().map(SqlType::String, move |v| {
        let kind = |c: char| {
            [c.is_uppercase(), c.is_lowercase(), c.is_numeric()]
                .iter()
                .position(|&is| is)
                .unwrap_or(3)
        };
        v[0].present()
            .map(|text| {
                text.text()
                    .chars()
                    .map(|c| masks[kind(c)].unwrap_or(c))
                    .collect::<String>()
            })
            .into()
    })
}

fn luhn_check(digits: &str) -> bool {
    let weighted = digits
        .chars()
        .rev()
        .zip([1, 2].into_iter().cycle())
        .map(|(c, weight)| Some(c.to_digit(10)? * weight));
    let sum: Option<u64> = weighted
        .map(|product| product.map(|product| u64::from(product / 10 + product % 10)))
        .sum();
    !digits.is_empty() && sum.is_some_and(|sum| sum % 10 == 0)
}
