//! Turns rows into [`Messages`].

use std::sync::Arc;

use arrow::array::{AsArray, BooleanArray, Int32Array, LargeBinaryArray, StringArray};
use arrow::compute::nullif;

use super::Messages;
use crate::change::{Changes, Op};
use crate::connector::kafka::KafkaTable;
use crate::connector::kafka::message_layout::Part;
use crate::connector::kafka::metadata::Metadata;
use crate::connector::{GiveUp, Writer};
use crate::error::{Code, Result};
use crate::format::Encoder;

pub struct Encode {
    table: Arc<KafkaTable>,
    key: Option<Box<dyn Encoder>>,
    value: Box<dyn Encoder>,
    /// The keys of the columns that follow the stored ones.
    metadata: Vec<String>,
    /// For each topic, the one partition that this writer fills, if it is fixed.
    partitions: Option<Vec<i32>>,
    next: Box<dyn Writer>,
}

impl Encode {
    pub fn new(
        table: &Arc<KafkaTable>,
        metadata: &[String],
        partitions: Option<Vec<i32>>,
        next: Box<dyn Writer>,
    ) -> Result<Self> {
        if table.topics.only().is_none() && !metadata.iter().any(|key| key == Metadata::Topic.name()) {
            let error = Code::InvalidOption.with("a table of several topics cannot tell where to write a row");
            return Err(error.hint("add the column `topic` STRING METADATA"));
        }
        let encoder = |part: &Part| part.format.encoder(&part.fields);
        let (key, value) = (table.message.key.as_ref().map(encoder).transpose()?, encoder(&table.message.value)?);
        Ok(Encode { table: table.clone(), key, value, metadata: metadata.to_vec(), partitions, next })
    }

    fn messages(&mut self, changes: &Changes) -> Result<Messages> {
        let layout = &self.table.message;
        let encode = |encoder: &mut Box<dyn Encoder>, part: &Part| -> Result<LargeBinaryArray> {
            encoder.encode(&Changes { rows: changes.rows.project(&part.columns)?, ops: changes.ops.clone() })
        };
        let mut messages = Messages::of(encode(&mut self.value, &layout.value)?);
        messages.keys =
            self.key.as_mut().zip(layout.key.as_ref()).map(|(encoder, part)| encode(encoder, part)).transpose()?;
        if let Some(ops) = changes.ops.as_ref().filter(|_| layout.tombstones_delete) {
            messages.values = nullif(&messages.values, &are(ops, |op| op == Op::Delete))?.as_binary().clone();
        }
        let column = |key: Metadata| {
            let at = self.metadata.iter().position(|name| name == key.name())?;
            Some(changes.rows.column(layout.table.columns.len() + at))
        };
        messages.headers = column(Metadata::Headers).cloned();
        messages.timestamps = column(Metadata::Timestamp).map(|column| column.as_primitive().clone());
        if messages.timestamps.iter().flatten().flatten().any(|millis| millis <= 0) {
            // Kafka refuses what is earlier, and librdkafka would take 0 to mean now.
            return Err(Code::BadData.with("a message's timestamp must be after the start of 1970"));
        }
        messages.topics = column(Metadata::Topic).map(|column| column.as_string().clone());
        let topics = messages.topics.as_ref().map(|names| self.find_topics(names)).transpose()?;
        messages.partitions = self.partitions.as_ref().map(|fixed| {
            Int32Array::from_iter_values((0..changes.len()).map(|row| fixed[topics.as_ref().map_or(0, |of| of[row])]))
        });
        // Once a checkpoint holds a message, the job cannot get past it.
        match (messages.largest(), self.table.properties.message_room()) {
            (bytes, room) if bytes > room => Err(Code::LimitExceeded
                .with(format!(
                    "a message of {bytes} bytes is too large for topic {}: the limit is {room}",
                    self.table.topics
                ))
                .hint("raise 'properties.max.request.size', and the topic's max.message.bytes")),
            _ => Ok(messages),
        }
    }

    /// Checks each row's topic, and gives its place among those that are listed.
    fn find_topics(&self, names: &StringArray) -> Result<Vec<usize>> {
        let topics = &self.table.topics;
        let find = |named: Option<&str>| match named.or(topics.only()) {
            Some(name) if topics.include(name)? => Ok(topics.listed().iter().position(|own| own == name).unwrap_or(0)),
            _ => {
                Err(Code::BadData
                    .with(format!("a row names the topic {}, which is not {topics}", named.unwrap_or("NULL"))))
            }
        };
        names.iter().map(find).collect()
    }
}

fn are(ops: &[Op], wanted: impl Fn(Op) -> bool) -> BooleanArray {
    arrow::buffer::BooleanBuffer::collect_bool(ops.len(), |row| wanted(ops[row])).into()
}

impl Writer for Encode {
    fn write(&mut self, changes: &Changes, give_up: GiveUp) -> Result<()> {
        let messages = match changes.ops.as_ref().filter(|_| self.table.message.tombstones_delete) {
            Some(ops) => self.messages(&changes.filter(&are(ops, |op| op != Op::UpdateBefore))?)?,
            None => self.messages(changes)?,
        };
        self.next.write(&Changes::inserts(messages.into_batch()?), give_up)
    }

    fn check(&mut self) -> Result<()> {
        self.next.check()
    }

    fn flush(&mut self, give_up: GiveUp) -> Result<()> {
        self.next.flush(give_up)
    }
}
