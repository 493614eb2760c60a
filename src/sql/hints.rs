//! Hints, which are written as comments: `/*+ OPTIONS('key' = 'value') */`.

use std::collections::BTreeMap;
use std::ops::ControlFlow;
use std::time::Duration;

use datafusion::sql::sqlparser::parser::Parser;
use datafusion::sql::sqlparser::tokenizer::{Location, Token, TokenWithSpan, Whitespace};

use super::ast::{Expr, ObjectName, Query, Select, Spanned, TableAlias, TableFactor, Value, VisitMut, VisitorMut};
use super::ddl::option_list;
use super::dialect::FlinkDialect;
use super::parser::Words;
use super::place;
use super::relation::{STATE_TTL, all_of, internal, table_function};
use crate::error::{Code, Error, Result};
use crate::options::{OptionMap, parse_value};

/// They choose among Flink's join algorithms, and never change a result.
const TUNING_HINTS: [&str; 6] = ["BROADCAST", "SHUFFLE_HASH", "SHUFFLE_MERGE", "NEST_LOOP", "MULTI_JOIN", "LOOKUP"];

/// The hints that nothing has claimed yet, by the end of the token that each follows.
#[derive(Default)]
pub struct Hints {
    options: BTreeMap<Location, OptionMap>,
    ttls: BTreeMap<Location, OptionMap>,
}

impl Hints {
    pub fn note(&mut self, space: &Whitespace, comment: &TokenWithSpan, before: Option<&TokenWithSpan>) -> Result<()> {
        let Whitespace::MultiLineComment(text) = space else { return Ok(()) };
        let Some(text) = text.strip_prefix('+') else { return Ok(()) };
        let found = parse_hints(text).map_err(|error| error.without_place().at(place(comment.span.start)))?;
        for (all, own) in [&mut self.options, &mut self.ttls].into_iter().zip(found).filter(|(_, own)| !own.is_empty())
        {
            all.entry(before.map_or(comment.span.start, |token| token.span.end)).or_default().extend(own);
        }
        Ok(())
    }

    pub fn claim(&mut self, table: &ObjectName) -> OptionMap {
        self.options.remove(&table.span().end).unwrap_or_default()
    }

    /// Moves each `OPTIONS` hint into the table that it follows, from where [`options_hint`] reads it, and puts each
    /// relation that `STATE_TTL` names into a table function.
    pub fn attach(&mut self, query: &mut Query) -> Result<()> {
        match self.options.is_empty() && self.ttls.is_empty() {
            true => Ok(()),
            false => query.visit(self).break_value().map_or(Ok(()), Err),
        }
    }

    pub fn finish(self) -> Result<()> {
        match (self.options.into_keys().next(), self.ttls.into_keys().next()) {
            (Some(at), _) => {
                Err(Code::Syntax.with("an OPTIONS hint must directly follow a table's name").at(place(at)))
            }
            (_, Some(at)) => Err(Code::Syntax.with("a STATE_TTL hint must directly follow SELECT").at(place(at))),
            _ => Ok(()),
        }
    }
}

/// `name` is that of a table or an alias in the FROM clause.
fn set_ttl(select: &mut Select, name: &str, ttl: &str) -> Result<()> {
    let millis = Expr::value(Value::SingleQuotedString(parse_value::<Duration>(name, ttl)?.as_millis().to_string()));
    let all = select.from.iter_mut().flat_map(|from| {
        std::iter::once(&mut from.relation).chain(from.joins.iter_mut().map(|join| &mut join.relation))
    });
    let mut is_found = false;
    for relation in all {
        let (table, alias) = match &*relation {
            TableFactor::Table { version: Some(_), .. } => continue,
            TableFactor::Table { name, alias, .. } => (name.0.last().and_then(|part| part.as_ident()), alias),
            TableFactor::Derived { alias, .. } | TableFactor::TableFunction { alias, .. } => (None, alias),
            _ => continue,
        };
        let names = alias.iter().map(|alias| &alias.name).chain(table);
        if let Some(own) =
            names.clone().next().filter(|_| names.clone().any(|own| own.value.eq_ignore_ascii_case(name)))
        {
            let alias = TableAlias { explicit: true, name: own.clone(), columns: Vec::new(), at: None };
            let rows = Expr::Subquery(all_of(relation.clone())?);
            (*relation, is_found) =
                (table_function(internal(STATE_TTL), vec![rows, millis.clone()], Some(alias)), true);
        }
    }
    let unknown =
        || Code::InvalidQuery.with(format!("the hint STATE_TTL names {name}, which is not in its FROM clause"));
    is_found.then_some(()).ok_or_else(unknown)
}

impl VisitorMut for Hints {
    type Break = Error;

    fn post_visit_select(&mut self, select: &mut Select) -> ControlFlow<Error> {
        let at = select.select_token.0.span.end;
        let outcome = self.ttls.remove(&at).iter().flatten().try_for_each(|(name, ttl)| set_ttl(select, name, ttl));
        outcome.err().map_or(ControlFlow::Continue(()), |error| ControlFlow::Break(error.at(place(at))))
    }

    fn post_visit_table_factor(&mut self, table: &mut TableFactor) -> ControlFlow<Error> {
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

/// The options, and the times to live.
fn parse_hints(text: &str) -> Result<[OptionMap; 2]> {
    let parser = &mut Parser::new(&FlinkDialect).try_with_sql(text)?;
    let (mut options, mut ttls) = (OptionMap::new(), OptionMap::new());
    while parser.peek_token_ref().token != Token::EOF {
        if parser.take_words("OPTIONS") {
            options.extend(option_list(parser)?);
        } else if parser.take_words("STATE_TTL") {
            ttls.extend(option_list(parser)?);
        } else {
            let name = parser.parse_identifier()?.value.to_uppercase();
            if !TUNING_HINTS.contains(&name.as_str()) {
                return Err(Error::unsupported(format!("the hint {name}")).suggest(&name, ["OPTIONS", "STATE_TTL"]));
            }
            while !matches!(parser.next_token().token, Token::RParen | Token::EOF) {}
        }
        let _ = parser.consume_token(&Token::Comma);
    }
    Ok([options, ttls])
}
