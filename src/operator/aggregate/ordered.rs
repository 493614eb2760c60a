//! The accumulators that compare values: MIN, MAX and DISTINCT. They work on every type, through arrow-row bytes.

use std::collections::BTreeMap;
use std::collections::btree_map::Entry;
use std::sync::Arc;

use arrow::array::{ArrayRef, Int64Array, new_null_array};
use arrow::datatypes::DataType;

use super::accumulator::{Accumulator, required, weights_in};
use crate::error::Result;
use crate::state::RowCodec;

const HEAD: usize = 16;

/// A value's bytes, in their order. Most values fit in the head, and so need no allocation and no pointer to follow.
/// No value's bytes start another's, so the padding of a short head decides no comparison.
#[derive(Clone, PartialEq, Eq, PartialOrd, Ord)]
struct Value {
    head: [u64; 2],
    tail: Box<[u8]>,
    head_length: u8,
}

impl Value {
    fn new(bytes: &[u8]) -> Self {
        let (start, tail) = bytes.split_at(bytes.len().min(HEAD));
        let mut head = [0; HEAD];
        head[..start.len()].copy_from_slice(start);
        let head = u128::from_be_bytes(head);
        Value { head: [(head >> 64) as u64, head as u64], tail: tail.into(), head_length: start.len() as u8 }
    }

    fn write(&self, out: &mut Vec<u8>) {
        let head = (u128::from(self.head[0]) << 64 | u128::from(self.head[1])).to_be_bytes();
        out.extend_from_slice(&head[..self.head_length.into()]);
        out.extend_from_slice(&self.tail);
    }
}

struct ValueCodec {
    codec: RowCodec,
    null: Value,
}

impl ValueCodec {
    fn new(of: &DataType) -> Result<Self> {
        let codec = RowCodec::new([of.clone()])?;
        let null = Value::new(codec.encode(&[new_null_array(of, 1)], 1)?.row(0).data());
        Ok(ValueCodec { codec, null })
    }

    /// Calls `visit` with each row that has a weight, and its value.
    fn each(&self, values: &ArrayRef, weights: &[i64], mut visit: impl FnMut(usize, Value)) -> Result<()> {
        let encoded = self.codec.encode(std::slice::from_ref(values), values.len())?;
        let weighted = encoded.iter().enumerate().filter(|(row, _)| weights[*row] != 0);
        weighted.for_each(|(row, value)| visit(row, Value::new(value.data())));
        Ok(())
    }

    fn decode<'a>(&self, values: impl Iterator<Item = Option<&'a Value>>) -> Result<ArrayRef> {
        let (mut bytes, mut ends) = (Vec::new(), vec![0]);
        for value in values {
            value.unwrap_or(&self.null).write(&mut bytes);
            ends.push(bytes.len());
        }
        Ok(self.codec.decode(ends.windows(2).map(|ends| &bytes[ends[0]..ends[1]]))?.remove(0))
    }
}

/// MIN or MAX of a stream that only appends.
pub struct Extreme {
    codec: ValueCodec,
    greatest: bool,
    best: Vec<Option<Value>>,
}

impl Extreme {
    pub fn new(of: &DataType, greatest: bool) -> Result<Self> {
        Ok(Extreme { codec: ValueCodec::new(of)?, greatest, best: Vec::new() })
    }
}

impl Accumulator for Extreme {
    fn resize(&mut self, groups: usize) {
        self.best.resize(groups, None);
    }

    fn update(&mut self, groups: &[u32], values: Option<&ArrayRef>, weights: &[i64]) -> Result<()> {
        self.codec.each(required(values)?, weights, |row, value| {
            let best = &mut self.best[groups[row] as usize];
            if best.as_ref().is_none_or(|best| if self.greatest { value > *best } else { value < *best }) {
                *best = Some(value);
            }
        })
    }

    fn evaluate(&self, groups: &[u32]) -> Result<ArrayRef> {
        self.codec.decode(groups.iter().map(|group| self.best[*group as usize].as_ref()))
    }

    fn settle(&mut self, group: u32) -> bool {
        self.best[group as usize].is_none()
    }

    fn snapshot(&self, groups: &[u32]) -> Result<(Vec<u32>, Vec<ArrayRef>)> {
        let owners: Vec<u32> = groups.iter().copied().filter(|group| self.best[*group as usize].is_some()).collect();
        let values = self.evaluate(&owners)?;
        Ok((owners, vec![values]))
    }

    fn restore(&mut self, groups: &[u32], columns: &[ArrayRef]) -> Result<()> {
        self.update(groups, Some(&columns[0]), &vec![1; groups.len()])
    }
}

/// How often each group holds each value: less than never, where a retraction came first.
struct Multisets {
    codec: ValueCodec,
    counts: Vec<BTreeMap<Value, i64>>,
    entries: usize,
}

impl Multisets {
    fn new(of: &DataType) -> Result<Self> {
        Ok(Multisets { codec: ValueCodec::new(of)?, counts: Vec::new(), entries: 0 })
    }

    /// Returns, for each row, 1 if its value entered the group, -1 if it left, and otherwise 0.
    fn update(&mut self, groups: &[u32], values: &ArrayRef, weights: &[i64]) -> Result<Vec<i64>> {
        let mut moves = vec![0; groups.len()];
        self.codec.each(values, weights, |row, value| {
            let after = match self.counts[groups[row] as usize].entry(value) {
                Entry::Vacant(entry) => *entry.insert(weights[row]),
                Entry::Occupied(entry) if entry.get() + weights[row] == 0 => entry.remove() + weights[row],
                Entry::Occupied(mut entry) => {
                    *entry.get_mut() += weights[row];
                    *entry.get()
                }
            };
            self.entries = self.entries + usize::from(after == weights[row]) - usize::from(after == 0);
            moves[row] = i64::from(after > 0) - i64::from(after - weights[row] > 0);
        })?;
        Ok(moves)
    }

    fn snapshot(&self, groups: &[u32]) -> Result<(Vec<u32>, Vec<ArrayRef>)> {
        let entries = groups.iter().flat_map(|group| self.counts[*group as usize].iter().map(|entry| (*group, entry)));
        let (owners, (values, counts)): (Vec<u32>, (Vec<&Value>, Vec<i64>)) = entries.unzip();
        Ok((owners, vec![self.codec.decode(values.into_iter().map(Some))?, Arc::new(Int64Array::from(counts))]))
    }
}

/// MIN or MAX of an updating stream. Any value may become the best, so all are kept.
pub struct RetractableExtreme {
    values: Multisets,
    greatest: bool,
}

impl RetractableExtreme {
    pub fn new(of: &DataType, greatest: bool) -> Result<Self> {
        Ok(RetractableExtreme { values: Multisets::new(of)?, greatest })
    }
}

impl Accumulator for RetractableExtreme {
    fn resize(&mut self, groups: usize) {
        self.values.counts.resize_with(groups, BTreeMap::new);
    }

    fn update(&mut self, groups: &[u32], values: Option<&ArrayRef>, weights: &[i64]) -> Result<()> {
        self.values.update(groups, required(values)?, weights).map(drop)
    }

    fn evaluate(&self, groups: &[u32]) -> Result<ArrayRef> {
        self.values.codec.decode(groups.iter().map(|group| {
            let mut present = self.values.counts[*group as usize].iter().filter(|(_, count)| **count > 0);
            if self.greatest { present.next_back() } else { present.next() }.map(|(value, _)| value)
        }))
    }

    fn settle(&mut self, group: u32) -> bool {
        self.values.counts[group as usize].is_empty()
    }

    fn kept_values(&self) -> usize {
        self.values.entries
    }

    fn snapshot(&self, groups: &[u32]) -> Result<(Vec<u32>, Vec<ArrayRef>)> {
        self.values.snapshot(groups)
    }

    fn restore(&mut self, groups: &[u32], columns: &[ArrayRef]) -> Result<()> {
        self.update(groups, Some(&columns[0]), weights_in(&columns[1]))
    }
}

/// Shows another accumulator each value once, for as long as the group holds it.
pub struct Distinct {
    values: Multisets,
    inner: Box<dyn Accumulator>,
}

impl Distinct {
    pub fn new(of: &DataType, inner: Box<dyn Accumulator>) -> Result<Self> {
        Ok(Distinct { values: Multisets::new(of)?, inner })
    }
}

impl Accumulator for Distinct {
    fn resize(&mut self, groups: usize) {
        self.values.counts.resize_with(groups, BTreeMap::new);
        self.inner.resize(groups);
    }

    fn update(&mut self, groups: &[u32], values: Option<&ArrayRef>, weights: &[i64]) -> Result<()> {
        let moves = self.values.update(groups, required(values)?, weights)?;
        self.inner.update(groups, values, &moves)
    }

    fn evaluate(&self, groups: &[u32]) -> Result<ArrayRef> {
        self.inner.evaluate(groups)
    }

    fn settle(&mut self, group: u32) -> bool {
        self.inner.settle(group) && self.values.counts[group as usize].is_empty()
    }

    fn kept_values(&self) -> usize {
        self.values.entries
    }

    /// The inner accumulator's state follows from the values.
    fn snapshot(&self, groups: &[u32]) -> Result<(Vec<u32>, Vec<ArrayRef>)> {
        self.values.snapshot(groups)
    }

    fn restore(&mut self, groups: &[u32], columns: &[ArrayRef]) -> Result<()> {
        self.update(groups, Some(&columns[0]), weights_in(&columns[1]))
    }
}
