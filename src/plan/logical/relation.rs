//! What stands in a FROM clause: tables, views and common table expressions.

use std::sync::atomic::Ordering::Relaxed;

use datafusion::common::TableReference;
use datafusion::common::tree_node::TreeNodeRecursion;
use datafusion::error::Result as DataFusionResult;
use datafusion::logical_expr::planner::{PlannedRelation, RelationPlanner, RelationPlannerContext, RelationPlanning};
use datafusion::logical_expr::{Expr, LogicalPlan, LogicalPlanBuilder};
use rillway_udfs::Dialect;

use super::object::refuse_hints;
use super::{joins, names, sets, windows};
use crate::error::{Code, Error, Result};
use crate::options::OptionMap;
use crate::plan::Planner;
use crate::plan::extension::{Kind, Step};
use crate::sql::ast::{Expr as SqlExpr, FunctionArg, Ident, ObjectName, Spanned, TableFactor};
use crate::sql::relation::{ROWS_OF, STATE_TTL, internal, is_internal};
use crate::sql::{self};

/// Each use of a view or a WITH query is a copy of its plan, so a few lines can name a great many relations.
const MAX_RELATIONS: usize = 1000;

impl RelationPlanner for Planner {
    fn plan_relation(
        &self,
        relation: TableFactor,
        context: &mut dyn RelationPlannerContext,
    ) -> DataFusionResult<RelationPlanning> {
        let (plan, alias) = match relation {
            TableFactor::Table { name, args: Some(args), alias, .. } if is_internal(&name, ROWS_OF) => {
                (self.table_function(&name, &args.args, context)?, alias)
            }
            TableFactor::Function { name, args, alias, .. } if name.0[0].as_ident().is_some_and(is_own) => {
                let plan = self.table_function(&name, &args, context);
                (plan.map_err(|error| error.at(sql::place(name.span().start)))?, alias)
            }
            TableFactor::MatchRecognize { ref alias, .. } => {
                let alias = alias.clone();
                (self.pattern(relation, context)?, alias)
            }
            TableFactor::Table { name, alias, args, with_hints, version, sample, .. } => {
                let plan = match (args, version, sample) {
                    (None, None, None) => {
                        sql::options_hint(&with_hints).and_then(|hints| self.named(&name, &hints, context))
                    }
                    (Some(_), ..) if let Some(table) = self.catalog_table_function(&name)? => Ok(table),
                    (Some(_), ..) => Err(Error::unsupported("a table function")),
                    (_, Some(_), _) => Err(Code::InvalidQuery.with(joins::TEMPORAL_FORM)),
                    _ => Err(Error::unsupported("TABLESAMPLE")),
                };
                (plan.map_err(|error| error.at(sql::place(name.span().start)))?, alias)
            }
            TableFactor::Derived { sample: Some(_), .. } => return Err(Error::unsupported("TABLESAMPLE").into()),
            TableFactor::Derived { subquery, alias, .. } if sets::is_ours(&subquery.body) => {
                (self.set(*subquery.body, context)?, alias)
            }
            TableFactor::NestedJoin { mut table_with_joins, alias }
                if table_with_joins.joins.last().is_some_and(joins::is_ours) =>
            {
                let join = table_with_joins.joins.remove(table_with_joins.joins.len() - 1);
                let left = context.plan(TableFactor::NestedJoin { table_with_joins, alias: None })?;
                (self.join(left, join, context)?, alias)
            }
            TableFactor::Derived { .. } | TableFactor::NestedJoin { .. } => {
                return Ok(RelationPlanning::Original(Box::new(relation)));
            }
            TableFactor::UNNEST { .. } => {
                (self.unnest(LogicalPlanBuilder::empty(true).build()?, &relation, false, context)?, None)
            }
            _ => return Err(Error::unsupported("a table function").into()),
        };
        Ok(RelationPlanning::Planned(Box::new(PlannedRelation::new(plan, alias))))
    }
}

fn is_own(name: &Ident) -> bool {
    *name == internal(&name.value)
}

impl Planner {
    /// One of the functions that other syntax was rewritten to. Its first argument is a subquery.
    fn table_function(
        &self,
        name: &ObjectName,
        args: &[FunctionArg],
        context: &mut dyn RelationPlannerContext,
    ) -> Result<LogicalPlan> {
        let mut args = windows::plain_args(args);
        let (Some(name), SqlExpr::Subquery(subquery)) = (name.0[0].as_ident(), args.remove(0)) else {
            return Err(Code::Internal.with("a table function has no table"));
        };
        let input = context.plan(TableFactor::Derived { lateral: false, subquery, alias: None, sample: None })?;
        match (name.value.as_str(), &args[..]) {
            (STATE_TTL, [SqlExpr::Value(millis)]) if self.environment.now.is_none() => {
                let millis = millis.value.clone().into_string().and_then(|millis| millis.parse().ok());
                Ok(Step::new(Kind::Ttl(millis.unwrap_or(i64::MAX)), vec![input], Vec::new(), Vec::new())?.plan())
            }
            (STATE_TTL | ROWS_OF, _) => Ok(input),
            (function, _) => self.window_function(function, input, args, context),
        }
    }

    fn named(&self, name: &ObjectName, hints: &OptionMap, context: &dyn RelationPlannerContext) -> Result<LogicalPlan> {
        let local = name.0.first().and_then(|part| part.as_ident()).filter(|_| name.0.len() == 1);
        let with_query = |name: &Ident| context.get_cte(&TableReference::bare(name.value.as_str()));
        let folded = local.filter(|_| self.environment.dialect == Dialect::Postgres).map(names::folded);
        if let Some(with_query) = local.into_iter().chain(&folded).find_map(with_query) {
            refuse_hints(name, hints)?;
            let mut is_random = false;
            with_query.apply_with_subqueries(|node| {
                self.count_relations(usize::from(node.inputs().is_empty()))?;
                is_random |= node.expressions().iter().any(Expr::is_volatile);
                Ok(TreeNodeRecursion::Continue)
            })?;
            // Each use is computed on its own, as in Flink. PostgreSQL would give them all the same rows.
            if is_random && folded.is_some() && !self.random_queries.lock().insert(with_query.clone()) {
                return Err(Error::unsupported(format!("reading {name}, a WITH query with random values, twice")));
            }
            return Ok(with_query.clone());
        }
        self.count_relations(1)?;
        match self.catalog_table(name)? {
            Some(table) => refuse_hints(name, hints).map(|()| table),
            None => self.object(name, hints),
        }
    }

    pub(super) fn count_relations(&self, more: usize) -> Result<()> {
        if self.relations.fetch_add(more, Relaxed) + more > MAX_RELATIONS {
            return Err(Code::LimitExceeded
                .with(format!("the query uses more than {MAX_RELATIONS} tables, views and functions")));
        }
        Ok(())
    }
}
