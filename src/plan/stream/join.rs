//! Lowers an inner join: both inputs are exchanged by the join key.

use std::collections::HashMap;

use datafusion::common::{DFSchema, JoinType, NullEquality};
use datafusion::logical_expr::utils::split_conjunction;
use datafusion::logical_expr::{Expr, Join as LogicalJoin};

use super::{Node, Routing, only_when_ending, rowwise};
use crate::error::{Error, Result};
use crate::operator::{Condition, Join, JoinInput, JoinSpec};

pub fn lower(logical: &LogicalJoin, [left, right]: [Node; 2]) -> Result<Node> {
    if logical.join_type != JoinType::Inner {
        return Err(only_when_ending("an outer join, INTERSECT or EXCEPT"));
    }
    let schemas = [logical.left.schema().as_ref(), logical.right.schema().as_ref()];
    let widths = schemas.map(|schema| schema.fields().len());
    let schema = rowwise::nullable(left.schema.fields().iter().chain(right.schema.fields()));
    let (left, left_key) = with_key(left, schemas[0], logical.on.iter().map(|(left, _)| left))?;
    let (right, right_key) = with_key(right, schemas[1], logical.on.iter().map(|(_, right)| right))?;
    let output: Vec<_> = (0..2).flat_map(|input| (0..widths[input]).map(move |column| (input, column))).collect();

    let conditions = logical.filter.iter().flat_map(split_conjunction);
    if (left.updating || right.updating) && conditions.clone().any(Expr::is_volatile) {
        return Err(Error::unsupported("a join of updating inputs whose condition reads the clock"));
    }
    let input = |node: &Node, key: &[usize]| JoinInput {
        schema: node.schema.clone(),
        key: key.to_vec(),
        updating: node.updating,
    };
    let spec = JoinSpec {
        inputs: [input(&left, &left_key), input(&right, &right_key)],
        null_keys_match: logical.null_equality == NullEquality::NullEqualsNull,
        conditions: conditions.map(|expr| condition(expr, &logical.schema, &output)).collect::<Result<_>>()?,
        output,
        schema,
    };
    let key = unique_key([(&left, &left_key), (&right, &right_key)], widths);
    let equalities = logical.on.iter().map(|(left, right)| left.clone().eq(right.clone()));
    let label = format!(
        "Join: {}",
        rowwise::listed(&equalities.chain(logical.filter.clone()).collect::<Vec<_>>(), &logical.schema, &spec.schema)
    );
    let state = Some(format!("Join of {} and {}", left.rows_by(&left_key), right.rows_by(&right_key)));
    let inputs = vec![(left, Routing::ByKey(left_key)), (right, Routing::ByKey(right_key))];
    Ok(Node { key, state, ..Node::operate(label, &spec.schema.clone(), inputs, move || Join::new(&spec)) })
}

/// The input with a column for each of `keys`, and where those are.
fn with_key<'a>(input: Node, schema: &DFSchema, keys: impl Iterator<Item = &'a Expr>) -> Result<(Node, Vec<usize>)> {
    let mut columns: Vec<_> = schema.columns().into_iter().map(Expr::Column).collect();
    let position = |key: &Expr| {
        key.try_as_col().and_then(|column| schema.maybe_index_of_column(column)).unwrap_or_else(|| {
            columns.push(key.clone());
            columns.len() - 1
        })
    };
    let key = keys.map(position).collect();
    Ok((rowwise::project(input, schema, &columns)?, key))
}

fn condition(expr: &Expr, joined: &DFSchema, output: &[(usize, usize)]) -> Result<Condition> {
    let mut read: Vec<_> =
        expr.column_refs().into_iter().map(|column| joined.index_of_column(column)).collect::<Result<_, _>>()?;
    read.sort_unstable();
    read.dedup();
    let fields =
        read.iter().map(|index| joined.qualified_field(*index)).map(|(table, field)| (table.cloned(), field.clone()));
    let schema = DFSchema::new_with_metadata(fields.collect(), HashMap::new())?;
    let columns = read.into_iter().map(|index| output[index]).collect();
    Ok(Condition { expr: rowwise::physical(expr, &schema)?, columns, schema: rowwise::nullable(schema.fields()) })
}

/// A row meets at most one row of an input that is unique in the join key, and so keeps its own key.
fn unique_key(inputs: [(&Node, &[usize]); 2], widths: [usize; 2]) -> Option<Vec<usize>> {
    let own_key = |side: usize| {
        let key = inputs[side].0.key.as_ref().filter(|key| key.iter().all(|column| *column < widths[side]))?;
        Some(key.iter().map(|column| column + side * widths[0]).collect::<Vec<_>>())
    };
    let matches_once =
        |side: usize| inputs[side].0.key.as_ref().is_some_and(|key| key.iter().all(|c| inputs[side].1.contains(c)));
    let kept = (0..2).find_map(|side| own_key(side).filter(|_| matches_once(1 - side)));
    kept.or_else(|| Some([own_key(0)?, own_key(1)?].concat()))
}
