//! The accumulators that compare values: MIN, MAX and COLLECT. They work on every type.

use std::collections::BTreeMap;
use std::collections::btree_map::Entry;
use std::sync::Arc;

use arrow::array::{ArrayRef, Int32Array};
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

#[inline]
fn add(counts: &mut BTreeMap<Value, i64>, entries: &mut usize, value: Value, weight: i64) {
    *entries -= counts.len();
    match counts.entry(value) {
        Entry::Vacant(entry) => drop(entry.insert(weight)),
        Entry::Occupied(entry) if entry.get() + weight == 0 => drop(entry.remove()),
        Entry::Occupied(mut entry) => *entry.get_mut() += weight,
    }
    *entries += counts.len();
}

/// COLLECT, or the MIN or MAX of an updating stream, where any value may become the best.
pub struct Counted {
    codec: ValueCodec,
    /// How often each group holds each value: less than never, where a retraction came first.
    counts: Vec<BTreeMap<Value, i64>>,
    entries: usize,
    kind: AggregateKind,
    result: DataType,
}

impl Counted {
    pub fn new(of: &DataType, kind: AggregateKind, result: &DataType) -> Result<Self> {
        Ok(Counted { codec: ValueCodec::new(of)?, counts: Vec::new(), entries: 0, kind, result: result.clone() })
    }
}

impl Accumulator for Counted {
    fn resize(&mut self, groups: usize) {
        self.counts.resize_with(groups, BTreeMap::new);
    }

    fn update(&mut self, groups: &[u32], values: Option<&ArrayRef>, weights: &[i64]) -> Result<()> {
        self.codec.each(required(values)?, weights, |row, value| {
            add(&mut self.counts[groups[row] as usize], &mut self.entries, value, weights[row]);
        })
    }

    fn evaluate(&self, groups: &[u32]) -> Result<ArrayRef> {
        let present = |group: &u32| self.counts[*group as usize].iter().filter(|(_, count)| **count > 0);
        let (groups, codec) = (groups.iter().map(present), &self.codec);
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
        let (Counted { codec, counts, entries, kind, .. }, mut results) = (self, Vec::new());
        codec.each(required(values)?, &vec![1; groups.len()], |row, value| {
            let counts = &mut counts[groups[row] as usize];
            if weights[row] != 0 {
                add(counts, entries, value, weights[row]);
            }
            let best = if *kind == AggregateKind::Min { counts.keys().next() } else { counts.keys().next_back() };
            results.extend(shows[row].then(|| best.cloned()));
        })?;
        codec.decode(results.iter().map(Option::as_ref))
    }

    fn clear(&mut self, group: u32) {
        self.entries -= std::mem::take(&mut self.counts[group as usize]).len();
    }

    fn settle(&mut self, group: u32) -> bool {
        self.counts[group as usize].is_empty()
    }

    fn kept_values(&self) -> usize {
        self.entries
    }

    fn snapshot(&self, groups: &[u32]) -> Result<(Vec<u32>, Vec<ArrayRef>)> {
        let of = |group: &u32| {
            std::iter::repeat(*group).zip(self.counts[*group as usize].iter().map(|(value, n)| (value, *n)))
        };
        self.codec.counted(groups.iter().flat_map(of))
    }

    fn restore(&mut self, groups: &[u32], columns: &[ArrayRef]) -> Result<()> {
        self.update(groups, Some(&columns[0]), weights_in(&columns[1]))
    }
}
