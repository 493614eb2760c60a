//! Debezium's events that refer to earlier ones, over several workers and a restart.

use crate::support::{Kafka, Server};

fn event(op: &str, before: &str, id: usize, hits: usize, body: &str) -> String {
    format!(r#"{{"op": "{op}", "before": {before}, "after": {{"id": {id}, "hits": {hits}, "body": "{body}"}}}}"#)
}

#[tokio::test]
async fn a_truncate_reaches_every_worker_and_a_placeholder_finds_its_value() {
    let (kafka, mut server) = (Kafka::shared(), Server::start());
    let (topic, client) = (kafka.topic(1), server.connect().await);
    let options = kafka.json(&topic).replace("'json'", "'debezium-json'");
    kafka.send(&topic, (0..50).map(|id| event("r", "null", id, 0, "old")));
    client
        .run(&format!(
            "CREATE TABLE t (id INT PRIMARY KEY NOT ENFORCED, hits INT, body STRING) WITH ({options});
             SET 'parallelism.default' = '3'; SET 'execution.checkpointing.interval' = '20ms';
             CREATE MATERIALIZED VIEW v AS SELECT body, COUNT(*), SUM(hits) FROM t GROUP BY body"
        ))
        .await;
    client.awaits("SELECT * FROM v", &["old|50|0"]).await;
    kafka.send(
        &topic,
        [r#"{"op": "t"}"#.to_owned()].into_iter().chain((0..9).map(|id| event("c", "null", id, 0, "new"))),
    );
    client.awaits("SELECT * FROM v", &["new|9|0"]).await;

    server.restart();
    let update = |id| event("u", &format!(r#"{{"id": {id}}}"#), id, 1, "__debezium_unavailable_value");
    kafka.send(&topic, (0..9).map(update));
    let client = server.connect().await;
    client.awaits("SELECT * FROM v", &["new|9|9"]).await;
    kafka.send(&topic, [update(20)]);
    assert!(client.error("SELECT * FROM t").await.message().ends_with("no earlier event gave its row"));
}
