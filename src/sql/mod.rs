//! Text to statements: Flink's dialect, over sqlparser.
//!
//! sqlparser reads queries and expressions. Statements, types and hints are Flink's own, and are read here.

mod alter;
mod clauses;
mod ddl;
mod dialect;
mod digest;
mod function;
mod hints;
mod json;
mod materialized;
mod operators;
mod parameter;
mod parser;
pub mod postgres;
pub mod relation;
mod render;
mod script;
mod setting;
mod show;
mod statement;
#[cfg(test)]
mod tests;
mod tokens;
mod types;

pub use datafusion::sql::sqlparser::ast;
use datafusion::sql::sqlparser::parser::ParserError;
use datafusion::sql::sqlparser::tokenizer::Location;
pub use dialect::function_call;
pub use hints::options_hint;
pub use parameter::Parameter;
pub use parser::parse;
pub use postgres::PostgresStatement;
pub use render::quoted_name;
pub use statement::*;
pub use tokens::{MAX_NESTING, leaves_set_open, query_text};
pub use types::parse_type;

use crate::error::{Code, Error, Place};

/// Where a token starts. Syntax that was made up, and not read, is nowhere.
pub fn place(location: Location) -> Option<Place> {
    (location.line > 0).then_some(Place { line: location.line, column: location.column })
}

/// Finds what `name` names: an exact match, or for an unquoted name the only match in another letter case.
pub fn resolve<'a, T>(name: &ast::Ident, candidates: impl IntoIterator<Item = (&'a str, T)>) -> Option<T> {
    let mut matches = matching(name, candidates);
    if matches.len() == 1 { matches.pop() } else { None }
}

/// Every exact match of `name`, or if there is none and it is unquoted, every match in another letter case.
pub fn matching<'a, T>(name: &ast::Ident, candidates: impl IntoIterator<Item = (&'a str, T)>) -> Vec<T> {
    let (mut exact, mut loose) = (Vec::new(), Vec::new());
    let folded = |text: &'_ str| text.chars().flat_map(char::to_lowercase).collect::<String>();
    let wanted = name.quote_style.is_none().then(|| folded(&name.value));
    for (candidate, item) in candidates {
        if candidate == name.value {
            exact.push(item);
        } else if wanted.as_ref().is_some_and(|w| w.chars().eq(candidate.chars().flat_map(char::to_lowercase))) {
            loose.push(item);
        }
    }
    if exact.is_empty() { loose } else { exact }
}

impl From<ParserError> for Error {
    fn from(error: ParserError) -> Self {
        let (ParserError::ParserError(text) | ParserError::TokenizerError(text)) = error else {
            return tokens::too_deep();
        };
        // sqlparser gives the place only as the end of its message.
        let located = text.rsplit_once(" at Line: ").and_then(|(message, at)| {
            let (line, column) = at.split_once(", Column: ")?;
            Some((message, Some(Place { line: line.parse().ok()?, column: column.parse().ok()? })))
        });
        let (message, place) = located.unwrap_or((&text, None));
        let message = message.replacen("Expected: ", "expected ", 1).replacen("found: EOF", "found the end", 1);
        Code::Syntax.with(format!("syntax error: {}", message.replacen("found: ", "found ", 1))).at(place)
    }
}
