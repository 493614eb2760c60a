//! The offsets of `properties.group.id`. A source never joins the group.

use rdkafka::consumer::{CommitMode, Consumer};
use rdkafka::{Offset, TopicPartitionList};

use crate::connector::kafka::cluster::Cluster;
use crate::connector::kafka::properties::Properties;
use crate::connector::{Bookmark, Split};
use crate::error::{Code, Result};

pub struct Group {
    pub cluster: Cluster,
    name: String,
}

impl Group {
    pub fn connect(properties: &Properties) -> Result<Group> {
        let name = properties.group.clone().unwrap_or_default();
        Ok(Group { cluster: Cluster::connect(properties.consumer.clone().set("group.id", &name))?, name })
    }
}

impl Bookmark for Group {
    fn save(&self, splits: &[Split]) -> Result<()> {
        let mut offsets = TopicPartitionList::new();
        let add =
            |split: &Split| offsets.add_partition_offset(&split.topic, split.partition, Offset::Offset(split.next));
        let saved =
            splits.iter().try_for_each(add).and_then(|()| self.cluster.consumer.commit(&offsets, CommitMode::Sync));
        self.cluster.listen();
        saved.map_err(|cause| Code::External.with(format!("cannot commit the offsets of group {}: {cause}", self.name)))
    }
}
