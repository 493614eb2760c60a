//! Reads `COPY … TO STDOUT`, with its options in brackets or in the older form.

use datafusion::sql::sqlparser::parser::{IsOptional, Parser};
use datafusion::sql::sqlparser::tokenizer::{Token, TokenWithSpan};

use super::{PostgresStatement, select_of, take_any, text_of, tokens_of};
use crate::error::{Code, Error, Result};
use crate::options::parse_choice;
use crate::sql::ast::Ident;
use crate::sql::hints::Hints;
use crate::sql::parser::{Words, at_end, select};
use crate::sql::statement::Select;

#[derive(Debug, Clone, Copy, PartialEq, Eq, Default)]
pub enum CopyFormat {
    #[default]
    Text,
    Csv,
    Binary,
}

#[derive(Debug, Clone)]
pub struct CopyOptions {
    pub format: CopyFormat,
    pub header: bool,
    pub delimiter: u8,
    pub null: String,
    pub quote: u8,
    pub escape: u8,
    /// The columns that are always quoted. An empty list is all of them.
    pub force_quote: Option<Vec<Ident>>,
}

#[derive(Default)]
struct Given {
    format: Option<CopyFormat>,
    header: Option<bool>,
    delimiter: Option<u8>,
    null: Option<String>,
    quote: Option<u8>,
    escape: Option<u8>,
    force_quote: Option<Vec<Ident>>,
}

const FORMATS: [(&str, CopyFormat); 3] =
    [("text", CopyFormat::Text), ("csv", CopyFormat::Csv), ("binary", CopyFormat::Binary)];

pub fn statement(parser: &mut Parser, hints: &mut Hints) -> Result<PostgresStatement> {
    let select = source(parser, hints)?;
    if parser.sees_words("FROM") {
        return Err(Error::unsupported("COPY FROM").hint("use INSERT INTO").at(parser.place()));
    }
    parser.expect_words("TO")?;
    if !parser.take_words("STDOUT") {
        let error = Code::Forbidden.with("COPY writes only to STDOUT, and to no file or program");
        return Err(error.hint("psql's \\copy writes a file on your side").at(parser.place()));
    }
    parser.take_words("WITH");
    let mut given = Given::default();
    if parser.consume_token(&Token::LParen) {
        given.read(parser)?;
        while parser.consume_token(&Token::Comma) {
            given.read(parser)?;
        }
        parser.expect_token(&Token::RParen)?;
    } else {
        while !at_end(parser) {
            given.read(parser)?;
        }
    }
    Ok(PostgresStatement::CopyOut { select, options: given.finish()? })
}

fn source(parser: &mut Parser, hints: &mut Hints) -> Result<Select> {
    if parser.consume_token(&Token::LParen) {
        let select = select(parser, hints)?;
        parser.expect_token(&Token::RParen)?;
        return Ok(select);
    }
    let table = tokens_of(parser, |parser| parser.parse_object_name(false))?;
    let columns = tokens_of(parser, |parser| parser.parse_parenthesized_column_list(IsOptional::Optional, false))?;
    let items = match &columns[..] {
        [_, names @ .., _] => names.to_vec(),
        _ => vec![TokenWithSpan::wrap(Token::Mul)],
    };
    select_of([items, vec![TokenWithSpan::wrap(Token::make_keyword("FROM"))], table].concat(), hints)
}

impl Given {
    fn read(&mut self, parser: &mut Parser) -> Result<()> {
        const NAMES: [&str; 11] = [
            "FORMAT",
            "CSV",
            "BINARY",
            "HEADER",
            "DELIMITER",
            "NULL",
            "QUOTE",
            "ESCAPE",
            "FORCE_QUOTE",
            "FORCE QUOTE",
            "ENCODING",
        ];
        let place = parser.place();
        let Some(name) = take_any(parser, &NAMES) else {
            return Ok(parser.expected("an option of COPY TO", parser.peek_token())?);
        };
        parser.take_words("AS");
        let is_repeated = match name {
            "FORMAT" => self.format.replace(parse_choice(name, &value(parser)?, &FORMATS)?).is_some(),
            "CSV" | "BINARY" => self.format.replace(parse_choice(name, name, &FORMATS)?).is_some(),
            "HEADER" => self.header.replace(flag(parser)).is_some(),
            "DELIMITER" => self.delimiter.replace(byte(parser, name)?).is_some(),
            "NULL" => self.null.replace(value(parser)?).is_some(),
            "QUOTE" => self.quote.replace(byte(parser, name)?).is_some(),
            "ESCAPE" => self.escape.replace(byte(parser, name)?).is_some(),
            "ENCODING" => parse_choice(name, &value(parser)?, &[("UTF8", false), ("UTF-8", false)])?,
            _ => self.force_quote.replace(columns(parser)?).is_some(),
        };
        if is_repeated { Err(Code::Syntax.with("conflicting or redundant options").at(place)) } else { Ok(()) }
    }

    fn finish(self) -> Result<CopyOptions> {
        let format = self.format.unwrap_or_default();
        let (is_csv, is_binary) = (format == CopyFormat::Csv, format == CopyFormat::Binary);
        if is_binary && (self.delimiter.is_some() || self.null.is_some() || self.header == Some(true)) {
            return Err(Code::Syntax.with("cannot specify DELIMITER, NULL or HEADER in BINARY mode"));
        }
        if !is_csv && (self.quote.is_some() || self.escape.is_some() || self.force_quote.is_some()) {
            return Err(Code::Unsupported.with("COPY's QUOTE, ESCAPE and FORCE_QUOTE are available only in CSV mode"));
        }
        let (delimiter, quote) =
            (self.delimiter.unwrap_or(if is_csv { b',' } else { b'\t' }), self.quote.unwrap_or(b'"'));
        let null = self.null.unwrap_or_else(|| if is_csv { "" } else { "\\N" }.to_owned());
        // After a backslash, these would read as something else.
        let is_escape = matches!(delimiter, b'\\' | b'.' | b'a'..=b'z' | b'0'..=b'9');
        if matches!(delimiter, b'\n' | b'\r') || if is_csv { delimiter == quote } else { is_escape } {
            return Err(Code::InvalidOption.with(format!("the COPY delimiter cannot be {:?}", char::from(delimiter))));
        }
        if null.bytes().any(|byte| [delimiter, b'\n', b'\r'].contains(&byte) || (is_csv && byte == quote)) {
            return Err(Code::InvalidOption.with("COPY's NULL cannot hold the delimiter, the quote or a line break"));
        }
        let (header, escape) = (self.header.unwrap_or_default(), self.escape.unwrap_or(quote));
        Ok(CopyOptions { format, header, delimiter, null, quote, escape, force_quote: self.force_quote })
    }
}

fn value(parser: &mut Parser) -> Result<String> {
    let token = parser.next_token();
    match &token.token {
        Token::Word(word) => Ok(word.value.clone()),
        other => Ok(text_of(other).map_or_else(|| parser.expected("the option's value", token.clone()), Ok)?),
    }
}

fn byte(parser: &mut Parser, option: &str) -> Result<u8> {
    match value(parser)?.as_bytes() {
        [byte] => Ok(*byte),
        _ => Err(Code::Unsupported.with(format!("COPY's {option} must be a single one-byte character"))),
    }
}

/// With no value it is true.
fn flag(parser: &mut Parser) -> bool {
    let is_on = match parser.peek_token_ref().token.to_string().trim_matches('\'').to_lowercase().as_str() {
        "true" | "on" | "1" => true,
        "false" | "off" | "0" => false,
        _ => return true,
    };
    parser.advance_token();
    is_on
}

fn columns(parser: &mut Parser) -> Result<Vec<Ident>> {
    Ok(match parser.peek_token_ref().token {
        Token::Mul => parser.expect_token(&Token::Mul).map(|_| Vec::new()),
        Token::LParen => parser.parse_parenthesized_column_list(IsOptional::Mandatory, false),
        _ => parser.parse_comma_separated(Parser::parse_identifier),
    }?)
}
