//! Reads `DECLARE`, `FETCH`, `MOVE` and `CLOSE`.

use datafusion::sql::sqlparser::parser::Parser;
use datafusion::sql::sqlparser::tokenizer::Token;

use super::{PostgresStatement, name, name_or_all, take_any};
use crate::error::Result;
use crate::sql::hints::Hints;
use crate::sql::parser::{Words, select};

#[derive(Debug, Clone)]
pub struct Fetch {
    pub cursor: String,
    pub direction: Direction,
    /// `MOVE` only counts its rows.
    pub is_move: bool,
}

/// A negative count goes backward.
#[derive(Debug, Clone, Copy)]
pub enum Direction {
    /// So many rows.
    Forward(i64),
    /// One row, counted from the first.
    Absolute(i64),
    /// One row, counted from the current one.
    Relative(i64),
}

pub fn statement(parser: &mut Parser, hints: &mut Hints) -> Result<Option<PostgresStatement>> {
    Ok(Some(match take_any(parser, &["DECLARE", "FETCH", "MOVE", "CLOSE"]) {
        None => return Ok(None),
        Some("DECLARE") => {
            let (cursor, mut is_binary) = (name(parser)?, false);
            while let Some(option) = take_any(parser, &["BINARY", "NO SCROLL", "INSENSITIVE", "ASENSITIVE"]) {
                is_binary |= option == "BINARY";
            }
            let scrolls = parser.refuse(&["SCROLL"], "DECLARE ... ");
            scrolls
                .map_err(|error| error.hint("rows are not kept once they are sent, so a cursor only goes forward"))?;
            parser.expect_words("CURSOR")?;
            let is_held = !parser.take_words("WITHOUT HOLD") && parser.take_words("WITH HOLD");
            parser.expect_words("FOR")?;
            PostgresStatement::Declare { cursor, select: select(parser, hints)?, is_binary, is_held }
        }
        Some("CLOSE") => PostgresStatement::Close(name_or_all(parser)?),
        Some(verb) => {
            let direction = direction(parser)?;
            take_any(parser, &["FROM", "IN"]);
            PostgresStatement::Fetch(Fetch { cursor: name(parser)?, direction, is_move: verb == "MOVE" })
        }
    }))
}

fn direction(parser: &mut Parser) -> Result<Direction> {
    let words = ["NEXT", "PRIOR", "FIRST", "LAST", "ABSOLUTE", "RELATIVE", "FORWARD", "BACKWARD"];
    Ok(match take_any(parser, &words) {
        Some("NEXT") => Direction::Forward(1),
        Some("PRIOR") => Direction::Forward(-1),
        Some("FIRST") => Direction::Absolute(1),
        Some("LAST") => Direction::Absolute(-1),
        Some("ABSOLUTE") => Direction::Absolute(signed(parser)?),
        Some("RELATIVE") => Direction::Relative(signed(parser)?),
        Some("BACKWARD") => Direction::Forward(-count(parser)?),
        _ => Direction::Forward(count(parser)?),
    })
}

fn count(parser: &mut Parser) -> Result<i64> {
    match parser.peek_token_ref().token {
        Token::Number(..) | Token::Minus | Token::Plus => signed(parser),
        _ => Ok(if parser.take_words("ALL") { i64::MAX } else { 1 }),
    }
}

fn signed(parser: &mut Parser) -> Result<i64> {
    let is_negative = !parser.consume_token(&Token::Plus) && parser.consume_token(&Token::Minus);
    let size = i64::try_from(parser.parse_literal_uint()?).unwrap_or(i64::MAX);
    Ok(if is_negative { -size } else { size })
}
