//! Times and numbers to text and back, by a template.

use datafusion::error::Result;
use datafusion::logical_expr::Expr;

use super::Function;
use super::Parameter::{Interval, Number, Text, Time, Timestamp, Timestamptz};
use super::time::{TIMESTAMPTZ, in_range, intervals, micros};
use super::value::interval::{self, MICROS_PER_DAY};
use super::value::number_template::{NumberTemplate, Value};
use super::value::time_template::{Shown, TimeTemplate};
use super::value::timestamp::Zone;
use crate::coercion::MAX_PRECISION;
use crate::function::pattern::Patterns;
use crate::function::{Call, function, text_literal};
use crate::types::Type;

pub(super) const FUNCTIONS: &[Function] = &[
    function("to_char", &[Timestamptz, Text], write_time),
    function("to_char", &[Timestamp, Text], write_time),
    function("to_char", &[Interval, Text], write_time),
    function("to_char", &[Time, Text], write_time),
    function("to_char", &[Number, Text], write_number),
    function("to_timestamp", &[Text, Text], read_timestamp),
    function("to_date", &[Text, Text], read_date),
    function("to_number", &[Text, Text], read_number),
];

/// An empty template gives NULL.
fn write_time(call: Call) -> Result<Expr> {
    let (templates, of) = (Patterns::new(&call.args[1], TimeTemplate::new)?, call.types[0].clone());
    let zone = call.binder.environment.zone;
    call.returns_in(zone, Type::STRING, move |input| {
        let (mut templates, text) = (templates.of(input[1]), input[1].bytes());
        let value = if of == Type::INTERVAL { Err(intervals(input[0])) } else { Ok(micros(input[0])) };
        input.output().optional_bytes(|row, out| {
            let shown = match (&value, &of) {
                (Err(interval), _) => Shown::Interval(interval(row)),
                (Ok(time), Type::Time(_)) => Shown::Interval(interval::Interval::micros(time(row))),
                (Ok(instant), _) => Shown::timestamp(instant(row), matches!(of, Type::TimestampLtz(_)).then_some(zone)),
            };
            templates.at(row)?.write(out, shown)?;
            Ok((!text(row).is_empty()).then_some(()))
        })
    })
}

fn read_timestamp(call: Call) -> Result<Expr> {
    let (templates, session) = (Patterns::new(&call.args[1], TimeTemplate::new)?, call.binder.environment.zone);
    call.returns_in(session, TIMESTAMPTZ, move |input| {
        let (text, mut templates) = (input[0].text(), templates.of(input[1]));
        input.output().try_values(|row| {
            let (shown, offset) = templates.at(row)?.read(text(row))?;
            in_range(offset.map_or(session.into(), Zone::Fixed).instant(shown))
        })
    })
}

fn read_date(call: Call) -> Result<Expr> {
    let templates = Patterns::new(&call.args[1], TimeTemplate::new)?;
    call.returns(Type::Date, move |input| {
        let (text, mut templates) = (input[0].text(), templates.of(input[1]));
        input
            .output()
            .try_values(|row| Ok(Some(templates.at(row)?.read(text(row))?.0.div_euclid(MICROS_PER_DAY) as i32)))
    })
}

fn write_number(call: Call) -> Result<Expr> {
    let (templates, of) = (Patterns::new(&call.args[1], NumberTemplate::new)?, call.types[0].clone());
    call.returns(Type::STRING, move |input| {
        let mut templates = templates.of(input[1]);
        let value = of.digits().map(|(_, scale)| (input[0].unscaled(), scale)).ok_or_else(|| input[0].doubles());
        input.output().bytes(|row, out| {
            let value = match &value {
                Ok((unscaled, scale)) => Value::Exact(unscaled(row), *scale),
                Err(double) => Value::Float(double(row), if of == Type::Float { f32::DIGITS } else { f64::DIGITS }),
            };
            templates.at(row)?.write(out, value);
            Ok(())
        })
    })
}

/// The result has as many decimal places as a constant template.
fn read_number(call: Call) -> Result<Expr> {
    const MOST_PLACES: usize = 16;
    let constant = text_literal(&call.args[1]).map(NumberTemplate::new).transpose()?;
    let scale = constant.map_or(MOST_PLACES, |template| (template.places + template.shifted).min(MOST_PLACES)) as u8;
    let templates = Patterns::new(&call.args[1], NumberTemplate::new)?;
    call.returns(Type::Decimal(MAX_PRECISION, scale), move |input| {
        let (text, mut templates) = (input[0].text(), templates.of(input[1]));
        input.output().try_values(|row| Ok(Some(templates.at(row)?.read(text(row), scale)?)))
    })
}
