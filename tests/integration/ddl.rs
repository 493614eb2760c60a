//! Databases, and definitions that are derived from others.

use crate::restarts::set_up;
use crate::support::{Server, ids};

#[tokio::test]
async fn databases_and_what_is_in_them_are_back_after_a_restart() {
    let mut server = Server::start();
    let (kafka, client) = set_up(&server).await;
    client
        .run(
            "CREATE DATABASE staging; CREATE VIEW staging.big AS SELECT id FROM t WHERE id > 1; USE staging;
             CREATE TABLE t WITH ('topic' = 'copies') LIKE default_database.t;
             INSERT INTO t SELECT id FROM big; CREATE MATERIALIZED VIEW total AS SELECT SUM(id) FROM t",
        )
        .await;
    assert_eq!(client.row("SELECT CURRENT_DATABASE()").await, "staging");
    server.restart();
    kafka.send("in", ids(4..5));
    let client = server.connect().await;
    client.awaits("SELECT * FROM staging.total", &["9"]).await;
    assert_eq!(client.rows("SHOW TABLES FROM staging NOT LIKE 'b%'").await, ["t", "total"]);
    assert_eq!(client.rows("SHOW TABLES").await, ["copies", "counts", "t"]);
    let listed = "SELECT oid::regclass FROM pg_class WHERE relnamespace = 'staging'::regnamespace AND relkind <> 'i'";
    assert_eq!(client.sorted(listed).await, ["staging.big", "staging.t", "staging.total"]);
    assert_eq!(client.error("DROP DATABASE staging CASCADE").await.code().code(), "55006");

    client.run("CREATE DATABASE brief; CREATE VIEW brief.v AS SELECT 1; DROP DATABASE brief CASCADE").await;
    assert_eq!(client.rows("SHOW DATABASES").await, ["default_database", "staging"]);
    assert_eq!(client.error("CREATE VIEW `staging.v` AS SELECT 1").await.code().code(), "42P16");
}

#[tokio::test]
async fn an_altered_table_is_stored_and_can_be_made_again_from_what_is_shown() {
    let mut server = Server::start();
    let client = server.connect().await;
    client
        .run(
            "CREATE TABLE old (`a``b` INT COMMENT 'it''s', ts TIMESTAMP(3), n AS `a``b` + 1, tags ARRAY<INT NOT NULL> NOT NULL,
               WATERMARK FOR ts AS ts - INTERVAL '1' SECOND) WITH ('connector' = 'datagen');
             COMMENT ON TABLE old IS 'kept'; ALTER TABLE old ADD (k STRING FIRST, PRIMARY KEY (k) NOT ENFORCED);
             ALTER TABLE old RENAME k TO id; ALTER TABLE old RENAME TO t",
        )
        .await;
    for refused in ["DROP `a``b`", "DROP ts", "DROP id", "ADD id INT", "MODIFY ts STRING", "ADD WATERMARK FOR ts AS ts"]
    {
        assert!(client.error(&format!("ALTER TABLE t {refused}")).await.code().code().starts_with("42"), "{refused}");
    }
    server.restart();
    let (client, expected) = (
        server.connect().await,
        "CREATE TABLE `default_catalog`.`default_database`.`t` (
  `id` STRING NOT NULL,
  `a``b` INT COMMENT 'it''s',
  `ts` TIMESTAMP(3),
  `n` AS `a``b` + 1,
  `tags` ARRAY<INT NOT NULL> NOT NULL,
  WATERMARK FOR `ts` AS ts - INTERVAL '1' SECOND,
  PRIMARY KEY (`id`) NOT ENFORCED
)
WITH (
  'connector' = 'datagen'
)",
    );
    assert_eq!(client.row("SHOW CREATE TABLE t").await, expected);
    assert_eq!(client.row("SELECT obj_description('t'::regclass, 'pg_class')").await, "kept");
    assert_eq!(client.row(&format!("DROP TABLE t; {expected}; SHOW CREATE TABLE t")).await, expected);
}

#[tokio::test]
async fn a_function_is_replaced_but_neither_hidden_nor_dropped_under_a_view() {
    let server = Server::start();
    let (client, function) = (server.connect().await, "FUNCTION f(x INT) RETURNS INT RETURN x");
    client.run(&format!("CREATE {function}; CREATE VIEW v AS SELECT f(1); CREATE OR REPLACE {function} + 1")).await;
    assert_eq!(client.error(&format!("CREATE TEMPORARY {function}")).await.code().code(), "42723");
    assert_eq!(client.error("DROP FUNCTION f").await.code().code(), "55006");
    assert_eq!(client.row("SELECT * FROM v").await, "2");
}
