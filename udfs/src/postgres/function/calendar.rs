//! Functions that read a field of a time or an interval, or round one down.

use datafusion::error::Result;
use datafusion::logical_expr::Expr;

use super::Parameter::{Date, Interval as AnInterval, Text, Time, Timestamp, Timestamptz};
use super::time::{TIME, in_range, intervals, micros, out_of_range, widest};
use super::value::field::{Field, truncate, truncate_interval};
use super::value::interval::{Interval, MICROS_PER_DAY};
use super::value::timestamp::{self, Zone};
use super::{Function, invalid};
use crate::error::{Fault, FaultKind};
use crate::function::calendar::zone_of;
use crate::function::pattern::Patterns;
use crate::function::{Call, function, text_literal};
use crate::kernel::{Operand, constant};
use crate::text::POWERS_OF_TEN;
use crate::types::Type;
use crate::value::Unit;

pub(super) const FUNCTIONS: &[Function] = &[
    function("extract", &[Text, Timestamptz], extract),
    function("extract", &[Text, Timestamp], extract),
    function("extract", &[Text, Date], extract),
    function("extract", &[Text, Time], extract),
    function("extract", &[Text, AnInterval], extract),
    function("date_part", &[Text, Timestamp], date_part),
    function("date_part", &[Text, Timestamptz], date_part),
    function("date_part", &[Text, Time], date_part),
    function("date_part", &[Text, AnInterval], date_part),
    function("date_trunc", &[Text, Timestamptz, Text], date_trunc).optional(1),
    function("date_trunc", &[Text, Timestamp], date_trunc),
    function("date_trunc", &[Text, AnInterval], interval_trunc),
    function("date_trunc", &[Text, Time], time_trunc),
    function("date_bin", &[AnInterval, Timestamptz, Timestamptz], date_bin),
    function("date_bin", &[AnInterval, Timestamp, Timestamp], date_bin),
];

fn field_named(name: &str) -> Result<Field, Fault> {
    Field::named(name).ok_or_else(|| {
        FaultKind::InvalidArgument
            .with(format!("unit \"{}\" not recognized", name.to_lowercase()))
            .hint("use one such as year, quarter, month, week, day, hour, minute or second")
    })
}

fn lacking<T>(unit: &str, of: &Type) -> Result<T> {
    let message = format!("unit \"{}\" not supported for type {}", unit.to_lowercase(), of.postgres_name());
    Err(FaultKind::Unsupported.with(message).into())
}

fn has_field(of: &Type, field: Field) -> bool {
    match (of, field) {
        (&Type::INTERVAL, _) => field.of_interval(Interval::default()).is_some(),
        (Type::TimestampLtz(_), _) => true,
        (Type::Time(_), Field::Unit(unit)) => unit.is_within_day() || unit == Unit::Epoch,
        (Type::Time(_), _) => false,
        (Type::Date, Field::Unit(unit)) => !unit.is_within_day(),
        _ => matches!(field, Field::Unit(_) | Field::Julian),
    }
}

/// Reads a field as a number that has the field's scale.
fn field_reader(value: Operand, of: &Type, zone: Zone) -> impl Fn(usize, Field) -> Option<i128> {
    let value = if *of == Type::INTERVAL { Err(intervals(value)) } else { Ok(micros(value)) };
    move |row, field| match &value {
        Ok(instant) => field.of_timestamp(instant(row), zone),
        Err(interval) => field.of_interval(interval(row)),
    }
}

fn extract(call: Call) -> Result<Expr> {
    let Some(name) = text_literal(&call.args[0]) else { return invalid("the unit of EXTRACT must be a constant") };
    let (field, of) = (field_named(name)?, call.types[1].clone());
    if !has_field(&of, field) {
        return lacking(name, &of);
    }
    let whole_digits = if field == Field::Unit(Unit::Epoch) { 16 } else { 10 };
    let (zone, scale) = (zone_of(&call, &of), if of == Type::Date { 0 } else { field.scale() });
    let dropped = POWERS_OF_TEN[usize::from(field.scale() - scale)];
    call.returns_in(zone, Type::Decimal(whole_digits + scale, scale), move |input| {
        let read = field_reader(input[1], &of, zone.into());
        let value = |row| read(row, field).map(|value| if dropped == 1 { value } else { value / dropped });
        input.output().values(value, |_| out_of_range("timestamp"))
    })
}

fn date_part(call: Call) -> Result<Expr> {
    let (fields, of) = (Patterns::new(&call.args[0], field_named)?, call.types[1].clone());
    let zone = zone_of(&call, &of);
    call.returns_in(zone, Type::Double, move |input| {
        let (mut fields, read) = (fields.of(input[0]), field_reader(input[1], &of, zone.into()));
        input.output().try_values(|row| {
            let field = *fields.at(row)?;
            match read(row, field).filter(|_| has_field(&of, field)) {
                Some(value) if field.scale() == 0 => Ok(Some(value as i64 as f64)),
                Some(value) => Ok(Some(value as f64 / POWERS_OF_TEN[usize::from(field.scale())] as f64)),
                None => lacking(input[0].text()(row), &of),
            }
        })
    })
}

/// A third argument names the zone to use in place of the session's.
fn date_trunc(call: Call) -> Result<Expr> {
    let lengths = Patterns::new(&call.args[0], |name| {
        let unknown = || FaultKind::InvalidArgument.with(format!("unit \"{name}\" not recognized"));
        field_named(name)?.length().ok_or_else(unknown)
    })?;
    let zones = call.args.get(2).map(|zone| Patterns::new(zone, Zone::named)).transpose()?;
    let (of, session) = (widest(&call.types[1]), zone_of(&call, &call.types[1]));
    call.returns_in(session, of, move |input| {
        let (mut lengths, value, session) = (lengths.of(input[0]), micros(input[1]), Zone::from(session));
        let mut zones = zones.as_ref().map(|zones| zones.of(input[2]));
        input.output().try_values(|row| {
            let zone = if let Some(zones) = &mut zones { *zones.at(row)? } else { session };
            in_range(truncate(value(row), *lengths.at(row)?, zone))
        })
    })
}

fn interval_trunc(call: Call) -> Result<Expr> {
    let fields = Patterns::new(&call.args[0], field_named)?;
    call.returns(Type::INTERVAL, move |input| {
        let (mut fields, interval) = (fields.of(input[0]), intervals(input[1]));
        input.output().try_values(|row| {
            match fields.at(row)?.length().and_then(|length| truncate_interval(interval(row), length)) {
                Some(truncated) => Ok(truncated.held()),
                None => lacking(input[0].text()(row), &Type::INTERVAL),
            }
        })
    })
}

/// A time is taken as the interval since midnight.
fn time_trunc(mut call: Call) -> Result<Expr> {
    let [unit, time] = call.take();
    call.binder.call("DATE_TRUNC", vec![unit, call.binder.call("-", vec![time, constant(0, &TIME)?])?])
}

fn date_bin(call: Call) -> Result<Expr> {
    let of = widest(&call.types[1]);
    call.returns(of, |input| {
        let (stride, value, origin) = (intervals(input[0]), micros(input[1]), micros(input[2]));
        let start = |row| {
            let Interval { months: 0, days, micros } = stride(row) else { return None };
            let stride = days.checked_mul(MICROS_PER_DAY)?.checked_add(micros).filter(|&stride| stride > 0)?;
            timestamp::checked(value(row).checked_sub(value(row).checked_sub(origin(row))?.rem_euclid(stride))?)
        };
        input.output().values(start, |row| match stride(row) {
            Interval { months: 0, .. } => {
                out_of_range("the stride, which must be greater than zero, or the timestamp is")
            }
            _ => Err(FaultKind::Unsupported.with("timestamps cannot be binned into months or years").into()),
        })
    })
}
