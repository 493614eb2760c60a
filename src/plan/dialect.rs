//! Which dialect a text is planned in.

use datafusion::logical_expr::LogicalPlan;
use rillway_udfs::{Dialect, Environment};

use super::{Columns, Planner, columns};
use crate::error::Result;
use crate::sql::{Parameter, Select};

impl Planner {
    /// For the text of a table or a view, which always means Flink.
    pub(super) fn for_definition(&self) -> Planner {
        Planner { environment: Environment { dialect: Dialect::Flink, ..self.environment }, ..self.clone() }
    }

    pub(super) fn with_parameters(&self, _: &[Parameter]) -> Planner {
        self.clone()
    }

    /// A `SELECT` that ends, and its columns as the client sees them.
    pub(super) fn ending_query(&self, select: &Select) -> Result<(LogicalPlan, Columns)> {
        let plan = self.at_this_moment().with_parameters(&select.parameters).query(&select.query)?;
        let columns = columns(&plan)?;
        Ok((plan, columns))
    }

    /// A notice for a view or job that holds something which means another thing in this session's queries.
    pub fn dialect_notice(&self, _: &crate::sql::ast::Query) -> Option<String> {
        None
    }
}
