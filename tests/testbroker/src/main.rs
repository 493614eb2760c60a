//! Runs the broker until the process is killed.

use anyhow::{Context, Result, bail};
use testbroker::{Config, TestBroker};

const USAGE: &str = "usage: testbroker --port N --dir DIR [--partitions N] [--max-transaction-timeout-ms N]";

fn main() -> Result<()> {
    let config = parse_args().context(USAGE)?;
    let broker = TestBroker::start(config)?;
    println!("listening on {}", broker.address());
    loop {
        std::thread::park();
    }
}

fn parse_args() -> Result<Config> {
    let mut config = Config::new("");
    let mut args = std::env::args().skip(1);
    while let Some(flag) = args.next() {
        let mut value = || args.next().with_context(|| format!("{flag} needs a value"));
        match flag.as_str() {
            "--port" => config.port = value()?.parse()?,
            "--dir" => config.dir = value()?.into(),
            "--partitions" => config.partitions = value()?.parse()?,
            "--max-transaction-timeout-ms" => {
                config.max_transaction_timeout_ms = value()?.parse()?;
            }
            _ => bail!("unknown option {flag}"),
        }
    }
    if config.dir.as_os_str().is_empty() {
        bail!("--dir is required");
    }
    Ok(config)
}
