//! Portals: statements that are ready to run, or partly read. A cursor is a portal that SQL has made.

use std::sync::Arc;

use pgwire::messages::extendedquery::PortalSuspended;
use pgwire::messages::response::{CommandComplete, EmptyQueryResponse};

use super::connection::Connection;
use super::encode::Framing;
use super::extended::Prepared;
use super::named::Named;
use super::reader::Reader;
use crate::error::{Code, Error, Result};
use crate::plan::Columns;
use crate::sql::Statement;
use crate::sql::postgres::{Direction, Fetch};

pub struct Portal {
    pub state: State,
    /// Of the result's columns, as the protocol codes them.
    pub formats: Vec<i16>,
    pub sql: Arc<str>,
    /// Whether it outlives a transaction that commits.
    is_held: bool,
    /// They count up, so a rollback can tell those that it closes.
    number: u64,
}

pub enum State {
    /// Of text that has no statement.
    Empty,
    Bound(Box<Statement>, Arc<Prepared>),
    Reading(Reader),
    /// It gives up to so many more `rows` of a cursor.
    Fetching {
        cursor: String,
        rows: usize,
    },
    /// It has run, and its tag is still to be sent.
    Done(String),
    /// It has failed, or has nothing more to do.
    Spent,
}

pub struct Portals {
    by_name: Named<Portal>,
    /// The number of the next one.
    pub made: u64,
}

impl Portals {
    pub fn new(max_count: usize, max_bytes: usize) -> Self {
        Portals { by_name: Named::new(["portals and cursors", "--max-portals"], max_count, max_bytes), made: 0 }
    }

    pub fn get(&self, name: &str) -> Result<&Portal> {
        self.by_name.get(name).ok_or_else(|| no_cursor(name))
    }

    /// Only the one without a name gives way to another.
    pub fn make_way(&mut self, name: &str) -> Result<()> {
        if !name.is_empty() && self.by_name.get(name).is_some() {
            return Err(Code::DuplicateCursor.with(format!("cursor \"{name}\" already exists")));
        }
        self.remove(name);
        Ok(())
    }

    /// `bytes` is the size of its parameters.
    pub fn insert(
        &mut self,
        name: String,
        state: State,
        formats: Vec<i16>,
        is_held: bool,
        sql: &Arc<str>,
        bytes: usize,
    ) -> Result<()> {
        let portal = Portal { state, formats, sql: sql.clone(), is_held, number: self.made };
        self.made += 1;
        self.by_name.insert(name, portal, sql.len() + bytes)
    }

    pub fn remove(&mut self, name: &str) -> Option<Portal> {
        self.by_name.remove(name)
    }

    /// Closes those that were made since [`Self::made`] was `number`.
    pub fn close_since(&mut self, number: u64) {
        self.by_name.retain(|portal| portal.number < number);
    }

    pub fn close_unheld(&mut self) {
        self.by_name.retain(|portal| portal.is_held);
    }

    /// The portal is spent unless its state is put back, so one that fails cannot go on as if it had not.
    pub fn take(&mut self, name: &str) -> Result<State> {
        let portal = self.by_name.get_mut(name).ok_or_else(|| no_cursor(name))?;
        match std::mem::replace(&mut portal.state, State::Spent) {
            State::Spent => Err(cannot_run(name)),
            state => Ok(state),
        }
    }

    /// Its own statement may have closed it.
    pub fn put_back(&mut self, name: &str, state: State) {
        if let Some(portal) = self.by_name.get_mut(name).filter(|portal| matches!(portal.state, State::Spent)) {
            portal.state = state;
        }
    }

    pub fn reader(&self, cursor: &str) -> Result<&Reader> {
        match &self.get(cursor)?.state {
            State::Reading(reader) => Ok(reader),
            _ => Err(cannot_run(cursor)),
        }
    }

    /// Of a statement that has started, if it gives rows.
    pub fn columns<'a>(&'a self, state: &'a State) -> Result<Option<&'a Columns>> {
        Ok(match state {
            State::Reading(reader) => Some(reader.columns()),
            State::Fetching { cursor, .. } => Some(self.reader(cursor)?.columns()),
            _ => None,
        })
    }
}

pub fn no_cursor(name: &str) -> Error {
    Code::UndefinedCursor.with(format!("cursor \"{name}\" does not exist"))
}

fn cannot_run(name: &str) -> Error {
    Code::WrongState.with(format!("portal \"{name}\" cannot be run"))
}

impl Connection {
    /// Sends up to `limit` rows of a statement that has started, and then its tag, or that there may be more.
    pub(super) async fn proceed(&mut self, state: &mut State, formats: &[i16], limit: Option<usize>) -> Result<()> {
        let (framing, limit) = (Framing::Rows(formats), limit.unwrap_or(usize::MAX));
        let (sent, tag) = match state {
            State::Reading(reader) => {
                let sent = reader.send(&mut self.wire, &self.session.notices, &framing, limit).await?;
                (sent, reader.tag.map_or_else(|| format!("SELECT {sent}"), String::from))
            }
            State::Fetching { cursor, rows } => {
                let sent = self.read_cursor(cursor, &framing, limit.min(*rows)).await?;
                *rows -= sent;
                (sent, format!("FETCH {sent}"))
            }
            State::Done(tag) => {
                let tag = std::mem::take(tag);
                *state = State::Spent;
                (0, tag)
            }
            State::Empty => return self.wire.send(EmptyQueryResponse::new()),
            State::Bound(..) | State::Spent => return Err(Code::Internal.with("a portal has not started")),
        };
        self.wire.send_notices(self.session.notices.take())?;
        if sent == limit { self.wire.send(PortalSuspended::new()) } else { self.wire.send(CommandComplete::new(tag)) }
    }

    async fn read_cursor(&mut self, cursor: &str, framing: &Framing<'_>, rows: usize) -> Result<usize> {
        let State::Reading(mut reader) = self.portals.take(cursor)? else { return Err(cannot_run(cursor)) };
        let sent = reader.send(&mut self.wire, &self.session.notices, framing, rows).await?;
        self.portals.put_back(cursor, State::Reading(reader));
        Ok(sent)
    }

    pub(super) async fn fetch(&mut self, Fetch { cursor, direction, is_move }: Fetch) -> Result<State> {
        let reader = self.portals.reader(&cursor)?;
        let (position, is_on_row) = (reader.position as i64, reader.position > 0 && !reader.has_ended);
        let (skipped, rows) = match direction {
            Direction::Forward(0) | Direction::Relative(0) if is_move => {
                return Ok(State::Done(format!("MOVE {}", u8::from(is_on_row))));
            }
            Direction::Forward(0) | Direction::Relative(0) if !is_on_row => (0, 0),
            Direction::Absolute(0) if position == 0 => (0, 0),
            Direction::Forward(rows @ 1..) => (0, rows),
            Direction::Relative(ahead @ 1..) => (ahead - 1, 1),
            Direction::Absolute(row) if row > position => (row - position - 1, 1),
            _ => return Err(Code::WrongState.with("cursor can only scan forward")),
        };
        self.read_cursor(&cursor, &Framing::Skipped, skipped as usize).await?;
        Ok(match is_move {
            true => State::Done(format!("MOVE {}", self.read_cursor(&cursor, &Framing::Skipped, rows as usize).await?)),
            false => State::Fetching { cursor, rows: rows as usize },
        })
    }
}
