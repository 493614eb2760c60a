//! The accumulators that compare values: MIN, MAX, COLLECT and DISTINCT. They work on every type.

use std::collections::BTreeMap;
use std::collections::btree_map::Entry;
use std::sync::Arc;

use arrow::array::{ArrayRef, Int32Array, Int64Array};
use arrow::datatypes::DataType;

use super::AggregateKind;
use super::accumulator::{Accumulator, required, run_in_pieces, weights_in};
use super::value::{Value, ValueCodec, offsets};
use crate::error::Result;

/// The least, greatest, first or last value of a stream that only appends.
pub struct Extreme {
    codec: ValueCodec,
    kind: AggregateKind,
    best: Vec<Option<Value>>,
}

impl Extreme {
    pub fn new(of: &DataType, kind: AggregateKind) -> Result<Self> {
        Ok(Extreme { codec: ValueCodec::new(of)?, kind, best: Vec::new() })
    }
}

#[inline]
fn offer(kind: AggregateKind, best: &mut Option<Value>, value: Value) {
    let beats = |best: &Value| match kind {
        AggregateKind::Min => value < *best,
        AggregateKind::Max => value > *best,
        kind => kind == AggregateKind::Last,
    };
    if best.as_ref().is_none_or(beats) {
        *best = Some(value);
    }
}

impl Accumulator for Extreme {
    fn resize(&mut self, groups: usize) {
        self.best.resize(groups, None);
    }

    fn update(&mut self, groups: &[u32], values: Option<&ArrayRef>, weights: &[i64]) -> Result<()> {
        let offer = |row: usize, value| offer(self.kind, &mut self.best[groups[row] as usize], value);
        self.codec.each(required(values)?, weights, offer)
    }

    fn run(&mut self, groups: &[u32], values: Option<&ArrayRef>, weights: &[i64], shows: &[bool]) -> Result<ArrayRef> {
        let mut results = Vec::new();
        self.codec.each(required(values)?, &vec![1; groups.len()], |row, value| {
            let best = &mut self.best[groups[row] as usize];
            if weights[row] != 0 {
                offer(self.kind, best, value);
            }
            results.extend(shows[row].then(|| best.clone()));
        })?;
        self.codec.decode(results.iter().map(Option::as_ref))
    }

    fn clear(&mut self, group: u32) {
        self.best[group as usize] = None;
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
            moves[row] = add(&mut self.counts[groups[row] as usize], &mut self.entries, value, weights[row]);
        })?;
        Ok(moves)
    }

    fn clear(&mut self, group: u32) {
        self.entries -= std::mem::take(&mut self.counts[group as usize]).len();
    }

    fn snapshot(&self, groups: &[u32]) -> Result<(Vec<u32>, Vec<ArrayRef>)> {
        let entries = groups.iter().flat_map(|group| self.counts[*group as usize].iter().map(|entry| (*group, entry)));
        let (owners, (values, counts)): (Vec<u32>, (Vec<&Value>, Vec<i64>)) = entries.unzip();
        Ok((owners, vec![self.codec.decode(values.into_iter().map(Some))?, Arc::new(Int64Array::from(counts))]))
    }
}

/// Returns 1 if the value entered the set, -1 if it left, and otherwise 0.
#[inline]
fn add(counts: &mut BTreeMap<Value, i64>, entries: &mut usize, value: Value, weight: i64) -> i64 {
    let after = match counts.entry(value) {
        Entry::Vacant(entry) => *entry.insert(weight),
        Entry::Occupied(entry) if entry.get() + weight == 0 => entry.remove() + weight,
        Entry::Occupied(mut entry) => {
            *entry.get_mut() += weight;
            *entry.get()
        }
    };
    *entries = *entries + usize::from(after == weight) - usize::from(after == 0);
    i64::from(after > 0) - i64::from(after - weight > 0)
}

/// COLLECT, or the MIN or MAX of an updating stream, where any value may become the best.
pub struct Counted {
    values: Multisets,
    kind: AggregateKind,
    result: DataType,
}

impl Counted {
    pub fn new(of: &DataType, kind: AggregateKind, result: &DataType) -> Result<Self> {
        Ok(Counted { values: Multisets::new(of)?, kind, result: result.clone() })
    }
}

impl Accumulator for Counted {
    fn resize(&mut self, groups: usize) {
        self.values.counts.resize_with(groups, BTreeMap::new);
    }

    fn update(&mut self, groups: &[u32], values: Option<&ArrayRef>, weights: &[i64]) -> Result<()> {
        self.values.update(groups, required(values)?, weights).map(drop)
    }

    fn evaluate(&self, groups: &[u32]) -> Result<ArrayRef> {
        let present = |group: &u32| self.values.counts[*group as usize].iter().filter(|(_, count)| **count > 0);
        let (groups, codec) = (groups.iter().map(present), &self.values.codec);
        match self.kind {
            AggregateKind::Min => codec.decode(groups.map(|mut present| Some(present.next()?.0))),
            AggregateKind::Max => codec.decode(groups.map(|mut present| Some(present.next_back()?.0))),
            _ => {
                let (offsets, entries) = (offsets(groups.clone().map(Iterator::count))?, groups.flatten());
                let counts = entries.clone().map(|(_, count)| i32::try_from(*count).unwrap_or(i32::MAX));
                let counts = Arc::new(Int32Array::from_iter_values(counts));
                let values = codec.decode(entries.map(|(value, _)| Some(value)))?;
                Ok(rillway_udfs::map::build(&self.result, offsets, values, counts, None)?)
            }
        }
    }

    fn run(&mut self, groups: &[u32], values: Option<&ArrayRef>, weights: &[i64], shows: &[bool]) -> Result<ArrayRef> {
        if self.kind == AggregateKind::Collect {
            return run_in_pieces(self, groups, values, weights, shows);
        }
        let (Multisets { codec, counts, entries }, mut results) = (&mut self.values, Vec::new());
        codec.each(required(values)?, &vec![1; groups.len()], |row, value| {
            let counts = &mut counts[groups[row] as usize];
            if weights[row] != 0 {
                add(counts, entries, value, weights[row]);
            }
            let best = if self.kind == AggregateKind::Min { counts.keys().next() } else { counts.keys().next_back() };
            results.extend(shows[row].then(|| best.cloned()));
        })?;
        codec.decode(results.iter().map(Option::as_ref))
    }

    fn clear(&mut self, group: u32) {
        self.values.clear(group);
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

    fn run(&mut self, groups: &[u32], values: Option<&ArrayRef>, weights: &[i64], shows: &[bool]) -> Result<ArrayRef> {
        let moves = self.values.update(groups, required(values)?, weights)?;
        self.inner.run(groups, values, &moves, shows)
    }

    fn clear(&mut self, group: u32) {
        self.values.clear(group);
        self.inner.clear(group);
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
