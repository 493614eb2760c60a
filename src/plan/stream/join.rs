//! Lowers an inner join: both inputs are exchanged by the join key.

use std::collections::{HashMap, HashSet};

use datafusion::common::{DFSchema, JoinType, NullEquality};
use datafusion::logical_expr::utils::split_conjunction;
use datafusion::logical_expr::{Expr, Join as LogicalJoin, LogicalPlan};

use super::{Node, Routing, names, only_when_ending, rowwise};
use crate::error::{Error, Result};
use crate::operator::{Condition, Join, JoinInput, JoinSpec};

pub fn lower(logical: &LogicalJoin, [left, right]: [Node; 2]) -> Result<Node> {
    if logical.join_type != JoinType::Inner {
        return Err(only_when_ending("an outer join, INTERSECT or EXCEPT"));
    }
    let schema = rowwise::nullable(left.schema.fields().iter().chain(right.schema.fields()));
    let left = Stored::new(left, &logical.left, logical.on.iter().map(|(left, _)| left))?;
    let right = Stored::new(right, &logical.right, logical.on.iter().map(|(_, right)| right))?;
    let sides = [&left, &right].into_iter().enumerate();
    let output: Vec<_> = sides.flat_map(|(input, side)| side.columns.iter().map(move |at| (input, *at))).collect();
    let key = unique_key([&left, &right]);
    let (Stored { node: left, key: left_key, .. }, Stored { node: right, key: right_key, .. }) = (left, right);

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
    let equalities = logical.on.iter().map(|(left, right)| left.clone().eq(right.clone()));
    let label = format!(
        "Join: {}",
        rowwise::listed(&equalities.chain(logical.filter.clone()).collect::<Vec<_>>(), &logical.schema, &spec.schema)
    );
    let state = Some(format!("Join of {} and {}", left.rows_by(&left_key), right.rows_by(&right_key)));
    let inputs = vec![(left, Routing::ByKey(left_key)), (right, Routing::ByKey(right_key))];
    Ok(Node {
        key,
        state,
        selects: logical.filter.is_some(),
        ..Node::operate(label, &spec.schema.clone(), inputs, move || Join::new(&spec))
    })
}

/// An input as the join stores it: each value once, in order of name, so that the state outlives edits to the query.
struct Stored {
    node: Node,
    /// Where each of the logical input's columns is.
    columns: Vec<usize>,
    key: Vec<usize>,
}

impl Stored {
    fn new<'a>(input: Node, logical: &LogicalPlan, keys: impl Iterator<Item = &'a Expr>) -> Result<Self> {
        let schema = logical.schema();
        let mut wanted: Vec<_> =
            first_copies(logical).into_iter().map(|at| Expr::Column(schema.qualified_field(at).into())).collect();
        let width = wanted.len();
        for key in keys {
            let column = key.try_as_col().and_then(|column| schema.maybe_index_of_column(column));
            wanted.push(column.map_or(key, |at| &wanted[at]).clone());
        }
        let mut seen = HashSet::new();
        let mut stored: Vec<_> = wanted.iter().filter(|expr| seen.insert(*expr)).cloned().collect();
        stored.sort_by_cached_key(|expr| names::text(expr, schema, &input.schema));
        let places: HashMap<_, _> = stored.iter().zip(0..).collect();
        let mut columns: Vec<_> = wanted.iter().map(|expr| places[expr]).collect();
        let node = rowwise::project(input, schema, &stored)?;
        Ok(Stored { node, key: columns.split_off(width), columns })
    }
}

/// For each column, the first with the same expression. DataFusion extracts a nested field anew for each use.
fn first_copies(plan: &LogicalPlan) -> Vec<usize> {
    match plan {
        LogicalPlan::SubqueryAlias(_) | LogicalPlan::Filter(_) => first_copies(plan.inputs()[0]),
        LogicalPlan::Projection(projection) => {
            let mut firsts = HashMap::new();
            let exprs = projection.expr.iter().enumerate();
            exprs.map(|(at, expr)| *firsts.entry(expr.clone().unalias()).or_insert(at)).collect()
        }
        _ => (0..plan.schema().fields().len()).collect(),
    }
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
fn unique_key(inputs: [&Stored; 2]) -> Option<Vec<usize>> {
    let own_key = |side: usize| {
        let Stored { node, columns, .. } = inputs[side];
        let output =
            |stored: &usize| Some(columns.iter().position(|at| at == stored)? + side * inputs[0].columns.len());
        node.key.as_ref()?.iter().map(output).collect::<Option<Vec<_>>>()
    };
    let matches_once = |side: usize| {
        inputs[side].node.key.as_ref().is_some_and(|key| key.iter().all(|c| inputs[side].key.contains(c)))
    };
    let kept = (0..2).find_map(|side| own_key(side).filter(|_| matches_once(1 - side)));
    kept.or_else(|| Some([own_key(0)?, own_key(1)?].concat()))
}
