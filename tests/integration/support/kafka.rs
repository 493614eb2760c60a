//! A Kafka cluster, and blocking ways to fill and read its topics.

use std::collections::BTreeSet;
use std::sync::{LazyLock, OnceLock};
use std::time::Duration;

use futures::executor::block_on;
use parking_lot::Mutex;
use rdkafka::admin::{AdminClient, AdminOptions, NewPartitions, NewTopic, TopicReplication, TopicResult};
use rdkafka::client::DefaultClientContext;
use rdkafka::consumer::{BaseConsumer, CommitMode, Consumer};
use rdkafka::error::{KafkaError, KafkaResult, RDKafkaErrorCode};
use rdkafka::producer::{BaseProducer, DeliveryResult, Producer, ProducerContext};
use rdkafka::{ClientConfig, ClientContext, Offset, TopicPartitionList};
use testbroker::{Config, TestBroker};
use uuid::Uuid;

use super::scratch::ScratchDir;
use super::{Message, PATIENCE, Proxy};

pub struct Kafka {
    address: String,
    admin: AdminClient<DefaultClientContext>,
    own_broker: Mutex<Option<(TestBroker, Config, ScratchDir)>>,
}

impl Kafka {
    /// The cluster in `KAFKA_BROKERS`, or else one broker for the whole process.
    pub fn shared() -> &'static Self {
        static SHARED: LazyLock<Kafka> = LazyLock::new(|| match std::env::var("KAFKA_BROKERS") {
            Ok(address) if !address.is_empty() => Kafka::at(address, None),
            _ => Kafka::private(),
        });
        &SHARED
    }

    /// A broker for the caller alone, which stops when it is dropped.
    pub fn private() -> Self {
        Self::launch(None)
    }

    /// The same, with every connection going through a proxy.
    pub fn behind_proxy() -> (Self, Proxy) {
        let proxy = Proxy::start();
        (Self::launch(Some(&proxy)), proxy)
    }

    /// One that only [`super::gate::guard`] leads to, and so none of the methods that talk to it work.
    pub fn guarded(tls: openssl::ssl::SslAcceptor, password: &'static str) -> Self {
        let (listener, dir) = (std::net::TcpListener::bind("127.0.0.1:0").expect("a free port"), ScratchDir::create());
        let address = listener.local_addr().expect("an address");
        let config = Config { advertised_port: Some(address.port()), ..Config::new(dir.path()) };
        let broker = TestBroker::start(config.clone()).expect("the broker starts");
        super::gate::guard(listener, broker.address().to_string(), tls, password);
        Self::at(address.to_string(), Some((broker, config, dir)))
    }

    fn launch(proxy: Option<&Proxy>) -> Self {
        let dir = ScratchDir::create();
        let config = Config { advertised_port: proxy.map(Proxy::port), ..Config::new(dir.path()) };
        let broker = TestBroker::start(config.clone()).expect("the broker starts");
        let port = broker.address().port();
        proxy.inspect(|proxy| proxy.lead_to(port));
        Self::at(
            format!("127.0.0.1:{}", config.advertised_port.unwrap_or(port)),
            Some((broker, Config { port, ..config }, dir)),
        )
    }

    fn at(address: String, own_broker: Option<(TestBroker, Config, ScratchDir)>) -> Self {
        let admin = client_config(&address, &[]).create().expect("an admin client");
        Self { address, admin, own_broker: Mutex::new(own_broker) }
    }

    /// Stops a private broker, and starts it again once `outage` is done.
    pub async fn during_outage(&self, outage: impl Future<Output = ()>) {
        let (broker, config, dir) = self.own_broker.lock().take().expect("a private broker");
        broker.stop();
        outage.await;
        *self.own_broker.lock() =
            Some((TestBroker::start(config.clone()).expect("the broker starts again"), config, dir));
    }

    pub fn address(&self) -> &str {
        &self.address
    }

    /// The options that put a table on `topic`.
    pub fn options(&self, topic: &str) -> String {
        format!("'connector' = 'kafka', 'topic' = '{topic}', 'properties.bootstrap.servers' = '{}'", self.address)
    }

    /// Those, and the options that read or write it whole as JSON.
    pub fn json(&self, topic: &str) -> String {
        format!("{}, 'scan.startup.mode' = 'earliest-offset', 'format' = 'json'", self.options(topic))
    }

    /// The options of an `upsert-kafka` table of JSON.
    pub fn upsert(&self, topic: &str) -> String {
        let options = self.options(topic).replacen("'kafka'", "'upsert-kafka'", 1);
        format!("{options}, 'key.format' = 'json', 'value.format' = 'json'")
    }

    /// The committed values, as text.
    pub fn values(&self, topic: &str) -> Vec<String> {
        let text =
            |message: Message| message.value.map_or("NULL".to_owned(), |value| String::from_utf8(value).unwrap());
        self.read(topic).into_iter().map(text).collect()
    }

    /// Sets a group's offset in partition 0.
    pub fn commit(&self, group: &str, topic: &str, offset: i64) {
        let consumer: BaseConsumer = client_config(&self.address, &[("group.id", group)]).create().expect("a consumer");
        let mut offsets = TopicPartitionList::new();
        offsets.add_partition_offset(topic, 0, Offset::Offset(offset)).expect("a valid offset");
        consumer.commit(&offsets, CommitMode::Sync).expect("the offset is committed");
    }

    /// A group's offset in partition 0.
    pub fn committed(&self, group: &str, topic: &str) -> Option<i64> {
        let consumer: BaseConsumer = client_config(&self.address, &[("group.id", group)]).create().expect("a consumer");
        let mut offsets = TopicPartitionList::new();
        offsets.add_partition(topic, 0);
        let offsets = consumer.committed_offsets(offsets, PATIENCE).expect("the group's offsets");
        offsets.elements()[0].offset().to_raw().filter(|offset| *offset >= 0)
    }

    /// Creates a topic under a name of its own.
    pub fn topic(&self, partitions: i32) -> String {
        let name = format!("test-{}", Uuid::new_v4().simple());
        self.create_topic(&name, partitions);
        name
    }

    pub fn create_topic(&self, name: &str, partitions: i32) {
        self.create_topic_with(name, partitions, &[]);
    }

    pub fn create_topic_with(&self, name: &str, partitions: i32, settings: &[(&str, &str)]) {
        let topic =
            NewTopic { config: settings.to_vec(), ..NewTopic::new(name, partitions, TopicReplication::Fixed(1)) };
        complete(self.admin.create_topics([&topic], &admin_options()));
    }

    pub fn add_partitions(&self, topic: &str, total: i32) {
        complete(self.admin.create_partitions([&NewPartitions::new(topic, total as usize)], &admin_options()));
    }

    /// Ignores a failure, so that destructors may call it.
    pub fn discard_topic(&self, topic: &str) {
        let _ = block_on(self.admin.delete_topics(&[topic], &admin_options()));
    }

    /// Appends `messages` in order, and returns when the cluster has them all.
    pub fn send(&self, topic: &str, messages: impl IntoIterator<Item = impl Into<Message>>) {
        self.send_with(&[], topic, messages);
    }

    /// As [`Self::send`], with some of librdkafka's producer settings.
    pub fn send_with(
        &self,
        settings: &[(&str, &str)],
        topic: &str,
        messages: impl IntoIterator<Item = impl Into<Message>>,
    ) {
        let producer: BaseProducer<_> = client_config(&self.address, settings)
            .set("enable.idempotence", "true") // a retry must not repeat a message, or change the order
            .create_with_context(FirstError::default())
            .expect("a producer");
        for message in messages {
            let message = message.into();
            while let Err((error, _)) = producer.send(message.record(topic)) {
                assert_eq!(error.rdkafka_error_code(), Some(RDKafkaErrorCode::QueueFull), "cannot write to {topic}");
                producer.poll(Duration::from_millis(2));
            }
        }
        producer.flush(PATIENCE).expect("the cluster takes the messages");
        assert_eq!(producer.context().0.get(), None, "cannot write to {topic}");
    }

    /// Every committed message, by partition and then by offset.
    pub fn read(&self, topic: &str) -> Vec<Message> {
        let settings = [
            ("group.id", "test-reader"),
            ("enable.auto.commit", "false"),
            ("enable.partition.eof", "true"),
            ("isolation.level", "read_committed"),
            ("fetch.wait.max.ms", "10"),
            ("fetch.queue.backoff.ms", "10"),
        ];
        let consumer: BaseConsumer = client_config(&self.address, &settings).create().expect("a consumer");
        let metadata = consumer.fetch_metadata(Some(topic), PATIENCE).expect("the topic's metadata");
        let mut unfinished: BTreeSet<_> = metadata.topics()[0].partitions().iter().map(|part| part.id()).collect();
        assert!(!unfinished.is_empty(), "there is no topic {topic}");

        let mut assignment = TopicPartitionList::new();
        for &partition in &unfinished {
            assignment.add_partition_offset(topic, partition, Offset::Beginning).expect("a valid offset");
        }
        consumer.assign(&assignment).expect("the partitions are assigned");

        let mut messages = Vec::new();
        while !unfinished.is_empty() {
            match consumer.poll(PATIENCE).expect("the topic is read to its end") {
                Ok(message) => messages.push(Message::from(message)),
                Err(KafkaError::PartitionEOF(partition)) => _ = unfinished.remove(&partition),
                Err(error) => panic!("cannot read {topic}: {error}"),
            }
        }
        messages.sort_by_key(|message| message.partition);
        messages
    }
}

fn client_config(address: &str, settings: &[(&str, &str)]) -> ClientConfig {
    let mut config = ClientConfig::new();
    config.set("bootstrap.servers", address);
    for &(key, value) in settings {
        config.set(key, value);
    }
    config
}

fn admin_options() -> AdminOptions {
    AdminOptions::new().operation_timeout(Some(PATIENCE))
}

fn complete(request: impl Future<Output = KafkaResult<Vec<TopicResult>>>) {
    for outcome in block_on(request).expect("the cluster answers") {
        outcome.expect("the cluster accepts the change");
    }
}

/// Keeps a producer's first failed delivery.
#[derive(Default)]
struct FirstError(OnceLock<KafkaError>);

impl ClientContext for FirstError {}

impl ProducerContext for FirstError {
    type DeliveryOpaque = ();

    fn delivery(&self, result: &DeliveryResult<'_>, (): ()) {
        if let Err((error, _)) = result {
            self.0.get_or_init(|| error.clone());
        }
    }
}
