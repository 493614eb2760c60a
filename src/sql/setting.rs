//! Reads `SET`, `RESET` and the name that `SHOW` asks for.

use datafusion::sql::sqlparser::parser::Parser;
use datafusion::sql::sqlparser::tokenizer::Token;

use super::parser::{Words, at_end};
use super::statement::{Listing, Statement};
use super::tokens::is_word;
use crate::error::Result;

pub fn statement(parser: &mut Parser) -> Result<Option<Statement>> {
    if parser.take_words("RESET") {
        let is_all = at_end(parser) || parser.take_words("ALL");
        return Ok(Some(Statement::Reset((!is_all).then(|| key(parser)).transpose()?)));
    }
    if !parser.take_words("SET") {
        return Ok(None);
    }
    if at_end(parser) {
        return Ok(Some(Statement::Show(Listing::Settings)));
    }
    parser.take_words("SESSION");
    let key = key(parser)?;
    let _ = parser.consume_token(&Token::Eq) || parser.take_words("TO");
    Ok(Some(Statement::Set { key, value: bare_text(parser, "a value", |_| false)? }))
}

/// A key in quotes, or bare as Postgres and older Flink scripts write it.
pub fn key(parser: &mut Parser) -> Result<String> {
    if parser.take_words("TIME ZONE") {
        return Ok("timezone".to_owned());
    }
    bare_text(parser, "the name of a setting", |token| *token == Token::Eq || is_word(token, "TO"))
}

/// The tokens up to `stop` or the statement's end, run together and without their quotes.
fn bare_text(parser: &mut Parser, what: &str, stop: impl Fn(&Token) -> bool) -> Result<String> {
    let mut parts = Vec::new();
    while !at_end(parser) && !stop(&parser.peek_token_ref().token) {
        parts.push(match parser.next_token().token {
            Token::SingleQuotedString(text) => text,
            Token::Word(word) => word.value,
            other => other.to_string(),
        });
    }
    Ok(if parts.is_empty() { parser.expected(what, parser.peek_token())? } else { parts.concat() })
}
