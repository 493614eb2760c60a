//! The `kafka` and `upsert-kafka` connectors, on librdkafka.

mod cluster;
mod message_layout;
mod metadata;
mod native;
mod position;
mod properties;
mod read;
mod security;
mod topics;
mod write;

use std::sync::Arc;
use std::time::Duration;

use message_layout::MessageLayout;
use metadata::Metadata;
use position::Position;
use properties::Properties;
use topics::{Topics, is_topic_name};

use super::{Connector, Layout, MetadataKey, ONE_PARALLELISM, Sink, Source, WatermarkOptions};
use crate::error::{Code, Result};
use crate::options::{Options, invalid_value};

const DEFAULT_DISCOVERY: Duration = Duration::from_mins(5);

#[derive(Debug)]
struct KafkaTable {
    topics: Topics,
    properties: Properties,
    message: MessageLayout,
    start: Position,
    bound: Option<Position>,
    /// How often to look for new partitions, if at all.
    discovery: Option<Duration>,
    /// Whether each writer fills one partition.
    fixed_partitioner: bool,
    guarantee: Guarantee,
    transactional_id_prefix: String,
    dead_letter_topic: Option<String>,
    watermarks: WatermarkOptions,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
enum Guarantee {
    /// Exactly once wherever there are checkpoints.
    Unstated,
    ExactlyOnce,
    AtLeastOnce,
}

pub fn create(layout: &Layout, options: &Options) -> Result<Arc<dyn Connector>> {
    let partitioners = [("default", false), ("round-robin", false), ("fixed", true)];
    let fixed_partitioner = options.choice("sink.partitioner", &partitioners)?.unwrap_or(false);
    let start = Position::startup(options)?;
    Ok(Arc::new(KafkaTable {
        start,
        fixed_partitioner,
        ..table(options, |topics| MessageLayout::plain(layout, options, topics))?
    }))
}

pub fn create_upsert(layout: &Layout, options: &Options) -> Result<Arc<dyn Connector>> {
    for key in ["sink.buffer-flush.max-rows", "sink.buffer-flush.interval"] {
        options.ignore(key, "a key's updates are merged whenever the job has a backlog");
    }
    Ok(Arc::new(table(options, |topics| MessageLayout::upsert(layout, options, topics))?))
}

/// Reads the options that both connectors have.
fn table(options: &Options, message: impl FnOnce(&Topics) -> Result<MessageLayout>) -> Result<KafkaTable> {
    let topics = Topics::read(options)?;
    options.ignore("scan.parallelism", ONE_PARALLELISM);
    options.ignore("sink.parallelism", ONE_PARALLELISM);
    options.ignore("sink.transaction-naming-strategy", "each sink of a job keeps one transactional id");
    let dead_letter_topic: Option<String> = options.get("scan.dead-letter.topic")?;
    if let Some(topic) = &dead_letter_topic
        && (!is_topic_name(topic) || topics.include(topic)?)
    {
        return Err(invalid_value("scan.dead-letter.topic", topic, "the name of a topic that the table does not read"));
    }
    let properties = Properties::read(options)?;
    let old_discovery = options.get(properties::DISCOVERY_INTERVAL)?;
    let discovery = options.get("scan.topic-partition-discovery.interval")?.or(old_discovery);
    Ok(KafkaTable {
        message: message(&topics)?,
        topics,
        guarantee: guarantee(options, &properties)?,
        properties,
        start: Position::Earliest,
        bound: Position::bound(options)?,
        discovery: Some(discovery.unwrap_or(DEFAULT_DISCOVERY)).filter(|interval| !interval.is_zero()),
        fixed_partitioner: false,
        transactional_id_prefix: options.text("sink.transactional-id-prefix").unwrap_or("rillway").to_owned(),
        dead_letter_topic,
        watermarks: WatermarkOptions::read(options)?,
    })
}

fn guarantee(options: &Options, properties: &Properties) -> Result<Guarantee> {
    use Guarantee::*;
    let choices = [("none", AtLeastOnce), ("at-least-once", AtLeastOnce), ("exactly-once", ExactlyOnce)];
    let (new, old) = (options.choice("sink.delivery-guarantee", &choices)?, options.choice("sink.semantic", &choices)?);
    let needs = "exactly-once delivery needs 'properties.acks' = 'all' and 'properties.enable.idempotence' = 'true'";
    match (new.or(old), properties.is_idempotent()) {
        (Some(ExactlyOnce), false) => Err(Code::InvalidOption.with(needs)),
        (None, false) => {
            options.notice(format!("a job that restarts may write a row twice: {needs}"));
            Ok(AtLeastOnce)
        }
        (stated, _) => Ok(stated.unwrap_or(Unstated)),
    }
}

impl Connector for KafkaTable {
    fn metadata(&self) -> Vec<MetadataKey> {
        let own = Metadata::ALL.map(|key| MetadataKey {
            key: key.name().to_owned(),
            of: key.of(),
            writable: key.is_writable(),
        });
        let of_value = self.message.value.format.metadata().into_iter();
        own.into_iter()
            .chain(of_value.map(|(key, of)| MetadataKey { key: format!("value.{key}"), of, writable: false }))
            .collect()
    }

    fn source(self: Arc<Self>) -> Result<Option<Arc<dyn Source>>> {
        let positions = [Some(&self.start), self.bound.as_ref()];
        if positions.contains(&Some(&Position::Group)) && self.properties.group.is_none() {
            let error = Code::InvalidOption.with("the mode 'group-offsets' needs the option 'properties.group.id'");
            return Err(
                error.hint("it is the default; to read the whole topic, set 'scan.startup.mode' = 'earliest-offset'")
            );
        }
        if self.topics.only().is_none()
            && positions.iter().any(|position| matches!(position, Some(Position::Specific(_))))
        {
            return Err(Code::InvalidOption.with("the mode 'specific-offsets' works only with a single topic"));
        }
        Ok(Some(Arc::new(read::KafkaSource(self))))
    }

    fn sink(self: Arc<Self>) -> Result<Arc<dyn Sink>> {
        Ok(Arc::new(write::KafkaSink::new(self)))
    }
}
