//! Runs a query that ends, on DataFusion.

use std::sync::atomic::Ordering::Relaxed;

use arrow::array::RecordBatch;
use datafusion::physical_plan::execute_stream;
use futures::stream::{BoxStream, StreamExt, TryStreamExt};
use tokio::runtime::Handle;
use tokio_util::sync::CancellationToken;

use super::blocking;
use crate::change::Changes;
use crate::error::{Error, Result};
use crate::plan::{EndingPlan, Target};

/// Dropping the stream stops the query.
pub async fn read_ending(plan: &EndingPlan) -> Result<BoxStream<'static, Result<RecordBatch>>> {
    let physical = plan.state.query_planner().create_physical_plan(&plan.logical, &plan.state).await?;
    Ok(execute_stream(physical, plan.state.task_ctx())?.map_err(Error::from).boxed())
}

/// Returns how many rows were written.
pub async fn write_ending(plan: &EndingPlan, target: Target) -> Result<u64> {
    let (batches, counters) = (read_ending(plan).await?, plan.context.counters.clone());
    let unwanted = CancellationToken::new();
    let _when_dropped = unwanted.clone().drop_guard();
    blocking(move || {
        let mut batches = batches.take_until(Box::pin(unwanted.cancelled()));
        let (mut writer, give_up) = (target.open(1)?.remove(0), || unwanted.is_cancelled());
        while let Some(rows) = Handle::current().block_on(batches.try_next())? {
            counters.rows_out.fetch_add(rows.num_rows() as u64, Relaxed);
            writer.write(&Changes::inserts(rows), &give_up)?;
        }
        writer.finish(&give_up)?;
        Ok(counters.rows_out.load(Relaxed))
    })
    .await
}
