//! Lowers the leaves of a plan: tables and `VALUES`.

use std::sync::Arc;

use arrow::array::{ArrayRef, new_empty_array};
use arrow::compute::concat;
use arrow::datatypes::{Field, Schema};
use datafusion::common::DFSchema;
use datafusion::logical_expr::{Expr, TableScan};

use super::{Node, Routing, Work, rowwise};
use crate::change::batch;
use crate::connector::{Changelog, Scan, ScanColumn, ValuesSource};
use crate::error::Result;
use crate::format::Usage;
use crate::operator::{Upsert, evaluate};
use crate::plan::provider::{Provider, Read};

pub fn table(logical: &TableScan) -> Result<Node> {
    let provider = Provider::of(logical)?;
    let Read { scan, width, identity } = provider.read(logical.projection.as_deref())?;
    let (schema, changelog) = (scan.schema.clone(), provider.source.changelog());
    let paths = scan.columns.iter().zip(schema.fields()).flat_map(|(column, field)| match column {
        ScanColumn::Physical(_, usage) => paths(field, usage),
        ScanColumn::Metadata(key) => vec![format!("metadata '{key}'")],
    });
    let label = format!("Scan {}: {}", logical.table_name, paths.collect::<Vec<_>>().join(", "));
    let work = Work::Read { source: provider.source, scan };
    let mut node = Node { work, label, schema: schema.clone(), updating: changelog != Changelog::Append, key: None };
    if changelog == Changelog::Upsert {
        let (own_schema, key) = (schema.clone(), identity.clone());
        let inputs = vec![(node, Routing::ByKey(key.clone()))];
        node = Node::operate("Upsert".to_owned(), &schema, inputs, move || Upsert::new(&own_schema, &key));
        node.key = Some(identity);
    }
    rowwise::first_columns(node, width)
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
    let source = Arc::new(ValuesSource(batch(&schema, columns, rows.len())?));
    let work = Work::Read { source, scan: Scan { columns: Vec::new(), schema: schema.clone() } };
    Ok(Node { work, label: format!("Values: {} rows", rows.len()), schema, updating: false, key: None })
}
