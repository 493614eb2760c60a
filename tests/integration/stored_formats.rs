//! What an earlier release stored still opens. `tests/stored` has a data directory for each version of the format.
//!
//! Those are never changed. When the version is raised, `STORE_AS=tests/stored/vN` makes the first test add one.

use std::path::Path;

use crate::support::{Kafka, Server, copy_dir};

const TOPICS: [&str; 7] = ["orders", "customers", "totals", "latest", "ticks", "sums", "notes"];

/// Between them they have every operator with state.
const JOBS: &str = "
    SET 'parallelism.default' = '2';
    SET 'execution.checkpointing.interval' = '10 ms';
    SET 'pipeline.name' = 'stateful';
    EXECUTE STATEMENT SET BEGIN
      INSERT INTO totals SELECT * FROM by_city;
      INSERT INTO latest SELECT city, id, CURRENT_TIMESTAMP FROM customers;
    END;
    SET 'pipeline.name' = 'timed';
    SET 'table.exec.state.ttl' = '100000 d';
    INSERT INTO sums SELECT * FROM summed;
    RESET 'table.exec.state.ttl';
    SET 'pipeline.name' = 'unpublished';
    INSERT INTO notes SELECT 'LONG_TEXT' FROM orders LIMIT 1";

/// Each gives a column `x`, from the table `ticks`.
const OVER_TICKS: [&str; 13] = [
    "SELECT SUM(v) * COUNT(*) AS x FROM ticks GROUP BY k, HOP(ts, 2s, 8s)",
    "SELECT SUM(v) * COUNT(*) AS x FROM ticks GROUP BY k, SESSION(ts, 3s)",
    "SELECT v * SECOND(window_end) AS x FROM SESSION(TABLE ticks PARTITION BY k, DESCRIPTOR(ts), 3s)",
    "SELECT v AS x FROM TUMBLE(TABLE ticks, DESCRIPTOR(ts), 8s) QUALIFY ROW_NUMBER() OVER (PARTITION BY window_start, window_end ORDER BY v) <= 2",
    "SELECT SUM(v) OVER (w ROWS 2 PRECEDING) + ROW_NUMBER() OVER w + LAG(v, 1, 0) OVER w AS x FROM ticks WINDOW w AS (PARTITION BY k ORDER BY ts)",
    "SELECT SUM(v) OVER (PARTITION BY k ORDER BY v) AS x FROM ticks",
    "SELECT l.v + COALESCE(r.v, 100) AS x FROM ticks l LEFT JOIN ticks r ON l.k = r.k AND r.ts > l.ts AND r.ts < l.ts + 3s",
    "SELECT COALESCE(r.v, 100) AS x FROM ticks l LEFT JOIN ticks r ON l.v = r.v + 1",
    "SELECT r.v AS x FROM ticks l JOIN last_ticks FOR SYSTEM_TIME AS OF l.ts r ON r.k = 1 - l.k",
    "SELECT x FROM ticks MATCH_RECOGNIZE (PARTITION BY k ORDER BY ts MEASURES SUM(A.v) AS x PATTERN (A+ B) DEFINE A AS v < 7)",
    "SELECT v AS x FROM ticks QUALIFY ROW_NUMBER() OVER (PARTITION BY k ORDER BY ts) = 1",
    "SELECT v AS x FROM ticks ORDER BY v DESC LIMIT 3",
    "SELECT CAST(VAR_POP(v) + COUNT(DISTINCT v) + CARDINALITY(ARRAY_AGG(v)) + CARDINALITY(COLLECT(v)) AS INT) AS x FROM ticks GROUP BY k",
];
const TICKS_BEFORE: usize = 6;

fn ticks() -> Vec<String> {
    let rows = [(3, 1), (1, 2), (4, 3), (2, 4), (6, 5), (5, 6), (9, 7), (2, 8), (7, 9), (8, 20)];
    rows.map(|(v, n)| format!(r#"{{"k":{},"v":{v},"n":{n}}}"#, n % 2 + n / 10)).into()
}

fn summed() -> String {
    let parts = OVER_TICKS.iter().enumerate().map(|(at, query)| format!("SELECT {at} AS part, x FROM ({query})"));
    let query = format!("SELECT part, SUM(x) FROM ({}) GROUP BY part", parts.collect::<Vec<_>>().join(" UNION ALL "));
    [2, 3, 8].iter().fold(query, |query, n| query.replace(&format!(" {n}s"), &format!(" INTERVAL '{n}' SECOND")))
}

fn order(customer: i32, amount: &str) -> String {
    format!(r#"{{"customer":{customer},"amount":{amount},"tags":{{"via":"web"}}}}"#)
}

fn customer(op: &str, id: i32, city: &str) -> String {
    format!(r#"{{"op":"{op}","before":{{"id":{id}}},"after":{{"id":{id},"city":"{city}"}}}}"#)
}

fn broker(largest_note: &str) -> Kafka {
    let kafka = Kafka::private();
    TOPICS[..6].iter().for_each(|topic| kafka.create_topic(topic, 1));
    kafka.create_topic_with("notes", 1, &[("max.message.bytes", largest_note)]);
    kafka
}

/// Leaves only failed jobs, since a running one would look for this test's broker wherever it is opened.
async fn store(server: &mut Server) {
    let (kafka, client) = (broker("1000"), server.connect().await);
    let changelog = kafka.json("customers").replace("'json'", "'debezium-json'");
    let definitions = [
        format!("TABLE orders (customer INT, amount DECIMAL(6, 2), tags MAP<STRING, STRING>) WITH ({})", kafka.json("orders")),
        format!("TABLE customers (id INT PRIMARY KEY NOT ENFORCED, city STRING) WITH ({changelog})"),
        format!("TABLE totals (city STRING PRIMARY KEY NOT ENFORCED, amount DECIMAL(38, 2), top DECIMAL(6, 2), buyers BIGINT) WITH ({})", kafka.upsert("totals")),
        format!("TABLE latest (city STRING PRIMARY KEY NOT ENFORCED, id INT, seen TIMESTAMP(3)) WITH ({})", kafka.upsert("latest")),
        format!("TABLE ticks (k INT, v INT, n INT, ts AS TO_TIMESTAMP_LTZ(n, 0), WATERMARK FOR ts AS ts - INTERVAL '2' SECOND) WITH ({})", kafka.json("ticks")),
        format!("TABLE sums (part INT PRIMARY KEY NOT ENFORCED, x BIGINT) WITH ({})", kafka.upsert("sums")),
        "VIEW last_ticks AS SELECT * FROM ticks QUALIFY ROW_NUMBER() OVER (PARTITION BY k ORDER BY ts DESC) = 1".to_owned(),
        format!("VIEW summed AS {}", summed()),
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
    kafka.send("ticks", ticks().drain(..TICKS_BEFORE));
    client.awaits("SELECT rows_in FROM sys.jobs WHERE name = 'timed'", &["6"]).await;
    kafka.send("ticks", ["bad"]);
    client.awaits("SELECT state FROM sys.jobs", &["FAILED"; 3]).await;
    server.terminate();
}

async fn open(dir: &Path) {
    let (kafka, server) = (broker("9000"), Server::start_in(copy_dir(dir), &[], &[]));
    let client = server.connect().await;
    assert_eq!(
        client.rows("SHOW TABLES").await.join(" "),
        "by_city customers last_ticks latest notes orders summed sums ticks totals"
    );
    // What the jobs have read is not here, so all that they know of it comes from their state.
    kafka.send("customers", ["gone", "gone", "gone", &customer("u", 2, "Lima")]);
    kafka.send("orders", ["gone", "gone", "gone", "gone", &order(3, "1")]);
    kafka.send("ticks", std::iter::repeat_n("gone".to_owned(), TICKS_BEFORE).chain(ticks().drain(TICKS_BEFORE..)));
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

    client.awaits("SELECT rows_in FROM sys.jobs WHERE name = 'timed'", &["10"]).await;
    let timed = client.row("SELECT id FROM sys.jobs WHERE name = 'timed'").await;
    client.run(&format!("STOP JOB '{timed}' WITH DRAIN")).await;
    let whole = kafka.topic(1);
    kafka.send(&whole, ticks());
    client.run(&format!("ALTER TABLE ticks SET ('topic' = '{whole}')")).await;
    let expected = client.sorted("SELECT * FROM summed").await;
    assert_eq!((expected.len(), client.sorted("SELECT * FROM sums").await), (OVER_TICKS.len(), expected));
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
