//! Where things are. The answer is always this node.

use std::sync::Arc;

use kafka_protocol::messages::find_coordinator_response::Coordinator;
use kafka_protocol::messages::metadata_request::MetadataRequestTopic;
use kafka_protocol::messages::metadata_response::{
    MetadataResponseBroker, MetadataResponsePartition, MetadataResponseTopic,
};
use kafka_protocol::messages::{FindCoordinatorRequest, FindCoordinatorResponse, MetadataRequest, MetadataResponse};
use uuid::Uuid;

use super::{Context, NODE_ID, text};
use crate::broker::Broker;
use crate::error::{Error, Result};
use crate::log::LEADER_EPOCH;
use crate::topics::{Spec, Topic};

pub fn metadata(context: &Context, request: MetadataRequest) -> MetadataResponse {
    let broker = context.broker;
    let answer = |wanted: MetadataRequestTopic| match find(broker, &wanted, request.allow_auto_topic_creation) {
        Ok(topic) => describe(&topic),
        Err(error) => MetadataResponseTopic::default()
            .with_error_code(error.code())
            .with_name(wanted.name)
            .with_topic_id(wanted.topic_id),
    };
    // Version 0 asks for all topics with an empty list, and later ones with null.
    let topics = match request.topics.filter(|topics| context.version > 0 || !topics.is_empty()) {
        Some(wanted) => wanted.into_iter().map(answer).collect(),
        None => broker.topics.all().iter().map(|topic| describe(topic)).collect(),
    };
    let node = MetadataResponseBroker::default()
        .with_node_id(NODE_ID)
        .with_host(text(broker.address.ip().to_string()))
        .with_port(broker.advertised_port().into());
    MetadataResponse::default()
        .with_brokers(vec![node])
        .with_cluster_id(Some(text("testbroker")))
        .with_controller_id(NODE_ID)
        .with_topics(topics)
}

fn find(broker: &Broker, wanted: &MetadataRequestTopic, create: bool) -> Result<Arc<Topic>> {
    let by_name = |name: &&_| wanted.topic_id.is_nil() || !str::is_empty(name);
    let Some(name) = wanted.name.as_ref().map(|name| name.as_str()).filter(by_name) else {
        let mut topics = broker.topics.all().into_iter();
        return topics.find(|topic| topic.spec.id == wanted.topic_id).ok_or(Error::UnknownTopicId);
    };
    if create && broker.topics.get(name).is_err() {
        let partitions = broker.config.partitions;
        let spec = Spec { id: Uuid::new_v4(), partitions, config: Default::default() };
        match broker.topics.create(name, spec, false) {
            Ok(()) | Err(Error::TopicAlreadyExists) => {}
            Err(error) => return Err(error),
        }
    }
    broker.topics.get(name)
}

fn describe(topic: &Topic) -> MetadataResponseTopic {
    let partitions = (0..topic.spec.partitions).map(|index| {
        MetadataResponsePartition::default()
            .with_partition_index(index)
            .with_leader_id(NODE_ID)
            .with_leader_epoch(LEADER_EPOCH)
            .with_replica_nodes(vec![NODE_ID])
            .with_isr_nodes(vec![NODE_ID])
    });
    MetadataResponseTopic::default()
        .with_name(Some(text(&topic.name)))
        .with_topic_id(topic.spec.id)
        .with_partitions(partitions.collect())
}

pub fn find_coordinator(context: &Context, request: FindCoordinatorRequest) -> FindCoordinatorResponse {
    let address = context.broker.address;
    let (host, port) = (text(address.ip().to_string()), context.broker.advertised_port().into());
    let response = FindCoordinatorResponse::default();
    if context.version < 4 {
        return response.with_node_id(NODE_ID).with_host(host).with_port(port);
    }
    let node = Coordinator::default().with_node_id(NODE_ID).with_host(host).with_port(port);
    let keys = request.coordinator_keys.into_iter();
    response.with_coordinators(keys.map(|key| node.clone().with_key(key)).collect())
}
