//! Lowers `GROUP BY`: a projection of keys and arguments, an exchange by key, and the aggregate.

use std::collections::HashMap;
use std::sync::Arc;

use arrow::datatypes::FieldRef;
use datafusion::common::ScalarValue;
use datafusion::logical_expr::utils::{enumerate_grouping_sets, grouping_set_to_exprlist};
use datafusion::logical_expr::{Aggregate as LogicalAggregate, Expr, GroupingSet, grouping_set};
use datafusion::physical_expr::expressions::lit;

use super::node::Retention;
use super::{Node, Routing, rowwise, window};
use crate::error::{Code, Result};
use crate::operator::{Aggregate, AggregateCall, AggregateKind, Deadline, Expand, Project};
use crate::plan::wanted::Wanted;

pub fn lower(logical: &LogicalAggregate) -> Result<Node> {
    window::aggregate(logical).unwrap_or_else(|| plain(logical, super::lower(&logical.input)?))
}

/// An aggregate's input, with the keys first.
pub struct Grouping {
    pub label: String,
    pub input: Node,
    pub calls: Vec<AggregateCall>,
    /// The keys, and then the calls.
    pub results: Vec<FieldRef>,
}

impl Grouping {
    /// In grouping sets, a key is at times NULL where an argument with the same value is not, so they `share` no column.
    pub fn new(logical: &LogicalAggregate, keys: &[Expr], share: bool, input: Node) -> Result<Self> {
        let mut wanted = Wanted::default();
        keys.iter().for_each(|key| wanted.push(key.clone(), share));
        let calls = logical.aggr_expr.iter().map(|expr| wanted.call(expr)).collect::<Result<_>>()?;
        let (schema, names) = (logical.input.schema(), &input.schema);
        let results = keys.iter().chain(&logical.aggr_expr).map(|expr| rowwise::field(expr, schema, names));
        let (results, listed) = (results.collect::<Result<_>>()?, rowwise::listed(&logical.aggr_expr, schema, names));
        Ok(Grouping {
            label: format!("Aggregate: {listed}"),
            input: rowwise::project(input, schema, &wanted.exprs)?,
            calls,
            results,
        })
    }

    fn key(&self) -> Vec<usize> {
        (0..self.results.len() - self.calls.len()).collect()
    }

    /// If the key holds a window, each group is emitted once, when that closes.
    pub fn lower(self, counts_late: bool) -> Node {
        match self.input.window_in(&self.key()) {
            Some(closing) => self.until(Some(closing)).punctual(vec![closing], counts_late),
            None => self.until(None),
        }
    }

    pub fn until(self, closing: Option<Deadline>) -> Node {
        let (key, Grouping { label, input, calls, results }) = (self.key(), self);
        let label =
            if closing.is_some() { format!("Window {}{}", label[..1].to_lowercase(), &label[1..]) } else { label };
        let (input_schema, updating, schema) = (input.schema.clone(), input.updating, rowwise::nullable(&results));
        let state = Some(format!("{label} of {}", input.rows_by(&key)));
        let times = closing.map(|_| input.closed_times(0..key.len())).unwrap_or_default();
        // Distinct rows of a stream that only appends never change, unless they are renewed.
        let result_updates = closing.is_none() && (updating || !calls.is_empty() || input.may_expire);
        let is_small = key.is_empty() && calls.iter().all(|call| is_of_fixed_size(call, updating));
        let node = input.keyed(label, &schema.clone(), Routing::ByKey(key.clone()), closing, move |expires| {
            let aggregate = Aggregate::new(&input_schema, updating, &calls, &schema)?;
            Ok(if closing.is_some() { aggregate.of_final_results() } else { aggregate.renewing(expires) })
        });
        let retention = if is_small { Retention::Small } else { node.retention };
        Node { updating: result_updates, key: Some(key), state, times, retention, ..node }
    }
}

fn is_of_fixed_size(call: &AggregateCall, updating: bool) -> bool {
    use AggregateKind::*;
    !call.distinct && (matches!(call.kind, Count | Sum | Variance) || !updating && !matches!(call.kind, List | Collect))
}

pub fn plain(logical: &LogicalAggregate, input: Node) -> Result<Node> {
    let keys: Vec<_> = grouping_set_to_exprlist(&logical.group_expr)?.into_iter().cloned().collect();
    // DataFusion spells a ROLLUP or a CUBE out only where it stands beside another set.
    let no_keys = matches!(logical.group_expr[..], [Expr::GroupingSet(_)]).then(|| grouping_set(vec![Vec::new()]));
    let spelt = enumerate_grouping_sets(logical.group_expr.iter().cloned().chain(no_keys).collect())?;
    let sets = match &spelt[..] {
        [Expr::GroupingSet(GroupingSet::GroupingSets(sets))] => Some(sets),
        _ => None,
    };
    let mut grouping = Grouping::new(logical, &keys, sets.is_none(), input)?;
    if let Some(sets) = sets {
        let id = logical.schema.field(keys.len());
        grouping.results.insert(keys.len(), id.clone());
        grouping.input = expand(grouping.input, &keys, sets, id)?;
        let arguments = grouping.calls.iter_mut().flat_map(|call| call.argument.iter_mut().chain(&mut call.filter));
        arguments.for_each(|column| *column += 1);
    }
    Ok(grouping.lower(true))
}

/// Each row once.
pub fn distinct(input: Node) -> Node {
    let (label, results) = ("Distinct".to_owned(), input.schema.fields().to_vec());
    if input.key.is_some() { input } else { Grouping { label, input, calls: Vec::new(), results }.lower(true) }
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
    let mut node = input.extend(label, &schema, Routing::Local, move || Ok(Expand::new(projections.clone())));
    node.times.retain(|at, _| keys.get(*at).is_some_and(|key| sets.iter().all(|set| set.contains(key))));
    Ok(node)
}
