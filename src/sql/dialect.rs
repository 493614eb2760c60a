//! Teaches sqlparser Flink's names and expressions. What its tree has no node for becomes a function call.

use datafusion::sql::sqlparser::dialect::Dialect;
use datafusion::sql::sqlparser::keywords::Keyword;
use datafusion::sql::sqlparser::parser::{Parser, ParserError};
use datafusion::sql::sqlparser::tokenizer::Token;
use rillway_udfs::{Dialect as Reading, Type};

use super::ast::{
    Expr, Function, FunctionArg, FunctionArgExpr, FunctionArgumentList, FunctionArguments, Ident, ObjectName, Value,
};
use super::operators;
use super::tokens::is_word;
use super::types::cast_type;

#[derive(Debug)]
pub struct FlinkDialect;

impl Dialect for FlinkDialect {
    fn is_identifier_start(&self, c: char) -> bool {
        c.is_alphabetic() || c == '_'
    }

    fn is_identifier_part(&self, c: char) -> bool {
        c.is_alphanumeric() || c == '_' || c == '$'
    }

    fn is_delimited_identifier_start(&self, c: char) -> bool {
        c == '`' || c == '"'
    }

    fn supports_filter_during_aggregation(&self) -> bool {
        true
    }

    fn supports_window_function_null_treatment_arg(&self) -> bool {
        true
    }

    fn supports_group_by_expr(&self) -> bool {
        true
    }

    fn supports_table_versioning(&self) -> bool {
        true
    }

    fn supports_match_recognize(&self) -> bool {
        true
    }

    fn supports_unicode_string_literal(&self) -> bool {
        true
    }

    fn supports_string_escape_constant(&self) -> bool {
        true
    }

    fn supports_notnull_operator(&self) -> bool {
        true
    }

    fn supports_comma_separated_trim(&self) -> bool {
        true
    }

    fn parse_prefix(&self, parser: &mut Parser) -> Option<Result<Expr, ParserError>> {
        let Token::Word(word) = &parser.peek_token_ref().token else { return None };
        let next = &parser.peek_nth_token_ref(1).token;
        if word.quote_style.is_some() || !matches!(next, Token::LParen | Token::LBracket | Token::Word(_)) {
            return None;
        }
        let read = match (word.value.to_ascii_uppercase().as_str(), next) {
            ("CAST" | "TRY_CAST", Token::LParen) => cast,
            ("MAP" | "ARRAY", Token::LBracket) => constructor,
            ("EXTRACT", Token::LParen) => extract,
            ("FLOOR" | "CEIL" | "CEILING", Token::LParen) => rounding,
            ("TIMESTAMPADD" | "TIMESTAMPDIFF", Token::LParen) => unit_first,
            ("JSON_ARRAYAGG", Token::LParen) => json_array,
            ("JSON_OBJECTAGG", Token::LParen) => json_object,
            ("TABLE", Token::Word(_) | Token::LParen) => super::relation::table_argument,
            _ => return None,
        };
        Some(parser.parse_identifier().and_then(|name| read(parser, name)))
    }

    fn get_next_precedence(&self, parser: &Parser) -> Option<Result<u8, ParserError>> {
        operators::next(parser).map(|operator| Ok(operator.precedence))
    }

    fn parse_infix(&self, parser: &mut Parser, left: &Expr, _: u8) -> Option<Result<Expr, ParserError>> {
        if let Some(operator) = operators::next(parser) {
            return Some(operator.read(parser, left));
        }
        let span = parser.peek_token_ref().span;
        parser.consume_token(&Token::DoubleColon).then(|| cast_to(parser, Ident::with_span(span, "CAST"), left.clone()))
    }
}

fn cast(parser: &mut Parser, name: Ident) -> Result<Expr, ParserError> {
    parser.expect_token(&Token::LParen)?;
    let value = parser.parse_expr()?;
    parser.expect_keyword_is(Keyword::AS)?;
    let call = cast_to(parser, name, value)?;
    parser.expect_token(&Token::RParen)?;
    Ok(call)
}

/// `CAST(value, 'type')`. If PostgreSQL reads the name as another type, that name is a third argument.
fn cast_to(parser: &mut Parser, name: Ident, value: Expr) -> Result<Expr, ParserError> {
    let start = parser.index();
    let in_postgres = cast_type(parser, Reading::Postgres)?;
    while parser.index() > start {
        parser.prev_token();
    }
    let in_flink = cast_type(parser, Reading::Flink)?;
    let written = || (start..parser.index()).map(|at| parser.token_at(at).to_string()).collect::<Vec<_>>().join(" ");
    let spelled = match &in_flink {
        Type::Array(element) if matches!(**element, Type::Postgres(_)) => format!("{element}[]"),
        other => other.to_string(),
    };
    let names = [spelled].into_iter().chain((in_postgres != in_flink).then(written));
    let names = names.map(|name| Expr::value(Value::SingleQuotedString(name)));
    Ok(function_call(name, [value].into_iter().chain(names).collect()))
}

fn constructor(parser: &mut Parser, name: Ident) -> Result<Expr, ParserError> {
    parser.expect_token(&Token::LBracket)?;
    let elements = parser.parse_comma_separated0(Parser::parse_expr, Token::RBracket)?;
    parser.expect_token(&Token::RBracket)?;
    Ok(function_call(name, elements))
}

/// `EXTRACT('unit', value)`
fn extract(parser: &mut Parser, name: Ident) -> Result<Expr, ParserError> {
    call_with(parser, name, |parser| {
        let unit = unit(parser)?;
        parser.expect_keyword_is(Keyword::FROM)?;
        Ok(vec![unit, parser.parse_expr()?])
    })
}

/// `FLOOR(value[, 'unit'])`
fn rounding(parser: &mut Parser, name: Ident) -> Result<Expr, ParserError> {
    call_with(parser, name, |parser| {
        let value = parser.parse_expr()?;
        Ok(if parser.parse_keyword(Keyword::TO) { vec![value, unit(parser)?] } else { vec![value] })
    })
}

/// `TIMESTAMPADD('unit', ...)`
fn unit_first(parser: &mut Parser, name: Ident) -> Result<Expr, ParserError> {
    call_with(parser, name, |parser| {
        let mut args = vec![unit(parser)?];
        while parser.consume_token(&Token::Comma) {
            args.push(parser.parse_expr()?);
        }
        Ok(args)
    })
}

fn unit(parser: &mut Parser) -> Result<Expr, ParserError> {
    let found = parser.next_token();
    match &found.token {
        Token::Word(word) => Ok(Expr::value(Value::SingleQuotedString(word.value.to_uppercase()))),
        Token::SingleQuotedString(unit) => Ok(Expr::value(Value::SingleQuotedString(unit.to_uppercase()))),
        _ => parser.expected("a unit of time", found),
    }
}

/// `JSON_ARRAYAGG(value, keeps_nulls)`
fn json_array(parser: &mut Parser, name: Ident) -> Result<Expr, ParserError> {
    call_with(parser, name, |parser| Ok(vec![parser.parse_expr()?, keeps_nulls(parser, false)]))
}

/// `JSON_OBJECTAGG(key, value, keeps_nulls)`
fn json_object(parser: &mut Parser, name: Ident) -> Result<Expr, ParserError> {
    call_with(parser, name, |parser| {
        // KEY may be left out, and may also be the name of a column.
        let [_, second, third] = parser.peek_tokens();
        if !is_word(&second, "VALUE") || is_word(&third, "VALUE") {
            let _ = parser.parse_keyword(Keyword::KEY);
        }
        let key = parser.parse_expr()?;
        parser.expect_keyword_is(Keyword::VALUE)?;
        Ok(vec![key, parser.parse_expr()?, keeps_nulls(parser, true)])
    })
}

fn keeps_nulls(parser: &mut Parser, by_default: bool) -> Expr {
    let mut says = |first| parser.parse_keywords(&[first, Keyword::ON, Keyword::NULL]);
    Expr::value(Value::Boolean(says(Keyword::NULL) || (!says(Keyword::ABSENT) && by_default)))
}

/// The call whose arguments `read` finds between brackets.
fn call_with(
    parser: &mut Parser,
    name: Ident,
    read: fn(&mut Parser) -> Result<Vec<Expr>, ParserError>,
) -> Result<Expr, ParserError> {
    parser.expect_token(&Token::LParen)?;
    let args = read(parser)?;
    parser.expect_token(&Token::RParen)?;
    Ok(function_call(name, args))
}

pub fn function_call(name: Ident, args: Vec<Expr>) -> Expr {
    let args = args.into_iter().map(|arg| FunctionArg::Unnamed(FunctionArgExpr::Expr(arg))).collect();
    Expr::Function(Function {
        name: ObjectName::from(vec![name]),
        uses_odbc_syntax: false,
        parameters: FunctionArguments::None,
        args: FunctionArguments::List(FunctionArgumentList { duplicate_treatment: None, args, clauses: Vec::new() }),
        within_group: Vec::new(),
        filter: None,
        null_treatment: None,
        over: None,
    })
}
