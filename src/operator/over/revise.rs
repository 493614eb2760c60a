//! `OVER` where a row may come anywhere in its partition, or go again.
//!
//! It keeps every row. For each stretch of a partition that an epoch changed, it takes back all the old results and
//! emits all the new, so it is followed by an operator that nets them out.
//!
//! If frames reach only so many rows, a stretch ends that far beyond the rows whose results can change. The results at
//! its edges lack some rows, but lack the same before and after, and so cancel. Otherwise it is the whole partition.

use std::collections::BTreeMap;
use std::ops::Bound;
use std::sync::Arc;

use arrow::array::{ArrayRef, AsArray, Int64Array};
use arrow::compute::SortOptions;
use arrow::datatypes::{Int64Type, SchemaRef};

use super::{Frame, Stage, StageKind};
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
    /// This epoch's changes, by key.
    changes: BTreeMap<u32, Counts>,
    entries: usize,
    /// How many rows around a change are in its stretch.
    margin: usize,
}

fn copies<'a>((entry, count): (&'a Entry, &i64)) -> impl Iterator<Item = Entry> + use<'a> {
    std::iter::repeat_n(entry, (*count).max(0) as usize).cloned()
}

fn add(counts: &mut Counts, entry: Entry, weight: i64) {
    let count = counts.remove(&entry).unwrap_or(0) + weight;
    counts.extend((count != 0).then_some((entry, count)));
}

fn margin(stage: &Stage) -> usize {
    match stage.kind {
        StageKind::Running(Frame::Rows(Some(reach)), _) => reach.try_into().unwrap_or(usize::MAX),
        StageKind::Running(..) => usize::MAX,
        StageKind::Shift { offset, .. } => offset.unsigned_abs() as usize,
    }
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
            changes: BTreeMap::new(),
            margin: stages.iter().map(margin).fold(0, usize::saturating_add),
            entries: 0,
        })
    }

    /// Each row's slot and entry.
    fn entries(&mut self, columns: &[ArrayRef], rows: usize) -> Result<Vec<(u32, Entry)>> {
        let pick = |which: &[usize]| which.iter().map(|at| columns[*at].clone()).collect::<Vec<_>>();
        let slots = self.keys.intern(&pick(&self.stages[0].partition), rows)?;
        self.partitions.resize_with(self.keys.slot_count(), Counts::new);
        let (keys, rows) = (self.order_codec.encode(&pick(&self.order), rows)?, self.codec.encode(columns, rows)?);
        Ok(slots.into_iter().zip(keys.iter().zip(&rows).map(|(key, row)| Entry::new(key.data(), row.data()))).collect())
    }

    fn store(&mut self, slot: u32, entry: Entry, weight: i64) {
        let counts = &mut self.partitions[slot as usize];
        self.entries -= counts.len();
        add(counts, entry, weight);
        self.entries += counts.len();
    }

    fn stretch(&self, slot: u32, (first, last): &(Entry, Entry)) -> Vec<Entry> {
        let counts = &self.partitions[slot as usize];
        let mut rows: Vec<_> = counts.range(..first).rev().flat_map(copies).take(self.margin).collect();
        rows.reverse();
        rows.extend(counts.range(first..=last).flat_map(copies));
        rows.extend(counts.range((Bound::Excluded(last), Bound::Unbounded)).flat_map(copies).take(self.margin));
        rows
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
        if !pending.is_empty() {
            flush(&mut pending)?;
        }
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
        let mut slots = Vec::new();
        for (row, (slot, entry)) in self.entries(changes.rows.columns(), changes.len())?.into_iter().enumerate() {
            add(self.changes.entry(*slots.push_mut(slot)).or_default(), entry, changes.op(row).sign());
        }
        Ok(slots)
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
        let changes = std::mem::take(&mut self.changes);
        let span = |own: &Counts| Some((own.keys().next()?.clone(), own.keys().next_back()?.clone()));
        let spans: Vec<_> = changes.iter().filter_map(|(slot, own)| Some((*slot, span(own)?))).collect();
        self.emit(spans.iter().map(|(slot, span)| self.stretch(*slot, span)), Op::Delete, out)?;
        for (slot, own) in changes {
            own.into_iter().for_each(|(entry, weight)| self.store(slot, entry, weight));
            if self.partitions[slot as usize].is_empty() {
                self.keys.remove(slot);
            }
        }
        self.emit(spans.iter().map(|(slot, span)| self.stretch(*slot, span)), Op::Insert, out)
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
        let counts = counts[0].as_primitive::<Int64Type>().values();
        self.entries(row, counts.len())?
            .into_iter()
            .zip(counts)
            .for_each(|((slot, entry), count)| self.store(slot, entry, *count));
        Ok(())
    }
}
