//! Lowers ranking. A stream can rank only its best rows, so the limit that a filter or a LIMIT sets is carried down to it.

use std::ops::RangeInclusive;
use std::sync::Arc;

use arrow::compute::SortOptions;
use arrow::datatypes::{DataType, Field};
use datafusion::common::DFSchema;
use datafusion::logical_expr::utils::split_conjunction;
use datafusion::logical_expr::{
    BinaryExpr, Expr, FetchType, Limit as LogicalLimit, LogicalPlan, Operator, SkipType, SortExpr, Window,
};

use super::node::Retention;
use super::{Node, Routing, only_when_ending, over, rowwise};
use crate::error::{Code, Result};
use crate::operator::{Deadline, Limit, Ranking, Top, TopSpec};

/// What the plan above asks of a column.
#[derive(Clone, Copy)]
pub struct Demand {
    /// Rows with a greater value are filtered out.
    most: Option<u64>,
    /// Whether anything else depends on its value.
    is_read: bool,
}

const UNREAD: Demand = Demand { most: None, is_read: false };
const READ: Demand = Demand { most: None, is_read: true };

impl Demand {
    fn add(&mut self, other: Demand) {
        *self = Demand { most: self.most.into_iter().chain(other.most).min(), is_read: self.is_read || other.is_read };
    }
}

/// Lowers the steps that may stand between a rank and its limit. A column that `demands` lacks is read.
pub fn lower(plan: &LogicalPlan, mut demands: Vec<Demand>) -> Result<Node> {
    demands.resize(plan.schema().fields().len(), READ);
    match plan {
        LogicalPlan::SubqueryAlias(alias) => lower(&alias.input, demands),
        LogicalPlan::Projection(node) => {
            let schema = node.input.schema();
            let mut below = vec![UNREAD; schema.fields().len()];
            node.expr.iter().zip(demands).for_each(|(expr, demand)| note(expr, demand, schema, &mut below));
            rowwise::project(lower(&node.input, below)?, schema, &node.expr)
        }
        LogicalPlan::Filter(node) => {
            for condition in split_conjunction(&node.predicate) {
                let (expr, demand) = upper_limit(condition).unwrap_or((condition, READ));
                note(expr, demand, node.input.schema(), &mut demands);
            }
            rowwise::filter(lower(&node.input, demands)?, node.input.schema(), &node.predicate)
        }
        LogicalPlan::Window(node) => window(node, &demands),
        _ => super::lower(plan),
    }
}

fn note(expr: &Expr, demand: Demand, schema: &DFSchema, demands: &mut [Demand]) {
    match expr {
        Expr::Alias(alias) => note(&alias.expr, demand, schema, demands),
        Expr::Cast(cast) if *cast.field.data_type() == DataType::Int64 => note(&cast.expr, demand, schema, demands),
        _ => {
            let demand = if matches!(expr, Expr::Column(_)) { demand } else { READ };
            let columns = expr.column_refs().into_iter().filter_map(|column| schema.maybe_index_of_column(column));
            columns.for_each(|column| demands[column].add(demand));
        }
    }
}

/// The expression that a condition holds below a constant.
fn upper_limit(condition: &Expr) -> Option<(&Expr, Demand)> {
    let Expr::BinaryExpr(BinaryExpr { left, op, right }) = condition else { return None };
    let (expr, op, constant) = if left.as_literal().is_some() { (right, op.swap()?, left) } else { (left, *op, right) };
    let constant = constant.as_literal().filter(|constant| constant.data_type().is_integer())?;
    let constant = u64::try_from(constant.cast_to(&DataType::UInt64).ok()?).ok()?;
    let (most, is_read) = match op {
        Operator::LtEq => (constant, false),
        Operator::Lt => (constant.saturating_sub(1), false),
        Operator::Eq => (constant, constant != 1),
        _ => return None,
    };
    Some((expr, Demand { most: Some(most), is_read }))
}

pub fn ranking(function: &str) -> Option<Ranking> {
    match function {
        "row_number" => Some(Ranking::RowNumber),
        "rank" => Some(Ranking::Rank),
        "dense_rank" => Some(Ranking::DenseRank),
        _ => None,
    }
}

pub fn sort_keys(columns: &[usize], order: &[SortExpr]) -> Vec<(usize, SortOptions)> {
    let options = order.iter().map(|order| SortOptions { descending: !order.asc, nulls_first: order.nulls_first });
    columns.iter().copied().zip(options).collect()
}

fn window(logical: &Window, demands: &[Demand]) -> Result<Node> {
    let input = super::lower(&logical.input)?;
    if let ([expr], Some(&Demand { most: Some(most), is_read })) = (&logical.window_expr[..], demands.last())
        && let Expr::WindowFunction(function) = expr.clone().unalias()
        && let Some(ranking) = ranking(function.fun.name())
    {
        let (partition, order) = (Some(&function.params.partition_by[..]), &function.params.order_by);
        return top(
            input,
            logical.input.schema(),
            Ranks { partition, order, ranking, shown: 1..=most, is_numbered: is_read },
        );
    }
    over::lower(logical, input)
}

pub fn limit(logical: &LogicalLimit) -> Result<Node> {
    let (SkipType::Literal(skip), FetchType::Literal(fetch)) = (logical.get_skip_type()?, logical.get_fetch_type()?)
    else {
        return Err(Code::InvalidQuery.with("LIMIT and OFFSET take constant numbers"));
    };
    let end = fetch.map_or(u64::MAX, |fetch| skip.saturating_add(fetch) as u64);
    first_rows(&logical.input, skip as u64..end, &LogicalPlan::Limit(logical.clone()).display().to_string())
}

fn first_rows(plan: &LogicalPlan, wanted: std::ops::Range<u64>, label: &str) -> Result<Node> {
    let (input, order) = match plan {
        LogicalPlan::SubqueryAlias(alias) if is_sorted(plan) => return first_rows(&alias.input, wanted, label),
        LogicalPlan::Projection(node) if is_sorted(plan) => {
            return rowwise::project(first_rows(&node.input, wanted, label)?, node.input.schema(), &node.expr);
        }
        LogicalPlan::Sort(sort) => (super::lower(&sort.input)?, &sort.expr[..]),
        _ => (super::lower(plan)?, &[][..]),
    };
    if order.is_empty() && !input.updating {
        let (schema, inputs) = (input.schema.clone(), vec![(input, Routing::ByKey(Vec::new()))]);
        let node = Node::operate(label.to_owned(), &schema, inputs, move || Ok(Limit::new(wanted.clone())));
        return Ok(Node { state: Some("Limit".to_owned()), retention: Retention::Counted, ..node });
    }
    if wanted.end == u64::MAX {
        return Err(only_when_ending("OFFSET without LIMIT, on rows that are sorted or update,"));
    }
    let shown = wanted.start + 1..=wanted.end;
    let ranks = Ranks { partition: None, order, ranking: Ranking::RowNumber, shown, is_numbered: false };
    rowwise::first_columns(top(input, plan.schema(), ranks)?, plan.schema().fields().len())
}

fn is_sorted(plan: &LogicalPlan) -> bool {
    match plan {
        LogicalPlan::SubqueryAlias(_) | LogicalPlan::Projection(_) => is_sorted(plan.inputs()[0]),
        _ => matches!(plan, LogicalPlan::Sort(_)),
    }
}

struct Ranks<'a> {
    /// `None` for a LIMIT.
    partition: Option<&'a [Expr]>,
    order: &'a [SortExpr],
    ranking: Ranking,
    shown: RangeInclusive<u64>,
    is_numbered: bool,
}

/// The input's columns and then the rank.
fn top(input: Node, schema: &DFSchema, ranks: Ranks) -> Result<Node> {
    let Ranks { partition, order, ranking, shown, is_numbered } = ranks;
    let exprs = partition.into_iter().flatten().chain(order.iter().map(|order| &order.expr));
    let (mut input, mut columns) = rowwise::with_columns(input, schema, exprs)?;
    let order = sort_keys(&columns.split_off(columns.len() - order.len()), order);
    let closing = input.window_in(&columns);
    let sorted = order.iter().map(|(column, options)| format!("{} {options}", input.names(&[*column])));
    let label = format!("Top {shown:?} by {ranking:?}: {}", sorted.collect::<Vec<_>>().join(", "));
    let rank = Arc::new(Field::new("rank", DataType::UInt64, true));
    let mut spec = TopSpec {
        input: input.schema.clone(),
        updating: input.updating,
        partition: columns.clone(),
        order,
        ranking,
        ranks: shown,
        is_numbered,
        later_wins: false,
        is_final: closing.is_some(),
        schema: rowwise::nullable(input.schema.fields().iter().chain([&rank])),
    };
    let (width, mut routing, mut updating) =
        (input.schema.fields().len(), Routing::ByKey(columns.clone()), closing.is_none());
    let mut times = closing.map(|_| input.closed_times(0..width)).unwrap_or_default();
    if let [(time, options)] = spec.order[..]
        && spec.has_one_row()
        && matches!(input.schema.field(time).data_type(), DataType::Timestamp(..))
    {
        // That is how Flink keeps a key's last row.
        spec.later_wins = options.descending;
        if let Some(time) = input.instant(time).filter(|_| closing.is_none() && partition.is_some() && !input.updating)
        {
            times.insert(time.column, input.times[&time.column]);
            // Once rows are in order, a key's first is never beaten. A row that is at the watermark is still on time.
            if !options.descending {
                input = input.sorted(&columns, time, &[]).punctual(vec![Deadline { offset: 1, ..time }], true);
                (spec.order, routing, updating) = (Vec::new(), Routing::Local, false);
            }
        }
    }
    let key = match ranking {
        _ if spec.has_one_row() => Some(columns.clone()),
        Ranking::RowNumber if is_numbered => Some(columns.iter().copied().chain([width]).collect()),
        _ => input.key.clone(),
    };
    let label = if closing.is_some() { label.replacen("Top", "Window top", 1) } else { label };
    let state = Some(format!("{label}{} of {}", if is_numbered { ", numbered," } else { "" }, input.rows_by(&columns)));
    let is_small = columns.is_empty() && !input.updating && ranking == Ranking::RowNumber;
    let mut node = input.keyed(label, &spec.schema.clone(), routing, closing, move |_| Top::new(&spec));
    if let Some(closing) = closing {
        node = node.punctual(vec![closing], true);
    }
    let retention = if is_small { Retention::Small } else { node.retention };
    let kept: Vec<_> = (0..schema.fields().len()).chain([width]).collect();
    rowwise::select(Node { key, state, updating, times, retention, ..node }, &kept)
}
