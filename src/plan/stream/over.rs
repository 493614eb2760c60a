//! Lowers OVER. Rows that only append and are ordered by a time attribute get results that never change.

use std::sync::Arc;

use arrow::compute::SortOptions;
use arrow::datatypes::{FieldRef, SchemaRef};
use datafusion::common::ScalarValue;
use datafusion::logical_expr::expr::WindowFunction;
use datafusion::logical_expr::{Expr, ExprSchemable, Window, WindowFrameBound, WindowFrameUnits, lit};
use rillway_udfs::Type;

use super::node::{Build, Retention};
use super::{Node, Routing, Work, only_when_ending, rank, rowwise};
use crate::error::{Error, Result};
use crate::operator::{Consolidate, Deadline, Frame, Lifetime, OverCall, Ranking, Revise, Stage, StageKind};
use crate::plan::wanted::Wanted;
use crate::state::Clock;

/// The calls that share a partition and an order.
struct Group {
    partition: Vec<usize>,
    order: Vec<(usize, SortOptions)>,
    /// Each with the positions of its calls among all.
    stages: Vec<(StageKind, Vec<usize>)>,
}

pub fn lower(logical: &Window, input: Node) -> Result<Node> {
    let (schema, mut groups) = (logical.input.schema(), Vec::<Group>::new());
    let (mut wanted, mut results) = (Wanted::after(schema), Vec::new());
    for (position, expr) in logical.window_expr.iter().enumerate() {
        results.push(rowwise::field(expr, schema, &input.schema)?);
        let expr = expr.clone().unalias_nested().data;
        let Expr::WindowFunction(call) = &expr else { return Err(only_when_ending("this use of OVER")) };
        let partition = wanted.places(&call.params.partition_by);
        let order =
            rank::sort_keys(&wanted.places(call.params.order_by.iter().map(|key| &key.expr)), &call.params.order_by);
        let kind = match (call.fun.name(), &call.params.args[..]) {
            (name @ ("lag" | "lead"), [value, offset, default @ ..]) => {
                let Some(ScalarValue::Int64(Some(offset))) = offset.as_literal() else {
                    return Err(only_when_ending(name));
                };
                let null = lit(ScalarValue::try_from(value.get_type(schema)?)?);
                let (value, default) = (wanted.place(value), wanted.place(default.first().unwrap_or(&null)));
                StageKind::Shift { value, offset: if name == "lag" { -offset } else { *offset }, default }
            }
            (name, _) if let Some(ranking) = rank::ranking(name) => {
                StageKind::Running(Frame::Rows(None), vec![OverCall::Rank(ranking)])
            }
            _ => StageKind::Running(frame(call)?, vec![OverCall::Aggregate(wanted.call(&expr)?)]),
        };
        match groups.iter_mut().find(|group| group.partition == partition && group.order == order) {
            Some(group) => group.add(kind, position),
            None => groups.push(Group { partition, order, stages: vec![(kind, vec![position])] }),
        }
    }
    let (mut node, mut columns) = (rowwise::project(input, schema, &wanted.exprs)?, vec![0; results.len()]);
    for mut group in groups {
        // LEAD holds rows back, after which no watermark says anything of them.
        group.stages.sort_by_key(|(kind, _)| leads(kind));
        let positions: Vec<_> = group.stages.iter().flat_map(|(_, positions)| positions.clone()).collect();
        node = group.lower(node, &results)?;
        let first = node.schema.fields().len() - positions.len();
        positions.into_iter().zip(first..).for_each(|(position, column)| columns[position] = column);
    }
    rowwise::select(node, &(0..schema.fields().len()).chain(columns).collect::<Vec<_>>())
}

/// All rows in order. As in Flink, only those that would break the order are dropped, which is what a stage does.
pub fn ordered(input: Node, time: Deadline, order: Vec<(usize, SortOptions)>) -> Node {
    let stages = vec![(StageKind::Running(Frame::Rows(Some(0)), Vec::new()), Vec::new())];
    Node { retention: Retention::Bounded, ..Group { partition: Vec::new(), order, stages }.in_time(input, time, &[]) }
}

fn leads(kind: &StageKind) -> bool {
    matches!(kind, StageKind::Shift { offset: 1.., .. })
}

fn frame(call: &WindowFunction) -> Result<Frame> {
    use WindowFrameBound::{CurrentRow, Following, Preceding};
    let frame = &call.params.window_frame;
    Ok(match (frame.units, &frame.start_bound, &frame.end_bound) {
        (_, Preceding(start), Following(end))
            if start.is_null() && end.is_null() && call.params.order_by.is_empty() =>
        {
            Frame::Range(None)
        }
        (WindowFrameUnits::Rows, Preceding(ScalarValue::UInt64(rows)), CurrentRow) => Frame::Rows(*rows),
        (WindowFrameUnits::Rows, CurrentRow, CurrentRow) => Frame::Rows(Some(0)),
        (WindowFrameUnits::Range, CurrentRow, CurrentRow) => Frame::Range(Some(0)),
        (WindowFrameUnits::Range, Preceding(start), CurrentRow) if start.is_null() => Frame::Range(None),
        (WindowFrameUnits::Range, Preceding(ScalarValue::IntervalMonthDayNano(Some(reach))), CurrentRow) => {
            Frame::Range(Some(reach.nanoseconds / 1_000_000))
        }
        _ => return Err(Error::unsupported(format!("here, {} over the frame {frame}", call.fun.name()))),
    })
}

impl Group {
    fn add(&mut self, kind: StageKind, position: usize) {
        for (known, positions) in &mut self.stages {
            if let (StageKind::Running(frame, calls), StageKind::Running(own, call)) = (known, &kind)
                && frame == own
            {
                calls.extend(call);
                return positions.push(position);
            }
        }
        self.stages.push((kind, vec![position]));
    }

    fn stages(&self, mut input: SchemaRef, order: usize, results: &[FieldRef]) -> Vec<Stage> {
        let stage = |(kind, positions): &(StageKind, Vec<usize>)| {
            let schema = rowwise::nullable(input.fields().iter().chain(positions.iter().map(|at| &results[*at])));
            let input = std::mem::replace(&mut input, schema.clone());
            Stage { input, partition: self.partition.clone(), order, kind: kind.clone(), schema }
        };
        self.stages.iter().map(stage).collect()
    }

    fn frames(&self) -> impl Iterator<Item = Option<Frame>> {
        self.stages.iter().map(|(kind, _)| if let StageKind::Running(frame, _) = kind { Some(*frame) } else { None })
    }

    fn lower(self, input: Node, results: &[FieldRef]) -> Result<Node> {
        let ranks_peers = |call: &OverCall| matches!(call, OverCall::Rank(Ranking::Rank | Ranking::DenseRank));
        let has_peers = self.frames().any(|frame| matches!(frame, Some(Frame::Range(_))))
            || self
                .stages
                .iter()
                .any(|(kind, _)| matches!(kind, StageKind::Running(_, calls) if calls.iter().any(ranks_peers)));
        let is_in_order =
            |(_, options): &&(usize, SortOptions)| !options.descending && (self.order.len() == 1 || !has_peers);
        match self.order.first().filter(is_in_order).and_then(|(column, _)| input.instant(*column)) {
            Some(time) if !input.updating => Ok(self.in_time(input, time, results)),
            _ if self.frames().any(|frame| matches!(frame, Some(Frame::Range(Some(1..))))) => Err(Error::unsupported(
                "here, a RANGE of time that is not over an ascending time attribute of rows that only append",
            )),
            _ => self.revising(input, results),
        }
    }

    /// As in Flink, a bounded frame takes a row that is behind the watermark, if it is the latest of its partition.
    fn in_time(self, input: Node, time: Deadline, results: &[FieldRef]) -> Node {
        let mut node = input.sorted(&self.partition, time, &self.order[1..]);
        if !self.frames().all(|frame| frame.is_some_and(Frame::is_bounded)) {
            node = node.punctual(vec![time], true);
        }
        for mut stage in self.stages(node.schema.clone(), time.column, results) {
            let until = match &mut stage.kind {
                // As in Flink, a partition outlives its frame by half, for the sake of late rows.
                StageKind::Running(Frame::Range(Some(reach)), _) => {
                    Some(Lifetime::Until(Deadline { offset: *reach * 3 / 2 + 1, ..time }))
                }
                // Rows that are processed in the same millisecond are no peers.
                StageKind::Running(frame @ Frame::Range(None), _) if time.timeline.clock == Clock::Processing => {
                    *frame = Frame::Rows(None);
                    None
                }
                _ => None,
            };
            let (label, schema) = (label(&stage), stage.schema.clone());
            let state = Some(format!("{label} of {}", node.rows_by(&self.partition)));
            let times = if leads(&stage.kind) { Default::default() } else { node.times.clone() };
            let retention = if until.is_some() { Retention::Bounded } else { Retention::Growing };
            let build: Build = Box::new(move |[ttl, _]| stage.create(until.or(ttl.map(Lifetime::Idle))));
            let work = Work::Operate { build, inputs: vec![(node, Routing::Local)] };
            node = Node { state, times, retention, ..Node::new(label, &schema, work) };
        }
        node
    }

    fn revising(self, input: Node, results: &[FieldRef]) -> Result<Node> {
        let width = input.schema.fields().len();
        let (rows, peers) = (input.schema.clone(), Arc::new(Type::Timestamp(3).field("peers")));
        let stages = self.stages(rowwise::nullable(rows.fields().iter().chain([&peers])), width, results);
        let (schema, label) =
            (stages[stages.len() - 1].schema.clone(), stages.iter().map(label).collect::<Vec<_>>().join("; "));
        let state = Some(format!("{label} of {}", input.rows_by(&self.partition)));
        let (key, routing) = (input.key.clone(), Routing::ByKey(self.partition));
        let node = input.keyed(label, &schema, routing, None, move |_| Revise::new(&rows, &self.order, &stages));
        // The numbers of the peers move with every row, and are no part of the result.
        let kept: Vec<_> = (0..schema.fields().len()).filter(|at| *at != width).collect();
        let node = rowwise::select(Node { state, updating: true, ..node }, &kept)?;
        let (schema, all): (_, Vec<_>) = (node.schema.clone(), (0..kept.len()).collect());
        let (own_key, label) = (key.clone().unwrap_or_else(|| (0..width).collect()), "Consolidate".to_owned());
        let node =
            node.extend(label, &schema.clone(), Routing::Local, move || Consolidate::new(&schema, &all, &own_key));
        Ok(Node { key, ..node })
    }
}

fn label(stage: &Stage) -> String {
    let added = stage.schema.fields().iter().skip(stage.input.fields().len()).map(|field| field.name().as_str());
    format!("Over: {}", added.collect::<Vec<_>>().join(", "))
}
