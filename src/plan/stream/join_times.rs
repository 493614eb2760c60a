//! Finds what lets a join forget its rows: equal windows, or a bound on the distance between its inputs' times.

use std::collections::BTreeMap;

use chrono_tz::Tz;
use datafusion::common::DFSchema;
use datafusion::logical_expr::{BinaryExpr, Expr, Operator};
use rillway_udfs::mark::as_shifted;
use rillway_udfs::{Binder, Environment};

use super::{Node, Role};
use crate::operator::{Deadline, JoinTimes};

/// No two timestamps are further apart than this, and sums with it do not overflow.
const FAR: i64 = 1 << 55;

/// The deadlines of both inputs' rows, if the keys pair a window's start and end with another's.
pub fn windows(inputs: [&Node; 2], keys: [&[usize]; 2]) -> Option<[Deadline; 2]> {
    let is_alike = |(left, right): &(&usize, &usize)| match (inputs[0].times.get(left), inputs[1].times.get(right)) {
        (Some(left), Some(right)) => {
            left.timeline == right.timeline && (left.role == right.role || left.is_end() && right.is_end())
        }
        _ => false,
    };
    let (left, right): (Vec<usize>, Vec<usize>) = keys[0].iter().zip(keys[1]).filter(is_alike).unzip();
    Some([inputs[0].window_in(&left)?, inputs[1].window_in(&right)?])
}

pub fn of_windows([left, right]: [Deadline; 2]) -> JoinTimes {
    JoinTimes {
        timeline: left.timeline,
        columns: [left.column, right.column],
        distance: (0, 0),
        lifetimes: [Some(-1); 2],
    }
}

/// `columns` tells where each of `both` is: in which input, and at which place.
pub fn interval(
    inputs: [&Node; 2],
    conditions: &[Expr],
    both: &DFSchema,
    columns: &[(usize, usize)],
    is_inner: bool,
) -> Option<JoinTimes> {
    let binder = Binder {
        schema: both,
        environment: Environment { zone: Tz::UTC, now: None, dialect: rillway_udfs::Dialect::Flink },
    };
    let operand = |expr| {
        let (base, shift) = as_shifted(expr, &binder);
        Some((columns[both.maybe_index_of_column(base.try_as_col()?)?], shift.clamp(-FAR, FAR)))
    };
    let mut distances = BTreeMap::new();
    for condition in conditions {
        let Expr::BinaryExpr(BinaryExpr { left, op, right }) = condition else { continue };
        let (pair, op, limit) = match (operand(left), operand(right)) {
            (Some(((0, left), a)), Some(((1, right), b))) => ([left, right], Some(*op), b - a),
            (Some(((1, right), b)), Some(((0, left), a))) => ([left, right], op.swap(), b - a),
            _ => continue,
        };
        let (least, most) = distances.entry(pair).or_insert((None, None));
        let (low, high) = match op {
            Some(Operator::Eq) => (Some(limit), Some(limit)),
            Some(Operator::Gt) => (Some(limit + 1), None),
            Some(Operator::GtEq) => (Some(limit), None),
            Some(Operator::Lt) => (None, Some(limit - 1)),
            Some(Operator::LtEq) => (None, Some(limit)),
            _ => continue,
        };
        (*least, *most) = (low.max(*least), high.into_iter().chain(*most).min());
    }
    distances.into_iter().find_map(|(columns, (least, most))| {
        let (distance, [left, right]) = ((least?, most?), [0, 1].map(|side| inputs[side].times.get(&columns[side])));
        // As in Flink, a partner that is just at the watermark is still found.
        let (left, right, lifetimes) = (left?, right?, [Some(1 - distance.0), Some(distance.1 + 1)]);
        // A closed window's result is never late, so rows that it can no longer meet may go without changing the answer.
        let (timeline, lifetimes) = match (left.role, right.role) {
            _ if left.timeline.clock != right.timeline.clock => return None,
            _ if left.is_instant() && right.is_instant() => (left.timeline, lifetimes),
            (_, Role::ClosedEnd) if is_inner && left.timeline == right.timeline => {
                (right.timeline, [lifetimes[0], None])
            }
            (Role::ClosedEnd, _) if is_inner && left.timeline == right.timeline => {
                (left.timeline, [None, lifetimes[1]])
            }
            _ => return None,
        };
        Some(JoinTimes { timeline, columns, distance, lifetimes })
    })
}
