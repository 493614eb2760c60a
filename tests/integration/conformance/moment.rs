//! Times and timestamps, whether Flink or Postgres spelled them.

use chrono::{Datelike, NaiveDate, NaiveTime, TimeDelta};

#[derive(Clone, Copy, PartialEq)]
pub struct Moment {
    since_origin: TimeDelta,
    has_zone: bool,
}

impl Moment {
    /// Reads `[YYYY-MM-DD(T| )]HH:MM[:SS[.F]][Z|±HH[[:]MM]]`.
    pub fn parse(text: &str) -> Option<Self> {
        let (days, clock) = match text.split_once(['T', ' ']) {
            Some((date, clock)) if shape(date) == "0000-00-00" => {
                (date.parse::<NaiveDate>().ok()?.num_days_from_ce(), clock)
            }
            _ => (0, text),
        };
        let (time, zone) = clock.split_at(clock.find(['Z', '+', '-']).unwrap_or(clock.len()));
        let since_origin = TimeDelta::days(days.into()) + since_midnight(time)? - offset(zone)?;
        Some(Self { since_origin, has_zone: !zone.is_empty() })
    }

    /// All that a Postgres timestamp holds.
    pub fn cut_to_microseconds(self) -> Self {
        let excess = TimeDelta::nanoseconds((self.since_origin.subsec_nanos() % 1000).into());
        Self { since_origin: self.since_origin - excess, ..self }
    }
}

/// `text` with a zero for each digit. chrono alone would accept missing digits and stray spaces.
fn shape(text: &str) -> String {
    text.replace(|character: char| character.is_ascii_digit(), "0")
}

fn since_midnight(time: &str) -> Option<TimeDelta> {
    let shape = shape(time);
    let well_formed = shape == "00:00" || shape == "00:00:00" || shape.trim_end_matches('0') == "00:00:00.";
    time.parse::<NaiveTime>().ok().filter(|_| well_formed).map(|time| time - NaiveTime::MIN)
}

fn offset(zone: &str) -> Option<TimeDelta> {
    let hours_and_minutes = match shape(zone).as_str() {
        "" | "Z" => 0,
        "+00" | "-00" => zone.parse::<i64>().ok()? * 100,
        "+0000" | "-0000" | "+00:00" | "-00:00" => zone.replace(':', "").parse().ok()?,
        _ => return None,
    };
    Some(TimeDelta::minutes(hours_and_minutes / 100 * 60 + hours_and_minutes % 100))
}
