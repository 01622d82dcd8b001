//! The default text of dates and timestamps, which casts read and write.

use std::fmt::Write;

use super::calendar::{Civil, at_time, make_date};
use super::{DAY, HOUR, MINUTE, SECOND, zone};
use crate::TimeZone;
use crate::cast::trim;

/// Takes a number of `min` to `max` digits off the front of `text`.
pub(super) fn number(text: &mut &str, min: usize, max: usize) -> Option<i64> {
    let (digits, rest) = text.split_at(text.bytes().take_while(u8::is_ascii_digit).count());
    *text = rest;
    (min..=max).contains(&digits.len()).then(|| {
        digits
            .bytes()
            .fold(0, |sum, b| sum * 10 + i64::from(b - b'0'))
    })
}

pub(super) fn skip(text: &mut &str, mark: char) -> bool {
    text.strip_prefix(mark).map(|rest| *text = rest).is_some()
}

/// Reads `[sign]yyyy[-m[-d]]`, and gives what follows a `T` or a space after the day.
fn date_and_rest(mut text: &str, year_digits: usize) -> Option<(i32, Option<&str>)> {
    let sign = if !skip(&mut text, '+') && skip(&mut text, '-') {
        -1
    } else {
        1
    };
    let year = sign * number(&mut text, 4, year_digits)?;
    let month = if skip(&mut text, '-') {
        number(&mut text, 1, 2)?
    } else {
        1
    };
    let has_day = skip(&mut text, '-');
    let day = if has_day { number(&mut text, 1, 2)? } else { 1 };
    let rest = if text.is_empty() {
        None
    } else {
        Some(text.strip_prefix([' ', 'T']).filter(|_| has_day)?)
    };
    Some((make_date(year, month, day)?, rest))
}

/// The microseconds in the digits after a decimal point. Further digits are dropped.
pub fn fraction_micros(digits: &str) -> i64 {
    digits
        .bytes()
        .chain([b'0'; 6])
        .take(6)
        .fold(0, |sum, digit| sum * 10 + i64::from(digit - b'0'))
}

/// Reads `h[:m[:s[.fraction][zone]]]`.
fn time_and_zone(mut text: &str) -> Option<(i64, Option<TimeZone>)> {
    let mut micros = number(&mut text, 1, 2).filter(|&hour| hour < 24)? * HOUR;
    for unit in [MINUTE, SECOND] {
        if !skip(&mut text, ':') {
            return text.is_empty().then_some((micros, None));
        }
        micros += number(&mut text, 1, 2).filter(|&count| count < 60)? * unit;
    }
    if skip(&mut text, '.') {
        let (digits, rest) = text.split_at(text.bytes().take_while(u8::is_ascii_digit).count());
        micros += fraction_micros(digits);
        text = rest;
    }
    Some((
        micros,
        if text.is_empty() {
            None
        } else {
            Some(zone::find(text.trim())?)
        },
    ))
}

fn local_and_zone(text: &str) -> Option<(i64, Option<TimeZone>)> {
    let (days, rest) = date_and_rest(text, 6)?;
    let (micros, zone) = rest.map_or(Some((0, None)), time_and_zone)?;
    Some((at_time(days.into(), micros)?, zone))
}

/// Text as `CAST(text AS DATE)` reads it, in days since 1970.
pub fn parse_date(text: &str) -> Option<i32> {
    date_and_rest(trim(text), 7).map(|(days, _)| days)
}

/// Text as `CAST(text AS TIMESTAMP)` reads it, in microseconds since 1970. It is a time in
/// `session_zone` unless it names a zone. A time without a date is today's.
pub fn parse_timestamp(text: &str, session_zone: &TimeZone) -> Option<i64> {
    let text = trim(text);
    if let Some((local, zone)) = local_and_zone(text) {
        return zone::to_instant(local, zone.as_ref().unwrap_or(session_zone));
    }
    let (micros, zone) = time_and_zone(
        text.strip_prefix('T')
            .or(text.contains(':').then_some(text))?,
    )?;
    let zone = zone.as_ref().unwrap_or(session_zone);
    let today = zone::to_local(jiff::Timestamp::now().as_microsecond(), zone).div_euclid(DAY);
    zone::to_instant(at_time(today, micros)?, zone)
}

/// Text as `CAST(text AS TIMESTAMP_NTZ)` reads it. A zone in the text is ignored.
pub fn parse_timestamp_ntz(text: &str) -> Option<i64> {
    local_and_zone(trim(text)).map(|(local, _)| local)
}

/// Appends a number from 0 to 99.
#[inline]
pub(super) fn push_two_digits(out: &mut String, value: i64) {
    let value = value as u8 % 100;
    out.push(char::from(b'0' + value / 10));
    out.push(char::from(b'0' + value % 10));
}

fn push_pair(out: &mut String, before: char, value: i64) {
    out.push(before);
    push_two_digits(out, value);
}

/// Appends `yyyy-mm-dd`. A year outside 0 to 9999 has a sign.
pub fn write_date(out: &mut String, days: i64) {
    let Civil { year, month, day } = Civil::of(days);
    match year {
        1000..=9999 => out.push_str(itoa::Buffer::new().format(year)),
        0..1000 => _ = write!(out, "{year:04}"),
        _ => _ = write!(out, "{year:+05}"),
    }
    push_pair(out, '-', month);
    push_pair(out, '-', day);
}

/// Appends a local time as `yyyy-mm-dd hh:mm:ss`, and its fraction if it has one.
pub fn write_timestamp(out: &mut String, local: i64) {
    let time = local.rem_euclid(DAY);
    write_date(out, local.div_euclid(DAY));
    push_pair(out, ' ', time / HOUR);
    push_pair(out, ':', time / MINUTE % 60);
    push_pair(out, ':', time / SECOND % 60);
    write_fraction(out, time % SECOND);
}

/// Appends a point and the microseconds without their last zeros, or nothing for none.
pub fn write_fraction(out: &mut String, micros: i64) {
    if micros != 0 {
        _ = write!(out, ".{micros:06}");
        out.truncate(out.trim_end_matches('0').len());
    }
}
