//! `format_number` and `format_string`, which follow Java's `DecimalFormat` and `Formatter`.

mod number;
mod template;

use super::rounding::{Mode, Scientific, drop_digits};
use number::format_number;
use template::format_string;

functions! {
    /// The number with commas and this many places, or in a pattern such as `$#,##0.00`. A half goes to the even neighbour.
    ["format_number"] "(x, places_or_pattern)", "format_number(1234567.125, 2)" => "1,234,567.12", Scalar(format_number);
    /// The values in a template with `%s`, `%d`, `%f` and so on, as Java's `String.format` has them.
    ["format_string", "printf"] {nulls: IfFirst}
    "(template, value, ...)", "format_string('%03d %-4s%.1f', 7, 'oak', 2.25D)" => "007 oak 2.3",
    Scalar(format_string);
}

/// The digits of a number's magnitude, on either side of its point.
struct FixedPoint {
    /// Without leading zeros, and so empty below 1.
    whole: String,
    fraction: String,
}

impl FixedPoint {
    /// `number` with exactly `places` digits after the point.
    fn new(number: Scientific, places: usize, mode: Mode) -> Self {
        let spare_places = number.exponent + places as i64;
        let kept = drop_digits(number.digits, (-spare_places).max(0), mode);
        let digits = kept.unsigned_abs().to_string() + &"0".repeat(spare_places.max(0) as usize);
        let mut whole = zero_padded(&digits, places);
        let fraction = whole.split_off(whole.len() - places);
        Self {
            whole: whole.trim_start_matches('0').to_string(),
            fraction,
        }
    }
}

fn zero_padded(digits: &str, width: usize) -> String {
    "0".repeat(width.saturating_sub(digits.len())) + digits
}

/// `digits` with a comma before each `size` of them, counted from the right.
fn grouped(digits: &str, size: usize) -> String {
    digits
        .as_bytes()
        .rchunks(size)
        .rev()
        .map(String::from_utf8_lossy)
        .collect::<Vec<_>>()
        .join(",")
}
