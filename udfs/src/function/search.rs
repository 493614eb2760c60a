//! Functions that look for plain text within text. Positions count code points.

use arrow::array::ArrayRef;
use datafusion::error::Result;
use datafusion::logical_expr::{Expr, lit};
use memchr::memmem::Finder;

use super::Parameter::{Bytes, Integer, Text};
use super::string::{count_characters, split_after, write_characters, write_joined, write_mapped};
use super::{Call, Function, function};
use crate::error::FaultKind;
use crate::kernel::{Input, Operand, or_null};
use crate::types::Type;

pub(super) const FUNCTIONS: &[Function] = &[
    function("POSITION", &[Text, Text, Integer], |call| call.returns(Type::Int, position))
        .optional(1)
        .written("POSITION(text IN text[ FROM integer])")
        .about("Where the first text is in the second, from 1, or else 0."),
    function("LOCATE", &[Text, Text, Integer], |call| call.returns(Type::Int, position)).optional(1),
    function("INSTR", &[Text, Text, Integer, Integer], occurrence).optional(2).about(
        "Where the second text is in the first: from a position, backwards if that is negative, and for the nth time.",
    ),
    function("STARTSWITH", &[Text, Text], affix::<true>).about("Whether the first starts or ends with the second."),
    function("STARTSWITH", &[Bytes, Bytes], affix::<true>),
    function("ENDSWITH", &[Text, Text], affix::<false>),
    function("ENDSWITH", &[Bytes, Bytes], affix::<false>),
    function("REPLACE", &[Text, Text, Text], |call| call.returns(Type::STRING, replace))
        .about("The text, with the third in each place of the second."),
    function("TRANSLATE", &[Text, Text, Text], |call| call.returns(Type::STRING, translate))
        .about("The text, with each character of the second swapped for its partner in the third."),
    function("TRANSLATE3", &[Text, Text, Text], |call| call.returns(Type::STRING, translate)),
    function("SPLIT", &[Text, Text], |call| call.returns(Type::array(Type::STRING), split))
        .about("The pieces between separators. An empty one splits between all characters."),
    function("SPLIT_INDEX", &[Text, Text, Integer], |call| call.returns(Type::STRING, split_at_text))
        .about("One piece, counted from 0. The separator may be given by its code."),
    function("SPLIT_INDEX", &[Text, Integer, Integer], |call| call.returns(Type::STRING, split_at_code)),
];

/// Reads what searches for a row's text. Setting one up costs more than a short search, so a constant's is shared.
fn finders<'a>(needle: Operand<'a>) -> impl Fn(usize, &[u8]) -> Option<usize> {
    let (is_constant, needle) = (needle.is_constant(), needle.bytes());
    let shared = is_constant.then(|| Finder::new(needle(0)));
    move |row, text| shared.as_ref().map_or_else(|| memchr::memmem::find(text, needle(row)), |shared| shared.find(text))
}

/// Reads the pieces of a text between a row's separators, which must not be empty.
fn pieces(text: &str, length: usize, find: impl Fn(&[u8]) -> Option<usize>) -> impl Iterator<Item = &str> {
    let mut rest = Some(text);
    std::iter::from_fn(move || {
        let text = rest?;
        let found = find(text.as_bytes());
        rest = found.map(|found| &text[found + length..]);
        Some(&text[..found.unwrap_or(text.len())])
    })
}

pub(crate) fn position(input: &Input) -> Result<ArrayRef> {
    let (needle, text, from) = (input[0].bytes(), input[1].text(), input.operands.get(2).map(|from| from.integers()));
    let find = finders(input[0]);
    let position = |row| {
        if needle(row).is_empty() {
            return Some(1);
        }
        let (skipped, rest) = split_after(text(row), from.as_ref().map_or(0, |from| from(row).max(1) as usize - 1));
        Some(
            find(row, rest.as_bytes())
                .map_or(0, |found| count_characters(&text(row)[..skipped.len() + found]) as i32 + 1),
        )
    };
    input.output().values(position, or_null)
}

/// Occurrences may overlap. Backwards, one must end by the position.
fn occurrence(mut call: Call) -> Result<Expr> {
    call.args.resize(4, lit(1));
    call.returns(Type::Int, |input| {
        let (text, needle, from, nth) = (input[0].text(), input[1].text(), input[2].integers(), input[3].integers());
        let find = finders(input[1]);
        input.output().try_values(|row| {
            let (text, needle, skipped) = (text(row), needle(row), from(row).unsigned_abs().saturating_sub(1) as usize);
            let nth = usize::try_from(nth(row)).ok().and_then(|nth| nth.checked_sub(1));
            let nth = nth.ok_or_else(|| FaultKind::InvalidValue.with("INSTR counts occurrences from 1"))?;
            let after = |start: usize| Some(start + find(row, text.as_bytes().get(start..)?)?);
            let before = |end: usize| memchr::memmem::rfind(&text.as_bytes()[..end], needle.as_bytes());
            let found = match from(row) {
                0 => None,
                from if needle.is_empty() => Some(if from > 0 { 0 } else { text.len() }),
                1.. => {
                    let first = after(split_after(text, skipped).0.len());
                    (0..nth).try_fold(first, |found, _| Some(after(found? + 1))).flatten()
                }
                _ => {
                    let first = before(split_after(text, count_characters(text).saturating_sub(skipped)).0.len());
                    (0..nth).try_fold(first, |found, _| Some(before(found? + needle.len() - 1))).flatten()
                }
            };
            Ok(Some(found.map_or(0, |found| count_characters(&text[..found]) as i32 + 1)))
        })
    })
}

pub(crate) fn affix<const START: bool>(call: Call) -> Result<Expr> {
    call.returns(Type::Boolean, |input| {
        let (text, part) = (input[0].bytes(), input[1].bytes());
        input
            .output()
            .booleans(|row| if START { text(row).starts_with(part(row)) } else { text(row).ends_with(part(row)) })
    })
}

fn split(input: &Input) -> Result<ArrayRef> {
    let (text, separator, find) = (input[0].text(), input[1].bytes(), finders(input[1]));
    input.output().texts(|row, parts| {
        match (text(row), separator(row).len()) {
            (text @ "", _) | (text, 0) => parts.extend(text.split_inclusive(|_| true).map(Some)),
            (text, length) => parts.extend(pieces(text, length, |rest| find(row, rest)).map(Some)),
        }
        Ok(true)
    })
}

fn replace(input: &Input) -> Result<ArrayRef> {
    let (text, needle, replacement, find) = (input[0].text(), input[1].bytes(), input[2].bytes(), finders(input[1]));
    input.output().bytes(|row, out| match needle(row).len() {
        0 => write_joined(out, text(row).split("").map(str::as_bytes), replacement(row)),
        length => {
            write_joined(out, pieces(text(row), length, |rest| find(row, rest)).map(str::as_bytes), replacement(row))
        }
    })
}

/// A NULL list of characters counts as empty. A character with no partner is dropped.
pub(crate) fn translate(input: &Input) -> Result<ArrayRef> {
    let text = input[0].text();
    let [from, to] = [input[1], input[2]].map(|list| {
        let (is_valid, list) = (list.validity(), list.text());
        move |row| if is_valid(row) { list(row) } else { "" }
    });
    let (mut lists, mut partners) = (("", ""), Vec::<(char, usize, Option<char>)>::new());
    // For each ASCII character, if all their partners are ASCII too.
    let mut table = None;
    input.output_nulled_by(&[input[0]]).bytes(|row, out| {
        if lists != (from(row), to(row)) {
            lists = (from(row), to(row));
            partners.clear();
            let mut replacements = lists.1.chars();
            partners.extend(lists.0.chars().enumerate().map(|(position, old)| (old, position, replacements.next())));
            partners.sort_unstable();
            partners.dedup_by_key(|partner| partner.0);
            table = partners.iter().filter(|partner| partner.0.is_ascii()).try_fold(
                std::array::from_fn::<u8, 128, _>(|byte| byte as u8),
                |mut table, (old, _, new)| {
                    table[*old as usize] = new.filter(char::is_ascii)? as u8;
                    Some(table)
                },
            );
        }
        let translated =
            |old| partners.binary_search_by_key(&old, |partner| partner.0).map_or(Some(old), |found| partners[found].2);
        match &table {
            Some(table) => {
                write_mapped(out, text(row), |byte| table[usize::from(byte & 127)], |old| translated(old).into_iter())
            }
            None => write_characters(out, text(row).chars().filter_map(translated)),
        }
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
    input.output().optional_bytes(|row, out| {
        let index = usize::try_from(index(row)).ok().filter(|_| !text(row).is_empty());
        Ok(index.and_then(|index| piece(row, text(row), index)).map(|piece| out.extend_from_slice(piece)))
    })
}
