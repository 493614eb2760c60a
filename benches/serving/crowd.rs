//! Many connections at once, each of whose answers is checked.

use std::time::Instant;

use futures::future::try_join_all;

use crate::lookups::lookup;
use crate::queries::{Answer, BY_REGION, Form};
use crate::{Args, Ports, Result, connect, print_titles};

/// For each connection, around its one GROUP BY.
const LOOKUPS: usize = 50;

pub async fn run(ports: Ports, args: &Args) -> Result {
    let (reference, mut rng) = (connect(ports[1]).await?, fastrand::Rng::with_seed(2));
    let groups = Answer::of(&reference, BY_REGION, Form::Text, None, true).await?;
    let mut scripts = Vec::new();
    for _ in 0..args.connections {
        let mut script = Vec::new();
        for sql in (0..LOOKUPS).map(|_| lookup(rng.u64(1..=args.rows))) {
            script.push((Answer::of(&reference, &sql, Form::Text, None, true).await?, sql));
        }
        script.insert(rng.usize(..LOOKUPS), (groups, BY_REGION.to_owned()));
        scripts.push(script);
    }
    let [ours, theirs] = [seconds(ports[0], &scripts).await?, seconds(ports[1], &scripts).await?];
    print_titles(&["Connections at once", "Right answers", "Rillway", "PostgreSQL", "Ratio"]);
    let answers = scripts.iter().map(Vec::len).sum::<usize>();
    println!("| {} | all {answers} | {ours:.2} s | {theirs:.2} s | {:.2} |", args.connections, theirs / ours);
    Ok(())
}

/// How long all the scripts take, once every connection is open.
async fn seconds(port: u16, scripts: &[Vec<(Answer, String)>]) -> Result<f64> {
    let clients = try_join_all(scripts.iter().map(|_| connect(port))).await?;
    let start = Instant::now();
    try_join_all(clients.iter().zip(scripts).map(async |(client, script)| -> Result {
        for (expected, sql) in script {
            if Answer::of(client, sql, Form::Text, None, true).await? != *expected {
                return Err(format!("{sql} gave a wrong answer on port {port}").into());
            }
        }
        Ok(())
    }))
    .await?;
    Ok(start.elapsed().as_secs_f64())
}
