//! Functions on the time between two moments.

use datafusion::error::Result;
use datafusion::logical_expr::{Expr, Operator};

use super::Parameter::{Any, Temporal, Unit};
use super::calendar::periods_between;
use super::{Call, Function, function};
use crate::operator::plannable;
use crate::types::Type;
use crate::value::Length;

pub(super) const FUNCTIONS: &[Function] = &[
    function("OVERLAPS", &[Temporal, Any, Temporal, Any], overlaps)
        .written("(temporal, end) OVERLAPS (temporal, end)")
        .about("Whether two periods share a moment. An end is a time or an interval."),
    function("TIME BETWEEN", &[Temporal, Temporal, Unit], between)
        .written("(temporal - temporal) unit[ TO unit]")
        .about("The difference as an interval."),
];

/// In PostgreSQL a period does not hold its end.
fn overlaps(mut call: Call) -> Result<Expr> {
    let ([first, first_end, second, second_end], binder) = (call.take(), call.binder);
    let in_order = |start: Expr, end: Expr| -> Result<_> {
        let of = binder.type_of(&end)?;
        let end = if of.is_interval() || of == Type::INTERVAL {
            binder.arithmetic(start.clone(), Operator::Plus, end)?
        } else {
            end
        };
        let rises = binder.compare(start.clone(), Operator::LtEq, end.clone())?;
        let earlier = binder.choose(call.name, vec![rises.clone()], vec![start.clone()], Some(end.clone()))?;
        Ok((earlier, binder.choose(call.name, vec![rises], vec![end], Some(start))?))
    };
    let ((first, first_end), (second, second_end)) = (in_order(first, first_end)?, in_order(second, second_end)?);
    let before = if binder.is_postgres() { Operator::Lt } else { Operator::LtEq };
    let meet =
        binder.compare(second.clone(), before, first_end)?.and(binder.compare(first.clone(), before, second_end)?);
    plannable(if binder.is_postgres() { meet.or(binder.compare(first, Operator::Eq, second)?) } else { meet })
}

/// The unit tells an interval of months from one of milliseconds.
fn between(call: Call) -> Result<Expr> {
    match call.word(2)? == "MONTH" {
        true => periods_between(call, [1, 0], Length::Months(1), Type::IntervalMonths),
        false => periods_between(call, [1, 0], Length::Nanos(1_000_000), Type::IntervalMillis),
    }
}
