//! The threads of a streaming query. Each query has its own, and its own timely instance, so that a panic or a slow
//! sink stays within it.

mod control;
mod dataflow;
mod pace;
mod packet;
mod report;
mod source;
mod watermarks;
mod worker;

use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::Arc;
use std::time::{Duration, Instant};

pub use control::{Barrier, Control, Ending};
use parking_lot::Mutex;
pub use report::{Inbox, Part, Report, Reporter, Stage};
pub use source::SourceShare;
use timely::communication::{self, Allocator};
use timely::worker::Worker;
use timely::{CommunicationConfig, WorkerConfig};
use tokio::sync::oneshot;
pub use worker::Assignment;
use worker::Shared;

use super::status::Status;
use super::{Pipeline, STACK_BYTES};
use crate::error::{Error, Result};

/// Dropping it aborts the query.
pub struct Execution {
    control: Arc<Control>,
    /// Nothing is ever sent: the channel closes when the last worker has ended.
    workers: oneshot::Receiver<()>,
}

impl Execution {
    pub fn start(
        pipeline: &Pipeline,
        assignments: Vec<Assignment>,
        control: &Arc<Control>,
        status: &Arc<Status>,
    ) -> Result<Execution> {
        let shared = Shared { pipeline: pipeline.clone(), control: control.clone(), status: status.clone() };
        let (count, assignments) =
            (assignments.len(), Mutex::new(assignments.into_iter().map(Some).collect::<Vec<_>>()));
        let ((alive, workers), own_control) = (oneshot::channel(), control.clone());
        let supervise = move || {
            let work = move |allocator: Allocator| {
                let assignment = assignments.lock()[allocator.index()].take();
                if let Some(assignment) = assignment {
                    work(allocator, assignment, &shared);
                }
            };
            match communication::initialize(CommunicationConfig::Process(count), work) {
                Ok(threads) => drop(threads.join()),
                Err(cause) => own_control.fail(Error::no_thread(cause)),
            }
            drop(alive);
        };
        std::thread::Builder::new().name("query".to_owned()).spawn(supervise).map_err(Error::no_thread)?;
        Ok(Execution { control: control.clone(), workers })
    }

    pub async fn join(mut self) -> Result<Ending> {
        let _ = (&mut self.workers).await;
        self.control.outcome()
    }
}

impl Drop for Execution {
    fn drop(&mut self) {
        self.control.abort();
    }
}

/// timely catches no panic, and chooses its threads' stacks itself.
fn work(allocator: Allocator, assignment: Assignment, shared: &Shared) {
    shared.control.enrol();
    // Its last holder tells the coordinator that the workers have ended, which must not come before the reason.
    let _reporter = assignment.reporter.clone();
    let config = WorkerConfig::default().idle_spin(Duration::ZERO);
    let run = || worker::run(&mut Worker::new(config, allocator, Some(Instant::now())), assignment, shared);
    let outcome = catch_unwind(AssertUnwindSafe(|| stacker::grow(STACK_BYTES, run)));
    if let Err(error) = outcome.unwrap_or_else(|panic| Err(Error::from_panic(&*panic))) {
        shared.control.fail(error);
    }
}
