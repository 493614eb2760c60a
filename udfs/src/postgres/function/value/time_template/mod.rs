//! The templates of `to_char`, `to_date` and `to_timestamp`, such as `YYYY-MM-DD HH24:MI:SS`.

mod read;
mod write;

pub use write::Shown;

use crate::error::Fault;

#[rustfmt::skip]
const MONTHS: [&str; 12] = [
    "January", "February", "March", "April", "May", "June", "July", "August", "September", "October", "November",
    "December",
];
const ROMAN_MONTHS: [&str; 12] = ["I", "II", "III", "IV", "V", "VI", "VII", "VIII", "IX", "X", "XI", "XII"];
const DAYS: [&str; 7] = ["Sunday", "Monday", "Tuesday", "Wednesday", "Thursday", "Friday", "Saturday"];

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
enum Number {
    Century,
    Year,
    /// With a comma after the thousands.
    GroupedYear,
    IsoYear,
    Quarter,
    Month,
    Week,
    IsoWeek,
    WeekOfMonth,
    Day,
    DayOfYear,
    IsoDayOfYear,
    DayOfWeek,
    IsoDayOfWeek,
    Julian,
    Hour,
    Hour12,
    Minute,
    Second,
    SecondOfDay,
    Fraction,
    OffsetHour,
    OffsetMinute,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
enum Name {
    Month,
    ShortMonth,
    RomanMonth,
    Day,
    ShortDay,
    /// With dots, or without.
    Meridiem(bool),
    Era(bool),
    Zone,
    Offset,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
enum Key {
    /// With this many digits.
    Number(Number, usize),
    Name(Name),
}

/// Each comes before those that it starts with.
const KEYS: [(&str, Key); 53] = {
    use Number::*;
    [
        ("A.D.", Key::Name(Name::Era(true))),
        ("B.C.", Key::Name(Name::Era(true))),
        ("AD", Key::Name(Name::Era(false))),
        ("BC", Key::Name(Name::Era(false))),
        ("A.M.", Key::Name(Name::Meridiem(true))),
        ("P.M.", Key::Name(Name::Meridiem(true))),
        ("AM", Key::Name(Name::Meridiem(false))),
        ("PM", Key::Name(Name::Meridiem(false))),
        ("CC", Key::Number(Century, 2)),
        ("DAY", Key::Name(Name::Day)),
        ("DY", Key::Name(Name::ShortDay)),
        ("DDD", Key::Number(DayOfYear, 3)),
        ("DD", Key::Number(Day, 2)),
        ("D", Key::Number(DayOfWeek, 1)),
        ("FF1", Key::Number(Fraction, 1)),
        ("FF2", Key::Number(Fraction, 2)),
        ("FF3", Key::Number(Fraction, 3)),
        ("FF4", Key::Number(Fraction, 4)),
        ("FF5", Key::Number(Fraction, 5)),
        ("FF6", Key::Number(Fraction, 6)),
        ("HH24", Key::Number(Hour, 2)),
        ("HH12", Key::Number(Hour12, 2)),
        ("HH", Key::Number(Hour12, 2)),
        ("IDDD", Key::Number(IsoDayOfYear, 3)),
        ("ID", Key::Number(IsoDayOfWeek, 1)),
        ("IW", Key::Number(IsoWeek, 2)),
        ("IYYY", Key::Number(IsoYear, 4)),
        ("IYY", Key::Number(IsoYear, 3)),
        ("IY", Key::Number(IsoYear, 2)),
        ("I", Key::Number(IsoYear, 1)),
        ("J", Key::Number(Julian, 1)),
        ("MI", Key::Number(Minute, 2)),
        ("MM", Key::Number(Month, 2)),
        ("MONTH", Key::Name(Name::Month)),
        ("MON", Key::Name(Name::ShortMonth)),
        ("MS", Key::Number(Fraction, 3)),
        ("OF", Key::Name(Name::Offset)),
        ("Q", Key::Number(Quarter, 1)),
        ("RM", Key::Name(Name::RomanMonth)),
        ("SSSSS", Key::Number(SecondOfDay, 1)),
        ("SSSS", Key::Number(SecondOfDay, 1)),
        ("SS", Key::Number(Second, 2)),
        ("TZH", Key::Number(OffsetHour, 2)),
        ("TZM", Key::Number(OffsetMinute, 2)),
        ("TZ", Key::Name(Name::Zone)),
        ("US", Key::Number(Fraction, 6)),
        ("WW", Key::Number(Week, 2)),
        ("W", Key::Number(WeekOfMonth, 1)),
        ("Y,YYY", Key::Number(GroupedYear, 4)),
        ("YYYY", Key::Number(Year, 4)),
        ("YYY", Key::Number(Year, 3)),
        ("YY", Key::Number(Year, 2)),
        ("Y", Key::Number(Year, 1)),
    ]
};

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(super) enum Case {
    Upper,
    Lower,
    Capitalised,
}

#[derive(Debug, Clone, Copy)]
enum Node {
    Plain(char),
    Field { key: Key, case: Case, is_padded: bool, ordinal: Option<Case> },
}

#[derive(Debug, Clone)]
pub struct TimeTemplate(Vec<Node>);

impl TimeTemplate {
    pub fn new(mut rest: &str) -> Result<Self, Fault> {
        let mut nodes = Vec::new();
        while !rest.is_empty() {
            // `FX` asks for strict reading, which is not built, and changes no text that it would accept.
            take(&mut rest, "FX");
            let is_unpadded = take(&mut rest, "FM").is_some();
            let is_translated = !is_unpadded && take(&mut rest, "TM").is_some();
            match KEYS.iter().find_map(|&(word, key)| Some((key, take(&mut rest, word)?))) {
                Some((key, case)) => {
                    let is_padded = !(is_unpadded || (is_translated && matches!(key, Key::Name(_))));
                    nodes.push(Node::Field { key, case, is_padded, ordinal: take(&mut rest, "TH") });
                }
                None => nodes.extend(take_plain(&mut rest).chars().map(Node::Plain)),
            }
        }
        Ok(TimeTemplate(nodes))
    }
}

/// Takes an upper-case `word` in either case. The names of days and months may also be capitalised.
pub(super) fn take(rest: &mut &str, word: &str) -> Option<Case> {
    let (found, after) = rest.split_at_checked(word.len()).filter(|(found, _)| found.eq_ignore_ascii_case(word))?;
    let case = match found {
        _ if found == word => Case::Upper,
        "Day" | "Dy" | "Month" | "Mon" => Case::Capitalised,
        _ if found.bytes().any(|byte| byte.is_ascii_uppercase()) => return None,
        _ => Case::Lower,
    };
    *rest = after;
    Some(case)
}

/// Takes one character, or the text in double quotes.
pub(super) fn take_plain(rest: &mut &str) -> String {
    let (mut text, mut characters) = (String::new(), rest.chars());
    match characters.next() {
        Some('"') => {
            while let Some(character) = characters.next().filter(|&character| character != '"') {
                text.push(if character == '\\' { characters.next().unwrap_or('\\') } else { character });
            }
        }
        Some('\\') if characters.as_str().starts_with('"') => text.extend(characters.next()),
        other => text.extend(other),
    }
    *rest = characters.as_str();
    text
}

pub(super) fn write_cased(out: &mut Vec<u8>, text: &str, case: Case) {
    out.extend(text.bytes().map(|byte| match case {
        Case::Upper => byte.to_ascii_uppercase(),
        Case::Lower => byte.to_ascii_lowercase(),
        Case::Capitalised => byte,
    }));
}

/// What follows a number that has these digits to make it an ordinal.
pub(super) fn ordinal_suffix(digits: &[u8]) -> &'static str {
    match digits {
        [.., b'1', _] => "th",
        [.., b'1'] => "st",
        [.., b'2'] => "nd",
        [.., b'3'] => "rd",
        _ => "th",
    }
}
