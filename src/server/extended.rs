//! The extended query protocol: statements that are parsed, described, bound and executed in separate requests.

use std::collections::HashMap;

use pgwire::messages::data::{NoData, ParameterDescription};
use pgwire::messages::extendedquery::{
    Bind, BindComplete, CloseComplete, Describe, Execute, Parse, ParseComplete, PortalSuspended,
    TARGET_TYPE_BYTE_STATEMENT,
};
use pgwire::messages::response::EmptyQueryResponse;
use pgwire::messages::{PgWireBackendMessage as Reply, PgWireFrontendMessage as Request};

use super::connection::{Connection, Started, no_cursor};
use super::encode::{self, Framing};
use crate::error::{Code, Error, Result};
use crate::sql::{PostgresStatement, Statement};

/// By name. The unnamed one has the empty name.
#[derive(Default)]
pub struct Extended {
    statements: HashMap<String, Prepared>,
    portals: HashMap<String, Bound>,
}

#[derive(Clone)]
struct Prepared {
    sql: String,
    /// `None` for an empty query.
    statement: Option<Statement>,
}

struct Bound {
    prepared: Prepared,
    /// Of the result's columns, as the protocol codes them.
    formats: Vec<i16>,
    started: Option<Started>,
}

impl Extended {
    pub fn close_portals(&mut self) {
        self.portals.clear();
    }

    fn statement(&self, name: &str) -> Result<Prepared> {
        let missing = || Code::UndefinedStatement.with(format!("prepared statement \"{name}\" does not exist"));
        self.statements.get(name).cloned().ok_or_else(missing)
    }
}

impl Connection {
    pub(super) async fn extended_request(&mut self, request: Request) -> Result<()> {
        match request {
            Request::Parse(parse) => self.on_parse(parse).await,
            Request::Bind(bind) => self.on_bind(bind),
            Request::Describe(describe) => self.on_describe(describe).await,
            Request::Execute(execute) => self.on_execute(execute).await,
            Request::Flush(_) => self.wire.flush().await,
            Request::Close(close) => {
                let name = close.name.unwrap_or_default();
                match close.target_type {
                    TARGET_TYPE_BYTE_STATEMENT => drop(self.extended.statements.remove(&name)),
                    _ => drop(self.extended.portals.remove(&name)),
                }
                self.wire.send(Reply::CloseComplete(CloseComplete::new()))
            }
            _ => Err(Code::ProtocolViolation.with("unexpected message")),
        }
    }

    async fn on_parse(&mut self, parse: Parse) -> Result<()> {
        let name = parse.name.unwrap_or_default();
        if !name.is_empty() && self.extended.statements.contains_key(&name) {
            return Err(Code::DuplicateStatement.with(format!("prepared statement \"{name}\" already exists")));
        }
        let mut statements = self.parse(parse.query.clone()).await?;
        if statements.len() > 1 {
            return Err(Code::Syntax.with("cannot insert multiple commands into a prepared statement"));
        }
        self.extended.statements.insert(name, Prepared { sql: parse.query, statement: statements.pop() });
        self.wire.send(Reply::ParseComplete(ParseComplete::new()))
    }

    fn on_bind(&mut self, bind: Bind) -> Result<()> {
        if !bind.parameters.is_empty() {
            return Err(Error::unsupported("a query parameter"));
        }
        let prepared = self.extended.statement(&bind.statement_name.unwrap_or_default())?;
        let bound = Bound { prepared, formats: bind.result_column_format_codes, started: None };
        self.extended.portals.insert(bind.portal_name.unwrap_or_default(), bound);
        self.wire.send(Reply::BindComplete(BindComplete::new()))
    }

    async fn on_describe(&mut self, describe: Describe) -> Result<()> {
        let (name, of_statement) =
            (describe.name.unwrap_or_default(), describe.target_type == TARGET_TYPE_BYTE_STATEMENT);
        let (prepared, formats) = match self.extended.portals.get(&name) {
            _ if of_statement => (self.extended.statement(&name)?, Vec::new()),
            Some(bound) => (bound.prepared.clone(), bound.formats.clone()),
            // A cursor is a portal too.
            None => return self.wire.send(encode::describe(self.cursor(&name)?.columns(), &[])?),
        };
        self.sql = prepared.sql;
        let columns = match &prepared.statement {
            None => None,
            Some(Statement::Postgres(PostgresStatement::Fetch { cursor, .. })) => {
                Some(self.cursor(cursor)?.columns().clone())
            }
            Some(statement) => self.wire.inbound.watch(self.session.describe(statement)).await?,
        };
        if of_statement {
            self.wire.send(Reply::ParameterDescription(ParameterDescription::new(Vec::new())))?;
        }
        self.wire
            .send(columns.map_or(Ok(Reply::NoData(NoData::new())), |columns| encode::describe(&columns, &formats))?)
    }

    async fn on_execute(&mut self, execute: Execute) -> Result<()> {
        let name = execute.name.unwrap_or_default();
        let mut bound = self.extended.portals.remove(&name).ok_or_else(|| no_cursor(&name))?;
        self.sql.clone_from(&bound.prepared.sql);
        let Some(statement) = &bound.prepared.statement else {
            return self.wire.send(Reply::EmptyQueryResponse(EmptyQueryResponse::new()));
        };
        let mut started = match bound.started.take() {
            Some(started) => started,
            None => self.start(statement.clone()).await?,
        };
        let limit = usize::try_from(execute.max_rows).ok().filter(|rows| *rows > 0);
        if !self.proceed(&mut started, &Framing::Rows(bound.formats.clone()), limit).await? {
            self.wire.send(Reply::PortalSuspended(PortalSuspended::new()))?;
        }
        self.extended.portals.insert(name, Bound { started: Some(started), ..bound });
        Ok(())
    }
}
