//! Turns a table's start and end positions into offsets.

use rdkafka::Offset;

use super::KafkaTable;
use super::cluster::{Cluster, Partition};
use super::position::Position;
use crate::connector::{ReadContext, cannot_end};
use crate::error::{Code, Error, Result};

/// A partition, and the offsets in it that are still to be read.
#[derive(Debug)]
pub struct Split {
    pub topic: String,
    pub partition: i32,
    pub next: i64,
    pub end: i64,
}

impl Split {
    pub const UNBOUNDED: i64 = i64::MAX;

    pub fn is_done(&self) -> bool {
        self.next >= self.end
    }

    pub fn locate(&self, error: Error, offset: i64) -> Error {
        error.detail(format!("topic {}, partition {}, offset {offset}", self.topic, self.partition))
    }
}

struct Resolver<'a> {
    table: &'a KafkaTable,
    cluster: &'a Cluster,
    partitions: &'a [Partition],
    latest: Vec<i64>,
}

pub fn resolve(
    table: &KafkaTable,
    cluster: &Cluster,
    partitions: &[Partition],
    context: &ReadContext,
) -> Result<Vec<Split>> {
    let mut latest = known(cluster.list_offsets(partitions, Offset::End)?)?;
    for ((topic, partition), end) in partitions.iter().zip(&mut latest) {
        let name = format!("{} {topic} {partition}", table.properties.servers);
        *end = *context.ends.lock().entry(name).or_insert(*end);
    }
    let resolver = Resolver { table, cluster, partitions, latest };
    let starts = resolver.starts(context.ending && table.bound.is_none())?;
    let mut ends = resolver.ends()?;
    if context.ending {
        ends.iter_mut().zip(&resolver.latest).for_each(|(end, latest)| *end = *latest.min(end));
    }
    let split = |(((topic, partition), next), end)| Split { topic, partition, next, end };
    Ok(partitions.iter().cloned().zip(starts).zip(ends).map(split).collect())
}

fn known(offsets: Vec<Option<i64>>) -> Result<Vec<i64>> {
    offsets
        .into_iter()
        .collect::<Option<_>>()
        .ok_or_else(|| Code::External.with("Kafka gave no offset for a partition"))
}

fn or(offsets: Vec<Option<i64>>, fallback: &[i64]) -> Vec<i64> {
    offsets.into_iter().zip(fallback).map(|(offset, fallback)| offset.unwrap_or(*fallback)).collect()
}

impl Resolver<'_> {
    /// The offset of `position` in each partition that has one.
    fn offsets(&self, position: &Position) -> Result<Vec<Option<i64>>> {
        match position {
            Position::Earliest => self.cluster.list_offsets(self.partitions, Offset::Beginning),
            Position::Latest => Ok(self.latest.iter().copied().map(Some).collect()),
            Position::Timestamp(millis) => self.cluster.list_offsets(self.partitions, Offset::Offset(*millis)),
            Position::Group => {
                let mut config = self.table.properties.consumer.clone();
                config.set("group.id", self.table.properties.group.as_deref().unwrap_or_default());
                Cluster::connect(&config)?.committed(self.partitions)
            }
            Position::Specific(offsets) => match offsets.0.keys().find(|p| **p as usize >= self.partitions.len()) {
                Some(partition) => {
                    Err(Code::InvalidOption
                        .with(format!("topic {} has no partition {partition}", self.table.topics[0])))
                }
                None => Ok(self.partitions.iter().map(|(_, partition)| offsets.0.get(partition).copied()).collect()),
            },
        }
    }

    /// `needs_past` says that only the query's end bounds the scan.
    fn starts(&self, needs_past: bool) -> Result<Vec<i64>> {
        let offsets = self.offsets(&self.table.start)?;
        let group = self.table.properties.group.as_deref().unwrap_or_default();
        let from_group = self.table.start == Position::Group;
        if needs_past && from_group && offsets.iter().any(Option::is_some) {
            return Err(cannot_end(&format!(
                "from the offsets of group {group}, since each commit would shrink its result"
            )));
        }
        let Some(without) = offsets.iter().position(Option::is_none) else { return known(offsets) };
        let fallback = match &self.table.start {
            Position::Specific(_) => &Position::Earliest,
            Position::Group => self.table.properties.reset.as_ref().ok_or_else(|| {
                let (topic, partition) = &self.partitions[without];
                Code::InvalidOption
                    .with(format!("group {group} has committed no offset for topic {topic}, partition {partition}"))
                    .hint("set 'properties.auto.offset.reset' = 'earliest', or another 'scan.startup.mode'")
            })?,
            _ => &Position::Latest,
        };
        if needs_past && from_group && *fallback == Position::Latest {
            return Err(cannot_end(&format!("from the latest offsets, where the new group {group} starts")));
        }
        Ok(or(offsets, &known(self.offsets(fallback)?)?))
    }

    fn ends(&self) -> Result<Vec<i64>> {
        Ok(match &self.table.bound {
            None => vec![Split::UNBOUNDED; self.partitions.len()],
            Some(bound) => or(self.offsets(bound)?, &self.latest),
        })
    }
}
