//! Keeps late rows from an operator, and counts them. A row is judged by the time at which the epoch before it closed.

use arrow::array::{ArrayRef, BooleanArray};
use arrow::buffer::BooleanBuffer;

use super::{Close, Deadline, Operator, Output};
use crate::change::Changes;
use crate::error::Result;
use crate::state::{Clock, END, StateBatch, Time};

pub struct Punctual {
    inner: Box<dyn Operator>,
    /// For each input: a row is late once this is reached.
    deadlines: Vec<Deadline>,
    /// Not if each row stands for others, which were judged before.
    counts: bool,
    time: Time,
    late: u64,
}

impl Punctual {
    pub fn new(inner: Box<dyn Operator>, deadlines: &[Deadline], counts: bool) -> Self {
        Punctual { inner, deadlines: deadlines.to_vec(), counts, time: Time::START, late: 0 }
    }

    fn admit(&mut self, input: usize, changes: Changes) -> Result<Changes> {
        let deadline = self.deadlines[input];
        let (due, reached) = (deadline.of(&changes)?, deadline.timeline.reached(self.time));
        // A new row is behind processing time only if the machine's clock was set back, which must not lose it.
        let is_exempt = |row| deadline.timeline.clock == Clock::Processing && changes.op(row).adds();
        let on_time = BooleanBuffer::collect_bool(due.len(), |row| due[row] > reached || is_exempt(row));
        let late = due.len() - on_time.count_set_bits();
        self.late += late as u64 * u64::from(self.counts);
        if late == 0 { Ok(changes) } else { changes.filter(&BooleanArray::from(on_time)) }
    }
}

impl Operator for Punctual {
    fn push(&mut self, input: usize, changes: Changes, out: &mut Output) -> Result<()> {
        self.admit(input, changes).and_then(|changes| self.inner.push(input, changes, out))
    }

    fn resume(&mut self, out: &mut Output) -> Result<bool> {
        self.inner.resume(out)
    }

    fn close_epoch(&mut self, close: &mut Close, out: &mut Output) -> Result<()> {
        // A job that was drained may go on from its savepoint.
        if close.time.watermark != END {
            self.time = close.time;
        }
        close.late += std::mem::take(&mut self.late);
        self.inner.close_epoch(close, out)
    }

    fn replay(&mut self, input: usize, changes: Changes) -> Result<()> {
        self.admit(input, changes).and_then(|changes| self.inner.replay(input, changes))
    }

    fn state_rows(&self) -> usize {
        self.inner.state_rows()
    }

    fn snapshot(&self) -> Result<Vec<StateBatch>> {
        self.inner.snapshot()
    }

    fn restore(&mut self, table: usize, columns: &[ArrayRef]) -> Result<()> {
        self.inner.restore(table, columns)
    }
}
