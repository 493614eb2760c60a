//! One run's own copy of a case's topics.

use std::collections::BTreeSet;

use serde_json::{Map, Value};
use uuid::Uuid;

use super::answer::Row;
use super::case::Case;
use crate::support::{self, Kafka};

pub struct Topics {
    pub prefix: String,
    names: BTreeSet<String>,
}

impl Topics {
    /// Creates and fills them.
    pub fn create(case: &Case) -> Self {
        let names = case.topics.keys().map(String::as_str).chain(mentioned(&case.sql)).map(str::to_owned).collect();
        let topics = Self { prefix: Uuid::new_v4().simple().to_string()[..10].to_owned(), names };
        for name in &topics.names {
            Kafka::shared().create_topic(&topics.real_name(name), case.partitions.unwrap_or(1));
        }
        for (name, messages) in &case.topics {
            Kafka::shared().send(&topics.real_name(name), messages);
        }
        topics
    }

    fn real_name(&self, name: &str) -> String {
        format!("{}-{name}", self.prefix)
    }

    /// The statements of `script`, with its placeholders filled in.
    pub fn statements(&self, script: &str) -> Vec<String> {
        let mut script = script.replace("${broker}", Kafka::shared().address()).replace("${prefix}", &self.prefix);
        for name in &self.names {
            let topic = self.real_name(name);
            let bounded = format!("{}, 'scan.bounded.mode' = 'latest-offset'", Kafka::shared().options(&topic));
            let kafka = format!("{bounded}, 'scan.startup.mode' = 'earliest-offset'");
            let upsert = bounded.replacen("'kafka'", "'upsert-kafka'", 1);
            for (kind, text) in [("kafka", kafka), ("upsert", upsert), ("topic", topic)] {
                script = script.replace(&format!("${{{kind}:{name}}}"), &text);
            }
        }
        support::statements(&script)
    }

    /// A topic's committed messages as `[key, value, headers]`; if `compacted`, only the last value of each key.
    pub fn messages(&self, name: &str, compacted: bool) -> Vec<Row> {
        let mut rows: Vec<Row> = Vec::new();
        for message in Kafka::shared().read(&self.real_name(name)) {
            let (key, value) = (payload(message.key), payload(message.value));
            let headers: Map<_, _> = message.headers.into_iter().map(|(name, value)| (name, payload(value))).collect();
            if compacted {
                rows.retain(|row| row[0] != key);
            }
            if !(compacted && value.is_null()) {
                rows.push(vec![key, value, headers.into()]);
            }
        }
        rows
    }
}

impl Drop for Topics {
    fn drop(&mut self) {
        for name in &self.names {
            Kafka::shared().discard_topic(&self.real_name(name));
        }
    }
}

/// The topics that a script's placeholders name.
fn mentioned(script: &str) -> impl Iterator<Item = &str> {
    let placeholders = script.split("${").skip(1).filter_map(|rest| rest.split_once('}')?.0.split_once(':'));
    placeholders.filter(|(kind, _)| ["kafka", "upsert", "topic"].contains(kind)).map(|(_, name)| name)
}

/// JSON objects compare as data, other text as text, anything else as hex.
fn payload(bytes: Option<Vec<u8>>) -> Value {
    let Some(bytes) = bytes else { return Value::Null };
    let readable = match str::from_utf8(&bytes) {
        Ok(text) if text.starts_with('{') => serde_json::from_str(text).ok(),
        text => text.ok().map(Value::from),
    };
    readable.unwrap_or_else(|| bytes.iter().fold(r"\x".to_owned(), |hex, byte| format!("{hex}{byte:02x}")).into())
}
