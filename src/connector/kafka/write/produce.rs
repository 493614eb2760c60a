//! Sends [`Messages`] to Kafka.

use std::ops::Range;
use std::time::{Duration, Instant};

use arrow::array::{Array, ArrayAccessor, ArrayRef, AsArray};
use rdkafka::ClientConfig;
use rdkafka::error::{KafkaError, RDKafkaErrorCode};
use rdkafka::message::{Header, OwnedHeaders};
use rdkafka::producer::{BaseProducer, BaseRecord, Producer};
use rillway_udfs::map::Entries;

use super::{KafkaSink, Messages};
use crate::change::Changes;
use crate::connector::kafka::cluster::{self, Listener, TIMEOUT};
use crate::connector::kafka::native;
use crate::connector::{GiveUp, Writer};
use crate::error::{Code, Result};

/// How long a writer waits before it looks again at a full queue, or at a flush.
const WAIT: Duration = Duration::from_millis(2);
/// An idempotent librdkafka spins while messages that are due wait behind unacknowledged ones. So a large write goes in
/// pieces that fit one request, and each is acknowledged before the next is queued.
const PIECE_BYTES: usize = 900 << 10;
/// What a message takes in a request, beside its key and value.
const FRAME_BYTES: usize = 12;

pub struct Produce {
    pub producer: BaseProducer<Listener>,
    /// For a message that names none.
    topic: String,
    /// As in Flink, a row's NULL gives no header. A dead letter keeps all that it had.
    keeps_null_headers: bool,
    /// How long Kafka may acknowledge nothing before that is an error. By default an outage is waited out.
    pub patience: Duration,
}

impl Produce {
    pub fn connect(sink: &KafkaSink, config: &ClientConfig) -> Result<Self> {
        Ok(Produce {
            producer: config.create_with_context(Listener::new(config)).map_err(cluster::creation_error)?,
            topic: sink.topics().first().cloned().unwrap_or_default(),
            keeps_null_headers: sink.dead_letter_topic.is_some(),
            patience: Duration::MAX,
        })
    }

    /// The topic's partition count. Asking creates the topic where the cluster allows that, which takes a moment.
    pub fn await_topic(&self, topic: &str) -> Result<i32> {
        let started = Instant::now();
        while started.elapsed() < TIMEOUT / 2 {
            let answer = cluster::partition_count(self.producer.client(), topic);
            if let Ok(Ok(Some(count @ 1..))) = answer {
                return Ok(count);
            }
            self.producer.poll(Duration::from_millis(100));
            answer.map_err(|error| self.producer.context().unreachable(&error))??;
        }
        Err(cluster::missing_topic(self.producer.context(), topic))
    }

    pub fn send(&mut self, mut record: BaseRecord<[u8], [u8]>, give_up: GiveUp) -> Result<()> {
        loop {
            match self.producer.send(record) {
                Ok(()) => return Ok(()),
                Err((KafkaError::MessageProduction(RDKafkaErrorCode::QueueFull), refused)) => record = refused,
                Err((error, refused)) => return self.check().and(Err(cluster::write_error(refused.topic, &error))),
            }
            self.await_fewer_in_flight(give_up).map(drop)?;
        }
    }

    /// For messages that all go to one partition or leave the choice open, and have nothing but a key and a value.
    fn send_plain(&mut self, messages: &Messages, give_up: GiveUp) -> Result<()> {
        let length =
            |row| [messages.keys.as_ref(), Some(&messages.values)].map(|part| at(part, row).map_or(0, <[u8]>::len));
        let (count, mut start, mut bytes) = (messages.values.len(), 0, 0);
        for row in 0..count {
            bytes += FRAME_BYTES + length(row).iter().sum::<usize>();
            if bytes >= PIECE_BYTES || row + 1 == count {
                self.queue(messages, start..row + 1, give_up)?;
                if start > 0 || bytes >= PIECE_BYTES / 4 {
                    self.flush(give_up)?;
                }
                (start, bytes) = (row + 1, 0);
            }
        }
        Ok(())
    }

    fn queue(&mut self, messages: &Messages, mut rest: Range<usize>, give_up: GiveUp) -> Result<()> {
        while !rest.is_empty() {
            let pairs = rest.clone().map(|row| (at(messages.keys.as_ref(), row), at(Some(&messages.values), row)));
            match native::produce(&self.producer, &self.topic, at(messages.partitions.as_ref(), 0), pairs) {
                Ok(taken) => rest.start += taken,
                Err(code) => {
                    return self
                        .check()
                        .and(Err(cluster::write_error(&self.topic, &KafkaError::MessageProduction(code))));
                }
            }
            if !rest.is_empty() {
                self.await_fewer_in_flight(give_up)?;
            }
        }
        self.check()
    }

    /// Waits until Kafka has acknowledged something, and returns whether that was all.
    fn await_fewer_in_flight(&mut self, give_up: GiveUp) -> Result<bool> {
        let (started, before) = (Instant::now(), self.producer.in_flight_count());
        loop {
            let is_all = native::flush(&self.producer, WAIT);
            self.check()?;
            let now = self.producer.in_flight_count();
            if give_up() || started.elapsed() > self.patience {
                return Err(Code::Unavailable.with(format!("Kafka has not acknowledged up to {now} messages")));
            }
            if is_all || now < before {
                return Ok(is_all);
            }
        }
    }

    fn headers(&self, column: &ArrayRef, row: usize) -> OwnedHeaders {
        let Entries { offsets, keys, values } = Entries::of(column);
        let (keys, values) = (keys.as_string::<i32>(), values.as_binary::<i32>());
        let all = (offsets[row] as usize..offsets[row + 1] as usize)
            .filter_map(|entry| Some(Header { key: at(Some(keys), entry)?, value: at(Some(values), entry) }));
        all.filter(|header| self.keeps_null_headers || header.value.is_some())
            .fold(OwnedHeaders::new(), OwnedHeaders::insert)
    }
}

fn at<A: ArrayAccessor>(column: Option<A>, row: usize) -> Option<A::Item> {
    column.filter(|column| column.is_valid(row)).map(|column| column.value(row))
}

impl Writer for Produce {
    fn write(&mut self, changes: &Changes, give_up: GiveUp) -> Result<()> {
        let (messages, topic) = (Messages::from_batch(&changes.rows)?, self.topic.clone());
        if messages.topics.is_none() && messages.timestamps.is_none() && messages.headers.is_none() {
            return self.send_plain(&messages, give_up);
        }
        for row in 0..changes.len() {
            let record = BaseRecord {
                topic: at(messages.topics.as_ref(), row).unwrap_or(&topic),
                partition: at(messages.partitions.as_ref(), row),
                payload: at(Some(&messages.values), row),
                key: at(messages.keys.as_ref(), row),
                timestamp: at(messages.timestamps.as_ref(), row),
                headers: messages
                    .headers
                    .as_ref()
                    .filter(|maps| maps.is_valid(row))
                    .map(|maps| self.headers(maps, row)),
                delivery_opaque: (),
            };
            self.send(record, give_up)?;
        }
        self.check()
    }

    fn check(&mut self) -> Result<()> {
        self.producer.poll(Duration::ZERO);
        self.producer.context().undelivered.lock().clone().map_or(Ok(()), Err)
    }

    fn flush(&mut self, give_up: GiveUp) -> Result<()> {
        while !self.await_fewer_in_flight(give_up)? {}
        Ok(())
    }
}
