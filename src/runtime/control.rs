//! What the workers of one streaming query share.

use std::ops::Range;
use std::sync::atomic::Ordering::SeqCst;
use std::sync::atomic::{AtomicBool, AtomicU64};
use std::thread::Thread;

use parking_lot::Mutex;

use crate::error::{Error, Result};

#[derive(Default)]
pub struct Control {
    workers: Mutex<Vec<Thread>>,
    /// The epoch that is open for input.
    clock: AtomicU64,
    /// Sources stop, and what they have read is seen through.
    draining: AtomicBool,
    /// Everything stops where it is.
    aborted: AtomicBool,
    /// By source: whether a LIMIT above it has all its rows.
    satisfied: Vec<AtomicBool>,
    failure: Mutex<Option<Error>>,
    source_failure: Mutex<Option<Error>>,
}

impl Control {
    pub fn new(sources: usize) -> Self {
        Control { satisfied: (0..sources).map(|_| AtomicBool::new(false)).collect(), ..Control::default() }
    }

    /// A worker calls this before it first looks at anything here, so it misses no change.
    pub fn enrol(&self) {
        self.workers.lock().push(std::thread::current());
    }

    fn wake_all(&self) {
        self.workers.lock().iter().for_each(Thread::unpark);
    }

    pub fn epoch(&self) -> u64 {
        self.clock.load(SeqCst)
    }

    /// Ends `epoch` on every worker, unless another has done so.
    pub fn end_epoch(&self, epoch: u64) {
        if self.clock.fetch_max(epoch + 1, SeqCst) <= epoch {
            self.wake_all();
        }
    }

    pub fn drain(&self) {
        self.draining.store(true, SeqCst);
        self.wake_all();
    }

    pub fn abort(&self) {
        self.aborted.store(true, SeqCst);
        self.wake_all();
    }

    pub fn is_aborted(&self) -> bool {
        self.aborted.load(SeqCst)
    }

    pub fn satisfy(&self, sources: Range<usize>) {
        self.satisfied[sources].iter().for_each(|satisfied| satisfied.store(true, SeqCst));
        self.wake_all();
    }

    pub fn wants(&self, source: usize) -> bool {
        !self.draining.load(SeqCst) && !self.satisfied[source].load(SeqCst)
    }

    pub fn fail(&self, error: Error) {
        self.failure.lock().get_or_insert(error);
        self.abort();
    }

    /// The rows before a bad message still reach the sink.
    pub fn fail_source(&self, error: Error) {
        self.source_failure.lock().get_or_insert(error);
        self.drain();
    }

    /// How the query went, once its workers have ended. What comes after a LIMIT's rows cannot fail it.
    pub fn outcome(&self) -> Result<()> {
        let has_all_rows = self.satisfied.iter().all(|satisfied| satisfied.load(SeqCst));
        let of_source = self.source_failure.lock().clone().filter(|_| !has_all_rows);
        of_source.or(self.failure.lock().clone()).map_or(Ok(()), Err)
    }
}
