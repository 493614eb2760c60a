//! librdkafka's mock cluster, fed with made-up events.

use std::sync::mpsc::{self, Receiver, RecvTimeoutError, Sender};
use std::time::Duration;

use fastrand::Rng;
use rdkafka::ClientConfig;
use rdkafka::error::{KafkaError, KafkaResult};
use rdkafka::mocking::MockCluster;
use rdkafka::producer::{BaseProducer, BaseRecord};

use crate::error::{Code, Error, Result};

const TOPICS: [&str; 8] =
    ["viewers", "viewers_nested", "flows", "leases", "customer_bytes", "rides", "rides_seen", "orders"];
const PAUSE: Duration = Duration::from_millis(200);
/// How many rounds of events are there from the start.
const HEAD_START: u32 = 30;
const CUSTOMERS: u32 = 6;
const CITIES: [(&str, f64, f64); 4] = [
    ("Lisbon", 38.7223, -9.1393),
    ("Nairobi", -1.2921, 36.8219),
    ("Osaka", 34.6937, 135.5023),
    ("Quito", -0.1807, -78.4678),
];

/// The cluster and its events last until this is dropped.
pub struct Feed {
    pub brokers: String,
    _alive: Sender<()>,
}

impl Feed {
    pub fn start() -> Result<Feed> {
        let ((alive, dropped), (report, started)) = (mpsc::channel(), mpsc::channel());
        // The cluster cannot move between threads, so it lives on the one that feeds it.
        let feed = move || run(&report, &dropped).unwrap_or_else(|error| drop(report.send(Err(error))));
        std::thread::Builder::new().name("demo".to_owned()).spawn(feed).map_err(Error::no_thread)?;
        let brokers = started.recv().unwrap_or(Err(KafkaError::Canceled));
        Ok(Feed {
            brokers: brokers.map_err(|cause| Code::External.with(format!("cannot start Kafka: {cause}")))?,
            _alive: alive,
        })
    }
}

fn run(report: &Sender<KafkaResult<String>>, dropped: &Receiver<()>) -> KafkaResult<()> {
    let cluster = MockCluster::new(1)?;
    TOPICS.iter().try_for_each(|topic| cluster.create_topic(topic, 2, 1))?;
    let producer: BaseProducer = ClientConfig::new().set("bootstrap.servers", cluster.bootstrap_servers()).create()?;
    let send = |(topic, key, value): (&str, u32, String)| {
        producer.send(BaseRecord::to(topic).key(&key.to_string()).payload(&value)).map_err(|(error, _)| error)
    };
    (0..CUSTOMERS).map(lease).try_for_each(send)?;
    let mut rng = Rng::new();
    for round in 0.. {
        events(round, &mut rng).into_iter().try_for_each(send)?;
        producer.poll(Duration::from_millis(1));
        if round == HEAD_START {
            let _ = report.send(Ok(cluster.bootstrap_servers()));
        }
        if round > HEAD_START && dropped.recv_timeout(PAUSE) != Err(RecvTimeoutError::Timeout) {
            break;
        }
    }
    Ok(())
}

/// Two customers share each address.
fn lease(customer: u32) -> (&'static str, u32, String) {
    let (host, first) = (customer / 2, 1000 + customer % 2 * 1000);
    let ports = format!(r#""first_port":{first},"last_port":{}"#, first + 999);
    ("leases", customer, format!(r#"{{"customer":"customer-{customer}","address":"192.0.2.{host}",{ports}}}"#))
}

/// Each has a topic, a key and a value.
fn events(round: u32, rng: &mut Rng) -> [(&'static str, u32, String); 4] {
    let ((city, lat, lng), user) = (CITIES[rng.usize(..CITIES.len())], rng.u32(..1000));
    let action = if rng.bool() { "Join" } else { "Leave" };
    let place = format!(r#""city":"{city}","lat":"{lat}","lng":"{lng}""#);
    let viewer = format!(r#"{{"eventId":"e{round}","userId":"u{user}",{place},"action":"{action}"}}"#);

    let (host, port, bytes) = (rng.u32(..CUSTOMERS / 2), rng.u32(1000..3000), rng.u32(40..9000));
    let flow = format!(r#"{{"address":"192.0.2.{host}","port":{port},"bytes":{bytes}}}"#);

    let (cab, distance) = (rng.u16(..), f64::from(rng.u32(5..200)) / 10.0);
    let ride = format!(r#"{{"medallion":"{cab:04X}","distance":{distance},"total":{:.2}}}"#, 3.0 + 2.5 * distance);

    let (order, status) = (rng.u32(..20), ["placed", "packed", "shipped"][rng.usize(..3)]);
    let change = format!(r#"{{"op":"u","after":{{"id":{order},"status":"{status}","total":{}.50}}}}"#, 10 + 7 * order);
    [("viewers", user, viewer), ("flows", host, flow), ("rides", cab.into(), ride), ("orders", order, change)]
}
