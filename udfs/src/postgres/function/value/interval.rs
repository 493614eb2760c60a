//! PostgreSQL's `interval`: months, days and a time, none of which is a fixed number of another.

use arrow::datatypes::IntervalMonthDayNano;

pub const MICROS_PER_SECOND: i64 = 1_000_000;
pub const MICROS_PER_MINUTE: i64 = 60 * MICROS_PER_SECOND;
pub const MICROS_PER_HOUR: i64 = 60 * MICROS_PER_MINUTE;
pub const MICROS_PER_DAY: i64 = 24 * MICROS_PER_HOUR;
/// Where a part of a month has to be told in days.
pub const DAYS_PER_MONTH: i64 = 30;

/// Wider than what Arrow holds, so that the sum or the negation of what it holds cannot overflow.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub struct Interval {
    pub months: i64,
    pub days: i64,
    pub micros: i64,
}

impl From<IntervalMonthDayNano> for Interval {
    fn from(held: IntervalMonthDayNano) -> Self {
        Interval { months: held.months.into(), days: held.days.into(), micros: held.nanoseconds / 1000 }
    }
}

impl Interval {
    pub const fn months(months: i64) -> Self {
        Interval { months, days: 0, micros: 0 }
    }

    pub const fn days(days: i64) -> Self {
        Interval { months: 0, days, micros: 0 }
    }

    pub const fn micros(micros: i64) -> Self {
        Interval { months: 0, days: 0, micros }
    }

    /// `None` if a part is out of range.
    pub fn held(self) -> Option<IntervalMonthDayNano> {
        let (months, days) = (self.months.try_into().ok()?, self.days.try_into().ok()?);
        Some(IntervalMonthDayNano::new(months, days, self.micros.checked_mul(1000)?))
    }

    /// This plus `count` times `other`.
    pub fn plus(self, count: i64, other: Interval) -> Option<Interval> {
        let part = |own: i64, other: i64| own.checked_add(other.checked_mul(count)?);
        Some(Interval {
            months: part(self.months, other.months)?,
            days: part(self.days, other.days)?,
            micros: part(self.micros, other.micros)?,
        })
    }

    /// Applies `scale` to each part. A fraction of a month goes to the days, and one of a day to the time.
    pub fn scaled(self, scale: impl Fn(f64) -> f64) -> Option<Interval> {
        let tidy = |value: f64| (value * 1e6).round_ties_even() / 1e6;
        let (months, days) = (scale(self.months as f64), scale(self.days as f64));
        let more_days = tidy(months.fract() * DAYS_PER_MONTH as f64);
        let seconds = tidy((days.fract() + more_days.fract()) * 86_400.0);
        let whole_days = (seconds / 86_400.0).trunc();
        let micros = scale(self.micros as f64) + (seconds - whole_days * 86_400.0) * 1e6;
        let days = whole(days.trunc() + more_days.trunc() + whole_days)?;
        Some(Interval { months: whole(months.trunc())?, days, micros: whole(micros)? })
    }
}

/// The nearest integer, if there is one.
pub fn whole(value: f64) -> Option<i64> {
    (value.abs() < 9e18).then(|| value.round_ties_even() as i64)
}
