//! Checkpoints and savepoints in S3, as SeaweedFS serves it on loopback.

use std::io::Write;
use std::net::TcpListener;
use std::process::{Child, Command, Stdio};

use tempfile::TempDir;

use crate::restarts::{COUNT, set_up};
use crate::support::{Server, eventually, files, ids, is_installed};

const KEYS: [(&str, &str); 2] = [("AWS_ACCESS_KEY_ID", "test-key"), ("AWS_SECRET_ACCESS_KEY", "test-secret")];

struct Seaweed {
    process: Child,
    master: String,
    endpoint: String,
    _dir: TempDir,
}

impl Seaweed {
    fn start() -> Self {
        let services = ["master.port", "s3.port", "volume.port", "filer.port"];
        let flags: Vec<_> = services.iter().flat_map(|port| [format!("-{port}"), format!("-{port}.grpc")]).collect();
        let listeners: Vec<_> = flags.iter().map(|_| TcpListener::bind("127.0.0.1:0").unwrap()).collect();
        let ports: Vec<_> = listeners.into_iter().map(|listener| listener.local_addr().unwrap().port()).collect();
        let dir = tempfile::tempdir().unwrap();
        let process = Command::new("weed")
            .args(["server", "-s3", "-ip=127.0.0.1", "-master.telemetry=false", "-s3.port.iceberg=0", "-dir=."])
            .args(["-master.volumeSizeLimitMB=16", "-volume.max=30", "-master.raftHashicorp"])
            .args(["-filer.localSocket=filer.sock", "-s3.localSocket=s3.sock"])
            .args(flags.iter().zip(&ports).map(|(flag, port)| format!("{flag}={port}")))
            .envs(KEYS)
            .current_dir(dir.path())
            .stdout(Stdio::null())
            .stderr(Stdio::null())
            .spawn()
            .unwrap();
        let (master, endpoint) =
            (format!("-master=127.0.0.1:{}.{}", ports[0], ports[1]), format!("127.0.0.1:{}", ports[2]));
        Seaweed { process, master, endpoint, _dir: dir }
    }

    fn shell(&self, command: &str) -> String {
        let mut shell = Command::new("weed");
        let mut shell = shell
            .args(["shell", &self.master])
            .stdin(Stdio::piped())
            .stdout(Stdio::piped())
            .stderr(Stdio::null())
            .spawn()
            .unwrap();
        writeln!(shell.stdin.take().unwrap(), "{command}").unwrap();
        String::from_utf8(shell.wait_with_output().unwrap().stdout).unwrap()
    }
}

impl Drop for Seaweed {
    fn drop(&mut self) {
        let _ = self.process.kill();
        let _ = self.process.wait();
    }
}

#[tokio::test]
async fn a_job_restarts_from_s3_and_leaves_its_savepoint_there() {
    if !is_installed("weed") {
        return;
    }
    let s3 = Seaweed::start();
    eventually(async || std::net::TcpStream::connect(&s3.endpoint).is_ok()).await;
    eventually(async || s3.shell("s3.bucket.create -name state\ns3.bucket.list").contains("size:")).await;
    let endpoint = format!("http://{}", s3.endpoint);
    let envs =
        [&KEYS[..], &[("AWS_ENDPOINT", &endpoint), ("AWS_ALLOW_HTTP", "true"), ("AWS_REGION", "us-east-1")]].concat();
    let mut server = Server::start_with(&["--checkpoint-url", "s3://state/team a"], &envs);
    let (kafka, client) = set_up(&server).await;
    let job = client.row(COUNT).await;
    client.awaits("SELECT * FROM counts", &["0|2", "1|2"]).await;
    assert_eq!(files(server.data_dir()).len(), 2, "only the catalog is local");

    server.restart();
    kafka.send("in", ids(4..6));
    let client = server.connect().await;
    client.awaits("SELECT * FROM counts", &["0|3", "1|3"]).await;
    let listing = || s3.shell("fs.tree /buckets/state");
    eventually(async || listing().matches("manifest-").count() == 1).await;
    let path = client.row(&format!("STOP JOB '{job}' WITH SAVEPOINT")).await;
    assert!(path.starts_with("s3://state/team a/savepoints/") && !listing().contains("manifest-"), "{path}");

    client
        .run(&format!("SET 'execution.state-recovery.path' = '{path}'; SET 'parallelism.default' = '3'; {COUNT}"))
        .await;
    kafka.send("in", ids(6..8));
    client.awaits("SELECT * FROM counts", &["0|4", "1|4"]).await;

    let table =
        "CREATE TABLE f PARTITIONED BY (k) WITH ('connector' = 'filesystem', 'format' = 'csv', 'path' = 's3a://state/";
    let query = "') AS SELECT id, MOD(id, 2) AS k FROM t";
    client.run("RESET 'execution.state-recovery.path'").await;
    assert_eq!(client.error(&format!("{table}team a/checkpoints{query}")).await.code().code(), "42501");
    client.run(&format!("{table}files{query}")).await;
    client.awaits("SELECT k, COUNT(*) FROM f GROUP BY k", &["0|4", "1|4"]).await;
}
