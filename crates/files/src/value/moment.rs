//! Dates and times as people spell them.

use super::quick::days;

const MONTHS: [&str; 12] = [
    "january",
    "february",
    "march",
    "april",
    "may",
    "june",
    "july",
    "august",
    "september",
    "october",
    "november",
    "december",
];
const WEEKDAYS: [&str; 7] = ["monday", "tuesday", "wednesday", "thursday", "friday", "saturday", "sunday"];

/// A date and perhaps a time, taken apart.
pub(super) struct Moment<'a> {
    year: u32,
    /// The day and the month, unless `is_open` and the month comes first.
    numbers: (u32, u32),
    /// Whether the spelling leaves open which of the numbers is the day.
    pub is_open: bool,
    /// Whether the year lacks its century.
    pub has_short_year: bool,
    /// What follows the date.
    pub time: &'a str,
}

impl<'a> Moment<'a> {
    /// Reads `2024-01-25`, `2024/1/25`, `25.01.2024`, `1/25/2024`, `25-Jan-2024`, `Thu, January 25th, 2024` and the like.
    pub fn parse(text: &'a str) -> Option<Self> {
        let mut rest = text;
        let mut first = take_part(&mut rest)?;
        if name_number(first.1, &WEEKDAYS).is_some() {
            first = take_part(&mut rest)?;
        } else if !first.0.is_empty() {
            return None;
        }
        let ((_, a), (gap, b), (second_gap, c)) = (first, take_part(&mut rest)?, take_part(&mut rest)?);
        let is_numeric = gap == second_gap && ["-", "/", ".", ". "].contains(&gap);
        let (year, day, month, is_open) = match (name_number(a, &MONTHS), name_number(b, &MONTHS)) {
            (Some(month), _) => (c, b, month, false),
            (_, Some(month)) if a.len() == 4 => (a, c, month, false),
            (_, Some(month)) => (c, a, month, false),
            _ if !is_numeric => return None,
            _ if a.len() == 4 => (a, c, small_number(b)?, false),
            _ => (c, a, small_number(b)?, true),
        };
        // Versions such as 1.2.10 are no dates.
        if year.len() != 4 && (year.len() != 2 || (gap == "." && a.len() + b.len() < 4)) {
            return None;
        }
        let time = rest.strip_prefix(['T', ' ', ',']).map(str::trim_start).or(rest.is_empty().then_some(""))?;
        let (day, has_short_year) = (small_number(day)?, year.len() == 2);
        let moment = Self {
            year: year.parse().ok()?,
            numbers: (day, month),
            is_open: is_open && day != month,
            has_short_year,
            time,
        };
        (rest.is_empty() || !time.is_empty()).then_some(moment)
    }

    fn day_and_month(&self, is_day_first: bool) -> (u32, u32) {
        if self.is_open && !is_day_first { (self.numbers.1, self.numbers.0) } else { self.numbers }
    }

    /// Days since 1970, if there is such a day.
    pub fn date(&self, is_day_first: bool) -> Option<i32> {
        let (day, month) = self.day_and_month(is_day_first);
        days(self.year, month, day)
    }

    /// The date and time in the spelling that `CAST` reads.
    pub fn to_iso(&self, is_day_first: bool) -> Option<String> {
        let (day, month) = self.day_and_month(is_day_first);
        let date = format!("{:04}-{month:02}-{day:02}", self.year);
        if self.time.is_empty() {
            return Some(date);
        }
        let (hour, rest) = self.time.split_once(':')?;
        let (clock, suffix) =
            rest.split_at(rest.find(|c: char| !matches!(c, '0'..='9' | ':' | '.')).unwrap_or(rest.len()));
        let (hour, suffix) = (small_number(hour)?, suffix.trim_start());
        let half =
            suffix.get(..2).and_then(|word| ["am", "pm"].iter().position(|half| half.eq_ignore_ascii_case(word)));
        let (hour, zone) = match half {
            Some(half) if (1..=12).contains(&hour) => (hour % 12 + 12 * half as u32, suffix[2..].trim_start()),
            _ => (hour, suffix),
        };

        Some(format!("{date} {hour:02}:{clock}{}{zone}", if clock.contains(':') { "" } else { ":00" }))
    }
}

/// Takes the punctuation and the run of digits or letters at the start of `rest`. Ordinals lose their ending.
fn take_part<'a>(rest: &mut &'a str) -> Option<(&'a str, &'a str)> {
    let (gap, text) = rest.split_at(rest.find(|c| !" ,-/.".contains(c)).filter(|&length| length <= 2)?);
    let is_number = text.starts_with(|c: char| c.is_ascii_digit());
    let is_inside = |c: char| if is_number { c.is_ascii_digit() } else { c.is_ascii_alphabetic() };
    let (part, after) = text.split_at(text.find(|c| !is_inside(c)).unwrap_or(text.len()));
    *rest = ["st", "nd", "rd", "th"]
        .iter()
        .find_map(|ending| after.strip_prefix(ending).filter(|_| part.len() <= 2))
        .unwrap_or(after);
    (!part.is_empty()).then_some((gap, part))
}

/// The number, from 1, of the name that `word` is or begins with three letters or more.
fn name_number(word: &str, names: &[&str]) -> Option<u32> {
    let matches =
        |name: &&str| word.len() >= 3 && name.get(..word.len()).is_some_and(|start| start.eq_ignore_ascii_case(word));
    names.iter().position(matches).map(|position| position as u32 + 1)
}

fn small_number(text: &str) -> Option<u32> {
    text.parse().ok().filter(|_| text.len() <= 2)
}
