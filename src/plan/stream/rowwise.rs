//! Lowers what looks at one row at a time: projections, filters and UNNEST.

use std::sync::Arc;

use arrow::datatypes::{FieldRef, Schema, SchemaRef};
use datafusion::common::DFSchema;
use datafusion::common::tree_node::TreeNode;
use datafusion::logical_expr::execution_props::ExecutionProps;
use datafusion::logical_expr::physical_planning_context::PhysicalPlanningContext;
use datafusion::logical_expr::{Expr, ExprSchemable, Unnest as LogicalUnnest};
use datafusion::physical_expr::expressions::Column;
use datafusion::physical_expr::{PhysicalExprRef, create_physical_expr};

use super::{Node, Routing, names, only_when_ending};
use crate::error::Result;
use crate::operator::{Filter, Pin, Project, Unnest};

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

pub fn listed(exprs: &[Expr], schema: &DFSchema, names: &Schema) -> String {
    exprs.iter().map(|expr| names::text(expr, schema, names)).collect::<Vec<_>>().join(", ")
}

/// The column that holds the value of `expr`, under its text.
pub fn field(expr: &Expr, schema: &DFSchema, names: &Schema) -> Result<FieldRef> {
    Ok(Arc::new(expr.to_field(schema)?.1.as_ref().clone().with_name(names::text(expr, schema, names))))
}

pub fn column(node: &Node, index: usize) -> PhysicalExprRef {
    Arc::new(Column::new(node.schema.field(index).name(), index))
}

/// Compiles `exprs`. On an updating input, those that read the clock become further columns, which [`Pin`] steadies.
fn compile(input: Node, schema: &DFSchema, exprs: &[Expr]) -> Result<(Node, Vec<PhysicalExprRef>)> {
    let mut compiled: Vec<_> = exprs.iter().map(|expr| physical(expr, schema)).collect::<Result<_>>()?;
    let (mut fields, width) = (input.schema.fields().to_vec(), input.schema.fields().len());
    let mut widened: Vec<_> = (0..width).map(|index| column(&input, index)).collect();
    for (expr, compiled) in exprs.iter().zip(&mut compiled).filter(|(expr, _)| input.updating && expr.is_volatile()) {
        let field = field(expr, schema, &input.schema)?;
        widened.push(std::mem::replace(compiled, Arc::new(Column::new(field.name(), fields.len()))));
        fields.push(field);
    }
    if fields.len() == width {
        return Ok((input, compiled));
    }
    let input = projection(input, widened, nullable(&fields));
    let (key, output) = (input.key.clone(), input.schema.clone());
    let routing = key.clone().unwrap_or_else(|| (0..width).collect());
    let state = Some(format!("Pin of {}", input.rows_by(&routing)));
    let inputs = vec![(input, Routing::ByKey(routing.clone()))];
    let node = Node::operate("Pin".to_owned(), &output.clone(), inputs, move || Pin::new(&output, width, &routing));
    Ok((Node { key, state, ..node }, compiled))
}

pub fn project(input: Node, schema: &DFSchema, exprs: &[Expr]) -> Result<Node> {
    let fields: Vec<_> = exprs.iter().map(|expr| field(expr, schema, &input.schema)).collect::<Result<_>>()?;
    let (input, compiled) = compile(input, schema, exprs)?;
    Ok(projection(input, compiled, nullable(&fields)))
}

pub fn filter(input: Node, schema: &DFSchema, condition: &Expr) -> Result<Node> {
    let (input, mut compiled) = compile(input, schema, std::slice::from_ref(condition))?;
    let (filter, key, output) = (Filter { condition: compiled.remove(0) }, input.key.clone(), input.schema.clone());
    let node = Node::operate(
        format!("Filter: {}", names::text(condition, schema, &output)),
        &output,
        vec![(input, Routing::Local)],
        move || Ok(filter.clone()),
    );
    first_columns(Node { key, selects: true, ..node }, schema.fields().len())
}

/// The planner unnests one list at a time, and the element takes the list's place.
pub fn unnest(input: Node, logical: &LogicalUnnest) -> Result<Node> {
    let [(list, _)] = logical.list_type_columns[..] else { return Err(only_when_ending("this form of UNNEST")) };
    let mut fields = input.schema.fields().to_vec();
    let label = format!("Unnest: {}", fields[list].name());
    fields[list] = Arc::new(logical.schema.field(list).as_ref().clone().with_name(fields[list].name()));
    let (schema, keeps_empty) = (nullable(&fields), logical.options.expand_empty_as_null());
    let inputs = vec![(input, Routing::Local)];
    Ok(Node::operate(label, &schema.clone(), inputs, move || Ok(Unnest::new(&schema, list, keeps_empty))))
}

/// The input with a column for each of `exprs`, and where those are.
pub fn with_columns(input: Node, schema: &DFSchema, exprs: &[Expr]) -> Result<(Node, Vec<usize>)> {
    let mut columns: Vec<_> = schema.columns().into_iter().map(Expr::Column).collect();
    let position = |expr: &Expr| {
        expr.try_as_col().and_then(|column| schema.maybe_index_of_column(column)).unwrap_or_else(|| {
            columns.push(expr.clone());
            columns.len() - 1
        })
    };
    let positions = exprs.iter().map(position).collect();
    Ok((project(input, schema, &columns)?, positions))
}

pub fn first_columns(input: Node, width: usize) -> Result<Node> {
    select(input, &(0..width).collect::<Vec<_>>())
}

pub fn select(input: Node, kept: &[usize]) -> Result<Node> {
    let (exprs, schema) =
        (kept.iter().map(|index| column(&input, *index)).collect(), Arc::new(input.schema.project(kept)?));
    Ok(projection(input, exprs, schema))
}

fn projection(input: Node, exprs: Vec<PhysicalExprRef>, schema: SchemaRef) -> Node {
    let label = format!(
        "Project: {}",
        schema.fields().iter().map(|field| field.name().as_str()).collect::<Vec<_>>().join(", ")
    );
    let copied: Vec<_> = exprs.iter().map(|expr| expr.downcast_ref::<Column>().map(Column::index)).collect();
    if copied.iter().copied().eq((0..input.schema.fields().len()).map(Some)) && schema == input.schema {
        return input;
    }
    let position = |column: &usize| copied.iter().position(|copied| *copied == Some(*column));
    let key = input.key.as_ref().and_then(|key| key.iter().map(position).collect());
    let project = Project { exprs, schema: schema.clone() };
    Node { key, ..Node::operate(label, &schema, vec![(input, Routing::Local)], move || Ok(project.clone())) }
}
