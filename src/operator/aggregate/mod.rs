//! `GROUP BY`: keeps each group's accumulators, and at the end of an epoch emits the groups whose row changed.

mod accumulator;
mod arrivals;
mod calls;
mod distinct;
mod ordered;
mod seen;
mod value;
mod variance;

use std::cmp::Ordering;

use arrow::array::{ArrayRef, AsArray, BooleanArray, make_comparator};
use arrow::compute::{SortOptions, interleave};
use arrow::datatypes::{DataType, Int64Type, SchemaRef};
pub(super) use calls::Calls;

use super::{Close, Keyed, Operator, Output, transition};
use crate::change::{Changes, batch};
use crate::error::Result;
use crate::state::{KeyTable, RowCodec, StateBatch};

/// The planner builds Flink's other aggregates from these.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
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

#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
pub struct AggregateCall {
    pub kind: AggregateKind,
    /// The input column to aggregate. Without one, rows are counted.
    pub argument: Option<usize>,
    pub distinct: bool,
    /// A BOOLEAN input column that says which rows count.
    pub filter: Option<usize>,
}

impl AggregateCall {
    pub fn plain(kind: AggregateKind, argument: Option<usize>) -> Self {
        AggregateCall { kind, argument, distinct: false, filter: None }
    }
}

/// Its input starts with the key columns. Its output is the key, and then a column for each call.
pub struct Aggregate {
    schema: SchemaRef,
    key_width: usize,
    keys: KeyTable,
    /// The first counts the group's rows: a group shows while it has any.
    calls: Calls,
    is_final: bool,
    renews: bool,
    is_touched: Vec<bool>,
    /// The groups changed in this epoch, with each call's values from before it.
    touched: Vec<(Vec<u32>, Vec<ArrayRef>)>,
}

impl Aggregate {
    pub fn new(input: &SchemaRef, updating: bool, calls: &[AggregateCall], schema: &SchemaRef) -> Result<Self> {
        let key: Vec<_> = (0..schema.fields().len() - calls.len()).collect();
        let rows = (AggregateCall::plain(AggregateKind::Count, None), &DataType::Int64);
        let results = schema.fields()[key.len()..].iter().map(|field| field.data_type());
        Ok(Aggregate {
            schema: schema.clone(),
            key_width: key.len(),
            keys: KeyTable::new(RowCodec::for_columns(input, &key)?),
            calls: Calls::new(input, updating, std::iter::once(rows).chain(calls.iter().copied().zip(results)))?,
            is_final: false,
            renews: false,
            is_touched: Vec::new(),
            touched: Vec::new(),
        })
    }

    /// One that emits a group only when it expires, as those of a window do.
    pub fn of_final_results(self) -> Self {
        Aggregate { is_final: true, ..self }
    }

    /// One that emits a group again whenever it has a row, so that state further on lives as long as its own.
    pub fn renewing(self, renews: bool) -> Self {
        Aggregate { renews, ..self }
    }

    fn groups(&mut self, columns: &[ArrayRef], rows: usize) -> Result<Vec<u32>> {
        let groups = self.keys.intern(&columns[..self.key_width], rows)?;
        self.is_touched.resize(self.keys.slot_count(), false);
        self.calls.resize(self.keys.slot_count());
        Ok(groups)
    }

    fn difference(&self, groups: &[u32], before: &[ArrayRef]) -> Result<Changes> {
        let after = self.calls.evaluate(groups)?;
        let results = || before.iter().zip(&after).skip(1);
        let comparators = results().map(|(before, after)| make_comparator(before, after, SortOptions::default()));
        let comparators = comparators.collect::<Result<Vec<_>, _>>()?;
        let rows = [&before[0], &after[0]].map(|counts| counts.as_primitive::<Int64Type>());
        let (mut ops, mut picks, mut owners) = (Vec::new(), Vec::new(), Vec::new());
        for (index, group) in groups.iter().enumerate() {
            let changed = self.renews || comparators.iter().any(|compare| compare(index, index) != Ordering::Equal);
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

impl Keyed for Aggregate {
    fn keys(&self) -> &KeyTable {
        &self.keys
    }

    fn apply(&mut self, changes: &Changes, _: &mut Output) -> Result<Vec<u32>> {
        let groups = self.groups(changes.rows.columns(), changes.len())?;
        if !self.is_final {
            let first_touch = |group: &u32| !std::mem::replace(&mut self.is_touched[*group as usize], true);
            let new: Vec<u32> = groups.iter().copied().filter(first_touch).collect();
            if !new.is_empty() {
                let before = self.calls.evaluate(&new)?;
                self.touched.push((new, before));
            }
        }
        let signs: Vec<i64> = (0..changes.len()).map(|row| changes.op(row).sign()).collect();
        self.calls.update(&groups, changes.rows.columns(), &signs).map(|()| groups)
    }

    fn expire(&mut self, groups: &[u32], out: &mut Output) -> Result<()> {
        if self.is_final {
            let results = self.calls.evaluate(groups)?;
            let has_rows = BooleanArray::from_unary(results[0].as_primitive::<Int64Type>(), |rows| rows > 0);
            let rows = batch(&self.schema, [&self.keys.decode(groups)?, &results[1..]].concat(), groups.len())?;
            out.push(Changes::inserts(rows).filter(&has_rows)?);
        }
        self.calls.clear(groups);
        groups.iter().for_each(|group| self.keys.remove(*group));
        Ok(())
    }

    fn owed(&self, groups: &[u32]) -> Result<Vec<u32>> {
        let rows = self.calls.evaluate_first(groups)?;
        let counted = groups.iter().zip(rows.as_primitive::<Int64Type>().values());
        Ok(counted.filter(|(_, rows)| **rows <= 0).map(|(group, _)| *group).collect())
    }
}

impl Operator for Aggregate {
    fn push(&mut self, _: usize, changes: Changes, out: &mut Output) -> Result<()> {
        self.apply(&changes, out).map(drop)
    }

    fn close_epoch(&mut self, _: &mut Close, out: &mut Output) -> Result<()> {
        for (groups, before) in std::mem::take(&mut self.touched) {
            out.push(self.difference(&groups, &before)?);
            for group in groups {
                self.is_touched[group as usize] = false;
                // A group of no rows may still hold a retraction whose row is yet to come.
                if self.calls.settle(group) {
                    self.keys.remove(group);
                }
            }
        }
        Ok(())
    }

    fn state_rows(&self) -> usize {
        self.keys.count() + self.calls.kept_values()
    }

    fn snapshot(&self) -> Result<Vec<StateBatch>> {
        self.calls.snapshot(&self.keys, 0)
    }

    fn restore(&mut self, table: usize, columns: &[ArrayRef]) -> Result<()> {
        let groups = self.groups(columns, columns[0].len())?;
        self.calls.restore(table, &groups, &columns[self.key_width..])
    }
}
