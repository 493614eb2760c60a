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

use super::expiring::expiry;
use super::{Close, Operator, Output, evaluate};
use crate::change::{BATCH_ROWS, Changes, Op, batch};
use crate::error::Result;
use crate::state::{Clock, KeyTable, RowCodec, START, StateBatch, Timeline, millis};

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
    pub times: Option<JoinTimes>,
    pub output: Vec<InputColumn>,
    pub schema: SchemaRef,
}

/// What makes a join of inputs that only append a join by time. It never retracts: a row shows alone when it expires.
#[derive(Debug, Clone, Copy)]
pub struct JoinTimes {
    pub timeline: Timeline,
    pub columns: [usize; 2],
    /// The least and the most by which a left row's time may exceed its partner's.
    pub distance: (i64, i64),
    /// How long after its time a row of each input expires, if it does.
    pub lifetimes: [Option<i64>; 2],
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
    /// The rows whose time to live starts anew when the epoch closes.
    fresh: [Vec<u32>; 2],
    reached: i64,
    late: u64,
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
            fresh: Default::default(),
            reached: START,
            late: 0,
        })
    }

    /// Returns each row's key slot, and its place in the store.
    fn store(&mut self, input: usize, changes: &Changes, weight: impl Fn(usize) -> i64) -> Result<[Vec<u32>; 2]> {
        let keys = self.keys.intern(&changes.columns(&self.spec.inputs[input].key), changes.len())?;
        let rows = self.sides[input].apply(changes.rows.columns(), &keys, weight)?;
        if let Some(JoinTimes { columns, lifetimes, .. }) = self.spec.times {
            let (side, times) = (&mut self.sides[input], millis(&changes.rows, columns[input])?);
            side.place_in_time(&keys, &times);
            if let Some(lifetime) = lifetimes[input] {
                rows.iter().zip(&times).for_each(|(row, time)| side.timers.set(*row, time + lifetime));
                self.late += times.iter().filter(|time| *time + lifetime.max(0) <= self.reached).count() as u64;
            }
        }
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

    /// Drops the rows that are due. Returns how they show alone, if they have waited for that.
    fn expire(&mut self, input: usize, close: &mut Close) -> Vec<Step> {
        let (side, alone) = (&mut self.sides[input], self.spec.alone[input]);
        let (timeline, reached) = match (self.spec.times, self.spec.inputs[input].ttl) {
            (Some(JoinTimes { timeline, .. }), _) => (timeline, timeline.reached(close.time)),
            (None, Some(ttl)) => {
                // A retraction of a row that has expired must not be paired with later rows.
                for row in self.fresh[input].drain(..) {
                    side.timers.set(row, if side.count(row) < 0 { close.time.now } else { expiry(close.time, ttl) });
                }
                (Timeline::of(Clock::Processing), close.time.now)
            }
            (None, None) => return Vec::new(),
        };
        let mut steps = Vec::new();
        for row in side.timers.take_due(reached) {
            side.expire(row);
            if let Some(matches) = &mut self.matches[input] {
                let is_matched = matches.get(row) > 0;
                steps.extend(alone.shows(is_matched).then_some(Step { op: Op::Insert, row, is_matched, copies: 1 }));
                matches.forget(row);
            }
        }
        close.wake_at(timeline, side.timers.next());
        steps
    }

    /// Once most stored rows are dead, the live ones move into new state.
    fn compact(&mut self) -> Result<()> {
        let [left, right] = &self.sides;
        if 2 * (left.dead() + right.dead()) > left.store.count() + right.store.count() {
            let state = self.snapshot()?;
            *self = Join { reached: self.reached, ..Join::new(&self.spec)? };
            state.into_iter().try_for_each(|batch| self.restore(batch.table, &batch.columns))?;
        }
        Ok(())
    }
}

impl Operator for Join {
    fn push(&mut self, input: usize, mut changes: Changes, out: &mut Output) -> Result<()> {
        let key = if self.spec.null_keys_match { &[][..] } else { &self.spec.inputs[input].key };
        let needed = key.iter().copied().chain(self.spec.times.map(|times| times.columns[input]));
        let nulls = needed.map(|column| changes.rows.column(column).logical_nulls());
        if let Some(valid) = nulls.fold(None, |all, nulls| NullBuffer::union(all.as_ref(), nulls.as_ref())) {
            if self.spec.alone[input].shows(false) {
                let keyless = changes.filter(&BooleanArray::from(!valid.inner()))?;
                let kinds = (0..keyless.len()).map(|row| (keyless.op(row), false)).unzip();
                out.push(self.alone(input, |column| Ok(keyless.rows.column(column).clone()), kinds)?);
            }
            changes = changes.filter(&BooleanArray::from(valid.into_inner()))?;
        }
        let [keys, rows] = self.store(input, &changes, |row| changes.op(row).sign())?;
        if self.spec.inputs[input].ttl.is_some() {
            self.fresh[input].extend(&rows);
        }
        let own = self.matches[input].as_ref().map_or(Vec::new(), |_| rows.into_iter().map(|row| (row, 0)).collect());
        let probe = self.probe.insert(Probe::new(input, changes, keys, own));
        if let Some(JoinTimes { columns, distance: (least, most), .. }) = self.spec.times {
            let (from, to) = if input == 0 { (-most, -least) } else { (least, most) };
            let times = millis(&probe.changes.rows, columns[input])?;
            probe.reach = Some(times.iter().map(|time| (time + from, time + to)).collect());
        }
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
        if self.spec.times.is_some() {
            let other = &self.sides[1 - probe.input];
            pairs = pairs.filter(&pairs.stored.iter().map(|row| Some(!other.is_expired(*row))).collect());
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

    fn close_epoch(&mut self, close: &mut Close, out: &mut Output) -> Result<()> {
        for input in 0..2 {
            let (changed, expired) = (self.settle(input), self.expire(input, close));
            let steps = if self.spec.times.is_some() { expired } else { changed };
            let copies: Vec<_> = steps.iter().flat_map(|step| std::iter::repeat_n(step, step.copies)).collect();
            for steps in copies.chunks(BATCH_ROWS) {
                let (rows, kinds): (Vec<_>, _) =
                    steps.iter().map(|step| (step.row, (step.op, step.is_matched))).unzip();
                out.push(self.alone(input, |column| self.sides[input].store.gather(column, &rows), kinds)?);
            }
        }
        if let Some(JoinTimes { timeline, lifetimes, .. }) = self.spec.times {
            close.hold_back(timeline, lifetimes.into_iter().flatten().fold(0, i64::max));
            self.reached = timeline.reached(close.time);
        }
        close.late += std::mem::take(&mut self.late);
        self.compact()
    }

    /// Pairs are made again only where they must be counted.
    fn replay(&mut self, input: usize, changes: Changes) -> Result<()> {
        self.push(input, changes, &mut Vec::new())?;
        self.probe.take_if(|_| self.matches.iter().all(Option::is_none));
        while self.resume(&mut Vec::new())? {}
        Ok(())
    }

    fn state_rows(&self) -> usize {
        self.sides.iter().map(|side| side.store.count() - side.dead()).sum()
    }

    /// A table for each input: its rows, their counts, their matches if those are counted, and their timers if they
    /// have a time to live.
    fn snapshot(&self) -> Result<Vec<StateBatch>> {
        let mut state = Vec::new();
        for (table, (side, input)) in self.sides.iter().zip(&self.spec.inputs).enumerate() {
            for rows in side.live_rows().chunks(BATCH_ROWS) {
                let mut columns = side.store.gather_all(rows)?;
                columns.push(Arc::new(Int64Array::from_iter_values(rows.iter().map(|row| side.count(*row)))));
                if let Some(matches) = &self.matches[table] {
                    columns.push(Arc::new(Int64Array::from_iter_values(rows.iter().map(|row| matches.get(*row)))));
                }
                if input.ttl.is_some() {
                    columns.push(Arc::new(rows.iter().map(|row| side.timers.get(*row)).collect::<Int64Array>()));
                }
                state.push(StateBatch { table, key: input.routing.clone(), columns });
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
        if self.spec.inputs[table].ttl.is_some() {
            rows.iter().zip(number(numbers.len() - 1)).for_each(|(row, due)| self.sides[table].timers.set(*row, *due));
        }
        self.late = 0;
        if let Some(matches) = &mut self.matches[table] {
            rows.into_iter().zip(number(1)).for_each(|(row, count)| *matches.touch(row) = *count);
        }
        self.settle(table);
        Ok(())
    }
}
