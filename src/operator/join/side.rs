//! The rows that one input of a join has seen, by join key.

use arrow::array::{ArrayRef, BooleanArray};
use arrow::compute::filter;
use arrow::datatypes::SchemaRef;

use crate::error::{Code, Result};
use crate::state::{ColumnStore, KeyTable, RowCodec};

#[derive(Clone)]
pub struct JoinInput {
    pub schema: SchemaRef,
    pub key: Vec<usize>,
    pub updating: bool,
}

pub struct Side {
    pub store: ColumnStore,
    /// How many rows the store holds.
    stored: usize,
    /// By key slot: its rows in the store.
    buckets: Vec<Vec<u32>>,
    /// Only for an updating input. One that only appends never looks a row up, and holds each copy on its own.
    bag: Option<Bag>,
}

/// Finds a row by its values. No row is removed from `rows`, so a row's slot is also its place in the store.
struct Bag {
    rows: KeyTable,
    /// How many copies there are: less than none where a retraction came first. A row with 0 is in no bucket.
    counts: Vec<i64>,
    /// Where each row is in its bucket.
    positions: Vec<u32>,
    dead: usize,
}

impl Side {
    pub fn new(input: &JoinInput) -> Result<Self> {
        let codec = input.updating.then(|| RowCodec::for_schema(&input.schema)).transpose()?;
        let bag = codec.map(|codec| Bag { rows: KeyTable::new(codec), counts: vec![], positions: vec![], dead: 0 });
        Ok(Side { store: ColumnStore::new(&input.schema)?, stored: 0, buckets: Vec::new(), bag })
    }

    /// Adds `weight(row)` copies of each row, under its slot in `keys`. Returns where each is in the store.
    pub fn apply(&mut self, columns: &[ArrayRef], keys: &[u32], weight: impl Fn(usize) -> i64) -> Result<Vec<u32>> {
        if self.stored + keys.len() > u32::MAX as usize {
            return Err(Code::LimitExceeded.with("a join cannot hold more than 4 billion rows on one worker"));
        }
        let needed = keys.iter().max().map_or(0, |key| *key as usize + 1);
        self.buckets.resize_with(needed.max(self.buckets.len()), Vec::new);
        let Some(bag) = &mut self.bag else {
            let rows: Vec<_> = (self.stored as u32..).take(keys.len()).collect();
            keys.iter().zip(&rows).for_each(|(key, row)| self.buckets[*key as usize].push(*row));
            self.stored += keys.len();
            return self.store.append(columns).map(|()| rows);
        };
        let mut is_new = Vec::with_capacity(keys.len());
        let rows = bag.rows.intern(columns, keys.len())?;
        for (index, (&row, key)) in rows.iter().zip(keys).enumerate() {
            is_new.push(row as usize == bag.counts.len());
            if is_new[index] {
                bag.counts.push(0);
                bag.positions.push(0);
                bag.dead += 1;
            }
            bag.add(row, weight(index), &mut self.buckets[*key as usize]);
        }
        self.stored = bag.counts.len();
        let is_new = BooleanArray::from(is_new);
        self.store.append(&columns.iter().map(|column| filter(column, &is_new)).collect::<Result<Vec<_>, _>>()?)?;
        Ok(rows)
    }

    pub fn bucket(&self, key: u32) -> &[u32] {
        self.buckets.get(key as usize).map_or(&[], Vec::as_slice)
    }

    /// The count of each stored row, or `None` where all are 1.
    pub fn counts(&self) -> Option<&[i64]> {
        self.bag.as_ref().map(|bag| bag.counts.as_slice())
    }

    pub fn count(&self, row: u32) -> i64 {
        self.counts().map_or(1, |counts| counts[row as usize])
    }

    pub fn live_rows(&self) -> Vec<u32> {
        (0..self.stored as u32).filter(|row| self.count(*row) != 0).collect()
    }

    pub fn stored(&self) -> usize {
        self.stored
    }

    /// How many stored rows have been retracted.
    pub fn dead(&self) -> usize {
        self.bag.as_ref().map_or(0, |bag| bag.dead)
    }
}

impl Bag {
    fn add(&mut self, row: u32, weight: i64, bucket: &mut Vec<u32>) {
        let before = self.counts[row as usize];
        self.counts[row as usize] += weight;
        if before == 0 {
            self.positions[row as usize] = bucket.len() as u32;
            bucket.push(row);
            self.dead -= 1;
        } else if before + weight == 0 {
            let position = self.positions[row as usize];
            bucket.swap_remove(position as usize);
            if let Some(moved) = bucket.get(position as usize) {
                self.positions[*moved as usize] = position;
            }
            self.dead += 1;
        }
    }
}
