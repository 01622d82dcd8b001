//! Numbers as people spell them: decimal commas, and thousands set apart.

use std::borrow::Cow;

/// `text`, whose decimal separator is `point`, with a decimal point and without thousands separators.
/// It is `None` unless the groups have their usual sizes; the result may still be no number.
pub(super) fn plain_spelling(text: &str, point: char) -> Option<Cow<'_, str>> {
    let other = if point == '.' { ',' } else { '.' };
    let is_separator = |c: char| c == other || matches!(c, ' ' | '\'' | '’' | '\u{A0}' | '\u{202F}');
    let (whole, fraction) = text.split_at(text.find(point).unwrap_or(text.len()));
    if fraction.contains(is_separator) {
        return None;
    }
    let Some(separator) = whole.chars().find(|&c| is_separator(c)) else {
        return Some(if point == '.' { text.into() } else { text.replace(point, ".").into() });
    };
    let groups: Vec<&str> = whole.strip_prefix(['-', '+']).unwrap_or(whole).split(separator).collect();
    let [first, middle @ .., last] = groups.as_slice() else { return None };
    let all_have = |digits| middle.iter().all(|group| group.len() == digits);
    // India groups all but the last three digits in twos.
    let is_grouped = (1..=3).contains(&first.len())
        && last.len() == 3
        && (all_have(3) || (separator == ',' && first.len() < 3 && all_have(2)));
    let is_number =
        !first.starts_with('0') && groups.iter().all(|group| group.bytes().all(|byte| byte.is_ascii_digit()));
    (is_grouped && is_number).then(|| (whole.replace(separator, "") + &fraction.replace(point, ".")).into())
}

/// Whether the number at the start of `bytes` has a zero before another digit, as an id may.
#[inline(always)]
pub(super) fn has_leading_zero(bytes: &[u8]) -> bool {
    matches!(bytes, [b'0', b'0'..=b'9', ..] | [b'-' | b'+', b'0', b'0'..=b'9', ..])
}
