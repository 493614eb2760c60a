//! Values as text and back, as Flink's Java writes and reads them. Casts and formats share these.
//!
//! Writers append to a byte buffer and allocate nothing else. No input makes any of them panic.

mod binary;
mod decimal;
mod float;
pub(crate) mod json;
mod regex;
mod time;

pub(crate) use binary::{hex_digit, read_base64, write_base64, write_hex};
pub(crate) use decimal::POWERS_OF_TEN;
pub use decimal::{NumberError, parse_decimal, write_decimal};
pub(crate) use float::{digits_and_scale, shortest_digits};
pub use float::{parse_double, parse_float, write_double, write_float};
pub use regex::JavaRegex;
pub(crate) use regex::similar_to_regex;
pub(crate) use time::{Civil, NANOS_PER_DAY, NANOS_PER_SECOND, SECONDS_PER_DAY, days_since_sunday, split_timestamp};
pub use time::{Fraction, days_from_civil, timestamp_value, write_date, write_time, write_timestamp};

/// Java's `String.trim`, which takes control characters for spaces.
pub(crate) fn trim(mut text: &[u8]) -> &[u8] {
    while let [..=b' ', rest @ ..] = text {
        text = rest;
    }
    while let [rest @ .., ..=b' '] = text {
        text = rest;
    }
    text
}

/// Whether `text` opens with a minus, and what follows its sign.
pub(crate) fn split_sign(text: &[u8]) -> (bool, &[u8]) {
    match text {
        [b'-', rest @ ..] => (true, rest),
        [b'+', rest @ ..] => (false, rest),
        _ => (false, text),
    }
}

/// The digits that `text` opens with, and what follows them.
pub(crate) fn split_digits(text: &[u8]) -> (&[u8], &[u8]) {
    text.split_at(text.iter().take_while(|byte| byte.is_ascii_digit()).count())
}

#[cfg(test)]
fn written(write: impl FnOnce(&mut Vec<u8>)) -> String {
    let mut out = Vec::new();
    write(&mut out);
    String::from_utf8(out).unwrap()
}
