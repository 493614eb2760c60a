//! `LIMIT` and `OFFSET` on a stream that only appends. All rows come to one worker.

use std::ops::Range;
use std::sync::Arc;

use arrow::array::{ArrayRef, AsArray, UInt64Array};
use arrow::datatypes::UInt64Type;

use super::{Operator, Output};
use crate::change::Changes;
use crate::error::Result;
use crate::state::StateBatch;

pub struct Limit {
    /// The positions in the stream that pass.
    wanted: Range<u64>,
    seen: u64,
}

impl Limit {
    pub fn new(wanted: Range<u64>) -> Self {
        Limit { wanted, seen: 0 }
    }
}

impl Operator for Limit {
    fn push(&mut self, _: usize, changes: Changes, out: &mut Output) -> Result<()> {
        let in_batch = |position: u64| position.saturating_sub(self.seen).min(changes.len() as u64) as usize;
        let (start, end) = (in_batch(self.wanted.start), in_batch(self.wanted.end));
        self.seen += changes.len() as u64;
        out.push(Changes::inserts(changes.rows.slice(start, end - start)));
        Ok(())
    }

    fn is_satisfied(&self) -> bool {
        self.seen >= self.wanted.end
    }

    fn snapshot(&self) -> Result<Vec<StateBatch>> {
        Ok(vec![StateBatch { table: 0, key: Vec::new(), columns: vec![Arc::new(UInt64Array::from(vec![self.seen]))] }])
    }

    fn restore(&mut self, _: usize, columns: &[ArrayRef]) -> Result<()> {
        self.seen += columns[0].as_primitive::<UInt64Type>().values().iter().sum::<u64>();
        Ok(())
    }
}
