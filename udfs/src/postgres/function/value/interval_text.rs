//! Reads an interval: `1 day 2 hours ago`, `5m`, `1-2 3 04:05:06`, `P1DT2H` or `P0001-02-03T04:05:06`.

use arrow::datatypes::IntervalMonthDayNano;

use super::field::Field;
use super::interval::{
    DAYS_PER_MONTH, Interval, MICROS_PER_DAY, MICROS_PER_HOUR, MICROS_PER_MINUTE, MICROS_PER_SECOND,
};
use crate::error::{Fault, FaultKind};
use crate::value::{Length, Unit};

const YEAR: Interval = Interval::months(12);
const MONTH: Interval = Interval::months(1);
const WEEK: Interval = Interval::days(7);
const DAY: Interval = Interval::days(1);
const HOUR: Interval = Interval::micros(MICROS_PER_HOUR);
const MINUTE: Interval = Interval::micros(MICROS_PER_MINUTE);
const SECOND: Interval = Interval::micros(MICROS_PER_SECOND);

/// How long the unit of this name is.
fn unit_named(name: &str) -> Option<Interval> {
    let Some(Field::Unit(unit)) = Field::named(name).filter(|field| *field != Field::Unit(Unit::Quarter)) else {
        return None;
    };
    Some(match unit.length()? {
        Length::Months(months) => Interval::months(months),
        Length::Days(days) => Interval::days(days),
        Length::Nanos(nanos) => Interval::micros(nanos / 1000),
    })
}

enum Refusal {
    Syntax,
    Range,
}

pub fn parse_interval(text: &str) -> Result<IntervalMonthDayNano, Fault> {
    let mut sum = Sum::default();
    let read = match text.strip_prefix('P') {
        Some(fields) => sum.read_iso(fields),
        None => sum.read_words(text),
    };
    read.and_then(|()| sum.total.held().ok_or(Refusal::Range)).map_err(|refusal| match refusal {
        Refusal::Syntax => FaultKind::InvalidMoment.with(format!("invalid input syntax for type interval: \"{text}\"")),
        Refusal::Range => FaultKind::IntervalOverflow.with(format!("interval field value out of range: \"{text}\"")),
    })
}

#[derive(Default)]
struct Sum {
    total: Interval,
    /// No unit may come twice.
    seen: Vec<Interval>,
}

impl Sum {
    fn read_words(&mut self, text: &str) -> Result<(), Refusal> {
        let (mut rest, mut is_ago) = (skip_blanks(text), false);
        while !rest.is_empty() {
            let (is_negative, unsigned) = split_sign(rest);
            let (number, after) = split_while(unsigned.trim_ascii_start(), |c| c.is_ascii_digit() || ".:-".contains(c));
            let (word, after_word) = split_while(skip_blanks(after), |c| c.is_ascii_alphabetic());
            let sign = if is_negative { -1 } else { 1 };
            rest = after;
            if number.is_empty() && word.eq_ignore_ascii_case("ago") {
                (is_ago, rest) = (true, after_word);
            } else if number.contains(':') {
                self.add_time(sign, number)?;
            } else if let Some((years, months)) = number.split_once('-') {
                self.add_fields(sign, &[(years, YEAR, i64::MAX), (months, MONTH, 11)])?;
            } else if let Some(unit) = unit_named(word) {
                self.add(sign, number, unit)?;
                rest = after_word;
            } else {
                // A bare number is of seconds at the end, and otherwise of days, which a time must follow.
                let next = split_while(skip_blanks(after), |c| !c.is_ascii_whitespace()).0;
                let unit = if next.contains(|c: char| c.is_ascii_digit()) { DAY } else { SECOND };
                let is_followed = next.contains(':') || after.contains(['h', 'H']);
                self.add(sign, if unit == SECOND || is_followed { number } else { "" }, unit)?;
            }
            rest = skip_blanks(rest);
        }
        if is_ago {
            self.total = Interval::default().plus(-1, self.total).ok_or(Refusal::Range)?;
        }
        if self.seen.is_empty() { Err(Refusal::Syntax) } else { Ok(()) }
    }

    fn add_time(&mut self, sign: i64, time: &str) -> Result<(), Refusal> {
        let [hours, minutes, seconds] = match time.splitn(4, ':').collect::<Vec<_>>()[..] {
            [minutes, seconds] if seconds.contains('.') => ["0", minutes, seconds],
            [hours, minutes] => [hours, minutes, "0"],
            [hours, minutes, seconds] => [hours, minutes, seconds],
            _ => return Err(Refusal::Syntax),
        };
        self.add_fields(sign, &[(hours, HOUR, i64::MAX), (minutes, MINUTE, 59), (seconds, SECOND, 60)])
    }

    /// Each field is a number, its unit and its largest value.
    fn add_fields(&mut self, sign: i64, fields: &[(&str, Interval, i64)]) -> Result<(), Refusal> {
        fields.iter().try_for_each(|&(number, unit, largest)| match split_number(number)? {
            _ if number.contains('.') && unit != SECOND => Err(Refusal::Syntax),
            (whole, _) if whole > largest => Err(Refusal::Range),
            _ => self.add(sign, number, unit),
        })
    }

    fn read_iso(&mut self, text: &str) -> Result<(), Refusal> {
        let (date, time) = text.split_once('T').unwrap_or((text, ""));
        self.read_iso_part(date, '-', &[('Y', YEAR), ('M', MONTH), ('D', DAY), ('W', WEEK)])?;
        self.read_iso_part(time, ':', &[('H', HOUR), ('M', MINUTE), ('S', SECOND)])?;
        if text.is_empty() { Err(Refusal::Syntax) } else { Ok(()) }
    }

    /// Numbers that each have a letter, or that stand between separators.
    fn read_iso_part(&mut self, text: &str, separator: char, units: &[(char, Interval)]) -> Result<(), Refusal> {
        if text.ends_with(|c: char| c.is_ascii_digit()) {
            return text.splitn(3, separator).zip(units).try_for_each(|(number, unit)| self.add(1, number, unit.1));
        }
        text.split_inclusive(|c: char| c.is_ascii_alphabetic()).try_for_each(|field| {
            let (is_negative, field) = split_sign(field);
            let found = units.iter().find_map(|(letter, unit)| Some((field.strip_suffix(*letter)?, *unit)));
            let (number, unit) = found.ok_or(Refusal::Syntax)?;
            self.add(if is_negative { -1 } else { 1 }, number, unit)
        })
    }

    /// A fraction of a year is rounded to months. One of any other unit goes to the smaller ones.
    fn add(&mut self, sign: i64, number: &str, unit: Interval) -> Result<(), Refusal> {
        let (whole, fraction) = split_number(number)?;
        if self.seen.contains(&unit) {
            return Err(Refusal::Syntax);
        }
        self.seen.push(unit);
        let rest = if unit.months > 1 {
            Interval::months((fraction * unit.months as f64).round_ties_even() as i64)
        } else {
            let days = fraction * (unit.months * DAYS_PER_MONTH + unit.days) as f64;
            let micros = days.fract() * MICROS_PER_DAY as f64 + fraction * unit.micros as f64;
            Interval { months: 0, days: days as i64, micros: (micros - 0.5).ceil() as i64 }
        };
        self.total = rest.plus(whole, unit).and_then(|amount| self.total.plus(sign, amount)).ok_or(Refusal::Range)?;
        Ok(())
    }
}

fn split_number(number: &str) -> Result<(i64, f64), Refusal> {
    let (whole, fraction) = number.split_once('.').unwrap_or((number, ""));
    if whole.len() + fraction.len() == 0 || !whole.bytes().chain(fraction.bytes()).all(|byte| byte.is_ascii_digit()) {
        return Err(Refusal::Syntax);
    }
    let whole = if whole.is_empty() { 0 } else { whole.parse().map_err(|_| Refusal::Range)? };
    Ok((whole, format!("0.{fraction}").parse().unwrap_or_default()))
}

fn split_sign(text: &str) -> (bool, &str) {
    (text.starts_with('-'), text.strip_prefix(['+', '-']).unwrap_or(text))
}

fn split_while(text: &str, belongs: impl Fn(char) -> bool) -> (&str, &str) {
    text.split_at(text.find(|c| !belongs(c)).unwrap_or(text.len()))
}

fn skip_blanks(text: &str) -> &str {
    text.trim_start_matches(|c: char| c.is_ascii_whitespace() || c == '@' || c == ',')
}
