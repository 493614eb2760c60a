//! Numbers: read in one pass, eight digits at a time, and written as Flink's Java writes them.

use rillway_udfs::text::{parse_double, write_double};

use super::cursor::Cursor;
use super::scan::window;
use crate::error::Result;

/// Any number of this many digits fits a `u64`.
const MAX_EXACT_DIGITS: usize = 19;

const POWERS_OF_TEN: [u64; MAX_EXACT_DIGITS] = {
    let mut powers = [1; MAX_EXACT_DIGITS];
    let mut exponent = 1;
    while exponent < MAX_EXACT_DIGITS {
        powers[exponent] = powers[exponent - 1] * 10;
        exponent += 1;
    }
    powers
};

#[derive(Clone, Copy)]
pub struct Number<'a> {
    pub text: &'a [u8],
    is_negative: bool,
    /// All the digits as one integer, unless there are too many, or an exponent.
    digits: Option<u64>,
    /// How many of the digits follow the point.
    scale: usize,
}

/// The Java type through which Flink passes a fraction when it turns parsed JSON back into text.
#[derive(Debug, Clone, Copy)]
pub enum Fractions {
    Double,
    BigDecimal,
}

impl<'a> Cursor<'a> {
    /// Reads the number whose first byte was just peeked at. `NaN` and the infinities are numbers too.
    #[inline(always)]
    pub fn number(&mut self) -> Result<Number<'a>> {
        let start = self.at;
        let is_negative = self.byte() == b'-';
        self.at += usize::from(is_negative);
        let leads_with_zero = self.byte() == b'0';
        let mut digits = 0;
        let whole = self.digits(&mut digits);
        if whole == 0 || leads_with_zero && whole > 1 {
            self.at = start;
            return self.non_finite();
        }
        let mut scale = 0;
        if self.byte() == b'.' {
            self.at += 1;
            scale = self.digits(&mut digits);
            if scale == 0 {
                return Err(self.expected("a digit"));
            }
        }
        let has_exponent = matches!(self.byte(), b'e' | b'E');
        if has_exponent {
            self.skip_exponent()?;
        }
        let digits = (!has_exponent && whole + scale <= MAX_EXACT_DIGITS).then_some(digits);
        Ok(Number { text: self.since(start), is_negative, digits, scale })
    }

    /// Moves past digits, appends them to `value`, which may wrap, and returns their count.
    #[inline(always)]
    fn digits(&mut self, value: &mut u64) -> usize {
        const EACH_BYTE: u64 = 0x0101_0101_0101_0101;
        let start = self.at;
        loop {
            let bytes = u128::from_le_bytes(window(self.bytes, self.at)) as u64 ^ (EACH_BYTE * b'0' as u64);
            // A byte's top bit is set if the byte is above 9. A carry spoils only the bytes after such a one.
            let others = (bytes | bytes.wrapping_add(EACH_BYTE * (0x80 - 10))) & (EACH_BYTE * 0x80);
            let count = others.trailing_zeros() / 8;
            let group = eight_digits(bytes.unbounded_shl(64 - 8 * count));
            *value = value.wrapping_mul(POWERS_OF_TEN[count as usize]).wrapping_add(group);
            self.at += count as usize;
            if count < 8 {
                return self.at - start;
            }
        }
    }

    fn skip_exponent(&mut self) -> Result<()> {
        self.at += 1;
        self.at += usize::from(matches!(self.byte(), b'+' | b'-'));
        if self.digits(&mut 0) == 0 { Err(self.expected("a digit")) } else { Ok(()) }
    }

    #[cold]
    fn non_finite(&mut self) -> Result<Number<'a>> {
        let word = ["NaN", "Infinity", "-Infinity"].into_iter().find(|word| self.eat(word.as_bytes()));
        let text = word.ok_or_else(|| self.expected("a value"))?.as_bytes();
        Ok(Number { text, is_negative: text[0] == b'-', digits: None, scale: 0 })
    }
}

/// The value of one digit in each byte, the first in the lowest. Each step joins neighbouring groups.
#[inline(always)]
fn eight_digits(bytes: u64) -> u64 {
    let pairs = (bytes * 10 + (bytes >> 8)) & 0x00ff_00ff_00ff_00ff;
    let fours = (pairs * 100 + (pairs >> 16)) & 0x0000_ffff_0000_ffff;
    (fours * 10_000 + (fours >> 32)) & 0xffff_ffff
}

impl Number<'_> {
    #[inline(always)]
    pub fn starts_with(byte: u8) -> bool {
        matches!(byte, b'0'..=b'9' | b'-' | b'N' | b'I')
    }

    /// Whether it is written with no fraction and no exponent.
    pub fn is_integer(&self) -> bool {
        self.text.iter().all(|byte| matches!(byte, b'0'..=b'9' | b'-'))
    }

    /// The value, if it is written as an integer and fits.
    #[inline(always)]
    pub fn integer(&self) -> Option<i64> {
        let digits = self.digits.filter(|_| self.scale == 0)?;
        if self.is_negative { 0i64.checked_sub_unsigned(digits) } else { digits.try_into().ok() }
    }

    /// The value, if one division gives it: with exact operands, the quotient is rounded correctly.
    #[inline(always)]
    pub fn short_double(&self) -> Option<f64> {
        let digits = self.digits.filter(|digits| *digits <= 1 << f64::MANTISSA_DIGITS)?;
        let magnitude = digits as f64 / POWERS_OF_TEN[self.scale] as f64;
        Some(if self.is_negative { -magnitude } else { magnitude })
    }

    /// The same in single precision, where ten to the tenth is the last exact power.
    #[inline(always)]
    pub fn short_float(&self) -> Option<f32> {
        let digits = self.digits.filter(|digits| *digits <= 1 << f32::MANTISSA_DIGITS && self.scale <= 10)?;
        let magnitude = digits as f32 / POWERS_OF_TEN[self.scale] as f32;
        Some(if self.is_negative { -magnitude } else { magnitude })
    }

    /// Writes the number as Flink does once it has parsed it.
    pub fn write_respelled(&self, out: &mut Vec<u8>, fractions: Fractions) {
        let respelled = match fractions {
            _ if self.is_integer() => (self.text == b"-0").then(|| out.push(b'0')),
            Fractions::Double => parse_double(self.text).map(|value| write_double(out, value)),
            Fractions::BigDecimal => self.write_big_decimal(out),
        };
        if respelled.is_none() {
            out.extend_from_slice(self.text);
        }
    }

    fn write_big_decimal(&self, out: &mut Vec<u8>) -> Option<()> {
        let text = str::from_utf8(self.text).ok().filter(|text| text.ends_with(|last: char| last.is_ascii_digit()))?;
        let (digits, exponent) = text.split_once(['e', 'E']).unwrap_or((text, "0"));
        let exponent = i64::from(exponent.parse::<i32>().ok()?) - self.scale as i64;
        write_stripped(out, digits.as_bytes(), exponent);
        Some(())
    }
}

/// Writes `digits` times ten to the `exponent` as Java writes a `BigDecimal` stripped of its trailing zeros.
/// The digits may have a minus before them, and a point among them is passed over.
pub fn write_stripped(out: &mut Vec<u8>, digits: &[u8], mut exponent: i64) {
    let Some(first) = digits.iter().position(|digit| matches!(digit, b'1'..=b'9')) else { return out.push(b'0') };
    if digits[0] == b'-' {
        out.push(b'-');
    }
    let start = out.len();
    out.extend(digits[first..].iter().filter(|digit| digit.is_ascii_digit()));
    while out.pop_if(|digit| *digit == b'0').is_some() {
        exponent += 1;
    }
    let count = out.len() - start;
    let magnitude = exponent + count as i64 - 1;
    if exponent > 0 || magnitude < -6 {
        if count > 1 {
            out.insert(start + 1, b'.');
        }
        out.extend_from_slice(if magnitude > 0 { b"E+" } else { b"E" });
        out.extend_from_slice(itoa::Buffer::new().format(magnitude).as_bytes());
    } else if magnitude < 0 {
        out.splice(start..start, b"0.00000"[..(1 - magnitude) as usize].iter().copied());
    } else if exponent < 0 {
        out.insert(start + 1 + magnitude as usize, b'.');
    }
}

/// Lets `write` spell a number, and quotes the result if it is a word, such as `NaN`.
pub fn write_number_or_word(out: &mut Vec<u8>, write: impl FnOnce(&mut Vec<u8>)) {
    let start = out.len();
    write(out);
    if !out.last().is_some_and(u8::is_ascii_digit) {
        out.insert(start, b'"');
        out.push(b'"');
    }
}
