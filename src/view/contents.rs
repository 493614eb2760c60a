//! A view's rows during one run of its job: one thread changes them, and any may read them.

use std::sync::Arc;
use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::SeqCst;

use arrow::array::ArrayRef;
use parking_lot::{Mutex, RwLock};
use tokio::sync::Notify;

use super::index::Index;
use super::{Shape, Snapshot, Waiters};
use crate::change::Changes;
use crate::error::Result;

pub struct Contents {
    /// Row ids count only within the contents that gave them.
    pub id: String,
    is_indexed: bool,
    /// It always matches `latest`. A reader holds it only while it probes.
    index: RwLock<Index>,
    latest: Mutex<Arc<Snapshot>>,
    /// Of a view that only appends: how many of its rows a checkpoint has.
    stored: AtomicU64,
    /// Told when another job waits for the next checkpoint.
    pub checkpoint_wanted: Notify,
    /// Woken after each epoch.
    pub waiters: Waiters,
}

impl Contents {
    pub fn new(shape: &Shape) -> Result<Contents> {
        Ok(Contents {
            id: uuid::Uuid::new_v4().simple().to_string(),
            is_indexed: shape.is_updating || shape.key.is_some(),
            index: RwLock::new(Index::new(shape)?),
            latest: Mutex::default(),
            stored: AtomicU64::new(0),
            checkpoint_wanted: Notify::new(),
            waiters: Waiters::default(),
        })
    }

    pub fn snapshot(&self) -> Arc<Snapshot> {
        self.latest.lock().clone()
    }

    /// Readers see all of `epoch`, or none of it.
    pub fn apply(&self, epoch: &[Changes]) -> Result<()> {
        // The old one is freed after the locks are.
        let old = self.snapshot();
        let (mut index, mut new) = (self.index.write(), Snapshot::clone(&old));
        for changes in epoch {
            match self.is_indexed {
                true => index.apply(changes, &mut new)?,
                false => new.append(&changes.rows),
            }
        }
        new.tidy()?;
        *self.latest.lock() = Arc::new(new);
        drop(index);
        self.waiters.wake();
        Ok(())
    }

    /// The id of each key's row, and the snapshot in which that holds. `keys` has the key's columns.
    pub fn find(&self, keys: &[ArrayRef]) -> Result<(Vec<Option<u64>>, Arc<Snapshot>)> {
        let index = self.index.read();
        Ok((index.find(keys)?, self.snapshot()))
    }

    /// The retractions that have come before their rows, in batches of columns.
    pub fn owed(&self) -> Result<Vec<Vec<ArrayRef>>> {
        self.index.read().owed()
    }

    /// About how many rows it takes to store.
    pub fn size(&self) -> usize {
        self.snapshot().count().max(self.index.read().key_count())
    }

    pub fn stored(&self) -> u64 {
        self.stored.load(SeqCst)
    }

    pub fn note_stored(&self, rows: u64) {
        self.stored.store(rows, SeqCst);
    }
}
