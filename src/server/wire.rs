//! A client's socket, and what is sent on it.

use std::time::Duration;

use bytes::BytesMut;
use pgwire::error::ErrorInfo;
use pgwire::messages::Message;
use pgwire::messages::response::{ErrorResponse, NoticeResponse};
use tokio::io::{AsyncWriteExt, WriteHalf};

use super::inbound::{Inbound, gone};
use super::tls::Socket;
use crate::error::{Code, Error, Place, Result};

/// How many bytes may wait to be sent.
pub const FLUSH_BYTES: usize = 64 << 10;
/// For how long a client that is turned away may take to read why.
const FAREWELL: Duration = Duration::from_secs(2);

pub struct Wire {
    pub inbound: Inbound,
    writer: WriteHalf<Socket>,
    /// Whole messages.
    pub out: Vec<u8>,
    /// How much of them an interrupted flush has sent.
    sent: usize,
    scratch: BytesMut,
    pub hides_notices: bool,
    pub hides_warnings: bool,
}

impl Wire {
    /// `head` has been read from the socket already.
    pub fn new(socket: Socket, head: &[u8]) -> Self {
        let ((reader, writer), (out, sent, scratch)) = (tokio::io::split(socket), Default::default());
        let inbound = Inbound::new(reader, head);
        Wire { inbound, writer, out, sent, scratch, hides_notices: false, hides_warnings: false }
    }

    pub fn send(&mut self, message: impl Message) -> Result<()> {
        self.scratch.clear();
        let encoded = message.encode(&mut self.scratch);
        encoded.map_err(|error| Code::LimitExceeded.with(format!("cannot send a message: {error}")))?;
        self.out.extend_from_slice(&self.scratch);
        Ok(())
    }

    pub fn send_notices(&mut self, notices: Vec<String>) -> Result<()> {
        if self.hides_notices {
            return Ok(());
        }
        notices.iter().try_for_each(|text| self.send(NoticeResponse::from(report("NOTICE", "00000", text))))
    }

    pub fn send_warning(&mut self, sqlstate: &str, text: &str) -> Result<()> {
        if self.hides_warnings { Ok(()) } else { self.send(NoticeResponse::from(report("WARNING", sqlstate, text))) }
    }

    /// `sql` is the text that the error's place is in.
    pub fn send_error(&mut self, severity: &str, error: &Error, sql: &str) -> Result<()> {
        if error.code == Code::Internal {
            tracing::error!("{error}");
        }
        let mut info = report(severity, error.code.sqlstate(), &error.message);
        info.detail = error.detail.as_deref().map(printable);
        info.hint = error.hint.as_deref().map(printable);
        info.position = error.place.map(|place| position(sql, place).to_string());
        // Drivers know it by the name of PostgreSQL's routine, and then prepare the statement again.
        info.routine = (error.code == Code::StaleStatement).then(|| "RevalidateCachedQuery".to_owned());
        self.send(ErrorResponse::from(info))
    }

    pub async fn flush(&mut self) -> Result<()> {
        flush(&mut self.writer, &mut self.out, &mut self.sent).await
    }

    /// As [`Wire::flush`], during a statement. What an interruption leaves unsent stays queued.
    pub async fn flush_watched(&mut self) -> Result<()> {
        self.inbound.watch(flush(&mut self.writer, &mut self.out, &mut self.sent)).await
    }

    /// Ends the connection in good order, which a client over TLS can tell, and with the `error` that is the cause.
    pub async fn close(mut self, error: Option<&Error>) {
        let farewell = async {
            error.map(|error| self.send_error("FATAL", error, "")).transpose()?;
            self.flush().await?;
            self.writer.shutdown().await.map_err(|_| gone())?;
            // Closing with bytes unread would reset the connection, and the client would lose the error.
            self.inbound.drain().await;
            Ok::<(), Error>(())
        };
        let _ = tokio::time::timeout(FAREWELL, farewell).await;
    }
}

async fn flush(writer: &mut WriteHalf<Socket>, out: &mut Vec<u8>, sent: &mut usize) -> Result<()> {
    while *sent < out.len() {
        *sent += writer.write(&out[*sent..]).await.ok().filter(|written| *written > 0).ok_or_else(gone)?;
    }
    *sent = 0;
    out.clear();
    out.shrink_to(4 * FLUSH_BYTES);
    writer.flush().await.map_err(|_| gone())
}

fn report(severity: &str, sqlstate: &str, message: &str) -> ErrorInfo {
    let mut info = ErrorInfo::new(severity.to_owned(), sqlstate.to_owned(), printable(message));
    info.severity_nonlocalized = Some(severity.to_owned());
    info
}

/// A zero byte would end its field early, and messages may quote data. They may also quote a great deal of it.
fn printable(text: &str) -> String {
    text[..text.floor_char_boundary(4000)].replace('\0', "\\0")
}

/// Counts characters from 1, as Postgres does.
fn position(sql: &str, place: Place) -> u64 {
    let earlier_lines = sql.split_inclusive('\n').take(place.line.saturating_sub(1) as usize);
    earlier_lines.map(|line| line.chars().count() as u64).sum::<u64>() + place.column
}
