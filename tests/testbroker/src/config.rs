//! Start-up settings.

use std::path::PathBuf;

/// How to run a broker. The defaults are Kafka's, except for the port.
#[derive(Clone, Debug)]
pub struct Config {
    /// Where the data lives. It is created if missing and recovered if not.
    pub dir: PathBuf,
    /// The port on 127.0.0.1; 0 picks a free one.
    pub port: u16,
    /// The port that clients are told to use, if they are to come through a proxy.
    pub advertised_port: Option<u16>,
    /// Partitions of a topic created without a count (`num.partitions`).
    pub partitions: i32,
    /// The longest timeout a producer may ask for (`transaction.max.timeout.ms`).
    pub max_transaction_timeout_ms: i32,
}

impl Config {
    /// The default settings, with data under `dir`.
    pub fn new(dir: impl Into<PathBuf>) -> Self {
        Self { dir: dir.into(), port: 0, advertised_port: None, partitions: 1, max_transaction_timeout_ms: 900_000 }
    }
}
