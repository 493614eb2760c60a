//! The clauses of the JSON functions, which become further arguments.

use datafusion::sql::sqlparser::keywords::Keyword;
use datafusion::sql::sqlparser::parser::{Parser, ParserError};
use datafusion::sql::sqlparser::tokenizer::Token;

use super::ast::{Expr, Function, FunctionArg, FunctionArgExpr, FunctionArguments, Ident, Value};
use super::dialect::{call_with, cast_to, function_call};
use super::parser::Words;
use super::tokens::is_word;

type Parsed<T> = Result<T, ParserError>;

/// What reads the rest of a call of this upper-case name.
pub fn reader(name: &str) -> Option<fn(&mut Parser, Ident) -> Parsed<Expr>> {
    Some(match name {
        "JSON_ARRAYAGG" => {
            |parser, name| call_with(parser, name, |parser| Ok(vec![parser.parse_expr()?, keeps_nulls(parser, false)]))
        }
        "JSON_OBJECTAGG" => |parser, name| {
            call_with(parser, name, |parser| Ok(vec![key(parser)?, parser.parse_expr()?, keeps_nulls(parser, true)]))
        },
        "JSON_ARRAY" => |parser, name| call_with(parser, name, |parser| constructor(parser, false)),
        "JSON_OBJECT" => |parser, name| call_with(parser, name, |parser| constructor(parser, true)),
        "JSON_STRING" => |parser, _| {
            parser.expect_token(&Token::LParen)?;
            let value = as_json(parser.parse_expr()?);
            parser.expect_token(&Token::RParen).map(|_| value)
        },
        "JSON_EXISTS" => |parser, name| call_with(parser, name, |parser| with_path(parser, exists)),
        "JSON_VALUE" => |parser, name| call_with(parser, name, |parser| with_path(parser, value)),
        "JSON_QUERY" => |parser, name| call_with(parser, name, |parser| with_path(parser, query)),
        _ => return None,
    })
}

fn boolean(value: bool) -> Expr {
    Expr::value(Value::Boolean(value))
}

fn null() -> Expr {
    Expr::value(Value::Null)
}

fn word(word: &str) -> Expr {
    Expr::value(Value::SingleQuotedString(word.to_owned()))
}

fn keeps_nulls(parser: &mut Parser, by_default: bool) -> Expr {
    boolean(parser.take_words("NULL ON NULL") || (!parser.take_words("ABSENT ON NULL") && by_default))
}

/// A member, up to its value.
fn key(parser: &mut Parser) -> Parsed<Expr> {
    // KEY may be left out, and may also be the name of a column.
    let [_, second, third] = parser.peek_tokens();
    if !is_word(&second, "VALUE") && second != Token::Colon || is_word(&third, "VALUE") {
        let _ = parser.parse_keyword(Keyword::KEY);
    }
    let key = parser.parse_expr()?;
    if !parser.consume_token(&Token::Colon) {
        parser.expect_keyword_is(Keyword::VALUE)?;
    }
    Ok(key)
}

/// `keeps_nulls, [key, ]json, ...`
fn constructor(parser: &mut Parser, has_keys: bool) -> Parsed<Vec<Expr>> {
    let is_empty = parser.peek_token_ref().token == Token::RParen
        || parser.sees_words("NULL ON")
        || parser.sees_words("ABSENT ON");
    let mut args = vec![null()];
    while !is_empty && (args.len() == 1 || parser.consume_token(&Token::Comma)) {
        args.extend(has_keys.then(|| key(parser)).transpose()?);
        args.push(as_json(parser.parse_expr()?));
    }
    args[0] = keeps_nulls(parser, has_keys);
    Ok(args)
}

/// The JSON of a value. As in Flink, only a constructor that is written right there gives JSON, and not a string.
fn as_json(mut value: Expr) -> Expr {
    match &mut value {
        Expr::Nested(inner) => as_json(std::mem::replace(inner, null())),
        Expr::Function(Function { name, args: FunctionArguments::List(list), .. })
            if let own @ ("JSON" | "JSON_OBJECT" | "JSON_ARRAY") = name.to_string().to_uppercase().as_str() =>
        {
            list.args.extend((own == "JSON").then(|| FunctionArg::Unnamed(FunctionArgExpr::Expr(boolean(true)))));
            value
        }
        _ => function_call(Ident::new("JSON_STRING"), vec![value]),
    }
}

/// The JSON and the path, and what `clauses` makes of any that follow.
fn with_path(parser: &mut Parser, clauses: fn(&mut Parser) -> Parsed<Vec<Expr>>) -> Parsed<Vec<Expr>> {
    let json = parser.parse_expr()?;
    parser.expect_token(&Token::Comma)?;
    let mut args = vec![json, parser.parse_expr()?];
    if parser.peek_token_ref().token != Token::RParen {
        args.extend(clauses(parser)?);
    }
    Ok(args)
}

/// A NULL of the type that is asked for.
fn returning(parser: &mut Parser) -> Parsed<Expr> {
    if parser.take_words("RETURNING") { cast_to(parser, Ident::new("CAST"), null()) } else { Ok(null()) }
}

/// The answers for `ON EMPTY` and `ON ERROR`, of which `answer` reads one if it comes next.
fn on_misses<T: Clone>(
    parser: &mut Parser,
    default: T,
    answer: fn(&mut Parser) -> Parsed<Option<T>>,
) -> Parsed<[T; 2]> {
    let mut answers = [default.clone(), default];
    while let Some(answer) = answer(parser)? {
        parser.expect_words("ON")?;
        answers[usize::from(parser.expect_one_of_keywords(&[Keyword::EMPTY, Keyword::ERROR])? == Keyword::ERROR)] =
            answer;
    }
    Ok(answers)
}

/// `raises, answer`
fn exists(parser: &mut Parser) -> Parsed<Vec<Expr>> {
    let answer = parser.expect_one_of_keywords(&[Keyword::TRUE, Keyword::FALSE, Keyword::UNKNOWN, Keyword::ERROR])?;
    parser.expect_words("ON ERROR")?;
    Ok(vec![
        boolean(answer == Keyword::ERROR),
        if answer == Keyword::UNKNOWN { null() } else { boolean(answer == Keyword::TRUE) },
    ])
}

/// `type, raises_on_empty, default_on_empty, raises_on_error, default_on_error`
fn value(parser: &mut Parser) -> Parsed<Vec<Expr>> {
    let of = returning(parser)?;
    let answers = on_misses(parser, [boolean(false), null()], |parser| {
        Ok(match parser.parse_one_of_keywords(&[Keyword::NULL, Keyword::ERROR, Keyword::DEFAULT]) {
            Some(Keyword::DEFAULT) => Some([boolean(false), parser.parse_expr()?]),
            answer => answer.map(|answer| [boolean(answer == Keyword::ERROR), null()]),
        })
    })?;
    Ok([of].into_iter().chain(answers.into_iter().flatten()).collect())
}

/// `type, 'wrapper', 'on empty', 'on error'`
fn query(parser: &mut Parser) -> Parsed<Vec<Expr>> {
    let of = returning(parser)?;
    let wrapper = ["WITHOUT", "WITH CONDITIONAL", "WITH UNCONDITIONAL", "WITH"]
        .into_iter()
        .find(|start| parser.take_words(start));
    if wrapper.is_some() {
        parser.take_words("ARRAY");
        parser.expect_words("WRAPPER")?;
    }
    let wrapper = match wrapper {
        None | Some("WITHOUT") => "",
        Some("WITH CONDITIONAL") => "CONDITIONAL",
        Some(_) => "UNCONDITIONAL",
    };
    let answers = on_misses(parser, "NULL", |parser| {
        Ok(["NULL", "ERROR", "EMPTY ARRAY", "EMPTY OBJECT"].into_iter().find(|answer| parser.take_words(answer)))
    })?;
    Ok([of, word(wrapper)].into_iter().chain(answers.map(word)).collect())
}
