//! Operators and functions on regular expressions.

use std::ops::Range;

use arrow::array::ArrayRef;
use datafusion::error::Result;
use datafusion::logical_expr::{Expr, lit};

use super::Parameter::{Integer, Text};
use super::string::text;
use super::value::regex::{Regex, similar_to_regex};
use super::{Function, invalid};
use crate::function::pattern::Patterns;
use crate::function::string::split_after;
use crate::function::{Call, function};
use crate::kernel::{Input, append};
use crate::types::Type;

pub(super) const FUNCTIONS: &[Function] = &[
    function("~", &[Text, Text], matches),
    function("!~", &[Text, Text], |call| Ok(!matches(Call { name: "~", ..call })?)),
    function("~*", &[Text, Text], matches_in_any_case),
    function("!~*", &[Text, Text], |call| Ok(!matches_in_any_case(call)?)),
    function("regexp_like", &[Text, Text, Text], matches).optional(1),
    function("similar_to_escape", &[Text, Text], |call| text(call, similar)).optional(1),
    function("similar_escape", &[Text, Text], |call| text(call, similar)),
    function("substring", &[Text, Text], |call| searching(call, 2, Type::STRING, first_group)),
    function("substring", &[Text, Text, Text], similar_substring),
    function("regexp_match", &[Text, Text, Text], |call| searching(call, 2, Type::array(Type::STRING), groups))
        .optional(1),
    function("regexp_split_to_array", &[Text, Text, Text], |call| searching(call, 2, Type::array(Type::STRING), split))
        .optional(1),
    function("regexp_replace", &[Text, Text, Text, Text], |call| searching(call, 3, Type::STRING, replace)).optional(1),
    function("regexp_replace", &[Text, Text, Text, Integer, Integer, Text], |call| {
        searching(call, 5, Type::STRING, replace)
    })
    .optional(2),
    function("regexp_count", &[Text, Text, Integer, Text], |call| searching(call, 3, Type::Int, count)).optional(2),
    function("regexp_substr", &[Text, Text, Integer, Integer, Text, Integer], |call| {
        searching(call, 4, Type::STRING, substr)
    })
    .optional(4),
    function("regexp_instr", &[Text, Text, Integer, Integer, Integer, Text, Integer], |call| {
        searching(call, 5, Type::Int, instr)
    })
    .optional(5),
];

type Regexes = Patterns<Regex>;

/// The argument at `flags`, if there is one, moves into the pattern, so that a constant pair is compiled once.
fn searching(mut call: Call, flags: usize, of: Type, kernel: fn(&Input, &Regexes) -> Result<ArrayRef>) -> Result<Expr> {
    if flags < call.args.len() {
        let args = vec![call.args.remove(flags), std::mem::take(&mut call.args[1])];
        call.args[1] = text(Call { binder: call.binder, name: "regexp_flags", args, types: Vec::new() }, with_flags)?;
    }
    let regexes = Patterns::new(&call.args[1], Regex::new)?;
    call.returns(of, move |input| kernel(input, &regexes))
}

fn with_flags(input: &Input) -> Result<ArrayRef> {
    let (flags, pattern) = (input[0].text(), input[1].text());
    input.output().bytes(|row, out| match flags(row) {
        "" => append(out, pattern(row)),
        flags if let Some(unknown) = flags.chars().find(|flag| !Regex::FLAGS.contains(*flag)) => {
            invalid(format!("invalid regular expression option: \"{unknown}\""))
        }
        flags => ["(?", flags, ")", pattern(row)].into_iter().try_for_each(|part| append(out, part)),
    })
}

fn matches(call: Call) -> Result<Expr> {
    searching(call, 2, Type::Boolean, |input, regexes| {
        let (text, mut regexes) = (input[0].text(), regexes.of(input[1]));
        input.output().try_booleans(|row| Ok(Some(regexes.at(row)?.is_found(text(row)))))
    })
}

fn matches_in_any_case(mut call: Call) -> Result<Expr> {
    call.args.push(lit("i"));
    matches(Call { name: "~", ..call })
}

fn similar(input: &Input) -> Result<ArrayRef> {
    let (pattern, escape) = (input[0].text(), input.operands.get(1).map(|escape| escape.text()));
    let escape = |row| escape.as_ref().map_or("\\", |escape| escape(row));
    input.output().bytes(|row, out| append(out, similar_to_regex(pattern(row), escape(row))?))
}

fn similar_substring(mut call: Call) -> Result<Expr> {
    let [text, pattern, escape] = call.take();
    call.binder.call("SUBSTRING", vec![text, call.binder.call("SIMILAR_TO_ESCAPE", vec![pattern, escape])?])
}

/// Reads an optional argument that has a least value, which is also its default.
fn counted(input: &Input, position: usize, name: &'static str, least: i64) -> impl Fn(usize) -> Result<usize> {
    let value = input.operands.get(position).map(|value| value.integers());
    move |row| match value.as_ref().map_or(least, |value| value(row)) {
        value if value < least => invalid(format!("invalid value for parameter \"{name}\": {value}")),
        value => Ok(value as usize),
    }
}

/// Where the character at this position is, or past the end if there is none.
fn offset_of(text: &str, position: usize) -> usize {
    let before = split_after(text, position - 1).0;
    before.len() + usize::from(before.len() == text.len() && text.chars().count() < position - 1)
}

fn first_group(input: &Input, regexes: &Regexes) -> Result<ArrayRef> {
    let (text, mut regexes) = (input[0].text(), regexes.of(input[1]));
    input.output().optional_bytes(|row, out| {
        let regex = regexes.at(row)?;
        let found = regex.next_match(text(row), &mut 0).and_then(|_| regex.group(regex.groups().min(1)));
        Ok(found.map(|found| out.extend_from_slice(&text(row).as_bytes()[found])))
    })
}

fn groups(input: &Input, regexes: &Regexes) -> Result<ArrayRef> {
    let (text, mut regexes) = (input[0].text(), regexes.of(input[1]));
    input.output().texts(|row, groups| {
        let regex = regexes.at(row)?;
        if regex.is_global {
            return invalid("regexp_match() does not support the \"global\" option");
        }
        let is_found = regex.next_match(text(row), &mut 0).is_some();
        let numbers = (regex.groups().min(1)..=regex.groups()).filter(|_| is_found);
        groups.extend(numbers.map(|number| Some(&text(row)[regex.group(number)?])));
        Ok(is_found)
    })
}

/// An empty match splits nothing at either end, or right after another match.
fn split(input: &Input, regexes: &Regexes) -> Result<ArrayRef> {
    let (text, mut regexes) = (input[0].text(), regexes.of(input[1]));
    input.output().texts(|row, parts| {
        let (text, regex, mut from, mut start) = (text(row), regexes.at(row)?, 0, 0);
        while let Some(found) = regex.next_match(text, &mut from) {
            if found.start < text.len() && found.end > start {
                parts.push(Some(&text[start..found.start]));
                start = found.end;
            }
        }
        parts.push(Some(&text[start..]));
        Ok(true)
    })
}

fn replace(input: &Input, regexes: &Regexes) -> Result<ArrayRef> {
    let (text, mut regexes, replacement) = (input[0].text(), regexes.of(input[1]), input[2].text());
    let (start, nth) = (counted(input, 3, "start", 1), counted(input, 4, "n", 0));
    input.output().bytes(|row, out| {
        let (text, regex) = (text(row), regexes.at(row)?);
        // The match to replace, or 0 for all.
        let wanted = if input.operands.len() > 4 { nth(row)? } else { usize::from(!regex.is_global) };
        let (mut from, mut copied, mut seen) = (offset_of(text, start(row)?), 0, 0);
        while (wanted == 0 || seen < wanted)
            && let Some(found) = regex.next_match(text, &mut from)
        {
            seen += 1;
            if seen >= wanted {
                append(out, &text[copied..found.start])?;
                write_replacement(out, replacement(row), |number| regex.group(number).map_or("", |at| &text[at]))?;
                copied = found.end;
            }
        }
        append(out, &text[copied..])
    })
}

fn write_replacement<'a>(out: &mut Vec<u8>, mut rest: &str, group: impl Fn(usize) -> &'a str) -> Result<()> {
    while let Some((plain, escaped)) = rest.split_once('\\') {
        let (meant, used) = match escaped.bytes().next() {
            Some(digit @ b'1'..=b'9') => (group(usize::from(digit - b'0')), 1),
            Some(b'&') => (group(0), 1),
            next => ("\\", usize::from(next == Some(b'\\'))),
        };
        append(out, plain)?;
        append(out, meant)?;
        rest = &escaped[used..];
    }
    append(out, rest)
}

fn count(input: &Input, regexes: &Regexes) -> Result<ArrayRef> {
    let (text, mut regexes, start) = (input[0].text(), regexes.of(input[1]), counted(input, 2, "start", 1));
    input.output().try_values(|row| {
        let (regex, mut from) = (regexes.at(row)?, offset_of(text(row), start(row)?));
        Ok(Some(std::iter::from_fn(|| regex.next_match(text(row), &mut from)).count() as i32))
    })
}

/// Reads where the match lies that the arguments choose: by a start, a number and, at `group`, a group.
fn chosen(input: &Input, regexes: &Regexes, group: usize) -> impl FnMut(usize) -> Result<Option<Range<usize>>> {
    let (text, mut regexes) = (input[0].text(), regexes.of(input[1]));
    let (start, nth) = (counted(input, 2, "start", 1), counted(input, 3, "n", 1));
    let group = counted(input, group, "subexpr", 0);
    move |row| {
        let (regex, mut from, group) = (regexes.at(row)?, offset_of(text(row), start(row)?), group(row)?);
        let found = std::iter::from_fn(|| regex.next_match(text(row), &mut from)).nth(nth(row)? - 1);
        Ok(found.and_then(|_| regex.group(if group == 1 { regex.groups().min(1) } else { group })))
    }
}

fn substr(input: &Input, regexes: &Regexes) -> Result<ArrayRef> {
    let (text, mut chosen) = (input[0].bytes(), chosen(input, regexes, 4));
    input.output().optional_bytes(|row, out| Ok(chosen(row)?.map(|found| out.extend_from_slice(&text(row)[found]))))
}

fn instr(input: &Input, regexes: &Regexes) -> Result<ArrayRef> {
    let (text, mut chosen, end) = (input[0].text(), chosen(input, regexes, 5), counted(input, 4, "endoption", 0));
    input.output().try_values(|row| {
        let end @ ..=1 = end(row)? else { return invalid("invalid value for parameter \"endoption\"") };
        let offset = chosen(row)?.map(|found| [found.start, found.end][end]);
        Ok(Some(offset.map_or(0, |offset| text(row)[..offset].chars().count() as i32 + 1)))
    })
}
