//! The time from producing a record to reading it in a view, under a steady load.
//!
//! The first record of each millisecond is a probe. The probes of a partition share a key, so that key's count tells
//! which of them have arrived. A probe's time counts from when it was due, so a producer that lags hides nothing.

use std::time::{Duration, Instant};

use tokio_postgres::SimpleQueryMessage;

use crate::support::{Kafka, Message, PATIENCE};
use crate::{Args, Result, Topic, connect, print_titles};

const KEYS: i64 = 10_000;
const PARTITIONS: usize = Topic::PARTITIONS as usize;
const STEP: Duration = Duration::from_millis(1);
/// The steps in which the producer connects, which are not counted.
const WARM_UP: usize = 1000;

/// Yields each record when it is due.
fn records(start: Instant, steps: usize, each: usize) -> impl Iterator<Item = Message> {
    let mut rng = fastrand::Rng::with_seed(3);
    (0..steps * each).map(move |at| {
        let (step, is_probe) = (at / each, at % each == 0);
        if is_probe {
            std::thread::sleep((start + STEP * step as u32).saturating_duration_since(Instant::now()));
        }
        let partition = ((step + at % each) % PARTITIONS) as i32;
        let key = if is_probe { KEYS + i64::from(partition) } else { rng.i64(0..KEYS) };
        Message { partition, ..format!(r#"{{"k":{key},"amount":{at}}}"#).into() }
    })
}

pub async fn run(port: u16, args: &Args) -> Result {
    let (topic, client) = (Topic::new(), connect(port).await?);
    let script = format!(
        "CREATE TABLE events (k BIGINT, amount BIGINT) WITH ({});
         CREATE MATERIALIZED VIEW tallies AS SELECT k, COUNT(*) AS n, SUM(amount) AS total FROM events GROUP BY k;
         SELECT * FROM tallies",
        Kafka::shared().json(&topic.0)
    );
    client.batch_execute(&script).await?;
    let pairs = async |sql: &str| -> Result<Vec<[usize; 2]>> {
        let mut pairs = Vec::new();
        for message in client.simple_query(sql).await? {
            if let SimpleQueryMessage::Row(row) = message {
                pairs.push([row.get(0).unwrap_or("0").parse()?, row.get(1).unwrap_or("0").parse()?]);
            }
        }
        Ok(pairs)
    };

    let (steps, each) = (WARM_UP + 4000 * args.seconds as usize, args.rate as usize / 1000);
    let (start, name) = (Instant::now(), topic.0.clone());
    let producer = tokio::task::spawn_blocking(move || {
        Kafka::shared().send_with(&[("linger.ms", "1")], &name, records(start, steps, each));
        start.elapsed()
    });
    let keys: Vec<_> = (KEYS..).take(PARTITIONS).map(|key| key.to_string()).collect();
    let probes = format!("SELECT k, n FROM tallies WHERE k IN ({})", keys.join(", "));
    let (mut seen, mut delays) = ([0; PARTITIONS], Vec::new());
    while seen.iter().sum::<usize>() < steps {
        let (counts, now) = (pairs(&probes).await?, start.elapsed());
        for [key, count] in counts {
            let partition = key - KEYS as usize;
            let arrived = std::mem::replace(&mut seen[partition], count)..count;
            let counted = arrived.map(|nth| nth * PARTITIONS + partition).filter(|step| *step >= WARM_UP);
            delays.extend(counted.map(|step| now.saturating_sub(STEP * step as u32)));
        }
        if now > STEP * steps as u32 + PATIENCE {
            return Err("some records never reached the view".into());
        }
        tokio::time::sleep(STEP).await;
    }
    let (took, sent) = (producer.await?, steps * each);
    while pairs("SELECT SUM(n), SUM(total) FROM tallies").await? != [[sent, sent * (sent - 1) / 2]] {
        if start.elapsed() > took + PATIENCE {
            return Err("the view's totals are not those of what was sent".into());
        }
        tokio::time::sleep(100 * STEP).await;
    }
    client.batch_execute("DROP MATERIALIZED VIEW tallies").await?;
    delays.sort();
    let [median, most, worst] =
        [50, 99, 100].map(|percent| delays[(delays.len() - 1) * percent / 100].as_secs_f64() * 1e3);
    print_titles(&["From producing to reading", "Probes", "p50", "p99", "Worst"]);
    let rate = sent as f64 / took.as_secs_f64();
    println!("| {rate:.0} records/s | {} | {median:.1} ms | {most:.1} ms | {worst:.1} ms |", delays.len());
    Ok(())
}
