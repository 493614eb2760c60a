//! A topic that lasts as long as the benchmark needs it.

use crate::generator::{Messages, PARTITIONS};
use crate::support::Kafka;

/// The long linger fills every batch.
const FULL_BATCHES: &[(&str, &str)] = &[("batch.size", "262144"), ("linger.ms", "1000")];

pub struct Topic {
    name: String,
    /// The number of messages loaded into each partition.
    sizes: [u64; PARTITIONS],
}

impl Topic {
    pub fn empty() -> Self {
        Self { name: Kafka::shared().topic(PARTITIONS as i32), sizes: [0; PARTITIONS] }
    }

    pub fn of(messages: Messages) -> Self {
        let mut topic = Self::empty();
        let counted = messages.inspect(|message| topic.sizes[message.partition as usize] += 1);
        Kafka::shared().send_with(FULL_BATCHES, &topic.name, counted);
        topic
    }

    pub fn size(&self) -> u64 {
        self.sizes.iter().sum()
    }

    pub fn options(&self) -> String {
        Kafka::shared().options(&self.name)
    }

    /// The options of a table that reads this much of the topic and ends.
    pub fn source_options(&self, extent: Extent) -> String {
        let bound = match extent {
            Extent::Whole => "'latest-offset'".to_owned(),
            Extent::FirstQuarter => {
                let end = |(index, size): (_, &u64)| format!("partition:{index},offset:{}", size.div_ceil(4));
                let ends: Vec<_> = self.sizes.iter().enumerate().map(end).collect();
                format!("'specific-offsets', 'scan.bounded.specific-offsets' = '{}'", ends.join(";"))
            }
        };
        format!("{}, 'scan.startup.mode' = 'earliest-offset', 'scan.bounded.mode' = {bound}", self.options())
    }
}

impl Drop for Topic {
    fn drop(&mut self) {
        Kafka::shared().discard_topic(&self.name);
    }
}

#[derive(Clone, Copy)]
pub enum Extent {
    Whole,
    FirstQuarter,
}
