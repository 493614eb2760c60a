//! The text that CAST reads as an integer, a boolean or a time.

use std::ops::RangeInclusive;

use crate::text::{
    NANOS_PER_DAY, NANOS_PER_SECOND, NumberError, POWERS_OF_TEN, days_from_civil, split_digits, split_sign, trim,
};
use crate::value::Moment;

/// An integer, whose fraction is dropped.
pub(crate) fn integer(text: &[u8]) -> Result<i64, NumberError> {
    let (negative, unsigned) = split_sign(text.trim_ascii());
    let (whole, rest) = split_digits(unsigned);
    let (fraction, rest) = rest.strip_prefix(b".").map_or((&[][..], rest), split_digits);
    if !rest.is_empty() || (whole.is_empty() && fraction.is_empty()) {
        return Err(NumberError::Malformed);
    }
    let sign = if negative { -1 } else { 1 };
    let value =
        whole.iter().try_fold(0_i64, |sum, digit| sum.checked_mul(10)?.checked_add(sign * i64::from(digit - b'0')));
    value.ok_or(NumberError::Overflow)
}

pub(crate) fn boolean(text: &[u8]) -> Option<bool> {
    let is_among = |words: [&str; 5]| words.iter().any(|word| text.eq_ignore_ascii_case(word.as_bytes()));
    if is_among(["true", "t", "yes", "y", "1"]) {
        return Some(true);
    }
    is_among(["false", "f", "no", "n", "0"]).then_some(false)
}

/// `2024[-2[-29]]`, and after a space anything.
pub(crate) fn date(text: &[u8]) -> Option<Moment> {
    let mut text = Scanner(text.trim_ascii());
    let (year, month, day) = (text.number(1..=4)?, text.part_or(b'-', 1)?, text.part_or(b'-', 1)?);
    let days = days_from_civil(year as i32, month, day)?.into();
    matches!(text.0, [] | [b' ', ..]).then_some(Moment { days, nanos: 0 })
}

/// `13[:05[:09[.123]]]`.
pub(crate) fn time(text: &[u8]) -> Option<Moment> {
    let mut text = Scanner(text.trim_ascii());
    let nanos = nanos_of_day(text.number(1..=2)?, text.part_or(b':', 0)?, text.part_or(b':', 0)?)? + text.fraction()?;
    (text.0.is_empty() && nanos < NANOS_PER_DAY).then_some(Moment { days: 0, nanos })
}

/// `2024-2-29[ 13:05:09[.123]]`. Like Java, it moves 30 February to the month's end, and takes 24:00:00.
#[inline]
pub(crate) fn timestamp(text: &[u8]) -> Option<Moment> {
    let mut text = Scanner(text);
    let (year, month, day) = (text.number(4..=4)? as i32, text.part(b'-')?, text.part(b'-')?);
    let days = i64::from(match day {
        29..=31 => (28..=day).rev().find_map(|day| days_from_civil(year, month, day))?,
        _ => days_from_civil(year, month, day)?,
    });
    if text.0.is_empty() {
        return Some(Moment { days, nanos: 0 });
    }
    match (nanos_of_day(text.part(b' ')?, text.part(b':')?, text.part(b':')?)? + text.fraction()?, text.0) {
        (nanos @ ..NANOS_PER_DAY, []) => Some(Moment { days, nanos }),
        (NANOS_PER_DAY, []) => Some(Moment { days: days + 1, nanos: 0 }),
        _ => None,
    }
}

/// Nearly the same form, as JDBC reads it: with spaces around it, and with fields that roll over.
pub(crate) fn lenient_timestamp(text: &[u8]) -> Option<Moment> {
    let mut text = Scanner(trim(text));
    let (year, month, day @ 1..=31) = (text.number(4..=4)? as i32, text.part(b'-')?, text.part(b'-')?) else {
        return None;
    };
    let days = i64::from(days_from_civil(year, month, 1)?) + i64::from(day) - 1;
    if text.0.is_empty() {
        return Some(Moment { days, nanos: 0 });
    }
    let seconds = i64::from(text.part(b' ')? * 3600 + text.part(b':')? * 60 + text.part(b':')?);
    let nanos = (text.0 != b".").then(|| text.fraction())??;
    text.0.is_empty().then(|| Moment { days, nanos }.plus_millis(seconds * 1000))
}

fn nanos_of_day(hour: u32, minute: u32, second: u32) -> Option<i64> {
    (minute < 60 && second < 60).then(|| i64::from(hour * 3600 + minute * 60 + second) * NANOS_PER_SECOND)
}

/// The text that is still to be read.
struct Scanner<'a>(&'a [u8]);

impl Scanner<'_> {
    /// A number with this many digits, which are at most nine.
    #[inline]
    fn number(&mut self, digits: RangeInclusive<usize>) -> Option<u32> {
        let (mut count, mut number) = (0, 0);
        while count < *digits.end()
            && let [digit @ b'0'..=b'9', rest @ ..] = self.0
        {
            (count, number, self.0) = (count + 1, number * 10 + u32::from(digit - b'0'), rest);
        }
        (count >= *digits.start()).then_some(number)
    }

    /// `separator` and one or two digits.
    #[inline]
    fn part(&mut self, separator: u8) -> Option<u32> {
        self.0 = self.0.strip_prefix(&[separator])?;
        self.number(1..=2)
    }

    fn part_or(&mut self, separator: u8, absent: u32) -> Option<u32> {
        if self.0.first() == Some(&separator) { self.part(separator) } else { Some(absent) }
    }

    /// The fraction of a second, if there is one, in nanoseconds.
    #[inline]
    fn fraction(&mut self) -> Option<i64> {
        let Some(digits) = self.0.strip_prefix(b".") else { return Some(0) };
        self.0 = digits;
        let number = self.number(0..=9)?;
        Some(i64::from(number) * POWERS_OF_TEN[9 - (digits.len() - self.0.len())] as i64)
    }
}
