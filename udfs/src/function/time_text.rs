//! Times to text and back, by a pattern.

use chrono_tz::Tz;
use datafusion::error::Result;
use datafusion::logical_expr::{Expr, lit};

use super::Parameter::{Integer, Text, Timestamp};
use super::calendar::zone_of;
use super::pattern::Patterns;
use super::{Call, Function, function, text_literal};
use crate::binder::{Binder, Environment};
use crate::cast::parse::lenient_timestamp;
use crate::error::{Fault, FaultKind};
use crate::types::Type;
use crate::value::{Moment, TimePattern, Zone};

const USUAL_PATTERN: &str = "yyyy-MM-dd HH:mm:ss";

pub(super) const FUNCTIONS: &[Function] = &[
    function("DATE_FORMAT", &[Timestamp, Text], format_timestamp)
        .about("A timestamp, or text such as `2024-02-29 13:05:09`, written by a pattern."),
    function("DATE_FORMAT", &[Text, Text], format_text),
    function("FROM_UNIXTIME", &[Integer, Text], format_seconds)
        .optional(1)
        .about("Seconds since 1970 as text in the session's zone, and back. Other text gives the least BIGINT."),
    function("UNIX_TIMESTAMP", &[], seconds_now),
    function("UNIX_TIMESTAMP", &[Text, Text], seconds_of_text).optional(1),
    function("TO_DATE", &[Text], |call| as_cast(call, Type::Date))
        .about("The date in the text, or NULL. With a pattern, 30 February rolls over into March."),
    function("TO_DATE", &[Text, Text], date_of_text),
    function("TO_TIMESTAMP", &[Text], |call| as_cast(call, Type::Timestamp(3)))
        .about("The timestamp in the text, or NULL. Text that misses the pattern may still have the usual form."),
    function("TO_TIMESTAMP", &[Text, Text], timestamp_of_text),
    function("TO_TIMESTAMP_LTZ", &[Text], |call| as_cast(call, Type::TimestampLtz(3)))
        .about("The same as an instant: by the text's own offset, or else in the given zone, or else in UTC."),
    function("TO_TIMESTAMP_LTZ", &[Text, Text, Text], instant_of_text).optional(1),
    function("CONVERT_TZ", &[Text, Text, Text], convert_zone)
        .about("Text such as `2024-02-29 13:05:09`, from one zone to another. An unknown zone gives NULL."),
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
        input.output().optional_bytes(|row, out| {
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
        input.output().try_values(|row| {
            let millis =
                patterns.at(row)?.read(text(row), zone).and_then(|instant| instant.value(&Type::TimestampLtz(3)));
            Ok(Some(millis.map_or(i64::MIN, |millis| millis / 1000)))
        })
    })
}

/// Unlike CAST, TO_TIMESTAMP_LTZ reads the text in UTC and not in the session's zone.
fn as_cast(mut call: Call, of: Type) -> Result<Expr> {
    let environment = Environment { zone: Tz::UTC, ..call.binder.environment };
    Binder { schema: call.binder.schema, environment }.try_cast(call.args.remove(0), &of)
}

fn date_of_text(call: Call) -> Result<Expr> {
    let patterns = Patterns::new(&call.args[1], TimePattern::for_reading)?;
    call.returns(Type::Date, move |input| {
        let (text, mut patterns) = (input[0].bytes(), patterns.of(input[1]));
        input.output().try_values(|row| {
            Ok(patterns.at(row)?.read(text(row), Tz::UTC).and_then(|moment| Some(moment.value(&Type::Date)? as i32)))
        })
    })
}

/// What clocks show, and the zone if the text names one.
fn read_or_usual(pattern: &TimePattern, text: &[u8]) -> Option<(Moment, Option<Zone>)> {
    pattern.read_strictly(text).or_else(|| Some((lenient_timestamp(text)?, None)))
}

fn timestamp_of_text(call: Call) -> Result<Expr> {
    const OF: Type = Type::Timestamp(3);
    let patterns = Patterns::new(&call.args[1], TimePattern::for_reading_strictly)?;
    call.returns(OF, move |input| {
        let (text, mut patterns) = (input[0].bytes(), patterns.of(input[1]));
        input
            .output()
            .try_values(|row| Ok(read_or_usual(patterns.at(row)?, text(row)).and_then(|(shown, _)| shown.value(&OF))))
    })
}

/// A constant pattern that ends in more than three digits of a second gives the result as many.
fn instant_of_text(mut call: Call) -> Result<Expr> {
    call.args.resize(3, lit("UTC"));
    let digits = text_literal(&call.args[1]).map_or(0, |pattern| pattern.len() - pattern.trim_end_matches('S').len());
    let of = Type::TimestampLtz(digits.clamp(3, 9) as u8);
    let known = |name: &str| {
        Zone::named(name).ok_or_else(|| FaultKind::InvalidValue.with(format!("unknown time zone '{name}'")))
    };
    let (patterns, zones) =
        (Patterns::new(&call.args[1], TimePattern::for_reading_strictly)?, Patterns::new(&call.args[2], known)?);
    call.returns(of.clone(), move |input| {
        let (text, mut patterns, mut zones) = (input[0].bytes(), patterns.of(input[1]), zones.of(input[2]));
        input.output().try_values(|row| {
            let (zone, read) = (*zones.at(row)?, read_or_usual(patterns.at(row)?, text(row)));
            Ok(read.and_then(|(shown, own)| own.unwrap_or(zone).instant(shown, Moment::to_instant).value(&of)))
        })
    })
}

fn convert_zone(call: Call) -> Result<Expr> {
    let pattern = TimePattern::for_reading(USUAL_PATTERN)?;
    let [from, to] = [1, 2].map(|position| Patterns::new(&call.args[position], |name| Ok(Zone::named(name))));
    let (from, to) = (from?, to?);
    call.returns(Type::STRING, move |input| {
        let (text, mut from, mut to) = (input[0].bytes(), from.of(input[1]), to.of(input[2]));
        input.output().optional_bytes(|row, out| {
            let (Some(from), Some(to)) = (*from.at(row)?, *to.at(row)?) else { return Ok(None) };
            let shown = pattern
                .read(text(row), Tz::UTC)
                .map(|shown| to.wall_clock(from.instant(shown, Moment::to_last_instant)));
            Ok(shown.map(|shown| pattern.write(out, shown, Tz::UTC)))
        })
    })
}
