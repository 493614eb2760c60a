//! The accumulators of a list of calls. Group, window and OVER aggregation, and patterns, all run on these.

use arrow::array::{Array, ArrayRef, AsArray};
use arrow::datatypes::{DataType, Schema};

use super::accumulator::{self, Accumulator};
use super::{AggregateCall, AggregateKind};
use crate::change::BATCH_ROWS;
use crate::error::Result;
use crate::state::{KeyTable, StateBatch};

pub struct Calls(Vec<(AggregateCall, Box<dyn Accumulator>)>);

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
        let create = |(call, result): (AggregateCall, &DataType)| {
            let argument = call.argument.map(|column| input.field(column).data_type());
            Ok((call, accumulator::create(&call, argument, result, retracts)?))
        };
        calls.into_iter().map(create).collect::<Result<_>>().map(Calls)
    }

    pub fn resize(&mut self, groups: usize) {
        self.0.iter_mut().for_each(|(_, accumulator)| accumulator.resize(groups));
    }

    pub fn update(&mut self, groups: &[u32], columns: &[ArrayRef], signs: &[i64]) -> Result<()> {
        self.0.iter_mut().try_for_each(|(call, accumulator)| {
            accumulator.update(groups, call.argument.map(|column| &columns[column]), &call.weights(columns, signs))
        })
    }

    /// As [`Calls::update`], and returns the results of each row's group just after each row that `shows`.
    pub fn run(
        &mut self,
        groups: &[u32],
        columns: &[ArrayRef],
        signs: &[i64],
        shows: &[bool],
    ) -> Result<Vec<ArrayRef>> {
        let run = |(call, accumulator): &mut (AggregateCall, Box<dyn Accumulator>)| {
            accumulator.run(groups, call.argument.map(|column| &columns[column]), &call.weights(columns, signs), shows)
        };
        self.0.iter_mut().map(run).collect()
    }

    pub fn evaluate(&self, groups: &[u32]) -> Result<Vec<ArrayRef>> {
        self.0.iter().map(|(_, accumulator)| accumulator.evaluate(groups)).collect()
    }

    pub fn evaluate_first(&self, groups: &[u32]) -> Result<ArrayRef> {
        self.0[0].1.evaluate(groups)
    }

    /// Whether it is as if the group had never had a row.
    pub fn settle(&mut self, group: u32) -> bool {
        self.0.iter_mut().filter_map(|(_, accumulator)| (!accumulator.settle(group)).then_some(())).count() == 0
    }

    pub fn clear(&mut self, groups: &[u32]) {
        self.0.iter_mut().for_each(|(_, accumulator)| groups.iter().for_each(|group| accumulator.clear(*group)));
    }

    pub fn kept_values(&self) -> usize {
        self.0.iter().map(|(_, accumulator)| accumulator.kept_values()).sum()
    }

    /// A table for each call, numbered from `first`: the key, and then the accumulator's own columns.
    pub fn snapshot(&self, keys: &KeyTable, first: usize) -> Result<Vec<StateBatch>> {
        let mut state = Vec::new();
        for groups in keys.slots().chunks(BATCH_ROWS) {
            for ((_, accumulator), table) in self.0.iter().zip(first..) {
                let (owners, own) = accumulator.snapshot(groups)?;
                let mut columns = keys.decode(&owners)?;
                let key = (0..columns.len()).collect();
                columns.extend(own);
                state.push(StateBatch { table, key, columns });
            }
        }
        Ok(state)
    }

    pub fn restore(&mut self, call: usize, groups: &[u32], own: &[ArrayRef]) -> Result<()> {
        self.0[call].1.restore(groups, own)
    }
}
