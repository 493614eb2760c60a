//! Fetch, with long polling. No fetch session is ever opened, so every request is a full one.

use std::thread;
use std::time::Instant;

use bytes::Bytes;
use kafka_protocol::messages::fetch_request::FetchPartition;
use kafka_protocol::messages::fetch_response::{AbortedTransaction, FetchableTopicResponse, PartitionData};
use kafka_protocol::messages::{FetchRequest, FetchResponse};
use kafka_protocol::protocol::Decodable;

use super::Context;
use crate::broker::Broker;
use crate::error::Result;
use crate::frame::{self, Frame};
use crate::log::{FileSlice, Isolation, Log};

/// Kafka's `fetch.max.bytes`.
const MAX_RESPONSE_BYTES: i32 = 55 << 20;

pub fn handle(context: &Context, mut body: Bytes) -> anyhow::Result<Option<Frame>> {
    let request = FetchRequest::decode(&mut body, context.version)?;
    let deadline = Instant::now() + crate::millis(request.max_wait_ms);
    loop {
        let mut pass = Pass { request: &request, slices: Vec::new(), bytes: 0, failed: false };
        let response = pass.read_all(context.broker);
        let wait = deadline.saturating_duration_since(Instant::now());
        let enough = pass.bytes >= request.min_bytes.max(0) as usize;
        if enough || pass.failed || wait.is_zero() || context.broker.is_stopping() {
            let correlation_id = context.header.correlation_id;
            return Frame::encode(correlation_id, context.version, &response, pass.slices).map(Some);
        }
        thread::park_timeout(wait);
    }
}

/// One look at all the requested partitions. It reads only their indexes.
struct Pass<'a> {
    request: &'a FetchRequest,
    slices: Vec<FileSlice>,
    bytes: usize,
    failed: bool,
}

impl Pass<'_> {
    fn read_all(&mut self, broker: &Broker) -> FetchResponse {
        let topics = self.request.topics.iter().map(|topic| {
            let partitions = topic.partitions.iter().map(|wanted| {
                let read = |log: &mut Log| self.read(log, wanted);
                let data = broker.topics.with_log(&topic.topic, wanted.partition, read);
                self.failed |= data.is_err();
                data.unwrap_or_else(|error| {
                    PartitionData::default().with_error_code(error.code()).with_high_watermark(-1)
                })
                .with_partition_index(wanted.partition)
            });
            FetchableTopicResponse::default().with_topic(topic.topic.clone()).with_partitions(partitions.collect())
        });
        FetchResponse::default().with_responses(topics.collect())
    }

    fn read(&mut self, log: &mut Log, wanted: &FetchPartition) -> Result<PartitionData> {
        let isolation = Isolation::from(self.request.isolation_level);
        let budget = self.request.max_bytes.clamp(0, MAX_RESPONSE_BYTES) as usize;
        let limit = budget.saturating_sub(self.bytes).min(wanted.partition_max_bytes.max(0) as usize);
        let mut data = PartitionData::default()
            .with_high_watermark(log.end_offset())
            .with_last_stable_offset(log.visible_end(Isolation::ReadCommitted))
            .with_log_start_offset(log.start_offset());
        log.watch();
        if let Some((slice, aborted)) = log.read(wanted.fetch_offset, limit, self.bytes == 0, isolation)? {
            let aborted = aborted.iter().map(|aborted| {
                AbortedTransaction::default()
                    .with_producer_id(aborted.producer_id.into())
                    .with_first_offset(aborted.first_offset)
            });
            data.aborted_transactions = Some(aborted.collect());
            data.records = Some(frame::placeholder(&slice));
            self.bytes += slice.len;
            self.slices.push(slice);
        }
        Ok(data)
    }
}
