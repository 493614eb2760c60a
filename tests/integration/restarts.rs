//! What is back after a restart, and what is refused at one.

use std::fs;
use std::os::unix::fs::PermissionsExt;
use std::path::Path;

use crate::support::{Client, Kafka, Server, eventually, files, ids, rillway};

/// `t` reads the topic `in`, and `counts` takes an updating result.
pub fn tables(kafka: &Kafka) -> String {
    format!(
        "CREATE TABLE t (id INT) WITH ({});
         CREATE TABLE copies (id INT) WITH ({});
         CREATE TABLE counts (k INT PRIMARY KEY NOT ENFORCED, n BIGINT) WITH ({});",
        kafka.json("in"),
        kafka.json("copies"),
        kafka.upsert("counts")
    )
}

pub const COUNT: &str = "INSERT INTO counts SELECT MOD(id, 2), COUNT(*) FROM t GROUP BY MOD(id, 2)";

/// A broker with four rows in `t`.
pub fn broker() -> Kafka {
    let kafka = Kafka::private();
    ["in", "copies", "counts"].into_iter().for_each(|topic| kafka.create_topic(topic, 1));
    kafka.send("in", ids(0..4));
    kafka
}

pub async fn set_up(server: &Server) -> (Kafka, Client) {
    let (kafka, client) = (broker(), server.connect().await);
    client.run(&tables(&kafka)).await;
    (kafka, client)
}

fn refusal(data_dir: &Path, args: &[&str]) -> String {
    let output =
        rillway().args(["serve", "--listen", "127.0.0.1:0", "--data-dir"]).arg(data_dir).args(args).output().unwrap();
    assert!(!output.status.success());
    String::from_utf8(output.stderr).unwrap()
}

#[tokio::test]
async fn tables_views_and_jobs_are_back() {
    let mut server = Server::start();
    let (kafka, client) = set_up(&server).await;
    client.run("CREATE VIEW big AS SELECT id FROM t WHERE id > 1 -- a comment").await;
    client
        .run(
            "CREATE VIEW gone AS SELECT 1; DROP VIEW gone; CREATE TEMPORARY VIEW mine AS SELECT id + 10 AS id FROM big",
        )
        .await;
    client.run("SET 'pipeline.name' = 'a'; INSERT INTO copies SELECT * FROM mine").await;
    client.run("SET 'pipeline.name' = 'b'; SET 'table.dml-sync' = 'true'; INSERT INTO copies VALUES (7)").await;
    server.restart();

    let client = server.connect().await;
    assert_eq!(client.rows("SHOW TABLES").await, ["big", "copies", "counts", "t"]);
    kafka.send("in", ids(4..5));
    client.awaits("SELECT * FROM copies", &["12", "13", "14", "7"]).await;
    client.awaits("SELECT name, state, rows_in, rows_out FROM sys.jobs", &["a|RUNNING|5|3", "b|FINISHED|1|1"]).await;
    assert_eq!(fs::metadata(server.data_dir()).unwrap().permissions().mode() & 0o777, 0o700);
    assert!(refusal(server.data_dir(), &[]).contains("in use by another server"));
}

#[tokio::test]
async fn a_job_that_starts_at_the_latest_offset_misses_nothing_after_its_insert() {
    let mut server = Server::start();
    let (kafka, client) = set_up(&server).await;
    client.run("INSERT INTO copies SELECT * FROM t /*+ OPTIONS('scan.startup.mode' = 'latest-offset') */").await;
    server.kill();
    kafka.send("in", ids(4..5));
    server.restart();
    server.connect().await.awaits("SELECT * FROM copies", &["4"]).await;
}

#[tokio::test]
async fn sigterm_takes_a_last_checkpoint_and_commits_its_offsets() {
    let mut server = Server::start();
    let (kafka, client) = set_up(&server).await;
    client.run("ALTER TABLE t SET ('properties.group.id' = 'g'); SET 'execution.checkpointing.interval' = '1 h'").await;
    client.run("INSERT INTO copies SELECT * FROM t").await;
    eventually(async || kafka.committed("g", "in") == Some(4)).await;
    kafka.send("in", ids(4..6));
    client.awaits("SELECT rows_out FROM sys.jobs", &["6"]).await;
    assert_eq!(kafka.values("copies").len(), 4);
    server.terminate();
    assert_eq!((kafka.values("copies").len(), kafka.committed("g", "in")), (6, Some(6)));
}

#[tokio::test]
async fn without_checkpoints_a_job_writes_directly_and_does_not_go_on() {
    let mut server = Server::start();
    let (_kafka, client) = set_up(&server).await;
    client.run("SET 'execution.checkpointing.interval' = '0'; INSERT INTO copies SELECT * FROM t").await;
    let demand = "INSERT INTO copies /*+ OPTIONS('sink.semantic' = 'exactly-once') */ SELECT * FROM t";
    assert!(client.error(demand).await.message().contains("checkpoints are off"));
    client.awaits("SELECT COUNT(*) FROM copies", &["4"]).await;
    server.restart();
    server.connect().await.awaits("SELECT state, error LIKE '%checkpoints are off' FROM sys.jobs", &["FAILED|t"]).await;
}

#[cfg(debug_assertions)]
#[tokio::test]
async fn a_bounded_job_is_delivered_once_wherever_its_end_is_cut_short() {
    for drill in ["owner-checked:1", "published:1", "ended:1"] {
        let mut server = Server::start_with(&[], &[("RILLWAY_DRILL", drill)]);
        let (kafka, client) = set_up(&server).await;
        let _ = client.batch_execute("INSERT INTO copies VALUES (1), (2)").await;
        assert_eq!(server.exit().code(), Some(137));
        server.restart();
        server.connect().await.awaits("SELECT state FROM sys.jobs", &["FINISHED"]).await;
        assert_eq!(kafka.values("copies"), Vec::from_iter(ids(1..3)), "{drill}");
        eventually(async || files(&server.data_dir().join("checkpoints")).is_empty()).await;
    }
}

#[tokio::test]
async fn damage_is_named_and_nothing_is_overwritten() {
    let mut server = Server::start();
    let (_kafka, client) = set_up(&server).await;
    client.run(COUNT).await;
    client.awaits("SELECT * FROM counts", &["0|2", "1|2"]).await;
    server.terminate();

    let kinds = ["catalog/objects", "catalog/job-", "/manifest-", "/data/"];
    for (kind, (position, complaint)) in
        kinds.into_iter().flat_map(|kind| [(4, "format version"), (20, "is damaged")].map(|harm| (kind, harm)))
    {
        let (path, sound) =
            files(server.data_dir()).into_iter().find(|(path, _)| path.to_str().unwrap().contains(kind)).unwrap();
        let mut harmed = sound.clone();
        harmed[position] += 1;
        fs::write(&path, harmed).unwrap();
        let before = files(server.data_dir());
        let said = if kind.starts_with("catalog") {
            refusal(server.data_dir(), &[])
        } else {
            server.restart();
            let client = server.connect().await;
            client.awaits("SELECT state FROM sys.jobs", &["FAILED"]).await;
            let error = client.row("SELECT error FROM sys.jobs").await;
            server.terminate();
            error
        };
        assert!(said.contains(complaint) && said.contains(path.file_name().unwrap().to_str().unwrap()), "{said}");
        let after = files(server.data_dir());
        assert!(before.iter().all(|(path, contents)| after.get(path) == Some(contents)), "{kind}");
        fs::write(&path, sound).unwrap();
    }
    server.restart();
    server.connect().await.awaits("SELECT state, rows_in FROM sys.jobs", &["RUNNING|4"]).await;
}

#[tokio::test]
async fn checkpoints_store_only_what_is_new_and_leave_nothing_behind() {
    let mut server = Server::start();
    let (kafka, client) = set_up(&server).await;
    kafka.send("in", ids(4..20_000));
    client.run("SET 'execution.checkpointing.interval' = '1 ms'; SET 'parallelism.default' = '1'").await;
    let distinct = "INSERT INTO counts SELECT 0, COUNT(DISTINCT id) FROM t";
    let job = client.row(distinct).await;
    client.awaits("SELECT n FROM counts", &["20000"]).await;
    let folder = server.data_dir().join("checkpoints").join(job);
    let (mut seen, mut most_files) = (files(&folder), 0);
    let first_bytes: usize = seen.values().map(Vec::len).sum();
    for id in 20_000..20_040 {
        kafka.send("in", ids(id..id + 1));
        client.awaits("SELECT n FROM counts", &[&(id + 1).to_string()]).await;
        most_files = most_files.max(files(&folder).len());
        seen.extend(files(&folder));
    }
    let all_bytes: usize =
        seen.iter().filter(|(path, _)| path.parent().unwrap().ends_with("data")).map(|(_, file)| file.len()).sum();
    assert!(
        all_bytes < 3 * first_bytes && most_files < 40,
        "{all_bytes} bytes after {first_bytes}, in up to {most_files} files"
    );
    server.restart();
    kafka.send("in", ids(20_030..20_041));
    server.connect().await.awaits("SELECT n FROM counts", &["20041"]).await;
}

#[tokio::test]
async fn an_init_script_starts_its_jobs_once_and_can_be_edited() {
    let (kafka, script) = (broker(), tempfile::NamedTempFile::new().unwrap());
    let write = |insert: &str| {
        fs::write(script.path(), format!("{} INSERT INTO copies VALUES (-1); {insert};", tables(&kafka))).unwrap()
    };
    let args = ["--init", script.path().to_str().unwrap()];
    write(COUNT);
    let mut server = Server::start_with(&args, &[]);
    server.connect().await.awaits("SELECT * FROM counts", &["0|2", "1|2"]).await;

    for (insert, next, expected) in [
        (COUNT.to_owned(), 4..6, ["0|3", "1|3"]),
        (COUNT.replace("FROM t", "FROM t WHERE id > 6"), 6..8, ["0|3", "1|4"]),
    ] {
        server.kill();
        write(&insert);
        kafka.send("in", ids(next));
        server.restart();
        let client = server.connect().await;
        client.awaits("SELECT * FROM counts", &expected).await;
        client.awaits("SELECT state FROM sys.jobs", &["FINISHED", "RUNNING"]).await;
    }
    assert_eq!(kafka.values("copies").len(), 1);

    server.kill();
    write(&COUNT.replace("COUNT(*)", "MAX(id)"));
    assert!(refusal(server.data_dir(), &args).contains("does not fit the query"));
}

#[test]
fn a_script_that_is_run_again_on_its_data_directory_repeats_nothing() {
    let (kafka, dir) = (broker(), tempfile::tempdir().unwrap());
    let script = dir.path().join("script.sql");
    fs::write(&script, format!("{} INSERT INTO copies VALUES (1);", tables(&kafka))).unwrap();
    for _ in 0..2 {
        assert!(rillway().arg("run").arg(&script).arg("--data-dir").arg(dir.path()).output().unwrap().status.success());
    }
    assert_eq!(kafka.values("copies").len(), 1);
}
