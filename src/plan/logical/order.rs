//! The orders that PostgreSQL's clients count on, and DataFusion would not keep.

use datafusion::common::tree_node::Transformed;
use datafusion::error::Result;
use datafusion::functions_window::row_number::row_number;
use datafusion::logical_expr::{Aggregate, Expr, ExprFunctionExt, LogicalPlan, LogicalPlanBuilder, Sort, SortExpr};
use rillway_udfs::{Binder, Type};

use crate::plan::Planner;

impl Planner {
    pub(super) fn with_postgres_orders(&self, plan: LogicalPlan) -> Result<LogicalPlan> {
        let rewrite = |node| match node {
            LogicalPlan::Sort(sort) => {
                let binder = self.binder(sort.input.schema());
                let expr = sort.expr.into_iter().map(|key| by_length(key, &binder)).collect::<Result<_>>()?;
                Ok(Transformed::yes(LogicalPlan::Sort(Sort { expr, ..sort })))
            }
            LogicalPlan::Aggregate(aggregate) => gathered_in_order(aggregate),
            other => Ok(Transformed::no(other)),
        };
        Ok(plan.transform_up_with_subqueries(rewrite)?.data)
    }
}

/// Arrow orders an interval by its months, then its days, then the rest.
pub fn by_length(key: SortExpr, binder: &Binder) -> Result<SortExpr> {
    match binder.type_of(&key.expr) {
        Ok(Type::INTERVAL) => Ok(key.with_expr(binder.length_of_interval(key.expr.clone())?)),
        _ => Ok(key),
    }
}

fn is_unordered_list(call: &Expr) -> bool {
    let Expr::AggregateFunction(call) = call else { return false };
    call.func.name() == "array_agg" && call.params.order_by.is_empty() && !call.params.distinct
}

/// `string_agg` and its kin take the rows of a subquery with ORDER BY in that order.
fn gathered_in_order(aggregate: Aggregate) -> Result<Transformed<LogicalPlan>> {
    let input = aggregate.aggr_expr.iter().any(is_unordered_list).then(|| numbered(&aggregate.input)).transpose()?;
    let Some(input) = input.flatten() else { return Ok(Transformed::no(LogicalPlan::Aggregate(aggregate))) };
    let ordered = |call: Expr| match (is_unordered_list(&call), call.name_for_alias().unwrap_or_default(), call) {
        (true, name, Expr::AggregateFunction(mut list)) => {
            list.params.order_by.push(last_column(&input).sort(true, false));
            Expr::AggregateFunction(list).alias(name)
        }
        (.., other) => other,
    };
    let calls = aggregate.aggr_expr.into_iter().map(ordered).collect();
    Ok(Transformed::yes(LogicalPlan::Aggregate(Aggregate::try_new(input.into(), aggregate.group_expr, calls)?)))
}

fn last_column(plan: &LogicalPlan) -> Expr {
    Expr::from(plan.schema().qualified_field(plan.schema().fields().len() - 1))
}

/// The same rows with their position as a last column, if they have an order.
fn numbered(plan: &LogicalPlan) -> Result<Option<LogicalPlan>> {
    let below = match plan {
        LogicalPlan::Sort(sort) => {
            let position = row_number().order_by(sort.expr.clone()).build()?.alias("$position");
            return LogicalPlanBuilder::from(plan.clone()).window([position])?.build().map(Some);
        }
        LogicalPlan::Projection(_) | LogicalPlan::SubqueryAlias(_) | LogicalPlan::Filter(_) => {
            numbered(plan.inputs()[0])?
        }
        LogicalPlan::Limit(limit) => return numbered(&limit.input)?.map(|below| limited(plan, below)).transpose(),
        _ => None,
    };
    let Some(below) = below else { return Ok(None) };
    match plan {
        LogicalPlan::Projection(list) => {
            let position = last_column(&below);
            LogicalPlanBuilder::from(below).project(list.expr.iter().cloned().chain([position]))?.build().map(Some)
        }
        _ => plan.with_new_exprs(plan.expressions(), vec![below]).map(Some),
    }
}

fn limited(limit: &LogicalPlan, numbered: LogicalPlan) -> Result<LogicalPlan> {
    let order = last_column(&numbered).sort(true, false);
    limit.with_new_exprs(limit.expressions(), vec![LogicalPlanBuilder::from(numbered).sort([order])?.build()?])
}
