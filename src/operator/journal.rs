//! Makes any operator's checkpoints incremental.
//!
//! An operator's state follows from its input, so what has changed since a checkpoint is just the input since then,
//! which is in Arrow already. A checkpoint stores that, and a restore replays it. Once what is stored is several
//! times the state, a snapshot replaces it. So a checkpoint costs about as much as its input, and a restore at most
//! several times the state.

use std::sync::Arc;

use arrow::compute::take_arrays;

use super::{Close, Operator, Output};
use crate::change::Changes;
use crate::error::Result;
use crate::state::{END, Record, StateBatch, Time, key_group};
use crate::view::Contents;

/// How many rows may be stored for each that the state has.
const SLACK: usize = 4;
/// What a record costs beside its rows, in rows.
const RECORD_ROWS: usize = 8;

pub struct Journal {
    operator: Box<dyn Operator>,
    /// Since the last checkpoint. `None` once a snapshot is due instead.
    log: Option<Vec<Record>>,
    /// The rows of the last snapshot and of all the input since.
    stored: usize,
    has_open_input: bool,
    /// Of the last epoch before the input's end. A snapshot starts with it.
    time: Time,
}

/// What a checkpoint stores of one operator on one worker.
pub struct Delta {
    /// Whether it replaces all that earlier checkpoints stored.
    pub is_snapshot: bool,
    pub records: Vec<Record>,
}

impl Journal {
    pub fn new(operator: Box<dyn Operator>) -> Self {
        Journal { operator, log: Some(Vec::new()), stored: 0, has_open_input: false, time: Time::START }
    }

    /// No later epoch may have an earlier one, or a window could close twice.
    pub fn watermark(&self) -> i64 {
        self.time.watermark
    }

    fn reach(&mut self, time: Time) {
        if time.watermark != END {
            self.time = time;
        }
    }

    fn replay_close(&mut self, time: Time) -> Result<()> {
        self.reach(time);
        self.operator.close_epoch(&mut Close::at(time), &mut Vec::new())
    }

    /// The operator itself, for a query that takes no checkpoints.
    pub fn unrecorded(&mut self) -> &mut dyn Operator {
        &mut *self.operator
    }

    fn note(&mut self, record: Record) {
        self.stored += cost(&record);
        self.log.take_if(|_| self.stored > SLACK * self.operator.state_rows());
        if let Some(log) = &mut self.log {
            log.push(record);
        }
    }

    /// Called between epochs.
    pub fn checkpoint(&mut self) -> Result<Delta> {
        if let Some(records) = self.log.replace(Vec::new()) {
            return Ok(Delta { is_snapshot: false, records });
        }
        let record = |StateBatch { table, columns, .. }| Record::State { table, columns };
        let state = self.operator.snapshot()?.into_iter().map(record);
        let records: Vec<_> = std::iter::once(Record::Close(self.time)).chain(state).collect();
        self.stored = records.iter().map(cost).sum();
        Ok(Delta { is_snapshot: true, records })
    }

    /// Takes back what the checkpoints since the last snapshot stored, in order and before any new input.
    pub fn load(&mut self, record: Record) -> Result<()> {
        self.stored += cost(&record);
        match record {
            Record::State { table, columns } => self.operator.restore(table, &columns),
            Record::Input { input, changes } => self.operator.replay(input, changes),
            Record::Close(time) => self.replay_close(time),
        }
    }

    /// Deals the state out to the new instances of another number of workers.
    pub fn hand_over(self, heirs: &mut [Journal]) -> Result<()> {
        for heir in heirs.iter_mut().filter(|heir| heir.log.is_some()) {
            heir.log = None;
            heir.replay_close(self.time)?;
        }
        for StateBatch { table, key, columns } in self.operator.snapshot()? {
            let key: Vec<_> = key.iter().map(|column| columns[*column].clone()).collect();
            let shares = key_group::partition(&key, columns[0].len(), heirs.len())?;
            for (heir, rows) in heirs.iter_mut().zip(shares).filter(|(_, rows)| !rows.is_empty()) {
                heir.operator.restore(table, &take_arrays(&columns, &rows, None)?)?;
            }
        }
        Ok(())
    }
}

fn cost(record: &Record) -> usize {
    RECORD_ROWS
        + match record {
            Record::State { columns, .. } => columns[0].len(),
            Record::Input { changes, .. } => changes.len(),
            Record::Close(_) => 0,
        }
}

impl Operator for Journal {
    fn push(&mut self, input: usize, changes: Changes, out: &mut Output) -> Result<()> {
        self.has_open_input = true;
        let record = self.log.is_some().then(|| Record::Input { input, changes: changes.clone() });
        self.operator.push(input, changes, out)?;
        record.into_iter().for_each(|record| self.note(record));
        Ok(())
    }

    fn resume(&mut self, out: &mut Output) -> Result<bool> {
        self.operator.resume(out)
    }

    fn close_epoch(&mut self, close: &mut Close, out: &mut Output) -> Result<()> {
        let (time, before) = (close.time, (self.watermark(), self.state_rows(), out.len()));
        self.operator.close_epoch(close, out)?;
        // An epoch that only tells the time of day changes nothing, unless a timer fires.
        if std::mem::take(&mut self.has_open_input) || before != (time.watermark, self.state_rows(), out.len()) {
            self.note(Record::Close(time));
        }
        self.reach(time);
        Ok(())
    }

    fn is_satisfied(&self) -> bool {
        self.operator.is_satisfied()
    }

    fn state_rows(&self) -> usize {
        self.operator.state_rows()
    }

    fn snapshot(&self) -> Result<Vec<StateBatch>> {
        self.operator.snapshot()
    }

    fn contents(&self) -> Option<Arc<Contents>> {
        self.operator.contents()
    }
}
