//! The catalogue of topics.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex, MutexGuard, RwLock};
use std::{fs, io};

use serde::{Deserialize, Serialize};
use uuid::Uuid;

use crate::error::{Error, Result, storage};
use crate::log::Log;
use crate::store::Store;

const MAX_NAME_LEN: usize = 249;
const MAX_PARTITIONS: i32 = 10_000;

#[derive(Clone, Serialize, Deserialize)]
pub struct Spec {
    pub id: Uuid,
    pub partitions: i32,
    pub config: BTreeMap<String, String>,
}

impl Spec {
    pub fn max_message_bytes(&self) -> usize {
        let configured = self.config.get("max.message.bytes");
        configured.and_then(|value| value.parse().ok()).unwrap_or(1_048_588)
    }

    pub fn uses_append_time(&self) -> bool {
        self.config.get("message.timestamp.type").is_some_and(|kind| kind == "LogAppendTime")
    }
}

pub struct Topic {
    pub name: String,
    pub spec: Spec,
    logs: Vec<Arc<Mutex<Log>>>,
}

impl Topic {
    /// Opens the logs that `spec` has beyond those in `logs`.
    fn open(root: &Path, name: &str, spec: Spec, mut logs: Vec<Arc<Mutex<Log>>>) -> io::Result<Self> {
        let dir = root.join(name);
        fs::create_dir_all(&dir)?;
        for partition in logs.len()..spec.partitions as usize {
            logs.push(Arc::new(Mutex::new(Log::open(&dir, partition)?)));
        }
        Ok(Self { name: name.to_owned(), spec, logs })
    }

    pub fn log(&self, partition: i32) -> Result<MutexGuard<'_, Log>> {
        let log = usize::try_from(partition).ok().and_then(|index| self.logs.get(index));
        Ok(log.ok_or(Error::UnknownTopicOrPartition)?.lock().unwrap())
    }
}

pub struct Topics {
    root: PathBuf,
    /// Held for the whole of a change, so that changes happen one at a time.
    specs: Mutex<Store<String, Spec>>,
    open: RwLock<BTreeMap<String, Arc<Topic>>>,
}

impl Topics {
    pub fn open(dir: &Path) -> io::Result<Self> {
        let root = dir.join("topics");
        let specs = Store::<String, Spec>::open(&dir.join("topics.jsonl"))?;
        let mut open = BTreeMap::new();
        for (name, spec) in specs.iter() {
            open.insert(name.clone(), Arc::new(Topic::open(&root, name, spec.clone(), vec![])?));
        }
        Ok(Self { root, specs: Mutex::new(specs), open: RwLock::new(open) })
    }

    pub fn all(&self) -> Vec<Arc<Topic>> {
        self.open.read().unwrap().values().cloned().collect()
    }

    pub fn get(&self, name: &str) -> Result<Arc<Topic>> {
        self.open.read().unwrap().get(name).cloned().ok_or(Error::UnknownTopicOrPartition)
    }

    /// Runs `action` with the partition's log locked.
    pub fn with_log<T>(&self, name: &str, partition: i32, action: impl FnOnce(&mut Log) -> Result<T>) -> Result<T> {
        action(&mut *self.get(name)?.log(partition)?)
    }

    pub fn check_exists(&self, name: &str, partition: i32) -> Result<()> {
        self.with_log(name, partition, |_| Ok(()))
    }

    pub fn create(&self, name: &str, spec: Spec, validate_only: bool) -> Result<()> {
        let mut specs = self.specs.lock().unwrap();
        if !is_legal_name(name) {
            return Err(Error::InvalidTopicException);
        }
        if specs.contains_key(name) {
            return Err(Error::TopicAlreadyExists);
        }
        if !(1..=MAX_PARTITIONS).contains(&spec.partitions) {
            return Err(Error::InvalidPartitions);
        }
        if validate_only {
            return Ok(());
        }
        // A kill in the middle of a deletion leaves the old logs behind.
        self.remove_logs(name)?;
        self.install(&mut specs, name, spec, Vec::new())
    }

    pub fn grow(&self, name: &str, partitions: i32, validate_only: bool) -> Result<()> {
        let mut specs = self.specs.lock().unwrap();
        let topic = self.get(name)?;
        if !(topic.spec.partitions + 1..=MAX_PARTITIONS).contains(&partitions) {
            return Err(Error::InvalidPartitions);
        }
        if validate_only {
            return Ok(());
        }
        self.install(&mut specs, name, Spec { partitions, ..topic.spec.clone() }, topic.logs.clone())
    }

    pub fn delete(&self, name: &str) -> Result<()> {
        let mut specs = self.specs.lock().unwrap();
        specs.delete(&self.get(name)?.name)?;
        self.open.write().unwrap().remove(name);
        self.remove_logs(name)
    }

    fn install(
        &self,
        specs: &mut Store<String, Spec>,
        name: &str,
        spec: Spec,
        logs: Vec<Arc<Mutex<Log>>>,
    ) -> Result<()> {
        let topic = Topic::open(&self.root, name, spec.clone(), logs).map_err(storage)?;
        specs.put(name.to_owned(), spec)?;
        self.open.write().unwrap().insert(name.to_owned(), Arc::new(topic));
        Ok(())
    }

    fn remove_logs(&self, name: &str) -> Result<()> {
        match fs::remove_dir_all(self.root.join(name)) {
            Err(error) if error.kind() != io::ErrorKind::NotFound => Err(storage(error)),
            _ => Ok(()),
        }
    }
}

/// Kafka's rule, which also makes the name safe as a directory name.
fn is_legal_name(name: &str) -> bool {
    !matches!(name, "" | "." | "..")
        && name.len() <= MAX_NAME_LEN
        && name.bytes().all(|byte| byte.is_ascii_alphanumeric() || b"._-".contains(&byte))
}
