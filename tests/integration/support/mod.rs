//! What an end-to-end test needs: Kafka, a server and a client. Everything here panics on what it does not expect.

mod client;
mod follower;
mod gate;
mod kafka;
mod message;
pub mod postgres;
mod proxy;
mod raw;
mod registry;
mod scratch;
mod server;

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};

pub use client::{Client, describe};
pub use kafka::Kafka;
pub use message::Message;
pub use proxy::Proxy;
pub use raw::Raw;
pub use registry::Registry;
pub use server::{Server, copy_dir, rillway};

/// How long any one step may take. It is generous, since only a failing test waits that long.
pub const PATIENCE: Duration = Duration::from_secs(60);

/// Waits until `condition` holds.
pub async fn eventually<F: Future<Output = bool>>(mut condition: impl FnMut() -> F) {
    let start = Instant::now();
    while !condition().await {
        assert!(start.elapsed() < PATIENCE, "the condition did not come to hold in {PATIENCE:?}");
        tokio::time::sleep(Duration::from_millis(50)).await;
    }
}

/// A server, a connection to it, and a topic that holds `{"id": 0}` and so on under the table `t`.
pub async fn numbered(rows: usize) -> (Server, Client, String) {
    let (kafka, server) = (Kafka::shared(), Server::start());
    let (topic, client) = (kafka.topic(1), server.connect().await);
    kafka.send(&topic, ids(0..rows));
    client.run(&format!("CREATE TABLE t (id INT) WITH ({})", kafka.json(&topic))).await;
    (server, client, topic)
}

pub fn ids(range: std::ops::Range<usize>) -> impl Iterator<Item = String> {
    range.map(|id| format!(r#"{{"id":{id}}}"#))
}

/// Sends a signal, such as `TERM`, to a process that the test started.
pub fn signal(pid: u32, name: &str) {
    let status = std::process::Command::new("sh").args(["-c", &format!("kill -{name} {pid}")]).status();
    assert!(status.expect("sh starts").success());
}

/// The statements of a script, each of which ends at a `;` that ends a line.
pub fn statements(script: &str) -> Vec<String> {
    let mut statements = Vec::new();
    let mut current = String::new();
    for line in script.split_inclusive('\n') {
        match line.trim_end().strip_suffix(';') {
            Some(last_line) => statements.push(std::mem::take(&mut current) + last_line),
            None => current += line,
        }
    }
    statements.push(current);
    statements.iter().map(|statement| statement.trim().to_owned()).filter(|statement| !statement.is_empty()).collect()
}

async fn in_time<T>(what: &str, future: impl Future<Output = T>) -> T {
    tokio::time::timeout(PATIENCE, future).await.unwrap_or_else(|_| panic!("waited {PATIENCE:?} for: {what}"))
}

/// A row as tests spell it: `1|NULL|text`.
fn row_text<T: AsRef<str>>(values: impl Iterator<Item = Option<T>>) -> String {
    let values: Vec<_> = values.collect();
    values.iter().map(|value| value.as_ref().map_or("NULL", T::as_ref)).collect::<Vec<_>>().join("|")
}

/// Every file under `dir`, with its contents. One that is removed meanwhile is left out.
pub fn files(dir: &Path) -> BTreeMap<PathBuf, Vec<u8>> {
    let mut found = BTreeMap::new();
    for path in std::fs::read_dir(dir).into_iter().flatten().flatten().map(|entry| entry.path()) {
        found.extend(files(&path));
        found.extend(std::fs::read(&path).map(|contents| (path, contents)));
    }
    found
}

/// Whether a test that needs `program` can run. In CI it must.
pub fn is_installed(program: &str) -> bool {
    let is_there =
        std::env::split_paths(&std::env::var_os("PATH").unwrap_or_default()).any(|dir| dir.join(program).exists());
    assert!(is_there || std::env::var_os("RILLWAY_CI").is_none(), "CI installs {program}");
    if !is_there {
        eprintln!("skipped: {program} is not installed");
    }
    is_there
}

/// A query on a thousand rows, joined with themselves as `t0`, `t1` and so on.
pub fn product(select: &str, times: usize) -> String {
    let values: Vec<_> = (0..1000).map(|n| format!("({n})")).collect();
    let tables: Vec<_> = (0..times).map(|index| format!("t AS t{index}")).collect();
    format!("WITH t (n) AS (VALUES {}) SELECT {select} FROM {}", values.join(","), tables.join(","))
}

/// Whether the script succeeded, and what it printed on each stream.
pub fn run_script(script: impl AsRef<[u8]>) -> (bool, String, String) {
    let file = tempfile::NamedTempFile::new().unwrap();
    std::fs::write(file.path(), script).unwrap();
    let output = rillway().arg("run").arg(file.path()).output().unwrap();
    (output.status.success(), String::from_utf8(output.stdout).unwrap(), String::from_utf8(output.stderr).unwrap())
}
