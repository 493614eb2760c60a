//! Reads `CREATE USER`, `ALTER USER` and `DROP USER`. No error here quotes a token, since any may be a password.

use datafusion::sql::sqlparser::parser::Parser;
use datafusion::sql::sqlparser::tokenizer::Token;

use super::{folded, take_any, text_of};
use crate::error::{Code, Error, Result};
use crate::sql::parser::{Words, at_end};

#[derive(Debug, Clone)]
pub struct UserStatement {
    pub name: String,
    pub change: UserChange,
}

#[derive(Debug, Clone)]
pub enum UserChange {
    Create { password: Password, is_read_only: bool },
    Alter { password: Option<Password>, is_read_only: Option<bool> },
    Drop { if_exists: bool },
}

#[derive(Clone)]
pub struct Password(pub String);

impl std::fmt::Debug for Password {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.write_str("Password")
    }
}

const READ_ONLY: [&str; 4] = ["READ ONLY", "READONLY", "NOSUPERUSER", "IN ROLE pg_read_all_data"];
/// They are true of every user.
const IMPLIED: [&str; 6] = ["WITH", "LOGIN", "INHERIT", "ENCRYPTED", "NOCREATEDB", "NOREPLICATION"];

pub fn statement(parser: &mut Parser) -> Result<Option<UserStatement>> {
    let grants = parser.refuse(&["GRANT", "REVOKE"], "");
    grants.map_err(|error| error.hint("a user reads everything, and a SUPERUSER also changes it: see ALTER USER"))?;
    let verbs = ["CREATE USER", "CREATE ROLE", "ALTER USER", "ALTER ROLE", "DROP USER", "DROP ROLE"];
    let Some(verb) = take_any(parser, &verbs) else { return Ok(None) };
    let drops = verb.starts_with("DROP");
    let if_exists = drops && parser.take_words("IF EXISTS");
    if !matches!(parser.peek_token_ref().token, Token::Word(_)) {
        return Err(expected(parser, "a user's name"));
    }
    let name = folded(parser.parse_identifier()?);
    let (mut password, mut is_read_only) = (None, None);
    while !at_end(parser) {
        if drops {
            return Err(expected(parser, "the end of the statement"));
        } else if password.is_none() && parser.take_words("PASSWORD") {
            let text = text_of(&parser.peek_token_ref().token);
            password = Some(Password(text.ok_or_else(|| expected(parser, "a password in single quotes"))?));
            parser.advance_token();
        } else if is_read_only != Some(false) && take_any(parser, &READ_ONLY).is_some() {
            is_read_only = Some(true);
        } else if is_read_only.is_none() && parser.take_words("SUPERUSER") {
            is_read_only = Some(false);
        } else if take_any(parser, &IMPLIED).is_none() {
            return Err(expected(parser, "one PASSWORD '...', and READ ONLY or SUPERUSER"));
        }
    }
    let change = match password {
        _ if drops => UserChange::Drop { if_exists },
        password if verb.starts_with("ALTER") => UserChange::Alter { password, is_read_only },
        Some(password) => UserChange::Create { password, is_read_only: is_read_only.unwrap_or(true) },
        None => return Err(expected(parser, "PASSWORD '...', which every user needs")),
    };
    Ok(Some(UserStatement { name, change }))
}

fn expected(parser: &Parser, what: &str) -> Error {
    Code::Syntax.with(format!("syntax error: expected {what}")).at(parser.place())
}
