//! Keeps the rows that pass through it: a materialized view's own, or a job's copy of a view that it reads.

use std::sync::Arc;

use arrow::array::{ArrayRef, RecordBatch};

use super::{Close, Operator, Output};
use crate::change::{Changes, Op, batch};
use crate::error::Result;
use crate::state::StateBatch;
use crate::view::{Contents, Shape};

const ROWS: usize = 0;
const OWED: usize = 1;

/// One worker gets all its input.
pub struct Keep {
    shape: Shape,
    contents: Arc<Contents>,
    /// Of the open epoch.
    pending: Vec<Changes>,
    size: usize,
}

impl Keep {
    pub fn new(shape: &Shape) -> Result<Self> {
        Ok(Keep { shape: shape.clone(), contents: Arc::new(Contents::new(shape)?), pending: Vec::new(), size: 0 })
    }

    fn settle(&mut self) -> Result<()> {
        if !self.pending.is_empty() {
            self.contents.apply(&std::mem::take(&mut self.pending))?;
            self.size = self.contents.size();
        }
        Ok(())
    }

    fn rows(&self) -> Result<Vec<RecordBatch>> {
        self.contents.snapshot().rows_from(0, &Vec::from_iter(0..self.shape.schema.fields().len()))
    }
}

impl Operator for Keep {
    fn push(&mut self, _: usize, changes: Changes, out: &mut Output) -> Result<()> {
        let rows = batch(&self.shape.schema, changes.rows.columns().to_vec(), changes.len())?;
        self.size += changes.len();
        out.push(self.pending.push_mut(Changes { rows, ops: changes.ops }).clone());
        Ok(())
    }

    fn close_epoch(&mut self, _: &mut Close, _: &mut Output) -> Result<()> {
        self.settle()
    }

    fn state_rows(&self) -> usize {
        self.size
    }

    /// The rows stay in order, since jobs read a view that only appends by position.
    fn snapshot(&self) -> Result<Vec<StateBatch>> {
        let rows = self.rows()?.into_iter().map(|rows| (ROWS, rows.columns().to_vec()));
        let owed = self.contents.owed()?.into_iter().map(|columns| (OWED, columns));
        Ok(rows.chain(owed).map(|(table, columns)| StateBatch { table, key: Vec::new(), columns }).collect())
    }

    fn restore(&mut self, table: usize, columns: &[ArrayRef]) -> Result<()> {
        let rows = batch(&self.shape.schema, columns.to_vec(), columns[0].len())?;
        self.pending.push(if table == OWED { Changes::deletes(rows) } else { Changes::inserts(rows) });
        self.settle()
    }

    fn contents(&self) -> Option<Arc<Contents>> {
        Some(self.contents.clone())
    }
}

/// What a job has read of a view that updates. After a restart the view gives all its rows anew, and this takes back
/// the old ones in the same epoch. So the two jobs' checkpoints need not agree.
///
/// The view's reader sends only inserts and deletes, but for one row of [`Op::UpdateBefore`] that says it starts anew.
pub struct Mirror(pub Keep);

impl Operator for Mirror {
    fn push(&mut self, input: usize, changes: Changes, out: &mut Output) -> Result<()> {
        if changes.is_empty() || changes.op(0) != Op::UpdateBefore {
            return self.0.push(input, changes, out);
        }
        self.0.settle()?;
        out.extend(self.0.rows()?.into_iter().map(Changes::deletes));
        self.0 = Keep::new(&self.0.shape)?;
        Ok(())
    }

    fn close_epoch(&mut self, close: &mut Close, out: &mut Output) -> Result<()> {
        self.0.close_epoch(close, out)
    }

    fn state_rows(&self) -> usize {
        self.0.state_rows()
    }

    fn snapshot(&self) -> Result<Vec<StateBatch>> {
        self.0.snapshot()
    }

    fn restore(&mut self, table: usize, columns: &[ArrayRef]) -> Result<()> {
        self.0.restore(table, columns)
    }
}
