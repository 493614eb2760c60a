//! What the benchmark needs of an engine.

use std::time::Duration;

use crate::Result;

pub type Settings<'a> = &'a [(&'a str, &'a str)];

/// A process that executes SQL statements one at a time.
pub trait Engine {
    /// Returns when the statement has ended, and with it any job that it started.
    fn execute(&mut self, sql: &str) -> Result;

    /// The CPU time that counts against the engine so far.
    fn cpu_time(&self) -> Result<Duration>;

    fn configure(&mut self, settings: Settings) -> Result {
        settings.iter().try_for_each(|(key, value)| self.execute(&format!("SET '{key}' = '{value}'")))
    }
}
