//! One planner, and two executors.
//!
//! `logical` turns a statement into a DataFusion plan that has Flink's types. A query that ends is then DataFusion's to
//! run, over the scans of `provider`. A query that follows is lowered by `stream` to a tree of our own operators.

mod bridge;
mod correlation;
mod dialect;
mod ending;
mod extension;
mod insert;
mod logical;
mod nested;
mod parameters;
mod pg_catalog;
mod provider;
mod recursion;
mod stream;
mod subquery;
#[cfg(test)]
mod tests;
mod view;
mod wanted;

use std::collections::{BTreeMap, HashSet};
use std::sync::Arc;
use std::sync::atomic::AtomicUsize;

use arrow::array::RecordBatch;
use datafusion::common::tree_node::TreeNodeRecursion;
use datafusion::execution::SessionStateBuilder;
use datafusion::logical_expr::{EmptyRelation, LogicalPlan};
use datafusion::optimizer::Optimizer;
use datafusion::prelude::SessionConfig;
pub use ending::{EndingContext, EndingPlan};
pub use insert::Target;
pub use logical::is_built_in;
use parking_lot::Mutex;
use provider::Provider;
use rillway_udfs::{Environment, Type};
pub use stream::{Node, Read, Routing, Watermark, Work};
pub use view::{Keyed, Lookup, Repeats};

use crate::catalog::{Catalog, Found, Object, StoredObject};
use crate::change::BATCH_ROWS;
use crate::error::{Code, Error, Result};
use crate::settings::{RuntimeMode, Settings};
use crate::sql::ast::ObjectName;
use crate::sql::{Insert, Select};

/// DataFusion's rules that hold on a changelog too, and lead only to operators that we have.
const STREAMING_RULES: [&str; 18] = [
    "rewrite_set_comparison",
    "decorrelate_predicate_subquery",
    "scalar_subquery_to_join",
    "optimize_unions",
    "simplify_expressions",
    "replace_distinct_aggregate",
    "extract_equijoin_predicate",
    "eliminate_duplicated_expr",
    "eliminate_filter",
    "eliminate_cross_join",
    "eliminate_limit",
    "propagate_empty_relation",
    "eliminate_outer_join",
    "push_down_filter",
    "common_sub_expression_eliminate",
    "extract_leaf_expressions",
    "push_down_leaf_projections",
    "optimize_projections",
];

pub type Columns = Vec<(String, Type)>;

pub enum Plan {
    Ending(Box<EndingPlan>),
    Streaming(Box<Node>),
    Lookup(Lookup),
    /// One row of constants, such as a pool asks for to test a connection.
    Constant(RecordBatch),
}

pub struct SelectPlan {
    pub plan: Plan,
    pub columns: Columns,
    /// Whether the client sees each row's kind of change.
    pub is_changelog: bool,
}

/// Plans one statement.
#[derive(Debug, Clone)]
pub struct Planner {
    catalog: Catalog,
    settings: Settings,
    environment: Environment,
    parameters: Arc<[crate::sql::Parameter]>,
    /// What the statement has seen of `pg_catalog`.
    scope: Arc<pg_catalog::Scope>,
    pins: Arc<view::Pins>,
    /// Whether the plan's state outlives a restart.
    is_for_job: bool,
    /// How many views and functions the text being planned is inside.
    view_depth: usize,
    /// How many tables and views the statement has named so far.
    relations: Arc<AtomicUsize>,
    /// The WITH queries with random values that it has read.
    random_queries: Arc<Mutex<HashSet<LogicalPlan>>>,
    /// The objects that statements have named. `None` stands for one of the server's own tables.
    used: Arc<Mutex<BTreeMap<String, Option<StoredObject>>>>,
}

impl Planner {
    pub fn new(catalog: &Catalog, settings: &Settings) -> Self {
        let environment = Environment { zone: settings.zone, now: None, dialect: rillway_udfs::Dialect::Flink };
        Planner {
            catalog: catalog.clone(),
            settings: settings.clone(),
            environment,
            parameters: Arc::default(),
            scope: Arc::default(),
            pins: Arc::default(),
            is_for_job: false,
            view_depth: 0,
            relations: Arc::default(),
            random_queries: Arc::default(),
            used: Arc::default(),
        }
    }

    /// The same planner, with its limits renewed.
    pub fn for_next_statement(&self) -> Planner {
        Planner { relations: Arc::default(), random_queries: Arc::default(), pins: Arc::default(), ..self.clone() }
    }

    fn find(&self, name: &ObjectName) -> Result<Found> {
        let found = self.catalog.get(name)?;
        self.note_use(&found);
        self.catalog.database_entry(&self.catalog.split(&found.name).0).inspect(|database| self.note_use(database));
        Ok(found)
    }

    fn note_use(&self, found: &Found) {
        let stored = StoredObject::of(&found.name, found.is_temporary, &found.object);
        self.used.lock().insert(if stored.is_some() { found.name.clone() } else { String::new() }, stored);
    }

    /// What a job must keep of the catalog.
    pub fn used_objects(&self) -> Result<Vec<StoredObject>> {
        let all: Option<_> = self.used.lock().values().cloned().collect();
        all.ok_or_else(|| {
            Code::InvalidQuery.with("a job cannot read the tables in sys").hint("an INSERT in batch mode can")
        })
    }

    /// Whether planning `object` comes to the object called `name`.
    pub fn reads(&self, object: &Object, name: &str) -> bool {
        let planner = Planner { used: Arc::default(), ..self.for_next_statement() };
        let _ = planner.describe(object);
        planner.used.lock().contains_key(name)
    }

    /// The same planner, with the clock stopped, as it is for a query that ends.
    fn at_this_moment(&self) -> Planner {
        let environment = Environment { now: Some(chrono::Utc::now().timestamp_millis()), ..self.environment };
        Planner { environment, ..self.for_next_statement() }
    }

    /// What psql asks of the catalog must end in any mode.
    fn follows(&self, select: &Select) -> bool {
        select.emit_changes || self.settings.mode == RuntimeMode::Streaming && !self.reads_catalog(&select.query)
    }

    pub fn select(&self, select: &Select) -> Result<SelectPlan> {
        let follow = |is_changelog| {
            let logical = self.with_parameters(&select.parameters).query(&select.query)?;
            Ok(SelectPlan {
                columns: columns(&logical)?,
                plan: Plan::Streaming(Box::new(stream::finish(self.streaming(&logical)?, self.settings.state_ttl)?)),
                is_changelog,
            })
        };
        if self.follows(select) {
            return follow(true);
        }
        let (logical, shown) = self.ending_query(select)?;
        if let Some(lookup) = Lookup::of(&logical) {
            return Ok(SelectPlan { columns: shown, plan: Plan::Lookup(lookup), is_changelog: false });
        }
        if let Some(row) = constant_row(&logical) {
            return Ok(SelectPlan { columns: shown, plan: Plan::Constant(row), is_changelog: false });
        }
        match check_has_past(&logical) {
            Ok(()) => Ok(SelectPlan { columns: shown, plan: self.ending(&logical, false)?, is_changelog: false }),
            // With no past to read, a LIMIT waits for its rows.
            Err(no_past) if matches!(&logical, LogicalPlan::Limit(limit) if limit.fetch.is_some()) => {
                follow(false).map_err(|error: Error| if error.code == Code::Unsupported { no_past } else { error })
            }
            Err(no_past) => Err(no_past),
        }
    }

    pub fn insert(&self, insert: &Insert) -> Result<(Plan, Target)> {
        if self.settings.mode == RuntimeMode::Batch {
            let (logical, target) = self.at_this_moment().bind_insert(insert)?;
            check_has_past(&logical)?;
            return Ok((self.ending(&logical, true)?, target));
        }
        self.streaming_insert(insert).map(|(plan, target)| (Plan::Streaming(Box::new(plan)), target))
    }

    pub fn streaming_insert(&self, insert: &Insert) -> Result<(Node, Target)> {
        let (logical, target) = Planner { is_for_job: true, ..self.clone() }.bind_insert(insert)?;
        Ok((stream::finish(stream::feed(self.streaming(&logical)?, &target)?, self.settings.state_ttl)?, target))
    }

    fn config(&self) -> SessionConfig {
        let mut config =
            SessionConfig::new().with_target_partitions(self.settings.parallelism).with_batch_size(BATCH_ROWS);
        // The check compares field metadata, which holds Flink's lengths and is of no concern to execution.
        config.options_mut().execution.skip_physical_aggregate_schema_check = true;
        config
    }

    fn streaming(&self, logical: &LogicalPlan) -> Result<Node> {
        let mut rules = Optimizer::new().rules;
        rules.retain(|rule| STREAMING_RULES.contains(&rule.name()));
        debug_assert_eq!(rules.len(), STREAMING_RULES.len());
        let mut config = self.config();
        config.options_mut().optimizer.enable_physical_uncorrelated_scalar_subquery = false;
        let state = SessionStateBuilder::new().with_config(config).with_optimizer_rules(rules).build();
        let logical = correlation::decorrelate(logical.clone(), self.environment)?;
        let optimised = state.optimize(&subquery::with_single_values(logical, self.environment)?)?;
        let plain = subquery::without_null_aware_joins(optimised)?;
        let plain = if plain.transformed { state.optimize(&plain.data)? } else { plain.data };
        stream::lower(&nested::push_down(plain)?)
    }
}

impl Plan {
    /// One line for each step, with its inputs indented below it.
    pub fn explain(&self) -> Vec<String> {
        match self {
            Plan::Ending(plan) => plan.logical.display_indent().to_string().lines().map(String::from).collect(),
            Plan::Streaming(node) => node.explain(),
            Plan::Lookup(lookup) => vec![lookup.explain()],
            Plan::Constant(_) => vec!["Constant".to_owned()],
        }
    }
}

fn columns(plan: &LogicalPlan) -> Result<Columns> {
    plan.schema().fields().iter().map(|field| Ok((field.name().clone(), Type::of(field)?))).collect()
}

fn constant_row(plan: &LogicalPlan) -> Option<RecordBatch> {
    let LogicalPlan::Projection(list) = plan else { return None };
    let LogicalPlan::EmptyRelation(EmptyRelation { produce_one_row: true, .. }) = *list.input else { return None };
    let columns = list.expr.iter().map(|expr| expr.clone().unalias().as_literal()?.to_array().ok());
    RecordBatch::try_new(list.schema.inner().clone(), columns.collect::<Option<_>>()?).ok()
}

fn check_has_past(plan: &LogicalPlan) -> Result<()> {
    plan.apply_with_subqueries(|node| match node {
        LogicalPlan::TableScan(scan)
            if let Ok(Provider { source, .. }) = Provider::of(scan)
                && source.has_no_past() =>
        {
            Err(source.cannot_end(scan.table_name.table()).into())
        }
        _ => Ok(TreeNodeRecursion::Continue),
    })?;
    Ok(())
}
