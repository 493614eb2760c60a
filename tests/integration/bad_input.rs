//! Bad input gets an error that names its cause, and harms no other query.

use crate::support::{Kafka, ids, numbered};

#[tokio::test]
async fn an_unreachable_broker_is_named() {
    let (_server, client, _) = numbered(0).await;
    // It takes connections, and never answers.
    let silent = std::net::TcpListener::bind("127.0.0.1:0").unwrap();
    let address = silent.local_addr().unwrap();
    let error =
        client.error(&format!("SELECT * FROM t /*+ OPTIONS('properties.bootstrap.servers' = '{address}') */")).await;
    assert_eq!(error.message(), format!("cannot reach Kafka at {address}"));
}

#[tokio::test]
async fn a_missing_topic_and_an_unknown_option_are_named() {
    let (_server, client, topic) = numbered(0).await;
    let error = client.error(&format!("SELECT * FROM t /*+ OPTIONS('topic' = '{topic}-x') */")).await;
    assert!(error.message().starts_with(&format!("topic {topic}-x does not exist")), "{error}");
    let options = format!("{}, 'json.ignore-parse-error' = 'true'", Kafka::shared().json(&topic));
    let error = client.error(&format!("CREATE TABLE u (id INT) WITH ({options})")).await;
    assert_eq!(error.hint(), Some("did you mean \"json.ignore-parse-errors\"?"));
}

#[tokio::test]
async fn a_bad_message_fails_only_the_queries_that_read_it() {
    let (server, client, topic) = numbered(1).await;
    let other = server.connect().await;
    let lenient = "SELECT * FROM t /*+ OPTIONS('json.ignore-parse-errors' = 'true') */";
    let mut followed = other.follow(&format!("{lenient} WHERE id >= 0 EMIT CHANGES")).await;
    let deep = format!(r#"{{"x":{}"#, "[".repeat(100_000));
    Kafka::shared().send(&topic, [r#"{"id":"twelve"}"#.to_owned(), deep].into_iter().chain(ids(3..4)));

    for query in ["SELECT * FROM t", "SELECT * FROM t EMIT CHANGES"] {
        let error = client.error(query).await;
        assert!(error.message().contains("twelve") && error.message().contains("column id"), "{error}");
        assert_eq!(error.detail(), Some(format!("topic {topic}, partition 0, offset 1").as_str()));
    }
    let from_deep =
        "'scan.startup.mode' = 'specific-offsets', 'scan.startup.specific-offsets' = 'partition:0,offset:2'";
    assert_eq!(client.error(&format!("SELECT * FROM t /*+ OPTIONS({from_deep}) */")).await.code().code(), "54000");

    assert_eq!([followed.next_row().await, followed.next_row().await], ["+I|0", "+I|3"]);
    assert_eq!(client.rows(lenient).await, ["0", "NULL", "3"]);
    assert_eq!(client.notices(), ["skipped 1 bad message, and read 1 bad field as NULL"]);
}

#[tokio::test]
async fn sql_works_up_to_its_limits_and_is_refused_past_them() {
    let (_server, client, _) = numbered(1).await;
    let nested = |depth: usize, open: &str, core: &str, close: &str| open.repeat(depth) + core + &close.repeat(depth);
    let shapes = |depth: usize, chain: usize| {
        [
            format!("SELECT {} FROM t", nested(depth, "(", "id", ")")),
            format!("SELECT {} FROM t", nested(depth, "CASE WHEN id = 0 THEN ", "id", " END")),
            format!("SELECT id FROM {}", nested(depth, "(SELECT id FROM ", "t", ")")),
            format!("SELECT id{} FROM t", " * 1".repeat(chain)),
        ]
    };
    for query in shapes(60, 300) {
        assert_eq!(client.rows(&query).await, ["0"]);
    }
    for query in shapes(10_000, 100_000) {
        assert_eq!(client.error(&query).await.code().code(), "54000");
    }
}
