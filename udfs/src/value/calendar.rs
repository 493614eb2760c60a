//! Units of time: reading one from a moment, rounding to one, and counting them.

use super::{MILLIS_PER_DAY, Moment};
use crate::text::{Civil, NANOS_PER_DAY, NANOS_PER_SECOND, SECONDS_PER_DAY, days_from_civil, days_since_sunday};

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum Unit {
    Millennium,
    Century,
    Decade,
    Year,
    IsoYear,
    Quarter,
    Month,
    Week,
    Day,
    DayOfYear,
    DayOfWeek,
    IsoDayOfWeek,
    Hour,
    Minute,
    Second,
    Millisecond,
    Microsecond,
    Nanosecond,
    Epoch,
}

/// How long a unit lasts.
#[derive(Debug, Clone, Copy)]
pub(crate) enum Length {
    Months(i64),
    Days(i64),
    Nanos(i64),
}

impl Unit {
    /// The unit of this upper-case name.
    pub fn named(name: &str) -> Option<Unit> {
        Some(match name.strip_prefix("SQL_TSI_").unwrap_or(name) {
            "MILLENNIUM" => Unit::Millennium,
            "CENTURY" => Unit::Century,
            "DECADE" => Unit::Decade,
            "YEAR" => Unit::Year,
            "ISOYEAR" => Unit::IsoYear,
            "QUARTER" => Unit::Quarter,
            "MONTH" => Unit::Month,
            "WEEK" => Unit::Week,
            "DAY" => Unit::Day,
            "DOY" | "DAYOFYEAR" => Unit::DayOfYear,
            "DOW" | "DAYOFWEEK" => Unit::DayOfWeek,
            "ISODOW" => Unit::IsoDayOfWeek,
            "HOUR" => Unit::Hour,
            "MINUTE" => Unit::Minute,
            "SECOND" => Unit::Second,
            "MILLISECOND" => Unit::Millisecond,
            "MICROSECOND" => Unit::Microsecond,
            "NANOSECOND" => Unit::Nanosecond,
            "EPOCH" => Unit::Epoch,
            _ => return None,
        })
    }

    /// `None` for a unit that can only be read.
    pub fn length(self) -> Option<Length> {
        Some(match self {
            Unit::Millennium => Length::Months(12_000),
            Unit::Century => Length::Months(1200),
            Unit::Decade => Length::Months(120),
            Unit::Year => Length::Months(12),
            Unit::Quarter => Length::Months(3),
            Unit::Month => Length::Months(1),
            Unit::Week => Length::Days(7),
            Unit::Day => Length::Days(1),
            Unit::Hour => Length::Nanos(3600 * NANOS_PER_SECOND),
            Unit::Minute => Length::Nanos(60 * NANOS_PER_SECOND),
            Unit::Second => Length::Nanos(NANOS_PER_SECOND),
            Unit::Millisecond => Length::Nanos(1_000_000),
            Unit::Microsecond => Length::Nanos(1000),
            Unit::Nanosecond => Length::Nanos(1),
            Unit::IsoYear | Unit::DayOfYear | Unit::DayOfWeek | Unit::IsoDayOfWeek | Unit::Epoch => return None,
        })
    }

    pub fn is_within_day(self) -> bool {
        matches!(self.length(), Some(Length::Nanos(_)))
    }
}

impl Moment {
    /// Weeks are those of ISO 8601, and yet the first day of the week is Sunday.
    #[inline]
    pub fn field(self, unit: Unit) -> Option<i64> {
        let date = || Civil::of(self.days);
        let since_monday = || days_since_sunday(self.days - 1);
        let thursday = || Civil::of(self.days - since_monday() + 3);
        let era = |years: i64| (date().year + if date().year > 0 { years - 1 } else { 1 - years }) / years;
        let (seconds, nanos) = (self.nanos / NANOS_PER_SECOND, self.nanos % NANOS_PER_SECOND);
        Some(match unit {
            Unit::Millennium => era(1000),
            Unit::Century => era(100),
            Unit::Decade => date().year / 10,
            Unit::Year => date().year,
            Unit::IsoYear => thursday().year,
            Unit::Quarter => date().quarter(),
            Unit::Month => date().month,
            Unit::Week => (thursday().day_of_year() + 6) / 7,
            Unit::Day => date().day,
            Unit::DayOfYear => date().day_of_year(),
            Unit::DayOfWeek => days_since_sunday(self.days) + 1,
            Unit::IsoDayOfWeek => since_monday() + 1,
            Unit::Hour => seconds / 3600,
            Unit::Minute => seconds / 60 % 60,
            Unit::Second => seconds % 60,
            Unit::Millisecond => nanos / 1_000_000,
            Unit::Microsecond => nanos / 1000,
            Unit::Nanosecond => nanos,
            Unit::Epoch => {
                (i128::from(self.days) * i128::from(SECONDS_PER_DAY) + i128::from(seconds)).try_into().ok()?
            }
        })
    }

    /// The start of the period that this lies in, or with `later` 1 of the next. Weeks start on Sunday.
    #[inline]
    pub fn start_of(self, length: Length, later: i64) -> Option<Moment> {
        Some(match length {
            Length::Nanos(size) => {
                let nanos = (self.nanos / size + later) * size;
                Moment { days: self.days + nanos / NANOS_PER_DAY, nanos: nanos % NANOS_PER_DAY }
            }
            Length::Days(size) => {
                Moment { days: self.days - days_since_sunday(self.days) % size + later * size, nanos: 0 }
            }
            Length::Months(size) => {
                // Centuries and millennia count from the year 1, and decades from the year 0.
                let first = if size > 120 { 12 } else { 0 };
                let months = ((self.months() - first).div_euclid(size) + later) * size + first;
                let days =
                    days_from_civil(months.div_euclid(12).try_into().ok()?, months.rem_euclid(12) as u32 + 1, 1)?;
                Moment { days: days.into(), nanos: 0 }
            }
        })
    }

    /// How many whole periods later `end` is. Like Flink, it sees no further than milliseconds.
    #[inline]
    pub fn periods_until(self, end: Moment, length: Length) -> Option<i64> {
        let millis = |of: Moment| i128::from(of.days) * i128::from(MILLIS_PER_DAY) + i128::from(of.nanos / 1_000_000);
        let apart = i64::try_from(millis(end) - millis(self)).ok()?;
        match length {
            Length::Nanos(size @ ..1_000_000) => apart.checked_mul(1_000_000 / size),
            Length::Nanos(size) => Some(apart / (size / 1_000_000)),
            Length::Days(size) => Some(apart / (size * MILLIS_PER_DAY)),
            Length::Months(size) => {
                let (first, last) = if apart < 0 { (end, self) } else { (self, end) };
                let months = last.months() - first.months();
                let is_short = millis(first.plus_months(months)?) > millis(last);
                Some(apart.signum() * (months - i64::from(is_short)) / size)
            }
        }
    }

    /// Since the start of the year 0.
    fn months(self) -> i64 {
        let date = Civil::of(self.days);
        date.year * 12 + date.month - 1
    }
}
