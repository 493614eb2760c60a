//! Lowers a join: both inputs are exchanged by the join key.

use std::collections::{HashMap, HashSet};

use datafusion::common::{DFSchema, JoinType, NullEquality};
use datafusion::logical_expr::utils::split_conjunction;
use datafusion::logical_expr::{Expr, Join as LogicalJoin, LogicalPlan};

use super::node::{Build, Retention};
use super::{Node, Role, Routing, Work, aggregate, join_times, names, only_when_ending, rowwise};
use crate::error::{Error, Result};
use crate::operator::Alone::{Marked, Matched, Never, Unmatched};
use crate::operator::{Alone, Condition, Join, JoinInput, JoinSpec};

pub fn lower(logical: &LogicalJoin, [left, right]: [Node; 2]) -> Result<Node> {
    let (name, shows_pairs, alone) = match logical.join_type {
        JoinType::Inner => ("Join", true, [Never, Never]),
        JoinType::Left => ("Left join", true, [Unmatched, Never]),
        JoinType::Right => ("Right join", true, [Never, Unmatched]),
        JoinType::Full => ("Full join", true, [Unmatched, Unmatched]),
        JoinType::LeftSemi => ("Semi join", false, [Matched, Never]),
        JoinType::LeftAnti => ("Anti join", false, [Unmatched, Never]),
        JoinType::LeftMark => ("Mark join", false, [Marked, Never]),
        _ => return Err(only_when_ending("this kind of join")),
    };
    let both = logical.left.schema().join(logical.right.schema())?;
    let names = rowwise::nullable(left.schema.fields().iter().chain(right.schema.fields()));
    let shown = if shows_pairs { names.fields().len() } else { left.schema.fields().len() };
    let schema = rowwise::nullable(names.fields()[..shown].iter().chain(&logical.schema.fields()[shown..]));
    let left = Stored::new(left, &logical.left, logical.on.iter().map(|(left, _)| left))?;
    let mut right = Stored::new(right, &logical.right, logical.on.iter().map(|(_, right)| right))?;
    if !shows_pairs && !right.node.may_expire {
        // One match is as good as many, and a row's copies would make the work quadratic.
        right.node = aggregate::distinct(right.node);
    }
    let sides = [&left, &right].into_iter().enumerate();
    let columns: Vec<_> = sides.flat_map(|(input, side)| side.columns.iter().map(move |at| (input, *at))).collect();
    let key = if shows_pairs { unique_key([&left, &right], alone) } else { left.own_key(0) };
    let (Stored { node: left, key: left_key, .. }, Stored { node: right, key: right_key, .. }) = (left, right);

    let conditions = logical.filter.iter().flat_map(split_conjunction);
    let equalities = logical.on.iter().map(|(left, right)| left.clone().eq(right.clone()));
    let all: Vec<_> = equalities.chain(conditions.clone().cloned()).collect();
    let (inputs, appends) = ([&left, &right], !left.updating && !right.updating);
    let windows = join_times::windows(inputs, [&left_key, &right_key]).filter(|_| appends);
    let interval = || join_times::interval(inputs, &all, &both, &columns, alone == [Never, Never]);
    let times = windows.map(join_times::of_windows).or_else(|| interval().filter(|_| appends && shows_pairs));
    let updating = times.is_none() && (!appends || alone.iter().any(|alone| alone.shows(false)));
    if updating && conditions.clone().any(Expr::is_volatile) {
        return Err(Error::unsupported("a join that updates and whose condition reads the clock"));
    }
    let parts = if windows.is_some() { left.beside_windows(&left_key) } else { (0..left_key.len()).collect() };
    let input = |node: &Node, key: &[usize]| JoinInput {
        schema: node.schema.clone(),
        key: key.to_vec(),
        routing: parts.iter().map(|part| key[*part]).collect(),
        updating: node.updating,
        ttl: None,
    };
    let spec = JoinSpec {
        inputs: [input(&left, &left_key), input(&right, &right_key)],
        shows_pairs,
        alone,
        null_keys_match: logical.null_equality == NullEquality::NullEqualsNull,
        conditions: conditions.map(|expr| condition(expr, &both, &columns)).collect::<Result<_>>()?,
        times,
        output: columns[..shown].to_vec(),
        schema,
    };
    let (name, retention) = match times.map(|times| times.lifetimes) {
        Some([Some(_), Some(_)]) => {
            (format!("{name} by {}", if windows.is_some() { "window" } else { "interval" }), Retention::Bounded)
        }
        Some(_) => (format!("{name} with closed windows"), Retention::Lasting),
        None => (name.to_owned(), Retention::Growing),
    };
    // An attribute holds if the join's watermark waits for it, and no padding makes it NULL.
    let attribute = |(at, &(input, column)): (usize, &(usize, usize))| {
        let own = *inputs[input]
            .times
            .get(&column)
            .filter(|_| retention == Retention::Bounded && alone[1 - input] == Never)?;
        let holds = if windows.is_some() { own.role != Role::Row } else { times?.columns[input] == column };
        holds.then_some((at, own))
    };
    let attributes = spec.output.iter().enumerate().filter_map(attribute).collect();
    let on = rowwise::listed(&all, &both, &names);
    // Counts of matches hold only for the condition that they were counted by, and rows are kept only for it.
    let counted = if alone == [Never, Never] && times.is_none() { String::new() } else { format!(" on {on}") };
    let state = Some(format!("{name} of {} and {}{counted}", left.rows_by(&left_key), right.rows_by(&right_key)));
    let routings = spec.inputs.iter().map(|input| Routing::ByKey(input.routing.clone()));
    let (schema, inputs) = (spec.schema.clone(), [left, right].into_iter().zip(routings).collect());
    let build: Build = Box::new(move |ttl| {
        let mut spec = spec.clone();
        [spec.inputs[0].ttl, spec.inputs[1].ttl] = ttl;
        Ok(Box::new(Join::new(&spec)?))
    });
    let mut node = Node::new(format!("{name}: {on}"), &schema, Work::Operate { build, inputs });
    if let Some(windows) = windows {
        node = node.punctual(windows.into(), true);
    }
    let (clock, selects) = (times.map(|times| times.timeline.clock), logical.filter.is_some());
    Ok(Node { key, state, updating, selects, times: attributes, clock, retention, ..node })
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

    /// The input's own unique key, in an output where its columns begin at `start`.
    fn own_key(&self, start: usize) -> Option<Vec<usize>> {
        let output = |stored: &usize| Some(start + self.columns.iter().position(|at| at == stored)?);
        self.node.key.as_ref()?.iter().map(output).collect()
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
///
/// The other input's unmatched rows all have NULL there, so an outer join has a key only on the side that it keeps.
fn unique_key(inputs: [&Stored; 2], alone: [Alone; 2]) -> Option<Vec<usize>> {
    let own_key = |side: usize| inputs[side].own_key(side * inputs[0].columns.len());
    let matches_once = |side: usize| {
        let Stored { node, key, .. } = inputs[side];
        alone[side] == Never && node.key.as_ref().is_some_and(|own| own.iter().all(|column| key.contains(column)))
    };
    let kept = (0..2).find_map(|side| own_key(side).filter(|_| matches_once(1 - side)));
    kept.or_else(|| alone.contains(&Never).then_some([own_key(0)?, own_key(1)?].concat()))
}
