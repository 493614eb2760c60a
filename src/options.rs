//! Reads a table's `WITH` options, so that none is ever accepted and ignored.

use std::cell::RefCell;
use std::collections::{BTreeMap, BTreeSet};
use std::time::Duration;

use rillway_udfs::text::JavaRegex;

use crate::error::{Code, Error, Result};

pub type OptionMap = BTreeMap<String, String>;

/// Remembers every key that was asked for: those are the known options, and the rest are mistakes.
pub struct Options<'a> {
    given: &'a OptionMap,
    asked: RefCell<BTreeSet<String>>,
    notices: RefCell<Vec<String>>,
}

/// A type that an option or a setting can have.
pub trait OptionValue: Sized {
    /// The value, or a description of what was expected.
    fn parse(text: &str) -> Result<Self, String>;
}

impl<'a> Options<'a> {
    pub fn new(given: &'a OptionMap) -> Self {
        Options { given, asked: RefCell::default(), notices: RefCell::default() }
    }

    pub fn text(&self, key: &str) -> Option<&'a str> {
        self.asked.borrow_mut().insert(key.to_owned());
        self.given.get(key).map(String::as_str)
    }

    pub fn get<T: OptionValue>(&self, key: &str) -> Result<Option<T>> {
        self.text(key).map(|text| parse_value(key, text)).transpose()
    }

    pub fn require<T: OptionValue>(&self, key: &str) -> Result<T> {
        self.get(key)?.ok_or_else(|| self.missing(key))
    }

    /// The error for a required option that is absent, which is often there under a misspelt name.
    pub fn missing(&self, key: &str) -> Error {
        let is_slip = |given: &&String| {
            !self.asked.borrow().contains(*given) && strsim::damerau_levenshtein(&given.to_lowercase(), key) <= 2
        };
        match self.given.keys().find(is_slip) {
            Some(slip) => unknown(slip).hint(format!("did you mean \"{key}\"?")),
            None => Code::MissingOption.with(format!("the option '{key}' is required")),
        }
    }

    pub fn choice<T: Copy>(&self, key: &str, choices: &[(&str, T)]) -> Result<Option<T>> {
        self.text(key).map(|text| parse_choice(key, text, choices)).transpose()
    }

    /// Accepts an option that cannot change a result, and tells the user `why` it does nothing.
    pub fn ignore(&self, key: &str, why: &str) {
        if self.text(key).is_some() {
            self.notice(format!("the option '{key}' has no effect: {why}"));
        }
    }

    pub fn notice(&self, notice: String) {
        self.notices.borrow_mut().push(notice);
    }

    /// The given keys that start with `prefix`.
    pub fn keys_under(&self, prefix: &'a str) -> impl Iterator<Item = &'a str> + use<'a> {
        self.given.keys().map(String::as_str).filter(move |key| key.starts_with(prefix))
    }

    /// Refuses any option that nobody asked for, and returns the notices.
    pub fn finish(self) -> Result<Vec<String>> {
        let asked = self.asked.into_inner();
        match self.given.keys().find(|key| !asked.contains(*key)) {
            Some(key) => Err(unknown(key).suggest(key, asked.iter().map(String::as_str))),
            None => Ok(self.notices.into_inner()),
        }
    }
}

/// Replaces each value that may hold a secret.
pub fn hide_secrets(options: &mut OptionMap) {
    const WORDS: [&str; 7] = ["password", "secret", "token", "jaas", "user-info", "store.key", "apikey"];
    for (key, value) in options {
        let is_telling = |text: &str| WORDS.iter().any(|word| text.to_lowercase().contains(word));
        if is_telling(key) || key.ends_with("url") && (is_telling(value) || value.contains('@')) {
            *value = "******".to_owned();
        }
    }
}

pub fn unknown(key: &str) -> Error {
    Code::InvalidOption.with(format!("unknown option '{key}'"))
}

pub fn parse_value<T: OptionValue>(key: &str, text: &str) -> Result<T> {
    T::parse(text).map_err(|expected| invalid_value(key, text, &expected))
}

/// Flink reads the names of choices in any letter case.
pub fn parse_choice<T: Copy>(key: &str, text: &str, choices: &[(&str, T)]) -> Result<T> {
    let found = choices.iter().find(|(name, _)| name.eq_ignore_ascii_case(text.trim()));
    found.map(|(_, value)| *value).ok_or_else(|| {
        let names: Vec<_> = choices.iter().map(|(name, _)| format!("'{name}'")).collect();
        invalid_value(key, text, &format!("one of {}", names.join(", ")))
    })
}

pub fn invalid_value(key: &str, text: &str, expected: &str) -> Error {
    Code::InvalidOption.with(format!("invalid value '{text}' for '{key}'")).hint(format!("expected {expected}"))
}

impl OptionValue for String {
    fn parse(text: &str) -> Result<Self, String> {
        Ok(text.to_owned())
    }
}

impl OptionValue for bool {
    fn parse(text: &str) -> Result<Self, String> {
        text.trim().to_ascii_lowercase().parse().map_err(|_| "'true' or 'false'".to_owned())
    }
}

impl OptionValue for i64 {
    fn parse(text: &str) -> Result<Self, String> {
        text.trim().parse().ok().filter(|number| *number >= 0).ok_or("a whole number, 0 or more".to_owned())
    }
}

/// Flink's lists are separated by semicolons.
impl OptionValue for Vec<String> {
    fn parse(text: &str) -> Result<Self, String> {
        let items: Vec<_> = text.split(';').map(str::trim).filter(|item| !item.is_empty()).map(String::from).collect();
        if items.is_empty() { Err("one or more names, separated by semicolons".to_owned()) } else { Ok(items) }
    }
}

/// A whole number and a unit, as Flink writes it. With no unit it counts milliseconds.
impl OptionValue for Duration {
    fn parse(text: &str) -> Result<Self, String> {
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
        let duration = unit.zip(number.parse().ok()).and_then(|(unit, number)| unit.checked_mul(number));
        duration.ok_or("a duration such as '500ms' or '10 s'".to_owned())
    }
}

/// A regular expression of Java's, which must match a whole name.
#[derive(Debug, Clone)]
pub struct NamePattern {
    pub text: String,
    regex: JavaRegex,
}

impl OptionValue for NamePattern {
    fn parse(text: &str) -> Result<Self, String> {
        let compile = |text: &str| JavaRegex::new(text).ok().flatten();
        // On its own first, since a stray bracket could pair up with those around it.
        let regex = compile(text).and_then(|_| compile(&format!(r"\A(?:{text})\z")));
        regex.map(|regex| NamePattern { text: text.to_owned(), regex }).ok_or("a regular expression".to_owned())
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
    fn parse(text: &str) -> Result<Self, String> {
        let text = text.trim();
        let (number, unit) = text.split_at(text.find(|c: char| !c.is_ascii_digit()).unwrap_or(text.len()));
        let unit = if unit.is_empty() { "B" } else { unit.trim() };
        // Flink's 128MB and 128m are powers of two as well.
        let is_it =
            |name: &str| [name, &name.replace('i', ""), &name[..1]].iter().any(|own| own.eq_ignore_ascii_case(unit));
        let shift = SIZE_UNITS.iter().find(|(name, _)| is_it(name)).map(|(_, shift)| shift);
        let bytes = shift.zip(number.parse::<usize>().ok()).and_then(|(shift, number)| number.checked_mul(1 << shift));
        bytes.map(Size).ok_or("a size such as '64KiB' or '256MiB'".to_owned())
    }
}

impl std::fmt::Display for Size {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        let (unit, shift) = SIZE_UNITS.iter().find(|(_, shift)| self.0.trailing_zeros() >= *shift).unwrap_or(&("B", 0));
        write!(f, "{} {unit}", self.0 >> shift)
    }
}
