//! Idempotent and transactional producers.

use kafka_protocol::messages::add_partitions_to_txn_response::{
    AddPartitionsToTxnPartitionResult, AddPartitionsToTxnTopicResult,
};
use kafka_protocol::messages::describe_producers_response::{PartitionResponse, ProducerState, TopicResponse};
use kafka_protocol::messages::txn_offset_commit_response::{
    TxnOffsetCommitResponsePartition, TxnOffsetCommitResponseTopic,
};
use kafka_protocol::messages::{
    AddOffsetsToTxnRequest, AddOffsetsToTxnResponse, AddPartitionsToTxnRequest, AddPartitionsToTxnResponse,
    DescribeProducersRequest, DescribeProducersResponse, DescribeTransactionsRequest, DescribeTransactionsResponse,
    EndTxnRequest, EndTxnResponse, InitProducerIdRequest, InitProducerIdResponse, ListTransactionsRequest,
    ListTransactionsResponse, TxnOffsetCommitRequest, TxnOffsetCommitResponse, describe_transactions_response,
    list_transactions_response,
};

use super::{Context, fenced_as_invalid_epoch, text};
use crate::broker::Broker;
use crate::error::{Error, Result, code};
use crate::group::Caller;
use crate::log::Log;
use crate::offsets::{Committed, Key};
use crate::transactions::Identity;

/// The code of `result` for an API that gained `PRODUCER_FENCED` in version `since`.
fn fencing_code<T: Copy>(context: &Context, since: i16, result: Result<T>) -> i16 {
    code(&if context.version < since { result.map_err(fenced_as_invalid_epoch) } else { result })
}

pub fn init_producer_id(context: &Context, request: InitProducerIdRequest) -> InitProducerIdResponse {
    let transactions = &context.broker.transactions;
    let claimed = Identity { id: *request.producer_id, epoch: request.producer_epoch };
    let claimed = (claimed.id >= 0).then_some(claimed);
    let result = match &request.transactional_id {
        Some(name) => transactions.init(name, request.transaction_timeout_ms, claimed),
        None => transactions.new_producer(),
    };
    let producer = result.unwrap_or(Identity { id: -1, epoch: -1 });
    InitProducerIdResponse::default()
        .with_error_code(fencing_code(context, 4, result))
        .with_producer_id(producer.id.into())
        .with_producer_epoch(producer.epoch)
}

pub fn add_partitions(context: &Context, request: AddPartitionsToTxnRequest) -> AddPartitionsToTxnResponse {
    let Broker { topics, transactions, .. } = context.broker;
    let name = &request.v3_and_below_transactional_id;
    let producer = Identity { id: *request.v3_and_below_producer_id, epoch: request.v3_and_below_producer_epoch };
    let wanted = &request.v3_and_below_topics;
    let partitions: Vec<_> =
        wanted.iter().flat_map(|topic| topic.partitions.iter().map(|&index| (topic.name.to_string(), index))).collect();
    let added = partitions
        .iter()
        .try_for_each(|(topic, index)| topics.check_exists(topic, *index))
        .map_err(|_| Error::OperationNotAttempted)
        .and_then(|()| transactions.add_partitions(name, producer, partitions));
    let results = wanted.iter().map(|topic| {
        let partitions = topic.partitions.iter().map(|&index| {
            let result = topics.check_exists(&topic.name, index).and(added);
            AddPartitionsToTxnPartitionResult::default()
                .with_partition_index(index)
                .with_partition_error_code(fencing_code(context, 2, result))
        });
        AddPartitionsToTxnTopicResult::default()
            .with_name(topic.name.clone())
            .with_results_by_partition(partitions.collect())
    });
    AddPartitionsToTxnResponse::default().with_results_by_topic_v3_and_below(results.collect())
}

pub fn add_offsets(context: &Context, request: AddOffsetsToTxnRequest) -> AddOffsetsToTxnResponse {
    let producer = Identity { id: *request.producer_id, epoch: request.producer_epoch };
    let transactions = &context.broker.transactions;
    let result = transactions.add_group(&request.transactional_id, producer, &request.group_id);
    AddOffsetsToTxnResponse::default().with_error_code(fencing_code(context, 2, result))
}

pub fn commit_offsets(context: &Context, request: TxnOffsetCommitRequest) -> TxnOffsetCommitResponse {
    let staged = stage_offsets(context.broker, &request).map_err(fenced_as_invalid_epoch);
    let topics = request.topics.iter().map(|topic| {
        let partitions = topic.partitions.iter().map(|partition| {
            let exists = context.broker.topics.check_exists(&topic.name, partition.partition_index);
            TxnOffsetCommitResponsePartition::default()
                .with_partition_index(partition.partition_index)
                .with_error_code(code(&exists.and(staged)))
        });
        TxnOffsetCommitResponseTopic::default().with_name(topic.name.clone()).with_partitions(partitions.collect())
    });
    TxnOffsetCommitResponse::default().with_topics(topics.collect())
}

fn stage_offsets(broker: &Broker, request: &TxnOffsetCommitRequest) -> Result<()> {
    let group = &request.group_id;
    let caller = Caller {
        member_id: &request.member_id,
        instance_id: &request.group_instance_id,
        generation: request.generation_id_or_member_epoch,
    };
    broker.groups.update(group, |group| group.check_commit(caller, true))?;
    let offsets = request.topics.iter().flat_map(|topic| {
        topic.partitions.iter().map(|partition| {
            let committed = Committed {
                offset: partition.committed_offset,
                leader_epoch: partition.committed_leader_epoch,
                metadata: partition.committed_metadata.as_deref().unwrap_or_default().to_owned(),
            };
            (Key::new(group, &topic.name, partition.partition_index), committed)
        })
    });
    let known = offsets.filter(|(key, _)| broker.topics.check_exists(&key.topic, key.partition).is_ok());
    let producer = Identity { id: *request.producer_id, epoch: request.producer_epoch };
    broker.transactions.add_offsets(&request.transactional_id, producer, group, known.collect())
}

pub fn end(context: &Context, request: EndTxnRequest) -> EndTxnResponse {
    let producer = Identity { id: *request.producer_id, epoch: request.producer_epoch };
    let transactions = &context.broker.transactions;
    let result = transactions.end(&request.transactional_id, producer, request.committed);
    EndTxnResponse::default().with_error_code(fencing_code(context, 2, result))
}

pub fn list(context: &Context, request: ListTransactionsRequest) -> ListTransactionsResponse {
    let (states, producers) = (&request.state_filters, &request.producer_id_filters);
    let all = context.broker.transactions.all().into_iter().map(|(name, transaction)| {
        list_transactions_response::TransactionState::default()
            .with_transactional_id(text(name))
            .with_producer_id(transaction.producer.id.into())
            .with_transaction_state(text(format!("{:?}", transaction.state)))
    });
    let wanted = all
        .filter(|listed| states.is_empty() || states.contains(&listed.transaction_state))
        .filter(|listed| producers.is_empty() || producers.contains(&listed.producer_id));
    ListTransactionsResponse::default().with_transaction_states(wanted.collect())
}

pub fn describe(context: &Context, request: DescribeTransactionsRequest) -> DescribeTransactionsResponse {
    use describe_transactions_response::{TopicData, TransactionState};

    let states = request.transactional_ids.into_iter().map(|name| {
        let transaction = context.broker.transactions.get(&name);
        let state = TransactionState::default().with_transactional_id(name);
        let Some(transaction) = transaction else {
            return state.with_error_code(Error::TransactionalIdNotFound.code());
        };
        let partitions = Vec::from_iter(transaction.partitions);
        let topics = partitions.chunk_by(|a, b| a.0 == b.0).map(|partitions| {
            TopicData::default()
                .with_topic(text(&partitions[0].0))
                .with_partitions(partitions.iter().map(|(_, index)| *index).collect())
        });
        state
            .with_transaction_state(text(format!("{:?}", transaction.state)))
            .with_transaction_timeout_ms(transaction.timeout_ms)
            .with_transaction_start_time_ms(transaction.started_ms)
            .with_producer_id(transaction.producer.id.into())
            .with_producer_epoch(transaction.producer.epoch)
            .with_topics(topics.collect())
    });
    DescribeTransactionsResponse::default().with_transaction_states(states.collect())
}

pub fn describe_producers(context: &Context, request: DescribeProducersRequest) -> DescribeProducersResponse {
    let topics = request.topics.iter().map(|topic| {
        let partitions = topic.partition_indexes.iter().map(|&index| {
            let active = context.broker.topics.with_log(&topic.name, index, |l| Ok(producers(l)));
            PartitionResponse::default()
                .with_partition_index(index)
                .with_error_code(code(&active))
                .with_active_producers(active.unwrap_or_default())
        });
        TopicResponse::default().with_name(topic.name.clone()).with_partitions(partitions.collect())
    });
    DescribeProducersResponse::default().with_topics(topics.collect())
}

fn producers(log: &Log) -> Vec<ProducerState> {
    let states = log.producers().all().iter().map(|(&id, producer)| {
        ProducerState::default()
            .with_producer_id(id.into())
            .with_producer_epoch(producer.epoch.into())
            .with_last_sequence(producer.last_sequence())
            .with_last_timestamp(producer.last_timestamp)
            .with_current_txn_start_offset(producer.transaction_start.unwrap_or(-1))
    });
    states.collect()
}
