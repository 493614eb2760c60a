//! `GROUP BY`: keeps each group's accumulators, and at the end of an epoch emits the groups whose row changed.

mod accumulator;
mod arrivals;
mod ordered;
mod value;
mod variance;

use std::cmp::Ordering;

use accumulator::Accumulator;
use arrow::array::{Array, ArrayRef, AsArray, make_comparator};
use arrow::compute::{SortOptions, interleave};
use arrow::datatypes::{Int64Type, SchemaRef};

use super::{Operator, Output, transition};
use crate::change::{BATCH_ROWS, Changes, batch};
use crate::error::Result;
use crate::state::{KeyTable, RowCodec, StateBatch};

/// The planner builds Flink's other aggregates from these.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum AggregateKind {
    Count,
    Sum,
    Min,
    Max,
    First,
    Last,
    /// All values in order of arrival, NULLs too.
    List,
    /// A map from each value to its count.
    Collect,
    /// Of a whole population.
    Variance,
}

#[derive(Debug, Clone, Copy)]
pub struct AggregateCall {
    pub kind: AggregateKind,
    /// The input column to aggregate. Without one, rows are counted.
    pub argument: Option<usize>,
    pub distinct: bool,
    /// A BOOLEAN input column that says which rows count.
    pub filter: Option<usize>,
}

/// Its input starts with the key columns. Its output is the key, and then a column for each call.
pub struct Aggregate {
    schema: SchemaRef,
    key: Vec<usize>,
    keys: KeyTable,
    /// The first counts the group's rows: a group shows while it has any.
    accumulators: Vec<(AggregateCall, Box<dyn Accumulator>)>,
    is_touched: Vec<bool>,
    /// The groups changed in this epoch, with each accumulator's values from before it.
    touched: Vec<(Vec<u32>, Vec<ArrayRef>)>,
}

impl Aggregate {
    pub fn new(input: &SchemaRef, updating: bool, calls: &[AggregateCall], schema: &SchemaRef) -> Result<Self> {
        let key: Vec<_> = (0..schema.fields().len() - calls.len()).collect();
        let rows = AggregateCall { kind: AggregateKind::Count, argument: None, distinct: false, filter: None };
        let results = schema.fields()[key.len()..].iter().map(|field| field.data_type());
        let mut accumulators = vec![(rows, accumulator::count())];
        for (call, result) in calls.iter().zip(results) {
            let argument = call.argument.map(|column| input.field(column).data_type());
            accumulators.push((*call, accumulator::create(call, argument, result, updating)?));
        }
        let keys = KeyTable::new(RowCodec::for_columns(input, &key)?);
        Ok(Aggregate { schema: schema.clone(), key, keys, accumulators, is_touched: Vec::new(), touched: Vec::new() })
    }

    fn groups(&mut self, columns: &[ArrayRef], rows: usize) -> Result<Vec<u32>> {
        let groups = self.keys.intern(&columns[..self.key.len()], rows)?;
        self.is_touched.resize(self.keys.slot_count(), false);
        self.accumulators.iter_mut().for_each(|(_, accumulator)| accumulator.resize(self.keys.slot_count()));
        Ok(groups)
    }

    fn evaluate(&self, groups: &[u32]) -> Result<Vec<ArrayRef>> {
        self.accumulators.iter().map(|(_, accumulator)| accumulator.evaluate(groups)).collect()
    }

    fn difference(&self, groups: &[u32], before: &[ArrayRef]) -> Result<Changes> {
        let after = self.evaluate(groups)?;
        let results = || before.iter().zip(&after).skip(1);
        let comparators = results().map(|(before, after)| make_comparator(before, after, SortOptions::default()));
        let comparators = comparators.collect::<Result<Vec<_>, _>>()?;
        let rows = [&before[0], &after[0]].map(|counts| counts.as_primitive::<Int64Type>());
        let (mut ops, mut picks, mut owners) = (Vec::new(), Vec::new(), Vec::new());
        for (index, group) in groups.iter().enumerate() {
            let changed = comparators.iter().any(|compare| compare(index, index) != Ordering::Equal);
            // A row is named by the values that it takes: 0 for those from before, and 1 for the new.
            let shown = |when: usize, version: usize| (rows[when].value(index) > 0).then_some(version);
            for (op, version) in transition(shown(0, 0), shown(1, changed.into())) {
                ops.push(op);
                picks.push((version, index));
                owners.push(*group);
            }
        }
        let mut columns = self.keys.decode(&owners)?;
        for (before, after) in results() {
            columns.push(interleave(&[before, after], &picks)?);
        }
        Ok(Changes { rows: batch(&self.schema, columns, ops.len())?, ops: Some(ops) })
    }
}

impl Operator for Aggregate {
    fn push(&mut self, _: usize, changes: Changes, _: &mut Output) -> Result<()> {
        let groups = self.groups(changes.rows.columns(), changes.len())?;
        let first_touch = |group: &u32| !std::mem::replace(&mut self.is_touched[*group as usize], true);
        let new: Vec<u32> = groups.iter().copied().filter(first_touch).collect();
        if !new.is_empty() {
            let before = self.evaluate(&new)?;
            self.touched.push((new, before));
        }
        let signs: Vec<i64> = (0..changes.len()).map(|row| changes.op(row).sign()).collect();
        for (call, accumulator) in &mut self.accumulators {
            let values = call.argument.map(|column| changes.rows.column(column));
            let mut weights = signs.clone();
            if let Some(nulls) =
                values.filter(|_| call.kind != AggregateKind::List).and_then(|values| values.logical_nulls())
            {
                weights.iter_mut().zip(&nulls).for_each(|(weight, valid)| *weight *= i64::from(valid));
            }
            if let Some(column) = call.filter {
                let passes = changes.rows.column(column).as_boolean();
                weights.iter_mut().zip(passes).for_each(|(weight, passes)| *weight *= i64::from(passes == Some(true)));
            }
            accumulator.update(&groups, values, &weights)?;
        }
        Ok(())
    }

    fn close_epoch(&mut self, out: &mut Output) -> Result<()> {
        for (groups, before) in std::mem::take(&mut self.touched) {
            out.push(self.difference(&groups, &before)?);
            for group in groups {
                self.is_touched[group as usize] = false;
                // A group of no rows may still hold a retraction whose row is yet to come.
                let mut is_empty = true;
                self.accumulators.iter_mut().for_each(|(_, accumulator)| is_empty &= accumulator.settle(group));
                if is_empty {
                    self.keys.remove(group);
                }
            }
        }
        Ok(())
    }

    fn state_rows(&self) -> usize {
        self.keys.count() + self.accumulators.iter().map(|(_, accumulator)| accumulator.kept_values()).sum::<usize>()
    }

    /// A table for each accumulator: the key, and then the accumulator's own columns.
    fn snapshot(&self) -> Result<Vec<StateBatch>> {
        let mut state = Vec::new();
        for groups in self.keys.slots().chunks(BATCH_ROWS) {
            for (table, (_, accumulator)) in self.accumulators.iter().enumerate() {
                let (owners, own) = accumulator.snapshot(groups)?;
                let columns = [self.keys.decode(&owners)?, own].concat();
                state.push(StateBatch { table, key: self.key.clone(), columns });
            }
        }
        Ok(state)
    }

    fn restore(&mut self, table: usize, columns: &[ArrayRef]) -> Result<()> {
        let groups = self.groups(columns, columns[0].len())?;
        self.accumulators[table].1.restore(&groups, &columns[self.key.len()..])
    }
}
