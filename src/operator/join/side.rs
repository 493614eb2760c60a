//! The rows that one input of a join has seen, by join key.

use std::ops::RangeInclusive;

use arrow::array::{ArrayRef, BooleanArray};
use arrow::compute::filter;
use arrow::datatypes::SchemaRef;

use crate::error::Result;
use crate::state::{ColumnStore, KeyTable, RowCodec, Timers};

#[derive(Clone)]
pub struct JoinInput {
    pub schema: SchemaRef,
    pub key: Vec<usize>,
    /// Those of the key's columns by which rows come to a worker.
    pub routing: Vec<usize>,
    pub updating: bool,
    /// For how many milliseconds a row is kept after it last came.
    pub ttl: Option<i64>,
}

pub struct Side {
    pub store: ColumnStore,
    /// By key slot: its rows in the store.
    buckets: Vec<Vec<u32>>,
    /// Only for rows that are retracted or have a time to live. Otherwise each copy is held on its own.
    bag: Option<Bag>,
    /// When each row expires.
    pub timers: Timers,
    /// In a join by time: each row's time, in the order of which its bucket is, and whether it has expired.
    times: Vec<i64>,
    is_expired: Vec<bool>,
    expired: usize,
}

/// Finds a row by its values. No row is removed from `rows`, so a row's slot is also its place in the store.
struct Bag {
    rows: KeyTable,
    /// How many copies there are: less than none where a retraction came first. A row with 0 is in no bucket.
    counts: Vec<i64>,
    /// Each row's bucket, and where it is in it.
    positions: Vec<(u32, u32)>,
    dead: usize,
}

impl Side {
    pub fn new(input: &JoinInput) -> Result<Self> {
        let codec = (input.updating || input.ttl.is_some()).then(|| RowCodec::for_schema(&input.schema)).transpose()?;
        Ok(Side {
            store: ColumnStore::new(&input.schema)?,
            buckets: Vec::new(),
            bag: codec.map(|codec| Bag { rows: KeyTable::new(codec), counts: vec![], positions: vec![], dead: 0 }),
            timers: Timers::default(),
            times: Vec::new(),
            is_expired: Vec::new(),
            expired: 0,
        })
    }

    /// Adds `weight(row)` copies of each row, under its slot in `keys`. Returns where each is in the store.
    pub fn apply(&mut self, columns: &[ArrayRef], keys: &[u32], weight: impl Fn(usize) -> i64) -> Result<Vec<u32>> {
        let needed = keys.iter().max().map_or(0, |key| *key as usize + 1);
        self.buckets.resize_with(needed.max(self.buckets.len()), Vec::new);
        let Some(bag) = &mut self.bag else {
            let rows: Vec<_> = self.store.append(columns, keys.len())?.collect();
            keys.iter().zip(&rows).for_each(|(key, row)| self.buckets[*key as usize].push(*row));
            return Ok(rows);
        };
        let mut is_new = Vec::with_capacity(keys.len());
        let rows = bag.rows.intern(columns, keys.len())?;
        for (index, (&row, key)) in rows.iter().zip(keys).enumerate() {
            is_new.push(row as usize == bag.counts.len());
            if is_new[index] {
                bag.counts.push(0);
                bag.positions.push((*key, 0));
                bag.dead += 1;
            }
            bag.add(row, weight(index), &mut self.buckets[*key as usize]);
        }
        let is_new = BooleanArray::from(is_new);
        let new: Vec<_> = columns.iter().map(|column| filter(column, &is_new)).collect::<Result<_, _>>()?;
        self.store.append(&new, is_new.true_count()).map(|_| rows)
    }

    /// Gives the rows that were just added their times, and puts their buckets back in order.
    pub fn place_in_time(&mut self, keys: &[u32], times: &[i64]) {
        self.times.extend_from_slice(times);
        self.is_expired.resize(self.times.len(), false);
        let mut keys = keys.to_vec();
        keys.sort_unstable();
        for same in keys.chunk_by(|a, b| a == b) {
            let (bucket, time) = (&mut self.buckets[same[0] as usize], |row: &u32| self.times[*row as usize]);
            let (old, new) = bucket.split_at(bucket.len() - same.len());
            let earliest = new.iter().map(time).min();
            let in_order = old.partition_point(|row| Some(time(row)) <= earliest);
            bucket[in_order..].sort_by_key(time);
        }
    }

    /// In a join by time, only the rows with these `times`.
    pub fn bucket(&self, key: u32, times: Option<RangeInclusive<i64>>) -> &[u32] {
        let bucket = self.buckets.get(key as usize).map_or(&[][..], Vec::as_slice);
        let Some(times) = times else { return bucket };
        let bucket = &bucket[bucket.partition_point(|row| self.times[*row as usize] < *times.start())..];
        &bucket[..bucket.partition_point(|row| self.times[*row as usize] <= *times.end())]
    }

    pub fn expire(&mut self, row: u32) {
        match &mut self.bag {
            Some(bag) if bag.counts[row as usize] == 0 => {}
            Some(bag) => {
                let bucket = &mut self.buckets[bag.positions[row as usize].0 as usize];
                bag.add(row, -bag.counts[row as usize], bucket);
            }
            None => (self.is_expired[row as usize], self.expired) = (true, self.expired + 1),
        }
    }

    /// Such a row stays in its bucket until the state is compacted.
    pub fn is_expired(&self, row: u32) -> bool {
        self.expired > 0 && self.is_expired[row as usize]
    }

    /// The count of each stored row, or `None` where all are 1.
    pub fn counts(&self) -> Option<&[i64]> {
        self.bag.as_ref().map(|bag| bag.counts.as_slice())
    }

    pub fn count(&self, row: u32) -> i64 {
        self.counts().map_or(1, |counts| counts[row as usize])
    }

    pub fn live_rows(&self) -> Vec<u32> {
        (0..self.store.count() as u32).filter(|row| self.count(*row) != 0 && !self.is_expired(*row)).collect()
    }

    /// How many stored rows have been retracted or have expired.
    pub fn dead(&self) -> usize {
        self.bag.as_ref().map_or(self.expired, |bag| bag.dead)
    }
}

impl Bag {
    fn add(&mut self, row: u32, weight: i64, bucket: &mut Vec<u32>) {
        let before = self.counts[row as usize];
        self.counts[row as usize] += weight;
        if before == 0 {
            self.positions[row as usize].1 = bucket.len() as u32;
            bucket.push(row);
            self.dead -= 1;
        } else if before + weight == 0 {
            let position = self.positions[row as usize].1;
            bucket.swap_remove(position as usize);
            if let Some(moved) = bucket.get(position as usize) {
                self.positions[*moved as usize].1 = position;
            }
            self.dead += 1;
        }
    }
}
