//! Readies a query that ends for DataFusion to run.

use std::sync::Arc;

use datafusion::execution::{SessionState, SessionStateBuilder};
use datafusion::logical_expr::LogicalPlan;
use datafusion::physical_plan::ExecutionPlan;

use super::{Plan, Planner, bridge, correlation, nested};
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
        let state = SessionStateBuilder::new().with_config(self.config().with_extension(context.clone())).build();
        let logical =
            nested::push_down(state.optimize(&correlation::decorrelate(logical.clone(), self.environment)?)?)?;
        Ok(Plan::Ending(Box::new(EndingPlan { logical, state, context })))
    }
}

impl EndingPlan {
    pub async fn physical(&self) -> Result<Arc<dyn ExecutionPlan>> {
        let logical = bridge::bridged(self.logical.clone())?;
        Ok(self.state.query_planner().create_physical_plan(&logical, &self.state).await?)
    }
}
