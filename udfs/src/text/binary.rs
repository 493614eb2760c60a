//! Bytes as hexadecimal digits and in Base64.

use base64::Engine;
use base64::engine::{DecodePaddingMode, GeneralPurpose, GeneralPurposeConfig};

/// Like Java, it reads text without padding, and ignores the spare bits of the last digit.
const BASE64: GeneralPurpose = GeneralPurpose::new(
    &base64::alphabet::STANDARD,
    GeneralPurposeConfig::new()
        .with_decode_padding_mode(DecodePaddingMode::Indifferent)
        .with_decode_allow_trailing_bits(true),
);

pub(crate) fn write_base64(out: &mut Vec<u8>, bytes: &[u8]) {
    let start = out.len();
    out.resize(start + bytes.len().div_ceil(3) * 4, 0);
    BASE64.encode_slice(bytes, &mut out[start..]).expect("there is room for it");
}

pub(crate) fn read_base64(out: &mut Vec<u8>, digits: &[u8]) -> Option<()> {
    BASE64.decode_vec(digits, out).ok()
}

pub(crate) fn write_hex<const UPPER: bool>(out: &mut Vec<u8>, bytes: &[u8]) {
    let digits = if UPPER { b"0123456789ABCDEF" } else { b"0123456789abcdef" };
    out.extend(bytes.iter().flat_map(|byte| [byte >> 4, byte & 15].map(|digit| digits[usize::from(digit)])));
}

pub(crate) fn hex_digit(digit: u8) -> Option<u8> {
    char::from(digit).to_digit(16).map(|value| value as u8)
}
