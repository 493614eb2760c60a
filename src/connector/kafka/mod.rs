//! The `kafka` and `upsert-kafka` connectors, on librdkafka.

mod cluster;
mod message_layout;
mod metadata;
mod native;
mod position;
mod properties;
mod rows;
mod sink;
mod source;
mod splits;

use std::sync::Arc;
use std::time::Duration;

use message_layout::MessageLayout;
use metadata::Metadata;
use position::Position;
use properties::Properties;

use super::{Connector, Layout, MetadataKey, ONE_PARALLELISM, Sink, Source};
use crate::error::{Code, Error, Result};
use crate::options::{Options, invalid_value};

const DEFAULT_DISCOVERY: Duration = Duration::from_mins(5);

#[derive(Debug)]
struct KafkaTable {
    topics: Vec<String>,
    properties: Properties,
    message: MessageLayout,
    start: Position,
    bound: Option<Position>,
    /// How often to look for new partitions, if at all.
    discovery: Option<Duration>,
    /// Whether each writer fills one partition.
    fixed_partitioner: bool,
    wants_exactly_once: bool,
}

pub fn create(layout: &Layout, options: &Options) -> Result<Arc<dyn Connector>> {
    let partitioners = [("default", false), ("round-robin", false), ("fixed", true)];
    let fixed_partitioner = options.choice("sink.partitioner", &partitioners)?.unwrap_or(false);
    let start = Position::startup(options)?;
    Ok(Arc::new(KafkaTable { start, fixed_partitioner, ..table(options, || MessageLayout::plain(layout, options))? }))
}

pub fn create_upsert(layout: &Layout, options: &Options) -> Result<Arc<dyn Connector>> {
    for key in ["sink.buffer-flush.max-rows", "sink.buffer-flush.interval"] {
        options.ignore(key, "a key's updates are merged whenever the job has a backlog");
    }
    Ok(Arc::new(table(options, || MessageLayout::upsert(layout, options))?))
}

/// Reads the options that both connectors have.
fn table(options: &Options, message: impl FnOnce() -> Result<MessageLayout>) -> Result<KafkaTable> {
    options.refuse("topic-pattern")?;
    let mut topics: Vec<String> = options.require("topic")?;
    topics.sort();
    topics.dedup();
    if let Some(topic) = topics.iter().find(|topic| !is_topic_name(topic)) {
        return Err(invalid_value("topic", topic, "letters, digits, '.', '_' and '-', with ';' between topics"));
    }
    options.ignore("scan.parallelism", ONE_PARALLELISM);
    options.ignore("sink.parallelism", ONE_PARALLELISM);
    for key in ["sink.transactional-id-prefix", "sink.transaction-naming-strategy"] {
        options.ignore(key, "sinks do not use transactions");
    }
    for key in ["idle-timeout", "emit.strategy", "alignment.group", "alignment.max-drift", "alignment.update-interval"]
    {
        options.ignore(&format!("scan.watermark.{key}"), "no operator waits for a watermark");
    }
    let guarantees = [("none", false), ("at-least-once", false), ("exactly-once", true)];
    let (new, old) =
        (options.choice("sink.delivery-guarantee", &guarantees)?, options.choice("sink.semantic", &guarantees)?);
    let old_discovery = options.get(properties::DISCOVERY_INTERVAL)?;
    let discovery = options.get("scan.topic-partition-discovery.interval")?.or(old_discovery);
    Ok(KafkaTable {
        topics,
        properties: Properties::read(options)?,
        message: message()?,
        start: Position::Earliest,
        bound: Position::bound(options)?,
        discovery: Some(discovery.unwrap_or(DEFAULT_DISCOVERY)).filter(|interval| !interval.is_zero()),
        fixed_partitioner: false,
        wants_exactly_once: new.or(old).unwrap_or(false),
    })
}

fn is_topic_name(name: &str) -> bool {
    name.len() <= 249 && name.chars().all(|c| c.is_ascii_alphanumeric() || "._-".contains(c))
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
        if self.topics.len() > 1 && positions.iter().any(|position| matches!(position, Some(Position::Specific(_)))) {
            return Err(Code::InvalidOption.with("the mode 'specific-offsets' works only with a single topic"));
        }
        Ok(Some(Arc::new(source::KafkaSource(self))))
    }

    fn sink(self: Arc<Self>) -> Result<Arc<dyn Sink>> {
        if self.wants_exactly_once {
            return Err(
                Error::unsupported("exactly-once delivery").hint("set 'sink.delivery-guarantee' = 'at-least-once'")
            );
        }
        Ok(Arc::new(sink::KafkaSink(self)))
    }
}
