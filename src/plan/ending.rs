//! Readies a query that ends for DataFusion to run.

use std::sync::Arc;

use datafusion::common::tree_node::{Transformed, TreeNode};
use datafusion::error::Result as DataFusionResult;
use datafusion::execution::memory_pool::GreedyMemoryPool;
use datafusion::execution::runtime_env::RuntimeEnvBuilder;
use datafusion::execution::{SessionState, SessionStateBuilder};
use datafusion::functions_aggregate::first_last::first_value_udaf;
use datafusion::logical_expr::{Expr, Join, JoinType, LogicalPlan, Projection, build_join_schema};
use datafusion::physical_plan::ExecutionPlan;

use super::{Plan, Planner, bridge, correlation, nested, recursion};
use crate::connector::{Counters, ReadContext};
use crate::error::Result;

/// An optimised plan, and the DataFusion session that runs it. Nothing is read until it is made physical.
pub struct EndingPlan {
    pub logical: LogicalPlan,
    pub state: SessionState,
    pub context: Arc<EndingContext>,
}

/// What all the scans of a query that ends share.
#[derive(Debug)]
pub struct EndingContext {
    pub(super) read: ReadContext,
    /// An `INSERT` sends its bad messages on, and a `SELECT` only skips them.
    pub(super) writes_dead_letters: bool,
    pub counters: Arc<Counters>,
}

impl Planner {
    pub(super) fn ending(&self, logical: &LogicalPlan, writes_dead_letters: bool) -> Result<Plan> {
        let read = ReadContext::new(self.settings.parallelism, true);
        let context = Arc::new(EndingContext { read, writes_dead_letters, counters: Arc::default() });
        let mut config = self.config().with_extension(context.clone());
        // The catalog is small, and tools count on the order of its rows without asking for one.
        if self.scope.is_in_use() {
            config = config.with_target_partitions(1);
            config.options_mut().optimizer.join_reordering = false;
        }
        let mut runtime = RuntimeEnvBuilder::new();
        if let Some(limit) = self.settings.query_memory {
            runtime = runtime.with_memory_pool(Arc::new(GreedyMemoryPool::new(limit)));
        }
        let state = SessionStateBuilder::new()
            .with_config(config)
            .with_runtime_env(runtime.build_arc()?)
            // The optimiser makes this of a DISTINCT ON.
            .with_aggregate_functions(vec![first_value_udaf()])
            .build();
        let logical = recursion::as_scans(correlation::decorrelate(logical.clone(), self.environment)?, &state)?;
        let logical = optimised(logical, &state)?;
        let logical = if self.scope.is_in_use() { in_written_order(logical)? } else { logical };
        Ok(Plan::Ending(Box::new(EndingPlan { logical, state, context })))
    }
}

/// Makes joins give their rows in the order of their left side. DataFusion's follow the right one.
fn in_written_order(plan: LogicalPlan) -> DataFusionResult<LogicalPlan> {
    let swap = |node| match node {
        LogicalPlan::Join(join) if matches!(join.join_type, JoinType::Inner | JoinType::Left) => {
            let columns = join.schema.columns();
            let (join_type, on) = (join.join_type.swap(), join.on.into_iter().map(|(a, b)| (b, a)).collect());
            let schema = Arc::new(build_join_schema(join.right.schema(), join.left.schema(), &join_type)?);
            let swapped = Join { left: join.right, right: join.left, on, join_type, schema, ..join };
            let columns = columns.into_iter().map(Expr::Column).collect();
            let restored = Projection::try_new(columns, Arc::new(LogicalPlan::Join(swapped)))?;
            Ok(Transformed::yes(LogicalPlan::Projection(restored)))
        }
        other => Ok(Transformed::no(other)),
    };
    Ok(plan.transform_up(swap)?.data)
}

pub fn optimised(plan: LogicalPlan, state: &SessionState) -> DataFusionResult<LogicalPlan> {
    nested::push_down(state.optimize(&plan)?)
}

pub async fn physical(plan: LogicalPlan, state: &SessionState) -> DataFusionResult<Arc<dyn ExecutionPlan>> {
    state.query_planner().create_physical_plan(&bridge::bridged(plan)?, state).await
}

impl EndingPlan {
    pub async fn physical(&self) -> Result<Arc<dyn ExecutionPlan>> {
        Ok(physical(self.logical.clone(), &self.state).await?)
    }
}
