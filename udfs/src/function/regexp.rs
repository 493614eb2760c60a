//! Functions on Java's regular expressions. As in Flink, a pattern that Java rejects gives FALSE or NULL.

use std::ops::Range;

use arrow::array::ArrayRef;
use datafusion::error::Result;
use datafusion::logical_expr::{Expr, lit};

use super::Parameter::{Integer, Text};
use super::pattern::Patterns;
use super::string::count_characters;
use super::{Call, Function, function, text_literal};
use crate::error::{Fault, FaultKind};
use crate::kernel::{Input, append, nested, text_array};
use crate::text::{JavaRegex, similar_to_regex};
use crate::types::Type;

pub(super) const FUNCTIONS: &[Function] = &[
    function("REGEXP", &[Text, Text], |call| searching(call, Type::Boolean, is_found))
        .about("Whether the pattern matches anywhere in the text."),
    function("REGEXP_COUNT", &[Text, Text], |call| searching(call, Type::Int, count)).about("How often it matches."),
    function("REGEXP_INSTR", &[Text, Text], |call| searching(call, Type::Int, position))
        .about("Where it first matches, from 1, or else 0."),
    function("REGEXP_EXTRACT", &[Text, Text, Integer], |call| searching(call, Type::STRING, extract))
        .optional(1)
        .about("The first match, or that group of it."),
    function("REGEXP_SUBSTR", &[Text, Text], |call| searching(call, Type::STRING, extract)),
    function("REGEXP_EXTRACT_ALL", &[Text, Text, Integer], |call| {
        searching(call, Type::array(Type::STRING), extract_all)
    })
    .optional(1)
    .about("That group of each match. The default is group 1."),
    function("REGEXP_REPLACE", &[Text, Text, Text], |call| searching(call, Type::STRING, replace))
        .about("The text, with the third in place of each match. As in Flink, `$1` is plain text there."),
    function("STR_TO_MAP", &[Text], to_map).about(
        "A map from text such as `a=1,b=2`. The patterns match between entries, and between a key and its value.",
    ),
    function("STR_TO_MAP", &[Text, Text, Text], to_map),
    function("SIMILAR TO", &[Text, Text, Text], is_similar)
        .optional(1)
        .written("text [NOT] SIMILAR TO text[ ESCAPE text]")
        .about("Whether all of the text matches a pattern with `%` and `_`."),
];

type Regexes = Patterns<Option<JavaRegex>>;

fn searching(call: Call, of: Type, kernel: fn(&Input, &Regexes) -> Result<ArrayRef>) -> Result<Expr> {
    let regexes = Patterns::new(&call.args[1], JavaRegex::new)?;
    call.returns(of, move |input| kernel(input, &regexes))
}

fn is_found(input: &Input, regexes: &Regexes) -> Result<ArrayRef> {
    let (text, mut regexes) = (input[0].text(), regexes.of(input[1]));
    input
        .output()
        .try_booleans(|row| Ok(Some(regexes.at(row)?.as_ref().map_or(Ok(false), |regex| regex.is_found(text(row)))?)))
}

fn count(input: &Input, regexes: &Regexes) -> Result<ArrayRef> {
    let (text, mut regexes) = (input[0].text(), regexes.of(input[1]));
    input.output().try_values(|row| {
        let (Some(regex), mut count) = (regexes.at(row)?, 0_i32) else { return Ok(None) };
        regex.each(text(row), 0, |_| {
            count = count.saturating_add(1);
            Ok::<_, Fault>(())
        })?;
        Ok(Some(count))
    })
}

fn position(input: &Input, regexes: &Regexes) -> Result<ArrayRef> {
    let (text, mut regexes) = (input[0].text(), regexes.of(input[1]));
    input.output().try_values(|row| {
        let Some(regex) = regexes.at(row)? else { return Ok(None) };
        let found = regex.find(text(row), 0, 0)?;
        Ok(Some(found.map_or(0, |found| count_characters(&text(row)[..found.whole.start]) as i32 + 1)))
    })
}

/// Reads the third operand. What is negative is no group of any pattern.
fn groups(input: &Input, default: usize) -> impl Fn(usize) -> usize {
    let group = input.operands.get(2).map(|group| group.integers());
    move |row| group.as_ref().map_or(default, |group| group(row) as usize)
}

fn extract(input: &Input, regexes: &Regexes) -> Result<ArrayRef> {
    let (text, mut regexes, group) = (input[0].text(), regexes.of(input[1]), groups(input, 0));
    input.output().optional_bytes(|row, out| {
        let Some(regex) = regexes.at(row)? else { return Ok(None) };
        let found = regex.find(text(row), 0, group(row))?.and_then(|found| found.group);
        Ok(found.map(|found| out.extend_from_slice(&text(row).as_bytes()[found])))
    })
}

fn extract_all(input: &Input, regexes: &Regexes) -> Result<ArrayRef> {
    let (text, mut regexes, group) = (input[0].text(), regexes.of(input[1]), groups(input, 1));
    input.output().texts(|row, all| {
        let Some(regex) = regexes.at(row)?.as_mut().filter(|regex| regex.has_group(group(row))) else {
            return Ok(false);
        };
        regex.each(text(row), group(row), |found| {
            all.push(found.group.map(|found| &text(row)[found]));
            Ok::<_, Fault>(())
        })?;
        Ok(true)
    })
}

fn replace(input: &Input, regexes: &Regexes) -> Result<ArrayRef> {
    let (text, mut regexes, replacement) = (input[0].text(), regexes.of(input[1]), input[2].bytes());
    input.output().optional_bytes(|row, out| {
        let (Some(regex), text, mut copied) = (regexes.at(row)?, text(row), 0) else { return Ok(None) };
        regex.each(text, 0, |found| {
            append(out, &text.as_bytes()[std::mem::replace(&mut copied, found.whole.end)..found.whole.start])?;
            append(out, replacement(row))
        })?;
        append(out, &text.as_bytes()[copied..]).map(Some)
    })
}

fn valid_regex(pattern: &str) -> Result<JavaRegex, Fault> {
    JavaRegex::new(pattern)?
        .ok_or_else(|| FaultKind::InvalidPattern.with(format!("'{pattern}' is not a regular expression")))
}

/// It splits as Java does: not at an empty match at the start, and leaving out the empty entries at the end.
fn to_map(mut call: Call) -> Result<Expr> {
    if call.args.len() == 1 {
        call.args.extend([lit(","), lit("=")]);
    }
    let (between, within) = (Patterns::new(&call.args[1], valid_regex)?, Patterns::new(&call.args[2], valid_regex)?);
    call.returns(Type::map(Type::STRING, Type::STRING), move |input| {
        let (text, mut between, mut within) = (input[0].text(), between.of(input[1]), within.of(input[2]));
        let (output, mut keys, mut values, mut offsets) = (input.output(), Vec::new(), Vec::new(), vec![0]);
        for row in 0..input.rows {
            if output.is_valid(row) {
                let (text, within, mut start, mut count) = (text(row), within.at(row)?, 0, keys.len());
                let mut add = |separator: Range<usize>| {
                    if separator.end > 0 {
                        let entry = &text[std::mem::replace(&mut start, separator.end)..separator.start];
                        let (key, value) = split_once(entry, within)?;
                        keys.push(Some(key));
                        values.push(value);
                        count = if entry.is_empty() { count } else { keys.len() };
                    }
                    Ok::<_, Fault>(())
                };
                between.at(row)?.each(text, 0, |found| add(found.whole))?;
                add(text.len()..text.len())?;
                keys.truncate(count);
                values.truncate(count);
            }
            offsets.push(keys.len() as i32);
        }
        nested::map_of_distinct(
            input.data_type,
            &offsets,
            &text_array(keys)?,
            &text_array(values)?,
            output.nulls().cloned(),
        )
    })
}

fn split_once<'a>(text: &'a str, separator: &mut JavaRegex) -> Result<(&'a str, Option<&'a str>), Fault> {
    let found = match separator.find(text, 0, 0)? {
        Some(found) if found.whole.end == 0 && text.is_empty() => None,
        Some(found) if found.whole.end == 0 => separator.find(text, text.ceil_char_boundary(1), 0)?,
        found => found,
    };
    Ok(found.map_or((text, None), |found| (&text[..found.whole.start], Some(&text[found.whole.end..]))))
}

fn is_similar(mut call: Call) -> Result<Expr> {
    let escape = match call.args.get(2).map(|escape| text_literal(escape).and_then(|escape| escape.parse().ok())) {
        Some(None) => return Err(FaultKind::InvalidEscape.with("ESCAPE needs one constant character").into()),
        escape => escape.flatten(),
    };
    let (text, binder) = (call.args.remove(0), call.binder);
    let translation = Call { name: "SIMILAR PATTERN", ..call }.returns(Type::STRING, move |input| {
        let pattern = input[0].text();
        input.output().bytes(|row, out| {
            let misplaced =
                || FaultKind::InvalidEscape.with(format!("the pattern '{}' has a misplaced escape", pattern(row)));
            append(out, similar_to_regex(pattern(row), escape).ok_or_else(misplaced)?)
        })
    })?;
    let regexes = Patterns::new(&translation, |pattern| valid_regex(pattern).map(Some))?;
    let call = Call { binder, name: "SIMILAR TO", args: vec![text, translation], types: Vec::new() };
    call.returns(Type::Boolean, move |input| is_found(input, &regexes))
}
