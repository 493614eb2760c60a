//! Reads the statements that only a Postgres connection has.

use datafusion::sql::sqlparser::parser::Parser;
use datafusion::sql::sqlparser::tokenizer::Token;

use super::hints::Hints;
use super::parser::{Words, at_end, select};
use super::place;
use super::statement::Select;
use crate::error::{Code, Error, Result};

/// Statements that mean something only on a connection.
#[derive(Debug, Clone)]
pub enum PostgresStatement {
    Begin,
    Commit,
    Rollback,
    Declare {
        cursor: String,
        select: Select,
    },
    /// Fetches `rows` rows, or all.
    Fetch {
        cursor: String,
        rows: Option<usize>,
    },
    /// Closes one cursor, or all.
    Close(Option<String>),
    CopyOut {
        select: Select,
        csv: bool,
        header: bool,
    },
}

impl PostgresStatement {
    /// The query that it runs.
    pub fn select_mut(&mut self) -> Option<&mut Select> {
        match self {
            PostgresStatement::Declare { select, .. } | PostgresStatement::CopyOut { select, .. } => Some(select),
            _ => None,
        }
    }
}

pub fn statement(parser: &mut Parser, hints: &mut Hints) -> Result<Option<PostgresStatement>> {
    let mut take_any = |phrases: &[&str]| phrases.iter().any(|phrase| parser.take_words(phrase));
    let statement = if take_any(&["BEGIN", "START TRANSACTION"]) {
        // Topics are outside any transaction, so its modes make no difference.
        while matches!(parser.peek_token_ref().token, Token::Word(_) | Token::Comma) {
            parser.advance_token();
        }
        PostgresStatement::Begin
    } else if take_any(&["COMMIT TRANSACTION", "COMMIT WORK", "COMMIT"]) {
        PostgresStatement::Commit
    } else if take_any(&["ROLLBACK TRANSACTION", "ROLLBACK WORK", "ROLLBACK", "ABORT"]) {
        PostgresStatement::Rollback
    } else if take_any(&["DECLARE"]) {
        let cursor = cursor_name(parser)?;
        parser.take_words("NO SCROLL");
        parser.refuse(&["BINARY", "SCROLL", "CURSOR WITH HOLD"], "DECLARE ... ")?;
        parser.expect_words("CURSOR")?;
        parser.take_words("WITHOUT HOLD");
        parser.expect_words("FOR")?;
        PostgresStatement::Declare { cursor, select: select(parser, hints)? }
    } else if take_any(&["FETCH FORWARD", "FETCH NEXT", "FETCH"]) {
        let rows = match parser.peek_token_ref().token {
            Token::Number(..) => Some(parser.parse_literal_uint()? as usize),
            _ => (!parser.take_words("ALL")).then_some(1),
        };
        let _ = parser.take_words("FROM") || parser.take_words("IN");
        PostgresStatement::Fetch { cursor: cursor_name(parser)?, rows }
    } else if take_any(&["CLOSE"]) {
        PostgresStatement::Close(if parser.take_words("ALL") { None } else { Some(cursor_name(parser)?) })
    } else if take_any(&["COPY"]) {
        copy(parser, hints)?
    } else {
        return Ok(None);
    };
    Ok(Some(statement))
}

fn cursor_name(parser: &mut Parser) -> Result<String> {
    let name = parser.parse_identifier()?;
    Ok(if name.quote_style.is_some() { name.value } else { name.value.to_lowercase() })
}

fn copy(parser: &mut Parser, hints: &mut Hints) -> Result<PostgresStatement> {
    let only_form = |parser: &Parser| {
        let error = Code::Unsupported.with("COPY works only as COPY (query) TO STDOUT");
        error.hint("psql's \\copy (query) TO 'file' writes a file on your side").at(parser.place())
    };
    if !parser.consume_token(&Token::LParen) {
        return Err(only_form(parser));
    }
    let select = select(parser, hints)?;
    parser.expect_token(&Token::RParen)?;
    if !parser.take_words("TO STDOUT") {
        return Err(only_form(parser));
    }
    parser.take_words("WITH");
    let (mut csv, mut header) = (false, false);
    while !at_end(parser) {
        let token = parser.next_token();
        match token.to_string().trim_matches('\'').to_uppercase().as_str() {
            "(" | "," | ")" | "FORMAT" | "TEXT" => {}
            "CSV" => csv = true,
            "HEADER" | "TRUE" | "ON" => header = true,
            "FALSE" | "OFF" => header = false,
            other => return Err(Error::unsupported(format!("the COPY option {other}")).at(place(token.span.start))),
        }
    }
    Ok(PostgresStatement::CopyOut { select, csv, header })
}
