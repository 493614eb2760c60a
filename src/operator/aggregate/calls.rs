//! The accumulators of a list of calls. Group, window and OVER aggregation, and patterns, all run on these.

use arrow::array::{Array, ArrayRef, AsArray};
use arrow::datatypes::{DataType, Schema};

use super::accumulator::{self, Accumulator};
use super::seen::Seen;
use super::{AggregateCall, AggregateKind};
use crate::change::BATCH_ROWS;
use crate::error::Result;
use crate::state::{KeyTable, StateBatch};

pub struct Calls {
    calls: Vec<(AggregateCall, Box<dyn Accumulator>)>,
    seen: Vec<Seen>,
}

impl AggregateCall {
    /// `signs`, with 0 for each row that the call leaves out.
    fn weights(&self, columns: &[ArrayRef], signs: &[i64]) -> Vec<i64> {
        let mut weights = signs.to_vec();
        let skipping = self.argument.filter(|_| self.kind != AggregateKind::List);
        if let Some(nulls) = skipping.and_then(|column| columns[column].logical_nulls()) {
            weights.iter_mut().zip(&nulls).for_each(|(weight, valid)| *weight *= i64::from(valid));
        }
        if let Some(column) = self.filter {
            let passes = columns[column].as_boolean();
            weights.iter_mut().zip(passes).for_each(|(weight, passes)| *weight *= i64::from(passes == Some(true)));
        }
        weights
    }
}

impl Calls {
    /// Each call comes with the type of its result.
    pub fn new<'a>(
        input: &Schema,
        retracts: bool,
        calls: impl IntoIterator<Item = (AggregateCall, &'a DataType)>,
    ) -> Result<Self> {
        let (mut created, mut seen) = (Vec::new(), Vec::<Seen>::new());
        for (mut call, result) in calls {
            let argument = call.argument.map(|column| input.field(column).data_type());
            if let Some((column, of)) = call.argument.zip(argument).filter(|_| call.distinct && !retracts) {
                let has_room = |seen: &Seen| seen.column == column && seen.calls.len() < Seen::MOST_CALLS;
                if !seen.iter().any(has_room) {
                    seen.push(Seen::new(column, of)?);
                }
                seen.iter_mut().filter(|seen| has_room(seen)).for_each(|seen| seen.calls.push(created.len()));
                call.distinct = false;
            }
            created.push((call, accumulator::create(&call, argument, result, retracts)?));
        }
        Ok(Calls { calls: created, seen })
    }

    pub fn resize(&mut self, groups: usize) {
        self.calls.iter_mut().for_each(|(_, accumulator)| accumulator.resize(groups));
        self.seen.iter_mut().for_each(|seen| seen.resize(groups));
    }

    /// For each call, what each row counts.
    fn weights(&mut self, groups: &[u32], columns: &[ArrayRef], signs: &[i64]) -> Result<Vec<Vec<i64>>> {
        let mut weights: Vec<_> = self.calls.iter().map(|(call, _)| call.weights(columns, signs)).collect();
        self.seen.iter_mut().try_for_each(|seen| seen.drop_repeats(groups, columns, &mut weights))?;
        Ok(weights)
    }

    pub fn update(&mut self, groups: &[u32], columns: &[ArrayRef], signs: &[i64]) -> Result<()> {
        self.weights(groups, columns, signs)?.iter().zip(&mut self.calls).try_for_each(
            |(weights, (call, accumulator))| {
                accumulator.update(groups, call.argument.map(|column| &columns[column]), weights)
            },
        )
    }

    /// As [`Calls::update`], and returns the results of each row's group just after each row that `shows`.
    pub fn run(
        &mut self,
        groups: &[u32],
        columns: &[ArrayRef],
        signs: &[i64],
        shows: &[bool],
    ) -> Result<Vec<ArrayRef>> {
        let calls = self.weights(groups, columns, signs)?.into_iter().zip(&mut self.calls);
        calls
            .map(|(weights, (call, own))| own.run(groups, call.argument.map(|at| &columns[at]), &weights, shows))
            .collect()
    }

    pub fn evaluate(&self, groups: &[u32]) -> Result<Vec<ArrayRef>> {
        self.calls.iter().map(|(_, accumulator)| accumulator.evaluate(groups)).collect()
    }

    pub fn evaluate_first(&self, groups: &[u32]) -> Result<ArrayRef> {
        self.calls[0].1.evaluate(groups)
    }

    /// Whether it is as if the group had never had a row.
    pub fn settle(&mut self, group: u32) -> bool {
        self.calls.iter_mut().filter_map(|(_, accumulator)| (!accumulator.settle(group)).then_some(())).count() == 0
    }

    pub fn clear(&mut self, groups: &[u32]) {
        self.calls.iter_mut().for_each(|(_, accumulator)| groups.iter().for_each(|group| accumulator.clear(*group)));
        self.seen.iter_mut().for_each(|seen| groups.iter().for_each(|group| seen.clear(*group)));
    }

    pub fn kept_values(&self) -> usize {
        self.calls
            .iter()
            .map(|(_, accumulator)| accumulator.kept_values())
            .chain(self.seen.iter().map(|seen| seen.entries))
            .sum()
    }

    /// A table for each call and then for each [`Seen`], numbered from `first`: the key, and then its own columns.
    pub fn snapshot(&self, keys: &KeyTable, first: usize) -> Result<Vec<StateBatch>> {
        let mut state = Vec::new();
        for groups in keys.slots().chunks(BATCH_ROWS) {
            let calls = self.calls.iter().map(|(_, accumulator)| accumulator.snapshot(groups));
            for (rows, table) in calls.chain(self.seen.iter().map(|seen| seen.snapshot(groups))).zip(first..) {
                let (owners, own) = rows?;
                let mut columns = keys.decode(&owners)?;
                let key = (0..columns.len()).collect();
                columns.extend(own);
                state.push(StateBatch { table, key, columns });
            }
        }
        Ok(state)
    }

    pub fn restore(&mut self, table: usize, groups: &[u32], own: &[ArrayRef]) -> Result<()> {
        match table.checked_sub(self.calls.len()) {
            None => self.calls[table].1.restore(groups, own),
            Some(seen) => self.seen[seen].restore(groups, own),
        }
    }
}
