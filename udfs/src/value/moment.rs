//! The common form of dates, times and timestamps.

use chrono::{DateTime, MappedLocalTime, Months, NaiveDate, NaiveDateTime, Offset, TimeZone};
use chrono_tz::{Tz, TzOffset};

use super::steady;
use crate::text::{NANOS_PER_DAY, NANOS_PER_SECOND, POWERS_OF_TEN, SECONDS_PER_DAY, split_timestamp, timestamp_value};
use crate::types::{Type, timestamp_unit};

const NANOS_PER_MILLI: i64 = 1_000_000;
pub(crate) const MILLIS_PER_DAY: i64 = NANOS_PER_DAY / NANOS_PER_MILLI;
/// How far from 1970 a date may lie: within the 262,000 years that chrono, and so Arrow, can show.
pub(crate) const MAX_DAYS: i64 = 90_000_000;

/// A day and a time of that day. For a TIMESTAMP_LTZ they are those of UTC.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) struct Moment {
    /// Since 1970.
    pub days: i64,
    /// Since midnight.
    pub nanos: i64,
}

impl Moment {
    /// Reads a value of a temporal type. A TIME lies on the first day of 1970.
    #[inline]
    pub fn of(value: i64, of: &Type) -> Moment {
        let (days, nanos) = match *of {
            Type::Timestamp(precision) | Type::TimestampLtz(precision) => {
                split_timestamp(value, timestamp_unit(precision))
            }
            Type::Time(_) => (0, value.rem_euclid(MILLIS_PER_DAY) * NANOS_PER_MILLI),
            _ => (value, 0),
        };
        Moment { days, nanos }
    }

    /// The value of a temporal type, cut to its precision, or `None` beyond its range.
    #[inline]
    pub fn value(self, of: &Type) -> Option<i64> {
        let cut = |precision: u8| self.nanos - self.nanos % POWERS_OF_TEN[9 - usize::from(precision.min(9))] as i64;
        match *of {
            Type::Time(precision) => Some(cut(precision) / NANOS_PER_MILLI),
            _ if self.days.unsigned_abs() > MAX_DAYS as u64 => None,
            Type::Timestamp(precision) | Type::TimestampLtz(precision) => {
                let nanos = if precision % 3 == 0 { self.nanos } else { cut(precision) };
                timestamp_value(self.days as i32, nanos, timestamp_unit(precision))
            }
            _ => Some(self.days),
        }
    }

    #[inline]
    pub fn plus_millis(self, millis: i64) -> Moment {
        let nanos = self.nanos + millis % MILLIS_PER_DAY * NANOS_PER_MILLI;
        let days = self.days.saturating_add(millis / MILLIS_PER_DAY + nanos.div_euclid(NANOS_PER_DAY));
        Moment { days, nanos: nanos.rem_euclid(NANOS_PER_DAY) }
    }

    /// A day that the new month lacks becomes its last.
    pub fn plus_months(self, months: i64) -> Option<Moment> {
        let date = NaiveDate::from_epoch_days(self.days.try_into().ok()?)?;
        let count = Months::new(months.unsigned_abs().try_into().ok()?);
        let date = if months < 0 { date.checked_sub_months(count) } else { date.checked_add_months(count) }?;
        Some(Moment { days: date.to_epoch_days().into(), ..self })
    }

    /// What clocks in `zone` show at this instant.
    #[inline]
    pub fn to_wall_clock(self, zone: Tz) -> Moment {
        if zone == Tz::UTC { self } else { self.plus_millis(self.offset_at_instant(zone)) }
    }

    /// When clocks in `zone` show this. As in Java, a repeated or skipped time takes the offset before the change.
    #[inline]
    pub fn to_instant(self, zone: Tz) -> Moment {
        self.to_chosen_instant(zone, MappedLocalTime::earliest)
    }

    /// The same, but as in Java's older classes a repeated time takes the offset after the change.
    pub fn to_last_instant(self, zone: Tz) -> Moment {
        self.to_chosen_instant(zone, MappedLocalTime::latest)
    }

    #[inline]
    fn to_chosen_instant(self, zone: Tz, choose: fn(MappedLocalTime<TzOffset>) -> Option<TzOffset>) -> Moment {
        if zone == Tz::UTC {
            return self;
        }
        if let Some(offset) = steady::offset_on(self.days, zone) {
            return self.plus_millis(-offset);
        }
        let offset = match choose(zone.offset_from_local_datetime(&self.to_chrono())) {
            Some(offset) => millis_of(offset),
            None => self.plus_millis(-MILLIS_PER_DAY).offset_at_instant(zone),
        };
        self.plus_millis(-offset)
    }

    /// In milliseconds.
    #[inline]
    pub fn offset_at_instant(self, zone: Tz) -> i64 {
        steady::offset_on(self.days, zone).unwrap_or_else(|| self.search_offset(zone))
    }

    pub(super) fn search_offset(self, zone: Tz) -> i64 {
        millis_of(self.rule_at_instant(zone))
    }

    pub fn rule_at_instant(self, zone: Tz) -> TzOffset {
        zone.offset_from_utc_datetime(&self.to_chrono())
    }

    fn to_chrono(self) -> NaiveDateTime {
        let seconds = self.days.clamp(-MAX_DAYS, MAX_DAYS) * SECONDS_PER_DAY + self.nanos / NANOS_PER_SECOND;
        DateTime::from_timestamp(seconds, 0).unwrap_or_default().naive_utc()
    }
}

fn millis_of(offset: impl Offset) -> i64 {
    i64::from(offset.fix().local_minus_utc()) * 1000
}
