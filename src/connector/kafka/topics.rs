//! The topics of a table.

use std::fmt;

use super::options::{TOPIC, TOPIC_PATTERN};
use crate::error::{Code, Result};
use crate::options::{NamePattern, Options, invalid_value};

#[derive(Debug)]
pub enum Topics {
    /// Sorted.
    Listed(Vec<String>),
    Matching(NamePattern),
}

pub fn is_topic_name(name: &str) -> bool {
    (1..=249).contains(&name.len()) && name.chars().all(|c| c.is_ascii_alphanumeric() || "._-".contains(c))
}

impl Topics {
    pub fn read(options: &Options) -> Result<Topics> {
        match (options.get(&TOPIC)?, options.get(&TOPIC_PATTERN)?) {
            (Some(_), Some(_)) => Err(Code::InvalidOption.with("set 'topic' or 'topic-pattern', not both")),
            (None, Some(pattern)) => Ok(Topics::Matching(pattern)),
            (None, None) => Err(options.missing(&TOPIC)),
            (Some(mut topics), None) => {
                if let Some(topic) = topics.iter().find(|topic| !is_topic_name(topic)) {
                    return Err(invalid_value(
                        "topic",
                        topic,
                        "letters, digits, '.', '_' and '-', with ';' between topics",
                    ));
                }
                topics.sort();
                topics.dedup();
                Ok(Topics::Listed(topics))
            }
        }
    }

    /// Those that are known by name.
    pub fn listed(&self) -> &[String] {
        if let Topics::Listed(topics) = self { topics } else { &[] }
    }

    pub fn only(&self) -> Option<&str> {
        if let [only] = self.listed() { Some(only) } else { None }
    }

    /// No pattern matches Kafka's own topics, or Rillway's.
    pub fn include(&self, topic: &str) -> Result<bool> {
        match self {
            Topics::Listed(topics) => Ok(topics.iter().any(|own| own == topic)),
            Topics::Matching(pattern) => Ok(is_topic_name(topic) && !is_internal(topic) && pattern.matches(topic)?),
        }
    }
}

fn is_internal(topic: &str) -> bool {
    ["__consumer_offsets", "__transaction_state", "__share_group_state", super::write::MARKER_TOPIC].contains(&topic)
}

impl fmt::Display for Topics {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Topics::Listed(topics) => f.write_str(&topics.join(";")),
            Topics::Matching(pattern) => write!(f, "/{}/", pattern.text),
        }
    }
}
