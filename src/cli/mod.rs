//! The command line.

mod demo;
mod printer;
mod script;

use std::os::unix::fs::DirBuilderExt;
use std::path::{Path, PathBuf};
use std::process::ExitCode;

use clap::{Args, Parser};
use tokio::signal::unix::{SignalKind, signal};
use tracing_subscriber::EnvFilter;

use crate::error::{Code, Error, Result};
use crate::runtime::STACK_BYTES;
use crate::server::Server;
use crate::session::Engine;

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
        /// The server's own folder
        #[arg(long, env = "RILLWAY_DATA_DIR", default_value = "rillway-data", value_name = "DIR")]
        data_dir: PathBuf,
    },
    /// Runs a Flink SQL script in streaming mode, and waits for its jobs
    Run { file: PathBuf },
    /// Serves sample pipelines over live events, on a Kafka of its own
    Demo {
        #[command(flatten)]
        listen: Listen,
    },
}

#[derive(Args)]
struct Listen {
    /// Where to listen. An address beyond loopback needs RILLWAY_PASSWORD
    #[arg(long, env = "RILLWAY_LISTEN", default_value = "127.0.0.1:5433", value_name = "ADDR")]
    listen: String,
}

impl Listen {
    async fn bind(&self) -> Result<Server> {
        // It has no flag, which every user of the machine could read.
        let password = std::env::var("RILLWAY_PASSWORD").ok().filter(|password| !password.is_empty());
        let server = Server::bind(&self.listen, password.as_deref()).await?;
        printer::line(&format!("listening on {}", server.address))?;
        Ok(server)
    }
}

pub fn main() -> ExitCode {
    let command = Command::parse();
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

/// Runs a command until it ends or a signal comes, and then lets the jobs deliver what they have read.
async fn execute(command: Command) -> Result<()> {
    let engine = Engine::default();
    let listen_for =
        |kind| signal(kind).map_err(|cause| Code::External.with(format!("cannot listen for signals: {cause}")));
    let (mut interrupt, mut terminate) = (listen_for(SignalKind::interrupt())?, listen_for(SignalKind::terminate())?);
    let mut sample_data = None;
    let work = async {
        match &command {
            Command::Serve { listen, data_dir } => {
                create_data_dir(data_dir)?;
                listen.bind().await?.serve(engine.clone()).await
            }
            Command::Run { file } => script::run(file, &engine).await,
            Command::Demo { listen } => {
                demo::run(listen.bind().await?, &engine, sample_data.insert(demo::Feed::start()?)).await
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
    outcome.and(engine.jobs.stop_all().await)
}

fn create_data_dir(path: &Path) -> Result<()> {
    let created = std::fs::DirBuilder::new().recursive(true).mode(0o700).create(path);
    created
        .map_err(|cause| Code::External.with(format!("cannot create the data directory {}: {cause}", path.display())))
}
