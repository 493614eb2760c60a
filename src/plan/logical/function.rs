//! The functions that users have defined.

use arrow::datatypes::Schema;
use datafusion::common::DFSchema;
use rillway_udfs::postgres::{has_function, set_columns};
use rillway_udfs::{Binder, UserFunction, is_aggregate, is_flink_name, needs_over};

use super::time;
use crate::catalog::{Object, registered_function};
use crate::error::{Code, Error, Result};
use crate::plan::{Planner, pg_catalog};
use crate::sql::{FunctionDefinition, MAX_NESTING};

/// Whether an upper-case name means something in Flink's dialect, whatever users define.
pub fn is_built_in(name: &str) -> bool {
    is_flink_name(name)
        || is_aggregate(name)
        || needs_over(name)
        || time::is_function(name)
        || set_columns(name).is_some()
        || matches!(name, "CAST" | "TRY_CAST" | "DATE" | "TEXT" | "INT4" | "INT8" | "FLOAT8")
}

impl Planner {
    /// `name` is in upper case. A user's function hides one of PostgreSQL's only in Flink's dialect.
    pub(super) fn user_function(&self, name: &str, binder: &Binder) -> Result<Option<UserFunction>> {
        let local = name
            .trim_start_matches("DEFAULT_CATALOG.")
            .trim_start_matches("DEFAULT_DATABASE.")
            .trim_start_matches("PUBLIC.");
        if binder.is_postgres() && (has_function(name) || pg_catalog::has_function(name)) {
            return Ok(None);
        }
        let Some(found) = self.catalog.function(local) else { return Ok(registered_function(local)) };
        self.note_use(&found);
        let Object::Function(definition) = &found.object else { return Ok(None) };
        let in_definition = |error: Error| match error.detail {
            Some(_) => error.without_place(),
            None => error.without_place().detail(format!("in function {}", definition.name)),
        };
        self.function(definition).map(Some).map_err(in_definition)
    }

    /// Its body means Flink, and is bound anew at each use.
    pub(super) fn function(&self, definition: &FunctionDefinition) -> Result<UserFunction> {
        if self.view_depth >= MAX_NESTING {
            let message = format!("functions are nested more than {MAX_NESTING} deep, or a function calls itself");
            return Err(Code::LimitExceeded.with(message));
        }
        self.count_relations(1)?;
        let planner = Planner { view_depth: self.view_depth + 1, ..self.for_definition() };
        let fields: Vec<_> = definition.parameters.iter().map(|(name, of)| of.field(&name.value)).collect();
        let schema = DFSchema::try_from(Schema::new(fields))?;
        schema.check_names()?;
        let body = planner.row_expression(&definition.body, &schema)?;
        Ok(planner.binder(&schema).define(&definition.name, body, &definition.result)?)
    }
}
