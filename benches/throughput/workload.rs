//! The workloads: scripts that create their tables and end with one `INSERT INTO`.

use crate::engine::Settings;

pub struct Workload {
    pub name: &'static str,
    /// `${input:NAME}` and `${output}` stand for the options of a table on that topic.
    pub script: &'static str,
    /// The settings under which the workload costs Flink the least CPU.
    pub flink_tuning: Settings<'static>,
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

pub const WORKLOADS: &[Workload] = &[
    Workload { name: "q0", script: script!("nexmark", "q0"), flink_tuning: &[] },
    Workload { name: "q1", script: script!("nexmark", "q1"), flink_tuning: &[] },
    Workload { name: "q2", script: script!("nexmark", "q2"), flink_tuning: &[] },
    Workload { name: "nested_map", script: script!("nested_map"), flink_tuning: &[] },
    Workload { name: "netflow_join", script: script!("netflow_join"), flink_tuning: MINI_BATCH },
    Workload { name: "taxi", script: script!("taxi"), flink_tuning: &[] },
    Workload { name: "debezium_agg", script: script!("debezium_agg"), flink_tuning: MINI_BATCH },
];

impl Workload {
    pub fn reads(&self, input: &str) -> bool {
        self.script.contains(&placeholder(input))
    }
}

pub fn placeholder(input: &str) -> String {
    format!("${{input:{input}}}")
}
