//! The forms of CASE, BETWEEN and subtraction that sqlparser lacks.

use datafusion::sql::sqlparser::ast::helpers::attached_token::AttachedToken;
use datafusion::sql::sqlparser::dialect::{Dialect, Precedence};
use datafusion::sql::sqlparser::keywords::Keyword;
use datafusion::sql::sqlparser::parser::{Parser, ParserError};
use datafusion::sql::sqlparser::tokenizer::Token;
use rillway_udfs::mark::ANY_OF;

use super::ast::{BinaryOperator, CaseWhen, Expr, Ident, UnaryOperator, Value};
use super::dialect::{FlinkDialect, function_call};
use super::parser::Words;
use super::tokens::is_word;

const UNITS: [Keyword; 6] =
    [Keyword::YEAR, Keyword::MONTH, Keyword::DAY, Keyword::HOUR, Keyword::MINUTE, Keyword::SECOND];

/// `CASE x WHEN 1, 2 THEN` has several values for one branch.
pub fn case(parser: &mut Parser) -> Result<Expr, ParserError> {
    let case_token = AttachedToken(parser.next_token());
    let operand = (!parser.peek_keyword(Keyword::WHEN)).then(|| parser.parse_expr().map(Box::new)).transpose()?;
    let mut conditions = Vec::new();
    while conditions.is_empty() || parser.peek_keyword(Keyword::WHEN) {
        parser.expect_keyword_is(Keyword::WHEN)?;
        let mut values = vec![parser.parse_expr()?];
        while operand.is_some() && parser.consume_token(&Token::Comma) {
            values.push(parser.parse_expr()?);
        }
        let condition = if values.len() == 1 { values.remove(0) } else { function_call(Ident::new(ANY_OF), values) };
        parser.expect_keyword_is(Keyword::THEN)?;
        conditions.push(CaseWhen { condition, result: parser.parse_expr()? });
    }
    let else_result = parser.parse_keyword(Keyword::ELSE).then(|| parser.parse_expr().map(Box::new)).transpose()?;
    let end_token = AttachedToken(parser.expect_keyword(Keyword::END)?);
    Ok(Expr::Case { case_token, end_token, operand, conditions, else_result })
}

/// `None` unless a BETWEEN with SYMMETRIC or ASYMMETRIC comes next.
pub fn between(parser: &mut Parser, value: &Expr) -> Option<Result<Expr, ParserError>> {
    let forms = ["BETWEEN SYMMETRIC", "NOT BETWEEN SYMMETRIC", "BETWEEN ASYMMETRIC", "NOT BETWEEN ASYMMETRIC"];
    let (form, span) = (forms.iter().position(|form| parser.take_words(form))?, parser.get_current_token().span);
    let negated = form % 2 == 1;
    if form >= 2 {
        return Some(parser.parse_between(value.clone(), negated));
    }
    let mut call = || {
        let bound = |parser: &mut Parser| parser.parse_subexpr(FlinkDialect.prec_value(Precedence::Between));
        let first = bound(parser)?;
        parser.expect_keyword_is(Keyword::AND)?;
        let call = function_call(Ident::with_span(span, forms[0]), vec![value.clone(), first, bound(parser)?]);
        Ok(if negated { Expr::UnaryOp { op: UnaryOperator::Not, expr: Box::new(call) } } else { call })
    };
    Some(call())
}

/// Whether the bracket that comes next holds a minus of its own, and has a unit of time after it.
pub fn has_unit_after(parser: &Parser) -> bool {
    let (mut tokens, mut depth, mut subtracts) = ((parser.index()..).map(|at| &parser.token_at(at).token), 0, false);
    loop {
        match tokens.next().unwrap_or(&Token::EOF) {
            Token::LParen => depth += 1,
            Token::RParen if depth == 1 => break,
            Token::RParen => depth -= 1,
            Token::Minus => subtracts |= depth == 1,
            token if *token == Token::EOF || depth == 1 && is_word(token, "SELECT") => return false,
            _ => {}
        }
    }
    subtracts && matches!(tokens.next(), Some(Token::Word(word)) if UNITS.contains(&word.keyword))
}

/// `(later - earlier) DAY(3) TO SECOND`. As in Flink, the units only tell months from milliseconds.
pub fn difference(parser: &mut Parser) -> Result<Expr, ParserError> {
    let span = parser.expect_token(&Token::LParen)?.span;
    let inner = parser.parse_expr()?;
    parser.expect_token(&Token::RParen)?;
    let Expr::BinaryOp { left, op: BinaryOperator::Minus, right } = inner else {
        return Ok(Expr::Nested(Box::new(inner)));
    };
    let unit = |parser: &mut Parser| {
        let unit = parser.expect_one_of_keywords(&UNITS)?;
        parser.parse_optional_precision().map(|_| unit)
    };
    let kind = if UNITS[..2].contains(&unit(parser)?) { "MONTH" } else { "DAY" };
    parser.parse_keyword(Keyword::TO).then(|| unit(parser)).transpose()?;
    Ok(function_call(
        Ident::with_span(span, "TIME BETWEEN"),
        vec![*left, *right, Expr::value(Value::SingleQuotedString(kind.to_owned()))],
    ))
}
