//! Jobs that meet bad messages or a disk that fails, and what the `sys` tables show of them.

use std::fs;

use crate::restarts::{COUNT, set_up};
use crate::support::{Message, Server, eventually, ids};

#[tokio::test]
async fn a_bad_message_fails_its_job_alone_until_that_is_resumed() {
    let mut server = Server::start();
    let (kafka, client) = set_up(&server).await;
    let job = client.row(COUNT).await;
    client.run("INSERT INTO copies SELECT * FROM t /*+ OPTIONS('json.ignore-parse-errors' = 'true') */").await;
    assert_eq!(client.error("DROP TABLE t").await.code().code(), "55006");
    kafka.send("in", ids(4..5).chain(["{oops".to_owned()]).chain(ids(5..6)));
    client.awaits("SELECT state, rows_in, skipped FROM sys.jobs", &["FAILED|5|0", "RUNNING|6|1"]).await;
    client.awaits("SELECT `offset`, action, message FROM sys.rejected", &["5|failed|{oops", "5|skipped|{oops"]).await;
    assert_eq!(client.sorted("SELECT * FROM counts").await, ["0|3", "1|2"]);
    assert_eq!(
        client.row(&format!("SELECT topic, partition, offset, lag FROM sys.partitions WHERE job_id = '{job}'")).await,
        "in|0|5|2"
    );

    server.restart();
    let client = server.connect().await;
    let status =
        format!("SELECT state, error LIKE '%topic in, partition 0, offset 5%' FROM sys.jobs WHERE id = '{job}'");
    assert_eq!(client.row(&status).await, "FAILED|t");
    client.run(&format!("ALTER TABLE t SET ('json.ignore-parse-errors' = 'true'); SET 'parallelism.default' = '3'; RESUME JOB '{job}'")).await;
    client.awaits("SELECT * FROM counts", &["0|3", "1|3"]).await;
    assert_eq!(client.error(&format!("RESUME JOB '{job}'")).await.code().code(), "55000");
}

#[tokio::test]
async fn a_failed_job_can_leave_a_savepoint() {
    let server = Server::start();
    let (kafka, client) = set_up(&server).await;
    let job = client.row(&COUNT.replace("FROM t", "FROM t WHERE 1 / (id - 5) < 9")).await;
    client.awaits("SELECT * FROM counts", &["0|2", "1|2"]).await;
    kafka.send("in", ids(4..6));
    client.awaits("SELECT state FROM sys.jobs", &["FAILED"]).await;
    let path = client.row(&format!("STOP JOB '{job}' WITH SAVEPOINT")).await;
    client.run(&format!("SET 'execution.state-recovery.path' = '{path}'; {COUNT}")).await;
    client.awaits("SELECT * FROM counts", &["0|3", "1|3"]).await;
}

#[tokio::test]
async fn a_null_in_a_not_null_column_stops_the_job_just_before_its_message() {
    let server = Server::start();
    let (kafka, client) = set_up(&server).await;
    kafka.send("in", [r#"[{"id":4},{}]"#, r#"{"id":5}"#]);
    client.run(&format!("CREATE TABLE strict (id INT NOT NULL) WITH ({})", kafka.json("in"))).await;
    let job = client.row("INSERT INTO copies SELECT * FROM strict").await;
    client.awaits("SELECT state, rows_out FROM sys.jobs", &["FAILED|4"]).await;
    client.run(&format!("ALTER TABLE strict SET ('scan.dead-letter.topic' = 'counts'); RESUME JOB '{job}'")).await;
    client.awaits("SELECT * FROM copies", &["0", "1", "2", "3", "5"]).await;
    eventually(async || kafka.values("counts") == [r#"[{"id":4},{}]"#]).await;
}

#[tokio::test]
async fn a_dead_letter_is_sent_on_whole_and_once() {
    let mut server = Server::start();
    let (kafka, client) = set_up(&server).await;
    kafka.create_topic("dead", 1);
    let headers = vec![("trace".to_owned(), Some(vec![0xff])), ("trace".to_owned(), None)];
    let bad = Message { key: Some(b"k".to_vec()), headers, ..r#"{"id":"four"}"#.into() };
    kafka.send("in", [bad.clone()].into_iter().chain(ids(5..6).map(Message::from)));
    client.run("ALTER TABLE t SET ('scan.dead-letter.topic' = 'dead')").await;
    assert_eq!(client.row("SELECT COUNT(id) FROM t").await, "5");
    assert_eq!((client.notices(), kafka.read("dead").len()), (vec!["skipped 1 bad message".to_owned()], 0));

    client.run("INSERT INTO copies SELECT * FROM t").await;
    client.awaits("SELECT action FROM sys.rejected", &["dead-lettered"]).await;
    server.restart();
    let client = server.connect().await;
    client.awaits("SELECT state, rows_out, skipped FROM sys.jobs", &["RUNNING|5|1"]).await;
    server.terminate();
    let [letter] = &kafka.read("dead")[..] else { panic!("not one letter") };
    assert_eq!((&letter.key, &letter.value, &letter.headers[..2]), (&bad.key, &bad.value, &bad.headers[..]));
    let header = |name| {
        String::from_utf8(letter.headers.iter().find(|header| header.0 == name).unwrap().1.clone().unwrap()).unwrap()
    };
    assert_eq!(header("rillway.error"), r#"cannot read "four" as INT for column id"#);
    assert_eq!(["rillway.topic", "rillway.partition", "rillway.offset"].map(header), ["in", "0", "4"]);
}

#[tokio::test]
async fn a_job_waits_for_a_disk_that_takes_no_writes() {
    let server = Server::start();
    let (kafka, client) = set_up(&server).await;
    let job = client.row(&format!("SET 'execution.checkpointing.interval' = '10 ms'; {COUNT}")).await;
    client.awaits("SELECT * FROM counts", &["0|2", "1|2"]).await;
    // Permissions do not stop root, but a file in the folder's place does.
    let (data, aside) = (server.data_dir().join("checkpoints").join(job).join("data"), server.data_dir().join("aside"));
    fs::rename(&data, &aside).unwrap();
    fs::write(&data, "").unwrap();
    kafka.send("in", ids(4..5));
    client.awaits("SELECT state, error LIKE 'cannot %' FROM sys.jobs", &["RUNNING|t"]).await;
    fs::remove_file(&data).unwrap();
    fs::rename(&aside, &data).unwrap();
    client.awaits("SELECT * FROM counts", &["0|3", "1|2"]).await;
    client.awaits("SELECT error FROM sys.jobs", &["NULL"]).await;
}

#[tokio::test]
async fn each_partition_shows_its_watermark() {
    let server = Server::start();
    let (kafka, client) = set_up(&server).await;
    kafka.create_topic("timed", 3);
    let event =
        |partition, second| Message { partition, ..format!(r#"{{"e":{{"at":"2031-01-01 00:00:{second}"}}}}"#).into() };
    kafka.send("timed", [event(0, 30), event(0, 20), event(1, 50)]);
    let columns = "e ROW<`at` TIMESTAMP(3)>, ts AS e.`at`, WATERMARK FOR ts AS ts - INTERVAL '5' SECOND";
    client.run(&format!("CREATE TABLE timed ({columns}) WITH ({})", kafka.json("timed"))).await;
    client.run("INSERT INTO copies SELECT CHAR_LENGTH(CAST(ts AS STRING)) FROM timed").await;
    let expected = ["0|2|0|2031-01-01 00:00:25+00", "1|1|0|2031-01-01 00:00:45+00", "2|0|0|NULL"];
    client.awaits("SELECT `partition`, `offset`, lag, watermark FROM sys.partitions", &expected).await;
    assert_eq!(client.rows("SHOW TABLES FROM sys").await, ["jobs", "partitions", "rejected"]);
}

#[tokio::test]
async fn a_message_that_is_too_large_never_blocks_a_job() {
    let server = Server::start();
    let (kafka, client) = set_up(&server).await;
    kafka.send("in", ["x".repeat(2000)]);
    let small = "'properties.max.request.size' = '1000'";
    client
        .run(&format!(
            "INSERT INTO copies SELECT * FROM t /*+ OPTIONS('scan.dead-letter.topic' = 'counts', {small}) */"
        ))
        .await;
    eventually(async || {
        kafka.read("counts").iter().any(|letter| letter.headers.last().unwrap().0 == "rillway.truncated")
    })
    .await;

    client.run(&format!("CREATE TABLE texts (s STRING) WITH ({}, {small})", kafka.json("copies"))).await;
    let job = client.row(&format!("INSERT INTO texts VALUES ('{}')", "x".repeat(1000))).await;
    client.awaits("SELECT error LIKE '%too large%' FROM sys.jobs", &["NULL", "t"]).await;
    client.row(&format!("STOP JOB '{job}' WITH SAVEPOINT")).await;
}
