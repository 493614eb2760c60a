//! WITH RECURSIVE. Each round is planned anew over the rows of the last, so that it may hold any query.

use std::collections::HashSet;
use std::fmt;
use std::sync::Arc;

use arrow::array::{BooleanArray, RecordBatch};
use arrow::compute::filter_record_batch;
use arrow::datatypes::{Schema, SchemaRef};
use arrow::row::{RowConverter, SortField};
use datafusion::catalog::cte_worktable::CteWorkTable;
use datafusion::catalog::streaming::StreamingTable;
use datafusion::common::tree_node::Transformed;
use datafusion::datasource::{MemTable, provider_as_source, source_as_provider};
use datafusion::error::Result;
use datafusion::execution::memory_pool::MemoryConsumer;
use datafusion::execution::{SendableRecordBatchStream, SessionState, TaskContext};
use datafusion::logical_expr::{Expr, LogicalPlan, LogicalPlanBuilder, TableScan, TableSource};
use datafusion::physical_plan::execute_stream;
use datafusion::physical_plan::stream::RecordBatchReceiverStreamBuilder;
use datafusion::physical_plan::streaming::PartitionStream;
use futures::TryStreamExt;
use tokio::sync::mpsc::Sender;

use super::ending::{optimised, physical};
use crate::change::batch;

/// What stands for the last round's rows until there are some.
pub fn work_table(schema: SchemaRef) -> Arc<dyn TableSource> {
    provider_as_source(Arc::new(CteWorkTable::new("the last round", schema)))
}

pub fn is_work_table(scan: &TableScan, name: &str) -> bool {
    scan.table_name.table() == name && source_as_provider(&scan.source).is_ok_and(|own| own.is::<CteWorkTable>())
}

/// Replaces each recursive query with a scan of its result.
pub fn as_scans(plan: LogicalPlan, state: &SessionState) -> Result<LogicalPlan> {
    let replace = |plan: LogicalPlan| {
        let LogicalPlan::RecursiveQuery(query) = &plan else { return Ok(Transformed::no(plan)) };
        let fields = plan.schema().fields().iter().enumerate();
        let fields = fields.map(|(at, own)| own.as_ref().clone().with_name(at.to_string()).with_nullable(true));
        let schema = Arc::new(Schema::new(fields.collect::<Vec<_>>()));
        let rounds = Rounds {
            name: query.name.clone(),
            first: optimised((*query.static_term).clone(), state)?,
            next: optimised((*query.recursive_term).clone(), state)?,
            is_distinct: query.is_distinct,
            schema: schema.clone(),
            state: state.clone(),
        };
        let table = StreamingTable::try_new(schema, vec![Arc::new(rounds)])?;
        let scan = LogicalPlanBuilder::scan("rounds", provider_as_source(Arc::new(table)), None)?;
        let columns = scan.schema().columns().into_iter().zip(plan.schema().columns());
        let named = columns.map(|(own, wanted)| Expr::Column(own).alias_qualified(wanted.relation, wanted.name));
        Ok(Transformed::yes(scan.project(named)?.build()?))
    };
    Ok(plan.transform_up_with_subqueries(replace)?.data)
}

#[derive(Clone)]
struct Rounds {
    name: String,
    first: LogicalPlan,
    next: LogicalPlan,
    is_distinct: bool,
    schema: SchemaRef,
    state: SessionState,
}

impl PartitionStream for Rounds {
    fn schema(&self) -> &SchemaRef {
        &self.schema
    }

    fn execute(&self, context: Arc<TaskContext>) -> SendableRecordBatchStream {
        let mut stream = RecordBatchReceiverStreamBuilder::new(self.schema.clone(), 1);
        stream.spawn(self.clone().run(context, stream.tx()));
        stream.build()
    }
}

impl Rounds {
    async fn run(self, context: Arc<TaskContext>, out: Sender<Result<RecordBatch>>) -> Result<()> {
        let keys = RowConverter::new(
            self.schema.fields().iter().map(|own| SortField::new(own.data_type().clone())).collect(),
        )?;
        let memory =
            |what: &str| MemoryConsumer::new(format!("{what} of {}", self.name)).register(context.memory_pool());
        let (mut seen, for_seen, mut round) = (HashSet::<Box<[u8]>>::new(), memory("the rows"), self.first.clone());
        loop {
            let (mut found, for_found) = (Vec::new(), memory("a round"));
            let mut batches = execute_stream(physical(round, &self.state).await?, context.clone())?;
            while let Some(rows) = batches.try_next().await? {
                let mut rows = batch(&self.schema, rows.columns().to_vec(), rows.num_rows())?;
                if self.is_distinct {
                    let keys = keys.convert_columns(rows.columns())?;
                    let is_new: BooleanArray = keys.iter().map(|key| Some(seen.insert(key.as_ref().into()))).collect();
                    for_seen.try_grow(keys.size() / rows.num_rows().max(1) * is_new.true_count())?;
                    rows = filter_record_batch(&rows, &is_new)?;
                }
                for_found.try_grow(rows.get_array_memory_size())?;
                found.extend((rows.num_rows() > 0).then(|| rows.clone()));
                if out.send(Ok(rows)).await.is_err() {
                    return Ok(());
                }
            }
            if found.is_empty() {
                return Ok(());
            }
            round = self.after(&found)?;
        }
    }

    fn after(&self, found: &[RecordBatch]) -> Result<LogicalPlan> {
        let fill = |plan| match plan {
            LogicalPlan::TableScan(scan) if is_work_table(&scan, &self.name) => {
                let schema = scan.source.schema();
                let rows = found.iter().map(|rows| batch(&schema, rows.columns().to_vec(), rows.num_rows()));
                let table = MemTable::try_new(schema.clone(), vec![rows.collect::<Result<_, _>>()?])?;
                Ok(Transformed::yes(LogicalPlan::TableScan(TableScan {
                    source: provider_as_source(Arc::new(table)),
                    ..scan
                })))
            }
            other => Ok(Transformed::no(other)),
        };
        Ok(self.next.clone().transform_up_with_subqueries(fill)?.data)
    }
}

impl fmt::Debug for Rounds {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.name)
    }
}
