//! Reads by key.

use super::shops;
use crate::support::Kafka;

const DIALECTS: [&str; 2] = ["flink", "postgres"];

#[tokio::test]
async fn a_condition_on_the_key_finds_what_a_scan_would() {
    let (_server, client, _) = shops(Kafka::shared(), &[(1, 5), (2, 7), (3, 9), (1, 1), (300, 2)]).await;
    let by_two = "SELECT CAST(shop AS STRING) AS name, amount, COUNT(*) AS n FROM sales GROUP BY shop, CAST(shop AS STRING), amount";
    client.run(&format!("CREATE MATERIALIZED TABLE pairs (PRIMARY KEY (amount, name) NOT ENFORCED) AS {by_two}")).await;
    client.run("CREATE VIEW renamed (a, b) AS SELECT total, shop FROM totals").await;
    let cases: [(&str, bool, &[&str]); 17] = [
        ("SELECT total FROM totals WHERE shop = 1", true, &["6"]),
        ("SELECT total AS x, t.shop, shop FROM totals t WHERE 2 = t.shop", true, &["7|2|2"]),
        ("SELECT * FROM totals WHERE shop = CAST('3' AS BIGINT)", true, &["3|9"]),
        ("SELECT * FROM totals WHERE shop = 4294967297", true, &[]),
        ("SELECT * FROM totals WHERE shop = 4", true, &[]),
        ("SELECT * FROM totals WHERE shop IN (1, 3, 3, 8)", true, &["1|6", "3|9"]),
        ("SELECT a FROM renamed WHERE b = 2 OR b = 3", true, &["7", "9"]),
        ("SELECT n FROM pairs WHERE name = '1' AND amount = 5", true, &["1"]),
        ("SELECT amount FROM pairs WHERE name IN ('1', '2') AND amount IN (1, 7, 9)", true, &["1", "7"]),
        ("SELECT amount FROM pairs WHERE name = '1'", false, &["1", "5"]),
        ("SELECT * FROM totals WHERE shop = 1 AND total > 6", false, &[]),
        ("SELECT * FROM totals WHERE shop = 1 AND shop = 2", false, &[]),
        ("SELECT * FROM totals WHERE shop = 1 OR total = 7", false, &["1|6", "2|7"]),
        ("SELECT * FROM totals WHERE shop NOT IN (1, 2, 300)", false, &["3|9"]),
        ("SELECT * FROM totals WHERE shop = 1.5", false, &[]),
        ("SELECT amount FROM pairs WHERE CAST(name AS BIGINT) = 2 AND amount = 7", false, &["7"]),
        ("SELECT SUM(a.total + b.total) FROM totals a, totals b WHERE a.shop IN (1, 2) AND b.shop = 3", false, &["31"]),
    ];
    for (dialect, (query, is_lookup, expected)) in DIALECTS.into_iter().flat_map(|own| cases.map(|case| (own, case))) {
        client.run(&format!("SET 'table.sql-dialect' = '{dialect}'")).await;
        assert_eq!(client.sorted(query).await, expected, "{query}");
        let plan = client.rows(&format!("EXPLAIN {query}")).await.join("\n");
        assert_eq!(plan.starts_with("Lookup"), is_lookup, "{dialect}: {query}\n{plan}");
    }
    let plan = client.rows("EXPLAIN SELECT total + 1 FROM totals WHERE shop = 1").await.join("\n");
    assert!(plan.contains("partial_filters"), "{plan}");
}

#[tokio::test]
async fn a_lookup_that_is_repeated_follows_its_key_and_what_its_names_mean() {
    let (_server, client, _) = shops(Kafka::shared(), &[(1, 5), (2, 7), (2, 1)]).await;
    let by_two = "SELECT CAST(shop AS STRING) AS name, amount, shop FROM sales";
    client.run(&format!("CREATE MATERIALIZED VIEW v (PRIMARY KEY (amount, name) NOT ENFORCED) AS {by_two}")).await;
    let total = async |key: &str| client.rows(&format!("SELECT total FROM totals WHERE shop = {key}")).await.concat();
    for (key, expected) in
        [("1", "5"), ("2", "8"), ("3", ""), ("4294967297", ""), ("1.0", "5"), ("NULL", ""), ("01", "5")]
    {
        assert_eq!(total(key).await, expected, "{key}");
    }
    for (name, amount, expected) in [("1", 5, "1"), ("2", 1, "2"), ("2", 5, ""), ("1 ", 5, ""), ("", 5, "")] {
        let query = format!("SELECT t.shop FROM v t WHERE (t.name = '{name}') AND amount = {amount}");
        assert_eq!(client.rows(&query).await.concat(), expected, "{query}");
    }
    let prepared = client.prepare("SELECT shop FROM v WHERE amount = $2 AND name = $1").await.unwrap();
    for (name, amount, expected) in
        [(Some("1"), 5_i64, Some(1)), (Some("2"), 7, Some(2)), (None, 7, None), (Some("1"), 7, None)]
    {
        let row = client.query_opt(&prepared, &[&name, &amount]).await.unwrap();
        assert_eq!(row.map(|row| row.get::<_, i32>(0)), expected);
    }
    client.run("DROP MATERIALIZED VIEW totals").await;
    assert_eq!(client.error("SELECT total FROM totals WHERE shop = 1").await.code().code(), "42P01");
    client.run("CREATE MATERIALIZED VIEW totals AS SELECT COUNT(*) AS total, shop FROM sales GROUP BY shop").await;
    assert_eq!([total("2").await, total("1").await], ["2", "1"]);
    client.run("CREATE TEMPORARY VIEW totals (shop, total) AS VALUES (1, 100)").await;
    assert_eq!(total("1").await, "100");
}
