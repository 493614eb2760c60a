//! Teaches sqlparser Flink's names and expressions. What its tree has no node for becomes a function call.

use datafusion::sql::sqlparser::dialect::{Dialect, Precedence};
use datafusion::sql::sqlparser::keywords::Keyword;
use datafusion::sql::sqlparser::parser::{Parser, ParserError};
use datafusion::sql::sqlparser::tokenizer::Token;
use rillway_udfs::{Dialect as Reading, Type};

use super::ast::{
    Expr, Function, FunctionArg, FunctionArgExpr, FunctionArgumentList, FunctionArguments, Ident, ObjectName, Value,
};
use super::types::cast_type;
use super::{clauses, json, operators};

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

    fn supports_named_fn_args_with_assignment_operator(&self) -> bool {
        true
    }

    fn supports_comma_separated_trim(&self) -> bool {
        true
    }

    fn parse_prefix(&self, parser: &mut Parser) -> Option<Result<Expr, ParserError>> {
        let word = match &parser.peek_token_ref().token {
            Token::LParen => return clauses::has_unit_after(parser).then(|| clauses::difference(parser)),
            Token::Word(word) if word.keyword == Keyword::CASE => return Some(clauses::case(parser)),
            Token::Word(word) => word,
            _ => return None,
        };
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
            ("POSITION", Token::LParen) => position,
            (name, Token::LParen) if let Some(read) = json::reader(name) => read,
            ("TABLE", Token::Word(_) | Token::LParen) => super::relation::table_argument,
            _ => return None,
        };
        Some(parser.parse_identifier().and_then(|name| read(parser, name)))
    }

    fn get_next_precedence(&self, parser: &Parser) -> Option<Result<u8, ParserError>> {
        // A colon only ever ends an operand: in a slice, or after a key in JSON_OBJECT.
        let ends = parser.peek_token_ref().token == Token::Colon;
        ends.then_some(0).or_else(|| Some(operators::next(parser)?.precedence)).map(Ok)
    }

    fn parse_infix(&self, parser: &mut Parser, left: &Expr, _: u8) -> Option<Result<Expr, ParserError>> {
        if let Some(operator) = operators::next(parser) {
            return Some(operator.read(parser, left));
        }
        if let Some(between) = clauses::between(parser, left) {
            return Some(between);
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
pub(super) fn cast_to(parser: &mut Parser, name: Ident, value: Expr) -> Result<Expr, ParserError> {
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

/// `POSITION(a IN b)` keeps sqlparser's node, since stored jobs are known by how it prints. With `FROM` it is a call.
fn position(parser: &mut Parser, name: Ident) -> Result<Expr, ParserError> {
    parser.expect_token(&Token::LParen)?;
    let needle = parser.parse_subexpr(FlinkDialect.prec_value(Precedence::Between))?;
    let call = if parser.parse_keyword(Keyword::IN) {
        match (parser.parse_expr()?, parser.parse_keyword(Keyword::FROM)) {
            (text, true) => function_call(name, vec![needle, text, parser.parse_expr()?]),
            (text, false) => Expr::Position { expr: Box::new(needle), r#in: Box::new(text) },
        }
    } else {
        parser.expect_token(&Token::Comma)?;
        function_call(name, [vec![needle], parser.parse_comma_separated(Parser::parse_expr)?].concat())
    };
    parser.expect_token(&Token::RParen).map(|_| call)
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

/// The call whose arguments `read` finds between brackets.
pub(super) fn call_with(
    parser: &mut Parser,
    name: Ident,
    read: impl FnOnce(&mut Parser) -> Result<Vec<Expr>, ParserError>,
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
