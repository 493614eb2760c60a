//! The command line.

mod demo;
mod listen;
mod printer;
mod reach;
mod script;

use std::path::PathBuf;
use std::process::ExitCode;

use clap::{Args, Parser};
use listen::Listen;
use reach::Reach;
use tokio::signal::unix::{SignalKind, signal};
use tracing_subscriber::EnvFilter;

use crate::error::{Code, Error, Result};
use crate::runtime::STACK_BYTES;
use crate::server::Server;
use crate::session::Engine;
use crate::store::DataDir;

/// Runs Flink SQL over Kafka, and is reached as a Postgres database.
#[derive(Parser)]
#[command(
    version,
    after_help = "RILLWAY_PASSWORD makes clients log in. RILLWAY_LOG sets the log level, such as `info`."
)]
enum Command {
    /// Serves psql and other Postgres clients
    Serve {
        #[command(flatten)]
        listen: Listen,
        /// Where tables, views and jobs are kept
        #[arg(long, env = "RILLWAY_DATA_DIR", default_value = "rillway-data", value_name = "DIR")]
        data_dir: PathBuf,
        #[command(flatten)]
        checkpoints: Checkpoints,
        #[command(flatten)]
        reach: Reach,
        /// A script to apply at every start. Its jobs go on from where they were
        #[arg(long, env = "RILLWAY_INIT", value_name = "FILE")]
        init: Option<PathBuf>,
    },
    /// Runs a Flink SQL script in streaming mode, and waits for its jobs
    Run {
        file: PathBuf,
        /// Where to keep its jobs, so that the next run goes on with them [default: a temporary folder]
        #[arg(long, env = "RILLWAY_DATA_DIR", value_name = "DIR")]
        data_dir: Option<PathBuf>,
        #[command(flatten)]
        checkpoints: Checkpoints,
        #[command(flatten)]
        reach: Reach,
    },
    /// Serves sample pipelines over live events, on a Kafka of its own
    Demo {
        #[command(flatten)]
        listen: Listen,
        #[command(flatten)]
        reach: Reach,
    },
}

#[derive(Args)]
struct Checkpoints {
    /// Where checkpoints and savepoints go: file:///path or s3://bucket/path [default: the data directory]
    #[arg(long, env = "RILLWAY_CHECKPOINT_URL", value_name = "URL")]
    checkpoint_url: Option<String>,
}

fn announce(server: &Server) -> Result<()> {
    printer::line(&format!("listening on {}", server.address))
}

pub fn main() -> ExitCode {
    let command = Command::parse();
    // Before librdkafka can, whose way has OpenSSL free its state at exit, under threads that still run.
    openssl::init();
    let level = EnvFilter::try_from_env("RILLWAY_LOG").unwrap_or_else(|_| EnvFilter::new("warn"));
    let colours = std::io::IsTerminal::is_terminal(&std::io::stderr());
    tracing_subscriber::fmt()
        .with_env_filter(level)
        .with_writer(std::io::stderr)
        .with_ansi(colours)
        .with_target(false)
        .init();
    let runtime = tokio::runtime::Builder::new_multi_thread().enable_all().thread_stack_size(STACK_BYTES).build();
    let outcome = runtime.map_err(Error::no_thread).and_then(|runtime| {
        // In a task, since the main thread's stack is small.
        let outcome = runtime.block_on(async { tokio::spawn(execute(command)).await? });
        runtime.shutdown_background();
        outcome
    });
    outcome.map_or_else(|error| printer::report(&error), |()| ExitCode::SUCCESS)
}

/// Runs a command until it ends or a signal comes, and then has the jobs take a last checkpoint.
async fn execute(command: Command) -> Result<()> {
    let mut scratch = None;
    let dir = match &command {
        Command::Serve { data_dir, checkpoints, .. } | Command::Run { data_dir: Some(data_dir), checkpoints, .. } => {
            DataDir::open(data_dir, checkpoints.checkpoint_url.as_deref())?
        }
        Command::Run { .. } | Command::Demo { .. } => {
            let made = tempfile::TempDir::with_prefix("rillway-");
            let made =
                made.map_err(|cause| Code::External.with(format!("cannot create a temporary folder: {cause}")))?;
            DataDir::open(scratch.insert(made).path(), None)?
        }
    };
    let (Command::Serve { reach, .. } | Command::Run { reach, .. } | Command::Demo { reach, .. }) = &command;
    reach.permits(&dir)?.install();
    let engine = Engine::open(dir).await?;
    let listen_for =
        |kind| signal(kind).map_err(|cause| Code::External.with(format!("cannot listen for signals: {cause}")));
    let (mut interrupt, mut terminate) = (listen_for(SignalKind::interrupt())?, listen_for(SignalKind::terminate())?);
    let mut sample_data = None;
    let work = async {
        match &command {
            Command::Serve { listen, init, .. } => {
                let server = listen.bind(&engine).await?;
                if let Some(file) = init {
                    script::init(file, &engine).await?;
                }
                engine.jobs.resume_all().await?;
                announce(&server)?;
                server.serve().await
            }
            Command::Run { file, .. } => script::run(file, &engine).await,
            Command::Demo { listen, .. } => {
                let server = listen.bind(&engine).await?;
                announce(&server)?;
                demo::run(server, &engine, sample_data.insert(demo::Feed::start()?)).await
            }
        }
    };
    let on_signal = || match command {
        Command::Run { .. } => Err(Code::Cancelled.with("the script was interrupted")),
        _ => Ok(()),
    };
    let outcome = tokio::select! {
        outcome = work => outcome,
        _ = interrupt.recv() => on_signal(),
        _ = terminate.recv() => on_signal(),
    };
    outcome.and(engine.jobs.suspend_all().await)
}
