//! Java's patterns for dates and times, with the names and weeks of US English.
//!
//! Flink uses two of Java's classes, whose letters differ a little: `DateTimeFormatter` to write and read a timestamp, and
//! the older `SimpleDateFormat` for everything else. Both compile to the same items.

mod read;
mod read_strictly;
mod write;

use std::sync::Arc;

use chrono::Datelike;

use crate::error::{Fault, FaultKind};

const MONTHS: [&str; 12] = [
    "January",
    "February",
    "March",
    "April",
    "May",
    "June",
    "July",
    "August",
    "September",
    "October",
    "November",
    "December",
];
const WEEKDAYS: [&str; 7] = ["Sunday", "Monday", "Tuesday", "Wednesday", "Thursday", "Friday", "Saturday"];
const HALVES: [&str; 2] = ["AM", "PM"];

#[derive(Debug, Clone)]
pub(crate) struct TimePattern {
    items: Arc<[Item]>,
    /// The first of the hundred years that a year of two digits is read into.
    century: i64,
}

#[derive(Debug, Clone, Copy)]
enum Item {
    /// One byte of literal text.
    Byte(u8),
    /// With at least this many digits.
    Number(Field, usize),
    /// A number that has a plus if it is longer than this.
    Year(Field, usize),
    LastTwoDigits(Field),
    /// The first digits of the fraction of a second.
    Fraction(usize),
    /// The name for the field's value, where the first is for 1, cut to this length.
    Name(Field, &'static [&'static str], usize),
    /// `+0100`
    Offset,
    /// `Z` for no offset, and otherwise by this count `+01`, `+0100` or `+01:00`.
    IsoOffset(usize),
    ZoneName,
    /// Each section that is open may be left out of a text.
    Open,
    Close,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
enum Field {
    Era,
    Year,
    YearOfEra,
    YearOfWeek,
    Quarter,
    Month,
    WeekOfYear,
    WeekOfMonth,
    DayOfYear,
    Day,
    /// Which of the month's Mondays, say, this is.
    WeekdayInMonth,
    WeekdayFromSunday,
    WeekdayFromMonday,
    HalfOfDay,
    Hour0To23,
    Hour1To24,
    Hour0To11,
    Hour1To12,
    Minute,
    Second,
    Milli,
    Nano,
    MilliOfDay,
    NanoOfDay,
}

impl Field {
    const COUNT: usize = Field::NanoOfDay as usize + 1;
}

const WHOLE: usize = usize::MAX;
const MAX_SECTIONS: usize = 32;

impl TimePattern {
    /// A pattern of `DateTimeFormatter`, for writing.
    pub fn modern(pattern: &str) -> Result<Self, Fault> {
        Self::compile(pattern, true, modern_item)
    }

    /// A pattern of `SimpleDateFormat`, for writing.
    pub fn legacy(pattern: &str) -> Result<Self, Fault> {
        Self::compile(pattern, false, legacy_item)
    }

    /// A pattern of `SimpleDateFormat`, for reading.
    pub fn for_reading(pattern: &str) -> Result<Self, Fault> {
        let compiled = Self::compile(pattern, false, |letter, count| match letter {
            b'W' | b'F' => Err(FaultKind::Unsupported),
            _ => legacy_item(letter, count),
        })?;
        Ok(TimePattern { century: i64::from(chrono::Utc::now().year()) - 80, ..compiled })
    }

    /// A pattern of `DateTimeFormatter`, for reading.
    pub fn for_reading_strictly(pattern: &str) -> Result<Self, Fault> {
        Self::compile(pattern, true, |letter, count| match (letter, count) {
            (b'X' | b'x', ..=3) => Ok(Item::IsoOffset(count)),
            (b'Z', ..=3) => Ok(Item::Offset),
            (b'X' | b'x' | b'Z', 5) => Ok(Item::IsoOffset(3)),
            (b'z', ..=3) | (b'V', 2) => Ok(Item::ZoneName),
            (b'G' | b'Q' | b'q' | b'w' | b'W' | b'e' | b'c' | b'N' | b'A', _) => Err(FaultKind::Unsupported),
            _ => modern_item(letter, count),
        })
    }

    fn compile(pattern: &str, is_modern: bool, item: fn(u8, usize) -> Result<Item, FaultKind>) -> Result<Self, Fault> {
        let invalid =
            |problem: &str| FaultKind::InvalidValue.with(format!("the time pattern '{pattern}' has {problem}"));
        let (mut items, mut rest, mut is_quoted, mut sections) = (Vec::new(), pattern.as_bytes(), false, 0);
        while let [byte, after @ ..] = rest {
            let mut count = 1;
            match *byte {
                b'\'' if after.first() == Some(byte) => {
                    items.push(Item::Byte(b'\''));
                    count = 2;
                }
                b'\'' => is_quoted = !is_quoted,
                _ if is_quoted => items.push(Item::Byte(*byte)),
                letter if letter.is_ascii_alphabetic() => {
                    count = rest.iter().take_while(|next| **next == letter).count();
                    items.push(item(letter, count).map_err(|kind| {
                        let letters = String::from_utf8_lossy(&rest[..count]);
                        let fault = match kind {
                            FaultKind::Unsupported => {
                                kind.with(format!("{letters} in the time pattern '{pattern}' is not supported"))
                            }
                            _ => invalid(&format!("the unknown field {letters}")),
                        };
                        fault.hint("put literal letters in quotes, as in 'yyyy-MM-dd''T''HH:mm'")
                    })?);
                }
                b'[' if is_modern && sections == MAX_SECTIONS => {
                    return Err(invalid("too many sections within each other"));
                }
                b'[' if is_modern => {
                    items.push(Item::Open);
                    sections += 1;
                }
                b']' if is_modern && sections > 0 => {
                    items.push(Item::Close);
                    sections -= 1;
                }
                b']' | b'{' | b'}' | b'#' if is_modern => {
                    return Err(invalid(&format!("the reserved character {}", char::from(*byte))));
                }
                _ => items.push(Item::Byte(*byte)),
            }
            rest = &rest[count..];
        }
        if is_quoted {
            Err(invalid("a quote that is not closed"))
        } else {
            Ok(TimePattern { items: items.into(), century: 0 })
        }
    }
}

/// The letters that are a number in both classes.
fn number_field(letter: u8) -> Option<Field> {
    Some(match letter {
        b'y' => Field::YearOfEra,
        b'Y' => Field::YearOfWeek,
        b'M' | b'L' => Field::Month,
        b'w' => Field::WeekOfYear,
        b'W' => Field::WeekOfMonth,
        b'D' => Field::DayOfYear,
        b'd' => Field::Day,
        b'H' => Field::Hour0To23,
        b'k' => Field::Hour1To24,
        b'K' => Field::Hour0To11,
        b'h' => Field::Hour1To12,
        b'm' => Field::Minute,
        b's' => Field::Second,
        _ => return None,
    })
}

fn modern_item(letter: u8, count: usize) -> Result<Item, FaultKind> {
    let name = |field, names| Item::Name(field, names, [3, WHOLE, 1][count.clamp(3, 5) - 3]);
    let year = |field| match count {
        2 => Item::LastTwoDigits(field),
        ..4 => Item::Number(field, count),
        _ => Item::Year(field, count),
    };
    Ok(match (letter, count) {
        (b'G', ..=3) => name(Field::Era, &["BC", "AD"]),
        (b'G', ..=5) => name(Field::Era, &["Before Christ", "Anno Domini"]),
        (b'u', ..=19) => year(Field::Year),
        (b'y', ..=19) => year(Field::YearOfEra),
        (b'Y', ..=19) => year(Field::YearOfWeek),
        (b'Q' | b'q', ..=2) => Item::Number(Field::Quarter, count),
        (b'Q' | b'q', 3) => name(Field::Quarter, &["Q1", "Q2", "Q3", "Q4"]),
        (b'Q' | b'q', ..=5) => name(Field::Quarter, &["1st quarter", "2nd quarter", "3rd quarter", "4th quarter"]),
        (b'M' | b'L', 3..=5) => name(Field::Month, &MONTHS),
        (b'e', ..=2) | (b'c', 1) => Item::Number(Field::WeekdayFromSunday, count),
        (b'E', ..=5) | (b'e' | b'c', 3..=5) => name(Field::WeekdayFromSunday, &WEEKDAYS),
        (b'a', 1) => name(Field::HalfOfDay, &HALVES),
        (b'S', ..=9) => Item::Fraction(count),
        (b'n', ..=19) => Item::Number(Field::Nano, count),
        (b'N', ..=19) => Item::Number(Field::NanoOfDay, count),
        (b'A', ..=19) => Item::Number(Field::MilliOfDay, count),
        // Flink cannot write a zone either. What F means depends on the version of Java.
        (b'V' | b'v' | b'z' | b'O' | b'X' | b'x' | b'Z' | b'F' | b'B' | b'g' | b'p', _) => {
            return Err(FaultKind::Unsupported);
        }
        (b'W', 2) => return Err(FaultKind::InvalidValue),
        (b'D', 3) | (_, ..=2) => Item::Number(number_field(letter).ok_or(FaultKind::InvalidValue)?, count),
        _ => return Err(FaultKind::InvalidValue),
    })
}

fn legacy_item(letter: u8, count: usize) -> Result<Item, FaultKind> {
    let name = |field, names| Item::Name(field, names, if count < 4 { 3 } else { WHOLE });
    Ok(match (letter, count) {
        (b'G', _) => name(Field::Era, &["BC", "AD"]),
        (b'y', 2) => Item::LastTwoDigits(Field::YearOfEra),
        (b'Y', 2) => Item::LastTwoDigits(Field::YearOfWeek),
        (b'M' | b'L', 3..) => name(Field::Month, &MONTHS),
        (b'F', _) => Item::Number(Field::WeekdayInMonth, count),
        (b'E', _) => name(Field::WeekdayFromSunday, &WEEKDAYS),
        (b'u', _) => Item::Number(Field::WeekdayFromMonday, count),
        (b'a', _) => name(Field::HalfOfDay, &HALVES),
        (b'S', _) => Item::Number(Field::Milli, count),
        (b'z', ..=3) => Item::ZoneName,
        (b'z', _) => return Err(FaultKind::Unsupported),
        (b'Z', _) => Item::Offset,
        (b'X', ..=3) => Item::IsoOffset(count),
        _ => Item::Number(number_field(letter).ok_or(FaultKind::InvalidValue)?, count),
    })
}
