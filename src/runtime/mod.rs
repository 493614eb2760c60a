//! Runs plans: a query that follows on timely dataflow, and one that ends on DataFusion.
//!
//! A `job` is a series of `attempt`s. Each runs a `pipeline`'s `flow` from a `checkpoint`, and takes further ones.

mod attempt;
mod checkpoint;
mod ending;
mod flow;
mod follow;
mod interrupt;
mod job;
mod pipeline;
mod rehearsal;
mod status;

use std::pin::Pin;
use std::task::{Context, Poll};

pub use ending::{read_ending, write_ending};
pub use follow::follow;
use futures::FutureExt;
pub use job::{Definition, Job, Jobs, NewJob, Phase, Stop, new_job_id};
pub use pipeline::Pipeline;
use tokio::task::JoinHandle;

use crate::error::Result;

/// The stack of every thread that walks a plan. SQL is limited in depth so that this is enough; only the part in use
/// takes memory.
pub const STACK_BYTES: usize = 256 << 20;

/// Runs work that computes for long or waits on the network, without holding up other connections.
pub async fn blocking<T: Send + 'static>(work: impl FnOnce() -> Result<T> + Send + 'static) -> Result<T> {
    tokio::task::spawn_blocking(work).await?
}

/// Work that runs by itself until this is dropped. A panic in it is an error.
struct Task<T>(JoinHandle<Result<T>>);

impl<T: Send + 'static> Task<T> {
    fn spawn(work: impl Future<Output = Result<T>> + Send + 'static) -> Self {
        Task(tokio::spawn(work))
    }
}

impl<T> Future for Task<T> {
    type Output = Result<T>;

    fn poll(mut self: Pin<&mut Self>, context: &mut Context) -> Poll<Result<T>> {
        self.0.poll_unpin(context).map(|joined| joined?)
    }
}

impl<T> Drop for Task<T> {
    fn drop(&mut self) {
        self.0.abort();
    }
}
