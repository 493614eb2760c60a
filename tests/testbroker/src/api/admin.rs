//! Administration of topics.

use std::collections::BTreeMap;

use kafka_protocol::messages::create_partitions_response::CreatePartitionsTopicResult;
use kafka_protocol::messages::create_topics_request::CreatableTopic;
use kafka_protocol::messages::create_topics_response::CreatableTopicResult;
use kafka_protocol::messages::delete_records_response::{DeleteRecordsPartitionResult, DeleteRecordsTopicResult};
use kafka_protocol::messages::delete_topics_response::DeletableTopicResult;
use kafka_protocol::messages::describe_configs_request::DescribeConfigsResource;
use kafka_protocol::messages::describe_configs_response::{DescribeConfigsResourceResult, DescribeConfigsResult};
use kafka_protocol::messages::{
    CreatePartitionsRequest, CreatePartitionsResponse, CreateTopicsRequest, CreateTopicsResponse, DeleteRecordsRequest,
    DeleteRecordsResponse, DeleteTopicsRequest, DeleteTopicsResponse, DescribeConfigsRequest, DescribeConfigsResponse,
};
use uuid::Uuid;

use super::{Context, text};
use crate::broker::Broker;
use crate::error::{Error, Result, code};
use crate::topics::Spec;

const TOPIC_RESOURCE: i8 = 2;
const BROKER_RESOURCE: i8 = 4;
const TOPIC_CONFIG_SOURCE: i8 = 1;
const DEFAULT_CONFIG_SOURCE: i8 = 5;

pub fn create_topics(context: &Context, request: CreateTopicsRequest) -> CreateTopicsResponse {
    let results = request.topics.into_iter().map(|topic| {
        let result = CreatableTopicResult::default().with_error_message(None);
        match create_topic(context.broker, &topic, request.validate_only) {
            Ok(spec) => result.with_topic_id(spec.id).with_num_partitions(spec.partitions).with_replication_factor(1),
            Err(error) => result.with_error_code(error.code()),
        }
        .with_name(topic.name)
    });
    CreateTopicsResponse::default().with_topics(results.collect())
}

fn create_topic(broker: &Broker, topic: &CreatableTopic, validate_only: bool) -> Result<Spec> {
    if !matches!(topic.replication_factor, -1 | 1) {
        return Err(Error::InvalidReplicationFactor);
    }
    let partitions = match (topic.num_partitions, topic.assignments.len()) {
        (-1, 0) => broker.config.partitions,
        (-1, assigned) => assigned as i32,
        (count, _) => count,
    };
    let config = topic
        .configs
        .iter()
        .filter_map(|entry| entry.value.as_ref().map(|value| (entry.name.to_string(), value.to_string())));
    let spec = Spec { id: Uuid::new_v4(), partitions, config: config.collect() };
    broker.topics.create(&topic.name, spec.clone(), validate_only)?;
    Ok(spec)
}

pub fn delete_topics(context: &Context, request: DeleteTopicsRequest) -> DeleteTopicsResponse {
    let Broker { topics, offsets, .. } = context.broker;
    let results = request.topic_names.into_iter().map(|name| {
        let result = topics.delete(&name).and_then(|()| offsets.delete(|key| key.topic == **name));
        DeletableTopicResult::default().with_name(Some(name)).with_error_code(code(&result))
    });
    DeleteTopicsResponse::default().with_responses(results.collect())
}

pub fn create_partitions(context: &Context, request: CreatePartitionsRequest) -> CreatePartitionsResponse {
    let results = request.topics.into_iter().map(|topic| {
        let result = context.broker.topics.grow(&topic.name, topic.count, request.validate_only);
        CreatePartitionsTopicResult::default().with_name(topic.name).with_error_code(code(&result))
    });
    CreatePartitionsResponse::default().with_results(results.collect())
}

pub fn delete_records(context: &Context, request: DeleteRecordsRequest) -> DeleteRecordsResponse {
    let topics = request.topics.iter().map(|topic| {
        let partitions = topic.partitions.iter().map(|wanted| {
            let start = context.broker.topics.with_log(&topic.name, wanted.partition_index, |log| {
                log.delete_before(if wanted.offset == -1 { log.end_offset() } else { wanted.offset })
            });
            DeleteRecordsPartitionResult::default()
                .with_partition_index(wanted.partition_index)
                .with_error_code(code(&start))
                .with_low_watermark(start.unwrap_or(-1))
        });
        DeleteRecordsTopicResult::default().with_name(topic.name.clone()).with_partitions(partitions.collect())
    });
    DeleteRecordsResponse::default().with_topics(topics.collect())
}

pub fn describe_configs(context: &Context, request: DescribeConfigsRequest) -> DescribeConfigsResponse {
    let results = request.resources.into_iter().map(|resource| {
        let configs = configs(context.broker, &resource);
        DescribeConfigsResult::default()
            .with_error_code(code(&configs))
            .with_error_message(None)
            .with_resource_type(resource.resource_type)
            .with_resource_name(resource.resource_name)
            .with_configs(configs.unwrap_or_default())
    });
    DescribeConfigsResponse::default().with_results(results.collect())
}

fn configs(broker: &Broker, resource: &DescribeConfigsResource) -> Result<Vec<DescribeConfigsResourceResult>> {
    let (defaults, overrides) = match resource.resource_type {
        TOPIC_RESOURCE => {
            let spec = broker.topics.get(&resource.resource_name)?.spec.clone();
            let defaults = vec![
                ("cleanup.policy", "delete".to_owned()),
                ("max.message.bytes", spec.max_message_bytes().to_string()),
                ("message.timestamp.type", "CreateTime".to_owned()),
                ("retention.ms", "-1".to_owned()),
            ];
            (defaults, spec.config)
        }
        BROKER_RESOURCE => {
            let config = &broker.config;
            let defaults = vec![
                ("auto.create.topics.enable", "true".to_owned()),
                ("num.partitions", config.partitions.to_string()),
                ("transaction.max.timeout.ms", config.max_transaction_timeout_ms.to_string()),
            ];
            (defaults, BTreeMap::new())
        }
        _ => return Err(Error::InvalidRequest),
    };
    let defaults = defaults.into_iter().map(|(k, v)| (k.to_owned(), (v, DEFAULT_CONFIG_SOURCE)));
    let overrides = overrides.into_iter().map(|(k, v)| (k, (v, TOPIC_CONFIG_SOURCE)));
    let merged: BTreeMap<_, _> = defaults.chain(overrides).collect();
    let keys = resource.configuration_keys.as_deref().unwrap_or_default();
    let wanted = merged.into_iter().filter(|(name, _)| keys.is_empty() || keys.contains(&text(name)));
    let entries = wanted.map(|(name, (value, source))| {
        DescribeConfigsResourceResult::default()
            .with_name(text(name))
            .with_value(Some(text(value)))
            .with_config_source(source)
    });
    Ok(entries.collect())
}
