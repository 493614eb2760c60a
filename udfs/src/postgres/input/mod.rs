//! The text that PostgreSQL reads as a value: a literal, a parameter, or what is cast from text.

mod array;
mod moment;

pub(crate) use array::{elements, vector_elements};
pub(crate) use moment::{Reading, moment};

pub(crate) fn boolean(text: &str) -> Option<bool> {
    let text = text.trim().to_ascii_lowercase();
    let starts = |word: &str, least: usize| text.len() >= least && word.starts_with(&text);
    if starts("true", 1) || starts("yes", 1) || starts("on", 2) || text == "1" {
        return Some(true);
    }
    (starts("false", 1) || starts("no", 1) || starts("off", 2) || text == "0").then_some(false)
}

/// `\x` and hexadecimal digits, or else bytes as they are, with `\\` and `\ooo` as escapes.
pub(crate) fn bytes(text: &str, out: &mut Vec<u8>) -> Option<()> {
    match text.strip_prefix("\\x") {
        Some(digits) => hex_bytes(digits, out),
        None => escaped_bytes(text, out),
    }
}

pub(crate) fn hex_bytes(digits: &str, out: &mut Vec<u8>) -> Option<()> {
    let mut digits = digits.chars().filter(|digit| !digit.is_ascii_whitespace()).map(|digit| digit.to_digit(16));
    while let Some(high) = digits.next() {
        out.push((high? << 4 | digits.next()??) as u8);
    }
    Some(())
}

pub(crate) fn escaped_bytes(text: &str, out: &mut Vec<u8>) -> Option<()> {
    let mut rest = text.as_bytes();
    loop {
        let (byte, length) = match rest {
            [] => return Some(()),
            [b'\\', b'\\', ..] => (b'\\', 2),
            [b'\\', a @ b'0'..=b'3', b @ b'0'..=b'7', c @ b'0'..=b'7', ..] => ((a & 3) << 6 | (b & 7) << 3 | c & 7, 4),
            [b'\\', ..] => return None,
            [byte, ..] => (*byte, 1),
        };
        out.push(byte);
        rest = &rest[length..];
    }
}

/// How many digits a number has before its point and after it.
pub(crate) fn digits(number: &str) -> (i64, i64) {
    let (digits, exponent) = number.trim().split_once(['e', 'E']).unwrap_or((number.trim(), "0"));
    let (whole, fraction) = digits.split_once('.').unwrap_or((digits, ""));
    let exponent = i64::from(exponent.parse::<i32>().unwrap_or_default());
    (
        (whole.trim_start_matches(['+', '-', '0']).len() as i64 + exponent).max(0),
        (fraction.len() as i64 - exponent).max(0),
    )
}
