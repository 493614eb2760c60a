//! Aggregates over a frame that ends at each row, and ranks.

use std::collections::VecDeque;
use std::sync::Arc;

use arrow::array::{ArrayRef, AsArray, BooleanArray, Int64Array, UInt32Array, UInt64Array};
use arrow::compute::take;
use arrow::datatypes::Int64Type;

use super::{Frame, OverCall, Stage};
use crate::change::{BATCH_ROWS, Changes, batch};
use crate::error::Result;
use crate::operator::aggregate::Calls;
use crate::operator::{Close, Keyed, Operator, Output, Ranking};
use crate::state::{ColumnStore, KeyTable, RowCodec, START, StateBatch, millis};

pub struct Running {
    stage: Stage,
    frame: Frame,
    outputs: Vec<OverCall>,
    calls: Calls,
    keys: KeyTable,
    partitions: Vec<Partition>,
    /// The input columns that the aggregates read, which are all that the store holds.
    read: Vec<usize>,
    store: ColumnStore,
    framed: usize,
    late: u64,
}

#[derive(Clone)]
struct Partition {
    /// The time of its last row.
    last: i64,
    /// Of that row: its number, its rank and its dense rank.
    ranks: [i64; 3],
    /// The rows that will leave a bounded frame: each one's time, and its place in the store.
    frame: VecDeque<(i64, u32)>,
}

const EMPTY: Partition = Partition { last: START, ranks: [0; 3], frame: VecDeque::new() };

/// Stored rows that enter and leave frames, in order.
#[derive(Default)]
struct Steps {
    groups: Vec<u32>,
    rows: Vec<u32>,
    signs: Vec<i64>,
    shows: Vec<bool>,
}

impl Steps {
    fn push(&mut self, group: u32, row: u32, sign: i64, shows: bool) {
        self.groups.push(group);
        self.rows.push(row);
        self.signs.push(sign);
        self.shows.push(shows);
    }
}

impl Running {
    pub fn new(stage: &Stage, frame: Frame, outputs: &[OverCall]) -> Result<Self> {
        let (mut read, mut calls) = (Vec::new(), Vec::new());
        for (output, field) in outputs.iter().zip(&stage.schema.fields()[stage.input.fields().len()..]) {
            if let OverCall::Aggregate(mut call) = *output {
                for column in call.argument.iter_mut().chain(&mut call.filter) {
                    read.push(std::mem::replace(column, read.len()));
                }
                calls.push((call, field.data_type()));
            }
        }
        let stored = Arc::new(stage.input.project(&read)?);
        Ok(Running {
            stage: stage.clone(),
            frame,
            outputs: outputs.to_vec(),
            calls: Calls::new(&stored, frame.is_bounded(), calls)?,
            keys: KeyTable::new(RowCodec::for_columns(&stage.input, &stage.partition)?),
            partitions: Vec::new(),
            read,
            store: ColumnStore::new(&stored)?,
            framed: 0,
            late: 0,
        })
    }

    fn slots(&mut self, key: &[ArrayRef], rows: usize) -> Result<Vec<u32>> {
        let slots = self.keys.intern(key, rows)?;
        self.partitions.resize(self.keys.slot_count(), EMPTY);
        self.calls.resize(self.keys.slot_count());
        Ok(slots)
    }

    /// For each row, the last row of the batch that is in its frame.
    fn frame_ends(&self, slots: &[u32], times: &[i64]) -> Vec<usize> {
        let mut ends: Vec<_> = (0..slots.len()).collect();
        if let Frame::Range(_) = self.frame {
            let mut later = hashbrown::HashMap::new();
            (0..slots.len()).rev().for_each(|row| ends[row] = *later.entry((slots[row], times[row])).or_insert(row));
        }
        ends
    }

    fn extend(&mut self, changes: &Changes, slots: &[u32]) -> Result<Changes> {
        let times = millis(&changes.rows, self.stage.order)?;
        let (ends, mut steps, mut ranks) = (self.frame_ends(slots, &times), Steps::default(), Vec::new());
        for (row, stored) in self.store.append(&changes.columns(&self.read), changes.len())?.enumerate() {
            let (slot, time, partition) = (slots[row], times[row], &mut self.partitions[slots[row] as usize]);
            let [number, rank, dense] = partition.ranks;
            let is_peer = std::mem::replace(&mut partition.last, time) == time;
            partition.ranks = if is_peer { [number + 1, rank, dense] } else { [number + 1, number + 1, dense + 1] };
            ranks.push(partition.ranks);
            if self.frame.is_bounded() {
                let has_left = |frame: &VecDeque<(i64, u32)>| match self.frame {
                    Frame::Rows(reach) => Some(frame.len() as u64) > reach,
                    Frame::Range(reach) => frame.front().is_some_and(|(oldest, _)| Some(time - oldest) > reach),
                };
                while let Some((_, left)) = has_left(&partition.frame).then(|| partition.frame.pop_front()).flatten() {
                    steps.push(slot, left, -1, false);
                    self.framed -= 1;
                }
                partition.frame.push_back((time, stored));
                self.framed += 1;
            }
            steps.push(slot, stored, 1, ends[row] == row);
        }
        let results =
            self.calls.run(&steps.groups, &self.store.gather_all(&steps.rows)?, &steps.signs, &steps.shows)?;
        let shown_so_far = ends
            .iter()
            .enumerate()
            .scan(0, |shown, (row, end)| Some(std::mem::replace(shown, *shown + u32::from(row == *end))));
        let positions: Vec<_> = shown_so_far.collect();
        let picks = UInt32Array::from_iter_values(ends.iter().map(|end| positions[*end]));
        let (mut columns, mut results) = (changes.rows.columns().to_vec(), results.iter());
        for output in &self.outputs {
            let rank = |at: usize| Arc::new(UInt64Array::from_iter_values(ranks.iter().map(|own| own[at] as u64))) as _;
            columns.extend(match output {
                OverCall::Aggregate(_) => results.next().map(|result| take(result, &picks, None)).transpose()?,
                OverCall::Rank(Ranking::RowNumber) => Some(rank(0)),
                OverCall::Rank(Ranking::Rank) => Some(rank(1)),
                OverCall::Rank(Ranking::DenseRank) => Some(rank(2)),
            });
        }
        Ok(Changes::inserts(batch(&self.stage.schema, columns, changes.len())?))
    }
}

impl Keyed for Running {
    fn keys(&self) -> &KeyTable {
        &self.keys
    }

    /// A row is late if its partition has already given out one of that time or later.
    fn apply(&mut self, changes: &Changes, out: &mut Output) -> Result<Vec<u32>> {
        let slots = self.slots(&changes.columns(&self.stage.partition), changes.len())?;
        let times = millis(&changes.rows, self.stage.order)?;
        let is_on_time = |(slot, time): (&u32, &i64)| *time > self.partitions[*slot as usize].last;
        let is_on_time: Vec<_> = slots.iter().zip(&times).map(is_on_time).collect();
        let kept: Vec<_> = slots.iter().zip(&is_on_time).filter(|(_, keep)| **keep).map(|(slot, _)| *slot).collect();
        self.late += (slots.len() - kept.len()) as u64;
        out.push(self.extend(&changes.filter(&BooleanArray::from(is_on_time))?, &kept)?);
        if self.store.count() > 2 * (self.framed + self.partitions.len()) + BATCH_ROWS {
            self.store.compact(self.partitions.iter_mut().flat_map(|own| &mut own.frame).map(|(_, row)| row))?;
        }
        Ok(slots)
    }

    fn expire(&mut self, slots: &[u32], _: &mut Output) -> Result<()> {
        self.calls.clear(slots);
        for slot in slots {
            self.framed -= std::mem::replace(&mut self.partitions[*slot as usize], EMPTY).frame.len();
            self.keys.remove(*slot);
        }
        Ok(())
    }
}

impl Operator for Running {
    fn push(&mut self, _: usize, changes: Changes, out: &mut Output) -> Result<()> {
        self.apply(&changes, out).map(drop)
    }

    fn close_epoch(&mut self, close: &mut Close, _: &mut Output) -> Result<()> {
        close.late += std::mem::take(&mut self.late);
        Ok(())
    }

    fn state_rows(&self) -> usize {
        self.keys.count() + self.framed + self.calls.kept_values()
    }

    /// The partitions, the rows in their frames, and then the accumulators.
    fn snapshot(&self) -> Result<Vec<StateBatch>> {
        let (mut state, slots) = (Vec::new(), self.keys.slots());
        let mut add = |table, owners: &[u32], own: Vec<ArrayRef>| -> Result<()> {
            let (key, columns) = ((0..self.stage.partition.len()).collect(), [self.keys.decode(owners)?, own].concat());
            state.push(StateBatch { table, key, columns });
            Ok(())
        };
        for slots in slots.chunks(BATCH_ROWS) {
            let numbers = slots.iter().map(|slot| &self.partitions[*slot as usize]);
            let numbers = numbers.map(|Partition { last, ranks, .. }| [*last, ranks[0], ranks[1], ranks[2]]);
            let column = |at| Arc::new(Int64Array::from_iter_values(numbers.clone().map(|own: [i64; 4]| own[at]))) as _;
            add(0, slots, (0..4).map(column).collect())?;
        }
        let framed =
            slots.iter().flat_map(|slot| self.partitions[*slot as usize].frame.iter().map(|row| (*slot, *row)));
        for framed in framed.collect::<Vec<_>>().chunks(BATCH_ROWS) {
            let (owners, (times, rows)): (Vec<u32>, (Vec<i64>, Vec<u32>)) = framed.iter().copied().unzip();
            add(1, &owners, [vec![Arc::new(Int64Array::from(times)) as _], self.store.gather_all(&rows)?].concat())?;
        }
        state.extend(self.calls.snapshot(&self.keys, 2)?);
        Ok(state)
    }

    fn restore(&mut self, table: usize, columns: &[ArrayRef]) -> Result<()> {
        let (key, own) = columns.split_at(self.stage.partition.len());
        let slots = self.slots(key, own[0].len())?;
        let number = |at: usize, row: usize| own[at].as_primitive::<Int64Type>().value(row);
        match table {
            0 => {
                for (row, slot) in slots.into_iter().enumerate() {
                    let partition = &mut self.partitions[slot as usize];
                    (partition.last, partition.ranks) = (number(0, row), [1, 2, 3].map(|at| number(at, row)));
                }
            }
            1 => {
                for (row, stored) in self.store.append(&own[1..], slots.len())?.enumerate() {
                    self.partitions[slots[row] as usize].frame.push_back((number(0, row), stored));
                }
                self.framed += slots.len();
            }
            _ => self.calls.restore(table - 2, &slots, own)?,
        }
        Ok(())
    }
}
