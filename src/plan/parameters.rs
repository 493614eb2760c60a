//! `$1`, `$2` and so on. With a type, one is a constant. Without, it takes the type that its place casts it to.

use datafusion::common::tree_node::{TreeNode, TreeNodeRecursion};
use datafusion::common::{Column, ScalarValue};
use datafusion::logical_expr::{Expr, LogicalPlan, lit};
use rillway_udfs::mark::{as_call, as_cast};
use rillway_udfs::{Binder, Dialect, Environment, Type};

use super::Planner;
use crate::error::{Code, Result};
use crate::sql::{Insert, Parameter, Select};

impl Planner {
    pub(super) fn with_parameters(&self, parameters: &[Parameter]) -> Planner {
        Planner { parameters: parameters.into(), ..self.clone() }
    }

    /// `number` counts from 1.
    pub(super) fn parameter(&self, number: usize, binder: &Binder) -> Result<Expr> {
        let given = number.checked_sub(1).and_then(|at| self.parameters.get(at)).filter(|_| self.view_depth == 0);
        let given = given.ok_or_else(|| Code::UndefinedParameter.with(format!("there is no parameter ${number}")))?;
        if given.oid == 0 {
            return Ok(binder.placeholder(&format!("${number}"), Vec::new(), Type::Null));
        }
        let binder =
            Binder { environment: Environment { dialect: Dialect::Postgres, ..binder.environment }, ..*binder };
        let (text, to) = (lit(ScalarValue::Utf8(given.text.clone())), Type::of_oid(given.oid).unwrap_or(Type::STRING));
        let value = match self.catalog_cast(&text, &to, &binder)? {
            Some(found) => found,
            None => binder.cast(text.clone(), &to)?,
        };
        // A cast of a constant is a constant, unless it fails. That must not wait for a row to meet it.
        if as_cast(&value).is_some() {
            rillway_udfs::postgres::from_postgres_text(vec![given.text.clone()].into(), &to)?;
        }
        Ok(value)
    }

    /// The types that a query gives to those of its parameters that have none, by their numbers.
    pub fn parameter_types(&self, select: &Select) -> Result<Vec<(usize, Type)>> {
        let planner =
            if self.follows(select) { self.with_parameters(&select.parameters) } else { self.for_ending(select) };
        self.casts_of_parameters(&planner.query(&select.query)?)
    }

    pub fn insert_parameter_types(&self, insert: &Insert) -> Result<Vec<(usize, Type)>> {
        self.casts_of_parameters(&self.bind_insert(insert)?.0)
    }

    fn casts_of_parameters(&self, plan: &LogicalPlan) -> Result<Vec<(usize, Type)>> {
        let mut found = Vec::new();
        plan.apply_with_subqueries(|node| {
            node.apply_expressions(|expr| {
                expr.apply(|part| {
                    if let Some(value) = as_cast(part) {
                        let of = self.binder(node.schema()).type_of(part)?;
                        found.extend(sources(value, node).into_iter().map(|number| (number, of.clone())));
                    }
                    Ok(TreeNodeRecursion::Continue)
                })
            })
        })?;
        Ok(found)
    }
}

/// The parameters that `value`, which stands in `node`, is a copy of.
fn sources(value: &Expr, node: &LogicalPlan) -> Vec<usize> {
    let below = |column: &Column| {
        let each =
            node.inputs().into_iter().filter_map(|input| Some((input, input.schema().maybe_index_of_column(column)?)));
        each.flat_map(|(input, at)| sources_of_column(input, at)).collect()
    };
    match value {
        Expr::Alias(alias) => sources(&alias.expr, node),
        Expr::Column(column) => below(column),
        _ => Vec::from_iter(as_call(value).and_then(|(label, _)| label.strip_prefix('$')?.parse().ok())),
    }
}

fn sources_of_column(plan: &LogicalPlan, at: usize) -> Vec<usize> {
    match plan {
        _ if !plan.schema().field(at).data_type().is_null() => Vec::new(),
        LogicalPlan::Projection(projection) => sources(&projection.expr[at], plan),
        LogicalPlan::Values(values) => values.values.iter().flat_map(|row| sources(&row[at], plan)).collect(),
        LogicalPlan::SubqueryAlias(_) | LogicalPlan::Union(_) => {
            plan.inputs().into_iter().flat_map(|input| sources_of_column(input, at)).collect()
        }
        _ => Vec::new(),
    }
}
