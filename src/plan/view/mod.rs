//! Materialized views: the plan of the job that keeps one, and the plans that read one.

mod keys;
mod lookup;
mod provider;
mod repeat;

use std::collections::HashSet;
use std::sync::Arc;

use arrow::datatypes::Schema;
use datafusion::common::TableReference;
use datafusion::datasource::provider_as_source;
use datafusion::logical_expr::{LogicalPlan, LogicalPlanBuilder};
pub use lookup::Lookup;
pub use provider::{Pins, ViewProvider};
pub use repeat::{Keyed, Repeats};

use super::{Node, Planner, Target, stream};
use crate::connector::Blackhole;
use crate::error::{Code, Result};
use crate::sql::{self, MaterializedDefinition};
use crate::view::{MaterializedView, Shape};

impl Planner {
    /// The job that keeps a view. Its last operator has the rows, so its sink has nothing to do.
    pub fn materialize(&self, name: &str, definition: &MaterializedDefinition) -> Result<(Node, Target, Shape)> {
        let planner = Planner { is_for_job: true, ..self.for_definition() };
        let logical = planner.view(&definition.view)?;
        let fields = logical.schema().fields().iter().map(|field| field.as_ref().clone().with_nullable(true));
        let schema = Arc::new(Schema::new(fields.collect::<Vec<_>>()));
        let (names, mut seen) = (|| schema.fields().iter().map(|field| field.name().as_str()), HashSet::new());
        if let Some(repeated) = names().find(|name| !seen.insert(*name)) {
            let error = Code::InvalidDefinition.with(format!("the view would have two columns named {repeated}"));
            return Err(error.hint("give each its own name with AS"));
        }
        if seen.is_empty() {
            return Err(Code::InvalidDefinition.with("a materialized view needs at least one column"));
        }
        let mut target = Target::unchecked(name, Arc::new(Blackhole));
        for column in &definition.primary_key {
            let key = target.primary_key.get_or_insert_default();
            let found = sql::resolve(column, names().zip(0..)).filter(|at| !key.contains(at));
            key.push(found.ok_or_else(|| {
                let message = format!("the primary key must name the query's columns, each once: see {}", column.value);
                Code::InvalidDefinition.with(message).at(sql::place(column.span.start))
            })?);
        }
        let (node, shape) = stream::keep(planner.streaming(&logical)?, schema.clone(), &mut target)?;
        Ok((stream::finish(node, self.settings.state_ttl)?, target, shape))
    }

    pub(super) fn view_scan(&self, view: &Arc<MaterializedView>) -> Result<LogicalPlan> {
        let provider = ViewProvider {
            view: view.clone(),
            pins: self.pins.clone(),
            is_for_job: self.is_for_job,
            may_expire: !self.settings.state_ttl.is_zero(),
        };
        let name = TableReference::bare(view.name.as_str());
        Ok(LogicalPlanBuilder::scan(name, provider_as_source(Arc::new(provider)), None)?.build()?)
    }
}
