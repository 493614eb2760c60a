//! Removes the correlations that DataFusion cannot: LATERAL, and subqueries that do more than filter by the outer row.
//!
//! The subquery is computed for every distinct value of the outer columns that it reads, its domain, and joined back.

use std::collections::BTreeSet;
use std::sync::Arc;

use datafusion::common::tree_node::{Transformed, TreeNode, TreeNodeRecursion};
use datafusion::common::{Column, DFSchema, DFSchemaRef, JoinType};
use datafusion::error::Result;
use datafusion::functions_window::row_number::row_number;
use datafusion::logical_expr::expr::{Exists, InSubquery};
use datafusion::logical_expr::utils::split_conjunction;
use datafusion::logical_expr::{
    BinaryExpr, Distinct, Expr, ExprFunctionExt, LogicalPlan, LogicalPlanBuilder, Operator, Subquery, binary_expr, lit,
    when,
};
use rillway_udfs::Environment;

use super::subquery::{check_size, single_value};
use crate::error::{Code, Error};

pub fn decorrelate(plan: LogicalPlan, environment: Environment) -> Result<LogicalPlan> {
    let mut pass = Pass { environment, domains: 0 };
    Ok(plan.transform_down_with_subqueries(|node| pass.node(node))?.data)
}

struct Pass {
    environment: Environment,
    domains: usize,
}

struct Domain {
    scope: DFSchemaRef,
    /// The columns of that which the subquery reads.
    outer: Vec<Column>,
    /// Their distinct values.
    plan: LogicalPlan,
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
        LogicalPlan::Limit(_) | LogicalPlan::Window(_) => false,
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

impl Domain {
    /// The domain's columns, which are the last of a plan that it has been pushed into.
    fn of(&self, pushed: &LogicalPlan) -> Vec<Expr> {
        columns(pushed).split_off(pushed.schema().fields().len() - self.outer.len())
    }

    fn matches(&self, values: Vec<Expr>, pushed: &LogicalPlan) -> Expr {
        let pairs = values.into_iter().zip(self.of(pushed));
        pairs
            .map(|(value, own)| binary_expr(value, Operator::IsNotDistinctFrom, own))
            .reduce(Expr::and)
            .unwrap_or(lit(true))
    }

    fn join_back(
        &self,
        outer: LogicalPlan,
        pushed: LogicalPlan,
        kind: JoinType,
        on: Option<Expr>,
    ) -> Result<LogicalPlan> {
        let same = self.matches(self.outer.iter().cloned().map(Expr::Column).collect(), &pushed);
        build(outer).join_on(pushed, kind, std::iter::once(same).chain(on))?.build()
    }

    /// `expr` reading the domain's `own` columns. If it `is_nested` in a further subquery, those are outer ones still.
    fn bind(&self, expr: Expr, own: &[Expr], is_nested: bool) -> Result<Expr> {
        let bound = expr.transform_up(|mut part| {
            match &mut part {
                Expr::OuterReferenceColumn(_, column)
                    if let Some(at) = self.outer.iter().position(|own| own == column) =>
                {
                    let Some(found) = own[at].try_as_col().filter(|_| is_nested) else {
                        return Ok(Transformed::yes(own[at].clone()));
                    };
                    *column = found.clone();
                }
                Expr::ScalarSubquery(query)
                | Expr::Exists(Exists { subquery: query, .. })
                | Expr::InSubquery(InSubquery { subquery: query, .. }) => {
                    let bind = |expr| self.bind(expr, own, true).map(Transformed::yes);
                    let plan = (*query.subquery).clone().transform_up(|node| node.map_expressions(bind))?.data;
                    (query.outer_ref_columns, query.subquery) = (plan.all_out_ref_exprs(), Arc::new(plan));
                }
                _ => return Ok(Transformed::no(part)),
            }
            Ok(Transformed::yes(part))
        });
        Ok(bound?.data)
    }

    /// The plan's rows for each value of the domain, with that value as further columns.
    fn push(&self, plan: &LogicalPlan) -> Result<LogicalPlan> {
        let input = match plan {
            _ if references(plan, &self.scope)?.is_empty() => {
                return build(plan.clone()).cross_join(self.plan.clone())?.build();
            }
            LogicalPlan::Subquery(lateral) => return self.push(&lateral.subquery),
            LogicalPlan::Limit(limit) => {
                return self.first_rows(&limit.input, count(&limit.skip)?.unwrap_or(0), count(&limit.fetch)?);
            }
            _ => self.push(plan.inputs().first().ok_or_else(unsupported)?)?,
        };
        let own = self.of(&input);
        let bind = |exprs: &[Expr]| -> Result<Vec<Expr>> {
            let named = |expr: &Expr| self.bind(expr.clone(), &own, false)?.alias_if_changed(expr.name_for_alias()?);
            exprs.iter().map(named).collect()
        };
        let pushed = match plan {
            LogicalPlan::Sort(_) => return Ok(input),
            LogicalPlan::SubqueryAlias(alias) => return build(input).alias(alias.alias.clone())?.build(),
            LogicalPlan::Projection(node) => {
                return build(input).project([bind(&node.expr)?, own.clone()].concat())?.build();
            }
            LogicalPlan::Distinct(Distinct::All(_)) => build(input).distinct()?,
            LogicalPlan::Filter(node) => build(input).filter(self.bind(node.predicate.clone(), &own, false)?)?,
            LogicalPlan::Join(join)
                if matches!(join.join_type, JoinType::Inner | JoinType::Left)
                    && join.on.is_empty()
                    && references(&join.right, &self.scope)?.is_empty() =>
            {
                let on = self.bind(join.filter.clone().unwrap_or(lit(true)), &own, false)?;
                build(input).join_on((*join.right).clone(), join.join_type, [on])?
            }
            LogicalPlan::Aggregate(node) if !node.group_expr.iter().any(|key| matches!(key, Expr::GroupingSet(_))) => {
                let grouped =
                    build(input).aggregate([bind(&node.group_expr)?, own.clone()].concat(), bind(&node.aggr_expr)?)?;
                let grouped = grouped.project([columns(plan), own].concat())?.build()?;
                return if node.group_expr.is_empty() {
                    self.with_empty_groups(grouped, &node.aggr_expr)
                } else {
                    Ok(grouped)
                };
            }
            _ => return Err(unsupported()),
        };
        pushed.project([columns(plan), own].concat())?.build()
    }

    /// An aggregate without keys has a row even for no rows.
    fn with_empty_groups(&self, grouped: LogicalPlan, calls: &[Expr]) -> Result<LogicalPlan> {
        let names = grouped.schema().columns();
        let (grouped, values) =
            (build(grouped).alias("$groups")?.build()?, build(self.plan.clone()).alias("$values")?.build()?);
        let results = columns(&grouped).into_iter().zip(calls).map(|(result, call)| match call {
            Expr::AggregateFunction(call) if call.func.name() == "count" => {
                when(result.clone().is_null(), lit(0_i64)).otherwise(result)
            }
            _ => Ok(result),
        });
        let exprs = results.collect::<Result<Vec<_>>>()?.into_iter().chain(columns(&values));
        let (named, same) =
            (exprs.zip(names).map(|(expr, own)| expr.alias(own.name)), self.matches(columns(&values), &grouped));
        build(values).join_on(grouped, JoinType::Left, [same])?.project(named)?.build()
    }

    /// A LIMIT holds for each value of the domain.
    fn first_rows(&self, plan: &LogicalPlan, skip: u64, fetch: Option<u64>) -> Result<LogicalPlan> {
        let (sorted, shown) = match plan {
            LogicalPlan::Projection(node) if matches!(*node.input, LogicalPlan::Sort(_)) => {
                (&*node.input, node.expr.clone())
            }
            _ => (plan, columns(plan)),
        };
        let (input, order) =
            (self.push(sorted)?, if let LogicalPlan::Sort(sort) = sorted { sort.expr.clone() } else { Vec::new() });
        let own = self.of(&input);
        let numbered =
            build(input).window([row_number().partition_by(own.clone()).order_by(order).build()?])?.build()?;
        let number = columns(&numbered).remove(numbered.schema().fields().len() - 1);
        let last = fetch.map_or(u64::MAX, |fetch| skip.saturating_add(fetch));
        let wanted = number.clone().lt_eq(lit(last));
        let wanted = if skip > 0 { wanted.and(number.gt(lit(skip))) } else { wanted };
        build(numbered).filter(wanted)?.project([shown, own].concat())?.build()
    }
}

fn count(rows: &Option<Box<Expr>>) -> Result<Option<u64>> {
    let constant = |rows: &Expr| rows.as_literal()?.to_string().parse().ok();
    let invalid = || Code::InvalidQuery.with("LIMIT and OFFSET take constant numbers").into();
    rows.as_deref().map(|rows| constant(rows).ok_or_else(invalid)).transpose()
}

fn unsupported() -> datafusion::error::DataFusionError {
    Error::unsupported("an outer query's column below a set operation, OVER, UNNEST or the right side of a join").into()
}
