//! A materialized view as DataFusion sees it: one snapshot for each statement, scanned in place or read by key.

use std::collections::HashMap;
use std::fmt;
use std::sync::Arc;

use arrow::array::{ArrayRef, RecordBatch};
use arrow::datatypes::SchemaRef;
use async_trait::async_trait;
use datafusion::catalog::{Session, TableProvider};
use datafusion::datasource::memory::MemorySourceConfig;
use datafusion::datasource::{TableType, source_as_provider};
use datafusion::error::Result as DataFusionResult;
use datafusion::execution::{SendableRecordBatchStream, TaskContext};
use datafusion::logical_expr::{Expr, TableProviderFilterPushDown, TableScan};
use datafusion::physical_plan::ExecutionPlan;
use datafusion::physical_plan::stream::RecordBatchStreamAdapter;
use datafusion::physical_plan::streaming::{PartitionStream, StreamingTableExec};
use parking_lot::Mutex;

use super::keys::{Choice, keys};
use crate::change::BATCH_ROWS;
use crate::error::Result;
use crate::view::{Contents, MaterializedView, Snapshot};

/// The epoch at which a statement reads each view, by the view's job.
#[derive(Default)]
pub struct Pins(Mutex<HashMap<String, Pin>>);

type Pin = (Arc<Contents>, Arc<Snapshot>);

#[derive(Debug, Clone)]
pub struct ViewProvider {
    pub view: Arc<MaterializedView>,
    pub pins: Arc<Pins>,
    pub is_for_job: bool,
    /// Whether the session gives state a time to live.
    pub may_expire: bool,
}

impl ViewProvider {
    pub fn of(scan: &TableScan) -> Option<ViewProvider> {
        source_as_provider(&scan.source).ok()?.downcast_ref::<ViewProvider>().cloned()
    }

    pub fn columns(&self, projection: Option<&[usize]>) -> Vec<usize> {
        projection.map_or_else(|| (0..self.view.shape.schema.fields().len()).collect(), <[usize]>::to_vec)
    }

    fn choice(&self, filter: &Expr) -> Option<Choice> {
        let shape = &self.view.shape;
        Choice::of(filter, shape, &|column| shape.schema.index_of(&column.name).ok())
    }

    /// The statement's snapshot and, if the index can tell, the ids in it of the rows with `keys`.
    async fn pin(&self, keys: Option<Vec<ArrayRef>>) -> Result<(Arc<Snapshot>, Option<Vec<u64>>)> {
        let contents = self.view.contents().await?;
        let found = keys.map(|keys| contents.find(&keys)).transpose()?;
        let latest = found.as_ref().map_or_else(|| contents.snapshot(), |(_, latest)| latest.clone());
        let mut pins = self.pins.0.lock();
        let (owner, pinned) = pins.entry(self.view.job.clone()).or_insert((contents.clone(), latest.clone()));
        // The index is of the latest epoch. It speaks for an earlier one too, if that has every row that it found.
        let holds = |ids: &Vec<Option<u64>>| {
            Arc::ptr_eq(pinned, &latest)
                || Arc::ptr_eq(owner, &contents) && ids.iter().all(|id| id.is_some_and(|id| pinned.contains(id)))
        };
        let ids = found.map(|(ids, _)| ids).filter(holds);
        Ok((pinned.clone(), ids.map(|ids| ids.into_iter().flatten().collect())))
    }
}

#[async_trait]
impl TableProvider for ViewProvider {
    fn schema(&self) -> SchemaRef {
        self.view.shape.schema.clone()
    }

    fn table_type(&self) -> TableType {
        TableType::Base
    }

    fn supports_filters_pushdown(&self, filters: &[&Expr]) -> DataFusionResult<Vec<TableProviderFilterPushDown>> {
        use TableProviderFilterPushDown::{Inexact, Unsupported};
        Ok(filters.iter().map(|filter| if self.choice(filter).is_some() { Inexact } else { Unsupported }).collect())
    }

    async fn scan(
        &self,
        state: &dyn Session,
        projection: Option<&[usize]>,
        filters: &[Expr],
        _: Option<usize>,
    ) -> DataFusionResult<Arc<dyn ExecutionPlan>> {
        let (columns, shape) = (self.columns(projection), &self.view.shape);
        let schema = Arc::new(shape.schema.project(&columns)?);
        let choices: Vec<_> = filters.iter().filter_map(|filter| self.choice(filter)).collect();
        let (snapshot, ids) = self.pin(keys(&choices, shape)).await?;
        // DataFusion spreads no work over threads for rows that it knows to be few.
        let few: Vec<RecordBatch> = match ids {
            Some(ids) => snapshot.take(ids.into_iter(), &columns)?,
            None if snapshot.count() <= BATCH_ROWS => snapshot.rows_from(0, &columns)?,
            None => {
                let parts = state.config().target_partitions().min(snapshot.chunk_count());
                let part = |first| {
                    let (schema, snapshot, columns) = (schema.clone(), snapshot.clone(), columns.clone());
                    Arc::new(Part { schema, snapshot, columns, first, step: parts }) as _
                };
                let parts = (0..parts).map(part).collect();
                return Ok(Arc::new(StreamingTableExec::try_new(schema, parts, None, [], false, None)?));
            }
        };
        Ok(MemorySourceConfig::try_new_exec(&[few], schema, None)?)
    }
}

/// Every `step`th chunk of a snapshot.
#[derive(Clone)]
struct Part {
    schema: SchemaRef,
    snapshot: Arc<Snapshot>,
    columns: Vec<usize>,
    first: usize,
    step: usize,
}

impl PartitionStream for Part {
    fn schema(&self) -> &SchemaRef {
        &self.schema
    }

    fn execute(&self, _: Arc<TaskContext>) -> SendableRecordBatchStream {
        let Part { schema, snapshot, columns, first, step } = self.clone();
        let chunks = (first..snapshot.chunk_count()).step_by(step).map(move |at| Ok(snapshot.chunk(at, &columns)?));
        Box::pin(RecordBatchStreamAdapter::new(schema, futures::stream::iter(chunks)))
    }
}

impl fmt::Debug for Part {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Part").field("first", &self.first).finish_non_exhaustive()
    }
}

impl fmt::Debug for Pins {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_list().entries(self.0.lock().keys()).finish()
    }
}
