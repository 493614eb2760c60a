//! Starts and describes statements. Those that concern the connection are run here, and the rest by the session.

use bytes::Bytes;
use futures::TryStreamExt;
use pgwire::messages::copy::{CopyData, CopyDone, CopyOutResponse};
use rillway_udfs::postgres::output::{text, validity};

use super::connection::Connection;
use super::encode::{self, BINARY, Framing, Lines};
use super::extended::no_statement;
use super::portal::{State, no_cursor};
use super::reader::Reader;
use super::{access, set_config};
use crate::error::{Code, Result};
use crate::plan::Columns;
use crate::session::Outcome;
use crate::settings::RuntimeMode;
use crate::sql::postgres::{CopyFormat, CopyOptions, Fetch, TransactionStatement, UserChange, UserStatement};
use crate::sql::{PostgresStatement as Own, Select, Statement};

impl Connection {
    /// Refuses what the user, or a transaction that has failed, may not run. Nothing is planned before this.
    pub(super) fn admit(&self, statement: Statement) -> Result<Statement> {
        use TransactionStatement::{End, RollbackTo};
        let statement = match statement {
            Statement::End if !self.session.is_in_set() => {
                Statement::Postgres(Own::Transaction(End { commits: true, chains: false }))
            }
            other => other,
        };
        if !matches!(statement, Statement::End | Statement::Postgres(Own::Transaction(End { .. } | RollbackTo(_)))) {
            self.check_transaction()?;
        }
        self.is_read_only.then(|| access::check_statement(&statement)).transpose()?;
        Ok(statement)
    }

    pub(super) async fn start(&mut self, statement: Statement) -> Result<State> {
        let statement = match self.admit(statement)? {
            Statement::Postgres(Own::Execute { name, arguments }) => {
                // Places are in the text of its PREPARE.
                let statement = self.resolve(&name, arguments).await?;
                return self.run_statement(statement).await.map_err(|error| error.without_place());
            }
            other => other,
        };
        let writes = access::writes(&statement);
        writes.then(|| self.check_writable()).transpose()?;
        let state = self.run_statement(statement).await?;
        self.transaction.writes += usize::from(writes && !self.session.is_in_set());
        Ok(state)
    }

    async fn run_statement(&mut self, statement: Statement) -> Result<State> {
        let tag = match statement {
            Statement::Postgres(own) => return self.run_own(own).await,
            other if self.session.is_in_set() => return self.run_in_session(other).await,
            Statement::Select(select) if set_config::is_called(&select) => {
                return self.set_config(select).await.map(State::Reading);
            }
            Statement::Select(select) => return self.open(select).await.map(State::Reading),
            Statement::Set { key, value } => self.change_setting(&key, Some(&value), false).map(|()| "SET")?,
            Statement::Reset(Some(key)) => self.change_setting(&key, None, false).map(|()| "RESET")?,
            Statement::Reset(None) => self.reset_settings().map(|()| "RESET")?,
            other => return self.run_in_session(other).await,
        };
        Ok(State::Done(tag.to_owned()))
    }

    async fn run_in_session(&mut self, statement: Statement) -> Result<State> {
        let tag = match statement {
            Statement::Show(_) => Some("SHOW"),
            Statement::Explain(_) => Some("EXPLAIN"),
            _ => None,
        };
        Ok(match self.wire.inbound.watch(self.session.execute(statement)).await? {
            Outcome::Done(tag) => State::Done(tag),
            Outcome::Rows(rows) => {
                let mut reader = Reader::new(rows, self.session.settings.zone);
                reader.tag = tag;
                State::Reading(reader)
            }
        })
    }

    pub(super) async fn open(&mut self, select: Select) -> Result<Reader> {
        let follows = select.emit_changes || self.session.settings.mode == RuntimeMode::Streaming;
        let rows = self.wire.inbound.watch(self.session.select(select)).await?;
        let mut reader = Reader::new(rows, self.session.settings.zone);
        reader.follows = follows;
        Ok(reader)
    }

    /// The columns that a statement would give, if it gives rows.
    pub(super) async fn describe(&mut self, statement: Statement) -> Result<Option<Columns>> {
        let statement = match statement {
            Statement::Postgres(Own::Fetch(Fetch { cursor, is_move: false, .. })) => {
                return Ok(self.portals.reader(&cursor).ok().map(|reader| reader.columns().clone()));
            }
            Statement::Postgres(Own::Execute { name, .. }) => self.prepared(&name)?.with_nulls(),
            other => Some(other),
        };
        let Some(statement) = statement else { return Ok(None) };
        let statement = set_config::without_calls(&statement, &mut Vec::new()).unwrap_or(statement);
        self.wire.inbound.watch(self.session.describe(&statement)).await
    }

    async fn run_own(&mut self, statement: Own) -> Result<State> {
        let tag = match statement {
            Own::Transaction(statement) => self.control_transaction(statement)?,
            Own::Set { changes, is_local } => {
                if is_local && !self.is_in_block() {
                    let text = "SET LOCAL and SET TRANSACTION can only be used in transaction blocks";
                    self.wire.send_warning(Code::NoTransaction.sqlstate(), text)?;
                }
                changes.iter().try_for_each(|(key, value)| self.change_setting(key, value.as_deref(), is_local))?;
                "SET"
            }
            Own::Declare { is_held: false, .. } if !self.is_in_block() => {
                return Err(Code::NoTransaction.with("DECLARE CURSOR can only be used in transaction blocks"));
            }
            Own::Declare { cursor, select, is_binary, is_held } => {
                self.portals.make_way(&cursor)?;
                let bytes = select.parameters.iter().flat_map(|one| &one.text).map(String::len).sum();
                let state = State::Reading(self.open(select).await?);
                self.portals.insert(cursor, state, vec![is_binary.into()], is_held, &self.sql, bytes)?;
                "DECLARE CURSOR"
            }
            Own::Fetch(fetch) => return self.fetch(fetch).await,
            Own::Close(Some(name)) => self.portals.remove(&name).map(|_| "CLOSE CURSOR").ok_or(no_cursor(&name))?,
            Own::Close(None) => {
                self.portals.close_since(0);
                "CLOSE CURSOR ALL"
            }
            Own::CopyOut { select, options } => return self.copy_out(select, &options).await,
            Own::Prepare { name, types, select } => {
                self.prepare(name, Some(Statement::Select(select)), types, true).await.map(|()| "PREPARE")?
            }
            Own::Execute { .. } => return Err(Code::Syntax.with("EXECUTE cannot run another EXECUTE")),
            Own::Deallocate(Some(name)) => {
                self.statements.remove(&name).map(|_| "DEALLOCATE").ok_or(no_statement(&name))?
            }
            Own::Deallocate(None) => {
                self.statements.retain(|_| false);
                "DEALLOCATE ALL"
            }
            Own::DiscardAll if self.is_in_block() => {
                return Err(Code::InTransaction.with("DISCARD ALL cannot run inside a transaction block"));
            }
            Own::DiscardAll => {
                self.portals.close_since(0);
                self.statements.retain(|_| false);
                self.session.drop_temporary_objects();
                self.reset_settings().map(|()| "DISCARD ALL")?
            }
            Own::DiscardTemporary => {
                self.session.drop_temporary_objects();
                "DISCARD TEMP"
            }
            Own::Nothing(tag) => tag,
            Own::User(statement) => self.change_user(statement).await?,
        };
        Ok(State::Done(tag.to_owned()))
    }

    /// The statement that an `EXECUTE` stands for.
    async fn resolve(&mut self, name: &str, arguments: Option<Select>) -> Result<Statement> {
        let (prepared, mut texts) = (self.prepared(name)?, Vec::new());
        if let Some(arguments) = arguments {
            let mut rows = self.wire.inbound.watch(self.session.select(arguments)).await?;
            while let Some(batch) = self.wire.inbound.watch(rows.batches.try_next()).await? {
                for (array, (_, of)) in batch.columns().iter().zip(&rows.columns).filter(|_| batch.num_rows() > 0) {
                    let mut value = Vec::new();
                    let written =
                        validity(array)(0).then(|| text(array, of, self.session.settings.zone)(0, &mut value));
                    texts.push(written.map(|()| String::from_utf8_lossy(&value).into_owned()));
                }
            }
            // In streaming mode the first column is the kind of change.
            texts.drain(..usize::from(self.session.settings.mode == RuntimeMode::Streaming).min(texts.len()));
        }
        if texts.len() != prepared.types.len() {
            let error = Code::Syntax.with(format!("wrong number of parameters for prepared statement \"{name}\""));
            return Err(error.detail(format!("expected {} parameters but got {}", prepared.types.len(), texts.len())));
        }
        match prepared.bound(texts) {
            Some(query @ Statement::Select(_)) => Ok(query),
            _ => Err(Code::Unsupported.with("EXECUTE can run only a query")),
        }
    }

    async fn change_user(&mut self, statement: UserStatement) -> Result<&'static str> {
        let (tag, loses_role) = match statement.change {
            UserChange::Create { .. } => ("CREATE ROLE", false),
            UserChange::Alter { is_read_only, .. } => ("ALTER ROLE", is_read_only == Some(true)),
            UserChange::Drop { .. } => ("DROP ROLE", true),
        };
        if loses_role && statement.name == self.session.settings.user {
            return Err(Code::InUse.with("the current user cannot be dropped or made read-only"));
        }
        let notice = self.users.apply(statement).await?;
        self.session.notices.extend(notice);
        Ok(tag)
    }

    async fn copy_out(&mut self, select: Select, options: &CopyOptions) -> Result<State> {
        let mut reader = self.open(select).await?;
        let (wire, notices) = (&mut self.wire, &self.session.notices);
        let (lines, width) = (Lines::new(options, reader.columns())?, encode::width(reader.columns())?);
        let format = if options.format == CopyFormat::Binary { BINARY } else { 0 };
        wire.send(CopyOutResponse::new(format as i8, width, vec![format; width as usize]))?;
        if format == BINARY {
            // Clients take the file's header and its first row to be one message.
            let is_empty = reader.send(wire, notices, &Framing::Binary(encode::BINARY_HEADER), 1).await? == 0;
            reader.send(wire, notices, &Framing::Binary(&[]), usize::MAX).await?;
            let header = if is_empty { encode::BINARY_HEADER } else { &[] };
            wire.send(CopyData::new([header, encode::BINARY_TRAILER].concat().into()))?;
        } else {
            if options.header {
                wire.send(CopyData::new(Bytes::from(lines.header(reader.columns()))))?;
            }
            reader.send(wire, notices, &Framing::Lines(&lines), usize::MAX).await?;
        }
        wire.send(CopyDone::new())?;
        Ok(State::Done(format!("COPY {}", reader.position)))
    }
}
