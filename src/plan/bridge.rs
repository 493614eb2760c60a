//! Runs what DataFusion lacks in a query that ends: the step's streaming operators take all their input as one epoch.

use std::fmt;
use std::sync::Arc;

use arrow::datatypes::{DataType, SchemaRef, TimeUnit};
use async_trait::async_trait;
use datafusion::catalog::{Session, TableProvider};
use datafusion::common::tree_node::Transformed;
use datafusion::datasource::{TableType, provider_as_source};
use datafusion::error::Result as DataFusionResult;
use datafusion::execution::{SendableRecordBatchStream, TaskContext};
use datafusion::logical_expr::{
    Expr, LogicalPlan, LogicalPlanBuilder, Window, WindowFrameBound, WindowFrameUnits, WindowFunctionDefinition,
};
use datafusion::physical_plan::stream::RecordBatchReceiverStreamBuilder;
use datafusion::physical_plan::streaming::{PartitionStream, StreamingTableExec};
use datafusion::physical_plan::{ExecutionPlan, ExecutionPlanProperties, execute_stream};
use futures::TryStreamExt;
use tokio::runtime::Handle;

use super::extension::{Kind, Step};
use super::{Node, stream};
use crate::change::{Changes, batch};
use crate::error::{Code, Result};
use crate::operator::{feed, finish};

/// Replaces each such step with a scan of its result.
pub fn bridged(plan: LogicalPlan) -> Result<LogicalPlan> {
    let bridge =
        |plan: LogicalPlan| {
            let is_exact =
                |of: &DataType| matches!(of, DataType::Timestamp(TimeUnit::Second | TimeUnit::Millisecond, _));
            let is_timed: &dyn Fn(&DataType) -> bool =
                match (&plan, Step::of(&plan)) {
                    (_, Some(Step { kind: Kind::Windows { .. }, .. })) => &|of| matches!(of, DataType::Timestamp(..)),
                    (_, Some(_)) => &is_exact,
                    (LogicalPlan::Window(window), _) if !window.window_expr.iter().all(is_native) => {
                        if spans_time(window) { &is_exact } else { &|_| false }
                    }
                    _ => return Ok(Transformed::no(plan)),
                };
            let leaves = plan.inputs().into_iter().map(|input| stream::finished_input(input.schema(), is_timed));
            let root = Arc::new(stream::lower_over(&plan, leaves.collect::<Result<_>>()?)?);
            let fields = plan
                .schema()
                .fields()
                .iter()
                .enumerate()
                .map(|(at, own)| own.as_ref().clone().with_name(at.to_string()).with_nullable(true));
            let schema = Arc::new(arrow::datatypes::Schema::new(fields.collect::<Vec<_>>()));
            let provider = Bridge { root, schema, inputs: plan.inputs().into_iter().cloned().collect() };
            let scan = LogicalPlanBuilder::scan("step", provider_as_source(Arc::new(provider)), None)?;
            let columns = scan.schema().columns().into_iter().zip(plan.schema().columns());
            let named = columns.map(|(own, wanted)| Expr::Column(own).alias_qualified(wanted.relation, wanted.name));
            Ok(Transformed::yes(scan.project(named)?.build()?))
        };
    Ok(plan.transform_up_with_subqueries(bridge)?.data)
}

/// DataFusion can take values out of only some aggregates as their frame moves on.
fn is_native(expr: &Expr) -> bool {
    let Expr::WindowFunction(call) = expr.clone().unalias_nested().data else { return true };
    let is_simple = matches!(call.fun, WindowFunctionDefinition::WindowUDF(_))
        || ["count", "sum", "min", "max"].contains(&call.fun.name());
    is_simple && !call.params.distinct || call.params.window_frame.is_ever_expanding()
}

fn spans_time(window: &Window) -> bool {
    window.window_expr.iter().any(|expr| {
        let Expr::WindowFunction(call) = expr.clone().unalias_nested().data else { return false };
        let frame = &call.params.window_frame;
        frame.units == WindowFrameUnits::Range
            && matches!(&frame.start_bound, WindowFrameBound::Preceding(far) if !far.is_null())
    })
}

struct Bridge {
    root: Arc<Node>,
    schema: SchemaRef,
    inputs: Vec<LogicalPlan>,
}

#[async_trait]
impl TableProvider for Bridge {
    fn schema(&self) -> SchemaRef {
        self.schema.clone()
    }

    fn table_type(&self) -> TableType {
        TableType::Temporary
    }

    async fn scan(
        &self,
        state: &dyn Session,
        projection: Option<&[usize]>,
        _: &[Expr],
        _: Option<usize>,
    ) -> DataFusionResult<Arc<dyn ExecutionPlan>> {
        let mut inputs = Vec::new();
        for input in &self.inputs {
            inputs.push(state.query_planner().create_physical_plan(input, state).await?);
        }
        // Without state, each partition of the input can go its own way.
        let partitions: Vec<_> = match self.root.nodes().iter().all(|node| node.state.is_none()) {
            true => (0..inputs[0].output_partitioning().partition_count()).map(Some).collect(),
            false => vec![None],
        };
        let part = |partition| {
            Arc::new(Part { root: self.root.clone(), schema: self.schema(), inputs: inputs.clone(), partition }) as _
        };
        Ok(Arc::new(StreamingTableExec::try_new(
            self.schema(),
            partitions.into_iter().map(part).collect(),
            projection,
            [],
            false,
            None,
        )?))
    }
}

struct Part {
    root: Arc<Node>,
    schema: SchemaRef,
    inputs: Vec<Arc<dyn ExecutionPlan>>,
    partition: Option<usize>,
}

impl PartitionStream for Part {
    fn schema(&self) -> &SchemaRef {
        &self.schema
    }

    fn execute(&self, context: Arc<TaskContext>) -> SendableRecordBatchStream {
        let mut stream = RecordBatchReceiverStreamBuilder::new(self.schema.clone(), 2);
        let (batches, root, schema, partition) = (stream.tx(), self.root.clone(), self.schema.clone(), self.partition);
        let mut inputs = self.inputs.clone().into_iter();
        stream.spawn_blocking(move || {
            let gone = || Code::Cancelled.with("the query has ended");
            let mut read = |take: Take| {
                let input = inputs.next().ok_or_else(|| Code::Internal.with("a step lacks an input"))?;
                let mut rows = match partition {
                    Some(partition) => input.execute(partition, context.clone())?,
                    None => execute_stream(input, context.clone())?,
                };
                while let Some(rows) = Handle::current().block_on(rows.try_next())? {
                    if batches.is_closed() { Err(gone()) } else { take(Changes::inserts(rows)) }?;
                }
                Ok(())
            };
            let mut send = |Changes { rows, .. }| {
                batches.blocking_send(Ok(batch(&schema, rows.columns().to_vec(), rows.num_rows())?)).map_err(|_| gone())
            };
            Ok(run(&root, &mut read, &mut send)?)
        });
        stream.build()
    }
}

type Take<'a> = &'a mut dyn FnMut(Changes) -> Result<()>;

/// `read` gives the rows of the next source, from left to right.
fn run(node: &Node, read: &mut dyn FnMut(Take) -> Result<()>, take: Take) -> Result<()> {
    if node.read().is_some() {
        return read(&mut |Changes { rows, .. }| {
            take(Changes::inserts(batch(&node.schema, rows.columns().to_vec(), rows.num_rows())?))
        });
    }
    let mut operator = node.instantiate()?;
    for (port, (input, _)) in node.inputs().iter().enumerate() {
        run(input, read, &mut |changes| feed(&mut operator, port, changes, take))?;
    }
    finish(&mut operator)?.into_iter().try_for_each(take)
}

impl fmt::Debug for Bridge {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.root.label)
    }
}

impl fmt::Debug for Part {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.root.label)
    }
}
