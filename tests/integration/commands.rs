//! `rillway run`, `rillway demo`, and what `rillway serve` refuses.

use std::io::{BufRead, BufReader};
use std::process::Stdio;

use crate::support::{Kafka, ids, rillway, run_script, signal};

#[test]
fn a_script_prints_its_results_and_waits_for_its_jobs() {
    let kafka = Kafka::shared();
    let topic = kafka.topic(1);
    kafka.send(&topic, ids(0..3));
    let script = format!(
        "\u{feff}-- As a Windows editor saves it; with a semicolon in a comment.\r
        CREATE TABLE t (id INT) WITH ({}, 'scan.bounded.mode' = 'latest-offset');\r
        CREATE TABLE p (id INT, word STRING) WITH ('connector' = 'print');\r
        SELECT id * 100 AS hundreds FROM t WHERE id = 2;\r
        INSERT INTO p SELECT id, 'a;b' FROM t WHERE id = 1",
        kafka.json(&topic)
    );
    let (succeeded, output, errors) = run_script(script);
    assert!(succeeded && output.contains("| +I | 200 ") && output.contains("+I[1, a;b]"), "{output}{errors}");
}

#[test]
fn a_script_stops_at_an_error_and_shows_its_line() {
    let (succeeded, output, errors) = run_script("SELECT 1;\nSELECT * FROM nowhere;\nSELECT 'after';");
    assert!(!succeeded && !output.contains("after"), "{output}");
    assert!(errors.contains(":2:15\nSELECT * FROM nowhere;\n              ^"), "{errors}");
}

#[test]
fn the_demo_shows_results_and_the_way_in() {
    let mut demo = rillway().args(["demo", "--listen", "127.0.0.1:0"]).stdout(Stdio::piped()).spawn().unwrap();
    let mut lines = BufReader::new(demo.stdout.take().unwrap()).lines().map(Result::unwrap);
    let shown: Vec<_> = lines.by_ref().take_while(|line| !line.contains("psql -h 127.0.0.1")).collect();
    signal(demo.id(), "TERM");
    assert!(demo.wait().unwrap().success());
    assert_eq!(shown.iter().filter(|line| line.starts_with("| +I |")).count(), 6, "{shown:#?}");
}

#[test]
fn the_server_does_not_listen_beyond_loopback_without_a_password() {
    let dir = tempfile::tempdir().unwrap();
    let output = rillway().args(["serve", "--listen", "0.0.0.0:0", "--data-dir"]).arg(dir.path()).output().unwrap();
    assert!(!output.status.success() && String::from_utf8_lossy(&output.stderr).contains("RILLWAY_PASSWORD"));
}
