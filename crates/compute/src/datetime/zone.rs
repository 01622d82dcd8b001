//! Time zones: their names as Java reads them, and the way between instants and local times.

use std::path::Path;

use arrow::buffer::ScalarBuffer;
use jiff::Timestamp;
use jiff::tz::{AmbiguousOffset, Offset, TimeZone};

use super::calendar::{CYCLE_DAYS, add_months, at_time};
use super::{DAY, SECOND};
use crate::{Error, Result};

/// Java's three-letter names.
#[rustfmt::skip]
const SHORT_NAMES: [(&str, &str); 28] = [
    ("ACT", "Australia/Darwin"), ("AET", "Australia/Sydney"), ("AGT", "America/Argentina/Buenos_Aires"),
    ("ART", "Africa/Cairo"), ("AST", "America/Anchorage"), ("BET", "America/Sao_Paulo"), ("BST", "Asia/Dhaka"),
    ("CAT", "Africa/Harare"), ("CNT", "America/St_Johns"), ("CST", "America/Chicago"), ("CTT", "Asia/Shanghai"),
    ("EAT", "Africa/Addis_Ababa"), ("ECT", "Europe/Paris"), ("IET", "America/Indiana/Indianapolis"),
    ("IST", "Asia/Kolkata"), ("JST", "Asia/Tokyo"), ("MIT", "Pacific/Apia"), ("NET", "Asia/Yerevan"),
    ("NST", "Pacific/Auckland"), ("PLT", "Asia/Karachi"), ("PNT", "America/Phoenix"), ("PRT", "America/Puerto_Rico"),
    ("PST", "America/Los_Angeles"), ("SST", "Pacific/Guadalcanal"), ("VST", "Asia/Ho_Chi_Minh"),
    ("EST", "-05:00"), ("MST", "-07:00"), ("HST", "-10:00"),
];

/// The zone of a region such as `Europe/Paris`, or of an offset such as `+08:00` or `UTC-5`.
pub fn parse_time_zone(name: &str) -> Result<TimeZone> {
    let zone = match split_offset(name).filter(|_| name != "UTC") {
        Some((_, seconds)) => fixed(seconds).and_then(|_| named_offset(name, seconds)),
        None => find(name),
    };
    zone.ok_or_else(|| {
        Error::new(
            "INVALID_TIMEZONE",
            format!("{} is not a time zone.", crate::quote_text(name)),
        )
        .with_hint("Name a region such as 'America/Los_Angeles', or an offset such as '+08:00'.")
        .despite_try()
    })
}

/// The zone that the variable `TZ` names, or else the machine's. A machine on which none was ever
/// set is at UTC.
pub fn system_time_zone() -> Result<TimeZone> {
    let variable = std::env::var("TZ").ok();
    let is_set =
        variable.is_some() || !cfg!(unix) || Path::new("/etc/localtime").symlink_metadata().is_ok();
    match TimeZone::try_system() {
        Ok(zone) => Ok(zone),
        Err(_) if !is_set => Ok(TimeZone::UTC),
        Err(_) => variable.as_deref().and_then(find).ok_or_else(|| {
            let source = variable.map_or("this machine".into(), |name| format!("TZ={name}"));
            Error::new(
                "INVALID_TIMEZONE",
                format!("The time zone of {source} is unknown."),
            )
            .with_hint("Set TZ to a region such as America/Los_Angeles, or to UTC.")
        }),
    }
}

/// The zone that Java's `ZoneId.of` gives for `name`.
pub(crate) fn find(name: &str) -> Option<TimeZone> {
    let name = SHORT_NAMES
        .iter()
        .find(|(short, _)| *short == name)
        .map_or(name, |(_, long)| long);
    if let Some((_, seconds)) = split_offset(name) {
        return fixed(seconds);
    }
    // Java still has System V's zones, whose summer is from the last Sunday of April to that of
    // October.
    if let Some(rule) = name.strip_prefix("SystemV/") {
        return TimeZone::posix(&if rule.ends_with("DT") {
            format!("{rule},M4.5.0,M10.5.0")
        } else {
            rule.into()
        })
        .ok();
    }
    // Java minds the letter case, and leaves out two of the database's names.
    TimeZone::get(name)
        .ok()
        .filter(|zone| zone.iana_name() == Some(name) && !["Factory", "ROC"].contains(&name))
}

/// The prefix and the seconds of a name such as `UTC-5`, `+08:00`, `GMT` or `Z`.
fn split_offset(name: &str) -> Option<(&str, i64)> {
    let prefix = ["UTC", "GMT", "UT"]
        .into_iter()
        .find(|prefix| name.starts_with(prefix))
        .unwrap_or_default();
    match &name[prefix.len()..] {
        "" if !prefix.is_empty() => Some((prefix, 0)),
        "Z" if prefix.is_empty() => Some((prefix, 0)),
        offset if offset.starts_with(['+', '-']) => Some((prefix, parse_offset(offset)?)),
        _ => None,
    }
}

/// A fixed offset that remembers how it was spelled. jiff names only a zone that it reads from a
/// TZif file.
fn named_offset(name: &str, seconds: i64) -> Option<TimeZone> {
    // The header's last two counts: one kind of local time, and four bytes for its abbreviation.
    let header = [
        b"TZif".as_slice(),
        &[0; 32],
        &1u32.to_be_bytes(),
        &4u32.to_be_bytes(),
    ]
    .concat();
    let local_time = [(seconds as i32).to_be_bytes().as_slice(), &[0, 0]].concat();
    TimeZone::tzif(name, &[&header, &local_time, b"GMT\0".as_slice()].concat()).ok()
}

/// The zone that is always `seconds` ahead of UTC, if that is within Java's 18 hours.
pub(crate) fn fixed(seconds: i64) -> Option<TimeZone> {
    (seconds.abs() <= 18 * 3600)
        .then(|| Offset::from_seconds(seconds as i32).ok())?
        .map(TimeZone::fixed)
}

/// The seconds of `+h`, `+hh:mm`, `+hhmmss` and the like.
fn parse_offset(text: &str) -> Option<i64> {
    let digits = text
        .get(1..)
        .filter(|digits| digits.bytes().all(|b| b.is_ascii_digit() || b == b':'))?;
    let parts: Vec<&str> = match digits.len() {
        length @ (4 | 6) if !digits.contains(':') => {
            (0..length).step_by(2).map(|i| &digits[i..i + 2]).collect()
        }
        _ => digits.split(':').collect(),
    };
    if parts.len() == 3 && parts[2].len() != 2 {
        return None;
    }
    let mut seconds = 0;
    for (position, part) in parts.iter().enumerate() {
        let value = part
            .parse::<i64>()
            .ok()
            .filter(|&value| value < 60 && part.len() <= 2)?;
        seconds += value * [3600, 60, 1].get(position)?;
    }
    Some(if text.starts_with('-') {
        -seconds
    } else {
        seconds
    })
}

/// The zone's region, or its offset as it was written or else as `+08:00`.
pub fn time_zone_name(zone: &TimeZone) -> String {
    zone.iana_name()
        .map_or_else(|| offset_text(offset_at(0, zone)), str::to_string)
}

/// The zone's name as Java normalises it: `GMT+8` is `GMT+08:00`, and `+00:00` is `Z`.
pub(super) fn java_id(zone: &TimeZone) -> String {
    let name = time_zone_name(zone);
    match split_offset(&name) {
        Some(("", 0)) => "Z".into(),
        Some((prefix, 0)) => prefix.into(),
        Some((prefix, seconds)) => format!("{prefix}{}", offset_text(seconds)),
        None => name,
    }
}

fn offset_text(seconds: i64) -> String {
    let sign = if seconds < 0 { '-' } else { '+' };
    let seconds = seconds.abs();
    let to_minutes = format!("{sign}{:02}:{:02}", seconds / 3600, seconds / 60 % 60);
    if seconds % 60 == 0 {
        to_minutes
    } else {
        format!("{to_minutes}:{:02}", seconds % 60)
    }
}

/// UTC itself for a zone that is always at UTC, which the conversions here then skip.
pub(crate) fn simplified(zone: &TimeZone) -> TimeZone {
    let is_utc = offset_at(0, zone) == 0 && zone.following(Timestamp::MIN).next().is_none();
    if is_utc { TimeZone::UTC } else { zone.clone() }
}

/// An instant within jiff's range that has the same offsets: rules for the far future repeat with
/// the calendar.
pub(crate) fn stand_in(micros: i64) -> Timestamp {
    const CYCLE: i64 = CYCLE_DAYS * 86_400;
    let seconds = micros.div_euclid(SECOND).max(-10 * CYCLE);
    let seconds = if seconds >= 10 * CYCLE {
        9 * CYCLE + seconds % CYCLE
    } else {
        seconds
    };
    Timestamp::from_second(seconds).expect("4,000 years from 1970 are in range")
}

static UTC: TimeZone = TimeZone::UTC;

/// The seconds by which the zone is ahead of UTC at an instant.
#[inline]
pub(crate) fn offset_at(instant: i64, zone: &TimeZone) -> i64 {
    if *zone == UTC {
        0
    } else {
        zone.to_offset(stand_in(instant)).seconds().into()
    }
}

/// The seconds by which the zone is ahead of UTC under its latest rules, without summer time.
pub(crate) fn standard_offset(zone: &TimeZone) -> i64 {
    const JANUARY_2100: i64 = 47_482 * DAY;
    offset_at(JANUARY_2100, zone).min(offset_at(JANUARY_2100 + 182 * DAY, zone))
}

/// What clocks in `zone` show at each of the `instants`.
pub(crate) fn all_to_local(instants: ScalarBuffer<i64>, zone: &TimeZone) -> ScalarBuffer<i64> {
    if *zone == UTC {
        return instants;
    }
    instants
        .iter()
        .map(|&instant| to_local(instant, zone))
        .collect()
}

/// What clocks in `zone` show at an instant.
#[inline]
pub fn to_local(instant: i64, zone: &TimeZone) -> i64 {
    instant.saturating_add(offset_at(instant, zone) * SECOND)
}

/// The instant of a local time. A time that occurs twice is the earlier, and one that is skipped
/// moves forward.
pub fn to_instant(local: i64, zone: &TimeZone) -> Option<i64> {
    to_instant_preferring(local, zone, None)
}

/// The instant of a local time. One that occurs twice keeps `offset` if it can, and is otherwise
/// the earlier.
pub(crate) fn to_instant_preferring(
    local: i64,
    zone: &TimeZone,
    offset: Option<i64>,
) -> Option<i64> {
    if *zone == UTC {
        return Some(local);
    }
    let chosen = match zone
        .to_ambiguous_timestamp(Offset::UTC.to_datetime(stand_in(local)))
        .offset()
    {
        AmbiguousOffset::Fold { after, .. } if offset == Some(after.seconds().into()) => after,
        AmbiguousOffset::Gap { before, .. } | AmbiguousOffset::Fold { before, .. } => before,
        AmbiguousOffset::Unambiguous { offset } => offset,
    };
    local.checked_sub(i64::from(chosen.seconds()) * SECOND)
}

/// Moves the wall clock by months and days, then adds elapsed time.
pub(crate) fn add(
    instant: i64,
    months: i64,
    days: i64,
    micros: i64,
    zone: &TimeZone,
) -> Option<i64> {
    if months == 0 && days == 0 {
        return instant.checked_add(micros);
    }
    let local = to_local(instant, zone);
    let day = if months == 0 {
        local.div_euclid(DAY)
    } else {
        add_months(local.div_euclid(DAY), months)?
    };
    let moved = at_time(day.checked_add(days)?, local.rem_euclid(DAY))?;
    to_instant_preferring(moved, zone, Some(offset_at(instant, zone)))?.checked_add(micros)
}
