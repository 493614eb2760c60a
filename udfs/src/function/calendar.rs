//! Functions that take a unit of time. The parser hands it over as a constant text, as in `EXTRACT('DAY', value)`.

use chrono_tz::Tz;
use datafusion::error::Result;
use datafusion::logical_expr::{Expr, Operator};

use super::Parameter::{self, Integer, Interval, Temporal};
use super::{Call, Function, function, text_literal};
use crate::error::{Fault, FaultKind, mismatch, overflow};
use crate::kernel::{constant, or_null};
use crate::types::Type;
use crate::value::{Length, MILLIS_PER_DAY, Moment, Unit};

const UNIT: Parameter = Parameter::Unit;

pub(super) const FUNCTIONS: &[Function] = &[
    function("EXTRACT", &[UNIT, Temporal], extract).written("EXTRACT(unit FROM temporal)").about(
        "A field, from `MILLENNIUM` to `NANOSECOND`, or `EPOCH`, `DOY`, `DOW` (Sunday is 1), `ISODOW` or `ISOYEAR`.",
    ),
    function("EXTRACT", &[UNIT, Interval], extract).written("EXTRACT(unit FROM interval)"),
    function("YEAR", &[Temporal], |call| field(call, Unit::Year)).about("The same fields, by name."),
    function("YEAR", &[Interval], |call| field(call, Unit::Year)),
    function("QUARTER", &[Temporal], |call| field(call, Unit::Quarter)),
    function("QUARTER", &[Interval], |call| field(call, Unit::Quarter)),
    function("MONTH", &[Temporal], |call| field(call, Unit::Month)),
    function("MONTH", &[Interval], |call| field(call, Unit::Month)),
    function("WEEK", &[Temporal], |call| field(call, Unit::Week)),
    function("DAYOFYEAR", &[Temporal], |call| field(call, Unit::DayOfYear)),
    function("DAYOFMONTH", &[Temporal], |call| field(call, Unit::Day)),
    function("DAYOFMONTH", &[Interval], |call| field(call, Unit::Day)),
    function("DAYOFWEEK", &[Temporal], |call| field(call, Unit::DayOfWeek)),
    function("HOUR", &[Temporal], |call| field(call, Unit::Hour)),
    function("HOUR", &[Interval], |call| field(call, Unit::Hour)),
    function("MINUTE", &[Temporal], |call| field(call, Unit::Minute)),
    function("MINUTE", &[Interval], |call| field(call, Unit::Minute)),
    function("SECOND", &[Temporal], |call| field(call, Unit::Second)),
    function("SECOND", &[Interval], |call| field(call, Unit::Second)),
    function("FLOOR", &[Temporal, UNIT], round::<false>)
        .written("FLOOR(temporal TO unit)")
        .about("The start of this period, or of the next. Weeks start on Sunday."),
    function("CEIL", &[Temporal, UNIT], round::<true>).written("CEIL(temporal TO unit)"),
    function("CEILING", &[Temporal, UNIT], round::<true>).written("CEILING(temporal TO unit)"),
    function("TIMESTAMPADD", &[UNIT, Integer, Temporal], add).about("The time that many units later."),
    function("TIMESTAMPDIFF", &[UNIT, Temporal, Temporal], difference).about("How many whole units later the last is."),
];

fn unit_of(argument: &Expr) -> Result<Unit, Fault> {
    let name =
        text_literal(argument).ok_or_else(|| FaultKind::InvalidValue.with("a unit of time must be a constant"))?;
    Unit::named(name).ok_or_else(|| {
        FaultKind::InvalidValue
            .with(format!("{name} is not a unit of time"))
            .hint("use one such as YEAR, MONTH, DAY, HOUR, MINUTE or SECOND")
    })
}

fn wrong_unit(call: &Call, unit: Unit, of: &Type) -> Fault {
    let unit = format!("{unit:?}").to_uppercase();
    FaultKind::TypeMismatch.with(format!("cannot apply {} with the unit {unit} to {of}", call.name))
}

/// The length of a unit that values of this type can be moved by or rounded to.
fn length_of(call: &Call, unit: Unit, of: &Type) -> Result<Length, Fault> {
    unit.length().ok_or_else(|| wrong_unit(call, unit, of))
}

/// The zone whose calendar a value is read on.
pub(crate) fn zone_of(call: &Call, of: &Type) -> Tz {
    if matches!(of, Type::TimestampLtz(_)) { call.binder.environment.zone } else { Tz::UTC }
}

fn extract(call: Call) -> Result<Expr> {
    let unit = unit_of(&call.args[0])?;
    field(call, unit)
}

/// Reads a field of the last argument.
fn field(call: Call, unit: Unit) -> Result<Expr> {
    let last = call.types.len() - 1;
    let of = call.types[last].clone();
    let part: fn(i64) -> i64 = match (&of, unit) {
        (Type::IntervalMonths, Unit::Year) => |months| months / 12,
        (Type::IntervalMonths, Unit::Quarter) => |months| (months % 12 - 1) / 3 + 1,
        (Type::IntervalMonths, Unit::Month) => |months| months % 12,
        (Type::IntervalMillis, Unit::Day) => |millis| millis / MILLIS_PER_DAY,
        (Type::IntervalMillis, Unit::Hour) => |millis| millis / 3_600_000 % 24,
        (Type::IntervalMillis, Unit::Minute) => |millis| millis / 60_000 % 60,
        (Type::IntervalMillis, Unit::Second) => |millis| millis / 1000 % 60,
        (Type::IntervalMillis, Unit::Millisecond) => |millis| millis % 1000,
        (Type::Time(_), _) if !unit.is_within_day() => return Err(wrong_unit(&call, unit, &of).into()),
        _ if of.is_interval() => return Err(wrong_unit(&call, unit, &of).into()),
        _ => {
            let zone = if unit == Unit::Epoch { Tz::UTC } else { zone_of(&call, &of) };
            return call.returns_in(zone, Type::BigInt, move |input| {
                let value = input[last].integers();
                input.output().values(|row| Moment::of(value(row), &of).to_wall_clock(zone).field(unit), or_null)
            });
        }
    };
    call.returns(Type::BigInt, move |input| {
        let amount = input[last].integers();
        input.output().values(|row| Some(part(amount(row))), or_null)
    })
}

fn round<const UP: bool>(call: Call) -> Result<Expr> {
    let (name, of, unit) = (call.name, call.types[0].clone(), unit_of(&call.args[1])?);
    if matches!(of, Type::Time(_)) && !unit.is_within_day() {
        return Err(wrong_unit(&call, unit, &of).into());
    }
    let (length, zone) = (length_of(&call, unit, &of)?, zone_of(&call, &of));
    call.returns_in(zone, of.clone(), move |input| {
        let value = input[0].integers();
        let rounded = |row| {
            let instant = Moment::of(value(row), &of);
            let shown = instant.to_wall_clock(zone);
            let start = shown.start_of(length, 0)?;
            if start == shown {
                return Some(value(row));
            }
            let edge = if UP { shown.start_of(length, 1)? } else { start };
            match length {
                // An hour that clocks show twice is told apart only by the instant's own offset.
                Length::Nanos(_) if zone != Tz::UTC => edge.plus_millis(-instant.offset_at_instant(zone)).value(&of),
                _ => edge.to_instant(zone).value(&of),
            }
        };
        input.output().integers(rounded, |_| Err(overflow(format!("the result of {name}"), &of).into()))
    })
}

fn add(mut call: Call) -> Result<Expr> {
    let (of, unit) = (call.types[2].clone(), unit_of(&call.args[0])?);
    let step = match length_of(&call, unit, &of)? {
        Length::Months(months) if !matches!(of, Type::Time(_)) => constant(months, &Type::IntervalMonths)?,
        Length::Days(days) => constant(days * MILLIS_PER_DAY, &Type::IntervalMillis)?,
        Length::Nanos(nanos @ 1_000_000..) => constant(nanos / 1_000_000, &Type::IntervalMillis)?,
        _ => return Err(wrong_unit(&call, unit, &of).into()),
    };
    let result = match (of, unit) {
        (Type::Date, _) if unit.is_within_day() => Type::Timestamp(6),
        (Type::Time(..3), Unit::Millisecond) => Type::Time(3),
        (Type::Timestamp(..3), Unit::Millisecond) => Type::Timestamp(3),
        (Type::TimestampLtz(..3), Unit::Millisecond) => Type::TimestampLtz(3),
        (of, _) => of,
    };
    let ([_, count, start], binder) = (call.take(), call.binder);
    binder.arithmetic(binder.cast(start, &result)?, Operator::Plus, binder.arithmetic(step, Operator::Multiply, count)?)
}

fn difference(call: Call) -> Result<Expr> {
    let unit = unit_of(&call.args[0])?;
    let length = length_of(&call, unit, &call.types[1])?;
    periods_between(call, [1, 2], length, if unit == Unit::Nanosecond { Type::BigInt } else { Type::Int })
}

/// From the argument at one position to that at another. Like adding, it counts between instants on the calendar of UTC.
pub(super) fn periods_between(call: Call, [first, last]: [usize; 2], length: Length, result: Type) -> Result<Expr> {
    let (name, from, to) = (call.name, call.types[first].clone(), call.types[last].clone());
    let kind = |of: &Type| (matches!(of, Type::Time(_)), matches!(of, Type::TimestampLtz(_)));
    if kind(&from) != kind(&to) {
        return Err(mismatch(name, &[from, to]).hint("cast one to the type of the other").into());
    }
    call.returns(result.clone(), move |input| {
        let (start, end) = (input[first].integers(), input[last].integers());
        input.output().integers(
            |row| Moment::of(start(row), &from).periods_until(Moment::of(end(row), &to), length),
            |_| Err(overflow(format!("the result of {name}"), &result).into()),
        )
    })
}
