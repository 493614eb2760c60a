//! Lowers what looks at one row at a time: projections and filters.

use std::sync::Arc;

use arrow::datatypes::{FieldRef, Schema, SchemaRef};
use datafusion::common::DFSchema;
use datafusion::common::tree_node::TreeNode;
use datafusion::logical_expr::execution_props::ExecutionProps;
use datafusion::logical_expr::physical_planning_context::PhysicalPlanningContext;
use datafusion::logical_expr::{Expr, ExprSchemable};
use datafusion::physical_expr::expressions::Column;
use datafusion::physical_expr::{PhysicalExprRef, create_physical_expr};

use super::{Node, Routing, only_when_ending};
use crate::error::Result;
use crate::operator::{Filter, Pin, Project};

/// Operators make no use of DataFusion's knowledge of NULLs, and Arrow would check it on every batch.
pub fn nullable<'a>(fields: impl IntoIterator<Item = &'a FieldRef>) -> SchemaRef {
    Arc::new(Schema::new(
        fields.into_iter().map(|field| field.as_ref().clone().with_nullable(true)).collect::<Vec<_>>(),
    ))
}

pub fn physical(expr: &Expr, schema: &DFSchema) -> Result<PhysicalExprRef> {
    if expr.exists(|part| Ok(matches!(part, Expr::ScalarSubquery(_) | Expr::Exists(_) | Expr::InSubquery(_))))? {
        return Err(only_when_ending("a subquery in an expression"));
    }
    Ok(create_physical_expr(expr, schema, &ExecutionProps::new(), &PhysicalPlanningContext::default())?)
}

pub fn listed(exprs: &[Expr]) -> String {
    let shown = |expr: &Expr| match expr {
        Expr::Alias(alias) => format!("{} AS {}", alias.expr.clone().unalias().schema_name(), alias.name),
        _ => expr.schema_name().to_string(),
    };
    exprs.iter().map(shown).collect::<Vec<_>>().join(", ")
}

fn column(node: &Node, index: usize) -> PhysicalExprRef {
    Arc::new(Column::new(node.schema.field(index).name(), index))
}

/// Compiles `exprs`. On an updating input, those that read the clock become columns that [`Pin`] appends.
fn compile(input: Node, schema: &DFSchema, exprs: &[Expr]) -> Result<(Node, Vec<PhysicalExprRef>)> {
    let mut compiled: Vec<_> = exprs.iter().map(|expr| physical(expr, schema)).collect::<Result<_>>()?;
    let (mut fields, mut pinned) = (input.schema.fields().to_vec(), Vec::new());
    for (expr, compiled) in exprs.iter().zip(&mut compiled).filter(|(expr, _)| input.updating && expr.is_volatile()) {
        let field = expr.to_field(schema)?.1;
        pinned.push(std::mem::replace(compiled, Arc::new(Column::new(field.name(), fields.len()))));
        fields.push(field);
    }
    if pinned.is_empty() {
        return Ok((input, compiled));
    }
    let (key, input_schema, output) = (input.key.clone(), input.schema.clone(), nullable(&fields));
    let routing = key.clone().unwrap_or_else(|| (0..input_schema.fields().len()).collect());
    let inputs = vec![(input, Routing::ByKey(routing.clone()))];
    let node = Node::operate("Pin".to_owned(), &output.clone(), inputs, move || {
        Pin::new(&input_schema, &pinned, &output, &routing)
    });
    Ok((Node { key, ..node }, compiled))
}

pub fn project(input: Node, schema: &DFSchema, exprs: &[Expr]) -> Result<Node> {
    let fields: Vec<_> = exprs.iter().map(|expr| Ok(expr.to_field(schema)?.1)).collect::<Result<_>>()?;
    let (input, compiled) = compile(input, schema, exprs)?;
    Ok(projection(input, compiled, nullable(&fields), format!("Project: {}", listed(exprs))))
}

pub fn filter(input: Node, schema: &DFSchema, condition: &Expr) -> Result<Node> {
    let (input, mut compiled) = compile(input, schema, std::slice::from_ref(condition))?;
    let (filter, key, output) = (Filter { condition: compiled.remove(0) }, input.key.clone(), input.schema.clone());
    let node = Node::operate(
        format!("Filter: {}", condition.schema_name()),
        &output,
        vec![(input, Routing::Local)],
        move || Ok(filter.clone()),
    );
    first_columns(Node { key, ..node }, schema.fields().len())
}

pub fn first_columns(input: Node, width: usize) -> Result<Node> {
    let kept: Vec<_> = (0..width).collect();
    let (exprs, label) =
        (kept.iter().map(|index| column(&input, *index)).collect(), format!("Project: {}", input.names(&kept)));
    let schema = Arc::new(input.schema.project(&kept)?);
    Ok(projection(input, exprs, schema, label))
}

fn projection(input: Node, exprs: Vec<PhysicalExprRef>, schema: SchemaRef, label: String) -> Node {
    let copied: Vec<_> = exprs.iter().map(|expr| expr.downcast_ref::<Column>().map(Column::index)).collect();
    if copied.iter().copied().eq((0..input.schema.fields().len()).map(Some)) && schema == input.schema {
        return input;
    }
    let position = |column: &usize| copied.iter().position(|copied| *copied == Some(*column));
    let key = input.key.as_ref().and_then(|key| key.iter().map(position).collect());
    let project = Project { exprs, schema: schema.clone() };
    Node { key, ..Node::operate(label, &schema, vec![(input, Routing::Local)], move || Ok(project.clone())) }
}
