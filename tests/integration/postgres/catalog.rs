//! `pg_catalog` and `information_schema`, asked in the ways of drivers and BI tools.

use std::process::Command;

use crate::support::{Client, Server, is_installed};

const OBJECTS: &str = r#"
    CREATE TABLE stock (
        shop INT, `itemName` STRING COMMENT 'On the label', price DECIMAL(12, 2) NOT NULL, seen TIMESTAMP(3),
        tags ARRAY<STRING>, place ROW<city STRING>, PRIMARY KEY (`itemName`, shop) NOT ENFORCED
    ) COMMENT 'What is left' WITH (
        'connector' = 'upsert-kafka', 'topic' = 'stock', 'properties.bootstrap.servers' = '127.0.0.1:1',
        'key.format' = 'json', 'value.format' = 'json'
    );
    CREATE VIEW dear (item) AS SELECT `itemName` FROM stock /*+ OPTIONS('topic' = 'hush') */ WHERE price > 9;
    CREATE MATERIALIZED VIEW counts AS SELECT n, COUNT(*) AS times FROM (VALUES (1), (1), (2)) t (n) GROUP BY n"#;

async fn catalog() -> (Server, Client) {
    let server = Server::start();
    server.connect().await.run(OBJECTS).await;
    let tool = server.connect_as_tool().await;
    (server, tool)
}

#[tokio::test]
async fn it_shows_objects_columns_keys_and_comments() {
    let (_server, tool) = catalog().await;
    let objects = "SELECT relname, relkind, obj_description(c.oid, 'pg_class') FROM pg_class c
        JOIN pg_catalog.pg_namespace n ON n.oid = relnamespace WHERE nspname !~ '^(pg_|information)'";
    let expected = ["counts_pkey|i|NULL", "counts|m|NULL", "dear|v|NULL", "stock_pkey|i|NULL", "stock|r|What is left"];
    assert_eq!(tool.sorted(objects).await, expected);

    let columns = "SELECT attname, format_type(atttypid, atttypmod), attnotnull, col_description(attrelid, attnum)
        FROM pg_attribute WHERE attrelid = 'public.stock'::regclass ORDER BY attnum";
    let expected = [
        "shop|integer|t|NULL",
        "itemName|text|t|On the label",
        "price|numeric(12,2)|t|NULL",
        "seen|timestamp(3) without time zone|f|NULL",
        "tags|text[]|f|NULL",
        "place|jsonb|f|NULL",
    ];
    assert_eq!(tool.rows(columns).await, expected);

    // ADBC counts on the order that PostgreSQL happens to give, and SQLAlchemy names columns in three parts.
    let unordered = "SELECT attname, (SELECT relname FROM pg_class WHERE oid = pg_catalog.pg_attribute.attrelid)
        FROM pg_catalog.pg_attribute JOIN pg_type t ON atttypid = t.oid WHERE attrelid = 'stock'::regclass";
    let expected = ["shop", "itemName", "price", "seen", "tags", "place"].map(|name| format!("{name}|stock"));
    assert_eq!(tool.rows(unordered).await, expected);

    let keys = "SELECT conrelid::regclass, pg_get_constraintdef(oid), conkey FROM pg_constraint WHERE contype = 'p'";
    assert_eq!(tool.sorted(keys).await, ["counts|PRIMARY KEY (n)|{1}", "stock|PRIMARY KEY (\"itemName\", shop)|{2,1}"]);
    let key = "SELECT attname, (k).n FROM (SELECT indrelid, information_schema._pg_expandarray(indkey) AS k FROM pg_index) i
        JOIN pg_attribute ON attrelid = indrelid AND attnum = (k).x WHERE indrelid::regclass::text = 'stock' ORDER BY 2";
    assert_eq!(tool.rows(key).await, ["itemName|1", "shop|2"]);

    let standard = "SELECT column_name, data_type, numeric_precision, numeric_scale, k.ordinal_position
        FROM INFORMATION_SCHEMA.COLUMNS c LEFT JOIN information_schema.key_column_usage k USING (table_name, column_name)
        WHERE c.table_schema = current_schema() AND udt_name IN ('numeric', 'int4')";
    assert_eq!(tool.sorted(standard).await, ["price|numeric|12|2|NULL", "shop|integer|32|0|2"]);
}

#[tokio::test]
async fn a_definition_shows_without_its_hints() {
    let (_server, tool) = catalog().await;
    let definition = tool.row("SELECT definition FROM pg_views WHERE schemaname = 'public'").await;
    assert_eq!(
        definition.split_whitespace().collect::<Vec<_>>().join(" "),
        "SELECT `itemName` FROM stock WHERE price > 9;"
    );
}

#[tokio::test]
async fn it_follows_changes_and_an_oid_stays() {
    let (mut server, tool) = catalog().await;
    let oid = tool.row("SELECT 'dear'::regclass::oid").await;
    tool.run("DROP TABLE stock; CREATE VIEW pg_locks AS SELECT 'mine' AS whose").await;
    server.restart();
    let tool = server.connect_as_tool().await;
    assert_eq!(tool.row(&format!("SELECT relname, relnatts FROM pg_class WHERE oid = '{oid}'")).await, "dear|0");
    assert_eq!(tool.row("SELECT to_regclass('stock'), whose FROM pg_locks").await, "NULL|mine");
    assert_eq!(tool.error("SELECT 'stock'::regclass").await.code().code(), "42P01");
    assert_eq!(tool.error("CREATE VIEW v AS SELECT * FROM pg_class").await.code().code(), "0A000");
}

#[tokio::test]
async fn each_of_its_tables_can_be_read() {
    let (_server, tool) = catalog().await;
    let tables = tool.rows("SELECT oid::regclass FROM pg_class WHERE oid < 16384").await;
    assert!(tables.len() > 50);
    for table in tables {
        let width = tool.prepare(&format!("SELECT * FROM {table}")).await.unwrap().columns().len();
        assert_eq!(
            tool.row(&format!("SELECT relnatts FROM pg_class WHERE oid = '{table}'::regclass")).await,
            width.to_string()
        );
    }
}

#[tokio::test]
async fn a_driver_can_walk_from_an_array_to_its_element() {
    let (_server, tool) = catalog().await;
    let query = "WITH RECURSIVE tree (oid, element, depth) AS (
            SELECT oid, typelem, 0 FROM pg_type WHERE oid = ANY($1::oid[])
            UNION ALL SELECT t.oid, t.typelem, depth + 1 FROM pg_type t, tree WHERE t.oid = tree.element
        ) SELECT oid::regtype::text FROM tree ORDER BY depth DESC";
    let rows = tool.query(query, &[&vec![1016_u32]]).await.unwrap();
    assert_eq!(rows.iter().map(|row| row.get(0)).collect::<Vec<&str>>(), ["bigint", "bigint[]"]);
}

#[tokio::test]
async fn psql_describes_what_there_is() {
    if !is_installed("psql") {
        return;
    }
    let (server, _) = catalog().await;
    for (command, expected) in [
        (r"\dt+", "What is left"),
        (r"\d+ stock", "PRIMARY KEY, btree (\"itemName\", shop)"),
        (r"\d+ dear", "WHERE price > 9"),
        (r"\dm", "counts"),
        (r"\d counts", "times"),
        (r"\di", "stock_pkey"),
        (r"\l", "UTF8"),
        (r"\dn+", "public"),
        (r"\du", "Superuser"),
        (r"\dp", "stock"),
        (r"\dTS integer", "integer"),
    ] {
        let address = format!("postgresql://rillway@127.0.0.1:{}/rillway", server.port());
        let output = Command::new("psql").args(["-X", &address, "-c", command]).output().unwrap();
        let (shown, complaint) = (String::from_utf8_lossy(&output.stdout), String::from_utf8_lossy(&output.stderr));
        assert!(shown.contains(expected) && complaint.is_empty(), "{command}: {shown}{complaint}");
    }
}
