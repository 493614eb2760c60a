//! Writes rows to topics, with a producer for each writer.

use std::sync::Arc;
use std::time::{Duration, Instant};

use arrow::array::{Array, ArrayRef, AsArray, LargeBinaryArray, RecordBatch};
use arrow::datatypes::TimestampMillisecondType;
use rdkafka::error::{KafkaError, RDKafkaErrorCode};
use rdkafka::message::{Header, OwnedHeaders};
use rdkafka::producer::{BaseProducer, BaseRecord, Producer};
use rillway_udfs::map::Entries;

use super::cluster::{self, Listener, TIMEOUT};
use super::message_layout::Part;
use super::metadata::Metadata;
use super::{KafkaTable, native};
use crate::change::{Changes, Op};
use crate::connector::{Changelog, GiveUp, Sink, Writer};
use crate::error::{Code, Result};
use crate::format::Encoder;

/// How long a writer waits before it looks again at a full queue, or at a flush.
const WAIT: Duration = Duration::from_millis(2);

#[derive(Debug)]
pub struct KafkaSink(pub Arc<KafkaTable>);

impl Sink for KafkaSink {
    fn takes_updates(&self) -> bool {
        self.0.message.changelog() != Changelog::Append
    }

    fn open(&self, metadata: &[String], writers: usize) -> Result<Vec<Box<dyn Writer>>> {
        let table = &self.0;
        let column = |key: Metadata| {
            metadata.iter().position(|name| name == key.name()).map(|at| table.message.table.columns.len() + at)
        };
        if table.topics.len() > 1 && column(Metadata::Topic).is_none() {
            let error = Code::InvalidOption.with("a table of several topics cannot tell where to write a row");
            return Err(error.hint("add the column `topic` STRING METADATA"));
        }
        let first = connect(table)?;
        let counts: Vec<_> = table.topics.iter().map(|topic| await_topic(&first, topic)).collect::<Result<_>>()?;
        let mut first = Some(first);
        let encoder = |part: &Part| part.format.encoder(&part.fields);
        let writer = |index: usize| -> Result<Box<dyn Writer>> {
            Ok(Box::new(KafkaWriter {
                table: table.clone(),
                producer: first.take(),
                key: table.message.key.as_ref().map(encoder).transpose()?,
                value: encoder(&table.message.value)?,
                partitions: counts.iter().map(|count| table.fixed_partitioner.then(|| index as i32 % count)).collect(),
                topic_column: column(Metadata::Topic),
                timestamp_column: column(Metadata::Timestamp),
                headers_column: column(Metadata::Headers),
            }))
        };
        (0..writers).map(writer).collect()
    }
}

fn connect(table: &KafkaTable) -> Result<BaseProducer<Listener>> {
    let config = &table.properties.producer;
    config.create_with_context(Listener::new(config)).map_err(cluster::creation_error)
}

/// The topic's partition count. Asking creates the topic where the cluster allows that, which takes a moment.
fn await_topic(producer: &BaseProducer<Listener>, topic: &str) -> Result<i32> {
    let started = Instant::now();
    while started.elapsed() < TIMEOUT / 2 {
        let answer = cluster::partition_count(producer.client(), topic);
        if let Ok(Ok(Some(count @ 1..))) = answer {
            return Ok(count);
        }
        producer.poll(Duration::from_millis(100));
        answer.map_err(|error| producer.context().unreachable(&error))??;
    }
    Err(cluster::missing_topic(producer.context(), topic))
}

struct KafkaWriter {
    table: Arc<KafkaTable>,
    /// Made with the first row: a client costs threads and connections.
    producer: Option<BaseProducer<Listener>>,
    key: Option<Box<dyn Encoder>>,
    value: Box<dyn Encoder>,
    /// For each topic, the one partition that this writer fills, if it is fixed.
    partitions: Vec<Option<i32>>,
    topic_column: Option<usize>,
    timestamp_column: Option<usize>,
    headers_column: Option<usize>,
}

fn encode(encoder: &mut dyn Encoder, part: &Part, changes: &Changes) -> Result<LargeBinaryArray> {
    encoder.encode(&Changes { rows: changes.rows.project(&part.columns)?, ops: changes.ops.clone() })
}

fn bytes_at(messages: &LargeBinaryArray, row: usize) -> Option<&[u8]> {
    messages.is_valid(row).then(|| messages.value(row))
}

/// A metadata column, if the table has it and the row has a value in it.
fn given(rows: &RecordBatch, column: Option<usize>, row: usize) -> Option<&ArrayRef> {
    column.map(|column| rows.column(column)).filter(|values| values.is_valid(row))
}

fn headers(column: &ArrayRef, row: usize) -> OwnedHeaders {
    let Entries { offsets, keys, values } = Entries::of(column);
    let entries = offsets[row] as usize..offsets[row + 1] as usize;
    let (keys, values) = (keys.slice(entries.start, entries.len()), values.slice(entries.start, entries.len()));
    let pairs = keys.as_string::<i32>().iter().zip(values.as_binary::<i32>());
    // As in Flink, a NULL value gives no header.
    let present = pairs.filter_map(|(key, value)| Some(Header { key: key?, value: Some(value?) }));
    present.fold(OwnedHeaders::new(), OwnedHeaders::insert)
}

impl KafkaWriter {
    /// Which of the table's topics a row goes to.
    fn topic_of(&self, rows: &RecordBatch, row: usize) -> Result<usize> {
        let topics = &self.table.topics;
        let named = given(rows, self.topic_column, row).map(|column| column.as_string::<i32>().value(row));
        match named {
            None if topics.len() == 1 => Some(0),
            _ => topics.iter().position(|topic| Some(topic.as_str()) == named),
        }
        .ok_or_else(|| {
            Code::BadData
                .with(format!("a row names the topic {}, which 'topic' does not list", named.unwrap_or("NULL")))
        })
    }
}

impl Writer for KafkaWriter {
    fn write(&mut self, changes: &Changes, give_up: GiveUp) -> Result<()> {
        let layout = &self.table.message;
        let values = encode(self.value.as_mut(), &layout.value, changes)?;
        let keys =
            self.key.as_mut().zip(layout.key.as_ref()).map(|(encoder, part)| encode(encoder.as_mut(), part, changes));
        let keys = keys.transpose()?;
        if self.producer.is_none() {
            self.producer = Some(connect(&self.table)?);
        }
        let Some(producer) = &self.producer else { return Ok(()) };
        let rows = &changes.rows;
        for row in 0..changes.len() {
            let payload = match changes.op(row) {
                Op::UpdateBefore if layout.tombstones_delete => continue,
                Op::Delete if layout.tombstones_delete => None,
                _ => bytes_at(&values, row),
            };
            let topic = self.topic_of(rows, row)?;
            let timestamp = given(rows, self.timestamp_column, row);
            let timestamp = timestamp.map(|column| column.as_primitive::<TimestampMillisecondType>().value(row));
            if timestamp.is_some_and(|millis| millis <= 0) {
                // Kafka refuses what is earlier, and librdkafka would take 0 to mean now.
                return Err(Code::BadData.with("a message's timestamp must be after the start of 1970"));
            }
            let record = BaseRecord {
                topic: &self.table.topics[topic],
                partition: self.partitions[topic],
                payload,
                key: keys.as_ref().and_then(|keys| bytes_at(keys, row)),
                timestamp,
                headers: given(rows, self.headers_column, row).map(|column| headers(column, row)),
                delivery_opaque: (),
            };
            send(producer, record, give_up)?;
        }
        check(producer)
    }

    fn check(&mut self) -> Result<()> {
        self.producer.as_ref().map_or(Ok(()), check)
    }

    fn finish(&mut self, give_up: GiveUp) -> Result<()> {
        let Some(producer) = &self.producer else { return Ok(()) };
        while !native::flush(producer, 10 * WAIT) {
            still_wanted(producer, give_up)?;
        }
        check(producer)
    }
}

fn send(producer: &BaseProducer<Listener>, mut record: BaseRecord<[u8], [u8]>, give_up: GiveUp) -> Result<()> {
    loop {
        match producer.send(record) {
            Ok(()) => return Ok(()),
            Err((KafkaError::MessageProduction(RDKafkaErrorCode::QueueFull), refused)) => record = refused,
            Err((error, refused)) => return Err(cluster::write_error(refused.topic, &error)),
        }
        native::flush(producer, WAIT);
        still_wanted(producer, give_up)?;
    }
}

fn check(producer: &BaseProducer<Listener>) -> Result<()> {
    producer.poll(Duration::ZERO);
    producer.context().undelivered.lock().clone().map_or(Ok(()), Err)
}

fn still_wanted(producer: &BaseProducer<Listener>, give_up: GiveUp) -> Result<()> {
    check(producer)?;
    match give_up() {
        true => {
            Err(Code::External
                .with(format!("Kafka has not acknowledged up to {} messages", producer.in_flight_count())))
        }
        false => Ok(()),
    }
}
