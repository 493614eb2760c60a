//! Writes topics. Rows are encoded on each worker, and either sent from there or handed on to be published later.

mod encode;
mod markers;
mod messages;
mod produce;
mod transaction;

use std::sync::Arc;

use encode::Encode;
pub use markers::TOPIC as MARKER_TOPIC;
pub use messages::{HEADER_OVERHEAD, Messages};
use produce::Produce;
use transaction::Transaction;

use super::{Guarantee, KafkaTable};
use crate::connector::{Changelog, ExactlyOnce, Publisher, Sink, Writers};
use crate::error::{Error, Result};

#[derive(Debug, Clone)]
pub struct KafkaSink {
    table: Arc<KafkaTable>,
    /// With one, the sink takes [`Messages`] and not the table's rows.
    dead_letter_topic: Option<String>,
}

impl KafkaSink {
    pub fn new(table: Arc<KafkaTable>) -> Self {
        KafkaSink { table, dead_letter_topic: None }
    }

    pub fn for_dead_letters(table: &Arc<KafkaTable>, topic: &str) -> Self {
        KafkaSink { table: table.clone(), dead_letter_topic: Some(topic.to_owned()) }
    }

    fn topics(&self) -> &[String] {
        self.dead_letter_topic.as_ref().map_or(self.table.topics.listed(), std::slice::from_ref)
    }

    fn connect(&self) -> Result<Produce> {
        Produce::connect(self, &self.table.properties.producer)
    }

    /// How many partitions each topic has.
    fn await_topics(&self, client: &Produce) -> Result<Vec<i32>> {
        self.topics().iter().map(|topic| client.await_topic(topic)).collect()
    }

    fn encode_for(&self, writers: Writers, metadata: &[String], counts: &[i32]) -> Result<Writers> {
        if self.dead_letter_topic.is_some() {
            return Ok(writers);
        }
        if self.table.fixed_partitioner && counts.is_empty() {
            return Err(Error::unsupported("writing to a 'topic-pattern' with 'sink.partitioner' = 'fixed'"));
        }
        let encode = |(next, index): (_, i32)| {
            let fixed = self.table.fixed_partitioner.then(|| counts.iter().map(|count| index % count).collect());
            Ok(Box::new(Encode::new(&self.table, metadata, fixed, next)?) as _)
        };
        writers.into_iter().zip(0..).map(encode).collect()
    }
}

impl Sink for KafkaSink {
    fn takes_updates(&self) -> bool {
        self.table.message.changelog() != Changelog::Append
    }

    fn open(&self, metadata: &[String], writers: usize) -> Result<Writers> {
        let (mut producers, mut counts) = (Writers::new(), Vec::new());
        for _ in 0..writers {
            let producer = self.connect()?;
            counts = self.await_topics(&producer)?;
            producers.push(Box::new(producer));
        }
        self.encode_for(producers, metadata, &counts)
    }

    fn exactly_once(self: Arc<Self>) -> Option<Arc<dyn ExactlyOnce>> {
        (self.table.guarantee != Guarantee::AtLeastOnce).then_some(self)
    }
}

impl ExactlyOnce for KafkaSink {
    fn is_demanded(&self) -> bool {
        self.table.guarantee == Guarantee::ExactlyOnce
    }

    fn open_staged(&self, metadata: &[String], stages: Writers) -> Result<Writers> {
        let counts = self.await_topics(&self.connect()?)?;
        markers::create_topic(&self.table.properties)?;
        self.encode_for(stages, metadata, &counts)
    }

    fn publisher(&self, id: &str) -> Result<Box<dyn Publisher>> {
        Ok(Box::new(Transaction::connect(self, id)?))
    }
}
