//! Functions that make JSON. A constructor's values are JSON already: the parser has put each in JSON_STRING or JSON.

use arrow::array::ArrayRef;
use datafusion::error::Result;
use datafusion::logical_expr::Expr;

use super::write::{text, write_all, write_key};
use crate::cast::describe;
use crate::error::FaultKind;
use crate::function::Parameter::{Any, Boolean, Text};
use crate::function::{Call, Function, function};
use crate::kernel::{Input, append};
use crate::text::json::{Document, ROOT, key_order};
use crate::text::{trim, write_hex};
use crate::types::Type;

pub(in crate::function) const FUNCTIONS: &[Function] = &[
    function("JSON_STRING", &[Any], |mut call| text(call.args.remove(0), &call.types[0]))
        .about("The value as JSON. Cast a date, a time or an interval to text first."),
    function("JSON_OBJECT", &[Boolean, Text], object)
        .optional(1)
        .repeating()
        .written("JSON_OBJECT([[KEY] text VALUE any, ...] [{NULL | ABSENT} ON NULL])")
        .about("An object, with its keys in order. It keeps NULL by default."),
    function("JSON_ARRAY", &[Boolean, Text], |call| call.returns(Type::STRING, array))
        .optional(1)
        .repeating()
        .written("JSON_ARRAY([any, ...] [{NULL | ABSENT} ON NULL])")
        .about("An array. It leaves NULL out by default."),
    function("JSON", &[Text, Boolean], as_json)
        .optional(1)
        .written("JSON(text)")
        .about("As a value of those two, the text as JSON and not as a string."),
    function("JSON_QUOTE", &[Text], |call| call.returns(Type::STRING, quote))
        .about("Text as a JSON string in ASCII, and back. Other text is not unquoted."),
    function("JSON_UNQUOTE", &[Text], |call| call.returns(Type::STRING, unquote)),
];

/// Reads the JSON of a value, unless it is NULL and the first operand says to leave that out.
fn members<'a>(input: &Input<'a>, position: usize) -> impl Fn(usize) -> Option<&'a [u8]> + use<'a> {
    let (keeps_nulls, is_valid, json) = (input[0].integers(), input[position].validity(), input[position].bytes());
    move |row| if is_valid(row) { Some(json(row)) } else { (keeps_nulls(row) != 0).then_some(&b"null"[..]) }
}

fn array(input: &Input) -> Result<ArrayRef> {
    let elements: Vec<_> = (1..input.operands.len()).map(|position| members(input, position)).collect();
    input.output_nulled_by(&[input[0]]).bytes(|row, out| {
        write_all(out, *b"[]", elements.iter().filter_map(|element| element(row)), |json, out| append(out, json))
    })
}

/// Of equal keys the last one stays.
fn object(call: Call) -> Result<Expr> {
    if call.args.len().is_multiple_of(2) {
        return Err(call.mismatch().into());
    }
    call.returns(Type::STRING, |input| {
        let pair = |position: usize| (input[position].validity(), input[position].text(), members(input, position + 1));
        let pairs: Vec<_> = (1..input.operands.len()).step_by(2).map(pair).collect();
        let are_keys_constant = input.operands.iter().skip(1).step_by(2).all(|key| key.is_constant());
        let (mut order, mut is_ordered, mut kept) = (Vec::from_iter(0..pairs.len()), false, Vec::new());
        input.output_nulled_by(&[input[0]]).bytes(|row, out| {
            if !is_ordered {
                if !pairs.iter().all(|(is_valid, ..)| is_valid(row)) {
                    return Err(FaultKind::InvalidValue.with("a key of a JSON object cannot be NULL").into());
                }
                order.sort_unstable_by(|&a, &b| key_order(pairs[a].1(row), pairs[b].1(row)).then(b.cmp(&a)));
                is_ordered = are_keys_constant;
            }
            kept.extend(order.iter().filter_map(|&at| Some((pairs[at].1(row), pairs[at].2(row)?))));
            kept.dedup_by_key(|(key, _)| *key);
            write_all(out, *b"{}", kept.drain(..), |(key, json), out| {
                write_key(out, key);
                append(out, json)
            })
        })
    })
}

/// The parser adds a second argument where the call is in its place. Blank text is NULL.
fn as_json(call: Call) -> Result<Expr> {
    if call.args.len() == 1 {
        return Err(FaultKind::TypeMismatch
            .with("JSON can be used only as a value in JSON_OBJECT or JSON_ARRAY")
            .into());
    }
    call.returns(Type::STRING, |input| {
        let (text, mut document) = (input[0].text(), Document::default());
        input.output().null_where(|row| trim(text(row).as_bytes()).is_empty()).bytes(|row, out| {
            let invalid =
                |_| FaultKind::InvalidValue.with(format!("{} is not JSON", describe(input[0], row, &Type::STRING)));
            document.read(text(row)).map_err(invalid)?;
            document.write(ROOT, out);
            Ok(())
        })
    })
}

fn quote(input: &Input) -> Result<ArrayRef> {
    let text = input[0].text();
    input.output().bytes(|row, out| {
        out.push(b'"');
        for character in text(row).chars() {
            match character {
                '"' | '\\' | '/' => out.extend_from_slice(&[b'\\', character as u8]),
                '\x08'..='\n' | '\x0c' | '\r' => out.extend_from_slice(&[b'\\', b"btn fr"[character as usize - 8]]),
                ' '..='\x7f' => out.push(character as u8),
                _ => character.encode_utf16(&mut [0; 2]).iter().for_each(|unit| {
                    out.extend_from_slice(b"\\u");
                    write_hex::<false>(out, &unit.to_be_bytes());
                }),
            }
        }
        append(out, "\"")
    })
}

fn unquote(input: &Input) -> Result<ArrayRef> {
    let (text, mut document) = (input[0].text(), Document::default());
    input.output().bytes(|row, out| {
        let text = text(row);
        if !(text.starts_with('"') && text.ends_with('"') && document.read(text).is_ok()) {
            return append(out, text);
        }
        document.write_unescaped(ROOT, out);
        Ok(())
    })
}
