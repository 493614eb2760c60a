//! Reads what follows the name in `CREATE FUNCTION`.

use datafusion::sql::sqlparser::parser::Parser;
use datafusion::sql::sqlparser::tokenizer::Token;

use super::parser::Words;
use super::statement::FunctionDefinition;
use super::types::data_type;
use crate::error::{Code, Result};

pub fn definition(parser: &mut Parser, name: &str) -> Result<FunctionDefinition> {
    if parser.sees_words("AS") {
        let hint = "write it in SQL, as in CREATE FUNCTION f(x INT) RETURNS INT RETURN x + 1; \
            or in Rust, in a binary that embeds Rillway as a library";
        return Err(Code::Unsupported
            .with("a function in Java, Scala or Python is not supported")
            .hint(hint)
            .at(parser.place()));
    }
    parser.expect_token(&Token::LParen)?;
    let parameters = parser
        .parse_comma_separated0(|parser| Ok((parser.parse_identifier()?, data_type(parser)?.0)), Token::RParen)?;
    parser.expect_token(&Token::RParen)?;
    let mut names = std::collections::HashSet::new();
    if let Some((name, _)) = parameters.iter().find(|(name, _)| !names.insert(&name.value)) {
        return Err(Code::InvalidDefinition.with(format!("the parameter {} is declared twice", name.value)));
    }
    parser.expect_words("RETURNS")?;
    let (result, _) = data_type(parser)?;
    parser.take_words("LANGUAGE SQL");
    parser.expect_words("RETURN")?;
    let body = Box::new(parser.parse_expr()?);
    Ok(FunctionDefinition { text: String::new(), name: name.to_lowercase(), parameters, result, body })
}
