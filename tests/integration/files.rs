//! The `filesystem` connector.

use std::fs;
use std::path::Path;

use crate::support::{Kafka, Server, eventually, files, ids, run_script};

fn options(path: &Path, format: &str) -> String {
    format!("'connector' = 'filesystem', 'path' = '{}', 'format' = '{format}'", path.display())
}

/// What `rillway run` prints of such a file, or its error.
fn read(format: &str, columns: &str, contents: impl AsRef<[u8]>) -> Result<String, String> {
    let file = tempfile::NamedTempFile::with_prefix("data").unwrap();
    fs::write(file.path(), contents).unwrap();
    let script = format!("CREATE TABLE t ({columns}) WITH ({}); SELECT * FROM t;", options(file.path(), format));
    let (succeeded, output, errors) = run_script(script);
    if succeeded { Ok(output) } else { Err(errors) }
}

#[test]
fn a_file_as_people_save_it_gives_the_clean_result_or_its_cause() {
    let (typed, texts) = ("shop STRING, order_day DATE", "shop STRING, order_day STRING");
    let (csv, json) = ("north,2031-05-06\n\"a,\nb\",2031-05-07\n", "{\"shop\": \"north\"}\n{\"shop\": \"é\"}\n");
    for (format, clean, saved) in [
        ("csv", csv, format!("\u{feff}{}", csv.replace("6\n", "6\r\n").trim_end())),
        ("csv", csv, format!("\n \n{}\r\n\r\n,\n", csv.replace("6\n", "6\r"))),
        ("csv", csv, format!("\u{feff},\n\"Shop\",Order Day\r\n{csv}")),
        ("json", json, format!("\u{feff}{}  \r\n", json.replace('\n', "\r\n\r\n"))),
        ("csv", csv, format!("shop,order_day\n{csv}shop,order_day\n")),
        ("json", json, json.trim_end().to_owned()),
    ] {
        for columns in [typed, texts] {
            assert_eq!(read(format, columns, &saved), Ok(read(format, columns, clean).unwrap()), "{saved:?}");
        }
    }
    let utf16: Vec<_> = format!("\u{feff}{csv}").encode_utf16().flat_map(u16::to_le_bytes).collect();
    for (format, columns, saved, causes) in [
        ("csv", texts, format!("Sales in May\n{csv}").into_bytes(), ["Sales in May has 1 field", "line 1"]),
        ("csv", texts, b"north;2031-05-06\n".to_vec(), ["'csv.field-delimiter' = ';'", "line 1"]),
        (
            "csv",
            texts,
            format!("order_day,shop\n{csv}").into_bytes(),
            ["the header has order_day as field 1", "line 1"],
        ),
        (
            "csv",
            typed,
            format!("{csv}south,05/06/2031\n").into_bytes(),
            ["'05/06/2031' as DATE for column order_day", "line 4"],
        ),
        ("csv", texts, format!("{csv}\"south,x\n").into_bytes(), ["a quote is never closed", "line 4"]),
        ("csv", texts, format!("shop,date\n{csv}").into_bytes(), ["set 'csv.ignore-first-line'", "line 1"]),
        ("json", texts, format!("{json}{{}} and {{}}").into_bytes(), ["the end of the line, found 'and {}'", "line 3"]),
        ("csv", typed, format!("Town,When\n{csv}").into_bytes(), ["a header or a title", "line 1"]),
        ("json", texts, b"[\n  {}\n]".into(), ["spread over lines", "line 1"]),
        ("csv", texts, b"shop, order_day\nnorth, May".into(), ["set 'csv.trim-spaces'", "line 1"]),
        ("csv", texts, format!("Sales,\n,\nshop,order_day\n{csv}").into_bytes(), ["other lines above it", "line 3"]),
        ("parquet", texts, csv.into(), ["cannot read Parquet", "data"]),
        ("csv", texts, utf16, ["the file is not UTF-8", "line 1"]),
        ("json", typed, format!("Export\n{json}").into_bytes(), ["an object", "line 1"]),
        (
            "json",
            typed,
            format!("{json}{{\"order_day\": \"6.5.2031\"}}").into_bytes(),
            ["as DATE for column order_day", "line 3"],
        ),
    ] {
        let error = read(format, columns, saved).unwrap_err();
        assert!(causes.iter().all(|cause| error.contains(cause)), "{error}");
    }
}

#[tokio::test]
async fn partitions_hold_any_value_and_large_files_come_back_whole() {
    let (dir, server) = (tempfile::tempdir().unwrap(), Server::start());
    let client = server.connect().await;
    client
        .run(
            "SET 'execution.runtime-mode' = 'batch';
             CREATE TABLE numbers (id INT) WITH (
               'connector' = 'datagen', 'fields.id.kind' = 'sequence', 'fields.id.start' = '1', 'fields.id.end' = '30000');
             CREATE VIEW v AS SELECT id, ARRAY['../../up', 'a=b%', CAST(NULL AS STRING)][MOD(id, 3) + 1] AS shop,
               CHR(10) || REPEAT('\",', 60) AS note, DATE '2031-05-06' AS `day` FROM numbers",
        )
        .await;
    for format in ["csv", "json", "parquet"] {
        let (path, sums) =
            (dir.path().join(format), "SELECT shop, note, `day`, SUM(id) FROM t GROUP BY shop, note, `day`");
        let create =
            format!("CREATE TABLE t PARTITIONED BY (shop, `day`) WITH ({}) AS SELECT * FROM v", options(&path, format));
        client.run(&format!("DROP TABLE IF EXISTS t; {create}")).await;
        assert_eq!(client.sorted(sums).await, client.sorted(&sums.replace("FROM t", "FROM v")).await);
        let folders =
            files(&path).into_keys().map(|file| file.parent().unwrap().strip_prefix(&path).unwrap().to_owned());
        let expected =
            ["..%2F..%2Fup", "__DEFAULT_PARTITION__", "a%3Db%25"].map(|shop| format!("shop={shop}/day=2031-05-06"));
        assert_eq!(Vec::from_iter(folders), expected.map(std::path::PathBuf::from));
    }
}

#[tokio::test]
async fn no_row_is_taken_for_a_header_or_lost_behind_a_quote() {
    let (dir, server) = (tempfile::tempdir().unwrap(), Server::start());
    let (client, options) = (server.connect().await, options(dir.path(), "csv"));
    client
        .run(&format!("CREATE TABLE t (a STRING, b STRING) WITH ({options}, 'csv.ignore-parse-errors' = 'true')"))
        .await;
    client.run("SET 'execution.runtime-mode' = 'batch'; INSERT INTO t VALUES ('a', 'b'), ('', '')").await;
    fs::write(dir.path().join("saved.csv"), "1,\"open\n2,x\n3,\"y\"\n4,\"open\n5,z").unwrap();
    assert_eq!(client.sorted("SELECT * FROM t").await, ["2|x", "3|y", "5|z", "a|b", "|"]);
    fs::write(dir.path().join("saved.csv"), "a,town\n").unwrap();
    for (is_header, count) in [("true", "2"), ("false", "3")] {
        let query = format!("SELECT COUNT(*) FROM t /*+ OPTIONS('csv.ignore-first-line' = '{is_header}') */");
        assert_eq!(client.row(&query).await, count);
    }
}

#[tokio::test]
async fn a_job_writes_each_line_once_through_crashes() {
    write_through_crashes("csv").await;
}

#[tokio::test]
async fn a_job_writes_each_parquet_row_once_through_crashes() {
    write_through_crashes("parquet").await;
}

async fn write_through_crashes(format: &str) {
    let (dir, kafka, mut server) = (tempfile::tempdir().unwrap(), Kafka::shared(), Server::start());
    let topic = kafka.topic(1);
    server
        .connect()
        .await
        .run(&format!(
            "CREATE TABLE t (id INT) WITH ({});
         CREATE TABLE f (id INT, k INT) PARTITIONED BY (k) WITH ({});
         SET 'execution.checkpointing.interval' = '50ms'; INSERT INTO f SELECT id, MOD(id, 3) FROM t",
            kafka.json(&topic),
            options(dir.path(), format)
        ))
        .await;
    for (round, drill) in ["file-committed:2", "files-written:2", "file-committed:1", "published:2"].iter().enumerate()
    {
        server.restart_with_drill(drill);
        kafka.send(&topic, ids(round * 100..(round + 1) * 100));
        server.exit();
    }
    server.restart();
    kafka.send(&topic, ids(400..401));
    server.connect().await.awaits("SELECT COUNT(*), COUNT(DISTINCT id) FROM f", &["401|401"]).await;
    eventually(async || files(&dir.path().join(".rillway")).len() == 1).await;
}

#[tokio::test]
async fn a_partition_gets_its_success_file_once_the_watermark_has_passed_it() {
    let (dir, kafka, server) = (tempfile::tempdir().unwrap(), Kafka::shared(), Server::start());
    let (topic, client) = (kafka.topic(1), server.connect().await);
    kafka.send(&topic, ["07:10", "08:30"].map(|time| format!(r#"{{"ts": "2031-05-06 {time}:00"}}"#)));
    client
        .run(&format!(
            "CREATE TABLE t (ts TIMESTAMP(3), WATERMARK FOR ts AS ts) WITH ({});
         CREATE TABLE f PARTITIONED BY (h) WITH ({}, 'sink.partition-commit.policy.kind' = 'success-file',
           'sink.partition-commit.trigger' = 'partition-time', 'sink.partition-commit.delay' = '1 h',
           'partition.time-extractor.timestamp-formatter' = 'yyyyMMddHH')
         AS SELECT ts, DATE_FORMAT(ts, 'yyyyMMddHH') AS h FROM t",
            kafka.json(&topic),
            options(dir.path(), "json")
        ))
        .await;
    let is_complete = |hour: &str| dir.path().join(format!("h=20310506{hour}/_SUCCESS")).exists();
    eventually(async || is_complete("07")).await;
    client.awaits("SELECT COUNT(*) FROM f", &["2"]).await;
    assert!(!is_complete("08"));
    kafka.send(&topic, [r#"{"ts": "2031-05-06 09:00:01"}"#]);
    eventually(async || is_complete("08")).await;
}

#[tokio::test]
async fn a_table_reaches_neither_the_data_directory_nor_past_the_root() {
    let (root, outside) = (tempfile::tempdir().unwrap(), tempfile::tempdir().unwrap());
    let (open, narrow) = (Server::start(), Server::start_with(&["--files-root", root.path().to_str().unwrap()], &[]));
    let query =
        |path: &Path| format!("CREATE TEMPORARY TABLE t (a STRING) WITH ({}); SELECT * FROM t", options(path, "csv"));
    open.connect().await.run("CREATE VIEW stored AS SELECT 1").await;
    fs::write(outside.path().join("file"), "text").unwrap();
    std::os::unix::fs::symlink(outside.path(), root.path().join("link")).unwrap();
    std::os::unix::fs::symlink(open.data_dir(), outside.path().join("to-data")).unwrap();
    let up = root.path().join("missing/../..").join(outside.path().file_name().unwrap());
    for (server, path) in
        [(&open, &*open.data_dir().join("catalog")), (&open, outside.path()), (&narrow, root.path()), (&narrow, &up)]
    {
        assert_eq!(server.connect().await.error(&query(path)).await.code().code(), "42501", "{path:?}");
    }
    assert_eq!(open.connect().await.row(&query(&outside.path().join("file"))).await, "text");
}
