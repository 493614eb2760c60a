//! Reading materialized views, beside PostgreSQL on the same rows. `benches/README.md` has the method.

mod crowd;
mod freshness;
mod lookups;
mod orders;
mod queries;
#[path = "../../tests/integration/support/mod.rs"]
#[expect(dead_code, unused_imports, reason = "the tests use more of it than the benchmark does")]
mod support;

use std::error::Error;
use std::path::PathBuf;
use std::process::ExitCode;

use clap::{Parser, ValueEnum, value_parser};
use support::Server;
use support::postgres::Postgres;
use tokio_postgres::{Client, Config, NoTls};

type Result<T = (), E = Box<dyn Error + Send + Sync>> = std::result::Result<T, E>;

/// Measures reads of materialized views, and the same reads of a table in a PostgreSQL of its own.
#[derive(Parser)]
#[command(bin_name = "cargo bench --bench serving --")]
struct Args {
    /// The parts to run; all of them by default
    parts: Vec<Part>,
    /// The number of rows in the view and in PostgreSQL's table
    #[arg(long, default_value_t = 1_000_000, value_parser = value_parser!(u64).range(1000..))]
    rows: u64,
    /// How often each query is timed
    #[arg(long, default_value_t = 7, value_parser = value_parser!(u64).range(1..))]
    runs: u64,
    /// How long each pgbench run takes. Freshness is measured for four times as long
    #[arg(long, default_value_t = 5, value_parser = value_parser!(u64).range(1..))]
    seconds: u64,
    /// Records a second while freshness is measured
    #[arg(long, default_value_t = 50_000, value_parser = value_parser!(u64).range(1000..))]
    rate: u64,
    /// How many connections the crowd has
    #[arg(long, default_value_t = 200)]
    connections: usize,
    /// The folder of initdb, postgres and pgbench [default: what `pg_config --bindir` says]
    #[arg(long, value_name = "DIR")]
    postgres: Option<PathBuf>,
}

#[derive(Clone, Copy, PartialEq, ValueEnum)]
enum Part {
    Queries,
    Lookups,
    Crowd,
    Freshness,
}

/// The port of Rillway, and that of PostgreSQL.
type Ports = [u16; 2];

fn main() -> ExitCode {
    // `cargo bench` passes this flag, and `cargo test` does not.
    let (bench_flags, args): (Vec<_>, Vec<_>) = std::env::args().partition(|arg| arg == "--bench");
    if !bench_flags.is_empty()
        && let Err(error) = run(&Args::parse_from(args))
    {
        eprintln!("error: {error}{}", error.source().map_or(String::new(), |cause| format!(": {cause}")));
        return ExitCode::FAILURE;
    }
    ExitCode::SUCCESS
}

#[tokio::main(flavor = "current_thread")]
async fn run(args: &Args) -> Result {
    let is_chosen = |part| args.parts.is_empty() || args.parts.contains(&part);
    let server = Server::start_with(&[], &[("TZ", "UTC")]);
    if [Part::Queries, Part::Lookups, Part::Crowd].into_iter().any(is_chosen) {
        let postgres = Postgres::start(args.postgres.clone(), args.connections).await?;
        let ports = [server.port(), postgres.port];
        let _topic = orders::load(ports, args.rows).await?;
        println!("{} rows, beside PostgreSQL {}. A ratio above 1 is in Rillway's favour.", args.rows, postgres.version);
        if is_chosen(Part::Queries) {
            queries::run(ports, args).await?;
        }
        if is_chosen(Part::Lookups) {
            lookups::run(ports, &postgres, args).await?;
        }
        if is_chosen(Part::Crowd) {
            crowd::run(ports, args).await?;
        }
        connect(ports[0]).await?.batch_execute("DROP MATERIALIZED VIEW orders").await?;
    }
    if is_chosen(Part::Freshness) {
        freshness::run(server.port(), args).await?;
    }
    Ok(())
}

async fn connect(port: u16) -> Result<Client> {
    let (client, connection) =
        Config::new().host("127.0.0.1").port(port).user("rillway").dbname("rillway").connect(NoTls).await?;
    tokio::spawn(connection);
    Ok(client)
}

fn print_titles(titles: &[&str]) {
    println!("\n| {} |\n| --- |{}", titles.join(" | "), " --: |".repeat(titles.len() - 1));
}

/// A topic of the shared cluster, which is deleted when this is dropped.
struct Topic(String);

impl Topic {
    const PARTITIONS: i32 = 4;

    fn new() -> Topic {
        Topic(support::Kafka::shared().topic(Topic::PARTITIONS))
    }
}

impl Drop for Topic {
    fn drop(&mut self) {
        support::Kafka::shared().discard_topic(&self.0);
    }
}
