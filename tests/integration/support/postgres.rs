//! A PostgreSQL on loopback, which is gone when it is dropped.

use std::net::TcpListener;
use std::os::unix::fs::{MetadataExt, chown};
use std::os::unix::process::CommandExt;
use std::path::PathBuf;
use std::process::{Child, Command, Stdio};
use std::time::{Duration, Instant};

use tempfile::TempDir;
use tokio_postgres::{Config, NoTls};

use super::{PATIENCE, signal};

type Result<T> = std::result::Result<T, Box<dyn std::error::Error + Send + Sync>>;

/// PostgreSQL refuses to run as root.
const NOBODY: u32 = 65534;

/// The table and its sorts fit in memory, and nothing works in the background.
const SETTINGS: [&str; 7] = [
    "listen_addresses=127.0.0.1",
    "unix_socket_directories=",
    "timezone=UTC",
    "shared_buffers=1GB",
    "work_mem=64MB",
    "fsync=off",
    "autovacuum=off",
];

#[allow(dead_code, reason = "the benchmark of serving reads the rest")]
pub struct Postgres {
    pub port: u16,
    pub version: String,
    pub programs: PathBuf,
    process: Child,
    _dir: TempDir,
}

/// What a program prints, unless it fails.
pub fn output(command: &mut Command) -> Result<String> {
    let name = command.get_program().display().to_string();
    let output = command.output().map_err(|cause| format!("cannot run {name}: {cause}"))?;
    match output.status.success() {
        true => Ok(String::from_utf8(output.stdout)?),
        false => Err(format!("{name} failed: {}", String::from_utf8_lossy(&output.stderr)).into()),
    }
}

impl Postgres {
    pub async fn start(programs: Option<PathBuf>, connections: usize) -> Result<Postgres> {
        let programs = match programs {
            Some(programs) => programs.canonicalize()?,
            None => output(Command::new("pg_config").arg("--bindir"))?.trim().into(),
        };
        let dir = TempDir::with_prefix("rillway-postgres-")?;
        let is_root = dir.path().metadata()?.uid() == 0;
        chown(dir.path(), is_root.then_some(NOBODY), None)?;
        let program = |name: &str| {
            let mut command = Command::new(programs.join(name));
            if is_root {
                command.uid(NOBODY).gid(NOBODY);
            }
            command.current_dir(dir.path()).env_clear().args(["-D", "data"]);
            command
        };
        output(program("initdb").args(["-U", "rillway", "-A", "trust", "-E", "UTF8", "--locale=C", "--no-sync"]))?;
        let port = TcpListener::bind("127.0.0.1:0")?.local_addr()?.port();
        let process = program("postgres")
            .args(["-p", &port.to_string(), "-N", &(connections + 20).to_string()])
            .args(SETTINGS.into_iter().flat_map(|setting| ["-c", setting]))
            .stderr(Stdio::null())
            .spawn()?;
        let mut postgres = Postgres { port, version: String::new(), programs, process, _dir: dir };

        let (mut config, start) = (Config::new(), Instant::now());
        config.host("127.0.0.1").port(port).user("rillway").dbname("postgres");
        let (client, connection) = loop {
            match config.connect(NoTls).await {
                Ok(connected) => break connected,
                Err(error) if start.elapsed() > PATIENCE => return Err(error.into()),
                Err(_) => tokio::time::sleep(Duration::from_millis(50)).await,
            }
        };
        postgres.version = connection.parameter("server_version").unwrap_or_default().to_owned();
        tokio::spawn(connection);
        client.batch_execute("CREATE DATABASE rillway").await?;
        Ok(postgres)
    }
}

impl Drop for Postgres {
    fn drop(&mut self) {
        signal(self.process.id(), "QUIT");
        let _ = self.process.wait();
    }
}
