//! Calls that mean something to a planner and have no value of their own, such as that a column is a time attribute.

use chrono_tz::Tz;
use datafusion::common::ScalarValue;
use datafusion::error::Result;
use datafusion::logical_expr::{Expr, lit};

use crate::binder::Binder;
use crate::error::FaultKind;
use crate::kernel::{Notation, Operation};
use crate::types::Type;
use crate::value::{MILLIS_PER_DAY, Moment};

/// Its argument is event time.
pub const ROWTIME: &str = "ROWTIME";
/// Its argument is processing time.
pub const PROCTIME: &str = "PROCTIME";
/// Its argument is no time attribute any more.
pub const PLAIN_TIME: &str = "PLAIN_TIME";
/// Its arguments are the values after one WHEN of a CASE.
pub const ANY_OF: &str = "ANY OF";

const MILLIS: Type = Type::Timestamp(3);

impl Binder<'_> {
    /// `value` itself, under a label.
    pub fn labelled(&self, label: &str, value: Expr) -> Result<Expr> {
        let of = self.type_of(&value)?;
        Ok(Operation::new(label, Notation::Function, of, |input| Ok(input[0].array.clone())).apply(vec![value]))
    }

    /// A call that the planner must replace.
    pub fn placeholder(&self, label: &str, args: Vec<Expr>, of: Type) -> Expr {
        let fault = FaultKind::Unsupported.with(format!("{label} cannot be used here"));
        let args = if args.is_empty() { vec![lit(0)] } else { args };
        Operation::new(label, Notation::Function, of, move |_| Err(fault.clone().into())).apply(args)
    }
}

/// The label and arguments of a call that is written as a function.
pub fn as_call(expr: &Expr) -> Option<(&str, &[Expr])> {
    let (operation, args) = Operation::of(expr).filter(|(operation, _)| operation.notation() == Notation::Function)?;
    Some((operation.label(), args))
}

/// What a cast converts.
pub fn as_cast(expr: &Expr) -> Option<&Expr> {
    Operation::of(expr)
        .filter(|(operation, _)| operation.notation() == Notation::Cast)
        .and_then(|(_, args)| args.first())
}

/// The milliseconds in a literal interval of days to seconds.
pub fn as_millis(expr: &Expr) -> Option<i64> {
    match expr.as_literal()? {
        ScalarValue::DurationMillisecond(millis) => *millis,
        ScalarValue::IntervalMonthDayNano(Some(interval)) if interval.months == 0 => {
            Some(i64::from(interval.days) * MILLIS_PER_DAY + interval.nanoseconds / 1_000_000)
        }
        _ => None,
    }
}

/// A timestamp as another one plus a constant number of milliseconds.
pub fn as_shifted<'a>(expr: &'a Expr, binder: &Binder) -> (&'a Expr, i64) {
    let keeps_value = |value: &Expr, to: &Type| match (binder.type_of(value), to) {
        (Ok(Type::Timestamp(from)), Type::Timestamp(to)) | (Ok(Type::TimestampLtz(from)), Type::TimestampLtz(to)) => {
            from <= *to
        }
        _ => false,
    };
    let step =
        Operation::of(expr).and_then(|(operation, args)| match (operation.notation(), operation.label(), args) {
            (Notation::Cast, _, [value]) if keeps_value(value, operation.output()) => Some((value, 0)),
            (Notation::Infix, "+", [value, interval]) => Some((value, as_millis(interval)?)),
            (Notation::Infix, "-", [value, interval]) => Some((value, as_millis(interval)?.checked_neg()?)),
            _ => None,
        });
    step.map_or((expr, 0), |(value, more)| {
        let (base, millis) = as_shifted(value, binder);
        (base, millis.saturating_add(more))
    })
}

/// What clocks in `zone` show at an instant, both in milliseconds since 1970.
#[inline]
pub fn to_wall_clock(instant: i64, zone: Tz) -> i64 {
    if zone == Tz::UTC {
        instant
    } else {
        Moment::of(instant, &MILLIS).to_wall_clock(zone).value(&MILLIS).unwrap_or(instant)
    }
}

/// When clocks in `zone` first show a time.
#[inline]
pub fn to_instant(shown: i64, zone: Tz) -> i64 {
    if zone == Tz::UTC { shown } else { Moment::of(shown, &MILLIS).to_instant(zone).value(&MILLIS).unwrap_or(shown) }
}
