//! The inner join: each change is stored, and paired with the other input's stored rows of the same key.

mod side;

use std::sync::Arc;

use arrow::array::{Array, ArrayRef, AsArray, BooleanArray, Int64Array, UInt32Array};
use arrow::buffer::NullBuffer;
use arrow::compute::{prep_null_mask_filter, take};
use arrow::datatypes::{Int64Type, SchemaRef};
use datafusion::physical_expr::PhysicalExprRef;
pub use side::JoinInput;
use side::Side;

use super::{Operator, Output, evaluate};
use crate::change::{BATCH_ROWS, Changes, Op, batch};
use crate::error::Result;
use crate::state::{KeyTable, RowCodec, StateBatch};

/// A column of an input: which input, and which column.
type InputColumn = (usize, usize);

#[derive(Clone)]
pub struct JoinSpec {
    pub inputs: [JoinInput; 2],
    pub null_keys_match: bool,
    /// A pair must meet them all. Each is tried only on the pairs that met those before it.
    pub conditions: Vec<Condition>,
    pub output: Vec<InputColumn>,
    pub schema: SchemaRef,
}

/// An expression over just the `columns` that it reads, so that only those are gathered.
#[derive(Clone)]
pub struct Condition {
    pub expr: PhysicalExprRef,
    pub columns: Vec<InputColumn>,
    pub schema: SchemaRef,
}

pub struct Join {
    spec: JoinSpec,
    keys: KeyTable,
    sides: [Side; 2],
    probe: Option<Probe>,
}

/// A batch that is being paired, and how far that has come.
struct Probe {
    input: usize,
    changes: Changes,
    keys: Vec<u32>,
    row: usize,
    /// In the row's bucket.
    position: usize,
    /// Of the stored row at that position.
    copies_done: usize,
}

/// Rows of the probing batch, each beside a row in the other input's store.
struct Pairs {
    probing: UInt32Array,
    stored: Vec<u32>,
}

impl Join {
    pub fn new(spec: &JoinSpec) -> Result<Self> {
        let [left, right] = &spec.inputs;
        let keys = KeyTable::new(RowCodec::for_columns(&left.schema, &left.key)?);
        Ok(Join { spec: spec.clone(), keys, sides: [Side::new(left)?, Side::new(right)?], probe: None })
    }

    /// Returns each row's key slot.
    fn store(&mut self, input: usize, changes: &Changes, weight: impl Fn(usize) -> i64) -> Result<Vec<u32>> {
        let keys = self.keys.intern(&changes.columns(&self.spec.inputs[input].key), changes.len())?;
        self.sides[input].apply(changes.rows.columns(), &keys, weight)?;
        Ok(keys)
    }

    fn gather(&self, probe: &Probe, pairs: &Pairs, columns: &[InputColumn]) -> Result<Vec<ArrayRef>> {
        let gather = |&(input, column): &InputColumn| match input == probe.input {
            true => Ok(take(probe.changes.rows.column(column), &pairs.probing, None)?),
            false => self.sides[input].store.gather(column, &pairs.stored),
        };
        columns.iter().map(gather).collect()
    }

    fn emit(&self, probe: &Probe, mut pairs: Pairs, out: &mut Output) -> Result<()> {
        for condition in &self.spec.conditions {
            let rows = batch(&condition.schema, self.gather(probe, &pairs, &condition.columns)?, pairs.stored.len())?;
            pairs = pairs.filter(evaluate(&condition.expr, &rows)?.as_boolean());
        }
        let counts = self.sides[1 - probe.input].counts();
        let op = |(probing, stored): (&u32, &u32)| {
            let op = probe.changes.op(*probing as usize);
            match counts.is_some_and(|counts| counts[*stored as usize] < 0) {
                false => op,
                true if op.adds() => Op::Delete,
                true => Op::Insert,
            }
        };
        let updating = self.spec.inputs.iter().any(|input| input.updating);
        let ops = updating.then(|| pairs.probing.values().iter().zip(&pairs.stored).map(op).collect());
        let columns = self.gather(probe, &pairs, &self.spec.output)?;
        out.push(Changes { rows: batch(&self.spec.schema, columns, pairs.stored.len())?, ops });
        Ok(())
    }
}

impl Probe {
    /// The next batch of pairs, which is empty when all have been made.
    fn next_pairs(&mut self, other: &Side) -> Pairs {
        let (mut probing, mut stored) = (Vec::new(), Vec::new());
        while self.row < self.keys.len() && stored.len() < BATCH_ROWS {
            let rest = &other.bucket(self.keys[self.row])[self.position..];
            let room = BATCH_ROWS - stored.len();
            match (rest.first(), other.counts()) {
                (None, _) => (self.row, self.position) = (self.row + 1, 0),
                (Some(_), None) => {
                    stored.extend_from_slice(&rest[..rest.len().min(room)]);
                    self.position += rest.len().min(room);
                    probing.resize(stored.len(), self.row as u32);
                }
                (Some(row), Some(counts)) => {
                    let copies = counts[*row as usize].unsigned_abs() as usize - self.copies_done;
                    stored.extend(std::iter::repeat_n(*row, copies.min(room)));
                    self.copies_done = if copies > room { self.copies_done + room } else { 0 };
                    self.position += usize::from(copies <= room);
                    probing.resize(stored.len(), self.row as u32);
                }
            }
        }
        Pairs { probing: probing.into(), stored }
    }
}

impl Pairs {
    fn filter(&self, keep: &BooleanArray) -> Pairs {
        let keep = if keep.null_count() > 0 { prep_null_mask_filter(keep) } else { keep.clone() };
        let kept = keep.values().set_indices().map(|pair| (self.probing.value(pair), self.stored[pair]));
        let (probing, stored): (Vec<u32>, Vec<u32>) = kept.unzip();
        Pairs { probing: probing.into(), stored }
    }
}

impl Operator for Join {
    fn push(&mut self, input: usize, mut changes: Changes, _: &mut Output) -> Result<()> {
        let key = changes.columns(&self.spec.inputs[input].key);
        let valid =
            key.iter().fold(None, |all, column| NullBuffer::union(all.as_ref(), column.logical_nulls().as_ref()));
        if let Some(valid) = valid.filter(|_| !self.spec.null_keys_match) {
            changes = changes.filter(&BooleanArray::from(valid.into_inner()))?;
        }
        let keys = self.store(input, &changes, |row| changes.op(row).sign())?;
        self.probe = Some(Probe { input, changes, keys, row: 0, position: 0, copies_done: 0 });
        Ok(())
    }

    fn resume(&mut self, out: &mut Output) -> Result<bool> {
        let Some(mut probe) = self.probe.take() else { return Ok(false) };
        let pairs = probe.next_pairs(&self.sides[1 - probe.input]);
        if pairs.stored.is_empty() {
            return Ok(false);
        }
        self.emit(&probe, pairs, out)?;
        self.probe = Some(probe);
        Ok(true)
    }

    /// Once most stored rows are dead, the live ones move into new state.
    fn close_epoch(&mut self, _: &mut Output) -> Result<()> {
        let [left, right] = &self.sides;
        if 2 * (left.dead() + right.dead()) > left.stored() + right.stored() {
            let state = self.snapshot()?;
            *self = Join::new(&self.spec)?;
            state.into_iter().try_for_each(|batch| self.restore(batch.table, &batch.columns))?;
        }
        Ok(())
    }

    fn replay(&mut self, input: usize, changes: Changes) -> Result<()> {
        self.push(input, changes, &mut Vec::new()).map(|()| self.probe = None)
    }

    fn state_rows(&self) -> usize {
        self.sides.iter().map(|side| side.stored() - side.dead()).sum()
    }

    /// A table for each input: its rows, and their counts.
    fn snapshot(&self) -> Result<Vec<StateBatch>> {
        let mut state = Vec::new();
        for (table, (side, input)) in self.sides.iter().zip(&self.spec.inputs).enumerate() {
            for rows in side.live_rows().chunks(BATCH_ROWS) {
                let width = input.schema.fields().len();
                let mut columns: Vec<_> = (0..width).map(|c| side.store.gather(c, rows)).collect::<Result<_>>()?;
                let count = |row: &u32| side.counts().map_or(1, |counts| counts[*row as usize]);
                columns.push(Arc::new(Int64Array::from_iter_values(rows.iter().map(count))));
                state.push(StateBatch { table, key: input.key.clone(), columns });
            }
        }
        Ok(state)
    }

    fn restore(&mut self, table: usize, columns: &[ArrayRef]) -> Result<()> {
        let (row, counts) = columns.split_at(columns.len() - 1);
        let counts = counts[0].as_primitive::<Int64Type>();
        let changes = Changes::inserts(batch(&self.spec.inputs[table].schema, row.to_vec(), counts.len())?);
        self.store(table, &changes, |row| counts.value(row)).map(drop)
    }
}
