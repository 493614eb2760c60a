//! Users' own functions, in SQL and in Rust.

#[path = "../../examples/custom_function/luhn.rs"]
mod luhn;

use std::sync::Arc;

use arrow::array::Int64Array;
use arrow::util::display::array_value_to_string;
use futures::TryStreamExt;
use rillway::session::{Engine, Outcome};
use rillway::settings::RuntimeMode;
use rillway::store::DataDir;
use rillway::udf::{Type, UserFunction, register_function};

use crate::support::{Kafka, Server, ids, numbered};

#[tokio::test]
async fn a_function_in_sql_is_kept_and_so_is_a_jobs_copy() {
    let (mut server, client, topic) = numbered(3).await;
    let script = "CREATE FUNCTION next(x INT) RETURNS INT RETURN x + 1";
    assert!(client.error(script).await.message().contains("built in"));
    client.run("CREATE FUNCTION Twice(x BIGINT) RETURNS BIGINT RETURN x + x").await;
    client
        .run(
            "CREATE TEMPORARY FUNCTION t(n BIGINT, unit STRING) RETURNS STRING RETURN CAST(twice(n) AS STRING) || unit",
        )
        .await;
    client.run("CREATE MATERIALIZED VIEW v AS SELECT t(id, 'kg') AS weight FROM t").await;
    assert_eq!(client.rows("SHOW USER FUNCTIONS").await, ["t", "twice"]);
    assert_eq!(client.rows("SHOW TABLES").await, ["t", "v"]);
    assert_eq!(client.error("DROP FUNCTION twice").await.code().code(), "55006");

    server.kill();
    Kafka::shared().send(&topic, ids(3..4));
    server.restart();
    let client = server.connect_as_tool().await;
    assert_eq!(client.sorted("SELECT * FROM v").await, ["0kg", "2kg", "4kg", "6kg"]);
    assert_eq!(
        client.row("SELECT TWICE('4'), public.twice(SUM(id)), twice(NULL) FROM t WHERE FALSE").await,
        "8|NULL|NULL"
    );
    assert_eq!(client.error("SELECT twise(1)").await.hint(), Some("did you mean \"twice\"?"));
    client.run("DROP MATERIALIZED VIEW v; DROP FUNCTION TWICE; DROP FUNCTION IF EXISTS twice").await;
    let all = client.rows("SHOW FUNCTIONS").await;
    assert!(all.contains(&"LPAD".to_owned()) && !all.contains(&"twice".to_owned()));
}

#[tokio::test]
async fn an_argument_is_computed_once_and_a_bad_function_is_refused() {
    let server = Server::start();
    let client = server.connect().await;
    client.run("CREATE FUNCTION gap(x DOUBLE) RETURNS DOUBLE RETURN x - x").await;
    client.run("CREATE FUNCTION die() RETURNS INT RETURN RAND_INTEGER(1000000)").await;
    let rolls = "SELECT MAX(ABS(gap(RAND()))), COUNT(DISTINCT die()) > 1 FROM (VALUES (1), (2), (3), (4)) AS t";
    assert_eq!(client.row(rolls).await, "0|t");

    client.run("CREATE FUNCTION f0(x INT) RETURNS INT RETURN x").await;
    for level in 1..9 {
        client.run(&format!("CREATE FUNCTION f{level}(x INT) RETURNS INT RETURN f{0}(x) + f{0}(1)", level - 1)).await;
    }
    let refused = [
        ("CREATE FUNCTION f9(x INT) RETURNS INT RETURN f8(x) + f8(x)", "54000", "more than 1000"),
        ("CREATE FUNCTION f AS 'com.example.F' LANGUAGE JAVA", "0A000", "in Rust"),
        ("CREATE TEMPORARY SYSTEM FUNCTION f AS 'udfs.f' LANGUAGE PYTHON", "0A000", "RETURN x + 1"),
        ("CREATE FUNCTION f(x INT) RETURNS INT RETURN 'a'", "42804", "returns INT"),
        ("CREATE FUNCTION f(x INT) RETURNS INT RETURN y", "42703", "y"),
        ("CREATE FUNCTION f(x INT) RETURNS INT RETURN f(x)", "42883", "does not exist"),
        ("CREATE FUNCTION f(x INT) RETURNS INT RETURN SUM(x)", "42P16", "aggregate"),
        ("CREATE FUNCTION gap(x INT) RETURNS INT RETURN x", "42P07", "already exists"),
        ("SELECT gap('a')", "42804", "use gap(DOUBLE)"),
    ];
    for (sql, code, words) in refused {
        let error = client.error(sql).await;
        assert!(error.code().code() == code && error.to_string().contains(words), "{sql}: {:?} {error}", error.code());
    }
}

#[tokio::test]
async fn a_function_in_rust_runs_in_an_embedded_engine() {
    register_function(luhn::function());
    register_function(UserFunction::new("wrong", &[], Type::Int, |_| Ok(Arc::new(Int64Array::from(vec![1])))));
    let mut session = Engine::open(DataDir::in_memory()).await.unwrap().session(RuntimeMode::Automatic);
    let mut ask = async |sql: &str| -> rillway::error::Result<String> {
        let Outcome::Rows(rows) = session.execute(rillway::sql::parse(sql)?.remove(0)).await? else {
            panic!("no rows")
        };
        let batches: Vec<_> = rows.batches.try_collect().await?;
        Ok(array_value_to_string(batches[0].column(0), 0).unwrap())
    };
    let cards = "(VALUES ('4539 1488 0343 6467'), ('4539 1488 0343 6468'), (NULL)) AS t (card)";
    assert_eq!(ask(&format!("SELECT ARRAY_AGG(LUHN_OK(card)) FROM {cards}")).await.unwrap(), "[true, false, ]");
    assert!(ask("SELECT wrong()").await.unwrap_err().message.contains("gave 1 of Int64"));
}
