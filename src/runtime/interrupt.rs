//! Lets a query be stopped in the middle of a join.
//!
//! DataFusion gives way to other tasks only where it reads. A join can compute for hours between two reads, and would
//! hold the threads that serve connections, those that bring a request to cancel it included.

use std::fmt;
use std::sync::Arc;
use std::task::{Context, Poll, Wake, Waker};

use arrow::array::RecordBatch;
use arrow::datatypes::{DataType, Field};
use datafusion::common::tree_node::{Transformed, TreeNode, TreeNodeRecursion};
use datafusion::error::Result;
use datafusion::execution::{SendableRecordBatchStream, TaskContext};
use datafusion::logical_expr::{ColumnarValue, Volatility, create_udf};
use datafusion::physical_expr::{PhysicalExpr, ScalarFunctionExpr};
use datafusion::physical_plan::joins::utils::JoinFilter;
use datafusion::physical_plan::joins::{CrossJoinExec, HashJoinExec, NestedLoopJoinExec};
use datafusion::physical_plan::stream::RecordBatchStreamAdapter;
use datafusion::physical_plan::{DisplayAs, DisplayFormatType, ExecutionPlan, PlanProperties};
use futures::{StreamExt, stream};
use tokio::sync::Notify;
use tokio_util::sync::CancellationToken;

use super::blocking;
use crate::error::Code;

type Plan = Arc<dyn ExecutionPlan>;

/// The same plan, whose joins hold up no other task, and fail soon after it is `unwanted`.
pub fn interruptible(plan: Plan, unwanted: &CancellationToken) -> Result<Plan> {
    let watched = plan.transform_up(|plan| {
        let (join, is_apart): (Plan, _) = if let Some(join) = plan.downcast_ref::<NestedLoopJoinExec>() {
            let (left, right) = (join.left().clone(), join.right().clone());
            let filter = join.filter().map(|filter| checked(filter, unwanted));
            let projection = join.projection().as_deref().map(Vec::from);
            (Arc::new(NestedLoopJoinExec::try_new(left, right, filter, join.join_type(), projection)?), true)
        } else if let Some(join) = plan.downcast_ref::<HashJoinExec>()
            && let Some(filter) = join.filter()
        {
            (join.builder().with_filter(Some(checked(filter, unwanted))).build_exec()?, true)
        } else if plan.is::<HashJoinExec>() || plan.is::<CrossJoinExec>() {
            (plan, false)
        } else {
            return Ok(Transformed::no(plan));
        };
        Ok(Transformed::yes(Arc::new(Watched { join, is_apart, unwanted: unwanted.clone() }) as Plan))
    });
    Ok(watched?.data)
}

fn check(unwanted: &CancellationToken) -> Result<()> {
    if unwanted.is_cancelled() { Err(Code::Cancelled.with("the query was cancelled").into()) } else { Ok(()) }
}

/// A filter that passes nothing is the only code of ours that its join runs.
fn checked(filter: &JoinFilter, unwanted: &CancellationToken) -> JoinFilter {
    const NAME: &str = "unless_cancelled";
    let unwanted = unwanted.clone();
    let pass = move |passes: &[ColumnarValue]| check(&unwanted).map(|()| passes[0].clone());
    let function = create_udf(NAME, vec![DataType::Boolean], DataType::Boolean, Volatility::Volatile, Arc::new(pass));
    let (passes, result) = (vec![filter.expression().clone()], Field::new(NAME, DataType::Boolean, true));
    let call = ScalarFunctionExpr::new(NAME, function.into(), passes, result.into(), Arc::default());
    JoinFilter::new(Arc::new(call), filter.column_indices().into(), filter.schema().clone())
}

#[derive(Debug, Clone)]
struct Watched {
    join: Plan,
    /// Whether one batch may take it long, so that it needs a thread of its own.
    is_apart: bool,
    unwanted: CancellationToken,
}

impl DisplayAs for Watched {
    fn fmt_as(&self, _: DisplayFormatType, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str(self.name())
    }
}

impl ExecutionPlan for Watched {
    fn name(&self) -> &str {
        "Watched"
    }

    fn properties(&self) -> &Arc<PlanProperties> {
        self.join.properties()
    }

    fn children(&self) -> Vec<&Plan> {
        vec![&self.join]
    }

    fn apply_expressions(
        &self,
        _: &mut dyn FnMut(&Arc<dyn PhysicalExpr>) -> Result<TreeNodeRecursion>,
    ) -> Result<TreeNodeRecursion> {
        Ok(TreeNodeRecursion::Continue)
    }

    fn with_new_children(self: Arc<Self>, mut children: Vec<Plan>) -> Result<Plan> {
        Ok(Arc::new(Watched { join: children.swap_remove(0), ..(*self).clone() }))
    }

    fn execute(&self, partition: usize, context: Arc<TaskContext>) -> Result<SendableRecordBatchStream> {
        let (is_apart, first) = (self.is_apart, (self.join.execute(partition, context)?, self.unwanted.clone()));
        let batches = stream::try_unfold(first, move |(mut batches, unwanted)| async move {
            tokio::task::consume_budget().await;
            check(&unwanted)?;
            let (next, batches) = if is_apart { next_apart(batches).await? } else { (batches.next().await, batches) };
            Ok(next.transpose()?.map(|batch| (batch, (batches, unwanted))))
        });
        Ok(Box::pin(RecordBatchStreamAdapter::new(self.schema(), batches.fuse())))
    }
}

struct Signal(Notify);

impl Wake for Signal {
    fn wake(self: Arc<Self>) {
        self.0.notify_one();
    }
}

/// It holds a thread only while it computes, so joins that wait for each other cannot use the threads up.
async fn next_apart(
    mut batches: SendableRecordBatchStream,
) -> Result<(Option<Result<RecordBatch>>, SendableRecordBatchStream)> {
    let signal = Arc::new(Signal(Notify::new()));
    loop {
        let waker = Waker::from(signal.clone());
        match blocking(move || Ok((batches.poll_next_unpin(&mut Context::from_waker(&waker)), batches))).await? {
            (Poll::Ready(next), rest) => return Ok((next, rest)),
            (Poll::Pending, rest) => batches = rest,
        }
        signal.0.notified().await;
    }
}
