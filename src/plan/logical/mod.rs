//! Syntax to a logical plan. DataFusion's SQL planner arranges the clauses, and calls back for Flink's rules.
//!
//! It fixes each expression's type as it goes, so the rules cannot wait for an analyzer pass. Instead `prepare` wraps
//! every expression in a marker call, and `bind` replaces each marker, innermost first, with what Flink means by it.

mod arrival;
mod bind;
pub mod calls;
mod column;
mod function;
mod joins;
mod lookup;
pub mod names;
pub mod object;
mod order;
mod over;
mod pattern;
mod postgres_syntax;
mod prepare;
mod relation;
mod row_in;
mod set_functions;
mod sets;
mod table;
mod temporal;
mod time;
mod windows;

use std::sync::{Arc, LazyLock};

use arrow::datatypes::{DataType, SchemaRef};
use bind::{Bind, MARKER};
use datafusion::common::{DFSchema, TableReference, not_impl_err};
use datafusion::config::ConfigOptions;
use datafusion::error::Result as DataFusionResult;
use datafusion::logical_expr::planner::{ContextProvider, ExprPlanner, RelationPlanner};
use datafusion::logical_expr::{AggregateUDF, Expr, HigherOrderUDF, LogicalPlan, ScalarUDF, TableSource, WindowUDF};
use datafusion::sql::planner::{NullOrdering, ParserOptions, PlannerContext, SqlToRel};
pub use function::is_built_in;
use prepare::prepare;
use rillway_udfs::{Binder, Dialect};

use super::Planner;
use crate::error::{Code, Error, Result};
use crate::sql::ast::{self, VisitMut};

impl Planner {
    pub(super) fn query(&self, query: &ast::Query) -> Result<LogicalPlan> {
        let plan = self.with_prepared(query.clone(), |planner, query| {
            planner.sql_statement_to_plan(ast::Statement::Query(Box::new(query)))
        });
        let plan = self.with_sets_expanded(plan.map_err(with_sqlstate)?)?;
        let plan = arrival::order_by_arrival(self.with_group_windows(plan)?)?;
        let plan = if self.environment.dialect == Dialect::Postgres { self.with_postgres_orders(plan)? } else { plan };
        time::check_all_placed(&plan).map(|()| plan)
    }

    fn expression(&self, expr: &ast::Expr, schema: &DFSchema) -> Result<Expr> {
        self.with_prepared(expr.clone(), |planner, expr| planner.sql_to_expr(expr, schema, &mut PlannerContext::new()))
    }

    pub(super) fn binder<'a>(&self, schema: &'a DFSchema) -> Binder<'a> {
        Binder { schema, environment: self.environment }
    }

    fn with_prepared<S: VisitMut, T>(
        &self,
        mut syntax: S,
        plan: impl FnOnce(&SqlToRel<Hooks>, S) -> DataFusionResult<T>,
    ) -> Result<T> {
        let (planner, is_postgres) = (Arc::new(self.clone()), self.environment.dialect == Dialect::Postgres);
        let bind = Bind { prepared: prepare(&mut syntax, self.environment)?, planner: planner.clone() };
        let hooks =
            Hooks { expression: [Arc::new(bind)], relation: [planner], options: &OPTIONS[usize::from(is_postgres)] };
        let options = ParserOptions::new()
            .with_enable_ident_normalization(false)
            .with_collect_spans(true)
            .with_default_null_ordering(if is_postgres { NullOrdering::NullsMax } else { NullOrdering::NullsMin });
        Ok(plan(&SqlToRel::new_with_options(&hooks, options), syntax)?)
    }
}

/// For Flink, and for PostgreSQL, whose clients expect a subquery to keep its order.
static OPTIONS: LazyLock<[ConfigOptions; 2]> = LazyLock::new(|| {
    [true, false].map(|drops_order| {
        let mut options = ConfigOptions::new();
        options.sql_parser.enable_subquery_sort_elimination = drops_order;
        options
    })
});

/// DataFusion tells these faults apart only by their words.
fn with_sqlstate(error: Error) -> Error {
    let says =
        |words: &[&str]| error.code == Code::InvalidQuery && words.iter().any(|words| error.message.contains(words));
    if says(&["must appear in the GROUP BY", "Aggregate functions are not allowed", "cannot be nested"]) {
        Code::Ungrouped.with(&error.message).at(error.place)
    } else if says(&["column with position", "Order by column out of bounds", "Order by index", "For SELECT DISTINCT"])
    {
        Code::InvalidReference.with(&error.message).at(error.place)
    } else {
        error
    }
}

/// Offers DataFusion nothing but the two hooks, so that none of its own functions or tables can be reached.
struct Hooks {
    expression: [Arc<dyn ExprPlanner>; 1],
    relation: [Arc<dyn RelationPlanner>; 1],
    options: &'static ConfigOptions,
}

impl ContextProvider for Hooks {
    fn get_expr_planners(&self) -> &[Arc<dyn ExprPlanner>] {
        &self.expression
    }

    fn get_relation_planners(&self) -> &[Arc<dyn RelationPlanner>] {
        &self.relation
    }

    fn get_function_meta(&self, _: &str) -> Option<Arc<ScalarUDF>> {
        Some(MARKER.clone())
    }

    fn options(&self) -> &ConfigOptions {
        self.options
    }

    fn create_cte_work_table(&self, _: &str, schema: SchemaRef) -> DataFusionResult<Arc<dyn TableSource>> {
        Ok(super::recursion::work_table(schema))
    }

    fn get_table_source(&self, name: TableReference) -> DataFusionResult<Arc<dyn TableSource>> {
        not_impl_err!("the table {name} cannot be used here")
    }

    fn get_higher_order_meta(&self, _: &str) -> Option<Arc<HigherOrderUDF>> {
        None
    }

    fn get_aggregate_meta(&self, _: &str) -> Option<Arc<AggregateUDF>> {
        None
    }

    fn get_window_meta(&self, _: &str) -> Option<Arc<WindowUDF>> {
        None
    }

    fn get_variable_type(&self, _: &[String]) -> Option<DataType> {
        None
    }

    fn udf_names(&self) -> Vec<String> {
        Vec::new()
    }

    fn higher_order_function_names(&self) -> Vec<String> {
        Vec::new()
    }

    fn udaf_names(&self) -> Vec<String> {
        Vec::new()
    }

    fn udwf_names(&self) -> Vec<String> {
        Vec::new()
    }
}
