//! In a query that ends, all rows have the same `PROCTIME()`. An OVER that is ordered by it takes them as they arrive.

use std::collections::BTreeMap;

use datafusion::common::metadata::FieldMetadata;
use datafusion::common::tree_node::Transformed;
use datafusion::common::{Column, DFSchema};
use datafusion::error::Result;
use datafusion::functions_window::row_number::row_number;
use datafusion::logical_expr::{Expr, ExprSchemable, LogicalPlan, LogicalPlanBuilder, WindowFrameUnits};

/// Field metadata, which DataFusion hands on to every copy of a column.
const IS_PROCTIME: &str = "flink.proctime";

/// Marks the constant that `PROCTIME()` has become.
pub fn marked(now: Expr) -> Expr {
    let mark = FieldMetadata::from(BTreeMap::from([(IS_PROCTIME.to_owned(), String::new())]));
    now.as_literal().map_or(now.clone(), |now| Expr::Literal(now.clone(), Some(mark)))
}

/// Returns whether it had such a key.
fn reorder(call: &mut Expr, schema: &DFSchema, arrival: &Column) -> Result<bool> {
    let Expr::WindowFunction(call) = call else { return Ok(false) };
    let (frame, mut has_key) = (&call.params.window_frame, false);
    if frame.units == WindowFrameUnits::Rows || frame.free_range() {
        for key in &mut call.params.order_by {
            if key.expr.to_field(schema)?.1.metadata().contains_key(IS_PROCTIME) {
                (key.expr, has_key) = (Expr::Column(arrival.clone()), true);
            }
        }
    }
    Ok(has_key)
}

pub fn order_by_arrival(plan: LogicalPlan) -> Result<LogicalPlan> {
    let rewritten = plan.transform_up_with_subqueries(|node| {
        let LogicalPlan::Window(window) = &node else { return Ok(Transformed::no(node)) };
        let (arrival, mut calls, mut has_key) = (Column::from_name("$arrival"), Vec::new(), false);
        for mut call in window.window_expr.clone() {
            let name = call.schema_name().to_string();
            has_key |= reorder(&mut call, window.input.schema(), &arrival)?;
            calls.push(call.alias(name));
        }
        if !has_key {
            return Ok(Transformed::no(node));
        }
        let numbered = LogicalPlanBuilder::from(window.input.clone()).window([row_number().alias(arrival.name)])?;
        let columns = node.schema().columns().into_iter().map(Expr::Column);
        Ok(Transformed::yes(numbered.window(calls)?.project(columns)?.build()?))
    });
    Ok(rewritten?.data)
}
