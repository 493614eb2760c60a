//! A result that is being sent, perhaps a few rows at a time.

use std::time::Duration;

use arrow::array::RecordBatch;
use chrono_tz::Tz;
use futures::{StreamExt, TryStreamExt};

use super::encode::{self, Framing};
use super::wire::{FLUSH_BYTES, Wire};
use crate::error::Result;
use crate::plan::Columns;
use crate::session::{Notices, Rows};

/// For how long a query that ends holds back what it has, so that a short result takes one write.
const LINGER: Duration = Duration::from_millis(10);

pub struct Reader {
    rows: Rows,
    /// What is left of the batch in hand.
    rest: Option<RecordBatch>,
    zone: Tz,
    /// Whether it follows a stream, so that no row may wait for a later one.
    pub follows: bool,
    /// In place of `SELECT` and a count.
    pub tag: Option<&'static str>,
    /// How many rows have been read.
    pub position: usize,
    pub has_ended: bool,
}

impl Reader {
    pub fn new(rows: Rows, zone: Tz) -> Self {
        Reader { rows, rest: None, zone, follows: false, tag: None, position: 0, has_ended: false }
    }

    pub fn columns(&self) -> &Columns {
        &self.rows.columns
    }

    /// Sends `limit` rows or all that there are, and returns how many.
    pub async fn send(
        &mut self,
        wire: &mut Wire,
        notices: &Notices,
        framing: &Framing<'_>,
        limit: usize,
    ) -> Result<usize> {
        let mut sent = 0;
        while sent < limit {
            let Some(batch) = self.next_batch(wire).await? else { break };
            wire.send_notices(notices.take())?;
            let count = match batch.num_rows().min(limit - sent) {
                0 => 0,
                wanted => encode::rows(&batch, wanted, &self.rows.columns, framing, self.zone, &mut wire.out)?,
            };
            self.rest = (count < batch.num_rows()).then(|| batch.slice(count, batch.num_rows() - count));
            (sent, self.position) = (sent + count, self.position + count);
            if wire.out.len() >= FLUSH_BYTES {
                wire.flush_watched().await?;
            }
        }
        Ok(sent)
    }

    async fn next_batch(&mut self, wire: &mut Wire) -> Result<Option<RecordBatch>> {
        if self.rest.is_some() || self.has_ended {
            return Ok(self.rest.take());
        }
        // A stream that is always ready must still let other connections have the thread.
        tokio::task::consume_budget().await;
        let (batches, follows) = (&mut self.rows.batches, self.follows);
        let soon = async {
            tokio::select! {
                biased;
                next = batches.try_next() => next.map(Some),
                () = async { if !follows { tokio::time::sleep(LINGER).await } } => Ok(None),
            }
        };
        let next = match wire.inbound.watch(soon).await? {
            Some(next) => next,
            None => {
                wire.flush_watched().await?;
                wire.inbound.watch(self.rows.batches.try_next()).await?
            }
        };
        if next.is_none() {
            (self.rows.batches, self.has_ended) = (futures::stream::empty().boxed(), true);
        }
        Ok(next)
    }
}
