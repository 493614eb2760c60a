//! Rows that wait for their time.

use std::collections::BTreeMap;

use arrow::array::{Array, ArrayRef, AsArray, UInt8Array, UInt32Array};
use arrow::buffer::ScalarBuffer;
use arrow::compute::{SortOptions, interleave};
use arrow::datatypes::{SchemaRef, UInt8Type};

use super::{RowCodec, StateBatch, millis};
use crate::change::{BATCH_ROWS, Changes, Op, batch};
use crate::error::Result;

/// Each batch is sorted as it comes, so a release costs only as much as the rows that it gives out.
pub struct TimeBuffer {
    schema: SchemaRef,
    time: usize,
    /// What orders rows of the same time, before their arrival does.
    ties: Vec<(usize, SortOptions)>,
    /// What is left of each batch, by its earliest time and its number.
    runs: BTreeMap<(i64, u64), Run>,
    batches: u64,
    rows: usize,
}

struct Run {
    changes: Changes,
    times: ScalarBuffer<i64>,
}

impl Run {
    fn slice(&self, start: usize, end: usize) -> Run {
        let (rows, times) = (self.changes.rows.slice(start, end - start), self.times.slice(start, end - start));
        Run { changes: Changes { rows, ops: self.changes.ops.as_ref().map(|ops| ops[start..end].to_vec()) }, times }
    }
}

impl TimeBuffer {
    pub fn new(schema: &SchemaRef, time: usize, ties: &[(usize, SortOptions)]) -> Self {
        TimeBuffer { schema: schema.clone(), time, ties: ties.to_vec(), runs: BTreeMap::new(), batches: 0, rows: 0 }
    }

    pub fn count(&self) -> usize {
        self.rows
    }

    pub fn earliest(&self) -> Option<i64> {
        self.runs.first_key_value().map(|((time, _), _)| *time)
    }

    pub fn push(&mut self, mut changes: Changes) -> Result<()> {
        let mut times = millis(&changes.rows, self.time)?;
        if !times.is_sorted() {
            let mut order: Vec<u32> = (0..times.len() as u32).collect();
            order.sort_by_key(|row| times[*row as usize]);
            changes = changes.take(&UInt32Array::from(order))?;
            times = millis(&changes.rows, self.time)?;
        }
        (self.batches, self.rows) = (self.batches + 1, self.rows + times.len());
        self.keep(self.batches, Run { changes, times });
        Ok(())
    }

    fn keep(&mut self, number: u64, run: Run) {
        if let Some(&earliest) = run.times.first() {
            self.runs.insert((earliest, number), run);
        }
    }

    /// Takes out the rows up to `reached`, in order. Rows of the same time are never in different batches.
    pub fn release(&mut self, reached: i64) -> Result<Vec<Changes>> {
        let mut due = BTreeMap::new();
        while let Some(first) = self.runs.first_entry().filter(|first| first.key().0 <= reached) {
            let ((_, number), run) = first.remove_entry();
            let count = run.times.partition_point(|time| *time <= reached);
            self.rows -= count;
            self.keep(number, run.slice(count, run.times.len()));
            due.insert(number, run.slice(0, count));
        }
        let runs: Vec<_> = due.into_values().collect();
        let places =
            runs.iter().zip(0..).flat_map(|(run, at)| run.times.iter().zip(0..).map(move |(t, row)| (*t, at, row)));
        let mut order: Vec<(i64, u32, u32)> = places.collect();
        order.sort_by_key(|(time, ..)| *time);
        self.order_ties(&runs, &mut order)?;
        let (mut released, mut rest) = (Vec::new(), &order[..]);
        while let Some((last, ..)) = rest.get(BATCH_ROWS - 1).or(rest.last()) {
            let chunk;
            (chunk, rest) = rest.split_at(rest.partition_point(|(time, ..)| time <= last));
            released.push(self.gather(&runs, chunk)?);
        }
        Ok(released)
    }

    fn order_ties(&self, runs: &[Run], order: &mut [(i64, u32, u32)]) -> Result<()> {
        if self.ties.is_empty() {
            return Ok(());
        }
        let (columns, options): (Vec<_>, Vec<_>) = self.ties.iter().copied().unzip();
        let codec = RowCodec::sorted(columns.iter().map(|at| self.schema.field(*at).data_type().clone()).zip(options))?;
        let keys = runs.iter().map(|run| codec.encode(&run.changes.columns(&columns), run.times.len()));
        let keys = keys.collect::<Result<Vec<_>>>()?;
        for tied in order.chunk_by_mut(|a, b| a.0 == b.0) {
            tied.sort_by_key(|(_, run, row)| keys[*run as usize].row(*row as usize));
        }
        Ok(())
    }

    fn gather(&self, runs: &[Run], places: &[(i64, u32, u32)]) -> Result<Changes> {
        let picks: Vec<_> = places.iter().map(|(_, run, row)| (*run as usize, *row as usize)).collect();
        let column = |at: usize| {
            interleave(
                &runs.iter().map(|run| run.changes.rows.column(at).as_ref()).collect::<Vec<&dyn Array>>(),
                &picks,
            )
        };
        let columns = (0..self.schema.fields().len()).map(column).collect::<Result<_, _>>()?;
        let has_ops = runs.iter().any(|run| run.changes.ops.is_some());
        let ops = has_ops.then(|| picks.iter().map(|(run, row)| runs[*run].changes.op(*row)).collect());
        Ok(Changes { rows: batch(&self.schema, columns, picks.len())?, ops })
    }

    /// The rows in order of arrival, each with its kind of change.
    pub fn snapshot(&self, table: usize, key: &[usize]) -> Vec<StateBatch> {
        let runs: BTreeMap<_, _> = self.runs.iter().map(|((_, number), run)| (number, &run.changes)).collect();
        let state = |changes: &Changes| {
            let ops = UInt8Array::from_iter_values((0..changes.len()).map(|row| changes.op(row) as u8));
            let columns = [changes.rows.columns(), &[std::sync::Arc::new(ops)]].concat();
            StateBatch { table, key: key.to_vec(), columns }
        };
        runs.into_values().map(state).collect()
    }

    pub fn restore(&mut self, columns: &[ArrayRef]) -> Result<()> {
        let (row, ops) = columns.split_at(self.schema.fields().len());
        let ops: Vec<_> = ops[0].as_primitive::<UInt8Type>().values().iter().map(|op| Op::ALL[*op as usize]).collect();
        let rows = batch(&self.schema, row.to_vec(), ops.len())?;
        self.push(Changes { rows, ops: Some(ops).filter(|ops| ops.iter().any(|op| *op != Op::Insert)) })
    }
}
