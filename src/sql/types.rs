//! Reads Flink's types, and in a cast PostgreSQL's too.

use std::ops::RangeInclusive;

use datafusion::sql::sqlparser::parser::{Parser, ParserError};
use datafusion::sql::sqlparser::tokenizer::Token;
use rillway_udfs::types::MAX_LENGTH;
use rillway_udfs::{Dialect, Type};

use super::parser::{Words, parser_over};
use super::tokens::{MAX_NESTING, tokenize};

type Parsed<T> = Result<T, ParserError>;

/// The type of a cast, as `dialect` reads its name.
pub fn parse_type(text: &str, dialect: Dialect) -> crate::error::Result<Type> {
    Ok(cast_type(&mut parser_over(tokenize(text)?.0), dialect)?)
}

/// A column's type, and whether it says NOT NULL.
pub fn data_type(parser: &mut Parser) -> Parsed<(Type, bool)> {
    nested_type(parser, 0)
}

/// A cast also takes the types that only PostgreSQL has, and its names for Flink's.
pub fn cast_type(parser: &mut Parser, dialect: Dialect) -> Parsed<Type> {
    if parser.sees_words("pg_catalog") && parser.peek_nth_token_ref(1).token == Token::Period {
        parser.advance_token();
        parser.advance_token();
    }
    let mut of = match parser.maybe_parse(|parser| postgres_type(parser, dialect))? {
        Some(of) => of,
        None => nested_type(parser, 0)?.0,
    };
    // However many brackets there are, they name the same type.
    let mut is_array = parser.take_words("ARRAY");
    while parser.consume_tokens(&[Token::LBracket, Token::RBracket]) {
        is_array = true;
    }
    if is_array {
        of = Type::array(of);
    }
    Ok(of)
}

/// Fails on the names that Flink reads the same.
fn postgres_type(parser: &mut Parser, dialect: Dialect) -> Parsed<Type> {
    let token = parser.next_token();
    let Token::Word(word) = &token.token else { return parser.expected("a data type", token) };
    let (name, is_postgres) = (word.value.to_lowercase(), dialect == Dialect::Postgres);
    let length = |parser: &mut Parser| Parsed::Ok(size(parser, "a length", 1..=MAX_LENGTH)?.unwrap_or(MAX_LENGTH));
    let is_bare = parser.peek_token_ref().token != Token::LParen;
    let of = match name.as_str() {
        "char" if word.quote_style.is_some() => Type::of_postgres_name("char"),
        "char" | "character" if parser.take_words("VARYING") => Some(Type::VarChar(length(parser)?)),
        // Its padding would count in comparisons, where PostgreSQL ignores it.
        "char" | "character" if is_postgres => {
            Some(Type::VarChar(size(parser, "a length", 1..=MAX_LENGTH)?.unwrap_or(1)))
        }
        "bpchar" => Some(Type::VarChar(length(parser)?)),
        "float" if is_postgres || !is_bare => {
            Some(if size(parser, "a precision", 1..=53)?.unwrap_or(53) <= 24 { Type::Float } else { Type::Double })
        }
        "numeric" | "decimal" | "dec" => (is_postgres && is_bare).then_some(Type::NUMERIC),
        "time" if is_postgres && is_bare => {
            parser.take_words("WITHOUT TIME ZONE");
            Some(Type::Time(3))
        }
        "timestamp" => {
            let precision = size(parser, "a precision", 0..=9)?.unwrap_or(6) as u8;
            parser.take_words("WITH TIME ZONE").then_some(Type::TimestampLtz(precision))
        }
        "char" | "character" | "time" => None,
        _ if !is_bare => None,
        _ => match name.strip_prefix('_') {
            Some(element) => Type::of_postgres_name(element).map(Type::array),
            None => {
                Type::of_postgres_name(&name).filter(|of| word.quote_style.is_some() || is_postgres_only(&name, of))
            }
        },
    };
    of.map_or_else(|| parser.expected("a data type", token.clone()), Ok)
}

fn is_postgres_only(name: &str, of: &Type) -> bool {
    matches!(of, Type::Postgres(_)) || matches!(name, "name" | "uuid")
}

fn nested_type(parser: &mut Parser, mut depth: usize) -> Parsed<(Type, bool)> {
    let mut of = unqualified_type(parser, depth)?;
    loop {
        // JSON_VALUE has a clause NULL ON EMPTY.
        let is_null = !parser.sees_words("NULL ON") && parser.take_words("NULL");
        let not_null = !is_null && parser.take_words("NOT NULL");
        if !parser.take_words("ARRAY") {
            return Ok((of, not_null));
        }
        depth = deeper(depth)?;
        of = Type::array(of);
    }
}

fn deeper(depth: usize) -> Parsed<usize> {
    if depth < MAX_NESTING { Ok(depth + 1) } else { Err(ParserError::RecursionLimitExceeded) }
}

fn unqualified_type(parser: &mut Parser, depth: usize) -> Parsed<Type> {
    let token = parser.next_token();
    let name = match &token.token {
        Token::Word(word) if word.quote_style.is_none() => word.value.to_uppercase(),
        _ => String::new(),
    };
    let length = |parser: &mut Parser| Parsed::Ok(size(parser, "a length", 1..=MAX_LENGTH)?.unwrap_or(1));
    let digits =
        |parser: &mut Parser, default| Parsed::Ok(size(parser, "a precision", 0..=9)?.unwrap_or(default) as u8);
    let element = |parser: &mut Parser| Parsed::Ok(nested_type(parser, deeper(depth)?)?.0);
    Ok(match name.as_str() {
        "BOOLEAN" | "BOOL" => Type::Boolean,
        "TINYINT" => Type::TinyInt,
        "SMALLINT" | "INT2" => Type::SmallInt,
        "INT" | "INTEGER" | "INT4" => Type::Int,
        "BIGINT" | "INT8" => Type::BigInt,
        "FLOAT" | "REAL" | "FLOAT4" => Type::Float,
        "DOUBLE" | "FLOAT8" => {
            parser.take_words("PRECISION");
            Type::Double
        }
        "DECIMAL" | "DEC" | "NUMERIC" => decimal(parser)?,
        "STRING" | "TEXT" => Type::STRING,
        "VARCHAR" => Type::VarChar(size(parser, "a length", 1..=MAX_LENGTH)?.unwrap_or(MAX_LENGTH)),
        "CHAR" | "CHARACTER" => Type::Char(length(parser)?),
        "BYTES" | "BYTEA" => Type::BYTES,
        "VARBINARY" => Type::VarBinary(size(parser, "a length", 1..=MAX_LENGTH)?.unwrap_or(MAX_LENGTH)),
        "BINARY" => Type::Binary(length(parser)?),
        "DATE" => Type::Date,
        "TIME" => {
            let precision = digits(parser, 0)?;
            parser.take_words("WITHOUT TIME ZONE");
            Type::Time(precision)
        }
        "TIMESTAMP" => {
            let precision = digits(parser, 6)?;
            let local = !parser.take_words("WITHOUT TIME ZONE") && parser.take_words("WITH LOCAL TIME ZONE");
            if local { Type::TimestampLtz(precision) } else { Type::Timestamp(precision) }
        }
        "TIMESTAMP_LTZ" | "TIMESTAMPTZ" => Type::TimestampLtz(digits(parser, 6)?),
        "ARRAY" => Type::array(between(parser, Token::Lt, Token::Gt, element)?),
        "MULTISET" => Type::map(between(parser, Token::Lt, Token::Gt, element)?, Type::Int),
        "MAP" => between(parser, Token::Lt, Token::Gt, |parser| {
            let key = element(parser)?;
            parser.expect_token(&Token::Comma)?;
            Ok(Type::map(key, element(parser)?))
        })?,
        "ROW" => {
            let round = parser.peek_token_ref().token == Token::LParen;
            let (open, close) = if round { (Token::LParen, Token::RParen) } else { (Token::Lt, Token::Gt) };
            between(parser, open, close, |parser| row(parser, element))?
        }
        _ => return parser.expected("a data type", token),
    })
}

fn row(parser: &mut Parser, field_type: impl Fn(&mut Parser) -> Parsed<Type>) -> Parsed<Type> {
    let mut names = std::collections::HashSet::new();
    let fields = parser.parse_comma_separated(|parser| {
        let token = parser.peek_token();
        let name = parser.parse_identifier()?.value;
        if !names.insert(name.clone()) {
            return parser.expected("a field name that this ROW does not have yet", token);
        }
        let of = field_type(parser)?;
        if matches!(parser.peek_token_ref().token, Token::SingleQuotedString(_)) {
            parser.advance_token(); // The field's description.
        }
        Ok((name, of))
    })?;
    Ok(Type::Row(fields))
}

fn decimal(parser: &mut Parser) -> Parsed<Type> {
    if !parser.consume_token(&Token::LParen) {
        return Ok(Type::Decimal(10, 0));
    }
    let precision = number(parser, "a precision", 1..=38)?;
    let scale = if parser.consume_token(&Token::Comma) { number(parser, "a scale", 0..=precision)? } else { 0 };
    parser.expect_token(&Token::RParen)?;
    Ok(Type::Decimal(precision as u8, scale as u8))
}

fn size(parser: &mut Parser, what: &str, range: RangeInclusive<u32>) -> Parsed<Option<u32>> {
    let given = parser.peek_token_ref().token == Token::LParen;
    given.then(|| between(parser, Token::LParen, Token::RParen, |parser| number(parser, what, range))).transpose()
}

fn number(parser: &mut Parser, what: &str, range: RangeInclusive<u32>) -> Parsed<u32> {
    let token = parser.next_token();
    match &token.token {
        Token::Number(digits, _)
            if let Ok(number) = digits.parse()
                && range.contains(&number) =>
        {
            Ok(number)
        }
        _ => parser.expected(&format!("{what} from {} to {}", range.start(), range.end()), token),
    }
}

fn between<T>(
    parser: &mut Parser,
    open: Token,
    close: Token,
    read: impl FnOnce(&mut Parser) -> Parsed<T>,
) -> Parsed<T> {
    parser.expect_token(&open)?;
    let inner = read(parser)?;
    parser.expect_token(&close)?;
    Ok(inner)
}
