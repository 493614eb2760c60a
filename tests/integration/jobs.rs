//! `INSERT INTO`, and the jobs that it starts.

use crate::support::{Kafka, eventually, ids, numbered};

#[tokio::test]
async fn a_job_outlives_its_connection_until_it_is_stopped() {
    let ((server, client, input), kafka) = (numbered(2).await, Kafka::shared());
    let output = kafka.topic(1);
    client
        .run(&format!("CREATE TABLE copies (id INT) WITH ({}); SET 'pipeline.name' = 'copy'", kafka.json(&output)))
        .await;
    let job = client.rows("INSERT INTO copies SELECT id FROM t").await.remove(0);
    drop(client);
    kafka.send(&input, ids(2..4));
    eventually(async || kafka.values(&output) == Vec::from_iter(ids(0..4))).await;

    let client = server.connect().await;
    assert!(client.rows("SHOW JOBS").await[0].starts_with(&format!("{job}|copy|RUNNING|")));
    client.run(&format!("STOP JOB '{job}'")).await;
    assert!(client.rows("SHOW JOBS").await[0].starts_with(&format!("{job}|copy|CANCELED|")));
    assert_eq!(client.error("STOP JOB 'nothing'").await.code().code(), "42704");
}

#[tokio::test]
async fn current_timestamp_is_when_the_row_is_processed() {
    let ((_server, client, input), kafka) = (numbered(1).await, Kafka::shared());
    client
        .run(&format!("CREATE TABLE seen (id INT, at_time TIMESTAMP(3)) WITH ({})", kafka.json(&kafka.topic(1))))
        .await;
    client.run("INSERT INTO seen SELECT id, CURRENT_TIMESTAMP FROM t").await;
    eventually(async || client.rows("SELECT id FROM seen").await == ["0"]).await;
    let between = chrono::Utc::now().format("%F %T%.3f");
    kafka.send(&input, ids(1..2));
    eventually(async || client.rows("SELECT id FROM seen").await.len() == 2).await;
    let query = format!("SELECT id, at_time >= TIMESTAMP '{between}' FROM seen");
    assert_eq!(client.sorted(&query).await, ["0|f", "1|t"]);
}

#[tokio::test]
async fn an_updating_result_goes_only_to_a_table_that_takes_updates() {
    let ((_server, client, input), kafka) = (numbered(5).await, Kafka::shared());
    let output = kafka.topic(2);
    client.run(&format!("CREATE TABLE plain (k INT, n BIGINT) WITH ({})", kafka.json(&output))).await;
    let keyed = format!("(k INT, n BIGINT, PRIMARY KEY (k) NOT ENFORCED) WITH ({})", kafka.upsert(&output));
    client.run(&format!("CREATE TABLE keyed {keyed}")).await;
    let query = "SELECT MOD(id, 2), COUNT(*) FROM t GROUP BY MOD(id, 2)";
    assert!(client.error(&format!("INSERT INTO plain {query}")).await.hint().unwrap().contains("upsert-kafka"));

    client.run(&format!("INSERT INTO keyed {query}")).await;
    eventually(async || client.sorted("SELECT * FROM keyed").await == ["0|3", "1|2"]).await;
    kafka.send(&input, ids(5..6));
    eventually(async || client.sorted("SELECT * FROM keyed").await == ["0|3", "1|3"]).await;
}

#[tokio::test]
async fn a_batch_insert_ends_and_counts_its_rows() {
    let ((_server, client, _), kafka) = (numbered(5).await, Kafka::shared());
    let output = kafka.topic(1);
    client.run(&format!("CREATE TABLE top (id INT) WITH ({})", kafka.json(&output))).await;
    client.run("SET 'execution.runtime-mode' = 'batch'").await;
    assert_eq!(client.execute("INSERT INTO top SELECT id FROM t ORDER BY id DESC LIMIT 2", &[]).await.unwrap(), 2);
    assert_eq!(kafka.values(&output), [r#"{"id":4}"#, r#"{"id":3}"#]);
}
