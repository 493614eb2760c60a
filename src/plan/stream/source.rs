//! Lowers the leaves of a plan: tables and `VALUES`.

use std::sync::Arc;

use arrow::array::{ArrayRef, new_empty_array};
use arrow::compute::concat;
use arrow::datatypes::{Field, Schema, SchemaRef};
use datafusion::common::tree_node::{Transformed, TreeNode, TreeNodeRecursion};
use datafusion::common::{Column, DFSchema};
use datafusion::logical_expr::{Expr, ExprSchemable, TableScan};
use rillway_udfs::as_field_access;

use super::{Node, Read, Routing, Watermark, Work, rowwise};
use crate::change::batch;
use crate::connector::{Changelog, Scan, ScanColumn, ValuesSource};
use crate::error::Result;
use crate::format::Usage;
use crate::operator::{Project, Upsert, evaluate};
use crate::plan::provider::{EventTime, Provider, WideScan};
use crate::plan::wanted::Wanted;

pub fn table(logical: &TableScan) -> Result<Node> {
    let provider = Provider::of(logical)?;
    let WideScan { scan, width, identity, refers_back } = provider.read(logical.projection.as_deref())?;
    let (schema, changelog) = (scan.schema.clone(), provider.source.changelog());
    let paths = scan.columns.iter().zip(schema.fields()).flat_map(|(column, field)| match column {
        ScanColumn::Physical(_, usage) => paths(field, usage),
        ScanColumn::Metadata(key) => vec![format!("metadata '{key}'")],
    });
    let read = paths.collect::<Vec<_>>().join(", ");
    let label = format!("Scan {}: {read}", logical.table_name);
    let watermark = provider.event_time.map(|event_time| watermark(event_time, &schema)).transpose()?;
    let (table, source) = (logical.table_name.to_string(), provider.source);
    let work = Work::Read(Box::new(Read { table, identity: provider.identity, number: 0, source, scan, watermark }));
    let mut node = Node {
        updating: changelog != Changelog::Append,
        may_expire: provider.may_expire,
        ..Node::new(label, &schema, work)
    };
    if changelog == Changelog::Upsert {
        let (own_schema, key) = (schema.clone(), identity.clone());
        let state = Some(format!("Upsert of {}, reading {read}", node.rows_by(&key)));
        let routing = if refers_back { Routing::Upserts(key.clone()) } else { Routing::ByKey(key.clone()) };
        node = node.keyed("Upsert".to_owned(), &schema, routing, None, move |expires| {
            Upsert::new(&own_schema, &key, expires, refers_back)
        });
        (node.key, node.state) = (Some(identity), state);
    }
    rowwise::first_columns(node, width)
}

fn watermark(EventTime { time, watermark, options }: EventTime, scan: &SchemaRef) -> Result<Watermark> {
    let (scan, mut wanted) = (DFSchema::try_from(scan.clone())?, Wanted::default());
    let [time, watermark] = [time, watermark].map(|expr| {
        expr.transform_down(|part| {
            if !matches!(part, Expr::Column(_)) && as_field_access(&part).is_none() {
                return Ok(Transformed::no(part));
            }
            let column = Column::new_unqualified(wanted.place(&part).to_string());
            Ok(Transformed::new(Expr::Column(column), true, TreeNodeRecursion::Jump))
        })
    });
    let (mut exprs, mut fields) = (Vec::new(), Vec::new());
    for (at, input) in wanted.exprs.iter().enumerate() {
        exprs.push(rowwise::physical(input, &scan)?);
        fields.push(Arc::new(input.to_field(&scan)?.1.as_ref().clone().with_name(at.to_string())));
    }
    let schema = rowwise::nullable(&fields);
    let inputs = DFSchema::try_from(schema.clone())?;
    Ok(Watermark {
        options,
        columns: (0..scan.fields().len()).collect(),
        time: rowwise::physical(&time?.data, &inputs)?,
        expr: rowwise::physical(&watermark?.data, &inputs)?,
        inputs: Project { exprs, schema },
    })
}

/// The dotted names of what is read of a column.
fn paths(field: &Field, usage: &Usage) -> Vec<String> {
    match (usage, field.data_type()) {
        (Usage::Fields(used), arrow::datatypes::DataType::Struct(fields)) => {
            let inner = used.iter().flat_map(|(at, usage)| paths(&fields[*at], usage));
            inner.map(|path| format!("{}.{path}", field.name())).collect()
        }
        _ => vec![field.name().clone()],
    }
}

pub fn values(rows: &[Vec<Expr>], logical: &DFSchema) -> Result<Node> {
    let (schema, one_row) = (rowwise::nullable(logical.fields()), batch(&Arc::new(Schema::empty()), Vec::new(), 1)?);
    let column = |(index, field): (usize, &Arc<Field>)| -> Result<ArrayRef> {
        let cell = |row: &Vec<Expr>| evaluate(&rowwise::physical(&row[index], &DFSchema::empty())?, &one_row);
        let cells: Vec<_> =
            rows.iter().map(cell).chain([Ok(new_empty_array(field.data_type()))]).collect::<Result<_>>()?;
        Ok(concat(&cells.iter().map(AsRef::as_ref).collect::<Vec<_>>())?)
    };
    let columns = schema.fields().iter().enumerate().map(column).collect::<Result<_>>()?;
    let values = batch(&schema, columns, rows.len())?;
    let source = Arc::new(ValuesSource(Box::new(move || Ok(values.clone()))));
    let columns = (0..schema.fields().len()).map(|at| ScanColumn::Physical(at, Usage::Whole)).collect();
    let (table, scan) = ("VALUES".to_owned(), Scan { columns, schema: schema.clone() });
    let work = Work::Read(Box::new(Read { table, identity: None, number: 0, source, scan, watermark: None }));
    Ok(Node::new(format!("Values: {} rows", rows.len()), &schema, work))
}
