//! A logged-in client's socket: messages in, bytes out, and the two things that interrupt a statement.

use bytes::BytesMut;
use pgwire::api::ClientInfo;
use pgwire::error::ErrorInfo;
use pgwire::messages::{PgWireBackendMessage, PgWireFrontendMessage};
use pgwire::tokio::server::{MaybeTls, PgWireMessageServerCodec};
use tokio::io::{AsyncReadExt, AsyncWriteExt, ReadHalf, WriteHalf};
use tokio_util::codec::Decoder;
use tokio_util::sync::CancellationToken;

use super::cancel::{Cancels, Registration};
use super::login::Client;
use crate::error::{Code, Error, Place, Result};

const MAX_MESSAGE_BYTES: usize = 32 << 20;
/// How much of the client's next requests is read while a statement runs.
const READ_AHEAD: usize = 1 << 20;

pub struct Wire {
    pub inbound: Inbound,
    writer: WriteHalf<MaybeTls>,
    /// Whole messages, but for a first one that is partly sent.
    pub out: BytesMut,
}

pub struct Inbound {
    reader: ReadHalf<MaybeTls>,
    buffer: BytesMut,
    codec: PgWireMessageServerCodec<()>,
    registration: Registration,
    cancelled: CancellationToken,
}

fn gone() -> Error {
    Code::Cancelled.with("the client has gone")
}

impl Inbound {
    /// `None` when the client has gone.
    pub async fn next(&mut self) -> Result<Option<PgWireFrontendMessage>> {
        loop {
            let decoded = self.codec.decode(&mut self.buffer);
            if let Some(message) = decoded.map_err(|error| Code::ProtocolViolation.with(error.to_string()))? {
                self.cancelled = self.registration.renew();
                return Ok(Some(message));
            }
            if self.buffer.len() > MAX_MESSAGE_BYTES {
                return Err(
                    Code::LimitExceeded.with(format!("a message is over the limit of {} MiB", MAX_MESSAGE_BYTES >> 20))
                );
            }
            if !self.fill().await {
                return Ok(None);
            }
        }
    }

    async fn fill(&mut self) -> bool {
        self.buffer.reserve(8 << 10);
        matches!(self.reader.read_buf(&mut self.buffer).await, Ok(1..))
    }

    /// Runs `work` unless the client cancels it or goes away, which a quiet stream would never notice by writing.
    pub async fn watch<T>(&mut self, work: impl Future<Output = Result<T>>) -> Result<T> {
        let cancelled = self.cancelled.clone();
        let closed = async {
            while self.buffer.len() < READ_AHEAD {
                if !self.fill().await {
                    return;
                }
            }
            std::future::pending().await
        };
        tokio::select! {
            biased;
            () = cancelled.cancelled() => Err(Code::Cancelled.with("canceling statement due to user request")),
            outcome = work => outcome,
            () = closed => Err(gone()),
        }
    }
}

impl Wire {
    pub fn new(client: Client, cancels: &Cancels) -> Self {
        let registration = cancels.register(client.pid_and_secret_key());
        let parts = client.into_parts();
        let (reader, writer) = tokio::io::split(parts.io);
        let inbound = Inbound {
            reader,
            buffer: parts.read_buf,
            codec: parts.codec,
            cancelled: registration.renew(),
            registration,
        };
        Wire { inbound, writer, out: parts.write_buf }
    }

    pub fn send(&mut self, message: PgWireBackendMessage) -> Result<()> {
        message
            .encode(&mut self.out)
            .map_err(|error| Code::LimitExceeded.with(format!("cannot send a message: {error}")))
    }

    pub fn send_notices(&mut self, notices: Vec<String>) -> Result<()> {
        let notice = |text: String| ErrorInfo::new("NOTICE".to_owned(), "00000".to_owned(), printable(&text));
        notices.into_iter().try_for_each(|text| self.send(PgWireBackendMessage::NoticeResponse(notice(text).into())))
    }

    /// `sql` is the text that the error's place is in.
    pub fn send_error(&mut self, severity: &str, error: &Error, sql: &str) -> Result<()> {
        if error.code == Code::Internal {
            tracing::error!("{error}");
        }
        let mut info = ErrorInfo::new(severity.to_owned(), error.code.sqlstate().to_owned(), printable(&error.message));
        info.detail = error.detail.as_deref().map(printable);
        info.hint = error.hint.as_deref().map(printable);
        info.position = error.place.map(|place| position(sql, place).to_string());
        self.send(PgWireBackendMessage::ErrorResponse(info.into()))
    }

    pub async fn flush(&mut self) -> Result<()> {
        flush(&mut self.writer, &mut self.out).await
    }

    /// As [`Wire::flush`], during a statement. What an interruption leaves unsent stays queued.
    pub async fn flush_watched(&mut self) -> Result<()> {
        self.inbound.watch(flush(&mut self.writer, &mut self.out)).await
    }
}

async fn flush(writer: &mut WriteHalf<MaybeTls>, out: &mut BytesMut) -> Result<()> {
    writer.write_all_buf(out).await.map_err(|_| gone())?;
    writer.flush().await.map_err(|_| gone())
}

/// A zero byte would end its field early, and messages may quote data. They may also quote a great deal of it.
fn printable(text: &str) -> String {
    text[..text.floor_char_boundary(4000)].replace('\0', "\\0")
}

/// Counts characters from 1, as Postgres does.
fn position(sql: &str, place: Place) -> u64 {
    let earlier_lines = sql.split_inclusive('\n').take(place.line as usize - 1);
    earlier_lines.map(|line| line.chars().count() as u64).sum::<u64>() + place.column
}
