//! The clock, functions that make times and intervals, and what all functions on them share.

use arrow::array::ArrayRef;
use arrow::datatypes::{DataType, TimeUnit};
use datafusion::error::Result;
use datafusion::logical_expr::Expr;

use super::Parameter::{Double, Integer, Interval as AnInterval, Text, Timestamp, Timestamptz};
use super::value::interval::{
    DAYS_PER_MONTH, Interval, MICROS_PER_DAY, MICROS_PER_HOUR, MICROS_PER_MINUTE, MICROS_PER_SECOND, whole,
};
use super::value::timestamp::{self, Zone};
use super::{Function, invalid};
use crate::error::{Fault, FaultKind};
use crate::function::calendar::zone_of;
use crate::function::pattern::Patterns;
use crate::function::time::clock;
use crate::function::{Call, function};
use crate::kernel::{Input, Notation, Operand, Operation, Output, integer_literal, or_null};
use crate::types::Type;

pub(super) const TIMESTAMP: Type = Type::Timestamp(6);
pub(super) const TIMESTAMPTZ: Type = Type::TimestampLtz(6);
pub(super) const TIME: Type = Type::Time(3);

const I: super::Parameter = Integer;

pub(super) const FUNCTIONS: &[Function] = &[
    function("transaction_timestamp", &[], |call| clock(call, TIMESTAMPTZ)),
    function("statement_timestamp", &[], |call| clock(call, TIMESTAMPTZ)),
    function("clock_timestamp", &[], clock_timestamp),
    function("current_timestamp", &[Integer], |call| clock_in(call, Type::TimestampLtz)),
    function("localtimestamp", &[Integer], |call| clock_in(call, Type::Timestamp)),
    function("current_time", &[Integer], |call| clock_in(call, Type::Time)).optional(1),
    function("localtime", &[Integer], |call| clock_in(call, Type::Time)).optional(1),
    function("to_timestamp", &[Double], from_epoch),
    function("timezone", &[Text, Timestamptz], at_named_zone),
    function("timezone", &[Text, Timestamp], at_named_zone),
    function("timezone", &[AnInterval, Timestamptz], at_offset),
    function("timezone", &[AnInterval, Timestamp], at_offset),
    function("make_date", &[I, I, I], make_date),
    function("make_time", &[I, I, Double], make_time),
    function("make_timestamp", &[I, I, I, I, I, Double], |call| make_timestamp(call, TIMESTAMP)),
    function("make_timestamptz", &[I, I, I, I, I, Double, Text], |call| make_timestamp(call, TIMESTAMPTZ)).optional(1),
    function("make_interval", &[I, I, I, I, I, I, Double], make_interval).optional(7),
    function("justify_hours", &[AnInterval], justify::<true, false>),
    function("justify_days", &[AnInterval], justify::<false, true>),
    function("justify_interval", &[AnInterval], justify::<true, true>),
    function("isfinite", &[Timestamptz], is_finite),
    function("isfinite", &[AnInterval], is_finite),
];

/// Reads a date, time or timestamp of any precision in microseconds.
pub(super) fn micros(operand: Operand) -> impl Fn(usize) -> i64 {
    let (factor, is_finer) = match operand.array.data_type() {
        DataType::Date32 => (MICROS_PER_DAY, false),
        DataType::Timestamp(TimeUnit::Second, _) => (MICROS_PER_SECOND, false),
        DataType::Timestamp(TimeUnit::Microsecond, _) => (1, false),
        DataType::Timestamp(TimeUnit::Nanosecond, _) => (1, true),
        _ => (1000, false),
    };
    let value = operand.integers();
    move |row| if is_finer { value(row).div_euclid(1000) } else { value(row).saturating_mul(factor) }
}

pub(super) fn intervals(operand: Operand) -> impl Fn(usize) -> Interval {
    let held = operand.intervals();
    move |row| held(row).into()
}

pub(super) fn out_of_range<T>(what: &str) -> Result<T> {
    Err(FaultKind::MomentOverflow.with(format!("{what} out of range")).into())
}

pub(super) fn to_timestamps(output: Output, compute: impl FnMut(usize) -> Option<i64>) -> Result<ArrayRef> {
    output.values(compute, |_| out_of_range("timestamp"))
}

pub(super) fn to_intervals(output: Output, mut compute: impl FnMut(usize) -> Option<Interval>) -> Result<ArrayRef> {
    output.values(|row| compute(row)?.held(), |_| out_of_range("interval"))
}

/// The widest type of a timestamp's kind.
pub(super) fn widest(of: &Type) -> Type {
    if matches!(of, Type::TimestampLtz(_)) { TIMESTAMPTZ } else { TIMESTAMP }
}

fn clock_timestamp(call: Call) -> Result<Expr> {
    let kernel = |input: &Input| input.output().values(|_| Some(chrono::Utc::now().timestamp_micros()), or_null);
    Ok(Operation::new(call.name, Notation::Function, TIMESTAMPTZ, kernel).volatile_by_row(Vec::new()))
}

/// The clock has three digits.
fn clock_in(call: Call, with_precision: fn(u8) -> Type) -> Result<Expr> {
    match call.args.first().map_or(Some(3), integer_literal) {
        Some(precision @ 0..) => clock(call, with_precision(precision.min(3) as u8)),
        _ => invalid(format!("the precision of {} must be a constant that is not negative", call.name)),
    }
}

fn from_epoch(call: Call) -> Result<Expr> {
    call.returns(TIMESTAMPTZ, |input| {
        // Counted from 2000, as PostgreSQL does, so that the last microsecond rounds the same way.
        const SECONDS_TO_2000: i64 = 946_684_800;
        let seconds = input[0].doubles();
        to_timestamps(input.output(), |row| {
            let since_2000 = whole((seconds(row) - SECONDS_TO_2000 as f64) * 1e6)?;
            timestamp::checked(since_2000 + SECONDS_TO_2000 * MICROS_PER_SECOND)
        })
    })
}

type Shift = fn(Zone, i64) -> Option<i64>;

/// AT TIME ZONE turns an instant into what the zone's clocks show, and the other way round.
fn other_kind(of: &Type) -> (Type, Shift) {
    match of {
        Type::TimestampLtz(_) => (TIMESTAMP, |zone, instant| timestamp::checked(zone.wall_clock(instant))),
        _ => (TIMESTAMPTZ, Zone::instant),
    }
}

fn at_named_zone(call: Call) -> Result<Expr> {
    let (zones, (of, convert)) = (Patterns::new(&call.args[0], Zone::named)?, other_kind(&call.types[1]));
    call.returns(of, move |input| {
        let (mut zones, value) = (zones.of(input[0]), micros(input[1]));
        input.output().try_values(|row| in_range(convert(*zones.at(row)?, value(row))))
    })
}

pub(super) fn in_range(timestamp: Option<i64>) -> Result<Option<i64>> {
    if timestamp.is_some() { Ok(timestamp) } else { out_of_range("timestamp") }
}

fn at_offset(call: Call) -> Result<Expr> {
    let (of, convert) = other_kind(&call.types[1]);
    call.returns(of, move |input| {
        let (offset, value) = (intervals(input[0]), micros(input[1]));
        input.output().try_values(|row| match offset(row) {
            Interval { months: 0, days: 0, micros } => in_range(convert(Zone::Fixed(micros), value(row))),
            _ => invalid("an interval that is a time zone must not include months or days"),
        })
    })
}

/// Reads the days since 1970 of a year, a month and a day. The year before 1 is -1.
fn date_of(fields: &[Operand]) -> impl Fn(usize) -> Option<i64> {
    let [year, month, day] = [0, 1, 2].map(|position| fields[position].integers());
    move |row| timestamp::date(year(row) + i64::from(year(row) < 0), month(row), day(row)).filter(|_| year(row) != 0)
}

/// Reads the microseconds of an hour, a minute and a second.
fn time_of(fields: &[Operand]) -> impl Fn(usize) -> Option<i64> {
    let (hour, minute, second) = (fields[0].integers(), fields[1].integers(), fields[2].doubles());
    move |row| {
        let (0..=24, 0..60, 0.0..=60.0) = (hour(row), minute(row), second(row)) else { return None };
        let micros = hour(row) * MICROS_PER_HOUR + minute(row) * MICROS_PER_MINUTE + whole(second(row) * 1e6)?;
        (micros <= MICROS_PER_DAY).then_some(micros)
    }
}

fn make_date(call: Call) -> Result<Expr> {
    call.returns(Type::Date, |input| {
        input.output().integers(date_of(&input.operands), |_| out_of_range("date field value"))
    })
}

fn make_time(call: Call) -> Result<Expr> {
    call.returns(TIME, |input| {
        let time = time_of(&input.operands);
        input.output().integers(|row| Some(time(row)? % MICROS_PER_DAY / 1000), |_| out_of_range("time field value"))
    })
}

fn make_timestamp(call: Call, of: Type) -> Result<Expr> {
    let session = zone_of(&call, &of);
    let zones = call.args.get(6).map(|zone| Patterns::new(zone, zone_or_offset)).transpose()?;
    call.returns_in(session, of, move |input| {
        let (date, time) = (date_of(&input.operands), time_of(&input.operands[3..]));
        let mut zones = zones.as_ref().map(|zones| zones.of(input[6]));
        input.output().try_values(|row| {
            let (Some(days), Some(time)) = (date(row), time(row)) else { return out_of_range("date/time field value") };
            let zone = zones.as_mut().map_or(Ok(session.into()), |zones| zones.at(row).copied())?;
            in_range(zone.instant(days * MICROS_PER_DAY + time))
        })
    })
}

/// Here a bare offset counts eastwards.
fn zone_or_offset(name: &str) -> Result<Zone, Fault> {
    timestamp::offset(name).map_or_else(|| Zone::named(name), |offset| Ok(Zone::Fixed(offset)))
}

fn make_interval(call: Call) -> Result<Expr> {
    const UNITS: [Interval; 6] = [
        Interval::months(12),
        Interval::months(1),
        Interval::days(7),
        Interval::days(1),
        Interval::micros(MICROS_PER_HOUR),
        Interval::micros(MICROS_PER_MINUTE),
    ];
    call.returns(Type::INTERVAL, |input| {
        let counts: Vec<_> = input.operands.iter().zip(UNITS).map(|(count, unit)| (count.integers(), unit)).collect();
        let seconds = input.operands.get(6).map(|seconds| seconds.doubles());
        to_intervals(input.output(), |row| {
            let start = Interval::micros(seconds.as_ref().map_or(Some(0), |seconds| whole(seconds(row) * 1e6))?);
            counts.iter().try_fold(start, |sum, (count, unit)| sum.plus(count(row), *unit))
        })
    })
}

/// Carries 24 hours to a day, 30 days to a month, or both, so that the parts concerned have one sign.
fn justify<const HOURS: bool, const DAYS: bool>(call: Call) -> Result<Expr> {
    call.returns(Type::INTERVAL, |input| {
        let interval = intervals(input[0]);
        to_intervals(input.output(), |row| {
            let (mut interval, day) = (interval(row), i128::from(MICROS_PER_DAY));
            let days = interval.days + if DAYS { interval.months * DAYS_PER_MONTH } else { 0 };
            let total = i128::from(days) * day + if HOURS { interval.micros.into() } else { 0 };
            interval.days = (total / day) as i64;
            if HOURS {
                interval.micros = (total % day) as i64;
            }
            if DAYS {
                (interval.months, interval.days) = (interval.days / DAYS_PER_MONTH, interval.days % DAYS_PER_MONTH);
            }
            Some(interval)
        })
    })
}

/// No type here has an infinite value.
fn is_finite(call: Call) -> Result<Expr> {
    call.returns(Type::Boolean, |input| input.output().booleans(|_| true))
}
