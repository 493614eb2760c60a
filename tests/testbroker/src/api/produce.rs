//! Produce.

use bytes::Bytes;
use kafka_protocol::messages::produce_request::PartitionProduceData;
use kafka_protocol::messages::produce_response::{PartitionProduceResponse, TopicProduceResponse};
use kafka_protocol::messages::{ProduceRequest, ProduceResponse};
use kafka_protocol::protocol::Decodable;

use super::{Context, fenced_as_invalid_epoch};
use crate::broker::Broker;
use crate::error::{Error, Result};
use crate::frame::Frame;
use crate::log::Header;
use crate::transactions::Identity;

pub fn handle(context: &Context, mut body: Bytes) -> anyhow::Result<Option<Frame>> {
    let request = ProduceRequest::decode(&mut body, context.version)?;
    let mut failed = false;
    let topics = request.topic_data.iter().map(|topic| {
        let partitions = topic.partition_data.iter().map(|data| {
            let response = append(context.broker, &request, &topic.name, data);
            failed |= response.is_err();
            let refusal = |error: Error| {
                PartitionProduceResponse::default()
                    .with_error_code(fenced_as_invalid_epoch(error).code())
                    .with_base_offset(-1)
            };
            response.unwrap_or_else(refusal).with_index(data.index)
        });
        TopicProduceResponse::default().with_name(topic.name.clone()).with_partition_responses(partitions.collect())
    });
    let response = ProduceResponse::default().with_responses(topics.collect());
    if request.acks == 0 {
        // Hanging up is the only way to tell such a producer that something is wrong.
        anyhow::ensure!(!failed, "a write with acks=0 failed");
        return Ok(None);
    }
    context.reply(&response)
}

fn append(
    broker: &Broker,
    request: &ProduceRequest,
    topic: &str,
    data: &PartitionProduceData,
) -> Result<PartitionProduceResponse> {
    if !(-1..=1).contains(&request.acks) {
        return Err(Error::InvalidRequiredAcks);
    }
    let topic = broker.topics.get(topic)?;
    let (mut header, records) = Header::split(data.records.as_deref().unwrap_or_default())?;
    header.validate(records)?;
    if header.batch_len() > topic.spec.max_message_bytes() {
        return Err(Error::MessageTooLarge);
    }
    let producer = Identity { id: header.producer_id(), epoch: header.producer_epoch() };
    let transactional = header.is_transactional();
    let write = || {
        let mut log = topic.log(data.index)?;
        let mut response = PartitionProduceResponse::default();
        if topic.spec.uses_append_time() {
            response.log_append_time_ms = crate::now_ms();
            header.set_append_time(response.log_append_time_ms, records);
        }
        let offset = log.append(header, records)?;
        Ok(response.with_base_offset(offset).with_log_start_offset(log.start_offset()))
    };
    if !transactional {
        return write();
    }
    let name = request.transactional_id.as_ref().ok_or(Error::TransactionalIdAuthorizationFailed)?;
    broker.transactions.while_open(name, producer, &(topic.name.clone(), data.index), write)
}
