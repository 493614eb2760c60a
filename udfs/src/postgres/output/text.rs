//! Postgres's text forms.

use std::io::Write;

use arrow::array::{ArrayRef, AsArray};
use arrow::datatypes::*;
use chrono::{DateTime, Offset};
use chrono_tz::Tz;

use super::json::json;
use super::{Cell, elements, primitive, quote, timestamp, validity};
use crate::text::{Fraction, write_date, write_decimal, write_time, write_timestamp};
use crate::types::Type;
use crate::value::MILLIS_PER_DAY;

pub fn text<'a>(array: &'a ArrayRef, of: &Type, zone: Tz) -> Cell<'a> {
    match of {
        Type::Null => Box::new(|_, _| {}),
        Type::Boolean => {
            let values = array.as_boolean();
            Box::new(|row, out| out.push(if values.value(row) { b't' } else { b'f' }))
        }
        Type::TinyInt => primitive::<Int8Type>(array, integer),
        Type::SmallInt => primitive::<Int16Type>(array, integer),
        Type::Int => primitive::<Int32Type>(array, integer),
        Type::BigInt => primitive::<Int64Type>(array, integer),
        Type::Float => primitive::<Float32Type>(array, |value, out| float(value, 1e6, out)),
        Type::Double => primitive::<Float64Type>(array, |value, out| float(value, 1e15, out)),
        &Type::Decimal(_, scale) => {
            primitive::<Decimal128Type>(array, move |value, out| write_decimal(out, value, scale))
        }
        Type::Char(_) | Type::VarChar(_) => {
            let values = array.as_string::<i32>();
            Box::new(|row, out| out.extend_from_slice(values.value(row).as_bytes()))
        }
        Type::Binary(_) | Type::VarBinary(_) => {
            let values = array.as_binary::<i32>();
            Box::new(|row, out| {
                let digit = |half: u8| b"0123456789abcdef"[usize::from(half)];
                out.extend_from_slice(b"\\x");
                out.extend(values.value(row).iter().flat_map(|byte| [digit(byte >> 4), digit(byte & 15)]));
            })
        }
        Type::Date => primitive::<Date32Type>(array, |days, out| write_date(out, days)),
        Type::Time(_) => primitive::<Time32MillisecondType>(array, |millis, out| {
            write_time(out, i64::from(millis) * 1_000_000, Fraction::Trimmed);
        }),
        Type::Timestamp(_) => timestamp(array, |micros, out| moment(micros, None, b' ', out)),
        Type::TimestampLtz(_) => timestamp(array, move |micros, out| moment(micros, Some(zone), b' ', out)),
        Type::IntervalMonths => primitive::<IntervalYearMonthType>(array, |months, out| interval(months, 0, 0, out)),
        Type::IntervalMillis => primitive::<DurationMillisecondType>(array, |millis, out| {
            interval(0, millis / MILLIS_PER_DAY, millis % MILLIS_PER_DAY * 1000, out);
        }),
        Type::Postgres(special) => match special.plain() {
            Some(Type::Array(element)) => vector(array, &element, zone),
            Some(plain) => text(array, &plain, zone),
            None => primitive::<IntervalMonthDayNanoType>(array, |value, out| {
                interval(value.months, value.days.into(), value.nanoseconds / 1000, out);
            }),
        },
        Type::Array(element) if !of.is_jsonb() => list(array, element, zone),
        Type::Array(_) | Type::Map(..) | Type::Row(_) => json(array, of, zone),
    }
}

fn integer(value: impl itoa::Integer, out: &mut Vec<u8>) {
    out.extend_from_slice(itoa::Buffer::new().format(value).as_bytes());
}

/// The shortest digits that read back the same, with an exponent from `large` up.
fn float(value: impl ryu::Float + std::fmt::LowerExp + Into<f64>, large: f64, out: &mut Vec<u8>) {
    let size = value.into().abs();
    if size == 0.0 || (1e-4..large).contains(&size) {
        out.extend_from_slice(ryu::Buffer::new().format_finite(value).trim_end_matches(".0").as_bytes());
    } else if let Some((digits, exponent)) = format!("{value:e}").split_once('e') {
        let _ = write!(out, "{digits}e{:+03}", exponent.parse::<i32>().unwrap_or_default());
    } else {
        out.extend_from_slice(ryu::Buffer::new().format(value).replace("inf", "Infinity").as_bytes());
    }
}

/// In a `zone`, the local time and its offset. JSON has a `T` for its `separator`, and always the offset's minutes.
pub fn moment(micros: i64, zone: Option<Tz>, separator: u8, out: &mut Vec<u8>) {
    let offset_at =
        |zone: Tz| Some(DateTime::from_timestamp_micros(micros)?.with_timezone(&zone).offset().fix().local_minus_utc());
    let offset = zone.map(|zone| offset_at(zone).unwrap_or_default());
    let local = micros.saturating_add(i64::from(offset.unwrap_or_default()) * 1_000_000);
    write_timestamp(out, local, TimeUnit::Microsecond, separator, Fraction::Trimmed);
    if let Some(offset) = offset {
        let (sign, seconds) = (if offset < 0 { '-' } else { '+' }, offset.abs());
        let _ = write!(out, "{sign}{:02}", seconds / 3600);
        if seconds % 3600 != 0 || separator == b'T' {
            let _ = write!(out, ":{:02}", seconds / 60 % 60);
        }
        if seconds % 60 != 0 {
            let _ = write!(out, ":{:02}", seconds % 60);
        }
    }
}

/// A part after a negative one shows its plus.
fn interval(months: i32, days: i64, micros: i64, out: &mut Vec<u8>) {
    let (start, mut follows_negative) = (out.len(), false);
    for (count, unit) in [(i64::from(months / 12), "year"), (i64::from(months % 12), "mon"), (days, "day")] {
        if count != 0 {
            let (plus, plural) =
                (if follows_negative && count > 0 { "+" } else { "" }, if count == 1 { "" } else { "s" });
            let _ = write!(out, "{plus}{count} {unit}{plural} ");
            follows_negative = count < 0;
        }
    }
    if micros == 0 && out.len() > start {
        out.pop();
        return;
    }
    let (sign, micros) = (
        if micros < 0 {
            "-"
        } else if follows_negative {
            "+"
        } else {
            ""
        },
        micros.unsigned_abs(),
    );
    let _ = write!(
        out,
        "{sign}{:02}:{:02}:{:02}",
        micros / 3_600_000_000,
        micros / 60_000_000 % 60,
        micros / 1_000_000 % 60
    );
    if !micros.is_multiple_of(1_000_000) {
        out.extend_from_slice(format!(".{:06}", micros % 1_000_000).trim_end_matches('0').as_bytes());
    }
}

fn vector<'a>(array: &'a ArrayRef, element: &Type, zone: Tz) -> Cell<'a> {
    let list = array.as_list::<i32>();
    let cell = text(list.values(), element, zone);
    Box::new(move |row, out| {
        for (position, index) in elements(list.value_offsets(), row).enumerate() {
            out.extend((position > 0).then_some(b' '));
            cell(index, out);
        }
    })
}

fn list<'a>(array: &'a ArrayRef, element: &Type, zone: Tz) -> Cell<'a> {
    let list = array.as_list::<i32>();
    let (cell, is_valid) = (text(list.values(), element, zone), validity(list.values()));
    Box::new(move |row, out| {
        out.push(b'{');
        for (position, index) in elements(list.value_offsets(), row).enumerate() {
            out.extend((position > 0).then_some(b','));
            if !is_valid(index) {
                out.extend_from_slice(b"NULL");
                continue;
            }
            let start = out.len();
            cell(index, out);
            let value = &out[start..];
            if value.is_empty()
                || value.eq_ignore_ascii_case(b"NULL")
                || value.iter().any(|b| b"{},\"\\ \t\n\r\x0b\x0c".contains(b))
            {
                quote(&out.split_off(start), b"\"\\", b'\\', out);
            }
        }
        out.push(b'}');
    })
}
