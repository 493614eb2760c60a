//! What a streaming query shows of itself while it runs.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::Duration;

use parking_lot::Mutex;

use crate::connector::{Counters, Split};
use crate::error::{Code, Error, Result};

const FIRST_PAUSE: Duration = Duration::from_millis(100);
const LONGEST_PAUSE: Duration = Duration::from_secs(5);

#[derive(Default)]
pub struct Status {
    pub counters: Arc<Counters>,
    /// By source and worker.
    pub splits: Mutex<BTreeMap<(usize, usize), Vec<Split>>>,
    pub checkpoint: Mutex<Option<CheckpointSummary>>,
    /// What is being retried, and why.
    troubles: Mutex<BTreeMap<u64, Error>>,
}

#[derive(Clone, Copy)]
pub struct CheckpointSummary {
    pub number: u64,
    pub taken_at: i64,
    pub state_bytes: u64,
}

impl Status {
    pub fn trouble(&self) -> Option<Error> {
        self.troubles.lock().values().next().cloned()
    }

    /// That of the partition which is furthest behind, among those that have one.
    pub fn watermark(&self) -> Option<i64> {
        self.splits.lock().values().flatten().filter_map(|split| split.watermark).min()
    }

    /// Repeats `work` for as long as it fails in a way that may pass.
    pub async fn persist<T, F: Future<Output = Result<T>>>(&self, mut work: impl FnMut() -> F) -> Result<T> {
        let mut retry = Retry::new(self);
        loop {
            match work().await {
                Ok(done) => return Ok(done),
                Err(error) => retry.after(error).await?,
            }
        }
    }
}

/// Backs off between tries, and shows the user why until it is reset or dropped.
pub struct Retry<'a> {
    status: &'a Status,
    id: u64,
    pause: Duration,
}

impl<'a> Retry<'a> {
    pub fn new(status: &'a Status) -> Self {
        Retry { status, id: fastrand::u64(..), pause: FIRST_PAUSE }
    }

    /// Waits until the next try is due, or returns the error if there is no point in one.
    pub async fn after(&mut self, error: Error) -> Result<()> {
        if error.code != Code::Unavailable {
            return Err(error);
        }
        tracing::warn!("trying again in {:?}: {error}", self.pause);
        self.status.troubles.lock().insert(self.id, error);
        tokio::time::sleep(self.pause).await;
        self.pause = (2 * self.pause).min(LONGEST_PAUSE);
        Ok(())
    }

    /// The trouble is over, though it may be back at once, so the pause stays.
    pub fn recover(&self) {
        self.status.troubles.lock().remove(&self.id);
    }

    pub fn reset(&mut self) {
        self.recover();
        self.pause = FIRST_PAUSE;
    }
}

impl Drop for Retry<'_> {
    fn drop(&mut self) {
        self.recover();
    }
}
