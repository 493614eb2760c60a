//! Where reading starts and ends, and how it follows a topic.

use crate::support::{Kafka, Message, Server, eventually, ids, numbered};

#[tokio::test]
async fn each_startup_mode_starts_where_it_says() {
    let (kafka, server) = (Kafka::shared(), Server::start());
    let (topic, client) = (kafka.topic(1), server.connect().await);
    let start = chrono::Utc::now().timestamp_millis();
    kafka.send(&topic, ids(0..4).zip(start..).map(|(id, time)| Message { timestamp: Some(time), ..id.into() }));
    kafka.commit(&topic, &topic, 3);
    let options = format!("{}, 'scan.bounded.mode' = 'latest-offset'", kafka.json(&topic));
    client.run(&format!("CREATE TABLE t (id INT) WITH ({options})")).await;
    let modes = [
        ("'earliest-offset'".to_owned(), "0|4"),
        ("'specific-offsets', 'scan.startup.specific-offsets' = 'partition:0,offset:1'".to_owned(), "1|3"),
        (format!("'timestamp', 'scan.startup.timestamp-millis' = '{}'", start + 2), "2|2"),
        (format!("'group-offsets', 'properties.group.id' = '{topic}'"), "3|1"),
        ("'latest-offset'".to_owned(), "NULL|0"),
    ];
    for (mode, expected) in modes {
        let query = format!("SELECT MIN(id), COUNT(*) FROM t /*+ OPTIONS('scan.startup.mode' = {mode}) */");
        assert_eq!(client.rows(&query).await, [expected], "{mode}");
    }
}

#[tokio::test]
async fn a_query_that_ends_refuses_a_table_with_no_past() {
    let (_server, client, topic) = numbered(3).await;
    Kafka::shared().commit(&topic, &topic, 2);
    for mode in ["'latest-offset'".to_owned(), format!("'group-offsets', 'properties.group.id' = '{topic}'")] {
        let error = client.error(&format!("SELECT * FROM t /*+ OPTIONS('scan.startup.mode' = {mode}) */")).await;
        assert!(error.hint().unwrap().contains("EMIT CHANGES"), "{error}");
    }
}

#[tokio::test]
async fn a_limit_at_the_latest_offset_waits_for_its_rows() {
    let (_server, client, topic) = numbered(3).await;
    let query = client.rows("SELECT * FROM t /*+ OPTIONS('scan.startup.mode' = 'latest-offset') */ LIMIT 2");
    let feed = eventually(async || {
        Kafka::shared().send(&topic, ids(7..8));
        false
    });
    tokio::select! {
        rows = query => assert_eq!(rows, ["7", "7"]),
        () = feed => unreachable!(),
    }
}

#[tokio::test]
async fn a_new_partition_is_found_and_read_from_its_start() {
    let (_server, client, topic) = numbered(1).await;
    let hint = "/*+ OPTIONS('scan.topic-partition-discovery.interval' = '100 ms') */";
    let mut rows = client.follow(&format!("SELECT * FROM t {hint} EMIT CHANGES")).await;
    assert_eq!(rows.next_row().await, "+I|0");
    Kafka::shared().add_partitions(&topic, 2);
    Kafka::shared().send(&topic, ids(1..2).map(|id| Message { partition: 1, ..id.into() }));
    assert_eq!(rows.next_row().await, "+I|1");
}

#[tokio::test]
async fn an_aggregate_updates_as_messages_come() {
    let (_server, client, topic) = numbered(1).await;
    let mut rows = client.follow("SELECT COUNT(*), MAX(id) FROM t EMIT CHANGES").await;
    assert_eq!(rows.next_row().await, "+I|1|0");
    Kafka::shared().send(&topic, ids(5..6));
    assert_eq!([rows.next_row().await, rows.next_row().await], ["-U|1|0", "+U|2|5"]);
}

#[tokio::test]
async fn a_keyed_changelog_retracts_nothing_that_it_has_not_shown() {
    let (kafka, server) = (Kafka::shared(), Server::start());
    let (topic, client) = (kafka.topic(1), server.connect().await);
    kafka.send(&topic, [r#"{"op":"c","after":{"id":1,"v":1}}"#, r#"{"op":"c","after":{"id":2,"v":1}}"#]);
    let options =
        format!("{}, 'scan.startup.mode' = 'latest-offset', 'format' = 'debezium-json'", kafka.options(&topic));
    client.run(&format!("CREATE TABLE t (id INT, v INT, PRIMARY KEY (id) NOT ENFORCED) WITH ({options})")).await;
    let mut rows = client.follow("SELECT * FROM t EMIT CHANGES").await;
    let update = r#"{"op":"u","before":{"id":1,"v":1},"after":{"id":1,"v":2}}"#;
    kafka.send(&topic, [r#"{"op":"d","before":{"id":2,"v":1}}"#, update]);
    assert_eq!(rows.next_row().await, "+I|1|2");
}

#[tokio::test]
async fn a_temporary_table_belongs_to_its_session() {
    let (server, client, topic) = numbered(2).await;
    client.run(&format!("CREATE TEMPORARY TABLE mine (id STRING) WITH ({})", Kafka::shared().json(&topic))).await;
    client.run("CREATE VIEW odd AS SELECT id FROM t WHERE MOD(id, 2) = 1").await;
    assert_eq!(client.rows("SHOW TABLES").await, ["mine", "odd", "t"]);
    let other = server.connect().await;
    assert_eq!(other.rows("SHOW TABLES").await, ["odd", "t"]);
    assert_eq!(other.rows("SELECT * FROM odd").await, ["1"]);
    other.run("DROP VIEW odd").await;
    assert_eq!(client.error("SELECT * FROM odd").await.code().code(), "42P01");
}
