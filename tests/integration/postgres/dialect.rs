//! Which dialect a statement has, and what a query means in PostgreSQL's.

use tokio_postgres::SimpleQueryMessage;
use tokio_postgres::types::Type;

use crate::support::{Client, Server};

async fn shops() -> (Server, Client) {
    let server = Server::start();
    let tool = server.connect_as_tool().await;
    tool.run(include_str!("shops.sql")).await;
    (server, tool)
}

/// In the form of `answers.txt`.
async fn answer(client: &Client, query: &str) -> String {
    let line = |message: &SimpleQueryMessage| match message {
        SimpleQueryMessage::RowDescription(columns) => {
            Some(format!("= {}", columns.iter().map(|column| column.name()).collect::<Vec<_>>().join("|")))
        }
        SimpleQueryMessage::Row(row) => {
            Some(format!("  {}", (0..row.len()).map(|at| row.get(at).unwrap_or("NULL")).collect::<Vec<_>>().join("|")))
        }
        _ => None,
    };
    match client.simple_query(query).await {
        Ok(messages) => messages.iter().filter_map(line).collect::<Vec<_>>().join("\n"),
        Err(error) => format!("! {}", error.code().expect("the server refuses it").code()),
    }
}

#[tokio::test]
async fn a_tool_gets_the_answers_of_postgresql() {
    let ((_server, tool), mut wrong) = (shops().await, Vec::new());
    for case in include_str!("answers.txt").trim_end().split("\n\n").filter(|case| !case.starts_with('#')) {
        let (query, expected) = case.split_once('\n').unwrap();
        let got = answer(&tool, query).await;
        wrong.extend((got != expected).then(|| format!("{case}\nbut we say\n{got}")));
    }
    assert!(wrong.is_empty(), "{}", wrong.join("\n\n"));
}

#[tokio::test]
async fn only_a_query_that_ends_takes_the_connections_dialect() {
    let ((server, tool), query) = (shops().await, "SELECT CAST(2.7 AS INT)");
    assert_eq!(tool.row(query).await, "3");
    assert_eq!(server.connect().await.row(query).await, "2");
    assert_eq!(tool.row(&format!("{query} EMIT CHANGES")).await, "+I|2");

    tool.notices();
    tool.run("CREATE VIEW mean AS SELECT AVG(id) AS id FROM sales").await;
    assert!(tool.notices().concat().contains("AVG of integers is an integer"));
    assert_eq!(tool.row("SELECT id, id::float / 8 FROM mean").await, "2|0.25");
    tool.run("CREATE VIEW total AS SELECT COUNT(*) FROM sales").await;
    assert_eq!(tool.notices(), [""; 0]);

    tool.run("SET 'table.sql-dialect' = 'flink'; SET 'execution.runtime-mode' = 'streaming'").await;
    assert_eq!(tool.row(&format!("{query} FROM pg_database")).await, "3");
}

#[tokio::test]
async fn the_syntax_of_each_dialect_works_in_the_other() {
    let (server, tool) = shops().await;
    assert_eq!(tool.row("SELECT MAP['k', `id`]['k'], IF(id > 0, 'y', 'n') FROM shops WHERE id = 2").await, "2|y");
    let query = "SELECT to_char(\"openedOn\", 'Mon'), g FROM shops, generate_series(1, id) g WHERE name ILIKE 'k%'";
    assert_eq!(server.connect().await.row(query).await, "Feb|1");
}

#[tokio::test]
async fn a_parameter_takes_its_type_from_its_place() {
    let (_server, tool) = shops().await;
    let query = "SELECT $1, id + $2 FROM sales WHERE price < $3 AND sold BETWEEN $4 AND $4 AND id = ANY($5) LIMIT $6";
    let types = [Type::TEXT, Type::INT4, Type::NUMERIC, Type::TIMESTAMP, Type::INT4_ARRAY, Type::INT8];
    assert_eq!(tool.prepare(query).await.unwrap().params(), types);

    let text = "'); DROP VIEW shops; --";
    assert_eq!(
        tool.query_one("SELECT $1 || name FROM shops WHERE id = $2", &[&text, &1]).await.unwrap().get::<_, &str>(0),
        format!("{text}Kiln")
    );
    assert_eq!(tool.error("SELECT $1").await.code().code(), "42P02");
}

/// Whatever is printed reads back as the same value.
#[tokio::test]
async fn random_values_survive_their_text() {
    let ((_server, tool), mut random) = (shops().await, fastrand::Rng::with_seed(5));
    tool.run("SET TIME ZONE 'Australia/Lord_Howe'").await;
    for _ in 0..40 {
        let mut word =
            || (0..random.usize(..5)).map(|_| *random.choice(&[' ', ',', '"', '\\', '{', 'é', 'N']).unwrap()).collect();
        let words: Vec<Option<String>> = vec![Some(word()), None, Some(word()), Some("null".to_owned())];
        let (seconds, bytes) = (random.i64(-4_000_000_000..4_000_000_000), vec![random.u8(..), b'\\']);
        let query = "SELECT $1::text[]::text::text[], $2::bytea::text::bytea, at::text::timestamptz = at
            FROM (SELECT to_timestamp($3::int8) AS at) t";
        let row = tool.query_one(query, &[&words, &bytes, &seconds]).await.unwrap();
        assert_eq!((row.get(0), row.get(1), row.get(2)), (words, bytes, true), "{seconds}");
    }
}
