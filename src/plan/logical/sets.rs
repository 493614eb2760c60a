//! `VALUES` and set operations, whose columns take Flink's common type and not DataFusion's looser one.

use std::sync::Arc;

use datafusion::common::{Column, DFSchema};
use datafusion::logical_expr::planner::RelationPlannerContext;
use datafusion::logical_expr::{Expr, LogicalPlan, LogicalPlanBuilder, Union, Values, lit, when};
use rillway_udfs::{Binder, Type};

use super::joins::each_element;
use crate::error::{Code, Error, Result};
use crate::plan::{Planner, columns};
use crate::sql;
use crate::sql::ast::{self, Query, SetExpr, SetOperator, SetQuantifier, TableFactor};

pub fn is_ours(body: &SetExpr) -> bool {
    matches!(body, SetExpr::Values(_) | SetExpr::SetOperation { .. })
}

/// Rewrites such a query to `SELECT * FROM (...)`, since DataFusion calls back only for what stands in a FROM clause.
pub fn isolate(query: &mut Query) -> Result<()> {
    if is_ours(&query.body) {
        query.body = sql::relation::all_of(derived(*query.body.clone()))?.body;
    }
    Ok(())
}

/// The same for a query of WITH RECURSIVE, in which DataFusion must find the UNION of its two terms.
pub fn isolate_terms(query: &mut Query) -> Result<()> {
    let SetExpr::SetOperation { op: SetOperator::Union, left, right, .. } = &mut *query.body else {
        return isolate(query);
    };
    for term in [left, right].into_iter().filter(|term| is_ours(term)) {
        *term = sql::relation::all_of(derived(*term.clone()))?.body;
    }
    Ok(())
}

fn derived(body: SetExpr) -> TableFactor {
    let subquery = Box::new(Query {
        with: None,
        body: Box::new(body),
        order_by: None,
        limit_clause: None,
        fetch: None,
        locks: Vec::new(),
        for_clause: None,
        settings: None,
        format_clause: None,
        pipe_operators: Vec::new(),
    });
    TableFactor::Derived { lateral: false, subquery, alias: None, sample: None }
}

impl Planner {
    pub(super) fn set(&self, body: SetExpr, context: &mut dyn RelationPlannerContext) -> Result<LogicalPlan> {
        let (mut left, op, set_quantifier, right) = match body {
            SetExpr::Values(values) => return self.values(values, context),
            SetExpr::SetOperation { left, op, set_quantifier, right } => (*left, op, set_quantifier, *right),
            other => return Ok(context.plan(derived(other))?),
        };
        let all = match (op, set_quantifier) {
            (_, SetQuantifier::None | SetQuantifier::Distinct) => false,
            (_, SetQuantifier::All) => true,
            _ => return Err(Error::unsupported(format!("{op} {set_quantifier}"))),
        };
        // A chain of unions becomes one, so that its first inputs are not cast again at every link.
        let mut operands = vec![right];
        loop {
            match left {
                SetExpr::SetOperation { left: next, op: SetOperator::Union, set_quantifier: same, right }
                    if op == SetOperator::Union && same == set_quantifier =>
                {
                    operands.push(*right);
                    left = *next;
                }
                first => break operands.push(first),
            }
        }
        let inputs = operands.into_iter().rev().map(|operand| self.set(operand, context)).collect::<Result<_>>()?;
        let mut inputs = self.unify(inputs, &op.to_string())?;
        Ok(match op {
            SetOperator::Union => {
                let union =
                    LogicalPlan::Union(Union::try_new_with_loose_types(inputs.into_iter().map(Arc::new).collect())?);
                if all { union } else { LogicalPlanBuilder::from(union).distinct()?.build()? }
            }
            _ if all => self.by_counts(inputs, op == SetOperator::Intersect)?,
            SetOperator::Intersect => LogicalPlanBuilder::intersect(inputs.remove(0), inputs.remove(0), false)?,
            SetOperator::Except | SetOperator::Minus => {
                LogicalPlanBuilder::except(inputs.remove(0), inputs.remove(0), false)?
            }
        })
    }

    /// INTERSECT ALL and EXCEPT ALL: counts each row in both inputs, and repeats it as often as the counts say.
    fn by_counts(&self, inputs: Vec<LogicalPlan>, intersects: bool) -> Result<LogicalPlan> {
        let named = |name: &str| Expr::Column(Column::from_name(name));
        let row: Vec<_> = inputs[0].schema().fields().iter().map(|field| named(field.name())).collect();
        let tag = |(input, is_left): (LogicalPlan, bool)| {
            let columns = row.iter().cloned().chain([lit(is_left).alias("$is_left")]);
            LogicalPlanBuilder::from(input).project(columns)?.build().map(Arc::new)
        };
        let tagged = inputs.into_iter().zip([true, false]).map(tag).collect::<Result<_, _>>()?;
        let union = LogicalPlan::Union(Union::try_new_with_loose_types(tagged)?);
        let count = |filter| self.binder(union.schema()).aggregate("COUNT", Vec::new(), false, Some(filter));
        let counts = [count(named("$is_left"))?.alias("$left"), count(!named("$is_left"))?.alias("$right")];
        let counted = LogicalPlanBuilder::from(union).aggregate(row.clone(), counts)?.build()?;
        let (left, right) = (named("$left"), named("$right"));
        let copies = match intersects {
            true => when(left.clone().lt(right.clone()), left).otherwise(right)?,
            false => left - right,
        };
        let list = self.binder(counted.schema()).list_of_length(copies);
        Ok(LogicalPlanBuilder::from(each_element(counted, list, false)?.0).project(row)?.build()?)
    }

    /// Gives every input the first one's names, and the types that all have in common.
    fn unify(&self, inputs: Vec<LogicalPlan>, what: &str) -> Result<Vec<LogicalPlan>> {
        let shapes: Vec<_> = inputs.iter().map(columns).collect::<Result<_>>()?;
        let rows: Vec<Vec<_>> = shapes.iter().map(|shape| shape.iter().map(|(_, of)| of.clone()).collect()).collect();
        let common = shapes[0]
            .iter()
            .map(|(name, _)| name.clone())
            .zip(common_types(&rows, what, &self.binder(inputs[0].schema()))?)
            .collect::<Vec<_>>();
        let convert = |input: LogicalPlan| {
            let binder = self.binder(input.schema());
            let cast =
                |(column, (name, to)): (_, &(String, Type))| Ok(binder.cast(Expr::Column(column), to)?.alias(name));
            let exprs: Vec<Expr> =
                input.schema().columns().into_iter().zip(&common).map(cast).collect::<Result<_>>()?;
            Ok(LogicalPlanBuilder::from(input).project(exprs)?.build()?)
        };
        inputs.into_iter().map(convert).collect()
    }

    fn values(&self, values: ast::Values, context: &mut dyn RelationPlannerContext) -> Result<LogicalPlan> {
        let nothing = DFSchema::empty();
        let binder = self.binder(&nothing);
        let (mut rows, mut row_types) = (Vec::new(), Vec::new());
        for row in values.rows {
            let row = row.content.into_iter().map(|value| context.sql_to_expr(value, &nothing));
            let row = row.collect::<Result<Vec<_>, _>>()?;
            row_types.push(row.iter().map(|value| binder.type_of(value)).collect::<Result<Vec<_>, _>>()?);
            rows.push(row);
        }
        let types = common_types(&row_types, "VALUES", &binder)?;
        let cast = |row: Vec<Expr>| row.into_iter().zip(&types).map(|(value, to)| binder.cast(value, to)).collect();
        let values = rows.into_iter().map(cast).collect::<Result<_, _>>()?;
        let name = |at: usize| if binder.is_postgres() { format!("column{}", at + 1) } else { format!("EXPR${at}") };
        let fields = types.iter().enumerate().map(|(position, of)| of.field(&name(position)));
        let schema = DFSchema::try_from(arrow::datatypes::Schema::new(fields.collect::<Vec<_>>()))?;
        Ok(LogicalPlan::Values(Values { schema: Arc::new(schema), values }))
    }
}

fn common_types(rows: &[Vec<Type>], what: &str, binder: &Binder) -> Result<Vec<Type>> {
    let width = rows.first().map_or(0, Vec::len);
    if let Some(other) = rows.iter().find(|row| row.len() != width) {
        return Err(Code::InvalidQuery.with(format!("{what} mixes {width} columns with {}", other.len())));
    }
    let common = |column: usize| {
        let mut types: Vec<_> = rows.iter().map(|row| row[column].clone()).collect();
        types.sort();
        types.dedup();
        binder.common_type(&types).ok_or_else(|| {
            let names: Vec<_> = types.iter().map(Type::to_string).collect();
            let message = format!("column {} of {what} has no common type: {}", column + 1, names.join(" and "));
            Code::TypeMismatch.with(message).hint("use CAST")
        })
    };
    (0..width).map(common).collect()
}
