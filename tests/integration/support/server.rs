//! A `rillway serve` process on a free port, with a data directory of its own.

use std::io::{BufRead, BufReader, PipeReader};
use std::path::Path;
use std::process::{Child, Command, ExitStatus, Stdio};
use std::sync::OnceLock;
use std::sync::mpsc::{self, Receiver, Sender};
use std::thread;
use std::time::{Duration, Instant};

use parking_lot::Mutex;
use tempfile::TempDir;

use super::{Client, PATIENCE};

/// Killed when it is dropped.
pub struct Server {
    process: Process,
    args: Vec<String>,
    envs: Vec<(String, String)>,
    data_dir: TempDir,
}

struct Process {
    child: Child,
    announced: Mutex<Receiver<u16>>,
    port: OnceLock<u16>,
}

impl Server {
    pub fn start() -> Self {
        Self::start_with(&[], &[])
    }

    /// Starts with further flags and environment variables.
    pub fn start_with(args: &[&str], envs: &[(&str, &str)]) -> Self {
        Self::start_in(TempDir::with_prefix("rillway-data-").expect("a temporary directory"), args, envs)
    }

    pub fn start_in(data_dir: TempDir, args: &[&str], envs: &[(&str, &str)]) -> Self {
        let args: Vec<_> = args.iter().map(|arg| (*arg).to_owned()).collect();
        let envs: Vec<_> = envs.iter().map(|(name, value)| ((*name).to_owned(), (*value).to_owned())).collect();
        Self { process: Process::spawn(data_dir.path(), &args, &envs), args, envs, data_dir }
    }

    /// Kills it unless it has ended, and starts it again on the same directory.
    pub fn restart(&mut self) {
        self.restart_with_drill("");
    }

    pub fn restart_with_drill(&mut self, drill: &str) {
        self.kill();
        let envs = [self.envs.as_slice(), &[("RILLWAY_DRILL".to_owned(), drill.to_owned())]].concat();
        self.process = Process::spawn(self.data_dir(), &self.args, &envs);
    }

    /// Waits until it listens.
    pub fn port(&self) -> u16 {
        let wait = || self.process.announced.lock().recv_timeout(PATIENCE).expect("the server says where it listens");
        *self.process.port.get_or_init(wait)
    }

    pub fn pid(&self) -> u32 {
        self.process.child.id()
    }

    pub fn data_dir(&self) -> &Path {
        self.data_dir.path()
    }

    /// Logs in, and asks for Flink's dialect, which psql starts with.
    pub async fn connect(&self) -> Client {
        Client::connect(self.config().options("-c table.sql-dialect=flink")).await
    }

    /// Logs in as a BI tool does: it sets nothing, and so gets PostgreSQL's dialect.
    pub async fn connect_as_tool(&self) -> Client {
        Client::connect(&self.config()).await
    }

    /// For the server's own user, with the `RILLWAY_PASSWORD` that it was started with, if any.
    pub fn config(&self) -> tokio_postgres::Config {
        let mut config = tokio_postgres::Config::new();
        config.host("127.0.0.1").port(self.port()).user("rillway").dbname("rillway");
        if let Some((_, password)) = self.envs.iter().find(|(name, _)| name == "RILLWAY_PASSWORD") {
            config.password(password);
        }
        config
    }

    /// Waits for it to end by itself.
    pub fn exit(&mut self) -> ExitStatus {
        let start = Instant::now();
        loop {
            if let Some(status) = self.process.child.try_wait().expect("the server's status") {
                return status;
            }
            assert!(start.elapsed() < PATIENCE, "the server has not ended in {PATIENCE:?}");
            thread::sleep(Duration::from_millis(10));
        }
    }

    /// Stops it as a service manager does.
    pub fn terminate(&mut self) {
        super::signal(self.pid(), "TERM");
        assert!(self.exit().success());
    }

    pub fn kill(&mut self) {
        let _ = self.process.child.kill();
        let _ = self.process.child.wait();
    }
}

impl Drop for Server {
    fn drop(&mut self) {
        self.kill();
    }
}

impl Process {
    fn spawn(data_dir: &Path, args: &[String], envs: &[(String, String)]) -> Self {
        let (output, output_writer) = std::io::pipe().expect("a pipe");
        let child = rillway()
            .args(["serve", "--listen", "127.0.0.1:0", "--data-dir"])
            .arg(data_dir)
            .args(args)
            .envs(envs.iter().cloned())
            .stdin(Stdio::null())
            .stdout(output_writer.try_clone().expect("a second end of the pipe"))
            .stderr(output_writer)
            .spawn()
            .expect("the server starts");
        let (announce, announced) = mpsc::channel();
        thread::spawn(move || relay(output, &announce));
        Process { child, announced: Mutex::new(announced), port: OnceLock::new() }
    }
}

/// The program, with no `RILLWAY_*` or `AWS_*` variable inherited.
pub fn rillway() -> Command {
    let mut command = Command::new(env!("CARGO_BIN_EXE_rillway"));
    let is_setting = |name: &[u8]| name.starts_with(b"RILLWAY_") || name.starts_with(b"AWS_");
    command.env_clear().envs(std::env::vars_os().filter(|(name, _)| !is_setting(name.as_encoded_bytes())));
    command
}

pub fn copy_dir(from: &Path) -> TempDir {
    let copy = TempDir::with_prefix("rillway-data-").expect("a temporary directory");
    assert!(Command::new("cp").arg("-R").arg(from.join(".")).arg(copy.path()).status().expect("cp starts").success());
    copy
}

/// Announces the port, and prints the rest of the output, which the test harness shows only if the test fails.
fn relay(output: PipeReader, announce: &Sender<u16>) {
    for line in BufReader::new(output).split(b'\n').map_while(Result::ok) {
        let line = String::from_utf8_lossy(&line);
        match line.strip_prefix("listening on 127.0.0.1:").and_then(|port| port.parse().ok()) {
            Some(port) => _ = announce.send(port),
            None => eprintln!("rillway: {line}"),
        }
    }
}
