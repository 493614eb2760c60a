//! Runs the cases in `tests/conformance` and compares the answers with Flink's. Its README has the format and rules.

mod answer;
mod case;
mod judge;
mod moment;
mod recording;
mod run;
mod topics;
mod wire;

use std::fs;
use std::path::{Path, PathBuf};

use futures::{StreamExt, stream};
use tokio::runtime::Handle;
use tokio::task::spawn_blocking;

use case::Case;
use recording::Recording;

const CASES_AT_ONCE: usize = 4;
const LONGEST_FAULT: usize = 600;

#[tokio::test]
async fn answers_are_those_of_flink() {
    let only = std::env::var("CONFORMANCE_ONLY").unwrap_or_default();
    let (mut cases_run, mut report) = (0, String::new());
    for path in case_files() {
        let file = path.file_stem().and_then(|stem| stem.to_str()).expect("a name in UTF-8");
        let mut cases = Case::load(&path);
        cases.retain(|case| format!("{file}/{}", case.name).contains(&only));
        cases_run += cases.len();
        for fault in faults(cases, &Recording::load(file)).await {
            report += &format!("\n{file}/{}", &fault[..fault.floor_char_boundary(LONGEST_FAULT)]);
        }
    }
    assert!(cases_run > 0, "no case matches {only:?}");
    assert!(report.is_empty(), "some answers are wrong:{report}");
}

fn directory() -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/conformance")
}

fn read(path: &Path) -> String {
    fs::read_to_string(path).unwrap_or_else(|error| panic!("cannot read {}: {error}", path.display()))
}

fn case_files() -> Vec<PathBuf> {
    let entries = fs::read_dir(directory().join("cases")).expect("the directory of cases");
    let mut paths: Vec<_> = entries.map(|entry| entry.expect("a directory entry").path()).collect();
    paths.retain(|path| path.extension().is_some_and(|extension| extension == "toml"));
    paths.sort();
    paths
}

async fn faults(cases: Vec<Case>, recording: &Recording) -> Vec<String> {
    let runs = cases.into_iter().map(|case| async move {
        let (name, recorded) = (case.name.clone(), recording.of(&case.name));
        // A thread each, because starting a server and talking to Kafka block.
        let run = spawn_blocking(move || Handle::current().block_on(run::faults(&case, &recorded)));
        let faults = run.await.unwrap_or_else(|panic| vec![panic.to_string()]);
        faults.iter().map(|fault| format!("{name} {fault}")).collect::<Vec<_>>()
    });
    stream::iter(runs).buffer_unordered(CASES_AT_ONCE).concat().await
}
