//! Readies subqueries to become joins on a stream.

use std::sync::Arc;

use datafusion::common::tree_node::{Transformed, TreeNode, TreeNodeRecursion};
use datafusion::common::{Column, JoinType, ScalarValue};
use datafusion::error::Result;
use datafusion::logical_expr::{Expr, Join, LogicalPlan, LogicalPlanBuilder, lit, when};
use rillway_udfs::{Binder, Environment};

use crate::error::{Code, Error};

/// A `NOT IN` reads its subquery three times, and a correlation may read its outer query twice, so a nest of them could grow without measure.
const MAX_STEPS: usize = 10_000;

/// A scalar subquery that may have several rows is an error if it does. As a join, it would repeat the outer row.
pub fn with_single_values(plan: LogicalPlan, environment: Environment) -> Result<LogicalPlan> {
    let single = |expr| match expr {
        Expr::ScalarSubquery(query)
            if query.outer_ref_columns.is_empty() && query.subquery.max_rows().is_none_or(|rows| rows > 1) =>
        {
            let plan = single_value((*query.subquery).clone(), environment)?;
            Ok(Transformed::yes(Expr::ScalarSubquery(query.with_plan(Arc::new(plan)))))
        }
        other => Ok(Transformed::no(other)),
    };
    Ok(plan.transform_up_with_subqueries(|node| node.map_expressions(|expr| expr.transform_up(single)))?.data)
}

pub fn single_value(rows: LogicalPlan, environment: Environment) -> Result<LogicalPlan> {
    let schema = rows.schema().clone();
    let values = schema.columns().into_iter().map(Expr::Column).collect();
    let value = Binder { schema: &schema, environment }.aggregate("SINGLE_VALUE", values, false, None)?;
    let calls = datafusion::logical_expr::utils::find_aggregate_exprs([&value]);
    let result = value.transform_down(|part| match calls.contains(&part) {
        true => Ok(Transformed::yes(Expr::Column(Column::from_name(part.schema_name().to_string())))),
        false => Ok(Transformed::no(part)),
    });
    let plan = LogicalPlanBuilder::from(rows).aggregate(Vec::<Expr>::new(), calls.clone())?;
    plan.project([result?.data.alias(schema.field(0).name())])?.build()
}

pub fn check_size(plan: LogicalPlan) -> Result<LogicalPlan> {
    let mut steps = 0;
    plan.apply_with_subqueries(|_| {
        steps += 1;
        Ok(TreeNodeRecursion::Continue)
    })?;
    if steps > MAX_STEPS {
        Err(Code::LimitExceeded.with("the query has too many subqueries, or they nest too deeply").into())
    } else {
        Ok(plan)
    }
}

/// `x IN (…)` is NULL if nothing matches and a NULL is in play. DataFusion has a kind of join for that, which this
/// spells out in plain ones.
pub fn without_null_aware_joins(plan: LogicalPlan) -> Result<Transformed<LogicalPlan>> {
    plan.transform_up(|node| match node {
        LogicalPlan::Join(join) if join.null_aware => check_size(spell_out(join)?).map(Transformed::yes),
        other => Ok(Transformed::no(other)),
    })
}

fn spell_out(join: Join) -> Result<LogicalPlan> {
    let (1, Some(((value, candidate), scope))) = (join.null_aware_value_keys, join.on.split_first()) else {
        return Err(Error::unsupported("on a stream, this form of IN").into());
    };
    let all = Arc::unwrap_or_clone(join.right.clone());
    let nulls = LogicalPlanBuilder::from(all.clone()).filter(candidate.clone().is_null())?.build()?;
    let marks = ["$has_match", "$has_null", "$has_rows"].map(|name| Expr::Column(Column::from_name(name)));
    let mut plan = Arc::unwrap_or_clone(join.left.clone());
    for ((right, on), mark) in [(all.clone(), &join.on[..]), (nulls, scope), (all, scope)].into_iter().zip(&marks) {
        let marked = LogicalPlan::Join(Join::try_new(
            Arc::new(plan),
            Arc::new(right),
            on.to_vec(),
            join.filter.clone(),
            JoinType::LeftMark,
            join.join_constraint,
            join.null_equality,
            false,
        )?);
        let mut columns: Vec<_> = marked.schema().columns().into_iter().map(Expr::Column).collect();
        let last = columns.pop().map(|last| last.alias(mark.schema_name().to_string()));
        plan = LogicalPlanBuilder::from(marked).project(columns.into_iter().chain(last))?.build()?;
    }
    let [has_match, has_null, has_rows] = marks;
    let is_unknown = has_null.or(value.clone().is_null().and(has_rows));
    let mut columns: Vec<_> = join.left.schema().columns().into_iter().map(Expr::Column).collect();
    let mut plan = LogicalPlanBuilder::from(plan);
    if join.join_type == JoinType::LeftAnti {
        plan = plan.filter(!has_match.or(is_unknown))?;
    } else {
        let is_in =
            when(has_match, lit(true)).when(is_unknown, lit(ScalarValue::Boolean(None))).otherwise(lit(false))?;
        let (table, mark) = join.schema.qualified_field(columns.len());
        columns.push(is_in.alias_qualified(table.cloned(), mark.name()));
    }
    plan.project(columns)?.build()
}
