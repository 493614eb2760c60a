//! Reads `ALTER TABLE` and `ALTER VIEW`.

use datafusion::sql::sqlparser::parser::{IsOptional, Parser};
use datafusion::sql::sqlparser::tokenizer::Token;

use super::ddl::{option_list, table_element};
use super::parser::Words;
use super::statement::{Alteration, ColumnPosition, Elements, ObjectKind, Statement};
use crate::error::Result;

pub fn statement(parser: &mut Parser) -> Result<Option<Statement>> {
    let kinds = [("ALTER TABLE", ObjectKind::Table), ("ALTER VIEW", ObjectKind::View)];
    let Some((_, kind)) = kinds.into_iter().find(|(words, _)| parser.take_words(words)) else { return Ok(None) };
    let (if_exists, name) = (parser.take_words("IF EXISTS"), parser.parse_object_name(false)?);
    if kind == ObjectKind::View {
        parser.refuse(&["AS"], "ALTER VIEW ... ").map_err(|error| error.hint("write CREATE OR REPLACE VIEW"))?;
        parser.expect_words("RENAME TO")?;
    }
    let change = match kind == ObjectKind::View || parser.take_words("RENAME TO") {
        true => Alteration::Rename(parser.parse_object_name(false)?),
        false => alteration(parser)?,
    };
    Ok(Some(Statement::Alter { kind, name, if_exists, change }))
}

fn alteration(parser: &mut Parser) -> Result<Alteration> {
    let others = ["ADD PARTITION", "ADD IF", "DROP PARTITION", "DROP IF", "ADD DISTRIBUTION", "MODIFY DISTRIBUTION"];
    parser.refuse(&others, "ALTER TABLE ... ")?;
    Ok(if parser.take_words("RESET") {
        parser.expect_token(&Token::LParen)?;
        let keys = parser.parse_comma_separated(Parser::quoted_text)?;
        parser.expect_token(&Token::RParen).map(|_| Alteration::Reset(keys))?
    } else if parser.take_words("RENAME") {
        parser.take_words("COLUMN");
        let old = parser.parse_identifier()?;
        parser.expect_words("TO")?;
        Alteration::RenameColumn(old, parser.parse_identifier()?)
    } else if parser.take_words("ADD") {
        Alteration::Add(elements(parser)?)
    } else if parser.take_words("MODIFY") {
        Alteration::Modify(elements(parser)?)
    } else if parser.take_words("DROP WATERMARK") {
        Alteration::DropWatermark
    } else if parser.take_words("DROP PRIMARY KEY") {
        Alteration::DropPrimaryKey
    } else if parser.take_words("DROP CONSTRAINT") {
        parser.parse_identifier().map(|_| Alteration::DropPrimaryKey)?
    } else if parser.take_words("DROP") {
        parser.take_words("COLUMN");
        let listed = parser.parse_parenthesized_column_list(IsOptional::Optional, false)?;
        Alteration::DropColumns(if listed.is_empty() { vec![parser.parse_identifier()?] } else { listed })
    } else {
        parser.expect_words("SET")?;
        Alteration::Set(option_list(parser)?)
    })
}

fn elements(parser: &mut Parser) -> Result<Elements> {
    parser.take_words("COLUMN");
    let (mut elements, is_list) = (Elements::default(), parser.consume_token(&Token::LParen));
    loop {
        table_element(parser, &mut elements.table)?;
        if elements.table.columns.len() > elements.positions.len() {
            let after = parser.take_words("AFTER").then(|| parser.parse_identifier()).transpose()?;
            let first = || parser.take_words("FIRST").then_some(ColumnPosition::First);
            elements.positions.push(after.map(ColumnPosition::After).or_else(first));
        }
        if !is_list || parser.consume_token(&Token::RParen) {
            return Ok(elements);
        }
        parser.expect_token(&Token::Comma)?;
    }
}
