//! Arithmetic on dates, times, timestamps and intervals. Sums are declared with the interval or number second.

use datafusion::error::Result;
use datafusion::logical_expr::Expr;

use super::Function;
use super::Parameter::{Date, Double, Integer, Interval as AnInterval, Time, Timestamp, Timestamptz};
use super::time::{TIME, TIMESTAMP, intervals, micros, out_of_range, to_intervals, to_timestamps, widest};
use super::value::interval::{Interval, MICROS_PER_DAY};
use super::value::timestamp::{self, Zone};
use crate::error::FaultKind;
use crate::function::calendar::zone_of;
use crate::function::{Call, function};
use crate::types::Type;
use crate::value::Moment;

pub(super) const FUNCTIONS: &[Function] = &[
    function("+", &[AnInterval, AnInterval], combine::<1>),
    function("+", &[Date, Integer], move_date::<1>),
    function("+", &[Integer, Date], |call| move_date::<1>(swapped(call))),
    function("+", &[Date, AnInterval], move_timestamp::<1>),
    function("+", &[AnInterval, Date], |call| move_timestamp::<1>(swapped(call))),
    function("+", &[Timestamp, AnInterval], move_timestamp::<1>),
    function("+", &[AnInterval, Timestamp], |call| move_timestamp::<1>(swapped(call))),
    function("+", &[Timestamptz, AnInterval], move_timestamp::<1>),
    function("+", &[AnInterval, Timestamptz], |call| move_timestamp::<1>(swapped(call))),
    function("+", &[Time, AnInterval], move_time::<1>),
    function("+", &[AnInterval, Time], |call| move_time::<1>(swapped(call))),
    function("+", &[Timestamp, Time], at_time::<1>),
    function("+", &[Time, Timestamp], at_time::<1>),
    // An operand without a type is first taken to be of the other's.
    function("-", &[AnInterval, AnInterval], combine::<-1>),
    function("-", &[Date, Date], days_between),
    function("-", &[Time, Time], between),
    function("-", &[Timestamp, Timestamp], between),
    function("-", &[Timestamptz, Timestamptz], between),
    function("-", &[Date, Integer], move_date::<-1>),
    function("-", &[Date, AnInterval], move_timestamp::<-1>),
    function("-", &[Timestamp, AnInterval], move_timestamp::<-1>),
    function("-", &[Timestamptz, AnInterval], move_timestamp::<-1>),
    function("-", &[Time, AnInterval], move_time::<-1>),
    function("-", &[Timestamp, Time], at_time::<-1>),
    function("-", &[AnInterval], negate),
    function("+", &[AnInterval], |mut call| Ok(call.args.remove(0))),
    function("*", &[AnInterval, Double], multiply),
    function("*", &[Double, AnInterval], |call| multiply(swapped(call))),
    function("/", &[AnInterval, Double], divide),
    function("age", &[Timestamptz, Timestamptz], age).optional(1),
    function("age", &[Timestamp, Timestamp], age).optional(1),
];

fn swapped(mut call: Call) -> Call {
    call.args.reverse();
    call.types.reverse();
    call
}

fn combine<const SIGN: i64>(call: Call) -> Result<Expr> {
    call.returns(Type::INTERVAL, |input| {
        let (left, right) = (intervals(input[0]), intervals(input[1]));
        to_intervals(input.output(), |row| left(row).plus(SIGN, right(row)))
    })
}

fn negate(call: Call) -> Result<Expr> {
    call.returns(Type::INTERVAL, |input| {
        let interval = intervals(input[0]);
        to_intervals(input.output(), |row| Interval::default().plus(-1, interval(row)))
    })
}

fn multiply(call: Call) -> Result<Expr> {
    call.returns(Type::INTERVAL, |input| {
        let (interval, factor) = (intervals(input[0]), input[1].doubles());
        to_intervals(input.output(), |row| interval(row).scaled(|part| part * factor(row)))
    })
}

fn divide(call: Call) -> Result<Expr> {
    call.returns(Type::INTERVAL, |input| {
        let (interval, divisor) = (intervals(input[0]), input[1].doubles());
        let failed = |row| match divisor(row) {
            0.0 => Err(FaultKind::DivisionByZero.with("division by zero").into()),
            _ => out_of_range("interval"),
        };
        input.output().values(|row| interval(row).scaled(|part| part / divisor(row))?.held(), failed)
    })
}

fn move_date<const SIGN: i64>(call: Call) -> Result<Expr> {
    call.returns(Type::Date, |input| {
        let (date, count) = (input[0].integers(), input[1].integers());
        let moved =
            |row| Moment { days: date(row).checked_add(count(row).checked_mul(SIGN)?)?, nanos: 0 }.value(&Type::Date);
        input.output().integers(moved, |_| out_of_range("date"))
    })
}

fn move_timestamp<const SIGN: i64>(call: Call) -> Result<Expr> {
    let (of, zone) = (widest(&call.types[0]), zone_of(&call, &call.types[0]));
    call.returns_in(zone, of, move |input| {
        let (start, interval, zone) = (micros(input[0]), intervals(input[1]), Zone::from(zone));
        to_timestamps(input.output(), |row| zone.add(start(row), Interval::default().plus(SIGN, interval(row))?))
    })
}

/// A time wraps around at midnight.
fn move_time<const SIGN: i64>(call: Call) -> Result<Expr> {
    call.returns(TIME, |input| {
        let (time, interval) = (micros(input[0]), intervals(input[1]));
        let moved = |row| Some((time(row) + SIGN * interval(row).micros).rem_euclid(MICROS_PER_DAY) / 1000);
        input.output().integers(moved, |_| out_of_range("time"))
    })
}

fn at_time<const SIGN: i64>(call: Call) -> Result<Expr> {
    call.returns(TIMESTAMP, |input| {
        let (left, right) = (micros(input[0]), micros(input[1]));
        to_timestamps(input.output(), |row| timestamp::checked(left(row).checked_add(right(row).checked_mul(SIGN)?)?))
    })
}

fn days_between(call: Call) -> Result<Expr> {
    call.returns(Type::Int, |input| {
        let (end, start) = (input[0].integers(), input[1].integers());
        input.output().integers(|row| Some(end(row) - start(row)), |_| out_of_range("date"))
    })
}

/// In days of 24 hours, and the rest.
fn between(call: Call) -> Result<Expr> {
    call.returns(Type::INTERVAL, |input| {
        let (end, start) = (micros(input[0]), micros(input[1]));
        to_intervals(input.output(), |row| {
            let micros = end(row).checked_sub(start(row))?;
            Some(Interval { months: 0, days: micros / MICROS_PER_DAY, micros: micros % MICROS_PER_DAY })
        })
    })
}

/// One timestamp is taken from the start of today.
fn age(mut call: Call) -> Result<Expr> {
    let (binder, zone) = (call.binder, zone_of(&call, &call.types[0]));
    if call.args.len() == 1 {
        call.args.insert(0, binder.cast(binder.call("CURRENT_DATE", Vec::new())?, &call.types[0])?);
    }
    call.returns_in(zone, Type::INTERVAL, move |input| {
        let (end, start, zone) = (micros(input[0]), micros(input[1]), Zone::from(zone));
        to_intervals(input.output(), |row| timestamp::age(zone.wall_clock(end(row)), zone.wall_clock(start(row))))
    })
}
