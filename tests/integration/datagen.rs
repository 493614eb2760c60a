//! The `datagen` connector.

use crate::support::Server;

#[tokio::test]
async fn values_keep_to_their_options_and_a_sequence_ends_the_table() {
    let server = Server::start();
    let client = server.connect().await;
    client
        .run(
            "CREATE TABLE t (id BIGINT, n TINYINT, price DECIMAL(4, 2), d DOUBLE, s STRING, b BYTES, ts TIMESTAMP_LTZ(3),
               `day` DATE, clock TIME, r ROW<tags ARRAY<CHAR(2)>>, m MAP<BOOLEAN, INT>)
             WITH ('connector' = 'datagen', 'fields.id.kind' = 'sequence', 'fields.id.start' = '-4', 'fields.id.end' = '995',
               'fields.n.min' = '1', 'fields.n.max' = '3', 'fields.n.null-rate' = '0.5', 'fields.price.max' = '0.02',
               'fields.d.min' = '-1', 'fields.d.max' = '1', 'fields.s.length' = '4', 'fields.s.var-len' = 'true',
               'fields.ts.max-past' = '1 h', 'fields.r.tags.length' = '5')",
        )
        .await;
    let facts = "SELECT COUNT(DISTINCT id), MIN(id), MIN(n), MAX(n), COUNT(n) BETWEEN 300 AND 700, COUNT(DISTINCT price),
        MAX(ABS(d)) <= 1, COUNT(DISTINCT CHAR_LENGTH(s)), MIN(ts) > NOW() - INTERVAL '61' MINUTE, COUNT(b), COUNT(`day`),
        COUNT(clock), MIN(CARDINALITY(r.tags)), MAX(CARDINALITY(m)) FROM t";
    assert_eq!(client.row(facts).await, "1000|-4|1|3|t|3|t|4|t|1000|1000|1000|5|2");

    client.run("CREATE TABLE endless (n INT) WITH ('connector' = 'datagen', 'rows-per-second' = '2')").await;
    assert_eq!(client.rows("SELECT * FROM endless LIMIT 3").await.len(), 3);
    assert!(client.error("SELECT * FROM endless").await.hint().unwrap().contains("number-of-rows"));
    let error = client.error("ALTER TABLE endless SET ('fields.n.max' = '3000000000')").await;
    assert_eq!(error.message(), "invalid value '3000000000' for 'fields.n.max'");
}
