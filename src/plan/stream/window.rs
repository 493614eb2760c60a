//! Lowers windows. An aggregate right above them need not see each row in each window: overlapping windows share
//! panes, and a session's rows need not wait for its end.

use std::collections::BTreeSet;

use chrono_tz::Tz;
use datafusion::common::{DFSchema, ScalarValue};
use datafusion::logical_expr::{Aggregate as LogicalAggregate, Expr, LogicalPlan};
use datafusion::physical_expr::expressions::lit;

use super::aggregate::{self, Grouping};
use super::attribute::{Attribute, Role};
use super::{Node, Routing, rowwise};
use crate::error::Result;
use crate::operator::{AggregateCall, AggregateKind, Assign, Bounds, Deadline, Sessions, Shape};
use crate::plan::extension::{Kind, Step};
use crate::state::{Clock, Timeline};

#[derive(Clone, Copy)]
pub struct Windows<'a> {
    pub step: &'a Step,
    pub shape: Shape,
    pub zone: Tz,
}

/// The input of windows, with a column for its time and for each of a session's keys.
struct Prepared {
    node: Node,
    time: Deadline,
    key: Vec<usize>,
}

/// What a column above the windows is.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Origin {
    /// The start, the end or the time.
    Window(usize),
    Input(usize),
    Computed,
}

impl Windows<'_> {
    pub fn lower(self, input: Node) -> Result<Node> {
        self.each_row(self.prepare(input)?)
    }

    fn prepare(self, input: Node) -> Result<Prepared> {
        let (node, mut key) = rowwise::with_columns(input, self.step.inputs[0].schema(), &self.step.exprs)?;
        Ok(Prepared { time: node.required_instant(key.remove(0), "a window")?, node, key })
    }

    fn each_row(self, input: Prepared) -> Result<Node> {
        let (clock, width) = (input.time.timeline.clock, input.node.schema.fields().len());
        self.as_logical(match self.shape {
            Shape::Session { gap } => {
                self.assign(self.sessions(input, gap, true), Bounds::OfSession(width, width + 1), clock)
            }
            _ => self.assign(input.node, Bounds::OfRow(input.time.column), clock),
        })
    }

    /// The logical input's columns, and the last three.
    fn as_logical(self, node: Node) -> Result<Node> {
        let (own, all) = (self.step.inputs[0].schema().fields().len(), node.schema.fields().len());
        rowwise::select(node, &(0..own).chain(all - 3..all).collect::<Vec<_>>())
    }

    fn assign(self, input: Node, bounds: Bounds, clock: Clock) -> Node {
        let (Windows { shape, zone, step }, width) = (self, input.schema.fields().len());
        // State holds only for windows of the same shape, and is matched by the names of its columns.
        let of_zone = if zone == Tz::UTC { String::new() } else { format!(" in {zone}") };
        let added = step
            .added
            .iter()
            .zip(["start", "end", "time"])
            .map(|(field, part)| field.as_ref().clone().with_name(format!("{part} of {shape}{of_zone}")).into());
        let schema = rowwise::nullable(&input.schema.fields().iter().cloned().chain(added).collect::<Vec<_>>());
        let label = format!("{}: {shape}", if let Bounds::PaneOfRow(_) = bounds { "Panes" } else { "Windows" });
        let mut node =
            input.extend(label, &schema.clone(), Routing::Local, move || Ok(Assign::new(shape, bounds, zone, &schema)));
        let (local, instants) = (Timeline { clock, zone }, Timeline::of(clock));
        let added = [(Role::WindowStart, local), (Role::WindowEnd, local), (Role::WindowTime, instants)];
        node.times.extend((width..).zip(added.map(|(role, timeline)| Attribute { role, timeline })));
        node
    }

    fn sessions(self, Prepared { node, time, key }: Prepared, gap: i64, holds: bool) -> Node {
        let (input, bounds) = (
            node.schema.clone(),
            ["first", "last"].map(|name| self.step.added[0].as_ref().clone().with_name(name).into()),
        );
        let schema = rowwise::nullable(input.fields().iter().chain(&bounds));
        let label = format!("Sessions: {}", self.shape);
        let state = Some(format!("{label}{} of {}", if holds { ", held," } else { "" }, node.rows_by(&key)));
        let inputs = vec![(node, Routing::ByKey(key.clone()))];
        let deadline = Deadline { offset: gap - 1, ..time };
        let node = Node::operate(label, &schema.clone(), inputs, move || {
            Sessions::new(&input, &key, deadline, holds, &schema)
        });
        Node { state, clock: Some(time.timeline.clock), ..node }
    }

    /// `keys` are where each of the aggregate's comes from.
    fn aggregate(self, logical: &LogicalAggregate, keys: &[Origin]) -> Result<Node> {
        let input = self.prepare(super::lower(&self.step.inputs[0])?)?;
        let others: BTreeSet<_> = keys.iter().copied().filter(|key| !matches!(key, Origin::Window(_))).collect();
        match (self.shape, self.shape.pane()) {
            _ if input.node.updating => {}
            (Shape::Session { gap }, _) if others == input.key.iter().map(|at| Origin::Input(*at)).collect() => {
                return self.over_sessions(logical, keys, input, gap);
            }
            (_, Some(pane)) if logical.aggr_expr.iter().all(can_merge) => {
                return self.over_panes(logical, keys, input, pane);
            }
            _ => {}
        }
        aggregate::plain(logical, lower_above(&logical.input, self.each_row(input)?)?)
    }

    /// Aggregates each pane, and then the panes of each window. A late row makes a pane anew.
    fn over_panes(self, logical: &LogicalAggregate, keys: &[Origin], input: Prepared, pane: i64) -> Result<Node> {
        let clock = input.time.timeline.clock;
        let panes = self.as_logical(self.assign(input.node, Bounds::PaneOfRow(input.time.column), clock))?;
        let grouping = Grouping::new(logical, &logical.group_expr, true, lower_above(&logical.input, panes)?)?;
        let merge = |(call, column): (&AggregateCall, usize)| {
            AggregateCall::plain(
                if call.kind == AggregateKind::Count { AggregateKind::Sum } else { call.kind },
                Some(column),
            )
        };
        let (calls, results) = (grouping.calls.iter().zip(keys.len()..).map(merge).collect(), grouping.results.clone());
        let deadline = |part, offset| Deadline {
            timeline: Timeline { clock, zone: self.zone },
            column: position(keys, part),
            offset,
        };
        let partial = grouping.until(Some(deadline(0, pane - 1))).punctual(vec![deadline(1, -1)], true);
        let (label, width) = (format!("Merge of {}", partial.label.to_lowercase()), results.len());
        let columns =
            keys.iter().enumerate().map(|(at, key)| if let Origin::Window(part) = key { width + part } else { at });
        let columns: Vec<_> = columns.chain(keys.len()..width).collect();
        let input = rowwise::select(self.assign(partial, Bounds::OfPane(position(keys, 0)), clock), &columns)?;
        Ok(Grouping { label, input, calls, results }.lower(false))
    }

    /// Groups rows by the name of their session, and finds its bounds as two more aggregates.
    fn over_sessions(self, logical: &LogicalAggregate, keys: &[Origin], input: Prepared, gap: i64) -> Result<Node> {
        // Below the aggregate, the start's column holds the row's own time, and the end's the session's name.
        let (timeline, named) = (input.time.timeline, self.sessions(input, gap, false));
        let mut exprs: Vec<_> = (0..named.schema.fields().len()).map(|at| rowwise::column(&named, at)).collect();
        exprs.push(lit(ScalarValue::try_from(self.step.added[2].data_type())?));
        let schema = rowwise::nullable(named.schema.fields().iter().chain(&self.step.added[2..]));
        let rows = lower_above(&logical.input, self.as_logical(rowwise::projection(named, exprs, schema))?)?;

        let is_plain = |at: &usize| !matches!(keys[*at], Origin::Window(_));
        let order: Vec<_> = (0..keys.len()).filter(is_plain).chain([position(keys, 1), position(keys, 0)]).collect();
        let exprs: Vec<_> = order.iter().map(|at| logical.group_expr[*at].clone()).collect();
        let (mut grouping, time) = (Grouping::new(logical, &exprs, true, rows)?, order.len() - 1);
        grouping
            .calls
            .splice(..0, [AggregateKind::Min, AggregateKind::Max].map(|kind| AggregateCall::plain(kind, Some(time))));
        grouping.results.insert(time, grouping.results[time].clone());
        let width = grouping.results.len();
        grouping.input.times.insert(time - 1, Attribute { role: Role::WindowStart, timeline });
        let mut sessions = grouping.until(Some(Deadline { timeline, column: time, offset: gap - 1 }));
        sessions.times.clear();
        let column = |(at, key): (usize, &Origin)| match key {
            Origin::Window(part) => width + part,
            _ => (0..at).filter(is_plain).count(),
        };
        let columns: Vec<_> = keys.iter().enumerate().map(column).chain(time + 2..width).collect();
        rowwise::select(self.assign(sessions, Bounds::OfSession(time, time + 1), timeline.clock), &columns)
    }
}

fn position(keys: &[Origin], part: usize) -> usize {
    keys.iter().take_while(|key| **key != Origin::Window(part)).count()
}

fn can_merge(call: &Expr) -> bool {
    match call {
        Expr::Alias(alias) => can_merge(&alias.expr),
        Expr::AggregateFunction(call) => {
            !call.params.distinct && ["count", "sum", "min", "max"].contains(&call.func.name())
        }
        _ => false,
    }
}

/// `None` unless the aggregate is right above windows, has their start and end as keys, and makes no other use of them.
pub fn aggregate(logical: &LogicalAggregate) -> Option<Result<Node>> {
    let ((windows, columns), schema) = (origins(&logical.input)?, logical.input.schema());
    let keys: Vec<_> = logical.group_expr.iter().map(|key| origin(key, schema, &columns)).collect::<Option<_>>()?;
    logical.aggr_expr.iter().try_for_each(|call| origin(call, schema, &columns).map(drop))?;
    let has_sets = logical.group_expr.iter().any(|key| matches!(key, Expr::GroupingSet(_)));
    (!has_sets && (0..2).all(|part| keys.contains(&Origin::Window(part)))).then(|| windows.aggregate(logical, &keys))
}

/// `None` if it computes on a window.
fn origin(expr: &Expr, schema: &DFSchema, columns: &[Origin]) -> Option<Origin> {
    let of = |column| schema.maybe_index_of_column(column).map(|at| columns[at]);
    match expr {
        Expr::Alias(alias) => origin(&alias.expr, schema, columns),
        Expr::Column(column) => of(column),
        _ => expr
            .column_refs()
            .into_iter()
            .all(|own| !matches!(of(own), Some(Origin::Window(_))))
            .then_some(Origin::Computed),
    }
}

fn origins(plan: &LogicalPlan) -> Option<(Windows<'_>, Vec<Origin>)> {
    match (plan, Step::of(plan)) {
        (LogicalPlan::SubqueryAlias(alias), _) => origins(&alias.input),
        (LogicalPlan::Projection(projection), _) => {
            let (windows, below) = origins(&projection.input)?;
            let own = projection.expr.iter().map(|expr| origin(expr, projection.input.schema(), &below));
            Some((windows, own.collect::<Option<_>>()?))
        }
        (_, Some(step @ &Step { kind: Kind::Windows { shape, zone }, .. })) => {
            let own = (0..step.inputs[0].schema().fields().len()).map(Origin::Input).chain((0..3).map(Origin::Window));
            Some((Windows { step, shape, zone }, own.collect()))
        }
        _ => None,
    }
}

/// Lowers what [`origins`] went through.
fn lower_above(plan: &LogicalPlan, windows: Node) -> Result<Node> {
    match plan {
        LogicalPlan::SubqueryAlias(alias) => lower_above(&alias.input, windows),
        LogicalPlan::Projection(node) => {
            rowwise::project(lower_above(&node.input, windows)?, node.input.schema(), &node.expr)
        }
        _ => Ok(windows),
    }
}
