//! A map that survives a kill: each change is one JSON line, compacted on open.

use std::collections::BTreeMap;
use std::fs::{self, File};
use std::io;
use std::ops::Deref;
use std::os::unix::fs::FileExt;
use std::path::Path;

use serde::Serialize;
use serde::de::DeserializeOwned;

use crate::error::{Result, storage};

pub struct Store<K, V> {
    entries: BTreeMap<K, V>,
    file: File,
    len: u64,
}

impl<K: Ord + Serialize + DeserializeOwned, V: Serialize + DeserializeOwned> Store<K, V> {
    pub fn open(path: &Path) -> io::Result<Self> {
        let journal = if path.exists() { fs::read(path)? } else { Vec::new() };
        let mut entries = BTreeMap::new();
        // A last line without its newline was cut short by a kill and never acknowledged.
        let lines = journal.split_inclusive(|&byte| byte == b'\n');
        for line in lines.filter(|line| line.ends_with(b"\n")) {
            match serde_json::from_slice(line)? {
                (key, Some(value)) => entries.insert(key, value),
                (key, None) => entries.remove(&key),
            };
        }
        let compacted = path.with_extension("tmp");
        let mut store = Self { entries: BTreeMap::new(), file: File::create(&compacted)?, len: 0 };
        for (key, value) in &entries {
            store.append(key, Some(value))?;
        }
        fs::rename(compacted, path)?;
        Ok(Self { entries, ..store })
    }

    pub fn put(&mut self, key: K, value: V) -> Result<()> {
        self.append(&key, Some(&value)).map_err(storage)?;
        self.entries.insert(key, value);
        Ok(())
    }

    pub fn delete(&mut self, key: &K) -> Result<()> {
        self.append(key, None).map_err(storage)?;
        self.entries.remove(key);
        Ok(())
    }

    fn append(&mut self, key: &K, value: Option<&V>) -> io::Result<()> {
        let mut line = serde_json::to_vec(&(key, value))?;
        line.push(b'\n');
        self.file.write_all_at(&line, self.len)?;
        self.len += line.len() as u64;
        Ok(())
    }
}

impl<K, V> Deref for Store<K, V> {
    type Target = BTreeMap<K, V>;

    fn deref(&self) -> &Self::Target {
        &self.entries
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn reopening_replays_changes_and_drops_a_torn_line() {
        let dir = tempfile::tempdir().unwrap();
        let path = dir.path().join("map.jsonl");
        let mut store = Store::open(&path).unwrap();
        store.put(1, 10).unwrap();
        store.put(2, 20).unwrap();
        store.put(2, 21).unwrap();
        store.delete(&1).unwrap();
        store.file.write_all_at(b"[3,3", store.len).unwrap();

        Store::open(&path).unwrap().put(4, 40).unwrap();
        let store = Store::open(&path).unwrap();
        assert_eq!(*store, BTreeMap::from([(2, 21), (4, 40)]));
    }
}
