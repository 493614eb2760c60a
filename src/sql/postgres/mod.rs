//! Reads the statements that only a Postgres connection has.

mod copy;
mod cursor;
mod user;

pub use copy::{CopyFormat, CopyOptions};
pub use cursor::{Direction, Fetch};
use datafusion::sql::sqlparser::parser::{Parser, ParserError};
use datafusion::sql::sqlparser::tokenizer::{Token, TokenWithSpan};
use rillway_udfs::Dialect;
pub use user::{Password, UserChange, UserStatement};

use super::ast::Ident;
use super::hints::Hints;
use super::parser::{Words, at_end, parser_over, select};
use super::statement::Select;
use super::types::cast_type;
use crate::error::{Code, Result};
use crate::settings::{DEFERRABLE, ISOLATION, READ_ONLY};

/// A setting's name and its new value. `None` is its default.
pub type Change = (String, Option<String>);

/// Statements that mean something only on a connection.
#[derive(Debug, Clone)]
pub enum PostgresStatement {
    Transaction(TransactionStatement),
    /// A local change lasts to the end of the transaction.
    Set {
        changes: Vec<Change>,
        is_local: bool,
    },
    Declare {
        cursor: String,
        select: Select,
        is_binary: bool,
        is_held: bool,
    },
    Fetch(Fetch),
    /// Closes one cursor, or all.
    Close(Option<String>),
    CopyOut {
        select: Select,
        options: CopyOptions,
    },
    Prepare {
        name: String,
        /// The OIDs of the first parameters' types.
        types: Vec<u32>,
        select: Select,
    },
    Execute {
        name: String,
        /// A query whose one row is the parameters.
        arguments: Option<Select>,
    },
    /// Forgets one prepared statement, or all.
    Deallocate(Option<String>),
    DiscardAll,
    DiscardTemporary,
    /// It undoes something that cannot be done here, as pools do between clients. This is its tag.
    Nothing(&'static str),
    User(UserStatement),
}

#[derive(Debug, Clone)]
pub enum TransactionStatement {
    Begin {
        tag: &'static str,
        modes: Vec<Change>,
    },
    /// One that `chains` begins the next transaction at once.
    End {
        commits: bool,
        chains: bool,
    },
    Savepoint(String),
    Release(String),
    RollbackTo(String),
}

impl PostgresStatement {
    /// The query that it runs.
    pub fn select_mut(&mut self) -> Option<&mut Select> {
        match self {
            PostgresStatement::Declare { select, .. } | PostgresStatement::CopyOut { select, .. } => Some(select),
            PostgresStatement::Execute { arguments, .. } => arguments.as_mut(),
            _ => None,
        }
    }
}

/// Of a cursor, a savepoint or a prepared statement.
const MAX_NAME_BYTES: usize = 256;

const NOT_BUILT: [&str; 7] =
    ["LISTEN", "NOTIFY", "LOCK", "PREPARE TRANSACTION", "COMMIT PREPARED", "ROLLBACK PREPARED", "EXECUTE PLAN"];

pub fn statement(parser: &mut Parser, hints: &mut Hints) -> Result<Option<PostgresStatement>> {
    parser.refuse(&NOT_BUILT, "")?;
    Ok(Some(if let Some(statement) = transaction(parser)? {
        PostgresStatement::Transaction(statement)
    } else if let Some(statement) = user::statement(parser)? {
        PostgresStatement::User(statement)
    } else if let Some(statement) = cursor::statement(parser, hints)? {
        statement
    } else if parser.take_words("COPY") {
        copy::statement(parser, hints)?
    } else if parser.take_words("PREPARE") {
        prepare(parser, hints)?
    } else if parser.take_words("EXECUTE") {
        execute(parser, hints)?
    } else if take_any(parser, &["DEALLOCATE PREPARE", "DEALLOCATE"]).is_some() {
        PostgresStatement::Deallocate(name_or_all(parser)?)
    } else if parser.take_words("DISCARD ALL") {
        PostgresStatement::DiscardAll
    } else if take_any(parser, &["DISCARD TEMP", "DISCARD TEMPORARY"]).is_some() {
        PostgresStatement::DiscardTemporary
    } else if let Some(tag) = take_any(parser, &["DISCARD PLANS", "DISCARD SEQUENCES"]) {
        PostgresStatement::Nothing(tag)
    } else if parser.take_words("UNLISTEN") {
        if !parser.consume_token(&Token::Mul) {
            name(parser)?;
        }
        PostgresStatement::Nothing("UNLISTEN")
    } else {
        return Ok(None);
    }))
}

fn transaction(parser: &mut Parser) -> Result<Option<TransactionStatement>> {
    if parser.take_words("SAVEPOINT") {
        return Ok(Some(TransactionStatement::Savepoint(name(parser)?)));
    }
    if take_any(parser, &["RELEASE SAVEPOINT", "RELEASE"]).is_some() {
        return Ok(Some(TransactionStatement::Release(name(parser)?)));
    }
    // A bare END may close a statement set.
    let verbs = ["BEGIN", "START TRANSACTION", "COMMIT", "END TRANSACTION", "END WORK", "ROLLBACK", "ABORT"];
    let Some(verb) = take_any(parser, &verbs) else { return Ok(None) };
    take_any(parser, &["TRANSACTION", "WORK"]);
    Ok(Some(match verb {
        "BEGIN" | "START TRANSACTION" => {
            let modes = if at_end(parser) { Vec::new() } else { transaction_modes(parser, "")? };
            TransactionStatement::Begin { tag: verb, modes }
        }
        "ROLLBACK" if take_any(parser, &["TO SAVEPOINT", "TO"]).is_some() => {
            TransactionStatement::RollbackTo(name(parser)?)
        }
        _ => TransactionStatement::End {
            commits: !matches!(verb, "ROLLBACK" | "ABORT"),
            chains: !parser.take_words("AND NO CHAIN") && parser.take_words("AND CHAIN"),
        },
    }))
}

/// As changes to the settings whose names start with `prefix`.
pub(super) fn transaction_modes(parser: &mut Parser, prefix: &str) -> Result<Vec<Change>> {
    const MODES: [(&str, &str, &str); 8] = [
        ("ISOLATION LEVEL READ COMMITTED", ISOLATION, "read committed"),
        ("ISOLATION LEVEL READ UNCOMMITTED", ISOLATION, "read uncommitted"),
        ("ISOLATION LEVEL REPEATABLE READ", ISOLATION, "repeatable read"),
        ("ISOLATION LEVEL SERIALIZABLE", ISOLATION, "serializable"),
        ("READ ONLY", READ_ONLY, "on"),
        ("READ WRITE", READ_ONLY, "off"),
        ("DEFERRABLE", DEFERRABLE, "on"),
        ("NOT DEFERRABLE", DEFERRABLE, "off"),
    ];
    let mut changes = Vec::new();
    while changes.is_empty() || parser.consume_token(&Token::Comma) || !at_end(parser) {
        let Some((_, key, value)) = MODES.iter().find(|(phrase, ..)| parser.take_words(phrase)) else {
            return Ok(parser.expected("a transaction mode", parser.peek_token())?);
        };
        changes.push((format!("{prefix}{key}"), Some((*value).to_owned())));
    }
    Ok(changes)
}

fn prepare(parser: &mut Parser, hints: &mut Hints) -> Result<PostgresStatement> {
    let (name, mut types) = (name(parser)?, Vec::new());
    if parser.consume_token(&Token::LParen) {
        types = parser.parse_comma_separated(|parser| match parser.take_words("UNKNOWN") {
            true => Ok(0),
            false => Ok(cast_type(parser, Dialect::Postgres)?.oid()),
        })?;
        parser.expect_token(&Token::RParen)?;
    }
    parser.expect_words("AS")?;
    parser.refuse(&["INSERT", "UPDATE", "DELETE"], "PREPARE ... AS ")?;
    Ok(PostgresStatement::Prepare { name, types, select: select(parser, hints)? })
}

fn execute(parser: &mut Parser, hints: &mut Hints) -> Result<PostgresStatement> {
    let (name, mut arguments) = (name(parser)?, None);
    if parser.consume_token(&Token::LParen) {
        let items = tokens_of(parser, |parser| parser.parse_comma_separated(Parser::parse_expr))?;
        arguments = Some(select_of(items, hints)?);
        parser.expect_token(&Token::RParen)?;
    }
    Ok(PostgresStatement::Execute { name, arguments })
}

/// The tokens that `read` takes.
fn tokens_of<T>(
    parser: &mut Parser,
    read: impl FnOnce(&mut Parser) -> Result<T, ParserError>,
) -> Result<Vec<TokenWithSpan>> {
    let start = parser.index();
    read(parser)?;
    Ok((start..parser.index()).map(|index| parser.token_at(index).clone()).collect())
}

/// The query that is `SELECT` and then `rest`.
fn select_of(rest: Vec<TokenWithSpan>, hints: &mut Hints) -> Result<Select> {
    let tokens = [TokenWithSpan::wrap(Token::make_keyword("SELECT"))].into_iter().chain(rest);
    select(&mut parser_over(tokens.collect()), hints)
}

fn take_any(parser: &mut Parser, phrases: &[&'static str]) -> Option<&'static str> {
    phrases.iter().copied().find(|phrase| parser.take_words(phrase))
}

/// As PostgreSQL reads a name: in lower case, unless it is quoted.
pub fn folded(name: Ident) -> String {
    if name.quote_style.is_some() { name.value } else { name.value.to_lowercase() }
}

fn name(parser: &mut Parser) -> Result<String> {
    let (place, name) = (parser.place(), folded(parser.parse_identifier()?));
    let unfit = || Code::Syntax.with(format!("a name must have 1 to {MAX_NAME_BYTES} bytes")).at(place);
    (1..=MAX_NAME_BYTES).contains(&name.len()).then_some(name).ok_or_else(unfit)
}

fn name_or_all(parser: &mut Parser) -> Result<Option<String>> {
    (!parser.take_words("ALL")).then(|| name(parser)).transpose()
}

/// What a string says, in any of PostgreSQL's kinds of quotes.
pub(super) fn text_of(token: &Token) -> Option<String> {
    match token {
        Token::SingleQuotedString(text) | Token::EscapedStringLiteral(text) | Token::UnicodeStringLiteral(text) => {
            Some(text.clone())
        }
        Token::DollarQuotedString(text) => Some(text.value.clone()),
        _ => None,
    }
}
