//! The transaction coordinator, with the semantics of Kafka 3.9 (`transaction.version` 1).

use std::collections::BTreeSet;
use std::io;
use std::sync::{Arc, Mutex, RwLock};

use serde::{Deserialize, Serialize};

use crate::error::{Error, Result};
use crate::offsets::{Committed, Key, Offsets};
use crate::store::Store;
use crate::topics::Topics;
use crate::{Config, now_ms};

/// One incarnation of a producer.
#[derive(Clone, Copy, PartialEq, Serialize, Deserialize)]
pub struct Identity {
    pub id: i64,
    pub epoch: i16,
}

/// The variants carry Kafka's names, which clients see.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub enum State {
    Empty,
    Ongoing,
    PrepareCommit,
    PrepareAbort,
    CompleteCommit,
    CompleteAbort,
}

/// The latest transaction of a transactional id.
#[derive(Clone, Serialize, Deserialize)]
pub struct Transaction {
    pub producer: Identity,
    /// Who asked for the last epoch bump, so that its retry gets the same answer.
    bumped_by: Option<Identity>,
    pub state: State,
    pub timeout_ms: i32,
    pub started_ms: i64,
    pub partitions: BTreeSet<(String, i32)>,
    groups: BTreeSet<String>,
    offsets: Vec<(Key, Committed)>,
}

impl Transaction {
    fn is_deciding(&self) -> bool {
        matches!(self.state, State::PrepareCommit | State::PrepareAbort)
    }

    fn has_timed_out(&self, now_ms: i64) -> bool {
        self.state == State::Ongoing && now_ms > self.started_ms + i64::from(self.timeout_ms)
    }
}

type Table = Store<String, Transaction>;

pub struct Transactions {
    /// Lock order: this, then a log or the offsets.
    table: RwLock<Table>,
    next_producer_id: Mutex<Store<(), i64>>,
    max_timeout_ms: i32,
    topics: Arc<Topics>,
    offsets: Arc<Offsets>,
}

impl Transactions {
    pub fn open(config: &Config, topics: Arc<Topics>, offsets: Arc<Offsets>) -> io::Result<Self> {
        let coordinator = Self {
            table: RwLock::new(Store::open(&config.dir.join("transactions.jsonl"))?),
            next_producer_id: Mutex::new(Store::open(&config.dir.join("producer-id.jsonl"))?),
            max_timeout_ms: config.max_transaction_timeout_ms,
            topics,
            offsets,
        };
        coordinator.expire();
        Ok(coordinator)
    }

    pub fn new_producer(&self) -> Result<Identity> {
        let mut next = self.next_producer_id.lock().unwrap();
        let id = next.get(&()).copied().unwrap_or(0);
        next.put((), id + 1)?;
        Ok(Identity { id, epoch: 0 })
    }

    /// Fences earlier users of `name` and aborts what they left open.
    ///
    /// A producer that is recovering from an error says who it is in `claimed`.
    pub fn init(&self, name: &str, timeout_ms: i32, claimed: Option<Identity>) -> Result<Identity> {
        if name.is_empty() {
            return Err(Error::InvalidRequest);
        }
        if !(1..=self.max_timeout_ms).contains(&timeout_ms) {
            return Err(Error::InvalidTransactionTimeout);
        }
        let mut table = self.table.write().unwrap();
        if let Some(last) = table.get(name) {
            if last.is_deciding() {
                return Err(Error::ConcurrentTransactions);
            }
            if claimed.is_some() && claimed == last.bumped_by {
                return Ok(last.producer);
            }
            if claimed.is_some_and(|claimed| claimed != last.producer) {
                return Err(Error::ProducerFenced);
            }
            if last.state == State::Ongoing {
                self.fence(&mut table, name)?;
            }
        }
        let producer = match table.get(name).map(|last| last.producer) {
            // The greatest epoch is kept back for fencing.
            Some(Identity { id, epoch }) if epoch < i16::MAX - 1 => Identity { id, epoch: epoch + 1 },
            _ => self.new_producer()?,
        };
        let transaction = Transaction {
            producer,
            bumped_by: claimed,
            state: State::Empty,
            timeout_ms,
            started_ms: -1,
            partitions: BTreeSet::new(),
            groups: BTreeSet::new(),
            offsets: Vec::new(),
        };
        table.put(name.to_owned(), transaction)?;
        Ok(producer)
    }

    pub fn add_partitions(&self, name: &str, producer: Identity, partitions: Vec<(String, i32)>) -> Result<()> {
        self.extend(name, producer, |transaction| transaction.partitions.extend(partitions))
    }

    pub fn add_group(&self, name: &str, producer: Identity, group: &str) -> Result<()> {
        self.extend(name, producer, |transaction| {
            transaction.groups.insert(group.to_owned());
        })
    }

    /// Holds offsets of `group` back until the transaction commits.
    pub fn add_offsets(
        &self,
        name: &str,
        producer: Identity,
        group: &str,
        offsets: Vec<(Key, Committed)>,
    ) -> Result<()> {
        let mut table = self.table.write().unwrap();
        let mut transaction = owned_by(&table, name, producer)?.clone();
        if !transaction.groups.contains(group) {
            return Err(Error::InvalidTxnState);
        }
        transaction.offsets.extend(offsets);
        table.put(name.to_owned(), transaction)
    }

    /// Runs `append` if the partition is in the producer's transaction, which cannot end meanwhile.
    pub fn while_open<T>(
        &self,
        name: &str,
        producer: Identity,
        partition: &(String, i32),
        append: impl FnOnce() -> Result<T>,
    ) -> Result<T> {
        let table = self.table.read().unwrap();
        if !owned_by(&table, name, producer)?.partitions.contains(partition) {
            return Err(Error::InvalidTxnState);
        }
        append()
    }

    pub fn end(&self, name: &str, producer: Identity, commit: bool) -> Result<()> {
        let mut table = self.table.write().unwrap();
        let mut transaction = owned_by(&table, name, producer)?.clone();
        transaction.state = match (transaction.state, commit) {
            (State::Ongoing, true) => State::PrepareCommit,
            (State::Ongoing, false) => State::PrepareAbort,
            (State::CompleteCommit, true) | (State::CompleteAbort, false) => return Ok(()),
            _ => return Err(Error::InvalidTxnState),
        };
        table.put(name.to_owned(), transaction)?;
        self.complete(&mut table, name)
    }

    /// Aborts transactions that have timed out, and completes those a failure interrupted.
    pub fn expire(&self) {
        let now = now_ms();
        let due = |t: &Transaction| t.is_deciding() || t.has_timed_out(now);
        if !self.table.read().unwrap().values().any(due) {
            return;
        }
        let mut table = self.table.write().unwrap();
        let names: Vec<_> = table.iter().filter(|(_, t)| due(t)).map(|(n, _)| n.clone()).collect();
        for name in names {
            // A failure has been logged, and the next call tries again.
            let _ = if table[&name].is_deciding() {
                self.complete(&mut table, &name)
            } else {
                self.fence(&mut table, &name)
            };
        }
    }

    /// Whether an open transaction may yet change this committed offset.
    pub fn is_pending(&self, key: &Key) -> bool {
        let table = self.table.read().unwrap();
        table.values().flat_map(|t| &t.offsets).any(|(pending, _)| pending == key)
    }

    pub fn get(&self, name: &str) -> Option<Transaction> {
        self.table.read().unwrap().get(name).cloned()
    }

    pub fn all(&self) -> Vec<(String, Transaction)> {
        self.table.read().unwrap().iter().map(|(name, t)| (name.clone(), t.clone())).collect()
    }

    /// Changes the producer's transaction, starting one if none is open.
    fn extend(&self, name: &str, producer: Identity, change: impl FnOnce(&mut Transaction)) -> Result<()> {
        let mut table = self.table.write().unwrap();
        let mut transaction = owned_by(&table, name, producer)?.clone();
        if transaction.state != State::Ongoing {
            transaction.state = State::Ongoing;
            transaction.started_ms = now_ms();
        }
        change(&mut transaction);
        table.put(name.to_owned(), transaction)
    }

    /// Aborts the open transaction under a new epoch, which shuts its producer out.
    fn fence(&self, table: &mut Table, name: &str) -> Result<()> {
        let mut transaction = table[name].clone();
        transaction.producer.epoch = transaction.producer.epoch.saturating_add(1);
        transaction.bumped_by = None;
        transaction.state = State::PrepareAbort;
        table.put(name.to_owned(), transaction)?;
        self.complete(table, name)
    }

    /// Carries out a recorded decision. Repeating it after a kill only adds spare markers.
    fn complete(&self, table: &mut Table, name: &str) -> Result<()> {
        let mut transaction = table[name].clone();
        let Identity { id, epoch } = transaction.producer;
        let commit = transaction.state == State::PrepareCommit;
        for (topic, partition) in std::mem::take(&mut transaction.partitions) {
            match self.topics.with_log(&topic, partition, |l| l.end_transaction(id, epoch, commit)) {
                Ok(()) | Err(Error::UnknownTopicOrPartition) => {}
                Err(error) => return Err(error),
            }
        }
        for (key, committed) in std::mem::take(&mut transaction.offsets) {
            if commit && self.topics.check_exists(&key.topic, key.partition).is_ok() {
                self.offsets.commit(key, committed)?;
            }
        }
        transaction.groups.clear();
        transaction.state = if commit { State::CompleteCommit } else { State::CompleteAbort };
        table.put(name.to_owned(), transaction)
    }
}

/// The transaction of `name`, if `producer` may act on it now.
fn owned_by<'a>(table: &'a Table, name: &str, producer: Identity) -> Result<&'a Transaction> {
    match table.get(name) {
        Some(t) if t.producer == producer && t.is_deciding() => Err(Error::ConcurrentTransactions),
        Some(t) if t.producer == producer => Ok(t),
        Some(t) if t.producer.id == producer.id => Err(Error::ProducerFenced),
        _ => Err(Error::InvalidProducerIdMapping),
    }
}
