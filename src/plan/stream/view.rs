//! Lowers the two ends of a materialized view: the step that keeps its rows, and a scan that follows them.

use std::sync::Arc;

use arrow::datatypes::SchemaRef;
use datafusion::logical_expr::TableScan;
use xxhash_rust::xxh3::xxh3_64;

use super::node::Retention;
use super::{Node, Read, Routing, Work, feed, rowwise};
use crate::connector::{Scan, ScanColumn, ViewSource};
use crate::error::Result;
use crate::format::Usage;
use crate::operator::{Consolidate, Keep, Mirror};
use crate::plan::Target;
use crate::plan::view::ViewProvider;
use crate::view::Shape;

/// `schema` names the view's columns. Unless `target` declares a key, it gets the result's own.
pub fn keep(result: Node, schema: SchemaRef, target: &mut Target) -> Result<(Node, Shape)> {
    let is_declared = target.primary_key.is_some();
    // Once state has expired, rows that only append may repeat their key.
    let inferred = result.key.clone().filter(|_| result.updating || !result.may_expire);
    let is_unique = inferred.as_ref().zip(target.primary_key.as_ref());
    let is_unique = is_unique.is_some_and(|(own, declared)| own.iter().all(|column| declared.contains(column)));
    target.primary_key = target.primary_key.take().or(inferred);
    let is_updating = result.updating || is_declared && !is_unique;
    let shape = Shape { schema, key: target.primary_key.clone(), is_updating };

    let (input, own_shape) = (feed(result, target)?, shape.clone());
    let by = shape.key.as_ref().map_or("all".to_owned(), |key| format!("{key:?}"));
    let state = Some(format!("View of {}, by {by}", input.rows_by(&[])));
    let inputs = vec![(input, Routing::ByKey(Vec::new()))];
    let node = Node::operate("Keep".to_owned(), &shape.schema, inputs, move || Keep::new(&own_shape));
    Ok((Node { key: shape.key.clone(), state, retention: Retention::Lasting, ..node }, shape))
}

pub fn scan(provider: &ViewProvider, logical: &TableScan) -> Result<Node> {
    let (view, shape) = (provider.view.clone(), &provider.view.shape);
    let mut wanted = provider.columns(logical.projection.as_deref());
    let width = wanted.len();
    // The key pairs a delete with its insert, and state needs a column to be stored in.
    for column in shape.key.iter().flatten().filter(|_| shape.is_updating) {
        wanted.extend(Some(column).filter(|column| !wanted.contains(column)));
    }
    wanted.extend((wanted.is_empty() && shape.is_updating).then_some(0));
    let position = |column: &usize| wanted.iter().position(|wanted| wanted == column);
    let key: Option<Vec<_>> = shape.key.as_ref().and_then(|key| key.iter().map(position).collect());

    let schema = Arc::new(shape.schema.project(&wanted)?);
    let names: Vec<_> = schema.fields().iter().map(|field| field.name().as_str()).collect();
    let columns = wanted.iter().map(|at| ScanColumn::Physical(*at, Usage::Whole)).collect();
    let is_mirrored = provider.is_for_job && shape.is_updating;
    let read = Read {
        table: view.name.clone(),
        identity: Some(xxh3_64(view.job.as_bytes())),
        number: 0,
        source: Arc::new(ViewSource { view, is_mirrored }),
        scan: Scan { columns, schema: schema.clone() },
        watermark: None,
    };
    let node = Node::new(format!("Scan {}: {}", read.table, names.join(", ")), &schema, Work::Read(Box::new(read)));
    let mut node = Node { updating: shape.is_updating, may_expire: provider.may_expire, ..node };
    if is_mirrored {
        let state = Some(format!("Mirror of {}", node.rows_by(&[])));
        let copy = Shape { schema: schema.clone(), key: key.clone(), is_updating: true };
        let build = move || Keep::new(&copy).map(Mirror);
        node = node.extend("Mirror".to_owned(), &schema, Routing::ByKey(Vec::new()), build);
        (node.state, node.retention) = (state, Retention::Lasting);
    }
    if shape.is_updating {
        let (all, own_schema) = (Vec::from_iter(0..wanted.len()), schema.clone());
        let by = key.clone().unwrap_or_else(|| all.clone());
        let routing = Routing::ByKey(by.clone());
        node =
            node.extend("Consolidate".to_owned(), &schema, routing, move || Consolidate::new(&own_schema, &all, &by));
    }
    rowwise::first_columns(Node { key, ..node }, width)
}
