//! The rows of a `COPY … TO STDOUT`, one at a time.

use std::pin::Pin;

use bytes::BytesMut;
use futures::TryStreamExt;
use tokio_postgres::CopyOutStream;

use super::client::succeed;
use super::row_text;

pub struct Follower {
    stream: Pin<Box<CopyOutStream>>,
    unread: BytesMut,
}

impl Follower {
    pub(super) fn new(stream: CopyOutStream) -> Self {
        Self { stream: Box::pin(stream), unread: BytesMut::new() }
    }

    /// Waits for the next row, and returns it as `+I|1|NULL|text`.
    pub async fn next_row(&mut self) -> String {
        loop {
            if let Some(end) = self.unread.iter().position(|&byte| byte == b'\n') {
                let line = self.unread.split_to(end + 1);
                return row_text(str::from_utf8(&line[..end]).expect("a row in UTF-8").split('\t').map(unescape));
            }
            let data = succeed("the next row", self.stream.try_next()).await;
            self.unread.extend_from_slice(&data.expect("another row before the query ends"));
        }
    }
}

fn unescape(field: &str) -> Option<String> {
    let controls = |part: &str| part.replace(r"\t", "\t").replace(r"\n", "\n").replace(r"\r", "\r");
    (field != r"\N").then(|| field.split(r"\\").map(controls).collect::<Vec<_>>().join(r"\"))
}
