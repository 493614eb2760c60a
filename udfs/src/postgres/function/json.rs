//! Operators and functions on `jsonb`, which a ROW, a MAP and a nested array also are. `json` is the same type.

use std::borrow::Cow;

use arrow::array::{Array, ArrayRef, AsArray};
use datafusion::common::ScalarValue;
use datafusion::error::Result;
use datafusion::logical_expr::{Expr, lit};

use super::Parameter::{Any, Integer, Jsonb, Text, Texts};
use super::value::json::Json;
use super::{Function, invalid};
use crate::binder::Binder;
use crate::function::{Call, function};
use crate::kernel::{Input, Operand, Output, append};
use crate::postgres::output;
use crate::types::Type;

pub(super) const FUNCTIONS: &[Function] = &[
    function("->", &[Jsonb, Text], extract::<false>),
    function("->", &[Jsonb, Integer], extract::<false>),
    function("->>", &[Jsonb, Text], extract::<true>),
    function("->>", &[Jsonb, Integer], extract::<true>),
    function("#>", &[Jsonb, Texts], extract::<false>),
    function("#>>", &[Jsonb, Texts], extract::<true>),
    function("subscript", &[Jsonb, Text], extract_path::<false>),
    function("subscript", &[Jsonb, Integer], extract::<false>),
    function("json_extract_path", &[Jsonb, Text], extract_path::<false>).repeating(),
    function("jsonb_extract_path", &[Jsonb, Text], extract_path::<false>).repeating(),
    function("json_extract_path_text", &[Jsonb, Text], extract_path::<true>).repeating(),
    function("jsonb_extract_path_text", &[Jsonb, Text], extract_path::<true>).repeating(),
    function("@>", &[Jsonb, Jsonb], |call| parsing(call, Type::Boolean, |input| contains(input, 0, 1))),
    function("<@", &[Jsonb, Jsonb], |call| parsing(call, Type::Boolean, |input| contains(input, 1, 0))),
    function("?", &[Jsonb, Text], |call| parsing(call, Type::Boolean, has_keys::<false>)),
    function("?|", &[Jsonb, Texts], |call| parsing(call, Type::Boolean, has_keys::<false>)),
    function("?&", &[Jsonb, Texts], |call| parsing(call, Type::Boolean, has_keys::<true>)),
    function("jsonb_exists", &[Jsonb, Text], |call| parsing(call, Type::Boolean, has_keys::<false>)),
    function("jsonb_exists_any", &[Jsonb, Texts], |call| parsing(call, Type::Boolean, has_keys::<false>)),
    function("jsonb_exists_all", &[Jsonb, Texts], |call| parsing(call, Type::Boolean, has_keys::<true>)),
    function("||", &[Jsonb, Jsonb], |call| parsing(call, Type::JSONB, join)),
    function("-", &[Jsonb, Text], |call| parsing(call, Type::JSONB, remove)),
    function("-", &[Jsonb, Texts], |call| parsing(call, Type::JSONB, remove)),
    function("to_json", &[Any], to_json),
    function("to_jsonb", &[Any], to_json),
    function("row_to_json", &[Jsonb], to_json),
    function("array_to_json", &[Any], to_json),
    function("json_build_array", &[Any], build_array).optional(1).repeating(),
    function("jsonb_build_array", &[Any], build_array).optional(1).repeating(),
    function("json_build_object", &[Any], build_object).optional(1).repeating(),
    function("jsonb_build_object", &[Any], build_object).optional(1).repeating(),
    function("json_typeof", &[Jsonb], |call| parsing(call, Type::STRING, type_name)),
    function("jsonb_typeof", &[Jsonb], |call| parsing(call, Type::STRING, type_name)),
    function("json_array_length", &[Jsonb], |call| parsing(call, Type::Int, array_length)),
    function("jsonb_array_length", &[Jsonb], |call| parsing(call, Type::Int, array_length)),
    function("json_strip_nulls", &[Jsonb], |call| parsing(call, Type::JSONB, strip_nulls)),
    function("jsonb_strip_nulls", &[Jsonb], |call| parsing(call, Type::JSONB, strip_nulls)),
    function("jsonb_pretty", &[Jsonb], |call| parsing(call, Type::STRING, pretty)),
];

/// Any value as JSON text, whose keys may be in any order. NULL stays NULL.
fn as_json_text(binder: &Binder, value: Expr, of: &Type) -> Result<Expr> {
    if *of == Type::JSONB {
        return Ok(value);
    }
    let (zone, mut of) = (binder.environment.zone, of.clone());
    // The fields of `ROW(…)` take PostgreSQL's names.
    if let Type::Row(fields) = &mut of {
        let unnamed = (1..).zip(fields).filter(|(number, field)| field.0 == format!("EXPR${}", number - 1));
        unnamed.for_each(|(number, field)| field.0 = format!("f{number}"));
    }
    Call { binder, name: "json_text", args: vec![value], types: Vec::new() }.returns_in(
        zone,
        Type::STRING,
        move |input| {
            let cell = output::json(input[0].array, &of, zone);
            input.output().bytes(|row, out| {
                cell(row, out);
                Ok(())
            })
        },
    )
}

/// Hands the kernel each argument for which `is_json` holds, given its position and type, as JSON text.
fn converting(
    call: Call,
    is_json: fn(usize, &Type) -> bool,
    of: Type,
    kernel: fn(&Input) -> Result<ArrayRef>,
) -> Result<Expr> {
    let args =
        call.args.into_iter().zip(&call.types).enumerate().map(|(position, (arg, of))| {
            if is_json(position, of) { as_json_text(call.binder, arg, of) } else { Ok(arg) }
        });
    Call { args: args.collect::<Result<_>>()?, ..call }.returns(of, kernel)
}

fn parsing(call: Call, of: Type, kernel: fn(&Input) -> Result<ArrayRef>) -> Result<Expr> {
    converting(call, |_, of| of.is_jsonb(), of, kernel)
}

/// Reads JSON text as a tree, and NULL as its null. A constant is parsed once.
fn trees<'a>(operand: Operand<'a>) -> impl Fn(usize) -> Result<Json<'a>> {
    let (is_valid, text) = (operand.validity(), operand.text());
    let constant = operand.is_constant().then(|| Json::parse(text(0)).ok()).flatten();
    move |row| match &constant {
        _ if !is_valid(row) => Ok(Json::Null),
        Some(constant) => Ok(constant.clone()),
        None => Ok(Json::parse(text(row))?),
    }
}

fn to_texts<'a>(output: Output, compute: impl Fn(usize) -> Result<Json<'a>>) -> Result<ArrayRef> {
    output.bytes(|row, out| compute(row).map(|value| value.write(out)))
}

/// Reads the keys in a text or an array of texts.
fn keys<'a>(operand: Operand<'a>) -> impl Fn(usize) -> Box<dyn Iterator<Item = Option<&'a str>> + 'a> {
    let range = operand.array.as_list_opt::<i32>().map(|_| operand.ranges());
    let texts = if range.is_some() { operand.elements() } else { operand.array }.as_string::<i32>();
    move |row| {
        let range = range.as_ref().map_or(operand.index(row)..operand.index(row) + 1, |range| range(row));
        Box::new(range.map(|index| texts.is_valid(index).then(|| texts.value(index))))
    }
}

fn extract_path<const AS_TEXT: bool>(mut call: Call) -> Result<Expr> {
    let path = call.binder.call("ARRAY", call.args.split_off(1))?;
    call.binder.call(if AS_TEXT { "#>>" } else { "#>" }, vec![call.args.remove(0), path])
}

/// The second argument is a key, an index, or a path of both as text.
fn extract<const AS_TEXT: bool>(call: Call) -> Result<Expr> {
    if AS_TEXT && let Some(part) = typed_part(&call) {
        return call.binder.cast(part, &Type::STRING);
    }
    parsing(call, if AS_TEXT { Type::STRING } else { Type::JSONB }, |input| {
        let (tree, of) = (trees(input[0]), input[1].array.data_type());
        let step = if of.is_integer() { Err(input[1].integers()) } else { Ok(keys(input[1])) };
        input.output().optional_bytes(|row, out| {
            let tree = tree(row)?;
            let part = match &step {
                Err(index) => tree.element(index(row)),
                Ok(keys) => keys(row).try_fold(&tree, |part, key| match part {
                    Json::Array(_) if of.is_nested() => part.element(key?.parse().ok()?),
                    _ => part.member(key?),
                }),
            };
            Ok(match part {
                Some(Json::Null) if AS_TEXT => None,
                Some(Json::Text(text)) if AS_TEXT => Some(append(out, &**text)?),
                part => part.map(|part| part.write(out)),
            })
        })
    })
}

/// What a constant path leads to in ROWs and MAPs, if its text is the same in JSON. No JSON is then written or read.
fn typed_part(call: &Call) -> Option<Expr> {
    let path = match call.args[1].as_literal()? {
        ScalarValue::List(path) if path.is_valid(0) => path.value(0),
        key @ ScalarValue::Utf8(_) => key.to_array().ok()?,
        _ => return None,
    };
    let binder = call.binder;
    let part = path.as_string::<i32>().iter().try_fold(call.args[0].clone(), |base, key| {
        match binder.type_of(&base).ok()? {
            Type::Row(_) => binder.field(base, key?).ok(),
            Type::Map(of, _) if of.is_text() => binder.item(base, lit(key?)).ok(),
            _ => None,
        }
    })?;
    binder.type_of(&part).is_ok_and(|of| of.is_text() || of.digits().is_some()).then_some(part)
}

fn contains(input: &Input, whole: usize, part: usize) -> Result<ArrayRef> {
    let (whole, part) = (trees(input[whole]), trees(input[part]));
    input.output().try_booleans(|row| {
        Ok(Some(match (whole(row)?, part(row)?) {
            // Only at the top does an array contain a bare scalar.
            (whole @ Json::Array(_), part) if part.is_scalar() => whole.contains(&Json::Array(vec![part])),
            (whole, part) => whole.contains(&part),
        }))
    })
}

fn has_keys<const ALL: bool>(input: &Input) -> Result<ArrayRef> {
    let (tree, keys) = (trees(input[0]), keys(input[1]));
    input.output().try_booleans(|row| {
        let tree = tree(row)?;
        let has = |key: &str| match &tree {
            Json::Array(elements) => elements.contains(&Json::Text(key.into())),
            Json::Text(text) => text == key,
            _ => tree.member(key).is_some(),
        };
        Ok(Some(if ALL { keys(row).flatten().all(has) } else { keys(row).flatten().any(has) }))
    })
}

/// Two objects merge. Anything else is joined as arrays.
fn join(input: &Input) -> Result<ArrayRef> {
    let (left, right) = (trees(input[0]), trees(input[1]));
    let elements = |value| if let Json::Array(elements) = value { elements } else { vec![value] };
    to_texts(input.output(), |row| {
        Ok(match (left(row)?, right(row)?) {
            (Json::Object(left), Json::Object(right)) => Json::object(left.into_iter().chain(right).collect()),
            (left, right) => Json::Array([left, right].into_iter().flat_map(elements).collect()),
        })
    })
}

fn remove(input: &Input) -> Result<ArrayRef> {
    let (tree, keys) = (trees(input[0]), keys(input[1]));
    to_texts(input.output(), |row| {
        let (mut tree, stays) = (tree(row)?, |name: &str| keys(row).all(|key| key != Some(name)));
        match &mut tree {
            Json::Object(members) => members.retain(|member| stays(&member.0)),
            Json::Array(elements) => elements.retain(|element| !matches!(element, Json::Text(text) if !stays(text))),
            _ => return invalid("cannot delete from scalar"),
        }
        Ok(tree)
    })
}

fn to_json(call: Call) -> Result<Expr> {
    converting(call, |_, _| true, Type::JSONB, |input| to_texts(input.output(), trees(input[0])))
}

fn build_array(call: Call) -> Result<Expr> {
    converting(
        call,
        |_, _| true,
        Type::JSONB,
        |input| {
            let elements: Vec<_> = input.operands.iter().copied().map(trees).collect();
            let array = |row| elements.iter().map(|element| element(row)).collect::<Result<_>>().map(Json::Array);
            to_texts(input.output_nulled_by(&[]), array)
        },
    )
}

fn build_object(mut call: Call) -> Result<Expr> {
    if call.args.len() % 2 == 1 {
        return invalid("argument list must have even number of elements");
    }
    for key in call.args.iter_mut().step_by(2) {
        *key = call.binder.cast(std::mem::take(key), &Type::STRING)?;
    }
    converting(
        call,
        |position, _| position % 2 == 1,
        Type::JSONB,
        |input| {
            let pairs = input.operands.chunks(2).map(|pair| (pair[0].validity(), pair[0].text(), trees(pair[1])));
            let pairs: Vec<_> = pairs.collect();
            to_texts(input.output_nulled_by(&[]), |row| {
                let members = pairs.iter().map(|(has_key, key, value)| match has_key(row) {
                    true => Ok((Cow::from(key(row)), value(row)?)),
                    false => invalid("the key of an object must not be null"),
                });
                members.collect::<Result<_>>().map(Json::object)
            })
        },
    )
}

fn type_name(input: &Input) -> Result<ArrayRef> {
    let text = input[0].bytes();
    input.output().bytes(|row, out| {
        let name = match text(row).first() {
            Some(b'{') => "object",
            Some(b'[') => "array",
            Some(b'"') => "string",
            Some(b't' | b'f') => "boolean",
            Some(b'n') => "null",
            _ => "number",
        };
        append(out, name)
    })
}

fn array_length(input: &Input) -> Result<ArrayRef> {
    let tree = trees(input[0]);
    input.output().try_values(|row| match tree(row)? {
        Json::Array(elements) => Ok(Some(elements.len() as i32)),
        _ => invalid("cannot get array length of a non-array"),
    })
}

fn strip_nulls(input: &Input) -> Result<ArrayRef> {
    let tree = trees(input[0]);
    to_texts(input.output(), |row| tree(row).map(Json::without_nulls))
}

fn pretty(input: &Input) -> Result<ArrayRef> {
    let tree = trees(input[0]);
    input.output().bytes(|row, out| tree(row).map(|tree| tree.write_indented(out, Some(0))))
}
