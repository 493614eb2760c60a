//! Times to text and back, by a pattern.

use std::sync::Arc;

use arrow::array::Int64Array;
use chrono_tz::Tz;
use datafusion::error::Result;
use datafusion::logical_expr::{Expr, lit};

use super::Parameter::{Integer, Text, Timestamp};
use super::calendar::zone_of;
use super::pattern::{Patterns, each_whole_row, text_or_null};
use super::{Call, Function, function};
use crate::error::Fault;
use crate::types::Type;
use crate::value::{Moment, TimePattern};

const USUAL_PATTERN: &str = "yyyy-MM-dd HH:mm:ss";

pub(super) const FUNCTIONS: &[Function] = &[
    function("DATE_FORMAT", &[Timestamp, Text], format_timestamp),
    function("DATE_FORMAT", &[Text, Text], format_text),
    function("FROM_UNIXTIME", &[Integer, Text], format_seconds).optional(1),
    function("UNIX_TIMESTAMP", &[], seconds_now),
    function("UNIX_TIMESTAMP", &[Text, Text], seconds_of_text).optional(1),
];

fn format_timestamp(call: Call) -> Result<Expr> {
    let of = call.types[0].clone();
    let zone = zone_of(&call, &of);
    format(call, of, zone, TimePattern::modern)
}

fn format_seconds(mut call: Call) -> Result<Expr> {
    call.args.resize(2, lit(USUAL_PATTERN));
    let zone = call.binder.environment.zone;
    format(call, Type::TimestampLtz(0), zone, TimePattern::legacy)
}

fn format(call: Call, of: Type, zone: Tz, compile: fn(&str) -> Result<TimePattern, Fault>) -> Result<Expr> {
    let patterns = Patterns::new(&call.args[1], compile)?;
    call.returns_in(zone, Type::STRING, move |input| {
        let (value, mut patterns) = (input[0].integers(), patterns.of(input[1]));
        input.output().bytes(|row, out| {
            patterns.at(row)?.write(out, Moment::of(value(row), &of), zone);
            Ok(())
        })
    })
}

/// Text that cannot be read gives NULL.
fn format_text(call: Call) -> Result<Expr> {
    let (usual, patterns) =
        (TimePattern::for_reading(USUAL_PATTERN)?, Patterns::new(&call.args[1], TimePattern::legacy)?);
    call.returns(Type::STRING, move |input| {
        let (text, mut patterns) = (input[0].bytes(), patterns.of(input[1]));
        text_or_null(input, |row, out| {
            let pattern = patterns.at(row)?;
            Ok(usual.read(text(row), Tz::UTC).map(|instant| pattern.write(out, instant, Tz::UTC)))
        })
    })
}

fn seconds_now(call: Call) -> Result<Expr> {
    call.binder.call_flink("EXTRACT", vec![lit("EPOCH"), call.binder.call_flink("NOW", Vec::new())?])
}

/// Text that cannot be read gives the least BIGINT.
fn seconds_of_text(mut call: Call) -> Result<Expr> {
    call.args.resize(2, lit(USUAL_PATTERN));
    let (zone, patterns) = (call.binder.environment.zone, Patterns::new(&call.args[1], TimePattern::for_reading)?);
    call.returns_in(zone, Type::BigInt, move |input| {
        let (text, mut patterns) = (input[0].bytes(), patterns.of(input[1]));
        let seconds = |row| {
            let instant = patterns.at(row)?.read(text(row), zone);
            Ok(instant
                .and_then(|instant| instant.value(&Type::TimestampLtz(3)))
                .map_or(i64::MIN, |millis| millis / 1000))
        };
        Ok(Arc::new(each_whole_row::<_, Int64Array>(input, seconds)?))
    })
}
