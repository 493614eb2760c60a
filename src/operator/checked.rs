//! Wraps every operator, and in debug builds holds its output to what the planner said of it.

use std::sync::Arc;

use arrow::array::ArrayRef;
use arrow::datatypes::SchemaRef;

use super::{Close, Operator, Output};
use crate::change::{Changes, Op};
use crate::error::Result;
use crate::state::StateBatch;
use crate::view::Contents;

pub struct Checked {
    pub inner: Box<dyn Operator>,
    pub schema: SchemaRef,
    pub updating: bool,
}

impl Checked {
    fn check(&self, out: &mut Output) {
        out.retain(|changes| !changes.is_empty());
        if cfg!(debug_assertions) {
            for changes in out {
                let promised = self.schema.fields().iter().map(|field| field.data_type());
                assert!(changes.rows.columns().iter().map(|column| column.data_type()).eq(promised));
                assert!(changes.ops.as_ref().is_none_or(|ops| ops.len() == changes.len()));
                assert!(self.updating || (0..changes.len()).all(|row| changes.op(row) == Op::Insert));
            }
        }
    }
}

impl Operator for Checked {
    fn push(&mut self, input: usize, changes: Changes, out: &mut Output) -> Result<()> {
        self.inner.push(input, changes, out).inspect(|()| self.check(out))
    }

    fn resume(&mut self, out: &mut Output) -> Result<bool> {
        self.inner.resume(out).inspect(|_| self.check(out))
    }

    fn close_epoch(&mut self, close: &mut Close, out: &mut Output) -> Result<()> {
        self.inner.close_epoch(close, out).inspect(|()| self.check(out))
    }

    fn is_satisfied(&self) -> bool {
        self.inner.is_satisfied()
    }

    fn replay(&mut self, input: usize, changes: Changes) -> Result<()> {
        self.inner.replay(input, changes)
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

    fn contents(&self) -> Option<Arc<Contents>> {
        self.inner.contents()
    }
}
