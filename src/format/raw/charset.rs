//! The character sets that every Java has. As in Java, what cannot be read becomes U+FFFD, and what cannot be written
//! becomes a question mark.

use std::borrow::Cow;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Charset {
    Utf8,
    Ascii,
    Latin1,
    /// Has a byte order mark, and is big-endian without one.
    Utf16,
    Utf16Be,
    Utf16Le,
}

impl Charset {
    pub const NAMES: [(&str, Charset); 9] = [
        ("UTF-8", Charset::Utf8),
        ("UTF8", Charset::Utf8),
        ("US-ASCII", Charset::Ascii),
        ("ASCII", Charset::Ascii),
        ("ISO-8859-1", Charset::Latin1),
        ("latin1", Charset::Latin1),
        ("UTF-16", Charset::Utf16),
        ("UTF-16BE", Charset::Utf16Be),
        ("UTF-16LE", Charset::Utf16Le),
    ];

    pub fn decode(self, bytes: &[u8]) -> Cow<'_, str> {
        let ascii = |byte: &u8| if byte.is_ascii() { char::from(*byte) } else { char::REPLACEMENT_CHARACTER };
        match (self, bytes) {
            (Charset::Utf8, _) => String::from_utf8_lossy(bytes),
            (Charset::Ascii, _) => bytes.iter().map(ascii).collect(),
            (Charset::Latin1, _) => bytes.iter().copied().map(char::from).collect(),
            (Charset::Utf16, [0xff, 0xfe, text @ ..]) | (Charset::Utf16Le, text) => utf16(text, u16::from_le_bytes),
            (Charset::Utf16, [0xfe, 0xff, text @ ..]) | (_, text) => utf16(text, u16::from_be_bytes),
        }
    }

    pub fn encode(self, text: &str) -> Cow<'_, [u8]> {
        let narrow = |last: char| text.chars().map(|each| if each <= last { each as u8 } else { b'?' }).collect();
        match self {
            Charset::Utf8 => text.as_bytes().into(),
            Charset::Ascii => narrow('\x7f'),
            Charset::Latin1 => narrow('\u{ff}'),
            Charset::Utf16 | Charset::Utf16Be => {
                let mark = (self == Charset::Utf16 && !text.is_empty()).then_some(0xfeff);
                mark.into_iter().chain(text.encode_utf16()).flat_map(u16::to_be_bytes).collect()
            }
            Charset::Utf16Le => text.encode_utf16().flat_map(u16::to_le_bytes).collect(),
        }
    }
}

fn utf16(bytes: &[u8], unit: fn([u8; 2]) -> u16) -> Cow<'static, str> {
    let (pairs, odd_byte) = bytes.as_chunks();
    let units = pairs.iter().copied().map(unit).chain(odd_byte.iter().map(|_| char::REPLACEMENT_CHARACTER as u16));
    char::decode_utf16(units).map(|character| character.unwrap_or(char::REPLACEMENT_CHARACTER)).collect()
}
