//! The `datagen` and `faker` connectors.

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

#[tokio::test]
async fn fake_values_follow_their_expressions() {
    let server = Server::start();
    let client = server.connect().await;
    client
        .run(
            "CREATE TABLE t (line STRING, n INT, price DECIMAL(4, 2), ts TIMESTAMP(3), born DATE, tags ARRAY<STRING>,
               r ROW<flag BOOLEAN>, m MAP<STRING, INT>)
             WITH ('connector' = 'faker', 'number-of-rows' = '1000',
               'fields.line.expression' = '#{regexify ''(GET|PUT){1}''} /#{Name.first_name} #{bothify ''?#''}',
               'fields.n.expression' = '#{number.numberBetween ''-1'',''2''}', 'fields.n.null-rate' = '0.5',
               'fields.price.expression' = '#{Number.randomDouble ''2'',''1'',''10''}',
               'fields.ts.expression' = '#{date.past ''20'',''10'',''MINUTES''}',
               'fields.born.expression' = '#{date.birthday ''30'',''40''}',
               'fields.tags.expression' = '#{Options.option ''a'',''b''}', 'fields.tags.length' = '3',
               'fields.r.flag.expression' = '#{bool.bool}',
               'fields.m.key.expression' = 'k', 'fields.m.value.expression' = '7', 'fields.m.length' = '2')",
        )
        .await;
    let facts = r"SELECT COUNT(*) FILTER (WHERE REGEXP(line, '^(GET|PUT) /[A-Z].+ [a-z]\d$')), MIN(n), MAX(n),
        COUNT(n) BETWEEN 300 AND 700, MIN(price) >= 1 AND MAX(price) <= 10, MAX(ts) < LOCALTIMESTAMP - INTERVAL '9' MINUTE,
        MIN(TIMESTAMPDIFF(YEAR, born, CURRENT_DATE)) BETWEEN 29 AND 31, COUNT(DISTINCT ARRAY_JOIN(tags, '')),
        COUNT(DISTINCT r.flag), MAX(CARDINALITY(m) * m['k']) FROM t";
    assert_eq!(client.row(facts).await, "1000|-1|1|t|t|t|t|8|2|7");

    client
        .run(
            "CREATE TABLE people (id INT, pets MULTISET<STRING>, seen AS PROCTIME()) WITH ('connector' = 'faker',
               'fields.id.expression' = '0', 'fields.seen.expression' = '#{time.future ''1'',''DAYS''}',
               'fields.pets.expression' = '#{Options.option ''cat'',''cat'')}')",
        )
        .await;
    let looked_up = "SELECT p.id, p.pets['cat'] FROM (SELECT 7 AS id, PROCTIME() AS seen) AS o
        JOIN people FOR SYSTEM_TIME AS OF o.seen AS p ON p.id = o.id";
    assert_eq!(client.row(looked_up).await, "7|1");

    for (expression, cause) in [
        ("#{name.firstNam}", "#{name.firstNam} is not supported"),
        ("#{name.firstName}", "'fields.n.expression' gives no INT"),
        ("#{number.numberBetween ''1''}", "takes 2 arguments"),
        ("#{regexify ''(1{9999}){9999}''}", "more than 16 MiB"),
        ("#{numerify ''#''", "does not end as it should"),
    ] {
        let error = client.error(&format!("ALTER TABLE t SET ('fields.n.expression' = '{expression}')")).await;
        assert!(error.message().contains(cause), "{error}");
    }
}
