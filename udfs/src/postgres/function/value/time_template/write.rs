//! Writes a timestamp or an interval by a template.

use chrono_tz::Tz;

use super::super::field::{Field, JULIAN_1970};
use super::super::interval::{DAYS_PER_MONTH, Interval, MICROS_PER_HOUR, MICROS_PER_MINUTE, MICROS_PER_SECOND};
use super::super::timestamp::{Zone, moment};
use super::{DAYS, Key, MONTHS, Name, Node, Number, ROMAN_MONTHS, TimeTemplate, ordinal_suffix, write_cased};
use crate::error::{Fault, FaultKind};
use crate::text::POWERS_OF_TEN;
use crate::value::{Moment, Unit};

#[derive(Clone, Copy)]
pub enum Shown {
    /// What clocks show, their offset in minutes, and the zone if there is one.
    Timestamp {
        clock: Moment,
        offset: i64,
        instant: i64,
        zone: Option<Tz>,
    },
    Interval(Interval),
}

impl Shown {
    pub fn timestamp(instant: i64, zone: Option<Tz>) -> Self {
        let offset = zone.map_or(0, |zone| Zone::from(zone).offset_at(instant));
        Shown::Timestamp {
            clock: moment(instant.saturating_add(offset)),
            offset: offset / MICROS_PER_MINUTE,
            instant,
            zone,
        }
    }

    fn time(self) -> i64 {
        match self {
            Shown::Timestamp { clock, .. } => clock.nanos / 1000,
            Shown::Interval(interval) => interval.micros,
        }
    }

    /// `None` for what an interval lacks.
    fn unit(self, unit: Unit) -> Option<i64> {
        match (self, unit) {
            (Shown::Timestamp { clock, .. }, _) => clock.field(unit),
            (Shown::Interval(interval), Unit::DayOfYear) => Some(interval.months * DAYS_PER_MONTH + interval.days),
            (Shown::Interval(interval), _) => Field::Unit(unit).of_interval(interval).map(|value| value as i64),
        }
    }

    fn clock(self) -> Option<(Moment, i64)> {
        if let Shown::Timestamp { clock, offset, .. } = self { Some((clock, offset)) } else { None }
    }

    fn number(self, number: Number, digits: usize) -> Option<i64> {
        let (time, power) = (self.time(), |digits: usize| POWERS_OF_TEN[digits] as i64);
        let year = |unit| {
            let year = self.unit(unit).map(|year| if year < 1 && self.clock().is_some() { 1 - year } else { year })?;
            Some(if digits < 4 { year % power(digits) } else { year })
        };
        Some(match number {
            Number::Year | Number::GroupedYear => year(Unit::Year)?,
            Number::IsoYear => year(Unit::IsoYear)?,
            Number::Century => self.unit(Unit::Century)?,
            Number::Quarter => self.unit(Unit::Quarter)?,
            Number::Month => self.unit(Unit::Month)?,
            Number::Week => (self.unit(Unit::DayOfYear)? - 1) / 7 + 1,
            Number::IsoWeek => self.unit(Unit::Week)?,
            Number::WeekOfMonth => (self.unit(Unit::Day)? - 1) / 7 + 1,
            Number::Day => self.unit(Unit::Day)?,
            Number::DayOfYear => self.unit(Unit::DayOfYear)?,
            Number::IsoDayOfYear => (self.unit(Unit::Week)? - 1) * 7 + self.unit(Unit::IsoDayOfWeek)?,
            Number::DayOfWeek => self.unit(Unit::DayOfWeek)?,
            Number::IsoDayOfWeek => self.unit(Unit::IsoDayOfWeek)?,
            Number::Julian => self.clock()?.0.days + JULIAN_1970,
            Number::Hour => time / MICROS_PER_HOUR,
            Number::Hour12 => Some(time / MICROS_PER_HOUR % 12).filter(|&hour| hour != 0).unwrap_or(12),
            Number::Minute => time / MICROS_PER_MINUTE % 60,
            Number::Second => time / MICROS_PER_SECOND % 60,
            Number::SecondOfDay => time / MICROS_PER_SECOND,
            Number::Fraction => time % MICROS_PER_SECOND / power(6 - digits),
            Number::OffsetHour => self.clock()?.1.abs() / 60,
            Number::OffsetMinute => self.clock()?.1.abs() % 60,
        })
    }
}

impl TimeTemplate {
    pub fn write(&self, out: &mut Vec<u8>, shown: Shown) -> Result<(), Fault> {
        let written = self.0.iter().try_for_each(|node| write_node(out, *node, shown));
        written.ok_or_else(|| FaultKind::InvalidMoment.with("invalid format specification for an interval value"))
    }
}

fn write_node(out: &mut Vec<u8>, node: Node, shown: Shown) -> Option<()> {
    match node {
        Node::Plain(character) => out.extend_from_slice(character.encode_utf8(&mut [0; 4]).as_bytes()),
        Node::Field { key: Key::Number(number, digits), is_padded, ordinal, .. } => {
            let (value, start) = (shown.number(number, digits)?, out.len());
            if number == Number::OffsetHour {
                out.push(if shown.clock()?.1 < 0 { b'-' } else { b'+' });
            }
            let keeps_zeros =
                matches!(number, Number::Fraction | Number::GroupedYear | Number::OffsetHour | Number::OffsetMinute);
            // Only before the days of an interval does a minus take the place of a digit.
            let digits =
                digits - usize::from(value < 0 && matches!(number, Number::Day | Number::DayOfYear | Number::Fraction));
            write_padded(out, value, if is_padded || keeps_zeros { digits } else { 0 });
            if number == Number::GroupedYear {
                out.insert(out.len() - 3, b',');
            }
            let suffix = ordinal_suffix(&out[start..]);
            ordinal.into_iter().for_each(|case| write_cased(out, suffix, case));
        }
        Node::Field { key: Key::Name(Name::Offset), is_padded, .. } => {
            let offset = shown.clock()?.1;
            out.push(if offset < 0 { b'-' } else { b'+' });
            write_padded(out, offset.abs() / 60, if is_padded { 2 } else { 0 });
            if offset % 60 != 0 {
                out.push(b':');
                write_padded(out, offset.abs() % 60, 2);
            }
        }
        Node::Field { key: Key::Name(name), case, is_padded, .. } => {
            let month = || Some(shown.clock()?.0.field(Unit::Month)? as usize - 1);
            let day = || Some(DAYS[shown.unit(Unit::DayOfWeek)? as usize - 1]);
            let is_late = shown.time() / MICROS_PER_HOUR % 24 >= 12;
            let abbreviation;
            let (text, width) = match (name, shown) {
                (Name::Month, _) => (MONTHS[month()?], 9),
                (Name::ShortMonth, _) => (&MONTHS[month()?][..3], 0),
                (Name::RomanMonth, _) => (ROMAN_MONTHS[month()?], 4),
                (Name::Day, _) => (day()?, 9),
                (Name::ShortDay, _) => (&day()?[..3], 0),
                (Name::Meridiem(dots), _) => {
                    ([["AM", "PM"], ["A.M.", "P.M."]][usize::from(dots)][usize::from(is_late)], 0)
                }
                (_, Shown::Interval(_)) => return None,
                (Name::Era(dots), _) => {
                    ([["AD", "BC"], ["A.D.", "B.C."]][usize::from(dots)][usize::from(shown.unit(Unit::Year)? < 1)], 0)
                }
                (_, Shown::Timestamp { instant, zone: Some(zone), .. }) => {
                    abbreviation = moment(instant).rule_at_instant(zone).to_string();
                    (abbreviation.as_str(), 0)
                }
                _ => ("", 0),
            };
            write_cased(out, text, case);
            out.extend((text.len()..if is_padded { width } else { 0 }).map(|_| b' '));
        }
    }
    Some(())
}

fn write_padded(out: &mut Vec<u8>, value: i64, width: usize) {
    let mut buffer = itoa::Buffer::new();
    let digits = buffer.format(value.unsigned_abs());
    out.extend(
        (value < 0).then_some(b'-').into_iter().chain((digits.len()..width).map(|_| b'0')).chain(digits.bytes()),
    );
}
