//! Hints, which are written as comments: `/*+ OPTIONS('key' = 'value') */`.

use std::collections::BTreeMap;
use std::ops::ControlFlow;

use datafusion::sql::sqlparser::parser::Parser;
use datafusion::sql::sqlparser::tokenizer::{Location, Token, TokenWithSpan, Whitespace};

use super::ast::{Expr, ObjectName, Query, Spanned, TableFactor, Value, VisitMut, VisitorMut};
use super::ddl::option_list;
use super::dialect::FlinkDialect;
use super::parser::Words;
use super::place;
use crate::error::{Code, Error, Result};
use crate::options::OptionMap;

/// They choose among Flink's join algorithms, and never change a result.
const TUNING_HINTS: [&str; 6] = ["BROADCAST", "SHUFFLE_HASH", "SHUFFLE_MERGE", "NEST_LOOP", "MULTI_JOIN", "LOOKUP"];

/// The `OPTIONS` hints that no table has claimed yet, by the end of the token that each follows.
#[derive(Default)]
pub struct Hints(BTreeMap<Location, OptionMap>);

impl Hints {
    pub fn note(&mut self, space: &Whitespace, comment: &TokenWithSpan, before: Option<&TokenWithSpan>) -> Result<()> {
        let Whitespace::MultiLineComment(text) = space else { return Ok(()) };
        let Some(text) = text.strip_prefix('+') else { return Ok(()) };
        let options = parse_hints(text).map_err(|error| error.without_place().at(place(comment.span.start)))?;
        if !options.is_empty() {
            self.0.entry(before.map_or(comment.span.start, |token| token.span.end)).or_default().extend(options);
        }
        Ok(())
    }

    pub fn claim(&mut self, table: &ObjectName) -> OptionMap {
        self.0.remove(&table.span().end).unwrap_or_default()
    }

    /// Moves each hint into the table that it follows, from where [`options_hint`] reads it.
    pub fn attach(&mut self, query: &mut Query) {
        if !self.0.is_empty() {
            let _ = query.visit(self);
        }
    }

    pub fn finish(self) -> Result<()> {
        match self.0.into_keys().next() {
            Some(at) => Err(Code::Syntax.with("an OPTIONS hint must directly follow a table's name").at(place(at))),
            None => Ok(()),
        }
    }
}

impl VisitorMut for Hints {
    type Break = ();

    fn post_visit_table_factor(&mut self, table: &mut TableFactor) -> ControlFlow<()> {
        if let TableFactor::Table { name, with_hints, .. } = table {
            let texts = self.claim(name).into_iter().flat_map(|(key, value)| [key, value]);
            with_hints.extend(texts.map(|text| Expr::value(Value::SingleQuotedString(text))));
        }
        ControlFlow::Continue(())
    }
}

/// The options among a table's `with_hints`.
pub fn options_hint(with_hints: &[Expr]) -> Result<OptionMap> {
    let text = |expr: Option<&Expr>| match expr {
        Some(Expr::Value(value)) => value.value.clone().into_string(),
        _ => None,
    };
    let options: Option<_> = with_hints.chunks(2).map(|pair| text(pair.first()).zip(text(pair.get(1)))).collect();
    options.ok_or_else(|| Code::Syntax.with("write a table's options as /*+ OPTIONS('key' = 'value') */"))
}

fn parse_hints(text: &str) -> Result<OptionMap> {
    let parser = &mut Parser::new(&FlinkDialect).try_with_sql(text)?;
    let mut options = OptionMap::new();
    while parser.peek_token_ref().token != Token::EOF {
        if parser.take_words("OPTIONS") {
            options.extend(option_list(parser)?);
        } else {
            let name = parser.parse_identifier()?.value.to_uppercase();
            if !TUNING_HINTS.contains(&name.as_str()) {
                return Err(Error::unsupported(format!("the hint {name}")).suggest(&name, ["OPTIONS"]));
            }
            while !matches!(parser.next_token().token, Token::RParen | Token::EOF) {}
        }
        let _ = parser.consume_token(&Token::Comma);
    }
    Ok(options)
}
