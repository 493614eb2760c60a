//! Lowers `GROUP BY`: a projection of keys and arguments, an exchange by key, and the aggregate.

use datafusion::logical_expr::{Aggregate as LogicalAggregate, Expr};

use super::{Node, Routing, only_when_ending, rowwise};
use crate::error::Result;
use crate::operator::{Aggregate, AggregateCall, AggregateKind};

pub fn lower(logical: &LogicalAggregate, input: Node) -> Result<Node> {
    if logical.group_expr.iter().any(|key| matches!(key, Expr::GroupingSet(_))) {
        return Err(only_when_ending("GROUPING SETS, CUBE or ROLLUP"));
    }
    let mut columns = logical.group_expr.clone();
    let calls: Vec<_> = logical.aggr_expr.iter().map(|expr| call(expr, &mut columns)).collect::<Result<_>>()?;
    let (logical_input, names) = (logical.input.schema(), &input.schema);
    let results =
        logical.group_expr.iter().chain(&logical.aggr_expr).map(|expr| rowwise::field(expr, logical_input, names));
    let schema = rowwise::nullable(&results.collect::<Result<Vec<_>>>()?);
    let label = format!("Aggregate: {}", rowwise::listed(&logical.aggr_expr, logical_input, names));
    let input = rowwise::project(input, logical.input.schema(), &columns)?;

    let key: Vec<_> = (0..logical.group_expr.len()).collect();
    let (input_schema, updating) = (input.schema.clone(), input.updating);
    let state = Some(format!("{label} of {}", input.rows_by(&key)));
    let inputs = vec![(input, Routing::ByKey(key.clone()))];
    // Distinct rows of a stream that only appends never change.
    let result_updates = updating || !calls.is_empty();
    let node =
        Node::operate(label, &schema.clone(), inputs, move || Aggregate::new(&input_schema, updating, &calls, &schema));
    Ok(Node { updating: result_updates, key: Some(key), state, ..node })
}

/// Adds what the call reads to `columns`, unless it is there.
fn call(expr: &Expr, columns: &mut Vec<Expr>) -> Result<AggregateCall> {
    let function = match expr {
        Expr::Alias(alias) => return call(&alias.expr, columns),
        Expr::AggregateFunction(function) if function.params.args.len() == 1 => function,
        _ => return Err(only_when_ending(&format!("the aggregate {expr}"))),
    };
    let kind = match function.func.name() {
        "count" => AggregateKind::Count,
        "sum" => AggregateKind::Sum,
        "min" => AggregateKind::Min,
        "max" => AggregateKind::Max,
        other => return Err(only_when_ending(&format!("the aggregate {other}"))),
    };
    let mut column = |expr: &Expr| {
        columns.iter().position(|column| column == expr).unwrap_or_else(|| {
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
