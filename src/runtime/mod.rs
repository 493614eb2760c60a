//! Runs plans: a query that follows on timely dataflow, and one that ends on DataFusion.

mod control;
mod dataflow;
mod ending;
mod jobs;
mod packet;
mod streaming;
mod worker;

pub use ending::{read_ending, write_ending};
pub use jobs::{Job, Jobs};
pub use streaming::Execution;

use crate::error::Result;

/// The stack of every thread that walks a plan. SQL is limited in depth so that this is enough; only the part in use
/// takes memory.
pub const STACK_BYTES: usize = 256 << 20;

/// Runs work that computes for long or waits on the network, without holding up other connections.
pub async fn blocking<T: Send + 'static>(work: impl FnOnce() -> Result<T> + Send + 'static) -> Result<T> {
    tokio::task::spawn_blocking(work).await?
}
