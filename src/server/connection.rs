//! One client's conversation: simple queries, transaction blocks, cursors and `COPY`.

use std::collections::HashMap;
use std::panic::AssertUnwindSafe;

use futures::FutureExt;
use pgwire::messages::copy::{CopyDone, CopyOutResponse};
use pgwire::messages::response::{CommandComplete, EmptyQueryResponse, ReadyForQuery, TransactionStatus};
use pgwire::messages::startup::ParameterStatus;
use pgwire::messages::{PgWireBackendMessage as Reply, PgWireFrontendMessage as Request};

use super::encode::{self, Framing};
use super::extended::Extended;
use super::portal::Portal;
use super::wire::Wire;
use crate::error::{Code, Error, Result};
use crate::runtime::blocking;
use crate::session::{Outcome, Rows, Session};
use crate::sql::{self, PostgresStatement, Select, Statement};

pub struct Connection {
    pub(super) wire: Wire,
    pub(super) session: Session,
    pub(super) extended: Extended,
    /// The SQL text of the request in hand, in which errors have their place.
    pub(super) sql: String,
    transaction: TransactionStatus,
    /// Whether the open transaction block has done something that ROLLBACK cannot undo.
    has_written: bool,
    cursors: HashMap<String, Portal>,
}

/// A statement that has begun.
pub(super) enum Started {
    Done(String),
    Rows(Portal),
    /// The next rows of a cursor.
    Fetch {
        cursor: String,
        rows: Option<usize>,
    },
}

impl Connection {
    pub fn new(wire: Wire, session: Session) -> Self {
        let (extended, sql, cursors) = Default::default();
        Connection { wire, session, extended, sql, transaction: TransactionStatus::Idle, has_written: false, cursors }
    }

    pub async fn run(mut self) {
        let outcome = AssertUnwindSafe(self.converse()).catch_unwind().await;
        if let Err(error) = outcome.unwrap_or_else(|panic| Err(Error::from_panic(&*panic)))
            && self.wire.send_error("FATAL", &error, "").is_ok()
        {
            let _ = self.wire.flush().await;
        }
    }

    async fn converse(&mut self) -> Result<()> {
        // After an error, the rest of a run of extended requests is passed over.
        let mut skipping = false;
        while let Some(request) = self.wire.inbound.next().await? {
            let ends_run = matches!(request, Request::Query(_) | Request::Sync(_));
            let outcome = match request {
                Request::Terminate(_) => break,
                Request::Sync(_) => Ok(()),
                _ if skipping => continue,
                Request::Query(query) => self.simple_query(query.query).await,
                request => self.extended_request(request).await,
            };
            if let Err(error) = outcome {
                self.fail(&error)?;
                skipping = true;
            }
            if ends_run {
                skipping = false;
                self.ready()?;
            }
            if ends_run || skipping {
                self.wire.flush().await?;
            }
        }
        Ok(())
    }

    fn fail(&mut self, error: &Error) -> Result<()> {
        self.close_portals();
        self.session.spoil_set();
        self.transaction = self.transaction.to_error_state();
        self.wire.send_notices(self.session.notices.take())?;
        self.wire.send_error("ERROR", error, &self.sql)
    }

    fn ready(&mut self) -> Result<()> {
        if self.transaction == TransactionStatus::Idle {
            self.close_portals();
        }
        self.wire.send_notices(self.session.notices.take())?;
        self.wire.send(Reply::ReadyForQuery(ReadyForQuery::new(self.transaction)))
    }

    fn close_portals(&mut self) {
        self.cursors.clear();
        self.extended.close_portals();
    }

    pub(super) async fn parse(&mut self, sql: String) -> Result<Vec<Statement>> {
        self.sql.clone_from(&sql);
        let parsed = self.wire.inbound.watch(blocking(move || sql::parse(&sql))).await;
        // The rest of the set is still to come, and must not run as statements of their own.
        if parsed.is_err() && sql::leaves_set_open(&self.sql) {
            self.session.execute(Statement::BeginSet(Vec::new())).await?;
        }
        parsed
    }

    async fn simple_query(&mut self, sql: String) -> Result<()> {
        let statements = self.parse(sql).await?;
        if statements.is_empty() {
            return self.wire.send(Reply::EmptyQueryResponse(EmptyQueryResponse::new()));
        }
        for statement in statements {
            let mut started = self.start(statement).await?;
            let columns = match &started {
                Started::Done(_) => None,
                Started::Rows(portal) => Some(portal.columns()),
                Started::Fetch { cursor, .. } => Some(self.cursor(cursor)?.columns()),
            };
            if let Some(description) = columns.map(|columns| encode::describe(columns, &[])).transpose()? {
                self.wire.send(description)?;
            }
            self.proceed(&mut started, &Framing::Rows(Vec::new()), None).await?;
        }
        Ok(())
    }

    pub(super) fn cursor(&self, name: &str) -> Result<&Portal> {
        self.cursors.get(name).ok_or_else(|| no_cursor(name))
    }

    /// Sends up to `limit` rows and, if that ends the statement, its tag. Returns whether it did.
    pub(super) async fn proceed(
        &mut self,
        started: &mut Started,
        framing: &Framing,
        limit: Option<usize>,
    ) -> Result<bool> {
        let (wire, notices) = (&mut self.wire, &self.session.notices);
        let tag = match started {
            Started::Done(tag) => tag.clone(),
            Started::Rows(portal) => match portal.send(wire, notices, framing, limit).await? {
                sent if Some(sent) == limit => return Ok(false),
                sent => format!("SELECT {sent}"),
            },
            Started::Fetch { cursor, rows } => {
                let portal = self.cursors.get_mut(cursor).ok_or_else(|| no_cursor(cursor))?;
                let sent = portal.send(wire, notices, framing, limit.into_iter().chain(*rows).min()).await?;
                *rows = rows.map(|rows| rows - sent);
                if Some(sent) == limit {
                    return Ok(false);
                }
                format!("FETCH {sent}")
            }
        };
        wire.send_notices(notices.take())?;
        wire.send(Reply::CommandComplete(CommandComplete::new(tag))).map(|()| true)
    }

    pub(super) async fn start(&mut self, statement: Statement) -> Result<Started> {
        use PostgresStatement::{Commit, Rollback};
        let statement = match statement {
            Statement::End if !self.session.is_in_set() => Statement::Postgres(Commit),
            other => other,
        };
        if self.transaction == TransactionStatus::Error
            && !matches!(statement, Statement::End | Statement::Postgres(Commit | Rollback))
        {
            let message = "current transaction is aborted, commands ignored until end of transaction block";
            return Err(Code::FailedTransaction.with(message));
        }
        if let Statement::Postgres(statement) = statement {
            return self.start_own(statement).await;
        }
        let writes = !matches!(
            statement,
            Statement::Select(_) | Statement::Explain(_) | Statement::Describe(_) | Statement::Show(_)
        );
        let zone = self.session.settings.zone;
        let outcome = self.wire.inbound.watch(self.session.execute(statement)).await?;
        self.has_written |= writes && self.transaction == TransactionStatus::Transaction;
        if self.session.settings.zone != zone {
            let zone = self.session.settings.zone.to_string();
            self.wire.send(Reply::ParameterStatus(ParameterStatus::new("TimeZone".to_owned(), zone)))?;
        }
        Ok(match outcome {
            Outcome::Done(tag) => Started::Done(tag),
            Outcome::Rows(rows) => Started::Rows(Portal::new(rows, zone)),
        })
    }

    async fn open(&mut self, select: Select) -> Result<Portal> {
        let rows: Rows = self.wire.inbound.watch(self.session.select(select)).await?;
        Ok(Portal::new(rows, self.session.settings.zone))
    }

    async fn start_own(&mut self, statement: PostgresStatement) -> Result<Started> {
        let tag = match statement {
            PostgresStatement::Begin => {
                self.transaction = TransactionStatus::Transaction;
                "BEGIN"
            }
            PostgresStatement::Commit => self.end_transaction(self.transaction != TransactionStatus::Error),
            PostgresStatement::Rollback => self.end_transaction(false),
            PostgresStatement::Declare { .. } if self.transaction == TransactionStatus::Idle => {
                return Err(Code::NoTransaction.with("DECLARE CURSOR can only be used in transaction blocks"));
            }
            PostgresStatement::Declare { cursor, .. } if self.cursors.contains_key(&cursor) => {
                return Err(Code::DuplicateCursor.with(format!("cursor \"{cursor}\" already exists")));
            }
            PostgresStatement::Declare { cursor, select } => {
                let portal = self.open(select).await?;
                self.cursors.insert(cursor, portal);
                "DECLARE CURSOR"
            }
            PostgresStatement::Fetch { cursor, rows } => return Ok(Started::Fetch { cursor, rows }),
            PostgresStatement::Close(cursor) => {
                match cursor {
                    Some(cursor) => drop(self.cursors.remove(&cursor).ok_or_else(|| no_cursor(&cursor))?),
                    None => self.cursors.clear(),
                }
                "CLOSE CURSOR"
            }
            PostgresStatement::CopyOut { select, csv, header } => return self.copy_out(select, csv, header).await,
        };
        Ok(Started::Done(tag.to_owned()))
    }

    fn end_transaction(&mut self, commits: bool) -> &'static str {
        if std::mem::take(&mut self.has_written) && !commits {
            self.session
                .notices
                .extend(["every statement takes effect at once, so ROLLBACK has undone nothing".to_owned()]);
        }
        self.transaction = TransactionStatus::Idle;
        self.close_portals();
        if commits { "COMMIT" } else { "ROLLBACK" }
    }

    async fn copy_out(&mut self, select: Select, csv: bool, header: bool) -> Result<Started> {
        let mut portal = self.open(select).await?;
        let (framing, width) = (Framing::Copy { csv }, encode::width(portal.columns())?);
        self.wire.send(Reply::CopyOutResponse(CopyOutResponse::new(0, width, vec![0; width as usize])))?;
        if header {
            let names: Vec<_> = portal.columns().iter().map(|(name, _)| name.as_str()).collect();
            let names = Rows::of_text(&names, [names.iter().map(|name| Some((*name).to_owned())).collect()])?;
            Portal::new(names, self.session.settings.zone)
                .send(&mut self.wire, &self.session.notices, &framing, None)
                .await?;
        }
        let sent = portal.send(&mut self.wire, &self.session.notices, &framing, None).await?;
        self.wire.send(Reply::CopyDone(CopyDone::new()))?;
        Ok(Started::Done(format!("COPY {sent}")))
    }
}

pub(super) fn no_cursor(name: &str) -> Error {
    Code::UndefinedCursor.with(format!("cursor \"{name}\" does not exist"))
}
