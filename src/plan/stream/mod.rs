//! Lowers a logical plan to streaming operators, and works out which of them update, and by what key.

mod aggregate;
mod join;
mod names;
mod node;
mod rank;
mod rowwise;
mod source;

use datafusion::logical_expr::LogicalPlan;
pub use node::{Node, Read, Routing, Watermark, Work};

use super::Target;
use crate::error::{Code, Error, Result};
use crate::operator::{Consolidate, Materialize, Union};

pub fn lower(plan: &LogicalPlan) -> Result<Node> {
    match plan {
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
        LogicalPlan::Aggregate(node) => aggregate::lower(node, lower(&node.input)?),
        LogicalPlan::Join(node) => join::lower(node, [lower(&node.left)?, lower(&node.right)?]),
        LogicalPlan::Limit(node) => rank::limit(node),
        LogicalPlan::Union(node) => {
            let inputs: Vec<_> =
                node.inputs.iter().map(|input| Ok((lower(input)?, Routing::Local))).collect::<Result<_>>()?;
            let union = Union { schema: rowwise::nullable(node.schema.fields()) };
            Ok(Node::operate("Union".to_owned(), &union.schema.clone(), inputs, move || Ok(union.clone())))
        }
        LogicalPlan::Sort(_) => Err(only_when_ending("ORDER BY without LIMIT")),
        _ => Err(only_when_ending("this kind of query")),
    }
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
        return Err(Code::InvalidQuery.with(error).hint(
            "write to a table with 'connector' = 'upsert-kafka' and a PRIMARY KEY, or with 'format' = 'debezium-json'",
        ));
    }
    let Some(key) = target.primary_key.clone() else { return Ok(result) };
    // One worker writes each key, and only its last word of each epoch.
    let is_unique = result.key.as_ref().is_some_and(|own| own.iter().all(|column| key.contains(column)));
    let (schema, own_schema, own_key) = (result.schema.clone(), result.schema.clone(), key.clone());
    let state = (!is_unique).then(|| format!("Materialize of {}", result.rows_by(&key)));
    let inputs = vec![(result, Routing::ByKey(key.clone()))];
    let node = if is_unique {
        let all: Vec<_> = (0..schema.fields().len()).collect();
        Node::operate("Consolidate".to_owned(), &schema, inputs, move || Consolidate::new(&own_schema, &all, &own_key))
    } else {
        Node::operate("Materialize".to_owned(), &schema, inputs, move || Materialize::new(&own_schema, &own_key))
    };
    Ok(Node { key: Some(key), state, ..node })
}
