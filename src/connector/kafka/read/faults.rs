//! What becomes of a bad message: it fails the query, is let pass, or goes to the dead-letter topic.

use std::sync::Arc;

use arrow::array::{BinaryBuilder, LargeBinaryBuilder, StringBuilder};
use arrow::buffer::OffsetBuffer;

use crate::change::Changes;
use crate::connector::kafka::KafkaTable;
use crate::connector::kafka::metadata::Metadata;
use crate::connector::kafka::native::Message;
use crate::connector::kafka::write::{HEADER_OVERHEAD, Messages};
use crate::connector::{Reading, Split};
use crate::error::{Error, Result};
use crate::format::Tolerated;

const REASON_BYTES: usize = 1024;

/// What is kept of a message that may prove to be bad.
#[derive(Default)]
pub struct Suspect {
    pub offset: i64,
    key: Option<Vec<u8>>,
    value: Option<Vec<u8>>,
    timestamp: Option<i64>,
    headers: Vec<(String, Option<Vec<u8>>)>,
}

impl Suspect {
    pub fn whole(message: &Message) -> Self {
        let header =
            |(name, value): (&[u8], Option<&[u8]>)| (String::from_utf8_lossy(name).into(), value.map(Vec::from));
        Suspect {
            offset: message.offset(),
            key: message.key().map(Vec::from),
            value: message.value().map(Vec::from),
            timestamp: message.timestamp().to_millis(),
            headers: message.headers().map(header).collect(),
        }
    }

    fn bytes(&self) -> usize {
        let length = |bytes: &Option<Vec<u8>>| bytes.as_ref().map_or(0, Vec::len);
        let headers = self.headers.iter().map(|(name, value)| name.len() + length(value) + HEADER_OVERHEAD);
        length(&self.key) + length(&self.value) + headers.sum::<usize>()
    }

    /// A message that only just fitted its own topic must not stop the job. Its value goes first, and then the rest.
    fn cut_to(&mut self, room: usize, own_headers: usize) {
        if self.bytes() > room {
            self.headers.push(("rillway.truncated".to_owned(), Some(b"true".to_vec())));
            let excess = self.bytes() - room;
            self.value.iter_mut().for_each(|value| value.truncate(value.len().saturating_sub(excess)));
        }
        if self.bytes() > room {
            self.key = None;
            self.headers.drain(..own_headers);
        }
    }

    pub fn at(offset: i64) -> Self {
        Suspect { offset, ..Suspect::default() }
    }
}

pub struct Faults {
    /// If the table has a topic for them.
    letters: Option<Vec<Suspect>>,
    /// For one letter, in bytes.
    room: usize,
}

impl Faults {
    pub fn new(table: &KafkaTable) -> Self {
        Faults { letters: table.dead_letter_topic.as_ref().map(|_| Vec::new()), room: table.properties.message_room() }
    }

    pub fn keeps_letters(&self) -> bool {
        self.letters.is_some()
    }

    /// Returns the error unless the query may go on without the message.
    #[cold]
    pub fn reject(&mut self, split: &Split, message: Suspect, error: Error, out: &mut Reading) -> Result<()> {
        if !self.keeps_letters() || !error.is_bad_message() {
            out.rejections.note(split, message.offset, message.value.as_deref(), "failed", &error);
            return Err(split.locate(error, message.offset));
        }
        out.counts.skipped_messages += 1;
        self.skip(split, message, &error, out);
        Ok(())
    }

    /// The decoder has counted it.
    #[cold]
    pub fn tolerate(&mut self, split: &Split, message: &Message, fault: Tolerated, out: &mut Reading) {
        match fault {
            Tolerated::Skipped(error) => self.skip(split, Suspect::whole(message), &error, out),
            Tolerated::Nulled(error) => out.rejections.note(split, message.offset(), message.value(), "nulled", &error),
        }
    }

    fn skip(&mut self, split: &Split, mut message: Suspect, error: &Error, out: &mut Reading) {
        let action = if self.keeps_letters() { "dead-lettered" } else { "skipped" };
        out.rejections.note(split, message.offset, message.value.as_deref(), action, error);
        let Some(letters) = &mut self.letters else { return };
        let origin = [
            ("rillway.error", Some(error.message[..error.message.floor_char_boundary(REASON_BYTES)].to_owned())),
            ("rillway.topic", Some(split.topic.clone())),
            ("rillway.partition", Some(split.partition.to_string())),
            ("rillway.offset", Some(message.offset.to_string())),
            ("rillway.timestamp", message.timestamp.map(|millis| millis.to_string())),
        ];
        let own_headers = message.headers.len();
        message.headers.extend(origin.map(|(name, value)| (name.to_owned(), value.map(String::into_bytes))));
        message.cut_to(self.room, own_headers);
        letters.push(message);
    }

    pub fn finish(&mut self, out: &mut Reading) -> Result<()> {
        let Some(letters) = self.letters.as_mut().filter(|letters| !letters.is_empty()).map(std::mem::take) else {
            return Ok(());
        };
        let (mut keys, mut values) = (LargeBinaryBuilder::new(), LargeBinaryBuilder::new());
        let (mut names, mut texts) = (StringBuilder::new(), BinaryBuilder::new());
        for letter in &letters {
            keys.append_option(letter.key.as_ref());
            values.append_option(letter.value.as_ref());
            names.extend(letter.headers.iter().map(|(name, _)| Some(name)));
            texts.extend(letter.headers.iter().map(|(_, text)| text.as_ref()));
        }
        let (of, ends) = (
            Metadata::Headers.of().data_type(),
            OffsetBuffer::from_lengths(letters.iter().map(|letter| letter.headers.len())),
        );
        let headers = rillway_udfs::map::build(&of, ends, Arc::new(names.finish()), Arc::new(texts.finish()), None)?;
        let messages = Messages { keys: Some(keys.finish()), headers: Some(headers), ..Messages::of(values.finish()) };
        out.dead_letters.push(Changes::inserts(messages.into_batch()?));
        Ok(())
    }
}
