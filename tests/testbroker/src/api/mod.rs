//! Decodes requests and routes them to their handlers.

mod admin;
mod cluster;
mod fetch;
mod groups;
mod offsets;
mod produce;
mod transactions;

use anyhow::{Result, bail, ensure};
use bytes::Bytes;
use kafka_protocol::messages::api_versions_response::ApiVersion;
use kafka_protocol::messages::{ApiKey, ApiVersionsResponse, BrokerId, RequestHeader};
use kafka_protocol::protocol::{Decodable, Encodable, HeaderVersion, StrBytes, decode_request_header_from_buffer};

use crate::broker::Broker;
use crate::error::Error;
use crate::frame::Frame;

const NODE_ID: BrokerId = BrokerId(1);

/// What a handler knows besides the body of its request.
struct Context<'a> {
    broker: &'a Broker,
    header: RequestHeader,
    version: i16,
}

/// Decodes a body, runs its handler and encodes the answer, if one is due.
type Handler = fn(&Context, Bytes) -> Result<Option<Frame>>;

/// Each API, with its lowest and highest version.
const APIS: &[(ApiKey, i16, i16, Handler)] = &[
    // Versions 0 to 2 are refused, but some librdkafka releases only compress if they are listed.
    (ApiKey::Produce, 0, 9, produce::handle),
    (ApiKey::Fetch, 4, 12, fetch::handle),
    (ApiKey::ListOffsets, 1, 7, |c, b| c.serve(b, offsets::list)),
    (ApiKey::OffsetForLeaderEpoch, 2, 4, |c, b| c.serve(b, offsets::for_leader_epoch)),
    (ApiKey::OffsetCommit, 2, 8, |c, b| c.serve(b, offsets::commit)),
    (ApiKey::OffsetFetch, 1, 7, |c, b| c.serve(b, offsets::fetch)),
    (ApiKey::ApiVersions, 0, 4, |c, _| c.reply(&api_versions())),
    (ApiKey::Metadata, 0, 12, |c, b| c.serve(b, cluster::metadata)),
    (ApiKey::FindCoordinator, 0, 4, |c, b| c.serve(b, cluster::find_coordinator)),
    (ApiKey::CreateTopics, 2, 7, |c, b| c.serve(b, admin::create_topics)),
    (ApiKey::DeleteTopics, 1, 5, |c, b| c.serve(b, admin::delete_topics)),
    (ApiKey::CreatePartitions, 0, 3, |c, b| c.serve(b, admin::create_partitions)),
    (ApiKey::DeleteRecords, 0, 2, |c, b| c.serve(b, admin::delete_records)),
    (ApiKey::DescribeConfigs, 1, 4, |c, b| c.serve(b, admin::describe_configs)),
    (ApiKey::JoinGroup, 0, 7, |c, b| c.serve(b, groups::join)),
    (ApiKey::SyncGroup, 0, 5, |c, b| c.serve(b, groups::sync)),
    (ApiKey::Heartbeat, 0, 4, |c, b| c.serve(b, groups::heartbeat)),
    (ApiKey::LeaveGroup, 0, 4, |c, b| c.serve(b, groups::leave)),
    (ApiKey::ListGroups, 0, 4, |c, b| c.serve(b, groups::list)),
    (ApiKey::DescribeGroups, 0, 5, |c, b| c.serve(b, groups::describe)),
    (ApiKey::DeleteGroups, 0, 2, |c, b| c.serve(b, groups::delete)),
    (ApiKey::InitProducerId, 0, 4, |c, b| c.serve(b, transactions::init_producer_id)),
    (ApiKey::AddPartitionsToTxn, 0, 3, |c, b| c.serve(b, transactions::add_partitions)),
    (ApiKey::AddOffsetsToTxn, 0, 3, |c, b| c.serve(b, transactions::add_offsets)),
    (ApiKey::TxnOffsetCommit, 0, 3, |c, b| c.serve(b, transactions::commit_offsets)),
    (ApiKey::EndTxn, 0, 3, |c, b| c.serve(b, transactions::end)),
    (ApiKey::ListTransactions, 0, 0, |c, b| c.serve(b, transactions::list)),
    (ApiKey::DescribeTransactions, 0, 0, |c, b| c.serve(b, transactions::describe)),
    (ApiKey::DescribeProducers, 0, 0, |c, b| c.serve(b, transactions::describe_producers)),
];

/// Handles one request. An error means that the connection has to be closed.
pub fn handle(broker: &Broker, mut request: Bytes) -> Result<Option<Frame>> {
    ensure!(request.len() >= 4, "request too short");
    let header = decode_request_header_from_buffer(&mut request)?;
    let (key, version) = (header.request_api_key, header.request_api_version);
    let context = Context { broker, header, version };
    match APIS.iter().find(|(api, ..)| *api as i16 == key) {
        Some((api, min, max, handler)) if (min..=max).contains(&&version) => {
            handler(&context, request).map_err(|error| error.context(format!("{api:?} v{version}")))
        }
        Some((ApiKey::ApiVersions, ..)) => {
            Context { version: 0, ..context }.reply(&api_versions().with_error_code(Error::UnsupportedVersion.code()))
        }
        _ => bail!("API {key} version {version} is not supported"),
    }
}

impl Context<'_> {
    fn serve<Request: Decodable, Response: Encodable + HeaderVersion>(
        &self,
        mut body: Bytes,
        handler: fn(&Context, Request) -> Response,
    ) -> Result<Option<Frame>> {
        self.reply(&handler(self, Request::decode(&mut body, self.version)?))
    }

    fn reply(&self, response: &(impl Encodable + HeaderVersion)) -> Result<Option<Frame>> {
        Frame::encode(self.header.correlation_id, self.version, response, Vec::new()).map(Some)
    }
}

fn api_versions() -> ApiVersionsResponse {
    let apis = APIS.iter().map(|&(key, min, max, _)| {
        ApiVersion::default().with_api_key(key as i16).with_min_version(min).with_max_version(max)
    });
    ApiVersionsResponse::default().with_api_keys(apis.collect())
}

/// Converts to any of the protocol's string types.
fn text<T: From<StrBytes>>(string: impl Into<String>) -> T {
    StrBytes::from_string(string.into()).into()
}

/// The older name of `PRODUCER_FENCED`, for the requests that predate it.
fn fenced_as_invalid_epoch(error: Error) -> Error {
    match error {
        Error::ProducerFenced => Error::InvalidProducerEpoch,
        other => other,
    }
}
