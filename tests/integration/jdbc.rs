//! The `jdbc` connector, against a PostgreSQL of the test's own.

use crate::support::postgres::Postgres;
use crate::support::{Client, Kafka, Server, is_installed};

/// The database, a connection to it, and the options of a table in it but for the table's name.
async fn database() -> (Postgres, Client, String) {
    let postgres = Postgres::start(None, 20).await.unwrap();
    let direct =
        Client::connect(tokio_postgres::Config::new().host("127.0.0.1").port(postgres.port).user("rillway")).await;
    let url = format!("jdbc:postgresql://127.0.0.1:{}/rillway", postgres.port);
    (postgres, direct, format!("'connector' = 'jdbc', 'url' = '{url}', 'username' = 'rillway', 'table-name' ="))
}

#[tokio::test]
async fn every_type_goes_there_and_back_as_a_value() {
    if !is_installed("pg_config") {
        return;
    }
    let ((_postgres, direct, options), server) = (database().await, Server::start());
    let client = server.connect().await;
    direct
        .run(
            r#"CREATE TABLE "A b" (id int, s varchar(60), bin bytea, amount numeric(8, 2), d float8, flag bool, day date,
               ts timestamp, instant timestamptz, tags text[], doc jsonb)"#,
        )
        .await;
    let row = "1, '''); DROP TABLE \"A b\"; -- é\\', x'00ff', 100.00, CAST('NaN' AS DOUBLE), TRUE, DATE '2031-05-06',
        TIMESTAMP '2031-05-06 07:08:09.123456', TO_TIMESTAMP_LTZ(1500, 3), ARRAY['a,\"b', NULL], '{\"k\": 1}'";
    client
        .run(&format!(
            "CREATE TABLE t (Id INT, s STRING, bin BYTES, amount DECIMAL(8, 2), d DOUBLE, flag BOOLEAN, `day` DATE,
               ts TIMESTAMP(6), instant TIMESTAMP_LTZ(3), tags ARRAY<STRING>, doc STRING) WITH ({options} 'public.\"A b\"');
             SET 'execution.runtime-mode' = 'batch'; INSERT INTO t SELECT {row}"
        ))
        .await;
    let expected = client.row(&format!("SELECT {row}")).await;
    assert_eq!(client.row("SELECT * FROM t").await, expected);
    assert_eq!(direct.row(r#"SELECT doc ->> 'k', length(bin) FROM "A b""#).await, "1|2");

    direct.run(r#"INSERT INTO "A b" (id) SELECT generate_series(2, 20000)"#).await;
    assert_eq!(client.row("SELECT COUNT(*), COUNT(DISTINCT id), COUNT(s) FROM t").await, "20000|20000|1");
    let error = client.error("SELECT * FROM t /*+ OPTIONS('table-name' = 'x; DROP TABLE y') */").await;
    assert!(error.message().ends_with(r#"relation "x; DROP TABLE y" does not exist"#), "{error}");
}

#[tokio::test]
async fn a_job_looks_rows_up_and_keeps_a_table_current_through_a_restart() {
    if !is_installed("pg_config") {
        return;
    }
    let ((_postgres, direct, options), kafka, mut server) = (database().await, Kafka::shared(), Server::start());
    let (topic, client) = (kafka.topic(1), server.connect().await);
    let orders = |shops: &[i64]| kafka.send(&topic, shops.iter().map(|shop| format!(r#"{{"shop": {shop}}}"#)));
    direct
        .run(
            "CREATE TABLE shops (id int PRIMARY KEY, name text); INSERT INTO shops VALUES (1, 'north'), (2, 'south');
             CREATE TABLE rare (name text PRIMARY KEY, n bigint)",
        )
        .await;
    orders(&[1, 2, 2, 3, (1 << 32) + 1]);
    let joined =
        |hint: &str| format!("FROM orders o LEFT JOIN shops {hint} FOR SYSTEM_TIME AS OF o.seen AS s ON o.shop = s.id");
    client
        .run(&format!(
            "CREATE TABLE orders (shop BIGINT, seen AS PROCTIME()) WITH ({});
             CREATE TABLE shops (id INT, name STRING, loud AS UPPER(name)) WITH ({options} 'shops');
             CREATE TABLE rare (name STRING PRIMARY KEY NOT ENFORCED, n BIGINT) WITH ({options} 'rare');
             INSERT INTO rare SELECT COALESCE(loud, 'none') AS name, COUNT(*) {} GROUP BY COALESCE(loud, 'none') HAVING COUNT(*) < 3",
            kafka.json(&topic),
            joined("")
        ))
        .await;
    direct.awaits("SELECT * FROM rare", &["NORTH|1", "SOUTH|2", "none|2"]).await;
    let inner = format!("SELECT s.name {} AND s.name <> 'north'", joined("").replace("LEFT", ""));
    assert_eq!(client.rows(&inner).await, ["south", "south"]);
    let by_event_time =
        inner.replace("FROM orders", "FROM (SELECT shop, TO_TIMESTAMP_LTZ(shop, 3) AS seen FROM orders)");
    assert!(client.error(&by_event_time).await.message().contains("as of a processing time"));

    server.restart();
    orders(&[2, 1]);
    direct.awaits("SELECT * FROM rare", &["NORTH|2", "none|2"]).await;

    // With a cache, the second change does not show.
    for (cache, name) in [("NONE", "east"), ("PARTIAL", "west")] {
        let (client, hint) = (server.connect().await, format!("/*+ OPTIONS('lookup.cache' = '{cache}') */"));
        let mut rows = client.follow(&format!("SELECT s.name {} WHERE o.shop = 1 EMIT CHANGES", joined(&hint))).await;
        for _ in 0..kafka.values(&topic).iter().filter(|order| order.ends_with(" 1}")).count() {
            rows.next_row().await;
        }
        direct.run(&format!("UPDATE shops SET name = '{name}' WHERE id = 1")).await;
        orders(&[1]);
        assert_eq!(rows.next_row().await, "+I|east");
    }
}

#[tokio::test]
async fn a_delete_frees_a_unique_value_for_an_insert_of_the_same_batch() {
    if !is_installed("pg_config") {
        return;
    }
    let ((_postgres, direct, options), kafka, server) = (database().await, Kafka::shared(), Server::start());
    let topic = kafka.topic(1);
    direct.run("CREATE TABLE users (id int PRIMARY KEY, mail text UNIQUE)").await;
    kafka.send(&topic, [r#"{"op": "c", "after": {"id": 1, "mail": "a"}}"#]);
    let changes = kafka.json(&topic).replace("'json'", "'debezium-json'");
    let script = format!(
        "CREATE TABLE changes (id INT, mail STRING) WITH ({changes});
         CREATE TABLE users (id INT PRIMARY KEY NOT ENFORCED, mail STRING) WITH ({options} 'users');
         SET 'parallelism.default' = '1'; INSERT INTO users SELECT * FROM changes"
    );
    server.connect().await.run(&script).await;
    direct.awaits("SELECT * FROM users", &["1|a"]).await;
    kafka.send(
        &topic,
        [r#"{"op": "d", "before": {"id": 1, "mail": "a"}} {"op": "c", "after": {"id": 2, "mail": "a"}}"#],
    );
    direct.awaits("SELECT * FROM users", &["2|a"]).await;
}
