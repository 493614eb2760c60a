//! Hashes, and bytes and numbers as text.

use arrow::array::ArrayRef;
use datafusion::error::Result;
use datafusion::logical_expr::Expr;
use md5::Md5;

use super::Parameter::{Bytes, Integer, Text};
use super::string::text;
use super::{Function, invalid};
use crate::error::{Fault, FaultKind};
use crate::function::encoding::digest_as_string;
use crate::function::pattern::Patterns;
use crate::function::{Call, function};
use crate::kernel::{Input, append};
use crate::postgres::input::{escaped_bytes, hex_bytes};
use crate::text::{read_base64, write_base64, write_hex};
use crate::types::Type;

pub(super) const FUNCTIONS: &[Function] = &[
    function("md5", &[Text], digest_as_string::<Md5>),
    function("md5", &[Bytes], digest_as_string::<Md5>),
    function("encode", &[Bytes, Text], encode),
    function("decode", &[Text, Text], decode),
    function("convert_to", &[Text, Text], |call| call.returns(Type::BYTES, as_utf8)),
    function("convert_from", &[Bytes, Text], |call| text(call, as_utf8)),
    function("to_hex", &[Integer], to_hex),
];

#[derive(Clone, Copy)]
enum Encoding {
    Base64,
    Escape,
    Hex,
}

fn encoding_named(name: &str) -> Result<Encoding, Fault> {
    match name.to_ascii_lowercase().as_str() {
        "base64" => Ok(Encoding::Base64),
        "escape" => Ok(Encoding::Escape),
        "hex" => Ok(Encoding::Hex),
        _ => Err(FaultKind::InvalidArgument
            .with(format!("unrecognized encoding: \"{name}\""))
            .hint("use base64, escape or hex")),
    }
}

fn encode(call: Call) -> Result<Expr> {
    /// What a line of 76 characters holds.
    const LINE: usize = 57;
    let encodings = Patterns::new(&call.args[1], encoding_named)?;
    call.returns(Type::STRING, move |input| {
        let (bytes, mut encodings) = (input[0].bytes(), encodings.of(input[1]));
        input.output().bytes(|row, out| {
            match encodings.at(row)? {
                Encoding::Hex => write_hex::<false>(out, bytes(row)),
                Encoding::Base64 => bytes(row).chunks(LINE).for_each(|line| {
                    write_base64(out, line);
                    out.extend((line.len() == LINE).then_some(b'\n'));
                }),
                Encoding::Escape => bytes(row).iter().for_each(|&byte| match byte {
                    0 | 128.. => out.extend([b'\\', b'0' + (byte >> 6), b'0' + (byte >> 3 & 7), b'0' + (byte & 7)]),
                    b'\\' => out.extend(b"\\\\"),
                    _ => out.push(byte),
                }),
            }
            Ok(())
        })
    })
}

fn decode(call: Call) -> Result<Expr> {
    let encodings = Patterns::new(&call.args[1], encoding_named)?;
    call.returns(Type::BYTES, move |input| {
        let (text, mut encodings) = (input[0].text(), encodings.of(input[1]));
        input.output().bytes(|row, out| match encodings.at(row)? {
            Encoding::Hex => hex_bytes(text(row), out).map_or_else(|| invalid("invalid hexadecimal data"), Ok),
            Encoding::Base64 => {
                let digits: Vec<_> = text(row).bytes().filter(|byte| !byte.is_ascii_whitespace()).collect();
                let read = read_base64(out, &digits).filter(|()| digits.len().is_multiple_of(4));
                read.map_or_else(|| invalid("invalid base64 data"), Ok)
            }
            Encoding::Escape => escaped_bytes(text(row), out)
                .ok_or_else(|| FaultKind::InvalidText.with("invalid input syntax for type bytea").into()),
        })
    })
}

fn as_utf8(input: &Input) -> Result<ArrayRef> {
    let (bytes, name) = (input[0].bytes(), input[1].text());
    input.output().bytes(|row, out| {
        if !["UTF8", "UTF-8", "UNICODE"].iter().any(|known| known.eq_ignore_ascii_case(name(row))) {
            let fault = FaultKind::Unsupported.with(format!("the encoding \"{}\" is not supported", name(row)));
            return Err(fault.hint("use UTF8").into());
        }
        let malformed = |_| FaultKind::InvalidValue.with("invalid byte sequence for encoding \"UTF8\"");
        append(out, str::from_utf8(bytes(row)).map_err(malformed)?)
    })
}

fn to_hex(call: Call) -> Result<Expr> {
    let mask = if call.types[0] == Type::BigInt { u64::MAX } else { u32::MAX.into() };
    call.returns(Type::STRING, move |input| {
        let value = input[0].integers();
        input.output().bytes(|row, out| append(out, format!("{:x}", value(row) as u64 & mask)))
    })
}
