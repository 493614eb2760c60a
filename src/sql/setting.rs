//! Reads `SET`, `RESET` and the name that `SHOW` asks for.

use datafusion::sql::sqlparser::parser::Parser;
use datafusion::sql::sqlparser::tokenizer::Token;

use super::parser::{Words, at_end};
use super::postgres::{Change, PostgresStatement, text_of, transaction_modes};
use super::statement::{Listing, Statement};
use super::tokens::is_word;
use crate::error::Result;

/// The settings that PostgreSQL also names by a phrase.
const PHRASES: [(&str, &str); 6] = [
    ("TIME ZONE", "timezone"),
    ("TRANSACTION ISOLATION LEVEL", "transaction_isolation"),
    ("SESSION AUTHORIZATION", "session_authorization"),
    ("NAMES", "client_encoding"),
    ("SCHEMA", "search_path"),
    ("ROLE", "role"),
];

pub fn statement(parser: &mut Parser) -> Result<Option<Statement>> {
    if parser.take_words("SHOW ALL") {
        return Ok(Some(Statement::Show(Listing::Setting("all".to_owned()))));
    }
    if parser.take_words("RESET") {
        let is_all = at_end(parser) || parser.take_words("ALL");
        return Ok(Some(Statement::Reset((!is_all).then(|| key(parser)).transpose()?)));
    }
    parser.take_words("SET").then(|| set(parser)).transpose()
}

fn set(parser: &mut Parser) -> Result<Statement> {
    let of_connection =
        |changes: Vec<Change>, is_local| Statement::Postgres(PostgresStatement::Set { changes, is_local });
    if at_end(parser) {
        return Ok(Statement::Show(Listing::Settings));
    }
    if parser.take_words("SESSION CHARACTERISTICS AS TRANSACTION") {
        return Ok(of_connection(transaction_modes(parser, "default_")?, false));
    }
    let is_local = parser.take_words("LOCAL");
    let _ = parser.sees_words("SESSION AUTHORIZATION") || parser.take_words("SESSION");
    if parser.take_words("TRANSACTION") {
        parser.refuse(&["SNAPSHOT"], "SET TRANSACTION ")?;
        return Ok(of_connection(transaction_modes(parser, "")?, true));
    }
    let key = key(parser)?;
    let _ = parser.consume_token(&Token::Eq) || parser.take_words("TO");
    Ok(match value(parser, &key.to_lowercase())? {
        Some(value) if !is_local => Statement::Set { key, value },
        value => of_connection(vec![(key, value)], is_local),
    })
}

/// `None` asks for the default. In Flink's settings, which have dots, `default` is a value like any other.
fn value(parser: &mut Parser, key: &str) -> Result<Option<String>> {
    if (!key.contains('.') && parser.take_words("DEFAULT")) || (key == "timezone" && parser.take_words("LOCAL")) {
        return Ok(None);
    }
    Ok(Some(match key {
        "timezone" if parser.take_words("INTERVAL") => {
            let offset = parser.quoted_text()?;
            let _ = parser.take_words("HOUR TO MINUTE") || parser.take_words("HOUR");
            // Unlike a bare `+05:30`, an interval is to the east, so it must not be read as one.
            offset.strip_suffix(":00").map_or_else(|| format!("INTERVAL {offset}"), String::from)
        }
        "search_path" => {
            let schemas = parser.parse_comma_separated(Parser::parse_identifier)?;
            let spelt = schemas.into_iter().map(|schema| schema_name(&super::postgres::folded(schema)));
            spelt.collect::<Vec<_>>().join(", ")
        }
        _ => bare_text(parser, "a value", |_| false)?,
    }))
}

fn schema_name(name: &str) -> String {
    let is_plain = name.starts_with(|c: char| !c.is_ascii_digit())
        && name.chars().all(|c| c.is_ascii_lowercase() || c.is_ascii_digit() || c == '_');
    if is_plain { name.to_owned() } else { format!("\"{}\"", name.replace('"', "\"\"")) }
}

/// A key in quotes, or bare as Postgres and older Flink scripts write it.
pub fn key(parser: &mut Parser) -> Result<String> {
    if let Some((_, key)) = PHRASES.iter().find(|(phrase, _)| parser.take_words(phrase)) {
        return Ok((*key).to_owned());
    }
    bare_text(parser, "the name of a setting", |token| *token == Token::Eq || is_word(token, "TO"))
}

/// The tokens up to `stop` or the statement's end, run together and without their quotes.
fn bare_text(parser: &mut Parser, what: &str, stop: impl Fn(&Token) -> bool) -> Result<String> {
    let mut parts = Vec::new();
    while !at_end(parser) && !stop(&parser.peek_token_ref().token) {
        parts.push(match parser.next_token().token {
            Token::Word(word) => word.value,
            Token::Placeholder(_) => parser.expected(what, parser.get_current_token().clone())?,
            other => text_of(&other).unwrap_or_else(|| other.to_string()),
        });
    }
    Ok(if parts.is_empty() { parser.expected(what, parser.peek_token())? } else { parts.concat() })
}
