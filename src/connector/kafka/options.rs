//! The options of a Kafka table, but for those of TLS and SASL, and the properties that are only translated.

use std::time::Duration;

use super::Guarantee::{self, AtLeastOnce, ExactlyOnce};
use super::position::{Mode, Offsets, Position};
use crate::options::{NamePattern, choice, declare, idle, option};

const STARTS: [(&str, Mode); 5] = modes(("earliest-offset", Mode::Earliest));
const BOUNDS: [(&str, Mode); 5] = modes(("unbounded", Mode::Unbounded));

const fn modes(own: (&str, Mode)) -> [(&str, Mode); 5] {
    let (latest, group) = (("latest-offset", Mode::Latest), ("group-offsets", Mode::Group));
    [own, latest, group, ("timestamp", Mode::Timestamp), ("specific-offsets", Mode::Specific)]
}

declare! {
    /// The topics. To write several, a table needs the `topic` metadata column.
    TOPIC: Vec<String> = option("topic");
    /// In place of `topic`: what a whole name must match. Writing needs the `topic` metadata column.
    TOPIC_PATTERN: NamePattern = option("topic-pattern");
    /// The addresses of brokers, as `host:port` with commas between.
    SERVERS: String = option("properties.bootstrap.servers");
    /// The [format](formats.md) of a message's value, such as `json`. `upsert-kafka` does not take this spelling.
    FORMAT: String = option("format");
    /// In place of `format`: the format of a message's value.
    VALUE_FORMAT: String = option("value.format");
    /// The format of a message's key. `upsert-kafka` needs it.
    KEY_FORMAT: String = option("key.format");
    /// The columns that a message's key holds. For `upsert-kafka` they are the primary key.
    KEY_FIELDS: Vec<String> = option("key.fields");
    /// What the key's columns start with in the table, and not in the message.
    KEY_PREFIX: String = option("key.fields-prefix");
    /// Whether the value holds the key's columns too.
    VALUE_LACKS_KEY: bool = choice("value.fields-include", &[("ALL", false), ("EXCEPT_KEY", true)]).or("ALL");
    /// Where reading starts. `upsert-kafka` always starts at the earliest offset.
    START: Mode = choice("scan.startup.mode", &STARTS).or("group-offsets");
    /// The time at which reading starts, in milliseconds since 1970.
    START_TIME: i64 = option("scan.startup.timestamp-millis");
    /// The offsets at which reading starts.
    START_OFFSETS: Offsets = option("scan.startup.specific-offsets");
    /// Where reading ends.
    BOUND: Mode = choice("scan.bounded.mode", &BOUNDS).or("unbounded");
    /// The time at which reading ends, in milliseconds since 1970.
    BOUND_TIME: i64 = option("scan.bounded.timestamp-millis");
    /// The offsets at which reading ends.
    BOUND_OFFSETS: Offsets = option("scan.bounded.specific-offsets");
    /// How often to look for new partitions, and new topics that match. They are read from their start. `0` turns it off.
    DISCOVERY: Duration = option("scan.topic-partition-discovery.interval")
        .also(&["properties.flink.partition-discovery.interval-millis"])
        .or("5 min");
    /// Where [bad messages](jobs.md#dead-letters) go.
    DEAD_LETTER_TOPIC: String = option("scan.dead-letter.topic");
    /// By default [delivery](jobs.md#delivery) is exactly once wherever there are checkpoints. `none` is at least once.
    GUARANTEE: Guarantee = choice(
        "sink.delivery-guarantee",
        &[("none", AtLeastOnce), ("at-least-once", AtLeastOnce), ("exactly-once", ExactlyOnce)],
    )
    .also(&["sink.semantic"]);
    /// What the transactional ids of a job's sinks start with.
    TRANSACTIONAL_ID_PREFIX: String = option("sink.transactional-id-prefix").or("rillway");
    /// A key goes to the same partition as with Kafka's Java client. With `fixed`, each worker fills one partition.
    IS_FIXED: bool =
        choice("sink.partitioner", &[("default", false), ("round-robin", false), ("fixed", true)]).or("default");
    /// Where `group-offsets` are read, and a job's are committed. No group is joined.
    GROUP: String = option("properties.group.id");
    /// Where a partition starts if its group has no offset.
    RESET: Option<&Position> = choice(
        "properties.auto.offset.reset",
        &[("earliest", Some(&Position::Earliest)), ("latest", Some(&Position::Latest)), ("none", None)],
    )
    .or("none");
    /// Whether a job commits its offsets to the group.
    COMMITS_OFFSETS: bool = option("properties.commit.offsets.on.checkpoint").or("true");
    /// a key's updates are merged whenever the job has a backlog
    BUFFERING: () = idle(&["sink.buffer-flush.max-rows", "sink.buffer-flush.interval"]);
    /// each sink of a job keeps one transactional id
    TRANSACTION_NAMING: () = idle(&["sink.transaction-naming-strategy"]);
}
