//! Removes the correlations that DataFusion cannot: LATERAL, and subqueries that do more than filter by the outer row.
//!
//! The subquery is computed for every distinct value of the outer columns that it reads, its domain, and joined back.

mod domain;

use std::collections::BTreeSet;
use std::sync::Arc;

use datafusion::common::tree_node::{Transformed, TreeNode, TreeNodeRecursion};
use datafusion::common::{Column, DFSchema, JoinType};
use datafusion::error::Result;
use datafusion::logical_expr::expr::{Exists, InSubquery};
use datafusion::logical_expr::utils::split_conjunction;
use datafusion::logical_expr::{BinaryExpr, Expr, Join, LogicalPlan, LogicalPlanBuilder, Operator, Subquery};
use domain::Domain;
use rillway_udfs::Environment;

use super::subquery::{check_size, single_value};

pub fn decorrelate(plan: LogicalPlan, environment: Environment) -> Result<LogicalPlan> {
    let mut pass = Pass { environment, domains: 0 };
    Ok(plan.transform_down_with_subqueries(|node| pass.node(node))?.data)
}

struct Pass {
    environment: Environment,
    domains: usize,
}

fn columns(plan: &LogicalPlan) -> Vec<Expr> {
    plan.schema().columns().into_iter().map(Expr::Column).collect()
}

fn build(plan: LogicalPlan) -> LogicalPlanBuilder {
    LogicalPlanBuilder::from(plan)
}

/// The columns of `outer` that a plan or its own subqueries read.
fn references(plan: &LogicalPlan, outer: &DFSchema) -> Result<BTreeSet<Column>> {
    let mut found = BTreeSet::new();
    let mut note = |expr: &Expr| {
        if let Expr::OuterReferenceColumn(_, column) = expr {
            found.extend(outer.has_column(column).then(|| column.clone()));
        }
        Ok(TreeNodeRecursion::Continue)
    };
    plan.apply_with_subqueries(|node| node.apply_expressions(|expr| expr.apply(&mut note)))?;
    Ok(found)
}

fn has_correlated(expr: &Expr) -> Result<bool> {
    expr.exists(|part| match part {
        Expr::ScalarSubquery(query)
        | Expr::Exists(Exists { subquery: query, .. })
        | Expr::InSubquery(InSubquery { subquery: query, .. }) => Ok(!query.outer_ref_columns.is_empty()),
        _ => Ok(false),
    })
}

/// The select list below `sort`, with the columns that only the subqueries among its keys read.
fn with_outer_columns(input: &LogicalPlan, sort: &LogicalPlan) -> Result<LogicalPlan> {
    let LogicalPlan::Projection(list) = input else { return Ok(input.clone()) };
    let missing = references(sort, list.input.schema())?.into_iter().filter(|own| !list.schema.has_column(own));
    build((*list.input).clone()).project(list.expr.iter().cloned().chain(missing.map(Expr::Column)))?.build()
}

/// Whether DataFusion makes a plain join of it: outer columns stand only in filters, and below an aggregate in equalities.
fn is_simple(plan: &LogicalPlan, outer: &DFSchema, is_grouped: bool) -> Result<bool> {
    if references(plan, outer)?.is_empty() {
        return Ok(true);
    }
    let is_equality = |condition: &&Expr| match condition {
        Expr::BinaryExpr(BinaryExpr { left, op: Operator::Eq, right }) => [(left, right), (right, left)]
            .iter()
            .any(|(own, other)| own.try_as_col().is_some() && !other.any_column_refs()),
        _ => false,
    };
    let mut is_plain = match plan {
        LogicalPlan::Filter(filter) => {
            !is_grouped
                || split_conjunction(&filter.predicate).iter().filter(|own| own.contains_outer()).all(is_equality)
        }
        LogicalPlan::Limit(_)
        | LogicalPlan::Sort(_)
        | LogicalPlan::Window(_)
        | LogicalPlan::Union(_)
        | LogicalPlan::Unnest(_)
        | LogicalPlan::Subquery(_)
        | LogicalPlan::RecursiveQuery(_) => false,
        _ => !plan.contains_outer_reference(),
    };
    plan.apply_subqueries(|nested| {
        is_plain &= references(nested, outer)?.is_empty();
        Ok(TreeNodeRecursion::Continue)
    })?;
    let is_grouped = is_grouped || matches!(plan, LogicalPlan::Aggregate(_));
    plan.inputs().into_iter().try_fold(is_plain, |so_far, input| Ok(so_far && is_simple(input, outer, is_grouped)?))
}

impl Pass {
    fn domain(&mut self, outer: &LogicalPlan, subquery: &LogicalPlan) -> Result<Domain> {
        self.domains += 1;
        let read: Vec<_> = references(subquery, outer.schema())?.into_iter().collect();
        let named = read
            .iter()
            .zip(0..)
            .map(|(own, at)| Expr::Column(own.clone()).alias(format!("$outer{}_{at}", self.domains)));
        Ok(Domain {
            plan: build(outer.clone()).project(named)?.distinct()?.build()?,
            outer: read,
            scope: outer.schema().clone(),
            recursion: None,
        })
    }

    fn node(&mut self, node: LogicalPlan) -> Result<Transformed<LogicalPlan>> {
        let (result, mut input) = match &node {
            LogicalPlan::Join(join) if !references(&join.right, join.left.schema())?.is_empty() => {
                let domain = self.domain(&join.left, &join.right)?;
                let joined = domain.join_back(
                    (*join.left).clone(),
                    domain.push(&join.right)?,
                    join.join_type,
                    join.filter.clone(),
                )?;
                return check_size(build(joined).project(columns(&node))?.build()?).map(Transformed::yes);
            }
            // DataFusion takes a subquery only in a filter or a projection. The pass goes on into what is made here.
            LogicalPlan::Join(join @ Join { join_type: JoinType::Inner, filter: Some(on), .. })
                if has_correlated(on)? =>
            {
                let pairs = LogicalPlan::Join(Join { filter: None, ..join.clone() });
                return build(pairs).filter(on.clone())?.project(columns(&node))?.build().map(Transformed::yes);
            }
            LogicalPlan::Sort(sort) if sort.expr.iter().any(|key| has_correlated(&key.expr).unwrap_or(false)) => {
                let names = (0..sort.expr.len()).map(|at| format!("$key{at}"));
                let keys = sort.expr.iter().zip(names.clone()).map(|(key, name)| key.expr.clone().alias(name));
                let order =
                    sort.expr.iter().zip(names).map(|(key, name)| key.with_expr(Expr::Column(Column::from_name(name))));
                let keyed =
                    build(with_outer_columns(&sort.input, &node)?).project(columns(&node).into_iter().chain(keys))?;
                return keyed
                    .sort_with_limit(order, sort.fetch)?
                    .project(columns(&node))?
                    .build()
                    .map(Transformed::yes);
            }
            LogicalPlan::Filter(_) | LogicalPlan::Projection(_) | LogicalPlan::Aggregate(_) => {
                (columns(&node), node.inputs()[0].clone())
            }
            _ => return Ok(Transformed::no(node)),
        };
        let (mut exprs, mut has_changed) = (Vec::new(), false);
        for expr in node.expressions() {
            let name = expr.schema_name().to_string();
            let new = expr.transform_up(|part| self.subquery(part, &mut input))?;
            has_changed |= new.transformed;
            let keeps_name = matches!(node, LogicalPlan::Filter(_)) || new.data.schema_name().to_string() == name;
            exprs.push(if keeps_name { new.data } else { new.data.alias(name) });
        }
        if !has_changed {
            return Ok(Transformed::no(node));
        }
        check_size(build(node.with_new_exprs(exprs, vec![input])?).project(result)?.build()?).map(Transformed::yes)
    }

    /// A subquery that is a value is joined to `input`. Any other becomes a simple one.
    fn subquery(&mut self, mut expr: Expr, input: &mut LogicalPlan) -> Result<Transformed<Expr>> {
        let (is_value, subquery) = match &mut expr {
            Expr::ScalarSubquery(subquery) => (true, subquery),
            Expr::Exists(Exists { subquery, .. }) | Expr::InSubquery(InSubquery { subquery, .. }) => (false, subquery),
            _ => return Ok(Transformed::no(expr)),
        };
        let (mut plan, outer) = ((*subquery.subquery).clone(), input.schema().clone());
        let may_repeat = is_value && plan.max_rows().is_none_or(|rows| rows > 1);
        if references(&plan, &outer)?.is_empty() || !may_repeat && is_simple(&plan, &outer, false)? {
            return Ok(Transformed::no(expr));
        }
        let domain = self.domain(input, &plan)?;
        if is_value {
            plan = if may_repeat { single_value(plan, self.environment)? } else { plan };
            let value = Column::from_name(format!("$value{}", self.domains));
            let named = build(plan.clone()).project([columns(&plan).remove(0).alias(&value.name)])?.build()?;
            *input = domain.join_back(input.clone(), domain.push(&named)?, JoinType::Left, None)?;
            return Ok(Transformed::yes(Expr::Column(value)));
        }
        let reference = |column: &Column| {
            Ok(Expr::OuterReferenceColumn(outer.qualified_field_from_column(column)?.1.clone(), column.clone()))
        };
        let (outer_ref_columns, pushed) =
            (domain.outer.iter().map(reference).collect::<Result<Vec<_>>>()?, domain.push(&plan)?);
        let own = build(pushed.clone())
            .filter(domain.matches(outer_ref_columns.clone(), &pushed))?
            .project(columns(&plan))?;
        *subquery = Subquery { subquery: Arc::new(own.build()?), outer_ref_columns, spans: subquery.spans.clone() };
        Ok(Transformed::yes(expr))
    }
}
