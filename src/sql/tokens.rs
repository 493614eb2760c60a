//! Splits text into tokens, and refuses text that is too large or too deep before any tree is built from it.

use datafusion::sql::sqlparser::keywords::Keyword;
use datafusion::sql::sqlparser::tokenizer::{Token, TokenWithSpan, Tokenizer, Whitespace};

use super::dialect::FlinkDialect;
use super::hints::Hints;
use super::place;
use crate::error::{Code, Error, Result};

const MAX_BYTES: usize = 16 << 20;
/// How deep brackets, types and views may nest.
pub const MAX_NESTING: usize = 64;
/// How many operators may stand above one operand. Trees are walked by recursion, and a chain is a deep tree.
const MAX_CHAIN: usize = 2000;

/// `EMIT CHANGES` as one token, so that `EMIT` is not taken for an alias.
pub fn emit_changes() -> Token {
    Token::Placeholder("EMIT CHANGES".to_owned())
}

pub fn is_word(token: &Token, word: &str) -> bool {
    matches!(token, Token::Word(found) if found.quote_style.is_none() && found.value.eq_ignore_ascii_case(word))
}

pub fn too_deep() -> Error {
    Code::LimitExceeded.with(format!("the statement is nested too deeply: the limit is {MAX_NESTING} levels"))
}

pub fn tokenize(text: &str) -> Result<(Vec<TokenWithSpan>, Hints)> {
    if text.len() > MAX_BYTES {
        return Err(Code::LimitExceeded.with(format!("the SQL text is over the limit of {} MiB", MAX_BYTES >> 20)));
    }
    let raw = Tokenizer::new(&FlinkDialect, text).tokenize_with_location().map_err(|error| {
        Code::Syntax.with(format!("syntax error: {}", error.message.to_lowercase())).at(place(error.location))
    })?;
    let mut tokens: Vec<TokenWithSpan> = Vec::new();
    let mut hints = Hints::default();
    for token in raw {
        match &token.token {
            Token::Whitespace(space) => hints.note(space, &token, tokens.last())?,
            // It may close two types.
            Token::ShiftRight => tokens.extend([Token::Gt, Token::Gt].map(|half| TokenWithSpan::new(half, token.span))),
            next => {
                if matches!(next, Token::SemiColon | Token::RParen) || is_word(next, "LIMIT") {
                    join_emit_changes(&mut tokens);
                }
                tokens.push(token);
                super::operators::simplify(&mut tokens)?;
            }
        }
    }
    join_emit_changes(&mut tokens);
    check_depth(&tokens)?;
    if tokens.iter().any(|token| is_word(&token.token, "MATCH_RECOGNIZE")) {
        tokens = super::relation::respell_patterns(tokens);
    }
    Ok((tokens, hints))
}

/// Whether `text`, which need not parse, begins a statement set and does not end it.
pub fn leaves_set_open(text: &str) -> bool {
    let mut tokens = Vec::new();
    let _ = Tokenizer::new(&FlinkDialect, &text[..text.floor_char_boundary(MAX_BYTES)])
        .tokenize_with_location_into_buf(&mut tokens);
    tokens.retain(|token| !matches!(token.token, Token::Whitespace(_)));
    let opens = |[first, second]: &[TokenWithSpan; 2]| match &first.token {
        Token::SemiColon if is_word(&second.token, "END") => Some(false),
        first => (is_word(first, "STATEMENT") && is_word(&second.token, "SET")).then_some(true),
    };
    tokens.array_windows().rev().find_map(opens) == Some(true)
}

fn join_emit_changes(tokens: &mut Vec<TokenWithSpan>) {
    if let [.., emit, changes] = &mut tokens[..]
        && is_word(&emit.token, "EMIT")
        && is_word(&changes.token, "CHANGES")
    {
        emit.token = emit_changes();
        tokens.pop();
    }
}

/// What follows the `AS` of a statement that makes a view, as it was written. Hints may hold secrets, and are left out.
pub fn query_text(statement: &str) -> String {
    let tokens = Tokenizer::new(&FlinkDialect, statement).with_unescape(false).tokenize().unwrap_or_default();
    let mut depth = 0;
    let query = tokens.iter().skip_while(|token| {
        depth += i32::from(**token == Token::LParen) - i32::from(**token == Token::RParen);
        depth > 0 || !is_word(token, "AS")
    });
    let is_comment = |token: &&Token| matches!(token, Token::Whitespace(Whitespace::MultiLineComment(_)));
    let pieces = query.skip(1).map(|token| if is_comment(&token) { " ".to_owned() } else { token.to_string() });
    pieces.collect::<String>().trim().trim_end_matches(';').to_owned()
}

/// An upper bound on the depth of the tree between one pair of brackets.
#[derive(Default)]
struct Level {
    /// Of the list item being read.
    chain: usize,
    deepest_item: usize,
    /// Set operations and joins, which commas do not interrupt.
    relations: usize,
}

impl Level {
    fn depth(&self) -> usize {
        self.chain.max(self.deepest_item) + self.relations
    }
}

fn check_depth(tokens: &[TokenWithSpan]) -> Result<()> {
    let mut outer: Vec<Level> = Vec::new();
    let mut level = Level::default();
    for token in tokens {
        let keyword = match &token.token {
            Token::Word(word) => Some(word.keyword),
            _ => None,
        };
        match (&token.token, keyword) {
            (Token::SemiColon, _) => (outer, level) = Default::default(),
            (Token::LParen | Token::LBracket, _) | (_, Some(Keyword::CASE)) => outer.push(std::mem::take(&mut level)),
            (Token::RParen | Token::RBracket, _) | (_, Some(Keyword::END)) => {
                let inner = std::mem::replace(&mut level, outer.pop().unwrap_or_default());
                level.chain = level.chain.max(inner.depth()) + 1;
            }
            (Token::Comma, _) | (_, Some(Keyword::WHEN | Keyword::SELECT)) => {
                level.deepest_item = level.deepest_item.max(std::mem::take(&mut level.chain));
            }
            (_, Some(Keyword::UNION | Keyword::EXCEPT | Keyword::INTERSECT | Keyword::MINUS | Keyword::JOIN)) => {
                level.relations += 1;
            }
            (Token::Number(..) | Token::SingleQuotedString(_), _) | (_, Some(Keyword::NoKeyword)) => {}
            _ => level.chain += 1,
        }
        if outer.len() > MAX_NESTING {
            return Err(too_deep().at(place(token.span.start)));
        }
        if level.depth() > MAX_CHAIN {
            let message = format!("the statement chains too many operators: the limit is {MAX_CHAIN}");
            let hint = "write a long chain of OR as IN (...)";
            return Err(Code::LimitExceeded.with(message).hint(hint).at(place(token.span.start)));
        }
    }
    Ok(())
}
