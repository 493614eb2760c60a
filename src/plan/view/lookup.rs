//! A query that only picks columns of a view's rows by key. It needs neither DataFusion's optimiser nor its executor.

use std::sync::Arc;

use arrow::array::{ArrayRef, RecordBatch};
use datafusion::logical_expr::utils::split_conjunction;
use datafusion::logical_expr::{Expr, LogicalPlan};

use super::ViewProvider;
use super::keys::{Choice, keys};
use crate::error::Result;
use crate::view::MaterializedView;

pub struct Lookup {
    pub(super) view: Arc<MaterializedView>,
    pub(super) keys: Vec<ArrayRef>,
    pub(super) columns: Vec<usize>,
}

/// Some columns of the rows of a view that meet some choices.
struct Picked {
    view: Arc<MaterializedView>,
    columns: Vec<usize>,
    choices: Vec<Choice>,
}

impl Lookup {
    /// `plan` is not optimised.
    pub fn of(plan: &LogicalPlan) -> Option<Lookup> {
        let Picked { view, columns, choices } = picked(plan)?;
        let keys = keys(&choices, &view.shape)?;
        // With a further condition on one of the columns, not every row that is found would be wanted.
        (keys.len() == choices.len()).then_some(Lookup { view, keys, columns })
    }

    pub async fn read(&self) -> Result<Vec<RecordBatch>> {
        let (ids, snapshot) = self.view.contents().await?.find(&self.keys)?;
        snapshot.take(ids.into_iter().flatten(), &self.columns)
    }

    pub fn explain(&self) -> String {
        format!("Lookup: {} by {}", self.view.name, self.view.key_names().join(", "))
    }
}

fn picked(plan: &LogicalPlan) -> Option<Picked> {
    match plan {
        LogicalPlan::TableScan(scan) => {
            let provider = ViewProvider::of(scan)?;
            let columns = provider.columns(scan.projection.as_deref());
            Some(Picked { view: provider.view, columns, choices: Vec::new() })
        }
        LogicalPlan::SubqueryAlias(alias) => picked(&alias.input),
        LogicalPlan::Projection(projection) => {
            let (below, schema) = (picked(&projection.input)?, projection.input.schema());
            let copied = |mut expr: &Expr| {
                while let Expr::Alias(alias) = expr {
                    expr = &alias.expr;
                }
                Some(below.columns[schema.maybe_index_of_column(expr.try_as_col()?)?])
            };
            Some(Picked { columns: projection.expr.iter().map(copied).collect::<Option<_>>()?, ..below })
        }
        LogicalPlan::Filter(filter) => {
            let (Picked { view, columns, mut choices }, schema) = (picked(&filter.input)?, filter.input.schema());
            for condition in split_conjunction(&filter.predicate) {
                let resolve = |column: &_| Some(columns[schema.maybe_index_of_column(column)?]);
                choices.push(Choice::of(condition, &view.shape, &resolve)?);
            }
            Some(Picked { view, columns, choices })
        }
        _ => None,
    }
}
