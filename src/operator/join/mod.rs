//! Joins: each change is stored, and paired with the other input's stored rows of the same key.

mod matches;
mod probe;
mod side;

use std::sync::Arc;

use arrow::array::{Array, ArrayRef, AsArray, BooleanArray, Int64Array, new_null_array};
use arrow::buffer::NullBuffer;
use arrow::compute::take;
use arrow::datatypes::{Int64Type, SchemaRef};
use datafusion::physical_expr::PhysicalExprRef;
pub use matches::Alone;
use matches::{Matches, Step};
use probe::{Pairs, Probe};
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
    pub shows_pairs: bool,
    pub alone: [Alone; 2],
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
    /// For an input whose rows show alone.
    matches: [Option<Matches>; 2],
    probe: Option<Probe>,
}

impl Join {
    pub fn new(spec: &JoinSpec) -> Result<Self> {
        let [left, right] = &spec.inputs;
        Ok(Join {
            spec: spec.clone(),
            keys: KeyTable::new(RowCodec::for_columns(&left.schema, &left.key)?),
            sides: [Side::new(left)?, Side::new(right)?],
            matches: spec.alone.map(|alone| (alone != Alone::Never).then(Matches::default)),
            probe: None,
        })
    }

    /// Returns each row's key slot, and its place in the store.
    fn store(&mut self, input: usize, changes: &Changes, weight: impl Fn(usize) -> i64) -> Result<[Vec<u32>; 2]> {
        let keys = self.keys.intern(&changes.columns(&self.spec.inputs[input].key), changes.len())?;
        let rows = self.sides[input].apply(changes.rows.columns(), &keys, weight)?;
        Ok([keys, rows])
    }

    fn gather(&self, probe: &Probe, pairs: &Pairs, columns: &[InputColumn]) -> Result<Vec<ArrayRef>> {
        let gather = |&(input, column): &InputColumn| match input == probe.input {
            true => Ok(take(probe.changes.rows.column(column), &pairs.probing, None)?),
            false => self.sides[input].store.gather(column, &pairs.stored),
        };
        columns.iter().map(gather).collect()
    }

    fn count_matches(&mut self, probe: &mut Probe, pairs: &Pairs) {
        let other = 1 - probe.input;
        if self.matches[probe.input].is_some() {
            pairs
                .iter()
                .for_each(|(row, stored)| probe.own[row as usize].1 += self.sides[other].count(stored).signum());
        }
        if let Some(matches) = &mut self.matches[other] {
            for (row, stored) in pairs.iter().filter(|pair| probe.counted.replace(*pair) != Some(*pair)) {
                *matches.touch(stored) += probe.changes.op(row as usize).sign();
            }
        }
    }

    fn paired(&self, probe: &Probe, pairs: &Pairs) -> Result<Changes> {
        let op = |(probing, stored): (u32, u32)| {
            let op = probe.changes.op(probing as usize);
            match self.sides[1 - probe.input].count(stored) < 0 {
                false => op,
                true if op.adds() => Op::Delete,
                true => Op::Insert,
            }
        };
        let ops = self.spec.inputs.iter().any(|input| input.updating).then(|| pairs.iter().map(op).collect());
        let columns = self.gather(probe, pairs, &self.spec.output)?;
        Ok(Changes { rows: batch(&self.spec.schema, columns, pairs.stored.len())?, ops })
    }

    /// Rows of one input with no partner beside them. `own` gives their columns.
    fn alone(
        &self,
        input: usize,
        own: impl Fn(usize) -> Result<ArrayRef>,
        (ops, is_matched): (Vec<Op>, Vec<bool>),
    ) -> Result<Changes> {
        let column = |&(of, column): &InputColumn| match of == input {
            true => own(column),
            false => Ok(new_null_array(self.spec.inputs[of].schema.field(column).data_type(), ops.len())),
        };
        let mut columns: Vec<_> = self.spec.output.iter().map(column).collect::<Result<_>>()?;
        if self.spec.alone[input] == Alone::Marked {
            columns.push(Arc::new(BooleanArray::from(is_matched)));
        }
        Ok(Changes { rows: batch(&self.spec.schema, columns, ops.len())?, ops: Some(ops) })
    }

    fn settle(&mut self, input: usize) -> Vec<Step> {
        let settle = |matches: &mut Matches| matches.settle(self.spec.alone[input], |row| self.sides[input].count(row));
        self.matches[input].as_mut().map_or(Vec::new(), settle)
    }
}

impl Operator for Join {
    fn push(&mut self, input: usize, mut changes: Changes, out: &mut Output) -> Result<()> {
        let key = changes.columns(&self.spec.inputs[input].key);
        let valid =
            key.iter().fold(None, |all, column| NullBuffer::union(all.as_ref(), column.logical_nulls().as_ref()));
        if let Some(valid) = valid.filter(|_| !self.spec.null_keys_match) {
            if self.spec.alone[input].shows(false) {
                let keyless = changes.filter(&BooleanArray::from(!valid.inner()))?;
                let kinds = (0..keyless.len()).map(|row| (keyless.op(row), false)).unzip();
                out.push(self.alone(input, |column| Ok(keyless.rows.column(column).clone()), kinds)?);
            }
            changes = changes.filter(&BooleanArray::from(valid.into_inner()))?;
        }
        let [keys, rows] = self.store(input, &changes, |row| changes.op(row).sign())?;
        let own = self.matches[input].as_ref().map_or(Vec::new(), |_| rows.into_iter().map(|row| (row, 0)).collect());
        self.probe = Some(Probe::new(input, changes, keys, own));
        Ok(())
    }

    fn resume(&mut self, out: &mut Output) -> Result<bool> {
        let Some(mut probe) = self.probe.take() else { return Ok(false) };
        let mut pairs = probe.next_pairs(&self.sides[1 - probe.input]);
        if pairs.stored.is_empty() {
            if let Some(matches) = &mut self.matches[probe.input] {
                probe.own.into_iter().for_each(|(row, count)| *matches.touch(row) = count);
            }
            return Ok(false);
        }
        for condition in &self.spec.conditions {
            let rows = batch(&condition.schema, self.gather(&probe, &pairs, &condition.columns)?, pairs.stored.len())?;
            pairs = pairs.filter(evaluate(&condition.expr, &rows)?.as_boolean());
        }
        self.count_matches(&mut probe, &pairs);
        if self.spec.shows_pairs {
            out.push(self.paired(&probe, &pairs)?);
        }
        self.probe = Some(probe);
        Ok(true)
    }

    fn close_epoch(&mut self, out: &mut Output) -> Result<()> {
        for input in 0..2 {
            let steps = self.settle(input);
            let copies: Vec<_> = steps.iter().flat_map(|step| std::iter::repeat_n(step, step.copies)).collect();
            for steps in copies.chunks(BATCH_ROWS) {
                let (rows, kinds): (Vec<_>, _) =
                    steps.iter().map(|step| (step.row, (step.op, step.is_matched))).unzip();
                out.push(self.alone(input, |column| self.sides[input].store.gather(column, &rows), kinds)?);
            }
        }
        // Once most stored rows are dead, the live ones move into new state.
        let [left, right] = &self.sides;
        if 2 * (left.dead() + right.dead()) > left.stored() + right.stored() {
            let state = self.snapshot()?;
            *self = Join::new(&self.spec)?;
            state.into_iter().try_for_each(|batch| self.restore(batch.table, &batch.columns))?;
        }
        Ok(())
    }

    /// Pairs are made again only where they must be counted.
    fn replay(&mut self, input: usize, changes: Changes) -> Result<()> {
        self.push(input, changes, &mut Vec::new())?;
        self.probe.take_if(|_| self.matches.iter().all(Option::is_none));
        while self.resume(&mut Vec::new())? {}
        Ok(())
    }

    fn state_rows(&self) -> usize {
        self.sides.iter().map(|side| side.stored() - side.dead()).sum()
    }

    /// A table for each input: its rows, their counts, and their matches if those are counted.
    fn snapshot(&self) -> Result<Vec<StateBatch>> {
        let mut state = Vec::new();
        for (table, (side, input)) in self.sides.iter().zip(&self.spec.inputs).enumerate() {
            for rows in side.live_rows().chunks(BATCH_ROWS) {
                let width = input.schema.fields().len();
                let mut columns: Vec<_> = (0..width).map(|c| side.store.gather(c, rows)).collect::<Result<_>>()?;
                columns.push(Arc::new(Int64Array::from_iter_values(rows.iter().map(|row| side.count(*row)))));
                if let Some(matches) = &self.matches[table] {
                    columns.push(Arc::new(Int64Array::from_iter_values(rows.iter().map(|row| matches.get(*row)))));
                }
                state.push(StateBatch { table, key: input.key.clone(), columns });
            }
        }
        Ok(state)
    }

    fn restore(&mut self, table: usize, columns: &[ArrayRef]) -> Result<()> {
        let schema = &self.spec.inputs[table].schema;
        let (row, numbers) = columns.split_at(schema.fields().len());
        let number = |column: usize| numbers[column].as_primitive::<Int64Type>().values();
        let (counts, changes) = (number(0), Changes::inserts(batch(schema, row.to_vec(), numbers[0].len())?));
        let [_, rows] = self.store(table, &changes, |row| counts[row])?;
        if let Some(matches) = &mut self.matches[table] {
            rows.into_iter().zip(number(1)).for_each(|(row, count)| *matches.touch(row) = *count);
        }
        self.settle(table);
        Ok(())
    }
}
