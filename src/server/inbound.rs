//! What comes from a client: its messages, and the three things that interrupt a statement.

use std::time::Duration;

use bytes::BytesMut;
use pgwire::messages::{DecodeContext, Message};
use tokio::io::{AsyncReadExt, ReadHalf};
use tokio::sync::watch;
use tokio::time::Instant;

use super::tls::Socket;
use crate::error::{Code, Error, Result};
use crate::options::Size;

/// PostgreSQL's limit on a message from a client that has not logged in.
const MAX_LOGIN_BYTES: usize = 10_000;
/// How much of the client's next requests is read while a statement runs.
const READ_AHEAD: usize = 1 << 20;

pub struct Inbound {
    reader: ReadHalf<Socket>,
    buffer: BytesMut,
    max_bytes: usize,
    cancels: watch::Receiver<()>,
    /// When the statement in hand runs out of time.
    deadline: Option<Instant>,
}

/// One whole message.
pub struct Frame(BytesMut);

impl Frame {
    pub fn kind(&self) -> u8 {
        self.0[0]
    }

    pub fn body(&self) -> &[u8] {
        &self.0[5..]
    }

    /// The message starts with so many `strings`. They are checked here, since pgwire would mend them in silence.
    pub fn read<M: Message>(mut self, strings: usize) -> Result<M> {
        let mut rest = self.body();
        for _ in 0..strings {
            let end = memchr::memchr(0, rest).ok_or_else(|| malformed("a string has no end"))?;
            text(&rest[..end])?;
            rest = &rest[end + 1..];
        }
        M::decode(&mut self.0, &DecodeContext::default())
            .map_err(malformed)?
            .ok_or_else(|| malformed("it is cut short"))
    }
}

pub fn malformed(why: impl std::fmt::Display) -> Error {
    Code::ProtocolViolation.with(format!("invalid message: {why}"))
}

/// PostgreSQL's text is UTF-8 with no zero byte.
pub fn text(bytes: &[u8]) -> Result<&str> {
    let text = simdutf8::basic::from_utf8(bytes).ok().filter(|text| !text.contains('\0'));
    text.ok_or_else(|| Code::InvalidEncoding.with("invalid byte sequence for encoding \"UTF8\""))
}

pub fn gone() -> Error {
    Code::Cancelled.with("the client has gone")
}

impl Inbound {
    /// `head` has been read from the socket already.
    pub fn new(reader: ReadHalf<Socket>, head: &[u8]) -> Self {
        let cancels = watch::channel(()).1;
        Inbound { reader, buffer: head.into(), max_bytes: MAX_LOGIN_BYTES, cancels, deadline: None }
    }

    pub fn log_in(&mut self, max_bytes: usize, cancels: watch::Receiver<()>) {
        (self.max_bytes, self.cancels) = (max_bytes, cancels);
    }

    /// The first message, which has no byte for its kind. `None` when the client has gone.
    pub async fn first(&mut self) -> Result<Option<BytesMut>> {
        self.message(0).await
    }

    pub async fn next(&mut self) -> Result<Option<Frame>> {
        Ok(self.message(1).await?.map(Frame))
    }

    /// The kind of the next message, if that has come.
    pub fn peek(&self) -> Option<u8> {
        self.buffer.first().copied()
    }

    async fn message(&mut self, start: usize) -> Result<Option<BytesMut>> {
        loop {
            if let Some(length) = self.buffer.get(start..).and_then(<[u8]>::first_chunk) {
                let length = u32::from_be_bytes(*length) as usize;
                if length < 4 {
                    return Err(malformed(format!("its length is {length}")));
                } else if length > self.max_bytes {
                    let message = format!("a message of {length} bytes is over the limit of {}", Size(self.max_bytes));
                    return Err(match self.max_bytes {
                        MAX_LOGIN_BYTES => malformed(message).hint("this port speaks PostgreSQL's protocol"),
                        _ => Code::LimitExceeded.with(message).hint("the server's --max-message-size sets the limit"),
                    });
                } else if self.buffer.len() >= start + length {
                    let message = self.buffer.split_to(start + length);
                    if length > READ_AHEAD {
                        // Lets go of the memory that it took.
                        self.buffer = self.buffer[..].into();
                    }
                    return Ok(Some(message));
                }
            }
            if !fill(&mut self.reader, &mut self.buffer).await {
                return Ok(None);
            }
            // The connection has been idle, so neither is meant for what comes now.
            self.cancels.mark_unchanged();
            self.deadline = None;
        }
    }

    /// Does nothing if it is running.
    pub fn start_clock(&mut self, timeout: Option<Duration>) {
        self.deadline = self.deadline.or_else(|| Some(Instant::now() + timeout?));
    }

    pub fn stop_clock(&mut self) {
        self.deadline = None;
    }

    /// Runs `work` unless the client cancels it, its time runs out, or the client goes away, which a quiet stream
    /// would never notice by writing.
    pub async fn watch<T>(&mut self, work: impl Future<Output = Result<T>>) -> Result<T> {
        let Inbound { reader, buffer, cancels, deadline, .. } = self;
        let closed = async {
            while buffer.len() < READ_AHEAD {
                if !fill(reader, buffer).await {
                    return;
                }
            }
            std::future::pending().await
        };
        let expired = async {
            match *deadline {
                Some(deadline) if deadline <= Instant::now() => {}
                Some(deadline) => tokio::time::sleep_until(deadline).await,
                None => std::future::pending().await,
            }
        };
        tokio::select! {
            biased;
            Ok(()) = cancels.changed() => Err(Code::Cancelled.with("canceling statement due to user request")),
            () = expired => Err(Code::Cancelled.with("canceling statement due to statement timeout")),
            outcome = work => outcome,
            () = closed => Err(gone()),
        }
    }

    /// Reads until the client has gone, and keeps nothing.
    pub async fn drain(&mut self) {
        self.buffer.clear();
        while fill(&mut self.reader, &mut self.buffer).await {
            self.buffer.clear();
        }
    }
}

async fn fill(reader: &mut ReadHalf<Socket>, buffer: &mut BytesMut) -> bool {
    buffer.reserve(8 << 10);
    matches!(reader.read_buf(buffer).await, Ok(1..))
}
