//! Hashes and character sets.

use arrow::array::ArrayRef;
use datafusion::error::Result;
use md5::{Digest, Md5};

use super::Parameter::{Bytes, Text};
use super::string::write_characters;
use super::{Function, function};
use crate::cast::write_lossy;
use crate::error::FaultKind;
use crate::kernel::Input;
use crate::types::Type;

pub(super) const FUNCTIONS: &[Function] = &[
    function("MD5", &[Text], |call| call.returns(Type::Char(32), hash::<Md5>)),
    function("ENCODE", &[Text, Text], |call| call.returns(Type::BYTES, encode)),
    function("DECODE", &[Bytes, Text], |call| call.returns(Type::STRING, decode)),
];

pub(crate) fn hash<D: Digest>(input: &Input) -> Result<ArrayRef> {
    let bytes = input[0].bytes();
    input.output().bytes(|row, out| {
        write_hex(out, &D::digest(bytes(row)));
        Ok(())
    })
}

pub(crate) fn write_hex(out: &mut Vec<u8>, bytes: &[u8]) {
    out.extend(
        bytes.iter().flat_map(|byte| [byte >> 4, byte & 15]).map(|digit| b"0123456789abcdef"[usize::from(digit)]),
    );
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Charset {
    Utf8,
    /// The code points up to this one, a byte each.
    Narrow(u8),
    /// With a byte order mark.
    Utf16,
    Utf16Be,
    Utf16Le,
}

const CHARSETS: [(&str, Charset); 9] = [
    ("UTF-8", Charset::Utf8),
    ("UTF8", Charset::Utf8),
    ("US-ASCII", Charset::Narrow(0x7F)),
    ("ASCII", Charset::Narrow(0x7F)),
    ("ISO-8859-1", Charset::Narrow(0xFF)),
    ("LATIN1", Charset::Narrow(0xFF)),
    ("UTF-16", Charset::Utf16),
    ("UTF-16BE", Charset::Utf16Be),
    ("UTF-16LE", Charset::Utf16Le),
];

fn charset(name: &str) -> Result<Charset> {
    let found = CHARSETS.iter().find(|(known, _)| known.eq_ignore_ascii_case(name));
    found.map(|&(_, charset)| charset).ok_or_else(|| {
        let known = CHARSETS.map(|(known, _)| known).join(", ");
        FaultKind::InvalidValue
            .with(format!("unknown character set '{name}'"))
            .hint(format!("use one of {known}"))
            .into()
    })
}

fn encode(input: &Input) -> Result<ArrayRef> {
    let (text, name) = (input[0].text(), input[1].text());
    input.output().bytes(|row, out| {
        let text = text(row);
        match charset(name(row))? {
            Charset::Utf8 => out.extend_from_slice(text.as_bytes()),
            Charset::Narrow(last) => {
                out.extend(
                    text.chars()
                        .map(|character| u8::try_from(character).ok().filter(|&byte| byte <= last).unwrap_or(b'?')),
                );
            }
            Charset::Utf16Le => out.extend(text.encode_utf16().flat_map(u16::to_le_bytes)),
            charset => {
                let mark = (charset == Charset::Utf16 && !text.is_empty()).then_some(0xFEFF);
                out.extend(mark.into_iter().chain(text.encode_utf16()).flat_map(u16::to_be_bytes));
            }
        }
        Ok(())
    })
}

fn decode(input: &Input) -> Result<ArrayRef> {
    let (bytes, name) = (input[0].bytes(), input[1].text());
    input.output().bytes(|row, out| match (charset(name(row))?, bytes(row)) {
        (Charset::Utf8, bytes) => write_lossy(out, bytes),
        (Charset::Narrow(last), bytes) => write_characters(
            out,
            bytes.iter().map(|&byte| if byte <= last { byte.into() } else { char::REPLACEMENT_CHARACTER }),
        ),
        (Charset::Utf16, [0xFF, 0xFE, bytes @ ..]) | (Charset::Utf16Le, bytes) => {
            write_utf16(out, bytes, u16::from_le_bytes)
        }
        (Charset::Utf16, [0xFE, 0xFF, bytes @ ..]) | (_, bytes) => write_utf16(out, bytes, u16::from_be_bytes),
    })
}

fn write_utf16(out: &mut Vec<u8>, bytes: &[u8], unit: fn([u8; 2]) -> u16) -> Result<()> {
    let (pairs, odd) = bytes.as_chunks();
    let characters =
        char::decode_utf16(pairs.iter().copied().map(unit)).map(Result::ok).chain(odd.iter().map(|_| None));
    write_characters(out, characters.map(|character| character.unwrap_or(char::REPLACEMENT_CHARACTER)))
}
