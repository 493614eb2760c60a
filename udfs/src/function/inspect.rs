//! Functions that tell what a value is.

use std::sync::LazyLock;

use arrow::array::AsArray;
use datafusion::common::ScalarValue;
use datafusion::error::Result;
use datafusion::logical_expr::{Expr, lit};
use regex::Regex;

use super::Parameter::{Any, Boolean};
use super::{Call, Function, function, text_literal};
use crate::kernel::{Notation, Operation, append};
use crate::operator::row_constructor_fields;
use crate::text::{parse_double, split_sign};
use crate::types::Type;

pub(super) const FUNCTIONS: &[Function] = &[
    function("TYPEOF", &[Any, Boolean], type_of)
        .optional(1)
        .about("The type as text, and with TRUE in its long form. Every column counts as nullable, and every constant text as CHAR."),
    function("IS_ALPHA", &[Any], |call| test(call, |_| false, is_letters))
        .about("Whether the value is all letters, all digits, or a number. It is never NULL."),
    function("IS_DIGIT", &[Any], |call| test(call, Type::is_integer, is_digits)),
    function("IS_DECIMAL", &[Any], |call| test(call, Type::is_number, is_number)),
    function("CURRENT_DATABASE", &[], |call| call.binder.cast(lit("default_database"), &Type::STRING))
        .about("The one that `USE` has chosen, or `default_database`."),
];

/// A value that is no text passes or fails by its type.
fn test(call: Call, type_passes: fn(&Type) -> bool, text_passes: fn(&str) -> bool) -> Result<Expr> {
    let (is_text, passes) = (call.types[0].is_text(), type_passes(&call.types[0]));
    call.returns(Type::Boolean, move |input| {
        let (is_valid, text) = (input[0].validity(), is_text.then(|| input[0].text()));
        let passes = |row| text.as_ref().map_or(passes, |text| !text(row).is_empty() && text_passes(text(row)));
        input.output_nulled_by(&[]).booleans(|row| is_valid(row) && passes(row))
    })
}

fn is_letters(text: &str) -> bool {
    static LETTERS: LazyLock<Regex> = LazyLock::new(|| Regex::new(r"^\p{L}+$").expect("it is valid"));
    text.bytes().all(|byte| byte.is_ascii_alphabetic()) || !text.is_ascii() && LETTERS.is_match(text)
}

fn is_digits(text: &str) -> bool {
    static DIGITS: LazyLock<Regex> = LazyLock::new(|| Regex::new(r"^\d+$").expect("it is valid"));
    text.bytes().all(|byte| byte.is_ascii_digit()) || !text.is_ascii() && DIGITS.is_match(text)
}

/// Java reads an integer in the digits of any script.
fn is_number(text: &str) -> bool {
    let unsigned = &text[text.len() - split_sign(text.as_bytes()).1.len()..];
    parse_double(text.as_bytes()).is_some() || !unsigned.is_ascii() && is_digits(unsigned)
}

/// The value stays in the plan, where an aggregate in it still groups the query.
fn type_of(mut call: Call) -> Result<Expr> {
    let [short, long] = [false, true].map(|is_long| spelled(&call.types[0], &call.args[..1], is_long));
    call.args.resize(2, lit(false));
    call.args.extend([lit(short?), lit(long?)]);
    call.returns(Type::STRING, |input| {
        let (is_long, short, long) = (input[1].integers(), input[2].bytes(), input[3].bytes());
        input
            .output_nulled_by(&[input[1]])
            .bytes(|row, out| append(out, if is_long(row) == 0 { short(row) } else { long(row) }))
    })
}

/// A type, with NOT NULL where none of the `values` that have it can be.
fn spelled(of: &Type, values: &[Expr], is_long: bool) -> Result<String> {
    let parts: Vec<_> = values.iter().map(parts_of).collect::<Result<_>>()?;
    let part = |of: &Type, first: usize, step: usize| {
        let own = |parts: &Option<Vec<Expr>>| match parts {
            Some(parts) => parts.iter().skip(first).step_by(step).cloned().collect(),
            None => vec![Expr::default()],
        };
        spelled(of, &Vec::from_iter(parts.iter().flat_map(own)), is_long)
    };
    let lengths: Option<Vec<_>> = values.iter().map(|value| Some(text_literal(value)?.chars().count())).collect();
    let lengths = lengths.and_then(|all| Some((*all.iter().min()?, *all.iter().max()?)));
    let name = match of {
        // Text literals are bound as STRING, since their lengths change no value.
        &Type::STRING if let Some((shortest, longest)) = lengths => {
            format!("{}CHAR({longest})", if shortest < longest { "VAR" } else { "" })
        }
        Type::VarChar(length) if is_long => format!("VARCHAR({length})"),
        Type::VarBinary(length) if is_long => format!("VARBINARY({length})"),
        Type::TimestampLtz(precision) if is_long => format!("TIMESTAMP({precision}) WITH LOCAL TIME ZONE"),
        Type::Array(element) => format!("ARRAY<{}>", part(element, 0, 1)?),
        Type::Map(key, value) => format!("MAP<{}, {}>", part(key, 0, 2)?, part(value, 1, 2)?),
        Type::Row(fields) => {
            let field =
                |((name, of), at): (&(String, Type), _)| Ok(format!("`{name}` {}", part(of, at, fields.len())?));
            format!("ROW<{}>", fields.iter().zip(0..).map(field).collect::<Result<Vec<_>>>()?.join(", "))
        }
        other => other.to_string(),
    };
    Ok(if values.iter().all(is_never_null) { name + " NOT NULL" } else { name })
}

/// What a constructor was given, also after it was folded to a literal.
fn parts_of(value: &Expr) -> Result<Option<Vec<Expr>>> {
    match (value.as_literal(), Operation::of(value)) {
        (Some(ScalarValue::List(list)), _) => {
            let elements = list.value(0);
            let columns = match crate::map::entry_fields(list.value_field()) {
                Some(_) => elements.as_struct().columns(),
                None => std::slice::from_ref(&elements),
            };
            let cells = (0..elements.len()).flat_map(|at| columns.iter().map(move |column| (column, at)));
            cells.map(|(column, at)| Ok(Some(lit(ScalarValue::try_from_array(column, at)?)))).collect()
        }
        (_, Some((operation, args))) if operation.notation() == Notation::Brackets => Ok(Some(args.to_vec())),
        _ => row_constructor_fields(value),
    }
}

fn is_never_null(value: &Expr) -> bool {
    match (value, Operation::of(value)) {
        (Expr::Literal(constant, _), _) => !constant.is_null(),
        (Expr::IsNull(_) | Expr::IsNotNull(_) | Expr::IsTrue(_) | Expr::IsNotTrue(_), _) => true,
        (Expr::IsFalse(_) | Expr::IsNotFalse(_), _) => true,
        (Expr::Case(case), _) => {
            case.else_expr.as_deref().is_some_and(is_never_null)
                && case.when_then_expr.iter().all(|(_, then)| is_never_null(then))
        }
        (_, Some((operation, args))) => match operation.label() {
            "ARRAY" | "MAP" | "ROW" => true,
            "COALESCE" | "IFNULL" => args.iter().any(is_never_null),
            label => label != "TRY_CAST" && args.iter().all(is_never_null),
        },
        _ => false,
    }
}
