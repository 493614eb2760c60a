//! Values as Flink's JSON functions write them, which is not quite as its JSON format does.

use super::{write_decimal, write_double};

pub(crate) fn write_string(out: &mut Vec<u8>, text: &[u8]) {
    out.push(b'"');
    for &byte in text {
        match byte {
            b'"' | b'\\' => out.extend_from_slice(&[b'\\', byte]),
            8..=10 | 12 | 13 => out.extend_from_slice(&[b'\\', b"btn fr"[usize::from(byte - 8)]]),
            ..b' ' => {
                out.extend_from_slice(b"\\u00");
                out.extend([byte >> 4, byte & 15].map(|digit| b"0123456789ABCDEF"[usize::from(digit)]));
            }
            _ => out.push(byte),
        }
    }
    out.push(b'"');
}

/// A string in Base64.
pub(crate) fn write_bytes(out: &mut Vec<u8>, bytes: &[u8]) {
    out.push(b'"');
    write_base64(out, bytes);
    out.push(b'"');
}

pub(crate) const BASE64: &[u8; 64] = b"ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789+/";

pub(crate) fn write_base64(out: &mut Vec<u8>, bytes: &[u8]) {
    for chunk in bytes.chunks(3) {
        let bits = chunk.iter().zip([16, 8, 0]).fold(0, |bits, (&byte, shift)| bits | usize::from(byte) << shift);
        out.extend(
            (0..4).map(|place| if place > chunk.len() { b'=' } else { BASE64[(bits >> (18 - 6 * place)) & 63] }),
        );
    }
}

/// Java's `BigDecimal.toString`, which has an exponent for a negative scale and for a very small number.
pub(crate) fn write_exact(out: &mut Vec<u8>, unscaled: i128, scale: i32) {
    let fraction = unscaled.unsigned_abs().checked_ilog10().unwrap_or(0);
    let exponent = fraction as i32 - scale;
    if scale >= 0 && exponent >= -6 {
        return write_decimal(out, unscaled, scale as u8);
    }
    write_decimal(out, unscaled, fraction as u8);
    out.extend_from_slice(if exponent < 0 { b"E" } else { b"E+" });
    out.extend_from_slice(itoa::Buffer::new().format(exponent).as_bytes());
}

/// Flink makes a `BigDecimal` of the number's text. What is not finite becomes a string.
pub(crate) fn write_approximate(out: &mut Vec<u8>, value: f64) {
    if !value.is_finite() {
        out.push(b'"');
        write_double(out, value);
        return out.push(b'"');
    }
    let start = out.len();
    write_double(out, value.abs());
    let text = str::from_utf8(&out[start..]).unwrap_or_default();
    let (mantissa, exponent) = text.split_once('E').unwrap_or((text, "0"));
    let digits = mantissa.bytes().filter(u8::is_ascii_digit).fold(0, |sum, digit| sum * 10 + i128::from(digit - b'0'));
    let scale =
        mantissa.split_once('.').map_or(0, |(_, fraction)| fraction.len() as i32) - exponent.parse().unwrap_or(0);
    out.truncate(start);
    write_exact(out, if value < 0.0 { -digits } else { digits }, scale);
}
