//! What a user should know that is not an error.

use std::sync::Arc;

use arrow::array::RecordBatch;
use arrow::datatypes::Schema;
use futures::stream::{self, StreamExt};
use parking_lot::Mutex;

use super::rows::Batches;
use crate::connector::{Counters, TICK};

/// Those that have not been shown yet.
#[derive(Clone, Default)]
pub struct Notices(Arc<Mutex<Vec<String>>>);

impl Notices {
    pub fn extend(&self, notices: impl IntoIterator<Item = String>) {
        self.0.lock().extend(notices);
    }

    pub fn take(&self) -> Vec<String> {
        std::mem::take(&mut self.0.lock())
    }
}

/// Tells the user what a query has dropped. It does so at the latest when it is itself dropped.
pub struct Losses {
    counters: Arc<Counters>,
    notices: Notices,
    told: Option<String>,
}

impl Losses {
    pub fn new(counters: &Arc<Counters>, notices: &Notices) -> Self {
        Losses { counters: counters.clone(), notices: notices.clone(), told: None }
    }

    /// Returns whether there was anything new to tell.
    fn tell(&mut self) -> bool {
        let news = self.counters.get().describe_losses().filter(|news| self.told.as_ref() != Some(news));
        self.notices.extend(news.clone());
        news.map(|news| self.told = Some(news)).is_some()
    }

    pub fn tell_after(self, batches: Batches) -> Batches {
        stream::unfold((batches, self), async |(mut batches, losses)| Some((batches.next().await?, (batches, losses))))
            .fuse()
            .boxed()
    }

    /// Also tells of the first loss as it happens, even if no row comes: a stream may never end.
    pub fn tell_during(self, batches: Batches) -> Batches {
        let next = async |(mut batches, mut losses): (Batches, Losses)| loop {
            if losses.told.is_none() && losses.tell() {
                return Some((Ok(RecordBatch::new_empty(Arc::new(Schema::empty()))), (batches, losses)));
            }
            if let Ok(batch) = tokio::time::timeout(TICK, batches.next()).await {
                return Some((batch?, (batches, losses)));
            }
        };
        stream::unfold((batches, self), next).fuse().boxed()
    }
}

impl Drop for Losses {
    fn drop(&mut self) {
        self.tell();
    }
}
