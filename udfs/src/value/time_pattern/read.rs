//! Reading text as `SimpleDateFormat` does: a field that is out of range rolls over, and text may follow the last one.

use chrono_tz::Tz;

use super::{Field, Item, TimePattern};
use crate::text::{days_from_civil, days_since_sunday, split_digits};
use crate::value::Moment;

/// The common ones, in minutes east of Greenwich.
const ABBREVIATIONS: [(&str, i64); 13] = [
    ("PST", -480),
    ("PDT", -420),
    ("MST", -420),
    ("MDT", -360),
    ("CST", -360),
    ("CDT", -300),
    ("EST", -300),
    ("EDT", -240),
    ("BST", 60),
    ("CET", 60),
    ("CEST", 120),
    ("JST", 540),
    ("KST", 540),
];

impl TimePattern {
    /// The instant that `text` names. Without an offset of its own it is read in `zone`.
    pub fn read(&self, mut text: &[u8], zone: Tz) -> Option<Moment> {
        let (mut year, mut month, mut day, mut day_of_year, mut offset) = (1970, 1, 1, None, None);
        let (mut hour, mut hour_of_half, mut half, mut minute, mut second, mut milli) = (None, 0, 1, 0, 0, 0);
        let (mut week_year, mut week, mut weekday, mut era) = (None, 1, 0, 2);
        for (position, item) in self.items.iter().enumerate() {
            let blanks = text.iter().take_while(|byte| matches!(byte, b' ' | b'\t')).count();
            // Only its width tells where a number ends that another follows.
            let is_abutted = matches!(self.items.get(position + 1), Some(Item::Number(..) | Item::LastTwoDigits(_)));
            let mut number = |field, width: usize| {
                let (value, length) = read_number(if is_abutted { text.get(blanks..width)? } else { &text[blanks..] })?;
                text = &text[blanks + length..];
                let is_short_year =
                    matches!(field, Field::YearOfEra | Field::YearOfWeek) && width <= 2 && length == 2 && value >= 0;
                Some((field, if is_short_year { self.century + (value - self.century).rem_euclid(100) } else { value }))
            };
            let (field, value) = match *item {
                Item::Number(field, width) => number(field, width)?,
                Item::LastTwoDigits(field) => number(field, 2)?,
                Item::Name(field, names, _) => (field, read_name(&mut text, names)?),
                Item::Byte(byte) => {
                    text = text.strip_prefix(&[byte])?;
                    continue;
                }
                _ => {
                    text = &text[blanks..];
                    offset = Some(read_offset(&mut text, *item)?);
                    continue;
                }
            };
            match field {
                Field::Era => era = value,
                Field::YearOfEra => (year, week_year) = (value, None),
                Field::YearOfWeek => week_year = Some(value),
                Field::WeekOfYear => (week, week_year) = (value, week_year.or(Some(year))),
                Field::WeekdayFromSunday => weekday = value - 1,
                Field::WeekdayFromMonday => weekday = value % 7,
                Field::Month => month = value,
                Field::Day => (day, day_of_year) = (value, None),
                Field::DayOfYear => day_of_year = Some(value),
                Field::HalfOfDay => half = value,
                Field::Hour1To24 if value == 24 => hour = Some(0),
                Field::Hour0To23 | Field::Hour1To24 => hour = Some(value),
                Field::Hour1To12 if value == 12 => hour_of_half = 0,
                Field::Hour0To11 | Field::Hour1To12 => hour_of_half = value,
                Field::Minute => minute = value,
                Field::Second => second = value,
                Field::Milli => milli = value,
                _ => {}
            }
        }
        let year = if era == 1 { 1 - year } else { year };
        let (months, day) = day_of_year.map_or((year * 12 + month - 1, day), |day| (year * 12, day));
        let months = week_year.map_or(months, |year| year * 12);
        let first =
            i64::from(days_from_civil(months.div_euclid(12).try_into().ok()?, months.rem_euclid(12) as u32 + 1, 1)?);
        // A year of weeks hides the month and the day. Its first week is that of 1 January.
        let later = if week_year.is_some() { (week - 1) * 7 + weekday - days_since_sunday(first) } else { day - 1 };
        let (hour, midnight) =
            (hour.unwrap_or(hour_of_half + 12 * (half - 1)), Moment { days: first + later, nanos: 0 });
        let shown = midnight.plus_millis(((hour * 60 + minute) * 60 + second) * 1000 + milli);
        Some(offset.map_or_else(|| shown.to_last_instant(zone), |minutes| shown.plus_millis(-minutes * 60_000)))
    }
}

/// A number that fits 32 bits, and its length.
fn read_number(text: &[u8]) -> Option<(i64, usize)> {
    let sign = usize::from(text.starts_with(b"-"));
    let length = sign + split_digits(&text[sign..]).0.len();
    Some((str::from_utf8(&text[..length]).ok()?.parse::<i32>().ok()?.into(), length))
}

/// The position from 1 of a name, which may be cut to three letters.
fn read_name(text: &mut &[u8], names: &[&str]) -> Option<i64> {
    names
        .iter()
        .zip(1..)
        .find_map(|(name, value)| (skip(text, name) || skip(text, &name[..name.len().min(3)])).then_some(value))
}

fn skip(text: &mut &[u8], word: &str) -> bool {
    let rest = text.split_at_checked(word.len()).filter(|(start, _)| start.eq_ignore_ascii_case(word.as_bytes()));
    rest.map(|(_, rest)| *text = rest).is_some()
}

/// In minutes.
pub(super) fn read_offset(text: &mut &[u8], item: Item) -> Option<i64> {
    let abbreviated = |(name, minutes)| matches!(item, Item::ZoneName).then(|| skip(text, name).then_some(minutes))?;
    if let Some(minutes) = ABBREVIATIONS.into_iter().find_map(abbreviated) {
        return Some(minutes);
    }
    let count = match item {
        Item::IsoOffset(_) if text.starts_with(b"Z") => return skip(text, "Z").then_some(0),
        Item::IsoOffset(count) => count,
        _ if skip(text, "UTC") => return Some(0),
        _ if !skip(text, "GMT") => 2,
        _ if matches!(text, [b'+' | b'-', ..]) => 3,
        _ => return Some(0),
    };
    let two_digits = |text: &mut &[u8], limit: i64| {
        let [tens @ b'0'..=b'9', ones @ b'0'..=b'9', rest @ ..] = *text else { return None };
        *text = rest;
        Some(i64::from((tens - b'0') * 10 + (ones - b'0'))).filter(|number| *number < limit)
    };
    let sign = if skip(text, "-") { -1 } else { skip(text, "+").then_some(1)? };
    let hours = two_digits(text, 24)?;
    let minutes = match count {
        1 => 0,
        3 if !skip(text, ":") => return None,
        _ => two_digits(text, 60)?,
    };
    Some(sign * (hours * 60 + minutes))
}
