//! The workloads: scripts that create their tables and end with one `INSERT INTO`.

use crate::engine::Settings;

pub struct Workload {
    pub name: &'static str,
    /// `${input:NAME}` and `${output}` stand for the options of a table on that topic.
    pub script: &'static str,
    /// The settings under which the workload costs Flink the least CPU, or `None` if Flink cannot run it.
    pub flink_tuning: Option<Settings<'static>>,
}

/// As in the Nexmark suite for Flink.
const MINI_BATCH: Settings = &[
    ("table.exec.mini-batch.enabled", "true"),
    ("table.exec.mini-batch.allow-latency", "2s"),
    ("table.exec.mini-batch.size", "50000"),
];

macro_rules! script {
    ($($name:literal),+) => { concat!($(include_str!(concat!("queries/", $name, ".sql"))),+) };
}

macro_rules! nexmark {
    ($name:literal, $tuning:expr) => {
        Workload { name: $name, script: script!("nexmark", $name), flink_tuning: $tuning }
    };
}

pub const WORKLOADS: &[Workload] = &[
    nexmark!("q0", Some(&[])),
    nexmark!("q1", Some(&[])),
    nexmark!("q2", Some(&[])),
    nexmark!("q3", Some(MINI_BATCH)),
    nexmark!("q4", Some(&[])),
    nexmark!("q5", Some(&[])),
    nexmark!("q6", None),
    nexmark!("q7", Some(&[])),
    nexmark!("q8", Some(&[])),
    nexmark!("q9", Some(MINI_BATCH)),
    nexmark!("q11", Some(&[])),
    nexmark!("q12", Some(&[])),
    nexmark!("q14", Some(&[])),
    nexmark!("q15", Some(MINI_BATCH)),
    nexmark!("q16", Some(&[])),
    nexmark!("q17", Some(&[])),
    nexmark!("q18", Some(&[])),
    nexmark!("q19", Some(&[])),
    nexmark!("q20", Some(&[])),
    nexmark!("q21", Some(&[])),
    nexmark!("q22", Some(&[])),
    Workload { name: "nested_map", script: script!("nested_map"), flink_tuning: Some(&[]) },
    Workload { name: "netflow_join", script: script!("netflow_join"), flink_tuning: Some(MINI_BATCH) },
    Workload { name: "taxi", script: script!("taxi"), flink_tuning: Some(&[]) },
    Workload { name: "debezium_agg", script: script!("debezium_agg"), flink_tuning: Some(MINI_BATCH) },
];

impl Workload {
    pub fn reads(&self, input: &str) -> bool {
        self.script.contains(&placeholder(input))
    }
}

pub fn placeholder(input: &str) -> String {
    format!("${{input:{input}}}")
}
