//! Lookups by key, as pgbench drives them.

use std::io::Write;
use std::process::Command;

use tempfile::NamedTempFile;

use crate::queries::{Answer, Form};
use crate::support::postgres::{Postgres, output};
use crate::{Args, Ports, Result, connect, print_titles};

pub fn lookup(key: impl std::fmt::Display) -> String {
    format!("SELECT shop, region, quantity, price, placed FROM orders WHERE id = {key}")
}

pub async fn run(ports: Ports, postgres: &Postgres, args: &Args) -> Result {
    // pgbench does not look at what it gets.
    let (clients, mut rng) = ([connect(ports[0]).await?, connect(ports[1]).await?], fastrand::Rng::with_seed(1));
    for key in (0..200).map(|_| rng.i64(1..=args.rows as i64)).chain([0]) {
        Answer::agreed(&clients, &lookup(key), Form::Text, None).await?;
        Answer::agreed(&clients, &lookup("$1"), Form::Binary, Some(key)).await?;
    }
    let by_key = format!("\\set key random(1, {})\n{};", args.rows, lookup(":key"));
    print_titles(&["Key lookups", "Rillway", "PostgreSQL", "Ratio", "Rillway's `SELECT 1`", "Cost in `SELECT 1`s"]);
    for (mode, clients) in [("simple", 1), ("prepared", 1), ("simple", 4), ("prepared", 4)] {
        let rate = |port: u16, script: &str| -> Result<f64> {
            let mut file = NamedTempFile::new()?;
            writeln!(file, "{script}")?;
            let flags = format!("-n -h 127.0.0.1 -p {port} -U rillway -M {mode} -c {clients} -T {}", args.seconds);
            let mut pgbench = Command::new(postgres.programs.join("pgbench"));
            let report = output(pgbench.env_clear().args(flags.split(' ')).arg("-f").arg(file.path()).arg("rillway"))?;
            let rate = report.lines().find_map(|line| line.strip_prefix("tps = ")?.split(' ').next()?.parse().ok());
            rate.ok_or_else(|| format!("pgbench gave no rate:\n{report}").into())
        };
        let (ours, theirs, idle) = (rate(ports[0], &by_key)?, rate(ports[1], &by_key)?, rate(ports[0], "SELECT 1;")?);
        let (ratio, cost) = (ours / theirs, idle / ours);
        println!("| {mode}, -c {clients} | {ours:.0}/s | {theirs:.0}/s | {ratio:.2} | {idle:.0}/s | {cost:.2} |");
    }
    Ok(())
}
