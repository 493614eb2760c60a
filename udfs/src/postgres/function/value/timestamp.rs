//! Timestamps as microseconds since 1970, and the zones that they are shown in.

use chrono_tz::{TZ_VARIANTS, Tz};

use super::interval::{Interval, MICROS_PER_DAY, MICROS_PER_HOUR, MICROS_PER_MINUTE, MICROS_PER_SECOND};
use crate::error::{Fault, FaultKind};
use crate::text::{Civil, days_from_civil};
use crate::types::Type;
use crate::value::{MAX_DAYS, Moment};

#[inline]
pub fn moment(micros: i64) -> Moment {
    Moment::of(micros, &Type::Timestamp(6))
}

/// `None` beyond the range of timestamps.
#[inline]
pub fn micros(moment: Moment) -> Option<i64> {
    moment.value(&Type::Timestamp(6))
}

/// `value`, if that is in the range of timestamps.
#[inline]
pub fn checked(value: i64) -> Option<i64> {
    (value.unsigned_abs() <= (MAX_DAYS * MICROS_PER_DAY) as u64).then_some(value)
}

/// Days since 1970, or `None` if there is no such date.
pub fn date(year: i64, month: i64, day: i64) -> Option<i64> {
    let days = days_from_civil(year.try_into().ok()?, month.try_into().ok()?, day.try_into().ok()?)?.into();
    Moment { days, nanos: 0 }.value(&Type::Date)
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Zone {
    Named(Tz),
    /// Microseconds east of Greenwich.
    Fixed(i64),
}

/// In minutes. An abbreviation is one offset all year, even where a zone has the same name.
const ABBREVIATIONS: [(&str, i64); 23] = [
    ("UTC GMT Z ZULU UT UCT WET", 0),
    ("BST CET MET WAT", 60),
    ("CEST EET IST MEST SAST", 120),
    ("EAT EEST IDT MSK", 180),
    ("PKT", 300),
    ("ICT", 420),
    ("AWST HKT MYT PHT SGT", 480),
    ("JST KST", 540),
    ("ACST", 570),
    ("AEST", 600),
    ("ACDT", 630),
    ("AEDT", 660),
    ("NZST", 720),
    ("NZDT", 780),
    ("ADT ART BRT", -180),
    ("NST", -210),
    ("AST EDT", -240),
    ("CDT EST", -300),
    ("CST MDT", -360),
    ("MST PDT", -420),
    ("AKDT PST", -480),
    ("AKST", -540),
    ("HST", -600),
];

impl From<Tz> for Zone {
    fn from(zone: Tz) -> Self {
        if matches!(zone, Tz::UTC | Tz::Etc__UTC) { Zone::Fixed(0) } else { Zone::Named(zone) }
    }
}

impl Zone {
    /// An abbreviation, a zone's name, or POSIX's `UTC+5:30`, which counts westwards.
    pub fn named(name: &str) -> Result<Zone, Fault> {
        let is_it = |known: &str| known.eq_ignore_ascii_case(name);
        let abbreviated = ABBREVIATIONS.iter().find(|(names, _)| names.split(' ').any(is_it));
        abbreviated
            .map(|(_, minutes)| Zone::Fixed(minutes * MICROS_PER_MINUTE))
            .or_else(|| TZ_VARIANTS.iter().find(|zone| is_it(zone.name())).map(|&zone| zone.into()))
            .or_else(|| Some(Zone::Fixed(-offset(name.trim_start_matches(|c: char| c.is_ascii_alphabetic()))?)))
            .ok_or_else(|| FaultKind::InvalidArgument.with(format!("time zone \"{name}\" not recognized")))
    }

    #[inline]
    pub fn offset_at(self, instant: i64) -> i64 {
        match self {
            Zone::Named(zone) => moment(instant).offset_at_instant(zone) * 1000,
            Zone::Fixed(offset) => offset,
        }
    }

    /// What clocks show at this instant.
    #[inline]
    pub fn wall_clock(self, instant: i64) -> i64 {
        instant.saturating_add(self.offset_at(instant))
    }

    /// When clocks show this. A repeated time is the later one.
    #[inline]
    pub fn instant(self, shown: i64) -> Option<i64> {
        match self {
            Zone::Named(zone) => micros(moment(shown).to_last_instant(zone)),
            Zone::Fixed(offset) => checked(shown.checked_sub(offset)?),
        }
    }

    /// Months and days are added on the zone's calendar, and then the time.
    #[inline]
    pub fn add(self, mut instant: i64, interval: Interval) -> Option<i64> {
        if interval.months != 0 {
            instant = self.instant(micros(moment(self.wall_clock(instant)).plus_months(interval.months)?)?)?;
        }
        if interval.days != 0 {
            instant =
                self.instant(self.wall_clock(instant).checked_add(interval.days.checked_mul(MICROS_PER_DAY)?)?)?;
        }
        checked(instant.checked_add(interval.micros)?)
    }
}

/// The microseconds in `+05:30`.
pub fn offset(text: &str) -> Option<i64> {
    let mut parts = text.strip_prefix(['+', '-']).unwrap_or(text).splitn(3, ':');
    let mut part = |largest: u8| parts.next().map_or(Some(0), |part| part.parse().ok().filter(|&n: &u8| n <= largest));
    let [hours, minutes, seconds] = [part(167)?, part(59)?, part(59)?].map(i64::from);
    let size = hours * MICROS_PER_HOUR + minutes * MICROS_PER_MINUTE + seconds * MICROS_PER_SECOND;
    Some(if text.starts_with('-') { -size } else { size })
}

/// The difference in years, months, days and time. Days are borrowed from the month of the earlier timestamp.
pub fn age(later: i64, earlier: i64) -> Option<Interval> {
    if later < earlier {
        return Interval::default().plus(-1, age(earlier, later)?);
    }
    let (later, earlier) = (moment(later), moment(earlier));
    let (to, from) = (Civil::of(later.days), Civil::of(earlier.days));
    let micros = (later.nanos - earlier.nanos) / 1000;
    let days = to.day - from.day - i64::from(micros < 0);
    let borrowed = (28..=31).rfind(|&day| date(from.year, from.month, day).is_some())?;
    Some(Interval {
        months: (to.year - from.year) * 12 + to.month - from.month - i64::from(days < 0),
        days: if days < 0 { days + borrowed } else { days },
        micros: micros.rem_euclid(MICROS_PER_DAY),
    })
}
