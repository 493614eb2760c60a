//! Functions in the `postgres` dialect give what PostgreSQL 15 gave, as recorded in `tests/postgres`.
//!
//! A line there is `expression => type: value | value` or `expression => error SQLSTATE`. Text is in quotes.

use tokio_postgres::{Error, SimpleQueryMessage};

use crate::support::{Client, Server};

/// The rows for `columns.txt`.
const SAMPLE: &str = r#"FROM (VALUES
    (1, 1, 'a,b', 'a|b', 'month', 1.25, TIMESTAMP '2024-03-10 12:30:00.5', ARRAY[1, 2], '{"k": [1, 2]}'::jsonb),
    (2, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL),
    (3, 3, 'é', '^(.)$', 'hour', -20.55, TIMESTAMP '1969-12-31 23:59:59', ARRAY[NULL, 5, 3], '{"é": "x"}'::jsonb)
) AS sample (id, n, s, p, u, x, t, a, j) ORDER BY id"#;

async fn connect(server: &Server, dialect: &str) -> Client {
    let client = server.connect().await;
    client.run(&format!("SET 'table.sql-dialect' = '{dialect}'; SET TIME ZONE 'America/New_York'")).await;
    client
}

async fn answer(client: &Client, query: &str) -> Result<String, Error> {
    let messages = client.simple_query(query).await?;
    let of = client.prepare(query).await?.columns()[0].type_().name().to_owned();
    let values = messages.iter().filter_map(|message| match message {
        SimpleQueryMessage::Row(row) => Some(match row.get(0) {
            Some(text) if of == "text" => format!("'{text}'"),
            value => value.unwrap_or("NULL").to_owned(),
        }),
        _ => None,
    });
    Ok(format!("{of}: {}", values.collect::<Vec<_>>().join(" | ")))
}

async fn check(dialect: &str, lines: &str, from: &str) {
    let server = Server::start();
    let (client, mut wrong) = (connect(&server, dialect).await, Vec::new());
    for line in lines.lines() {
        let (expression, expected) = line.trim().rsplit_once(" => ").unwrap();
        let actual = answer(&client, &format!("SELECT {expression} {from}")).await;
        let shown =
            actual.as_ref().map_or_else(|error| format!("error {}", error.code().unwrap().code()), String::clone);
        if shown != expected {
            wrong.push(format!("{line}, but here {actual:?}"));
        }
    }
    assert!(wrong.is_empty(), "{}", wrong.join("\n"));
}

#[tokio::test]
async fn text() {
    check("postgres", include_str!("../postgres/text.txt"), "").await;
}

#[tokio::test]
async fn time() {
    check("postgres", include_str!("../postgres/time.txt"), "").await;
}

#[tokio::test]
async fn templates() {
    check("postgres", include_str!("../postgres/templates.txt"), "").await;
}

#[tokio::test]
async fn numbers() {
    check("postgres", include_str!("../postgres/numbers.txt"), "").await;
}

#[tokio::test]
async fn collections() {
    check("postgres", include_str!("../postgres/collections.txt"), "").await;
}

#[tokio::test]
async fn columns() {
    check("postgres", include_str!("../postgres/columns.txt"), SAMPLE).await;
}

#[tokio::test]
async fn rows_maps_and_nested_arrays_are_jsonb() {
    let lines = r#"MAP['bb', 'x', 'a', NULL] ->> 'bb' => text: 'x'
        MAP['bb', 'x', 'a', NULL] ->> 'a' => text: NULL
        MAP['bb', 'x', 'a', NULL] -> 'a' => jsonb: null
        MAP['a', MAP['b', 1.50]] #>> '{a,b}' => text: '1.50'
        MAP['a', MAP['b', 1.50]] #>> '{a,c}' => text: NULL
        MAP[1, TRUE] ->> '1' => text: 'true'
        MAP['a', 1] @> '{"a": 1}' => bool: t
        to_jsonb(MAP['bb', 1, 'c', 2]) => jsonb: {"c": 2, "bb": 1}
        ARRAY[ARRAY[1, 2], ARRAY[3]] -> 0 ->> 1 => text: '2'"#;
    check("postgres", lines, "").await;
}

#[tokio::test]
async fn the_flink_dialect_gains_only_what_flink_lacks() {
    let lines = "DATE_TRUNC('month', TIMESTAMP '2024-03-10 12:00:00') => timestamp: 2024-03-01 00:00:00
        TO_CHAR(DATE '2024-12-30', 'YYYY-MM-DD') => text: '2024-12-30'
        TO_TIMESTAMP(0) => timestamptz: 1969-12-31 19:00:00-05
        TO_DATE('2024-03-10', 'YYYY-MM-DD') => date: 2023-12-31
        CONCAT('a', NULL) => text: NULL
        EXTRACT(DOW FROM DATE '2024-03-10') => int8: 1";
    check("flink", lines, "").await;
}

#[tokio::test]
async fn a_timeout_ends_a_sleep() {
    let server = Server::start();
    let client = connect(&server, "postgres").await;
    assert_eq!(client.row("SELECT 1, pg_sleep(0.01)").await, "1|");
    client.run("SET statement_timeout = 50").await;
    assert_eq!(client.error("SELECT pg_sleep(3600)").await.code().code(), "57014");
}
