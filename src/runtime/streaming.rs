//! A streaming query that is running. Each has its own threads and its own timely instance, so that a panic or a slow
//! sink stays within it.

use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::Arc;
use std::time::{Duration, Instant};

use futures::stream::{self, BoxStream, StreamExt};
use parking_lot::Mutex;
use timely::communication::{self, Allocator};
use timely::worker::Worker;
use timely::{CommunicationConfig, WorkerConfig};
use tokio::sync::{mpsc, watch};

use super::control::Control;
use super::worker::{self, Assignment};
use super::{STACK_BYTES, blocking};
use crate::change::Changes;
use crate::connector::{Counters, GiveUp, ReadContext, Writer};
use crate::error::{Code, Error, Result};
use crate::plan::Node;

/// How long a query that is told to stop may take to finish what it has read.
const DRAIN_TIMEOUT: Duration = Duration::from_secs(10);

#[derive(Clone)]
pub struct Execution {
    control: Arc<Control>,
    /// Nothing is ever sent: the channel closes when the last worker has ended.
    workers: watch::Receiver<()>,
    pub counters: Arc<Counters>,
}

/// Aborts a query, so that it never outlives the wish for it.
struct AbortOnDrop(Execution);

impl Drop for AbortOnDrop {
    fn drop(&mut self) {
        self.0.control.abort();
    }
}

type Writers = Vec<Box<dyn Writer>>;

impl Execution {
    /// Returns once the sources know where they start, and the sink is there.
    pub async fn start(
        plan: Node,
        workers: usize,
        open_sink: impl FnOnce(usize) -> Result<Writers> + Send + 'static,
    ) -> Result<Execution> {
        let context = ReadContext::new(workers, false);
        let counters = context.counters.clone();
        // Only the opening is out of the caller's hands: if it gives up meanwhile, no worker starts.
        let (plan, readers, writers) = blocking(move || {
            let readers = plan.sources().into_iter().map(|(source, scan)| Ok(source.open(scan, &context)?.into_iter()));
            let readers: Vec<_> = readers.collect::<Result<_>>()?;
            Ok((Arc::new(plan), readers, open_sink(workers)?))
        })
        .await?;
        let (mut readers, control) = (readers, Arc::new(Control::new(plan.sources().len())));
        let assign = |writer| {
            let readers = readers.iter_mut().filter_map(Iterator::next).collect();
            Some(Assignment {
                plan: plan.clone(),
                readers,
                writer,
                control: control.clone(),
                counters: counters.clone(),
            })
        };
        let assignments = Mutex::new(writers.into_iter().map(assign).collect::<Vec<_>>());
        let ((alive, ended), own_control) = (watch::channel(()), control.clone());
        let supervise = move || {
            let work = move |allocator: Allocator| {
                let assignment = assignments.lock()[allocator.index()].take();
                if let Some(assignment) = assignment {
                    work(allocator, assignment);
                }
            };
            match communication::initialize(CommunicationConfig::Process(workers), work) {
                Ok(threads) => drop(threads.join()),
                Err(cause) => own_control.fail(Error::no_thread(cause)),
            }
            drop(alive);
        };
        std::thread::Builder::new().name("query".to_owned()).spawn(supervise).map_err(Error::no_thread)?;
        Ok(Execution { control, workers: ended, counters })
    }

    /// Starts a query whose changes go to the caller. Dropping the stream stops it, and not reading it pauses it.
    pub async fn follow(plan: Node, workers: usize) -> Result<(BoxStream<'static, Result<Changes>>, Arc<Counters>)> {
        let (sender, mut receiver) = mpsc::channel(2);
        let writers = move |count| Ok((0..count).map(|_| Box::new(ToClient(sender.clone())) as _).collect());
        let execution = Execution::start(plan, workers, writers).await?;
        let (counters, guard) = (execution.counters.clone(), AbortOnDrop(execution));
        let failure = async move {
            let guard = guard;
            guard.0.wait().await.err().map(Err)
        };
        let changes = stream::poll_fn(move |context| receiver.poll_recv(context)).map(Ok);
        Ok((changes.chain(stream::once(failure).filter_map(std::future::ready)).boxed(), counters))
    }

    pub async fn wait(&self) -> Result<()> {
        let _ = self.workers.clone().changed().await;
        self.control.outcome()
    }

    /// `None` while it runs.
    pub fn outcome(&self) -> Option<Result<()>> {
        self.workers.has_changed().is_err().then(|| self.control.outcome())
    }

    /// Stops reading, delivers what has been read, and waits for the end.
    pub async fn stop(&self) -> Result<()> {
        self.control.drain();
        if tokio::time::timeout(DRAIN_TIMEOUT, self.wait()).await.is_err() {
            self.control.fail(Code::External.with("the job was stopped before it could deliver all that it had read"));
        }
        self.wait().await
    }
}

/// timely catches no panic, and chooses its threads' stacks itself.
fn work(allocator: Allocator, assignment: Assignment) {
    let control = assignment.control.clone();
    control.enrol();
    let config = WorkerConfig::default().idle_spin(Duration::ZERO);
    let run = || worker::run(&mut Worker::new(config, allocator, Some(Instant::now())), assignment);
    let outcome = catch_unwind(AssertUnwindSafe(|| stacker::grow(STACK_BYTES, run)));
    if let Err(error) = outcome.unwrap_or_else(|panic| Err(Error::from_panic(&*panic))) {
        control.fail(error);
    }
}

struct ToClient(mpsc::Sender<Changes>);

impl Writer for ToClient {
    fn write(&mut self, changes: &Changes, _: GiveUp) -> Result<()> {
        self.0.blocking_send(changes.clone()).map_err(|_| Code::Cancelled.with("the client has gone"))
    }
}
