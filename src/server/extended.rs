//! The extended query protocol: statements that are parsed, described, bound and executed in separate requests.

use std::sync::{Arc, OnceLock};

use pgwire::messages::data::{NoData, ParameterDescription};
use pgwire::messages::extendedquery::{
    Bind, BindComplete, Close, CloseComplete, Describe, Execute, Parse, ParseComplete, TARGET_TYPE_BYTE_PORTAL,
    TARGET_TYPE_BYTE_STATEMENT,
};

use super::connection::Connection;
use super::inbound::{Frame, malformed};
use super::portal::State;
use super::{decode, encode, set_config};
use crate::error::{Code, Error, Result};
use crate::plan::Columns;
use crate::sql::{Parameter, PostgresStatement, Statement};

pub struct Prepared {
    sql: Arc<str>,
    /// `None` for an empty query.
    statement: Option<Statement>,
    /// The OIDs of its parameters' types.
    pub types: Vec<u32>,
    /// Those of its columns, as the client first saw them.
    shown: OnceLock<Vec<u32>>,
}

impl Prepared {
    pub fn bound(&self, texts: impl IntoIterator<Item = Option<String>>) -> Option<Statement> {
        let mut statement = self.statement.clone()?;
        statement.bind(self.types.iter().zip(texts).map(|(oid, text)| Parameter { oid: *oid, text }).collect());
        Some(statement)
    }

    /// For planning without running.
    pub fn with_nulls(&self) -> Option<Statement> {
        self.bound(std::iter::repeat(None))
    }

    /// A client that has seen the columns once reads every later result by them.
    fn check_unchanged(&self, columns: &Columns) -> Result<()> {
        let oids = || columns.iter().map(|(_, of)| of.oid());
        match self.shown.get_or_init(|| oids().collect()).iter().copied().eq(oids()) {
            true => Ok(()),
            false => Err(Code::StaleStatement.with("cached plan must not change result type")),
        }
    }
}

impl Connection {
    pub(super) fn prepared(&self, name: &str) -> Result<Arc<Prepared>> {
        self.statements.get(name).cloned().ok_or_else(|| no_statement(name))
    }

    /// Keeps a statement of the text in hand. `is_checked` plans it now, so that its faults show at once.
    pub(super) async fn prepare(
        &mut self,
        name: String,
        statement: Option<Statement>,
        mut types: Vec<u32>,
        is_checked: bool,
    ) -> Result<()> {
        if self.statements.get(&name).is_some() {
            return Err(Code::DuplicateStatement.with(format!("prepared statement \"{name}\" already exists")));
        }
        if let Some(statement) = &statement {
            let plain = set_config::without_calls(statement, &mut types);
            let found = self.session.parameter_types(plain.as_ref().unwrap_or(statement), &types);
            types = self.wire.inbound.watch(found).await?;
        }
        let prepared = Prepared { sql: self.sql.clone(), statement, types, shown: OnceLock::new() };
        if is_checked && let Some(query @ Statement::Select(_)) = prepared.with_nulls() {
            // Any other fault may be one of the NULLs, and not of the values to come.
            let is_sure = |error: &Error| {
                prepared.types.is_empty()
                    || matches!(error.code, Code::UndefinedTable | Code::UndefinedColumn | Code::Cancelled)
            };
            self.describe(query).await.err().filter(is_sure).map_or(Ok(()), Err)?;
        }
        let bytes = self.sql.len() + 4 * prepared.types.len();
        self.statements.insert(name, Arc::new(prepared), bytes)
    }

    pub(super) async fn on_parse(&mut self, request: Frame) -> Result<()> {
        let parse: Parse = request.read(2)?;
        let name = parse.name.unwrap_or_default();
        if name.is_empty() {
            self.statements.remove("");
        }
        let mut statements = self.parse(parse.query).await?;
        if statements.len() > 1 {
            return Err(Code::Syntax.with("cannot insert multiple commands into a prepared statement"));
        }
        let statement = statements.pop().map(|statement| self.admit(statement)).transpose()?;
        // Either of these plans it anyway.
        let is_checked = !matches!(self.wire.inbound.peek(), Some(b'B' | b'D'));
        self.prepare(name, statement, parse.type_oids, is_checked).await?;
        self.wire.send(ParseComplete::new())
    }

    pub(super) async fn on_bind(&mut self, request: Frame) -> Result<()> {
        let (bytes, bind) = (request.body().len(), request.read::<Bind>(2)?);
        let (name, formats) = (bind.portal_name.unwrap_or_default(), bind.result_column_format_codes);
        let prepared = self.prepared(bind.statement_name.as_deref().unwrap_or_default())?;
        self.sql = prepared.sql.clone();
        self.portals.make_way(&name)?;
        let texts = decode::parameters(&bind.parameters, &bind.parameter_format_codes, &prepared.types)?;
        let state = match prepared.bound(texts).map(|statement| self.admit(statement)).transpose()? {
            None => State::Empty,
            // As in PostgreSQL, a query reads the data as of now. Describe and Execute then share its plan.
            Some(Statement::Select(select)) if !self.session.is_in_set() && !set_config::is_called(&select) => {
                let reader = self.open(select).await?;
                prepared.check_unchanged(reader.columns())?;
                encode::check_formats(&formats, reader.columns().len(), "result")?;
                State::Reading(reader)
            }
            Some(statement) => State::Bound(Box::new(statement), prepared.clone()),
        };
        self.portals.insert(name, state, formats, false, &self.sql, bytes)?;
        self.wire.send(BindComplete::new())
    }

    pub(super) async fn on_describe(&mut self, request: Frame) -> Result<()> {
        let describe: Describe = request.read(0)?;
        let name = describe.name.unwrap_or_default();
        let description = match describe.target_type {
            TARGET_TYPE_BYTE_STATEMENT => {
                let prepared = self.prepared(&name)?;
                let columns = self.describe_prepared(&prepared, prepared.with_nulls()).await?;
                self.wire.send(ParameterDescription::new(prepared.types.clone()))?;
                columns.map(|columns| encode::describe(&columns, &[]))
            }
            TARGET_TYPE_BYTE_PORTAL => {
                let portal = self.portals.get(&name)?;
                match &portal.state {
                    State::Bound(statement, prepared) => {
                        let (statement, prepared, formats) =
                            ((**statement).clone(), prepared.clone(), portal.formats.clone());
                        let columns = self.describe_prepared(&prepared, Some(statement)).await?;
                        columns.map(|columns| encode::describe(&columns, &formats))
                    }
                    state => self.portals.columns(state)?.map(|columns| encode::describe(columns, &portal.formats)),
                }
            }
            other => return Err(malformed(format!("Describe has no target {other}"))),
        };
        match description {
            Some(description) => self.wire.send(description?),
            None => self.wire.send(NoData::new()),
        }
    }

    async fn describe_prepared(&mut self, prepared: &Prepared, bound: Option<Statement>) -> Result<Option<Columns>> {
        self.sql = prepared.sql.clone();
        let Some(statement) = bound.map(|statement| self.admit(statement)).transpose()? else { return Ok(None) };
        let is_fixed = has_fixed_result(&statement);
        let columns = self.describe(statement).await?;
        columns.iter().filter(|_| is_fixed).try_for_each(|columns| prepared.check_unchanged(columns))?;
        Ok(columns)
    }

    pub(super) async fn on_execute(&mut self, request: Frame) -> Result<()> {
        let execute: Execute = request.read(1)?;
        let name = execute.name.unwrap_or_default();
        let portal = self.portals.get(&name)?;
        let formats = portal.formats.clone();
        self.sql = portal.sql.clone();
        if !matches!(portal.state, State::Bound(..)) {
            self.check_transaction()?;
        }
        let mut state = match self.portals.take(&name)? {
            State::Bound(statement, prepared) => {
                let is_fixed = has_fixed_result(&statement);
                let state = self.start(*statement).await?;
                if let Some(columns) = self.portals.columns(&state)? {
                    encode::check_formats(&formats, columns.len(), "result")?;
                    is_fixed.then(|| prepared.check_unchanged(columns)).transpose()?;
                }
                state
            }
            state => state,
        };
        self.proceed(&mut state, &formats, usize::try_from(execute.max_rows).ok().filter(|rows| *rows > 0)).await?;
        self.portals.put_back(&name, state);
        self.wire.inbound.stop_clock();
        Ok(())
    }

    pub(super) fn on_close(&mut self, request: Frame) -> Result<()> {
        let close: Close = request.read(0)?;
        let name = close.name.unwrap_or_default();
        match close.target_type {
            TARGET_TYPE_BYTE_STATEMENT => drop(self.statements.remove(&name)),
            TARGET_TYPE_BYTE_PORTAL => drop(self.portals.remove(&name)),
            other => return Err(malformed(format!("Close has no target {other}"))),
        }
        self.wire.send(CloseComplete::new())
    }
}

/// These two give the columns of whatever their name means by then.
fn has_fixed_result(statement: &Statement) -> bool {
    !matches!(statement, Statement::Postgres(PostgresStatement::Fetch(_) | PostgresStatement::Execute { .. }))
}

pub fn no_statement(name: &str) -> Error {
    Code::UndefinedStatement.with(format!("prepared statement \"{name}\" does not exist"))
}
