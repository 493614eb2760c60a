//! Avro with a schema registry. The messages in hexadecimal were written by fastavro 1.16.0.

use crate::support::{Kafka, Message, Registry, Server};

const FIRST: &str = r#"{"type": "record", "name": "Order", "namespace": "shop", "fields": [
    {"name": "id", "type": "int"},
    {"name": "gone", "type": {"type": "map", "values": "double"}},
    {"name": "state", "type": {"type": "enum", "name": "State", "symbols": ["NEW", "PAID"]}},
    {"name": "total", "type": {"type": "fixed", "name": "Total", "size": 4, "logicalType": "decimal", "precision": 8, "scale": 2}}]}"#;
const SECOND: &str = r#"{"type": "record", "name": "Order", "namespace": "shop", "fields": [
    {"name": "tags", "type": {"type": "array", "items": "string"}},
    {"name": "id", "type": "long"},
    {"name": "state", "type": ["string", "null"]},
    {"name": "total", "type": {"type": "bytes", "logicalType": "decimal", "precision": 8, "scale": 1}},
    {"name": "placed", "type": {"type": "long", "logicalType": "timestamp-micros"}}]}"#;
const ORDERS: [&str; 2] =
    ["000000000102020261000000000000f83f0002fffffb1e", "00000000020404c3a902620080808080804002024b80f4addbb5a7f006"];
const ENVELOPE: &str = r#"{"type": "record", "name": "Envelope", "fields": [
    {"name": "before", "type": ["null", {"type": "record", "name": "Value", "fields": [
        {"name": "id", "type": "int"},
        {"name": "body", "type": ["null", "string"]},
        {"name": "born", "type": ["null", {"type": "int", "connect.name": "io.debezium.time.Date"}]}]}]},
    {"name": "after", "type": ["null", "Value"]},
    {"name": "op", "type": "string"},
    {"name": "ts_ms", "type": ["null", "long"]}]}"#;
/// A row, a truncate, two rows, an update of one with a placeholder, and a delete of the other.
const EVENTS: [&str; 6] = [
    "0000000001000212020278000272020a",
    "000000000100000274020a",
    "000000000100020202086c6f6e6702020263020a",
    "0000000001000204020262000263020a",
    "000000000100020202385f5f646562657a69756d5f756e617661696c61626c655f76616c756502010275020a",
    "000000000102040000000264020a",
];
const COLUMNS: &str = "id BIGINT, state STRING, total DECIMAL(8, 2), tags ARRAY<STRING>, placed TIMESTAMP(3)";

fn bytes(hex: &str) -> Vec<u8> {
    (0..hex.len()).step_by(2).map(|at| u8::from_str_radix(&hex[at..at + 2], 16).unwrap()).collect()
}

/// A topic of these messages, and the options of a table on it.
fn topic(format: &str, registry: &Registry, messages: &[&str]) -> (String, String) {
    let (kafka, url) = (Kafka::shared(), &registry.url);
    let topic = kafka.topic(1);
    kafka.send(&topic, messages.iter().map(|hex| Message { value: Some(bytes(hex)), ..Message::default() }));
    let options = kafka.json(&topic).replace("'json'", &format!("'{format}', '{format}.url' = '{url}'"));
    (topic, options)
}

#[tokio::test]
async fn each_version_of_a_schema_is_read_by_name() {
    let (registry, server) = (Registry::start(&[FIRST, SECOND]), Server::start());
    let (client, (name, options)) = (server.connect().await, topic("avro-confluent", &registry, &ORDERS));
    client.run(&format!("CREATE TABLE t ({COLUMNS}) WITH ({options})")).await;
    assert_eq!(
        client.rows("SELECT * FROM t").await,
        ["1|PAID|-12.50|NULL|NULL", "1099511627776|NULL|7.50|{é,b}|2031-05-06 07:08:09.12"]
    );
    client.run("CREATE TABLE narrow LIKE t; ALTER TABLE narrow MODIFY id INT").await;
    assert_eq!(
        client.error("SELECT id FROM narrow").await.message(),
        "cannot read this Avro long as INT for column id"
    );

    Kafka::shared().send(&name, [Message { value: Some(bytes("000000000902")), ..Message::default() }]);
    let error = client.error("SELECT * FROM t").await;
    assert_eq!(error.message(), "the schema registry has no schema 9");
    assert!(error.detail().unwrap().ends_with("offset 2"));
}

#[tokio::test]
async fn a_given_schema_is_registered_and_written_as_fastavro_writes_it() {
    let (registry, server) = (Registry::start(&[FIRST]), Server::start());
    let (client, (name, options)) = (server.connect().await, topic("avro-confluent", &registry, &[]));
    let login = "'avro-confluent.basic-auth.user-info' = 'me:secret'";
    client
        .run(
            &format!(
                "CREATE TABLE t ({COLUMNS}) WITH ({options}, {login}, 'avro-confluent.schema' = '{SECOND}');
             SET 'table.dml-sync' = 'true';
             INSERT INTO t VALUES (1099511627776, NULL, 7.5, ARRAY['é', 'b'], TIMESTAMP '2031-05-06 07:08:09.120')"
            )
            .replace("DECIMAL(8, 2)", "DECIMAL(8, 1)"),
        )
        .await;
    assert_eq!(Kafka::shared().read(&name)[0].value, Some(bytes(ORDERS[1])));
    assert_eq!(registry.requests()[0], format!("POST /subjects/{name}-value/versions Basic bWU6c2VjcmV0"));
}

#[tokio::test]
async fn debezium_events_are_applied_and_written() {
    let (registry, server) = (Registry::start(&[ENVELOPE]), Server::start());
    let (client, (_, options)) = (server.connect().await, topic("debezium-avro-confluent", &registry, &EVENTS));
    let (_, copy) = topic("debezium-avro-confluent", &registry, &[]);
    client
        .run(&format!(
            "CREATE TABLE t (id INT PRIMARY KEY NOT ENFORCED, body STRING, born DATE) WITH ({options});
             CREATE TABLE copy WITH ({copy}) AS SELECT * FROM t"
        ))
        .await;
    assert_eq!(client.rows("SELECT * FROM t").await, ["1|long|1969-12-31"]);
    client.awaits("SELECT * FROM copy", &["1|long|1969-12-31"]).await;
}
