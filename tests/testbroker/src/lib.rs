//! A single-node Kafka-protocol broker for integration tests and benchmarks.
//!
//! ```
//! use testbroker::{Config, TestBroker};
//!
//! let dir = tempfile::tempdir()?;
//! let broker = TestBroker::start(Config::new(dir.path()))?;
//! let bootstrap_servers = broker.address().to_string();
//! assert!(bootstrap_servers.starts_with("127.0.0.1:"));
//! broker.stop();
//! # Ok::<(), std::io::Error>(())
//! ```

mod api;
mod broker;
mod config;
mod error;
mod frame;
mod group;
mod log;
mod offsets;
mod os;
mod server;
mod store;
mod topics;
mod transactions;

pub use config::Config;
pub use server::TestBroker;

/// Wall-clock time in Kafka's unit, milliseconds since the Unix epoch.
fn now_ms() -> i64 {
    std::time::UNIX_EPOCH.elapsed().map_or(0, |elapsed| elapsed.as_millis() as i64)
}

/// A timeout from the wire, where anything negative means no wait.
fn millis(timeout_ms: i32) -> std::time::Duration {
    std::time::Duration::from_millis(timeout_ms.max(0) as u64)
}
