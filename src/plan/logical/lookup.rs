//! `JOIN … FOR SYSTEM_TIME AS OF` a processing time: a call fetches each row's partner from its table as it is now.

use datafusion::common::tree_node::{Transformed, TreeNode};
use datafusion::common::{Column, DFSchema};
use datafusion::error::DataFusionError;
use datafusion::logical_expr::utils::split_conjunction;
use datafusion::logical_expr::{BinaryExpr, Expr, LogicalPlan, LogicalPlanBuilder, Operator, ident};
use rillway_udfs::mark::as_cast;
use rillway_udfs::{Type, UserFunction};

use super::table::inline;
use crate::error::{Code, Result};
use crate::plan::Planner;
use crate::plan::provider::Provider;

/// The table that `plan` reads, and the plan's columns over that table's, if the table has lookups.
fn looked_up(plan: &LogicalPlan) -> Option<(Provider, Vec<Expr>)> {
    let LogicalPlan::SubqueryAlias(alias) = plan else { return None };
    let mut below = &*alias.input;
    while let LogicalPlan::Projection(projection) = below {
        below = &projection.input;
    }
    let provider = match below {
        LogicalPlan::TableScan(scan) => Provider::of(scan).ok().filter(|own| own.source.lookup(&[]).is_some())?,
        LogicalPlan::SubqueryAlias(_) if std::ptr::eq(below, &*alias.input) => return looked_up(below),
        _ => return None,
    };
    let columns =
        alias.input.schema().columns().into_iter().map(|column| inline(Expr::Column(column), &alias.input).ok());
    Some((provider, columns.collect::<Option<_>>()?))
}

/// Whether `value`, over the rows of `plan`, is made from what a table holds, as an event time is.
fn is_stored(value: &Expr, plan: &LogicalPlan) -> bool {
    let by_position = |at, input: &LogicalPlan| is_stored(&Expr::from(input.schema().qualified_field(at)), input);
    value.column_refs().into_iter().filter_map(|column| plan.schema().maybe_index_of_column(column)).any(
        |at| match plan {
            LogicalPlan::TableScan(_) => true,
            LogicalPlan::Projection(projection) => is_stored(&projection.expr[at], &projection.input),
            LogicalPlan::SubqueryAlias(_) | LogicalPlan::Union(_) => {
                plan.inputs().iter().any(|own| by_position(at, own))
            }
            _ => plan.inputs().iter().any(|input| is_stored(&Expr::from(plan.schema().qualified_field(at)), input)),
        },
    )
}

impl Planner {
    /// Each row of `left` beside its partner in `right`, or beside NULLs. `None` if that table has no lookups.
    pub(super) fn beside_lookups(
        &self,
        [left, right]: [&LogicalPlan; 2],
        time: &Expr,
        condition: &Expr,
    ) -> Result<Option<LogicalPlanBuilder>> {
        let Some((provider, exprs)) = looked_up(right) else { return Ok(None) };
        let (binder, stored) = (self.binder(left.schema()), provider.schema.fields());
        let is_event_time = binder.type_of(time)? != Type::TimestampLtz(3) || is_stored(time, left);
        if is_event_time && provider.event_time.is_some() {
            return Ok(None);
        } else if is_event_time || provider.event_time.is_some() {
            return Err(
                Code::InvalidQuery.with("a lookup join is as of a processing time, with a table that has no watermark")
            );
        }
        let position = |key: &Expr| {
            let own = right.schema().maybe_index_of_column(as_cast(key).unwrap_or(key).try_as_col()?)?;
            provider.schema.index_of(&exprs[own].try_as_col()?.name).ok()
        };
        let is_left = |value: &Expr| value.column_refs().iter().all(|column| left.schema().has_column(column));
        let mut pairs = Vec::from_iter(split_conjunction(condition).into_iter().filter_map(|part| {
            let Expr::BinaryExpr(BinaryExpr { left, op: Operator::Eq, right }) = part else { return None };
            [[left, right], [right, left]]
                .into_iter()
                .find_map(|[value, key]| Some((position(key).filter(|_| is_left(value))?, value)))
        }));
        pairs.sort_by_key(|(at, _)| *at);
        pairs.dedup_by_key(|(at, _)| *at);
        let key = Vec::from_iter(pairs.iter().map(|(at, _)| *at));
        let lookup = provider.source.lookup(&key).filter(|_| !key.is_empty());
        let lookup = lookup
            .ok_or_else(|| Code::InvalidQuery.with("a lookup join needs an equality with a column of its table"))?;

        let fields =
            stored.iter().map(|field| Ok((field.name().clone(), Type::of(field)?))).collect::<Result<Vec<_>>>()?;
        let parameters = Vec::from_iter(key.iter().map(|at| (fields[*at].0.as_str(), fields[*at].1.clone())));
        // The condition is applied again afterwards, so a value that this cast changes finds no partner.
        let args = pairs
            .iter()
            .map(|(at, value)| binder.try_cast(Expr::clone(value), &fields[*at].1))
            .collect::<Result<_, _>>()?;
        let find = move |keys: &_| lookup.find(keys).map_err(|error| DataFusionError::from(error).into());
        let function = UserFunction::new("lookup", &parameters, Type::Row(fields.clone()), find).volatile();
        let (own, name) = (
            || left.schema().columns().into_iter().map(Expr::Column),
            format!("$found{}", left.schema().fields().len()),
        );
        let found = LogicalPlanBuilder::from(left.clone())
            .project(own().chain([binder.call_user(&function, args)?.alias(&name)]))?;
        let spread = |(expr, column): (Expr, Column)| {
            Ok(self.over_row(expr, &name, found.schema())?.alias_qualified(column.relation, column.name))
        };
        let partner: Vec<_> = exprs.into_iter().zip(right.schema().columns()).map(spread).collect::<Result<_>>()?;
        Ok(Some(found.project(own().chain(partner))?))
    }

    /// `expr`, with the fields of the column `row` in place of its columns.
    fn over_row(&self, expr: Expr, row: &str, schema: &DFSchema) -> Result<Expr> {
        let replace = |part| match part {
            Expr::Column(column) => self.binder(schema).field(ident(row), &column.name).map(Transformed::yes),
            other => Ok(Transformed::no(other)),
        };
        Ok(expr.transform_up(replace)?.data)
    }
}
