//! The values of options and settings, as Flink writes them.

use std::time::Duration;

use rillway_udfs::text::JavaRegex;

use crate::error::{Code, Error, Result};

pub trait OptionValue: Sized {
    /// What it is written as. It follows "expected" in an error.
    const TAKES: &str;

    fn read(text: &str) -> Option<Self>;

    fn parse(text: &str) -> Result<Self, String> {
        Self::read(text).ok_or_else(|| Self::TAKES.to_owned())
    }
}

pub fn parse_value<T: OptionValue>(key: &str, text: &str) -> Result<T> {
    T::parse(text).map_err(|expected| invalid_value(key, text, &expected))
}

/// Flink reads the names of choices in any letter case.
pub fn parse_choice<T: Clone>(key: &str, text: &str, choices: &[(&str, T)]) -> Result<T> {
    let found = choices.iter().find(|(name, _)| name.eq_ignore_ascii_case(text.trim()));
    found.map(|(_, value)| value.clone()).ok_or_else(|| invalid_value(key, text, &one_of(choices)))
}

pub(super) fn one_of<T>(choices: &[(&str, T)]) -> String {
    let names = Vec::from_iter(choices.iter().map(|(name, _)| format!("'{name}'"))).join(", ");
    if choices.len() > 1 { format!("one of {names}") } else { names }
}

pub fn invalid_value(key: &str, text: &str, expected: &str) -> Error {
    Code::InvalidOption.with(format!("invalid value '{text}' for '{key}'")).hint(format!("expected {expected}"))
}

impl OptionValue for String {
    const TAKES: &str = "any text";

    fn read(text: &str) -> Option<Self> {
        Some(text.to_owned())
    }
}

impl OptionValue for bool {
    const TAKES: &str = "'true' or 'false'";

    fn read(text: &str) -> Option<Self> {
        text.trim().to_ascii_lowercase().parse().ok()
    }
}

impl OptionValue for i64 {
    const TAKES: &str = "a whole number, 0 or more";

    fn read(text: &str) -> Option<Self> {
        text.trim().parse().ok().filter(|number| *number >= 0)
    }
}

/// Flink's lists are separated by semicolons.
impl OptionValue for Vec<String> {
    const TAKES: &str = "one or more names, separated by semicolons";

    fn read(text: &str) -> Option<Self> {
        let items: Vec<_> = text.split(';').map(str::trim).filter(|item| !item.is_empty()).map(String::from).collect();
        Some(items).filter(|items| !items.is_empty())
    }
}

/// A whole number and a unit, as Flink writes it. With no unit it counts milliseconds.
impl OptionValue for Duration {
    const TAKES: &str = "a duration such as '500ms' or '10 s'";

    fn read(text: &str) -> Option<Self> {
        let text = text.trim().to_lowercase();
        let (number, unit) = text.split_at(text.find(|c: char| !c.is_ascii_digit()).unwrap_or(text.len()));
        let unit = match unit.trim() {
            "ns" | "nano" | "nanos" | "nanosecond" | "nanoseconds" => Some(Duration::from_nanos(1)),
            "µs" | "micro" | "micros" | "microsecond" | "microseconds" => Some(Duration::from_micros(1)),
            "" | "ms" | "milli" | "millis" | "millisecond" | "milliseconds" => Some(Duration::from_millis(1)),
            "s" | "sec" | "secs" | "second" | "seconds" => Some(Duration::from_secs(1)),
            "m" | "min" | "minute" | "minutes" => Some(Duration::from_mins(1)),
            "h" | "hour" | "hours" => Some(Duration::from_hours(1)),
            "d" | "day" | "days" => Some(Duration::from_hours(24)),
            _ => None,
        };
        unit?.checked_mul(number.parse().ok()?)
    }
}

/// A regular expression of Java's, which must match a whole name.
#[derive(Debug, Clone)]
pub struct NamePattern {
    pub text: String,
    regex: JavaRegex,
}

impl OptionValue for NamePattern {
    const TAKES: &str = "a regular expression";

    fn read(text: &str) -> Option<Self> {
        let compile = |text: &str| JavaRegex::new(text).ok().flatten();
        // On its own first, since a stray bracket could pair up with those around it.
        let regex = compile(text).and_then(|_| compile(&format!(r"\A(?:{text})\z")));
        regex.map(|regex| NamePattern { text: text.to_owned(), regex })
    }
}

impl NamePattern {
    pub fn matches(&self, name: &str) -> Result<bool> {
        Ok(self.regex.is_found(name)?)
    }
}

/// A number of bytes, written as `256MiB`.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Size(pub usize);

const SIZE_UNITS: [(&str, u32); 5] = [("TiB", 40), ("GiB", 30), ("MiB", 20), ("KiB", 10), ("B", 0)];

impl OptionValue for Size {
    const TAKES: &str = "a size such as '64KiB' or '256MiB'";

    fn read(text: &str) -> Option<Self> {
        let text = text.trim();
        let (number, unit) = text.split_at(text.find(|c: char| !c.is_ascii_digit()).unwrap_or(text.len()));
        let unit = if unit.is_empty() { "B" } else { unit.trim() };
        // Flink's 128MB and 128m are powers of two as well.
        let is_it =
            |name: &str| [name, &name.replace('i', ""), &name[..1]].iter().any(|own| own.eq_ignore_ascii_case(unit));
        let shift = SIZE_UNITS.iter().find(|(name, _)| is_it(name)).map(|(_, shift)| shift);
        let bytes = shift.zip(number.parse::<usize>().ok()).and_then(|(shift, number)| number.checked_mul(1 << shift));
        bytes.map(Size)
    }
}

impl std::fmt::Display for Size {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        let (unit, shift) = SIZE_UNITS.iter().find(|(_, shift)| self.0.trailing_zeros() >= *shift).unwrap_or(&("B", 0));
        write!(f, "{} {unit}", self.0 >> shift)
    }
}
