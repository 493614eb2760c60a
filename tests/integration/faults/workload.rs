//! Three jobs under steady load, whose output shows any row that is lost, doubled or out of its key's order.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::sync::mpsc::{self, RecvTimeoutError, Sender};
use std::thread::{self, JoinHandle};
use std::time::Duration;

use serde::Deserialize;

use crate::support::{Client, Kafka, Message, Server, eventually};

const KEYS: i64 = 12;
const PARTITIONS: i32 = 3;
/// Each key gets this many events at a time.
const BURST: i64 = 5;

const JOBS: &str = "
    SET 'execution.checkpointing.interval' = '50 ms';
    SET 'parallelism.default' = '2';
    INSERT INTO copied SELECT k, n, 0 FROM events;
    INSERT INTO joined SELECT e.k, e.n, t.tag FROM events e JOIN tags t ON e.k = t.k;
    INSERT INTO totals SELECT k, COUNT(*), SUM(n) FROM events GROUP BY k";

pub struct Workload {
    kafka: Arc<Kafka>,
    stop: Sender<()>,
    /// Returns how many events each key got. They are numbered from 0.
    feeder: JoinHandle<i64>,
}

#[derive(Deserialize)]
struct Row {
    k: i64,
    n: i64,
    tag: i64,
}

fn each_key(field: &str, value: i64) -> impl Iterator<Item = Message> {
    (0..KEYS).map(move |k| Message {
        partition: k as i32 % PARTITIONS,
        ..format!(r#"{{"k":{k},"{field}":{value}}}"#).into()
    })
}

impl Workload {
    pub async fn start(kafka: &Arc<Kafka>, server: &Server) -> Self {
        for topic in ["events", "tags", "copied", "joined", "totals"] {
            kafka.create_topic(topic, PARTITIONS);
        }
        let (client, short) = (server.connect().await, "'properties.transaction.timeout.ms' = '2000'");
        let keyed = |topic| format!("{}, 'key.format' = 'json', 'key.fields' = 'k', {short}", kafka.json(topic));
        let tables = [
            format!("events (k INT, n BIGINT) WITH ({}, 'properties.group.id' = 'faults')", kafka.json("events")),
            format!("tags (k INT, tag INT) WITH ({})", kafka.json("tags")),
            format!("copied (k INT, n BIGINT, tag INT) WITH ({})", keyed("copied")),
            format!("joined (k INT, n BIGINT, tag INT) WITH ({})", keyed("joined")),
            format!(
                "totals (k INT PRIMARY KEY NOT ENFORCED, n BIGINT, tag BIGINT) WITH ({}, {short})",
                kafka.upsert("totals")
            ),
        ];
        client.run(&tables.map(|table| format!("CREATE TABLE {table};")).concat()).await;
        kafka.send("tags", each_key("tag", 0));
        client.run(JOBS).await;

        let ((stop, stopped), own_kafka) = (mpsc::channel(), kafka.clone());
        let feeder = thread::spawn(move || {
            let mut sent = 0;
            let is_wanted = || stopped.recv_timeout(Duration::from_millis(20)) == Err(RecvTimeoutError::Timeout);
            let bursts = (0..).take_while(|_| is_wanted()).flat_map(|burst| burst * BURST..(burst + 1) * BURST);
            own_kafka.send("events", bursts.inspect(|_| sent += 1).flat_map(|n| each_key("n", n)));
            sent
        });
        Workload { kafka: kafka.clone(), stop, feeder }
    }

    /// Waits until every job has published more than it had.
    pub async fn await_progress(&self) {
        let sizes = || ["copied", "joined", "totals"].map(|topic| self.kafka.read(topic).len());
        let before = sizes();
        eventually(async || sizes().into_iter().zip(before).all(|(now, before)| now > before)).await;
    }

    /// Ends the load, lets the jobs catch up and stops them, and checks all that they have written.
    pub async fn verify(self, client: &Client) {
        drop(self.stop);
        let (kafka, sent) = (self.kafka, self.feeder.join().expect("the load is sent"));
        // A second tag meets all that the join has stored.
        kafka.send("tags", each_key("tag", 1));
        let rows = KEYS * sent;
        let caught_up = format!("SELECT state, rows_in - {rows} FROM sys.jobs");
        client.awaits(&caught_up, &["RUNNING|0", "RUNNING|0", &format!("RUNNING|{}", 2 * KEYS)]).await;
        for job in client.rows("SELECT id FROM sys.jobs").await {
            client.run(&format!("STOP JOB '{job}'")).await;
        }

        let read = |topic| {
            kafka.read(topic).into_iter().map(|message| serde_json::from_slice::<Row>(&message.value.unwrap()).unwrap())
        };
        for (topic, tags) in [("copied", 1), ("joined", 2)] {
            let mut next = BTreeMap::new();
            for Row { k, n, tag } in read(topic) {
                let expected = next.entry((k, tag)).or_insert(0);
                assert_eq!(n, *expected, "{topic}: key {k}, tag {tag}");
                *expected += 1;
            }
            assert_eq!(next.into_values().collect::<Vec<_>>(), vec![sent; (KEYS * tags) as usize], "{topic}");
        }
        let mut counts = BTreeMap::new();
        for Row { k, n: count, tag: sum } in read("totals") {
            assert!(counts.insert(k, count).is_none_or(|before| before < count), "totals: key {k} at {count}");
            assert_eq!(sum, count * (count - 1) / 2, "totals: key {k} at {count}");
        }
        assert_eq!(counts.into_values().collect::<Vec<_>>(), [sent; KEYS as usize]);
        eprintln!("{rows} events: 0 lost, 0 doubled, all in order");
    }
}
