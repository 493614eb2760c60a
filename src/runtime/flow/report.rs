//! What workers hand over for a checkpoint. They only pass memory on: it is encoded and stored elsewhere.

use std::sync::Arc;
use std::time::Duration;

use arrow::array::RecordBatch;
use tokio::sync::{OwnedSemaphorePermit, Semaphore, mpsc};

use super::Barrier;
use crate::change::Changes;
use crate::connector::{Counts, GiveUp, Split, Writer};
use crate::error::{Code, Result};
use crate::operator::Delta;

/// How much output is stored as one file, and how many such chunks may wait in memory.
const CHUNK_BYTES: usize = 4 << 20;
const CHUNKS_IN_MEMORY: usize = 8;

pub enum Report {
    /// Each source, operator with state and sink sends one from each worker. `counts` are since the attempt began.
    Passed { barrier: Barrier, counts: Counts, part: Part },
    /// It comes before the `Passed` of its sink or source.
    Output { sink: String, batches: Vec<RecordBatch>, bytes: usize, room: OwnedSemaphorePermit },
}

pub enum Part {
    Source { source: usize, splits: Vec<Split> },
    State { operator: usize, worker: usize, delta: Delta },
    Sink,
}

/// Reports, each with the number of barriers that its sender had passed before.
pub struct Inbox(pub mpsc::UnboundedReceiver<(u64, Report)>);

/// Each sender has a clone of its own.
#[derive(Clone)]
pub struct Reporter {
    sender: mpsc::UnboundedSender<(u64, Report)>,
    room: Arc<Semaphore>,
    round: u64,
}

impl Inbox {
    pub fn open() -> (Reporter, Inbox) {
        let (sender, receiver) = mpsc::unbounded_channel();
        (Reporter { sender, room: Arc::new(Semaphore::new(CHUNKS_IN_MEMORY)), round: 0 }, Inbox(receiver))
    }
}

impl Reporter {
    /// Nobody listens only once the query is being aborted.
    fn send(&self, report: Report) {
        let _ = self.sender.send((self.round, report));
    }

    pub fn pass(&mut self, barrier: Barrier, counts: Counts, part: Part) {
        self.send(Report::Passed { barrier, counts, part });
        self.round += 1;
    }
}

/// Sets a sink's encoded output aside, to be stored with the next checkpoint.
pub struct Stage {
    sink: String,
    reporter: Reporter,
    batches: Vec<RecordBatch>,
    bytes: usize,
}

impl Stage {
    pub fn new(sink: &str, reporter: &Reporter) -> Self {
        Stage { sink: sink.to_owned(), reporter: reporter.clone(), batches: Vec::new(), bytes: 0 }
    }

    fn hand_over(&mut self, give_up: GiveUp) -> Result<()> {
        while !self.batches.is_empty() {
            match self.reporter.room.clone().try_acquire_owned() {
                Ok(room) => {
                    let (batches, bytes) = (std::mem::take(&mut self.batches), std::mem::take(&mut self.bytes));
                    self.reporter.send(Report::Output { sink: self.sink.clone(), batches, bytes, room });
                }
                Err(_) if give_up() => return Err(Code::Cancelled.with("the job was aborted")),
                Err(_) => std::thread::sleep(Duration::from_millis(2)),
            }
        }
        Ok(())
    }
}

impl Writer for Stage {
    fn write(&mut self, changes: &Changes, give_up: GiveUp) -> Result<()> {
        self.bytes += changes.rows.get_array_memory_size();
        self.batches.push(changes.rows.clone());
        if self.bytes >= CHUNK_BYTES { self.hand_over(give_up) } else { Ok(()) }
    }

    fn flush(&mut self, give_up: GiveUp) -> Result<()> {
        self.hand_over(give_up).map(|()| self.reporter.round += 1)
    }
}
