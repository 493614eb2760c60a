//! Nothing in a view is lost or doubled, however the server stops.

use super::{job_of, sale, shops};
use crate::support::{Kafka, Message, Server, rillway};

#[tokio::test]
async fn stacked_views_and_their_jobs_stay_right_through_kills() {
    let kafka = Kafka::shared();
    let (mut server, client, topic) = shops(kafka, &[]).await;
    let (copies, sums) = (kafka.topic(1), kafka.topic(1));
    // The checkpoints of those above are newer than those of the views below, or far older. A row of `log` that is made
    // again gets another tag.
    let script = format!(
        "CREATE TABLE copies (tag STRING) WITH ({});
         CREATE TABLE sums (shop INT PRIMARY KEY NOT ENFORCED, total BIGINT) WITH ({});
         SET 'execution.checkpointing.interval' = '1 h';
         CREATE MATERIALIZED VIEW log AS SELECT CAST(amount AS STRING) || ' ' || CAST(NOW() AS STRING) AS tag FROM sales;
         CREATE MATERIALIZED VIEW counts AS SELECT COUNT(*) AS n FROM sales GROUP BY shop;
         CREATE MATERIALIZED VIEW slow AS SELECT SUM(total) AS total, COUNT(*) AS shops FROM totals;
         SET 'execution.checkpointing.interval' = '10 ms';
         SET 'parallelism.default' = '3';
         CREATE MATERIALIZED VIEW tags AS SELECT tag, COUNT(*) AS n FROM log GROUP BY tag;
         CREATE MATERIALIZED VIEW fast AS SELECT SUM(n) AS n FROM counts;
         CREATE MATERIALIZED VIEW sizes AS SELECT COUNT(*) AS n FROM counts;
         INSERT INTO copies SELECT tag FROM log;
         INSERT INTO sums SELECT * FROM totals",
        kafka.json(&copies),
        kafka.upsert(&sums)
    );
    client.run(&script).await;
    let (mut rng, mut sent) = (fastrand::Rng::with_seed(5), 0);
    let sum = |sent: i64| sent * (sent - 1) / 2;
    for round in 0..6 {
        let client = server.connect().await;
        // Nothing waits here: a first read is of all that was sent before the start.
        if round > 0 {
            assert_eq!(client.row("SELECT * FROM slow").await, format!("{}|7", sum(sent)));
            assert_eq!(client.row("SELECT * FROM fast, sizes").await, format!("{sent}|7"));
            assert_eq!(client.row("SELECT COUNT(*), MAX(n) FROM tags JOIN log USING (tag)").await, format!("{sent}|1"));
            assert_eq!(client.row("SELECT COUNT(*) FROM tags").await, sent.to_string());
        }
        for _ in 0..4 {
            let count = rng.i64(7..300);
            kafka.send(
                &topic,
                (0..count).map(|at| Message { partition: rng.i32(0..2), ..sale(at % 7, sent + at).into() }),
            );
            sent += count;
        }
        if round == 3 {
            server.terminate();
        }
        server.restart();
    }
    let client = server.connect().await;
    client.awaits("SELECT SUM(total) FROM sums", &[&sum(sent).to_string()]).await;
    client.awaits("SELECT COUNT(*) FROM copies JOIN log USING (tag)", &[&sent.to_string()]).await;
    assert_eq!(kafka.values(&copies).len() as i64, sent);
    assert_eq!(client.rows("SELECT DISTINCT state FROM sys.jobs").await, ["RUNNING"]);
}

#[tokio::test]
async fn a_view_whose_input_has_ended_is_kept_without_kafka() {
    let kafka = Kafka::private();
    let (mut server, client, topic) = shops(&kafka, &[(1, 5), (2, 7), (1, 1)]).await;
    let bounded = "sales /*+ OPTIONS('scan.bounded.mode' = 'latest-offset') */";
    client.run(&format!("CREATE MATERIALIZED VIEW early AS SELECT * FROM {bounded}")).await;
    client.run("CREATE MATERIALIZED VIEW size AS SELECT COUNT(*) AS n FROM early; DROP MATERIALIZED VIEW totals").await;
    kafka.send(&topic, [sale(3, 3)]);
    client.awaits("SELECT state FROM sys.jobs", &["CANCELED", "FINISHED", "FINISHED"]).await;
    drop(kafka);
    for _ in 0..2 {
        server.restart();
        let client = server.connect().await;
        assert_eq!(client.rows("SELECT * FROM early").await, ["1|5", "2|7", "1|1"]);
        assert_eq!(client.rows("SELECT * FROM size EMIT CHANGES").await, ["+I|3"]);
    }
    let client = server.connect().await;
    let resume = format!("RESUME JOB '{}'", job_of(&client, "size").await);
    assert!(client.error(&resume).await.message().contains("FINISHED"));
    client.run("DROP MATERIALIZED VIEW size; DROP MATERIALIZED VIEW early").await;
    assert!(crate::support::files(&server.data_dir().join("checkpoints")).is_empty());
}

#[tokio::test]
async fn a_script_that_runs_again_keeps_its_view_unless_the_query_is_edited() {
    let (kafka, dir) = (Kafka::shared(), tempfile::tempdir().unwrap());
    let (topic, file) = (kafka.topic(1), dir.path().join("script.sql"));
    let options = format!("{}, 'scan.bounded.mode' = 'latest-offset'", kafka.json(&topic));
    let write = |select: &str, then: &str| {
        let table = format!("CREATE TABLE sales (shop INT, amount BIGINT) WITH ({options})");
        std::fs::write(&file, format!("{table}; CREATE MATERIALIZED VIEW v AS {select} AS x FROM sales; {then}"))
            .unwrap();
    };
    for (select, expected) in
        [("SELECT SUM(amount)", "100"), ("select  SUM(amount)", "100"), ("SELECT 2 * SUM(amount)", "600")]
    {
        kafka.send(&topic, [sale(1, 100)]);
        write(select, "SET 'execution.runtime-mode' = 'batch'; SELECT * FROM v");
        let output = rillway().arg("run").arg(&file).arg("--data-dir").arg(dir.path().join("data")).output().unwrap();
        assert!(output.status.success() && String::from_utf8_lossy(&output.stdout).contains(expected), "{output:?}");
    }
    write("SELECT COUNT(*)", "");
    let mut server = Server::start_with(&["--init", file.to_str().unwrap()], &[]);
    assert_eq!(server.connect().await.row("SELECT * FROM v").await, "3");
    kafka.send(&topic, [sale(1, 100)]);
    server.restart();
    assert_eq!(server.connect().await.row("SELECT * FROM v").await, "3");
}

#[tokio::test]
async fn a_job_keeps_its_parameters() {
    let kafka = Kafka::shared();
    let (mut server, client, topic) = shops(kafka, &[(1, 5), (2, 7)]).await;
    client
        .run(&format!(
            "CREATE TABLE one (shop INT PRIMARY KEY NOT ENFORCED, x BIGINT) WITH ({})",
            kafka.upsert(&kafka.topic(1))
        ))
        .await;
    client.query("INSERT INTO one SELECT * FROM totals WHERE shop = $1", &[&2]).await.unwrap();
    server.restart();
    kafka.send(&topic, [sale(1, 1), sale(2, 1)]);
    server.connect().await.awaits("SELECT * FROM one", &["2|8"]).await;
}
