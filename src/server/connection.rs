//! One client's conversation: its requests in turn, and simple queries.

use std::panic::AssertUnwindSafe;
use std::sync::Arc;

use futures::FutureExt;
use pgwire::messages::response::{EmptyQueryResponse, ReadyForQuery, TransactionStatus};
use pgwire::messages::simplequery::Query;
use pgwire::messages::startup::{BackendKeyData, SecretKey};

use super::extended::Prepared;
use super::inbound::{Frame, malformed};
use super::login::Login;
use super::named::Named;
use super::portal::{Portals, State};
use super::settings::Reported;
use super::transaction::Transaction;
use super::wire::{FLUSH_BYTES, Wire};
use super::{Shared, encode};
use crate::catalog::users::Users;
use crate::error::{Code, Error, Result};
use crate::runtime::blocking;
use crate::session::Session;
use crate::settings::RuntimeMode;
use crate::sql::{self, Statement};

/// Text within both is parsed in less time than another thread takes to wake.
const SHORT_BYTES: usize = 1024;
const FEW_BRACKETS: usize = 8;

pub struct Connection {
    pub(super) wire: Wire,
    pub(super) session: Session,
    pub(super) users: Users,
    pub(super) is_read_only: bool,
    /// The server's default, which a read-only user cannot raise.
    pub(super) max_parallelism: usize,
    pub(super) statements: Named<Arc<Prepared>>,
    pub(super) portals: Portals,
    pub(super) transaction: Transaction,
    pub(super) reported: Reported,
    /// The SQL text of the request in hand, in which errors have their place.
    pub(super) sql: Arc<str>,
    /// Whether the request in hand is several statements, which are one transaction block.
    pub(super) is_script: bool,
}

impl Connection {
    /// Gives the wire back, with the error that has ended the conversation, if one has.
    pub(super) async fn run(wire: Wire, login: Login, shared: &Shared) -> (Wire, Result<()>) {
        let (session, limits) = (shared.engine.session(RuntimeMode::Automatic), shared.limits);
        let words = ["prepared statements", "--max-prepared-statements"];
        let mut connection = Connection {
            wire,
            max_parallelism: session.settings.parallelism,
            session,
            users: shared.engine.catalog.users.clone(),
            is_read_only: login.is_read_only,
            statements: Named::new(words, limits.prepared_statements, limits.message_bytes),
            portals: Portals::new(limits.portals, limits.message_bytes),
            transaction: Transaction::default(),
            reported: Reported::default(),
            sql: Arc::default(),
            is_script: false,
        };
        let outcome = tokio::select! {
            biased;
            () = login.revoked.cancelled() => {
                Err(Code::Terminated.with("terminating connection: its user was dropped, or given another role"))
            }
            outcome = AssertUnwindSafe(connection.converse(&login, shared)).catch_unwind() => {
                outcome.unwrap_or_else(|panic| Err(Error::from_panic(&*panic)))
            }
        };
        (connection.wire, outcome)
    }

    async fn converse(&mut self, login: &Login, shared: &Shared) -> Result<()> {
        let registration = shared.cancels.register()?;
        self.wire.inbound.log_in(shared.limits.message_bytes, registration.requests.clone());
        self.start_settings(login, registration.id, shared)?;
        self.wire.send(BackendKeyData::new(registration.id, SecretKey::I32(registration.secret)))?;
        self.ready()?;
        self.wire.flush().await?;
        // After an error, the rest of a run of extended requests is passed over.
        let (mut skipping, mut is_idle) = (false, true);
        while let Some(request) = self.next_request(is_idle).await? {
            let kind = request.kind();
            self.wire.inbound.start_clock(self.session.settings.timeout("statement_timeout"));
            let outcome = match kind {
                b'X' => break,
                b'S' => Ok(()),
                // What a client sends for COPY FROM may still come after that was refused.
                b'd' | b'c' | b'f' => continue,
                b'Q' | b'P' | b'B' | b'D' | b'E' | b'C' | b'H' | b'F' if skipping => continue,
                b'Q' => self.simple_query(request).await,
                b'P' => self.on_parse(request).await,
                b'B' => self.on_bind(request).await,
                b'D' => self.on_describe(request).await,
                b'E' => self.on_execute(request).await,
                b'C' => self.on_close(request),
                b'H' => Ok(()),
                b'F' => Err(Error::unsupported("a fast-path function call")),
                _ => return Err(malformed(format!("its type is {kind}"))),
            };
            if let Err(error) = outcome {
                self.fail(&error)?;
                skipping = true;
            }
            (is_idle, self.is_script) = (matches!(kind, b'Q' | b'S' | b'F'), false);
            if is_idle {
                skipping = false;
                self.ready()?;
            }
            if is_idle || skipping || kind == b'H' || self.wire.out.len() >= FLUSH_BYTES {
                self.wire.flush().await?;
            }
        }
        Ok(())
    }

    async fn next_request(&mut self, is_idle: bool) -> Result<Option<Frame>> {
        let (setting, code) = match self.transaction.status() {
            TransactionStatus::Idle => ("idle_session_timeout", Code::IdleTooLong),
            _ => ("idle_in_transaction_session_timeout", Code::IdleInTransaction),
        };
        match self.session.settings.timeout(setting).filter(|_| is_idle) {
            Some(patience) => tokio::time::timeout(patience, self.wire.inbound.next())
                .await
                .unwrap_or_else(|_| Err(code.with(format!("terminating connection due to {setting}")))),
            None => self.wire.inbound.next().await,
        }
    }

    fn fail(&mut self, error: &Error) -> Result<()> {
        self.session.spoil_set();
        self.fail_transaction()?;
        self.wire.send_notices(self.session.notices.take())?;
        self.wire.send_error("ERROR", error, &self.sql)
    }

    fn ready(&mut self) -> Result<()> {
        self.wire.inbound.stop_clock();
        if self.transaction.status() == TransactionStatus::Idle {
            self.end_transaction(true)?;
        }
        self.wire.send_notices(self.session.notices.take())?;
        self.report_settings()?;
        self.wire.send(ReadyForQuery::new(self.transaction.status()))
    }

    pub(super) async fn parse(&mut self, sql: String) -> Result<Vec<Statement>> {
        self.sql = sql.as_str().into();
        let parsed = match sql.len() <= SHORT_BYTES && sql.matches(['(', '[']).count() <= FEW_BRACKETS {
            true => sql::parse(&sql),
            false => self.wire.inbound.watch(blocking(move || sql::parse(&sql))).await,
        };
        // The rest of the set is still to come, and must not run as statements of their own.
        if parsed.is_err() && !self.is_read_only && sql::leaves_set_open(&self.sql) {
            self.session.execute(Statement::BeginSet(Vec::new())).await?;
        }
        parsed
    }

    async fn simple_query(&mut self, request: Frame) -> Result<()> {
        self.statements.remove("");
        self.portals.remove("");
        let statements = self.parse(request.read::<Query>(1)?.query).await?;
        if statements.is_empty() {
            return self.wire.send(EmptyQueryResponse::new());
        }
        self.is_script = statements.len() > 1;
        for statement in statements {
            self.wire.inbound.start_clock(self.session.settings.timeout("statement_timeout"));
            let mut state = self.start(statement).await?;
            let formats = match &state {
                State::Fetching { cursor, .. } => self.portals.get(cursor)?.formats.clone(),
                _ => Vec::new(),
            };
            if let Some(columns) = self.portals.columns(&state)? {
                self.wire.send(encode::describe(columns, &formats)?)?;
            }
            self.proceed(&mut state, &formats, None).await?;
            if self.wire.out.len() >= FLUSH_BYTES {
                self.wire.flush_watched().await?;
            }
            self.wire.inbound.stop_clock();
        }
        Ok(())
    }
}
