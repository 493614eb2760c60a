//! Dates and times as text, on the proleptic Gregorian calendar.

use arrow::datatypes::TimeUnit;

pub(crate) const NANOS_PER_SECOND: i64 = 1_000_000_000;
pub(crate) const SECONDS_PER_DAY: i64 = 86_400;
pub(crate) const NANOS_PER_DAY: i64 = SECONDS_PER_DAY * NANOS_PER_SECOND;
/// The calendar repeats every era of 400 years. Years are counted from March, so that a leap day comes last.
const DAYS_PER_ERA: i64 = 146_097;
const DAYS_FROM_FIRST_ERA_TO_1970: i64 = 719_468;

/// How to write the fraction of a second.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Fraction {
    /// Exactly this many digits, up to nine. Further ones are cut.
    Digits(u8),
    /// No trailing zeros, and no dot for a whole second.
    Trimmed,
}

/// A date by its fields, which count from 1.
#[derive(Debug, Clone, Copy)]
pub(crate) struct Civil {
    pub year: i64,
    pub month: i64,
    pub day: i64,
}

impl Civil {
    /// The date this many days after the start of 1970.
    #[inline]
    pub fn of(days: i64) -> Civil {
        let days = days + DAYS_FROM_FIRST_ERA_TO_1970;
        let (era, day_of_era) = (days.div_euclid(DAYS_PER_ERA), days.rem_euclid(DAYS_PER_ERA) as u32);
        let year_of_era = (day_of_era - day_of_era / 1460 + day_of_era / 36_524 - day_of_era / 146_096) / 365;
        let day_of_year = day_of_era - (year_of_era * 365 + year_of_era / 4 - year_of_era / 100);
        let months_from_march = (5 * day_of_year + 2) / 153;
        let day = day_of_year - (153 * months_from_march + 2) / 5 + 1;
        let month = (months_from_march + 2) % 12 + 1;
        let year = era * 400 + i64::from(year_of_era) + i64::from(month <= 2);
        Civil { year, month: month.into(), day: day.into() }
    }

    pub fn quarter(self) -> i64 {
        (self.month + 2) / 3
    }

    pub fn day_of_year(self) -> i64 {
        const DAYS_BEFORE: [i64; 12] = [0, 31, 59, 90, 120, 151, 181, 212, 243, 273, 304, 334];
        DAYS_BEFORE[self.month as usize - 1] + i64::from(self.month > 2 && is_leap(self.year)) + self.day
    }
}

/// For the date this many days after the start of 1970, which was a Thursday.
pub(crate) fn days_since_sunday(days: i64) -> i64 {
    (days + 4).rem_euclid(7)
}

fn is_leap(year: i64) -> bool {
    year % 4 == 0 && (year % 100 != 0 || year % 400 == 0)
}

/// Writes `2024-02-29`. As in ISO 8601, a year that four digits cannot hold has a sign.
pub fn write_date(out: &mut Vec<u8>, days: i32) {
    write_days(out, days.into());
}

/// Writes `13:05:09` and the fraction.
pub fn write_time(out: &mut Vec<u8>, nanos_of_day: i64, fraction: Fraction) {
    let nanos = nanos_of_day.rem_euclid(NANOS_PER_DAY);
    let seconds = (nanos / NANOS_PER_SECOND) as u32;
    let ([h0, h1], [m0, m1], [s0, s1]) = (digits(seconds / 3600), digits(seconds / 60 % 60), digits(seconds % 60));
    out.extend_from_slice(&[h0, h1, b':', m0, m1, b':', s0, s1]);

    let all = digits::<9>((nanos % NANOS_PER_SECOND) as u32);
    let count = match fraction {
        Fraction::Digits(count) => usize::from(count.min(9)),
        Fraction::Trimmed => all.iter().rposition(|&digit| digit != b'0').map_or(0, |last| last + 1),
    };
    if count > 0 {
        out.push(b'.');
        out.extend_from_slice(&all[..count]);
    }
}

/// Writes the date, `separator` and the time.
pub fn write_timestamp(out: &mut Vec<u8>, value: i64, unit: TimeUnit, separator: u8, fraction: Fraction) {
    let (days, nanos_of_day) = split_timestamp(value, unit);
    write_days(out, days);
    out.push(separator);
    write_time(out, nanos_of_day, fraction);
}

/// Days since 1970, or `None` if there is no such date.
#[inline]
pub fn days_from_civil(year: i32, month: u32, day: u32) -> Option<i32> {
    let last_day = match month {
        2 => 28 + u32::from(is_leap(year.into())),
        4 | 6 | 9 | 11 => 30,
        1..=12 => 31,
        _ => return None,
    };
    if !(1..=last_day).contains(&day) {
        return None;
    }
    let year = i64::from(year) - i64::from(month <= 2);
    let (era, year_of_era) = (year.div_euclid(400), year.rem_euclid(400));
    let day_of_year = i64::from((153 * ((month + 9) % 12) + 2) / 5 + day - 1);
    let day_of_era = year_of_era * 365 + year_of_era / 4 - year_of_era / 100 + day_of_year;
    (era * DAYS_PER_ERA + day_of_era - DAYS_FROM_FIRST_ERA_TO_1970).try_into().ok()
}

/// A timestamp in `unit`, to which the time is cut, or `None` if the unit cannot reach it.
#[inline]
pub fn timestamp_value(days: i32, nanos_of_day: i64, unit: TimeUnit) -> Option<i64> {
    with_tick(unit, |tick| {
        let value = i128::from(days) * i128::from(NANOS_PER_DAY / tick) + i128::from(nanos_of_day.div_euclid(tick));
        value.try_into().ok()
    })
}

/// A timestamp's days since 1970 and nanoseconds of the day.
#[inline]
pub(crate) fn split_timestamp(value: i64, unit: TimeUnit) -> (i64, i64) {
    with_tick(unit, |tick| (value.div_euclid(NANOS_PER_DAY / tick), value.rem_euclid(NANOS_PER_DAY / tick) * tick))
}

/// Calls `compute` with the nanoseconds in `unit`. A call for each unit lets it divide by constants.
#[inline]
fn with_tick<T>(unit: TimeUnit, compute: impl Fn(i64) -> T) -> T {
    match unit {
        TimeUnit::Second => compute(NANOS_PER_SECOND),
        TimeUnit::Millisecond => compute(1_000_000),
        TimeUnit::Microsecond => compute(1_000),
        TimeUnit::Nanosecond => compute(1),
    }
}

fn write_days(out: &mut Vec<u8>, days: i64) {
    let Civil { year, month, day } = Civil::of(days);
    match year {
        ..0 => out.push(b'-'),
        10_000.. => out.push(b'+'),
        _ => {}
    }
    match year.unsigned_abs() {
        year @ ..10_000 => out.extend_from_slice(&digits::<4>(year as u32)),
        year => out.extend_from_slice(itoa::Buffer::new().format(year).as_bytes()),
    }
    let ([m0, m1], [d0, d1]) = (digits(month as u32), digits(day as u32));
    out.extend_from_slice(&[b'-', m0, m1, b'-', d0, d1]);
}

/// The last `N` digits of `value`.
fn digits<const N: usize>(mut value: u32) -> [u8; N] {
    let mut digits = [0; N];
    for digit in digits.iter_mut().rev() {
        *digit = b'0' + (value % 10) as u8;
        value /= 10;
    }
    digits
}

#[cfg(test)]
mod tests {
    use chrono::{Datelike, NaiveDate};

    use super::*;
    use crate::text::written;

    #[test]
    fn the_calendar_agrees_with_chrono() {
        let mut random = fastrand::Rng::with_seed(1);
        for _ in 0..10_000 {
            let days = random.i32(-5_000_000..5_000_000);
            let date = NaiveDate::from_epoch_days(days).unwrap();
            assert_eq!(written(|out| write_date(out, days)), date.to_string());
            assert_eq!(days_from_civil(date.year(), date.month(), date.day()), Some(days));
            assert_eq!(Civil::of(days.into()).day_of_year(), i64::from(date.ordinal()));
            assert_eq!(days_since_sunday(days.into()), i64::from(date.weekday().num_days_from_sunday()));
        }
        assert_eq!(days_from_civil(1900, 2, 29), None);
        assert_eq!(days_from_civil(i32::MAX, 1, 1), None);
    }

    #[test]
    fn writes_fractions() {
        let text = |value, fraction| written(|out| write_timestamp(out, value, TimeUnit::Millisecond, b' ', fraction));
        assert_eq!(text(-880, Fraction::Trimmed), "1969-12-31 23:59:59.12");
        assert_eq!(text(1000, Fraction::Trimmed), "1970-01-01 00:00:01");
        assert_eq!(text(1, Fraction::Digits(4)), "1970-01-01 00:00:00.0010");
        assert_eq!(text(i64::MIN, Fraction::Digits(0)), "-292275055-05-16 16:47:04");
    }
}
