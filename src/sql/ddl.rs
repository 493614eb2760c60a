//! Reads the bodies of `CREATE TABLE`, `CREATE VIEW` and `COMMENT ON`.

use datafusion::sql::sqlparser::parser::{IsOptional, Parser};
use datafusion::sql::sqlparser::tokenizer::Token;

use super::ast::Ident;
use super::hints::Hints;
use super::parser::{Words, query};
use super::statement::{
    ColumnDefinition, ColumnKind, Comment, Commented, Expression, Feature, Like, Merge, ObjectKind, TableDefinition,
    ViewDefinition, Watermark,
};
use super::tokens::is_word;
use super::types::data_type;
use crate::error::{Code, Result};
use crate::options::OptionMap;

const OTHER_OBJECTS: [&str; 3] = ["CATALOG", "OR ALTER", "MODEL"];
pub const MATERIALIZED: [&str; 2] = ["MATERIALIZED VIEW", "MATERIALIZED TABLE"];

pub fn object_kind(parser: &mut Parser, verb: &str) -> Result<(bool, ObjectKind)> {
    let temporary = parser.take_words("TEMPORARY");
    parser.refuse(&OTHER_OBJECTS, verb)?;
    if temporary {
        parser.refuse(&MATERIALIZED, "a TEMPORARY ")?;
    }
    if MATERIALIZED.iter().any(|kind| parser.take_words(kind)) {
        return Ok((false, ObjectKind::MaterializedView));
    }
    if parser.take_words("FUNCTION") || temporary && parser.take_words("SYSTEM FUNCTION") {
        return Ok((temporary, ObjectKind::Function));
    }
    if !temporary && parser.take_words("DATABASE") {
        return Ok((false, ObjectKind::Database));
    }
    if parser.take_words("VIEW") {
        return Ok((temporary, ObjectKind::View));
    }
    parser.expect_words("TABLE")?;
    Ok((temporary, ObjectKind::Table))
}

pub fn comment_on(parser: &mut Parser) -> Result<Comment> {
    let (object, on) = if parser.take_words("COLUMN") {
        let mut object = parser.parse_object_name(false)?;
        match object.0.pop().as_ref().and_then(|last| last.as_ident()).filter(|_| !object.0.is_empty()) {
            Some(column) => (object, Commented::Column(column.clone())),
            None => parser.expected("a column's name after its table's", parser.peek_token())?,
        }
    } else {
        parser.refuse(&["FUNCTION", "DATABASE"], "COMMENT ON ")?;
        let (_, kind) = object_kind(parser, "COMMENT ON ")?;
        (parser.parse_object_name(false)?, Commented::Object(kind))
    };
    parser.expect_words("IS")?;
    let text = if parser.take_words("NULL") { String::new() } else { parser.quoted_text()? };
    Ok(Comment { object, on, text })
}

pub fn table(parser: &mut Parser) -> Result<TableDefinition> {
    let mut table = TableDefinition::default();
    if parser.consume_token(&Token::LParen) {
        loop {
            table_element(parser, &mut table)?;
            if !parser.consume_token(&Token::Comma) {
                break;
            }
        }
        parser.expect_token(&Token::RParen)?;
    }
    table.comment = comment(parser)?;
    parser.refuse(&["DISTRIBUTED"], "CREATE TABLE ... ")?;
    if parser.take_words("PARTITIONED BY") {
        table.partitioned_by = parser.parse_parenthesized_column_list(IsOptional::Mandatory, false)?;
    }
    if parser.take_words("WITH") {
        table.options = option_list(parser)?;
    }
    table.like = parser.take_words("LIKE").then(|| like(parser)).transpose()?;
    Ok(table)
}

fn like(parser: &mut Parser) -> Result<Like> {
    use Feature::*;
    let merges =
        [("INCLUDING", Merge::Including), ("EXCLUDING", Merge::Excluding), ("OVERWRITING", Merge::Overwriting)];
    let features = [Constraints, Distribution, Generated, Metadata, Options, Partitions, Watermarks];
    let (table, mut stated, mut all) = (parser.parse_object_name(false)?, [None; 7], None);
    let has_clauses = parser.consume_token(&Token::LParen);
    while has_clauses && !parser.consume_token(&Token::RParen) {
        let Some((_, merge)) = merges.into_iter().find(|(word, _)| parser.take_words(word)) else {
            return Ok(parser.expected("INCLUDING, EXCLUDING or OVERWRITING", parser.peek_token())?);
        };
        match features.into_iter().find(|feature| parser.take_words(&format!("{feature:?}"))) {
            Some(feature) => stated[feature as usize] = Some(merge),
            None if parser.take_words("ALL") => all = Some(merge),
            None => parser.expected("ALL, or a part of a table such as OPTIONS", parser.peek_token())?,
        }
        let _ = parser.consume_token(&Token::Comma);
    }
    let usual = |feature| if matches!(feature, Options) { Merge::Overwriting } else { Merge::Including };
    Ok(Like { table, strategies: features.map(|feature| stated[feature as usize].or(all).unwrap_or(usual(feature))) })
}

pub fn view(parser: &mut Parser, hints: &mut Hints) -> Result<ViewDefinition> {
    let columns = parser.parse_parenthesized_column_list(IsOptional::Optional, false)?;
    let comment = comment(parser)?;
    parser.expect_words("AS")?;
    Ok(ViewDefinition { text: String::new(), database: None, comment, columns, query: query(parser, hints)? })
}

/// `('key' = 'value', ...)`. As in Flink, the last of a repeated key wins.
pub fn option_list(parser: &mut Parser) -> Result<OptionMap> {
    parser.expect_token(&Token::LParen)?;
    let option = |parser: &mut Parser| {
        let key = parser.parse_literal_string()?;
        parser.expect_token(&Token::Eq)?;
        Ok((key, parser.quoted_text()?))
    };
    let options = parser.parse_comma_separated0(option, Token::RParen)?;
    parser.expect_token(&Token::RParen)?;
    Ok(options.into_iter().collect())
}

pub fn table_element(parser: &mut Parser, table: &mut TableDefinition) -> Result<()> {
    if parser.take_words("WATERMARK FOR") {
        if table.watermark.is_some() {
            return Err(Code::InvalidDefinition.with("a table can have only one watermark").at(parser.place()));
        }
        let column = parser.parse_identifier()?;
        parser.expect_words("AS")?;
        table.watermark = Some(Watermark { column, expr: expression(parser)? });
        return Ok(());
    }
    if primary_key(parser, table, None)? {
        return Ok(());
    }
    let name = parser.parse_identifier()?;
    let mut strict_type = None;
    let (kind, not_null) = if parser.take_words("AS") {
        (ColumnKind::Computed(expression(parser)?), false)
    } else {
        let (start, (of, not_null)) = (parser.index(), data_type(parser)?);
        let own = start..parser.index() - if not_null { 2 } else { 0 };
        if own.clone().any(|index| is_word(&parser.token_at(index).token, "NOT")) {
            strict_type = Some(text_of(parser, own));
        }
        if parser.take_words("METADATA") {
            let key = if parser.take_words("FROM") { parser.quoted_text()? } else { name.value.clone() };
            (ColumnKind::Metadata { of, key, is_virtual: parser.take_words("VIRTUAL") }, not_null)
        } else {
            primary_key(parser, table, Some(&name))?;
            (ColumnKind::Physical(of), not_null)
        }
    };
    table.columns.push(ColumnDefinition { name, kind, not_null, strict_type, comment: comment(parser)? });
    Ok(())
}

/// Reads a primary key, if one comes next: of `column`, or else with its own list of columns.
pub fn primary_key(parser: &mut Parser, table: &mut TableDefinition, column: Option<&Ident>) -> Result<bool> {
    let start = parser.place();
    if parser.take_words("CONSTRAINT") {
        parser.parse_identifier()?;
        parser.expect_words("PRIMARY KEY")?;
    } else if !parser.take_words("PRIMARY KEY") {
        return Ok(false);
    }
    if !table.primary_key.is_empty() {
        return Err(Code::InvalidDefinition.with("a table can have only one primary key").at(start));
    }
    table.primary_key = match column {
        Some(column) => vec![column.clone()],
        None => parser.parse_parenthesized_column_list(IsOptional::Mandatory, false)?,
    };
    if !parser.take_words("NOT ENFORCED") {
        let error = Code::InvalidDefinition.with("a primary key cannot be enforced on data that is stored elsewhere");
        return Err(error.hint("write PRIMARY KEY ... NOT ENFORCED").at(start));
    }
    Ok(true)
}

fn expression(parser: &mut Parser) -> Result<Expression> {
    let start = parser.index();
    let tree = Box::new(parser.parse_expr()?);
    Ok(Expression { tree, text: text_of(parser, start..parser.index()) })
}

fn text_of(parser: &Parser, tokens: std::ops::Range<usize>) -> String {
    let (mut text, start) = (String::new(), tokens.start);
    for index in tokens {
        let token = parser.token_at(index);
        text.extend((index > start && parser.token_at(index - 1).span.end < token.span.start).then_some(' '));
        match &token.token {
            Token::SingleQuotedString(quoted) => text += &format!("'{}'", quoted.replace('\'', "''")),
            Token::Word(word) if word.quote_style.is_some() => text += &super::quoted_name(&word.value),
            other => text += &other.to_string(),
        }
    }
    text
}

pub fn comment(parser: &mut Parser) -> Result<Option<String>> {
    Ok(parser.take_words("COMMENT").then(|| parser.quoted_text()).transpose()?)
}
