//! A result that is being sent, perhaps a few rows at a time.

use arrow::array::RecordBatch;
use chrono_tz::Tz;
use futures::{FutureExt, StreamExt, TryStreamExt};

use super::encode::{self, Framing};
use super::wire::Wire;
use crate::error::Result;
use crate::plan::Columns;
use crate::session::{Notices, Rows};

/// How many rows are encoded at a time, and how many bytes may wait to be sent.
const ROWS_AT_ONCE: usize = 1024;
const FLUSH_BYTES: usize = 64 << 10;

pub struct Portal {
    rows: Rows,
    /// What is left of the batch in hand.
    rest: Option<RecordBatch>,
    zone: Tz,
}

impl Portal {
    pub fn new(rows: Rows, zone: Tz) -> Self {
        Portal { rows, rest: None, zone }
    }

    pub fn columns(&self) -> &Columns {
        &self.rows.columns
    }

    /// Sends `limit` rows or all that there are, and returns how many. None waits in a buffer for a later one.
    pub async fn send(
        &mut self,
        wire: &mut Wire,
        notices: &Notices,
        framing: &Framing,
        limit: Option<usize>,
    ) -> Result<usize> {
        let (limit, mut sent) = (limit.unwrap_or(usize::MAX), 0);
        while sent < limit {
            let Some(batch) = self.next_batch(wire).await? else { break };
            wire.send_notices(notices.take())?;
            let count = batch.num_rows().min(limit - sent).min(ROWS_AT_ONCE);
            if count > 0 {
                encode::rows(&batch.slice(0, count), &self.rows.columns, framing, self.zone, &mut wire.out)?;
            }
            self.rest = (count < batch.num_rows()).then(|| batch.slice(count, batch.num_rows() - count));
            sent += count;
            if wire.out.len() >= FLUSH_BYTES {
                wire.flush_watched().await?;
            }
        }
        Ok(sent)
    }

    async fn next_batch(&mut self, wire: &mut Wire) -> Result<Option<RecordBatch>> {
        if let Some(rest) = self.rest.take() {
            return Ok(Some(rest));
        }
        let next = match self.rows.batches.try_next().now_or_never() {
            Some(ready) => ready?,
            None => {
                wire.flush_watched().await?;
                wire.inbound.watch(self.rows.batches.try_next()).await?
            }
        };
        if next.is_none() {
            self.rows.batches = futures::stream::empty().boxed();
        }
        Ok(next)
    }
}
