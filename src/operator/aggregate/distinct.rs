//! `DISTINCT` under retractions: shows another accumulator each value once, for as long as the group holds it.

use arrow::array::ArrayRef;
use arrow::datatypes::DataType;
use hashbrown::HashMap;
use hashbrown::hash_map::Entry;

use super::accumulator::{Accumulator, required, weights_in};
use super::value::{Value, ValueCodec};
use crate::error::Result;

pub struct Distinct {
    codec: ValueCodec,
    /// How often each group holds each value: less than never, where a retraction came first.
    counts: Vec<HashMap<Value, i64>>,
    entries: usize,
    inner: Box<dyn Accumulator>,
}

impl Distinct {
    pub fn new(of: &DataType, inner: Box<dyn Accumulator>) -> Result<Self> {
        Ok(Distinct { codec: ValueCodec::new(of)?, counts: Vec::new(), entries: 0, inner })
    }

    /// Returns, for each row, 1 if its value entered the group, -1 if it left, and otherwise 0.
    fn moves(&mut self, groups: &[u32], values: Option<&ArrayRef>, weights: &[i64]) -> Result<Vec<i64>> {
        let mut moves = vec![0; groups.len()];
        self.codec.each(required(values)?, weights, |row, value| {
            let weight = weights[row];
            let before = match self.counts[groups[row] as usize].entry(value) {
                Entry::Vacant(entry) => *entry.insert(weight) - weight,
                Entry::Occupied(entry) if entry.get() + weight == 0 => entry.remove(),
                Entry::Occupied(mut entry) => entry.insert(entry.get() + weight),
            };
            self.entries = self.entries + usize::from(before == 0) - usize::from(before + weight == 0);
            moves[row] = i64::from(before + weight > 0) - i64::from(before > 0);
        })?;
        Ok(moves)
    }
}

impl Accumulator for Distinct {
    fn resize(&mut self, groups: usize) {
        self.counts.resize_with(groups, HashMap::new);
        self.inner.resize(groups);
    }

    fn update(&mut self, groups: &[u32], values: Option<&ArrayRef>, weights: &[i64]) -> Result<()> {
        self.moves(groups, values, weights).and_then(|moves| self.inner.update(groups, values, &moves))
    }

    fn evaluate(&self, groups: &[u32]) -> Result<ArrayRef> {
        self.inner.evaluate(groups)
    }

    fn run(&mut self, groups: &[u32], values: Option<&ArrayRef>, weights: &[i64], shows: &[bool]) -> Result<ArrayRef> {
        self.moves(groups, values, weights).and_then(|moves| self.inner.run(groups, values, &moves, shows))
    }

    fn clear(&mut self, group: u32) {
        self.entries -= std::mem::take(&mut self.counts[group as usize]).len();
        self.inner.clear(group);
    }

    fn settle(&mut self, group: u32) -> bool {
        self.inner.settle(group) && self.counts[group as usize].is_empty()
    }

    fn kept_values(&self) -> usize {
        self.entries
    }

    /// The inner accumulator's state follows from the values.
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
