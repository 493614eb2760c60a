//! Functions on text. Positions and lengths count code points.

use arrow::array::ArrayRef;
use datafusion::error::Result;
use datafusion::logical_expr::Expr;

use super::Parameter::{Bytes, Integer, Text};
use super::{Call, Function, function};
use crate::kernel::{Input, append, check_room, check_size, or_null};
use crate::types::{MAX_LENGTH, Type};

pub(super) const FUNCTIONS: &[Function] = &[
    function("||", &[Text, Text], join).written("text || text").about("The arguments in a row, or NULL if any is."),
    function("||", &[Bytes, Bytes], join).written("bytes || bytes"),
    function("CONCAT", &[Text], |call| call.returns(Type::STRING, concat)).repeating(),
    function("CONCAT_WS", &[Text, Text], |call| call.returns(Type::STRING, concat_ws))
        .optional(1)
        .repeating()
        .about("Those after the first that are not NULL, with the first between them."),
    function("CHAR_LENGTH", &[Text], |call| call.returns(Type::Int, char_length)).about("The number of characters."),
    function("CHARACTER_LENGTH", &[Text], |call| call.returns(Type::Int, char_length)),
    function("UPPER", &[Text], |call| call.returns_same(upper)).about("The text in another letter case."),
    function("LOWER", &[Text], |call| call.returns_same(lower)),
    function("INITCAP", &[Text], |call| call.returns_same(capitalise)),
    function("SUBSTRING", &[Text, Integer, Integer], |call| no_longer(call, substring)).optional(1).about(
        "The part from a position, with a length; also with `FROM` and `FOR`. 0 counts as 1, and below 0 from the end.",
    ),
    function("SUBSTR", &[Text, Integer, Integer], |call| no_longer(call, substring)).optional(1),
    function("LEFT", &[Text, Integer], |call| no_longer(call, end::<true>)).about("That many characters from one end."),
    function("RIGHT", &[Text, Integer], |call| no_longer(call, end::<false>)),
    function("TRIM", &[Text, Text], |call| no_longer(call, trim::<true, true>))
        .optional(1)
        .about("The text without spaces, or the given characters, at its ends; also as `TRIM(LEADING 'x' FROM text)`."),
    function("BTRIM", &[Text, Text], |call| call.returns(Type::STRING, trim::<true, true>)).optional(1),
    function("LTRIM", &[Text, Text], |call| no_longer(call, trim::<true, false>)).optional(1),
    function("RTRIM", &[Text, Text], |call| no_longer(call, trim::<false, true>)).optional(1),
    function("LPAD", &[Text, Integer, Text], |call| call.returns(Type::STRING, pad::<true>))
        .about("The text, filled or cut to that length."),
    function("RPAD", &[Text, Integer, Text], |call| call.returns(Type::STRING, pad::<false>)),
    function("OVERLAY", &[Text, Text, Integer, Integer], overlay)
        .optional(1)
        .written("OVERLAY(text PLACING text FROM integer[ FOR integer])")
        .about("The first text, with the second in place of a part."),
    function("REPEAT", &[Text, Integer], |call| call.returns(Type::STRING, repeat)).about("The text that many times."),
    function("REVERSE", &[Text], |call| call.returns(Type::STRING, reverse))
        .about("The characters from last to first."),
    function("ASCII", &[Text], |call| call.returns(Type::Int, ascii))
        .about("The code point of the first character, or 0."),
    function("CHR", &[Integer], |call| call.returns(Type::STRING, character))
        .about("The character with that code, modulo 256."),
];

/// The result is at most as long as the first argument.
fn no_longer(call: Call, kernel: fn(&Input) -> Result<ArrayRef>) -> Result<Expr> {
    let length = call.types[0].length().unwrap_or(MAX_LENGTH);
    call.returns(Type::VarChar(length), kernel)
}

fn joined_length(types: &[Type]) -> u32 {
    types.iter().filter_map(Type::length).fold(0, u32::saturating_add).min(MAX_LENGTH)
}

fn join(call: Call) -> Result<Expr> {
    let length = joined_length(&call.types);
    let of = match call.types[..] {
        [Type::Char(_), Type::Char(_)] => Type::Char(length),
        [Type::Binary(_), Type::Binary(_)] => Type::Binary(length),
        [Type::Char(_) | Type::VarChar(_), _] => Type::VarChar(length),
        _ => Type::VarBinary(length),
    };
    call.returns(of, concat)
}

pub(crate) fn concat(input: &Input) -> Result<ArrayRef> {
    let parts: Vec<_> = input.operands.iter().map(|part| part.bytes()).collect();
    input.output().bytes(|row, out| parts.iter().try_for_each(|part| append(out, part(row))))
}

pub(crate) fn concat_ws(input: &Input) -> Result<ArrayRef> {
    let separator = input[0].bytes();
    let parts: Vec<_> = input.operands[1..].iter().map(|part| (part.validity(), part.bytes())).collect();
    input.output_nulled_by(&[input[0]]).bytes(|row, out| {
        let present = parts.iter().filter(|(is_valid, _)| is_valid(row));
        write_joined(out, present.map(|(_, part)| part(row)), separator(row))
    })
}

pub(crate) fn write_joined<'a>(
    out: &mut Vec<u8>,
    parts: impl Iterator<Item = &'a [u8]>,
    separator: &[u8],
) -> Result<()> {
    parts.enumerate().try_for_each(|(position, part)| {
        if position > 0 {
            append(out, separator)?;
        }
        append(out, part)
    })
}

pub(crate) fn char_length(input: &Input) -> Result<ArrayRef> {
    let text = input[0].text();
    input.output().values(|row| Some(count_characters(text(row)) as i32), or_null)
}

#[inline]
pub(crate) fn count_characters(text: &str) -> usize {
    if text.is_ascii() { text.len() } else { text.chars().count() }
}

fn upper(input: &Input) -> Result<ArrayRef> {
    change_case(input, u8::to_ascii_uppercase, |out, text| {
        write_mapped(out, text, |byte| byte.to_ascii_uppercase(), char::to_uppercase)
    })
}

fn lower(input: &Input) -> Result<ArrayRef> {
    change_case(input, u8::to_ascii_lowercase, |out, text| match text.contains('Σ') {
        // The one letter whose lower case depends on its place in the word.
        true => append(out, text.to_lowercase()),
        false => write_mapped(out, text, |byte| byte.to_ascii_lowercase(), char::to_lowercase),
    })
}

pub(crate) fn change_case(
    input: &Input,
    ascii: impl Fn(&u8) -> u8,
    unicode: impl Fn(&mut Vec<u8>, &str) -> Result<()>,
) -> Result<ArrayRef> {
    let text = input[0].text();
    input.output().bytes(|row, out| {
        if !text(row).is_ascii() {
            return unicode(out, text(row));
        }
        out.extend(text(row).as_bytes().iter().map(&ascii));
        Ok(())
    })
}

/// Maps each character. Even text with accents is mostly ASCII, which goes a run at a time.
pub(crate) fn write_mapped<Characters: Iterator<Item = char>>(
    out: &mut Vec<u8>,
    mut text: &str,
    ascii: impl Fn(u8) -> u8,
    other: impl Fn(char) -> Characters,
) -> Result<()> {
    loop {
        let (run, rest) = text.split_at(text.bytes().position(|byte| !byte.is_ascii()).unwrap_or(text.len()));
        out.extend(run.bytes().map(&ascii));
        let mut rest = rest.chars();
        let Some(character) = rest.next() else { return Ok(()) };
        write_characters(out, other(character))?;
        text = rest.as_str();
    }
}

pub(crate) fn write_characters(out: &mut Vec<u8>, mut characters: impl Iterator<Item = char>) -> Result<()> {
    characters.try_for_each(|character| append(out, character.encode_utf8(&mut [0; 4])))
}

/// Position 0 counts as 1, and a negative one counts from the end. A negative length gives NULL.
fn substring(input: &Input) -> Result<ArrayRef> {
    let (text, position) = (input[0].text(), input[1].integers());
    let length = input.operands.get(2).map(|length| length.integers());
    let output = input.output().null_where(|row| length.as_ref().is_some_and(|length| length(row) < 0));
    output.bytes(|row, out| {
        let (text, skipped) = (text(row), position(row).unsigned_abs().saturating_sub(1) as usize);
        let rest = match position(row) {
            0.. => split_after(text, skipped).1,
            _ => text.char_indices().nth_back(skipped).map_or("", |(start, _)| &text[start..]),
        };
        append(out, length.as_ref().map_or(rest, |length| split_after(rest, length(row) as usize).0))
    })
}

/// The first `count` characters, or all if there are fewer, and the rest.
pub(crate) fn split_after(text: &str, count: usize) -> (&str, &str) {
    let bytes = count.min(text.len());
    if text.as_bytes()[..bytes].is_ascii() {
        return text.split_at(bytes);
    }
    text.split_at(text.char_indices().nth(count).map_or(text.len(), |(end, _)| end))
}

pub(crate) fn trim<const START: bool, const END: bool>(input: &Input) -> Result<ArrayRef> {
    let (text, set) = (input[0].text(), input.operands.get(1).map(|set| set.text()));
    input.output().bytes(|row, out| {
        let is_trimmed = |character| set.as_ref().map_or(character == ' ', |set| set(row).contains(character));
        let text = if START { text(row).trim_start_matches(is_trimmed) } else { text(row) };
        append(out, if END { text.trim_end_matches(is_trimmed) } else { text })
    })
}

/// Only ASCII's letters and digits make a word.
fn capitalise(input: &Input) -> Result<ArrayRef> {
    let text = input[0].bytes();
    input.output().bytes(|row, out| {
        let mut is_in_word = false;
        out.extend(text(row).iter().map(|byte| {
            match std::mem::replace(&mut is_in_word, byte.is_ascii_alphanumeric()) {
                true => byte.to_ascii_lowercase(),
                false => byte.to_ascii_uppercase(),
            }
        }));
        Ok(())
    })
}

fn end<const LEFT: bool>(input: &Input) -> Result<ArrayRef> {
    let (text, count) = (input[0].text(), input[1].integers());
    input.output().bytes(|row, out| {
        let (text, count) = (text(row), count(row).max(0) as usize);
        append(
            out,
            if LEFT {
                split_after(text, count).0
            } else {
                split_after(text, count_characters(text).saturating_sub(count)).1
            },
        )
    })
}

fn pad<const LEFT: bool>(input: &Input) -> Result<ArrayRef> {
    let (text, length, fill) = (input[0].text(), input[1].integers(), input[2].text());
    let output = input.output().null_where(|row| length(row) < 0 || fill(row).is_empty());
    output.bytes(|row, out| write_padded::<LEFT>(out, text(row), length(row) as usize, fill(row)))
}

/// Longer text is cut at its end.
pub(crate) fn write_padded<const LEFT: bool>(out: &mut Vec<u8>, text: &str, length: usize, fill: &str) -> Result<()> {
    check_size(length, if fill.is_ascii() { 1 } else { 4 })?;
    let text = split_after(text, length).0;
    let (missing, each) = (length - count_characters(text), count_characters(fill).max(1));
    append(out, if LEFT { "" } else { text })?;
    write_repeated(out, fill.as_bytes(), missing / each)?;
    append(out, split_after(fill, missing % each).0)?;
    append(out, if LEFT { text } else { "" })
}

pub(crate) fn repeat(input: &Input) -> Result<ArrayRef> {
    let (text, count) = (input[0].bytes(), input[1].integers());
    input.output().bytes(|row, out| write_repeated(out, text(row), count(row).max(0) as usize))
}

fn write_repeated(out: &mut Vec<u8>, text: &[u8], count: usize) -> Result<()> {
    check_size(count, text.len())?;
    check_room(out, count * text.len())?;
    match *text {
        [] => {}
        [byte] => out.resize(out.len() + count, byte),
        _ => (0..count).for_each(|_| out.extend_from_slice(text)),
    }
    Ok(())
}

pub(crate) fn reverse(input: &Input) -> Result<ArrayRef> {
    let text = input[0].text();
    input.output().bytes(|row, out| {
        if !text(row).is_ascii() {
            return write_characters(out, text(row).chars().rev());
        }
        out.extend(text(row).bytes().rev());
        Ok(())
    })
}

/// A position outside the text leaves it as it is. A negative length drops all the rest.
fn overlay(call: Call) -> Result<Expr> {
    let of = Type::VarChar(joined_length(&call.types));
    call.returns(of, |input| {
        let (text, new, start) = (input[0].text(), input[1].text(), input[2].integers());
        let length = input.operands.get(3).map(|length| length.integers());
        input.output().bytes(|row, out| match split_after(text(row), (start(row) as usize).wrapping_sub(1)) {
            (whole, "") => append(out, whole),
            (before, rest) => {
                let length = length.as_ref().map_or_else(|| count_characters(new(row)), |length| length(row) as usize);
                [before, new(row), split_after(rest, length).1].into_iter().try_for_each(|part| append(out, part))
            }
        })
    })
}

pub(crate) fn ascii(input: &Input) -> Result<ArrayRef> {
    let text = input[0].text();
    input.output().values(|row| Some(text(row).chars().next().map_or(0, |first| first as i32)), or_null)
}

fn character(input: &Input) -> Result<ArrayRef> {
    let code = input[0].integers();
    input
        .output()
        .bytes(|row, out| write_characters(out, (code(row) >= 0).then(|| char::from(code(row) as u8)).into_iter()))
}
