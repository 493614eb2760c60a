//! Strings and their escapes.

use wide::u8x16;

use super::cursor::Cursor;
use super::scan::find;
use crate::error::Result;

/// The letter after a backslash, and the byte that it stands for.
const SHORT_ESCAPES: [(u8, u8); 8] =
    [(b'"', b'"'), (b'\\', b'\\'), (b'n', b'\n'), (b'/', b'/'), (b'r', b'\r'), (b't', b'\t'), (b'b', 8), (b'f', 12)];

/// What stands between a string's quotes. Its escapes are well formed.
#[derive(Clone, Copy)]
pub struct Quoted<'a> {
    raw: &'a [u8],
    has_escapes: bool,
}

impl<'a> Cursor<'a> {
    /// Reads the string whose opening quote was just peeked at. As in Flink, it may hold raw control characters.
    #[inline(always)]
    pub fn string(&mut self) -> Result<Quoted<'a>> {
        let start = self.at + 1;
        self.at = find(self.bytes, start, quotes_and_backslashes);
        let has_escapes = self.byte() != b'"';
        if has_escapes {
            self.skip_to_closing_quote()?;
        }
        let raw = self.since(start);
        self.at += 1;
        Ok(Quoted { raw, has_escapes })
    }

    fn skip_to_closing_quote(&mut self) -> Result<()> {
        while self.byte() == b'\\' {
            let (_, rest) = split_escape(&self.bytes[self.at..]).ok_or_else(|| self.expected("a valid escape"))?;
            self.at = find(self.bytes, self.bytes.len() - rest.len(), quotes_and_backslashes);
        }
        if self.byte() == b'"' { Ok(()) } else { Err(self.expected("a closing quote")) }
    }
}

impl<'a> Quoted<'a> {
    /// The string's value, which is built in `scratch` if the message does not hold it as it is.
    #[inline(always)]
    pub fn text<'s>(self, scratch: &'s mut Vec<u8>) -> &'s [u8]
    where
        'a: 's,
    {
        if !self.has_escapes {
            return self.raw;
        }
        scratch.clear();
        unescape(self.raw, scratch);
        scratch
    }

    #[inline(always)]
    pub fn append_to(self, out: &mut Vec<u8>) {
        if self.has_escapes { unescape(self.raw, out) } else { out.extend_from_slice(self.raw) }
    }
}

fn unescape(mut raw: &[u8], out: &mut Vec<u8>) {
    loop {
        let (plain, escape) = raw.split_at(find(raw, 0, quotes_and_backslashes));
        out.extend_from_slice(plain);
        let Some((unit, rest)) = split_escape(escape) else { return };
        let next = split_escape(rest);
        let units = std::iter::once(unit).chain(next.map(|(unit, _)| unit));
        // Java encodes half of a surrogate pair as a question mark.
        let character = char::decode_utf16(units).next().and_then(Result::ok).unwrap_or('?');
        out.extend_from_slice(character.encode_utf8(&mut [0; 4]).as_bytes());
        raw = next.filter(|_| character.len_utf16() == 2).map_or(rest, |(_, rest)| rest);
    }
}

/// The UTF-16 unit of the escape that `text` opens with, and what follows it.
fn split_escape(text: &[u8]) -> Option<(u16, &[u8])> {
    match text {
        [b'\\', b'u', rest @ ..] => {
            let (digits, rest) = rest.split_at_checked(4)?;
            let unit = digits.iter().try_fold(0, |unit, digit| Some(unit << 4 | char::from(*digit).to_digit(16)?))?;
            Some((unit as u16, rest))
        }
        [b'\\', letter, rest @ ..] => {
            SHORT_ESCAPES.iter().find(|(known, _)| known == letter).map(|(_, byte)| (u16::from(*byte), rest))
        }
        _ => None,
    }
}

pub fn needs_escapes(text: &[u8]) -> bool {
    find(text, 0, unwritable) < text.len()
}

/// Writes `text` in quotes, with the escapes that Flink chooses.
pub fn write_string(out: &mut Vec<u8>, text: &[u8]) {
    out.push(b'"');
    let mut start = 0;
    loop {
        let end = find(text, start, unwritable);
        out.extend_from_slice(&text[start..end]);
        let Some(&byte) = text.get(end) else { break };
        let hex = |digit: u8| b"0123456789ABCDEF"[usize::from(digit)];
        match SHORT_ESCAPES.iter().find(|(_, known)| *known == byte) {
            Some((letter, _)) => out.extend_from_slice(&[b'\\', *letter]),
            None => out.extend_from_slice(&[b'\\', b'u', b'0', b'0', hex(byte >> 4), hex(byte & 15)]),
        }
        start = end + 1;
    }
    out.push(b'"');
}

#[inline(always)]
fn quotes_and_backslashes(bytes: u8x16) -> u8x16 {
    bytes.simd_eq(u8x16::splat(b'"')) | bytes.simd_eq(u8x16::splat(b'\\'))
}

#[inline(always)]
fn unwritable(bytes: u8x16) -> u8x16 {
    quotes_and_backslashes(bytes) | bytes.simd_lt(u8x16::splat(b' '))
}
