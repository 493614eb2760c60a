//! Apache Flink as an engine: one JVM for all jobs, warmed up before each.

use std::io::{BufRead, BufReader, Lines, Write};
use std::path::Path;
use std::process::{Child, ChildStdin, ChildStdout, Command, Stdio};
use std::time::Duration;

use tempfile::TempDir;

use crate::engine::Engine;
use crate::job::{Cost, Job};
use crate::topic::Extent;
use crate::{Result, cpu};

const RUNNER: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/benches/throughput/FlinkRunner.java");
/// The packages under `java.` that Flink reaches by reflection.
const OPENED: &[&str] =
    &["lang", "net", "io", "nio", "text", "time", "util", "util.concurrent", "util.concurrent.atomic"];
/// Linux cuts the name "C2 CompilerThread0" short.
const JIT_THREADS: &str = "CompilerThre";

pub struct Flink {
    process: Child,
    commands: ChildStdin,
    replies: Lines<BufReader<ChildStdout>>,
    is_cold: bool,
    _scratch: TempDir,
}

impl Flink {
    /// `classpath` is a Java classpath, or a folder of jars.
    pub fn start(classpath: &str, heap: &str, slots: u32) -> Result<Self> {
        let classpath = if Path::new(classpath).is_dir() { format!("{classpath}/*") } else { classpath.to_owned() };
        let scratch = TempDir::with_prefix("rillway-flink-")?;
        let mut process = Command::new("java")
            .args([format!("-Xms{heap}"), format!("-Xmx{heap}")])
            .args(["-XX:+UseParallelGC", "-XX:+UseTransparentHugePages"])
            .args(OPENED.iter().map(|package| format!("--add-opens=java.base/java.{package}=ALL-UNNAMED")))
            .arg(format!("-Djava.io.tmpdir={}", scratch.path().display()))
            .args(["-cp", &classpath, RUNNER, &slots.to_string()])
            .env("TZ", "UTC")
            .stdin(Stdio::piped())
            .stdout(Stdio::piped())
            .spawn()
            .map_err(|error| format!("cannot start java: {error}"))?;
        let commands = process.stdin.take().expect("stdin is piped");
        let replies = BufReader::new(process.stdout.take().expect("stdout is piped")).lines();
        Ok(Self { process, commands, replies, is_cold: true, _scratch: scratch })
    }

    pub fn measure(&mut self, job: &Job) -> Result<Cost> {
        if std::mem::take(&mut self.is_cold) {
            self.run(job, Extent::Whole)?;
        }
        self.run(job, Extent::FirstQuarter)?;
        self.run(job, Extent::Whole)
    }

    fn run(&mut self, job: &Job, extent: Extent) -> Result<Cost> {
        self.execute("RESET")?;
        self.configure(job.workload.flink_tuning.unwrap_or_default())?;
        job.run(self, extent)
    }
}

impl Engine for Flink {
    fn execute(&mut self, sql: &str) -> Result {
        writeln!(self.commands, "{}", sql.replace('\n', " "))?;
        // Any other line is Flink's own logging.
        for reply in &mut self.replies {
            let reply = reply?;
            if reply == "OK" {
                return Ok(());
            } else if let Some(message) = reply.strip_prefix("ERROR ") {
                return Err(message.into());
            }
        }
        Err("the JVM exited".into())
    }

    /// Without JIT compilation, which a job that runs for days pays only once.
    fn cpu_time(&self) -> Result<Duration> {
        let pid = self.process.id();
        Ok(cpu::of_process(pid)?.saturating_sub(cpu::of_threads(pid, JIT_THREADS)?))
    }
}

impl Drop for Flink {
    fn drop(&mut self) {
        let _ = self.process.kill();
        let _ = self.process.wait();
    }
}
