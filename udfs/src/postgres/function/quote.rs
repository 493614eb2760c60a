//! Text that is to be read as SQL: quoting names and values, `format`, and taking a name apart.

use std::borrow::Cow;
use std::collections::HashSet;
use std::sync::{Arc, LazyLock};

use arrow::array::{ArrayRef, StringArray};
use datafusion::error::Result;

use super::Parameter::{Any, Boolean, Text};
use super::string::{printed, text};
use super::{Function, invalid};
use crate::error::FaultKind;
use crate::function::function;
use crate::kernel::check_size;
use crate::kernel::{Input, append};
use crate::types::Type;

/// The words that cannot be a name everywhere.
const KEYWORDS: &str = "
    all analyse analyze and any array as asc asymmetric authorization between bigint binary bit boolean both case
    cast char character check coalesce collate collation column concurrently constraint create cross current_catalog
    current_date current_role current_schema current_time current_timestamp current_user dec decimal default
    deferrable desc distinct do else end except exists extract false fetch float for foreign freeze from full grant
    greatest group grouping having ilike in initially inner inout int integer intersect interval into is isnull join
    lateral leading least left like limit localtime localtimestamp national natural nchar none normalize not notnull
    null nullif numeric offset on only or order out outer overlaps overlay placing position precision primary real
    references returning right row select session_user setof similar smallint some substring symmetric table
    tablesample then time timestamp to trailing treat trim true union unique user using values varchar variadic
    verbose when where window with xmlattributes xmlconcat xmlelement xmlexists xmlforest xmlnamespaces xmlparse
    xmlpi xmlroot xmlserialize xmltable
";

pub(super) const FUNCTIONS: &[Function] = &[
    function("quote_ident", &[Text], |call| text(call, quote_ident)),
    function("quote_literal", &[Any], |mut call| {
        call.args[0] = call.binder.cast(call.args[0].clone(), &Type::STRING)?;
        text(call, quote_literal::<false>)
    }),
    function("quote_nullable", &[Any], |mut call| {
        call.args[0] = call.binder.cast(call.args[0].clone(), &Type::STRING)?;
        text(call, quote_literal::<true>)
    }),
    function("format", &[Text, Any], |call| text(printed(call)?, format)).optional(1).repeating(),
    function("parse_ident", &[Text, Boolean], |call| call.returns(Type::array(Type::STRING), parse_ident)).optional(1),
];

/// A name as PostgreSQL writes it: in quotes, unless it reads back the same without.
pub fn quote_identifier(name: &str) -> Cow<'_, str> {
    static RESERVED: LazyLock<HashSet<&str>> = LazyLock::new(|| KEYWORDS.split_whitespace().collect());
    let is_plain = name.starts_with(|first| matches!(first, 'a'..='z' | '_'))
        && name.bytes().all(|byte| matches!(byte, b'a'..=b'z' | b'0'..=b'9' | b'_'))
        && !RESERVED.contains(name);
    if is_plain { name.into() } else { format!("\"{}\"", name.replace('"', "\"\"")).into() }
}

fn literal(value: Option<&str>) -> Cow<'_, str> {
    let Some(value) = value else { return "NULL".into() };
    let mark = if value.contains('\\') { "E" } else { "" };
    format!("{mark}'{}'", value.replace('\'', "''").replace('\\', "\\\\")).into()
}

fn quote_ident(input: &Input) -> Result<ArrayRef> {
    let name = input[0].text();
    input.output().bytes(|row, out| append(out, &*quote_identifier(name(row))))
}

fn quote_literal<const SPELLS_NULL: bool>(input: &Input) -> Result<ArrayRef> {
    let (is_valid, value) = (input[0].validity(), input[0].text());
    let output = if SPELLS_NULL { input.output_nulled_by(&[]) } else { input.output() };
    output.bytes(|row, out| append(out, &*literal(is_valid(row).then(|| value(row)))))
}

fn format(input: &Input) -> Result<ArrayRef> {
    let values: Vec<_> = input.operands.iter().map(|value| (value.validity(), value.text())).collect();
    input.output_nulled_by(&[input[0]]).bytes(|row, out| {
        let mut last = 0;
        let mut argument = |position: Option<usize>| {
            last = position.unwrap_or(last + 1);
            match values.get(last) {
                _ if last == 0 => invalid("format specifies argument 0, but arguments are numbered from 1"),
                Some((is_valid, value)) => Ok(is_valid(row).then(|| value(row))),
                None => invalid("too few arguments for format()"),
            }
        };
        let mut rest = values[0].1(row);
        while let Some((plain, specifier)) = rest.split_once('%') {
            append(out, plain)?;
            rest = match specifier.strip_prefix('%') {
                Some(rest) => append(out, "%").map(|()| rest)?,
                None => write_specified(out, specifier, &mut argument)?,
            };
        }
        append(out, rest)
    })
}

/// Writes what `[position$][-][width]type` asks for, and gives the text that follows it.
fn write_specified<'a>(
    out: &mut Vec<u8>,
    specifier: &'a str,
    argument: &mut impl FnMut(Option<usize>) -> Result<Option<&'a str>>,
) -> Result<&'a str> {
    let (position, flagged) = split_position(specifier);
    let rest = flagged.trim_start_matches('-');
    let (width, after) = match rest.strip_prefix('*').map(split_position) {
        Some((position, after)) => match argument(position)?.map_or(Ok(0), |width| width.trim().parse::<i64>()) {
            Ok(width) => (width, after),
            Err(_) => return Err(FaultKind::InvalidText.with("the width in format() is not an integer").into()),
        },
        None => split_number(rest).map_or((0, rest), |(width, after)| (width.min(i32::MAX as usize) as i64, after)),
    };
    let value = match after.chars().next() {
        Some('s') => argument(position)?.unwrap_or_default().into(),
        Some('L') => literal(argument(position)?),
        Some('I') => quote_identifier(
            argument(position)?
                .ok_or_else(|| FaultKind::NullArgument.with("null values cannot be formatted as an SQL identifier"))?,
        ),
        Some(other) => return invalid(format!("unrecognized format() type specifier \"{other}\"")),
        None => return invalid("unterminated format() type specifier"),
    };
    let spaces = (width.unsigned_abs() as usize).saturating_sub(value.chars().count());
    check_size(spaces, 1)?;
    let (spaces, is_left) = (" ".repeat(spaces), width < 0 || rest.len() < flagged.len());
    let parts = if is_left { [&*value, &spaces] } else { [&spaces, &*value] };
    parts.into_iter().try_for_each(|part| append(out, part))?;
    Ok(&after[1..])
}

fn split_number(text: &str) -> Option<(usize, &str)> {
    let (digits, rest) = text.split_at(text.bytes().take_while(u8::is_ascii_digit).count());
    (!digits.is_empty()).then(|| (digits.parse().unwrap_or(usize::MAX), rest))
}

fn split_position(text: &str) -> (Option<usize>, &str) {
    split_number(text)
        .and_then(|(position, rest)| Some((Some(position), rest.strip_prefix('$')?)))
        .unwrap_or((None, text))
}

fn parse_ident(input: &Input) -> Result<ArrayRef> {
    let (text, is_strict) = (input[0].text(), input.operands.get(1).map(|is_strict| is_strict.integers()));
    let push = |row, names: &mut Vec<String>| {
        let mut rest = text(row);
        while let Some((name, after)) = split_name(rest.trim_ascii_start()) {
            names.push(name);
            match after.trim_ascii_start().strip_prefix('.') {
                Some(next) => rest = next,
                None if after.trim_ascii().is_empty() => return Ok(true),
                None if is_strict.as_ref().is_some_and(|is_strict| is_strict(row) == 0) => return Ok(true),
                None => break,
            }
        }
        invalid(format!("string is not a valid identifier: \"{}\"", text(row)))
    };
    input.output().lists(push, |names| Ok(Arc::new(StringArray::from(names))))
}

/// The name that `text` opens with, and what follows it.
fn split_name(text: &str) -> Option<(String, &str)> {
    let Some(mut rest) = text.strip_prefix('"') else {
        let is_letter = |c: char| c.is_ascii_alphabetic() || c == '_' || !c.is_ascii();
        let end = text.find(|c: char| !(is_letter(c) || c.is_ascii_digit() || c == '$')).unwrap_or(text.len());
        return text.starts_with(is_letter).then(|| (text[..end].to_ascii_lowercase(), &text[end..]));
    };
    let mut name = String::new();
    loop {
        let (part, after) = rest.split_once('"')?;
        name.push_str(part);
        let Some(more) = after.strip_prefix('"') else { return (!name.is_empty()).then_some((name, after)) };
        name.push('"');
        rest = more;
    }
}
