//! Comparing a DECIMAL with a STRING exactly, where Spark goes through doubles.

use super::BoundScalar;
use super::date_arithmetic::cast_value;
use super::signature::Signature;
use crate::decimal::{self, Numeral};
use crate::{SqlType, TimeZone, cast};

/// Maps a DECIMAL, or a STRING that holds a number, to a BINARY that is equal for equal numbers and sorts as they
/// do. A malformed string is `CAST_INVALID_INPUT`, as in Spark's cast to DOUBLE.
pub fn exact_number(of: &SqlType) -> BoundScalar {
    let (is_text, scale) = (*of == SqlType::String, decimal::scale_of(of));
    let bound = Signature::new(vec![of.clone()]).cannot_fail_if(!is_text).try_map(SqlType::Binary, move |v| {
        let digits = (!is_text).then(|| decimal::to_text(v[0].decimal(), scale));
        if let Some(numeral) = Numeral::parse(digits.as_deref().unwrap_or_else(|| cast::without_suffix(v[0].text()))) {
            return Ok(encode(&numeral).into());
        }
        let special = cast_value(&v[0], &SqlType::String, &SqlType::Double, &TimeZone::UTC)?.double();
        let class = [(f64::NEG_INFINITY, 0), (0.0, 2), (f64::INFINITY, 4)].into_iter().find(|pair| pair.0 == special);
        Ok(vec![class.map_or(5, |pair| pair.1)].into())
    });
    bound.expect("there is nothing left to check")
}

/// A byte for the sign, then the exponent and the digits, which are inverted for a negative number.
fn encode(numeral: &Numeral) -> Vec<u8> {
    let (digits, before_point) = numeral.significant();
    let mut digits: Vec<u8> = digits.collect();
    let Some(last) = digits.iter().rposition(|&digit| digit != 0) else { return vec![2] };
    digits.truncate(last + 1);
    let exponent = before_point.clamp(i32::MIN.into(), i32::MAX.into()) as u32 ^ 1 << 31;
    let pairs = digits.chunks(2).map(|pair| 1 + 10 * pair[0] + pair.get(1).unwrap_or(&0));
    // The closing zero puts a number before any that extends it, and after it once inverted.
    let magnitude = exponent.to_be_bytes().into_iter().chain(pairs).chain([0]);
    let (sign, mask) = if numeral.is_negative { (1, 0xFF) } else { (3, 0) };
    std::iter::once(sign).chain(magnitude.map(|byte| byte ^ mask)).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn bytes_sort_as_numbers_do() {
        let key = |text| encode(&Numeral::parse(text).unwrap());
        let ascending = ["-1e3", "-10.01", "-10", "-0.002", "0", "1e-9", "0.5", "0.501", "9", "10", "10.0001", "1e40"];
        assert!(ascending.map(key).is_sorted_by(|a, b| a < b));
        assert_eq!([key("0071.50"), key("-0.0")], [key("7.15e1"), key("0")]);
        assert_ne!(key("12345678901234567890"), key("12345678901234567891"));
    }
}
