//! Writing a timestamp in a pattern.

use std::fmt::Write;

use super::{ERAS, Item, Pattern, abbreviate};
use crate::datetime::calendar::{Civil, DAY_NAMES, MONTH_NAMES, day_of_year, weekday};
use crate::datetime::iso::push_two_digits;
use crate::datetime::time;
use crate::datetime::zone_names::{NameStyle, name_at};
use crate::datetime::{DAY, HOUR, MINUTE, SECOND, zone};
use crate::{Result, TimeZone};

impl Pattern {
    /// Appends an instant, in microseconds since 1970, as clocks in `zone` show it. For a date or a
    /// TIMESTAMP_NTZ, pass UTC.
    pub fn format(&self, out: &mut String, instant: i64, zone: &TimeZone) -> Result<()> {
        self.format_items(&self.items, out, instant, zone);
        Ok(())
    }

    /// A TIME as text, unless the pattern asks for a date or a zone. Optional sections that do are
    /// left out.
    pub(crate) fn format_time(&self, nanos: i64) -> Option<String> {
        self.format_time_items(&self.items, nanos)
    }

    fn format_time_items(&self, items: &[Item], nanos: i64) -> Option<String> {
        let mut out = String::new();
        for item in items {
            match item {
                Item::Optional(items) => out.extend(self.format_time_items(items, nanos)),
                Item::Field('S', count) => pad(
                    &mut out,
                    nanos % time::SECOND / time::tick(*count as u8),
                    *count,
                ),
                Item::Literal(_) | Item::Field('H' | 'h' | 'K' | 'k' | 'a' | 'm' | 's', _) => {
                    self.format_items(
                        std::slice::from_ref(item),
                        &mut out,
                        nanos / time::MICROSECOND,
                        &TimeZone::UTC,
                    );
                }
                Item::Field(..) => return None,
            }
        }
        Some(out)
    }

    pub(super) fn format_items(
        &self,
        items: &[Item],
        out: &mut String,
        instant: i64,
        zone: &TimeZone,
    ) {
        let offset = zone::offset_at(instant, zone);
        let local = instant.saturating_add(offset * SECOND);
        let days = local.div_euclid(DAY);
        let time = local.rem_euclid(DAY);
        let civil = Civil::of(days);
        let hour = time / HOUR;
        let year = if self.has_era && civil.year < 1 {
            1 - civil.year
        } else {
            civil.year
        };
        for item in items {
            let (letter, count) = match item {
                Item::Field(letter, count) => (*letter, *count),
                Item::Literal(text) => {
                    // Most are one character, for which a call to copy them costs too much.
                    text.chars().for_each(|c| out.push(c));
                    continue;
                }
                Item::Optional(items) => {
                    self.format_items(items, out, instant, zone);
                    continue;
                }
            };
            match (letter, count) {
                ('G', _) => {
                    out.push_str(ERAS[usize::from(count == 4)][usize::from(civil.year > 0)])
                }
                ('y', 2) => pad(out, year.abs() % 100, 2),
                ('y', _) => {
                    let is_long = count >= 4 && year >= 10i64.pow(count as u32);
                    out.extend(if year < 0 {
                        Some('-')
                    } else {
                        is_long.then_some('+')
                    });
                    pad(out, year.abs(), count);
                }
                ('M' | 'L', 3..) => {
                    out.push_str(abbreviate(MONTH_NAMES[civil.month as usize - 1], count))
                }
                ('M' | 'L', _) => pad(out, civil.month, count),
                ('Q' | 'q', 3) => _ = write!(out, "Q{}", civil.quarter()),
                ('Q' | 'q', 4) => out.extend([
                    ["1st", "2nd", "3rd", "4th"][civil.quarter() as usize - 1],
                    " quarter",
                ]),
                ('Q' | 'q', _) => pad(out, civil.quarter(), count),
                ('D', _) => pad(out, day_of_year(days), count),
                ('d', _) => pad(out, civil.day, count),
                ('E', _) => out.push_str(abbreviate(DAY_NAMES[weekday(days) as usize], count)),
                ('F', _) => pad(out, (civil.day - 1) % 7 + 1, count),
                ('a', _) => out.push_str(if hour < 12 { "AM" } else { "PM" }),
                ('H', _) => pad(out, hour, count),
                ('k', _) => pad(out, (hour + 23) % 24 + 1, count),
                ('K', _) => pad(out, hour % 12, count),
                ('h', _) => pad(out, (hour + 11) % 12 + 1, count),
                ('m', _) => pad(out, time / MINUTE % 60, count),
                ('s', _) => pad(out, time / SECOND % 60, count),
                ('S', _) => pad(
                    out,
                    time % SECOND * 1000 / 10i64.pow(9 - count as u32),
                    count,
                ),
                ('V', _) => out.push_str(&name_at(instant, zone, NameStyle::Id)),
                ('z', 4) => out.push_str(&name_at(instant, zone, NameStyle::Long)),
                ('z', _) => out.push_str(&name_at(instant, zone, NameStyle::Short)),
                ('O', _) | ('Z', 4) => write_gmt_offset(out, offset, count == 4),
                ('X', _) | ('Z', 5) if offset == 0 => out.push('Z'),
                ('Z', ..=3) => write_offset(out, offset, 2),
                _ => write_offset(out, offset, count),
            }
        }
    }
}

#[inline]
pub(super) fn pad(out: &mut String, value: i64, width: usize) {
    if width == 2 && (0..100).contains(&value) {
        return push_two_digits(out, value);
    }
    let mut buffer = itoa::Buffer::new();
    let digits = buffer.format(value);
    out.extend(std::iter::repeat_n('0', width.saturating_sub(digits.len())));
    out.push_str(digits);
}

/// `+01`, `+0130`, `+01:30`, `+013015` or `+01:30:15`, for one to five letters.
fn write_offset(out: &mut String, offset: i64, count: usize) {
    let minutes = offset.abs() / 60 % 60;
    let seconds = offset.abs() % 60;
    let colon = if count == 3 || count == 5 { ":" } else { "" };
    _ = write!(
        out,
        "{}{:02}",
        if offset < 0 { '-' } else { '+' },
        offset.abs() / 3600
    );
    if count > 1 || minutes != 0 {
        _ = write!(out, "{colon}{minutes:02}");
    }
    if count > 3 && seconds != 0 {
        _ = write!(out, "{colon}{seconds:02}");
    }
}

fn write_gmt_offset(out: &mut String, offset: i64, is_full: bool) {
    out.push_str("GMT");
    if offset != 0 {
        let mut text = String::new();
        write_offset(&mut text, offset, 5);
        let short = text[1..]
            .strip_prefix('0')
            .unwrap_or(&text[1..])
            .trim_end_matches(":00");
        out.extend([&text[..1], if is_full { &text[1..] } else { short }]);
    }
}
