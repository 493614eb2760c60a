//! Cancel requests and timeouts.

use crate::support::{Raw, Server, numbered, product};

#[test]
fn a_cancel_needs_its_secret_and_stops_rows_that_are_flowing() {
    let server = Server::start();
    let mut raw = Raw::connect(&server);
    raw.query(&format!("BEGIN; DECLARE c CURSOR FOR {}", product("t0.n, t1.n, t2.n", 3)));
    // An idle connection has nothing to cancel.
    raw.cancel(&server, true);
    raw.send_query("FETCH 300000 FROM c").reply();
    raw.cancel(&server, false);
    assert!(raw.replies().ends_with("FETCH 300000, ready T"));
    raw.send_query("FETCH ALL FROM c").reply();
    raw.cancel(&server, true);
    assert!(raw.replies().ends_with("ERROR 57014, ready E"));
}

#[test]
fn a_timeout_stops_a_query_that_only_computes() {
    let server = Server::start();
    let mut raw = Raw::connect(&server);
    // Joins that give a great many rows, and none.
    let conditions = ["", "WHERE t0.n + t1.n + t2.n + t3.n < 0"];
    for condition in conditions {
        let slow = product("MAX(t0.n + t1.n + t2.n + t3.n)", 4);
        let replies = raw.query(&format!("SET statement_timeout = '2s'; {slow} {condition}"));
        assert!(replies.ends_with("ERROR 57014, ready I"), "{replies}");
    }
    assert_eq!(raw.query("SELECT 1 AS n"), "gives (n:23), [1], SELECT 1, ready I");
}

#[tokio::test]
async fn a_timeout_stops_a_quiet_stream_and_an_idle_transaction() {
    let (server, client, _) = numbered(0).await;
    let error = client.error("SET statement_timeout = 200; SELECT * FROM t EMIT CHANGES").await;
    assert_eq!(error.message(), "canceling statement due to statement timeout");
    let mut raw = Raw::connect(&server);
    raw.query("SET idle_in_transaction_session_timeout = 50; BEGIN");
    assert_eq!(raw.replies(), "FATAL 25P03, closed");
}
