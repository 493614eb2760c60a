//! Lowers a logical plan to streaming operators, and works out which of them update, and by what key.

mod aggregate;
mod attribute;
mod finish;
mod join;
mod join_times;
mod names;
mod node;
mod over;
mod pattern;
mod rank;
mod rowwise;
mod source;
mod temporal;
mod view;
mod window;

use attribute::{Attribute, Role};
use datafusion::common::DFSchema;
use datafusion::logical_expr::{LogicalPlan, Sort};
pub use finish::finish;
pub use node::{Node, Read, Routing, Watermark, Work};
pub use rowwise::physical;
pub use view::keep;

use super::Target;
use super::extension::{Kind, Step};
use super::view::ViewProvider;
use crate::error::{Code, Error, Result};
use crate::operator::{Consolidate, Materialize, Union};
use crate::state::{Clock, Timeline};

pub fn lower(plan: &LogicalPlan) -> Result<Node> {
    match plan {
        LogicalPlan::TableScan(scan) if let Some(provider) = ViewProvider::of(scan) => view::scan(&provider, scan),
        LogicalPlan::TableScan(scan) => source::table(scan),
        LogicalPlan::Values(values) => source::values(&values.values, &values.schema),
        LogicalPlan::EmptyRelation(empty) => {
            source::values(&vec![Vec::new(); empty.produce_one_row.into()], &empty.schema)
        }
        LogicalPlan::SubqueryAlias(_)
        | LogicalPlan::Projection(_)
        | LogicalPlan::Filter(_)
        | LogicalPlan::Window(_) => rank::lower(plan, Vec::new()),
        LogicalPlan::Unnest(node) => rowwise::unnest(lower(&node.input)?, node),
        LogicalPlan::Aggregate(node) => aggregate::lower(node),
        LogicalPlan::Join(node) => join::lower(node, [lower(&node.left)?, lower(&node.right)?]),
        LogicalPlan::Limit(node) => rank::limit(node),
        LogicalPlan::Union(node) => {
            let inputs: Vec<_> =
                node.inputs.iter().map(|input| Ok((lower(input)?, Routing::Local))).collect::<Result<_>>()?;
            let (union, mut times) =
                (Union { schema: rowwise::nullable(node.schema.fields()) }, inputs[0].0.times.clone());
            times.retain(|at, own| inputs.iter().all(|(input, _)| input.times.get(at) == Some(own)));
            Ok(Node {
                times,
                ..Node::operate("Union".to_owned(), &union.schema.clone(), inputs, move || Ok(union.clone()))
            })
        }
        LogicalPlan::Sort(sort) => by_time(sort),
        _ if Step::of(plan).is_some() => lower_over(plan, plan.inputs().into_iter().map(lower).collect::<Result<_>>()?),
        _ => Err(only_when_ending("this kind of query")),
    }
}

/// Lowers one of our own steps, or OVER, above `inputs`.
pub fn lower_over(plan: &LogicalPlan, mut inputs: Vec<Node>) -> Result<Node> {
    let input = inputs.remove(0);
    match (plan, Step::of(plan).map(|step| (step, &step.kind))) {
        (LogicalPlan::Window(node), _) => over::lower(node, input),
        (_, Some((step, Kind::Windows { shape, zone }))) => {
            window::Windows { step, shape: *shape, zone: *zone }.lower(input)
        }
        (_, Some((step, Kind::AsOf))) => temporal::lower(step, [input, inputs.remove(0)]),
        (_, Some((step, Kind::Match(pattern)))) => pattern::lower(step, pattern, input),
        (_, Some((_, Kind::Ttl(ttl)))) => {
            Ok(Node { ttl_hint: Some(*ttl), may_expire: input.may_expire || *ttl > 0, ..input })
        }
        _ => Err(Code::Internal.with("a step cannot be lowered")),
    }
}

/// A source that stands for rows which are all there. So any of its timestamps can be a time attribute, if `is_timed`.
pub fn finished_input(schema: &DFSchema, is_timed: impl Fn(&arrow::datatypes::DataType) -> bool) -> Result<Node> {
    let (node, attribute) =
        (source::values(&[], schema)?, Attribute { role: Role::Row, timeline: Timeline::of(Clock::Event) });
    let timed = schema.fields().iter().enumerate().filter(|(_, field)| is_timed(field.data_type()));
    Ok(Node { times: timed.map(|(at, _)| (at, attribute)).collect(), ..node })
}

fn by_time(sort: &Sort) -> Result<Node> {
    let schema = sort.input.schema();
    let (input, columns) = rowwise::with_columns(lower(&sort.input)?, schema, sort.expr.iter().map(|key| &key.expr))?;
    let time = input.instant(columns[0]).filter(|_| sort.expr[0].asc && !input.updating);
    let time = time.ok_or_else(|| {
        only_when_ending("ORDER BY without LIMIT, unless it starts with an ascending time attribute,")
    })?;
    let sorted = over::ordered(input, time, rank::sort_keys(&columns, &sort.expr));
    rowwise::first_columns(sorted, schema.fields().len())
}

fn only_when_ending(what: &str) -> Error {
    Error::unsupported(format!("on a stream, {what}"))
        .hint("it works in a query that ends: one with no EMIT CHANGES, under SET 'execution.runtime-mode' = 'batch'")
}

/// Fits a result to the table that it goes into.
pub fn feed(result: Node, target: &Target) -> Result<Node> {
    if !result.updating {
        return Ok(result);
    }
    if !target.sink.takes_updates() {
        let error = format!("table {} can only be appended to, but the query updates its result", target.name);
        let cause =
            result.nodes().into_iter().find(|node| node.updating).map_or(String::new(), |node| node.label.clone());
        return Err(Code::InvalidQuery.with(error).detail(format!("updates start at {cause}")).hint(
            "write to a table with 'connector' = 'upsert-kafka' and a PRIMARY KEY, or with 'format' = 'debezium-json'",
        ));
    }
    let Some(key) = target.primary_key.clone() else { return Ok(result) };
    // One worker writes each key, and only its last word of each epoch.
    let is_unique = result.key.as_ref().is_some_and(|own| own.iter().all(|column| key.contains(column)));
    let (schema, own_schema, own_key) = (result.schema.clone(), result.schema.clone(), key.clone());
    let state = (!is_unique).then(|| format!("Materialize of {}", result.rows_by(&key)));
    let routing = Routing::ByKey(key.clone());
    let node = if is_unique {
        let all: Vec<_> = (0..schema.fields().len()).collect();
        result.extend("Consolidate".to_owned(), &schema, routing, move || Consolidate::new(&own_schema, &all, &own_key))
    } else {
        let build = move |expires| Materialize::new(&own_schema, &own_key, expires);
        result.keyed("Materialize".to_owned(), &schema, routing, None, build)
    };
    Ok(Node { key: Some(key), state, ..node })
}
