//! Whatever befalls a job, each row is delivered once, and in its key's order.
//!
//! `FAULT_KILLS=500 FAULT_SEED=7 cargo test --test integration faults::killed -- --nocapture` makes a longer run.

mod workload;

use std::sync::Arc;
use std::time::Duration;

use fastrand::Rng;
use tokio::time::sleep;
use workload::Workload;

use crate::support::{Kafka, Server, copy_dir, eventually, signal};

fn setting(name: &str, default: u64) -> u64 {
    std::env::var(name).map_or(default, |value| value.parse().expect("a number"))
}

fn seeded() -> Rng {
    Rng::with_seed(setting("FAULT_SEED", 1))
}

#[tokio::test]
async fn killed_at_random() {
    let (kafka, mut server, mut rng) = (Arc::new(Kafka::private()), Server::start(), seeded());
    let workload = Workload::start(&kafka, &server).await;
    for kill in 0..setting("FAULT_KILLS", 20) {
        // Some kills come while it recovers, and some only once it is publishing again.
        if kill % 10 == 0 {
            workload.await_progress().await;
        }
        sleep(Duration::from_millis(rng.u64(..600))).await;
        server.restart();
    }
    workload.verify(&server.connect().await).await;
}

#[cfg(debug_assertions)]
#[tokio::test]
async fn crashed_after_each_step_of_a_commit() {
    let (kafka, mut server, mut rng) = (Arc::new(Kafka::private()), Server::start(), seeded());
    let workload = Workload::start(&kafka, &server).await;
    let of_a_start =
        ["claimed", "state-stored", "manifest-stored", "fenced", "output-sent", "marker-sent", "published"];
    let of_a_commit = [
        "output-stored",
        "state-stored",
        "manifest-stored",
        "owner-checked",
        "output-sent",
        "marker-sent",
        "published",
        "offsets-committed",
        "manifest-removed",
    ];
    // Each of the three jobs passes a step once as it starts, and then at each commit.
    let drills = of_a_start
        .map(|step| (step, 1..4))
        .into_iter()
        .chain(of_a_commit.repeat(2).into_iter().map(|step| (step, 4..13)));
    for (step, passes) in drills {
        server.restart_with_drill(&format!("{step}:{}", rng.usize(passes)));
        assert_eq!(server.exit().code(), Some(137), "{step}");
    }
    server.restart();
    workload.verify(&server.connect().await).await;
}

#[tokio::test]
async fn frozen_past_the_transaction_timeout() {
    let (kafka, proxy) = Kafka::behind_proxy();
    let (kafka, server) = (Arc::new(kafka), Server::start());
    let workload = Workload::start(&kafka, &server).await;
    workload.await_progress().await;
    proxy.hold_commits(true);
    eventually(async || proxy.victims() >= 3).await;
    signal(server.pid(), "STOP");
    sleep(Duration::from_secs(3)).await;
    proxy.hold_commits(false);
    signal(server.pid(), "CONT");
    workload.await_progress().await;
    workload.verify(&server.connect().await).await;
}

#[tokio::test]
async fn left_without_the_reply_to_a_commit() {
    let (kafka, proxy) = Kafka::behind_proxy();
    let (kafka, server) = (Arc::new(kafka), Server::start());
    let (workload, client) = (Workload::start(&kafka, &server).await, server.connect().await);
    workload.await_progress().await;
    proxy.drop_commit_replies(true);
    client.awaits("SELECT COUNT(*) FROM sys.jobs WHERE error LIKE 'cannot commit a transaction%'", &["3"]).await;
    proxy.drop_commit_replies(false);
    workload.await_progress().await;
    workload.verify(&client).await;
}

#[tokio::test]
async fn left_without_a_broker() {
    let (kafka, mut server, mut rng) = (Arc::new(Kafka::private()), Server::start(), seeded());
    let workload = Workload::start(&kafka, &server).await;
    for _ in 0..2 {
        workload.await_progress().await;
        kafka.during_outage(sleep(Duration::from_millis(rng.u64(..3000)))).await;
    }
    let start_without_it = async {
        server.restart();
        let waiting = "SELECT COUNT(*) FROM sys.jobs WHERE state = 'RESTARTING' AND error LIKE 'cannot reach Kafka%'";
        server.connect().await.awaits(waiting, &["3"]).await;
    };
    kafka.during_outage(start_without_it).await;
    workload.verify(&server.connect().await).await;
}

async fn wake_beside_a_successor(args: &[&str]) {
    let (kafka, mut server, mut rng) = (Arc::new(Kafka::private()), Server::start_with(args, &[]), seeded());
    let workload = Workload::start(&kafka, &server).await;
    for _ in 0..2 {
        workload.await_progress().await;
        sleep(Duration::from_millis(rng.u64(..100))).await;
        signal(server.pid(), "STOP");
        let successor = Server::start_in(copy_dir(server.data_dir()), args, &[]);
        let sleeper = std::mem::replace(&mut server, successor);
        eventually(async || {
            let client = server.connect().await;
            client.row("SELECT COUNT(*) FROM sys.jobs WHERE state = 'RUNNING'").await == "3"
        })
        .await;
        workload.await_progress().await;
        workload.await_progress().await;
        signal(sleeper.pid(), "CONT");
        let client = sleeper.connect().await;
        client
            .awaits("SELECT COUNT(*) FROM sys.jobs WHERE state = 'FAILED' AND error LIKE 'another server%'", &["3"])
            .await;
        // Giving up its jobs must not touch what is the successor's now.
        for job in client.rows("SELECT id FROM sys.jobs").await {
            client.run(&format!("STOP JOB '{job}'")).await;
        }
    }
    server.restart();
    workload.verify(&server.connect().await).await;
}

#[tokio::test]
async fn woken_beside_a_successor_on_the_same_checkpoints() {
    let shared = tempfile::tempdir().unwrap();
    wake_beside_a_successor(&["--checkpoint-url", &format!("file://{}", shared.path().display())]).await;
}

#[tokio::test]
async fn woken_beside_a_successor_on_a_copy_of_them() {
    wake_beside_a_successor(&[]).await;
}
