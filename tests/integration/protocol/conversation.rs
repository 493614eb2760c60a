//! Conversations, message by message. Each transcript is also PostgreSQL's, unless a comment says otherwise.

use crate::support::{Raw, Server};

const THREE: &str = "SELECT n FROM (VALUES (1), (2), (3)) AS t (n) ORDER BY n";

/// Each simple query, and its transcript.
fn converse(steps: &[(&str, &str)]) {
    let server = Server::start();
    let mut raw = Raw::connect(&server);
    for (sql, transcript) in steps {
        assert_eq!(raw.query(&sql.replace("THREE", THREE)), *transcript, "{sql}");
    }
}

#[test]
fn a_portal_is_read_in_pieces_and_ends_with_its_transaction() {
    let server = Server::start();
    let mut raw = Raw::connect(&server);
    assert_eq!(raw.parse("s", THREE, &[]).describe("Ss").sync(), "parsed, takes (), gives (n:23), ready I");
    raw.bind("p", "s", &[]).execute("p", 1).message(b'H', &[]);
    assert_eq!([raw.reply(), raw.reply(), raw.reply()], ["bound", "[1]", "suspended"]);
    assert_eq!(raw.execute("p", 2).execute("p", 2).sync(), "[2], [3], suspended, SELECT 0, ready I");
    assert_eq!(raw.execute("p", 0).sync(), "ERROR 34000, ready I");

    raw.query("BEGIN");
    assert_eq!(raw.bind("p", "s", &[]).execute("p", 1).sync(), "bound, [1], suspended, ready T");
    assert_eq!(raw.query("FETCH p"), "gives (n:23), [2], FETCH 1, ready T");
    assert_eq!(raw.bind("p", "s", &[]).sync(), "ERROR 42P03, ready E");
    assert_eq!(raw.execute("p", 1).sync(), "ERROR 25P02, ready E");
    assert_eq!(
        raw.parse("", "COMMIT", &[]).bind("", "", &[]).execute("", 0).sync(),
        "parsed, bound, ROLLBACK, ready I"
    );
}

#[test]
fn an_error_skips_to_the_next_sync() {
    let server = Server::start();
    let mut raw = Raw::connect(&server);
    assert_eq!(raw.bind("", "absent", &[]).parse("s", THREE, &[]).sync(), "ERROR 26000, ready I");
    assert_eq!(raw.parse("s", THREE, &[]).parse("s", THREE, &[]).sync(), "parsed, ERROR 42P05, ready I");
    assert_eq!(raw.parse("", "SELECT * FROM absent", &[]).sync(), "ERROR 42P01, ready I");
    assert_eq!(raw.parse("", "SELECT 1; SELECT 2", &[]).sync(), "ERROR 42601, ready I");
    assert_eq!(raw.bind("", "s", &["1"]).sync(), "ERROR 08P01, ready I");
    let empty = raw.parse("", "-- nothing", &[]).bind("", "", &[]).describe("P").execute("", 0).sync();
    assert_eq!(empty, "parsed, bound, no data, empty, ready I");
    raw.query("");
    assert_eq!(raw.bind("", "", &[]).sync(), "ERROR 26000, ready I");
}

#[test]
fn a_malformed_message_is_an_error() {
    let server = Server::start();
    let mut raw = Raw::connect(&server);
    assert_eq!(raw.message(b'Q', b"SELECT '\xff'\0").replies(), "ERROR 22021, ready I");
    assert_eq!(raw.message(b'Q', b"SELECT 1").replies(), "ERROR 08P01, ready I");
    let mut random = fastrand::Rng::with_seed(1);
    for _ in 0..2000 {
        let body: Vec<_> = (0..random.usize(..16)).map(|_| *random.choice(b"\0\0\0\0\x01\xffSP").unwrap()).collect();
        let replies = raw.message(*random.choice(b"PBDECH").unwrap(), &body).sync();
        assert!(replies.ends_with("ready I") && !replies.contains("XX000"), "{body:?}: {replies}");
    }
    assert_eq!(raw.message(b'?', &[]).replies(), "FATAL 08P01, closed");
}

#[test]
fn a_statement_whose_columns_have_changed_must_be_prepared_again() {
    let server = Server::start();
    let mut raw = Raw::connect(&server);
    raw.query("CREATE VIEW v AS SELECT 1 AS n");
    raw.parse("s", "SELECT * FROM v", &[]).describe("Ss").sync();
    raw.query("DROP VIEW v; CREATE VIEW v AS SELECT 2 AS n");
    assert_eq!(raw.bind("", "s", &[]).execute("", 0).sync(), "bound, [2], SELECT 1, ready I");
    raw.query("DROP VIEW v; CREATE VIEW v AS SELECT 'two' AS n");
    assert_eq!(raw.bind("", "s", &[]).execute("", 0).sync(), "ERROR 0A000, ready I");
}

#[test]
fn a_cursor_goes_forward_and_lives_as_its_transaction_says() {
    converse(&[
        ("DECLARE c CURSOR FOR THREE", "ERROR 25P01, ready I"),
        ("BEGIN; DECLARE c NO SCROLL CURSOR FOR THREE; SAVEPOINT s", "BEGIN, DECLARE CURSOR, SAVEPOINT, ready T"),
        ("DECLARE later CURSOR FOR THREE; MOVE 1 IN c; SELECT nothing", "DECLARE CURSOR, MOVE 1, ERROR 42703, ready E"),
        ("ROLLBACK TO s; FETCH ABSOLUTE 3 FROM c", "ROLLBACK, gives (n:23), [3], FETCH 1, ready T"),
        ("FETCH later", "ERROR 34000, ready E"),
        ("ROLLBACK TO s; FETCH BACKWARD 1 FROM c", "ROLLBACK, ERROR 55000, ready E"),
        (
            "ROLLBACK TO s; DECLARE h BINARY CURSOR WITH HOLD FOR THREE; END",
            "ROLLBACK, DECLARE CURSOR, COMMIT, ready I",
        ),
        ("FETCH c", "ERROR 34000, ready I"),
        ("FETCH RELATIVE 2 IN h; MOVE ALL IN h", r"gives (n:23), [\x00\x00\x00\x02], FETCH 1, MOVE 1, ready I"),
        (
            "BEGIN; DECLARE g CURSOR WITH HOLD FOR THREE; ABORT; CLOSE h",
            "BEGIN, DECLARE CURSOR, ROLLBACK, CLOSE CURSOR, ready I",
        ),
        ("CLOSE g", "ERROR 34000, ready I"),
    ]);
}

#[test]
fn settings_follow_their_transaction_and_are_reported() {
    converse(&[
        ("SET TIME ZONE 'asia/tokyo'", "SET, TimeZone=Asia/Tokyo, ready I"),
        (
            "BEGIN; SET LOCAL timezone TO DEFAULT; SET application_name = a",
            "BEGIN, SET, SET, application_name=a, TimeZone=UTC, ready T",
        ),
        ("SAVEPOINT s; SET application_name = b; ROLLBACK TO s", "SAVEPOINT, SET, ROLLBACK, ready T"),
        ("RELEASE s; COMMIT", "RELEASE, COMMIT, TimeZone=Asia/Tokyo, ready I"),
        ("SET application_name = c; SET nothing = 1", "SET, ERROR 42704, ready I"),
        ("SET LOCAL application_name = d", "WARNING 25P01, SET, ready I"),
        ("SHOW application_name", "gives (application_name:25), [a], SHOW, ready I"),
        (
            "SET search_path TO '$user', Public; SHOW search_path",
            r#"SET, gives (search_path:25), [\"$user\", public], SHOW, ready I"#,
        ),
        (
            "SELECT pg_catalog.set_config('lock_timeout', '2000', false)",
            "gives (set_config:25), [2s], SELECT 1, ready I",
        ),
        ("SHOW lock_timeout", "gives (lock_timeout:25), [2s], SHOW, ready I"),
        ("SET client_min_messages = error; COMMIT", "SET, COMMIT, ready I"),
        ("DISCARD ALL", "DISCARD ALL, application_name=, TimeZone=UTC, ready I"),
        (
            "CLOSE ALL; UNLISTEN *; RESET ALL; COMMIT",
            "CLOSE CURSOR ALL, UNLISTEN, RESET, WARNING 25P01, COMMIT, ready I",
        ),
    ]);
}

#[test]
fn the_startup_message_sets_the_defaults() {
    let server = Server::start();
    let mut raw = Raw::open(&server);
    let replies = raw.start_up(2, &["user", "rillway", "options", "-c TimeZone=Asia/Tokyo", "_pq_.x", "1"]).replies();
    assert!(replies.starts_with("v, login 0") && replies.contains("TimeZone=Asia/Tokyo"), "{replies}");
    assert_eq!(raw.query("SET TIME ZONE 'UTC'; RESET timezone"), "SET, RESET, ready I");
    let refusal = Raw::open(&server).start_up(0, &["user", "rillway", "nothing", "1"]).replies();
    assert_eq!(refusal, "login 0 , FATAL 42704, closed");
}

#[test]
fn a_transaction_can_be_read_only_and_does_not_pretend_to_undo() {
    converse(&[
        ("START TRANSACTION READ ONLY, ISOLATION LEVEL READ COMMITTED", "START TRANSACTION, ready T"),
        ("COMMIT AND CHAIN; CREATE VIEW v AS SELECT 1", "COMMIT, ERROR 25006, ready E"),
        ("SELECT 1", "ERROR 25P02, ready E"),
        ("ROLLBACK TO absent", "ERROR 3B001, ready E"),
        (
            "COMMIT; SET SESSION CHARACTERISTICS AS TRANSACTION READ ONLY",
            "ROLLBACK, SET, default_transaction_read_only=on, ready I",
        ),
        ("CREATE VIEW v AS SELECT 1", "ERROR 25006, ready I"),
        // PostgreSQL would undo it.
        (
            "BEGIN READ WRITE; CREATE VIEW v AS SELECT 1 AS n; ROLLBACK",
            "BEGIN, CREATE VIEW, WARNING 01000, ROLLBACK, ready I",
        ),
        ("SELECT n FROM v", "gives (n:23), [1], SELECT 1, ready I"),
    ]);
}

#[test]
fn copy_writes_text_csv_and_binary() {
    const HEADER: &str = r"PGCOPY\n\xff\r\n\x00\x00\x00\x00\x00\x00\x00\x00\x00";
    let one_row = format!(r"H, <{HEADER}\x00\x01\x00\x00\x00\x01x>, <\xff\xff>, c, COPY 1, ready I");
    converse(&[
        ("SET table.sql-dialect = flink", "SET, ready I"),
        ("CREATE VIEW v AS SELECT 'a|\t\"' AS s, '' AS e, CAST(NULL AS INT) AS n, 1 AS i", "CREATE VIEW, ready I"),
        // PostgreSQL copies only tables by name.
        ("COPY v (i, s, n) TO stdout WITH DELIMITER AS '|'", r#"H, <1|a\\|\\t\"|\\N\n>, c, COPY 1, ready I"#),
        ("COPY v TO STDOUT CSV HEADER", r#"H, <s,e,n,i\n>, <\"a|\t\"\"\",\"\",,1\n>, c, COPY 1, ready I"#),
        (
            "COPY v TO STDOUT (FORMAT csv, QUOTE '|', ESCAPE '!', NULL 'nil', FORCE_QUOTE (i))",
            r#"H, <|a!|\t\"|,,nil,|1|\n>, c, COPY 1, ready I"#,
        ),
        ("COPY (SELECT 'x') TO STDOUT (FORMAT binary)", &one_row),
        ("COPY (SELECT 1 WHERE FALSE) TO STDOUT BINARY", &format!(r"H, <{HEADER}\xff\xff>, c, COPY 0, ready I")),
        ("COPY v TO STDOUT (QUOTE '|')", "ERROR 0A000, ready I"),
        ("COPY v TO 'file'", "ERROR 42501, ready I"),
    ]);
}
