//! A Kafka message, to send or as read.

use rdkafka::Message as _;
use rdkafka::message::{BorrowedMessage, Header, Headers, OwnedHeaders};
use rdkafka::producer::BaseRecord;

/// The default is a tombstone with no key, in partition 0.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Message {
    pub key: Option<Vec<u8>>,
    pub value: Option<Vec<u8>>,
    pub partition: i32,
    /// Milliseconds since the Unix epoch. A message sent without one gets the current time.
    pub timestamp: Option<i64>,
    pub headers: Vec<(String, Option<Vec<u8>>)>,
}

impl Message {
    pub(super) fn record<'a>(&'a self, topic: &'a str) -> BaseRecord<'a, [u8], [u8]> {
        let headers = (!self.headers.is_empty()).then(|| {
            let headers = self.headers.iter().map(|(key, value)| Header { key, value: value.as_deref() });
            headers.fold(OwnedHeaders::new(), OwnedHeaders::insert)
        });
        BaseRecord {
            key: self.key.as_deref(),
            payload: self.value.as_deref(),
            partition: Some(self.partition),
            timestamp: self.timestamp,
            headers,
            ..BaseRecord::to(topic)
        }
    }
}

impl From<String> for Message {
    fn from(value: String) -> Self {
        Self { value: Some(value.into_bytes()), ..Self::default() }
    }
}

impl From<&str> for Message {
    fn from(value: &str) -> Self {
        value.to_owned().into()
    }
}

impl From<BorrowedMessage<'_>> for Message {
    fn from(message: BorrowedMessage<'_>) -> Self {
        let headers = message.headers().into_iter().flat_map(Headers::iter);
        Self {
            key: message.key().map(Vec::from),
            value: message.payload().map(Vec::from),
            partition: message.partition(),
            timestamp: message.timestamp().to_millis(),
            headers: headers.map(|header| (header.key.to_owned(), header.value.map(Vec::from))).collect(),
        }
    }
}
