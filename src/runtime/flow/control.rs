//! What the workers of one streaming query share: above all its clock, which counts epochs.

use std::ops::Range;
use std::sync::atomic::Ordering::SeqCst;
use std::sync::atomic::{AtomicBool, AtomicUsize};
use std::thread::Thread;

use parking_lot::Mutex;
use serde::{Deserialize, Serialize};
use tokio::sync::Notify;

use crate::error::{Code, Error, Result};

/// What the end of an epoch is, besides that.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Barrier {
    Checkpoint,
    /// A checkpoint too, if the query takes any.
    Last(Ending),
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Ending {
    /// All input is read.
    Complete,
    /// It may go on later.
    Stopped,
    /// It stops as if its input had ended.
    Drained,
}

#[derive(Clone, Copy, Default)]
pub struct Clock {
    /// The one that is open for input.
    pub epoch: u64,
    /// The latest that is a checkpoint. Every worker passes it before there is another.
    checkpoint: Option<u64>,
    last: Option<(u64, Ending)>,
}

impl Clock {
    pub fn barrier(&self, epoch: u64) -> Option<Barrier> {
        match self.last {
            Some((last, ending)) if last == epoch => Some(Barrier::Last(ending)),
            _ => (self.checkpoint == Some(epoch)).then_some(Barrier::Checkpoint),
        }
    }
}

pub struct Control {
    workers: Mutex<Vec<Thread>>,
    clock: Mutex<Clock>,
    /// Told whenever there is something new for a checkpoint to store.
    pub changed: Notify,
    unfinished_readers: AtomicUsize,
    at_end: Ending,
    /// Everything stops where it is.
    aborted: AtomicBool,
    /// By source: whether a LIMIT above it has all its rows.
    satisfied: Vec<AtomicBool>,
    failure: Mutex<Option<Error>>,
    source_failure: Mutex<Option<Error>>,
}

impl Control {
    /// The query ends as `at_end` when its input does.
    pub fn new(sources: usize, workers: usize, at_end: Ending) -> Self {
        Control {
            workers: Mutex::default(),
            clock: Mutex::default(),
            changed: Notify::new(),
            unfinished_readers: AtomicUsize::new(sources * workers),
            at_end,
            aborted: AtomicBool::new(false),
            satisfied: (0..sources).map(|_| AtomicBool::new(false)).collect(),
            failure: Mutex::default(),
            source_failure: Mutex::default(),
        }
    }

    /// A worker calls this before it first looks at anything here, so it misses no change.
    pub fn enrol(&self) {
        self.workers.lock().push(std::thread::current());
    }

    fn wake_all(&self) {
        self.workers.lock().iter().for_each(Thread::unpark);
    }

    pub fn clock(&self) -> Clock {
        *self.clock.lock()
    }

    /// Ends the open epoch on every worker, if `decide` says so and the last epoch has not ended.
    fn tick(&self, decide: impl FnOnce(&mut Clock) -> bool) {
        let mut clock = self.clock.lock();
        if clock.last.is_none() && decide(&mut clock) {
            clock.epoch += 1;
            drop(clock);
            self.wake_all();
        }
    }

    /// A worker has put something into `epoch`.
    pub fn end_epoch(&self, epoch: u64) {
        self.changed.notify_one();
        self.tick(|clock| clock.epoch == epoch);
    }

    pub fn checkpoint(&self) {
        self.tick(|clock| {
            clock.checkpoint = Some(clock.epoch);
            true
        });
    }

    /// Sources stop, and what they have read is seen through.
    pub fn finish(&self, ending: Ending) {
        self.tick(|clock| clock.last.replace((clock.epoch, ending)).is_none());
    }

    pub fn finish_reader(&self) {
        if self.unfinished_readers.fetch_sub(1, SeqCst) == 1 {
            self.finish(self.at_end);
        }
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

    pub fn is_satisfied(&self, source: usize) -> bool {
        self.satisfied[source].load(SeqCst)
    }

    pub fn fail(&self, error: Error) {
        self.failure.lock().get_or_insert(error);
        self.abort();
    }

    /// The rows before a bad message still reach the sink.
    pub fn fail_source(&self, error: Error) {
        self.source_failure.lock().get_or_insert(error);
        self.finish(Ending::Stopped);
    }

    /// How the query went, once its workers have ended. What comes after a LIMIT's rows cannot fail it.
    pub fn outcome(&self) -> Result<Ending> {
        let has_all_rows = self.satisfied.iter().all(|satisfied| satisfied.load(SeqCst));
        match (self.source_failure.lock().clone(), self.failure.lock().clone(), self.clock().last) {
            (Some(_), None, _) if has_all_rows => Ok(self.at_end),
            (Some(error), ..) if !has_all_rows => Err(error),
            (_, Some(error), _) => Err(error),
            (.., last) => last.map(|(_, ending)| ending).ok_or_else(|| Code::Cancelled.with("the query was aborted")),
        }
    }
}
