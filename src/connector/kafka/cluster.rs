//! Asks a cluster about its topics and offsets.

use std::time::Duration;

use parking_lot::Mutex;
use rdkafka::client::{Client, ClientContext};
use rdkafka::config::RDKafkaLogLevel;
use rdkafka::consumer::{BaseConsumer, Consumer, ConsumerContext};
use rdkafka::error::{KafkaError, KafkaResult, RDKafkaErrorCode};
use rdkafka::producer::{DeliveryResult, ProducerContext};
use rdkafka::{ClientConfig, Message, Offset, TopicPartitionList};

use super::topics::Topics;
use crate::error::{Code, Error, Result};

/// How long a request may take before the cluster counts as unreachable.
pub const TIMEOUT: Duration = Duration::from_secs(6);

/// A topic and a partition.
pub type Partition = (String, i32);

/// Hears what a client has to say between calls.
pub struct Listener {
    servers: String,
    /// Why the last connection failed.
    complaint: Mutex<Option<String>>,
    /// The first write that failed for good.
    pub undelivered: Mutex<Option<Error>>,
}

impl Listener {
    pub fn new(config: &ClientConfig) -> Self {
        let servers = config.get("bootstrap.servers").unwrap_or_default().to_owned();
        Listener { servers, complaint: Mutex::default(), undelivered: Mutex::default() }
    }

    pub fn unreachable(&self, error: &KafkaError) -> Error {
        let cause = self.complaint.lock().clone().unwrap_or_else(|| error.to_string());
        let error = Code::Unavailable.with(format!("cannot reach Kafka at {}", self.servers)).detail(cause);
        error.hint(
            "check 'properties.bootstrap.servers', and that the addresses which the brokers advertise work from here",
        )
    }
}

impl ClientContext for Listener {
    fn log(&self, _: RDKafkaLogLevel, facility: &str, message: &str) {
        tracing::debug!(servers = self.servers, facility, "{message}");
    }

    fn error(&self, error: KafkaError, reason: &str) {
        if error.rdkafka_error_code() != Some(RDKafkaErrorCode::AllBrokersDown) {
            tracing::warn!(servers = self.servers, "{reason}");
            *self.complaint.lock() = Some(reason.to_owned());
        }
    }
}

impl ConsumerContext for Listener {}

impl ProducerContext for Listener {
    type DeliveryOpaque = ();

    fn delivery(&self, result: &DeliveryResult, (): ()) {
        if let Err((error, message)) = result {
            self.undelivered.lock().get_or_insert_with(|| write_error(message.topic(), error));
        }
    }
}

/// Whether another try could end otherwise. If in doubt it could: a job that retries shows why.
pub fn code_of(error: &KafkaError) -> Code {
    use RDKafkaErrorCode::*;
    let code = match error {
        KafkaError::Transaction(cause) => Some(cause.code()),
        other => other.rdkafka_error_code(),
    };
    match code {
        Some(
            MessageSizeTooLarge
            | MessageBatchTooLarge
            | InvalidRecord
            | InvalidTimestamp
            | InvalidTopic
            | UnknownTopic
            | UnknownPartition
            | TopicAuthorizationFailed
            | ClusterAuthorizationFailed
            | TransactionalIdAuthorizationFailed
            | InvalidTransactionTimeout
            | UnsupportedFeature
            | UnsupportedVersion
            | PolicyViolation,
        ) => Code::External,
        _ => Code::Unavailable,
    }
}

pub fn write_error(topic: &str, error: &KafkaError) -> Error {
    let code = error.rdkafka_error_code();
    let cause = code.map_or_else(|| error.to_string(), |code| code.to_string());
    let error = code_of(error).with(format!("cannot write to topic {topic}: {cause}"));
    match code {
        Some(RDKafkaErrorCode::MessageSizeTooLarge) => {
            error.hint("raise 'properties.max.request.size', and the topic's max.message.bytes")
        }
        _ => error,
    }
}

pub fn creation_error(error: KafkaError) -> Error {
    Code::InvalidOption.with("the table's 'properties.*' do not make a valid Kafka client").detail(error.to_string())
}

/// How many partitions a topic has, or `None` if it is not there. It has none while it is being set up.
pub fn partition_count(client: &Client<Listener>, topic: &str) -> KafkaResult<Result<Option<i32>>> {
    let metadata = client.fetch_metadata(Some(topic), TIMEOUT)?;
    let Some(found) = metadata.topics().first() else { return Ok(Ok(None)) };
    Ok(match found.error().map(RDKafkaErrorCode::from) {
        None => Ok(Some(found.partitions().len() as i32)),
        Some(RDKafkaErrorCode::UnknownTopicOrPartition) => Ok(None),
        Some(RDKafkaErrorCode::LeaderNotAvailable) => Ok(Some(0)),
        Some(code) => Err(Code::External.with(format!("cannot use topic {topic}: {code}"))),
    })
}

pub fn missing_topic(listener: &Listener, topic: &str) -> Error {
    Code::UndefinedObject.with(format!("topic {topic} does not exist at {}", listener.servers))
}

pub struct Cluster {
    pub consumer: BaseConsumer<Listener>,
}

impl Cluster {
    pub fn connect(config: &ClientConfig) -> Result<Self> {
        Ok(Cluster { consumer: config.create_with_context(Listener::new(config)).map_err(creation_error)? })
    }

    /// Hands the client's logs and errors to its [`Listener`], so that they do not pile up.
    pub fn listen(&self) {
        while self.consumer.poll(Duration::from_millis(1)).is_some() {}
    }

    fn answer<T>(&self, result: KafkaResult<T>) -> Result<T> {
        result.map_err(|error| {
            self.listen();
            self.consumer.context().unreachable(&error)
        })
    }

    /// Known once the cluster has answered any question.
    pub fn id(&self) -> Option<String> {
        self.consumer.client().fetch_cluster_id(Duration::ZERO)
    }

    pub fn partitions(&self, topics: &Topics) -> Result<Vec<Partition>> {
        let (mut partitions, mut names) = (Vec::new(), topics.listed().to_vec());
        if let Topics::Matching(_) = topics {
            for topic in self.answer(self.consumer.fetch_metadata(None, TIMEOUT))?.topics() {
                names.extend(topics.include(topic.name())?.then(|| topic.name().to_owned()));
            }
            names.sort();
        }
        for topic in &names {
            let count = self.answer(partition_count(self.consumer.client(), topic))??;
            let count = count.ok_or_else(|| missing_topic(self.consumer.context(), topic))?;
            if count == 0 {
                return Err(Code::Unavailable.with(format!("topic {topic} has no leader yet")));
            }
            partitions.extend((0..count).map(|partition| (topic.clone(), partition)));
        }
        Ok(partitions)
    }

    /// Each partition's first offset, its last stable offset, or its first offset at a time given as `Offset::Offset`.
    /// `None` means that no message is that late.
    pub fn list_offsets(&self, partitions: &[Partition], at: Offset) -> Result<Vec<Option<i64>>> {
        self.ask(partitions, at, |list| self.consumer.offsets_for_times(list, TIMEOUT))
    }

    /// For the start or the end, which every partition has.
    pub fn known_offsets(&self, partitions: &[Partition], at: Offset) -> Result<Vec<i64>> {
        let offsets: Option<_> = self.list_offsets(partitions, at)?.into_iter().collect();
        offsets.ok_or_else(|| Code::Unavailable.with("Kafka gave no offset for a partition"))
    }

    /// The offsets of the group that this client is configured with.
    pub fn committed(&self, partitions: &[Partition]) -> Result<Vec<Option<i64>>> {
        self.ask(partitions, Offset::Invalid, |list| self.consumer.committed_offsets(list, TIMEOUT))
    }

    fn ask(
        &self,
        partitions: &[Partition],
        at: Offset,
        request: impl FnOnce(TopicPartitionList) -> KafkaResult<TopicPartitionList>,
    ) -> Result<Vec<Option<i64>>> {
        if partitions.is_empty() {
            return Ok(Vec::new());
        }
        let mut list = TopicPartitionList::new();
        for (topic, partition) in partitions {
            self.answer(list.add_partition_offset(topic, *partition, at))?;
        }
        // librdkafka answers in the list that it was given, so the order holds.
        let answers = self.answer(request(list))?;
        let offset = |answer: &rdkafka::topic_partition_list::TopicPartitionListElem| match answer.error() {
            Ok(()) => Ok(answer.offset().to_raw().filter(|offset| *offset >= 0)),
            Err(error) => Err(code_of(&error).with(format!(
                "cannot find offsets in topic {}, partition {}: {error}",
                answer.topic(),
                answer.partition()
            ))),
        };
        answers.elements().iter().map(offset).collect()
    }
}
