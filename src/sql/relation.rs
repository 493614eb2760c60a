//! Flink's syntax in a FROM clause that sqlparser lacks, put into shapes that it has.

use datafusion::sql::sqlparser::keywords::Keyword;
use datafusion::sql::sqlparser::parser::{Parser, ParserError};
use datafusion::sql::sqlparser::tokenizer::{Token, TokenWithSpan};

use super::ast::{Expr, FunctionArg, FunctionArgExpr, Ident, ObjectName, Query, SetExpr, TableAlias, TableFactor};
use super::dialect::{FlinkDialect, function_call};
use super::tokens::is_word;

/// A call of this is a table that is an argument: its rows as a subquery, and then the keys of its `PARTITION BY`.
pub const TABLE_ARGUMENT: &str = "table";
/// The one argument of this table function is the subquery that a `MATCH_RECOGNIZE` follows.
pub const ROWS_OF: &str = "rows of";
/// The arguments of this table function are a subquery and its time to live, in milliseconds.
pub const STATE_TTL: &str = "state ttl";
/// The pattern variable whose definition is the interval of `WITHIN`.
pub const WITHIN: &str = "within";

/// In quotes that a user cannot write, so that it cannot be forged.
pub fn internal(name: &str) -> Ident {
    Ident::with_quote('[', name)
}

pub fn is_internal(name: &ObjectName, wanted: &str) -> bool {
    name.0[0].as_ident() == Some(&internal(wanted))
}

/// `SELECT * FROM relation`
pub fn all_of(relation: TableFactor) -> Result<Box<Query>, ParserError> {
    let mut query = Parser::new(&FlinkDialect).try_with_sql("SELECT * FROM t")?.parse_query()?;
    if let SetExpr::Select(select) = &mut *query.body {
        select.from[0].relation = relation;
    }
    Ok(query)
}

pub fn table_function(name: Ident, args: Vec<Expr>, alias: Option<TableAlias>) -> TableFactor {
    let args = args.into_iter().map(|arg| FunctionArg::Unnamed(FunctionArgExpr::Expr(arg))).collect();
    TableFactor::Function { lateral: false, name: ObjectName::from(vec![name]), args, with_ordinality: false, alias }
}

/// What follows `TABLE` among a window function's arguments.
pub(super) fn table_argument(parser: &mut Parser, _: Ident) -> Result<Expr, ParserError> {
    let mut args = vec![Expr::Subquery(all_of(parser.parse_table_factor()?)?)];
    if parser.parse_keywords(&[Keyword::PARTITION, Keyword::BY]) {
        match parser.parse_expr()? {
            Expr::Tuple(keys) => args.extend(keys),
            key => args.push(key),
        }
    }
    Ok(function_call(internal(TABLE_ARGUMENT), args))
}

/// Respells `MATCH_RECOGNIZE` after a subquery, `SKIP TO variable` and `WITHIN`.
pub(super) fn respell_patterns(tokens: Vec<TokenWithSpan>) -> Vec<TokenWithSpan> {
    let word = |at: usize, word: &str| tokens.get(at).is_some_and(|token| is_word(&token.token, word));
    let (mut before, mut after) = (vec![Vec::new(); tokens.len()], vec![Vec::new(); tokens.len()]);
    let (mut open, mut dropped, mut has_within) = (Vec::new(), vec![false; tokens.len()], false);
    let own = |name: &str| Token::make_word(name, Some('['));
    for (at, token) in tokens.iter().enumerate() {
        match &token.token {
            Token::LParen => open.push(at),
            Token::RParen => {
                let is_subquery = |start: &usize| ["SELECT", "WITH"].iter().any(|first| word(start + 1, first));
                let is_matched = word(at + 1, "MATCH_RECOGNIZE")
                    || word(at + 2, "MATCH_RECOGNIZE") && matches!(tokens[at + 1].token, Token::Word(_))
                    || word(at + 1, "AS") && word(at + 3, "MATCH_RECOGNIZE");
                let is_joined = ["JOIN", "FROM"].iter().any(|next| word(at + 1, next));
                if let Some(start) = open.pop().filter(|start| is_subquery(start) && is_matched && !is_joined) {
                    before[start].extend([own(ROWS_OF), Token::LParen]);
                    after[at].push(Token::RParen);
                }
            }
            _ if word(at, "WITHIN") && word(at + 1, "INTERVAL") => {
                after[at].extend([Token::make_keyword("DEFINE"), own(WITHIN), Token::make_keyword("AS")]);
                (dropped[at], has_within) = (true, true);
            }
            _ if has_within && word(at, "DEFINE") => {
                after[at].push(Token::Comma);
                (dropped[at], has_within) = (true, false);
            }
            _ if word(at, "SKIP") && word(at + 1, "TO") && word(at + 3, "PATTERN") => {
                after[at + 1].push(Token::make_keyword("LAST"));
            }
            _ => {}
        }
    }
    let pieces = tokens.into_iter().zip(dropped).zip(before.into_iter().zip(after));
    let respelt = pieces.flat_map(|((TokenWithSpan { token, span }, is_dropped), (before, after))| {
        let all = before.into_iter().chain((!is_dropped).then_some(token)).chain(after);
        all.map(move |token| TokenWithSpan::new(token, span))
    });
    respelt.collect()
}
