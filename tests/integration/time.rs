//! Watermarks and timers on topics that never end.

use crate::support::{Client, Kafka, Message, Server};

const COUNTS: &str = "SELECT CAST(window_end AS STRING), COUNT(*) FROM TUMBLE(TABLE t, DESCRIPTOR(ts), INTERVAL '10' SECOND) \
                      GROUP BY window_start, window_end";

/// The table `t`, whose rows are just a time, and its topic.
async fn times(client: &Client, partitions: i32, options: &str) -> String {
    let (kafka, columns) = (Kafka::shared(), "n INT, ts AS TO_TIMESTAMP_LTZ(n, 0), WATERMARK FOR ts AS ts");
    let topic = kafka.topic(partitions);
    client.run(&format!("CREATE TABLE t ({columns}) WITH ({}{options})", kafka.json(&topic))).await;
    topic
}

fn send(topic: &str, partition: i32, seconds: &[i32]) {
    Kafka::shared().send(topic, seconds.iter().map(|n| Message { partition, ..format!(r#"{{"n":{n}}}"#).into() }));
}

/// Starts a job that writes `query` to the table `out`, and returns its id.
async fn start(client: &Client, query: &str) -> String {
    let kafka = Kafka::shared();
    client.run(&format!("CREATE TABLE `out` (a STRING, b BIGINT) WITH ({})", kafka.json(&kafka.topic(1)))).await;
    client.row(&format!("INSERT INTO `out` {query}")).await
}

#[tokio::test]
async fn a_window_waits_for_every_partition_and_closes_once_across_a_crash() {
    let mut server = Server::start();
    let client = server.connect().await;
    let topic = times(&client, 2, "").await;
    let job = start(&client, COUNTS).await;
    send(&topic, 0, &[1, 25]);
    client.awaits("SELECT rows_in FROM sys.jobs", &["2"]).await;
    send(&topic, 1, &[2, 11]);
    client.awaits("SELECT * FROM `out`", &["1970-01-01 00:00:10.000|2"]).await;

    server.kill();
    send(&topic, 1, &[3, 12]);
    server.restart();
    let client = server.connect().await;
    client.awaits("SELECT rows_in, late FROM sys.jobs", &["6|1"]).await;
    client.run(&format!("STOP JOB '{job}' WITH DRAIN")).await;
    assert_eq!(client.sorted("SELECT SUBSTRING(a, 18, 2), b FROM `out`").await, ["10|2", "20|2", "30|1"]);
}

#[tokio::test]
async fn an_idle_partition_holds_no_window_back() {
    let server = Server::start();
    let client = server.connect().await;
    send(&times(&client, 3, ", 'scan.watermark.idle-timeout' = '100 ms'").await, 1, &[1, 2, 15]);
    assert_eq!(client.follow(&format!("{COUNTS} EMIT CHANGES")).await.next_row().await, "+I|1970-01-01 00:00:10.000|2");
}

#[tokio::test]
async fn a_window_of_processing_time_closes_with_no_more_input() {
    let server = Server::start();
    let client = server.connect().await;
    send(&times(&client, 1, "").await, 0, &[7]);
    let query =
        "SELECT SUM(n) FROM (SELECT n, PROCTIME() AS p FROM t) GROUP BY TUMBLE(p, INTERVAL '0.2' SECOND) EMIT CHANGES";
    assert_eq!(client.follow(query).await.next_row().await, "+I|7");
}

#[tokio::test]
async fn readers_that_keep_pace_all_reach_their_ends() {
    let server = Server::start();
    let client = server.connect().await;
    let options = ", 'scan.bounded.mode' = 'latest-offset', 'scan.watermark.alignment.group' = 'g', \
                   'scan.watermark.alignment.max-drift' = '1 s'";
    let topic = times(&client, 3, options).await;
    (0..3).for_each(|partition| send(&topic, partition, &Vec::from_iter((0..30_000).map(|n| n * (partition + 1)))));
    client.run("SET 'table.dml-sync' = 'true'; SET 'parallelism.default' = '3'").await;
    start(&client, COUNTS).await;
    assert_eq!(client.row("SELECT COUNT(*), SUM(b) FROM `out`").await, "9000|90000");
}

#[tokio::test]
async fn a_row_without_a_time_is_an_error_with_a_way_out() {
    let server = Server::start();
    let client = server.connect().await;
    let topic = times(&client, 1, "").await;
    Kafka::shared().send(&topic, ["{}"]);
    assert!(client.error(COUNTS).await.hint().unwrap().contains("IS NOT NULL"));
    assert!(client.rows(&COUNTS.replace("GROUP BY", "WHERE ts IS NOT NULL GROUP BY")).await.is_empty());
}

#[tokio::test]
async fn processing_time_orders_rows_by_arrival_in_a_query_that_ends() {
    let server = Server::start();
    let client = server.connect().await;
    send(&times(&client, 1, "").await, 0, &Vec::from_iter((0..30_000).map(|n| (n + 5) * 7 % 30_000)));
    client.run("CREATE VIEW v AS SELECT n, PROCTIME() AS p FROM t").await;
    let kept =
        |order| format!("SELECT n FROM v QUALIFY ROW_NUMBER() OVER (PARTITION BY MOD(n, 2) ORDER BY p {order}) = 1");
    assert_eq!(client.sorted(&kept("ASC")).await, ["35", "42"]);
    assert_eq!(client.sorted(&kept("DESC")).await, ["21", "28"]);
    assert_eq!(client.row("SELECT COUNT(DISTINCT p) FROM (SELECT p FROM v UNION ALL SELECT NOW())").await, "1");
}
