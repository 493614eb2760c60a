//! A `rillway serve` process on a free port, with an empty data directory.

use std::io::{BufRead, BufReader, PipeReader};
use std::process::{Child, Command, Stdio};
use std::sync::mpsc::{self, Sender};
use std::thread;

use tempfile::TempDir;

use super::{Client, PATIENCE};

/// Killed when it is dropped.
pub struct Server {
    process: Child,
    port: u16,
    password: Option<String>,
    _data_dir: TempDir,
}

impl Server {
    pub fn start() -> Self {
        Self::start_with(&[], &[])
    }

    /// Starts with further flags and environment variables.
    pub fn start_with(args: &[&str], envs: &[(&str, &str)]) -> Self {
        let data_dir = TempDir::with_prefix("rillway-data-").expect("a temporary directory");
        let (output, output_writer) = std::io::pipe().expect("a pipe");
        let process = rillway()
            .args(["serve", "--listen", "127.0.0.1:0", "--data-dir"])
            .arg(data_dir.path())
            .args(args)
            .envs(envs.iter().copied())
            .stdin(Stdio::null())
            .stdout(output_writer.try_clone().expect("a second end of the pipe"))
            .stderr(output_writer)
            .spawn()
            .expect("the server starts");
        let password = envs.iter().find(|(name, _)| *name == "RILLWAY_PASSWORD").map(|&(_, value)| value.to_owned());

        // Built before the wait, so that a server that never listens is killed too.
        let mut server = Self { process, port: 0, password, _data_dir: data_dir };
        let (announce, announced) = mpsc::channel();
        thread::spawn(move || relay(output, &announce));
        server.port = announced.recv_timeout(PATIENCE).expect("the server says where it listens");
        server
    }

    pub fn port(&self) -> u16 {
        self.port
    }

    pub fn pid(&self) -> u32 {
        self.process.id()
    }

    /// Logs in, with the `RILLWAY_PASSWORD` that the server was started with, if any.
    pub async fn connect(&self) -> Client {
        let mut config = tokio_postgres::Config::new();
        config.host("127.0.0.1").port(self.port()).user("rillway").dbname("rillway");
        if let Some(password) = &self.password {
            config.password(password);
        }
        Client::connect(&config).await
    }

    pub fn kill(&mut self) {
        let _ = self.process.kill();
        let _ = self.process.wait();
    }
}

impl Drop for Server {
    fn drop(&mut self) {
        self.kill();
    }
}

/// The program, with no `RILLWAY_*` or `AWS_*` variable inherited.
pub fn rillway() -> Command {
    let mut command = Command::new(env!("CARGO_BIN_EXE_rillway"));
    let is_setting = |name: &[u8]| name.starts_with(b"RILLWAY_") || name.starts_with(b"AWS_");
    command.env_clear().envs(std::env::vars_os().filter(|(name, _)| !is_setting(name.as_encoded_bytes())));
    command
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
