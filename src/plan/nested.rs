//! Projection pushdown into ROW columns: tells each scan which nested fields the plan above it reads.
//!
//! Types stay as they are, and a field that nothing reads comes out as NULL, so no other node has to change.

use std::collections::BTreeMap;
use std::sync::Arc;

use arrow::datatypes::DataType;
use datafusion::common::tree_node::{Transformed, TreeNode, TreeNodeRecursion};
use datafusion::common::{DFSchema, JoinType};
use datafusion::datasource::provider_as_source;
use datafusion::error::Result;
use datafusion::logical_expr::{Expr, LogicalPlan, TableScan};
use rillway_udfs::as_field_access;

use super::provider::Provider;
use crate::connector::ScanColumn;
use crate::format::Usage;

pub fn push_down(plan: LogicalPlan) -> Result<LogicalPlan> {
    let whole = vec![Usage::Whole; plan.schema().fields().len()];
    rewrite(plan, whole)
}

/// `wanted` is how much of each of the plan's columns is read.
fn rewrite(plan: LogicalPlan, wanted: Vec<Usage>) -> Result<LogicalPlan> {
    if let LogicalPlan::TableScan(scan) = plan {
        return narrow(scan, wanted).map(LogicalPlan::TableScan);
    }
    let schemas: Vec<&DFSchema> = plan.inputs().iter().map(|input| input.schema().as_ref()).collect();
    let width = schemas.iter().map(|schema| schema.fields().len()).sum();
    let mut needs = Needs { schemas, columns: vec![Usage::NONE; width] };
    // How many of the node's first columns are its inputs' first columns.
    let passed_on = match &plan {
        LogicalPlan::Filter(_) | LogicalPlan::Limit(_) | LogicalPlan::Sort(_) | LogicalPlan::SubqueryAlias(_) => {
            Some(width)
        }
        LogicalPlan::Window(_) => Some(width),
        LogicalPlan::Join(join) => match join.join_type {
            JoinType::Inner | JoinType::Left | JoinType::Right | JoinType::Full => Some(width),
            JoinType::LeftSemi | JoinType::LeftAnti | JoinType::LeftMark => Some(join.left.schema().fields().len()),
            _ => None,
        },
        _ => None,
    };
    match &plan {
        LogicalPlan::Projection(projection) => {
            projection.expr.iter().zip(wanted).try_for_each(|(expr, usage)| needs.note(expr, usage))?;
        }
        LogicalPlan::Aggregate(_) => needs.note_all(&plan)?,
        _ if let Some(count) = passed_on => {
            needs.columns.splice(..count, wanted.into_iter().take(count));
            needs.note_all(&plan)?;
        }
        _ => needs.columns.fill(Usage::Whole),
    }
    let mut columns = needs.columns.into_iter();
    let rewritten = plan.map_children(|input| {
        let wanted = columns.by_ref().take(input.schema().fields().len()).collect();
        rewrite(input, wanted).map(Transformed::yes)
    });
    Ok(rewritten?.data)
}

/// How much a node reads of its inputs' columns, side by side.
struct Needs<'a> {
    schemas: Vec<&'a DFSchema>,
    columns: Vec<Usage>,
}

impl Needs<'_> {
    fn note_all(&mut self, plan: &LogicalPlan) -> Result<()> {
        plan.apply_expressions(|expr| self.note(expr, Usage::Whole).map(|()| TreeNodeRecursion::Continue)).map(drop)
    }

    fn note(&mut self, expr: &Expr, usage: Usage) -> Result<()> {
        if let Some((row, field)) = as_field_access(expr) {
            return self.note(row, Usage::Fields(BTreeMap::from([(field, usage)])));
        }
        match expr {
            Expr::Alias(alias) => self.note(&alias.expr, usage)?,
            Expr::Column(column) => {
                let mut start = 0;
                for schema in &self.schemas {
                    if let Some(index) = schema.maybe_index_of_column(column) {
                        self.columns[start + index].include(usage.clone());
                    }
                    start += schema.fields().len();
                }
            }
            // A subquery may read any column of the query around it.
            Expr::ScalarSubquery(_) | Expr::Exists(_) | Expr::InSubquery(_) => self.columns.fill(Usage::Whole),
            _ => {
                expr.apply_children(|child| self.note(child, Usage::Whole).map(|()| TreeNodeRecursion::Continue))?;
            }
        }
        Ok(())
    }
}

/// Only a ROW can be read in part.
fn fit(usage: Usage, of: &DataType) -> Usage {
    match (usage, of) {
        (Usage::Fields(used), DataType::Struct(fields)) => {
            Usage::Fields(used.into_iter().map(|(at, usage)| (at, fit(usage, fields[at].data_type()))).collect())
        }
        _ => Usage::Whole,
    }
}

/// A watermark is computed only where the query reads its time anyway, as every use of a watermark does.
fn narrow(mut scan: TableScan, wanted: Vec<Usage>) -> Result<TableScan> {
    let Ok(mut provider) = Provider::of(&scan) else { return Ok(scan) };
    let schema = DFSchema::try_from(provider.schema.clone())?;
    let mut needs = Needs { schemas: vec![&schema], columns: vec![Usage::NONE; provider.columns.len()] };
    for (position, wanted) in wanted.into_iter().enumerate() {
        needs.columns[scan.projection.as_ref().map_or(position, |projection| projection[position])] = wanted;
    }
    if let Some(event_time) = provider.event_time.take() {
        let without = needs.columns.clone();
        needs.note(&event_time.time, Usage::Whole)?;
        if needs.columns == without {
            needs.note(&event_time.watermark, Usage::Whole)?;
            provider.event_time = Some(event_time);
        } else {
            needs.columns = without;
        }
    }
    for (column, wanted) in needs.columns.into_iter().enumerate() {
        if let ScanColumn::Physical(_, usage) = &mut provider.columns[column] {
            *usage = fit(wanted, provider.schema.field(column).data_type());
        }
    }
    scan.source = provider_as_source(Arc::new(provider));
    Ok(scan)
}
