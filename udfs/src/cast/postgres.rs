//! The casts that PostgreSQL makes differently from Flink, and those of its own types.

use std::num::IntErrorKind::{NegOverflow, PosOverflow};
use std::sync::Arc;

use arrow::array::{ArrayRef, IntervalMonthDayNanoArray, StringArray};
use arrow::buffer::OffsetBuffer;
use arrow::datatypes::IntervalMonthDayNano;
use datafusion::error::Result;

use super::{Cast, describe};
use crate::coercion::is_castable;
use crate::error::{Fault, FaultKind};
use crate::kernel::{Operand, nested};
use crate::postgres::function::{normalise_json, parse_interval};
use crate::postgres::input::{self, Reading};
use crate::postgres::{Special, output};
use crate::text::{NumberError, POWERS_OF_TEN, parse_decimal};
use crate::types::Type::{self, *};
use crate::value::{MILLIS_PER_DAY, Moment, decimal};

pub(super) fn allows(from: &Type, to: &Type) -> bool {
    match (from, to) {
        _ if from == to || *from == Null || to.is_text() => true,
        _ if from.is_text() => *to == Type::JSONB || !(to.is_jsonb() || to.is_interval() || *to == Null),
        (_, Postgres(Special::Jsonb)) => from.is_nested(),
        (Postgres(Special::Jsonb), _) => to.is_number() || *to == Boolean,
        (IntervalMonths | IntervalMillis | Time(_), Postgres(Special::Interval)) => true,
        (Postgres(special), _) => special.plain().is_some_and(|plain| allows(&plain, to)),
        (_, Postgres(special)) => special.plain().is_some_and(|plain| allows(from, &plain)),
        (Array(from), Array(to)) => allows(from, to),
        _ => is_castable(from, to),
    }
}

/// `None` where Flink's cast gives the same.
pub(super) fn cast(cast: &Cast) -> Option<Result<ArrayRef>> {
    Some(match (cast.from, cast.to) {
        (from, to) if from == to || *from == Null || from.is_text() && to.is_text() => return None,
        (from, _) if from.is_text() => from_text(cast),
        (_, to) if to.is_text() || *to == Type::JSONB => to_text(cast),
        (_, Postgres(Special::Interval)) => to_interval(cast),
        (Postgres(special), _) => Cast { from: &special.plain()?, ..*cast }.run(),
        (_, Postgres(special)) => Cast { to: &special.plain()?, ..*cast }.run(),
        (from, to) if to.is_integer() && from.is_number() && from > to => to_integer(cast),
        (Timestamp(_), Timestamp(_) | TimestampLtz(_))
        | (TimestampLtz(_), TimestampLtz(_))
        | (Date, TimestampLtz(_)) => {
            let value = cast.value.integers();
            let moves = matches!((cast.from, cast.to), (Timestamp(_) | Date, TimestampLtz(_)));
            let moment = |row| Moment::of(value(row), cast.from);
            let moved = |row| if moves { moment(row).to_last_instant(cast.zone) } else { moment(row) };
            cast.output().integers(|row| rounded(moved(row), cast.to), |row| cast.overflowed(row))
        }
        _ => return None,
    })
}

fn rounded(moment: Moment, to: &Type) -> Option<i64> {
    let (Timestamp(precision) | TimestampLtz(precision) | Time(precision)) = to else { return moment.value(to) };
    let nanos = moment.nanos + POWERS_OF_TEN[9 - usize::from(*precision.min(&9))] as i64 / 2;
    Moment { nanos: nanos % 1_000_000, ..moment }.plus_millis(nanos / 1_000_000).value(to)
}

fn to_integer(cast: &Cast) -> Result<ArrayRef> {
    let failed = |row| cast.overflowed(row);
    match cast.from.digits() {
        Some((_, scale)) => {
            let value = cast.value.unscaled();
            cast.output().integers(|row| decimal::shift(value(row), -i32::from(scale))?.try_into().ok(), failed)
        }
        None => {
            let (value, range) = (cast.value.doubles(), i64::MIN as f64..i64::MAX as f64);
            let whole = |row| range.contains(&value(row)).then(|| value(row).round_ties_even() as i64);
            cast.output().integers(whole, failed)
        }
    }
}

fn to_text(cast: &Cast) -> Result<ArrayRef> {
    let is_json = *cast.to == Type::JSONB || *cast.from == Boolean;
    let cell = if is_json { output::json } else { output::text }(cast.value.array, cast.from, cast.zone);
    let text = cast.output().bytes(|row, out| {
        cell(row, out);
        Ok(())
    })?;
    Cast { value: Operand::column(&text), from: &Type::STRING, ..*cast }.run()
}

fn to_interval(cast: &Cast) -> Result<ArrayRef> {
    let value = cast.value.integers();
    let interval = |row| match cast.from {
        IntervalMonths => Some(IntervalMonthDayNano::new(value(row) as i32, 0, 0)),
        _ => {
            let (days, millis) = (value(row) / MILLIS_PER_DAY, value(row) % MILLIS_PER_DAY);
            Some(IntervalMonthDayNano::new(0, days.try_into().ok()?, millis * 1_000_000))
        }
    };
    cast.output().values(interval, |row| cast.overflowed(row))
}

fn from_text(cast: &Cast) -> Result<ArrayRef> {
    let (text, output) = (cast.value.text(), cast.output());
    let invalid = |row| cast.fail(|| malformed(cast, row));
    match cast.to {
        Boolean => {
            let values = each(cast, |row| input::boolean(text(row)).ok_or_else(|| malformed(cast, row)))?;
            Ok(Arc::new(arrow::array::BooleanArray::from(values)))
        }
        TinyInt | SmallInt | Int | BigInt => {
            let parsed = |row| text(row).trim().parse::<i64>();
            output.integers(
                |row| parsed(row).ok(),
                |row| match parsed(row) {
                    Err(error) if !matches!(error.kind(), PosOverflow | NegOverflow) => invalid(row),
                    _ => cast.overflowed(row),
                },
            )
        }
        Float => output.values(|row| text(row).trim().parse::<f32>().ok(), invalid),
        Double => output.values(|row| text(row).trim().parse::<f64>().ok(), invalid),
        &Decimal(precision, scale) => {
            let parsed = |row| parse_decimal(text(row).as_bytes(), precision, scale);
            let failed =
                |row| if parsed(row) == Err(NumberError::Malformed) { invalid(row) } else { cast.overflowed(row) };
            output.values(|row| parsed(row).ok(), failed)
        }
        Binary(_) | VarBinary(_) => {
            let read = |row| {
                let mut bytes = Vec::new();
                input::bytes(text(row), &mut bytes).map(|()| bytes).ok_or_else(|| malformed(cast, row))
            };
            Ok(Arc::new(arrow::array::BinaryArray::from_iter(each(cast, read)?)))
        }
        to if to.is_temporal() => {
            let reading = Reading { to, zone: cast.zone, now: cast.now };
            output.integers(|row| rounded(input::moment(text(row), reading)?, to), invalid)
        }
        Postgres(Special::Interval) => {
            Ok(Arc::new(IntervalMonthDayNanoArray::from(each(cast, |row| parse_interval(text(row)))?)))
        }
        Postgres(Special::Jsonb) => {
            let read = |row| {
                let mut json = Vec::new();
                normalise_json(text(row), &mut json).map(|()| String::from_utf8_lossy(&json).into_owned())
            };
            Ok(Arc::new(StringArray::from(each(cast, read)?)))
        }
        Postgres(special) => match special.plain().unwrap_or(Null) {
            Array(element) => to_array(cast, &element, input::vector_elements),
            plain => Cast { to: &plain, ..*cast }.run(),
        },
        Array(element) => to_array(cast, element, input::elements),
        _ => Err(malformed(cast, 0).into()),
    }
}

/// What `read` makes of each row that has a value.
fn each<T>(cast: &Cast, read: impl Fn(usize) -> Result<T, Fault>) -> Result<Vec<Option<T>>> {
    let is_valid = cast.value.validity();
    let value = |row| is_valid(row).then(|| read(row)).transpose().or_else(|fault| cast.fail(|| fault).map(|()| None));
    (0..cast.rows()).map(value).collect()
}

fn to_array(cast: &Cast, element: &Type, split: fn(&str, &mut Vec<Option<String>>) -> Option<()>) -> Result<ArrayRef> {
    let text = cast.value.text();
    let lists = each(cast, |row| {
        let mut elements = Vec::new();
        split(text(row), &mut elements).map(|()| elements).ok_or_else(|| malformed(cast, row))
    })?;
    let offsets = OffsetBuffer::from_lengths(lists.iter().map(|list| list.as_ref().map_or(0, Vec::len)));
    let nulls = lists.iter().map(Option::is_some).collect();
    let (texts, from) = (StringArray::from_iter(lists.into_iter().flatten().flatten()), Type::array(Type::STRING));
    let texts = nested::list(&from.data_type(), offsets, Arc::new(texts), Some(nulls))?;
    Cast { value: Operand::column(&texts), from: &from, to: &Type::array(element.clone()), ..*cast }.run()
}

fn malformed(cast: &Cast, row: usize) -> Fault {
    let kind = if cast.to.is_temporal() { FaultKind::InvalidMoment } else { FaultKind::InvalidText };
    kind.with(format!(
        "invalid input syntax for type {}: {}",
        cast.to.postgres_name(),
        describe(cast.value, row, cast.from)
    ))
}
