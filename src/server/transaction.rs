//! Transaction blocks and savepoints. They govern settings and cursors. Everything else takes effect at once.

use pgwire::messages::response::TransactionStatus;

use super::connection::Connection;
use crate::error::{Code, Result};
use crate::settings::{OF_TRANSACTION, READ_ONLY, Settings};
use crate::sql::postgres::{Change, TransactionStatement};

const MAX_SAVEPOINTS: usize = 10_000;

/// Outside a block, one lasts to the end of the simple query, or to the next Sync.
#[derive(Default)]
pub struct Transaction {
    is_block: bool,
    has_failed: bool,
    /// The settings that it started with, once it has changed any.
    pub initial: Option<Settings>,
    /// Those that a commit leaves, once it has changed any locally.
    pub lasting: Option<Settings>,
    /// How many of its statements a rollback cannot undo.
    pub writes: usize,
    first_portal: u64,
    savepoints: Vec<Savepoint>,
}

struct Savepoint {
    name: String,
    settings: Settings,
    lasting: Option<Settings>,
    writes: usize,
    first_portal: u64,
}

impl Transaction {
    pub fn status(&self) -> TransactionStatus {
        match (self.is_block, self.has_failed) {
            (false, _) => TransactionStatus::Idle,
            (true, false) => TransactionStatus::Transaction,
            (true, true) => TransactionStatus::Error,
        }
    }

    /// Forgets the savepoints after the last of that name.
    fn cut_back_to(&mut self, name: &str) -> Result<&Savepoint> {
        let found = self.savepoints.iter().rposition(|savepoint| savepoint.name == name);
        let found =
            found.ok_or_else(|| Code::UndefinedSavepoint.with(format!("savepoint \"{name}\" does not exist")))?;
        self.savepoints.truncate(found + 1);
        Ok(&self.savepoints[found])
    }
}

impl Connection {
    pub(super) fn is_in_block(&self) -> bool {
        self.transaction.is_block || self.is_script
    }

    pub(super) fn check_transaction(&self) -> Result<()> {
        let message = "current transaction is aborted, commands ignored until end of transaction block";
        if self.transaction.has_failed { Err(Code::FailedTransaction.with(message)) } else { Ok(()) }
    }

    pub(super) fn check_writable(&self) -> Result<()> {
        match self.session.settings.get(READ_ONLY)?.as_str() {
            "on" => Err(Code::ReadOnlyTransaction.with("cannot execute this statement in a read-only transaction")),
            _ => Ok(()),
        }
    }

    /// Returns the statement's tag.
    pub(super) fn control_transaction(&mut self, statement: TransactionStatement) -> Result<&'static str> {
        use TransactionStatement::*;
        let outside =
            |what: &str| Err(Code::NoTransaction.with(format!("{what} can only be used in transaction blocks")));
        match statement {
            Begin { tag, modes } => {
                if self.transaction.is_block {
                    self.wire
                        .send_warning(Code::InTransaction.sqlstate(), "there is already a transaction in progress")?;
                }
                self.begin(self.modes()?, &modes).map(|()| tag)
            }
            End { chains: true, .. } if !self.transaction.is_block => outside("AND CHAIN"),
            End { commits, chains } => {
                if !self.transaction.is_block {
                    self.wire.send_warning(Code::NoTransaction.sqlstate(), "there is no transaction in progress")?;
                }
                let (commits, modes) = (commits && !self.transaction.has_failed, self.modes()?);
                self.end_transaction(commits)?;
                chains.then(|| self.begin(modes, &[])).transpose()?;
                Ok(if commits { "COMMIT" } else { "ROLLBACK" })
            }
            _ if !self.transaction.is_block => outside("a savepoint"),
            Savepoint(_) if self.transaction.savepoints.len() >= MAX_SAVEPOINTS => {
                Err(Code::LimitExceeded.with(format!("a transaction can have at most {MAX_SAVEPOINTS} savepoints")))
            }
            Savepoint(name) => {
                let (settings, first_portal) = (self.session.settings.clone(), self.portals.made);
                let (lasting, writes) = (self.transaction.lasting.clone(), self.transaction.writes);
                self.transaction.savepoints.push(self::Savepoint { name, settings, lasting, writes, first_portal });
                Ok("SAVEPOINT")
            }
            Release(name) => {
                self.transaction.cut_back_to(&name)?;
                self.transaction.savepoints.pop();
                Ok("RELEASE")
            }
            RollbackTo(name) => {
                let savepoint = self.transaction.cut_back_to(&name)?;
                let (settings, lasting, writes) =
                    (savepoint.settings.clone(), savepoint.lasting.clone(), savepoint.writes);
                self.portals.close_since(savepoint.first_portal);
                self.adopt(settings);
                (self.transaction.lasting, self.transaction.has_failed) = (lasting, false);
                let writes = std::mem::replace(&mut self.transaction.writes, writes) - writes;
                self.warn_of(writes).map(|()| "ROLLBACK")
            }
        }
    }

    /// The values of [`OF_TRANSACTION`].
    fn modes(&self) -> Result<Vec<String>> {
        OF_TRANSACTION.iter().map(|name| self.session.settings.get(name)).collect()
    }

    /// Its modes are fixed now, so that a change to their defaults holds only for later transactions.
    fn begin(&mut self, modes: Vec<String>, changes: &[Change]) -> Result<()> {
        self.transaction.is_block = true;
        self.edit_settings(true, |settings, _| {
            OF_TRANSACTION.into_iter().zip(&modes).for_each(|(name, mode)| settings.state(name, mode.clone()));
            Ok(None)
        })?;
        changes.iter().try_for_each(|(key, value)| self.change_setting(key, value.as_deref(), true))
    }

    pub(super) fn fail_transaction(&mut self) -> Result<()> {
        self.transaction.has_failed = true;
        if self.transaction.is_block { Ok(()) } else { self.end_transaction(false) }
    }

    pub(super) fn end_transaction(&mut self, commits: bool) -> Result<()> {
        let next = Transaction { first_portal: self.portals.made, ..Transaction::default() };
        let ended = std::mem::replace(&mut self.transaction, next);
        self.portals.close_unheld();
        if let Some(settings) = if commits { ended.lasting } else { ended.initial } {
            self.adopt(settings);
        }
        if !commits {
            self.portals.close_since(ended.first_portal);
            self.warn_of(ended.writes)?;
        }
        Ok(())
    }

    fn warn_of(&mut self, writes: usize) -> Result<()> {
        let text =
            "the rollback has not undone what was created, altered, dropped or inserted: that takes effect at once";
        if writes == 0 { Ok(()) } else { self.wire.send_warning("01000", text) }
    }
}
