//! Top-N, deduplication and `ORDER BY … LIMIT`: the best rows of each partition. At the end of an epoch it emits how
//! they have changed.

mod partition;

use std::cmp::Ordering;
use std::ops::RangeInclusive;
use std::sync::Arc;

use arrow::array::{ArrayRef, AsArray, Int64Array, UInt64Array};
use arrow::compute::SortOptions;
use arrow::datatypes::{Int64Type, SchemaRef};
pub(super) use partition::Entry;
use partition::Partition;

use super::{Close, Keyed, Operator, Output, transition};
use crate::change::{BATCH_ROWS, Changes, Op, batch};
use crate::error::Result;
use crate::state::{KeyTable, RowCodec, StateBatch};

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Ranking {
    RowNumber,
    Rank,
    DenseRank,
}

#[derive(Clone)]
pub struct TopSpec {
    pub input: SchemaRef,
    pub updating: bool,
    pub partition: Vec<usize>,
    pub order: Vec<(usize, SortOptions)>,
    pub ranking: Ranking,
    /// Those that show.
    pub ranks: RangeInclusive<u64>,
    /// If not, every rank is given as 1, so that a row is not sent again when it only moves.
    pub is_numbered: bool,
    /// Where one row shows: whether a later row with the same sort key replaces it.
    pub later_wins: bool,
    /// Whether a partition's rows are emitted only when it expires, as those of a window are.
    pub is_final: bool,
    /// The input's columns, and then the rank.
    pub schema: SchemaRef,
}

impl TopSpec {
    pub fn has_one_row(&self) -> bool {
        self.ranking == Ranking::RowNumber && self.ranks == (1..=1)
    }
}

type Ranked = (Entry, u64);

pub struct Top {
    spec: TopSpec,
    keys: KeyTable,
    order: RowCodec,
    rows: RowCodec,
    /// By key slot, each with whether this epoch has changed it.
    partitions: Vec<(Partition, bool)>,
    /// The partitions changed in this epoch, with what they showed before.
    touched: Vec<(u32, Vec<Ranked>)>,
    entries: usize,
}

impl Top {
    pub fn new(spec: &TopSpec) -> Result<Self> {
        let order =
            spec.order.iter().map(|(column, options)| (spec.input.field(*column).data_type().clone(), *options));
        Ok(Top {
            spec: spec.clone(),
            keys: KeyTable::new(RowCodec::for_columns(&spec.input, &spec.partition)?),
            order: RowCodec::sorted(order)?,
            rows: RowCodec::for_schema(&spec.input)?,
            partitions: Vec::new(),
            touched: Vec::new(),
            entries: 0,
        })
    }

    fn add(&mut self, columns: &[ArrayRef], count: usize, weight: impl Fn(usize) -> i64) -> Result<Vec<u32>> {
        let spec = &self.spec;
        let key: Vec<_> = spec.partition.iter().map(|column| columns[*column].clone()).collect();
        let order: Vec<_> = spec.order.iter().map(|(column, _)| columns[*column].clone()).collect();
        let slots = self.keys.intern(&key, count)?;
        self.partitions.resize_with(self.keys.slot_count(), || (Partition::new(spec.updating), false));
        let (order, rows) = (self.order.encode(&order, count)?, self.rows.encode(columns, count)?);
        let mut written = Vec::new();
        for (index, &slot) in slots.iter().enumerate() {
            let ((partition, is_touched), key) = (&mut self.partitions[slot as usize], order.row(index).data());
            if partition.admits(key, spec) {
                if !spec.is_final && !std::mem::replace(is_touched, true) {
                    self.touched.push((slot, partition.shown(spec)));
                }
                written.push(slot);
                self.entries -= partition.len();
                partition.add(key, rows.row(index).data(), weight(index), spec);
                self.entries += partition.len();
            }
        }
        Ok(if spec.is_final { slots } else { written })
    }

    fn emit(&self, steps: &[(Op, Ranked)], out: &mut Output) -> Result<()> {
        for steps in steps.chunks(BATCH_ROWS) {
            let mut columns = self.rows.decode(steps.iter().map(|(_, (entry, _))| entry.row()))?;
            columns.push(Arc::new(UInt64Array::from_iter_values(steps.iter().map(|(_, (_, rank))| *rank))));
            let ops = Some(steps.iter().map(|(op, _)| *op).collect());
            out.push(Changes { rows: batch(&self.spec.schema, columns, steps.len())?, ops });
        }
        Ok(())
    }

    /// Ends the epoch, and returns its changes.
    fn settle(&mut self) -> Vec<(Op, Ranked)> {
        let (spec, mut steps) = (&self.spec, Vec::new());
        for (slot, before) in self.touched.drain(..) {
            let (partition, is_touched) = &mut self.partitions[slot as usize];
            self.entries -= partition.len();
            partition.settle(spec);
            (self.entries, *is_touched) = (self.entries + partition.len(), false);
            match spec.has_one_row() || spec.is_numbered && spec.ranking == Ranking::RowNumber {
                true => by_position(before, partition.shown(spec), &mut steps),
                false => by_value(before, partition.shown(spec), &mut steps),
            }
            if partition.len() == 0 {
                self.keys.remove(slot);
            }
        }
        steps
    }
}

/// Each rank is a key, whose row is updated.
fn by_position(before: Vec<Ranked>, after: Vec<Ranked>, steps: &mut Vec<(Op, Ranked)>) {
    let (count, mut before, mut after) = (before.len().max(after.len()), before.into_iter(), after.into_iter());
    steps.extend((0..count).flat_map(|_| transition(before.next(), after.next())));
}

/// The rows that have left, and then those that have come.
fn by_value(mut before: Vec<Ranked>, mut after: Vec<Ranked>, steps: &mut Vec<(Op, Ranked)>) {
    before.sort();
    after.sort();
    let (mut after, mut added) = (after.into_iter().peekable(), Vec::new());
    for old in before {
        added.extend(std::iter::from_fn(|| after.next_if(|new| (*new).cmp(&old) == Ordering::Less)));
        if after.next_if_eq(&old).is_none() {
            steps.push((Op::Delete, old));
        }
    }
    steps.extend(added.into_iter().chain(after).map(|new| (Op::Insert, new)));
}

impl Keyed for Top {
    fn keys(&self) -> &KeyTable {
        &self.keys
    }

    fn apply(&mut self, changes: &Changes, _: &mut Output) -> Result<Vec<u32>> {
        self.add(changes.rows.columns(), changes.len(), |row| changes.op(row).sign())
    }

    fn expire(&mut self, slots: &[u32], out: &mut Output) -> Result<()> {
        let mut steps = Vec::new();
        for slot in slots {
            let mut partition =
                std::mem::replace(&mut self.partitions[*slot as usize].0, Partition::new(self.spec.updating));
            self.entries -= partition.len();
            self.keys.remove(*slot);
            if self.spec.is_final {
                partition.settle(&self.spec);
                steps.extend(partition.shown(&self.spec).into_iter().map(|ranked| (Op::Insert, ranked)));
            }
        }
        self.emit(&steps, out)
    }

    fn owed(&self, slots: &[u32]) -> Result<Vec<u32>> {
        let is_owed = |slot: &u32| self.partitions[*slot as usize].0.entries().all(|(_, count)| count < 0);
        Ok(slots.iter().copied().filter(is_owed).collect())
    }
}

impl Operator for Top {
    fn push(&mut self, _: usize, changes: Changes, out: &mut Output) -> Result<()> {
        self.apply(&changes, out).map(drop)
    }

    fn close_epoch(&mut self, _: &mut Close, out: &mut Output) -> Result<()> {
        let steps = self.settle();
        self.emit(&steps, out)
    }

    fn state_rows(&self) -> usize {
        self.entries
    }

    /// Each partition's rows in order, with their counts.
    fn snapshot(&self) -> Result<Vec<StateBatch>> {
        let entries: Vec<_> = self.partitions.iter().flat_map(|(partition, _)| partition.entries()).collect();
        let state = |entries: &[(&Entry, i64)]| {
            let mut columns = self.rows.decode(entries.iter().map(|(entry, _)| entry.row()))?;
            columns.push(Arc::new(Int64Array::from_iter_values(entries.iter().map(|(_, count)| *count))));
            Ok(StateBatch { table: 0, key: self.spec.partition.clone(), columns })
        };
        entries.chunks(BATCH_ROWS).map(state).collect()
    }

    fn restore(&mut self, _: usize, columns: &[ArrayRef]) -> Result<()> {
        let (row, counts) = columns.split_at(columns.len() - 1);
        let counts = counts[0].as_primitive::<Int64Type>().values();
        self.add(row, counts.len(), |row| counts[row])?;
        self.settle();
        Ok(())
    }
}
