//! Computes a subquery for all the values of its outer columns at once, by carrying them through each of its steps.

use std::sync::Arc;

use datafusion::common::tree_node::{Transformed, TreeNode};
use datafusion::common::{Column, DFSchemaRef, JoinType};
use datafusion::error::Result;
use datafusion::functions_window::row_number::row_number;
use datafusion::logical_expr::expr::{Exists, InSubquery};
use datafusion::logical_expr::{
    Distinct, Expr, ExprFunctionExt, Join, LogicalPlan, LogicalPlanBuilder, Operator, RecursiveQuery, Union, Window,
    binary_expr, lit, when,
};

use super::{build, columns, references};
use crate::error::{Code, Error};
use crate::plan::recursion::{is_work_table, work_table};

#[derive(Clone)]
pub struct Domain {
    pub scope: DFSchemaRef,
    /// The columns of that which the subquery reads.
    pub outer: Vec<Column>,
    /// Their distinct values.
    pub plan: LogicalPlan,
    /// The recursive query whose term is being pushed into. Its work table has the domain's columns too.
    pub recursion: Option<String>,
}

impl Domain {
    /// The domain's columns, which are the last of a plan that it has been pushed into.
    fn of(&self, pushed: &LogicalPlan) -> Vec<Expr> {
        columns(pushed).split_off(pushed.schema().fields().len() - self.outer.len())
    }

    pub fn matches(&self, values: Vec<Expr>, pushed: &LogicalPlan) -> Expr {
        let pairs = values.into_iter().zip(self.of(pushed));
        pairs
            .map(|(value, own)| binary_expr(value, Operator::IsNotDistinctFrom, own))
            .reduce(Expr::and)
            .unwrap_or(lit(true))
    }

    pub fn join_back(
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
    pub fn push(&self, plan: &LogicalPlan) -> Result<LogicalPlan> {
        let input = match plan {
            _ if !self.is_read_by(plan)? => return build(plan.clone()).cross_join(self.plan.clone())?.build(),
            LogicalPlan::TableScan(work) => {
                let fields = work.projected_schema.fields().iter().chain(self.plan.schema().fields());
                let schema = arrow::datatypes::Schema::new(fields.cloned().collect::<Vec<_>>());
                return LogicalPlanBuilder::scan(work.table_name.clone(), work_table(Arc::new(schema)), None)?.build();
            }
            LogicalPlan::RecursiveQuery(query) => return self.push_into_recursion(query),
            LogicalPlan::Join(join) => return self.push_into_join(join, columns(plan)),
            LogicalPlan::Union(union) => {
                let inputs = union.inputs.iter().map(|input| self.push(input).map(Arc::new)).collect::<Result<_>>()?;
                return Union::try_new_with_loose_types(inputs).map(LogicalPlan::Union);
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
            LogicalPlan::Unnest(node) => {
                build(input).unnest_columns_with_options(node.exec_columns.clone(), node.options.clone())?
            }
            LogicalPlan::Window(node) => {
                let for_each_value = |call: &Expr| {
                    let mut own_call = self.bind(call.clone().unalias(), &own, false)?;
                    if let Expr::WindowFunction(call) = &mut own_call {
                        call.params.partition_by.extend(own.iter().cloned());
                    }
                    Ok(own_call.alias(call.schema_name().to_string()))
                };
                let calls = node.window_expr.iter().map(for_each_value).collect::<Result<_>>()?;
                build(LogicalPlan::Window(Window::try_new(calls, Arc::new(input))?))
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

    fn is_read_by(&self, plan: &LogicalPlan) -> Result<bool> {
        let is_work = |node: &LogicalPlan| match (node, &self.recursion) {
            (LogicalPlan::TableScan(scan), Some(name)) => Ok(is_work_table(scan, name)),
            _ => Ok(false),
        };
        Ok(!references(plan, &self.scope)?.is_empty() || plan.exists(is_work)?)
    }

    fn push_into_recursion(&self, query: &RecursiveQuery) -> Result<LogicalPlan> {
        let next = Domain { recursion: Some(query.name.clone()), ..self.clone() }.push(&query.recursive_term)?;
        build(self.push(&query.static_term)?).to_recursive_query(query.name.clone(), next, query.is_distinct)?.build()
    }

    /// The domain goes to each side that reads it, and to one whose rows are kept without a match.
    fn push_into_join(&self, join: &Join, result: Vec<Expr>) -> Result<LogicalPlan> {
        let on_right = self.is_read_by(&join.right)? || join.join_type == JoinType::Right;
        let may_spare_left = on_right && matches!(join.join_type, JoinType::Inner | JoinType::Right);
        let on_left = !may_spare_left || self.is_read_by(&join.left)?;
        if join.join_type == JoinType::Full {
            return Err(unsupported());
        }
        let side = |plan: &LogicalPlan, is_pushed| if is_pushed { self.push(plan) } else { Ok(plan.clone()) };
        let (left, mut right, mut conditions) = (side(&join.left, on_left)?, side(&join.right, on_right)?, Vec::new());
        if on_left && on_right {
            let copies = self.of(&right).into_iter().map(|own| own.clone().alias(format!("{}'", own.schema_name())));
            right = build(right).project(columns(&join.right).into_iter().chain(copies))?.build()?;
            conditions.push(self.matches(self.of(&left), &right));
        }
        let own = self.of(if on_left && join.join_type != JoinType::Right { &left } else { &right });
        let equals = match join.null_equality {
            datafusion::common::NullEquality::NullEqualsNull => Operator::IsNotDistinctFrom,
            datafusion::common::NullEquality::NullEqualsNothing => Operator::Eq,
        };
        conditions.extend(join.on.iter().map(|(left, right)| binary_expr(left.clone(), equals, right.clone())));
        conditions.push(self.bind(join.filter.clone().unwrap_or(lit(true)), &own, false)?);
        build(left).join_on(right, join.join_type, conditions)?.project([result, own].concat())?.build()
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
    Error::unsupported("an outer query's column in VALUES, or below a FULL JOIN, DISTINCT ON or grouping sets").into()
}
