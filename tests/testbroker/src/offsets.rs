//! The offsets that consumer groups have committed.

use std::io;
use std::path::Path;
use std::sync::Mutex;

use serde::{Deserialize, Serialize};

use crate::error::Result;
use crate::store::Store;

#[derive(Clone, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct Key {
    pub group: String,
    pub topic: String,
    pub partition: i32,
}

impl Key {
    pub fn new(group: &str, topic: &str, partition: i32) -> Self {
        Self { group: group.to_owned(), topic: topic.to_owned(), partition }
    }
}

#[derive(Clone, Serialize, Deserialize)]
pub struct Committed {
    pub offset: i64,
    pub leader_epoch: i32,
    pub metadata: String,
}

pub struct Offsets(Mutex<Store<Key, Committed>>);

impl Offsets {
    pub fn open(dir: &Path) -> io::Result<Self> {
        Ok(Self(Mutex::new(Store::open(&dir.join("offsets.jsonl"))?)))
    }

    pub fn commit(&self, key: Key, committed: Committed) -> Result<()> {
        self.0.lock().unwrap().put(key, committed)
    }

    pub fn get(&self, key: &Key) -> Option<Committed> {
        self.0.lock().unwrap().get(key).cloned()
    }

    /// The keys that match, sorted by group, topic and partition.
    pub fn keys(&self, matches: impl Fn(&Key) -> bool) -> Vec<Key> {
        self.0.lock().unwrap().keys().filter(|key| matches(key)).cloned().collect()
    }

    /// Deletes the offsets that match and returns how many there were.
    pub fn delete(&self, matches: impl Fn(&Key) -> bool) -> Result<usize> {
        let keys = self.keys(matches);
        let mut store = self.0.lock().unwrap();
        keys.iter().try_for_each(|key| store.delete(key))?;
        Ok(keys.len())
    }
}
