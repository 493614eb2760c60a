//! What an earlier release stored still opens. `tests/stored` has a data directory for each version of the format.
//!
//! Those are never changed. When the version is raised, `STORE_AS=tests/stored/vN` makes the first test add one.

use std::path::Path;

use crate::support::{Kafka, Server, copy_dir};

const TOPICS: [&str; 5] = ["orders", "customers", "totals", "latest", "notes"];

/// Between them they have every operator with state.
const JOBS: &str = "
    SET 'parallelism.default' = '2';
    SET 'execution.checkpointing.interval' = '10 ms';
    SET 'pipeline.name' = 'stateful';
    EXECUTE STATEMENT SET BEGIN
      INSERT INTO totals SELECT * FROM by_city;
      INSERT INTO latest SELECT city, id, CURRENT_TIMESTAMP FROM customers;
    END;
    SET 'pipeline.name' = 'unpublished';
    INSERT INTO notes SELECT 'LONG_TEXT' FROM orders LIMIT 1";

fn order(customer: i32, amount: &str) -> String {
    format!(r#"{{"customer":{customer},"amount":{amount},"tags":{{"via":"web"}}}}"#)
}

fn customer(op: &str, id: i32, city: &str) -> String {
    format!(r#"{{"op":"{op}","before":{{"id":{id}}},"after":{{"id":{id},"city":"{city}"}}}}"#)
}

fn broker(largest_note: &str) -> Kafka {
    let kafka = Kafka::private();
    TOPICS[..4].iter().for_each(|topic| kafka.create_topic(topic, 1));
    kafka.create_topic_with("notes", 1, &[("max.message.bytes", largest_note)]);
    kafka
}

/// Leaves two failed jobs, since a running one would look for this test's broker wherever it is opened.
async fn store(server: &mut Server) {
    let (kafka, client) = (broker("1000"), server.connect().await);
    let changelog = kafka.json("customers").replace("'json'", "'debezium-json'");
    let definitions = [
        format!("TABLE orders (customer INT, amount DECIMAL(6, 2), tags MAP<STRING, STRING>) WITH ({})", kafka.json("orders")),
        format!("TABLE customers (id INT PRIMARY KEY NOT ENFORCED, city STRING) WITH ({changelog})"),
        format!("TABLE totals (city STRING PRIMARY KEY NOT ENFORCED, amount DECIMAL(38, 2), top DECIMAL(6, 2), buyers BIGINT) WITH ({})", kafka.upsert("totals")),
        format!("TABLE latest (city STRING PRIMARY KEY NOT ENFORCED, id INT, seen TIMESTAMP(3)) WITH ({})", kafka.upsert("latest")),
        format!("TABLE notes (note STRING) WITH ({})", kafka.json("notes")),
        "VIEW by_city AS SELECT city, SUM(amount), MAX(amount), COUNT(DISTINCT id) FROM orders JOIN customers ON customer = id \
         WHERE tags['via'] = 'web' GROUP BY city".to_owned(),
    ];
    client.run(&definitions.map(|definition| format!("CREATE {definition};")).concat()).await;
    kafka.send("customers", [customer("c", 1, "Oslo"), customer("c", 3, "Lima")]);
    kafka.send("orders", [order(1, "1.50"), order(2, "7"), order(3, "2")]);
    client.run(&JOBS.replace("LONG_TEXT", &"x".repeat(2000))).await;
    client.awaits("SELECT city, id FROM latest", &["Lima|3", "Oslo|1"]).await;
    kafka.send("customers", [customer("c", 2, "Oslo")]);
    client.awaits("SELECT * FROM totals", &["Lima|2.00|2.00|1", "Oslo|8.50|7.00|2"]).await;
    kafka.send("orders", [order(1, "0.25"), order(1, "\"bad\"")]);
    client.awaits("SELECT state FROM sys.jobs", &["FAILED", "FAILED"]).await;
    server.terminate();
}

async fn open(dir: &Path) {
    let (kafka, server) = (broker("9000"), Server::start_in(copy_dir(dir), &[], &[]));
    let client = server.connect().await;
    assert_eq!(client.rows("SHOW TABLES").await, ["by_city", "customers", "latest", "notes", "orders", "totals"]);
    // What the jobs have read is not here, so all that they know of it comes from their state.
    kafka.send("customers", ["gone", "gone", "gone", &customer("u", 2, "Lima")]);
    kafka.send("orders", ["gone", "gone", "gone", "gone", &order(3, "1")]);
    for table in TOPICS {
        client.run(&format!("ALTER TABLE {table} SET ('properties.bootstrap.servers' = '{}')", kafka.address())).await;
    }
    client.run("SET 'parallelism.default' = '3'").await;
    for job in client.rows("SELECT id FROM sys.jobs").await {
        client.run(&format!("RESUME JOB '{job}'")).await;
    }
    client.awaits("SELECT * FROM totals", &["Lima|10.00|7.00|2", "Oslo|1.75|1.50|1"]).await;
    client.awaits("SELECT city, id FROM latest", &["Lima|2", "Oslo|1"]).await;
    client.awaits("SELECT CHAR_LENGTH(note) FROM notes", &["2000"]).await;
}

#[tokio::test]
async fn what_this_build_stores_opens() {
    let mut server = Server::start();
    store(&mut server).await;
    open(server.data_dir()).await;
    if let Some(path) = std::env::var_os("STORE_AS") {
        assert!(!Path::new(&path).exists());
        assert!(
            std::process::Command::new("cp").arg("-R").arg(server.data_dir()).arg(path).status().unwrap().success()
        );
    }
}

#[tokio::test]
async fn what_each_release_stored_opens() {
    let versions: Vec<_> =
        std::fs::read_dir(Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/stored")).unwrap().collect();
    assert!(!versions.is_empty());
    for version in versions {
        open(&version.unwrap().path()).await;
    }
}
