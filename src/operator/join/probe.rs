//! Pairs a batch with the other input's stored rows, a bounded number of pairs at a time.

use arrow::array::{Array, BooleanArray, UInt32Array};
use arrow::compute::prep_null_mask_filter;

use super::side::Side;
use crate::change::{BATCH_ROWS, Changes};

/// A batch that is being paired, and how far that has come.
pub struct Probe {
    pub input: usize,
    pub changes: Changes,
    /// Where each row is in its own input's store, and its matches so far. Empty if those are not counted.
    pub own: Vec<(u32, i64)>,
    /// The last pair that was counted for its stored row. The copies of that row repeat it.
    pub counted: Option<(u32, u32)>,
    /// In a join by time: for each row, the times that its partners may have.
    pub reach: Option<Vec<(i64, i64)>>,
    keys: Vec<u32>,
    row: usize,
    /// In the row's bucket.
    position: usize,
    /// Of the stored row at that position.
    copies_done: usize,
}

/// Rows of the probing batch, each beside a row in the other input's store.
pub struct Pairs {
    pub probing: UInt32Array,
    pub stored: Vec<u32>,
}

impl Probe {
    pub fn new(input: usize, changes: Changes, keys: Vec<u32>, own: Vec<(u32, i64)>) -> Self {
        Probe { input, changes, own, counted: None, reach: None, keys, row: 0, position: 0, copies_done: 0 }
    }

    /// The next batch of pairs, which is empty when all have been made.
    pub fn next_pairs(&mut self, other: &Side) -> Pairs {
        let (mut probing, mut stored) = (Vec::new(), Vec::new());
        while self.row < self.keys.len() && stored.len() < BATCH_ROWS {
            let times = self.reach.as_ref().map(|reach| reach[self.row].0..=reach[self.row].1);
            let rest = &other.bucket(self.keys[self.row], times)[self.position..];
            let room = BATCH_ROWS - stored.len();
            match (rest.first(), other.counts()) {
                (None, _) => (self.row, self.position) = (self.row + 1, 0),
                (Some(_), None) => {
                    stored.extend_from_slice(&rest[..rest.len().min(room)]);
                    self.position += rest.len().min(room);
                    probing.resize(stored.len(), self.row as u32);
                }
                (Some(row), Some(counts)) => {
                    let copies = counts[*row as usize].unsigned_abs() as usize - self.copies_done;
                    stored.extend(std::iter::repeat_n(*row, copies.min(room)));
                    self.copies_done = if copies > room { self.copies_done + room } else { 0 };
                    self.position += usize::from(copies <= room);
                    probing.resize(stored.len(), self.row as u32);
                }
            }
        }
        Pairs { probing: probing.into(), stored }
    }
}

impl Pairs {
    pub fn iter(&self) -> impl Iterator<Item = (u32, u32)> {
        self.probing.values().iter().copied().zip(self.stored.iter().copied())
    }

    pub fn filter(&self, keep: &BooleanArray) -> Pairs {
        let keep = if keep.null_count() > 0 { prep_null_mask_filter(keep) } else { keep.clone() };
        let kept = keep.values().set_indices().map(|pair| (self.probing.value(pair), self.stored[pair]));
        let (probing, stored): (Vec<u32>, Vec<u32>) = kept.unzip();
        Pairs { probing: probing.into(), stored }
    }
}
