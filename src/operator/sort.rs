//! Holds rows until their time is reached, and emits them in its order.

use arrow::array::ArrayRef;

use super::{Close, Operator, Output};
use crate::change::Changes;
use crate::error::Result;
use crate::state::{END, START, StateBatch, TimeBuffer, Timeline};

pub struct Sort {
    buffer: TimeBuffer,
    timeline: Timeline,
    routing: Vec<usize>,
    reached: i64,
}

impl Sort {
    pub fn new(buffer: TimeBuffer, timeline: Timeline, routing: &[usize]) -> Self {
        Sort { buffer, timeline, routing: routing.to_vec(), reached: START }
    }
}

impl Operator for Sort {
    fn push(&mut self, _: usize, changes: Changes, _: &mut Output) -> Result<()> {
        self.buffer.push(changes)
    }

    /// As in Flink, late rows that were let in wait until time moves on, and so are sorted among themselves.
    fn close_epoch(&mut self, close: &mut Close, out: &mut Output) -> Result<()> {
        let reached = self.timeline.reached(close.time);
        if std::mem::replace(&mut self.reached, reached) != reached || reached == END {
            out.extend(self.buffer.release(reached)?);
        }
        close.wake_at(self.timeline, self.buffer.earliest());
        Ok(())
    }

    fn state_rows(&self) -> usize {
        self.buffer.count()
    }

    fn snapshot(&self) -> Result<Vec<StateBatch>> {
        Ok(self.buffer.snapshot(0, &self.routing))
    }

    fn restore(&mut self, _: usize, columns: &[ArrayRef]) -> Result<()> {
        self.buffer.restore(columns)
    }
}
