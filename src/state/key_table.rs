//! Gives each distinct key a slot.

use std::hash::BuildHasher;

use arrow::array::ArrayRef;
use hashbrown::hash_table::Entry;
use hashbrown::{DefaultHashBuilder, HashTable};

use super::RowCodec;
use crate::error::{Code, Result};

/// Slots count from 0 in the order that keys arrive, except that a removed key's slot is used again.
pub struct KeyTable {
    codec: RowCodec,
    hasher: DefaultHashBuilder,
    index: HashTable<Indexed>,
    keys: Vec<Key>,
    free: Vec<u32>,
    /// The bytes of the long keys, end to end.
    arena: Vec<u8>,
    /// How much of the arena belongs to removed keys.
    garbage: usize,
}

/// With the hash beside the slot, neither a probe nor growth need look at other keys.
#[derive(Clone, Copy)]
struct Indexed {
    slot: u32,
    hash: u32,
}

/// Three numbers or timestamps fit, such as a window's edges and an id.
const SHORT: usize = 30;

enum Key {
    Short(u8, [u8; SHORT]),
    Long { start: usize, end: usize },
}

impl Key {
    #[inline]
    fn bytes<'a>(&'a self, arena: &'a [u8]) -> &'a [u8] {
        match self {
            Key::Short(length, bytes) => &bytes[..usize::from(*length)],
            Key::Long { start, end } => &arena[*start..*end],
        }
    }
}

fn stored(bytes: &[u8], arena: &mut Vec<u8>) -> Key {
    arena.extend_from_slice(bytes);
    Key::Long { start: arena.len() - bytes.len(), end: arena.len() }
}

/// The table takes a hash's low bits for a place, and its high bits for a tag.
fn spread(hash: u32) -> u64 {
    u64::from(hash).wrapping_mul(0x9E37_79B9_7F4A_7C15)
}

/// Most keys are too short to pay for a call.
#[inline(always)]
fn are_equal(a: &[u8], b: &[u8]) -> bool {
    match a.len() {
        _ if a.len() != b.len() => false,
        8..=16 => (a.first_chunk::<8>() == b.first_chunk()) & (a.last_chunk::<8>() == b.last_chunk()),
        17..=32 => (a.first_chunk::<16>() == b.first_chunk()) & (a.last_chunk::<16>() == b.last_chunk()),
        _ => a == b,
    }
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
        // Each step has a short loop of its own, which lets the processor overlap the cache misses of several rows.
        let hashes: Vec<_> = encoded.iter().map(|key| self.hash(key.data())).collect();
        let likely =
            |hash: &u32| self.index.find(spread(*hash), |own| own.hash == *hash).map_or(u32::MAX, |own| own.slot);
        let mut slots: Vec<_> = hashes.iter().map(likely).collect();
        for ((slot, key), hash) in slots.iter_mut().zip(&encoded).zip(hashes) {
            if !self.keys.get(*slot as usize).is_some_and(|own| are_equal(own.bytes(&self.arena), key.data())) {
                *slot = self.intern_one(key.data(), hash);
            }
        }
        Ok(slots)
    }

    /// The slot of each row's key, if it has one.
    pub fn find(&self, columns: &[ArrayRef], rows: usize) -> Result<Vec<Option<u32>>> {
        let find = |key: &[u8]| self.index.find(spread(self.hash(key)), |own| are_equal(self.bytes(own.slot), key));
        Ok(self.codec.encode(columns, rows)?.iter().map(|key| Some(find(key.data())?.slot)).collect())
    }

    #[inline]
    fn hash(&self, key: &[u8]) -> u32 {
        self.hasher.hash_one(key) as u32
    }

    fn intern_one(&mut self, bytes: &[u8], hash: u32) -> u32 {
        let (keys, arena) = (&mut self.keys, &mut self.arena);
        let same = |own: &Indexed| own.hash == hash && are_equal(keys[own.slot as usize].bytes(arena), bytes);
        let vacancy = match self.index.entry(spread(hash), same, |own| spread(own.hash)) {
            Entry::Occupied(found) => return found.get().slot,
            Entry::Vacant(vacancy) => vacancy,
        };
        let slot = self.free.pop().unwrap_or(keys.len() as u32);
        keys.resize_with(keys.len().max(slot as usize + 1), || Key::Long { start: 0, end: 0 });
        let key = &mut keys[slot as usize];
        *key = Key::Short(bytes.len() as u8, [0; SHORT]);
        match key {
            Key::Short(_, own) if bytes.len() <= SHORT => own[..bytes.len()].copy_from_slice(bytes),
            _ => *key = stored(bytes, arena),
        }
        vacancy.insert(Indexed { slot, hash }).get().slot
    }

    pub fn remove(&mut self, slot: u32) {
        let hash = spread(self.hash(self.bytes(slot)));
        if let Ok(entry) = self.index.find_entry(hash, |own| own.slot == slot) {
            entry.remove();
            self.free.push(slot);
            if let Key::Long { start, end } = &mut self.keys[slot as usize] {
                self.garbage += *end - *start;
                (*start, *end) = (0, 0);
            }
        }
        // Compacting visits every slot, so it waits until that much has been removed.
        if self.garbage > (self.arena.len() / 2).max(self.keys.len()) {
            self.compact();
        }
    }

    fn compact(&mut self) {
        let mut arena = Vec::with_capacity(self.arena.len() - self.garbage);
        for key in self.keys.iter_mut().filter(|key| matches!(key, Key::Long { start, end } if start < end)) {
            *key = stored(key.bytes(&self.arena), &mut arena);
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
        self.index.iter().map(|own| own.slot).collect()
    }

    pub fn bytes(&self, slot: u32) -> &[u8] {
        self.keys[slot as usize].bytes(&self.arena)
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
