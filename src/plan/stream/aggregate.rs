//! Lowers `GROUP BY`: a projection of keys and arguments, an exchange by key, and the aggregate.

use std::collections::HashMap;
use std::sync::Arc;

use arrow::datatypes::{FieldRef, SchemaRef};
use datafusion::common::ScalarValue;
use datafusion::logical_expr::utils::{enumerate_grouping_sets, grouping_set_to_exprlist};
use datafusion::logical_expr::{Aggregate as LogicalAggregate, Expr, GroupingSet, grouping_set};
use datafusion::physical_expr::expressions::lit;

use super::{Node, Routing, only_when_ending, rowwise};
use crate::error::{Code, Result};
use crate::operator::{Aggregate, AggregateCall, AggregateKind, Expand, Project};

pub fn lower(logical: &LogicalAggregate, input: Node) -> Result<Node> {
    let keys: Vec<_> = grouping_set_to_exprlist(&logical.group_expr)?.into_iter().cloned().collect();
    // DataFusion spells a ROLLUP or a CUBE out only where it stands beside another set.
    let no_keys = matches!(logical.group_expr[..], [Expr::GroupingSet(_)]).then(|| grouping_set(vec![Vec::new()]));
    let spelt = enumerate_grouping_sets(logical.group_expr.iter().cloned().chain(no_keys).collect())?;
    let sets = match &spelt[..] {
        [Expr::GroupingSet(GroupingSet::GroupingSets(sets))] => Some(sets),
        _ => None,
    };
    // In grouping sets, a key is at times NULL where an argument with the same value is not.
    let (mut columns, own) = (keys.clone(), if sets.is_some() { keys.len() } else { 0 });
    let mut calls: Vec<_> =
        logical.aggr_expr.iter().map(|expr| call(expr, &mut columns, own)).collect::<Result<_>>()?;
    let (logical_input, names) = (logical.input.schema(), &input.schema);
    let results = keys.iter().chain(&logical.aggr_expr).map(|expr| rowwise::field(expr, logical_input, names));
    let mut results = results.collect::<Result<Vec<_>>>()?;
    let label = format!("Aggregate: {}", rowwise::listed(&logical.aggr_expr, logical_input, names));
    let mut input = rowwise::project(input, logical_input, &columns)?;
    if let Some(sets) = sets {
        let id = logical.schema.field(keys.len());
        results.insert(keys.len(), id.clone());
        input = expand(input, &keys, sets, id)?;
        let arguments = calls.iter_mut().flat_map(|call| call.argument.iter_mut().chain(&mut call.filter));
        arguments.for_each(|column| *column += 1);
    }
    Ok(group(label, input, calls, rowwise::nullable(&results)))
}

/// Each row once.
pub fn distinct(input: Node) -> Node {
    let schema = input.schema.clone();
    if input.key.is_some() { input } else { group("Distinct".to_owned(), input, Vec::new(), schema) }
}

fn group(label: String, input: Node, calls: Vec<AggregateCall>, schema: SchemaRef) -> Node {
    let key: Vec<_> = (0..schema.fields().len() - calls.len()).collect();
    let (input_schema, updating) = (input.schema.clone(), input.updating);
    let state = Some(format!("{label} of {}", input.rows_by(&key)));
    let inputs = vec![(input, Routing::ByKey(key.clone()))];
    // Distinct rows of a stream that only appends never change.
    let result_updates = updating || !calls.is_empty();
    let node =
        Node::operate(label, &schema.clone(), inputs, move || Aggregate::new(&input_schema, updating, &calls, &schema));
    Node { updating: result_updates, key: Some(key), state, ..node }
}

/// Each row once for each set, with NULL for the keys that the set lacks, and then the set's `id`.
///
/// The id is DataFusion's: a bit for each key that is left out, below a number that tells equal sets apart.
fn expand(input: Node, keys: &[Expr], sets: &[Vec<Expr>], id: &FieldRef) -> Result<Node> {
    let (mut seen, mut ids, mut projections) = (HashMap::new(), Vec::new(), Vec::new());
    let too_many = || Code::LimitExceeded.with("grouping sets can have up to 48 keys");
    for set in sets {
        let absent = keys.iter().fold(0_u64, |bits, key| bits << 1 | u64::from(!set.contains(key)));
        let repeats: u64 = *seen.entry(absent).and_modify(|repeats| *repeats += 1).or_default();
        ids.push((keys.len() <= 48).then(|| repeats << keys.len() | absent).ok_or_else(too_many)?);
    }
    let mut fields = input.schema.fields().to_vec();
    fields.insert(keys.len(), Arc::new(id.as_ref().clone().with_name(format!("set{ids:?}"))));
    let schema = rowwise::nullable(&fields);
    for (set, number) in sets.iter().zip(ids) {
        let mut exprs: Vec<_> = (0..input.schema.fields().len()).map(|at| rowwise::column(&input, at)).collect();
        for at in (0..keys.len()).filter(|at| !set.contains(&keys[*at])) {
            exprs[at] = lit(ScalarValue::try_from(fields[at].data_type())?);
        }
        exprs.insert(keys.len(), lit(ScalarValue::from(number).cast_to(id.data_type())?));
        projections.push(Project { exprs, schema: schema.clone() });
    }
    let label = format!("Expand: {} sets", sets.len());
    Ok(Node::operate(label, &schema, vec![(input, Routing::Local)], move || Ok(Expand::new(projections.clone()))))
}

/// Adds what the call reads to `columns`, unless it is among those from `start` on.
fn call(expr: &Expr, columns: &mut Vec<Expr>, start: usize) -> Result<AggregateCall> {
    let function = match expr {
        Expr::Alias(alias) => return call(&alias.expr, columns, start),
        Expr::AggregateFunction(function) if function.params.args.len() == 1 => function,
        _ => return Err(only_when_ending(&format!("the aggregate {expr}"))),
    };
    let kind = match function.func.name() {
        "count" => AggregateKind::Count,
        "sum" => AggregateKind::Sum,
        "min" => AggregateKind::Min,
        "max" => AggregateKind::Max,
        "first_value" => AggregateKind::First,
        "last_value" => AggregateKind::Last,
        "array_agg" => AggregateKind::List,
        "collect" => AggregateKind::Collect,
        "var_pop" => AggregateKind::Variance,
        other => return Err(only_when_ending(&format!("the aggregate {other}"))),
    };
    let mut column = |expr: &Expr| {
        (start..columns.len()).find(|at| columns[*at] == *expr).unwrap_or_else(|| {
            columns.push(expr.clone());
            columns.len() - 1
        })
    };
    let (argument, distinct) = (&function.params.args[0], function.params.distinct);
    let counts_rows =
        kind == AggregateKind::Count && !distinct && argument.as_literal().is_some_and(|value| !value.is_null());
    let argument = (!counts_rows).then(|| column(argument));
    Ok(AggregateCall { kind, argument, distinct, filter: function.params.filter.as_deref().map(column) })
}
