//! FLOAT and DOUBLE as text.

use std::str::FromStr;

use super::{split_digits, split_sign, trim};

/// Java's `Double.toString`.
pub fn write_double(out: &mut Vec<u8>, value: f64) {
    match value.to_bits() << 1 {
        // Java writes at least two digits, which shows in the smallest number.
        2 => write_signed(out, value, b"4.9E-324"),
        _ => write_shortest(out, value, ryu::Buffer::new().format(value)),
    }
}

/// Java's `Float.toString`.
pub fn write_float(out: &mut Vec<u8>, value: f32) {
    match value.to_bits() << 1 {
        2 => write_signed(out, value.into(), b"1.4E-45"),
        _ => write_shortest(out, value.into(), ryu::Buffer::new().format(value)),
    }
}

/// Lays out ryu's text for `value` as Java would.
fn write_shortest(out: &mut Vec<u8>, value: f64, shortest: &str) {
    if (1e-3..1e7).contains(&value.abs()) || value == 0.0 || value.is_nan() {
        return out.extend_from_slice(shortest.as_bytes());
    }
    if value.is_infinite() {
        return write_signed(out, value, b"Infinity");
    }
    let (mantissa, exponent) = shortest.split_once('e').unwrap_or((shortest, "0"));
    let (whole, rest) = split_digits(split_sign(mantissa.as_bytes()).1);
    let digits = whole.iter().chain(rest.iter().skip(1));
    let leading_zeros = digits.clone().take_while(|&&digit| digit == b'0').count();
    let exponent = exponent.parse().unwrap_or(0) + whole.len() as i32 - leading_zeros as i32 - 1;

    let mut digits = digits.skip(leading_zeros).copied();
    write_signed(out, value, &[digits.next().unwrap_or(b'0'), b'.', digits.next().unwrap_or(b'0')]);
    let shortest_length = out.len();
    out.extend(digits);
    while out.len() > shortest_length && out.ends_with(b"0") {
        out.pop();
    }
    out.push(b'E');
    out.extend_from_slice(itoa::Buffer::new().format(exponent).as_bytes());
}

/// The digits and scale of a finite number's shortest text, which is what Java rounds.
pub(crate) fn shortest_digits(value: f64) -> (i128, i32) {
    digits_and_scale(ryu::Buffer::new().format_finite(value).as_bytes()).unwrap_or_default()
}

/// The same for a well-formed number, which may have an exponent, unless it has too many digits.
pub(crate) fn digits_and_scale(number: &[u8]) -> Option<(i128, i32)> {
    let (is_negative, unsigned) = split_sign(number);
    let (whole, rest) = split_digits(unsigned);
    let (fraction, rest) = rest.strip_prefix(b".").map_or((&[][..], rest), split_digits);
    let exponent: i32 = rest.get(1..).map_or(Some(0), |exponent| str::from_utf8(exponent).ok()?.parse().ok())?;
    let mut digits = whole.iter().chain(fraction);
    let digits = digits.try_fold(0_i128, |sum, digit| sum.checked_mul(10)?.checked_add((digit - b'0').into()))?;
    let scale =
        i32::try_from(fraction.len()).ok()?.checked_sub(exponent).filter(|scale| scale.unsigned_abs() < 1 << 30)?;
    Some((if is_negative { -digits } else { digits }, scale))
}

fn write_signed(out: &mut Vec<u8>, value: f64, magnitude: &[u8]) {
    if value < 0.0 {
        out.push(b'-');
    }
    out.extend_from_slice(magnitude);
}

/// Java's `Double.parseDouble`, but for its hexadecimal form.
pub fn parse_double(text: &[u8]) -> Option<f64> {
    parse(text)
}

/// Java's `Float.parseFloat`, but for its hexadecimal form.
pub fn parse_float(text: &[u8]) -> Option<f32> {
    parse(text)
}

/// Rust's grammar differs from Java's in taking more words, and no type suffix.
fn parse<F: FromStr>(text: &[u8]) -> Option<F> {
    let text = trim(text);
    let number = match split_sign(text).1 {
        [.., b'0'..=b'9' | b'.'] | b"NaN" | b"Infinity" => text,
        [.., b'0'..=b'9' | b'.', b'd' | b'D' | b'f' | b'F'] => &text[..text.len() - 1],
        _ => return None,
    };
    str::from_utf8(number).ok()?.parse().ok()
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::text::written;

    #[test]
    fn writes_as_java_does() {
        for text in "0.0 -0.0 0.001 9999999.0 1.0E7 -1.25E10 1.0E-4 9.9E-4 1.0E20 1.5E-9 NaN -Infinity".split(' ') {
            assert_eq!(written(|out| write_double(out, parse_double(text.as_bytes()).unwrap())), text);
            assert_eq!(written(|out| write_float(out, parse_float(text.as_bytes()).unwrap())), text);
        }
    }

    #[test]
    fn reads_as_java_does() {
        assert_eq!(parse_double(b" +1.5e1d\n"), Some(15.0));
        for text in ["", "inf", "nan", "infinity", "NaNd", ".", "1e", "1,5", "f"] {
            assert_eq!(parse_double(text.as_bytes()), None, "{text}");
        }
    }

    #[test]
    fn round_trips() {
        let mut random = fastrand::Rng::with_seed(1);
        for _ in 0..20_000 {
            let (double, float) = (f64::from_bits(random.u64(..)), f32::from_bits(random.u32(..)));
            assert!(
                double.is_nan() || parse_double(written(|out| write_double(out, double)).as_bytes()) == Some(double)
            );
            assert!(float.is_nan() || parse_float(written(|out| write_float(out, float)).as_bytes()) == Some(float));
        }
    }
}
