//! JSON as Flink's functions read and write it, which is not quite as its JSON format does.

mod document;
mod path;
mod search;

pub(crate) use document::{Document, Kind, Malformed, ROOT};
pub(crate) use path::Path;
pub(crate) use search::Search;

use super::{digits_and_scale, write_base64, write_decimal, write_double, write_hex};

/// The order of an object's keys, which is Java's for text.
pub(crate) fn key_order(a: &str, b: &str) -> std::cmp::Ordering {
    if a.is_ascii() || b.is_ascii() { a.cmp(b) } else { a.encode_utf16().cmp(b.encode_utf16()) }
}

pub(crate) fn write_string(out: &mut Vec<u8>, text: &[u8]) {
    out.push(b'"');
    let mut rest = text;
    while let Some(found) = rest.iter().position(|byte| matches!(byte, b'"' | b'\\' | ..b' ')) {
        out.extend_from_slice(&rest[..found]);
        match rest[found] {
            byte @ (b'"' | b'\\') => out.extend_from_slice(&[b'\\', byte]),
            byte @ (8..=10 | 12 | 13) => out.extend_from_slice(&[b'\\', b"btn fr"[usize::from(byte - 8)]]),
            byte => {
                out.extend_from_slice(b"\\u00");
                write_hex::<true>(out, &[byte]);
            }
        }
        rest = &rest[found + 1..];
    }
    out.extend_from_slice(rest);
    out.push(b'"');
}

/// A string in Base64.
pub(crate) fn write_bytes(out: &mut Vec<u8>, bytes: &[u8]) {
    out.push(b'"');
    write_base64(out, bytes);
    out.push(b'"');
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
    let (digits, scale) = digits_and_scale(&out[start..]).unwrap_or_default();
    out.truncate(start);
    write_exact(out, if value < 0.0 { -digits } else { digits }, scale);
}
