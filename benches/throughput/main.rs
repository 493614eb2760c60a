//! End-to-end throughput through Kafka, alone or beside Apache Flink. `benches/README.md` has the method.

mod cpu;
mod engine;
mod flink;
mod generator;
mod job;
mod report;
mod rillway;
#[path = "../../tests/integration/support/mod.rs"]
#[expect(dead_code, unused_imports, reason = "the tests use more of it than the benchmark does")]
mod support;
mod topic;
mod workload;

use std::error::Error;
use std::process::ExitCode;

use clap::Parser;
use clap::builder::PossibleValuesParser;

use flink::Flink;
use generator::INPUTS;
use job::{Cost, Job};
use topic::Topic;
use workload::{WORKLOADS, Workload};

type Result<T = (), E = Box<dyn Error>> = std::result::Result<T, E>;

/// Measures events per second and per CPU-second, through the cluster in KAFKA_BROKERS or a broker of its own.
#[derive(Parser)]
#[command(bin_name = "cargo bench --bench throughput --")]
struct Args {
    /// The workloads to run; all of them by default
    #[arg(value_parser = PossibleValuesParser::new(WORKLOADS.iter().map(|workload| workload.name)))]
    workloads: Vec<String>,
    /// The number of Nexmark events, which the other inputs' sizes follow
    #[arg(long, default_value_t = 5_000_000, value_parser = clap::value_parser!(u64).range(1000..))]
    events: u64,
    /// The seed of the generated input
    #[arg(long, default_value_t = 1)]
    seed: u64,
    /// Both engines' parallelism.default
    #[arg(long, default_value_t = 2)]
    parallelism: u32,
    /// Also run Flink, from this classpath or folder of jars, which must include the Kafka connector
    #[arg(long, value_name = "CLASSPATH")]
    flink: Option<String>,
    /// The size of Flink's heap
    #[arg(long, value_name = "SIZE", default_value = "8g")]
    flink_heap: String,
}

fn main() -> ExitCode {
    // `cargo bench` passes this flag, and `cargo test` does not.
    let (bench_flags, args): (Vec<_>, Vec<_>) = std::env::args().partition(|arg| arg == "--bench");
    if !bench_flags.is_empty()
        && let Err(error) = run(&Args::parse_from(args))
    {
        eprintln!("error: {error}");
        return ExitCode::FAILURE;
    }
    ExitCode::SUCCESS
}

fn run(args: &Args) -> Result {
    if args.flink.is_some() && !cfg!(target_os = "linux") {
        return Err("--flink needs Linux, to tell the CPU time of the JIT compiler from that of the job".into());
    }
    let chosen = |workload: &&Workload| args.workloads.is_empty() || args.workloads.iter().any(|w| w == workload.name);
    let mut workloads: Vec<_> = WORKLOADS.iter().filter(chosen).collect();
    for workload in workloads.extract_if(.., |workload| args.flink.is_some() && workload.flink_tuning.is_none()) {
        eprintln!("leaving out {}, which Flink cannot run", workload.name);
    }
    let topics = load(&workloads, args);
    let job = |&workload: &&'static Workload| {
        let inputs = topics.iter().filter(|(name, _)| workload.reads(name)).map(|(name, topic)| (*name, topic));
        Job { workload, inputs: inputs.collect(), parallelism: args.parallelism }
    };
    let jobs: Vec<_> = workloads.iter().map(job).collect();

    let rillway_costs = measure_all("Rillway", &jobs, rillway::measure)?;
    let flink_costs = match &args.flink {
        Some(classpath) => {
            let mut flink = Flink::start(classpath, &args.flink_heap, args.parallelism)?;
            Some(measure_all("Flink", &jobs, |job| flink.measure(job))?)
        }
        None => None,
    };
    report::print(&jobs, &rillway_costs, flink_costs.as_deref());
    Ok(())
}

/// Fills a topic for each input that one of `workloads` reads.
fn load(workloads: &[&Workload], args: &Args) -> Vec<(&'static str, Topic)> {
    let mut topics = Vec::new();
    for input in INPUTS.iter().filter(|input| workloads.iter().any(|workload| workload.reads(input.name))) {
        let count = (input.count)(args.events);
        eprintln!("loading {count} messages of {}", input.name);
        topics.push((input.name, Topic::of((input.generate)(count, args.seed))));
    }
    topics
}

fn measure_all(engine: &str, jobs: &[Job], mut measure: impl FnMut(&Job) -> Result<Cost>) -> Result<Vec<Cost>> {
    let mut costs = Vec::new();
    for job in jobs {
        let label = format!("{} on {engine}", job.workload.name);
        let cost = measure(job).map_err(|error| format!("{label}: {error}"))?;
        eprintln!("{label}: {:.2} s, {:.2} CPU-s", cost.wall_seconds, cost.cpu_seconds);
        costs.push(cost);
    }
    Ok(costs)
}
