//! PostgreSQL's operators that sqlparser reads only in its own dialect for it, or binds too loosely.

use datafusion::sql::sqlparser::keywords::Keyword;
use datafusion::sql::sqlparser::parser::{Parser, ParserError};
use datafusion::sql::sqlparser::tokenizer::{Token, TokenWithSpan};

use super::ast::{BinaryOperator, Expr};
use super::place;
use super::tokens::is_word;
use crate::error::{Error, Result};

/// On sqlparser's scale. JSON's arrows bind as `||` does, so that `a ->> 'k' || 'x'` reads from the left.
const POWER: u8 = 45;
const ARROW: u8 = 40;
const OTHER: u8 = 21;

/// Those that order text by its bytes, as every comparison here does.
const COLLATIONS: [&str; 6] = ["default", "C", "POSIX", "ucs_basic", "C.UTF-8", "C.utf8"];

pub struct Operator {
    symbol: String,
    tokens: usize,
    pub precedence: u8,
}

pub fn next(parser: &Parser) -> Option<Operator> {
    let (first, second) = (parser.peek_token_ref(), parser.peek_nth_token_ref(1));
    let is_adjacent = second.span.start <= first.span.end;
    let (tokens, precedence) = match (&first.token, &second.token) {
        (Token::Caret, _) => (1, POWER),
        (Token::Arrow | Token::LongArrow | Token::HashArrow | Token::HashLongArrow, _) => (1, ARROW),
        (Token::Overlap | Token::Sharp | Token::ShiftLeft, _) => (1, OTHER),
        (Token::Gt, Token::Gt) if is_adjacent => (2, OTHER),
        (Token::Placeholder(mark), Token::Pipe | Token::Ampersand) if mark == "?" && is_adjacent => (2, OTHER),
        (Token::Placeholder(mark), _) if mark == "?" => (1, OTHER),
        _ => return None,
    };
    Some(Operator { symbol: [first, second][..tokens].iter().map(ToString::to_string).collect(), tokens, precedence })
}

impl Operator {
    pub fn read(self, parser: &mut Parser, left: &Expr) -> Result<Expr, ParserError> {
        (0..self.tokens).for_each(|_| parser.advance_token());
        let right = Box::new(parser.parse_subexpr(self.precedence)?);
        Ok(Expr::BinaryOp { left: Box::new(left.clone()), op: BinaryOperator::Custom(self.symbol), right })
    }
}

/// Respells the end of `tokens` where sqlparser lacks a form that changes no meaning: `OPERATOR(pg_catalog. )` around an
/// operator, `COLLATE`, `AS MATERIALIZED`, `E'…'`, a `TRIM` without its characters, and `pg_catalog.` before special syntax.
pub fn simplify(tokens: &mut Vec<TokenWithSpan>) -> Result<()> {
    let is = |token: &TokenWithSpan, word: &str| is_word(&token.token, word);
    let is_schema = |name: &TokenWithSpan, dot: &TokenWithSpan| dot.token == Token::Period && is(name, "pg_catalog");
    let has_syntax = |name: &TokenWithSpan| {
        use Keyword::*;
        matches!(&name.token, Token::Word(word) if [SUBSTRING, SUBSTR, TRIM, POSITION, OVERLAY, FLOOR, CEIL].contains(&word.keyword))
    };
    let end = tokens.len();
    let (length, kept) = match &tokens[..] {
        [.., word, open, name, dot, operator, close]
            if is(word, "OPERATOR")
                && open.token == Token::LParen
                && is_schema(name, dot)
                && close.token == Token::RParen =>
        {
            (6, Some(operator.clone()))
        }
        [.., name, dot, function] if is_schema(name, dot) && has_syntax(function) => (3, Some(function.clone())),
        [.., word, name, dot, collation] if is(word, "COLLATE") && is_schema(name, dot) => (4, check(collation)?),
        [.., word, collation @ TokenWithSpan { token: Token::Word(name), .. }]
            if is(word, "COLLATE") && name.quote_style == Some('"') =>
        {
            (2, check(collation)?)
        }
        [.., not, word, open]
            if open.token == Token::LParen && is(word, "MATERIALIZED") && (is(not, "AS") || is(not, "NOT")) =>
        {
            (2 + usize::from(is(not, "NOT")), Some(open.clone()))
        }
        [.., word, open, side, from]
            if is(from, "FROM")
                && open.token == Token::LParen
                && is(word, "TRIM")
                && ["BOTH", "LEADING", "TRAILING"].iter().any(|own| is(side, own)) =>
        {
            tokens.insert(end - 1, TokenWithSpan::new(Token::SingleQuotedString(" ".to_owned()), from.span));
            return Ok(());
        }
        [.., TokenWithSpan { token: Token::EscapedStringLiteral(text), span }] => {
            (1, Some(TokenWithSpan::new(Token::SingleQuotedString(text.clone()), *span)))
        }
        _ => return Ok(()),
    };
    tokens.splice(end - length.., kept);
    Ok(())
}

fn check(collation: &TokenWithSpan) -> Result<Option<TokenWithSpan>> {
    match &collation.token {
        Token::Word(name) if COLLATIONS.contains(&name.value.as_str()) => Ok(None),
        other => {
            let error = Error::unsupported(format!("the collation {other}")).hint("text is ordered by its bytes");
            Err(error.at(place(collation.span.start)))
        }
    }
}
