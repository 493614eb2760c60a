//! `JOIN … FOR SYSTEM_TIME AS OF`: a step finds each row's version, and the join's condition is applied above it.

use std::sync::Arc;

use arrow::datatypes::Schema;
use datafusion::common::{Column, DFSchema, JoinType, ScalarValue};
use datafusion::logical_expr::utils::split_conjunction;
use datafusion::logical_expr::{
    BinaryExpr, Expr, LogicalPlan, LogicalPlanBuilder, Operator, TableScan, Window, lit, when,
};
use rillway_udfs::Type;
use rillway_udfs::mark::as_cast;

use super::table::scan_of;
use super::time::in_millis;
use crate::connector::{History, IS_GONE, ScanColumn};
use crate::error::{Code, Error, Result};
use crate::plan::Planner;
use crate::plan::extension::{Kind, Step};
use crate::plan::provider::Provider;

const SINCE: &str = "$since";

/// A relation's versions: its own columns, and then each version's time and whether it ends its key.
struct Versions {
    plan: LogicalPlan,
    key: Vec<usize>,
    /// In a view that keeps each key's last row: the row number, until a filter has set it to 1.
    rank: Option<usize>,
}

fn columns(schema: &DFSchema) -> Vec<Expr> {
    schema.columns().into_iter().map(Expr::Column).collect()
}

/// Which column `expr` copies.
fn copied(expr: &Expr, schema: &DFSchema) -> Option<usize> {
    match expr {
        Expr::Alias(alias) => copied(&alias.expr, schema),
        Expr::Cast(cast) => copied(&cast.expr, schema),
        _ => schema.maybe_index_of_column(expr.try_as_col()?),
    }
}

fn not_versioned() -> Error {
    Code::InvalidQuery.with("a temporal join needs a table with a primary key and a watermark, or a view that keeps both").hint(
        "a view is versioned too if it keeps ROW_NUMBER() OVER (PARTITION BY key ORDER BY time DESC) = 1, where time is a time attribute",
    )
}

impl Planner {
    /// `time` reads the left input, and `bind` gives the condition over both.
    pub(super) fn temporal_join(
        &self,
        [left, right]: [LogicalPlan; 2],
        kind: JoinType,
        time: Expr,
        bind: impl FnOnce(&DFSchema) -> Result<Expr>,
    ) -> Result<LogicalPlan> {
        let condition = bind(&left.schema().join(right.schema())?)?;
        if let Some(joined) = self.beside_lookups([&left, &right], &time, &condition)? {
            return self.matched([&left, &right], joined, columns(right.schema()), kind, condition);
        }
        let Versions { plan: versions, key, rank: None } = self.versions(&right)? else {
            return Err(not_versioned());
        };
        let mut own = columns(versions.schema());
        let mut exprs = [vec![time], own.split_off(own.len() - 2)].concat();
        let [row_time, version_time] = [(0, &left), (1, &versions)].map(|(at, plan)| {
            let binder = self.binder(plan.schema());
            in_millis(&exprs[at], &binder, "a temporal join").and_then(|of| Ok((of, binder.type_of(&exprs[at])?)))
        });
        let (row_time, version_time) = (row_time?, version_time?);
        if row_time.0 != version_time.0 || [&row_time, &version_time].iter().any(|(millis, own)| own > millis) {
            let (left, right) = (row_time.1, version_time.1);
            let message =
                format!("a temporal join needs times of one kind and of up to 3 digits, not {left} and {right}");
            return Err(Code::TypeMismatch
                .with(message)
                .hint("join as of a column with a WATERMARK: a topic has no lookups by processing time"));
        }
        for column in key.into_iter().map(|at| &own[at]) {
            let is_left = |expr: &Expr| expr.column_refs().iter().all(|column| left.schema().has_column(column));
            let pair = |condition: &&Expr| {
                let Expr::BinaryExpr(BinaryExpr { left, op: Operator::Eq, right }) = condition else { return None };
                let fits = |[value, key]: &[&Expr; 2]| is_left(value) && as_cast(key).unwrap_or(key) == column;
                [[&**left, right], [right, left]].into_iter().find(fits).map(|pair| pair.map(Expr::clone))
            };
            exprs.extend(split_conjunction(&condition).iter().find_map(pair).ok_or_else(|| {
                Code::InvalidQuery.with(format!(
                    "a temporal join needs an equality with each column of the primary key: see {column}"
                ))
            })?);
        }
        let joined = Step::new(Kind::AsOf, vec![left.clone(), versions], exprs, Vec::new())?.plan();
        self.matched([&left, &right], LogicalPlanBuilder::from(joined), own, kind, condition)
    }

    /// Applies the condition to `joined`, which has each left row beside its one partner, whose columns are `own`.
    fn matched(
        &self,
        [left, right]: [&LogicalPlan; 2],
        joined: LogicalPlanBuilder,
        own: Vec<Expr>,
        kind: JoinType,
        condition: Expr,
    ) -> Result<LogicalPlan> {
        let (both, mut result) = (left.schema().join(right.schema())?, columns(left.schema()));
        let binder = self.binder(&both);
        Ok(match kind {
            JoinType::Inner => joined.filter(condition)?.project(result.into_iter().chain(own))?.build()?,
            JoinType::Left => {
                for (column, value) in right.schema().columns().into_iter().zip(own) {
                    let padded =
                        binder.cast(when(condition.clone(), value.clone()).end()?, &binder.type_of(&value)?)?;
                    result.push(padded.alias_qualified(column.relation, column.name));
                }
                joined.project(result)?.build()?
            }
            _ => return Err(Code::InvalidQuery.with("a temporal join is an inner or a left join")),
        })
    }

    fn versions(&self, plan: &LogicalPlan) -> Result<Versions> {
        let (input, exprs) = match plan {
            LogicalPlan::TableScan(scan) => return self.table_versions(scan),
            LogicalPlan::Window(window) => return last_rows(window),
            LogicalPlan::SubqueryAlias(alias) => {
                let below = self.versions(&alias.input)?;
                return Ok(Versions {
                    plan: LogicalPlanBuilder::from(below.plan).alias(alias.alias.clone())?.build()?,
                    ..below
                });
            }
            LogicalPlan::Projection(projection) => (&projection.input, projection.expr.clone()),
            LogicalPlan::Filter(filter) => (&filter.input, columns(filter.input.schema())),
            _ => return Err(not_versioned()),
        };
        let Versions { plan: below, key, mut rank } = self.versions(input)?;
        let mut added = columns(below.schema()).split_off(input.schema().fields().len());
        // A version that a filter leaves out still ends the one before it.
        if let LogicalPlan::Filter(filter) = plan {
            rank.take_if(|rank| {
                split_conjunction(&filter.predicate).iter().any(|own| keeps_first(own, *rank, input.schema()))
            });
            added[1] = added[1].clone().or(filter.predicate.clone().is_not_true()).alias(IS_GONE);
        }
        let follow = |at: usize| {
            exprs.iter().position(|expr| copied(expr, input.schema()) == Some(at)).ok_or_else(not_versioned)
        };
        let (key, rank) = (key.into_iter().map(follow).collect::<Result<_>>()?, rank.map(follow).transpose()?);
        Ok(Versions {
            plan: LogicalPlanBuilder::from(below).project(exprs.into_iter().chain(added))?.build()?,
            key,
            rank,
        })
    }

    fn table_versions(&self, scan: &TableScan) -> Result<Versions> {
        let mut provider = Provider::of(scan).map_err(|_| not_versioned())?;
        let (key, event_time) =
            provider.primary_key.take().zip(provider.event_time.clone()).ok_or_else(not_versioned)?;
        let fields = provider.schema.fields().iter().cloned().chain([Arc::new(Type::Boolean.field(IS_GONE))]);
        provider.schema = Arc::new(Schema::new(fields.collect::<Vec<_>>()));
        provider.columns.push(ScanColumn::Metadata(IS_GONE.to_owned()));
        (provider.source, provider.identity) = (Arc::new(History(provider.source)), provider.identity.map(|own| !own));
        let plan = scan_of(scan.table_name.table(), provider)?;
        let mut exprs = columns(plan.schema());
        exprs.insert(exprs.len() - 1, self.event_time(event_time.time, plan.schema())?.alias(SINCE));
        Ok(Versions { plan: plan.project(exprs)?.build()?, key, rank: None })
    }
}

/// Each input row is a version, and is its key's last row when it comes.
fn last_rows(window: &Window) -> Result<Versions> {
    let ([Expr::WindowFunction(call)], schema) = (&window.window_expr[..], window.input.schema()) else {
        return Err(not_versioned());
    };
    let key: Option<_> = call.params.partition_by.iter().map(|key| copied(key, schema)).collect();
    let ("row_number", [order], Some(key)) = (call.fun.name(), &call.params.order_by[..], key) else {
        return Err(not_versioned());
    };
    let rank = schema.fields().len();
    let number = Column::from(window.schema.qualified_field(rank)).name;
    let added = [lit(1_u64).alias(number), order.expr.clone().alias(SINCE), lit(false).alias(IS_GONE)];
    let plan =
        LogicalPlanBuilder::from(window.input.clone()).project(columns(schema).into_iter().chain(added))?.build()?;
    if order.asc { Err(not_versioned()) } else { Ok(Versions { plan, key, rank: Some(rank) }) }
}

fn keeps_first(condition: &Expr, rank: usize, schema: &DFSchema) -> bool {
    let Expr::BinaryExpr(BinaryExpr { left, op, right }) = condition else { return false };
    let limit = (op, right.as_literal());
    copied(left, schema) == Some(rank)
        && matches!(
            limit,
            (Operator::Eq | Operator::LtEq, Some(ScalarValue::Int64(Some(1))))
                | (Operator::Lt, Some(ScalarValue::Int64(Some(2))))
        )
}
