//! Runs a query that ends, on DataFusion.

use arrow::array::RecordBatch;
use datafusion::physical_plan::execute_stream;
use futures::stream::{BoxStream, StreamExt, TryStreamExt};
use tokio::runtime::Handle;
use tokio_util::sync::CancellationToken;

use super::blocking;
use super::interrupt::interruptible;
use crate::change::Changes;
use crate::error::{Code, Error, Result};
use crate::plan::{EndingPlan, Target};

/// Dropping the stream stops the query.
pub async fn read_ending(plan: &EndingPlan) -> Result<BoxStream<'static, Result<RecordBatch>>> {
    let unwanted = CancellationToken::new().drop_guard();
    let batches = execute_stream(interruptible(plan.physical().await?, unwanted.token())?, plan.state.task_ctx())?;
    let holding_guard = move |error| {
        let _ = &unwanted;
        Error::from(error)
    };
    Ok(batches.map_err(holding_guard).boxed())
}

/// Returns how many rows were written. A table that demands exactly-once delivery gets them in one transaction.
pub async fn write_ending(plan: &EndingPlan, target: Target) -> Result<u64> {
    let batches = read_ending(plan).await?;
    let unwanted = CancellationToken::new();
    let _when_dropped = unwanted.clone().drop_guard();
    blocking(move || {
        let mut batches = batches.take_until(Box::pin(unwanted.cancelled()));
        let mut writers = match target.sink.clone().exactly_once().filter(|sink| sink.is_demanded()) {
            Some(sink) => {
                target.open_staged(&*sink, vec![sink.publisher(&uuid::Uuid::new_v4().simple().to_string())?])?
            }
            None => target.open(1)?,
        };
        let (mut writer, mut written, give_up) = (writers.remove(0), 0, || unwanted.is_cancelled());
        while let Some(rows) = Handle::current().block_on(batches.try_next())? {
            written += rows.num_rows() as u64;
            writer.write(&Changes::inserts(rows), &give_up)?;
        }
        if give_up() {
            return Err(Code::Cancelled.with("the INSERT was cancelled"));
        }
        writer.advance(crate::state::END);
        writer.flush(&give_up).map(|()| written)
    })
    .await
}
