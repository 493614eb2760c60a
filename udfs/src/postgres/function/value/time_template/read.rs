//! Reads a timestamp by a template, as loosely as PostgreSQL does.

use super::super::field::JULIAN_1970;
use super::super::interval::{MICROS_PER_DAY, MICROS_PER_MINUTE, MICROS_PER_SECOND};
use super::super::timestamp::{checked, date};
use super::{DAYS, Key, MONTHS, Name, Node, Number, ROMAN_MONTHS, TimeTemplate};
use crate::error::{Fault, FaultKind};
use crate::text::{POWERS_OF_TEN, days_since_sunday};

/// What the text has said so far.
#[derive(Default)]
struct Fields {
    /// By [`Number`].
    numbers: [Option<i64>; Number::OffsetMinute as usize + 1],
    is_late: Option<bool>,
    is_before_era: bool,
    is_west: bool,
}

impl TimeTemplate {
    /// What clocks show, and their offset if the text has one, in microseconds. The text may end early or go on.
    pub fn read(&self, text: &str) -> Result<(i64, Option<i64>), Fault> {
        let (mut fields, mut rest) = (Fields::default(), text);
        // Spaces that were skipped stand in for plain characters of the template.
        let mut skipped = 0;
        for (position, node) in self.0.iter().enumerate() {
            if position == 0 || matches!(node, Node::Field { .. }) {
                skipped += skip_spaces(&mut rest);
            }
            let Some(next) = rest.chars().next() else { break };
            match *node {
                Node::Plain(plain) if !is_separator(plain) && skipped > 0 => skipped -= 1,
                Node::Plain(plain) if is_separator(plain) && !is_separator(next) => skipped -= 1,
                Node::Plain(_) => rest = &rest[next.len_utf8()..],
                Node::Field { key, is_padded, ordinal, .. } => {
                    let touches_digit = match self.0.get(position + 1) {
                        Some(Node::Field { key, .. }) => matches!(key, Key::Number(..)),
                        Some(Node::Plain(plain)) => plain.is_ascii_digit(),
                        None => false,
                    };
                    // A separator of the template may have taken the offset's sign.
                    fields.is_west |= key == Key::Number(Number::OffsetHour, 2)
                        && skipped > 0
                        && text[..text.len() - rest.len()].ends_with('-')
                        && !rest.starts_with(['+', '-']);
                    fields.read(&mut rest, key, is_padded && touches_digit && ordinal.is_none())?;
                    if ordinal.is_some() {
                        rest = rest.get(2..).unwrap_or_default();
                    }
                    skipped = skip_spaces(&mut rest);
                }
            }
        }
        let out_of_range = || FaultKind::MomentOverflow.with(format!("date/time field value out of range: \"{text}\""));
        let time = fields.time()?;
        let shown = fields.days().and_then(|days| days.checked_mul(MICROS_PER_DAY)?.checked_add(time?));
        let offset = fields.get(Number::OffsetHour).or(fields.get(Number::OffsetMinute).and(Some(0))).map(|hours| {
            let minutes =
                (hours * 60 + fields.get(Number::OffsetMinute).unwrap_or(0)) * if fields.is_west { -1 } else { 1 };
            if minutes.abs() < 16 * 60 { Ok(minutes * MICROS_PER_MINUTE) } else { Err(out_of_range()) }
        });
        Ok((shown.ok_or_else(out_of_range)?, offset.transpose()?))
    }
}

fn is_separator(character: char) -> bool {
    character.is_ascii_whitespace() || character.is_ascii_punctuation()
}

fn skip_spaces(rest: &mut &str) -> i64 {
    let before = std::mem::replace(rest, rest.trim_ascii_start());
    (before.len() - rest.len()) as i64
}

fn invalid(rest: &str, what: impl std::fmt::Debug) -> Fault {
    let (value, what): (String, _) = (rest.chars().take(12).collect(), format!("{what:?}").to_lowercase());
    FaultKind::InvalidMoment.with(format!("invalid value \"{value}\" for the template's {what}"))
}

impl Fields {
    fn get(&self, number: Number) -> Option<i64> {
        self.numbers[number as usize]
    }

    fn set(&mut self, number: Number, value: i64) -> Result<(), Fault> {
        match self.numbers[number as usize].replace(value) {
            Some(before) if before != value && before != 0 => {
                Err(FaultKind::InvalidMoment.with("the text has conflicting values for one field of the template"))
            }
            _ => Ok(()),
        }
    }

    /// A number that `is_fixed` has exactly the digits of its key.
    fn read(&mut self, rest: &mut &str, key: Key, is_fixed: bool) -> Result<(), Fault> {
        let (number, width) = match key {
            Key::Number(number, width) => (number, width),
            Key::Name(name) => return self.read_name(rest, name),
        };
        if number == Number::OffsetHour {
            self.is_west |= rest.starts_with('-');
            *rest = rest.strip_prefix(['+', '-']).unwrap_or(rest);
        }
        let is_digit = |byte: &u8| byte.is_ascii_digit() || (number == Number::GroupedYear && *byte == b',');
        let count = rest.bytes().take(if is_fixed { width } else { usize::MAX }).take_while(is_digit).count();
        if count == 0 || (is_fixed && count < width) {
            return Err(invalid(rest, number));
        }
        let (digits, after) = rest.split_at(count);
        let value = digits
            .bytes()
            .filter(u8::is_ascii_digit)
            .try_fold(0_i32, |value, digit| value.checked_mul(10)?.checked_add((digit - b'0').into()));
        let value = value.ok_or_else(|| FaultKind::MomentOverflow.with(format!("the value {digits} is out of range")));
        let value = i64::from(value?);
        *rest = after;
        match number {
            // A short year is the one nearest to 2020.
            Number::Year | Number::IsoYear if width < 4 && count < 4 => {
                let base = [(70, 2000), (100, 1900), (520, 2000)].into_iter().find(|&(limit, _)| value < limit);
                self.set(number, value + base.map_or(1000, |(_, base)| base))
            }
            Number::GroupedYear => self.set(Number::Year, value),
            Number::Fraction => self.set(number, value * POWERS_OF_TEN[6 - count.min(width)] as i64),
            _ => self.set(number, value),
        }
    }

    fn read_name(&mut self, rest: &mut &str, name: Name) -> Result<(), Fault> {
        let (choices, length): (&[&str], _) = match name {
            Name::Month => (&MONTHS, usize::MAX),
            Name::ShortMonth => (&MONTHS, 3),
            Name::RomanMonth => (&ROMAN_MONTHS, usize::MAX),
            Name::Day => (&DAYS, usize::MAX),
            Name::ShortDay => (&DAYS, 3),
            Name::Meridiem(dots) => (if dots { &["A.M.", "P.M."] } else { &["AM", "PM"] }, usize::MAX),
            Name::Era(dots) => (if dots { &["A.D.", "B.C."] } else { &["AD", "BC"] }, usize::MAX),
            Name::Zone | Name::Offset => {
                let fault =
                    FaultKind::Unsupported.with("the formatting fields TZ and OF are only supported in to_char");
                return Err(fault.hint("use TZH:TZM"));
            }
        };
        let choices = choices.iter().map(|choice| &choice[..length.min(choice.len())]).enumerate();
        let found = choices
            .filter(|(_, choice)| rest.get(..choice.len()).is_some_and(|start| start.eq_ignore_ascii_case(choice)));
        let (index, choice) = found.max_by_key(|(_, choice)| choice.len()).ok_or_else(|| invalid(rest, name))?;
        *rest = &rest[choice.len()..];
        match name {
            Name::Meridiem(_) => self.is_late = Some(index == 1),
            Name::Era(_) => self.is_before_era = index == 1,
            Name::Day | Name::ShortDay => self.set(Number::DayOfWeek, index as i64 + 1)?,
            _ => self.set(Number::Month, index as i64 + 1)?,
        }
        Ok(())
    }

    /// Microseconds since midnight, or `None` if a field is out of range.
    fn time(&self) -> Result<Option<i64>, Fault> {
        let [minute, second, of_day, fraction] =
            [Number::Minute, Number::Second, Number::SecondOfDay, Number::Fraction]
                .map(|field| self.get(field).unwrap_or(0));
        let hour = match (self.get(Number::Hour12), self.get(Number::Hour), self.is_late) {
            (None, hour, None) => hour.unwrap_or(0),
            (Some(hour @ 1..=12), ..) | (None, Some(hour @ 1..=12), _) => {
                hour % 12 + if self.is_late == Some(true) { 12 } else { 0 }
            }
            (hour, other, _) => {
                let message = format!("hour \"{}\" is invalid for the 12-hour clock", hour.or(other).unwrap_or(0));
                return Err(FaultKind::InvalidMoment.with(message).hint("use HH24, or give an hour between 1 and 12"));
            }
        };
        let seconds = Some((hour * 60 + minute) * 60 + second).filter(|&seconds| seconds > 0).unwrap_or(of_day);
        let is_valid = seconds < 86_400 && minute < 60 && second < 60 && fraction < MICROS_PER_SECOND;
        Ok(is_valid.then(|| seconds * MICROS_PER_SECOND + fraction))
    }

    /// Days since 1970, or `None` if there is no such date. A field that is 0 counts as missing.
    fn days(&self) -> Option<i64> {
        let get = |number| self.get(number).filter(|&value| value != 0);
        let of_century = get(Number::Century).map(|century| (century - 1) * 100 + 1);
        let year = get(Number::Year).or(get(Number::IsoYear)).or(of_century).unwrap_or(0);
        let year = if self.is_before_era && year > 0 { 1 - year } else { year };
        let first_monday = || date(year, 1, 4).map(|fourth| fourth - days_since_sunday(fourth - 1));
        let after_weeks = |week: i64| (week - 1) * 7 + 1;
        if let Some(julian) = get(Number::Julian) {
            return Some(julian - JULIAN_1970).filter(|&days| checked(days.saturating_mul(MICROS_PER_DAY)).is_some());
        }
        if let Some(week) = get(Number::IsoWeek) {
            let weekday = get(Number::IsoDayOfWeek).or(get(Number::DayOfWeek).map(|day| (day + 5) % 7 + 1));
            return Some(first_monday()? + after_weeks(week) + weekday.unwrap_or(1) - 2);
        }
        if let Some(day) = get(Number::IsoDayOfYear) {
            return Some(first_monday()? + day - 1);
        }
        let day = get(Number::Day).or(get(Number::WeekOfMonth).map(after_weeks));
        match get(Number::DayOfYear).or(get(Number::Week).map(after_weeks)) {
            Some(of_year) if day.is_none() => {
                Some(date(year, 1, 1)? + of_year - 1).filter(|&days| Some(days) <= date(year, 12, 31))
            }
            _ => date(year, get(Number::Month).unwrap_or(1), day.unwrap_or(1)),
        }
    }
}
