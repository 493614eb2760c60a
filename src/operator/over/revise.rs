//! `OVER` where a row may come anywhere in its partition, or go again.
//!
//! It keeps every row. For each partition that an epoch changed, it takes back all the old results and emits all the
//! new, so it is followed by an operator that nets them out.

use std::collections::BTreeMap;
use std::sync::Arc;

use arrow::array::{ArrayRef, AsArray, Int64Array};
use arrow::compute::SortOptions;
use arrow::datatypes::{Int64Type, SchemaRef};

use super::Stage;
use crate::change::{BATCH_ROWS, Changes, Op, batch};
use crate::error::Result;
use crate::operator::top::Entry;
use crate::operator::window::timestamps;
use crate::operator::{Close, Keyed, Operator, Output, feed, finish};
use crate::state::{KeyTable, RowCodec, StateBatch};

type Counts = BTreeMap<Entry, i64>;

/// The stages' input has one more column, which numbers the groups of peers.
pub struct Revise {
    stages: Vec<Stage>,
    order: Vec<usize>,
    order_codec: RowCodec,
    codec: RowCodec,
    keys: KeyTable,
    /// By key: each row with its count, which is less than none where a retraction came first.
    partitions: Vec<Counts>,
    /// The partitions changed in this epoch, each with the rows that it had before.
    touched: BTreeMap<u32, Vec<Entry>>,
    entries: usize,
}

fn present(counts: &Counts) -> Vec<Entry> {
    counts.iter().flat_map(|(entry, count)| std::iter::repeat_n(entry.clone(), (*count).max(0) as usize)).collect()
}

impl Revise {
    pub fn new(input: &SchemaRef, order: &[(usize, SortOptions)], stages: &[Stage]) -> Result<Self> {
        Ok(Revise {
            stages: stages.to_vec(),
            order: order.iter().map(|(column, _)| *column).collect(),
            order_codec: RowCodec::sorted(order.iter().map(|(at, how)| (input.field(*at).data_type().clone(), *how)))?,
            codec: RowCodec::for_schema(input)?,
            keys: KeyTable::new(RowCodec::for_columns(input, &stages[0].partition)?),
            partitions: Vec::new(),
            touched: BTreeMap::new(),
            entries: 0,
        })
    }

    /// The rows of a snapshot are no news: they have had their results.
    fn add(&mut self, columns: &[ArrayRef], weights: &[i64], is_news: bool) -> Result<Vec<u32>> {
        let pick = |which: &[usize]| which.iter().map(|at| columns[*at].clone()).collect::<Vec<_>>();
        let slots = self.keys.intern(&pick(&self.stages[0].partition), weights.len())?;
        self.partitions.resize_with(self.keys.slot_count(), Counts::new);
        let keys = self.order_codec.encode(&pick(&self.order), weights.len())?;
        for (index, row) in self.codec.encode(columns, weights.len())?.iter().enumerate() {
            let (counts, entry) =
                (&mut self.partitions[slots[index] as usize], Entry::new(keys.row(index).data(), row.data()));
            if is_news {
                self.touched.entry(slots[index]).or_insert_with(|| present(counts));
            }
            self.entries -= counts.len();
            let count = counts.remove(&entry).unwrap_or(0) + weights[index];
            counts.extend((count != 0).then_some((entry, count)));
            self.entries += counts.len();
        }
        Ok(slots)
    }

    fn emit(&self, partitions: impl Iterator<Item = Vec<Entry>>, op: Op, out: &mut Output) -> Result<()> {
        let (input, mut batches) = (&self.stages[0].input, Vec::new());
        let mut pending: Vec<(Entry, i64)> = Vec::new();
        let mut flush = |pending: &mut Vec<(Entry, i64)>| -> Result<()> {
            let mut columns = self.codec.decode(pending.iter().map(|(entry, _)| entry.row()))?;
            let numbers = pending.drain(..).map(|(_, number)| number).collect();
            let rows = columns.push_mut(timestamps(numbers, input.field(input.fields().len() - 1).data_type())).len();
            batch(input, columns, rows).map(|rows| batches.push(Changes::inserts(rows)))
        };
        for rows in partitions {
            for (peers, number) in rows.chunk_by(|a, b| a.key() == b.key()).zip(0..) {
                pending.extend(peers.iter().map(|entry| (entry.clone(), number)));
                if pending.len() >= BATCH_ROWS {
                    flush(&mut pending)?;
                }
            }
        }
        flush(&mut pending)?;
        for stage in &self.stages {
            let mut operator = stage.create(None)?;
            for changes in std::mem::take(&mut batches) {
                feed(&mut *operator, 0, changes, &mut |changes| {
                    batches.push(changes);
                    Ok(())
                })?;
            }
            batches.extend(finish(&mut *operator)?);
        }
        out.extend(batches.into_iter().map(|changes| Changes { ops: Some(vec![op; changes.len()]), ..changes }));
        Ok(())
    }
}

impl Keyed for Revise {
    fn keys(&self) -> &KeyTable {
        &self.keys
    }

    fn apply(&mut self, changes: &Changes, _: &mut Output) -> Result<Vec<u32>> {
        let signs: Vec<_> = (0..changes.len()).map(|row| changes.op(row).sign()).collect();
        self.add(changes.rows.columns(), &signs, true)
    }

    fn expire(&mut self, slots: &[u32], _: &mut Output) -> Result<()> {
        for slot in slots {
            self.entries -= std::mem::take(&mut self.partitions[*slot as usize]).len();
            self.keys.remove(*slot);
        }
        Ok(())
    }
}

impl Operator for Revise {
    fn push(&mut self, _: usize, changes: Changes, out: &mut Output) -> Result<()> {
        self.apply(&changes, out).map(drop)
    }

    fn close_epoch(&mut self, _: &mut Close, out: &mut Output) -> Result<()> {
        let (slots, before): (Vec<_>, Vec<_>) = std::mem::take(&mut self.touched).into_iter().unzip();
        if !slots.is_empty() {
            self.emit(before.into_iter(), Op::Delete, out)?;
            self.emit(slots.iter().map(|slot| present(&self.partitions[*slot as usize])), Op::Insert, out)?;
        }
        slots
            .into_iter()
            .filter(|slot| self.partitions[*slot as usize].is_empty())
            .for_each(|slot| self.keys.remove(slot));
        Ok(())
    }

    fn state_rows(&self) -> usize {
        self.entries
    }

    fn snapshot(&self) -> Result<Vec<StateBatch>> {
        let state = |entries: &[(&Entry, &i64)]| {
            let mut columns = self.codec.decode(entries.iter().map(|(entry, _)| entry.row()))?;
            columns.push(Arc::new(Int64Array::from_iter_values(entries.iter().map(|(_, count)| **count))));
            Ok(StateBatch { table: 0, key: self.stages[0].partition.clone(), columns })
        };
        self.partitions.iter().flatten().collect::<Vec<_>>().chunks(BATCH_ROWS).map(state).collect()
    }

    fn restore(&mut self, _: usize, columns: &[ArrayRef]) -> Result<()> {
        let (row, counts) = columns.split_at(columns.len() - 1);
        self.add(row, counts[0].as_primitive::<Int64Type>().values(), false).map(drop)
    }
}
