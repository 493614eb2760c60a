//! Character sets, Base64, hexadecimal digits and hashes.

use arrow::array::ArrayRef;
use datafusion::error::Result;
use datafusion::logical_expr::Expr;
use md5::{Digest, Md5};
use sha1::Sha1;
use sha2::{Sha224, Sha256, Sha384, Sha512};

use super::Parameter::{Bytes, Integer, Text};
use super::string::write_characters;
use super::{Call, Function, function};
use crate::cast::{describe, write_lossy};
use crate::error::FaultKind;
use crate::kernel::Input;
use crate::text::{hex_digit, read_base64, write_base64, write_hex};
use crate::types::Type;

pub(super) const FUNCTIONS: &[Function] = &[
    function("ENCODE", &[Text, Text], |call| call.returns(Type::BYTES, encode))
        .about("Text as bytes and back, in UTF-8, UTF-16, UTF-16BE, UTF-16LE, US-ASCII or ISO-8859-1."),
    function("DECODE", &[Bytes, Text], |call| call.returns(Type::STRING, decode)),
    function("TO_BASE64", &[Text], |call| spelled(call, Type::STRING, write_base64)).about("Text in Base64, and back."),
    function("TO_BASE64", &[Bytes], |call| spelled(call, Type::STRING, write_base64)),
    function("FROM_BASE64", &[Text], |call| call.returns(Type::STRING, from_base64)),
    function("FROM_BASE64", &[Bytes], |call| call.returns(Type::STRING, from_base64)),
    function("HEX", &[Text], |call| spelled(call, Type::STRING, write_hex::<true>))
        .about("Text as hexadecimal digits, and such digits as bytes or NULL."),
    function("UNHEX", &[Text], |call| call.returns(Type::BYTES, from_hex)),
    function("MD5", &[Text], digest::<Md5>).about("A hash, in hexadecimal."),
    function("MD5", &[Bytes], digest::<Md5>),
    function("SHA1", &[Text], digest::<Sha1>),
    function("SHA1", &[Bytes], digest::<Sha1>),
    function("SHA224", &[Text], digest::<Sha224>),
    function("SHA224", &[Bytes], digest::<Sha224>),
    function("SHA256", &[Text], digest::<Sha256>),
    function("SHA256", &[Bytes], digest::<Sha256>),
    function("SHA384", &[Text], digest::<Sha384>),
    function("SHA384", &[Bytes], digest::<Sha384>),
    function("SHA512", &[Text], digest::<Sha512>),
    function("SHA512", &[Bytes], digest::<Sha512>),
    function("SHA2", &[Text, Integer], |call| call.returns(Type::VarChar(128), sha2))
        .about("The same, with 224, 256, 384 or 512 bits."),
    function("SHA2", &[Bytes, Integer], |call| call.returns(Type::VarChar(128), sha2)),
];

fn spelled(call: Call, of: Type, write: impl Fn(&mut Vec<u8>, &[u8]) + Send + Sync + 'static) -> Result<Expr> {
    call.returns(of, move |input| {
        let bytes = input[0].bytes();
        input.output().bytes(|row, out| {
            write(out, bytes(row));
            Ok(())
        })
    })
}

fn write_digest<D: Digest>(out: &mut Vec<u8>, bytes: &[u8]) {
    write_hex::<false>(out, &D::digest(bytes));
}

fn digest<D: Digest + 'static>(call: Call) -> Result<Expr> {
    spelled(call, Type::Char(2 * <D as Digest>::output_size() as u32), write_digest::<D>)
}

pub(crate) fn digest_as_string<D: Digest + 'static>(call: Call) -> Result<Expr> {
    spelled(call, Type::STRING, write_digest::<D>)
}

fn sha2(input: &Input) -> Result<ArrayRef> {
    let (bytes, bits) = (input[0].bytes(), input[1].integers());
    input.output().bytes(|row, out| {
        let write = match bits(row) {
            224 => write_digest::<Sha224>,
            256 => write_digest::<Sha256>,
            384 => write_digest::<Sha384>,
            512 => write_digest::<Sha512>,
            bits => {
                return Err(FaultKind::InvalidValue
                    .with(format!("SHA2 has 224, 256, 384 or 512 bits, not {bits}"))
                    .into());
            }
        };
        write(out, bytes(row));
        Ok(())
    })
}

fn from_base64(input: &Input) -> Result<ArrayRef> {
    let (digits, mut bytes) = (input[0].bytes(), Vec::new());
    input.output().bytes(|row, out| {
        bytes.clear();
        let invalid =
            || FaultKind::InvalidValue.with(format!("'{}' is not Base64", describe(input[0], row, &Type::BYTES)));
        read_base64(&mut bytes, digits(row)).ok_or_else(invalid)?;
        write_lossy(out, &bytes)
    })
}

/// As in Flink, a first digit that has no partner stands for a byte of 0.
fn from_hex(input: &Input) -> Result<ArrayRef> {
    let digits = input[0].bytes();
    input.output().optional_bytes(|row, out| {
        let (odd, pairs) = digits(row).as_rchunks();
        let bytes = odd.iter().map(|digit| hex_digit(*digit).map(|_| 0));
        let mut bytes = bytes.chain(pairs.iter().map(|&[high, low]| Some(hex_digit(high)? << 4 | hex_digit(low)?)));
        Ok(bytes.try_for_each(|byte| byte.map(|byte| out.push(byte))))
    })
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
