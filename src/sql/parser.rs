//! Reads statements.

use datafusion::sql::sqlparser::parser::{IsOptional, Parser, ParserError};
use datafusion::sql::sqlparser::tokenizer::{Location, Token, TokenWithSpan};

use super::ast::{LimitClause, Query};
use super::dialect::FlinkDialect;
use super::hints::Hints;
use super::script::Script;
use super::statement::{Create, DatabaseDefinition, Insert, ObjectKind, Select, Statement};
use super::tokens::{MAX_NESTING, emit_changes, is_word, tokenize};
use super::{alter, ddl, function, materialized, place, postgres, setting, show};
use crate::error::{Code, Error, Place, Result};

/// Flink's other statements.
const NOT_BUILT: [&str; 14] = [
    "ALTER DATABASE",
    "ALTER",
    "USE MODULES",
    "REPLACE TABLE",
    "EXECUTE",
    "ADD JAR",
    "LOAD MODULE",
    "UNLOAD MODULE",
    "CALL",
    "ANALYZE",
    "UPDATE",
    "DELETE",
    "TRUNCATE",
    "INSERT OVERWRITE",
];

/// Reads a script of statements that semicolons separate.
pub fn parse(text: &str) -> Result<Vec<Statement>> {
    let (tokens, mut hints) = tokenize(text)?;
    let end = tokens.last().and_then(|token| place(token.span.end));
    let parser = &mut parser_over(tokens);
    let (mut statements, script) = (Vec::new(), &mut Script::new(text));
    loop {
        while parser.consume_token(&Token::SemiColon) {}
        if parser.peek_token_ref().token == Token::EOF {
            return hints.finish().map(|()| statements);
        }
        statements.push(statement(parser, &mut hints, script).map_err(|error| error.at(end))?);
        if !at_end(parser) {
            return Ok(parser.expected("the end of the statement", parser.peek_token())?);
        }
    }
}

pub fn parser_over(tokens: Vec<TokenWithSpan>) -> Parser<'static> {
    // sqlparser counts a few steps for each level of brackets.
    Parser::new(&FlinkDialect).with_recursion_limit(4 * MAX_NESTING).with_tokens_with_locations(tokens)
}

/// Reads words whether or not sqlparser has them as keywords. A `phrase` is words with spaces between.
pub trait Words {
    fn sees_words(&self, phrase: &str) -> bool;
    fn take_words(&mut self, phrase: &str) -> bool;
    fn expect_words(&mut self, phrase: &str) -> Result<(), ParserError>;
    /// Refuses each of `phrases`, as syntax that is not built. `context` goes before it in the message.
    fn refuse(&self, phrases: &[&str], context: &str) -> Result<()>;
    fn quoted_text(&mut self) -> Result<String, ParserError>;
    fn place(&self) -> Option<Place>;
}

impl Words for Parser<'_> {
    fn sees_words(&self, phrase: &str) -> bool {
        phrase.split(' ').enumerate().all(|(ahead, word)| is_word(&self.peek_nth_token_ref(ahead).token, word))
    }

    fn take_words(&mut self, phrase: &str) -> bool {
        let seen = self.sees_words(phrase);
        if seen {
            phrase.split(' ').for_each(|_| self.advance_token());
        }
        seen
    }

    fn expect_words(&mut self, phrase: &str) -> Result<(), ParserError> {
        if self.take_words(phrase) { Ok(()) } else { self.expected(phrase, self.peek_token()) }
    }

    fn refuse(&self, phrases: &[&str], context: &str) -> Result<()> {
        match phrases.iter().find(|phrase| self.sees_words(phrase)) {
            Some(phrase) => Err(Error::unsupported(format!("{context}{phrase}")).at(self.place())),
            None => Ok(()),
        }
    }

    fn quoted_text(&mut self) -> Result<String, ParserError> {
        let token = self.next_token();
        match token.token {
            Token::SingleQuotedString(text) | Token::UnicodeStringLiteral(text) => Ok(text),
            _ => self.expected("text in single quotes", token),
        }
    }

    fn place(&self) -> Option<Place> {
        place(self.peek_token_ref().span.start)
    }
}

pub fn at_end(parser: &Parser) -> bool {
    matches!(parser.peek_token_ref().token, Token::SemiColon | Token::EOF)
}

fn statement(parser: &mut Parser, hints: &mut Hints, script: &mut Script) -> Result<Statement> {
    if let Some(statement) = data_statement(parser, hints, script)? {
        return Ok(statement);
    }
    if let Some(statement) = postgres::statement(parser, hints)? {
        return Ok(Statement::Postgres(statement));
    }
    if let Some(statement) = setting::statement(parser)? {
        return Ok(statement);
    }
    if parser.take_words("COMMENT ON") {
        return ddl::comment_on(parser).map(Statement::Comment);
    }
    if let Some(statement) = alter::statement(parser)? {
        return Ok(statement);
    }
    parser
        .refuse(&["ALTER MATERIALIZED VIEW", "ALTER MATERIALIZED TABLE"], "")
        .map_err(|error| error.hint("drop it, and create it again"))?;
    parser
        .refuse(&["REFRESH MATERIALIZED VIEW"], "")
        .map_err(|error| error.hint("a materialized view is kept up to date by its job"))?;
    parser.refuse(&NOT_BUILT, "")?;
    let first = parser.next_token();
    Ok(match first.to_string().to_uppercase().as_str() {
        "CREATE" => create(parser, hints, script, first.span.start)?,
        "USE" if parser.take_words("CATALOG") => Statement::UseCatalog(parser.parse_identifier()?),
        "USE" => Statement::Use(parser.parse_object_name(false)?),
        "END" => Statement::End,
        "DROP" => {
            let (temporary, kind) = ddl::object_kind(parser, "DROP ")?;
            let if_exists = parser.take_words("IF EXISTS");
            let name = parser.parse_object_name(false)?;
            let cascade = kind == ObjectKind::Database && parser.take_words("CASCADE");
            parser.refuse(&["CASCADE"], "DROP ... ")?;
            parser.take_words("RESTRICT");
            match kind {
                ObjectKind::Database => Statement::DropDatabase { name, if_exists, cascade },
                _ => Statement::Drop { kind, name, temporary, if_exists },
            }
        }
        "DESCRIBE" | "DESC" => Statement::Describe(parser.parse_object_name(false)?),
        "EXPLAIN" => {
            parser.refuse(&["ANALYZE", "JSON_EXECUTION_PLAN", "ESTIMATED_COST", "PLAN_ADVICE"], "EXPLAIN ")?;
            if parser.peek_token_ref().token == Token::LParen && !starts_query(parser, 1) {
                return Err(Error::unsupported("EXPLAIN with options").at(parser.place()));
            }
            let _ = parser.take_words("PLAN FOR") || parser.take_words("CHANGELOG_MODE");
            match data_statement(parser, hints, script)? {
                Some(Statement::BeginSet(_)) => {
                    return Err(Code::Syntax
                        .with("EXPLAIN needs the whole statement set, up to its END")
                        .hint("in psql, write \\; for each semicolon within it"));
                }
                Some(explained) => Statement::Explain(Box::new(explained)),
                None => parser.expected("a query or an INSERT", parser.peek_token())?,
            }
        }
        "SHOW" => show::statement(parser)?,
        "STOP" => {
            parser.expect_words("JOB")?;
            let id = parser.quoted_text()?;
            Statement::StopJob {
                id,
                savepoint: parser.take_words("WITH SAVEPOINT"),
                drain: parser.take_words("WITH DRAIN"),
            }
        }
        "RESUME" => {
            parser.expect_words("JOB")?;
            Statement::ResumeJob(parser.quoted_text()?)
        }
        _ => parser.expected("a statement", first)?,
    })
}

fn data_statement(parser: &mut Parser, hints: &mut Hints, script: &mut Script) -> Result<Option<Statement>> {
    if ["EXECUTE STATEMENT SET BEGIN", "STATEMENT SET BEGIN", "BEGIN STATEMENT SET"]
        .iter()
        .any(|start| parser.take_words(start))
    {
        return statement_set(parser, hints, script).map(Some);
    }
    if parser.sees_words("INSERT INTO") || parser.sees_words("EXECUTE INSERT INTO") {
        parser.take_words("EXECUTE");
        return Ok(Some(Statement::Insert(vec![insert(parser, hints, script)?])));
    }
    starts_query(parser, 0).then(|| select(parser, hints).map(Statement::Select)).transpose()
}

fn statement_set(parser: &mut Parser, hints: &mut Hints, script: &mut Script) -> Result<Statement> {
    let mut inserts = Vec::new();
    loop {
        while parser.consume_token(&Token::SemiColon) {}
        if parser.peek_token_ref().token == Token::EOF {
            return Ok(Statement::BeginSet(inserts));
        }
        if !inserts.is_empty() && parser.take_words("END") {
            return Ok(Statement::Insert(inserts));
        }
        inserts.push(insert(parser, hints, script)?);
        if !at_end(parser) {
            return Ok(parser.expected("a semicolon", parser.peek_token())?);
        }
    }
}

fn starts_query(parser: &Parser, ahead: usize) -> bool {
    let token = &parser.peek_nth_token_ref(ahead).token;
    *token == Token::LParen || ["SELECT", "WITH", "VALUES"].iter().any(|word| is_word(token, word))
}

pub fn query(parser: &mut Parser, hints: &mut Hints) -> Result<Box<Query>> {
    let mut query = parser.parse_query()?;
    hints.attach(&mut query)?;
    Ok(query)
}

pub fn select(parser: &mut Parser, hints: &mut Hints) -> Result<Select> {
    let mut query = query(parser, hints)?;
    let emit_changes = parser.consume_token(&emit_changes());
    if emit_changes && query.limit_clause.is_none() && parser.take_words("LIMIT") {
        let limit = parser.parse_limit()?;
        query.limit_clause = Some(LimitClause::LimitOffset { limit, offset: None, limit_by: Vec::new() });
    }
    Ok(Select { query, emit_changes, parameters: Vec::new() })
}

fn insert(parser: &mut Parser, hints: &mut Hints, script: &mut Script) -> Result<Insert> {
    let start = parser.peek_token_ref().span.start;
    parser.expect_words("INSERT INTO")?;
    let table = parser.parse_object_name(false)?;
    parser.refuse(&["PARTITION"], "INSERT ... ")?;
    let columns = match starts_query(parser, 1) {
        true => Vec::new(),
        false => parser.parse_parenthesized_column_list(IsOptional::Optional, false)?,
    };
    let query = query(parser, hints)?;
    if parser.take_words("ON CONFLICT DO") {
        parser.refuse(&["ERROR", "NOTHING"], "ON CONFLICT DO ")?;
        parser.expect_words("DEDUPLICATE")?;
    }
    let text = script.between(start, parser.peek_token_ref().span.start);
    Ok(Insert { text, options: hints.claim(&table), table, columns, query, parameters: Vec::new() })
}

fn create(parser: &mut Parser, hints: &mut Hints, script: &mut Script, start: Location) -> Result<Statement> {
    let (at, or_replace) = (parser.place(), parser.take_words("OR REPLACE"));
    let (temporary, kind) = ddl::object_kind(parser, "CREATE ")?;
    if or_replace && !matches!(kind, ObjectKind::View | ObjectKind::Function) {
        return Err(Error::unsupported(format!("CREATE OR REPLACE {}", kind.noun().to_uppercase())).at(at));
    }
    let if_not_exists = parser.take_words("IF NOT EXISTS");
    let head = Create { name: parser.parse_object_name(false)?, temporary, if_not_exists, or_replace, definition: () };
    let mut text = |start, parser: &Parser| script.between(start, parser.peek_token_ref().span.start);
    Ok(match kind {
        ObjectKind::Table => {
            let mut definition = ddl::table(parser)?;
            definition.text = text(start, parser);
            if definition.like.is_none() && parser.take_words("AS") {
                let start = parser.peek_token_ref().span.start;
                query(parser, hints)?;
                return Ok(Statement::CreateTableAs(head.of(definition), text(start, parser)));
            }
            Statement::CreateTable(head.of(definition))
        }
        ObjectKind::MaterializedView => {
            let mut definition = materialized::definition(parser, hints)?;
            definition.view.text = text(start, parser);
            Statement::CreateMaterializedView(head.of(definition))
        }
        ObjectKind::Function => {
            let local = head.name.0.last().and_then(|part| part.as_ident()).map_or("", |local| &local.value);
            let mut definition = function::definition(parser, local)?;
            definition.text = text(start, parser);
            Statement::CreateFunction(head.of(definition))
        }
        ObjectKind::View => {
            let mut definition = ddl::view(parser, hints)?;
            definition.text = text(start, parser);
            Statement::CreateView(head.of(definition))
        }
        ObjectKind::Database => {
            ddl::comment(parser)?;
            parser.take_words("WITH").then(|| ddl::option_list(parser)).transpose()?;
            Statement::CreateDatabase(head.of(DatabaseDefinition { text: text(start, parser) }))
        }
    })
}
