//! Materialized views: what they hold, how they are read, and what is refused.

mod lookups;
mod restarts;
mod stored;

use std::time::Duration;

use crate::support::{Client, Kafka, Message, Server};

fn sale(shop: i64, amount: i64) -> String {
    format!(r#"{{"shop":{shop},"amount":{amount}}}"#)
}

/// A server with the table `sales` and the view `totals` over it.
async fn shops(kafka: &Kafka, sales: &[(i64, i64)]) -> (Server, Client, String) {
    let (server, topic) = (Server::start(), kafka.topic(2));
    let client = server.connect().await;
    kafka.send(&topic, sales.iter().map(|(shop, amount)| sale(*shop, *amount)));
    client.run(&format!("CREATE TABLE sales (shop INT, amount BIGINT) WITH ({})", kafka.json(&topic))).await;
    client.run("CREATE MATERIALIZED VIEW totals AS SELECT shop, SUM(amount) AS total FROM sales GROUP BY shop").await;
    (server, client, topic)
}

async fn job_of(client: &Client, view: &str) -> String {
    client.row(&format!("SELECT id FROM sys.jobs WHERE name = '{view}' AND state <> 'CANCELED'")).await
}

#[tokio::test]
async fn a_first_read_has_all_that_was_there_and_later_ones_follow_without_a_checkpoint() {
    let sales: Vec<_> = (0..30_000).map(|at| (at % 3, 1)).collect();
    let (_server, client, topic) = shops(Kafka::shared(), &sales).await;
    assert_eq!(client.sorted("SELECT * FROM totals").await, ["0|10000", "1|10000", "2|10000"]);
    client.run("SET 'execution.checkpointing.interval' = '1 h'").await;
    client.run("CREATE MATERIALIZED VIEW log (s, a) AS SELECT * FROM sales").await;
    client.run("CREATE MATERIALIZED VIEW sums AS SELECT SUM(amount) AS total FROM sales GROUP BY shop").await;
    assert_eq!(client.sorted("SELECT s, COUNT(*) FROM log GROUP BY s").await, ["0|10000", "1|10000", "2|10000"]);
    assert_eq!(client.sorted("SELECT * FROM sums").await, ["10000"; 3]);
    for total in 10_001..10_004 {
        Kafka::shared().send(&topic, [sale(1, 1)]);
        client.awaits("SELECT * FROM sums", &["10000", "10000", &total.to_string()]).await;
    }
    client.awaits("SELECT COUNT(*) FROM log", &["30003"]).await;
    assert_eq!(client.row("SELECT COUNT(*) FROM totals a JOIN totals b ON a.total = b.total").await, "5");
}

#[tokio::test]
async fn every_scan_of_a_statement_sees_one_whole_epoch() {
    let (kafka, rows) = (Kafka::shared(), 40_000);
    let (_server, client, topic) = shops(kafka, &[(0, 0)]).await;
    // Each sale moves its amount between two accounts, so in a whole epoch they add up to nothing.
    let sides = "SELECT shop AS account, amount FROM sales UNION ALL SELECT shop + 7, -amount FROM sales";
    client
        .run(&format!(
            "CREATE MATERIALIZED VIEW books AS SELECT account, SUM(amount) AS x FROM ({sides}) GROUP BY account"
        ))
        .await;
    client.run("CREATE MATERIALIZED VIEW balance AS SELECT SUM(x) AS x FROM books").await;
    let sales = (0..rows).map(|at| Message { partition: (at % 2) as i32, ..sale(at % 50, at).into() });
    let sending = tokio::task::spawn_blocking(move || kafka.send_with(&[("batch.num.messages", "50")], &topic, sales));
    while !sending.is_finished()
        || client.row("SELECT SUM(total) FROM totals").await != (rows * (rows - 1) / 2).to_string()
    {
        let parts = "SELECT x FROM books WHERE account = 0 UNION ALL SELECT x FROM books WHERE account <> 0";
        assert_eq!(client.row(&format!("SELECT SUM(x) FROM ({parts})")).await, "0");
        assert_eq!(client.row("SELECT x FROM balance").await, "0");
    }
}

#[tokio::test]
async fn a_declared_key_keeps_the_newest_row_and_a_retraction_may_overtake_its_row() {
    let kafka = Kafka::shared();
    let (_server, client, topic) = shops(kafka, &[(1, 5), (2, 7), (1, 6)]).await;
    let create = "CREATE MATERIALIZED TABLE latest (CONSTRAINT pk PRIMARY KEY (shop) NOT ENFORCED) COMMENT 'last sale' \
                  FRESHNESS = INTERVAL '30' SECOND REFRESH_MODE = CONTINUOUS AS SELECT * FROM sales";
    client.run(create).await;
    assert_eq!(client.sorted("SELECT * FROM latest").await, ["1|6", "2|7"]);
    kafka.send(&topic, [sale(2, 8)]);
    client.awaits("SELECT amount FROM latest WHERE shop = 2", &["8"]).await;
    assert_eq!(client.row("SHOW CREATE MATERIALIZED TABLE latest").await, create);
    assert_eq!(client.rows("SHOW MATERIALIZED VIEWS").await, ["latest", "totals"]);
    assert_eq!(
        client.rows("DESCRIBE totals").await,
        ["shop|INT|true|PRI(shop)|NULL|NULL", "total|BIGINT|true|NULL|NULL|NULL"]
    );

    let changes = kafka.topic(1);
    let event = |op: &str, id: i32| format!(r#"{{"op":"{op}","before":{{"id":{id}}},"after":{{"id":{id}}}}}"#);
    kafka.send(&changes, [event("d", 1), event("c", 2), event("c", 2)]);
    let options = kafka.json(&changes).replace("'json'", "'debezium-json'");
    client
        .run(&format!("CREATE TABLE cdc (id INT) WITH ({options}); CREATE MATERIALIZED VIEW bag AS SELECT * FROM cdc"))
        .await;
    assert_eq!(client.sorted("SELECT * FROM bag").await, ["2", "2"]);
    kafka.send(&changes, [event("c", 1), event("d", 2), event("c", 3)]);
    client.awaits("SELECT * FROM bag", &["2", "3"]).await;
}

#[tokio::test]
async fn emit_changes_gives_the_rows_and_then_their_changes() {
    let kafka = Kafka::shared();
    let (server, client, topic) = shops(kafka, &[(1, 5), (1, 1)]).await;
    client.run("CREATE MATERIALIZED VIEW large AS SELECT * FROM sales WHERE amount > 4").await;
    let (first, second) = (server.connect().await, server.connect().await);
    let mut totals = first.follow("SELECT total FROM totals EMIT CHANGES").await;
    let mut large = second.follow("SELECT * FROM large EMIT CHANGES").await;
    assert_eq!([totals.next_row().await, large.next_row().await], ["+I|6", "+I|1|5"]);
    kafka.send(&topic, [sale(1, 10)]);
    assert_eq!(
        [totals.next_row().await, totals.next_row().await, large.next_row().await],
        ["-U|6", "+U|16", "+I|1|10"]
    );
    assert_eq!(client.rows("SELECT shop FROM large EMIT CHANGES LIMIT 1").await, ["+I|1"]);
}

#[tokio::test]
async fn a_view_that_has_failed_is_an_error_until_its_job_is_resumed() {
    let kafka = Kafka::shared();
    let (mut server, client, topic) = shops(kafka, &[(1, 5)]).await;
    client.run("CREATE MATERIALIZED VIEW overall AS SELECT SUM(total) AS total FROM totals").await;
    assert_eq!(client.row("SELECT * FROM overall").await, "5");
    kafka.send(&topic, ["nonsense".to_owned(), sale(1, 2)]);
    client.awaits("SELECT state FROM sys.jobs", &["FAILED"; 2]).await;
    server.restart();
    let client = server.connect().await;
    for query in
        ["SELECT * FROM totals WHERE shop = 1", "SELECT COUNT(*) FROM overall", "SELECT * FROM totals EMIT CHANGES"]
    {
        let error = client.error(query).await;
        assert!(error.message().contains("\"totals\" has failed") && error.message().contains("offset 1"), "{error}");
    }
    client.run("ALTER TABLE sales SET ('json.ignore-parse-errors' = 'true')").await;
    for view in ["totals", "overall"] {
        client.run(&format!("RESUME JOB '{}'", job_of(&client, view).await)).await;
    }
    assert_eq!(client.row("SELECT * FROM overall").await, "7");
}

#[tokio::test]
async fn a_view_is_dropped_with_its_state_once_nothing_uses_it() {
    let (mut server, client, _) = shops(Kafka::shared(), &[(1, 5)]).await;
    let (job, in_use) = (job_of(&client, "totals").await, async |sql: &str, user: &str| {
        let error = client.error(sql).await;
        assert!(error.code().code() == "55006" && error.message().contains(user), "{error}");
    });
    in_use("DROP TABLE sales", "materialized view \"totals\"").await;
    in_use(&format!("STOP JOB '{job}'"), "materialized view \"totals\"").await;
    client
        .run("CREATE MATERIALIZED VIEW stacked AS SELECT * FROM totals; CREATE VIEW plain AS SELECT * FROM totals")
        .await;
    in_use("DROP MATERIALIZED VIEW totals", "\"stacked\"").await;
    client.run("DROP MATERIALIZED TABLE stacked").await;
    in_use("DROP MATERIALIZED VIEW totals", "\"plain\"").await;
    client.run("DROP VIEW plain; DROP MATERIALIZED VIEW totals; DROP MATERIALIZED VIEW IF EXISTS totals").await;
    assert_eq!(client.rows("SELECT state FROM sys.jobs").await, ["CANCELED"; 2]);
    client.run("CREATE MATERIALIZED VIEW totals AS SELECT COUNT(*) AS n FROM sales").await;
    server.restart();
    let client = server.connect().await;
    assert_eq!(client.rows("SHOW TABLES").await, ["sales", "totals"]);
    assert_eq!(client.row("SELECT * FROM totals").await, "1");
    let folder = server.data_dir().join("checkpoints").join(job);
    crate::support::eventually(async || crate::support::files(&folder).is_empty()).await;
}

#[tokio::test]
async fn what_cannot_be_kept_is_refused() {
    let (_server, client, _) = shops(Kafka::shared(), &[]).await;
    let new = |rest: &str| format!("CREATE MATERIALIZED TABLE v {rest}");
    let cases = [
        (new("FRESHNESS = INTERVAL '1' HOUR REFRESH_MODE = FULL AS SELECT * FROM sales"), "0A000", "FULL"),
        (new("FRESHNESS = INTERVAL '0' SECOND AS SELECT * FROM sales"), "42P16", "above zero"),
        (new("PARTITIONED BY (shop) AS SELECT * FROM sales"), "0A000", "PARTITIONED BY"),
        (new("(shop INT) AS SELECT shop FROM sales"), "0A000", "column's definition"),
        (new("(PRIMARY KEY (nope) NOT ENFORCED) AS SELECT * FROM sales"), "42P16", "nope"),
        (new("(a) AS SELECT * FROM sales"), "42P16", "names 1 columns"),
        (new("AS SELECT * FROM sales a JOIN sales b ON a.shop = b.shop"), "42P16", "two columns named shop"),
        (new("AS SELECT * FROM sales ORDER BY shop"), "0A000", "ORDER BY"),
        (new("AS SELECT * FROM sys.jobs"), "42000", "sys"),
        (new("AS SELECT * FROM sales WITH NO DATA"), "0A000", "NO DATA"),
        (new("AS SELECT * FROM sales /*+ OPTIONS('topic' = 'unmade') */"), "42704", "unmade"),
        ("CREATE MATERIALIZED VIEW sales AS SELECT 1".to_owned(), "42P07", "already exists"),
        ("CREATE TEMPORARY MATERIALIZED VIEW v AS SELECT 1".to_owned(), "0A000", "TEMPORARY"),
        ("ALTER MATERIALIZED TABLE totals SUSPEND".to_owned(), "0A000", "ALTER MATERIALIZED TABLE"),
        ("REFRESH MATERIALIZED VIEW totals".to_owned(), "0A000", "REFRESH"),
        ("INSERT INTO totals VALUES (1, 2)".to_owned(), "42809", "only be read"),
        ("DROP TABLE totals".to_owned(), "42809", "not a table"),
        ("DROP MATERIALIZED VIEW sales".to_owned(), "42809", "not a materialized view"),
        (format!("SET 'execution.checkpointing.interval' = '0'; {}", new("AS SELECT 1")), "55000", "checkpoints"),
    ];
    for (sql, code, words) in cases {
        let error = client.error(&sql).await;
        assert!(
            error.code().code() == code && error.message().contains(words),
            "{sql}\n{}: {error}",
            error.code().code()
        );
    }
    client.run("CREATE MATERIALIZED VIEW IF NOT EXISTS totals AS SELECT 1").await;
    assert_eq!(client.rows("SHOW TABLES").await, ["sales", "totals"]);
    assert_eq!(client.rows("SELECT * FROM totals").await, [""; 0]);
}

#[tokio::test]
async fn after_a_restart_a_read_waits_for_what_came_meanwhile_and_can_be_cancelled() {
    let kafka = Kafka::private();
    let (mut server, client, topic) = shops(&kafka, &[(1, 5)]).await;
    assert_eq!(client.row("SELECT total FROM totals").await, "5");
    server.terminate();
    kafka.send(&topic, vec![sale(1, 1); 20_000]);
    let outage = async {
        server.restart();
        let client = server.connect().await;
        let cancel = async {
            loop {
                tokio::time::sleep(Duration::from_millis(200)).await;
                client.cancel_token().cancel_query(tokio_postgres::NoTls).await.unwrap();
            }
        };
        tokio::select! {
            error = client.error("SELECT total FROM totals WHERE shop = 1") => assert_eq!(error.code().code(), "57014"),
            () = cancel => {}
        }
    };
    kafka.during_outage(outage).await;
    assert_eq!(server.connect().await.row("SELECT total FROM totals").await, "20005");
}

#[tokio::test]
async fn the_catalog_shows_a_views_key_and_comments() {
    let (mut server, client, _) = shops(Kafka::shared(), &[(1, 5)]).await;
    let script = "CREATE MATERIALIZED VIEW said COMMENT 'declared' AS SELECT * FROM totals;
        COMMENT ON MATERIALIZED VIEW totals IS 'by shop'; COMMENT ON COLUMN public.totals.TOTAL IS 'it''s all';
        COMMENT ON TABLE sales IS 'raw'";
    client.run(script).await;
    assert_eq!(client.error("COMMENT ON VIEW totals IS 'x'").await.code().code(), "42809");
    assert_eq!(client.error("COMMENT ON COLUMN totals.nope IS 'x'").await.code().code(), "42703");
    server.restart();
    let client = server.connect().await;
    let comments = "SELECT relname, relkind, objsubid, description FROM pg_class JOIN pg_description ON objoid = oid";
    let expected = ["said|m|0|declared", "sales|r|0|raw", "totals|m|0|by shop", "totals|m|2|it's all"];
    assert_eq!(client.sorted(comments).await, expected);
    let key = "SELECT pg_get_constraintdef(oid) FROM pg_constraint WHERE conrelid = 'said'::regclass";
    assert_eq!(client.row(key).await, "PRIMARY KEY (shop)");
    client.run("COMMENT ON MATERIALIZED VIEW said IS NULL").await;
    assert_eq!(client.sorted(comments).await, expected[1..]);
    client.run("DROP MATERIALIZED VIEW said; DROP MATERIALIZED VIEW totals; CREATE VIEW totals AS SELECT 1").await;
    assert_eq!(client.sorted(comments).await, ["sales|r|0|raw"]);
}

#[tokio::test]
async fn a_views_query_means_flink_and_a_postgres_connection_is_told() {
    let (_server, client, _) = shops(Kafka::shared(), &[(1, 1), (1, 2)]).await;
    client
        .run("SET 'table.sql-dialect' = 'postgres'; CREATE TABLE hole (x BIGINT) WITH ('connector' = 'blackhole')")
        .await;
    assert_eq!(client.notices(), [""; 0]);
    for start in ["CREATE MATERIALIZED VIEW mean AS", "CREATE VIEW plain AS", "INSERT INTO hole"] {
        client.run(&format!("{start} SELECT AVG(amount) AS x FROM sales")).await;
        assert!(matches!(&client.notices()[..], [notice] if notice.contains("AVG")), "{start}");
    }
    assert_eq!(client.row("SELECT * FROM mean").await, "1");
}
