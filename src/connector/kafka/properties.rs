//! Translates `properties.*`, which are settings of Kafka's Java client, into librdkafka's.
//!
//! Nothing is passed on unread: some names mean other things there, and some of librdkafka's settings load code.

use rdkafka::ClientConfig;

use super::options::{COMMITS_OFFSETS, GROUP, RESET, SERVERS};
use super::position::Position;
use crate::error::{Code, Result};
use crate::options::{Options, no_effect};

const PREFIX: &str = "properties.";

#[derive(Clone, Copy)]
enum Rule {
    /// librdkafka has it under the same name and with the same meaning, for these clients.
    Same(Clients),
    Renamed(Clients, &'static str),
    /// It cannot change a result, for this reason.
    Ignored(&'static str),
}

#[derive(Clone, Copy, PartialEq)]
enum Clients {
    Consumer,
    Producer,
    Both,
}

const JAVA_ONLY: Rule = Rule::Ignored("it tunes Kafka's Java client");
const NO_GROUP: Rule =
    Rule::Ignored("sources join no consumer group, and a job commits its offsets after each checkpoint");
const FORMATS: Rule = Rule::Ignored("the table's formats read and write the bytes");

const RULES: &[(&str, Rule)] = &[
    ("client.id", Rule::Same(Clients::Both)),
    ("client.id.prefix", Rule::Renamed(Clients::Both, "client.id")),
    ("client.dns.lookup", Rule::Same(Clients::Both)),
    ("connections.max.idle.ms", Rule::Same(Clients::Both)),
    ("metadata.max.age.ms", Rule::Renamed(Clients::Both, "topic.metadata.refresh.interval.ms")),
    ("reconnect.backoff.ms", Rule::Same(Clients::Both)),
    ("reconnect.backoff.max.ms", Rule::Same(Clients::Both)),
    ("retry.backoff.ms", Rule::Same(Clients::Both)),
    ("retry.backoff.max.ms", Rule::Same(Clients::Both)),
    ("socket.connection.setup.timeout.ms", Rule::Same(Clients::Both)),
    ("allow.auto.create.topics", Rule::Same(Clients::Producer)),
    ("check.crcs", Rule::Same(Clients::Consumer)),
    ("client.rack", Rule::Same(Clients::Consumer)),
    ("fetch.max.bytes", Rule::Same(Clients::Consumer)),
    ("fetch.max.wait.ms", Rule::Renamed(Clients::Consumer, "fetch.wait.max.ms")),
    ("fetch.min.bytes", Rule::Same(Clients::Consumer)),
    ("isolation.level", Rule::Same(Clients::Consumer)),
    ("max.partition.fetch.bytes", Rule::Same(Clients::Consumer)),
    ("acks", Rule::Same(Clients::Producer)),
    ("compression.type", Rule::Same(Clients::Producer)),
    ("delivery.timeout.ms", Rule::Same(Clients::Producer)),
    ("enable.idempotence", Rule::Same(Clients::Producer)),
    ("linger.ms", Rule::Same(Clients::Producer)),
    ("max.request.size", Rule::Renamed(Clients::Producer, "message.max.bytes")),
    ("request.timeout.ms", Rule::Same(Clients::Producer)),
    ("batch.size", Rule::Ignored("a batch grows to 'properties.max.request.size'")),
    ("retries", Rule::Ignored("a write is retried until 'properties.delivery.timeout.ms'")),
    ("buffer.memory", JAVA_ONLY),
    ("default.api.timeout.ms", JAVA_ONLY),
    ("max.block.ms", JAVA_ONLY),
    ("max.in.flight.requests.per.connection", JAVA_ONLY),
    ("max.poll.records", JAVA_ONLY),
    ("receive.buffer.bytes", JAVA_ONLY),
    ("register.consumer.metrics", JAVA_ONLY),
    ("send.buffer.bytes", JAVA_ONLY),
    ("auto.commit.interval.ms", NO_GROUP),
    ("enable.auto.commit", NO_GROUP),
    ("group.instance.id", NO_GROUP),
    ("heartbeat.interval.ms", NO_GROUP),
    ("max.poll.interval.ms", NO_GROUP),
    ("partition.assignment.strategy", NO_GROUP),
    ("session.timeout.ms", NO_GROUP),
    ("key.deserializer", FORMATS),
    ("key.serializer", FORMATS),
    ("value.deserializer", FORMATS),
    ("value.serializer", FORMATS),
    ("transaction.timeout.ms", Rule::Same(Clients::Producer)),
    ("zookeeper.connect", Rule::Ignored("clients reach Kafka through its brokers")),
];

const SHARED_DEFAULTS: [(&str, &str); 4] = [
    ("client.id", "rillway"),
    ("enable.metrics.push", "false"),
    ("socket.keepalive.enable", "true"),
    ("socket.nagle.disable", "true"),
];

const CONSUMER_DEFAULTS: [(&str, &str); 12] = [
    ("isolation.level", "read_committed"),
    ("check.crcs", "true"),
    // Offsets that retention has removed stop the query. `properties.auto.offset.reset` only picks a start.
    ("auto.offset.reset", "error"),
    ("enable.auto.commit", "false"),
    ("enable.auto.offset.store", "false"),
    // A reader holds at most this queue and one more fetch, twice over: what it decodes, and what arrives meanwhile.
    ("queued.max.messages.kbytes", "4096"),
    ("queued.min.messages", "20000"),
    ("fetch.max.bytes", "2097152"),
    // By default a full queue stops fetching for a whole second.
    ("fetch.queue.backoff.ms", "2"),
    // A partition that is added waits behind the fetch in flight.
    ("fetch.wait.max.ms", "100"),
    // The least allowed, since `fetch.max.bytes` may not be lower. It does not limit what a consumer reads.
    ("message.max.bytes", "1000"),
    ("enable.partition.eof", "true"),
];

const PRODUCER_DEFAULTS: [(&str, &str); 7] = [
    // Java's: the same key goes to the same partition.
    ("partitioner", "murmur2_random"),
    ("message.max.bytes", "1048576"),
    // An outage holds the job up, and loses nothing.
    ("delivery.timeout.ms", "0"),
    ("delivery.report.only.error", "true"),
    ("queue.buffering.max.kbytes", "32768"),
    ("enable.idempotence", "true"),
    ("linger.ms", "5"),
];

pub struct Properties {
    pub servers: String,
    pub group: Option<String>,
    /// Where a partition starts if its group has no offset for it.
    pub reset: Option<Position>,
    pub commits_offsets: bool,
    pub consumer: ClientConfig,
    pub producer: ClientConfig,
}

impl Properties {
    pub fn read(options: &Options) -> Result<Properties> {
        let servers = options.require(&SERVERS)?.replace(';', ",");
        let config = |defaults: &[(&str, &str)]| -> ClientConfig {
            let settings = [&SHARED_DEFAULTS, defaults, &[("bootstrap.servers", &servers)]].concat();
            settings.into_iter().map(|(name, value)| (name.to_owned(), value.to_owned())).collect()
        };
        let (mut consumer, mut producer) = (config(&CONSUMER_DEFAULTS), config(&PRODUCER_DEFAULTS));
        for (name, value) in super::security::settings(options, &servers)? {
            consumer.set(name, &value);
            producer.set(name, value);
        }
        // As in Java, weaker acknowledgements turn idempotence off. One request at a time then keeps the order.
        if matches!(options.text("properties.acks"), Some("0" | "1")) {
            producer.set("enable.idempotence", "false");
        }
        for (name, rule) in RULES {
            let key = format!("{PREFIX}{name}");
            let (clients, native_name) = match *rule {
                Rule::Same(clients) => (clients, *name),
                Rule::Renamed(clients, native_name) => (clients, native_name),
                Rule::Ignored(why) => {
                    options.text(&key).inspect(|_| options.notice(no_effect(&key, why)));
                    continue;
                }
            };
            let Some(value) = options.text(&key) else { continue };
            if let Err(error) = ClientConfig::new().set(native_name, value).create_native_config() {
                return Err(Code::InvalidOption
                    .with(format!("invalid value '{value}' for '{key}'"))
                    .detail(error.to_string()));
            }
            for (client, config) in [(Clients::Consumer, &mut consumer), (Clients::Producer, &mut producer)] {
                if clients == client || clients == Clients::Both {
                    config.set(native_name, value);
                }
            }
        }
        if !is_idempotent(&producer) {
            producer.set("max.in.flight", "1");
        }
        Ok(Properties {
            servers,
            group: options.get(&GROUP)?,
            reset: options.require(&RESET)?.cloned(),
            commits_offsets: options.require(&COMMITS_OFFSETS)?,
            consumer,
            producer,
        })
    }

    /// How many bytes of key, value and headers fit in one request, beside Kafka's own.
    pub fn message_room(&self) -> usize {
        self.producer
            .get("message.max.bytes")
            .and_then(|bytes| bytes.parse::<usize>().ok())
            .unwrap_or(usize::MAX)
            .saturating_sub(128)
    }

    pub fn is_idempotent(&self) -> bool {
        is_idempotent(&self.producer)
    }
}

fn is_idempotent(producer: &ClientConfig) -> bool {
    producer.get("enable.idempotence").is_some_and(|value| value.eq_ignore_ascii_case("true"))
}

/// Leaves out the settings, which may hold secrets.
impl std::fmt::Debug for Properties {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.write_str(&self.servers)
    }
}

#[cfg(test)]
pub fn reference() -> Vec<crate::options::Row> {
    let reason = |(_, rule): &(&str, Rule)| if let Rule::Ignored(why) = rule { Some(*why) } else { None };
    let (mut rules, meaning) = (RULES.to_vec(), "Each of these does what it does in Kafka's Java client.");
    rules.sort_by_key(|rule| (reason(rule), rule.0));
    let row = |alike: &[(&str, Rule)]| crate::options::Row {
        keys: alike.iter().map(|(name, _)| format!("{PREFIX}{name}")).collect(),
        takes: reason(&alike[0]).is_none().then(String::new),
        default: None,
        about: reason(&alike[0]).unwrap_or(meaning).to_owned(),
    };
    rules.chunk_by(|a, b| reason(a) == reason(b)).map(row).collect()
}
