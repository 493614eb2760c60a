//! What Postgres clients rely on.

mod conversation;
mod interruptions;
mod parameters;

use std::io::{BufRead, BufReader};
use std::process::{Command, Stdio};

use tokio_postgres::NoTls;
use tokio_postgres::error::{ErrorPosition, SqlState};

use crate::support::{Kafka, Server, eventually, ids, is_installed, numbered, signal};

fn psql(server: &Server) -> Command {
    let mut psql = Command::new("psql");
    psql.args(["-XAtq", "-h", "127.0.0.1", "-U", "rillway", "-p", &server.port().to_string()]).stdin(Stdio::null());
    psql
}

#[tokio::test]
async fn an_error_points_at_its_place() {
    let (_server, client, _) = numbered(0).await;
    let error = client.error("SELECT 'é',\n  idd FROM t").await;
    assert_eq!((error.code(), error.position()), (&SqlState::UNDEFINED_COLUMN, Some(&ErrorPosition::Original(15))));
}

#[tokio::test]
async fn a_cancelled_query_leaves_its_connection_usable() {
    let (_server, client, _) = numbered(1).await;
    let token = client.cancel_token();
    let cancel = eventually(async || token.cancel_query(NoTls).await.is_err());
    tokio::select! {
        error = client.error("SELECT * FROM t EMIT CHANGES") => assert_eq!(error.code(), &SqlState::QUERY_CANCELED),
        () = cancel => panic!("the request to cancel failed"),
    }
    // A last request to cancel may still be on its way.
    eventually(async || client.simple_query("SELECT * FROM t").await.is_ok()).await;
}

#[tokio::test]
async fn a_cursor_and_a_portal_give_rows_as_they_come() {
    let (_server, mut client, topic) = numbered(3).await;
    client.run("BEGIN; DECLARE c CURSOR FOR SELECT * FROM t EMIT CHANGES").await;
    assert_eq!(client.rows("FETCH 2 FROM c").await, ["+I|0", "+I|1"]);
    Kafka::shared().send(&topic, ids(3..4));
    assert_eq!(client.rows("FETCH 2 FROM c").await, ["+I|2", "+I|3"]);
    client.run("COMMIT").await;

    let transaction = client.transaction().await.unwrap();
    let portal = transaction.bind("SELECT * FROM t EMIT CHANGES", &[]).await.unwrap();
    for id in 0..4 {
        assert_eq!(transaction.query_portal(&portal, 1).await.unwrap()[0].get::<_, i32>("id"), id);
    }
}

#[tokio::test]
async fn values_come_in_binary_too() {
    let server = Server::start();
    let query = "SELECT CAST(7 AS TINYINT), 2.5E0, 'é', ARRAY[1, 2], x'00ff', TIMESTAMP '1970-01-01 00:00:01', TRUE";
    let row = server.connect().await.query_one(query, &[]).await.unwrap();
    assert_eq!((row.get(0), row.get(1), row.get(2)), (7_i16, 2.5_f64, "é"));
    assert_eq!((row.get(3), row.get(4), row.get(6)), (vec![1_i32, 2], vec![0_u8, 255], true));
    assert_eq!(row.get::<_, std::time::SystemTime>(5), std::time::UNIX_EPOCH + std::time::Duration::from_secs(1));
}

#[tokio::test]
async fn psql_follows_a_stream_until_ctrl_c() {
    let (server, _client, _) = numbered(5000).await;
    if !is_installed("psql") {
        return;
    }
    let ways = [
        ["-v", "FETCH_COUNT=1", "-c", "SELECT * FROM t EMIT CHANGES"],
        ["-v", "FETCH_COUNT=0", "-c", "COPY (SELECT * FROM t EMIT CHANGES) TO STDOUT"],
    ];
    for args in ways {
        let mut child = psql(&server).args(args).stdout(Stdio::piped()).stderr(Stdio::piped()).spawn().unwrap();
        let mut lines = BufReader::new(child.stdout.take().unwrap()).lines();
        assert_eq!(lines.next().unwrap().unwrap().replace('\t', "|"), "+I|0");
        std::thread::spawn(move || lines.count());
        eventually(|| {
            signal(child.id(), "INT");
            std::future::ready(child.try_wait().unwrap().is_some())
        })
        .await;
        let complaint = String::from_utf8(child.wait_with_output().unwrap().stderr).unwrap();
        assert!(complaint.to_lowercase().contains("cancel"), "{complaint}");
    }
}

#[tokio::test]
async fn a_tool_starts_in_the_postgres_dialect() {
    let server = Server::start();
    let (tool, own) = (server.connect_as_tool().await, server.connect().await);
    assert_eq!(tool.row("SHOW table.sql-dialect").await, "postgres");
    assert_eq!(tool.row("SET 'table.sql-dialect' = 'default'; SHOW table.sql-dialect").await, "flink");
    assert_eq!(tool.row("RESET ALL; SHOW table.sql-dialect").await, "postgres");
    assert_eq!(own.row("RESET ALL; SHOW table.sql-dialect").await, "flink");
}
