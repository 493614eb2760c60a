//! DECIMAL as text.

use super::{split_digits, split_sign, trim};

/// Why a text is no number of the wanted type.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum NumberError {
    Malformed,
    Overflow,
}

/// Ten to the power of 0 to 38.
pub(crate) const POWERS_OF_TEN: [i128; 39] = {
    let mut powers = [1; 39];
    let mut exponent = 1;
    while exponent < powers.len() {
        powers[exponent] = powers[exponent - 1] * 10;
        exponent += 1;
    }
    powers
};

/// Writes a decimal with no exponent, and with all `scale` digits.
pub fn write_decimal(out: &mut Vec<u8>, unscaled: i128, scale: u8) {
    let mut buffer = itoa::Buffer::new();
    let digits = match u64::try_from(unscaled.unsigned_abs()) {
        Ok(small) => buffer.format(small),
        Err(_) => buffer.format(unscaled.unsigned_abs()),
    };
    let scale = usize::from(scale);
    let (whole, fraction) = digits.as_bytes().split_at(digits.len().saturating_sub(scale));
    if unscaled < 0 {
        out.push(b'-');
    }
    out.extend_from_slice(if whole.is_empty() { b"0" } else { whole });
    if scale > 0 {
        out.push(b'.');
        out.resize(out.len() + scale - fraction.len(), b'0');
        out.extend_from_slice(fraction);
    }
}

/// Reads what Java's `BigDecimal` reads, with any spaces around it, and rounds half away from zero.
pub fn parse_decimal(text: &[u8], precision: u8, scale: u8) -> Result<i128, NumberError> {
    let (negative, rest) = split_sign(trim(text));
    let (whole, rest) = split_digits(rest);
    let (fraction, rest) = rest.strip_prefix(b".").map_or((&[][..], rest), split_digits);
    if whole.is_empty() && fraction.is_empty() {
        return Err(NumberError::Malformed);
    }
    // How many digits, from the first, lie before the point once the number is scaled.
    let mut wanted = whole.len() as i64 + parse_exponent(rest)? + i64::from(scale);
    let limit = POWERS_OF_TEN[usize::from(precision.min(38))];
    let mut digits = whole.iter().chain(fraction).map(|digit| i128::from(digit - b'0'));
    let mut unscaled = 0;
    while wanted > 0 {
        let digit = match digits.next() {
            Some(digit) => digit,
            None if unscaled == 0 => break,
            None => 0,
        };
        if unscaled >= POWERS_OF_TEN[37] {
            return Err(NumberError::Overflow);
        }
        unscaled = unscaled * 10 + digit;
        wanted -= 1;
    }
    if wanted == 0 && digits.next().is_some_and(|digit| digit >= 5) {
        unscaled += 1;
    }
    if unscaled >= limit {
        return Err(NumberError::Overflow);
    }
    Ok(if negative { -unscaled } else { unscaled })
}

fn parse_exponent(text: &[u8]) -> Result<i64, NumberError> {
    /// Past the length of any text, so that a larger exponent gives the same answer.
    const FAR: i64 = 1 << 48;
    let (negative, rest) = match text {
        [] => return Ok(0),
        [b'e' | b'E', rest @ ..] => split_sign(rest),
        _ => return Err(NumberError::Malformed),
    };
    let (digits @ [_, ..], []) = split_digits(rest) else { return Err(NumberError::Malformed) };
    let exponent = digits.iter().fold(0, |sum, digit| (sum * 10 + i64::from(digit - b'0')).min(FAR));
    Ok(if negative { -exponent } else { exponent })
}

#[cfg(test)]
mod tests {
    use super::NumberError::{Malformed, Overflow};
    use super::*;
    use crate::text::written;

    #[test]
    fn reads_and_rounds() {
        for (text, expected) in [
            (" 1.005 ", Ok(101)),
            ("-.005", Ok(-1)),
            ("5e-4", Ok(0)),
            ("+12.E1", Ok(12000)),
            ("0e99999999999999999999", Ok(0)),
            ("1e-99999999999999999999", Ok(0)),
            ("0.10000000000000000000000000000000000000000000001", Ok(10)),
            ("1e99999999999999999999", Err(Overflow)),
            ("999.995", Err(Overflow)),
            (".", Err(Malformed)),
            ("1e", Err(Malformed)),
            ("1 2", Err(Malformed)),
        ] {
            assert_eq!(parse_decimal(text.as_bytes(), 5, 2), expected, "{text}");
        }
    }

    #[test]
    fn round_trips() {
        assert_eq!(written(|out| write_decimal(out, -50, 4)), "-0.0050");
        let mut random = fastrand::Rng::with_seed(1);
        for _ in 0..10_000 {
            let (limit, scale) = (POWERS_OF_TEN[random.usize(..39)], random.u8(..39));
            let value = random.i128(1 - limit..limit);
            assert_eq!(parse_decimal(written(|out| write_decimal(out, value, scale)).as_bytes(), 38, scale), Ok(value));
        }
    }
}
