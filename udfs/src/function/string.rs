//! Functions on text. Positions and lengths count code points.

use arrow::array::ArrayRef;
use datafusion::error::Result;
use datafusion::logical_expr::Expr;

use super::Parameter::{Bytes, Integer, Text};
use super::pattern::text_or_null;
use super::{Call, Function, function};
use crate::kernel::{Input, append, or_null};
use crate::types::{MAX_LENGTH, Type};

pub(super) const FUNCTIONS: &[Function] = &[
    function("||", &[Text, Text], join),
    function("||", &[Bytes, Bytes], join),
    function("CONCAT", &[Text], |call| call.returns(Type::STRING, concat)).repeating(),
    function("CONCAT_WS", &[Text, Text], |call| call.returns(Type::STRING, concat_ws)).optional(1).repeating(),
    function("CHAR_LENGTH", &[Text], |call| call.returns(Type::Int, char_length)),
    function("CHARACTER_LENGTH", &[Text], |call| call.returns(Type::Int, char_length)),
    function("UPPER", &[Text], |call| of_same_type(call, upper)),
    function("LOWER", &[Text], |call| of_same_type(call, lower)),
    function("SUBSTRING", &[Text, Integer, Integer], |call| no_longer(call, substring)).optional(1),
    function("SUBSTR", &[Text, Integer, Integer], |call| no_longer(call, substring)).optional(1),
    function("TRIM", &[Text, Text], |call| no_longer(call, trim::<true, true>)).optional(1),
    function("LTRIM", &[Text, Text], |call| no_longer(call, trim::<true, false>)).optional(1),
    function("RTRIM", &[Text, Text], |call| no_longer(call, trim::<false, true>)).optional(1),
    function("POSITION", &[Text, Text, Integer], |call| call.returns(Type::Int, position)).optional(1),
    function("REPLACE", &[Text, Text, Text], |call| call.returns(Type::STRING, replace)),
    function("TRANSLATE", &[Text, Text, Text], |call| call.returns(Type::STRING, translate)),
    function("SPLIT_INDEX", &[Text, Text, Integer], |call| call.returns(Type::STRING, split_at_text)),
    function("SPLIT_INDEX", &[Text, Integer, Integer], |call| call.returns(Type::STRING, split_at_code)),
];

fn of_same_type(call: Call, kernel: fn(&Input) -> Result<ArrayRef>) -> Result<Expr> {
    let of = call.types[0].clone();
    call.returns(of, kernel)
}

/// The result is at most as long as the first argument.
fn no_longer(call: Call, kernel: fn(&Input) -> Result<ArrayRef>) -> Result<Expr> {
    let length = call.types[0].length().unwrap_or(MAX_LENGTH);
    call.returns(Type::VarChar(length), kernel)
}

fn join(call: Call) -> Result<Expr> {
    let length = call.types.iter().filter_map(Type::length).fold(0, u32::saturating_add).min(MAX_LENGTH);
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
    input.output().values(|row| Some(text(row).chars().count() as i32), or_null)
}

fn upper(input: &Input) -> Result<ArrayRef> {
    change_case(input, u8::to_ascii_uppercase, |out, text| {
        write_characters(out, text.chars().flat_map(char::to_uppercase))
    })
}

fn lower(input: &Input) -> Result<ArrayRef> {
    change_case(input, u8::to_ascii_lowercase, |out, text| match text.contains('Σ') {
        // The one letter whose lower case depends on its place in the word.
        true => append(out, text.to_lowercase()),
        false => write_characters(out, text.chars().flat_map(char::to_lowercase)),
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

pub(crate) fn position(input: &Input) -> Result<ArrayRef> {
    let (needle, text, from) = (input[0].text(), input[1].text(), input.operands.get(2).map(|from| from.integers()));
    let find = |row| {
        if needle(row).is_empty() {
            return Some(1);
        }
        let (skipped, rest) = split_after(text(row), from.as_ref().map_or(0, |from| from(row).max(1) as usize - 1));
        let found = memchr::memmem::find(rest.as_bytes(), needle(row).as_bytes());
        Some(found.map_or(0, |found| text(row)[..skipped.len() + found].chars().count() as i32 + 1))
    };
    input.output().values(find, or_null)
}

fn replace(input: &Input) -> Result<ArrayRef> {
    let (text, needle, replacement) = (input[0].text(), input[1].text(), input[2].bytes());
    input
        .output()
        .bytes(|row, out| write_joined(out, text(row).split(needle(row)).map(str::as_bytes), replacement(row)))
}

/// A NULL list of characters counts as empty. A character with no partner is dropped.
pub(crate) fn translate(input: &Input) -> Result<ArrayRef> {
    let text = input[0].text();
    let [from, to] = [input[1], input[2]].map(|list| {
        let (is_valid, list) = (list.validity(), list.text());
        move |row| if is_valid(row) { list(row) } else { "" }
    });
    let (mut lists, mut partners) = (("", ""), Vec::<(char, usize, Option<char>)>::new());
    input.output_nulled_by(&[input[0]]).bytes(|row, out| {
        if lists != (from(row), to(row)) {
            lists = (from(row), to(row));
            partners.clear();
            let mut replacements = lists.1.chars();
            partners.extend(lists.0.chars().enumerate().map(|(position, old)| (old, position, replacements.next())));
            partners.sort_unstable();
            partners.dedup_by_key(|partner| partner.0);
        }
        let translated =
            |old| partners.binary_search_by_key(&old, |partner| partner.0).map_or(Some(old), |found| partners[found].2);
        write_characters(out, text(row).chars().filter_map(translated))
    })
}

/// An empty separator stands for any one of Java's white spaces.
fn split_at_text(input: &Input) -> Result<ArrayRef> {
    let separator = input[1].text();
    let is_space = |c: char| {
        matches!(c, '\x1C'..='\x1F')
            || (c.is_whitespace() && !matches!(c, '\u{85}' | '\u{A0}' | '\u{2007}' | '\u{202F}'))
    };
    split_index(input, |row, text, index| match *separator(row).as_bytes() {
        [] => text.split(is_space).nth(index).map(str::as_bytes),
        [separator] => text.as_bytes().split(|&byte| byte == separator).nth(index),
        _ => text.split(separator(row)).nth(index).map(str::as_bytes),
    })
}

/// The separator is a code point from 1 to 255.
fn split_at_code(input: &Input) -> Result<ArrayRef> {
    let code = input[1].integers();
    split_index(input, |row, text, index| {
        let separator = u8::try_from(code(row)).ok().filter(|&code| code > 0)?;
        text.split(char::from(separator)).nth(index).map(str::as_bytes)
    })
}

/// Pieces count from 0, and empty text has none.
fn split_index(input: &Input, piece: impl Fn(usize, &str, usize) -> Option<&[u8]>) -> Result<ArrayRef> {
    let (text, index) = (input[0].text(), input[2].integers());
    text_or_null(input, |row, out| {
        let index = usize::try_from(index(row)).ok().filter(|_| !text(row).is_empty());
        Ok(index.and_then(|index| piece(row, text(row), index)).map(|piece| out.extend_from_slice(piece)))
    })
}
