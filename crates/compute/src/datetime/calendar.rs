//! The calendar: between days since 1970 and years, months and weeks.
//!
//! A DATE spans millions of years, and jiff's dates only twenty thousand. These formulas are also
//! faster than a library: `year` takes 2.5 ns a row, where Arrow's `date_part` takes 7.8.

use super::DAY;

pub const MONTH_NAMES: [&str; 12] = [
    "January",
    "February",
    "March",
    "April",
    "May",
    "June",
    "July",
    "August",
    "September",
    "October",
    "November",
    "December",
];
pub const DAY_NAMES: [&str; 7] = [
    "Monday",
    "Tuesday",
    "Wednesday",
    "Thursday",
    "Friday",
    "Saturday",
    "Sunday",
];

/// The calendar repeats after 400 years, which are this many days.
pub const CYCLE_DAYS: i64 = 146_097;
/// Days are counted from the 1st of March, so that a leap day ends its year, and from this many
/// cycles before the year 0, so that they are never negative.
const CYCLES_BEFORE_ZERO: i64 = 20_000;
const DAYS_BEFORE_1970: i64 = 719_468 + CYCLES_BEFORE_ZERO * CYCLE_DAYS;

/// A day as people write it.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Civil {
    pub year: i64,
    pub month: i64,
    pub day: i64,
}

impl Civil {
    /// The day that is `days` after 1970 began, by Neri and Schneider's method, which needs no
    /// table and no branch.
    #[inline]
    pub fn of(days: i64) -> Self {
        let quarter_days = 4 * (days + DAYS_BEFORE_1970) as u64 + 3;
        let century = quarter_days / CYCLE_DAYS as u64;
        let in_century = (quarter_days % CYCLE_DAYS as u64) as u32 | 3;
        let year = in_century / 1461;
        let in_year = in_century % 1461 / 4;
        let month_and_day = 2141 * in_year + 197_913;
        let is_next_year = i64::from(in_year >= 306);
        Self {
            year: 100 * century as i64 + i64::from(year) + is_next_year - 400 * CYCLES_BEFORE_ZERO,
            month: i64::from(month_and_day >> 16) - 12 * is_next_year,
            day: i64::from((month_and_day & 0xFFFF) / 2141) + 1,
        }
    }

    /// Days since 1970. The month is from 1 to 12.
    pub fn days(self) -> i64 {
        let (year, month) = if self.month <= 2 {
            (self.year - 1, self.month + 9)
        } else {
            (self.year, self.month - 3)
        };
        let leap_days = year.div_euclid(4) - year.div_euclid(100) + year.div_euclid(400);
        365 * year + leap_days + (153 * month + 2) / 5 + self.day - 1 - 719_468
    }

    pub fn days_in_month(self) -> i64 {
        match self.month {
            2 => {
                28 + i64::from(self.year % 4 == 0 && (self.year % 100 != 0 || self.year % 400 == 0))
            }
            4 | 6 | 9 | 11 => 30,
            _ => 31,
        }
    }

    pub fn quarter(self) -> i64 {
        (self.month + 2) / 3
    }
}

/// The date, if there is such a day and DATE holds it.
pub fn make_date(year: i64, month: i64, day: i64) -> Option<i32> {
    let civil = Civil { year, month, day };
    let exists = i32::try_from(year).is_ok()
        && (1..=12).contains(&month)
        && (1..=civil.days_in_month()).contains(&day);
    exists.then(|| civil.days())?.try_into().ok()
}

/// The local time `micros` after the start of a day, if TIMESTAMP holds it.
pub fn at_time(days: i64, micros: i64) -> Option<i64> {
    (i128::from(days) * i128::from(DAY) + i128::from(micros))
        .try_into()
        .ok()
}

/// The same day of another month, or that month's last day.
pub fn add_months(days: i64, months: i64) -> Option<i64> {
    let Civil { year, month, day } = Civil::of(days);
    let total = (year * 12 + month - 1).checked_add(months)?;
    let target = Civil {
        year: total.div_euclid(12),
        month: total.rem_euclid(12) + 1,
        day,
    };
    make_date(target.year, target.month, day.min(target.days_in_month())).map(i64::from)
}

/// 0 for Monday, up to 6 for Sunday.
pub fn weekday(days: i64) -> i64 {
    (days + 3).rem_euclid(7)
}

/// The day of its year, from 1.
pub fn day_of_year(days: i64) -> i64 {
    days - Civil {
        month: 1,
        day: 1,
        ..Civil::of(days)
    }
    .days()
        + 1
}

/// The ISO 8601 year and week, which are those of the week's Thursday.
pub fn iso_week(days: i64) -> (i64, i64) {
    let thursday = days - weekday(days) + 3;
    (Civil::of(thursday).year, (day_of_year(thursday) + 6) / 7)
}

/// What `apply` gives for each of `days`. Many rows mostly share few days, so each is asked once.
pub(crate) fn map_days<T: Copy>(days: &[i32], apply: impl Fn(i64) -> T) -> Vec<T> {
    let widen = |(first, last): (i32, i32), &day: &i32| (first.min(day), last.max(day));
    let (first, last) = crate::simd::vectorized(|| days.iter().fold((i32::MAX, i32::MIN), widen));
    if last.abs_diff(first) as usize > days.len() / 2 {
        return days.iter().map(|&day| apply(day.into())).collect();
    }
    let results: Vec<T> = (first..=last).map(|day| apply(day.into())).collect();
    days.iter()
        .map(|&day| results[(day - first) as usize])
        .collect()
}

/// The day of each of the local `times`.
pub(crate) fn days_of(times: &[i64]) -> Vec<i32> {
    times
        .iter()
        .map(|time| time.div_euclid(super::DAY) as i32)
        .collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn agrees_with_jiff() {
        let epoch = jiff::civil::date(1970, 1, 1);
        for days in (-4_000_000..2_900_000).step_by(367).chain(-800..800) {
            let date = epoch + jiff::Span::new().days(days);
            let civil = Civil {
                year: date.year().into(),
                month: date.month().into(),
                day: date.day().into(),
            };
            assert_eq!((Civil::of(days), civil.days()), (civil, days));
            assert_eq!(iso_week(days).1, i64::from(date.iso_week_date().week()));
        }
    }

    #[test]
    fn the_ends_of_the_range_are_those_of_java() {
        assert_eq!(
            Civil::of(i32::MAX.into()),
            Civil {
                year: 5_881_580,
                month: 7,
                day: 11
            }
        );
        assert_eq!(
            Civil::of(i32::MIN.into()),
            Civil {
                year: -5_877_641,
                month: 6,
                day: 23
            }
        );
    }
}
