//! Offsets: those of a log, and those that a group has committed.

use kafka_protocol::messages::list_offsets_response::{ListOffsetsPartitionResponse, ListOffsetsTopicResponse};
use kafka_protocol::messages::offset_commit_response::{OffsetCommitResponsePartition, OffsetCommitResponseTopic};
use kafka_protocol::messages::offset_fetch_response::{OffsetFetchResponsePartition, OffsetFetchResponseTopic};
use kafka_protocol::messages::offset_for_leader_epoch_response::{EpochEndOffset, OffsetForLeaderTopicResult};
use kafka_protocol::messages::{
    ListOffsetsRequest, ListOffsetsResponse, OffsetCommitRequest, OffsetCommitResponse, OffsetFetchRequest,
    OffsetFetchResponse, OffsetForLeaderEpochRequest, OffsetForLeaderEpochResponse,
};

use super::{Context, text};
use crate::broker::Broker;
use crate::error::{Error, Result, code};
use crate::group::Caller;
use crate::log::{Isolation, LEADER_EPOCH, Log, Stamp};
use crate::offsets::{Committed, Key};

// The timestamps with a special meaning in ListOffsets.
const LATEST: i64 = -1;
const EARLIEST: i64 = -2;
const MAX_TIMESTAMP: i64 = -3;

pub fn list(context: &Context, request: ListOffsetsRequest) -> ListOffsetsResponse {
    let isolation = Isolation::from(request.isolation_level);
    let topics = request.topics.iter().map(|topic| {
        let partitions = topic.partitions.iter().map(|wanted| {
            let found = context
                .broker
                .topics
                .with_log(&topic.name, wanted.partition_index, |log| look_up(log, wanted.timestamp, isolation));
            let response = ListOffsetsPartitionResponse::default()
                .with_partition_index(wanted.partition_index)
                .with_error_code(code(&found));
            match found {
                Ok(Some(stamp)) => response
                    .with_offset(stamp.offset)
                    .with_timestamp(stamp.timestamp)
                    .with_leader_epoch(if context.version >= 4 { LEADER_EPOCH } else { -1 }),
                _ => response,
            }
        });
        ListOffsetsTopicResponse::default().with_name(topic.name.clone()).with_partitions(partitions.collect())
    });
    ListOffsetsResponse::default().with_topics(topics.collect())
}

fn look_up(log: &Log, timestamp: i64, isolation: Isolation) -> Result<Option<Stamp>> {
    let end = log.visible_end(isolation);
    let found = match timestamp {
        LATEST => {
            return Ok(Some(Stamp { offset: end, timestamp: -1 }));
        }
        EARLIEST => {
            return Ok(Some(Stamp { offset: log.start_offset(), timestamp: -1 }));
        }
        MAX_TIMESTAMP => log.find_timestamp(log.max_timestamp())?,
        _ => log.find_timestamp(timestamp)?,
    };
    Ok(found.filter(|stamp| stamp.offset < end))
}

pub fn for_leader_epoch(context: &Context, request: OffsetForLeaderEpochRequest) -> OffsetForLeaderEpochResponse {
    let topics = request.topics.iter().map(|topic| {
        let partitions = topic.partitions.iter().map(|wanted| {
            let topics = &context.broker.topics;
            let end = topics.with_log(&topic.topic, wanted.partition, |log| Ok(log.end_offset()));
            EpochEndOffset::default()
                .with_partition(wanted.partition)
                .with_error_code(code(&end))
                .with_leader_epoch(LEADER_EPOCH)
                .with_end_offset(end.unwrap_or(-1))
        });
        OffsetForLeaderTopicResult::default().with_topic(topic.topic.clone()).with_partitions(partitions.collect())
    });
    OffsetForLeaderEpochResponse::default().with_topics(topics.collect())
}

pub fn commit(context: &Context, request: OffsetCommitRequest) -> OffsetCommitResponse {
    let broker = context.broker;
    let caller = Caller {
        member_id: &request.member_id,
        instance_id: &request.group_instance_id,
        generation: request.generation_id_or_member_epoch,
    };
    let allowed = broker.groups.update(&request.group_id, |group| group.check_commit(caller, false));
    let topics = request.topics.iter().map(|topic| {
        let partitions = topic.partitions.iter().map(|partition| {
            let index = partition.partition_index;
            let committed = Committed {
                offset: partition.committed_offset,
                leader_epoch: partition.committed_leader_epoch,
                metadata: partition.committed_metadata.as_deref().unwrap_or_default().to_owned(),
            };
            let result = broker
                .topics
                .check_exists(&topic.name, index)
                .and(allowed)
                .and_then(|()| broker.offsets.commit(Key::new(&request.group_id, &topic.name, index), committed));
            OffsetCommitResponsePartition::default().with_partition_index(index).with_error_code(code(&result))
        });
        OffsetCommitResponseTopic::default().with_name(topic.name.clone()).with_partitions(partitions.collect())
    });
    OffsetCommitResponse::default().with_topics(topics.collect())
}

pub fn fetch(context: &Context, request: OffsetFetchRequest) -> OffsetFetchResponse {
    let group = request.group_id.as_str();
    let keys = match &request.topics {
        Some(topics) => topics
            .iter()
            .flat_map(|t| t.partition_indexes.iter().map(|&index| Key::new(group, &t.name, index)))
            .collect(),
        None => context.broker.offsets.keys(|key| key.group == group),
    };
    let topics = keys.chunk_by(|a, b| a.topic == b.topic).map(|keys| {
        let partitions = keys.iter().map(|key| fetch_one(context.broker, key, request.require_stable));
        OffsetFetchResponseTopic::default().with_name(text(&keys[0].topic)).with_partitions(partitions.collect())
    });
    OffsetFetchResponse::default().with_topics(topics.collect())
}

fn fetch_one(broker: &Broker, key: &Key, require_stable: bool) -> OffsetFetchResponsePartition {
    let none = OffsetFetchResponsePartition::default().with_partition_index(key.partition).with_committed_offset(-1);
    if require_stable && broker.transactions.is_pending(key) {
        return none.with_error_code(Error::UnstableOffsetCommit.code());
    }
    match broker.offsets.get(key) {
        Some(committed) => none
            .with_committed_offset(committed.offset)
            .with_committed_leader_epoch(committed.leader_epoch)
            .with_metadata(Some(text(committed.metadata))),
        None => none,
    }
}
