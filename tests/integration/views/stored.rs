//! The views that an earlier release stored still open. `tests/stored-views` has a data directory for each version of
//! the format.
//!
//! Those are never changed. When the version is raised, `STORE_VIEWS_AS=tests/stored-views/vN` makes the first test add
//! one.

use std::path::Path;

use super::{job_of, sale};
use crate::support::{Kafka, Server, copy_dir};

/// Of each shape, and each after those that it reads.
const VIEWS: [(&str, &str); 7] = [
    ("log", "AS SELECT * FROM sales"),
    ("totals", "AS SELECT shop, SUM(amount) AS total FROM sales GROUP BY shop"),
    ("latest", "(PRIMARY KEY (shop) NOT ENFORCED) AS SELECT * FROM log"),
    ("sums", "AS SELECT total FROM totals"),
    ("leader", "(PRIMARY KEY (one) NOT ENFORCED) AS SELECT 1 AS one, MAX(total) AS total FROM sums"),
    ("bag", "AS SELECT * FROM events"),
    ("fixed", "(n) COMMENT 'has ended' AS VALUES (1), (2)"),
];

fn event(op: &str, id: i32) -> String {
    format!(r#"{{"op":"{op}","before":{{"id":{id}}},"after":{{"id":{id}}}}}"#)
}

fn broker() -> Kafka {
    let kafka = Kafka::private();
    ["sales", "events"].iter().for_each(|topic| kafka.create_topic(topic, 1));
    kafka
}

/// Leaves no job running, since that would look for this test's broker wherever it is opened.
async fn store(server: &mut Server) {
    let (kafka, client) = (broker(), server.connect().await);
    let changelog = kafka.json("events").replace("'json'", "'debezium-json'");
    client.run(&format!("CREATE TABLE sales (shop INT, amount BIGINT) WITH ({})", kafka.json("sales"))).await;
    client.run(&format!("CREATE TABLE events (id INT) WITH ({changelog}); SET 'parallelism.default' = '2'")).await;
    kafka.send("sales", [sale(1, 5), sale(2, 7), sale(1, 2)]);
    kafka.send("events", [event("d", 1), event("c", 2)]);
    for (name, rest) in VIEWS {
        client.run(&format!("CREATE MATERIALIZED VIEW {name} {rest}; SELECT * FROM {name}")).await;
    }
    client.awaits("SELECT COUNT(*) FROM sys.jobs WHERE state_size > 0", &["7"]).await;
    ["sales", "events"].iter().for_each(|topic| kafka.send(topic, ["bad"]));
    client.awaits("SELECT DISTINCT state FROM sys.jobs", &["FAILED", "FINISHED"]).await;
    server.terminate();
}

async fn open(dir: &Path) {
    let (kafka, server) = (broker(), Server::start_in(copy_dir(dir), &[], &[]));
    let client = server.connect().await;
    // What the views have read is not here, so all that they know of it comes from their state.
    kafka.send("sales", ["gone", "gone", "gone", &sale(2, 1)]);
    kafka.send("events", ["gone", "gone", &event("c", 1), &event("c", 3)]);
    for table in ["sales", "events"] {
        client.run(&format!("ALTER TABLE {table} SET ('properties.bootstrap.servers' = '{}')", kafka.address())).await;
    }
    client.run("SET 'parallelism.default' = '3'").await;
    for (name, _) in &VIEWS[..6] {
        client.run(&format!("RESUME JOB '{}'", job_of(&client, name).await)).await;
    }
    let expected = ["1|2 1|5 2|1 2|7", "1|7 2|8", "1|2 2|1", "7 8", "1|8", "2 3", "1 2"];
    for ((name, _), expected) in VIEWS.iter().zip(expected) {
        assert_eq!(client.sorted(&format!("SELECT * FROM {name}")).await.join(" "), expected, "{name}");
    }
}

#[tokio::test]
async fn the_views_that_this_build_stores_open() {
    let mut server = Server::start();
    store(&mut server).await;
    open(server.data_dir()).await;
    if let Some(path) = std::env::var_os("STORE_VIEWS_AS") {
        assert!(!Path::new(&path).exists());
        let copied = std::process::Command::new("cp").arg("-R").arg(server.data_dir()).arg(path).status();
        assert!(copied.unwrap().success());
    }
}

#[tokio::test]
async fn the_views_that_each_release_stored_open() {
    let versions = std::fs::read_dir(Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/stored-views")).unwrap();
    let versions: Vec<_> = versions.map(|version| version.unwrap().path()).collect();
    assert!(!versions.is_empty());
    for version in versions {
        open(&version).await;
    }
}
