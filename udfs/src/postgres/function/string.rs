//! Functions on text and bytes. Positions and lengths in text count code points.

use std::ops::Range;

use arrow::array::ArrayRef;
use datafusion::error::Result;
use datafusion::logical_expr::Expr;

use super::Parameter::{Any, Bytes, Integer, Text};
use super::{Function, invalid};
use crate::error::FaultKind;
use crate::function::search::{affix, position, translate};
use crate::function::string::{
    ascii, change_case, char_length, concat, concat_ws, repeat, reverse, split_after, trim, write_characters,
    write_joined, write_padded,
};
use crate::function::{Call, function};
use crate::kernel::{Input, append, nested};
use crate::postgres::output;
use crate::types::Type;

pub(super) const FUNCTIONS: &[Function] = &[
    function("||", &[Text, Text], |call| text(call, concat)),
    function("||", &[Bytes, Bytes], |call| call.returns(Type::BYTES, concat)),
    function("||", &[Text, Any], join_as_text),
    function("||", &[Any, Text], join_as_text),
    function("concat", &[Any], |call| text(printed(call)?, concat_present)).repeating(),
    function("concat_ws", &[Text, Any], |call| text(printed(call)?, concat_ws)).repeating(),
    function("length", &[Text], |call| call.returns(Type::Int, char_length)),
    function("length", &[Bytes], byte_length::<1>),
    function("char_length", &[Text], |call| call.returns(Type::Int, char_length)),
    function("character_length", &[Text], |call| call.returns(Type::Int, char_length)),
    function("octet_length", &[Text], byte_length::<1>),
    function("octet_length", &[Bytes], byte_length::<1>),
    function("bit_length", &[Text], byte_length::<8>),
    function("bit_length", &[Bytes], byte_length::<8>),
    function("upper", &[Text], |call| text(call, upper)),
    function("lower", &[Text], |call| text(call, lower)),
    function("initcap", &[Text], |call| text(call, initcap)),
    function("substring", &[Text, Integer, Integer], |call| text(call, substring)).optional(1),
    function("substring", &[Bytes, Integer, Integer], |call| call.returns(Type::BYTES, subbytes)).optional(1),
    function("substr", &[Text, Integer, Integer], |call| text(call, substring)).optional(1),
    function("substr", &[Bytes, Integer, Integer], |call| call.returns(Type::BYTES, subbytes)).optional(1),
    function("left", &[Text, Integer], |call| text(call, end::<true>)),
    function("right", &[Text, Integer], |call| text(call, end::<false>)),
    function("overlay", &[Text, Text, Integer, Integer], |call| text(call, overlay)).optional(1),
    function("position", &[Text, Text], find),
    function("strpos", &[Text, Text], |call| find(Call { args: call.args.into_iter().rev().collect(), ..call })),
    function("starts_with", &[Text, Text], affix::<true>),
    function("trim", &[Text, Text], |call| text(call, trim::<true, true>)).optional(1),
    function("btrim", &[Text, Text], |call| text(call, trim::<true, true>)).optional(1),
    function("ltrim", &[Text, Text], |call| text(call, trim::<true, false>)).optional(1),
    function("rtrim", &[Text, Text], |call| text(call, trim::<false, true>)).optional(1),
    function("lpad", &[Text, Integer, Text], |call| text(call, pad::<true>)).optional(1),
    function("rpad", &[Text, Integer, Text], |call| text(call, pad::<false>)).optional(1),
    function("replace", &[Text, Text, Text], |call| text(call, replace)),
    function("translate", &[Text, Text, Text], |call| {
        text(call, |input| nested::with_nulls(&translate(input)?, input.output().nulls()))
    }),
    function("split_part", &[Text, Text, Integer], |call| text(call, split_part)),
    function("reverse", &[Text], |call| text(call, reverse)),
    function("repeat", &[Text, Integer], |call| text(call, repeat)),
    function("ascii", &[Text], |call| call.returns(Type::Int, ascii)),
    function("chr", &[Integer], |call| text(call, chr)),
];

pub(super) fn text(call: Call, kernel: fn(&Input) -> Result<ArrayRef>) -> Result<Expr> {
    call.returns(Type::STRING, kernel)
}

/// Turns each argument into the text that a client would be sent. Only for BOOLEAN is that not what a cast gives.
pub(super) fn printed(call: Call) -> Result<Call> {
    let binder = call.binder;
    let print = |(arg, of): (Expr, &Type)| match of {
        _ if of.is_text() => Ok(arg),
        Type::Boolean => text(Call { binder, name: "boolout", args: vec![arg], types: Vec::new() }, |input| {
            let cell = output::text(input[0].array, &Type::Boolean, chrono_tz::UTC);
            input.output().bytes(|row, out| {
                cell(input[0].index(row), out);
                Ok(())
            })
        }),
        _ => binder.cast(arg, &Type::STRING),
    };
    Ok(Call { args: call.args.into_iter().zip(&call.types).map(print).collect::<Result<_>>()?, ..call })
}

fn join_as_text(call: Call) -> Result<Expr> {
    let args = call.args.into_iter().map(|arg| call.binder.cast(arg, &Type::STRING)).collect::<Result<_>>()?;
    text(Call { args, ..call }, concat)
}

fn concat_present(input: &Input) -> Result<ArrayRef> {
    let parts: Vec<_> = input.operands.iter().map(|part| (part.validity(), part.bytes())).collect();
    input.output_nulled_by(&[]).bytes(|row, out| {
        parts.iter().filter(|(is_valid, _)| is_valid(row)).try_for_each(|(_, part)| append(out, part(row)))
    })
}

fn byte_length<const EACH: i64>(call: Call) -> Result<Expr> {
    call.returns(Type::Int, |input| {
        let bytes = input[0].bytes();
        let failed = |_| Err(FaultKind::Overflow.with("integer out of range").into());
        input.output().integers(|row| Some(bytes(row).len() as i64 * EACH), failed)
    })
}

/// A letter whose capital is several letters, as that of `ß` is, stays.
fn capital(letter: char) -> char {
    let mut capitals = letter.to_uppercase();
    capitals.next().filter(|_| capitals.len() == 0).unwrap_or(letter)
}

fn small(letter: char) -> char {
    letter.to_lowercase().next().unwrap_or(letter)
}

fn upper(input: &Input) -> Result<ArrayRef> {
    change_case(input, u8::to_ascii_uppercase, |out, text| write_characters(out, text.chars().map(capital)))
}

fn lower(input: &Input) -> Result<ArrayRef> {
    change_case(input, u8::to_ascii_lowercase, |out, text| write_characters(out, text.chars().map(small)))
}

fn initcap(input: &Input) -> Result<ArrayRef> {
    let text = input[0].text();
    input.output().bytes(|row, out| {
        let letters = text(row).chars().scan(false, |is_in_word, letter| {
            Some(if std::mem::replace(is_in_word, letter.is_alphanumeric()) { small(letter) } else { capital(letter) })
        });
        write_characters(out, letters)
    })
}

/// Reads the positions, from 0, that SUBSTRING asks for. Those before the start count towards the length.
fn wanted_part(input: &Input) -> impl Fn(usize) -> Result<Range<usize>> {
    let (start, length) = (input[1].integers(), input.operands.get(2).map(|length| length.integers()));
    move |row| {
        let start = start(row).saturating_sub(1);
        let end = match length.as_ref().map(|length| length(row)) {
            Some(..0) => return Err(negative_length()),
            Some(length) => start.saturating_add(length),
            None => i64::MAX,
        };
        Ok(start.max(0) as usize..end.max(0) as usize)
    }
}

fn negative_length() -> datafusion::error::DataFusionError {
    FaultKind::InvalidSubstring.with("negative substring length not allowed").into()
}

fn substring(input: &Input) -> Result<ArrayRef> {
    let (text, part) = (input[0].text(), wanted_part(input));
    input.output().bytes(|row, out| {
        let part = part(row)?;
        append(out, split_after(split_after(text(row), part.start).1, part.len()).0)
    })
}

fn subbytes(input: &Input) -> Result<ArrayRef> {
    let (bytes, part) = (input[0].bytes(), wanted_part(input));
    input.output().bytes(|row, out| {
        let (bytes, part) = (bytes(row), part(row)?);
        append(out, &bytes[part.start.min(bytes.len())..part.end.min(bytes.len())])
    })
}

/// A negative count is of the characters to leave out at the other end.
fn end<const LEFT: bool>(input: &Input) -> Result<ArrayRef> {
    let (text, count) = (input[0].text(), input[1].integers());
    input.output().bytes(|row, out| {
        let (text, size) = (text(row), count(row).unsigned_abs() as usize);
        let before = if LEFT == (count(row) >= 0) { size } else { text.chars().count().saturating_sub(size) };
        let (left, right) = split_after(text, before);
        append(out, if LEFT { left } else { right })
    })
}

fn overlay(input: &Input) -> Result<ArrayRef> {
    let (text, new, start) = (input[0].text(), input[1].text(), input[2].integers());
    let length = input.operands.get(3).map(|length| length.integers());
    input.output().bytes(|row, out| {
        let kept = usize::try_from(start(row).saturating_sub(1)).map_err(|_| negative_length())?;
        let length = length.as_ref().map_or_else(|| new(row).chars().count() as i64, |length| length(row));
        let rest = split_after(text(row), kept.saturating_add_signed(length as isize)).1;
        [split_after(text(row), kept).0, new(row), rest].into_iter().try_for_each(|part| append(out, part))
    })
}

fn find(call: Call) -> Result<Expr> {
    call.returns(Type::Int, position)
}

fn pad<const LEFT: bool>(input: &Input) -> Result<ArrayRef> {
    let (text, length, fill) = (input[0].text(), input[1].integers(), input.operands.get(2).map(|fill| fill.text()));
    input.output().bytes(|row, out| {
        write_padded::<LEFT>(out, text(row), length(row).max(0) as usize, fill.as_ref().map_or(" ", |fill| fill(row)))
    })
}

fn replace(input: &Input) -> Result<ArrayRef> {
    let (text, old, new) = (input[0].text(), input[1].text(), input[2].bytes());
    input.output().bytes(|row, out| match old(row) {
        "" => append(out, text(row)),
        old => write_joined(out, text(row).split(old).map(str::as_bytes), new(row)),
    })
}

/// A negative position counts from the end.
fn split_part(input: &Input) -> Result<ArrayRef> {
    let (text, separator, position) = (input[0].text(), input[1].text(), input[2].integers());
    input.output().bytes(|row, out| {
        let (text, separator) = (text(row), separator(row));
        let part = match position(row) {
            0 => return invalid("field position must not be zero"),
            position if separator.is_empty() => matches!(position, 1 | -1).then_some(text),
            position @ 1.. => text.split(separator).nth(position as usize - 1),
            position => {
                let skipped = text.split(separator).count().checked_sub(position.unsigned_abs() as usize);
                skipped.and_then(|skipped| text.split(separator).nth(skipped))
            }
        };
        append(out, part.unwrap_or_default())
    })
}

fn chr(input: &Input) -> Result<ArrayRef> {
    let code = input[0].integers();
    input.output().bytes(|row, out| match u32::try_from(code(row)).ok().and_then(char::from_u32) {
        Some(character @ '\u{1}'..) => write_characters(out, [character].into_iter()),
        _ if code(row) < 0 => invalid("character number must be positive"),
        _ => Err(FaultKind::TooLarge.with(format!("requested character not valid for encoding: {}", code(row))).into()),
    })
}
