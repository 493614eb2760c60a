//! Parameters, in text and in binary.

use std::time::{Duration, SystemTime};

use tokio_postgres::types::Type;

use crate::support::{Raw, Server};

#[tokio::test]
async fn binary_parameters_come_back_as_they_went() {
    let server = Server::start();
    let client = server.connect_as_tool().await;
    let types = [Type::INT8, Type::FLOAT8, Type::TEXT, Type::BYTEA, Type::TIMESTAMPTZ, Type::TEXT_ARRAY, Type::BOOL];
    let statement = client.prepare_typed("SELECT $1, $2, $3, $4, $5, $6, $7", &types).await.unwrap();
    let (text, moment) = ("'; -- é\\", SystemTime::UNIX_EPOCH - Duration::from_micros(1));
    let (bytes, list) = (&[0_u8, 255][..], vec![Some("{\"a\\"), None, Some("NULL")]);
    let row =
        client.query_one(&statement, &[&i64::MIN, &0.1, &text, &bytes, &moment, &list, &None::<bool>]).await.unwrap();
    assert_eq!((row.get(0), row.get(1), row.get(2), row.get(3)), (i64::MIN, 0.1, text, bytes));
    assert_eq!((row.get(4), row.get(5), row.get(6)), (moment, list, None::<bool>));
}

#[test]
fn parameters_reach_queries_cursors_and_set_config() {
    let server = Server::start();
    let mut raw = Raw::connect(&server);
    assert_eq!(
        raw.parse("s", "SELECT 1 + $1 AS n", &[]).describe("Ss").sync(),
        "parsed, takes (23), gives (n:23), ready I"
    );
    assert_eq!(raw.bind("", "s", &["2"]).execute("", 0).sync(), "bound, [3], SELECT 1, ready I");
    assert_eq!(raw.bind("", "s", &["two"]).execute("", 0).sync(), "ERROR 22P02, ready I");

    raw.parse("", "DECLARE c CURSOR WITH HOLD FOR SELECT $1 AS n", &[20]).bind("", "", &["7"]).execute("", 0).sync();
    assert_eq!(raw.query("FETCH c"), "gives (n:20), [7], FETCH 1, ready I");

    raw.parse("", "SELECT current_setting('jit') AS old, set_config('jit', $1, $2) AS new", &[]).describe("S");
    let replies = raw.bind("", "", &["true", "f"]).execute("", 0).sync();
    assert_eq!(replies, "parsed, takes (25 16), gives (old:25 new:25), bound, [off on], SELECT 1, ready I");
}

#[test]
fn sql_prepares_and_executes_too() {
    let server = Server::start();
    let mut raw = Raw::connect(&server);
    assert_eq!(raw.query("PREPARE p (bigint) AS SELECT $1 AS n, 'a' || $2 AS s"), "PREPARE, ready I");
    assert_eq!(raw.query("EXECUTE p (1 + 1, 'b')"), "gives (n:20 s:25), [2 ab], SELECT 1, ready I");
    assert_eq!(raw.bind("", "p", &["3", "c"]).execute("", 0).sync(), "bound, [3 ac], SELECT 1, ready I");
    assert_eq!(raw.query("EXECUTE p (1)"), "ERROR 42601, ready I");
    assert_eq!(raw.query("DEALLOCATE p; EXECUTE p"), "DEALLOCATE, ERROR 26000, ready I");
}
