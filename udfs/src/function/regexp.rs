//! Functions on Java's regular expressions. As in Flink, a pattern that Java rejects gives FALSE or NULL.

use std::sync::Arc;

use arrow::array::{ArrayRef, BooleanArray};
use datafusion::error::Result;
use datafusion::logical_expr::Expr;

use super::Parameter::{Integer, Text};
use super::pattern::{Patterns, each_whole_row, text_or_null};
use super::{Call, Function, function};
use crate::kernel::{Input, append};
use crate::text::JavaRegex;
use crate::types::Type;

pub(super) const FUNCTIONS: &[Function] = &[
    function("REGEXP", &[Text, Text], |call| searching(call, Type::Boolean, is_found)),
    function("REGEXP_EXTRACT", &[Text, Text, Integer], |call| searching(call, Type::STRING, extract)).optional(1),
    function("REGEXP_REPLACE", &[Text, Text, Text], |call| searching(call, Type::STRING, replace)),
];

type Regexes = Patterns<Option<JavaRegex>>;

fn searching(call: Call, of: Type, kernel: fn(&Input, &Regexes) -> Result<ArrayRef>) -> Result<Expr> {
    let regexes = Patterns::new(&call.args[1], JavaRegex::new)?;
    call.returns(of, move |input| kernel(input, &regexes))
}

fn is_found(input: &Input, regexes: &Regexes) -> Result<ArrayRef> {
    let (text, mut regexes) = (input[0].text(), regexes.of(input[1]));
    let is_found = |row| Ok(regexes.at(row)?.as_ref().is_some_and(|regex| regex.is_found(text(row))));
    Ok(Arc::new(each_whole_row::<_, BooleanArray>(input, is_found)?))
}

fn extract(input: &Input, regexes: &Regexes) -> Result<ArrayRef> {
    let (text, mut regexes) = (input[0].text(), regexes.of(input[1]));
    let group = input.operands.get(2).map(|group| group.integers());
    text_or_null(input, |row, out| {
        let (text, group) = (text(row), group.as_ref().map_or(0, |group| group(row)));
        let found = regexes.at(row)?.as_mut().and_then(|regex| regex.find(text, 0, group.try_into().ok()?));
        Ok(found.map(|found| out.extend_from_slice(&text.as_bytes()[found])))
    })
}

/// The replacement is plain text: `$1` means nothing in it.
fn replace(input: &Input, regexes: &Regexes) -> Result<ArrayRef> {
    let (text, mut regexes, replacement) = (input[0].text(), regexes.of(input[1]), input[2].bytes());
    text_or_null(input, |row, out| {
        let Some(regex) = regexes.at(row)? else { return Ok(None) };
        let (text, mut copied, mut from) = (text(row), 0, 0);
        while let Some(found) = regex.find(text, from, 0) {
            append(out, &text.as_bytes()[copied..found.start])?;
            append(out, replacement(row))?;
            copied = found.end;
            from = match found.is_empty() {
                true if copied == text.len() => break,
                true => text.ceil_char_boundary(copied + 1),
                false => copied,
            };
        }
        append(out, &text.as_bytes()[copied..]).map(Some)
    })
}
