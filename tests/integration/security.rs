//! Passwords, TLS, users, and the limits on a client.

use std::path::Path;
use std::process::Command;

use tokio_postgres::NoTls;

use crate::support::{Client, Raw, Server, eventually, files, is_installed, numbered, product, rillway};

async fn log_in(server: &Server, user: &str, password: &str) -> Client {
    Client::connect(server.config().user(user).password(password)).await
}

/// The SQLSTATE and the message.
async fn refusal(server: &Server, user: &str, password: &str) -> String {
    let Err(error) = server.config().user(user).password(password).connect(NoTls).await else {
        panic!("{user} got in")
    };
    error.as_db_error().map(|error| format!("{} {}", error.code().code(), error.message())).unwrap()
}

fn wrong_password(user: &str) -> String {
    format!("28P01 password authentication failed for user \"{user}\"")
}

#[tokio::test]
async fn a_wrong_password_and_an_unknown_user_look_the_same() {
    let mut server = Server::start_with(&[], &[("RILLWAY_PASSWORD", "sesame")]);
    server.connect().await.run("CREATE USER bi PASSWORD 'chart'").await;
    let users = ["rillway", "bi", "nobody"];
    for user in users {
        assert_eq!(refusal(&server, user, "guess").await, wrong_password(user));
    }
    let salt = |server: &Server, user| {
        let mut raw = Raw::open(server);
        assert_eq!(raw.start_up(0, &["user", user]).reply(), r"login 10 SCRAM-SHA-256\x00\x00");
        raw.message(b'p', b"SCRAM-SHA-256\0\0\0\0\x09n,,n=,r=x").reply().split_once(",s=").unwrap().1.to_owned()
    };
    let salts = users.map(|user| salt(&server, user));
    assert!(salts.iter().all(|other| other.len() == salts[0].len()) && salts[0] != salts[2], "{salts:?}");
    server.restart();
    assert_eq!(users.map(|user| salt(&server, user)), salts);
}

#[tokio::test]
async fn users_last_and_their_passwords_are_kept_nowhere() {
    // The server's own user needs no password here, but a created one does.
    let mut server = Server::start();
    server
        .connect()
        .await
        .run("CREATE USER Ada WITH SUPERUSER PASSWORD 'first'; ALTER USER ada PASSWORD 'Ⅸ-secret'")
        .await;
    server.restart();
    assert_eq!(refusal(&server, "ada", "first").await, wrong_password("ada"));
    // SASLprep makes the two spellings one.
    let ada = log_in(&server, "ada", "IX-secret").await;
    ada.run("CREATE VIEW v AS SELECT 1").await;
    assert!(files(server.data_dir()).values().all(|bytes| !String::from_utf8_lossy(bytes).contains("-secret")));

    let mistakes = [
        ("CREATE USER ada PASSWORD 'hush'", "42710"),
        ("CREATE USER bob PASSWORD hush", "42601"),
        ("CREATE USER bob PASWORD 'hush'", "42601"),
        ("CREATE USER bob PASSWORD 'a' 'hush'", "42601"),
        ("CREATE USER 'hush'", "42601"),
        ("CREATE USER bob", "42601"),
        ("CREATE USER bob PASSWORD ''", "22023"),
        ("CREATE USER bob PASSWORD 'SCRAM-SHA-256$hush'", "22023"),
        ("ALTER USER bob PASSWORD 'hush'", "42704"),
        ("ALTER USER rillway PASSWORD 'hush'", "42501"),
        ("DROP USER ada", "55006"),
    ];
    for (sql, sqlstate) in mistakes {
        let error = ada.error(sql).await;
        assert!(error.code().code() == sqlstate && !format!("{error:?}").contains("hush"), "{sql}: {error:?}");
    }
}

#[tokio::test]
async fn a_user_who_is_dropped_or_demoted_loses_access_at_once() {
    let (server, owner, _) = numbered(1).await;
    owner.run("CREATE USER ada SUPERUSER PASSWORD 'a'").await;
    let ada = log_in(&server, "ada", "a").await;
    owner.run("ALTER USER ada READ ONLY").await;
    assert!(ada.simple_query("DROP TABLE t").await.is_err());

    let ada = log_in(&server, "ada", "a").await;
    assert_eq!(ada.error("DROP TABLE t").await.code().code(), "42501");
    let mut followed = ada.follow("SELECT * FROM t EMIT CHANGES").await;
    assert_eq!(followed.next_row().await, "+I|0");
    owner.run("DROP USER ada; DROP USER IF EXISTS ada").await;
    eventually(async || ada.is_closed()).await;
    assert_eq!(refusal(&server, "ada", "a").await, wrong_password("ada"));
}

#[tokio::test]
async fn a_read_only_user_only_reads() {
    let (server, owner, _) = numbered(2).await;
    owner.run("CREATE USER bi PASSWORD 'chart'").await;
    let bi = log_in(&server, "bi", "chart").await;
    assert_eq!(bi.rows("BEGIN; DECLARE c CURSOR FOR SELECT * FROM t; FETCH ALL c; COMMIT").await, ["0", "1"]);
    bi.run("SHOW TABLES; DESCRIBE t; EXPLAIN SELECT * FROM t; SET TIME ZONE 'UTC'; SET parallelism.default = 1").await;

    owner.run("CREATE VIEW v AS SELECT * FROM t /*+ OPTIONS('properties.client.id' = 'hush') */").await;
    for sql in ["SELECT definition FROM pg_views WHERE viewname = 'v'", "EXPLAIN SELECT * FROM v", "DESCRIBE v"] {
        let shown = bi.rows(sql).await.concat();
        assert!(!shown.is_empty() && !shown.contains("hush"), "{shown}");
    }

    let hinted = "SELECT * FROM t /*+ OPTIONS('scan.startup.mode' = 'earliest-offset') */";
    let forbidden = [
        "CREATE TABLE p (id INT) WITH ('connector' = 'print')",
        "CREATE TEMPORARY TABLE p (id INT) WITH ('connector' = 'print')",
        "CREATE TEMPORARY VIEW v AS SELECT 1",
        "ALTER TABLE t SET ('topic' = 'other')",
        "DROP TABLE t",
        "CREATE MATERIALIZED VIEW m AS SELECT * FROM t",
        "INSERT INTO t VALUES (1)",
        "EXPLAIN INSERT INTO t VALUES (1)",
        "BEGIN STATEMENT SET",
        "SHOW CREATE MATERIALIZED VIEW m",
        "STOP JOB 'a'",
        "RESUME JOB 'a'",
        "COPY t TO 'file'",
        "CREATE USER other PASSWORD 'a'",
        "ALTER USER bi SUPERUSER",
        "DROP USER bi",
        "SET ROLE rillway",
        "SET SESSION AUTHORIZATION rillway",
        "SET parallelism.default = 128",
        "SELECT set_config('parallelism.default', '128', true)",
        "SET 'execution.savepoint.path' = 'somewhere'",
        "HINTED",
        "SELECT 1 WHERE EXISTS (HINTED)",
        "WITH w AS (HINTED) SELECT * FROM w",
        "SELECT * FROM TABLE(TUMBLE(TABLE (HINTED), DESCRIPTOR(id), INTERVAL '1' DAY))",
        "SELECT * FROM t WITH ('topic', 'other')",
        "EXPLAIN HINTED",
        "COPY (HINTED) TO STDOUT",
        "COPY t /*+ OPTIONS('topic' = 'other') */ TO STDOUT",
        "DECLARE c CURSOR WITH HOLD FOR HINTED",
        "PREPARE p AS HINTED",
        "EXECUTE p ((HINTED))",
    ];
    for sql in forbidden.map(|sql| sql.replace("HINTED", hinted)) {
        assert_eq!(bi.error(&sql).await.code().code(), "42501", "{sql}");
        assert_eq!(bi.execute(&sql, &[]).await.unwrap_err().code().unwrap().code(), "42501", "{sql}");
    }
    let raised =
        server.config().user("bi").password("chart").options("-c parallelism.default=128").connect(NoTls).await;
    assert_eq!(raised.err().unwrap().code().unwrap().code(), "42501");
}

#[tokio::test]
async fn an_init_script_makes_its_users_at_every_start() {
    let script = tempfile::NamedTempFile::new().unwrap();
    std::fs::write(script.path(), "CREATE USER bi PASSWORD 'first'").unwrap();
    let mut server = Server::start_with(&["--init", script.path().to_str().unwrap()], &[]);
    log_in(&server, "bi", "first").await;
    std::fs::write(script.path(), "CREATE USER bi PASSWORD 'second'").unwrap();
    server.restart();
    assert_eq!(log_in(&server, "bi", "second").await.row("SHOW is_superuser").await, "off");
}

/// Writes a certificate for 127.0.0.1 and its key, and returns their paths.
fn certify(dir: &Path, name: &str, last_year: i32) -> [String; 2] {
    let (key, mut certificate) =
        (rcgen::KeyPair::generate().unwrap(), rcgen::CertificateParams::new(["127.0.0.1".to_owned()]).unwrap());
    certificate.not_after = rcgen::date_time_ymd(last_year, 1, 1);
    [("crt", certificate.self_signed(&key).unwrap().pem()), ("key", key.serialize_pem())].map(|(kind, pem)| {
        let path = dir.join(format!("{name}.{kind}"));
        std::fs::write(&path, pem).unwrap();
        path.to_str().unwrap().to_owned()
    })
}

#[test]
fn a_login_over_tls_is_bound_to_its_channel() {
    if !is_installed("psql") {
        return;
    }
    let dir = tempfile::tempdir().unwrap();
    let [certificate, key] = certify(dir.path(), "server", 2200);
    let server =
        Server::start_with(&["--tls-cert", &certificate, "--tls-key", &key], &[("RILLWAY_PASSWORD", "sesame")]);
    let target =
        format!("host=127.0.0.1 port={} user=rillway password=sesame sslrootcert={certificate}", server.port());
    for way in
        ["sslmode=verify-ca channel_binding=require", "sslmode=require channel_binding=disable", "sslmode=disable"]
    {
        let output = Command::new("psql").args(["-XAtc", "SHOW ssl", &format!("{target} {way}")]).output().unwrap();
        assert_eq!(output.stdout, b"on\n", "{way}: {}", String::from_utf8_lossy(&output.stderr));
    }
}

#[test]
fn a_bad_certificate_stops_the_start() {
    let dir = tempfile::tempdir().unwrap();
    let [[certificate, key], [expired, its_key]] =
        [certify(dir.path(), "good", 2200), certify(dir.path(), "old", 2001)];
    let cases = [
        (&format!("{certificate}-absent"), &key, "No such file"),
        (&key, &key, "holds no certificate"),
        (&certificate, &certificate, "holds no unencrypted private key"),
        (&certificate, &its_key, "with the key"),
        (&expired, &its_key, "valid only from"),
    ];
    for (certificate, key, complaint) in cases {
        let flags = ["serve", "--listen", "127.0.0.1:0", "--tls-cert", certificate, "--tls-key", key, "--data-dir"];
        let output = rillway().args(flags).arg(dir.path().join("data")).output().unwrap();
        let errors = String::from_utf8_lossy(&output.stderr);
        assert!(!output.status.success() && errors.contains(complaint), "{errors}");
    }
}

#[tokio::test]
async fn two_hundred_clients_at_once_get_their_own_answers() {
    let server = Server::start();
    let clients = futures::future::join_all((0..200).map(|_| server.connect_as_tool())).await;
    let ask = async |(n, client): (usize, &Client)| assert_eq!(client.row(&format!("SELECT {n}")).await, n.to_string());
    futures::future::join_all(clients.iter().enumerate().map(ask)).await;
}

#[tokio::test]
async fn a_full_server_refuses_clients_but_takes_cancels() {
    let server = Server::start_with(&["--max-connections", "1"], &[]);
    let first = Raw::connect(&server);
    assert_eq!(refusal(&server, "rillway", "").await, "53300 too many clients already: the limit is 1");
    first.cancel(&server, true);
    drop(first);
    eventually(async || server.config().connect(NoTls).await.is_ok()).await;
}

#[tokio::test]
async fn a_query_past_its_memory_fails_alone() {
    let server = Server::start_with(&["--query-memory", "1MiB"], &[]);
    let client = server.connect_as_tool().await;
    let pairs = product("t0.n * 1000 + t1.n AS n", 2);
    let query = format!("RESET ALL; SELECT COUNT(*) FROM ({pairs}) AS a JOIN ({pairs}) AS b ON a.n = b.n");
    let error = client.error(&query).await;
    assert!(error.code().code() == "53200" && error.hint().unwrap().contains("--query-memory"), "{error}");
    assert_eq!(client.row(&product("COUNT(*)", 1)).await, "1000");
}

#[test]
fn a_login_has_its_time_and_its_size() {
    let server = Server::start_with(&[], &[("RILLWAY_LOGIN_TIMEOUT", "300ms"), ("RILLWAY_PASSWORD", "sesame")]);
    assert_eq!(Raw::open(&server).replies(), "FATAL 57014, closed");
    assert!(Raw::open(&server).start_up(0, &["user", "rillway"]).replies().ends_with("FATAL 57014, closed"));

    let server = Server::start_with(&[], &[("RILLWAY_PASSWORD", "sesame")]);
    assert_eq!(Raw::open(&server).bytes(b"GET / HTTP/1.1\r\n\r\n").replies(), "FATAL 08P01, closed");
    let unasked = Raw::open(&server).start_up(0, &["user", "rillway"]).query("SELECT 1");
    assert!(unasked.ends_with("FATAL 08P01, closed"), "{unasked}");
}

#[test]
fn what_a_connection_sends_and_keeps_is_bounded() {
    let limits = ["--max-message-size", "4KiB", "--max-prepared-statements", "2", "--max-portals", "1"];
    let server = Server::start_with(&limits, &[]);
    let mut raw = Raw::connect(&server);
    let padded = |bytes: usize| format!("SELECT 1{}", " ".repeat(bytes));
    assert_eq!(
        raw.parse("a", &padded(3000), &[]).parse("b", &padded(3000), &[]).sync(),
        "parsed, ERROR 54000, ready I"
    );
    assert_eq!(
        raw.parse("b", "", &[]).parse("", "", &[]).parse("c", "", &[]).sync(),
        "parsed, parsed, ERROR 54000, ready I"
    );
    assert_eq!(raw.bind("p", "b", &[]).bind("q", "b", &[]).sync(), "bound, ERROR 54000, ready I");
    raw.query("DEALLOCATE a");
    assert_eq!(raw.parse("c", &padded(3000), &[]).sync(), "parsed, ready I");
    assert_eq!(raw.query(&padded(1 << 20)), "FATAL 54000, closed");
}
