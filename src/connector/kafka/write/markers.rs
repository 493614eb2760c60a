//! The topic that tells how much of each job's output is published. It is compacted, and unlike a group's offsets it
//! never expires.

use std::time::Instant;

use rdkafka::Offset;
use rdkafka::admin::{AdminClient, AdminOptions, NewTopic, TopicReplication};
use rdkafka::error::RDKafkaErrorCode;

use crate::connector::kafka::cluster::{self, Cluster, Listener, TIMEOUT};
use crate::connector::kafka::native::Fetcher;
use crate::connector::kafka::properties::Properties;
use crate::connector::{GiveUp, Marker, TICK};
use crate::error::{Code, Result};

pub const TOPIC: &str = "_rillway_commits";

/// Only closed segments are compacted, and a restart reads the whole topic.
const SETTINGS: [(&str, &str); 2] = [("cleanup.policy", "compact"), ("segment.bytes", "4194304")];

pub fn create_topic(properties: &Properties) -> Result<()> {
    // A consumer's settings, since a producer's question would create the topic with the broker's defaults.
    let mut config = properties.consumer.clone();
    config.set("allow.auto.create.topics", "false");
    let admin: AdminClient<Listener> =
        config.create_with_context(Listener::new(&config)).map_err(cluster::creation_error)?;
    let unreachable = |error| admin.inner().context().unreachable(&error);
    if cluster::partition_count(admin.inner(), TOPIC).map_err(unreachable)??.is_some() {
        return Ok(());
    }
    let mut topic = NewTopic::new(TOPIC, 1, TopicReplication::Fixed(-1));
    topic.config.extend(SETTINGS);
    let options = AdminOptions::new().request_timeout(Some(TIMEOUT)).operation_timeout(Some(TIMEOUT / 2));
    match futures::executor::block_on(admin.create_topics([&topic], &options)).map_err(unreachable)?.pop() {
        Some(Err((_, code))) if code != RDKafkaErrorCode::TopicAlreadyExists => Err(Code::External
            .with(format!("cannot create the topic {TOPIC}, which exactly-once delivery needs: {code}"))
            .hint("create it with cleanup.policy=compact, or set 'sink.delivery-guarantee' = 'at-least-once'")),
        _ => Ok(()),
    }
}

/// The last committed marker of `id`, whose transactions must all be settled.
pub fn last(properties: &Properties, id: &str, give_up: GiveUp) -> Result<Option<Marker>> {
    let connect = |isolation| Cluster::connect(properties.consumer.clone().set("isolation.level", isolation));
    // The last stable offset will not do: another job's open transaction can hold it before our marker.
    let end = connect("read_uncommitted")?.known_offsets(&[(TOPIC.to_owned(), 0)], Offset::End)?[0];
    let cluster = connect("read_committed")?;
    let mut next = cluster.known_offsets(&[(TOPIC.to_owned(), 0)], Offset::Beginning)?[0];
    let mut fetcher = Fetcher::new(cluster);
    fetcher.start(0, TOPIC, 0, next)?;
    let (mut last, mut fault, mut advanced) = (None, None, Instant::now());
    while next < end {
        let before = next;
        fetcher.drain(|_, message| match message.error() {
            Some(RDKafkaErrorCode::PartitionEOF) => next = next.max(message.offset()),
            Some(code) => fault = Some(code),
            None => {
                next = message.offset() + 1;
                if message.key() == Some(id.as_bytes()) {
                    last = message.value().map(Vec::from);
                }
            }
        });
        if let Some(code) = fault {
            return Err(Code::Unavailable.with(format!("cannot read topic {TOPIC}: {code}")));
        } else if next > before {
            advanced = Instant::now();
        } else if give_up() || advanced.elapsed() > TIMEOUT {
            return Err(Code::Unavailable.with(format!("topic {TOPIC} waits for another job's transaction to end")));
        } else {
            std::thread::park_timeout(TICK);
        }
    }
    let parse = |value: Vec<u8>| {
        serde_json::from_slice(&value)
            .map_err(|cause| Code::Damaged.with(format!("a marker in topic {TOPIC} is damaged: {cause}")))
    };
    last.map(parse).transpose()
}
