//! Postgres's text forms.

use arrow::array::{ArrayRef, AsArray};
use arrow::datatypes::*;
use chrono_tz::Tz;

use super::json::json;
use super::write::{bytes, date, double, integer, interval, moment, real};
use super::{Cell, elements, primitive, quote, timestamp, validity};
use crate::text::{Fraction, write_decimal, write_time};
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
        Type::Float => primitive::<Float32Type>(array, real),
        Type::Double => primitive::<Float64Type>(array, double),
        &Type::Decimal(_, scale) => {
            primitive::<Decimal128Type>(array, move |value, out| write_decimal(out, value, scale))
        }
        Type::Char(_) | Type::VarChar(_) => {
            let values = array.as_string::<i32>();
            Box::new(|row, out| out.extend_from_slice(values.value(row).as_bytes()))
        }
        Type::Binary(_) | Type::VarBinary(_) => {
            let values = array.as_binary::<i32>();
            Box::new(|row, out| bytes(values.value(row), out))
        }
        Type::Date => primitive::<Date32Type>(array, date),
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
        Type::Array(_) | Type::Map(..) | Type::Row(_) | Type::Structured(..) => json(array, of, zone),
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
