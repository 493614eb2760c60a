//! The joins that DataFusion's planner gives another meaning than Flink: USING, NATURAL, UNNEST and temporal ones.

use std::mem::take;

use datafusion::common::{Column, JoinType, NullHandling, RecursionUnnestOption, TableReference, UnnestOptions};
use datafusion::logical_expr::planner::RelationPlannerContext;
use datafusion::logical_expr::{Expr, LogicalPlan, LogicalPlanBuilder, lit};

use super::set_functions;
use crate::error::{Code, Error, Result};
use crate::plan::Planner;
use crate::sql::ast::{
    Ident, Join, JoinConstraint, JoinOperator, Select, SelectItem, TableFactor, TableVersion, TableWithJoins,
};
use crate::sql::{self, matching};

/// The table of a column that USING has merged. Its bare name means it, and not the columns that it comes from.
pub const MERGED: &str = "$using";

pub const TEMPORAL_FORM: &str = "write a temporal join as JOIN table FOR SYSTEM_TIME AS OF time ON ...";

fn parts(join: &Join) -> Result<(JoinType, &JoinConstraint)> {
    use JoinOperator::*;
    Ok(match &join.join_operator {
        Join(on) | Inner(on) | CrossJoin(on) => (JoinType::Inner, on),
        Left(on) | LeftOuter(on) => (JoinType::Left, on),
        Right(on) | RightOuter(on) => (JoinType::Right, on),
        FullOuter(on) => (JoinType::Full, on),
        _ => return Err(Error::unsupported("this kind of join")),
    })
}

pub fn is_ours(join: &Join) -> bool {
    set_functions::may_read_left(&join.relation)
        || matches!(join.relation, TableFactor::Table { version: Some(_), .. })
        || matches!(parts(join), Ok((_, JoinConstraint::Using(_) | JoinConstraint::Natural)))
}

/// Puts brackets around each such join and all before it, since DataFusion calls back only for a whole relation.
pub fn isolate(select: &mut Select) -> Result<()> {
    let cross =
        |relation| Join { relation, global: false, join_operator: JoinOperator::CrossJoin(JoinConstraint::None) };
    if select.from.iter().skip(1).any(|from| set_functions::may_read_left(&from.relation)) {
        for TableWithJoins { relation, joins } in select.from.split_off(1) {
            select.from[0].joins.extend(std::iter::once(cross(relation)).chain(joins));
        }
    }
    let has_star = select.projection.iter().any(|item| matches!(item, SelectItem::Wildcard(_)));
    select.from.iter_mut().try_for_each(|from| bracket(from, has_star))
}

fn bracket(from: &mut TableWithJoins, has_star: bool) -> Result<()> {
    if let TableFactor::NestedJoin { table_with_joins, .. } = &mut from.relation {
        bracket(table_with_joins, has_star)?;
    }
    for mut join in take(&mut from.joins) {
        parts(&join)?;
        if let TableFactor::NestedJoin { table_with_joins, .. } = &mut join.relation {
            bracket(table_with_joins, has_star)?;
        }
        // Flink has no GLOBAL join, so the flag is free to say that a `*` will list the join's columns.
        join.global = has_star;
        from.joins.push(join);
        if from.joins.last().is_some_and(is_ours) {
            let inner = TableWithJoins { relation: from.relation.clone(), joins: take(&mut from.joins) };
            from.relation = TableFactor::NestedJoin { table_with_joins: Box::new(inner), alias: None };
        }
    }
    Ok(())
}

impl Planner {
    /// `join` is one of ours, and `left` is all before it.
    pub(super) fn join(
        &self,
        left: LogicalPlan,
        mut join: Join,
        context: &mut dyn RelationPlannerContext,
    ) -> Result<LogicalPlan> {
        let version = if let TableFactor::Table { version, .. } = &mut join.relation { version.take() } else { None };
        let (kind, constraint) = parts(&join)?;
        if let Some(version) = version {
            let (TableVersion::ForSystemTimeAsOf(time), JoinConstraint::On(on)) = (version, constraint) else {
                return Err(Code::InvalidQuery.with(TEMPORAL_FORM));
            };
            let (time, right) = (context.sql_to_expr(time, left.schema())?, context.plan(join.relation.clone())?);
            let bind = |both: &_| Ok(self.binder(both).condition(context.sql_to_expr(on.clone(), both)?)?);
            return self.temporal_join([left, right], kind, time, bind);
        }
        if set_functions::may_read_left(&join.relation) {
            let plan = self.unnest(left, &join.relation, kind == JoinType::Left, context)?;
            let condition = match constraint {
                JoinConstraint::None => lit(true),
                JoinConstraint::On(on) => {
                    self.binder(plan.schema()).condition(context.sql_to_expr(on.clone(), plan.schema())?)?
                }
                _ => return Err(Code::InvalidQuery.with("UNNEST cannot be joined with USING or NATURAL")),
            };
            return match kind {
                JoinType::Inner | JoinType::Left if condition.as_literal() == lit(true).as_literal() => Ok(plan),
                JoinType::Inner => Ok(LogicalPlanBuilder::from(plan).filter(condition)?.build()?),
                _ => Err(Code::InvalidQuery.with("the only outer join with UNNEST is LEFT JOIN ... ON TRUE")),
            };
        }
        let right = context.plan(join.relation.clone())?;
        let names: Vec<_> = match constraint {
            JoinConstraint::Using(names) => {
                names.iter().filter_map(|name| name.0.last()?.as_ident().cloned()).collect()
            }
            _ => {
                let mut shared: Vec<_> = left.schema().columns().into_iter().map(|column| column.name).collect();
                let mut seen = std::collections::HashSet::new();
                shared
                    .retain(|name| right.schema().has_column_with_unqualified_name(name) && seen.insert(name.clone()));
                shared.into_iter().map(|name| Ident::with_quote('`', name)).collect()
            }
        };
        self.using([left, right], kind, &names, join.global)
    }

    /// The merged columns come first. Under a `*`, which must not list them again, those that they come from are left out.
    fn using(
        &self,
        [left, right]: [LogicalPlan; 2],
        kind: JoinType,
        names: &[Ident],
        has_star: bool,
    ) -> Result<LogicalPlan> {
        let both = left.schema().join(right.schema())?;
        let (binder, mut conditions, mut merged, mut rest) =
            (self.binder(&both), Vec::new(), Vec::new(), both.columns());
        for name in names {
            let pair = [side_column(&left, name, "left")?, side_column(&right, name, "right")?];
            let is_listed = |column: &Column| has_star || is_merged(column);
            rest.retain(|column| !(pair.contains(column) && is_listed(column)));
            let [left, right] = pair.clone().map(Expr::Column);
            conditions.push(binder.operator(left.clone().eq(right.clone()))?);
            let either = binder.call("COALESCE", vec![left.clone(), right.clone()])?;
            let (value, table) = match kind {
                JoinType::Full => (either, None),
                JoinType::Right => (binder.cast(right, &binder.type_of(&either)?)?, pair[1].relation.clone()),
                _ => (binder.cast(left, &binder.type_of(&either)?)?, pair[0].relation.clone()),
            };
            let table = table.filter(|_| has_star).unwrap_or(TableReference::bare(MERGED));
            merged.push(value.alias_qualified(Some(table), &pair[0].name));
        }
        let joined = LogicalPlanBuilder::from(left).join_on(right, kind, conditions.into_iter().chain([lit(true)]))?;
        Ok(joined.project(merged.into_iter().chain(rest.into_iter().map(Expr::Column)))?.build()?)
    }
}

/// Each row once for each element of `list`, which is added as the last column.
pub fn each_element(input: LogicalPlan, list: Expr, keeps_empty: bool) -> Result<(LogicalPlan, Expr)> {
    let [input_column, output_column] = ["$list", "$element"].map(Column::from_name);
    let kept = input.schema().columns().into_iter().map(Expr::Column);
    let plan = LogicalPlanBuilder::from(input).project(kept.chain([list.alias(&input_column.name)]))?;
    let step =
        RecursionUnnestOption { input_column: input_column.clone(), output_column: output_column.clone(), depth: 1 };
    let nulls = if keeps_empty { NullHandling::PreserveAndExpandEmpty } else { NullHandling::Drop };
    let options = UnnestOptions::new().with_null_handling(nulls).with_recursions(step);
    Ok((plan.unnest_columns_with_options(vec![input_column], options)?.build()?, Expr::Column(output_column)))
}

fn is_merged(column: &Column) -> bool {
    column.relation.as_ref().is_some_and(|table| table.table() == MERGED)
}

fn side_column(side: &LogicalPlan, name: &Ident, which: &str) -> Result<Column> {
    let columns = side.schema().columns();
    let mut found = matching(name, columns.iter().map(|column| (column.name.as_str(), column)));
    if found.iter().any(|column| is_merged(column)) {
        found.retain(|column| is_merged(column));
    }
    let error = match found[..] {
        [column] => return Ok(column.clone()),
        [] => Code::UndefinedColumn.with(format!("the {which} side of the join has no column \"{}\"", name.value)),
        _ => Code::AmbiguousColumn
            .with(format!("column \"{}\" is ambiguous on the {which} side of the join", name.value)),
    };
    Err(error.at(sql::place(name.span.start)))
}
