//! What the workers of one streaming query share: above all its clock, which counts epochs.

use std::ops::Range;
use std::sync::Arc;
use std::sync::atomic::Ordering::SeqCst;
use std::sync::atomic::{AtomicBool, AtomicUsize};
use std::thread::Thread;
use std::time::{Duration, Instant};

use chrono::Utc;
use parking_lot::{Mutex, MutexGuard};
use serde::{Deserialize, Serialize};
use tokio::sync::Notify;

use super::watermarks::{Position, Progress, Watermarks};
use crate::error::{Code, Error, Result};
use crate::state::START;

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

/// An epoch that has ended.
#[derive(Clone)]
pub struct Tick {
    pub barrier: Option<Barrier>,
    /// Every row of a later epoch is read after this.
    pub now: i64,
    /// By source.
    pub progress: Arc<[Progress]>,
}

struct Clock {
    /// The one that is open for input.
    epoch: u64,
    now: i64,
    /// By worker: those that it has not taken yet.
    ticks: Vec<Vec<Tick>>,
    ending: Option<Ending>,
    watermarks: Watermarks,
    /// Whether a watermark has moved since the last tick.
    has_news: bool,
    alarm: Option<Instant>,
    /// How many readers have rows in hand that their offsets count as read. A barrier waits until none has.
    holds: usize,
    has_had_rows: bool,
    deferred: Option<Barrier>,
    /// How many readers have yet to read what was there at the start.
    behind: usize,
    /// Once none has: an epoch by whose end all that is sent.
    present: Option<u64>,
}

pub struct Control {
    workers: Mutex<Vec<Thread>>,
    clock: Mutex<Clock>,
    /// Told whenever there is something new for a checkpoint to store.
    pub changed: Notify,
    /// Told once all that was there at the start has reached the sinks, if the query keeps a view.
    pub caught_up: Notify,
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
            clock: Mutex::new(Clock {
                epoch: 0,
                now: START,
                ticks: vec![Vec::new(); workers],
                ending: None,
                watermarks: Watermarks::new(sources, workers),
                has_news: false,
                alarm: None,
                holds: 0,
                has_had_rows: false,
                deferred: None,
                behind: sources * workers,
                present: None,
            }),
            changed: Notify::new(),
            caught_up: Notify::new(),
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

    pub fn take_ticks(&self, worker: usize) -> Vec<Tick> {
        std::mem::take(&mut self.clock.lock().ticks[worker])
    }

    /// Ends the open epoch on every worker, unless the last epoch has ended.
    fn tick(&self, mut clock: MutexGuard<Clock>, barrier: Option<Barrier>) {
        if clock.ending.is_some() {
            return;
        }
        if barrier.is_some() && clock.holds > 0 {
            clock.deferred = clock.deferred.filter(|waiting| *waiting != Barrier::Checkpoint).or(barrier);
            return;
        }
        if let Some(Barrier::Last(ending)) = barrier {
            clock.ending = Some(ending);
        }
        let is_over = matches!(clock.ending, Some(Ending::Complete | Ending::Drained));
        let progress = clock.watermarks.of_sources().iter().map(|own| if is_over { Progress::DONE } else { *own });
        let tick =
            Tick { barrier, now: clock.now.max(Utc::now().timestamp_millis() - 1), progress: progress.collect() };
        (clock.epoch, clock.now, clock.has_news, clock.alarm) = (clock.epoch + 1, tick.now, false, None);
        clock.ticks.iter_mut().for_each(|ticks| ticks.push(tick.clone()));
        drop(clock);
        self.wake_all();
    }

    /// Ends `epoch` if it is still open and has a reason to end: rows, a new watermark, or a timer. Returns whether it had.
    pub fn end_epoch(&self, epoch: u64, has_rows: bool) -> bool {
        let mut clock = self.clock.lock();
        clock.has_had_rows |= has_rows;
        let has_work = has_rows || clock.alarm.is_some_and(|alarm| alarm <= Instant::now());
        if !has_rows && (!has_work && !clock.has_news || clock.ending.is_some()) {
            return false;
        }
        if has_work {
            self.changed.notify_one();
        }
        if clock.epoch == epoch {
            self.tick(clock, None);
        }
        true
    }

    pub fn checkpoint(&self) {
        self.tick(self.clock.lock(), Some(Barrier::Checkpoint));
    }

    /// Sources stop, and what they have read is seen through.
    pub fn finish(&self, ending: Ending) {
        self.tick(self.clock.lock(), Some(Barrier::Last(ending)));
    }

    /// Whether the end of a source's input is the end of its time too.
    pub fn completes(&self) -> bool {
        self.at_end == Ending::Complete
    }

    /// A reader calls this after it has sent the rows that brought it to `position`.
    pub fn report(&self, reader: (usize, usize), position: Position) {
        let mut clock = self.clock.lock();
        let (is_first, has_moved) = clock.watermarks.report(reader, position);
        clock.has_news |= is_first || has_moved;
        // A reader that starts late frees the watermark of rows that a checkpoint may have stored already.
        if has_moved && (!is_first || clock.has_had_rows) {
            self.changed.notify_one();
        }
    }

    pub fn slowest(&self, sources: &[usize]) -> i64 {
        self.clock.lock().watermarks.slowest(sources)
    }

    /// Whether rows that are put into `epoch` are judged by the latest watermarks. If so, and with `holds`, barriers wait
    /// from now until [`Control::release`].
    pub fn is_settled(&self, epoch: u64, holds: bool) -> bool {
        let mut clock = self.clock.lock();
        let is_settled = clock.epoch == epoch
            && !clock.has_news
            && clock.watermarks.has_heard_from_all()
            && !(holds && clock.deferred.is_some());
        clock.holds += usize::from(is_settled && holds);
        is_settled
    }

    pub fn release(&self) {
        let mut clock = self.clock.lock();
        clock.holds -= 1;
        if let Some(barrier) = clock.deferred.take() {
            self.tick(clock, Some(barrier));
        }
    }

    /// Each tick clears the alarm, and each operator sets it anew as it closes that epoch.
    pub fn wake_in(&self, wait: Duration) {
        let alarm = &mut self.clock.lock().alarm;
        *alarm = alarm.iter().copied().chain([Instant::now() + wait]).min();
    }

    pub fn alarm(&self) -> Option<Instant> {
        self.clock.lock().alarm
    }

    /// A reader calls this once, after it has sent all that was there when it was opened.
    pub fn reach_present(&self) {
        let mut clock = self.clock.lock();
        clock.behind -= 1;
        if clock.behind == 0 {
            (clock.present, clock.has_news) = (Some(clock.epoch), true);
        }
    }

    pub fn present(&self) -> Option<u64> {
        self.clock.lock().present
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
        match (self.source_failure.lock().clone(), self.failure.lock().clone(), self.clock.lock().ending) {
            (Some(_), None, _) if has_all_rows => Ok(self.at_end),
            (Some(error), ..) if !has_all_rows => Err(error),
            (_, Some(error), _) => Err(error),
            (.., last) => last.ok_or_else(|| Code::Cancelled.with("the query was aborted")),
        }
    }
}
