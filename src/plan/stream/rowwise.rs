//! Lowers what looks at one row at a time: projections, filters and UNNEST.

use std::sync::Arc;

use arrow::datatypes::{FieldRef, Schema, SchemaRef};
use datafusion::common::DFSchema;
use datafusion::common::tree_node::{Transformed, TreeNode};
use datafusion::logical_expr::execution_props::ExecutionProps;
use datafusion::logical_expr::physical_planning_context::PhysicalPlanningContext;
use datafusion::logical_expr::{Expr, ExprSchemable, Unnest as LogicalUnnest};
use datafusion::physical_expr::expressions::Column;
use datafusion::physical_expr::{PhysicalExprRef, create_physical_expr};
use rillway_udfs::mark::{PROCTIME, ROWTIME, as_call};

use super::attribute::{Attribute, Role};
use super::node::Retention;
use super::{Node, Routing, names, only_when_ending};
use crate::error::{Code, Error, Result};
use crate::operator::{Filter, Pin, Project, Stamp, Unnest};
use crate::plan::wanted::Wanted;
use crate::state::{Clock, Timeline};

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
    if exprs.iter().any(|expr| expr.exists(|part| Ok(watermark_of(part).is_some())).unwrap_or(false)) {
        return compile_with_watermark(input, schema, exprs);
    }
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
    let routing = input.key.clone().unwrap_or_else(|| (0..width).collect());
    Ok((pin(input, width, routing), compiled))
}

/// Steadies the columns from `width` on.
pub fn pin(input: Node, width: usize, routing: Vec<usize>) -> Node {
    let (key, output) = (input.key.clone(), input.schema.clone());
    let state = Some(format!("Pin of {}", input.rows_by(&routing)));
    let by_key = Routing::ByKey(routing.clone());
    let node = input.extend("Pin".to_owned(), &output.clone(), by_key, move || Pin::new(&output, width, &routing));
    Node { key, state, retention: Retention::Lasting, ..node }
}

fn watermark_of(expr: &Expr) -> Option<&Expr> {
    if let Some(("CURRENT_WATERMARK", [time])) = as_call(expr) { Some(time) } else { None }
}

/// The watermark becomes a further column.
fn compile_with_watermark(input: Node, schema: &DFSchema, exprs: &[Expr]) -> Result<(Node, Vec<PhysicalExprRef>)> {
    const NAME: &str = "$watermark";
    let mut field = None;
    let mut replace = |part: Expr| {
        let Some(time) = watermark_of(&part) else { return Ok(Transformed::no(part)) };
        let is_event_time = |own: Attribute| own.is_instant() && own.timeline.clock == Clock::Event;
        if !attribute(time, schema, &input).is_some_and(is_event_time) {
            return Err(Code::InvalidQuery
                .with("CURRENT_WATERMARK needs a rowtime attribute: a column with a WATERMARK")
                .into());
        }
        let own = part.to_field(schema)?.1.as_ref().clone().with_name(NAME);
        match input.updating || *field.get_or_insert_with(|| own.clone()) != own {
            true => Err(Error::unsupported("CURRENT_WATERMARK on rows that update, or of two types at once,").into()),
            false => Ok(Transformed::yes(Expr::Column(datafusion::common::Column::from_name(NAME)))),
        }
    };
    let exprs =
        exprs.iter().map(|expr| Ok(expr.clone().transform_down(&mut replace)?.data)).collect::<Result<Vec<_>>>()?;
    let added = Schema::new(Vec::from_iter(field));
    let (wider, key) = (nullable(input.schema.fields().iter().chain(added.fields())), input.key.clone());
    let node = input.extend("Watermark".to_owned(), &wider.clone(), Routing::Local, move || Ok(Stamp::new(&wider)));
    compile(Node { key, ..node }, &schema.join(&added.try_into()?)?, &exprs)
}

fn attribute(expr: &Expr, schema: &DFSchema, input: &Node) -> Option<Attribute> {
    let of = |clock| Some(Attribute { role: Role::Row, timeline: Timeline::of(clock) });
    match (expr, as_call(expr)) {
        (Expr::Alias(alias), _) => attribute(&alias.expr, schema, input),
        (Expr::Column(column), _) => input.times.get(&schema.maybe_index_of_column(column)?).copied(),
        (_, Some((ROWTIME, _))) => of(Clock::Event),
        (_, Some((PROCTIME, _))) => of(Clock::Processing),
        _ => None,
    }
}

pub fn project(input: Node, schema: &DFSchema, exprs: &[Expr]) -> Result<Node> {
    let fields: Vec<_> = exprs.iter().map(|expr| field(expr, schema, &input.schema)).collect::<Result<_>>()?;
    let times =
        exprs.iter().enumerate().filter_map(|(at, expr)| Some((at, attribute(expr, schema, &input)?))).collect();
    let (input, compiled) = compile(input, schema, exprs)?;
    Ok(Node { times, ..projection(input, compiled, nullable(&fields)) })
}

pub fn filter(input: Node, schema: &DFSchema, condition: &Expr) -> Result<Node> {
    let (input, mut compiled) = compile(input, schema, std::slice::from_ref(condition))?;
    let (filter, key, output) = (Filter { condition: compiled.remove(0) }, input.key.clone(), input.schema.clone());
    let label = format!("Filter: {}", names::text(condition, schema, &output));
    let node = input.extend(label, &output, Routing::Local, move || Ok(filter.clone()));
    first_columns(Node { key, selects: true, ..node }, schema.fields().len())
}

/// The planner unnests one list at a time, and the element takes the list's place.
pub fn unnest(input: Node, logical: &LogicalUnnest) -> Result<Node> {
    let [(list, _)] = logical.list_type_columns[..] else { return Err(only_when_ending("this form of UNNEST")) };
    let mut fields = input.schema.fields().to_vec();
    let label = format!("Unnest: {}", fields[list].name());
    fields[list] = Arc::new(logical.schema.field(list).as_ref().clone().with_name(fields[list].name()));
    let (schema, keeps_empty) = (nullable(&fields), logical.options.expand_empty_as_null());
    Ok(input.extend(label, &schema.clone(), Routing::Local, move || Ok(Unnest::new(&schema, list, keeps_empty))))
}

/// The input with a column for each of `exprs`, and where those are.
pub fn with_columns<'a>(
    input: Node,
    schema: &DFSchema,
    exprs: impl IntoIterator<Item = &'a Expr>,
) -> Result<(Node, Vec<usize>)> {
    let mut wanted = Wanted::after(schema);
    let positions = wanted.places(exprs);
    Ok((project(input, schema, &wanted.exprs)?, positions))
}

pub fn first_columns(input: Node, width: usize) -> Result<Node> {
    select(input, &(0..width).collect::<Vec<_>>())
}

pub fn select(input: Node, kept: &[usize]) -> Result<Node> {
    let (exprs, schema) =
        (kept.iter().map(|index| column(&input, *index)).collect(), Arc::new(input.schema.project(kept)?));
    Ok(projection(input, exprs, schema))
}

pub fn projection(input: Node, exprs: Vec<PhysicalExprRef>, schema: SchemaRef) -> Node {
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
    let times =
        copied.iter().enumerate().filter_map(|(at, from)| Some((at, *input.times.get(from.as_ref()?)?))).collect();
    let project = Project { exprs, schema: schema.clone() };
    Node { key, times, ..Node::operate(label, &schema, vec![(input, Routing::Local)], move || Ok(project.clone())) }
}
