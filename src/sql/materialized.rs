//! Reads the bodies of `CREATE MATERIALIZED VIEW` and of Flink's `CREATE MATERIALIZED TABLE`, which make the same thing.

use datafusion::sql::sqlparser::parser::Parser;
use datafusion::sql::sqlparser::tokenizer::Token;

use super::ast::Ident;
use super::ddl::{comment, primary_key};
use super::hints::Hints;
use super::parser::{Words, query};
use super::statement::{MaterializedDefinition, TableDefinition, ViewDefinition};
use crate::error::{Code, Error, Result};

const CONTEXT: &str = "in a materialized view, ";
const UNITS: [&str; 8] = ["SECOND", "SECONDS", "MINUTE", "MINUTES", "HOUR", "HOURS", "DAY", "DAYS"];

impl MaterializedDefinition {
    /// Equal for two that give the same rows, however they are laid out.
    pub fn digest(&self) -> String {
        let names = |names: &[Ident]| names.iter().map(|name| &name.value).cloned().collect::<Vec<_>>();
        format!("{:?} {:?} {}", names(&self.view.columns), names(&self.primary_key), self.view.query)
    }
}

pub fn definition(parser: &mut Parser, hints: &mut Hints) -> Result<MaterializedDefinition> {
    let (mut columns, mut keyed) = (Vec::new(), TableDefinition::default());
    if parser.consume_token(&Token::LParen) {
        loop {
            parser.refuse(&["WATERMARK FOR"], CONTEXT)?;
            if !primary_key(parser, &mut keyed, None)? {
                columns.push(parser.parse_identifier()?);
                if matches!(parser.peek_token_ref().token, Token::Word(_)) {
                    let error = Error::unsupported(format!("{CONTEXT}a column's definition")).at(parser.place());
                    return Err(error.hint("list only names: the query gives the types"));
                }
            }
            if !parser.consume_token(&Token::Comma) {
                break;
            }
        }
        parser.expect_token(&Token::RParen)?;
    }
    let comment = comment(parser)?;
    parser.refuse(&["DISTRIBUTED", "PARTITIONED BY", "WITH"], CONTEXT)?;
    if parser.take_words("FRESHNESS") {
        freshness(parser)?;
    }
    if parser.take_words("REFRESH_MODE") {
        parser.expect_token(&Token::Eq)?;
        parser
            .refuse(&["FULL"], "REFRESH_MODE = ")
            .map_err(|error| error.hint("write REFRESH_MODE = CONTINUOUS, or leave it out"))?;
        parser.expect_words("CONTINUOUS")?;
    }
    parser.expect_words("AS")?;
    let view = ViewDefinition { text: String::new(), database: None, comment, columns, query: query(parser, hints)? };
    parser.refuse(&["WITH NO DATA"], CONTEXT)?;
    parser.take_words("WITH DATA");
    Ok(MaterializedDefinition { view, primary_key: keyed.primary_key })
}

/// It is a bound on how old rows may be. A view follows every epoch, so its value changes nothing.
fn freshness(parser: &mut Parser) -> Result<()> {
    parser.expect_token(&Token::Eq)?;
    parser.expect_words("INTERVAL")?;
    let at = parser.place();
    if !parser.quoted_text()?.trim().parse().is_ok_and(|count: u64| count > 0) {
        return Err(Code::InvalidDefinition.with("FRESHNESS needs a whole number above zero").at(at));
    }
    if !UNITS.iter().any(|unit| parser.take_words(unit)) {
        parser.expected::<()>("SECOND, MINUTE, HOUR or DAY", parser.peek_token())?;
    }
    Ok(())
}
