//! Turns a table's start and end positions into offsets.

use std::collections::HashMap;

use rdkafka::Offset;

use super::group::Group;
use crate::connector::kafka::KafkaTable;
use crate::connector::kafka::cluster::{Cluster, Partition};
use crate::connector::kafka::position::Position;
use crate::connector::{ReadContext, Split, cannot_end};
use crate::error::{Code, Result};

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
    stored: Option<&[Split]>,
) -> Result<Vec<Split>> {
    let cluster_id = cluster.id();
    if let Some((then, now)) = stored
        .and_then(|stored| stored.first()?.cluster_id.as_ref())
        .zip(cluster_id.as_ref())
        .filter(|(then, now)| then != now)
    {
        let message =
            format!("the stored offsets are of the Kafka cluster {then}, and {} is {now}", table.properties.servers);
        return Err(Code::WrongState
            .with(message)
            .hint("offsets do not carry over: start a new job, from a timestamp or from a group's offsets"));
    }
    let is_bounded = |split: &Split| table.bound.is_some() && split.end != Split::UNBOUNDED;
    if let Some(stored) = stored.filter(|stored| stored.iter().all(is_bounded)) {
        return Ok(stored.to_vec());
    }
    let mut latest = cluster.known_offsets(partitions, Offset::End)?;
    for ((topic, partition), end) in partitions.iter().zip(&mut latest) {
        *end = *context.ends.lock().entry(full_name(table, topic, *partition)).or_insert(*end);
    }
    let resolver = Resolver { table, cluster, partitions, latest };
    let starts = match stored {
        // A partition that a checkpoint does not know was added since.
        Some(_) => cluster.known_offsets(partitions, Offset::Beginning)?,
        None => resolver.starts(context.ending && table.bound.is_none())?,
    };
    let mut ends = resolver.ends()?;
    if context.ending {
        ends.iter_mut().zip(&resolver.latest).for_each(|(end, latest)| *end = *latest.min(end));
    }
    let mut stored: HashMap<_, _> =
        stored.into_iter().flatten().map(|split| ((split.topic.clone(), split.partition), split)).collect();
    let split = |((id, next), end): ((&Partition, i64), i64)| match stored.remove(id) {
        Some(stored) => Split { end, ..stored.clone() },
        None => {
            Split { topic: id.0.clone(), partition: id.1, cluster_id: cluster_id.clone(), next, end, watermark: None }
        }
    };
    let splits = partitions.iter().zip(starts).zip(ends).map(split).collect();
    // A topic that a pattern matched may be deleted.
    let is_there = |topic: &String| partitions.iter().any(|(own, _)| own == topic) || !table.topics.listed().is_empty();
    match stored.into_keys().filter(|(topic, _)| is_there(topic)).min() {
        Some((topic, partition)) => {
            Err(Code::External.with(format!("topic {topic} has lost partition {partition}, which the job has read")))
        }
        None => Ok(splits),
    }
}

fn full_name(table: &KafkaTable, topic: &str, partition: i32) -> String {
    format!("{} {topic} {partition}", table.properties.servers)
}

/// Where a split's past ends: at the last stable offset that [`resolve`] saw, or at its bound.
pub fn present(table: &KafkaTable, context: &ReadContext, split: &Split) -> i64 {
    let latest = context.ends.lock().get(&full_name(table, &split.topic, split.partition)).copied();
    latest.map_or(split.end, |latest| latest.min(split.end))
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
            Position::Group => Group::connect(&self.table.properties)?.cluster.committed(self.partitions),
            Position::Specific(offsets) => match offsets.0.keys().find(|p| **p as usize >= self.partitions.len()) {
                Some(partition) => {
                    Err(Code::InvalidOption.with(format!("topic {} has no partition {partition}", self.table.topics)))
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
        let Some(without) = offsets.iter().position(Option::is_none) else {
            return Ok(offsets.into_iter().flatten().collect());
        };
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
        Ok(match fallback {
            Position::Earliest => or(offsets, &self.cluster.known_offsets(self.partitions, Offset::Beginning)?),
            _ => or(offsets, &self.latest),
        })
    }

    fn ends(&self) -> Result<Vec<i64>> {
        Ok(match &self.table.bound {
            None => vec![Split::UNBOUNDED; self.partitions.len()],
            Some(bound) => or(self.offsets(bound)?, &self.latest),
        })
    }
}
