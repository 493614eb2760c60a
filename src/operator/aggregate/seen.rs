//! `DISTINCT` over rows that only append. Calls on the same column share one lookup, whatever their filters.

use arrow::array::ArrayRef;
use arrow::datatypes::DataType;
use hashbrown::HashMap;

use super::accumulator::weights_in;
use super::value::{Value, ValueCodec};
use crate::error::Result;

pub struct Seen {
    pub column: usize,
    /// At most [`Seen::MOST_CALLS`], by position.
    pub calls: Vec<usize>,
    codec: ValueCodec,
    /// For each group and value, a bit for each call that has had it.
    bits: Vec<HashMap<Value, i64>>,
    pub entries: usize,
}

impl Seen {
    pub const MOST_CALLS: usize = 63;

    pub fn new(column: usize, of: &DataType) -> Result<Self> {
        Ok(Seen { column, calls: Vec::new(), codec: ValueCodec::new(of)?, bits: Vec::new(), entries: 0 })
    }

    pub fn resize(&mut self, groups: usize) {
        self.bits.resize_with(groups, HashMap::new);
    }

    /// Returns the bits of each row that are new.
    fn add(&mut self, groups: &[u32], values: &ArrayRef, bits: &[i64]) -> Result<Vec<i64>> {
        let mut new = vec![0; groups.len()];
        self.codec.each(values, bits, |row, value| {
            let known = self.bits[groups[row] as usize].entry(value).or_default();
            self.entries += usize::from(*known == 0);
            (new[row], *known) = (bits[row] & !*known, bits[row] | *known);
        })?;
        Ok(new)
    }

    /// Takes the rows that repeat a value out of each call's `weights`.
    pub fn drop_repeats(&mut self, groups: &[u32], columns: &[ArrayRef], weights: &mut [Vec<i64>]) -> Result<()> {
        let mut bits = vec![0; groups.len()];
        for (bit, call) in self.calls.iter().enumerate() {
            bits.iter_mut().zip(&weights[*call]).for_each(|(bits, weight)| *bits |= weight << bit);
        }
        let new = self.add(groups, &columns[self.column], &bits)?;
        for (bit, call) in self.calls.iter().enumerate() {
            weights[*call].iter_mut().zip(&new).for_each(|(weight, new)| *weight = new >> bit & 1);
        }
        Ok(())
    }

    pub fn clear(&mut self, group: u32) {
        self.entries -= std::mem::take(&mut self.bits[group as usize]).len();
    }

    pub fn snapshot(&self, groups: &[u32]) -> Result<(Vec<u32>, Vec<ArrayRef>)> {
        let of = |group: &u32| {
            std::iter::repeat(*group).zip(self.bits[*group as usize].iter().map(|(value, n)| (value, *n)))
        };
        self.codec.counted(groups.iter().flat_map(of))
    }

    pub fn restore(&mut self, groups: &[u32], columns: &[ArrayRef]) -> Result<()> {
        self.add(groups, &columns[0], weights_in(&columns[1])).map(drop)
    }
}
