//! `pg_catalog` and `information_schema`: tables that are filled from the catalog when a query names them, and the
//! functions that look things up in it.

mod functions;
mod information_schema;
mod references;
mod rows;
mod snapshot;
mod tables;
mod types;

use std::ops::ControlFlow;
use std::sync::{Arc, OnceLock};

use arrow::array::RecordBatch;
use datafusion::common::{DFSchema, TableReference};
use datafusion::datasource::{MemTable, provider_as_source};
use datafusion::logical_expr::{EmptyRelation, LogicalPlan, LogicalPlanBuilder};
pub use functions::has_function;
use snapshot::Snapshot;
use tables::{Schema, Table};

use super::Planner;
use super::logical::names::folded;
use crate::error::{Code, Error, Result};
use crate::sql::ast::{self, Expr, ObjectName, Query};

const KEYWORDS: &str = "pg_get_keywords";

/// One statement sees the catalog at one moment.
#[derive(Default)]
pub struct Scope(OnceLock<Arc<Snapshot>>);

impl Scope {
    pub fn is_in_use(&self) -> bool {
        self.0.get().is_some()
    }
}

impl std::fmt::Debug for Scope {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.write_str("Scope")
    }
}

/// By its upper-case name.
pub fn is_table_function(name: &str) -> bool {
    name.eq_ignore_ascii_case(KEYWORDS)
}

/// The schema that a name starts with, if that is one of these two, and its last part.
fn split(name: &ObjectName) -> (Option<Schema>, String) {
    let mut parts = name.0.iter().rev().filter_map(|part| part.as_ident()).map(|part| folded(part).value);
    let last = parts.next().unwrap_or_default();
    (parts.next().and_then(|schema| Schema::named(&schema)), last)
}

impl Planner {
    /// Whether a query names one of these tables, or a function by its schema.
    pub(super) fn reads_catalog(&self, query: &Query) -> bool {
        let stop_if = |found: bool| if found { ControlFlow::Break(()) } else { ControlFlow::Continue(()) };
        let call = |expr: &Expr| stop_if(matches!(expr, Expr::Function(call) if split(&call.name).0.is_some()));
        ast::visit_relations(query, |name| stop_if(split(name).0.is_some() || self.unqualified(name).is_some()))
            .is_break()
            || ast::visit_expressions(query, call).is_break()
    }

    /// A user's object hides a table of `pg_catalog` with the same name.
    fn unqualified(&self, name: &ObjectName) -> Option<&'static Table> {
        let table = tables::find(&Schema::Catalog, &split(name).1).filter(|_| name.0.len() == 1)?;
        self.catalog.get(name).is_err().then_some(table)
    }

    pub(super) fn catalog_table(&self, name: &ObjectName) -> Result<Option<LogicalPlan>> {
        let table = match split(name) {
            (Some(schema), last) => Some(tables::find(&schema, &last).ok_or_else(|| {
                let known = tables::ALL.iter().map(|table| table.name);
                Code::UndefinedTable
                    .with(format!("relation \"{}.{last}\" does not exist", schema.name()))
                    .suggest(&last, known)
            })?),
            (None, _) => self.unqualified(name),
        };
        table.map(|table| scan(table.name, table.batch(&rows::of(table, &*self.snapshot()?))?)).transpose()
    }

    pub(super) fn catalog_table_function(&self, name: &ObjectName) -> Result<Option<LogicalPlan>> {
        (split(name).1 == KEYWORDS).then(|| self.snapshot().and_then(|_| scan(KEYWORDS, rows::keywords()?))).transpose()
    }

    fn snapshot(&self) -> Result<Arc<Snapshot>> {
        if self.environment.now.is_none() {
            return Err(Error::unsupported("reading pg_catalog or information_schema in a view, a job or a stream"));
        }
        Ok(self.scope.0.get_or_init(|| Arc::new(Snapshot::take(self))).clone())
    }
}

fn scan(name: &str, rows: RecordBatch) -> Result<LogicalPlan> {
    let name = TableReference::bare(name);
    // The optimiser drops all that depends on a table which it knows to be empty.
    if rows.num_rows() == 0 {
        let schema = Arc::new(DFSchema::try_from(rows.schema())?);
        let empty = LogicalPlan::EmptyRelation(EmptyRelation { produce_one_row: false, schema });
        return Ok(LogicalPlanBuilder::from(empty).alias(name)?.build()?);
    }
    let table = MemTable::try_new(rows.schema(), vec![vec![rows]])?;
    Ok(LogicalPlanBuilder::scan(name, provider_as_source(Arc::new(table)), None)?.build()?)
}
