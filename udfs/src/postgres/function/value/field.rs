//! The fields of timestamps and intervals: reading one, and cutting a value down to one.

use super::interval::{
    DAYS_PER_MONTH, Interval, MICROS_PER_DAY, MICROS_PER_HOUR, MICROS_PER_MINUTE, MICROS_PER_SECOND,
};
use super::timestamp::{Zone, moment};
use crate::text::days_since_sunday;
use crate::value::{Length, Moment, Unit, decimal};

/// The Julian day of the start of 1970.
pub const JULIAN_1970: i64 = 2_440_588;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Field {
    Unit(Unit),
    Julian,
    /// The zone's offset in seconds, and its two parts.
    Offset,
    OffsetHour,
    OffsetMinute,
}

const NAMES: [(&str, Field); 22] = [
    ("microsecond microseconds us usec usecs usecond useconds", Field::Unit(Unit::Microsecond)),
    ("millisecond milliseconds ms msec msecs msecond mseconds", Field::Unit(Unit::Millisecond)),
    ("second seconds s sec secs", Field::Unit(Unit::Second)),
    ("minute minutes m min mins", Field::Unit(Unit::Minute)),
    ("hour hours h hr hrs", Field::Unit(Unit::Hour)),
    ("day days d", Field::Unit(Unit::Day)),
    ("week weeks w", Field::Unit(Unit::Week)),
    ("month months mon mons", Field::Unit(Unit::Month)),
    ("quarter qtr", Field::Unit(Unit::Quarter)),
    ("year years y yr yrs", Field::Unit(Unit::Year)),
    ("decade decades dec decs", Field::Unit(Unit::Decade)),
    ("century centuries c cent", Field::Unit(Unit::Century)),
    ("millennium millennia millenniums mil mils", Field::Unit(Unit::Millennium)),
    ("dow", Field::Unit(Unit::DayOfWeek)),
    ("isodow", Field::Unit(Unit::IsoDayOfWeek)),
    ("doy", Field::Unit(Unit::DayOfYear)),
    ("isoyear", Field::Unit(Unit::IsoYear)),
    ("epoch", Field::Unit(Unit::Epoch)),
    ("julian j jd", Field::Julian),
    ("timezone", Field::Offset),
    ("timezone_hour timezone_h", Field::OffsetHour),
    ("timezone_minute timezone_m", Field::OffsetMinute),
];

impl Field {
    pub fn named(name: &str) -> Option<Field> {
        let found = NAMES.iter().find(|(names, _)| names.split(' ').any(|known| known.eq_ignore_ascii_case(name)));
        found.map(|&(_, field)| field)
    }

    /// How many digits of the numbers that reading it gives are a fraction.
    pub fn scale(self) -> u8 {
        match self {
            Field::Unit(Unit::Second | Unit::Epoch) => 6,
            Field::Unit(Unit::Millisecond) => 3,
            Field::Julian => 20,
            _ => 0,
        }
    }

    /// `None` for a field that can only be read.
    pub fn length(self) -> Option<Length> {
        if let Field::Unit(unit) = self { unit.length() } else { None }
    }

    /// Years count from 1 in both directions, and Sunday is 0.
    #[inline]
    pub fn of_timestamp(self, instant: i64, zone: Zone) -> Option<i128> {
        let shown = || moment(zone.wall_clock(instant));
        let value = match self {
            Field::Unit(Unit::Epoch) => instant,
            Field::Unit(Unit::Second | Unit::Millisecond | Unit::Microsecond) => {
                shown().nanos / 1000 % MICROS_PER_MINUTE
            }
            Field::Unit(Unit::DayOfWeek) => shown().field(Unit::DayOfWeek)? - 1,
            Field::Unit(unit @ (Unit::Year | Unit::IsoYear)) => shown().field(unit).map(|n| n - i64::from(n < 1))?,
            Field::Unit(unit) => shown().field(unit)?,
            Field::Offset => zone.offset_at(instant) / MICROS_PER_SECOND,
            Field::OffsetHour => zone.offset_at(instant) / MICROS_PER_HOUR,
            Field::OffsetMinute => zone.offset_at(instant) / MICROS_PER_MINUTE % 60,
            Field::Julian => {
                let micros = i128::from(zone.wall_clock(instant)) + i128::from(JULIAN_1970 * MICROS_PER_DAY);
                return decimal::divide(micros, MICROS_PER_DAY.into(), self.scale().into());
            }
        };
        Some(value.into())
    }

    /// `None` for a field that intervals lack.
    pub fn of_interval(self, Interval { months, days, micros }: Interval) -> Option<i128> {
        let Field::Unit(unit) = self else { return None };
        let value = match (unit, unit.length()) {
            (Unit::Epoch, _) => {
                let quarter_days = months / 12 * 1461 + (months % 12 * DAYS_PER_MONTH + days) * 4;
                return Some(i128::from(quarter_days) * i128::from(MICROS_PER_DAY / 4) + i128::from(micros));
            }
            (Unit::Second | Unit::Millisecond | Unit::Microsecond, _) => micros % MICROS_PER_MINUTE,
            (Unit::Minute, _) => micros / MICROS_PER_MINUTE % 60,
            (Unit::Hour, _) => micros / MICROS_PER_HOUR,
            (Unit::Day, _) => days,
            (Unit::Month, _) => months % 12,
            (Unit::Quarter, _) => months % 12 / 3 + 1,
            (_, Some(Length::Months(size))) => months / size,
            _ => return None,
        };
        Some(value.into())
    }
}

/// The start of the period that an instant lies in. Weeks start on Monday.
#[inline]
pub fn truncate(instant: i64, length: Length, zone: Zone) -> Option<i64> {
    let shown = zone.wall_clock(instant);
    let days = shown.div_euclid(MICROS_PER_DAY);
    let start = match length {
        // An hour that clocks show twice is told apart only by the instant's own offset.
        Length::Nanos(size) => return instant.checked_sub(shown.rem_euclid(size / 1000)),
        Length::Days(1) => days,
        Length::Days(_) => days - days_since_sunday(days - 1),
        Length::Months(_) => Moment { days, nanos: 0 }.start_of(length, 0)?.days,
    };
    zone.instant(start.checked_mul(MICROS_PER_DAY)?)
}

/// `None` for weeks, which months do not divide into.
pub fn truncate_interval(interval: Interval, length: Length) -> Option<Interval> {
    match length {
        Length::Nanos(size) => Some(Interval { micros: interval.micros - interval.micros % (size / 1000), ..interval }),
        Length::Days(size) => (size == 1).then_some(Interval { micros: 0, ..interval }),
        Length::Months(size) => Some(Interval::months(interval.months - interval.months % size)),
    }
}
