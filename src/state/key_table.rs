//! Gives each distinct key a slot.

use std::hash::BuildHasher;
use std::ops::Range;

use arrow::array::ArrayRef;
use hashbrown::hash_table::Entry;
use hashbrown::{DefaultHashBuilder, HashTable};

use super::RowCodec;
use crate::error::{Code, Result};

/// Slots count from 0 in the order that keys arrive, except that a removed key's slot is used again.
pub struct KeyTable {
    codec: RowCodec,
    hasher: DefaultHashBuilder,
    index: HashTable<u32>,
    keys: Vec<Key>,
    free: Vec<u32>,
    /// Every key's bytes, end to end.
    arena: Vec<u8>,
    /// How much of the arena belongs to removed keys.
    garbage: usize,
}

struct Key {
    hash: u64,
    bytes: Range<usize>,
}

impl KeyTable {
    pub fn new(codec: RowCodec) -> Self {
        let (hasher, index) = Default::default();
        KeyTable { codec, hasher, index, keys: Vec::new(), free: Vec::new(), arena: Vec::new(), garbage: 0 }
    }

    /// The slot of each row's key, which is added if it is new.
    pub fn intern(&mut self, columns: &[ArrayRef], rows: usize) -> Result<Vec<u32>> {
        if self.keys.len() + rows > u32::MAX as usize {
            return Err(Code::LimitExceeded.with("an operator cannot hold more than 4 billion keys on one worker"));
        }
        let encoded = self.codec.encode(columns, rows)?;
        // Hashing in a loop of its own lets the processor overlap the cache misses of the probes.
        let hashes: Vec<u64> = encoded.iter().map(|key| self.hasher.hash_one(key.data())).collect();
        Ok(encoded.iter().zip(hashes).map(|(key, hash)| self.intern_one(key.data(), hash)).collect())
    }

    /// The slot of each row's key, if it has one.
    pub fn find(&self, columns: &[ArrayRef], rows: usize) -> Result<Vec<Option<u32>>> {
        let find = |key: &[u8]| self.index.find(self.hasher.hash_one(key), |slot| self.bytes(*slot) == key).copied();
        Ok(self.codec.encode(columns, rows)?.iter().map(|key| find(key.data())).collect())
    }

    #[inline]
    fn intern_one(&mut self, bytes: &[u8], hash: u64) -> u32 {
        let (keys, arena) = (&mut self.keys, &mut self.arena);
        let same = |slot: &u32| arena[keys[*slot as usize].bytes.clone()] == *bytes;
        match self.index.entry(hash, same, |slot| keys[*slot as usize].hash) {
            Entry::Occupied(found) => *found.get(),
            Entry::Vacant(vacancy) => {
                let key = Key { hash, bytes: arena.len()..arena.len() + bytes.len() };
                arena.extend_from_slice(bytes);
                let slot = self.free.pop().unwrap_or(keys.len() as u32);
                match keys.get_mut(slot as usize) {
                    Some(reused) => *reused = key,
                    None => keys.push(key),
                }
                *vacancy.insert(slot).get()
            }
        }
    }

    pub fn remove(&mut self, slot: u32) {
        let key = &self.keys[slot as usize];
        if let Ok(entry) = self.index.find_entry(key.hash, |found| *found == slot) {
            entry.remove();
            self.garbage += key.bytes.len();
            self.free.push(slot);
        }
        // Compacting visits every bucket of the index, so it waits until that much has been removed.
        if self.garbage > (self.arena.len() / 2).max(self.keys.len()) {
            self.compact();
        }
    }

    fn compact(&mut self) {
        let mut arena = Vec::with_capacity(self.arena.len() - self.garbage);
        for slot in &self.index {
            let (key, start) = (&mut self.keys[*slot as usize], arena.len());
            arena.extend_from_slice(&self.arena[key.bytes.clone()]);
            key.bytes = start..arena.len();
        }
        (self.arena, self.garbage) = (arena, 0);
    }

    pub fn clear(&mut self) {
        self.index.clear();
        self.keys.clear();
        self.free.clear();
        self.arena.clear();
        self.garbage = 0;
    }

    /// How many keys it holds.
    pub fn count(&self) -> usize {
        self.index.len()
    }

    /// The length that a vector needs for every slot to index it.
    pub fn slot_count(&self) -> usize {
        self.keys.len()
    }

    /// The slots that hold a key, in no order.
    pub fn slots(&self) -> Vec<u32> {
        self.index.iter().copied().collect()
    }

    pub fn bytes(&self, slot: u32) -> &[u8] {
        &self.arena[self.keys[slot as usize].bytes.clone()]
    }

    /// The keys in `slots`, as columns.
    pub fn decode(&self, slots: &[u32]) -> Result<Vec<ArrayRef>> {
        self.codec.decode(slots.iter().map(|slot| self.bytes(*slot)))
    }
}

#[cfg(test)]
mod tests {
    use std::collections::HashMap;
    use std::sync::Arc;

    use arrow::array::{AsArray, StringArray};
    use arrow::datatypes::DataType;

    use super::*;

    #[test]
    fn behaves_as_a_map_and_reuses_its_space() {
        let mut table = KeyTable::new(RowCodec::new([DataType::Utf8]).unwrap());
        let mut model = HashMap::new();
        let mut rng = fastrand::Rng::with_seed(7);
        for _ in 0..5000 {
            let key = "k".repeat(rng.usize(..50));
            let slot = table.intern(&[Arc::new(StringArray::from(vec![key.as_str()]))], 1).unwrap()[0];
            assert_eq!(*model.entry(key.clone()).or_insert(slot), slot);
            assert_eq!(table.decode(&[slot]).unwrap()[0].as_string::<i32>().value(0), key);
            if rng.bool() {
                table.remove(slot);
                model.remove(&key);
            }
        }
        assert_eq!(table.slots().len(), model.len());
        assert!(table.slot_count() <= 50 && table.arena.len() < 10_000);
    }
}
