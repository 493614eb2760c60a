//! The `kafka` and `upsert-kafka` connectors, on librdkafka.

mod cluster;
mod message_layout;
mod metadata;
mod native;
mod options;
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
use options::*;
use position::Position;
use properties::Properties;
use topics::{Topics, is_topic_name};

use super::{Connector, Layout, MetadataKey, Sink, Source, WatermarkOptions};
use crate::error::{Code, Result};
use crate::options::{Options, invalid_value};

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
pub enum Guarantee {
    /// Exactly once wherever there are checkpoints.
    Unstated,
    ExactlyOnce,
    AtLeastOnce,
}

pub fn create(layout: &Layout, options: &Options) -> Result<Arc<dyn Connector>> {
    let fixed_partitioner = options.require(&IS_FIXED)?;
    let start = Position::startup(options)?;
    Ok(Arc::new(KafkaTable {
        start,
        fixed_partitioner,
        ..table(options, |topics| MessageLayout::plain(layout, options, topics))?
    }))
}

pub fn create_upsert(layout: &Layout, options: &Options) -> Result<Arc<dyn Connector>> {
    options.ignore([&BUFFERING]);
    Ok(Arc::new(table(options, |topics| MessageLayout::upsert(layout, options, topics))?))
}

/// Reads the options that both connectors have.
fn table(options: &Options, message: impl FnOnce(&Topics) -> Result<MessageLayout>) -> Result<KafkaTable> {
    let topics = Topics::read(options)?;
    options.ignore([&TRANSACTION_NAMING]);
    let dead_letter_topic = options.get(&DEAD_LETTER_TOPIC)?;
    if let Some(topic) = &dead_letter_topic
        && (!is_topic_name(topic) || topics.include(topic)?)
    {
        return Err(invalid_value(DEAD_LETTER_TOPIC.key, topic, "the name of a topic that the table does not read"));
    }
    let properties = Properties::read(options)?;
    Ok(KafkaTable {
        message: message(&topics)?,
        topics,
        guarantee: guarantee(options, &properties)?,
        properties,
        start: Position::Earliest,
        bound: Position::bound(options)?,
        discovery: Some(options.require(&DISCOVERY)?).filter(|interval| !interval.is_zero()),
        fixed_partitioner: false,
        transactional_id_prefix: options.require(&TRANSACTIONAL_ID_PREFIX)?,
        dead_letter_topic,
        watermarks: WatermarkOptions::read(options)?,
    })
}

fn guarantee(options: &Options, properties: &Properties) -> Result<Guarantee> {
    use Guarantee::*;
    let needs = "exactly-once delivery needs 'properties.acks' = 'all' and 'properties.enable.idempotence' = 'true'";
    match (options.get(&GUARANTEE)?, properties.is_idempotent()) {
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

#[cfg(test)]
pub fn reference() -> Vec<crate::options::Row> {
    [options::reference(), properties::reference()].concat()
}

#[cfg(test)]
pub fn security_reference() -> Vec<crate::options::Row> {
    let stores = crate::options::rows_under("properties.ssl.", crate::keystore::reference());
    [security::reference(), stores].concat()
}
